"""Rows that several versions of one file have in common."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

from prov_belief.formats.tables.table import Column, SheetTable, TableKind
from prov_belief.formats.tables.titles import ANNOTATION_COLUMNS

_RowKey = tuple[TableKind, frozenset[tuple[str, str]]]


def drop_repeated_rows(versions: list[list[SheetTable]], later_tables: list[SheetTable]) -> None:
    """Remove from the tables of ``versions`` the rows that ``later_tables`` have, counting repeats.

    A report is the same row after it has been annotated, so that its latest status applies.
    """
    if not versions:
        return
    ignored_columns = set(ANNOTATION_COLUMNS)
    for table in chain.from_iterable(versions):
        if table.kind is TableKind.REPORTS:
            ignored_columns |= {"date", "time"}.difference(table.columns)
    counts = Counter(key for t in later_tables for key in _iter_row_keys(t, ignored_columns))
    for tables in versions:
        remaining_tables = []
        for table in tables:
            rows = []
            for row, key in enumerate(_iter_row_keys(table, ignored_columns)):
                counts[key] -= 1
                if counts[key] < 0:
                    rows.append(row)
            if rows:
                remaining_tables.append(_select_rows(table, rows))
        tables[:] = remaining_tables


def _select_rows(table: SheetTable, rows: list[int]) -> SheetTable:
    columns = {
        name: Column.from_codes(column.texts, column.codes[rows])
        for name, column in table.columns.items()
    }
    return replace(table, row_numbers=table.row_numbers[rows], columns=columns)


def _iter_row_keys(table: SheetTable, ignored_columns: Collection[str]) -> Iterator[_RowKey]:
    """Yield the non-empty cells of every row, so that an added column changes no other row."""
    is_reports = table.kind is TableKind.REPORTS
    names = [name for name in table.columns if not (is_reports and name in ignored_columns)]
    for texts in zip(*map(table.columns.__getitem__, names), strict=True):
        yield table.kind, frozenset(cell for cell in zip(names, texts, strict=True) if cell[1])
