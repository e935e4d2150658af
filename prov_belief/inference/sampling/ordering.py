"""The order in which a particle filter draws the variables and applies the evidence."""

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.inference.dag import Dag
from prov_belief.inference.query import InferenceQuery


def order_by_first_use(query: InferenceQuery, anchor: int) -> IntArray:
    """Order the variables so that each is drawn just before the first observation that needs it.

    Resampling then duplicates as few draws as possible. Observations of equal depth go by their
    distance from the first, so that each adds a few variables to those already drawn.
    """
    dag = query.dag
    is_root = dag.parent_counts == 0
    ranks = np.full(len(dag), len(dag))
    observed, all_parents = dag.observed_variables, dag.list_parents()
    order = np.lexsort((_rank_by_distance(dag, observed), dag.compute_depths()[observed]))
    ranks[observed[order]] = np.arange(len(observed))
    ranks[query.targets[is_root[query.targets]]] = ranks[anchor] = -1
    first_uses = ranks.tolist()
    for variable, parents in reversed(list(enumerate(all_parents))):
        for parent in parents:
            first_uses[parent] = min(first_uses[parent], first_uses[variable])
    return np.argsort(first_uses, kind="stable")


def _rank_by_distance(dag: Dag, observed: IntArray) -> IntArray:
    """Return the position of each of ``observed`` in a breadth-first search from the first."""
    parents, children = dag.list_parents(), dag.list_children()
    queue = observed[:1].tolist()
    positions = dict.fromkeys(queue, 0)
    for variable in queue:
        for neighbor in parents[variable] + children[variable]:
            if neighbor not in positions:
                positions[neighbor] = len(queue)
                queue.append(neighbor)
    return np.array([positions.get(variable, 0) for variable in observed.tolist()], np.int64)
