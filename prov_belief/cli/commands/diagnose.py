"""``prov-belief diagnose``."""

import click

from prov_belief.analysis.diagnosis import build_diagnosis
from prov_belief.cli.analysis_options import AnalysisRequest, add_analysis_options
from prov_belief.cli.formatting import print_result
from prov_belief.cli.messages import report_and_exit
from prov_belief.wording import to_lines


@click.command("diagnose")
@add_analysis_options
def command(request: AnalysisRequest) -> None:
    """Rank what may have broken a pipeline, likeliest first.

    Each component is listed with the failed checks that it explains and the outputs that it
    reaches. The last line names the entity whose check would tell the most. No file is changed.

    \b
    Examples:
      prov-belief diagnose target/
      prov-belief diagnose events.jsonl checks.csv --format json
    """
    result = build_diagnosis(request.inputs.assess(request.settings))
    print_result(result, request.format, lambda: to_lines(result, request.show_all))
    report_and_exit(result.notes)
