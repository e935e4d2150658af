"""Read the RDF syntaxes with Oxigraph, and convert between its terms and ours."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyoxigraph as ox

from prov_belief.formats.identifiers import has_scheme, is_language_tag
from prov_belief.formats.local_iris import PARSER_SCHEME
from prov_belief.formats.nquads import (
    Rows,
    format_node,
    intern_quads,
    parse_nquads,
    serialize_nquads,
)
from prov_belief.formats.segments import RANDOM_LABEL, parse_in_segments
from prov_belief.formats.source import Source, quote_excerpt
from prov_belief.quads import Change, Quads
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Term,
    get_datatype,
    get_language,
    get_text,
    is_blank,
    is_literal,
    is_triple_term,
    make_iri,
    make_literal,
    map_inner_terms,
    map_iris,
)

SYNTAXES = {
    "turtle": ox.RdfFormat.TURTLE,
    "trig": ox.RdfFormat.TRIG,
    "ntriples": ox.RdfFormat.N_TRIPLES,
    "nquads": ox.RdfFormat.N_QUADS,
    "n3": ox.RdfFormat.N3,
    "rdf-xml": ox.RdfFormat.RDF_XML,
    "json-ld": ox.RdfFormat.JSON_LD,
}
# Producers put named graphs in files called .ttl and .nt, so the supersets are parsed.
_SUPERSETS = {"turtle": "trig", "ntriples": "nquads"}

INVALID_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

ENCODED_TERM: Term = "<urn:x-prov-belief:term>"
"""The datatype of a literal that holds an RDF 1.2 term as N-Triples text, for rdflib."""

# Oxigraph overflows its stack on much deeper triple terms.
MAX_TRIPLE_TERM_DEPTH = 1000

# What may change in a triple term: a blank node, an escape, or a relative IRI.
_SCOPED_PART = re.compile(rf"_:|\\u|{re.escape(PARSER_SCHEME)}//")
_ERROR_POSITION = re.compile(r"^Parser error (at|between) line .*?: ")


def read_rdf(data: bytes, format: str, source: Source, quads: Quads) -> None:
    """Add the document ``data`` to ``quads``; ``format`` is a key of ``SYNTAXES``.

    Raises:
        ReadError: The document has a syntax error. Nothing was added.
    """
    syntax = SYNTAXES[_SUPERSETS.get(format, format)]
    # A strict JSON-LD parser silently drops each node whose IRI is invalid.
    lenient = format == "json-ld"
    try:
        try:
            table = _parse_document(data, syntax, source, lenient=lenient)
        except SyntaxError as error:
            # An error that spans lines is an unclosed IRI, which the lenient parser would accept.
            if lenient or error.end_lineno not in (None, error.lineno):
                raise
            lenient = True
            table = _parse_document(data, syntax, source, lenient=True)
    except SyntaxError as error:
        reason = _ERROR_POSITION.sub("", error.msg)
        raise source.error(f"not valid {SYNTAXES[format].name}: {reason}", error.lineno) from error
    except (ValueError, OSError, MemoryError) as error:
        raise source.error(f"cannot be read as {SYNTAXES[format].name}: {error}") from error
    for prefix, namespace in table.prefixes.items():
        source.prefixes[prefix] = source.convert_parser_iri(namespace)
    if format == "n3" and table.rows[:, 3].any():
        source.note("formula", "left out what stands in { formulas }, which N3 does not assert.")
        source.is_lossy = True
        table = Quads(quad for quad in table if quad[3] == DEFAULT_GRAPH)
    if format == "json-ld":
        _resolve_undefined_keys(table, source)
    if lenient:
        table.replace_terms({term: repair_term(term, source) for term in table.terms})
    # Oxigraph labels anonymous nodes at random, but a copy of the file must give the same quads.
    scope_term = partial(_scope_term, source, None if syntax == ox.RdfFormat.N_QUADS else {})
    table.set_terms(
        [
            term
            if term.startswith("<h") or (term.startswith("<<") and not _SCOPED_PART.search(term))
            else scope_term(term)
            if term.startswith("_:")
            else map_inner_terms(decode_term(term), scope_term)
            for term in table.terms
        ]
    )
    table.set_origin(source.name)
    quads.extend(table)


def _parse_document(data: bytes, syntax: ox.RdfFormat, source: Source, *, lenient: bool) -> Quads:
    """Return the quads and prefixes in ``data``, with terms as Oxigraph writes them."""
    table = None if lenient else parse_in_segments(data, syntax, source.parser_base)
    if table is None:
        parser = ox.parse(data, syntax, base_iri=source.parser_base, lenient=lenient)
        table = intern_quads(parser, is_valid=not lenient)
        table.prefixes = parser.prefixes
    return table


def _resolve_undefined_keys(table: Quads, source: Source) -> None:
    """Note the JSON-LD keys that expand to no IRI, which the lenient parser keeps as they are."""
    predicates = (table.terms[term_id] for term_id in np.unique(table.rows[:, 1]).tolist())
    keys = [term[1:-1] for term in predicates if not has_scheme(term[1:-1])]
    for key in keys:
        action = "no @context defines these keys, so they are not PROV or pb: properties:"
        source.record_repair("undefined-key", action, key)
    table.replace_terms({make_iri(key): source.make_local_iri(key) for key in keys})


def _scope_term(source: Source, anonymous_nodes: dict[Term, Term] | None, term: Term) -> Term:
    """Normalize ``term``, and scope its blank node or relative IRI to ``source``."""
    if not is_blank(term):
        return map_iris(_normalize_escapes(term), source.convert_parser_iri)
    if anonymous_nodes is None or not RANDOM_LABEL.fullmatch(term):
        return source.make_blank_node(term[2:])
    return anonymous_nodes.get(term) or anonymous_nodes.setdefault(term, source.make_fresh_node())


def _normalize_escapes(term: Term) -> Term:
    """Return ``term`` with the escapes that ``make_literal`` writes."""
    if "\\u" not in term:
        return term
    if is_triple_term(term):
        return map_inner_terms(term, _normalize_escapes)
    if not is_literal(term):
        return term
    return make_literal(get_text(term), get_datatype(term), get_language(term))


def repair_term(term: Term, source: Source) -> Term:
    """Repair a ``term`` that only the lenient parser accepts, with a note in ``source``."""
    if is_literal(term):
        datatype, language = get_datatype(term), get_language(term)
        if language and not is_language_tag(language.partition("--")[0]):
            source.record_repair("invalid-value", "left out the malformed language tag", language)
            language = None
        return make_literal(get_text(term), datatype and repair_term(datatype, source), language)
    if term.startswith("<<( "):
        return map_inner_terms(term, partial(repair_term, source=source))
    if not term.startswith("<"):
        return term
    reference = term[1:-1]
    if "<" in reference or "\n" in reference:
        raise source.error(f"an IRI lacks its closing '>': {quote_excerpt(term)}")
    if not has_scheme(reference):
        source.record_repair("relative-iri", "resolved against the file's own location", reference)
    return source.resolve(reference)


def decode_term(term: Term) -> Term:
    """Return the term that a literal of the datatype ``ENCODED_TERM`` holds, or else ``term``."""
    if not (term.endswith(ENCODED_TERM) and is_literal(term)):
        return term
    text = get_text(term)
    if text.count("<<") > MAX_TRIPLE_TERM_DEPTH:
        return term
    try:
        (quad,) = ox.parse(f"<a:a> <a:a> {text} .", ox.RdfFormat.N_TRIPLES)
    except SyntaxError, ValueError:
        return term
    return from_oxigraph_term(quad.object)


def from_oxigraph_term(node: object) -> Term:
    """Return the term for the Oxigraph term ``node``."""
    return _normalize_escapes(format_node(node))


def from_oxigraph_quads(quads: Iterator[ox.Quad]) -> Quads:
    """Return Oxigraph's ``quads`` as a table. Blank nodes keep their labels."""
    table = intern_quads(quads)
    table.replace_terms({term: _normalize_escapes(term) for term in table.terms if "\\u" in term})
    table.set_origin(None)
    return table


def select_remaining_rows(
    quads: Quads, change: Change | None, *, merge_graphs: bool = False
) -> Rows:
    """Return the distinct rows that ``change`` keeps, sorted by graph, subject and predicate.

    With ``merge_graphs``, all rows are moved to the default graph first.
    """
    rows = quads.rows if change is None else quads.rows[~change.removed]
    if merge_graphs:
        rows = rows.copy()
        rows[:, 3] = quads.intern([DEFAULT_GRAPH])[0]
    s, p, o, g = rows.T.astype(np.int64)
    rows = rows[np.lexsort((p << 32 | o, g << 32 | s))]
    is_distinct = np.ones(len(rows), np.bool_)
    is_distinct[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    return rows[is_distinct]


def to_oxigraph(quads: Quads, change: Change | None = None) -> ox.Store:
    """Return an in-memory store of ``quads`` after ``change``. It normalizes numbers and times."""
    rows = quads.rows if change is None else quads.rows[~change.removed]
    added, graph = (change.added, change.graph) if change else ((), DEFAULT_GRAPH)
    store = ox.Store()
    store.bulk_extend(parse_nquads(serialize_nquads(quads.terms, rows, added, graph)))
    return store
