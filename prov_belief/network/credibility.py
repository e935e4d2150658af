"""One network that gives the credibility of every entity.

Credibility is defined on each entity's own ancestors, but a group depends on who else is in the
network: a weaker member lowers its table, and a co-author joins two groups. So entities are
compiled together, and those whose own network would differ are compiled again in smaller batches.

Sources with correlated errors are independent in each regime of the claim. The regimes therefore
share one network, and differ only in those sources' tables.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, build_offsets
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask, factorize, mark_run_starts
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components, mark_reachable
from prov_belief.inference import Dag
from prov_belief.network.circuit import Circuit
from prov_belief.network.compiler import NetworkCompiler
from prov_belief.network.cpts import YES_NO, Channel
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.diagnostics import Diagnostics
from prov_belief.network.passes.channels import Candidates
from prov_belief.network.passes.correlated_errors import (
    IS_MISPERCEIVED,
    compute_regime_channels,
)
from prov_belief.network.passes.cycles import report_cycles
from prov_belief.network.passes.groups import DependenceGroups, group_rows, list_merge_keys
from prov_belief.network.passes.input_kernel import InstanceColumns
from prov_belief.network.passes.inputs import Rows, build_search_graph, report_inputs, select_inputs
from prov_belief.network.passes.partial_independence import (
    PartialIndependence,
    find_partial_independence,
)
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.network.passes.withdrawal import mark_withdrawn_rows
from prov_belief.network.sources import RatedGroups, StateSpaces, add_observers, rate_groups
from prov_belief.network.wiring import GroupWiring
from prov_belief.provenance import ProvenanceTables, Role

_ROOT = 0
_MAX_ROUNDING_ERROR = 1e-15

type _RegimeSlots = tuple[range, FloatArray]
"""The slots of a correlated channel, and their values in each regime, shape (r, 2, 2)."""


@dataclass(frozen=True, eq=False)
class CredibilityNetwork:
    """A network without evidence, whose variable 0 is a new claim at even odds.

    Attributes:
        dags: The distinct networks of the regimes; just one if no source is correlated.
        is_mirrored: Whether each regime has the last one's network, with the claim negated.
        variables: For each SCC of the lineage its variable, or ``MISSING`` if a rating is invalid.
    """

    dags: list[Dag]
    is_mirrored: BoolArray
    variables: IntArray
    diagnostics: Diagnostics

    @property
    def dag_indices(self) -> IntArray:
        """The index in ``dags`` of each regime's network."""
        return (~self.is_mirrored).cumsum() - 1


def compile_credibility(compiler: NetworkCompiler) -> CredibilityNetwork:
    tables, sccs = compiler.tables, compiler.sccs
    heads, entities = tables.lineage.condensation.heads, tables.lineage.entities.array
    graph = build_search_graph(tables, sccs, None)
    builder, diagnostics = DagBuilder(Circuit()), Diagnostics(None)
    builder.add_variable(builder.intern_root_table((0.5, 0.5)))
    report_cycles(tables.lineage, np.zeros(len(entities), np.int64), entities, diagnostics)
    variables = np.full(len(heads), MISSING)
    representatives = _find_representatives(tables)
    targets = (representatives == np.arange(len(heads))).nonzero()[0]
    batches = np.zeros(len(targets), np.int64)
    regime_slots: list[_RegimeSlots] = []
    withdrawn = _get_withdrawn(tables)
    while len(targets):
        zeros = np.zeros(batches.max() + 1, np.int64)
        unset = zeros > 0
        instances = InstanceColumns(zeros, zeros, zeros, unset, unset)
        rows = select_inputs(graph, compiler.anonymity, instances, batches, heads[targets])
        if not batches.any():
            report_inputs(rows, sccs, diagnostics, only_dropped=True)
        # Unconnected lineages are kept apart, so that a shared producer does not join them.
        lineages = label_connected_components(
            rows.graph.row_indices, rows.graph.values, rows.graph.row_count
        )
        is_void = mark_withdrawn_rows(withdrawn, sccs, rows)
        groups = group_rows(tables, sccs, rows, lineages[: len(rows)], is_void)
        variables[targets], is_pending = _add_batches(tables, builder, rows, groups, regime_slots)
        targets, batches = _halve_batches(
            targets[is_pending], lineages[rows.start_rows[is_pending]]
        )
    dag, entry_slots, indices = builder.build_dag()
    is_mirrored = IS_MISPERCEIVED[: None if regime_slots else 1].copy()
    # If only correlated sources read the claim, a wrong perception is a right one of its negation.
    is_correlated = np.isin(entry_slots[dag.table_starts], [s.start for s, _ in regime_slots])
    readers = np.arange(len(dag)).repeat(dag.parent_counts)[dag.parents == _ROOT]
    is_mirrored &= np.array_equal(is_correlated.nonzero()[0], readers)
    is_mirrored &= (dag.parent_counts[readers] == 1).all()
    dags, values = [dag], np.array(builder.circuit.values)
    for regime in (~is_mirrored).nonzero()[0][1:].tolist():
        for slots, channels in regime_slots:
            values[slots] = channels[regime].ravel()
        dags.append(dag.with_entries(values[entry_slots]))
    scc_variables = np.append(indices, MISSING)[variables[representatives]]
    return CredibilityNetwork(dags, is_mirrored, scc_variables, diagnostics)


