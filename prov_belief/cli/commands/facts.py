"""``prov-belief facts``."""

from functools import partial

import click

from prov_belief.analysis.facts import FactSelection
from prov_belief.cli.endpoint_options import add_endpoint_options
from prov_belief.cli.formatting import add_format_options, is_format_given, print_result
from prov_belief.cli.inputs import Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable, print_lines
from prov_belief.cli.progress import show_progress
from prov_belief.cli.requirements import parse_probability
from prov_belief.errors import UsageError
from prov_belief.formats import get_output_format, write
from prov_belief.inference import Settings
from prov_belief.wording import to_lines
from prov_belief.wording.facts import MAX_FACT_ROWS, summarize_facts


@click.command("facts")
@click.option(
    "--min-belief",
    metavar="P",
    callback=lambda _, __, text: None if text is None else parse_probability(text),
    help="List and accept only the facts with at least this belief. "
    "By default all are listed, and those above 0.5 are accepted.",
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Write the accepted triples to this file, in the format of its extension.",
)
@click.option(
    "--annotate", is_flag=True, help="Write each belief to OUT too, as an RDF 1.2 annotation."
)
@add_format_options
@click.option("--all", "show_all", is_flag=True, help="Show every row of each table.")
@add_input_options
@add_inference_options
@partial(add_endpoint_options, is_read_only=True)
def command(
    inputs: Inputs,
    settings: Settings,
    format: str,
    show_all: bool,
    min_belief: float | None,
    output: str | None,
    annotate: bool,
) -> None:
    """List the triples that have provenance, conflicts first.

    Each is shown with its belief and its sources for and against. Provenance may be on an RDF 1.2
    reifier, an rdf:Statement, a Wikidata statement or a nanopublication.

    \b
    Examples:
      prov-belief facts graph.ttl ratings.csv
      prov-belief facts graph.ttl --learn --min-belief 0.9 -o accepted.ttl
      prov-belief facts graphs.trig --graph-facts --format csv
      prov-belief facts --endpoint http://localhost:7878/query
    """
    if output is not None:
        get_output_format(output)
        check_writable(output, inputs.paths)
    elif annotate:
        raise UsageError("--annotate applies to the file that -o writes; give -o too.")
    selection = FactSelection(inputs.assess(settings), min_belief)
    if output is not None:
        with show_progress("writing"):
            selection.notes += write(selection.build_accepted_quads(annotate), output)
    if output is not None and not (show_all or is_format_given()):
        print_lines([summarize_facts(selection.build_result(0))])
    else:
        is_truncated = format == "table" and not show_all
        result = selection.build_result(MAX_FACT_ROWS if is_truncated else None)
        print_result(result, format, lambda: to_lines(result, show_all))
    report_and_exit(selection.notes)
