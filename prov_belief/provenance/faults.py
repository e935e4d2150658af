"""What the integrity model reads: components with their fault priors, lineages, and checks."""

from dataclasses import replace
from functools import cached_property
from math import fsum, nan
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.index_set import EMPTY_SET, IndexSet
from prov_belief.graph.keys import MISSING, NO_INDICES, build_index_map, factorize
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.inheritance import InheritedProperty, LookupPath
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import Role
from prov_belief.provenance.relations import ProvRelations
from prov_belief.provenance.run_rates import (
    find_per_run_nodes,
    find_rate_providers,
    move_rates_to_runs,
)
from prov_belief.provenance.tables import ProvenanceTables
from prov_belief.vocabulary import INPUT_PROPERTIES, SubjectType, pb, prov, rdf

BUILTIN_FAULT_RATE = 0.001
BUILTIN_DETECTABILITY = 0.5
BUILTIN_CHECK_SENSITIVITY = 0.5

_FAULT_PROPERTIES = [
    name
    for name, spec in INPUT_PROPERTIES.items()
    if spec.subject_type
    in (SubjectType.COMPONENT_OR_CLASS, SubjectType.COMPONENT, SubjectType.CHECK)
]
_IMPLICIT_CLASSES = tuple(map(prov, ("Plan", "Entity", "Activity", "Agent")))


class CheckColumns(NamedTuple):
    """One row for each check that is not invalidated, and entity that it tested.

    An invalid value is NaN.

    Attributes:
        checks: The node of the check.
        entities: The node of the entity, ascending.
        outcomes: 1 if it passed, 0 if it failed.
    """

    checks: IntArray
    entities: IntArray
    outcomes: FloatArray
    sensitivities: FloatArray
    specificities: FloatArray


class FaultTables:
    """The n components of ``tables``. Validation errors are added to its notes, and read as NaN.

    Attributes:
        lineage: The lineage in which parameters and scripts are inputs too.
        components: The ascending nodes of the entities, activities, plans and agents, shape (n,).
        component_indices: For each node, its index in ``components`` or ``MISSING``.
        direct_components: From an entity to itself, its content hashes, its authors, and its
            generating activities with their plans and agents.
        roles: The ``Role`` whose defaults each component takes; ``Role.ALIAS`` for none.
        builtin_priors: P(faulty) with no ratings and no failed run, shape (n,).
        rate_providers: From a run to the plans or agents whose ``pb:perRun`` rate it takes.
        is_failed: Whether each is a run that failed, shape (n,).
        priors: P(faulty), shape (n,).
    """

    def __init__(self, tables: ProvenanceTables) -> None:
        self._tables = tables
        graph, relations, ratings = tables.graph, tables.relations, tables.ratings
        self.lineage = _build_full_lineage(tables)
        entities, generation = relations.entities.array, relations.direct_generation
        self.direct_components = _read_direct_components(tables)
        self.components = find_components(relations).array
        self.component_indices = build_index_map(self.components, len(graph.nodes))

        is_derived = self.lineage.graph.input_set_ids[entities] != MISSING
        entity_roles = np.where(is_derived, Role.PROCESS, Role.SOURCE)
        entity_roles[relations.non_evidence.mark_members(entities) & ~is_derived] = Role.ALIAS
        self.roles = np.full(len(self.components), Role.ALIAS)
        self.roles[self.component_indices[entities]] = entity_roles
        self.roles[self.component_indices[generation.subjects]] = Role.ALIAS
        self.roles[self.component_indices[self.lineage.aliases.array]] = Role.ALIAS
        self.roles[self.component_indices[relations.activities.array]] = Role.PROCESS
        self.builtin_priors = np.where(self.roles == Role.ALIAS, 0, BUILTIN_FAULT_RATE)

        rates = {n: None if a is None else 1 - a for n, a in ratings.accuracies.items()}
        rates |= graph.read_values("faultRate")
        self.fault_rate_property = InheritedProperty(rates, graph, relations.delegation)
        self.fault_rates = self._look_up(self.fault_rate_property, self.builtin_priors)
        self.rate_providers = EMPTY_RELATION
        if flags := graph.read_values("perRun"):
            providers = find_per_run_nodes(relations, self.fault_rate_property, flags)
            runs = find_rate_providers(relations, providers)
            runs = runs.select_subjects(IndexSet(self.components[self.roles != Role.ALIAS]))
            self.rate_providers = runs.drop_subjects(IndexSet.from_iterable(rates))
            self.fault_rates = move_rates_to_runs(
                self.fault_rates, self.component_indices, providers, self.rate_providers
            )
        self.trusts = self._look_up(ratings.properties["trust"], np.ones(len(self.components)))
        self.priors = 1 - self.trusts + self.trusts * self.fault_rates
        self.is_failed: BoolArray = np.zeros(len(self.components), np.bool_)
        for node, is_failed in graph.read_values("failed").items():
            if (index := self.component_indices[node]) != MISSING and is_failed is not False:
                self.priors[index], self.is_failed[index] = (1, True) if is_failed else (nan, False)
        self.detectabilities = np.full(len(self.components), BUILTIN_DETECTABILITY)
        if stated := graph.read_values("detectability"):
            inherited = InheritedProperty(stated, graph, relations.delegation)
            self.detectabilities = self._look_up(inherited, self.detectabilities)
        self.checks = self._read_checks()

    def build_lookup_path(self, index: int) -> LookupPath:
        """Return where the ratings of the component ``index`` are looked up."""
        node, kinds = int(self.components[index]), int(self._kinds[index])
        classes = [c for bit, c in enumerate(self._implicit_classes) if kinds >> bit & 1]
        return LookupPath(
            [((node,), implicit_class) for implicit_class in classes],
            default=self._tables.ratings.default_classes.get(Role(self.roles[index])),
        )

    @cached_property
    def _implicit_classes(self) -> list[int | None]:
        return list(map(self._tables.nodes.find_node, _IMPLICIT_CLASSES))

    @cached_property
    def _kinds(self) -> IntArray:
        """For each component, one bit for each of the implicit classes that it has."""
        relations = self._tables.relations
        plans = IndexSet(relations.plans.objects)
        node_sets = (plans, relations.entities, relations.activities, relations.agents)
        kinds = np.zeros(len(self.components), np.int64)
        for bit, nodes in enumerate(node_sets):
            kinds[nodes.mark_members(self.components)] += 1 << bit
        return kinds

    def _look_up(self, rating: InheritedProperty[float], builtin: FloatArray) -> FloatArray:
        """Return each component's ``rating``: its own, a class's, a default, or ``builtin``."""
        if not rating.values:
            return builtin
        nodes = np.fromiter(rating.values, np.int64, len(rating.values))
        indices = self.component_indices[nodes]
        is_component = indices != MISSING
        values = builtin.copy()
        values[indices[is_component]] = np.array(list(rating.values.values()), np.float64)[
            is_component
        ]
        types = self._tables.graph.get_relation(rdf("type"))
        types = types.select_objects(IndexSet.from_iterable(rating.classes))
        if types or not is_component.all():
            # Components with the same rated classes, kinds and role inherit the same value.
            type_keys = np.zeros(len(self.component_indices), np.int64)
            typed_nodes, rows = types.group_objects()
            type_keys[typed_nodes] = rows.factorize_rows()[0] + 1
            inheriting = (~IndexSet(nodes).mark_members(self.components)).nonzero()[0]
            profiles, first_rows = factorize(
                type_keys[self.components[inheriting]],
                self._kinds[inheriting],
                self.roles[inheriting],
            )
            inherited = [
                _average(rating, rating.find_origins(self.build_lookup_path(index)), builtin[index])
                for index in inheriting[first_rows].tolist()
            ]
            values[inheriting] = np.array(inherited, np.float64)[profiles]
        return values

    def _read_checks(self) -> CheckColumns:
        graph, ratings = self._tables.graph, self._tables.ratings
        stated, outcomes = graph.get_relation(pb("checks")), graph.read_values("passed")
        if not (stated or outcomes):
            return CheckColumns(NO_INDICES, NO_INDICES, *np.empty((3, 0)))
        check_nodes = set(stated.subjects.tolist())
        for node in sorted(check_nodes - outcomes.keys() - graph.typo_nodes):
            text = "needs pb:passed true or false; leave out a check that did not run"
            graph.report_error("incomplete-check", node, "checks", text)
        for node in sorted(outcomes.keys() - check_nodes - graph.typo_nodes):
            text = "needs pb:checks with the entity that was tested"
            graph.report_error("incomplete-check", node, "passed", text)
        for node, target in stated.drop_objects(self._tables.relations.entities):
            text = f"must be an entity, got the activity or agent {graph.format_value(target)}"
            graph.report_error("invalid-value", node, "checks", text, (target,))
        current = stated.drop_subjects(self._tables.relations.invalidated)
        by_entity = current.select_objects(self._tables.relations.entities).inverse
        checks = by_entity.objects.tolist()

        def read_rating(name: str, builtin: float) -> FloatArray:
            rating = ratings.properties[name]
            if not rating.values:
                return np.full(len(checks), builtin)
            return np.array([_average(rating, rating.find_own_origins(c), builtin) for c in checks])

        return CheckColumns(
            by_entity.objects,
            by_entity.subjects,
            np.array(list(map(outcomes.get, checks)), np.float64),
            read_rating("sensitivity", BUILTIN_CHECK_SENSITIVITY),
            read_rating("specificity", 1.0),
        )


