"""Rule: entities that cannot err independently share one variable, their *dependence group*.

First-hand entities join if they share a producer or are alternates. Steps join if the same
activities (with none, the same authors) made them from the same groups. An alias of a single
group joins that group.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.hashing import create_hash_table
from prov_belief.graph.hashing import intern_key as _intern_key
from prov_belief.graph.jit import announce_work, kernel
from prov_belief.graph.keys import MISSING, build_index_map, factorize, find_keys, sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.passes.inputs import Rows
from prov_belief.network.passes.mirrors import MirrorIndex
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import ProvenanceTables, Role

_INTERPRETED_SECONDS_PER_ROW = 3e-6
_HASH_MASK = (1 << 30) - 1
_HASH_MULTIPLIER = 0x5BD1E995


class Members(NamedTuple):
    """The m entities in all groups, sorted by group.

    Attributes:
        rows: The row of each entity, or ``MISSING`` for a rated alternate outside the network.
        is_alias: Whether it only stands for the group, and so combines no inputs itself.
        is_replaced: Whether a correction replaced it.
    """

    groups: IntArray
    entities: IntArray
    rows: IntArray
    is_alias: BoolArray
    is_replaced: BoolArray

    def take_members(self, indices: IntArray) -> Members:
        return Members._make(column[indices] for column in self)


@dataclass(frozen=True, eq=False)
class DependenceGroups:
    """The g groups of a network: first those without inputs, then each after its inputs.

    Attributes:
        instances: The claim instance of each group, shape (g,).
        inputs: The distinct, ascending groups that each group reads.
        row_groups: The group of each row.
        is_void: Whether each group is withdrawn or unsupported, and so carries no information.
    """

    instances: IntArray
    inputs: Csr
    row_groups: IntArray
    members: Members
    is_void: BoolArray

    def __len__(self) -> int:
        return len(self.instances)

    @cached_property
    def input_counts(self) -> IntArray:
        return self.inputs.lengths

    @cached_property
    def member_offsets(self) -> IntArray:
        """Group ``i`` has the members ``member_offsets[i]:member_offsets[i + 1]``."""
        return build_offsets(np.bincount(self.members.groups, minlength=len(self)))

    @cached_property
    def member_keys(self) -> IntArray:
        """The key of each member on its instance."""
        return self.instances[self.members.groups] * KEY_STRIDE + self.members.entities


class _StepColumns(NamedTuple):
    """For each row: its selection, the number of its (instance, origin), and two attributes."""

    selections: IntArray
    origins: IntArray
    instances: IntArray
    is_alias: BoolArray


class _MergeState(NamedTuple):
    """A group is identified by its first row, its *leader*.

    Attributes:
        canonical: For each selection, the first one that reads the same groups, or ``MISSING``.
        input_leaders: For each selection, its distinct leaders, at the offset of its inputs.
        last_selections: For each leader, the last selection that listed it.
    """

    leaders: IntArray
    is_merged_alias: BoolArray
    canonical: IntArray
    input_counts: IntArray
    input_leaders: IntArray
    last_selections: IntArray
    selection_table: IntArray
    step_table: IntArray


def group_rows(
    tables: ProvenanceTables, sccs: SccTable, rows: Rows, instances: IntArray, is_void: BoolArray
) -> DependenceGroups:
    """Merge ``rows`` into groups. Rows with different ``instances`` never merge.

    Args:
        is_void: Whether each row carries no information. Only its aliases join such a row.
    """
    starts = sccs.members.offsets[rows.sccs]
    sizes = sccs.members.offsets[rows.sccs + 1] - starts
    indices, member_rows = concatenate_ranges(starts, sizes), np.arange(len(rows)).repeat(sizes)
    entities = sccs.members.values[indices]
    is_alias = tables.lineage.aliases.mark_members(entities)
    is_alias_row = np.bincount(member_rows[is_alias], minlength=len(rows)) == sizes
    is_alias &= ~is_alias_row[member_rows]

    is_source = ((sccs.input_set_ids[rows.sccs] == MISSING) & ~is_void)[member_rows]
    merge_keys = list_merge_keys(tables, member_rows[is_source], entities[is_source])
    leaders = connect_by_keys(merge_keys, instances)
    is_step = rows.selections != MISSING
    if not is_step.any():
        first_rows = (leaders == np.arange(len(rows))).nonzero()[0]
        if len(first_rows) == len(entities):
            # Each entity is a group, as in most crowds, so several columns are one array.
            members = Members(leaders, entities, leaders, is_alias, sccs.is_replaced[indices])
            offsets = np.zeros(len(rows) + 1, np.int64)
            inputs = Csr(offsets, rows.inputs.values)
            return DependenceGroups(instances, inputs, leaders, members, is_void)
        row_groups = build_index_map(first_rows, len(rows))[leaders]
        inputs = Csr(np.zeros(len(first_rows) + 1, np.int64), rows.inputs.values)
    else:
        is_counted = (is_step & ~is_void)[member_rows] & ~is_alias
        origins = _number_origins(tables, member_rows[is_counted], entities[is_counted], instances)
        state = _allocate_state(leaders, rows.inputs)
        announce_work(len(rows) * _INTERPRETED_SECONDS_PER_ROW)
        _merge_steps(
            _StepColumns(rows.selections, origins, instances, is_alias_row & ~is_void),
            rows.inputs,
            state,
        )
        is_alias |= state.is_merged_alias[member_rows]
        row_groups, _ = factorize(is_step[leaders], leaders)
        first_rows = np.empty(int(row_groups.max()) + 1, np.int64)
        first_rows[row_groups] = leaders
        inputs = _collect_inputs(rows.selections[first_rows], rows.inputs, state, row_groups)
    member_groups = row_groups[member_rows]
    members = Members(member_groups, entities, member_rows, is_alias, sccs.is_replaced[indices])
    members = members.take_members(member_groups.argsort(kind="stable"))
    return DependenceGroups(instances[first_rows], inputs, row_groups, members, is_void[first_rows])


def list_merge_keys(tables: ProvenanceTables, owners: IntArray, sources: IntArray) -> Relation:
    """Return, from each of ``owners``, the producers and the alternate group of that source."""
    is_dependent = ~tables.ratings.mark_independent(sources, Role.SOURCE)
    indices, keys = tables.lineage.merge_keys.join(sources[is_dependent])
    return Relation.from_columns(owners[is_dependent][indices], keys)


def connect_by_keys(keys: Relation, instances: IntArray) -> IntArray:
    """Return, for each index, the smallest one that shared ``keys`` on one instance lead to."""
    numbers, first_pairs = factorize(instances[keys.subjects], keys.objects)
    first_owners = keys.subjects[first_pairs][numbers]
    is_shared = first_owners != keys.subjects
    return label_connected_components(
        keys.subjects[is_shared], first_owners[is_shared], len(instances)
    )


def find_connecting_rows(tables: ProvenanceTables, groups: DependenceGroups) -> list[list[int]]:
    """Return two lists of rows that overlap little. Either connects every first-hand group."""
    members = groups.members
    is_source = (groups.input_counts[members.groups] == 0) & (members.rows != MISSING)
    source_rows = np.unique(members.rows[is_source & ~members.is_alias])
    is_source &= np.isin(members.rows, source_rows)
    pairs = list_merge_keys(tables, members.rows[is_source], members.entities[is_source])
    numbers, _ = factorize(groups.row_groups[pairs.subjects], pairs.objects)
    shared = Relation.from_columns(pairs.subjects, numbers)
    shared = shared.filter_pairs(np.bincount(numbers)[shared.objects] > 1)
    keys_by_row = {row: keys for row, keys in shared.edges.items() if len(keys) > 1}

    def find_spanning_rows(rows: list[int]) -> list[int]:
        parents = list(range(len(numbers)))

        def find_root(key: int) -> int:
            while parents[key] != key:
                parents[key] = parents[parents[key]]
                key = parents[key]
            return key

        spanning = []
        for row in rows:
            first, *others = set(map(find_root, keys_by_row[row]))
            for root in others:
                parents[root] = first
            spanning += [row] * bool(others)
        return spanning

    spanning = find_spanning_rows(list(keys_by_row))
    return [spanning, find_spanning_rows([*sorted(keys_by_row.keys() - spanning), *spanning])]


def add_rated_alternates(groups: DependenceGroups, mirrors: MirrorIndex) -> DependenceGroups:
    """Make the rated alternates of first-hand members aliases, though no report draws on them."""
    if not mirrors.rated_members:
        return groups
    members = groups.members
    is_source = (groups.input_counts == 0) & ~groups.is_void
    sources = (is_source[members.groups] & ~members.is_alias).nonzero()[0]
    indices, alternate_groups = mirrors.find_rated_alternates(members.entities[sources])
    rated = Relation.from_columns(members.groups[sources[indices]], alternate_groups)
    rated = rated.compose(mirrors.rated_members)
    keys = groups.instances[rated.subjects] * KEY_STRIDE + rated.objects
    absent = rated.filter_pairs(find_keys(sort_unique(groups.member_keys), keys) == MISSING)
    is_alias = np.ones(len(absent), np.bool_)
    added = absent.subjects, absent.objects, np.full(len(absent), MISSING), is_alias, ~is_alias
    members = Members._make(map(np.concatenate, zip(members, added, strict=True)))
    members = members.take_members(members.groups.argsort(kind="stable"))
    return replace(groups, members=members)


def _number_origins(
    tables: ProvenanceTables, rows: IntArray, entities: IntArray, instances: IntArray
) -> IntArray:
    """Number each row's instance and its activities, else its authors; ``MISSING`` with neither."""
    is_counted = ~tables.lineage.aliases.mark_members(entities)
    is_counted[is_counted] = ~tables.ratings.mark_independent(entities[is_counted], Role.PROCESS)
    rows, entities = rows[is_counted], entities[is_counted]

    def join_rows(relation: Relation) -> Relation:
        indices, nodes = relation.join(entities)
        return Relation.from_columns(rows[indices], nodes)

    origins = join_rows(tables.relations.direct_generation).fill_missing(
        join_rows(tables.relations.attribution)
    )
    numbers = np.full(len(instances), MISSING)
    if origins:
        origin_rows, nodes = origins.group_objects()
        numbers[origin_rows] = factorize(instances[origin_rows], nodes.factorize_rows()[0])[0]
    return numbers


