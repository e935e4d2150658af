"""``prov-belief load``."""

from typing import TYPE_CHECKING

import click

from prov_belief.cli.inputs import Inputs, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import print_lines
from prov_belief.cli.progress import show_progress
from prov_belief.display import format_count
from prov_belief.notes import Note

if TYPE_CHECKING:
    from prov_belief.stores.loading import LoadResult


@click.command("load")
@click.option(
    "--replace",
    is_flag=True,
    help="Remove what earlier versions of these files gave, and let their ratings override.",
)
@add_input_options
def command(inputs: Inputs, replace: bool) -> None:
    """Add files to a store on disk, and bring its beliefs up to date.

    The store is created if need be. Nothing is added if a file cannot be read or a rating would
    have two values. Any other invalid annotation is added and reported, and withholds only what
    depends on it.

    \b
    Examples:
      prov-belief load run.provn ratings.csv --store beliefs/
      prov-belief load --replace ratings.csv --store beliefs/
      prov-belief assess --store beliefs/
    """
    if not (inputs.files and inputs.store):
        raise click.UsageError("Give the files to add, and the store with --store DIR.")
    if inputs.domain_file:
        raise click.UsageError("A store keeps no domain model. Give --domain to assess --store.")
    if inputs.as_of is not None:
        raise click.UsageError("A store's beliefs are current. Give --as-of to assess --store.")
    from prov_belief.stores.loading import load_files

    with show_progress("loading"):
        result = load_files(
            inputs.store, inputs.files, inputs.options, inputs.profile, replace=replace
        )
    print_load_result(
        f"Loaded {format_count(result.quad_count, 'triple')} into {inputs.store}.", result
    )


def print_load_result(summary: str, result: LoadResult) -> None:
    """Print ``summary`` and the notes of ``result``, and exit with 1 if it has a new problem."""
    print_lines([summary])
    notes = list(result.notes)
    if result.earlier_problem_count:
        problems = format_count(result.earlier_problem_count, "problem")
        notes.append(Note("earlier-problems", f"The store still has {problems}; see check."))
    report_and_exit(notes)
