"""The distribution of the most frequent state among independent inputs, with ties split evenly.

The states that every input finds equally likely form a *pool*. Only the other states are counted
individually, and the inputs that fall in the pool are balls thrown uniformly into bins. If each
source is either right or uniformly wrong, only the true state is counted, however many there are.
"""

from math import comb, lgamma

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log, logsumexp

# Log-probabilities that agree to this many decimal places differ only by rounding.
DECIMAL_PLACES = 12


def compute_log_winners(
    logs: FloatArray, multiplicities: IntArray, max_work: float
) -> FloatArray | None:
    """Return log P(state wins), shape (cases, states); None if that exceeds ``max_work``.

    In each case, ``multiplicities[i]`` inputs have the log-probabilities ``logs[case, i]``.
    """
    state_count = logs.shape[2]
    is_counted = ~mark_pooled_states(logs)
    is_counted[is_counted.all(axis=1), -1] = False
    cases_by_key: dict[bytes, list[int]] = {}
    # Per case, a column for each counted state and a last one for any state of the pool.
    columns = []
    for case, mask in enumerate(is_counted):
        columns.append(logs[case][:, [*mask.nonzero()[0], mask.argmin()]])
        cases_by_key.setdefault(columns[case].round(DECIMAL_PLACES).tobytes(), []).append(case)
    groups = cases_by_key.values()
    work = sum(_estimate_work(columns[cases[0]], multiplicities, state_count) for cases in groups)
    if work > max_work:
        return None
    winners = np.empty(is_counted.shape)
    for cases in groups:
        by_column = _compute_column_winners(columns[cases[0]], multiplicities, state_count)
        column_indices = np.where(is_counted[cases], is_counted[cases].cumsum(axis=1) - 1, -1)
        winners[cases] = by_column[column_indices]
    return winners


