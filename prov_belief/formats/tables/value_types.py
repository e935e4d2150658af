"""Inference of whether a name is a yes/no claim or a question, from the values reported on it."""

from enum import IntEnum, IntFlag, auto

import numpy as np
from numpy.typing import NDArray

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.table import Indices, SheetTable, TableGroup
from prov_belief.formats.tables.titles import normalize_title
from prov_belief.names import TypoIndex

# Below this fraction of the claims, a 2 among zeros and ones is taken for an exception.
_MIN_SCALE_FRACTION = 0.05
_MAX_TYPO_LENGTH = 6
_MAX_NOTED_VALUES = 8


class TableClaimKind(IntEnum):
    UNKNOWN = 0
    BINARY = 1
    QUESTION = 2


class _ValueType(IntFlag):
    BOOLEAN_WORD = auto()
    BIT = auto()
    OTHER = auto()
    NUMBER = auto()
    ADJACENT_TO_BIT = auto()


def infer_claim_kinds(
    rows: TableGroup,
    report_count: int,
    claim_indices: Indices,
    kinds: NDArray[np.int8],
    declared_answers: list[str],
    diagnostics: TableDiagnostics,
) -> None:
    """Replace every ``UNKNOWN`` in ``kinds``, independently of how ``rows`` is split into tables.

    Args:
        rows: The reports, followed by the verified claims.
        report_count: The number of reports.
        claim_indices: Shape (row count,). The index in ``kinds`` of every row's claim.
        kinds: Shape (claim count,). The ``TableClaimKind`` values, updated in place.
        declared_answers: The answers that the other input has for the questions in ``rows``.
        diagnostics: Receives a note on values that may be misread.
    """
    is_inferred = kinds == TableClaimKind.UNKNOWN
    row_types = _classify_rows(rows, claim_indices)
    row_types[_find_boolean_typos(rows, row_types, claim_indices)] = 0
    has_scale = any(_classify_value(key) & _ValueType.ADJACENT_TO_BIT for key in declared_answers)
    has_scale |= any(
        has_class_ids(table) and "2" in table.columns["value"].texts for table in rows.tables
    )
    # Verified values come second, so that they cannot change what the sources were asked.
    for selected in (slice(report_count), slice(report_count, None)):
        types = np.zeros(len(kinds), np.int32)
        np.bitwise_or.at(types, claim_indices[selected], row_types[selected])
        has_scale = has_scale or _is_scale(types)
        is_question = (types & _ValueType.OTHER != 0) | ((types == _ValueType.BIT) & has_scale)
        is_new = (kinds == TableClaimKind.UNKNOWN) & (types != 0)
        kinds[is_new] = np.where(
            is_question[is_new], TableClaimKind.QUESTION, TableClaimKind.BINARY
        )
    has_only_questions = TableClaimKind.QUESTION in kinds and TableClaimKind.BINARY not in kinds
    kinds[kinds == TableClaimKind.UNKNOWN] = (
        TableClaimKind.QUESTION if has_only_questions else TableClaimKind.BINARY
    )
    row_types[~is_inferred[claim_indices]] = 0
    report_types, report_claims = row_types[:report_count], claim_indices[:report_count]
    _note_mixed_words(rows, report_types, report_claims, diagnostics)
    _note_mixed_bits(rows, report_types, report_claims, kinds, diagnostics)


def has_labels(table: SheetTable) -> bool:
    """Return whether the value column has the title "label", as for a classification task."""
    return normalize_title(table.titles["value"]) == "label"


def has_class_ids(table: SheetTable) -> bool:
    """Return whether the values are integers under the title "label", however many there are."""
    return has_labels(table) and all(
        text.removeprefix("-").isdecimal() or cells.is_missing_value(text)
        for text in table.columns["value"].texts
    )


def _classify_rows(rows: TableGroup, claim_indices: Indices) -> Indices:
    """Return the value type of each row. N with no Y is an answer, if other letters are too.

    Those must be on a claim that has an N, or in a column of labels.
    """
    column = rows.get_column("value")
    types = list(map(_classify_value, column.texts))
    row_types, pairs = column.broadcast_values(types), list(zip(column.texts, types, strict=True))
    if {text.casefold() for text, kind in pairs if kind == _ValueType.BOOLEAN_WORD} in (
        {"n"},
        {"y"},
    ):
        is_word = row_types == _ValueType.BOOLEAN_WORD
        is_letter = column.broadcast_values(len(t) == 1 and t.isalpha() for t in column.texts) != 0
        is_related = np.array(list(map(has_labels, rows.tables)))[rows.table_indices]
        is_related |= _select_claim_rows(claim_indices, is_word)
        if (is_letter & is_related & ~is_word).any():
            row_types[is_word] = _ValueType.OTHER
    return row_types


