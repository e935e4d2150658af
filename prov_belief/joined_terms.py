"""Columns of terms that are built on request from shared parts, such as the IRIs of reports."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from prov_belief.terms import Term

type _Indices = NDArray[np.signedinteger[Any]]

# The texts of one batch stay in the processor's cache from their selection to their concatenation.
_BATCH_SIZE = 2**12


def concatenate_texts(*columns: tuple[Sequence[str] | NDArray[np.object_], _Indices]) -> list[str]:
    """Return, for each row, the concatenation of ``texts[indices[row]]`` over ``columns``."""
    arrays = [(np.asarray(texts, object), indices) for texts, indices in columns]
    joined: list[str] = []
    for start in range(0, len(columns[0][1]), _BATCH_SIZE):
        parts = (texts[indices[start : start + _BATCH_SIZE]].tolist() for texts, indices in arrays)
        joined += map("".join, zip(*parts, strict=True))
    return joined


class LazyTerms(Sequence[Term]):
    """n terms. Term ``i`` concatenates ``texts[indices[i]]`` over the pairs ``parts``.

    Attributes:
        heads: The texts of the first part.
    """

    def __init__(self, *parts: tuple[Sequence[str], _Indices]) -> None:
        self._parts = [(np.asarray(texts, object), i.astype(np.int32)) for texts, i in parts]
        self.heads = self._parts[0][0]

    def __len__(self) -> int:
        return len(self._parts[0][1])

    def __getitem__(self, row: int) -> Term:  # type: ignore[override]
        return "".join([texts[indices.item(row)] for texts, indices in self._parts])

    def __iter__(self) -> Iterator[Term]:
        return iter(self.terms)

    @cached_property
    def terms(self) -> list[Term]:
        return self.build_terms(slice(None))

    def build_terms(self, rows: _Indices | slice) -> list[Term]:
        return concatenate_texts(*((texts, indices[rows]) for texts, indices in self._parts))

    @abstractmethod
    def is_distinct(self) -> bool:
        """Return whether the parts prove that no two terms are equal."""

    @abstractmethod
    def may_contain(self, texts: Iterable[str]) -> bool:
        """Return False only if none of ``texts`` is a term or a head. Requires ``is_distinct``."""


class JoinedTerms(LazyTerms):
    """Labels that are each a head, which usually ends with ``separator``, and a tail."""

    def __init__(
        self,
        heads: tuple[Sequence[str], _Indices],
        tails: tuple[Sequence[str], _Indices],
        separator: str,
    ) -> None:
        super().__init__(heads, tails)
        self._separator = separator

    def is_distinct(self) -> bool:
        (_, head_indices), (tails, tail_indices) = self._parts
        separator, heads = self._separator, self.heads.tolist()
        pairs = np.sort(head_indices.astype(np.int64) << 32 | tail_indices)
        return (
            all(head.find(separator) == len(head) - len(separator) >= 0 for head in heads)
            and len(set(heads)) == len(heads)
            and len(set(tails.tolist())) == len(tails)
            and bool(np.diff(pairs).all())
        )

    def may_contain(self, texts: Iterable[str]) -> bool:
        separator = self._separator
        return any(
            text[: text.index(separator) + len(separator)] in self._head_set
            for text in texts
            if separator in text
        )

    @cached_property
    def _head_set(self) -> frozenset[str]:
        return frozenset(self.heads.tolist())


class SortedIris(LazyTerms):
    """IRIs that must be strictly ascending and start with ``prefix``.

    ``TermIndex`` leaves them unbuilt only while it has no other term with ``prefix``. They are then
    consecutive in the sort order of all terms.
    """

    def __init__(self, prefix: str, *parts: tuple[Sequence[str], _Indices]) -> None:
        super().__init__(*parts)
        self.prefix = prefix

    def is_distinct(self) -> bool:
        return True

    def may_contain(self, texts: Iterable[str]) -> bool:
        prefix = self.prefix
        return any(text.startswith(prefix) for text in texts)


class SplicedTerms(Sequence[Term]):
    """``others[:start]``, then ``column``, then the rest of ``others``, which may grow."""

    def __init__(self, others: Sequence[Term], start: int, column: LazyTerms) -> None:
        self._others, self._column = others, column
        self._start, self._stop, self._shift = start, start + len(column), len(column)

    def __len__(self) -> int:
        return len(self._others) + self._shift

    @overload
    def __getitem__(self, index: int) -> Term: ...
    @overload
    def __getitem__(self, index: slice) -> list[Term]: ...
    def __getitem__(self, index: int | slice) -> Term | list[Term]:
        if isinstance(index, slice):
            return self.take_terms(np.arange(*index.indices(len(self))))
        if index < 0:
            index += len(self)
        if index < self._start:
            return self._others[index]
        if index < self._stop:
            return self._column[index - self._start]
        return self._others[index - self._shift]

    def __iter__(self) -> Iterator[Term]:
        others = iter(self._others)
        return chain(islice(others, self._start), self._column, others)

    def take_terms(self, indices: _Indices) -> list[Term]:
        """Return the term at each of the non-negative ``indices``."""
        is_lazy = (indices >= self._start) & (indices < self._stop)
        terms, others = np.empty(len(indices), object), indices[~is_lazy]
        terms[is_lazy] = self._column.build_terms(indices[is_lazy] - self._start)
        others -= self._shift * (others >= self._stop)
        terms[~is_lazy] = take_terms(self._others, others.tolist())
        return terms.tolist()


def take_terms(terms: Sequence[Term], indices: Iterable[int]) -> list[Term]:
    """Return the element of ``terms`` at each of the non-negative ``indices``."""
    if isinstance(terms, SplicedTerms):
        return terms.take_terms(np.fromiter(indices, np.int64))
    return list(map(terms.__getitem__, indices))
