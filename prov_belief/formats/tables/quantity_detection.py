"""Which questions of a table are quantities, and which have codes that look like numbers."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, combinations, pairwise
from operator import attrgetter

import numpy as np

from prov_belief.formats.tables.canonical_forms import (
    is_date,
    is_time,
)
from prov_belief.formats.tables.claims import TableQuestion
from prov_belief.formats.tables.numbers import NumericValue
from prov_belief.formats.tables.quantity_units import ReportedValue
from prov_belief.quantity_names import Scale, infer_scale, is_length

MAX_CODE = 12
"""Integers from 0 to this are codes, unless the tables have other numbers too."""

_UNSIGNED_CODES, _SIGNED_CODES = frozenset(range(MAX_CODE + 1)), frozenset(range(-2, 3))
_DIGIT, _SYMBOL = re.compile(r"\d"), re.compile(r"[%$€£¥°]")
# A leading zero, more digits than a float holds, a local phone number, or a decade.
_CODE = re.compile(r"(?!00?$)0\d+(?:-\d+)?|\d{16,}|[2-9]\d\d-\d{3}[1-9]|(?:1\d|20)\d0s")
_SCORE = re.compile(r"(\d{1,3})[-\u2013](\d{1,3})")
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_VAGUE_AMOUNT = re.compile(
    r"(?i)\b(?:dozens?|scores|tens|hundreds|thousands|millions|billions|several|many|few|some|"
    r"multiple|numerous|handful|lots?|unknown|unclear|unconfirmed)\b"
)
_CLASS_ID = re.compile(r"-1|[0-9]{1,6}")
_MIN_DISPUTED_QUESTIONS = 20
_MIN_ID_DENSITY, _MAX_ID_FREQUENCY, _MIN_ID_DISTANCE_RATIO = 0.5, 0.2, 0.8
_MAX_STRAY_FRACTION = 0.01
_MIN_CODE_WIDTH, _MIN_CODE_RECURRENCE, _MAX_CODE_DENSITY = 3, 2, 1 / 4
_MIN_CODE_QUESTIONS, _MIN_CODE_FREQUENCY, _MIN_CODE_DISSENT_FRACTION = 5, 1 / 5, 1 / 2
_HTTP_STATUSES = frozenset(
    (200, 201, 204, 301, 302, 304, 307, 308, 400, 401, 403, 404, 405, 429, 500, 502, 503, 504)
)
_MIN_ID_WIDTH, _LONG_ID_WIDTH, _MIN_SHORT_ID_QUESTIONS = 5, 10, 5
_MIN_ID_QUESTION_FRACTION, _MAX_ROUND_FRACTION, _MAX_NEAR_FRACTION = 0.1, 1 / 4, 1 / 3
_NEAR_DIFFERENCES = 1e-5, 0.1
"""The relative differences of measurements; less is a typo in the last digits of an identifier."""


def are_codes(numbers: Iterable[NumericValue]) -> bool:
    """Return whether ``numbers`` are all small integers. "At least 5", "$5" and "0%" are not."""
    ends: set[float] = set()
    for number in numbers:
        ends.update(number[:2])
        if _SYMBOL.match(number.unit) or not (ends <= _UNSIGNED_CODES or ends <= _SIGNED_CODES):
            return False
    return True


def are_unordered_ids(questions: Sequence[Sequence[ReportedValue]]) -> bool:
    """Return whether the values number classes, so that a wrong one is no nearer than any other."""
    counts = Counter[int]()
    for value in chain.from_iterable(questions):
        if not _CLASS_ID.fullmatch(value.text):
            return False
        counts[int(value.text)] += value.report_count
    disputed = [[int(value.text) for value in values] for values in questions if len(values) > 1]
    if len(disputed) < _MIN_DISPUTED_QUESTIONS:
        return False
    is_dense = min(counts) <= 1 and len(counts) > _MIN_ID_DENSITY * (max(counts) + 1)
    has_favorite = max(counts.values()) > _MAX_ID_FREQUENCY * counts.total()
    if has_favorite or not is_dense:
        return False
    ids = np.sort([value for values in disputed for value in values])
    # The mean distance between all pairs, from the sorted values.
    overall = 2 * (2 * np.arange(len(ids)) - len(ids) + 1) @ ids / (len(ids) * (len(ids) - 1))
    within = np.mean([np.mean([abs(a - b) for a, b in combinations(v[:9], 2)]) for v in disputed])
    return bool(within > _MIN_ID_DISTANCE_RATIO * overall)


def guess_quantities(
    questions: Mapping[int, TableQuestion], values_by_question: Mapping[int, list[ReportedValue]]
) -> list[TableQuestion]:
    """Return the questions of unknown kind whose reported values are mostly numbers."""
    codes, are_stray = _find_codes(chain.from_iterable(values_by_question.values()))
    candidates, numbers = [], list[NumericValue]()
    for index, values in values_by_question.items():
        # Verified values cannot change what the sources were asked.
        reported = [value for value in values if value.report_count] or values
        question = questions[index]
        if question.is_quantity is not False and (
            question.is_quantity or _is_numeric(question, reported, codes, are_stray)
        ):
            numbers += (value.number for value in reported if value.number)
            if question.is_quantity is None:
                candidates.append(question)
    return [] if are_codes(numbers) and not are_named_as_amounts(candidates) else candidates


def are_named_as_amounts(questions: Iterable[TableQuestion]) -> bool:
    """Return whether all ``questions`` are named like counts, prices or lengths."""
    return all(is_length(question.name.label) is not None for question in questions)


def find_identifiers(
    questions: Iterable[TableQuestion], values_by_question: Mapping[int, list[ReportedValue]]
) -> set[int]:
    """Return the indices of the ``questions`` whose integers look like ZIP codes or phone numbers.

    Those have one width, are seldom round, and seldom differ by a few percent. Amounts are also
    found with one digit more or less.
    """
    questions_by_width: dict[int, list[TableQuestion]] = {}
    modes = {}
    for question in questions:
        values = values_by_question[question.index]
        modes[question.index] = mode = max(values, key=attrgetter("report_count", "text")).text
        if len(mode) >= _MIN_ID_WIDTH - 1 and _has_integers_of_width(values, len(mode)):
            questions_by_width.setdefault(len(mode), []).append(question)
    identifiers: set[int] = set()
    for width, group in questions_by_width.items():
        if width < _MIN_ID_WIDTH or not questions_by_width.keys().isdisjoint(
            (width - 1, width + 1)
        ):
            continue
        indices = [q.index for q in group if infer_scale(q.name.label) >= Scale.PLURAL]
        min_count = 1 if width >= _LONG_ID_WIDTH else _MIN_SHORT_ID_QUESTIONS
        # A few long numbers among many amounts are outliers.
        if len(indices) < max(min_count, _MIN_ID_QUESTION_FRACTION * len(modes)):
            continue
        numbers, centers, counts = np.array(
            [
                (float(v.text), float(modes[i]), v.report_count + 1e-9)
                for i in indices
                for v in values_by_question[i]
            ]
        ).T
        differences = abs(numbers / centers - 1)
        is_near = (differences > _NEAR_DIFFERENCES[0]) & (differences < _NEAR_DIFFERENCES[1])
        rounded, near = np.average((numbers % 100 == 0, is_near), axis=1, weights=counts)
        if rounded < _MAX_ROUND_FRACTION and near < _MAX_NEAR_FRACTION:
            identifiers.update(indices)
    return identifiers


def find_short_codes(
    questions: Iterable[TableQuestion], values_by_question: Mapping[int, list[ReportedValue]]
) -> set[int]:
    """Return the indices of the ``questions`` that have codes, as their neutral names allow.

    A question that is named like a plural has codes if it has only those of the others.
    """
    scales = {question.index: infer_scale(question.name.label) for question in questions}
    groups = [values_by_question[i] for i, scale in scales.items() if scale == Scale.UNKNOWN]
    if not _are_short_codes(groups):
        return set()
    codes = {value.text for values in groups for value in values}
    return {
        index
        for index, scale in scales.items()
        if scale >= Scale.PLURAL and all(v.text in codes for v in values_by_question[index])
    }


def _are_short_codes(groups: Sequence[Sequence[ReportedValue]]) -> bool:
    """Return whether the values of all ``groups``, one per question, are codes of one width."""
    texts = [value.text for values in groups for value in values]
    widths = set(map(len, texts))
    if len(widths) != 1 or min(widths) < _MIN_CODE_WIDTH or not all(map(str.isdecimal, texts)):
        return False
    if len(distinct := set(map(int, texts))) == 1 or not any(number % 100 for number in distinct):
        return False
    return (
        distinct <= _HTTP_STATUSES
        or (len(groups) >= _MIN_CODE_QUESTIONS and _are_recurring_codes(groups))
        or _are_distant_codes(groups, texts)
    )


def _are_recurring_codes(groups: Sequence[Sequence[ReportedValue]]) -> bool:
    """Return whether the questions, one per group, draw their values from a small, sparse set.

    A wrong code is often the mode of other questions, and a wrong measurement is not.
    Measurements for which that holds too, such as years, fill the range between their quartiles,
    in steps of their precision.
    """
    mode_counts, dissent_counts = Counter[int](), Counter[int]()
    for values in groups:
        *_, second_count, _ = sorted((0, *(value.report_count for value in values)))
        for value in values:
            counts = mode_counts if value.report_count > second_count else dissent_counts
            counts[int(value.text)] += value.report_count
    # A wrong measurement can be the mode of a question by chance.
    min_count = _MIN_CODE_FREQUENCY * max(mode_counts.values(), default=0)
    codes = {n for n, count in mode_counts.items() if count > max(min_count, dissent_counts[n] / 2)}
    code_dissent_count = sum(dissent_counts[n] for n in codes)
    if len(codes) < 2 or code_dissent_count <= _MIN_CODE_DISSENT_FRACTION * dissent_counts.total():
        return False
    numbers = [n for values in groups for value in values if (n := int(value.text)) in codes]
    lower, upper = np.percentile(np.array(numbers, np.float64), (25, 75)).tolist()
    step_count = (upper - lower) / math.gcd(*(code - numbers[0] for code in codes))
    central_count = sum(lower <= code <= upper for code in codes)
    is_recurring = len(numbers) >= _MIN_CODE_RECURRENCE * len(codes)
    return is_recurring and bool(central_count < _MAX_CODE_DENSITY * step_count)


def _are_distant_codes(groups: Sequence[Sequence[ReportedValue]], texts: Sequence[str]) -> bool:
    """Return whether the ``texts`` of all ``groups`` are seldom round, and conflict by far.

    An average would then be far from every report. Codes are often reported identically, so at
    least three values that all differ are amounts.
    """
    if len(texts) > 2 and all(v.report_count <= 1 for values in groups for v in values):
        return False
    ratios = [
        high / low - 1
        for values in groups
        for low, high in pairwise(sorted({max(int(value.text), 1) for value in values}))
    ]
    round_count = sum(text.endswith("0" * (len(text) // 2)) for text in texts)
    return min(ratios, default=0) > _NEAR_DIFFERENCES[1] and 2 * round_count <= len(texts)


def _has_integers_of_width(values: Sequence[ReportedValue], width: int) -> bool:
    """Return whether all ``values`` are integers, and over two thirds have ``width`` digits."""
    balance = sum(max(v.report_count, 1) * (1 if len(v.text) == width else -2) for v in values)
    return balance > 0 and all(value.text.isdecimal() for value in values)


def _find_codes(values: Iterable[ReportedValue]) -> tuple[set[str], bool]:
    """Return the codes, dates and times among ``values``, and whether they are rare exceptions."""
    counts = Counter[str]()
    for value in values:
        counts[value.text] += value.report_count
    texts = [text for text in counts if _DIGIT.search(text)]
    codes = {text for text in texts if _CODE.fullmatch(text) or is_date(text) or is_time(text)}
    codes.update(t for t in texts if (m := _SCORE.fullmatch(t)) and int(m[1]) >= int(m[2]))
    if sum(map(counts.__getitem__, codes)) < _MAX_STRAY_FRACTION * counts.total():
        return codes, True
    # Beside the ZIP code 02134, 90210 is one too, and beside the score 2-1 so is 1-3.
    patterns = {_DIGIT.sub("0", code) for code in codes} - {"00", "000"}
    return codes.union(text for text in texts if _DIGIT.sub("0", text) in patterns), False


def _is_numeric(
    question: TableQuestion, values: Sequence[ReportedValue], codes: set[str], are_stray: bool
) -> bool:
    balance = 0
    for value in values:
        if value.text in codes and not are_stray:
            return False
        if value.number and value.text not in codes:
            balance += max(value.report_count, 1)
        elif not _VAGUE_AMOUNT.search(value.text):
            balance -= max(value.report_count, 1)
    return (
        balance > 0
        and (
            infer_scale(question.name.label) != Scale.IDENTIFIER
            or any(value.number and _SYMBOL.match(value.number.unit) for value in values)
        )
        and not all(_COMPACT_DATE.fullmatch(value.text) for value in values)
    )
