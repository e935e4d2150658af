"""The traversal kernels, against the transitive closure of small random graphs."""

import random

import numpy as np
import pytest

from prov_belief.graph import traversal
from prov_belief.graph.csr import Csr
from prov_belief.graph.input_graph import InputGraph
from prov_belief.graph.keys import MISSING

VERTEX_COUNT = 12
VERTICES = range(VERTEX_COUNT)

pytestmark = pytest.mark.usefixtures("both_jit_modes")


def iter_graphs():
    """Yield successor lists, with the vertices that each vertex reaches, itself included."""
    for seed in range(60):
        rng = random.Random(seed)
        lists = [sorted(rng.sample(VERTICES, rng.choice((0, 0, 1, 1, 2, 3)))) for _ in VERTICES]
        yield lists, compute_closure(lists)


def compute_closure(lists):
    closure = [{vertex, *targets} for vertex, targets in enumerate(lists)]
    for _ in VERTICES:
        closure = [set().union(*map(closure.__getitem__, reached)) for reached in closure]
    return closure


def test_labels_reach_their_descendants_and_merge_where_they_meet():
    starts, start_labels = [0, 1, 2, 3], [5, 5, 7, 0]
    for lists, closure in iter_graphs():
        labels = traversal.propagate_labels(
            Csr.from_lists(lists), *np.array([starts, start_labels])
        )
        for vertex in VERTICES:
            arriving = {start_labels[start] for start in starts if vertex in closure[start]}
            expected = (
                traversal.SEVERAL_LABELS if len(arriving) > 1 else min(arriving, default=MISSING)
            )
            assert labels[vertex] == expected


def test_strong_components_are_numbered_after_their_successors():
    for lists, closure in iter_graphs():
        labels = traversal.label_strong_components(Csr.from_lists(lists), np.array(VERTICES))
        for a in VERTICES:
            for b in VERTICES:
                assert (labels[a] == labels[b]) == (b in closure[a] and a in closure[b])
                assert labels[a] >= labels[b] or b not in closure[a]


def test_connected_components_are_labelled_by_their_smallest_vertex():
    for lists, _ in iter_graphs():
        graph = Csr.from_lists(lists)
        undirected = [[b for b in VERTICES if b in lists[a] or a in lists[b]] for a in VERTICES]
        labels = traversal.label_connected_components(graph.row_indices, graph.values, VERTEX_COUNT)
        assert labels.tolist() == list(map(min, compute_closure(undirected)))


def test_list_reachable_outgrows_its_first_buffer():
    chain = Csr.from_lists([[], *([vertex] for vertex in range(999))])
    reached = traversal.list_reachable(chain, Csr.from_lists([[999], [], [2, 500]]))
    assert [sorted(reached.get(row)) for row in range(3)] == [[*range(1000)], [], [*range(501)]]


def test_longest_paths_sum_the_heaviest_branch():
    diamond = Csr.from_lists([[], [0], [0], [1, 2]])
    assert traversal.compute_longest_paths(diamond, np.array([1, 5, 2, 1])).tolist() == [1, 6, 3, 7]


def test_condensation_keeps_only_the_inputs_that_enter_a_cycle():
    for lists, closure in iter_graphs():
        inputs = {v: tuple(u for u in lists[v] if u != v) for v in VERTICES}
        graph = InputGraph(np.full(VERTEX_COUNT, MISSING), Csr.from_lists([]))
        graph = graph.with_inputs({v: targets for v, targets in inputs.items() if targets})
        condensation = graph.condense(np.array(VERTICES))
        for vertex, scc in enumerate(condensation.scc_indices):
            members = [
                other for other in VERTICES if other in closure[vertex] and vertex in closure[other]
            ]
            entering = {source for member in members for source in lists[member]} - set(members)
            assert condensation.members.get(scc) == members
            assert list(condensation.input_sets.get(condensation.input_set_ids[scc])) == sorted(
                entering
            )
