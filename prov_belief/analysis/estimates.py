"""The target's belief in many scenarios, and the rounding of reported values."""

import math
from typing import NamedTuple, Self

import numpy as np

from prov_belief.assessment.beliefs import Belief
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference import Posteriors, Status
from prov_belief.inference.sampling.reweighting import SampledBelief


class BeliefEstimates(NamedTuple):
    """A belief for each of s scenarios.

    Attributes:
        log_odds: Shape (s,); NaN where there is no belief, or it has not been computed yet.
        errors: The half-width of each belief's 95% interval; 0 where it is exact.
    """

    log_odds: FloatArray
    errors: FloatArray

    @classmethod
    def create_unsolved(cls, count: int) -> Self:
        return cls(np.full(count, np.nan), np.zeros(count))

    @classmethod
    def from_posteriors(cls, result: Posteriors, count: int, state: int) -> Self:
        """Read ``state`` from the first ``count`` targets of ``result``, which have equal sizes."""
        logs = result.log_probabilities[: result.offsets[count]].reshape(count, -1)
        with np.errstate(invalid="ignore"):
            log_odds = logs[:, state] - np.logaddexp.reduce(np.delete(logs, state, 1), axis=1)
        is_solved = result.status[:count] <= Status.SAMPLED
        errors = result.errors[result.offsets[:count] + state]
        return cls(np.where(is_solved, log_odds, np.nan), np.where(is_solved, errors, 0.0))

    def list_unsolved(self) -> IntArray:
        return np.isnan(self.log_odds).nonzero()[0]

    def take_scenarios(self, indices: IntArray) -> BeliefEstimates:
        return BeliefEstimates(self.log_odds[indices], self.errors[indices])

    def assign(self, indices: IntArray | int, source: BeliefEstimates | Belief) -> None:
        """Overwrite the scenarios at ``indices`` with those of ``source``, or with one belief."""
        self.log_odds[indices] = source.log_odds
        self.errors[indices] = source.error or 0 if isinstance(source, Belief) else source.errors

    def assign_sampled(self, index: int, belief: SampledBelief | None, max_error: float) -> None:
        """Store a reweighted ``belief``, unless its error exceeds ``max_error``."""
        if belief and belief.error <= max_error:
            self.log_odds[index], self.errors[index] = belief

    def list_beliefs(self) -> list[float | None]:
        beliefs = round_probabilities(compute_probabilities(self.log_odds)).tolist()
        return [None if math.isnan(belief) else belief for belief in beliefs]


def compute_probabilities(log_odds: FloatArray) -> FloatArray:
    with np.errstate(invalid="ignore"):
        return np.exp(-np.logaddexp(0, -log_odds))


def round_significant(value: float) -> float:
    """Round ``value`` to 12 significant digits, which removes floating-point noise."""
    return float(f"{value:.12g}") + 0.0


def get_max_error(*errors: float | None) -> float | None:
    """Return the largest of ``errors``, or None if all results are exact."""
    return round_significant(max(error or 0.0 for error in errors)) or None
