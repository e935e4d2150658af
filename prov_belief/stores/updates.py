"""SPARQL updates on the rdflib store. rdflib evaluates them, so every write passes the store."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from rdflib import BNode, ConjunctiveGraph, Graph, URIRef
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.plugins.sparql import prepareUpdate
from rdflib.plugins.sparql.algebra import BGP, Join
from rdflib.plugins.sparql.parserutils import CompValue
from rdflib.plugins.sparql.sparql import Update
from rdflib.plugins.sparql.update import evalUpdate
from rdflib.store import Store
from rdflib.term import Identifier

from prov_belief.errors import UsageError
from prov_belief.formats.identifiers import has_scheme
from prov_belief.stores.queries import reject_service

_TRANSFERS = ("Add", "Copy", "Move")
_GRAPH_OPERATIONS = ("Clear", "Drop", *_TRANSFERS)


def run_update(
    store: Store,
    update: str | Update,
    prefixes: Mapping[str, Any],
    bindings: Mapping[str, Identifier],
    graph: Identifier | None,
) -> None:
    """Apply ``update`` to ``store``, with ``graph`` as the default graph, or the union if None.

    Raises:
        UsageError: An operation uses ``LOAD`` or ``SERVICE``, or copies a graph that is missing.
    """
    if not isinstance(update, Update):
        update = prepareUpdate(update, prefixes)
    blank_nodes: dict[Identifier, BNode] = defaultdict(BNode)
    # rdflib returns an empty list for a request with no operation.
    for operation in getattr(update, "algebra", ()):
        if operation.name == "Create":
            store.add_graph(Graph(store, operation.graphiri))
            continue
        # Over the union, CLEAR DEFAULT would empty every named graph too.
        is_union = graph is None and operation.name not in _GRAPH_OPERATIONS
        default_graph = None if is_union else graph or DATASET_DEFAULT_GRAPH_ID
        view = _UpdateView(store, default_graph, operation.using or ())
        if operation.name in _TRANSFERS and not _check_source(view, operation):
            continue
        if operation.name == "InsertData":
            view.relabel_node = lambda node: blank_nodes[node] if isinstance(node, BNode) else node
        dataset = _UpdateDataset(view, view.default_identifier)
        dataset.default_union = is_union or bool(operation.using)
        evalUpdate(dataset, Update(update.prologue, [_rewrite_operation(operation)]), bindings)
        for write in (*view.removals, *view.additions):
            write()


def _check_source(view: _UpdateView, operation: CompValue) -> bool:
    """Return whether the source graph exists, since rdflib would empty the target regardless."""
    source = operation.graph[0]
    if source == "DEFAULT" or source in view.graph_identifiers:
        return True
    if operation.silent:
        return False
    raise UsageError(f"The source graph <{source}> of {operation.name.upper()} does not exist.")


def _rewrite_operation(operation: CompValue) -> CompValue:
    """Return an equivalent of ``operation`` that rdflib evaluates correctly and without I/O."""
    if operation.name == "Load":
        raise UsageError("LOAD is refused: no update opens a URL or a file. Use parse().")
    if operation.name == "DeleteWhere":
        # In this form, rdflib takes a variable after GRAPH for the name of a graph.
        where = BGP(operation.triples)
        for name, triples in operation.quads.items():
            where = Join(where, CompValue("Graph", term=name, p=BGP(triples)))
        return CompValue("Modify", delete=operation, where=where)
    reject_service(operation.where)
    if not operation.using:
        return operation
    # rdflib would download each graph. An empty clause still overrides WITH in the pattern.
    rewritten = operation.clone()
    rewritten["using"] = [CompValue("UsingClause")]
    return rewritten


class _UpdateDataset(ConjunctiveGraph):
    """Replaces Dataset, on which rdflib's INSERT DATA fails."""


class _UpdateView(Store):
    """The store as one operation sees it: reads follow ``USING``, and writes are buffered.

    Args:
        graph: The default graph, or None for the union.
        using_clauses: The operation's ``USING`` and ``USING NAMED`` clauses.
    """

    context_aware = graph_aware = True

    def __init__(
        self, store: Store, graph: Identifier | None, using_clauses: Sequence[CompValue]
    ) -> None:
        super().__init__()
        self._store = store
        self._default_graph = None if graph is None else Graph(store, graph)
        self.default_identifier = graph or DATASET_DEFAULT_GRAPH_ID
        self._has_dataset = bool(using_clauses)
        self._using_graphs = {clause.default for clause in using_clauses} - {None}
        self._using_named_graphs = {clause.named for clause in using_clauses} - {None}
        self.removals: list[Callable[[], None]] = []
        self.additions: list[Callable[[], None]] = []
        self.relabel_node: Callable[[Any], Any] = lambda node: node

    @cached_property
    def graph_identifiers(self) -> set[Any]:
        return {self.default_identifier, *(graph.identifier for graph in self._store.contexts())}

    def add(self, triple: Any, context: Any, quoted: bool = False) -> None:
        s, p, o = map(self.relabel_node, triple)
        # SPARQL omits an invalid triple that a template produces.
        if isinstance(s, URIRef | BNode) and isinstance(p, URIRef) and self._is_bound(context):
            self.additions.append(partial(self._store.add, (s, p, o), context))

    def remove(self, triple: Any, context: Any = None) -> None:
        if context is None:
            self.removals.append(partial(self._store.remove, triple, self._default_graph))
        elif self._is_bound(context):
            self.removals.append(partial(self._store.remove, triple, context))

    def remove_graph(self, graph: Graph) -> None:
        self.removals.append(partial(self._store.remove_graph, graph))

    def triples(self, triple_pattern: Any, context: Any = None) -> Iterator[Any]:
        if not self._has_dataset:
            return self._store.triples(triple_pattern, context)
        names = self._using_graphs
        if context is not None and not isinstance(context, _UpdateDataset):
            names = self._using_named_graphs & {context.identifier}
        matches = (self._store.triples(triple_pattern, Graph(self._store, name)) for name in names)
        return iter({triple: graphs for match in matches for triple, graphs in match}.items())

    def contexts(self, triple: Any = None) -> Any:
        names = (graph.identifier for graph in self._store.contexts(triple))
        return (
            Graph(self, name)
            for name in names
            if not self._has_dataset or name in self._using_named_graphs
        )

    def __len__(self, context: Any = None) -> int:
        return self._store.__len__(context)

    def _is_bound(self, context: Graph) -> bool:
        """Return False for the graph that rdflib invents for an unbound or literal graph name."""
        name = context.identifier
        return (isinstance(name, URIRef) and has_scheme(name)) or name in self.graph_identifiers
