"""Reads the statement nodes of a Wikibase, and the units and precisions of their values."""

from collections.abc import Iterator

from prov_belief.fact_terms import NO_VALUE_PATH
from prov_belief.provenance.dialects import (
    QUANTITY_AMOUNT,
    QUANTITY_UNIT,
    TIME_PRECISION,
    WIKIBASE_FULL_VALUE,
    WIKIBASE_NORMALIZED_VALUE,
    WIKIBASE_STATEMENT,
    WIKIBASE_VALUE,
    get_direct_property,
)
from prov_belief.provenance.facts.values import StatedValue
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.terms import Term, Triple, get_text, is_blank, is_literal, make_literal
from prov_belief.vocabulary import rdf, xsd

# For each wikibase:timePrecision, the datatype and the number of trailing fields to drop.
_DATE_FORMATS = {"9": (xsd("gYear"), 2), "10": (xsd("gYearMonth"), 1)}
_SKOLEM_PATH = "/.well-known/genid/"


def iter_wikibase_statements(graph: GraphIndex) -> Iterator[tuple[int, Triple]]:
    """Yield each statement node with its triple. "No value" has its class as the object."""
    subjects: dict[tuple[Term, Term], list[Term]] = {}
    for subject, predicate, statement in graph.iter_triples(WIKIBASE_STATEMENT):
        subjects.setdefault((statement, get_direct_property(predicate)), []).append(subject)
    if not subjects:
        return
    values = [(s, get_direct_property(p), o) for s, p, o in graph.iter_triples(WIKIBASE_VALUE)]
    values += (
        (s, o.replace(NO_VALUE_PATH, "/prop/direct/"), o)
        for s, _, o in graph.iter_triples(rdf("type"))
        if NO_VALUE_PATH in o
    )
    for statement, direct, value in values:
        for subject in subjects.get((statement, direct), ()):
            yield graph.nodes.intern_term(statement), (subject, direct, value)


class WikibaseValues:
    """The value nodes of the statements in ``graph``."""

    def __init__(self, graph: GraphIndex) -> None:
        self._graph = graph
        self.statements = graph.get_relation(WIKIBASE_STATEMENT).inverse.subject_set

    def read_value(self, statement: int, value: Term) -> StatedValue:
        """Return the simple ``value`` of ``statement`` with what its value nodes add."""
        if not is_literal(value):
            return StatedValue(value, is_unknown=is_blank(value) or _SKOLEM_PATH in value)
        precision = self._find_term(statement, WIKIBASE_FULL_VALUE, TIME_PRECISION)
        if date_format := _DATE_FORMATS.get(precision and get_text(precision)):
            datatype, dropped_count = date_format
            date = get_text(value).partition("T")[0].rsplit("-", dropped_count)[0]
            return StatedValue(make_literal(date, datatype))
        return StatedValue(
            value,
            self._find_term(statement, WIKIBASE_FULL_VALUE, QUANTITY_UNIT),
            self._find_term(statement, WIKIBASE_NORMALIZED_VALUE, QUANTITY_AMOUNT),
            self._find_term(statement, WIKIBASE_NORMALIZED_VALUE, QUANTITY_UNIT),
        )

    def _find_term(self, statement: int, link: Term, name: Term) -> Term:
        """Return the end of the path ``link``/``name`` from ``statement``, or an empty string."""
        graph = self._graph
        ends = (
            graph.nodes.terms[end]
            for node in graph.get_relation(link).get_objects(statement)
            for end in graph.get_relation(name).get_objects(node)
        )
        return min(ends, default="")
