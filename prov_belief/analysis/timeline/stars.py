"""The factors of a *star*: a cluster of one source with no statement, and reports that copy it.

The copies are independent given the source. So one compilation serves all cut-offs, at which the
source's likelihood is a cumulative product.
"""

from collections.abc import Iterator

import numpy as np

from prov_belief.analysis.timeline.clusters import Clusters
from prov_belief.analysis.timeline.factors import Factors, get_hubs
from prov_belief.analysis.timeline.filtering import sum_intervals
from prov_belief.analysis.timeline.periods import Period
from prov_belief.analysis.timeline.pruning import find_special_entities
from prov_belief.graph.arrays import FloatArray, IntArray, group_by_label, log, log_matmul
from prov_belief.graph.keys import MISSING
from prov_belief.inference import Dag
from prov_belief.instants import UNDATED

_MIN_COPY_COUNT = 16
"""Smaller stars are faster as fragments, which are compiled in batches."""


def iter_star_factors(period: Period, clusters: Clusters) -> Iterator[tuple[int, Factors]]:
    """Yield the label of each star in ``clusters``, with its factors on the only claim variable."""
    labels, candidates = clusters.labels, _list_candidates(period, clusters)
    if not len(candidates):
        return
    network, times = period.network, period.tables.times.generated
    dag, groups, members = network.dag, network.groups, network.groups.members
    variables, variable_groups = network.group_variables
    is_single = (np.diff(groups.member_offsets) == 1) & ~groups.is_void
    is_single &= np.bincount(variable_groups, minlength=len(groups)) == 1
    is_kept = is_single[variable_groups] & (dag.parent_counts[variables] == 1)
    variables, offsets = variables[is_kept], groups.member_offsets[variable_groups[is_kept]]
    variable_by_node = np.full(len(labels), MISSING)
    variable_by_node[members.entities[offsets]] = variables
    hub, perceived = get_hubs(network)[0], network.claims.perceived[0]
    for entities in group_by_label(labels, candidates):
        if (variable_by_node[entities] == MISSING).any():
            continue
        reports = period.reports.select_members(entities)
        reports = reports[times[reports].argsort(kind="stable")]
        (source,) = variable_by_node[period.reports.drop_members(entities)].tolist()
        copies, parent = variable_by_node[reports], dag.parents[dag.parent_offsets[source]]
        has_other_parent = (dag.parents[dag.parent_offsets[copies]] != source).any()
        if has_other_parent or parent not in {hub, perceived}:
            continue
        starts = period.find_first_cutoffs(times[reports])
        stops = np.append(starts[1:], len(period.cutoffs))
        spans = np.array((starts, stops, np.full(len(starts), UNDATED)))[:, starts < stops]
        logs = _accumulate_likelihoods(dag, source, copies)[starts < stops]
        yield int(labels[reports[0]]), Factors(np.expand_dims(logs, 1 + (parent != hub)), spans)


def _list_candidates(period: Period, clusters: Clusters) -> IntArray:
    """Return the entities of the clusters whose lineage is that of a star."""
    entities, graph = period.entities.array, period.tables.lineage.graph
    if len(period.variables) > 1 or period.has_half_life or period.variable.number_line:
        return entities[:0]
    labels, is_report = clusters.labels[entities], period.reports.mark_members(entities)
    is_other = is_report != (graph.input_set_ids[entities] != MISSING)
    is_other |= is_report & graph.is_input[entities]
    is_other |= find_special_entities(period.tables).mark_members(entities)
    copy_counts, source_counts, other_counts = (
        np.bincount(labels[mask], minlength=clusters.cluster_count)
        for mask in (is_report, ~is_report, is_other)
    )
    is_star = (copy_counts >= _MIN_COPY_COUNT) & (source_counts == 1) & (other_counts == 0)
    return np.asarray(entities[is_star[labels]])


def _accumulate_likelihoods(dag: Dag, source: int, copies: IntArray) -> FloatArray:
    """Return the log-likelihood of the parent of ``source`` after each of ``copies``.

    The shape is (copies, parent states). A row is NaN if the evidence is impossible.
    """
    messages = [dag.get_table(v) @ np.asarray(dag.get_likelihood(v)) for v in copies.tolist()]
    count = len(copies)
    totals = sum_intervals(log(np.array(messages)), np.arange(count), np.full(count, count), count)
    with np.errstate(invalid="ignore"):
        totals -= totals.max(axis=1, keepdims=True)
        logs = log_matmul(totals, dag.get_log_table(source).T)
        return np.asarray(logs - logs.max(axis=1, keepdims=True))
