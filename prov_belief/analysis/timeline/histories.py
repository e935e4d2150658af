"""Keeps the fragments of a long revision history small, and few.

A *chain* is a history of reports on one claim variable in which each version revises and reads the
previous one. An agent's versions in it form *runs* of equal statements. Once an agent has two runs,
corrections merge everything from its first version to its last, and only its last run stands. What
they link and replace then depends only on where its first two and its last two runs are. So another
of its versions *expires*, unless something else reads it: it is cut out of the chain.

In an *implied* chain, one agent's dated reports each read the previous one, and none is a stated
revision. Those that are superseded form a revision history, so the same holds for them.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import groupby

import numpy as np

from prov_belief.analysis.timeline.periods import Period
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize, mark_run_starts
from prov_belief.graph.relation import Relation, mark_varied
from prov_belief.graph.traversal import label_connected_components
from prov_belief.instants import UNDATED
from prov_belief.network import NetworkCompiler
from prov_belief.network.passes.observations import find_modes
from prov_belief.network.versions import VersionTable, may_forbid_agreement
from prov_belief.provenance import Role


class RevisionChains:
    """The chains of ``period``.

    Attributes:
        expiries: For each node, the index of the cut-off at which it expires, or their number.
    """

    def __init__(self, period: Period) -> None:
        self._period, self._tables = period, period.tables
        self._node_count = count = len(period.tables.nodes)
        self._table = VersionTable(period.tables, period.scope)
        reports, revision = period.reports, period.tables.relations.revision
        explicit = self._list_chains(revision.select_subjects(reports).select_objects(reports))
        implied = self._list_implied_chains()
        self._chains = explicit + implied
        self._versions = np.array([v for chain in self._chains for v in chain], np.int64)
        self.expiries = np.full(count, len(period.cutoffs))
        for chain in self._chains:
            self._assign_expiries(chain)
        for chain in implied:
            self._delay_expiries(chain)

    def mark_repetitions(self, labels: IntArray) -> BoolArray:
        """Mark the versions that leave the factor of their cluster in ``labels`` unchanged.

        Such a version repeats its predecessor while its cluster has no report outside its chain. It
        is a copy, or it joins a correction in which all standing versions are equal to it.
        """
        period, is_repetition = self._period, np.zeros(self._node_count, np.bool_)
        if period.has_half_life or not self._chains:
            return is_repetition
        roots = np.array([chain[0] for chain in self._chains])
        others = np.append(IndexSet(self._versions).drop_members(period.reports.array), roots)
        is_alone = np.bincount(labels[roots])[labels[roots]] == 1
        others = np.setdiff1d(others, roots[is_alone])
        limits = np.full(self._node_count, len(period.cutoffs))
        np.minimum.at(limits, labels[others], self._starts[others])
        for chain in self._chains:
            is_repetition[list(self._iter_repetitions(chain))] = True
        column = self._tables.ratings.get_column(self._versions, Role.PROCESS)
        is_repetition[self._versions[column.mark_rows(may_forbid_agreement)]] = False
        return is_repetition & (self._starts < limits[labels])

    def contract_chains(
        self, compiler: NetworkCompiler, is_expired: BoolArray, last_index: int
    ) -> NetworkCompiler:
        """Return ``compiler`` without the versions that are expired, or after ``last_index``."""
        versions, tables = self._versions, compiler.tables
        is_kept = ~is_expired[versions] & (self._starts[versions] <= last_index)
        kept = is_kept.nonzero()[0]
        # A chain's first version never expires, so each gap is within one chain.
        is_gap = is_expired[versions[kept[:-1] + 1]]
        earlier, later = kept[:-1][is_gap], versions[kept[1:][is_gap]]
        revision = tables.relations.revision.drop_subjects(IndexSet(versions[~is_kept], later))
        shortcuts = Relation.from_columns(later, versions[earlier])
        revision |= shortcuts.select_subjects(tables.relations.revision.subject_set)
        return compiler.with_shortcuts(revision, later, versions[earlier + 1])

    def _list_implied_chains(self) -> list[list[int]]:
        """Return the implied chains that have all of their agent's reports on their variable."""
        tables, scope, count = self._tables, self._period.scope, self._node_count
        edges, agents = (
            tables.lineage.graph.list_edges(self._period.reports.array),
            self._table.agents,
        )
        edges = edges.select_objects(self._period.reports)
        is_own = agents[edges.subjects] == agents[edges.objects]
        links = edges.filter_pairs(is_own & (agents[edges.subjects] != MISSING))
        if not links:
            return []
        labels = label_connected_components(links.subjects, links.objects, count)
        indices, authors = tables.lineage.producing_agents.join(scope.statement_entities)
        reports, times = scope.statement_entities[indices], tables.times.stated
        histories, _ = factorize(scope.statement_instances[indices], authors)
        is_irregular = mark_varied(histories, labels[reports])
        is_irregular |= times[reports] == UNDATED
        is_irregular |= times[reports] != tables.times.generated[reports]
        for role in (Role.SOURCE, Role.PROCESS):
            is_irregular |= tables.ratings.mark_independent(reports, role)
        return self._list_chains(
            links,
            reports[is_irregular],
            links.subjects[times[links.subjects] < times[links.objects]],
            tables.relations.revision.subjects,
            tables.relations.revision.objects,
        )

    def _list_chains(self, links: Relation, *excluded: IntArray) -> list[list[int]]:
        """Return the versions, oldest first, of each history that no other rule extends.

        Args:
            links: From each version to the previous one.
            excluded: Entities whose history is no chain.
        """
        if not links:
            return []
        period, tables, count = self._period, self._tables, self._node_count
        lineage, scope, reports = tables.lineage, period.scope, period.scope.statement_entities
        graph, agents = lineage.graph, lineage.producing_agents
        revision = tables.relations.revision
        versions = IndexSet(links.subjects, links.objects)
        entities = period.entities.array
        edges = graph.list_edges(versions.array)
        external = edges - links
        # A statement upstream could be corrected, and another topic makes a version unsupported.
        variables = np.full(count, MISSING)
        variables[reports] = scope.variables[scope.statement_instances]
        topics = period.compiler.topics.sole_topics[external.objects]
        is_stated = graph.mark_descendants(np.append(reports, lineage.alternate_groups.subjects))
        is_foreign = is_stated[external.objects]
        is_foreign |= (topics != MISSING) & (topics != variables[external.subjects])
        # A report downstream could correct a version of its own agent.
        sets = graph.input_sets.row_indices[versions.mark_members(graph.input_sets.values)]
        readers = entities[np.isin(graph.input_set_ids[entities], sets)]
        readers = np.setdiff1d(readers, links.subjects)
        downstream = graph.mark_descendants(readers).nonzero()[0]
        return self._table.list_chains(
            links,
            *excluded,
            external.subjects[is_foreign],
            (links - edges).subjects,
            (revision.select_subjects(versions) - edges).subjects,
            (revision.select_objects(versions) - links).objects,
            agents.select_objects(IndexSet(agents.join(downstream)[1])).subjects,
            (np.bincount(lineage.producers.subjects) > 1).nonzero()[0],
        )

    def _assign_expiries(self, chain: list[int]) -> None:
        never, starts = len(self._period.cutoffs), self._starts[chain].tolist()
        statements, kinds = (
            self._table.statement_ids[chain].tolist(),
            self._link_kinds[chain].tolist(),
        )
        first_agreements = self._find_first_agreements(chain)
        corrected, expiries = np.full((2, len(chain)), never)
        for indices in self._table.group_by_agent(chain):
            runs = [list(run) for _, run in groupby(indices, statements.__getitem__)]
            run_starts = [*(starts[run[0]] for run in runs), never, never]
            seen = set()
            for number, run in enumerate(runs):
                corrected[run] = run_starts[number + 1]
                for index in run:
                    # A correction is no rebuttal if any version agrees with the one that it reads.
                    may_agree = first_agreements[index] < indices[0]
                    key = number > 0, kinds[index], may_agree and statements[index]
                    if key in seen:
                        expiries[index] = run_starts[number + 2]
                    seen.add(key)
        # Whether a version that stands is a repost depends on its predecessor.
        expiries = np.maximum(expiries[:-1], corrected[1:])
        self.expiries[chain[:-1]] = np.where(
            self._is_inner[chain[:-1]] & self._has_one_input[chain[1:]], expiries, never
        )

    def _delay_expiries(self, chain: list[int]) -> None:
        """Delay each expiry in an implied ``chain`` until all versions up to it are superseded.

        That holds once two runs start at later cut-offs, even if some versions have equal times.
        """
        run_starts = self._starts[chain][mark_run_starts(self._table.statement_ids[chain])]
        indices = run_starts.searchsorted(self.expiries[chain], "right") + 1
        run_starts = np.append(run_starts, len(self._period.cutoffs))
        self.expiries[chain] = run_starts.take(indices, mode="clip")

    def _find_first_agreements(self, chain: list[int]) -> list[int]:
        """Return for each version the index of the first that shares a most probable state."""
        distributions, first_by_mode = self._period.scope.statements.distributions, dict[int, int]()
        get_modes = cache(lambda number: find_modes(distributions[number]))
        return [
            min(first_by_mode.setdefault(mode, index) for mode in get_modes(number))
            for index, number in enumerate(self._table.distribution_indices[chain].tolist())
        ]

    def _iter_repetitions(self, chain: list[int]) -> Iterator[int]:
        last_statements: dict[int, int] = {}
        correcting_agents: set[int] = set()
        standing_kinds: set[tuple[int, ...]] = set()
        previous = None
        table = self._table
        columns = table.agents, table.statement_ids, table.report_kinds, self._link_kinds
        rows = zip(chain, *(column[chain].tolist() for column in columns), strict=True)
        for version, agent, statement, *kinds in rows:
            if last_statements.get(agent, statement) != statement:
                correcting_agents.add(agent)
                standing_kinds = set()
            last_statements[agent] = statement
            if agent in correcting_agents:
                is_equal = len(correcting_agents) == 1 and standing_kinds == {tuple(kinds)}
                is_equal &= previous == (agent, statement)
                standing_kinds.add(tuple(kinds))
            else:
                is_equal = previous is not None and previous[1] == statement
            if is_equal and self._has_one_input[version]:
                yield version
            previous = agent, statement

    @cached_property
    def _starts(self) -> IntArray:
        return self._period.find_first_cutoffs(self._tables.times.generated)

    @cached_property
    def _has_one_input(self) -> BoolArray:
        graph = self._tables.lineage.graph
        return np.asarray(np.append(graph.input_sets.lengths, 0)[graph.input_set_ids] == 1)

    @cached_property
    def _is_inner(self) -> BoolArray:
        """Whether each entity has one input, one consumer and no ``pb:about``."""
        is_inner: BoolArray = self._has_one_input & (self._table.consumer_counts == 1)
        is_inner[self._tables.statements.about.objects] = False
        return is_inner

    @cached_property
    def _link_kinds(self) -> IntArray:
        """A number that is equal for versions that affect merging and rebuttal alike."""
        tables, versions = self._tables, self._versions
        generation = tables.relations.direct_generation
        shared = generation.filter_pairs(np.bincount(generation.objects)[generation.objects] > 1)
        column = tables.ratings.get_column(versions, Role.PROCESS)
        kinds = np.zeros(self._node_count, np.int64)
        kinds[versions], _ = factorize(
            Csr.from_sorted_pairs(*shared.join(versions), len(versions)).factorize_rows()[0],
            (generation - shared).subject_set.mark_members(versions),
            tables.relations.attribution.subject_set.mark_members(versions),
            tables.relations.quotations.mark_members(versions),
            column.mark_rows(lambda rating: rating.first_hand == 0),
            *(tables.ratings.mark_independent(versions, r) for r in (Role.SOURCE, Role.PROCESS)),
        )
        return kinds
