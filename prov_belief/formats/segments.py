"""Parse a large Turtle, TriG, N-Triples or N-Quads document in segments, one process each."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import pyoxigraph as ox

from prov_belief import forking
from prov_belief.formats.nquads import Rows, intern_quads
from prov_belief.formats.turtle import serialize_prefixes
from prov_belief.quads import Quads
from prov_belief.terms import Term, map_inner_terms

RANDOM_LABEL = re.compile(r"_:[0-9a-f]{20,32}(?:-offset\d+)?")
"""Matches the blank node labels that parsing generates for anonymous nodes."""

MIN_SEGMENT_BYTES = 1_000_000
_MAX_SEGMENT_COUNT = 8

_ParserState = tuple[str | None, dict[str, str]]
"""The base IRI and the prefixes."""


def parse_in_segments(data: bytes, syntax: ox.RdfFormat, base_iri: str) -> Quads | None:
    """Return the quads and prefixes in ``data``, or None if it must be parsed in one pass.

    The split points are guesses. They are right if each segment parses as a complete document and
    leaves the base and the prefixes as the header declared them, which is checked.
    """
    if syntax not in (ox.RdfFormat.TRIG, ox.RdfFormat.N_QUADS):
        return None
    if not forking.should_fork(len(data), 2 * MIN_SEGMENT_BYTES):
        return None
    count = min(os.process_cpu_count() or 1, len(data) // MIN_SEGMENT_BYTES, _MAX_SEGMENT_COUNT)
    offsets = _find_statement_ends(data, max(count, 2))
    if not offsets:
        return None
    try:
        return _parse_segments(data, [*offsets, len(data)], syntax, base_iri)
    except SyntaxError:
        return None


def _find_statement_ends(data: bytes, segment_count: int) -> list[int]:
    """Return ascending offsets that probably lie between two top-level statements."""
    line_end = b".\r\n" if b"\r\n" in data[:4096] else b".\n"
    positions = {
        data.find(line_end, len(data) * index // segment_count) for index in range(1, segment_count)
    }
    offsets = sorted(position + len(line_end) for position in positions - {-1})
    if b"{" in data:
        return [end for end in offsets if data.count(b"{", 0, end) == data.count(b"}", 0, end)]
    return offsets


def _parse_segments(
    data: bytes, end_offsets: list[int], syntax: ox.RdfFormat, base_iri: str
) -> Quads | None:
    parser = ox.parse(data[: min(end_offsets[0], MIN_SEGMENT_BYTES)], syntax, base_iri=base_iri)
    next(parser, None)
    header_state = state = parser.base_iri, parser.prefixes
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                forking.fork_worker(partial(_parse_segment, data, slice(*bounds), syntax, state))
            )
            for bounds in pairwise(end_offsets)
        ]
        parser = ox.parse(data[: end_offsets[0]], syntax, base_iri=base_iri)
        table = intern_quads(parser)
        state = parser.base_iri, parser.prefixes
        for worker in workers:
            if state != header_state:
                return None
            text, rows, state = next(worker)
            table.add_rows(table.intern(text.split("\n"))[rows])
    table.prefixes = state[1]
    return table


def _parse_segment(
    data: bytes, bounds: slice, syntax: ox.RdfFormat, state: _ParserState
) -> Iterator[tuple[str, Rows, _ParserState]]:
    """Yield the segment's terms joined by line feeds, its rows, and the parser's final state."""
    base_iri, prefixes = state
    segment = serialize_prefixes(prefixes) + data[bounds]
    parser = ox.parse(segment, syntax, base_iri=base_iri)
    table = intern_quads(parser)
    text = "\n".join(table.terms)
    if "_:" in text:
        # A fork inherits Oxigraph's random state, so all segments generate the same labels.
        explicit_labels = set(RANDOM_LABEL.findall(segment.decode(errors="replace")))

        def add_suffix(term: Term) -> Term:
            is_generated = RANDOM_LABEL.fullmatch(term) and term not in explicit_labels
            return f"{term}-offset{bounds.start}" if is_generated else term

        text = "\n".join([map_inner_terms(t, add_suffix) if "_:" in t else t for t in table.terms])
    yield text, table.rows, (parser.base_iri, parser.prefixes)
