"""The free parameters of correlated errors, their priors, and the marginal rates that they imply.

The fit has a source's table B, from what it reads to what it reports. Its rating is the marginal
table C = M B, where M takes the truth to what it reads.
"""

from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.learning.first_hand import FirstHandParameters
from prov_belief.learning.parameters import Block
from prov_belief.learning.priors import FitState, build_symmetric_rows, normalize_rows
from prov_belief.network.cpts import DEFAULT_ACCURACY
from prov_belief.network.passes.correlation_tables import (
    DEFAULT_HARD_RATE,
    build_reading_matrix,
    compute_pair_table,
    compute_read_fraction,
)

# The pseudo-counts of the prior of each row. Only verified claims add to a misleading row.
_PRIOR_STRENGTH = 10.0

# The *redraw fraction* of claims appears, by default, as one typical source would report them.
_MIN_REDRAW_FRACTION, _MAX_REDRAW_FRACTION = 0.1, 0.8
_UNLABELLED_REDRAW_FRACTION = 0.3
_MAX_SKEW = 0.35
_INFORMEDNESS_EXPONENT = 16
# A rare label attracts errors in proportion to this power of its rate.
_RATE_EXPONENT = 0.5
_MIN_PROBABILITY = 1e-5
_MIN_SOLVED_ERROR = 0.02
# A marginal accuracy stays this far below the greatest that a question of any size allows.
_ACCURACY_MARGIN = 1e-4


@dataclass(frozen=True, eq=False)
class LabelCorrelation:
    """The correlation of errors on yes/no claims, or on questions with K shared labels.

    Attributes:
        misleading: P(apparent label | true label), shape (K, K).
        hard: P(distractor | apparent label), shape (K, K).
        sources: The parameters of the tables B of n correlated sources, shape (n, K, K).
        first_hand: The parameters that say how many reports are copies.
    """

    misleading: Block
    hard: Block
    sources: IntArray
    first_hand: FirstHandParameters

    def compute_marginals(self, parameters: FloatArray) -> FloatArray:
        """Return the marginal table of each of ``sources``."""
        return self.compute_reading(parameters) @ parameters[self.sources]

    def compute_reading(self, parameters: FloatArray) -> FloatArray:
        """Return M, shape (K, K)."""
        return _compute_reading(parameters[self.misleading.indices], parameters[self.hard.indices])

    def solve_table(self, parameters: FloatArray, marginal: FloatArray) -> FloatArray:
        """Return a table B, with no extreme entry, whose marginal table is near ``marginal``."""
        table = np.linalg.pinv(self.compute_reading(parameters)) @ marginal
        return normalize_rows(table.clip(_MIN_SOLVED_ERROR / (len(table) - 1)))

    def expand_tables(self, parameters: FloatArray) -> FloatArray:
        """Return the tables of ``sources`` with a row for each column of ``misleading``."""
        return parameters[self.sources]

    def update_state(self, state: FitState, counts: FloatArray) -> None:
        hard, size = self.hard.indices, len(self.hard.indices)
        rates = normalize_rows(counts[hard].sum(axis=1) + 1)
        # A claim between two labels looks the same whichever of them it appears to have.
        symmetric = counts.copy()
        symmetric[hard] = (counts[hard] + counts[hard.T]) / 2
        means = build_symmetric_rows([1 - DEFAULT_HARD_RATE] * size, size)
        state.set_posterior_means(hard, symmetric, means, _PRIOR_STRENGTH)

        distractors = state.parameters[hard]
        tables = _compute_reading(np.eye(size), distractors) @ state.parameters[self.sources]
        source = _compute_typical_table(tables, counts[self.sources], rates, size)
        # Sources that visibly err together, on hard claims, also do so where it is invisible. And
        # agreement cannot tell uneven base rates from a bias that all sources share.
        hard_rate = float(1 - rates @ distractors.diagonal())
        # Dependence that lineage explains is not invisible, and must not count twice.
        hard_rate *= 1 - self.first_hand.compute_copied_fraction(counts)
        reported = normalize_rows(counts[self.sources].sum(axis=(0, 1)) + 1)
        skew = min(float(np.abs(reported - 1 / size).sum()), _MAX_SKEW)
        fraction = min(_MIN_REDRAW_FRACTION + hard_rate + skew, _MAX_REDRAW_FRACTION)
        means = _compute_misleading_table(source, rates, fraction)
        state.set_posterior_means(self.misleading.indices, counts, means, _PRIOR_STRENGTH)


