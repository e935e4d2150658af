"""Numbers, ranges and bounds as people type them."""

import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from prov_belief.dates import Convention
from prov_belief.formats.tables.canonical_forms import parse_number_readings
from prov_belief.names import fold_name

_POWER_BY_LETTER = {"K": 3, "m": 6, "M": 6, "MM": 6, "b": 9, "B": 9, "T": 12}
"""The letters that are multipliers after a currency, and may be units elsewhere."""

PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)

_MAX_LENGTH = 100
_CURRENCIES = tuple("$€£¥")
_POWER_BY_WORD = {
    "hundred": 2,
    **dict.fromkeys(("k", "thousand"), 3),
    "lakh": 5,
    **dict.fromkeys(("mn", "mil", "mln", "million"), 6),
    "crore": 7,
    **dict.fromkeys(("bn", "bln", "billion"), 9),
    "trillion": 12,
}
_NUMBER = r"[+\-\u2212]?[$€£¥]? ?[.,]?\d(?:[\d.,'\u2019 ]*\d)?(?:[eE][+-]?\d{1,2})?"
_TERM = re.compile(
    rf"(?P<number>{_NUMBER}) ?"
    rf"(?P<multiplier>k\b|(?i:{'|'.join(word for word in _POWER_BY_WORD if word != 'k')})s?\b)?"
    r" ?(?P<unit>(?:[%$€£¥°]|[^\W\d_])(?:[^\W\d_]|[/ ](?=[^\W\d_])|[23]$)*)?"
)
_NON_UNITS = ("st", "nd", "rd", "th", "dozen")
_APPROXIMATION = re.compile(
    r"(?i)^(?:about|around|approx(?:imately|\.)?|roughly|circa|ca?\.|nearly|almost|some|"
    r"(?:an )?est(?:imated|\.)|exactly|[~≈=]) ?| (?:or so|approx\.?|\(est\.?\)|\(approx\.?\))$"
)
# For each pattern: whether it gives a lower bound, and whether that bound is excluded.
_ONE_SIDED = {
    re.compile(pattern, re.IGNORECASE): sides
    for pattern, sides in {
        r"(?:at least|no(?:t)? (?:less|fewer) than|min(?:imum|\.)?|>=|≥) ?(.+)": (True, False),
        r"(?:at most|no(?:t)? more than|up to|max(?:imum|\.)?|<=|≤) ?(.+)": (False, False),
        r"(?:(?:more|greater|higher) than|over|above|after|>) ?(.+)": (True, True),
        r"(?:(?:less|fewer|lower) than|under|below|before|<) ?(.+)": (False, True),
        r"(.+?) ?(?:\+|or (?:more|higher|above)|and (?:over|above|up)|at least)": (True, False),
        r"(.+?) (?:or (?:less|fewer|lower|below)|and (?:under|below)|at most)": (False, False),
    }.items()
}
_RANGE_PREFIX = re.compile(r"(?i)^(?:between|from) ")
_RANGE_SEPARATOR = re.compile(r"(?i) (?:to|and) |(?<=.) ?(?:[-\u2012-\u2014]|\.\.\.?) ?")
_ACCOUNTING_NEGATIVE = re.compile(
    r"(?:([$€£]?) ?(\())?(?!0\d)([$€£]?\d(?:[\d.,]*\d)?(?:[%kKmMB]|bn)?)(?(2)\)|-)"
)
# "(2)" may number an option, "(1990)" may be a year, and "500-" may be an open range.
_AMBIGUOUS_NEGATIVE = re.compile(r"\((?:\d\d?|\d{4})\)|[$€£]?\d+[kKmMB%]?-")
_MARGIN_SEPARATOR = re.compile(r" ?(?:±|\+/?-) ?")


class NumericValue(NamedTuple):
    """An interval, which is one number if ``lower`` equals ``upper``.

    Attributes:
        is_exclusive: Whether the finite end of a one-sided interval is excluded.
        unit: The unit or currency as typed; "%" for a percentage, which is read as a fraction.
    """

    lower: float
    upper: float
    is_exclusive: bool = False
    unit: str = ""


class _Term(NamedTuple):
    number: Decimal
    power: int
    unit: str

    @property
    def value(self) -> float:
        return float(self.number.scaleb(self.power - 2 * (self.unit == "%")))


