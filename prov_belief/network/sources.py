"""Joins the rules that give first-hand groups, and partly first-hand steps, other tables."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask
from prov_belief.network.circuit import Circuit
from prov_belief.network.cpts import StateSpace
from prov_belief.network.passes.channels import Candidates, build_candidates
from prov_belief.network.passes.correlated_errors import (
    find_correlated_nodes,
    mark_correlated_candidates,
    mark_sources_rated_by,
    mark_step_ratings,
)
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.observation_mixtures import build_mixtures
from prov_belief.network.passes.partial_independence import PartialIndependence
from prov_belief.network.passes.weakest_member import (
    GroupTables,
    mark_built_in_groups,
    select_group_tables,
)
from prov_belief.network.wiring import GroupWiring
from prov_belief.provenance import ProvenanceTables


class StateSpaces(NamedTuple):
    """The distinct state spaces, and the index of each instance's."""

    distinct: list[StateSpace]
    indices: IntArray


@dataclass(frozen=True, eq=False)
class RatedGroups:
    """Groups with their marginal tables.

    Attributes:
        is_correlated: Whether each group is first-hand, and errs with others.
        is_relative: Whether its rating is relative to what it reads, and not marginal.
        is_built_in: Whether it is first-hand, and its weakest members have the built-in accuracy.
        latent_readers: The groups that read the latent variable even if no other group does.
    """

    groups: DependenceGroups
    candidates: Candidates
    tables: GroupTables
    is_correlated: BoolArray
    is_relative: BoolArray
    is_built_in: BoolArray
    latent_readers: IntArray = field(default_factory=NO_INDICES.copy)


def rate_groups(
    tables: ProvenanceTables,
    circuit: Circuit,
    groups: DependenceGroups,
    partial: PartialIndependence | None,
    spaces: StateSpaces,
    is_soft: BoolArray,
    relative_nodes: Collection[int] = (),
) -> list[RatedGroups]:
    """Return ``groups`` with their tables, followed by the observers of ``partial`` if any.

    Args:
        is_soft: For each member of ``groups``, whether its statement gives a probability.
        relative_nodes: The nodes whose ratings are relative, and correlated.
    """

    def rate_selected(selected: DependenceGroups, is_member_soft: BoolArray) -> RatedGroups:
        candidates = build_candidates(tables, circuit, selected, *spaces, is_member_soft)
        group_tables = select_group_tables(tables.lineage, circuit, selected, candidates)

        def mark_groups(is_member: BoolArray) -> BoolArray:
            return (
                build_mask(candidates.groups[is_member], len(selected)) & ~group_tables.is_invalid
            )

        is_correlated = mark_groups(
            mark_correlated_candidates(tables.ratings, selected, candidates)
        )
        is_relative = np.zeros(len(selected), np.bool_)
        if relative_nodes:
            is_relative = mark_groups(mark_sources_rated_by(relative_nodes, selected, candidates))
        is_built_in = mark_built_in_groups(circuit, candidates, len(selected))
        is_correlated |= is_relative
        return RatedGroups(
            selected, candidates, group_tables, is_correlated, is_relative, is_built_in
        )

    rated = rate_selected(groups, is_soft)
    if not (partial and len(partial.groups)):
        return [rated]
    observers = rate_selected(partial.observers, is_soft[partial.member_indices])
    if nodes := find_correlated_nodes(tables.ratings).union(relative_nodes):
        candidates = observers.candidates
        is_match = mark_step_ratings(tables.ratings, nodes, partial.observers, candidates)
        has_step_rating = build_mask(candidates.groups[is_match], len(partial.observers))
        has_step_rating &= observers.is_correlated
        observers = replace(
            observers,
            is_relative=observers.is_relative | has_step_rating,
            latent_readers=has_step_rating.nonzero()[0],
        )
    valid = partial.invalidate_tables(rated.tables, observers.tables)
    return [replace(rated, tables=valid), observers]


def add_observers(
    tables: ProvenanceTables,
    wirings: list[GroupWiring],
    partial: PartialIndependence | None,
    answers: IntArray,
) -> GroupWiring:
    """Add the variables of the observers, and return the wiring of the network's own groups.

    Args:
        wirings: One for each result of ``rate_groups``.
        answers: As for ``build_mixtures``.
    """
    wiring = wirings[0]
    if len(wirings) == 1:
        return wiring
    assert partial
    variables = wiring.builder.reserve_variables(len(partial.observers))
    wirings[1].define_variables(np.arange(len(variables)), variables, partial.observers.inputs)
    state_counts = wiring.state_counts[wiring.groups.instances]
    steps = wiring.groups, wiring.tables
    mixtures = build_mixtures(
        tables, wiring.builder, partial, steps, variables, state_counts, answers
    )
    outcomes = wiring.outcomes
    if outcomes is not None:
        outcomes = np.where(mixtures.tables == MISSING, outcomes, MISSING)
    return replace(wiring, mixtures=mixtures, outcomes=outcomes)
