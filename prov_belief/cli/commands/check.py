"""``prov-belief check``."""

from collections.abc import Iterator
from pathlib import Path

import click

from prov_belief.analysis.advice import Check, Unrated, check_assessment
from prov_belief.assessment import Assessment
from prov_belief.cli.formatting import add_format_options, print_result
from prov_belief.cli.inputs import Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import ExitStatus, report_and_exit
from prov_belief.cli.output import check_writable
from prov_belief.cli.results import disambiguate_labels
from prov_belief.display import format_count, format_table
from prov_belief.errors import UsageError
from prov_belief.inference import Settings
from prov_belief.notes import Note, format_names
from prov_belief.terms import is_blank, make_iri

_MAX_ROWS = 10
_TEMPLATE_EXTENSIONS = (".csv", ".tsv", ".xlsx")
# These IRIs are valid for one run or generated from spreadsheet cells, so a label is more stable.
_LABELLED_IRI_PREFIXES = ("urn:hash:", "arcp:", "urn:prov-belief:source:")


@click.command("check")
@click.option(
    "--template",
    metavar="OUT",
    help="Write the unrated sources and processes as a table to fill in: .csv, .tsv or .xlsx.",
)
@add_format_options
@add_input_options
@add_inference_options
def command(inputs: Inputs, settings: Settings, template: str | None, format: str) -> None:
    """List every problem, and what is worth rating.

    Sources and processes that have only the default ratings are listed, those with the most
    descendants first. The exit status is 1 if there is a problem.

    \b
    Examples:
      prov-belief check run.provn ratings.csv
      prov-belief check run.provn --template ratings.csv
    """
    if template is not None:
        _validate_template_path(template)
    result = inputs.assess(settings)
    check = check_assessment(result)
    notes = list(check.notes)
    if template is not None:
        notes += _write_template(template, check.worth_rating, result)
    print_result(check, format, lambda: _format_summary(check, result))
    report_and_exit(notes)
    if check.problems:
        click.get_current_context().exit(ExitStatus.DATA_ERROR)


def _validate_template_path(path: str) -> None:
    target = Path(path)
    if target.suffix.lower() not in _TEMPLATE_EXTENSIONS:
        raise UsageError(f"cannot write {path}: use one of {', '.join(_TEMPLATE_EXTENSIONS)}")
    check_writable(path)
    if target.is_file() and target.stat().st_size:
        raise UsageError(f"{path} exists, and may hold your ratings. Choose another name.")


def _write_template(path: str, unrated: list[Unrated], result: Assessment) -> list[Note]:
    from prov_belief.formats.tables.writing import write_ratings_template

    names = result.lookup.names
    rows, unnamed_nodes = [], []
    for item in unrated:
        term = item.node if is_blank(item.node) else make_iri(item.node)
        label = names.get_label(term)
        name = label if is_blank(term) else result.abbreviate_identifier(item.node)
        if (
            label
            and item.node.startswith(_LABELLED_IRI_PREFIXES)
            and names.find_matches(label) == [term]
        ):
            name = label
        if name and (not is_blank(term) or names.find_matches(name) == [term]):
            rows.append((name, label, item.kind, item.descendants))
        else:
            unnamed_nodes.append(item.node)
    write_ratings_template(path, rows, result.is_pipeline)
    message = (
        f"{path} lacks {format_count(len(unnamed_nodes), 'blank node')} without a unique label. "
        "Rate such nodes in their own file, or by their class."
    )
    return [Note("blank-nodes", message, tuple(unnamed_nodes))] if unnamed_nodes else []


def _format_summary(check: Check, result: Assessment) -> Iterator[str]:
    relations = result.tables.relations
    sizes = (
        format_count(len(result.claims), "claim"),
        format_count(len(result.entities), "entity", "entities"),
        format_count(len(relations.activities), "activity", "activities"),
        format_count(len(relations.agents), "agent"),
    )
    problems = format_count(len(check.problems), "problem") if check.problems else "No problems"
    yield f"{problems} in {', '.join(sizes)}."
    yield from (f"error: {problem}" for problem in check.problems)
    if check.worth_rating:
        top_nodes = check.worth_rating[:_MAX_ROWS]
        labels = disambiguate_labels(result, [(item.node, item.label) for item in top_nodes])
        rows = (
            (label, item.kind, f"{'~' * item.is_estimate}{item.descendants:,}")
            for label, item in zip(labels, top_nodes, strict=True)
        )
        yield ""
        yield from format_table(("Worth rating", "Kind", "Descendants"), rows, numeric=(2,))
        if (omitted_count := len(check.worth_rating) - _MAX_ROWS) > 0:
            yield f"Left out: {omitted_count:,} more. --template ratings.csv writes them all."
    if check.without_prior:
        claims = check.without_prior_labels
        yield ""
        yield f"No pb:prior was given for: {format_names(claims, len(check.without_prior))}."
