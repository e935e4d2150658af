"""Write quads, and a change to them, to a file."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain
from typing import IO, cast

import numpy as np
import pyoxigraph as ox
from numpy.typing import NDArray

from prov_belief import forking
from prov_belief.errors import ProvBeliefError, WriteError
from prov_belief.formats.catalogue import Format, get_output_format
from prov_belief.formats.files import open_atomic
from prov_belief.formats.nquads import Rows, parse_nquads, serialize_nquads
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.formats.rdf import INVALID_XML_CHARACTER, SYNTAXES, select_remaining_rows
from prov_belief.formats.source import quote_excerpt
from prov_belief.formats.turtle import serialize_prefixes, serialize_turtle
from prov_belief.notes import Note
from prov_belief.quads import Change, Quads, TripleColumns
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Term,
    get_language,
    get_text,
    is_literal,
    is_triple_term,
)
from prov_belief.vocabulary import PREFIXES

_MIN_FORK_ROW_COUNT = 50_000
_LINE_FORMATS = ("ntriples", "nquads")
_TEXT_FORMATS = ("turtle", "trig", "n3", *_LINE_FORMATS)
_NAMELESS_ELEMENT = re.compile(rb'<oxprefix: xmlns:oxprefix=("[^"]*")( rdf:\w+="[^"]*")(/?)>')
_XML_NAME_SUFFIX = re.compile(r"[^\W\d][\w.-]*>$")


def write(
    quads: Quads,
    path: str | os.PathLike[str],
    change: Change | None = None,
    *,
    format: str | None = None,
    ahead: Iterator[bytes] | None = None,
) -> list[Note]:
    """Write ``quads``, after ``change``, to ``path`` atomically. A ``.gz`` file is compressed.

    Args:
        format: A name in ``FORMATS``; by default that of the extension of ``path``.
        ahead: What ``serialize_in_background`` gave for ``quads``, ``path`` and ``change.removed``.

    Returns:
        Notes on what the format could not hold.

    Raises:
        UsageError: The format is unknown or read-only; or ``path`` is an input that holds more
            than would be written.
        WriteError: The file cannot be written.
    """
    from prov_belief.formats.in_place import prepare_overwrite

    target = get_output_format(path, format)
    change = change or Change(np.zeros(len(quads), np.bool_), ())
    prefixes = _collect_prefixes(quads)
    with ExitStack() as stack:
        try:
            _check_terms(quads, change, target)
            in_place_content = prepare_overwrite(quads, path, change, target, prefixes)
            stream: IO[bytes] = stack.enter_context(open_atomic(path))
            if os.fspath(path).lower().endswith(".gz"):
                import gzip

                compressor = gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream, mtime=0)
                stream = cast(IO[bytes], stack.enter_context(compressor))
            if in_place_content is not None:
                stream.write(in_place_content)
            elif target.name in _TEXT_FORMATS:
                stream.writelines(ahead or _serialize_input(quads, change, target))
                _write_added(change, target, prefixes, stream)
            elif target.name in SYNTAXES:
                _write_with_oxigraph(quads, change, target, stream)
            else:
                from prov_belief.formats.documents.writing import write_document

                write_document(quads, change, target.name, prefixes, stream)
        except ProvBeliefError:
            raise
        except (ValueError, OSError) as error:
            # Oxigraph also raises OSError for what it cannot serialize, but without an errno.
            if getattr(error, "errno", None):
                raise
            raise WriteError(
                f"cannot write {path} as {target.title}: {error}. TriG (.trig) holds everything."
            ) from error
    return [] if target.holds_graphs else _note_merged_graphs(quads, change, target)


def serialize_in_background(
    quads: Quads, path: str | os.PathLike[str], removed: NDArray[np.bool_]
) -> AbstractContextManager[Iterator[bytes] | None]:
    """Serialize the rows that are not ``removed`` in a forked process, if there are many."""
    target = get_output_format(path)
    if not (target.name in _TEXT_FORMATS and forking.should_fork(len(quads), _MIN_FORK_ROW_COUNT)):
        return nullcontext()
    # As a list, so that the work does not wait for the reader of the pipe.
    return forking.fork_worker(lambda: list(_serialize_input(quads, Change(removed, ()), target)))


def _serialize_input(quads: Quads, change: Change, target: Format) -> Iterator[bytes]:
    rows = select_remaining_rows(quads, change, merge_graphs=not target.holds_graphs)
    if target.name in _LINE_FORMATS:
        return serialize_nquads(quads.terms, rows, (), DEFAULT_GRAPH)
    prefixes = _collect_prefixes(quads)
    return chain([serialize_prefixes(prefixes)], serialize_turtle(quads.terms, rows, prefixes))


def _write_added(
    change: Change, target: Format, prefixes: dict[str, str], stream: IO[bytes]
) -> None:
    graph = change.graph if target.holds_graphs else DEFAULT_GRAPH
    added = TripleColumns.from_triples(change.added)

    def serialize(triples: TripleColumns) -> Iterator[bytes]:
        if target.name in _LINE_FORMATS:
            return serialize_nquads([], np.zeros((0, 4), np.int32), triples, graph)
        return serialize_turtle(triples.built_terms, triples.rows, prefixes, graph, triples.doubles)

    if not forking.should_fork(len(added), _MIN_FORK_ROW_COUNT):
        stream.writelines(serialize(added))
        return
    middle = len(added) // 2
    with forking.fork_worker(lambda: list(serialize(added[middle:]))) as second_half:
        stream.writelines(serialize(added[:middle]))
        stream.writelines(second_half)


def _write_with_oxigraph(quads: Quads, change: Change, target: Format, stream: IO[bytes]) -> None:
    rows = select_remaining_rows(quads, change, merge_graphs=not target.holds_graphs)
    graph = change.graph if target.holds_graphs else DEFAULT_GRAPH
    oxigraph_quads = parse_nquads(serialize_nquads(quads.terms, rows, change.added, graph))
    if target.name == "rdf-xml":
        _check_xml_terms(quads.terms, rows)
        stream.write(_serialize_rdf_xml(oxigraph_quads, _collect_prefixes(quads)))
    else:
        # No prefixes: in JSON-LD, the IRI <ex:a> would be read back through a prefix "ex".
        ox.serialize(oxigraph_quads, stream, SYNTAXES[target.name])


def _serialize_rdf_xml(triples: Iterable[ox.Quad], prefixes: dict[str, str]) -> bytes:
    prefixes = {prefix: iri for prefix, iri in prefixes.items() if prefix[:3] not in ("", "xml")}
    text = ox.serialize(triples, format=ox.RdfFormat.RDF_XML, prefixes=prefixes) or b""
    # Oxigraph names an element after a node's class even if that does not end in an XML name, and
    # does not escape carriage returns, which a parser would turn into line feeds.
    text = _NAMELESS_ELEMENT.sub(_format_description, text)
    return text.replace(b"</oxprefix:>", b"</rdf:Description>").replace(b"\r", b"&#13;")


def _format_description(element: re.Match[bytes]) -> bytes:
    class_iri, subject, is_empty = element.groups()
    start_tags = b"<rdf:Description%b><rdf:type rdf:resource=%b/>" % (subject, class_iri)
    return start_tags + b"</rdf:Description>" if is_empty else start_tags


def _collect_prefixes(quads: Quads) -> dict[str, str]:
    prefixes: dict[str, str] = {}
    merge_prefixes(prefixes, quads.prefixes)
    names = "pb", "prov", "rdf", "rdfs", "xsd"
    merge_prefixes(prefixes, {name: PREFIXES[name] for name in names})
    return prefixes


def _note_merged_graphs(quads: Quads, change: Change, target: Format) -> list[Note]:
    graph_ids = np.flatnonzero(np.bincount(quads.rows[:, 3][~change.removed]))
    graphs = {change.graph, *(quads.terms[graph_id] for graph_id in graph_ids)} - {DEFAULT_GRAPH}
    if not graphs:
        return []
    message = (
        f"{target.title} cannot hold bundles or named graphs, so {len(graphs):,} became part of "
        "one graph. TriG (.trig), N-Quads (.nq) and PROV-JSON (.json) keep them."
    )
    return [Note("graphs-merged", message, tuple(sorted(map(get_text, graphs))))]


def _check_terms(quads: Quads, change: Change, target: Format) -> None:
    """Raise ValueError for a term that the syntax of ``target`` cannot express."""
    if target.name not in ("n3", "json-ld", "rdf-xml"):
        return
    for term_id in np.unique(quads.rows[:, 2][~change.removed]).tolist():
        term = quads.terms[term_id]
        has_direction = is_literal(term) and "--" in (get_language(term) or "")
        if is_triple_term(term) or (has_direction and target.name == "n3"):
            raise ValueError(f"it cannot hold the RDF 1.2 term {quote_excerpt(term)}")


def _check_xml_terms(terms: Sequence[Term], rows: Rows) -> None:
    """Raise ValueError for a term that Oxigraph would write as malformed XML."""
    for predicate_id in np.unique(rows[:, 1]):
        if not _XML_NAME_SUFFIX.search(terms[predicate_id]):
            raise ValueError(f"the property {terms[predicate_id]} does not end in an XML name")
    for term_id in np.unique(rows[:, 2]):
        if is_literal(terms[term_id]) and INVALID_XML_CHARACTER.search(
            text := get_text(terms[term_id])
        ):
            raise ValueError(f"XML cannot hold a control character in {quote_excerpt(text)}")
