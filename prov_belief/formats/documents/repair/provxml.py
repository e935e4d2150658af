"""Conversion to PROV-JSON of PROV-XML that ``prov`` would reject or truncate."""

import re
from collections.abc import Iterable
from typing import Any

from lxml import etree
from lxml.etree import QName, _Element
from prov.constants import PROV, XSD, XSI

from prov_belief.formats.documents.references import NODE_VALUED
from prov_belief.formats.documents.repair.keywords import (
    DICTIONARY_SYNTAXES,
    SYNTAXES,
    JsonObject,
    RecordSyntax,
    add_record,
    find_syntax,
    make_reference,
)
from prov_belief.formats.documents.repair.records import NAME_DATATYPES, NESTING_PROPERTIES
from prov_belief.formats.source import Source
from prov_belief.terms import get_local_name
from prov_belief.vocabulary import PREFIXES

_PROV_NAMESPACE = re.compile(r"https?://www\.w3\.org/ns/prov#?")
_IVOA_NAMESPACE = re.compile(r"https?://www\.ivoa\.net/documents/ProvenanceDM/.*")
_XSD_NAMESPACE = XSD.uri.rstrip("#")
_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_XML_LANG = f"{{{_XML_NAMESPACE}}}lang"
_XSI_TYPE = f"{{{XSI.uri}}}type"
_PROV_ID, _PROV_REF, _DOCUMENT, _BUNDLE_CONTENT = (
    f"{{{PROV.uri}}}{name}" for name in ("id", "ref", "document", "bundleContent")
)
_BELIEF_TAG_PREFIX = f"{{{PREFIXES['pb']}}}"
_NODE_VALUED_TAGS = frozenset(_BELIEF_TAG_PREFIX + get_local_name(term) for term in NODE_VALUED)
_NAME_ESCAPE = re.compile(r"_x((?:000[0-9A-F])?[0-9A-F]{4})_")
_DICTIONARY_KEYS = {
    "newDictionary": "prov:after",
    "oldDictionary": "prov:before",
    "keyEntityPair": "prov:key-entity-set",
    "keyValuePair": "prov:key-entity-set",
}


def get_prefixes(element: _Element) -> dict[str, str]:
    """Return the namespaces in scope at ``element``, except those of PROV-XML's markup."""
    return {
        prefix or "": iri
        for prefix, iri in element.nsmap.items()
        if iri not in (_XSD_NAMESPACE, XSI.uri)
        and not _PROV_NAMESPACE.fullmatch(iri)
        and (prefix or not _IVOA_NAMESPACE.fullmatch(iri))
    }


def needs_repair(container: _Element) -> bool:
    """Return whether ``prov`` would drop or misread part of ``container`` without a warning."""
    # `prov` would put unprefixed names in the PROV namespace, merging those of different files.
    if container.tag not in (_DOCUMENT, _BUNDLE_CONTENT) or container.nsmap.get(None) == PROV.uri:
        return True
    if _get_stray_text(container) or _get_extra_attributes(container, "id"):
        return True
    if container.tag == _DOCUMENT and _get_attribute(container, "id"):
        return True
    for record in container:
        if record.tag == _BUNDLE_CONTENT:
            if needs_repair(record):
                return True
        elif _is_irregular_record(record):
            return True
    return False


def _is_irregular_record(element: _Element) -> bool:
    if not {_PROV_ID, _XSI_TYPE}.issuperset(element.keys()) or _get_stray_text(element):
        return True
    return any(map(_is_irregular_value, element))


def _is_irregular_value(element: _Element) -> bool:
    keys = element.keys()
    if len(element) or len(keys) > 1:
        return True
    if keys == [_PROV_REF]:
        return bool(_get_stray_text(element))
    # A name in a string may use a prefix that only its element declares.
    return element.tag in _NODE_VALUED_TAGS and element.get(_XSI_TYPE) != "xsd:QName"


def convert_to_provjson(root: _Element, source: Source) -> JsonObject:
    """Convert the tree ``root``, which may be a document, a bundle or a single record."""
    converter = _XmlConverter(root, source)
    if _is_bundle(root) or _find_element_syntax(root):
        return converter.convert_records([root])
    converter.skip_markup(root)
    return converter.convert_records(root)


