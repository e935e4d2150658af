"""The IRIs that are minted for facts, and the table that says what each stands for."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Context, Decimal, InvalidOperation
from hashlib import blake2s

import numpy as np
from numpy.typing import NDArray

from prov_belief.terms import (
    DEFAULT_GRAPH,
    Term,
    Triple,
    get_datatype,
    get_text,
    is_triple_term,
    make_boolean,
    map_inner_terms,
)
from prov_belief.vocabulary import PREFIXES, dcterms, owl, pb, rdf, xsd

FACT_PREFIX = "<urn:prov-belief:fact:"
"""The start of the IRI of a fact, and of the question or quantity that it answers."""

CITATION_PREFIX = "<urn:prov-belief:citation:"

TRIPLE_PROPERTIES = rdf("subject"), rdf("predicate"), rdf("object")
DENIED_SUBJECT = owl("sourceIndividual")
"""The ``rdf:subject`` of an ``owl:NegativePropertyAssertion``."""
REIFIES = rdf("reifies")
PERIOD = dcterms("temporal")
"""Leads from a reifier, or from a fact, to the time at which its triple holds."""
DESCRIPTION_PROPERTIES = (*TRIPLE_PROPERTIES, REIFIES, PERIOD)
"""The properties that are results where their subject starts with ``FACT_PREFIX``."""

GRAPH_FACTS_QUAD = pb("Claim"), pb("graphFacts"), make_boolean(True), DEFAULT_GRAPH
"""What the option ``graph_facts`` adds to the data."""

MIDNIGHT = "T00:00:00Z"
"""The end of each ``xsd:dateTime`` that a Wikibase writes for a date."""

NO_VALUE_PATH = "/prop/novalue/"
"""Marks the class of the Wikibase statements that say that a property has no value."""

_DIRECT_PROPERTY = re.compile(r"/prop/direct/(?=P\d+>$)")
_FORM_SUFFIXES = TRIPLE_PROPERTIES[0], DENIED_SUBJECT, pb("graphFacts"), "nschema#hasAssertion>"
_XSD_MARKER = f'"^^<{PREFIXES["xsd"]}'
_FLOAT_TYPES = frozenset(map(xsd, ("double", "float")))
_NUMERIC_TYPES = _FLOAT_TYPES.union(
    map(xsd, ("decimal", "integer", "long", "int", "short", "byte")),
    (xsd(f"unsigned{name}") for name in ("Long", "Int", "Short", "Byte")),
    (xsd(f"{name}Integer") for name in ("positive", "negative", "nonPositive", "nonNegative")),
)
_DATE_TIME_TYPES = frozenset(map(xsd, ("dateTime", "dateTimeStamp")))
_ZONED_TYPES = frozenset(map(xsd, ("date", "time", "gYear", "gYearMonth")))
_BOOLEAN_TEXTS = {"1": "true", "0": "false"}


@dataclass
class FactTable:
    """What the minted IRIs in an expanded table of quads stand for.

    Attributes:
        triples: The triple of each fact. Of equal literals, it has the first in sort order.
        triple_terms: The triple terms by which the data states facts.
        triple_term_facts: The index in ``triples`` of the fact of each of those.
        questions: The subject and the functional property of each question or quantity.
        remainders: The question of each answer "none of these".
        citations: The source, else an author or the activity, of each minted report.
        authors: An author or the activity of each reifier that is a report itself.
        sources: The sources that make statements only through citations, and the graphs of
            several facts. They get no belief.
        reifiers: The fact of each named reifier that has just one.
        periods: The period of each dated fact, and of its question or quantity.
        scopes: The period of a fact; what separates the questions of one subject and property.
        ranks: For a value that is less specific than others, a number that grows with that.
    """

    triples: dict[Term, Triple] = field(default_factory=dict)
    triple_terms: list[Term] = field(default_factory=list)
    triple_term_facts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    questions: dict[Term, tuple[Term, Term]] = field(default_factory=dict)
    remainders: dict[Term, Term] = field(default_factory=dict)
    citations: dict[Term, Term] = field(default_factory=dict)
    authors: dict[Term, Term] = field(default_factory=dict)
    sources: list[Term] = field(default_factory=list)
    reifiers: dict[Term, Term] = field(default_factory=dict)
    periods: dict[Term, str] = field(default_factory=dict)
    scopes: dict[Term, str] = field(default_factory=dict)
    ranks: dict[Term, int] = field(default_factory=dict)


def is_description(subject: Term, predicate: Term) -> bool:
    """Return whether a triple is a result that says what a fact or a quantity is about."""
    return predicate in DESCRIPTION_PROPERTIES and subject.startswith(FACT_PREFIX)


def may_have_facts(terms: Iterable[Term]) -> bool:
    """Return False if no triple has provenance in a graph with ``terms``."""
    return any(
        term.startswith("<<") or term.endswith(_FORM_SUFFIXES) or "/prop/statement/" in term
        for term in terms
    )


def make_fact_iri(subject: Term, predicate: Term, value: Term) -> Term:
    """Return the IRI of a triple. It is the same for equal literals in any lexical form."""
    key = value if value.startswith("<h") else canonicalize_value(value)
    return make_hash_iri(FACT_PREFIX, f"{subject} {predicate} {key}")


def make_hash_iri(prefix: str, key: str) -> Term:
    return f"{prefix}{blake2s(key.encode(errors='replace'), digest_size=16).hexdigest()}>"


def get_entity_iri(predicate: Term) -> Term:
    """Return the IRI that has the label of a Wikibase ``predicate``; else ``predicate`` itself."""
    return _DIRECT_PROPERTY.sub("/entity/", predicate) if "/prop/" in predicate else predicate


def make_triple_term(triple: Triple) -> Term:
    return "<<( {} {} {} )>>".format(*triple)


def split_triple_term(term: Term) -> Triple:
    subject, predicate, value = term[4:-4].split(" ", 2)
    return subject, predicate, value


def parse_numeric_literal(term: Term) -> Decimal | None:
    """Return the value of ``term`` if it is a finite literal of a numeric XSD datatype."""
    if term[0] != '"' or (datatype := get_datatype(term)) not in _NUMERIC_TYPES:
        return None
    try:
        text = get_text(term)
        number = Decimal(repr(float(text)) if datatype in _FLOAT_TYPES else text)
    except InvalidOperation, ValueError:
        return None
    return number if number.is_finite() else None


def canonicalize_value(term: Term) -> str:
    """Return a key that is equal for terms with one value, such as ``17`` and ``1.7e1``."""
    if term[0] != '"':
        return map_inner_terms(term, canonicalize_value) if is_triple_term(term) else term
    if _XSD_MARKER not in term:
        return term if term.isascii() else unicodedata.normalize("NFC", term)
    if (number := parse_numeric_literal(term)) is not None:
        return str(number.normalize(Context(len(term), traps=[])) or 0)
    datatype, text = get_datatype(term), get_text(term).strip()
    if datatype == xsd("boolean"):
        text = _BOOLEAN_TEXTS.get(text, text)
    elif datatype in _DATE_TIME_TYPES:
        datatype, text = xsd("dateTime"), _canonicalize_time(text)
    elif datatype in _ZONED_TYPES and text.endswith(("+00:00", "-00:00")):
        text = f"{text[:-6]}Z"
    return f'"{text}"^^{datatype}'


def _canonicalize_time(text: str) -> str:
    try:
        time = datetime.fromisoformat(text)
        return (time.astimezone(UTC) if time.tzinfo else time).isoformat()
    except ValueError, OverflowError:
        return text
