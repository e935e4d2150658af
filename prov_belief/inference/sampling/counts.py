"""Expected counts for EM in a component that is too wide to differentiate exactly.

One set of particles is reweighted from iteration to iteration, so EM maximizes a smooth function
and converges. It is drawn again once the tables have moved too far from those that it came from.
"""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, log, logsumexp
from prov_belief.inference.canonical import canonicalize_query
from prov_belief.inference.dag import Dag
from prov_belief.inference.gates import build_count_selector
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery
from prov_belief.inference.sampling.conditionals import Conditional, States, build_conditionals
from prov_belief.inference.sampling.cutset import sum_logs_by_label
from prov_belief.inference.sampling.estimates import compute_effective_size
from prov_belief.inference.sampling.filtering import FilterSampler
from prov_belief.inference.sampling.particle_filter import ParticleBatch

_PARTICLE_COUNT, _MAX_DRAWS = 2**15, 2e7
# Particles are drawn again when reweighting leaves less than this fraction of their effective size.
_MIN_EFFECTIVE_FRACTION = 0.3


class ExpectedCounts(NamedTuple):
    """The posteriors of each variable's table entries, row-major, and of its states."""

    tables: dict[int, FloatArray]
    states: dict[int, FloatArray]
    log_evidence: float


class CountSampler:
    """Estimates the counts in networks with the structure of the connected ``dag``."""

    def __init__(self, dag: Dag) -> None:
        is_free_root = (dag.parent_counts == 0) & (dag.find_fixed_states() < 0)
        self._anchor = is_free_root.argmax(keepdims=True)
        self._particles: _Particles | None = None

    def estimate_counts(self, dag: Dag) -> ExpectedCounts | None:
        """Return the counts under the tables of ``dag``; None if no filter is reliable for it."""
        if self._particles and (counts := self._particles.estimate_counts(dag)):
            return counts
        query = InferenceQuery(dag, self._anchor, np.zeros(len(dag), np.int64), Goal.POSTERIORS)
        query, _, order = canonicalize_query(query)
        sampler = FilterSampler(query, keeps_all=True, can_merge=False)
        # A tolerance of 1 runs just the pilot, which tests the filter.
        if not sampler.sample(1, ProgressRange()):
            return None
        sampler.extend(_PARTICLE_COUNT, _MAX_DRAWS)
        self._particles = _Particles(sampler, order[sampler.order])
        return self._particles.estimate_counts(dag)


class _Particles:
    """The particles of ``sampler``, whose variable ``i`` is ``order[i]`` of the caller's."""

    def __init__(self, sampler: FilterSampler, order: IntArray) -> None:
        self._order, self._cutset = order, sampler.cutset
        self._parents = sampler.filter.buffer.parents
        batch = ParticleBatch.from_batches(sampler.batches)
        self._strata = batch.cell_strata.repeat(batch.cell_sizes)
        # The cutset's variables take their states from its joint states, not from the particles.
        self._states = batch.states
        self._sampled = [v for v in range(len(order)) if v not in self._cutset.states]
        conditionals = sampler.filter.conditionals
        logs = log(batch.weights) + batch.cell_logs.repeat(batch.cell_sizes)
        densities = self._sum_log_densities(conditionals, self._sampled, batch.states, len(logs))
        self._log_ratios = np.where(densities > -np.inf, logs - np.nan_to_num(densities), -np.inf)
        self._effective_size = compute_effective_size(
            logs + self._cutset.stratum_log_priors[self._strata]
        )

    def estimate_counts(self, dag: Dag) -> ExpectedCounts | None:
        """Return the counts in ``dag``; None if the particles do not cover its posterior."""
        dag, cutset = dag.extract_subnetwork(self._order), self._cutset
        conditionals = build_conditionals(dag)
        joint_logs = self._sum_log_densities(
            conditionals, list(cutset.states), cutset.states, len(cutset.strata)
        )
        logs = self._log_ratios + self._sum_log_densities(
            conditionals, self._sampled, self._states, len(self._strata)
        )
        priors = sum_logs_by_label(joint_logs, cutset.strata, cutset.stratum_count)
        joint_logs += sum_logs_by_label(logs, self._strata, cutset.stratum_count)[cutset.strata]
        logs += priors[self._strata]
        if compute_effective_size(logs) <= _MIN_EFFECTIVE_FRACTION * self._effective_size:
            return None
        counts = ExpectedCounts({}, {}, float(logsumexp(logs)))
        for variables, states, log_weights in (
            (list(cutset.states), cutset.states, joint_logs),
            (self._sampled, self._states, logs),
        ):
            weights = np.exp(log_weights - counts.log_evidence)
            for variable in variables:
                inputs = [states[parent] for parent in self._parents[variable]]
                table = _count_entries(
                    conditionals[variable],
                    dag.get_table(variable),
                    inputs,
                    states[variable],
                    weights,
                )
                original = int(self._order[variable])
                counts.tables[original], counts.states[original] = table.ravel(), table.sum(axis=0)
        return counts

    def _sum_log_densities(
        self,
        conditionals: list[Conditional],
        variables: list[int],
        states: dict[int, States],
        size: int,
    ) -> FloatArray:
        """Return the log-probability of the ``states`` and the evidence of ``variables``."""
        total, log_tables = np.zeros(size), {}
        for variable in variables:
            conditional, inputs = (
                conditionals[variable],
                [states[p] for p in self._parents[variable]],
            )
            likelihood = (
                np.ones(conditional.gate.state_count)
                if conditional.likelihood is None
                else conditional.likelihood
            )
            if conditional.is_voting:
                total += log(
                    conditional.count_votes(inputs).average_entries(
                        conditional.table * likelihood, states[variable]
                    )
                )
                continue
            if conditional not in log_tables:
                log_tables[conditional] = log(conditional.table * likelihood)
            total += log_tables[conditional].take(
                conditional.compute_entries(inputs, states[variable])
            )
        return total


def _count_entries(
    conditional: Conditional,
    table: FloatArray,
    inputs: list[States],
    states: States,
    weights: FloatArray,
) -> FloatArray:
    """Return the posterior of (selected row, state), in the shape of the stored ``table``."""
    if conditional.is_voting:
        rows, tied, votes, shares = conditional.count_votes(inputs)
        shares *= table[votes, states[tied]]
        shares *= weights[tied] / shares.sum(axis=0).clip(1e-300)
        untied = weights.copy()
        untied[tied] = 0
        entries = np.append(rows, votes).astype(np.int64) * len(table)
        entries += np.append(states, np.tile(states[tied], len(votes)))
        return np.asarray(
            np.bincount(entries, np.append(untied, shares), table.size).reshape(table.shape), float
        )
    counts = np.bincount(
        conditional.compute_entries(inputs, states), weights, conditional.table.size
    )
    by_row = np.asarray(counts.reshape(conditional.table.shape), float)
    if not conditional.is_counting:
        return by_row
    selector = build_count_selector(conditional.gate)
    return np.asarray(table * (selector.T @ (by_row / conditional.table.clip(1e-300))))
