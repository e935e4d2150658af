"""A network as a product of factors, with each gate in one of three forms."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    group_by_label,
)
from prov_belief.inference.dag import Dag
from prov_belief.inference.gates import (
    GateSignature,
    build_count_selector,
    build_selector,
    count_chain_entries,
    count_table_entries,
    iter_chain_tables,
)
from prov_belief.inference.kernels.planner import FactorScopes
from prov_belief.inference.model import Rule

MAX_SMALL_GATE_ENTRIES = 2**14
"""The size up to which a gate with more than two states is a single table by default."""

_MAX_NARROW_INPUTS = 5
_MAX_TABLE_INPUTS = 24
_MAX_GATE_ENTRIES = 2**25


class GateForm(Enum):
    TABLE = auto()
    """One table over all inputs: best if they are few, or also occur together in other factors."""
    COUNT = auto()
    """The planner's count axis, for binary inputs."""
    CHAIN = auto()
    """A chain of count variables: best if they stay small, as for any, all and average."""


@dataclass(frozen=True, slots=True)
class Factors:
    """In order: the constant 1, the tables, the likelihoods, the probes, and auxiliary factors.

    A *probe* is a factor of ones on a target: its gradient is the target's distribution.

    Attributes:
        starts: The index of each factor in the concatenation of ``values``.
        values: ``Dag.entries``, followed by the arrays that gates add.
        ones_start: The index of a run of ones in that concatenation.
        state_counts: Of the network's variables, then of the auxiliary variables that gates add.
        owners: For each of these variables, the network variable that it belongs to.
        is_count: Whether each of them is a count axis.
        tables: The range of the table factors; likewise ``likelihoods`` and ``probes``.
        selectors: Pairs of gates and the matrix that maps their tables to their factors.
        oversized_gates: Gates that fit in no form, so that their components cannot be solved.
        alternative_forms: The forms which, if preferred, would change the form of some gate.
    """

    scopes: FactorScopes
    starts: IntArray
    is_log: BoolArray
    values: list[FloatArray]
    ones_start: int
    state_counts: IntArray
    owners: IntArray
    is_count: BoolArray
    tables: slice
    likelihoods: slice
    probes: slice
    selectors: list[tuple[IntArray, FloatArray]]
    oversized_gates: list[int]
    alternative_forms: list[GateForm]

    def __len__(self) -> int:
        return len(self.starts)


@dataclass
class _ArrayBuilder:
    chunks: list[NDArray[Any]] = field(default_factory=list)
    length: int = 0

    def append(self, chunk: NDArray[Any]) -> int:
        """Append ``chunk``, and return the index of its first element."""
        self.chunks.append(chunk)
        self.length += chunk.size
        return self.length - chunk.size

    def concatenate(self) -> NDArray[Any]:
        return np.concatenate(self.chunks, axis=None)


def build_factors(
    dag: Dag, probed: IntArray, is_rooted: bool, preferred_form: GateForm | None
) -> Factors:
    """Build the factors of ``dag``, with a probe on each of the variables ``probed``.

    If ``is_rooted``, the probes also span variable 0. Gates take ``preferred_form`` if they can.
    """
    builder = _FactorBuilder(dag, probed, is_rooted)
    shared_counts = np.full(len(dag), -1)
    for gates in _group_gates_by_inputs(dag):
        shared_counts[gates] = builder.add_shared_count(gates[0])
    alternatives: set[GateForm] = set()
    for gates, signature, is_dense in _group_gates(dag, (dag.rules > 0) & (shared_counts < 0)):
        form = _choose_form(signature, preferred_form, is_dense)
        builder.add_gates(gates, signature, form)
        alternatives.update(f for f in GateForm if _choose_form(signature, f, is_dense) is not form)
    for gates, signature, _ in _group_gates(dag, shared_counts >= 0):
        builder.add_gates_on_counts(gates, signature, shared_counts[gates])
    return builder.build([form for form in GateForm if form in alternatives])


def _group_gates_by_inputs(dag: Dag) -> list[IntArray]:
    """Return the groups of two or more wide binary gates with identical sets of inputs."""
    is_wide = (dag.rules > 0) & (dag.state_counts == 2) & (dag.parent_counts > _MAX_NARROW_INPUTS)
    gates = is_wide.nonzero()[0]
    if len(gates) < 2:
        return []
    checksums = np.diff(build_offsets(dag.parents)[dag.parent_offsets])[gates]
    ordered = np.sort(checksums)
    gates = gates[np.isin(checksums, ordered[1:][ordered[1:] == ordered[:-1]])]
    gates_by_inputs: dict[frozenset[int], list[int]] = {}
    starts, stops = dag.parent_offsets[gates].tolist(), dag.parent_offsets[gates + 1].tolist()
    for gate, start, stop in zip(gates.tolist(), starts, stops, strict=True):
        gates_by_inputs.setdefault(frozenset(dag.parents[start:stop].tolist()), []).append(gate)
    return [np.array(group) for group in gates_by_inputs.values() if len(group) > 1]


