"""The backward pass of a circuit: from the expected counts of table entries to the parameters'.

A sum is a latent choice among its products, so they divide its count in proportion to their values.
Each factor of a product takes the product's whole count.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets, concatenate_ranges
from prov_belief.graph.keys import build_mask
from prov_belief.network.circuit import ONE, Circuit, ReciprocalStage, Stage, SumStage
from prov_belief.network.passes.weakest_member import WeakestMemberStage, compute_margins

type SparseArray = Any

# If only the weakest member took a group's counts, EM would alternate between members for ever.
WEAKEST_MEMBER_MARGIN = 0.05

_MIN_INVERTIBLE = 1e-300


class _Transfer(NamedTuple):
    """Each of ``inputs`` gains a fraction, which depends on the values, of its output's count."""

    outputs: IntArray
    inputs: IntArray
    compute_fractions: Callable[[FloatArray], FloatArray]


class CountAccumulator:
    """Passes expected counts backwards through the stages of ``circuit``.

    Args:
        generic_values: The slot values under random parameters. Two members of a group that are
            equal there have the same formula, and take the group's counts only once.
    """

    def __init__(self, circuit: Circuit, generic_values: FloatArray) -> None:
        self._transfers = [_build_transfer(s, generic_values) for s in reversed(circuit.stages)]

    def accumulate_counts(self, counts: FloatArray, values: FloatArray) -> None:
        """Add to ``counts`` in place; it and ``values`` have the shape (slot count,)."""
        for outputs, inputs, compute_fractions in self._transfers:
            np.add.at(counts, inputs, counts[outputs] * compute_fractions(values))

    def accumulate_sparse_counts(self, counts: SparseArray, values: FloatArray) -> SparseArray:
        """Return the same for each row of ``counts``, shape (n, slot count)."""
        from scipy.sparse import coo_array

        for outputs, inputs, compute_fractions in self._transfers:
            matrix = coo_array((compute_fractions(values), (outputs, inputs)), (len(values),) * 2)
            counts = counts + counts @ matrix
        return counts


def invert(values: FloatArray) -> FloatArray:
    """Return 1 / ``values``, with 0 where that would overflow."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > _MIN_INVERTIBLE)


def _build_transfer(stage: Stage, generic_values: FloatArray) -> _Transfer:
    match stage:
        case SumStage():
            return _build_sum_transfer(stage)
        case ReciprocalStage(targets, _, remainders):
            # A draw from part of a row is rejection sampling: the rest counts the rejected draws.
            return _Transfer(targets, remainders, lambda v: v[targets] * v[remainders])
        case WeakestMemberStage():
            return _build_weakest_member_transfer(stage, generic_values)
    raise TypeError(f"stage must have a rule for its counts, got {type(stage).__name__}.")


def _build_sum_transfer(stage: SumStage) -> _Transfer:
    factors = np.concatenate((stage.first_factors, stage.second_factors))
    is_variable = factors != ONE
    rows = np.tile(np.arange(len(stage.targets)), 2)[is_variable]
    targets, weights = stage.targets[rows], stage.weights[rows]
    first, second = stage.first_factors[rows], stage.second_factors[rows]

    def compute_fractions(values: FloatArray) -> FloatArray:
        fractions: FloatArray = weights * values[first] * values[second] * invert(values)[targets]
        return fractions

    return _Transfer(targets, factors[is_variable], compute_fractions)


def _build_weakest_member_transfer(
    stage: WeakestMemberStage, generic_values: FloatArray
) -> _Transfer:
    """Give a group's counts to its weakest members, and in part to those within the margin."""
    options = stage.options
    widths = stage.widths[options.owners]
    starts = build_offsets(widths)[:-1]
    sensitivities, specificities = stage.option_slots[starts], stage.option_slots[starts + 1]
    formulas = generic_values[sensitivities], generic_values[specificities]
    keys = np.column_stack((options.owners, options.counts > 0, *np.round(formulas, 12)))
    is_distinct = build_mask(np.unique(keys, axis=0, return_index=True)[1], len(keys))

    def compute_fractions(values: FloatArray) -> FloatArray:
        margins = compute_margins(options, values[sensitivities], values[specificities])
        fractions: FloatArray = (1 - margins / WEAKEST_MEMBER_MARGIN).clip(0) * is_distinct
        return fractions.repeat(widths)

    output_starts = stage.first_slot + build_offsets(stage.widths)[options.owners]
    return _Transfer(
        concatenate_ranges(output_starts, widths), stage.option_slots, compute_fractions
    )
