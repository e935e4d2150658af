"""Utilities as matrices, and the value of information about the claims that they depend on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.decisions.reading import Utilities
from prov_belief.analysis.queries import (
    add_function,
    add_outcome_variable,
    find_most_probable_states,
    infer_posteriors,
    list_outcomes,
    map_states_to_outcomes,
    observe_states,
    to_network,
)
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference import Network, as_dag

_MAX_JOINT_STATES = 4096
# A gain below this fraction of the utilities' range is rounding error.
_MIN_RELATIVE_GAIN = 1e-11


class ExpectedGain(NamedTuple):
    """A value of information, and its error (0 if exact)."""

    value: float = 0.0
    error: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class Payoff:
    """The utilities that depend on one claim variable.

    Attributes:
        target: The analysis of one of its claims.
        utilities: Shape (actions, outcomes), with the outcomes of ``list_outcomes``.
        probabilities: The belief in each outcome, shape (outcomes,) like ``errors``.
    """

    target: TargetAnalysis
    utilities: FloatArray
    probabilities: FloatArray
    errors: FloatArray

    @classmethod
    def from_utilities(cls, target: TargetAnalysis, actions: Sequence[Utilities]) -> Payoff:
        claims, outcomes = target.claim_variable.states, list_outcomes(target.claim_variable)
        utilities = [
            [sum(action[c][c != outcome] for c in claims if c in action) for outcome in outcomes]
            for action in actions
        ]
        beliefs = list(filter(None, map(target.get_belief, claims)))
        probabilities = [belief.belief for belief in beliefs]
        errors = [belief.error or 0.0 for belief in beliefs]
        if None in outcomes:
            probabilities.append(max(beliefs[0].disbelief - sum(probabilities[1:]), 0))
            errors.append(sum(errors))
        return cls(target, np.array(utilities, float), np.array(probabilities), np.array(errors))

    @property
    def expected_utilities(self) -> FloatArray:
        return self.utilities @ self.probabilities

    @property
    def expected_errors(self) -> FloatArray:
        """The error of each expected utility. Probabilities sum to 1, so offsets cancel."""
        midpoints = (self.utilities.max(axis=1) + self.utilities.min(axis=1)) / 2
        return np.asarray(abs(self.utilities - midpoints[:, np.newaxis]) @ self.errors)


def group_by_component(payoffs: Sequence[Payoff]) -> list[list[Payoff]]:
    groups: dict[int, list[Payoff]] = {}
    for payoff in payoffs:
        groups.setdefault(payoff.target.component, []).append(payoff)
    return list(groups.values())


def find_crossings(if_false: FloatArray, if_true: FloatArray) -> Iterator[tuple[float, int, int]]:
    """Yield each belief at which the best action changes, with the actions below and above it.

    Both arguments hold one utility per action.
    """
    slopes = if_true - if_false
    best = int(np.lexsort((-slopes, -if_false))[0])
    while len(steeper := np.flatnonzero(slopes > slopes[best])):
        beliefs = np.round(
            (if_false[best] - if_false[steeper]) / (slopes[steeper] - slopes[best]), 13
        )
        first = np.lexsort((-slopes[steeper], beliefs))[0]
        if beliefs[first] >= 1:
            return
        yield float(beliefs[first]), best, int(steeper[first])
        best = int(steeper[first])


def compute_perfect_information(payoffs: Sequence[Payoff]) -> ExpectedGain | None:
    """Return the gain from observing every outcome; None if there are too many joint states."""
    if prod(len(payoff.probabilities) for payoff in payoffs) > _MAX_JOINT_STATES:
        return None
    action_count = len(payoffs[0].utilities)
    probabilities, utilities, error = np.ones(1), np.zeros((action_count, 1)), 0.0
    for linked in group_by_component(payoffs):
        joint = _join_payoffs(linked)
        probabilities = np.outer(probabilities, joint.probabilities).ravel()
        utilities = utilities[:, :, np.newaxis] + joint.utilities[:, np.newaxis]
        utilities, error = utilities.reshape(action_count, -1), error + float(joint.errors.sum())
    return _compute_gain(utilities * probabilities, error, _compute_utility_range(payoffs))


class GainEvaluator:
    """Computes the value of observations in the claim component of the ``linked`` payoffs.

    Args:
        payoffs: All payoffs of the decision, including ``linked``.
    """

    def __init__(self, linked: Sequence[Payoff], payoffs: Sequence[Payoff]) -> None:
        self._linked, self._settings = linked, linked[0].target.settings
        self._utility_range = _compute_utility_range(payoffs)
        unlinked = [payoff.expected_utilities for payoff in payoffs if payoff not in linked]
        self._unlinked_utilities = sum(unlinked, np.zeros(len(linked[0].utilities)))

    def compute_gains(
        self, network: Network, claim_variables: IntArray, candidates: Sequence[int]
    ) -> dict[int, ExpectedGain]:
        """Return the gain from observing each variable in ``candidates``; extends ``network``.

        Args:
            claim_variables: The variable of ``network`` for each instance of the component.
        """
        candidates = sorted(set(candidates))
        matrices, selectors = zip(
            *(_add_utility_variable(network, payoff, claim_variables) for payoff in self._linked),
            strict=True,
        )
        dag, offset = as_dag(network), self._unlinked_utilities[:, np.newaxis] / len(selectors)
        scores = [np.zeros((len(offset), dag.state_counts[variable])) for variable in candidates]
        errors = np.zeros(len(candidates))
        current = infer_posteriors(dag, selectors, self._settings)
        for matrix, selector, posterior in zip(matrices, selectors, current, strict=True):
            errors += posterior.errors.sum()
            for state in np.flatnonzero(posterior.probabilities).tolist():
                probability = posterior.probabilities[state]
                weighted = probability * (matrix + offset)[:, state, np.newaxis]
                conditioned = observe_states(dag, [selector], [state])
                answers = infer_posteriors(conditioned, candidates, self._settings)
                for index, answer in enumerate(answers):
                    scores[index] += weighted * answer.probabilities
                    errors[index] += probability * answer.errors.sum()
        return {
            variable: _compute_gain(score, error, self._utility_range)
            for variable, score, error in zip(candidates, scores, errors.tolist(), strict=True)
        }


def _compute_utility_range(payoffs: Sequence[Payoff]) -> float:
    return float(sum(np.ptp(payoff.utilities) for payoff in payoffs))


def _join_payoffs(linked: Sequence[Payoff]) -> Payoff:
    """Return a payoff over the joint outcomes of ``linked``, which share a claim component."""
    if len(linked) == 1:
        return linked[0]
    target = linked[0].target
    network = to_network(target.network.dag)
    queried = [
        add_outcome_variable(network, payoff.target.claim_variable, payoff.target.variable)
        for payoff in linked
    ]
    joint_states = find_most_probable_states(
        as_dag(network), [item.variable for item in queried], _MAX_JOINT_STATES, target.settings
    )
    states, probabilities, errors = map(np.array, zip(*joint_states, strict=True))
    utilities = sum(
        payoff.utilities[:, np.take(item.outcomes, column)]
        for payoff, item, column in zip(linked, queried, states.T, strict=True)
    )
    return Payoff(target, np.asarray(utilities), probabilities, errors)


def _add_utility_variable(
    network: Network, payoff: Payoff, claim_variables: IntArray
) -> tuple[FloatArray, int]:
    """Return the distinct columns of ``payoff.utilities``, and a new variable that selects one.

    Every column costs a run of inference, and most answers to a question have equal utilities.
    """
    target = payoff.target
    matrix, columns = np.unique(payoff.utilities, axis=1, return_inverse=True)
    states = columns.ravel()[map_states_to_outcomes(target.claim_variable)].tolist()
    return matrix, add_function(network, [int(claim_variables[target.instance])], states)


def _compute_gain(scores: FloatArray, error: float, utility_range: float) -> ExpectedGain:
    """Return the gain from choosing after an observation.

    Args:
        scores: P(answer) times the expected utility given it, shape (actions, answers).
        error: The total error of the probabilities in ``scores``.
    """
    gain = float((scores.max(axis=0) - scores[scores.sum(axis=1).argmax()]).sum())
    is_significant = gain > _MIN_RELATIVE_GAIN * utility_range
    return ExpectedGain(gain if is_significant else 0.0, error * utility_range)
