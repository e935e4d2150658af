"""Exact inference for a cluster of low treewidth, as a Bayesian network for the engine."""

from functools import cache

import numpy as np

from prov_belief.graph.arrays import group_by_label
from prov_belief.inference import Network, Rule, Settings, Status, Table, posteriors
from prov_belief.integrity.model import ClusterPosterior, FailureCluster

MAX_NETWORK_SIZE = 6_000
_MAX_COUNT = 32
_MIN_LOG_ODDS = -600
_ANY = Table(np.eye(2), Rule.AT_LEAST, 1)


def solve_by_elimination(cluster: FailureCluster, settings: Settings) -> ClusterPosterior | None:
    """Return the posterior, or None if it exceeds the budget."""
    graph, component_count = cluster.downstream, len(cluster.log_odds)
    size = graph.row_count + len(graph.values) + len(cluster.lineages.values)
    if size > MAX_NETWORK_SIZE or cluster.log_odds.min() < _MIN_LOG_ODDS:
        return None
    network = Network()
    for prior in cluster.priors.tolist():
        network.add(Table(np.array([[1 - prior, prior]])))
    _add_suites(network, cluster)

    parents: list[set[int]] = [set() for _ in range(graph.row_count)]
    for component, vertex in enumerate(cluster.component_vertices.tolist()):
        parents[vertex].add(component)
    targets = list(range(component_count))
    for vertex, variables in enumerate(parents):
        variable = (
            network.add(_ANY, tuple(sorted(variables))) if len(variables) > 1 else min(variables)
        )
        targets.append(variable)
        for consumer in graph.get(vertex):
            parents[consumer].add(variable)
    result = posteriors(network, targets, Settings(exact=True, budget=settings.budget))
    if (result.status != Status.EXACT).any():
        return None
    probabilities = np.exp(result.log_probabilities).reshape(-1, 2)
    return ClusterPosterior(probabilities[:component_count, 1], probabilities[component_count:, 0])


def _add_suites(network: Network, cluster: FailureCluster) -> None:
    """Add the failed suites. They read the number of faults among components of one pattern."""
    catches: list[list[int]] = [[] for _ in cluster.sensitivities]
    pattern_ids = cluster.patterns.factorize_rows()[0]
    for group in group_by_label(pattern_ids, cluster.component_vertices.argsort(kind="stable")):
        suites = cluster.patterns.get(group[0])
        batch_size = _MAX_COUNT if len(suites) > 1 else 1
        for start in range(0, len(group), batch_size):
            count_variable, *others = group[start : start + batch_size].tolist()
            for max_count, component in enumerate(others, 1):
                count_variable = network.add(_build_adder(max_count), (count_variable, component))
            for suite in suites:
                misses = (1 - cluster.sensitivities[suite]) ** np.arange(len(others) + 2)
                table = Table(np.column_stack((misses, 1 - misses)))
                catches[suite].append(network.add(table, (count_variable,)))
    for variables, specificity in zip(catches, cluster.specificities.tolist(), strict=True):
        outcomes = np.array([[specificity, 1 - specificity], [0, 1]])
        outcome = network.add(Table(outcomes, Rule.AT_LEAST, 1), tuple(variables))
        network.evidence[outcome] = (0.0, 1.0)


@cache
def _build_adder(max_count: int) -> Table:
    """Return the table of the sum of a count up to ``max_count`` and a binary variable."""
    sums = (np.arange(max_count + 1)[:, None] + np.arange(2)).ravel()
    return Table(np.eye(max_count + 2)[sums])
