"""Builds the results of ``explain`` and ``what-matters``."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache

import numpy as np

from prov_belief.analysis.assumptions import find_assumptions
from prov_belief.analysis.copies import CopyIndex
from prov_belief.analysis.estimates import get_max_error, round_significant
from prov_belief.analysis.independence import compute_belief_if_independent
from prov_belief.analysis.influences import find_influences
from prov_belief.analysis.leave_one_out import compute_beliefs_without
from prov_belief.analysis.quantities import find_stated_value
from prov_belief.analysis.ranges import find_extreme_beliefs
from prov_belief.analysis.results import (
    Explanation,
    ReportConflict,
    ReportEffect,
    Sensitivity,
    get_likelihood_term,
)
from prov_belief.analysis.stances import get_stance
from prov_belief.analysis.structure import SourceStructure
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.value_scenarios import ValueScenarios
from prov_belief.assessment.beliefs import nan_to_none
from prov_belief.assessment.precision import list_tolerance_notes
from prov_belief.errors import DataError
from prov_belief.graph.index_set import IndexSet
from prov_belief.instants import UNDATED, to_datetime
from prov_belief.network.passes.observations import are_contradictory
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.notes import Note
from prov_belief.provenance import ClaimVariable, Statement
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.statements import Distribution
from prov_belief.terms import Term, get_text
from prov_belief.vocabulary import URL, prov

_SHIFT_DECIMAL_PLACES = 9

type _StatementsByInstance = Sequence[Mapping[int, Statement]]


def build_explanation(
    target: TargetAnalysis, threshold: float, factor: float, *, has_influences: bool = True
) -> Explanation:
    belief, structure, scenarios = target.belief, SourceStructure(target), ValueScenarios(target)
    if belief.prior is None:
        raise DataError(target.context.problems)
    get_statements = target.compiler.tables.statements.get_statements
    statements = [get_statements(variable.index) for variable in target.claim_variables]
    belief_if_independent, error_if_independent = compute_belief_if_independent(target)
    reports = _list_effects(scenarios, structure, statements) if target.kind == "claim" else ()
    influences = find_influences(scenarios, threshold, factor) if has_influences else ()
    # error_if_independent has a limit of its own.
    errors = [*(item.error for item in reports), *(item.error for item in influences)]
    return Explanation(
        subject=target.context.get_named(target.subject),
        kind=target.kind,
        prior=round_significant(belief.prior),
        belief=belief.belief,
        error=belief.error,
        word=get_likelihood_term(belief.belief),
        is_verified=target.is_verified,
        reports=reports,
        sources=structure.list_sources(),
        echoes=structure.list_shared_source_groups(),
        bottlenecks=structure.list_bottlenecks(),
        belief_if_independent=belief_if_independent,
        error_if_independent=error_if_independent,
        conflicts=tuple(_iter_conflicts(target, statements)),
        weakest_link=structure.find_weakest_link(),
        assumptions=find_assumptions(target, scenarios.parameters),
        influences=influences,
        threshold=threshold,
        notes=_list_notes(target, _filter_missed(errors, target.max_reweighted_error)),
        time=_get_belief_time(target),
        quantity=target.quantity,
    )


def build_sensitivity(target: TargetAnalysis, threshold: float, factor: float) -> Sensitivity:
    scenarios = ValueScenarios(target)
    lowest, highest = find_extreme_beliefs(scenarios, factor)
    influences = find_influences(scenarios, threshold, factor)
    missed = _filter_missed((item.error for item in influences), target.max_reweighted_error)
    max_bound_error = max(scenarios.relax_settings().tolerance, target.max_reweighted_error)
    missed += _filter_missed((lowest.error, highest.error), max_bound_error)
    return Sensitivity(
        subject=target.context.get_named(target.subject),
        kind=target.kind,
        belief=target.belief.belief,
        threshold=threshold,
        factor=factor,
        influences=influences,
        lowest=lowest.belief,
        highest=highest.belief,
        error=get_max_error(target.belief.error, lowest.error, highest.error),
        notes=_list_notes(target, missed),
    )


def _filter_missed(errors: Iterable[float | None], max_error: float) -> list[float]:
    return [error for error in errors if error and error > max_error]


def _list_notes(target: TargetAnalysis, missed: Sequence[float]) -> tuple[Note, ...]:
    """Return the notes of ``target``, and one on the ``missed`` errors or on its own error."""
    error = get_max_error(target.belief.error, *missed) or 0
    nodes, subjects = target.context.nodes, np.array([target.subject])
    notes = list_tolerance_notes(nodes, "analysis of", subjects, np.array([error]), target.settings)
    return *target.notes, *notes


def _get_belief_time(target: TargetAnalysis) -> datetime | None:
    times = target.network.observation_times
    time = int(times.belief_times[target.instance]) if times else target.context.tables.times.as_of
    return None if time is None or time == UNDATED else to_datetime(time)


def read_report_texts(graph: GraphIndex, predicate: Term, reports: IndexSet) -> dict[int, str]:
    """Return the first value of ``predicate``, in lexical order, for each of ``reports``."""
    values = graph.read_predicate(predicate).select_subjects(reports).edges
    return {r: min(get_text(graph.nodes.terms[n]) for n in nodes) for r, nodes in values.items()}


def _list_effects(
    scenarios: ValueScenarios, structure: SourceStructure, statements: _StatementsByInstance
) -> tuple[ReportEffect, ...]:
    """Return the effect of each report, by descending shift of the log-odds."""
    target, find_claim = scenarios.target, cache(find_stated_claim)
    instances = {
        report: instance
        for instance in (*reversed(range(len(statements))), target.instance)
        for report in statements[instance]
    }
    stated = {
        report: find_claim(target.claim_variables[i], statements[i][report].distribution)
        for report, i in instances.items()
    }
    reports = sorted(stated)
    medians = np.full(len(reports), np.nan)
    estimates = compute_beliefs_without(
        target, scenarios.gradients, np.array(reports, np.int64), medians
    )
    get_named, log_odds = target.context.get_named, target.reference_log_odds
    copies, network = CopyIndex(target), target.network
    unsupported = set(zip(*map(np.ndarray.tolist, network.list_unsupported_reports()), strict=True))
    withdrawn, corrections = network.structure.tables.withdrawn, network.structure.corrections
    replaced = corrections.replaced | corrections.superseded
    urls, quotes = (
        read_report_texts(target.context.tables.graph, p, IndexSet.from_iterable(reports))
        for p in (URL, prov("value"))
    )
    effects = [
        ReportEffect(
            get_named(report),
            get_named(stated[report][0]),
            stated[report][1],
            belief,
            get_max_error(error) if error else None,
            originals.repeated,
            instances[report] * KEY_STRIDE + report in replaced,
            structure.sources_by_report.get(report, ()),
            originals.contradicted,
            copies.list_rebutted_reports(report),
            report in withdrawn,
            (instances[report], report) in unsupported,
            urls.get(report),
            quotes.get(report),
            nan_to_none(median),
        )
        for report, belief, error, median in zip(
            reports,
            estimates.list_beliefs(),
            estimates.errors.tolist(),
            medians.tolist(),
            strict=True,
        )
        for originals in [copies.find_originals(report)]
    ]
    shifts = (abs(other - log_odds) for other in estimates.log_odds.tolist())
    keys = [0.0 if math.isnan(s) else -round(s, _SHIFT_DECIMAL_PLACES) for s in shifts]
    return tuple(effects[index] for index in sorted(range(len(keys)), key=keys.__getitem__))


def find_stated_claim(variable: ClaimVariable, distribution: Distribution) -> tuple[int, float]:
    """Return the claim that ``distribution`` is most definite about, and its probability."""
    if variable.number_line and (stated := find_stated_value(variable, distribution)):
        return stated
    probabilities = {claim: distribution[state] for claim, state in variable.states.items()}
    # The remainder is divided evenly, so the stated probability is the least frequent one.
    counts = Counter(probabilities.values())
    claim = max(probabilities, key=lambda node: (-counts[probabilities[node]], probabilities[node]))
    return claim, round_significant(probabilities[claim])


def _iter_conflicts(
    target: TargetAnalysis, statements: _StatementsByInstance
) -> Iterator[ReportConflict]:
    """Yield the conflict on the target's variable, then those on the linked variables."""
    context, network = target.context, target.network
    groups = network.groups.row_groups[network.structure.rows.start_rows]
    is_counted = network.mark_informed_groups()[groups] & ~network.mark_void_statements()
    counted = set(network.scope.statement_keys[is_counted].tolist())
    counted -= network.structure.corrections.replaced
    for instance in dict.fromkeys((target.instance, *range(len(statements)))):
        variable = target.claim_variables[instance]
        stated = {
            report: statement.distribution
            for report, statement in statements[instance].items()
            if instance * KEY_STRIDE + report in counted
        }
        # Different numbers may well support each other.
        if variable.number_line or not are_contradictory(set(stated.values())):
            continue
        preferred = [target.claim] if instance == target.instance else []
        for claim in (*preferred, *variable.states):
            stances = {r: get_stance(p, variable.states[claim]) for r, p in stated.items()}
            supporting = [r for r, stance in stances.items() if stance == "for"]
            opposing = [r for r, stance in stances.items() if stance == "against"]
            if supporting and opposing:
                yield ReportConflict(
                    context.get_named(claim), *map(context.list_named, (supporting, opposing))
                )
                break
