"""The interface through which components are found: triples by pattern."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from prov_belief.terms import Term, Triple


class TripleSource(Protocol):
    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        """Yield the matches in all graphs, where None is a wildcard. A triple may repeat."""


class TripleIndex:
    """A ``TripleSource`` over ``triples`` in memory."""

    def __init__(self, triples: Iterable[Triple] = ()) -> None:
        self._all = dict.fromkeys(triples)
        self._by_subject: dict[Term, list[Triple]] = {}
        self._by_object: dict[Term, list[Triple]] = {}
        for triple in self._all:
            self._by_subject.setdefault(triple[0], []).append(triple)
            self._by_object.setdefault(triple[2], []).append(triple)

    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        candidates: Iterable[Triple]
        if s is not None:
            candidates = self._by_subject.get(s, [])
        else:
            candidates = self._all if o is None else self._by_object.get(o, [])
        return (row for row in candidates if p in (None, row[1]) and o in (None, row[2]))

    def __bool__(self) -> bool:
        return bool(self._all)

    def __contains__(self, triple: object) -> bool:
        return triple in self._all
