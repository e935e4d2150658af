"""Execute planned products. Each step is ``z = sum(x * y)`` over strided loops.

A table is in linear space while all its values are in a safe range, and in log space otherwise. So
the common case is fast, and nothing underflows.
"""

from math import exp, inf, log, log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.jit import kernel

MIN_LINEAR_VALUE = 1e-100
MAX_LINEAR_VALUE = 1e100
MAX_BLOCK_SIZE = 2048
"""The innermost loops are flattened into a *block*: a list of up to about this many indices."""
MIN_BLOCK_SIZE = 8
GATHER_CACHE_SLOTS = 31

Triple = tuple[int, int, int]
Operands = tuple[FloatArray, FloatArray, FloatArray]

_MIN_VECTORIZED_BLOCK_SIZE = 128
_LOG_MIN_LINEAR_VALUE = log(MIN_LINEAR_VALUE)
_NEGLIGIBLE_LOG_RATIO = -40.0
# Flags of a table: it has a zero; it has a positive value outside the safe range.
_HAS_ZERO, _HAS_EXTREME = 1, 2


class ProductSteps(NamedTuple):
    """Columns by step. ``x``, ``y`` and ``z`` index a ``TableArena``."""

    x: IntArray
    y: IntArray
    z: IntArray
    product: IntArray
    """The node of the plan whose loops the step runs."""
    rotation: IntArray
    """0 for that product itself; 1 or 2 for the gradient of its left or right operand."""


class TableArena(NamedTuple):
    """Table ``t`` is ``size[t]`` values from index ``start[t]``, times ``exp(log_scale[t])``.

    Indices run through ``entries``, which is ``Dag.entries``, and continue through ``values``.
    """

    start: IntArray
    size: IntArray
    is_log: BoolArray
    is_unchecked: BoolArray
    """Whether it is a factor that may hold values outside the safe range."""
    log_scale: FloatArray
    entries: FloatArray
    values: FloatArray


class LoopNests(NamedTuple):
    """The loops of the plan's products, and scratch buffers for one block."""

    offsets: IntArray
    fields: IntArray
    work: IntArray
    x_indices: NDArray[np.uint32]
    y_indices: NDArray[np.uint32]
    z_indices: NDArray[np.uint32]
    gather_cache: FloatArray
    gather_keys: IntArray


@kernel
def allocate_results(
    steps: ProductSteps,
    start: IntArray,
    size: IntArray,
    last_reads: IntArray,
    free_heads: IntArray,
    free_links: IntArray,
    end: int,
) -> int:
    """Set the ``start`` of each step's result, from index ``end`` on, and return the new end.

    A table's memory is reused after the step in ``last_reads``. ``free_heads`` and ``free_links``
    are linked lists of such tables, one per power of two.
    """
    arena_start = end
    for step in range(len(steps.z)):
        table = steps.z[step]
        size_class = _compute_size_class(size[table])
        free_table = free_heads[size_class]
        if free_table >= 0:
            start[table] = start[free_table]
            free_heads[size_class] = free_links[free_table]
        else:
            start[table] = end
            end += 1 << size_class
        for table in (steps.x[step], steps.y[step]):
            if last_reads[table] == step and start[table] >= arena_start:
                size_class = _compute_size_class(size[table])
                free_links[table] = free_heads[size_class]
                free_heads[size_class] = table
    return end


def _compute_size_class(size: int) -> int:
    exponent = 0
    while 1 << exponent < size:
        exponent += 1
    return exponent


