"""Repair of single PROV-JSON records: their arguments, attributes and values."""

import json
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from prov.constants import PROV

from prov_belief.formats.content import as_list
from prov_belief.formats.documents.relations import PROPERTY_BY_ATTRIBUTE, parse_record_time
from prov_belief.formats.documents.repair.dictionaries import PLACEHOLDER_MARKER, expand_dictionary
from prov_belief.formats.documents.repair.keywords import (
    CORE_SYNTAXES,
    DICTIONARY_SYNTAXES,
    JsonObject,
    RecordSyntax,
    add_record,
    make_reference,
)
from prov_belief.formats.documents.repair.scope import NamespaceScope
from prov_belief.formats.identifiers import is_language_tag
from prov_belief.formats.source import quote_excerpt
from prov_belief.terms import get_local_name
from prov_belief.vocabulary import pb, rdf

TIME_KEYS = {
    f"prov:{name}": f"prov:{get_local_name(PROPERTY_BY_ATTRIBUTE[PROV.uri + name])}"
    for name in ("time", "startTime", "endTime")
}
"""For each time argument, the attribute that keeps a value which ``prov`` rejects."""
NODE_KEYS = frozenset(
    key for syntax in CORE_SYNTAXES.values() for key in syntax.arguments.values()
).difference(TIME_KEYS)
"""The arguments whose values are names."""
NAME_DATATYPES = ("xsd:QName", "prov:QUALIFIED_NAME", "prov:QualifiedName")
NESTING_PROPERTIES = (pb("estimates"), pb("row"))
"""The properties whose value may be written as a nested record."""

_STRING_DATATYPES = ("xsd:string", "prov:InternationalizedString")


