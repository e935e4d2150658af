"""Finds the triples that have a reifier, in each form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, compress, islice, product

import numpy as np

from prov_belief.dates import normalize_date
from prov_belief.fact_terms import (
    DENIED_SUBJECT,
    DESCRIPTION_PROPERTIES,
    FACT_PREFIX,
    MIDNIGHT,
    PERIOD,
    REIFIES,
    TRIPLE_PROPERTIES,
    split_triple_term,
)
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import EMPTY_SET, IndexSet
from prov_belief.graph.keys import MISSING, build_index_map, build_mask, factorize
from prov_belief.graph.relation import Relation
from prov_belief.provenance.dialects import (
    FUNCTIONAL_PROPERTY,
    GRAPH_CONTAINS,
    HAS_ASSERTION,
    PROV_NAMESPACE_VARIANTS,
    RETRACTION_PROPERTIES,
    WIKIBASE_STATEMENT,
)
from prov_belief.provenance.facts.wikibase import iter_wikibase_statements
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.relations import ProvRelations
from prov_belief.quads import Quads
from prov_belief.terms import Term, Triple, get_text, is_blank, is_iri, is_triple_term
from prov_belief.vocabulary import PREFIXES, pb, rdf

CLAIM_REFERENCES = tuple(
    map(pb, ("asserts", "denies", "about", "claim", "causedBy", "answer", "when"))
)
"""The properties whose object may be a fact."""

_TYPE = rdf("type")
_RESERVED_NAMESPACES = tuple(
    f"<{namespace}"
    for namespace in (
        *(PREFIXES["prov"], PREFIXES["pb"], *PROV_NAMESPACE_VARIANTS),
        "http://www.nanopub.org/nschema#",
    )
)


@dataclass(frozen=True)
class StatedTriples:
    """The triples that are facts. One may repeat.

    Attributes:
        by_reifier: From a reifier to indices into ``triples``. A triple term that is used as a
            claim is its own reifier.
        triple_terms: The triple term of each of the first ``triples``, in sort order.
        graphs: The reifiers that are named graphs.
        periods: The period of each of ``triples`` that is a dated value of a functional property.
    """

    triples: list[Triple]
    by_reifier: Relation
    triple_terms: list[Term]
    graphs: IndexSet
    periods: dict[int, str] = field(default_factory=dict)


def mark_description_rows(quads: Quads) -> BoolArray:
    """Return, for each quad, whether it is a result for which ``is_description`` holds."""
    is_description = np.zeros(len(quads), np.bool_)
    if predicates := [n for n in map(quads.get_id, DESCRIPTION_PROPERTIES) if n is not None]:
        terms = quads.terms
        rows = build_mask(np.array(predicates), len(terms))[quads.rows[:, 1]].nonzero()[0]
        subjects = quads.rows[rows, 0].tolist()
        is_description[rows] = [terms[subject].startswith(FACT_PREFIX) for subject in subjects]
    return is_description


def has_fact_forms(graph: GraphIndex) -> bool:
    """Return whether ``graph`` uses one of the forms that ``read_stated_triples`` reads."""
    names = REIFIES, TRIPLE_PROPERTIES[0], WIKIBASE_STATEMENT, HAS_ASSERTION, pb("graphFacts")
    return any(map(graph.has_property, names)) or bool(find_triple_term_claims(graph))


def find_triple_term_claims(graph: GraphIndex) -> IndexSet:
    """Return the triple terms that stand where a claim belongs."""
    if not (nodes := graph.nodes.find_prefix_range("<<")):
        return EMPTY_SET
    objects = np.concatenate([graph.get_relation(name).objects for name in CLAIM_REFERENCES])
    return IndexSet(objects[(objects >= nodes.start) & (objects < nodes.stop)])


def read_stated_triples(graph: GraphIndex, relations: ProvRelations) -> StatedTriples:
    claims, nodes = find_triple_term_claims(graph).array, graph.nodes.find_prefix_range("<<")
    stating = graph.get_relation(REIFIES) | Relation.from_columns(claims, claims)
    used = IndexSet(stating.objects).select_members(np.arange(nodes.start, nodes.stop))
    triple_terms = list(map(graph.nodes.terms.__getitem__, used.tolist()))
    triples = list(map(split_triple_term, triple_terms))
    is_kept = np.fromiter(map(is_fact, triples), np.bool_)
    triples, triple_terms = list(compress(triples, is_kept)), list(compress(triple_terms, is_kept))
    indices = build_index_map(used[is_kept], len(graph.nodes))[stating.objects]
    by_reifier = Relation.from_columns(
        stating.subjects[indices != MISSING], indices[indices != MISSING]
    )

    graphs, pairs = _find_fact_graphs(graph, relations), []
    described = IndexSet(*(relation.subjects for relation in relations.provenance_relations))
    # Without provenance, a negative assertion is an axiom that nobody reported.
    axioms = set(described.drop_members(find_denials(graph).array).tolist())
    for reifier, triple in chain(
        _iter_rdf_statements(graph),
        iter_wikibase_statements(graph),
        _iter_graph_contents(graph, graphs),
    ):
        if is_fact(triple) and reifier not in axioms:
            pairs.append((reifier, len(triples)))
            triples.append(triple)
    stated = StatedTriples(triples, by_reifier | Relation.from_pairs(pairs), triple_terms, graphs)
    return _split_periods(graph, stated) if graph.has_property(PERIOD) else stated


def find_denials(graph: GraphIndex) -> IndexSet:
    """Return the reifiers that deny their triple: each ``owl:NegativePropertyAssertion``."""
    return IndexSet(graph.get_subjects(DENIED_SUBJECT))


def find_functional_properties(graph: GraphIndex) -> IndexSet:
    if (node := graph.nodes.find_node(FUNCTIONAL_PROPERTY)) is None:
        return IndexSet()
    types = graph.get_relation(_TYPE)
    return IndexSet(types.subjects[types.objects == node])


def _split_periods(graph: GraphIndex, stated: StatedTriples) -> StatedTriples:
    """Repeat each value of a functional property for each period that its reifiers give."""
    nodes, functional = graph.nodes, find_functional_properties(graph)
    reifiers, indices = stated.by_reifier.subjects, stated.by_reifier.objects
    periods_by_reifier = graph.get_relation(PERIOD).edges
    periods = [
        min(normalize_date(get_text(nodes.terms[value])).removesuffix(MIDNIGHT) for value in values)
        if (values := periods_by_reifier.get(reifier))
        and nodes.intern_term(stated.triples[index][1]) in functional
        else ""
        for reifier, index in stated.by_reifier
    ]
    id_by_period = {period: index for index, period in enumerate(sorted(set(periods)))}
    period_ids = np.fromiter(map(id_by_period.__getitem__, periods), np.int64)
    new_indices, first_rows = factorize(indices, period_ids)
    old_indices = indices[first_rows].tolist()
    return StatedTriples(
        [stated.triples[index] for index in old_indices],
        Relation.from_columns(reifiers, new_indices),
        [stated.triple_terms[i] for i in old_indices if i < len(stated.triple_terms)],
        stated.graphs,
        {index: periods[row] for index, row in enumerate(first_rows.tolist()) if periods[row]},
    )


def is_fact(triple: Triple) -> bool:
    """Return whether ``triple`` is outside the vocabularies that describe provenance."""
    _, predicate, value = triple
    return not (
        value.startswith(_RESERVED_NAMESPACES) if predicate == _TYPE else _is_reserved(predicate)
    )


@cache
def _is_reserved(predicate: Term) -> bool:
    return predicate.startswith(_RESERVED_NAMESPACES) or predicate in (
        REIFIES,
        GRAPH_CONTAINS,
        *RETRACTION_PROPERTIES,
    )


def _find_fact_graphs(graph: GraphIndex, relations: ProvRelations) -> IndexSet:
    """Return the assertions of nanopublications, and the graphs that ``pb:graphFacts`` selects."""
    flags = graph.read_values("graphFacts")
    is_default = flags.pop(graph.nodes.intern_term(pb("Claim")), False)
    selected = [graph.get_relation(HAS_ASSERTION).objects]
    selected.append(np.array([node for node, flag in flags.items() if flag], np.int64))
    if is_default:
        selected += (relation.subjects for relation in relations.provenance_relations)
    excluded = IndexSet.from_iterable(node for node, flag in flags.items() if not flag)
    names = IndexSet(_get_graph_nodes(graph), graph.get_relation(GRAPH_CONTAINS).subjects)
    return IndexSet(names.select_members(excluded.drop_members(np.concatenate(selected))))


def _get_graph_nodes(graph: GraphIndex) -> IntArray:
    nodes: IntArray = graph.nodes.node_by_id[graph.quads.rows[:, 3]]
    return nodes


def _iter_graph_contents(graph: GraphIndex, graphs: IndexSet) -> Iterator[tuple[int, Triple]]:
    if not graphs:
        return
    nodes, terms = _get_graph_nodes(graph), graph.quads.terms
    is_read = graphs.mark_members(nodes)
    if graph.ignored_rows is not None:
        is_read &= ~graph.ignored_rows
    rows = graph.quads.rows[is_read, :3].tolist()
    for node, (s, p, o) in zip(nodes[is_read].tolist(), rows, strict=True):
        yield node, (terms[s], terms[p], terms[o])
    for node, value in graph.get_relation(GRAPH_CONTAINS).select_subjects(graphs):
        if is_triple_term(term := graph.nodes.terms[value]):
            yield node, split_triple_term(term)


def _iter_rdf_statements(graph: GraphIndex) -> Iterator[tuple[int, Triple]]:
    parts_by_statement: dict[Term, tuple[set[Term], ...]] = {}
    for index, name in enumerate(TRIPLE_PROPERTIES):
        for statement, _, term in graph.iter_triples(name):
            if statement not in parts_by_statement:
                parts_by_statement[statement] = set(), set(), set()
            parts_by_statement[statement][index].add(term)
    invalid = []
    for statement, parts in parts_by_statement.items():
        node = graph.nodes.intern_term(statement)
        triples = [(s, p, o) for s, p, o in islice(product(*parts), 2)]
        if len(triples) == 1 and _is_well_formed(triples[0]):
            yield node, triples[0]
        else:
            invalid.append(node)
    if invalid:
        message = (
            f"No fact was read from {graph.nodes.format_nodes(invalid)}. A statement needs exactly "
            "one rdf:subject that is no literal, one rdf:predicate that is an IRI, and one "
            "rdf:object."
        )
        graph.add_note("incomplete-statement", message, sorted(invalid))


def _is_well_formed(triple: Triple) -> bool:
    return (is_iri(triple[0]) or is_blank(triple[0])) and is_iri(triple[1])
