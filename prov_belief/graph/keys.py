"""Integer keys: sorting, numbering and looking up whole columns of them."""

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray

MISSING = -1
"""The index that stands for no element."""

NO_INDICES: IntArray = np.empty(0, np.int64)

_MAX_KEY = 2**62
# Keys in a range this many times their count are numbered by a table, without sorting.
_MAX_SPARSITY = 8
_MIN_PACKED_COUNT = 1_000


def mark_run_starts(values: IntArray) -> BoolArray:
    """Return, for each element, whether it differs from the one before it."""
    is_start = np.empty(len(values), np.bool_)
    is_start[:1] = True
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start


def sort_unique(values: IntArray) -> IntArray:
    """Return the distinct ``values`` in ascending order; several times faster than np.unique."""
    if len(values) < 2 or (len(values) >= _MIN_PACKED_COUNT and (values[1:] > values[:-1]).all()):
        return values
    values = np.sort(values)
    return values[mark_run_starts(values)]


def argsort_keys(keys: IntArray) -> IntArray:
    """Return the stable sort order of the non-negative ``keys``."""
    shift = len(keys).bit_length()
    if len(keys) < _MIN_PACKED_COUNT or int(keys.max()) >> 63 - shift:
        return keys.argsort(kind="stable")
    if (keys[1:] >= keys[:-1]).all():
        return np.arange(len(keys))
    # NumPy sorts values with SIMD instructions, several times faster than it sorts indices.
    packed = keys.astype(np.int64, copy=False) << shift | np.arange(len(keys))
    packed.sort()
    packed &= (1 << shift) - 1
    return packed


def factorize(*columns: IntArray | BoolArray) -> tuple[IntArray, IntArray]:
    """Number the distinct rows of non-negative ``columns``, in lexicographic order.

    Returns:
        The number of each row, shape (n,), and the index of the first row with each number.
    """
    row_count = len(columns[0])
    if row_count == 0:
        return NO_INDICES, NO_INDICES
    keys, key_count = np.zeros(row_count, np.int64), 1
    for column in columns:
        if (size := int(column.max()) + 1) > 1:
            if key_count * size > _MAX_KEY:
                keys, key_count = factorize(keys)[0], row_count
            if key_count > 1:
                keys *= size
            keys += column
            key_count *= size
    if key_count <= _MAX_SPARSITY * row_count + 256:
        # Only the elements in use are written, so a sparse table takes little memory.
        used_keys, table = build_mask(keys, key_count).nonzero()[0], np.empty(key_count, np.int64)
        table[keys[::-1]] = np.arange(row_count - 1, -1, -1)
        first_rows, table[used_keys] = table[used_keys], np.arange(len(used_keys))
        return table[keys], first_rows
    order = argsort_keys(keys)
    is_first = mark_run_starts(keys[order])
    keys[order] = is_first.cumsum() - 1
    return keys, order[is_first]


def find_keys(sorted_keys: IntArray, queries: IntArray) -> IntArray:
    """Return the index in ``sorted_keys`` of each of ``queries``, or ``MISSING``."""
    if len(sorted_keys) == 0:
        return np.full(len(queries), MISSING)
    indices = sorted_keys.searchsorted(queries)
    indices[sorted_keys.take(indices, mode="clip") != queries] = MISSING
    return indices


def build_mask(indices: IntArray, size: int) -> BoolArray:
    """Return a mask of shape (size,) that is true at ``indices``."""
    mask = np.zeros(size, np.bool_)
    mask[indices] = True
    return mask


def build_index_map(indices: IntArray, size: int) -> IntArray:
    """Return, for each integer below ``size``, its position in ``indices`` or ``MISSING``."""
    positions = np.full(size, MISSING)
    positions[indices] = np.arange(len(indices))
    return positions
