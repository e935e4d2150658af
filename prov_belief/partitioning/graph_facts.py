"""Finds the facts in named graphs, which no triple pattern shows."""

from collections.abc import Callable, Container, Iterable, Iterator

from prov_belief.fact_terms import make_triple_term
from prov_belief.partitioning.edges import AdjacencyCache
from prov_belief.provenance.dialects import GRAPH_CONTAINS, HAS_ASSERTION
from prov_belief.provenance.facts import is_fact
from prov_belief.terms import Quad, Term, Triple, is_blank, is_iri

QuadMatcher = Callable[[tuple[Term | None, Term | None, Term | None, Term | None]], Iterator[Quad]]
"""Returns the quads that match a pattern, in which None is a wildcard."""


def make_content_triples(quads: Iterable[Quad]) -> Iterator[Triple]:
    """Yield a ``GRAPH_CONTAINS`` triple for each of ``quads`` that may be a fact of its graph."""
    for s, p, o, graph in quads:
        if graph and is_fact((s, p, o)):
            yield graph, GRAPH_CONTAINS, make_triple_term((s, p, o))


class GraphContents:
    """Reads the graphs that may hold facts, through ``match``.

    Args:
        has_graph_flags: Whether ``pb:graphFacts`` is in use, so that any graph may hold facts.
    """

    def __init__(
        self, match: QuadMatcher, adjacency: AdjacencyCache, has_graph_flags: bool
    ) -> None:
        self._match, self._adjacency, self._has_graph_flags = match, adjacency, has_graph_flags

    def may_hold_facts(self, node: Term) -> bool:
        """Return whether the triples in a graph named ``node`` are facts, or just were."""
        if not (is_iri(node) or is_blank(node)):
            return False
        edges = self._adjacency.get_edges(node)
        if edges.aliases or any(edge[1] == HAS_ASSERTION for edge in edges.incoming):
            return True
        return self._has_graph_flags and bool(edges.outgoing or edges.incoming)

    def list_subject_contents(self, subject: Term) -> list[Triple]:
        """Return the ``GRAPH_CONTAINS`` triples of the facts about ``subject``."""
        if not (is_iri(subject) or is_blank(subject)):
            return []
        contents = make_content_triples(self._match((subject, None, None, None)))
        return [triple for triple in contents if self.may_hold_facts(triple[0])]

    def iter_subjects(self, graph: Term, excluded: Container[Triple] = ()) -> Iterator[Term]:
        """Yield the subject of each fact in ``graph`` whose content triple is not ``excluded``."""
        if self.may_hold_facts(graph):
            for quad in self._match((None, None, None, graph)):
                if any(triple not in excluded for triple in make_content_triples([quad])):
                    yield quad[0]
