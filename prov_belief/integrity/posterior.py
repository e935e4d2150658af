"""Fault probabilities and integrities, given all checks.

Passed suites keep the components independent, so they only reweight each one. Failed suites couple
the components that they observe, into clusters that are solved separately.
"""

from collections.abc import Iterator

import numpy as np

from prov_belief.graph.ancestor_sums import sum_ancestors, sum_descendants
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, group_by_label, log
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import NO_INDICES, sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components, list_reachable, mark_reachable
from prov_belief.inference import Settings
from prov_belief.integrity.model import (
    ClusterPosterior,
    FailureCluster,
    FaultModel,
    FaultPosterior,
)

MAX_CLUSTER_SIZE = 50_000_000
"""The limit on the total size of the lineages of one cluster's suites."""

# Up to this many suites, Quickscore is faster than planning an elimination order.
_QUICKSCORE_FIRST_THRESHOLD = 4
# A certain fault gets these log-odds, at which its probability is the largest float below 1.
_MAX_LOG_ODDS = 36.0


def infer_faults(model: FaultModel, settings: Settings) -> FaultPosterior:
    """Return the posterior of ``model``: exact within the budget of ``settings``, else sampled."""
    if len(model.suites.entities):
        with np.errstate(divide="ignore", invalid="ignore"):
            return _FaultInference(model, settings).compute_posterior()
    with np.errstate(divide="ignore"):
        log_integrities = model.graph.sum_lineages(np.log1p(-model.priors))
    return FaultPosterior(
        model.priors,
        np.broadcast_to(np.nan, len(model.priors)),
        log_integrities,
        np.broadcast_to(np.nan, len(log_integrities)),
        model.priors * model.detectabilities,
        np.broadcast_to(0.0, len(log_integrities)),
        NO_INDICES,
        NO_INDICES,
    )


