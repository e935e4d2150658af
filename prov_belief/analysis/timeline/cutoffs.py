"""The beliefs at each cut-off, each by the cheapest exact method."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.earlier_tables import EarlierTablesReader
from prov_belief.analysis.timeline.events import TimelineEvents
from prov_belief.analysis.timeline.incremental import infer_incrementally
from prov_belief.analysis.timeline.mentions import LineHistory, build_line_history
from prov_belief.analysis.timeline.periods import (
    Period,
    list_answer_starts,
    list_period_starts,
    may_ignore_answers,
)
from prov_belief.analysis.timeline.scenarios import infer_scenarios
from prov_belief.analysis.timeline.series import BeliefSeries
from prov_belief.assessment.beliefs import infer_beliefs
from prov_belief.assessment.quantities import format_estimate
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import IntArray, group_by_label
from prov_belief.graph.keys import NO_INDICES
from prov_belief.instants import UNDATED, format_instant
from prov_belief.network import NetworkCompiler, Scope
from prov_belief.notes import Note
from prov_belief.provenance import ClaimVariable, ProvenanceTables

MIN_INCREMENTAL_SIZE = 1000
"""With fewer cut-offs times entities in a period, one compilation of all of them is faster."""


class CutoffSolver:
    """Computes the beliefs in the claims of the target's variable at the ascending ``cutoffs``.

    Attributes:
        texts: The estimate of the target's quantity as text, by the index of the cut-off.
    """

    def __init__(self, target: TargetAnalysis, log: TimelineEvents, cutoffs: IntArray) -> None:
        self._target, self._context, self._cutoffs = target, target.context, cutoffs
        self._reader = EarlierTablesReader(target, log)
        self._terms = [target.context.nodes.terms[claim] for claim in target.claim_variable.states]
        self._series = BeliefSeries.create_unsolved(len(cutoffs), len(self._terms))
        self.texts: dict[int, str] = {}
        self._problems: dict[Note, int] = {}
        self._period_starts = list_period_starts(target, log)
        self._answer_starts = list_answer_starts(target)

    def compute_series(self) -> BeliefSeries:
        labels = self._period_starts.searchsorted(self._cutoffs, "right")
        with self._target.discard_notes():
            for indices in group_by_label(labels, np.arange(len(labels))):
                self._solve_period(indices, self._read_compiler(indices[-1]))
        beliefs, errors, estimates = self._series
        return BeliefSeries(round_probabilities(beliefs), round_probabilities(errors), estimates)

    def list_notes(self) -> list[Note]:
        """Return a note on each validation error that suppressed a belief, and has since ended."""
        return [
            Note(
                "no-belief",
                f"As of {format_instant(cutoff)} there is no belief. {problem.message}",
                problem.nodes,
            )
            for problem, cutoff in self._problems.items()
        ]

    def _solve_period(self, indices: IntArray, compiler: NetworkCompiler) -> None:
        """Solve the cut-offs at ``indices``, given the ``compiler`` for the last of them."""
        if (variable := self._get_variable(compiler)) is None:
            return
        if len(indices) == 1 and compiler is not self._target.compiler:
            self._reassess_cutoff(int(indices[0]), compiler)
            return
        period = Period(compiler, variable, self._cutoffs[indices], self._context.settings)
        if period.can_share_tables:
            if len(indices) > 1 and self._may_change_states(period):
                first = self._read_tables(indices[0])
                if self._describe_variables(first) != self._describe_variables(compiler):
                    has_quantity = bool(self._target.network.quantities)
                    self._split_period(indices, NO_INDICES if has_quantity else self._answer_starts)
                    return
                if self._solve_new_values(indices, period, first.tables):
                    return
            indices = self._assign_series(indices, period, _infer_period(period))
        for index in indices.tolist():
            self._reassess_cutoff(index, self._read_tables(index))

    def _may_change_states(self, period: Period) -> bool:
        first, last = self._answer_starts.searchsorted(period.cutoffs[[0, -1]], "right")
        target = self._target
        return first < last or bool(target.network.quantities) or may_ignore_answers(target)

    def _split_period(self, indices: IntArray, starts: IntArray) -> None:
        """Solve ``indices`` in periods that begin at the times ``starts``, or else in halves."""
        labels = starts.searchsorted(self._cutoffs, "right")
        parts = group_by_label(labels, indices)
        for part in np.array_split(indices, min(len(indices), 2)) if len(parts) == 1 else parts:
            self._solve_period(part, self._read_compiler(part[-1]))

    def _solve_new_values(self, indices: IntArray, period: Period, first: ProvenanceTables) -> bool:
        """Solve ``period`` if a quantity gains a value or a claim after the tables ``first``."""
        quantities = [variable for variable in period.variables if variable.number_line]
        histories = [build_line_history(period.tables, variable, first) for variable in quantities]
        starts = np.unique(np.concatenate([NO_INDICES, *(h.list_times() for h in histories)]))
        if not ((starts > period.cutoffs[0]) & (starts <= period.cutoffs[-1])).any():
            return False
        if _can_share_line(period) and (series := infer_incrementally(period, has_new_values=True)):
            indices = self._assign_series(indices, period, series, histories[0])
        self._split_period(indices, starts)
        return True

    def _assign_series(
        self,
        indices: IntArray,
        period: Period,
        series: BeliefSeries,
        history: LineHistory | None = None,
    ) -> IntArray:
        """Store the solved rows of ``series``, and return the ``indices`` of the others."""
        is_unsolved = series.mark_unsolved()
        solved, series = indices[~is_unsolved], series.take_rows((~is_unsolved).nonzero()[0])
        cutoffs, claims = self._cutoffs[solved], period.tables.claims
        columns = {node: column for column, node in enumerate(self._find_claims(period.compiler))}
        for own_column, claim in enumerate(period.variable.states):
            if (column := columns.get(claim)) is not None:
                rows = cutoffs >= (history.time_by_claim[claim] if history else UNDATED)
                self._series.beliefs[solved[rows], column] = series.beliefs[rows, own_column]
                self._series.errors[solved[rows], column] = series.errors[rows, own_column]
        if line := claims.by_node[claims.owner_nodes[period.variable.index]].number_line:
            values = np.array(line.values)
            for index, estimate in zip(solved.tolist(), series.estimates.tolist(), strict=True):
                existing = (
                    values[history.value_times <= self._cutoffs[index]] if history else values
                )
                self._assign_estimate(index, estimate, tuple(existing.tolist()))
        return indices[is_unsolved]

    def _assign_estimate(
        self, index: int, estimate: list[float], values: tuple[float, ...]
    ) -> None:
        median, lower, upper = self._series.estimates[index] = estimate
        if not math.isnan(median):
            self.texts[index] = format_estimate(median, lower, upper, values)

    def _reassess_cutoff(self, index: int, compiler: NetworkCompiler) -> None:
        """Solve one cut-off as an assessment does, with the ``compiler`` for it."""
        if (variable := self._get_variable(compiler)) is None:
            return
        tables = compiler.tables
        component = tables.claims.get_component(variable)
        components = np.intersect1d(tables.claims.well_formed_components, [component])
        network = compiler.compile_network(Scope.from_components(tables, components))
        beliefs = infer_beliefs(compiler, network, self._context.settings)
        owner = tables.claims.by_node[tables.claims.owner_nodes[variable.index]]
        for node, *estimate, _ in zip(*(c.tolist() for c in beliefs.quantities), strict=True):
            if node == owner.node and owner.number_line:
                self._assign_estimate(index, estimate, owner.number_line.values)
        for column, node in enumerate(self._find_claims(compiler)):
            if node is not None and (belief := beliefs.get_belief(node)):
                self._series.beliefs[index, column] = belief.belief
                self._series.errors[index, column] = belief.error or 0
        if np.isnan(self._series.beliefs[index]).all():
            for note in tables.graph.notes:
                if note.is_problem and note not in self._context.tables.graph.notes:
                    self._problems.setdefault(note, int(self._cutoffs[index]))

    def _read_compiler(self, index: int) -> NetworkCompiler:
        """Return a compiler for a period that ends at the cut-off ``index``."""
        is_current = (
            index == len(self._cutoffs) - 1
            and not (self._period_starts > self._cutoffs[index]).any()
        )
        return self._target.compiler if is_current else self._read_tables(index)

    def _read_tables(self, index: int) -> NetworkCompiler:
        return self._reader.create_compiler(int(self._cutoffs[index]))

    def _find_claims(self, compiler: NetworkCompiler) -> list[int | None]:
        return list(map(compiler.tables.nodes.find_node, self._terms))

    def _get_variable(self, compiler: NetworkCompiler) -> ClaimVariable | None:
        """Return the target's variable, or if its claim does not exist yet, its quantity."""
        claims, nodes = compiler.tables.claims, self._find_claims(compiler)
        nodes = [node for node in nodes if node in claims.claim_set]
        if (quantity := self._target.quantity_node) is not None:
            nodes.append(compiler.tables.nodes.find_node(self._context.nodes.terms[quantity]))
        return next((claims.by_node.get(node) for node in nodes if node is not None), None)

    def _describe_variables(self, compiler: NetworkCompiler) -> set[Hashable]:
        """Return what a period must not change in the variables, which excludes number lines."""
        claims, terms = compiler.tables.claims, compiler.tables.nodes.terms
        variable = self._get_variable(compiler)
        return {
            (terms[v.node], repr(line.settings), line.is_subsampled)
            if (line := v.number_line)
            else (terms[v.node], v.weights, *(terms[claim] for claim in v.states))
            for v in (claims.components[claims.get_component(variable)] if variable else ())
            if v.cells is None
        }


