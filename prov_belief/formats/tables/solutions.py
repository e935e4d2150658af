"""SPARQL solutions as CSV that a spreadsheet cannot evaluate as formulas."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

import pyoxigraph as ox

from prov_belief.formats.tables.cells import escape_formula, parse_number


def write_solutions(header: Sequence[str], rows: Iterable[Iterable[Any]], text: TextIO) -> None:
    """Write ``header`` and ``rows`` of pyoxigraph terms to the stream ``text``."""
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_format_cell, row) for row in rows)


def _format_cell(term: Any) -> str:
    text = format_term(term)
    is_negative_number = text[:1] == "-" and parse_number(text) is not None
    return escape_formula(text) if isinstance(term, ox.Literal) and not is_negative_number else text


def format_term(term: Any) -> str:
    """Return the lexical form or IRI of a pyoxigraph ``term``, or "" if it is unbound."""
    if isinstance(term, ox.Literal | ox.NamedNode):
        return term.value
    if isinstance(term, ox.Triple):
        return f"<<( {term} )>>"
    return "" if term is None else str(term)
