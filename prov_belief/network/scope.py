"""What one run of the compiler covers: scenarios, their claim instances, and their statements."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import NO_INDICES
from prov_belief.provenance import Claims, ProvenanceTables, Statements

KEY_STRIDE = 1 << 32
"""An entity on a claim instance has the key ``instance * KEY_STRIDE + entity``."""


@dataclass(frozen=True, eq=False)
class Scope:
    """A *scenario* is one claim component with some of its statements, and compiles to one network.

    An *instance* is one claim variable in one scenario. Instances are numbered by scenario.

    Attributes:
        components: The claim component of each of s scenarios.
        statement_rows: For each scenario, the ascending rows of ``statements`` that count in it.
        cutoffs: The time of each scenario's beliefs under a half-life, in place of the graph's.
    """

    claims: Claims
    statements: Statements
    components: IntArray
    statement_rows: Csr
    cutoffs: IntArray | None = None

    @classmethod
    def from_components(cls, tables: ProvenanceTables, components: IntArray) -> Scope:
        """Build one scenario for each of ``components``, with all its statements."""
        bounds = tables.claims.component_offsets
        starts = tables.statements.variables.searchsorted(bounds[components])
        lengths = tables.statements.variables.searchsorted(bounds[components + 1]) - starts
        rows = Csr(build_offsets(lengths), concatenate_ranges(starts, lengths))
        return cls(tables.claims, tables.statements, components, rows)

    def filter_statements(self, is_kept: BoolArray) -> Scope:
        """Return a copy with only those of ``statement_rows.values`` where ``is_kept`` is true."""
        rows = self.statement_rows.filter_values(is_kept)
        return replace(self, statement_rows=rows)

    def without_statements(self) -> Scope:
        rows = Csr(np.zeros(len(self.components) + 1, np.int64), NO_INDICES)
        return replace(self, statement_rows=rows)

    @property
    def scenario_count(self) -> int:
        return len(self.components)

    @property
    def instance_count(self) -> int:
        return len(self.variables)

    @cached_property
    def first_variables(self) -> IntArray:
        """The index of each scenario's first claim variable, shape (s,)."""
        return self.claims.component_offsets[self.components]

    @cached_property
    def variable_counts(self) -> IntArray:
        """The number of claim variables, and so of instances, in each scenario; shape (s,)."""
        return self.claims.component_offsets[self.components + 1] - self.first_variables

    @cached_property
    def instance_offsets(self) -> IntArray:
        """The first instance of each scenario, shape (s + 1,)."""
        return build_offsets(self.variable_counts)

    @cached_property
    def scenarios(self) -> IntArray:
        """The scenario of each instance."""
        return np.arange(self.scenario_count).repeat(self.variable_counts)

    @cached_property
    def variables(self) -> IntArray:
        """The claim variable index of each instance."""
        return concatenate_ranges(self.first_variables, self.variable_counts)

    @cached_property
    def statement_instances(self) -> IntArray:
        """The instance of each of ``statement_rows.values``."""
        shifts = self.instance_offsets[:-1] - self.first_variables
        rows = self.statement_rows
        return self.statements.variables[rows.values] + shifts.repeat(rows.lengths)

    @cached_property
    def statement_entities(self) -> IntArray:
        """The report of each of ``statement_rows.values``."""
        return self.statements.entities[self.statement_rows.values]

    @cached_property
    def statement_keys(self) -> IntArray:
        """The ascending key of each of ``statement_rows.values``."""
        return self.statement_instances * KEY_STRIDE + self.statement_entities
