"""N-Quads text, the form in which quads cross to and from Oxigraph.

A chunk of text costs far less than a Python object per quad.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyoxigraph as ox
from numpy.typing import NDArray

from prov_belief.quads import Quads, TripleColumns
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, Triple

Rows = NDArray[np.int32]

# The text and the terms of one chunk stay in the processor's cache.
_CHUNK_ROW_COUNT = 512
_QUOTED = re.compile(r'("(?:[^"\\]++|\\.)*+")')

_QUAD = re.compile(
    r'([^ ]++) ([^ ]++) (<<.*\)>>|"(?:[^"\\]++|\\.)*+"[^ ]*+|[^ ]++) (?:([^ .][^ ]*+) )?\.\n'
)


def intern_quads(quads: Iterator[ox.Quad], *, is_valid: bool = True) -> Quads:
    """Return Oxigraph's ``quads`` as a table, with terms as Oxigraph writes them.

    ``DEFAULT_GRAPH`` has the id 0. Pass ``is_valid=False`` if IRIs may contain spaces or quotes.
    """
    table = Quads()
    table.intern([DEFAULT_GRAPH])
    if not is_valid:
        table.add(map(_convert_quad, quads))
        return table
    while text := ox.serialize(islice(quads, _CHUNK_ROW_COUNT), format=ox.RdfFormat.N_QUADS):
        table.add_rows(_intern_chunk(text.decode(), table))
    return table


def format_node(node: object) -> Term:
    """Return the N-Triples text of an Oxigraph term."""
    return f"<<( {node} )>>" if isinstance(node, ox.Triple) else str(node)


def _convert_quad(quad: ox.Quad) -> Quad:
    subject, predicate, value, graph = quad
    graph_term = DEFAULT_GRAPH if isinstance(graph, ox.DefaultGraph) else str(graph)
    return str(subject), str(predicate), format_node(value), graph_term


def _intern_chunk(text: str, table: Quads) -> Rows:
    """Return rows of ids in ``table``, shape (line_count, 4), for Oxigraph's N-Quads ``text``."""
    line_count = text.count("\n")
    if text.count(" ") == 3 * line_count:
        # No line has a graph name, a triple term or a space in a literal.
        rows = np.zeros((line_count, 4), np.int32)
        rows[:, :3] = table.intern(text.replace(" .\n", " ").split(" "))[:-1].reshape(-1, 3)
        return rows
    if "<<( " in text:
        return table.intern(chain.from_iterable(_QUAD.findall(text))).reshape(-1, 4)
    # Oxigraph escapes tabs and control characters in literals, so they can serve as separators.
    parts = _QUOTED.split(text)
    parts[::2] = "\0".join(parts[::2]).replace(" .\n", "\t\t").replace(" ", "\t").split("\0")
    ids = table.intern("".join(parts).split("\t"))
    # Each quad ends in an empty term, which is the default graph where it comes fourth.
    ends = np.flatnonzero(ids[:-1] == 0)
    starts = np.concatenate(([0], ends[:-1] + 1))
    return ids.take(starts[:, None] + np.arange(4))


def serialize_nquads(
    terms: Sequence[Term], rows: Rows, added: Sequence[Triple], graph: Term
) -> Iterator[bytes]:
    """Yield chunks of N-Quads: ``rows`` of ids into ``terms``, then ``added`` in ``graph``."""
    yield from _serialize_rows(terms, rows, " .\n")
    columns = TripleColumns.from_triples(added)
    yield from _serialize_rows(columns.terms, columns.rows, f" {graph} .\n" if graph else " .\n")


def _serialize_rows(terms: Sequence[Term], rows: Rows, terminator: str) -> Iterator[bytes]:
    term_array = np.array(terms, object)
    for start in range(0, len(rows), _CHUNK_ROW_COUNT):
        columns = term_array[rows[start : start + _CHUNK_ROW_COUNT].T].tolist()
        if len(columns) == 4 and not any(columns[3]):
            del columns[3]
        text = terminator.join(map(" ".join, zip(*columns, strict=True))) + terminator
        yield (text.replace("  .\n", " .\n") if len(columns) == 4 else text).encode(
            errors="replace"
        )


def parse_nquads(chunks: Iterable[bytes]) -> Iterator[ox.Quad]:
    """Return Oxigraph's quads for ``chunks`` from ``serialize_nquads``, without validation."""
    return chain.from_iterable(
        ox.parse(chunk, ox.RdfFormat.N_QUADS, lenient=True) for chunk in chunks
    )
