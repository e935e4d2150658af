"""Splits a log into *periods*, within which only statements and withdrawals are added.

The tables at the end of a period then serve all its cut-offs: an earlier one leaves out the later
statements and withdrawals. Any other change to the tables starts a new period. ``CutoffSolver``
divides these further where it finds that a question or a quantity gains a state.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prov_belief.analysis.links import find_lineage
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.events import TimelineEvents
from prov_belief.analysis.timeline.mentions import list_mention_times
from prov_belief.analysis.timeline.mirrors import find_redundant_mirrors
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import NO_INDICES
from prov_belief.inference import Settings
from prov_belief.network import CompiledNetwork, NetworkCompiler, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.provenance import ClaimVariable, ProvenanceTables
from prov_belief.vocabulary import OPEN_VALUE_COUNT

MAX_JOINT_STATE_COUNT = 48
"""With more states, a factor on both a claim and the errors that its sources share is too large."""


@dataclass(frozen=True, eq=False)
class Period:
    """The ascending ``cutoffs`` of one period, with a ``compiler`` for the last of them."""

    compiler: NetworkCompiler
    variable: ClaimVariable
    cutoffs: IntArray
    settings: Settings

    @property
    def tables(self) -> ProvenanceTables:
        return self.compiler.tables

    @cached_property
    def scope(self) -> Scope:
        """One scenario, with all statements on the component of ``variable``."""
        component = self.tables.claims.get_component(self.variable)
        return Scope.from_components(self.tables, np.array([component]))

    @cached_property
    def reports(self) -> IndexSet:
        return IndexSet(self.scope.statement_entities)

    @cached_property
    def entities(self) -> IndexSet:
        return find_lineage(self.tables, self.reports)

    @cached_property
    def network(self) -> CompiledNetwork:
        """The fragment with all statements of ``scope``."""
        return self.compile_fragments(self.scope.statement_rows, self.compiler)

    @cached_property
    def variables(self) -> list[ClaimVariable]:
        """The claim variables of the component."""
        return [self.tables.claims.variables[index] for index in self.scope.variables.tolist()]

    @property
    def has_half_life(self) -> bool:
        return any(variable.half_life for variable in self.variables)

    @property
    def can_share_tables(self) -> bool:
        """Whether the states of each variable are defined, and independent of later reports."""
        lines = [variable.number_line for variable in self.variables if variable.number_line]
        return not (
            any(variable.is_malformed for variable in self.variables)
            or any(line.is_subsampled for line in lines)
        )

    @cached_property
    def fragment_cost(self) -> int:
        """The cost of a scenario without statements, in the unit of ``iter_batches``."""
        counts = ((v.state_count, bool(v.number_line)) for v in self.variables)
        return sum(
            1 + (count if is_quantity or count > MAX_JOINT_STATE_COUNT else count**2) // 4
            for count, is_quantity in counts
        )

    def compile_fragments(self, rows: Csr, compiler: NetworkCompiler) -> CompiledNetwork:
        """Compile a scenario for each of ``rows`` of statements, without time slices."""
        scope, count = self.scope, rows.row_count
        # With a later cut-off than any report, only an undated observation has the age 0.
        cutoffs = np.full(count, self.cutoffs[-1] + 1)
        scope = Scope(scope.claims, scope.statements, scope.components.repeat(count), rows, cutoffs)
        structure = compiler.compile_structure(scope)
        return assemble_network(
            structure,
            compiler.domain,
            keep_copies=False,
            outcome_policy=OutcomePolicy.ALL,
            is_fragment=True,
        )

    def compile_claims(self, count: int) -> CompiledNetwork:
        """Compile ``count`` scenarios without statements."""
        return self.compile_fragments(Csr(np.zeros(count + 1, np.int64), NO_INDICES), self.compiler)

    def find_first_cutoffs(self, times: IntArray) -> IntArray:
        """Return the index of the first cut-off that includes each of ``times``."""
        return self.cutoffs.searchsorted(times)

    def build_scope(self, indices: IntArray) -> Scope:
        """Return a scenario with the statements as of each of the cut-offs at ``indices``."""
        scope, cutoffs, copies = self.scope, self.cutoffs[indices], np.zeros_like(indices)
        rows = scope.statement_rows.take_rows(copies)
        times = self.tables.times.generated[scope.statements.entities[rows.values]]
        rows = rows.filter_values(times <= cutoffs[rows.row_indices])
        return Scope(scope.claims, scope.statements, scope.components[copies], rows, cutoffs)

    def create_compiler(self, withdrawn: IntArray) -> NetworkCompiler:
        """Return a compiler in which only the entities ``withdrawn`` are withdrawn."""
        compiler = copy(self.compiler)
        compiler.tables = replace(self.tables, withdrawn=IndexSet(withdrawn))
        return compiler


def list_period_starts(target: TargetAnalysis, log: TimelineEvents) -> IntArray:
    """Return the times at which the tables of ``target`` may change in another way."""
    tables, entities = target.compiler.tables, log.entities
    relations, generated = tables.relations, tables.times.generated
    alternates = tables.lineage.alternate_groups.select_subjects(entities).subjects
    if len(alternates) and not may_ignore_answers(target):
        mirrors = find_redundant_mirrors(target.compiler, target.network.scope)
        alternates = mirrors.drop_members(alternates)
    # The outputs of one activity decide together which of its inputs each one reads.
    activities = IndexSet(relations.generation.select_subjects(entities).objects)
    batches = relations.generation.select_objects(activities).select_objects(
        relations.usage.subject_set
    )
    outputs = batches.subjects[np.bincount(batches.objects)[batches.objects] > 1]
    if not len(relations.derivation.subject_set.select_members(outputs)):
        outputs = outputs[:0]
    nodes = (
        log.late_inputs,
        alternates,
        outputs,
        log.dated_retractions.subjects,
        relations.agents.array,
        relations.plans.objects,
        tables.claims.claim_nodes,
    )
    times = [generated[np.concatenate(nodes)]]
    # A question may not exist before its first mention.
    times += (list_mention_times(tables, variable)[:1] for variable in target.claim_variables)
    if may_ignore_answers(target):
        times.append(list_answer_starts(target))
    if len(alternates) or log.retractions or may_ignore_answers(target):
        times.append(tables.times.withdrawn[entities.array])
    return np.unique(np.concatenate(times))


def list_answer_starts(target: TargetAnalysis) -> IntArray:
    """Return the times at which a question or a quantity of ``target`` may gain a state."""
    tables = target.compiler.tables
    return np.unique(
        np.concatenate([list_mention_times(tables, v) for v in target.claim_variables])
    )


def may_ignore_answers(target: TargetAnalysis) -> bool:
    """Return whether the weight of an open question's answer may depend on who reports it."""
    tables = target.compiler.tables
    return (bool(tables.withdrawn) or tables.ratings.has_property("trust")) and any(
        variable.open_state is not None and variable.state_count > OPEN_VALUE_COUNT
        for variable in target.claim_variables
    )
