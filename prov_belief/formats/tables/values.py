"""Interpretation of the values reported on questions, which may depend on the other values."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prov_belief.dates import Convention
from prov_belief.formats.tables import cells
from prov_belief.formats.tables.canonical_forms import (
    detect_conventions,
    is_date,
    is_time,
    make_answer_key,
    parse_readings,
)
from prov_belief.formats.tables.claims import ClaimRegistry, TableQuestion
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.table import Indices, TableGroup, factorize_rows, take_texts
from prov_belief.graph.keys import NO_INDICES, build_mask
from prov_belief.names import fold_case
from prov_belief.vocabulary import NONE_OF_THESE

_DATE_SERIAL = re.compile(r"[1-6]\d{4}(?:[.,]\d+)?")
_TIME_SERIAL = re.compile(r"0?[.,]\d+|\d[.,]\d+[eE]-0?\d")
_VERSION = re.compile(r"\d{1,3}\.([1-9]\d?0)")
_COMMON_MINOR_VERSIONS = ("10", "20")
_VERSION_WORD = re.compile(r"\b(?:version|release|section|chapter|clause|article)", re.IGNORECASE)
_DECIMAL_FRACTION = re.compile(r"\d+\.0\d+")
_ZERO_PADDED_CODE = re.compile(r"0\d{2,}")


@dataclass(slots=True)
class QuestionValue:
    """One cell text on one question in one table.

    Attributes:
        row: The first row that has it.
        raw_text: The text of the cell.
        text: Its interpretation, whose ``answer_key`` identifies the answer; empty if missing.
        is_disambiguated: Whether other values showed which of two readings applies.
    """

    question: TableQuestion
    row: int
    raw_text: str
    text: str
    is_disambiguated: bool


def interpret_values(
    rows: TableGroup, claims: ClaimRegistry, diagnostics: TableDiagnostics
) -> tuple[Indices, list[str], Indices]:
    """Interpret the value cells of the rows on questions.

    Returns:
        The ascending first rows of the distinct values; the ``QuestionValue.text`` of each; and the
        index among them of every row's value, shape (row count,), which is -1 on a yes/no claim.
    """
    column = rows.get_column("value")
    for row, text in column.iter_distinct():
        if cells.is_formula_error(text):
            location = rows.format_location(row, "value")
            diagnostics.add_error(f'{location}: "{text}" is a formula error, not a value.')
    value_indices = np.full(len(rows), -1, np.int32)
    if not claims.questions:
        return NO_INDICES, [], value_indices
    selected = np.flatnonzero(claims.is_question[claims.indices])
    keys = rows.table_indices[selected], claims.indices[selected], column.codes[selected]
    value_indices[selected], first_indices = factorize_rows(*keys)
    value_rows = selected[first_indices]
    codes, question_indices = column.codes[value_rows], claims.indices[value_rows]
    texts = take_texts(column.texts, codes)
    # Only these questions can have a value that is not read as it stands.
    is_checked = build_mask(
        question_indices[~_mark_plain_texts(column.texts)[codes]], len(claims.names)
    )
    is_checked[[index for index, question in claims.questions.items() if question.answers]] = True
    interpreter = _ValueInterpreter(rows, diagnostics)
    values = {}
    values_by_question = defaultdict(list)
    for index in np.flatnonzero(is_checked[question_indices]).tolist():
        question = claims.questions[question_indices.item(index)]
        value = values[index] = interpreter.read_value(question, value_rows.item(index))
        if value.raw_text:
            values_by_question[question].append(value)
    for question, question_values in values_by_question.items():
        interpreter.interpret_question(question, question_values)
    interpreter.add_notes()
    for index, value in values.items():
        texts[index] = value.text
    return value_rows, texts, value_indices


def _mark_plain_texts(texts: list[str]) -> NDArray[np.bool_]:
    """Return whether each of the distinct ``texts`` has one reading, which resembles no other's."""
    keys = [fold_case(make_answer_key(text)) for text in texts]
    booleans = list(map(cells.parse_boolean, texts))
    counts = Counter([*keys, *booleans])
    is_plain = [
        counts[key] == 1
        and (boolean is None or counts[boolean] == 1)
        and _is_unambiguous(text)
        and not cells.is_missing_value(text)
        and not (_DATE_SERIAL.fullmatch(text) or _TIME_SERIAL.fullmatch(text))
        for text, key, boolean in zip(texts, keys, booleans, strict=True)
    ]
    return np.array(is_plain, np.bool_)


