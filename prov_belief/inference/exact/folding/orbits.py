"""Fold a gate with many states once for each orbit of its boundary's states.

An *orbit* holds the joint states of the boundary under which the inputs' distributions are equal
up to a permutation of the gate's states. If some sources read the truth and others a perception,
what matters is whether the two are equal, and not which two of the k states they are.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log, log_matmul
from prov_belief.graph.keys import factorize
from prov_belief.inference.exact.folding.plurality import DECIMAL_PLACES, mark_pooled_states

_MAX_DISTINGUISHED_STATES = 6
_CHUNK_ENTRIES = 2**17


class BoundaryOrbits(NamedTuple):
    """The orbits of the b joint states of a boundary.

    Attributes:
        labels: The orbit of each joint state, shape (b,).
        representatives: One joint state of each orbit.
        states: The gate's states that some input distinguishes, shape (b, w). A row may repeat one.
        is_first: Whether each element of ``states`` is the first with its value in its row.
    """

    labels: IntArray
    representatives: IntArray
    states: IntArray
    is_first: BoolArray


def find_orbits(batches: Sequence[FloatArray], shape: Sequence[int]) -> BoundaryOrbits | None:
    """Return the orbits of a boundary of ``shape``; None if too many states are distinguished.

    Args:
        batches: Log-distributions of inputs, each broadcastable to (inputs, *shape, states).
    """
    state_count = batches[0].shape[-1]
    pattern_columns: list[IntArray] = []
    state_columns: list[IntArray] = []
    for batch in batches:
        logs = batch.reshape(len(batch), -1, state_count).swapaxes(0, 1)
        is_pooled = mark_pooled_states(logs)
        width = int((~is_pooled).sum(axis=1).max())
        if len(state_columns) + width > min(_MAX_DISTINGUISHED_STATES, state_count - 1):
            return None
        # The last column is always a pooled state, whose probability all unlisted states have.
        order = is_pooled.argsort(axis=1, kind="stable")[:, : width + 1]
        values = np.take_along_axis(logs, order[:, np.newaxis], axis=2).round(DECIMAL_PLACES)
        patterns = np.unique(values.reshape(len(logs), -1), axis=0, return_inverse=True)[1]
        pattern_column, *columns = (
            np.broadcast_to(column.reshape(batch.shape[1:-1]), shape).ravel()
            for column in (patterns, *order.T[:-1])
        )
        pattern_columns.append(pattern_column)
        state_columns += columns
    states = np.array(state_columns, np.int64).reshape(-1, prod(shape))
    first_indices = np.empty_like(states)
    for index in reversed(range(len(states))):
        first_indices[states == states[index]] = index
    labels, representatives = factorize(*pattern_columns, *first_indices)
    is_first = np.arange(len(states)) == first_indices.T
    return BoundaryOrbits(labels, representatives, states.T, is_first)


def expand_log_table(
    orbits: BoundaryOrbits, log_selector: FloatArray, log_table: FloatArray
) -> FloatArray:
    """Return the gate's log-table over all b states of the boundary, shape (b, columns).

    Args:
        log_selector: log P(the gate selects a row | representative), shape (orbits, k).
        log_table: The rows that it selects among, shape (k, columns). Equal rows cost as one.
    """
    listed = orbits.states[orbits.representatives]
    listed_logs = np.take_along_axis(log_selector, listed, axis=1)
    is_unlisted = np.ones(log_selector.shape, np.bool_)
    np.put_along_axis(is_unlisted, listed, values=False, axis=1)
    unlisted_logs = log_selector[np.arange(len(listed)), is_unlisted.argmax(axis=1)]
    rows, row_indices, row_counts = np.unique(
        log_table, axis=0, return_inverse=True, return_counts=True
    )
    result = np.empty((len(orbits.labels), log_table.shape[1]))
    chunk_size = max(1, _CHUNK_ENTRIES // len(rows))
    for start in range(0, len(result), chunk_size):
        chunk = slice(start, start + chunk_size)
        labels, is_first = orbits.labels[chunk], orbits.is_first[chunk]
        indices = is_first.nonzero()[0], row_indices[orbits.states[chunk][is_first]]
        unlisted_counts = np.tile(row_counts.astype(float), (len(labels), 1))
        np.subtract.at(unlisted_counts, indices, 1)
        logs = log(unlisted_counts) + unlisted_logs[labels, np.newaxis]
        np.logaddexp.at(logs, indices, listed_logs[labels][is_first])
        result[chunk] = log_matmul(logs, rows)
    return result
