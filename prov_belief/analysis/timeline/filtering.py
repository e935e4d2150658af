"""Multiplies the factors on a claim variable into its likelihood at each cut-off."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from prov_belief.analysis.timeline.elimination import StepFunction
from prov_belief.analysis.timeline.factors import Factors
from prov_belief.graph.arrays import (
    FloatArray,
    IntArray,
    group_by_label,
    log,
    log_matmul,
    logsumexp,
)
from prov_belief.network.passes.half_life import compute_log_persistence

_MIN_PRECISE_LOG = -600


def combine_factors(
    parts: Sequence[Factors], prior: FloatArray, cutoffs: IntArray, half_life: float | None
) -> StepFunction:
    """Return the log-likelihood of each state of the claim at ``cutoffs``, or NaN.

    Args:
        prior: The result of ``compute_hub_prior``, shape (claim states, hub states).
    """
    spans, changes = np.hstack([part.spans for part in parts]), np.arange(len(cutoffs))
    if not half_life:
        changes = np.union1d(0, spans[:2][spans[:2] < len(cutoffs)])
    is_possible = prior > 0
    with np.errstate(invalid="ignore"):
        if not half_life and all(1 in part.logs.shape[1:] for part in parts):
            return StepFunction(changes, _combine_separate_factors(parts, prior, changes))
        logs = np.concatenate(
            [np.broadcast_to(p.logs, (len(p.logs), *prior.shape))[:, is_possible] for p in parts]
        )
        (starts, stops), joints = changes.searchsorted(spans[:2]), log(prior[is_possible])
        if half_life:
            factors = Factors(logs, spans)
            joints = log(_run_forward_filter(cutoffs, factors, prior[is_possible], half_life))
            # An observation that is not known to be earlier than the cut-off is made at it.
            stops = np.clip(cutoffs.searchsorted(spans[2]), starts, stops)
        joints = joints + sum_intervals(logs, starts, stops, len(changes))
        likelihoods, states = np.full((len(changes), len(prior)), -np.inf), is_possible.nonzero()[0]
        for state in np.unique(states).tolist():
            total = logsumexp(joints[:, states == state], axis=1)
            likelihoods[:, state] = total - np.log(prior[state].sum())
    return StepFunction(changes, likelihoods)


def _combine_separate_factors(
    parts: Sequence[Factors], prior: FloatArray, changes: IntArray
) -> FloatArray:
    """Return the log-likelihoods at ``changes``, if no factor is on both the claim and the hub."""

    def sum_factors(state_count: int, on_hub: bool) -> FloatArray:
        selected = [part for part in parts if (part.logs.shape[1] == 1) == on_hub]
        if not selected:
            return np.zeros((len(changes), state_count))
        logs = np.concatenate([part.logs.reshape(-1, state_count) for part in selected])
        starts, stops = changes.searchsorted(np.hstack([part.spans[:2] for part in selected]))
        return sum_intervals(logs, starts, stops, len(changes))

    on_hub = sum_factors(prior.shape[1], True)
    on_hub -= on_hub.max(axis=1, keepdims=True)
    totals = prior.sum(axis=1)
    table = prior.T / np.where(totals > 0, totals, 1)
    logs = log(np.exp(on_hub) @ table)
    may_underflow = (logs[:, totals > 0] < _MIN_PRECISE_LOG).any(axis=1)
    logs[may_underflow] = log_matmul(on_hub[may_underflow], log(table))
    return logs + sum_factors(len(prior), False)


def _run_forward_filter(
    cutoffs: IntArray, factors: Factors, prior: FloatArray, half_life: float
) -> FloatArray:
    """Return the distribution at each of ``cutoffs``, given the factors observed by then.

    A later report may replace an earlier factor, so each cut-off has a filter of its own. They
    advance together, one observation time at a step. A cut-off shares the filter of the previous
    one until the first factor that only one of them has.
    """
    starts, stops, times = factors.spans
    starts = np.maximum(starts, cutoffs.searchsorted(times))
    indices = (starts < stops).nonzero()[0]
    distributions = np.tile(prior, (len(cutoffs), 1))
    last_times = np.full(len(cutoffs), times[indices].min(initial=cutoffs[0]))
    active = [0]

    def activate_row(row: int) -> int:
        """Give the cut-off ``row`` a filter of its own, and return its index in ``active``."""
        index = bisect_left(active, row)
        if row < len(cutoffs) and active[index : index + 1] != [row]:
            previous = active[index - 1]
            distributions[row], last_times[row] = distributions[previous], last_times[previous]
            active.insert(index, row)
        return index

    def advance_rows(rows: IntArray, time: IntArray | int) -> FloatArray:
        exponents = compute_log_persistence(time - last_times[rows], half_life)[:, np.newaxis]
        last_times[rows] = time
        return np.asarray(np.exp(exponents) * distributions[rows] - np.expm1(exponents) * prior)

    time_ranks = np.unique(times[indices], return_inverse=True)[1]
    for group in group_by_label(time_ranks, np.arange(len(indices))):
        members = indices[group]
        bounds = sorted({*starts[members].tolist(), *stops[members].tolist()})
        first, *_, stop = map(activate_row, bounds)
        rows, logs = np.array(active[first:stop]), factors.logs[members]
        if len(members) > 1:
            spans = rows.searchsorted(starts[members]), rows.searchsorted(stops[members])
            logs = sum_intervals(logs, *spans, len(rows))
        predicted = advance_rows(rows, int(times[members[0]]))
        distributions[rows] = _normalize_logs(log(predicted) + logs)
    owners = np.repeat(active, np.diff(active, append=len(cutoffs)))
    return advance_rows(owners, cutoffs)


def sum_intervals(logs: FloatArray, starts: IntArray, stops: IntArray, count: int) -> FloatArray:
    """Return for each of ``count`` indices the sum of the ``logs`` whose interval contains it."""

    def accumulate_rows(values: FloatArray) -> FloatArray:
        # Extended precision keeps the rounding error of a long sum below the printed digits.
        deltas = np.zeros((count + 1, values.shape[1]), np.longdouble)
        np.add.at(deltas, starts, values)
        np.subtract.at(deltas, stops, values)
        return deltas[:-1].cumsum(axis=0).astype(np.float64)

    is_zero = np.isinf(logs)
    totals = accumulate_rows(np.where(is_zero, 0.0, logs))
    if is_zero.any():
        totals[accumulate_rows(is_zero.astype(np.float64)) > 0] = -np.inf
    return totals


def _normalize_logs(logs: FloatArray) -> FloatArray:
    """Return the distributions, along the last axis, that are proportional to ``exp(logs)``."""
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
