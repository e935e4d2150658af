"""Posteriors by long Markov chains, started from annealed islands.

In a large network a few islands outweigh the rest by chance, and populations cannot grow enough to
compensate. Chains that have mixed need no weights. Their result is used only if the variance
between islands is consistent with the variance between batches within each island.
"""

from collections.abc import Callable
from math import ceil

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, log
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Marginals
from prov_belief.inference.sampling.estimates import (
    ISLAND_COUNT,
    choose_next_size,
    estimate_marginals,
)
from prov_belief.inference.sampling.sampler import ParticleSampler
from prov_belief.inference.sampling.tempering import (
    TemperingPath,
    compute_bias_update,
    compute_log_masses,
)

TARGET_CHAIN_LENGTH = 1024
"""There should be so few chains that the remaining visits allow this many sweeps of each."""
_BATCH_COUNT = 8
_MIN_SWEEPS = 32
# The fraction of the remaining visits that may be spent on testing whether the chains mix.
_MAX_BURN_IN_FRACTION = 1 / 3
# In within-island standard deviations: for any one island, and for all together.
_MAX_DEVIATION, _MAX_SPREAD = 8, 1.7
# The assumed autocorrelation time, which bounds the probability of states never sampled.
_SWEEPS_PER_DRAW = 8


def sample_by_chains(
    path: TemperingPath,
    sampler: ParticleSampler,
    islands: IntArray,
    bias: FloatArray,
    tolerance: float,
    progress: ProgressRange,
) -> Marginals | None:
    """Return the marginals, or None if the chains do not mix.

    Args:
        islands: The initial particles, shape (islands, chains per island, variables).
        bias: The initial log-bias of the anchor.
    """
    chains = _MarkovChains(path, sampler, islands.reshape(-1, islands.shape[2]).copy(), bias)
    total_visits = sampler.remaining_visits

    def report_progress() -> None:
        progress.report(1 - sampler.remaining_visits / total_visits)

    sweep_count = _BATCH_COUNT
    chains.run_sweeps(sweep_count, report_progress)
    while sweep_count < _MIN_SWEEPS or not chains.has_mixed(tolerance):
        sweep_count *= 2
        visits = total_visits - sampler.remaining_visits + sweep_count * chains.visits_per_sweep
        if visits > _MAX_BURN_IN_FRACTION * total_visits:
            return None
        chains.discard_burn_in()
        chains.run_sweeps(sweep_count, report_progress)
    while True:
        marginals = estimate_marginals(
            path.query, chains.masses, chains.island_draws / _SWEEPS_PER_DRAW, path.target_support
        )
        error, length = marginals.errors.max(), chains.sweep_count
        affordable = sampler.remaining_visits / chains.visits_per_sweep
        increment = int(min(choose_next_size(length, error, tolerance) - length, affordable))
        if error <= tolerance or increment < length / 10:
            return marginals if chains.has_mixed(tolerance) else None
        chains.run_sweeps(increment, report_progress)


class _MarkovChains:
    """Monitors every variable, because a chain may be stuck in a way that a target barely shows."""

    def __init__(
        self, path: TemperingPath, sampler: ParticleSampler, particles: IntArray, bias: FloatArray
    ) -> None:
        self.path, self.sampler, self.particles, self.bias = path, sampler, particles, bias
        self.visits_per_sweep = 0.0
        self._monitored = (~path.graph.is_collapsed).nonzero()[0]
        islands = np.arange(ISLAND_COUNT).repeat(len(particles) // ISLAND_COUNT)
        offsets = path.graph.state_offsets
        self._count_starts = offsets[self._monitored] + offsets[-1] * islands[:, None]
        self._clear_statistics()

    def _clear_statistics(self) -> None:
        self.sweep_count = 0
        self.masses = np.full((ISLAND_COUNT, self.path.query.result_sizes.sum()), -np.inf)
        # How often each island was in each state, and the batch-means variance of that count.
        self._counts = np.zeros((ISLAND_COUNT, self.path.graph.state_offsets[-1]))
        self._variances = np.zeros(self.path.graph.state_offsets[-1])

    @property
    def island_draws(self) -> int:
        return self.sweep_count * len(self.particles) // ISLAND_COUNT

    @property
    def _anchor_counts(self) -> FloatArray:
        return np.asarray(self._counts[:, self.path.get_state_slice(self.path.anchor)].sum(axis=0))

    def discard_burn_in(self) -> None:
        """Tune the bias from the sweeps so far, and discard their statistics."""
        # A state that was never sampled is at least as rare as one that was sampled once.
        logs = log(np.where(self.path.anchor_support, self._anchor_counts.clip(1), 0))
        self.bias = self.bias + compute_bias_update(logs, self.bias)
        self._clear_statistics()

    def run_sweeps(self, sweep_count: int, on_sweep: Callable[[], None]) -> None:
        initial_visits = self.sampler.remaining_visits
        density, batch_length = (
            self.path.build_density(1, self.bias),
            ceil(sweep_count / _BATCH_COUNT),
        )
        totals, squares = np.zeros((2, *self._counts.shape))
        for _ in range(_BATCH_COUNT):
            counts = np.zeros(totals.size)
            for _ in range(batch_length):
                self.sampler.move(density, self.particles)
                masses = compute_log_masses(self.path, self.particles, ISLAND_COUNT, -self.bias)
                np.logaddexp(self.masses, masses, out=self.masses)
                indices = self._count_starts + self.particles[:, self._monitored]
                counts += np.bincount(indices.ravel(), minlength=len(counts))
                on_sweep()
            totals += counts.reshape(totals.shape)
            squares += counts.reshape(totals.shape) ** 2
        self._counts += totals
        deviations = (_BATCH_COUNT * squares - totals**2).mean(axis=0).clip(0)
        self._variances += deviations / (_BATCH_COUNT - 1)
        sweep_count = _BATCH_COUNT * batch_length
        self.sweep_count += sweep_count
        self.visits_per_sweep = (initial_visits - self.sampler.remaining_visits) / sweep_count

    def has_mixed(self, tolerance: float) -> bool:
        deviations = abs(self._counts - self._counts.mean(axis=0))
        # Rare states occur in runs, and a difference below the tolerance is harmless.
        slack = (_SWEEPS_PER_DRAW + tolerance * self.island_draws) / _MAX_DEVIATION
        noise = np.sqrt(self._variances) + slack
        return bool(
            self._anchor_counts[self.path.anchor_support].all()
            and (deviations.max(axis=0) <= _MAX_DEVIATION * noise).all()
            and (self._counts.std(axis=0) <= _MAX_SPREAD * noise).all()
        )
