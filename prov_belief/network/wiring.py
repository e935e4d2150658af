"""Turns dependence groups and their tables into the variables of a network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, factorize, sort_unique
from prov_belief.network.cpts import build_identity_channel, build_uniform_channel
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.channels import Candidates
from prov_belief.network.passes.correlated_errors import SourceTables
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.inputs import Rows
from prov_belief.network.passes.observation_mixtures import ObservationMixtures
from prov_belief.network.passes.outcome_tables import build_outcome_table
from prov_belief.network.passes.shared_errors import build_perception_table
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.provenance import CombiningRule
from prov_belief.provenance.statements import Distribution

_AVERAGE = CombiningRule("Average")


@dataclass(frozen=True, eq=False)
class GroupWiring:
    """Adds variables for groups to ``builder``.

    Attributes:
        state_counts: For each instance, the number of states of its claim variable.
        perceived: For each instance, the variable that its first-hand groups read.
        is_ambiguous: For each instance, whether that variable holds a pair of answers.
        outcomes: If given, for each group with an outcome table its index in ``statements``.
            The others have ``MISSING``.
        source_tables: The tables of the first-hand groups whose errors are correlated.
        mixtures: The tables of the steps that are partly first-hand.
        readings: If given, for each group the variable that it reads in place of a quantity.
        constant_tables: If given, for each group whose statement is pooled into a quantity's
            evidence, a two-state table that ignores its parent.
    """

    builder: DagBuilder
    rows: Rows
    groups: DependenceGroups
    candidates: Candidates
    tables: GroupTables
    state_counts: IntArray
    perceived: IntArray
    is_ambiguous: BoolArray
    outcomes: IntArray | None = None
    statements: Sequence[Distribution] = ()
    source_tables: SourceTables | None = None
    mixtures: ObservationMixtures | None = None
    readings: IntArray | None = None
    constant_tables: IntArray | None = None

    def define_variables(self, selected: IntArray, variables: IntArray, inputs: Csr) -> None:
        """Define the reserved ``variables`` of the ``selected`` groups.

        Args:
            inputs: For each selected group, the variable that carries each of its input groups.
        """
        if self.mixtures:
            selected, variables, inputs = self.mixtures.define_variables(
                self.builder, selected, variables, inputs
            )
        if self.source_tables:
            tables, parents = self.source_tables
            is_replaced = tables[selected] != MISSING
            replaced, plain = selected[is_replaced], (~is_replaced).nonzero()[0]
            self.builder.define_variables(
                variables[is_replaced], tables[replaced], parents.take_rows(replaced)
            )
            selected, variables, inputs = selected[plain], variables[plain], inputs.take_rows(plain)
        is_source = inputs.lengths == 0
        perceived = self._add_perceptions(self.groups.instances[selected[is_source]])
        if self.readings is not None:
            readings = self.readings[selected[is_source]]
            perceived = np.where(readings == MISSING, perceived, readings)
        parents = Csr(
            inputs.offsets + np.concatenate(((0,), is_source.cumsum())),
            np.empty(len(inputs.values) + len(perceived), np.int64),
        )
        is_perceived = is_source.repeat(parents.lengths)
        parents.values[is_perceived], parents.values[~is_perceived] = perceived, inputs.values
        tables = self._gate_tables[selected]
        if len(special := (tables == MISSING).nonzero()[0]):
            for index in special.tolist():
                self._define_mixture(
                    int(selected[index]), int(variables[index]), list(parents.get(index))
                )
            plain = (tables != MISSING).nonzero()[0]
            variables, tables, parents = variables[plain], tables[plain], parents.take_rows(plain)
        self.builder.define_variables(variables, tables, parents)

    @cached_property
    def _gate_tables(self) -> IntArray:
        """The table of each group that is a single gate, else ``MISSING``."""
        tables, rules, builder = self.tables, self.candidates.rules, self.builder
        result = np.full(len(self.groups), MISSING)
        is_gate = tables.components.lengths == 1
        if self.source_tables:
            is_gate &= self.source_tables.tables == MISSING
        if self.constant_tables is not None:
            result = self.constant_tables.copy()
            is_gate &= result == MISSING
        if self.mixtures:
            is_gate &= ~self.mixtures.is_folded
        groups = is_gate.nonzero()[0]
        components = tables.components.values[tables.components.offsets[groups]]
        channel_indices, rule_indices = (
            tables.channel_indices[components],
            tables.rule_indices[components],
        )
        # Only pb:All needs a table for each number of inputs.
        is_all = np.array([rule is not None and rule.name == "All" for rule in rules])
        input_counts = self.groups.input_counts[groups] * is_all[rule_indices]

        def add_gate(channel: int, rule_index: int, input_count: int, outcome: int) -> int:
            if (outcome := outcome + MISSING) != MISSING:
                statement = self.statements[outcome]
                slots = build_outcome_table(builder.circuit, tables.channels[channel], statement)
                return builder.add_table(slots, 2)
            rule = rules[rule_index]
            if rule and rule.rows:
                return MISSING
            return builder.add_gate_table(tables.channels[channel], rule, input_count)

        # Keys must not be negative.
        outcomes = 0 * groups if self.outcomes is None else self.outcomes[groups] - MISSING
        result[groups] = map_distinct(
            add_gate, channel_indices, rule_indices, input_counts, outcomes
        )
        if len(invalid := (tables.is_invalid & (result == MISSING)).nonzero()[0]):
            result[invalid] = map_distinct(
                lambda count: builder.add_gate_table(
                    build_uniform_channel(builder.circuit, count), None, 1
                ),
                self.state_counts[self.groups.instances[invalid]],
            )
        return result

    def _add_perceptions(self, instances: IntArray) -> IntArray:
        """Return the variable that each of some first-hand groups reads, given their instances."""
        builder, perceived, is_ambiguous = (
            self.builder,
            self.perceived[instances],
            self.is_ambiguous[instances],
        )
        if count := int(is_ambiguous.sum()):

            def intern_table(state_count: int) -> int:
                key = "perception", state_count
                return builder.intern_table(
                    key, state_count, lambda: build_perception_table(builder.circuit, state_count)
                )

            variables = builder.reserve_variables(count)
            tables = map_distinct(intern_table, self.state_counts[instances[is_ambiguous]])
            builder.define_variables(
                variables, tables, Csr(np.arange(count + 1), perceived[is_ambiguous])
            )
            perceived[is_ambiguous] = variables
        return perceived

    def _define_mixture(self, group: int, variable: int, parents: list[int]) -> None:
        """Define a group that has an expert's table, or tied members with different rules."""
        builder, components = self.builder, self.tables.components.get(group)
        definitions = [self._build_component(group, component, parents) for component in components]
        if len(definitions) == 1:
            builder.define_variable(variable, *definitions[0])
            return
        counts = self.tables.member_counts[list(components)].tolist()
        options = [
            builder.add_variable(*definition)
            for definition, count in zip(definitions, counts, strict=True)
            for _ in range(count // gcd(*counts))
        ]
        channel = build_identity_channel(int(self.state_counts[self.groups.instances[group]]))
        builder.define_variable(
            variable, builder.add_gate_table(channel, _AVERAGE, len(options)), options
        )

    def _build_component(
        self, group: int, component: int, parents: list[int]
    ) -> tuple[int, list[int]]:
        """Return the table and the parents of one mixture component."""
        candidates, rule_index = self.candidates, self.tables.rule_indices[component]
        channel = self.tables.channels[self.tables.channel_indices[component]]
        rule = candidates.rules[rule_index]
        if not (rule and rule.rows):
            return self.builder.add_gate_table(channel, rule, len(parents)), parents
        start, stop = candidates.groups.searchsorted((group, group + 1))
        expert = start + (candidates.rule_indices[start:stop] == rule_index).argmax()
        owner = candidates.ratings.distinct[candidates.ratings.indices[expert]].origins["combine"][
            0
        ]
        row = self.groups.members.rows[candidates.members[expert]]
        sources = self._map_inputs(
            row, dict(zip(self.groups.inputs.get(group), parents, strict=False))
        )
        return self.builder.build_expert_variable(owner, rule.rows, channel, sources)

    def _map_inputs(self, row: int, variable_by_group: Mapping[int, int]) -> dict[int, list[int]]:
        """Return the variables that carry each input entity of ``row``."""
        selection, inputs = self.rows.selections[row], self.rows.inputs
        edges = slice(inputs.offsets[selection], inputs.offsets[selection + 1])
        entities, groups = (
            self.rows.input_entities[edges],
            self.groups.row_groups[inputs.values[edges]],
        )
        return {
            entity: sorted(
                map(variable_by_group.__getitem__, set(groups[entities == entity].tolist()))
            )
            for entity in sort_unique(entities).tolist()
        }


def map_distinct(function: Callable[..., int], *columns: IntArray) -> IntArray:
    """Return ``function(*row)`` for each row of ``columns``, with one call per distinct row."""
    numbers, firsts = factorize(*columns)
    results = map(function, *(column[firsts].tolist() for column in columns), strict=True)
    return np.fromiter(results, np.int64, len(firsts))[numbers]
