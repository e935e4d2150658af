"""Plan variable elimination from shapes, so that its cost is known before a table is allocated.

Costs and budgets are in multiplications.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from prov_belief.graph import jit
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.inference.exact.factors import Factors, GateForm, build_factors
from prov_belief.inference.kernels import planner
from prov_belief.inference.kernels.planner import (
    LOOP_FIELDS,
    NONE,
    Axes,
    EliminationState,
    ProductTree,
)
from prov_belief.inference.query import Goal, InferenceQuery

ENTRIES_PER_BUDGET = 1 / 32
"""The table entries that may be in memory at once, per multiplication of the budget."""
SAFE_BUDGET_FRACTION = 1 / 64
"""A plan within this fraction of the budget would fit it in any order of the variables."""
MIN_BUDGET_FRACTION = 1 / 256
"""The fraction of a component's budget that any one response may use."""

# The cost that takes as long as planning does: (per plan, per variable).
_COMPILED_PLANNING_COST = 2**21, 2**12
_INTERPRETED_PLANNING_COST = 2**16, 2**14
# Another plan is tried if the best so far costs more than this many planning costs.
_REPLAN_THRESHOLD = 4
_AUXILIARY_FACTORS_THRESHOLD = 32
_INTERPRETED_SECONDS_PER_FACTOR = 5e-5
_INITIAL_SIZE_LIMIT = 8
_AXES_PER_FACTOR, _SPARE_AXES = 8, 2**13


@dataclass(frozen=True, slots=True)
class EliminationPlan:
    """The tree of pairwise products that solves ``query``.

    Attributes:
        final_stage_start: The first product that eliminates a variable that was kept for last.
        node_components: The component of each node of ``tree``.
        costs: The cost of each component, by label; infinite if a table would be too large.
    """

    query: InferenceQuery
    factors: Factors
    tree: ProductTree
    axes: Axes
    final_stage_start: int
    node_components: IntArray
    costs: FloatArray

    @property
    def node_count(self) -> int:
        return len(self.node_components)

    @property
    def cost(self) -> float:
        return float(self.costs.sum())


def build_plan(
    query: InferenceQuery, budget: float, form: GateForm | None = None
) -> EliminationPlan:
    """Build a greedy plan, in which wide gates take ``form`` if they can."""
    probed = query.targets if query.goal in (Goal.POSTERIORS, Goal.RESPONSES) else query.targets[:0]
    factors = build_factors(query.dag, probed, query.is_rooted, form)
    return plan_elimination(query, factors, budget, is_sweep=False)


def plan_elimination(
    query: InferenceQuery, factors: Factors, budget: float, *, is_sweep: bool
) -> EliminationPlan:
    """Eliminate the variable with the smallest result first or, if ``is_sweep``, first to last."""
    jit.announce_work(len(factors) * _INTERPRETED_SECONDS_PER_FACTOR)
    max_size = max(1, int(min(budget * ENTRIES_PER_BUDGET / 4, 2**31)))
    capacity = _AXES_PER_FACTOR * len(factors) + 2 * len(query.dag.parents) + _SPARE_AXES
    while not (plan := _run_planner(query, factors, is_sweep, max_size, capacity)):
        capacity *= 4
    return plan


def estimate_planning_cost[Count: (int, IntArray)](variable_count: Count) -> Count:
    """Estimate the multiplications that take as long as planning ``variable_count`` variables."""
    is_compiled = jit.is_compiled(planner.eliminate_variables)
    per_plan, per_variable = _COMPILED_PLANNING_COST if is_compiled else _INTERPRETED_PLANNING_COST
    return per_plan + per_variable * variable_count


def find_cheap_components(plan: EliminationPlan, budget: float) -> BoolArray:
    """Return a mask, by label, of the components whose cost does not justify another plan."""
    thresholds = _REPLAN_THRESHOLD * estimate_planning_cost(np.bincount(plan.query.components))
    is_cheap: BoolArray = plan.costs <= np.minimum(thresholds, SAFE_BUDGET_FRACTION * budget)
    return is_cheap


def find_best_plan(query: InferenceQuery, budget: float) -> EliminationPlan:
    """Build and improve a plan for a ``query`` with one component."""
    return improve_plan(build_plan(query, budget), budget)


def improve_plan(initial: EliminationPlan, budget: float) -> EliminationPlan:
    """Try other gate forms and orders while the cost justifies it, and return the cheapest plan."""
    query, best, latest = initial.query, initial, initial
    # Above this, a cheaper plan could decide whether the result is exact.
    safe_cost = budget * (MIN_BUDGET_FRACTION if query.is_rooted else SAFE_BUDGET_FRACTION)
    for form, is_sweep in list(product([None, *best.factors.alternative_forms], (False, True)))[1:]:
        adds_factors = form not in (None, GateForm.TABLE)
        threshold = _AUXILIARY_FACTORS_THRESHOLD if adds_factors else _REPLAN_THRESHOLD
        if best.cost <= min(threshold * estimate_planning_cost(len(query.dag)), safe_cost):
            break
        if is_sweep:
            latest = plan_elimination(query, latest.factors, budget, is_sweep=True)
        else:
            latest = build_plan(query, budget, form)
        best = latest if latest.cost < best.cost else best
    return best


