"""The posterior of fault rates on a grid, from a likelihood ratio for each trial.

The rates of a pool follow Beta(a, a * (1 - m) / m). Its shape a is one of ``SHAPES``, each equally
likely. Its mean m is stated, or has a power-law prior whose mean is the built-in fault rate.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, expit, softmax

from prov_belief.graph.arrays import FloatArray, IntArray, log
from prov_belief.learning.fault_trials import FaultPool, RateOwner
from prov_belief.learning.uncertainty import TAIL_PROBABILITY
from prov_belief.provenance.faults import BUILTIN_FAULT_RATE

SHAPES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
MIN_POOL_MEAN = 1e-4

_LOGITS = np.linspace(-14, 6, 201)
RATES: FloatArray = expit(_LOGITS)
"""The g points of the grid."""
_EDGES = np.concatenate(((0,), expit((_LOGITS[1:] + _LOGITS[:-1]) / 2), (1,)))
_MEAN_INDICES = np.flatnonzero(RATES >= MIN_POOL_MEAN)
_CHUNK_SIZE = 4096
# Products of two such weights are not subnormal, which would slow the matrix products down.
_MIN_WEIGHT = 1e-150


class RatePosterior(NamedTuple):
    """Distributions over ``RATES``.

    Attributes:
        by_owner: That of each owner's rate, shape (owners, g).
        by_pool: That of each learned pool mean, shape (g,).
        cavity_means: For each trial, the mean of its rate given all other trials.
    """

    by_owner: FloatArray
    by_pool: dict[FaultPool, FloatArray]
    cavity_means: FloatArray


def compute_rate_posterior(
    owners: Sequence[RateOwner], owner_indices: IntArray, trusts: FloatArray, log_ratios: FloatArray
) -> RatePosterior:
    """Return the posterior from n independent trials.

    Args:
        owner_indices: The index in ``owners`` of each trial, shape (n,) like the next two.
        trusts: Its ``pb:trust``.
        log_ratios: log P(checks | it is faulty) - log P(checks | it is not).
    """
    keys = np.column_stack((owner_indices, trusts, expit(log_ratios.round(3))))
    rows, row_by_trial, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    row_owners = rows[:, 0].astype(np.int64)

    def iter_likelihoods() -> Iterator[tuple[slice, FloatArray]]:
        for start in range(0, len(rows), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            sound, weights = rows[chunk, 1:2] * (1 - RATES), rows[chunk, 2:]
            yield chunk, (1 - sound) * weights + sound * (1 - weights)

    logs = np.zeros((len(owners), len(RATES)))
    for chunk, likelihoods in iter_likelihoods():
        np.add.at(logs, row_owners[chunk], counts[chunk, np.newaxis] * np.log(likelihoods))
    members: dict[FaultPool, list[int]] = {}
    for index, owner in enumerate(owners):
        members.setdefault(owner.pool, []).append(index)
    by_owner, by_pool = np.empty_like(logs), {}
    for pool, indices in members.items():
        direct = [index for index in indices if owners[index].is_pool_class]
        pooled = [index for index in indices if not owners[index].is_pool_class]
        by_owner[pooled], mean = _solve_pool(pool, logs[pooled], logs[direct].sum(axis=0))
        if pool.class_node is not None:
            by_owner[direct] = by_pool[pool] = mean
    means = np.empty(len(rows))
    for chunk, likelihoods in iter_likelihoods():
        cavities = by_owner[row_owners[chunk]] / likelihoods
        means[chunk] = cavities @ RATES / cavities.sum(axis=1)
    return RatePosterior(by_owner, by_pool, means[row_by_trial])


def compute_rate_intervals(distributions: FloatArray) -> FloatArray:
    """Return the central 95% intervals of ``distributions`` over ``RATES``, shape (2, n)."""
    cumulative, rows = distributions.cumsum(axis=1), np.arange(len(distributions))
    bounds = []
    for probability in (TAIL_PROBABILITY, 1 - TAIL_PROBABILITY):
        cells = (cumulative < probability).sum(axis=1)
        excess = (cumulative[rows, cells] - probability) / distributions[rows, cells]
        bounds.append(_EDGES[cells + 1] - excess * np.diff(_EDGES)[cells])
    return np.array(bounds)


def _solve_pool(
    pool: FaultPool, member_logs: FloatArray, direct_logs: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the posteriors of the members and of the pool's mean, from log-likelihoods."""
    priors = _build_member_priors(pool.stated_rate)
    likelihoods = softmax(member_logs, axis=1).clip(_MIN_WEIGHT)
    marginals = likelihoods @ priors.T
    log_weights, mean = log(marginals).sum(axis=0), np.zeros(len(RATES))
    if pool.stated_rate is None:
        log_weights += np.tile(_build_log_hyperprior() + direct_logs[_MEAN_INDICES], len(SHAPES))
    weights = softmax(log_weights)
    if pool.stated_rate is None:
        mean[_MEAN_INDICES] = weights.reshape(len(SHAPES), -1).sum(axis=0)
    posteriors = likelihoods * ((weights / marginals).clip(_MIN_WEIGHT) @ priors)
    return posteriors / posteriors.sum(axis=1, keepdims=True), mean


@cache
def _build_member_priors(stated_rate: float | None) -> FloatArray:
    """Return the prior over ``RATES`` for each shape and mean, shape (shapes * means, g)."""
    means = (RATES[_MEAN_INDICES] if stated_rate is None else np.array([stated_rate]))[:, None]
    shapes = np.array(SHAPES)[:, np.newaxis, np.newaxis]
    masses = np.diff(betainc(shapes, shapes * (1 - means) / means, _EDGES))
    priors: FloatArray = masses.reshape(-1, len(RATES)).clip(_MIN_WEIGHT)
    return priors


@cache
def _build_log_hyperprior() -> FloatArray:
    """Return log-weights of the pool means, with the exponent that gives the built-in mean."""
    logits, means = _LOGITS[_MEAN_INDICES], RATES[_MEAN_INDICES]
    exponent: float = brentq(lambda e: softmax(-e * logits) @ means - BUILTIN_FAULT_RATE, 0, 5)
    log_weights: FloatArray = -exponent * logits
    return log_weights
