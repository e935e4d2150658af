"""Distributions over the k states of one variable, as arrays of shape (k,).

A yes/no claim has the states NO and YES. A channel has shape (k, k), with a row per input state.
"""

import numpy as np

NO, YES = 0, 1
OPEN_VALUE_COUNT = 5
HARD = 0.2
# For each equally likely degree: P(the shared perception is wrong), and P(a source misreads it).
HARD_ERRORS = 0.15, 0.25, 0.45


def fill_distribution(size, probability_by_state):
    """Return the distribution in which unlisted states share the remaining probability evenly."""
    remainder = 1 - sum(probability_by_state.values())
    distribution = np.full(size, remainder / max(size - len(probability_by_state), 1))
    for state, probability in probability_by_state.items():
        distribution[state] = probability
    return distribution / distribution.sum()


def get_rule(graph, owner, default="pb:Majority"):
    """Return the ``pb:combine`` value or the ``pb:atLeast`` count of ``owner``."""
    return graph.get_value(owner, "pb:combine", graph.get_value(owner, "pb:atLeast", default))


def combine_inputs(rule, states, size, is_question):
    """Return the distribution that ``rule`` makes of the input ``states``."""
    counts = np.bincount(states, minlength=size)
    if rule == "pb:Average":
        return counts / len(states)
    if is_question or rule == "pb:Majority":
        is_mode = counts == counts.max()
        return is_mode / is_mode.sum()
    threshold = {"pb:Any": 1, "pb:All": len(states)}.get(rule, rule)
    return np.eye(2)[int(counts[YES] >= threshold)]


def build_binary_channel(sensitivity, specificity):
    return np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]])


def build_question_channel(accuracy, size):
    return np.where(np.eye(size), accuracy, (1 - accuracy) / (size - 1))


def build_open_channel(accuracy, trust, weights):
    """Return the channel over single values, merged into states of ``weights`` values each."""
    right = trust * accuracy + (1 - trust) / OPEN_VALUE_COUNT
    odds = right / ((1 - right) / (OPEN_VALUE_COUNT - 1))
    return merge_values(
        build_question_channel(odds / (odds + sum(weights) - 1), sum(weights)), weights
    )


def merge_values(channel, weights):
    """Return ``channel``, which is symmetric over values, for states of ``weights`` values each."""
    starts = np.cumsum(weights) - weights
    return np.add.reduceat(channel[starts], starts, axis=1)


def build_hard_channels(weights):
    """Return, by degree, P(shared perception | truth), which is also P(reading | perception)."""
    return [
        merge_values(build_question_channel(1 - error, sum(weights)), weights)
        for error in HARD_ERRORS
    ]


def solve_easy_channel(marginal, weights, misleading, hard_rates):
    """Return the channel on an easy claim of a source whose mean channel is ``marginal``."""
    on_hard_claims = np.mean([step @ step for step in build_hard_channels(weights)], axis=0)
    read = np.diag(1 - hard_rates) + np.diag(hard_rates) @ on_hard_claims
    return np.linalg.solve(misleading @ read, marginal)


def apply_trust(channel, trust):
    return trust * channel + (1 - trust) / len(channel)


def limit_likelihood_ratios(channels):
    """Return the binary channel whose yes and no are each the least informative in ``channels``."""
    yes_ratio = max(channel[NO, YES] / channel[YES, YES] for channel in channels)
    no_ratio = max(channel[YES, NO] / channel[NO, NO] for channel in channels)
    # (1 - specificity) / sensitivity = yes_ratio, and (1 - sensitivity) / specificity = no_ratio.
    return build_binary_channel(*np.linalg.solve([[yes_ratio, 1], [1, no_ratio]], [1, 1]))


def get_expert_row(graph, owner, true_inputs):
    """Return the distribution in the ``pb:row`` of ``owner`` for the set ``true_inputs``."""
    rows = graph.get_objects(owner, "pb:row")
    (row,) = (row for row in rows if graph.get_objects(row, "pb:when") == true_inputs)
    return fill_distribution(2, {YES: graph.get_value(row, "pb:probability")})
