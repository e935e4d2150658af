"""The messages of observed leaves, which are most of a network, to the variables that they read.

Leaves with the same table and the same statement send the same message, so it is computed once.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    group_by_label,
    log,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import factorize
from prov_belief.network import CompiledNetwork
from prov_belief.network.counts import SparseArray, invert


class _Batch(NamedTuple):
    """The leaves whose receivers have r states.

    Attributes:
        leaf_counts: How many leaves send each of m messages to each of n receivers, shape (n, m).
        states: The indices of the receivers' states, shape (n, r).
        messages: The indices of the messages' elements, shape (m, r).
    """

    leaf_counts: SparseArray
    states: IntArray
    messages: IntArray


class ObservedLeaves:
    """Sums out ``leaves``, which each have evidence, one parent and no children.

    Args:
        is_folded: For each leaf, whether its parent is a perception that is summed out with it.
        receivers: For each leaf, its parent, or else the parent of that perception.
        state_starts: For each variable that remains, the index of its first state.
    """

    def __init__(
        self,
        network: CompiledNetwork,
        leaves: IntArray,
        is_folded: BoolArray,
        receivers: IntArray,
        state_starts: IntArray,
    ) -> None:
        dag = network.dag
        parents, row_counts = dag.parents[dag.parent_offsets[leaves]], dag.state_counts[receivers]
        allowed = _list_allowed_states(network, leaves)
        is_soft = allowed.lengths > 1
        statements = np.where(is_soft, np.arange(len(leaves)), allowed.values[allowed.offsets[:-1]])
        numbers, firsts = factorize(is_folded, dag.table_starts[leaves], is_soft, statements)
        self._weights = _build_weights(network, leaves[firsts], allowed.take_rows(firsts))
        if is_folded.any():
            self._weights = (
                _build_folding(network, parents[firsts], is_folded[firsts]) @ self._weights
            )
        self._transposed_weights = self._weights.T
        starts = build_offsets(row_counts[firsts])
        self._batches = []
        for batch in group_by_label(row_counts, np.arange(len(leaves))):
            (rows, by_row), (columns, by_column) = map(
                factorize, (receivers[batch], numbers[batch])
            )
            steps = np.arange(row_counts[batch[0]])
            self._batches.append(
                _Batch(
                    csr_array((np.ones(len(batch)), (rows, columns))),
                    state_starts[receivers[batch[by_row]], np.newaxis] + steps,
                    starts[numbers[batch[by_column]], np.newaxis] + steps,
                )
            )

    def send_messages(self, values: FloatArray, logs: FloatArray) -> FloatArray:
        """Return the messages under the slot ``values``, and add their logarithms to ``logs``."""
        messages: FloatArray = self._weights @ values
        log_messages = log(messages)
        for batch in self._batches:
            logs[batch.states] += batch.leaf_counts @ log_messages[batch.messages]
        return messages

    def count_slots(
        self, values: FloatArray, messages: FloatArray, posteriors: FloatArray
    ) -> FloatArray:
        """Return the expected count of each slot, from the ``posteriors`` of the states."""
        counts = np.zeros(len(messages))
        for batch in self._batches:
            counts[batch.messages] = batch.leaf_counts.T @ posteriors[batch.states]
        slot_counts: FloatArray = self._transposed_weights @ (counts * invert(messages)) * values
        return slot_counts

    def count_slots_by_row(
        self, values: FloatArray, messages: FloatArray, posteriors: SparseArray
    ) -> SparseArray:
        """Return the same for each row of ``posteriors``, shape (n, state count)."""
        counts = csr_array((posteriors.shape[0], len(messages)))
        inverses = invert(messages)
        for batch in self._batches:
            pairs = batch.leaf_counts.tocoo()
            states, elements = batch.states[pairs.row], batch.messages[pairs.col]
            weights = (pairs.data[:, np.newaxis] * inverses[elements]).ravel()
            shape = posteriors.shape[1], len(messages)
            counts += posteriors @ csr_array((weights, (states.ravel(), elements.ravel())), shape)
        return counts @ csr_array(self._weights * values)


def _list_allowed_states(network: CompiledNetwork, leaves: IntArray) -> Csr:
    """Return the states of each of ``leaves`` whose likelihood is not 0."""
    dag = network.dag
    starts, sizes = dag.likelihood_starts[leaves], dag.state_counts[leaves]
    entries = Csr(build_offsets(sizes), concatenate_ranges(starts, sizes))
    entries = entries.filter_values(dag.entries[entries.values] > 0)
    return Csr(entries.offsets, entries.values - starts.repeat(entries.lengths))


def _build_weights(network: CompiledNetwork, leaves: IntArray, allowed: Csr) -> SparseArray:
    """Return the matrix from slot values to the concatenated messages of ``leaves``."""
    dag = network.dag
    row_counts = dag.table_sizes[leaves] // dag.state_counts[leaves]
    terms = allowed.take_rows(np.arange(len(leaves)).repeat(row_counts))
    elements, states = terms.row_indices, terms.values
    variables = leaves.repeat(row_counts)[elements]
    rows = concatenate_ranges(0 * leaves, row_counts)[elements]
    entries = dag.table_starts[variables] + rows * dag.state_counts[variables] + states
    weights = dag.entries[dag.likelihood_starts[variables] + states]
    shape = terms.row_count, len(network.circuit.values)
    return csr_array((weights, (elements, network.entry_slots[entries])), shape)


def _build_folding(
    network: CompiledNetwork, parents: IntArray, is_folded: BoolArray
) -> SparseArray:
    """Return the matrix that passes the messages to ``parents`` through the folded ones' tables."""
    dag = network.dag
    sizes = dag.state_counts[parents]
    input_starts = build_offsets(sizes)
    output_starts = build_offsets(np.where(is_folded, dag.table_sizes[parents] // sizes, sizes))
    pieces = []
    keys = np.where(is_folded, dag.table_starts[parents], -sizes)
    for batch in group_by_label(keys, np.arange(len(parents))):
        first = batch[0]
        table = dag.get_table(parents[first]) if is_folded[first] else np.eye(sizes[first])
        rows, columns = table.nonzero()
        weights = np.tile(table[rows, columns], len(batch))
        rows, columns = output_starts[batch, None] + rows, input_starts[batch, None] + columns
        pieces.append((weights, rows.ravel(), columns.ravel()))
    weights, rows, columns = map(np.concatenate, zip(*pieces, strict=True))
    return coo_array((weights, (rows, columns)), (output_starts[-1], input_starts[-1])).tocsr()
