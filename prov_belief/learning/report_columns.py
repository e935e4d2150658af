"""Which learned rating each dependence group has, and which label it states."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.learning.claim_plan import ClaimKind, ClaimPlan, find_stated_states
from prov_belief.network.compiled import NetworkStructure
from prov_belief.network.passes.correlated_errors import is_source_rated_by, list_channel_origins
from prov_belief.network.passes.observations import observe_groups
from prov_belief.network.passes.partial_independence import find_partial_independence
from prov_belief.provenance import Rating, Role

# A source with fewer reports often gives just one value by chance.
_MIN_REPORTS_PER_SOURCE = 3
_MAX_ASSERTION_RATE = 0.9
_MIN_EXPECTED_CLAIMS, _MAX_OBSERVED_FRACTION = 5, 0.2


class ReportColumns:
    """The columns of the g groups of ``structure``.

    Args:
        correlated_nodes: The nodes whose learned ratings are correlated.

    Attributes:
        ratings: The distinct ratings that members have as sources.
        rating_indices: The rating of each group's members, or ``MISSING`` if they differ.
        instance_kinds: The ``ClaimKind`` of each claim instance.
        states: The state that each group favours, or ``MISSING``; shape (g,).
        labels: The index of that state's label, or ``MISSING``.
    """

    def __init__(
        self, structure: NetworkStructure, plan: ClaimPlan, correlated_nodes: Collection[int]
    ) -> None:
        self._tables, self._nodes = structure.tables, correlated_nodes
        self.scope, self.groups = scope, groups = structure.scope, structure.groups
        self.observations = observations = observe_groups(scope, groups)
        members = groups.members
        column = structure.tables.ratings.get_column(members.entities, Role.SOURCE)
        self.ratings: Sequence[Rating] = column.distinct
        self.rating_indices = np.full(len(groups), MISSING)
        self.rating_indices[members.groups] = column.indices
        is_other = members.is_alias | (self.rating_indices[members.groups] != column.indices)
        self.rating_indices[members.groups[is_other]] = MISSING
        is_correlated = column.mark_rows(lambda rating: is_source_rated_by(self._nodes, rating))
        self._is_correlated = build_mask(members.groups[is_correlated], len(groups))
        self._is_source: BoolArray = (groups.input_counts == 0) & ~groups.is_void
        self.instance_kinds = plan.kinds[scope.variables]
        states = np.append(find_stated_states(observations.distributions), MISSING)
        self.states: IntArray = states[observations.indices]
        self.labels = plan.find_labels(scope.variables, groups.instances, self.states)

    def count_correlated_sources(self) -> IntArray:
        """Return how many correlated sources observe each instance, also as part of a step."""
        is_observer = self._is_source.copy()
        if partial := find_partial_independence(self._tables, self.groups):
            is_observer[partial.groups] = True
        instances = self.groups.instances[is_observer & self._is_correlated]
        return np.bincount(instances, minlength=self.scope.instance_count)

    def mark_direct_groups(self) -> BoolArray:
        """Return whether each group is a source that states one label, with a learned table."""
        is_direct = (self.labels != MISSING) & self._is_source & ~self.observations.mark_soft()
        has_table = np.array([*map(self._is_learned_table, self.ratings), False])
        return np.asarray(is_direct & has_table[self.rating_indices])

    @cached_property
    def one_sided_kinds(self) -> set[ClaimKind]:
        """The kinds of claim on which most reports of each label are by sources that give no other.

        Such sources choose when to report, so how often they say yes shows nothing.
        """
        kinds, group_kinds = set(), self.instance_kinds[self.groups.instances]
        is_counted = self._is_source & (self.labels != MISSING) & (self.rating_indices != MISSING)
        for kind in (ClaimKind.YES_NO, ClaimKind.LABELLED):
            if not (is_selected := is_counted & (group_kinds == kind)).any():
                continue
            sources, labels = (
                factorize(self.rating_indices[is_selected])[0],
                self.labels[is_selected],
            )
            size = labels.max() + 1
            totals = np.bincount(sources * size + labels, minlength=(sources.max() + 1) * size)
            counts = totals.reshape(-1, size)
            counts = counts[counts.sum(axis=1) >= _MIN_REPORTS_PER_SOURCE]
            one_sided = counts[np.count_nonzero(counts, axis=1) == 1].sum(axis=0)
            if 2 * counts.sum() >= len(labels) and (2 * one_sided >= counts.sum(axis=0)).all():
                kinds.add(kind)
        return kinds

    @cached_property
    def has_only_asserted_claims(self) -> bool:
        """Whether far fewer yes/no claims lack an assertion than independent reports would leave.

        Claims are then in the data because they were asserted, and show nothing of a base rate.
        """
        instances, count = self.groups.instances, self.scope.instance_count
        is_stated = (self.labels != MISSING) & (self.instance_kinds == ClaimKind.YES_NO)[instances]
        if not is_stated.any():
            return False
        rate = min(float(self.labels[is_stated].mean()), _MAX_ASSERTION_RATE)
        is_reported = build_mask(instances[is_stated], count)
        source_counts = np.bincount(instances[self._is_source], minlength=count)[is_reported]
        expected = ((1 - rate) ** source_counts.clip(1)).sum()
        observed = (is_reported & ~build_mask(instances[self.labels == 1], count)).sum()
        return bool(
            expected >= _MIN_EXPECTED_CLAIMS and observed < _MAX_OBSERVED_FRACTION * expected
        )

    @cached_property
    def selective_kinds(self) -> set[ClaimKind]:
        """The kinds of claim whose reports are so selected that they show no base rate."""
        return self.one_sided_kinds | (
            {ClaimKind.YES_NO} if self.has_only_asserted_claims else set()
        )

    def _is_learned_table(self, rating: Rating) -> bool:
        is_plain = not (rating.is_invalid or "trust" in rating.origins)
        return (
            is_plain
            and len(set(list_channel_origins(rating))) == 1
            and is_source_rated_by(self._nodes, rating)
        )
