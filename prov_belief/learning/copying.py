"""Finds the sources that share more mistakes than chance allows, which suggests that they copy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import bdtrc

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import Relation
from prov_belief.learning.fitting import Fit, fit_model, plan_expectation
from prov_belief.learning.model import LearningModel
from prov_belief.learning.source_clusters import (
    cluster_duplicates,
    extend_groups,
    label_copying_groups,
)
from prov_belief.network.counts import SparseArray, invert

SIGNIFICANCE_LEVEL = 0.01
"""The probability of listing any pair among sources that do not copy."""

# Of the mistakes that two sources could share beyond chance, the fraction that they must share.
_MIN_EXCESS_FRACTION = 0.3
_MIN_REPORTS = 10
_MIN_CERTAIN_BELIEF = 0.75
_MAX_SOURCES = 1500
# In a large crowd, some pairs agree by chance on the few claims that they share. Leaving out this
# fraction of a source's reports hardly changes its rating.
_MAX_NEGLIGIBLE_FRACTION = 0.1
# With this fraction of nonzero cells, a dense product is faster than a sparse one.
_MIN_DENSE_FRACTION = 0.2
# With fewer sources, the median pair may be a pair of copiers.
_MIN_SOURCES_FOR_MEDIAN = 6
_UNLABELLED, _UNKNOWN_TRUTH = -1, -2


class PairStatistics(NamedTuple):
    """Two sources, on the claims that both report and whose truth is nearly certain.

    Attributes:
        shared_count: The mistakes in which both gave the same wrong answer.
        expected_count: The same without copying.
        p_value: The probability of at least ``shared_count`` without copying.
    """

    sources: tuple[int, int]
    claim_count: int
    mistake_counts: tuple[int, int]
    shared_count: int
    expected_count: float
    p_value: float


@dataclass(frozen=True)
class CopyingAnalysis:
    """The significant pairs, most similar first, and the groups that share an origin.

    Attributes:
        is_disputed: Whether each group outvotes the rest with the support of another group.
        outvoted_count: The claims whose answer changes if near-duplicate sources count once.
    """

    pairs: list[PairStatistics]
    groups: list[list[int]]
    is_disputed: list[bool]
    outvoted_count: int = 0


class _SourceReports(NamedTuple):
    """The n observed first-hand groups that each have one agent.

    Attributes:
        agents: The node of each source.
        sources: The index in ``agents`` of each report's source, shape (n,) like the next three.
        groups: Its dependence group.
        instances: Its claim instance.
        states: Its answer, as an index into the states of all instances.
    """

    agents: IntArray
    sources: IntArray
    groups: IntArray
    instances: IntArray
    states: IntArray

    def build_incidence(self, keys: IntArray, rows: BoolArray | slice = slice(None)) -> SparseArray:
        """Return a matrix with 1 for each source at the ``keys`` of its reports among ``rows``."""
        cells = self.sources[rows], keys[rows]
        shape = len(self.agents), keys.max() + 1
        return csr_array((np.ones(len(cells[0])), cells), shape).minimum(1)

    def count_common(self, keys: IntArray, rows: BoolArray | slice = slice(None)) -> FloatArray:
        """Return how many of those keys each two sources have in common."""
        matrix = self.build_incidence(keys, rows)
        is_dense = matrix.nnz > _MIN_DENSE_FRACTION * np.prod(matrix.shape)
        counts: FloatArray = (
            (dense := matrix.toarray()) @ dense.T if is_dense else (matrix @ matrix.T).toarray()
        )
        return counts


def analyze_copying(fit: Fit, *, only_if_outvoting: bool = False) -> CopyingAnalysis:
    """Find the copiers. With ``only_if_outvoting``, find none unless they change an answer."""
    reports = _collect_reports(fit.model)
    if len(reports.agents) < 2:
        return CopyingAnalysis([], [], [])
    instances, labels = reports.instances, _number_labels(fit.model)
    overlap, reported = reports.count_common(instances), labels[reports.states]
    chance = np.square(np.bincount(reported[reported != _UNLABELLED]) / len(reported)).sum()
    clusters = cluster_duplicates(
        reports.count_common(reports.states), overlap * (overlap >= _MIN_REPORTS), chance
    )
    fitted = _find_certain_states(fit)[instances]
    truths = _find_certain_states(_fit_without_duplicates(fit, reports, clusters))[instances]
    is_certain = (truths != MISSING) & (fitted != MISSING)
    is_outvoted = is_certain & (fitted != truths)
    if only_if_outvoting and not is_outvoted.any():
        return CopyingAnalysis([], [], [])
    pairs, similarity = _compare_mistakes(reports, labels, truths, clusters)
    groups = label_copying_groups(similarity)

    def compute_accuracies(states: IntArray, rows: BoolArray) -> FloatArray:
        """Return how often each group gives ``states`` in its reports among ``rows``, or NaN."""
        keys, size = groups[reports.sources[rows]] - MISSING, groups.max() - MISSING + 1
        counts = np.bincount(keys, minlength=size)
        hits = np.bincount(keys, (reports.states == states)[rows], size)
        return (hits / np.where(counts >= _MIN_REPORTS, counts, np.nan))[1:]

    is_outvoting = compute_accuracies(fitted, is_outvoted) > 0.5
    # If another group takes its side, agreement supports two sets of answers, and discounting would
    # only swap them. Verified claims decide, by the accuracy that each set gives the group.
    is_linked = (similarity > 0) & (groups != MISSING) & (groups != groups[:, np.newaxis])
    is_supported = np.isin(np.arange(len(is_outvoting)), groups[is_linked.any(axis=1)])
    threshold = sum(compute_accuracies(states, is_certain) for states in (fitted, truths)) / 2
    is_verified = fit.model.scope.claims.is_settled[fit.model.scope.variables[instances]]
    is_refuted = compute_accuracies(truths, is_verified) < threshold
    is_disputed = is_outvoting & is_supported & ~is_refuted
    # Partial copiers may outvote the rest on their own.
    groups = extend_groups(similarity, groups, is_outvoting & ~is_disputed)
    return CopyingAnalysis(
        pairs,
        [reports.agents[groups == index].tolist() for index in range(len(is_disputed))],
        is_disputed.tolist(),
        len(np.unique(instances[is_outvoted])),
    )


def _compare_mistakes(
    reports: _SourceReports, labels: IntArray, truths: IntArray, clusters: IntArray
) -> tuple[list[PairStatistics], FloatArray]:
    """Return the significant pairs, and the fraction of its mistakes that each of them shares.

    Args:
        labels: The result of ``_number_labels``.
        truths: The true state for each report, or ``MISSING``.
        clusters: The result of ``cluster_duplicates``.
    """
    instances, reported, is_certain = reports.instances, labels[reports.states], truths != MISSING
    is_wrong = is_certain & (truths != reports.states)
    claim_counts = reports.count_common(instances, is_certain)
    wrong, certain = (reports.build_incidence(instances, rows) for rows in (is_wrong, is_certain))
    mistakes = (wrong @ certain.T).toarray()
    shared, possible = (
        reports.count_common(reports.states, is_wrong),
        np.minimum(mistakes, mistakes.T),
    )
    true_labels = np.where(is_certain, labels[truths], _UNKNOWN_TRUTH)
    expected = _compute_expected_shared(reports, reported, true_labels, is_wrong)
    expected = np.minimum(expected * _compute_median_ratio(shared, expected, clusters), possible)

    is_suspect = np.triu(shared - expected > _MIN_EXCESS_FRACTION * (possible - expected), 1)
    p_values = np.ones_like(shared)
    hits, trials = shared[is_suspect].astype(int), possible[is_suspect].astype(int)
    p_values[is_suspect] = bdtrc(hits - 1, trials, (expected[is_suspect] + 1) / (trials + 2))
    is_suspect &= p_values * int(np.triu(possible > 0, 1).sum()) < SIGNIFICANCE_LEVEL
    agents = reports.agents.tolist()
    pairs = [
        PairStatistics(
            (agents[a], agents[b]),
            int(claim_counts[a, b]),
            (int(mistakes[a, b]), int(mistakes[b, a])),
            int(shared[a, b]),
            float(expected[a, b]),
            float(p_values[a, b]),
        )
        for a, b in np.argwhere(is_suspect).tolist()
    ]
    pairs.sort(key=lambda pair: (-pair.shared_count / max(pair.mistake_counts), pair.p_value))
    return pairs, (is_suspect | is_suspect.T) * shared * invert(np.maximum(mistakes, mistakes.T))


def _collect_reports(model: LearningModel) -> _SourceReports:
    """Return the reports of the sources that have the most."""
    all_groups, members = model.reports.groups, model.reports.groups.members
    rows, nodes = model.tables.lineage.producers.join(members.entities[~members.is_alias])
    producers = Relation.from_columns(members.groups[~members.is_alias][rows], nodes)
    producers = producers.filter_pairs(np.bincount(producers.subjects)[producers.subjects] == 1)
    producers = producers.select_objects(model.tables.relations.agents)
    answers = model.reports.states
    rows, nodes = producers.subjects, producers.objects
    is_kept = (answers[rows] != MISSING) & (all_groups.input_counts[rows] == 0)
    # A source with several answers on one claim would agree with another more than once.
    pairs, firsts = factorize(nodes, all_groups.instances[rows], is_kept)
    is_kept &= np.bincount(pairs, answers[rows] != answers[rows[firsts]][pairs])[pairs] == 0
    agents, counts = np.unique(nodes[is_kept], return_counts=True)
    most_active = np.argsort(-counts, kind="stable")[:_MAX_SOURCES]
    agents = np.sort(agents[most_active[counts[most_active] >= _MIN_REPORTS]])
    is_kept &= np.isin(nodes, agents)
    rows, sources = rows[is_kept], agents.searchsorted(nodes[is_kept])
    instances = all_groups.instances[rows]
    states = model.state_offsets[instances] + answers[rows]
    return _SourceReports(agents, sources, rows, instances, states)


def _number_labels(model: LearningModel) -> IntArray:
    """Return for each state of each instance 0 for no, 1 for yes, or 2 + its label's index."""
    variables, offsets = model.scope.variables, model.state_offsets
    instances = np.arange(len(variables)).repeat(np.diff(offsets))
    states = np.arange(offsets[-1]) - offsets[instances]
    labels = model.plan.find_labels(variables, instances, states)
    is_question = model.scope.claims.is_question[variables][instances]
    return np.where(labels == MISSING, _UNLABELLED, labels + 2 * is_question)


