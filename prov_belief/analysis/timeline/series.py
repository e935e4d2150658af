"""The beliefs in the claims of one variable at several cut-offs."""

from typing import NamedTuple, Self

import numpy as np

from prov_belief.assessment.quantities import summarize_quantities
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.inference import Posteriors, Status
from prov_belief.network import CompiledNetwork
from prov_belief.provenance import ClaimVariable


class BeliefSeries(NamedTuple):
    """Three arrays with a row for each cut-off.

    Attributes:
        beliefs: A column for each claim; NaN where it has no belief.
        errors: The half-width of each 95% interval; 0 where the belief is exact.
        estimates: The median, and the ends of the interval, of the claims' quantity; or NaN.
    """

    beliefs: FloatArray
    errors: FloatArray
    estimates: FloatArray

    @classmethod
    def create_unsolved(cls, cutoff_count: int, claim_count: int) -> Self:
        shape = cutoff_count, claim_count
        return cls(np.full(shape, np.nan), np.zeros(shape), np.full((cutoff_count, 3), np.nan))

    def mark_unsolved(self) -> BoolArray:
        """Return for each cut-off whether no claim has a belief."""
        return np.asarray(np.isnan(self.beliefs).all(axis=1))

    def take_rows(self, rows: IntArray) -> BeliefSeries:
        return BeliefSeries(*(column[rows] for column in self))

    def assign_posteriors(
        self,
        rows: IntArray,
        variable: ClaimVariable,
        network: CompiledNetwork,
        result: Posteriors,
        is_valid: BoolArray,
    ) -> None:
        """Fill each of ``rows`` from one scenario of ``network``, if that is valid and solved.

        Args:
            result: Begins with the posterior of each instance.
        """
        scope = network.scope
        is_solved = (result.status[: scope.instance_count] <= Status.SAMPLED).reshape(len(rows), -1)
        is_valid = is_valid & is_solved.all(axis=1)
        instances = (scope.variables == variable.index).nonzero()[0][is_valid]
        states = np.fromiter(variable.states.values(), np.int64)
        entries = result.offsets[instances, np.newaxis] + states
        self.beliefs[rows[is_valid]] = np.exp(result.log_probabilities[entries])
        self.errors[rows[is_valid]] = result.errors[entries]
        quantity = scope.claims.owner_nodes[variable.index]
        if scope.claims.by_node[quantity].number_line:
            estimates = summarize_quantities(
                network, result, is_valid[scope.scenarios], np.zeros_like(scope.scenarios)
            )
            columns = estimates.medians, estimates.lowers, estimates.uppers
            self.estimates[rows[is_valid]] = np.column_stack(columns)[estimates.nodes == quantity]
