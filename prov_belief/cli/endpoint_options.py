"""The options of ``assess`` and ``facts`` that name a triple store."""

from dataclasses import replace
from functools import wraps
from typing import Any

import click

from prov_belief.cli.inputs import Callback, Inputs
from prov_belief.errors import UsageError

# All but the first set the ``Endpoint`` field of the same name, and use its default.
_OPTIONS = {
    "--endpoint": ("endpoint", "URL", str, "Read this SPARQL endpoint, with any files."),
    "--update-endpoint": (
        "update_url",
        "URL",
        str,
        "Write the results through this SPARQL update endpoint.",
    ),
    "--from-graph": ("from_graphs", "IRI", str, "Read only this named graph. Repeatable."),
    "--credentials": (
        "credentials",
        "FILE",
        str,
        "TOML with the endpoint's user and password, or token.",
    ),
    "--timeout": ("timeout", "SECONDS", float, "The timeout of one request to the endpoint."),
    "--retries": ("retries", "N", int, "How often to repeat a request that failed."),
}


def add_endpoint_options(callback: Callback, *, is_read_only: bool = False) -> Callback:
    """Add the endpoint options to ``callback``. Its ``graph``, if any, names the results graph."""
    options = dict(_OPTIONS)
    if is_read_only:
        del options["--update-endpoint"]

    @wraps(callback)
    def run_with_endpoint(inputs: Inputs, **arguments: Any) -> None:
        values = {flag: arguments.pop(name) for flag, (name, *_) in options.items()}
        url = values.pop("--endpoint")
        specified = {flag: value for flag, value in values.items() if value not in (None, ())}
        if url is not None:
            from prov_belief.stores.remote import Endpoint, open_store

            fields = {_OPTIONS[flag][0]: value for flag, value in specified.items()}
            if arguments.get("graph") is not None:
                fields["graph"] = arguments["graph"].removeprefix("<").removesuffix(">")
            inputs = replace(inputs, remote=open_store(Endpoint(url, **fields)))
        elif specified:
            raise UsageError(
                f"{next(iter(specified))} needs --endpoint, the store's URL for queries."
            )
        callback(inputs=inputs, **arguments)

    for flag, (name, metavar, value_type, help_text) in reversed(options.items()):
        is_repeatable = name == "from_graphs"
        option = click.option(
            flag, name, metavar=metavar, type=value_type, multiple=is_repeatable, help=help_text
        )
        run_with_endpoint = option(run_with_endpoint)
    return run_with_endpoint
