"""Read every triple that the model needs from an endpoint, or fail."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from itertools import filterfalse

from prov_belief.names import LABEL_PROPERTIES
from prov_belief.partitioning.schema import GraphMetadata, GraphSchema
from prov_belief.stores.remote import virtuoso
from prov_belief.stores.remote.blank_pages import HAS_BLANK_NODE, fetch_blank_node_rows
from prov_belief.stores.remote.endpoint import Endpoint
from prov_belief.stores.remote.paging import IncompleteReadError, Paginator, SelectQuery
from prov_belief.stores.remote.protocol import EndpointConnection, Solution, is_sendable
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, Triple, make_iri
from prov_belief.vocabulary import PROPERTY_AXIOMS

_MAX_ATTEMPTS = 3


class EndpointReader:
    """Reads a consistent snapshot of a store.

    Args:
        axioms: Property axioms from the files that are read with the store.
        file_predicates: The predicates of those files.
    """

    def __init__(
        self,
        connection: EndpointConnection,
        endpoint: Endpoint,
        is_virtuoso: bool,
        axioms: list[Triple],
        file_predicates: Collection[Term] = (),
    ) -> None:
        self._paginator, self._endpoint = Paginator(connection), endpoint
        self._is_virtuoso, self._axioms = is_virtuoso, axioms
        self._file_predicates = file_predicates
        self._system_graphs: list[Term] = []

    def read(self) -> list[Quad]:
        """Return the quads, with terms as the server sent them.

        Raises:
            IncompleteReadError: The store keeps changing, omits rows, or lacks a requested graph.
        """
        for graph in map(make_iri, self._endpoint.from_graphs):
            probe_query = f"SELECT ?p WHERE {{ GRAPH {graph} {{ ?s ?p ?o }} }} LIMIT 1"
            if not self._paginator.connection.select(probe_query):
                raise IncompleteReadError(
                    f"shows nothing in {graph}. Check its name, and the account"
                )
        if self._is_virtuoso:
            graphs = SelectQuery("?g", SelectQuery("?g", "GRAPH ?g { ?s ?p ?o }").distinct_pattern)
            system = graphs.add_filter(f'REGEX(STR(?g), "{virtuoso.SYSTEM_GRAPHS}")')
            names = (row["g"] for row in self._paginator.fetch_all(system))
            self._system_graphs = list(filter(is_sendable, names))
        for _ in range(_MAX_ATTEMPTS - 1):
            try:
                return self._attempt_read()
            except IncompleteReadError:
                continue
        return self._attempt_read()

    def _attempt_read(self) -> list[Quad]:
        axioms = [quad[:3] for quad in self._fetch_quads(PROPERTY_AXIOMS)]
        predicates = self._fetch_required_predicates(axioms)
        quads = self._fetch_quads(predicates)
        axioms = [quad[:3] for quad in quads if quad[1] in PROPERTY_AXIOMS]
        if not self._fetch_required_predicates(axioms) <= predicates:
            raise _build_change_error()
        return quads

    def _fetch_required_predicates(self, axioms: Iterable[Triple]) -> set[Term]:
        """Return the predicates in use that affect a result or a label, given ``axioms``."""
        in_use = SelectQuery(
            "?p", SelectQuery("?p", self._build_pattern(None, "?s", "?o", "")).distinct_pattern
        )
        schema = GraphSchema([*axioms, *self._axioms], GraphMetadata(), {})
        predicates = [row["p"] for row in self._paginator.fetch_all(in_use)]
        # A triple in a named graph may then be a fact, whatever its predicate.
        reads_all = schema.implies_graph_facts([*predicates, *self._file_predicates])
        required = {
            predicate
            for predicate in predicates
            if reads_all or schema.get_edge_properties(predicate) or predicate in LABEL_PROPERTIES
        }
        if invalid := next(filterfalse(is_sendable, required), None):
            raise IncompleteReadError(f"cannot be asked for {invalid}, which is not a valid IRI")
        return required.union(PROPERTY_AXIOMS)

    def _fetch_quads(self, predicates: Collection[Term]) -> list[Quad]:
        rows = self._paginator.fetch_in_one_request(self._build_query(predicates))
        if rows is None:
            rows = self._fetch_rows_in_pages(predicates)
        parse_object = virtuoso.parse_exact_object if self._is_virtuoso else lambda row: row["o"]
        return [
            (row["s"], row["p"], parse_object(row), row.get("g", DEFAULT_GRAPH)) for row in rows
        ]

    def _fetch_rows_in_pages(self, predicates: Collection[Term]) -> list[Solution]:
        paginator, full_query = self._paginator, self._build_query(predicates)
        checksum = paginator.fetch_checksum(full_query)
        rows: list[Solution] = []
        # One predicate at a time keeps the offsets and rows small, which saves server time.
        for predicate in sorted(predicates):
            predicate_query = replace(self._build_query([predicate]), variables="?g ?s ?o")
            if not self._is_virtuoso:
                predicate_query = predicate_query.add_filter(f"!({HAS_BLANK_NODE})")
            elif not paginator.connection.count(
                predicate_query.add_filter("isLiteral(?o)").pattern
            ):
                predicate_query = replace(predicate_query, computed_columns="")
            rows += ({**row, "p": predicate} for row in paginator.fetch_in_pages(predicate_query))
        if not self._is_virtuoso:
            rows += fetch_blank_node_rows(
                paginator, full_query, partial(self._build_pattern, predicates)
            )
        if paginator.fetch_checksum(full_query) != checksum:
            raise _build_change_error()
        return rows

    def _build_query(self, predicates: Collection[Term]) -> SelectQuery:
        computed_columns = virtuoso.EXACT_COLUMNS if self._is_virtuoso else ""
        return SelectQuery(
            "?g ?s ?p ?o", self._build_pattern(predicates, "?s", "?o", ""), computed_columns
        )

    def _build_pattern(
        self, predicates: Collection[Term] | None, s: str, o: str, suffix: str
    ) -> str:
        """Return a pattern for ``predicates``, or for any if None, in the graphs to read."""
        g, p = f"?g{suffix}", f"?p{suffix}"
        triple = f"{s} {p} {o}"
        values_clause = (
            "" if predicates is None else f"VALUES {p} {{ {' '.join(sorted(predicates))} }} "
        )
        named = f"{values_clause}GRAPH {g} {{ {triple} }}"
        if from_graphs := self._endpoint.from_graphs:
            return f"{{ {named} FILTER({g} IN ({', '.join(map(make_iri, from_graphs))})) }}"
        excluded_graphs = ", ".join([make_iri(self._endpoint.graph), *self._system_graphs])
        named = f"{{ {named} FILTER({g} NOT IN ({excluded_graphs})) }}"
        if self._is_virtuoso:
            return named
        # In many stores the default graph shows all the named ones too.
        unnamed = (
            f"{values_clause}{triple} FILTER NOT EXISTS {{ GRAPH ?any{suffix} {{ {triple} }} }}"
        )
        return f"{{ {named} UNION {{ {unnamed} }} }}"


def _build_change_error() -> IncompleteReadError:
    return IncompleteReadError(
        f"changed while it was read, {_MAX_ATTEMPTS} times in a row. Assess it when it is idle, or "
        "raise its row limit so that one response holds everything"
    )
