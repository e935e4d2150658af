"""The native engine: exact where a plan fits the budget, and sampled elsewhere."""

import numpy as np

from prov_belief.graph.arrays import IntArray, group_by_label
from prov_belief.inference.canonical import canonicalize_query, pool_symmetric_targets
from prov_belief.inference.exact.bisection import solve_by_bisection
from prov_belief.inference.exact.cone_targets import fold_around_targets
from prov_belief.inference.exact.folding.cones import mark_large_gates
from prov_belief.inference.exact.planning import SAFE_BUDGET_FRACTION, EliminationPlan, improve_plan
from prov_belief.inference.exact.solver import (
    build_folded_plan,
    plan_component,
    solve_cheap_components,
    solve_within_budget,
)
from prov_belief.inference.model import Settings
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import InferenceQuery, Marginals
from prov_belief.inference.sampling.forward import sample_responses

# The expensive components are not known in advance; if there are any, they take most of the time.
_CHEAP_PROGRESS_FRACTION = 0.1
# Sampling responses is fast and reliable, so it takes over well before the budget is used up.
_RESPONSE_BUDGET_FRACTION = 1 / 8
# Extracting a batch scans the whole network, so their number is limited.
_MIN_BATCH_VARIABLES, _MAX_BATCHES = 2**15, 16
_MIN_REFOLDED_COST = 2**24


def solve_query(query: InferenceQuery, settings: Settings, progress: ProgressRange) -> Marginals:
    """Solve ``query`` in batches of whole components, which bounds the memory of the plans."""
    batch_size = max(_MIN_BATCH_VARIABLES, len(query.dag) // _MAX_BATCHES)
    if len(query.dag) <= batch_size:
        return _solve_batch(query, settings, progress)
    batch_by_component = np.bincount(query.components).cumsum() // batch_size
    labels = batch_by_component[query.components[query.targets]]
    batches = group_by_label(labels, np.arange(len(labels)))
    marginals = Marginals.create_unsolved(query)
    for indices, stage in zip(batches, progress.split(len(batches)), strict=True):
        batch = query.restrict(query.targets[indices])
        marginals.assign(indices, _solve_batch(batch, settings, stage))
    return marginals


def _solve_batch(query: InferenceQuery, settings: Settings, progress: ProgressRange) -> Marginals:
    """Solve the cheap components of ``query`` together, and then the others one at a time."""
    budget = settings.budget
    if not budget:
        return _sample_components(query, settings, progress)
    plan = build_folded_plan(query, budget)
    if query.components[int(query.is_rooted) :].min() == query.components.max():
        return _solve_component(query, plan, settings, progress)
    marginals = solve_cheap_components(plan, budget, progress.select(0, _CHEAP_PROGRESS_FRACTION))
    remaining = list(query.iter_components(marginals.is_unsolved))
    stages = progress.select(_CHEAP_PROGRESS_FRACTION, 1).split(len(remaining))
    for (indices, component), stage in zip(remaining, stages, strict=True):
        plan = build_folded_plan(component, budget)
        marginals.assign(indices, _solve_component(component, plan, settings, stage))
    return marginals


def _solve_component(
    query: InferenceQuery, initial: EliminationPlan, settings: Settings, progress: ProgressRange
) -> Marginals:
    budget = settings.budget
    if query.is_rooted and not settings.exact:
        budget *= _RESPONSE_BUDGET_FRACTION
    if not query.is_rooted and (folded := _plan_around_targets(query, initial, budget)):
        marginals = solve_within_budget(folded, budget, progress)
        if not marginals.is_unsolved.any():
            return marginals
    # Plans that start from an infeasible one would mostly be repeated in canonical order.
    plan = improve_plan(initial, budget) if initial.cost < np.inf else initial
    colors = np.arange(len(query.targets))
    if plan.cost > SAFE_BUDGET_FRACTION * budget:
        query, colors, _ = canonicalize_query(query)
        plan = plan_component(query, budget)
    if query.is_rooted:
        marginals = solve_by_bisection(
            query, plan, budget, progress.select(0, 0.5), can_sample=not settings.exact
        )
        progress = progress.select(0.5, 1)
    else:
        marginals = solve_within_budget(plan, budget, progress)
    _sample_unsolved(query, colors, marginals, settings, progress)
    return marginals


def _plan_around_targets(
    query: InferenceQuery, initial: EliminationPlan, budget: float
) -> EliminationPlan | None:
    """Return a plan cheaper than ``initial``, if targets keep its wide gates from being folded."""
    dag = initial.query.dag
    if initial.cost < _MIN_REFOLDED_COST or not mark_large_gates(dag)[dag.state_counts > 2].any():
        return None
    folded = fold_around_targets(query, budget)
    plan = folded and plan_component(folded, budget)
    return plan if plan and plan.cost < initial.cost else None


def _sample_components(
    query: InferenceQuery, settings: Settings, progress: ProgressRange
) -> Marginals:
    """Sample every component of ``query``, without planning."""
    marginals = Marginals.create_unsolved(query)
    components = list(query.iter_components(marginals.is_unsolved))
    for (indices, component), stage in zip(
        components, progress.split(len(components)), strict=True
    ):
        ordered, colors, _ = canonicalize_query(component)
        result = Marginals.create_unsolved(ordered)
        _sample_unsolved(ordered, colors, result, settings, stage)
        marginals.assign(indices, result)
    return marginals


def _sample_unsolved(
    query: InferenceQuery,
    colors: IntArray,
    marginals: Marginals,
    settings: Settings,
    progress: ProgressRange,
) -> None:
    indices = marginals.is_unsolved.nonzero()[0]
    if len(indices) and not settings.exact:
        from prov_belief.inference.sampling.posteriors import sample_posteriors

        sample = sample_responses if query.is_rooted else sample_posteriors
        unsolved = query.restrict(query.targets[indices])
        marginals.assign(indices, sample(unsolved, settings.tolerance, progress))
        pool_symmetric_targets(marginals, colors)
