"""``prov-belief diff``."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from prov_belief.analysis.deltas import (
    compute_deltas,
    match_by_label,
    read_stated_beliefs,
    select_beliefs,
    select_credibilities,
    select_integrities,
)
from prov_belief.analysis.quantities import compare_quantities
from prov_belief.analysis.results import Comparison, QuantityDelta, ResultDelta
from prov_belief.assessment import Assessment
from prov_belief.cli.formatting import add_format_options, get_table_name, print_table
from prov_belief.cli.inputs import Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import print_csv, print_json, print_lines
from prov_belief.display import format_probability, format_table, join_blocks
from prov_belief.formats import is_package_directory
from prov_belief.graph.arrays import IntArray
from prov_belief.inference import Settings
from prov_belief.notes import Note

_HEADINGS = {
    "belief": ("Claim", "Old", "New", "Change"),
    "integrity": ("Output", "Old integrity", "New", "Change"),
    "credibility": ("Entity", "Old credibility", "New", "Change"),
}


@click.command("diff")
@click.option(
    "--min-change",
    type=click.FloatRange(0, 1),
    metavar="X",
    default=0.0,
    help="Omit the beliefs that changed by less than this.",
)
@click.option(
    "--integrity", is_flag=True, help="Compare only the integrities of the outputs, in any format."
)
@add_format_options
@add_input_options
@add_inference_options
def command(
    inputs: Inputs, settings: Settings, min_change: float, integrity: bool, format: str
) -> None:
    """List the claims whose belief changed, largest change first.

    OLD and NEW are each a file, or the directory of a workflow run or a store. Both are assessed
    with the same options. Claims that gained or lost their belief come last. If neither has a
    claim, the integrities of the outputs and the credibilities of the final entities are
    compared. The table of two pipelines has only the integrities.

    \b
    Examples:
      prov-belief diff monday.ttl tuesday.ttl
      prov-belief diff backup.nq beliefs/ --min-change 0.05
    """
    paths = [*inputs.files, *filter(None, [inputs.store])]
    if len(paths) != 2:
        raise click.UsageError(f"Expected two inputs to compare, OLD and NEW, got {len(paths)}.")
    sides = [_select_input(inputs, path) for path in paths]
    results = [side.assess(settings) for side in sides]
    columns, problems = [], []
    for side, result in zip(sides, results, strict=True):
        # A file of results alone has nothing to assess, so its beliefs are taken as stated.
        is_empty = not (result.tables.claims.variables or result.tables.relations.entities)
        is_empty &= result.tables.times.later_rows is None
        if is_empty and (stated := read_stated_beliefs(result, side.quads)).keys:
            columns.append(stated)
        else:
            columns.append(select_beliefs(result))
            problems += result.problems
    tables = {"belief": columns}
    if integrity or not any(column.keys for column in columns):
        outputs = (select_integrities(r, r.entity_columns.is_output) for r in results)
        tables = {"integrity": match_by_label(*outputs)}
        is_text = format == "table"
        if not (integrity or (is_text and all(result.is_pipeline for result in results))):
            finals = (select_credibilities(r, _list_final_rows(r)) for r in results)
            tables["credibility"] = match_by_label(*finals)
    deltas = {
        measure: _rank_deltas(compute_deltas(*pair, skip_noise=True), min_change)
        for measure, pair in tables.items()
    }
    notes = tuple(dict.fromkeys(problems))
    _print_deltas(deltas, () if integrity else compare_quantities(*results), notes, format)
    report_and_exit(notes)


next(parameter for parameter in command.params if parameter.name == "files").metavar = "OLD NEW"


def _select_input(inputs: Inputs, path: str) -> Inputs:
    is_store = Path(path).is_dir() and not is_package_directory(path)
    return replace(inputs, files=[] if is_store else [path], store=path if is_store else None)


def _list_final_rows(result: Assessment) -> IntArray:
    rows = result.listed_entity_rows
    return rows[result.entity_columns.is_final[rows]]


def _rank_deltas(deltas: Iterable[ResultDelta], min_change: float) -> list[ResultDelta]:
    """Sort by descending change, with the results that appear or disappear last."""
    return sorted(
        (delta for delta in deltas if delta.change is None or abs(delta.change) >= min_change),
        key=lambda delta: (-abs(delta.change or 0), delta.node.iri),
    )


def _print_deltas(
    deltas: Mapping[str, Sequence[ResultDelta]],
    quantities: tuple[QuantityDelta, ...],
    notes: tuple[Note, ...],
    format: str,
) -> None:
    """Print ``deltas``, which are by measure. CSV and the JSON key "moves" have the last one."""
    claims, entities, integrities = (
        tuple(deltas.get(measure, ())) for measure in ("belief", "credibility", "integrity")
    )
    comparison = Comparison(claims, entities, integrities, (), (), notes, quantities)
    *secondary, primary = deltas
    header = ["claim" if primary == "belief" else "entity", "label", "old", "new", "change"]
    rows = {
        measure: [[*delta.node, delta.before, delta.after, delta.change] for delta in changes]
        for measure, changes in deltas.items()
    }
    if format == "json":
        measures = {"moves": primary} | {f"{measure}_moves": measure for measure in secondary}
        records = {
            key: [dict(zip(header, row, strict=True)) for row in rows[measure]]
            for key, measure in measures.items()
        }
        print_json(comparison.build_json() | records)
    elif table_name := get_table_name():
        print_table(comparison.build_table(table_name))
    elif format == "csv":
        print_csv(header, rows[primary])
    else:
        print_lines(join_blocks(_format_tables(deltas, quantities, primary)))


def _format_tables(
    deltas: Mapping[str, Sequence[ResultDelta]], quantities: Sequence[QuantityDelta], primary: str
) -> Iterator[list[str]]:
    if quantities:
        rows = ((q.node.label, q.text_before or "-", q.text_after or "-") for q in quantities)
        yield format_table(("Quantity", "Old median (95% interval)", "New"), rows)
    for measure, changes in deltas.items():
        if changes:
            yield format_table(_HEADINGS[measure], map(_format_row, changes), numeric=(1, 2, 3))
        elif measure == primary:
            yield [f"No {measure} moved."]


def _format_row(delta: ResultDelta) -> tuple[str, ...]:
    if delta.change is None:
        change = "new" if delta.before is None else "gone"
    else:
        change = f"{delta.change:+.4f}" if abs(delta.change) >= 1e-4 else f"{delta.change:+.1e}"
    return delta.node.label, *map(format_probability, (delta.before, delta.after)), change
