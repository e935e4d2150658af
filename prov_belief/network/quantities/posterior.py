"""Rule: a reading is exact, or near the truth with Gaussian noise, or an outlier.

The posterior of a quantity has a point mass on each stated value, and a density between them. It is
integrated on a grid whose *bins* grow with the distance from the nearest anchor.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray
from prov_belief.graph.keys import mark_run_starts
from prov_belief.network.quantities.batches import QuantityBatch, sum_runs
from prov_belief.network.quantities.histograms import Histograms
from prov_belief.network.quantities.model import ReadingColumns, StepColumns
from prov_belief.network.quantities.noise import (
    MAX_PRODUCT_LENGTH,
    NoiseEstimates,
    compute_gaussian_kernel,
    compute_reading_exact_rates,
)
from prov_belief.network.quantities.scales import compute_bounds
from prov_belief.network.quantities.shared_error import estimate_shared_error
from prov_belief.vocabulary import OPEN_VALUE_COUNT

_CORE_NOISES = 4
_MIN_LIKELIHOOD = 1e-12
_MIN_MOVED_MASS = 1e-20
_MAX_CHUNK_SIZE, _MAX_CACHED_CHUNKS = 2**16, 32
"""The number of (reading, bin) pairs whose likelihoods are computed at a time, and kept."""
# By the greatest number of anchors, the outer edges of the bins on each side, in noises.
_BIN_EDGES = {
    48: (0.25, 0.5, 0.8, 1.15, 1.6, 2.2, 3, 4, 6, 10, 25, 80, 400, 5000),
    256: (0.5, 1.2, 2.2, 4, 25, 5000),
    math.inf: (1.5, 4, 5000),
}


class Likelihoods(NamedTuple):
    """The terms of the likelihoods of the readings ``rows``, with a row for each reading.

    Attributes:
        errors: By bin, the reading's value less the truth; meaningless for a range.
        inexact: By bin, the sum of the ``outlier`` and ``near`` terms.
        exact: By anchor, the term of an exact reading.
    """

    rows: slice
    errors: FloatArray
    outlier: FloatArray
    near: FloatArray
    inexact: FloatArray
    exact: FloatArray


class QuantityPosterior:
    """The posterior of each quantity of ``batch``. Likelihoods are ratios to that of an outlier.

    Args:
        outlier_widths: The inverse of an outlier's density, for each quantity.
        resolutions: For each anchor, the width within which values coincide by chance.
        is_coarse: Whether to use fewer bins, which suffice for expectations but not for quantiles.
    """

    def __init__(
        self,
        batch: QuantityBatch,
        estimates: NoiseEstimates,
        outlier_widths: FloatArray | None = None,
        resolutions: FloatArray | None = None,
        *,
        is_coarse: bool = False,
    ) -> None:
        self._batch, self._readings, self._estimates = batch, batch.evidence.readings, estimates
        self._noises = noises = estimates.noises
        self._widths = OPEN_VALUE_COUNT * noises if outlier_widths is None else outlier_widths
        resolutions = noises[:, np.newaxis] if resolutions is None else resolutions
        self._anchor_priors = np.broadcast_to(
            resolutions / self._widths[:, np.newaxis], batch.anchors.shape
        )
        self._exact_rates = compute_reading_exact_rates(batch, estimates.exact_rates)
        self._lowers, self._uppers = self._build_bins(is_coarse)
        self._chunks: dict[int, Likelihoods] = {}
        self.midpoints = (self._lowers + self._uppers) / 2
        bins_per_anchor = self.midpoints.shape[1] // batch.anchors.shape[1]
        self.anchor_bins = slice(bins_per_anchor // 2, None, bins_per_anchor)

    def build_prior(self) -> Histograms:
        """Return the distribution of each quantity if every reading were an outlier."""
        masses = self._bin_priors.copy()
        is_stated = np.maximum.reduceat(self._batch.is_stated_point, self._batch.reading_starts)
        masses[:, self.anchor_bins] = self._anchor_priors * is_stated
        return self._build_histograms(masses)

    def build_posterior(self) -> Histograms:
        return self._build_histograms(self._add_shared_error(self.masses))

    @cached_property
    def masses(self) -> FloatArray:
        """The posterior of the value that the readings share, shape (q, bins)."""
        bin_count = self.midpoints.shape[1]
        # A point mass is what exact readings add to the density around it.
        priors = np.hstack((self._bin_priors, self._anchor_priors))
        priors[:, :bin_count][:, self.anchor_bins] = -self._anchor_priors
        chunks = ((terms.rows, self._sum_terms(terms)) for terms in self.iter_likelihoods())
        if self._readings.log_persistences.any():
            products = self._filter_in_time(np.vstack([totals for _, totals in chunks]), priors)
        else:
            logs = np.zeros(priors.shape)
            for rows, totals in chunks:
                _add_log_products(logs, totals, self._readings.take_rows(rows))
            products = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -600))
        masses, with_exact = np.hsplit(priors * products, [bin_count])
        if self._readings.is_omitted.any():
            with_exact -= masses[:, self.anchor_bins] * self._sum_omitted_ratios()
        masses[:, self.anchor_bins] = np.maximum(masses[:, self.anchor_bins] + with_exact, 0)
        return masses / masses.sum(axis=1, keepdims=True)

    def iter_likelihoods(self) -> Iterator[Likelihoods]:
        """Yield those of all readings, in chunks of a bounded size."""
        step = max(_MAX_CHUNK_SIZE // self.midpoints.shape[1], 1)
        for start in range(0, len(self._exact_rates), step):
            terms = self._chunks.get(start) or self._compute_likelihoods(slice(start, start + step))
            if len(self._chunks) < _MAX_CACHED_CHUNKS:
                self._chunks[start] = terms
            yield terms

    def compute_influences(self) -> FloatArray:
        """Return for each reading about how much of the posterior mass moves without it."""
        influences = np.empty(len(self._exact_rates))
        for terms in self.iter_likelihoods():
            without = self.divide_masses(terms)
            without /= without.sum(axis=1, keepdims=True)
            without -= self.masses[self._readings.quantities[terms.rows]]
            influences[terms.rows] = abs(without).sum(axis=1)
        return influences / 2 * np.exp(self._readings.log_persistences)

    def divide_masses(self, terms: Likelihoods) -> FloatArray:
        """Return for each reading of ``terms`` its quantity's ``masses`` over its likelihood."""
        ratios = self.masses[self._readings.quantities[terms.rows]]
        on_anchors = ratios[:, self.anchor_bins] / (
            terms.inexact[:, self.anchor_bins] + terms.exact
        )
        ratios /= terms.inexact
        ratios[:, self.anchor_bins] = on_anchors
        return ratios

    def _sum_terms(self, terms: Likelihoods) -> FloatArray:
        """Return the likelihood on each bin without the exact term, then on each anchor with it."""
        exact = terms.exact * ~self._readings.is_omitted[terms.rows, np.newaxis]
        return np.hstack((terms.inexact, terms.inexact[:, self.anchor_bins] + exact))

    def _sum_omitted_ratios(self) -> FloatArray:
        """Return by anchor the sum of exact / inexact over the omitted values that it stands for.

        At most one of them is the truth, so their point masses add up and do not multiply.
        """
        ratios = np.vstack(
            [t.exact / t.inexact[:, self.anchor_bins] for t in self.iter_likelihoods()]
        )
        weights = self._readings.is_omitted * np.exp(self._readings.log_persistences)
        return self._batch.sum_readings(ratios * weights[:, np.newaxis])

    def _compute_likelihoods(self, chunk: slice) -> Likelihoods:
        batch, readings = self._batch, self._readings.take_rows(chunk)
        intervals = batch.evidence.intervals
        bounds = intervals.readings.searchsorted((chunk.start, chunk.stop))
        intervals = intervals.take_rows(slice(*bounds))
        intervals = replace(intervals, readings=intervals.readings - chunk.start)
        owners = readings.quantities[intervals.readings]
        starts = mark_run_starts(intervals.readings).nonzero()[0]
        deviations = self._noises[owners] / readings.precisions[intervals.readings]
        exact_rates = self._exact_rates[chunk][intervals.readings]
        is_anchor = batch.anchors[owners] == intervals.lowers[:, np.newaxis]
        point_priors = self._anchor_priors[owners, is_anchor.argmax(axis=1)]
        widths = self._widths[owners]
        range_priors = np.minimum((intervals.uppers - intervals.lowers) / widths, 0.5)
        priors = np.where(intervals.is_point, point_priors, range_priors)
        scales = readings.reliabilities / sum_runs(intervals.weights * priors, starts)
        weights = intervals.weights * scales[intervals.readings]

        midpoints = self.midpoints[owners]
        errors = np.where(intervals.is_point, intervals.lowers, 0)[:, np.newaxis] - midpoints
        peaks = (1 - exact_rates) * priors * widths / (math.sqrt(math.tau) * deviations)
        near = compute_gaussian_kernel(errors, deviations[:, np.newaxis])
        near *= (weights * peaks)[:, np.newaxis]
        if len(rows := (~intervals.is_point).nonzero()[0]):
            ranges, rates = intervals.take_rows(rows), exact_rates[rows, np.newaxis]
            inside = integrate_normal(
                ranges.lowers[:, np.newaxis] - midpoints[rows],
                ranges.uppers[:, np.newaxis] - midpoints[rows],
                deviations[rows, np.newaxis],
            )
            inside = (1 - rates) * inside + rates * ranges.mark_contained(midpoints[rows])
            near[rows] = weights[rows, np.newaxis] * inside
        exact = is_anchor * (weights * exact_rates * intervals.is_point)[:, np.newaxis]

        errors = errors if len(errors) == len(starts) else errors[starts]
        outlier_rates = np.maximum(1 - readings.reliabilities, _MIN_LIKELIHOOD)
        outlier = outlier_rates[:, np.newaxis]
        if (skews := 2 * np.nan_to_num(batch.evidence.quantities.overestimate_rates - 0.5)).any():
            # A reading that is hardly ever reliable says nothing by its direction either.
            skews = skews[readings.quantities] * np.minimum(outlier_rates, readings.reliabilities)
            skews *= np.logical_and.reduceat(intervals.is_point, starts)
            shifts = np.sign(errors)
            shifts *= (skews * (1 - _MIN_LIKELIHOOD))[:, np.newaxis]
            outlier = np.add(shifts, outlier, out=shifts)
        near = sum_runs(near, starts)
        return Likelihoods(chunk, errors, outlier, near, outlier + near, sum_runs(exact, starts))

    def _build_bins(self, is_coarse: bool) -> tuple[FloatArray, FloatArray]:
        """Return the lower and the upper edges. Each anchor has a bin of no width."""
        batch, anchors = self._batch, self._batch.anchors[:, :, np.newaxis]
        levels = list(_BIN_EDGES.items())[is_coarse:]
        edges = np.array((0, *next(e for limit, e in levels if anchors.shape[1] <= limit)))
        precisions = batch.is_stated_point * self._readings.precisions[:, np.newaxis]
        precisions = np.maximum(np.maximum.reduceat(precisions, batch.reading_starts), 1)
        offsets = (self._noises[:, np.newaxis] / precisions)[:, :, np.newaxis] * edges
        tails = edges[-1] * self._noises[:, np.newaxis, np.newaxis]
        reaches = np.concatenate((tails, np.diff(anchors, axis=1) / 2, tails), axis=1)
        offsets[:, :, -1] = tails[:, 0]
        fractions = np.linspace(0, 1, len(edges))
        left, right = (
            np.minimum(offsets, r * fractions) for r in (reaches[:, :-1], reaches[:, 1:])
        )
        points = np.concatenate((anchors - left[:, :, ::-1], anchors + right), axis=2)
        return points[:, :, :-1].reshape(len(points), -1), points[:, :, 1:].reshape(len(points), -1)

    @cached_property
    def _bin_priors(self) -> FloatArray:
        """A Cauchy density around the nearest anchor, whose peak is the density of an outlier."""
        evidence = self._batch.evidence
        anchors = self._batch.anchors.repeat(self.anchor_bins.step, axis=1)
        scales = self._widths[:, np.newaxis] / math.pi
        lowers, uppers = ((edges - anchors) / scales for edges in (self._lowers, self._uppers))
        # This is the difference of their arctangents, since they have one sign.
        priors: FloatArray = np.arctan((uppers - lowers) / (1 + lowers * uppers)) / math.pi
        # Within a stated range it is no lower than the uniform density on that range.
        lengths = evidence.intervals.uppers - evidence.intervals.lowers
        if len(rows := (np.isfinite(lengths) & (lengths > 0)).nonzero()[0]):
            owners = evidence.interval_quantities[rows]
            is_inside = evidence.intervals.take_rows(rows).mark_contained(self.midpoints[owners])
            densities = 1 / np.maximum(lengths[rows], self._widths[owners])[:, np.newaxis]
            uniform = is_inside * densities * (self._uppers - self._lowers)[owners]
            np.maximum.at(priors, owners, uniform)
        return priors

    def _filter_in_time(self, likelihoods: FloatArray, priors: FloatArray) -> FloatArray:
        """Return posterior / prior, if the quantity may be resampled after each reading."""
        readings = self._readings
        steps = self._batch.evidence.steps or StepColumns(
            readings.quantities, np.arange(len(likelihoods)), readings.log_persistences
        )
        starts = mark_run_starts(steps.quantities).nonzero()[0]
        persistences = steps.log_persistences
        stops = np.append(starts[1:], len(persistences))
        following = np.append(persistences[1:], 0)
        following[stops - 1] = 0
        kept = np.exp(persistences - following)[:, np.newaxis]
        # With the longest first, the quantities that have a reading of any rank are a prefix.
        order = (starts - stops).argsort(kind="stable")
        starts, lengths = starts[order], (stops - starts)[order]
        priors = (priors / priors.sum(axis=1, keepdims=True))[order]
        ratios, redrawn = np.ones(priors.shape), 1 - kept
        for rank, count in enumerate((-lengths).searchsorted(-np.arange(lengths[0])).tolist()):
            rows, active = starts[:count] + rank, ratios[:count]
            active *= likelihoods.take(steps.readings[rows], axis=0)
            active *= kept[rows] / np.vecdot(active, priors[:count])[:, np.newaxis]
            active += redrawn[rows]
        ratios[order] = ratios.copy()
        return ratios

    def _add_shared_error(self, masses: FloatArray) -> FloatArray:
        """Return ``masses`` after the error that two or more correlated readings share."""
        error = estimate_shared_error(self._batch, self._estimates)
        if not error.rates.any():
            return masses
        anchors = self._batch.anchors
        noises = self._noises[:, np.newaxis, np.newaxis]
        # The mass near each anchor becomes a Gaussian with its own mean and a greater variance.
        shape = (*anchors.shape, -1)
        offsets = (self.midpoints.reshape(shape) - anchors[:, :, np.newaxis]) / noises
        moved = masses * error.rates
        moved[:, self.anchor_bins] *= error.chance_rates
        moved = moved.reshape(shape) * (np.abs(offsets) < _CORE_NOISES)
        totals = moved.sum(axis=2, keepdims=True)
        weights = moved / np.maximum(totals, 1e-300)
        means = (weights * offsets).sum(axis=2, keepdims=True)
        variances = (weights * (offsets - means) ** 2).sum(axis=2, keepdims=True)
        variances += (error.deviations[:, :, np.newaxis] / noises) ** 2
        centers = anchors[:, :, np.newaxis] + noises * means
        # Under many readings, few anchors have any mass.
        used = (totals[:, :, 0] > _MIN_MOVED_MASS).any(axis=0)
        deviations = noises * np.sqrt(variances[:, used])
        kernels = compute_gaussian_kernel(
            self.midpoints[:, np.newaxis] - centers[:, used], deviations
        )
        kernels *= (self._uppers - self._lowers)[:, np.newaxis]
        scales = totals[:, used] / np.maximum(kernels.sum(axis=2, keepdims=True), 1e-300)
        moved[:, ~used] = 0
        return masses - moved.reshape(masses.shape) + (scales.mT @ kernels)[:, 0]

    def _build_histograms(self, masses: FloatArray) -> Histograms:
        """Return ``masses`` on the bins, which are clipped to each quantity's bounds."""
        minimums, maximums = compute_bounds(self._batch)
        lowers, uppers = (
            np.clip(edges, minimums[:, np.newaxis], maximums[:, np.newaxis])
            for edges in (self._lowers, self._uppers)
        )
        return Histograms(lowers, uppers, masses / masses.sum(axis=1, keepdims=True))


