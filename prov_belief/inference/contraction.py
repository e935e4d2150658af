"""Contract chains of binary single-parent variables by multiplying their 2 x 2 tables."""

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, log
from prov_belief.inference.dag import Dag

LOG_IDENTITY = np.array([[0, -np.inf], [-np.inf, 0]])


def contract_chains(dag: Dag) -> tuple[IntArray, FloatArray]:
    """Express each variable as a channel from its *head*.

    The head is the nearest ancestor, or the variable itself, that is not a single-parent table.

    Returns:
        The heads, shape (n,), and log P(variable = s | head = h) at ``[variable, h, s]``.
    """
    is_contracted = (dag.parent_counts == 1) & (dag.rules == 0)
    variables = is_contracted.nonzero()[0]
    heads = np.arange(len(dag))
    heads[variables] = dag.parents[dag.parent_offsets[variables]]
    channels = np.tile(LOG_IDENTITY, (len(dag), 1, 1))
    tables = dag.entries[dag.table_starts[variables, None] + np.arange(4)]
    channels[variables] = log(tables).reshape(-1, 2, 2)
    # Pointer jumping: each round doubles the length of the contracted chains.
    while len(variables := variables[is_contracted[heads[variables]]]):
        channels[variables] = compose_channels(channels[heads[variables]], channels[variables])
        heads[variables] = heads[heads[variables]]
    return heads, channels


def compose_channels(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the matrix products of two stacks of channels in log space, shape (n, 2, 2)."""
    return np.logaddexp(first[:, :, :1] + second[:, :1], first[:, :, 1:] + second[:, 1:])
