"""The record keywords that are read in every syntax: PROV's, PROV-Dictionary's and the IVOA's."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from prov.constants import ADDITIONAL_N_MAP, PROV, PROV_BASE_CLS, PROV_RECORD_IDS_MAP
from prov.model import PROV_REC_CLS

from prov_belief.formats.documents.references import VOPROV

JsonObject = dict[str, Any]

STANDARD_PREFIXES = ("prov", "provext", "voprov")
"""The prefixes that a keyword or an argument may have. ProvToolbox writes ``provext``."""


@dataclass(frozen=True, slots=True)
class RecordSyntax:
    """The syntax of one record keyword.

    Attributes:
        keyword: The keyword, in its standard letter case.
        base_keyword: The PROV-DM or PROV-Dictionary keyword as which the record is read.
        arguments: The PROV-JSON key of each argument by its local name, in PROV-N order.
        subtype: The name of the ``prov:type`` that the keyword implies.
        text_arguments: The attributes whose values follow the arguments in PROV-N.
    """

    keyword: str
    base_keyword: str
    arguments: dict[str, str] = field(default_factory=dict)
    subtype: str | None = None
    text_arguments: tuple[str, ...] = ()

    @property
    def is_element(self) -> bool:
        return self.base_keyword in ("entity", "activity", "agent")

    @property
    def is_ivoa(self) -> bool:
        return VOPROV in (self.subtype or "")

    @property
    def required_keys(self) -> list[str]:
        """The arguments without which ``prov`` skips the record."""
        is_strict = self.keyword in ("specializationOf", "alternateOf", "hadMember", "mentionOf")
        return list(self.arguments.values()) if is_strict else []

    def get_argument_key(self, name: str) -> str | None:
        """Return the PROV-JSON key of the argument ``name``, which may lack its prefix."""
        return self.arguments.get(_strip_prefix(name))


def _strip_prefix(name: str) -> str:
    prefix, colon, local = name.partition(":")
    return local if colon and prefix in STANDARD_PREFIXES else name


def _define_syntax(keyword: str, arguments: list[str]) -> RecordSyntax:
    return RecordSyntax(keyword, keyword, {name: f"prov:{name}" for name in arguments})


CORE_SYNTAXES = {
    keyword: _define_syntax(
        keyword, [name.localpart for name in PROV_REC_CLS[record_type].FORMAL_ATTRIBUTES]
    )
    for keyword, record_type in PROV_RECORD_IDS_MAP.items()
    if record_type in PROV_REC_CLS
}
DICTIONARY_SYNTAXES = {
    keyword: _define_syntax(keyword, arguments)
    for keyword, arguments in {
        "derivedByInsertionFrom": ["after", "before", "key-entity-set"],
        "derivedByRemovalFrom": ["after", "before", "key-set"],
        "hadDictionaryMember": ["dictionary", "entity", "key"],
    }.items()
}


def _define_subtypes() -> Iterator[RecordSyntax]:
    """Yield the keywords that imply a type, such as ``person`` and ``wasRevisionOf``."""
    keyword_by_type = {record_type: name for name, record_type in PROV_RECORD_IDS_MAP.items()}
    for subtype, keyword in ADDITIONAL_N_MAP.items():
        if subtype.namespace == PROV:  # Importing voprov extends the tables of `prov`.
            base = CORE_SYNTAXES[keyword_by_type[PROV_BASE_CLS[subtype]]]
            yield replace(base, keyword=keyword, subtype=str(subtype))
    yield RecordSyntax("dictionary", "entity", subtype="prov:Dictionary")
    yield RecordSyntax("emptyDictionary", "entity", subtype="prov:EmptyDictionary")


def _define_ivoa_records() -> Iterator[RecordSyntax]:
    """Yield the IVOA Provenance Data Model's keywords, mapped as by voprov's W3C export."""
    name, role = "prov:name", "prov:role"
    value_type, content_type = f"<{VOPROV}valueType>", f"<{VOPROV}contentType>"
    for keyword, text_arguments in {
        "datasetEntity": (),
        "valueEntity": (),
        "parameter": (name, "prov:value"),
        "configFile": (name, "prov:location"),
        "activityDescription": (name,),
        "entityDescription": (name,),
        "usageDescription": (role,),
        "generationDescription": (role,),
        "valueDescription": (name, value_type),
        "parameterDescription": (name, value_type),
        "datasetDescription": (name, content_type),
        "configFileDescription": (name, content_type),
    }.items():
        subtype = f"<{VOPROV}{keyword[0].upper()}{keyword[1:]}>"
        yield RecordSyntax(keyword, "entity", {}, subtype, text_arguments)
    for keyword, class_name, subject, target in (
        ("isDescribedBy", "DescriptionRelation", "described", "descriptor"),
        ("isRelatedTo", "RelatedToRelation", "related", "relator"),
        ("wasConfiguredBy", "ConfigurationRelation", "configured", "configurator"),
        ("hadReference", "HadReference", "referenced", "referrer"),
    ):
        yield RecordSyntax(
            keyword,
            "wasInfluencedBy",
            {subject: "prov:influencee", target: "prov:influencer"},
            f"<{VOPROV}{class_name}>",
            (f"<{VOPROV}artefactType>",) if keyword == "wasConfiguredBy" else (),
        )


SYNTAXES = (
    CORE_SYNTAXES
    | DICTIONARY_SYNTAXES
    | {syntax.keyword: syntax for syntax in (*_define_subtypes(), *_define_ivoa_records())}
)
_SYNTAX_BY_ALIAS = {keyword.lower(): syntax for keyword, syntax in SYNTAXES.items()} | {
    "entities": SYNTAXES["entity"],
    "activities": SYNTAXES["activity"],
    "agents": SYNTAXES["agent"],
}


def find_syntax(keyword: str) -> RecordSyntax | None:
    """Return the syntax of ``keyword``, ignoring letter case and a standard prefix."""
    return _SYNTAX_BY_ALIAS.get(_strip_prefix(keyword).lower())


def add_record(container: JsonObject, keyword: str, identifier: str, record: JsonObject) -> None:
    """Append ``record`` to the section ``keyword`` of the PROV-JSON ``container``."""
    container.setdefault(keyword, {}).setdefault(identifier, []).append(record)


def make_reference(name: Any) -> JsonObject:
    """Return the PROV-JSON value that refers to the node ``name``."""
    return {"$": name, "type": "xsd:QName"}
