"""``prov-belief assess``."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import click

from prov_belief.analysis.advice import (
    build_annotation_notes,
    build_depth_notes,
    build_learning_notes,
)
from prov_belief.api.inputs import parse_graph_name
from prov_belief.assessment import mark_result_rows
from prov_belief.cli.cluster_options import add_cluster_options, assess_on_cluster
from prov_belief.cli.endpoint_options import add_endpoint_options
from prov_belief.cli.formatting import add_format_options, get_table_name, is_format_given
from prov_belief.cli.inputs import Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable
from prov_belief.cli.progress import show_progress
from prov_belief.cli.requirements import Gate, add_requirement_options, check_requirements
from prov_belief.cli.results import print_results
from prov_belief.errors import UsageError
from prov_belief.forking import allow_forking
from prov_belief.formats import get_output_format, serialize_in_background, write
from prov_belief.formats.catalogue import is_table
from prov_belief.inference import Settings
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH


@click.command("assess")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Write input plus results to this file, in the format of its extension.",
)
@click.option(
    "--graph", metavar="IRI", help="The named graph of OUT or the store that takes the results."
)
@add_format_options
@click.option("--all", "show_all", is_flag=True, help="Show every claim and entity in the table.")
@click.option("--claims-only", is_flag=True, help="Print the claims, and no entity or component.")
@add_requirement_options
@add_input_options
@add_inference_options
@add_endpoint_options
@add_cluster_options
def command(
    inputs: Inputs,
    settings: Settings,
    output: str | None,
    graph: str | None,
    format: str,
    show_all: bool,
    claims_only: bool,
    gate: Gate,
    scheduler: str | None,
    partition_size: int | None,
) -> None:
    """Compute every belief, credibility and integrity.

    The table shows the most believed claims, then the least credible final entities; with no
    claims, the outputs of least integrity. JSON and CSV hold every row. A validation error
    suppresses only the results that depend on it.

    \b
    Examples:
      prov-belief assess run.provn ratings.csv
      prov-belief assess run.json --profile pipeline -o assessed.ttl
      prov-belief assess target/ --fail-on-fault
      prov-belief assess reports.csv --learn --format csv > beliefs.csv
      prov-belief assess --store beliefs/ --require 'outbreak < 0.5'
      prov-belief assess --endpoint http://localhost:7878/query ratings.csv
      prov-belief assess --scheduler tcp://localhost:8786 quads/ -o results/
    """
    should_print = output is None or show_all or claims_only or is_format_given()
    if scheduler is not None:
        collect = should_print or bool(gate)
        cluster_result = assess_on_cluster(
            scheduler, partition_size, inputs, settings, output, graph, collect
        )
        failures = check_requirements(cluster_result, gate)
        if should_print:
            print_results(cluster_result, format, cluster_result.notes, show_all, claims_only)
        report_and_exit(cluster_result.notes, failures)
        return
    if partition_size is not None:
        raise UsageError("--partition-size needs --scheduler, the address of a Dask scheduler.")
    _check_output(output, graph, inputs)
    inputs = replace(inputs, needs_intervals=output is not None or get_table_name() == "sources")
    target = DEFAULT_GRAPH if graph is None else parse_graph_name(graph, inputs.quads)
    with allow_forking(), _serialize_input(inputs.quads, output) as ahead:
        result = inputs.assess(settings)
        failures = check_requirements(result, gate)
        notes = [*result.notes, *build_annotation_notes(result), *build_depth_notes(result)]
        notes += [] if inputs.learn else build_learning_notes(result)
        if output is not None:
            with show_progress("writing"):
                notes += write(inputs.quads, output, result.build_change(target), ahead=ahead)
    if inputs.remote is not None:
        with show_progress("writing"):
            notes += inputs.remote.write(result)
    if should_print:
        print_results(result, format, notes, show_all, claims_only)
    report_and_exit(notes, failures)


def _serialize_input(
    quads: Quads, output: str | None
) -> AbstractContextManager[Iterator[bytes] | None]:
    if output is None:
        return nullcontext()
    return serialize_in_background(quads, output, mark_result_rows(quads))


def _check_output(output: str | None, graph: str | None, inputs: Inputs) -> None:
    if output is not None:
        if is_table(output):
            raise UsageError(
                f"cannot write {output}: -o writes the input and its results as a graph, such as "
                "assessed.ttl. For a table, use `--format csv > results.csv`."
            )
        target = get_output_format(output)
        check_writable(output)
        if graph is not None and not target.holds_graphs:
            raise UsageError(
                f"{target.title} has no named graphs. With --graph, write .trig or .nq."
            )
    elif graph is not None and inputs.remote is None:
        raise UsageError("--graph names a graph in the file that -o writes; give -o too.")
