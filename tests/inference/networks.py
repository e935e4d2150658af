"""Builders of test networks, and helpers that read results."""

import numpy as np

from prov_belief.inference import (
    Network,
    Posteriors,
    Rule,
    Settings,
    Status,
    Table,
    as_dag,
    posteriors,
)
from prov_belief.inference.query import Goal, InferenceQuery

BUDGET = Settings().budget


def make_prior(*probabilities):
    return Table(np.array([probabilities], dtype=float))


def make_channel(accuracy, rule=Rule.TABLE, state_count=2, threshold=0):
    """Return a table that is right with probability ``accuracy``, else uniformly wrong."""
    error_rate = (1 - accuracy) / (state_count - 1)
    return Table(np.where(np.eye(state_count, dtype=bool), accuracy, error_rate), rule, threshold)


def draw_rows(rng, rows, state_count, zero_rate):
    weights = rng.random((rows, state_count)) * (rng.random((rows, state_count)) >= zero_rate)
    weights[np.arange(rows), rng.integers(state_count, size=rows)] += 0.1
    return weights / weights.sum(axis=1, keepdims=True)


def generate_network(
    seed, size=9, state_count=2, max_inputs=5, zero_rate=0.15, evidence_rate=0.35, cut_rate=0.15
):
    """Return a connected network with every rule, cut variables, and soft and hard evidence."""
    rng = np.random.default_rng(seed)
    network = Network()
    network.add(Table(draw_rows(rng, 1, state_count, 0)))
    cut_variables = []
    while len(network) < size:
        if len(network) < size - 1 and not cut_variables and rng.random() < cut_rate:
            cut_variables.append(network.add(Table(draw_rows(rng, 1, state_count, 0.6))))
            continue
        candidate_count = len(network) - len(cut_variables)
        count = min(candidate_count, rng.integers(1, max_inputs + 1))
        parents = (*rng.choice(candidate_count, count, replace=False).tolist(), *cut_variables)
        cut_variables = []
        rules = [rule for rule in Rule if state_count == 2 or rule is not Rule.AT_LEAST]
        rule = rules[rng.integers(len(rules))]
        rows = state_count ** len(parents) if rule is Rule.TABLE else state_count
        threshold = int(rng.integers(len(parents) + 2))
        network.add(Table(draw_rows(rng, rows, state_count, zero_rate), rule, threshold), parents)
    for variable in np.flatnonzero(rng.random(size) < evidence_rate).tolist():
        network.evidence[variable] = tuple(draw_rows(rng, 1, state_count, 0.5)[0].tolist())
    return network


def split_by_target(result, values=None):
    """Split the probabilities of ``result``, or ``values`` in the same layout, by target."""
    values = np.exp(result.log_probabilities) if values is None else values
    return np.split(values, result.offsets[1:-1])


def concatenate_networks(networks):
    """Return the disjoint union of ``networks``, and the first variable of each."""
    union, starts = Network(), []
    for network in networks:
        starts.append(start := len(union))
        for table, parents in zip(network.tables, network.parents, strict=True):
            union.add(table, tuple(start + parent for parent in parents))
        union.evidence |= {
            start + variable: likelihood for variable, likelihood in network.evidence.items()
        }
    return union, starts


def shuffle_variables(network, seed):
    """Return ``network`` in a random order with variable 0 first, and each variable's new index."""
    rng = np.random.default_rng(seed)
    times = [0.0]
    for parents in network.parents[1:]:
        times.append(max((times[parent] for parent in parents), default=0) + rng.exponential())
    order = np.argsort(times)
    new_indices = np.argsort(order)
    other = Network()
    for variable in order:
        table, parents = network.tables[variable], new_indices[list(network.parents[variable])]
        other.add(table, tuple((rng.permutation(parents) if table.rule else parents).tolist()))
    other.evidence = {
        int(new_indices[variable]): likelihood for variable, likelihood in network.evidence.items()
    }
    return other, new_indices


def build_star(tables, claim=None):
    """Return a claim, by default uniform, with one source per table; and those sources."""
    network, state_count = Network(), tables[0].state_count
    network.add(claim or make_prior(*[1 / state_count] * state_count))
    return network, tuple(network.add(table, (0,)) for table in tables)


def make_one_hot(state, state_count=2):
    return tuple(float(other == state) for other in range(state_count))


def compute_log_odds(network, settings=None):
    """Return the exact log-odds of variable 0."""
    result = posteriors(network, [0], settings or Settings())
    assert result.status[0] == Status.EXACT
    return result.log_probabilities[1] - result.log_probabilities[0]


def build_query(network, targets, goal=Goal.POSTERIORS):
    """Return the query that a solver takes, to test one solver on its own."""
    dag = as_dag(network)
    components = dag.label_components(0 if goal is Goal.RESPONSES else -1)
    return InferenceQuery(dag, np.array(targets), components, goal)


def to_posteriors(marginals):
    return Posteriors(marginals.offsets, marginals.logs, marginals.errors, marginals.status)
