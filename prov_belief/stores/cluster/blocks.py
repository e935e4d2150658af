"""Blocks of triples, the unit that passes between processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import IntArray
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH, Term


@dataclass(frozen=True)
class RowOrigins:
    """The file or cell that each triple came from, for messages.

    Attributes:
        indices: The index into ``names`` of each row, shape (row_count,).
    """

    names: Sequence[str | None]
    indices: IntArray

    def select_rows(self, rows: IntArray) -> RowOrigins:
        """Return the origins of the row indices ``rows``; the index -1 has the origin None."""
        names = [*self.names, None]
        selected = np.append(self.indices, len(self.names))[rows]
        used_indices, indices = np.unique(selected, return_inverse=True)
        return RowOrigins([names[index] for index in used_indices.tolist()], indices)


@dataclass(frozen=True)
class TripleBlock:
    """Triples without graph names, since the model reads the union of all graphs.

    Attributes:
        triples: Indices into ``terms``, shape (row_count, 3).
    """

    terms: Sequence[Term]
    triples: NDArray[np.integer]
    origins: RowOrigins

    @classmethod
    def from_quads(cls, quads: Quads, start: int = 0) -> Self:
        """Return the rows of ``quads`` from the index ``start`` on."""
        starts, names = zip(*quads.list_origin_starts(), strict=True)
        indices = np.repeat(np.arange(len(names)), np.diff([*starts, len(quads)]))
        return cls(quads.terms, quads.rows[start:, :3], RowOrigins(names, indices[start:]))

    def select_rows(self, rows: IntArray) -> TripleBlock:
        """Return the triples at the row indices ``rows``, with only the terms that they use."""
        used_ids, ids = np.unique(self.triples[rows].ravel(), return_inverse=True)
        terms = list(map(self.terms.__getitem__, used_ids.tolist()))
        triples = ids.astype(np.int32).reshape(-1, 3)
        return TripleBlock(terms, triples, self.origins.select_rows(rows))

    def append_to(self, quads: Quads) -> Quads:
        """Append the triples to the default graph of ``quads``, and return ``quads``."""
        ids = quads.intern([*self.terms, DEFAULT_GRAPH])
        rows = np.insert(ids[self.triples], 3, ids[-1], axis=1)
        indices = self.origins.indices
        starts = np.flatnonzero(np.diff(indices, prepend=-1))
        for index, run in zip(indices[starts].tolist(), np.split(rows, starts)[1:], strict=True):
            quads.add_rows(run, self.origins.names[index])
        return quads
