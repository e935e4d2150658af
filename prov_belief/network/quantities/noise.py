"""Rule: a quantity's noise and exact rate are estimated from the distinct values of its readings.

Equal values say nothing about the noise, and copies are no readings, so neither narrows it.
"""

import math
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray
from prov_belief.network.quantities.batches import QuantityBatch
from prov_belief.network.quantities.scales import compute_default_noises

DEFAULT_NOISE_SPREAD = 1.5
MAX_EXACT_RATE = 0.95
"""The exact rate of a reading that no nearby value contradicts."""

_GROSS_ERROR_NOISES = 20
_PRIOR_REPEATS = 2
_MIN_OUTLIER_RATE = 1e-6
_MAX_CANDIDATES = 16
_MAX_KERNEL_DISTANCE = 8.5
_KERNEL_FLOOR = np.exp(np.float32(-(_MAX_KERNEL_DISTANCE**2)))
MAX_PRODUCT_LENGTH = 8
"""The number of likelihood ratios whose product cannot overflow, so that one logarithm serves."""
# Whatever the spread, log(noise / prior noise) stays where bins have a width.
_MAX_LOG_RATIO = 40
# The quadrature of Student's t with 4 degrees of freedom: the prior of log(noise), standardized.
_NODES = np.sinh(np.linspace(-3.3, 2.55, 40))
_LOG_WEIGHTS = 0.5 * np.log1p(_NODES**2) - 2.5 * np.log1p(_NODES**2 / 4)


class NoiseEstimates(NamedTuple):
    """One value for each quantity of a batch.

    Attributes:
        magnitudes: The median absolute value of its readings.
        prior_noises: The noise before its readings are compared.
        noises: The geometric mean of the posterior of its noise.
        log_variances: The posterior variance of log(noise).
        gross_widths: The width of the range over which gross errors are spread.
        exact_rates: The exact rate of its readings that state none.
        repeat_counts: The sum of the reliabilities of its readings that repeat a value.
    """

    magnitudes: FloatArray
    prior_noises: FloatArray
    noises: FloatArray
    log_variances: FloatArray
    gross_widths: FloatArray
    exact_rates: FloatArray
    repeat_counts: FloatArray


def estimate_noise(
    batch: QuantityBatch, gross_noises: float = _GROSS_ERROR_NOISES
) -> NoiseEstimates:
    """Estimate each noise. Gross errors span at least ``gross_noises`` times the prior noise."""
    settings, readings = batch.evidence.quantities, batch.evidence.readings
    magnitudes = compute_magnitudes(batch)
    priors = np.where(
        np.isnan(settings.noises), settings.relative_noises * magnitudes, settings.noises
    )
    if (is_unstated := np.isnan(priors)).any():
        priors = np.where(is_unstated, compute_default_noises(batch, magnitudes), priors)
    gross_widths = np.maximum(2 * magnitudes, gross_noises * priors)
    spreads = np.nan_to_num(settings.noise_spreads, nan=DEFAULT_NOISE_SPREAD)
    log_ratios = np.clip(spreads[:, np.newaxis] * _NODES, -_MAX_LOG_RATIO, _MAX_LOG_RATIO)

    # P(near | not exact) of each value; a bound on one side is near nothing.
    exact = readings.reliabilities * np.nan_to_num(readings.exact_rates, nan=0.5)
    near_rates = (readings.reliabilities - exact) / np.maximum(1 - exact, 1e-9)
    # The ends of ranges stand in only where no value is stated, so a vague range widens nothing.
    has_points = np.maximum.reduceat(batch.is_stated_point.any(axis=1), batch.reading_starts)
    is_stated = np.where(
        has_points[readings.quantities, np.newaxis],
        batch.is_stated_point,
        _locate_bounds(batch, is_two_sided=True),
    )
    rates = np.maximum.reduceat(is_stated * near_rates[:, np.newaxis], batch.reading_starts)
    weights = _compute_noise_posterior(
        batch.anchors / priors[:, np.newaxis], rates, log_ratios, gross_widths / priors
    )
    means = (weights * log_ratios).sum(axis=1)
    variances = (weights * (log_ratios - means[:, np.newaxis]) ** 2).sum(axis=1)
    noises = priors * np.exp(means)
    return NoiseEstimates(
        magnitudes, priors, noises, variances, gross_widths, *_estimate_exact_rates(batch, noises)
    )


def compute_magnitudes(batch: QuantityBatch) -> FloatArray:
    """Return the median of each quantity's nonzero absolute values, weighted by reliability."""
    reliabilities = batch.evidence.readings.reliabilities[:, np.newaxis]
    is_stated = _locate_bounds(batch, is_two_sided=False)
    weights = batch.sum_readings(is_stated * reliabilities)
    weights *= batch.anchors != 0
    values = np.where(batch.anchors == 0, 1, np.abs(batch.anchors))
    lower, upper = compute_weighted_medians(values, weights)
    magnitudes: FloatArray = np.sqrt(lower) * np.sqrt(upper)
    return magnitudes