def _run_planner(
    query: InferenceQuery, factors: Factors, is_sweep: bool, max_size: int, axis_capacity: int
) -> EliminationPlan | None:
    """Plan with tables of up to ``max_size`` entries; None if ``axis_capacity`` is too small."""
    tree, axes, state = _allocate_buffers(query, factors, axis_capacity)
    planner.load_factors(tree, axes, state, factors.scopes)
    size_limit = max_size if is_sweep else min(_INITIAL_SIZE_LIMIT, max_size)
    for order in _order_stages(query, factors, state.fixed_states == NONE, is_sweep):
        stage_start = int(tree.node_count[0])
        state.is_pending[order] = True
        if not planner.eliminate_variables(tree, axes, state, order, size_limit, max_size):
            return None
    components = query.components[tree.owner[: tree.node_count[0]]]
    products = slice(len(factors), len(components))
    requires_gradient = tree.requires_gradient
    passes = 1 + requires_gradient[tree.left[products]] + requires_gradient[tree.right[products]]
    work = tree.work[products] * passes.astype(float)
    costs = np.bincount(components[products], work, query.components.max() + 1).astype(float)
    costs[query.components[factors.owners[state.is_pending]]] = np.inf
    costs[query.components[factors.oversized_gates]] = np.inf
    return EliminationPlan(query, factors, tree, axes, stage_start, components, costs)


def _order_stages(
    query: InferenceQuery, factors: Factors, is_free: BoolArray, is_sweep: bool
) -> tuple[IntArray, IntArray]:
    """Split the variables in ``is_free`` into those eliminated first and those kept for last."""
    last = query.targets
    if query.goal is Goal.POSTERIORS:
        # A component's only target goes last, so that the backward pass is trivial.
        components = query.components[last]
        last = last[np.bincount(components)[components] == 1]
    elif query.goal is not Goal.JOINT_STATES:
        last = last[:0]
    last = last[is_free[last]]
    is_free[last] = False
    is_free[0] &= not query.is_rooted
    first = is_free.nonzero()[0]
    if not is_sweep:
        return first[::-1].copy(), last
    dag = query.dag
    last_children = factors.owners.copy()
    np.maximum.at(last_children, dag.parents, np.arange(len(dag)).repeat(dag.parent_counts))
    return first[last_children[first].argsort(kind="stable")], last


def _find_fixed_states(query: InferenceQuery, factors: Factors) -> IntArray:
    """Find the variables that need no axis: one possible state, and no gradient depends on it."""
    fixed_states = np.where(factors.state_counts == 1, 0, NONE)
    if query.goal in (Goal.POSTERIORS, Goal.JOINT_STATES):
        dag_states = query.dag.find_fixed_states()
        dag_states[query.targets] = NONE
        prefix = fixed_states[: len(dag_states)]
        np.maximum(prefix, dag_states, out=prefix)
    return fixed_states


def _allocate_buffers(
    query: InferenceQuery, factors: Factors, axis_capacity: int
) -> tuple[ProductTree, Axes, EliminationState]:
    variable_count = len(factors.state_counts)
    max_nodes = 2 * len(factors) + variable_count + 1

    def allocate_integers(length: int) -> IntArray:
        return np.empty(length, np.int64)

    tree = ProductTree(
        node_count=allocate_integers(1),
        start=factors.starts.copy(),
        size=allocate_integers(max_nodes),
        owner=allocate_integers(max_nodes),
        requires_gradient=np.zeros(max_nodes, bool),
        is_consumed=np.zeros(max_nodes, bool),
        left=allocate_integers(max_nodes),
        right=allocate_integers(max_nodes),
        eliminated=allocate_integers(max_nodes),
        work=allocate_integers(max_nodes),
        loop_offsets=allocate_integers(max_nodes),
        loops=allocate_integers(LOOP_FIELDS * axis_capacity),
        axis_offsets=np.zeros(max_nodes, np.int64),
    )
    tree.owner[: len(factors)] = factors.owners[factors.scopes.heads]
    tree.requires_gradient[factors.probes] = True
    if query.goal is Goal.DERIVATIVES:
        tree.requires_gradient[factors.tables] = tree.requires_gradient[factors.likelihoods] = True
    axes = Axes(
        variable=allocate_integers(axis_capacity),
        extent=allocate_integers(axis_capacity),
        stride=allocate_integers(axis_capacity),
        is_remainder=np.empty(axis_capacity, bool),
        node=allocate_integers(axis_capacity),
        next_axis=allocate_integers(axis_capacity),
    )
    state = EliminationState(
        state_counts=factors.state_counts,
        is_count=factors.is_count,
        fixed_states=_find_fixed_states(query, factors),
        is_pending=np.zeros(variable_count, bool),
        first_axis=np.full(variable_count, NONE),
        rescore_countdown=np.zeros(variable_count, np.int64),
        merged_extent=np.zeros(variable_count, np.int64),
        right_axis=np.full(variable_count, NONE),
        stack=allocate_integers(variable_count),
        bucket=allocate_integers(max_nodes),
    )
    return tree, axes, state
