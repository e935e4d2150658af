"""The M-step: each probability row is its expected counts plus a Dirichlet prior's, normalized.

The *strength* of a prior is its number of pseudo-counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.learning.parameters import Block
from prov_belief.network.counts import invert

DEFAULT_STRENGTH = 12.0
"""The strength of a class's rating, until its members show how much they differ."""
MIN_STRENGTH, MAX_STRENGTH = 6.0, 40.0

# A row with more labels has more kinds of error to estimate.
_MIN_STRENGTH_PER_ERROR = 4.0
# The weight of the default strength, in members.
_DEFAULT_STRENGTH_WEIGHT = 2.0
# The strength of the prior that a member is no better or worse than its class in all rows.
_SKILL_STRENGTH = 12.0
# With two labels, a member with fewer cases has its class's table until the last iteration. With
# its own it would confirm whatever its claims are believed to be, and draw the base rate to 0 or 1.
_MIN_MEMBER_CASES = 2.5
_MIN_PROBABILITY = 1e-6
# A correlated source's table is solved from rounded rates, which must not make an entry negative.
_MIN_CORRELATED_PROBABILITY = 1e-4


@dataclass
class FitState:
    """The free ``parameters``, and the ``strengths`` of their rows' priors; both of shape (p,).

    Attributes:
        is_final: Whether this is the last iteration.
    """

    parameters: FloatArray
    strengths: FloatArray
    is_final: bool = False

    def set_posterior_means(
        self, indices: IntArray, counts: FloatArray, means: FloatArray, strength: float
    ) -> None:
        """Update the rows ``indices`` from all ``counts``, under priors with ``means``."""
        self.parameters[indices] = normalize_rows(counts[indices] + strength * means)
        self.strengths[indices] = strength


class Prior(Protocol):
    def update_state(self, state: FitState, counts: FloatArray) -> None:
        """Update some parameters from the ``counts`` of an E-step."""


def build_symmetric_rows(diagonal: Sequence[float], column_count: int) -> FloatArray:
    """Return probability rows with ``diagonal``, and the rest of each row spread evenly."""
    column = np.asarray(diagonal, np.float64)[:, np.newaxis]
    is_diagonal = np.eye(len(column), column_count, dtype=np.bool_)
    return np.where(is_diagonal, column, (1 - column) / (column_count - 1))


@dataclass(frozen=True)
class UniformPrior:
    """The uniform distribution over each row: one pseudo-count in each cell."""

    block: Block

    def update_state(self, state: FitState, counts: FloatArray) -> None:
        size = self.block.indices.shape[1]
        state.set_posterior_means(self.block.indices, counts, np.full(size, 1 / size), size)


@dataclass(frozen=True)
class PoolPrior:
    """Shrinks the tables of a pool's members towards their class's.

    Attributes:
        members: Their parameters, shape (members, rows, columns). The diagonal is the right answer.
        class_block: The class's table, unless the data states it.
        initial_table: The table that applies without learning.
        solve_table: For correlated sources, it takes the parameters and a marginal table to theirs.
        is_symmetric: Whether only the accuracy over all rows is learned.
    """

    members: IntArray
    class_block: Block | None
    initial_table: FloatArray
    solve_table: Callable[[FloatArray, FloatArray], FloatArray] | None = None
    is_symmetric: bool = False

    def update_state(self, state: FitState, counts: FloatArray) -> None:
        class_tables = [self.class_block.indices[np.newaxis]] if self.class_block else []
        tables = np.concatenate((self.members, *class_tables))
        if self.is_symmetric:
            counts = counts.copy()
            counts[tables] = _symmetrize_tables(counts[tables])
        member_counts, initial = counts[self.members], self.initial_table
        if self.solve_table:
            initial = self.solve_table(state.parameters, initial)
        strength = float(state.strengths[self.members].max(initial=0)) or DEFAULT_STRENGTH
        means = np.broadcast_to(initial.clip(_MIN_PROBABILITY), member_counts.shape)
        if self.class_block:
            means = self._update_class(state, self.class_block.indices, counts, strength, initial)
        if len(member_counts):
            means = _shift_by_skill(means, member_counts, strength)
            strength = _estimate_strength(means, member_counts, strength)
            state.set_posterior_means(self.members, counts, means, strength)
            if self.class_block and len(initial) == 2 and not state.is_final:
                is_small = member_counts.sum(axis=(1, 2)) < _MIN_MEMBER_CASES
                state.parameters[self.members[is_small]] = state.parameters[
                    self.class_block.indices
                ]
        if self.solve_table:
            rows = state.parameters[tables].clip(_MIN_CORRELATED_PROBABILITY)
            state.parameters[tables] = normalize_rows(rows)

    def _update_class(
        self,
        state: FitState,
        indices: IntArray,
        counts: FloatArray,
        strength: float,
        initial: FloatArray,
    ) -> FloatArray:
        """Update the class's table, and return it with each member left out in turn."""
        member_counts = counts[self.members]
        contributions = compute_class_contributions(member_counts, strength)
        pooled = contributions.sum(axis=0) + counts[indices] / strength
        pooled += self._compute_hyperprior(member_counts, initial.clip(_MIN_PROBABILITY))
        state.parameters[indices] = normalize_rows(pooled)
        state.strengths[indices] = (contributions.sum(axis=(0, 2))[:, np.newaxis] + 1) * strength
        return normalize_rows((pooled - contributions).clip(_MIN_PROBABILITY))

    def _compute_hyperprior(self, member_counts: FloatArray, initial: FloatArray) -> FloatArray:
        """Return the pseudo-counts of the class's table, in members.

        A rare label has few cases, and would be absorbed by the common one that it resembles. But
        labels that are confused in one direction tend to be confused in the other.
        """
        size = len(initial)
        if size <= 2 or len(member_counts) < 2:
            return initial
        total = member_counts.sum(axis=0)
        return size * normalize_rows((total + total.T) / 2 + size * initial)


