"""Lists of integers in compressed sparse row form."""

from collections.abc import Collection, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets, concatenate_ranges
from prov_belief.graph.keys import argsort_keys, factorize


class Csr(NamedTuple):
    """Row ``i`` is ``values[offsets[i]:offsets[i + 1]]``. As a graph, it lists i's successors."""

    offsets: IntArray
    values: IntArray

    @classmethod
    def from_sorted_pairs(cls, rows: IntArray, values: IntArray, row_count: int) -> Csr:
        """Build from the row of each value, where ``rows`` ascends."""
        return cls(build_offsets(np.bincount(rows, minlength=row_count)), values)

    @classmethod
    def from_pairs(cls, rows: IntArray, values: IntArray, row_count: int) -> Csr:
        """Build from the row of each value. The values of a row keep their order."""
        return cls.from_sorted_pairs(rows, values[argsort_keys(rows)], row_count)

    @classmethod
    def from_lists(cls, lists: Sequence[Collection[int]]) -> Csr:
        offsets = build_offsets(np.fromiter(map(len, lists), np.int64, len(lists)))
        return cls(offsets, np.fromiter(chain.from_iterable(lists), np.int64))

    @property
    def row_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> IntArray:
        """The number of values in each row."""
        lengths: IntArray = self.offsets[1:] - self.offsets[:-1]
        return lengths

    @property
    def row_indices(self) -> IntArray:
        """The row of each value."""
        return np.arange(self.row_count).repeat(self.lengths)

    def get(self, row: int, default: Sequence[int] = (), /) -> Sequence[int]:
        """Return one row as a list, or ``default`` if there is no such row, like ``dict.get``."""
        if not 0 <= row < len(self.offsets) - 1:
            return default
        values: list[int] = self.values[self.offsets[row] : self.offsets[row + 1]].tolist()
        return values

    def take_rows(self, rows: IntArray) -> Csr:
        """Return the given ``rows``, in their order."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        return Csr(build_offsets(lengths), self.values[concatenate_ranges(starts, lengths)])

    def filter_values(self, is_kept: BoolArray) -> Csr:
        """Return the same rows with only the values at which ``is_kept`` is true."""
        return Csr(build_offsets(is_kept.astype(np.int64))[self.offsets], self.values[is_kept])

    def append_rows(self, other: Csr) -> Csr:
        """Return these rows followed by those of ``other``."""
        offsets = np.concatenate((self.offsets, other.offsets[1:] + len(self.values)))
        return Csr(offsets, np.concatenate((self.values, other.values)))

    def transpose(self, column_count: int | None = None) -> Csr:
        """Return, for each value below ``column_count``, the ascending rows that hold it."""
        column_count = self.row_count if column_count is None else column_count
        rows = np.sort(self.values << 32 | self.row_indices) & 0xFFFFFFFF
        return Csr.from_sorted_pairs(self.values, rows, column_count)

    def factorize_rows(self) -> tuple[IntArray, IntArray]:
        """Number the distinct rows, whose values must not be negative.

        Returns:
            The number of each row, and the index of the first row with each number.
        """
        lengths = self.lengths
        if (is_single := lengths == 1).all():
            return factorize(self.values[self.offsets[0] : self.offsets[-1]])
        keys = np.zeros(len(lengths), np.int64)
        keys[is_single] = 2 * self.values[self.offsets[:-1][is_single]] + 1
        if len(long_rows := (lengths > 1).nonzero()[0]):
            data, byte_offsets = self.values.tobytes(), self.offsets * self.values.itemsize
            starts, stops = byte_offsets[long_rows].tolist(), byte_offsets[long_rows + 1].tolist()
            contents = map(data.__getitem__, map(slice, starts, stops, strict=True))
            key_by_content: dict[bytes, int] = {}
            keys[long_rows] = list(map(key_by_content.setdefault, contents, count(2, 2)))
        return factorize(keys)