def _get_withdrawn(tables: ProvenanceTables) -> IndexSet:
    """Corrections play no part, so a withdrawn version must not void one that replaces it."""
    revised = IndexSet(tables.relations.revision.objects)
    return IndexSet(revised.drop_members(tables.withdrawn.array))


def _find_representatives(tables: ProvenanceTables) -> IntArray:
    """Return, for each SCC, itself; or if it is an isolated entity, the first one rated alike."""
    sccs = tables.lineage.condensation
    representatives = np.arange(len(sccs.heads))
    is_isolated = (sccs.input_set_ids == MISSING) & ~tables.lineage.graph.is_input[sccs.heads]
    if len(isolated := is_isolated.nonzero()[0]) > 1:
        entities = sccs.heads[isolated]
        numbers, firsts = factorize(
            tables.ratings.get_column(entities, Role.SOURCE).indices,
            _get_withdrawn(tables).mark_members(entities),
        )
        representatives[isolated] = isolated[firsts][numbers]
    return representatives


def _add_batches(
    tables: ProvenanceTables,
    builder: DagBuilder,
    rows: Rows,
    groups: DependenceGroups,
    regime_slots: list[_RegimeSlots],
) -> tuple[IntArray, BoolArray]:
    """Add the targets whose own network is part of their batch's, and append to ``regime_slots``.

    Returns:
        For each target, its variable or ``MISSING``; and whether it needs a smaller batch.
    """
    zeros, circuit = np.zeros(len(rows), np.int64), builder.circuit
    is_soft = np.zeros(len(groups.members.groups), np.bool_)
    partial = find_partial_independence(tables, groups)
    rated = rate_groups(tables, circuit, groups, partial, StateSpaces([YES_NO], zeros), is_soft)
    candidates, group_tables = rated[0].candidates, rated[0].tables
    is_pending = np.zeros(len(rows.start_rows), np.bool_)
    if len(groups.members.groups) > len(groups):
        marks = (
            _list_table_marks(circuit, groups, candidates, group_tables),
            _list_merge_marks(tables, groups),
            _list_correlation_marks(groups, candidates),
        )
        is_pending = _mark_incomplete_rows(rows, groups, marks)[rows.start_rows]
    if partial and partial.has_shared_producer.any():
        is_shared = partial.has_shared_producer & ~_mark_invariant_observers(partial, rated)
        is_pending |= _mark_shared_observers(rows, groups, is_shared)
    target_groups = groups.row_groups[rows.start_rows]
    is_needed = np.ones(len(groups), np.bool_)
    if is_pending.any():
        is_needed = mark_reachable(groups.inputs, target_groups[~is_pending])
    if group_tables.is_invalid.any():
        is_needed &= ~mark_reachable(
            groups.inputs.transpose(), group_tables.is_invalid.nonzero()[0]
        )
    selected = is_needed.nonzero()[0]
    variables = np.full(len(groups), MISSING)
    variables[selected] = builder.reserve_variables(len(selected))
    inputs = groups.inputs.take_rows(selected)
    wirings = [
        GroupWiring(
            builder,
            rows,
            item.groups,
            item.candidates,
            _add_regime_channels(builder, item, regime_slots),
            zeros + 2,
            zeros + _ROOT,
            zeros > 0,
        )
        for item in rated
    ]
    wiring = add_observers(tables, wirings, partial, np.full(len(groups), MISSING))
    wiring.define_variables(
        selected, variables[selected], Csr(inputs.offsets, variables[inputs.values])
    )
    return variables[target_groups], is_pending


