"""Conversion of ``prov`` records to PROV-O quads.

A relation gets its plain form, and also its qualified form if it has more than two arguments.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, count, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prov.constants import (
    PROV,
    PROV_ENTITY,
    PROV_INFLUENCE,
    PROV_MENTION,
    PROV_RECORD_IDS_MAP,
    PROV_TYPE,
)
from prov.identifier import Identifier, QualifiedName
from prov.model import PROV_REC_CLS, Literal, ProvBundle, ProvDocument, ProvRecord

from prov_belief.formats.documents.placeholders import PLACEHOLDER, SHARED_ID, decode_placeholder
from prov_belief.formats.documents.references import (
    MAYBE_NODE_VALUED,
    NODE_VALUED,
    VOPROV,
    WELL_KNOWN_PREFIXES,
    get_name_text,
    get_namespaces,
    resolve_literal,
    resolve_name,
)
from prov_belief.formats.documents.relations import (
    AT_TIME,
    DERIVATION,
    DERIVATION_SUBTYPES,
    ELEMENT_TYPE_BY_CLASS,
    IN_BUNDLE,
    MENTION_OF,
    OPTIONAL_OBJECT_KEYWORDS,
    PROPERTY_BY_ATTRIBUTE,
    RELATIONS,
    TYPE,
    ProvRelationType,
)
from prov_belief.formats.documents.repair.bare_records import BareRecords
from prov_belief.formats.identifiers import is_language_tag, is_valid_iri
from prov_belief.formats.prefixes import is_valid_prefix, merge_prefixes
from prov_belief.formats.source import Source
from prov_belief.quads import Quads
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Quad,
    Term,
    get_text,
    is_blank,
    is_iri,
    make_boolean,
    make_literal,
)
from prov_belief.vocabulary import prov, xsd

PropertyValue = tuple[Term, Term]
_Arguments = list[Term | None]

# PROV-XML writes these without a datatype, and so does the repair of a time that `prov` rejects.
_TIME_VALUED = frozenset(
    map(prov, ("atTime", "startedAtTime", "endedAtTime", "generatedAtTime", "invalidatedAtTime"))
)
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")
_STANDARD_PROPERTIES = {*PROPERTY_BY_ATTRIBUTE.values(), prov("value")}
_CLASS_BY_TYPE = {record_type: name for name, record_type in ELEMENT_TYPE_BY_CLASS.items()}
_RELATION_BY_TYPE = {relation.record_type: relation for relation in RELATIONS}
_RELATION_BY_PROPERTY = {relation.plain_property: relation for relation in RELATIONS}
# The predicate, and the object unless that is an argument.
_BARE_TERMS_BY_KEYWORD = {r.keyword: (r.plain_property, r.plain_property) for r in RELATIONS} | {
    keyword: (TYPE, _CLASS_BY_TYPE[record_type])
    for keyword, record_type in PROV_RECORD_IDS_MAP.items()
    if record_type in _CLASS_BY_TYPE
}
_ARGUMENT_INDEXES = {
    relation: {name.uri: index for index, name in enumerate(relation.arguments)}
    for relation in RELATIONS
}
_TYPE_BY_PYTHON_CLASS: dict[type, QualifiedName] = {
    PROV_REC_CLS[record_type]: record_type
    for record_type in (*_CLASS_BY_TYPE, *_RELATION_BY_TYPE, PROV_MENTION)
}


class RecordConverter:
    """Converts the documents of ``source``: call ``add_document`` for each, then ``flush`` once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.get_node = cache(self._resolve_node)
        self._get_predicate = cache(self._resolve_predicate)
        self._bundle: ProvBundle = ProvDocument()
        self._namespaces: dict[str, str] = {}
        self._identified_relations: dict[Term, tuple[ProvRelationType, _Arguments]] = {}
        self._incomplete_relations: list[tuple[ProvRelationType, _Arguments, str]] = []
        # Four terms per quad. A tuple per quad would trigger the garbage collector far more often.
        self._terms: list[Term] = []
        self._unqualified_offsets: list[int] = []
        self._implied_quads: set[Quad] = set()
        # Bare records are rows of indices into their own terms, so that a name is resolved once.
        self._bare_terms: list[Term] = []
        self._bare_blocks: list[NDArray[np.int32]] = []

    def add_document(self, document: ProvDocument, graph: Term = DEFAULT_GRAPH) -> None:
        """Convert the records of ``document`` into ``graph``, and each bundle into its graph."""
        for bundle_graph, bundle in self.iter_bundles(document):
            for python_class, records in groupby(bundle.get_records(), type):
                if python_class in _TYPE_BY_PYTHON_CLASS:
                    record_type = _TYPE_BY_PYTHON_CLASS[python_class]
                    self._add_records(record_type, list(records), bundle_graph or graph)
                else:
                    for record in map(self._convert_extension, records):
                        self._add_records(record.get_type(), [record], bundle_graph or graph)

    def add_bare_records(self, batches: Sequence[BareRecords], graph: Term) -> None:
        """Convert ``batches``, which must have the same namespaces, into ``graph``."""
        terms = self._bare_terms
        # The graph and each batch's predicate and class come first, and then the distinct names.
        index_by_name = defaultdict[str, int](count(len(terms) + 1 + 2 * len(batches)).__next__)
        graph_index = len(terms)
        terms.append(graph)
        for keyword, columns, _ in batches:
            rows = np.empty((len(columns[0]), 4), np.int32)
            rows[:] = 0, len(terms), len(terms) + 1, graph_index
            for position, names in zip((0, 2), columns, strict=False):
                rows[:, position] = np.fromiter(map(index_by_name.__getitem__, names), np.int32)
            self._bare_blocks.append(rows)
            terms += _BARE_TERMS_BY_KEYWORD[keyword]
        for name in index_by_name:
            prefix, _, local = name.rpartition(":")
            terms.append(self._resolve_node(batches[0].namespaces[prefix] + local))

    def flush(self, quads: Quads, origin: str | None = None) -> None:
        """Append the converted quads to ``quads``; ``origin`` names their file in messages."""
        # An unqualified relation beside a qualified one with the same arguments would be lost.
        for subject, predicate, value, graph in (
            self._iter_unqualified() if self._implied_quads else ()
        ):
            if (subject, predicate, value, graph) in self._implied_quads:
                relation = _RELATION_BY_PROPERTY[predicate]
                self._add_qualified(
                    relation, self._source.make_fresh_node(), [subject, value], [], graph
                )
        for relation, arguments, example in self._incomplete_relations:
            # A later record with the same identifier may have supplied the argument.
            if not all(arguments[:2]):
                names = " and ".join(map(str, relation.arguments[:2]))
                action = f"found no edge, which needs {names}, in the {relation.keyword}"
                self._source.record_repair("missing-end", action, example)
        if self._bare_blocks:
            term_ids = quads.intern(self._bare_terms)
            quads.add_rows(term_ids.take(np.concatenate(self._bare_blocks)), origin)
        quads.add_rows(quads.intern(self._terms).reshape(-1, 4), origin)

    def _iter_unqualified(self) -> Iterator[Sequence[Term]]:
        """Yield the quad of each bare record, and of each other relation with only a plain form."""
        terms = np.array(self._bare_terms, object)
        for rows in self._bare_blocks:
            yield from terms[rows].tolist()
        for offset in self._unqualified_offsets:
            yield self._terms[offset : offset + 4]

    def iter_bundles(self, document: ProvDocument) -> Iterator[tuple[Term, ProvBundle]]:
        """Yield ``document`` and its bundles with their graph names, entering each one's scope."""
        document_namespaces = get_namespaces(document)
        for bundle in (document, *document.bundles):
            namespaces = get_namespaces(bundle)
            self._bundle = bundle
            self._namespaces = {"pb": WELL_KNOWN_PREFIXES["pb"]} | document_namespaces | namespaces
            merge_prefixes(self._source.prefixes, namespaces)
            identifier = bundle.identifier
            yield (self.get_node(identifier.uri) if identifier else DEFAULT_GRAPH), bundle

    def convert_attribute(self, name: Identifier, value: Any) -> list[PropertyValue]:
        """Return the one or two RDF statements of the attribute ``name`` with ``value``."""
        predicate = self._get_predicate(name.uri)
        if isinstance(value, Identifier):
            return [(predicate, self._resolve_term(value.uri))]
        if predicate in _TIME_VALUED and isinstance(value, str) and _DATE_TIME.fullmatch(value):
            return [(predicate, make_literal(value, xsd("dateTime")))]
        term = self._convert_literal(value)
        if predicate in NODE_VALUED and (text := get_name_text(term)):
            return [(predicate, resolve_name(text, self._find_namespaces(text), self._source))]
        if predicate in MAYBE_NODE_VALUED and (
            node := resolve_literal(term, self._find_namespaces(get_name_text(term)))
        ):
            return [(predicate, term), (predicate, node)]
        return [(predicate, term)]

    def _find_namespaces(self, name: str) -> dict[str, str]:
        """Return the namespaces in scope, including the prefix of ``name`` if it is declared.

        ``prov`` resolves every prefix of a namespace, but lists only the first.
        """
        prefix, colon, _ = name.partition(":")
        if colon and prefix not in self._namespaces and is_valid_prefix(prefix):
            probe = self._bundle.valid_qualified_name(f"{prefix}:x")
            if probe and probe.localpart == "x":
                self._namespaces[prefix] = probe.namespace.uri
        return self._namespaces

    def _convert_extension(self, record: ProvRecord) -> ProvRecord:
        """Return the PROV-DM equivalent of a ``record`` whose class another package defines."""
        subtype, attributes = record.get_type(), record.attributes
        base_type = next(filter(None, map(_TYPE_BY_PYTHON_CLASS.get, type(record).__mro__)), None)
        if base_type is None and record.is_element():
            base_type = PROV_ENTITY
        elif base_type is None and subtype.uri.startswith(VOPROV):
            base_type = PROV_INFLUENCE
            arguments = _RELATION_BY_TYPE[base_type].arguments
            renamed = dict(zip(record.FORMAL_ATTRIBUTES, arguments, strict=False))
            attributes = [(renamed.get(name, name), value) for name, value in attributes]
        elif base_type is None:
            raise self._source.error(f"the record type {subtype} is not a PROV relation")
        if subtype.localpart != base_type.localpart:
            self._source.record_repair(
                "extension", f"read as a {base_type} each record of", str(subtype)
            )
            attributes.append((PROV_TYPE, subtype))
        return PROV_REC_CLS[base_type](self._bundle, record.identifier, attributes)

    def _add_records(
        self, record_type: QualifiedName, records: Sequence[ProvRecord], graph: Term
    ) -> None:
        if record_type in _CLASS_BY_TYPE:
            self._add_elements(_CLASS_BY_TYPE[record_type], records, graph)
        elif record_type in _RELATION_BY_TYPE:
            self._add_relations(_RELATION_BY_TYPE[record_type], records, graph)
        else:
            for record in records:
                self._add_mention(record, graph)

    def _add_elements(self, rdf_class: Term, records: Sequence[ProvRecord], graph: Term) -> None:
        terms, get_node = self._terms, self.get_node
        for record in records:
            subject = get_node(record.identifier.uri)  # type: ignore[union-attr]
            is_placeholder = False
            for name, value in record.attributes:
                for predicate, term in self.convert_attribute(name, value):
                    if predicate == PLACEHOLDER:
                        is_placeholder = True
                    else:
                        terms += subject, predicate, term, graph
            if not is_placeholder:
                terms += subject, TYPE, rdf_class, graph

    def _add_mention(self, record: ProvRecord, graph: Term) -> None:
        specific, general, bundle = (self.get_node(name.uri) for name in record.args)
        self._terms += specific, MENTION_OF, general, graph, specific, IN_BUNDLE, bundle, graph
        if record.identifier or record.extra_attributes:
            action = "left out the identifier and attributes of a mentionOf, which has none, for"
            self._source.record_repair("left-out", action, get_text(specific))

    def _add_relations(
        self, relation: ProvRelationType, records: Sequence[ProvRecord], graph: Term
    ) -> None:
        terms, get_node, predicate = self._terms, self.get_node, relation.plain_property
        first_argument, second_argument = relation.arguments[:2]
        for record in records:
            attributes = record.attributes
            # Most records of a large document are just their two arguments.
            if len(attributes) == 2 and record.identifier is None:
                (first_name, subject), (second_name, value) = attributes
                if first_name is first_argument and second_name is second_argument:
                    self._unqualified_offsets.append(len(terms))
                    terms += get_node(subject.uri), predicate, get_node(value.uri), graph
                    continue
            self._add_relation(relation, record, graph)

    def _add_relation(self, relation: ProvRelationType, record: ProvRecord, graph: Term) -> None:
        arguments: _Arguments = [None] * len(relation.arguments)
        properties: list[PropertyValue] = []
        for name, value in record.attributes:
            if (index := _ARGUMENT_INDEXES[relation].get(name.uri)) is None:
                properties += self.convert_attribute(name, value)
            elif isinstance(value, Identifier):
                arguments[index] = self.get_node(value.uri)
            else:
                arguments[index] = self._convert_literal(value)
        identifier = record.identifier
        if arguments[0] and arguments[1] and not (identifier or properties or any(arguments[2:])):
            self._unqualified_offsets.append(len(self._terms))
            self._terms += arguments[0], relation.plain_property, arguments[1], graph
            return
        node = self.get_node(identifier.uri) if identifier else self._source.make_fresh_node()
        unified = self._unify_arguments(node, relation, arguments) if identifier else arguments
        if unified is None:
            # On one node, every subject would appear to be related to every object.
            action = "kept apart the different relations that share the identifier"
            self._source.record_repair("shared-id", action, get_text(node))
            properties.append((SHARED_ID, node))
            node, unified = self._source.make_fresh_node(), arguments
        if _lacks_argument(relation, arguments, properties):
            self._incomplete_relations.append((relation, unified, str(identifier or record)))
        self._add_qualified(relation, node, arguments, properties, graph)

    def _unify_arguments(
        self, node: Term, relation: ProvRelationType, arguments: _Arguments
    ) -> _Arguments | None:
        """Merge ``arguments`` into those of the earlier records with the identifier ``node``.

        Returns:
            The merged arguments, or None if the records conflict in anything but the time.
        """
        first_relation, merged = self._identified_relations.setdefault(node, (relation, arguments))
        if merged is arguments:
            return merged
        properties = (None, *relation.argument_properties)
        if first_relation is not relation or any(
            old and new and old != new and predicate != AT_TIME
            for old, new, predicate in zip(merged, arguments, properties, strict=True)
        ):
            return None
        merged[:] = [old or new for old, new in zip(merged, arguments, strict=True)]
        return merged

    def _add_qualified(
        self,
        relation: ProvRelationType,
        node: Term,
        arguments: _Arguments,
        properties: list[PropertyValue],
        graph: Term,
    ) -> None:
        forms = [(relation.plain_property, relation.qualified_property)]
        if relation is DERIVATION:
            classes = [value for predicate, value in properties if predicate == TYPE]
            forms += filter(None, map(DERIVATION_SUBTYPES.get, classes))
        subject, value = arguments[:2]
        if subject and value:
            plain_quads = [(subject, predicate, value, graph) for predicate, _ in forms]
            self._terms += chain.from_iterable(plain_quads)
            self._implied_quads.update(plain_quads)
        if subject:
            self._terms += subject, forms[-1][1], node, graph
        links = zip(relation.argument_properties, arguments[1:], strict=False)
        for predicate, term in ((TYPE, relation.rdf_class), *links, *properties):
            if term:
                self._terms += node, predicate, term, graph

    def _resolve_term(self, iri: str) -> Term:
        return decode_placeholder(iri, self._source) or self.get_node(iri)

    def _resolve_node(self, iri: str) -> Term:
        if iri[:4] == "http" and is_valid_iri(iri):
            return f"<{iri}>"
        term = decode_placeholder(iri, self._source)
        return term if term and (is_iri(term) or is_blank(term)) else self._source.resolve(iri)

    def _resolve_predicate(self, iri: str) -> Term:
        term = PROPERTY_BY_ATTRIBUTE.get(iri) or self._resolve_term(iri)
        return term if is_iri(term) else self._source.resolve(iri)

    def _convert_literal(self, value: Any) -> Term:
        match value:
            case str():
                return make_literal(value)
            case Literal():
                datatype = self._get_predicate(value.datatype.uri) if value.datatype else None
                language = value.langtag
                if language and not is_language_tag(language):
                    action = "left out the malformed language tag"
                    self._source.record_repair("invalid-value", action, language)
                    return make_literal(value.value)
                return make_literal(value.value, datatype, language)
            case bool():
                return make_boolean(value)
            case int():
                bit_count = (~value if value < 0 else value).bit_length()
                name = "int" if bit_count < 32 else "long" if bit_count < 64 else "integer"
                return make_literal(int.__repr__(value), xsd(name))
            case float():
                non_finite = "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
                text = float.__repr__(value) if math.isfinite(value) else non_finite
                return make_literal(text, xsd("double"))
            case datetime():
                return make_literal(value.isoformat(), xsd("dateTime"))
        return make_literal(str(value))


def _lacks_argument(
    relation: ProvRelationType, arguments: _Arguments, properties: list[PropertyValue]
) -> bool:
    """Return whether a required argument is absent, or an optional one appears to be misnamed."""
    if not arguments[0]:
        return True
    return not arguments[1] and (
        relation.keyword not in OPTIONAL_OBJECT_KEYWORDS
        or any(
            predicate.startswith(PROV.uri, 1) and predicate not in _STANDARD_PROPERTIES
            for predicate, _ in properties
        )
    )
