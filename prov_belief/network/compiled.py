"""The output of the compiler: a ``Dag``, its circuit, and what each variable stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.graph.traversal import mark_reachable
from prov_belief.inference import Dag
from prov_belief.network.circuit import Circuit
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.passes.channels import Candidates
from prov_belief.network.passes.claim_variables import ClaimLayout
from prov_belief.network.passes.corrections import Corrections, report_corrections
from prov_belief.network.passes.cycles import SccTable, report_cycles
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.half_life import TimeSlice
from prov_belief.network.passes.inputs import Rows, report_inputs
from prov_belief.network.passes.mirrors import Mirrors, report_mirrors
from prov_belief.network.passes.observation_times import ObservationTimes
from prov_belief.network.passes.observations import Observations, report_self_contradictions
from prov_belief.network.passes.partial_independence import PartialIndependence
from prov_belief.network.passes.rebuttals import Rebuttals, report_rebuttals
from prov_belief.network.passes.redundancy import Redundancy, report_copy_errors
from prov_belief.network.passes.shared_lineage import SharedLineage
from prov_belief.network.passes.translation import Translations
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.network.relevance import mark_dependent_variables
from prov_belief.network.scope import Scope
from prov_belief.provenance import ProvenanceTables

if TYPE_CHECKING:
    from prov_belief.network.quantities.pooling import PooledQuantities


@dataclass(frozen=True, eq=False)
class NetworkStructure:
    """The results of the passes that decide which entities count, and how they are grouped.

    Attributes:
        is_cyclic: For each scenario, whether its reports read each other, so that it has no groups.
        is_unsupported: For each row, whether all its sources are on other topics.
        shared_rows: The rows that stand for a whole ``shared_lineage``.
    """

    tables: ProvenanceTables
    scope: Scope
    corrections: Corrections
    rebuttals: Rebuttals
    mirrors: Mirrors
    sccs: SccTable
    rows: Rows
    groups: DependenceGroups
    is_cyclic: BoolArray
    is_unsupported: BoolArray
    shared_lineage: SharedLineage | None
    shared_rows: IntArray


class GroupVariables(NamedTuple):
    """Pairs of a variable and its group. Copies repeat the groups that they read."""

    variables: IntArray
    groups: IntArray


@dataclass(frozen=True, eq=False)
class CompiledNetwork:
    """The networks of all scenarios in a scope, as one ``Dag`` with unconnected parts.

    Attributes:
        entry_slots: The circuit slot of each of ``dag.table_entries``.
        group_variables: The variables that are the outputs of groups.
        cut_variables: The roots that hold the statement of a group for its consumers.
        probes: Variables whose evidence may be impossible, though it touches no claim.
        has_translations: Whether a table was inferred from the claims' tables, outside the circuit.
        latent_variables: For each instance, the variable that its correlated sources share, or
            ``MISSING``.
        is_correlated: For each group, whether it reads that variable in place of the claim.
        is_too_accurate: Whether it would, but for a rating that rules out the shared errors.
        partial: The steps that may observe the claim themselves, if there are any.
        observers: The candidates for the tables of those observations.
        observation_times: When each group observed its claim; None if no claim has a half-life.
        time_slices: The variables that stand for claims at those earlier times.
        quantities: The readings and posteriors of the quantities, if there are any. Their
            evidence is computed outside the circuit.
    """

    structure: NetworkStructure
    observations: Observations
    redundancy: Redundancy
    candidates: Candidates
    group_tables: GroupTables
    circuit: Circuit
    dag: Dag
    entry_slots: NDArray[np.int32]
    claims: ClaimLayout
    group_variables: GroupVariables
    cut_variables: GroupVariables
    probes: GroupVariables
    has_translations: bool
    translations: Translations
    latent_variables: IntArray
    is_correlated: BoolArray
    is_too_accurate: BoolArray
    partial: PartialIndependence | None
    observers: Candidates | None
    observation_times: ObservationTimes | None
    time_slices: list[TimeSlice]
    quantities: PooledQuantities | None

    @property
    def scope(self) -> Scope:
        return self.structure.scope

    @property
    def groups(self) -> DependenceGroups:
        return self.structure.groups

    def count_sources(self) -> IntArray:
        """Return the number of first-hand groups that are evidence on each instance."""
        structure, groups = self.structure, self.groups
        counts = (groups.input_counts == 0).astype(np.int64)
        if structure.shared_lineage and len(rows := structure.shared_rows):
            counts[groups.row_groups[rows]] = structure.shared_lineage.count_sources(
                structure.rows.sccs[rows]
            )
        if not (is_informative := self._is_informative).all():
            live_inputs = groups.inputs.filter_values(is_informative[groups.inputs.values])
            reports = (self.observations.is_observed & is_informative).nonzero()[0]
            counts *= mark_reachable(live_inputs, reports)
        totals = np.bincount(groups.instances, counts, self.scope.instance_count).astype(np.int64)
        if self.quantities:
            # A claim about a quantity has the sources of that quantity.
            claims, variables = self.scope.claims, self.scope.variables
            owners = claims.locate_nodes(claims.owner_nodes[variables])[0]
            totals = totals[np.arange(len(totals)) + owners - variables]
        return totals

    @cached_property
    def _is_informative(self) -> BoolArray:
        """For each group, whether it is not void and has no member with trust 0."""
        candidates = self.candidates
        is_match = candidates.ratings.mark_rows(lambda rating: rating.has_zero_trust)
        has_zero_trust = build_mask(candidates.groups[is_match], len(self.groups))
        if self.partial:
            # The observation of such a step has ratings of its own.
            has_zero_trust[self.partial.groups] = False
        return ~(self.groups.is_void | has_zero_trust)

    def mark_origins(self) -> BoolArray:
        """Return whether each group observes its claim, if only in part, and is informative."""
        is_origin: BoolArray = self.groups.input_counts == 0
        if self.partial:
            is_origin[self.partial.groups] = True
        return is_origin & self._is_informative

    def mark_informed_groups(self) -> BoolArray:
        """Return whether each group has a path of informative groups from its claim."""
        consumers = self.groups.inputs.transpose()
        consumers = consumers.filter_values(self._is_informative[consumers.values])
        return mark_reachable(consumers, self.mark_origins().nonzero()[0])

    def list_unsupported_reports(self) -> tuple[IntArray, IntArray]:
        """Return the instance and the report of each unsupported statement."""
        scope, structure = self.scope, self.structure
        is_match = structure.is_unsupported[structure.rows.start_rows]
        return scope.statement_instances[is_match], scope.statement_entities[is_match]

    def mark_void_statements(self) -> BoolArray:
        """Return whether each statement of the scope is withdrawn, superseded or unsupported."""
        structure, scope = self.structure, self.scope
        is_void = structure.tables.withdrawn.mark_members(scope.statement_entities)
        if superseded := structure.corrections.superseded:
            is_void |= np.isin(scope.statement_keys, list(superseded))
        return is_void | structure.is_unsupported[structure.rows.start_rows]

    def mark_suppressed(self) -> BoolArray:
        """Return whether each instance's belief depends on a validation error."""
        scope, variables = self.scope, self.claims.variables
        has_invalid_evidence = scope.claims.has_invalid_evidence[scope.variables]
        has_invalid_evidence[self.groups.instances[self.group_tables.is_invalid]] = True
        is_invalid_statement = scope.statements.is_invalid[scope.statement_rows.values]
        has_invalid_evidence[scope.statement_instances[is_invalid_statement]] = True
        if (has_invalid_table := scope.claims.has_invalid_table[scope.variables]).any():
            has_invalid_evidence[self._find_invalid_translations(has_invalid_table)] = True
        return mark_dependent_variables(
            self.dag,
            self.is_known,
            tables=variables[has_invalid_table],
            evidence=variables[has_invalid_evidence],
        )[variables]

    def _find_invalid_translations(self, has_invalid_table: BoolArray) -> IntArray:
        """Return the instances whose unobserved groups are read through an invalid claim table."""
        inputs, instances = self.groups.inputs, self.groups.instances
        sources, targets = instances[inputs.values], instances[inputs.row_indices]
        variables = self.claims.variables
        is_affected = self.dag.mark_descendants(variables[has_invalid_table])[variables]
        is_match = (sources != targets) & (is_affected[sources] | is_affected[targets])
        return np.extract(is_match & ~self.observations.is_observed[inputs.values], sources)

    def mark_failed_scenarios(self, has_failed_probe: BoolArray) -> BoolArray:
        """Return whether each scenario is cyclic, or has an invalid group or a failed probe."""
        groups = np.append(
            self.group_tables.is_invalid.nonzero()[0], self.probes.groups[has_failed_probe]
        )
        scenarios = self.scope.scenarios[self.groups.instances[groups]]
        return self.structure.is_cyclic | build_mask(scenarios, self.scope.scenario_count)

    def mark_assumed(self) -> BoolArray:
        """Return whether each instance's belief depends on a prior that the data does not state."""
        scope, variables = self.scope, self.claims.variables
        is_assumed = scope.claims.has_assumed_prior[scope.variables]
        if self.quantities:
            # Without readings, nothing but the thresholds locates a quantity.
            readings = self.quantities.readings
            is_assumed[np.delete(readings.instances, readings.evidence.readings.quantities)] = True
        linked = variables[is_assumed & (scope.variable_counts > 1)[scope.scenarios]]
        is_dependent = mark_dependent_variables(self.dag, self.is_known, tables=linked)[variables]
        return is_dependent | (is_assumed & ~self.is_known[variables])

    @cached_property
    def is_known(self) -> BoolArray:
        """For each variable, whether it is a claim whose state is verified."""
        is_settled = self.scope.claims.is_settled[self.scope.variables]
        return build_mask(self.claims.variables[is_settled], len(self.dag))

    def collect_diagnostics(self) -> Diagnostics:
        """Return the notes of every pass."""
        structure, scope, groups = self.structure, self.scope, self.groups
        diagnostics = Diagnostics(scope.claims.variable_nodes[scope.variables])
        report_corrections(structure.corrections, diagnostics)
        report_rebuttals(structure.rebuttals, diagnostics)
        diagnostics.add_subjects(NoteKind.UNSUPPORTED, *self.list_unsupported_reports())
        members = groups.members
        is_withdrawn = structure.tables.withdrawn.mark_members(members.entities)
        withdrawn = members.take_members((is_withdrawn & ~members.is_replaced).nonzero()[0])
        diagnostics.add_subjects(
            NoteKind.WITHDRAWN, groups.instances[withdrawn.groups], withdrawn.entities
        )
        report_mirrors(structure.mirrors, diagnostics)
        is_inside = groups.members.rows != MISSING
        instances = groups.instances[groups.members.groups[is_inside]]
        report_cycles(
            structure.tables.lineage, instances, groups.members.entities[is_inside], diagnostics
        )
        report_inputs(structure.rows, structure.sccs, diagnostics)
        report_self_contradictions(scope, groups, self.observations, diagnostics)
        report_copy_errors(
            scope, groups, self.observations, self.redundancy, self.translations, diagnostics
        )
        accurate = members.take_members(self.is_too_accurate[members.groups].nonzero()[0])
        diagnostics.add_subjects(
            NoteKind.TOO_ACCURATE, groups.instances[accurate.groups], accurate.entities
        )
        return diagnostics
