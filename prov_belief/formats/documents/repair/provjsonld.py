"""Conversion to PROV-JSON of PROV-JSONLD that ``prov`` would reject or truncate."""

import re
from collections.abc import Mapping
from typing import Any

from prov.constants import PROV_RECORD_IDS_MAP

from prov_belief.formats.content import as_list
from prov_belief.formats.documents.repair.dictionaries import PLACEHOLDER_MARKER
from prov_belief.formats.documents.repair.keywords import (
    CORE_SYNTAXES,
    SYNTAXES,
    JsonObject,
    RecordSyntax,
    add_record,
    find_syntax,
    make_reference,
)
from prov_belief.formats.source import Source, quote_excerpt

_SYNTAX_BY_CLASS = (
    {PROV_RECORD_IDS_MAP[keyword].localpart: syntax for keyword, syntax in CORE_SYNTAXES.items()}
    | {
        re.split("[:#]", syntax.subtype)[-1].rstrip(">"): syntax
        for syntax in SYNTAXES.values()
        if syntax.subtype
    }
    | {
        "Insertion": SYNTAXES["derivedByInsertionFrom"],
        "Removal": SYNTAXES["derivedByRemovalFrom"],
        "DictionaryMembership": SYNTAXES["hadDictionaryMember"],
    }
)
_ATTRIBUTE_TERMS = ("type", "role", "location", "label", "value")
_STANDARD_TERMS = frozenset(_ATTRIBUTE_TERMS).union(
    *(syntax.arguments for syntax in CORE_SYNTAXES.values())
)
_NAME_VALUED_KEYS = ("prov:type", "prov:role", "prov:location")
_VALUE_KEYS = {"@value": "$", "@type": "type", "@language": "lang"}
_BUNDLE_KEYS = {"@id", "@type", "@context", "@graph"}
_STRUCTURAL_KEYS = {*_BUNDLE_KEYS, "@included"}
_CLASS_PREFIX = re.compile(
    r"^((vo)?prov(ext)?:|http://www\.(w3\.org/ns/prov|ivoa\.net/documents/ProvenanceDM/.*)#)"
)


def needs_repair(container: JsonObject, inherited: Mapping[str, Any] | None = None) -> bool:
    """Return whether ``prov`` would drop or misread part of ``container`` without a warning.

    Args:
        container: A document or a bundle.
        inherited: For a bundle, the term definitions of its document.
    """
    allowed = {"@context", "@graph"} if inherited is None else _BUNDLE_KEYS
    definitions = {**(inherited or {}), **_merge_contexts(container)}
    if container.keys() - allowed or _list_unread_contexts(container):
        return True
    if "@base" in definitions and definitions["@base"] != definitions.get("@vocab"):
        return True
    for statement in as_list(container.get("@graph", [])):
        if not isinstance(statement, dict):
            return True
        if statement.get("@type") == "Bundle":
            if needs_repair(statement, definitions):
                return True
        elif any(_is_irregular(key, values, definitions) for key, values in statement.items()):
            return True
    return False


def _is_irregular(key: str, values: Any, definitions: Mapping[str, Any]) -> bool:
    if key.startswith("@"):
        return key not in ("@id", "@type")
    return (key in definitions and key not in _STANDARD_TERMS) or any(
        isinstance(value, dict) and "@value" in value and value.keys() - _VALUE_KEYS.keys()
        for value in as_list(values)
    )


def convert_to_provjson(document: JsonObject, source: Source) -> JsonObject:
    """Convert ``document``, which may also be a single statement or a named graph."""
    source.note("lenient", "not PROV-JSONLD as the prov package knows it; read more leniently.")
    converter = _JsonLdConverter(document, {}, source)
    if "@id" in document or ("@type" in document and "@graph" not in document):
        return converter.convert_statements([document])
    # The remaining keys are handled as unknown PROV-JSON sections.
    sections = {key: value for key, value in document.items() if key not in _STRUCTURAL_KEYS}
    statements = as_list(document.get("@graph", [])) + as_list(document.get("@included", []))
    container = converter.convert_statements(statements)
    for key, section in sections.items():
        container[key] = [container[key], section] if key in container else section
    return container


def _merge_contexts(node: JsonObject) -> JsonObject:
    """Return the term definitions in the inline contexts of ``node``."""
    contexts = [context for context in as_list(node.get("@context")) if isinstance(context, dict)]
    return {term: definition for context in contexts for term, definition in context.items()}


def _list_unread_contexts(node: JsonObject) -> list[str]:
    """Return the remote contexts of ``node``, except the PROV-JSONLD context."""
    urls = [*as_list(node.get("@context")), _merge_contexts(node).get("@import")]
    return [url for url in urls if isinstance(url, str) and "openprovenance.org/" not in url]


