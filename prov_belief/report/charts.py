"""Axes for the inline charts, whose marks are positioned by percentages of the width."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import NamedTuple

from prov_belief.analysis.results import get_likelihood_term

_STEP_MULTIPLIERS = (1, 2, 5, 10)
_MAX_INTERVALS = 4
_MAX_TICKS = 5
_MIN_SPAN = 0.02


@dataclass(frozen=True, slots=True)
class Axis:
    low: float = 0.0
    high: float = 1.0
    step: float = 0.25

    def to_percent(self, value: float) -> str:
        """Return the position of ``value``, clamped to the axis, as a CSS percentage."""
        clamped = min(max(value, self.low), self.high)
        return f"{(clamped - self.low) / (self.high - self.low):.2%}"

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    @property
    def ticks(self) -> list[float]:
        count = round((self.high - self.low) / self.step)
        return [round(self.low + index * self.step, 10) for index in range(count + 1)]


class LikelihoodBand(NamedTuple):
    """The interval of probabilities that an ICD 203 likelihood term covers."""

    term: str
    low: float
    high: float


@cache
def list_bands() -> list[LikelihoodBand]:
    """Return the bands in ascending order. Their bounds are whole percentages."""
    groups = groupby(range(1, 101), lambda percent: get_likelihood_term(percent / 100))
    runs = ((term, list(percents)) for term, percents in groups)
    return [LikelihoodBand(term, (run[0] - 1) / 100, run[-1] / 100) for term, run in runs]


def count_by_band(beliefs: Iterable[float | None]) -> dict[str, int]:
    """Return the number of ``beliefs`` for each likelihood term, the least likely first."""
    counts = Counter(get_likelihood_term(belief) for belief in beliefs if belief is not None)
    return {band.term: counts[band.term] for band in list_bands()}


def get_text_anchor(probability: float) -> str:
    """Return the SVG ``text-anchor`` that keeps a label at ``probability`` inside a 0-1 axis."""
    return "start" if probability < 0.35 else "end" if probability > 0.65 else "middle"


def fit_axis(probabilities: Iterable[float | None]) -> Axis:
    """Return the shortest axis with round bounds that contains all ``probabilities``."""
    values = [value for value in probabilities if value is not None]
    low = max(min(*values, max(values) - _MIN_SPAN), 0)
    high = max(*values, low + _MIN_SPAN)
    min_step = (high - low) / _MAX_INTERVALS
    unit = 10.0 ** math.floor(math.log10(min_step))
    steps = (multiplier * unit for multiplier in _STEP_MULTIPLIERS)
    step = next(step for step in steps if step >= min_step * (1 - 1e-9))
    first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
    return Axis(first * step, min(last * step, 1), step)


def has_visible_spread(probabilities: Iterable[float | None]) -> bool:
    """Return whether the marks for ``probabilities`` would be apart on the shortest axis."""
    values = [value for value in probabilities if value is not None]
    return max(values) - min(values) > _MIN_SPAN / 20


def list_ticks(low: float, high: float) -> list[float]:
    """Return the multiples of a round step that lie well within the axis."""
    span = high - low
    power = 10.0 ** math.floor(math.log10(span / _MAX_TICKS))
    step = next(
        power * factor for factor in _STEP_MULTIPLIERS if span <= _MAX_TICKS * power * factor
    )
    first, last = math.ceil((low + span / 25) / step), math.floor((high - span / 25) / step)
    return [index * step for index in range(first, last + 1)]
