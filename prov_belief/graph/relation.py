"""A binary relation between integers, stored as sorted columns."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import NO_INDICES, find_keys, mark_run_starts, sort_unique

_SHIFT = 32
_OBJECT_MASK = (1 << _SHIFT) - 1


class Relation:
    """Distinct (subject, object) pairs in ascending order, whatever order they were given in.

    Attributes:
        subjects: The subject of each pair, shape (n,).
        objects: The object of each pair, shape (n,).
    """

    def __init__(self, sorted_pairs: IntArray) -> None:
        self.subjects: IntArray = sorted_pairs >> _SHIFT
        self.objects: IntArray = sorted_pairs & _OBJECT_MASK

    @classmethod
    def from_columns(cls, subjects: IntArray, objects: IntArray) -> Relation:
        return cls(sort_unique(subjects << _SHIFT | objects)) if len(subjects) else EMPTY_RELATION

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[int, int]]) -> Relation:
        flat = np.fromiter(chain.from_iterable(pairs), np.int64)
        return cls.from_columns(flat[::2], flat[1::2])

    @cached_property
    def edges(self) -> dict[int, tuple[int, ...]]:
        """The objects of each subject, for scalar code."""
        if not self:
            return {}
        subjects, rows = self.group_objects()
        offsets, objects = rows.offsets.tolist(), tuple(rows.values.tolist())
        slices = map(slice, offsets[:-1], offsets[1:], strict=True)
        return dict(zip(subjects.tolist(), map(objects.__getitem__, slices), strict=True))

    @cached_property
    def inverse(self) -> Relation:
        return self.from_columns(self.objects, self.subjects)

    @cached_property
    def subject_set(self) -> IndexSet:
        return IndexSet(self.subjects)

    def get_objects(self, subject: int) -> list[int]:
        """Return the objects of one subject, without building ``edges``."""
        if not self:
            return []
        start, stop = self.subjects.searchsorted((subject, subject + 1))
        objects: list[int] = self.objects[start:stop].tolist()
        return objects

    def group_objects(self) -> tuple[IntArray, Csr]:
        """Return the distinct subjects, and a row of objects for each."""
        starts = mark_run_starts(self.subjects).nonzero()[0]
        return self.subjects[starts], Csr(np.concatenate((starts, (len(self),))), self.objects)

    def to_csr(self, row_count: int) -> Csr:
        """Return a row of objects for each subject below ``row_count``."""
        return Csr.from_sorted_pairs(self.subjects, self.objects, row_count)

    def join(self, subjects: IntArray) -> tuple[IntArray, IntArray]:
        """Return each index into ``subjects`` once per object of that subject, and the objects."""
        if not (self and len(subjects)):
            return NO_INDICES, NO_INDICES
        offsets = self._offsets
        starts = offsets.take(subjects, mode="clip")
        lengths = offsets.take(subjects + 1, mode="clip") - starts
        indices = np.arange(len(subjects))
        if (lengths == 1).all():
            return indices, self.objects[starts]
        return indices.repeat(lengths), self.objects[concatenate_ranges(starts, lengths)]

    def compose(self, other: Relation) -> Relation:
        """Return the pairs (a, c) with (a, b) in this relation and (b, c) in ``other``."""
        indices, objects = other.join(self.objects)
        return self.from_columns(self.subjects[indices], objects)

    def mark_pairs(self, other: Relation) -> BoolArray:
        """Return, for each pair of ``other``, whether it is in this relation."""
        return find_keys(self._pairs, other._pairs) >= 0

    def filter_pairs(self, is_kept: BoolArray) -> Relation:
        return self if is_kept.all() else Relation(self._pairs[is_kept])

    def select_subjects(self, subjects: IndexSet) -> Relation:
        return self and self.filter_pairs(subjects.mark_members(self.subjects))

    def select_objects(self, objects: IndexSet) -> Relation:
        return self and self.filter_pairs(objects.mark_members(self.objects))

    def drop_subjects(self, subjects: IndexSet) -> Relation:
        is_unchanged = not (self and subjects)
        return self if is_unchanged else self.filter_pairs(~subjects.mark_members(self.subjects))

    def drop_objects(self, objects: IndexSet) -> Relation:
        is_unchanged = not (self and objects)
        return self if is_unchanged else self.filter_pairs(~objects.mark_members(self.objects))

    def drop_loops(self) -> Relation:
        """Return the pairs whose subject and object differ."""
        return self and self.filter_pairs(self.subjects != self.objects)

    def fill_missing(self, fallback: Relation) -> Relation:
        """Return these pairs, and those of ``fallback`` for the subjects that have none."""
        return self | fallback.drop_subjects(self.subject_set) if fallback else self

    @property
    def _pairs(self) -> IntArray:
        return self.subjects << _SHIFT | self.objects

    @cached_property
    def _offsets(self) -> IntArray:
        return self.to_csr(0).offsets

    def __or__(self, other: Relation) -> Relation:
        if not (self and other):
            return self or other
        return Relation(sort_unique(np.concatenate((self._pairs, other._pairs))))

    def __sub__(self, other: Relation) -> Relation:
        return self.filter_pairs(~other.mark_pairs(self)) if self and other else self

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.subjects.tolist(), self.objects.tolist(), strict=True)

    def __len__(self) -> int:
        return len(self.subjects)


EMPTY_RELATION = Relation(NO_INDICES)


def mark_varied(keys: IntArray, values: IntArray) -> BoolArray:
    """Return for each pair whether its key also occurs with another of ``values``."""
    return np.bincount(Relation.from_columns(keys, values + 1).subjects)[keys] > 1
