"""Rule: under a half-life, a first-hand group observes the state of its claim at one time.

Steps read their inputs, and so carry the observation times of their sources.
"""

from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.instants import UNDATED
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.observation_mixtures import ObservationMixtures
from prov_belief.network.passes.observations import Observations
from prov_belief.network.passes.partial_independence import PartialIndependence
from prov_belief.network.scope import Scope
from prov_belief.provenance import ProvenanceTables

_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class ObservationTimes:
    """When the first-hand groups observed their claims. An *age* counts back from the belief.

    Attributes:
        belief_times: For each instance, the time of its belief; ``UNDATED`` where none applies.
        ages: For each group, the age of its observation in microseconds; 0 for a step.
        observer_ages: For each group that is partly first-hand, that of its own observation.
        decisive: The entities without which, or without whose statement, an age may differ.
    """

    belief_times: IntArray
    ages: IntArray
    observer_ages: IntArray
    decisive: IntArray

    def index_ages(
        self, outputs: tuple[IntArray, IntArray], mixtures: ObservationMixtures | None
    ) -> dict[int, int]:
        """Return each positive age by its variable, given the variables and groups ``outputs``."""
        variables, ages = outputs[0], self.ages[outputs[1]]
        if mixtures:
            variables = np.append(variables, mixtures.observers)
            ages = np.append(ages, self.observer_ages)
        is_earlier = (ages > 0) & (variables != MISSING)
        return dict(zip(variables[is_earlier].tolist(), ages[is_earlier].tolist(), strict=True))


def find_observation_times(
    tables: ProvenanceTables,
    scope: Scope,
    groups: DependenceGroups,
    observations: Observations,
    partial: PartialIndependence | None,
) -> ObservationTimes | None:
    """Return None if no claim in ``scope`` has a half-life."""
    if not (has_half_life := scope.claims.has_half_life[scope.variables]).any():
        return None
    is_changing = build_mask(scope.scenarios[has_half_life], scope.scenario_count)
    now = np.where(is_changing, compute_belief_times(tables, scope), UNDATED)[scope.scenarios]
    ages, decisive = _compute_ages(tables, groups, now, observations.is_counted)
    observer_ages = np.zeros_like(ages)
    if partial and len(partial.groups):
        is_counted = observations.is_counted[partial.member_indices]
        by_observer, observing = _compute_ages(tables, partial.observers, now, is_counted)
        observer_ages[partial.groups] = by_observer[partial.observer_indices]
        decisive = np.append(decisive, observing)
    return ObservationTimes(now, ages, observer_ages, decisive)


def compute_belief_times(tables: ProvenanceTables, scope: Scope) -> IntArray:
    """Return the time of each scenario's beliefs: the cut-off, else that of its latest report.

    Reports that the scenario leaves out count, as do the entities that are only about its claims.
    """
    if scope.cutoffs is not None:
        return scope.cutoffs
    if tables.times.as_of is not None:
        return np.full(scope.scenario_count, tables.times.as_of)
    statements, claims = tables.statements, tables.claims
    latest = np.full(len(claims.components), UNDATED)
    for variables, entities in (
        (statements.variables, statements.entities),
        (statements.about.subjects, statements.about.objects),
    ):
        np.maximum.at(latest, claims.component_indices[variables], tables.times.stated[entities])
    return latest[scope.components]


def _compute_ages(
    tables: ProvenanceTables, groups: DependenceGroups, now: IntArray, is_counted: BoolArray
) -> tuple[IntArray, IntArray]:
    """Return the age of each first-hand group's latest observation, and the decisive entities.

    Args:
        now: The time of the belief on each instance; ``UNDATED`` where no claim changes.
        is_counted: For each member, whether its statement is part of its group's.
    """
    members, lineage = groups.members, tables.lineage
    is_observing = (groups.input_counts == 0) & (now[groups.instances] != UNDATED)
    is_member = is_observing[members.groups] & ~members.is_alias & ~members.is_replaced
    is_stating, members = is_counted[is_member], members.take_members(is_member.nonzero()[0])
    times = tables.times.stated[members.entities]
    is_undated = times == UNDATED
    times[is_undated] = _NEVER
    if (is_inferred := is_undated & ~is_stating).any():
        times[is_inferred] = _compute_first_uses(tables)[members.entities[is_inferred]]
    member_now = now[groups.instances[members.groups]]
    member_ages = member_now - np.minimum(times, member_now)

    # Entities on a cycle, and alternates, copy each other: the earliest made the observation.
    alternates = np.full(len(times), MISSING)
    indices, alternate_groups = lineage.alternate_groups.join(members.entities)
    alternates[indices] = alternate_groups
    has_alternates = alternates != MISSING
    copy_ids = np.where(has_alternates, alternates, members.rows)
    observations, firsts = factorize(members.groups, has_alternates, copy_ids - MISSING)
    observation_ages = np.zeros(len(firsts), np.int64)
    np.maximum.at(observation_ages, observations, member_ages)
    # An observation whose content is unknown does not refresh a statement.
    has_statement = build_mask(members.groups[is_stating], len(groups))
    is_used = is_stating | ~has_statement[members.groups]
    ages = np.full(len(groups), _NEVER)
    np.minimum.at(ages, members.groups[is_used], observation_ages[observations[is_used]])
    ages[ages == _NEVER] = 0
    is_mixed = build_mask(members.groups[member_ages != ages[members.groups]], len(groups))
    is_decisive = is_mixed[members.groups] | is_undated & is_stating
    return ages, members.entities[is_decisive]


def _compute_first_uses(tables: ProvenanceTables) -> IntArray:
    """Return for each entity the earliest time of itself and its descendants, or ``_NEVER``."""
    graph = tables.lineage.graph
    times = tables.times.stated[: graph.vertex_count]
    is_dated, ranks = times != UNDATED, graph.ranks
    earliest = np.full(len(ranks), _NEVER)
    np.minimum.at(earliest, ranks[: len(times)][is_dated], times[is_dated])
    consumers, inputs = ranks[graph.upstream.row_indices], ranks[graph.upstream.values]
    order, by_rank = consumers.argsort()[::-1], earliest.tolist()
    for consumer, source in zip(consumers[order].tolist(), inputs[order].tolist(), strict=True):
        by_rank[source] = min(by_rank[source], by_rank[consumer])
    return np.array(by_rank)[ranks[: len(times)]]
