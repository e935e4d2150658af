"""Instants and durations as integer microseconds. Instants count from the Unix epoch, in UTC."""

import re
from datetime import UTC, date, datetime, timedelta

from prov_belief.errors import UsageError

type Instant = int
type Cutoff = str | date
"""An ISO 8601 time or date, a ``datetime`` or a ``date``."""

UNDATED = -(2**63)
"""The instant of a node that has no time. It sorts before every other."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAY_SECONDS = 86_400
# xsd:date, xsd:gYearMonth and xsd:gYear. fromisoformat would read a date's zone as a time of day.
_PERIOD_PATTERN = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?(Z|[+-]\d\d:\d\d)?", re.ASCII)
_BASIC_DATE_PATTERN = re.compile(r"(\d{4})(\d\d)(\d\d)()", re.ASCII)
_DURATION_PATTERN = re.compile(
    r"P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?=.)(?:#H)?(?:#M)?(?:#S)?)?".replace("#", r"(\d*\.?\d+)"),
    re.ASCII | re.IGNORECASE,
)
_YEAR_SECONDS = 365.2425 * _DAY_SECONDS
_UNIT_SECONDS = (_YEAR_SECONDS, _YEAR_SECONDS / 12, 7 * _DAY_SECONDS, _DAY_SECONDS, 3600, 60, 1)


def parse_instant(text: str, *, is_period_end: bool = False) -> Instant:
    """Parse an ISO 8601 time, date, month or year. Without a zone it is in UTC.

    Args:
        is_period_end: Whether a date, month or year means its last instant instead of its first.

    Raises:
        ValueError: ``text`` is none of these.
    """
    start, period = _parse_start(text)
    if not (period and is_period_end):
        return to_instant(start)
    from calendar import isleap, monthrange

    _, month, day, _ = period.groups()
    day_count = (
        1 if day else monthrange(start.year, start.month)[1] if month else 365 + isleap(start.year)
    )
    return to_instant(start) + timedelta(days=day_count) // _MICROSECOND - 1


def parse_time(text: str) -> datetime | None:
    """Return the start of a time in the data; None if ``text`` is invalid or ambiguous.

    An ISO 8601 time keeps its zone. Any other that ``dates.parse_timestamps`` reads is in UTC.
    """
    try:
        return _parse_start(text)[0]
    except ValueError:
        from prov_belief.dates import parse_timestamps

        timestamps = list(parse_timestamps(text.strip()).values())
    return datetime.fromisoformat(*timestamps).replace(tzinfo=UTC) if len(timestamps) == 1 else None


def _parse_start(text: str) -> tuple[datetime, re.Match[str] | None]:
    """Return the first moment of ``text``, and its parts if it is a date, a month or a year."""
    text = text.strip().upper()
    if period := _PERIOD_PATTERN.fullmatch(text) or _BASIC_DATE_PATTERN.fullmatch(text):
        year, month, day, zone = period.groups()
        text = f"{year}-{month or '01'}-{day or '01'}T00:00{zone or ''}"
    elif text.replace(".", "").isdecimal():
        # fromisoformat would read the Unix time 1711101200000 as a day in 1711.
        raise ValueError(f"{text} has no separator between date and time")
    elif text.endswith("UTC"):
        time = datetime.fromisoformat(text.removesuffix("UTC").rstrip())
        return time.replace(tzinfo=time.tzinfo or UTC), None
    return datetime.fromisoformat(text), period


def parse_cutoff(as_of: Cutoff | None) -> Instant | None:
    """Return the instant of the argument ``as_of``. A date means the end of that day."""
    if as_of is None:
        return None
    try:
        text = as_of.isoformat() if isinstance(as_of, date) else str(as_of)
        return to_instant(to_datetime(parse_instant(text, is_period_end=True)))
    except ValueError, OverflowError:
        raise UsageError(
            "The as-of time must be an ISO 8601 date or time, such as 2024-03-01 or "
            f"2024-03-01T14:30Z, got {as_of!r}."
        ) from None


def parse_duration(text: str) -> float:
    """Return an ISO 8601 duration in microseconds. Years and months have their mean length.

    Raises:
        ValueError: ``text`` is not a positive duration.
    """
    match = _DURATION_PATTERN.fullmatch(text.strip())
    counts = match.groups("0") if match else ()
    seconds = sum(float(count) * unit for count, unit in zip(counts, _UNIT_SECONDS, strict=False))
    if seconds <= 0:
        raise ValueError('is not a positive duration, such as "P1D" (a day) or "PT6H" (six hours)')
    return seconds * 1e6


def to_instant(time: datetime) -> Instant:
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // _MICROSECOND


def to_unix_seconds(time: datetime) -> float:
    return to_instant(time) / 1e6


def to_datetime(instant: Instant) -> datetime:
    return EPOCH + int(instant) * _MICROSECOND


def format_instant(instant: Instant) -> str:
    """Return ``instant`` as an ``xsd:dateTime`` in UTC."""
    return to_datetime(instant).isoformat().replace("+00:00", "Z")
