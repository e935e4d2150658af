"""Detect a file's format from its content and its extension."""

import json
import re
from typing import TYPE_CHECKING, Any

from prov_belief.formats import content
from prov_belief.formats.catalogue import Syntax, find_format_by_extension
from prov_belief.formats.source import Source

if TYPE_CHECKING:
    from lxml.etree import _Element

_SNIFFED_BYTES = 2**16
_SIGNATURES: dict[Syntax, re.Pattern[str]] = {
    "json": re.compile(r'\s*(\[\s*)*\{\s*("|\}\s*($|[],{]))|\s*\[\s*\]\s*$'),
    "xml": re.compile(r"\s*<([?!]|[\w.-]+(:[\w.-]+)?\s+[\w:.-]+\s*=)"),
    "provn": re.compile(
        r"(\s|//[^\n]*|/\*.*?\*/)*+(document(?![\w:.-])|default\s*<|prefix\s+[\w.-]+\s*<|\w{4,}\()",
        re.DOTALL,
    ),
    "turtle": re.compile(
        r"(\s|#[^\n]*)*+(@prefix|@base|(?i:prefix\s+[\w.-]*:|base\s*<)|<\w+:/|_:)"
    ),
}
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A line without IRIs, in which any cell is the name of a column that identifies a table.
_TABLE_HEADER = re.compile(
    r'^(?=[^\n]*[,;\t|])(?:[^\n<]*?[,;\t|])?? *+"?'
    r"(node|source|claim|question|task|item|worker|annotator|entity|check|test|passed)"
    r'"? *+([,;\t|]|\r|$)',
    re.IGNORECASE | re.MULTILINE,
)
_RDF_NAMESPACE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_PROV_NAMESPACE = re.compile(
    r"\{https?://www\.(w3\.org/ns/prov#?|ivoa\.net/documents/ProvenanceDM/[^}]*)\}"
)
_PROV_JSONLD_CONTEXT = re.compile(r"https?://(www\.)?openprovenance\.org/prov-jsonld\b.*")


def detect_syntax(data: bytes, file_name: str) -> Syntax:
    """Return the syntax whose signature starts ``data``, else that of the file's extension."""
    extension_format = find_format_by_extension(file_name)
    if extension_format and extension_format.syntax == "table":
        return "table"
    if data.startswith(_WORKBOOK_SIGNATURES):
        return "table"
    start = data[:_SNIFFED_BYTES].decode(json.detect_encoding(data), "ignore")
    if not start.strip():
        return "turtle"
    for syntax, signature in _SIGNATURES.items():
        if signature.match(start):
            return syntax
    if extension_format:
        return extension_format.syntax
    return "table" if _TABLE_HEADER.search(start) else "turtle"


def detect_xml_format(root: "_Element", source: Source) -> str:
    """Return the name of the XML format with the root element ``root``."""
    from prov_belief.formats import opm

    tag = str(root.tag)
    if opm.is_opm_graph(root):
        return "opm-xml"
    if _PROV_NAMESPACE.match(tag) and tag.endswith("}document"):
        return "prov-xml"
    if _RDF_NAMESPACE in root.nsmap.values():
        return "rdf-xml"
    if any(_PROV_NAMESPACE.match(str(child.tag)) for child in root):
        return "prov-xml"
    raise source.error(f"its root element, {tag}, is not that of PROV-XML, OPM or RDF/XML")


def detect_json_format(documents: list[dict[str, Any]]) -> str:
    """Return the name of the JSON format of the top-level objects ``documents``."""
    from prov_belief.formats import dbt, openlineage, rocrate

    if dbt.get_artifact_type(documents[0]):
        return "dbt"
    if rocrate.is_crate(documents[0]):
        return "ro-crate"
    if any(map(_is_prov_jsonld_context, content.as_list(documents[0].get("@context")))):
        return "prov-jsonld"
    if any(key in documents[0] for key in ("@context", "@graph", "@id", "@type")):
        return "json-ld"
    return "openlineage" if openlineage.is_event_log(documents) else "prov-json"


def _is_prov_jsonld_context(context: Any) -> bool:
    if isinstance(context, dict):
        return {"provext", "Usage", "Generation"} <= context.keys()
    return isinstance(context, str) and _PROV_JSONLD_CONTEXT.fullmatch(context) is not None