def _add_log_products(logs: FloatArray, likelihoods: FloatArray, readings: ReadingColumns) -> None:
    """Add the logarithms of the ``likelihoods`` of ``readings`` to the rows of their quantities."""
    rows = np.arange(len(likelihoods))
    ranks = rows - np.maximum.accumulate(rows * mark_run_starts(readings.quantities))
    ranks %= MAX_PRODUCT_LENGTH if readings.counts.max() == 1 else 1
    blocks = (ranks == 0).nonzero()[0]
    if len(blocks) < len(rows):
        # A product over padded blocks is several times faster than np.multiply.reduceat.
        padded = np.ones((len(blocks), ranks.max() + 1, likelihoods.shape[1]))
        padded[(ranks == 0).cumsum() - 1, ranks] = likelihoods
        likelihoods = padded.prod(axis=1)
    terms = np.log(likelihoods)
    terms *= readings.counts[blocks, np.newaxis]
    owners = readings.quantities[blocks]
    starts = mark_run_starts(owners).nonzero()[0]
    logs[owners[starts]] += sum_runs(terms, starts)


def integrate_normal(lowers: FloatArray, uppers: FloatArray, deviations: FloatArray) -> FloatArray:
    """Return the mass of a centered Gaussian between ``lowers`` and ``uppers``."""
    from scipy.special import ndtr

    return np.asarray(ndtr(uppers / deviations) - ndtr(lowers / deviations))
