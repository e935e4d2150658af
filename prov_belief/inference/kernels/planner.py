"""Variable elimination on shapes only: it turns factors into a tree of pairwise products.

Besides an axis per variable, a factor may have a *count* axis for a gate: the number of the gate's
inputs that it has absorbed and that are in state 1. Where two factors have one for the same gate,
their product adds the counts. The gate's own table has the *remainder* axis, the count among the
inputs not yet absorbed, which shrinks as they are. So n inputs cost about n * n in any order.
"""

from typing import NamedTuple

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.jit import kernel

UNIT_FACTOR = 0
"""The factor with no axes and the value 1."""
NONE = -1

LOOP_FIELDS = 4
"""A loop is its length, and its strides in the left operand, the right operand and the result."""

# More axes than a product within any budget has.
_MAX_AXES = 128
# A variable is rescored only after one in this many of its factors has changed.
_FACTORS_PER_RESCORE = 16


class FactorScopes(NamedTuple):
    """Factor ``f`` is a table of ``heads[f]`` given ``inputs[input_starts[f]:input_stops[f]]``."""

    heads: IntArray
    input_starts: IntArray
    input_stops: IntArray
    inputs: IntArray
    is_indexed_by_count: BoolArray
    """Whether it has a row per number of inputs in state 1, so that they all share one stride."""


class ProductTree(NamedTuple):
    """Columns by node: the factors, then their products. A node is an operand at most once."""

    node_count: IntArray
    """Shape (1,)."""
    start: IntArray
    """The index of a factor's first value, given the states of its fixed variables."""
    size: IntArray
    owner: IntArray
    """A network variable that the node belongs to."""
    requires_gradient: BoolArray
    is_consumed: BoolArray
    left: IntArray
    right: IntArray
    eliminated: IntArray
    """The variable that a product sums out, or ``NONE``."""
    work: IntArray
    """The number of multiplications of a product."""
    loop_offsets: IntArray
    loops: IntArray
    axis_offsets: IntArray


class Axes(NamedTuple):
    """The axes of all nodes, fastest first. Those of one variable form a linked list."""

    variable: IntArray
    extent: IntArray
    stride: IntArray
    is_remainder: BoolArray
    node: IntArray
    next_axis: IntArray


class EliminationState(NamedTuple):
    """Columns by variable, and scratch buffers."""

    state_counts: IntArray
    is_count: BoolArray
    fixed_states: IntArray
    """The only possible state, or ``NONE``."""
    is_pending: BoolArray
    first_axis: IntArray
    """The head of the linked list of the variable's axes."""
    rescore_countdown: IntArray
    merged_extent: IntArray
    """The variable's extent so far in ``_compute_result_size``; otherwise 0."""
    right_axis: IntArray
    """The variable's axis in the right operand in ``_add_product``; otherwise ``NONE``."""
    stack: IntArray
    bucket: IntArray


@kernel
def load_factors(
    tree: ProductTree, axes: Axes, state: EliminationState, scopes: FactorScopes
) -> None:
    """Add a leaf to ``tree`` for each factor in ``scopes``."""
    heads, starts, stops, inputs, is_indexed_by_count = scopes
    for factor in range(len(heads)):
        axis = tree.axis_offsets[factor]
        size = 1
        for index in range(stops[factor], starts[factor] - 1, -1):
            is_head = index == stops[factor]
            variable = heads[factor] if is_head else inputs[index]
            is_count = state.is_count[variable]
            extent = 2 if is_count and is_head else state.state_counts[variable]
            is_counted = is_indexed_by_count[factor] and not is_head
            stride = 2 if is_counted else size
            if state.fixed_states[variable] == NONE:
                _set_axis(axes, axis, variable, extent, stride, is_count and not is_head)
                _link_axis(axes, state, axis, factor)
                axis += 1
            else:
                tree.start[factor] += stride * state.fixed_states[variable]
            size = size + 2 if is_counted else size * extent
        tree.size[factor] = size
        tree.axis_offsets[factor + 1] = axis
    tree.loop_offsets[len(heads)] = 0
    tree.node_count[0] = len(heads)


