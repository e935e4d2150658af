"""A path of densities, from one that is easy to sample (at beta = 0) to the posterior (at 1).

At beta = 0 there is no evidence and no rare event. Along the path every negative log-probability
grows in proportion, so competing explanations are found while they are common and keep their ranks.
"""

from math import prod

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    log,
    log_matmul,
    logsumexp,
)
from prov_belief.inference.kernels.particles import Density, ParticleGraph
from prov_belief.inference.query import InferenceQuery
from prov_belief.inference.sampling.estimates import find_anchor, find_anchor_entries

# At beta = 0, no positive table entry is below that of a source with this error rate.
_INITIAL_ERROR_RATE = 0.1
# Before beta = 1, an impossible state is only as unlikely as this many of the rarest events.
_PENALTY_EVENT_COUNT = 10
_MIN_LINEAR_LOG = -200.0


class TemperingPath:
    """The densities along the path for one query.

    Attributes:
        query: The query after its evidence trees were summed out.
        log_likelihoods: By state, with a maximum of 0 for each variable.
        max_surprisal: Approximately the most that the path can lower a state's log-density.
        anchor: The target whose states are all kept in the sample by a bias, however unlikely.
        anchor_entries: The indices of its probabilities among those of all targets.
        anchor_support: A mask of the states that its own table and evidence allow.
        target_support: A mask of the states of all targets that their evidence allows.
    """

    def __init__(self, query: InferenceQuery) -> None:
        self.query, self.log_likelihoods = _absorb_evidence_trees(query)
        dag = self.query.dag
        starts, users, inverse = np.unique(dag.table_starts, return_index=True, return_inverse=True)
        sizes, state_counts = dag.table_sizes[users], dag.state_counts[users]
        self._tables = dag.entries[concatenate_ranges(starts, sizes)]
        self._row_lengths = state_counts.repeat(sizes // state_counts)
        self._floors = (_INITIAL_ERROR_RATE / (state_counts - 1).clip(1)).repeat(sizes)

        is_impossible = self.log_likelihoods == -np.inf
        finite_logs = np.where(is_impossible, 0, self.log_likelihoods)
        rarest = -min(finite_logs.min(), np.log(self._tables[self._tables > 0].min()))
        self._penalty = _PENALTY_EVENT_COUNT * (rarest + 2)
        total_penalty = self._penalty * bool(is_impossible.any())
        self.max_surprisal = rarest + 1 - finite_logs.sum() + total_penalty
        min_logs = np.minimum.reduceat(finite_logs, build_offsets(dag.state_counts)[:-1])
        can_collapse = (dag.child_counts == 0) & (min_logs >= _MIN_LINEAR_LOG)
        self.graph = _build_graph(self.query, build_offsets(sizes)[inverse], can_collapse)

        self.anchor, self.anchor_entries = find_anchor(self.query), find_anchor_entries(self.query)
        starts = self.graph.state_offsets[self.query.targets]
        self.target_support = ~is_impossible[concatenate_ranges(starts, self.query.result_sizes)]
        table_support = dag.get_table(self.anchor).any(axis=0)
        self.anchor_support = ~is_impossible[self.get_state_slice(self.anchor)] & table_support

    def get_state_slice(self, variable: int) -> slice:
        """Return the range of ``variable`` in an array by state."""
        return slice(*self.graph.state_offsets[variable : variable + 2])

    def build_density(self, beta: float, bias: FloatArray | float = 0) -> Density:
        """Return the density at ``beta``, with the log-weights ``bias`` on the anchor's states."""
        tables, logs = self._tables, self.log_likelihoods
        if beta < 1:
            is_rare = (tables > 0) & (tables < self._floors)
            tables = np.where(is_rare, self._floors * (tables / self._floors) ** beta, tables)
            sums = np.add.reduceat(tables, build_offsets(self._row_lengths)[:-1])
            tables /= sums.repeat(self._row_lengths)
            logs = beta * logs.clip(-self._penalty)
        linear_logs = logs.clip(_MIN_LINEAR_LOG)
        is_possible = logs > -np.inf
        log_weights = np.where(is_possible, logs - linear_logs, 0)
        log_weights[self.get_state_slice(self.anchor)] += bias
        return Density(tables, np.exp(linear_logs) * is_possible, log_weights)


def compute_log_masses(
    path: TemperingPath,
    particles: IntArray,
    island_count: int,
    anchor_logs: FloatArray,
) -> FloatArray:
    """Return the log-weight of each state of each target, shape (``island_count``, states).

    Args:
        particles: Shape (count, variables), in ``island_count`` consecutive groups of equal size.
        anchor_logs: An additional log-weight for each state of the anchor.
    """
    offsets, anchor_states = build_offsets(path.query.result_sizes), particles[:, path.anchor]
    islands = np.arange(island_count).repeat(len(particles) // island_count)
    entries = particles[:, path.query.targets] + offsets[:-1] + offsets[-1] * islands[:, None]
    logs = anchor_logs[anchor_states]
    maximum = logs.max(where=logs > -np.inf, initial=np.finfo(float).min)
    entry_weights = np.exp(logs - maximum).repeat(entries.shape[1])
    totals = np.bincount(entries.ravel(), entry_weights, island_count * offsets[-1]).astype(float)
    masses: FloatArray = log(totals).reshape(island_count, -1) + maximum
    # The weights of the anchor's own states may differ by more than the range of float64.
    anchor_entries = islands * len(anchor_logs) + anchor_states
    totals = np.bincount(anchor_entries, minlength=island_count * len(anchor_logs)).astype(float)
    masses[:, path.anchor_entries] = log(totals).reshape(island_count, -1) + anchor_logs
    return masses


def compute_bias_update(log_masses: FloatArray, bias: FloatArray) -> FloatArray:
    """Return the change of ``bias`` that gives an equal mixture of posterior and uniform.

    Args:
        log_masses: The log-weight of each state of the anchor under ``bias``.
    """
    is_sampled = log_masses > -np.inf
    if not is_sampled.any():
        return np.zeros(len(bias))
    unbiased = log_masses[is_sampled] - bias[is_sampled]
    mixture = (np.exp(unbiased - logsumexp(unbiased)) + 1 / is_sampled.sum()) / 2
    update = np.full(len(bias), -logsumexp(log_masses))
    update[is_sampled] = np.log(mixture) - log_masses[is_sampled]
    return update


def _absorb_evidence_trees(query: InferenceQuery) -> tuple[InferenceQuery, FloatArray]:
    """Repeatedly sum out each childless non-target variable with one parent.

    Returns:
        The remaining query, and its log-likelihoods by state, with a maximum of 0 per variable.
    """
    dag = query.dag
    offsets, observed = build_offsets(dag.state_counts), dag.observed_variables
    sizes = dag.state_counts[observed]
    likelihoods = dag.entries[concatenate_ranges(dag.likelihood_starts[observed], sizes)]
    flat_logs = np.zeros(offsets[-1])
    flat_logs[concatenate_ranges(offsets[observed], sizes)] = log(likelihoods)
    logs = np.split(flat_logs, offsets[1:-1])
    use_counts, is_kept = dag.child_counts, np.ones(len(dag), bool)
    use_counts[query.targets] += 1
    for variable in ((dag.parent_counts == 1) & (dag.rules == 0)).nonzero()[0][::-1].tolist():
        if not use_counts[variable]:
            parent = dag.parents[dag.parent_offsets[variable]]
            logs[parent] += log_matmul(_subtract_max(logs[variable]), dag.get_log_table(variable).T)
            use_counts[parent] -= 1
            is_kept[variable] = False
    kept = is_kept.nonzero()[0]
    return query.extract_subnetwork(kept), np.concatenate([_subtract_max(logs[v]) for v in kept])


def _subtract_max(logs: FloatArray) -> FloatArray:
    return logs - (float(logs.max()) if logs.max() > -np.inf else 0.0)


def _build_graph(
    query: InferenceQuery, table_starts: IntArray, can_collapse: BoolArray
) -> ParticleGraph:
    dag = query.dag
    row_strides = []
    for rule, parents in zip(dag.rules.tolist(), dag.list_parents(), strict=True):
        sizes = dag.state_counts[parents].tolist()
        row_strides += [0 if rule else prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    order = dag.parents.argsort(kind="stable")
    can_collapse[query.targets] = False
    return ParticleGraph(
        state_offsets=build_offsets(dag.state_counts),
        rules=dag.rules,
        thresholds=dag.thresholds,
        table_starts=table_starts,
        is_collapsed=can_collapse,
        child_offsets=build_offsets(dag.child_counts),
        children=np.arange(len(dag)).repeat(dag.parent_counts)[order],
        row_strides=np.array(row_strides, np.int64)[order],
    )
