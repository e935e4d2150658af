"""Rule: a first-hand entity is no new source, and no better one, than its alternates.

A *mirror* is a first-hand entity with a derived alternate. It is read as a copy of that alternate.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np

from prov_belief.graph.adjacency import extract_subgraph
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import SEVERAL_LABELS, mark_reachable, propagate_labels
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ProvenanceTables, Role

Mirrors = dict[int, list[int]]
"""From the key of each mirror to the keys of the alternates that it is a copy of."""


class MirrorIndex:
    """The alternates of one graph, as far as they do not depend on the claim.

    Attributes:
        candidates: The first-hand entities that have a derived alternate.
    """

    def __init__(self, tables: ProvenanceTables) -> None:
        self._tables, self._lineage = tables, tables.lineage
        groups, sources = self._lineage.alternate_groups, self._lineage.sources
        self._derived_members = groups.drop_subjects(sources).inverse
        candidates = groups.select_subjects(sources).select_objects(
            self._derived_members.subject_set
        )
        self.candidates = candidates.drop_subjects(self._lineage.declared_first_hand).subject_set

    def find_mirrors(self, scope: Scope) -> Mirrors:
        mirrors: Mirrors = {}
        if not self.candidates:
            return mirrors
        is_affected = self._candidate_descendants[scope.statement_entities]
        offsets, row_offsets = scope.instance_offsets, scope.statement_rows.offsets
        for scenario in sort_unique(scope.statement_rows.row_indices[is_affected]).tolist():
            rows = slice(row_offsets[scenario], row_offsets[scenario + 1])
            report_keys = set(scope.statement_keys[rows].tolist())
            entities = self._lineage.graph.find_ancestors(scope.statement_entities[rows].tolist())
            entities |= self.find_external_alternates(entities)
            for mirror, originals in self._iter_originals(entities):
                for instance in range(offsets[scenario], offsets[scenario + 1]):
                    base = instance * KEY_STRIDE
                    if keys := self._choose_originals(mirror, originals, base, report_keys):
                        mirrors[base + mirror] = keys
        return mirrors

    def find_decisive_reports(self, scope: Scope) -> set[int]:
        """Return the reports in ``scope`` without whose statements other mirrors may differ."""
        graph, reports = self._lineage.graph, scope.statement_entities
        if not (self.candidates and self._candidate_descendants[reports].any()):
            return set()
        ancestors = graph.find_ancestors(reports.tolist())
        external = self.find_external_alternates(ancestors)
        mirrors = IndexSet.from_iterable(self._candidate_set & (ancestors | external))
        groups = self._lineage.alternate_groups.select_subjects(mirrors)
        members = self._lineage.alternate_groups.select_objects(IndexSet(groups.objects)).subjects
        # A mirror that nothing reads affects no other, while another one of its group remains.
        leaves = groups.filter_pairs(
            ~graph.is_input[groups.subjects] & (graph.input_set_ids[groups.subjects] == MISSING)
        )
        leaves = leaves.filter_pairs(np.bincount(leaves.objects)[leaves.objects] > 1)
        involved = external.union(members.tolist()).difference(leaves.subjects.tolist())
        labels = propagate_labels(graph.upstream, reports, reports)[list(involved)]
        return involved.union(labels[labels >= 0].tolist())

    def find_external_alternates(self, ancestors: Collection[int]) -> set[int]:
        """Return the derived alternates outside a network that belong in it, with their ancestors.

        Those are the ones whose lineage is rated, or meets ``ancestors`` or another one's lineage.
        Without them a mirror would escape the rating, or count a source twice.
        """
        graph, group_by_entity = self._lineage.graph, self._group_by_entity
        mirrors_by_group: dict[int, list[int]] = {}
        for entity in self._candidate_set.intersection(ancestors):
            mirrors_by_group.setdefault(group_by_entity[entity], []).append(entity)
        alternates = [
            alternate
            for group, mirrors in mirrors_by_group.items()
            if (outside := [e for e in self._derived_members.edges[group] if e not in ancestors])
            for alternate in graph.drop_descendants(outside, mirrors)
        ]
        if not alternates:
            return set()
        vertices, subgraph = extract_subgraph(alternates, graph.upstream)
        groups = np.array([group_by_entity[alternate] for alternate in alternates])
        is_informative = (
            propagate_labels(subgraph, np.arange(len(groups)), groups) == SEVERAL_LABELS
        )
        is_informative |= self._rated_entities.mark_members(np.array(vertices))
        is_informative |= [vertex in ancestors for vertex in vertices]
        is_needed = mark_reachable(subgraph.transpose(), is_informative.nonzero()[0])
        return graph.find_ancestors(np.array(alternates)[is_needed[: len(groups)]].tolist())

    def find_rated_alternates(self, sources: IntArray) -> tuple[IntArray, IntArray]:
        """Return the alternate groups whose ratings bear on first-hand ``sources``.

        Returns:
            An index into ``sources``, and that source's group, whose members are ``rated_members``.
        """
        indices, groups = self._lineage.alternate_groups.join(sources)
        is_kept = self.rated_members.subject_set.mark_members(groups)
        is_kept &= ~self._lineage.declared_first_hand.mark_members(sources[indices])
        is_kept &= ~self._tables.ratings.mark_independent(sources[indices], Role.SOURCE)
        return indices[is_kept], groups[is_kept]

    @cached_property
    def rated_members(self) -> Relation:
        """From an alternate group to its rated members that add no lineage of their own."""
        lineage, groups = self._lineage, self._lineage.alternate_groups
        if not (rated := groups and groups.select_subjects(self._rated_entities)):
            return rated
        is_kept = lineage.sources.mark_members(rated.subjects)
        sccs = lineage.condensation
        for index in (~is_kept & lineage.aliases.mark_members(rated.subjects)).nonzero()[0]:
            inputs = sccs.input_sets.get(
                sccs.input_set_ids[sccs.scc_indices[rated.subjects[index]]]
            )
            is_kept[index] = self._group_by_entity.get(inputs[0], MISSING) == rated.objects[index]
        is_kept &= ~self._tables.ratings.mark_independent(rated.subjects, Role.SOURCE)
        return rated.filter_pairs(is_kept).inverse

    def _iter_originals(self, entities: Collection[int]) -> Iterator[tuple[int, list[int]]]:
        """Yield each candidate in ``entities``, with the derived alternates it did not feed."""
        derived_by_group: dict[int, list[int]] = {}
        for mirror in sorted(self._candidate_set.intersection(entities)):
            group = self._group_by_entity[mirror]
            if group not in derived_by_group:
                members = self._derived_members.edges[group]
                derived_by_group[group] = [entity for entity in members if entity in entities]
            if derived := derived_by_group[group]:
                yield mirror, self._lineage.graph.drop_descendants(derived, (mirror,))

    def _choose_originals(
        self, mirror: int, originals: list[int], base: int, report_keys: Collection[int]
    ) -> list[int]:
        """Prefer the alternates that state the claim, if the mirror does.

        An alternate is the same content whether or not it has a statement, so the others count too.
        """
        if base + mirror in report_keys:
            aliases = self._lineage.aliases
            if keys := [
                base + e for e in originals if base + e in report_keys and e not in aliases
            ]:
                return keys
        is_independent = self._tables.ratings.get_rating(mirror, Role.SOURCE).is_independent
        return [] if is_independent else [base + entity for entity in originals]

    @cached_property
    def _rated_entities(self) -> IndexSet:
        """Without a producer, a class rating does not count, because a content hash has one too."""
        ratings, entities = self._tables.ratings, self._lineage.entities.array
        eligible = IndexSet(ratings.rated_nodes.array, self._lineage.producers.subjects)
        entities = eligible.select_members(entities)
        column = ratings.get_column(entities, Role.SOURCE)
        return IndexSet(entities[column.mark_rows(lambda r: r.is_rated or r.is_invalid)])

    @cached_property
    def _group_by_entity(self) -> dict[int, int]:
        return dict(iter(self._lineage.alternate_groups))

    @cached_property
    def _candidate_set(self) -> set[int]:
        return set(self.candidates)

    @cached_property
    def _candidate_descendants(self) -> np.ndarray:
        return self._lineage.graph.mark_descendants(self.candidates.array)


def report_mirrors(mirrors: Mirrors, diagnostics: Diagnostics) -> None:
    if mirrors:
        originals = np.fromiter((key for keys in mirrors.values() for key in keys), np.int64)
        diagnostics.add_subjects(NoteKind.MIRROR, *np.divmod(np.array(list(mirrors)), KEY_STRIDE))
        diagnostics.add_objects(NoteKind.MIRROR, *np.divmod(originals, KEY_STRIDE))
