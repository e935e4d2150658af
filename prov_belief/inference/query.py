"""The request that the solvers take, and the marginals that they return."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
    group_by_label,
)
from prov_belief.inference.dag import Dag
from prov_belief.inference.model import Status


class Goal(Enum):
    POSTERIORS = auto()
    RESPONSES = auto()
    """Each target's distribution given each state of variable 0, the root, with no evidence."""
    DERIVATIVES = auto()
    """The derivatives of P(evidence) with respect to every table and likelihood."""
    JOINT_STATES = auto()
    """The most probable joint states of the targets."""


@dataclass(frozen=True, slots=True)
class InferenceQuery:
    """What to compute in ``dag``.

    Attributes:
        targets: Distinct variables.
        components: A label per variable. Only edges from the root of ``Goal.RESPONSES`` may join
            variables with different labels.
    """

    dag: Dag
    targets: IntArray
    components: IntArray
    goal: Goal

    @property
    def is_rooted(self) -> bool:
        return self.goal is Goal.RESPONSES

    @property
    def result_sizes(self) -> IntArray:
        """The number of probabilities in each target's result."""
        return self.dag.state_counts[self.targets] * (2 if self.is_rooted else 1)

    def extract_subnetwork(self, variables: IntArray) -> InferenceQuery:
        """Return the query on ``variables``, which include all targets and their own parents."""
        return InferenceQuery(
            self.dag.extract_subnetwork(variables),
            self.dag.build_index_map(variables)[self.targets],
            self.components[variables],
            self.goal,
        )

    def find_relevant_variables(self) -> IntArray:
        """Return the targets, the observed variables of their components, and their ancestors."""
        has_target = np.zeros(self.components.max() + 1, bool)
        has_target[self.components[self.targets]] = True
        observed = self.dag.observed_variables
        observed = observed[has_target[self.components[observed]]]
        root = np.arange(int(self.is_rooted))
        return self.dag.find_ancestors(np.concatenate([self.targets, observed, root]))

    def restrict(self, targets: IntArray) -> InferenceQuery:
        """Return the query for ``targets``, on only the variables that are relevant to them."""
        query = replace(self, targets=targets)
        variables = query.find_relevant_variables()
        return query if len(variables) == len(self.dag) else query.extract_subnetwork(variables)

    def iter_components(self, target_mask: BoolArray) -> Iterator[tuple[IntArray, InferenceQuery]]:
        """Yield per component the indices of its targets in ``target_mask``, and their query."""
        if not target_mask.any():
            return
        target_components = self.components[self.targets]
        is_member = np.isin(self.components, target_components[target_mask])
        for indices, variables in zip(
            group_by_label(target_components, target_mask.nonzero()[0]),
            group_by_label(self.components, is_member.nonzero()[0]),
            strict=True,
        ):
            query = replace(self, targets=self.targets[indices])
            query = query.extract_subnetwork(
                np.append(0, variables) if self.is_rooted else variables
            )
            yield indices, replace(query, components=np.zeros(len(query.dag), np.int64))


@dataclass(frozen=True, slots=True)
class Marginals:
    """The log-probabilities and errors of target ``i``, at ``offsets[i]:offsets[i + 1]``.

    Under ``Goal.RESPONSES`` a target has one distribution per state of the root, concatenated.
    """

    offsets: IntArray
    logs: FloatArray
    errors: FloatArray
    status: NDArray[np.int8]

    @classmethod
    def create_unsolved(cls, query: InferenceQuery) -> Self:
        """Allocate the marginals of ``query``, with every target ``OVER_BUDGET``."""
        offsets = build_offsets(query.result_sizes)
        status = np.full(len(query.targets), int(Status.OVER_BUDGET), np.int8)
        return cls(offsets, np.zeros(offsets[-1]), np.zeros(offsets[-1]), status)

    @property
    def is_unsolved(self) -> BoolArray:
        return np.equal(self.status, int(Status.OVER_BUDGET))

    def find_entries(self, target_indices: IntArray) -> IntArray:
        """Return the indices into ``logs`` of the targets at ``target_indices``."""
        starts = self.offsets[target_indices]
        return concatenate_ranges(starts, self.offsets[target_indices + 1] - starts)

    def assign(self, target_indices: IntArray, source: Marginals) -> None:
        """Overwrite the targets at ``target_indices`` with all those of ``source``."""
        entries = self.find_entries(target_indices)
        self.logs[entries], self.errors[entries] = source.logs, source.errors
        self.status[target_indices] = source.status
