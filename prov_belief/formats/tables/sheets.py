"""Dictionary-encoded grids of cell text, and the CSV reader that produces them."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, compress, count, islice
from typing import Self

import numpy as np

from prov_belief.formats.source import Source
from prov_belief.formats.tables.cells import unescape_formula
from prov_belief.formats.tables.table import Column, Indices

MAX_HEADER_ROW = 100
"""The header must be among this many non-blank rows at the top of a sheet."""

_SEPARATORS = ",;\t|"
# Small batches are freed before the garbage collector would scan them.
_BATCH_SIZE = 500
_ERRORS = "surrogatepass"


@dataclass(frozen=True, eq=False)
class Sheet:
    """The non-blank rows of a worksheet or CSV file, in CSR form.

    Attributes:
        name: The file, and the sheet if there is one.
        texts: The distinct stripped cell texts. Index 0 is the empty text.
        codes: The index in ``texts`` of every cell, row by row.
        starts: Shape (row count,). The index in ``codes`` of every row's first cell.
        widths: Shape (row count,). The number of cells in every row.
        filled_counts: Shape (row count,). The number of non-empty cells in every row.
        row_numbers: Shape (row count,). Row numbers as a spreadsheet program shows them. In a
            data frame they are positions, and the header has -1.
    """

    name: str
    texts: list[str]
    codes: Indices
    starts: Indices
    widths: Indices
    filled_counts: Indices
    row_numbers: Indices
    is_hidden: bool = False

    @classmethod
    def from_rows(cls, name: str, rows: Iterable[Sequence[str]], is_hidden: bool = False) -> Self:
        """Encode ``rows``, the first of which is row 1."""
        raw_codes: defaultdict[str, int] = defaultdict(count().__next__)
        blocks, row_widths = [np.empty(0, np.int32)], list[int]()
        for batch in batched(rows, _BATCH_SIZE, strict=False):
            row_widths += map(len, batch)
            cells = chain.from_iterable(batch)
            blocks.append(np.fromiter(map(raw_codes.__getitem__, cells), np.int32))
        widths = np.array(row_widths, np.int64)
        return cls._from_codes(name, raw_codes, np.concatenate(blocks), widths, 1, is_hidden)

    @classmethod
    def from_columns(
        cls, name: str, header: list[str], columns: Sequence[tuple[list[str], Indices]]
    ) -> Self:
        """Encode a data frame. The cells of each of ``columns``, a pair, are ``texts[codes]``."""
        raw_texts = header.copy()
        grid = np.empty((len(columns[0][1]) + 1 if columns else 0, len(header)), np.int32)
        for index, (texts, codes) in enumerate(columns):
            grid[0, index], grid[1:, index] = index, codes + len(raw_texts)
            raw_texts += texts
        return cls._from_codes(name, raw_texts, grid.ravel(), np.full(len(grid), len(header)), -1)

    @classmethod
    def _from_codes(
        cls,
        name: str,
        raw_texts: Iterable[str],
        raw_codes: Indices,
        widths: Indices,
        first_row_number: int,
        is_hidden: bool = False,
    ) -> Self:
        code_by_text = defaultdict(count(1).__next__, {"": 0})
        texts = (unescape_formula(t) if "'" in t else t for t in map(str.strip, raw_texts))
        codes = np.fromiter(map(code_by_text.__getitem__, texts), np.int32)[raw_codes]
        ends = widths.cumsum()
        starts = ends - widths
        filled_totals = np.append(np.int32(0), (codes != 0).cumsum(dtype=np.int32))
        filled_counts = filled_totals[ends] - filled_totals[starts]
        kept = np.flatnonzero(filled_counts)
        arrays = starts[kept], widths[kept], filled_counts[kept], kept + first_row_number
        return cls(name, list(code_by_text), codes, *arrays, is_hidden)

    def __len__(self) -> int:
        return len(self.starts)

    def get_row(self, row: int) -> list[str]:
        start = self.starts[row]
        return [self.texts[code] for code in self.codes[start : start + self.widths[row]].tolist()]

    def list_head_rows(self) -> list[list[str]]:
        """Return the rows that could be the first header."""
        return [self.get_row(row) for row in range(min(len(self), MAX_HEADER_ROW))]

    def select_codes(self, rows: Indices, column_index: int) -> Indices:
        """Return the codes of one column in ``rows``, with 0 past the end of a short row."""
        codes = self.codes.take(self.starts[rows] + column_index, mode="clip")
        return np.where(self.widths[rows] > column_index, codes, 0)

    def select_column(self, rows: Indices, column_index: int) -> Column:
        return Column.from_codes(self.texts, self.select_codes(rows, column_index))

    def find_rows(self, predicate: Callable[[str], object]) -> list[int]:
        """Return the rows in which the text of some cell satisfies ``predicate``."""
        is_selected = np.fromiter(map(bool, map(predicate, self.texts)), np.bool_)
        cells = np.flatnonzero(is_selected[self.codes])
        rows = np.searchsorted(self.starts, cells, side="right") - 1
        return list(dict.fromkeys(rows.tolist()))


def read_csv(source: Source, content: bytes, score_header: Callable[[list[str]], int]) -> Sheet:
    """Parse delimited text.

    Args:
        source: The file, for error messages.
        content: Its bytes.
        score_header: Scores a row as a header. The separator that yields the best header is used,
            because title rows, decimal commas and lists within cells mislead a statistical sniffer.

    Raises:
        ReadError: ``content`` is not text, or its quoting is invalid.
    """
    text = _decode_text(source, content)
    head = text[: csv.field_size_limit()]

    def score_separator(separator: str) -> int:
        rows = ([cell.strip() for cell in row] for row in _parse_rows(head, separator))
        try:
            return max(map(score_header, islice(filter(any, rows), MAX_HEADER_ROW)), default=0)
        except csv.Error:
            return 0

    separator = max(_SEPARATORS, key=score_separator)
    row_numbers = count(1)  # compress() advances it once per parsed row.
    rows = compress(_parse_rows(text, separator, strict=True), row_numbers)
    try:
        return Sheet.from_rows(source.name, rows)
    except csv.Error as error:
        message = f"unbalanced quotation mark in or after row {next(row_numbers)} ({error})"
        raise source.error(message) from error


def _decode_text(source: Source, content: bytes) -> str:
    if content.isascii():  # Avoids a slow import in most runs.
        return content.decode()
    # Its rules are fixed. Statistical detectors garble short files of valid UTF-8.
    from ftfy import guess_bytes

    try:
        text, _ = guess_bytes(content)
    except UnicodeError as error:
        raise source.error("this is not text in a known encoding; save it as UTF-8") from error
    return text.removeprefix("\ufeff")


def _parse_rows(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    # A StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode(errors=_ERRORS)), "utf-8", _ERRORS, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
