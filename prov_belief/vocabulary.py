"""The terms that the code knows. ``ontologies/prov-belief.ttl`` defines the ``pb:`` ones."""

from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from prov_belief.terms import Term, make_iri

PREFIXES = {
    "pb": "https://w3id.org/prov-belief#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "dcterms": "http://purl.org/dc/terms/",
}


def _make_term(prefix: str, name: str) -> Term:
    return make_iri(PREFIXES[prefix] + name)


pb = partial(_make_term, "pb")
prov = partial(_make_term, "prov")
rdf = partial(_make_term, "rdf")
rdfs = partial(_make_term, "rdfs")
owl = partial(_make_term, "owl")
xsd = partial(_make_term, "xsd")
dcterms = partial(_make_term, "dcterms")

URL = make_iri("http://schema.org/url")
FILE_NAME = make_iri("https://w3id.org/cwl/prov#basename")


class ValueType(Enum):
    """What the object of a ``pb:`` property must be."""

    PROBABILITY = auto()
    NUMBER = auto()
    POSITIVE_NUMBER = auto()
    COUNT = auto()
    BOOLEAN = auto()
    BOOLEAN_OR_PROBABILITY = auto()
    TEXT = auto()
    DURATION = auto()
    LABEL = auto()
    COMBINING_RULE = auto()
    NODE = auto()


class SubjectType(Enum):
    """What the subject of a ``pb:`` property may be."""

    CLAIM = auto()
    CLAIM_OR_CLASS = auto()
    """A claim, a question, or a class whose instances inherit the value."""
    REPORT = auto()
    AGENT = auto()
    RATED = auto()
    """An entity, activity, plan, agent or class. Entities inherit the nearest value."""
    COMPONENT_OR_CLASS = auto()
    """An entity, activity, plan, agent or class. Only a class's instances inherit the value."""
    COMPONENT = auto()
    CHECK = auto()
    GRAPH = auto()
    """A named graph, or ``pb:Claim`` for the default of those that have provenance."""
    DETAIL = auto()
    """An estimate, a claim about a quantity, or a row or cell of a table."""
    DECISION = auto()


class InputProperty(NamedTuple):
    subject_type: SubjectType
    value_type: ValueType


INPUT_PROPERTIES = {
    "prior": InputProperty(SubjectType.CLAIM, ValueType.PROBABILITY),
    "answer": InputProperty(SubjectType.CLAIM, ValueType.NODE),
    "causedBy": InputProperty(SubjectType.CLAIM, ValueType.NODE),
    "verified": InputProperty(SubjectType.CLAIM, ValueType.BOOLEAN),
    "variable": InputProperty(SubjectType.CLAIM, ValueType.TEXT),
    "state": InputProperty(SubjectType.CLAIM, ValueType.TEXT),
    "baseRate": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.PROBABILITY),
    "answerRate": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.NODE),
    "sharedError": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.PROBABILITY),
    "sharedConfusion": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.NODE),
    "ambiguity": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.PROBABILITY),
    "rival": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.NODE),
    "misleadingRate": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.PROBABILITY),
    "misleadingConfusion": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.NODE),
    "hardRate": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.PROBABILITY),
    "hardConfusion": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.NODE),
    "halfLife": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.DURATION),
    "graphFacts": InputProperty(SubjectType.GRAPH, ValueType.BOOLEAN),
    "noise": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.POSITIVE_NUMBER),
    "relativeNoise": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.POSITIVE_NUMBER),
    "noiseSpread": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.POSITIVE_NUMBER),
    "overestimateRate": InputProperty(SubjectType.CLAIM_OR_CLASS, ValueType.PROBABILITY),
    "quantity": InputProperty(SubjectType.DETAIL, ValueType.NODE),
    "minValue": InputProperty(SubjectType.DETAIL, ValueType.NUMBER),
    "maxValue": InputProperty(SubjectType.DETAIL, ValueType.NUMBER),
    "minExclusive": InputProperty(SubjectType.DETAIL, ValueType.NUMBER),
    "maxExclusive": InputProperty(SubjectType.DETAIL, ValueType.NUMBER),
    "unit": InputProperty(SubjectType.DETAIL, ValueType.TEXT),
    "asserts": InputProperty(SubjectType.REPORT, ValueType.NODE),
    "denies": InputProperty(SubjectType.REPORT, ValueType.NODE),
    "confidence": InputProperty(SubjectType.REPORT, ValueType.PROBABILITY),
    "estimates": InputProperty(SubjectType.REPORT, ValueType.NODE),
    "about": InputProperty(SubjectType.REPORT, ValueType.NODE),
    "retracted": InputProperty(SubjectType.REPORT, ValueType.BOOLEAN),
    "sensitivity": InputProperty(SubjectType.RATED, ValueType.PROBABILITY),
    "specificity": InputProperty(SubjectType.RATED, ValueType.PROBABILITY),
    "accuracy": InputProperty(SubjectType.RATED, ValueType.PROBABILITY),
    "trust": InputProperty(SubjectType.RATED, ValueType.PROBABILITY),
    "combine": InputProperty(SubjectType.RATED, ValueType.COMBINING_RULE),
    "atLeast": InputProperty(SubjectType.RATED, ValueType.COUNT),
    "row": InputProperty(SubjectType.RATED, ValueType.NODE),
    "independent": InputProperty(SubjectType.RATED, ValueType.BOOLEAN),
    "correlated": InputProperty(SubjectType.RATED, ValueType.BOOLEAN),
    "firstHand": InputProperty(SubjectType.RATED, ValueType.BOOLEAN_OR_PROBABILITY),
    "confusion": InputProperty(SubjectType.RATED, ValueType.NODE),
    "copies": InputProperty(SubjectType.AGENT, ValueType.NODE),
    "outlierRate": InputProperty(SubjectType.RATED, ValueType.PROBABILITY),
    "exactRate": InputProperty(SubjectType.RATED, ValueType.PROBABILITY),
    "relativePrecision": InputProperty(SubjectType.RATED, ValueType.POSITIVE_NUMBER),
    "meanError": InputProperty(SubjectType.RATED, ValueType.NUMBER),
    "faultRate": InputProperty(SubjectType.COMPONENT_OR_CLASS, ValueType.PROBABILITY),
    "perRun": InputProperty(SubjectType.COMPONENT_OR_CLASS, ValueType.BOOLEAN),
    "detectability": InputProperty(SubjectType.COMPONENT_OR_CLASS, ValueType.PROBABILITY),
    "failed": InputProperty(SubjectType.COMPONENT, ValueType.BOOLEAN),
    "unfinished": InputProperty(SubjectType.COMPONENT, ValueType.BOOLEAN),
    "overwrittenBy": InputProperty(SubjectType.COMPONENT, ValueType.NODE),
    "checks": InputProperty(SubjectType.CHECK, ValueType.NODE),
    "passed": InputProperty(SubjectType.CHECK, ValueType.BOOLEAN),
    "claim": InputProperty(SubjectType.DETAIL, ValueType.NODE),
    "probability": InputProperty(SubjectType.DETAIL, ValueType.PROBABILITY),
    "when": InputProperty(SubjectType.DETAIL, ValueType.NODE),
    "actual": InputProperty(SubjectType.DETAIL, ValueType.LABEL),
    "reported": InputProperty(SubjectType.DETAIL, ValueType.LABEL),
    "action": InputProperty(SubjectType.DECISION, ValueType.NODE),
    "outcome": InputProperty(SubjectType.DECISION, ValueType.NODE),
    "ifTrue": InputProperty(SubjectType.DECISION, ValueType.NUMBER),
    "ifFalse": InputProperty(SubjectType.DECISION, ValueType.NUMBER),
    "cost": InputProperty(SubjectType.DECISION, ValueType.NUMBER),
}
"""The registry of the ``pb:`` properties that are read as input, by local name."""


