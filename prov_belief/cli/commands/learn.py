"""``prov-belief learn``."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from prov_belief.cli.formatting import add_format_options, get_table_name, print_result
from prov_belief.cli.inputs import Inputs, add_input_options
from prov_belief.cli.learning_options import add_learning_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable, print_csv
from prov_belief.cli.progress import show_progress
from prov_belief.display import format_count, format_table
from prov_belief.errors import UsageError
from prov_belief.formats import get_output_format
from prov_belief.learning import Estimate, Learning, LearnOptions, learn_quads
from prov_belief.notes import format_names

_MAX_ROWS_PER_KIND, _MAX_PAIR_COUNT = 40, 5


@click.command("learn")
@click.option(
    "-o", "--output", metavar="RATINGS", help="Write the ratings to this RDF file or spreadsheet."
)
@click.option(
    "--copying",
    metavar="OUT",
    help="Write triples that give each group of sources that seem to copy a common origin.",
)
@click.option("--all", "show_all", is_flag=True, help="Show every estimate in the table.")
@add_format_options
@add_input_options
@add_learning_options
def command(
    inputs: Inputs,
    options: LearnOptions,
    output: str | None,
    copying: str | None,
    show_all: bool,
    format: str,
) -> None:
    """Learn ratings from track records and agreement, and fault rates from checks.

    Ratings that the files give stay as they are.

    \b
    Examples:
      prov-belief learn reports.csv verified.csv -o ratings.ttl
      prov-belief assess new-reports.csv ratings.ttl
    """
    _check_outputs(output, copying, inputs.paths)
    quads = inputs.quads
    with show_progress("lineage") as update:
        result = learn_quads(quads, options, update)
    # If errors left no rating to learn, keep an existing output file.
    if any(estimate.kind != "claims" for estimate in result.estimates) or not result.problems:
        if output:
            result.save(output)
        if copying:
            result.save_suggestions(copying)
    _print_result(result, format, show_all)
    report_and_exit(result.notes)


def _check_outputs(output: str | None, copying: str | None, input_files: Sequence[str]) -> None:
    """Reject an unwritable output path, or one that would overwrite an input."""
    from prov_belief.formats.tables.writing import WRITABLE_EXTENSIONS

    if output and not output.lower().endswith(WRITABLE_EXTENSIONS):
        get_output_format(output)
    if copying:
        get_output_format(copying)
    for path in filter(None, (output, copying)):
        check_writable(path, input_files)
    if output and copying and os.path.realpath(output) == os.path.realpath(copying):
        raise UsageError(f"cannot write {output}: -o and --copying need different files.")


def _print_result(result: Learning, format: str, show_all: bool) -> None:
    if format == "csv" and not get_table_name():
        from prov_belief.formats.tables.learned import LEARNED_HEADER, iter_learned_rows

        print_csv(LEARNED_HEADER, iter_learned_rows(result.estimates, result.triples()))
    else:
        print_result(result, format, lambda: _format_learning(result, show_all))


def _format_learning(result: Learning, show_all: bool) -> Iterator[str]:
    if result.estimates:
        yield from _format_estimates(result.estimates, show_all)
        yield from _format_copying(result, show_all)


def _format_estimates(estimates: Sequence[Estimate], show_all: bool) -> Iterator[str]:
    shown = estimates if show_all else _select_top_estimates(estimates)
    rows = (
        (
            estimate.kind,
            estimate.label,
            estimate.format_parameter_name(),
            estimate.format_value(),
            f"{estimate.lower:.3f} to {estimate.upper:.3f}",
            f"{estimate.count:,.0f}",
        )
        for estimate in shown
    )
    header = ("Kind", "Node", "Parameter", "Value", "95% interval", "Cases")
    yield from format_table(header, rows, (3, 5))
    if hidden_count := len(estimates) - len(shown):
        yield f"... and {format_count(hidden_count, 'more estimate')}; --all shows them."


def _select_top_estimates(estimates: Sequence[Estimate]) -> list[Estimate]:
    """Return, per kind, the estimates of the nodes with the most cases, without matrix cells."""
    estimates = [estimate for estimate in estimates if not estimate.reported]
    case_counts: Counter[str] = Counter()
    for estimate in estimates:
        case_counts[estimate.node] += round(estimate.count)
    estimates.sort(key=lambda estimate: (-case_counts[estimate.node], estimate.node))
    shown: list[Estimate] = []
    for kind in ("claims", "class", "source", "process"):
        shown += [estimate for estimate in estimates if estimate.kind == kind][:_MAX_ROWS_PER_KIND]
    return shown


def _format_copying(result: Learning, show_all: bool) -> Iterator[str]:
    if result.copying_groups:
        yield ""
        yield "Sources that seem to copy; --copying OUT writes triples that discount each group:"
    for group in result.copying_groups:
        names = (
            ", ".join(group.labels) if show_all else format_names(group.labels, len(group.labels))
        )
        yield f"  {names}"
        yield f"    {group.evidence}"
        if group.disputed:
            yield "    Left out: another group takes their side, so they may be right."
    grouped_pairs = {pair for group in result.copying_groups for pair in group.pairs}
    other_pairs = [pair for pair in result.copying_pairs if pair not in grouped_pairs]
    if other_pairs:
        shown = other_pairs if show_all else other_pairs[:_MAX_PAIR_COUNT]
        rows = (
            (*pair.labels, f"{max(pair.mistakes):,}", f"{pair.shared:,}", f"{pair.expected:,.1f}")
            for pair in shown
        )
        yield ""
        yield f"Other pairs that share more mistakes than chance allows ({len(other_pairs):,}):"
        yield from format_table(
            ("Source", "Source", "Mistakes", "Shared", "By chance"), rows, (2, 3, 4)
        )
