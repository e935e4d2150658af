"""Posteriors inside the cones of wide gates with many states, which folding alone would cut off.

Let b be the state of a cone's boundary, x that of one input, and e all evidence. The folded gate
keeps its table, and the input gets the factor P(e | x, b) / P(e | b), which follows from the
derivatives of that table. Its mean given b is 1, so no other input's posterior changes. Only the
dependence among the inputs and the gate is lost.
"""

from dataclasses import replace

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    log,
    log_matmul,
    logsumexp,
    logsumexp_others,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import build_mask
from prov_belief.inference.dag import Dag
from prov_belief.inference.editing import append_variables, collapse_leaves, mark_collapsible_leaves
from prov_belief.inference.exact.folding.cones import GateFolding, GateInputs, mark_large_gates
from prov_belief.inference.exact.folding.plurality import mark_pooled_states
from prov_belief.inference.exact.solver import derivatives
from prov_belief.inference.model import Settings
from prov_belief.inference.query import InferenceQuery

# Each level of gates within cones costs a pass over the whole network.
_MAX_LEVELS = 8
_BUDGET_PER_ENTRY = 32


def fold_around_targets(query: InferenceQuery, budget: float) -> InferenceQuery | None:
    """Return an equivalent ``query`` with its gates folded, also over targets; else None."""
    dag = query.dag
    is_large = mark_large_gates(dag)
    gates = (is_large & (dag.state_counts > 2)).nonzero()[0]
    is_core = build_mask(dag.find_ancestors(np.append(gates, dag.observed_variables)), len(dag))
    folding = GateFolding(dag, build_mask(dag.observed_variables, len(dag)), is_large, budget)
    core_parents = dag.parents[is_core.repeat(dag.parent_counts)]
    folding.child_counts = np.bincount(core_parents, minlength=len(dag)).tolist()
    inputs_by_gate = {}
    for gate in gates.tolist():
        inputs = folding.compute_inputs(gate)
        if inputs and (log_selector := folding.compute_log_selector(gate, inputs)) is not None:
            folding.replace_gate(gate, inputs, log_selector)
            inputs_by_gate[gate] = inputs
    levels = np.zeros(len(dag), np.int64)
    for gate, inputs in reversed(inputs_by_gate.items()):
        levels[inputs.cone] = levels[gate] + 1
    if not 0 < levels.max() <= _MAX_LEVELS:
        return None
    folded = folding.build_dag(keeps_logs=False)
    if _joins_inputs(folded, is_core, levels > 0):
        return None
    is_read = build_mask(query.targets, len(dag))
    is_read[dag.parents[~is_core.repeat(dag.parent_counts)]] = True
    needs_factor = dag.mark_descendants((is_read & (levels > 0)).nonzero()[0]) & (levels > 0)
    needs_factor &= ~dag.find_constants()
    edges = Csr(dag.parent_offsets, dag.parents)
    for level in range(levels.max()):
        selected = [g for g in inputs_by_gate if levels[g] == level]
        if not (selected := [g for g in selected if needs_factor[edges.get(g)].any()]):
            continue
        parents: list[list[int]] = []
        tables: list[FloatArray] = []
        table_indices: list[int] = []
        for gate, gradient in zip(
            selected, _differentiate_gates(folded, selected, budget), strict=True
        ):
            if np.isnan(gradient).any():
                return None
            inputs, index_by_input = inputs_by_gate[gate], dict[int, int]()
            log_likelihoods = log_matmul(gradient, dag.get_log_table(gate).T)
            for parent, index in zip(edges.get(gate), inputs.indices.tolist(), strict=True):
                if not needs_factor[parent] or parent in inputs.boundary:
                    continue
                if index_by_input.setdefault(index, len(tables)) == len(tables):
                    factor = _compute_log_factor(folding, gate, inputs, index, log_likelihoods)
                    if factor is None:
                        return None
                    tables.append(factor)
                parents.append([*inputs.boundary, parent])
                table_indices.append(index_by_input[index])
        if parents:
            folded = _add_factors(folded, Csr.from_lists(parents), tables, np.array(table_indices))
    components = np.full(len(folded), query.components[0])
    return replace(query, dag=folded, components=components).restrict(query.targets)


