"""Rule: which inputs of a step are evidence on a claim, and on which claim each is read.

An input that lacks the claim but has linked ones is read on those. One with only other topics is
dropped, unless nothing would remain. An anonymous one is dropped if a better input exists and the
step has no combining rule. A step with an expert's table drops nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.hashing import create_hash_table
from prov_belief.graph.jit import announce_work
from prov_belief.graph.keys import (
    MISSING,
    NO_INDICES,
    build_index_map,
    build_mask,
    factorize,
    find_keys,
)
from prov_belief.graph.traversal import SEVERAL_LABELS, label_strong_components
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.passes import input_kernel
from prov_belief.network.passes.anonymity import Anonymity
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.passes.input_kernel import InstanceColumns, SearchGraph, SearchState
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import ProvenanceTables

# A digest may state thousands of claims, and drop nearly all its inputs for each.
MAX_NAMED_INPUTS = 200

_INTERPRETED_SECONDS_PER_EDGE = 4e-6
_NOTE_KINDS = {
    input_kernel.LINKED: NoteKind.LINKED_INPUT,
    input_kernel.ANONYMOUS_KEPT: NoteKind.ANONYMOUS_INPUT_KEPT,
    input_kernel.ANONYMOUS_DROPPED: NoteKind.ANONYMOUS_INPUT_DROPPED,
}


@dataclass(frozen=True, eq=False)
class Rows:
    """The r (instance, SCC) pairs in a network, each after those that it reads.

    Steps with the same inputs on one instance share a *selection*.

    Attributes:
        instances: The instance of each row, shape (r,) like the next three.
        sccs: Its SCC.
        selections: Its selection; ``MISSING`` for a first-hand row or a shared lineage.
        is_cyclic: Whether it reads itself through other instances, so that no order exists.
        start_rows: The row of each entity that the search started from.
        inputs: For each selection, the rows that it reads. A row may repeat.
        input_entities: The input entity behind each of ``inputs.values``.
        decisions: For each selection, every input that is not off topic.
        decision_kinds: What became of each of ``decisions.values``.
        off_topic_counts: For each selection, how many inputs it drops as off topic.
    """

    instances: IntArray
    sccs: IntArray
    selections: IntArray
    is_cyclic: BoolArray
    start_rows: IntArray
    inputs: Csr
    input_entities: IntArray
    decisions: Csr
    decision_kinds: IntArray
    off_topic_counts: IntArray

    def __len__(self) -> int:
        return len(self.sccs)

    @cached_property
    def graph(self) -> Csr:
        """The bipartite graph from each row to its selection, numbered from r, and on to rows."""
        return _build_row_graph(self.selections, self.inputs)


def classify_rules(tables: ProvenanceTables, sccs: SccTable) -> IntArray:
    """Return, for each SCC, the strongest kind of combining rule among its members."""
    kinds = np.zeros(sccs.members.row_count, np.int64)
    if tables.ratings.has_property("combine"):
        member_sccs = sccs.members.row_indices
        is_counted = (sccs.input_set_ids[member_sccs] != MISSING) & ~sccs.is_replaced
        entities, member_sccs = sccs.members.values[is_counted], member_sccs[is_counted]
        column = tables.ratings.get_column(entities, tables.lineage.get_step_roles(entities))
        kinds[member_sccs[column.mark_rows(lambda r: r.rule)]] = input_kernel.HAS_RULE
        is_expert = column.mark_rows(lambda rating: rating.has_expert_table)
        kinds[member_sccs[is_expert]] = input_kernel.HAS_EXPERT_TABLE
    return kinds


def build_search_graph(
    tables: ProvenanceTables, sccs: SccTable, sole_topics: IntArray | None
) -> SearchGraph:
    """Index ``sccs`` for ``select_inputs``. Without ``sole_topics``, no entity has a topic."""
    offsets, entities = sccs.input_sets
    if sole_topics is None:
        topics = np.full(len(entities), MISSING)
    else:
        topics = sole_topics[entities]
        keys = sccs.input_sets.row_indices * KEY_STRIDE + topics - SEVERAL_LABELS
        order = keys.argsort(kind="stable")
        entities, topics = entities[order], topics[order]
    return SearchGraph(
        base_sccs=tables.lineage.condensation.scc_indices,
        overlay_keys=sccs.overlay_keys,
        overlay_sccs=sccs.overlay_sccs,
        input_set_ids=sccs.input_set_ids,
        rule_kinds=classify_rules(tables, sccs),
        is_shared=np.zeros(1, np.bool_),
        set_offsets=offsets,
        set_entities=entities,
        set_topics=topics,
        multiple_topics=NO_INDICES,
    )


def select_inputs(
    graph: SearchGraph,
    anonymity: Anonymity,
    instances: InstanceColumns,
    start_instances: IntArray,
    start_entities: IntArray,
) -> Rows:
    """Search upstream from each of ``start_entities`` on its instance, through evidence only."""
    if not (len(graph.set_entities) or len(graph.overlay_keys)):
        rows = _list_first_hand_rows(graph, instances, start_instances, start_entities)
        if rows is not None:
            return rows
    start_count = len(start_entities)
    capacity = min(len(graph.set_entities), 8 * start_count) + 64
    while True:
        announce_work((start_count + capacity) * _INTERPRETED_SECONDS_PER_EDGE)
        state = _allocate_state(start_instances, start_entities, capacity)
        if input_kernel.search_inputs(graph, anonymity, instances, state):
            break
        capacity *= 4
    edge_count, row_count, selection_count = state.counts.tolist()
    edges = slice(start_count, edge_count)
    offsets = state.selection_offsets[: selection_count + 1] - start_count
    entities, kinds = state.edge_entities[edges], state.edge_kinds[edges]
    is_kept = kinds != input_kernel.ANONYMOUS_DROPPED
    inputs = Csr(offsets, state.edge_rows[edges]).filter_values(is_kept)
    row_instances, sccs = state.row_instances[:row_count], state.row_sccs[:row_count]
    selections = state.row_selections[:row_count]

    # On a single claim, rows follow the order of the lineage, as ties in explanations do.
    is_linked = (instances.stop_variables - instances.first_variables > 1)[row_instances]
    roots = np.where(is_linked, np.arange(row_count), sccs).argsort(kind="stable")
    is_cyclic = np.zeros(row_count, np.bool_)
    if len(graph.overlay_keys) or is_linked.any():
        labels = label_strong_components(_build_row_graph(selections, inputs), roots)
        roots = labels[:row_count].argsort(kind="stable")
        is_cyclic = np.bincount(labels[:row_count])[labels[roots]] > 1
    new_rows = build_index_map(roots, row_count)
    return Rows(
        instances=row_instances[roots],
        sccs=sccs[roots],
        selections=selections[roots],
        is_cyclic=is_cyclic,
        start_rows=new_rows[state.edge_rows[:start_count]],
        inputs=Csr(inputs.offsets, new_rows[inputs.values]),
        input_entities=entities[is_kept],
        decisions=Csr(offsets, entities.copy()),
        decision_kinds=kinds.copy(),
        off_topic_counts=state.off_topic_counts[:selection_count].copy(),
    )


def _list_first_hand_rows(
    graph: SearchGraph, instances: InstanceColumns, start_instances: IntArray, entities: IntArray
) -> Rows | None:
    """Return the rows of a graph without inputs, unless claims are linked. It needs no kernel."""
    if (instances.stop_variables - instances.first_variables > 1).any():
        return None
    sccs = graph.base_sccs[entities]
    start_rows, firsts = factorize(start_instances, sccs)
    empty = Csr(np.zeros(1, np.int64), NO_INDICES)
    return Rows(
        instances=start_instances[firsts],
        sccs=sccs[firsts],
        selections=np.full(len(firsts), MISSING),
        is_cyclic=np.zeros(len(firsts), np.bool_),
        start_rows=start_rows,
        inputs=empty,
        input_entities=NO_INDICES,
        decisions=empty,
        decision_kinds=NO_INDICES,
        off_topic_counts=NO_INDICES,
    )


def report_inputs(
    rows: Rows, sccs: SccTable, diagnostics: Diagnostics, *, only_dropped: bool = False
) -> None:
    """Note the linked, anonymous and off-topic inputs; or only the dropped anonymous ones."""
    if not (rows.decision_kinds.any() or rows.off_topic_counts.any()):
        return
    steps = (rows.selections != MISSING).nonzero()[0]
    first_steps = steps[factorize(rows.selections[steps])[1]]
    selection_instances = rows.instances[first_steps]

    def add_steps(kind: NoteKind, selections: IntArray) -> None:
        affected = steps[build_mask(selections, len(first_steps))[rows.selections[steps]]]
        members = sccs.members.take_rows(rows.sccs[affected])
        diagnostics.add_subjects(
            kind, rows.instances[affected].repeat(members.lengths), members.values
        )

    decision_selections = rows.decisions.row_indices
    for code, kind in _NOTE_KINDS.items():
        is_match = rows.decision_kinds == code
        if is_match.any() and (code == input_kernel.ANONYMOUS_DROPPED or not only_dropped):
            selections = decision_selections[is_match]
            add_steps(kind, selections)
            diagnostics.add_objects(
                kind, selection_instances[selections], rows.decisions.values[is_match]
            )
    if len(selections := rows.off_topic_counts.nonzero()[0]):
        kind, instances = NoteKind.OFF_TOPIC_INPUT, selection_instances[selections]
        add_steps(kind, selections)
        input_sets = sccs.input_set_ids[rows.sccs[first_steps[selections]]]
        named = _list_off_topic_inputs(
            sccs.input_sets, input_sets, rows.decisions.take_rows(selections)
        )
        diagnostics.add_objects(kind, instances.repeat(named.lengths), named.values)
        diagnostics.add_unlisted(kind, instances, rows.off_topic_counts[selections] - named.lengths)


def _list_off_topic_inputs(all_sets: Csr, set_ids: IntArray, on_topic: Csr) -> Csr:
    """Return the first ``MAX_NAMED_INPUTS`` of each set that are not in its row of ``on_topic``."""
    starts = all_sets.offsets[set_ids]
    lengths = np.minimum(
        all_sets.offsets[set_ids + 1] - starts, on_topic.lengths + MAX_NAMED_INPUTS
    )
    inputs = Csr(build_offsets(lengths), all_sets.values[concatenate_ranges(starts, lengths)])
    on_topic_keys = np.sort(on_topic.row_indices * KEY_STRIDE + on_topic.values)
    keys = inputs.row_indices * KEY_STRIDE + inputs.values
    inputs = inputs.filter_values(find_keys(on_topic_keys, keys) == MISSING)
    positions = np.arange(len(inputs.values)) - inputs.offsets[inputs.row_indices]
    return inputs.filter_values(positions < MAX_NAMED_INPUTS)


def _build_row_graph(selections: IntArray, inputs: Csr) -> Csr:
    steps = (selections != MISSING).nonzero()[0]
    row_count = len(selections)
    return Csr.from_sorted_pairs(steps, selections[steps] + row_count, row_count).append_rows(
        inputs
    )


def _allocate_state(instances: IntArray, entities: IntArray, capacity: int) -> SearchState:
    """Return buffers for ``capacity`` edges besides the starts. Each selection has an edge."""
    size = len(entities) + capacity
    state = SearchState(
        np.array([len(entities), 0, 0]),
        create_hash_table(size + capacity + 1),
        *np.zeros((7, size), np.int64),
        *np.zeros((2, capacity + 2), np.int64),
    )
    state.edge_instances[: len(entities)] = instances
    state.edge_entities[: len(entities)] = entities
    state.selection_offsets[0] = len(entities)
    return state
