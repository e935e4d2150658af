"""``prov-belief decide``."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import click

from prov_belief.analysis.results import Decision
from prov_belief.cli.analysis_options import AnalysisRequest, add_analysis_options
from prov_belief.cli.formatting import get_table_name, print_table
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable, print_json, print_lines
from prov_belief.cli.progress import show_progress
from prov_belief.display import join_blocks
from prov_belief.formats import get_output_format, write
from prov_belief.tabular import Fields, build_records, list_values
from prov_belief.wording import to_json, to_lines


@click.command("decide")
@click.option(
    "--decision", metavar="NAME", help="Solve only this decision, if the data has several."
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Also write input plus all results to this file, in the format of its extension.",
)
@add_analysis_options
def command(request: AnalysisRequest, decision: str | None, output: str | None) -> None:
    """Choose an action, or the evidence to get first.

    Utilities come as pb:outcome, or as a table with the columns action, claim, if true and
    if false. What it costs to ask, read or verify something is its pb:cost.

    \b
    Example:
      prov-belief decide hiker.ttl hiker-decision.csv
    """
    if output is not None:
        get_output_format(output)
        check_writable(output, filter(None, [request.inputs.domain_file]))
    analyst = request.create_analyst()
    with show_progress("analysing"):
        results = analyst.decide_all() if decision is None else [analyst.decide(decision)]
        write_notes = (
            [] if output is None else write(request.inputs.quads, output, analyst.build_change())
        )
    notes = (*analyst.notes, *(note for result in results for note in result.notes), *write_notes)
    notes = tuple(dict.fromkeys(notes))
    if request.format == "json":
        print_json({"decisions": list(map(to_json, results)), "notes": build_records(notes)})
    elif request.format == "csv":
        print_table(_concatenate_tables(results))
    else:
        blocks = (
            [f"== {result.decision} =="] * (len(results) > 1)
            + [*to_lines(result, request.show_all)]
            for result in results
        )
        print_lines(join_blocks(blocks))
    report_and_exit(notes)


def _concatenate_tables(decisions: Sequence[Decision]) -> Fields:
    """Return the table ``--rows`` of each of ``decisions``, after a column that names it."""
    columns: defaultdict[str, list[Any]] = defaultdict(list)
    for decision in decisions:
        table = cast(Fields, decision.build_table(get_table_name()))
        row_count = len(next(iter(table.values())))
        columns["decision"] += [decision.decision.iri] * row_count
        columns["decision_label"] += [decision.decision.label] * row_count
        for name, field in table.items():
            columns[name] += list_values(field)
    return dict(columns)
