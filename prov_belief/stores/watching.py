"""Callbacks for beliefs that cross a threshold."""

import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass

from prov_belief.terms import Term, get_text


@dataclass(frozen=True, slots=True)
class Crossing:
    """A belief reached a threshold or fell below it. A missing belief counts as below.

    Attributes:
        claim: The IRI of the claim; an rdflib node if the store is an rdflib store.
        before: The belief before the write, or None if there was none.
        belief: The belief after the write, or None if there is none.
        is_above: Whether ``belief`` is at or above ``threshold``.
    """

    claim: str
    threshold: float
    before: float | None
    belief: float | None
    is_above: bool


@dataclass(eq=False)
class Watch:
    """A callback on one claim, with the latest belief that it was checked against."""

    claim: Term
    threshold: float
    callback: Callable[[Crossing], object]
    belief: float | None

    def update_belief(self, belief: float | None) -> Crossing | None:
        """Record ``belief``, and return the crossing if it is across the threshold."""
        before, self.belief = self.belief, belief
        was_above, is_above = (p is not None and p >= self.threshold for p in (before, belief))
        if was_above == is_above:
            return None
        return Crossing(get_text(self.claim), self.threshold, before, belief, is_above)


def run_callbacks(
    crossings: Iterable[tuple[Watch, Crossing]], *, raise_errors: bool = True
) -> None:
    """Run every callback, even if one raises. Without ``raise_errors``, print the exception."""
    try:
        with ExitStack() as calls:
            for watch, crossing in reversed(list(crossings)):
                calls.callback(watch.callback, crossing)
    except Exception:
        if raise_errors:
            raise
        traceback.print_exc()
