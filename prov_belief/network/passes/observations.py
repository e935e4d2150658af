"""Rule: a group states the mean of its members' statements, or with none, of its aliases'."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import fsum

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.keys import MISSING, build_mask, find_keys
from prov_belief.graph.relation import Relation
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.scope import Scope
from prov_belief.provenance.statements import Distribution, flatten_distributions

_MODE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Observations:
    """What the groups state.

    Attributes:
        indices: For each group, the index of its statement in ``distributions``, or ``MISSING``.
        distributions: Those of ``Statements.distributions``, followed by the means.
        statement_rows: For each member, its row of ``Statements``, or ``MISSING``.
        is_counted: For each member, whether its statement is part of its group's.
    """

    indices: IntArray
    distributions: Sequence[Distribution]
    statement_rows: IntArray
    is_counted: BoolArray

    @cached_property
    def is_observed(self) -> BoolArray:
        """Whether each group has a statement."""
        is_observed: BoolArray = self.indices != MISSING
        return is_observed

    def mark_soft(self) -> BoolArray:
        """Return whether each group has a statement that leaves more than one state possible."""
        is_soft = [1.0 not in distribution for distribution in self.distributions]
        return np.array([*is_soft, False])[self.indices]

    def find_answers(self) -> IntArray:
        """Return the state to which each group's statement gives all weight, or ``MISSING``."""
        states = [d.index(1.0) if 1.0 in d else MISSING for d in self.distributions]
        return np.array([*states, MISSING])[self.indices]

    def gather_likelihoods(self, groups: IntArray) -> FloatArray:
        """Return the concatenated statements of the observed ``groups``."""
        lengths = np.fromiter(map(len, self.distributions), np.int64)
        indices = self.indices[groups]
        entries = concatenate_ranges(build_offsets(lengths)[indices], lengths[indices])
        return flatten_distributions(self.distributions)[entries]


def observe_groups(scope: Scope, groups: DependenceGroups) -> Observations:
    members, statements = groups.members, scope.statements
    positions = find_keys(scope.statement_keys, groups.member_keys)
    statement_rows = np.append(scope.statement_rows.values, MISSING)[positions]
    is_counted = (positions != MISSING) & ~members.is_replaced
    if members.is_alias.any():
        has_direct = build_mask(members.groups[is_counted & ~members.is_alias], len(groups))
        is_counted &= ~(members.is_alias & has_direct[members.groups])
    counted_groups = members.groups[is_counted]
    stated = statements.distribution_indices[statement_rows[is_counted]]
    indices = np.full(len(groups), MISSING)
    indices[counted_groups] = stated
    distributions = statements.distributions
    if (is_different := indices[counted_groups] != stated).any():
        distributions = list(distributions)
        mixed = np.unique(counted_groups[is_different])
        bounds = counted_groups.searchsorted((mixed, mixed + 1)).tolist()
        index_by_mean: dict[Distribution, int] = {}
        for group, start, stop in zip(mixed.tolist(), *bounds, strict=True):
            variable = scope.claims.variables[scope.variables[groups.instances[group]]]
            averaged = [distributions[i] for i in stated[start:stop].tolist()]
            mean = average_distributions(averaged, variable.weights)
            indices[group] = index_by_mean.setdefault(mean, len(distributions) + len(index_by_mean))
        distributions += index_by_mean
    return Observations(indices, distributions, statement_rows, is_counted)


def average_distributions(
    distributions: Sequence[Distribution], weights: Sequence[float] = ()
) -> Distribution:
    """Return the mean. With the ``weights`` of an open question, it is taken over its values."""
    if not weights or all(1.0 in distribution for distribution in distributions):
        return tuple(fsum(column) / len(column) for column in zip(*distributions, strict=True))
    rows = np.array(distributions)
    totals = np.where(rows.max(axis=1) == 1, 1.0, rows @ weights)
    sums = [fsum(column) for column in (rows.T / totals).tolist()]
    total = fsum(sums)
    return tuple(value / total for value in sums)


@lru_cache(maxsize=4096)
def find_modes(distribution: Distribution) -> frozenset[int]:
    """Return the most probable states of ``distribution``."""
    threshold = max(distribution) - _MODE_TOLERANCE
    return frozenset(state for state, p in enumerate(distribution) if p > threshold)


def are_contradictory(distributions: Collection[Distribution]) -> bool:
    """Return whether there are ``distributions``, and no state is a mode of them all."""
    return bool(distributions) and not frozenset.intersection(*map(find_modes, distributions))


def report_self_contradictions(
    scope: Scope, groups: DependenceGroups, observations: Observations, diagnostics: Diagnostics
) -> None:
    members = groups.members
    if len(members.groups) == len(groups):
        return
    has_statement = (observations.statement_rows != MISSING) & ~members.is_replaced
    stating_groups = members.groups[has_statement]
    indices = scope.statements.distribution_indices[observations.statement_rows[has_statement]]
    stated = Relation.from_columns(stating_groups, indices)
    stated = stated.filter_pairs(np.bincount(stated.subjects)[stated.subjects] > 1)
    contradictory = [
        group
        for group, distinct in stated.edges.items()
        if are_contradictory([observations.distributions[index] for index in distinct])
    ]
    is_reported = build_mask(np.array(contradictory, np.int64), len(groups))[stating_groups]
    diagnostics.add_subjects(
        NoteKind.SELF_CONTRADICTION,
        groups.instances[stating_groups[is_reported]],
        members.entities[has_statement][is_reported],
    )
