"""Quads over interned terms, the format in which all layers exchange data."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2s
from itertools import chain
from operator import itemgetter
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from prov_belief.fact_terms import REIFIES, FactTable
from prov_belief.joined_terms import LazyTerms
from prov_belief.notes import Note
from prov_belief.tabular import FrameColumn
from prov_belief.term_index import TermIndex
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, Triple, make_doubles

FileKind = Literal["graph", "table", "event-log"]


@dataclass(frozen=True, slots=True)
class FileRecord:
    """What reading one file established about it.

    Attributes:
        name: The file as notes and origins name it, without a directory.
        location: Its absolute path, if it has one. It must never be output.
        digest: The hash of its content, which all copies of it share.
        iri: The base IRI of its local names.
        kind: Event logs are read together, and tables after all other files.
        has_local_names: Whether it defines names of the form ``iri#name``.
        has_references: Whether it contains relative paths, such as ``<a>`` or ``<FILE#name>``.
        is_crate: Whether it is an RO-Crate, which defines the relative paths in it.
        is_stream: Whether it has no file name.
        is_lossy: Whether it contains data that was not converted to quads.
        rows: Its row indices in the table. Empty unless ``kind`` is ``"graph"``.
    """

    name: str
    location: str | None
    digest: str
    iri: str
    kind: FileKind = "graph"
    has_local_names: bool = False
    has_references: bool = False
    is_crate: bool = False
    is_stream: bool = False
    is_lossy: bool = False
    rows: range = range(0)

    @property
    def is_dependent(self) -> bool:
        """Whether its quads depend on which other files are read."""
        return self.kind != "graph" or self.has_references


class Quads:
    """An append-only table of quads. It may contain duplicates, which consumers ignore.

    Attributes:
        prefixes: Namespace by prefix, as the sources declared them.
        notes: What the readers repaired or skipped.
        files: A record for each file that was read into the table.
        read_as: The table that the files were read into, if this is a copy without origins.
        frame_columns: The data frame columns that were read as "source", "claim" and "value".
        as_of: The cut-off at which the table is assessed, in microseconds since the Unix epoch.
        facts: What its minted IRIs stand for, if its facts have been rewritten as claims.
    """

    def __init__(self, quads: Iterable[Quad] = ()) -> None:
        self.prefixes: dict[str, str] = {}
        self.notes: list[Note] = []
        self.files: list[FileRecord] = []
        self.read_as: Quads | None = None
        self.frame_columns: dict[str, list[FrameColumn]] = {}
        self.as_of: int | None = None
        self.facts: FactTable | None = None
        self._rows_by_predicate: dict[int, dict[tuple[int, ...], int]] = {}
        self._index = TermIndex()
        self._blocks: list[NDArray[np.int32]] = []
        self._length = 0
        self._origin_starts: list[int] = []
        self._origins: list[str | None] = []
        self.add(quads)

    def add(self, quads: Iterable[Quad], origin: str | None = None) -> None:
        """Append ``quads``; ``origin`` names their file in messages."""
        self.add_rows(self.intern(chain.from_iterable(quads)).reshape(-1, 4), origin)

    def intern(self, terms: Iterable[Term]) -> NDArray[np.int32]:
        """Return the id of each of ``terms``, shape (term_count,), assigning ids to new ones."""
        return self._index.intern(terms)

    def intern_distinct(self, terms: Sequence[Term]) -> NDArray[np.int32]:
        """Return ``intern(terms)``, faster if ``terms`` are many, distinct and new."""
        return self._index.intern_distinct(terms)

    def intern_joined(self, terms: LazyTerms) -> NDArray[np.int32]:
        """Return the id of each of ``terms``, which are built only if they are requested."""
        return self._index.intern_joined(terms)

    def add_rows(self, rows: NDArray[np.int32], origin: str | None = None) -> None:
        """Append ``rows`` of term ids, shape (n, 4); ``origin`` names their file in messages."""
        self._origin_starts.append(self._length)
        self._origins.append(origin)
        self._blocks.append(rows)
        self._length += len(rows)

    def extend(self, other: Quads) -> None:
        """Append the rows of ``other`` with their origins. ``other`` must not be used again."""
        if self._index:
            rows = self.intern(other.terms)[other.rows]
        else:
            self._index, rows = other._index, other.rows
        self._origin_starts += (self._length + start for start in other._origin_starts)
        self._origins += other._origins
        self._blocks.append(rows)
        self._length += len(rows)

    def copy_rows(self) -> Quads:
        """Return a table with these rows and term ids, and no origins, notes or prefixes."""
        copy = self.copy_terms()
        copy.add_rows(self.rows)
        return copy

    def copy_terms(self) -> Quads:
        """Return an empty table with these term ids."""
        copy = Quads()
        copy._index = self._index.copy()
        return copy

    def set_origin(self, origin: str | None) -> None:
        """Make ``origin`` the origin of all rows."""
        self._origin_starts, self._origins = [0], [origin]

    def replace_terms(self, replacements: Mapping[Term, Term]) -> None:
        """Replace each key of ``replacements`` with its value. Term ids change."""
        if replacements:
            self.set_terms([replacements.get(term, term) for term in self.terms])

    def set_terms(self, terms: list[Term]) -> None:
        """Replace each term with the one at its id in ``terms``. Term ids change."""
        if terms != self.terms:
            self._index = TermIndex()
            self._blocks = [self.intern(terms)[self.rows]]

    @property
    def terms(self) -> list[Term]:
        """The terms, indexed by id."""
        return self._index.terms

    @property
    def built_terms(self) -> list[Term]:
        """``terms``, in which a label, report or answer from a table may be ``PLACEHOLDER``."""
        return self._index.built_terms

    @property
    def unbuilt_columns(self) -> dict[range, LazyTerms]:
        """The terms of the ids at which ``built_terms`` has a placeholder."""
        return self._index.unbuilt_columns

    def take_terms(self, term_ids: NDArray[np.signedinteger[Any]]) -> list[Term]:
        """Return the term of each of ``term_ids``."""
        return self._index.take_terms(term_ids)

    @property
    def rows(self) -> NDArray[np.int32]:
        """The subject, predicate, object and graph id of each quad, shape (n, 4)."""
        if len(self._blocks) > 1:
            self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def get_id(self, term: Term) -> int | None:
        return self._index.get_id(term)

    @property
    def origins(self) -> list[str]:
        """The distinct origins, in the order in which they were added."""
        return list(dict.fromkeys(filter(None, self._origins)))

    def get_origins(self, rows: NDArray[np.intp]) -> set[str | None]:
        blocks = np.searchsorted(self._origin_starts, rows, side="right") - 1
        return {self._origins[block] for block in np.flatnonzero(np.bincount(blocks)).tolist()}

    def list_origin_starts(self) -> list[tuple[int, str | None]]:
        """Return the first row index and the origin of each block of rows."""
        return list(zip(self._origin_starts, self._origins, strict=True))

    def get_origin(self, row: int) -> str | None:
        origin = self._origins[bisect_right(self._origin_starts, row) - 1]
        if origin is None and self.read_as is not None:
            return self.read_as._find_triple_origin(*(self.terms[n] for n in self.rows[row, :3]))
        return origin

    def _find_triple_origin(self, subject: Term, predicate: Term, value: Term) -> str | None:
        """Return the origin of a triple. The index is cached, so the table must not grow."""
        s, p, o = map(self.get_id, (subject, predicate, value))
        if s is None or p is None or o is None:
            return None
        if p not in self._rows_by_predicate:
            rows = np.flatnonzero(self.rows[:, 1] == p)
            pairs = map(tuple, self.rows[rows, :3:2].tolist())
            self._rows_by_predicate[p] = dict(zip(pairs, rows.tolist(), strict=True))
        row = self._rows_by_predicate[p].get((s, o))
        return None if row is None else self.get_origin(row)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Quad]:
        terms = self.terms
        return ((terms[s], terms[p], terms[o], terms[g]) for s, p, o, g in self.rows.tolist())


class DoubleBlock(NamedTuple):
    """The ``xsd:double`` terms with consecutive ids from ``first_id``, as finite ``values``."""

    first_id: int
    values: NDArray[np.float64]


NO_DOUBLES = DoubleBlock(0, np.empty(0))


class TripleColumns(Sequence[Triple]):
    """Triples as term ids, which the writers take without creating a tuple per triple.

    Attributes:
        built_terms: ``terms``, with a placeholder for each of ``doubles``.
        rows: Subject, predicate and object ids, shape (triple_count, 3).
        doubles: The terms that are built on request. Turtle is written without them.
    """

    def __init__(
        self, terms: Sequence[Term], rows: NDArray[np.int32], doubles: DoubleBlock = NO_DOUBLES
    ) -> None:
        self.built_terms, self.rows, self.doubles = terms, rows, doubles

    @cached_property
    def terms(self) -> Sequence[Term]:
        """The term for each id. It may contain duplicates and unused terms."""
        terms, (start, values) = list(self.built_terms), self.doubles
        terms[start : start + len(values)] = make_doubles(values.data)
        return terms

    @classmethod
    def from_triples(cls, triples: Sequence[Triple]) -> TripleColumns:
        """Return ``triples`` as columns, unchanged if they are columns already."""
        if isinstance(triples, TripleColumns):
            return triples
        table = Quads()
        rows = table.intern(chain.from_iterable(triples)).reshape(-1, 3)
        return cls(table.terms, rows)

    def append_triples(self, triples: Sequence[Triple]) -> TripleColumns:
        """Return these triples followed by ``triples``."""
        other = self.from_triples(triples)
        rows = np.concatenate((self.rows, other.rows + np.int32(len(self.built_terms))))
        return TripleColumns([*self.built_terms, *other.terms], rows, self.doubles)

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Triple: ...
    @overload
    def __getitem__(self, index: slice) -> TripleColumns: ...
    def __getitem__(self, index: int | slice) -> Triple | TripleColumns:
        if isinstance(index, slice):
            return TripleColumns(self.built_terms, self.rows[index], self.doubles)
        s, p, o = self.rows[index].tolist()
        return self.terms[s], self.terms[p], self.terms[o]

    def __iter__(self) -> Iterator[Triple]:
        columns = (map(self.terms.__getitem__, column) for column in self.rows.T.tolist())
        return zip(*columns, strict=True)


@dataclass(frozen=True)
class Change:
    """An edit to a table of quads, or to the graph or document that it was read from.

    Attributes:
        removed: Whether each row is removed, shape (row_count,).
        added: New triples, grouped by subject. Pass ``TripleColumns`` for a large number.
        graph: The graph of the added triples.
    """

    removed: NDArray[np.bool_]
    added: Sequence[Triple]
    graph: Term = DEFAULT_GRAPH

    def __post_init__(self) -> None:
        object.__setattr__(self, "added", reify_subjects(self.added))


def select_rows(quads: Quads, mask: NDArray[np.bool_]) -> Quads:
    """Return the rows of ``quads`` where ``mask``, of shape (rows,), is True; drop unused terms."""
    if mask.all():
        return quads
    rows, selected = quads.rows[mask], Quads()
    used_ids = np.flatnonzero(np.bincount(rows.ravel(), minlength=len(quads.terms)))
    new_ids = np.zeros(len(quads.terms), np.int32)
    new_ids[used_ids] = selected.intern(map(quads.terms.__getitem__, used_ids.tolist()))
    selected.add_rows(new_ids[rows])
    return selected


def make_reifier(triple_term: Term) -> Term:
    """Return the IRI that carries the results of ``triple_term``."""
    return f"<urn:x-prov-belief:reifier:{blake2s(triple_term.encode()).hexdigest()[:32]}>"


def reify_subjects(triples: Sequence[Triple]) -> Sequence[Triple]:
    """Replace each triple term that is a subject, which RDF forbids, with a reifier of it."""
    subjects: Iterable[Term]
    if isinstance(triples, TripleColumns):
        subject_ids = np.flatnonzero(np.bincount(triples.rows[:, 0])).tolist()
        subjects = map(triples.built_terms.__getitem__, subject_ids)
    else:
        subjects = map(itemgetter(0), triples)
    reifiers = {term: make_reifier(term) for term in subjects if term.startswith("<<")}
    if not reifiers:
        return triples
    return [
        *((reifier, REIFIES, subject) for subject, reifier in reifiers.items()),
        *((reifiers.get(s, s), p, o) for s, p, o in triples),
    ]
