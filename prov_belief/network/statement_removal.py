"""Finds the reports whose exclusion changes a single variable of a compiled network.

This is an optimization: every test is conservative, and any other report needs a new compilation.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, FloatArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components, mark_reachable, propagate_labels
from prov_belief.network.compiled import CompiledNetwork
from prov_belief.network.compiler import NetworkCompiler
from prov_belief.network.member_removal import MemberEdit, MemberRemoval
from prov_belief.network.passes.correlated_errors import mark_correlated_candidates
from prov_belief.network.passes.observations import find_modes
from prov_belief.network.passes.succession import find_succession
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Role
from prov_belief.provenance.statements import Distribution


class GroupEdit(NamedTuple):
    """The change to the output variable of ``group``.

    Attributes:
        statement: Its statement afterwards. With None, its consumers read it in place of its cut
            variables, unless it had no statement before.
        table: Its new channel, shape (k, k); None if that is unchanged.
    """

    group: int
    statement: Distribution | None
    table: FloatArray | None


class StatementRemoval:
    """Leaves single reports out of a valid ``network`` with one scenario and all its copies."""

    def __init__(self, compiler: NetworkCompiler, network: CompiledNetwork) -> None:
        self._compiler, self._network = compiler, network
        self._members = MemberRemoval(compiler, network)
        self._observations = network.observations
        self._totals: dict[int, tuple[int, list[int]]] = {}

    def find_edits(self) -> dict[int, GroupEdit | None]:
        """Return the edit of each report that has one; None for a report that changes nothing."""
        groups, observations = self._network.groups, self._observations
        stating = (observations.statement_rows != MISSING).nonzero()[0]
        reports = groups.members.entities[stating].tolist()
        excluded = self._find_decisive_reports()
        excluded.update(report for report, count in Counter(reports).items() if count > 1)
        leaving_by_report, vanishing = self._find_leaving_members(excluded)
        partial, is_rewired = self._network.partial, self._mark_rewired_groups()
        if partial and partial.has_shared_producer.any():
            return {}
        excluded.update(self._list_self_rated_observers())
        statements: dict[int, tuple[int, Distribution | None, bool]] = {}
        member_edits: list[MemberEdit] = []
        edit_reports: list[int] = []
        for report, member, group in zip(
            reports, stating.tolist(), groups.members.groups[stating].tolist(), strict=True
        ):
            if report in excluded or not (change := self._remove_statement(member, group)):
                continue
            leaving = leaving_by_report.get(report, {})
            edits = [
                self._members.plan_edit(
                    other, leaving.get(other, ()), member if other == group else MISSING
                )
                for other in leaving.keys() | ({group} - vanishing)
            ]
            if None not in edits and not any(is_rewired[other] for other in leaving):
                statements[report] = group, *change
                member_edits += filter(None, edits)
                edit_reports += [report] * len(edits)

        tables = {}
        for index, table in self._members.compute_tables(member_edits).items():
            report, group = edit_reports[index], member_edits[index].group
            tables[report] = table
            is_own = group == statements[report][0] and observations.is_observed[group]
            is_used = statements[report][1] or self._is_read[group]
            if not is_own or (is_rewired[group] and is_used):
                excluded.add(report)
        return {
            report: GroupEdit(group, statement, tables.get(report))
            if is_changed or report in tables
            else None
            for report, (group, statement, is_changed) in statements.items()
            if report not in excluded
        }

    def _mark_rewired_groups(self) -> list[bool]:
        """Return whether a change in each group's members may give its variable other parents."""
        network, candidates = self._network, self._network.candidates
        is_unrated = candidates.ratings.mark_rows(
            lambda r: r.role is Role.SOURCE and r.origins.keys().isdisjoint(CHANNEL_RATINGS)
        )
        is_correlated = mark_correlated_candidates(
            network.structure.tables.ratings, network.groups, candidates
        )
        # Members that are all correlated, with one channel, leave their group as it is.
        owners, channels = candidates.groups, candidates.channel_indices
        is_plain = is_correlated & (channels == channels[owners.searchsorted(owners)])
        is_rewired = build_mask(owners[is_unrated | is_correlated], len(network.groups))
        is_rewired &= build_mask(owners[~is_plain], len(network.groups))
        if network.partial:
            members = network.groups.members
            partial = network.structure.tables.lineage.partly_first_hand
            is_rewired[members.groups[partial.mark_members(members.entities)]] = True
        return is_rewired.tolist()  # type: ignore[no-any-return]

    def _list_self_rated_observers(self) -> list[int]:
        """Return the partly first-hand reports whose observer's table depends on their statement.

        That table is irrelevant afterwards if the report is alone in a group that nothing reads.
        """
        network, statements = self._network, self._network.scope.statements
        if not (network.partial and network.observers):
            return []
        has_trust = network.observers.ratings.mark_rows(lambda rating: "trust" in rating.origins)
        indices = network.partial.member_indices[network.observers.members[has_trust]]
        members = network.groups.members.take_members(indices)
        is_used = self._is_read | (np.bincount(network.groups.members.groups) > 1)
        is_soft = np.append(statements.is_soft, False)[self._observations.statement_rows[indices]]
        return members.entities[is_soft & is_used[members.groups]].tolist()  # type: ignore[no-any-return]

    def _find_decisive_reports(self) -> set[int]:
        """Return the reports without which a correction, rebuttal, topic or a mirror may differ."""
        compiler, structure = self._compiler, self._network.structure
        decisive = {key % KEY_STRIDE for key in structure.corrections.decisive}
        decisive.update((structure.rebuttals.decisive % KEY_STRIDE).tolist())
        decisive |= compiler.topics.find_decisive_reports(structure.scope)
        decisive.update(self._list_relay_candidates(), self._list_off_topic_reports())
        if compiler.tables.times.has_times:
            decisive.update(self._iter_succession_candidates())
        if times := self._network.observation_times:
            decisive |= compiler.tables.lineage.graph.find_descendants(times.decisive.tolist())
        if compiler.mirrors:
            decisive |= compiler.mirrors.find_decisive_reports(structure.scope)
        return decisive

    def _iter_succession_candidates(self) -> Iterator[int]:
        """Yield the reports that share a group with a superseded one, or may hide its revision.

        The search for the reports that a later one revises ends at the first statement on a path.
        """
        tables, scope, groups = self._compiler.tables, self._network.scope, self._network.groups
        graph, agents = tables.lineage.graph, tables.lineage.producing_agents.edges
        keys = np.fromiter(find_succession(tables, scope).superseded, np.int64)
        is_void = np.isin(groups.member_keys, list(self._network.structure.corrections.superseded))
        members = groups.members
        yield from members.entities[np.isin(members.groups, members.groups[is_void])].tolist()
        stated = set(scope.statement_keys.tolist())

        def find_nearest_reports(base: int, starts: Iterable[int], edges: Csr) -> set[int]:
            reached = find_reachable(starts, edges, lambda vertex: base + vertex not in stated)
            return {other for v in reached for other in edges.get(v) if base + other in stated}

        keys = keys[graph.is_input[keys % KEY_STRIDE]]
        for instance, superseded in Relation.from_columns(
            *np.divmod(keys, KEY_STRIDE)
        ).edges.items():
            base = instance * KEY_STRIDE
            authors = {agent for report in superseded for agent in agents.get(report, ())}
            readers = find_nearest_reports(base, superseded, graph.downstream)
            later = find_nearest_reports(base, readers, graph.downstream)
            revisions = (r for r in later if not authors.isdisjoint(agents.get(r, ())))
            yield from readers & find_nearest_reports(base, revisions, graph.upstream)

    def _list_relay_candidates(self) -> list[int]:
        """Return the steps that agree with contradictory statements, and so may hide a rebuttal."""
        groups, statements = self._network.groups, self._network.scope.statements
        has_several_modes = [len(find_modes(d)) > 1 for d in statements.distributions]
        indices = np.append(statements.distribution_indices, MISSING)[
            self._observations.statement_rows
        ]
        is_match = np.array([*has_several_modes, False])[indices]
        is_match &= (self._is_read & (groups.input_counts > 0))[
            groups.members.groups
        ] | groups.members.is_alias
        return groups.members.entities[is_match].tolist()  # type: ignore[no-any-return]

    def _list_off_topic_reports(self) -> list[int]:
        """Return the reports with a source on other topics, which each may declare relevant."""
        structure, groups = self._network.structure, self._network.groups
        scope, rows, members = structure.scope, structure.rows, groups.members
        is_source = (members.rows != MISSING) & (rows.selections[members.rows] == MISSING)
        sources = members.take_members(is_source.nonzero()[0])
        is_off_topic = self._compiler.topics.mark_off_topic(sources.entities, scope.variables)
        if not is_off_topic.any():
            return []
        is_reached = mark_reachable(rows.graph.transpose(), sources.rows[is_off_topic])
        return scope.statement_entities[is_reached[rows.start_rows]].tolist()  # type: ignore[no-any-return]

    def _find_leaving_members(
        self, excluded: set[int]
    ) -> tuple[dict[int, dict[int, list[int]]], set[int]]:
        """Find the members that only one report leads to, and add to the ``excluded`` reports.

        Returns:
            Those members by report and group, where some of the group remain; and the other groups.
        """
        rows, members = self._network.structure.rows, self._network.groups.members
        inside = (members.rows != MISSING).nonzero()[0]
        labels = propagate_labels(
            rows.graph, rows.start_rows, self._network.scope.statement_entities
        )
        leaving = inside[labels[members.rows[inside]] >= 0]
        reports, groups = labels[members.rows[leaving]], members.groups[leaving]
        pairs, _ = factorize(reports, groups)
        is_whole = np.bincount(pairs)[pairs] == np.bincount(members.groups[inside])[groups]
        by_report: dict[int, dict[int, list[int]]] = {}
        for member, report, group, vanishes in zip(
            *(column.tolist() for column in (leaving, reports, groups, is_whole)), strict=True
        ):
            if self._members.joins_other_group(member):
                excluded.add(report)
            elif not vanishes:
                by_report.setdefault(report, {}).setdefault(group, []).append(member)
        return by_report, set(groups[is_whole].tolist())

    def _remove_statement(self, member: int, group: int) -> tuple[Distribution | None, bool] | None:
        """Return the statement of ``group`` without that of ``member``, and whether it changes.

        Returns None if that may change the network beyond the variable of ``group``.
        """
        observations, index = self._observations, self._observations.indices[group]
        before = None if index == MISSING else observations.distributions[index]
        if before is None or not observations.is_counted[member]:
            return before, False
        counted, removed = self._counted_statements[group], self._statements[member]
        if len(counted) == 1:
            has_successor = self._statement_counts[group] > 1
            return None if has_successor or not self._can_reconnect[group] else (None, True)
        if removed == before:
            return before, False
        if not self._can_restate[group]:
            return None
        if group not in self._totals:
            scope, instance = self._network.scope, self._network.groups.instances[group]
            # On an open question, soft statements have unequal weights in the mean.
            if scope.claims.is_open[scope.variables[instance]] and any(
                1.0 not in s for s in counted
            ):
                return None
            self._totals[group] = len(counted), np.count_nonzero(counted, axis=0).tolist()
        count, support_counts = self._totals[group]
        # Subtraction must leave an exact 0 in a state that no other member allows.
        return tuple(
            max(mean * count - p, 0.0) / (count - 1) if support > (p > 0) else 0.0
            for mean, p, support in zip(before, removed, support_counts, strict=True)
        ), True

    @cached_property
    def _statements(self) -> list[Distribution]:
        """The statement of each member; arbitrary for a member that has none."""
        statements = self._network.scope.statements
        indices = statements.distribution_indices[self._observations.statement_rows]
        return list(map(statements.distributions.__getitem__, indices.tolist()))

    @cached_property
    def _counted_statements(self) -> dict[int, list[Distribution]]:
        counted = self._observations.is_counted.nonzero()[0]
        groups = self._network.groups.members.groups[counted]
        by_group: dict[int, list[Distribution]] = {}
        for member, group in zip(counted.tolist(), groups.tolist(), strict=True):
            by_group.setdefault(group, []).append(self._statements[member])
        return by_group

    @cached_property
    def _statement_counts(self) -> list[int]:
        """For each group, the number of its statements that no correction replaced."""
        members = self._network.groups.members
        is_current = (self._observations.statement_rows != MISSING) & ~members.is_replaced
        return np.bincount(members.groups, is_current).astype(int).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _can_reconnect(self) -> list[bool]:
        """For each group, whether its consumers can read it with no effect of the rule on copies.

        That rule matters only in a region with a soft cut variable and several observations.
        """
        is_read, is_observed = self._is_read, self._observations.is_observed
        unset = np.zeros_like(is_read)
        soft = self._count_in_regions(unset, self._observations.mark_soft() & is_read).sum(axis=0)
        observed = self._count_in_regions(is_observed, unset).sum(axis=0)
        return (~is_read | (soft == 0) | (observed <= 2)).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _can_restate(self) -> list[bool]:
        """For each group, whether a new statement has no effect through its consumers."""
        is_informative = ~self._network.redundancy.is_redundant
        counts = self._count_in_regions(is_informative, np.zeros_like(is_informative))[1]
        is_isolated = (counts == 0) & (len(self._network.probes.groups) == 0)
        return (~self._is_read | is_isolated).tolist()  # type: ignore[no-any-return]

    @cached_property
    def _is_read(self) -> BoolArray:
        groups = self._network.groups
        return np.bincount(groups.inputs.values, minlength=len(groups)) > 0

    def _count_in_regions(self, group_mask: BoolArray, cut_mask: BoolArray) -> FloatArray:
        """Sum two masks over the regions, which are the connected components without the claims.

        Returns:
            Shape (2, g): the sum in the region of each group, and in that of its cut variable.
        """
        inputs, count = self._network.groups.inputs, len(group_mask)
        sources = inputs.values + count * self._observations.is_observed[inputs.values]
        labels = label_connected_components(sources, inputs.row_indices, 2 * count)
        totals = np.bincount(labels, np.concatenate((group_mask, cut_mask)))
        return totals[labels].reshape(2, count)
