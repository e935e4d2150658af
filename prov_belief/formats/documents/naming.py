"""Encoding of RDF terms as the names and values of a ``prov`` document."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import count

from prov.constants import PROV, PROV_ATTRIBUTES, PROV_BASE_CLS, PROV_BUNDLE, XSD
from prov.identifier import Namespace, QualifiedName
from prov.model import Literal, ProvDocument, ProvException

from prov_belief.formats.documents.placeholders import PLACEHOLDER_NAMESPACES, encode_placeholder
from prov_belief.formats.documents.references import WELL_KNOWN_PREFIXES
from prov_belief.formats.documents.relations import PROPERTY_BY_ATTRIBUTE
from prov_belief.formats.rdf import INVALID_XML_CHARACTER
from prov_belief.terms import Term, get_datatype, get_language, get_text, is_iri, is_literal
from prov_belief.vocabulary import prov, xsd

AttributeValue = QualifiedName | Literal | str

_ATTRIBUTE_BY_PROPERTY = {
    predicate: attribute
    for iri, predicate in PROPERTY_BY_ATTRIBUTE.items()
    if (attribute := PROV[iri.removeprefix(PROV.uri)]) not in PROV_ATTRIBUTES
}
# An attribute or datatype with one of these IRIs would be read back as something else.
_RESERVED_ATTRIBUTES = {*PROPERTY_BY_ATTRIBUTE, *(attribute.uri for attribute in PROV_ATTRIBUTES)}
_RESERVED_DATATYPES = (
    xsd("QName"),
    *map(prov, ("QUALIFIED_NAME", "QualifiedName", "InternationalizedString")),
)
_RESERVED_PREFIX = re.compile(r"prov$|xsd$|xsi$|default$|xml", re.IGNORECASE)
_UNPREFIXED_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_AUTHORITY = re.compile(r"[^:]*://[^/#?]*/|urn:[^:]*:|[^:]*:")
_VOCABULARY = re.compile(r".*[#/:](?=.)")
_PREFIX_BY_NAMESPACE = {
    iri: prefix for prefix, iri in reversed((WELL_KNOWN_PREFIXES | PLACEHOLDER_NAMESPACES).items())
}


class TermEncoder:
    """Encodes terms for one document, and declares the namespaces that they need.

    Args:
        document: The document in which the names are used.
        for_xml: Whether to use placeholders for terms that only PROV-XML cannot hold.
    """

    def __init__(self, document: ProvDocument, *, for_xml: bool = False) -> None:
        self._document = document
        self._for_xml = for_xml
        self._prefix_numbers = count(1)
        default = document.get_default_namespace()
        declared = [PROV, XSD, *document.get_registered_namespaces(), *filter(None, [default])]
        self._declared = sorted(declared, key=lambda entry: (-len(entry.uri), entry.prefix))
        self._added: dict[str, Namespace] = {}
        self.encode_node = cache(self._encode_node)
        self.encode_property = cache(self._encode_property)
        self.encode_value = cache(self._encode_value)

    def encode_type(self, record_type: QualifiedName, term: Term) -> AttributeValue:
        """Encode ``term`` as a ``prov:type`` of a record of ``record_type``.

        PROV-XML names an element after its type, and would turn an entity that is also a
        ``prov:Person`` into an agent.
        """
        value = self.encode_value(term)
        if not (self._for_xml and isinstance(value, QualifiedName)):
            return value
        base_type = PROV_BASE_CLS.get(value, value)
        changes_record_type = base_type not in (value, record_type) or value == PROV_BUNDLE
        return self._make_placeholder(term) if changes_record_type else value

    def _encode_node(self, term: Term) -> QualifiedName:
        name = self._compact_iri(term[1:-1], _AUTHORITY) if is_iri(term) else None
        return name or self._make_placeholder(term)

    def _encode_property(self, predicate: Term) -> QualifiedName:
        if predicate in _ATTRIBUTE_BY_PROPERTY:
            return _ATTRIBUTE_BY_PROPERTY[predicate]
        iri = predicate[1:-1]
        name = None if iri in _RESERVED_ATTRIBUTES else self._compact_iri(iri, _VOCABULARY)
        return name or self._make_placeholder(predicate)

    def _encode_value(self, term: Term) -> AttributeValue:
        if not is_literal(term):
            return self.encode_node(term)
        text, datatype, language = get_text(term), get_datatype(term), get_language(term)
        is_unwritable = self._for_xml and INVALID_XML_CHARACTER.search(text)
        if is_unwritable or datatype in _RESERVED_DATATYPES or "--" in (language or ""):
            return self._make_placeholder(term)
        if language:
            return Literal(text, langtag=language)
        return Literal(text, self.encode_property(datatype)) if datatype else text

    def _compact_iri(self, iri: str, namespace_pattern: re.Pattern[str]) -> QualifiedName | None:
        """Return a name for ``iri``; ``namespace_pattern`` delimits a new namespace if needed."""
        for namespace in self._declared:
            if iri.startswith(namespace.uri) and (name := _make_name(namespace, iri)):
                return name
        match = _VOCABULARY.match(iri)
        if not (match and match[0] in _PREFIX_BY_NAMESPACE):
            match = namespace_pattern.match(iri)
        if not (match and match[0].isascii()):
            return None
        return _make_name(self._declare_namespace(match[0]), iri)

    def _make_placeholder(self, term: Term) -> QualifiedName:
        prefix, local = encode_placeholder(term)
        return self._declare_namespace(PLACEHOLDER_NAMESPACES[prefix])[local]

    def _declare_namespace(self, iri: str) -> Namespace:
        if iri not in self._added:
            prefix = _PREFIX_BY_NAMESPACE.get(iri) or f"ns{next(self._prefix_numbers)}"
            self._added[iri] = self._document.add_namespace(prefix, iri)
        return self._added[iri]


def declare_prefixes(document: ProvDocument, prefixes: Mapping[str, str]) -> None:
    """Declare in ``document`` those of ``prefixes`` that every format of ``prov`` can write."""
    for prefix, iri in prefixes.items():
        is_built_in = iri.rstrip("#") in (PROV.uri.rstrip("#"), XSD.uri.rstrip("#"))
        if is_built_in or _RESERVED_PREFIX.match(prefix) or not iri.isascii():
            continue
        if prefix:
            document.add_namespace(prefix, iri)
        else:
            document.set_default_namespace(iri)


def _make_name(namespace: Namespace, iri: str) -> QualifiedName | None:
    """Return the name of ``iri`` in ``namespace``, or None if its local part is not writable."""
    local = iri[len(namespace.uri) :]
    if not (local and (namespace.prefix or _UNPREFIXED_NAME.fullmatch(local))):
        return None
    try:
        return namespace[local]
    except ProvException:
        return None
