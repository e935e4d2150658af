"""Variable elimination on the claims' network, with factors that are step functions of time.

A factor has one table for each cut-off at which its evidence changes. So a report costs one table
for each elimination between its claim and the target, however many claims are linked.
"""

import math
from collections.abc import Collection, Mapping
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, log, logsumexp
from prov_belief.inference import Dag
from prov_belief.inference.gates import expand_gates

_MAX_PRODUCT_SIZE = 2**24
_MAX_RESCORED_FACTORS = 16
"""A variable in more factors keeps its priority, since updating that would be quadratic."""
_INITIAL_START = np.zeros(1, np.int64)


class StepFunction(NamedTuple):
    """A table of logarithms that depends on the cut-off.

    Attributes:
        starts: The ascending index of the first cut-off of each table, beginning with 0.
        logs: The tables, along the first axis.
    """

    starts: IntArray
    logs: FloatArray

    def get_logs(self, indices: IntArray) -> FloatArray:
        """Return the table at each of the cut-offs ``indices``."""
        return self.logs[self.starts.searchsorted(indices, "right") - 1]


class _Factor(NamedTuple):
    variables: tuple[int, ...]
    function: StepFunction


def infer_marginals(
    dag: Dag, likelihoods: Mapping[int, StepFunction], target: int
) -> StepFunction | None:
    """Return the log posterior of ``target`` in the connected ``dag``; NaN where it is undefined.

    Args:
        likelihoods: The evidence on some variables, in addition to that of ``dag``.

    Returns:
        None if a product of factors would exceed ``_MAX_PRODUCT_SIZE`` entries.
    """
    network, indices = expand_gates(dag)
    state_counts = [table.state_count for table in network.tables]
    factors = [_Factor((indices[v],), function) for v, function in likelihoods.items()]
    tables = [((*network.parents[v], v), t.probabilities) for v, t in enumerate(network.tables)]
    tables += (
        ((indices[v],), e) for v in range(len(dag)) if (e := dag.get_likelihood(v)) is not None
    )
    for variables, table in tables:
        logs = log(table).reshape(1, *(state_counts[v] for v in variables))
        factors.append(_Factor(variables, StepFunction(_INITIAL_START, logs)))
    buckets: list[dict[int, _Factor]] = [{} for _ in state_counts]

    def add_factor(factor: _Factor) -> None:
        for variable in factor.variables:
            buckets[variable][id(factor)] = factor

    def compute_priority(variable: int) -> tuple[int, int, int]:
        bucket = buckets[variable].values()
        degree = len({other for factor in bucket for other in factor.variables}) - 1
        # Eliminating a variable with two neighbors adds no width. Taking those with the fewest
        # changes first contracts a chain in logarithmic depth, where its ends would take linear.
        return max(degree, 2), sum(len(factor.function.starts) for factor in bucket), variable

    for factor in factors:
        add_factor(factor)
    target = indices[target]
    pending = set(range(len(buckets))) - {target}
    heapify(heap := list(map(compute_priority, pending)))
    while heap:
        if (variable := (priority := heappop(heap))[2]) not in pending:
            continue
        if (current := compute_priority(variable)) > priority:
            heappush(heap, current)
            continue
        pending.remove(variable)
        if (product := _multiply_factors(buckets[variable].values(), variable)) is None:
            return None
        for key, factor in list(buckets[variable].items()):
            for other in factor.variables:
                del buckets[other][key]
        starts, logs = product.function
        neighbors = product.variables[1:]
        add_factor(_Factor(neighbors, StepFunction(starts, logsumexp(logs, axis=1))))
        for other in pending.intersection(neighbors):
            if len(buckets[other]) <= _MAX_RESCORED_FACTORS:
                heappush(heap, compute_priority(other))
    if (product := _multiply_factors(buckets[target].values(), target)) is None:
        return None
    starts, logs = product.function
    with np.errstate(invalid="ignore"):
        return StepFunction(starts, logs - logsumexp(logs, axis=1)[:, np.newaxis])


def _multiply_factors(factors: Collection[_Factor], first: int) -> _Factor | None:
    """Return the product of ``factors``, whose first variable is ``first``; None if too large."""
    sizes = {first: 0}
    for variables, function in factors:
        sizes.update(zip(variables, function.logs.shape[1:], strict=True))
    change_count = sum(len(factor.function.starts) - 1 for factor in factors)
    if (1 + change_count) * math.prod(sizes.values()) > _MAX_PRODUCT_SIZE:
        return None
    axes, functions = {variable: axis for axis, variable in enumerate(sizes)}, []
    for variables, (starts, logs) in factors:
        logs = logs.transpose(0, *np.argsort([axes[variable] for variable in variables]) + 1)
        shape = (size if variable in variables else 1 for variable, size in sizes.items())
        functions.append(StepFunction(starts, logs.reshape(-1, *shape)))
    # In a balanced tree of sums, each change is copied a logarithmic number of times.
    for index in range(0, 2 * len(factors) - 2, 2):
        left, right = functions[index : index + 2]
        starts = np.union1d(left.starts, right.starts)
        functions.append(StepFunction(starts, left.get_logs(starts) + right.get_logs(starts)))
    return _Factor(tuple(sizes), functions[-1])
