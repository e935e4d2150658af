"""The belief without a report, from compiling only the cluster of entities around it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.clusters import ClusterPartition, partition_entities
from prov_belief.analysis.reweighting import (
    count_joint_states,
    infer_joints,
    iter_batches,
    mark_small_boundaries,
    reweight_posterior,
)
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING
from prov_belief.graph.relation import Relation
from prov_belief.inference import Dag, Status, posteriors
from prov_belief.inference.editing import add_table_entries
from prov_belief.network import CompiledNetwork, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.network.compiled import NetworkStructure
from prov_belief.network.passes.correlated_errors import mark_correlated_candidates
from prov_belief.network.scope import KEY_STRIDE

_MAX_CLUSTER_FRACTION = 0.5


class _Subnetwork(NamedTuple):
    """A cluster with the observed hubs that it reads, or some with the reports that they copy.

    Attributes:
        rows: The ascending rows of their statements, and those of ``_add_hub_readers``.
        instances: The claim instances that the cluster is read on.
        latent_hubs: The other hubs that it reads. With any hub there is just one instance.
        size: The number of its members in the whole network.
    """

    rows: Sequence[int]
    instances: Sequence[int]
    latent_hubs: Sequence[int]
    size: int


def reweight_clusters(target: TargetAnalysis, reports: IntArray, use_hubs: bool) -> FloatArray:
    """Return the log-odds without each of ``reports``; NaN where its cluster does not suffice."""
    clusters = partition_entities(target, use_hubs)
    if use_hubs:
        labels = clusters.labels[reports].tolist()
        subnetworks = _find_hub_subnetworks(target, clusters, set(labels))
        subnetworks |= _drop_unread_hubs(target, reports, labels, subnetworks)
        subnetworks |= _add_hub_readers(target, clusters.labels, subnetworks)
    else:
        labels, subnetworks = _find_copy_subnetworks(target, clusters, reports)
    log_odds = np.full(len(reports), np.nan)
    indices = np.array([i for i, label in enumerate(labels) if label in subnetworks], np.int64)
    selected = [subnetworks[labels[index]] for index in indices.tolist()]
    boundaries = _list_boundaries(target, target.network, selected, [0] * len(selected))
    eligible = mark_small_boundaries(target.network.dag, boundaries).nonzero()[0]
    sizes = np.array([subnetwork.size for subnetwork in selected], np.int64)
    for batch in iter_batches(eligible, sizes[eligible]):
        batch_labels = np.array(labels)[indices[batch]]
        _, firsts, numbers = np.unique(batch_labels, return_index=True, return_inverse=True)
        scenarios = [selected[index] for index in np.append(batch, batch[firsts]).tolist()]
        excluded = np.append(reports[indices[batch]], np.full(len(firsts), MISSING))
        offsets, logs = _infer_boundaries(target, scenarios, excluded)
        before = concatenate_ranges(offsets[len(batch) + numbers], np.diff(offsets)[: len(batch)])
        log_odds[indices[batch]] = reweight_posterior(
            target, boundaries.take_rows(batch), logs[before], logs[: offsets[len(batch)]]
        )
    return log_odds


def _drop_unread_hubs(
    target: TargetAnalysis,
    reports: IntArray,
    labels: Sequence[int],
    subnetworks: Mapping[int, _Subnetwork],
) -> dict[int, _Subnetwork]:
    """Return the subnetworks with several latent hubs, less the hubs that only void groups read.

    Most reports of a prolific author are superseded, with or without any one of ``reports``.
    """
    wide = {label: s for label, s in subnetworks.items() if len(s.latent_hubs) > 1}
    scenarios = [pair for pair in zip(labels, reports.tolist(), strict=True) if pair[0] in wide]
    scenarios += ((label, MISSING) for label in wide)
    scenario_labels, excluded = np.array(scenarios, np.int64).reshape(-1, 2).T
    sizes = np.array([wide[label].size for label, _ in scenarios], np.int64)
    unread_counts: Counter[tuple[int, int]] = Counter()
    for batch in iter_batches(np.arange(len(scenarios)), sizes):
        selected = [wide[label] for label in scenario_labels[batch].tolist()]
        groups = _compile_subnetworks(target, selected, excluded[batch]).groups
        inputs = groups.inputs.values[~groups.is_void[groups.inputs.row_indices]]
        is_unread = ~np.isin(groups.members.groups, inputs)
        members = groups.members.take_members(is_unread.nonzero()[0])
        indices = groups.instances[members.groups] // target.network.scope.instance_count
        owners = scenario_labels[batch][indices]
        unread_counts.update(zip(owners.tolist(), members.entities.tolist(), strict=True))
    # A hub that leaves a scenario may change the table of its group, and so stays in the boundary.
    counts = Counter(scenario_labels.tolist())
    return {
        label: s._replace(
            latent_hubs=[h for h in s.latent_hubs if unread_counts[label, h] != counts[label]]
        )
        for label, s in wide.items()
    }


def _add_hub_readers(
    target: TargetAnalysis, labels: IntArray, subnetworks: Mapping[int, _Subnetwork]
) -> dict[int, _Subnetwork]:
    """Return the subnetworks with latent hubs, plus a report from another cluster on each hub.

    That report keeps the hub in a scenario that has lost its own reader. Its likelihood is the same
    before and after the change, and cancels.
    """
    scope, tables = target.network.scope, target.compiler.tables
    graph, revision = tables.lineage.graph, tables.relations.revision
    # These may depend on more than their input, or lose it.
    irregular = IndexSet(
        tables.lineage.irregular_entities.array, revision.subjects, revision.objects
    )
    set_ids = graph.input_set_ids[scope.statement_entities]
    set_ids[irregular.mark_members(scope.statement_entities)] = MISSING
    positions = (np.append(graph.input_sets.lengths, 0)[set_ids] == 1).nonzero()[0]
    inputs = graph.input_sets.take_rows(set_ids[positions]).values
    rows_by_hub: dict[int, dict[int, int]] = {}
    for key, label, row in zip(
        (scope.statement_instances[positions] * KEY_STRIDE + inputs).tolist(),
        labels[scope.statement_entities[positions]].tolist(),
        scope.statement_rows.values[positions].tolist(),
        strict=True,
    ):
        rows_by_hub.setdefault(key, {})[label] = row

    def list_rows(label: int, subnetwork: _Subnetwork) -> list[int]:
        rows = set(subnetwork.rows)
        for hub in subnetwork.latent_hubs:
            readers = rows_by_hub.get(subnetwork.instances[0] * KEY_STRIDE + hub, {})
            rows.update(islice((row for other, row in readers.items() if other != label), 1))
        return sorted(rows)

    return {
        label: s._replace(rows=list_rows(label, s))
        for label, s in subnetworks.items()
        if s.latent_hubs
    }


def _compile_subnetworks(
    target: TargetAnalysis, subnetworks: Sequence[_Subnetwork], excluded: IntArray
) -> NetworkStructure:
    """Compile a scenario for each of ``subnetworks``, without its ``excluded`` report."""
    whole, rows = target.network.scope, Csr.from_lists([s.rows for s in subnetworks])
    rows = rows.filter_values(whole.statements.entities[rows.values] != excluded[rows.row_indices])
    scope = Scope(whole.claims, whole.statements, whole.components.repeat(len(excluded)), rows)
    with target.discard_notes():
        return target.compiler.compile_structure(scope)


def _infer_boundaries(
    target: TargetAnalysis, subnetworks: Sequence[_Subnetwork], excluded: IntArray
) -> tuple[IntArray, FloatArray]:
    """Return ``infer_joints`` for each boundary, without that subnetwork's ``excluded`` report."""
    structure = _compile_subnetworks(target, subnetworks, excluded)
    scope = structure.scope
    with target.discard_notes():
        network = assemble_network(
            structure, target.compiler.domain, keep_copies=False, is_fragment=True
        )
    is_shared = np.tile(target.network.latent_variables != MISSING, len(excluded))
    dag = _make_uniform(network.dag, network.latent_variables[is_shared])
    dag = dag.without_evidence(network.claims.variables)
    first_instances = scope.instance_offsets[:-1].tolist()
    boundaries = _list_boundaries(target, network, subnetworks, first_instances)
    probes = posteriors(dag, network.probes.variables, target.settings)
    has_failed = network.mark_failed_scenarios(probes.status != Status.EXACT)

    # The boundary must have distinct variables, and account for every instance with a group.
    is_invalid = boundaries.values == MISSING
    distinct = Relation.from_columns(boundaries.row_indices, boundaries.values + 1)
    has_failed |= distinct.to_csr(len(excluded)).lengths < boundaries.lengths
    has_failed[boundaries.row_indices[is_invalid]] = True
    is_boundary = np.isin(network.claims.perceived, boundaries.values)
    has_failed[
        scope.scenarios[network.groups.instances[~is_boundary[network.groups.instances]]]
    ] = True

    has_failed |= _mark_new_correlations(target, network, subnetworks, excluded)

    whole_boundaries = _list_boundaries(target, target.network, subnetworks, [0] * len(subnetworks))
    offsets = build_offsets(count_joint_states(target.network.dag, whole_boundaries))
    logs = np.full(offsets[-1], np.nan)
    if len(valid := (~has_failed).nonzero()[0]):
        entries = concatenate_ranges(offsets[valid], np.diff(offsets)[valid])
        logs[entries] = infer_joints(dag, boundaries.take_rows(valid), target.settings)[1]
    return offsets, logs


