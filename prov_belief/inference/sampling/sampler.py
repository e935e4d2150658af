"""Run the particle kernels on two threads, reproducibly."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.random import Generator

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference.kernels.particles import (
    Density,
    ParticleGraph,
    ParticleScratch,
    sweep_particles,
    weigh_particles,
)

THREAD_COUNT = 2
_VISITS_PER_DRAWN_VARIABLE = 0.4
_STATES_PER_CHUNK = 2**17

ParticleKernel = Callable[[ParticleScratch, IntArray, FloatArray, Generator], int | None]


class ParticleSampler:
    """Draws, weighs and moves particles, shape (count, variables).

    Each thread has its own scratch buffers and random generator.

    Attributes:
        remaining_visits: The work still allowed, in visits to a binary variable with a few edges.
    """

    def __init__(self, graph: ParticleGraph, executor: Executor, max_visits: float) -> None:
        self.remaining_visits = max_visits
        self.rng = np.random.default_rng(0)
        self._graph = graph
        self._particle_cost = int(graph.state_offsets[-1] + len(graph.children) // 4)
        self._visit_weight = max(1, self._particle_cost / (3 * len(graph.rules)))
        self.visits_per_draw = _VISITS_PER_DRAWN_VARIABLE * self._visit_weight * len(graph.rules)
        self._executor = executor
        self._scratches = [_allocate_scratch(graph) for _ in range(THREAD_COUNT)]
        self._thread_rngs = self.rng.spawn(THREAD_COUNT)

    def draw(self, density: Density, count: int) -> tuple[IntArray, FloatArray]:
        """Return ``count`` forward samples, and their log importance weights under ``density``."""
        particles = np.zeros((count, len(self._graph.rules)), np.int64)
        self.remaining_visits -= count * self.visits_per_draw
        draw = partial(weigh_particles, self._graph, density, True)
        return particles, self._run_kernel(draw, particles)

    def evaluate(self, density: Density, particles: IntArray) -> FloatArray:
        """Return the log-density of each of ``particles``."""
        return self._run_kernel(partial(weigh_particles, self._graph, density, False), particles)

    def move(self, density: Density, particles: IntArray) -> FloatArray:
        """Apply one MCMC sweep to ``particles`` in place, and return their new log-densities."""
        return self._run_kernel(partial(sweep_particles, self._graph, density), particles)

    def _run_kernel(self, kernel: ParticleKernel, particles: IntArray) -> FloatArray:
        logs = np.empty(len(particles))
        size = THREAD_COUNT * max(1, _STATES_PER_CHUNK // self._particle_cost)
        for start in range(0, len(particles), size):  # Python handles Ctrl-C between chunks.
            states = map(np.ravel, np.array_split(particles[start : start + size], THREAD_COUNT))
            outputs = np.array_split(logs[start : start + size], THREAD_COUNT)
            visits = self._executor.map(kernel, self._scratches, states, outputs, self._thread_rngs)
            self.remaining_visits -= self._visit_weight * sum(filter(None, visits))
        return logs


def _allocate_scratch(graph: ParticleGraph) -> ParticleScratch:
    # The padding prevents false sharing between the threads.
    state_count, variable_count = graph.state_offsets[-1] + 16, len(graph.rules) + 128
    return ParticleScratch(
        counts=np.empty(state_count, np.int64),
        weights=np.empty(state_count),
        proposed=np.empty(state_count),
        queue=np.empty(variable_count, np.int64),
        is_queued=np.zeros(variable_count, bool),
        old_states=np.empty(variable_count, np.int64),
    )
