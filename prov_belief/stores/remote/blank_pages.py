"""Paginate triples with blank nodes, on a server that relabels them in each response.

All triples of a blank node must then arrive in one response. Blank nodes are partitioned by the
hash of a nearby IRI, and the server's counts detect any that were split or missed.
"""

from collections.abc import Callable, Iterator

from prov_belief.stores.remote.paging import IncompleteReadError, Paginator, SelectQuery
from prov_belief.stores.remote.protocol import Solution
from prov_belief.terms import is_blank
from prov_belief.vocabulary import rdf

PatternBuilder = Callable[[str, str, str], str]
"""Returns the triple pattern to read, given a subject, an object and a variable name suffix."""

HAS_BLANK_NODE = "isBlank(?s) || isBlank(?o)"

_HEX_DIGITS = "0123456789abcdef"
_MAX_PREFIX_LENGTH = 6


def fetch_blank_node_rows(
    paginator: Paginator, select_query: SelectQuery, pattern: PatternBuilder
) -> list[Solution]:
    """Return the rows of ``select_query`` that have a blank node, with one label for each node."""
    select_query = select_query.add_filter(HAS_BLANK_NODE)
    if (rows := paginator.fetch_in_one_request(select_query)) is not None:
        return rows
    # The key of a blank node is the smallest IRI that reaches it in one or two steps; else the
    # smallest IRI that it points to, which is all that an OPM edge has.
    keys = f"""{{ SELECT ?b (MD5(MIN(?name)) AS ?key) WHERE {{
        {{ {pattern("?a", "?b", "1")} BIND(CONCAT("0", STR(?a)) AS ?name) }}
        UNION {{ {pattern("?a", "?c", "2")} FILTER(isBlank(?c)) {pattern("?c", "?b", "3")}
            BIND(CONCAT("0", STR(?a)) AS ?name) }}
        UNION {{ {pattern("?b", "?a", "4")} FILTER(?p4 != {rdf("type")})
            BIND(CONCAT("1", STR(?a)) AS ?name) }}
        FILTER(isBlank(?b) && isIRI(?a)) }} GROUP BY ?b }}"""
    keyed_query = SelectQuery(
        select_query.variables,
        f"{{ {select_query.pattern} BIND(IF(isBlank(?s), ?s, ?o) AS ?b) }} OPTIONAL {keys}",
    )
    rows = [
        {
            name: f"{term}/{number}" if _is_blank_value(name, term) else term
            for name, term in row.items()
        }
        for number, page in enumerate(_fetch_pages(paginator, keyed_query, ""))
        for row in page
    ]
    count = paginator.connection.count
    endpoints = " UNION ".join(
        f"{{ {select_query.pattern} BIND({end} AS ?b) }}" for end in ("?s", "?o")
    )
    blank_nodes = {
        term for row in rows for name, term in row.items() if _is_blank_value(name, term)
    }
    expected_counts = (
        count(select_query.pattern),
        count(SelectQuery("?b", endpoints).add_filter("isBlank(?b)").distinct_pattern),
    )
    if (len(rows), len(blank_nodes)) != expected_counts:
        raise _build_paging_error(paginator)
    return rows


def _fetch_pages(
    paginator: Paginator, keyed_query: SelectQuery, prefix: str
) -> Iterator[list[Solution]]:
    if len(prefix) == _MAX_PREFIX_LENGTH:
        raise _build_paging_error(paginator)
    for page_prefix in (prefix + digit for digit in _HEX_DIGITS):
        page = paginator.fetch_in_one_request(
            keyed_query.add_filter(f'STRSTARTS(COALESCE(?key, MD5("")), "{page_prefix}")')
        )
        yield from _fetch_pages(paginator, keyed_query, page_prefix) if page is None else [page]


def _is_blank_value(variable: str, term: str) -> bool:
    return variable != "g" and is_blank(term)


def _build_paging_error(paginator: Paginator) -> IncompleteReadError:
    return IncompleteReadError(
        f"sends {paginator.row_limit:,} rows at a time, and its connected blank nodes do not fit "
        "in one page. Raise its row limit, or give those nodes IRIs"
    )
