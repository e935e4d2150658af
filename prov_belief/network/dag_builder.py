"""Collects tables and variables in any order, singly or in bulk, and turns them into a ``Dag``."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import NO_INDICES, build_index_map
from prov_belief.graph.traversal import label_strong_components
from prov_belief.inference import Dag, Rule, TableColumns
from prov_belief.network.circuit import Circuit
from prov_belief.network.cpts import Channel, Slots, build_expert_table, build_identity_channel
from prov_belief.provenance import CombiningRule
from prov_belief.provenance.values import ExpertRows


class BuiltDag(NamedTuple):
    """A finished network.

    Attributes:
        entry_slots: The circuit slot of each table entry.
        indices: The index in ``dag`` of each variable of the builder.
    """

    dag: Dag
    entry_slots: NDArray[np.int32]
    indices: IntArray


class DagBuilder:
    """Tables are slots of ``circuit``. A variable may be reserved first, and defined later."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._variable_count = 0
        self._table_slots: list[Slots] = []
        self._table_shapes: list[tuple[int, int, int]] = []
        self._tables_by_key: dict[Hashable, int] = {}
        self._blocks: list[tuple[IntArray, IntArray, Csr]] = []
        self._variables: list[int] = []
        self._tables: list[int] = []
        self._parents: list[Sequence[int]] = []
        self._row_by_variable: dict[int, int] = {}
        self._observed: list[IntArray] = []
        self._likelihoods: list[FloatArray] = []

    def add_table(
        self, slots: Slots, state_count: int, rule: Rule = Rule.TABLE, threshold: int = 0
    ) -> int:
        self._table_slots.append(slots)
        self._table_shapes.append((rule, threshold, state_count))
        return len(self._table_slots) - 1

    def intern_table(self, key: Hashable, state_count: int, build: Callable[[], Slots]) -> int:
        """Return the table of ``key``. The first call adds it, with the slots from ``build``."""
        if key not in self._tables_by_key:
            self._tables_by_key[key] = self.add_table(build(), state_count)
        return self._tables_by_key[key]

    def intern_root_table(self, distribution: tuple[float, ...]) -> int:
        return self.intern_table(
            distribution, len(distribution), lambda: self.circuit.add_constants(distribution)
        )

    def add_gate_table(self, channel: Channel, rule: CombiningRule | None, input_count: int) -> int:
        """Add a table that applies ``rule`` (None for the majority), and then ``channel``."""
        gate, threshold = Rule.MAJORITY, 0
        if rule and rule.name == "Average":
            gate = Rule.AVERAGE
        elif rule and rule.name != "Majority":
            gate = Rule.AT_LEAST
            threshold = {"Any": 1, "All": input_count}.get(rule.name, rule.threshold)
        return self.add_table(channel.expand_slots(), channel.state_count, gate, threshold)

    def build_expert_variable(
        self, owner: int, rows: ExpertRows, channel: Channel, sources: Mapping[int, Sequence[int]]
    ) -> tuple[int, list[int]]:
        """Return the table and the parents of a variable with an expert's ``rows``.

        Args:
            owner: The node that states the rows.
            sources: The variables that carry each input which the rows name. An input that was
                read on several claims is their majority; one on the step's own cycle is random.
        """
        inputs = sorted(frozenset().union(*(when for when, _ in rows)))
        variables = [self._merge_sources(sources.get(node, ())) for node in inputs]
        parents = sorted(set(variables))
        positions = dict(zip(inputs, map(parents.index, variables), strict=True))
        key = owner, tuple(channel.slots), *positions.values()
        table = self.intern_table(
            key, 2, lambda: build_expert_table(self.circuit, owner, rows, positions, channel)
        )
        return table, parents

    def reserve_variables(self, count: int) -> IntArray:
        self._variable_count += count
        return np.arange(self._variable_count - count, self._variable_count)

    def define_variables(self, variables: IntArray, tables: IntArray, parents: Csr) -> None:
        self._blocks.append((variables, tables, parents))

    def define_variable(self, variable: int, table: int, parents: Sequence[int]) -> None:
        self._variables.append(variable)
        self._tables.append(table)
        self._parents.append(parents)

    def add_variable(self, table: int, parents: Sequence[int] = ()) -> int:
        self.define_variable(self._variable_count, table, parents)
        self._variable_count += 1
        return self._variable_count - 1

    @property
    def variable_count(self) -> int:
        return self._variable_count

    def unpack_definitions(self) -> None:
        """Index the variables defined so far for the three methods that follow."""
        for variables, tables, parents in self._blocks:
            self._variables += variables.tolist()
            self._tables += tables.tolist()
            self._parents += map(parents.get, range(len(variables)))
        self._blocks = []
        self._row_by_variable = {variable: row for row, variable in enumerate(self._variables)}

    def get_table(self, variable: int) -> int:
        return self._tables[self._row_by_variable[variable]]

    def get_parents(self, variable: int) -> Sequence[int]:
        return self._parents[self._row_by_variable[variable]]

    def set_parents(self, variable: int, parents: Sequence[int]) -> None:
        self._parents[self._row_by_variable[variable]] = parents

    def get_table_slots(self, table: int) -> tuple[Slots, int]:
        """Return the slots of ``table``, and the number of states of its variables."""
        return self._table_slots[table], self._table_shapes[table][2]

    def add_evidence(self, variables: IntArray, likelihoods: FloatArray) -> None:
        """Give ``variables`` the concatenated ``likelihoods``."""
        self._observed.append(variables)
        self._likelihoods.append(likelihoods)

    def build_dag(self) -> BuiltDag:
        """Sort the variables topologically, keeping their order where it allows."""
        count = self._variable_count
        singles = np.array([self._variables, self._tables], np.int64)
        variables, tables, parents = singles[0], singles[1], Csr.from_lists(self._parents)
        for block in self._blocks:
            variables, tables = (
                np.concatenate((variables, block[0])),
                np.concatenate((tables, block[1])),
            )
            parents = parents.append_rows(block[2])
        rows, indices = build_index_map(variables, count), np.arange(count)
        ordered = parents.take_rows(rows)
        if (ordered.values >= ordered.row_indices).any():
            indices = label_strong_components(ordered, indices)
            rows = rows[build_index_map(indices, count)]
            ordered = parents.take_rows(rows)
            ordered = Csr(ordered.offsets, indices[ordered.values])

        slots = np.concatenate([NO_INDICES, *self._table_slots], dtype=np.int32, casting="unsafe")
        rules, thresholds, state_counts = np.array(self._table_shapes, np.int64).reshape(-1, 3).T
        offsets = build_offsets(np.fromiter(map(len, self._table_slots), np.int64))
        entries = np.array(self.circuit.values)[slots]
        dag = Dag.from_columns(
            *ordered,
            tables[rows],
            TableColumns(rules, thresholds, state_counts, offsets, entries),
            indices[np.concatenate([NO_INDICES, *self._observed])],
            np.concatenate([np.empty(0), *self._likelihoods]),
        )
        return BuiltDag(dag, slots, indices)

    def _merge_sources(self, variables: Sequence[int]) -> int:
        if len(variables) == 1:
            return variables[0]
        if not variables:
            return self.add_variable(self.intern_root_table((0.5, 0.5)))
        majority = self.add_gate_table(build_identity_channel(2), None, len(variables))
        return self.add_variable(majority, variables)
