"""Replace a wide binary gate by small factors, so that inference through it takes linear time.

Given the state b of a few *boundary* variables, the network around the gate's inputs must fall into
independent *branches* with a few inputs each. Let c be the number of a branch's inputs in state 1,
and r the row that the gate selects. The gate gets the single parent r, whose table is P(r | b), and
each branch gets the factor P(r | c, b) / P(r | b), whose mean over the branch is 1. So any one
branch keeps its joint distribution with all variables outside the branches, and every marginal and
derivative stays exact. The joint distribution of two branches does not.
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    log,
    logsumexp,
    logsumexp_others,
)
from prov_belief.graph.csr import Csr
from prov_belief.inference.dag import Dag
from prov_belief.inference.editing import append_variables, copy_subnetworks
from prov_belief.inference.exact.differentiation import differentiate_network
from prov_belief.inference.exact.folding.cones import get_max_boundary_states
from prov_belief.inference.exact.folding.tails import compute_log_rows
from prov_belief.inference.gates import GateSignature
from prov_belief.inference.model import Rule, Settings

# With fewer inputs, the quadratic cost of a count axis is lower.
_MIN_INPUTS = 256
_MAX_BRANCH_INPUTS = 32
# Log-probabilities that agree to this many decimal places differ only by rounding.
_DECIMAL_PLACES = 10


class _Branches(NamedTuple):
    """The ``inputs`` of a gate in each branch, the variables of all branches, and the boundary."""

    inputs: list[list[int]]
    variables: list[int]
    boundary: list[int]


class _Extension:
    """New variables for ``dag``, in which a factor is a variable with one state."""

    def __init__(self, dag: Dag) -> None:
        self.dag = dag
        self.parents: list[list[int]] = []
        self.table_indices: list[int] = []
        # Table i adds one binary input to a count of up to i + 1.
        self.tables = [
            np.eye(size + 1)[(np.arange(2 * size) + 1) // 2]
            for size in range(2, _MAX_BRANCH_INPUTS + 1)
        ]
        self.is_log_table = [False] * len(self.tables)

    def add_table(self, table: FloatArray, *, is_log: bool = True) -> int:
        self.tables.append(table)
        self.is_log_table.append(is_log)
        return len(self.tables) - 1

    def add_variable(self, parents: list[int], table_index: int) -> int:
        self.parents.append(parents)
        self.table_indices.append(table_index)
        return len(self.dag) + len(self.parents) - 1

    def add_count(self, inputs: list[int]) -> int:
        """Return a variable whose state is the number of ``inputs`` in state 1."""
        count = inputs[0]
        for table_index, variable in enumerate(inputs[1:]):
            count = self.add_variable([count, variable], table_index)
        return count

    def build_dag(self) -> Dag:
        used, indices = np.unique(self.table_indices, return_inverse=True)
        tables = [self.tables[index] for index in used.tolist()]
        dag = append_variables(self.dag, Csr.from_lists(self.parents), tables, indices)
        dag.is_log_table[len(self.dag) :] = np.array(self.is_log_table)[self.table_indices]
        # An unobserved factor would be pruned.
        factors = len(self.dag) + (dag.state_counts[len(self.dag) :] == 1).nonzero()[0]
        return dag.with_evidence(factors, np.ones(len(factors)))


def decouple_gates(dag: Dag, budget: float, min_inputs: int = _MIN_INPUTS) -> tuple[Dag, IntArray]:
    """Return a network with the marginals and derivatives of ``dag``, and each variable's index."""
    is_wide = (dag.rules > 0) & (dag.state_counts == 2) & (dag.parent_counts >= min_inputs)
    if is_wide.any():
        decoupling = _GateDecoupling(dag, is_wide, budget)
        for gate in is_wide.nonzero()[0].tolist():
            decoupling.decouple_gate(gate)
        if decoupling.row_variables:
            return decoupling.build_dag()
    return dag, np.arange(len(dag))


