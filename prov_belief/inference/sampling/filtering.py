"""Posteriors from batches of a particle filter, which adapt to the strata that matter."""

from collections.abc import Sequence

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, build_offsets, log, logsumexp
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import InferenceQuery, Marginals
from prov_belief.inference.sampling.cutset import sum_logs_by_label
from prov_belief.inference.sampling.error_patterns import ErrorPatterns, select_error_candidates
from prov_belief.inference.sampling.estimates import (
    ISLAND_COUNT,
    RULE_OF_THREE,
    bound_likelihoods,
    compute_min_error,
    compute_stratum_shifts,
    estimate_marginals,
    find_anchor,
    find_anchor_entries,
)
from prov_belief.inference.sampling.hints import TAIL_MARGIN
from prov_belief.inference.sampling.ordering import order_by_first_use
from prov_belief.inference.sampling.particle_filter import ParticleBatch, ParticleFilter
from prov_belief.inference.sampling.unseen_events import UnseenEventBound

MAX_DRAWS = 1e10
"""The limit on particles times variables, at one or two nanoseconds each."""

_PILOT_ISLAND_SIZE, _MIN_ISLAND_SIZE, _MAX_ISLAND_SIZE = 128, 32, 2**12
_MAX_BATCH_BYTES, _MAX_KEPT_BYTES = 2**27, 2**26
# With fewer particles, reweighting is too imprecise and each variant needs its own sample.
_MIN_KEPT_PARTICLES = ISLAND_COUNT * _PILOT_ISLAND_SIZE
# An observation, or a target outside the cutset, costs as much as this many draws.
_DRAWS_PER_WEIGHTING = 8
_MAX_GROWTH, _SHORTFALL_FACTOR, _DEGENERATE_GROWTH_RANGE = 16, 1.5, (2, 8)
_MASS_EXPONENT, _UNIFORM_FRACTION, _DEMAND_WEIGHT = 0.6, 0.1, 6
# The filter is rejected if joint changes could multiply the evidence by more than e to this.
_MAX_LOG_EXCESS = 5
# With rare events, evidence that is less likely than e to minus this leaves the log-odds unknown.
_MAX_RARE_LOG_GAIN = 8
_MAX_LOG_GAIN = 200
# Or if a joint error could multiply it by more than e to this, over the number of particles.
_MAX_JOINT_ERROR_LOG_GAIN, _MIN_MEASURED_COUNT = 10, 256
# A larger network would take minutes to anneal, so a joint error only widens its error.
_MAX_REJECTED_EDGES = 2000
# The fraction of the draws that is used if all of them would leave this many tolerances of noise.
_SHORT_RUN_FRACTION, _MAX_NOISE_RATIO = 1 / 5, 2
_DRAWS_PER_CATEGORICAL_VARIABLE = 6


