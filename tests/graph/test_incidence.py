"""The products of an incidence matrix equal those of the dense matrix."""

import numpy as np
import pytest

from prov_belief.graph.csr import Csr
from prov_belief.graph.incidence import MIN_SCIPY_ADDITIONS, Incidence


@pytest.mark.parametrize("addition_count", [0, MIN_SCIPY_ADDITIONS])
def test_products_equal_dense_products(addition_count):
    rng, row_count, column_count, width = np.random.default_rng(0), 30, 50, 7
    # Some rows are empty, some repeat a column, and the last column is unused.
    lists = [rng.integers(column_count - 1, size=rng.integers(4)) for _ in range(row_count)]
    dense = np.array([np.bincount(columns, minlength=column_count) for columns in lists])
    incidence = Incidence(Csr.from_lists(lists), column_count, np.float32, addition_count)
    right, left = (rng.random((n, width), np.float32) for n in (column_count, row_count))
    np.testing.assert_allclose(incidence.multiply(right), dense @ right, rtol=1e-5)
    np.testing.assert_allclose(incidence.multiply_transposed(left), dense.T @ left, rtol=1e-5)


@pytest.mark.parametrize("addition_count", [0, MIN_SCIPY_ADDITIONS])
def test_sum_over_a_long_column_does_not_drift(addition_count):
    row_count = 200_000
    rows = Csr(np.arange(row_count + 1), np.zeros(row_count, np.int64))
    incidence = Incidence(rows, 1, np.float32, addition_count)
    totals = incidence.multiply_transposed(np.full((row_count, 2), 0.9, np.float32))
    np.testing.assert_allclose(totals, 0.9 * row_count, rtol=1e-6)
