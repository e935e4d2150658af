"""Edge dependencies in a graph that is distributed over processes.

Each fragment reports on its nodes and receives the merged reports, in this order:

1. ``aliases`` connect the terms that get one key;
2. ``list_hierarchy`` of every fragment is the input of ``find_subclasses``;
3. ``compute_features`` is merged by key, then ``add_pointer_features``, and then
   ``add_citation_features``, ``GraphSummary.citation_round_count`` times;
4. ``build_links`` then gives the edges within components, and those to their context.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from prov_belief.fact_terms import NO_VALUE_PATH
from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.names import LABEL_PROPERTIES
from prov_belief.partitioning.citations import CITATION_PROPERTIES, GENERATION, CitationClassifier
from prov_belief.partitioning.components import DEFAULT_CLASSES, MARKER_SUBJECT
from prov_belief.partitioning.dependencies import (
    EQUIVALENT,
    HAD_ACTIVITY,
    MARKER_PROPERTIES,
    POINTER_PROPERTIES,
    RELEVANT_CLASSES,
    TYPE,
    EdgeDependency,
)
from prov_belief.partitioning.edges import SAME_AS, SUBCLASS
from prov_belief.partitioning.facts import list_fact_edges, make_subject_key
from prov_belief.partitioning.features import (
    CLASS,
    HAS_LITERAL_ALIAS,
    INCOMING,
    IS_COUPLED,
    OUTGOING,
    POINTER_TARGET,
    FeatureLayout,
    FeatureMasks,
    MaskEdgeClassifier,
)
from prov_belief.partitioning.schema import UNKNOWN, GraphMetadata, GraphSchema
from prov_belief.provenance.dialects import (
    FACT_PROPERTIES,
    REFERENCE_WORK,
    WIKIBASE_STATEMENT,
    WIKIBASE_VALUE,
    get_shipped_superclasses,
)
from prov_belief.provenance.facts import mark_description_rows
from prov_belief.provenance.typos import find_unknown_pb_terms
from prov_belief.quads import Quads
from prov_belief.terms import Term, Triple, is_iri
from prov_belief.vocabulary import PROPERTY_AXIOMS, pb, prov, rdf, rdfs

ROOT = 0
"""The index of the node that all components look up. It leads to the defaults and the axioms."""

_SEE_ALSO, _VARIABLE, _AGENT = rdfs("seeAlso"), pb("variable"), prov("Agent")
# Without a marker, the rating of a class whose instances are in other partitions seems unused.
_MARKER_PROPERTIES = MARKER_PROPERTIES | dict.fromkeys((TYPE, SUBCLASS, rdf("predicate")), SUBCLASS)
_MARKER_PROPERTIES |= {GENERATION: HAD_ACTIVITY, REFERENCE_WORK: prov("used")}
_NO_PAIRS = np.empty((0, 2), np.int64)

ClassHierarchy = tuple[IntArray, list[tuple[Term, int]]]
"""The key pairs (class, subclass), shape (pair_count, 2); and the keys of the relevant classes."""


@dataclass(frozen=True)
class GraphSummary:
    """What every fragment needs of the whole graph.

    Attributes:
        axioms: The property axioms.
        has_domain: Whether a domain model links the claims that are bound to it.
        coupled_nodes: The nodes that checks couple. Each joins the nodes that look it up.
        has_triple_terms: Whether any term is a triple term.
        has_fact_iris: Whether a triple that is no result has the IRI of a fact.
    """

    axioms: Sequence[Triple]
    predicates: frozenset[Term]
    prefixes: Mapping[str, str]
    has_domain: bool
    coupled_nodes: frozenset[Term] = frozenset()
    has_triple_terms: bool = False
    has_fact_iris: bool = False

    @property
    def has_checks(self) -> bool:
        return GraphSchema(self.axioms, GraphMetadata(), {}).implies_checks(self.predicates)

    @property
    def citation_round_count(self) -> int:
        """The length of the longest path that ``add_citation_features`` must follow."""
        schema = GraphSchema(self.axioms, GraphMetadata(), {})
        # A check can make one citation of a source bear on another.
        if self.has_checks or not schema.implies_property(self.predicates, *FACT_PROPERTIES):
            return 0
        return 3 if schema.implies_property(self.predicates, REFERENCE_WORK) else 1


@dataclass(frozen=True)
class FragmentLinks:
    """The dependencies between the nodes of a fragment, as indices into its terms.

    Attributes:
        nodes: The nodes that may have results, or be named in a note.
        joins: The pairs that are in one component, shape (join_count, 2).
        lookups: The pairs of a node and a node of its context, shape (lookup_count, 2).
        triples: The triples to assess, shape (triple_count, 3).
        owners: For each triple, the node whose component gets it.
        rows: For each triple, its row in the quads, or -1 for a marker triple.
    """

    nodes: IntArray
    joins: IntArray
    lookups: IntArray
    triples: IntArray
    owners: IntArray
    rows: IntArray


class Fragment:
    """An arbitrary subset ``quads`` of a graph.

    Attributes:
        terms: The term of each node index.
        aliases: The pairs of terms that may be one node, shape (pair_count, 2).
    """

    def __init__(self, quads: Quads, summary: GraphSummary) -> None:
        schema = GraphSchema(summary.axioms, GraphMetadata(), summary.prefixes)
        properties = {name for p in summary.predicates for name, _ in schema.get_edge_properties(p)}
        self._layout = FeatureLayout(sorted({*properties, SUBCLASS, UNKNOWN, WIKIBASE_VALUE}))
        self._has_domain = summary.has_domain
        terms, triples = quads.terms, quads.rows[:, :3]
        is_unknown = _mark_terms(quads, find_unknown_pb_terms(terms))
        is_read = _mark_terms(quads, filter(schema.get_edge_properties, summary.predicates))
        is_read |= _mark_terms(quads, (*LABEL_PROPERTIES, *PROPERTY_AXIOMS))
        is_input = is_read[triples[:, 1]] | is_unknown[triples].any(axis=1)
        self._rows = np.flatnonzero(is_input & ~mark_description_rows(quads))
        triples = triples[self._rows]

        # Every IRI stays, because a literal may denote it only if the graph has it.
        is_kept = np.fromiter(map(is_iri, terms), np.bool_, len(terms))
        is_kept[triples] = True
        table, ids = Quads(), np.zeros(len(terms), np.int64)
        table.intern([MARKER_SUBJECT])
        ids[is_kept] = table.intern(map(terms.__getitem__, np.flatnonzero(is_kept).tolist()))
        self._triples, self._stated_count = ids[triples], len(table.terms)
        self._unknown_terms = ids[is_unknown & is_kept]
        self._edges, self._ownership = self._find_edges(schema, table.terms)
        self._add_shipped_edges(table)
        self._aliased_nodes, self.aliases = self._find_aliases(schema, table)
        self._fact_joins = self._fact_lookups = self._fact_predicates = _NO_PAIRS
        if summary.has_triple_terms or summary.has_fact_iris or properties & FACT_PROPERTIES:
            self._add_fact_edges(schema, table, summary.has_fact_iris)
        self._may_share = summary.citation_round_count > 0
        if self._may_share:
            table.intern([_AGENT])
        self._class_nodes = {
            term: node
            for term in (*DEFAULT_CLASSES, *RELEVANT_CLASSES)
            if (node := table.get_id(term)) is not None
        }
        markers = (_SEE_ALSO, _VARIABLE, *_MARKER_PROPERTIES.values())
        self._property_nodes = dict(zip(markers, table.intern(markers).tolist(), strict=True))
        self._coupled_nodes = np.flatnonzero(_mark_terms(table, summary.coupled_nodes))
        self.terms = table.terms

    def list_hierarchy(self, keys: IntArray) -> ClassHierarchy:
        """Return this fragment's class hierarchy, in terms of the global ``keys`` of its nodes."""
        subclass, equivalent = (self._get_edges(name) for name in (SUBCLASS, EQUIVALENT))
        pairs = keys[np.concatenate((subclass[:, ::-1], equivalent, equivalent[:, ::-1]))]
        present = self._class_nodes.keys() & RELEVANT_CLASSES
        return pairs, [(term, int(keys[self._class_nodes[term]])) for term in present]

    def compute_features(self, keys: IntArray, subclasses: Mapping[Term, IntArray]) -> FeatureMasks:
        """Return the features that this fragment's triples give its nodes."""
        layout = self._layout
        masks = layout.create_masks(len(self.terms))
        layout.set_feature(masks, self._aliased_nodes, HAS_LITERAL_ALIAS)
        layout.set_feature(masks, self._coupled_nodes, IS_COUPLED)
        for name, edges in self._edges.items():
            layout.set_feature(masks, edges[:, 0], (OUTGOING, name))
            layout.set_feature(masks, edges[:, 1], (INCOMING, name))
        instances, classes = self._get_edges(TYPE).T
        if self._may_share:
            no_values = [node for node in np.unique(classes) if NO_VALUE_PATH in self.terms[node]]
            layout.set_feature(
                masks, instances[np.isin(classes, no_values)], (OUTGOING, WIKIBASE_VALUE)
            )
        for term, class_keys in subclasses.items():
            layout.set_feature(masks, instances[np.isin(keys[classes], class_keys)], (CLASS, term))
        return masks

    def add_pointer_features(self, merged: FeatureMasks) -> FeatureMasks:
        """Return ``merged`` with the qualifiers of the qualified nodes that point to each node."""
        masks, classifier = merged.copy(), MaskEdgeClassifier(self._layout, merged)
        pointers = _stack_pairs(map(self._get_edges, POINTER_PROPERTIES))
        for qualifier, has_qualifier in classifier.group_by_qualifier(pointers[:, 0]):
            self._layout.set_feature(masks, pointers[has_qualifier, 1], (POINTER_TARGET, qualifier))
        return masks

    def add_citation_features(self, merged: FeatureMasks) -> FeatureMasks:
        """Return ``merged`` with what this fragment's citations show about their endpoints."""
        return CitationClassifier(self._layout, merged, self._edges).propagate_features()

    def build_links(self, merged: FeatureMasks) -> FragmentLinks:
        """Classify every edge by the ``merged`` features of all fragments."""
        has_alias = self._layout.has_feature(merged, HAS_LITERAL_ALIAS)
        is_literal = _mark_literals(self.terms)
        pairs: dict[EdgeDependency, list[IntArray]] = {key: [] for key in EdgeDependency}
        joins, lookups = pairs[EdgeDependency.JOIN], pairs[EdgeDependency.LOOKUP]
        mentioned = np.flatnonzero((has_alias & ~is_literal)[: self._stated_count])
        markers = [_make_pairs(self._property_nodes[_SEE_ALSO], mentioned)]
        is_shared, is_reference = self._mark_shared_nodes(merged)
        is_node = has_alias | ~is_literal
        for name, dependency, edges in self._classify_edges(merged, is_node, is_shared):
            pairs[dependency].append(edges)
            if dependency is not EdgeDependency.JOIN and name in _MARKER_PROPERTIES:
                targets = np.setdiff1d(edges[:, 1], self._unknown_terms)
                # A reference is replaced by its work, and is no entity.
                targets = targets[~is_reference[targets]]
                markers.append(_make_pairs(self._property_nodes[_MARKER_PROPERTIES[name]], targets))
        joins.append(self._fact_joins)
        lookups.append(self._fact_lookups)
        predicates = np.unique(self._fact_predicates[:, 1])
        markers.append(_make_pairs(self._property_nodes[SUBCLASS], predicates))
        is_coupled = self._layout.has_feature(merged, IS_COUPLED)
        joins += (edges[is_coupled[edges[:, 1]]] for edges in lookups)
        if self._has_domain:
            bound_claims = self._get_edges(_VARIABLE)[:, 0]
            joins.append(_make_pairs(self._property_nodes[_VARIABLE], bound_claims))
        defaults = [node for term, node in self._class_nodes.items() if term in DEFAULT_CLASSES]
        typo_subjects = np.intersect1d(self._unknown_terms, self._triples[:, 0])
        lookups += (_make_pairs(ROOT, np.array(n, np.int64)) for n in (defaults, typo_subjects))

        owners, owned_rows = self._ownership.T
        marker_triples = np.insert(_stack_pairs(markers), 0, ROOT, axis=1)
        endpoints = [self.aliases.ravel(), owners, *(e.ravel() for e in chain(*pairs.values()))]
        return FragmentLinks(
            nodes=np.flatnonzero(np.bincount(np.concatenate(endpoints))),
            joins=_stack_pairs(joins),
            lookups=_stack_pairs(lookups),
            triples=np.concatenate((self._triples[owned_rows], marker_triples)),
            owners=np.concatenate((owners, marker_triples[:, 2])),
            rows=np.concatenate((self._rows[owned_rows], np.full(len(marker_triples), -1))),
        )

    def _get_edges(self, name: Term) -> IntArray:
        return self._edges.get(name, _NO_PAIRS)

    def _mark_shared_nodes(self, merged: FeatureMasks) -> tuple[BoolArray, BoolArray]:
        """Return whether each node is shared, and whether it is a shared reference."""
        # A rating of all agents applies to a source only while a citation has it as its author.
        if (
            self._may_share
            and self._layout.has_only(merged, OUTGOING, ())[self._class_nodes[_AGENT]]
        ):
            citations = CitationClassifier(self._layout, merged, self._edges)
            is_shared = citations.mark_shared_nodes()
            return is_shared, is_shared & citations.is_reference
        return np.zeros(len(merged), np.bool_), np.zeros(len(merged), np.bool_)

    def _classify_edges(
        self, merged: FeatureMasks, is_node: BoolArray, is_shared: BoolArray
    ) -> Iterator[tuple[Term, EdgeDependency, IntArray]]:
        """Yield the edges between nodes, grouped by property and dependency."""
        classifier, node_count = MaskEdgeClassifier(self._layout, merged), len(self.terms)
        for name, edges in self._edges.items():
            edges = edges[is_node[edges[:, 1]]]
            if name in CITATION_PROPERTIES:
                yield name, EdgeDependency.LOOKUP, edges[is_shared[edges[:, 1]]]
                edges = edges[~is_shared[edges[:, 1]]]
            subjects, targets = classifier.signatures[edges].T
            keys, key_indices = np.unique(subjects * node_count + targets, return_inverse=True)
            dependencies = [
                classifier.classify_edge((key // node_count, name, key % node_count, None))
                for key in keys.tolist()
            ]
            for dependency in set(dependencies):
                is_match = np.array([other is dependency for other in dependencies])
                yield name, dependency, edges[is_match[key_indices]]

    def _find_edges(
        self, schema: GraphSchema, terms: Sequence[Term]
    ) -> tuple[dict[Term, IntArray], IntArray]:
        """Return the pairs (dependent node, target) by property, and the pairs (owner, triple)."""
        triples = self._triples
        unknown_rows = np.flatnonzero(np.isin(triples[:, 2], self._unknown_terms))
        edges = {UNKNOWN: [triples[unknown_rows, ::2]]}
        ownership = [_make_pairs(triples[unknown_rows, 0], unknown_rows)]
        for predicate in np.unique(triples[:, 1]).tolist():
            rows = np.flatnonzero(triples[:, 1] == predicate)
            endpoints, implied = triples[rows, ::2], schema.get_edge_properties(terms[predicate])
            for name, is_backward in implied:
                pairs = endpoints[:, ::-1] if is_backward else endpoints
                edges.setdefault(name, []).append(pairs)
                ownership.append(_make_pairs(pairs[:, 0], rows))
            if terms[predicate] in PROPERTY_AXIOMS:
                ownership.append(_make_pairs(ROOT, rows))
            elif not implied:
                ownership.append(_make_pairs(endpoints[:, 0], rows))
        return {name: _stack_pairs(pairs) for name, pairs in edges.items()}, _stack_pairs(ownership)

    def _add_shipped_edges(self, table: Quads) -> None:
        shipped = get_shipped_superclasses()
        classes = [term for term in shipped if table.get_id(term) is not None]
        for term in classes:
            classes += (parent for parent in shipped.get(term, ()) if parent not in classes)
        pairs = ((term, parent) for term in classes for parent in shipped.get(term, ()))
        shipped_edges = table.intern(chain.from_iterable(pairs)).reshape(-1, 2)
        self._edges[SUBCLASS] = _stack_pairs([self._get_edges(SUBCLASS), shipped_edges])

    def _add_fact_edges(self, schema: GraphSchema, table: Quads, has_fact_iris: bool) -> None:
        terms = table.terms
        subjects = _stack_pairs(map(self._get_edges, (rdf("subject"), WIKIBASE_STATEMENT)))
        link_predicates = [
            predicate
            for predicate in np.unique(self._triples[:, 1]).tolist()
            if (WIKIBASE_STATEMENT, True) in schema.get_edge_properties(terms[predicate])
        ]
        triples = self._triples[np.isin(self._triples[:, 1], link_predicates)]
        edges = list_fact_edges(
            terms,
            [(terms[node], terms[subject]) for node, subject in subjects.tolist()],
            [(terms[o], terms[p]) for _, p, o in triples.tolist()],
            has_fact_iris,
        )
        keys = [make_subject_key(terms[node]) for node in self.aliases.ravel().tolist()]
        self.aliases = _stack_pairs([self.aliases, table.intern(keys).reshape(-1, 2)])
        self._fact_joins, self._fact_lookups, self._fact_predicates = (
            _stack_pairs([table.intern(chain.from_iterable(pairs)).reshape(-1, 2)])
            for pairs in edges
        )

    def _find_aliases(self, schema: GraphSchema, table: Quads) -> tuple[IntArray, IntArray]:
        """Return the terms that a literal makes aliases, and all pairs of aliases."""
        terms, is_literal = table.terms, _mark_literals(table.terms)
        literal_triples = self._triples[is_literal[self._triples[:, 2]]].tolist()
        schema.record_triples((terms[s], terms[p], terms[o]) for s, p, o in literal_triples)
        aliased = table.intern(schema.aliases).astype(np.int64)
        pairs = ((term, alias) for term, aliases in schema.aliases.items() for alias in aliases)
        literal_aliases = table.intern(chain.from_iterable(pairs)).reshape(-1, 2)
        same_as = self._get_edges(SAME_AS)
        is_value = is_literal[same_as] & ~np.isin(same_as, aliased)
        return aliased, _stack_pairs([same_as[~is_value.any(axis=1)], literal_aliases])


def find_subclasses(hierarchies: Iterable[ClassHierarchy]) -> dict[Term, IntArray]:
    """Return, for each relevant class, the keys of itself and of all its subclasses."""
    children: dict[int, list[int]] = {}
    key_by_class: dict[Term, int] = {}
    for pairs, keys in hierarchies:
        key_by_class.update(keys)
        for parent, child in pairs.tolist():
            children.setdefault(parent, []).append(child)
    return {
        term: np.array([*find_reachable([key], children)], np.int64)
        for term, key in key_by_class.items()
    }


def _mark_terms(quads: Quads, terms: Iterable[Term]) -> BoolArray:
    """Return whether each term of ``quads`` is one of ``terms``."""
    mask = np.zeros(len(quads.terms), np.bool_)
    mask[[term_id for term_id in map(quads.get_id, terms) if term_id is not None]] = True
    return mask


def _mark_literals(terms: Sequence[Term]) -> BoolArray:
    return np.array([term[0] == '"' for term in terms], np.bool_)


def _make_pairs(first: IntArray | int, second: IntArray) -> IntArray:
    return np.column_stack(np.broadcast_arrays(first, second))


def _stack_pairs(pairs: Iterable[NDArray[np.integer]]) -> IntArray:
    return np.concatenate([_NO_PAIRS, *pairs], dtype=np.int64)
