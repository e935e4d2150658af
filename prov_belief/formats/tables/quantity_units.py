"""Brings the numbers of one question to one unit: multipliers, separators, percentages, units."""

import math
import re
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from prov_belief.dates import Convention
from prov_belief.formats.tables.cells import has_ambiguous_separator
from prov_belief.formats.tables.numbers import (
    PLAIN_NUMBER,
    NumericValue,
    parse_numeric_value,
    split_multiplier,
)
from prov_belief.quantity_names import Scale, infer_scale, is_length

if TYPE_CHECKING:
    from pint import UnitRegistry

_MAX_READING_RATIO = 30
_MIN_SIGNIFICANT_DIGITS = 6
_ATTACHED_MULTIPLIER = re.compile(r"\d[KMB]\b")
_PATTERN_BY_UNIT = {
    unit: re.compile(pattern, re.IGNORECASE)
    for unit, pattern in {
        "$": r"\$?(?:usd|(?:us )?dollars?)",
        "€": r"eur(?:os?)?",
        "£": r"gbp",
        "°C": r"(?:°|deg(?:rees?)?) ?(?:c|celsius)|celsius",
        "°F": r"(?:°|deg(?:rees?)?) ?(?:f|fahrenheit)|fahrenheit",
    }.items()
}


class ReportedValue(NamedTuple):
    """One distinct value of a question, with its answer and the number of its reports."""

    text: str
    number: NumericValue | None
    answer: int
    report_count: int
    row: int


@cache
def get_unit_key(unit: str) -> str:
    """Return a key that is equal for "person" and "Persons", but not for "mW" and "MW"."""
    key = unit.lower().removesuffix("s") if len(unit) > 3 else unit
    return next((u for u, pattern in _PATTERN_BY_UNIT.items() if pattern.fullmatch(unit)), key)


def list_units(values: list[ReportedValue]) -> list[str]:
    """Return the keys of the distinct units of ``values``, in the order of their rows."""
    numbers = (value.number for value in sorted(values, key=lambda value: value.row))
    return list(dict.fromkeys(get_unit_key(n.unit) for n in numbers if n and n.unit))


def convert_units(values: list[ReportedValue]) -> list[ReportedValue] | None:
    """Return ``values`` in the first of their units; None if some cannot be converted.

    Unlike the most common unit, the first one does not change as a log grows.
    """
    keys = list_units(values)
    # Single letters are more often part of a code, as in the seats 12C and 12F.
    if max(map(len, keys)) == 1 or "%" in keys:
        return None
    from pint import PintError

    registry, target, has_degrees = _load_registry(), keys[0], "°C" in keys or "°F" in keys

    def get_name(unit: str) -> str:
        key = get_unit_key(unit)
        if has_degrees and key[-1] in "CF":
            return f"deg{key[-1]}"
        return re.sub(
            r"(?<=\D)([23])$", r"**\1", unit.lower() if unit.istitle() and len(unit) > 2 else unit
        )

    # One precision for all, so that equal amounts in two units stay equal.
    digit_count = max(_MIN_SIGNIFICANT_DIGITS, *(sum(map(str.isdigit, v.text)) for v in values))
    units = (value.number.unit for value in values if value.number)
    target_name, converted = get_name(min(u for u in units if get_unit_key(u) == target)), []
    for value in values:
        if (number := value.number) and number.unit and get_unit_key(number.unit) != target:
            try:
                ends = [
                    registry.convert(end, get_name(number.unit), target_name) for end in number[:2]
                ]
            except PintError, ValueError:
                return None
            lower, upper = (float(f"{end:.{digit_count}g}") for end in ends)
            number = NumericValue(lower, upper, number.is_exclusive, target)
        converted.append(value._replace(number=number))
    return converted


@cache
def _load_registry() -> UnitRegistry[Any]:
    from pint import UnitRegistry

    return UnitRegistry()


def resolve_percentages(values: list[ReportedValue]) -> list[ReportedValue]:
    """Read a plain 16 as 16%, if that is nearer to the question's percentages."""
    sizes = [_get_size(v.number) for v in values if v.number and v.number.unit == "%"]
    if not sizes:
        return values
    limit = 10 * float(np.median(sizes)) or 1
    return [
        value._replace(number=number._replace(lower=number.lower / 100, upper=number.upper / 100))
        if (number := value.number) and not number.unit and _get_size(number) > limit
        else value
        for value in values
    ]


def resolve_multipliers(values: list[ReportedValue], name: str) -> list[ReportedValue]:
    """Read 1.2m as 1.2 million, if that is near the values without such a letter.

    If all values have one, 30K, 1.2M and 2B are multiples, unless ``name`` is a temperature's.
    So is 1.2m, if ``name`` is that of a count or a price.
    """
    numbers = [value.number for value in values if value.number]
    sizes = [_get_size(number) for number in numbers if not split_multiplier(number.unit)[0]]
    if len(sizes) == len(numbers):
        return values
    if sizes:
        typical = float(np.median(sizes))
        min_size, max_size = typical / _MAX_READING_RATIO, typical * _MAX_READING_RATIO
    elif is_length(name) is False or (
        infer_scale(name) != Scale.TEMPERATURE
        and any(_ATTACHED_MULTIPLIER.search(value.text) for value in values if value.number)
    ):
        min_size, max_size = 0, math.inf
    else:
        return values
    resolved = []
    for value in values:
        if number := value.number:
            power, unit = split_multiplier(number.unit)
            lower, upper = (float(Decimal(repr(end)).scaleb(power)) for end in number[:2])
            scaled = number._replace(lower=lower, upper=upper, unit=unit)
            if min_size <= _get_size(scaled) < max_size:
                number = scaled
        resolved.append(value._replace(number=number))
    return resolved


def _get_size(number: NumericValue) -> float:
    """Return the greatest absolute value of the finite ends of ``number``."""
    return max(abs(end) for end in number[:2] if math.isfinite(end))


def resolve_separators(values: list[ReportedValue]) -> list[ReportedValue]:
    """Read a number such as 8.848 as 8848, if only that is near the question's other values."""
    if not any(has_ambiguous_separator(value.text) for value in values):
        return values
    alternatives = [
        PLAIN_NUMBER.fullmatch(value.text.replace(",", "."))
        and {parse_numeric_value(value.text, c) for c in (Convention.POINT, Convention.COMMA)}
        for value in values
    ]
    sizes = [
        math.log(abs(value.number.lower))
        for value, readings in zip(values, alternatives, strict=True)
        if readings and len(readings) == 1 and value.number and value.number.lower
    ]
    if not sizes:
        return values
    typical, resolved = float(np.median(sizes)), []
    for value, readings in zip(values, alternatives, strict=True):
        near = [
            number
            for number in readings or ()
            if number and number.lower
            if abs(math.log(abs(number.lower)) - typical) < math.log(_MAX_READING_RATIO)
        ]
        number = near[0] if len(near) == 1 else value.number
        resolved.append(value._replace(number=number))
    return resolved
