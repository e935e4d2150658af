"""Canonical forms of the numbers, dates and times that people and spreadsheets write."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from prov_belief.dates import (
    MAX_PARSED_LENGTH,
    YEAR_FIRST,
    Convention,
    Readings,
    merge_equal_readings,
    parse_date_readings,
)
from prov_belief.formats.tables.cells import has_ambiguous_separator, normalize_cell
from prov_belief.names import fold_name

_DIGIT = re.compile("[0-9]")
_QUANTITY = re.compile(
    r"(?P<sign>[+-]?)(?P<currency>[$€£¥]?) ?(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)"
    r"(?P<power>[eE][+-][0-9]{1,3})? ?(?P<unit>(?:[%$€£¥°]|[^\W\d_])*)"
)
_NUMBER_PATTERNS = {
    convention: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{group}' ])[0-9]{{3}}(?:\2[0-9]{{3}})*)"
        rf"(?:[{convention.value}]([0-9]+))?"
    )
    for convention, group in ((Convention.POINT, ","), (Convention.COMMA, "."))
}
_DATE_OR_TIME = re.compile(r"(?:\d{4}-\d\d-\d\d ?)?(?:\d\d(?::\d\d)+(?: UTC|[+-][\d:]+)?)?")
_CLOCK_TIME = re.compile(r"\d\d:\d\d\b")


@lru_cache(maxsize=2**14)
def parse_readings(text: str) -> Readings:
    """Return the canonical forms of ``text``: two if it is ambiguous, and else one."""
    text = fold_name(text)
    text = text.removesuffix(".") or text
    if len(text) > MAX_PARSED_LENGTH or not _DIGIT.search(text):
        return {Convention.ANY: text}
    readings = parse_date_readings(text) or merge_equal_readings(parse_number_readings(text))
    return readings or {Convention.ANY: text}


@lru_cache(maxsize=2**14)
def make_answer_key(text: str) -> str:
    """Return a key that is equal for all texts that certainly mean the same as ``text``."""
    first, *others = parse_readings(text).values()
    if not others:
        return first
    if Convention.POINT in parse_readings(text):
        return fold_name(text).removesuffix(".")
    return re.sub(r"^(\d+)-(\d+)-(\d+)", r"\2/\3/\1", parse_readings(text)[Convention.MONTH_FIRST])


def make_answer_label(text: str) -> str:
    """Return ``text`` as typed, but with dates, times and decimal separators normalized."""
    key = make_answer_key(text)
    if (key and _DATE_OR_TIME.fullmatch(key)) or (
        has_ambiguous_separator(key) and text == f"{key}0"
    ):
        return key
    return text if normalize_cell(text) == fold_name(text) else normalize_cell(text)


def detect_conventions(texts: Iterable[str]) -> set[Convention]:
    """Return the conventions that ``texts`` prove, as 15/03/2026 proves day first."""
    return {c for readings in map(parse_readings, texts) if len(readings) == 1 for c in readings}


def is_date(text: str) -> bool:
    return all(map(YEAR_FIRST.match, parse_readings(text).values()))


def is_time(text: str) -> bool:
    """Return whether ``text`` is a time of day with no date."""
    return bool(_CLOCK_TIME.match(make_answer_key(text)))


def parse_number_readings(text: str) -> Readings:
    """Return the canonical forms of a number with an optional unit, which follows a space."""
    if not (match := _QUANTITY.fullmatch(text.replace("\u2212", "-").replace("\u2019", "'"))):
        return {}
    power = int(match["power"][1:]) if match["power"] else 0
    unit = match["currency"] + match["unit"]
    if unit == "%":
        power, unit = power - 2, ""
    readings = {}
    for convention, pattern in _NUMBER_PATTERNS.items():
        if parts := pattern.fullmatch(match["digits"]):
            whole = parts[1].replace(parts[2] or " ", "")
            # Decimal's arithmetic would round a long serial number.
            digits = f"{Decimal(f'0{whole}.{parts[3] or 0}e{power}'):f}"
            digits = digits.rstrip("0").removesuffix(".") if "." in digits else digits
            sign = "-" if match["sign"] == "-" and digits != "0" else ""
            readings[convention] = f"{sign}{digits} {unit}".rstrip()
    return readings
