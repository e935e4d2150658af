"""A set of small integers that serves both scalar and columnar code."""

from collections.abc import Iterable, Iterator, Set

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import NO_INDICES, build_mask


class IndexSet(Set[int]):
    """An immutable set of non-negative integers, iterated in ascending order.

    Args:
        arrays: The members; they may repeat.

    Attributes:
        array: The members in ascending order.
    """

    __slots__ = ("_mask", "array")

    def __init__(self, *arrays: IntArray) -> None:
        members = np.concatenate((NO_INDICES, *arrays))
        # The last element stays false, and answers for every larger integer.
        self._mask = build_mask(members, int(members.max()) + 2 if len(members) else 1)
        self.array: IntArray = self._mask.nonzero()[0]

    @classmethod
    def from_iterable(cls, members: Iterable[int]) -> IndexSet:
        return cls(np.fromiter(members, np.int64))

    @classmethod
    def _from_iterable[Item](cls, it: Iterable[Item]) -> set[Item]:
        """Make the operators of ``collections.abc.Set`` return a built-in set."""
        return set(it)

    def mark_members(self, indices: IntArray) -> BoolArray:
        """Return, for each of the non-negative ``indices``, whether it is a member."""
        return self._mask.take(indices, mode="clip")

    def select_members(self, indices: IntArray) -> IntArray:
        """Return those of ``indices`` that are members."""
        return indices[self.mark_members(indices)]

    def drop_members(self, indices: IntArray) -> IntArray:
        """Return those of ``indices`` that are not members."""
        return indices[~self.mark_members(indices)]

    def __contains__(self, index: object) -> bool:
        is_in_range = isinstance(index, int | np.integer) and 0 <= index < len(self._mask)
        return bool(is_in_range and self._mask.data[index])  # type: ignore[call-overload]

    def __iter__(self) -> Iterator[int]:
        members: list[int] = self.array.tolist()
        return iter(members)

    def __len__(self) -> int:
        return len(self.array)


EMPTY_SET = IndexSet()
