"""Exact inference for a few failed suites over any number of components.

This is Heckerman's Quickscore. P(all fail) is an alternating sum, over the subsets of the suites,
of P(the subset passes), which is a product over the components.
"""

import numpy as np

from prov_belief.graph.ancestor_sums import sum_ancestors
from prov_belief.graph.arrays import log
from prov_belief.inference import Settings
from prov_belief.integrity.model import ClusterPosterior, FailureCluster

MAX_SUITES = 12
MAX_ROUNDING_ERROR = 1e-9
_MAX_TABLE_SIZE = 2**23
# The exponential of this is 0, but unlike -inf it may be multiplied by 0.
_LOG_ZERO = -800.0
_RELATIVE_TERM_ERROR = 1e-15
_MIN_EVIDENCE = 1e-280
# What one vertex or edge costs in a pass, in the multiplications that the budget counts.
_MULTIPLICATIONS_PER_STEP = 64


def solve_by_quickscore(cluster: FailureCluster, settings: Settings) -> ClusterPosterior | None:
    """Return the posterior, or None if it exceeds the budget or cancellation would spoil it."""
    suite_count, graph = cluster.lineages.row_count, cluster.downstream
    step_count = graph.row_count + len(graph.values) + len(cluster.log_odds)
    if suite_count > MAX_SUITES or (
        _MULTIPLICATIONS_PER_STEP * step_count << suite_count > settings.budget
    ):
        return None
    # Components with the same suites and the same prior form one class.
    bits = 1 << cluster.lineages.row_indices
    patterns = np.bincount(cluster.lineages.values, bits).astype(np.int64)
    _, representatives, classes, class_sizes = np.unique(
        patterns + 1j * cluster.priors, return_index=True, return_inverse=True, return_counts=True
    )
    if len(representatives) << suite_count > _MAX_TABLE_SIZE:
        return None
    subsets = np.arange(1 << suite_count)
    is_member = subsets[:, None] >> np.arange(suite_count) & 1
    signs = 1.0 - 2 * (is_member.sum(axis=1) & 1)
    subset_log_misses = is_member @ np.maximum(log(1 - cluster.sensitivities), _LOG_ZERO)
    log_misses = subset_log_misses[subsets[:, None] & patterns[representatives]]
    priors = cluster.priors[representatives]
    # At [subset, class]: log P(the subset catches no fault of one component).
    logs = np.log1p(priors * np.expm1(log_misses))
    totals = logs @ class_sizes + is_member @ np.maximum(log(cluster.specificities), _LOG_ZERO)
    # The signs sum to 0, so subtracting 1 from every term only removes cancellation.
    terms = np.expm1(totals)
    evidence = signs @ terms
    rounding_error = _RELATIVE_TERM_ERROR * np.abs(terms).sum()
    if evidence < _MIN_EVIDENCE or rounding_error > MAX_ROUNDING_ERROR * evidence:
        return None
    detectable = priors * (signs @ np.expm1(totals[:, None] - logs + log_misses)) / evidence

    def sum_lineages(class_weights: np.ndarray) -> np.ndarray:
        weights = np.bincount(cluster.component_vertices, class_weights[classes], graph.row_count)
        return sum_ancestors(graph, weights)

    # P(all fail | no detectable fault in the lineage), for each vertex.
    likelihoods = np.zeros(graph.row_count)
    for subset in subsets[1:]:
        likelihoods += signs[subset] * np.expm1(totals[subset] - sum_lineages(logs[subset]))
    likelihoods[likelihoods < rounding_error] = 0
    undetected = likelihoods / evidence * np.exp(sum_lineages(np.log1p(-priors)))
    return ClusterPosterior(detectable.clip(0, 1)[classes], undetected.clip(0, 1))
