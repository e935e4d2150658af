"""Expectation maximization (EM)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray, concatenate_ranges
from prov_belief.graph.keys import NO_INDICES, build_mask
from prov_belief.learning.acceleration import AndersonAccelerator
from prov_belief.learning.direct_claims import DirectClaims, DirectExpectation
from prov_belief.learning.model import LearningModel
from prov_belief.learning.priors import FitState
from prov_belief.network.counts import invert

if TYPE_CHECKING:
    from prov_belief.learning.network_claims import NetworkExpectation

TOLERANCE = 0.01
"""The distance to the fixed point at which EM stops, in standard errors of complete data."""
MAX_ITERATIONS = 240

# A relative change in a prior's strength has the weight of one in a count of this size.
_STRENGTH_CASE_COUNT = 1e-3


@dataclass(frozen=True)
class Fit:
    """Parameters, and the E-step under them.

    Attributes:
        network: The result on the model's network, if it has one.
        direct: The model's other claims, each with its result.
    """

    model: LearningModel
    state: FitState
    network: "NetworkExpectation | None"
    direct: Sequence[tuple[DirectClaims, DirectExpectation]]
    has_converged: bool = False

    @cached_property
    def counts(self) -> FloatArray:
        """The expected count of each parameter."""
        counts = self.network.counts if self.network else np.zeros(len(self.state.parameters))
        return sum((result.counts for _, result in self.direct), counts)

    @cached_property
    def beliefs(self) -> FloatArray:
        """The posteriors of all claim instances, at ``model.state_offsets``; 0 with no result."""
        model, offsets = self.model, self.model.state_offsets
        beliefs = np.zeros(offsets[-1])
        if network := self.network:
            instances = network.claims.instances
            states = concatenate_ranges(offsets[instances], np.diff(offsets)[instances])
            beliefs[states] = network.step.gather_beliefs(network.result)
        for claims, result in self.direct:
            by_label = claims.compute_beliefs(self.state.parameters, result.posteriors)
            label_states = model.plan.list_label_states(model.scope.variables[claims.instances])
            states = offsets[claims.instances, np.newaxis] + label_states[:, : by_label.shape[1]]
            beliefs += np.bincount(states.ravel(), by_label.ravel(), len(beliefs))
        return beliefs


def fit_model(
    model: LearningModel,
    progress: Callable[[float], None] | None = None,
    *,
    hidden_groups: IntArray = NO_INDICES,
) -> Fit:
    """Fit ``model`` without the reports of the dependence groups ``hidden_groups``."""
    run_expectation = plan_expectation(model, hidden_groups)
    # An M-step reads the strengths of the last, so they are part of the iterate.
    iterate = np.stack((model.initial_parameters, np.zeros(len(model.initial_parameters))))
    state = FitState(*iterate)

    def run_iteration() -> FloatArray:
        counts = run_expectation(state).counts
        for prior in model.priors:
            prior.update_state(state, counts)
        return counts

    accelerator = AndersonAccelerator()
    for _ in range(MAX_ITERATIONS):
        point = iterate.flatten()
        counts = run_iteration() + state.strengths * state.parameters
        weights = np.sqrt([counts, np.full(len(counts), _STRENGTH_CASE_COUNT)]) * invert(iterate)
        following, distance = accelerator.compute_next_point(
            point, iterate.flatten(), weights.ravel()
        )
        if distance <= TOLERANCE:
            break
        iterate[:] = following.reshape(iterate.shape)
        if progress:
            progress(float(np.log(min(distance, 1)) / np.log(TOLERANCE)))
    state.is_final = True
    run_iteration()
    return replace(run_expectation(state), has_converged=distance <= TOLERANCE)


def plan_expectation(model: LearningModel, hidden_groups: IntArray) -> Callable[[FitState], Fit]:
    """Return the E-step without the reports of the dependence groups ``hidden_groups``."""
    network = model.network_claims
    step = network and network.plan_step(hidden_groups, model.reports.groups)
    is_hidden = build_mask(hidden_groups, len(model.reports.groups))
    direct_claims = [claims.without_groups(is_hidden) for claims in model.direct_claims]

    def run_expectation(state: FitState) -> Fit:
        result = step.compute_expectation(state.parameters) if step else None
        direct = [(item, item.compute_expectation(state.parameters)) for item in direct_claims]
        return Fit(model, state, result, direct)

    return run_expectation
