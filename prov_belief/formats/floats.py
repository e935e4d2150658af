"""Columns of floats as text. Rounded probabilities take a third of the time of ``repr``."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import FloatArray

_MIN_VECTORIZED_COUNT = 1_000
# Below this, `repr` writes an exponent.
_MIN_POSITIONAL_VALUE = 1e-4
# No two decimals with 15 digits are the same float, so one that parses to a value is its `repr`.
_SCALE = 1e15


def format_floats(
    values: FloatArray, format_scalars: Callable[[list[float]], Iterable[str]], suffix: str = ""
) -> list[str]:
    """Return the texts that ``format_scalars`` gives for ``values``, shape (n,).

    It must give ``repr(value) + suffix`` for each value in [0.0001, 1). ``suffix`` has no space.
    """
    if len(values) < _MIN_VECTORIZED_COUNT or values.dtype != np.float64:
        return list(format_scalars(values.tolist()))
    numerators = np.rint(values.clip(0, 1) * _SCALE)
    is_decimal = (values >= _MIN_POSITIONAL_VALUE) & (values < 1) & (numerators / _SCALE == values)
    texts = np.empty(len(values), object)
    texts[~is_decimal] = list(format_scalars(values[~is_decimal].tolist()))
    if is_decimal.any():
        integers = numerators[is_decimal].astype(np.int64) * 10
        groups = np.stack([integers // 10**power % 10**4 for power in (12, 8, 4, 0)], axis=1)
        digits = np.strings.rstrip(_get_digit_groups().take(groups).view("S16").ravel(), b"0")
        joined = f"{suffix} 0.".encode().join(digits.tolist()).decode()
        texts[is_decimal] = f"0.{joined}{suffix}".split(" ")
    return texts.tolist()


@cache
def _get_digit_groups() -> NDArray[np.bytes_]:
    """Return the four digits of each integer below 10,000."""
    return np.array([b"%04d" % number for number in range(10**4)])
