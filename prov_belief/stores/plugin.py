"""The rdflib store: ``rdflib.Dataset(store="ProvBelief")``."""

import inspect
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from rdflib import Dataset, Graph, URIRef
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.store import NO_STORE, VALID_STORE, Store, TripleAddedEvent, TripleRemovedEvent
from rdflib.term import Identifier, Node

from prov_belief.errors import UsageError
from prov_belief.formats import ReadOptions
from prov_belief.formats.inputs import InputFile
from prov_belief.notes import Note
from prov_belief.quads import Quads
from prov_belief.stores import directory, loading
from prov_belief.stores.atomic_parsers import register_atomic_parsers
from prov_belief.stores.backend import Pattern
from prov_belief.stores.graph_names import GraphNames
from prov_belief.stores.live import LiveStore
from prov_belief.stores.rdflib_adapter import (
    defer_in_compound_write,
    find_creating_graph,
    find_pending_addition,
)
from prov_belief.stores.rdflib_nodes import (
    is_plain_data,
    is_storable,
    resolve_node,
    to_term,
    to_valid_triple,
)
from prov_belief.stores.state import list_blob_digests
from prov_belief.stores.watching import Crossing
from prov_belief.stores.wrapped import WrappedBackend
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term
from prov_belief.vocabulary import PREFIXES

_UNION = "__UNION__"
_ANY_TRIPLE = (None, None, None)
_PickledState = tuple[
    list[Quad], list[Term], dict[str, URIRef], Identifier | None, dict[str, Any], list[bytes]
]