def _joins_inputs(dag: Dag, is_core: BoolArray, is_in_cone: BoolArray) -> bool:
    """Return whether a variable outside ``is_core`` needs a joint posterior that is lost.

    That of a variable in a cone with its own parents is preserved.
    """
    parents, is_fixed = dag.list_parents(), dag.find_fixed_states() >= 0
    ancestors: dict[int, set[int]] = {}
    for variable in (~is_core).nonzero()[0].tolist():
        sets = (ancestors.get(parent, {parent}) for parent in parents[variable])
        ancestors[variable] = read = {v for members in sets for v in members if not is_fixed[v]}
        if is_in_cone[list(read)].any() and not read <= {max(read), *parents[max(read)]}:
            return True
    return False


def _differentiate_gates(dag: Dag, gates: list[int], budget: float) -> list[FloatArray]:
    """Return the log-derivatives for the table of each of the folded ``gates``; NaN if unknown."""
    variables = dag.find_ancestors(np.append(gates, dag.observed_variables))
    core, indices = dag.extract_subnetwork(variables), variables.searchsorted(gates)
    is_collapsed = mark_collapsible_leaves(core)
    is_collapsed[indices] = False
    result = derivatives(collapse_leaves(core, is_collapsed.nonzero()[0]), Settings(budget=budget))
    return list(map(result.get_log_table_gradient, indices.tolist()))


def _compute_log_factor(
    folding: GateFolding, gate: int, inputs: GateInputs, index: int, log_likelihoods: FloatArray
) -> FloatArray | None:
    """Return log(P(e | x, b) / P(e | b)) at [b, x] for the distinct input ``index``.

    Args:
        log_likelihoods: log P(e | b, the row that ``gate`` selects), up to a constant for each b.

    Returns:
        None if that is over budget.
    """
    cases, state_count = np.arange(len(inputs.logs)), inputs.logs.shape[2]
    is_pooled = mark_pooled_states(inputs.logs)
    # The pooled states come last. They are exchangeable, so only the first is computed.
    order = is_pooled.argsort(axis=1, kind="stable")[:, : (~is_pooled).sum(axis=1).max() + 1]
    pass_count = order.shape[1] * inputs.logs.shape[1]
    if pass_count * inputs.logs.size * _BUDGET_PER_ENTRY > folding.budget:
        return None
    distinct, others = np.unique(
        np.delete(inputs.indices, (inputs.indices == index).argmax()), return_inverse=True
    )
    logs = np.concatenate((inputs.logs[:, distinct], inputs.logs[:, :1]), axis=1)
    given = inputs._replace(logs=logs, indices=np.append(others, len(distinct)))
    factor = np.empty(is_pooled.shape)
    for states in order.T:
        logs[:, -1] = log(np.eye(state_count))[states]
        if (log_selector := folding.compute_log_selector(gate, given)) is None:
            return None
        log_winners = log_selector
        factor[cases, states] = logsumexp(log_winners + log_likelihoods, axis=1)
    if order.shape[1] < state_count:
        counted = logsumexp(np.where(is_pooled, -np.inf, log_winners + log_likelihoods), axis=1)
        own = log_winners[cases, states, np.newaxis] + log_likelihoods
        other_states = state_count - 1 - is_pooled[:, ::-1].argmax(axis=1)
        pooled = np.where(is_pooled, log_likelihoods, -np.inf)
        other = log_winners[cases, other_states, np.newaxis] + logsumexp_others(pooled)
        totals = np.logaddexp(np.logaddexp(own, other), counted[:, np.newaxis])
        factor = np.where(is_pooled, totals, factor)
    means = logsumexp(inputs.logs[:, index] + factor, axis=1)[:, np.newaxis]
    # The folded gate already excludes a state of the boundary that is impossible.
    return factor - np.where(means == -np.inf, 0, means)


def _add_factors(dag: Dag, parents: Csr, logs: list[FloatArray], table_indices: IntArray) -> Dag:
    """Add factors as observed variables with one state, whose log-tables are ``logs``."""
    tables = [table.reshape(-1, 1) for table in logs]
    extended = append_variables(dag, parents, tables, table_indices)
    extended.is_log_table[len(dag) :] = True
    return extended.with_evidence(np.arange(len(dag), len(extended)), np.ones(parents.row_count))
