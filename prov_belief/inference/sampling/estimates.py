"""Estimate marginals and their errors from independent islands of particles."""

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    compute_log_normalizers,
    logsumexp,
    logsumexp_others,
)
from prov_belief.inference.model import Status
from prov_belief.inference.query import InferenceQuery, Marginals

ISLAND_COUNT = 32
# Student's t for 32 islands, plus a margin because a small estimate stops the sampling.
_CRITICAL_VALUE = 2.2
# A state that none of n particles has may still have a probability of 3 / n.
RULE_OF_THREE = 3
_PSEUDOCOUNT = 1 / 16
_MIN_EFFECTIVE_ISLANDS = 8
_MIN_FILTER_ISLANDS, _DEGENERATE_ERROR = 12, 0.25
# The mean excess of a standard normal's top quarter over its upper quartile.
_TAIL_ISLANDS, _NORMAL_TAIL_EXCESS = ISLAND_COUNT // 4, 0.6
_MIN_ISLAND_LOG = -20


def find_anchor(query: InferenceQuery) -> int:
    """Return the target whose rarest states are estimated too: the first that is not fixed."""
    targets = np.sort(query.targets)
    return int(targets[(query.dag.find_fixed_states()[targets] < 0).argmax()])


def find_anchor_entries(query: InferenceQuery) -> IntArray:
    """Return the indices of the anchor's probabilities among those of all targets."""
    index = (query.targets == find_anchor(query)).argmax()
    return np.arange(*build_offsets(query.result_sizes)[index : index + 2])


def choose_next_size(size: float, error: float, tolerance: float) -> float:
    """Return the size to which a sample of ``size`` with ``error`` should grow next."""
    return size * float(np.clip(1.1 * (error / tolerance) ** 2, 1.5, 16))


def estimate_marginals(
    query: InferenceQuery, masses: FloatArray, island_size: float, is_possible: BoolArray,
    is_stratified: bool = False,
) -> Marginals:  # fmt: skip
    """Pool the islands, and estimate the errors by the jackknife.

    Args:
        masses: log P(target state, evidence) up to one constant, shape (islands, states).
        island_size: The number of independent draws that one island is equivalent to.
        is_possible: Whether each state may have a positive probability though it was never sampled.
        is_stratified: Whether the caller bounds the anchor's error if a few islands dominate.
    """
    island_count = len(masses)
    marginals = Marginals.create_unsolved(query)

    def normalize_logs(logs: FloatArray) -> FloatArray:
        return logs - compute_log_normalizers(logs, marginals.offsets)

    logs = normalize_logs(logsumexp(masses, axis=0))
    leave_one_out = np.array(list(map(normalize_logs, logsumexp_others(masses.T).T)))
    island_logs = logsumexp(masses, axis=1)
    effective_islands = compute_effective_size(island_logs)
    sample_size = island_size * effective_islands
    errors = np.hypot(compute_half_widths(np.exp(leave_one_out)), RULE_OF_THREE / sample_size)

    anchor = find_anchor_entries(query)
    if np.isfinite(leave_one_out[:, anchor]).all():
        # Every state of the anchor is well sampled, so its relative error is known. That shows a
        # state to be negligible even where a few islands outweigh the others.
        log_errors = compute_half_widths(leave_one_out[:, anchor])
        log_errors = np.hypot(log_errors, RULE_OF_THREE / sample_size)
        if effective_islands < _MIN_EFFECTIVE_ISLANDS and not is_stratified:
            # The heaviest islands may agree by chance, while their weights are just as uncertain.
            heaviest = np.sort(island_logs[np.isfinite(island_logs)])[-_MIN_EFFECTIVE_ISLANDS:]
            log_errors = np.hypot(log_errors, _CRITICAL_VALUE * heaviest.std())
        bounds = np.exp((logs[anchor] + log_errors).clip(max=0)) - np.exp(logs[anchor])
        other_states_bound = np.hypot.reduce(bounds[logs[anchor].argsort()[:-1]])
        bounds[logs[anchor].argmax()] = max(bounds.max(), other_states_bound)
        bounds = np.hypot(bounds, RULE_OF_THREE / (island_size * island_count))
        # Among many states, one rare event can make the relative error of a negligible one huge.
        errors[anchor] = np.minimum(errors[anchor], bounds) if len(anchor) > 2 else bounds.max()

    # A pseudocount keeps a state that was never sampled from being reported as impossible.
    is_unsampled = is_possible & (logs == -np.inf)
    logs[is_unsampled] = np.log(_PSEUDOCOUNT / (sample_size * query.result_sizes.max()))
    marginals.logs[:], marginals.errors[:] = normalize_logs(logs), errors.clip(max=1)
    marginals.status[:] = Status.SAMPLED
    return marginals


