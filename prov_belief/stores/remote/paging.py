"""Fetch every solution of a pattern from a server that may silently truncate its responses.

No header is trusted. A response is complete only if its row count equals the server's own COUNT.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from prov_belief.stores.remote.protocol import EndpointConnection, Solution
from prov_belief.terms import get_text
from prov_belief.vocabulary import xsd


class IncompleteReadError(Exception):
    """The rows received do not match the server's count. A retry may succeed."""


@dataclass(frozen=True)
class SelectQuery:
    """A SELECT query whose rows are all distinct.

    Attributes:
        variables: The projected variables, separated by spaces.
        computed_columns: Further projected expressions.
    """

    variables: str
    pattern: str
    computed_columns: str = ""

    def add_filter(self, condition: str) -> SelectQuery:
        return SelectQuery(
            self.variables, f"{self.pattern} FILTER({condition})", self.computed_columns
        )

    @property
    def distinct_pattern(self) -> str:
        return f"{{ SELECT DISTINCT {self.variables} WHERE {{ {self.pattern} }} }}"


class Paginator:
    """Fetches complete query results over one connection.

    Attributes:
        row_limit: The maximum row count of a response, once one was truncated.
    """

    def __init__(self, connection: EndpointConnection) -> None:
        self.connection = connection
        self.row_limit: int | None = None

    def fetch_in_one_request(self, select_query: SelectQuery) -> list[Solution] | None:
        """Return all rows of ``select_query`` from one response, or None if it was truncated.

        The count is in the same response, so concurrent writes cannot invalidate it.
        """
        variables, pattern = select_query.variables, select_query.pattern
        rows = self.connection.select(
            f"SELECT ?n {variables} {select_query.computed_columns} WHERE {{ "
            f"{{ SELECT (COUNT(*) AS ?n) WHERE {{ {pattern} }} }} UNION {{ {pattern} }} }}"
        )
        solutions = [row for row in rows if "n" not in row]
        if [get_text(row["n"]) for row in rows if "n" in row] == [str(len(solutions))]:
            return solutions
        self.row_limit = max(len(rows), 1)
        return None

    def fetch_all(self, select_query: SelectQuery) -> list[Solution]:
        """Return all rows of ``select_query``, whose blank node labels must be stable."""
        rows = self.fetch_in_one_request(select_query)
        return self.fetch_in_pages(select_query) if rows is None else rows

    def fetch_in_pages(self, select_query: SelectQuery) -> list[Solution]:
        total = self.connection.count(select_query.pattern)
        variables = select_query.variables
        columns = f"{variables} {select_query.computed_columns}"
        # A server's default order is nearly always stable, and cheaper than sorting each page.
        # Virtuoso sorts past 10,000 rows only in a subquery.
        sorted_pattern = f"{{ SELECT * WHERE {{ {select_query.pattern} }} ORDER BY {variables} }}"
        for pattern in (select_query.pattern, sorted_pattern):
            pages = self._fetch_pages(f"SELECT {columns} WHERE {{ {pattern} }}", total)
            rows = {frozenset(row.items()): row for page in pages for row in page}
            if len(rows) == total:
                return list(rows.values())
        raise IncompleteReadError(
            f"sent {len(rows):,} different rows of the {total:,} that it counts"
        )

    def fetch_checksum(self, select_query: SelectQuery) -> list[Solution]:
        """Return a value that almost certainly changes when any row of ``select_query`` does."""
        texts = ', " ", '.join(
            f'COALESCE(STR({variable}), "")' for variable in select_query.variables.split()
        )
        digits = f'SUBSTR(REPLACE(MD5(CONCAT({texts})), "[a-f]", ""), 1, 8)'
        number = f'{xsd("integer")}(CONCAT("1", {digits}))'
        return self.connection.select(
            f"SELECT (COUNT(*) AS ?n) (SUM({number}) AS ?sum) WHERE {{ {select_query.pattern} }}"
        )

    def _fetch_pages(self, query: str, total: int) -> Iterator[list[Solution]]:
        offset = 0
        while offset < total:
            page = self.connection.select(
                f"{query} LIMIT {self.row_limit or total} OFFSET {offset}"
            )
            if not page:
                return
            offset += len(page)
            yield page
