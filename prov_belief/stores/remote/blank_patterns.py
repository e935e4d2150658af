"""Graph patterns that identify a blank node, which SPARQL cannot address by its label."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import NamedTuple

from prov_belief.stores.remote.protocol import is_sendable
from prov_belief.terms import Quad, Term, is_blank

_MAX_PATH_LENGTH, _MAX_PATH_COUNT = 4, 64


class PathStep(NamedTuple):
    predicate: Term
    is_forward: bool
    graph: Term


class AnchorPath(NamedTuple):
    """A path from a blank node, through blank nodes, to an IRI or a literal."""

    steps: tuple[PathStep, ...]
    end: Term


@dataclass(frozen=True)
class BlankNodePattern:
    """The paths that a node must have and must not have, and all ``nodes`` that match."""

    required: tuple[AnchorPath, ...]
    excluded: tuple[AnchorPath, ...]
    nodes: frozenset[Term]

    @property
    def endpoints(self) -> list[Term]:
        return [path.end for path in (*self.required, *self.excluded)]

    @property
    def pattern(self) -> str:
        """The SPARQL text. It binds ``?node``, given the endpoints as ``?end0``, ``?end1``..."""
        patterns = [
            _format_path(path, index) for index, path in enumerate((*self.required, *self.excluded))
        ]
        negations = (f"FILTER NOT EXISTS {{ {text} }}" for text in patterns[len(self.required) :])
        return " ".join([*patterns[: len(self.required)], *negations])


class BlankNodePatternBuilder:
    """Builds patterns for the blank nodes in ``quads``.

    Args:
        results_by_node: A pattern may match several nodes if their results are equal.
    """

    def __init__(self, quads: Iterable[Quad], results_by_node: Mapping[Term, object]) -> None:
        self._results_by_node = results_by_node
        self._edges_by_node: dict[Term, list[tuple[PathStep, Term]]] = {}
        self._nodes_by_edge: dict[tuple[PathStep, Term], set[Term]] = {}
        self._get_matches = cache(self._find_matches)
        can_send = cache(is_sendable)
        for s, p, o, g in quads:
            for node, other, is_forward in ((s, o, True), (o, s, False)):
                if (
                    is_blank(node)
                    and (is_blank(other) or can_send(other))
                    and (not g or can_send(g))
                ):
                    step = PathStep(p, is_forward, g)
                    self._edges_by_node.setdefault(node, []).append((step, other))
                    self._nodes_by_edge.setdefault((step, other), set()).add(node)

    def build_pattern(self, node: Term) -> BlankNodePattern | None:
        """Return a pattern for ``node``, or None if any would match a node with other results."""
        required: list[AnchorPath] = []
        matches: frozenset[Term] = frozenset()
        for path in sorted(self._list_paths(node), key=lambda path: len(self._get_matches(path))):
            intersection = (
                matches & self._get_matches(path) if required else self._get_matches(path)
            )
            if intersection != matches:
                required.append(path)
                matches = intersection
                if self._find_conflict(node, matches) is None:
                    break
        excluded: list[AnchorPath] = []
        while (conflict := self._find_conflict(node, matches)) is not None:
            distinguishing_paths = [
                path for path in self._list_paths(conflict) if node not in self._get_matches(path)
            ]
            if not distinguishing_paths or len(excluded) == _MAX_PATH_COUNT:
                return None
            excluded.append(
                max(distinguishing_paths, key=lambda path: len(matches & self._get_matches(path)))
            )
            matches -= self._get_matches(excluded[-1])
        return BlankNodePattern(tuple(required), tuple(excluded), matches) if required else None

    def _find_conflict(self, node: Term, matches: Iterable[Term]) -> Term | None:
        """Return one of ``matches`` whose results differ from those of ``node``, if any."""
        results = self._results_by_node[node]
        return next(
            (other for other in matches if self._results_by_node.get(other) != results), None
        )

    def _list_paths(self, node: Term) -> list[AnchorPath]:
        return list(islice(self._iterate_paths(node), _MAX_PATH_COUNT))

    def _iterate_paths(self, start: Term) -> Iterator[AnchorPath]:
        """Yield the paths from ``start`` in breadth-first order."""
        pending: list[tuple[Term, tuple[PathStep, ...]]] = [(start, ())]
        visited = {start}
        for node, steps in pending:
            for step, other in islice(self._edges_by_node.get(node, ()), _MAX_PATH_COUNT):
                if not is_blank(other):
                    yield AnchorPath((*steps, step), other)
                elif other not in visited and len(steps) + 1 < _MAX_PATH_LENGTH:
                    visited.add(other)
                    pending.append((other, (*steps, step)))

    def _find_matches(self, path: AnchorPath) -> frozenset[Term]:
        nodes = {path.end}
        for step in reversed(path.steps):
            nodes = {
                source for node in nodes for source in self._nodes_by_edge.get((step, node), ())
            }
        return frozenset(nodes)


def _format_path(path: AnchorPath, index: int) -> str:
    blanks = ["?node", *(f"?via{index}_{depth}" for depth in range(1, len(path.steps)))]
    patterns = []
    for step, inner, outer in zip(path.steps, blanks, [*blanks[1:], f"?end{index}"], strict=True):
        s, o = (inner, outer) if step.is_forward else (outer, inner)
        triple = f"{s} {step.predicate} {o} ."
        pattern = f"GRAPH {step.graph} {{ {triple} }}" if step.graph else triple
        patterns.append(f"{pattern} FILTER(isBlank({inner}))")
    # Start at the bound endpoint, for a server that joins in the order given.
    return " ".join(reversed(patterns))