class _XmlConverter:
    """Builds the PROV-JSON container for the document or bundle ``element``."""

    def __init__(self, element: _Element, source: Source) -> None:
        self._source = source
        self._prefixes = get_prefixes(element)
        self._container: JsonObject = {"prefix": self._prefixes}

    def convert_records(self, elements: Iterable[_Element]) -> JsonObject:
        """Add the record ``elements`` to the container, and return it."""
        for element in elements:
            tag = QName(element)
            if not _is_markup_namespace(tag.namespace) or tag.localname == "other":
                self._skip_element(element, "left out what is no part of PROV:")
            elif _is_bundle(element):
                self._add_bundle(element)
            elif syntax := _find_element_syntax(element):
                self._add_record(element, syntax)
            else:
                message = f"<{tag.localname}> is not a PROV record type"
                raise self._source.error(message, element.sourceline)
        return self._container

    def skip_markup(self, element: _Element, *used_attributes: str) -> None:
        """Add notes for the stray text of ``element`` and for its unused XML attributes."""
        self._skip_text(element)
        self._skip_attributes(element, *used_attributes)

    def _skip_text(self, element: _Element) -> None:
        if text := _get_stray_text(element):
            self._source.record_repair("left-out", "left out the text between elements", text)

    def _skip_attributes(self, element: _Element, *used_attributes: str) -> None:
        for key in _get_extra_attributes(element, *used_attributes):
            if key.startswith(_BELIEF_TAG_PREFIX):
                message = f"pb:{QName(key).localname} must belong to a record, but is an attribute"
                raise self._source.error(
                    f"{message} of <{QName(element).localname}>", element.sourceline
                )
            self._source.record_repair("left-out", "left out the XML attribute", key)

    def _skip_element(self, element: _Element, action: str) -> None:
        """Add a note for ``element``, or raise if it contains a relation or a ``pb:`` term."""
        for child in element.iter():
            names = [str(child.tag), *map(str, child.keys())]
            syntax = _find_element_syntax(child) if QName(child).namespace else None
            if (syntax and not syntax.is_element) or any(
                name.startswith(_BELIEF_TAG_PREFIX) for name in names
            ):
                raise self._source.error(
                    f"<{QName(element).localname}> is not a PROV record type, so "
                    f"<{QName(child).localname}> would be lost",
                    child.sourceline,
                )
        self._source.record_repair("left-out", action, str(element.tag))

    def _add_bundle(self, element: _Element) -> None:
        """Add a bundle. Drafts of PROV-XML put its records beside its attributes in <bundle>."""
        is_declaration = QName(element).localname == "bundle"
        records = [child for child in element if not is_declaration or _is_record(child)]
        attributes = [child for child in element if is_declaration and not _is_record(child)]
        identifier = self._get_identifier(element)
        if attributes or _get_extra_attributes(element, "id") or (is_declaration and not records):
            identifier = identifier or self._source.make_fresh_node()
            record = self._convert_record(element, attributes, SYNTAXES["entity"])
            record.setdefault("prov:type", []).append(make_reference("prov:Bundle"))
            add_record(self._container, "entity", identifier, record)
        self._skip_text(element)
        if records:
            content = _XmlConverter(element, self._source).convert_records(records)
            add_record(self._container, "bundle", identifier, content)

    def _add_record(self, element: _Element, syntax: RecordSyntax) -> str:
        """Add the record ``element``, and return its identifier."""
        identifier = self._get_identifier(element)
        record = self._convert_record(element, element, syntax)
        add_record(self._container, syntax.keyword, identifier, record)
        return identifier

    def _convert_record(
        self, element: _Element, children: Iterable[_Element], syntax: RecordSyntax
    ) -> JsonObject:
        record: JsonObject = {}
        self._skip_text(element)
        if subtype := element.get(_XSI_TYPE):
            record["prov:type"] = [make_reference(self._expand_name(element, subtype))]
        for tag in _get_extra_attributes(element, "id", "ref"):
            self._source.record_repair(
                "lenient", "read as an attribute of its record the XML attribute", tag
            )
            key, text = _convert_key(QName(tag), syntax), str(element.get(tag))
            is_name = key in syntax.arguments.values() or tag in _NODE_VALUED_TAGS
            record.setdefault(key, []).append(self._expand_name(element, text) if is_name else text)
        for child in children:
            key = _convert_key(QName(child), syntax)
            if key == "prov:key-entity-set":
                values = [self._convert_pair(child)]
            elif key in syntax.arguments.values() and key not in ("prov:key", "prov:key-set"):
                values = self._convert_argument(child)
            elif _is_record(child) and (len(child) or _get_attribute(child, "id")):
                action = "read as a separate record the nested"
                self._source.record_repair("nested-record", action, QName(child).localname)
                self.convert_records([child])
                continue
            else:
                values = [self._convert_value(child, key)]
            record.setdefault(key, []).extend(values)
        return record

    def _convert_pair(self, element: _Element) -> Any:
        parts = {QName(child).localname: child for child in element}
        if len(element) != 2 or parts.keys() != {"key", "entity"}:
            message = f"<{QName(element).localname}> must contain one <key> and one <entity>"
            raise self._source.error(message, element.sourceline)
        key = self._convert_value(parts["key"], "prov:key")
        return {"key": key, "$": self._convert_argument(parts["entity"])}

    def _convert_argument(self, element: _Element) -> list[Any]:
        """Return the names in ``element``: a reference, nested ones, inline records, or text."""
        syntax = _find_element_syntax(element)
        if syntax and syntax.is_element and _get_attribute(element, "id") and _has_content(element):
            return [self._add_record(element, syntax)]
        if identifier := self._get_identifier(element):
            self.skip_markup(element, "id", "ref")
            for child in element:
                self._skip_element(child, "left out what is nested in a reference:")
            return [identifier]
        self._skip_attributes(element, "id", "ref")
        if not len(element):
            return [self._expand_name(element, (element.text or "").strip())]
        self._skip_text(element)
        names = []
        for child in element:
            if _is_markup_namespace(QName(child).namespace) or self._get_identifier(child):
                names += self._convert_argument(child)
            else:
                self._skip_element(child, "left out what is nested in a reference:")
        return names

    def _convert_value(self, element: _Element, key: str) -> Any:
        if _get_attribute(element, "ref"):
            return make_reference(self._convert_argument(element)[0])
        if key in NESTING_PROPERTIES and _has_content(element):
            return self._convert_record(element, element, SYNTAXES["entity"])
        self._skip_attributes(element)
        text = element.text or ""
        if len(element):
            self._source.record_repair(
                "nested-value", "kept as XML text a nested value of", str(element.tag)
            )
            text += "".join(etree.tostring(child, encoding=str) for child in element)
        datatype = self._expand_name(element, element.get(_XSI_TYPE, ""))
        is_string = datatype in ("", "xsd:string")
        if datatype in NAME_DATATYPES or (is_string and element.tag in _NODE_VALUED_TAGS):
            text = self._expand_name(element, text.strip())
        return {"$": text, "type": datatype, "lang": element.get(_XML_LANG)}

    def _get_identifier(self, element: _Element) -> str:
        name = _get_attribute(element, "ref") or _get_attribute(element, "id")
        return self._expand_name(element, name.strip())

    def _expand_name(self, element: _Element, name: str) -> str:
        """Return ``name`` as the container must write it, since any element may bind a prefix."""
        prefix, local = name.split(":", 1) if ":" in name else ("", name)
        namespace = element.nsmap.get(prefix or None)
        if not name or namespace is None or namespace == self._prefixes.get(prefix):
            return name
        if not prefix and _is_markup_namespace(namespace):
            return name
        if _PROV_NAMESPACE.fullmatch(namespace):
            return f"prov:{local}"
        return f"xsd:{local}" if namespace == _XSD_NAMESPACE else f"<{namespace}{local}>"


