"""Express counting gates as plain tables: one table, or a chain of count variables."""

from collections.abc import Iterator
from functools import lru_cache
from math import comb
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import FloatArray
from prov_belief.inference.dag import Dag
from prov_belief.inference.model import Network, Rule, Table

MAX_EXPANDED_ENTRIES = 2**24
"""The size limit of a network whose gates are expanded for another tool."""

_SATURATION_BITS = 62
_MAX_UNCHAINED_ENTRIES = 64

StateCounts = tuple[int, ...]
"""The number of inputs in each state."""


class GateSignature(NamedTuple):
    """Everything that determines which row a gate selects, given the states of its inputs."""

    rule: Rule
    threshold: int
    state_count: int
    input_count: int

    @classmethod
    def from_variable(cls, dag: Dag, variable: int) -> Self:
        return cls(
            Rule(int(dag.rules[variable])),
            int(dag.thresholds[variable]),
            int(dag.state_counts[variable]),
            int(dag.parent_offsets[variable + 1] - dag.parent_offsets[variable]),
        )


@lru_cache(maxsize=1024)
def count_chain_entries(gate: GateSignature) -> int:
    """Return an upper bound on the entries of ``iter_chain_tables``, saturating near 2**62."""
    rule, threshold, state_count, input_count = gate
    total, previous_size = 0, 1
    for step in range(1, input_count + 1):
        if rule is Rule.AVERAGE or step == input_count:
            size = state_count
        elif rule is Rule.AT_LEAST:
            size = max(0, min(step, threshold, input_count - threshold + 1)) + 1
        elif state_count == 2:
            size = min(step, input_count - step + 2) + 1
        else:
            size = comb(step + state_count - 1, step)
        total, previous_size = total + previous_size * state_count * size, size
        if total > 2**_SATURATION_BITS:
            break
    return total


def count_table_entries(gate: GateSignature) -> int:
    """Return the entries of ``gate`` as a single table, saturating at 2**62 or more."""
    return int(gate.state_count ** min(gate.input_count + 1, _SATURATION_BITS))


def iter_chain_tables(gate: GateSignature) -> Iterator[FloatArray]:
    """Yield per input P(count variable | previous count variable, input).

    Each table has the shape (previous size, states, size). The last variable is the selected row.
    """
    if gate.rule is Rule.AVERAGE:
        identity = np.eye(gate.state_count)
        yield identity[None]
        for step in range(2, gate.input_count + 1):
            yield (identity[:, None] * (step - 1) + identity[None]) / step
        return
    reachable: list[StateCounts] = [(0,) * gate.state_count]
    for step in range(1, gate.input_count + 1):
        successors = [
            _increment_counts(counts, state, gate, gate.input_count - step)
            for counts in reachable
            for state in range(gate.state_count)
        ]
        reachable = sorted(set(successors))
        if step < gate.input_count:
            index_by_counts = {counts: index for index, counts in enumerate(reachable)}
            table = np.zeros((len(successors), len(reachable)))
            table[np.arange(len(successors)), [index_by_counts[c] for c in successors]] = 1
        else:
            table = _compute_row_weights(gate, np.array(successors))
        yield table.reshape(-1, gate.state_count, table.shape[1])


def _increment_counts(
    previous: StateCounts, state: int, gate: GateSignature, remaining_inputs: int
) -> StateCounts:
    """Count one input in ``state``, merging counts that can no longer select different rows."""
    counts = [count + (index == state) for index, count in enumerate(previous)]
    if gate.rule is Rule.AT_LEAST:
        return 0, min(max(counts[1], gate.threshold - remaining_inputs - 1), gate.threshold)
    floor = max(min(counts), max(counts) - remaining_inputs - 1)
    return tuple(max(count - floor, 0) for count in counts)


def _compute_row_weights(gate: GateSignature, counts: NDArray[Any]) -> FloatArray:
    """Return P(row | the number of inputs in each state), shape (..., states) like ``counts``."""
    weights: NDArray[Any]
    if gate.rule is Rule.AT_LEAST:
        is_reached = counts[..., 1] >= gate.threshold
        weights = np.stack([~is_reached, is_reached], axis=-1)
    elif gate.rule is Rule.MAJORITY:
        weights = counts == counts.max(axis=-1, keepdims=True)
    else:
        weights = counts
    probabilities: FloatArray = weights / weights.sum(axis=-1, keepdims=True)
    return probabilities


@lru_cache(maxsize=64)
def build_count_selector(gate: GateSignature) -> FloatArray:
    """Return P(row | the number of binary inputs in state 1), shape (inputs + 1, 2)."""
    yes_counts = np.arange(gate.input_count + 1)
    return _compute_row_weights(gate, np.stack([yes_counts[::-1], yes_counts], axis=1))


@lru_cache(maxsize=64)
def build_selector(gate: GateSignature) -> FloatArray:
    """Return P(row | the states of all inputs), shape (states ** inputs, states)."""
    counts = np.zeros((1, gate.state_count))
    for _ in range(gate.input_count):
        counts = (counts[:, None] + np.eye(gate.state_count)).reshape(-1, gate.state_count)
    return _compute_row_weights(gate, counts)


def count_expanded_entries(dag: Dag, variable: int) -> int:
    """Estimate the table entries that ``expand_gates`` creates for ``variable``."""
    gate = GateSignature.from_variable(dag, variable)
    if gate.rule is Rule.TABLE:
        return int(dag.table_sizes[variable])
    return min(count_chain_entries(gate), count_table_entries(gate))


def expand_gates(dag: Dag) -> tuple[Network, list[int]]:
    """Return ``dag`` with only the rule ``TABLE`` and no evidence, and each variable's new index.

    A gate directly follows its chain of count variables, if that is smaller than a single table.
    """
    network = Network()
    new_indices: list[int] = []
    for variable, old_parents in enumerate(dag.list_parents()):
        parents = tuple(new_indices[parent] for parent in old_parents)
        gate, rows = GateSignature.from_variable(dag, variable), dag.get_table(variable)
        if gate.rule is Rule.TABLE:
            pass
        elif count_table_entries(gate) <= max(_MAX_UNCHAINED_ENTRIES, count_chain_entries(gate)):
            rows = build_selector(gate) @ rows
        else:
            inputs, parents = parents, ()
            for table, parent in zip(iter_chain_tables(gate), inputs, strict=True):
                count_table = Table(table.reshape(-1, table.shape[2]))
                parents = (network.add(count_table, (*parents, parent)),)
        new_indices.append(network.add(Table(rows), parents))
    return network, new_indices
