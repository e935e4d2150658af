"""The steps of a packed CWL workflow, and which of them depend on which."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.graph.adjacency import find_reachable


class ExpressionInputs(NamedTuple):
    """What reaches a port through ExpressionTools, whose inputs and outputs cwltool omits.

    Attributes:
        steps: The names of the nearest upstream steps that run a command.
        parameters: The names of the inputs of the outermost workflow.
    """

    steps: set[str]
    parameters: set[str]


class WorkflowSteps:
    """The steps in the JSON ``documents``, at any depth. A name is the last segment of an id.

    Attributes:
        ids_by_name: The ids of the steps with each name, which is all that the PROV records.
    """

    def __init__(self, documents: list[Any]) -> None:
        self.ids_by_name: dict[str, list[str]] = {}
        self._dependencies: dict[str, list[str]] = defaultdict(list)
        self._classes: dict[str, str] = {}
        self._ports: list[tuple[str, str, list[str]]] = []
        processes = [*documents, *(p for item in documents for p in _list_objects(item, "$graph"))]
        process_by_id = {_get_id(process): process for process in processes}
        for process in processes:
            for step in _list_objects(process, "steps"):
                if isinstance(run := step.get("run"), dict):
                    processes.append(run)
                self._add_step(step, process_by_id.get(run) if isinstance(run, str) else run)

    def find_upstream_names(self, name: str) -> set[str]:
        """Return the names of the other steps whose outputs may reach the step ``name``."""
        ids = find_reachable(self.ids_by_name.get(name, ()), self._dependencies)
        return {
            other for other, step_ids in self.ids_by_name.items() if ids.intersection(step_ids)
        } - {name}

    def iter_expression_ports(self) -> Iterator[tuple[str, str, ExpressionInputs]]:
        """Yield the step, name and inputs of each port of a command that an expression feeds."""
        for step_id, port, sources in self._ports:
            is_command = self._classes[step_id] == "CommandLineTool"
            if is_command and (inputs := self._trace_expressions(sources)):
                yield _get_name(step_id), port, inputs

    def find_expression_inputs(self) -> ExpressionInputs | None:
        """Return the inputs of all ExpressionTools, or None if there is no such tool."""
        return self._trace_expressions(s for s, c in self._classes.items() if c == "ExpressionTool")

    def _trace_expressions(self, start_ids: Iterable[str]) -> ExpressionInputs | None:
        ids = find_reachable(start_ids, self._dependencies_without_commands)
        if all(self._classes.get(node_id) != "ExpressionTool" for node_id in ids):
            return None
        return ExpressionInputs(
            {_get_name(i) for i in ids if self._classes.get(i) == "CommandLineTool"},
            {
                _get_name(i)
                for i in ids
                if i.rpartition("/")[0] == "#main" and i not in self._classes
            },
        )

    @cached_property
    def _dependencies_without_commands(self) -> dict[str, list[str]]:
        pairs = self._dependencies.items()
        return {i: sources for i, sources in pairs if self._classes.get(i) != "CommandLineTool"}

    def _add_step(self, step: dict[str, Any], process: object) -> None:
        step_id, ports = _get_id(step), _list_objects(step, "in")
        self.ids_by_name.setdefault(_get_name(step_id), []).append(step_id)
        self._classes[step_id] = format_scalar(get_object(process).get("class"))
        sources: list[str] = []
        for port in ports:
            sources += (port_sources := list(map(format_scalar, list_values(port.get("source")))))
            self._ports.append((step_id, _get_name(_get_id(port)), port_sources))
        self._dependencies[step_id] += (*sources, *map(_get_id, _list_objects(process, "steps")))
        for source in sources:
            self._dependencies[source].append(source.rpartition("/")[0])
        for parameter in _list_objects(process, "inputs"):
            self._dependencies[_get_id(parameter)] += sources


def _list_objects(parent: object, key: str) -> list[dict[str, Any]]:
    return [item for item in list_values(get_object(parent).get(key)) if isinstance(item, dict)]


def _get_id(item: object) -> str:
    return format_scalar(get_object(item).get("id"))


def _get_name(node_id: str) -> str:
    return node_id.rpartition("/")[2]
