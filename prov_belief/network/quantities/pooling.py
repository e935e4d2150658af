"""Rule: the readings of a quantity are pooled into one prior and one likelihood on its cells."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.keys import build_mask
from prov_belief.inference import Dag
from prov_belief.network.circuit import Circuit
from prov_belief.network.quantities.batches import iter_batches
from prov_belief.network.quantities.histograms import Histograms
from prov_belief.network.quantities.model import select_runs
from prov_belief.network.quantities.noise import estimate_noise
from prov_belief.network.quantities.posterior import QuantityPosterior, integrate_normal
from prov_belief.network.quantities.readings import NetworkReadings, ReadingBlocks

SUMMARY_LEVELS = (0.5, 0.025, 0.975)
"""The median, and the ends of the 95% interval."""

_POINTS_PER_CELL = 8
_MAX_MEDIAN_NOISES = 3
"""A median that is farther from every reading lies between two modes."""
_TIED_LEVELS = (0.499, 0.501)
"""Two modes are tied if these quantiles lie in different ones."""
_MIN_CELL_MASS = 1e-30
"""With 0, a verified value that nobody reported would be impossible."""


class PooledBatch(NamedTuple):
    """The posteriors of some quantities, given their own readings only.

    Attributes:
        indices: The index of each among the network's quantities, shape (q,).
        anchors: The values and bounds that its readings state, shape (q, m).
        values: The values that divide its number line, shape (q, v).
        cell_masses: The mass of each of its cells, shape (q, 2v + 1).
        noises: Its estimated noise.
        exact_rates: The exact rate of its readings that state none.
    """

    indices: IntArray
    anchors: FloatArray
    values: FloatArray
    cell_masses: FloatArray
    histograms: Histograms
    noises: FloatArray
    exact_rates: FloatArray


@dataclass(frozen=True, eq=False)
class PooledQuantities:
    """The quantities of a network.

    Attributes:
        offsets: The first cell of each quantity in an array over all their cells.
    """

    blocks: ReadingBlocks
    readings: NetworkReadings
    offsets: IntArray
    batches: list[PooledBatch]

    def get_batch(self, index: int) -> PooledBatch | None:
        """Return a batch of just the quantity ``index``; None if that has no readings."""
        for batch in self.batches:
            if len(rows := (batch.indices == index).nonzero()[0]):
                lowers, uppers, masses = batch.histograms
                histograms = Histograms(lowers[rows], uppers[rows], masses[rows])
                return PooledBatch(
                    batch.indices[rows],
                    batch.anchors[rows],
                    batch.values[rows],
                    batch.cell_masses[rows],
                    histograms,
                    batch.noises[rows],
                    batch.exact_rates[rows],
                )
        return None

    def build_reading_table(self, index: int) -> FloatArray:
        """Return P(cell of a new reading | cell of the quantity ``index``), if it is no outlier."""
        table = np.eye(self.offsets[index + 1] - self.offsets[index])
        if (batch := self.get_batch(index)) is None:
            return table
        values, masses = batch.values[0], batch.cell_masses[0]
        edges, cells = np.pad(values, 1, constant_values=(-np.inf, np.inf)), np.arange(len(table))
        lowers, uppers = edges[(cells + 1) // 2], edges[cells // 2 + 1]
        # The truth in a cell is represented by a few of its quantiles.
        fractions = np.arange(0.5, _POINTS_PER_CELL)[:, np.newaxis] / _POINTS_PER_CELL
        levels = masses.cumsum() - masses * fractions
        points = np.interp(levels, *batch.histograms.list_knots(0))
        points = np.clip(points, lowers, uppers)[:, :, np.newaxis]
        near = integrate_normal(lowers - points, uppers - points, batch.noises).mean(axis=0)
        return batch.exact_rates * table + (1 - batch.exact_rates) * near

    def compute_quantiles(self, probabilities: FloatArray) -> FloatArray:
        """Return ``SUMMARY_LEVELS`` of each quantity, shape (3, q); NaN if nothing locates it.

        Args:
            probabilities: The posterior of every cell. Within a cell, the readings give the shape.
        """
        quantiles = np.full((len(SUMMARY_LEVELS), len(self.offsets) - 1), np.nan)
        for indices, anchors, values, masses, histograms, noises, _ in self.batches:
            rows = np.arange(len(indices))
            posterior = probabilities[
                self.offsets[indices, np.newaxis] + np.arange(masses.shape[1])
            ]
            totals, own_totals = posterior.cumsum(axis=1), masses.cumsum(axis=1)
            edges = np.pad(values, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
            columns = []
            for level in (*SUMMARY_LEVELS, *_TIED_LEVELS):
                cells = (totals >= level).argmax(axis=1)
                excess = (totals[rows, cells] - level) / np.maximum(posterior[rows, cells], 1e-300)
                levels = own_totals[rows, cells] - excess * masses[rows, cells]
                bounds = edges[rows, (cells + 1) // 2], edges[rows, cells // 2 + 1]
                columns.append(np.clip(histograms.compute_quantiles(levels), *bounds))
            quantiles[:, indices] = columns[: len(SUMMARY_LEVELS)]
            is_covered = self._mark_in_ranges(indices, quantiles[0, indices])
            modes = _move_to_mode(np.array(columns), anchors, noises)
            quantiles[0, indices] = np.where(is_covered, quantiles[0, indices], modes)
        for index in np.isnan(quantiles[0]).nonzero()[0].tolist():
            on_values = probabilities[self.offsets[index] + 1 : self.offsets[index + 1] : 2]
            for position in (on_values > SUMMARY_LEVELS[-1]).nonzero()[0].tolist():
                quantiles[:, index] = self.readings.lines[index].values[position]
        return quantiles

    def _mark_in_ranges(self, indices: IntArray, values: FloatArray) -> BoolArray:
        """Return whether a reading of each quantity of ``indices`` contains that of ``values``."""
        evidence = self.readings.evidence
        rows, owners = select_runs(evidence.interval_quantities, indices)
        is_inside = evidence.intervals.take_rows(rows).mark_contained(values[owners, np.newaxis])
        return build_mask(owners[is_inside[:, 0]], len(indices))


def _move_to_mode(quantiles: FloatArray, anchors: FloatArray, noises: FloatArray) -> FloatArray:
    """Return the medians, but for one between two modes the nearest anchor within the interval.

    Args:
        quantiles: Those at ``SUMMARY_LEVELS`` and ``_TIED_LEVELS``, shape (5, q).
    """
    medians, lowers, uppers, *tied = quantiles[:, :, np.newaxis]
    candidates = np.where((anchors >= lowers) & (anchors <= uppers), anchors, np.inf)
    nearest = abs(candidates - medians).min(axis=1)
    below, above = (
        np.take_along_axis(anchors, abs(candidates - q).argmin(1, keepdims=True), 1) for q in tied
    )
    # Of two tied modes, the one nearer to 0 is the same on any scale.
    modes = np.where(abs(below) <= abs(above), below, above)
    is_moved = np.isfinite(nearest) & (nearest > _MAX_MEDIAN_NOISES * noises)
    return np.where(is_moved, modes[:, 0], medians[:, 0])


def pool_readings(
    blocks: ReadingBlocks,
    readings: NetworkReadings,
    circuit: Circuit,
    dag: Dag,
    entry_slots: NDArray[np.int32],
    claim_variables: IntArray,
) -> tuple[PooledQuantities, Dag]:
    """Return the quantities, and ``dag`` with the prior and the evidence of each.

    Args:
        claim_variables: The variable of each instance. A quantity's table must not be shared.
    """
    variables = claim_variables[readings.instances]
    sizes = dag.state_counts[variables]
    offsets = build_offsets(sizes)
    entries = concatenate_ranges(dag.table_starts[variables], sizes)
    # Without readings, the gaps between the values are equally likely.
    is_gap = (np.arange(offsets[-1]) - offsets[:-1].repeat(sizes)) % 2 == 0
    priors = np.where(is_gap, 2 / (sizes + 1).repeat(sizes), _MIN_CELL_MASS)
    likelihoods, batches = np.ones(len(priors)), []
    for batch in iter_batches(readings.evidence, sizes):
        model = QuantityPosterior(batch, estimates := estimate_noise(batch))
        values = np.array([readings.lines[index].values for index in batch.indices.tolist()])
        histograms = model.build_posterior()
        prior, masses = (
            np.maximum(item.compute_cell_masses(values), _MIN_CELL_MASS)
            for item in (model.build_prior(), histograms)
        )
        cells = offsets[batch.indices, np.newaxis] + np.arange(masses.shape[1])
        ratios = masses / prior
        priors[cells], likelihoods[cells] = prior, ratios / ratios.max(axis=1, keepdims=True)
        batches.append(
            PooledBatch(
                batch.indices,
                batch.anchors,
                values,
                masses,
                histograms,
                estimates.noises,
                estimates.exact_rates,
            )
        )

    for slot, probability in zip(entry_slots[entries].tolist(), priors.tolist(), strict=True):
        circuit.values[slot] = probability
    is_verified = dag.likelihood_starts[variables] >= 0
    verified = concatenate_ranges(dag.likelihood_starts[variables[is_verified]], sizes[is_verified])
    likelihoods[is_verified.repeat(sizes)] *= dag.entries[verified]
    table_entries = dag.entries.copy()
    table_entries[entries] = priors
    dag = replace(dag, entries=table_entries).with_evidence(variables, likelihoods)
    return PooledQuantities(blocks, readings, offsets, batches), dag
