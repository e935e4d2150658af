"""Traversals of whole graphs in CSR form. None recurses, because a lineage may be 10^6 deep."""

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.jit import announce_work, kernel
from prov_belief.graph.keys import MISSING

SEVERAL_LABELS = -2
"""The label of a vertex that more than one label reaches."""

_INTERPRETED_SECONDS_PER_STEP = 3e-7


def mark_reachable(graph: Csr, starts: IntArray) -> BoolArray:
    """Return, for each vertex, whether it is one of ``starts`` or can be reached from one."""
    return propagate_labels(graph, starts, np.zeros(len(starts), np.int64)) >= 0


def propagate_labels(graph: Csr, starts: IntArray, start_labels: IntArray) -> IntArray:
    """Pass the non-negative label of each of ``starts`` to every vertex that it reaches.

    Returns:
        For each vertex its only label, ``SEVERAL_LABELS``, or ``MISSING`` if none reaches it.
    """
    labels = np.full(graph.row_count, MISSING)
    if not (len(graph.values) or start_labels.any()):
        labels[starts] = 0
    elif len(starts):
        _announce(graph)
        _propagate_labels(graph, starts, start_labels, labels, np.empty(2 * len(labels), np.int64))
    return labels


def label_strong_components(graph: Csr, roots: IntArray) -> IntArray:
    """Number the strongly connected components in the postorder of a search from ``roots``.

    Returns:
        For each vertex a number that is at least that of its successors, and equal only within
        a component; or ``MISSING`` if no root reaches it.
    """
    labels = np.full(graph.row_count, MISSING)
    if not len(graph.values) and (roots[1:] > roots[:-1]).all():
        labels[roots] = np.arange(len(roots))
        return labels
    _announce(graph, 3)
    _label_strong_components(graph, roots, labels, *np.zeros((5, len(labels) + 1), np.int64))
    return labels


def label_connected_components(sources: IntArray, targets: IntArray, vertex_count: int) -> IntArray:
    """Return, for each vertex, the smallest vertex that undirected edges connect it to."""
    labels = np.arange(vertex_count)
    if len(sources):
        announce_work((2 * len(sources) + vertex_count) * _INTERPRETED_SECONDS_PER_STEP)
        _label_connected_components(sources, targets, labels)
    return labels


def compute_longest_paths(graph: Csr, weights: IntArray) -> IntArray:
    """Return the greatest sum of vertex ``weights`` along a path from each vertex.

    Every successor must have a smaller index than its predecessor.
    """
    lengths = weights.copy()
    _announce(graph)
    _compute_longest_paths(graph, lengths)
    return lengths


def list_reachable(
    graph: Csr, starts: Csr, ranks: IntArray | None = None, max_ranks: IntArray | None = None
) -> Csr:
    """Return, for each row of ``starts``, its vertices and all that they reach, unordered.

    Args:
        ranks: A number for each vertex.
        max_ranks: For each row, the greatest rank of a vertex that the search enters.
    """
    if ranks is None or max_ranks is None:
        ranks, max_ranks = np.zeros(graph.row_count, np.int64), np.zeros(starts.row_count, np.int64)
    capacity = 4 * len(starts.values) + 256
    while True:
        announce_work(2 * capacity * _INTERPRETED_SECONDS_PER_STEP)
        reached = Csr(np.zeros(len(starts.offsets), np.int64), np.empty(capacity, np.int64))
        last_rows = np.full(graph.row_count, MISSING)
        if _list_reachable(graph, starts, ranks, max_ranks, reached, last_rows):
            return Csr(reached.offsets, reached.values[: reached.offsets[-1]])
        capacity *= 4


def _announce(graph: Csr, pass_count: int = 1) -> None:
    step_count = len(graph.offsets) + len(graph.values)
    announce_work(pass_count * step_count * _INTERPRETED_SECONDS_PER_STEP)


