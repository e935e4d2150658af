"""Replace a wide gate by a table over the shared ancestors of its inputs.

A gate's *cone* is its fanout-free cone: the ancestors on which nothing else depends. Given the
variables on the cone's boundary the inputs are independent, so the gate needs only the distribution
of each. Identical inputs are computed once. The cone stays in the network, unchanged.
"""

from dataclasses import replace
from functools import cached_property
from itertools import chain
from math import prod
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    group_by_label,
    log,
    log_matmul,
    logsumexp,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import build_mask
from prov_belief.inference.dag import NO_EVIDENCE, Dag
from prov_belief.inference.editing import add_table_entries
from prov_belief.inference.exact.factors import MAX_SMALL_GATE_ENTRIES
from prov_belief.inference.exact.folding.orbits import expand_log_table, find_orbits
from prov_belief.inference.exact.folding.plurality import compute_log_winners
from prov_belief.inference.exact.folding.tails import compute_log_rows
from prov_belief.inference.gates import GateSignature, build_selector, count_table_entries
from prov_belief.inference.kernels.executor import MIN_LINEAR_VALUE
from prov_belief.inference.model import Rule
from prov_belief.inference.query import Goal, InferenceQuery

# A binary gate with fewer inputs, or with more boundary states, is faster on a count axis.
_MIN_BINARY_INPUTS = 64
_MAX_BINARY_BOUNDARY_STATES, _INPUTS_PER_ROW = 32, 32
# A gate whose own table has fewer entries than this for each folded row is faster as it is.
_ENTRIES_PER_FOLDED_ROW, _MAX_UNFOLDED_ENTRIES = 256, 2**21
# A folded table with fewer entries is faster without the search for orbits.
_MIN_ORBIT_ENTRIES = 2**16
# Finding the orbit of a boundary state takes as much memory as this many entries.
_MIN_ORBIT_ROW_SIZE = 4
_BUDGET_PER_ENTRY = 128
_BUDGET_PER_OPERATION = 16


class GateInputs(NamedTuple):
    """The inputs of a gate, which are independent given the variables ``boundary``.

    Attributes:
        logs: The log-probabilities of the distinct inputs, at [boundary state, input, state].
        indices: For each parent of the gate, its index among the distinct inputs.
    """

    cone: list[int]
    boundary: list[int]
    logs: FloatArray
    indices: IntArray

    @property
    def multiplicities(self) -> IntArray:
        return np.bincount(self.indices)


def fold_gates(query: InferenceQuery, budget: float) -> InferenceQuery:
    """Return ``query`` with its wide gates folded, as far as ``budget`` allows."""
    dag, is_gate_large = query.dag, mark_large_gates(query.dag)
    is_wide = is_gate_large & ((dag.state_counts > 2) | (dag.parent_counts >= _MIN_BINARY_INPUTS))
    if not is_wide.any():
        return query
    return fold_selected_gates(query, is_wide.nonzero()[0], is_gate_large, budget)


def mark_large_gates(dag: Dag) -> BoolArray:
    """Return a mask of the gates that have more than ``MAX_SMALL_GATE_ENTRIES`` as one table."""
    bits = (dag.parent_counts + 1) * np.log2(dag.state_counts)
    is_large: BoolArray = (dag.rules > 0) & (bits > np.log2(MAX_SMALL_GATE_ENTRIES))
    return is_large


