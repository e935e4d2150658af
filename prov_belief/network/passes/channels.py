"""Rule: each member of a group has a combining rule and a channel, which its ratings give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.network.circuit import Circuit
from prov_belief.network.cpts import (
    Channel,
    StateSpace,
    build_channel,
    build_uniform_channel,
    has_confusion_table,
)
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.provenance import CombiningRule, ProvenanceTables, Rating, Role
from prov_belief.provenance.combining import validate_expert_rows
from prov_belief.provenance.ratings import CHANNEL_RATINGS, RatingColumn

MAJORITY = 0
"""The index of the default rule in ``Candidates.rules``."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The c members whose ratings bear on their group's table, sorted by group.

    Attributes:
        members: The index of each in ``DependenceGroups.members``, shape (c,) like the next five.
        groups: Its group.
        channel_indices: Its index in ``channels``, or ``MISSING`` if its ratings are invalid.
        rule_indices: Its index in ``rules``.
        ratings: Its rating.
        has_default_accuracy: Whether it is first-hand, with the built-in accuracy.
        channel_spaces: For each channel, the state space that it is for.
    """

    members: IntArray
    groups: IntArray
    channel_indices: IntArray
    rule_indices: IntArray
    ratings: RatingColumn
    has_default_accuracy: BoolArray
    channels: Sequence[Channel]
    channel_spaces: Sequence[StateSpace]
    rules: Sequence[CombiningRule | None]

    @property
    def has_expert_table(self) -> BoolArray:
        """Whether each candidate's rule is an expert's table, shape (c,)."""
        return _mark_expert_rules(self.rules)[self.rule_indices]


def build_candidates(
    tables: ProvenanceTables,
    circuit: Circuit,
    groups: DependenceGroups,
    spaces: Sequence[StateSpace],
    space_indices: IntArray,
    is_soft: BoolArray,
) -> Candidates:
    """Build one channel for each distinct rating and state space.

    Args:
        space_indices: For each instance, its index in ``spaces``.
        is_soft: For each member, whether its statement gives a probability of its own.
    """
    indices = _select_candidates(tables, groups)
    members = groups.members.take_members(indices)
    is_step = groups.input_counts[members.groups] > 0
    roles = np.where(is_step, tables.lineage.get_step_roles(members.entities), Role.SOURCE)
    column = tables.ratings.get_column(members.entities, roles)
    member_spaces = space_indices[groups.instances[members.groups]]
    is_soft_source = is_soft[indices] & ~is_step
    keys = column.indices, member_spaces, is_soft_source, groups.is_void[members.groups]
    kinds, first_rows = factorize(*keys)

    channels: list[Channel] = []
    channel_spaces: list[StateSpace] = []
    rule_indices: dict[CombiningRule | None, int] = {None: MAJORITY}
    by_kind = []
    for rating_index, space_index, states_probability, is_void in zip(
        *(values[first_rows].tolist() for values in keys), strict=True
    ):
        rating, space = column.distinct[rating_index], spaces[space_index]
        if rating.is_invalid:
            by_kind.append((MISSING, MAJORITY, False))
            continue
        channel_spaces.append(space)
        if is_void:
            by_kind.append((len(channels), MAJORITY, False))
            channels.append(build_uniform_channel(circuit, space.state_count, space.weights))
            continue
        # A source's own probability allows for its errors, so a stated trust alone discounts it.
        is_self_rated = states_probability and "trust" in rating.origins
        has_default = rating.role is not Role.ALIAS and not is_self_rated
        channels.append(
            build_channel(circuit, tables.ratings, rating, space, has_default=has_default)
        )
        rule = rule_indices.setdefault(_get_effective_rule(rating, space), len(rule_indices))
        is_default = has_default and is_unrated_source(rating, space)
        by_kind.append((len(channels) - 1, rule, is_default))
    by_member = np.array(by_kind, np.int64).reshape(-1, 3).T[:, kinds]
    member_channels, member_rules, has_default_accuracy = by_member

    rules = list(rule_indices)
    is_expert_rule = _mark_expert_rules(rules)
    for row in is_expert_rule[member_rules].nonzero()[0].tolist():
        if not _validate_expert(
            tables, int(members.entities[row]), column.distinct[column.indices[row]]
        ):
            member_channels[row] = MISSING
    if len(rules) > 1 and members.is_alias.any():
        # An alias combines nothing itself: it takes the rule on which the other members agree.
        is_direct = ~members.is_alias & (member_channels != MISSING)
        shared = np.full(len(groups), MAJORITY)
        shared[members.groups[is_direct]] = member_rules[is_direct]
        shared[members.groups[is_direct & (shared[members.groups] != member_rules)]] = MAJORITY
        shared[is_expert_rule[shared]] = MAJORITY
        member_rules = np.where(members.is_alias, shared[members.groups], member_rules)
    return Candidates(
        indices,
        members.groups,
        member_channels,
        member_rules,
        column,
        has_default_accuracy > 0,
        channels,
        channel_spaces,
        rules,
    )


def _mark_expert_rules(rules: Sequence[CombiningRule | None]) -> BoolArray:
    return np.array([bool(rule and rule.rows) for rule in rules])


def _select_candidates(tables: ProvenanceTables, groups: DependenceGroups) -> IntArray:
    """Return the members that are not replaced, less the aliases that have no rating."""
    members = groups.members
    is_candidate = ~members.is_replaced
    if members.is_alias.any():
        aliases = members.entities[members.is_alias]
        column = tables.ratings.get_column(aliases, tables.lineage.get_step_roles(aliases))
        is_candidate[members.is_alias] &= column.mark_rows(lambda r: r.is_rated or r.is_invalid)
    if not is_candidate.all():
        is_candidate |= ~build_mask(members.groups[is_candidate], len(groups))[members.groups]
    return is_candidate.nonzero()[0]


def is_unrated_source(rating: Rating, space: StateSpace) -> bool:
    is_rated = any(name in rating.origins for name in CHANNEL_RATINGS)
    return rating.role is Role.SOURCE and not (is_rated or has_confusion_table(rating, space))


def _get_effective_rule(rating: Rating, space: StateSpace) -> CombiningRule | None:
    """Return None for the majority, which on a question replaces every rule but the average."""
    rule = rating.rule
    if rule is None or rule.name == "Majority" or (space.is_question and rule.name != "Average"):
        return None
    return rule


def _validate_expert(tables: ProvenanceTables, entity: int, rating: Rating) -> bool:
    assert rating.rule
    inputs, owner = tables.lineage.graph.get_inputs(entity), rating.origins["combine"][0]
    return validate_expert_rows(tables.graph, rating.rule.rows, inputs, entity, owner)
