"""Use the symmetry between the answers to a question, to sum out which wrong one a source gave.

Among hundreds of answers, a source almost never gives by chance the wrong one that a report drawn
from it states. But an answer that only one observation names is *free* until then, and free answers
are exchangeable. So that observation is averaged over all of them, and then each particle swaps two
answers to match it.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.keys import factorize
from prov_belief.inference.sampling.conditionals import Conditional, States
from prov_belief.inference.sampling.cutset import Cutset

_MIN_STATE_COUNT = 8


class Relabeling(NamedTuple):
    """The only observation that distinguishes ``answer`` from the k - 1 other states.

    Attributes:
        factors: P(evidence | the selected row is not ``answer``), and P(evidence | it is).
        is_free: Whether each state is free just before it, shape (k,).
        is_pinned: Whether each stratum distinguishes each state, shape (strata, k).
        free_counts: The free states by stratum; 0 where ``answer`` is pinned.
    """

    answer: int
    factors: tuple[float, float]
    is_free: BoolArray
    is_pinned: BoolArray
    free_counts: IntArray

    @property
    def max_factor(self) -> float:
        """The largest averaged factor, in a stratum that does not pin ``answer``."""
        (average,) = self._average_factors(self.free_counts.max(initial=1, keepdims=True))
        return max(self.factors[0], float(average))

    def compute_factors(self, rows: States, strata: IntArray) -> FloatArray:
        """Return P(evidence | ``rows``) for the particles in ``strata``, averaged over swaps."""
        factors = np.where(rows == self.answer, self.factors[1], self.factors[0])
        indices, counts = self._find_free_rows(rows, strata)
        factors[indices] = self._average_factors(counts)
        return factors

    def swap_answers(
        self, columns: Iterable[States], rows: States, strata: IntArray, rng: np.random.Generator
    ) -> list[States]:
        """Return copies of ``columns`` in which ``rows`` have their posterior distribution."""
        indices, counts = self._find_free_rows(rows, strata)
        others = rows.take(indices)
        is_match = (
            rng.random(len(indices)) * counts * self._average_factors(counts) < self.factors[1]
        )
        is_swapped = is_match != (others == self.answer)
        indices, others = indices[is_swapped], others[is_swapped]
        # A row that must not be the answer, but is, becomes any other free state.
        while len(pending := (others == self.answer).nonzero()[0]):
            draws = rng.choice(self.is_free.nonzero()[0], len(pending))
            others[pending] = np.where(
                self.is_pinned[strata[indices[pending]], draws], self.answer, draws
            )
        copies = [column.copy() for column in columns]
        for column in copies:
            states = column.take(indices)
            is_other = states == others
            column[indices] = np.where(
                is_other, self.answer, np.where(states == self.answer, others, states)
            )
        return copies

    def _find_free_rows(self, rows: States, strata: IntArray) -> tuple[IntArray, IntArray]:
        """Return the particles whose row could be swapped for ``answer``, and their free counts."""
        indices = self.is_free.take(rows).nonzero()[0]
        counts = self.free_counts.take(strata.take(indices))
        is_kept = (counts > 1) & ~self.is_pinned[strata.take(indices), rows.take(indices)]
        return indices[is_kept], counts[is_kept]

    def _average_factors(self, counts: IntArray) -> FloatArray:
        return np.asarray(self.factors[0] + (self.factors[1] - self.factors[0]) / counts)


class AnswerSymmetry:
    """The states that the evidence names, and those that each stratum of ``cutset`` pins.

    Attributes:
        is_unnamed: Whether no evidence distinguishes each state.
    """

    def __init__(
        self, conditionals: list[Conditional], parents: list[list[int]], cutset: Cutset
    ) -> None:
        self._conditionals, self._cutset = conditionals, cutset
        sampled = [v for v in range(len(parents)) if v not in cutset.states]
        self._sources = {v for v in sampled if all(p in cutset.states for p in parents[v])}
        count = conditionals[sampled[0]].gate.state_count
        self._is_pinned = np.zeros((cutset.stratum_count, count), bool)
        self._row_keys: list[IntArray] = []
        for conditional, inputs in dict.fromkeys(
            (conditionals[v], tuple(parents[v])) for v in sorted(self._sources) if parents[v]
        ):
            columns = [cutset.states[parent][cutset.representatives] for parent in inputs]
            rows, is_distinct = (
                conditional.compute_rows(columns, 0),
                _mark_distinct(conditional.table),
            )
            self._is_pinned |= is_distinct[rows]
            pinned = (conditional.table * is_distinct).sum(axis=1).round(12)
            self._row_keys.append(np.unique(pinned, return_inverse=True)[1][rows])
        self._named: dict[int, BoolArray] = {}
        for variable in sampled:
            likelihood, table = conditionals[variable].likelihood, conditionals[variable].table
            if not parents[variable]:
                self._named[variable] = _mark_distinct(
                    table[0] * (1 if likelihood is None else likelihood)
                )
            elif likelihood is not None:
                self._named[variable] = _mark_distinct(likelihood)
        self._name_counts = sum(self._named.values(), np.zeros(count))
        self.is_unnamed: BoolArray = self._name_counts == 0

    def merge_strata(self) -> Cutset:
        """Return the cutset in which strata that differ only in an unnamed state are one."""
        cutset, pinned = self._cutset, self._is_pinned
        is_merged = (pinned.sum(axis=1) == 1) & self.is_unnamed[pinned.argmax(axis=1)]
        labels, firsts = factorize(
            np.where(is_merged, 0, 1 + np.arange(len(pinned))), *self._row_keys
        )
        self._is_pinned = pinned[firsts]
        return replace(
            cutset, strata=labels[cutset.strata], representatives=cutset.representatives[firsts]
        )

    def find_relabelings(self) -> dict[int, Relabeling]:
        """Return the relabelings by variable, for the merged strata if they were merged."""
        is_free, is_pinned, relabelings = self._name_counts < 2, self._is_pinned, {}
        for variable, is_named in self._named.items():
            if variable in self._sources or is_named.sum() != 1:
                is_free &= ~is_named
        free_counts = (is_free & ~is_pinned).sum(axis=1)
        for variable, is_named in self._named.items():
            if (is_named & is_free).any():
                answer, factors = int(is_named.argmax()), self._conditionals[variable].factors
                counts = free_counts * ~is_pinned[:, answer]
                relabelings[variable] = Relabeling(
                    answer, (factors[answer - 1], factors[answer]), is_free, is_pinned, counts
                )
                is_free, free_counts = is_free & ~is_named, free_counts - ~is_pinned[:, answer]
        return relabelings


def find_symmetry(
    conditionals: list[Conditional], parents: list[list[int]], cutset: Cutset
) -> AnswerSymmetry | None:
    """Return None unless the sampled variables have many states, which all steps treat alike."""
    sampled = [v for v in range(len(parents)) if v not in cutset.states]
    state_counts = {conditionals[variable].gate.state_count for variable in sampled}
    if len(state_counts) != 1 or state_counts.pop() < _MIN_STATE_COUNT:
        return None
    steps = set()
    for variable in sampled:
        is_enumerated = [parent in cutset.states for parent in parents[variable]]
        if not all(is_enumerated):
            steps.add(conditionals[variable])
        if any(is_enumerated) and (conditionals[variable].is_voting or not all(is_enumerated)):
            return None
    return AnswerSymmetry(conditionals, parents, cutset) if all(map(_is_symmetric, steps)) else None


def _mark_distinct(rows: FloatArray) -> BoolArray:
    """Return whether each entry differs from the median of its row."""
    medians = np.sort(rows, axis=-1)[..., rows.shape[-1] // 2, None]
    return np.asarray(abs(rows - medians) > 1e-9 * medians)


def _is_symmetric(conditional: Conditional) -> bool:
    """Return whether permuting the states of the inputs permutes the variable's alike."""
    table = conditional.table
    expected = np.where(np.eye(table.shape[1], dtype=bool), table[0, 0], table[0, 1])
    return table.shape == expected.shape and np.allclose(table, expected, 1e-9, 0)
