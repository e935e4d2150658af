"""Posteriors by sequential Monte Carlo along a tempering path.

A pilot population chooses the schedule of betas. It also chooses a bias on one target, the anchor,
that keeps all its states in the population however unlikely they become. Independent islands then
follow that schedule, and their variance gives the error.
"""

from math import ceil

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, logsumexp
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Marginals
from prov_belief.inference.sampling.chains import TARGET_CHAIN_LENGTH, sample_by_chains
from prov_belief.inference.sampling.estimates import (
    ISLAND_COUNT,
    choose_next_size,
    compute_effective_size,
    estimate_marginals,
)
from prov_belief.inference.sampling.particle_filter import resample_systematically
from prov_belief.inference.sampling.sampler import ParticleSampler
from prov_belief.inference.sampling.tempering import (
    TemperingPath,
    compute_bias_update,
    compute_log_masses,
)

_MIN_ISLAND_SIZE, _INITIAL_ISLAND_SIZE, _PILOT_SIZE = 4, 32, 256
# The fractions of all visits that the first islands may use, and all islands before MCMC is tried.
_MAX_INITIAL_FRACTION, _MAX_FRACTION_BEFORE_CHAINS = 1 / 8, 1 / 2
_MAX_STATES = 2**25
_FINAL_SWEEPS = 16
_MIN_SCHEDULE_LIMIT = 16
# The maximum relative growth of the surprisal in one step, and how often that may be halved.
_MAX_GROWTH, _MAX_HALVINGS = 0.4, 4
_MIN_EFFECTIVE_FRACTION = 0.9


