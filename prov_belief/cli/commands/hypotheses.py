"""``prov-belief hypotheses``."""

import click

from prov_belief.analysis.analyst import DEFAULT_HYPOTHESIS_COUNT
from prov_belief.cli.analysis_options import AnalysisRequest, add_analysis_options


@click.command("hypotheses")
@click.option(
    "--claim",
    required=True,
    metavar="NAME",
    help="Any of the linked claims or questions: its IRI, prefixed name or label.",
)
@click.option(
    "-k",
    "--count",
    metavar="N",
    default=DEFAULT_HYPOTHESIS_COUNT,
    show_default=True,
    help="The number to list.",
)
@add_analysis_options
def command(request: AnalysisRequest, claim: str, count: int) -> None:
    """List the most probable states of linked claims, and who erred.

    \b
    Example:
      prov-belief hypotheses hiker.ttl --claim "Dengue outbreak" -k 3
    """
    request.run_analysis(lambda analyst: analyst.hypotheses(claim, count), [claim])
