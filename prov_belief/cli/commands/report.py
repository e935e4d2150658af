"""``prov-belief report``."""

import click

from prov_belief.cli.inputs import Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable
from prov_belief.cli.progress import show_progress
from prov_belief.errors import UsageError
from prov_belief.inference import Settings
from prov_belief.report import (
    DEFAULT_MAX_CLAIMS,
    DEFAULT_MAX_NODES,
    MIN_NODES,
    ReportData,
    ReportPage,
    get_output_suffix,
)


@click.command("report")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="OUT",
    help="The file to write: .html, or the lineage alone as .svg or .dot.",
)
@click.option(
    "--claim",
    "subjects",
    multiple=True,
    metavar="NAME",
    help="Report only on this claim, question or entity. A page takes several.",
)
@click.option("--title", metavar="TEXT", help="The heading of the page.")
@click.option(
    "--max-claims",
    type=click.IntRange(min=0),
    metavar="N",
    default=DEFAULT_MAX_CLAIMS,
    show_default=True,
    help="The maximum number of claims to explain.",
)
@click.option(
    "--max-nodes",
    type=click.IntRange(min=MIN_NODES),
    metavar="N",
    default=DEFAULT_MAX_NODES,
    show_default=True,
    help="A lineage with more nodes than this is folded.",
)
@add_input_options
@add_inference_options
def command(
    inputs: Inputs,
    settings: Settings,
    output: str,
    subjects: tuple[str, ...],
    title: str | None,
    max_claims: int,
    max_nodes: int,
) -> None:
    """Write a self-contained HTML report.

    It has the claims, their explanations, the lineage, the ratings and any decision, and works
    offline. Problems in the data are listed on it, and the other results are still shown.

    \b
    Examples:
      prov-belief report hiker.ttl -o hiker.html
      prov-belief report hiker.ttl --claim "Dengue outbreak" -o lineage.svg
    """
    if get_output_suffix(output) != ".html" and len(subjects) > 1:
        raise UsageError("A drawing takes one --claim; with none, it shows the whole graph.")
    check_writable(output, inputs.paths)
    assessment = inputs.assess(settings)
    with show_progress("report"):
        report_data = ReportData(inputs.quads, settings, inputs.domain, assessment)
        page = ReportPage(
            report_data, subjects, title=title, max_claims=max_claims, max_nodes=max_nodes
        )
        page.save(output)
    report_and_exit(page.notes)
