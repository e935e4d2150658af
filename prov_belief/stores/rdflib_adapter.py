"""Everything in the store that depends on rdflib internals, for want of an extension point.

pyproject.toml bounds the version of rdflib, and tests/stores/test_rdflib_adapter.py fails when
rdflib changes what this module relies on.
"""

import inspect
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from rdflib import ConjunctiveGraph, Graph
from rdflib.plugins.stores.memory import Memory
from rdflib.store import Store, StoreCreatedEvent, TripleAddedEvent, TripleRemovedEvent

PATCHED_METHODS = ("add", "addN", "remove", "remove_graph", "update", "rollback")

_COMPOUND_WRITE_CODES = {Graph.set.__code__, Graph.__isub__.__code__}
_COUNTER_ATTRIBUTE = "_prov_belief_write_counter"


def get_default_context(graph: ConjunctiveGraph) -> Graph:
    """Return the default graph of ``graph``; the public property of a Dataset is deprecated."""
    return graph._default_context


def find_creating_graph() -> tuple[Graph, bool] | None:
    """Return the plain Graph that is constructing the calling store, and whether it has a name.

    ``Graph(store="ProvBelief", identifier=...)`` passes the store no argument.
    """
    frame = _get_caller_frame(1)
    if frame is None or frame.f_code is not Graph.__init__.__code__:
        return None
    graph = frame.f_locals["self"]
    is_named = bool(frame.f_locals["identifier"])
    return None if isinstance(graph, ConjunctiveGraph) else (graph, is_named)


def find_pending_addition() -> tuple[Any, Graph] | None:
    """If the calling ``Store.remove`` is part of ``Graph.set``, return the new triple and graph.

    rdflib gives a store the two halves as unrelated calls.
    """
    frame = _get_caller_frame(2)
    if frame is None or frame.f_code is not Graph.set.__code__:
        return None
    graph = frame.f_locals["self"]
    is_dataset = isinstance(graph, ConjunctiveGraph)
    return frame.f_locals["triple"], get_default_context(graph) if is_dataset else graph


def defer_in_compound_write(action: Callable[[], None]) -> bool:
    """If this thread is inside ``Graph.set`` or ``-=``, run ``action`` when that call returns.

    rdflib does not signal the end of either call, so a finalizer is added to its local variables.

    Returns:
        Whether ``action`` was deferred.
    """
    frame = inspect.currentframe()
    while frame and frame.f_code not in _COMPOUND_WRITE_CODES:
        frame = frame.f_back
    if frame is None:
        return False
    # One call may write to several stores.
    name, variables = f"prov_belief_finalizer_{hash(action)}", frame.f_locals
    if name not in variables:
        variables[name] = _Finalizer(action)
    return True


class _Finalizer:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def __del__(self) -> None:
        self._action()


def _get_caller_frame(depth: int) -> FrameType | None:
    """Return the frame ``depth`` levels above the store method that called into this module."""
    frame = inspect.currentframe()
    for _ in range(depth + 2):
        frame = frame and frame.f_back
    return frame


class WriteCounter:
    """Detects the writes to an rdflib store, including those that bypass a wrapper.

    ``Memory`` is observed through its events and its length. Other stores send no event for some
    writes and may have no fast length, so their write methods are patched.
    """

    def __init__(self, store: Store) -> None:
        self._call_count = 0
        self._memory = store if type(store) is Memory else None
        if self._memory is None:
            for name in PATCHED_METHODS:
                setattr(store, name, partial(self._count_call, getattr(store, name)))
            return
        # A dispatcher that has any subscriber raises on an event type that has none.
        for event_type in (TripleAddedEvent, TripleRemovedEvent, StoreCreatedEvent):
            store.dispatcher.subscribe(event_type, self)  # type: ignore[no-untyped-call]

    def __call__(self, _: object) -> None:
        self._call_count += 1

    @property
    def count(self) -> int:
        """A number that increases with every write."""
        # An addition raises this by at least 1, and so does the removal of a triple.
        return 2 * self._call_count - (0 if self._memory is None else len(self._memory))

    def _count_call(self, write: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return write(*arguments, **options)
        finally:
            self._call_count += 1


def get_write_counter(store: Store) -> WriteCounter:
    """Return the single counter of ``store``, however often it is wrapped."""
    if type(store) is Memory:
        subscribers = store.dispatcher.get_map() or {}  # type: ignore[no-untyped-call]
        counters = (
            item for item in subscribers.get(TripleAddedEvent, ()) if type(item) is WriteCounter
        )
        return next(counters, None) or WriteCounter(store)
    if not hasattr(store, _COUNTER_ATTRIBUTE):
        setattr(store, _COUNTER_ATTRIBUTE, WriteCounter(store))
    counter: WriteCounter = getattr(store, _COUNTER_ATTRIBUTE)
    return counter
