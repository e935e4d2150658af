"""The beliefs in a period, from the evidence of each cluster and a network of the claims alone."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from prov_belief.analysis.reweighting import iter_batches
from prov_belief.analysis.timeline.clusters import Clusters, find_clusters
from prov_belief.analysis.timeline.elimination import StepFunction, infer_marginals
from prov_belief.analysis.timeline.factors import Factors, compute_hub_prior, iter_factors
from prov_belief.analysis.timeline.filtering import combine_factors
from prov_belief.analysis.timeline.fragments import (
    CopyConflictError,
    NotSeparableError,
    iter_fragments,
)
from prov_belief.analysis.timeline.periods import MAX_JOINT_STATE_COUNT, Period
from prov_belief.analysis.timeline.pruning import find_detached_reports
from prov_belief.analysis.timeline.readings import (
    ReadingLog,
    depends_on_number_line,
    select_readings,
)
from prov_belief.analysis.timeline.series import BeliefSeries
from prov_belief.analysis.timeline.stars import iter_star_factors
from prov_belief.graph.arrays import IntArray, log
from prov_belief.graph.keys import build_mask
from prov_belief.inference import posteriors
from prov_belief.network import CompiledNetwork
from prov_belief.provenance import Role

_ROLES = Role.SOURCE, Role.PROCESS
_MIN_LOG_LIKELIHOOD = -600
"""A smaller one is raised to this, since it would underflow."""
_MAX_NEGLIGIBLE_LOG_POSTERIOR = -100


def infer_incrementally(period: Period, *, has_new_values: bool = False) -> BeliefSeries | None:
    """Return the beliefs in the claims of ``period.variable``; None if evidence is not separable.

    Args:
        has_new_values: Whether the number line of a quantity gains values during the period. A
            cut-off is then unsolved if the quantity has no reading.
    """
    changing = (v for v in period.variables if v.half_life and not v.number_line)
    if any(variable.state_count > MAX_JOINT_STATE_COUNT for variable in changing):
        return None
    # An invalid rating suppresses beliefs even on a copy, for which no fragment may be compiled.
    columns = (period.tables.ratings.get_column(period.entities.array, role) for role in _ROLES)
    if any(column.mark_rows(lambda rating: rating.is_invalid).any() for column in columns):
        return None
    detached = find_detached_reports(period)
    for splits_copies in (True, False):
        try:
            clusters = find_clusters(period, detached, splits_copies)
            return _infer_clusters(period, clusters, has_new_values)
        except CopyConflictError:
            continue
        except NotSeparableError:
            break
    return None


def _infer_clusters(period: Period, clusters: Clusters, has_new_values: bool) -> BeliefSeries:
    factors_by_position, parts = defaultdict[int, list[Factors]](list), []
    count = len(period.cutoffs)
    is_changed = np.full(count + 1, period.has_half_life) | build_mask(np.zeros(1, int), count + 1)
    failure_deltas = np.zeros(count + 1, np.int64)

    def add_factors(position: int, factors: Factors) -> None:
        has_failed = np.isnan(factors.logs).any(axis=(1, 2))
        np.add.at(failure_deltas, factors.spans[:2, has_failed], [[1], [-1]])
        factors.logs[has_failed] = 0
        factors_by_position[position].append(factors)

    factors_by_star = dict(iter_star_factors(period, clusters))
    for factors in factors_by_star.values():
        is_changed[factors.spans[:2]] = True
        add_factors(0, factors)
    for fragments in iter_fragments(period, clusters, list(factors_by_star)):
        is_changed[fragments.spans[:2]] = True
        for position, factors in iter_factors(fragments, period.settings):
            add_factors(position, factors)
        if fragments.network.quantities:
            if has_new_values and depends_on_number_line(fragments.network):
                raise NotSeparableError
            parts.append(select_readings(fragments))
    claims = period.compile_claims(1)
    log_likelihoods = {
        position: combine_factors(
            factors,
            compute_hub_prior(claims, position),
            period.cutoffs,
            period.variables[position].half_life,
        )
        for position, factors in factors_by_position.items()
    }
    if claims.quantities and not parts:
        raise NotSeparableError
    series = None if parts else _eliminate_claims(period, claims, log_likelihoods)
    if series is None:
        readings = ReadingLog(parts, period.cutoffs) if parts else None
        series = BeliefSeries.create_unsolved(count, len(period.variable.states))
        indices = is_changed[:-1].nonzero()[0]
        cost = sum(1 + variable.state_count // 8 for variable in period.variables)
        cost += readings.row_count // 8 if readings else 0
        for batch in iter_batches(indices, np.full(len(indices), cost)):
            _infer_claims(period, batch, log_likelihoods, readings, series)
        series = series.take_rows(indices[is_changed[:-1].cumsum() - 1])
    series.beliefs[failure_deltas[:-1].cumsum() > 0] = np.nan
    if has_new_values:
        series.beliefs[np.isnan(series.estimates[:, 0])] = np.nan
    return series


def _eliminate_claims(
    period: Period, network: CompiledNetwork, log_likelihoods: Mapping[int, StepFunction]
) -> BeliefSeries | None:
    """Return the beliefs, given the ``network`` of the claims alone; None if that is too wide."""
    kept = network.dag.find_ancestors(network.claims.variables)
    variables = kept.searchsorted(network.claims.variables).tolist()
    marginals = infer_marginals(
        network.dag.extract_subnetwork(kept),
        {variables[position]: function for position, function in log_likelihoods.items()},
        variables[period.variable.index - network.scope.first_variables[0]],
    )
    if marginals is None:
        return None
    states, count = list(period.variable.states.values()), len(period.cutoffs)
    beliefs = np.exp(marginals.get_logs(np.arange(count))[:, states])
    return BeliefSeries.create_unsolved(count, len(states))._replace(beliefs=beliefs)


def _infer_claims(
    period: Period,
    indices: IntArray,
    log_likelihoods: Mapping[int, StepFunction],
    readings: ReadingLog | None,
    series: BeliefSeries,
) -> None:
    """Fill the rows ``indices`` of ``series``, given the evidence at each cut-off."""
    network = period.compile_claims(len(indices))
    network = readings.pool_into(network, indices) if readings else network
    dag, variables = network.dag, network.claims.variables.reshape(len(indices), -1)
    is_valid, raised = np.ones(len(indices), np.bool_), {}
    for position, function in log_likelihoods.items():
        verified = period.variables[position].verified
        logs = function.get_logs(indices) + (log(np.array(verified)) if verified else 0)
        maxima = logs.max(axis=1, keepdims=True)
        is_valid &= np.isfinite(maxima[:, 0])
        logs = np.where(np.isfinite(maxima), logs - np.nan_to_num(maxima), 0)
        raised[position] = np.isfinite(logs) & (logs < _MIN_LOG_LIKELIHOOD)
        logs[raised[position]] = _MIN_LOG_LIKELIHOOD
        dag = dag.with_evidence(variables[:, position], np.exp(logs).ravel())
    result = posteriors(dag, variables.ravel(), period.settings)
    offsets = result.offsets[:-1].reshape(variables.shape)
    for position, is_raised in raised.items():
        entries = offsets[:, position, np.newaxis] + np.arange(is_raised.shape[1])
        is_relevant = result.log_probabilities[entries] > _MAX_NEGLIGIBLE_LOG_POSTERIOR
        is_valid &= ~(is_raised & is_relevant).any(axis=1)
    series.assign_posteriors(indices, period.variable, network, result, is_valid)