class _GateDecoupling:
    """Decouples gates of ``dag`` whose branches hold no other wide gate, and do not overlap.

    Attributes:
        row_variables: The variable r of each decoupled gate.
        positions: For each variable, old and new, the index of the old variable that it follows.
    """

    def __init__(self, dag: Dag, is_wide: BoolArray, budget: float) -> None:
        self.dag, self.settings = dag, Settings(budget=budget)
        self.parents, self.children = dag.list_parents(), dag.list_children()
        self.is_wide: list[bool] = is_wide.tolist()
        self.is_constant: list[bool] = dag.find_constants().tolist()
        self.extension, self.positions = _Extension(dag), list(range(len(dag)))
        self.row_variables: dict[int, int] = {}
        self.in_branches: set[int] = set()
        self.beside_branches: set[int] = set()

    def decouple_gate(self, gate: int) -> None:
        """Decouple ``gate``, unless its inputs are too dependent or that is over budget."""
        if not (branches := self._find_branches(gate)):
            return
        inner = {variable for variable in branches.variables if not self.is_constant[variable]}
        outer = {gate, *branches.boundary}
        if inner & self.beside_branches or (inner | outer) & self.in_branches:
            return
        logs = _infer_counts(self.dag, branches, self.settings)
        if logs is not None and self._add_factors(gate, branches, logs):
            self.in_branches |= inner
            self.beside_branches |= outer

    def _find_branches(self, gate: int) -> _Branches | None:
        """Grow the boundary until the branches are small; None if it gets too many states."""
        boundary: set[int] = set()
        max_states = get_max_boundary_states(len(self.parents[gate]))
        while prod(self.dag.state_counts[list(boundary)].tolist()) <= max_states:
            if max(boundary, default=-1) >= gate:
                break
            if isinstance(result := self._search_branches(gate, boundary), _Branches):
                return result
            boundary.add(result)
        return None

    def _search_branches(self, gate: int, boundary: set[int]) -> _Branches | int:
        """Return the branches of ``gate``, or else a variable that ``boundary`` lacks."""
        parents, children, is_constant = self.parents, self.children, self.is_constant
        is_input, inputs = set(parents[gate]), []
        branch_by_variable: dict[int, int] = {}
        for first in parents[gate]:
            if first in boundary:
                inputs.append([first])
            elif first not in branch_by_variable:
                branch_by_variable[first], members, branch_inputs = first, [first], []
                for variable in members:
                    branch_inputs += [variable] * (variable in is_input)
                    # A constant couples nothing, except in the derivative for its other state.
                    readers = [] if is_constant[variable] else children[variable]
                    is_hub = self.is_wide[variable] or len(readers) > _MAX_BRANCH_INPUTS
                    if is_hub or not boundary.isdisjoint(readers):
                        return variable
                    if gate in parents[variable]:
                        return first
                    if len(branch_inputs) > _MAX_BRANCH_INPUTS:
                        return max(members, key=lambda v: (v < gate) * len(children[v]))
                    for neighbor in (*parents[variable], *readers):
                        if neighbor not in branch_by_variable:
                            if neighbor != gate and neighbor not in boundary:
                                branch_by_variable[neighbor] = first
                                members.append(neighbor)
                        elif branch_by_variable[neighbor] != first:
                            return neighbor
                inputs.append(branch_inputs)
        return _Branches(inputs, list(branch_by_variable), sorted(boundary))

    def _add_factors(self, gate: int, branches: _Branches, logs: FloatArray) -> bool:
        """Add r and the factors for the counts' ``logs``, unless they would be inexact."""
        sizes = np.array([len(inputs) for inputs in branches.inputs])
        is_inner = ~np.isin([inputs[0] for inputs in branches.inputs], branches.boundary)
        keys = np.column_stack([logs.reshape(len(logs), -1).round(_DECIMAL_PLACES), sizes])
        _, firsts, indices = np.unique(
            keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True
        )
        signature = GateSignature.from_variable(self.dag, gate)
        tables = _compute_log_tables(signature, logs[firsts], sizes[firsts], np.bincount(indices))
        # If one branch alone makes a row impossible, its derivative needs that row.
        if tables is None or (tables[1][indices[is_inner]] == np.inf).any():
            return False
        extension, (log_selector, log_factors) = self.extension, tables
        row = extension.add_variable(branches.boundary, extension.add_table(log_selector))
        table_indices = [
            extension.add_table(factor[:, : size + 1].reshape(-1, 1))
            for factor, size in zip(log_factors, sizes[firsts].tolist(), strict=True)
        ]
        # An input on the boundary is part of b, and needs no factor.
        for branch in is_inner.nonzero()[0].tolist():
            count = extension.add_count(branches.inputs[branch])
            extension.add_variable([*branches.boundary, count, row], table_indices[indices[branch]])
        self.positions += [gate - 1] * (len(self.dag) + len(extension.parents) - row)
        self.row_variables[gate] = row
        return True

    def build_dag(self) -> tuple[Dag, IntArray]:
        """Return the network in topological order, and the index of each old variable in it."""
        dag, parents = self.extension.build_dag(), self.parents + self.extension.parents
        for gate, row in self.row_variables.items():
            parents[gate], dag.rules[gate], dag.thresholds[gate] = [row], Rule.TABLE, 0
        edges, order = Csr.from_lists(parents), np.argsort(self.positions, kind="stable")
        dag = replace(dag, parent_offsets=edges.offsets, parents=edges.values)
        return dag.extract_subnetwork(order), dag.build_index_map(order)[: len(self.dag)]


