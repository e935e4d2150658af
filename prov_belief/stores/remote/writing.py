"""Replace the results in a store atomically.

The new results go to a staging graph, in batches. One operation then swaps them for the old ones,
provided that they are complete. ``MOVE`` is not idempotent: retried after a lost response, it
empties the target on Virtuoso.

Staged triples have separate predicates, so a query over all graphs never takes them for results.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import blake2s
from itertools import batched, chain

from prov_belief.fact_terms import DESCRIPTION_PROPERTIES, FACT_PREFIX
from prov_belief.stores.remote import virtuoso
from prov_belief.stores.remote.blank_patterns import BlankNodePattern
from prov_belief.stores.remote.protocol import (
    EndpointConnection,
    RequestError,
    RequestRejectedError,
    is_sendable,
)
from prov_belief.terms import Term, Triple, get_text, make_iri
from prov_belief.vocabulary import RESULT_PROPERTIES, pb, rdf

_STAGING_NAMESPACE = "urn:prov-belief:staging:"

PatternTriple = tuple[BlankNodePattern, Term, Term]
"""A triple whose subject is each node that the pattern matches."""


# Virtuoso's parser gives up at about 5,000 triples.
_TRIPLES_PER_REQUEST, _PATTERNS_PER_REQUEST = 1_000, 200
_MAX_SWAP_ATTEMPTS = 2


class IndeterminateWriteError(RequestError):
    """The connection failed during the swap, which may or may not have been committed."""


class ResultWriter:
    def __init__(self, connection: EndpointConnection, graph: Term, is_virtuoso: bool) -> None:
        self._connection, self._graph = connection, graph
        self._preamble = virtuoso.TRANSACTION_PRAGMA if is_virtuoso else ""
        self._staging_prefix = (
            f"{_STAGING_NAMESPACE}{blake2s(graph.encode(), digest_size=8).hexdigest()}:"
        )

    def has_other_data(self) -> bool:
        """Return whether the graph has a non-result triple, which a write would destroy."""
        results = ", ".join(map(pb, RESULT_PROPERTIES))
        is_record = f"EXISTS {{ GRAPH {self._graph} {{ ?s {rdf('type')} {pb('Assessment')} }} }}"
        filters = f"FILTER(?p NOT IN ({results})) FILTER NOT {is_record}"
        is_fact = f'isIRI(?s) && STRSTARTS(STR(?s), "{FACT_PREFIX[1:]}")'
        filters += f" FILTER(!({is_fact} && ?p IN ({', '.join(DESCRIPTION_PROPERTIES)})))"
        return self._connection.count(f"{_match_graph(self._graph)} {filters}") > 0

    def replace(self, triples: Sequence[Triple], pattern_triples: Sequence[PatternTriple]) -> None:
        """Replace the contents of the graph. ``triples[0]`` must type the ``pb:Assessment``.

        Raises:
            IndeterminateWriteError: The graph holds either the old results or the new ones.
            RequestError: The graph holds the old results.
        """
        staging = make_iri(f"{self._staging_prefix}{time.time_ns():020}-{os.urandom(4).hex()}")
        triple_count = len(triples) + sum(len(pattern.nodes) for pattern, _, _ in pattern_triples)
        predicates = {triple[1] for triple in chain(triples, pattern_triples)}
        try:
            self._stage_results(staging, triples, pattern_triples, triple_count)
            self._swap_results(staging, predicates, triples[0][0], triple_count)
        except RequestError as error:
            # After an interrupted swap, the server may still be reading the staging graph.
            if not isinstance(error, IndeterminateWriteError):
                with suppress(RequestError):
                    self._send_update(f"DROP SILENT GRAPH {staging}")
            raise
        with suppress(RequestError):
            self._drop_staging_graphs(latest=staging)

    def _stage_results(
        self,
        staging: Term,
        triples: Sequence[Triple],
        pattern_triples: Sequence[PatternTriple],
        triple_count: int,
    ) -> None:
        for batch in batched(triples, _TRIPLES_PER_REQUEST, strict=False):
            lines = " .\n".join(f"{s} {_to_staging_predicate(p)} {o}" for s, p, o in batch)
            self._send_update(f"INSERT DATA {{ GRAPH {staging} {{\n{lines}\n}} }}")
        for operation in _build_insertions(staging, pattern_triples):
            self._send_update(operation)
        if (staged_count := self._connection.count(_match_graph(staging))) != triple_count:
            raise RequestError(
                f"the store shows {staged_count:,} of the {triple_count:,} triples sent. "
                "Do both URLs lead to one store, and did its data change meanwhile?"
            )

    def _swap_results(
        self, staging: Term, predicates: set[Term], activity: Term, triple_count: int
    ) -> None:
        graph = self._graph
        pairs = " ".join(f"({_to_staging_predicate(p)} {p})" for p in sorted(predicates))
        new = f"VALUES (?staged ?b) {{ {pairs} }} GRAPH {staging} {{ ?a ?staged ?c }}"
        operation = (
            f"DELETE {{ {_match_graph(graph)} }} INSERT {{ GRAPH {graph} {{ ?a ?b ?c }} }} "
            f"WHERE {{ {{ SELECT (COUNT(*) AS ?n) WHERE {{ GRAPH {staging} {{ ?x ?y ?z }} }} }} "
            f"FILTER(?n = {triple_count}) "
            f"{{ {_match_graph(graph)} }} UNION {{ {new} }} }}"
        )
        # Where two runs swap at once, a store without isolation keeps both sets.
        for _ in range(_MAX_SWAP_ATTEMPTS):
            try:
                self._send_update(operation)
            except RequestError as error:
                if self._is_committed(activity, triple_count):
                    return
                if isinstance(error, RequestRejectedError):
                    raise
                raise IndeterminateWriteError(str(error)) from error
            if self._is_committed(activity, triple_count):
                return
        with suppress(RequestError):
            self._send_update(f"DROP SILENT GRAPH {staging}")
        raise IndeterminateWriteError(
            "the store does not show them. Another run is writing, or the store keeps only "
            "results of its own, as prov-belief serve does"
        )

    def _is_committed(self, activity: Term, triple_count: int) -> bool:
        count = self._connection.count
        try:
            has_activity = count(f"GRAPH {self._graph} {{ {activity} ?p ?o }}") > 0
            return has_activity and count(_match_graph(self._graph)) == triple_count
        except RequestError as error:
            raise IndeterminateWriteError(str(error)) from error

    def _drop_staging_graphs(self, latest: Term) -> None:
        """Drop the staging graph ``latest``, and older ones for the same results graph."""
        self._send_update(f"DROP SILENT GRAPH {latest}")
        record = f"?run {_to_staging_predicate(rdf('type'))} {pb('Assessment')}"
        leftovers = self._connection.select(
            f"SELECT DISTINCT ?g WHERE {{ GRAPH ?g {{ {record} }} }}"
        )
        for graph in (row["g"] for row in leftovers):
            if (
                get_text(graph).startswith(self._staging_prefix)
                and graph < latest
                and is_sendable(graph)
            ):
                self._send_update(f"DROP SILENT GRAPH {graph}")

    def _send_update(self, operation: str) -> None:
        self._connection.update(self._preamble + operation)


def _to_staging_predicate(predicate: Term) -> Term:
    return make_iri(_STAGING_NAMESPACE + get_text(predicate))


def _match_graph(graph: Term) -> str:
    return f"GRAPH {graph} {{ ?s ?p ?o }}"


def _build_insertions(graph: Term, pattern_triples: Sequence[PatternTriple]) -> Iterator[str]:
    rows_by_pattern: dict[tuple[str, int], list[str]] = {}
    for node_pattern, predicate, value in pattern_triples:
        row = " ".join([_to_staging_predicate(predicate), value, *node_pattern.endpoints])
        rows_by_pattern.setdefault((node_pattern.pattern, len(node_pattern.endpoints)), []).append(
            f"({row})"
        )
    for (pattern, endpoints), rows in rows_by_pattern.items():
        variables = " ".join(["?p ?o", *(f"?end{number}" for number in range(endpoints))])
        for batch in batched(rows, _PATTERNS_PER_REQUEST, strict=False):
            values = f"VALUES ({variables}) {{ {' '.join(batch)} }}"
            yield f"INSERT {{ GRAPH {graph} {{ ?node ?p ?o }} }} WHERE {{ {values} {pattern} }}"
