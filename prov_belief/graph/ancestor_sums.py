"""Sums over the ancestors of every vertex of a DAG, in which each ancestor counts once.

A vertex with one consumer passes its weight on. Only a *shared* vertex, which has several, can be
reached twice. Shared vertices are summed in blocks, each by one pass over its descendants. A block
is either a long path, of which a descendant inherits a prefix, or the bits of one machine word.
"""

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.jit import announce_work, kernel
from prov_belief.graph.keys import MISSING

_BLOCK_BITS = 62
_TABLE_SIZE = 8 * 256
# A pass skips each page of 32 vertices that it has not written to.
_PAGE_SHIFT = 5
_INTERPRETED_SECONDS_PER_STEP = 3e-7
_STEPS_PER_CALL = 500_000


def sum_ancestors(downstream: Csr, weights: FloatArray) -> FloatArray:
    """Return, for each vertex, the sum of ``weights`` over itself and its ancestors.

    Nothing is subtracted, so an infinite or NaN weight affects exactly its descendants.

    Args:
        downstream: The distinct consumers of each vertex, which have greater indices than it.
        weights: Shape (vertex count,).
    """
    vertex_count, consumers, lengths = len(weights), downstream.values, downstream.lengths
    if not lengths[consumers].any():
        # No path has two edges, so no ancestor is reached twice.
        return weights + np.bincount(consumers, weights.repeat(lengths), vertex_count)
    announce_work(3 * (vertex_count + len(downstream.values)) * _INTERPRETED_SECONDS_PER_STEP)
    sums, is_shared = weights.astype(np.float64), np.zeros(vertex_count, np.bool_)
    _sum_private_ancestors(downstream, sums, is_shared)
    shared = is_shared.nonzero()[0]
    if not len(shared):
        return sums
    blocks = _build_blocks(downstream, is_shared, shared)
    block_weights = sums[blocks.values]
    sums[shared] = 0
    marks, is_dirty = np.zeros(vertex_count, np.int64), np.zeros(vertex_count, np.bool_)
    table = np.zeros(max(_TABLE_SIZE, len(shared) + 1))
    block = 0
    while True:
        block = _sum_blocks(downstream, blocks, block, block_weights, sums, marks, is_dirty, table)
        if block == blocks.row_count:
            return sums
        announce_work(_STEPS_PER_CALL * _INTERPRETED_SECONDS_PER_STEP)


def sum_descendants(downstream: Csr, weights: FloatArray) -> FloatArray:
    """Return, for each vertex, the sum of ``weights`` over itself and its descendants."""
    last = len(weights) - 1
    reverse = Csr.from_pairs(last - downstream.values, last - downstream.row_indices, last + 1)
    return sum_ancestors(reverse, weights[::-1])[::-1]


def _build_blocks(downstream: Csr, is_shared: BoolArray, shared: IntArray) -> Csr:
    """Partition ``shared`` into ascending rows. A row of more than ``_BLOCK_BITS`` is a path."""
    if len(shared) <= _BLOCK_BITS:
        return Csr(np.array([0, len(shared)]), shared)
    heights = is_shared.astype(np.int64)
    _compute_heights(downstream, heights)
    starts = (heights > _BLOCK_BITS).nonzero()[0]
    path_ids = np.full(len(heights), MISSING)
    _trace_paths(downstream, heights, starts[(-heights[starts]).argsort(kind="stable")], path_ids)
    rows = path_ids[shared]
    is_on_path = (rows != MISSING) & (np.bincount(rows + 1)[rows + 1] > _BLOCK_BITS)
    other_count = np.count_nonzero(~is_on_path)
    rows[~is_on_path] = len(starts) + np.arange(other_count) // _BLOCK_BITS
    blocks = Csr.from_pairs(rows, shared, 0)
    return blocks.take_rows(blocks.lengths.nonzero()[0])