@kernel
def _propagate_labels(
    graph: Csr, starts: IntArray, start_labels: IntArray, labels: IntArray, stack: IntArray
) -> None:
    offsets, successors = graph
    height = 0
    for index in range(len(starts)):
        vertex, label = starts[index], start_labels[index]
        previous = labels[vertex]
        if previous != label and previous != SEVERAL_LABELS:
            labels[vertex] = label if previous == MISSING else SEVERAL_LABELS
            stack[height] = vertex
            height += 1
    while height:
        height -= 1
        source = stack[height]
        label = labels[source]
        for edge in range(offsets[source], offsets[source + 1]):
            vertex = successors[edge]
            previous = labels[vertex]
            if previous != label and previous != SEVERAL_LABELS:
                labels[vertex] = label if previous == MISSING else SEVERAL_LABELS
                stack[height] = vertex
                height += 1


@kernel
def _label_strong_components(
    graph: Csr,
    roots: IntArray,
    labels: IntArray,
    positions: IntArray,
    open_vertices: IntArray,
    boundaries: IntArray,
    call_stack: IntArray,
    next_edges: IntArray,
) -> None:
    """Gabow's path-based algorithm. ``positions`` counts from 1, so that 0 means unvisited."""
    offsets, successors = graph
    open_count = boundary_count = depth = label = root_index = 0
    while depth or root_index < len(roots):
        if depth == 0:
            vertex = roots[root_index]
            root_index += 1
        else:
            current = call_stack[depth - 1]
            edge = next_edges[depth - 1]
            if edge == offsets[current + 1]:
                depth -= 1
                if boundaries[boundary_count - 1] == positions[current]:
                    boundary_count -= 1
                    while open_count >= positions[current]:
                        open_count -= 1
                        labels[open_vertices[open_count]] = label
                    label += 1
                continue
            next_edges[depth - 1] = edge + 1
            vertex = successors[edge]
        if positions[vertex] == 0:
            open_vertices[open_count] = vertex
            open_count += 1
            positions[vertex] = boundaries[boundary_count] = open_count
            boundary_count += 1
            call_stack[depth], next_edges[depth] = vertex, offsets[vertex]
            depth += 1
        elif labels[vertex] == MISSING:
            while boundaries[boundary_count - 1] > positions[vertex]:
                boundary_count -= 1


@kernel
def _label_connected_components(sources: IntArray, targets: IntArray, labels: IntArray) -> None:
    """Union-find with path halving, in which the smaller root wins."""
    for edge in range(len(sources)):
        first, second = _find_root(labels, sources[edge]), _find_root(labels, targets[edge])
        if first < second:
            labels[second] = first
        else:
            labels[first] = second
    for vertex in range(len(labels)):
        labels[vertex] = labels[labels[vertex]]


def _find_root(parents: IntArray, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@kernel
def _compute_longest_paths(graph: Csr, lengths: IntArray) -> None:
    offsets, successors = graph
    for vertex in range(len(lengths)):
        longest = 0
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            longest = max(longest, lengths[successors[edge]])
        lengths[vertex] += longest


@kernel
def _list_reachable(
    graph: Csr,
    starts: Csr,
    ranks: IntArray,
    max_ranks: IntArray,
    reached: Csr,
    last_rows: IntArray,
) -> bool:
    """Search breadth first from each row. Return False if ``reached`` is too small."""
    queue, size = reached.values, 0
    for row in range(len(starts.offsets) - 1):
        cursor = size
        candidates, start, stop = starts.values, starts.offsets[row], starts.offsets[row + 1]
        while True:
            for index in range(start, stop):
                vertex = candidates[index]
                if last_rows[vertex] != row and ranks[vertex] <= max_ranks[row]:
                    if size == len(queue):
                        return False
                    last_rows[vertex], queue[size] = row, vertex
                    size += 1
            if cursor == size:
                break
            vertex = queue[cursor]
            candidates, start, stop = graph.values, graph.offsets[vertex], graph.offsets[vertex + 1]
            cursor += 1
        reached.offsets[row + 1] = size
    return True
