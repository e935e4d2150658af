"""Finds the clusters and statements that cannot affect a factor, so that they are not compiled."""

import numpy as np

from prov_belief.analysis.timeline.clusters import Clusters
from prov_belief.analysis.timeline.mirrors import find_redundant_mirrors
from prov_belief.analysis.timeline.periods import Period
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask, factorize, mark_run_starts
from prov_belief.network.passes.succession import find_first_successors
from prov_belief.provenance import ProvenanceTables, Role


def mark_redundant_clusters(period: Period, clusters: Clusters) -> BoolArray:
    """Return whether each cluster has only copies at the end of ``period``."""
    count = clusters.cluster_count
    if len(clusters.reports) == len(period.reports):
        return np.zeros(count, np.bool_)
    network = period.network
    members = network.groups.members
    is_evidence = ~network.redundancy.is_redundant[members.groups]
    # A copy that may be impossible must be compiled to find out.
    is_evidence |= len(network.probes.variables) > 0
    return ~build_mask(clusters.labels[members.entities[is_evidence]], count)


def mark_redundant_mirrors(period: Period) -> BoolArray:
    """Return for each statement whether it is that of a mirror which no fragment needs."""
    mirrors = find_redundant_mirrors(period.compiler, period.scope)
    # A copy that may be impossible must be compiled to find out.
    if mirrors and len(period.network.probes.variables):
        mirrors = IndexSet()
    return mirrors.mark_members(period.scope.statement_entities)


def find_detached_reports(period: Period) -> IndexSet:
    """Return the reports that depend on their producer's others only through supersession.

    Such a producer's entities are all reports that nothing reads. Each is first-hand, or cites only
    *documents*: first-hand entities with no statement, which share no producer with another entity.
    """
    lineage, reports = period.tables.lineage, period.reports
    if period.has_half_life:  # A superseded report may still date its document.
        return IndexSet()
    graph, producers = lineage.graph, lineage.producers.select_subjects(period.entities)
    irregular = _find_multiply_linked_entities(period.tables)
    is_document = graph.input_set_ids == MISSING
    is_document[reports.array] = False
    is_document[period.entities.select_members(irregular.array)] = False
    is_document[producers.subjects[np.bincount(producers.objects)[producers.objects] > 1]] = False
    sets = graph.input_sets
    # The last element serves the entities with no inputs.
    has_other_input = build_mask(sets.row_indices[~is_document[sets.values]], sets.row_count + 1)
    nodes = producers.subjects
    is_attached = has_other_input[graph.input_set_ids[nodes]] | graph.is_input[nodes]
    is_attached |= ~reports.mark_members(nodes) | irregular.mark_members(nodes)
    is_attached |= lineage.partly_first_hand.mark_members(nodes)
    is_attached |= period.tables.withdrawn.mark_members(nodes)
    return IndexSet(producers.drop_objects(IndexSet(producers.objects[is_attached])).subjects)


def find_statement_expiries(period: Period, clusters: Clusters) -> IntArray:
    """Return for each statement the index of the cut-off from which it is superseded for good.

    That is known only for the detached reports, and in a cluster of regular first-hand reports,
    none of which is withdrawn. Elsewhere the index is the number of cut-offs.
    """
    tables, labels, reports = period.tables, clusters.labels, period.scope.statement_entities
    excluded = np.concatenate(
        (
            tables.lineage.sources.drop_members((labels != MISSING).nonzero()[0]),
            _find_multiply_linked_entities(tables).array,
            tables.withdrawn.array,
        )
    )
    is_eligible = ~np.isin(labels[reports], labels[excluded])
    is_eligible |= clusters.detached.mark_members(reports)
    superseded, successors = find_first_successors(
        tables, period.scope.filter_statements(is_eligible)
    )
    positions, expiries = is_eligible.nonzero()[0], np.full(len(reports), len(period.cutoffs))
    times = tables.times.generated[reports[positions[successors]]]
    expiries[positions[superseded]] = period.find_first_cutoffs(times)
    return expiries


def mark_repetitions(period: Period, clusters: Clusters, expiries: IntArray) -> BoolArray:
    """Return for each statement whether adding it leaves its cluster's factor unchanged.

    That holds while all reports of the cluster are one group of equal members: they have the same
    statement, inputs, producers and ratings.

    Args:
        expiries: The result of ``find_statement_expiries``.
    """
    tables, scope, reports = period.tables, period.scope, period.scope.statement_entities
    if period.has_half_life or not len(reports):
        return np.zeros(len(reports), np.bool_)
    graph, rows, labels = (
        tables.lineage.graph,
        scope.statement_rows.values,
        clusters.labels[reports],
    )
    columns: list[IntArray | BoolArray] = [
        scope.statement_instances,
        scope.statements.distribution_indices[rows],
        scope.statements.is_soft[rows],
        graph.input_set_ids[reports] - MISSING,
    ]
    has_origin = np.zeros(len(reports), np.bool_)
    for relation in (tables.relations.direct_generation, tables.relations.attribution):
        origins = Csr.from_sorted_pairs(*relation.join(reports), len(reports))
        columns.append(origins.factorize_rows()[0])
        has_origin |= origins.lengths > 0
    is_different = ~has_origin | graph.is_input[reports]
    for role in (Role.SOURCE, Role.PROCESS):
        columns.append(tables.ratings.get_column(reports, role).indices)
        is_different |= tables.ratings.mark_independent(reports, role)
    is_different |= find_special_entities(tables).mark_members(reports)
    kinds, starts = (
        factorize(*columns)[0],
        period.find_first_cutoffs(tables.times.generated[reports]),
    )
    order = np.lexsort((starts, labels))
    numbers, firsts = factorize(labels[order])
    first_positions = np.empty_like(order)
    first_positions[order] = order[firsts][numbers]
    is_different |= kinds != kinds[first_positions]
    limits = np.full(clusters.cluster_count, len(period.cutoffs))
    np.minimum.at(limits, labels, np.where(is_different, starts, expiries))
    return (starts > starts[first_positions]) & (starts < limits[labels])


def find_special_entities(tables: ProvenanceTables) -> IndexSet:
    """Return the entities that are irregular, multiply linked or withdrawn."""
    return IndexSet(
        tables.lineage.irregular_entities.array,
        _find_multiply_linked_entities(tables).array,
        tables.withdrawn.array,
    )


def _find_multiply_linked_entities(tables: ProvenanceTables) -> IndexSet:
    """Return the entities with several producers, with an alternate or with another version."""
    producers, revision = tables.lineage.producers.subjects, tables.relations.revision
    return IndexSet(
        producers[~mark_run_starts(producers)],
        tables.lineage.alternate_groups.subjects,
        revision.subjects,
        revision.objects,
    )
