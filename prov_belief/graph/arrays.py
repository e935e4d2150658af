"""Array type aliases, and operations on ragged arrays and on logarithms.

A ragged array is one flat array plus ``offsets``: segment ``i`` is ``offsets[i]:offsets[i + 1]``.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

# The product of two values above exp(_MIN_SAFE_LOG) does not underflow in float64.
_MIN_SAFE_LOG = -300


def build_offsets(lengths: IntArray) -> IntArray:
    """Return the offsets, shape (n + 1,), of consecutive segments of ``lengths``, shape (n,)."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the concatenation of ``range(start, start + length)`` over both arrays."""
    shifts: IntArray = (starts + lengths - lengths.cumsum()).repeat(lengths)
    shifts += np.arange(len(shifts))
    return shifts


def group_by_label(labels: IntArray, members: IntArray) -> list[IntArray]:
    """Split ``members`` by ``labels[member]``, in label order and stably within a group."""
    if len(members) == 0:
        return []
    ordered = members[labels[members].argsort(kind="stable")]
    offsets = [0, *(np.diff(labels[ordered]).nonzero()[0] + 1).tolist(), len(members)]
    return [ordered[start:stop] for start, stop in pairwise(offsets)]


def log(values: FloatArray) -> FloatArray:
    """Return the natural logarithm of ``values``, with -inf for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def logsumexp(logs: FloatArray, axis: int | None = None) -> FloatArray:
    """Return ``log(exp(logs).sum(axis))`` without overflow or underflow."""
    maximum = logs.max(axis, keepdims=True, initial=-np.inf)
    maximum[maximum == -np.inf] = 0
    total: FloatArray = log(np.exp(logs - maximum).sum(axis)) + maximum.squeeze(axis)
    return total


def logsumexp_others(logs: FloatArray) -> FloatArray:
    """Return for each element of the matrix ``logs`` the logsumexp of the others in its row."""
    # Subtracting the element from the row's total would cancel.
    padded = np.pad(logs, ((0, 0), (1, 1)), constant_values=-np.inf)
    before = np.logaddexp.accumulate(padded, axis=1)[:, :-2]
    after = np.logaddexp.accumulate(padded[:, ::-1], axis=1)[:, -3::-1]
    return np.asarray(np.logaddexp(before, after))


def log_matmul(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return ``log(exp(left) @ exp(right))`` without underflow; ``right`` is (..., n, m)."""
    if not any(((logs <= _MIN_SAFE_LOG) & (logs > -np.inf)).any() for logs in (left, right)):
        return log(np.exp(left) @ np.exp(right))
    if right.ndim > 2:
        right = np.moveaxis(right, -2, 0)[..., None, :]
    total: FloatArray = left[..., 0, None] + right[0]
    for inner in range(1, len(right)):
        total = np.logaddexp(total, left[..., inner, None] + right[inner])
    return total


def compute_log_normalizers(logs: FloatArray, offsets: IntArray) -> FloatArray:
    """Return, per element of the ragged array ``logs``, the logsumexp of its segment.

    A segment whose probabilities sum to 0 gets 0, so that subtracting the result yields no NaN.
    """
    totals: FloatArray = np.logaddexp.reduceat(logs, offsets[:-1])
    totals[totals == -np.inf] = 0
    return totals.repeat(offsets[1:] - offsets[:-1])
