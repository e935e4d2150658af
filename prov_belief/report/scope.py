"""Limit a page about named subjects to their lineage, so that it discloses nothing else."""

from collections.abc import Iterable
from dataclasses import replace

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.errors import DataError
from prov_belief.graph.adjacency import find_reachable
from prov_belief.notes import Note
from prov_belief.report.data import ReportData
from prov_belief.report.drawing import trace_subject
from prov_belief.terms import get_text
from prov_belief.vocabulary import CLASSES, pb, prov, rdf, rdfs

_DEFAULT_CLASSES = (*map(pb, CLASSES), *map(prov, ("Entity", "Activity", "Agent", "Plan")))
# The original message quotes the name, and suggests others.
_UNKNOWN_NODE_MESSAGE = (
    "A table names something that is not in the data, which may be a misspelling of a name here. "
    "`prov-belief check` lists it."
)


class PageScope:
    """The nodes that a page may mention: all of them, if there are no ``targets``."""

    def __init__(self, data: ReportData, targets: Iterable[TargetAnalysis]) -> None:
        self._data = data
        tables = data.tables
        nodes: set[int] = set()
        for target in targets:
            variables = target.claim_variables if target.kind == "claim" else ()
            # The lineage behind an input that is not counted has no bearing on a belief.
            counted = _find_counted_entities(target) if variables else None
            graph = trace_subject(tables, target.subject, variables, counted)
            nodes.update(graph.kinds, graph.common_agents)
        self._is_limited = bool(nodes)
        # A rating on a plan, a class or a default also applies to the lineage.
        relations = (rdf("type"), rdfs("subClassOf"), prov("specializationOf"))
        if nodes:
            nodes = find_reachable(nodes, tables.relations.plans.edges)
            for relation in relations:
                nodes = find_reachable(nodes, data.get_relation(relation).edges)
        terms = (*(data.nodes.terms[node] for node in nodes), *_DEFAULT_CLASSES)
        self._identifiers = set(map(get_text, terms))

    def __contains__(self, identifier: object) -> bool:
        return not self._is_limited or identifier in self._identifiers

    def select_notes(self, notes: Iterable[Note]) -> list[Note]:
        """Return the ``notes`` to show. A problem is hidden only if it is about other nodes."""
        if not self._is_limited:
            return list(notes)
        selected = []
        for note in notes:
            in_scope = [identifier in self for identifier in note.nodes]
            if note.kind == "unknown-node" and not any(in_scope):
                selected.append(replace(note, message=_UNKNOWN_NODE_MESSAGE, nodes=()))
            elif note.is_problem:
                if any(in_scope) or not any(map(self._data.has_node, note.nodes)):
                    selected.append(note)
            elif in_scope and all(in_scope):
                selected.append(note)
        return list(dict.fromkeys(selected))


def _find_counted_entities(target: TargetAnalysis) -> set[int] | None:
    """Return the entities in the network of ``target``; None if a validation error prevents it."""
    try:
        return set(target.network.groups.members.entities.tolist())
    except DataError:
        return None
