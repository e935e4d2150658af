"""A hash table from integers to integers, for use inside kernels.

Numba's cache tracks only a kernel's own file. After editing this one, touch the files that use it.
"""

import numpy as np

from prov_belief.graph.arrays import IntArray

_EMPTY = -1
_MULTIPLIER = 0x1E3779B97F4A7C15
_SHIFT = 31


def create_hash_table(capacity: int) -> IntArray:
    """Return an empty table for up to ``capacity`` keys. Keys and values alternate in it."""
    return np.full(4 << capacity.bit_length(), _EMPTY)


def intern_key(table: IntArray, key: int, value: int) -> int:
    """Return the value of the non-negative ``key``, after storing ``value`` if it has none."""
    mask = len(table) - 2
    index = (key * _MULTIPLIER >> _SHIFT) & mask
    while table[index] != key:
        if table[index] == _EMPTY:
            table[index] = key
            table[index + 1] = value
            return value
        index = (index + 2) & mask
    return table[index + 1]  # type: ignore[no-any-return]
