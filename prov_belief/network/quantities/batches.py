"""Splits the evidence into batches of quantities whose arrays have one shape."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets, group_by_label
from prov_belief.graph.keys import factorize, mark_run_starts
from prov_belief.network.quantities.model import QuantityEvidence

_PAIRS_PER_BATCH = 2**13
"""The number of (reading, anchor) pairs at which a batch's arrays still fit in the cache."""
_PAIRS_PER_FILTERED_BATCH = 2**16
"""The filter in time takes one step for each rank of a reading, so it needs wider batches."""
_MIN_BATCH_QUANTITIES, _MAX_BATCH_PAIRS = 8, 2**18
"""Larger quantities still share a batch, to share its fixed cost, up to this many pairs."""
_MIN_SUMMED_RUN_SIZE = 2**12


@dataclass(frozen=True, eq=False)
class QuantityBatch:
    """q quantities with m *anchors* each: the distinct values and bounds that readings state.

    Attributes:
        indices: The index of each quantity in the whole evidence, shape (q,).
        reading_indices: Likewise for each reading.
        anchors: The ascending anchors, shape (q, m).
    """

    indices: IntArray
    reading_indices: IntArray
    evidence: QuantityEvidence
    anchors: FloatArray

    @cached_property
    def reading_starts(self) -> IntArray:
        """The first reading of each quantity."""
        return mark_run_starts(self.evidence.readings.quantities).nonzero()[0]

    @cached_property
    def interval_starts(self) -> IntArray:
        """The first interval of each reading."""
        return mark_run_starts(self.evidence.intervals.readings).nonzero()[0]

    def sum_readings(self, values: FloatArray) -> FloatArray:
        """Return for each quantity the sum of ``values``, which has a row for each reading."""
        return np.add.reduceat((values.T * self.evidence.readings.counts).T, self.reading_starts)

    def sum_additional_readings(self, values: FloatArray) -> FloatArray:
        """Return ``sum_readings`` less the greatest term."""
        return self.sum_readings(values) - np.maximum.reduceat(values, self.reading_starts)

    def average_readings(self, values: FloatArray) -> FloatArray:
        """Return the mean of ``values`` over each quantity's readings, weighted by reliability."""
        reliabilities = self.evidence.readings.reliabilities
        return self.sum_readings(reliabilities * values) / self.sum_readings(reliabilities)

    def locate_values(self, values: FloatArray) -> FloatArray:
        """Return for each reading and anchor how many of its intervals have that as their value."""
        anchors = self.anchors[self.evidence.interval_quantities]
        return np.minimum(
            sum_runs(1.0 * (anchors == values[:, np.newaxis]), self.interval_starts), 1
        )

    @cached_property
    def is_stated_point(self) -> FloatArray:
        """1 where a reading states an anchor as its value, else 0; shape (readings, m)."""
        intervals = self.evidence.intervals
        return self.locate_values(np.where(intervals.is_point, intervals.lowers, np.nan))


def sum_runs(values: FloatArray, starts: IntArray) -> FloatArray:
    """Return the sums of the runs of rows of ``values`` that begin at ``starts``."""
    if len(values) == len(starts):
        return values
    # np.add.reduceat is several times slower along the first axis of a wide array.
    if values.ndim > 1 and values.size >= _MIN_SUMMED_RUN_SIZE * len(starts):
        return np.array([run.sum(axis=0) for run in np.split(values, starts[1:])])
    return np.add.reduceat(values, starts)


def iter_batches(evidence: QuantityEvidence, shape_keys: IntArray) -> Iterator[QuantityBatch]:
    """Yield the quantities that have readings; those of a batch have equal ``shape_keys``."""
    owners = np.tile(evidence.interval_quantities, 2)
    values = np.append(evidence.intervals.lowers, evidence.intervals.uppers)
    order = np.lexsort((values, owners))
    order = order[np.isfinite(values[order])]
    owners, values = owners[order], values[order]
    is_first = mark_run_starts(owners) | mark_run_starts(values)  # type: ignore[arg-type]
    values, counts = values[is_first], np.bincount(owners[is_first], minlength=len(evidence))
    offsets, observed = build_offsets(counts), counts.nonzero()[0]
    costs = counts * np.bincount(evidence.readings.quantities, minlength=len(evidence))
    is_filtered = evidence.readings.log_persistences.any()
    batch_size = _PAIRS_PER_FILTERED_BATCH if is_filtered else _PAIRS_PER_BATCH
    costs = np.minimum(
        costs,
        np.maximum(batch_size // _MIN_BATCH_QUANTITIES, costs * batch_size // _MAX_BATCH_PAIRS),
    )
    for members in group_by_label(factorize(counts, shape_keys)[0], observed):
        numbers = costs[members].cumsum() // batch_size
        for indices in np.split(members, np.diff(numbers).nonzero()[0] + 1):
            selected, readings = evidence.take_quantities(indices)
            anchors = values[offsets[indices, np.newaxis] + np.arange(counts[indices[0]])]
            yield QuantityBatch(indices, readings, selected, anchors)