def mark_pooled_states(logs: FloatArray) -> BoolArray:
    """Return the pool of each case, shape (cases, states), from ``logs[case, input, state]``."""
    medians = np.sort(logs, axis=2)[:, :, logs.shape[2] // 2, None]
    return np.asarray(np.isclose(logs, medians, 1e-13, 10.0**-DECIMAL_PLACES).all(axis=1))


def _estimate_work(columns: FloatArray, multiplicities: IntArray, state_count: int) -> int:
    width: int = columns.shape[1]
    uncertain_count = int(multiplicities[np.isfinite(columns).sum(axis=1) > 1].sum())
    bin_count, input_count = state_count - width + 1, int(multiplicities.sum())
    counting_work = comb(uncertain_count + width, width) * width * (4 + (width - 1) // 8)
    max_ties = np.minimum(bin_count, input_count // np.arange(1, input_count + 1))
    return counting_work + int(max_ties @ (max_ties + 1)) * input_count // 2 + 4000 * input_count


def _compute_column_winners(
    columns: FloatArray, multiplicities: IntArray, state_count: int
) -> FloatArray:
    """Return log P(state wins) for each counted state, and last for any one state of the pool."""
    bin_count = state_count - columns.shape[1] + 1
    columns = columns.copy()
    columns[:, -1] += np.log(bin_count)
    counts, logs = _enumerate_counts(columns, multiplicities)
    max_counts = counts[:, :-1].max(axis=1, initial=0)
    is_leader = (counts[:, :-1] == max_counts[:, None]) & (max_counts[:, None] > 0)
    leader_wins, pool_wins = _compare_with_pool(
        max_counts, is_leader.sum(axis=1), counts[:, -1], logs, bin_count
    )
    counted_wins = logsumexp(np.where(is_leader, leader_wins[:, None], -np.inf), axis=0)
    return np.append(counted_wins, pool_wins - np.log(bin_count))


def _enumerate_counts(columns: FloatArray, multiplicities: IntArray) -> tuple[IntArray, FloatArray]:
    """Return every possible vector of counts by column, and its log-probability."""
    width = columns.shape[1]
    unit_vectors = np.eye(width, dtype=np.int64)
    # Random weights hash each vector, where a positional encoding would overflow.
    weights = np.random.default_rng(0).integers(np.full(width, 2**63 - 1))
    counts, logs = np.zeros((1, width), np.int64), np.zeros(1)
    for input_logs in columns.repeat(multiplicities, axis=0):
        possible = np.isfinite(input_logs).nonzero()[0]
        keys = (weights[possible, None] + counts @ weights).ravel()
        order = keys.argsort(kind="stable")
        starts = np.append(0, np.diff(keys[order]).nonzero()[0] + 1)
        choices, predecessors = np.divmod(order[starts], len(logs))
        counts = counts[predecessors] + unit_vectors[possible[choices]]
        logs = np.logaddexp.reduceat((input_logs[possible, None] + logs).ravel()[order], starts)
    return counts, logs


def _compare_with_pool(
    max_counts: IntArray, leader_counts: IntArray, balls: IntArray, logs: FloatArray, bin_count: int
) -> tuple[FloatArray, float]:
    """Decide between the leading counted states and the pool. The arrays are by count vector.

    Returns:
        Per vector, log P(it occurs and a given leader wins); and log P(the pool wins).
    """
    max_balls = int(balls.max())
    log_factorials = np.array([lgamma(count + 1) for count in range(max_balls + 1)])
    log_normalizers = log_factorials - np.arange(max_balls + 1) * np.log(bin_count)
    leader_wins = logs - np.log(np.maximum(leader_counts, 1))
    pool_wins = []
    # By the number of balls, the probability of the vectors whose maximum is below the level.
    below_level = np.full(max_balls + 1, -np.inf)
    # At [d, m], the ways for all but d bins to hold m balls, each fewer than the level, over m!.
    ways = np.full((min(bin_count, max_balls) + 1, max_balls + 1), -np.inf)
    ways[:, 0] = 0
    for level in range(1, max_balls + 1):
        is_previous, is_current = max_counts == level - 1, max_counts == level
        np.logaddexp.at(below_level, balls[is_previous], logs[is_previous])
        tied_ways, ways = _raise_level(ways, bin_count, level, log_factorials[level])
        log_ties = tied_ways + log_normalizers
        pool_wins.append(logsumexp(log_ties[1:] + below_level))
        tied_bins = np.arange(float(len(log_ties)))[:, None]
        tie_sizes = leader_counts[is_current] + tied_bins
        terms = log_ties[:, balls[is_current]] + logs[is_current] - np.log(tie_sizes)
        leader_wins[is_current] = logsumexp(terms, axis=0)
        pool_wins.append(logsumexp(terms + log(tied_bins)))
    return leader_wins, float(logsumexp(np.array(pool_wins)))


def _raise_level(
    ways: FloatArray, bin_count: int, level: int, log_factorial: float
) -> tuple[FloatArray, FloatArray]:
    """Allow bins to hold ``level`` balls too; ``log_factorial`` is log(level!).

    Returns:
        At [j, m], the ways for all bins to hold m balls with exactly j at the level; and new ways.
    """
    depth, width = ways.shape
    tied_ways = np.full((depth, width), -np.inf)
    new_ways = np.full((min(depth, (width - 1) // (level + 1) + 1), width), -np.inf)
    log_choices = np.zeros(len(new_ways))
    for full_bins in range(depth):
        terms = ways[full_bins : full_bins + len(new_ways), : width - full_bins * level]
        terms = terms + log_choices[: len(terms), None]
        tied_ways[full_bins, full_bins * level :] = terms[0]
        affected = new_ways[: len(terms), full_bins * level :]
        np.logaddexp(affected, terms, out=affected)
        free_bins = (bin_count - full_bins - np.arange(len(new_ways))).clip(0)
        log_choices += log(free_bins / (full_bins + 1)) - log_factorial
    return tied_ways, new_ways
