"""Reads a report that contradicts its inputs as a rebuttal or a correction."""

import numpy as np

from tests.reference.evidence import EvidenceGraph
from tests.reference.succession import find_succession


def build_evidence_graph(lineage, claim_model, component, withdrawn):
    """Return the EvidenceGraph of the statements on ``component``."""

    def build(**links):
        statements, topics = claim_model.statements, claim_model.topics
        return EvidenceGraph(
            lineage, claim_model, component, statements, topics, withdrawn, True, **links
        )

    get_agents = lineage.get_producing_agents
    outdated, latest, dated_revisions = find_succession(build(), withdrawn)
    revisions = dated_revisions | {
        (report, original)
        for report, (originals, _) in _find_contradictions(build(revisions=dated_revisions)).items()
        for original in originals
        if get_agents(report[0]) & get_agents(original[0])
    }
    evidence = build(revisions=revisions)
    rebuttals = {
        report: remaining
        for report, (originals, remaining) in _find_contradictions(evidence).items()
        if not any(get_agents(report[0]) & get_agents(entity) for entity, _ in originals)
        and lineage.get_first_hand_probability(report[0]) is None
    }
    replaced_inputs = {
        scc: rebuttals[reports[0]]
        for scc in evidence.inputs
        if (reports := [member for member in scc if member in evidence.statements])
        and all(report in rebuttals for report in reports)
    }
    return build(
        revisions=revisions, replaced_inputs=replaced_inputs, outdated=outdated, latest=latest
    )


def _find_contradictions(evidence):
    """Return {report: (the statements that it contradicts, its other inputs)}."""
    lineage, statements, contradictions = evidence.lineage, evidence.statements, {}
    for scc, inputs in evidence.inputs.items():
        for report in scc & statements.keys():
            entity, variable = report
            behind = {other: _find_origins(evidence, other, variable) for other in inputs}
            originals = {o for origins in behind.values() for o in origins if o is not None}
            remaining = {other for other in inputs if None in behind[other]}
            current = [
                member for member, _ in scc if not evidence.is_superseded((member, variable))
            ]
            has_table = any(map(lineage.has_expert_rows, current))
            has_rule = any(map(lineage.find_rule_owner, current))
            if (
                originals
                and all(_are_contradictory(statements[report], statements[o]) for o in originals)
                and lineage.get_producing_agents(entity)
                and not lineage.graph.get_objects(entity, "prov:wasQuotedFrom")
                and lineage.get_first_hand_probability(entity) != 0
                and not (has_table or (has_rule and remaining))
            ):
                contradictions[report] = originals, remaining
    return contradictions


def _find_origins(evidence, instance, variable):
    """Return the statements on ``variable`` that ``instance`` relays; None for other evidence."""
    scc = evidence.get_scc(instance)
    if instance[1] != variable:
        return {None}
    if instance in evidence.statements:
        return {instance}
    has_agent = any(evidence.lineage.get_producing_agents(entity) for entity, _ in scc)
    if has_agent or scc & evidence.statements.keys() or not evidence.inputs[scc]:
        return {None}
    return set().union(*(_find_origins(evidence, o, variable) for o in evidence.inputs[scc]))


def _are_contradictory(first, second):
    return not (np.isclose(first, first.max()) & np.isclose(second, second.max())).any()
