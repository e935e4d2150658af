"""The mapping between PROV-DM records and PROV-O, used in both directions."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from prov.constants import PROV_RECORD_IDS_MAP
from prov.identifier import QualifiedName
from prov.model import PROV_REC_CLS, parse_xsd_datetime

from prov_belief.terms import Term, make_iri
from prov_belief.vocabulary import prov, rdf, rdfs

TYPE = rdf("type")
AT_TIME = prov("atTime")
MENTION_OF = prov("mentionOf")
IN_BUNDLE = prov("asInBundle")

ELEMENT_TYPE_BY_CLASS = {
    prov(name.title()): PROV_RECORD_IDS_MAP[name] for name in ("entity", "activity", "agent")
}

PROPERTY_BY_ATTRIBUTE = {
    prov(attribute)[1:-1]: predicate
    for attribute, predicate in {
        "type": TYPE,
        "label": rdfs("label"),
        "role": prov("hadRole"),
        "location": prov("atLocation"),
        "time": AT_TIME,
        "startTime": prov("startedAtTime"),
        "endTime": prov("endedAtTime"),
    }.items()
}
"""The PROV-O property for each attribute IRI that PROV-O renames."""

OPTIONAL_OBJECT_KEYWORDS = frozenset(
    {
        "used",
        "wasGeneratedBy",
        "wasInvalidatedBy",
        "wasStartedBy",
        "wasEndedBy",
        "wasAssociatedWith",
    }
)
"""The relations whose second argument is optional in PROV-DM."""

_MAX_UTC_OFFSET = timedelta(hours=14)


@dataclass(frozen=True, slots=True, eq=False)
class ProvRelationType:
    """A relation, whose first argument is the subject of its plain and its qualified form.

    Attributes:
        keyword: Its name in PROV-N and PROV-JSON.
        record_type: Its record type in ``prov``.
        arguments: Its formal attributes, in order.
        plain_property: The property from the first argument to the second.
        qualified_property: The property from the first argument to the qualifying node.
        rdf_class: The class of the qualifying node.
        argument_properties: The properties from that node to each argument after the first.
    """

    keyword: str
    record_type: QualifiedName
    arguments: tuple[QualifiedName, ...]
    plain_property: Term
    qualified_property: Term
    rdf_class: Term
    argument_properties: tuple[Term, ...]


def _make_provext_term(name: str) -> Term:
    """Return a term that PROV-JSONLD defines for a relation that PROV-O cannot qualify."""
    return make_iri(f"https://openprovenance.org/ns/provext#{name}")


def _define_relation(keyword: str, properties: str, *, provext: bool = False) -> ProvRelationType:
    record_type = PROV_RECORD_IDS_MAP[keyword]
    make_term = _make_provext_term if provext else prov
    return ProvRelationType(
        keyword,
        record_type,
        PROV_REC_CLS[record_type].FORMAL_ATTRIBUTES,
        plain_property=prov(keyword),
        qualified_property=make_term(f"qualified{record_type.localpart}"),
        rdf_class=make_term(record_type.localpart),
        argument_properties=tuple(map(make_term, properties.split())),
    )


DERIVATION = _define_relation("wasDerivedFrom", "entity hadActivity hadGeneration hadUsage")
BINARY_RELATIONS = (
    _define_relation("specializationOf", "generalEntity", provext=True),
    _define_relation("alternateOf", "alternate", provext=True),
    _define_relation("hadMember", "member", provext=True),
)
"""The relations for which ``prov`` requires both arguments."""
RELATIONS = (
    _define_relation("wasGeneratedBy", "activity atTime"),
    _define_relation("used", "entity atTime"),
    _define_relation("wasInformedBy", "activity"),
    _define_relation("wasStartedBy", "entity hadActivity atTime"),
    _define_relation("wasEndedBy", "entity hadActivity atTime"),
    _define_relation("wasInvalidatedBy", "activity atTime"),
    DERIVATION,
    _define_relation("wasAttributedTo", "agent"),
    _define_relation("wasAssociatedWith", "agent hadPlan"),
    _define_relation("actedOnBehalfOf", "agent hadActivity"),
    _define_relation("wasInfluencedBy", "influencer"),
    *BINARY_RELATIONS,
)

DERIVATION_SUBTYPES = {
    prov(class_name): (prov(property_name), prov(f"qualified{class_name}"))
    for class_name, property_name in {
        "Revision": "wasRevisionOf",
        "Quotation": "wasQuotedFrom",
        "PrimarySource": "hadPrimarySource",
    }.items()
}
"""The plain and the qualified property for each subclass of ``prov:Derivation``."""


def parse_record_time(text: str) -> datetime | None:
    """Parse ``text``, or return None if ``prov`` rejects it as the time of a record."""
    time = parse_xsd_datetime(text)
    return time if time and abs(time.utcoffset() or timedelta()) <= _MAX_UTC_OFFSET else None
