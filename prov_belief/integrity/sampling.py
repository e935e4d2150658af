"""Sampled inference for a cluster, by independent Markov chains whose spread gives the error."""

from itertools import count
from math import ceil

import numpy as np

from prov_belief.graph.arrays import (
    FloatArray,
    IntArray,
    compute_log_normalizers,
    concatenate_ranges,
    log,
)
from prov_belief.graph.jit import announce_work
from prov_belief.graph.keys import build_mask
from prov_belief.inference import Settings
from prov_belief.integrity.chains import (
    SAMPLES_PER_WORD,
    ChainProposal,
    ChainState,
    ChainTarget,
    propagate_samples,
    run_chain,
)
from prov_belief.integrity.model import ClusterPosterior, FailureCluster

CHAIN_COUNT = 32
MAX_TRANSITIONS = 40_000_000
"""Sampling stops here, with a wider error than the tolerance if need be."""

_T_QUANTILE = 2.04  # Student's t at 97.5%, with CHAIN_COUNT - 1 degrees of freedom.
_MAX_WORDS_PER_ROUND, _WARMUP_WORDS, _WARMUP_ROUNDS = 16, 4, 3
_MAX_THINNING = 400
_MIN_WARMUP_TRANSITIONS, _MAX_WARMUP_TRANSITIONS = 900, 50_000
# With many faults a transition is slow, so fewer are allowed.
_FAULTS_PER_TRANSITION = 16
# Four times the samples halve the error, unless the chains are trapped in different modes.
_MIN_ROUNDS, _TRAPPED_RATIO, _CONSTANT_RATIO = 4, 0.8, 1.05
_LOG_IMPOSSIBLE = -1e9
_ADAPTED_FRACTION = 0.7
_INTERPRETED_SECONDS_PER_TRANSITION = 2e-5