class _FaultInference:
    """One run. A component is sound, has an undetectable fault, or has a detectable one."""

    def __init__(self, model: FaultModel, settings: Settings) -> None:
        self._graph, self._suites, self._settings = model.graph, model.suites, settings
        graph, suites, priors = model.graph, model.suites, model.priors
        self._suite_vertices = graph.entity_vertices[suites.entities]
        # The outcome of an invalid suite is unknown, so it suppresses all that it observes.
        is_invalid = np.isnan(suites.sensitivities) | np.isnan(suites.specificities)
        suite_logs = np.where(suites.is_failed, 0, np.log1p(-suites.sensitivities))
        suite_logs[is_invalid] = np.nan
        vertex_logs = np.bincount(self._suite_vertices, suite_logs, graph.vertex_count)
        log_missed = sum_descendants(graph.downstream, vertex_logs)[graph.component_vertices]
        detectabilities = model.detectabilities
        if np.isnan(detectabilities).any():
            detectabilities = np.where(graph.mark_lineage(suites.entities), detectabilities, 0)
        detectable = np.where(priors == 0, 0, priors * detectabilities)
        log_detectable = np.where(detectable == 0, -np.inf, np.log(detectable) + log_missed)
        log_others = np.log1p(-detectable)
        self._log_odds = log_detectable - log_others
        # Given no detectable fault: P(sound), and P(undetectable fault).
        self._log_sound = np.where(priors == 1, -np.inf, np.log1p(-priors) - log_others)
        self._undetectable = np.where(priors == 1, 1, (priors - detectable) / (1 - detectable))

        self._failed = (suites.is_failed & ~is_invalid).nonzero()[0]
        self._impossible = self._find_impossible_passes(
            (detectable == 1) & (log_missed == -np.inf), suite_logs
        )
        self._unsolved = NO_INDICES
        self._detectable = np.exp(-np.logaddexp(0, -self._log_odds))
        self._detectable_errors = np.full(len(priors), np.nan)
        self._is_coupled = np.zeros(len(priors), np.bool_)
        self._vertex_logs = np.zeros(graph.vertex_count)
        self._log_undetected = np.zeros(graph.vertex_count)
        self._variances = np.zeros(graph.vertex_count)

    def compute_posterior(self) -> FaultPosterior:
        graph = self._graph
        if len(self._failed):
            self._condition_on_failures()
        log_sound = self._log_sound - np.where(self._is_coupled, 0, np.logaddexp(0, self._log_odds))
        log_sound[np.isnan(self._detectable)] = np.nan
        vertex_logs = graph.sum_by_vertex(log_sound) + self._vertex_logs
        log_factors = sum_ancestors(graph.downstream, vertex_logs)[graph.entity_vertices]
        log_undetected = self._log_undetected[graph.entity_vertices]
        errors = np.sqrt(self._variances[graph.entity_vertices]) * np.exp(log_factors)
        fault_errors = self._detectable_errors * (1 - self._undetectable)
        return FaultPosterior(
            fault_probabilities=self._detectable + (1 - self._detectable) * self._undetectable,
            fault_errors=np.where(fault_errors > 0, fault_errors, np.nan),
            log_integrities=log_factors + log_undetected,
            integrity_errors=np.where(errors > 0, errors, np.nan),
            independent_detectable=np.where(self._is_coupled, 0, self._detectable),
            log_undetected=log_undetected,
            impossible_suites=self._impossible,
            unsolved_suites=self._unsolved,
        )

    def _find_impossible_passes(self, is_caught: BoolArray, suite_logs: FloatArray) -> IntArray:
        """Return the passed suites of sensitivity 1 that observe a certain, detectable fault."""
        if not is_caught.any():
            return NO_INDICES
        is_reached = self._graph.mark_reached(is_caught.nonzero()[0])[self._suites.entities]
        return np.flatnonzero(is_reached & (suite_logs == -np.inf))

    def _condition_on_failures(self) -> None:
        graph, suites, failed = self._graph, self._suites, self._failed
        is_candidate = self._log_odds != -np.inf
        has_candidate = mark_reachable(graph.downstream, graph.component_vertices[is_candidate])
        can_catch = has_candidate[self._suite_vertices[failed]] & (suites.sensitivities[failed] > 0)
        is_conclusive = suites.specificities[failed] == 1
        if len(impossible := failed[is_conclusive & ~can_catch]):
            self._impossible = np.concatenate((self._impossible, impossible))
            can_fail = is_candidate | (self._undetectable > 0)
            self._log_odds[graph.mark_lineage(suites.entities[impossible]) & can_fail] = np.nan
            self._detectable[np.isnan(self._log_odds)] = np.nan
            self._vertex_logs[self._suite_vertices[impossible]] = np.nan
        # Below a conclusive failure the integrity is 0, so the clusters need not cover it.
        faulty_vertices = self._suite_vertices[failed[is_conclusive & can_catch]]
        self._vertex_logs[faulty_vertices] -= np.inf
        self._log_undetected[mark_reachable(graph.downstream, faulty_vertices)] = -np.inf
        is_open = self._log_undetected[graph.downstream.values] == 0
        open_graph = graph.downstream.filter_values(is_open)

        clusters = self._iter_clusters(failed[can_catch], is_candidate, has_candidate)
        for suite_indices, components, lineages in clusters:
            self._is_coupled[components] = True
            if np.isnan(self._log_odds[components]).any():
                self._detectable[components] = np.nan
            elif lineages is None or not self._solve_cluster(
                suite_indices, components, lineages, open_graph
            ):
                self._detectable[components] = np.nan
                self._unsolved = np.concatenate((self._unsolved, suite_indices))

    def _iter_clusters(
        self, failed: IntArray, is_candidate: BoolArray, has_candidate: BoolArray
    ) -> Iterator[tuple[IntArray, IntArray, Csr | None]]:
        """Yield the suites and components of each cluster, and the lineages unless too large."""
        graph = self._graph
        is_relevant = has_candidate & mark_reachable(graph.upstream, self._suite_vertices[failed])
        upstream = graph.upstream.filter_values(
            is_relevant[graph.upstream.values] & is_relevant[graph.upstream.row_indices]
        )
        labels = label_connected_components(
            upstream.row_indices, upstream.values, graph.vertex_count
        )
        candidates = (is_candidate & is_relevant[graph.component_vertices]).nonzero()[0]
        by_vertex = Csr.from_pairs(
            graph.component_vertices[candidates], candidates, graph.vertex_count
        )
        sizes = np.zeros(graph.vertex_count)
        if len(failed) * len(candidates) > MAX_CLUSTER_SIZE:
            sizes = sum_ancestors(graph.downstream, by_vertex.lengths.astype(np.float64))
        for suites, components in zip(
            group_by_label(labels[self._suite_vertices], failed),
            group_by_label(labels[graph.component_vertices], candidates),
            strict=True,
        ):
            starts = self._suite_vertices[suites]
            if sizes[starts].sum() > MAX_CLUSTER_SIZE:
                yield suites, components, None
                continue
            vertices = list_reachable(upstream, Csr(np.arange(len(suites) + 1), starts))
            members = by_vertex.take_rows(vertices.values)
            pairs = Relation.from_columns(
                vertices.row_indices[members.row_indices], components.searchsorted(members.values)
            )
            yield suites, components, pairs.to_csr(len(suites))

    def _solve_cluster(
        self, suites: IntArray, components: IntArray, lineages: Csr, open_graph: Csr
    ) -> bool:
        """Store the results of one cluster. Return False if it has none."""
        component_vertices = self._graph.component_vertices[components]
        starts = sort_unique(component_vertices)
        vertices = np.sort(
            list_reachable(open_graph, Csr(np.array([0, len(starts)]), starts)).values
        )
        rows = open_graph.take_rows(vertices)
        cluster = FailureCluster(
            np.minimum(self._log_odds[components], _MAX_LOG_ODDS),
            lineages,
            self._suites.sensitivities[suites],
            self._suites.specificities[suites],
            Csr(rows.offsets, vertices.searchsorted(rows.values)),
            vertices.searchsorted(component_vertices),
        )
        result = _infer_cluster(cluster, self._settings)
        if result is None:
            return False
        self._detectable[components] = result.detectable
        # The clusters are independent, so each variance scales with the other factors.
        variances = self._variances[vertices]
        self._variances[vertices] *= result.undetected**2
        if result.detectable_errors is not None and result.undetected_errors is not None:
            self._detectable_errors[components] = result.detectable_errors
            factors = np.exp(self._log_undetected[vertices]) + np.sqrt(variances)
            self._variances[vertices] += (result.undetected_errors * factors) ** 2
        self._log_undetected[vertices] += log(result.undetected)
        return True


def _infer_cluster(cluster: FailureCluster, settings: Settings) -> ClusterPosterior | None:
    # Most inputs have no failed check, and should not pay for these imports.
    from prov_belief.integrity.elimination import solve_by_elimination
    from prov_belief.integrity.quickscore import solve_by_quickscore
    from prov_belief.integrity.sampling import sample_cluster

    solvers = [solve_by_quickscore, solve_by_elimination]
    if cluster.lineages.row_count > _QUICKSCORE_FIRST_THRESHOLD:
        solvers.reverse()
    for solve in solvers:
        if result := solve(cluster, settings):
            return result
    return None if settings.exact else sample_cluster(cluster, settings)
