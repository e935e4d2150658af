"""Responses in a component that is too wide as a whole, by recursive bisection of its targets.

This works because, without evidence, a target depends only on its own ancestors.
"""

from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.inference.exact.planning import (
    MIN_BUDGET_FRACTION,
    SAFE_BUDGET_FRACTION,
    EliminationPlan,
    estimate_planning_cost,
)
from prov_belief.inference.exact.solver import (
    build_folded_plan,
    plan_component,
    solve_within_budget,
)
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import InferenceQuery, Marginals

# In planning costs: a bisection takes two plans to try, and as long again to execute.
_MIN_COST_TO_BISECT = 5
# Per target, in multiplications: about the time of sampling it.
_MAX_SHALLOW_COST = 2**14


@dataclass(frozen=True, slots=True)
class _TargetGroup:
    """The indices of some targets, and a plan for them and their ancestors."""

    indices: IntArray
    plan: EliminationPlan

    @property
    def planning_cost(self) -> float:
        return estimate_planning_cost(len(self.plan.query.dag))

    @property
    def cost(self) -> float:
        return self.plan.cost + self.planning_cost


def solve_by_bisection(
    query: InferenceQuery,
    full_plan: EliminationPlan,
    budget: float,
    progress: ProgressRange,
    *,
    can_sample: bool,
) -> Marginals:
    """Bisect the targets until each group fits its fraction of ``budget``, or is a single target.

    Ancestors go first, so that the descendants of a target that is over budget are never planned.

    Args:
        can_sample: Whether the unsolved targets will be sampled. One sample serves all targets, so
            the search then ends at the first target that needs it.
    """
    if can_sample and full_plan.cost > budget and not _is_deepest_feasible(query, budget):
        return _solve_shallow_targets(query, budget)
    marginals = Marginals.create_unsolved(query)
    target_count = len(query.targets)
    is_infeasible = np.zeros(len(query.dag), bool)
    pending = [np.arange(target_count)]
    while pending:
        done_fraction = 1 - sum(map(len, pending)) / target_count
        progress.report(done_fraction)
        indices = pending.pop()
        indices = indices[~is_infeasible[query.targets[indices]]]
        if len(indices) == 0:
            continue
        fraction, plan = len(indices) / target_count, full_plan
        if fraction < 1:
            plan = plan_component(query.restrict(query.targets[indices]), budget)
        if plan.cost <= budget * max(fraction, MIN_BUDGET_FRACTION):
            groups = _find_cheapest_groups(query, _TargetGroup(indices, plan), np.inf, budget)
            stages = progress.select(done_fraction, done_fraction + fraction).split(len(groups))
            for group, stage in zip(groups, stages, strict=True):
                marginals.assign(group.indices, solve_within_budget(group.plan, budget, stage))
        unsolved = indices[marginals.is_unsolved[indices]]
        if len(indices) > 1:
            pending += reversed(_split_targets(query, unsolved))
        elif len(unsolved) and can_sample:
            break
        elif len(unsolved):
            is_infeasible |= query.dag.mark_descendants(query.targets[unsolved])
    return marginals


def _is_deepest_feasible(query: InferenceQuery, budget: float) -> bool:
    deepest = query.restrict(query.targets.max(keepdims=True))
    if len(deepest.dag) == len(query.dag):
        return False
    fraction = max(1 / len(query.targets), MIN_BUDGET_FRACTION)
    return plan_component(deepest, budget).cost <= budget * fraction


def _solve_shallow_targets(query: InferenceQuery, budget: float) -> Marginals:
    """Solve the targets up to a depth, which doubles for as long as their plan is cheap."""
    marginals, depths = Marginals.create_unsolved(query), query.dag.compute_depths()[query.targets]
    max_depth, best = 2, None
    while max_depth < depths.max():
        if len(indices := (depths <= max_depth).nonzero()[0]):
            plan = build_folded_plan(query.restrict(query.targets[indices]), budget)
            if plan.cost > min(SAFE_BUDGET_FRACTION * budget, _MAX_SHALLOW_COST * len(indices)):
                break
            best = _TargetGroup(indices, plan)
        max_depth = 2 * max_depth - 1
    if best:
        marginals.assign(best.indices, solve_within_budget(best.plan, budget, ProgressRange()))
    return marginals


def _split_targets(query: InferenceQuery, indices: IntArray) -> list[IntArray]:
    return np.array_split(indices[query.targets[indices].argsort()], 2)


def _find_cheapest_groups(
    query: InferenceQuery, group: _TargetGroup, cost_limit: float, budget: float
) -> list[_TargetGroup]:
    """Return the cheapest recursive bisection of ``group``; empty if it reaches ``cost_limit``."""
    unsplit = [group] if group.cost < cost_limit else []
    remaining_cost = min(cost_limit, group.cost)
    if len(group.indices) == 1 or remaining_cost <= _MIN_COST_TO_BISECT * group.planning_cost:
        return unsplit
    groups: list[_TargetGroup] = []
    # The later half has more ancestors, so it is the first to exceed the limit.
    for indices in reversed(_split_targets(query, group.indices)):
        plan = build_folded_plan(query.restrict(query.targets[indices]), budget)
        half = _find_cheapest_groups(query, _TargetGroup(indices, plan), remaining_cost, budget)
        if not half:
            return unsplit
        groups += half
        remaining_cost -= sum(subgroup.cost for subgroup in half)
    return groups
