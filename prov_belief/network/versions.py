"""Unbranched revision histories, and which of their versions are interchangeable.

``explain`` and ``timeline`` use these to avoid compiling a long history once for each version.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import Relation, mark_varied
from prov_belief.graph.traversal import label_connected_components
from prov_belief.network.passes.corrections import number_statements
from prov_belief.network.scope import Scope
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Rating, RatingColumn, Role


class VersionTable:
    """Columns with one element for each entity, given the statements of one scenario, ``scope``.

    Of several statements or agents, a column has any one. Such an entity is in no chain.
    """

    def __init__(self, tables: ProvenanceTables, scope: Scope) -> None:
        self._tables, self._scope, self._reports = tables, scope, scope.statement_entities
        self._graph = tables.lineage.graph

    def list_chains(self, links: Relation, *excluded: IntArray) -> list[list[int]]:
        """Return the versions, oldest first, of each regular, unbranched history on one variable.

        Args:
            links: From each version to those that it revises.
            excluded: Further entities whose history is left out.
        """
        tables, lineage, reports = self._tables, self._tables.lineage, self._reports
        labels = label_connected_components(links.subjects, links.objects, len(tables.nodes))
        irregular = (
            *excluded,
            lineage.irregular_entities.array,
            tables.withdrawn.array,
            reports[mark_varied(labels[reports], self._scope.statement_instances)],
            *(
                (np.bincount(column) > 1).nonzero()[0]
                for column in (links.subjects, links.objects, lineage.producing_agents.subjects)
            ),
        )
        roots, successors = np.setdiff1d(links.objects, links.subjects), dict(links.inverse)
        roots = roots[~np.isin(labels[roots], labels[np.concatenate(irregular)])]
        chains = [[root] for root in roots.tolist()]
        for chain in chains:
            while chain[-1] in successors:
                chain.append(successors[chain[-1]])
        return chains

    def group_by_agent(self, chain: Sequence[int]) -> list[list[int]]:
        """Return the ascending indices into ``chain`` of each agent's reports."""
        by_agent: dict[int, list[int]] = {}
        agents = self.agents[chain].tolist()
        for index in self.statement_ids[chain].nonzero()[0].tolist():
            by_agent.setdefault(agents[index], []).append(index)
        return list(by_agent.values())

    @cached_property
    def agents(self) -> IntArray:
        """The producing agent, or ``MISSING``."""
        agents = self._tables.lineage.producing_agents
        return self._build_column(agents.subjects, agents.objects)

    @cached_property
    def distribution_indices(self) -> IntArray:
        """The index of the statement among ``Statements.distributions``, or ``MISSING``."""
        indices = self._scope.statements.distribution_indices[self._scope.statement_rows.values]
        return self._build_column(self._reports, indices)

    @cached_property
    def statement_ids(self) -> IntArray:
        """The result of ``number_statements``."""
        return number_statements(self._scope.statements.distributions, self.distribution_indices)

    @cached_property
    def consumer_counts(self) -> IntArray:
        """The number of entities that have it as an input."""
        sets, count = self._graph.input_sets, self._graph.vertex_count
        weights = self._graph.downstream.lengths[count + sets.row_indices]
        return np.bincount(sets.values, weights, count).astype(np.int64)

    @cached_property
    def rating_kinds(self) -> IntArray:
        """A number that is equal for reports which differ at most in their statements."""
        tables, reports = self._tables, self._reports
        kinds, _ = factorize(
            _number_ratings(tables.ratings.get_column(reports, Role.SOURCE)),
            _number_ratings(tables.ratings.get_column(reports, Role.PROCESS)),
            self.agents[reports] != MISSING,
            tables.relations.quotations.mark_members(reports),
        )
        return self._build_column(reports, kinds)

    @cached_property
    def report_kinds(self) -> IntArray:
        """A number that is equal for reports which any group treats alike."""
        scope, reports = self._scope, self._reports
        is_soft = scope.statements.is_soft[scope.statement_rows.values]
        columns = self.rating_kinds[reports], self.distribution_indices[reports], is_soft
        return self._build_column(reports, factorize(*columns)[0])

    def _build_column(self, entities: IntArray, values: IntArray) -> IntArray:
        column = np.full(len(self._tables.nodes), MISSING)
        column[entities] = values
        return column[: self._graph.vertex_count]


def _number_ratings(column: RatingColumn) -> IntArray:
    """Return a number for each row of ``column``, which is equal for ratings with equal values."""
    numbers: dict[Hashable, int] = {}
    keys = (
        (frozenset(rating.means.items()), rating.is_rated, rating.is_invalid)
        if rating.origins.keys() == rating.means.keys()
        else index
        for index, rating in enumerate(column.distinct)
    )
    return np.array([numbers.setdefault(k, len(numbers)) for k in keys], np.int64)[column.indices]


def may_forbid_agreement(rating: Rating) -> bool:
    """Return whether a step with ``rating`` may be unable to repeat what all its inputs state."""
    means = (rating.means.get(name, 1) for name in CHANNEL_RATINGS)
    return bool(rating.is_invalid or rating.rule or rating.confusion_tables) or 0 in means