@kernel
def eliminate_variables(
    tree: ProductTree, axes: Axes, state: EliminationState, order: IntArray, limit: int,
    max_size: int,
) -> bool:  # fmt: skip
    """Sum out the variables in ``order``, first those whose result has at most ``limit`` entries.

    The limit then doubles, up to ``max_size``. Variables that still exceed it stay pending.

    Returns:
        False if ``axes`` or ``tree.loops`` is too short.
    """
    remaining_count = len(order)
    while remaining_count:
        deferred_count = 0
        min_size = max_size
        for index in range(remaining_count):
            state.stack[0] = order[index]
            state.rescore_countdown[order[index]] = 0
            depth = 1
            while depth:
                depth -= 1
                variable = state.stack[depth]
                if not state.is_pending[variable]:
                    continue
                size = _compute_result_size(tree, axes, state, variable, limit)
                if size > limit:
                    min_size = size if size < min_size else min_size
                    continue
                result = _eliminate_variable(tree, axes, state, variable)
                if result == NONE:
                    return False
                for axis in range(tree.axis_offsets[result], tree.axis_offsets[result + 1]):
                    _link_axis(axes, state, axis, result)
                    neighbor = axes.variable[axis]
                    state.rescore_countdown[neighbor] -= 1
                    if state.rescore_countdown[neighbor] == 0:
                        state.stack[depth] = neighbor
                        depth += 1
            if state.is_pending[order[index]]:
                order[deferred_count] = order[index]
                deferred_count += 1
        remaining_count = deferred_count if limit < max_size else 0
        limit = 2 * limit if 2 * limit > min_size else min_size
        limit = max_size if limit > max_size else limit
    return True


def _set_axis(
    axes: Axes, axis: int, variable: int, extent: int, stride: int, is_remainder: bool
) -> None:
    axes.variable[axis] = variable
    axes.extent[axis] = extent
    axes.stride[axis] = stride
    axes.is_remainder[axis] = is_remainder


def _link_axis(axes: Axes, state: EliminationState, axis: int, node: int) -> None:
    variable = axes.variable[axis]
    axes.node[axis] = node
    axes.next_axis[axis] = state.first_axis[variable]
    state.first_axis[variable] = axis


def _compute_result_size(
    tree: ProductTree, axes: Axes, state: EliminationState, variable: int, limit: int
) -> int:
    """Return the size of the result of summing out ``variable``, stopping early above ``limit``.

    The axes of consumed nodes are unlinked on the way.
    """
    extents, neighbors = state.merged_extent, state.bucket
    size = 1
    factor_count = neighbor_count = 0
    previous = NONE
    current = state.first_axis[variable]
    while current != NONE and size <= limit:
        node = axes.node[current]
        if not tree.is_consumed[node]:
            previous = current
            factor_count += 1
            for axis in range(tree.axis_offsets[node], tree.axis_offsets[node + 1]):
                neighbor = axes.variable[axis]
                if axis == current or size > limit:
                    continue
                if not extents[neighbor]:
                    neighbors[neighbor_count] = neighbor
                    neighbor_count += 1
                    extents[neighbor] = axes.extent[axis]
                    size *= extents[neighbor]
                elif state.is_count[neighbor]:
                    size //= extents[neighbor]
                    extents[neighbor] += axes.extent[axis] - 1
                    size *= extents[neighbor]
        elif previous == NONE:
            state.first_axis[variable] = axes.next_axis[current]
        else:
            axes.next_axis[previous] = axes.next_axis[current]
        current = axes.next_axis[current]
    for index in range(neighbor_count):
        extents[neighbors[index]] = 0
    state.rescore_countdown[variable] = 1 + factor_count // _FACTORS_PER_RESCORE
    return size