def _find_boolean_typos(rows: TableGroup, row_types: Indices, claim_indices: Indices) -> Indices:
    """Return the rows such as "yse" beside "yes", which must not make their claim a question."""
    is_word, is_other = row_types == _ValueType.BOOLEAN_WORD, row_types == _ValueType.OTHER
    is_candidate = is_other
    if is_other.any():
        is_candidate = is_other & _select_claim_rows(claim_indices, is_word)
    column, candidates = rows.get_column("value"), np.flatnonzero(is_candidate)
    # Codes such as NO and NOR are in capitals.
    typo_codes = [
        code
        for code in np.unique(column.codes[candidates]).tolist()
        if not (text := column.texts[code]).isupper() and _resembles_boolean(text)
    ]
    if not typo_codes:
        return candidates[:0]
    # "Nov" is an answer if a claim has it beside "Dec".
    is_suspect = np.isin(column.codes, typo_codes)
    is_on_question = _select_claim_rows(claim_indices, is_other & ~is_suspect)
    is_answer = np.isin(column.codes, column.codes[is_suspect & is_on_question])
    return np.flatnonzero(is_candidate & is_suspect & ~is_answer)


def _classify_value(text: str) -> int:
    if cells.is_missing_value(text):
        return 0
    if cells.parse_boolean(text) is not None:
        return _ValueType.BOOLEAN_WORD if text[0].isalpha() else _ValueType.BIT
    if (number := cells.parse_number(text)) is None:
        return _ValueType.OTHER
    return _ValueType.OTHER | _ValueType.NUMBER | _ValueType.ADJACENT_TO_BIT * (number in (-1, 2))


def _is_scale(types: Indices) -> bool:
    """Return whether 0 and 1 are points on a numeric scale, from the value ``types`` per claim."""
    has_bit, has_number = types & _ValueType.BIT != 0, types & _ValueType.NUMBER != 0
    is_evidence = (has_bit & has_number) | (types & _ValueType.ADJACENT_TO_BIT != 0)
    return bool(is_evidence.sum() > _MIN_SCALE_FRACTION * (has_bit | has_number).sum())


def _select_claim_rows(claim_indices: Indices, is_selected: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Extend the row mask ``is_selected`` to all rows on the same claims."""
    return np.isin(claim_indices, claim_indices[is_selected])


def _note_mixed_words(
    rows: TableGroup, row_types: Indices, claim_indices: Indices, diagnostics: TableDiagnostics
) -> None:
    """Note values that turn a yes/no claim into a question, or resemble yes or no."""
    is_word, is_other = row_types == _ValueType.BOOLEAN_WORD, row_types & _ValueType.OTHER != 0
    if not (is_word.any() and is_other.any()):
        return
    column = rows.get_column("value")
    is_typo = column.broadcast_values(map(_resembles_boolean, column.texts))[: len(is_word)] != 0
    noted_rows = np.flatnonzero(is_other & (is_typo | _select_claim_rows(claim_indices, is_word)))
    first_indices = np.unique(column.codes[noted_rows], return_index=True)[1]
    for row in np.sort(noted_rows[first_indices])[:_MAX_NOTED_VALUES].tolist():
        diagnostics.add_note(
            "mixed-values",
            f'{rows.format_location(row, "value")}: "{column[row]}" is neither yes nor no, so '
            f'"{rows.get_column("claim")[row]}" is read as a question with that answer.',
        )


def _resembles_boolean(text: str) -> bool:
    return len(text) <= _MAX_TYPO_LENGTH and bool(
        TypoIndex(("yes", "no", "true", "false")).find_intended_names(text)
    )


def _note_mixed_bits(
    rows: TableGroup,
    row_types: Indices,
    claim_indices: Indices,
    kinds: NDArray[np.int8],
    diagnostics: TableDiagnostics,
) -> None:
    """Note a claim with only 0 and 1 whose kind is not the one that its own table suggests."""
    is_bit, is_number = row_types == _ValueType.BIT, row_types & _ValueType.NUMBER != 0
    if not (is_bit.any() and is_number.any()):
        return
    is_bit &= ~_select_claim_rows(claim_indices, ~is_bit & (row_types != 0))
    table_indices = rows.table_indices[: len(row_types)]
    is_beside_number = np.isin(table_indices, table_indices[is_number])
    is_question = kinds[claim_indices] == TableClaimKind.QUESTION
    for row in np.flatnonzero(is_bit & (is_question != is_beside_number))[:1].tolist():
        reading = (
            "numbers, as in the other tables. Write yes and no for a yes/no claim"
            if is_question[row]
            else "no and yes. If they are numbers, add a unit to every value of that claim, "
            "as in 0 kg and 1 kg"
        )
        diagnostics.add_note(
            "mixed-values",
            f"{rows.format_location(row, 'value')}: where 0 and 1 are the only values, as on "
            f'"{rows.get_column("claim")[row]}", they are read as {reading}.',
        )