def find_components(relations: ProvRelations) -> IndexSet:
    """Return the entities, activities, plans and agents."""
    typed = (relations.entities, relations.activities, relations.agents)
    return IndexSet(*(nodes.array for nodes in typed), relations.plans.objects)


def _average(rating: InheritedProperty[float], origins: tuple[int, ...], builtin: float) -> float:
    """Return the mean of ``rating`` on the ``origins``, or ``builtin`` if there are none."""
    values = [nan if (value := rating.values[node]) is None else value for node in origins]
    return fsum(values) / len(values) if values else builtin


def has_fault_annotations(graph: GraphIndex) -> bool:
    """Return whether ``graph`` has a property that only ``FaultTables`` reads and validates."""
    return any(graph.get_relation(pb(name)) for name in _FAULT_PROPERTIES)


def _build_full_lineage(tables: ProvenanceTables) -> Lineage:
    relations = tables.relations
    if relations.non_evidence and any(
        relation.select_objects(relations.non_evidence)
        for relation in (
            relations.usage,
            relations.derivation,
            relations.membership,
            relations.membership.inverse,
            tables.lineage.alternate_groups.inverse,
        )
    ):
        return Lineage(replace(relations, non_evidence=EMPTY_SET), tables.ratings)
    return tables.lineage


def _read_direct_components(tables: ProvenanceTables) -> Relation:
    relations = tables.relations
    entities, generation = relations.entities.array, relations.direct_generation
    indices, participants = (relations.plans | relations.association).join(generation.objects)
    stated = (relations.content_hashes | relations.attribution).select_subjects(relations.entities)
    return Relation.from_columns(
        np.concatenate(
            (entities, generation.subjects, generation.subjects[indices], stated.subjects)
        ),
        np.concatenate((entities, generation.objects, participants, stated.objects)),
    )
