"""``prov-belief impact``."""

import click

from prov_belief.analysis.override_parsing import Scenario
from prov_belief.cli.analysis_options import AnalysisRequest, add_analysis_options


@click.command("impact")
@click.option(
    "--source",
    "sources",
    multiple=True,
    required=True,
    metavar="NAME",
    help="An agent, activity, plan, entity or class: its IRI, prefixed name or label. Repeatable.",
)
@add_analysis_options
def command(request: AnalysisRequest, sources: tuple[str, ...]) -> None:
    """Show what would change if a source were bad, largest change first.

    Everything that it produced gets a trust of 0, and every output that it reaches is listed.
    No file is changed.

    \b
    Example:
      prov-belief impact hiker.ttl --source "Village clinic"
    """
    request.run_analysis(lambda analyst: analyst.what_if(Scenario(discredit=sources)), sources)
