"""Expectation-maximization for the errors of sources on quantities, with the model's posterior."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.learning.quantities.bias import compute_medians
from prov_belief.network.cpts import DEFAULT_ACCURACY
from prov_belief.network.quantities.batches import QuantityBatch, iter_batches
from prov_belief.network.quantities.model import QuantityEvidence
from prov_belief.network.quantities.noise import (
    DEFAULT_NOISE_SPREAD,
    compute_magnitudes,
    estimate_noise,
)
from prov_belief.network.quantities.posterior import QuantityPosterior
from prov_belief.network.quantities.scales import DEFAULT_RELATIVE_NOISE

MAX_ITERATIONS = 60
MIN_NOISE_CASES = 10
"""The number of quantities with several values from which their typical noise is learned."""
RATE_PRIOR_CASES = 5
PRECISION_PRIOR_CASES = 60
"""A source's estimate is drawn towards that of all sources with the weight of this many cases."""

_TOLERANCE = 1e-3
_MOMENTUM, _PLAIN_ITERATIONS = 0.5, 2
"""Nesterov's momentum halves the iterations. The first steps are too large to extend."""
_SAMPLE_READINGS = 15_000
_MIN_FULL_ITERATIONS = 4
_POOL_PRIOR_CASES = 2
_SKEW_PRIOR_CASES = 10
# Only gross errors count as outliers, so that a wide but even scatter is learned as noise.
_OUTLIER_NOISES = 100
# Under heavy tails moderate errors count too, or they would inflate the noise.
_HEAVY_TAIL_OUTLIER_NOISES = 12
_HEAVY_TAIL_RATIOS = 5, 50
"""The 95% quantile of the absolute errors over their median: 3 if Gaussian, more if gross."""
_MAX_SYMMETRIC_NOISE = 0.15
"""Errors that exceed this fraction of the magnitude are skewed, which is no sign of outliers."""
# A narrower window would hold too few steps of a coarse scale to measure their size.
_DENSITY_WINDOW_NOISES = 3
_MIN_RESOLUTION = 0.25
_MIN_NOISE_SPREAD, _MAX_NOISE_SPREAD = 0.2, 3
# The standard deviation of Student's t with 4 degrees of freedom exceeds its scale.
_SCALE_PER_DEVIATION = 0.85
_MAX_ZERO_FRACTION = 0.05
_MAX_NOISE_STEP = 4


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Readings under the stated ratings. The columns have one element for each reading.

    Attributes:
        sources: The index of its source; ``source_count`` if it has no single one.
        path_rates: Its reliability if its source had no outliers; NaN if that rate is stated.
        has_precision: Whether its precision is stated.
        is_verified: Whether it is the verified value, which then is the quantity's last reading.
    """

    evidence: QuantityEvidence
    source_count: int
    sources: IntArray
    path_rates: FloatArray
    has_precision: BoolArray
    is_verified: BoolArray

    def take_sample(self, stride: int) -> TrainingData:
        """Return every ``stride``-th quantity, in the order of the sums of their values."""
        intervals, count = self.evidence.intervals, len(self.evidence)
        values = np.where(intervals.is_point, intervals.lowers, 0)
        order = np.bincount(self.evidence.interval_quantities, values, count).argsort(kind="stable")
        evidence, rows = self.evidence.take_quantities(order[::stride])
        return TrainingData(
            evidence,
            self.source_count,
            self.sources[rows],
            self.path_rates[rows],
            self.has_precision[rows],
            self.is_verified[rows],
        )


class Parameters(NamedTuple):
    """The learned values. Each array has an element for each source, and a last for any other.

    Attributes:
        noise: The typical noise; a fraction of the magnitude if ``is_relative``.
    """

    outlier_rates: FloatArray
    exact_rates: FloatArray
    precisions: FloatArray
    noise: float
    is_relative: bool
    noise_spread: float
    overestimate_rate: float


class Counts(NamedTuple):
    """The expected numbers of cases behind ``Parameters``, in the same layout."""

    outlier_cases: FloatArray
    exact_cases: FloatArray
    precision_cases: FloatArray
    noise_cases: int
    overestimate_cases: float


class _Statistics(NamedTuple):
    """Posterior expectations: the first five for each reading, and the others for each quantity.

    Attributes:
        squares: E[(error / noise)²; near].
        excesses: P(an outlier above the truth) - P(an outlier below it).
        log_ratios: E[log(noise / prior noise)].
    """

    exact: FloatArray
    near: FloatArray
    outlier: FloatArray
    squares: FloatArray
    excesses: FloatArray
    log_ratios: FloatArray
    log_variances: FloatArray


class QuantityFit:
    """Fits ``parameters`` to ``data``, in which every quantity has two or more readings."""

    def __init__(self, data: TrainingData) -> None:
        self._data, evidence = data, data.evidence
        self._batches = list(iter_batches(evidence, np.zeros(len(evidence), np.int64)))
        intervals, readings = evidence.intervals, evidence.readings
        is_single = np.bincount(intervals.readings)[intervals.readings] == 1
        points = intervals.take_rows(is_single & intervals.is_point)
        self._is_case = np.bincount(points.readings, minlength=len(data.sources)) > 0
        self._is_case &= ~data.is_verified
        self._sorted_values = np.sort(points.lowers)
        sizes = np.bincount(readings.quantities)
        # Two readings cannot tell which of them is the outlier.
        self._shows_direction = (sizes > 2)[readings.quantities]
        self._shows_direction |= np.isin(readings.quantities, readings.quantities[data.is_verified])
        settings = evidence.quantities
        self._has_free_noise = np.isnan(settings.noises) & np.isnan(settings.relative_noises)
        self.parameters = self._initialize_parameters(
            points.lowers, readings.quantities[points.readings]
        )
        iteration_count = MAX_ITERATIONS
        if (
            stride := min(len(data.sources) // _SAMPLE_READINGS, len(evidence) // MIN_NOISE_CASES)
        ) > 1:
            # What all sources share converges slowly, and a sample determines it well enough.
            self.parameters = QuantityFit(data.take_sample(stride)).parameters
            iteration_count = max(MAX_ITERATIONS // stride, _MIN_FULL_ITERATIONS)
        updated = self.parameters
        for iteration in range(iteration_count):
            previous = updated
            updated, self.counts = self._update_parameters(self._compute_statistics())
            if _measure_change(self.parameters, updated, self.counts) < _TOLERANCE:
                break
            is_early = iteration < _PLAIN_ITERATIONS
            self.parameters = updated if is_early else _extrapolate_parameters(previous, updated)
        self.parameters = updated

    def _initialize_parameters(self, values: FloatArray, quantities: IntArray) -> Parameters:
        """Take the noise to be absolute or relative, whichever varies less between quantities."""
        count, size = len(self._has_free_noise), self._data.source_count + 1
        magnitudes = np.ones(count)
        for batch in self._batches:
            magnitudes[batch.indices] = compute_magnitudes(batch)
        medians = compute_medians(values, quantities, count)
        errors = values - medians[quantities]
        sizes = np.maximum(np.bincount(quantities, minlength=count), 1)
        deviations = magnitudes * np.sqrt(
            np.bincount(quantities, (errors / magnitudes[quantities]) ** 2, count) / sizes
        )
        self._is_noise_case = self._has_free_noise & (deviations > 0)
        noise, is_relative, self._has_heavy_tails = DEFAULT_RELATIVE_NOISE, True, False
        if self._is_noise_case.sum() < MIN_NOISE_CASES:
            self._is_noise_case[:] = False
        else:
            logs = np.log(
                (deviations, deviations / magnitudes),
                where=self._is_noise_case,
                out=np.zeros((2, count)),
            )
            logs = logs[:, self._is_noise_case]
            centers = np.median(logs, axis=1)
            spreads = np.median(np.abs(logs - centers[:, np.newaxis]), axis=1)
            # A scale on which 0 is a common value has no proportions.
            has_zeros = (medians == 0).mean() > _MAX_ZERO_FRACTION
            is_relative = bool(spreads[1] <= spreads[0] and not has_zeros)
            noise = math.exp(centers[int(is_relative)])
            if not is_relative or noise < _MAX_SYMMETRIC_NOISE:
                errors = np.abs(errors / magnitudes[quantities] if is_relative else errors)
                median, tail = np.quantile(errors[errors > 0], (0.5, 0.95))
                self._has_heavy_tails = (
                    _HEAVY_TAIL_RATIOS[0] < tail / median < _HEAVY_TAIL_RATIOS[1]
                )
        rates = np.full(size, 1 - DEFAULT_ACCURACY), np.full(size, 0.5), np.ones(size)
        return Parameters(*rates, noise, is_relative, DEFAULT_NOISE_SPREAD, 0.5)

    def _apply_parameters(self, batch: QuantityBatch) -> None:
        """Give ``batch`` its stated values, and the current parameters in place of the others."""
        data, values, rows = self._data, self.parameters, batch.reading_indices
        stated, sources = data.evidence.readings, data.sources[rows]
        readings, settings = batch.evidence.readings, batch.evidence.quantities

        def fill_unstated(stated_values: FloatArray, learned: FloatArray | float) -> FloatArray:
            return np.where(np.isnan(stated_values), learned, stated_values)

        reliabilities = data.path_rates[rows] * (1 - values.outlier_rates[sources])
        readings.reliabilities[:] = fill_unstated(reliabilities, stated.reliabilities[rows])
        readings.exact_rates[:] = fill_unstated(
            stated.exact_rates[rows], values.exact_rates[sources]
        )
        is_free = ~data.has_precision[rows]
        readings.precisions[is_free] = values.precisions[sources[is_free]]
        noises = settings.relative_noises if values.is_relative else settings.noises
        if self._is_noise_case.any():
            noises[self._has_free_noise[batch.indices]] = values.noise
        defaults = data.evidence.quantities.take_rows(batch.indices)
        settings.noise_spreads[:] = fill_unstated(defaults.noise_spreads, values.noise_spread)
        settings.overestimate_rates[:] = fill_unstated(
            defaults.overestimate_rates, values.overestimate_rate
        )

    def _compute_statistics(self) -> _Statistics:
        by_reading = np.zeros((5, len(self._data.sources)))
        by_quantity = np.zeros((2, len(self._has_free_noise)))
        for batch in self._batches:
            self._apply_parameters(batch)
            estimates = estimate_noise(batch, _OUTLIER_NOISES)
            noises, owners = estimates.noises, batch.evidence.readings.quantities
            resolutions = np.maximum(
                _MIN_RESOLUTION * noises[:, np.newaxis],
                self._compute_chance_widths(batch, estimates.prior_noises),
            )
            widths = estimates.gross_widths
            if self._has_heavy_tails:
                widths = _HEAVY_TAIL_OUTLIER_NOISES * estimates.prior_noises
            model = QuantityPosterior(batch, estimates, widths, resolutions, is_coarse=True)
            if len(rows := self._data.is_verified[batch.reading_indices].nonzero()[0]):
                model.masses[owners[rows]] = 0
                model.masses[owners[rows], model.anchor_bins] = batch.is_stated_point[rows]
            for terms in model.iter_likelihoods():
                weights = model.divide_masses(terms)
                errors = terms.errors / noises[owners[terms.rows], np.newaxis]
                near, outlier = weights * terms.near, weights * terms.outlier
                by_reading[:, batch.reading_indices[terms.rows]] = (
                    np.vecdot(weights[:, model.anchor_bins], terms.exact),
                    near.sum(axis=1),
                    outlier.sum(axis=1),
                    np.vecdot(near, np.square(np.clip(errors, -1e3, 1e3, out=errors))),
                    np.vecdot(outlier, np.sign(errors)),
                )
            log_ratios = np.log(noises / estimates.prior_noises)
            by_quantity[:, batch.indices] = log_ratios, estimates.log_variances
        return _Statistics(*(by_reading * self._is_case), *by_quantity)

    def _compute_chance_widths(self, batch: QuantityBatch, noises: FloatArray) -> FloatArray:
        """Return each anchor's frequency on other quantities, over the density of values there.

        Sources agree on a popular value, such as 0 or a round number, without being exact.
        """
        values, anchors = self._sorted_values, batch.anchors
        reaches = _DENSITY_WINDOW_NOISES * noises[:, np.newaxis]
        own_counts = np.add.reduceat(batch.is_stated_point, batch.reading_starts)
        equal = values.searchsorted(anchors, "right") - values.searchsorted(anchors) - own_counts
        near = values.searchsorted(anchors + reaches, "right") - values.searchsorted(
            anchors - reaches
        )
        return 2 * reaches * np.maximum(equal, 0) / np.maximum(near, 1)  # type: ignore[no-any-return]

    def _update_parameters(self, statistics: _Statistics) -> tuple[Parameters, Counts]:
        data, current = self._data, self.parameters

        def sum_by_source(values: FloatArray, is_free: BoolArray) -> FloatArray:
            """The last element is the total over all sources."""
            sums = np.bincount(data.sources, values * is_free, data.source_count + 1)
            return np.append(sums[:-1], sums.sum())

        # An outlier may also have come from a step, or from a lack of trust.
        has_free_rate, rates = ~np.isnan(data.path_rates), current.outlier_rates[data.sources]
        own_fractions = rates / np.maximum(1 - np.nan_to_num(data.path_rates) * (1 - rates), 1e-12)
        outlier_cases = sum_by_source(self._is_case.astype(np.float64), has_free_rate)
        outliers = sum_by_source(statistics.outlier * own_fractions, has_free_rate)
        has_free_exact_rate = np.isnan(data.evidence.readings.exact_rates)
        exact_cases = sum_by_source(statistics.exact + statistics.near, has_free_exact_rate)
        exact = sum_by_source(statistics.exact, has_free_exact_rate)

        near = sum_by_source(statistics.near, ~data.has_precision)
        squares = sum_by_source(statistics.squares, ~data.has_precision)
        pooled = (squares[-1] + 1) / (near[-1] + 1)
        ratios = (squares / pooled + 1) / (near + 1)
        precisions = ratios ** (-near / (near + PRECISION_PRIOR_CASES) / 2)

        noise, spread = current.noise, current.noise_spread
        if (is_case := self._is_noise_case).any():
            log_ratios = statistics.log_ratios[is_case]
            step = math.exp(log_ratios.mean()) * math.sqrt(pooled)
            noise *= min(max(step, 1 / _MAX_NOISE_STEP), _MAX_NOISE_STEP)
            variance = log_ratios.var() + statistics.log_variances[is_case].mean()
            spread = _SCALE_PER_DEVIATION * math.sqrt(variance)
            spread = min(max(spread, _MIN_NOISE_SPREAD), _MAX_NOISE_SPREAD)
        skew_cases = float(statistics.outlier[self._shows_direction].sum())
        skew = statistics.excesses[self._shows_direction].sum() / (skew_cases + _SKEW_PRIOR_CASES)
        parameters = Parameters(
            _shrink_rates(outliers, outlier_cases, 1 - DEFAULT_ACCURACY),
            _shrink_rates(exact, exact_cases, 0.5),
            precisions,
            noise,
            current.is_relative,
            spread,
            float(1 + skew) / 2,
        )
        return parameters, Counts(outlier_cases, exact_cases, near, int(is_case.sum()), skew_cases)


def _shrink_rates(successes: FloatArray, cases: FloatArray, default: float) -> FloatArray:
    """Return each source's rate, drawn towards the last element, which pools them all."""
    pooled = (successes[-1] + _POOL_PRIOR_CASES * default) / (cases[-1] + _POOL_PRIOR_CASES)
    rates = (successes + RATE_PRIOR_CASES * pooled) / (cases + RATE_PRIOR_CASES)
    return np.append(rates[:-1], pooled)


