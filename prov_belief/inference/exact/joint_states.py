"""The most probable joint states of some variables, with all others summed out (marginal MAP)."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from heapq import heappop, heappush

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference.dag import Dag, Indices, as_dag
from prov_belief.inference.exact.execution import PlanExecution, execute_plan
from prov_belief.inference.exact.solver import plan_component
from prov_belief.inference.model import JointStates, Network, Settings, Status
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery


def most_probable(
    network: Dag | Network, variables: Indices, count: int, settings: Settings
) -> JointStates:
    """Find the ``count`` most probable joint states of ``variables``, given all evidence.

    ``variables`` must not be empty. Impossible states are never listed. The result is exact or else
    ``OVER_BUDGET``, and always comes from the native engine.
    """
    dag, budget, progress = as_dag(network), settings.budget, ProgressRange(settings.progress)
    targets, indices = np.unique(np.asarray(variables, np.int64), return_inverse=True)
    query = InferenceQuery(dag, targets, dag.label_components(), Goal.JOINT_STATES).restrict(
        targets
    )
    plan = plan_component(replace(query, components=np.zeros_like(query.components)), budget)
    is_affordable = plan.costs <= budget

    def create_empty_result(status: Status) -> JointStates:
        return JointStates(np.zeros((0, len(indices)), np.int64), np.zeros(0), status)

    sum_plan = replace(plan, final_stage_start=plan.node_count)
    sum_product = execute_plan(sum_plan, is_affordable, budget, progress.select(0, 0.5))
    if sum_product is None:
        return create_empty_result(Status.OVER_BUDGET)
    log_evidence = sum_product.compute_log_evidence()[0]
    if log_evidence == -np.inf:
        return create_empty_result(Status.IMPOSSIBLE)
    del sum_product
    max_product = execute_plan(plan, is_affordable, budget, progress.select(0.5, 1))
    if max_product is None:
        return create_empty_result(Status.OVER_BUDGET)
    best = list(itertools.islice(_iter_best_states(max_product), count))
    states = np.array([states[plan.query.targets[indices]] for _, states in best], np.int64)
    losses = np.array([loss for loss, _ in best])
    logs = max_product.compute_log_evidence()[0] - log_evidence - losses
    return JointStates(states.reshape(-1, len(indices)), logs.clip(max=0), Status.EXACT)


def _iter_best_states(execution: PlanExecution) -> Iterator[tuple[float, IntArray]]:
    """Yield (loss, joint state), best first; the loss is the log-ratio of the best to that state.

    Tracing the maximizations back, each choice of a state has a known loss. A candidate agrees with
    an earlier result up to one choice, and makes all later choices without loss.
    """
    plan, eliminated = execution.plan, execution.plan.tree.eliminated
    final_stage = range(plan.node_count - 1, plan.final_stage_start - 1, -1)
    products = [product for product in final_stage if eliminated[product] >= 0]
    tiebreakers = itertools.count()
    no_states = np.zeros(len(plan.factors.state_counts), np.int64)
    candidates = [(0.0, next(tiebreakers), no_states, -1, 0)]
    while candidates:
        loss, _, prefix, branch_step, branch_state = heappop(candidates)
        states = prefix.copy()
        if branch_step >= 0:
            states[eliminated[products[branch_step]]] = branch_state
        for step in range(branch_step + 1, len(products)):
            logs = _score_states(execution, products[step], states)
            best_state = states[eliminated[products[step]]] = logs.argmax()
            for state in np.isfinite(logs).nonzero()[0].tolist():
                if state != best_state:
                    new_loss = loss + float(logs[best_state] - logs[state])
                    heappush(candidates, (new_loss, next(tiebreakers), states, step, state))
        yield loss, states


def _score_states(execution: PlanExecution, product: int, states: IntArray) -> FloatArray:
    """Return the log-terms that ``product`` maximizes over, given its other variables' states."""
    tree, axes = execution.plan.tree, execution.plan.axes
    eliminated = tree.eliminated[product]
    choices = np.arange(execution.plan.factors.state_counts[eliminated])
    logs = np.zeros(len(choices))
    for operand in (tree.left[product], tree.right[product]):
        indices = np.zeros_like(choices)
        for axis in range(tree.axis_offsets[operand], tree.axis_offsets[operand + 1]):
            variable = axes.variable[axis]
            indices += axes.stride[axis] * (choices if variable == eliminated else states[variable])
        logs += execution.gather_logs(np.full_like(choices, operand), indices)
    return logs
