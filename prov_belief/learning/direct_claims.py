"""The E-step of claims that have only first-hand reports, as matrix products with no network.

These are most of a crowd. The result is that of ``expectation.py`` on the claims' networks.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.incidence import Incidence
from prov_belief.learning.correlation import LabelCorrelation
from prov_belief.network.counts import SparseArray
from prov_belief.network.passes.correlation_tables import build_reading_matrix, compute_pair_table

_PRODUCTS_PER_FIT = 30
_MIN_LONG_ROW = 128
# One block stays in the processor's cache.
_VALUES_PER_BLOCK = 2**17
_BATCH_SIZE = 8192


class DirectExpectation(NamedTuple):
    """The result of one E-step on n claims, whose latent variables have L states.

    Attributes:
        posteriors: Those of the latent variables, shape (n, L).
        counts: The expected count of each parameter, shape (p,).
    """

    posteriors: NDArray[np.float32]
    counts: FloatArray


@dataclass(frozen=True, eq=False)
class DirectClaims:
    """n unverified claims over K labels.

    Attributes:
        instances: The instance of each claim, shape (n,).
        reports: For each claim, the ``source * K + label`` of each of its reports.
        groups: The dependence group of each of ``reports.values``.
        sources: The parameters of each source's table, shape (S, K, K).
        rates: The parameters of each class's label rates, shape (C, K).
        classes: The index in ``rates`` for each claim.
        counts_rates: Whether the claims count as cases of those rates.
    """

    instances: IntArray
    reports: Csr
    groups: IntArray
    sources: IntArray
    rates: IntArray
    classes: IntArray
    correlation: LabelCorrelation
    counts_rates: bool

    def without_groups(self, is_hidden: BoolArray) -> DirectClaims:
        """Return a copy without the reports of the groups that have ``is_hidden``."""
        is_kept = ~is_hidden[self.groups]
        if is_kept.all():
            return self
        return replace(
            self, reports=self.reports.filter_values(is_kept), groups=self.groups[is_kept]
        )

    def compute_expectation(self, parameters: FloatArray) -> DirectExpectation:
        likelihoods = self._compute_likelihoods(parameters)
        priors = parameters[self.rates] @ self._compute_pairs(parameters)
        # Each report's greatest likelihood is factored out, which keeps single precision enough.
        logs = np.log(likelihoods)
        logs -= logs.max(axis=1, keepdims=True)
        posteriors = self._incidence.multiply(logs.astype(np.float32))
        log_priors, ones = np.log(priors, dtype=np.float32), np.ones(len(logs.T), np.float32)
        block_size = max(_VALUES_PER_BLOCK >> len(ones).bit_length(), 1)
        for start in range(0, len(posteriors), block_size):
            block = posteriors[rows := slice(start, start + block_size)]
            block += log_priors[self.classes[rows] if len(priors) > 1 else 0]
            block -= _compute_row_maxima(block)[:, np.newaxis]
            np.exp(block, out=block)
            block /= (block @ ones)[:, np.newaxis]

        by_column = self._incidence.multiply_transposed(posteriors)
        readings = (by_column / likelihoods) @ self._reading
        source_counts = readings.reshape(self.sources.shape).transpose(0, 2, 1)
        if len(priors) > 1:
            by_class = np.transpose([np.bincount(self.classes, column) for column in posteriors.T])
        else:
            by_class = np.ones((1, len(posteriors)), np.float32) @ posteriors
        ratios = by_class / priors
        indices, counts = self._count_claim_parameters(parameters, ratios, self.rates)
        totals_by_parameter = np.bincount(
            np.concatenate((self.sources, indices), axis=None),
            np.concatenate((source_counts * parameters[self.sources], counts), axis=None),
            len(parameters),
        )
        return DirectExpectation(posteriors, np.asarray(totals_by_parameter))

    def compute_beliefs(
        self, parameters: FloatArray, posteriors: NDArray[np.float32]
    ) -> FloatArray:
        """Return the posterior of each label of each claim, shape (n, K)."""
        pairs, rates = self._compute_pairs(parameters), parameters[self.rates]
        ratios = posteriors / (rates @ pairs)[self.classes]
        beliefs: FloatArray = ratios @ pairs.T * rates[self.classes]
        return beliefs

    def count_by_claim(
        self, parameters: FloatArray, posteriors: NDArray[np.float32]
    ) -> SparseArray:
        """Return each claim's expected count of each parameter, shape (n, p)."""
        from scipy.sparse import csr_array

        claims, columns = self.reports.row_indices, self.reports.values
        likelihoods, readings = self._compute_likelihoods(parameters), self._reading
        counts = np.empty((len(columns), readings.shape[1]))
        for start in range(0, len(columns), _BATCH_SIZE):
            rows = slice(start, start + _BATCH_SIZE)
            counts[rows] = (posteriors[claims[rows]] / likelihoods[columns[rows]]) @ readings
        indices = self.sources.transpose(0, 2, 1).reshape(-1, readings.shape[1])[columns]
        shape = len(self.instances), len(parameters)
        offsets = self.reports.offsets * readings.shape[1]
        by_source = csr_array(
            ((counts * parameters[indices]).ravel(), indices.ravel(), offsets), shape
        )
        priors = parameters[self.rates] @ self._compute_pairs(parameters)
        indices, counts = self._count_claim_parameters(
            parameters, posteriors / priors[self.classes], self.rates[self.classes]
        )
        offsets = np.arange(len(indices) + 1) * indices.shape[1]
        return by_source + csr_array((counts.ravel(), indices.ravel(), offsets), shape)

    def _count_claim_parameters(
        self, parameters: FloatArray, ratios: FloatArray, rate_indices: IntArray
    ) -> tuple[IntArray, FloatArray]:
        """Return parameters and their counts, for m rows that are each a claim or a class.

        Args:
            ratios: Each row's posterior counts of the latent states, over their priors; (m, L).
            rate_indices: The parameters of each row's label rates, shape (m, K).
        """
        hard, rates = self.correlation.hard.indices, parameters[rate_indices]
        size, apparent = len(hard), rates @ parameters[self.correlation.misleading.indices]
        hard_counts = (
            ratios @ self._splits.T * (apparent[..., None] * parameters[hard]).reshape(-1, size**2)
        )
        rate_counts = ratios @ self._compute_pairs(parameters).T * rates * self.counts_rates
        indices = np.c_[rate_indices, np.broadcast_to(hard.ravel(), hard_counts.shape)]
        return indices, np.c_[rate_counts, hard_counts]

    def _compute_pairs(self, parameters: FloatArray) -> FloatArray:
        blocks = self.correlation.misleading, self.correlation.hard
        return compute_pair_table(*(parameters[block.indices] for block in blocks))

    def _compute_likelihoods(self, parameters: FloatArray) -> FloatArray:
        """Return P(report | latent state), shape (S * K, L)."""
        columns = parameters[self.sources].transpose(0, 2, 1)
        likelihoods: FloatArray = columns.reshape(-1, columns.shape[2]) @ self._reading.T
        return likelihoods

    @cached_property
    def _splits(self) -> FloatArray:
        """For each entry of the hard table, the latent states of which it is a factor."""
        size = self.rates.shape[1]
        units = np.eye(size * size).reshape(-1, size, size)
        return np.array([compute_pair_table(np.eye(size), unit).sum(axis=0) for unit in units])

    @cached_property
    def _reading(self) -> FloatArray:
        return build_reading_matrix(self.rates.shape[1])

    @cached_property
    def _incidence(self) -> Incidence[np.float32]:
        addition_count = len(self.groups) * len(self._reading) * _PRODUCTS_PER_FIT
        column_count = len(self.sources) * self.rates.shape[1]
        return Incidence(self.reports, column_count, np.float32, addition_count)


def _compute_row_maxima(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return ``matrix.max(axis=1)``, which is slow on short rows."""
    is_long = matrix.shape[1] >= _MIN_LONG_ROW
    return np.asarray(matrix.max(axis=1) if is_long else matrix.T.copy().max(axis=0))
