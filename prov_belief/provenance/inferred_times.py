"""Rule: an undated entity exists once the entities that it depends on do.

A step needs all of its inputs. An alias, or a first-hand alternate, is another name for a document.
It exists once any entity that it stands for does, or once a dated entity was made from it.
"""

from collections.abc import Iterable

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.instants import UNDATED
from prov_belief.provenance.lineage import Lineage


def infer_times(lineage: Lineage, stated: IntArray, overwritten: IndexSet) -> IntArray:
    """Return ``stated``, the time of each node, with the inferred times of undated entities.

    Args:
        overwritten: The earlier states of datasets, which precede their alternates.
    """
    is_dated = stated[: lineage.graph.vertex_count] != UNDATED
    if not is_dated.any():
        return stated
    originals = _find_originals(lineage, is_dated, overwritten)
    graph = lineage.graph.with_inputs(originals)
    is_pending = ~is_dated & (graph.input_set_ids != MISSING)
    if not is_pending.any():
        return stated
    is_read_set = build_mask(graph.input_set_ids[is_pending], graph.input_sets.row_count)
    is_pending = np.append(is_pending, is_read_set)
    consumers = graph.downstream.filter_values(is_pending[graph.downstream.values])
    events = _list_events(consumers, is_dated, stated)
    aliases = np.array([*lineage.aliases, *originals], np.int64)
    aliases = aliases[~is_dated[aliases]]
    # In descending time, the first input to arrive is the latest, and the last is the earliest.
    set_ids = graph.input_set_ids[aliases]
    set_vertices, set_sizes = set_ids + graph.vertex_count, graph.input_sets.lengths[set_ids]
    arrival_counts = dict(zip(set_vertices.tolist(), set_sizes.tolist(), strict=True))
    if len(used_aliases := aliases[graph.is_input[aliases]]):
        is_undated = np.append(~is_dated, np.ones(graph.input_sets.row_count, np.bool_))
        inputs = graph.upstream.filter_values(is_undated[graph.upstream.values])
        first_uses = _propagate_times(inputs, sorted(_list_events(inputs, is_dated, stated)), {})
        for alias in first_uses.keys() & used_aliases.tolist():
            events.append((first_uses[alias], [alias]))
            arrival_counts[alias] = 2
    inferred = _propagate_times(consumers, sorted(events, reverse=True), arrival_counts)
    entities = [vertex for vertex in inferred if vertex < graph.vertex_count]
    times = stated.copy()
    times[entities] = list(map(inferred.__getitem__, entities))
    return times


def _find_originals(
    lineage: Lineage, is_dated: BoolArray, overwritten: IndexSet
) -> dict[int, tuple[int, ...]]:
    """Return, for each undated first-hand entity, its dated or derived alternates."""
    if not (groups := lineage.alternate_groups):
        return {}
    groups = groups.drop_subjects(lineage.aliases)
    is_copy = ~is_dated[groups.subjects] & (lineage.graph.input_set_ids[groups.subjects] == MISSING)
    copies = groups.filter_pairs(is_copy).drop_subjects(lineage.declared_first_hand)
    others = groups.filter_pairs(~is_copy).inverse.edges
    originals: dict[int, tuple[int, ...]] = {}
    for group, members in copies.drop_subjects(overwritten).inverse.edges.items():
        if group in others and (targets := lineage.graph.drop_descendants(others[group], members)):
            originals |= dict.fromkeys(members, tuple(targets))
    return originals


def _list_events(edges: Csr, is_dated: BoolArray, times: IntArray) -> list[tuple[int, list[int]]]:
    """Return the time and the successors of each dated vertex that has some in ``edges``."""
    vertices = (is_dated & (edges.lengths[: len(is_dated)] > 0)).nonzero()[0].tolist()
    return [(times.item(vertex), list(edges.get(vertex))) for vertex in vertices]


def _propagate_times(
    edges: Csr, events: Iterable[tuple[int, list[int]]], arrival_counts: dict[int, int]
) -> dict[int, int]:
    """Return, for each vertex, the time of the event that completes its arrivals along ``edges``.

    Args:
        events: Each has a time, and the vertices at which it arrives first.
        arrival_counts: The arrivals that a vertex needs, 1 by default. It is modified.
    """
    times: dict[int, int] = {}
    for time, queue in events:
        for vertex in queue:
            arrival_counts[vertex] = arrival_counts.get(vertex, 1) - 1
            if arrival_counts[vertex] == 0:
                times[vertex] = time
                queue.extend(edges.get(vertex))
    return times
