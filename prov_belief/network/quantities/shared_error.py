"""Rule: correlated readings share a Gaussian error, so agreement alone proves no value."""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray
from prov_belief.network.quantities.batches import QuantityBatch
from prov_belief.network.quantities.noise import (
    MAX_EXACT_RATE,
    NoiseEstimates,
    compute_weighted_medians,
)

# The standard deviation is a multiple of the noise, of the scatter, or at 0 of the magnitude.
_DEVIATION_PER_NOISE, _DEVIATION_PER_SCATTER, _DEVIATION_PER_MAGNITUDE = 0.6, 1.2, 1.25
_CHANCE_PER_STATED_INEXACT_RATE = 1 / 3
_CHANCE_PER_ESTIMATED_INEXACT_RATE = 1.5
_CHANCE_WITHOUT_REPEATS = 0.1
_MAX_CHANCE_RATE = 0.5


class SharedError(NamedTuple):
    """The shared error of q quantities with m anchors each.

    Attributes:
        rates: P(the readings share an error), shape (q, 1).
        chance_rates: P(it applies to an anchor's point mass too), shape (q, m).
        deviations: Its standard deviation at each anchor, shape (q, m).
    """

    rates: FloatArray
    chance_rates: FloatArray
    deviations: FloatArray


def estimate_shared_error(batch: QuantityBatch, estimates: NoiseEstimates) -> SharedError:
    """Return the shared error. Stated noises and exact rates replace what the values suggest."""
    settings, readings = batch.evidence.quantities, batch.evidence.readings
    owners, reliabilities = readings.quantities, readings.reliabilities
    correlated = batch.sum_additional_readings(reliabilities * readings.is_correlated)
    rates = np.minimum(
        correlated / np.maximum(batch.sum_additional_readings(reliabilities), 0.5), 1
    )
    estimated = _CHANCE_PER_ESTIMATED_INEXACT_RATE * (MAX_EXACT_RATE - estimates.exact_rates)
    estimated += _CHANCE_WITHOUT_REPEATS / (1 + estimates.repeat_counts)
    stated = _CHANCE_PER_STATED_INEXACT_RATE * (1 - readings.exact_rates)
    chance_rates, zero_chance_rates = (
        batch.average_readings(np.where(np.isnan(stated), unstated, stated))[:, np.newaxis]
        for unstated in (np.minimum(estimated, _MAX_CHANCE_RATE)[owners], _MAX_CHANCE_RATE)
    )
    has_free_noise = (np.isnan(settings.noises) & np.isnan(settings.relative_noises))[:, np.newaxis]
    deviations = np.maximum(
        _DEVIATION_PER_NOISE * estimates.noises[:, np.newaxis],
        _DEVIATION_PER_SCATTER * has_free_noise * _compute_scatters(batch)[:, np.newaxis],
    )
    # 0 is the answer of a source that noticed nothing, so beside other values it proves least.
    is_zero = (batch.anchors == 0) & (batch.anchors.shape[1] > 1)
    zero_deviations = (
        _DEVIATION_PER_MAGNITUDE * has_free_noise * estimates.magnitudes[:, np.newaxis]
    )
    return SharedError(
        rates[:, np.newaxis],
        np.where(is_zero, zero_chance_rates, chance_rates),
        np.maximum(deviations, is_zero * zero_deviations),
    )


def _compute_scatters(batch: QuantityBatch) -> FloatArray:
    """Return the least distance from a median value within which half of the readings lie."""
    readings = batch.evidence.readings
    weights = (readings.reliabilities * np.exp(readings.log_persistences))[:, np.newaxis]
    weights = batch.sum_readings(batch.is_stated_point * weights)
    lower, upper = (
        compute_weighted_medians(np.abs(batch.anchors - center[:, np.newaxis]), weights)[0]
        for center in compute_weighted_medians(batch.anchors, weights)
    )
    return np.minimum(lower, upper)