def _make_uniform(dag: Dag, variables: IntArray) -> Dag:
    """Give ``variables`` uniform tables, so that no joint state of a boundary is excluded."""
    if not len(variables):
        return dag
    starts = dag.table_starts.copy()
    sizes = dag.table_sizes[variables]
    _, firsts, numbers = np.unique(sizes, return_index=True, return_inverse=True)
    starts[variables] = dag.table_entry_count + build_offsets(sizes[firsts])[numbers]
    entries = (1 / dag.state_counts[variables[firsts]]).repeat(sizes[firsts])
    return replace(add_table_entries(dag, entries), table_starts=starts)


def _mark_new_correlations(
    target: TargetAnalysis,
    network: CompiledNetwork,
    subnetworks: Sequence[_Subnetwork],
    excluded: IntArray,
) -> BoolArray:
    """Return whether each scenario has two unrated sources, or adds one to the only one overall.

    That matters on an instance whose whole network has no latent variable to correlate them.
    """
    whole = target.network
    is_single = np.zeros(whole.scope.instance_count, np.bool_)
    is_member = mark_correlated_candidates(
        whole.structure.tables.ratings, whole.groups, whole.candidates
    )
    is_single[whole.groups.instances[whole.candidates.groups[is_member]]] = True
    is_single |= whole.partial is not None
    counts = np.append(network.dag.child_counts, 0)[network.latent_variables].reshape(
        len(excluded), -1
    )
    unchanged = {id(subnetworks[i]): i for i in (excluded == MISSING).nonzero()[0].tolist()}
    before = counts[[unchanged[id(subnetwork)] for subnetwork in subnetworks]]
    is_correlated = (counts > 1) | ((counts > before) & is_single)
    return np.asarray((is_correlated & (whole.latent_variables == MISSING)).any(axis=1))


