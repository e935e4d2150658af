"""Shuffle the triples of all blocks into partitions of whole components and their context.

``Fragment`` decides which edges join nodes into a component, and which only look up context, such
as an agent's ratings. This module propagates its results between blocks.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import IntArray
from prov_belief.partitioning.fragment import (
    ROOT,
    Fragment,
    FragmentLinks,
    GraphSummary,
    find_subclasses,
)
from prov_belief.quads import Quads
from prov_belief.stores.cluster.blocks import RowOrigins, TripleBlock
from prov_belief.stores.cluster.execution import Executor, PartitionedCollection
from prov_belief.stores.cluster.shards import (
    ShardedIndex,
    assign_buckets,
    deduplicate_edges,
    split_by_bucket,
)
from prov_belief.terms import Term

_PARTITIONS_PER_SHARD = 2


@dataclass(frozen=True)
class Partition:
    """The ``quads`` to assess, and the ``nodes`` whose results this partition reports."""

    quads: Quads
    nodes: set[Term]


@dataclass(frozen=True)
class _ShuffleBlock:
    """What one block sends to one partition, with the keys of the context that it looks up."""

    block: TripleBlock
    nodes: list[Term]
    context_keys: IntArray


@dataclass(frozen=True)
class _ContextBlock:
    """One block's triples that are looked up as context, and the component key of each triple."""

    block: TripleBlock
    component_keys: IntArray


def split_into_partitions(
    executor: Executor,
    blocks: PartitionedCollection[TripleBlock],
    graph_summary: GraphSummary,
    partition_count: int,
) -> tuple[PartitionedCollection[Partition], list[str]]:
    """Return ``partition_count`` partitions, and the files that contribute to none."""
    index = ShardedIndex(executor, -(-partition_count // _PARTITIONS_PER_SHARD))
    fragments = executor.persist(blocks.map(partial(_build_fragment, graph_summary)))
    keys = index.assign_keys(fragments.map(attrgetter("terms")))
    keys = index.find_components(keys, fragments.map(attrgetter("aliases")))
    classes = find_subclasses(executor.gather(fragments.map(Fragment.list_hierarchy, keys)))
    features = index.reduce_bits(
        keys, fragments.map(partial(Fragment.compute_features, subclasses=classes), keys)
    )
    features = index.reduce_bits(keys, fragments.map(Fragment.add_pointer_features, features))
    for _ in range(graph_summary.citation_round_count):
        features = index.reduce_bits(keys, fragments.map(Fragment.add_citation_features, features))
    links = executor.persist(fragments.map(Fragment.build_links, features))
    components = index.find_components(keys, links.map(attrgetter("joins")))
    is_context = index.reduce_bits(components, links.map(_flag_context, components))

    origins = blocks.map(attrgetter("origins"))
    payloads = fragments.map(_build_payload, links, origins)
    outgoing = payloads.map(partial(_route_triples, partition_count), links, components)
    incoming = executor.shuffle(outgoing, partition_count)
    contexts = executor.persist(payloads.map(_select_context, links, components, is_context))
    context_edges = executor.persist(links.map(_list_context_edges, components, is_context))
    context_edges = executor.persist(PartitionedCollection(1, partial(_merge_edges, context_edges)))
    read_files, used_files = zip(*executor.gather(origins.map(_list_files, links)), strict=True)
    unused_files = sorted(set().union(*read_files).difference(*used_files))
    build_partition = partial(_build_partition, contexts, context_edges, graph_summary.prefixes)
    return incoming.map(build_partition), unused_files


def _build_fragment(graph_summary: GraphSummary, block: TripleBlock) -> Fragment:
    return Fragment(block.append_to(Quads()), graph_summary)


def _flag_context(links: FragmentLinks, components: IntArray) -> IntArray:
    """Flag the nodes that another component looks up, shape (node_count, 1)."""
    flags = np.zeros((len(components), 1), np.int64)
    sources, targets = links.lookups.T
    flags[targets[components[sources] != components[targets]]] = flags[ROOT] = 1
    return flags


def _build_payload(fragment: Fragment, links: FragmentLinks, origins: RowOrigins) -> TripleBlock:
    return TripleBlock(fragment.terms, links.triples, origins.select_rows(links.rows))


def _route_triples(
    partition_count: int, payload: TripleBlock, links: FragmentLinks, components: IntArray
) -> Iterable[_ShuffleBlock]:
    """Yield what ``payload`` sends to each partition."""
    partition_indices = assign_buckets(partition_count, components)
    sources, targets = links.lookups.T
    order = np.argsort(links.rows, kind="stable")
    for rows, nodes, context_keys in zip(
        split_by_bucket(partition_count, order, partition_indices[links.owners[order]]),
        split_by_bucket(partition_count, links.nodes, partition_indices[links.nodes]),
        split_by_bucket(partition_count, components[targets], partition_indices[sources]),
        strict=True,
    ):
        terms = list(map(payload.terms.__getitem__, nodes.tolist()))
        all_context_keys = np.union1d(context_keys, components[ROOT])
        yield _ShuffleBlock(payload.select_rows(rows), terms, all_context_keys)


def _select_context(
    payload: TripleBlock, links: FragmentLinks, components: IntArray, is_context: IntArray
) -> _ContextBlock:
    rows = np.flatnonzero(is_context[links.owners, 0])
    return _ContextBlock(payload.select_rows(rows), components[links.owners[rows]])


def _list_context_edges(
    links: FragmentLinks, components: IntArray, is_context: IntArray
) -> IntArray:
    """Return the pairs of a context component and a component that it looks up in turn."""
    return deduplicate_edges(components[links.lookups[is_context[links.lookups[:, 0], 0] > 0]])


def _merge_edges(edges: PartitionedCollection[IntArray], _: int) -> IntArray:
    return deduplicate_edges(np.concatenate(list(edges)))


def _list_files(origins: RowOrigins, links: FragmentLinks) -> tuple[set[str], set[str]]:
    """Return the files with a triple in this block, and those with a triple that is assessed."""
    read_names = origins.select_rows(np.arange(len(origins.indices))).names
    return set(filter(None, read_names)), set(filter(None, origins.select_rows(links.rows).names))


def _build_partition(
    contexts: PartitionedCollection[_ContextBlock],
    context_edges: PartitionedCollection[IntArray],
    prefixes: Mapping[str, str],
    incoming: list[_ShuffleBlock],
) -> Partition:
    quads = Quads()
    quads.prefixes = dict(prefixes)
    for item in incoming:
        item.block.append_to(quads)
    direct_keys = np.unique(np.concatenate([item.context_keys for item in incoming]))
    context_keys = _find_reachable_keys(direct_keys, context_edges.compute_item(0))
    for context in contexts:
        rows = np.flatnonzero(np.isin(context.component_keys, context_keys))
        context.block.select_rows(rows).append_to(quads)
    return Partition(quads, {node for item in incoming for node in item.nodes})


def _find_reachable_keys(starts: IntArray, edges: IntArray) -> IntArray:
    successors: dict[int, list[int]] = {}
    for source, target in edges.tolist():
        successors.setdefault(source, []).append(target)
    return np.fromiter(find_reachable(starts.tolist(), successors), np.int64)
