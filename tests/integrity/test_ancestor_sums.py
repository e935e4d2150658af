"""Sums over ancestors count each once, on every shape of graph."""

import random

import numpy as np
import pytest

from prov_belief.graph.ancestor_sums import sum_ancestors, sum_descendants
from prov_belief.graph.csr import Csr
from prov_belief.graph.jit import force_mode

VERTEX_COUNT = 600
SHAPES = {
    "chain": lambda v, rng: {v - 1},
    "tree": lambda v, rng: {v // 3},
    "comb": lambda v, rng: {v - 1 if v % 2 else v - 2},
    "ladder": lambda v, rng: {v - 1, v - 2},
    "lattice": lambda v, rng: {v - 5, v - 4},
    "join": lambda v, rng: set(range(500)) if v >= 500 else set(),
    "deep": lambda v, rng: {v - rng.randint(1, 12) for _ in range(rng.randint(0, 4))},
    "wide": lambda v, rng: {rng.randint(-1, v - 1) for _ in range(3)},
}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_sums_match_explicit_ancestor_sets(shape, is_compiled):
    rng = random.Random(0)
    inputs = [[u for u in SHAPES[shape](v, rng) if 0 <= u < v] for v in range(VERTEX_COUNT)]
    is_ancestor = np.eye(VERTEX_COUNT, dtype=bool)
    for vertex, row in enumerate(inputs):
        is_ancestor[vertex] |= is_ancestor[row].any(axis=0)
    weights = np.array([rng.choice((0, 1, 5, -1000)) for _ in inputs], float)
    downstream = Csr.from_lists(inputs).transpose()
    with force_mode(compiled=is_compiled):
        assert (sum_ancestors(downstream, weights) == is_ancestor @ weights).all()
        assert (sum_descendants(downstream, weights) == weights @ is_ancestor).all()
        weights[300] = np.nan
        assert (np.isnan(sum_ancestors(downstream, weights)) == is_ancestor[:, 300]).all()
