"""Execute SPARQL Update requests on a live store. Oxigraph evaluates the patterns."""

import re
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import pyoxigraph as ox

from prov_belief.errors import UsageError
from prov_belief.formats.rdf import from_oxigraph_term
from prov_belief.server.jobs.update_parser import (
    VARIABLE_NAMESPACE,
    DataOperation,
    GraphOperation,
    ModifyOperation,
    TransferOperation,
    parse_update,
)
from prov_belief.sparql import Query, Results, build_prefixes, parse_graph_names
from prov_belief.sparql_syntax import describe_syntax_error
from prov_belief.stores import LiveStore
from prov_belief.stores.oxigraph import OxigraphBackend, to_oxigraph_node
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term

# Subqueries, and functions that return a new value for each solution.
_DUPLICATE_SENSITIVE = re.compile(r"SELECT \* \{.*?(?i:select|bnode|uuid|rand)", re.DOTALL)


class UpdateRequest(NamedTuple):
    """An update, with the IRIs of ``using-graph-uri`` and ``using-named-graph-uri``."""

    text: str
    using_graphs: Sequence[str] = ()
    using_named_graphs: Sequence[str] = ()


def execute_update(store: LiveStore, request: UpdateRequest) -> None:
    """Apply ``request`` to ``store``, in the caller's transaction.

    Unless the request specifies a dataset, the default graph is the union of all graphs.

    Raises:
        UsageError: An operation is invalid, or uses ``LOAD`` or ``SERVICE``.
    """
    prefixes, scope = build_prefixes(store.prefixes), secrets.token_hex(16)
    has_dataset = bool(request.using_graphs or request.using_named_graphs)
    try:
        for operation in parse_update(request.text, prefixes):
            match operation:
                case DataOperation(is_insert=True):
                    store.add(_instantiate_quads(operation.quads, None, scope))
                case DataOperation():
                    _reject_blank_nodes(operation.quads)
                    quads = _instantiate_quads(operation.quads, None, scope)
                    _remove_quads(store, quads, is_union=not has_dataset)
                case ModifyOperation():
                    _modify_store(
                        store, _override_dataset(operation, request) if has_dataset else operation
                    )
                case GraphOperation():
                    _manage_graphs(store, operation)
                case TransferOperation():
                    _transfer_graph(store, operation)
    except SyntaxError as error:
        raise UsageError(_describe_syntax_error(error, request.text, prefixes)) from error


def _override_dataset(operation: ModifyOperation, request: UpdateRequest) -> ModifyOperation:
    """Return ``operation`` with the protocol parameters of ``request`` as its USING clauses."""
    if operation.has_dataset:
        raise UsageError(
            "using-graph-uri and using-named-graph-uri cannot be combined with USING or WITH."
        )
    return replace(
        operation,
        using_graphs=tuple(map(str, parse_graph_names(request.using_graphs))),
        using_named_graphs=tuple(map(str, parse_graph_names(request.using_named_graphs))),
    )


def _modify_store(store: LiveStore, operation: ModifyOperation) -> None:
    _reject_blank_nodes(operation.delete_template)
    try:
        query = Query(operation.query)
    except UsageError as error:
        if isinstance(error.__cause__, SyntaxError):
            raise error.__cause__ from None
        raise
    with store.lock_backend() as backend:
        engine, options = _select_dataset(cast(OxigraphBackend, backend), operation)
        deletions, insertions = query.run(engine, partial(_apply_templates, operation), **options)
    _remove_quads(store, deletions, is_union=not operation.has_dataset)
    store.add(insertions)


def _select_dataset(
    backend: OxigraphBackend, operation: ModifyOperation
) -> tuple[ox.Store, dict[str, Any]]:
    """Return the store and the options of its ``query`` that evaluate the operation's pattern."""
    default_graphs = list(map(to_oxigraph_node, set(operation.using_graphs)))
    options: dict[str, Any]
    if operation.using_graphs or operation.using_named_graphs:
        named_graphs = list(map(to_oxigraph_node, set(operation.using_named_graphs)))
        options = {"default_graph": default_graphs, "named_graphs": named_graphs}
        is_merge = len(default_graphs) > 1
    elif operation.with_graph:
        options, is_merge = {"default_graph": to_oxigraph_node(operation.with_graph)}, False
    else:
        options, is_merge = {"use_default_graph_as_union": True}, True
    # Oxigraph's merge of graphs gives one solution for each graph that contains a triple.
    if not (is_merge and _is_duplicate_sensitive(operation) and backend.has_overlapping_graphs()):
        return backend.engine, options
    merged = ox.Store()
    merged.bulk_extend(
        quad for quad in backend.engine if not isinstance(quad.graph_name, ox.DefaultGraph)
    )
    merged.bulk_extend(
        ox.Quad(*quad.triple)
        for quad in backend.engine
        if not default_graphs or quad.graph_name in default_graphs
    )
    return merged, {"named_graphs": options.get("named_graphs")}