def _infer_period(period: Period) -> BeliefSeries:
    """Return the beliefs in the claims of ``period.variable``; NaN where it must be reassessed."""
    # The topic of such an entity depends on the reports that derive from it.
    if period.entities.mark_members(period.compiler.topics.implied.objects).any():
        return BeliefSeries.create_unsolved(len(period.cutoffs), len(period.variable.states))
    if len(period.cutoffs) * len(period.entities) < MIN_INCREMENTAL_SIZE:
        return infer_scenarios(period)
    if (series := infer_incrementally(period)) is None:
        return infer_scenarios(period)
    if len(rows := series.mark_unsolved().nonzero()[0]):
        remainder = infer_scenarios(replace(period, cutoffs=period.cutoffs[rows]))
        for column, values in zip(series, remainder, strict=True):
            column[rows] = values
    return series


def _can_share_line(period: Period) -> bool:
    """Return whether nothing but its readings depends on the cells of the period's quantity.

    The most probable cells of a statement with several weights do, and so its rebuttals.
    """
    quantity, *claims = period.variables
    statements = period.scope.statements
    indices = np.unique(statements.distribution_indices[period.scope.statement_rows.values])
    return (
        not quantity.verified
        and all(claim.cells is not None and not claim.verified for claim in claims)
        and all(len(set(statements.distributions[index])) <= 2 for index in indices.tolist())
    )
