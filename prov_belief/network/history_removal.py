"""Finds the versions in a long history whose exclusion needs no compilation of its own.

A version without its statement is corrected by each later version of its agent, so its exclusion
can merge a long part of its history. This is an optimization, and every test is conservative.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_index_map, build_mask, factorize
from prov_belief.graph.relation import Relation, mark_varied
from prov_belief.graph.traversal import label_connected_components
from prov_belief.instants import UNDATED
from prov_belief.network.compiled import CompiledNetwork
from prov_belief.network.passes.corrections import NO_STATEMENT, compare_versions
from prov_belief.network.passes.succession import Succession, find_succession
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.network.versions import VersionTable, may_forbid_agreement
from prov_belief.provenance import Role


class _AgentCorrections(NamedTuple):
    """The positions in a history that one agent's corrections link, and those that stand."""

    edges: range
    standing: Sequence[int]


class HistoryRemoval:
    """Classifies the reports of a valid ``network`` with one scenario and no half-life.

    Its arrays have one element for each entity.
    """

    def __init__(self, network: CompiledNetwork) -> None:
        self._network, self._tables = network, network.structure.tables
        self._graph, self._revision = self._tables.lineage.graph, self._tables.relations.revision
        members, scope = network.groups.members, network.scope
        self._count = count = self._graph.vertex_count
        self._groups = np.append(members.groups, MISSING)[build_index_map(members.entities, count)]
        self._instances = np.append(network.groups.instances, MISSING)[self._groups]
        self._versions = VersionTable(self._tables, scope)

    def find_unanimous_copies(self) -> IntArray:
        """Return the redundant reports whose exclusion changes no belief.

        These are in a connected set of redundant entities that, with the reports that they read,
        all make one statement. However its members merge, they stay redundant and possible.
        """
        network, graph, count = self._network, self._graph, self._count
        is_copy = np.append(network.redundancy.is_redundant, False)[self._groups]
        copies = is_copy.nonzero()[0]
        steps = copies[graph.input_set_ids[copies] != MISSING]
        sets = count + graph.input_set_ids[steps]
        inputs = graph.upstream.take_rows(distinct_sets := np.unique(sets))
        later, earlier = self._revision.subjects, self._revision.objects
        originals = np.setdiff1d(np.append(inputs.values, earlier[is_copy[later]]), copies)
        entities, first_group = np.append(copies, originals), graph.upstream.row_count + 1
        edges = (
            (steps, sets),
            (distinct_sets[inputs.row_indices], inputs.values),
            (later[is_copy[later]], earlier[is_copy[later]]),
            (entities, first_group + self._groups[entities]),
        )
        sources, targets = map(np.concatenate, zip(*edges, strict=True))
        labels = label_connected_components(sources, targets, first_group + len(network.groups))

        # One report may have other consumers, since they read the same statement in any case.
        others = ((self._groups != MISSING) & ~is_copy).nonzero()[0]
        read = graph.input_sets.take_rows(np.setdiff1d(graph.input_set_ids[others], MISSING)).values
        exported = np.unique(read[is_copy[read]])
        is_hard = np.array([1.0 in d for d in self._distributions] + [False])
        versions = find_reachable(network.scope.statement_entities.tolist(), self._revision.edges)
        is_continued = build_mask(np.fromiter(versions, np.int64), count) & ~is_copy
        stated = entities[self._versions.statement_ids[entities] != NO_STATEMENT]
        ratings = self._tables.ratings.get_column(steps, Role.PROCESS)
        is_irregular = self._mark_irregular()
        is_irregular |= self._mark_superseding(np.where(is_copy, labels[:count], MISSING))
        irregular = (
            entities[is_irregular[entities]],
            np.setdiff1d(copies, steps),
            steps[ratings.mark_rows(may_forbid_agreement)],
            originals[~self._mark_upheld(originals)],
            copies[graph.mark_ancestors(originals)[copies]],
            earlier[is_copy[earlier] & is_continued[later]],
            exported[~is_hard[self._versions.distribution_indices[exported]]],
        )
        is_excluded = build_mask(labels[np.concatenate(irregular)], len(labels))
        for keys, values in (
            (exported, exported),
            (stated, self._versions.statement_ids[stated]),
            (entities, self._instances[entities]),
        ):
            is_excluded[labels[keys[mark_varied(labels[keys], values)]]] = True
        reports = np.setdiff1d(np.intersect1d(copies, stated), exported)
        return np.asarray(reports[~is_excluded[labels[reports]]])

    def classify_versions(self) -> dict[int, Hashable]:
        """Return a key for some versions; excluding those with equal keys gives equal beliefs.

        These are in an unbranched history, in which their exclusion leaves the same versions
        linked, and so changes only which members of one group stand. Dates may imply the history.
        """
        tables, revision, keys = self._tables, self._revision, self.classify_updates()
        labels = label_connected_components(revision.subjects, revision.objects, self._count)
        about = tables.statements.about
        is_about = np.isin(about.subjects, self._network.scope.variables)
        for history in self._list_histories(
            revision,
            self._mark_superseding(labels).nonzero()[0],
            tables.lineage.declared_first_hand.array,
            np.setdiff1d(about.objects[is_about], self._reports),
        ):
            keys.update(self._classify_history(history))
        return keys

    def _list_histories(self, revisions: Relation, *excluded: IntArray) -> list[list[int]]:
        """Return the chains of ``revisions`` with a correction, and none along other edges."""
        links = self._correction_links
        others = (links - revisions - revisions.inverse).subjects
        irregular = self._mark_irregular().nonzero()[0]
        chains = self._versions.list_chains(revisions, others, irregular, *excluded)
        return [chain for chain in chains if not links.edges.keys().isdisjoint(chain)]

    def _classify_history(self, history: list[int]) -> Iterator[tuple[int, Hashable]]:
        """Yield the versions of ``history``, which is in order, that have a key, with that key."""
        versions, by_agent = self._versions, self._versions.group_by_agent(history)
        ids, kinds = (c[history].tolist() for c in (versions.statement_ids, versions.report_kinds))
        corrections = _correct_agents(ids, by_agent)
        increments = [0] * len(history)
        for edges, _ in corrections:
            increments[edges.start] += 1
            increments[edges.stop] -= 1
        # Edge i follows position i. These count the edges before i with no link, or with just one.
        coverage = list(accumulate(increments))
        unlinked, single = ([0, *accumulate(c == n for c in coverage)] for n in (0, 1))

        # Only an agent's last version, and the last that it replaced, can change its last run of
        # equal statements by more than one version.
        corrections_without: dict[int, _AgentCorrections] = {}
        for offsets in ([0] * len(by_agent), [len(standing) for _, standing in corrections]):
            ends = [positions[-1 - n] for positions, n in zip(by_agent, offsets, strict=True)]
            corrections_without |= zip(ends, _correct_agents(ids, by_agent, set(ends)), strict=True)

        for positions, before in zip(by_agent, corrections, strict=True):
            first_standing = before.standing[0] if before.standing else len(history)
            for position in positions if before.standing else positions[-1:]:
                changes = Counter({kinds[position]: -(position >= first_standing)})
                if after := corrections_without.get(position):
                    kept = after.edges or range(before.edges.stop, before.edges.stop)
                    if (
                        single[kept.start] != single[before.edges.start]
                        or single[kept.stop] != single[before.edges.stop]
                    ):
                        continue
                    changes = Counter(kinds[other] for other in after.standing)
                    changes.subtract(kinds[other] for other in before.standing)
                version = history[position]
                is_inner = unlinked[position + 1] == unlinked[position]
                if is_inner and versions.consumer_counts[version] == 1:
                    change = frozenset(item for item in changes.items() if item[1])
                    yield version, (history[0], unlinked[position], kinds[position], change)

    def classify_updates(self) -> dict[int, Hashable]:
        """Return the keys of the inner versions in the histories that dates imply.

        Two different statements follow such a version, so without its own the history keeps its
        group and its standing report. The version only stops being replaced, and rates that group.
        """
        network, graph, versions = self._network, self._graph, self._versions
        succession = find_succession(self._tables, network.scope)
        if not succession.revisions:
            return {}
        keys: dict[int, Hashable] = {}
        agents = self._tables.lineage.producing_agents.edges
        is_compared = build_mask(network.structure.rebuttals.decisive % KEY_STRIDE, self._count)
        superseded = np.fromiter(succession.superseded, np.int64) % KEY_STRIDE
        reads_superseded = graph.mark_descendants(superseded)
        for history in self._iter_update_histories(succession):
            for earlier, version, later in zip(history, history[1:-2], history[2:], strict=False):
                if version not in graph.get_inputs(later):
                    continue
                # Another consumer may rebut or repost the version, or revise one of its inputs.
                if versions.consumer_counts[version] > 1 and (
                    is_compared[version]
                    or any(reads_superseded[e] for e in graph.get_inputs(version) if e != earlier)
                    or any(
                        consumer != later and agents[version][0] in agents.get(consumer, ())
                        for input_set in graph.downstream.get(version)
                        for consumer in graph.downstream.get(input_set)
                    )
                ):
                    continue
                statement = versions.statement_ids[version] if is_compared[version] else MISSING
                keys[version] = history[0], versions.rating_kinds[version], statement
        return keys

    def _iter_update_histories(self, succession: Succession) -> Iterator[list[int]]:
        """Yield in order each unbranched history of implied revisions that ends in a change."""
        tables, ids, times = self._tables, self._versions.statement_ids, self._tables.times.stated
        agents, sccs = tables.lineage.producing_agents.edges, tables.lineage.condensation
        revisions = _build_entity_relation(succession.revisions)
        unlinked = revisions - self._correction_links
        # A repost that loses its input's statement could supersede an earlier report that stands.
        first_times: dict[tuple[int, int], int] = {}
        for instance, report in (divmod(key, KEY_STRIDE) for key in succession.latest):
            for agent in agents[report]:
                time = first_times.get((instance, agent), times[report])
                first_times[instance, agent] = min(time, times[report])
        for history in self._list_histories(
            revisions - unlinked,
            unlinked.subjects,
            self._revision.subjects,
            self._revision.objects,
            sccs.members.values[sccs.members.lengths[sccs.members.row_indices] > 1],
        ):
            instance = int(self._instances[history[-1]])
            if (
                instance * KEY_STRIDE + history[-1] in succession.latest
                and ids[history[-2]] != ids[history[-1]]
                and (np.diff(times[history]) >= 0).all()
                and times[history[-2]] <= first_times[instance, agents[history[0]][0]]
            ):
                yield history

    def _mark_irregular(self) -> BoolArray:
        """Mark the entities that are aliases, partly first-hand, void or on several claims."""
        network, tables = self._network, self._tables
        members = network.groups.members
        is_irregular = np.bincount(members.entities, minlength=self._count) > 1
        for entities in (
            tables.lineage.irregular_entities.array,
            tables.withdrawn.array,
            members.entities[network.groups.is_void[members.groups]],
        ):
            is_irregular[entities] = True
        return is_irregular

    def _mark_superseding(self, labels: IntArray) -> BoolArray:
        """Mark the descendants of reports that may supersede one with another of ``labels``."""
        if not (times := self._tables.times).has_times:
            return np.zeros(self._count, np.bool_)
        dated = self._reports[times.stated[self._reports] != UNDATED]
        indices, agents = self._tables.lineage.producing_agents.join(dated)
        dated = dated[indices]
        may_supersede = mark_varied(agents, self._versions.statement_ids[dated])
        may_supersede &= mark_varied(agents, labels[dated])
        return self._graph.mark_descendants(dated[may_supersede])

    def _mark_upheld(self, entities: IntArray) -> BoolArray:
        """Return whether each of ``entities`` has a statement that its group's statement allows."""
        observations = self._network.observations
        stated = self._versions.distribution_indices[entities]
        distributions = observations.distributions
        shared = np.append(observations.indices, MISSING)[self._groups[entities]]
        numbers, firsts = factorize(stated + 1, shared + 1)
        is_upheld = [
            MISSING not in (own, mean) and np.dot(distributions[own], distributions[mean]) > 0
            for own, mean in zip(stated[firsts].tolist(), shared[firsts].tolist(), strict=True)
        ]
        return np.array(is_upheld, np.bool_)[numbers]

    @cached_property
    def _correction_links(self) -> Relation:
        return _build_entity_relation(self._network.structure.corrections.links)

    @property
    def _reports(self) -> IntArray:
        return self._network.scope.statement_entities

    @property
    def _distributions(self) -> Sequence[tuple[float, ...]]:
        return self._network.scope.statements.distributions


def _build_entity_relation(edges: Mapping[int, Collection[int]]) -> Relation:
    """Return ``edges``, which are between keys, as a relation between entities."""
    return Relation.from_pairs((a % KEY_STRIDE, b % KEY_STRIDE) for a in edges for b in edges[a])


def _correct_agents(
    statement_ids: Sequence[int], by_agent: Sequence[Sequence[int]], excluded: Collection[int] = ()
) -> list[_AgentCorrections]:
    """Return the corrections that each agent would make in a history of its versions alone.

    Args:
        statement_ids: The statement at each position of the history.
        by_agent: The ascending positions of each agent.
        excluded: The positions that have lost their statements.
    """
    earlier: dict[int, list[int]] = {positions[0]: [] for positions in by_agent}
    earlier |= {b: [a] for positions in by_agent for a, b in pairwise(positions)}
    statements = (
        {p: NO_STATEMENT if p in excluded else statement_ids[p] for p in positions}
        for positions in by_agent
    )
    result = compare_versions(statements, earlier, is_implied=True)
    return [
        _AgentCorrections(
            range(linked[0], linked[-1]) if linked else range(0),
            [position for position in linked if position not in result.replaced],
        )
        for linked in ([p for p in positions if p in result.links] for positions in by_agent)
    ]
