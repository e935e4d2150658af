"""Decides whether a store is *plain*: valid, and in the terms that a recorded history has.

Those are what ``Recorder`` and ``learn`` write, and questions. In a plain graph a triple affects a
claim only if it defines or states that claim's question, or is reached from one of its reports or a
default class along the direction of the triples.
"""

from collections.abc import Iterable

from prov_belief.assessment import create_compiler
from prov_belief.fact_terms import FACT_PREFIX
from prov_belief.instants import parse_instant
from prov_belief.partitioning.components import DEFAULT_CLASSES
from prov_belief.provenance.values import PARSERS
from prov_belief.quads import Quads
from prov_belief.stores.backend import Backend
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Quad,
    Term,
    Triple,
    get_text,
    is_iri,
    is_literal,
    make_iri,
)
from prov_belief.vocabulary import (
    INPUT_PROPERTIES,
    LEARNING_NAMES,
    PREFIXES,
    dcterms,
    pb,
    prov,
    rdf,
    rdfs,
)

_PARSERS = {
    pb(name): PARSERS[INPUT_PROPERTIES[name].value_type]
    for name in (
        *("prior", "verified", "confidence", "probability", "retracted", "passed", "failed"),
        *("accuracy", "sensitivity", "specificity", "trust", "combine", "independent"),
        *("firstHand", "faultRate", "detectability", "perRun", "correlated", "unfinished"),
        *("baseRate", "hardRate", "misleadingRate", "minValue", "maxValue"),
        *("outlierRate", "exactRate", "relativePrecision", "meanError", "overestimateRate"),
        *("noise", "relativeNoise", "noiseSpread"),
    )
} | {
    prov(f"{event}AtTime"): lambda term: parse_instant(get_text(term))
    for event in ("generated", "invalidated", "started", "ended")
}
_CONFUSION = pb("confusion")
_LABEL_PROPERTIES = frozenset((rdf("value"), pb("actual"), pb("reported")))
_TABLE_PROPERTIES = frozenset(
    map(pb, ("confusion", "answerRate", "hardConfusion", "misleadingConfusion"))
)
_NODE_PROPERTIES = _TABLE_PROPERTIES.union(
    (
        pb("answer"),
        *map(pb, ("asserts", "denies", "estimates", "claim", "checks", "overwrittenBy")),
        *map(prov, ("wasDerivedFrom", "wasRevisionOf", "wasGeneratedBy", "used", "atLocation")),
        *map(prov, ("wasAttributedTo", "wasAssociatedWith", "qualifiedAssociation")),
        *map(prov, ("hadPlan", "agent")),
    )
)
_IGNORED_PROPERTIES = frozenset(
    (
        rdfs("label"),
        *map(pb, LEARNING_NAMES),
        dcterms("title"),
        *(make_iri(f"https://schema.org/{name}") for name in ("actionStatus", "error")),
    )
)
_CLASSES = frozenset(
    (
        *map(prov, ("Entity", "Activity", "Agent", "SoftwareAgent", "Association")),
        *map(pb, ("Claim", "Question", "Quantity", "Learning")),
    )
)
_RATED_CLASSES = DEFAULT_CLASSES | {prov("Collection")}
_RESERVED_STARTS = FACT_PREFIX, "<<", f"<{PREFIXES['pb']}", f"<{PREFIXES['prov']}"


class PlainGraphMonitor:
    """Tracks whether ``backend``, which holds ``quads`` besides its results, is plain.

    Attributes:
        predicates: Every predicate that it has had, unless that is ignored.
    """

    def __init__(self, backend: Backend, quads: Iterable[Quad]) -> None:
        self._backend = backend
        self.predicates: set[Term] = set()
        self._other_triples: set[Triple] = set()
        self._unchecked_values: set[tuple[Term, Term]] = set()
        self._are_tables_valid: bool | None = None
        self._cells: set[Term] = set()
        self.record_changes(quads)

    def record_changes(self, quads: Iterable[Quad]) -> None:
        """Record ``quads``, each of which is added or removed."""
        for subject, predicate, value, _ in quads:
            if not subject or predicate in _IGNORED_PROPERTIES:
                continue
            self.predicates.add(predicate)
            if predicate == _CONFUSION or subject in self._cells:
                self._are_tables_valid = None
            if not _is_plain(subject, predicate, value):
                self._other_triples.add((subject, predicate, value))
            elif predicate in _PARSERS:
                self._unchecked_values.add((subject, predicate))

    def is_plain(self) -> bool:
        match_triples = self._backend.triples
        while self._other_triples:
            if any(match_triples(*(triple := next(iter(self._other_triples))))):
                return False
            self._other_triples.remove(triple)
        while self._unchecked_values:
            pair = self._unchecked_values.pop()
            if len(set(match_triples(*pair, None))) > 1:
                self._unchecked_values.add(pair)
                return False
        if self._are_tables_valid is None:
            self._are_tables_valid = self._validate_confusion_tables()
        return self._are_tables_valid

    def _validate_confusion_tables(self) -> bool:
        triples = list(self._backend.triples(None, _CONFUSION, None))
        self._cells = {cell for _, _, cell in triples}
        if not triples:
            return True
        triples += (t for cell in self._cells for t in self._backend.triples(cell, None, None))
        quads = Quads((*triple, DEFAULT_GRAPH) for triple in triples)
        notes = create_compiler(quads, is_partial=True).tables.graph.notes
        return not any(note.is_problem for note in notes)


def _is_plain(subject: Term, predicate: Term, value: Term) -> bool:
    if subject.startswith(_RESERVED_STARTS) and not (
        subject in _RATED_CLASSES and (predicate in _PARSERS or predicate in _TABLE_PROPERTIES)
    ):
        return False
    if predicate in _NODE_PROPERTIES:
        return not (is_literal(value) or value.startswith(_RESERVED_STARTS))
    if predicate in _LABEL_PROPERTIES:
        return is_literal(value)
    if predicate not in _PARSERS:
        return predicate == rdf("type") and value in _CLASSES
    try:
        _PARSERS[predicate](value)
    except ValueError:
        return False
    return is_literal(value) or (is_iri(value) and predicate == pb("combine"))
