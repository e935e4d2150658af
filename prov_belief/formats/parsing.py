"""Dispatch the content of one file to the reader for its format."""

from typing import Any

from prov_belief.errors import ReadError
from prov_belief.formats import content
from prov_belief.formats.catalogue import FORMATS, Syntax, find_format_by_extension
from prov_belief.formats.detection import detect_json_format, detect_xml_format
from prov_belief.formats.json_directories import DBT_ARTIFACTS
from prov_belief.formats.options import ReadOptions
from prov_belief.formats.rdf import read_rdf
from prov_belief.formats.source import Source
from prov_belief.quads import Quads


def parse_file(
    data: bytes, syntax: Syntax, source: Source, options: ReadOptions, quads: Quads
) -> list[Any] | None:
    """Add the quads, notes and prefixes in ``data``, which is not a table, to ``quads``.

    Returns:
        OpenLineage events and dbt artifacts, which are not added: the write that a run read
        depends on all such files.
    """
    if source.name in DBT_ARTIFACTS and not data.strip():
        raise source.error("this file is empty")
    row_count = len(quads)
    try:
        if events := _PARSERS[syntax](data, source, options, quads):
            return events
    except RecursionError as error:
        raise source.error("nested too deeply to be read") from error
    if len(quads) == row_count:
        source.note("empty", "holds no statement.")
    source.flush(quads)
    return None


def _parse_turtle(data: bytes, source: Source, options: ReadOptions, quads: Quads) -> None:
    data = content.as_utf8(data, source)
    content.check_turtle_depth(data, source, options.limits)
    format = FORMATS[options.format] if options.format else find_format_by_extension(source.name)
    if format and format.syntax == "turtle":
        read_rdf(data, format.name, source, quads)
        return
    try:
        read_rdf(data, "nquads", source, quads)
    except ReadError:
        read_rdf(data, "turtle", source, quads)


def _parse_provn(data: bytes, source: Source, options: ReadOptions, quads: Quads) -> None:
    from prov_belief.formats.documents import reading

    reading.read_provn(content.as_utf8(data, source).decode(), source, quads)


def _parse_xml(data: bytes, source: Source, options: ReadOptions, quads: Quads) -> None:
    from lxml import etree

    root = content.parse_xml(data, source, options.limits)
    match options.format or detect_xml_format(root, source):
        case "rdf-xml":
            # Serializing drops the document type, whose entities Oxigraph would expand.
            read_rdf(etree.tostring(root, encoding="utf-8"), "rdf-xml", source, quads)
        case "opm-xml":
            from prov_belief.formats import opm

            quads.add(opm.convert_opm_graph(root, source), source.name)
            source.is_lossy = True
        case _:
            from prov_belief.formats.documents import reading

            reading.read_provxml(root, source, quads)


def _parse_json(
    data: bytes, source: Source, options: ReadOptions, quads: Quads
) -> list[Any] | None:
    from prov_belief.formats import rocrate

    values = content.parse_json(content.as_utf8(data, source), source, options.limits)
    documents = [document for value in values for document in content.as_list(value)]
    if not all(isinstance(document, dict) for document in documents):
        raise source.error("holds JSON, but not an object or a list of objects")
    if not documents:
        return None
    if options.format == "dbt" and detect_json_format(documents) not in ("dbt", "openlineage"):
        raise source.error('not a dbt artifact: it has no "metadata.dbt_schema_version"')
    match options.format or detect_json_format(documents):
        case "json-ld":
            from prov_belief.formats.jsonld import prepare_jsonld

            read_rdf(prepare_jsonld(documents, source, options), "json-ld", source, quads)
        case "openlineage" | "dbt":
            source.is_lossy = True
            return documents
        case "ro-crate":
            source.is_lossy = source.is_crate = True
            for crate in documents:
                quads.add(rocrate.convert_crate(crate, source), source.name)
        case name:
            from prov_belief.formats.documents import reading

            reader = reading.read_provjson if name == "prov-json" else reading.read_provjsonld
            reader(documents, source, quads)
    return None


_PARSERS = {"turtle": _parse_turtle, "provn": _parse_provn, "xml": _parse_xml, "json": _parse_json}
