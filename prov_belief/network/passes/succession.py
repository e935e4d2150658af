"""Rule: of one agent's dated statements on a claim, the latest corrects those that differ.

A report that was made from the one that it supersedes is a revision of it. Any other superseded
report is no evidence, as if it were withdrawn, so that the later one keeps its own lineage.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import (
    MISSING,
    NO_INDICES,
    build_mask,
    factorize,
    find_keys,
    mark_run_starts,
    sort_unique,
)
from prov_belief.graph.relation import Relation, mark_varied
from prov_belief.instants import UNDATED
from prov_belief.network.passes.corrections import Corrections, find_corrections, number_statements
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.passes.inputs import Rows
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ProvenanceTables, Role


@dataclass
class Succession:
    """The reports that later ones supersede in a scope. Every entity is given by its key.

    Attributes:
        latest: The reports that supersede another, and that none supersedes.
        revisions: From a report to the superseded reports of its agents that it was made from.
        decisive: The reports without whose statement any of these may differ.
    """

    superseded: set[int] = field(default_factory=set)
    latest: set[int] = field(default_factory=set)
    revisions: dict[int, list[int]] = field(default_factory=dict)
    decisive: set[int] = field(default_factory=set)

    def find_corrections(
        self, tables: ProvenanceTables, scope: Scope, implied: Mapping[int, Sequence[int]]
    ) -> Corrections:
        """Return the corrections by time, by revision, and by the ``implied`` revisions."""
        revisions = {
            key: [*self.revisions.get(key, ()), *implied.get(key, ())]
            for key in self.revisions.keys() | implied.keys()
        }
        corrections = find_corrections(tables, scope, revisions)
        if not self.decisive:
            return corrections
        return replace(
            corrections,
            superseded=self.superseded - corrections.replaced,
            correcting=corrections.correcting | self.latest,
            decisive=corrections.decisive | self.decisive,
        )


class _Histories(NamedTuple):
    """The dated reports of each agent on each instance, where they differ. All have shape (n,).

    Attributes:
        numbers: The history of each report. A report with several agents is in several.
        positions: Its index among the statements of the scope.
    """

    numbers: IntArray
    positions: IntArray

    def filter_reports(self, is_kept: BoolArray) -> _Histories:
        return _Histories(self.numbers[is_kept], self.positions[is_kept])


def find_succession(tables: ProvenanceTables, scope: Scope) -> Succession:
    histories = _list_histories(tables, scope)
    if not len(histories.numbers):
        return Succession()
    statements = _StatementIndex(tables, scope)
    if replaced := find_corrections(tables, scope).replaced:
        keys = scope.statement_keys[histories.positions]
        histories = histories.filter_reports(~np.isin(keys, np.fromiter(replaced, np.int64)))
    keys = scope.statement_keys[histories.positions]
    is_repost = statements.mark_reposts(histories.positions)
    successors, has_two_successors = statements.find_successors(histories, is_repost)
    is_superseded = successors != MISSING
    is_latest = ~is_superseded & np.isin(histories.numbers, histories.numbers[is_superseded])
    is_decisive = ~has_two_successors
    is_decisive &= ~statements.mark_confirmations(histories, is_superseded, is_repost)
    result = Succession(set(keys[is_superseded].tolist()), decisive=set(keys[is_decisive].tolist()))
    for key, earlier in statements.iter_revisions(histories, is_latest, is_superseded):
        result.revisions.setdefault(key, []).append(earlier)
        result.decisive.update((key, earlier))
    mirrors = statements.find_mirrors(result.superseded)
    result.superseded |= mirrors
    result.latest = set(keys[is_latest].tolist()) - result.superseded
    lineage, entities = tables.lineage, keys % KEY_STRIDE
    is_read = lineage.graph.is_input[entities]
    is_read |= lineage.alternate_groups.subject_set.mark_members(entities)
    result.decisive.update(keys[is_superseded & is_read].tolist(), mirrors)
    # Without the statement of one input, a repost can supersede other reports.
    reposts = (is_decisive & is_repost).nonzero()[0]
    inputs = lineage.graph.input_sets.take_rows(lineage.graph.input_set_ids[entities[reposts]])
    result.decisive.update(
        ((keys - entities)[reposts[inputs.row_indices]] + inputs.values).tolist()
    )
    return result


def find_first_successors(tables: ProvenanceTables, scope: Scope) -> tuple[IntArray, IntArray]:
    """Return the superseded reports, and the first report to supersede each; revisions are ignored.

    Both are indices among the statements of ``scope``. A report appears once for each agent.
    """
    histories, statements = _list_histories(tables, scope), _StatementIndex(tables, scope)
    successors, _ = statements.find_successors(
        histories, statements.mark_reposts(histories.positions)
    )
    return histories.positions[successors != MISSING], successors[successors != MISSING]


def mark_superseded_rows(corrections: Corrections, sccs: SccTable, rows: Rows) -> BoolArray:
    """Return whether each row has a superseded report, and no correction that still stands."""
    if not corrections.superseded:
        return np.zeros(len(rows), np.bool_)
    members = sccs.members.take_rows(rows.sccs)
    keys = rows.instances[members.row_indices] * KEY_STRIDE + members.values

    def mark_rows(selected: set[int]) -> BoolArray:
        is_match = np.isin(keys, np.fromiter(selected, np.int64))
        return build_mask(members.row_indices[is_match], len(rows))

    standing = corrections.correcting - corrections.replaced - corrections.superseded
    return mark_rows(corrections.superseded) & ~mark_rows(standing)


def _list_histories(tables: ProvenanceTables, scope: Scope) -> _Histories:
    if not (tables.times.has_times and len(entities := scope.statement_entities)):
        return _Histories(NO_INDICES, NO_INDICES)
    is_dated = tables.times.stated[entities] != UNDATED
    is_eligible = is_dated & ~tables.withdrawn.mark_members(entities)
    positions = (is_eligible & ~_mark_independent(tables, entities)).nonzero()[0]
    indices, agents = tables.lineage.producing_agents.join(entities[positions])
    positions = positions[indices]
    histories, _ = factorize(scope.statement_instances[positions], agents)
    stated = scope.statements.distribution_indices[scope.statement_rows.values[positions]]
    is_varied = np.bincount(Relation.from_columns(histories, stated).subjects)[histories] > 1
    return _Histories(histories, positions).filter_reports(is_varied)


def _mark_independent(tables: ProvenanceTables, entities: IntArray) -> BoolArray:
    is_source = tables.lineage.sources.mark_members(entities)
    as_source = tables.ratings.mark_independent(entities, Role.SOURCE)
    return np.where(is_source, as_source, tables.ratings.mark_independent(entities, Role.PROCESS))


class _StatementIndex:
    """The statements of a scope, and what the lineage says about pairs of them."""

    def __init__(self, tables: ProvenanceTables, scope: Scope) -> None:
        self._tables, self._lineage = tables, tables.lineage
        self._keys, self._entities = scope.statement_keys, scope.statement_entities
        indices = scope.statements.distribution_indices[scope.statement_rows.values]
        self._statement_ids = number_statements(scope.statements.distributions, indices)

    def find_successors(
        self, histories: _Histories, is_repost: BoolArray
    ) -> tuple[IntArray, BoolArray]:
        """Find for each report in ``histories`` the first later one that differs and is no repost.

        Returns:
            The position of that report, or ``MISSING``; and whether two different statements are
            later, which supersede every earlier one even without this report.
        """
        numbers, positions = histories
        times = self._tables.times.stated[self._entities[positions]]
        ranks, _ = factorize(numbers, np.unique(times, return_inverse=True)[1])
        order = (~is_repost).nonzero()[0]
        order = order[ranks[order].argsort(kind="stable")]
        # A sentinel follows the last history.
        sorted_numbers, sorted_positions, sorted_ids = (
            np.append(column[order], MISSING)
            for column in (numbers, positions, self._statement_ids[positions])
        )
        nexts = ranks[order].searchsorted(ranks, "right")
        run_starts = mark_run_starts(sorted_ids).nonzero()[0]
        changes = run_starts.take(run_starts.searchsorted(nexts, "right"), mode="clip")
        firsts = np.where(sorted_ids[nexts] == self._statement_ids[positions], changes, nexts)
        successors = np.where(sorted_numbers[firsts] == numbers, sorted_positions[firsts], MISSING)
        return successors, sorted_numbers[changes] == numbers

    def mark_confirmations(
        self, histories: _Histories, is_superseded: BoolArray, is_repost: BoolArray
    ) -> BoolArray:
        """Mark the reports that agree with another, which alone supersedes all that they could."""
        numbers, positions = histories
        times = self._tables.times.stated[self._entities[positions]]
        superseded_times = np.full(numbers.max(initial=0) + 1, times.min(initial=0))
        np.maximum.at(superseded_times, numbers[is_superseded], times[is_superseded])
        is_agreed = ~is_superseded
        is_agreed[~is_superseded] = ~mark_varied(
            numbers[is_agreed], self._statement_ids[positions[is_agreed]]
        )
        sufficient = (is_agreed & ~is_repost & (times > superseded_times[numbers])).nonzero()[0]
        agreed_numbers, firsts = np.unique(numbers[sufficient], return_index=True)
        is_agreed[sufficient[firsts]] = False
        return is_agreed & np.isin(numbers, agreed_numbers)

    def find_mirrors(self, superseded: set[int]) -> set[int]:
        """Return the first-hand alternates of ``superseded`` that make the same statement."""
        positions, groups = self._lineage.alternate_groups.join(self._entities)
        if not len(positions):
            return set()
        keys, entities = self._keys[positions], self._entities[positions]
        numbers, _ = factorize(keys // KEY_STRIDE, groups, self._statement_ids[positions])
        is_mirror = np.isin(numbers, numbers[np.isin(keys, np.fromiter(superseded, np.int64))])
        is_mirror &= self._lineage.sources.mark_members(entities)
        # Alternates that make the same statement are one report, unless declared otherwise.
        is_mirror &= ~self._lineage.declared_first_hand.mark_members(entities)
        return set(keys[is_mirror & ~_mark_independent(self._tables, entities)].tolist())

    def iter_revisions(
        self, histories: _Histories, is_latest: BoolArray, is_superseded: BoolArray
    ) -> Iterator[tuple[int, int]]:
        """Yield each report with the superseded ones of its history that it reads directly.

        The search passes through entities with no statement. It starts from the reports with
        ``is_latest``, and continues from the reports that it finds.
        """
        graph, numbers, keys = (
            self._lineage.graph,
            histories.numbers,
            self._keys[histories.positions],
        )
        is_start = self._mark_possible_revisions(histories, is_latest, is_superseded)
        if not is_start.any():
            return
        stated = set(self._keys.tolist())
        is_target = is_superseded & np.isin(numbers, numbers[is_start])
        superseded = set(zip(numbers[is_target].tolist(), keys[is_target].tolist(), strict=True))
        pending = list(zip(numbers[is_start].tolist(), keys[is_start].tolist(), strict=True))
        seen = set(pending)
        for number, key in pending:
            base = key - key % KEY_STRIDE
            visited = set(ancestors := list(graph.get_inputs(key - base)))
            for entity in ancestors:
                if (other := (number, base + entity)) in superseded:
                    yield key, base + entity
                    pending += [other] * (other not in seen)
                    seen.add(other)
                elif base + entity not in stated:
                    ancestors += (unvisited := set(graph.get_inputs(entity)) - visited)
                    visited |= unvisited

    def _mark_possible_revisions(
        self, histories: _Histories, is_latest: BoolArray, is_superseded: BoolArray
    ) -> BoolArray:
        """Mark the latest reports with an input that is superseded, or a step with no statement."""
        graph, (numbers, positions) = self._lineage.graph, histories
        entities = self._entities[positions]
        steps = (is_latest & (graph.input_set_ids[entities] != MISSING)).nonzero()[0]
        uses, firsts = factorize(numbers[steps], graph.input_set_ids[entities[steps]])
        inputs = graph.input_sets.take_rows(graph.input_set_ids[entities[steps[firsts]]])
        readers = steps[firsts][inputs.row_indices]
        is_match = self._find_positions(positions[readers], inputs.values) == MISSING
        is_match &= graph.input_set_ids[inputs.values] != MISSING
        superseded = (numbers * KEY_STRIDE + entities)[is_superseded]
        is_match |= np.isin(numbers[readers] * KEY_STRIDE + inputs.values, superseded)
        is_possible = build_mask(inputs.row_indices[is_match], len(firsts))
        return build_mask(steps[is_possible[uses]], len(numbers))

    def mark_reposts(self, positions: IntArray) -> BoolArray:
        """Return whether every input of each report is its agent's own, with the same statement."""
        graph, entities = self._lineage.graph, self._entities[positions]
        steps = sort_unique(entities[graph.input_set_ids[entities] != MISSING]).tolist()
        agents = self._lineage.producing_agents.edges if steps else {}
        own_steps = IndexSet.from_iterable(
            step
            for step in steps
            if not any(
                set(agents[step]).isdisjoint(agents.get(other, ()))
                for other in graph.get_inputs(step)
            )
        )
        is_repost = own_steps.mark_members(entities)
        indices = is_repost.nonzero()[0]
        inputs = graph.input_sets.take_rows(graph.input_set_ids[entities[indices]])
        readers = indices[inputs.row_indices]
        others = self._find_positions(positions[readers], inputs.values)
        is_different = self._statement_ids[others] != self._statement_ids[positions[readers]]
        is_repost[readers[is_different | (others == MISSING)]] = False
        return is_repost

    def _find_positions(self, positions: IntArray, entities: IntArray) -> IntArray:
        """Return the statement of each of ``entities`` on the instance of each of ``positions``."""
        return find_keys(self._keys, self._keys[positions] - self._entities[positions] + entities)