def _collect_inputs(
    selections: IntArray, inputs: Csr, state: _MergeState, row_groups: IntArray
) -> Csr:
    """Return the input groups of each of ``selections``, which may be ``MISSING``."""
    counts = np.where(selections == MISSING, 0, state.input_counts[selections])
    groups = row_groups[state.input_leaders[concatenate_ranges(inputs.offsets[selections], counts)]]
    return Relation.from_columns(np.arange(len(counts)).repeat(counts), groups).to_csr(len(counts))


def _allocate_state(leaders: IntArray, inputs: Csr) -> _MergeState:
    return _MergeState(
        leaders=leaders,
        is_merged_alias=np.zeros(len(leaders), np.bool_),
        canonical=np.full(inputs.row_count, MISSING),
        input_counts=np.zeros(inputs.row_count, np.int64),
        input_leaders=np.zeros(len(inputs.values), np.int64),
        last_selections=np.full(len(leaders), MISSING),
        selection_table=create_hash_table(inputs.row_count),
        step_table=create_hash_table(len(leaders)),
    )


@kernel
def _merge_steps(steps: _StepColumns, inputs: Csr, state: _MergeState) -> None:
    """Set the leader of each step in turn, because it depends on the leaders of its inputs."""
    for row in range(len(steps.selections)):
        selection = steps.selections[row]
        if selection == MISSING:
            continue
        if state.canonical[selection] == MISSING:
            state.canonical[selection] = _intern_selection(selection, inputs, state)
        if steps.origins[row] != MISSING:
            key = steps.origins[row] * KEY_STRIDE + state.canonical[selection]
            state.leaders[row] = _intern_key(state.step_table, key, row)
        elif steps.is_alias[row] and state.input_counts[selection] == 1:
            leader = state.input_leaders[inputs.offsets[selection]]
            if steps.instances[leader] == steps.instances[row]:
                state.leaders[row], state.is_merged_alias[row] = leader, True


def _intern_selection(selection: int, inputs: Csr, state: _MergeState) -> int:
    """List the distinct leaders that ``selection`` reads; return the first with the same ones."""
    start, count, key = inputs.offsets[selection], 0, 0
    for index in range(start, inputs.offsets[selection + 1]):
        leader = state.leaders[inputs.values[index]]
        if state.last_selections[leader] != selection:
            state.last_selections[leader] = selection
            state.input_leaders[start + count] = leader
            count += 1
            mixed = leader * _HASH_MULTIPLIER & _HASH_MASK
            key += (mixed ^ mixed >> 15) * _HASH_MULTIPLIER >> 20
    state.input_counts[selection] = count
    while True:
        other = _intern_key(state.selection_table, key, selection)
        is_equal = state.input_counts[other] == count
        for index in range(
            inputs.offsets[other], inputs.offsets[other] + state.input_counts[other]
        ):
            is_equal &= state.last_selections[state.input_leaders[index]] == selection
        if is_equal:
            return other
        key += 1
