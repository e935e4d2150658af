"""The readings of each quantity at each cut-off, from those of the fragments.

The noise of a quantity depends on all its readings, so they are pooled again at each cut-off.
"""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from prov_belief.analysis.timeline.fragments import Fragments, NotSeparableError
from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets, log
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, NO_INDICES, factorize
from prov_belief.instants import UNDATED
from prov_belief.network import CompiledNetwork
from prov_belief.network.passes.half_life import compute_log_persistence
from prov_belief.network.quantities.model import (
    IntervalColumns,
    QuantityEvidence,
    ReadingColumns,
    StepColumns,
)
from prov_belief.network.quantities.pooling import pool_readings


class ReadingLog:
    """The readings of a period. Those that differ only in time are one *kind*, with a count."""

    def __init__(self, parts: Sequence[_Readings], cutoffs: IntArray) -> None:
        readings, intervals, spans = zip(*parts, strict=True)
        self._cutoffs = cutoffs
        starts, stops, times = self._spans = np.hstack(spans)
        self._readings = ReadingColumns.concatenate_rows(readings)
        offsets = build_offsets(np.array([len(item.quantities) for item in readings]))
        self._intervals = IntervalColumns.concatenate_rows(
            [replace(i, readings=i.readings + n) for i, n in zip(intervals, offsets, strict=False)]
        )
        names = (f.name for f in fields(self._readings) if f.name != "log_persistences")
        ranks = [_rank_values(getattr(self._readings, name)) for name in names]
        interval_ids, _ = factorize(
            *(_rank_values(getattr(self._intervals, f.name)) for f in fields(self._intervals)[1:])
        )
        stated = Csr.from_sorted_pairs(self._intervals.readings, interval_ids, len(starts))
        self._kinds, self._rows = kinds, _ = factorize(*ranks, stated.factorize_rows()[0])
        # Under a half-life each reading is a step of a filter, in the order of time.
        is_filtered = (times != UNDATED).any()
        self._order = np.lexsort((times, self._readings.quantities)) if is_filtered else NO_INDICES
        self._keys = [np.sort(kinds * (len(cutoffs) + 1) + i) for i in (starts, stops)]

    @property
    def row_count(self) -> int:
        """The greatest number of kinds and steps at one cut-off."""
        return len(self._rows) + len(self._order)

    def pool_into(self, network: CompiledNetwork, indices: IntArray) -> CompiledNetwork:
        """Return ``network`` with the readings at the cut-offs ``indices``, one per scenario."""
        assert network.quantities
        scope, blocks, empty = network.scope, network.quantities.blocks, network.quantities.readings
        keys = np.arange(len(self._rows)) * (len(self._cutoffs) + 1) + indices[:, np.newaxis]
        started, stopped = (column.searchsorted(keys, "right") for column in self._keys)
        scenarios, kinds = (started > stopped).nonzero()
        rows = self._rows[kinds]
        readings = self._readings.take_rows(rows)
        owners = scenarios * (len(empty.instances) // len(indices)) + readings.quantities
        counts, steps = (started - stopped)[scenarios, kinds], None
        log_persistences = np.zeros(len(rows))
        if len(self._order):
            variables = map(
                scope.claims.variables.__getitem__, scope.variables[empty.instances].tolist()
            )
            half_lives = np.array([variable.half_life or np.inf for variable in variables])
            row_by_kind = np.empty(keys.shape, np.int64)
            row_by_kind[scenarios, kinds] = np.arange(len(rows))
            steps = self._list_steps(indices, row_by_kind, owners, half_lives)
            totals = np.bincount(steps.readings, np.exp(steps.log_persistences), len(rows))
            log_persistences = log(totals / counts)
        readings = replace(
            readings, quantities=owners, counts=counts, log_persistences=log_persistences
        )
        evidence = QuantityEvidence(
            empty.evidence.quantities, readings, self._intervals.take_readings(rows), steps
        )
        quantities, dag = pool_readings(
            blocks,
            replace(empty, evidence=evidence),
            network.circuit,
            network.dag,
            network.entry_slots,
            network.claims.variables,
        )
        return replace(network, quantities=quantities, dag=dag)

    def _list_steps(
        self, indices: IntArray, row_by_kind: IntArray, owners: IntArray, half_lives: FloatArray
    ) -> StepColumns:
        """Return the readings at each of the cut-offs ``indices``, in the order of time.

        Args:
            row_by_kind: The pooled row of each kind at each cut-off.
            owners: The quantity of each pooled row, which is an index into ``half_lives``.
        """
        (starts, stops, times), column = self._spans[:, self._order], indices[:, np.newaxis]
        scenarios, ranks = ((starts <= column) & (column < stops)).nonzero()
        rows = row_by_kind[scenarios, self._kinds[self._order][ranks]]
        ages = np.maximum(self._cutoffs[column] - times, 0) * (times != UNDATED)
        log_persistences = compute_log_persistence(ages[scenarios, ranks], half_lives[owners[rows]])
        return StepColumns(owners[rows], rows, log_persistences)


type _Readings = tuple[ReadingColumns, IntervalColumns, IntArray]


def select_readings(fragments: Fragments) -> _Readings:
    """Return the readings that ``fragments`` own, with their intervals and their spans.

    Their ``quantities`` are positions among the quantities of the component.
    """
    network, is_owned, spans = fragments
    assert network.quantities
    blocks, readings = network.quantities.blocks, network.quantities.readings
    if readings.is_unsolved.any():
        raise NotSeparableError
    groups = blocks.groups[readings.blocks]
    rows = ((groups == MISSING) | is_owned[groups]).nonzero()[0]
    columns = readings.evidence.readings.take_rows(rows)
    quantity_count = len(readings.instances) // network.scope.scenario_count
    return (
        replace(columns, quantities=columns.quantities % quantity_count),
        readings.evidence.intervals.take_readings(rows),
        spans[:, readings.instances[columns.quantities]],
    )


def depends_on_number_line(network: CompiledNetwork) -> bool:
    """Return whether a reading may depend on how many cells its quantity has.

    It does not if one statement of one weight reaches it through a chain of channels.
    """
    groups, observations = network.groups, network.observations
    is_evidence = ~(network.redundancy.is_redundant | groups.is_void)
    inputs = groups.inputs.values[is_evidence[groups.inputs.row_indices]]
    is_shared = (np.bincount(inputs, minlength=len(groups)) > 1) & ~observations.is_observed
    is_mean = observations.indices >= len(network.scope.statements.distributions)
    is_mixed = is_evidence & ((groups.input_counts > 1) | is_shared | is_mean)
    return bool(network.partial) or bool(is_mixed.any())


def _rank_values(values: IntArray) -> IntArray:
    return np.unique(values, return_inverse=True)[1]
