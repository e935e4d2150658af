"""Marginals from pgmpy's variable elimination, as a check on the native engine.

pgmpy multiplies plain tables in linear space. It therefore gets wide gates as chains of count
variables, and our planner's elimination order, whose cost is known. It returns 0 both for an
impossible state and on underflow: the native engine tells them apart, and a result that
underflowed is ``OVER_BUDGET``.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from prov_belief.graph.arrays import FloatArray, log
from prov_belief.inference import native
from prov_belief.inference.dag import as_dag
from prov_belief.inference.exact.planning import find_best_plan
from prov_belief.inference.exchange.export import suppress_import_warnings
from prov_belief.inference.gates import MAX_EXPANDED_ENTRIES, count_expanded_entries, expand_gates
from prov_belief.inference.model import Network, Settings, Status, Table
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery, Marginals

_MIN_SAFE_PROBABILITY = 1e-280
# pgmpy keeps several copies of each product, and is several times slower.
_BUDGET_FRACTION = 1 / 8


def solve_query(query: InferenceQuery, settings: Settings, progress: ProgressRange) -> Marginals:
    """Query pgmpy once per target, on the variables that are relevant to it."""
    reference = native.solve_query(query, replace(settings, exact=True), ProgressRange())
    marginals = Marginals.create_unsolved(query)
    marginals.status[reference.status == Status.IMPOSSIBLE] = Status.IMPOSSIBLE
    done_count = 0
    for indices, component in query.iter_components(reference.status == Status.EXACT):
        for index, target in zip(indices[:, None], component.targets[:, None], strict=True):
            joint = _compute_joint(component.restrict(target), settings.budget * _BUDGET_FRACTION)
            entries = marginals.find_entries(index)
            is_possible = reference.logs[entries] > -np.inf
            if joint is not None and joint.ravel()[is_possible].min() > _MIN_SAFE_PROBABILITY:
                marginals.logs[entries] = log(joint / joint.sum(axis=-1, keepdims=True)).ravel()
                marginals.status[index] = Status.EXACT
            done_count += 1
            progress.report(done_count / len(query.targets))
    return marginals


def _compute_joint(query: InferenceQuery, budget: float) -> FloatArray | None:
    """Return P(target, evidence), per root state if there is a root; None if over ``budget``."""
    expanded = _expand_query(query)
    if expanded is None:
        return None
    network, target = expanded
    kept = [0, target] if query.is_rooted else [target]
    order = _find_elimination_order(network, budget)
    if order is None:
        return None
    with suppress_import_warnings():
        from pgmpy.factors.discrete import DiscreteFactor
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteMarkovNetwork

    # A Markov network, because pgmpy normalizes the result of a Bayesian one, hiding underflow.
    model = DiscreteMarkovNetwork()
    for variable, (table, parents) in enumerate(zip(network.tables, network.parents, strict=True)):
        family = [*parents, variable]
        model.add_node(variable)
        model.add_edges_from(combinations(family, 2))
        sizes = [network.tables[member].state_count for member in family]
        model.factors.append(DiscreteFactor(family, sizes, table.probabilities.ravel()))
    order = [variable for variable in order if variable not in kept]
    joint = VariableElimination(model).query(kept, elimination_order=order, show_progress=False)
    values = np.asarray(joint.values, np.float64)
    return values.transpose([joint.variables.index(variable) for variable in kept])


def _expand_query(query: InferenceQuery) -> tuple[Network, int] | None:
    """Return plain tables that include the likelihoods, and the target's index among them."""
    dag = query.dag
    gates = dag.rules.nonzero()[0].tolist()
    if sum(count_expanded_entries(dag, gate) for gate in gates) > MAX_EXPANDED_ENTRIES:
        return None
    network, new_indices = expand_gates(dag)
    if query.is_rooted:
        network.tables[0] = Table(np.ones((1, 2)))
    for variable, index in enumerate(new_indices):
        if (likelihood := dag.get_likelihood(variable)) is not None:
            rows = network.tables[index].probabilities
            network.tables[index] = Table(rows * (likelihood / likelihood.max()))
    return network, new_indices[query.targets[0]]


def _find_elimination_order(network: Network, budget: float) -> list[int] | None:
    """Return an order that sums out every variable within ``budget``, if one is found."""
    dag = as_dag(network)
    # This goal gives every variable an axis, as pgmpy does.
    components = np.zeros(len(dag), np.int64)
    plan = find_best_plan(InferenceQuery(dag, components[:0], components, Goal.DERIVATIVES), budget)
    if plan.cost > budget:
        return None
    eliminated = plan.tree.eliminated[len(plan.factors) : plan.node_count]
    return [*(dag.state_counts == 1).nonzero()[0].tolist(), *eliminated[eliminated >= 0].tolist()]
