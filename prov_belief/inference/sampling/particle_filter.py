"""A stratified particle filter: forward sampling that resamples as the evidence arrives.

Particles are sorted into *cells*, one for each island and stratum. Each cell is a filter of its
own, so the islands are independent, and an improbable stratum keeps its particles.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, build_offsets, log
from prov_belief.inference.dag import Dag
from prov_belief.inference.sampling.conditionals import (
    StateBuffer,
    States,
    build_conditionals,
    create_rng,
)
from prov_belief.inference.sampling.cutset import Cutset
from prov_belief.inference.sampling.estimates import ISLAND_COUNT
from prov_belief.inference.sampling.hints import find_hints
from prov_belief.inference.sampling.symmetry import find_symmetry

# Particles are resampled when their effective number falls below this fraction.
_MIN_EFFECTIVE_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class ParticleBatch:
    """n particles in c cells.

    Attributes:
        cell_offsets: Cell ``i`` has the particles ``cell_offsets[i]:cell_offsets[i + 1]``.
        cell_islands: The island of each cell, shape (c,) like the next two.
        cell_strata: Its stratum.
        cell_logs: Its estimate of log P(evidence | stratum), plus the log of its size.
        weights: The weight of each particle within its cell, whose sum is 1; shape (n,).
        states: The states of the kept variables, each of shape (n,).
        log_predictions: log P(evidence | earlier evidence, stratum), shape (observed, strata).
    """

    cell_offsets: IntArray
    cell_islands: IntArray
    cell_strata: IntArray
    cell_logs: FloatArray
    weights: FloatArray
    states: dict[int, States]
    log_predictions: FloatArray

    @classmethod
    def from_batches(cls, batches: Sequence[ParticleBatch]) -> ParticleBatch:
        """Concatenate ``batches``. A cell's log becomes its part in the mean of its stratum."""
        columns = zip(
            *(
                (b.cell_sizes, b.cell_islands, b.cell_strata, b.cell_logs, b.weights)
                for b in batches
            ),
            strict=True,
        )
        sizes, islands, strata, logs, weights = map(np.concatenate, columns)
        states = {v: np.concatenate([b.states[v] for b in batches]) for v in batches[0].states}
        logs -= np.log(np.bincount(strata, sizes)[strata])
        return cls(
            build_offsets(sizes),
            islands,
            strata,
            logs,
            weights,
            states,
            batches[-1].log_predictions,
        )

    @property
    def cell_sizes(self) -> IntArray:
        return np.diff(self.cell_offsets)


class ParticleFilter:
    """Samples the variables of ``dag`` outside the cutset of ``anchor``, and keeps ``kept``.

    Attributes:
        observed: The variables with evidence outside the cutset.
        is_merged: For each answer, whether one stratum may stand for it and others like it. None
            unless ``can_merge``, which suits only results on ``anchor``.
    """

    def __init__(self, dag: Dag, anchor: int, kept: Sequence[int], can_merge: bool) -> None:
        self.dag, self.conditionals = dag, build_conditionals(dag)
        self.cutset = Cutset.from_anchor(dag, self.conditionals, anchor)
        self.observed = [v for v in dag.observed_variables.tolist() if v not in self.cutset.states]
        self.buffer = StateBuffer(dag, kept)
        self.rng = create_rng()
        symmetry = find_symmetry(self.conditionals, self.buffer.parents, self.cutset)
        self.is_merged: BoolArray | None = None
        if symmetry and can_merge and anchor in self.cutset.states:
            self.cutset, self.is_merged = symmetry.merge_strata(), symmetry.is_unnamed
        self.relabelings = symmetry.find_relabelings() if symmetry else {}
        self.hints = find_hints(dag, self.observed, self.relabelings.keys())

    def run_batch(self, allocation: FloatArray, island_size: int) -> ParticleBatch:
        """Filter ``island_size`` particles per island, of which ``allocation`` is in each stratum.

        ``island_size`` must be a multiple of 8.
        """
        cutset, buffer, rng = self.cutset, self.buffer, self.rng
        bounds = island_size * (allocation.cumsum() / allocation.sum()).clip(max=1)
        bounds[-1] = island_size
        ends = np.ceil(bounds - rng.random((ISLAND_COUNT, 1))).astype(np.int64)
        islands, strata = (counts := np.diff(ends, prepend=0)).nonzero()
        sizes = counts[islands, strata]
        cells = _Cells(sizes, strata, cutset.stratum_count)
        particle_strata = strata.repeat(sizes)
        joint_states = cutset.representatives.take(particle_strata)
        history: list[tuple[IntArray, dict[int, States]]] = []
        buffer.states, predictions, size = {}, [], len(joint_states)
        corrections: dict[int, FloatArray] = {}
        last_relabeled = max(self.relabelings, default=0)
        for variable, conditional in enumerate(self.conditionals):
            if variable in cutset.states:
                buffer.store_states(variable, cutset.states[variable][joint_states])
                continue
            inputs = buffer.get_inputs(variable)
            if conditional.likelihood is None:
                rows = conditional.select_rows(inputs, size, rng)
                states = conditional.draw_states(rows, rng)
                if hint := self.hints.get(variable):
                    cells.logs -= np.log(hint.unforced_rate)
                    for deadline, matches, ratios in hint.force_states(
                        conditional, rows, states, rng
                    ):
                        if deadline not in corrections:
                            corrections[deadline] = np.ones(size)
                        corrections[deadline][matches] *= ratios
                buffer.store_states(variable, states)
                continue
            if relabeling := self.relabelings.get(variable):
                rows = conditional.select_rows(inputs, size, rng)
                factors = relabeling.compute_factors(rows, particle_strata)
            elif conditional.is_voting and conditional.fixed_state is not None:
                rows, factors = inputs[0], conditional.compute_factors(inputs, size)
            else:
                rows = conditional.select_rows(inputs, size, rng)
                factors = conditional.factors.take(rows)
            predictions.append(cells.multiply_weights(factors))
            if variable in corrections:
                cells.multiply_weights(corrections.pop(variable))
            if variable != self.observed[-1] and cells.is_degenerate():
                indices = cells.resample_particles(rng)
                retired = buffer.reorder_states(indices, can_retire=variable > last_relabeled)
                history.append((indices, retired))
                corrections = {key: ratios.take(indices) for key, ratios in corrections.items()}
                rows = rows.take(indices)
            if relabeling:
                sampled = [other for other in buffer.states if other not in cutset.states]
                columns = rows, *(buffer.states[other] for other in sampled)
                rows, *swapped = relabeling.swap_answers(columns, rows, particle_strata, rng)
                buffer.states.update(zip(sampled, swapped, strict=True))
            buffer.store_states(variable, conditional.draw_states(rows, rng))
        # A variable that nothing reads any more is reordered once, not at every resampling.
        kept, indices = buffer.states, np.arange(len(joint_states))
        for parents, retired in reversed(history):
            indices = parents.take(indices)
            kept |= {variable: column.take(indices) for variable, column in retired.items()}
        return ParticleBatch(
            cells.offsets,
            islands,
            strata,
            cells.logs,
            cells.weights,
            kept,
            np.reshape(predictions, (-1, cutset.stratum_count)),
        )