def _is_duplicate_sensitive(operation: ModifyOperation) -> bool:
    """Return whether a repeated solution could change the effect of ``operation``."""
    return bool(_DUPLICATE_SENSITIVE.search(operation.query)) or any(
        map(_has_blank_node, operation.insert_template)
    )


def _apply_templates(operation: ModifyOperation, results: Results) -> tuple[set[Quad], set[Quad]]:
    """Return the quads to delete and the quads to insert, for all solutions in ``results``."""
    deletions: set[Quad] = set()
    insertions: set[Quad] = set()
    scope, graph = secrets.token_hex(16), operation.with_graph or DEFAULT_GRAPH
    for index, solution in enumerate(cast(ox.QuerySolutions, results)):
        for quads, template in (
            (deletions, operation.delete_template),
            (insertions, operation.insert_template),
        ):
            quads.update(_instantiate_quads(template, solution, f"{scope}-{index}", graph))
    return deletions, insertions


def _instantiate_quads(
    template: list[ox.Quad], solution: Any, scope: str, default_graph: Term = DEFAULT_GRAPH
) -> Iterator[Quad]:
    """Yield the valid quads that ``template`` gives for ``solution``.

    Args:
        scope: A suffix that makes the template's blank node labels unique.
        default_graph: The graph of the triples outside a GRAPH block.
    """

    def instantiate_node(node: Any) -> Any:
        match node:
            case ox.NamedNode() if solution is not None and node.value.startswith(
                VARIABLE_NAMESPACE
            ):
                if (value := solution[node.value.removeprefix(VARIABLE_NAMESPACE)]) is None:
                    raise TypeError("unbound variable")
                return value
            case ox.BlankNode():
                return ox.BlankNode(f"{node.value}-{scope}")
            case ox.Triple():
                return ox.Triple(*map(instantiate_node, node))
        return node

    for pattern in template:
        try:
            s, p, o, g = ox.Quad(*map(instantiate_node, pattern))
        except TypeError:
            continue  # SPARQL omits a quad with an unbound variable or a misplaced term.
        graph = default_graph if isinstance(g, ox.DefaultGraph) else str(g)
        yield str(s), str(p), from_oxigraph_term(o), graph


def _has_blank_node(nodes: Iterable[Any]) -> bool:
    """Return whether the quad or triple ``nodes`` contains a blank node, at any depth."""
    return any(
        _has_blank_node(node) if isinstance(node, ox.Triple) else isinstance(node, ox.BlankNode)
        for node in nodes
    )


def _reject_blank_nodes(quads: list[ox.Quad]) -> None:
    if any(map(_has_blank_node, quads)):
        raise UsageError("DELETE cannot name a blank node. Match it with a variable in WHERE.")


def _remove_quads(store: LiveStore, quads: Iterable[Quad], *, is_union: bool) -> None:
    """Remove ``quads``. With ``is_union``, a triple of the default graph leaves every graph."""
    for s, p, o, g in quads:
        store.remove((s, p, o, None if is_union and g == DEFAULT_GRAPH else g))


def _manage_graphs(store: LiveStore, operation: GraphOperation) -> None:
    graphs = store.list_graphs() if operation.target in ("named", "all") else [operation.target]
    for graph in [*graphs, DEFAULT_GRAPH] if operation.target == "all" else graphs:
        if operation.verb == "create":
            store.add_graph(graph)
        elif operation.verb == "drop":
            store.remove_graph(graph)
        else:
            store.remove((None, None, None, graph))


def _transfer_graph(store: LiveStore, operation: TransferOperation) -> None:
    source, target = operation.source, operation.target
    if source != DEFAULT_GRAPH and not store.has_graph(source):
        if operation.is_silent:
            return
        raise UsageError(f"The source graph {source} of {operation.verb.upper()} does not exist.")
    if source == target:
        return
    quads = [(s, p, o, target) for s, p, o, _ in store.match((None, None, None, source))]
    if operation.verb != "add":
        store.remove((None, None, None, target))
    store.add_graph(target)
    store.add(quads)
    if operation.verb == "move":
        store.remove_graph(source)


def _describe_syntax_error(error: SyntaxError, text: str, prefixes: Mapping[str, str]) -> str:
    """Return a message for ``error`` that refers to a position in the request ``text``."""
    if "No scheme found" in str(error):
        return "The update has a relative IRI, and no BASE."
    find_error = partial(_find_syntax_error, prefixes)
    return describe_syntax_error(text, find_error(text) or error, prefixes, find_error, "update")


def _find_syntax_error(prefixes: Mapping[str, str], text: str) -> Exception | None:
    """Return Oxigraph's error for the update ``text``, or None if it is valid."""
    with suppress(SyntaxError, UsageError):
        for operation in parse_update(text, prefixes):
            if isinstance(operation, ModifyOperation):
                Query(operation.query)
        return None
    try:
        # No update ends in "^", so Oxigraph parses this and executes nothing.
        ox.Store().update(f"{text}\n^", prefixes=dict(prefixes))
    except (SyntaxError, ValueError) as error:
        return error
    return None