def _add_regime_channels(
    builder: DagBuilder, rated: RatedGroups, regime_slots: list[_RegimeSlots]
) -> GroupTables:
    """Return the tables of ``rated``, with new slots for each correlated channel."""
    tables, circuit = rated.tables, builder.circuit
    channels = list(tables.channels)
    by_index = compute_regime_channels(
        circuit, tables, rated.is_correlated, rated.is_relative, rated.is_built_in
    )
    for index, regimes in by_index.items():
        slots = circuit.add_constants(regimes[0].ravel().tolist())
        channels[index] = Channel.from_yes_no(slots)
        regime_slots.append((slots, regimes))
    return replace(tables, channels=channels)


def _mark_invariant_observers(partial: PartialIndependence, rated: list[RatedGroups]) -> BoolArray:
    """Return whether each group has the same observer, or none, in every network that holds it.

    That is so among single entities with one common producer, if they are steps with equal ratings,
    or if one of them is the only first-hand group of the lineage, and thus an ancestor of all.
    """
    groups, leaders, keys = rated[0].groups, partial.leaders, partial.keys
    numbers, _ = factorize(owners := leaders[keys.subjects], keys.objects)
    # A group with several members has each key once, and so falls short of this count.
    member_counts = np.bincount(leaders[groups.members.groups], minlength=len(groups))
    is_common = np.bincount(numbers)[numbers] == member_counts[owners]
    is_invariant = build_mask(owners[is_common], len(groups))
    sources = (groups.input_counts == 0).nonzero()[0]
    lineages = groups.instances[sources]
    is_invariant[leaders[sources[np.bincount(lineages)[lineages] > 1]]] = False
    if len(partial.groups):
        candidates = rated[1].candidates
        observing = groups.members.groups[partial.member_indices[candidates.members]]
        for steps, ratings in (partial.groups, partial.ratings), (observing, candidates.ratings):
            distinct = Relation.from_columns(leaders[steps], ratings.indices)
            is_invariant &= np.bincount(distinct.subjects, minlength=len(groups)) <= 1
    return is_invariant[leaders]


def _mark_shared_observers(rows: Rows, groups: DependenceGroups, is_shared: BoolArray) -> BoolArray:
    """Return whether each target descends from an ``is_shared`` group, and is not alone."""
    target_groups = groups.row_groups[rows.start_rows]
    is_affected = mark_reachable(groups.inputs.transpose(), is_shared.nonzero()[0])[target_groups]
    lineages = groups.instances[target_groups]
    return is_affected & (np.bincount(lineages)[lineages] > 1)


def _list_correlation_marks(groups: DependenceGroups, candidates: Candidates) -> Relation:
    """Return (row, mark) pairs: a group with rated members is correlated with any unrated one."""
    is_default = candidates.has_default_accuracy
    is_marked = (
        is_default & build_mask(candidates.groups[~is_default], len(groups))[candidates.groups]
    )
    rows = groups.members.rows[candidates.members[is_marked]]
    return Relation.from_columns(rows, 0 * rows)


def _halve_batches(targets: IntArray, lineages: IntArray) -> tuple[IntArray, IntArray]:
    """Split the ascending ``targets`` of each lineage in two; return them with their batches."""
    order = lineages.argsort(kind="stable")
    numbers = mark_run_starts(lineages[order]).cumsum() - 1
    sizes = np.bincount(numbers)
    is_late = np.arange(len(order)) - build_offsets(sizes)[numbers] >= sizes[numbers] // 2
    return targets[order], 2 * numbers + is_late + 1


