"""Rule: a report that contradicts every statement that it was derived from is no copy of them.

If its agents wrote none of those statements it is a *rebuttal*, and loses those inputs: with no
others it is first-hand. If they wrote one, it corrects that one.
"""

from dataclasses import dataclass, field

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, NO_INDICES, build_mask, factorize, find_keys
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.graph.traversal import list_reachable, mark_reachable
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.passes import input_kernel
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.passes.inputs import Rows
from prov_belief.network.passes.observations import find_modes
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ProvenanceTables, Role


@dataclass(frozen=True, eq=False)
class Rebuttals:
    """The contradictions in a scope. Every entity is given by its key.

    Attributes:
        reports: A rebuttal for each pair of it and a statement that it contradicts, shape (n,).
        contradicted: The report of that statement, shape (n,).
        remaining_inputs: From an index into ``reports`` to the input entities that it keeps.
        revisions: From a report to the contradicted reports of its own agents.
        decisive: The entities without whose statement any of these may differ.
    """

    reports: IntArray = field(default_factory=NO_INDICES.copy)
    contradicted: IntArray = field(default_factory=NO_INDICES.copy)
    remaining_inputs: Relation = EMPTY_RELATION
    revisions: dict[int, list[int]] = field(default_factory=dict)
    decisive: IntArray = field(default_factory=NO_INDICES.copy)


def find_rebuttals(
    tables: ProvenanceTables, scope: Scope, sccs: SccTable, rows: Rows, rule_kinds: IntArray
) -> Rebuttals:
    """Compare each derived report in ``rows`` with the statements that it reads.

    Args:
        rule_kinds: The result of ``classify_rules`` for ``sccs``.
    """
    agents = tables.lineage.producing_agents
    if not (agents and rows.inputs.row_count and len(scope.statements.distributions) > 1):
        return Rebuttals()
    # A *position* is an index into the scope's statements.
    keys, entities = scope.statement_keys, scope.statement_entities
    report_rows = rows.start_rows
    read, has_other_evidence = _list_read_statements(tables, scope, sccs, rows)
    by_selection = Relation.from_columns(rows.inputs.row_indices[read.subjects], read.objects)
    # Steps that share many inputs are compared once for each distinct statement.
    steps = (rows.selections[report_rows] != MISSING).nonzero()[0]
    selections = rows.selections[report_rows[steps]]
    stated = scope.statements.distribution_indices[scope.statement_rows.values]
    indices, received = Relation.from_columns(
        by_selection.subjects, stated[by_selection.objects]
    ).join(selections)
    is_contradiction = _mark_contradictions(scope, stated[steps[indices]], received)
    has_contradiction = build_mask(indices[is_contradiction], len(steps))
    if has_contradiction.any():
        # A contradiction matters only to a report that may rebut, and to what that report reads.
        is_eligible, is_partial = _mark_eligible(tables, entities[steps])
        has_contradiction &= mark_reachable(rows.graph, report_rows[steps[is_eligible]])[
            report_rows[steps]
        ]
    if not has_contradiction.any():
        return Rebuttals()
    is_decisive = build_mask(report_rows[steps[has_contradiction]], len(rows))[report_rows]
    is_decisive[by_selection.join(np.unique(selections[has_contradiction]))[1]] = True

    is_candidate = has_contradiction & ~build_mask(indices[~is_contradiction], len(steps))
    is_candidate &= is_eligible
    kinds = rule_kinds[rows.sccs[report_rows[steps]]]
    has_others = build_mask(rows.inputs.row_indices[has_other_evidence], rows.inputs.row_count)
    # A stated combining rule says what the step makes of its inputs, contradicted ones included.
    is_candidate &= (kinds == input_kernel.NO_RULE) | (
        (kinds == input_kernel.HAS_RULE) & ~has_others[selections]
    )
    indices, originals = by_selection.join(selections[is_candidate])
    reports = steps[is_candidate][indices]
    pairs, report_agents = agents.join(entities[reports])
    shared = find_keys(
        agents.subjects * KEY_STRIDE + agents.objects,
        entities[originals[pairs]] * KEY_STRIDE + report_agents,
    )
    is_own = build_mask(pairs[shared != MISSING], len(reports))
    revisions: dict[int, list[int]] = {}
    for report, original in zip(
        keys[reports[is_own]].tolist(), keys[originals[is_own]].tolist(), strict=True
    ):
        revisions.setdefault(report, []).append(original)

    # The versions of a report, and the reports on a cycle, rebut only if they all do.
    is_copy_row = build_mask(report_rows[steps[~is_candidate | is_partial]], len(rows))
    is_copy_row[report_rows[reports[is_own]]] = True
    is_rebuttal = ~is_copy_row[report_rows[reports]]
    reports, originals = reports[is_rebuttal], originals[is_rebuttal]
    remaining = Relation.from_columns(
        rows.inputs.row_indices[has_other_evidence], rows.input_entities[has_other_evidence]
    )
    return Rebuttals(
        keys[reports],
        keys[originals],
        Relation.from_columns(*remaining.join(rows.selections[report_rows[reports]])),
        revisions,
        keys[is_decisive],
    )


