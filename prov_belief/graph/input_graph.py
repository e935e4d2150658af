"""A directed graph whose vertices share their sets of inputs, and its condensation."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_strong_components, mark_reachable


@dataclass(frozen=True, eq=False)
class Condensation:
    """Strongly connected components (SCCs), each numbered after those of its inputs.

    Attributes:
        scc_indices: The SCC of each vertex, or ``MISSING``.
        members: The ascending vertices of each SCC.
        input_set_ids: For each SCC, the row of ``input_sets`` that enters it, or ``MISSING``.
        input_sets: Rows of ascending vertices.
    """

    scc_indices: IntArray
    members: Csr
    input_set_ids: IntArray
    input_sets: Csr

    @cached_property
    def heads(self) -> IntArray:
        """The smallest vertex of each SCC."""
        return self.members.values[self.members.offsets[:-1]]


@dataclass(frozen=True, eq=False)
class InputGraph:
    """Vertices with their inputs. As n vertices may share a set of m inputs, that costs n + m.

    Traversals run on a bipartite graph: vertex ``v`` leads to its set, which is numbered
    ``vertex_count + input_set_ids[v]``, and that leads to the inputs.

    Attributes:
        input_set_ids: For each vertex, its row of ``input_sets``, or ``MISSING`` with no inputs.
        input_sets: Non-empty rows of ascending vertices.
    """

    input_set_ids: IntArray
    input_sets: Csr

    @property
    def vertex_count(self) -> int:
        return len(self.input_set_ids)

    @cached_property
    def upstream(self) -> Csr:
        """The bipartite graph, directed from outputs to inputs."""
        vertices = (self.input_set_ids >= 0).nonzero()[0]
        set_vertices = self.input_set_ids[vertices] + self.vertex_count
        to_sets = Csr.from_sorted_pairs(vertices, set_vertices, self.vertex_count)
        return to_sets.append_rows(self.input_sets)

    @cached_property
    def downstream(self) -> Csr:
        """The bipartite graph, directed from inputs to outputs."""
        return self.upstream.transpose()

    @cached_property
    def ranks(self) -> IntArray:
        """A number for each bipartite vertex: equal on a cycle, else above those of its inputs."""
        return label_strong_components(self.upstream, np.arange(self.upstream.row_count))

    @cached_property
    def is_input(self) -> BoolArray:
        """Whether each vertex is an input of another."""
        used_sets = build_mask(self.input_set_ids, self.input_sets.row_count + 1)[:-1]
        inputs = self.input_sets.values[used_sets.repeat(self.input_sets.lengths)]
        return build_mask(inputs, self.vertex_count)

    def get_inputs(self, vertex: int) -> Sequence[int]:
        return self.input_sets.get(self.input_set_ids[vertex])

    def list_edges(self, vertices: IntArray) -> Relation:
        """Return the relation from each of ``vertices`` to its inputs."""
        steps = vertices[self.input_set_ids[vertices] != MISSING]
        inputs = self.input_sets.take_rows(self.input_set_ids[steps])
        return Relation.from_columns(steps[inputs.row_indices], inputs.values)

    def mark_ancestors(self, vertices: IntArray) -> BoolArray:
        """Return a mask of ``vertices`` and their ancestors, by a pass over the whole graph."""
        return mark_reachable(self.upstream, vertices)[: self.vertex_count]

    def mark_descendants(self, vertices: IntArray) -> BoolArray:
        """Return a mask of ``vertices`` and their descendants, by a pass over the whole graph."""
        return mark_reachable(self.downstream, vertices)[: self.vertex_count]

    def find_ancestors(
        self, vertices: Iterable[int], is_allowed: Callable[[int], bool] | None = None
    ) -> set[int]:
        """Return ``vertices`` and their ancestors, by a local search."""
        return self._drop_sets(find_reachable(vertices, self.upstream, is_allowed))

    def find_descendants(self, vertices: Iterable[int]) -> set[int]:
        """Return ``vertices`` and their descendants, by a local search."""
        return self._drop_sets(find_reachable(vertices, self.downstream))

    def drop_descendants(self, vertices: Sequence[int], ancestors: Iterable[int]) -> list[int]:
        """Return those of ``vertices`` that neither are nor descend from one of ``ancestors``."""
        ranks = self.ranks.data
        max_rank = max(map(ranks.__getitem__, vertices))
        reached = find_reachable(ancestors, self.downstream, lambda v: ranks[v] <= max_rank)
        return [vertex for vertex in vertices if vertex not in reached]

    def with_inputs(self, inputs_by_vertex: Mapping[int, tuple[int, ...]]) -> InputGraph:
        """Return a copy in which some vertices have other inputs, which must not be empty."""
        if not inputs_by_vertex:
            return self
        # Hashing a tuple costs its length, so a shared one is looked up once per run.
        sets: list[tuple[int, ...]] = []
        set_ids = []
        for inputs in inputs_by_vertex.values():
            if not sets or sets[-1] is not inputs:
                sets.append(inputs)
            set_ids.append(self.input_sets.row_count + len(sets) - 1)
        input_set_ids = self.input_set_ids.copy()
        input_set_ids[list(inputs_by_vertex)] = set_ids
        return InputGraph(input_set_ids, self.input_sets.append_rows(Csr.from_lists(sets)))

    def condense(self, vertices: IntArray) -> Condensation:
        """Merge each cycle among the ascending ``vertices``, which must include their inputs."""
        sccs, first_members = factorize(self.ranks[vertices])
        scc_indices = np.full(self.vertex_count, MISSING)
        scc_indices[vertices] = sccs
        heads = vertices[first_members]
        input_set_ids, input_sets = self.input_set_ids[heads], self.input_sets
        if len(heads) == len(vertices):
            members = Csr(np.arange(len(heads) + 1), heads)
            return Condensation(scc_indices, members, input_set_ids, input_sets)
        members = Csr.from_pairs(sccs, vertices, len(heads))
        on_cycle = vertices[members.lengths[sccs] > 1]
        uses = Relation.from_columns(scc_indices[on_cycle], self.input_set_ids[on_cycle])
        inputs = input_sets.take_rows(uses.objects)
        consumers = uses.subjects[inputs.row_indices]
        is_external = scc_indices[inputs.values] != consumers
        entering = Relation.from_columns(consumers[is_external], inputs.values[is_external])
        cycles, cycle_inputs = entering.group_objects()
        input_set_ids[uses.subjects] = MISSING
        input_set_ids[cycles] = input_sets.row_count + np.arange(len(cycles))
        input_sets = input_sets.append_rows(cycle_inputs)
        return Condensation(scc_indices, members, input_set_ids, input_sets)

    def _drop_sets(self, bipartite_vertices: set[int]) -> set[int]:
        vertex_count = self.vertex_count
        return {vertex for vertex in bipartite_vertices if vertex < vertex_count}
