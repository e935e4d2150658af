"""Cohorts: the entities that have the same producers and the same stated ratings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, group_by_label
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import SEVERAL_LABELS, propagate_labels
from prov_belief.learning.user_classes import read_user_classes
from prov_belief.network.passes.anonymity import find_anonymous_entities
from prov_belief.provenance import ProvenanceTables, Rating, Role
from prov_belief.provenance.ratings import CHANNEL_RATINGS
from prov_belief.terms import is_iri

LEARNED_RATINGS = frozenset((*CHANNEL_RATINGS, "confusion"))


@dataclass(frozen=True)
class Cohort:
    """Entities that share a learned rating.

    Attributes:
        producers: The nodes that the rating describes. With none, the entities take their class's.
        fixed_origins: The origins of each stated rating that must keep applying.
        free_names: The ratings that may be learned.
        classes: The user's classes of the producers, or else of the entities and their activities.
    """

    rating: Rating
    entities: IntArray
    producers: tuple[int, ...]
    fixed_origins: Mapping[str, tuple[int, ...]]
    free_names: frozenset[str]
    classes: frozenset[int]


def find_cohorts(tables: ProvenanceTables, excluded: Collection[int]) -> list[Cohort]:
    """Return the cohorts of the reports and their ancestors, less the ``excluded`` entities."""
    return list(_CohortFinder(tables, excluded).iter_cohorts())


class _CohortFinder:
    """Its columns have one row for each of ``_entities``."""

    def __init__(self, tables: ProvenanceTables, excluded: Collection[int]) -> None:
        self._tables, self._user_classes = tables, read_user_classes(tables.graph)
        lineage, relations = tables.lineage, tables.relations
        self._ancestors = lineage.graph.mark_ancestors(tables.statements.reports.array).nonzero()[0]
        entities = IndexSet.from_iterable(excluded).drop_members(self._ancestors)
        self._entities = entities = lineage.aliases.drop_members(entities)
        generation = relations.direct_generation
        self._activities = self._join_rows(generation)
        self._authors = self._join_rows(relations.attribution)
        self._plans = self._join_rows(generation.compose(relations.plans))
        self._agents = self._join_rows(generation.compose(relations.association))
        self._classes = self._join_rows(self._user_classes | generation.compose(self._user_classes))

    def iter_cohorts(self) -> Iterator[Cohort]:
        """Yield the cohorts in the order of their first entity."""
        entities = self._entities
        is_source = self._tables.lineage.graph.input_set_ids[entities] == MISSING
        roles = np.where(is_source, Role.SOURCE, Role.PROCESS)
        ratings = self._tables.ratings.get_column(entities, roles)
        producers = self._authors, self._plans, self._agents
        numbers, first_rows = factorize(
            ratings.indices, *(p.factorize_rows()[0] for p in producers)
        )
        for rows in group_by_label(first_rows[numbers], np.arange(len(entities))):
            yield from self._split_rows(ratings.distinct[ratings.indices[rows[0]]], rows)

    def _split_rows(self, rating: Rating, rows: IntArray) -> Iterator[Cohort]:
        """Yield the cohorts among ``rows``, which have one rating and the same agents and plans."""
        first = int(rows[0])
        authors, plans, agents = (p.get(first) for p in (self._authors, self._plans, self._agents))
        nodes = {
            int(self._entities[first]),
            *self._activities.get(first),
            *authors,
            *plans,
            *agents,
        }
        origins = {name: rating.origins[name] for name in LEARNED_RATINGS if name in rating.origins}
        fixed = {name: stating for name, stating in origins.items() if nodes.intersection(stating)}
        free_names = _select_free_names(rating, fixed)
        if rating.role is Role.SOURCE and not authors:
            rows = rows[~self._is_anonymous_input[rows]]
        nearest = (authors or plans) if rating.role is Role.SOURCE else (plans or authors)
        producers = nearest or agents
        splits = [(producers, rows)] if producers else self._split_by_activity(rows)
        terms, unowned = self._tables.nodes.terms, [rows[:0]]
        for producers, members in splits:
            # A ratings file cannot refer to a blank node.
            if free_names and producers and all(is_iri(terms[node]) for node in producers):
                if len(members):
                    classes = frozenset(
                        c for p in producers for c in self._user_classes.get_objects(p)
                    )
                    entities = self._entities[members]
                    yield Cohort(rating, entities, tuple(producers), fixed, free_names, classes)
            else:
                unowned.append(members)
        # With no learned rating of their own, they keep that of any class that the user rated.
        fixed = origins if rating.is_rated else fixed
        for members in group_by_label(self._class_numbers, np.concatenate(unowned)):
            classes = frozenset(self._classes.get(members[0]))
            yield Cohort(rating, self._entities[members], (), fixed, free_names, classes)

    def _split_by_activity(self, rows: IntArray) -> list[tuple[Sequence[int], IntArray]]:
        """Group ``rows`` by their activities, or else singly, and return those as the producers.

        A group that bears on one claim variable has no track record, and gets no producer.
        """
        activities, variables = self._activities.take_rows(rows), self._stated_variables[rows]
        single_keys = np.where(activities.lengths, 0, np.arange(len(rows)) + 1)
        numbers, firsts = factorize(activities.factorize_rows()[0], single_keys)
        is_mixed = (variables == SEVERAL_LABELS) | (variables != variables[firsts][numbers])
        has_record = np.bincount(numbers, is_mixed)[numbers] > 0
        return [
            *(
                (activities.get(group[0]) or [int(self._entities[rows[group[0]]])], rows[group])
                for group in group_by_label(firsts[numbers], has_record.nonzero()[0])
            ),
            ((), rows[~has_record]),
        ]

    def _join_rows(self, relation: Relation) -> Csr:
        return Csr.from_sorted_pairs(*relation.join(self._entities), len(self._entities))

    @cached_property
    def _class_numbers(self) -> IntArray:
        return self._classes.factorize_rows()[0]

    @cached_property
    def _is_anonymous_input(self) -> BoolArray:
        """Whether each row may be a prompt or lookup table, which a rating would make evidence."""
        graph, statements = self._tables.lineage.graph, self._tables.statements
        set_ids = graph.input_set_ids[self._ancestors]
        input_sets = graph.input_sets.take_rows(IndexSet(set_ids[set_ids != MISSING]).array)
        combined = input_sets.values[(input_sets.lengths > 1).repeat(input_sets.lengths)]
        is_anonymous = find_anonymous_entities(self._tables).is_anonymous
        on_topic = IndexSet(statements.entities, statements.about.objects)
        is_input: BoolArray = (graph.mark_ancestors(combined) & is_anonymous)[self._entities]
        return is_input & ~on_topic.mark_members(self._entities)

    @cached_property
    def _stated_variables(self) -> IntArray:
        """The claim variable that each row or its descendants state, or ``SEVERAL_LABELS``."""
        upstream, statements = self._tables.lineage.graph.upstream, self._tables.statements
        return propagate_labels(upstream, statements.entities, statements.variables)[self._entities]


def _select_free_names(rating: Rating, fixed: Collection[str]) -> frozenset[str]:
    """Return the ratings to learn. A class's value of exactly 0 or 1 leaves nothing to learn."""
    if rating.is_invalid or "confusion" in fixed or rating.has_expert_table:
        return frozenset()
    names = [n for n in CHANNEL_RATINGS if n not in fixed and rating.means.get(n) not in (0, 1)]
    return LEARNED_RATINGS if len(names) == len(CHANNEL_RATINGS) else frozenset(names)
