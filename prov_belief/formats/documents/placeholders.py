"""Placeholder names, which let a ``prov`` document hold any RDF term and return it unchanged."""

from urllib.parse import quote, unquote

from prov_belief.errors import ReadError
from prov_belief.formats.content import check_turtle_depth
from prov_belief.formats.identifiers import is_valid_iri
from prov_belief.formats.options import Limits
from prov_belief.formats.rdf import read_rdf
from prov_belief.formats.source import Source
from prov_belief.quads import Quads
from prov_belief.terms import Term, is_blank, is_iri, make_iri

_URN_PREFIX = "urn:x-prov-belief:"
PLACEHOLDER_NAMESPACES = {
    f"pb{category}": f"{_URN_PREFIX}{category}:" for category in ("blank", "term", "record")
}

PLACEHOLDER = make_iri(PLACEHOLDER_NAMESPACES["pbrecord"] + "placeholder")
"""Marks a record that only holds the attributes of a node, and does not assert its class."""
SHARED_ID = make_iri(PLACEHOLDER_NAMESPACES["pbrecord"] + "identifier")
"""Links a relation to the identifier that it shared with a different relation."""


def encode_placeholder(term: Term) -> tuple[str, str]:
    """Return the prefix and the local part of the placeholder name for ``term``."""
    if is_blank(term):
        return "pbblank", quote(term[2:], safe="")
    return "pbterm", quote(term, safe="", errors="replace")


def decode_placeholder(iri: str, source: Source) -> Term | None:
    """Return the term that ``iri`` encodes, or None if ``iri`` is not a valid placeholder."""
    if not iri.startswith(_URN_PREFIX):
        return None
    category, _, encoded = iri.removeprefix(_URN_PREFIX).partition(":")
    text = unquote(encoded)
    if category == "blank":
        return source.make_blank_node(text)
    if category != "term":
        return None
    if is_iri(text) and is_valid_iri(text[1:-1]):
        return text
    quads = Quads()
    try:
        line = f"<a:a> <a:a> {text} .".encode()
        check_turtle_depth(line, source, Limits())
        read_rdf(line, "ntriples", source, quads)
    except ReadError:
        return None
    return next(iter(quads))[2] if len(quads) == 1 else None