def select_properties(
    subject_type: SubjectType | None = None, *value_types: ValueType
) -> tuple[str, ...]:
    """Return the names of the input properties with these types; by default, with any."""
    return tuple(
        name
        for name, entry in INPUT_PROPERTIES.items()
        if subject_type in (None, entry.subject_type)
        and (not value_types or entry.value_type in value_types)
    )


FAULT_RATINGS = select_properties(SubjectType.COMPONENT_OR_CLASS)
RATING_PROPERTIES = (*select_properties(SubjectType.RATED), *FAULT_RATINGS)
CLASS_PROPERTIES = select_properties(SubjectType.CLAIM_OR_CLASS)
CONFUSION_PROPERTIES = (
    "confusion",
    "sharedConfusion",
    "rival",
    "misleadingConfusion",
    "hardConfusion",
)
"""The tables whose cells map one label to another."""
NODE_PROPERTIES = select_properties(None, ValueType.NODE, ValueType.COMBINING_RULE)
# The record of how a rating was learned. No belief depends on these.
LEARNING_NAMES = ("learned", "learnedBy", "property", "lower", "upper", "count")
RESULT_PROPERTIES = (
    "belief",
    "logOdds",
    "sources",
    "assumedPrior",
    "unsupported",
    *("median", "intervalLower", "intervalUpper"),
    "credibility",
    "effectiveSensitivity",
    "effectiveSpecificity",
    "integrity",
    "faultProbability",
    "error",
    "version",
    "asOf",
    *("expectedUtility", "bestAction", "valueOfPerfectInformation"),
    *("inquiry", "ask", "read", "verify", "tellsAbout", "expectedGain", "netGain"),
    "problem",
)
GRADE_CLASSES = (
    *(f"Reliability{letter}" for letter in "ABCDEF"),
    *(f"Credibility{digit}" for digit in "123456"),
)
"""The Admiralty grades of sources and of reports."""
CLASSES = (
    *GRADE_CLASSES,
    *("Claim", "Question", "Quantity", "NonEvidence", "Source", "Process"),
    *("Assessment", "Learning", "Decision"),
)
COMBINING_RULES = ("Majority", "Any", "All", "Average")
PB_NAMES = (*INPUT_PROPERTIES, *RESULT_PROPERTIES, *CLASSES, *COMBINING_RULES, *LEARNING_NAMES)

RESULT_PREDICATES = frozenset(map(pb, RESULT_PROPERTIES))
PROPERTY_AXIOMS = rdfs("subPropertyOf"), owl("equivalentProperty"), owl("inverseOf")
OPENLINEAGE_NAMESPACE = "urn:openlineage:"

NONE_OF_THESE = "none of these"
"""The label of the answer that stands for every answer that a question does not list."""

OPEN_VALUE_COUNT = 5
"""An open question counts as one with this many values: a wrong report gives one of four others."""
