"""Record one run of a block or a function as a ``prov:Activity``."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, cast
from uuid import uuid4

from rdflib import PROV, RDF, RDFS, SDO, Literal, URIRef
from rdflib.term import Node

from prov_belief.api.namespace import PB
from prov_belief.api.recording.content import Text, describe_content, describes_text, is_content
from prov_belief.api.recording.files import (
    FileAccess,
    FileSignature,
    RdflibTriple,
    get_file_signature,
    is_file_name,
    is_path,
    log_file_access,
)
from prov_belief.api.recording.ratings import to_literal
from prov_belief.api.recording.writer import Entities, GraphWriter, is_text, to_list
from prov_belief.errors import ReadError, UsageError

MAX_RESULT_FIELD_COUNT = 100
_SHORT_NAME = re.compile(r"[\w.-]*\w(?: [\w-]+){0,2}")


class _ResolvedEntity(NamedTuple):
    """An input or output: its node, and for a file or content the triples that describe it."""

    node: Node
    description: list[RdflibTriple]


type _EntitiesByKey = dict[str | Node, _ResolvedEntity]
"""The key is the real path of a file, as a plain ``str``, or else the node."""


@dataclass(frozen=True)
class Step:
    """The context manager and decorator that ``Recorder.step`` returns."""

    writer: GraphWriter
    label: str | None
    inputs: Entities
    outputs: Entities
    agent: Node | None
    agent_description: list[RdflibTriple]
    plan: Entities
    ratings: Mapping[URIRef, Node | None]
    _open_runs: list[AbstractContextManager[URIRef]] = field(default_factory=list)

    def __enter__(self) -> URIRef:
        run = self._record_run()
        activity = run.__enter__()
        self._open_runs.append(run)
        return activity

    def __exit__(self, *exc_info: Any) -> None:
        self._open_runs.pop().__exit__(*exc_info)

    def __call__[Function: Callable[..., Any]](self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError(
                f"Cannot decorate the generator function {function.__name__}, which returns "
                "before it runs; use `with recorder.step(...)` inside it."
            )

        @contextmanager
        def record_call(args: Any, kwargs: Any) -> Iterator[list[Any]]:
            inputs, outputs = (
                entities(*args, **kwargs) if callable(entities) else entities
                for entities in (self.inputs, self.outputs)
            )
            label = self.label or function.__name__
            step = replace(self, label=label, inputs=inputs, outputs=outputs)
            return_values: list[Any] = []
            with step._record_run([*args, *kwargs.values()], return_values):
                yield return_values

        @wraps(function)
        def call_sync(*args: Any, **kwargs: Any) -> Any:
            with record_call(args, kwargs) as return_values:
                return_values.append(function(*args, **kwargs))
            return return_values[0]

        @wraps(function)
        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with record_call(args, kwargs) as return_values:
                return_values.append(await function(*args, **kwargs))
            return return_values[0]

        return cast(Function, call_async if inspect.iscoroutinefunction(function) else call_sync)

    @contextmanager
    def _record_run(
        self, arguments: Iterable[Any] = (), return_values: Iterable[Any] = ()
    ) -> Iterator[URIRef]:
        """Yield the activity, and write it when the block ends.

        Args:
            arguments: The arguments of a decorated function, from which inputs are inferred.
            return_values: Its result, from which outputs are inferred after the block.
        """
        activity = URIRef(uuid4().urn)
        triples = self._describe_start(activity)
        candidates = _find_entities(arguments)
        infers_inputs = self.inputs is None
        values: list[Any] = [] if infers_inputs else to_list(self.inputs)
        unrecorded_texts = []
        for value in candidates if infers_inputs else ():
            if self._is_entity(value):
                values.append(value)
            elif isinstance(value, Text):
                unrecorded_texts.append(value)
        inputs = self._resolve_entities(values)
        input_paths = [key for key in inputs if type(key) is str]
        new_paths = [value for value in candidates if is_path(value) and not os.path.lexists(value)]
        # An iterator of outputs, such as a glob, is consumed only after the block.
        declared_outputs = [] if isinstance(self.outputs, Iterator) else to_list(self.outputs)
        signatures = {
            os.path.realpath(path): get_file_signature(path)
            for path in (*input_paths, *new_paths, *filter(is_path, declared_outputs))
        }
        outputs: _EntitiesByKey = {}
        has_failed = False
        try:
            with log_file_access(input_paths if infers_inputs else ()) as access_by_path:
                yield activity
            if self.outputs is None:
                outputs = self._resolve_entities(_find_entities(return_values, is_result=True))
                contents = self._resolve_entities(filter(is_content, values))
                outputs |= {key: entity for key, entity in contents.items() if key not in inputs}
                outputs = {k: e for k, e in outputs.items() if not self._is_retrieved(k, e)}
                paths = (Path(path) for path in (*input_paths, *new_paths) if path not in outputs)
                outputs |= {
                    key: entity
                    for key, entity in self._resolve_entities(filter(Path.is_file, paths)).items()
                    if key not in inputs
                    or inputs[key].node != entity.node
                    or access_by_path.get(str(key)) is FileAccess.TRUNCATED
                }
            else:
                outputs = self._resolve_outputs(declared_outputs)
            if infers_inputs:
                inputs = self._drop_destinations(inputs, outputs, access_by_path)
        except BaseException as error:
            has_failed, outputs = True, self._find_partial_outputs(signatures)
            # The message is omitted: it may contain a path, a password or a row of data.
            triples += (
                (activity, PB.failed, Literal(True)),
                (activity, SDO.actionStatus, SDO.FailedActionStatus),
                (activity, SDO.error, Literal(type(error).__name__)),
            )
            raise
        finally:
            triples.append((activity, PROV.endedAtTime, Literal(datetime.now(UTC))))
            with self.writer.open_transaction():
                self.writer.add_triples(triples)
                self._write_entities(activity, inputs, outputs, has_failed)
                lacks_evidence = not inputs and self._is_empty_retrieval(arguments, outputs)
                if lacks_evidence:
                    self.writer.add_triples([(activity, PB.trust, to_literal(Decimal(0)))])
                for text in unrecorded_texts if outputs else ():
                    self.writer.defer_usage(activity, describe_content(text)[0], lacks_evidence)

    def _resolve_outputs(self, declared_outputs: list[Any]) -> _EntitiesByKey:
        """Resolve ``outputs``, of which ``declared_outputs`` were there before the block ran.

        A short string that was there names a file, which the block may have failed to write. One
        that the block added is text, such as the answer "yes".
        """
        declared_names = {value for value in declared_outputs if type(value) is str}

        def convert_string(value: Any) -> Any:
            if not is_text(value) or self.writer.is_recorded_text(value) or is_file_name(value):
                return value
            is_file = value in declared_names and _SHORT_NAME.fullmatch(value)
            return Path(value) if is_file else Text(value)

        return self._resolve_entities(map(convert_string, to_list(self.outputs)))

    def _is_empty_retrieval(self, arguments: Iterable[Any], outputs: _EntitiesByKey) -> bool:
        """Return whether a run without inputs made text from an empty list of them.

        The model would take that text, such as an answer from no passages, to be first-hand.
        """
        lists = arguments if self.inputs is None else [self.inputs]
        return (
            any(isinstance(value, list) and not value for value in lists)
            and bool(outputs)
            and all(describes_text(entity.description) for entity in outputs.values())
            and self.ratings.get(PB.trust) is None
            and self.ratings.get(PB.firstHand) in (None, Literal(False))
        )

    def _write_entities(
        self, activity: URIRef, inputs: _EntitiesByKey, outputs: _EntitiesByKey, has_failed: bool
    ) -> None:
        writer = self.writer
        for node, description in inputs.values():
            writer.add_triples((*description, (activity, PROV.used, node)))
        input_nodes = {entity.node for entity in inputs.values()}
        for node, description in outputs.values():
            # A failure does not spoil content that has another origin.
            has_other_origin = has_failed and description and self._has_successful_origin(node)
            writer.add_triples(description)
            writer.mark_current(description)
            # An exact copy is the same entity, and must not inherit the step's ratings.
            if node not in input_nodes and not has_other_origin:
                if not has_failed:
                    writer.remove_failed_generations(node)
                writer.add_triples([(node, PROV.wasGeneratedBy, activity)])

    def _has_successful_origin(self, node: Node) -> bool:
        graph = self.writer.graph
        activities = graph.objects(node, PROV.wasGeneratedBy)
        return any((activity, PB.failed, Literal(True)) not in graph for activity in activities)

    def _find_partial_outputs(self, signatures: Mapping[str, FileSignature]) -> _EntitiesByKey:
        """Return the outputs of a failed run, without the files that it did not write.

        Args:
            signatures: By real path, those of its possible output files when it started.
        """
        outputs: _EntitiesByKey = {}
        for value in map(Path, signatures) if self.outputs is None else to_list(self.outputs):
            # An unreadable output must not replace the exception of the step.
            with suppress(ReadError, UsageError):
                if not is_path(value) or get_file_signature(value) != signatures.get(
                    os.path.realpath(value)
                ):
                    outputs |= self._resolve_entities([value])
        return outputs

    def _drop_destinations(
        self,
        arguments: _EntitiesByKey,
        outputs: _EntitiesByKey,
        access_by_path: Mapping[str, FileAccess],
    ) -> _EntitiesByKey:
        """Return ``arguments`` without those that only name where an output goes.

        A file that is both an argument and an output was either edited in place, so that its
        previous content is an input, or is a destination with content from an earlier run.
        """
        graph = self.writer.graph

        def is_input(key: str | Node, node: Node) -> bool:
            is_own_output = (node, PROV.wasGeneratedBy / RDFS.label, Literal(self.label)) in graph
            if type(key) is not str and arguments[key].description:
                # Content that this step once saved to a file does not derive from that file.
                return not (is_own_output and (node, PROV.atLocation, None) in graph)
            if key not in outputs:
                return True
            if type(key) is not str:
                return False
            access = access_by_path[key]
            if access is FileAccess.READ:
                return True
            is_only_possible_input = len(arguments) == 1 and outputs[key].node != node
            if is_own_output:
                return is_only_possible_input and access is FileAccess.UNOBSERVED
            return is_only_possible_input or self._is_entity(node)

        return {key: entity for key, entity in arguments.items() if is_input(key, entity.node)}

    def _resolve_entities(self, values: Iterable[Any]) -> _EntitiesByKey:
        entities: _EntitiesByKey = {}
        for value in values:
            description: list[RdflibTriple] = []
            node = self.writer.resolve_entity(value, description)
            key = os.path.realpath(value) if self.writer.is_path(value) else node
            entities[key] = _ResolvedEntity(node, description)
        return entities

    def _is_entity(self, value: Any) -> bool:
        """Return whether ``value`` is an existing file, data, or a node or text in the graph."""
        if isinstance(value, URIRef | Text):
            node = value if isinstance(value, URIRef) else describe_content(value)[0]
            return self.writer.is_entity(node)
        return is_content(value) or Path(value).is_file()

    def _is_retrieved(self, key: str | Node, entity: _ResolvedEntity) -> bool:
        """Return whether ``entity`` is content that was recorded before as first-hand."""
        is_known = type(key) is not str and entity.description and self.writer.is_entity(key)  # type: ignore[arg-type]
        return bool(is_known) and (entity.node, PROV.wasGeneratedBy, None) not in self.writer.graph

    def _describe_start(self, activity: URIRef) -> list[RdflibTriple]:
        triples = self.agent_description.copy()
        values: list[tuple[Node, Node | None]] = [
            (RDF.type, PROV.Activity),
            (RDFS.label, None if self.label is None else Literal(self.label)),
            (PROV.wasAssociatedWith, self.agent),
            (PROV.startedAtTime, Literal(datetime.now(UTC))),
            *self.ratings.items(),
        ]
        if self.plan is not None:
            association = URIRef(f"{activity}#plan")
            plan = self.writer.resolve_entity(self.plan, triples)
            values.append((PROV.qualifiedAssociation, association))
            triples += (
                (association, RDF.type, PROV.Association),
                (association, PROV.hadPlan, plan),
            )
            if self.agent is not None:
                triples.append((association, PROV.agent, self.agent))
        return triples + [(activity, name, value) for name, value in values if value is not None]


def _find_entities(values: Iterable[Any], *, is_result: bool = False) -> list[Any]:
    """Return the paths, IRIs and content among ``values``, or one level down in a container.

    Of a result, the strings in a list or set are omitted, which may be any number of tokens; so are
    those in a large dict or tuple, and the names of files.
    """
    items: list[Any] = []
    for value in values:
        members = value.values() if isinstance(value, dict) else value
        members = members if isinstance(value, dict | list | set | frozenset | tuple) else [value]
        if is_result:
            has_texts = (
                not isinstance(value, list | set | frozenset)
                and len(members) <= MAX_RESULT_FIELD_COUNT
            )
            members = [
                member
                for member in members
                if type(member) is not str or (has_texts and not os.path.isfile(member))  # noqa: PTH113
            ]
        items += members
    items = [Text(item) if type(item) is str and item else item for item in items]
    return [item for item in items if isinstance(item, os.PathLike | URIRef) or is_content(item)]
