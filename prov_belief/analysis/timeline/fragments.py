"""Compiles a *fragment* for each cluster at each cut-off at which that cluster changes."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.reweighting import iter_batches
from prov_belief.analysis.timeline.clusters import Clusters
from prov_belief.analysis.timeline.histories import RevisionChains
from prov_belief.analysis.timeline.periods import Period
from prov_belief.analysis.timeline.pruning import (
    find_statement_expiries,
    mark_redundant_clusters,
    mark_redundant_mirrors,
    mark_repetitions,
)
from prov_belief.graph.arrays import BoolArray, IntArray, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, mark_run_starts
from prov_belief.graph.relation import Relation
from prov_belief.inference import Status, posteriors
from prov_belief.instants import UNDATED
from prov_belief.network import CompiledNetwork

_MIN_CHAIN_FRAGMENT_COST = 2_000
"""Limits a batch to about 50 fragments of a chain, whose versions expire only between batches."""


class NotSeparableError(Exception):
    """The evidence is not a product of one factor for each cluster and claim variable."""


class CopyConflictError(NotSeparableError):
    """A copy may be impossible given its original, so both must be in one cluster."""


class Fragments(NamedTuple):
    """A batch of fragments, in scenarios of ``network``. No two of them share an instance.

    Attributes:
        is_owned: For each group, whether it is in its fragment's cluster, not only read by it.
        spans: Three rows with a column for each instance: the index of the first cut-off at which
            it applies, that of the first at which it no longer does, and its observation time. That
            is ``UNDATED`` without a half-life, and after the period for an undated observation.
    """

    network: CompiledNetwork
    is_owned: BoolArray
    spans: IntArray


def iter_fragments(
    period: Period, clusters: Clusters, skipped_labels: Sequence[int]
) -> Iterator[Fragments]:
    """Yield the fragments of ``period``, except those of the clusters ``skipped_labels``.

    Raises:
        NotSeparableError: A fragment is invalid, or observed one claim at several times.
    """
    tables, scope, labels = period.tables, period.scope, clusters.labels
    reports, cutoff_count = scope.statement_entities, len(period.cutoffs)
    withdrawn = tables.withdrawn.array[labels[tables.withdrawn.array] != MISSING]
    withdrawal_starts = period.find_first_cutoffs(tables.times.withdrawn[withdrawn])
    report_starts = period.find_first_cutoffs(tables.times.generated[reports])
    withdrawals = Relation.from_columns(labels[withdrawn], withdrawal_starts)
    expiries = find_statement_expiries(period, clusters)
    is_expiring = expiries < cutoff_count
    chains = RevisionChains(period)
    is_compiled = ~mark_redundant_mirrors(period)
    is_new = is_compiled & ~mark_repetitions(period, clusters, expiries)
    is_new &= ~chains.mark_repetitions(labels)[reports]
    versions = Relation.from_columns(labels[reports[is_new]], report_starts[is_new]) | withdrawals
    versions |= Relation.from_columns(labels[reports[is_expiring]], expiries[is_expiring])
    owners, starts = versions.subjects, versions.objects
    stops = np.roll(np.where(mark_run_starts(owners), cutoff_count, starts), -1)
    is_required = (stops < cutoff_count) | ~mark_redundant_clusters(period, clusters)[owners]
    is_required &= ~np.isin(owners, skipped_labels)
    owners, starts, stops = owners[is_required], starts[is_required], stops[is_required]

    def count_withdrawals(cluster_labels: IntArray, indices: IntArray) -> IntArray:
        """Return at how many cut-offs up to ``indices`` each cluster had a withdrawal."""
        pairs = withdrawals.subjects * cutoff_count + withdrawals.objects
        bases = cluster_labels * cutoff_count
        return pairs.searchsorted(bases + indices, "right") - pairs.searchsorted(bases)

    # A compiler has one set of withdrawn entities, so it serves the n-th set of every cluster.
    levels = count_withdrawals(owners, starts)
    withdrawal_levels = count_withdrawals(labels[withdrawn], withdrawal_starts)
    positions = clusters.reports.compose(
        Relation.from_columns(reports[is_compiled], is_compiled.nonzero()[0])
    )
    # Each statement of a cluster counts in a range of its versions.
    keys, shifts = owners * (cutoff_count + 1) + starts, positions.subjects * (cutoff_count + 1)
    is_own = labels[reports[positions.objects]] == positions.subjects
    firsts = keys.searchsorted(shifts + report_starts[positions.objects])
    ends = keys.searchsorted(shifts + np.where(is_own, expiries[positions.objects], cutoff_count))
    ends = np.maximum(firsts, ends)
    entities = reports[positions.objects]
    chain_ends = keys.searchsorted(shifts + chains.expiries[entities]).clip(firsts, ends)
    started, ended = (np.bincount(i, minlength=len(keys) + 1) for i in (firsts, chain_ends))
    sizes = (started - ended).cumsum()[:-1]
    expiring = (chains.expiries < cutoff_count).nonzero()[0]
    sizes += _MIN_CHAIN_FRAGMENT_COST * np.isin(owners, labels[expiring])
    statement_rows = scope.statement_rows.values[positions.objects]
    topics = _list_topics(period, clusters)
    for level in np.unique(levels).tolist():
        compiler = period.create_compiler(withdrawn[withdrawal_levels <= level])
        indices = (levels == level).nonzero()[0]
        numbers = _assign_scenarios(topics.take_rows(owners[indices]), scope.instance_count)
        costs = np.bincount(numbers, sizes[indices]).astype(np.int64) + period.fragment_cost
        versions_by_scenario = Csr.from_pairs(numbers, indices, len(costs))
        for selected in iter_batches(np.arange(len(costs)), costs):
            members = versions_by_scenario.take_rows(selected)
            order = members.values.argsort()
            batch, scenarios = members.values[order], members.row_indices[order]
            offsets = batch.searchsorted(firsts)
            counts = batch.searchsorted(ends) - offsets
            batch_compiler = compiler
            if len(expiring):
                # A cluster with no fragment in the batch keeps its versions, which others may read.
                first_starts = np.full(clusters.cluster_count, MISSING)
                present, first_indices = np.unique(owners[batch], return_index=True)
                first_starts[present] = starts[batch[first_indices]]
                is_expired = chains.expiries <= first_starts[labels]
                counts[is_expired[entities]] = 0
                last_index = int(starts[batch].max())
                batch_compiler = chains.contract_chains(compiler, is_expired, last_index)
            statements = Relation.from_columns(
                scenarios[concatenate_ranges(offsets, counts)], statement_rows.repeat(counts)
            )
            network = period.compile_fragments(statements.to_csr(len(selected)), batch_compiler)
            groups, used = network.groups, topics.take_rows(owners[batch])
            # An instance that no fragment uses has no groups, so any version serves for it.
            indices_by_instance = np.full(network.scope.instance_count, batch[0])
            instances = scenarios[used.row_indices] * scope.instance_count + used.values
            indices_by_instance[instances] = batch[used.row_indices]
            group_owners = owners[indices_by_instance[groups.instances]]
            is_member = labels[groups.members.entities] == group_owners[groups.members.groups]
            is_owned = build_mask(groups.members.groups[is_member], len(groups))
            _validate_fragments(period, network, is_owned)
            times = _find_observation_times(network, is_owned)
            spans = np.array((starts[indices_by_instance], stops[indices_by_instance], times))
            yield Fragments(network, is_owned, spans)


def _list_topics(period: Period, clusters: Clusters) -> Csr:
    """Return for each cluster the instances of ``period.scope`` on which it can have a group."""
    count, nodes = clusters.cluster_count, period.entities.array
    if period.scope.instance_count == 1:
        return Csr(np.arange(count + 1), np.zeros(count, np.int64))
    instances, entities = period.compiler.topics.origins.join(period.scope.variables)
    members = clusters.reports | Relation.from_columns(clusters.labels[nodes], nodes)
    return members.compose(Relation.from_columns(entities, instances)).to_csr(count)


def _assign_scenarios(instances: Csr, instance_count: int) -> IntArray:
    """Give each fragment the first scenario in which no earlier one uses any of its ``instances``.

    A scenario has all linked claims, so one for each fragment would cost claims times reports.
    """
    if instance_count == 1:
        return np.arange(instances.row_count)
    masks, scenarios = [0] * instance_count, []
    for row in map(instances.get, range(instances.row_count)):
        used = reduce(or_, (masks[instance] for instance in row), 0)
        bit = ~used & (used + 1)
        for instance in row:
            masks[instance] |= bit
        scenarios.append(bit.bit_length() - 1)
    return np.array(scenarios, np.int64)


def _validate_fragments(period: Period, network: CompiledNetwork, is_owned: BoolArray) -> None:
    probes = network.probes.variables
    if len(probes) and not is_owned.all():
        raise CopyConflictError
    has_failed = posteriors(network.dag, probes, period.settings).status != Status.EXACT
    if network.mark_failed_scenarios(has_failed).any():
        raise NotSeparableError


def _find_observation_times(network: CompiledNetwork, is_owned: BoolArray) -> IntArray:
    """Return the one time at which the groups with ``is_owned`` observe each instance."""
    scope, groups, times = network.scope, network.groups, network.observation_times
    if times is None:
        return np.full(scope.instance_count, UNDATED)
    is_observing, ages = groups.input_counts == 0, times.ages.copy()
    if network.partial:
        is_observing[network.partial.groups] = True
        ages[network.partial.groups] = times.observer_ages[network.partial.groups]
    is_observing &= is_owned & ~groups.is_void
    has_half_life, variables = scope.claims.has_half_life[scope.variables], network.claims.variables
    # The effect of a changing claim has another state at each time.
    is_effect = network.dag.mark_descendants(variables[has_half_life])[variables] & ~has_half_life
    if is_effect[groups.instances[is_observing]].any():
        raise NotSeparableError
    is_observing &= has_half_life[groups.instances]
    instances, ages = groups.instances[is_observing], ages[is_observing]
    instance_ages = np.zeros(scope.instance_count, np.int64)
    instance_ages[instances] = ages
    if (instance_ages[instances] != ages).any():
        raise NotSeparableError
    return np.where(has_half_life, times.belief_times - instance_ages, UNDATED)
