"""Graphs to load, and their results as the local path gives them."""

import io

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.terms import get_text, is_blank
from tests.stores.remote.servers import PREFIXES, RESULTS_GRAPH

# 0.2 * 0.8 / (0.2 * 0.8 + 0.8 * 0.2) = 0.5
SMALL_GRAPH = (
    PREFIXES + ":c pb:prior 0.2 . :r prov:wasAttributedTo :a ; pb:asserts :c . :a pb:accuracy 0.8 ."
)


def build_qualified_graph(claims):
    """Lineage in qualified form, two blank nodes deep; each claim has another belief."""
    return PREFIXES + "".join(
        f"""
        :c{n} pb:prior {(n + 1) / (claims + 2):.6f} .
        :source{n} prov:qualifiedAttribution [ a prov:Attribution ; prov:agent :agent{n % 7} ] .
        :agent{n % 7} pb:accuracy 0.{71 + n % 7} .
        :step{n} prov:qualifiedUsage [ prov:entity :source{n} ] ;
            prov:qualifiedAssociation [ prov:hadPlan [ pb:accuracy 0.{60 + n % 39} ] ] .
        :report{n} prov:qualifiedGeneration [ prov:activity :step{n} ] ;
            pb:estimates [ pb:claim :c{n} ; pb:probability 0.9 ] .
        """
        for n in range(claims)
    )


def assess_locally(turtle):
    return assess_quads(read([io.BytesIO(turtle.encode())]))


def extract_results(result):
    """Return the results of the nodes that have IRIs, as plain values."""
    return _normalize_results(
        map(get_text, item) for item in result.build_triples() if not is_blank(item[0])
    )


def query_stored_results(server, graph=RESULTS_GRAPH):
    """Return the same values, from a store's results graph."""
    query = f"""SELECT ?s ?p (STR(?o) AS ?value) {{ GRAPH <{graph}> {{ ?s ?p ?o }}
        FILTER(isIRI(?s) && !STRSTARTS(STR(?s), "urn:uuid:")) }}"""
    return _normalize_results(server.select(query, "?s ?p ?value"))


def _normalize_results(triples):
    # Virtuoso keeps 15 decimal places.
    return sorted((s, p, o if o == "true" else round(float(o), 14)) for s, p, o in triples)
