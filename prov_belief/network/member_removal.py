"""The table of a dependence group after some members leave it or lose their statements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, build_offsets
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_index_map, find_keys, sort_unique
from prov_belief.network.assembly import assemble_network
from prov_belief.network.compiled import CompiledNetwork
from prov_belief.network.compiler import NetworkCompiler
from prov_belief.network.cpts import Channel
from prov_belief.network.option_index import OptionIndex
from prov_belief.network.passes.groups import find_connecting_rows
from prov_belief.network.passes.weakest_member import (
    Options,
    combine_options,
    compute_gain,
    mark_capping,
)

CHANGE_TOLERANCE = 1e-14
"""The relative difference up to which two table entries count as equal."""


class MemberEdit(NamedTuple):
    """The candidates of ``group`` that leave it, and those that stay without their statement."""

    group: int
    removed: Sequence[int]
    unobserved: Sequence[int]


class MemberRemoval:
    """Edits the groups of a valid ``network`` with one scenario."""

    def __init__(self, compiler: NetworkCompiler, network: CompiledNetwork) -> None:
        self._compiler, self._network = compiler, network
        groups, candidates = network.groups, network.candidates
        self._member_groups: list[int] = groups.members.groups.tolist()
        self._is_alias: list[bool] = groups.members.is_alias.tolist()
        self._candidates: list[int] = build_index_map(
            candidates.members, len(self._member_groups)
        ).tolist()
        self._candidate_rows = Csr.from_sorted_pairs(
            candidates.groups, np.arange(len(candidates.groups)), len(groups)
        )

    def plan_edit(self, group: int, leaving: Sequence[int], excluded: int) -> MemberEdit | None:
        """Return the change of candidates; None if the group may change in any other way.

        Args:
            leaving: The members that leave the network, which are not all of ``group``.
            excluded: The member that loses its statement, or ``MISSING``.
        """
        if leaving and not self._preserves_group(group, leaving):
            return None
        returning = self._anchors_by_rated_member.keys()
        removed = [self._candidates[member] for member in leaving if member not in returning]
        removed = [candidate for candidate in removed if candidate != MISSING]
        candidate = MISSING if excluded == MISSING else self._candidates[excluded]
        is_changed = candidate in self._unobserved_channels and candidate not in removed
        if (removed or is_changed) and not self._is_single_gate[group]:
            return None
        return MemberEdit(group, removed, [candidate] * is_changed)

    def joins_other_group(self, member: int) -> bool:
        """Return whether ``member`` becomes a rated alternate of another group if it leaves."""
        anchors = self._anchors_by_rated_member.get(member)
        return anchors is not None and anchors != {self._member_groups[member]}

    def compute_tables(self, edits: Sequence[MemberEdit]) -> dict[int, FloatArray]:
        """Return the new channel, shape (k, k), by the index of each of ``edits`` that has one."""
        rows = [
            (index, candidate, is_kept)
            for index, edit in enumerate(edits)
            for is_kept, candidates in ((False, edit.removed), (True, edit.unobserved))
            for candidate in candidates
        ]
        if not rows:
            return {}
        network, candidates = self._network, self._network.candidates
        scenarios, edited, is_kept = map(np.array, zip(*rows, strict=True))
        groups = sort_unique(candidates.groups[edited])
        selected = self._candidate_rows.take_rows(groups)
        owners = selected.row_indices
        channels = [candidates.channels[i] for i in candidates.channel_indices[selected.values]]
        widths = np.maximum.reduceat([len(c.slots) + 2 for c in channels], selected.offsets[:-1])
        rules = candidates.rule_indices[selected.values[selected.offsets[:-1]]]
        gains = [
            compute_gain(candidates.rules[rule], input_count)
            for rule, input_count in zip(rules, network.groups.input_counts[groups], strict=True)
        ]
        is_capping = mark_capping(network.structure.tables.lineage, network.groups, candidates)
        options = Options(
            owners, np.array(gains)[owners], np.ones_like(owners), is_capping[selected.values]
        )
        values = _gather_vectors(network.circuit.values, channels, widths[owners].tolist())
        edited_options = find_keys(selected.values, edited)
        new_values = np.empty(0)
        if is_kept.any():
            new_values = _gather_vectors(
                self._unobserved_network.circuit.values,
                [self._unobserved_channels[candidate] for candidate in edited[is_kept]],
                widths[owners[edited_options[is_kept]]].tolist(),
            )
        result = OptionIndex(options, values, widths).combine_edits(
            scenarios, edited_options, is_kept, new_values
        )
        before = Csr(build_offsets(widths), combine_options(options, values, widths))  # type: ignore[arg-type]
        offsets, old_values = before.take_rows(result.owners)
        is_changed = ~np.isclose(result.values, old_values, CHANGE_TOLERANCE, 0)
        tables = {}
        for index in np.logical_or.reduceat(is_changed, offsets[:-1]).nonzero()[0].tolist():
            state_count = channels[selected.offsets[result.owners[index]]].state_count
            slots = Channel(0, 0, range(offsets[index] + 2, offsets[index + 1]), state_count)
            table = result.values[np.asarray(slots.expand_slots())]
            tables[int(result.scenarios[index])] = table.reshape(state_count, state_count)
        return tables

    def _preserves_group(self, group: int, leaving: Sequence[int]) -> bool:
        """Return whether the other members stay one group, and keep their part in its table."""
        if not any(members.isdisjoint(leaving) for members in self._connecting_members):
            return False
        rated = self._anchors_by_rated_member
        candidates = [m for m in leaving if self._candidates[m] != MISSING]
        if any(m in rated and self._candidates[m] == MISSING for m in leaving):
            return False
        if sum(map(self._is_direct.__getitem__, candidates)) >= self._direct_counts[group]:
            return False
        alternates = self._alternate_groups
        if not any(m in alternates or self._is_alias[m] for m in candidates):
            return self._anchors.keys().isdisjoint(leaving)
        # If all candidates are alternates of each other, any two of them still cap the table.
        anchor_count = self._anchor_counts[group]
        return self._sole_alternate_counts.get(group, 0) - len(candidates) > 1 and (
            not anchor_count or sum(m in self._anchors for m in leaving) < anchor_count
        )

    @cached_property
    def _connecting_members(self) -> list[set[int]]:
        """Two sets of members, either of which connects every first-hand group."""
        structure = self._network.structure
        rows = structure.groups.members.rows
        return [
            set(np.isin(rows, connecting).nonzero()[0].tolist())
            for connecting in find_connecting_rows(structure.tables, structure.groups)
        ]

    @cached_property
    def _is_direct(self) -> list[bool]:
        members = self._network.groups.members
        return (~members.is_alias & ~members.is_replaced).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _direct_counts(self) -> list[int]:
        return np.bincount(self._member_groups, self._is_direct).astype(int).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _is_single_gate(self) -> list[bool]:
        """For each group, whether all its candidates have one rule, which is no expert's table."""
        candidates, starts = self._network.candidates, self._candidate_rows.offsets[:-1]
        rules = np.minimum.reduceat(candidates.rule_indices, starts)
        is_uniform = rules == np.maximum.reduceat(candidates.rule_indices, starts)
        return (is_uniform & ~candidates.has_expert_table[starts]).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _alternate_groups(self) -> dict[int, int]:
        """The alternate group of each member that has one."""
        lineage, members = self._compiler.tables.lineage, self._network.groups.members
        indices, alternate_groups = lineage.alternate_groups.join(members.entities)
        return dict(zip(indices.tolist(), alternate_groups.tolist(), strict=True))

    @cached_property
    def _sole_alternate_counts(self) -> dict[int, int]:
        """The number of candidates of each group in which they all have one alternate group."""
        counts = Counter(
            (self._member_groups[member], alternate_group)
            for member, alternate_group in self._alternate_groups.items()
            if self._candidates[member] != MISSING
        )
        sizes = self._candidate_rows.lengths
        return {group: count for (group, _), count in counts.items() if count == sizes[group]}

    @cached_property
    def _anchors(self) -> dict[int, int]:
        """The alternate group of each member that brings rated alternates into its group."""
        mirrors, groups = self._compiler.mirrors, self._network.groups
        if not (mirrors and mirrors.rated_members):
            return {}
        members = groups.members
        sources = ((groups.input_counts[members.groups] == 0) & ~members.is_alias).nonzero()[0]
        indices, alternate_groups = mirrors.find_rated_alternates(members.entities[sources])
        return dict(zip(sources[indices].tolist(), alternate_groups.tolist(), strict=True))

    @cached_property
    def _anchor_counts(self) -> Counter[int]:
        return Counter(self._member_groups[member] for member in self._anchors)

    @cached_property
    def _anchors_by_rated_member(self) -> dict[int, set[int]]:
        """For each rated alternate, the groups that would take it in if it left the network."""
        if not (self._anchors and (mirrors := self._compiler.mirrors)):
            return {}
        groups = self._network.groups
        instances = groups.instances[groups.members.groups].tolist()
        anchored: dict[tuple[int, int], set[int]] = {}
        for member, alternate_group in self._anchors.items():
            key = instances[member], alternate_group
            anchored.setdefault(key, set()).add(self._member_groups[member])
        is_rated = np.isin(groups.members.entities, mirrors.rated_members.objects)
        return {
            member: anchored[key]
            for member in is_rated.nonzero()[0].tolist()
            if (key := (instances[member], self._alternate_groups[member])) in anchored
        }

    @cached_property
    def _unobserved_network(self) -> CompiledNetwork:
        structure = self._network.structure
        structure = replace(structure, scope=structure.scope.without_statements())
        return assemble_network(structure, self._compiler.domain, keep_copies=False)

    @cached_property
    def _unobserved_channels(self) -> dict[int, Channel]:
        """The channel without its statement of each candidate whose channel depends on that."""
        network, scope = self._network, self._network.scope
        if not scope.statements.is_soft[scope.statement_rows.values].any():
            return {}

        def gather_rates(compiled: CompiledNetwork) -> FloatArray:
            slots = np.array([channel[:2] for channel in compiled.candidates.channels])
            return np.array(compiled.circuit.values)[slots[compiled.candidates.channel_indices]]  # type: ignore[no-any-return]

        other = self._unobserved_network
        changed = (gather_rates(network) != gather_rates(other)).any(axis=1).nonzero()[0]
        channels, indices = other.candidates.channels, other.candidates.channel_indices
        return {candidate: channels[indices[candidate]] for candidate in changed.tolist()}


def _gather_vectors(
    values: Sequence[float], channels: Sequence[Channel], widths: Sequence[int]
) -> FloatArray:
    """Return ``channels`` in the layout of ``combine_options``, each with its width."""
    slots: list[int] = []
    for channel, width in zip(channels, widths, strict=True):
        slots += channel[:2]
        slots.extend(channel.expand_slots() if width > 4 else channel.slots)
    return np.array(values)[slots]