def compute_class_contributions(member_counts: FloatArray, strength: float) -> FloatArray:
    """Return what each row of ``member_counts`` adds to its class: less than 1, however long."""
    return np.asarray(member_counts / (member_counts.sum(axis=-1, keepdims=True) + strength))


def _symmetrize_tables(counts: FloatArray) -> FloatArray:
    """Spread each table's correct cases evenly over its diagonal, and its errors over the rest."""
    is_diagonal = np.eye(*counts.shape[1:], dtype=np.bool_)
    correct, wrong = (counts[:, m].mean(axis=1)[:, None, None] for m in (is_diagonal, ~is_diagonal))
    return np.where(is_diagonal, correct, wrong)


def _shift_by_skill(means: FloatArray, counts: FloatArray, strength: float) -> FloatArray:
    """Move each row's prior mean by how far the member's other rows are from theirs."""
    cases, correct, expected = counts.sum(axis=2), _get_diagonals(counts), _get_diagonals(means)
    weights = strength / (cases + strength)
    excess = _sum_other_rows(weights * (correct - cases * expected))
    shift = excess / (_sum_other_rows(weights * cases) + _SKILL_STRENGTH)
    shifted = np.clip(expected + shift, expected / 4, 1 - (1 - expected) / 4)
    scaled = means * ((1 - shifted) * invert(1 - expected))[..., np.newaxis]
    return np.where(np.eye(means.shape[1], means.shape[2]) > 0, shifted[..., np.newaxis], scaled)


def _estimate_strength(means: FloatArray, counts: FloatArray, strength: float) -> float:
    """Return the strength that explains the members' overdispersion, by the method of moments."""
    cases, correct, expected = counts.sum(axis=2), _get_diagonals(counts), _get_diagonals(means)
    weights, variances = (cases + strength) ** -2.0, expected * (1 - expected) + _MIN_PROBABILITY
    excess = weights * ((correct - cases * expected) ** 2 / variances - cases)
    pairs = weights * cases * (cases - 1).clip(0)
    correlation = (excess.sum() + _DEFAULT_STRENGTH_WEIGHT / (DEFAULT_STRENGTH + 1)) / (
        pairs.sum() + _DEFAULT_STRENGTH_WEIGHT
    )
    minimum = max(MIN_STRENGTH, _MIN_STRENGTH_PER_ERROR * (counts.shape[2] - 1))
    return float(np.clip(1 / max(correlation, _MIN_PROBABILITY) - 1, minimum, MAX_STRENGTH))


def normalize_rows(weights: FloatArray) -> FloatArray:
    rows: FloatArray = weights / weights.sum(axis=-1, keepdims=True)
    return rows


def _get_diagonals(tables: FloatArray) -> FloatArray:
    return tables.diagonal(axis1=1, axis2=2)


def _sum_other_rows(values: FloatArray) -> FloatArray:
    return values.sum(axis=1, keepdims=True) - values
