"""Bucket elimination in reverse topological order, which needs no search for an order.

The *clique* of a variable is a table over the variable itself, which varies fastest, and its
*separator*: its parents, plus the separators of its children in the bucket tree. Its parent in that
tree is the last variable of its separator. A variable with one possible state joins no separator.

Values stay in linear space. A component in which one could underflow is left unsolved.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.jit import kernel
from prov_belief.inference.model import Rule, Status

MAX_CLIQUE_AXES = 11
MAX_CLIQUE_SIZE = 2**MAX_CLIQUE_AXES

Int32Array = NDArray[np.int32]

# Above this mean clique size, searching for a better order is faster.
_MAX_MEAN_CLIQUE_SIZE = 128
_MIN_VALUE, _MAX_VALUE = 1e-290, 1e10
_NONE = -1
_TABLE, _MAJORITY = int(Rule.TABLE), int(Rule.MAJORITY)
_AT_LEAST, _AVERAGE = int(Rule.AT_LEAST), int(Rule.AVERAGE)
_EXACT, _IMPOSSIBLE, _UNSOLVED = int(Status.EXACT), int(Status.IMPOSSIBLE), int(Status.OVER_BUDGET)


class BucketNetwork(NamedTuple):
    """The columns of a ``Dag`` and of a query on it."""

    parent_offsets: IntArray
    parents: IntArray
    state_counts: IntArray
    rules: IntArray
    thresholds: IntArray
    table_starts: IntArray
    likelihood_starts: IntArray
    entries: FloatArray
    variables: IntArray
    """The variables to eliminate, sorted. Any other parent of one must have a fixed state."""
    components: IntArray
    result_starts: IntArray
    """The index of a target's distribution in the result; -1 for other variables."""


class BucketTree(NamedTuple):
    """Columns by variable, except for ``axes`` and ``status``."""

    first_states: IntArray
    """The fixed state; otherwise -1, which ``build_bucket_tree`` replaces by 0."""
    extents: Int32Array
    """The number of states that remain possible."""
    axis_starts: Int32Array
    axis_stops: Int32Array
    """A variable's clique is over ``axes[axis_starts[v]:axis_stops[v]]``."""
    first_child: Int32Array
    next_sibling: Int32Array
    sizes: Int32Array
    """The number of entries of the clique."""
    strides: Int32Array
    """Scratch, 0 between uses."""
    message_starts: IntArray
    has_target: BoolArray
    """Whether the variable's subtree contains a target."""
    axes: Int32Array
    status: NDArray[np.int8]
    """The ``Status`` by component label, initially ``EXACT``."""


@kernel
def build_bucket_tree(
    network: BucketNetwork, tree: BucketTree, costs: IntArray, limits: IntArray, max_cost: float
) -> tuple[int, int]:
    """Fill ``tree``, and mark the components that are too wide or cost more than ``max_cost``.

    ``costs`` and ``limits`` are zeroed scratch arrays by component label.

    Returns:
        The total size of the messages and of the cliques in the other components.
    """
    variables, status, axes = network.variables, tree.status, tree.axes
    for variable in variables:
        is_fixed = tree.first_states[variable] >= 0
        tree.extents[variable] = 1 if is_fixed else network.state_counts[variable]
        tree.first_states[variable] *= is_fixed
        tree.first_child[variable] = _NONE
    stop = 0
    for index in range(len(variables) - 1, -1, -1):
        variable = variables[index]
        component, rule = network.components[variable], network.rules[variable]
        if rule > _AVERAGE or (rule != _TABLE and network.state_counts[variable] != 2):
            status[component] = _UNSOLVED
        if status[component] != _EXACT:
            continue
        start = stop
        axes[start], tree.strides[variable] = variable, 1
        stop, size = start + 1, int(tree.extents[variable])
        has_target = network.result_starts[variable] >= 0
        child = tree.first_child[variable]
        while child != _NONE:
            has_target |= tree.has_target[child]
            for axis in range(tree.axis_starts[child] + 1, tree.axis_stops[child]):
                stop, size = _add_axis(tree, axes[axis], stop, size)
            child = tree.next_sibling[child]
        for edge in range(network.parent_offsets[variable], network.parent_offsets[variable + 1]):
            stop, size = _add_axis(tree, network.parents[edge], stop, size)
        parent = _NONE
        for axis in range(start, stop):
            tree.strides[axes[axis]] = 0
            parent = axes[axis] if axis > start and axes[axis] > parent else parent
        if size > MAX_CLIQUE_SIZE:
            status[component], stop = _UNSOLVED, start
            continue
        if parent != _NONE:
            tree.next_sibling[variable] = tree.first_child[parent]
            tree.first_child[parent] = variable
        tree.axis_starts[variable], tree.axis_stops[variable] = start, stop
        tree.sizes[variable], tree.has_target[variable] = size, has_target
        costs[component] += size
        limits[component] += _MAX_MEAN_CLIQUE_SIZE
    message_size = clique_size = 0
    for variable in variables:
        component = network.components[variable]
        if costs[component] > limits[component] or costs[component] > max_cost:
            status[component] = _UNSOLVED
        if status[component] == _EXACT:
            tree.message_starts[variable] = message_size
            message_size += tree.sizes[variable] // tree.extents[variable]
            clique_size += tree.sizes[variable]
    return message_size, clique_size


