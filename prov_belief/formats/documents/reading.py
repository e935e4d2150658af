"""Reading of the formats of ``prov``. Input that it would reject or truncate is repaired first."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from prov import Error
from prov.model import ProvDocument
from prov.serializers.provjson import decode_json_container

from prov_belief.formats.documents.prov_adapter import capture_warnings
from prov_belief.formats.documents.repair import provjsonld, provn
from prov_belief.formats.documents.repair.bare_records import BareRecords
from prov_belief.formats.documents.repair.keywords import JsonObject
from prov_belief.formats.documents.repair.sections import repair_document
from prov_belief.formats.documents.to_quads import RecordConverter
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.formats.source import Source
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH

if TYPE_CHECKING:
    from lxml.etree import _Element

# `prov` also raises built-in exceptions on input of the wrong shape.
_PARSE_ERRORS = (Error, ValueError, TypeError, KeyError, AttributeError, OverflowError)


def read_provjson(documents: list[JsonObject], source: Source, quads: Quads) -> None:
    """Append the PROV-JSON ``documents`` of ``source`` to ``quads``."""
    converter = RecordConverter(source)
    for document in documents:
        _add_repaired(document, source, converter)
    _finish_reading(converter, source, quads)


def read_provn(text: str, source: Source, quads: Quads) -> None:
    """Append the PROV-N ``text`` of ``source`` to ``quads``."""
    source.is_lossy |= provn.has_comment(text)
    converter = RecordConverter(source)
    if not _add_unrepaired(partial(ProvDocument.deserialize, None, text, "provn"), converter):
        _add_repaired(provn.convert_to_provjson(text, source), source, converter)
    _finish_reading(converter, source, quads)


def read_provxml(root: "_Element", source: Source, quads: Quads) -> None:
    """Append the PROV-XML tree ``root`` of ``source`` to ``quads``."""
    from prov.serializers.provxml import ProvXMLSerializer

    from prov_belief.formats.documents.repair import provxml

    prefixes = provxml.get_prefixes(root)

    def parse_tree() -> ProvDocument:
        # `prov` would declare only the prefixes of names, not those in string values.
        document = ProvDocument(namespaces={key: iri for key, iri in prefixes.items() if key})
        ProvXMLSerializer().deserialize_subtree(root, document, namespaces={})
        return document

    converter = RecordConverter(source)
    if provxml.needs_repair(root) or not _add_unrepaired(parse_tree, converter):
        _add_repaired(provxml.convert_to_provjson(root, source), source, converter)
    _finish_reading(converter, source, quads)
    merge_prefixes(source.prefixes, prefixes)


def read_provjsonld(documents: list[JsonObject], source: Source, quads: Quads) -> None:
    """Append the PROV-JSONLD ``documents`` of ``source`` to ``quads``."""
    converter = RecordConverter(source)
    for document in documents:
        parse = partial(_decode_jsonld, document)
        if provjsonld.needs_repair(document) or not _add_unrepaired(parse, converter):
            _add_repaired(provjsonld.convert_to_provjson(document, source), source, converter)
    _finish_reading(converter, source, quads)


def _finish_reading(converter: RecordConverter, source: Source, quads: Quads) -> None:
    converter.flush(quads, source.name)
    source.is_lossy |= any(note.kind == "left-out" for note in source.list_notes())


def _add_unrepaired(parse: Callable[[], ProvDocument], converter: RecordConverter) -> bool:
    """Convert the result of ``parse``, or return False if ``prov`` raises or warns."""
    try:
        document, warnings = capture_warnings(parse)
    except _PARSE_ERRORS:
        return False
    if not warnings:
        converter.add_document(document)
    return not warnings


def _add_repaired(content: JsonObject, source: Source, converter: RecordConverter) -> None:
    """Repair the PROV-JSON ``content``, and convert it. ``prov`` decodes all but bare records."""
    for bundle_iri, fragments in repair_document(content, source):
        sections = [fragment for fragment in fragments if isinstance(fragment, dict)]
        try:
            document, warnings = capture_warnings(partial(_decode_json, sections))
        except _PARSE_ERRORS as error:
            raise source.error(f"not valid PROV: {error}") from error
        for warning in warnings:
            source.record_repair("left-out", "left out what the prov package refuses:", warning)
        graph = converter.get_node(bundle_iri) if bundle_iri else DEFAULT_GRAPH
        converter.add_document(document, graph)
        converter.add_bare_records([f for f in fragments if isinstance(f, BareRecords)], graph)


def _decode_json(fragments: list[JsonObject]) -> ProvDocument:
    document = ProvDocument()
    for fragment in fragments:
        decode_json_container(fragment, document)
    return document


def _decode_jsonld(content: JsonObject) -> ProvDocument:
    from prov.serializers.provjsonld import decode_jsonld_document

    document = ProvDocument()
    decode_jsonld_document(content, document)
    return document