class RecordRepairer:
    """Repairs the records of the document or bundle whose namespaces are ``scope``."""

    def __init__(self, scope: NamespaceScope) -> None:
        self._scope = scope
        self._source = scope.source
        self._output: JsonObject = {}

    def repair_records(
        self, syntax: RecordSyntax, records: Iterable[tuple[str, JsonObject]]
    ) -> JsonObject:
        """Return PROV-JSON sections for ``records``, which are pairs of identifier and record."""
        self._output = {}
        for identifier, record in records:
            self._add_record(syntax, identifier, record)
        return self._output

    def _add_record(self, syntax: RecordSyntax, identifier: str, record: JsonObject) -> None:
        keyword = syntax.keyword
        record = self._rename_arguments(syntax, record)
        if keyword in DICTIONARY_SYNTAXES:
            self._source.record_repair(
                "dictionary", "read in its PROV-O form PROV-Dictionary's", keyword
            )
            for base, name, content in expand_dictionary(keyword, identifier, record, self._source):
                self._add_record(CORE_SYNTAXES[base], name, content)
            return
        arguments, attributes = self._split_record(record)
        if syntax.subtype:
            subtype = make_reference(self._scope.repair_name(syntax.subtype))
            attributes.setdefault("prov:type", []).append(subtype)
        if syntax.is_ivoa:
            self._source.record_repair(
                "extension", f"read as {syntax.base_keyword} the IVOA's", keyword
            )
        if any(key not in arguments for key in syntax.required_keys):
            action = f"left out, as it lacks an end, the {keyword}"
            self._source.record_repair("left-out", action, identifier or get_lexical_form(record))
            return
        if syntax.is_element and not identifier:
            self._source.record_repair(
                "no-identifier", "read as a blank node an unnamed record of", keyword
            )
            identifier = self._source.make_fresh_node()
        is_anonymous = not syntax.is_element and (identifier.startswith("_:") or not identifier)
        name = "_:" if is_anonymous else self._scope.repair_name(identifier)
        for values in self._combine_arguments(keyword, identifier, arguments):
            repaired = dict(zip(arguments, values, strict=True)) | attributes
            add_record(self._output, syntax.base_keyword, name, repaired)

    def _rename_arguments(self, syntax: RecordSyntax, record: JsonObject) -> JsonObject:
        """Give each argument of ``record`` its standard key, unless that key is present too."""
        renamed = {}
        for name, value in record.items():
            key = syntax.get_argument_key(name)
            if key is None or key in record or key in renamed:
                key = name
            elif not syntax.is_ivoa:
                self._source.record_repair(
                    "no-prefix", "read with the prefix prov: the argument", name
                )
            renamed[key] = value
        return renamed

    def _combine_arguments(
        self, keyword: str, identifier: str, arguments: dict[str, list[str]]
    ) -> Iterator[tuple[str, ...]]:
        """Return one tuple of argument values per record; at most one argument may be repeated."""
        repeated = [key for key, values in arguments.items() if len(values) > 1]
        if len(repeated) > 1:
            raise self._source.error(
                f"the {keyword} {quote_excerpt(identifier)} has several values for both "
                f"{repeated[0]} and {repeated[1]}, so their pairing is ambiguous"
            )
        if repeated and keyword != "hadMember":
            action = "made a record for each argument of"
            self._source.record_repair("several-values", action, identifier or keyword)
        return product(*arguments.values())

    def _split_record(
        self, record: JsonObject
    ) -> tuple[dict[str, list[str]], dict[str, list[Any]]]:
        """Return the repaired values of the arguments of ``record``, and of its attributes."""
        arguments: dict[str, list[str]] = {}
        attributes: dict[str, list[Any]] = {}
        for name, values in record.items():
            key = self._scope.repair_key(name)
            for value in as_list(values):
                if value is None or (isinstance(value, dict) and value.get("$", "") is None):
                    self._source.record_repair("left-out", "left out a null value of", name)
                elif key in NODE_KEYS:
                    if argument := self._repair_argument(key, value):
                        arguments.setdefault(key, []).append(argument)
                elif key not in TIME_KEYS:
                    attributes.setdefault(key, []).append(self._repair_value(name, value))
                elif parse_record_time(text := get_lexical_form(value)) and key not in arguments:
                    arguments[key] = [text]
                else:
                    self._source.record_repair("invalid-value", "kept as text the time", text)
                    attributes.setdefault(TIME_KEYS[key], []).append(text)
        return arguments, attributes

    def _repair_argument(self, key: str, value: Any) -> str | None:
        text = get_lexical_form(value)
        if isinstance(value, list) or (isinstance(value, dict) and "$" not in value):
            raise self._source.error(f"{key} must be a name, got {quote_excerpt(text)}")
        if not isinstance(value, str):
            self._source.record_repair("value-as-name", "read as a name the value", text)
        if key in ("prov:generation", "prov:usage") and text.startswith("_:"):
            action = "could not link a derivation to the relation with the blank identifier"
            self._source.record_repair("left-out", action, text)
        return None if text in ("", "-") else self._scope.repair_name(text)

    def _repair_value(self, name: str, value: Any) -> Any:
        if not isinstance(value, dict | list):
            return value
        if isinstance(value, dict) and "$" in value:
            for key in sorted(value.keys() - {"$", "type", "lang"}):
                self._source.record_repair("left-out", "left out of a value the unknown key", key)
            return self._repair_typed_value(value)
        if isinstance(value, dict) and self._scope.resolve_name(name) in NESTING_PROPERTIES:
            node = self._source.make_fresh_node()
            self._add_record(CORE_SYNTAXES["entity"], node, value | PLACEHOLDER_MARKER)
            return make_reference(self._scope.repair_name(node))
        self._source.record_repair("nested-value", "kept as JSON text a nested value of", name)
        return {"$": get_lexical_form(value), "type": self._scope.repair_name(rdf("JSON"))}

    def _repair_typed_value(self, value: JsonObject) -> Any:
        text, language, datatype = get_lexical_form(value), value.get("lang"), value.get("type")
        if datatype and not isinstance(datatype, str):
            self._source.record_repair(
                "invalid-value", "left out the malformed datatype", str(datatype)
            )
            datatype = None
        datatype = datatype and self._scope.repair_key(datatype)
        if language and not (isinstance(language, str) and is_language_tag(language)):
            self._source.record_repair(
                "invalid-value", "left out the malformed language tag", str(language)
            )
        elif language and datatype and datatype not in _STRING_DATATYPES:
            self._source.record_repair(
                "left-out", "left out the language tag of the typed value", text
            )
        elif language:
            return {"$": text, "lang": language}
        if not datatype or (language and datatype in _STRING_DATATYPES):
            return text if isinstance(value["$"], dict | list) else value["$"]
        if datatype not in NAME_DATATYPES:
            return {"$": text, "type": datatype}
        return make_reference(self._scope.repair_name(text.strip())) if text.strip() else text


def get_lexical_form(value: Any) -> str:
    """Return the text of the PROV-JSON ``value``, or its JSON serialization if it has none."""
    if isinstance(value, dict) and "$" in value:
        value = value["$"]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
