"""The incident edges of each node, fetched on demand."""

from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice

from prov_belief.partitioning.schema import UNKNOWN, GraphSchema, is_unknown_term
from prov_belief.partitioning.source import TripleIndex, TripleSource
from prov_belief.provenance.dialects import get_shipped_superclasses
from prov_belief.terms import Term, Triple
from prov_belief.vocabulary import owl, rdfs

Edge = tuple[Term, Term, Term, Triple | None]
"""The dependent node, the property, the target, and the triple if the graph states one."""

SAME_AS, SUBCLASS = owl("sameAs"), rdfs("subClassOf")

MAX_INCOMING_TRIPLES = 64
"""The incoming triples of a node with more than this are sampled by predicate."""


@dataclass(slots=True)
class IncidentEdges:
    """The edges of one node.

    Attributes:
        aliases: The other endpoints of its ``owl:sameAs`` edges.
        is_complete: False if ``incoming`` has only one edge for each sampled predicate.
    """

    outgoing: list[Edge] = field(default_factory=list)
    incoming: list[Edge] = field(default_factory=list)
    aliases: list[Term] = field(default_factory=list)
    is_complete: bool = True


class AdjacencyCache:
    """Fetches incident edges from ``source``, and caches them.

    Args:
        sampled_properties: The properties for which one incoming edge represents all.

    Attributes:
        removed: The triples that were just removed. Their edges are still reported.
    """

    def __init__(
        self, source: TripleSource, schema: GraphSchema, sampled_properties: Collection[Term]
    ) -> None:
        self._retained: dict[Term, IncidentEdges] = {}
        self._fetched: dict[Term, IncidentEdges] = {}
        self.removed = TripleIndex()
        self._source, self._schema, self._sampled_properties = source, schema, sampled_properties

    def get_edges(self, node: Term) -> IncidentEdges:
        """Return the edges of ``node``; the incoming ones are sampled if there are many."""
        edges = self._fetched.get(node) or self._retained.get(node)
        if edges is None:
            incoming = list(islice(self._source.triples(None, None, node), MAX_INCOMING_TRIPLES))
            is_complete = len(incoming) < MAX_INCOMING_TRIPLES
            if not is_complete and is_unknown_term(node):
                return self.get_all_edges(node)
            edges = self._fetch(node, incoming if is_complete else self._sample_incoming(node))
            edges.is_complete = is_complete
        return edges

    def get_all_edges(self, node: Term) -> IncidentEdges:
        """Return the edges of ``node``, without sampling."""
        edges = self._fetched.get(node) or self._retained.get(node)
        if edges is None or not edges.is_complete:
            edges = self._fetch(node, self._source.triples(None, None, node))
        return edges

    def end_search(self, retained_nodes: Container[Term]) -> None:
        """Drop the edges that this search fetched, except those of ``retained_nodes``."""
        self._retained.update(item for item in self._fetched.items() if item[0] in retained_nodes)
        self._fetched, self.removed = {}, TripleIndex()

    def invalidate(self, node: Term) -> None:
        self._retained.pop(node, None)
        self._fetched.pop(node, None)

    def list_edges(self, triples: Iterable[Triple]) -> list[Edge]:
        """Return the edges that ``triples`` imply."""
        get_edge_properties = self._schema.get_edge_properties
        edges: list[Edge] = []
        for triple in triples:
            s, p, o = triple
            for name, is_backward in get_edge_properties(p):
                edges.append((o, name, s, triple) if is_backward else (s, name, o, triple))
            if "w3id" in o and is_unknown_term(o):
                edges.append((s, UNKNOWN, o, triple))
        return edges

    def _sample_incoming(self, node: Term) -> Iterator[Triple]:
        for predicate in self._schema.metadata.predicates:
            if implied := self._schema.get_edge_properties(predicate):
                is_sampled = all(
                    name in self._sampled_properties and not is_backward
                    for name, is_backward in implied
                )
                matches = self._source.triples(None, predicate, node)
                yield from islice(matches, 1 if is_sampled else None)

    def _fetch(self, node: Term, incoming: Iterable[Triple]) -> IncidentEdges:
        triples = chain(self._source.triples(node, None, None), incoming)
        if self.removed:
            match_removed = self.removed.triples
            triples = chain(
                triples, match_removed(node, None, None), match_removed(None, None, node)
            )
        edges = self._fetched[node] = IncidentEdges()
        for edge in (*self.list_edges(triples), *_index_shipped_edges().get(node, ())):
            subject, name, target, _ = edge
            if subject == node:
                edges.outgoing.append(edge)
            if target == node:
                edges.incoming.append(edge)
            if name == SAME_AS:
                edges.aliases.append(target if subject == node else subject)
        for alias in self._schema.aliases.get(node, ()):
            edges.outgoing.append((node, SAME_AS, alias, None))
            edges.aliases.append(alias)
        return edges


@cache
def _index_shipped_edges() -> dict[Term, list[Edge]]:
    """Return the subclass edges of the shipped ontologies, by endpoint."""
    edges: dict[Term, list[Edge]] = {}
    for subclass, superclasses in get_shipped_superclasses().items():
        for superclass in superclasses:
            for endpoint in (subclass, superclass):
                edges.setdefault(endpoint, []).append((subclass, SUBCLASS, superclass, None))
    return edges