def compute_half_widths(estimates: FloatArray) -> FloatArray:
    """Return the jackknife's 95% half-widths, from the ``estimates`` without each island."""
    return np.asarray(_CRITICAL_VALUE * np.sqrt((len(estimates) - 1) * estimates.var(axis=0)))


def compute_min_error(island_logs: FloatArray) -> float:
    """Return a large error if the islands that hold the weight are too few to estimate one."""
    return _DEGENERATE_ERROR * (compute_effective_size(island_logs) < _MIN_FILTER_ISLANDS)


def bound_likelihoods(island_logs: FloatArray, log_unseen: FloatArray) -> FloatArray:
    """Return log-factors between which each stratum's likelihood lies, relative to its estimate.

    They cover what the jackknife does not. If a few islands hold a stratum's weight, the lower is
    the geometric mean of the islands, which underestimates by Jensen's inequality.

    Args:
        island_logs: Each island's estimate of the log-likelihood, shape (islands, strata).
        log_unseen: The log of the fraction that particles yet to be drawn may add, shape (strata,).

    Returns:
        The lower and the upper log-factors, shape (2, strata).
    """
    logs = island_logs - np.nan_to_num(logsumexp(island_logs, axis=0)) + np.log(ISLAND_COUNT)
    bounds = np.zeros((2, logs.shape[1]))
    is_degenerate = np.exp(2 * logs).sum(axis=0) > ISLAND_COUNT**2 / _MIN_FILTER_ISLANDS
    if is_degenerate.any():
        logs = np.sort(logs[:, is_degenerate].clip(_MIN_ISLAND_LOG), axis=0)
        lower = logs.mean(axis=0) - _CRITICAL_VALUE * logs.std(axis=0) / ISLAND_COUNT**0.5
        # Fit a lognormal to the heaviest islands. Its mean exceeds its median by variance / 2.
        excess = logs[-_TAIL_ISLANDS:].mean(axis=0) - logs[-_TAIL_ISLANDS - 1]
        sigmas = excess / _NORMAL_TAIL_EXCESS
        # Many such strata average each other out.
        upper = np.minimum(sigmas / 2, _CRITICAL_VALUE) * sigmas - np.log(len(sigmas))
        bounds[:, is_degenerate] = lower, upper.clip(0)
    bounds[1] = np.logaddexp(bounds[1], log_unseen)
    return bounds


def compute_stratum_shifts(log_masses: FloatArray, log_factors: FloatArray) -> FloatArray:
    """Return how far the posterior moves toward or from each stratum if its likelihood is off.

    A probability p then changes by at most this fraction of P(its event | stratum) - p.

    Args:
        log_masses: The log-posterior of each stratum, shape (s,).
        log_factors: The lower and the upper log-factors on its likelihood, shape (2, s).
    """
    log_masses = log_masses.clip(max=-1e-9)
    masses, others, new_logs = np.exp(log_masses), -np.expm1(log_masses), log_masses + log_factors
    new_masses = np.exp(new_logs - np.logaddexp(new_logs, np.log(others)))
    return np.asarray(abs(new_masses - masses).max(axis=0) / others)


def compute_effective_size(log_weights: FloatArray) -> float:
    """Return the effective sample size of ``log_weights``."""
    if log_weights.max() == -np.inf:
        return 0.0
    return float(np.exp(2 * logsumexp(log_weights) - logsumexp(2 * log_weights)))
