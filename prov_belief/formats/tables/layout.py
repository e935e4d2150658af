"""Location of the tables in a file: sheets, title rows, comments and stacked tables."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.headers import EXPECTED_COLUMNS, HeaderParser, quote_names
from prov_belief.formats.tables.sheets import Sheet, read_csv
from prov_belief.formats.tables.table import Indices, SheetTable
from prov_belief.formats.tables.titles import KEY_TITLE, is_header, score_header
from prov_belief.formats.tables.workbooks import is_workbook, read_workbook
from prov_belief.notes import format_names

_MAX_QUOTED_LENGTH = 40
_COMMENT_PREFIXES = ("#", "```")


def find_tables(
    source: Source, content: bytes | Sheet, limits: Limits, diagnostics: TableDiagnostics
) -> list[SheetTable]:
    """Return the valid tables in ``content``, and add errors in the others to ``diagnostics``.

    Raises:
        ReadError: The file is unreadable, or has no header.
    """
    if isinstance(content, Sheet):
        sheets = [content]
    elif is_workbook(content):
        sheets = read_workbook(source, content, limits)
    else:
        sheets = [read_csv(source, content, score_header)]
    if not (sheets := [sheet for sheet in sheets if len(sheet)]):
        raise source.error(f"this file is empty. {EXPECTED_COLUMNS}.")
    tables, has_header = [], False
    for sheet in sheets:
        if not (header_rows := _find_header_rows(sheet)):
            message = f"{sheet.name}: no known header, so it was not read."
            diagnostics.add_note("not-a-table", message)
            continue
        has_header = True
        if sheet.is_hidden:
            message = f"{sheet.name}: this sheet is hidden, but was read."
            diagnostics.add_note("hidden-sheet", message)
        _note_skipped_rows(sheet, header_rows[0], diagnostics)
        for header_row, rows in _iter_blocks(sheet, header_rows):
            table = HeaderParser(sheet, header_row, rows, diagnostics).build_table()
            if table is not None:
                tables.append(table)
    if not has_header:
        cells = quote_names([cell[:_MAX_QUOTED_LENGTH] for cell in sheets[0].get_row(0)])
        if isinstance(content, Sheet):
            raise source.error(
                f"pass columns= to map its titles, which are {cells}, as in "
                'columns={"image_id": "task", "user": "worker", "guess": "label"}. If it has a '
                "column for each worker, first melt or unpivot it to a row for each label."
            )
        raise source.error(f"no header was found; the first row holds {cells}. {EXPECTED_COLUMNS}.")
    return tables


def _find_header_rows(sheet: Sheet) -> list[int]:
    """Return the best header among the first rows, and every other row that must be a header."""
    scores = list(map(score_header, sheet.list_head_rows()))
    if not any(scores):
        return []
    rows = [row for row in sheet.find_rows(KEY_TITLE.fullmatch) if is_header(sheet.get_row(row))]
    best_row = scores.index(max(scores))
    return rows if rows and rows[0] <= best_row else [best_row, *rows]


def _note_skipped_rows(sheet: Sheet, header_row: int, diagnostics: TableDiagnostics) -> None:
    """Note rows above the header that are wide enough to be data, as after sorting a sheet."""
    is_wide = sheet.filled_counts[:header_row] >= min(3, sheet.filled_counts[header_row])
    if row_numbers := sheet.row_numbers[:header_row][is_wide].tolist():
        listed = format_names(map(str, row_numbers), len(row_numbers))
        diagnostics.add_note(
            "unread-row", f"{sheet.name}: rows above the header not read: {listed}."
        )


def _iter_blocks(sheet: Sheet, header_rows: list[int]) -> Iterator[tuple[int, Indices]]:
    """Yield every header row with the data rows below it."""
    single_rows = np.flatnonzero(sheet.filled_counts == 1)
    first_codes = sheet.select_codes(single_rows, 0)
    is_caption = np.zeros(len(sheet), np.bool_)
    is_caption[single_rows[first_codes != 0]] = True
    is_data = np.ones(len(sheet), np.bool_)
    is_data[single_rows] = [
        not sheet.texts[code].startswith(_COMMENT_PREFIXES) for code in first_codes.tolist()
    ]
    for header_row, end in pairwise([*header_rows, len(sheet)]):
        rows = header_row + np.flatnonzero(is_data[header_row:end])
        # A single cell after a blank row is the caption of the next table.
        if end < len(sheet) and len(rows) > 1 and is_caption[rows[-1]]:
            previous_number, last_number = sheet.row_numbers[rows[-2:]]
            rows = rows[:-1] if last_number > previous_number + 1 else rows
        yield header_row, rows[1:]
