"""``prov-belief explain``."""

import click

from prov_belief.cli.analysis_options import (
    AnalysisRequest,
    add_analysis_options,
    add_subject_options,
)


@click.command("explain")
@add_subject_options
@add_analysis_options
def command(request: AnalysisRequest, subject: str, threshold: float, factor: float) -> None:
    """Explain the belief in a claim, or the credibility of an entity.

    Lists shared sources, conflicts, bottlenecks and assumptions, gives the belief without each
    report, and ranks the priors and ratings. For a question, explains its most probable answer.

    \b
    Examples:
      prov-belief explain hiker.ttl --claim "Dengue outbreak"
      prov-belief explain run.provn --entity ex:chart --format json
    """
    request.run_analysis(lambda analyst: analyst.explain(subject, threshold, factor), [subject])