def _is_markup_namespace(namespace: str | None) -> bool:
    return not namespace or bool(
        _PROV_NAMESPACE.fullmatch(namespace) or _IVOA_NAMESPACE.fullmatch(namespace)
    )


def _find_element_syntax(element: _Element) -> RecordSyntax | None:
    tag = QName(element)
    return find_syntax(tag.localname) if _is_markup_namespace(tag.namespace) else None


def _is_bundle(element: _Element) -> bool:
    tag = QName(element)
    return tag.localname in ("bundle", "bundleContent") and _is_markup_namespace(tag.namespace)


def _is_record(element: _Element) -> bool:
    return _is_bundle(element) or _find_element_syntax(element) is not None


def _convert_key(tag: QName, syntax: RecordSyntax) -> str:
    """Return the PROV-JSON key for the child element or XML attribute ``tag`` of a record."""
    local = _NAME_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), tag.localname)
    if _is_markup_namespace(tag.namespace):
        if local == "key" and syntax.keyword == "derivedByRemovalFrom":
            return "prov:key-set"
        if syntax.keyword in DICTIONARY_SYNTAXES and local in _DICTIONARY_KEYS:
            return _DICTIONARY_KEYS[local]
        if local in syntax.arguments:
            return syntax.arguments[local]
    if not tag.namespace:
        return f"prov:{local}" if local in ("type", "label") else local
    is_prov = _PROV_NAMESPACE.fullmatch(tag.namespace)
    return f"prov:{local}" if is_prov else f"<{tag.namespace}{local}>"


def _is_markup_attribute(key: str, names: tuple[str, ...]) -> bool:
    tag = QName(key)
    return tag.localname in names and (
        tag.namespace == _XML_NAMESPACE or _is_markup_namespace(tag.namespace)
    )


def _get_attribute(element: _Element, name: str) -> str:
    """Return the value of the ``id`` or ``ref`` attribute ``name``, or ``""``."""
    return next((value for key, value in element.items() if _is_markup_attribute(key, (name,))), "")


def _get_extra_attributes(element: _Element, *used_attributes: str) -> list[str]:
    """Return the XML attributes of ``element`` other than ``used_attributes``, xml: and xsi:."""
    return [
        key
        for key in element.keys()  # noqa: SIM118
        if QName(key).namespace not in (_XML_NAMESPACE, XSI.uri)
        and not _is_markup_attribute(key, used_attributes)
    ]


def _has_content(element: _Element) -> bool:
    return bool(len(element) or _get_extra_attributes(element, "id"))


def _get_stray_text(element: _Element) -> str:
    """Return the text directly inside ``element``, without the surrounding white space."""
    return "".join([element.text or "", *(child.tail or "" for child in element)]).strip()
