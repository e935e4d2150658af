"""Rule: the topics of an entity are the claims that it or an ancestor states or is about."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from prov_belief.graph.adjacency import find_reachable, find_strong_components, merge_sets
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, NO_INDICES, sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import SEVERAL_LABELS, list_reachable, propagate_labels
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ProvenanceTables


class TopicIndex:
    """The topics of each entity, as claim variable indices.

    A set for each entity could take quadratic space, so an entity with several topics is resolved
    only for the scope that reads it.
    """

    def __init__(self, tables: ProvenanceTables) -> None:
        self._tables, self._graph = tables, tables.lineage.graph

    @cached_property
    def sole_topics(self) -> IntArray:
        """For each node its only topic, ``SEVERAL_LABELS``, or ``MISSING`` with none."""
        labels = propagate_labels(
            self._graph.downstream, self.origins.objects, self.origins.subjects
        )
        return labels[: self._graph.vertex_count]

    @cached_property
    def implied(self) -> Relation:
        """From a variable to the first-hand entities that get it from their descendants."""
        return Relation.from_pairs(self._iter_implied_topics())

    def find_decisive_reports(self, scope: Scope) -> set[int]:
        """Return the reports in ``scope`` without whose statements ``implied`` may differ."""
        decisive: set[int] = set()
        if len(sources := self.implied.join(scope.variables)[1]):
            for instance in sort_unique(scope.statement_instances).tolist():
                reports = scope.statement_entities[scope.statement_instances == instance]
                labels = propagate_labels(self._graph.upstream, reports, reports)[sources]
                decisive.update(labels[labels >= 0].tolist())
        return decisive

    def mark_off_topic(self, sources: IntArray, variables: IntArray) -> BoolArray:
        """Return whether each of ``sources`` has topics, none of which is among ``variables``."""
        is_topical = IndexSet(self.origins.join(variables)[1]).mark_members(sources)
        return (self.sole_topics[sources] != MISSING) & ~is_topical  # type: ignore[no-any-return]

    def list_multiple_topics(self, scope: Scope, sccs: SccTable) -> IntArray:
        """Return the topics in ``scope`` of each input that has several.

        Returns:
            Ascending keys ``entity * KEY_STRIDE + variable``.
        """
        if (graph := self._graph_of_inputs) is None:
            return NO_INDICES
        ranks, claims = self._graph.ranks, scope.claims
        # An entity ranked after all that a network starts from is no ancestor of any of them.
        overlay_instances, overlay_entities = np.divmod(sccs.overlay_keys, KEY_STRIDE)
        instances = np.concatenate((scope.statement_instances, overlay_instances))
        entities = np.concatenate((scope.statement_entities, overlay_entities))
        max_ranks = np.full(len(claims.components), -1)
        np.maximum.at(max_ranks, scope.components[scope.scenarios[instances]], ranks[entities])
        variables = sort_unique(scope.variables)
        starts = Csr.from_sorted_pairs(*self.origins.join(variables), len(variables))
        reached = list_reachable(
            graph, starts, ranks, max_ranks[claims.component_indices[variables]]
        )
        keys = reached.values * KEY_STRIDE + variables[reached.row_indices]
        return np.sort(keys[self._inputs_with_several.mark_members(reached.values)])

    @cached_property
    def _stated(self) -> Relation:
        """From a variable to the entities that state it or are about it."""
        statements = self._tables.statements
        return statements.about | Relation.from_columns(statements.variables, statements.entities)

    @cached_property
    def origins(self) -> Relation:
        """From a variable to the entities that have it as a topic of their own."""
        return self._stated | self.implied

    @cached_property
    def _inputs(self) -> IndexSet:
        """The entities that a step may read. A mirror makes an input of any alternate."""
        alternates = self._tables.lineage.alternate_groups.subjects
        return IndexSet(self._graph.is_input.nonzero()[0], alternates)

    @cached_property
    def _inputs_with_several(self) -> IndexSet:
        with_several = (self.sole_topics == SEVERAL_LABELS).nonzero()[0]
        return IndexSet(
            self._inputs.select_members(with_several) if len(with_several) else NO_INDICES
        )

    @cached_property
    def _graph_of_inputs(self) -> Csr | None:
        """The downstream graph without final entities; None if no input has several topics."""
        if not self._inputs_with_several:
            return None
        graph = self._graph.downstream
        is_set = graph.values >= self._graph.vertex_count
        return graph.filter_values(is_set | self._inputs.mark_members(graph.values))

    def _iter_implied_topics(self) -> Iterator[tuple[int, int]]:
        """Yield (variable, entity) for topicless sources of reports on both a cause and its effect.

        Such a source observed the effect. Read on the cause as well, it would count twice.
        """
        tables, graph = self._tables, self._graph
        claims, statements = tables.claims, tables.statements
        if len(claims.components) == len(claims.variables):
            return
        parents = {
            variable.index: [claims.by_node[parent].index for parent in variable.parents]
            for variable in claims.variables
            if variable.parents
        }
        reports = statements.entities[
            IndexSet.from_iterable(parents).mark_members(statements.variables)
        ]
        sources = tables.lineage.sources.select_members(graph.mark_ancestors(reports).nonzero()[0])
        sources = sources[
            ~IndexSet(graph.ranks[self._stated.objects]).mark_members(graph.ranks[sources])
        ]
        stated_downstream = self._collect_stated_variables(sources.tolist())
        causes_by_set: dict[frozenset[int], frozenset[int]] = {}
        for source in sources.tolist():
            stated = stated_downstream[source]
            if stated not in causes_by_set:
                direct = (cause for variable in stated for cause in parents.get(variable, ()))
                causes_by_set[stated] = stated & find_reachable(direct, parents)
            if causes := causes_by_set[stated]:
                yield from ((variable, source) for variable in stated - causes)

    def _collect_stated_variables(self, entities: list[int]) -> dict[int, frozenset[int]]:
        """Return the variables that each of ``entities`` or one of its descendants states."""
        statements, downstream = self._tables.statements, self._graph.downstream
        if not entities:
            return {}
        stated_by = Relation.from_columns(statements.entities, statements.variables).edges
        stated: dict[int, frozenset[int]] = {}
        for cycle in find_strong_components(entities, downstream):
            direct = frozenset(v for vertex in cycle for v in stated_by.get(vertex, ()))
            inherited = [
                stated[v] for vertex in cycle for v in downstream.get(vertex) if v in stated
            ]
            stated.update(dict.fromkeys(cycle, merge_sets([direct, *inherited])))
        return stated