class Annealer:
    """Samples one query.

    Attributes:
        schedule: The betas, each with the log-bias of the anchor.
    """

    def __init__(self, path: TemperingPath, sampler: ParticleSampler) -> None:
        self.path, self.query, self.sampler = path, path.query, sampler
        self.schedule: list[tuple[float, FloatArray]] = []

    def sample(self, tolerance: float, progress: ProgressRange) -> Marginals:
        """Grow the islands until within ``tolerance``. If that is too expensive, try MCMC."""
        sampler, total_visits = self.sampler, self.sampler.remaining_visits
        sweep_cost = self._run_pilot(progress.select(0, 0.05))
        cost = ISLAND_COUNT * sweep_cost * (len(self.schedule) + _FINAL_SWEEPS)
        max_increment = _MAX_STATES / (ISLAND_COUNT * len(self.query.dag))
        marginals, size, can_try_chains = Marginals.create_unsolved(self.query), 0, True
        next_size = min(_INITIAL_ISLAND_SIZE, _MAX_INITIAL_FRACTION * total_visits / cost)
        masses = np.full((ISLAND_COUNT, self.query.result_sizes.sum()), -np.inf)

        def select_stage(visits: float) -> ProgressRange:
            """Return the progress range of the next ``visits``."""
            remaining = np.clip(sampler.remaining_visits - np.array([0, visits]), 0, None)
            return progress.select(*(1 - 0.95 * remaining / total_visits))

        while True:
            increment = int(min(next_size - size, sampler.remaining_visits / cost, max_increment))
            if size and increment < max(_MIN_ISLAND_SIZE, size / 10):
                return marginals
            increment = max(_MIN_ISLAND_SIZE, increment)
            size += increment
            islands, new_masses = self._run_islands(increment, select_stage(increment * cost))
            masses = np.logaddexp(masses, new_masses)
            if masses.max() == -np.inf:
                next_size = _PILOT_SIZE
                continue
            marginals = estimate_marginals(self.query, masses, size, self.path.target_support)
            error = marginals.errors.max()
            if error <= tolerance:
                return marginals
            required_visits = size * cost * (error / tolerance) ** 2
            is_expensive = required_visits > _MAX_FRACTION_BEFORE_CHAINS * total_visits
            if is_expensive and can_try_chains and len(islands) == ISLAND_COUNT:
                can_try_chains, bias = False, self.schedule[-1][1]
                chain_cost = ISLAND_COUNT * sweep_cost * TARGET_CHAIN_LENGTH
                chains_per_island = max(1, sampler.remaining_visits / chain_cost)
                starts = islands[:, :: ceil(increment / chains_per_island)]
                stage = select_stage(np.inf)
                if result := sample_by_chains(self.path, sampler, starts, bias, tolerance, stage):
                    return result
            next_size = max(size + _MIN_ISLAND_SIZE, choose_next_size(size, error, tolerance))

    def _draw_initial(self, count: int) -> tuple[IntArray, FloatArray]:
        """Return ``count`` particles at beta = 0, and their log-densities."""
        density = self.path.build_density(0)
        particles, _ = self.sampler.draw(density, count)
        return particles, self.sampler.evaluate(density, particles)

    def _run_pilot(self, progress: ProgressRange) -> float:
        """Fill ``schedule``, and return the visits that one sweep of one particle takes."""
        path, sampler = self.path, self.sampler
        particles, total_visits = self._draw_initial(_MIN_ISLAND_SIZE)[0], sampler.remaining_visits
        sampler.move(path.build_density(0), particles)
        used_visits = total_visits - sampler.remaining_visits
        max_sweeps = max(1, total_visits * _MIN_ISLAND_SIZE / used_visits)
        max_steps = max(_MIN_SCHEDULE_LIMIT, max_sweeps / (2 * ISLAND_COUNT * _INITIAL_ISLAND_SIZE))
        min_growth = (1 + _MAX_GROWTH * path.max_surprisal) ** (1 / max_steps) - 1
        bias = np.zeros(self.query.dag.state_counts[path.anchor])
        max_size = _PILOT_SIZE + 8 * len(bias)
        size = int(np.clip(max_sweeps / (8 * max_steps), _INITIAL_ISLAND_SIZE, max_size))
        particles, old_logs = self._draw_initial(size)
        beta = 0.0
        while beta < 1:
            for halvings in range(_MAX_HALVINGS + 1):
                growth = max(_MAX_GROWTH / 2**halvings, min_growth)
                next_beta = min(
                    1.0, beta + growth * (beta + 1 / (_MAX_GROWTH * path.max_surprisal))
                )
                logs = sampler.evaluate(path.build_density(next_beta, bias), particles) - old_logs
                masses = np.full(len(bias), -np.inf)
                np.logaddexp.at(masses, particles[:, path.anchor], logs)
                update = compute_bias_update(masses, bias)
                logs += update[particles[:, path.anchor]]
                is_stable = compute_effective_size(logs) >= _MIN_EFFECTIVE_FRACTION * size
                if is_stable or growth == min_growth:
                    break
            beta, bias = next_beta, bias + update
            self.schedule.append((beta, bias))
            if logs.max() > -np.inf:
                particles = particles[_resample_particles(logs[None], sampler.rng)]
                old_logs = sampler.move(path.build_density(beta, bias), particles)
            progress.report(beta)
        return (total_visits - sampler.remaining_visits) / (len(self.schedule) * size)

    def _run_islands(self, size: int, progress: ProgressRange) -> tuple[IntArray, FloatArray]:
        """Anneal islands of ``size`` particles, dropping those whose weights all become 0.

        Returns:
            The particles, shape (remaining islands, size, variables); and per island
            log(size * P(target state, evidence)), up to one constant.
        """
        sampler, sweep_count = self.sampler, len(self.schedule) + _FINAL_SWEEPS
        particles, old_logs = self._draw_initial(ISLAND_COUNT * size)
        log_evidence = np.zeros(ISLAND_COUNT)
        all_masses = np.full((ISLAND_COUNT, self.query.result_sizes.sum()), -np.inf)
        for sweep, (beta, bias) in enumerate(self.schedule):
            density = self.path.build_density(beta, bias)
            logs = (sampler.evaluate(density, particles) - old_logs).reshape(-1, size)
            has_weight = logs.max(axis=1) > -np.inf
            if not has_weight.any():
                return particles[:0], all_masses
            log_evidence = (log_evidence + logsumexp(logs, axis=1) - np.log(size))[has_weight]
            kept = has_weight.repeat(size).nonzero()[0]
            particles = particles[kept[_resample_particles(logs[has_weight], sampler.rng)]]
            old_logs = sampler.move(density, particles)
            progress.report(sweep / sweep_count)
        masses = all_masses[: len(log_evidence)]
        for sweep in range(len(self.schedule), sweep_count):
            sampler.move(density, particles)
            new_masses = compute_log_masses(self.path, particles, len(masses), -bias)
            np.logaddexp(masses, new_masses, out=masses)
            progress.report(sweep / sweep_count)
        masses += log_evidence[:, None]
        return particles.reshape(len(masses), size, -1), all_masses


def _resample_particles(log_weights: FloatArray, rng: np.random.Generator) -> IntArray:
    """Resample each row of ``log_weights`` systematically, and return flat indices."""
    weights = np.exp(log_weights - logsumexp(log_weights, axis=1)[:, None])
    offsets = np.arange(len(weights) + 1) * weights.shape[1]
    return resample_systematically(weights.ravel(), offsets, rng)