def compute_weighted_medians(
    values: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the lower and the upper median of each row of ``values``."""
    order = values.argsort(axis=1)
    totals = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    rows = np.arange(len(order))
    lower, upper = (
        values[rows, order[rows, (totals >= fraction * totals[:, -1:]).argmax(axis=1)]]
        for fraction in (0.5 - 1e-9, 0.5 + 1e-9)
    )
    return lower, upper


def _locate_bounds(batch: QuantityBatch, *, is_two_sided: bool) -> FloatArray:
    """Return 1 where an anchor is an end of a reading's interval; shape (readings, m)."""
    intervals = batch.evidence.intervals
    if intervals.is_point.all():
        return batch.is_stated_point
    is_used = np.isfinite(intervals.uppers - intervals.lowers) | (not is_two_sided)
    lowers, uppers = (np.where(is_used, e, np.nan) for e in (intervals.lowers, intervals.uppers))
    return np.maximum(batch.locate_values(lowers), batch.locate_values(uppers))


def _compute_noise_posterior(
    values: FloatArray, near_rates: FloatArray, log_ratios: FloatArray, gross_widths: FloatArray
) -> FloatArray:
    """Return the weights of ``log_ratios``, shape (q, nodes), if one of ``values`` is central.

    Args:
        values: The anchors, shape (q, m), in units of the prior noise like ``gross_widths``.
        near_rates: P(each value is near the truth, and no gross error), shape (q, m).
    """
    count = values.shape[1]
    # The nodes are the last axis, since NumPy is slow along a short one.
    deviations = (math.sqrt(2) * np.exp(log_ratios))[:, np.newaxis]
    odds = (near_rates / np.maximum(1 - near_rates, 1e-9))[:, :, np.newaxis]
    gains = odds * (gross_widths[:, np.newaxis, np.newaxis] / (math.sqrt(math.tau) * deviations))
    centers = np.unique(np.linspace(0, count - 1, min(count, _MAX_CANDIDATES)).round().astype(int))
    blocks = range(0, count, MAX_PRODUCT_LENGTH)
    logs = np.zeros((len(centers), *log_ratios.shape))
    for center, center_logs in zip(centers.tolist(), logs, strict=True):
        distances = (values - values[:, center, np.newaxis])[:, :, np.newaxis]
        ratios = compute_gaussian_kernel(distances, deviations)
        ratios *= gains
        ratios += 1
        # The center must itself be no gross error.
        ratios[:, center] = np.maximum(odds[:, center], 1e-300)
        for start in blocks:
            center_logs += np.log(ratios[:, start : start + MAX_PRODUCT_LENGTH].prod(axis=1))
    logs += _LOG_WEIGHTS
    weights: FloatArray = np.exp(np.maximum(logs - logs.max(axis=(0, 2), keepdims=True), -600)).sum(
        0
    )
    return weights / weights.sum(axis=1, keepdims=True)


def _estimate_exact_rates(
    batch: QuantityBatch, noises: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the exact rates and the repeat counts, which are compared with the near values."""
    readings, starts = batch.evidence.readings, batch.reading_starts
    stated = batch.is_stated_point * readings.reliabilities[:, np.newaxis]
    # The omitted values of one gap are taken to be distinct.
    omitted = stated * readings.is_omitted[:, np.newaxis]
    stated -= omitted
    distinct = np.maximum.reduceat(stated, starts)
    neighbor_weights = np.maximum(distinct, np.maximum.reduceat(omitted, starts))
    distinct += batch.sum_readings(omitted)
    stated[readings.exact_rates == 0] = 0
    repeats = batch.sum_additional_readings(stated).sum(axis=1)
    distances = batch.anchors[:, :, np.newaxis] - batch.anchors[:, np.newaxis]
    closeness = compute_gaussian_kernel(distances, 2 * noises[:, np.newaxis, np.newaxis])
    neighbors = (closeness * (distances != 0) * neighbor_weights[:, np.newaxis]).max(axis=2)
    near = (distinct * neighbors).sum(axis=1)
    rates = MAX_EXACT_RATE * (_PRIOR_REPEATS + repeats) / (_PRIOR_REPEATS + repeats + near)
    return rates, repeats


def compute_reading_exact_rates(batch: QuantityBatch, exact_rates: FloatArray) -> FloatArray:
    """Return the exact rate of each reading: its stated one, or its quantity's of ``exact_rates``.

    Ratings decide between nearby values too: the odds of an inexact value are proportional to the
    reading's outlier rate, relative to the mean of its quantity.
    """
    readings = batch.evidence.readings
    outlier_rates = 1 - readings.reliabilities + _MIN_OUTLIER_RATE
    ratios = outlier_rates / batch.average_readings(outlier_rates)[readings.quantities]
    rates = exact_rates[readings.quantities]
    rates = rates / (rates + (1 - rates) * ratios)
    return np.where(np.isnan(readings.exact_rates), rates, readings.exact_rates)


def compute_gaussian_kernel(distances: FloatArray, deviations: FloatArray) -> FloatArray:
    """Return exp(-(distance / deviation)² / 2), to 7 digits; 0 beyond 12 deviations."""
    values = distances * (math.sqrt(0.5) / deviations)
    np.clip(values, -_MAX_KERNEL_DISTANCE, _MAX_KERNEL_DISTANCE, out=values)
    # NumPy's exponential is several times faster in single precision.
    exponents = np.square(values, out=values).astype(np.float32)
    np.exp(np.negative(exponents, out=exponents), out=exponents)
    exponents -= _KERNEL_FLOOR
    values[...] = exponents
    return values
