"""``prov-belief timeline``."""

import click

from prov_belief.cli.analysis_options import AnalysisRequest, add_analysis_options


@click.command("timeline")
@click.option(
    "--claim",
    required=True,
    metavar="NAME",
    help="A claim or a question: its IRI, prefixed name or label.",
)
@add_analysis_options
def command(request: AnalysisRequest, claim: str) -> None:
    """Show the belief in a claim after each dated report or withdrawal.

    Each row is what assess --as-of gives at that time. For a question, follows the answer that
    is most probable at the end, and names the leading answer at each time.

    \b
    Examples:
      prov-belief timeline log.csv --claim "Gas leak"
      prov-belief timeline log.csv --claim "Death toll" --as-of 2024-03-02 --format csv
    """
    request.run_analysis(lambda analyst: analyst.timeline(claim), [claim])
