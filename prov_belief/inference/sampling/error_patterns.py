"""Measure joint errors by importance sampling, where no stratum explains the evidence.

One extra batch of the filter draws from a proposal in which a few accurate variables err often.
Reweighted, it gives the part of each stratum's likelihood that is due to each *pattern*: the subset
of those variables that err.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log
from prov_belief.graph.keys import factorize
from prov_belief.inference.sampling.conditionals import StateBuffer, create_rng
from prov_belief.inference.sampling.cutset import sum_logs_by_label
from prov_belief.inference.sampling.particle_filter import ParticleBatch, ParticleFilter

_MAX_VARIABLES, _MAX_ERROR_RATE = 20, 0.06
# The mean number of errors per particle under the proposal, and the limit on their rate.
_MEAN_ERROR_COUNT, _MAX_PROPOSAL_RATE = 2.5, 0.2
# A joint error needs this many variables, each with this share of the unexplained deficits.
_MIN_VARIABLES, _MIN_DEFICIT_SHARE = 2, 1.0
# The jackknife measures a pattern that the filter expects in this many particles.
_MIN_PATTERN_COUNT = 32
# Noise does not explain an estimate of this many times the filter's, from this many particles.
_MAX_LIKELIHOOD_RATIO, _MIN_STRATUM_SIZE = 4, 256
_ISLAND_SIZE, _SAFETY_FACTOR = 512, 4


@dataclass(frozen=True, eq=False)
class ErrorPatterns:
    """The p distinct pairs of a stratum and a pattern in the extra batch.

    Attributes:
        strata: The stratum of each pattern, shape (p,) like the next two.
        log_priors: log P(pattern).
        log_masses: log P(pattern, evidence | stratum).
        log_likelihoods: Their sum by stratum, or -inf if it has too few particles; shape (strata,).
    """

    strata: IntArray
    log_priors: FloatArray
    log_masses: FloatArray
    log_likelihoods: FloatArray

    @classmethod
    def from_filter(
        cls, particle_filter: ParticleFilter, variables: list[int], allocation: FloatArray
    ) -> Self:
        """Run a batch with ``allocation``, in which ``variables`` err often."""
        proposal, parents = copy(particle_filter), particle_filter.buffer.parents
        proposal.rng, proposal.conditionals = create_rng(), proposal.conditionals.copy()
        kept = [*variables, *(parent for variable in variables for parent in parents[variable])]
        proposal.buffer = StateBuffer(proposal.dag, kept)
        rate = min(_MAX_PROPOSAL_RATE, _MEAN_ERROR_COUNT / len(variables))
        for variable in variables:
            table = _raise_error_rates(proposal.dag.get_table(variable), rate)
            proposal.conditionals[variable] = proposal.conditionals[variable].with_table(table)
        batch = ParticleBatch.from_batches([proposal.run_batch(allocation, _ISLAND_SIZE)])
        strata = batch.cell_strata.repeat(batch.cell_sizes)
        logs = batch.cell_logs.repeat(batch.cell_sizes) + log(batch.weights)
        log_priors, patterns = np.zeros(len(logs)), np.zeros(len(logs), np.int64)
        for variable in variables:
            arguments = [batch.states[p] for p in parents[variable]], batch.states[variable]
            prior = particle_filter.conditionals[variable].compute_probabilities(*arguments)
            proposed = proposal.conditionals[variable].compute_probabilities(*arguments)
            # A hint may force an impossible state, whose particle has no weight.
            log_ratios = log(np.divide(prior, proposed, np.ones(len(logs)), where=proposed > 0))
            logs += log_ratios
            # The ratio is above 1 for the mode, 1 in an unchanged row, and far below for an error.
            is_error = log_ratios < np.log(_MAX_ERROR_RATE / rate) / 2
            log_priors += np.where(is_error, log_ratios + np.log(rate), 0)
            patterns = 2 * patterns + is_error
        labels, examples = factorize(strata, patterns)
        log_masses = sum_logs_by_label(logs, labels, len(examples))
        totals = sum_logs_by_label(log_masses, strata[examples], len(allocation))
        totals[np.bincount(strata, minlength=len(allocation)) < _MIN_STRATUM_SIZE] = -np.inf
        return cls(strata[examples], log_priors[examples], log_masses, totals)

    def bound_missing_masses(self, sizes: FloatArray, log_likelihoods: FloatArray) -> FloatArray:
        """Return the log of what a filter's estimate of each stratum's likelihood may lack.

        Args:
            sizes: The number of the filter's particles in each stratum.
            log_likelihoods: Its estimates of log P(evidence | stratum).
        """
        log_counts = self.log_priors + np.log(sizes)[self.strata]
        logs = np.where(log_counts < np.log(_MIN_PATTERN_COUNT), self.log_masses, -np.inf)
        totals = sum_logs_by_label(logs, self.strata, len(sizes))
        # If rare patterns are many, some are drawn, and the Poisson noise of their counts remains.
        deviations = sum_logs_by_label(2 * logs - log_counts, self.strata, len(sizes)) / 2
        # Resampling can also lose a common pattern, if only late observations favor it.
        is_underestimated = self.log_likelihoods > log_likelihoods + np.log(_MAX_LIKELIHOOD_RATIO)
        missing = np.where(is_underestimated, self.log_likelihoods, np.minimum(totals, deviations))
        return np.asarray(missing + np.log(_SAFETY_FACTOR))


def select_error_candidates(
    particle_filter: ParticleFilter, deficits: FloatArray, posteriors: FloatArray
) -> list[int]:
    """Return the accurate inputs of gates whose joint error might explain the evidence better.

    Args:
        deficits: As ``UnseenEventBound.compute_deficits`` returns them.
        posteriors: The probability of each stratum.
    """
    dag, all_parents = particle_filter.dag, particle_filter.buffer.parents
    # Each variable's share of the deficits: in the likeliest stratum, and in the worst.
    shares = np.zeros((2, len(dag)))
    finite = np.where(np.isfinite(deficits), deficits, 0)
    shares[:, particle_filter.observed] = finite[:, posteriors.argmax()], finite.max(axis=1)
    unexplained, largest = shares.tolist()
    reaches_gate, candidates = [False] * len(dag), []
    for variable, parents in reversed(list(enumerate(all_parents))):
        conditional = particle_filter.conditionals[variable]
        if variable in particle_filter.cutset.states:
            continue
        if reaches_gate[variable] and conditional.likelihood is None:
            candidates.append(variable)
        for parent in parents:
            reaches_gate[parent] |= reaches_gate[variable] or len(parents) > 1
            if particle_filter.conditionals[parent].fixed_state is None:
                unexplained[parent] += unexplained[variable] / len(parents)
                largest[parent] += largest[variable] / len(parents)
    candidates = [
        variable
        for variable in candidates
        if largest[variable] > _MIN_DEFICIT_SHARE
        and _mark_accurate_rows(dag.get_table(variable)).any()
    ]
    if sum(unexplained[variable] > _MIN_DEFICIT_SHARE for variable in candidates) < _MIN_VARIABLES:
        return []
    return sorted(candidates, key=lambda variable: -largest[variable])[:_MAX_VARIABLES]


def _mark_accurate_rows(table: FloatArray) -> BoolArray:
    error_rates = table.sum(axis=1) - table.max(axis=1)
    return (error_rates > 0) & (error_rates <= _MAX_ERROR_RATE)


def _raise_error_rates(table: FloatArray, rate: float) -> FloatArray:
    """Return ``table`` with a probability of ``rate`` outside the mode of each accurate row."""
    is_accurate, raised = _mark_accurate_rows(table), table.copy()
    rows = table[is_accurate]
    is_mode = rows == rows.max(axis=1, keepdims=True)
    errors = np.where(is_mode, 0, rows)
    raised[is_accurate] = np.where(is_mode, 1 - rate, rate * errors / errors.sum(1, keepdims=True))
    return raised
