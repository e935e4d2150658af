"""Products of a sparse matrix of ones with dense matrices."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.csr import Csr

# Below this many additions, importing SciPy takes longer than it saves.
MIN_SCIPY_ADDITIONS = 25_000_000
# SciPy adds term by term. In single precision, n similar terms drift by about n * 1e-8 of the sum.
_MAX_SINGLE_PRECISION_TERMS = 2**12


class Incidence[Float: np.floating]:
    """The matrix of shape (n, ``column_count``) with a 1 at each value of the n ``rows``.

    Args:
        dtype: The type of the dense matrices.
        addition_count: An estimate of the additions in all products of the job.
    """

    def __init__(
        self, rows: Csr, column_count: int, dtype: type[Float], addition_count: int
    ) -> None:
        self._rows, self._column_count, self._matrix = rows, column_count, None
        if addition_count >= MIN_SCIPY_ADDITIONS:
            from scipy.sparse import csr_array

            ones, shape = np.ones(len(rows.values), dtype), (rows.row_count, column_count)
            self._matrix = csr_array((ones, rows.values, rows.offsets), shape)

    @cached_property
    def _row_indices(self) -> IntArray:
        return self._rows.row_indices

    @cached_property
    def _has_long_column(self) -> bool:
        return bool((np.bincount(self._rows.values) > _MAX_SINGLE_PRECISION_TERMS).any())

    def multiply(self, dense: NDArray[Float]) -> NDArray[Float]:
        """Return this matrix times ``dense``, which has shape (``column_count``, width)."""
        if self._matrix is not None:
            return np.asarray(self._matrix @ dense)
        return _sum_rows(dense, self._rows.values, self._row_indices, self._rows.row_count)

    def multiply_transposed(self, dense: NDArray[Float]) -> NDArray[Float]:
        """Return the transpose of this matrix times ``dense``, which has shape (n, width)."""
        if self._matrix is not None:
            terms = np.asarray(dense, np.float64) if self._has_long_column else dense
            return np.asarray(self._matrix.T @ terms, dense.dtype)
        return _sum_rows(dense, self._row_indices, self._rows.values, self._column_count)


def _sum_rows[Float: np.floating](
    dense: NDArray[Float], sources: IntArray, targets: IntArray, count: int
) -> NDArray[Float]:
    """Add each of the rows ``sources`` of ``dense`` to its row among ``count`` ``targets``."""
    columns = [np.bincount(targets, column.take(sources), count) for column in dense.T]
    return np.stack(columns, axis=1, dtype=dense.dtype, casting="same_kind")
