"""Merge similar nodes, with the finest partition that makes a drawing small enough."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import islice

from prov_belief.graph.adjacency import find_strong_components
from prov_belief.report.drawing.graph import STATEMENT_EDGES, EdgeType, LineageGraph, NodeKind

_MAX_ARCS_PER_NODE = 2
_MAX_UNFOLDED_SOURCES, _MAX_UNFOLDED_CLAIMS = 4, 8
_MAX_UNFOLDED_PATH_NODES, _MAX_UNFOLDED_SUSPECTS = 150, 50
# A drawing with most shapes in one layer is hard to read, even if it has few shapes.
_MIN_LAYERS, _BREADTH_LIMITED_RULE_COUNT = 5, 2

_GroupKeys = Mapping[int, Hashable]


@dataclass(frozen=True)
class Folding:
    """A partition of a lineage into groups, sorted by mean depth and identified by index.

    Attributes:
        arcs: The edge types for each (predecessor, successor) pair of group indices.
        criterion: What the members of a group have in common; None if nothing is folded.
        statements: The types of the statement edges of each report.
    """

    groups: list[list[int]]
    arcs: dict[tuple[int, int], set[EdgeType]]
    criterion: str | None
    statements: Mapping[int, frozenset[EdgeType]]


def fold_graph(
    graph: LineageGraph, max_groups: int, get_signature: Callable[[int], Hashable]
) -> Folding:
    """Partition ``graph`` into at most ``max_groups`` groups, or else by the coarsest rule.

    Suspects and their paths do not count towards ``max_groups``.

    Args:
        get_signature: Returns what distinguishes nodes of one kind, such as their classes.
    """
    partitioner = _NodePartitioner(graph, get_signature)
    max_groups += len(_select_unfolded_faults(graph))
    *fine_rules, coarsest_rule = partitioner.iter_rules()
    for rank, (criterion, rule) in enumerate(fine_rules):
        keys = rule()
        if (
            rank < _BREADTH_LIMITED_RULE_COUNT
            and partitioner.measure_breadth(keys) * _MIN_LAYERS > max_groups
        ):
            continue
        if len(set(keys.values())) <= max_groups:
            folding = partitioner.build_folding(keys, criterion)
            if len(folding.arcs) <= _MAX_ARCS_PER_NODE * max_groups:
                return folding
    return partitioner.build_folding(coarsest_rule[1](), coarsest_rule[0])


class _NodePartitioner:
    def __init__(self, graph: LineageGraph, get_signature: Callable[[int], Hashable]) -> None:
        self._graph, self._get_signature = graph, get_signature
        predecessors = {node: tuple(incoming) for node, incoming in graph.predecessors.items()}
        self._order = [
            node
            for component in find_strong_components(predecessors, predecessors)
            for node in component
        ]
        self._successors: dict[int, dict[int, EdgeType]] = {node: {} for node in self._order}
        for node, incoming in graph.predecessors.items():
            for predecessor, edge_type in incoming.items():
                self._successors[predecessor][node] = edge_type
        self._statements = {
            node: STATEMENT_EDGES.intersection(outgoing.values())
            for node, outgoing in self._successors.items()
            if not STATEMENT_EDGES.isdisjoint(outgoing.values())
        }

    def measure_breadth(self, keys: _GroupKeys) -> int:
        """Return the largest number of groups at one depth."""
        depths = {key: self._depths[node] for node, key in keys.items()}
        return max(Counter(depths.values()).values(), default=0)

    def iter_rules(self) -> Iterator[tuple[str | None, Callable[[], _GroupKeys]]]:
        yield None, lambda: {node: node for node in self._order}
        yield "play the same part in the lineage", self._group_by_roots
        yield "have lineages of the same shape", lambda: self._group_by_shape(self._signatures)
        yield "are of one sort, and equally far from their sources", self._group_by_depth
        yield "are of one sort", lambda: self._group_by_position(self._signatures)
        yield "are of one kind", lambda: self._group_by_position(self._appearances)

    def build_folding(self, keys: _GroupKeys, criterion: str | None) -> Folding:
        nodes_by_key: dict[Hashable, list[int]] = {}
        for node in sorted(self._order):
            nodes_by_key.setdefault(keys[node], []).append(node)
        depths = self._depths
        groups = sorted(
            nodes_by_key.values(),
            key=lambda group: sum(map(depths.__getitem__, group)) / len(group),
        )
        index_by_node = {node: index for index, group in enumerate(groups) for node in group}
        arcs: dict[tuple[int, int], set[EdgeType]] = {}
        for node, incoming in self._graph.predecessors.items():
            for predecessor, edge_type in incoming.items():
                arcs.setdefault((index_by_node[predecessor], index_by_node[node]), set()).add(
                    edge_type
                )
        return Folding(groups, dict(sorted(arcs.items())), criterion, self._statements)

    def _group_by_roots(self) -> _GroupKeys:
        """Group by shape and shared roots. A root with only one successor is not compared."""
        predecessors, successors = self._graph.predecessors, self._successors
        return self._group_by_shape(
            {
                node: node if not predecessors[node] and len(successors[node]) > 1 else (signature,)
                for node, signature in self._signatures.items()
            }
        )

    def _group_by_shape(self, signatures: _GroupKeys) -> _GroupKeys:
        upstream = _compute_shape_ids(self._order, self._graph.predecessors, signatures)
        downstream = _compute_shape_ids(self._order[::-1], self._successors, self._signatures)
        return {node: (upstream[node], downstream[node]) for node in self._order}

    def _group_by_depth(self) -> _GroupKeys:
        return {
            node: (key, self._depths[node])
            for node, key in self._group_by_position(self._signatures).items()
        }

    def _group_by_position(self, signatures: _GroupKeys) -> _GroupKeys:
        """Group by ``signatures``, keeping only roots and leaves apart from inner nodes."""
        predecessors, successors = self._graph.predecessors, self._successors
        return {
            node: (signature, not predecessors[node], not successors[node])
            for node, signature in signatures.items()
        }

    @cached_property
    def _appearances(self) -> _GroupKeys:
        """A key for how each node is drawn. Nodes with different keys are never merged."""
        graph = self._graph
        claims = [node for node, kind in graph.kinds.items() if kind is NodeKind.CLAIM]
        unfolded = {
            graph.subject,
            *_select_unfolded_faults(graph),
            *(claims if len(claims) <= _MAX_UNFOLDED_CLAIMS else ()),
            *nlargest(
                _MAX_UNFOLDED_SOURCES, graph.shared_sources, graph.shared_sources.__getitem__
            ),
        }
        return {
            node: node
            if node in unfolded
            else (
                kind,
                self._statements.get(node),
                node in graph.shared_sources,
                node in graph.uncounted,
                graph.void_reports.get(node),
                node in graph.suspects,
                node in graph.fault_paths,
            )
            for node, kind in graph.kinds.items()
        }

    @cached_property
    def _signatures(self) -> _GroupKeys:
        ids: dict[Hashable, int] = {}
        return {
            node: ids.setdefault((appearance, self._get_signature(node)), len(ids))
            for node, appearance in self._appearances.items()
        }

    @cached_property
    def _depths(self) -> dict[int, int]:
        depths: Counter[int] = Counter()
        for node in self._order:
            depths[node] = 1 + max(
                map(depths.__getitem__, self._graph.predecessors[node]), default=0
            )
        return depths


def _select_unfolded_faults(graph: LineageGraph) -> Collection[int]:
    """Return the marked nodes that keep their own shapes; others fold into marked stacks."""
    if len(graph.fault_paths) <= _MAX_UNFOLDED_PATH_NODES:
        return graph.fault_paths
    return list(islice(graph.suspects, _MAX_UNFOLDED_SUSPECTS))


def _compute_shape_ids(
    order: Sequence[int], neighbours: Mapping[int, Mapping[int, EdgeType]], signatures: _GroupKeys
) -> dict[int, int]:
    """Return an id per node, equal for nodes with equal signatures and equal neighbour ids."""
    ids: dict[Hashable, int] = {}
    shape_ids: dict[int, int] = {}
    for node in order:
        neighbourhood = frozenset(
            [
                (shape_ids.get(neighbour), edge_type)
                for neighbour, edge_type in neighbours[node].items()
            ]
        )
        shape_ids[node] = ids.setdefault((signatures[node], neighbourhood), len(ids))
    return shape_ids
