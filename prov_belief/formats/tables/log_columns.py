"""Normalization of the columns of a log: times, statuses and grades.

Their titles are common words, which a table may use for something else. A column in which most
cells do not fit is therefore not read, with a note. In any other, a cell that does not fit is an
error.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prov_belief.dates import (
    Convention,
    Readings,
    format_date_readings,
    parse_clock_time,
    parse_timestamps,
)
from prov_belief.formats.tables import cells, times
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.grades import EXPECTED_GRADES, parse_grade
from prov_belief.formats.tables.headers import quote_names
from prov_belief.formats.tables.table import Column, SheetTable, factorize_rows
from prov_belief.names import fold_case, suggest_names

RETRACTED = "retracted"
SUPERSEDED = "superseded"

_EXPECTED_TIME = "a date with its year, such as 2026-03-02 or 2026-03-02 14:30"
_RETRACTION_WORDS = ("retracted", "withdrawn", "recalled", "rescinded", "revoked")
_RETRACTION = re.compile(rf"(?:{'|'.join(_RETRACTION_WORDS)})\b(?: on| at)?[ :,(-]*(.*?)\)?")
_DATE_FRAGMENT = re.compile(r"\b(?:19|20)\d\d\b|\d[/.-]\d")
_MARKS = frozenset("x✓✔")
_SUPERSESSION = re.compile(r"(?:super[sc]eded|replaced)\b.*")
_STANDING = re.compile(
    r"active|current|standing|stands|live|open|ok|valid|new|published|not retracted"
)
_MIN_TYPO_SIMILARITY = 0.88


def normalize_logs(tables: list[SheetTable], diagnostics: TableDiagnostics) -> list[SheetTable]:
    """Return the reports ``tables`` with these columns in canonical form; "" is no value.

    - time: a timestamp, from the columns "date" and "time".
    - status: ``RETRACTED``, ``SUPERSEDED`` or the timestamp of a retraction, from the columns
      "status" and "retracted".
    - reliability, credibility: one character, from these columns and "grade".
    """
    readers = [_LogReader(table, diagnostics) for table in tables]
    # Tables with the same titles may be parts of one table.
    orders_by_titles: defaultdict[tuple[str, ...], frozenset[Convention]] = defaultdict(frozenset)
    for table, reader in zip(tables, readers, strict=True):
        orders_by_titles[tuple(table.titles.values())] |= reader.date_orders
    return [
        reader.build_table(orders_by_titles[tuple(table.titles.values())])
        for table, reader in zip(tables, readers, strict=True)
    ]


def read_grades(
    table: SheetTable, diagnostics: TableDiagnostics, *, is_required: bool = False
) -> dict[str, Column]:
    """Return the columns "reliability" and "credibility" of ``table``, if it has any grades.

    Args:
        is_required: Whether an invalid grade is an error even in a column that has no valid one.
    """
    codes = None
    for name in filter(table.columns.__contains__, EXPECTED_GRADES):
        column = table.columns[name]
        parsed = [parse_grade(name, text) for text in column.texts]
        if _check_column(
            table, name, [code is not None for code in parsed], diagnostics, is_required
        ):
            column = column.replace_texts([code or "" for code in parsed])
            codes = column if codes is None else _join_columns(codes, column, "")
    if codes is None:
        return {}
    grades = {
        name: codes.replace_texts(["".join(sorted(set(filter(test, t)))) for t in codes.texts])
        for name, test in (("reliability", str.isalpha), ("credibility", str.isdigit))
    }
    for name, column in grades.items():
        for row in column.find_rows(lambda code: len(code) > 1):
            diagnostics.add_error(
                f"{table.name}, row {table.row_numbers[row]}: the {name} is both "
                f"{' and '.join(column[row].upper())}. Keep one."
            )
    return {name: column.map_texts(lambda code: code[:1]) for name, column in grades.items()}


def _check_column(
    table: SheetTable,
    name: str,
    is_valid: Sequence[bool],
    diagnostics: TableDiagnostics,
    is_required: bool = False,
) -> bool:
    """Return whether to read the column ``name``, given whether each distinct text is valid."""
    column = table.columns[name]
    is_filled = np.array([not cells.is_missing_value(text) for text in column.texts], np.bool_)
    is_invalid = is_filled & ~np.array(is_valid, np.bool_)
    if not is_invalid.any():
        return True
    expected = EXPECTED_GRADES.get(name, _EXPECTED_TIME)
    if name == "time" and "date" in table.columns:
        expected = "a time of day, such as 14:30"
    rows = column.first_rows[is_invalid].tolist()
    if not is_required and 2 * is_invalid[column.codes].sum() > is_filled[column.codes].sum():
        diagnostics.add_note(
            "unread-column",
            f'{table.name}: the column "{table.titles[name]}" is not read, because '
            f'"{column[rows[0]]}" is not {expected}.',
        )
        return False
    remedy = (
        'for a probability, name the column "accuracy"'
        if is_required
        else 'if the column is only for you, name it "note"'
    )
    for row in rows:
        diagnostics.add_error(
            f'{table.format_location(row, name)}: "{column[row]}" is not {expected}. Correct it or '
            f"leave the cell empty; {remedy}."
        )
    return True


def _join_columns(first: Column, second: Column, separator: str) -> Column:
    codes, first_rows = factorize_rows(first.codes, second.codes)
    texts = [f"{first[row]}{separator}{second[row]}" for row in first_rows.tolist()]
    return Column(texts, codes, first_rows).map_texts(str)


class _LogReader:
    def __init__(self, table: SheetTable, diagnostics: TableDiagnostics) -> None:
        self._table, self._diagnostics = table, diagnostics
        self._readings: dict[str, list[Readings]] = {
            name: [
                parse_timestamps(_get_date_text(name, text)) for text in table.columns[name].texts
            ]
            for name in ("date", "time", "status", "retracted")
            if name in table.columns
        }
        self.date_orders = times.detect_date_orders(
            forms for readings in self._readings.values() for forms in readings
        )
        self._orders = self.date_orders

    def build_table(self, pooled_orders: frozenset[Convention]) -> SheetTable:
        """Return the normalized table. ``pooled_orders`` apply if its own dates prove no order."""
        table = self._table
        self._orders = self.date_orders or pooled_orders
        columns = {
            name: column
            for name, column in table.columns.items()
            if name not in self._readings and name not in EXPECTED_GRADES
        }
        columns |= read_grades(table, self._diagnostics)
        if (time := self._read_times()) is not None:
            columns["time"] = time
        if statuses := [
            self._read_statuses(n) for n in ("retracted", "status") if n in self._readings
        ]:
            # A timestamp sorts before RETRACTED, and that before SUPERSEDED.
            joined = _join_columns(statuses[0], statuses[-1], "\n")
            columns["status"] = joined.map_texts(lambda text: min(text.split(), default=""))
        return replace(table, columns=columns)

    def _read_times(self) -> Column | None:
        table, dates = self._table, None
        if "date" in self._readings and self._check_cells("date", self._readings["date"]):
            dates = table.columns["date"].replace_texts(self._select_timestamps("date"))
            for row in table.columns["date"].find_rows(times.convert_date_serial)[:1]:
                self._diagnostics.add_note(
                    "date-serial",
                    f'{table.format_location(row, "date")}: "{table.get_cell(row, "date")}" is '
                    f"read as a spreadsheet's serial number for {dates[row][:10]}.",
                )
        if "time" not in self._readings:
            return dates
        column, readings = table.columns["time"], self._readings["time"]
        clock_times = [
            None if forms or dates is None else parse_clock_time(text)
            for text, forms in zip(column.texts, readings, strict=True)
        ]
        if not self._check_cells(
            "time", [c or r for c, r in zip(clock_times, readings, strict=True)]
        ):
            return dates
        timestamps = self._select_timestamps("time")
        column = column.replace_texts(
            [c or t for c, t in zip(clock_times, timestamps, strict=True)]
        )
        if dates is None:
            return column
        joined = _join_columns(dates, column, "\n")
        return joined.replace_texts(
            [self._join_date_and_time(*item) for item in joined.iter_distinct()]
        )

    def _join_date_and_time(self, row: int, text: str) -> str:
        """Return the timestamp of a date and a time, which ``text`` holds on two lines."""
        date, _, time = text.partition("\n")
        if not time or time[2] != ":":
            return time or date
        if not date and cells.is_missing_value(self._table.get_cell(row, "date")):
            location = self._table.format_location(row, "date")
            self._diagnostics.add_error(f"{location}: this row has a time, so it needs a date.")
        # The offset applies to the date too, so the time is parsed again with it.
        clock_text = self._table.get_cell(row, "time")
        return parse_timestamps(f"{date[:10]} {clock_text}").get(Convention.ANY, date)

    def _check_cells(self, name: str, values: Sequence[object]) -> bool:
        return _check_column(self._table, name, list(map(bool, values)), self._diagnostics)

    def _select_timestamps(self, name: str) -> list[str]:
        """Return the timestamp of every distinct text, or "". Report the first ambiguous one."""
        readings, table = self._readings[name], self._table
        timestamps = [times.select_timestamp(forms, self._orders) or "" for forms in readings]
        index = next((i for i, forms in enumerate(readings) if len(forms) > 1), None)
        if index is not None and not (timestamps[index] and self.date_orders):
            row = table.columns[name].first_rows.item(index)
            cell = f'{table.format_location(row, name)}: "{table.get_cell(row, name)}"'
            if timestamps[index]:
                self._diagnostics.add_note(
                    "borrowed-format",
                    f"{cell} is read as {timestamps[index][:10]}, like the dates of another table "
                    "with the same header.",
                )
            else:
                forms = format_date_readings(readings[index])
                cause = (
                    "the other dates have both orders"
                    if self._orders
                    else "no other date settles it"
                )
                self._diagnostics.add_error(
                    f"{cell} is ambiguous: it may mean {forms}, and {cause}. Write the dates with "
                    "the year first, or with the name of the month."
                )
        return timestamps

    def _read_statuses(self, name: str) -> Column:
        table, column, statuses, unknown_texts = self._table, self._table.columns[name], [], []
        for (row, text), timestamp in zip(
            column.iter_distinct(), self._select_timestamps(name), strict=True
        ):
            status = timestamp or _parse_status(name, text)
            date_text = _get_date_text(name, text)
            if (
                status == RETRACTED
                and _DATE_FRAGMENT.search(date_text)
                and not parse_timestamps(date_text)
            ):
                self._diagnostics.add_note(
                    "undated-retraction",
                    f'{table.format_location(row, name)}: "{date_text}" is not {_EXPECTED_TIME}, '
                    "so the report counts as retracted at every time.",
                )
            if status is None:
                words = suggest_names(
                    text.casefold(), _RETRACTION_WORDS, min_similarity=_MIN_TYPO_SIMILARITY
                )
                cell = f'{table.format_location(row, name)}: "{text}"'
                if name == "retracted":
                    self._diagnostics.add_error(f"{cell} is not yes, no or {_EXPECTED_TIME}.")
                elif words and not text.casefold().startswith(("un", "ex")):
                    self._diagnostics.add_error(f'{cell} is no status. Did you mean "{words[0]}"?')
                else:
                    unknown_texts.append(text)
            statuses.append(status or "")
        if unknown_texts:
            self._diagnostics.add_note(
                "unread-status",
                f"{table.name}: reports with these statuses count as usual: "
                f'{quote_names(unknown_texts)}. To withdraw one, write "retracted".',
            )
        return column.replace_texts(statuses)


def _get_date_text(column: str, text: str) -> str:
    """Return the part of a cell that may be a date, as in "retracted on 4 March 2026"."""
    if column == "time":
        return text
    if column == "date":
        return times.convert_date_serial(text) or text
    match = _RETRACTION.fullmatch(fold_case(text))
    return match[1] if match else text if column == "retracted" else ""


def _parse_status(column: str, text: str) -> str | None:
    """Return ``RETRACTED``, ``SUPERSEDED``, "" for a report that stands, or None if unknown."""
    words = fold_case(text)
    if _RETRACTION.fullmatch(words):
        return RETRACTED
    if _SUPERSESSION.fullmatch(words):
        return SUPERSEDED
    if column == "retracted":
        if (is_retracted := words in _MARKS or cells.parse_boolean(text)) is not None:
            return RETRACTED if is_retracted else ""
        # An ambiguous date has its own error.
        if parse_timestamps(text):
            return RETRACTED
    is_standing = cells.is_missing_value(text) or _STANDING.fullmatch(words)
    return "" if is_standing else None
