"""``prov-belief evaluate``."""

from collections.abc import Iterator

import click

from prov_belief.cli.formatting import add_format_options, print_result
from prov_belief.cli.inputs import Inputs, add_input_options
from prov_belief.cli.learning_options import add_learning_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.progress import show_progress
from prov_belief.display import format_count, format_table, join_blocks
from prov_belief.learning import DEFAULT_FOLD_COUNT, Bin, Evaluation, LearnOptions, evaluate_quads

_BAR_WIDTH = 40


@click.command("evaluate")
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="N",
    default=DEFAULT_FOLD_COUNT,
    show_default=True,
    help="The number of cross-validation folds.",
)
@add_format_options
@add_input_options
@add_learning_options
def command(inputs: Inputs, options: LearnOptions, folds: int, format: str) -> None:
    """Cross-validate learned beliefs on verified claims.

    Each fold of the verified claims is held out in turn, and predicted with the ratings that are
    learned from the rest.

    \b
    Example:
      prov-belief evaluate reports.csv verified.csv
    """
    quads = inputs.quads
    with show_progress("lineage") as update:
        result = evaluate_quads(quads, options, folds, update)
    print_result(result, format, lambda: _format_evaluation(result))
    report_and_exit(result.notes)


def _format_evaluation(result: Evaluation) -> Iterator[str]:
    return join_blocks((_format_quantity_scores(result), _format_claim_scores(result)))


def _format_quantity_scores(result: Evaluation) -> Iterator[str]:
    if result.quantities:
        yield (
            format_count(
                result.quantities[0].quantities, "verified quantity", "verified quantities"
            )
            + "."
        )
        yield ""
        header = "Method", "Mean absolute error", "Interval holds the truth", "Median width"
        rows = (
            (s.method, f"{s.error:.5g}", f"{s.coverage:.3f}", f"{s.width:.5g}")
            for s in result.quantities
        )
        yield from format_table(header, rows, (1, 2, 3))


def _format_claim_scores(result: Evaluation) -> Iterator[str]:
    if not (result.learned and result.vote):
        return
    methods = {"learned": result.learned, "plain vote": result.vote}
    claim_count = format_count(result.claims, "verified claim")
    yield f"{claim_count}, in {format_count(result.folds, 'fold')}."
    if result.unreported:
        yield (
            f"On {result.unreported:,} no report gave the truth. They count as wrong, and are "
            "left out of Brier score and log loss, which favours a method that rules them out."
        )
        yield (
            f"With them, the log loss is {result.learned.log_loss_of_all:.4f} for the learned "
            f"beliefs and {result.vote.log_loss_of_all:.4f} for the vote."
        )
    yield ""
    scores = (
        (name, *(f"{score:.4f}" for score in (method.accuracy, method.brier, method.log_loss)))
        for name, method in methods.items()
    )
    yield from format_table(("Method", "Accuracy", "Brier score", "Log loss"), scores, (1, 2, 3))
    yield ""
    yield "Reliability: the bar is the fraction of right answers, and the mark their mean belief."
    rows = (
        (name, *_format_bin(reliability_bin))
        for name, method in methods.items()
        for reliability_bin in method.reliability
    )
    axis = f"0{'0.5':.^{_BAR_WIDTH - 1}}1"
    yield from format_table(("Method", "Belief", "Claims", "Mean", "Right", axis), rows, (2, 3, 4))


def _format_bin(point: Bin) -> tuple[str, ...]:
    bar = list(("=" * round(point.right * _BAR_WIDTH)).ljust(_BAR_WIDTH + 1, "."))
    bar[round(point.belief * _BAR_WIDTH)] = "|"
    interval = f"{point.lower:.2f} to {point.upper:.2f}"
    return interval, f"{point.claims:,}", f"{point.belief:.3f}", f"{point.right:.3f}", "".join(bar)
