"""Which runs of an RO-Crate are steps of which, and what a step inherits from its workflow."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prov_belief.formats.rocrate.index import NON_EVIDENCE_TYPES, ROOT_ID, CrateIndex
from prov_belief.graph.adjacency import find_reachable


class RunNesting:
    """The nesting of ``runs``.

    Attributes:
        pairs: Each run of a workflow with the run of one of its steps.
    """

    def __init__(
        self,
        crate: CrateIndex,
        runs: list[str],
        runs_by_tool: Mapping[str, set[str]],
        runs_by_result: Mapping[str, set[str]],
    ) -> None:
        self._crate, self._runs = crate, runs
        self._runs_by_tool, self._runs_by_result = runs_by_tool, runs_by_result
        self.pairs = list(self._find_nested_runs())

    def list_inherited_inputs(
        self, members: Mapping[str, Sequence[str]]
    ) -> Iterator[tuple[str, str]]:
        """Yield each step with the inputs of its workflow that it may have used without saying so.

        A step that lists no input inherits them all. An input that no step lists goes to the steps
        that generate the workflow's results.

        Args:
            members: The members of each directory or collection.
        """
        crate, children = self._crate, defaultdict(list)
        for outer, inner in self.pairs:
            children[outer].append(inner)
        for outer in children:
            steps = sorted(find_reachable([outer], children) - {outer})
            used, generated = (
                find_reachable((i for step in steps for i in crate.get_links(step, key)), members)
                for key in ("object", "result")
            )
            inputs = [item for item in crate.get_links(outer, "object") if item not in generated]
            unassigned = [
                item
                for item in inputs
                if used.isdisjoint(contents := find_reachable([item], members))
                and any(not crate.get_types(part) & NON_EVIDENCE_TYPES for part in contents)
            ]
            results = find_reachable(crate.get_links(outer, "result"), members)
            for step in steps:
                if not (step_results := crate.get_links(step, "result")):
                    continue
                if not crate.get_links(step, "object"):
                    yield from ((step, item) for item in inputs)
                elif not results.isdisjoint(step_results):
                    yield from ((step, item) for item in unassigned)

    def _find_nested_runs(self) -> Iterator[tuple[str, str]]:
        """Return the pairs of a workflow's run and the run of one of its steps."""
        crate, runs = self._crate, set(self._runs)
        links = [(outer, inner) for outer in runs for inner in crate.get_links(outer, "hasPart")]
        links += [(outer, inner) for inner in runs for outer in crate.get_links(inner, "isPartOf")]
        links += [
            (outer, inner)
            for item_id in crate.items
            if "OrganizeAction" in crate.get_types(item_id)
            for outer in crate.get_links(item_id, "result")
            for control_action in crate.get_links(item_id, "object")
            for inner in crate.get_links(control_action, "object")
        ]
        pairs = {pair for pair in links if runs.issuperset(pair)}
        for workflow, workflow_runs in self._runs_by_tool.items():
            for inner in self._find_step_runs(workflow):
                pairs.update((outer, inner) for outer in self._select_parents(inner, workflow_runs))
        return (pair for pair in sorted(pairs) if pair[0] != pair[1])

    def _find_step_runs(self, workflow: str) -> set[str]:
        """Return the runs of the workflow's tools; all runs for a main workflow that lists none."""
        crate = self._crate
        tools = crate.get_links(workflow, "hasPart")
        for step in crate.get_links(workflow, "step"):
            tools += crate.get_links(step, "workExample")
        step_runs = {run for tool in tools for run in self._runs_by_tool.get(tool, ())}
        if not step_runs and workflow in crate.get_links(ROOT_ID, "mainEntity"):
            step_runs = set(self._runs)
        return step_runs - self._runs_by_tool[workflow]

    def _select_parents(self, step_run: str, workflow_runs: set[str]) -> set[str]:
        """Return the only workflow run, or else those that share a result with ``step_run``."""
        if len(workflow_runs) == 1:
            return workflow_runs
        results = self._crate.get_links(step_run, "result")
        return {run for result in results for run in self._runs_by_result[result] & workflow_runs}
