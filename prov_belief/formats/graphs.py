"""Convert rdflib graphs to and from quads. rdflib is imported on first use."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, cast

from prov_belief.formats.identifiers import make_valid_iri
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.formats.rdf import ENCODED_TERM, decode_term
from prov_belief.quads import Change, Quads
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Term,
    get_datatype,
    get_language,
    get_text,
    is_blank,
    is_iri,
    is_literal,
    make_iri,
    make_literal,
)
from prov_belief.vocabulary import PREFIXES, xsd

if TYPE_CHECKING:
    from rdflib import Graph
    from rdflib.term import Identifier, Node

_DOUBLE = xsd("double")
_LABEL = re.compile(r"\w([\w.-]*[\w-])?", re.ASCII)
# rdflib accepts any blank node label; one that N-Triples forbids is encoded in hexadecimal.
_HEX_LABEL = re.compile(r"_:hex--((?:[0-9a-f]{2})*)")


def from_rdflib(node: "Node | tuple[Node, Node, Node]") -> Term:
    """Return the term for the rdflib ``node``, percent-encoding an invalid IRI."""
    import rdflib

    if isinstance(node, rdflib.Literal):
        datatype = None if node.datatype is None else make_iri(make_valid_iri(str(node.datatype)))
        return decode_term(make_literal(str(node), datatype, node.language))
    if isinstance(node, rdflib.BNode):
        return f"_:{node}" if _LABEL.fullmatch(node) else f"_:hex--{node.encode().hex()}"
    if isinstance(node, tuple):
        return f"<<( {' '.join(map(from_rdflib, node))} )>>"
    return make_iri(make_valid_iri(str(node)))


def to_rdflib(term: Term) -> "Identifier":
    """Return the rdflib node for ``term``, without normalizing its lexical form.

    rdflib has no triple terms and no base direction. Such a term becomes a literal of the datatype
    ``ENCODED_TERM`` with its N-Triples text, which ``from_rdflib`` and the readers decode.
    """
    import rdflib

    if is_iri(term):
        return rdflib.URIRef(term[1:-1])
    if is_blank(term):
        encoded = _HEX_LABEL.fullmatch(term)
        return rdflib.BNode(bytes.fromhex(encoded[1]).decode() if encoded else term[2:])
    if not is_literal(term) or "--" in (get_language(term) or ""):
        return rdflib.Literal(term, datatype=ENCODED_TERM[1:-1], normalize=False)
    datatype, language = get_datatype(term), get_language(term)
    if datatype == _DOUBLE:
        from prov_belief.formats.rdflib_literals import DoubleLiteral

        return DoubleLiteral(get_text(term))
    return rdflib.Literal(
        get_text(term),
        lang=language,
        datatype=datatype and datatype[1:-1],
        normalize=False,
    )


def from_graph(graph: "Graph", content: Quads | None = None) -> Quads:
    """Return the triples of a Graph as the default graph, or all graphs of a Dataset.

    ``content`` holds those quads, if the caller has them already.
    """
    quads = Quads() if content is None else content.copy_rows()
    to_term = cache(from_rdflib)
    for name, subgraph in _list_subgraphs(graph).items() if content is None else ():
        quads.add((to_term(s), to_term(p), to_term(o), name) for s, p, o in subgraph)
    merge_prefixes(quads.prefixes, {prefix: str(name) for prefix, name in graph.namespaces()})
    return quads


def apply_change_to_graph(graph: "Graph", quads: Quads, change: Change) -> None:
    """Apply ``change`` to ``graph``, from which ``quads`` was made.

    A plain Graph receives the added triples itself, whatever ``change.graph`` is.
    """
    from prov_belief.formats.rdflib_literals import drop_unused_objects, to_result_node

    to_node = _build_node_converter(graph, change)
    get_subgraph = cache(lambda name: _get_subgraph(graph, name, to_node))
    terms = quads.terms
    for s, p, o, g in quads.rows[change.removed].tolist():
        subject, predicate, subgraph = to_node(terms[s]), to_node(terms[p]), get_subgraph(terms[g])
        # Several rdflib nodes may convert to the same term.
        for value in list(subgraph.objects(subject, predicate)):
            if from_rdflib(value) == terms[o]:
                subgraph.remove((subject, predicate, value))
    drop_unused_objects(graph.store)
    target = get_subgraph(change.graph)
    to_object = cache(lambda term: to_result_node(to_node(term)))
    target.addN((to_node(s), to_node(p), to_object(o), target) for s, p, o in change.added)
    graph.bind("pb", PREFIXES["pb"], override=False)


def add_to_graph(
    graph: "Graph", quads: Quads, start: int = 0, *, merge_graphs: bool = False
) -> None:
    """Call ``add_quads``, and bind the prefixes of ``quads``."""
    add_quads(graph, quads, start, merge_graphs=merge_graphs)
    bind_prefixes(graph, quads)


def add_quads(graph: "Graph", quads: Quads, start: int = 0, *, merge_graphs: bool = False) -> None:
    """Add the rows from ``start`` on: the default graph to ``graph``, the others to its store."""
    import rdflib

    nodes = [to_rdflib(term) for term in quads.terms]
    get_subgraph = cache(
        lambda g: (
            graph if merge_graphs or not quads.terms[g] else rdflib.Graph(graph.store, nodes[g])
        )
    )
    graph.store.addN(
        (nodes[s], nodes[p], nodes[o], get_subgraph(g))
        for s, p, o, g in quads.rows[start:].tolist()
    )


def bind_prefixes(graph: "Graph", quads: Quads) -> None:
    for prefix, namespace in quads.prefixes.items():
        graph.bind(prefix, namespace, replace=True)


def _list_subgraphs(graph: "Graph") -> dict[Term, "Graph"]:
    import rdflib
    from rdflib.graph import QuotedGraph

    default = _get_subgraph(graph, DEFAULT_GRAPH, to_rdflib)
    if default is graph:
        return {DEFAULT_GRAPH: graph}
    return {DEFAULT_GRAPH: default} | {
        from_rdflib(subgraph.identifier): rdflib.Graph(graph.store, subgraph.identifier)
        for subgraph in graph.store.contexts()
        if subgraph.identifier != default.identifier and not isinstance(subgraph, QuotedGraph)
    }


def _get_subgraph(graph: "Graph", name: Term, to_node: Callable[[Term], "Identifier"]) -> "Graph":
    import rdflib

    if not isinstance(graph, rdflib.ConjunctiveGraph):
        return graph
    if name != DEFAULT_GRAPH:
        return rdflib.Graph(graph.store, to_node(name))
    is_dataset = isinstance(graph, rdflib.Dataset)
    return cast("Graph", getattr(graph, "default_graph" if is_dataset else "default_context"))


def _build_node_converter(graph: "Graph", change: Change) -> Callable[[Term], "Identifier"]:
    """Return a cached ``to_rdflib`` that restores the invalid IRIs of ``graph``."""
    import rdflib

    original_nodes: dict[Term, Identifier] = {}
    if any("%" in subject or subject.startswith("<urn:name:") for subject, _, _ in change.added):
        nodes = set(_iterate_nodes(_list_subgraphs(graph).values()))
        original_nodes = {
            from_rdflib(node): node for node in nodes if isinstance(node, rdflib.URIRef)
        }
    return cache(lambda term: original_nodes.get(term) or to_rdflib(term))


def _iterate_nodes(graphs: Iterable["Graph"]) -> Iterator["Node"]:
    return chain.from_iterable(chain.from_iterable(graphs))
