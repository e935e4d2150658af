"""What the search for a component needs to know about facts.

The facts of one subject are assessed together. Those that were assessed before are found through
their stored ``rdf:subject`` and ``rdf:reifies``.

A source is usually cited for many facts, and would join them all. A *shared* source or activity is
only looked up: it has no lineage, and nothing but citations leads to it, so neither its results nor
those of its other facts depend on any one citation.

A named graph would join all its subjects likewise. A *shared* graph is only looked up: it keeps
two subjects, nothing is derived from it, and all that it cites is shared.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache

from prov_belief.fact_terms import REIFIES, TRIPLE_PROPERTIES, split_triple_term
from prov_belief.partitioning.citations import (
    CITATION_PROPERTIES,
    DERIVATION,
    MENTION_PROPERTIES,
    REIFIER_INCOMING_PROPERTIES,
    REIFIER_PROPERTIES,
    SHARED_NODE_PROPERTIES,
)
from prov_belief.partitioning.edges import AdjacencyCache, Edge
from prov_belief.partitioning.facts import iter_term_nodes, make_subject_key
from prov_belief.partitioning.graph_facts import GraphContents
from prov_belief.partitioning.schema import TYPO, UNKNOWN
from prov_belief.partitioning.source import TripleSource
from prov_belief.provenance.dialects import (
    REFERENCE_URL,
    REFERENCE_WORK,
    WIKIBASE_STATEMENT,
    WIKIBASE_VALUE,
    get_direct_property,
)
from prov_belief.provenance.facts import CLAIM_REFERENCES, is_fact
from prov_belief.terms import Term, Triple, is_iri, is_literal, is_triple_term
from prov_belief.vocabulary import pb, prov, rdf

_TYPE = rdf("type")
_SUBJECT_PROPERTIES = TRIPLE_PROPERTIES[0], WIKIBASE_STATEMENT
_TRIPLE_TERM_PROPERTIES = frozenset((*CLAIM_REFERENCES, REIFIES, rdf("object")))
_GRAPH_CLASSES = prov("Entity"), prov("Bundle"), "<http://www.nanopub.org/nschema#Assertion>"
_ENTITY_PROPERTIES = frozenset(
    (*map(pb, ("asserts", "denies", "estimates", "about")), prov("alternateOf"), TYPO, UNKNOWN)
)
_RESULTS = pb("effectiveSensitivity"), pb("integrity")
_PLAIN_CLASSES = rdf("Statement"), "<http://wikiba.se/ontology#"


class UnsearchableError(Exception):
    """The search met a triple term that is no fact, or cannot read named graphs."""


class FactSearch:
    """Adds the links that facts imply to a search of ``source``, and removes those of citations.

    Attributes:
        has_facts: Whether the current search has met a fact.
    """

    def __init__(self, source: TripleSource, adjacency: AdjacencyCache) -> None:
        self._source, self._adjacency = source, adjacency
        self._is_only_cited: dict[Term, bool] = {}
        self.begin_search((), (), None, may_share=False)

    def begin_search(
        self,
        seeds: Iterable[Term],
        changed: Collection[Triple],
        graphs: GraphContents | None,
        *,
        may_share: bool,
    ) -> None:
        """Start a search for a change to the outgoing edges of ``seeds``.

        Args:
            changed: The ``GRAPH_CONTAINS`` triples that were added or removed.
            graphs: None if no named graph holds facts.
        """
        self._seeds, self._may_share, self.has_facts = set(seeds), may_share, False
        self._changed, self._graphs = changed, graphs
        self._is_shared: dict[Term, bool] = {}
        self._is_shared_graph = cache(self._check_shared_graph)

    def iter_changed_nodes(self) -> Iterator[Term]:
        """Yield the subject keys and the graphs that the changed contents affect."""
        for graph, _, term in self._changed:
            if self._graphs and self._graphs.may_hold_facts(graph):
                self.has_facts = True
                yield make_subject_key(split_triple_term(term)[0])
                if not self._is_shared_graph(graph):
                    yield graph

    def list_graph_keys(self, node: Term) -> set[Term]:
        """Return the subject keys of the facts in the graph ``node``."""
        return set(map(make_subject_key, self._graphs.iter_subjects(node) if self._graphs else ()))

    @property
    def has_shared_nodes(self) -> bool:
        return any(self._is_shared.values())

    def invalidate(self, node: Term) -> None:
        """Forget what leads to ``node``, which the change may affect."""
        self._is_only_cited.pop(node, None)

    def describe_key(self, subject: Term) -> tuple[list[Triple], list[Term], list[Term]]:
        """Return the triples of the key of ``subject``, its joined nodes and its look-ups."""
        self._adjacency.invalidate(subject)
        edges = self._adjacency.get_all_edges(subject)
        joined = [edge[0] for edge in edges.incoming if edge[1] in _SUBJECT_PROPERTIES]
        joined += map(make_subject_key, edges.aliases)
        contents = self._graphs.list_subject_contents(subject) if self._graphs else []
        looked_up: list[Term] = []
        for graph, _, term in contents:
            (looked_up if self._is_shared_graph(graph) else joined).append(graph)
            looked_up += iter_term_nodes(term)
        self.has_facts |= bool(contents)
        return contents, joined, looked_up

    def list_links(self, node: Term) -> tuple[list[Term], list[Term]]:
        """Return the further nodes that are joined to ``node``, and that it looks up."""
        edges = self._adjacency.get_edges(node)
        subjects = [edge[2] for edge in edges.outgoing if edge[1] in _SUBJECT_PROPERTIES]
        values = (edge[3] for edge in edges.outgoing if edge[1] == WIKIBASE_STATEMENT)
        looked_up = [get_direct_property(triple[1]) for triple in values if triple]
        if is_triple_term(node):
            triple, names = split_triple_term(node), {edge[1] for edge in edges.incoming}
            if edges.outgoing or not (is_fact(triple) and names <= _TRIPLE_TERM_PROPERTIES):
                raise UnsearchableError
            subjects.append(triple[0])
            looked_up += iter_term_nodes(node)
        self.has_facts |= bool(subjects)
        return list(map(make_subject_key, subjects)), looked_up

    def is_shared_link(self, edge: Edge) -> bool:
        """Return whether ``edge`` is a citation of a shared node, which it then only looks up."""
        return (
            edge[1] in CITATION_PROPERTIES
            and self._may_share
            and self._is_plain_citation(edge)
            and self._is_shared_node(edge[2])
        )

    def _check_shared_graph(self, graph: Term) -> bool:
        """Return whether the results of ``graph`` and of each subject ignore the other subjects."""
        edges = self._adjacency.get_edges(graph)
        citations = (edge for edge in edges.outgoing if edge[1] in CITATION_PROPERTIES)
        if not (self._graphs and self._is_plain_graph(graph)):
            return False
        if not all(map(self.is_shared_link, citations)):
            return False
        subjects = set()
        for subject in self._graphs.iter_subjects(graph, self._changed):
            if not self._adjacency.get_edges(subject).aliases:
                subjects.add(subject)
            if len(subjects) > 1:
                return True
        return False

    def _is_plain_graph(self, node: Term) -> bool:
        """Return whether ``node`` may hold facts, and has no other part in the provenance."""
        if not (self._graphs and self._graphs.may_hold_facts(node)):
            return False
        edges = self._adjacency.get_edges(node)
        return all(edge[1] in REIFIER_INCOMING_PROPERTIES for edge in edges.incoming) and all(
            target in _GRAPH_CLASSES if name == _TYPE else name in REIFIER_PROPERTIES
            for _, name, target, _ in edges.outgoing
        )

    def _is_shared_node(self, node: Term) -> bool:
        """Return whether no edge that leads to ``node`` joins it."""
        if node not in self._is_shared:
            work = self._find_work(node)
            # A reference that has results was an entity before the change.
            is_entity = work and any(any(self._source.triples(node, p, None)) for p in _RESULTS)
            self._is_shared[node] = not is_entity and self._check_shared(work or node)
        return self._is_shared[node]

    def _check_shared(self, node: Term) -> bool:
        edges = self._adjacency.get_edges(node)
        if not all(edge[1] in SHARED_NODE_PROPERTIES for edge in edges.outgoing):
            return False
        if not any(map(self._is_stable_citation, self._iter_citations(node))):
            return False
        if node not in self._is_only_cited:
            self._adjacency.invalidate(node)
            edges = self._adjacency.get_all_edges(node)
            incoming = [edge for edge in edges.incoming if edge[1] not in MENTION_PROPERTIES]
            self._is_only_cited[node] = len({edge[1] for edge in incoming}) == 1 and all(
                map(self._is_plain_citation, incoming)
            )
        return self._is_only_cited[node]

    def _iter_citations(self, node: Term) -> Iterator[Edge]:
        """Yield the citations of ``node``, up to the first other edge that leads to it."""
        for triple in self._source.triples(None, None, node):
            for edge in self._adjacency.list_edges([triple]):
                if edge[1] in MENTION_PROPERTIES:
                    continue
                if not (edge[1] in CITATION_PROPERTIES and self._is_plain_citation(edge)):
                    return
                yield edge

    def _is_stable_citation(self, edge: Edge) -> bool:
        """Return whether ``edge`` made its target an entity before the change, and still does."""
        if edge[0] in self._seeds:
            return False
        return edge[1] != REFERENCE_WORK or any(
            map(self._is_stable_citation, self._iter_citations(edge[0]))
        )

    def _is_plain_citation(self, edge: Edge) -> bool:
        """Return whether ``edge`` is removed, or comes from a node that is no entity."""
        subject, name, _, triple = edge
        if triple in self._adjacency.removed:
            return True
        if name != REFERENCE_WORK:
            return name in CITATION_PROPERTIES and (
                self._is_plain_reifier(subject) or self._is_plain_graph(subject)
            )
        return self._find_work(subject) is not None and all(
            citation[1] == DERIVATION and self._is_plain_citation(citation)
            for citation in self._adjacency.get_edges(subject).incoming
        )

    def _find_work(self, node: Term) -> Term | None:
        """Return the work of ``node``, if that is an unrated reference to just one."""
        outgoing = self._adjacency.get_edges(node).outgoing
        works = [edge[2] for edge in outgoing if edge[1] == REFERENCE_WORK]
        is_plain = all(
            edge[1] in (REFERENCE_WORK, REFERENCE_URL) or _is_plain_type(edge) for edge in outgoing
        )
        return works[0] if len(works) == 1 and is_plain else None

    def _is_plain_reifier(self, node: Term) -> bool:
        edges, removed = self._adjacency.get_edges(node), self._adjacency.removed
        objects: dict[Term, list[Triple]] = {}
        for edge in edges.outgoing:
            if edge[1] == _TYPE and not _is_plain_type(edge):
                return False
            if edge[3] and edge[3] not in removed:
                objects.setdefault(edge[1], []).append(edge[3])
        if edges.incoming or edges.aliases or not objects.keys().isdisjoint(_ENTITY_PROPERTIES):
            return False
        return any(map(is_fact, _iter_stated_triples(objects)))


def _is_plain_type(edge: Edge) -> bool:
    return edge[1] == _TYPE and edge[2].startswith(_PLAIN_CLASSES)


def _iter_stated_triples(triples_by_property: dict[Term, list[Triple]]) -> Iterator[Triple]:
    """Yield the triples that a node carries, given the triples of each of its properties."""
    get_triples = triples_by_property.get
    terms = (term for _, _, term in get_triples(REIFIES, ()))
    yield from map(split_triple_term, filter(is_triple_term, terms))
    parts = [{term for _, _, term in get_triples(name, ())} for name in TRIPLE_PROPERTIES]
    if all(len(part) == 1 for part in parts):
        (subject,), (predicate,), (value,) = parts
        if is_iri(predicate) and not is_literal(subject):
            yield subject, predicate, value
    for subject, link, _ in get_triples(WIKIBASE_STATEMENT, ()):
        for _, predicate, value in get_triples(WIKIBASE_VALUE, ()):
            if (direct := get_direct_property(predicate)) == get_direct_property(link):
                yield subject, direct, value