def drop_contradicted_inputs(
    tables: ProvenanceTables, sccs: SccTable, rebuttals: Rebuttals
) -> SccTable:
    """Return ``sccs``, in whose overlay each rebuttal has only its remaining inputs."""
    instances, entities = np.divmod(rebuttals.reports, KEY_STRIDE)
    in_overlay = find_keys(sccs.overlay_keys, rebuttals.reports)
    old_sccs = np.where(
        in_overlay == MISSING,
        tables.lineage.condensation.scc_indices[entities],
        np.append(sccs.overlay_sccs, MISSING)[in_overlay],
    )
    numbers, firsts = factorize(instances, old_sccs)
    remaining = rebuttals.remaining_inputs
    owners, input_sets = Relation.from_columns(
        numbers[remaining.subjects], remaining.objects
    ).group_objects()
    set_ids = np.full(len(firsts), MISSING)
    set_ids[owners] = sccs.input_sets.row_count + np.arange(len(owners))
    members = Csr(sccs.members.offsets, np.arange(len(sccs.is_replaced))).take_rows(
        old_sccs[firsts]
    )
    member_entities = sccs.members.values[members.values]
    keys = instances[firsts][members.row_indices] * KEY_STRIDE + member_entities
    keys, indices = np.unique(np.concatenate((keys, sccs.overlay_keys)), return_index=True)
    return SccTable(
        sccs.members.append_rows(Csr(members.offsets, member_entities)),
        np.concatenate((sccs.is_replaced, sccs.is_replaced[members.values])),
        np.concatenate((sccs.input_set_ids, set_ids)),
        sccs.input_sets.append_rows(input_sets),
        keys,
        np.concatenate((sccs.members.row_count + members.row_indices, sccs.overlay_sccs))[indices],
    )


def report_rebuttals(rebuttals: Rebuttals, diagnostics: Diagnostics) -> None:
    if len(rebuttals.reports):
        diagnostics.add_subjects(NoteKind.REBUTTAL, *np.divmod(rebuttals.reports, KEY_STRIDE))
        diagnostics.add_objects(NoteKind.REBUTTAL, *np.divmod(rebuttals.contradicted, KEY_STRIDE))


def _list_read_statements(
    tables: ProvenanceTables, scope: Scope, sccs: SccTable, rows: Rows
) -> tuple[Relation, BoolArray]:
    """Follow each of ``rows.inputs.values`` to the statements behind it on the same claim.

    A *relay* is a step with no statement and no agent, such as a retrieval. It passes on what it
    reads. One with an agent may be the rebuttal itself, of which the later reports are copies.

    Returns:
        From each input to the positions of those statements; and for each input whether it also
        leads to evidence that is no such statement.
    """
    inputs, edge_selections = rows.inputs, rows.inputs.row_indices
    steps = (rows.selections != MISSING).nonzero()[0]
    selection_instances = np.empty(inputs.row_count, np.int64)
    selection_instances[rows.selections[steps]] = rows.instances[steps]
    instances = selection_instances[edge_selections]
    is_same_claim = rows.instances[inputs.values] == instances
    positions = find_keys(scope.statement_keys, instances * KEY_STRIDE + rows.input_entities)
    members = sccs.members.take_rows(rows.sccs)
    has_agent = tables.lineage.producing_agents.subject_set.mark_members(members.values)
    is_relay = (rows.selections != MISSING) & ~build_mask(members.row_indices[has_agent], len(rows))
    is_relay[rows.start_rows] = False
    is_relayed = is_relay[inputs.values] & is_same_claim
    is_stated = positions != MISSING
    read = Relation.from_columns(is_stated.nonzero()[0], positions[is_stated])
    is_other = ~is_stated & ~is_relayed
    if is_relayed.any():
        edges = is_relayed.nonzero()[0]
        targets = rows.selections[inputs.values[edges]]
        graph = Csr.from_sorted_pairs(edge_selections[edges], targets, inputs.row_count)
        is_other[edges] = mark_reachable(graph.transpose(), edge_selections[is_other])[targets]
        # Only the relays that reports read are followed, which keeps a long chain linear.
        report_selections = rows.selections[rows.start_rows]
        is_read = build_mask(report_selections, inputs.row_count + 1)[edge_selections[edges]]
        numbers, firsts = factorize(targets := targets[is_read])
        reached = list_reachable(graph, Csr(np.arange(len(firsts) + 1), targets[firsts]))
        behind = Relation.from_columns(reached.row_indices, reached.values).compose(
            Relation.from_columns(edge_selections[is_stated], positions[is_stated])
        )
        read |= Relation.from_columns(edges[is_read], numbers).compose(behind)
    return read, is_other


def _mark_contradictions(scope: Scope, first: IntArray, second: IntArray) -> BoolArray:
    """Return whether each pair of distribution indices has no most probable state in common."""
    distributions = scope.statements.distributions
    numbers, rows = factorize(first, second)
    is_disjoint = [
        find_modes(distributions[a]).isdisjoint(find_modes(distributions[b]))
        for a, b in zip(first[rows].tolist(), second[rows].tolist(), strict=True)
    ]
    return np.array(is_disjoint, np.bool_)[numbers]


def _mark_eligible(tables: ProvenanceTables, entities: IntArray) -> tuple[BoolArray, BoolArray]:
    """Return two masks over the reports ``entities``.

    The first marks those that have an agent, and are neither a quotation nor rated as a copy. The
    second marks those with a ``pb:firstHand`` probability, which weighs a contradiction of other
    agents; they may only correct their own agents.
    """
    is_eligible = tables.lineage.producing_agents.subject_set.mark_members(entities)
    is_eligible &= ~tables.relations.quotations.mark_members(entities)
    if tables.ratings.has_property("firstHand"):
        column = tables.ratings.get_column(entities, Role.PROCESS)
        is_eligible &= ~column.mark_rows(lambda rating: rating.first_hand == 0)
    return is_eligible, tables.lineage.partly_first_hand.mark_members(entities)
