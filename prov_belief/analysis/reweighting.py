"""The belief after a change to a subnetwork, from inference on that subnetwork alone.

A subnetwork affects the rest through a likelihood on its *boundary* variables. Its posteriors on
them before and after the change give the ratio of two such likelihoods, which reweights the
posterior of the whole network.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import mark_run_starts, sort_unique
from prov_belief.inference import Dag, Settings, Status, posteriors
from prov_belief.inference.editing import append_variables

MAX_BOUNDARY_STATES = 128
MIN_HUB_CONSUMERS = 8
"""A variable or an entity with this many consumers is a boundary between them."""

_MAX_BATCH_COST = 100_000
_MAX_CLIQUE_VARIABLES = 16


def iter_batches(
    indices: IntArray, costs: IntArray, max_cost: int = _MAX_BATCH_COST
) -> Iterator[IntArray]:
    """Split ``indices`` to limit memory use. A unit of ``costs`` is about one variable."""
    starts = mark_run_starts(costs.cumsum() // max_cost).nonzero()[0].tolist()
    return (indices[start:stop] for start, stop in pairwise((*starts, len(indices))))


def count_joint_states(dag: Dag, variables: Csr) -> IntArray:
    """Return the number of joint states of each row of ``variables``, up to a large limit."""
    bits = np.log2(dag.state_counts[variables.values])
    totals = np.bincount(variables.row_indices, bits, variables.row_count)
    return np.exp2(np.minimum(totals, 32)).round().astype(np.int64)


def mark_small_boundaries(dag: Dag, boundaries: Csr) -> BoolArray:
    return count_joint_states(dag, boundaries) <= MAX_BOUNDARY_STATES


def infer_joints(dag: Dag, variables: Csr, settings: Settings) -> tuple[IntArray, FloatArray]:
    """Return offsets and the joint log posterior of each row of ``variables``; NaN unless exact."""
    sizes, table_indices = np.unique(count_joint_states(dag, variables), return_inverse=True)
    extended = append_variables(dag, variables, list(map(np.eye, sizes)), table_indices)
    result = posteriors(extended, np.arange(len(dag), len(extended)), replace(settings, exact=True))
    is_exact = (result.status == Status.EXACT).repeat(np.diff(result.offsets))
    return result.offsets, np.where(is_exact, result.log_probabilities, np.nan)


def _infer_overlapping_joints(
    dag: Dag, variables: Csr, settings: Settings
) -> tuple[IntArray, FloatArray]:
    """Return ``infer_joints`` for rows that may share variables.

    Each row becomes a clique, so many overlapping rows together exceed the treewidth budget. A
    batch with about two occurrences of each variable leaves the network nearly as sparse as it was.
    """
    variable_count = len(sort_unique(variables.values))
    if variable_count <= _MAX_CLIQUE_VARIABLES:
        return infer_joints(dag, variables, settings)
    batches = iter_batches(np.arange(variables.row_count), variables.lengths, 2 * variable_count)
    logs = [infer_joints(dag, variables.take_rows(batch), settings)[1] for batch in batches]
    return build_offsets(count_joint_states(dag, variables)), np.concatenate(logs)


def reweight_posterior(
    target: TargetAnalysis, boundaries: Csr, before: FloatArray, after: FloatArray
) -> FloatArray:
    """Return the target's log-odds in each scenario, or NaN where they are not determined.

    Args:
        boundaries: The boundary of each scenario, as variables of the target's network.
        before: The concatenated log posteriors on them in the unchanged subnetworks, as ``after``.
    """
    dag, state_count = target.network.dag, target.claim_variable.state_count
    is_true = np.eye(2)[(np.arange(state_count) == target.state).astype(int)]
    indicator = len(dag)
    dag = append_variables(dag, Csr.from_lists([[target.variable]]), [is_true], np.zeros(1, int))
    numbers, firsts = boundaries.factorize_rows()
    distinct = Csr.from_lists([[indicator, *boundaries.get(row)] for row in firsts.tolist()])
    offsets, joints = _infer_overlapping_joints(dag, distinct, target.settings)
    sizes = np.diff(offsets)[numbers] // 2
    false_entries = concatenate_ranges(offsets[numbers], sizes)
    # A state that the subnetwork excluded has left no trace in the whole posterior.
    ratios = after - np.where(np.isfinite(before), before, np.nan)
    with np.errstate(invalid="ignore"):
        false, true = (
            np.logaddexp.reduceat(joints[entries] + ratios, build_offsets(sizes)[:-1])
            for entries in (false_entries, false_entries + sizes.repeat(sizes))
        )
        return true - false