def _fit_without_duplicates(fit: Fit, reports: _SourceReports, clusters: IntArray) -> Fit:
    """Return a fit that counts one report per claim from each cluster of near-duplicate sources.

    Otherwise they would outvote the rest, and their mistakes would be taken for the truth.
    """
    if not 3 <= len(set(clusters.tolist())) < len(clusters):
        return fit
    order = np.argsort(-np.bincount(reports.sources)[reports.sources], kind="stable")
    keys = (reports.instances * (clusters.max() + 1) + clusters[reports.sources])[order]
    counted = order[np.unique(keys, return_index=True)[1]]
    hidden = np.delete(reports.groups, counted)
    counts = np.bincount(reports.sources)
    hidden_counts = counts - np.bincount(reports.sources[counted], minlength=len(counts))
    if (hidden_counts <= _MAX_NEGLIGIBLE_FRACTION * counts).all():
        return plan_expectation(fit.model, hidden)(fit.state)
    return fit_model(fit.model, hidden_groups=hidden)


def _find_certain_states(fit: Fit) -> IntArray:
    """Return the state of each instance that is nearly certain, or ``MISSING``."""
    offsets, certain = fit.model.state_offsets, np.flatnonzero(fit.beliefs > _MIN_CERTAIN_BELIEF)
    states = np.full(len(offsets) - 1, MISSING)
    states[offsets.searchsorted(certain, side="right") - 1] = certain
    return states


