"""Rule: the entities on a cycle count as one, with the inputs that enter the cycle.

Corrections and mirrors add edges on one claim instance, and these may close new cycles. The
entities upstream of such an edge therefore get SCCs of their own on that instance: the *overlay*.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.input_graph import InputGraph
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask, find_keys, sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import list_reachable
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import Lineage


@dataclass(frozen=True, eq=False)
class SccTable:
    """The SCCs of the lineage, followed by those of the overlay.

    Attributes:
        members: The entities of each SCC.
        is_replaced: For each of ``members.values``, whether a correction replaced it.
        input_set_ids: For each SCC, the row of ``input_sets`` that enters it, or ``MISSING``.
        overlay_keys: The ascending keys of the entities in the overlay.
        overlay_sccs: The SCC of each of ``overlay_keys``.
    """

    members: Csr
    is_replaced: BoolArray
    input_set_ids: IntArray
    input_sets: Csr
    overlay_keys: IntArray
    overlay_sccs: IntArray

    @classmethod
    def from_lineage(cls, lineage: Lineage) -> SccTable:
        base = lineage.condensation
        is_replaced = np.zeros(len(base.members.values), np.bool_)
        return cls(
            base.members, is_replaced, base.input_set_ids, base.input_sets, NO_INDICES, NO_INDICES
        )


def add_overlay(
    base: SccTable,
    lineage: Lineage,
    added_edges: Mapping[int, Collection[int]],
    replaced: Collection[int],
) -> SccTable:
    """Return ``base`` with an overlay for ``added_edges``; these and ``replaced`` hold keys."""
    if not added_edges:
        return base
    graph = lineage.graph
    endpoints = np.fromiter(set(added_edges).union(*added_edges.values()), np.int64)
    instances, starts = Relation.from_columns(*np.divmod(endpoints, KEY_STRIDE)).group_objects()
    reached = list_reachable(graph.upstream, starts)
    keys = sort_unique(instances[reached.row_indices] * KEY_STRIDE + reached.values)
    is_entity = keys % KEY_STRIDE < graph.vertex_count
    entity_keys, set_keys = keys[is_entity], keys[~is_entity]
    entities, set_vertices = entity_keys % KEY_STRIDE, set_keys % KEY_STRIDE

    set_ids = graph.input_set_ids[entities]
    local_set_ids = find_keys(set_keys, entity_keys - entities + graph.vertex_count + set_ids)
    sets = graph.input_sets.take_rows(set_vertices - graph.vertex_count)
    local_inputs = find_keys(
        entity_keys, (set_keys - set_vertices).repeat(sets.lengths) + sets.values
    )
    local = InputGraph(local_set_ids, Csr(sets.offsets, local_inputs))
    index_by_key = dict(zip(entity_keys.tolist(), range(len(entity_keys)), strict=True))
    extended = {}
    for key, targets in added_edges.items():
        vertex, added = index_by_key[key], map(index_by_key.__getitem__, targets)
        extended[vertex] = tuple(sorted({*local.get_inputs(vertex), *added}))
    overlay = local.with_inputs(extended).condense(np.arange(len(entity_keys)))

    members, input_sets = overlay.members, overlay.input_sets
    is_replaced = np.isin(entity_keys[members.values], np.fromiter(replaced, np.int64))
    set_ids = overlay.input_set_ids
    # A correction that is declared first-hand does not inherit the inputs of what it replaces.
    is_declared = lineage.declared_first_hand.mark_members(entities[members.values]) & ~is_replaced
    is_first_hand = build_mask(members.row_indices[is_declared], len(set_ids))
    is_first_hand[members.row_indices[~is_declared & ~is_replaced]] = False
    set_ids = np.where(
        is_first_hand | (set_ids == MISSING), MISSING, set_ids + base.input_sets.row_count
    )
    return SccTable(
        base.members.append_rows(Csr(members.offsets, entities[members.values])),
        np.concatenate((base.is_replaced, is_replaced)),
        np.concatenate((base.input_set_ids, set_ids)),
        base.input_sets.append_rows(Csr(input_sets.offsets, entities[input_sets.values])),
        entity_keys,
        overlay.scc_indices + base.members.row_count,
    )


def report_cycles(
    lineage: Lineage, instances: IntArray, entities: IntArray, diagnostics: Diagnostics
) -> None:
    """Note those of ``entities`` that are on a cycle of the stated lineage."""
    base = lineage.condensation
    if base.members.row_count < len(base.members.values):
        is_on_cycle = base.members.lengths[base.scc_indices[entities]] > 1
        diagnostics.add_subjects(NoteKind.CYCLE, instances[is_on_cycle], entities[is_on_cycle])
