"""Finds the statements that a later one by the same agent corrects."""

from datetime import datetime

import numpy as np

from tests.reference.graph import find_reachable


def get_time(graph, entity):
    text = graph.get_value(entity, "prov:generatedAtTime")
    return text and datetime.fromisoformat(text.strip('"'))


def find_succession(evidence, withdrawn):
    """Return the outdated instances, the latest ones, and the revisions (later, outdated)."""
    lineage, statements = evidence.lineage, evidence.statements
    get_agents = lineage.get_producing_agents

    def is_source(entity):
        return all(entity in lineage.get_ancestors(a) for a in lineage.get_ancestors(entity))

    def is_independent(entity):
        return lineage.is_declared_independent(entity, is_source(entity))

    def agree(first, second):
        return second in statements and np.allclose(statements[first], statements[second])

    def is_repost(report):
        parents = lineage.get_parents(report[0])
        return parents and all(
            agree(report, (parent, report[1])) and get_agents(parent) & get_agents(report[0])
            for parent in parents
        )

    def get_silent_parents(entity, variable):
        return [p for p in lineage.get_parents(entity) if (p, variable) not in statements]

    def find_read_reports(report):
        entity, variable = report
        relays = find_reachable([entity], lambda node: get_silent_parents(node, variable))
        return {(parent, variable) for node in relays for parent in lineage.get_parents(node)}

    histories = {}
    for scc in evidence.inputs:
        for report in scc & statements.keys():
            entity, variable = report
            is_eligible = not (entity in withdrawn or is_independent(entity))
            if (
                get_time(lineage.graph, entity)
                and is_eligible
                and not evidence.is_superseded(report)
            ):
                for agent in get_agents(entity):
                    histories.setdefault((agent, variable), set()).add(report)
    outdated, revisions = set(), set()
    for history in histories.values():
        corrected = {
            earlier
            for earlier in history
            for later in history
            if get_time(lineage.graph, later[0]) > get_time(lineage.graph, earlier[0])
            and not (agree(earlier, later) or is_repost(later))
        }
        outdated |= corrected
        read = {report: find_read_reports(report) & corrected for report in history}
        for report in find_reachable(history - corrected, read.get):
            revisions |= {(report, earlier) for earlier in read[report]}
    mirrors = {
        (alternate, report[1])
        for report in outdated
        for alternate in lineage.get_alternates(report[0])
        if agree(report, (alternate, report[1]))
        and is_source(alternate)
        and not (is_independent(alternate) or lineage.is_declared_first_hand(alternate))
    }
    latest = set().union(*(h for h in histories.values() if h & outdated)) - outdated - mirrors
    return outdated | mirrors, latest, revisions
