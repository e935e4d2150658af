"""Marks the quantities of a table, and adds the interval that each of their values states."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from prov_belief.dates import Convention
from prov_belief.formats.tables.canonical_forms import detect_conventions, make_answer_label
from prov_belief.formats.tables.claims import ClaimRegistry, TableQuestion
from prov_belief.formats.tables.numbers import (
    PLAIN_NUMBER,
    NumericValue,
    find_ambiguous_negatives,
    parse_numeric_value,
    split_multiplier,
)
from prov_belief.formats.tables.quantity_detection import (
    are_codes,
    are_named_as_amounts,
    are_unordered_ids,
    find_identifiers,
    find_short_codes,
    guess_quantities,
)
from prov_belief.formats.tables.quantity_units import (
    ReportedValue,
    convert_units,
    get_unit_key,
    list_units,
    resolve_multipliers,
    resolve_percentages,
    resolve_separators,
)
from prov_belief.formats.tables.table import Indices, TableGroup
from prov_belief.formats.tables.triples import ABSENT, TripleBuffer
from prov_belief.formats.tables.value_types import has_class_ids
from prov_belief.notes import format_names
from prov_belief.quantity_names import is_length
from prov_belief.terms import make_literal
from prov_belief.vocabulary import pb, xsd

_GUESS_NOTES = {
    True: (
        "guessed-quantity",
        "Read as quantities, whose nearby values support each other: {}. For codes, "
        'give the claim the "kind" category in a ratings table.',
    ),
    False: (
        "guessed-category",
        "Read as categories, since their numbers look like identifiers or have units that cannot "
        'be converted: {}. For amounts, give the claim the "kind" quantity in a ratings table.',
    ),
}


def read_quantities(
    rows: TableGroup,
    claims: ClaimRegistry,
    columns: tuple[Indices, Sequence[str], Indices, Indices],
    buffer: TripleBuffer,
) -> None:
    """Set ``is_quantity`` on the questions, and add the bounds of the answers of quantities.

    Args:
        columns: For each distinct value: its first row, text, answer and number of reports.
    """
    is_declared = any(question.is_quantity for question in claims.questions.values())
    numbers = filter(None, (parse_numeric_value(t, Convention.POINT) for t in set(columns[1])))
    if not is_declared and are_codes(numbers) and not _has_only_amounts(claims, columns):
        return
    values_by_question = _parse_values(rows, claims, columns)
    has_classes = list(map(has_class_ids, rows.tables))
    if are_unordered_ids(list(values_by_question.values())):
        has_classes = [True] * len(has_classes)
    for index in np.unique(claims.indices[np.array(has_classes)[rows.table_indices]]).tolist():
        if index in claims.questions and claims.questions[index].is_quantity is None:
            claims.questions[index].is_quantity = False

    guessed = guess_quantities(claims.questions, values_by_question)
    identifiers = find_identifiers(guessed, values_by_question)
    identifiers |= find_short_codes(guessed, values_by_question)
    for question in guessed:
        question.is_quantity = question.index not in identifiers
    reread: list[ReportedValue] = []
    converted, unconverted, in_metres = [], [], []
    for index, values in values_by_question.items():
        question = claims.questions[index]
        if not question.is_quantity or all(v.text.isdecimal() and v.text.isascii() for v in values):
            continue
        resolved = resolve_separators(values)
        reread += (new for old, new in zip(values, resolved, strict=True) if old != new)
        if len(units := list_units(resolved)) > 1:
            if not (in_one_unit := convert_units(resolved)):
                unconverted.append((question, " and ".join(units)))
                continue
            resolved = in_one_unit
            converted.append(f'"{question.name.label}" to {units[0]}')
        elif units == ["m"] and is_length(question.name.label) is None:
            in_metres.append(f'"{question.name.label}"')
        _add_bounds(claims, question, resolve_percentages(resolved), buffer)

    diagnostics, guessed_indices = buffer.diagnostics, {question.index for question in guessed}
    for question, unit_names in unconverted:
        if question.index in guessed_indices:
            question.is_quantity = False
        else:
            location = rows.format_location(values_by_question[question.index][0].row, "value")
            diagnostics.add_error(
                f'{location}: the quantity "{question.name.label}" has values in {unit_names}, '
                "which cannot be converted. Write them all in one unit."
            )
    for is_quantity, (kind, template) in _GUESS_NOTES.items():
        if labels := [f'"{q.name.label}"' for q in guessed if q.is_quantity == is_quantity]:
            diagnostics.add_note(kind, template.format(format_names(labels, len(labels))))
    if converted:
        names = format_names(converted, len(converted))
        diagnostics.add_note("converted-unit", f"Converted the values of {names}.")
    if in_metres:
        names = format_names(in_metres, len(in_metres))
        diagnostics.add_note(
            "ambiguous-unit",
            f'Read "m" as metres in {names}. For millions, write "1.2M" or "1.2 million".',
        )
    for value in reread[:1]:
        assert value.number
        diagnostics.add_note(
            "unclear-number",
            f'{rows.format_location(value.row, "value")}: "{value.text}" is read as '
            f"{value.number.lower:.15g}, since only that is near the other values of its claim.",
        )


def _has_only_amounts(
    claims: ClaimRegistry, columns: tuple[Indices, Sequence[str], Indices, Indices]
) -> bool:
    """Return whether there are questions with integers, and all are named like amounts."""
    rows = columns[0][np.fromiter(map(str.isdecimal, columns[1]), np.bool_)]
    indices = claims.questions.keys() & claims.indices[rows].tolist()
    return bool(indices) and are_named_as_amounts(map(claims.questions.__getitem__, indices))


def _parse_values(
    rows: TableGroup,
    claims: ClaimRegistry,
    columns: tuple[Indices, Sequence[str], Indices, Indices],
) -> dict[int, list[ReportedValue]]:
    """Return the distinct values of each question."""
    value_rows, texts, answers, counts = columns
    conventions = [_detect_separator(table.columns["value"].texts) for table in rows.tables]
    ambiguous_negatives = find_ambiguous_negatives(texts)

    @cache
    def parse_value(text: str, table: int) -> NumericValue | None:
        if text in ambiguous_negatives:
            return None
        # A plain number has been rewritten with a point, if its table's separator is known.
        is_plain = PLAIN_NUMBER.fullmatch(text)
        return parse_numeric_value(text, Convention.POINT if is_plain else conventions[table])

    numbers = list(map(parse_value, texts, rows.table_indices[value_rows].tolist(), strict=True))
    fields = texts, numbers, answers.tolist(), counts.tolist(), value_rows.tolist()
    values_by_question: dict[int, list[ReportedValue]] = {}
    for question, value in zip(
        claims.indices[value_rows].tolist(), map(ReportedValue, *fields, strict=True), strict=True
    ):
        if value.answer != ABSENT:
            values_by_question.setdefault(question, []).append(value)
    if any(number and number.unit and split_multiplier(number.unit)[0] for number in numbers):
        return {
            index: resolve_multipliers(values, claims.questions[index].name.label)
            for index, values in values_by_question.items()
        }
    return values_by_question


def _detect_separator(texts: Sequence[str]) -> Convention:
    """Return the decimal separator that ``texts`` prove; by default the point."""
    proven = detect_conventions(texts) & {Convention.POINT, Convention.COMMA}
    return Convention.COMMA if proven == {Convention.COMMA} else Convention.POINT


def _add_bounds(
    claims: ClaimRegistry,
    question: TableQuestion,
    values: Sequence[ReportedValue],
    buffer: TripleBuffer,
) -> None:
    """Add the bounds and the unit of each answer, unless its ``rdf:value`` is the number itself."""
    for value in {value.answer: value for value in reversed(values)}.values():
        if (number := value.number) is None:
            continue
        label = make_answer_label(value.text)
        if PLAIN_NUMBER.fullmatch(label) and float(label) == number.lower:
            continue
        origin, node = question.name.origin, claims.get_object(value.answer)
        # A percentage has become a fraction.
        if number.unit and number.unit != "%":
            buffer.add_triple(origin, node, pb("unit"), make_literal(get_unit_key(number.unit)))
        suffix = "Exclusive" if number.is_exclusive else "Value"
        for name, end in (("min", number.lower), ("max", number.upper)):
            if math.isfinite(end):
                literal = make_literal(
                    f"{np.format_float_positional(end, trim='0')}", xsd("decimal")
                )
                buffer.add_triple(origin, node, pb(name + suffix), literal)
