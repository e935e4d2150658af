"""The inputs and the results of fault inference."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.graph.ancestor_sums import sum_ancestors
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.input_graph import InputGraph
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import mark_reachable


@dataclass(frozen=True, eq=False)
class FaultGraph:
    """A DAG in which the lineage of an entity is the components on its vertex and its ancestors.

    Attributes:
        downstream: The consumers of each vertex, which have greater indices than it.
        entity_vertices: The vertex of each entity. The entities on a cycle share one.
        component_vertices: The vertex of each component.
        root_count: The vertices below this hold one component each, and no entity.
    """

    downstream: Csr
    entity_vertices: IntArray
    component_vertices: IntArray
    root_count: int

    @classmethod
    def from_lineage(
        cls, graph: InputGraph, entities: IntArray, users: IntArray, used: IntArray, size: int
    ) -> FaultGraph:
        """Build from the inputs in ``graph`` of the ``entities``, and their direct components.

        Args:
            users: Indices into ``entities``.
            used: For each of ``users``, the index of a direct component, which is below ``size``.
        """
        set_ids, entity_ranks = graph.input_set_ids[entities], graph.ranks[entities]
        has_inputs = set_ids != MISSING
        set_ids, consumer_ranks = set_ids[has_inputs], entity_ranks[has_inputs]
        # An input set or a component with a single user needs no vertex of its own.
        set_use_counts = np.bincount(set_ids, minlength=graph.input_sets.row_count)
        set_ranks = graph.ranks[graph.vertex_count :].copy()
        is_sole_user = set_use_counts[set_ids] == 1
        set_ranks[set_ids[is_sole_user]] = consumer_ranks[is_sole_user]
        is_root = np.bincount(used, minlength=size) != 1
        root_count = int(np.count_nonzero(is_root))

        is_vertex = build_mask(np.concatenate((entity_ranks, set_ranks[set_ids])), len(graph.ranks))
        vertex_by_rank = is_vertex.cumsum() + (root_count - 1)
        entity_vertices, set_vertices = vertex_by_rank[entity_ranks], vertex_by_rank[set_ranks]
        user_vertices = entity_vertices[users]
        component_vertices = np.empty(size, np.int64)
        component_vertices[used] = user_vertices
        component_vertices[is_root] = np.arange(root_count)

        rows = graph.input_sets.row_indices
        is_read = set_use_counts[rows] > 0
        input_vertices = vertex_by_rank[graph.ranks[graph.input_sets.values[is_read]]]
        sources = np.concatenate((input_vertices, set_vertices[set_ids], component_vertices[used]))
        targets = np.concatenate(
            (set_vertices[rows[is_read]], entity_vertices[has_inputs], user_vertices)
        )
        is_edge = sources != targets
        edges = Relation.from_columns(sources[is_edge], targets[is_edge])
        vertex_count = root_count + int(np.count_nonzero(is_vertex))
        return cls(edges.to_csr(vertex_count), entity_vertices, component_vertices, root_count)

    @property
    def vertex_count(self) -> int:
        return self.downstream.row_count

    @cached_property
    def upstream(self) -> Csr:
        return self.downstream.transpose()

    def sum_by_vertex(self, weights: FloatArray) -> FloatArray:
        """Return, for each vertex, the sum of the ``weights`` of the components on it."""
        return np.bincount(self.component_vertices, weights, self.vertex_count).astype(np.float64)

    def sum_lineages(self, weights: FloatArray) -> FloatArray:
        """Return, for each entity, the sum of the components' ``weights`` over its lineage."""
        return sum_ancestors(self.downstream, self.sum_by_vertex(weights))[self.entity_vertices]

    def mark_lineage(self, entities: IntArray) -> BoolArray:
        """Return whether each component is in the lineage of one of the ``entities``."""
        is_reached = mark_reachable(self.upstream, self.entity_vertices[entities])
        return is_reached[self.component_vertices]

    def mark_reached(self, components: IntArray) -> BoolArray:
        """Return whether each entity has one of the ``components`` in its lineage."""
        is_reached = mark_reachable(self.downstream, self.component_vertices[components])
        return is_reached[self.entity_vertices]


class Suites(NamedTuple):
    """The checks of each checked entity, as one sensor. All arrays have shape (suite count,).

    Attributes:
        entities: The index of the checked entity, ascending.
        sensitivities: P(it catches one detectable fault); NaN if the suite is invalid.
        specificities: P(it passes | it catches no fault); used only where it failed.
    """

    entities: IntArray
    is_failed: BoolArray
    sensitivities: FloatArray
    specificities: FloatArray


@dataclass(frozen=True, eq=False)
class FaultModel:
    """Independent faults and the suites that observe them. An invalid parameter is NaN.

    Attributes:
        priors: P(faulty) of each component.
        detectabilities: P(detectable | faulty) of each component.
    """

    graph: FaultGraph
    priors: FloatArray
    detectabilities: FloatArray
    suites: Suites


@dataclass(frozen=True, eq=False)
class FaultPosterior:
    """The results given all checks. A result is NaN where it is suppressed, an error where exact.

    Attributes:
        fault_probabilities: P(faulty) of each component; its prior if no check bears on it.
        fault_errors: The half-widths of their 95% intervals.
        log_integrities: log P(no fault in its lineage) of each entity.
        integrity_errors: The half-widths of the 95% intervals of those probabilities.
        independent_detectable: For each component that no failed suite observes, P(it has a
            detectable fault); for the others, 0.
        log_undetected: For each entity, log P(none of the others has one in its lineage).
        impossible_suites: The suites whose outcome has probability 0.
        unsolved_suites: The failed suites that exceed the budget and were not sampled.
    """

    fault_probabilities: FloatArray
    fault_errors: FloatArray
    log_integrities: FloatArray
    integrity_errors: FloatArray
    independent_detectable: FloatArray
    log_undetected: FloatArray
    impossible_suites: IntArray
    unsolved_suites: IntArray


@dataclass(frozen=True, eq=False)
class FailureCluster:
    """f failed suites that depend on each other, and the n components that may explain them.

    Attributes:
        log_odds: The log-odds of a detectable fault given the passed suites, shape (n,).
        lineages: The ascending components that each suite observes.
        sensitivities: Above 0, shape (f,).
        specificities: Shape (f,).
        downstream: The subgraph of the components' descendants, in topological order.
        component_vertices: The vertex of each component in it, shape (n,).
    """

    log_odds: FloatArray
    lineages: Csr
    sensitivities: FloatArray
    specificities: FloatArray
    downstream: Csr
    component_vertices: IntArray

    @cached_property
    def priors(self) -> FloatArray:
        """P(detectable fault) of each component, shape (n,)."""
        return np.exp(-np.logaddexp(0, -self.log_odds))

    @cached_property
    def patterns(self) -> Csr:
        """The ascending suites that observe each component."""
        return self.lineages.transpose(len(self.log_odds))


class ClusterPosterior(NamedTuple):
    """The results of one cluster, with the half-widths of their 95% intervals if sampled.

    Attributes:
        detectable: P(detectable fault) of each component.
        undetected: For each vertex, P(no detectable fault of the cluster on it or its ancestors).
    """

    detectable: FloatArray
    undetected: FloatArray
    detectable_errors: FloatArray | None = None
    undetected_errors: FloatArray | None = None
