"""Validation of one header, and extraction of the table below it."""

from functools import partial

import numpy as np

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.canonical_forms import is_date
from prov_belief.formats.tables.checks import is_failure_word
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.kinds import IS_QUANTITY_BY_WORD
from prov_belief.formats.tables.labels import join_label_columns, select_label_indices
from prov_belief.formats.tables.sheets import Sheet
from prov_belief.formats.tables.table import Column, Indices, SheetTable, TableKind
from prov_belief.formats.tables.times import find_duration_unit
from prov_belief.formats.tables.titles import (
    CHECK_COLUMNS,
    COLUMN_BY_KEY,
    COMMENT_TITLES,
    COMMON_WORD_RATINGS,
    IGNORED_TITLES,
    KEY_COLUMNS,
    LEARNED_COLUMNS,
    LOG_COLUMNS,
    PROBABILITY_COLUMNS,
    PROPERTY_BY_COLUMN,
    RATING_COLUMNS,
    REPORT_COLUMNS,
    REQUIRED_LEARNED_COLUMNS,
    REQUIRED_REPORT_COLUMNS,
    RESULT_TITLES,
    UTILITY_COLUMNS,
    find_report_titles,
    map_titles,
    normalize_title,
    split_title,
)
from prov_belief.names import fold_case, suggest_names
from prov_belief.notes import format_names

EXPECTED_COLUMNS = (
    'A reports table has the columns "source", "claim" and "value"; a table of verified claims '
    '"claim" and "value"; a utilities table "action", "claim", "if true" and "if false"; '
    'a checks table "entity", "check" and "passed"; a labels table "claim" and "label"; '
    'a ratings table "node" and any of ' + ", ".join(RATING_COLUMNS)
)
_ALLOWED_COLUMNS = {
    TableKind.REPORTS: (*REPORT_COLUMNS, *LOG_COLUMNS),
    TableKind.VERIFIED: ("claim", "value", "id"),
    TableKind.RATINGS: (*KEY_COLUMNS, *RATING_COLUMNS, "id", "kind"),
    TableKind.LEARNED: (*LEARNED_COLUMNS, "id"),
    TableKind.UTILITIES: (*UTILITY_COLUMNS, "id"),
    TableKind.CHECKS: CHECK_COLUMNS,
}
# The columns that an unknown title is compared with; None is a table of unknown kind.
_SUGGESTED_COLUMNS = {
    None: tuple(COLUMN_BY_KEY.values()),
    TableKind.REPORTS: REPORT_COLUMNS,
    TableKind.VERIFIED: REPORT_COLUMNS,
    TableKind.RATINGS: tuple(PROPERTY_BY_COLUMN),
    TableKind.LEARNED: LEARNED_COLUMNS,
    TableKind.UTILITIES: UTILITY_COLUMNS,
    TableKind.CHECKS: ("sensitivity", "specificity"),
}
# Common words, which are user columns in any other kind of table.
_COMMON_WORD_COLUMNS = ("action", "decision", "cost", *COMMON_WORD_RATINGS)
# Only a close match is a typo of these: "reliability notes" and "extracted" are the user's.
_CLOSELY_MATCHED_COLUMNS = {
    TableKind.REPORTS: ("supersedes", "retracted", "first hand", "reliability", "credibility"),
    TableKind.RATINGS: COMMON_WORD_RATINGS,
}
_MIN_CLOSE_SIMILARITY = 0.905
_VERIFICATION_WORDS = frozenset({"verified", "confirmed", "checked"})
_MIN_TITLE_SIMILARITY = 0.8
_MIN_ABBREVIATION_LENGTH = 3


def quote_names(names: list[str]) -> str:
    return format_names((f'"{name}"' for name in names), len(names))


