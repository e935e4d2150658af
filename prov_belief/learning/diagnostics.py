"""The notes on a fit: what was left out, and what the data cannot identify."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from prov_belief.assessment.conflicts import explain_impossible_evidence
from prov_belief.display import format_count
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.learning.fitting import MAX_ITERATIONS, Fit
from prov_belief.learning.model import LearningModel
from prov_belief.learning.parameters import Block
from prov_belief.notes import Note
from prov_belief.provenance import Role
from prov_belief.quads import Quads
from prov_belief.vocabulary import pb


def collect_notes(quads: Quads, fit: Fit, notes: Iterable[Note] = ()) -> list[Note]:
    """Return ``notes`` with those on the input and on unsolved networks, problems first."""
    merged = (*_iter_unsolved_notes(fit), *notes, *quads.notes, *fit.model.tables.graph.notes)
    return sort_notes(merged)


def sort_notes(notes: Iterable[Note]) -> list[Note]:
    """Return the distinct ``notes``, problems first."""
    return sorted(dict.fromkeys(notes), key=lambda note: not note.is_problem)


def iter_fit_notes(fit: Fit, *, has_other_ratings: bool) -> Iterator[Note]:
    """Yield the notes on ``fit``, given whether fault rates or quantities were learned."""
    model = fit.model
    has_reports = model.reports.observations.is_observed.any()
    has_quantities = model.tables.claims.is_quantity[model.tables.statements.variables].any()
    if not (has_reports or has_quantities or model.tables.graph.get_relation(pb("checks"))):
        if any(note.kind == "one-sided-facts" for note in model.tables.graph.notes):
            return
        message = (
            "There is nothing to learn from: no report asserts, denies or estimates a claim, and "
            "no entity has a check. Give past reports, and if you can, the claims that were "
            "verified; or past runs with their checks."
        )
        yield Note("nothing-to-learn", message, is_problem=True)
        return
    if not (has_reports and model.priors):
        if not (has_other_ratings or has_quantities):
            message = (
                "Nothing was learned, since the data states every parameter already. To learn "
                "afresh, leave earlier ratings out."
            )
            yield Note("nothing-open", message)
        return
    if not fit.has_converged:
        message = f"The fit did not converge in {MAX_ITERATIONS} iterations; the data is weak."
        yield Note("unsettled", message)
    yield from _iter_correlation_notes(model)
    yield from _iter_selection_notes(model)
    yield from _iter_subject_notes(model)


def build_outvoting_note(claim_count: int) -> Note:
    message = (
        f"On {format_count(claim_count, 'claim')}, sources that seem to copy outvote the rest. The "
        "ratings count each of them; the mistakes listed for copiers count each group once. "
        "Agreement cannot tell which side is right, so verify some claims on which they differ."
    )
    return Note("swayed-by-copiers", message)


def _iter_unsolved_notes(fit: Fit) -> Iterator[Note]:
    """Yield notes on the claim components from which nothing could be learned."""
    if not (network := fit.network):
        return
    model, claims = fit.model, network.claims
    components = claims.network.scope.components[claims.variable_scenarios]
    over_budget = set(components[network.result.over_budget].tolist())
    unsolved = set(components[network.step.find_unsolved_variables(network.result)].tolist())
    for component in sorted(unsolved - over_budget):
        yield explain_impossible_evidence(model.compiler, component)
    if nodes := [v.node for index in over_budget for v in model.tables.claims.components[index]]:
        text = "The treewidth of the networks of {} exceeds the budget, so parts were left out."
        yield _build_note(model, "too-large", text, nodes)


def iter_confounding_notes(
    model: LearningModel, groups: Sequence[Sequence[Block]]
) -> Iterator[Note]:
    """Yield the notes on ratings that the data does not identify, given the confounded blocks."""
    rates = set(model.claims.rates.values())
    node_by_block = {block: node for node, block in model.ratings.iter_blocks()}
    for group in groups:
        if nodes := {node_by_block[block] for block in group if block in node_by_block}:
            others = set(group).difference(node_by_block)
            causes = " or ".join(
                ["each other"] * (len(nodes) > 1) + ["the base rate"] * bool(others & rates)
            )
            text = (
                f"The data cannot tell the ratings of {{}} apart{causes and ' from ' + causes}: "
                "other values fit as well, so these lean on the defaults. Verify some claims, "
                "record what was said at each step, or rate one of them yourself."
            )
            yield _build_note(model, "confounded", text, nodes)
    if (
        model.priors
        and model.reports.observations.is_observed.any()
        and not groups
        and not _is_identifiable(model)
    ):
        message = (
            "No claim is verified or has three independent sources, so the data cannot tell a "
            "good source from a poor one. The ratings lean on the defaults."
        )
        yield Note("confounded", message)


def _is_identifiable(model: LearningModel) -> bool:
    """Return whether some claim is verified, or some component has three independent sources."""
    source_counts: list[FloatArray | IntArray] = [c.reports.lengths for c in model.direct_claims]
    if model.network_claims:
        network = model.network_claims.network
        source_counts.append(np.bincount(network.scope.scenarios, network.count_sources()))
    return any((counts > 2).any() for counts in source_counts) or _has_verified_claim(model)


def _has_verified_claim(model: LearningModel) -> bool:
    scope = model.scope
    indices = scope.variables[~model.plan.is_plain[scope.variables]].tolist()
    return any(scope.claims.variables[index].verified for index in indices)


def _iter_correlation_notes(model: LearningModel) -> Iterator[Note]:
    if model.plan.learned_kinds:
        if not _has_verified_claim(model):
            message = (
                "With no verified claim, agreement cannot tell how often all sources err together. "
                "A default was used, and the intervals of their ratings and of base rates are "
                "widened to allow for it. Verify some claims to learn it."
            )
            yield Note("default-shared-error", message)
    elif model.correlated_nodes and not (
        model.plan.correlations or model.scope.claims.has_error_model.all()
    ):
        message = (
            "No claim has two independent sources, so the correlation of their errors was not "
            "learned. The built-in one applies where their ratings allow it."
        )
        yield Note("no-shared-error", message)


def _iter_selection_notes(model: LearningModel) -> Iterator[Note]:
    remedy = (
        "So the base rate is learned from verified claims alone, and is even without any. "
        "Verify some claims, or state pb:baseRate."
    )
    if model.reports.one_sided_kinds:
        message = (
            "Most sources only ever give one value, so agreement cannot tell a bias from a base "
            f"rate. Each source gets one accuracy for all values. {remedy}"
        )
        yield Note("one-sided", message)
    elif model.reports.has_only_asserted_claims and model.claims.rates:
        message = (
            "Nearly every claim has an assertion, as if that put it in the data, and agreement "
            f"cannot tell how many such claims are true. {remedy}"
        )
        yield Note("only-asserted", message)


def _iter_subject_notes(model: LearningModel) -> Iterator[Note]:
    by_entity = [owner for owner in model.ratings.by_owner if owner.subjects != [*owner.nodes]]
    for role, work in ((Role.PROCESS, "what they pass on"), (Role.SOURCE, "their own reports")):
        if owners := [owner for owner in by_entity if owner.pool.role is role]:
            entities = format_count(sum(len(o.subjects) for o in owners), "entity", "entities")
            text = (
                f"The ratings of {{}} for {work} are written on {entities} and do not carry over, "
                "since on the producers they would apply to other work too. Give that work a "
                "prov:Plan, or an agent of its own."
            )
            yield _build_note(model, "rated-by-entity", text, (n for o in owners for n in o.nodes))


def _build_note(model: LearningModel, kind: str, template: str, subjects: Iterable[int]) -> Note:
    nodes, distinct = model.tables.nodes, sorted(set(subjects))
    return Note(
        kind, template.format(nodes.format_nodes(distinct)), nodes.get_identifiers(distinct)
    )
