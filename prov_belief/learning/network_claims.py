"""The E-step of the claims that need a network, in terms of the free parameters."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.keys import NO_INDICES, build_mask
from prov_belief.learning.expectation import Expectation, ExpectationStep
from prov_belief.learning.parameters import Bindings
from prov_belief.network import CompiledNetwork, Scope
from prov_belief.network.counts import CountAccumulator, SparseArray
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.scope import KEY_STRIDE


class NetworkClaims:
    """Some scenarios of ``scope``, compiled to ``network``.

    Attributes:
        instances: The index in ``scope`` of each instance of the network.
    """

    def __init__(self, network: CompiledNetwork, scope: Scope, bindings: Bindings) -> None:
        self.network, self._bindings = network, bindings
        self.instances = scope.variables.searchsorted(network.scope.variables)
        self._placeholder_values = np.array(network.circuit.values)
        generic = np.random.default_rng(0).uniform(0.5, 1, len(bindings.initial_parameters))
        self._accumulator = CountAccumulator(network.circuit, self.evaluate_slots(generic))

    def plan_step(self, groups: IntArray, all_groups: DependenceGroups) -> NetworkStep:
        """Plan the E-step without the evidence on ``groups``, which index ``all_groups``."""
        network, members, hidden = self.network, self.network.groups.members, NO_INDICES
        if len(groups):
            is_hidden = build_mask(groups, len(all_groups))[all_groups.members.groups]
            keys = self.instances[network.groups.instances[members.groups]] * KEY_STRIDE
            is_match = np.isin(keys + members.entities, all_groups.member_keys[is_hidden])
            outputs, output_groups = network.group_variables
            hidden = outputs[np.isin(output_groups, members.groups[is_match])]
        return NetworkStep(self, ExpectationStep(network, hidden))

    def evaluate_slots(self, parameters: FloatArray) -> FloatArray:
        """Return the value of each slot of the circuit under ``parameters``, shape (p,)."""
        values = self._placeholder_values.copy()
        values[self._bindings.slots] = parameters[self._bindings.indices]
        self.network.circuit.evaluate(values)
        return values

    def accumulate_counts(self, counts: FloatArray, values: FloatArray) -> FloatArray:
        """Return the count of each parameter from the slots' ``counts``, which are overwritten."""
        initial, slots, indices, weights = self._bindings
        self._accumulator.accumulate_counts(counts, values)
        return np.asarray(np.bincount(indices, counts[slots] * weights, len(initial)), np.float64)

    def accumulate_sparse_counts(self, counts: SparseArray, values: FloatArray) -> SparseArray:
        """Return the same for each row of ``counts``, shape (n, slot count), as shape (n, p)."""
        initial, slots, indices, weights = self._bindings
        matrix = coo_array((weights, (slots, indices)), (len(values), len(initial)))
        return self._accumulator.accumulate_sparse_counts(counts, values) @ matrix

    @cached_property
    def variable_scenarios(self) -> IntArray:
        """The scenario of ``network`` that each of its variables is in."""
        network, labels = self.network, self.network.dag.label_components()
        scenarios = np.zeros(len(labels), np.int64)
        scenarios[labels[network.claims.variables]] = network.scope.scenarios
        variables, groups = network.group_variables
        scenarios[labels[variables]] = network.scope.scenarios[network.groups.instances[groups]]
        return scenarios[labels]


class NetworkStep(NamedTuple):
    claims: NetworkClaims
    step: ExpectationStep

    def compute_expectation(self, parameters: FloatArray) -> NetworkExpectation:
        claims, step = self
        values = claims.evaluate_slots(parameters)
        result = step.compute_expectation(values)
        counts = claims.accumulate_counts(step.count_slots(result, values), values)
        return NetworkExpectation(claims, step, values, result, counts)


class NetworkExpectation(NamedTuple):
    """The ``result`` of ``step`` under ``slot_values``, and its count of each parameter."""

    claims: NetworkClaims
    step: ExpectationStep
    slot_values: FloatArray
    result: Expectation
    counts: FloatArray

    def count_by_scenario(self) -> SparseArray:
        """Return ``counts`` with a row for each scenario of the network."""
        claims, step, values, result, _ = self
        slots = step.count_slots_by_scenario(result, values, claims.variable_scenarios)
        return claims.accumulate_sparse_counts(slots, values)
