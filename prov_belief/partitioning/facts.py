"""The edges that keep all facts about one subject in one component.

They join the *subject key*, and only look up the subject itself. So a link between two subjects
joins nothing, and brings just the labels and synonyms of its object.
"""

from collections.abc import Container, Iterator, Mapping, Sequence

from prov_belief.fact_terms import FACT_PREFIX, FactTable, get_entity_iri, split_triple_term
from prov_belief.provenance.dialects import get_direct_property
from prov_belief.terms import Term, is_literal, is_triple_term

_KEY_PREFIX = "_:facts-about:"
_ALL_FACTS_KEY = "_:all-facts"

Pairs = list[tuple[Term, Term]]


def make_subject_key(subject: Term) -> Term:
    return _KEY_PREFIX + subject


def parse_subject_key(node: Term) -> Term | None:
    return node.removeprefix(_KEY_PREFIX) if node.startswith(_KEY_PREFIX) else None


def list_fact_edges(
    terms: Sequence[Term], statements: Pairs, links: Pairs, has_fact_iris: bool
) -> tuple[Pairs, Pairs, Pairs]:
    """Return the joined pairs, each node with one that it looks up, and each with its predicate.

    Args:
        statements: Each statement node with its subject.
        links: Each Wikibase statement node with its ``p:`` property.
        has_fact_iris: Whether the graph names a fact by its IRI, which does not show its subject.
    """
    triples = {term: split_triple_term(term) for term in terms if is_triple_term(term)}
    subjects = [*statements, *((term, triple[0]) for term, triple in triples.items())]
    joins = [(node, make_subject_key(subject)) for node, subject in subjects]
    if has_fact_iris:
        joins += [(node, _ALL_FACTS_KEY) for node, _ in subjects]
        joins += ((term, _ALL_FACTS_KEY) for term in terms if term.startswith(FACT_PREFIX))
    predicates = [(node, get_direct_property(predicate)) for node, predicate in links]
    predicates += ((term, triple[1]) for term, triple in triples.items())
    lookups = [*predicates, *((term, part) for term in triples for part in iter_term_nodes(term))]
    lookups += [
        (node, entity) for node, term in predicates if (entity := get_entity_iri(term)) != term
    ]
    return joins, lookups, predicates


def select_minted_nodes(facts: FactTable, nodes: Container[Term]) -> Iterator[Term]:
    """Yield the facts, questions and quantities whose subject key is among ``nodes``."""
    described: tuple[Mapping[Term, Sequence[Term]], ...] = facts.triples, facts.questions
    for terms_by_iri in described:
        yield from (iri for iri, t in terms_by_iri.items() if make_subject_key(t[0]) in nodes)


def iter_term_nodes(triple_term: Term) -> Iterator[Term]:
    """Yield the terms in ``triple_term`` at any depth, except literals."""
    while is_triple_term(triple_term):
        *nodes, triple_term = split_triple_term(triple_term)
        yield from nodes
    if not is_literal(triple_term):
        yield triple_term