def _group_gates(dag: Dag, mask: BoolArray) -> Iterator[tuple[IntArray, GateSignature, bool]]:
    """Group the gates in ``mask`` by signature, and by whether their inputs have many children."""
    if not mask.any():
        return
    input_counts = dag.parent_counts
    is_dense = (input_counts > _MAX_NARROW_INPUTS) & (input_counts <= _MAX_TABLE_INPUTS)
    if is_dense.any():
        fan_outs = np.diff(build_offsets(dag.child_counts[dag.parents])[dag.parent_offsets])
        is_dense &= 4 * fan_outs >= input_counts * np.maximum(input_counts, 8)
    base = int(input_counts.max()) + 2
    keys = (dag.state_counts * base + input_counts) * base + dag.thresholds
    keys = (keys * len(Rule) + dag.rules) * 2 + is_dense
    for gates in group_by_label(keys, mask.nonzero()[0]):
        yield gates, GateSignature.from_variable(dag, gates[0]), bool(is_dense[gates[0]])


def _choose_form(gate: GateSignature, preferred: GateForm | None, is_dense: bool) -> GateForm:
    if gate.state_count > 2:
        size = count_table_entries(gate)
        is_small = size <= MAX_SMALL_GATE_ENTRIES and preferred is not GateForm.CHAIN
        return GateForm.TABLE if is_small or size <= count_chain_entries(gate) else GateForm.CHAIN
    if gate.input_count <= _MAX_NARROW_INPUTS:
        return GateForm.TABLE
    if preferred is GateForm.COUNT:
        return GateForm.COUNT
    if preferred is GateForm.CHAIN and count_chain_entries(gate) <= _MAX_GATE_ENTRIES // 32:
        return GateForm.CHAIN
    if preferred is GateForm.TABLE and gate.input_count <= _MAX_TABLE_INPUTS:
        return GateForm.TABLE
    return GateForm.TABLE if is_dense else GateForm.COUNT