class HeaderParser:
    """Builds the table whose header is ``header_row`` of ``sheet`` and whose data are ``rows``."""

    def __init__(
        self, sheet: Sheet, header_row: int, rows: Indices, diagnostics: TableDiagnostics
    ) -> None:
        self._sheet = sheet
        self._rows = rows
        self._diagnostics = diagnostics
        row_number = sheet.row_numbers[header_row]
        self._location = f"{sheet.name}, row {row_number}" if row_number >= 0 else sheet.name
        self._titles = sheet.get_row(header_row)
        while not self._titles[-1]:
            self._titles.pop()
        self._index_by_column: dict[str, int] = {}
        self._is_valid = True

    def build_table(self) -> SheetTable | None:
        """Return the table, or None after recording the errors in its header."""
        for index, column in enumerate(map_titles(self._titles)):
            if column and self._index_by_column.setdefault(column, index) != index:
                title, first = self._titles[index], self._titles[self._index_by_column[column]]
                hint = f' Rename it or "{first}".' if first != title else ""
                self._reject_header(f'"{title}" repeats the column "{column}".{hint}')
        self._find_kind_column()
        kind = self._detect_kind()
        if kind is TableKind.REPORTS and self._is_valid:
            self._check_for_competing_titles()
        for column in _COMMON_WORD_COLUMNS:
            if kind is not None and column not in _ALLOWED_COLUMNS[kind]:
                self._index_by_column.pop(column, None)
        unread_titles = self._find_unread_titles(kind)
        for index in unread_titles:
            self._check_for_typo(self._titles[index], kind)
        if self._is_valid and kind is None and (labels_table := self._build_labels_table()):
            return labels_table
        if self._is_valid:
            self._check_columns(kind, list(unread_titles.values()))
        if kind is None or not self._is_valid:
            return None
        if kind is TableKind.REPORTS and "derived from" not in self._index_by_column:
            self._check_for_lineage(unread_titles)
        if self._index_by_column.keys() <= {"node", "sensitivity", "specificity"}:
            self._check_for_failures(unread_titles)
        if unread_titles:
            titles = quote_names(list(unread_titles.values()))
            message = f"{self._sheet.name}: columns not read: {titles}."
            self._diagnostics.add_note("unread-column", message)
        self._check_row_widths()
        titles_by_column = {name: self._titles[i] for name, i in self._index_by_column.items()}
        row_numbers = self._sheet.row_numbers[self._rows]
        return SheetTable(
            self._sheet.name, kind, row_numbers, self._read_columns(), titles_by_column
        )

    def _build_labels_table(self) -> SheetTable | None:
        """Return a labels table, if "claim" is the only known column and the others describe it."""
        if self._index_by_column.keys() != {"claim"}:
            return None
        claim_index = self._index_by_column["claim"]
        titles = {index: title for index, title in enumerate(self._titles) if index != claim_index}
        claims, indices = self._select_column(claim_index), select_label_indices(titles)
        labels = (
            join_label_columns(claims, list(map(self._select_column, indices))) if indices else None
        )
        if labels is None:
            return None
        self._check_row_widths()
        if len(indices) > 1:
            names = quote_names([titles[index] for index in indices])
            message = f"{self._sheet.name}: the columns {names} were joined as the claims' labels."
            self._diagnostics.add_note("joined-labels", message)
        return SheetTable(
            self._sheet.name,
            TableKind.LABELS,
            self._sheet.row_numbers[self._rows],
            {"claim": claims, "label": labels},
            {"claim": self._titles[claim_index], "label": titles[indices[0]]},
        )

    def _reject_header(self, message: str) -> None:
        self._is_valid = False
        self._diagnostics.add_error(f"{self._location}: {message}")

    def _select_column(self, index: int) -> Column:
        return self._sheet.select_column(self._rows, index)

    def _find_kind_column(self) -> None:
        """Read a column "kind" only if it gives a claim's kind, since users have their own."""
        columns = self._index_by_column.keys()
        if columns.isdisjoint(("node", "claim")) or not columns.isdisjoint(("value", "action")):
            return
        for index, title in enumerate(self._titles):
            if normalize_title(title) == "kind":
                words = map(str.casefold, self._select_column(index).texts)
                if not IS_QUANTITY_BY_WORD.keys().isdisjoint(words):
                    self._index_by_column["kind"] = index

    def _detect_kind(self) -> TableKind | None:
        columns = self._index_by_column.keys()
        if columns >= set(REQUIRED_LEARNED_COLUMNS):
            return TableKind.LEARNED
        if "passed" in columns:
            return TableKind.CHECKS
        if not columns.isdisjoint(("if true", "if false")):
            return TableKind.UTILITIES if columns >= {"action", "claim", "if true"} else None
        if columns >= {"claim", "value", "same as"} and "source" not in columns:
            return TableKind.RATINGS
        if columns >= {"claim", "value"}:
            return TableKind.REPORTS if "source" in columns else TableKind.VERIFIED
        has_ratings = not columns.isdisjoint((*RATING_COLUMNS, "kind"))
        return TableKind.RATINGS if has_ratings and len(columns & KEY_COLUMNS) == 1 else None

    def _find_unread_titles(self, kind: TableKind | None) -> dict[int, str]:
        """Return the titles, by column index, of unrecognized columns that could matter."""
        titles, recognized_indices = {}, set(self._index_by_column.values())
        for index, title in enumerate(self._titles):
            if index in recognized_indices:
                continue
            if not title:
                # An untitled column of integers is a data frame's index.
                texts = self._select_column(index).texts
                is_ignored = all(text.isdigit() or not text for text in texts)
            elif kind is TableKind.VERIFIED:
                is_ignored = title.casefold() in COMMENT_TITLES or self._is_audit_column(index)
            else:
                is_ignored = title.casefold() in IGNORED_TITLES
            if not is_ignored:
                titles[index] = title or f"untitled column {index + 1}"
        return titles

    def _is_audit_column(self, index: int) -> bool:
        """Return whether a column says when or how a claim was verified, and so is no source."""
        words = split_title(self._titles[index])
        if _VERIFICATION_WORDS.intersection(words) and len(words) > 1:
            return True
        texts = set(self._select_column(index).texts) - {""}
        return all(map(is_date, texts)) and (bool(texts) or "date" in words)

    def _check_for_typo(self, title: str, kind: TableKind | None) -> None:
        """Reject a ``title`` that resembles a column which the table could have and lacks."""
        words = split_title(title)
        key = "".join(words)
        absent_columns = {
            column.replace(" ", ""): column
            for column in _SUGGESTED_COLUMNS[kind]
            if column not in self._index_by_column
        }
        matches = [
            column_key
            for column_key, column in absent_columns.items()
            if (column in words and column != "id")
            or (len(key) >= _MIN_ABBREVIATION_LENGTH and column.startswith(key))
        ] or suggest_names(key, absent_columns, min_similarity=_MIN_TITLE_SIMILARITY)
        if kind in _CLOSELY_MATCHED_COLUMNS and not matches:
            names = set(_CLOSELY_MATCHED_COLUMNS[kind]) - self._index_by_column.keys()
            absent_columns = {column.replace(" ", ""): column for column in sorted(names)}
            matches = suggest_names(key, absent_columns, min_similarity=_MIN_CLOSE_SIMILARITY)
        if matches:
            column = absent_columns[matches[0]]
            self._reject_header(f'there is no column "{title}". Did you mean "{column}"?')

    def _check_columns(self, kind: TableKind | None, unread_titles: list[str]) -> None:
        if kind is None:
            self._reject_header(
                f"the columns {quote_names(self._titles)} make no known table. {EXPECTED_COLUMNS}. "
                "Give your columns these titles; others may stay beside them."
            )
            return
        for column in self._index_by_column:
            is_answer = column == "value" and {"claim", "same as"} <= self._index_by_column.keys()
            if column in _ALLOWED_COLUMNS[kind] or is_answer:
                continue
            if kind is TableKind.VERIFIED and column in REPORT_COLUMNS:
                message = f'"{column}" belongs to a reports table, which needs a "source" too.'
            else:
                message = f'a {kind.value} table has no column "{column}". {EXPECTED_COLUMNS}.'
            self._reject_header(message)
        # If the column names a source, that source's report would become a certainty.
        if kind is TableKind.VERIFIED and unread_titles:
            self._reject_header(
                '"claim" and "value" with no "source" state what is verified. If '
                f'"{unread_titles[0]}" says who reported it, name that column "source"; if not, '
                'name it "note".'
            )

    def _check_for_competing_titles(self) -> None:
        """Reject two candidates for a required column, in a table that needs aliases."""
        if set(map(COLUMN_BY_KEY.get, map(normalize_title, self._titles))).issuperset(
            REQUIRED_REPORT_COLUMNS
        ):
            return
        for name, titles in find_report_titles(self._titles).items():
            if len(titles) > 1:
                self._reject_header(
                    f"each of the columns {quote_names(titles)} could be the {name}. Keep one, "
                    'and name the other "note".'
                )

    def _check_for_lineage(self, unread_titles: dict[int, str]) -> None:
        """Reject an unread column of derivations, without which copies count as independent."""
        if not unread_titles:
            return
        key_columns = [
            self._select_column(index).map_texts(fold_case)
            for column, index in self._index_by_column.items()
            if column in ("id", "source")
        ]
        # A number may match by chance.
        names = {text for c in key_columns for text in c.texts if cells.parse_number(text) is None}
        for index, title in unread_titles.items():
            column = self._select_column(index).map_texts(fold_case)
            references = {
                text: set(cells.split_names(text))
                for text in column.texts
                if not cells.is_missing_marker(text)
            }
            if (
                any(references.values())
                and all(map(names.issuperset, references.values()))
                and all(
                    references.get(text, set()).isdisjoint(keys)
                    for text, *keys in zip(column, *key_columns, strict=True)
                )
            ):
                self._reject_header(
                    f'the column "{title}" names other reports or sources. If it says where a '
                    'report came from, name it "derived from"; if it names the report that a row '
                    'replaces, "supersedes"; if neither, name it "note".'
                )

    def _check_for_failures(self, unread_titles: dict[int, str]) -> None:
        """Reject a ratings table that may be a checks table, whose failures would be dropped."""
        for index, title in unread_titles.items():
            texts = self._select_column(index).texts
            if normalize_title(title) in RESULT_TITLES and any(map(is_failure_word, texts)):
                self._reject_header(
                    f'the column "{title}" holds failures. If the rows are checks, name it '
                    '"passed"; if they are ratings, name it "note".'
                )

    def _check_row_widths(self) -> None:
        sheet, width = self._sheet, len(self._titles)
        rows = self._rows[sheet.widths[self._rows] > width]
        expected_counts = np.zeros(len(rows), np.int64)
        for index in range(width):
            expected_counts += sheet.select_codes(rows, index) != 0
        for row in rows[sheet.filled_counts[rows] > expected_counts].tolist():
            text = next(filter(None, sheet.get_row(row)[width:]))
            self._diagnostics.add_error(
                f'{sheet.name}, row {sheet.row_numbers[row]}: "{text}" stands under no column. If '
                "the separator occurs within a cell, put that cell in quotation marks."
            )

    def _read_columns(self) -> dict[str, Column]:
        columns = {name: self._select_column(i) for name, i in self._index_by_column.items()}
        for name in columns.keys() & {*RATING_COLUMNS, "confidence", "if false", "url", "quote"}:
            columns[name] = columns[name].map_texts(lambda t: "" if cells.is_omitted(t) else t)
        if "half life" in columns and (
            unit := find_duration_unit(self._titles[self._index_by_column["half life"]])
        ):
            columns["half life"] = columns["half life"].map_texts(
                lambda text: text if cells.parse_number(text) is None else f"{text} {unit}"
            )
        # Amounts in one currency become numbers; amounts in several stay invalid.
        amount_columns = columns.keys() & {"cost", "if true", "if false"}
        amounts = "".join(text for name in amount_columns for text in columns[name].texts)
        if len(symbols := set("$€£¥").intersection(amounts)) == 1:
            strip_symbol = partial(cells.strip_currency, symbol=symbols.pop())
            columns |= {name: columns[name].map_texts(strip_symbol) for name in amount_columns}
        for name in (*PROBABILITY_COLUMNS, "confidence", "first hand"):
            if name in columns and "%" in self._titles[self._index_by_column[name]]:
                columns[name] = self._add_percent_signs(name, columns[name])
        return columns

    def _add_percent_signs(self, name: str, column: Column) -> Column:
        numbers = {t: n for t in column.texts if "%" not in t and (n := cells.parse_number(t))}
        if numbers and max(numbers.values()) <= 1:
            self._reject_header(
                f'the column "{name}" is titled as a percentage, but "{next(iter(numbers))}" may '
                'be a fraction. Take "%" out of the title, and write 0.9 or 90%.'
            )
        return column.map_texts(lambda text: f"{text}%" if text in numbers else text)
