"""The inputs of the numeric model, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, concatenate_ranges


@dataclass(frozen=True, eq=False)
class _Columns:
    def take_rows(self, rows: IntArray | BoolArray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate_rows(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class QuantityColumns(_Columns):
    """The settings of q quantities. Each column has shape (q,), with NaN for an unstated value.

    Attributes:
        minimums: The least possible value; ``maximums`` has the greatest.
        scales: The ``Scale`` that its name and the text of its values imply.
        noises: The typical standard deviation of a near report, in the quantity's unit.
        relative_noises: The same as a fraction of the quantity's magnitude.
        noise_spreads: The standard deviation of log(noise) between quantities.
        overestimate_rates: P(an outlier is above the truth).
    """

    minimums: FloatArray
    maximums: FloatArray
    scales: FloatArray
    noises: FloatArray
    relative_noises: FloatArray
    noise_spreads: FloatArray
    overestimate_rates: FloatArray


@dataclass(frozen=True, eq=False)
class ReadingColumns(_Columns):
    """Separate observations of quantities, sorted by quantity and then from oldest to newest.

    Attributes:
        quantities: The index of each reading's quantity.
        reliabilities: P(it is no outlier), which is positive.
        exact_rates: P(it is exact | it is no outlier); NaN if unstated.
        precisions: The quantity's noise divided by the reading's standard deviation.
        is_correlated: Whether it shares errors with other such readings.
        log_persistences: log P(the quantity has not changed since the reading).
        is_omitted: Whether a subsample omits its value, which then is the midpoint of its gap.
        counts: How many readings the row stands for. They differ at most in their time, and
            ``log_persistences`` then has the logarithm of their mean.
    """

    quantities: IntArray
    reliabilities: FloatArray
    exact_rates: FloatArray
    precisions: FloatArray
    is_correlated: BoolArray
    log_persistences: FloatArray
    is_omitted: BoolArray
    counts: IntArray


@dataclass(frozen=True, eq=False)
class IntervalColumns(_Columns):
    """What the readings state, sorted by reading. Each has at least one interval, mostly a point.

    Attributes:
        lowers: The lower bound, which may be infinite, as may ``uppers``.
        is_lower_open: Whether the lower bound is excluded; likewise ``is_upper_open``.
        weights: The likelihood of the interval, relative to the others of its reading.
    """

    readings: IntArray
    lowers: FloatArray
    uppers: FloatArray
    is_lower_open: BoolArray
    is_upper_open: BoolArray
    weights: FloatArray

    @cached_property
    def is_point(self) -> BoolArray:
        is_point: BoolArray = self.lowers == self.uppers
        return is_point

    def take_readings(self, readings: IntArray) -> Self:
        """Return the intervals of ``readings``, which are renumbered by their position."""
        rows, owners = select_runs(self.readings, readings)
        return replace(self.take_rows(rows), readings=owners)

    def shift_readings(self, shifts: FloatArray) -> Self:
        """Return the intervals less the ``shifts`` of their readings."""
        shifts = shifts[self.readings]
        return replace(self, lowers=self.lowers - shifts, uppers=self.uppers - shifts)

    def mark_contained(self, values: FloatArray) -> BoolArray:
        """Return whether each interval contains each value in its row of ``values``."""
        lowers = np.where(self.is_lower_open, np.nextafter(self.lowers, np.inf), self.lowers)
        uppers = np.where(self.is_upper_open, np.nextafter(self.uppers, -np.inf), self.uppers)
        return (values >= lowers[:, np.newaxis]) & (values <= uppers[:, np.newaxis])


@dataclass(frozen=True, eq=False)
class StepColumns(_Columns):
    """Each separate reading as a step of the filter in time, by quantity and then oldest first.

    Attributes:
        readings: The row of ``ReadingColumns`` that stands for it.
    """

    quantities: IntArray
    readings: IntArray
    log_persistences: FloatArray


@dataclass(frozen=True, eq=False)
class QuantityEvidence:
    """Quantities with their readings.

    Attributes:
        steps: Required if a quantity may change, and a row of ``readings`` has a count above 1.
    """

    quantities: QuantityColumns
    readings: ReadingColumns
    intervals: IntervalColumns
    steps: StepColumns | None = None

    def __len__(self) -> int:
        return len(self.quantities.minimums)

    @cached_property
    def interval_quantities(self) -> IntArray:
        return self.readings.quantities[self.intervals.readings]

    def take_quantities(self, indices: IntArray) -> tuple[QuantityEvidence, IntArray]:
        """Return the evidence on the quantities ``indices``, and the indices of its readings."""
        readings, owners = select_runs(self.readings.quantities, indices)
        if steps := self.steps:
            rows, step_owners = select_runs(steps.quantities, indices)
            shifts = owners.searchsorted(np.arange(len(indices)))
            shifts -= self.readings.quantities.searchsorted(indices)
            step_readings = steps.readings[rows] + shifts[step_owners]
            steps = StepColumns(step_owners, step_readings, steps.log_persistences[rows])
        evidence = QuantityEvidence(
            self.quantities.take_rows(indices),
            replace(self.readings.take_rows(readings), quantities=owners),
            self.intervals.take_readings(readings),
            steps,
        )
        return evidence, readings


def select_runs(sorted_keys: IntArray, keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the rows of ``sorted_keys`` that hold each of ``keys``, and that key's position."""
    starts = sorted_keys.searchsorted(keys)
    lengths = sorted_keys.searchsorted(keys, "right") - starts
    return concatenate_ranges(starts, lengths), np.arange(len(keys)).repeat(lengths)
