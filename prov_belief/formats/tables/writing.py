"""Writing of CSV, TSV and xlsx tables."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from prov_belief.formats.files import open_atomic
from prov_belief.formats.floats import format_floats
from prov_belief.formats.tables.cells import escape_formula
from prov_belief.formats.tables.table import take_texts
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import NO_INDICES, factorize

WRITABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx")
_TEMPLATE_COLUMNS = ("node", "label", "kind", "descendants")
_TEMPLATE_RATINGS = ("sensitivity", "specificity", "accuracy", "trust")
_MAX_COLUMN_WIDTH = 60
_MIN_ROWS_PER_TEXT = 32
_CELL_BY_REPR = {"True": "true", "False": "false", "nan": ""}
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')


def write_csv(
    stream: TextIO,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    separator: str = ",",
) -> None:
    """Write ``header`` and ``rows`` to ``stream``, so that no text can run as a formula.

    A string that a spreadsheet would evaluate is prefixed with an apostrophe, which the reader
    removes, so pass numbers as numbers. ``None`` is an empty cell.
    """
    # A cell is quoted only if it holds a character of the line ending, so use both CR and LF.
    writer = csv.writer(_LineFeedWriter(stream), delimiter=separator, lineterminator="\r\n")
    writer.writerow(map(escape_formula, header))
    writer.writerows([escape_formula(c) if isinstance(c, str) else c for c in row] for row in rows)


def format_csv_columns(columns: Sequence[Sequence[Any] | NDArray[Any] | str]) -> str:
    """Return the lines that ``write_csv`` writes for the rows of ``columns``, but faster.

    Args:
        columns: Each is an array with NaN for an empty cell, a sequence with None for one, or the
            text of every cell. Booleans in an array are "true" and "false".
    """
    row_count = next(len(column) for column in columns if not isinstance(column, str))
    if not row_count:
        return ""
    # Joining takes time for each piece, so adjacent columns with few distinct cells become one.
    parts: list[Sequence[str]] = []
    run, run_codes = [""], np.zeros(row_count, np.int64)
    for index, column in enumerate(columns):
        cells, codes = _format_cells(column)
        end = "," if index < len(columns) - 1 else "\n"
        if codes is not None and len(cells) == 1:
            run = [f"{text}{cells[0]}{end}" for text in run]
        elif codes is not None and len(cells) * _MIN_ROWS_PER_TEXT <= row_count:
            numbers, firsts = factorize(run_codes, codes)
            pairs = zip(run_codes[firsts].tolist(), codes[firsts].tolist(), strict=True)
            run, run_codes = [f"{run[a]}{cells[b]}{end}" for a, b in pairs], numbers
        else:
            parts += (
                _expand_texts(run, run_codes),
                cells if codes is None else take_texts(cells, codes),
            )
            run, run_codes = [end], np.zeros(row_count, np.int64)
    parts.append(_expand_texts(run, run_codes))
    pieces = [""] * (len(parts) * row_count)
    for index, part in enumerate(parts):
        pieces[index :: len(parts)] = part
    return "".join(pieces)


def _expand_texts(texts: list[str], codes: IntArray) -> list[str]:
    return texts * len(codes) if len(texts) == 1 else take_texts(texts, codes)


def _format_cells(
    column: Sequence[Any] | NDArray[Any] | str,
) -> tuple[Sequence[str], IntArray | None]:
    """Return the CSV forms in ``column``, and the index of each cell's; None if they are in order.

    If there is one form, the indices may be empty.
    """
    if isinstance(column, str):
        return [column and _format_text(column)], NO_INDICES
    if isinstance(column, np.ndarray):
        is_constant = column.tobytes() == column[:1].tobytes() * len(column)
        distinct, indices = np.unique(column[: 1 if is_constant else None], return_inverse=True)
        texts = format_floats(distinct, partial(map, repr))
        # Booleans are at most two, and NaN sorts last.
        texts[-2:] = (_CELL_BY_REPR.get(text, text) for text in texts[-2:])
        return texts, indices
    try:
        joined = "".join(column)
    except TypeError:
        code_by_value = dict(zip(dict.fromkeys(column), count()))
        texts = [
            "" if value is None else _format_text(value) if type(value) is str else str(value)
            for value in code_by_value
        ]
        return texts, np.fromiter(map(code_by_value.__getitem__, column), np.int64, len(column))
    # Any longer prefix of a formula starts with a character that could be followed by "=".
    may_be_formula = any(escape_formula(f"{c}=") != f"{c}=" for c in {t[:1] for t in column} if c)
    if may_be_formula or any(character in joined for character in '"\r\n'):
        return list(map(_format_text, column)), None
    if "," in joined:
        return [f'"{text}"' if "," in text else text for text in column], None
    return column, None


def _format_text(text: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class _LineFeedWriter:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, line: str) -> None:
        self._stream.write(line.removesuffix("\r\n") + "\n")


def write_table(
    path: str | os.PathLike[str], header: Sequence[str], rows: Sequence[Sequence[object]]
) -> None:
    """Write a table to ``path``: as xlsx or TSV if the extension says so, and else as CSV.

    Raises:
        WriteError: The file cannot be written. An existing file is unchanged.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        content = _build_workbook([header, *rows])
    else:
        text = io.StringIO()
        write_csv(text, header, rows, separator="\t" if suffix == ".tsv" else ",")
        content = text.getvalue().encode("utf-8-sig")  # Without a BOM, Excel garbles accents.
    with open_atomic(path) as stream:
        stream.write(content)


def write_ratings_template(
    path: str | os.PathLike[str],
    rows: Iterable[tuple[str, str | None, str, int]],
    is_pipeline: bool = False,
) -> None:
    """Write a ratings table to fill in, as ``write_table`` does.

    Args:
        path: The output file.
        rows: Per node, a name that resolves to it, its label, its kind and its descendant count.
        is_pipeline: Whether to add a column for the fault rate.
    """
    ratings = ("fault rate",) * is_pipeline + _TEMPLATE_RATINGS
    empty_cells = [None] * len(ratings)
    header = (*_TEMPLATE_COLUMNS, *ratings)
    write_table(path, header, [(*row, *empty_cells) for row in rows])


def _build_workbook(rows: list[Sequence[object]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "ratings"
    sheet.freeze_panes = "B2"
    for row in rows:
        sheet.append([ILLEGAL_CHARACTERS_RE.sub(" ", c) if isinstance(c, str) else c for c in row])
    for number, column in enumerate(sheet.columns, 1):
        text_width = max(len(str(cell.value or "")) for cell in column)
        sheet.column_dimensions[get_column_letter(number)].width = min(
            text_width + 2, _MAX_COLUMN_WIDTH
        )
        for cell in column:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # Not a formula, whatever it starts with.
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
