"""A backend that keeps the quads in the user's own rdflib store."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from operator import itemgetter
from typing import Any

from rdflib import BNode, ConjunctiveGraph, Graph
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.store import Store
from rdflib.term import Identifier, Node

from prov_belief.errors import UsageError
from prov_belief.formats import from_rdflib, to_rdflib
from prov_belief.quads import Quads
from prov_belief.stores.backend import Pattern
from prov_belief.stores.rdflib_adapter import get_default_context, get_write_counter
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, Triple


class WrappedBackend:
    """Implements ``Backend`` without buffering. Results go to the user's default graph.

    Attributes:
        store: The user's store.
        default_graph: Its default graph.
        to_term: Converts a node, and records it if the term does not convert back to it.
    """

    batch_size = 0

    def __init__(self, target: Store | Graph) -> None:
        self.store = target.store if isinstance(target, Graph) else target
        self.default_graph = _find_default_graph(target)
        self._write_counter = get_write_counter(self.store)
        self._expected_write_count = self._write_counter.count
        # The nodes that a term does not convert back to, such as IRIs that had to be repaired.
        self._original_nodes: dict[Term, set[Node]] = {}
        self._to_node = lru_cache(maxsize=4096)(to_rdflib)
        self.to_term = lru_cache(maxsize=4096, typed=True)(self._convert_node)
        self._get_context = lru_cache(maxsize=256)(self._make_context)

    def add_triples(self, batch: Sequence[tuple[Any, Term]]) -> None:
        """Add pairs of an rdflib triple and a graph name. If one is rejected, none is kept."""
        store, added = self.store, []
        try:
            for triple, name in batch:
                context = self._get_context(name)
                if len(batch) > 1 and not any(store.triples(triple, context)):
                    added.append((triple, context))
                store.add(triple, context)
        except BaseException:
            for triple, context in added:
                if any(store.triples(triple, context)):
                    store.remove(triple, context)
            raise

    def normalize_literal(self, literal: Term) -> Term:
        return literal

    def match(self, pattern: Pattern) -> Iterator[Quad]:
        s, p, o, g = pattern
        if g and not self.store.context_aware:
            return iter(())
        to_term, is_one_graph = self.to_term, g is not None or not self.store.context_aware
        return iter(
            [
                (to_term(subject), to_term(predicate), to_term(value), name)
                for (subject, predicate, value), contexts in self._find_triples(s, p, o, g)
                for name in (
                    (g or DEFAULT_GRAPH,) if is_one_graph else map(self._get_name, contexts)
                )
            ]
        )

    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        to_term = self.to_term
        for (subject, predicate, value), _ in self._find_triples(s, p, o, None):
            yield s or to_term(subject), p or to_term(predicate), o or to_term(value)

    def contains_quads(self, quads: Collection[Quad]) -> list[bool]:
        graphs = () if all(quad[0] for quad in quads) else set(self.list_graphs())
        return [any(self._find_triples(*quad)) if quad[0] else quad[3] in graphs for quad in quads]

    def apply(self, writes: Mapping[Quad, bool]) -> None:
        store, to_node, start_count = self.store, self._to_node, self._write_counter.count
        # Removals come first, as the store may hold two lexical forms as one value.
        for (s, p, o, g), is_added in sorted(writes.items(), key=itemgetter(1)):
            context = self._get_context(g)
            if s and is_added:
                store.add((to_node(s), to_node(p), to_node(o)), context)
            elif s:
                for triple in product(*map(self._get_nodes, (s, p, o))):
                    store.remove(triple, context)  # type: ignore[arg-type]
            elif store.graph_aware:
                (store.add_graph if is_added else store.remove_graph)(context)
        self._expected_write_count += self._write_counter.count - start_count

    def was_bypassed(self) -> bool:
        expected, self._expected_write_count = self._expected_write_count, self._write_counter.count
        return expected != self._expected_write_count

    def list_graphs(self) -> list[Term]:
        contexts = self.store.contexts() if self.store.context_aware else ()
        return [name for name in map(self._get_name, contexts) if name]

    def count_triples(self, graph: Term | None) -> int:
        return self.store.__len__(None if graph is None else self._get_context(graph))

    def dump(self) -> Quads:
        return Quads(self.match((None, None, None, None)))

    def close(self) -> None:
        self.store.close(commit_pending_transaction=True)

    def _find_triples(
        self, s: Term | None, p: Term | None, o: Term | None, g: Term | None
    ) -> Iterator[Any]:
        context = None if g is None else self._get_context(g)
        for pattern in product(*map(self._get_nodes, (s, p, o))):
            yield from self.store.triples(pattern, context)  # type: ignore[arg-type]

    def _get_nodes(self, term: Term | None) -> Collection[Node | None]:
        if term is None:
            return (None,)
        originals = self._original_nodes.get(term)
        return {self._to_node(term), *originals} if originals else (self._to_node(term),)

    def _convert_node(self, node: Node) -> Term:
        term = from_rdflib(node)
        if self._to_node(term) != node:
            self._original_nodes.setdefault(term, set()).add(node)
        return term

    def _get_name(self, context: Graph | Identifier) -> Term:
        identifier = context.identifier if isinstance(context, Graph) else context
        is_default = identifier == self.default_graph.identifier
        return DEFAULT_GRAPH if is_default else self.to_term(identifier)

    def _make_context(self, name: Term) -> Graph:
        if name == DEFAULT_GRAPH:
            return self.default_graph
        if not self.store.context_aware:
            raise UsageError(f"A {type(self.store).__name__} store cannot hold named graphs.")
        original = next(iter(self._original_nodes.get(name, ())), None)
        return Graph(self.store, original or self._to_node(name))  # type: ignore[arg-type]


def _find_default_graph(target: Store | Graph) -> Graph:
    if isinstance(target, ConjunctiveGraph):
        return get_default_context(target)
    if isinstance(target, Graph):
        return target
    contexts = list(target.contexts()) if target.context_aware else []
    names = [context.identifier if isinstance(context, Graph) else context for context in contexts]
    is_unnamed_graph = len(names) == 1 and isinstance(names[0], BNode)
    return Graph(target, names[0] if is_unnamed_graph else DATASET_DEFAULT_GRAPH_ID)
