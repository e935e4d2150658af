"""Which variables' posteriors depend on a given table or observation (d-connection)."""

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import NO_INDICES, build_mask
from prov_belief.graph.traversal import mark_reachable
from prov_belief.inference import Dag


def mark_dependent_variables(
    dag: Dag, is_known: BoolArray, *, tables: IntArray = NO_INDICES, evidence: IntArray = NO_INDICES
) -> BoolArray:
    """Mark the variables d-connected to the ``tables`` of some variables or ``evidence`` on others.

    This is the Bayes-ball algorithm, as reachability among four states of each variable.

    Args:
        is_known: Whether each variable is observed outright. Other evidence counts as soft.
    """
    count = len(dag)
    if not (len(tables) or len(evidence)):
        return np.zeros(count, np.bool_)
    from_parent, from_child, to_children, to_parents = (state * count for state in range(4))
    parents, children = dag.parents, np.arange(count).repeat(dag.parent_counts)
    free = (~is_known).nonzero()[0]
    reflecting = (is_known | build_mask(dag.observed_variables, count)).nonzero()[0]
    sources, targets = zip(
        (from_parent + free, to_children + free),
        (from_parent + reflecting, to_parents + reflecting),
        (from_child + free, to_children + free),
        (from_child + free, to_parents + free),
        (to_children + parents, from_parent + children),
        (to_parents + children, from_child + parents),
        strict=True,
    )
    graph = Csr.from_pairs(np.concatenate(sources), np.concatenate(targets), 4 * count)
    starts = np.concatenate((from_parent + tables, from_child + evidence))
    return mark_reachable(graph, starts)[to_children:to_parents]