def _add_axis(tree: BucketTree, variable: int, stop: int, size: int) -> tuple[int, int]:
    """Append ``variable`` to the clique that ends at ``stop``; return its new stop and size."""
    if tree.strides[variable] or tree.extents[variable] == 1 or size > MAX_CLIQUE_SIZE:
        return stop, size
    tree.axes[stop], tree.strides[variable] = variable, 1
    return stop + 1, size * tree.extents[variable]


@kernel
def pass_messages(
    network: BucketNetwork, tree: BucketTree, has_evidence: bool, messages: FloatArray,
    clique: FloatArray, indices: IntArray, result: FloatArray,
) -> None:  # fmt: skip
    """Collect the evidence if ``has_evidence``, then write the targets' marginals to ``result``.

    A variable's message starts as ones. Collecting makes it the likelihood of its separator, and
    distributing the posterior. ``clique`` and ``indices`` are scratch, of ``MAX_CLIQUE_SIZE``.
    """
    variables, status, count = network.variables, tree.status, len(network.variables)
    for step in range(-count if has_evidence else 0, count):
        is_collecting = step < 0
        variable = variables[-1 - step if is_collecting else step]
        component = network.components[variable]
        if status[component] != _EXACT or not (is_collecting or tree.has_target[variable]):
            continue
        _load_table(network, tree, variable, clique, indices)
        if has_evidence and not _apply_evidence(network, tree, variable, messages, clique, indices):
            status[component] = _UNSOLVED
        elif is_collecting:
            status[component] = _collect_message(tree, variable, messages, clique)
        elif _apply_posterior(tree, variable, messages, clique):
            _distribute_messages(tree, variable, messages, clique, indices)
            if network.result_starts[variable] >= 0:
                start = network.result_starts[variable] + tree.first_states[variable]
                _store_marginal(tree, variable, clique, result, start)
        else:
            status[component] = _UNSOLVED


def _list_indices(tree: BucketTree, variable: int, first: int, indices: IntArray) -> None:
    """Map the clique of ``variable`` to the table at ``first``, consuming ``tree.strides``."""
    indices[0] = first
    size = 1
    for axis in range(tree.axis_starts[variable], tree.axis_stops[variable]):
        member = tree.axes[axis]
        stride, tree.strides[member] = tree.strides[member], 0
        new_size = size * tree.extents[member]
        for i in range(size, new_size):
            indices[i] = indices[i - size] + stride
        size = new_size


def _list_message_indices(tree: BucketTree, variable: int, child: int, indices: IntArray) -> None:
    """Map the clique of ``variable`` to the message of ``child``."""
    stride = 1
    for axis in range(tree.axis_starts[child] + 1, tree.axis_stops[child]):
        tree.strides[tree.axes[axis]] = stride
        stride *= tree.extents[tree.axes[axis]]
    _list_indices(tree, variable, tree.message_starts[child], indices)