def get_max_boundary_states(input_count: int) -> int:
    """Return the boundary states above which a binary gate is faster on a count axis."""
    return max(_MAX_BINARY_BOUNDARY_STATES, input_count // _INPUTS_PER_ROW)


def fold_selected_gates(
    query: InferenceQuery, gates: IntArray, is_gate_large: BoolArray, budget: float
) -> InferenceQuery:
    """Fold the sorted ``gates``. A gate in ``is_gate_large`` joins a cone only once folded."""
    is_required = query.dag.likelihood_starts != NO_EVIDENCE
    is_required[0 if query.is_rooted else query.targets] = True
    folding = GateFolding(query.dag, is_required, is_gate_large, budget)
    is_queried = build_mask(query.targets, len(query.dag)) & (query.goal is not Goal.DERIVATIVES)
    for gate in gates.tolist():
        if gate in folding.log_tables or folding.fold_by_orbits(gate, is_queried):
            continue
        inputs = folding.compute_inputs(gate)
        if inputs and (log_selector := folding.compute_log_selector(gate, inputs)) is not None:
            folding.replace_gate(gate, inputs, log_selector)
    # Differentiation recognizes a folded gate by its log-table.
    return replace(query, dag=folding.build_dag(keeps_logs=query.goal is Goal.DERIVATIVES))


class GateFolding:
    """A mutable copy of a network's structure, with the log-tables of the gates folded so far."""

    def __init__(
        self, dag: Dag, is_required: BoolArray, is_gate_large: BoolArray, budget: float
    ) -> None:
        self.dag = dag
        self.budget = budget
        self.is_required = is_required
        self.is_boundary: list[bool] = (is_required | is_gate_large).tolist()
        self.parents = dag.list_parents()
        self.child_counts: list[int] = dag.child_counts.tolist()
        self.is_constant: list[bool] = dag.find_constants().tolist()
        self.is_log_table: list[bool] = dag.is_log_table.tolist()
        self.table_keys = list(zip(dag.table_starts.tolist(), dag.rules.tolist(), strict=True))
        self.log_tables: dict[int, FloatArray] = {}
        self._last_selector: tuple[object, FloatArray | None] = None, None

    def compute_inputs(self, gate: int) -> GateInputs | None:
        """Return the inputs of ``gate``; None if folding it is slower, or over budget."""
        cone, boundary = self._find_cone(gate)
        signature = GateSignature.from_variable(self.dag, gate)
        row_count = prod(self.dag.state_counts[boundary].tolist())
        max_rows = get_max_boundary_states(signature.input_count)
        if signature.state_count == 2 and row_count > max_rows:
            return None
        if (entry_count := row_count * signature.state_count) * _BUDGET_PER_ENTRY > self.budget:
            return None
        max_unfolded_entries = min(row_count * _ENTRIES_PER_FOLDED_ROW, _MAX_UNFOLDED_ENTRIES)
        if count_table_entries(signature) <= max(max_unfolded_entries, entry_count):
            return None
        distinct = self._evaluate_cone(gate, cone, boundary)
        if not distinct or not self._fits_budget(row_count, distinct[0]):
            return None
        batches, indices = distinct
        shape = *self.dag.state_counts[boundary].tolist(), signature.state_count
        logs = np.concatenate([np.broadcast_to(b, (len(b), *shape)) for b in batches])
        return GateInputs(cone, boundary, *_merge_equal_inputs(logs, indices))

    def replace_gate(self, gate: int, inputs: GateInputs, log_selector: FloatArray) -> None:
        """Make ``gate`` a table over its boundary, in which ``log_selector`` selects its rows."""
        log_table = log_matmul(log_selector, self.dag.get_log_table(gate))
        self._set_log_table(gate, inputs.cone, inputs.boundary, log_table)

    def fold_by_orbits(self, gate: int, is_queried: BoolArray) -> bool:
        """Fold ``gate`` if its boundary has many states in few orbits, and return whether it did.

        If it and its descendants form a tree outside ``is_queried``, they all get one state, and
        its table is the likelihood of their evidence.
        """
        if (state_count := int(self.dag.state_counts[gate])) == 2:
            return False
        cone, boundary = self._find_cone(gate)
        shape = self.dag.state_counts[boundary].tolist()
        if len(shape) < 2 or prod(shape) * state_count < _MIN_ORBIT_ENTRIES:
            return False
        if all(self.is_constant[variable] for variable in cone):
            return False
        tree = self._list_subtree(gate, is_queried)
        log_table = self._compute_log_message(tree) if tree else self.dag.get_log_table(gate)
        row_size = max(log_table.shape[1], _MIN_ORBIT_ROW_SIZE)
        own_entries = count_table_entries(GateSignature.from_variable(self.dag, gate))
        if prod(shape) * row_size >= min(own_entries, self.budget / _BUDGET_PER_ENTRY):
            return False
        if not (distinct := self._evaluate_cone(gate, cone, boundary)):
            return False
        batches, indices = distinct
        if not (orbits := find_orbits(batches, shape)):
            return False
        if not self._fits_budget(len(orbits.representatives), batches):
            return False
        selection: tuple[slice | IntArray, ...] = (
            slice(None),
            *np.unravel_index(orbits.representatives, shape),
        )
        logs = [np.broadcast_to(b, (len(b), *shape, state_count))[selection] for b in batches]
        inputs = GateInputs(cone, boundary, *_merge_equal_inputs(np.concatenate(logs), indices))
        if (log_selector := self.compute_log_selector(gate, inputs)) is None:
            return False
        self._set_log_table(gate, cone, boundary, expand_log_table(orbits, log_selector, log_table))
        self.log_tables |= dict.fromkeys(tree[1:], np.zeros((1, 1)))
        return True

    @cached_property
    def _children(self) -> Csr:
        return Csr(self.dag.parent_offsets, self.dag.parents).transpose(len(self.dag))

    def _list_subtree(self, root: int, is_queried: BoolArray) -> list[int]:
        """Return ``root`` and its descendants in preorder, if they are an unqueried tree."""
        tree, pending = [], [root]
        while pending:
            tree.append(variable := pending.pop())
            if is_queried[variable] or (variable != root and len(self.parents[variable]) > 1):
                return []
            # With some thresholds, the selected row differs from the state of the only parent.
            if self.dag.rules[variable] == Rule.AT_LEAST:
                return []
            pending += self._children.get(variable)
        return tree

    def _compute_log_message(self, tree: list[int]) -> FloatArray:
        """Return log P(the evidence in ``tree`` | the row of its root), shape (rows, 1)."""
        messages: dict[int, FloatArray] = {}
        for variable in reversed(tree):
            log_table = self.dag.get_log_table(variable)
            likelihood = self.dag.get_likelihood(variable)
            logs = np.zeros(log_table.shape[1]) if likelihood is None else log(likelihood)
            for child in self._children.get(variable):
                logs += messages.pop(child)
            # Sorted terms have equal sums in rows that are permutations of each other.
            messages[variable] = logsumexp(np.sort(log_table + logs), axis=1)
        return messages[tree[0]][:, np.newaxis]

    def _fits_budget(self, row_count: int, batches: list[FloatArray]) -> bool:
        """Return whether ``row_count`` distributions of each input in ``batches`` fit in memory."""
        row_size: int = sum(map(len, batches)) * batches[0].shape[-1]
        return row_count * row_size * _BUDGET_PER_ENTRY <= self.budget

    def _set_log_table(
        self, gate: int, cone: list[int], boundary: list[int], log_table: FloatArray
    ) -> None:
        for variable in (gate, *cone):
            for parent in self.parents[variable]:
                self.child_counts[parent] -= 1
        for variable in boundary:
            self.child_counts[variable] += 1
        self.log_tables[gate] = log_table
        self.parents[gate] = boundary
        self.table_keys[gate] = -1 - gate, Rule.TABLE
        self.is_boundary[gate] = bool(self.is_required[gate])

    def _find_cone(self, gate: int) -> tuple[list[int], list[int]]:
        """Return the cone of ``gate`` and its boundary, both sorted."""
        cone: set[int] = set()
        boundary: set[int] = set()
        pending = list(self.parents[gate])
        while pending:
            variable = pending.pop()
            is_shared = self.child_counts[variable] > 1 and not self.is_constant[variable]
            if self.is_boundary[variable] or is_shared:
                boundary.add(variable)
            else:
                cone.add(variable)
                pending += self.parents[variable]
        return sorted(cone), sorted(boundary)

    def _evaluate_cone(
        self, gate: int, cone: list[int], boundary: list[int]
    ) -> tuple[list[FloatArray], IntArray] | None:
        """Compute the log-distributions of the distinct inputs of ``gate``; None if over budget.

        Returns:
            Batches of them, and for each parent of ``gate`` its index in their concatenation.
        """
        shape = self.dag.state_counts[boundary].tolist()
        # Each batch has the axes: its variables, each boundary variable, and their own states.
        batches = [
            log(np.eye(size)).reshape(1, *np.where(np.arange(len(shape)) == axis, size, 1), size)
            for axis, size in enumerate(shape)
        ]
        locations = {variable: (axis, 0) for axis, variable in enumerate(boundary)}
        capacity = self.budget / _BUDGET_PER_ENTRY
        for variables in self._group_variables(cone, locations):
            columns = np.array([[locations[p] for p in self.parents[v]] for v in variables])
            sources = [(batches[column[0, 0]], column[:, 1]) for column in columns.swapaxes(0, 1)]
            row_count = prod(np.broadcast_shapes(*(batch.shape[1:-1] for batch, _ in sources)))
            capacity -= len(variables) * row_count * prod(batch.shape[-1] for batch, _ in sources)
            if capacity < 0:
                return None
            log_rows = np.zeros((len(variables), *[1] * len(shape), 1))
            for batch, rows in sources:
                pairs = log_rows[..., None] + batch[rows][..., None, :]
                log_rows = pairs.reshape(*pairs.shape[:-2], -1)
            batches.append(self._apply_tables(variables, log_rows))
        inputs = np.array([locations[parent] for parent in self.parents[gate]])
        stride = len(cone) + 1
        keys, indices = np.unique(inputs @ [stride, 1], return_inverse=True)
        numbers, rows = np.divmod(keys, stride)
        groups = group_by_label(numbers, np.arange(len(keys)))
        return [batches[numbers[members[0]]][rows[members]] for members in groups], indices

    def _group_variables(
        self, cone: list[int], locations: dict[int, tuple[int, int]]
    ) -> list[list[int]]:
        """Batch the distinct variables of ``cone`` by their table's shape and parents' batches.

        Args:
            locations: The batch and row of each boundary variable. Those of ``cone`` are added.
        """
        first_number, dag = len(locations), self.dag
        shapes = np.stack([dag.rules, dag.thresholds, dag.state_counts], axis=1)[cone].tolist()
        batch_by_key: dict[tuple[int, ...], tuple[int, list[int]]] = {}
        location_by_key: dict[tuple[object, ...], tuple[int, int]] = {}
        for variable, shape in zip(cone, shapes, strict=True):
            parents = [locations[parent] for parent in self.parents[variable]]
            key = self.table_keys[variable], *shape, *parents
            if key not in location_by_key:
                is_log = variable in self.log_tables or self.is_log_table[variable]
                batch_key = variable if is_log else -1, *shape, *[batch for batch, _ in parents]
                new_batch: tuple[int, list[int]] = first_number + len(batch_by_key), []
                number, members = batch_by_key.setdefault(batch_key, new_batch)
                location_by_key[key] = number, len(members)
                members.append(variable)
            locations[variable] = location_by_key[key]
        return [members for _, members in batch_by_key.values()]

    def _apply_tables(self, variables: list[int], log_rows: FloatArray) -> FloatArray:
        """Return the log-distributions of a batch, from those of its parents' joint states."""
        dag, first = self.dag, variables[0]
        if first in self.log_tables or self.is_log_table[first]:
            return log_matmul(log_rows, self.log_tables.get(first, dag.get_table(first)))
        if dag.rules[first]:
            selector = build_selector(GateSignature.from_variable(dag, first))
            log_rows = log_matmul(log_rows, log(selector))
        tables = dag.entries[dag.table_starts[variables, None] + np.arange(dag.table_sizes[first])]
        count, row_count = len(variables), log_rows.shape[-1]
        logs = log_matmul(
            log_rows.reshape(count, -1, row_count), log(tables).reshape(count, row_count, -1)
        )
        return logs.reshape(*log_rows.shape[:-1], -1)

    def compute_log_selector(self, gate: int, inputs: GateInputs) -> FloatArray | None:
        """Return log P(the row that ``gate`` selects | boundary state); None if over budget."""
        signature = GateSignature.from_variable(self.dag, gate)
        rule, _, state_count, input_count = signature
        logs, multiplicities = inputs.logs, inputs.multiplicities
        if rule is Rule.AVERAGE or (rule is Rule.MAJORITY and input_count == 2):
            return logsumexp(logs + np.log(multiplicities / input_count)[:, None], axis=1)
        if state_count > 2:
            return compute_log_winners(logs, multiplicities, self.budget / _BUDGET_PER_OPERATION)
        # A batch of scenarios often repeats one gate.
        key = signature, logs.tobytes(), multiplicities.tobytes()
        if self._last_selector[0] != key:
            rows = [compute_log_rows(signature, row, multiplicities) for row in logs]
            self._last_selector = key, None if any(r is None for r in rows) else np.array(rows)
        return self._last_selector[1]

    def build_dag(self, keeps_logs: bool) -> Dag:
        """Return the network. Unless ``keeps_logs``, tables of moderate range are linear."""
        dag, gates = self.dag, list(self.log_tables)
        rules, thresholds, is_log = dag.rules.copy(), dag.thresholds.copy(), dag.is_log_table.copy()
        starts, sizes = dag.table_starts.copy(), dag.table_sizes.copy()
        rules[gates], thresholds[gates], tables = Rule.TABLE, 0, []
        for gate, logs in self.log_tables.items():
            is_log[gate] = keeps_logs or (logs[logs > -np.inf] < np.log(MIN_LINEAR_VALUE)).any()
            tables.append(logs if is_log[gate] else np.exp(logs))
        sizes[gates] = [logs.size for logs in self.log_tables.values()]
        starts[gates] = dag.table_entry_count + build_offsets(sizes[gates])[:-1]
        state_counts = dag.state_counts.copy()
        state_counts[gates] = [logs.shape[1] for logs in self.log_tables.values()]
        folded = replace(
            add_table_entries(dag, np.concatenate([np.empty(0), *tables], axis=None)),
            parent_offsets=build_offsets(np.fromiter(map(len, self.parents), np.int64)),
            parents=np.fromiter(chain.from_iterable(self.parents), np.int64),
            rules=rules,
            thresholds=thresholds,
            table_starts=starts,
            table_sizes=sizes,
            is_log_table=is_log,
            state_counts=state_counts,
        )
        collapsed = np.array([g for g in gates if state_counts[g] == 1], np.int64)
        return folded.with_evidence(collapsed, np.ones(len(collapsed)))


def _merge_equal_inputs(logs: FloatArray, indices: IntArray) -> tuple[FloatArray, IntArray]:
    """Return the last two fields of ``GateInputs`` from ``logs[input, ..., state]``."""
    contents = np.ascontiguousarray(logs).reshape(len(logs), -1).view(f"V{logs[0].nbytes}").ravel()
    _, firsts, distinct = np.unique(contents, return_index=True, return_inverse=True)
    return logs[firsts].reshape(len(firsts), -1, logs.shape[-1]).swapaxes(0, 1), distinct[indices]
