"""Finding the nodes from which an entity or a claim inherits the value of one property."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from prov_belief.graph.adjacency import find_nearest_sources
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import Relation
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.vocabulary import prov, rdf

_Nearest = Mapping[int, tuple[int, frozenset[int]]]
_IMPLICIT_CLASSES = prov("Entity"), prov("Activity"), prov("Agent")


class LookupPath(NamedTuple):
    """Where a value is looked up.

    Attributes:
        levels: Nearest first: some nodes, and the class that they have whether typed or not.
        principals: The direct principals of the agents among those nodes.
        default: The class that holds the default value.
    """

    levels: Sequence[tuple[Collection[int], int | None]]
    principals: Collection[int] = ()
    default: int | None = None


class InheritedProperty[Value]:
    """One property whose value passes from nodes, principals and classes to what they describe.

    Attributes:
        values: The value on each node. It is None where invalid, or on a node with a typo.
        classes: The classes that have or inherit a value, with the distance and origins of it.
    """

    def __init__(
        self, values: Mapping[int, Value | None], graph: GraphIndex, delegation: Relation
    ) -> None:
        self.values: dict[int, Value | None] = {**values, **dict.fromkeys(graph.typo_nodes)}
        self.classes: _Nearest = {}
        self._graph, self._delegation = graph, delegation
        if self.values:
            subclasses = graph.subclasses
            # A stated implicit class must not count as nearer than the same class unstated.
            implicit = set(map(graph.nodes.find_node, _IMPLICIT_CLASSES))
            self.classes = find_nearest_sources(self.values.keys() - implicit, subclasses)

    def find_origins(self, path: LookupPath) -> tuple[int, ...]:
        """Return the equally near nodes whose values apply at the end of ``path``."""
        if not self.values:
            return ()
        origins = self._find_on_nodes(path) or self._find_on_classes(path)
        if not origins and path.default in self.values:
            return (path.default,)
        return tuple(sorted(origins))

    def find_own_origins(self, node: int) -> tuple[int, ...]:
        """Return ``node`` if it has a value, else its nearest classes that have one."""
        return self.find_origins(LookupPath([((node,), None)]))

    def _find_on_nodes(self, path: LookupPath) -> Collection[int]:
        for nodes, _ in path.levels:
            if origins := [node for node in nodes if node in self.values]:
                return origins
        return _select_nearest(self._rated_principals, path.principals) if path.principals else ()

    def _find_on_classes(self, path: LookupPath) -> Collection[int]:
        for nodes, implicit_class in path.levels:
            if origins := self._find_nearest_classes(nodes):
                return origins
            if nodes and implicit_class in self.values:
                return (implicit_class,)
        if not path.principals:
            return ()
        return self._find_nearest_classes(_select_nearest(self._typed_principals, path.principals))

    def _find_nearest_classes(self, nodes: Iterable[int]) -> Collection[int]:
        if not (types := self._types):
            return ()
        return _select_nearest(self.classes, (c for node in nodes for c in types.get(node, ())))

    @cached_property
    def _types(self) -> dict[int, tuple[int, ...]]:
        types = self._graph.get_relation(rdf("type"))
        return types.select_objects(IndexSet.from_iterable(self.classes)).edges

    @cached_property
    def _rated_principals(self) -> _Nearest:
        delegates = self._delegation.inverse.edges
        return find_nearest_sources(delegates.keys() & self.values, delegates)

    @cached_property
    def _typed_principals(self) -> _Nearest:
        delegates = self._delegation.inverse.edges
        return find_nearest_sources(delegates.keys() & self._types, delegates)


def _select_nearest(nearest: _Nearest, nodes: Iterable[int]) -> set[int]:
    matches = [nearest[node] for node in nodes if node in nearest]
    min_distance = min((distance for distance, _ in matches), default=0)
    return {node for distance, origins in matches if distance == min_distance for node in origins}