def sample_cluster(cluster: FailureCluster, settings: Settings) -> ClusterPosterior:
    """Sample until every error is within the tolerance of ``settings``, or stops shrinking."""
    sampler = _ClusterSampler(cluster)
    announce_work(settings.tolerance**-2 * 20 * _INTERPRETED_SECONDS_PER_TRANSITION)
    fault_count = sampler.run_warmup()
    thinning = min(2 + int(2 * fault_count), _MAX_THINNING)
    word_cost = CHAIN_COUNT * SAMPLES_PER_WORD * thinning
    word_cost *= ceil(1 + fault_count / _FAULTS_PER_TRANSITION)
    required_words = ceil(settings.tolerance**-2 / (CHAIN_COUNT * SAMPLES_PER_WORD))
    affordable_words = ceil(MAX_TRANSITIONS / (_MIN_ROUNDS * word_cost))
    word_count = min(required_words, affordable_words, _MAX_WORDS_PER_ROUND)
    component_count = len(cluster.log_odds)
    counts = np.zeros((CHAIN_COUNT, component_count + cluster.downstream.row_count), np.float32)
    max_errors: list[float] = []
    for round_count in count(1):
        announce_work(word_count * word_cost * _INTERPRETED_SECONDS_PER_TRANSITION)
        for chain in range(CHAIN_COUNT):
            samples = sampler.draw_samples(chain, thinning, word_count)
            counts[chain, :component_count] += sampler.pool_counts(_count_bits(samples))
            counts[chain, component_count:] += _count_bits(_find_reached(cluster, samples))
        sample_count = round_count * word_count * SAMPLES_PER_WORD
        errors = _T_QUANTILE * counts.std(axis=0, ddof=1, dtype=np.float64) / CHAIN_COUNT**0.5
        errors /= sample_count
        # An event that no chain saw may have a probability of three per independent sample, and
        # the largest error shows how few those are.
        errors = np.hypot(errors, 3 * max(errors.max() ** 2, 1 / (CHAIN_COUNT * sample_count)))
        max_errors.append(errors.max())
        recent = max_errors[(round_count - 1) // 4 :]
        is_exhausted = round_count * word_count * word_cost >= MAX_TRANSITIONS
        is_futile = is_exhausted or max(recent) < _CONSTANT_RATIO * min(recent)
        if recent[-1] <= settings.tolerance or (is_futile and round_count >= _MIN_ROUNDS):
            break
    means = counts.mean(axis=0, dtype=np.float64) / sample_count
    if recent[-1] > max(settings.tolerance, _TRAPPED_RATIO * recent[0]):
        # The number of chains in a mode says nothing of its weight, so any chain may be right.
        errors = np.maximum(errors, abs(counts / sample_count - means).max(axis=0))
    # A failure can only raise the probability of a fault.
    detectable = np.clip(means[:component_count], cluster.priors, 1)
    return ClusterPosterior(
        detectable, 1 - means[component_count:], errors[:component_count], errors[component_count:]
    )


class _ClusterSampler:
    """The chains of one cluster, and the proposal that they share."""

    def __init__(self, cluster: FailureCluster) -> None:
        self._cluster = cluster
        lineages = cluster.lineages
        self._slot_counts = lineages.lengths + 1
        offsets = lineages.offsets + np.arange(len(lineages.offsets))
        self._slot_suites = np.arange(lineages.row_count).repeat(self._slot_counts)
        fault_counts = concatenate_ranges(np.zeros_like(self._slot_counts), self._slot_counts)
        misses = (1 - cluster.sensitivities)[self._slot_suites] ** fault_counts
        log_likelihoods = log(1 - cluster.specificities[self._slot_suites] * misses)
        self._target = ChainTarget(
            cluster.log_odds,
            offsets,
            np.insert(lineages.values, lineages.offsets[:-1], -1),
            np.maximum(log_likelihoods, _LOG_IMPOSSIBLE),
        )
        keys = cluster.patterns.factorize_rows()[0] + 1j * cluster.log_odds
        self._classes = np.unique(keys, return_inverse=True)[1]

        log_priors = -np.logaddexp(0, -cluster.log_odds)
        log_false_alarms = log(1 - cluster.specificities) - log(cluster.sensitivities)
        prior_logs = self._gather_slots(log_priors, log_false_alarms)
        self._prior_causes = self._normalize_slots(prior_logs)
        # A component's gain compares it, as the cause of all its suites, with separate causes.
        suite_gains = -np.minimum(np.logaddexp.reduceat(prior_logs, offsets[:-1]), 0)
        gains = np.bincount(lineages.values, suite_gains[lineages.row_indices])
        likely_causes = self._normalize_slots(
            self._gather_slots(log_priors + gains, log_false_alarms + suite_gains)
        )
        is_component = self._target.slot_components >= 0
        weights = np.bincount(lineages.values, (self._prior_causes + likely_causes)[is_component])
        weights += (weights.sum() + 1) / (4 * len(weights)) + 2 * cluster.priors
        self._initial_weights = weights / weights.sum()
        self._proposal = self._build_proposal(self._initial_weights)
        rng = np.random.default_rng(0)
        self._states = [
            self._create_state(likely_causes if chain % 2 else self._prior_causes, rng)
            for chain in range(CHAIN_COUNT)
        ]

    def run_warmup(self) -> float:
        """Run the chains and adapt the proposal to them. Return the mean number of faults."""
        size = min(max(len(self._classes), _MIN_WARMUP_TRANSITIONS), _MAX_WARMUP_TRANSITIONS)
        sample_count = _WARMUP_WORDS * SAMPLES_PER_WORD
        thinning = ceil(size / sample_count)
        for _ in range(_WARMUP_ROUNDS):
            counts = sum(
                _count_bits(self.draw_samples(chain, thinning, _WARMUP_WORDS))
                for chain in range(CHAIN_COUNT)
            )
            marginals = self.pool_counts(np.asarray(counts)) / (CHAIN_COUNT * sample_count)
            fault_count = float(marginals.sum())
            self._proposal = self._build_proposal(
                _ADAPTED_FRACTION * marginals
                + (1 - _ADAPTED_FRACTION) * max(fault_count, 1) * self._initial_weights
            )
        return fault_count

    def draw_samples(self, chain: int, thinning: int, word_count: int) -> IntArray:
        """Advance ``chain``, and return each component's samples as bits, shape (n, word_count)."""
        samples = np.zeros((len(self._classes), word_count), np.int64)
        patterns, state = self._cluster.patterns, self._states[chain]
        run_chain(
            self._target, patterns, self._proposal, state, thinning, word_count, samples.ravel()
        )
        return samples

    def pool_counts(self, counts: IntArray) -> FloatArray:
        """Average ``counts`` over components with the same suites and prior, which must tie."""
        return (np.bincount(self._classes, counts) / np.bincount(self._classes))[self._classes]

    def _gather_slots(self, by_component: FloatArray, by_false_alarm: FloatArray) -> FloatArray:
        values = by_component[self._target.slot_components]
        values[self._target.suite_offsets[:-1]] = by_false_alarm
        return values

    def _normalize_slots(self, logs: FloatArray) -> FloatArray:
        return np.exp(logs - compute_log_normalizers(logs, self._target.suite_offsets))

    def _accumulate_slots(self, probabilities: FloatArray) -> FloatArray:
        return np.concatenate(
            [row.cumsum() for row in np.split(probabilities, self._target.suite_offsets[1:-1])]
        )

    def _build_proposal(self, weights: FloatArray) -> ChainProposal:
        """Propose components by their positive ``weights``, and causes by those or by the prior."""
        log_false_alarms = np.where(self._cluster.specificities < 1, np.log(0.3), -np.inf)
        adapted_causes = self._normalize_slots(self._gather_slots(log(weights), log_false_alarms))
        tables = self._prior_causes, adapted_causes
        return ChainProposal(
            weights.cumsum(),
            np.concatenate([self._accumulate_slots(table) for table in tables]),
            log(np.concatenate(tables)),
        )

    def _create_state(self, causes: FloatArray, rng: np.random.Generator) -> ChainState:
        """Start a chain with one cause, drawn from ``causes``, for each suite that lacks one."""
        patterns, offsets = self._cluster.patterns, self._target.suite_offsets
        component_count, suite_count = patterns.row_count, len(self._slot_counts)
        counts, chosen = np.zeros(suite_count, np.int64), []
        for suite in rng.permutation(suite_count).tolist():
            if not counts[suite]:
                cdf = causes[offsets[suite] : offsets[suite + 1]].cumsum()
                slot = offsets[suite] + cdf.searchsorted(rng.random() * cdf[-1], "right")
                if (component := self._target.slot_components[slot]) >= 0:
                    chosen.append(component)
                    counts[patterns.get(component)] += 1
        faults = (~build_mask(np.array(chosen, np.int64), component_count)).argsort(kind="stable")
        return ChainState(
            np.array([len(chosen), *rng.integers(1, 2**30, 2)]),
            faults,
            faults.argsort(),
            counts,
            np.zeros(component_count + suite_count, np.int64),
            np.zeros(component_count + suite_count, np.int64),
            np.zeros(suite_count, np.int64),
            np.zeros(suite_count, np.bool_),
        )


def _find_reached(cluster: FailureCluster, samples: IntArray) -> IntArray:
    """Return, for each vertex, the ``samples`` in which it or an ancestor has a fault."""
    reached = np.zeros((cluster.downstream.row_count, samples.shape[1]), np.int64)
    faulty = samples.any(axis=1).nonzero()[0]
    np.bitwise_or.at(reached, cluster.component_vertices[faulty], samples[faulty])
    propagate_samples(cluster.downstream, samples.shape[1], reached.ravel())
    return reached


def _count_bits(samples: IntArray) -> IntArray:
    counts: IntArray = np.bitwise_count(samples).sum(axis=1, dtype=np.int64)
    return counts