def _list_boundaries(
    target: TargetAnalysis,
    network: CompiledNetwork,
    subnetworks: Sequence[_Subnetwork],
    first_instances: Sequence[int],
) -> Csr:
    """Return the boundary of each subnetwork in its scenario; ``MISSING`` for an absent hub."""
    perceived, groups = network.claims.perceived.tolist(), network.groups
    latents = network.latent_variables.tolist()
    has_latent = (target.network.latent_variables != MISSING).tolist()
    variable_by_key: dict[int, int] = {}
    if any(subnetwork.latent_hubs for subnetwork in subnetworks):
        variables = np.full(len(groups), MISSING)
        variables[network.group_variables.groups] = network.group_variables.variables
        member_variables = variables[groups.members.groups].tolist()
        variable_by_key = dict(zip(groups.member_keys.tolist(), member_variables, strict=True))
    return Csr.from_lists(
        [
            [perceived[first + instance] for instance in instances]
            + [latents[first + instance] for instance in instances if has_latent[instance]]
            + [variable_by_key.get((first + instances[0]) * KEY_STRIDE + h, MISSING) for h in hubs]
            for (_, instances, hubs, _), first in zip(subnetworks, first_instances, strict=True)
        ]
    )


def _list_cluster_contents(
    target: TargetAnalysis, labels: IntArray
) -> tuple[Mapping[int, Sequence[int]], Mapping[int, Sequence[int]], IntArray]:
    """Return for each cluster its statement rows, its instances and its number of members."""
    scope, groups = target.network.scope, target.network.groups
    member_labels = labels[groups.members.entities]
    rows = Relation.from_columns(labels[scope.statement_entities], scope.statement_rows.values)
    instances = Relation.from_columns(member_labels, groups.instances[groups.members.groups])
    return rows.edges, instances.edges, np.bincount(member_labels)


