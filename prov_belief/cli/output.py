"""Print text, JSON and CSV to standard output, and check output paths."""

import io
import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from prov_belief.display import escape_control_characters
from prov_belief.errors import UsageError, WriteError

_PRINTABLE_ASCII = bytes(range(0x20, 0x7F)) + b"\t\n"


def check_writable(path: str, inputs: Iterable[str] = ()) -> None:
    """Raise UsageError early if ``path`` cannot be written, or is one of the files ``inputs``."""
    target = Path(os.path.realpath(path))
    if target.is_file() and any(Path(file).is_file() and target.samefile(file) for file in inputs):
        raise UsageError(f"cannot write {path}: it is an input. Choose another name.")
    if not target.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no directory {Path(path).parent}")
    if target.is_dir():
        raise UsageError(f"cannot write {path}: it is a directory")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: permission denied")


def print_lines(lines: Iterable[str]) -> None:
    """Print ``lines`` for display, with terminal control characters escaped."""
    _write_stdout("".join(f"{escape_control_characters(line)}\n" for line in lines))


def print_json(value: Any) -> None:
    print_data(json.dumps(value, ensure_ascii=False, allow_nan=False) + "\n")


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from prov_belief.formats.tables.writing import write_csv

    text = io.StringIO()
    write_csv(text, header, rows)
    print_data(text.getvalue())


def print_data(text: str) -> None:
    """Print machine-readable ``text``, in UTF-8 whatever the locale."""
    if text.isascii() and not (data := text.encode()).translate(None, _PRINTABLE_ASCII):
        _write_stdout(data)
        return
    lines = text.split("\r\n")
    _write_stdout(
        "\r\n".join(escape_control_characters(line, keep="\t\n") for line in lines).encode()
    )


def print_bytes(data: bytes) -> None:
    """Print ``data`` unchanged."""
    _write_stdout(data)


def _write_stdout(content: str | bytes) -> None:
    try:
        click.echo(content, nl=False)
    except OSError as error:
        # Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A consumer such as `head` closed the pipe; the exit status still describes the data.
        if not isinstance(error, BrokenPipeError):
            raise WriteError(f"cannot write to standard output: {error.strerror}") from error
