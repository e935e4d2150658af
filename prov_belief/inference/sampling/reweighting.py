"""The posterior of one target in many variants of a network, from one set of particles.

A variant differs in some tables, in the evidence on one variable, or in a few edges. Each
particle's weight is multiplied by the ratio of its new density to its old one. That is valid only
where the old density covers the new one, so every method returns None for a variant that needs its
own sample.
"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log, logsumexp
from prov_belief.inference.canonical import canonicalize_query
from prov_belief.inference.dag import Dag
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery
from prov_belief.inference.sampling.conditionals import (
    Conditional,
    States,
    Votes,
    build_conditionals,
)
from prov_belief.inference.sampling.cutset import sum_logs_by_label
from prov_belief.inference.sampling.estimates import (
    ISLAND_COUNT,
    RULE_OF_THREE,
    bound_likelihoods,
    compute_half_widths,
    compute_stratum_shifts,
)
from prov_belief.inference.sampling.filtering import FilterSampler
from prov_belief.inference.sampling.hints import TAIL_MARGIN
from prov_belief.inference.sampling.particle_filter import ParticleBatch
from prov_belief.inference.sampling.posteriors import is_annealing_slow

# A variant's belief may be near 1/2, which takes more particles: this many over the tolerance
# squared, if that stays within the limit on draws.
_PARTICLE_FACTOR, _MAX_EXTRA_DRAWS = 4, 1e8
# A ratio may cost no more effective particles than leaves this many.
_MIN_EFFECTIVE_SIZE = 16
_MAX_VARIANT_WORK = 2


class SampledBelief(NamedTuple):
    """The log-odds of a state, and the half-width of the 95% interval of its probability."""

    log_odds: float
    error: float


class PosteriorSample:
    """Weighted particles of every variable that bears on the evidence or on one target."""

    def __init__(self, sampler: FilterSampler, indices: IntArray, state: int) -> None:
        self._indices: list[int] = indices.tolist()
        self._dag, self._target, self._state = sampler.query.dag, sampler.anchor, state
        self._cutset, self._conditionals = sampler.cutset, sampler.filter.conditionals
        self._parents, self._rng = sampler.filter.buffer.parents, sampler.filter.rng
        self._margin = TAIL_MARGIN if sampler.is_heavy_tailed else 1
        self._is_merged = sampler.filter.is_merged
        self._batch = batch = ParticleBatch.from_batches(sampler.batches)
        self._max_variant_draws = (
            _MAX_VARIANT_WORK * len(batch.weights) * sampler.draws_per_particle
        )
        strata, count = batch.cell_strata, self._cutset.stratum_count
        self._log_likelihoods = sum_logs_by_label(batch.cell_logs, strata, count)
        self._cell_weights = np.exp(batch.cell_logs - np.nan_to_num(self._log_likelihoods)[strata])
        self._cell_keys = batch.cell_islands * count + strata
        sizes = np.bincount(strata, batch.cell_sizes, count).clip(1)
        self._log_unseen = sampler.log_gains + np.log(RULE_OF_THREE / sizes)
        self._priors = self._sum_joint_states(self._cutset.log_priors)
        self._joint = self._compute_side_logs(*self._priors)
        logs = logsumexp(self._joint, axis=0)
        self._posterior = np.exp(logs - logsumexp(logs))
        squares = np.add.reduceat(batch.weights**2, batch.cell_offsets[:-1])
        self._effective_size = 1 / ((self._cell_weights * self._posterior[strata]) ** 2 @ squares)
        self._likelihoods = self._sum_cells(np.ones(len(strata)))
        self._votes: dict[int, Votes] = {}
        self._inverse_densities: dict[int, FloatArray] = {}
        self._vote_shares: dict[tuple[int, bytes], FloatArray] = {}
        self._entry_weights: dict[int, FloatArray] = {}

    @classmethod
    def draw(cls, dag: Dag, target: int, state: int, tolerance: float) -> Self | None:
        """Sample ``dag`` for the belief in ``state`` of ``target``; None if no filter can."""
        query, variables = _build_query(dag, target)
        sampler = FilterSampler(query, keeps_all=True)
        if sampler.anchor not in sampler.cutset.states:
            return None
        if not sampler.sample(tolerance, ProgressRange()):
            return None
        sampler.extend(_PARTICLE_FACTOR / tolerance**2, _MAX_EXTRA_DRAWS)
        return cls(sampler, dag.build_index_map(variables[sampler.order]), state)

    @cached_property
    def belief(self) -> SampledBelief | None:
        """The belief in the network as it is."""
        return self._estimate_belief(self._likelihoods, self._joint)

    def sample_variant(self, dag: Dag, target: int, tolerance: float) -> SampledBelief | None:
        """Sample ``dag`` afresh, but for only a few times as long as this sample took.

        Returns None if only annealing can, and is fast. The error may exceed ``tolerance``.
        """
        sampler = FilterSampler(_build_query(dag, target)[0])
        if not (marginals := sampler.sample(tolerance, ProgressRange(), self._max_variant_draws)):
            return SampledBelief(0.0, 1.0) if is_annealing_slow(sampler.query) else None
        log_odds = marginals.logs[self._state] - logsumexp(np.delete(marginals.logs, self._state))
        return SampledBelief(float(log_odds), float(marginals.errors[self._state]))

    def mark_enumerated(self, variables: IntArray) -> BoolArray:
        """Return whether no particle's weight depends on the table of each of ``variables``."""
        return np.isin(np.array(self._indices)[variables], list(self._cutset.states))

    def compute_with_tables(self, tables: Mapping[int, FloatArray]) -> SampledBelief | None:
        """Return the belief if some variables had other ``tables``, each flat and row-major."""
        changes: dict[int, Conditional] = {}
        shared: dict[tuple[Conditional, int], Conditional] = {}
        log_cost = log_peak = 0.0
        for original, entries in tables.items():
            if (variable := self._indices[original]) < 0:
                continue
            old = self._conditionals[variable]
            if (key := (old, entries.ctypes.data)) not in shared:
                shared[key] = old.with_table(
                    entries.reshape(-1, old.gate.state_count), old.likelihood
                )
            changes[variable] = shared[key]
        costs = {new: _compute_log_cost(old, new) for (old, _), new in shared.items()}
        enumerated = {v: changes.pop(v) for v in list(changes) if v in self._cutset.states}
        if not all(map(self._is_symmetric, set(changes.values()))):
            return None
        for new in changes.values():
            if new.likelihood is None or new.fixed_state is None:
                log_cost += costs[new]
            else:
                log_peak += costs[new]
        joint = self._change_cutset(enumerated)
        if joint is None or np.isinf(log_peak) or not self._can_afford(log_cost):
            return None
        if not changes:
            return self._estimate_belief(self._likelihoods, joint)
        likelihoods = self._sum_cells(self._compute_cell_ratios(changes))
        return self._estimate_belief(likelihoods, joint, log_peak + log_cost)

    def compute_with_priors(self, priors: FloatArray) -> list[SampledBelief | None]:
        """Return the belief under each of ``priors``, shape (n, k), of a target without parents."""
        ratios = _divide(
            priors, np.broadcast_to(self._conditionals[self._target].table, priors.shape)
        )
        is_covered = np.isfinite(ratios).all(axis=1)
        logs = self._priors[0] + log(np.where(is_covered[:, None], ratios, 1))
        joints = self._compute_side_logs(logs, self._priors[1])
        # The priors of symmetric answers have the same effect.
        keys = [joint.tobytes() for joint in joints.round(10)]
        beliefs = {
            key: self._estimate_belief(self._likelihoods, joint)
            for key, joint in dict(zip(keys, joints, strict=True)).items()
        }
        return [beliefs[key] if flag else None for key, flag in zip(keys, is_covered, strict=True)]

    def compute_with_evidence(
        self,
        variable: int,
        likelihood: FloatArray | None,
        table: FloatArray | None,
        cuts: Sequence[int],
    ) -> SampledBelief | None:
        """Return the belief if the childless, observed ``variable`` had another ``likelihood``.

        Args:
            table: Its new table, if that changes too.
            cuts: Roots whose children read ``variable`` in their place. It is then unobserved.
        """
        variable = self._indices[variable]
        if variable < 0 or self._children[variable]:
            return None
        old, inputs = self._conditionals[variable], self._get_inputs(variable)
        cuts = [self._indices[cut] for cut in cuts if self._indices[cut] >= 0]
        readers = sorted({child for cut in cuts for child in self._children[cut]})
        if not self._cutset.states.keys().isdisjoint([variable, *cuts, *readers]):
            return None
        if table is not None and table.size != self._dag.table_sizes[variable]:
            return None
        table = self._dag.get_table(variable) if table is None else table
        new = old.with_table(table, likelihood)
        log_peak = float(np.max(log(_divide(new.factors, old.factors))))
        log_cost = max(
            (_compute_log_range(self._conditionals[r], self._conditionals[r]) for r in readers),
            default=0,
        )
        if np.isinf(log_peak) or not self._can_afford(log_cost) or not self._is_symmetric(new):
            return None
        log_peak += log_cost  # One particle may have both the rare inputs and the rare readers.
        if old.is_voting and old.fixed_state is not None and not readers:
            ratios = self._compute_voting_ratios(variable, new)
            return self._estimate_belief(
                self._sum_cells(self._average_by_cell(ratios)), self._joint, log_peak
            )
        size = len(self._batch.weights)
        ratios = (
            self._compute_reader_ratios(new, inputs, cuts, readers)
            if readers
            else new.compute_factors(inputs, size)
        )
        ratios = _divide(ratios, old.compute_factors(inputs, size))
        return self._estimate_belief(
            self._sum_cells(self._average_by_cell(ratios)), self._joint, log_peak
        )

    def compute_with_network(self, dag: Dag, originals: IntArray) -> SampledBelief | None:
        """Return the belief in a connected ``dag`` that shares most variables with the sampled one.

        Args:
            originals: For each variable, the one whose states it takes, or -1 to draw new states.
        """
        conditionals, parents = build_conditionals(dag), dag.list_parents()
        matches, are_equal = (
            self._match_variables(conditionals, originals),
            cache(_have_equal_tables),
        )
        changed = [
            variable
            for variable, match in enumerate(matches)
            # The order of a gate's inputs has no effect.
            for normalize in [sorted if dag.rules[variable] else list]
            if match < 0
            or normalize(matches[p] for p in parents[variable]) != normalize(self._parents[match])
            or not are_equal(conditionals[variable], self._conditionals[match])
        ]
        enumerated, kept = self._cutset.states.keys(), set(matches) - {matches[v] for v in changed}
        # Of the enumerated variables, a particle has the states only of those that others read.
        unread = {v for v in enumerated if enumerated >= set(self._children[v])}
        if self._is_merged is not None or not enumerated <= kept:
            return None
        if any(matches[parent] in unread for v in changed for parent in parents[v]):
            return None
        removed = [v for v in self._connected_observed if v not in kept]
        # As with the readers of a cut variable, one particle seldom has several rare ratios.
        pairs = (
            (self._conditionals[matches[v]], conditionals[v]) for v in changed if matches[v] >= 0
        )
        log_peak = max((_compute_log_range(old, new) for old, new in pairs), default=0)
        for variable in set(removed).difference(matches):
            log_peak -= log(self._conditionals[variable].factors).min()
        if not self._can_afford(log_peak) or any(self._children[v] for v in removed):
            return None

        size = len(self._batch.weights)
        states = {v: self._batch.states[match] for v, match in enumerate(matches) if match >= 0}
        ratios = np.ones(size)
        for variable in removed:
            ratios /= self._conditionals[variable].compute_factors(self._get_inputs(variable), size)
        for variable in changed:
            new, match = conditionals[variable], matches[variable]
            inputs = [states[parent] for parent in parents[variable]]
            if new.likelihood is not None:
                if dag.child_counts[variable]:
                    return None
                ratios *= new.compute_factors(inputs, size)
            elif match < 0:
                states[variable] = new.draw_states(
                    new.select_rows(inputs, size, self._rng), self._rng
                )
            else:
                old = self._conditionals[match]
                ratios *= new.compute_probabilities(inputs, states[variable])
                ratios /= old.compute_probabilities(self._get_inputs(match), states[variable])
        likelihoods = self._sum_cells(self._average_by_cell(ratios))
        return self._estimate_belief(likelihoods, self._joint, log_peak)

    def _match_variables(self, conditionals: list[Conditional], originals: IntArray) -> list[int]:
        """Return the sampled variable whose states each of ``conditionals`` can take, or -1."""
        matches, available = [], self._connected.copy()
        for new, original in zip(conditionals, originals.tolist(), strict=True):
            match = self._indices[original] if original >= 0 else -1
            old = self._conditionals[match]
            is_valid = match in available and old.gate.state_count == new.gate.state_count
            is_valid &= np.array_equal(old.likelihood, new.likelihood)  # type: ignore[arg-type]
            matches.append(match if is_valid else -1)
            available.discard(matches[-1])
        return matches

    @cached_property
    def _connected(self) -> set[int]:
        labels = self._dag.label_components()
        return set((labels == labels[self._target]).nonzero()[0].tolist())

    @cached_property
    def _connected_observed(self) -> list[int]:
        return sorted(self._connected.intersection(self._dag.observed_variables.tolist()))

    def _compute_reader_ratios(
        self, source: Conditional, inputs: list[States], cuts: list[int], readers: list[int]
    ) -> FloatArray:
        """Return the factor by which ``readers`` change if they read ``source`` for ``cuts``."""
        states, size = self._batch.states, len(self._batch.weights)
        options: list[tuple[States, FloatArray]] = []
        if source.gate.state_count == 2:
            for state in range(2):
                column = np.full(size, state, np.uint8)
                options.append((column, source.compute_probabilities(inputs, column)))
        else:
            rows = source.select_rows(inputs, size, self._rng)
            options.append((source.draw_states(rows, self._rng), np.ones(size)))
        for reader in readers:
            conditional = self._conditionals[reader]
            old = conditional.compute_probabilities(self._get_inputs(reader), states[reader])
            for column, ratios in options:
                changed = [column if p in cuts else states[p] for p in self._parents[reader]]
                ratios *= _divide(conditional.compute_probabilities(changed, states[reader]), old)
        return np.asarray(sum(ratios for _, ratios in options))

    def _is_symmetric(self, conditional: Conditional) -> bool:
        """Return whether the table of ``conditional`` treats the merged answers alike."""
        if self._is_merged is None:
            return True
        norms = np.einsum("rs,rs->s", conditional.table, conditional.table)[self._is_merged]
        return bool(np.allclose(norms, norms[:1], 1e-9, 0))

    def _can_afford(self, log_cost: float) -> bool:
        return bool(log_cost <= np.log(max(1.0, float(self._effective_size) / _MIN_EFFECTIVE_SIZE)))

    @cached_property
    def _children(self) -> list[list[int]]:
        return self._dag.list_children()

    def _get_inputs(self, variable: int) -> list[States]:
        return [self._batch.states[parent] for parent in self._parents[variable]]

    def _average_by_cell(self, ratios: FloatArray) -> FloatArray:
        return np.add.reduceat(self._batch.weights * ratios, self._batch.cell_offsets[:-1])

    def _sum_cells(self, ratios: FloatArray) -> FloatArray:
        """Return each island's part in the new P(evidence | stratum), over the old total."""
        size = ISLAND_COUNT * self._cutset.stratum_count
        sums = np.bincount(self._cell_keys, self._cell_weights * ratios, size)
        return np.asarray(sums.reshape(ISLAND_COUNT, -1), float)

    def _compute_cell_ratios(self, changes: Mapping[int, Conditional]) -> FloatArray:
        """Return the mean ratio of the new density to the old one in each cell."""
        batch, cell_count = self._batch, len(self._cell_keys)
        ratios = np.ones(1)
        for variable, new in changes.items():
            old, inputs, states = (
                self._conditionals[variable],
                self._get_inputs(variable),
                batch.states[variable],
            )
            if old.is_voting:
                ratios = ratios * self._compute_voting_ratios(variable, new)
                continue
            by_entry = _divide(new.table, old.table).ravel()
            if len(changes) == 1 and cell_count * len(by_entry) < len(states):
                if variable not in self._entry_weights:
                    keys = np.arange(cell_count).repeat(batch.cell_sizes) * len(by_entry)
                    keys += old.compute_entries(inputs, states)
                    weights = np.bincount(keys, batch.weights, cell_count * len(by_entry))
                    self._entry_weights[variable] = weights.reshape(cell_count, -1).astype(float)
                return self._entry_weights[variable] @ by_entry
            ratios = ratios * by_entry.take(old.compute_entries(inputs, states))
        return self._average_by_cell(ratios)

    def _compute_voting_ratios(self, variable: int, new: Conditional) -> FloatArray:
        old = self._conditionals[variable]
        states = (
            self._batch.states[variable]
            if old.fixed_state is None or old.likelihood is None
            else None
        )
        if variable not in self._votes:
            self._votes[variable] = old.count_votes(self._get_inputs(variable))
            densities = self._average_entries(variable, old, states)
            self._inverse_densities[variable] = _divide(np.sign(densities), densities)
        return self._inverse_densities[variable] * self._average_entries(variable, new, states)

    def _average_entries(
        self, variable: int, conditional: Conditional, states: States | None
    ) -> FloatArray:
        """Return each particle's density of ``states``, or else of the evidence, at a gate."""
        votes, factors = self._votes[variable], conditional.factors
        if states is not None:
            return votes.average_entries(conditional.table, states)
        low, high, is_high = factors.min(), factors.max(), factors > factors.min()
        if (factors[is_high] < high).any():
            return votes.average_entries(factors)
        if low == high:
            return np.full(len(votes.rows), low)
        # Under a symmetric table, the density is linear in the votes for the stated answer.
        if (key := (variable, is_high.tobytes())) not in self._vote_shares:
            self._vote_shares[key] = votes.average_entries(is_high.astype(float))
        return np.asarray(low + (high - low) * self._vote_shares[key])

    def _change_cutset(self, changes: Mapping[int, Conditional]) -> FloatArray | None:
        """Return ``_compute_side_logs`` after ``changes``; None if they allow new joint states."""
        if not changes:
            return self._joint
        ratios = {v: _divide(new.table, self._conditionals[v].table) for v, new in changes.items()}
        if any(np.isinf(ratio).any() for ratio in ratios.values()):
            return None
        logs, states = self._cutset.log_priors, self._cutset.states
        for variable, new in changes.items():
            inputs, old = [states[p] for p in self._parents[variable]], self._conditionals[variable]
            pair = (c.compute_probabilities(inputs, states[variable]) for c in (new, old))
            logs = logs + log(_divide(*pair))
        return self._compute_side_logs(*self._sum_joint_states(logs))

    def _sum_joint_states(self, log_priors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return log P(target), shape (k,), and P(stratum | target), shape (k, strata)."""
        count = int(self._dag.state_counts[self._target])
        return self._cutset.sum_joint_states(self._target, count, log_priors)

    def _compute_side_logs(self, log_priors: FloatArray, fractions: FloatArray) -> FloatArray:
        """Return log P(is the target in its state, stratum, evidence), shape (..., 2, strata)."""
        is_true = np.arange(log_priors.shape[-1]) == self._state
        logs = np.where([~is_true, is_true], log_priors[..., None, :], -np.inf)
        scales = logs.max(axis=-1, keepdims=True)
        priors = np.exp(logs - np.nan_to_num(scales)) @ fractions
        return np.asarray(log(priors) + scales + self._log_likelihoods)

    @cached_property
    def _log_factors(self) -> FloatArray:
        return bound_likelihoods(log(self._likelihoods), self._log_unseen)

    def _estimate_belief(
        self,
        likelihoods: FloatArray,
        joint: FloatArray,
        log_peak: float = -np.inf,
    ) -> SampledBelief | None:
        """Estimate the belief by the jackknife over the islands.

        Args:
            likelihoods: As ``_sum_cells`` returns them.
            joint: As ``_compute_side_logs`` returns it.
            log_peak: The log of the largest ratio that a particle yet to be drawn could have.
        """
        mean_ratio = likelihoods.sum(axis=0) @ self._posterior
        if not 0 < mean_ratio < np.inf or not self._can_afford(
            log_peak - float(np.log(mean_ratio))
        ):
            return None
        scales = joint.max(axis=1)
        by_stratum = np.exp(joint - np.nan_to_num(scales)[:, None])
        masses = likelihoods @ by_stratum.T
        totals = masses.sum(axis=0)
        if not totals.all():  # The sample cannot prove that a side is impossible.
            return None
        sides = log(totals) + scales
        probabilities = np.exp(sides - np.logaddexp(*sides))
        shares = masses / totals * probabilities
        remaining = (probabilities - shares).clip(0)
        noise = compute_half_widths(remaining[:, 1] / remaining.sum(axis=1).clip(1e-300))
        logs = joint + log(likelihoods.sum(axis=0)) - np.logaddexp(*sides)
        log_masses = np.logaddexp(*logs)
        shifts = compute_stratum_shifts(
            log_masses,
            self._log_factors
            if likelihoods is self._likelihoods
            else bound_likelihoods(log(likelihoods), self._log_unseen),
        )
        differences = np.exp(logs[1] - np.nan_to_num(log_masses)) - probabilities[1]
        floor = RULE_OF_THREE / len(self._batch.weights)
        error = np.linalg.norm([noise, floor, np.linalg.norm(differences * shifts)])
        return SampledBelief(float(sides[1] - sides[0]), min(self._margin * float(error), 1.0))


def _build_query(dag: Dag, target: int) -> tuple[InferenceQuery, IntArray]:
    """Return the canonical query for ``target``, and the variable of ``dag`` at each index."""
    variables = dag.find_ancestors(np.append(dag.observed_variables, target))
    query = InferenceQuery(dag, np.array([target]), np.zeros(len(dag), np.int64), Goal.POSTERIORS)
    query, _, order = canonicalize_query(query.extract_subnetwork(variables))
    return query, variables[order]


def _divide(new: FloatArray, old: FloatArray) -> FloatArray:
    """Return ``new / old``, which is infinite where only ``old`` is 0, and 0 where both are."""
    if old.all():
        return new / old
    return np.divide(new, old, out=np.where(new > 0, np.inf, 0), where=old > 0)


def _have_equal_tables(first: Conditional, second: Conditional) -> bool:
    return first.gate == second.gate and np.array_equal(first.table, second.table)


def _compute_log_range(old: Conditional, new: Conditional) -> float:
    """Return the log of the largest ratio of a density under ``new`` to one under ``old``."""
    return float(log(_divide(new.table.max(axis=0), old.table.min(axis=0))).max())


def _compute_log_cost(old: Conditional, new: Conditional) -> float:
    """Return the log of the largest ratio of a fixed state, or else of its largest mean square."""
    if new.likelihood is not None and new.fixed_state is not None:
        return float(log(_divide(new.factors, old.factors)).max())
    return float(log(_divide(new.table**2, old.table).sum(axis=1)).max())
