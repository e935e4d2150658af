"""The ratings that apply to each entity, from itself, its producers, classes and defaults."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import fsum
from typing import Any

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import EMPTY_SET, IndexSet
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.provenance.combining import read_combining_rules
from prov_belief.provenance.grades import read_grade_scale
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.inheritance import InheritedProperty, LookupPath
from prov_belief.provenance.labels import ConfusionTable, LabelReader
from prov_belief.provenance.relations import ProvRelations
from prov_belief.provenance.values import CombiningRule
from prov_belief.vocabulary import SubjectType, ValueType, pb, prov, rdf, select_properties

CHANNEL_RATINGS = ("sensitivity", "specificity")
"""The ratings that ``pb:accuracy`` fills in."""

_NUMBER_TYPES = ValueType.PROBABILITY, ValueType.NUMBER, ValueType.POSITIVE_NUMBER
NUMERIC_RATINGS = tuple(
    name for name in select_properties(SubjectType.RATED, *_NUMBER_TYPES) if name != "accuracy"
)
_FLAG_RATINGS = select_properties(SubjectType.RATED, ValueType.BOOLEAN)
_MAX_VARIANTS = 24


class Role(IntEnum):
    """What an entity is in a network. It decides the lookup order and the defaults."""

    SOURCE = 0
    PROCESS = 1
    ALIAS = 2
    """An entity without provenance that stands for others. It takes no defaults."""


@dataclass(frozen=True, slots=True, eq=False)
class Rating:
    """The user's ratings for one entity in one role.

    Attributes:
        origins: For each property that applies, the equally near nodes that state it.
        means: For each numeric property that applies, the mean of its values.
        flags: The Boolean properties that are true on all their origins.
        first_hand: The probability ``pb:firstHand``, or None if none applies.
        confusion_tables: The tables over labels, if no accuracy is nearer. Their mean applies.
        is_rated: Whether a numeric rating or a table applies that is no default.
        is_invalid: Whether the lookup met an invalid annotation.
    """

    role: Role
    origins: Mapping[str, tuple[int, ...]]
    means: Mapping[str, float]
    flags: frozenset[str]
    first_hand: float | None
    rule: CombiningRule | None
    confusion_tables: tuple[ConfusionTable, ...]
    is_rated: bool
    is_invalid: bool

    @property
    def is_independent(self) -> bool:
        return "independent" in self.flags

    @property
    def has_zero_trust(self) -> bool:
        return self.means.get("trust") == 0

    @property
    def has_expert_table(self) -> bool:
        return bool(self.rule and self.rule.rows)


@dataclass(frozen=True, slots=True)
class RatingColumn:
    """The ratings of n entities: entity ``i`` has ``distinct[indices[i]]``."""

    distinct: Sequence[Rating]
    indices: IntArray

    def mark_rows(self, predicate: Callable[[Rating], object]) -> BoolArray:
        """Return whether each entity's rating satisfies ``predicate``, shape (n,)."""
        return np.array([bool(predicate(r)) for r in self.distinct], np.bool_)[self.indices]


