"""Partitions the entities behind a target into *clusters*, which can be compiled apart.

A cluster holds all entities that any rule could connect, except across a cut. A cut is either at a
*hub*: an entity with many consumers, whose part in the network no report among them can change. Or
it is at every edge of a *copy tree*: a lineage in which each entity is a report with at most one
input, and so depends on nothing but the statement of that input.
"""

from typing import NamedTuple

import numpy as np

from prov_belief.analysis.links import find_lineage, find_links
from prov_belief.analysis.reweighting import MIN_HUB_CONSUMERS
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components


class ClusterPartition(NamedTuple):
    """The clusters of a target's entities.

    Attributes:
        labels: The cluster of each entity.
        inputs: From a cluster to the entities that it reads across a cut.
        hubs: All hubs.
    """

    labels: IntArray
    inputs: Relation
    hubs: IntArray


def partition_entities(target: TargetAnalysis, use_hubs: bool) -> ClusterPartition:
    """Return the clusters between the hubs, or without ``use_hubs`` between the copies."""
    tables, reports = target.compiler.tables, target.network.scope.statement_entities
    lineage, graph = tables.lineage, tables.lineage.graph
    entities = find_lineage(tables, IndexSet(reports))
    revisions = tables.relations.revision.select_subjects(entities)
    # A correction or a mirror may close a cycle, whose members are then first-hand.
    agents = lineage.producing_agents.select_subjects(IndexSet(reports))
    # An agent's report may correct another by its date, or by contradicting it.
    has_sibling = np.bincount(agents.objects)[agents.objects] > 1
    versions = IndexSet(revisions.subjects, revisions.objects, agents.subjects[has_sibling])
    alternates = lineage.alternate_groups.select_subjects(entities)
    is_movable = graph.mark_descendants(np.append(versions.array, alternates.subjects))
    is_hub: BoolArray = build_mask(entities.array, graph.upstream.row_count) & use_hubs
    is_hub &= graph.downstream.lengths >= MIN_HUB_CONSUMERS
    # A report may rebut a statement behind its input, or support a source on another topic.
    is_relay = graph.mark_descendants(reports)
    is_relay[reports] = False
    is_hub[(is_movable | is_relay | target.has_off_topic_source).nonzero()[0]] = False

    with_inputs = entities.array[graph.input_set_ids[entities.array] != MISSING]
    sets = graph.vertex_count + graph.input_set_ids[with_inputs]
    inputs = graph.upstream.take_rows(distinct_sets := np.unique(sets))
    consumers, is_cut = distinct_sets[inputs.row_indices], is_hub[inputs.values]
    is_cut &= ~np.isin(consumers, sets[lineage.aliases.mark_members(with_inputs)])
    is_copy = np.zeros(len(sets), np.bool_)
    if not use_hubs:
        links = np.append(with_inputs, consumers), np.append(sets, inputs.values)
        in_tree = _mark_copy_trees(target, entities.array, *links)
        is_cut, is_copy = in_tree[consumers], in_tree[sets]
    # A rebuttal is first-hand too, and so in part is a step with a pb:firstHand probability.
    first_hand = IndexSet(lineage.sources.array, lineage.partly_first_hand.array, agents.subjects)
    may_observe = is_movable[entities.array] | first_hand.mark_members(entities.array)
    steps = IndexSet(with_inputs[np.isin(sets, consumers[is_cut])])
    revisions, keys = find_links(
        tables, target.component, entities, IndexSet(entities.array[may_observe]), steps
    )
    edges = (
        (with_inputs[~is_copy], sets[~is_copy]),
        (consumers[~is_cut], inputs.values[~is_cut]),
        (revisions.subjects, revisions.objects),
        (keys.subjects, len(is_hub) + keys.objects),
    )
    sources, targets = map(np.concatenate, zip(*edges, strict=True))
    labels = label_connected_components(sources, targets, len(is_hub) + len(keys))
    cut_inputs = Relation.from_columns(labels[with_inputs], sets).compose(
        Relation.from_columns(consumers[is_cut], inputs.values[is_cut])
    )
    return ClusterPartition(labels, cut_inputs, is_hub.nonzero()[0])


def _mark_copy_trees(
    target: TargetAnalysis, entities: IntArray, consumers: IntArray, inputs: IntArray
) -> BoolArray:
    """Return whether each vertex of the lineage graph is in a copy tree.

    Args:
        consumers: With ``inputs``, the edges among ``entities`` and their input sets.
    """
    scope, lineage = target.network.scope, target.compiler.tables.lineage
    count, reports = lineage.graph.upstream.row_count, scope.statement_entities
    # A copy that may be impossible must be compiled with all that can change its input.
    if len(target.network.probes.variables):
        return np.zeros(count, np.bool_)
    trees = label_connected_components(consumers, inputs, count)
    has_cycle = np.bincount(trees[consumers], minlength=count) == np.bincount(
        trees, minlength=count
    )
    instances = Relation.from_columns(trees[reports], scope.statement_instances)
    irregular = np.concatenate(
        (
            IndexSet(reports).drop_members(entities),
            (np.bincount(consumers) > 1).nonzero()[0],
            (np.bincount(instances.subjects) > 1).nonzero()[0],
            target.compiler.tables.lineage.irregular_entities.array,
            consumers[has_cycle[trees[consumers]]],
        )
    )
    return ~build_mask(trees[irregular], count)[trees]
