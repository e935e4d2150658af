"""``prov-belief examples``."""

import shutil
from pathlib import Path

import click

from prov_belief.cli.output import print_lines
from prov_belief.errors import UsageError, WriteError
from prov_belief.resources import EXAMPLES


@click.command("examples")
@click.argument("directory", type=click.Path(path_type=Path), default="examples")
def command(directory: Path) -> None:
    """Copy the bundled examples to a new directory.

    \b
    Example:
      prov-belief examples && prov-belief assess examples/hiker.ttl
    """
    if directory.exists():
        raise UsageError(f"{directory} exists. Choose a new directory.")
    try:
        shutil.copytree(EXAMPLES, directory, ignore=shutil.ignore_patterns("__pycache__"))
    except OSError as error:
        raise WriteError(f"cannot write {directory}: {error.strerror or error}") from error
    print_lines([f"Copied. {directory / 'README.md'} says what each shows."])