@kernel
def run_steps(
    steps: ProductSteps, loops: LoopNests, tables: TableArena, max_start: int, start: int,
    stop: int, slice_index: int, slice_count: int,
) -> bool:  # fmt: skip
    """Run the steps ``start:stop``, or slice ``slice_index`` of ``slice_count`` of a single step.

    The products from ``max_start`` on take the maximum instead of the sum.

    Returns:
        False if it stopped at an unchecked factor with a value outside the safe range.
    """
    entries, values = tables.entries, tables.values
    for step in range(start, stop):
        x, y, z = steps.x[step], steps.y[step], steps.z[step]
        product, rotation = steps.product[step], steps.rotation[step]
        columns = 1 + rotation, 1 + (rotation + 1) % 3, 1 + (rotation + 2) % 3
        block_size, outer_loop = _build_block(loops, product, columns)
        x_is_log, y_is_log, is_max = tables.is_log[x], tables.is_log[y], product >= max_start
        is_log = x_is_log or y_is_log or is_max
        is_scalar = is_log or block_size < _MIN_VECTORIZED_BLOCK_SIZE
        fan_in = 0 if is_scalar else _prepare_vectorization(loops, block_size)
        # Each block then writes its own range of z, which needs no clearing.
        overwrites = fan_in * tables.size[z] == loops.work[product]
        y_is_contiguous = fan_in > 0 and _is_contiguous(loops.y_indices, block_size, 0)

        x_start, y_start = tables.start[x] - len(entries), tables.start[y] - len(entries)
        left = entries[x_start:] if x_start < 0 else values[x_start:]
        right = entries[y_start:] if y_start < 0 else values[y_start:]
        result = values[tables.start[z] - len(entries) :][: tables.size[z]]
        for index in range(0 if slice_index or overwrites else len(result)):
            result[index] = -inf if is_log else 0.0
        flags = 0
        x_indices, y_indices, z_indices = loops.x_indices, loops.y_indices, loops.z_indices
        block_count = loops.work[product] // block_size
        first_block = block_count * slice_index // slice_count
        last_block = block_count * (slice_index + 1) // slice_count
        # Two blocks at once keep more reads in flight, and often share their values of y.
        is_paired = fan_in == 2 and overwrites and y_is_contiguous
        pair_count = (last_block - first_block) // 2 if is_paired else 0
        for block in range(first_block, first_block + pair_count):
            x_base, y_base, z_base = _locate_block(loops.fields, outer_loop, block, columns)
            first = left[x_base:], right[y_base:], result[z_base:]
            partner = block + pair_count
            x_base, y_base, z_base = _locate_block(loops.fields, outer_loop, partner, columns)
            second = left[x_base:], right[y_base:], result[z_base:]
            flags |= _multiply_paired(first, second, block_size // 2)
        for block in range(first_block + 2 * pair_count, last_block):
            x_base, y_base, z_base = _locate_block(loops.fields, outer_loop, block, columns)
            xs, ys, zs = left[x_base:], right[y_base:], result[z_base:]
            if fan_in:
                if not y_is_contiguous:
                    ys = loops.gather_cache[_gather_block(loops, ys, y_base, block_size) :]
                zs = zs[: block_size // fan_in]
                flags |= _multiply_vectorized(xs, ys, zs, fan_in, overwrites)
            elif is_log:
                for i in range(block_size):
                    term = _to_log(xs[x_indices[i]], x_is_log) + _to_log(ys[y_indices[i]], y_is_log)
                    zs[z_indices[i]] = _add_logs(zs[z_indices[i]], term, is_max)
            else:
                for i in range(block_size):
                    zs[z_indices[i]] += xs[x_indices[i]] * ys[y_indices[i]]

        log_scale = 0.0
        if slice_index == slice_count - 1:
            if not is_log and not (overwrites and slice_count == 1):
                flags = _classify_table(result)
            # A sum in the safe range is accurate even if some of its terms underflowed.
            for table, operand in ((x, left), (y, right)):
                if flags and tables.is_unchecked[table]:
                    if _classify_table(operand[: tables.size[table]]) & _HAS_EXTREME:
                        return False
                    tables.is_unchecked[table] = False
            if is_log or flags & _HAS_EXTREME:
                log_scale, is_log = _rescale_table(result, is_log)
        tables.is_log[z] = is_log
        tables.log_scale[z] = tables.log_scale[x] + tables.log_scale[y] + log_scale
    return True


def _build_block(loops: LoopNests, product: int, columns: Triple) -> tuple[int, int]:
    """List the indices that the innermost loops visit. Return their number and the next loop."""
    fields = loops.fields
    x_indices, y_indices, z_indices = loops.x_indices, loops.y_indices, loops.z_indices
    loop, end = loops.offsets[product], loops.offsets[product + 1]
    x_indices[0] = y_indices[0] = z_indices[0] = 0
    size = 1
    while loop < end:
        new_size = size * fields[loop]
        if size >= MIN_BLOCK_SIZE and (
            new_size > MAX_BLOCK_SIZE or size * size >= 8 * loops.work[product]
        ):
            break
        x_stride = fields[loop + columns[0]]
        y_stride = fields[loop + columns[1]]
        z_stride = fields[loop + columns[2]]
        for i in range(new_size - size):
            x_indices[size + i] = x_indices[i] + x_stride
            y_indices[size + i] = y_indices[i] + y_stride
            z_indices[size + i] = z_indices[i] + z_stride
        size = new_size
        loop += 4
    return size, loop


def _locate_block(fields: IntArray, loop: int, block: int, columns: Triple) -> Triple:
    """Return the base indices in x, y and z of iteration ``block`` of the loops from ``loop``."""
    x_base = y_base = z_base = 0
    while block:
        index = block % fields[loop]
        block //= fields[loop]
        x_base += index * fields[loop + columns[0]]
        y_base += index * fields[loop + columns[1]]
        z_base += index * fields[loop + columns[2]]
        loop += 4
    return x_base, y_base, z_base


def _prepare_vectorization(loops: LoopNests, size: int) -> int:
    """Clear the gather cache. Return the terms per entry of z; 0 unless x and z are contiguous."""
    shift = 1 if loops.z_indices[1] == 0 else 0
    is_contiguous = _is_contiguous(loops.x_indices, size, 0) and _is_contiguous(
        loops.z_indices, size, shift
    )
    for slot in range(GATHER_CACHE_SLOTS):
        loops.gather_keys[slot] = -1
    return 1 << shift if is_contiguous and size <= MAX_BLOCK_SIZE and size % 2 == 0 else 0


def _is_contiguous(indices: NDArray[np.uint32], size: int, shift: int) -> bool:
    """Return whether ``indices[:size]`` count up from 0, each repeated ``2**shift`` times."""
    is_contiguous = True
    for i in range(size):
        is_contiguous &= indices[i] == i >> shift
    return is_contiguous


def _gather_block(loops: LoopNests, ys: FloatArray, y_base: int, size: int) -> int:
    """Copy a block's values of y to the gather cache, unless cached, and return their index."""
    slot = y_base % GATHER_CACHE_SLOTS
    row = loops.gather_cache[slot * size :]
    if loops.gather_keys[slot] != y_base:
        loops.gather_keys[slot] = y_base
        for i in range(size):
            row[i] = ys[loops.y_indices[i]]
    return slot * size


def _multiply_vectorized(
    xs: FloatArray, ys: FloatArray, zs: FloatArray, fan_in: int, overwrites: bool
) -> int:
    """Sum ``fan_in`` products into each of ``zs``, with SIMD. Return the flags of the sums."""
    flags = 0
    if fan_in == 1:
        for i in range(len(zs)):
            zs[i] = total = xs[i] * ys[i] + (0.0 if overwrites else zs[i])
            flags |= _classify_value(total)
    else:
        for i in range(len(zs)):
            terms = xs[2 * i] * ys[2 * i] + xs[2 * i + 1] * ys[2 * i + 1]
            zs[i] = total = terms if overwrites else terms + zs[i]
            flags |= _classify_value(total)
    return flags


def _multiply_paired(first: Operands, second: Operands, size: int) -> int:
    """Set ``size`` sums of two products in each of two blocks. Return the flags of the sums."""
    (xs, ys, zs), (us, vs, ws) = first, second
    flags = 0
    for i in range(size):
        z = xs[2 * i] * ys[2 * i] + xs[2 * i + 1] * ys[2 * i + 1]
        w = us[2 * i] * vs[2 * i] + us[2 * i + 1] * vs[2 * i + 1]
        zs[i], ws[i] = z, w
        flags |= _classify_value(z) | _classify_value(w)
    return flags


def _to_log(value: float, is_log: bool) -> float:
    if is_log:
        return value
    return log(value) if value > 0 else -inf


def _add_logs(total: float, term: float, is_max: bool) -> float:
    if term > total:
        total, term = term, total
    if is_max or not term - total > _NEGLIGIBLE_LOG_RATIO:
        return total
    return total + log1p(exp(term - total))


def _classify_value(value: float) -> int:
    if value == 0:
        return _HAS_ZERO
    return _HAS_EXTREME * ((value > MAX_LINEAR_VALUE) | (value < MIN_LINEAR_VALUE))


def _classify_table(table: FloatArray) -> int:
    flags = 0
    for index in range(len(table)):
        flags |= _classify_value(table[index])
    return flags


def _rescale_table(table: FloatArray, is_log: bool) -> tuple[float, bool]:
    """Scale ``table`` to a maximum of 1. Return the log of the old maximum, and the new is_log."""
    maximum, minimum = -inf, inf
    for index in range(len(table)):
        value = table[index] = _to_log(table[index], is_log)
        maximum = value if value > maximum else maximum
        minimum = value if -inf < value < minimum else minimum
    maximum = 0.0 if maximum == -inf else maximum
    needs_logs = minimum - maximum < _LOG_MIN_LINEAR_VALUE
    for index in range(len(table)):
        table[index] = table[index] - maximum if needs_logs else exp(table[index] - maximum)
    return maximum, needs_logs
