"""Aggregate per-node values across blocks. Each key hashes to one shard, which all blocks query."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import IntArray
from prov_belief.quads import Quads
from prov_belief.stores.cluster.execution import Executor, PartitionedCollection, make_collection
from prov_belief.terms import Term

Array = NDArray[Any]
IdCollection = PartitionedCollection[IntArray]


@dataclass(frozen=True)
class ShardedIndex:
    """Each method takes one array per block, and returns one with a result for each row."""

    executor: Executor
    shard_count: int

    def assign_keys(self, terms: PartitionedCollection[list[Term]]) -> IdCollection:
        """Return an integer key for each term, unique to it and the same in every block."""
        shard_indices = self.executor.persist(terms.map(partial(_hash_terms, self.shard_count)))
        return self._query_shards(
            terms.map(partial(np.array, dtype=object)),
            shard_indices,
            partial(_intern_terms, self.shard_count),
            make_collection(range(self.shard_count)),
        )

    def reduce_bits(self, keys: IdCollection, bits: IdCollection) -> IdCollection:
        """Return for each row of ``bits`` the bitwise OR of all rows with the same key."""
        queries = keys.map(_prepend_keys, bits)
        return self._query_shards(queries, self._assign_shards(keys), _reduce_bits_by_key)

    def find_components(self, keys: IdCollection, edges: IdCollection) -> IdCollection:
        """Return one key per connected component; ``edges`` are pairs of indices into ``keys``.

        Each round contracts the graph towards random representatives, so even a long chain that is
        scattered over the blocks takes a logarithmic number of rounds.
        """
        for seed in count():
            with self.executor.use_temporary_scratch() as executor:
                key_pairs = executor.persist(keys.map(partial(_compress_edges, seed), edges))
                if not any(executor.gather(key_pairs.map(len))):
                    break
                outgoing = key_pairs.map(partial(_route_edges, self.shard_count))
                incoming = executor.shuffle(outgoing, self.shard_count).map(np.concatenate)
                representatives = incoming.map(partial(_find_representatives, seed))
                keys = self._query_shards(
                    keys, self._assign_shards(keys), _replace_keys, representatives
                )
        return keys

    def _assign_shards(self, keys: IdCollection) -> IdCollection:
        return keys.map(partial(assign_buckets, self.shard_count))

    def _query_shards(
        self,
        queries: PartitionedCollection[Array],
        shard_indices: IdCollection,
        answer: Callable[..., IntArray],
        *shard_data: PartitionedCollection[Any],
    ) -> IdCollection:
        """Send each query row to its shard, which calls ``answer(rows, *its shard_data)``."""
        with self.executor.use_temporary_scratch() as executor:
            outgoing = queries.map(partial(split_by_bucket, self.shard_count), shard_indices)
            incoming = executor.shuffle(outgoing, self.shard_count)
            replies = incoming.map(partial(_answer_queries, answer), *shard_data)
            answers = executor.shuffle(replies, queries.size).map(_restore_order, shard_indices)
            return self.executor.persist(answers)


def assign_buckets(bucket_count: int, keys: IntArray) -> IntArray:
    """Hash ``keys`` uniformly to indices below ``bucket_count``."""
    return (_hash_keys(keys, -1) % np.uint64(bucket_count)).astype(np.int64)


def split_by_bucket(bucket_count: int, rows: Array, buckets: IntArray) -> list[Array]:
    """Return the ``rows`` of each bucket in their order; ``buckets`` has one index per row."""
    ends = np.cumsum(np.bincount(buckets, minlength=bucket_count))
    return np.split(rows[np.argsort(buckets, kind="stable")], ends[:-1])


def deduplicate_edges(edges: IntArray) -> IntArray:
    """Return ``edges``, shape (n, 2), without duplicates and self-loops."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    edges = edges[np.lexsort(edges.T)]
    is_distinct = np.ones(len(edges), np.bool_)
    is_distinct[1:] = (edges[1:] != edges[:-1]).any(axis=1)
    return np.asarray(edges[is_distinct])


def _hash_keys(keys: IntArray, seed: int) -> NDArray[np.uint64]:
    """Apply SplitMix64, which permutes the 64-bit integers differently for each ``seed``."""
    bits = keys.astype(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits


def _hash_terms(shard_count: int, terms: Sequence[Term]) -> IntArray:
    # The built-in hash differs between processes.
    hashes = (crc32(term.encode(errors="replace")) for term in terms)
    return np.fromiter(hashes, np.int64) % shard_count


def _answer_queries(
    answer: Callable[..., IntArray], queries: list[Array], *shard_data: object
) -> Iterable[IntArray]:
    answers = answer(np.concatenate(queries), *shard_data)
    return np.split(answers, np.cumsum([*map(len, queries)])[:-1])


def _restore_order(replies: list[IntArray], shard_indices: IntArray) -> IntArray:
    answers_by_shard = np.concatenate(replies)
    answers = np.empty_like(answers_by_shard)
    answers[np.argsort(shard_indices, kind="stable")] = answers_by_shard
    return answers


def _intern_terms(shard_count: int, terms: Array, shard_index: int) -> IntArray:
    return Quads().intern(terms).astype(np.int64) * shard_count + shard_index


def _prepend_keys(keys: IntArray, bits: IntArray) -> IntArray:
    return np.column_stack((keys, bits))


def _reduce_bits_by_key(rows: IntArray) -> IntArray:
    keys, key_indices = np.unique(rows[:, 0], return_inverse=True)
    bits = np.zeros((len(keys), rows.shape[1] - 1), np.int64)
    np.bitwise_or.at(bits, key_indices, rows[:, 1:])
    return bits[key_indices]


def _compress_edges(seed: int, keys: IntArray, edges: IntArray) -> IntArray:
    """Return a spanning forest of one block's ``edges``, as pairs of keys."""
    key_pairs = keys[edges]
    key_pairs = key_pairs[key_pairs[:, 0] != key_pairs[:, 1]]
    return deduplicate_edges(np.column_stack(_find_representatives(seed, key_pairs)))


def _route_edges(shard_count: int, edges: IntArray) -> Iterable[IntArray]:
    """Return the edges for each shard; an edge goes to the shards of both its ends."""
    directed_edges = np.concatenate((edges, edges[:, ::-1]))
    shard_indices = assign_buckets(shard_count, directed_edges[:, 0])
    return split_by_bucket(shard_count, directed_edges, shard_indices)


def _find_representatives(seed: int, edges: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted keys in ``edges``, and the key with the least hash in each's component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, ends = np.unique(edges.ravel(), return_inverse=True)
    if not len(keys):
        return keys, keys
    graph = coo_array((np.ones(len(edges)), (ends[::2], ends[1::2])), shape=(len(keys),) * 2)
    _, labels = connected_components(graph, directed=False)
    order = np.argsort(_hash_keys(keys, seed))
    _, first_indices = np.unique(labels[order], return_index=True)
    return keys, keys[order[first_indices]][labels]


def _replace_keys(keys: IntArray, mapping: tuple[IntArray, IntArray]) -> IntArray:
    members, representatives = mapping
    new_keys, is_member = keys.copy(), np.isin(keys, members)
    new_keys[is_member] = representatives[np.searchsorted(members, keys[is_member])]
    return new_keys