def _eliminate_variable(
    tree: ProductTree, axes: Axes, state: EliminationState, variable: int
) -> int:
    """Multiply the nodes on ``variable``, the largest last, sum it out, and return the result."""
    state.is_pending[variable] = False
    queue = state.bucket
    largest = UNIT_FACTOR
    front = back = max_states = 0
    axis = state.first_axis[variable]
    while axis != NONE:
        node = axes.node[axis]
        axis = axes.next_axis[axis]
        if tree.is_consumed[node]:
            continue
        # A factor that is indexed by a count has few entries, but its products have many.
        state_count = 1
        for node_axis in range(tree.axis_offsets[node], tree.axis_offsets[node + 1]):
            state_count *= axes.extent[node_axis]
        if state_count > max_states:
            largest, node, max_states = node, largest, state_count
        if node != UNIT_FACTOR:
            queue[back] = node
            back += 1
    if largest == UNIT_FACTOR:
        return UNIT_FACTOR
    if back == 0:
        queue[0] = UNIT_FACTOR
        back = 1
    # A queue gives a balanced tree, which keeps rounding errors small and gradient paths short.
    while True:
        is_last = back - front == 1
        left, right = largest if is_last else queue[front + 1], queue[front]
        # The executor is fastest if the operand with more entries is the left one.
        if tree.size[right] > tree.size[left]:
            left, right = right, left
        result = _add_product(tree, axes, state, left, right, variable if is_last else NONE)
        if is_last or result == NONE:
            return result
        queue[back] = result
        front += 2
        back += 1


def _add_product(
    tree: ProductTree, axes: Axes, state: EliminationState, left: int, right: int, eliminated: int
) -> int:
    """Add and return the product of ``left`` and ``right``; ``NONE`` if a buffer is full."""
    result = tree.node_count[0]
    new_axis, loop, loops = tree.axis_offsets[result], tree.loop_offsets[result], tree.loops
    if new_axis + _MAX_AXES > len(axes.variable) or loop + LOOP_FIELDS * _MAX_AXES > len(loops):
        return NONE
    left_start, right_start = tree.axis_offsets[left], tree.axis_offsets[right]
    left_count = tree.axis_offsets[left + 1] - left_start
    right_count = tree.axis_offsets[right + 1] - right_start
    for axis in range(right_start, right_start + right_count):
        state.right_axis[axes.variable[axis]] = axis
    size = work = 1
    for index in range(left_count + right_count):
        is_left = index < left_count
        axis = left_start + index if is_left else right_start + index - left_count
        variable = axes.variable[axis]
        right_axis = state.right_axis[variable]
        state.right_axis[variable] = NONE
        if not is_left and right_axis == NONE:
            continue
        length = extent = axes.extent[axis]
        is_remainder = axes.is_remainder[axis]
        left_stride = axes.stride[axis] if is_left else 0
        right_stride = 0 if right_axis == NONE else axes.stride[right_axis]
        if is_left and right_axis != NONE and state.is_count[variable]:
            # Two loops: the index into the longest of the three axes is the sum of their indices.
            right_extent = axes.extent[right_axis]
            if is_remainder or axes.is_remainder[right_axis]:
                shorter = right_extent if is_remainder else length
                length = extent = length + right_extent - 2 * shorter + 1
                _set_loop(loops, loop, shorter, left_stride, right_stride, 0)
                left_stride, right_stride = (left_stride, 0) if is_remainder else (0, right_stride)
                is_remainder = True
            else:
                extent = length + right_extent - 1
                _set_loop(loops, loop, right_extent, 0, right_stride, size)
                right_stride = 0
            work *= loops[loop]
            loop += LOOP_FIELDS
        is_kept = variable != eliminated and extent > 1
        _set_loop(loops, loop, length, left_stride, right_stride, size if is_kept else 0)
        loop += LOOP_FIELDS
        work *= length
        if is_kept:
            _set_axis(axes, new_axis, variable, extent, size, is_remainder)
            new_axis += 1
            size *= extent
    tree.node_count[0] = result + 1
    tree.axis_offsets[result + 1] = new_axis
    tree.loop_offsets[result + 1] = loop
    tree.left[result] = left
    tree.right[result] = right
    tree.eliminated[result] = eliminated
    tree.size[result] = size
    tree.work[result] = work
    tree.owner[result] = tree.owner[left]
    tree.requires_gradient[result] = tree.requires_gradient[left] or tree.requires_gradient[right]
    tree.is_consumed[left] = tree.is_consumed[right] = True
    return int(result)


def _set_loop(loops: IntArray, loop: int, length: int, left: int, right: int, result: int) -> None:
    loops[loop] = length
    loops[loop + 1] = left
    loops[loop + 2] = right
    loops[loop + 3] = result
