"""Single passes over a graph in topological order, whose parents are given in CSR form."""

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.jit import kernel


@kernel
def mark_ancestors(parent_offsets: IntArray, parents: IntArray, mask: BoolArray) -> None:
    """Extend ``mask`` to the ancestors of its nodes."""
    for child in range(len(mask) - 1, -1, -1):
        if mask[child]:
            for edge in range(parent_offsets[child], parent_offsets[child + 1]):
                mask[parents[edge]] = True


@kernel
def mark_descendants(parent_offsets: IntArray, parents: IntArray, mask: BoolArray) -> None:
    """Extend ``mask`` to the descendants of its nodes."""
    for child in range(len(mask)):
        for edge in range(parent_offsets[child], parent_offsets[child + 1]):
            mask[child] |= mask[parents[edge]]


@kernel
def label_components(
    parent_offsets: IntArray, parents: IntArray, ignored: int, labels: IntArray
) -> None:
    """Write each node's smallest connected node to ``labels``, skipping edges from ``ignored``."""
    for child in range(len(labels)):
        labels[child] = root = child
        for edge in range(parent_offsets[child], parent_offsets[child + 1]):
            other = parents[edge]
            if other == ignored:
                continue
            while labels[other] != other:
                labels[other] = labels[labels[other]]
                other = labels[other]
            if other < root:
                root, other = other, root
            labels[other] = root
    for node in range(len(labels)):
        labels[node] = labels[labels[node]]


@kernel
def find_fixed_states(
    starts: IntArray, state_counts: IntArray, entries: FloatArray, fixed_states: IntArray
) -> None:
    """Write to ``fixed_states`` the index of the only positive entry in a node's vector, if any.

    The vector of node ``v`` is ``state_counts[v]`` entries from ``starts[v]``; -1 means none.
    """
    for node in range(len(starts)):
        if starts[node] >= 0:
            positive_count = last_positive = 0
            for state in range(state_counts[node]):
                if entries[starts[node] + state] > 0:
                    positive_count += 1
                    last_positive = state
            if positive_count == 1:
                fixed_states[node] = last_positive
