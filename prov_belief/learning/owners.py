"""Which nodes get a learned rating, and towards which class's rating each is shrunk."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from prov_belief.learning.cohorts import LEARNED_RATINGS, Cohort, find_cohorts
from prov_belief.learning.first_hand import build_placeholder_rates, select_first_hand_owners
from prov_belief.learning.user_classes import select_smallest_classes
from prov_belief.network.cpts import DEFAULT_ACCURACY
from prov_belief.provenance import CombiningRule, ProvenanceTables, Role
from prov_belief.provenance.labels import ConfusionTable, Labels
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Ratings
from prov_belief.terms import is_iri
from prov_belief.vocabulary import pb

ROW_RATINGS = ("specificity", "sensitivity")
"""The diagonal of a yes/no table."""


class Pool(NamedTuple):
    """Sources or processes whose ratings have one prior.

    Attributes:
        class_node: The class whose rating is learned with theirs; None if the data states it.
        initial_diagonal: The values of ``ROW_RATINGS`` that would apply without learning.
        initial_confusion: The confusion table that would, if any.
    """

    role: Role
    class_node: int | None
    initial_diagonal: tuple[float, ...]
    initial_confusion: ConfusionTable | None


@dataclass(eq=False)
class ParameterOwner:
    """A source, process or class whose rating is learned.

    Attributes:
        nodes: The nodes that the rating describes.
        subjects: The nodes on which it is written. These are its entities if on ``nodes`` it would
            also apply to work in another role, or shadow a stated rating.
        free_names: The ratings that the data does not state.
    """

    nodes: tuple[int, ...]
    pool: Pool
    subjects: list[int]
    free_names: frozenset[str] = LEARNED_RATINGS
    is_class: bool = False


class OwnerSelection:
    """Selects the owners, so that their ratings carry over to new reports where possible.

    Args:
        labels: The labels of the confusion tables to learn.
        expert_rules: A placeholder rule for each step whose expert's table is learned.

    Attributes:
        ratings: The stated ratings, with a placeholder for each that is learned.
        by_subject: The owner whose rating is written on each node.
        first_hand: The class of each node whose ``pb:firstHand`` is learned.
    """

    def __init__(
        self, tables: ProvenanceTables, labels: Labels, expert_rules: Mapping[int, CombiningRule]
    ) -> None:
        self._tables, self._labels, self._expert_rules = tables, labels, expert_rules
        self.first_hand = select_first_hand_owners(tables)
        cohorts = find_cohorts(tables, expert_rules)
        self._excluded = {
            (Role.PROCESS, node)
            for cohort in cohorts
            if cohort.rating.role is Role.SOURCE
            for node in cohort.producers
        }
        while True:
            self.by_subject = self._select_owners([c for c in cohorts if c.free_names])
            self.ratings = self._build_placeholder_ratings()
            shadowing = {(role, node) for node in self._find_shadowing(cohorts) for role in Role}
            if shadowing <= self._excluded:
                break
            self._excluded |= shadowing

    def _select_owners(self, cohorts: Sequence[Cohort]) -> dict[int, ParameterOwner]:
        owners: dict[Hashable, ParameterOwner] = {}
        terms = self._tables.nodes.terms
        for cohort, smallest_class in zip(cohorts, self._select_classes(cohorts), strict=True):
            pool, free_names = self._build_pool(cohort, smallest_class), cohort.free_names
            if (node := pool.class_node) is not None and node not in owners:
                owners[node] = ParameterOwner((node,), pool, [node], is_class=True)
            if any((pool.role, node) in self._excluded for node in cohort.producers):
                owner = ParameterOwner(cohort.producers, pool, [], free_names)
                owner = owners.setdefault((pool.role, cohort.producers, free_names), owner)
                owner.subjects += (e for e in cohort.entities.tolist() if is_iri(terms[e]))
                continue
            for node in cohort.producers:
                owner = owners.setdefault(node, ParameterOwner((node,), pool, [node], free_names))
                owner.free_names |= free_names
        return {subject: owner for owner in owners.values() for subject in owner.subjects}

    def _select_classes(self, cohorts: Sequence[Cohort]) -> list[int | None]:
        """Return each cohort's smallest class among the unrated ones with members of one role."""
        roles = {(node, cohort.rating.role) for cohort in cohorts for node in cohort.classes}
        mixed = {node for node, count in Counter(node for node, _ in roles).items() if count > 1}
        excluded = {node for role, node in self._excluded if role is Role.SOURCE}
        unsuitable = mixed | excluded | self._user_rated_nodes
        return select_smallest_classes(
            [cohort.classes - unsuitable for cohort in cohorts],
            [1 if cohort.producers else len(cohort.entities) for cohort in cohorts],
        )

    def _build_pool(self, cohort: Cohort, class_node: int | None) -> Pool:
        rating, default = cohort.rating, self._tables.ratings.default_classes[cohort.rating.role]
        diagonal = tuple(
            DEFAULT_ACCURACY
            if name in cohort.fixed_origins and cohort.producers
            else rating.means.get(name, DEFAULT_ACCURACY)
            for name in ROW_RATINGS
        )
        confusion = next((t for t in rating.confusion_tables if t.labels == self._labels), None)
        origins = {node for name in cohort.free_names for node in rating.origins.get(name, ())}
        if origins - {default} or cohort.free_names != LEARNED_RATINGS:
            class_node = None
        elif class_node is None and default not in self._user_rated_nodes:
            class_node = default
        return Pool(rating.role, class_node, diagonal, confusion)

    def _build_placeholder_ratings(self) -> Ratings:
        placeholders: dict[str, Any] = dict.fromkeys(CHANNEL_RATINGS, DEFAULT_ACCURACY)
        if size := len(self._labels):
            placeholders["confusion"] = ConfusionTable(self._labels, ((1 / size,) * size,) * size)
        values: dict[str, Mapping[int, Any]] = {
            name: {node: value for node, o in self.by_subject.items() if name in o.free_names}
            for name, value in placeholders.items()
        }
        values["combine"] = self._expert_rules
        values["firstHand"] = build_placeholder_rates(self._tables.ratings, self.first_hand)
        return Ratings(self._tables.graph, self._tables.relations, values)

    def _find_shadowing(self, cohorts: Sequence[Cohort]) -> set[int]:
        """Return the subjects whose placeholder is nearer than a stated rating that must apply."""
        nodes: set[int] = set()
        for cohort in cohorts:
            if not cohort.fixed_origins:
                continue
            for rating in self.ratings.get_column(cohort.entities, cohort.rating.role).distinct:
                if any(
                    not set(stated) <= set(rating.origins.get(name, ()))
                    for name, stated in cohort.fixed_origins.items()
                ):
                    nodes.update(*(rating.origins.get(name, ()) for name in LEARNED_RATINGS))
        return nodes.intersection(self.by_subject)

    @cached_property
    def _user_rated_nodes(self) -> set[int]:
        relations = (self._tables.graph.get_relation(pb(n)) for n in (*LEARNED_RATINGS, "accuracy"))
        return {node for relation in relations for node in relation.subjects.tolist()}
