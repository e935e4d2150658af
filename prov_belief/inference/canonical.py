"""A variable order that depends only on the network, not on the order of its input.

Color refinement (Weisfeiler-Leman) colors each variable by its parameters, and then repeatedly by
its neighbors' colors. Variables that still share a color are assumed to be symmetric, and are
individualized one at a time.
"""

from collections import Counter
from dataclasses import replace
from hashlib import blake2b
from math import prod

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, group_by_label, logsumexp
from prov_belief.inference.dag import Dag
from prov_belief.inference.model import Status
from prov_belief.inference.query import InferenceQuery, Marginals

# Beyond this, variables that still share a color keep their input order.
_MAX_EDGE_VISITS = 4_000_000
# Estimates of one probability stay within this many half-widths of their mean.
_MAX_DEVIATION = 2.5

Adjacency = list[list[tuple[int, int]]]
"""Per variable, (edge label, neighbor) pairs. The label identifies the parent's role in a table."""


def canonicalize_query(query: InferenceQuery) -> tuple[InferenceQuery, IntArray, IntArray]:
    """Return ``query`` in canonical order, in which depths ascend.

    Returns:
        That query; per target, a color that symmetric targets share; and per new variable, its old
        index.
    """
    parents = _label_parent_edges(query.dag)
    children: Adjacency = [[] for _ in parents]
    for child, edges in enumerate(parents):
        for label, parent in edges:
            children[parent].append((label, child))
    depths = query.dag.compute_depths()
    depths[0] -= query.is_rooted
    colors = _refine_colors(_compute_initial_colors(query), parents, children)
    order = np.lexsort((np.array(_individualize_colors(colors, parents, children)), depths))
    ordered = query.extract_subnetwork(order)
    ordered = replace(ordered, dag=_sort_gate_inputs(ordered.dag))
    return ordered, np.array(colors)[query.targets], order


def _hash_values(values: FloatArray) -> int:
    """Hash ``values`` at single precision, which hides the rounding of another summation order."""
    mantissas, exponents = np.frexp(values)
    rounded = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)
    return int.from_bytes(blake2b(rounded.tobytes(), digest_size=7).digest())


def _compute_initial_colors(query: InferenceQuery) -> list[int]:
    dag = query.dag
    _, first_users, inverse = np.unique(dag.table_starts, return_index=True, return_inverse=True)
    # Sorted, because the order of a table's rows depends on the order of the parents.
    table_hashes = np.array([_hash_values(np.sort(dag.get_table(v), axis=0)) for v in first_users])
    evidence_hashes, is_target = np.zeros((2, len(dag)), np.int64)
    is_target[query.targets] = 1
    for variable in range(len(dag)):
        if (likelihood := dag.get_likelihood(variable)) is not None:
            evidence_hashes[variable] = _hash_values(likelihood)
    columns = [table_hashes[inverse], evidence_hashes, is_target, dag.rules, dag.thresholds]
    return [hash(tuple(row)) for row in np.stack(columns, axis=1).tolist()]


def _label_parent_edges(dag: Dag) -> Adjacency:
    adjacency: Adjacency = []
    for variable, parents in enumerate(dag.list_parents()):
        labels = [0] * len(parents)
        if len(parents) > 1 and not dag.rules[variable]:
            sizes, rows = dag.state_counts[parents].tolist(), dag.get_table(variable)
            for axis, size in enumerate(sizes):
                by_state = rows.reshape(prod(sizes[:axis]), size, -1, rows.shape[1]).swapaxes(0, 1)
                slices = by_state.reshape(size, -1, rows.shape[1])
                labels[axis] = _hash_values(np.sort(slices, axis=1))
        adjacency.append(list(zip(labels, parents, strict=True)))
    return adjacency


def _refine_colors(colors: list[int], parents: Adjacency, children: Adjacency) -> list[int]:
    """Mix the neighbors' colors into ``colors`` until their number stops growing."""
    colors, color_count = colors.copy(), 0
    while color_count < (color_count := len(set(colors))):
        for adjacency, direction in ((parents, 1), (children, -1)):
            for variable in range(len(colors))[::direction]:
                neighbors = sorted([hash((label, colors[v])) for label, v in adjacency[variable]])
                colors[variable] = hash((colors[variable], *neighbors))
    return colors


def _individualize_colors(colors: list[int], parents: Adjacency, children: Adjacency) -> list[int]:
    # Variables with identical neighbors are interchangeable, so they are numbered all at once.
    occurrences: Counter[object] = Counter()
    numbered = []
    for color, parent_edges, child_edges in zip(colors, parents, children, strict=True):
        key = color, frozenset(parent_edges), frozenset(child_edges)
        occurrences[key] += 1
        numbered.append(hash((color, occurrences[key])))
    colors = _refine_colors(numbered, parents, children)
    for _ in range(_MAX_EDGE_VISITS // (4 * (len(colors) + sum(map(len, parents))))):
        shared_colors = [color for color, count in Counter(colors).items() if count > 1]
        if not shared_colors:
            break
        variable = colors.index(min(shared_colors))
        colors[variable] = hash((colors[variable], 0))
        colors = _refine_colors(colors, parents, children)
    return colors


def _sort_gate_inputs(dag: Dag) -> Dag:
    children = np.arange(len(dag)).repeat(dag.parent_counts)
    keys = np.where(dag.rules[children] > 0, dag.parents, 0)
    return replace(dag, parents=dag.parents[np.lexsort((keys, children))])


def pool_symmetric_targets(marginals: Marginals, colors: IntArray) -> None:
    """Average the sampled marginals of targets with equal ``colors``, so order has no effect."""
    for indices in group_by_label(colors, (marginals.status == Status.SAMPLED).nonzero()[0]):
        if len(indices) == 1:
            continue
        entries = marginals.find_entries(indices).reshape(len(indices), -1)
        logs, errors = marginals.logs[entries], marginals.errors[entries].max(axis=0)
        mean = logsumexp(np.sort(logs, axis=0), axis=0) - np.log(len(indices))
        # Equal colors do not prove symmetry, so estimates that disagree are not pooled.
        if (abs(np.exp(logs) - np.exp(mean)) <= _MAX_DEVIATION * errors).all():
            marginals.logs[entries], marginals.errors[entries] = mean, errors