def _extrapolate_parameters(before: Parameters, after: Parameters) -> Parameters:
    """Return ``after``, moved on by ``_MOMENTUM`` times its step from ``before``."""

    def extrapolate_rates(old: FloatArray, new: FloatArray) -> FloatArray:
        successes = new * (new / old) ** _MOMENTUM
        return successes / (successes + (1 - new) * ((1 - new) / (1 - old)) ** _MOMENTUM)

    return after._replace(
        outlier_rates=extrapolate_rates(before.outlier_rates, after.outlier_rates),
        exact_rates=extrapolate_rates(before.exact_rates, after.exact_rates),
        precisions=after.precisions * (after.precisions / before.precisions) ** _MOMENTUM,
        noise=after.noise * (after.noise / before.noise) ** _MOMENTUM,
        noise_spread=after.noise_spread * (after.noise_spread / before.noise_spread) ** _MOMENTUM,
    )


def _measure_change(before: Parameters, after: Parameters, counts: Counts) -> float:
    """Return the greatest change in a rate or in the logarithm of a scale, averaged over cases.

    The greatest change of any one source would take more iterations the more sources there are.
    """
    changes = np.array(
        (
            before.outlier_rates - after.outlier_rates,
            before.exact_rates - after.exact_rates,
            np.log(before.precisions / after.precisions),
        )
    )
    weights = np.array(counts[:3]) + 1e-9
    deviations = np.sqrt(np.average(changes**2, axis=1, weights=weights))
    return max(float(deviations.max()), abs(math.log(before.noise / after.noise)))
