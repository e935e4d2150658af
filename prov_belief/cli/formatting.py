"""The options ``--format`` and ``--rows``, and the JSON and CSV of any result."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from prov_belief.cli.inputs import Callback
from prov_belief.cli.output import print_csv, print_data, print_json, print_lines
from prov_belief.tabular import Fields, Matrix, Tabular, format_iso_time

_ROWS_KEY = "prov_belief.rows"


def _normalize_format(context: click.Context, _: click.Parameter, format: str) -> str:
    if context.meta.get(_ROWS_KEY) and format != "csv":
        raise click.UsageError("--rows selects the table of --format csv; add that option.")
    return "table" if format == "text" else format


def _store_table_name(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta[_ROWS_KEY] = name


format_option = click.option(
    "--format",
    type=click.Choice(("table", "text", "json", "csv"), case_sensitive=False),
    default="table",
    show_default=True,
    callback=_normalize_format,
    help="How to print the results. 'text' is the same as 'table'.",
)


def add_format_options(callback: Callback) -> Callback:
    """Add ``--format``, as the argument ``format``, and ``--rows``."""
    rows_option = click.option(
        "--rows",
        metavar="TABLE",
        is_eager=True,
        expose_value=False,
        callback=_store_table_name,
        help="The table that --format csv prints, such as 'notes'.",
    )
    return format_option(rows_option(callback))


def is_format_given() -> bool:
    """Return whether ``--format`` is on the command line."""
    return click.get_current_context().get_parameter_source("format") is not ParameterSource.DEFAULT


def get_table_name() -> str | None:
    """Return the value of ``--rows``."""
    name: str | None = click.get_current_context().meta.get(_ROWS_KEY)
    return name


def print_result(result: Tabular, format: str, format_lines: Callable[[], Iterable[str]]) -> None:
    if format == "json":
        print_json(result.build_json())
    elif format == "csv":
        print_table(result.build_table(get_table_name()))
    else:
        print_lines(format_lines())


def print_table(table: Fields | Matrix) -> None:
    """Print ``table`` as CSV."""
    from prov_belief.formats.tables.writing import format_csv_columns

    columns = table.to_fields() if isinstance(table, Matrix) else table
    print_csv(list(columns), ())
    cells = [c if isinstance(c, np.ndarray) else list(map(_to_cell, c)) for c in columns.values()]
    print_data(format_csv_columns(cells))


def _to_cell(value: Any) -> Any:
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False)
    return format_iso_time(value) if isinstance(value, datetime) else value
