"""Shares what does not depend on the claim: a deep lineage behind reports of many claims.

If a claim's network meets a topicless lineage only at one entity, that lineage is one channel from
the claim to that entity. The credibility network has already computed the channel.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.graph.traversal import label_connected_components, list_reachable
from prov_belief.network.circuit import Circuit
from prov_belief.network.cpts import Channel
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.anonymity import Anonymity
from prov_belief.network.passes.correlated_errors import (
    REGIME_PROBABILITIES,
    SourceTables,
    arrange_regime_table,
)
from prov_belief.network.passes.groups import connect_by_keys, list_merge_keys
from prov_belief.network.passes.inputs import Rows
from prov_belief.network.passes.topics import TopicIndex
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.provenance import ProvenanceTables, Role

# A shallower lineage costs less to compile for each claim than to analyze.
MIN_SHARED_DEPTH = 16


@dataclass(frozen=True, eq=False)
class SharedLineage:
    """The lineages that can be replaced with a channel.

    Attributes:
        is_shared: For each SCC of the lineage, whether it can stand for all its ancestors.
        channels: P(SCC = s | regime r, claim = c) at ``[scc, r, c, s]``. The regimes are those of
            ``REGIME_PROBABILITIES``; there is just one if no source has the built-in accuracy.
        is_topicless: For each node, whether it has no topic.
    """

    tables: ProvenanceTables
    is_shared: BoolArray
    channels: FloatArray
    is_topicless: BoolArray

    def find_overlapping_instances(self, rows: Rows, may_share: BoolArray) -> IntArray:
        """Return the instances whose other rows may depend on the lineage behind a shared row."""
        indices = may_share[rows.instances].nonzero()[0]
        instances, sccs = rows.instances[indices], rows.sccs[indices]
        numbers, _ = factorize(instances, self._clusters[sccs])
        return instances[self.is_shared[sccs] & (np.bincount(numbers)[numbers] > 1)]

    def replace_tables(
        self, circuit: Circuit, tables: GroupTables, groups: IntArray, sccs: IntArray
    ) -> GroupTables:
        """Return ``tables`` with the channel of each of ``sccs`` for that of ``groups``."""
        numbers, firsts = factorize(sccs)
        regimes = self.channels[sccs[firsts]]
        weights = REGIME_PROBABILITIES[: regimes.shape[1]]
        rows = np.average(regimes, 1, weights).reshape(-1, 4).tolist()
        channels = [Channel.from_yes_no(circuit.add_constants(row)) for row in rows]
        indices = tables.channel_indices.copy()
        indices[tables.components.values[tables.components.offsets[groups]]] = (
            len(tables.channels) + numbers
        )
        return replace(tables, channel_indices=indices, channels=[*tables.channels, *channels])

    def add_regime_tables(
        self,
        builder: DagBuilder,
        tables: SourceTables,
        groups: IntArray,
        sccs: IntArray,
        claim_variables: IntArray,
    ) -> SourceTables:
        """Return ``tables``, in which each of ``groups`` reads its claim and its latent."""
        numbers, firsts = factorize(sccs)
        added = [
            builder.add_table(builder.circuit.add_constants(entries.ravel().tolist()), 2)
            for entries in map(arrange_regime_table, self.channels[sccs[firsts]])
        ]
        indices, latents = tables.tables.copy(), tables.parents
        indices[groups] = np.array(added)[numbers]
        parents = Csr.from_pairs(
            np.concatenate((groups, latents.row_indices)),
            np.concatenate((claim_variables, latents.values)),
            len(indices),
        )
        return SourceTables(indices, parents)

    @cached_property
    def is_correlated(self) -> BoolArray:
        """Whether the channel of each SCC depends on the regime."""
        is_different: BoolArray = (self.channels != self.channels[:, :1]).any(axis=(1, 2, 3))
        return is_different

    def count_sources(self, sccs: IntArray) -> IntArray:
        """Return the number of first-hand groups behind each of the shared ``sccs``."""
        lineage = self.tables.lineage
        numbers, firsts = factorize(entities := self._chain_starts[self._heads[sccs]])
        starts = Csr(np.arange(len(firsts) + 1), entities[firsts])
        reached = list_reachable(lineage.graph.upstream, starts)
        sources = reached.filter_values(lineage.sources.mark_members(reached.values))
        indices, owners = np.arange(len(sources.values)), sources.row_indices
        leaders = connect_by_keys(list_merge_keys(self.tables, indices, sources.values), owners)
        return np.bincount(owners[leaders == indices])[numbers]

    @property
    def _heads(self) -> IntArray:
        return self.tables.lineage.condensation.heads

    @cached_property
    def _chain_starts(self) -> IntArray:
        """For each shared entity, its nearest ancestor or itself that has not exactly one input."""
        graph = self.tables.lineage.graph
        entities = self._heads[self.is_shared]
        entities = entities[graph.input_sets.lengths[graph.input_set_ids[entities]] == 1]
        starts = np.arange(graph.vertex_count)
        starts[entities] = graph.input_sets.values[
            graph.input_sets.offsets[graph.input_set_ids[entities]]
        ]
        while ((jumped := starts[starts[entities]]) != starts[entities]).any():
            starts[entities] = jumped
        return starts

    @cached_property
    def _clusters(self) -> IntArray:
        """The connected component of each SCC, through topicless edges and merge keys."""
        lineage = self.tables.lineage
        upstream, sources = lineage.graph.upstream, lineage.sources.array
        consumers, inputs = upstream.row_indices, upstream.values
        entities = lineage.entities.array[self.is_topicless[lineage.entities.array]]
        is_read = build_mask(upstream.take_rows(entities).values, upstream.row_count)
        is_read[entities] = True
        keys = list_merge_keys(self.tables, sources, sources)
        labels = label_connected_components(
            np.concatenate(
                (
                    consumers[is_read[consumers]],
                    keys.subjects,
                    self._heads[lineage.condensation.scc_indices[sources]],
                )
            ),
            np.concatenate(
                (inputs[is_read[consumers]], keys.objects + upstream.row_count, sources)
            ),
            upstream.row_count + len(self.tables.nodes),
        )
        return labels[self._heads]


def find_shared_lineage(
    tables: ProvenanceTables,
    topics: TopicIndex,
    anonymity: Anonymity,
    infer_channels: Callable[[], FloatArray],
) -> SharedLineage | None:
    """Return the deep lineages to which no claim-dependent rule applies, or None if there are none.

    Args:
        infer_channels: Returns ``SharedLineage.channels``, with NaN where it is not known exactly.
            It is called only if a lineage is deep enough to share.
    """
    lineage, sccs = tables.lineage, tables.lineage.condensation
    if len(tables.claims.components) < 2 or sccs.input_sets.row_count < MIN_SHARED_DEPTH - 1:
        return None
    # What a partly first-hand step adds depends on whether its producer has other reports.
    if lineage.partly_first_hand:
        return None
    is_topicless = topics.sole_topics == MISSING
    heads = sccs.heads
    is_shared = is_topicless[heads] & (
        lineage.compute_depths(np.ones(len(heads), np.int64)) >= MIN_SHARED_DEPTH
    )
    if not is_shared.any():
        return None
    alias_targets = lineage.graph.input_sets.take_rows(
        lineage.graph.input_set_ids[lineage.aliases.array]
    )
    special = (
        heads[sccs.members.lengths > 1],
        lineage.entities.select_members(anonymity.is_anonymous.nonzero()[0]),
        lineage.alternate_groups.subjects,
        alias_targets.values,
        tables.withdrawn.array,
        _find_zero_trust_entities(tables),
    )
    is_shared &= ~lineage.graph.mark_descendants(np.concatenate(special))[heads]
    channels = infer_channels()
    is_shared &= ~np.isnan(channels[:, 0, 0, 0])
    return SharedLineage(tables, is_shared, channels, is_topicless) if is_shared.any() else None


def _find_zero_trust_entities(tables: ProvenanceTables) -> IntArray:
    """Return the entities with trust 0, which ``SharedLineage.count_sources`` would count."""
    lineage, entities = tables.lineage, tables.lineage.entities.array
    if not tables.ratings.has_property("trust"):
        return entities[:0]
    is_source = lineage.sources.mark_members(entities)
    roles = np.where(is_source, Role.SOURCE, lineage.get_step_roles(entities))
    column = tables.ratings.get_column(entities, roles)
    return entities[column.mark_rows(lambda rating: rating.has_zero_trust)]
