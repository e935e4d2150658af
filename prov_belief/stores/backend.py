"""The interface between a live store and the engine that holds its quads."""

from collections.abc import Collection, Iterator, Mapping
from typing import Protocol

from prov_belief.quads import Quads
from prov_belief.terms import Quad, Term, Triple

Pattern = tuple[Term | None, Term | None, Term | None, Term | None]
"""A quad in which None matches any term, or any graph."""

Writes = dict[Quad, bool]
"""Maps a quad to True for an addition and to False for a removal."""


def make_graph_entry(name: Term) -> Quad:
    """Return the key in ``Writes`` that creates or drops the named graph ``name`` itself."""
    return "", "", "", name


def matches_pattern(quad: Quad, pattern: Pattern) -> bool:
    """Return whether ``quad`` has every term that ``pattern`` specifies."""
    return all(expected in (None, term) for expected, term in zip(pattern, quad, strict=True))


class Backend(Protocol):
    """Stores quads, results included, without interpreting them.

    Attributes:
        batch_size: The number of committed writes that may be buffered before ``apply`` is called.
            With 0, writes are applied at once and the backend may reject them.
    """

    batch_size: int

    def normalize_literal(self, literal: Term) -> Term:
        """Return the lexical form under which ``literal`` is stored."""

    def match(self, pattern: Pattern) -> Iterator[Quad]:
        """Return a snapshot of the quads that match ``pattern``."""

    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        """Return the matching triples of all graphs. Consume them before the next write."""

    def contains_quads(self, quads: Collection[Quad]) -> list[bool]:
        """Return, for each of ``quads``, whether it is stored."""

    def apply(self, writes: Mapping[Quad, bool]) -> None:
        """Apply ``writes``. This must be idempotent, and need not be atomic."""

    def was_bypassed(self) -> bool:
        """Return whether anything but ``apply`` has written since the previous call."""

    def list_graphs(self) -> list[Term]:
        """Return the names of the named graphs."""

    def count_triples(self, graph: Term | None) -> int:
        """Return the number of triples in ``graph``, or of distinct triples if it is None."""

    def dump(self) -> Quads:
        """Return a copy of all quads."""

    def close(self) -> None:
        """Release the engine."""