class ProvBeliefStore(Store):
    """A thread-safe rdflib store in which every read shows current beliefs, in the default graph.

    It is in memory until ``open`` is called. Each write is atomic.

    Args:
        configuration: The directory of a store to open, or to create.
        identifier: A named graph that shows the results too. By default it is that of the Graph
            that creates the store, as in ``Graph("ProvBelief", identifier)``.
        store: An rdflib Store, Graph or Dataset to keep everything in. Its results are updated
            when they are read through this store.

    Attributes:
        live: The same store, with terms as N-Triples text.
    """

    # rdflib's N3 parser requires formula support even for a file that has no formula.
    context_aware = graph_aware = formula_aware = True

    def __init__(
        self,
        configuration: str | os.PathLike[str] | None = None,
        identifier: Identifier | None = None,
        *,
        store: Store | Graph | None = None,
    ) -> None:
        super().__init__()
        register_atomic_parsers()
        self._wrapped = wrapped = None if store is None else WrappedBackend(store)
        self._prefixes: dict[str, URIRef] = {}
        self._was_opened = self._is_parsing = self._has_loaded_document = False
        self._to_term = wrapped.to_term if wrapped else to_term
        live = LiveStore(wrapped)
        default = wrapped.default_graph.identifier if wrapped else DATASET_DEFAULT_GRAPH_ID
        self._names = GraphNames(live, default)
        self._set_live_store(live)
        if creator := find_creating_graph():
            graph, is_named = creator
            if is_named:
                identifier = graph.identifier
            else:
                self._names.set_default_owner(graph)
        self.identifier = identifier
        if identifier and (name := self._names.get_name(identifier)):
            self._names.result_views.add(name)
        if wrapped:
            self._set_prefixes(dict(wrapped.store.namespaces()))
        if configuration:
            self.open(configuration, create=True)

    def open(self, configuration: Any, create: bool = False) -> int:
        """Open the store in a directory. Without ``create``, a missing one gives ``NO_STORE``.

        Raises:
            StoreError: It is in use, damaged, or of a newer format.
        """
        if self._wrapped or (
            not self._was_opened and len(self.live.dump_quads(with_results=False))
        ):
            raise UsageError("open() must come before the first write, and not on a wrapped store.")
        self._was_opened = True
        previous = self.live
        previous.close()
        if not (create or directory.is_store(configuration)):
            return NO_STORE
        self._set_live_store(LiveStore.open(configuration, create=create))
        stored = {prefix: URIRef(name) for prefix, name in self.live.prefixes.items()}
        bound = {
            prefix: name for prefix, name in self._prefixes.items() if name not in stored.values()
        }
        self._set_prefixes(bound | stored)
        self.live.adopt_watches(previous)
        return VALID_STORE

    def close(self, commit_pending_transaction: bool = False) -> None:
        """Update the results, sync, and release the directory. In memory, do nothing."""
        if self._wrapped or self._was_opened:
            self.live.close()

    def destroy(self, configuration: str) -> None:
        """Delete the store in the directory ``configuration``. Any other directory is rejected."""
        self.close()
        directory.destroy_store(configuration)

    def get_graph_name(self, graph: Graph) -> Term:
        """Return the name that ``graph`` has in ``live``."""
        return self._names.get_name(graph)

    def transaction(self) -> AbstractContextManager[None]:
        """Make a block's writes atomic and durable. Other threads see none before it ends."""
        return self.live.transaction()

    def commit(self) -> None:
        """Put all writes so far on the device, or commit the wrapped store."""
        if self._wrapped:
            with self.live.lock_backend():
                self._wrapped.store.commit()
        else:
            self.live.sync()

    def rollback(self) -> None:
        """Undo the open ``transaction`` block so far; outside one, roll a wrapped store back."""
        if not self.live.rollback() and self._wrapped:
            with self.transaction(), self.live.lock_backend():
                self._wrapped.store.rollback()

    def problems(self) -> list[Note]:
        """Return the validation errors, which are also the ``pb:problem`` values."""
        return self.live.list_problems()

    def watch(
        self, claim: Node | str, threshold: float, callback: Callable[[Crossing], object]
    ) -> Callable[[], None]:
        """Call ``callback`` after each write that moves the belief across ``threshold``.

        Args:
            claim: A node, a full IRI or a prefixed name. It need not be in the store yet.

        Returns:
            A function that cancels the watch.
        """
        if not callable(callback) or inspect.iscoroutinefunction(callback):
            raise UsageError(
                f"callback must be a plain function, got {callback!r}. It may schedule a coroutine."
            )
        node = resolve_node(claim, self)
        return self.live.watch(
            to_term(node), threshold, lambda crossing: callback(replace(crossing, claim=node))
        )

    @contextmanager
    def begin_parse(self, sink: Graph) -> Iterator[None]:
        """Make a parser's writes to ``sink``, and its prefixes, one transaction."""
        # This binds rdflib's default prefixes, which a failure must not undo.
        _ = sink.namespace_manager
        self._get_graph_name(sink)
        with self.live.transaction(raise_errors=False):
            old_prefixes, was_parsing = self._prefixes, self._is_parsing
            self._is_parsing, self._has_loaded_document = True, False
            try:
                yield
                if not self._has_loaded_document:
                    loading.update_retained_files(self.live)
                    self._adopt_prefixes()
            except BaseException:
                self._set_prefixes(old_prefixes)
                raise
            finally:
                self._is_parsing = was_parsing

    def load_document(self, file: InputFile, options: ReadOptions, sink: Graph) -> Quads:
        """Load ``file`` for a parser of this package; return a table of its notes and prefixes."""
        is_dataset = sink.identifier == DATASET_DEFAULT_GRAPH_ID
        graph = None if is_dataset else self._get_graph_name(sink)
        summary = loading.parse_document(self.live, file, options, graph)
        self._has_loaded_document = True
        self._adopt_prefixes()
        return summary

    def add(self, triple: Any, context: Graph | None, quoted: bool = False) -> None:
        if quoted:
            raise UsageError("The store cannot hold N3 formulae.")
        self._add_triples([(triple, self._get_graph_name(context))])
        if self._has_subscriber(TripleAddedEvent):
            super().add(triple, context)  # type: ignore[arg-type]

    def addN(self, quads: Iterable[Any]) -> None:  # noqa: N802
        if self._has_subscriber(TripleAddedEvent):
            with self.live.transaction(sync=False):
                for s, p, o, context in quads:
                    self.add((s, p, o), context)
        else:
            self._add_triples([((s, p, o), self._get_graph_name(c)) for s, p, o, c in quads])

    def remove(self, triple: Any, context: Graph | None = None) -> None:
        pattern, addition = self._make_pattern(triple, context), find_pending_addition()
        if pattern and addition:
            # Between the halves of Graph.set, a reader or a crash would find the value missing.
            with self.live.transaction(sync=False):
                self.live.remove(pattern)
                self._add_triples([(addition[0], self._get_graph_name(addition[1]))])
        elif pattern:
            self.live.remove(pattern)
        if self._has_subscriber(TripleRemovedEvent):
            super().remove(triple, context)

    def triples(self, triple_pattern: Any, context: Graph | None = None) -> Iterator[Any]:
        pattern = self._make_pattern(triple_pattern, context)
        if pattern is None:
            return
        shows_results = pattern[3] in self._names.result_views
        quads = (self.live.match_with_results if shows_results else self.live.match)(pattern)
        to_nodes = self._names.to_rdflib_triple
        if context is not None:
            graphs = (context if type(context) is Graph else self._make_graph(pattern[3] or ""),)
            for s, p, o, _ in quads:
                yield to_nodes(s, p, o), iter(graphs)
            return
        names_by_triple: dict[tuple[Term, Term, Term], list[Term]] = {}
        for s, p, o, g in quads:
            names_by_triple.setdefault((s, p, o), []).append(g)
        for triple, names in names_by_triple.items():
            yield to_nodes(*triple), map(self._make_graph, names)

    def __len__(self, context: Graph | None = None) -> int:
        name = None if context is None else self._get_graph_name(context)
        if name in self._names.result_views:
            return sum(1 for _ in self.live.match_with_results((None, None, None, name)))
        return self.live.count_triples(name)

    def contexts(self, triple: Any = None) -> Generator[Graph]:
        if triple is None or triple == _ANY_TRIPLE:
            names = [DEFAULT_GRAPH, *self.live.list_graphs()]
        else:
            pattern = self._make_pattern(triple, None)
            names = list({quad[3]: None for quad in self.live.match(pattern)}) if pattern else []
        return (self._make_graph(name) for name in names)

    def add_graph(self, graph: Graph) -> None:
        self.live.add_graph(self._get_graph_name(graph))

    def remove_graph(self, graph: Graph) -> None:
        name = self._get_graph_name(graph)
        with self.live.transaction(sync=False):
            # rdflib's N-Quads parser begins by dropping the default graph, assuming it is empty.
            if name or not self._is_parsing:
                self.live.remove_graph(name)

    def query(
        self,
        query: Any,
        initNs: Mapping[str, Any],  # noqa: N803
        initBindings: Mapping[str, Identifier],  # noqa: N803
        queryGraph: str,  # noqa: N803
        **kwargs: Any,
    ) -> Any:
        from prov_belief.stores.queries import query_with_oxigraph, query_with_rdflib

        name, prefixes = self._get_query_graph(queryGraph), PREFIXES | dict(initNs)
        if not (self._wrapped or initBindings or kwargs or name in self._names.result_views):
            result = query_with_oxigraph(self.live, query, prefixes, name, self._names.to_node)
            if result is not None:
                return result
        graph = self._make_graph(name) if name else Dataset(self, default_union=name is None)
        with self.live.lock_backend():
            return query_with_rdflib(graph, query, prefixes, initBindings, kwargs)

    def update(
        self,
        update: Any,
        initNs: Mapping[str, Any],  # noqa: N803
        initBindings: Mapping[str, Identifier],  # noqa: N803
        queryGraph: str,  # noqa: N803
        **kwargs: Any,
    ) -> None:
        from prov_belief.stores.updates import run_update

        name = self._get_query_graph(queryGraph)
        graph = None if name is None else self._names.get_identifier(name)
        with self.transaction():
            run_update(self, update, PREFIXES | dict(initNs), initBindings, graph)

    def bind(self, prefix: str, namespace: URIRef, override: bool = True) -> None:
        kept = {
            other: name
            for other, name in self._prefixes.items()
            if other != prefix and name != namespace
        }
        if override or len(kept) == len(self._prefixes):
            self._set_prefixes(kept | {prefix: URIRef(namespace)})
            if self._wrapped:
                self._wrapped.store.bind(prefix, namespace)

    def prefix(self, namespace: URIRef) -> str | None:
        return next((prefix for prefix, name in self._prefixes.items() if name == namespace), None)

    def namespace(self, prefix: str) -> URIRef | None:
        return self._prefixes.get(prefix)

    def namespaces(self) -> Iterator[tuple[str, URIRef]]:
        return iter(self._prefixes.items())

    def __getstate__(self) -> _PickledState:
        if self._wrapped or self._was_opened:
            raise UsageError("Only a store in memory can be copied or pickled; serialise this one.")
        live = self.live
        quads, metadata = list(live.dump_quads(with_results=False)), live.get_metadata()
        blobs = list(map(live.blobs.read, list_blob_digests(metadata)))
        return quads, live.list_graphs(), self._prefixes, self.identifier, metadata, blobs

    def __setstate__(self, state: _PickledState) -> None:
        quads, graphs, prefixes, identifier, metadata, blobs = state
        ProvBeliefStore.__init__(self, identifier=identifier)
        self.live.add(quads)
        for name in graphs:
            self.live.add_graph(name)
        for data in blobs:
            self.live.blobs.write(data)
        self.live.write_loaded({}, metadata)
        self._set_prefixes(prefixes)

    def _add_triples(self, batch: list[tuple[Any, Term]]) -> None:
        """Add pairs of an rdflib triple and a graph name."""
        live, wrapped = self.live, self._wrapped
        if wrapped:
            for triple, _ in batch:
                if not is_plain_data(triple, live.assessments):
                    break
            else:
                if live.try_add_untracked(wrapped.add_triples, batch):
                    return
        live.add([(*to_valid_triple(*triple), name) for triple, name in batch])

    def _set_live_store(self, live: LiveStore) -> None:
        self.live = self._names.live = live
        live.defer_callbacks = defer_in_compound_write

    def _set_prefixes(self, prefixes: dict[str, URIRef]) -> None:
        self.live.prefixes = {prefix: str(name) for prefix, name in prefixes.items()}
        self._prefixes = prefixes

    def _adopt_prefixes(self) -> None:
        self._prefixes = {prefix: URIRef(name) for prefix, name in self.live.prefixes.items()}

    def _has_subscriber(self, event_type: type) -> bool:
        subscribers = self.dispatcher.get_map()  # type: ignore[no-untyped-call]
        return subscribers is not None and event_type in subscribers

    def _get_graph_name(self, context: Graph | None) -> Term:
        return DEFAULT_GRAPH if context is None else self._names.get_name(context)

    def _get_query_graph(self, query_graph: Any) -> Term | None:
        return None if query_graph == _UNION else self._names.get_name(query_graph)

    def _make_graph(self, name: Term) -> Graph:
        return Graph(self, self._names.get_identifier(name))

    def _make_pattern(self, triple: Any, context: Graph | None) -> Pattern | None:
        """Return the pattern for rdflib's ``triple``, or None if no stored triple can match."""
        if not all(node is None or is_storable(node) for node in triple):
            return None
        s, p, o = (None if node is None else self._to_term(node) for node in triple)
        return s, p, o, None if context is None else self._get_graph_name(context)
