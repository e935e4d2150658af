"""The derivatives of log P(evidence) with respect to every parameter, from one backward pass."""

from dataclasses import replace

import numpy as np

from prov_belief.graph.arrays import (
    FloatArray,
    IntArray,
    build_offsets,
    compute_log_normalizers,
    concatenate_ranges,
    log,
    log_matmul,
)
from prov_belief.inference.dag import NO_EVIDENCE, Dag
from prov_belief.inference.exact.execution import PlanExecution, execute_plan
from prov_belief.inference.exact.folding import fold_gates
from prov_belief.inference.exact.planning import build_plan, find_best_plan, find_cheap_components
from prov_belief.inference.model import Derivatives, Settings, Status
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery


def differentiate_network(dag: Dag, settings: Settings) -> Derivatives:
    """Return ``derivatives(dag, settings)``, without decoupling any gate."""
    budget, progress = settings.budget, ProgressRange(settings.progress)
    all_variables = np.arange(len(dag))
    result = create_unsolved_derivatives(dag)
    if len(dag):
        query = InferenceQuery(dag, all_variables, dag.label_components(), Goal.DERIVATIVES)
        plan = build_plan(_add_unit_likelihoods(query), budget)
        is_cheap = find_cheap_components(plan, budget)
        execution = execute_plan(plan, is_cheap, np.inf, progress.select(0, 0.5))
        _store_gradients(result, all_variables, execution)
        remaining = list(query.iter_components(~is_cheap[query.components]))
        stages = progress.select(0.5, 1).split(len(remaining))
        for (variables, component), stage in zip(remaining, stages, strict=True):
            _differentiate_component(result, variables, component, budget, stage)
    progress.report(1)
    return result


def create_unsolved_derivatives(dag: Dag) -> Derivatives:
    """Allocate the derivatives of ``dag``, with every variable ``OVER_BUDGET``."""
    return Derivatives(
        log_evidence=np.zeros(len(dag)),
        status=np.full(len(dag), Status.OVER_BUDGET, np.int8),
        table_offsets=build_offsets(dag.table_sizes),
        log_table_gradients=np.full(dag.table_sizes.sum(), np.nan),
        state_offsets=build_offsets(dag.state_counts),
        log_likelihood_gradients=np.full(dag.state_counts.sum(), np.nan),
    )


def _add_unit_likelihoods(query: InferenceQuery) -> InferenceQuery:
    """Give every unobserved variable a likelihood of ones, so that it has a derivative."""
    dag, starts = query.dag, query.dag.likelihood_starts
    starts = np.where(starts == NO_EVIDENCE, len(dag.entries), starts)
    entries = np.append(dag.entries, np.ones(dag.state_counts.max()))
    return replace(query, dag=replace(dag, likelihood_starts=starts, entries=entries))


def _differentiate_component(
    result: Derivatives,
    variables: IntArray,
    query: InferenceQuery,
    budget: float,
    progress: ProgressRange,
) -> None:
    """Store all gradients of ``query`` or, if over budget, those that remain after gate folding."""

    def execute_query(query: InferenceQuery) -> PlanExecution | None:
        plan = find_best_plan(_add_unit_likelihoods(query), budget)
        return execute_plan(plan, plan.costs <= budget, budget, progress)

    if execution := execute_query(query):
        _store_gradients(result, variables, execution)
        return
    required = np.append(0, query.dag.observed_variables)
    folded = fold_gates(replace(query, targets=required), budget)
    kept = folded.dag.find_ancestors(required)
    _store_gradients(result, variables[kept], execute_query(folded.extract_subnetwork(kept)))
    # A constant may have been folded into a gate, which leaves its gradients incomplete.
    constants = variables[query.dag.find_constants()]
    for offsets, logs in (
        (result.table_offsets, result.log_table_gradients),
        (result.state_offsets, result.log_likelihood_gradients),
    ):
        logs[concatenate_ranges(offsets[constants], np.diff(offsets)[constants])] = np.nan


def _store_gradients(
    result: Derivatives, variables: IntArray, execution: PlanExecution | None
) -> None:
    """Copy ``execution`` to ``result``, in which its variable ``i`` is ``variables[i]``."""
    if execution is None:
        return
    query, factors = execution.plan.query, execution.plan.factors
    dag, is_solved = query.dag, execution.component_mask[query.components]
    log_evidence = execution.compute_log_evidence()[query.components]
    is_possible = is_solved & (log_evidence > -np.inf)
    result.log_evidence[variables] = log_evidence
    result.status[variables[is_solved]] = Status.IMPOSSIBLE
    result.status[variables[is_possible]] = Status.EXACT
    tables = dag.table_starts, result.table_offsets, result.log_table_gradients
    likelihoods = dag.likelihood_starts, result.state_offsets, result.log_likelihood_gradients

    def store_normalized(
        selected: IntArray, logs: FloatArray, starts: IntArray, offsets: IntArray, out: FloatArray
    ) -> None:
        # P(evidence) is linear in each factor, so its entries times their derivatives sum to 1.
        out_starts = offsets[variables[selected]]
        sizes = offsets[variables[selected] + 1] - out_starts
        terms = logs + log(dag.entries[concatenate_ranges(starts[selected], sizes)])
        normalizers = compute_log_normalizers(terms, build_offsets(sizes))
        out[concatenate_ranges(out_starts, sizes)] = logs - normalizers

    # Folding may have collapsed a gate and its descendants to one state.
    has_all_states = dag.state_counts == np.diff(result.state_offsets)[variables]
    selected = (is_possible & has_all_states).nonzero()[0]
    logs = execution.gather_log_gradients(factors.likelihoods.start + selected)
    store_normalized(selected, logs, *likelihoods)
    selected = (is_possible & (dag.rules == 0) & ~dag.is_log_table).nonzero()[0]
    logs = execution.gather_log_gradients(factors.tables.start + selected)
    store_normalized(selected, logs, *tables)
    for gates, selector in factors.selectors:
        selected = gates[is_possible[gates]]
        logs = execution.gather_log_gradients(factors.tables.start + selected)
        logs = log_matmul(logs.reshape(-1, *selector.shape).swapaxes(1, 2), log(selector))
        store_normalized(selected, logs.swapaxes(1, 2).ravel(), *tables)