class _FactorBuilder:
    """Starts with one table factor per variable, and rewrites those of the gates."""

    def __init__(self, dag: Dag, probed: IntArray, is_rooted: bool) -> None:
        self.dag = dag
        self.values, self.inputs = _ArrayBuilder(), _ArrayBuilder()
        self.state_counts, self.owners = _ArrayBuilder(), _ArrayBuilder()
        self.values.append(dag.entries)
        self.inputs.append(dag.parents)
        self.state_counts.append(dag.state_counts)
        self.owners.append(np.arange(len(dag)))
        self.count_axes: list[IntArray] = []
        self.selectors: list[tuple[IntArray, FloatArray]] = []
        self.oversized_gates: list[int] = []
        self.factor_blocks: list[IntArray] = []
        self.identity_starts: dict[int, int] = {}
        self.capacity = _MAX_GATE_ENTRIES

        self.ones_start = self.values.append(np.ones(2 * int(dag.state_counts.max())))
        root_input = self.inputs.append(np.zeros(1, np.int64))
        # The constant is the table of a variable with one state, which has no axis.
        self._add_factors(self._add_variables(np.zeros(1, np.int64), 1), 0, 0, self.ones_start)
        offsets, observed = dag.parent_offsets, dag.observed_variables
        tables = self._add_factors(np.arange(len(dag)), offsets[:-1], offsets[1:], dag.table_starts)
        _, self.input_starts, self.input_stops, self.table_starts = tables
        self.is_indexed_by_count = np.zeros(len(dag), bool)
        self._add_factors(observed, 0, 0, dag.likelihood_starts[observed])
        self._add_factors(probed, root_input, root_input + is_rooted, self.ones_start)

    def _add_variables(self, owners: IntArray, state_count: int) -> IntArray:
        self.state_counts.append(np.full(len(owners), state_count))
        return self.owners.append(owners) + np.arange(len(owners))

    def _add_factors(self, heads: IntArray, *columns: IntArray | int) -> IntArray:
        """Add a factor per head; ``columns`` are its input start, input stop and value start."""
        block = np.empty((4, len(heads)), np.int64)
        block[0] = heads
        block[1], block[2], block[3] = columns
        self.factor_blocks.append(block)
        return block

    def add_gates(self, gates: IntArray, signature: GateSignature, form: GateForm) -> None:
        size = count_chain_entries(signature) if form is GateForm.CHAIN else 0
        if form is GateForm.TABLE and signature.state_count > 2:
            size = count_table_entries(signature) * len(set(self.dag.table_starts[gates]))
        if size > self.capacity:
            self.oversized_gates += gates.tolist()
            self.input_stops[gates] = self.input_starts[gates]
            return
        self.capacity -= size
        if form is GateForm.CHAIN:
            self._replace_inputs(gates, self._add_chains(gates, signature))
            selector = np.eye(signature.state_count)
        elif signature.state_count > 2:
            selector = build_selector(signature)
        else:
            selector = build_count_selector(signature)
            self.is_indexed_by_count[gates] = form is GateForm.TABLE
            if form is GateForm.COUNT:
                self._replace_inputs(gates, self._add_count_axes(gates, signature.input_count))
        self._set_tables(gates, selector)

    def add_shared_count(self, gate: int) -> int:
        """Add and return a variable that counts the yes inputs of ``gate``; -1 if too large."""
        input_count = GateSignature.from_variable(self.dag, gate).input_count
        if input_count not in self.identity_starts:
            if (input_count + 1) ** 2 > self.capacity:
                return -1
            self.capacity -= (input_count + 1) ** 2
            self.identity_starts[input_count] = self.values.append(np.eye(input_count + 1))
        start = self.inputs.append(self._add_count_axes(np.array([gate]), input_count))
        count = self._add_variables(np.array([gate]), input_count + 1)
        self._add_factors(count, start, start + 1, self.identity_starts[input_count])
        return int(count[0])

    def add_gates_on_counts(
        self, gates: IntArray, signature: GateSignature, counts: IntArray
    ) -> None:
        self._replace_inputs(gates, counts)
        self._set_tables(gates, build_count_selector(signature))

    def _set_tables(self, gates: IntArray, selector: FloatArray) -> None:
        state_count = selector.shape[1]
        starts, inverse = np.unique(self.dag.table_starts[gates], return_inverse=True)
        channels = self.dag.entries[starts[:, None] + np.arange(state_count**2)]
        tables = selector @ channels.reshape(-1, state_count, state_count)
        self.table_starts[gates] = self.values.append(tables) + inverse * selector.size
        self.selectors.append((gates, selector))

    def _replace_inputs(self, gates: IntArray, variables: IntArray) -> None:
        """Make ``variables[i]`` the only input of ``gates[i]``."""
        self.input_starts[gates] = self.inputs.append(variables) + np.arange(len(gates))
        self.input_stops[gates] = self.input_starts[gates] + 1

    def _list_edges(self, gates: IntArray, input_count: int) -> IntArray:
        return concatenate_ranges(self.dag.parent_offsets[gates], np.full(len(gates), input_count))

    def _add_count_axes(self, gates: IntArray, input_count: int) -> IntArray:
        counts = self._add_variables(gates, input_count + 1)
        self.count_axes.append(counts)
        edges, identity_start = self._list_edges(gates, input_count), self.values.append(np.eye(2))
        self._add_factors(counts.repeat(input_count), edges, edges + 1, identity_start)
        return counts

    def _add_chains(self, gates: IntArray, signature: GateSignature) -> IntArray:
        """Add a chain of count variables per gate, and return the last variable of each."""
        edges = self._list_edges(gates, signature.input_count)
        # In topological order, chains that share inputs advance together.
        inputs = np.sort(self.dag.parents[edges].reshape(len(gates), -1))
        previous: list[IntArray] = []
        for table, step_inputs in zip(iter_chain_tables(signature), inputs.T, strict=True):
            parents = np.stack([*previous, step_inputs], axis=1)
            width = parents.shape[1]
            starts = self.inputs.append(parents) + width * np.arange(len(gates))
            previous = [self._add_variables(gates, table.shape[2])]
            self._add_factors(previous[0], starts, starts + width, self.values.append(table))
        return previous[0]

    def build(self, alternative_forms: list[GateForm]) -> Factors:
        heads, input_starts, input_stops, starts = np.concatenate(self.factor_blocks, axis=1)
        boundaries = accumulate(block.shape[1] for block in self.factor_blocks[:4])
        tables, likelihoods, probes = starmap(slice, pairwise(boundaries))
        is_count = np.zeros(self.state_counts.length, bool)
        for counts in self.count_axes:
            is_count[counts] = True
        is_log, by_count = np.zeros((2, len(heads)), bool)
        is_log[tables], by_count[tables] = self.dag.is_log_table, self.is_indexed_by_count
        inputs = self.inputs.concatenate()
        return Factors(
            scopes=FactorScopes(heads, input_starts, input_stops, inputs, by_count),
            starts=starts,
            is_log=is_log,
            values=self.values.chunks,
            ones_start=self.ones_start,
            state_counts=self.state_counts.concatenate(),
            owners=self.owners.concatenate(),
            is_count=is_count,
            tables=tables,
            likelihoods=likelihoods,
            probes=probes,
            selectors=self.selectors,
            oversized_gates=self.oversized_gates,
            alternative_forms=alternative_forms,
        )