def _find_copy_subnetworks(
    target: TargetAnalysis, clusters: ClusterPartition, reports: IntArray
) -> tuple[list[int], dict[int, _Subnetwork]]:
    """Return a key for each of ``reports``, and the subnetworks that are small enough, by key.

    A report's subnetwork has its cluster, those of its copies, and the statements that they copy.
    """
    scope = target.network.scope
    rows, instances, sizes = _list_cluster_contents(target, clusters.labels)
    statements = Relation.from_columns(scope.statement_entities, scope.statement_rows.values)
    copied_rows = clusters.inputs.compose(statements).edges
    affected = clusters.inputs.inverse | Relation.from_columns(reports, clusters.labels[reports])
    selections = affected.to_csr(len(clusters.labels)).take_rows(reports)
    numbers, firsts = selections.factorize_rows()
    subnetworks, member_count = {}, len(target.network.groups.members.groups)
    for number, labels in enumerate(map(selections.get, firsts.tolist())):
        if (size := int(sizes[labels].sum())) <= _MAX_CLUSTER_FRACTION * member_count:
            selected = {r for label in labels for r in (*rows[label], *copied_rows.get(label, ()))}
            read = {instance for label in labels for instance in instances[label]}
            subnetworks[number] = _Subnetwork(
                sorted(selected), sorted(read), (), max(size, len(selected))
            )
    return numbers.tolist(), subnetworks


def _find_hub_subnetworks(
    target: TargetAnalysis, clusters: ClusterPartition, selected: Collection[int]
) -> dict[int, _Subnetwork]:
    """Return the subnetworks of those ``selected`` clusters that have one."""
    if not clusters.inputs:
        return {}
    network, lineage = target.network, target.compiler.tables.lineage
    scope, groups, observations = network.scope, network.groups, network.observations
    rows, instances, sizes = _list_cluster_contents(target, clusters.labels)
    irregular = clusters.hubs, lineage.alternate_groups.subjects, lineage.aliases.array
    excluded = set(clusters.labels[np.concatenate(irregular)].tolist())
    member_by_key = {key: index for index, key in enumerate(groups.member_keys.tolist())}

    def build_subnetwork(label: int) -> _Subnetwork | None:
        read = clusters.inputs.edges.get(label, ())
        if label in excluded or sizes[label] > _MAX_CLUSTER_FRACTION * len(groups.members.groups):
            return None
        if read and len(instances[label]) > 1:
            return None
        hub_rows, latent_hubs, hub_groups = [], [], set()
        for hub in read:
            member = member_by_key.get(instances[label][0] * KEY_STRIDE + hub)
            if member is None or (group := groups.members.groups[member]) in hub_groups:
                return None
            hub_groups.add(group)
            row, index = observations.statement_rows[member], observations.indices[group]
            if index == MISSING and not network.redundancy.is_redundant[group]:
                latent_hubs.append(hub)
            elif (
                row != MISSING
                and index == scope.statements.distribution_indices[row]
                and 1.0 in observations.distributions[index]
            ):
                hub_rows.append(int(row))
            else:
                return None
        return _Subnetwork(
            sorted((*rows[label], *hub_rows)), instances[label], latent_hubs, int(sizes[label])
        )

    return {label: s for label in selected if (s := build_subnetwork(label))}