def _compute_expected_shared(
    reports: _SourceReports, labels: IntArray, true_labels: IntArray, is_wrong: BoolArray
) -> FloatArray:
    """Return the mistakes that each pair would share if they erred independently at their rates."""
    size = len(reports.agents)
    expected = np.zeros((size, size))
    for label in np.unique(true_labels[is_wrong]).tolist():
        is_case = true_labels == label
        case_counts = np.bincount(reports.sources[is_case], minlength=size)
        mistakes = np.flatnonzero(is_case & is_wrong)
        sources = reports.sources[mistakes]
        columns = (labels[mistakes] - _UNLABELLED) * (label != _UNLABELLED)
        rates = np.zeros((size, columns.max() + 1))
        np.add.at(rates, (sources, columns), 1 / case_counts[sources])
        pair_rates = rates @ rates.T
        if label == _UNLABELLED:
            pair_rates *= _compute_collision_rate(
                reports.states[mistakes], reports.instances[mistakes]
            )
        expected += reports.count_common(reports.instances, is_case) * pair_rates
    return expected


def _compute_collision_rate(states: IntArray, instances: IntArray) -> float:
    """Return how often two wrong answers to one question are the same."""
    same, total = (float((n := np.bincount(keys)) @ (n - 1)) for keys in (states, instances))
    return (same + 1) / (total + 2)


def _compute_median_ratio(shared: FloatArray, expected: FloatArray, clusters: IntArray) -> float:
    """Return the median of ``shared / expected``, at least 1: hard claims raise it for all pairs.

    Each cluster has the weight of one source, or else a large group of copiers would be the median.
    """
    pairs = np.triu(expected > 0, 1)
    if len(shared) < _MIN_SOURCES_FOR_MEDIAN or not pairs.any():
        return 1.0
    ratios = shared[pairs] / expected[pairs]
    sizes = np.bincount(clusters)[clusters]
    weights = (expected / np.outer(sizes, sizes))[pairs]
    return max(float(np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf")), 1)
