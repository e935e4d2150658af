"""``prov-belief what-if``."""

from collections.abc import Sequence

import click

from prov_belief.analysis.override_parsing import Scenario
from prov_belief.cli.analysis_options import AnalysisRequest, add_analysis_options


@click.command("what-if")
@click.option(
    "--set",
    "overrides",
    nargs=3,
    multiple=True,
    metavar="NODE TERM VALUE",
    help="Give a node a rating or a prior, such as: --set :clinic accuracy 0.6",
)
@click.option(
    "--drop", multiple=True, metavar="REPORT", help="Remove a report, or all reports of a source."
)
@click.option(
    "--discredit", multiple=True, metavar="NODE", help="Set trust to 0 for this node's outputs."
)
@click.option(
    "--verify",
    nargs=2,
    multiple=True,
    metavar="CLAIM true|false",
    help="Fix the truth of a claim, or the answer to a question.",
)
@add_analysis_options
def command(
    request: AnalysisRequest,
    overrides: Sequence[tuple[str, str, str]],
    drop: Sequence[str],
    discredit: Sequence[str],
    verify: Sequence[tuple[str, str]],
) -> None:
    """Show what would change in a scenario, largest change first.

    The options may be repeated and combined. No file is changed.

    \b
    Examples:
      prov-belief what-if hiker.ttl --drop "Blog post"
      prov-belief what-if hiker.ttl --set :dengue prior 0.1 --verify :symptoms true
    """
    if not (overrides or drop or discredit or verify):
        raise click.UsageError("Give at least one of --set, --drop, --discredit or --verify.")
    scenario = Scenario.from_arguments(overrides, drop, discredit, verify)
    request.run_analysis(lambda analyst: analyst.what_if(scenario), scenario.names)