@dataclass(frozen=True, eq=False)
class RateCorrelation:
    """The correlation of errors on questions that share no labels.

    Its hard rate is not learned, and is 0: the answers of such a question are those that were
    reported, so misreadings are far from even among them.

    Attributes:
        misleading: The row (1 - p, p) of the misleading rate; ``hard`` likewise.
        sources: The rows (accuracy, 1 - accuracy) of n correlated sources, shape (n, 1, 2).
        yes_no_sources: The tables of m others that also serve yes/no claims, shape (m, 2, 2).
        answer_count: The typical number of answers of such a question.
    """

    misleading: Block
    hard: Block
    sources: IntArray
    yes_no_sources: IntArray
    answer_count: float

    def compute_marginals(self, parameters: FloatArray) -> FloatArray:
        tables = self.compute_reading(parameters) @ self.expand_tables(parameters)
        return self.limit_accuracies(parameters, tables)

    def limit_accuracies(self, parameters: FloatArray, tables: FloatArray) -> FloatArray:
        """Scale down the diagonals of marginal ``tables`` whose mean the shared errors rule out.

        An assessment would take such sources as independent. The shape is (n, 1 or 2, 2).
        """
        limit = self._compute_read_fraction(parameters, 1 / _MIN_PROBABILITY) - _ACCURACY_MARGIN
        diagonals = tables.diagonal(axis1=1, axis2=2)[..., np.newaxis]
        diagonals = diagonals * (limit / diagonals.mean(axis=1, keepdims=True)).clip(max=1)
        return np.asarray(np.where(np.eye(*tables.shape[1:]) > 0, diagonals, 1 - diagonals))

    def compute_reading(self, parameters: FloatArray) -> FloatArray:
        """Return the row (P(a source reads the truth), P(it reads another answer))."""
        fraction = self._compute_read_fraction(parameters, self.answer_count)
        return build_symmetric_rows([fraction + (1 - fraction) / self.answer_count], 2)

    def solve_table(self, parameters: FloatArray, marginal: FloatArray) -> FloatArray:
        accuracy = marginal[0, 0] / self.compute_reading(parameters)[0, 0]
        return build_symmetric_rows([min(accuracy, 1 - _MIN_SOLVED_ERROR)], 2)

    def expand_tables(self, parameters: FloatArray) -> FloatArray:
        """Add to each source's row the one for when it reads another answer than the truth."""
        rows = parameters[self.sources]
        chance = rows[..., 1:] / (self.answer_count - 1)
        return np.concatenate((rows, np.concatenate((chance, 1 - chance), axis=-1)), axis=1)

    def update_state(self, state: FitState, counts: FloatArray) -> None:
        size = self.answer_count
        rows = self._stack_rows(state.parameters), self._stack_rows(counts)
        typical = _compute_typical_table(*rows, np.ones(1), size)[0, 0]
        mean = _UNLABELLED_REDRAW_FRACTION * (1 - typical**2 - (1 - typical) ** 2 / (size - 1))
        means = np.array([1 - mean, mean]).clip(_MIN_PROBABILITY)
        state.set_posterior_means(self.misleading.indices, counts, means, _PRIOR_STRENGTH)

    def _stack_rows(self, values: FloatArray) -> FloatArray:
        """Return the ``values`` of each source's (correct, wrong), shape (n + m, 1, 2)."""
        tables = values[self.yes_no_sources]
        return np.concatenate((values[self.sources], (tables[:, :1] + tables[:, 1:, ::-1]) / 2))

    def _compute_read_fraction(self, parameters: FloatArray, answer_count: float) -> float:
        misleading, hard = (parameters[b.indices[0, 1]] for b in (self.misleading, self.hard))
        return compute_read_fraction(misleading, hard, answer_count)


type CorrelationParameters = LabelCorrelation | RateCorrelation


def _compute_reading(misleading: FloatArray, hard: FloatArray) -> FloatArray:
    return compute_pair_table(misleading, hard) @ build_reading_matrix(len(hard))


def _compute_misleading_table(source: FloatArray, rates: FloatArray, fraction: float) -> FloatArray:
    """Return P(apparent label | true label) if ``fraction`` of the claims are redrawn.

    Args:
        source: The table of the typical source, shape (K, K).
        rates: The probability of each apparent label.
    """
    identity = np.eye(len(rates))
    truths = source @ normalize_rows(source.T * rates**_RATE_EXPONENT)
    joint = rates[:, np.newaxis] * ((1 - fraction) * identity + fraction * truths)
    table = normalize_rows(joint.T)
    # This bound holds for even rates. Without it, a common label's errors would swamp a rare one.
    max_errors = 2 * fraction * (1 - source.diagonal())
    scales = (max_errors / (1 - table.diagonal()).clip(_MIN_PROBABILITY)).clip(max=1)
    return np.asarray(identity + scales[:, np.newaxis] * (table - identity)).clip(_MIN_PROBABILITY)


def _compute_typical_table(
    tables: FloatArray, counts: FloatArray, rates: FloatArray, label_count: float
) -> FloatArray:
    """Return the mean of ``tables``, weighted by report count and by informedness.

    Args:
        counts: The expected count of each entry of ``tables``; shape (n, rows, columns).
        rates: The probability of each row.
    """
    if not len(tables):
        return build_symmetric_rows([DEFAULT_ACCURACY] * len(rates), tables.shape[2])
    accuracies = tables.diagonal(axis1=1, axis2=2) @ rates
    informedness = ((label_count * accuracies - 1) / (label_count - 1)).clip(1e-3)
    weights = (counts.sum(axis=(1, 2)) + _MIN_PROBABILITY) * informedness**_INFORMEDNESS_EXPONENT
    return np.tensordot(normalize_rows(weights), tables, 1)
