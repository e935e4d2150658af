"""Rule: a quantity's scale gives its default noise and its default bounds."""

import numpy as np

from prov_belief.graph.arrays import FloatArray
from prov_belief.network.quantities.batches import QuantityBatch
from prov_belief.quantity_names import ROUND_AMOUNT, UNNAMED_YEARS, Scale

DEFAULT_RELATIVE_NOISE = 0.1

# The noise on scales whose 0 is arbitrary, and where every value is 0.
_YEAR_NOISE, _TEMPERATURE_NOISE, _ZERO_NOISE, _ZERO_PERCENTAGE_NOISE = 2, 1, 1, 0.01
_NAMED_YEARS = 100, 2200
_MAX_TEMPERATURE = 200


def compute_default_noises(batch: QuantityBatch, magnitudes: FloatArray) -> FloatArray:
    """Return each noise before the readings are compared, given their median ``magnitudes``."""
    scales, anchors = batch.evidence.quantities.scales, batch.anchors
    is_year = (scales == Scale.UNKNOWN) & (np.clip(magnitudes, *UNNAMED_YEARS) == magnitudes)
    # A single value has no spread to correct the narrow noise of a year, if it is an amount.
    is_year &= (anchors % ROUND_AMOUNT).any(axis=1) & (anchors[:, 0] != anchors[:, -1])
    is_year |= (scales == Scale.YEAR) & (np.clip(magnitudes, *_NAMED_YEARS) == magnitudes)
    is_year &= ~(anchors % 1).any(axis=1)
    is_temperature = (scales == Scale.TEMPERATURE) & (magnitudes < _MAX_TEMPERATURE)
    zero_noises = np.where(scales == Scale.PERCENTAGE, _ZERO_PERCENTAGE_NOISE, _ZERO_NOISE)
    noises = np.where(anchors.any(axis=1), DEFAULT_RELATIVE_NOISE * magnitudes, zero_noises)
    return np.where(is_year, _YEAR_NOISE, np.where(is_temperature, _TEMPERATURE_NOISE, noises))


def compute_bounds(batch: QuantityBatch) -> tuple[FloatArray, FloatArray]:
    """Return the least and the greatest possible values. By default they keep the anchors' sign."""
    settings, anchors = batch.evidence.quantities, batch.anchors
    intervals, owners = batch.evidence.intervals, batch.evidence.interval_quantities
    is_temperature = settings.scales == Scale.TEMPERATURE
    is_signed = (anchors[:, 0] < 0) | is_temperature
    # "Less than 0" and "at most 0" allow negative values.
    is_signed[owners[(intervals.uppers <= 0) & ~intervals.is_point]] = True
    is_negative = (anchors[:, 0] < 0) & (anchors[:, -1] <= 0) & ~is_temperature
    is_negative[owners[(intervals.lowers >= 0) & ~intervals.is_point]] = False
    is_fraction = (settings.scales == Scale.PERCENTAGE) & ~is_signed & (anchors[:, -1] <= 1)
    is_fraction[owners[(intervals.lowers >= 1) & ~intervals.is_point]] = False
    is_unbounded = np.isnan(settings.minimums) & np.isnan(settings.maximums)
    minimums = np.where(is_signed | (settings.maximums <= 0), -np.inf, 0)
    maximums = np.select((is_negative & is_unbounded, is_fraction & is_unbounded), (0, 1), np.inf)
    return (
        np.where(np.isnan(settings.minimums), minimums, settings.minimums),
        np.where(np.isnan(settings.maximums), maximums, settings.maximums),
    )
