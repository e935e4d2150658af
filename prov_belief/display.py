"""Format numbers, tables and untrusted text for display."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

__all__ = [
    "escape_control_characters",
    "format_count",
    "format_probability",
    "format_table",
    "join_blocks",
]

_DECIMAL_PLACES = 4
_MAX_DECIMAL_PLACES = 6
# A longer cell is printed in full, but does not widen its column further.
_MAX_COLUMN_WIDTH = 60
# Control characters, line separators, lone surrogates, and bidirectional overrides.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def format_probability(
    probability: float | None, error: float | None = None, *, certain: bool = True
) -> str:
    """Format ``probability`` without rounding it to 0 or 1, with its sampling ``error`` if any.

    Args:
        certain: Whether a float of 0 or 1 is exact, which it is not if the log-odds are finite.
    """
    if probability is None:
        return "-"
    text = _format_rounded(probability, certain and error is None)
    if error is None:
        return text
    scale = 10**_DECIMAL_PLACES
    return f"{text} ±{max(math.ceil(error * scale), 1) / scale:.{_DECIMAL_PLACES}f}"


def _format_rounded(probability: float, certain: bool) -> str:
    distance = min(probability, 1 - probability)
    resolution = 10**-_MAX_DECIMAL_PLACES
    if distance >= 10**-_DECIMAL_PLACES or (certain and distance == 0):
        return f"{probability:.{_DECIMAL_PLACES}f}"
    if distance >= resolution:
        return f"{probability:.{_MAX_DECIMAL_PLACES}f}"
    return (
        f"<{resolution:.{_MAX_DECIMAL_PLACES}f}"
        if probability < 0.5
        else f">{1 - resolution:.{_MAX_DECIMAL_PLACES}f}"
    )


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Format ``count`` with its noun: "1 claim", "2,000 claims"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def escape_control_characters(text: str, keep: str = "") -> str:
    """Replace each control character in ``text``, except those in ``keep``, by its JSON escape."""
    return _UNPRINTABLE.sub(
        lambda match: match[0] if match[0] in keep else f"\\u{ord(match[0]):04x}", text
    )


def format_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[int] = ()
) -> list[str]:
    """Return the lines of a table. The columns with an index in ``numeric`` are right-aligned."""
    cells = [
        [escape_control_characters(" ".join(cell.split())) for cell in row]
        for row in (header, *rows)
    ]
    widths = [
        min(max(map(_measure_width, column)), _MAX_COLUMN_WIDTH)
        for column in zip(*cells, strict=True)
    ]

    def pad_cell(column: int, text: str) -> str:
        padding = " " * (widths[column] - _measure_width(text))
        return padding + text if column in numeric else text + padding

    return ["  ".join(map(pad_cell, range(len(row)), row, strict=True)).rstrip() for row in cells]


def join_blocks(blocks: Iterable[Iterable[str]]) -> Iterator[str]:
    """Yield the lines of the non-empty ``blocks``, with a blank line between two blocks."""
    for index, lines in enumerate(filter(None, map(list, blocks))):
        yield from ["", *lines] if index else lines


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return wcswidth(text)