def _list_table_marks(
    circuit: Circuit, groups: DependenceGroups, candidates: Candidates, tables: GroupTables
) -> Relation:
    """Return (row, mark) pairs: a group keeps its table in a network with each of its marks.

    Where the table is that of some members, these share one mark. Otherwise each has its own.
    """
    values, owners = circuit.values, candidates.groups
    channels = np.array(
        [*((values[c.sensitivity], values[c.specificity]) for c in tables.channels), (-1, -1)]
    )
    first_components = np.append(tables.components.values, 0)[tables.components.offsets[:-1]]
    channel_indices, rules, counts = (
        np.append(column, MISSING)[first_components]
        for column in (tables.channel_indices, tables.rule_indices, tables.member_counts)
    )
    differences = abs(channels[candidates.channel_indices] - channels[channel_indices[owners]])
    has_rule = candidates.rule_indices == rules[owners]
    is_decisive = np.where(
        tables.is_invalid[owners],
        candidates.channel_indices == MISSING,
        has_rule & (differences <= _MAX_ROUNDING_ERROR).all(axis=1),
    )
    is_simple = (tables.components.lengths == 1) & (np.bincount(owners, is_decisive) == counts)
    # An alias takes its rule from the other members, so with several rules it needs them all.
    members = groups.members
    has_alias = build_mask(members.groups[members.is_alias], len(groups))
    is_simple &= ~(has_alias & build_mask(owners[~has_rule], len(groups)))
    is_simple |= tables.is_invalid
    is_marked = build_mask(owners[~is_decisive], len(groups))[owners] & (
        is_decisive | ~is_simple[owners]
    )
    marks = np.where(is_simple[owners], 0, np.arange(len(owners)) + 1)
    return Relation.from_columns(members.rows[candidates.members[is_marked]], marks[is_marked])


def _list_merge_marks(tables: ProvenanceTables, groups: DependenceGroups) -> Relation:
    """Return (row, mark) pairs: a first-hand group stays connected with each of its marks."""
    members = groups.members
    is_source = (groups.input_counts[members.groups] == 0) & tables.lineage.sources.mark_members(
        members.entities
    )
    keys = list_merge_keys(tables, members.rows[is_source], members.entities[is_source])
    rows, key_sets = keys.group_objects()
    owners = groups.row_groups[keys.subjects]
    numbers, _ = factorize(owners, keys.objects)
    row_counts = np.bincount(groups.row_groups[rows], minlength=len(groups))
    has_common_key = build_mask(
        owners[np.bincount(numbers)[numbers] == row_counts[owners]], len(groups)
    )
    is_marked = ~has_common_key[groups.row_groups[rows]]
    return Relation.from_columns(rows[is_marked], key_sets.factorize_rows()[0][is_marked])


def _mark_incomplete_rows(
    rows: Rows, groups: DependenceGroups, marks: tuple[Relation, ...]
) -> BoolArray:
    """Return whether each row has an ancestor in some group, but not every mark of that group."""
    is_incomplete = np.zeros(len(rows), np.bool_)
    marked_rows = np.concatenate([NO_INDICES, *(relation.subjects for relation in marks)])
    if not len(marked_rows):
        return is_incomplete
    codes = np.concatenate([relation.objects * len(marks) + i for i, relation in enumerate(marks)])
    marked_groups = groups.row_groups[marked_rows]
    lineages = groups.instances[marked_groups]
    # Sets of marks are Python integers, in which each lineage numbers its bits from 0.
    numbers, firsts = factorize(lineages, marked_groups, codes)
    bits = numbers - lineages[firsts].searchsorted(lineages)
    held: dict[int, int] = {}
    required_by_group: dict[int, int] = {}
    for row, group, bit in zip(
        marked_rows.tolist(), marked_groups.tolist(), bits.tolist(), strict=True
    ):
        held[row] = held.get(row, 0) | 1 << bit
        required_by_group[group] = required_by_group.get(group, 0) | 1 << bit

    affected = build_mask(lineages, len(rows))[groups.instances[groups.row_groups]].nonzero()[0]
    offsets, inputs = rows.inputs.offsets.tolist(), rows.inputs.values.tolist()
    required: dict[int, int] = {}
    inherited = {MISSING: (0, 0)}
    for row, selection, group in zip(
        affected.tolist(),
        rows.selections[affected].tolist(),
        groups.row_groups[affected].tolist(),
        strict=True,
    ):
        if selection not in inherited:
            sources = inputs[offsets[selection] : offsets[selection + 1]]
            inherited[selection] = (
                reduce(or_, map(required.__getitem__, sources)),
                reduce(or_, map(held.__getitem__, sources)),
            )
        required[row] = inherited[selection][0] | required_by_group.get(group, 0)
        held[row] = inherited[selection][1] | held.get(row, 0)
        is_incomplete[row] = required[row] != held[row]
    return is_incomplete
