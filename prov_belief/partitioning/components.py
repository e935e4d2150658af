"""Finds the components that a change affects, and collects their triples and context."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from prov_belief.partitioning.dependencies import (
    HAD_ACTIVITY,
    MARKER_PROPERTIES,
    SAMPLED_PROPERTIES,
    EdgeDependency,
    TermEdgeClassifier,
)
from prov_belief.partitioning.edges import AdjacencyCache, Edge
from prov_belief.partitioning.fact_search import FactSearch, UnsearchableError
from prov_belief.partitioning.facts import parse_subject_key
from prov_belief.partitioning.graph_facts import GraphContents, QuadMatcher
from prov_belief.partitioning.schema import (
    GraphMetadata,
    GraphSchema,
    is_unknown_term,
)
from prov_belief.partitioning.source import TripleIndex, TripleSource
from prov_belief.provenance.dialects import GRAPH_CONTAINS
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH, Term, Triple, is_iri
from prov_belief.vocabulary import (
    PROPERTY_AXIOMS,
    RESULT_PREDICATES,
    owl,
    pb,
    prov,
    rdf,
    rdfs,
)

DEFAULT_CLASSES = frozenset(
    [pb(name) for name in ("Source", "Process", "Claim", "Question", "Quantity")]
    + [prov(name) for name in ("Entity", "Activity", "Agent", "Plan")]
)
"""The classes whose ratings apply to nodes that have no edge to them."""

MARKER_SUBJECT = "_:prov-belief-elsewhere"
"""The subject of the marker triples, which replace the edges from other components."""

_GRAPH_FACTS = pb("graphFacts")
_STATEMENT_PROPERTIES = frozenset((pb("asserts"), pb("denies")))
_MAX_CACHED_NODES = 50_000
_JOIN, _TYPE_ONLY = EdgeDependency.JOIN, EdgeDependency.TYPE_ONLY


@dataclass(frozen=True)
class GraphComponent:
    """One or more connected components, ready to be assessed.

    Attributes:
        nodes: The members. Only their results are valid.
        context: The other nodes that the members look up.
        quads: The triples of both.
        has_facts: Whether either includes a fact. ``nodes`` then has the keys of their subjects.
    """

    nodes: Collection[Term]
    context: Collection[Term]
    quads: Quads
    has_facts: bool = False


class _NodeRecord(NamedTuple):
    """The triples that one node contributes, and the nodes that must be assessed with it."""

    triples: list[Triple]
    joined: list[Term]
    looked_up: list[Term]


class ComponentFinder:
    """Finds components in ``source``. Every change to it must be passed to ``find_affected``.

    Args:
        metadata: Of the graph as it is, or as it was before the next call of ``find_affected``.
        prefixes: The prefixes by which a literal such as ``"ex:a"`` denotes a node.
        match: Reads named graphs. Without it, no search succeeds if those may hold facts.
    """

    def __init__(
        self,
        source: TripleSource,
        metadata: GraphMetadata,
        prefixes: Mapping[str, str] | None = None,
        match: QuadMatcher | None = None,
    ) -> None:
        self._source, self._prefixes, self._match = source, dict(prefixes or {}), match
        axioms = chain.from_iterable(source.triples(None, p, None) for p in PROPERTY_AXIOMS)
        self._schema = GraphSchema(axioms, metadata, self._prefixes)
        self._adjacency = AdjacencyCache(source, self._schema, SAMPLED_PROPERTIES)
        self._classifier = TermEdgeClassifier(self._adjacency)
        self._facts = FactSearch(source, self._adjacency)
        # Context recurs in most searches, and a node with many edges is slow to fetch.
        self._context_records: dict[Term, _NodeRecord] = {}

    def record_triples(self, triples: Iterable[Triple]) -> None:
        """Add ``triples`` to the metadata. Empty metadata must first get the whole graph."""
        self._schema.record_triples(triples)

    def may_have_checks(self, changed: Iterable[Triple]) -> bool:
        """Return whether the graph has had a check, or one of ``changed`` is one."""
        predicates = self._schema.metadata.predicates.union(triple[1] for triple in changed)
        return self._schema.implies_checks(predicates)

    def may_have_graph_facts(self) -> bool:
        """Return whether the triples in a named graph may be facts."""
        return self._schema.implies_graph_facts(self._schema.metadata.predicates)

    def may_have_facts(self) -> bool:
        """Return whether any fact has been assessed."""
        return any(self._source.triples(None, rdf("subject"), None))

    def iter_components(self, nodes: Iterable[Term]) -> Iterator[GraphComponent]:
        """Yield each component that contains one of ``nodes``."""
        visited: set[Term] = set()
        for start in nodes:
            members: dict[Term, _NodeRecord] = {}
            pending = [start] if self._is_node(start) and start not in visited else []
            for node in pending:
                if node not in members:
                    members[node] = self._build_record(node)
                    pending += members[node].joined
            if members:
                visited.update(members)
                yield self._build_component(members)

    def find_affected(
        self,
        changed: set[Triple],
        extra_nodes: Iterable[Term] = (),
        max_nodes: float = math.inf,
        *,
        follows_statements: bool = True,
    ) -> GraphComponent | None:
        """Return all that depends on ``extra_nodes``, or on the added or removed ``changed``.

        A change to the facts of a named graph is given as a ``GRAPH_CONTAINS`` triple.

        Args:
            follows_statements: Whether a report joins its claim. If not, only the credibilities of
                the members are valid, and only if none of them is withdrawn.

        Returns:
            None if that is the whole graph, or more than ``max_nodes`` nodes. The finder must then
            be discarded.
        """
        try:
            return self._search_affected(changed, extra_nodes, max_nodes, follows_statements)
        except UnsearchableError:
            return None

    def _search_affected(
        self,
        changed: set[Triple],
        extra_nodes: Iterable[Term],
        max_nodes: float,
        follows_statements: bool,
    ) -> GraphComponent | None:
        if any(predicate in PROPERTY_AXIOMS for _, predicate, _ in changed):
            return None
        contents = {triple for triple in changed if triple[1] == GRAPH_CONTAINS}
        changed = changed - contents
        # With the removed edges still in place, one search covers the old and the new components.
        removed = (triple for triple in changed if not any(self._source.triples(*triple)))
        self._adjacency.removed = TripleIndex(removed)
        pending = [*self._schema.record_triples(changed), *self._find_seeds(changed)]
        # A check or a rating of all agents can make one citation of a source bear on another.
        rates_agents = any(edge[3] for edge in self._adjacency.get_edges(prov("Agent")).outgoing)
        may_share = not (rates_agents or self.may_have_checks(()))
        self._facts.begin_search(pending, contents, self._open_graphs(), may_share=may_share)
        pending += extra_nodes
        for node in self._context_records.keys() & pending:
            self._invalidate(node)
        pending += self._facts.iter_changed_nodes()
        global_nodes = DEFAULT_CLASSES | self._schema.metadata.typo_subjects
        members: dict[Term, _NodeRecord] = {}
        for node in pending:
            if node in members:
                continue
            if node in global_nodes or len(members) >= max_nodes:
                return None
            if node in self._context_records:
                self._invalidate(node)
            if parse_subject_key(node) is None:
                self._facts.invalidate(node)
                incoming = self._adjacency.get_all_edges(node).incoming
                pending += (edge[0] for edge in incoming if edge[1] != HAD_ACTIVITY)
                pending += self._facts.list_graph_keys(node)
            members[node] = self._build_record(node, follows_statements)
            pending += members[node].joined
        return self._build_component(members)

    def _open_graphs(self) -> GraphContents | None:
        """Return a reader of the named graphs, or None if none of them can hold facts."""
        if not self.may_have_graph_facts():
            return None
        if self._match is None:
            raise UnsearchableError
        has_flags = self._schema.implies_property(self._schema.metadata.predicates, _GRAPH_FACTS)
        return GraphContents(self._match, self._adjacency, has_flags)

    def _find_seeds(self, changed: set[Triple]) -> set[Term]:
        """Return the nodes whose outgoing edges changed, and those whose kind may have."""
        seeds = {s for s, _, _ in changed if s in self._schema.metadata.typo_subjects}
        patterns: set[tuple[Term, Term | None, Term, Term | None]] = set()
        for subject, name, target, triple in self._adjacency.list_edges(changed):
            seeds.add(subject)
            if triple and name in MARKER_PROPERTIES and self._is_node(target):
                s, p, o = triple
                patterns.add((target, None, p, o) if o == target else (target, s, p, None))
        # The kind changes only with the first or the last edge of a property.
        for node, *pattern in patterns:
            if node not in seeds and changed.issuperset(self._source.triples(*pattern)):
                seeds.add(node)
        # Whether a literal denotes an IRI may depend on whether the graph has that IRI.
        aliased = {
            term for triple in changed for term in triple[::2] if term in self._schema.aliases
        }
        return seeds | {node for node in aliased if changed.issuperset(self._iter_mentions(node))}

    def _build_record(self, node: Term, follows_statements: bool = True) -> _NodeRecord:
        if (subject := parse_subject_key(node)) is not None:
            return _NodeRecord(*self._facts.describe_key(subject))
        edges, classify_edge = self._adjacency.get_edges(node), self._classify_edge
        if not edges.is_complete and any(
            edge[1] in SAMPLED_PROPERTIES and classify_edge(edge) is _JOIN
            for edge in edges.incoming
        ):
            edges = self._adjacency.get_all_edges(node)
        triples = [edge[3] for edge in edges.outgoing if edge[3]]
        record = _NodeRecord(triples, *self._facts.list_links(node))
        for edge in edges.outgoing:
            # A claim that is cached as context must be visited, so that its record is replaced.
            is_skipped = not follows_statements and edge[1] in _STATEMENT_PROPERTIES
            if is_skipped and edge[2] not in self._context_records:
                continue
            if self._is_node(edge[2]) and (dependency := classify_edge(edge)) is not _TYPE_ONLY:
                (record.joined if dependency is _JOIN else record.looked_up).append(edge[2])
        markers = set()
        for edge in edges.incoming:
            if self._classifier.classify_edge(edge) is _JOIN:
                if not self._facts.is_shared_link(edge):
                    record.joined.append(edge[0])
            elif edge[1] in MARKER_PROPERTIES and edge[3] not in self._adjacency.removed:
                markers.add(MARKER_PROPERTIES[edge[1]])
        if node in self._schema.aliases and is_iri(node) and any(self._iter_mentions(node)):
            markers.add(rdfs("seeAlso"))
        if markers and not is_unknown_term(node):
            record.triples.extend((MARKER_SUBJECT, name, node) for name in markers)
        return record

    def _classify_edge(self, edge: Edge) -> EdgeDependency:
        dependency = self._classifier.classify_edge(edge)
        is_shared = dependency is _JOIN and self._facts.is_shared_link(edge)
        return EdgeDependency.LOOKUP if is_shared else dependency

    def _build_component(self, members: Mapping[Term, _NodeRecord]) -> GraphComponent:
        context: dict[Term, _NodeRecord] = {}
        pending = [*DEFAULT_CLASSES, *self._schema.metadata.typo_subjects]
        pending += (node for record in members.values() for node in record.looked_up)
        for node in pending:
            if node not in members and node not in context:
                record = context[node] = self._context_records.get(node) or self._build_record(node)
                pending += chain(record.joined, record.looked_up)
        removed = self._adjacency.removed
        triples = [t for record in members.values() for t in record.triples if t not in removed]
        triples += (triple for record in context.values() for triple in record.triples)
        triples += self._iter_axioms({predicate for _, predicate, _ in triples})
        quads = Quads((s, p, o, DEFAULT_GRAPH) for s, p, o in triples)
        quads.prefixes = self._prefixes
        # Stored results are among the edges of a fact, and they change without a search.
        has_facts = self._facts.has_facts or self._facts.has_shared_nodes
        self._end_search({} if has_facts else context)
        return GraphComponent(members.keys(), context.keys(), quads, has_facts)

    def _iter_axioms(self, predicates: Iterable[Term]) -> Iterator[Triple]:
        """Yield direct axioms that give ``predicates`` the meaning that they have in the graph."""
        for predicate in predicates:
            for name, is_inverse in self._schema.get_declared_properties(predicate):
                yield predicate, owl("inverseOf") if is_inverse else rdfs("subPropertyOf"), name

    def _end_search(self, context: Mapping[Term, _NodeRecord]) -> None:
        if len(self._context_records) > _MAX_CACHED_NODES:
            for node in list(self._context_records):
                self._invalidate(node)
        self._context_records.update(context)
        self._adjacency.end_search(self._context_records)
        self._classifier.end_search(self._context_records)

    def _invalidate(self, node: Term) -> None:
        del self._context_records[node]
        self._adjacency.invalidate(node)
        self._classifier.invalidate(node)

    def _is_node(self, term: Term) -> bool:
        return term[0] != '"' or term in self._schema.aliases

    def _iter_mentions(self, node: Term) -> Iterator[Triple]:
        triples = chain(
            self._source.triples(node, None, None), self._source.triples(None, None, node)
        )
        return (triple for triple in triples if triple[1] not in RESULT_PREDICATES)
