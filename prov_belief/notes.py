"""The diagnostics that accompany results."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

MAX_LISTED_NAMES = 8


@dataclass(frozen=True, slots=True)
class Note:
    """A diagnostic: input that was repaired, assumed or ignored, or a validation error.

    Attributes:
        kind: A short, stable tag for programs, such as ``"mirror"`` or ``"invalid-value"``.
        message: What happened, and what would change it.
        nodes: The IRIs (or ``_:`` labels) of the nodes concerned.
        is_problem: Whether this is an error, which suppresses the results that depend on it.
        property_name: The local name of the pb: property whose value is invalid, if there is one.
        is_pending: Whether the error is a name that matches and resembles no node, so that further
            data may resolve it.
    """

    kind: str
    message: str
    nodes: tuple[str, ...] = ()
    is_problem: bool = False
    property_name: str | None = None
    is_pending: bool = False

    def __str__(self) -> str:
        return self.message


def format_names(names: Iterable[str], count: int, limit: int | None = MAX_LISTED_NAMES) -> str:
    """Join the first ``limit`` of ``names``, and say how many of all ``count`` are omitted."""
    listed = list(islice(names, limit))
    suffix = f" and {count - len(listed):,} more" if count > len(listed) else ""
    return ", ".join(listed) + suffix
