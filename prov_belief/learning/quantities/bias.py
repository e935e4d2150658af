"""The bias of each source: the median of its errors, where that exceeds their spread."""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets

MIN_CASES = 10
_MIN_READINGS = 3
_ROUNDS = 4
_DEVIATIONS_PER_MAD = 1.4826
# 1.96 standard errors of a median, in standard deviations of one value.
_MEDIAN_MARGIN = 2.46


class Biases(NamedTuple):
    """For each source: its bias or 0, the half-width of its 95% interval, and its cases."""

    values: FloatArray
    margins: FloatArray
    counts: IntArray


def estimate_biases(
    values: FloatArray,
    quantities: IntArray,
    sources: IntArray,
    truths: FloatArray,
    source_count: int,
) -> Biases:
    """Compare ``values`` with the ``truths`` of their quantities, or else with the median.

    Args:
        sources: The source of each value; ``source_count`` where no bias may be learned.
        truths: For each quantity, its verified value or NaN.
    """
    is_known = ~np.isnan(truths)
    is_case = (is_known | (np.bincount(quantities, minlength=len(truths)) >= _MIN_READINGS))[
        quantities
    ]
    owners, biases = sources[is_case], np.zeros(source_count + 1)
    counts = np.bincount(owners, minlength=source_count + 1)
    for _ in range(_ROUNDS):
        centers = compute_medians(values - biases[sources], quantities, len(truths))
        errors = (values - np.where(is_known, truths, centers)[quantities])[is_case]
        medians = compute_medians(errors, owners, source_count + 1)
        distances = np.abs(errors - medians[owners])
        deviations = _DEVIATIONS_PER_MAD * compute_medians(distances, owners, source_count + 1)
        biases = np.where((np.abs(medians) > deviations) & (counts >= MIN_CASES), medians, 0)
        biases[-1] = 0
        if not biases.any():
            break
    margins = _MEDIAN_MARGIN * deviations / np.sqrt(np.maximum(counts, 1))
    return Biases(biases[:-1], margins[:-1], counts[:-1])


def compute_medians(values: FloatArray, groups: IntArray, group_count: int) -> FloatArray:
    """Return the median of the ``values`` of each group; NaN for an empty one."""
    ordered = np.append(values[np.lexsort((values, groups))], np.nan)
    counts = np.bincount(groups, minlength=group_count)
    starts = build_offsets(counts)[:-1]
    medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return np.where(counts, medians, np.nan)