def _infer_counts(dag: Dag, branches: _Branches, settings: Settings) -> FloatArray | None:
    """Return log P(c | b, the branch's evidence) at [branch, b, c]; None if that is undefined."""
    variables = np.sort(branches.variables + branches.boundary)
    is_root = np.isin(variables, branches.boundary)
    extension = _Extension(copy_subnetworks(dag, Csr.from_lists([variables]), is_root))
    index_by_variable = {variable: index for index, variable in enumerate(variables.tolist())}
    boundary = is_root.nonzero()[0].tolist()
    row_count = prod(dag.state_counts[branches.boundary].tolist())
    sizes = np.array([len(inputs) + 1 for inputs in branches.inputs])
    tables = {
        size: extension.add_table(np.ones((row_count * size, 1)), is_log=False)
        for size in set(sizes)
    }
    # The gradient of a factor of ones is proportional to the posterior of its variables.
    factors = []
    for inputs in branches.inputs:
        count = extension.add_count([index_by_variable[variable] for variable in inputs])
        if count in boundary:
            count = extension.add_variable([count], extension.add_table(np.eye(2), is_log=False))
        factors.append(extension.add_variable([*boundary, count], tables[len(inputs) + 1]))
    result = differentiate_network(extension.build_dag(), settings).take_variables(
        np.array(factors)
    )
    logs = np.full((len(sizes), row_count, sizes.max()), -np.inf)
    is_valid = np.arange(sizes.max()) < sizes[:, None, None]
    logs[np.broadcast_to(is_valid, logs.shape)] = result.log_table_gradients
    maxima = logs.max(axis=2, keepdims=True)
    if not np.isfinite(maxima).all():
        return None
    logs -= maxima
    return logs - logsumexp(logs, axis=2)[..., None]


def _compute_log_tables(
    gate: GateSignature, logs: FloatArray, sizes: IntArray, multiplicities: IntArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return log P(r | b), and the log-factors at [branch, b, c, r]; None if imprecise.

    Args:
        logs: As from ``_infer_counts``, for distinct branches with ``sizes`` inputs.
    """
    conditionals = np.empty((*logs.shape, 2))
    is_valid = np.arange(logs.shape[2])[:, None] <= sizes[:, None, None]
    for state, counts in enumerate(logs.swapaxes(0, 1)):
        if gate.rule is Rule.AVERAGE:
            rows: FloatArray | None = _compute_average_rows(counts, sizes, multiplicities)
        else:
            rows = compute_log_rows(gate, counts, multiplicities, is_conditional=True)
        if rows is None:
            return None
        conditionals[:, state] = np.where(is_valid, rows, -np.inf)
    # A tail can be below exp(-10000), so its magnitude is removed before any rounding.
    maxima = conditionals.max(axis=2, keepdims=True)
    conditionals = np.where(maxima == -np.inf, 0, conditionals - np.nan_to_num(maxima, neginf=0))
    totals = np.logaddexp.reduce(logs[..., None] + conditionals, axis=2, keepdims=True)
    factors = conditionals - np.where(conditionals == -np.inf, 0, totals)
    return (maxima + totals)[0, :, 0], factors


def _compute_average_rows(
    logs: FloatArray, sizes: IntArray, multiplicities: IntArray
) -> FloatArray:
    """Return the result of ``compute_log_rows`` with ``is_conditional``, for an average."""
    yes = np.tile(np.arange(logs.shape[1]), (len(logs), 1))
    votes = log(np.stack([sizes[:, None] - yes, yes], axis=2).clip(0) / (sizes @ multiplicities))
    means = logsumexp(logs[..., None] + votes, axis=1)
    others = logsumexp_others(means.T + np.log(multiplicities)).T
    repeats = means + log((multiplicities - 1).astype(float))[:, None]
    return np.logaddexp(np.logaddexp(others, repeats)[:, None], votes)
