"""Format the results of a SPARQL query as text."""

import io
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import pyoxigraph as ox

from prov_belief.display import format_count, format_table
from prov_belief.errors import UsageError
from prov_belief.formats.tables.solutions import format_term, write_solutions
from prov_belief.sparql import Results
from prov_belief.terms import abbreviate_term

_TRIPLE_COLUMNS = ("subject", "predicate", "object")


def format_results(results: Results, format: str, prefixes: Mapping[str, str]) -> str:
    """Return ``results`` as W3C JSON, CSV or a table; triples as JSON-LD, CSV or Turtle."""
    if isinstance(results, ox.QueryTriples):
        if format == "csv":
            return _format_csv(_TRIPLE_COLUMNS, results)
        if format == "json":
            try:
                return _decode_text(ox.serialize(results, format=ox.RdfFormat.JSON_LD))
            except OSError as error:
                raise UsageError(f"--format json failed: {error}. Omit it for Turtle.") from error
        return _decode_text(
            ox.serialize(results, format=ox.RdfFormat.TURTLE, prefixes=dict(prefixes))
        )
    if format == "json":
        return _decode_text(results.serialize(format=ox.QueryResultsFormat.JSON))
    if isinstance(results, ox.QueryBoolean):
        return "true\n" if results else "false\n"
    header = [variable.value for variable in results.variables]
    return (
        _format_csv(header, results)
        if format == "csv"
        else _format_table(header, results, prefixes)
    )


def _decode_text(content: bytes | None) -> str:
    return (content or b"").decode().removesuffix("\n") + "\n"


def _format_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    write_solutions(header, rows, text)
    return text.getvalue()


def _format_table(
    header: Sequence[str], solutions: Iterable[Iterable[Any]], prefixes: Mapping[str, str]
) -> str:
    @cache
    def format_cell(term: Any) -> str:
        return (
            abbreviate_term(str(term), prefixes)
            if isinstance(term, ox.NamedNode)
            else format_term(term)
        )

    rows = [list(map(format_cell, solution)) for solution in solutions]
    return "\n".join([*format_table(header, rows), f"({format_count(len(rows), 'row')})\n"])
