"""The lineage behind the reports on a target: sources, bottlenecks and the weakest link."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain

import numpy as np

from prov_belief.analysis.estimates import round_significant
from prov_belief.analysis.results import GroupChannel, IndependentSource, Named, SharedSourceGroup
from prov_belief.analysis.stances import find_stances
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.adjacency import find_reachable, merge_sets
from prov_belief.graph.arrays import BoolArray
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import mark_reachable
from prov_belief.network.passes.weakest_member import compute_accuracy, compute_gain

_ACCURACY_DECIMAL_PLACES = 12


class SourceStructure:
    """Describes the dependence groups of a target's network in terms of the provenance."""

    def __init__(self, target: TargetAnalysis) -> None:
        self._target, self._context, self._network = target, target.context, target.network
        groups = target.network.groups
        self._is_informed = target.network.mark_informed_groups()
        self._input_graph = groups.inputs.filter_values(self._is_informed[groups.inputs.values])
        inputs = Relation.from_columns(self._input_graph.row_indices, self._input_graph.values)
        self._inputs = [inputs.edges.get(group, ()) for group in range(len(groups))]
        self._direct_members = self._group_members(~groups.members.is_alias)
        self._links: dict[int, GroupChannel] = {}

    def get_link(self, group: int) -> GroupChannel:
        if group not in self._links:
            instance, sensitivity, specificity = self._link_columns[group]
            self._links[group] = GroupChannel(
                self._context.get_named(self._find_representative(group)),
                "process" if self._network.groups.input_counts[group] else "source",
                self._context.list_named(self._members[group]),
                self._context.get_named(self._target.claim_variables[instance].node),
                round_significant(sensitivity),
                round_significant(specificity),
            )
        return self._links[group]

    def list_sources(self) -> tuple[IndependentSource, ...]:
        counts: Counter[int] = Counter()
        for sources, reports in self._reports_by_sources.items():
            counts.update(dict.fromkeys(sources, len(reports)))
        ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
        stances = find_stances(self._target, self._sources_by_group)
        return tuple(
            IndependentSource(self.get_link(source), count, *stances[source])
            for source, count in ranked
        )

    def list_shared_source_groups(self) -> tuple[SharedSourceGroup, ...]:
        groups = [
            SharedSourceGroup(self.sources_by_report[reports[0]], self._context.list_named(reports))
            for reports in self._reports_by_sources.values()
            if len(reports) > 1
        ]
        return tuple(sorted(groups, key=lambda group: -len(group.reports)))

    @cached_property
    def sources_by_report(self) -> dict[int, tuple[Named, ...]]:
        """The independent sources of each report that has any."""
        nodes = {g: self.get_link(g).node for g in frozenset().union(*self._reports_by_sources)}
        by_report: dict[int, tuple[Named, ...]] = {}
        for sources, reports in self._reports_by_sources.items():
            by_report |= dict.fromkeys(reports, tuple(map(nodes.__getitem__, sorted(sources))))
        return by_report

    def list_bottlenecks(self) -> tuple[GroupChannel, ...]:
        """Return the groups on every path from a claim to a report, then producers that are."""
        return (*map(self.get_link, self._dominators), *self._iter_dominating_producers())

    def find_weakest_link(self) -> GroupChannel | None:
        """Return the relevant group that is less accurate than all others, if there is one."""
        network, groups = self._network, self._target.relevant_groups
        if len(groups := groups[self._is_informed[groups]]) < 2:
            return None
        tables, values = network.group_tables, network.circuit.values
        components = tables.components.values[tables.components.offsets[groups]]
        channels = [tables.channels[index] for index in tables.channel_indices[components].tolist()]
        gains = [
            compute_gain(network.candidates.rules[rule], network.groups.input_counts[group] or 1)
            for group, rule in zip(groups.tolist(), tables.rule_indices[components], strict=True)
        ]
        accuracies = compute_accuracy(
            np.array([values[channel.sensitivity] for channel in channels]),
            np.array([values[channel.specificity] for channel in channels]),
            np.array(gains),
        ).round(_ACCURACY_DECIMAL_PLACES)
        weakest, *tied = groups[accuracies == accuracies.min()].tolist()
        return None if tied else self.get_link(weakest)

    def _group_members(self, is_selected: BoolArray) -> dict[int, tuple[int, ...]]:
        members = self._network.groups.members
        return Relation.from_columns(
            members.groups[is_selected], members.entities[is_selected]
        ).edges

    def _find_representative(self, group: int) -> int:
        """Return the one activity or producer of all of ``group``, or else its first entity."""
        tables, members = self._context.tables, self._direct_members[group]
        relations = [tables.relations.direct_generation] if self._inputs[group] else []
        for relation in (*relations, tables.lineage.producers):
            common = set.intersection(*(set(relation.edges.get(member, ())) for member in members))
            if len(common) == 1 and self._context.has_name(node := common.pop()):
                return node
        return members[0]

    def _iter_dominating_producers(self) -> Iterator[GroupChannel]:
        """Yield the agents and activities that every path meets, though in different groups."""
        groups_by_producer: dict[int, set[int]] = {}
        for group in self._reported_groups:
            for producer in self._find_producers(group):
                groups_by_producer.setdefault(producer, set()).add(group)
        path = self._reported_groups[-1:]
        while path and self._inputs[path[-1]]:
            path.append(self._inputs[path[-1]][0])
        stating = {group for groups in self._groups_by_report.values() for group in groups}
        for producer in sorted({node for group in path for node in self._find_producers(group)}):
            groups = groups_by_producer[producer]
            if (
                len(groups) > 1
                and groups.isdisjoint(self._dominators)
                and stating.isdisjoint(self._find_reachable_groups(groups))
            ):
                links = [self.get_link(group) for group in sorted(groups)]
                weakest = min(links, key=lambda link: link.sensitivity + link.specificity)
                entities = tuple(sorted({entity for link in links for entity in link.entities}))
                yield replace(weakest, node=self._context.get_named(producer), entities=entities)

    def _find_reachable_groups(self, blocked: Collection[int]) -> set[int]:
        """Return the groups with a path from a claim that avoids the ``blocked`` ones."""
        sources = (g for g in self._reported_groups if self._is_origin[g] and g not in blocked)
        consumers = self._input_graph.transpose()
        return find_reachable(sources, consumers, lambda group: group not in blocked)

    def _find_producers(self, group: int) -> set[int]:
        """Return the producers and activities that all members of ``group`` have."""
        tables = self._context.tables
        producers, activities = (
            tables.lineage.producers.edges,
            tables.relations.direct_generation.edges,
        )
        return set.intersection(
            *({*producers.get(m, ()), *activities.get(m, ())} for m in self._direct_members[group])
        )

    @cached_property
    def _link_columns(self) -> list[tuple[int, float, float]]:
        """The instance, sensitivity and specificity of each group."""
        network, tables = self._network, self._network.group_tables
        components, owners = tables.components.values, tables.components.row_indices
        slots = np.array([channel[:2] for channel in tables.channels])
        rates = np.array(network.circuit.values)[slots[tables.channel_indices[components]]]
        counts = tables.member_counts[components]
        means = (np.bincount(owners, r * counts) / np.bincount(owners, counts) for r in rates.T)
        return list(zip(*(c.tolist() for c in (network.groups.instances, *means)), strict=True))

    @cached_property
    def _members(self) -> dict[int, tuple[int, ...]]:
        return self._group_members(np.ones_like(self._network.groups.members.is_alias))

    @cached_property
    def _is_origin(self) -> list[bool]:
        return self._network.mark_origins().tolist()  # type: ignore[no-any-return]

    @cached_property
    def _dominators(self) -> list[int]:
        """The groups on every path from a claim to a report."""
        count = len(self._inputs)
        farthest = [0] * (count + 1)
        for group in self._reported_groups:
            for start in (-1,) if self._is_origin[group] else self._inputs[group]:
                farthest[start + 1] = group
        for groups in self._groups_by_report.values():
            for group in groups:
                farthest[group + 1] = count
        # Groups follow their inputs, so one is on every path if no edge passes over it.
        reached = list(accumulate(farthest, max))
        return [group for group in self._reported_groups if reached[group] <= group]

    @cached_property
    def _groups_by_report(self) -> dict[int, list[int]]:
        """The groups of each report's statements, less those that are no evidence."""
        structure = self._network.structure
        groups = structure.groups.row_groups[structure.rows.start_rows]
        is_counted = self._is_informed[groups] & ~self._network.mark_void_statements()
        by_report: dict[int, list[int]] = {}
        reports = structure.scope.statement_entities[is_counted].tolist()
        for report, group in zip(reports, groups[is_counted].tolist(), strict=True):
            by_report.setdefault(report, []).append(group)
        return by_report

    @cached_property
    def _reported_groups(self) -> list[int]:
        """The ascending groups that contain a report or an ancestor of one."""
        stating = np.fromiter(chain.from_iterable(self._groups_by_report.values()), np.int64)
        return mark_reachable(self._input_graph, stating).nonzero()[0].tolist()

    @cached_property
    def _sources_by_group(self) -> list[frozenset[int]]:
        """For each group, the groups in its lineage that observe a claim."""
        sources: list[frozenset[int]] = []
        for group, inputs in enumerate(self._inputs):
            direct = [frozenset([group])] * self._is_origin[group]
            sources.append(merge_sets([sources[other] for other in inputs] + direct))
        return sources

    @cached_property
    def _reports_by_sources(self) -> dict[frozenset[int], list[int]]:
        sources = self._sources_by_group
        by_sources: dict[frozenset[int], list[int]] = {}
        for report, groups in self._groups_by_report.items():
            by_sources.setdefault(merge_sets([sources[g] for g in groups]), []).append(report)
        return by_sources
