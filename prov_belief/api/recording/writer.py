"""Resolve the arguments of ``Recorder`` to nodes, and write triples atomically."""

import os
from collections import OrderedDict, deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from rdflib import PROV, RDF, RDFS, Graph, Literal
from rdflib.term import Node

from prov_belief.api.namespace import PB
from prov_belief.api.recording.content import describe_content, is_content, is_default_label
from prov_belief.api.recording.files import (
    HASH_NAMESPACE,
    RdflibTriple,
    describe_file,
    hash_file,
    is_path,
)
from prov_belief.errors import ReadError, UsageError
from prov_belief.stores.plugin import ProvBeliefStore
from prov_belief.stores.rdflib_nodes import resolve_node

MAX_DEFERRED_TEXT_COUNT = 10_000
MAX_DEFERRED_USAGE_COUNT = 100

Entities = Any
"""A file, node or content; an iterable of those; or for a decorator a function that gives them."""


class GraphWriter:
    """Writes to ``graph`` from the process that created this object."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._process_id = os.getpid()
        self._deferred_usages: OrderedDict[Node, deque[tuple[Node, bool]]] = OrderedDict()

    def resolve_entity(self, value: Any, triples: list[RdflibTriple]) -> Node:
        """Return the node for a name, a path or content, whose description joins ``triples``."""
        if self.is_path(value):
            if type(value) is str and not os.path.exists(value):  # noqa: PTH110
                raise ReadError(
                    f"{value}: No such file, so it cannot be recorded. "
                    "If it is text, pass recorder.content(text)."
                )
            entity = hash_file(Path(value))
            triples += describe_file(Path(value), entity)
            return entity
        if not (is_content(value) or is_path(value)):
            try:
                return resolve_node(value, self.graph.store)
            except UsageError:
                if not is_text(value):
                    raise
        entity, description = describe_content(value)
        triples += description
        return entity

    def is_path(self, value: object) -> bool:
        """Return whether ``value`` names a file. Recorded text does so only if the file exists."""
        if type(value) is str and is_path(value):
            return os.path.isfile(value) or not self.is_recorded_text(value)  # noqa: PTH113
        return isinstance(value, os.PathLike)

    def is_recorded_text(self, text: str) -> bool:
        """Return whether the graph has ``text`` as content."""
        return self.is_entity(describe_content(text)[0])

    def is_entity(self, node: Node) -> bool:
        patterns = ((node, PROV.wasGeneratedBy, None), (node, RDF.type, PROV.Entity))
        return any(pattern in self.graph for pattern in patterns)

    def add_triples(self, triples: Iterable[RdflibTriple]) -> None:
        """Add ``triples``. A default label is kept only while its content has no other."""
        graph = self.graph
        with self.open_transaction():
            for node, name, value in triples:
                if name == RDFS.label and str(node).startswith(HASH_NAMESPACE):
                    labels = list(graph.objects(node, name))
                    if labels and is_default_label(node, value):
                        continue
                    for label in labels:
                        if is_default_label(node, label):
                            graph.remove((node, name, label))
                graph.add((node, name, value))

    def defer_usage(self, activity: Node, text: Node, has_default_trust: bool) -> None:
        """Remember that ``activity`` took ``text``, which is an input if it is recorded later.

        Args:
            has_default_trust: Whether ``activity`` has a trust of 0 because it has no inputs.
        """
        usages = self._deferred_usages.setdefault(text, deque(maxlen=MAX_DEFERRED_USAGE_COUNT))
        usages.append((activity, has_default_trust))
        self._deferred_usages.move_to_end(text)
        if len(self._deferred_usages) > MAX_DEFERRED_TEXT_COUNT:
            self._deferred_usages.popitem(last=False)

    def add_deferred_usages(self, text: Node) -> None:
        """Make ``text`` an input of the steps that took it, unless a step has since produced it."""
        usages = self._deferred_usages.pop(text, None)
        if usages and (text, PROV.wasGeneratedBy, None) not in self.graph:
            for activity, has_default_trust in usages:
                self.graph.add((activity, PROV.used, text))
                if has_default_trust:
                    self.graph.remove((activity, PB.trust, None))

    def mark_current(self, description: Iterable[RdflibTriple]) -> None:
        """Mark the earlier content of the file in ``description`` as overwritten.

        Content that was also seen at another location may still exist there, and stays current.
        """
        graph = self.graph
        for entity, predicate, location in description:
            if predicate == PROV.atLocation:
                graph.remove((entity, PB.overwrittenBy, None))
                for earlier in set(graph.subjects(PROV.atLocation, location)) - {entity}:
                    is_current = (earlier, PB.overwrittenBy, None) not in graph
                    if is_current and set(graph.objects(earlier, PROV.atLocation)) == {location}:
                        graph.add((earlier, PB.overwrittenBy, entity))

    def remove_failed_generations(self, entity: Node) -> None:
        """Unlink ``entity`` from the failed steps that wrote it before a successful one did."""
        for activity in list(self.graph.objects(entity, PROV.wasGeneratedBy)):
            if (activity, PB.failed, Literal(True)) in self.graph:
                self.graph.remove((entity, PROV.wasGeneratedBy, activity))

    def open_transaction(self) -> AbstractContextManager[None]:
        if os.getpid() != self._process_id:
            raise UsageError(
                "This Recorder is a copy in a forked process, so what it records would be lost. "
                "Put the step around the call that submits the work."
            )
        store = self.graph.store
        return store.transaction() if isinstance(store, ProvBeliefStore) else nullcontext()


def to_list(entities: Entities) -> list[Any]:
    """Normalize None, a single entity or an iterable of entities to a list."""
    if entities is None:
        return []
    is_single = isinstance(entities, str | os.PathLike) or not isinstance(entities, Iterable)
    return [entities] if is_single or is_content(entities) else list(entities)


def is_text(value: object) -> bool:
    """Return whether ``value``, if it is no path or node, is text and not a mistyped name."""
    return type(value) is str and not (":" in value and len(value.split()) == 1)
