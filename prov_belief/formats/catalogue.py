"""The table of formats, with lookup by name and by extension."""

from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath
from typing import Literal

from prov_belief.errors import UsageError

Syntax = Literal["turtle", "json", "xml", "provn", "table"]


@dataclass(frozen=True, slots=True)
class Format:
    """An input format.

    Attributes:
        name: The value of ``--from``.
        title: The name in messages.
        syntax: The base syntax, within which the content distinguishes the formats.
        extensions: They select this format on output, and its syntax on input.
        writable: Whether it is also an output format.
        holds_graphs: Whether it keeps named graphs, which PROV calls bundles.
    """

    name: str
    title: str
    syntax: Syntax
    extensions: tuple[str, ...]
    writable: bool = True
    holds_graphs: bool = True


FORMATS = {
    entry.name: entry
    for entry in (
        Format("turtle", "Turtle", "turtle", (".ttl", ".turtle"), holds_graphs=False),
        Format("trig", "TriG", "turtle", (".trig",)),
        Format("ntriples", "N-Triples", "turtle", (".nt", ".ntriples"), holds_graphs=False),
        Format("nquads", "N-Quads", "turtle", (".nq", ".nquads")),
        Format("n3", "Notation3", "turtle", (".n3",), holds_graphs=False),
        Format("rdf-xml", "RDF/XML", "xml", (".rdf", ".owl"), holds_graphs=False),
        Format("json-ld", "JSON-LD", "json", (".jsonld",)),
        Format("prov-json", "PROV-JSON", "json", (".json",)),
        Format("prov-n", "PROV-N", "provn", (".provn", ".pn", ".prov-asn")),
        Format("prov-xml", "PROV-XML", "xml", (".provx", ".xml")),
        Format("prov-jsonld", "PROV-JSONLD", "json", (".provjsonld",)),
        Format("opm-xml", "OPM XML", "xml", (".opmx", ".opm"), writable=False),
        Format("openlineage", "OpenLineage", "json", (".jsonl", ".ndjson"), writable=False),
        Format("dbt", "dbt", "json", (), writable=False),
        Format("ro-crate", "RO-Crate", "json", (), writable=False),
        Format("csv", "CSV", "table", (".csv", ".tsv"), writable=False),
        Format("xlsx", "Excel", "table", (".xlsx",), writable=False),
        Format("xls", "Excel 97-2003", "table", (".xls",), writable=False),
        Format("ods", "OpenDocument spreadsheet", "table", (".ods",), writable=False),
    )
}
_FORMAT_BY_EXTENSION = {
    extension: entry for entry in FORMATS.values() for extension in entry.extensions
}


def get_format(name: str) -> Format:
    """Return the format called ``name``, or raise UsageError."""
    if name not in FORMATS:
        raise UsageError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")
    return FORMATS[name]


def find_format_by_extension(path: str | PathLike[str]) -> Format | None:
    """Return the format for the extension of ``path``, ignoring case and ``.gz``."""
    return _FORMAT_BY_EXTENSION.get(
        PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix
    )


def is_table(path: str | PathLike[str]) -> bool:
    """Return whether ``path`` has the extension of a spreadsheet."""
    format = find_format_by_extension(path)
    return format is not None and format.syntax == "table"


def get_output_format(path: str | PathLike[str], format: str | None = None) -> Format:
    """Return the format called ``format``, or else that of the extension of ``path``.

    Raises:
        UsageError: The format is unknown or read-only.
    """
    target = get_format(format) if format else find_format_by_extension(path)
    if target and target.writable:
        return target
    reason = f"{target.title} is only read" if target else "its extension names no format"
    choices = ", ".join(entry.extensions[0] for entry in FORMATS.values() if entry.writable)
    raise UsageError(f"cannot write {path}: {reason}; use one of {choices}")
