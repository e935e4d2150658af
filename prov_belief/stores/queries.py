"""SPARQL queries on the rdflib store: by Oxigraph where its answer is the same, else by rdflib."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

import pyoxigraph as ox
from rdflib import Graph, Variable
from rdflib.plugins.sparql import prepareQuery
from rdflib.plugins.sparql.algebra import traverse
from rdflib.plugins.sparql.sparql import Query as PreparedQuery
from rdflib.query import Result
from rdflib.term import Identifier

from prov_belief.errors import UsageError
from prov_belief.formats.rdf import from_oxigraph_term
from prov_belief.sparql import Query, Results
from prov_belief.stores.live import LiveStore
from prov_belief.terms import Term


def query_with_oxigraph(
    live: LiveStore,
    query: str | PreparedQuery,
    prefixes: Mapping[str, Any],
    graph: Term | None,
    to_node: Callable[[Term], Identifier],
) -> Result | None:
    """Evaluate ``query`` with Oxigraph over ``graph``, or over the union if that is None.

    Returns:
        None if rdflib must evaluate the query instead.
    """
    if isinstance(query, PreparedQuery):
        query, prefixes, base = getattr(query, "_original_args", (query, {}, None))
        if base:
            return None
    if not isinstance(query, str):
        return None
    # rdflib's grammar is more permissive, and only rdflib knows the functions registered with it.
    with suppress(UsageError):
        validated = Query(query, {prefix: str(name) for prefix, name in prefixes.items()})
        return live.query(validated, partial(_convert_results, to_node), graph)
    return None


def query_with_rdflib(
    graph: Graph,
    query: str | PreparedQuery,
    prefixes: Mapping[str, Any],
    bindings: Mapping[str, Identifier],
    options: Mapping[str, Any],
) -> Result:
    """Evaluate ``query`` with rdflib, eagerly, so that later writes do not change the result."""
    if not isinstance(query, PreparedQuery):
        query = prepareQuery(query, prefixes, options.get("base"))
    reject_service(query.algebra)
    for clause in query.algebra.datasetClause or ():
        name = clause.default or clause.named
        # rdflib would try to download an empty graph.
        if graph.context_aware and (None, None, None) not in Graph(graph.store, name):
            raise UsageError(f"FROM names <{name}>, but the store has no triples in such a graph.")
    result = graph.query(query, initBindings=bindings, use_store_provided=False, **options)
    len(result)
    return result


def reject_service(algebra: Any) -> None:
    """Raise UsageError if the rdflib ``algebra`` contains a SERVICE pattern."""

    def check_node(node: Any) -> None:
        if getattr(node, "name", None) == "ServiceGraphPattern":
            raise UsageError("SERVICE is refused: no query opens a URL.")

    traverse(algebra, visitPre=check_node)


def _convert_results(to_node: Callable[[Term], Identifier], results: Results) -> Result:
    convert_node = cache(lambda value: to_node(from_oxigraph_term(value)))
    if isinstance(results, ox.QueryBoolean):
        result = Result("ASK")
        result.askAnswer = bool(results)
    elif isinstance(results, ox.QueryTriples):
        result = Result("CONSTRUCT")
        result.graph = graph = Graph()
        graph += ((convert_node(s), convert_node(p), convert_node(o)) for s, p, o in results)
    else:
        result = Result("SELECT")
        result.vars = variables = [Variable(variable.value) for variable in results.variables]
        result.bindings = [
            {
                name: convert_node(value)
                for name, value in zip(variables, row, strict=True)
                if value is not None
            }
            for row in results
        ]
    return result