class _JsonLdConverter:
    """Builds the PROV-JSON container for the document or bundle ``node``."""

    def __init__(self, node: JsonObject, inherited: Mapping[str, Any], source: Source) -> None:
        self._source = source
        self._definitions = dict(inherited)
        self._container: JsonObject = {"prefix": []}
        self._add_context(node)

    def convert_statements(self, statements: list[Any]) -> JsonObject:
        """Add ``statements`` to the container, and return it."""
        for statement in statements:
            if not isinstance(statement, dict):
                raise self._source.error(
                    'a statement in "@graph" must be a JSON object, '
                    f"got {quote_excerpt(str(statement))}"
                )
            self._add_statement(statement)
        return self._container

    def _add_context(self, node: JsonObject) -> None:
        for url in _list_unread_contexts(node):
            self._source.record_repair("left-out", "did not fetch the context", url)
        definitions = _merge_contexts(node)
        self._definitions |= definitions
        prefixes = {"default": definitions.get("@base") or definitions.get("@vocab")}
        for term, definition in definitions.items():
            is_prefix = isinstance(definition, dict) and definition.get("@prefix")
            iri = definition.get("@id") if is_prefix else definition
            if isinstance(iri, str) and not term.startswith("@"):
                prefixes[term or "default"] = iri
        self._container["prefix"].append(prefixes)

    def _add_statement(self, statement: JsonObject, *, is_nested: bool = False) -> str:
        """Add ``statement``, and return its identifier. A nested one needs no PROV type."""
        identifier = str(statement.get("@id", ""))
        types = [str(name) for name in as_list(statement.get("@type") or [])]
        syntaxes = [_find_class_syntax(name) for name in types]
        syntax = next(filter(None, syntaxes), None)
        if "@graph" in statement or any(_CLASS_PREFIX.sub("", name) == "Bundle" for name in types):
            identifier = identifier or self._source.make_fresh_node()
            converter = _JsonLdConverter(statement, self._definitions, self._source)
            content = converter.convert_statements(as_list(statement.get("@graph", [])))
            add_record(self._container, "bundle", identifier, content)
            if syntax is None and len(types) < 2 and statement.keys() <= _BUNDLE_KEYS:
                return identifier
            syntax = syntax or SYNTAXES["entity"]
        elif "@context" in statement:
            self._add_context(statement)
        if syntax is None and not is_nested:
            raise self._source.error(
                f'"@type" of the statement {quote_excerpt(identifier)} must be a PROV record type, '
                f"got {quote_excerpt(', '.join(types))}"
            )
        record = self._convert_record(statement, syntax or SYNTAXES["entity"])
        record.setdefault("prov:type", []).extend(
            make_reference(_qualify_class(name))
            for name, name_syntax in zip(types, syntaxes, strict=True)
            if name_syntax is None or name_syntax is not syntax
        )
        if is_nested:
            identifier = identifier or self._source.make_fresh_node()
        if syntax is None:
            record |= PLACEHOLDER_MARKER
        add_record(self._container, syntax.keyword if syntax else "entity", identifier, record)
        self.convert_statements(as_list(statement.get("@included", [])))
        return identifier

    def _convert_record(self, statement: JsonObject, syntax: RecordSyntax) -> JsonObject:
        record: JsonObject = {}
        for term, values in statement.items():
            if term in _STRUCTURAL_KEYS:
                continue
            if term == "@index":
                self._source.record_repair("left-out", "left out the JSON-LD keyword", term)
                continue
            argument_key = syntax.get_argument_key(term)
            key, datatype = (argument_key, None) if argument_key else self._expand_term(term)
            for value in as_list(values):
                if argument_key and isinstance(value, dict) and "@value" in value:
                    value = value["@value"]
                elif argument_key and isinstance(value, dict) and "@id" in value:
                    value = self._convert_node(value)
                elif not argument_key:
                    value = self._convert_value(value, datatype)
                record.setdefault(key, []).append(value)
        return record

    def _expand_term(self, term: str) -> tuple[str, Any]:
        """Return the PROV-JSON key of ``term``, and the type to which it coerces strings."""
        key = f"prov:{term}" if term in _ATTRIBUTE_TERMS else term
        definition = None if term in _STANDARD_TERMS else self._definitions.get(term)
        if not isinstance(definition, dict):
            definition = {"@id": definition}
        if isinstance(definition.get("@id"), str):
            key = definition["@id"]
        if key.startswith("@") or "@reverse" in definition:
            raise self._source.error(
                f"the key {quote_excerpt(term)} uses a JSON-LD feature that PROV-JSONLD lacks; "
                "pass --from json-ld to read the file as RDF"
            )
        if ":" not in key and isinstance(vocabulary := self._definitions.get("@vocab"), str):
            key = f"<{vocabulary}{key}>"
        return key, "@id" if key in _NAME_VALUED_KEYS else definition.get("@type")

    def _convert_value(self, value: Any, datatype: Any) -> Any:
        if isinstance(value, str) and datatype:
            is_name = datatype in ("@id", "@vocab")
            return make_reference(value) if is_name else {"$": value, "type": datatype}
        if isinstance(value, dict) and "@value" in value:
            return {_VALUE_KEYS.get(key, key): item for key, item in value.items()}
        if isinstance(value, dict) and not value.keys() & {"@list", "@set"}:
            return make_reference(self._convert_node(value))
        return value

    def _convert_node(self, node: JsonObject) -> Any:
        """Return the name of ``node``, and add it as a statement unless it is a bare reference."""
        return node["@id"] if node.keys() == {"@id"} else self._add_statement(node, is_nested=True)


def _find_class_syntax(name: str) -> RecordSyntax | None:
    local = _CLASS_PREFIX.sub("", name)
    return _SYNTAX_BY_CLASS.get(local) or find_syntax(local)


def _qualify_class(name: str) -> str:
    """Add the prefix to a class ``name`` that the PROV-JSONLD context defines."""
    if name == "Bundle":
        return "prov:Bundle"
    syntax = _SYNTAX_BY_CLASS.get(name)
    return (syntax.subtype or f"prov:{name}") if syntax else name