class _ValueInterpreter:
    def __init__(self, rows: TableGroup, diagnostics: TableDiagnostics) -> None:
        self._rows = rows
        self._column = rows.get_column("value")
        self._diagnostics = diagnostics
        self._conventions_by_table = {
            table: detect_conventions(table.columns["value"].texts) for table in rows.tables
        }
        # Tables with the same titles may be parts of one table.
        self._conventions_by_titles: defaultdict[tuple[str, ...], set[Convention]] = defaultdict(
            set
        )
        for table, conventions in self._conventions_by_table.items():
            self._conventions_by_titles[tuple(table.titles.values())] |= conventions
        self._has_decimal_fractions = any(map(_DECIMAL_FRACTION.fullmatch, self._column.texts))
        self._merged_pairs: list[tuple[str, str]] = []
        self._case_variant_pairs: list[tuple[str, str]] = []
        self._first_notes: dict[str, str] = {}

    def read_value(self, question: TableQuestion, row: int) -> QuestionValue:
        raw_text = self._column[row]
        value = QuestionValue(question, row, raw_text, raw_text, is_disambiguated=False)
        if len(readings := parse_readings(raw_text)) == 1:
            return value
        table = self._rows.get_table(row)
        table_conventions = readings.keys() & self._conventions_by_table[table]
        pooled_conventions = self._conventions_by_titles[tuple(table.titles.values())]
        if len(conventions := table_conventions or readings.keys() & pooled_conventions) == 1:
            value.text, value.is_disambiguated = readings[next(iter(conventions))], True
            if not table_conventions:
                message = f"is read as {value.text}, like the values of another table with the "
                self._note_once("borrowed-format", value, f"{message}same header.")
        return value

    def interpret_question(self, question: TableQuestion, values: list[QuestionValue]) -> None:
        values = _drop_missing_values(question, values)
        _merge_boolean_spellings(question, values)
        self._resolve_ambiguities(question, values)
        self._reject_serials(question, values)
        self._compare_spellings(question, values)

    def add_notes(self) -> None:
        self._diagnostics.add_pair_note("same-answer", "Read as one answer", self._merged_pairs)
        self._diagnostics.add_pair_note(
            "similar-name",
            "Read as different answers, since letter case matters in identifiers and units",
            self._case_variant_pairs,
        )
        for kind, message in self._first_notes.items():
            self._diagnostics.add_note(kind, message)

    def _reject_value(self, value: QuestionValue, message: str) -> None:
        self._diagnostics.add_error(f"{self._rows.format_location(value.row, 'value')}: {message}")

    def _note_once(self, kind: str, value: QuestionValue, message: str) -> None:
        if kind not in self._first_notes:
            location = self._rows.format_location(value.row, "value")
            self._first_notes[kind] = f'{location}: "{value.raw_text}" {message}'

    def _resolve_ambiguities(self, question: TableQuestion, values: list[QuestionValue]) -> None:
        """Reject an ambiguous value if one of its readings equals another value of ``question``."""
        if all(_is_unambiguous(value.text) for value in values) and not question.answers:
            return
        resolved = {value.raw_text: value.text for value in values if value.is_disambiguated}
        for value in values:
            if not value.is_disambiguated:
                value.text = resolved.get(value.raw_text, value.text)
        texts_by_reading: defaultdict[str, dict[str, str]] = defaultdict(dict)
        declared = [(key, key) for key in question.answers]
        for text, raw_text in declared + [(value.text, value.raw_text) for value in values]:
            for reading in [text] if raw_text in resolved else parse_readings(text).values():
                texts_by_reading[reading].setdefault(make_answer_key(text), raw_text)
        for value in values:
            if value.raw_text in resolved:
                continue
            readings, key = parse_readings(value.text), make_answer_key(value.text)
            conflicts = {
                convention: other_text
                for convention, reading in readings.items()
                for other_key, other_text in texts_by_reading[reading].items()
                # The ambiguous value of a pair is rejected, unless another file declares it.
                if other_key != key and (len(readings) > 1 or other_key in question.answers)
            }
            is_grouped = conflicts.keys() == {Convention.POINT} and "," in value.text
            if is_grouped and _is_unambiguous(conflicts[Convention.POINT]):
                value.text = readings[Convention.POINT]  # Beside 12000, 12,000 is not twelve.
            elif conflicts:
                other_text = next(iter(conflicts.values()))
                self._reject_value(value, _format_ambiguity(value.text, other_text))

    def _reject_serials(self, question: TableQuestion, values: list[QuestionValue]) -> None:
        """Reject the day count that a date or time cell shows when it has lost its format."""
        for pattern, is_kind, kind in (
            (_DATE_SERIAL, is_date, "date"),
            (_TIME_SERIAL, is_time, "time"),
        ):
            serials = [value for value in values if pattern.fullmatch(value.text)]
            if serials and any(
                map(is_kind, [*question.answers, *(value.text for value in values)])
            ):
                for value in serials:
                    self._reject_value(
                        value,
                        f'"{value.raw_text}" stands among {kind}s, and may be a spreadsheet\'s '
                        f"serial number for one. Format the cell as a {kind}.",
                    )

    def _compare_spellings(self, question: TableQuestion, values: list[QuestionValue]) -> None:
        """Record which values of ``question`` were merged, and which nearly were."""
        first_by_key: dict[str, QuestionValue] = {}
        first_by_folded_key: dict[str, QuestionValue] = {}
        for value in values:
            key = make_answer_key(value.text)
            first = first_by_key.setdefault(key, value)
            if first is value:
                if (variant := first_by_folded_key.setdefault(fold_case(key), value)) is not value:
                    self._case_variant_pairs.append((variant.raw_text, value.raw_text))
            elif first.raw_text.split() != value.raw_text.split():
                self._merged_pairs.append((first.raw_text, value.raw_text))
                self._reject_identifier_merge(first, value)
            if Convention.DAY_FIRST in parse_readings(value.text) and not _is_unambiguous(
                value.text
            ):
                self._note_once(
                    "unclear-date",
                    value,
                    "may have the day or the month first. Such dates are kept as written; no "
                    "other answer of their question could be the same day.",
                )

    def _reject_identifier_merge(self, first: QuestionValue, value: QuestionValue) -> None:
        """Reject two spellings of one number that would be different versions or codes."""
        short, long = sorted((first.raw_text, value.raw_text), key=len)
        if (version := _VERSION.fullmatch(long)) and long.startswith(short):
            is_identifier = bool(_VERSION_WORD.search(value.question.name.label)) or (
                version[1] in _COMMON_MINOR_VERSIONS and not self._has_decimal_fractions
            )
        else:
            is_identifier = bool(_ZERO_PADDED_CODE.fullmatch(long)) and short.isdigit()
        if is_identifier:
            self._reject_value(
                value,
                f'"{short}" and "{long}" may be one number, or two versions or codes. Write both '
                f'alike if they are one; if not, add a prefix, as in "v{short}" and "v{long}".',
            )


