"""``prov-belief what-matters``."""

import click

from prov_belief.cli.analysis_options import (
    AnalysisRequest,
    add_analysis_options,
    add_subject_options,
)


@click.command("what-matters")
@add_subject_options
@add_analysis_options
def command(request: AnalysisRequest, subject: str, threshold: float, factor: float) -> None:
    """Rank the priors and ratings behind a belief, and give its range.

    Each is listed with the beliefs over the range tried, and the value at which the belief
    crosses the threshold. The range is found by varying all of them at once.

    \b
    Example:
      prov-belief what-matters hiker.ttl --claim "Dengue outbreak" --threshold 0.1
    """
    request.run_analysis(
        lambda analyst: analyst.what_matters(subject, threshold, factor), [subject]
    )
