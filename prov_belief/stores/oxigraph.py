"""The Oxigraph backend of a live store, in memory or on disk."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from prov_belief.errors import StoreError, UsageError
from prov_belief.formats.rdf import from_oxigraph_quads, from_oxigraph_term
from prov_belief.quads import Quads
from prov_belief.stores.backend import Pattern
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, Triple, get_text, make_literal
from prov_belief.vocabulary import PREFIXES, xsd

_MIN_BULK_SIZE = 20_000
_EAGER_READ_SIZE = 256
_XSD_MARKER = f'"^^<{PREFIXES["xsd"]}'
_FRACTIONAL_DOUBLE = re.compile(rf'"(-?[0-9]+\.[0-9]*[1-9]){re.escape(_XSD_MARKER)}double>')
# With up to 15 significant digits, no shorter lexical form denotes the same double.
_CANONICAL_NUMBER = re.compile(
    rf'"-?(0|[1-9][0-9]?)\.[0-9]{{0,12}}[1-9]{re.escape(_XSD_MARKER)}(decimal|double)>'
)
_DEFAULT_GRAPH_NODE = ox.DefaultGraph()
_PLACEHOLDER_NODE = ox.NamedNode("urn:node")
_OVERLAP_QUERY = """ASK {
    { GRAPH ?g { ?s ?p ?o } ?s ?p ?o }
    UNION { GRAPH ?g { ?s ?p ?o } GRAPH ?h { ?s ?p ?o } FILTER(?g != ?h) }
}"""


class OxigraphBackend:
    """Quads in an Oxigraph store, which stores numbers and times by value.

    Attributes:
        engine: The ``pyoxigraph.Store``. In memory, garbage collection replaces it.
    """

    batch_size = 50_000

    def __init__(self, path: Path | None = None) -> None:
        self.engine = ox.Store(path)
        self._path, self._is_on_disk = path, path is not None
        self._written_count = self._removed_count = 0
        self._graphs_overlap: bool | None = None

    def normalize_literal(self, literal: Term) -> Term:
        if _XSD_MARKER not in literal or _CANONICAL_NUMBER.fullmatch(literal):
            return literal
        # Python's repr and Oxigraph both write the shortest decimal that denotes a double.
        if (match := _FRACTIONAL_DOUBLE.fullmatch(literal)) and repr(float(match[1])) == match[1]:
            return literal
        return _canonicalize_literal(literal)

    def match(self, pattern: Pattern) -> Iterator[Quad]:
        s, p, o, g = pattern
        matches = self._find_quads(s, p, o, g)
        # An open cursor pins the store and its thread, so short results are read eagerly.
        first = list(islice(matches, _EAGER_READ_SIZE))
        return _convert_quads(first if len(first) < _EAGER_READ_SIZE else chain(first, matches))

    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        # Each attribute access creates a Python object, so only the wildcards are read.
        for quad in self._find_quads(s, p, o, None):
            value = o or (
                str(node) if type(node := quad.object) is ox.NamedNode else from_oxigraph_term(node)
            )
            yield s or str(quad.subject), p or str(quad.predicate), value

    def contains_quads(self, quads: Collection[Quad]) -> list[bool]:
        engine, parsed = self.engine, _parse_quads(quads)
        has_graph = engine.contains_named_graph
        return [
            next(parsed) in engine if s else has_graph(to_oxigraph_node(g)) for s, _, _, g in quads
        ]

    def apply(self, writes: Mapping[Quad, bool]) -> None:
        added = [quad for quad, is_present in writes.items() if is_present]
        removed = [quad for quad, is_present in writes.items() if not is_present]
        engine = self.engine
        try:
            for quad in _parse_quads(removed):
                engine.remove(quad)
            for name in (g for s, _, _, g in removed if not s):
                engine.remove_graph(to_oxigraph_node(name))
            for name in (g for s, _, _, g in added if not s):
                engine.add_graph(to_oxigraph_node(name))
            (engine.bulk_extend if len(added) >= _MIN_BULK_SIZE else engine.extend)(
                _parse_quads(added)
            )
        except OSError as error:
            raise StoreError(f"The store cannot be written: {error}") from error
        self._update_overlap_flag(added, removed)
        if not self._is_on_disk:
            self._collect_garbage(len(added), len(removed))

    def was_bypassed(self) -> bool:
        return False

    def list_graphs(self) -> list[Term]:
        return list(map(str, self.engine.named_graphs()))

    def build_query_options(self, graph: Term | None) -> dict[str, Any]:
        """Return the query options that make ``graph``, or the union if None, the default."""
        if graph is not None:
            return {"default_graph": to_oxigraph_node(graph)} if graph else {}
        if self.has_overlapping_graphs():
            raise UsageError(
                "Oxigraph's union would count a triple once for each graph that has it."
            )
        return {"use_default_graph_as_union": True} if any(self.engine.named_graphs()) else {}

    def has_overlapping_graphs(self) -> bool:
        """Return whether any triple is in two graphs."""
        if self._graphs_overlap is None:
            self._graphs_overlap = bool(self.engine.query(_OVERLAP_QUERY))
        return self._graphs_overlap

    def count_triples(self, graph: Term | None) -> int:
        if graph is None and not self.has_overlapping_graphs():
            return len(self.engine)
        count_expression = "*" if graph is not None else "DISTINCT TRIPLE(?s, ?p, ?o)"
        (row,) = self.engine.query(  # type: ignore[misc]
            f"SELECT (COUNT({count_expression}) AS ?n) {{ ?s ?p ?o }}",
            use_default_graph_as_union=graph is None,
            default_graph=to_oxigraph_node(graph),
        )
        return int(row[0].value)

    def dump(self) -> Quads:
        return from_oxigraph_quads(iter(self.engine))

    def reopen(self) -> None:
        """Open the directory again, which clears RocksDB's state after an I/O error."""
        self.engine, self._graphs_overlap = ox.Store(), None
        try:
            self.engine = ox.Store(self._path)
        except (OSError, RuntimeError) as error:
            raise StoreError(f"The store cannot be written: {error}") from error

    def close(self) -> None:
        # Oxigraph releases its directory when the last reference is deleted.
        del self.engine

    def _find_quads(
        self, s: Term | None, p: Term | None, o: Term | None, g: Term | None
    ) -> Iterator[ox.Quad]:
        if (s and (s[0] == '"' or s[1] == "<")) or (p and p[0] != "<"):
            return iter(())
        return self.engine.quads_for_pattern(
            to_oxigraph_node(s), to_oxigraph_node(p), to_oxigraph_node(o), to_oxigraph_node(g)
        )

    def _update_overlap_flag(self, added: Collection[Quad], removed: Collection[Quad]) -> None:
        if self._graphs_overlap:
            # Results change constantly, but are in no named graph, so they keep the flag valid.
            if any(g or any(self.triples(s, p, o)) for s, p, o, g in removed):
                self._graphs_overlap = None
        elif self._graphs_overlap is False and any(self.engine.named_graphs()):
            if len(added) > _EAGER_READ_SIZE:
                self._graphs_overlap = None
            elif any(len(list(self.triples(s, p, o))) > 1 for s, p, o, _ in added if s):
                self._graphs_overlap = True

    def _collect_garbage(self, added: int, removed: int) -> None:
        """Copy the store once half is garbage: in memory, Oxigraph never frees a removed quad."""
        self._written_count += added
        self._removed_count += removed
        if self._removed_count > max(_MIN_BULK_SIZE, self._written_count // 2):
            compacted = ox.Store()
            compacted.bulk_extend(self.engine)
            for graph in self.engine.named_graphs():
                compacted.add_graph(graph)
            self.engine, self._written_count, self._removed_count = (
                compacted,
                self._written_count - self._removed_count,
                0,
            )


@lru_cache(maxsize=4096)
def to_oxigraph_node(term: Term | None) -> Any:
    """Return Oxigraph's node for ``term``; None stays None, which is a wildcard."""
    if not term:
        return None if term is None else _DEFAULT_GRAPH_NODE
    if term[0] == "<" and term[1] != "<":
        return ox.NamedNode(term[1:-1])
    return next(_parse_quads([("_:s", "<urn:p>", term, DEFAULT_GRAPH)])).object


@lru_cache(maxsize=4096)
def _canonicalize_literal(term: Term) -> Term:
    """Return the lexical form and datatype under which Oxigraph stores the literal ``term``."""
    scratch_store = ox.Store()
    scratch_store.add(ox.Quad(_PLACEHOLDER_NODE, _PLACEHOLDER_NODE, to_oxigraph_node(term)))
    normal = from_oxigraph_term(next(iter(scratch_store)).object)
    # Oxigraph would round it to 32 bits, but rdflib and the model read every digit.
    if normal != term and term.endswith(xsd("float")):
        double = _canonicalize_literal(make_literal(get_text(term), xsd("double")))
        return (
            normal
            if float(get_text(normal)) == float(get_text(double)) or "NaN" in normal
            else double
        )
    return normal


def _parse_quads(quads: Iterable[Quad]) -> Iterator[ox.Quad]:
    """Convert ``quads`` to Oxigraph's, skipping graph entries."""
    text = "".join([f"{s} {p} {o} {g} .\n" for s, p, o, g in quads if s])
    return ox.parse(text, ox.RdfFormat.N_QUADS, lenient=True)


def _convert_quads(quads: Iterable[ox.Quad]) -> Iterator[Quad]:
    for s, p, o, g in quads:
        yield (
            str(s),
            str(p),
            from_oxigraph_term(o),
            DEFAULT_GRAPH if g == _DEFAULT_GRAPH_NODE else str(g),
        )