@lru_cache(maxsize=2**14)
def parse_numeric_value(text: str, convention: Convention) -> NumericValue | None:
    """Return the interval that ``text`` states, or None.

    Args:
        convention: The decimal separator of a number such as 1,234, which could have either.
    """
    if len(text) > _MAX_LENGTH:
        return None
    if text.isascii() and text.isdecimal() and text[0] != "0":
        return NumericValue(float(text), float(text))
    text = _APPROXIMATION.sub("", fold_name(text).removesuffix("."))
    if match := _ACCOUNTING_NEGATIVE.fullmatch(text):
        text = f"-{match[1] or ''}{match[3]}"
    for pattern, (is_lower, is_exclusive) in _ONE_SIDED.items():
        if (match := pattern.fullmatch(text)) and (term := _parse_term(match[1], convention)):
            ends = (term.value, math.inf) if is_lower else (-math.inf, term.value)
            return NumericValue(*ends, is_exclusive, term.unit)
    if term := _parse_term(text, convention):
        return NumericValue(term.value, term.value, unit=term.unit)
    return _parse_margin(text, convention) or _parse_range(text, convention)


def find_ambiguous_negatives(texts: Iterable[str]) -> set[str]:
    """Return the ``texts`` such as "(95)", unless one such as "(0.5)" proves their notation."""
    negatives = set(filter(_ACCOUNTING_NEGATIVE.fullmatch, texts))
    ambiguous = set(filter(_AMBIGUOUS_NEGATIVE.fullmatch, negatives))
    proven_suffixes = {text[-1] for text in negatives - ambiguous}
    return {text for text in ambiguous if text[-1] not in proven_suffixes}


def split_multiplier(unit: str) -> tuple[int, str]:
    """Return the power of ten that a letter at the start of ``unit`` may mean, and the rest."""
    letter, _, rest = unit.partition(" ")
    return (power, rest) if (power := _POWER_BY_LETTER.get(letter)) else (0, unit)


def _parse_term(text: str, convention: Convention) -> _Term | None:
    match = _TERM.fullmatch(text)
    if not match or (unit := match["unit"] or "").lower() in _NON_UNITS:
        return None
    number = re.sub(r"[eE](?=\d)", "e+", match["number"])
    if not (readings := parse_number_readings(number)):
        return None
    digits, _, currency = (readings.get(convention) or next(iter(readings.values()))).partition(" ")
    power = _POWER_BY_WORD.get((match["multiplier"] or "").lower().removesuffix("s"), 0)
    if currency and not power:
        power, unit = split_multiplier(unit)
    return _Term(
        Decimal(digits), power, currency + ("%" if unit in ("percent", "per cent") else unit)
    )


def _parse_margin(text: str, convention: Convention) -> NumericValue | None:
    """Parse a number and its margin, as in "17 ± 2"."""
    for center, margin in _iter_pairs(text, _MARGIN_SEPARATOR, convention):
        # In "52 ± 3%" both are percentages, which "200 ± 3%" and "52 kg ± 3%" cannot be.
        is_amount = center.unit or center.power or abs(center.number) > 100
        if margin.unit == "%" != center.unit and is_amount:
            margin = center._replace(number=center.number * margin.number / 100)
        if unit_pair := _share_unit(center, margin):
            center, margin = unit_pair
            # The multiplier applies to both in "5 ± 0.2 million", but not in "50000 ± 2k".
            if not center.power and abs(center.value) < abs(margin.value):
                center = center._replace(power=margin.power)
            value, width = (Decimal(repr(term.value)) for term in (center, margin))
            return NumericValue(
                float(value - abs(width)), float(value + abs(width)), unit=center.unit
            )
    return None


def _parse_range(text: str, convention: Convention) -> NumericValue | None:
    """Parse two ascending numbers, of which the first takes the multiplier that it lacks."""
    for first, second in _iter_pairs(_RANGE_PREFIX.sub("", text), _RANGE_SEPARATOR, convention):
        if first.unit.startswith(_CURRENCIES) and not second.power:
            power, unit = split_multiplier(second.unit)
            second = second._replace(power=power, unit=unit)
        if unit_pair := _share_unit(first, second):
            first, second = unit_pair
            if not first.power and first.number < second.number:
                first = first._replace(power=second.power)
            if first.value < second.value:
                return NumericValue(first.value, second.value, unit=first.unit)
    return None


def _iter_pairs(
    text: str, separator: re.Pattern[str], convention: Convention
) -> Iterator[tuple[_Term, _Term]]:
    """Yield the two terms around each ``separator`` that has one on either side."""
    for match in separator.finditer(text):
        first = _parse_term(text[: match.start()], convention)
        second = _parse_term(text[match.end() :], convention)
        if first and second:
            yield first, second


def _share_unit(first: _Term, second: _Term) -> tuple[_Term, _Term] | None:
    """Give both terms the unit that either has; None if they have two."""
    if len({first.unit, second.unit} - {""}) > 1:
        return None
    unit = first.unit or second.unit
    return first._replace(unit=unit), second._replace(unit=unit)
