"""The dated entities and withdrawals that bear on one claim component."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from prov_belief.analysis.explanation import find_stated_claim
from prov_belief.analysis.links import find_lineage
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.results import EventKind, TimelineEvent
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import factorize
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.graph.traversal import label_connected_components
from prov_belief.instants import UNDATED, Instant
from prov_belief.network.passes.observations import find_modes
from prov_belief.network.passes.succession import find_succession
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance.dialects import HAS_ASSERTION, RETRACTS


class TimelineEvents:
    """The events of the component of ``target``.

    Attributes:
        reports: The entities with a statement on the component.
        entities: The result of ``find_lineage`` for them.
        generated: The time of each node, or ``UNDATED``.
    """

    def __init__(self, target: TargetAnalysis) -> None:
        self._target, self._tables = target, target.compiler.tables
        self.reports = IndexSet(target.network.scope.statement_entities)
        self.generated = self._tables.times.generated
        self.entities = find_lineage(self._tables, self.reports)

    @cached_property
    def cutoffs(self) -> IntArray:
        """The distinct times of the events, ascending."""
        return np.unique(np.array([time for time, _, _ in self._events], np.int64))

    @cached_property
    def late_inputs(self) -> IntArray:
        """The ``entities`` that are later than an entity that reads or revises them."""
        graph, entities = self._tables.lineage.graph, self.entities.array
        steps = entities[graph.input_set_ids[entities] >= 0]
        first_uses = np.full(graph.input_sets.row_count, np.iinfo(np.int64).max)
        np.minimum.at(first_uses, graph.input_set_ids[steps], self.generated[steps])
        inputs = graph.input_sets.values
        is_late = self.generated[inputs] > first_uses[graph.input_sets.row_indices]
        revision = self._tables.relations.revision.select_subjects(self.entities)
        is_late_version = self.generated[revision.objects] > self.generated[revision.subjects]
        return np.union1d(inputs[is_late], revision.objects[is_late_version])

    @cached_property
    def retractions(self) -> Relation:
        """From the subject of each ``npx:retracts`` to the withdrawn ``entities`` that it names."""
        return self._select_withdrawn(self._tables.graph.get_relation(RETRACTS))

    @cached_property
    def dated_retractions(self) -> Relation:
        """``retractions``, from the latest of each one's subject, graph and nanopublication."""
        graph, generated, pairs = self._tables.graph, self.generated, []
        nanopublications = graph.get_relation(HAS_ASSERTION).inverse
        for rows, subjects, objects in graph.iter_columns(RETRACTS):
            names = graph.nodes.node_by_id[graph.quads.rows[rows, 3]]
            for subject, name, target in np.column_stack((subjects, names, objects)).tolist():
                nodes = subject, name, *nanopublications.get_objects(name)
                pairs.append((max(nodes, key=generated.item), target))
        return self._select_withdrawn(Relation.from_pairs(pairs))

    def _select_withdrawn(self, retractions: Relation) -> Relation:
        retractions |= retractions.compose(self._tables.graph.get_relation(HAS_ASSERTION))
        return retractions.select_objects(self._withdrawn)

    def list_undated_reports(self) -> list[int]:
        return [report for report in self.reports if self.generated[report] == UNDATED]

    def describe_events(self) -> dict[Instant, list[TimelineEvent]]:
        """Return the events at each of ``cutoffs``."""
        context, agents = self._target.context, self._tables.lineage.producing_agents.edges
        statements = self._read_statements()
        events: dict[Instant, list[TimelineEvent]] = {}
        for time, entity, kind in self._events:
            claim, says = statements.get(entity, (None, None))
            events.setdefault(time, []).append(
                TimelineEvent(
                    context.get_named(entity),
                    kind,
                    context.list_named(agents.get(entity, ())),
                    None if claim is None else context.get_named(claim),
                    says,
                )
            )
        return events

    @cached_property
    def _withdrawn(self) -> IndexSet:
        return IndexSet(self._tables.withdrawn.select_members(self.entities.array))

    @cached_property
    def _events(self) -> list[tuple[Instant, int, EventKind]]:
        kinds: dict[int, EventKind] = dict.fromkeys(self.late_inputs.tolist(), "input")
        kinds |= self._classify_reports()
        generated = self.generated
        events = {(int(generated[entity]), entity, kind) for entity, kind in kinds.items()}
        withdrawal_times = self._tables.times.withdrawn
        pairs = [(withdrawal_times[entity], entity) for entity in self._withdrawn]
        pairs += ((generated[subject], entity) for subject, entity in self.dated_retractions)
        retracted = self.retractions.inverse.subject_set
        # An entity whose withdrawal has no time is withdrawn as soon as it exists.
        events.update(
            (int(max(time, generated[entity])), entity, "withdrawal")
            for time, entity in pairs
            if time != UNDATED or entity not in retracted
        )
        # What happens to an ancestor before the first report does not bear on the claim yet.
        start = int(generated[self.reports.array].min(initial=np.iinfo(np.int64).max))
        return sorted(event for event in events if event[0] >= max(start, UNDATED + 1))

    def _classify_reports(self) -> dict[int, EventKind]:
        structure = self._target.network.structure
        corrections = structure.corrections
        kinds: dict[int, EventKind] = dict.fromkeys(self.reports, "report")
        keys_by_kind: dict[EventKind, list[int]] = {
            "copy": self._list_copy_keys(),
            "rebuttal": structure.rebuttals.reports.tolist(),
            "correction": [
                *corrections.correcting & corrections.links.keys(),
                *self._list_update_keys(),
            ],
        }
        for kind, keys in keys_by_kind.items():
            kinds.update((key % KEY_STRIDE, kind) for key in keys if key % KEY_STRIDE in kinds)
        return kinds

    def _list_update_keys(self) -> set[int]:
        """Return the keys of the reports that superseded their agent's previous statement."""
        scope, tables = self._target.network.scope, replace(self._tables, withdrawn=IndexSet())
        positions, agents = tables.lineage.producing_agents.join(scope.statement_entities)
        histories, _ = factorize(scope.statement_instances[positions], agents)
        order = np.lexsort((tables.times.stated[scope.statement_entities[positions]], histories))
        rows = scope.statement_rows.values[positions[order]]
        pairs = np.column_stack((rows[:-1], rows[1:]))[np.diff(histories[order]) == 0]
        # Revisions label their own corrections, and each pair would search its whole history.
        revision = tables.relations.revision
        tables = replace(tables, relations=replace(tables.relations, revision=EMPTY_RELATION))
        labels = label_connected_components(revision.subjects, revision.objects, len(tables.nodes))
        earlier, later = scope.statements.entities[pairs].T
        replaced = self._target.network.structure.corrections.replaced
        is_replaced = np.isin(later, np.fromiter(replaced, np.int64) % KEY_STRIDE)
        pairs = pairs[(labels[earlier] != labels[later]) | ~is_replaced]
        pair_rows = Csr(2 * np.arange(len(pairs) + 1), np.sort(pairs).ravel())
        scope = Scope(
            scope.claims, scope.statements, scope.components.repeat(len(pairs)), pair_rows
        )
        return find_succession(tables, scope).latest

    def _list_copy_keys(self) -> list[int]:
        """Return the keys of the redundant reports that agree with a report among their inputs."""
        network = self._target.network
        scope, groups, graph = network.scope, network.groups, self._tables.lineage.graph
        get_modes = cache(lambda index: find_modes(scope.statements.distributions[index]))
        indices = scope.statements.distribution_indices[scope.statement_rows.values].tolist()
        modes = dict(zip(scope.statement_keys.tolist(), map(get_modes, indices), strict=True))
        return [
            key
            for key in groups.member_keys[
                network.redundancy.is_redundant[groups.members.groups]
            ].tolist()
            if key in modes
            and any(
                modes.get(key - key % KEY_STRIDE + source) == modes[key]
                for source in graph.get_inputs(key % KEY_STRIDE)
            )
        ]

    def _read_statements(self) -> dict[int, tuple[int, float]]:
        """Return the claim and the probability that each report states, preferably the target's."""
        target, find_claim = self._target, cache(find_stated_claim)
        return {
            report: find_claim(variable, statement.distribution)
            for variable in (*reversed(target.claim_variables), target.claim_variable)
            for report, statement in self._tables.statements.get_statements(variable.index).items()
        }
