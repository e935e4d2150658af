"""Exact marginals, without a plan, of the components that are narrow in their given order.

Stars, trees, chains and most small lineages are. Planning them would cost more than solving them.
"""

import numpy as np

from prov_belief.graph import jit
from prov_belief.graph.arrays import build_offsets, log
from prov_belief.inference.exact.planning import SAFE_BUDGET_FRACTION
from prov_belief.inference.kernels.buckets import (
    MAX_CLIQUE_AXES,
    MAX_CLIQUE_SIZE,
    BucketNetwork,
    BucketTree,
    build_bucket_tree,
    pass_messages,
)
from prov_belief.inference.query import InferenceQuery, Marginals

_INTERPRETED_SECONDS_PER_ENTRY = 1e-6


def solve_narrow_components(query: InferenceQuery, budget: float) -> Marginals:
    """Solve the narrow components of ``query``, and leave the others unsolved."""
    dag, offsets = query.dag, build_offsets(query.result_sizes)
    # The root of a rooted query is fixed to each of its states in turn, and not eliminated.
    variables = query.find_relevant_variables()[int(query.is_rooted) :]
    network = BucketNetwork(
        parent_offsets=dag.parent_offsets,
        parents=dag.parents,
        state_counts=dag.state_counts,
        rules=dag.rules,
        thresholds=dag.thresholds,
        table_starts=dag.table_starts,
        likelihood_starts=dag.likelihood_starts,
        entries=dag.entries,
        variables=variables,
        components=query.components,
        result_starts=np.full(len(dag), -1),
    )
    network.result_starts[query.targets] = offsets[:-1]
    tree = _allocate_tree(query, len(variables))
    costs, limits = np.zeros((2, len(dag)), np.int64)
    max_cost = float(SAFE_BUDGET_FRACTION * budget)
    message_size, clique_size = build_bucket_tree(network, tree, costs, limits, max_cost)
    del costs, limits
    jit.announce_work(clique_size * _INTERPRETED_SECONDS_PER_ENTRY)

    probabilities = np.zeros(offsets[-1])
    buffers = np.ones(message_size), np.empty(MAX_CLIQUE_SIZE), np.empty(MAX_CLIQUE_SIZE, np.int64)
    if query.is_rooted:
        for root_state in range(2):
            tree.first_states[0] = root_state
            pass_messages(network, tree, False, *buffers, probabilities[2 * root_state :])
    else:
        pass_messages(network, tree, True, *buffers, probabilities)
    status = tree.status[query.components[query.targets]]
    return Marginals(offsets, log(probabilities), np.zeros(len(probabilities)), status)


def _allocate_tree(query: InferenceQuery, variable_count: int) -> BucketTree:
    size = len(query.dag)
    extents, starts, stops, first_child, next_sibling, sizes, strides = np.zeros(
        (7, size), np.int32
    )
    extents[0] = 1
    return BucketTree(
        first_states=query.dag.find_fixed_states(),
        extents=extents,
        axis_starts=starts,
        axis_stops=stops,
        first_child=first_child,
        next_sibling=next_sibling,
        sizes=sizes,
        strides=strides,
        message_starts=np.empty(size, np.int64),
        has_target=np.empty(size, bool),
        # A clique has its own axis, and one more by the time it is found to be too large.
        axes=np.empty((MAX_CLIQUE_AXES + 1) * variable_count + 1, np.int32),
        status=np.zeros(size, np.int8),
    )
