"""Piecewise uniform distributions with point masses, for a batch of quantities."""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray


class Histograms(NamedTuple):
    """A distribution for each of q quantities: ascending bins, of which some have no width.

    All arrays have shape (q, bins). The mass of a bin is uniform within it.
    """

    lowers: FloatArray
    uppers: FloatArray
    masses: FloatArray

    def compute_quantiles(self, levels: FloatArray) -> FloatArray:
        """Return the quantile of each row at its element of ``levels``."""
        totals, rows = self.masses.cumsum(axis=1), np.arange(len(levels))
        bins = np.minimum((totals < levels[:, np.newaxis]).sum(axis=1), totals.shape[1] - 1)
        excess = (totals[rows, bins] - levels) / np.maximum(self.masses[rows, bins], 1e-300)
        lowers, uppers = self.lowers[rows, bins], self.uppers[rows, bins]
        return uppers - (uppers - lowers) * np.clip(excess, 0, 1)  # type: ignore[no-any-return]

    def list_knots(self, row: int) -> tuple[FloatArray, FloatArray]:
        """Return the levels and the values of the piecewise linear quantile function of ``row``."""
        totals = self.masses[row].cumsum()
        levels = np.column_stack((np.append(0, totals[:-1]), totals))
        return levels.ravel(), np.column_stack((self.lowers[row], self.uppers[row])).ravel()

    def compute_cell_masses(self, values: FloatArray) -> FloatArray:
        """Return the mass below, on, between and above ascending ``values``, shape (q, 2v + 1)."""
        row_count, bin_count = self.lowers.shape
        rows, cell_count = np.arange(row_count)[:, np.newaxis], 2 * values.shape[1] + 1
        # Each lower edge and each value starts a segment, which lies in one bin and one gap.
        starts = np.hstack((self.lowers, values))
        order = starts.argsort(axis=1, kind="stable")
        starts, is_edge = starts[rows, order], order < bin_count
        stops = np.pad(starts[:, 1:], ((0, 0), (0, 1)), constant_values=np.inf)
        bins = np.maximum.accumulate(order * is_edge, axis=1) + rows * bin_count
        lowers, uppers, masses = (column.take(bins) for column in self)
        overlaps = np.maximum(np.minimum(stops, uppers) - np.maximum(starts, lowers), 0)
        is_point, gaps = lowers == uppers, (~is_edge).cumsum(axis=1)
        fractions = np.where(is_point, is_edge, overlaps / (uppers - lowers + is_point))
        next_values = values[rows, np.minimum(gaps, values.shape[1] - 1)]
        is_on_value = is_point & is_edge & (next_values == starts)
        cells = rows * cell_count + 2 * gaps + is_on_value
        totals = np.bincount(cells.ravel(), (masses * fractions).ravel(), row_count * cell_count)
        return np.asarray(totals, np.float64).reshape(row_count, cell_count)
