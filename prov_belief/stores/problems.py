"""Keeps the list of validation errors current while components are assessed one at a time."""

from collections.abc import Iterable

from prov_belief.notes import Note
from prov_belief.partitioning import GraphComponent
from prov_belief.quads import Quads
from prov_belief.terms import Term, get_text


class ProblemIndex:
    """Indexes ``nodes_by_problem`` by node, and updates it in place."""

    def __init__(self, nodes_by_problem: dict[Note, tuple[Term, ...]]) -> None:
        self._nodes_by_problem = nodes_by_problem
        self._problems_by_node: dict[Term, set[Note]] = {}
        for problem, nodes in list(nodes_by_problem.items()):
            self._add_problem(problem, nodes)

    def find_unverified_nodes(
        self, component: GraphComponent, detected: Iterable[Note]
    ) -> set[Term]:
        """Return the further nodes to assess before a problem not ``detected`` counts as fixed."""
        return {
            node
            for problem in self._find_expected(component).difference(detected)
            for node in self._nodes_by_problem[problem]
            if node not in component.nodes
        }

    def update(self, component: GraphComponent, detected: list[Note]) -> bool:
        """Record the problems ``detected`` in ``component``; return whether the list changed."""
        fixed = self._find_expected(component).difference(detected)
        for problem in fixed:
            for node in self._nodes_by_problem.pop(problem):
                self._problems_by_node[node].discard(problem)
        problem_count = len(self._nodes_by_problem)
        new_problems = [problem for problem in detected if problem not in self._nodes_by_problem]
        for problem, nodes in find_problem_nodes(new_problems, component.quads).items():
            is_local = any(node in component.nodes for node in nodes)
            if is_local or not self._is_subsumed(problem, nodes):
                self._add_problem(problem, nodes)
        return bool(fixed) or len(self._nodes_by_problem) > problem_count

    def _find_expected(self, component: GraphComponent) -> set[Note]:
        """Return the recorded problems that assessing ``component`` detects if they remain."""
        if not self._nodes_by_problem:
            return set()
        index, context = self._problems_by_node, component.context
        return {problem for node in component.nodes for problem in index.get(node, ())} | {
            problem
            for context_node in context
            for problem in index.get(context_node, ())
            if all(node in context for node in self._nodes_by_problem[problem])
        }

    def _is_subsumed(self, problem: Note, nodes: tuple[Term, ...]) -> bool:
        """Return whether a recorded problem of the same kind names a superset of ``nodes``."""
        return any(
            other.kind == problem.kind and set(nodes) < set(self._nodes_by_problem[other])
            for node in nodes[:1]
            for other in self._problems_by_node.get(node, ())
        )

    def _add_problem(self, problem: Note, nodes: tuple[Term, ...]) -> None:
        self._nodes_by_problem[problem] = nodes
        for node in nodes:
            self._problems_by_node.setdefault(node, set()).add(problem)


def find_problem_nodes(problems: list[Note], quads: Quads) -> dict[Note, tuple[Term, ...]]:
    """Return, for each of ``problems``, the terms of ``quads`` that it names."""
    if not problems:
        return {}
    names = {name for problem in problems for name in problem.nodes}
    terms_by_name: dict[str, list[Term]] = {}
    for term in quads.terms:
        if (name := get_text(term).strip()) in names:
            terms_by_name.setdefault(name, []).append(term)
    return {
        problem: tuple(term for name in problem.nodes for term in terms_by_name.get(name, ()))
        for problem in problems
    }
