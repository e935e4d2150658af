"""Brute force: the whole joint distribution of a small network, one state at a time."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from prov_belief.inference import Rule


def compute_row_weights(network, variable, states):
    """Return P(row) for the table of ``variable``, given the ``states`` of all variables."""
    table, parents = network.tables[variable], network.parents[variable]
    parent_states = [states[parent] for parent in parents]
    if table.rule is Rule.TABLE:
        row = 0
        for parent, state in zip(parents, parent_states, strict=True):
            row = row * network.tables[parent].state_count + state
        return {row: 1}
    if table.rule is Rule.AT_LEAST:
        return {int(sum(parent_states) >= table.threshold): 1}
    counts = Counter(parent_states)
    if table.rule is Rule.AVERAGE:
        return {state: count / len(parent_states) for state, count in counts.items()}
    winners = [state for state, count in counts.items() if count == max(counts.values())]
    return dict.fromkeys(winners, 1 / len(winners))


def compute_joint(network):
    """Return P(states, evidence), with an axis for each variable."""
    weights = np.ones([table.state_count for table in network.tables])
    for variable, table in enumerate(network.tables):
        family = sorted((*network.parents[variable], variable))
        shape = [size if v in family else 1 for v, size in enumerate(weights.shape)]
        factor = np.zeros(shape)
        for states in product(*map(range, shape)):
            row_weights = compute_row_weights(network, variable, states).items()
            state = states[variable]
            factor[states] = sum(
                weight * table.probabilities[row, state] for row, weight in row_weights
            )
            if variable in network.evidence:
                factor[states] *= network.evidence[variable][state]
        weights *= factor
    return weights


def marginalize(weights, *variables):
    """Sum out all axes of ``weights`` but ``variables``, and put those in that order."""
    return np.einsum(weights, range(weights.ndim), variables)


def compute_posteriors(network, targets):
    """Return P(target | evidence) per target; None if the evidence is impossible."""
    weights = compute_joint(network)
    if weights.sum() == 0:
        return None
    return [marginalize(weights, target) / weights.sum() for target in targets]


def compute_responses(network):
    """Return P(variable = s | root = r), at [variable, r, s]."""
    weights = compute_joint(network)
    pairs = np.array(
        [
            np.diag(marginalize(weights, 0)),
            *(marginalize(weights, 0, v) for v in range(1, len(network))),
        ]
    )
    return pairs / pairs.sum(axis=2, keepdims=True)


def compute_derivatives(network, variable):
    """Return the gradients of log P(evidence) for the table and likelihood of ``variable``.

    The probability is linear in each, so a derivative is what one entry of 1 among zeros gives.
    """
    total, table = compute_joint(network).sum(), network.tables[variable]
    table_gradient, likelihood_gradient = (
        np.zeros_like(table.probabilities),
        np.zeros(table.state_count),
    )
    for entry in np.ndindex(table_gradient.shape):
        unit = np.zeros_like(table_gradient)
        unit[entry] = 1
        tables = network.tables.copy()
        tables[variable] = replace(table, probabilities=unit)
        table_gradient[entry] = compute_joint(replace(network, tables=tables)).sum()
    for state, unit in enumerate(np.eye(table.state_count)):
        evidence = {**network.evidence, variable: tuple(unit)}
        likelihood_gradient[state] = compute_joint(replace(network, evidence=evidence)).sum()
    return table_gradient / total, likelihood_gradient / total
