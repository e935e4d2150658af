"""Exact derivatives, and exact marginals of all cheap components at once or of a single one."""

import numpy as np

from prov_belief.graph.arrays import BoolArray, build_offsets, compute_log_normalizers
from prov_belief.inference.dag import Dag, as_dag
from prov_belief.inference.exact.decoupling import decouple_gates
from prov_belief.inference.exact.differentiation import differentiate_network
from prov_belief.inference.exact.execution import execute_plan
from prov_belief.inference.exact.folding import fold_gates
from prov_belief.inference.exact.planning import (
    EliminationPlan,
    build_plan,
    find_cheap_components,
    improve_plan,
)
from prov_belief.inference.model import Derivatives, Network, Settings, Status
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery, Marginals


def derivatives(network: Dag | Network, settings: Settings) -> Derivatives:
    """Differentiate log P(evidence) with respect to each table entry and likelihood entry.

    The result is exact, also for entries that are 0, or else ``OVER_BUDGET``. It always comes from
    the native engine.
    """
    dag = as_dag(network)
    decoupled, variables = decouple_gates(dag, settings.budget)
    result = differentiate_network(decoupled, settings)
    return result if decoupled is dag else result.take_variables(variables)


def build_folded_plan(query: InferenceQuery, budget: float) -> EliminationPlan:
    """Build an initial plan, after folding wide gates and pruning what only they depended on.

    A binary gate that cannot be folded is decoupled, if possible.
    """
    if (folded := fold_gates(query, budget)) is not query:
        query = folded.restrict(query.targets)
    if query.goal is Goal.POSTERIORS:
        dag, indices = decouple_gates(query.dag, budget)
        if dag is not query.dag:
            # The new variables directly precede their gate, and are in its component.
            components = query.components[indices.searchsorted(np.arange(len(dag)))]
            query = InferenceQuery(dag, indices[query.targets], components, query.goal)
    return build_plan(query, budget)


def plan_component(query: InferenceQuery, budget: float) -> EliminationPlan:
    """Build the best plan, with folded gates, for a ``query`` with one component."""
    return improve_plan(build_folded_plan(query, budget), budget)


def solve_cheap_components(
    plan: EliminationPlan, budget: float, progress: ProgressRange
) -> Marginals:
    """Solve the components that need no better ``plan``, and leave the others unsolved."""
    return _compute_marginals(plan, find_cheap_components(plan, budget), np.inf, progress)


def solve_within_budget(plan: EliminationPlan, budget: float, progress: ProgressRange) -> Marginals:
    """Execute ``plan`` if it fits ``budget``, else leave its targets unsolved."""
    return _compute_marginals(plan, plan.costs <= budget, budget, progress)


def _compute_marginals(
    plan: EliminationPlan, component_mask: BoolArray, budget: float, progress: ProgressRange
) -> Marginals:
    query = plan.query
    marginals = Marginals.create_unsolved(query)
    execution = execute_plan(plan, component_mask, budget, progress)
    if execution is None:
        return marginals
    components = query.components[query.targets]
    indices = component_mask[components].nonzero()[0]
    logs = execution.gather_log_gradients(plan.factors.probes.start + indices)
    sizes = query.dag.state_counts[query.targets[indices]].repeat(2 if query.is_rooted else 1)
    logs -= compute_log_normalizers(logs, build_offsets(sizes))
    marginals.logs[marginals.find_entries(indices)] = logs
    marginals.status[indices] = Status.EXACT
    if not query.is_rooted:
        is_impossible = execution.compute_log_evidence()[components] == -np.inf
        marginals.status[is_impossible] = Status.IMPOSSIBLE
    return marginals
