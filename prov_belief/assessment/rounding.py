"""Probabilities rounded to remove floating-point noise."""

import numpy as np

from prov_belief.graph.arrays import FloatArray
from prov_belief.terms import DOUBLE_SUFFIX, Term

_SIGNIFICANT_DIGITS = 13
# A float close to 1 has 15 decimal places.
_MAX_DECIMALS_NEAR_ZERO, _MAX_DECIMALS_NEAR_ONE = 18, 15
# Bounds the memory of the temporary arrays.
_BATCH_SIZE = 2**15


def round_probabilities(probabilities: FloatArray) -> FloatArray:
    """Round so that a belief of 0.9 passes ``>= 0.9``, but 1 - 1e-14 is still short of 1."""
    if probabilities.size > _BATCH_SIZE:
        flat, rounded = probabilities.ravel(), np.empty(probabilities.size)
        for start in range(0, len(flat), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            rounded[batch] = round_probabilities(flat[batch])
        return rounded.reshape(probabilities.shape)
    clipped = np.minimum(np.maximum(probabilities, 0), 1)
    distance = np.maximum(np.minimum(clipped, 1 - clipped), 1e-30)
    decimals = np.minimum(
        _SIGNIFICANT_DIGITS - np.ceil(np.log10(distance)),
        np.where(clipped < 0.5, _MAX_DECIMALS_NEAR_ZERO, _MAX_DECIMALS_NEAR_ONE),
    )
    scale = 10.0**decimals
    return np.asarray(np.rint(clipped * scale) / scale)


def round_log_odds(log_odds: FloatArray) -> FloatArray:
    return log_odds.round(_SIGNIFICANT_DIGITS - 1) + 0.0


def normalize_double(term: Term) -> Term:
    """Return the result ``term``, with rdflib's lexical form if it is a double."""
    if not term.endswith(DOUBLE_SUFFIX):
        return term
    return f'"{float(term[1 : -len(DOUBLE_SUFFIX)])!r}{DOUBLE_SUFFIX}'
