"""``prov-belief serve``."""

import gc
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from prov_belief.cli.inputs import Callback, Inputs, add_input_options
from prov_belief.cli.messages import show_notes
from prov_belief.cli.progress import show_progress
from prov_belief.extras import require_extra
from prov_belief.notes import Note
from prov_belief.server.limits import MEGABYTE, ServerLimits

_DEFAULT_LIMITS = ServerLimits()
_SECONDS = click.FloatRange(min=0, min_open=True, max=10**6)


def _build_limit_option(
    flag: str, unit: str, default: float, help_text: str
) -> Callable[[Callback], Callback]:
    value_type = _SECONDS if unit == "SECONDS" else click.IntRange(min=1)
    return click.option(
        flag, type=value_type, metavar=unit, default=default, show_default=True, help=help_text
    )


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=8000,
    show_default=True,
    help="The port; 0 selects a free one.",
)
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Off loopback, every request needs the token.",
)
@click.option("--writable", is_flag=True, help="Accept updates and documents that have the token.")
@click.option(
    "--scratch", is_flag=True, help="With --writable and no --store: discard the writes at exit."
)
@click.option("--private", is_flag=True, help="Require the token for reading, on loopback too.")
@click.option(
    "--token-file",
    metavar="FILE",
    help="The file with the token, in place of PROV_BELIEF_SERVER_TOKEN.",
)
@click.option(
    "--allow-host",
    "hosts",
    metavar="NAME",
    multiple=True,
    help="A further name by which clients reach the server. Every request then needs the token.",
)
@click.option(
    "--allow-origin",
    "origins",
    metavar="URL",
    multiple=True,
    help="Another site whose pages may call the server.",
)
@_build_limit_option(
    "--timeout", "SECONDS", _DEFAULT_LIMITS.timeout, "The timeout of a query or a write."
)
@_build_limit_option(
    "--report-timeout",
    "SECONDS",
    _DEFAULT_LIMITS.report_timeout,
    "The timeout of the page, an explanation or a what-if.",
)
@_build_limit_option(
    "--max-body", "MB", _DEFAULT_LIMITS.body // MEGABYTE, "The maximum size of a request body."
)
@_build_limit_option(
    "--max-result", "MB", _DEFAULT_LIMITS.result // MEGABYTE, "The maximum size of a query result."
)
@_build_limit_option(
    "--max-memory",
    "MB",
    _DEFAULT_LIMITS.memory // MEGABYTE,
    "The maximum memory of a query or a write.",
)
@_build_limit_option("--max-queries", "N", _DEFAULT_LIMITS.queries, "How many queries run at once.")
@add_input_options
def command(
    inputs: Inputs,
    port: int,
    host: str,
    writable: bool,
    scratch: bool,
    private: bool,
    token_file: str | None,
    hosts: tuple[str, ...],
    origins: tuple[str, ...],
    timeout: float,
    report_timeout: float,
    max_body: int,
    max_result: int,
    max_memory: int,
    max_queries: int,
) -> None:
    """Answer SPARQL at /sparql, and show the report at /.

    Beliefs in the answers are always current. By default the server is read-only, and only this
    machine can reach it. Writes to a --store persist; files are never changed.

    \b
    Examples:
      prov-belief serve hiker.ttl --port 8000
      prov-belief serve --store beliefs/ --writable --token-file token.txt
    """
    if os.name != "posix":
        raise click.UsageError("The server needs Linux or macOS. On Windows, run it in WSL.")
    require_extra("server", "starlette", "uvicorn", "uvloop", "httptools", "mimeparse", "psutil")
    if inputs.domain_file:
        raise click.UsageError("A server keeps no domain model. Give --domain to query or report.")
    if inputs.as_of is not None:
        raise click.UsageError("A server's beliefs are current. Add as-of=TIME to a request.")
    if inputs.store and (inputs.files or inputs.profile or inputs.options.graph_facts):
        raise click.UsageError(
            "Serve files or a store. To add files, --profile or --graph-facts to it, use load."
        )
    from prov_belief.server.access import AccessPolicy, read_token
    from prov_belief.server.file_watcher import FileWatcher
    from prov_belief.server.listener import open_listener, run_server
    from prov_belief.server.service import SparqlService

    token = read_token(token_file)
    access = AccessPolicy(
        host, token, writable=writable, private=private, hosts=hosts, origins=origins
    )
    if token_file and not (writable or access.requires_token_to_read):
        raise click.UsageError("The token would guard nothing. Add --private or --writable.")
    if writable and not (inputs.store or scratch):
        raise click.UsageError(
            "--writable needs --store DIR, which keeps the writes; load adds files to a store. "
            "To discard the writes at exit, add --scratch."
        )
    if scratch and (inputs.store or not writable):
        raise click.UsageError("--scratch needs --writable, and cannot be combined with --store.")
    body, result, memory = (size * MEGABYTE for size in (max_body, max_result, max_memory))
    limits = ServerLimits(timeout, report_timeout, body, result, memory, max_queries)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener(host, port))
        store = Path(inputs.store or stack.enter_context(TemporaryDirectory(prefix="prov-belief-")))
        watcher = (
            FileWatcher(inputs.files, inputs.profile)
            if _should_watch_files(inputs, writable)
            else None
        )
        _prepare_store(store, inputs, writable)
        gc.enable()
        service = SparqlService(
            store,
            limits,
            inputs.options,
            input_paths=inputs.files,
            is_temporary=not inputs.store,
            watcher=watcher,
        )
        run_server(service, access, listener, _print_address)


def _should_watch_files(inputs: Inputs, writable: bool) -> bool:
    """Return whether to reload changed files, which drops writes and cannot work for a pipe."""
    paths = list(map(Path, inputs.files))
    return bool(paths) and not writable and all(path.is_file() or path.is_dir() for path in paths)


def _prepare_store(store: Path, inputs: Inputs, writable: bool) -> None:
    """Load any files into ``store``, and print the problems in the data."""
    from prov_belief.stores import LiveStore
    from prov_belief.stores.loading import load_files

    with show_progress("loading"):
        if inputs.store:
            with LiveStore.open(store, create=writable) as live:
                notes = live.list_problems()
        else:
            notes = load_files(
                store, inputs.files, inputs.options, inputs.profile, allow_conflicts=True
            ).notes
    if writable and not inputs.store:
        message = "This is a scratch store: the files are read once, and writes are lost at exit."
        notes.append(Note("unsaved", message))
    show_notes(notes)


def _print_address(url: str) -> None:
    click.echo(f"Serving the report at {url} and SPARQL at {url}sparql")