class Ratings:
    """All ratings in the data.

    Args:
        extra_values: Values by property and node, which count as if the data stated them.

    Attributes:
        properties: Each rating property. ``"combine"`` covers every form of combining rule.
        accuracies: The ``pb:accuracy`` that each node states.
        rated_nodes: The nodes that state any of them.
        default_classes: The class that holds the defaults of each role that has any.
        built_in_overrides: Values that replace the built-in accuracy, by default class.
    """

    def __init__(
        self,
        graph: GraphIndex,
        relations: ProvRelations,
        extra_values: Mapping[str, Mapping[int, Any]] | None = None,
    ) -> None:
        self._graph, self._relations = graph, relations
        self.built_in_overrides: Mapping[int, float] = {}

        def read(name: str, reader: Callable[[str], Mapping[int, Any]]) -> dict[int, Any]:
            stated = {**reader(name), **(extra_values or {}).get(name, {})}
            return read_grade_scale(graph, name) | stated

        accuracy = self.accuracies = read("accuracy", graph.read_values)
        values = {name: read(name, graph.read_values) for name in NUMERIC_RATINGS}
        self._accuracy_nodes = accuracy.keys() - set().union(
            *map(values.__getitem__, CHANNEL_RATINGS)
        )
        values |= {name: accuracy | values[name] for name in CHANNEL_RATINGS}
        # On a quantity, an accuracy that is nearer than an outlier rate wins.
        self._outlier_nodes = set(rates := values["outlierRate"])
        values["outlierRate"] = rates and values["sensitivity"] | values["specificity"] | rates
        values["combine"] = read("combine", lambda _: read_combining_rules(graph))
        values |= {name: read(name, graph.read_values) for name in (*_FLAG_RATINGS, "firstHand")}
        # An accuracy that is nearer than a confusion table wins, so both are looked up together.
        tables = read("confusion", LabelReader(graph).read_confusion_tables)
        values["confusion"] = tables and values["sensitivity"] | values["specificity"] | tables
        self.properties: dict[str, InheritedProperty[Any]] = {
            name: InheritedProperty(by_node, graph, relations.delegation)
            for name, by_node in values.items()
        }
        self._stated = {name: p for name, p in self.properties.items() if p.values}
        self.rated_nodes = IndexSet.from_iterable(
            n for p in self._stated.values() for n in p.values
        )
        self.default_classes = {
            Role.SOURCE: graph.nodes.intern_term(pb("Source")),
            Role.PROCESS: graph.nodes.intern_term(pb("Process")),
        }
        self._implicit_classes = [
            graph.nodes.find_node(prov(name)) for name in ("Entity", "Activity", "Plan", "Agent")
        ]
        self._ratings: dict[tuple[int, int], Rating] = {}
        self._reported_conflicts: set[tuple[int, ...]] = set()
        self._variant_keys: list[tuple[str, int]] = []
        self._variants: dict[tuple[float, ...], Ratings] = {}

    def with_values(self, values: Mapping[str, Mapping[int, float]]) -> Ratings:
        """Return the data's ratings with ``values``, by property and node, stated too.

        Analyses try the same values of one parameter on many claims. So the results for the last
        parameters are cached, and share ``_profiles``, which does not depend on the values.
        """
        keys = [(name, node) for name, by_node in values.items() for node in by_node]
        if keys != self._variant_keys:
            self._variant_keys, self._variants = keys, {}
        numbers = tuple(values[name][node] for name, node in keys)
        if (variant := self._variants.pop(numbers, None)) is None:
            variant = Ratings(self._graph, self._relations, values)
            if oldest := next(iter(self._variants), None):
                variant._profiles = self._variants[oldest]._profiles
                if len(self._variants) >= _MAX_VARIANTS:
                    del self._variants[oldest]
        self._variants[numbers] = variant
        return variant

    def has_property(self, name: str) -> bool:
        """Return whether any node states the rating ``name``."""
        return name in self._stated

    def get_rating(self, entity: int, role: Role) -> Rating:
        key = int(self._profiles[entity]), int(role)
        if key not in self._ratings:
            self._ratings[key] = self._build_rating(self._build_path(entity, role), role)
        return self._ratings[key]

    def get_column(self, entities: IntArray, roles: IntArray | Role) -> RatingColumn:
        """Return the rating of each of ``entities`` in its role, or in one role for all."""
        profiles, roles = self._profiles[entities], np.broadcast_to(roles, len(entities))
        indices, first_rows = factorize(profiles, roles)
        pairs = zip(entities[first_rows].tolist(), roles[first_rows].tolist(), strict=True)
        return RatingColumn([self.get_rating(e, Role(role)) for e, role in pairs], indices)

    def mark_independent(self, entities: IntArray, role: Role) -> BoolArray:
        """Return whether each of ``entities`` has ``pb:independent true`` in ``role``."""
        if not self.has_property("independent"):
            return np.zeros(len(entities), np.bool_)
        return self.get_column(entities, role).mark_rows(lambda rating: rating.is_independent)

    def build_claim_rating(self, claim: int) -> Rating:
        """Return the rating that gives the table of the caused ``claim``."""
        return self._build_rating(LookupPath([((claim,), None)]), Role.ALIAS)

    def get_value(self, name: str, node: int) -> Any:
        """Return the value that ``node`` itself gives to the rating ``name``, or None."""
        return self.properties[name].values.get(node)

    def get_stated_name(self, name: str, node: int) -> str:
        """Return ``"accuracy"`` if that alone gives ``node`` the rating ``name``, else ``name``."""
        return "accuracy" if name in CHANNEL_RATINGS and node in self._accuracy_nodes else name

    def find_first_hand_entities(self) -> tuple[IndexSet, IndexSet]:
        """Return the entities whose ``pb:firstHand`` is 1, and those where it is between 0 and 1.

        An invalid value counts as 1, so that the entity's aliases lose their results with it.
        """
        if not self.has_property("firstHand"):
            return EMPTY_SET, EMPTY_SET
        stated, entities = self.properties["firstHand"], self._relations.entities.array
        profiles, first_rows = factorize(self._profiles[entities])
        paths = (self._build_path(e, Role.PROCESS) for e in entities[first_rows].tolist())
        probabilities = np.array(
            [
                _average_first_hand([stated.values[node] for node in origins]) or 0.0
                for origins in map(stated.find_origins, paths)
            ]
        )[profiles]
        is_partial = (probabilities > 0) & (probabilities < 1)
        return IndexSet(entities[probabilities == 1]), IndexSet(entities[is_partial])

    @cached_property
    def dependent_principals(self) -> list[int]:
        """The principals whose ``pb:independent`` is false or invalid."""
        return [p for p, flags in self._principal_flags.items() if not all(flags)]

    @cached_property
    def _principal_flags(self) -> dict[int, list[bool | None]]:
        independent = self.properties["independent"]
        return {
            principal: [independent.values[n] for n in independent.find_own_origins(principal)]
            for principal in self._relations.delegation.inverse.edges
        }

    @cached_property
    def _invalid_principals(self) -> set[int]:
        """The principals whose ``pb:independent`` is invalid, and all their delegates."""
        invalid = (p for p, flags in self._principal_flags.items() if None in flags)
        return find_reachable(invalid, self._relations.delegation.inverse.edges)

    @cached_property
    def _rated_hashes(self) -> Relation:
        if not (hashes := self._relations.content_hashes):
            return hashes
        with_numbers = (node for name in NUMERIC_RATINGS for node in self.properties[name].values)
        return hashes.select_objects(IndexSet.from_iterable(with_numbers))

    @cached_property
    def _profiles(self) -> IntArray:
        """For each node, a number that is equal for entities whose lookups must agree."""
        relations, node_count = self._relations, len(self._graph.nodes)
        if not self._stated:
            return np.broadcast_to(np.int64(0), node_count)
        profiles: IntArray = np.zeros(node_count, np.int32)
        keys = self._build_node_keys(node_count)
        entities, activities = relations.entities.array, relations.direct_generation
        levels = [
            (entities, entities),
            *(
                (r.subjects, r.objects)
                for r in (self._rated_hashes, relations.attribution, activities)
            ),
        ]
        for relation in (relations.plans, relations.association):
            indices, nodes = relation.join(activities.objects)
            levels.append((activities.subjects[indices], nodes))
        relevant = EMPTY_RELATION
        for level, (subjects, nodes) in enumerate(levels):
            if len(nodes) and (is_relevant := (codes := keys[nodes]) >= 0).any():
                codes = codes[is_relevant] * len(levels) + level
                relevant |= Relation.from_columns(subjects[is_relevant], codes)
        if relevant:
            rated_entities, rows = relevant.group_objects()
            profiles[rated_entities] = rows.factorize_rows()[0] + 1
        return profiles

    def _build_node_keys(self, node_count: int) -> IntArray:
        """Return a key that is equal for nodes that answer every lookup alike, or ``MISSING``."""
        has_implicit_rating = any(node in self.rated_nodes for node in self._implicit_classes)
        keys = np.full(node_count, node_count if has_implicit_rating else MISSING)
        classes = IndexSet.from_iterable(c for p in self._stated.values() for c in p.classes)
        if types := self._graph.get_relation(rdf("type")).select_objects(classes):
            typed_nodes, rows = types.group_objects()
            keys[typed_nodes] = node_count + 1 + rows.factorize_rows()[0]
        for nodes in (self.rated_nodes.array, self._relations.delegation.subjects):
            keys[nodes] = nodes
        return keys

    def _build_path(self, entity: int, role: Role) -> LookupPath:
        relations = self._relations
        entity_class, activity_class, plan_class, agent_class = self._implicit_classes
        activities = relations.direct_generation.get_objects(entity)
        authors = relations.attribution.get_objects(entity)
        agents = {node for a in activities for node in relations.association.get_objects(a)}
        plans = {node for a in activities for node in relations.plans.get_objects(a)}
        by_author = [(authors, agent_class)]
        by_activity = [(activities, activity_class), (plans, plan_class)]
        principals = relations.delegation.edges
        return LookupPath(
            levels=[
                ((entity,), entity_class),
                (self._rated_hashes.get_objects(entity), entity_class),
                *(
                    (*by_author, *by_activity)
                    if role is Role.SOURCE
                    else (*by_activity, *by_author)
                ),
                (agents, agent_class),
            ],
            principals={p for agent in (*authors, *agents) for p in principals.get(agent, ())},
            default=self.default_classes.get(role),
        )

    def _build_rating(self, path: LookupPath, role: Role) -> Rating:
        origins = {
            name: nodes for name, p in self._stated.items() if (nodes := p.find_origins(path))
        }
        if role is Role.SOURCE:
            origins.pop("combine", None)
        if not self._outlier_nodes.issuperset(origins.get("outlierRate", ())):
            del origins["outlierRate"]
        values = {
            name: [self._stated[name].values[node] for node in nodes]
            for name, nodes in origins.items()
        }
        if any(isinstance(value, float) for value in values.get("confusion", ())):
            del origins["confusion"], values["confusion"]
        rules = set(values.get("combine", ()))
        if len(rules) > 1 and None not in rules:
            self._report_rule_conflict(origins["combine"])
        # Where equally near nodes disagree, false is the safe reading.
        flags = frozenset(name for name in _FLAG_RATINGS if name in values and all(values[name]))
        has_invalid_principal = (
            role is Role.SOURCE
            and "independent" not in flags
            and not self._invalid_principals.isdisjoint(path.principals)
        )
        return Rating(
            role,
            origins,
            means={
                name: fsum(valid) / len(valid)
                for name in NUMERIC_RATINGS
                if (valid := [value for value in values.get(name, ()) if value is not None])
            },
            flags=flags,
            first_hand=_average_first_hand(values.get("firstHand", ())),
            rule=next(iter(rules)) if len(rules) == 1 else None,
            confusion_tables=tuple(filter(None, values.get("confusion", ()))),
            is_rated=any(
                origins[name] != (path.default,)
                for name in (*NUMERIC_RATINGS, "confusion")
                if name in origins
            ),
            is_invalid=len(rules) > 1
            or has_invalid_principal
            or any(None in stated for stated in values.values()),
        )

    def _report_rule_conflict(self, nodes: tuple[int, ...]) -> None:
        if nodes not in self._reported_conflicts:
            self._reported_conflicts.add(nodes)
            first, *others = nodes
            rule_name = self.get_value("combine", first).name
            name = rule_name if rule_name in ("atLeast", "row") else "combine"
            text = (
                "is as near as another combining rule, on "
                f"{self._graph.nodes.format_nodes(others)}; "
                "give the step itself the one that applies"
            )
            self._graph.report_error("two-values", first, name, text, others)


def _average_first_hand(values: Sequence[bool | float | None]) -> float | None:
    """Return the mean of equally near ``values``; 0 if one is false, and None if there are none."""
    if any(value is False for value in values):
        return 0.0
    return fsum(1 if v is None else v for v in values) / len(values) if values else None
