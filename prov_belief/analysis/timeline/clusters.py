"""Partitions the entities on one claim component into *clusters*, which are independent evidence.

No pass of the compiler relates two clusters, except that one may read or supersede the other's
statements.
"""

from typing import NamedTuple

import numpy as np

from prov_belief.analysis.links import find_links
from prov_belief.analysis.timeline.periods import Period
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask, factorize, find_keys
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import (
    label_connected_components,
    label_strong_components,
    list_reachable,
)
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import ProvenanceTables


class Clusters(NamedTuple):
    """The ``cluster_count`` clusters of a claim component.

    Attributes:
        labels: The cluster of each node; ``MISSING`` outside the lineage of the component.
        reports: From each cluster to the reports among its members and their ancestors.
        detached: The reports that may be superseded from another cluster.
    """

    cluster_count: int
    labels: IntArray
    reports: Relation
    detached: IndexSet


def find_clusters(period: Period, detached: IndexSet, splits_copies: bool) -> Clusters:
    """Cluster ``period.entities``.

    Args:
        detached: The result of ``find_detached_reports``. Its steps are not linked by producer.
        splits_copies: Whether a copy may be in another cluster than its original. An observed
            statement blocks propagation, so that is exact in a lineage of reports alone.
    """
    tables, reports, entities = period.tables, period.reports, period.entities
    lineage, nodes = tables.lineage, entities.array
    node_count = len(tables.nodes)
    edges = lineage.graph.list_edges(nodes)
    revisions = tables.relations.revision.select_subjects(entities)

    def label_components(links: Relation) -> IntArray:
        return label_connected_components(links.subjects, links.objects, node_count + len(links))

    is_splittable = np.zeros(len(edges), np.bool_)
    if splits_copies and edges:
        components = label_components(edges | revisions)
        irregular = lineage.irregular_entities.array
        seeds = np.concatenate(
            (reports.drop_members(nodes), irregular, _list_linked_inputs(period))
        )
        is_splittable = ~build_mask(components[seeds], node_count)[components[edges.subjects]]
        is_splittable &= ~_mark_version_edges(tables, edges, revisions)
    observers = IndexSet(IndexSet(detached.select_members(edges.subjects)).drop_members(nodes))
    component, copies = int(period.scope.components[0]), IndexSet(edges.subjects[is_splittable])
    versions, keys = find_links(tables, component, entities, observers, copies)
    links = versions | Relation.from_columns(keys.subjects, node_count + keys.objects)
    labels = label_components(links | edges.filter_pairs(~is_splittable))
    # Two inputs from one cluster may be merged there, and are then read as one.
    while True:
        pairs, _ = factorize(edges.subjects, labels[edges.objects])
        is_repeated = is_splittable & (np.bincount(pairs)[pairs] > 1)
        if not is_repeated.any():
            break
        is_splittable &= ~is_repeated
        labels = label_components(links | edges.filter_pairs(~is_splittable))

    numbers, firsts = factorize(labels[nodes])
    labels = np.full(node_count, MISSING)
    labels[nodes] = numbers
    members = Relation.from_columns(numbers, nodes)
    if is_splittable.any():
        reached = list_reachable(edges.to_csr(node_count), members.to_csr(len(firsts)))
        members = Relation.from_columns(reached.row_indices, reached.values)
    return Clusters(len(firsts), labels, members.select_objects(reports), detached)


def _list_linked_inputs(period: Period) -> IntArray:
    """Return the inputs that may be read on a linked claim on which they have no statement."""
    scope, compiler = period.scope, period.compiler
    if scope.instance_count == 1:
        return NO_INDICES
    stated = scope.statement_entities * KEY_STRIDE + scope.variables[scope.statement_instances]
    topics = compiler.topics.list_multiple_topics(scope, compiler.sccs)
    return np.setdiff1d(topics, stated) // KEY_STRIDE


def _mark_version_edges(
    tables: ProvenanceTables, edges: Relation, revisions: Relation
) -> BoolArray:
    """Return whether each of ``edges`` is on a cycle, if every possible correction is one."""
    agents = tables.lineage.producing_agents
    indices, edge_agents = agents.join(edges.subjects)
    pairs = edges.objects[indices] * KEY_STRIDE + edge_agents
    is_shared = find_keys(agents.subjects * KEY_STRIDE + agents.objects, pairs) != MISSING
    versions = revisions | edges.filter_pairs(build_mask(indices[is_shared], len(edges)))
    graph = (edges | versions | versions.inverse).to_csr(len(tables.nodes))
    sccs = label_strong_components(graph, edges.subjects)
    return np.equal(sccs[edges.subjects], sccs[edges.objects])
