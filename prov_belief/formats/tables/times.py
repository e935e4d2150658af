"""The times of a column, date serial numbers and durations."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal

from prov_belief import instants
from prov_belief.dates import Convention, Readings
from prov_belief.formats.tables import cells
from prov_belief.terms import Term, make_literal
from prov_belief.vocabulary import xsd

_DATE_SERIAL = re.compile(r"[3-5][0-9]{4}(?:[.,][0-9]+)?")
_SERIAL_EPOCH = datetime(1899, 12, 30)
_DATE_ORDERS = frozenset({Convention.DAY_FIRST, Convention.MONTH_FIRST})
_DATE, _DATE_TIME = xsd("date"), xsd("dateTime")

_YEAR_SECONDS = 31_556_952
_SECONDS_BY_UNIT = {
    unit: seconds
    for seconds, units in {
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w wk wks week weeks",
        _YEAR_SECONDS // 12: "mo mos month months",
        _YEAR_SECONDS: "y yr yrs year years",
    }.items()
    for unit in units.split()
}
_COUNT_BY_WORD = {"a": "1", "an": "1", "half a": "0.5", "half an": "0.5"} | {
    word: str(count)
    for count, word in enumerate(
        ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1
    )
}
_COUNT_WORD = re.compile(rf"\b(?:{'|'.join(_COUNT_BY_WORD)})\b")
_DURATION_PART = re.compile(r"(\d*[.,]?\d+)[ -]?([a-z]+)\.?,? ?(?:and )?")
_CLOCK_DURATION = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d))?$")
_MAX_DURATION_LENGTH = 100
_MAX_DURATION_SECONDS = 10**12 * _YEAR_SECONDS


def convert_date_serial(text: str) -> str | None:
    """Return the ISO time of a spreadsheet's date serial number, or None if ``text`` is none."""
    if not _DATE_SERIAL.fullmatch(text):
        return None
    seconds = round(float(text.replace(",", ".")) * 86_400)
    return (_SERIAL_EPOCH + timedelta(seconds=seconds)).isoformat()


def detect_date_orders(readings: Iterable[Readings]) -> frozenset[Convention]:
    """Return the orders of day and month that ``readings`` prove, as 15/03/2026 does."""
    return _DATE_ORDERS.intersection(c for forms in readings if len(forms) == 1 for c in forms)


def select_timestamp(readings: Readings, orders: frozenset[Convention]) -> str | None:
    """Return the one reading that fits ``orders``, or None if there are none or several."""
    if len(readings) == 1:
        return next(iter(readings.values()))
    return readings.get(next(iter(orders))) if len(orders) == 1 else None


def is_later(timestamp: str, other: str) -> bool:
    """Return whether ``timestamp`` is after ``other``. A date lasts all day; "" is undated."""
    return timestamp[: len(other)] > other


def make_time_literal(timestamp: str) -> Term:
    if "T" in timestamp:
        return f'"{timestamp}Z"^^{_DATE_TIME}'
    return f'"{timestamp}"^^{_DATE}'


def parse_duration(text: str) -> Term | None:
    """Return the ``xsd:duration`` of "6 hours", "1d 12h", "6:00" or "PT6H"; None if invalid."""
    if len(text) > _MAX_DURATION_LENGTH:
        return None
    try:
        seconds = Decimal(f"{instants.parse_duration(text) / 1e6:.6f}")
    except ValueError:
        seconds = _parse_duration_words(" ".join(text.casefold().split()))
    if not 0 < seconds < _MAX_DURATION_SECONDS:
        return None
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = ((hours, "H"), (minutes, "M"), (seconds, "S"))
    clock = "".join(f"{count.normalize():f}{unit}" for count, unit in parts if count)
    return make_literal(f"P{f'{days}D' if days else ''}{clock and f'T{clock}'}", xsd("duration"))


def find_duration_unit(title: str) -> str | None:
    """Return the unit in a column title such as "half life (days)"."""
    return next((w for w in re.findall("[a-z]+", title.casefold()) if w in _SECONDS_BY_UNIT), None)


def _parse_duration_words(text: str) -> Decimal:
    """Return the seconds in the lowercase ``text``, or 0 if it is invalid."""
    text = _COUNT_WORD.sub(lambda match: _COUNT_BY_WORD[match[0]], text)
    text = _CLOCK_DURATION.sub(lambda match: f"{match[1]}h{match[2]}min{match[3] or 0}s", text)
    parts = _DURATION_PART.findall(text)
    if _DURATION_PART.sub("", text):
        return Decimal(0)
    total = Decimal(0)
    for index, (count, unit) in enumerate(parts):
        # Only after hours is "m" certainly not a month.
        unit = "min" if unit == "m" and index and parts[index - 1][1][0] == "h" else unit
        number = cells.parse_amount(count)
        if number is None or unit not in _SECONDS_BY_UNIT:
            return Decimal(0)
        total += number * _SECONDS_BY_UNIT[unit]
    return total