def _load_table(
    network: BucketNetwork, tree: BucketTree, variable: int, clique: FloatArray, indices: IntArray
) -> None:
    """Set ``clique`` to P(``variable`` | its parents). A gate's index is 2 * yes count + state."""
    rule, entries, table = network.rules[variable], network.entries, network.table_starts[variable]
    start, stop = network.parent_offsets[variable], network.parent_offsets[variable + 1]
    first, stride = tree.first_states[variable], network.state_counts[variable]
    tree.strides[variable] = 1
    for edge in range(stop - 1, start - 1, -1):
        parent = network.parents[edge]
        if tree.extents[parent] > 1:
            tree.strides[parent] = stride
        else:
            first += stride * tree.first_states[parent]
        if rule == _TABLE:
            stride *= network.state_counts[parent]
    _list_indices(tree, variable, first, indices)
    if rule == _TABLE:
        for i in range(tree.sizes[variable]):
            clique[i] = entries[table + indices[i]]
        return
    input_count, threshold = stop - start, network.thresholds[variable]
    for i in range(tree.sizes[variable]):
        count, entry = indices[i] >> 1, table + (indices[i] & 1)
        if rule == _MAJORITY:
            yes = 0.5 * (2 * count >= input_count) + 0.5 * (2 * count > input_count)
        else:
            yes = 1.0 * (count >= threshold) if rule == _AT_LEAST else count / input_count
        clique[i] = (1 - yes) * entries[entry] + yes * entries[entry + 2]


def _apply_evidence(
    network: BucketNetwork, tree: BucketTree, variable: int, messages: FloatArray,
    clique: FloatArray, indices: IntArray,
) -> bool:  # fmt: skip
    """Multiply ``clique`` by the likelihood and the children's messages; False on underflow."""
    is_safe, size = True, tree.sizes[variable]
    if network.likelihood_starts[variable] >= 0:
        tree.strides[variable] = 1
        first = network.likelihood_starts[variable] + tree.first_states[variable]
        _list_indices(tree, variable, first, indices)
        is_safe = _multiply_clique(clique, size, network.entries, indices)
    child = tree.first_child[variable]
    while child != _NONE and is_safe:
        _list_message_indices(tree, variable, child, indices)
        is_safe = _multiply_clique(clique, size, messages, indices)
        child = tree.next_sibling[child]
    return is_safe


def _multiply_clique(clique: FloatArray, size: int, factor: FloatArray, indices: IntArray) -> bool:
    for i in range(size):
        product = clique[i] * factor[indices[i]]
        if product < _MIN_VALUE and clique[i] > 0 and factor[indices[i]] > 0:
            return False
        clique[i] = product
    return True


def _collect_message(
    tree: BucketTree, variable: int, messages: FloatArray, clique: FloatArray
) -> int:
    """Sum ``variable`` out of ``clique``, scaled to a maximum of 1, and return a ``Status``."""
    extent, start = tree.extents[variable], tree.message_starts[variable]
    stop, maximum = start, 0.0
    for row in range(0, tree.sizes[variable], extent):
        total = 0.0
        for i in range(row, row + extent):
            total += clique[i]
        if not (_MIN_VALUE <= total <= _MAX_VALUE or total == 0):
            return _UNSOLVED
        maximum = total if total > maximum else maximum
        messages[stop] = total
        stop += 1
    if maximum == 0:
        return _IMPOSSIBLE
    for i in range(start, stop):
        messages[i] /= maximum
    return _EXACT


def _apply_posterior(
    tree: BucketTree, variable: int, messages: FloatArray, clique: FloatArray
) -> bool:
    """Scale each row of ``clique`` to the posterior of its separator state; False on underflow."""
    extent, message = tree.extents[variable], tree.message_starts[variable]
    for row in range(0, tree.sizes[variable], extent):
        total = 0.0
        for i in range(row, row + extent):
            total += clique[i]
        scale = messages[message] / total if total > 0 else 0.0
        message += 1
        for i in range(row, row + extent):
            product = clique[i] * scale
            if product < _MIN_VALUE and clique[i] > 0 and scale > 0:
                return False
            clique[i] = product
    return True


def _distribute_messages(
    tree: BucketTree, variable: int, messages: FloatArray, clique: FloatArray, indices: IntArray
) -> None:
    """Marginalize the posterior ``clique`` onto the separator of each child that has a target."""
    child = tree.first_child[variable]
    while child != _NONE:
        if tree.has_target[child]:
            start = tree.message_starts[child]
            for i in range(start, start + tree.sizes[child] // tree.extents[child]):
                messages[i] = 0.0
            _list_message_indices(tree, variable, child, indices)
            for i in range(tree.sizes[variable]):
                messages[indices[i]] += clique[i]
        child = tree.next_sibling[child]


def _store_marginal(
    tree: BucketTree, variable: int, clique: FloatArray, result: FloatArray, start: int
) -> None:
    extent, total = tree.extents[variable], 0.0
    for state in range(extent):
        mass = 0.0
        for i in range(state, tree.sizes[variable], extent):
            mass += clique[i]
        result[start + state] = mass
        total += mass
    for state in range(extent):
        result[start + state] /= total
