"""The kernel of ``inputs.py``: a breadth-first search that selects the inputs of each step."""

from typing import NamedTuple

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.hashing import intern_key as _intern_key
from prov_belief.graph.jit import kernel
from prov_belief.graph.keys import MISSING
from prov_belief.graph.traversal import SEVERAL_LABELS
from prov_belief.network.passes.anonymity import Anonymity
from prov_belief.network.scope import KEY_STRIDE

# How a step's combining rule bears on its inputs.
NO_RULE, HAS_RULE, HAS_EXPERT_TABLE = range(3)
# What became of an input.
KEPT, LINKED, ANONYMOUS_KEPT, ANONYMOUS_DROPPED = range(4)
# The elements of ``SearchState.counts``.
EDGE_COUNT, ROW_COUNT, SELECTION_COUNT = range(3)


class SearchGraph(NamedTuple):
    """The columns of an ``SccTable`` and a ``TopicIndex``; each input set is sorted by topic."""

    base_sccs: IntArray
    overlay_keys: IntArray
    overlay_sccs: IntArray
    input_set_ids: IntArray
    rule_kinds: IntArray
    is_shared: BoolArray
    set_offsets: IntArray
    set_entities: IntArray
    set_topics: IntArray
    multiple_topics: IntArray


class InstanceColumns(NamedTuple):
    """For each instance: its variable, the variable range of its component, and two flags."""

    variables: IntArray
    first_variables: IntArray
    stop_variables: IntArray
    is_question: BoolArray
    may_share: BoolArray


class SearchState(NamedTuple):
    """The output buffers. The edges are the search's queue, and begin with its starts."""

    counts: IntArray
    hash_table: IntArray
    edge_instances: IntArray
    edge_entities: IntArray
    edge_kinds: IntArray
    edge_rows: IntArray
    row_instances: IntArray
    row_sccs: IntArray
    row_selections: IntArray
    selection_offsets: IntArray
    off_topic_counts: IntArray


@kernel
def search_inputs(
    graph: SearchGraph, anonymity: Anonymity, instances: InstanceColumns, state: SearchState
) -> bool:
    """Resolve each edge to a row, and append a new row's inputs. Return False on overflow."""
    counts = state.counts
    edge = -1
    while edge + 1 < counts[EDGE_COUNT]:
        edge += 1
        if state.edge_kinds[edge] == ANONYMOUS_DROPPED:
            continue
        instance, entity = state.edge_instances[edge], state.edge_entities[edge]
        key = instance * KEY_STRIDE + entity
        index = _bisect(graph.overlay_keys, 0, len(graph.overlay_keys), key)
        is_in_overlay = index < len(graph.overlay_keys) and graph.overlay_keys[index] == key
        scc = graph.overlay_sccs[index] if is_in_overlay else graph.base_sccs[entity]
        key = instance * KEY_STRIDE + 4 * scc + 3
        row = state.edge_rows[edge] = _intern_key(state.hash_table, key, counts[ROW_COUNT])
        if row < counts[ROW_COUNT]:
            continue
        counts[ROW_COUNT] += 1
        state.row_instances[row], state.row_sccs[row] = instance, scc
        state.row_selections[row] = MISSING
        input_set = graph.input_set_ids[scc]
        if input_set == MISSING or (instances.may_share[instance] and graph.is_shared[scc]):
            continue
        rule_kind = graph.rule_kinds[scc]
        if rule_kind == HAS_EXPERT_TABLE and instances.is_question[instance]:
            rule_kind = HAS_RULE
        key = instance * KEY_STRIDE + 4 * input_set + rule_kind
        selection = _intern_key(state.hash_table, key, counts[SELECTION_COUNT])
        state.row_selections[row] = selection
        if selection == counts[SELECTION_COUNT]:
            state.off_topic_counts[selection] = _select_inputs(
                graph, anonymity, instances, state, instance, input_set, rule_kind
            )
            if counts[EDGE_COUNT] > len(state.edge_kinds):
                return False
            counts[SELECTION_COUNT] += 1
            state.selection_offsets[selection + 1] = counts[EDGE_COUNT]
    return True


