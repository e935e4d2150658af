"""Dictionary-encoded tables, in which each distinct cell text is stored and parsed once."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import accumulate, count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.keys import factorize

Indices = NDArray[np.signedinteger[Any]]


class TableKind(Enum):
    REPORTS = "reports"
    VERIFIED = "verified claims"
    RATINGS = "ratings"
    LEARNED = "learned ratings"
    UTILITIES = "utilities"
    CHECKS = "checks"
    LABELS = "labels"


def factorize_rows(*columns: Indices) -> tuple[Indices, Indices]:
    """Number the distinct rows of ``columns`` in order of first appearance.

    Args:
        columns: Non-negative integer arrays, each of shape (n,).

    Returns:
        The code of every row, shape (n,), and the first row of every code, shape (k,).
    """
    keys = columns[0].astype(np.int64)
    for column in columns[1:]:
        radix = int(column.max(initial=0)) + 1
        if int(keys.max(initial=0)) * radix >= 2**62:
            keys = factorize(keys)[0]
        if radix > 1:
            keys = keys * radix + column
    # Dense keys need no sort.
    if keys.max(initial=0) > 4 * len(keys):
        keys = factorize(keys)[0]
    first_row_by_key = np.full(int(keys.max(initial=0)) + 1, len(keys))
    np.minimum.at(first_row_by_key, keys, np.arange(len(keys)))
    first_rows = np.sort(first_row_by_key[first_row_by_key < len(keys)])
    code_by_key = np.empty(len(first_row_by_key), np.int32)
    code_by_key[keys[first_rows]] = np.arange(len(first_rows))
    return code_by_key[keys], first_rows


def take_texts(texts: Sequence[str], indices: Indices) -> list[str]:
    """Return ``texts[indices]``."""
    return np.fromiter(texts, object, len(texts))[indices].tolist()  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """A column of text cells.

    Attributes:
        texts: The distinct cell texts, in order of first appearance.
        codes: Shape (row count,). The index in ``texts`` of every cell.
        first_rows: Shape (len(texts),). The first row that holds each text.
    """

    texts: list[str]
    codes: Indices
    first_rows: Indices

    @classmethod
    def from_codes(cls, texts: Sequence[str], codes: Indices) -> Self:
        """Build the column whose cells are ``texts[codes]``."""
        compact_codes, first_rows = factorize_rows(codes)
        return cls(
            list(map(texts.__getitem__, codes[first_rows].tolist())), compact_codes, first_rows
        )

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self:
        """Build the column whose cells are ``texts``."""
        code_by_text: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(code_by_text.__getitem__, texts), np.int32)
        return cls.from_codes(list(code_by_text), codes)

    @classmethod
    def concatenate(cls, columns: list[Self]) -> Self:
        if len(columns) == 1:
            return columns[0]
        code_by_text: dict[str, int] = {}
        blocks = [np.empty(0, np.int32)]
        for column in columns:
            codes = (code_by_text.setdefault(text, len(code_by_text)) for text in column.texts)
            blocks.append(column.broadcast_values(codes))
        return cls.from_codes(list(code_by_text), np.concatenate(blocks))

    def map_texts(self, function: Callable[[str], str]) -> Self:
        """Return a copy with ``function`` applied to every cell."""
        return self.replace_texts(map(function, self.texts))

    def replace_texts(self, texts: Iterable[str]) -> Self:
        """Return a copy with ``texts``, which may repeat, in place of the distinct texts."""
        code_by_text: dict[str, int] = {}
        codes = [code_by_text.setdefault(text, len(code_by_text)) for text in texts]
        return self.from_codes(list(code_by_text), self.broadcast_values(codes))

    def broadcast_values(self, values: Iterable[int]) -> Indices:
        """Expand ``values``, one per distinct text, to one per row."""
        return np.fromiter(values, np.int32, len(self.texts))[self.codes]

    def find_rows(self, predicate: Callable[[str], object]) -> list[int]:
        """Return the rows whose text satisfies ``predicate``."""
        is_selected = np.fromiter(map(bool, map(predicate, self.texts)), np.bool_)
        return np.flatnonzero(is_selected[self.codes]).tolist() if is_selected.any() else []

    def iter_distinct(self) -> Iterator[tuple[int, str]]:
        """Yield every distinct text, preceded by its first row."""
        return zip(self.first_rows.tolist(), self.texts, strict=True)

    def __getitem__(self, row: int) -> str:
        return self.texts[self.codes.item(row)]

    def __iter__(self) -> Iterator[str]:
        return map(self.texts.__getitem__, self.codes.tolist())


@dataclass(frozen=True, eq=False)
class SheetTable:
    """A table with a valid header.

    Attributes:
        name: The file, and the sheet if there is one.
        row_numbers: Shape (row count,). Row numbers as a spreadsheet program shows them.
        columns: The recognized columns, by canonical name.
        titles: The title in the file of every recognized column.
    """

    name: str
    kind: TableKind
    row_numbers: Indices
    columns: dict[str, Column]
    titles: dict[str, str]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def get_column(self, name: str) -> Column:
        """Return the column ``name``, or a column of empty cells if the table lacks it."""
        if name in self.columns:
            return self.columns[name]
        first_rows = np.arange(min(len(self), 1))
        return Column([""] * len(first_rows), np.broadcast_to(np.int32(0), len(self)), first_rows)

    def get_cell(self, row: int, column: str) -> str:
        return self.columns[column][row] if column in self.columns else ""

    def format_location(self, row: int, column: str) -> str:
        return f'{self.name}, row {self.row_numbers[row]}, column "{self.titles[column]}"'


class TableGroup:
    """The rows of several tables, concatenated, so that it does not matter how they were split.

    Attributes:
        starts: The first row of every table, followed by the total row count.
    """

    def __init__(self, tables: list[SheetTable]) -> None:
        self.tables = tables
        self.starts = list(accumulate(map(len, tables), initial=0))
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return self.starts[-1]

    @cached_property
    def table_indices(self) -> Indices:
        """Shape (row count,). The index in ``tables`` of every row's table."""
        return np.repeat(np.arange(len(self.tables), dtype=np.int32), np.diff(self.starts))

    def get_column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = Column.concatenate([t.get_column(name) for t in self.tables])
        return self._columns[name]

    def get_table(self, row: int) -> SheetTable:
        return self.tables[bisect_right(self.starts, row) - 1]

    def format_location(self, row: int, column: str) -> str:
        index = bisect_right(self.starts, row) - 1
        return self.tables[index].format_location(row - self.starts[index], column)