def _drop_missing_values(
    question: TableQuestion, values: list[QuestionValue]
) -> list[QuestionValue]:
    markers = [value for value in values if cells.is_missing_value(value.raw_text)]
    if not markers:
        return values
    other_texts = [v.raw_text for v in values if not cells.is_missing_value(v.raw_text)]
    for marker in markers:
        is_declared = make_answer_key(marker.raw_text) in question.answers
        if not (is_declared or _is_plausible_answer(marker.raw_text, other_texts)):
            marker.text = ""
    return [value for value in values if value.text]


def _is_plausible_answer(marker: str, other_texts: Collection[str]) -> bool:
    """Among names, "NA" may be Namibia and "Nan" a person; beside "+", "-" is a test result."""
    if marker.casefold() == "na" or marker == "Nan":
        return not other_texts or any(map(_is_name, other_texts))
    return not marker.strip("-\u2013") and any(not text.strip("+") for text in other_texts)


def _is_name(text: str) -> bool:
    return make_answer_key(text)[:1].isalpha() and cells.parse_boolean(text) is None


def _merge_boolean_spellings(question: TableQuestion, values: list[QuestionValue]) -> None:
    """Read "Y" and "TRUE" as the answer "yes" of a declared question that has no other values."""
    if not any(cells.is_boolean_word(value.raw_text) for value in values):
        return
    texts = [*question.answers, *sorted((value.text for value in values), reverse=True)]
    boolean_by_text = {text: cells.parse_boolean(text) for text in texts if text != NONE_OF_THESE}
    if None not in boolean_by_text.values():
        text_by_boolean = {boolean: text for text, boolean in reversed(boolean_by_text.items())}
        for value in values:
            if make_answer_key(value.text) not in question.answers and value.text != NONE_OF_THESE:
                value.text = text_by_boolean[boolean_by_text[value.text]]


def _is_unambiguous(text: str) -> bool:
    return len(parse_readings(text)) == 1


def _format_ambiguity(text: str, other_text: str) -> str:
    if _is_unambiguous(text):
        text, other_text = other_text, text
    readings = parse_readings(text)
    if Convention.POINT in readings:
        small, large = sorted(readings.values(), key=lambda form: abs(float(form.split()[0])))
        cause = f"{large} or {small}, as its separator may be for thousands or for decimals"
        remedy = "Write it with no thousands separator, or with a fourth decimal"
    else:
        cause = " or ".join(f"{date} ({convention.value})" for convention, date in readings.items())
        remedy = "Write it with the year first, or with the name of the month"
    return (
        f'"{text}" may mean {cause}, so it may or may not be the answer "{other_text}". {remedy}.'
    )
