"""Maps rdflib's graphs and nodes to the terms of one store, and back."""

import gc
import re
import weakref
from functools import lru_cache

from rdflib import BNode, ConjunctiveGraph, Graph, Literal, URIRef
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.term import Identifier, Node

from prov_belief.formats import from_rdflib, to_rdflib
from prov_belief.formats.rdflib_literals import to_result_node
from prov_belief.stores.live import LiveStore
from prov_belief.stores.rdflib_adapter import get_default_context
from prov_belief.terms import DEFAULT_GRAPH, Term
from prov_belief.vocabulary import RESULT_PREDICATES

_GENERATED_LABEL = re.compile(r"N[0-9a-f]{32}")
_MAX_CACHED_NAMES = 10_000


class GraphNames:
    """Decides which graph of ``live`` an rdflib context denotes.

    rdflib gives a Graph without an identifier a blank one. The first such Graph is the default
    graph for as long as it exists. Any other is a separate graph, as on rdflib's own stores.

    Attributes:
        result_views: The named graphs that show the results too.
    """

    def __init__(self, live: LiveStore, default: Identifier = DATASET_DEFAULT_GRAPH_ID) -> None:
        self.live = live
        self.result_views: set[Term] = set()
        self.to_node = lru_cache(maxsize=2**14)(self._convert_term)
        self._default_identifiers = {DATASET_DEFAULT_GRAPH_ID, default}
        self._default_owner: weakref.ref[Graph] | None = None
        self._names: dict[Identifier, Term] = {}

    def set_default_owner(self, graph: Graph) -> None:
        """Make the plain Graph ``graph`` the default graph."""
        self._default_identifiers.add(graph.identifier)
        self._default_owner = weakref.ref(graph)

    def get_name(self, context: Graph | Identifier) -> Term:
        """Return the name of the graph that ``context`` denotes."""
        identifier = context if isinstance(context, str) else context.identifier
        name = self._names.get(identifier)
        if name is None:
            name = self._resolve_name(identifier, None if isinstance(context, str) else context)
            if len(self._names) >= _MAX_CACHED_NAMES:
                self._names.clear()
            if isinstance(context, Graph):
                self._names[identifier] = name
        return name

    def get_identifier(self, name: Term) -> Identifier:
        """Return the rdflib identifier of the graph ``name``."""
        return DATASET_DEFAULT_GRAPH_ID if name == DEFAULT_GRAPH else to_rdflib(name)

    def to_rdflib_triple(self, s: Term, p: Term, o: Term) -> tuple[Node, Node, Node]:
        """Return the rdflib nodes of a stored triple."""
        to_node = self.to_node
        value = to_result_node(to_node(o)) if p in RESULT_PREDICATES else to_node(o)
        return to_node(s), to_node(p), value

    def _resolve_name(self, identifier: Identifier, graph: Graph | None) -> Term:
        if identifier in self._default_identifiers:
            return DEFAULT_GRAPH
        name = from_rdflib(identifier)
        is_generated = isinstance(identifier, BNode) and _GENERATED_LABEL.fullmatch(identifier)
        if not is_generated or name in self.result_views or self.live.has_graph(name):
            return name
        # The graphs that a Dataset returns share its namespace manager.
        owner = None if graph is None else graph.namespace_manager.graph
        if isinstance(owner, ConjunctiveGraph):
            if owner is not graph and get_default_context(owner).identifier != identifier:
                return name
            self._default_identifiers.add(identifier)
        elif self._has_default_owner():
            self.result_views.add(name)
            return name
        elif graph is not None:
            self.set_default_owner(graph)
        return DEFAULT_GRAPH

    def _has_default_owner(self) -> bool:
        # A Graph and its namespace manager form a cycle, so an unreachable one may linger.
        for generation in (0, 2):
            if self._default_owner is None or self._default_owner() is None:
                return False
            gc.collect(generation)
        return self._default_owner is not None and self._default_owner() is not None

    def _convert_term(self, term: Term) -> Identifier:
        """Give a literal rdflib's lexical form, such as 1.0 for a double, if the value is equal."""
        if term[0] == "<" and term[1] != "<":
            return URIRef(term[1:-1])
        node = to_rdflib(term)
        if isinstance(node, Literal) and node.datatype and node.value is not None:
            # Literal.normalize() would decode the bytes of a binary value as UTF-8.
            normalized = Literal(str(node), datatype=node.datatype, normalize=True)
            if (
                str(normalized) != str(node)
                and self.live.normalize_literal(from_rdflib(normalized)) == term
            ):
                return to_rdflib(from_rdflib(normalized))
        return node