def _select_inputs(
    graph: SearchGraph,
    anonymity: Anonymity,
    instances: InstanceColumns,
    state: SearchState,
    instance: int,
    input_set: int,
    rule_kind: int,
) -> int:
    """Append the edges to one step's inputs, and return how many it drops as off topic."""
    entities, topics = graph.set_entities, graph.set_topics
    start, stop = graph.set_offsets[input_set], graph.set_offsets[input_set + 1]
    # The set holds inputs with several topics, then those with none, then those with one.
    topicless_start = _bisect(topics, start, stop, MISSING)
    topicless_stop = _bisect(topics, topicless_start, stop, 0)
    is_expert = rule_kind == HAS_EXPERT_TABLE
    first_variable = 0 if is_expert else instances.first_variables[instance]
    own_start = _bisect(topics, topicless_stop, stop, first_variable)
    own_stop = stop
    if not is_expert:
        own_stop = _bisect(topics, own_start, stop, instances.stop_variables[instance])

    topical_count = 0
    for position in range(start, topicless_start + own_stop - own_start):
        index = position if position < topicless_start else position - topicless_start + own_start
        if _add_topical_input(graph, instances, state, instance, index, is_expert):
            topical_count += 1
        elif is_expert:
            _add_edge(state, instance, entities[index], KEPT)
    if not is_expert and topical_count == 0 and topicless_start == topicless_stop:
        for index in range(start, stop):
            _add_edge(state, instance, entities[index], KEPT)
        return 0

    has_better_input = topical_count > 0
    for index in range(topicless_start, topicless_stop):
        has_better_input |= anonymity.is_attributed[entities[index]]
    for index in range(topicless_start, topicless_stop):
        kind = KEPT
        if anonymity.is_anonymous[entities[index]] and not is_expert:
            is_dropped = has_better_input and rule_kind == NO_RULE
            kind = ANONYMOUS_DROPPED if is_dropped else ANONYMOUS_KEPT
        _add_edge(state, instance, entities[index], kind)
    return 0 if is_expert else stop - start - topical_count - (topicless_stop - topicless_start)


def _add_topical_input(
    graph: SearchGraph,
    instances: InstanceColumns,
    state: SearchState,
    instance: int,
    index: int,
    is_expert: bool,
) -> bool:
    """Read an input on the instance's own claim, else on linked ones; False if it has neither."""
    entity, topic = graph.set_entities[index], graph.set_topics[index]
    variable = instances.variables[instance]
    first, stop = instances.first_variables[instance], instances.stop_variables[instance]
    linked_kind = KEPT if is_expert else LINKED
    if topic != SEVERAL_LABELS:
        if first <= topic < stop:
            kind = KEPT if topic == variable else linked_kind
            _add_edge(state, instance + topic - variable, entity, kind)
            return True
        return False
    keys, base = graph.multiple_topics, entity * KEY_STRIDE
    low = _bisect(keys, 0, len(keys), base + first)
    high = _bisect(keys, low, len(keys), base + stop)
    match = _bisect(keys, low, high, base + variable)
    if match < high and keys[match] == base + variable:
        _add_edge(state, instance, entity, KEPT)
    else:
        for position in range(low, high):
            _add_edge(state, instance + keys[position] - base - variable, entity, linked_kind)
    return low < high


def _add_edge(state: SearchState, instance: int, entity: int, kind: int) -> None:
    edge = state.counts[EDGE_COUNT]
    state.counts[EDGE_COUNT] = edge + 1
    if edge < len(state.edge_kinds):
        state.edge_instances[edge], state.edge_entities[edge] = instance, entity
        state.edge_kinds[edge] = kind


def _bisect(values: IntArray, low: int, high: int, target: int) -> int:
    """Return the first index in ``range(low, high)`` whose value is at least ``target``."""
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low