class _Cells:
    """The weights of the particles, and the total of each cell, as in ``ParticleBatch``."""

    def __init__(self, sizes: IntArray, strata: IntArray, stratum_count: int) -> None:
        self._sizes, self._strata, self._stratum_count = sizes, strata, stratum_count
        self.offsets, self.logs = build_offsets(sizes), np.log(sizes)
        self.weights = (1 / sizes).repeat(sizes)
        self._stratum_fractions = sizes / np.bincount(strata, sizes)[strata]

    def multiply_weights(self, factors: FloatArray) -> FloatArray:
        """Apply the ``factors`` of the particles, and return their log-mean in each stratum."""
        self.weights *= factors
        sums = np.add.reduceat(self.weights, self.offsets[:-1])
        self.logs += log(sums)
        self._stratum_fractions *= sums
        means = np.bincount(self._strata, self._stratum_fractions, self._stratum_count)
        self._stratum_fractions /= np.where(means, means, 1)[self._strata]
        if not sums.all():
            self.weights[(sums == 0).repeat(self._sizes)] = 1
            sums = np.where(sums, sums, self._sizes)
        self.weights /= sums.repeat(self._sizes)
        return log(np.asarray(means, float))

    def is_degenerate(self) -> bool:
        effective_sizes = 1 / np.add.reduceat(self.weights**2, self.offsets[:-1])
        # A large cell with a few heavy particles must not hide behind the uniform ones.
        return bool(
            np.mean(self._sizes**2 / effective_sizes)
            > np.mean(self._sizes) / _MIN_EFFECTIVE_FRACTION
        )

    def resample_particles(self, rng: np.random.Generator) -> IntArray:
        """Resample each cell systematically, and return the index of each new particle."""
        indices = resample_systematically(self.weights, self.offsets, rng)
        self.weights = (1 / self._sizes).repeat(self._sizes)
        return indices


def resample_systematically(
    weights: FloatArray, offsets: IntArray, rng: np.random.Generator
) -> IntArray:
    """Return new indices for each range between ``offsets``, in which ``weights`` sum to 1."""
    sizes = np.diff(offsets)
    totals = (weights * sizes.repeat(sizes)).cumsum()
    ends = np.ceil(totals - rng.random(len(sizes)).repeat(sizes)).astype(np.int64)
    # Rounding must not move a particle to another range.
    ends = ends.clip(offsets[:-1].repeat(sizes), offsets[1:].repeat(sizes))
    ends[offsets[1:] - 1] = offsets[1:]
    return np.arange(len(ends)).repeat(np.diff(ends, prepend=0))
