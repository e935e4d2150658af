"""Mark the suspect components of a drawing, and their paths to its outputs."""

from collections.abc import Collection

import numpy as np

from prov_belief.analysis.fault_causes import find_suspects
from prov_belief.graph.arrays import IntArray
from prov_belief.report.data import ReportData
from prov_belief.report.drawing.graph import EdgeType, LineageGraph, NodeKind


def mark_faults(data: ReportData, graph: LineageGraph) -> None:
    """Set ``graph.suspects`` and ``graph.fault_paths``, adding those nodes if it lacks them.

    A drawing omits plans, scripts and common agents, but a fault in one still reaches the outputs.
    """
    integrities = data.integrities
    # Beside a claim, an inaccurate source is ordinary evidence.
    if NodeKind.CLAIM in graph.kinds.values() and not data.has_failures:
        return
    rows = _select_output_rows(data, graph)
    if not len(suspects := find_suspects(integrities, rows)):
        return
    entities, faults = integrities.entities, integrities.faults
    probabilities = integrities.posterior.fault_probabilities[suspects].tolist()
    graph.suspects = dict(zip(faults.components[suspects].tolist(), probabilities, strict=True))
    leads_to_output = faults.lineage.graph.mark_ancestors(entities[rows])[entities]
    affected = entities[integrities.model.graph.mark_reached(suspects) & leads_to_output].tolist()
    _PathTracer(data, graph, set(affected)).add_paths()


def _select_output_rows(data: ReportData, graph: LineageGraph) -> IntArray:
    """Return the entity rows at which the paths in ``graph`` end."""
    columns = data.assessment.entity_columns
    if graph.subject is not None and graph.kinds[graph.subject] is NodeKind.ENTITY:
        return columns.entities.searchsorted([graph.subject])
    is_end = columns.is_output | data.tables.statements.reports.mark_members(columns.entities)
    return (is_end & np.isin(columns.entities, list(graph.kinds))).nonzero()[0]


class _PathTracer:
    """Connects the suspects of ``graph`` with the ``affected`` entities."""

    def __init__(self, data: ReportData, graph: LineageGraph, affected: Collection[int]) -> None:
        self._graph, self._affected = graph, affected
        self._relations, self._faults = data.tables.relations, data.integrities.faults
        self._inputs_by_run: dict[tuple[int, tuple[int, ...]], list[int]] = {}

    def add_paths(self) -> None:
        for entity in sorted(self._affected):
            self._mark_node(entity)
            activities = self._relations.direct_generation.edges.get(entity, ())
            key = int(self._faults.lineage.graph.input_set_ids[entity]), activities
            if key not in self._inputs_by_run:
                self._inputs_by_run[key] = self._add_run(entity, activities)
            for source in self._inputs_by_run[key]:
                self._mark_edge(source, entity, EdgeType.DERIVED)
            for activity in self._graph.fault_paths.intersection(activities):
                self._mark_edge(activity, entity, EdgeType.GENERATED)
            self._add_suspects(entity, self._relations.attribution.edges, EdgeType.ATTRIBUTED)
            self._add_suspects(entity, self._relations.content_hashes.edges, EdgeType.ALTERNATE)

    def _add_run(self, entity: int, activities: tuple[int, ...]) -> list[int]:
        """Mark the affected ``activities`` of ``entity``; return its other affected inputs."""
        relations = self._relations
        inputs = {e for e in self._faults.lineage.graph.get_inputs(entity) if e in self._affected}
        used: set[int] = set()
        for activity in activities:
            if activity in self._graph.suspects:
                self._mark_node(activity)
            for source in sorted(inputs.intersection(relations.usage.edges.get(activity, ()))):
                self._mark_edge(source, activity, EdgeType.USED)
                used.add(source)
            self._add_suspects(activity, relations.association.edges, EdgeType.ASSOCIATED)
            self._add_suspects(activity, relations.plans.edges, EdgeType.PLANNED)
        return sorted(inputs - used)

    def _add_suspects(
        self, node: int, edges: dict[int, tuple[int, ...]], edge_type: EdgeType
    ) -> None:
        for component in edges.get(node, ()):
            if component in self._graph.suspects:
                self._mark_edge(component, node, edge_type)

    def _mark_edge(self, predecessor: int, successor: int, edge_type: EdgeType) -> None:
        self._mark_node(predecessor)
        self._mark_node(successor)
        self._graph.add_edge(predecessor, successor, edge_type)

    def _mark_node(self, node: int) -> None:
        graph, relations = self._graph, self._relations
        graph.fault_paths.add(node)
        if node in graph.common_agents:
            graph.common_agents.remove(node)
        if node not in graph.kinds:
            kinds = (relations.activities, NodeKind.ACTIVITY), (relations.agents, NodeKind.AGENT)
            graph.add_node(node, next((k for nodes, k in kinds if node in nodes), NodeKind.ENTITY))
