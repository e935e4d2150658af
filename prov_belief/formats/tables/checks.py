"""Checks tables, which have one test of one entity per row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from prov_belief.dates import Convention, parse_timestamps
from prov_belief.formats.mapping import WARNING_SPECIFICITY
from prov_belief.formats.tables import cells
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.nodes import encode_key, make_name_key, mint_iri
from prov_belief.formats.tables.table import SheetTable
from prov_belief.formats.tables.times import (
    convert_date_serial,
    detect_date_orders,
    make_time_literal,
    select_timestamp,
)
from prov_belief.formats.tables.titles import BOOLEAN_RESULT_TITLES, normalize_title
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.names import fold_case
from prov_belief.notes import format_names
from prov_belief.quads import Quads
from prov_belief.terms import Term, get_text, make_boolean, make_literal
from prov_belief.vocabulary import pb, prov

_OUTCOME_BY_WORD = {
    word: outcome
    for outcome, words in {
        "pass": "pass passed passing ok okay success successful succeeded green ✓ ✔ ✅",
        "fail": "fail failed failing failure error errored notok nok ko red ✗ ✘ ❌",
        "warn": "warn warned warning",
        "skip": "skip skipped notrun notexecuted nottested notapplicable pending disabled ignored",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class _CheckRow:
    """A row whose check was executed.

    Attributes:
        name: The check, with the data column that it tests; empty if the table names neither.
        date_orders: The orders of day and month that the dates of its table prove.
        ratings: Its sensitivity and specificity, by property name.
    """

    table: SheetTable
    row: int
    name: str
    has_passed: bool
    date_orders: frozenset[Convention]
    ratings: dict[str, Term]


def read_checks(tables: list[SheetTable], quads: Quads, diagnostics: TableDiagnostics) -> None:
    """Add the checks to ``quads``. A name that matches no entity is a problem."""
    buffer = TripleBuffer(quads, diagnostics)
    rows_by_check: dict[tuple[Term, str], list[_CheckRow]] = defaultdict(list)
    for table in tables:
        column = table.columns["entity"]
        entities = [_match_entity(table, row, buffer) for row, _ in column.iter_distinct()]
        for check in _parse_rows(table, diagnostics):
            if entity := entities[column.codes[check.row]]:
                rows_by_check[entity, make_name_key(check.name)].append(check)
    for (entity, key), checks in rows_by_check.items():
        added_nodes = set()
        for check, start, end in _list_periods(checks, diagnostics):
            origin, passed = check.table.name, make_boolean(check.has_passed)
            values = [f"{name}-{get_text(value)}" for name, value in check.ratings.items()]
            values += [f"until-{encode_key(end)}"] if end else []
            node = mint_iri("check", encode_key(entity[1:-1]), key, get_text(passed), *values)
            if node in added_nodes:
                continue
            added_nodes.add(node)
            for name, time in (("generatedAtTime", start), ("invalidatedAtTime", end)):
                if time:
                    buffer.add_triple(origin, node, prov(name), make_time_literal(time))
            label = check.name or f"check of {check.table.get_cell(check.row, 'entity')}"
            buffer.add_label(origin, node, label)
            for name, value in ({"checks": entity, "passed": passed} | check.ratings).items():
                buffer.add_triple(origin, node, pb(name), value)
    buffer.commit()


def is_failure_word(text: str) -> bool:
    """Return whether the cell ``text`` reports a failed check or a warning."""
    return _get_word_outcome(text) in ("fail", "warn")


def _match_entity(table: SheetTable, row: int, buffer: TripleBuffer) -> Term | None:
    name, nodes, diagnostics = table.get_cell(row, "entity"), buffer.nodes, buffer.diagnostics
    location = table.format_location(row, "entity")
    if not name:
        diagnostics.add_error(f"{location}: this cell is empty.")
        return None
    among = nodes.possible_reports
    matches = nodes.names.find_matches(name, nodes.entities) or nodes.names.find_matches(
        name, among
    )
    if len(matches) == 1:
        buffer.note_inexact_match(name, matches[0])
        return matches[0]
    if not matches and nodes.is_text_node(name):
        return buffer.add_text_alias(table.name, make_literal(name))
    message = buffer.format_mismatch(name, nodes.names, among, is_ambiguous=bool(matches))
    diagnostics.add_mismatch(f"{location}: {message}", is_pending=nodes.is_new_name(name))
    return None


def _parse_rows(table: SheetTable, diagnostics: TableDiagnostics) -> Iterator[_CheckRow]:
    # Under "result", 0 may be a number of failures or an exit status, and so mean a pass.
    allow_digits = normalize_title(table.titles["passed"]) in BOOLEAN_RESULT_TITLES
    date_orders, skipped_rows = (
        detect_date_orders(map(parse_timestamps, table.get_column("time").texts)),
        [],
    )
    for row, text in enumerate(table.columns["passed"]):
        outcome = _parse_outcome(text, allow_digits)
        if outcome is None:
            hint = "" if allow_digits else ' For 1 and 0, name the column "passed".'
            location = table.format_location(row, "passed")
            diagnostics.add_error(f'{location}: "{text}" is not pass, fail, warn or skipped.{hint}')
        elif outcome == "skip":
            skipped_rows.append(str(table.row_numbers[row]))
        else:
            name, column = table.get_cell(row, "check"), table.get_cell(row, "column")
            name = f"{name} ({column})" if name and column else name
            ratings = dict(_parse_ratings(table, row, outcome, diagnostics))
            yield _CheckRow(table, row, name, outcome == "pass", date_orders, ratings)
    if skipped_rows:
        rows = format_names(skipped_rows, len(skipped_rows))
        message = f"{table.name}: checks that were not run are no evidence, in rows {rows}."
        diagnostics.add_note("skipped-check", message)


def _parse_outcome(text: str, allow_digits: bool) -> str | None:
    """Return "pass", "fail", "warn" or "skip", or None if ``text`` is none of them."""
    if cells.is_missing_value(text):
        return "skip"
    if cells.is_boolean_word(text) or (allow_digits and cells.parse_boolean(text) is not None):
        return "pass" if cells.parse_boolean(text) else "fail"
    return _get_word_outcome(text)


def _get_word_outcome(text: str) -> str | None:
    return _OUTCOME_BY_WORD.get(fold_case(text).translate(dict.fromkeys(map(ord, " _-.\ufe0f"))))


def _parse_ratings(
    table: SheetTable, row: int, outcome: str, diagnostics: TableDiagnostics
) -> Iterator[tuple[str, Term]]:
    for name in ("sensitivity", "specificity"):
        text = table.get_cell(row, name)
        if not text or cells.is_omitted(text):
            if (name, outcome) != ("specificity", "warn"):
                continue
            text = WARNING_SPECIFICITY
        if (probability := cells.parse_probability(text)) is None:
            location = table.format_location(row, name)
            diagnostics.add_error(f'{location}: "{text}" is not a probability between 0 and 1.')
        else:
            yield name, cells.make_decimal(probability)


def _list_periods(
    checks: list[_CheckRow], diagnostics: TableDiagnostics
) -> list[tuple[_CheckRow, str, str]]:
    """Return each of ``checks``, the runs of one check, with its time and that of the next run.

    A missing time is "". Undated runs, and those of an unnamed check, have no next run.
    """
    is_named = bool(make_name_key(checks[0].name))
    needs_order = is_named and len({check.has_passed for check in checks}) > 1
    periods, checks_by_time = [], defaultdict(list)
    for check in checks:
        text = check.table.get_cell(check.row, "time")
        text = (convert_date_serial(text) or "").removesuffix("T00:00:00") or text
        if timestamp := text and select_timestamp(parse_timestamps(text), check.date_orders):
            # A failure with only a date may be later than any pass of that day.
            is_whole_day = not check.has_passed and ":" not in text and "T" not in timestamp
            key = f"{timestamp}T23:59:59" if is_whole_day else timestamp
            checks_by_time[key].append((check, timestamp))
        elif text and needs_order:
            diagnostics.add_error(
                f"{check.table.format_location(check.row, 'time')}: the latest result of "
                f'"{check.name}" counts, so write "{text}" as 2025-12-31 or 2025-12-31 23:59.'
            )
        else:
            periods.append((check, "", ""))
    for time, next_time in pairwise([*sorted(checks_by_time), ""]):
        end = next_time if needs_order else ""
        periods += ((check, start, end) for check, start in checks_by_time[time])
    latest = [check for check, _, end in periods if needs_order and not end]
    if len({check.has_passed for check in latest}) > 1:
        table, row, name = latest[0].table, latest[0].row, latest[0].name
        diagnostics.add_note(
            "repeated-check",
            f'{table.name}: "{name}" both passed and failed on {table.get_cell(row, "entity")}, '
            'and counts as failed. With a column "time", the latest result counts.',
        )
    return periods
