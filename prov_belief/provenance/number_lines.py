"""The states of a quantity: the values that the data mentions, and the gaps around them."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from prov_belief.quantity_names import Scale

QUANTITY_SETTINGS = ("noise", "relativeNoise", "noiseSpread", "overestimateRate")
"""The properties that a quantity inherits from its classes, as ``QuantitySettings`` orders them."""


class Bounds(NamedTuple):
    """An interval of numbers; a single value if ``lower`` equals ``upper``."""

    lower: float = -math.inf
    upper: float = math.inf
    is_lower_open: bool = False
    is_upper_open: bool = False

    @property
    def is_point(self) -> bool:
        return self.lower == self.upper

    @property
    def is_empty(self) -> bool:
        is_open = self.is_lower_open or self.is_upper_open
        return self.lower > self.upper or (self.is_point and is_open)

    def format_text(self) -> str:
        """Return the interval as people write it, such as "15 to 20" or "more than 15"."""
        lower, upper = format_number(self.lower), format_number(self.upper)
        if self.is_point:
            return lower
        if math.isfinite(self.upper - self.lower) and not (
            self.is_lower_open or self.is_upper_open
        ):
            return f"{lower} to {upper}"
        phrases = (
            (self.lower, f"{'more than' if self.is_lower_open else 'at least'} {lower}"),
            (self.upper, f"{'less than' if self.is_upper_open else 'at most'} {upper}"),
        )
        return " and ".join(phrase for end, phrase in phrases if math.isfinite(end))


class QuantitySettings(NamedTuple):
    """What the data states about a quantity or its class; NaN where it states nothing."""

    minimum: float = math.nan
    maximum: float = math.nan
    scale: Scale = Scale.UNKNOWN
    noise: float = math.nan
    relative_noise: float = math.nan
    noise_spread: float = math.nan
    overestimate_rate: float = math.nan


@dataclass(slots=True, eq=False)
class NumberLine:
    """The ascending ``values`` divide the line into *cells*: value i is cell 2i + 1.

    Attributes:
        cells_by_node: The cells that each valid claim or estimate on the quantity states.
        range_nodes: For each range that the data states, its claim or a literal that names it.
        is_subsampled: Whether some reported values are omitted, and stated as their gaps.
    """

    values: tuple[float, ...]
    settings: QuantitySettings = QuantitySettings()  # noqa: RUF009
    cells_by_node: dict[int, range] = field(default_factory=dict)
    range_nodes: dict[range, int] = field(default_factory=dict)
    is_subsampled: bool = False

    @property
    def cell_count(self) -> int:
        return 2 * len(self.values) + 1

    def get_value(self, cell: int) -> float:
        """Return the value that is ``cell``, or NaN if that is a gap."""
        return self.values[cell // 2] if cell % 2 else math.nan

    def find_cells(self, bounds: Bounds) -> range:
        """Return the cells that overlap ``bounds``."""
        values, (lower, upper, is_lower_open, is_upper_open) = self.values, bounds
        # The cell of a number is the count of the values below it, plus that of those up to it.
        start = bisect_left(values, lower) + bisect_right(values, lower)
        if lower == upper:
            return _get_single_cell(start)
        stop = bisect_left(values, upper) + bisect_right(values, upper)
        start += is_lower_open and start % 2
        stop += not (is_upper_open and stop % 2)
        return range(start, stop)

    def get_bounds(self, cells: range) -> Bounds:
        """Return the interval that the adjacent ``cells`` cover."""
        edges = (-math.inf, *self.values, math.inf)
        first, last = cells[0], cells[-1]
        return Bounds(edges[(first + 1) // 2], edges[last // 2 + 1], first % 2 == 0, last % 2 == 0)


@cache
def _get_single_cell(cell: int) -> range:
    return range(cell, cell + 1)


def format_number(value: float) -> str:
    """Return the shortest text that reads as ``value``, with no ".0"."""
    return repr(value + 0.0).removesuffix(".0")
