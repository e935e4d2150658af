"""Assignment of consecutive ids to terms."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prov_belief.joined_terms import LazyTerms
from prov_belief.terms import Term

MIN_DEFERRED_COUNT = 2**14
"""The smallest number of terms for which sorting their hashes is cheaper than inserting them."""
MAX_SCAN_COUNT = 200
"""The number of deferred terms that are found by a linear scan before they are inserted."""
PLACEHOLDER: Term = '""'
"""Takes the index in ``TermIndex.built_terms`` of a term that is not built yet."""


class _DeferredBlock(NamedTuple):
    """Terms that are not in the dict. Their hashes, shape (len(ids),), are distinct."""

    ids: range
    hashes: NDArray[np.int64]
    sorted_hashes: NDArray[np.int64]


class TermIndex:
    """Maps terms to ids, in order of first appearance.

    Inserting millions of keys into a dict takes longer than parsing them, and most are never
    looked up. So ``intern_distinct`` defers that until they are. ``intern_joined`` defers even
    building the strings.
    """

    def __init__(self) -> None:
        self._ids: defaultdict[Term, int] = defaultdict(count().__next__)
        self._terms: list[Term] = []
        self._deferred: list[_DeferredBlock] = []
        self._unbuilt: dict[range, LazyTerms] = {}
        self._deferred_count = self._scan_count = 0

    def __len__(self) -> int:
        return len(self._ids) + self._deferred_count

    @property
    def terms(self) -> list[Term]:
        """The terms, indexed by id."""
        for ids in tuple(self._unbuilt):
            self._build_column(ids)
        return self.built_terms

    @property
    def built_terms(self) -> list[Term]:
        """``terms``, with ``PLACEHOLDER`` for each result of ``intern_joined`` that is unbuilt."""
        if new_count := len(self._ids) + self._deferred_count - len(self._terms):
            self._terms += reversed(list(islice(reversed(self._ids), new_count)))
        return self._terms

    @property
    def unbuilt_columns(self) -> dict[range, LazyTerms]:
        return self._unbuilt.copy()

    def copy(self) -> TermIndex:
        copy = TermIndex()
        copy._ids = defaultdict(count(len(self)).__next__, self._ids)
        copy._terms, copy._deferred = self.built_terms.copy(), self._deferred.copy()
        copy._deferred_count, copy._unbuilt = self._deferred_count, self._unbuilt.copy()
        return copy

    def take_terms(self, term_ids: NDArray[np.signedinteger[Any]]) -> list[Term]:
        """Return ``terms[term_ids]``, building no other term."""
        terms, is_built = np.empty(len(term_ids), object), np.ones(len(term_ids), np.bool_)
        for ids, column in tuple(self._unbuilt.items()):
            if (is_member := (term_ids >= ids.start) & (term_ids < ids.stop)).all():
                return column.build_terms(term_ids - ids.start)
            terms[is_member] = column.build_terms(term_ids[is_member] - ids.start)
            is_built &= ~is_member
        terms[is_built] = list(map(self.built_terms.__getitem__, term_ids[is_built].tolist()))
        return terms.tolist()

    def get_id(self, term: Term) -> int | None:
        if self._unbuilt:
            self._build_matching_columns((term,))
        if self._deferred and term not in self._ids:
            term_hash = hash(term)
            for block in self._deferred:
                index = block.sorted_hashes.searchsorted(term_hash)
                if index < len(block.ids) and block.sorted_hashes[index] == term_hash:
                    self._scan_count += 1
                    if self._scan_count > MAX_SCAN_COUNT:
                        self._insert_matching_blocks([term])
                        break
                    term_id = block.ids[int((block.hashes == term_hash).argmax())]
                    if self._terms[term_id] == term:
                        return term_id
        return self._ids.get(term)

    def intern(self, terms: Iterable[Term]) -> NDArray[np.int32]:
        """Return the id of each of ``terms``, shape (term_count,), assigning ids to new ones."""
        if self._deferred or self._unbuilt:
            terms = list(terms)
            new_terms = set(terms).difference(self._ids)
            self._build_matching_columns(new_terms)
            self._insert_matching_blocks(new_terms)
        return np.fromiter(map(self._ids.__getitem__, terms), np.int32)

    def intern_distinct(self, terms: Sequence[Term]) -> NDArray[np.int32]:
        """Return ``intern(terms)``, faster if ``terms`` are many, distinct and new."""
        if len(terms) < max(MIN_DEFERRED_COUNT, len(self._ids) // 4):
            return self.intern(terms)
        self._build_matching_columns(terms)
        block = _create_block(len(self), terms)
        others = (np.sort(_hash_terms(self._ids)), *(b.sorted_hashes for b in self._deferred))
        if not np.diff(block.sorted_hashes).all() or any(
            _has_overlap(block.sorted_hashes, other) for other in others
        ):
            return self.intern(terms)
        self._deferred.append(block)
        return self._append_terms(terms)

    def intern_joined(self, column: LazyTerms) -> NDArray[np.int32]:
        """Return the id of each term of ``column``. Those that must be new are built on demand."""
        if (
            len(column) < MIN_DEFERRED_COUNT
            or not column.is_distinct()
            or column.may_contain(self.built_terms)
            or any(
                other.may_contain(column.heads) or column.may_contain(other.heads)
                for other in self._unbuilt.values()
            )
        ):
            return self.intern_distinct(column.terms)
        self._unbuilt[range(len(self), len(self) + len(column))] = column
        return self._append_terms([PLACEHOLDER] * len(column))

    def _append_terms(self, terms: Sequence[Term]) -> NDArray[np.int32]:
        """Assign the next ids to ``terms``, without inserting them into the dict."""
        self.built_terms.extend(terms)
        self._deferred_count += len(terms)
        self._ids.default_factory = count(len(self)).__next__
        return np.arange(len(self) - len(terms), len(self), dtype=np.int32)

    def _build_matching_columns(self, terms: Collection[Term]) -> None:
        """Build each unbuilt column that may contain one of ``terms``."""
        for ids, column in tuple(self._unbuilt.items()):
            if column.may_contain(terms):
                self._build_column(ids)

    def _build_column(self, ids: range) -> None:
        if (column := self._unbuilt.get(ids)) is None:
            return  # Another thread has built it.
        self.built_terms[ids.start : ids.stop] = terms = column.terms
        self._deferred.append(block := _create_block(ids.start, terms))
        if not np.diff(block.sorted_hashes).all():
            self._insert_block(self._deferred.pop())
        self._unbuilt.pop(ids, None)

    def _insert_block(self, block: _DeferredBlock) -> None:
        terms = self.built_terms[block.ids.start : block.ids.stop]
        self._ids.update(zip(terms, block.ids, strict=True))
        self._deferred_count -= len(block.ids)

    def _insert_matching_blocks(self, terms: Iterable[Term]) -> None:
        """Move to the dict each deferred block that may contain one of ``terms``."""
        hashes, remaining = np.sort(_hash_terms(terms)), []
        for block in self._deferred:
            if _has_overlap(block.sorted_hashes, hashes):
                self._insert_block(block)
            else:
                remaining.append(block)
        self._deferred = remaining


def _create_block(first_id: int, terms: Sequence[Term]) -> _DeferredBlock:
    hashes = _hash_terms(terms)
    return _DeferredBlock(range(first_id, first_id + len(terms)), hashes, np.sort(hashes))


def _hash_terms(terms: Iterable[Term]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, terms), np.int64)


def _has_overlap(sorted_hashes: NDArray[np.int64], hashes: NDArray[np.int64]) -> bool:
    indices = sorted_hashes.searchsorted(hashes)
    return bool((sorted_hashes.take(indices, mode="clip") == hashes).any())
