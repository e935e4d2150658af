"""The tails of a sum of small independent counts, in linear time and at any magnitude.

Exponential tilting multiplies the probability of each count c by exp(tilt * c), which moves the
mean of the sum to the threshold. There, a few dozen values of its Fourier transform give the
distribution at full precision, and the tilt is undone in log space. So a tail of 1e-5000 is as
precise as one of 0.5. Dividing the transform by that of one count leaves that count out.
"""

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log
from prov_belief.inference.gates import GateSignature
from prov_belief.inference.model import Rule

# Terms below exp(-45) of the total are beyond the precision of float64.
_LOG_PRECISION = 45
# A Fourier sum has an absolute error, so a smaller result is computed again with another tilt.
_MIN_PRECISE_SUM, _MIN_PRECISE_COMPLEMENT = 1e-4, 0.05
_MAX_TILTS = 64
_MIN_TILT = 1e-100


def compute_log_rows(
    gate: GateSignature, logs: FloatArray, multiplicities: IntArray, *, is_conditional: bool = False
) -> FloatArray | None:
    """Return log P(the row that a binary majority or at-least ``gate`` selects), shape (2,).

    Args:
        logs: The log-probabilities of independent counts of its inputs in state 1, shape (m, k).
        multiplicities: How many counts have each of these distributions.
        is_conditional: Whether to condition on each value of each count, with shape (m, k, 2).

    Returns:
        None if that is imprecise, which takes counts with more than two values.
    """
    thresholds = [gate.threshold]
    if gate.rule is Rule.MAJORITY:
        # Splitting a tie evenly equals averaging over the two thresholds around it.
        thresholds = sorted({(gate.input_count + 1) // 2, gate.input_count // 2 + 1})
    size = logs.shape[1] if is_conditional else 1
    omitted = logs if is_conditional else log(np.eye(1, logs.shape[1]))
    descending = np.arange(thresholds[-1], thresholds[0] - size, -1)
    if (tails := compute_log_tails(logs, multiplicities, descending, omitted)) is None:
        return None
    rows = np.logaddexp(tails[:, :size], tails[:, -size:]) - float(np.log(2))
    return rows if is_conditional else rows.ravel()


def compute_log_tails(
    logs: FloatArray, multiplicities: IntArray, thresholds: IntArray, omitted: FloatArray
) -> FloatArray | None:
    """Return log P(sum < threshold) and log P(sum >= threshold), shape (omitted, thresholds, 2).

    Each sum is of the counts of ``compute_log_rows``, less the one in a row of ``omitted``.
    """
    totals = multiplicities @ _find_supports(logs) - _find_supports(omitted)
    is_reached = thresholds <= totals[:, :1]
    is_pending = ~is_reached & (thresholds <= totals[:, 1:])
    tails: FloatArray = log(np.eye(2))[is_reached.astype(int)]
    # The tilt for one result serves all the others, unless the sum has almost no variance.
    for _ in range(_MAX_TILTS):
        if not len(rows := is_pending.any(axis=1).nonzero()[0]):
            return tails
        columns = is_pending[rows[0]].nonzero()[0]
        column = columns[len(columns) // 2]
        tilt = _find_tilt(
            np.vstack([logs, omitted[rows[:1]]]),
            np.append(multiplicities, -1),
            thresholds[column] - 0.5,
        )
        results, is_precise = _sum_tilted_tails(
            logs, multiplicities, thresholds, omitted[rows], tilt
        )
        if not is_precise[0, column]:
            break
        is_precise &= is_pending[rows]
        tails[rows] = np.where(is_precise[..., None], results, tails[rows])
        is_pending[rows] &= ~is_precise
    return None


def _find_supports(logs: FloatArray) -> IntArray:
    """Return the lowest and highest possible value of each count, shape (m, 2)."""
    is_possible = logs > -np.inf
    highest = logs.shape[1] - 1 - is_possible[:, ::-1].argmax(axis=1)
    return np.stack([is_possible.argmax(axis=1), highest], axis=1)


def _sum_tilted_tails(
    logs: FloatArray,
    multiplicities: IntArray,
    thresholds: IntArray,
    omitted: FloatArray,
    tilt: float,
) -> tuple[FloatArray, BoolArray]:
    """Return the log-tails under a ``tilt`` toward ``thresholds``, and whether each is precise."""
    log_totals, masses = _apply_tilt(logs, tilt)
    omitted_totals, omitted_masses = _apply_tilt(omitted, tilt)
    values = np.arange(logs.shape[1])
    variance = multiplicities @ (masses * (values - (masses @ values)[:, None]) ** 2).sum(axis=1)
    # Bernstein's inequality bounds the deviation from the mean; thresholds are near that.
    radius = int(np.sqrt(2 * _LOG_PRECISION * variance) + _LOG_PRECISION * values[-1])
    # An odd length excludes the angle pi, at which the transform of a binary count can be 0.
    length = 2 * radius + 1
    angles = 2 * np.pi * np.arange(radius + 1) / length
    # The modulus of the transform is at most exp(-decay_rate * (1 - cos(angle))).
    decay_rate = multiplicities @ (masses[:, 1:] * masses[:, :-1]).sum(axis=1)
    angles = angles[decay_rate * (1 - np.cos(angles)) < _LOG_PRECISION]
    waves = np.exp(-1j * np.outer(values, angles))
    transforms = masses @ waves
    # These real functions are several times faster than a complex logarithm.
    log_moduli = np.log(transforms.real**2 + transforms.imag**2) / 2
    log_spectrum = multiplicities @ log_moduli + 1j * (multiplicities @ np.angle(transforms))

    # The tail in the direction of the tilt is the smaller one, or close to 0.5.
    sign, firsts = (1, thresholds) if tilt >= 0 else (-1, thresholds - 1)
    # A geometric series sums the tail's first ``radius`` counts, with the tilt undone.
    exponents = 1j * sign * angles - max(abs(tilt), _MIN_TILT)
    weights = np.expm1(radius * exponents) / np.expm1(exponents)
    weights *= np.where(angles, 2, 1) / length
    terms = weights * np.exp(log_spectrum + 1j * np.outer(firsts, angles))
    sums = (1 / (omitted_masses @ waves) @ terms.T).real
    log_scales = multiplicities @ log_totals - omitted_totals[:, None] - tilt * firsts
    smaller = (log_scales + log(sums.clip(0))).clip(max=0)
    larger = log(-np.expm1(smaller))
    is_precise = (sums > _MIN_PRECISE_SUM) & (larger > np.log(_MIN_PRECISE_COMPLEMENT))
    return np.stack([larger, smaller][::sign], axis=2), is_precise


def _apply_tilt(logs: FloatArray, tilt: float) -> tuple[FloatArray, FloatArray]:
    """Return the log-normalizer and the probabilities of each count under ``tilt``."""
    # Reductions along a short last axis are slow.
    tilted = np.ascontiguousarray(logs.T) + tilt * np.arange(logs.shape[1])[:, None]
    maxima = tilted.max(axis=0)
    masses = np.exp(tilted - maxima)
    totals = masses.sum(axis=0)
    return maxima + np.log(totals), (masses / totals).T


def _find_tilt(logs: FloatArray, multiplicities: IntArray, mean: float) -> float:
    """Bisect for the tilt that gives the sum approximately ``mean``."""
    high = np.ptp(logs[logs > -np.inf]) + np.log(4 * logs.shape[1] * abs(multiplicities).sum())
    low, values = -high, np.arange(logs.shape[1])
    while True:
        middle = float(low + high) / 2
        excess = multiplicities @ (_apply_tilt(logs, middle)[1] @ values) - mean
        if abs(excess) < 0.1 or not low < middle < high:
            return middle
        low, high = (low, middle) if excess > 0 else (middle, high)
