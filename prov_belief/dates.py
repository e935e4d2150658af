"""Dates and times as people, spreadsheets and logs write them."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import Enum
from functools import lru_cache

import numpy as np

from prov_belief.names import fold_case, fold_name


class Convention(Enum):
    """A locale convention that decides between two readings of a text."""

    ANY = "any"
    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"
    POINT = "."
    COMMA = ","


Readings = Mapping[Convention, str]
"""The canonical form of a text under every convention that it fits."""

MAX_PARSED_LENGTH = 100
_DIGIT = re.compile("[0-9]")
_TIME = re.compile(
    r"(?:(?P<date>.+?)(?:,? at |,? |t))??"
    r"(?P<hour>[0-9]{1,2})(?:(?::|\.(?=.. ?[ap]))(?P<minute>[0-5][0-9])(?P<second>:[0-5][0-9])?)?"
    r" ?(?:(?P<half>[ap])\.?m)?(?: ?(?P<zone>z|utc|gmt|[+-][01][0-9]:[0-5][0-9]))?"
)
YEAR_FIRST = re.compile(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})")
# "1.2.10" is more often a version than a date.
_YEAR_LAST = re.compile(
    r"(?!.\..*\...$|.*\..\...$)([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})"
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_BY_NAME = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, len(name))
} | {"sept": 9}
_DATE_STOP_WORD = re.compile(
    r"^(?:mon|tues?|wed(?:s|nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?(?![a-z])"
    r"|(?<=[0-9])(?:st|nd|rd|th)\b|\b(?:of|the)\b"
)
_DATE_TOKEN = re.compile(r"[0-9]+|[^0-9 ,./-]+")
_FORMAT_BY_YEAR_LENGTH = {2: "%y %m %d", 4: "%Y %m %d"}
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|(?:19|20)\d{6}(?:T\d{4}.*)?")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DAY_AND_CLOCK = re.compile(r"(.*\d) ([01]?[0-9]|2[0-3]):([0-5][0-9])(:[0-5][0-9])?")
# Seconds or milliseconds, from September 2001 to May 2033.
_UNIX_TIME = re.compile(r"(1[0-9]{9})(?:[.,]([0-9]+)|([0-9]{3}))?")
# A data frame writes an integer column that has missing values as floats.
_INTEGRAL_FLOAT = re.compile(r"([0-9]+)[.,]0+")
_YEAR = re.compile(r"\b\d{4}\b")
_MONTH = re.compile(r"\d{4}-\d\d")
_ZONE_OFFSET = re.compile(r"(?<=[\dm]) ?(?:utc|gmt)? ?([+-])([01]?\d):?([0-5]\d)?$")
_SECOND_FRACTION = re.compile(r"(?<=:\d\d:\d\d)[.,]\d+")
_CLOCK_TIME = re.compile(r"(?:[01]\d|2[0-3]):\d\d(?::\d\d)?(?: UTC|[+-]\d\d:\d\d)?")


@lru_cache(maxsize=2**14)
def parse_date_readings(text: str) -> Readings:
    """Return the canonical forms of a date, a time of day or both; none if ``text`` is neither."""
    text = fold_case(text).removesuffix(".")
    if len(text) > MAX_PARSED_LENGTH:
        return {}
    return merge_equal_readings(_parse_time(text) or _parse_date(text))


def merge_equal_readings(readings: Readings) -> Readings:
    """Return ``readings``, under ``Convention.ANY`` if several conventions give one form."""
    forms = set(readings.values())
    return {Convention.ANY: forms.pop()} if len(forms) == 1 < len(readings) else readings


def normalize_date(text: str) -> str:
    """Return ``text`` in ISO 8601 if it is an unambiguous day or month, and else unchanged."""
    if _ISO_DAY.match(text) or not _YEAR.search(text):
        return text
    form, *others = list(parse_date_readings(text).values()) or [""]
    return form if not others and (_ISO_DAY.fullmatch(form) or _MONTH.fullmatch(form)) else text


def parse_timestamps(text: str) -> Readings:
    """Return the readings of a date or time: two if it is ambiguous, and none if it is invalid.

    A reading is an ISO 8601 time in UTC with no zone, or a date if the time is midnight. Readings
    therefore sort in time order.
    """
    if _ISO_TIME.fullmatch(text) and (timestamp := _normalize_iso_time(text)):
        return {Convention.ANY: timestamp}
    if match := _INTEGRAL_FLOAT.fullmatch(text):
        return parse_timestamps(match[1])
    if match := _UNIX_TIME.fullmatch(text):
        seconds = float(f"{match[1]}.{match[2] or match[3] or 0}")
        return parse_timestamps(datetime.fromtimestamp(seconds, UTC).isoformat())
    # A log has few distinct days, whose readings are cached.
    if match := _DAY_AND_CLOCK.fullmatch(text):
        clock = f"T{match[2]:0>2}:{match[3]}{match[4] or ':00'}".replace("T00:00:00", "")
        days = parse_date_readings(match[1])
        if days and all(
            _ISO_DAY.fullmatch(day) and _normalize_iso_time(day) for day in days.values()
        ):
            return {convention: day + clock for convention, day in days.items()}
    timestamps = {}
    text = _normalize_clock_text(text)
    forms = parse_date_readings(text) or {Convention.ANY: fold_name(text).removesuffix(".")}
    for convention, form in forms.items():
        form = f"{form}-01" if _MONTH.fullmatch(form) else form
        if _ISO_TIME.fullmatch(form) and (timestamp := _normalize_iso_time(form)):
            timestamps[convention] = timestamp
    return timestamps


def parse_clock_time(text: str) -> str | None:
    """Return the canonical form of a time of day that has no date, or None if it is not one."""
    form = parse_date_readings(_normalize_clock_text(text)).get(Convention.ANY, "")
    return form if _CLOCK_TIME.fullmatch(form) else None


def format_date_readings(readings: Readings) -> str:
    """Return the dates that an ambiguous timestamp may mean, for a message."""
    return " or ".join(f"{form[:10]} ({order.value})" for order, form in readings.items())


def _normalize_iso_time(text: str) -> str | None:
    try:
        time = datetime.fromisoformat(text.removesuffix(" UTC"))
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except ValueError, OverflowError:
        return None
    return time.isoformat().removesuffix("T00:00:00")


def _normalize_clock_text(text: str) -> str:
    """Drop a fraction of a second, and write the offsets "+0100" and "UTC+1" as "+01:00"."""
    if ":" not in text:
        return text
    text = _SECOND_FRACTION.sub("", text.casefold())
    return _ZONE_OFFSET.sub(lambda match: f"{match[1]}{match[2]:0>2}:{match[3] or '00'}", text)


def _parse_time(text: str) -> Readings:
    """Parse a time of day, alone or after a date, and convert one with an offset to UTC."""
    match = _TIME.fullmatch(text)
    if not match or not (match["minute"] or match["half"]):
        return {}
    hour = int(match["hour"])
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "p")
    seconds = (match["second"] or "").removesuffix(":00")
    minute, zone = int(match["minute"] or 0), match["zone"] or ""
    days = _parse_date(match["date"]) if match["date"] else {}
    dates = set(days.values())
    if zone.isalpha():
        zone = " UTC"
    elif zone and hour < 24 and len(dates) <= 1 and all(map(_ISO_DAY.fullmatch, dates)):
        offset = int(zone[:3]) * 60 + int(zone[0] + zone[4:])
        day_shift, minutes = divmod(hour * 60 + minute - offset, 24 * 60)
        (hour, minute), zone = divmod(minutes, 60), " UTC"
        days = {
            key: str(np.datetime64(day) + np.timedelta64(day_shift, "D"))
            for key, day in days.items()
        }
    time = f"{hour:02}:{minute:02}{seconds}{zone}"
    if not match["date"]:
        return {Convention.ANY: time}
    # A spreadsheet saves a plain date with the time of midnight.
    return {convention: f"{day} {time}".removesuffix(" 00:00") for convention, day in days.items()}


def _parse_date(text: str) -> Readings:
    if match := YEAR_FIRST.fullmatch(text):
        readings = {Convention.ANY: _format_date(match[1], match[3], match[4])}
    elif match := _YEAR_LAST.fullmatch(text):
        first, separator, second, year = match.groups()
        readings = {
            Convention.DAY_FIRST: _format_date(year, second, first),
            Convention.MONTH_FIRST: _format_date(year, first, second),
        }
        if separator == ".":  # Locales that separate with points put the day first.
            readings = {
                Convention.ANY: readings[Convention.DAY_FIRST] or readings[Convention.MONTH_FIRST]
            }
    else:
        readings = {Convention.ANY: _parse_month_name_date(text)}
    return {convention: day for convention, day in readings.items() if day}


def _parse_month_name_date(text: str) -> str | None:
    """Parse a date that names its month, and may lack the day or the year."""
    parts = _DATE_TOKEN.findall(_DATE_STOP_WORD.sub("", text))
    numbers = [part for part in parts if _DIGIT.match(part)]
    months = [_MONTH_BY_NAME[part] for part in parts if part in _MONTH_BY_NAME]
    if len(months) != 1 or len(numbers) != len(parts) - 1:
        return None
    match [len(number) for number in numbers]:
        case [1 | 2, 2 | 4]:
            return _format_date(numbers[1], months[0], numbers[0])
        case [4, 1 | 2]:
            return _format_date(numbers[0], months[0], numbers[1])
        case [4]:
            return f"{numbers[0]}-{months[0]:02}"
        case [1 | 2]:
            return f"{int(numbers[0])} {_MONTHS.split()[months[0] - 1]}"
    return None


def _format_date(year: str, month: str | int, day: str) -> str | None:
    try:
        return str(
            datetime.strptime(f"{year} {month} {day}", _FORMAT_BY_YEAR_LENGTH[len(year)]).date()
        )
    except ValueError:
        return None