class FilterSampler:
    """Accumulates the batches for one query.

    Attributes:
        batches: The latest batch, with the states of the targets. If ``keeps_all``, as many batches
            as fit in memory, but at least ``_MIN_KEPT_PARTICLES``, with all variables' states.
        order: The index in the given query of each variable of ``query``.
        allocation: The fraction of the latest batch in each stratum.
        is_heavy_tailed: Whether hints, or a few heavy islands in any batch so far, suggest that
            the jackknife understates the error.
    """

    def __init__(
        self, query: InferenceQuery, keeps_all: bool = False, can_merge: bool = True
    ) -> None:
        anchor = find_anchor(query)
        self.order = order_by_first_use(query, anchor)
        self.query = query = query.extract_subnetwork(self.order)
        self.anchor, dag = int((self.order == anchor).argmax()), query.dag
        self.filter = ParticleFilter(
            dag,
            self.anchor,
            range(len(dag)) if keeps_all else query.targets.tolist(),
            can_merge and len(query.targets) == 1,
        )
        self.cutset, self._unseen_events = self.filter.cutset, UnseenEventBound(self.filter)
        self._offsets = build_offsets(query.result_sizes)
        self._masses = np.full((ISLAND_COUNT, self._offsets[-1]), -np.inf)
        self._island_logs = np.full((ISLAND_COUNT, self.cutset.stratum_count), -np.inf)
        # By stratum: the sum of the weights, and the expected number of particles.
        self._log_sums = np.full(self.cutset.stratum_count, -np.inf)
        self._counts = np.zeros(self.cutset.stratum_count)
        self._island_size = 0
        self._is_possible = np.concatenate([self._mark_support(v) for v in query.targets.tolist()])
        self._log_gains, self._joint_error_gains, self._log_excess = np.zeros(
            (3, len(self._counts))
        )
        self._error_patterns: ErrorPatterns | None = None
        self.is_heavy_tailed = bool(self.filter.hints)
        self._probabilities_by_target = {
            target: self.cutset.condition_on_strata(target, int(dag.state_counts[target]))
            for target in query.targets.tolist()
            if target in self.cutset.states
        }
        self.batches: list[ParticleBatch] = []
        self._max_kept_size = _MAX_KEPT_BYTES / len(dag) if keeps_all else 0
        self._min_kept_size = _MIN_KEPT_PARTICLES if keeps_all else 1
        self.allocation = _mix_allocations([self.cutset.stratum_log_priors / 2], 0.5)
        weighting_count = len(self.filter.observed) + len(query.targets)
        self.draws_per_particle = len(dag) + len(dag.parents) / 8
        self.draws_per_particle += _DRAWS_PER_CATEGORICAL_VARIABLE * (dag.state_counts > 2).sum()
        self.draws_per_particle += _DRAWS_PER_WEIGHTING * weighting_count
        affordable = _MAX_BATCH_BYTES / (ISLAND_COUNT * self.filter.buffer.max_live_count)
        self.max_island_size = np.clip(affordable, _MIN_ISLAND_SIZE, _MAX_ISLAND_SIZE)

    @property
    def log_gains(self) -> FloatArray:
        """By stratum, the log-weight over the mean that a particle yet to be drawn may have."""
        # The rule of three limits the joint errors of all strata together, not those of each.
        logs = (
            self._compute_stratum_log_posteriors() + self._joint_error_gains - np.log(self._counts)
        )
        overlap = logsumexp(2 * logs) / 2 - logs.max() if logs.max() > -np.inf else 0
        gains = np.maximum(self._log_gains, self._joint_error_gains - overlap)
        return np.maximum(gains, self._compute_pattern_gains())

    def _sample_error_patterns(self) -> None:
        deficits = self._unseen_events.compute_deficits(self.batches[-1].log_predictions)
        posteriors = self._compute_stratum_log_posteriors()
        variables = select_error_candidates(self.filter, deficits, posteriors)
        if variables and self._is_reliable():
            allocation = self._choose_allocation()
            self._error_patterns = ErrorPatterns.from_filter(self.filter, variables, allocation)

    def _compute_pattern_gains(self) -> FloatArray:
        """Return the ``log_gains`` at which the rule of three covers the rare error patterns."""
        if self._error_patterns is None:
            return np.zeros(len(self._counts))
        estimates = self._log_sums - np.log(self._counts)
        logs = self._error_patterns.bound_missing_masses(self._counts, estimates)
        logs += np.log(self._counts / RULE_OF_THREE)
        gains = np.subtract(logs, estimates, np.zeros(len(logs)), where=estimates > -np.inf)
        return np.asarray(gains.clip(0))

    def _mark_support(self, target: int) -> BoolArray:
        """Return whether the cutset, or else its own evidence, allows each state of ``target``."""
        conditional = self.filter.conditionals[target]
        if target in self.cutset.states:
            return (
                np.bincount(self.cutset.states[target], minlength=conditional.gate.state_count) > 0
            )
        likelihood = 1 if conditional.likelihood is None else conditional.likelihood
        return np.asarray(conditional.table.max(axis=0) * likelihood > 0)

    def sample(
        self, tolerance: float, progress: ProgressRange, max_draws: float = MAX_DRAWS
    ) -> Marginals | None:
        """Sample until within ``tolerance``, or until ``max_draws`` would not suffice.

        Returns None if the filter may have missed an explanation of the evidence.
        """
        max_size = max_draws / (ISLAND_COUNT * self.draws_per_particle)
        # The pilot has a particle in every stratum.
        pilot_size = max(_PILOT_ISLAND_SIZE, 4 * self.cutset.stratum_count / ISLAND_COUNT)
        self._add_batch(pilot_size)
        self._sum_enumerated_targets()
        self._sample_error_patterns()
        done_fraction = 0.0
        while self._is_reliable():
            marginals, size = self._estimate_marginals(), self._island_size
            noise = marginals.errors.max()
            self._add_margins(marginals)
            # The margins fall with the number of particles, and the noise with its root.
            error = marginals.errors.max()
            margin = max(0, error**2 - noise**2) ** 0.5
            growth = 1.1 * ((noise / tolerance) ** 2 + margin / tolerance)
            is_reachable = size * (noise / (_MAX_NOISE_RATIO * tolerance)) ** 2 < max_size
            limit = max_size * (1 if is_reachable else _SHORT_RUN_FRACTION)
            if error <= tolerance or size * 1.1 > limit:
                return marginals
            step = min(growth, _MAX_GROWTH if size < self.max_island_size / 4 else 3)
            shortfalls = self._compute_shortfalls(tolerance)
            if shortfalls is not None:
                step = min(step, 1 + _SHORTFALL_FACTOR * shortfalls.sum() / self._counts.sum())
            required = min(limit, size * max(step, 1.3))
            next_fraction = max(done_fraction, min(required / (size * growth), 0.99))
            self.allocation = self._choose_allocation(shortfalls)
            self._add_batches(required - size, progress.select(done_fraction, next_fraction))
            self._sum_enumerated_targets()
            done_fraction = next_fraction
        return None

    def extend(self, particle_count: float, max_draws: float) -> None:
        """Sample on until ``batches`` has ``particle_count``, or as many as take ``max_draws``."""
        limit = min(particle_count, max_draws / self.draws_per_particle, self._max_kept_size)
        self.allocation = self._choose_allocation()
        self._add_batches(max(0, limit - self._kept_size) / ISLAND_COUNT, ProgressRange())

    @property
    def _kept_size(self) -> int:
        return sum(len(batch.weights) for batch in self.batches)

    def _add_batches(self, island_size: float, progress: ProgressRange) -> None:
        batch_count = int(np.ceil(island_size / self.max_island_size))
        for index in range(batch_count):
            self._add_batch(island_size / batch_count)
            progress.report((index + 1) / batch_count)

    def _add_batch(self, island_size: float) -> None:
        """Run a batch of about ``island_size`` particles per island."""
        size, cutset = 8 * int(np.ceil(max(island_size, _MIN_ISLAND_SIZE) / 8)), self.cutset
        self.batches.append(batch := self.filter.run_batch(self.allocation, size))
        while (
            self._kept_size > self._max_kept_size
            and self._kept_size - len(self.batches[0].weights) >= self._min_kept_size
        ):
            del self.batches[0]
        self._island_size += size
        self._counts += ISLAND_COUNT * size * self.allocation
        sums = sum_logs_by_label(batch.cell_logs, batch.cell_strata, cutset.stratum_count)
        self._log_sums = np.logaddexp(self._log_sums, sums)

        self._update_gains(batch, sums)
        cells = batch.cell_islands, batch.cell_strata
        self._island_logs[cells] = np.logaddexp(self._island_logs[cells], batch.cell_logs)
        if len(self._probabilities_by_target) < len(self.query.targets):
            logs = cutset.stratum_log_priors - np.log(self.allocation)
            self._count_targets(batch, batch.cell_logs + logs[batch.cell_strata])

    def _update_gains(self, batch: ParticleBatch, log_sums: FloatArray) -> None:
        """Bound the unseen events in the strata of ``batch``, whose weights total ``log_sums``."""
        bound, log_counts = self._unseen_events, np.log(self._counts)
        sizes = np.bincount(batch.cell_strata, batch.cell_sizes, len(log_counts))
        is_present, deficits = sizes > 0, bound.compute_deficits(batch.log_predictions)
        np.copyto(self._log_gains, bound.compute_log_gains(deficits), where=is_present)
        # The deficits are those of this batch, so gains are relative to its own estimates.
        offsets = log_sums - np.log(sizes.clip(1)) - np.nan_to_num(self._log_sums) + log_counts
        offsets[log_sums == -np.inf] = 0
        np.copyto(self._log_excess, bound.compute_log_excess(deficits) + offsets, where=is_present)
        reversals = bound.compute_reversal_gains(batch.log_predictions)
        posteriors = np.exp(self._compute_stratum_log_posteriors())
        gains = bound.joint_errors.compute_log_gains(deficits, reversals, log_counts, posteriors)
        if self.filter.hints:  # They supply the answer, so a joint error is that much likelier.
            gains = (gains - np.log(self.query.dag.state_counts[self.anchor])).clip(0)
        # The other strata are compared with the best one, which this batch may underestimate.
        best = (self._log_sums - log_counts).argmax()
        gains[(gains > 0) & (np.arange(len(gains)) != best)] -= min(0, offsets[best])
        np.copyto(self._joint_error_gains, gains + offsets, where=is_present)

    def _count_targets(self, batch: ParticleBatch, cell_logs: FloatArray) -> None:
        """Add the particles of ``batch`` to the masses of the targets outside the cutset."""
        scale = cell_logs.max(initial=np.finfo(float).min)
        weights = batch.weights * np.exp(cell_logs - scale).repeat(batch.cell_sizes)
        islands = batch.cell_islands.repeat(batch.cell_sizes)
        for target, masses in self._list_target_masses():
            if target not in self.cutset.states:
                keys = islands * masses.shape[1] + batch.states[target]
                sums = np.asarray(np.bincount(keys, weights, masses.size), float)
                np.logaddexp(masses, log(sums).reshape(masses.shape) + scale, out=masses)

    def _sum_enumerated_targets(self) -> None:
        logs = self._island_logs + np.log(ISLAND_COUNT * self._island_size / self._counts)
        for target, masses in self._list_target_masses():
            if target in self.cutset.states:
                masses[:] = self.cutset.compute_log_masses(target, masses.shape[1], logs)

    def _list_target_masses(self) -> list[tuple[int, FloatArray]]:
        """Return each target with a view of log P(its state, evidence), shape (islands, states)."""
        views = np.split(self._masses, self._offsets[1:-1], axis=1)
        return list(zip(self.query.targets.tolist(), views, strict=True))

    def _compute_stratum_log_posteriors(self) -> FloatArray:
        logs = self.cutset.stratum_log_priors + self._log_sums - np.log(self._counts)
        return np.asarray(logs - np.nan_to_num(logsumexp(logs)))

    def _choose_allocation(self, shortfalls: FloatArray | None = None) -> FloatArray:
        """Favor the strata that decide the anchor's likeliest state, and those of its log-odds.

        With ``shortfalls``, most particles go to the strata that lack them.
        """
        masses = [logs := self._compute_stratum_log_posteriors()]
        if (probabilities := self._probabilities_by_target.get(self.anchor)) is not None:
            others = np.delete(probabilities, (probabilities @ np.exp(logs)).argmax(), axis=0)
            masses.append(logs + log(others.sum(axis=0)))
        mixed = [*(_MASS_EXPONENT * m for m in masses), masses[0]]
        # The bound on the particles yet to be drawn is least with the root of mass times gain.
        gains = np.maximum(self._log_gains.clip(max=_MAX_RARE_LOG_GAIN), self._joint_error_gains)
        mixed.append((masses[-1] + np.maximum(gains, self._compute_pattern_gains())) / 2)
        if shortfalls is not None:
            mixed += [log(shortfalls)] * _DEMAND_WEIGHT
        return _mix_allocations(mixed, _UNIFORM_FRACTION)

    def _compute_shortfalls(self, tolerance: float) -> FloatArray | None:
        """Return the further particles that each stratum needs for the anchor's ``tolerance``.

        That is Neyman's allocation for the noise, plus one for the particles yet to be drawn. A
        stratum whose few heavy islands could move the result needs several times its particles.
        Such a stratum also sets ``is_heavy_tailed``.
        Returns None unless the anchor is the only target, and is enumerated.
        """
        if len(self.query.targets) > 1 or self.anchor not in self.cutset.states:
            return None
        probabilities = self._probabilities_by_target[self.anchor]
        logs = self._compute_stratum_log_posteriors()
        slopes = abs(probabilities - (probabilities @ np.exp(logs))[:, None]).max(axis=0)
        bounds = bound_likelihoods(self._island_logs, np.full(len(logs), -np.inf))
        is_degenerate = slopes * compute_stratum_shifts(logs, bounds) > tolerance / 3
        self.is_heavy_tailed |= bool(is_degenerate.any())
        logs += log(slopes) - np.log(tolerance / (TAIL_MARGIN if self.is_heavy_tailed else 1))
        shares = np.exp(self._island_logs - np.nan_to_num(logsumexp(self._island_logs, axis=0)))
        noise = logs + np.log(4 + 4 * ISLAND_COUNT * self._counts * shares.var(axis=0)) / 2
        unseen = 2 / 3 * (logs + self.log_gains + np.log(RULE_OF_THREE))
        demands = np.logaddexp(noise + logsumexp(noise), unseen + logsumexp(unseen) / 2)
        shortfalls = (np.exp(demands.clip(max=np.log(MAX_DRAWS))) - self._counts).clip(0)
        even_count = self._counts.sum() / (1 + is_degenerate.sum())
        minimum = np.clip(even_count, *np.outer(_DEGENERATE_GROWTH_RANGE, self._counts))
        return np.asarray(np.maximum(shortfalls, minimum * is_degenerate))

    def _is_reliable(self) -> bool:
        max_gain = _MAX_RARE_LOG_GAIN if self._unseen_events.has_rare_events else _MAX_LOG_GAIN
        if self._masses.max() == -np.inf or self._log_gains.max() > max_gain:
            return False
        logs = self._compute_stratum_log_posteriors()
        if logsumexp(logs + self._log_excess) > _MAX_LOG_EXCESS:
            return False
        is_measured = self._counts >= _MIN_MEASURED_COUNT
        gains = np.maximum(self._joint_error_gains, self._compute_pattern_gains())
        log_gain = logsumexp((logs + gains)[is_measured])
        if (
            log_gain > _MAX_JOINT_ERROR_LOG_GAIN
            and len(self.query.dag.parents) <= _MAX_REJECTED_EDGES
        ):
            return False
        # A state of the anchor that is not enumerated has accurate log-odds only if it is common.
        entries = find_anchor_entries(self.query)
        masses = self._masses[:, entries]
        return self.anchor in self.cutset.states or bool(
            np.isfinite(masses).any(axis=0)[self._is_possible[entries]].all()
        )

    def _estimate_marginals(self) -> Marginals:
        is_stratified = self.anchor in self.cutset.states
        return estimate_marginals(
            self.query, self._masses, self._island_size, self._is_possible, is_stratified
        )

    def _add_margins(self, marginals: Marginals) -> None:
        """Widen the errors of ``marginals`` by what the jackknife cannot measure."""
        logs = self._compute_stratum_log_posteriors()
        log_unseen = self.log_gains + np.log(RULE_OF_THREE / self._counts)
        shifts = compute_stratum_shifts(logs, bound_likelihoods(self._island_logs, log_unseen))
        # A target outside the cutset may have any state in the particles yet to be drawn.
        unseen = np.exp((logs + log_unseen).clip(max=0))
        margin = np.hypot.reduce([*unseen, compute_min_error(logsumexp(self._masses, 1))])
        for index, target in enumerate(self.query.targets.tolist()):
            entries = slice(self._offsets[index], self._offsets[index + 1])
            if (probabilities := self._probabilities_by_target.get(target)) is not None:
                differences = probabilities - np.exp(marginals.logs[entries, None])
                margins = np.sqrt(differences**2 @ shifts**2)
            else:
                margins = np.array(margin)
            marginals.errors[entries] = np.hypot(marginals.errors[entries], margins).clip(max=1)
            if self.is_heavy_tailed:  # The tail is heaviest in the rare states.
                errors = marginals.errors[entries]
                errors[:] = (TAIL_MARGIN * errors.clip(errors.max() / 4)).clip(max=1)


def _mix_allocations(parts: Sequence[FloatArray], uniform_fraction: float) -> FloatArray:
    """Average the distributions with the log-weights ``parts``, and mix in a uniform one."""
    mean = np.mean([np.exp(p - logsumexp(p)) for p in parts if p.max() > -np.inf], axis=0)
    return np.asarray((1 - uniform_fraction) * mean + uniform_fraction / len(mean))
