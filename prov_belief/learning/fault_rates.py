"""Learns fault rates from a history of checks.

This is belief propagation between two layers. Fault inference gives each trial a likelihood ratio
under the others' priors; the posterior of its rate, with that ratio left out, gives its next prior.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from prov_belief.assessment.integrities import Integrities, infer_integrities
from prov_belief.graph.ancestor_sums import sum_descendants
from prov_belief.graph.arrays import BoolArray, FloatArray
from prov_belief.graph.keys import factorize
from prov_belief.inference import Settings
from prov_belief.integrity import infer_faults
from prov_belief.learning.estimates import (
    DECIMAL_PLACES,
    EstimateKind,
    LearnedCell,
    LearnedProperty,
    LearnedRatings,
)
from prov_belief.learning.fault_posterior import (
    RATES,
    RatePosterior,
    compute_rate_intervals,
    compute_rate_posterior,
)
from prov_belief.learning.fault_trials import FaultTrials, RateOwner, find_fault_trials
from prov_belief.notes import Note
from prov_belief.provenance import ProvenanceTables, Role

_MAX_ITERATIONS = 40
# The change in the logarithm of every rate at which the iteration stops. Sampling noise alone
# exceeds the first, so the second applies where faults are sampled.
_TOLERANCE, _SAMPLED_TOLERANCE = 0.01, 0.05
_SETTINGS = Settings(tolerance=0.02, budget=2.0**27)
_MAX_LOG_RATIO = 30.0
# A rate is confounded if this fraction of its trials have the same checks as another rate's.
_MIN_CONFOUNDED_FRACTION = 0.9
# Confounded rates whose upper bound is below this explain no failures, and get no note.
_MIN_NOTED_RATE = 0.05


def learn_fault_rates(tables: ProvenanceTables) -> LearnedRatings:
    """Learn each ``pb:faultRate`` that the checks in ``tables`` bear on and that is not stated."""
    integrities = infer_integrities(tables, _SETTINGS)
    trials = find_fault_trials(tables, integrities)
    if not trials.owners:
        return LearnedRatings([], [])
    fitter = _FaultRateFitter(integrities, trials)
    posterior, has_converged = fitter.fit_rates()
    intervals = fitter.compute_intervals(posterior)
    is_confounded, competing_rates = fitter.find_confounded_rates(posterior)
    intervals[0, is_confounded] = 0
    intervals[1] = (intervals[1] + is_confounded * competing_rates).clip(max=1)
    notes = []
    if not has_converged:
        message = f"The fault rates did not converge in {_MAX_ITERATIONS} iterations."
        notes.append(Note("unsettled", message))
    if len(indices := np.flatnonzero(is_confounded & (intervals[1] >= _MIN_NOTED_RATE))):
        nodes = sorted(trials.owners[index].node for index in indices.tolist())
        message = (
            f"The checks cannot tell the fault rates of {tables.nodes.format_nodes(nodes)} apart "
            "from others in the same lineage. Check the inputs and outputs of each step."
        )
        notes.append(Note("confounded", message, tables.nodes.get_identifiers(nodes)))
    return LearnedRatings(list(_iter_properties(tables, trials, posterior, intervals)), notes)


class _FaultRateFitter:
    def __init__(self, integrities: Integrities, trials: FaultTrials) -> None:
        self._model, self._trials = integrities.model, trials
        self._trusts = integrities.faults.trusts[trials.components]
        self._initial_rates = integrities.faults.fault_rates[trials.components]
        is_exact = np.isnan(integrities.posterior.fault_errors).all()
        self._tolerance = _TOLERANCE if is_exact else _SAMPLED_TOLERANCE

    def fit_rates(self) -> tuple[RatePosterior, bool]:
        """Return the posterior, and whether the iteration converged."""
        rates = self._initial_rates
        for iteration in range(_MAX_ITERATIONS):
            posterior = self._compute_posterior(rates)
            steps = np.log(posterior.cavity_means / rates)
            if np.abs(steps).max() < self._tolerance:
                return posterior, True
            # Undamped, two rates that explain the same failures would alternate.
            rates = rates * np.exp(steps * (0.7 if iteration else 1))
        return posterior, False

    def compute_intervals(self, posterior: RatePosterior) -> FloatArray:
        """Return the owners' intervals, shape (2, owners), allowing for the other rates' errors.

        Rates compete to explain failures, so one is lowest where the others are highest.
        """
        intervals = compute_rate_intervals(posterior.by_owner)
        with_low, with_high = (
            compute_rate_intervals(self._compute_posterior(rates).by_owner)
            for rates in intervals[:, self._trials.owner_indices].clip(RATES[0], RATES[-1])
        )
        return np.array(
            (np.minimum(intervals[0], with_high[0]), np.maximum(intervals[1], with_low[1]))
        )

    def find_confounded_rates(self, posterior: RatePosterior) -> tuple[BoolArray, FloatArray]:
        """Return whether each rate is confounded, and the total of the rates that it is with."""
        graph, suites, trials = self._model.graph, self._model.suites, self._trials
        # A sum of random integers identifies the set of suites that observe a trial.
        weights = np.zeros(graph.vertex_count)
        keys = np.random.default_rng(0).integers(2**32, size=len(suites.entities))
        weights[graph.entity_vertices[suites.entities]] = keys
        sums = sum_descendants(graph.downstream, weights)
        _, sets = np.unique(sums[graph.component_vertices[trials.components]], return_inverse=True)
        pairs, _ = factorize(sets, trials.owner_indices)
        rates = (posterior.by_owner @ RATES)[trials.owner_indices]
        is_tied = np.bincount(sets)[sets] > np.bincount(pairs)[pairs]
        competing = np.bincount(sets, rates)[sets] - np.bincount(pairs, rates)[pairs]
        fractions, totals = (
            np.bincount(trials.owner_indices, column) / np.bincount(trials.owner_indices)
            for column in (is_tied, competing)
        )
        return fractions >= _MIN_CONFOUNDED_FRACTION, totals

    def _compute_posterior(self, rates: FloatArray) -> RatePosterior:
        """Return the posterior of the rates, where each trial competes with others at ``rates``."""
        trials, priors = self._trials, self._model.priors.copy()
        priors[trials.components] = 1 - self._trusts * (1 - rates)
        result = infer_faults(replace(self._model, priors=priors), _SETTINGS)
        posteriors = result.fault_probabilities[trials.components].clip(0, 1)
        log_ratios = np.nan_to_num(logit(posteriors) - logit(priors[trials.components]))
        log_ratios = log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        return compute_rate_posterior(trials.owners, trials.owner_indices, self._trusts, log_ratios)


def _iter_properties(
    tables: ProvenanceTables, trials: FaultTrials, posterior: RatePosterior, intervals: FloatArray
) -> Iterator[LearnedProperty]:
    """Yield the rates of the classes, then those of sources, then those of processes."""
    counts, owners = np.bincount(trials.owner_indices).tolist(), trials.owners
    for pool, distribution in sorted(posterior.by_pool.items()):
        assert pool.class_node is not None
        members = [index for index, owner in enumerate(owners) if owner.pool == pool]
        direct = [intervals[:, index] for index in members if owners[index].is_pool_class]
        interval = direct[0] if direct else compute_rate_intervals(distribution[np.newaxis])[:, 0]
        cell = _build_cell(distribution, interval, sum(counts[index] for index in members))
        is_default = pool.class_node in tables.ratings.default_classes.values()
        is_per_run = not is_default and any(owners[index].is_per_run for index in members)
        node = pool.class_node
        yield LearnedProperty(node, [node], "class", "faultRate", [cell], is_per_run)
    for index, owner in sorted(enumerate(owners), key=lambda pair: (pair[1].role, pair[1].node)):
        if not owner.is_pool_class:
            cell = _build_cell(posterior.by_owner[index], intervals[:, index], counts[index])
            kind, node = _get_kind(tables, owner), owner.node
            yield LearnedProperty(node, [node], kind, "faultRate", [cell], owner.is_per_run)


def _get_kind(tables: ProvenanceTables, owner: RateOwner) -> EstimateKind:
    if not (owner.is_per_run or owner.node in tables.relations.entities):
        return "class"
    return "source" if owner.role is Role.SOURCE else "process"


def _build_cell(distribution: FloatArray, interval: FloatArray, trial_count: int) -> LearnedCell:
    # A rate of 0 would make a failed check impossible.
    value = max(float(distribution @ RATES), 10.0**-DECIMAL_PLACES)
    rounded = np.round((value, min(interval[0], value), max(interval[1], value)), DECIMAL_PLACES)
    value, lower, upper = rounded.tolist()
    return LearnedCell(value, lower, upper, float(trial_count))
