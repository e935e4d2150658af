"""Evaluates a circuit for many scenarios, each of which overrides a few slots."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, find_keys, sort_unique
from prov_belief.network.circuit import Circuit, ReciprocalStage, Stage, SumStage
from prov_belief.network.option_index import OptionIndex
from prov_belief.network.passes.weakest_member import WeakestMemberStage
from prov_belief.network.scope import KEY_STRIDE


class Overrides(NamedTuple):
    """Slot values by the key ``scenario * KEY_STRIDE + slot``."""

    keys: IntArray
    values: FloatArray


type _ReadSlots = Callable[[IntArray, IntArray], FloatArray]
"""Returns the value of each (scenario, slot)."""


class _SparseStage(NamedTuple):
    """A stage that is divided into units.

    Attributes:
        readers: For each slot, the units that read it.
        evaluate: Returns the outputs of each (scenario, unit).
    """

    readers: Csr
    evaluate: Callable[[IntArray, IntArray, _ReadSlots], Overrides]


class SparseCircuit:
    """Recomputes only the slots of ``circuit`` that depend on an override."""

    def __init__(self, circuit: Circuit) -> None:
        self.values = np.array(circuit.values)
        self._stages = [_index_stage(stage, self.values) for stage in circuit.stages]

    def propagate_overrides(self, overrides: Overrides) -> Overrides:
        """Return ``overrides`` and every slot that depends on one, sorted by key.

        No slot of ``overrides`` may depend on another of the same scenario.
        """
        overrides = _merge_overrides(overrides)
        for stage in self._stages:
            scenarios, units = join_slots(overrides, stage.readers)
            if len(units):
                outputs = stage.evaluate(scenarios, units, partial(self.read_slots, overrides))
                overrides = _merge_overrides(overrides, outputs)
        return overrides

    def read_slots(self, overrides: Overrides, scenarios: IntArray, slots: IntArray) -> FloatArray:
        """Return the value of each (scenario, slot) under the sorted ``overrides``."""
        indices = find_keys(overrides.keys, scenarios * KEY_STRIDE + slots)
        return np.where(indices == MISSING, self.values[slots], overrides.values[indices])


def join_slots(overrides: Overrides, readers: Csr) -> tuple[IntArray, IntArray]:
    """Return the distinct, sorted pairs (scenario, one of the ``readers`` of its slots)."""
    scenarios, slots = np.divmod(overrides.keys, KEY_STRIDE)
    matches = readers.take_rows(slots)
    keys = sort_unique(scenarios.repeat(matches.lengths) * KEY_STRIDE + matches.values)
    return keys // KEY_STRIDE, keys % KEY_STRIDE


def index_readers(slots: IntArray, readers: IntArray, slot_count: int) -> Csr:
    """Return the distinct ``readers`` of each slot, from a pair of columns."""
    keys = sort_unique(slots * KEY_STRIDE + readers)
    return Csr.from_sorted_pairs(keys // KEY_STRIDE, keys % KEY_STRIDE, slot_count)


def _merge_overrides(*parts: Overrides) -> Overrides:
    keys = np.concatenate([part.keys for part in parts])
    order = keys.argsort(kind="stable")
    return Overrides(keys[order], np.concatenate([part.values for part in parts])[order])


def _index_stage(stage: Stage, values: FloatArray) -> _SparseStage:
    match stage:
        case SumStage():
            return _index_sums(stage, len(values))
        case ReciprocalStage(targets=targets, totals=totals):
            return _SparseStage(
                index_readers(totals, np.arange(len(totals)), len(values)),
                lambda scenarios, units, read_slots: Overrides(
                    scenarios * KEY_STRIDE + targets[units],
                    1 / read_slots(scenarios, totals[units]),
                ),
            )
        case WeakestMemberStage():
            return _index_options(stage, values)
    raise TypeError(f"stage has no sparse evaluation: {type(stage).__name__}")


def _index_sums(stage: SumStage, slot_count: int) -> _SparseStage:
    """Make each target a unit."""
    products = Csr(np.append(stage.starts, len(stage.targets)), np.arange(len(stage.targets)))

    def evaluate_units(scenarios: IntArray, units: IntArray, read_slots: _ReadSlots) -> Overrides:
        offsets, rows = selected = products.take_rows(units)
        repeated = scenarios.repeat(selected.lengths)
        terms = stage.weights[rows] * read_slots(repeated, stage.first_factors[rows])
        terms *= read_slots(repeated, stage.second_factors[rows])
        keys = scenarios * KEY_STRIDE + stage.targets[stage.starts[units]]
        return Overrides(keys, np.add.reduceat(terms, offsets[:-1]))

    factors = np.concatenate((stage.first_factors, stage.second_factors))
    readers = index_readers(factors, np.tile(products.row_indices, 2), slot_count)
    return _SparseStage(readers, evaluate_units)


def _index_options(stage: WeakestMemberStage, values: FloatArray) -> _SparseStage:
    """Make each option a unit."""
    index = OptionIndex(stage.options, values[stage.option_slots], stage.widths)
    inputs = Csr(index.offsets, stage.option_slots)
    first_outputs = stage.first_slot + build_offsets(stage.widths)

    def evaluate_units(scenarios: IntArray, units: IntArray, read_slots: _ReadSlots) -> Overrides:
        slots = inputs.take_rows(units)
        new_values = read_slots(scenarios.repeat(slots.lengths), slots.values)
        result = index.combine_edits(scenarios, units, np.ones(len(units), np.bool_), new_values)
        starts = result.scenarios * KEY_STRIDE + first_outputs[result.owners]
        return Overrides(concatenate_ranges(starts, stage.widths[result.owners]), result.values)

    return _SparseStage(
        index_readers(inputs.values, inputs.row_indices, len(values)), evaluate_units
    )