@kernel
def _sum_private_ancestors(downstream: Csr, sums: FloatArray, is_shared: BoolArray) -> None:
    offsets, consumers = downstream
    for vertex in range(len(sums)):
        consumer_count = offsets[vertex + 1] - offsets[vertex]
        if consumer_count == 1:
            sums[consumers[offsets[vertex]]] += sums[vertex]
        elif consumer_count > 1 and sums[vertex] != 0:
            is_shared[vertex] = True


@kernel
def _compute_heights(downstream: Csr, heights: IntArray) -> None:
    offsets, consumers = downstream
    for vertex in range(len(heights) - 1, -1, -1):
        greatest = 0
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            greatest = max(greatest, heights[consumers[edge]])
        heights[vertex] += greatest


@kernel
def _trace_paths(downstream: Csr, heights: IntArray, starts: IntArray, path_ids: IntArray) -> None:
    """From each of ``starts``, follow the highest consumer that is on no path yet."""
    offsets, consumers = downstream
    for path in range(len(starts)):
        vertex = starts[path]
        while vertex != MISSING and path_ids[vertex] == MISSING:
            path_ids[vertex] = path
            successor, greatest = MISSING, 0
            for edge in range(offsets[vertex], offsets[vertex + 1]):
                consumer = consumers[edge]
                if path_ids[consumer] == MISSING and heights[consumer] > greatest:
                    successor, greatest = consumer, heights[consumer]
            vertex = successor


@kernel
def _sum_blocks(
    downstream: Csr,
    blocks: Csr,
    block: int,
    block_weights: FloatArray,
    sums: FloatArray,
    marks: IntArray,
    is_dirty: BoolArray,
    table: FloatArray,
) -> int:
    """Add the blocks from ``block`` on to ``sums``. Return the first that is left for a later call.

    A vertex's mark is the length of its prefix of a path, or else its set of bits. ``table`` holds
    the sum of each prefix, or of each value of each byte.
    """
    offsets, consumers = downstream
    step_count = 0
    while block < len(blocks.offsets) - 1 and step_count < _STEPS_PER_CALL:
        start = blocks.offsets[block]
        size = blocks.offsets[block + 1] - start
        is_path = size > _BLOCK_BITS
        for index in range(size):
            vertex, weight = blocks.values[start + index], block_weights[start + index]
            is_dirty[vertex >> _PAGE_SHIFT] = True
            if is_path:
                marks[vertex], table[index + 1] = index + 1, table[index] + weight
            else:
                marks[vertex] = 1 << index
                base, bit = 256 * (index >> 3), 1 << (index & 7)
                table[base] = 0
                for entry in range(base, base + bit):
                    table[entry + bit] = table[entry] + weight
        page, last_vertex = blocks.values[start] >> _PAGE_SHIFT, blocks.values[start + size - 1]
        previous_mark, total = 0, 0.0
        while page <= last_vertex >> _PAGE_SHIFT:
            if is_dirty[page]:
                for vertex in range(page << _PAGE_SHIFT, min(page + 1 << _PAGE_SHIFT, len(sums))):
                    mark = marks[vertex]
                    if mark == 0:
                        continue
                    if mark != previous_mark:
                        previous_mark = mark
                        total = table[mark] if is_path else _sum_bits(table, mark)
                    sums[vertex] += total
                    marks[vertex] = 0
                    for edge in range(offsets[vertex], offsets[vertex + 1]):
                        consumer = consumers[edge]
                        other = marks[consumer]
                        marks[consumer] = max(mark, other) if is_path else mark | other
                        is_dirty[consumer >> _PAGE_SHIFT] = True
                        last_vertex = max(last_vertex, consumer)
                    step_count += 3 + offsets[vertex + 1] - offsets[vertex]
                is_dirty[page] = False
                step_count += 4
            page += 1
        block += 1
    return block


def _sum_bits(table: FloatArray, bits: int) -> float:
    total, base = 0.0, 0
    while bits:
        total += table[base + (bits & 255)]
        bits >>= 8
        base += 256
    return total
