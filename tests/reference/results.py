"""Computes the results from full joint distributions."""

from collections import defaultdict

import numpy as np

from tests.reference.claims import NEW_CLAIM, ClaimModel
from tests.reference.contradictions import build_evidence_graph
from tests.reference.evidence import EvidenceGraph
from tests.reference.graph import find_reachable
from tests.reference.groups import ReferenceGroups, get_group_variable
from tests.reference.joint import JointBuilder
from tests.reference.lineage import ReferenceLineage
from tests.reference.tables import NO, YES
from tests.reference.withdrawals import find_withdrawn_entities


def compute_reference_results(triples, domain=None):
    """Return {pb: property name: {node: value}} for valid ``triples``.

    Args:
        domain: The domain model, as {variable name: DomainTable}.
    """
    lineage = ReferenceLineage(triples)
    claim_model = ClaimModel(lineage.graph, domain or {})
    results, withdrawn = defaultdict(dict), find_withdrawn_entities(lineage, claim_model.statements)
    revised = {version for _, version in lineage.graph.get_pairs("prov:wasRevisionOf")}
    for component in set(map(claim_model.get_component, claim_model.variables)):
        _add_claim_results(results, lineage, claim_model, component, withdrawn)
    for entity in lineage.entities:
        if not entity.startswith("_:"):
            _add_report_belief(results, lineage.graph, entity)
            _add_credibility(results, lineage, claim_model, entity, withdrawn - revised)
    return results


def _add_claim_results(results, lineage, claim_model, component, withdrawn):
    evidence = build_evidence_graph(lineage, claim_model, component, withdrawn)
    for instance in claim_model.statements:
        if instance[1] in component and evidence.is_unsupported(instance):
            results["unsupported"][instance[0]] = True
    groups = ReferenceGroups(evidence)
    builder = JointBuilder(claim_model, component, groups, cut_observed=True)
    variables = {claim: claim_model.get_variable(claim) for claim in claim_model.claims}
    variables = {claim: variable for claim, variable in variables.items() if variable in component}
    posterior = builder.joint
    for claim, variable in variables.items():
        if (verified := lineage.graph.get_value(claim, "pb:verified")) is not None:
            holds = np.arange(claim_model.get_cardinality(variable)) == claim_model.get_state(claim)
            posterior = posterior.with_likelihood(variable, holds == verified)
    observed = {group for group in groups.groups if groups.get_observation(group) is not None}
    redundant = {group for group in observed if _is_copy(groups, group)}
    posterior = _apply_observations(posterior, groups, observed - redundant)
    # Redundant groups move no belief, but their observations must still be possible.
    if not _apply_observations(posterior, groups, redundant).cells.any():
        return
    informative = find_reachable(
        filter(groups.is_informative, observed),
        lambda group: filter(groups.is_informative, groups.get_inputs(group)),
    )
    sources = [get_group_variable(group) for group in informative if not groups.get_inputs(group)]
    for claim, variable in variables.items():
        state, marginal = claim_model.get_state(claim), posterior.compute_marginal(variable)
        results["prior"][claim] = builder.prior.compute_marginal(variable)[state]
        results["belief"][claim] = marginal[state] / marginal.sum()
        results["sources"][claim] = sources.count(variable)
        if marginal[state] > 0 and (complement := np.delete(marginal, state).sum()) > 0:
            results["logOdds"][claim] = np.log(marginal[state] / complement)


def _apply_observations(joint, groups, observed):
    for group in observed:
        joint = joint.with_likelihood(group, groups.get_observation(group))
    return joint


def _is_copy(groups, group):
    """Return whether ``group`` reads only observed groups: directly, or one with soft evidence."""

    def get_unobserved_inputs(node):
        return [other for other in groups.get_inputs(node) if groups.get_observation(other) is None]

    upstream = find_reachable([group], get_unobserved_inputs)
    observed = set().union(*map(groups.get_inputs, upstream)) - upstream
    has_soft_input = any(groups.get_observation(other).max() < 1 for other in observed)
    is_observing = any(groups.find_observer(other)[1] for other in upstream)
    is_redundant = all(map(groups.get_inputs, upstream)) and not is_observing
    return is_redundant and (has_soft_input or len(upstream) == 1)


def _add_report_belief(results, graph, entity):
    claims = graph.get_objects(entity, "pb:asserts", "pb:denies")
    if len(claims) == 1 and (belief := results["belief"].get(*claims)) is not None:
        results["belief"][entity] = (
            belief if graph.get_objects(entity, "pb:asserts") else 1 - belief
        )


def _add_credibility(results, lineage, claim_model, entity, withdrawn):
    instance, component = (entity, NEW_CLAIM), {NEW_CLAIM}
    statements = {instance: np.eye(2)[YES]}
    evidence = EvidenceGraph(
        lineage, claim_model, component, statements, set(), withdrawn, infer_copies=False
    )
    groups = ReferenceGroups(evidence)
    group = next(group for group in groups.groups if instance in group)
    joint = JointBuilder(claim_model, component, groups, cut_observed=False).joint
    channel = 2 * joint.compute_marginal(NEW_CLAIM, group)
    results["effectiveSensitivity"][entity] = channel[YES, YES]
    results["effectiveSpecificity"][entity] = channel[NO, NO]
    if channel[:, YES].sum() > 0:
        results["credibility"][entity] = channel[YES, YES] / channel[:, YES].sum()
