"""Format complete results as plain text."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from prov_belief.analysis.diagnosis import Diagnosis
from prov_belief.analysis.facts import Facts
from prov_belief.analysis.results import (
    AnalysisResult,
    Comparison,
    Decision,
    Explanation,
    Hypotheses,
    Hypothesis,
    Influence,
    Inquiry,
    ReportEffect,
    ResultDelta,
    Sensitivity,
    get_likelihood_term,
)
from prov_belief.analysis.timeline.results import Timeline
from prov_belief.assessment import QuantityResult
from prov_belief.display import (
    escape_control_characters,
    format_probability,
    format_table,
    join_blocks,
)
from prov_belief.errors import UsageError
from prov_belief.wording.comparisons import list_comparison_tables
from prov_belief.wording.decisions import describe_inquiry, format_advice
from prov_belief.wording.diagnoses import format_diagnosis
from prov_belief.wording.explanations import format_findings, format_summary
from prov_belief.wording.facts import format_facts
from prov_belief.wording.phrases import (
    MAX_TABLE_ROWS,
    capitalize_first,
    describe_parameter,
    format_amount,
    format_belief,
    format_crossing,
    format_median,
    format_path,
    format_rating,
    format_report_status,
    format_stance,
    join_labels,
    quote_claim,
)
from prov_belief.wording.timelines import format_timeline

_Block = Iterable[str]


def to_text(result: AnalysisResult | Diagnosis | Facts, *, in_full: bool = False) -> str:
    """Format ``result`` as its command prints it. Tables stop at ten rows unless ``in_full``."""
    return "\n".join(map(escape_control_characters, to_lines(result, in_full)))


def to_lines(result: AnalysisResult | Diagnosis | Facts, in_full: bool) -> Iterator[str]:
    return join_blocks(_format_blocks(result, in_full))


def _format_blocks(result: AnalysisResult | Diagnosis | Facts, in_full: bool) -> Iterator[_Block]:
    match result:
        case Explanation():
            return _format_explanation(result, in_full)
        case Sensitivity():
            return _format_sensitivity(result, in_full)
        case Comparison():
            return _format_comparison(result, in_full)
        case Hypotheses():
            return _format_hypotheses(result, in_full)
        case Diagnosis():
            return format_diagnosis(result, in_full)
        case Facts():
            return format_facts(result, in_full)
        case Timeline():
            return format_timeline(result, in_full)
        case Decision():
            return _format_decision(result, in_full)
    raise UsageError(
        "result must be an Explanation, Sensitivity, Comparison, Hypotheses, Timeline, Decision, "
        f"Diagnosis or Facts, got {type(result).__name__}; to_json takes any result."
    )


def _format_rows[Row](
    header: Sequence[str],
    rows: Sequence[Row],
    format_row: Callable[[Row], Sequence[str]],
    in_full: bool,
    text_columns: int = 1,
) -> Iterator[str]:
    """Yield a table whose first ``text_columns`` are left-aligned; nothing if ``rows`` is empty."""
    if rows:
        visible_rows = rows if in_full else rows[:MAX_TABLE_ROWS]
        yield from format_table(
            header, map(format_row, visible_rows), range(text_columns, len(header))
        )
        if omitted := len(rows) - len(visible_rows):
            yield f"Left out: {omitted:,} more. --all shows every row."


def _format_explanation(explanation: Explanation, in_full: bool) -> Iterator[_Block]:
    yield format_summary(explanation)
    findings = format_findings(explanation)
    width = max((len(heading) for heading, _ in findings), default=0)
    yield (
        f"{'' if index else heading:{width}}  {sentence}"
        for heading, sentences in findings
        for index, sentence in enumerate(sentences)
    )
    quantity = explanation.quantity
    header = ("Report", "Says", "Belief without", *["Median without"] * bool(quantity))
    yield _format_rows(
        header, explanation.reports, lambda report: _format_report_row(report, quantity), in_full, 2
    )
    yield _format_influences(explanation, in_full)
    yield _format_rows(
        ("Possible fault in", "Through", "Prior", "Probability"),
        explanation.causes,
        lambda cause: (
            cause.node.label,
            format_path(cause.path[1:-1]),
            format_probability(cause.prior),
            format_probability(cause.fault_probability, cause.error),
        ),
        in_full,
        text_columns=2,
    )


def _format_report_row(report: ReportEffect, quantity: QuantityResult | None) -> Sequence[str]:
    belief = report.belief_without
    return (
        report.report.label,
        f"{format_stance(report.says)} {report.claim}{format_report_status(report)}",
        "impossible" if belief is None else format_belief(belief, report.error),
        *([format_median(report.median_without, quantity)] if quantity else ()),
    )


def _format_sensitivity(result: Sensitivity, in_full: bool) -> Iterator[_Block]:
    noun = "credibility of" if result.kind == "entity" else "belief in"
    low, high = (
        f"{format_belief(bound, result.error)} ({get_likelihood_term(bound)})"
        for bound in (result.lowest, result.highest)
    )
    subject = result.subject if result.kind == "entity" else quote_claim(result.subject)
    error = result.error or 0
    if result.lowest < result.threshold < result.highest:
        verdict = "So the conclusion could flip: that range crosses"
    elif result.lowest - error < result.threshold < result.highest + error:
        verdict = "So the conclusion could flip: that range is within its error of"
    else:
        verdict = "So the conclusion holds: that range does not cross"
    yield (
        f"The {noun} {subject} is {format_belief(result.belief, result.error)}.",
        f"If the odds of every prior and rating may be off by a factor of {result.factor:g},",
        f"it could be from {low} to {high}.",
        f"{verdict} {result.threshold:g}.",
    )
    yield _format_influences(result, in_full)


def _format_influences(result: Explanation | Sensitivity, in_full: bool) -> Iterator[str]:
    def format_row(influence: Influence) -> Sequence[str]:
        belief_at_high = format_belief(influence.belief_at_high, influence.error)
        return (
            capitalize_first(describe_parameter(influence)),
            format_rating(influence.value),
            f"{format_rating(influence.low)} to {format_rating(influence.high)}",
            f"{format_belief(influence.belief_at_low)} to {belief_at_high}",
            "-"
            if influence.flips_at is None
            else format_crossing(influence.flips_at, influence.error),
        )

    quantity = "Credibility" if result.kind == "entity" else "Belief"
    header = "What matters", "Now", "Range tried", quantity, f"Crosses {result.threshold:g} at"
    return _format_rows(header, result.influences, format_row, in_full)


def _format_comparison(result: Comparison, in_full: bool) -> Iterator[_Block]:
    def format_row(delta: ResultDelta) -> Sequence[str]:
        return (
            delta.node.label,
            format_probability(delta.before, delta.error),
            format_probability(delta.after, delta.error),
            "-" if delta.change is None else f"{delta.change:+z.4f}",
        )

    tables = list_comparison_tables(result)
    if not (tables or result.quantities):
        yield ["Nothing would move."]
    yield _format_rows(
        ("Quantity", "Median (95% interval)", "Would be"),
        result.quantities,
        lambda delta: (delta.node.label, delta.text_before or "-", delta.text_after or "-"),
        in_full,
        text_columns=3,
    )
    for table in tables:
        header = table.noun, table.quantity, "Would be", "Change"
        yield _format_rows(header, table.rows, format_row, in_full or table.is_complete)


def _format_hypotheses(result: Hypotheses, in_full: bool) -> Iterator[_Block]:
    def format_row(hypothesis: Hypothesis) -> Sequence[str]:
        true, false = (
            "; ".join(map(str, nodes)) or "-" for nodes in (hypothesis.true, hypothesis.false)
        )
        return true, false, format_probability(hypothesis.probability, hypothesis.error)

    yield _describe_best_hypothesis(result)
    yield _format_rows(
        ("True", "False", "Probability"),
        result.hypotheses,
        format_row,
        in_full=True,
        text_columns=2,
    )
    yield _format_rows(
        ("If the first holds, who erred", "Kind", "Probability"),
        result.suspects,
        lambda suspect: (
            suspect.link.node.label,
            suspect.link.kind,
            format_probability(suspect.probability, suspect.error),
        ),
        in_full,
        text_columns=2,
    )


def _describe_best_hypothesis(result: Hypotheses) -> Iterator[str]:
    best = result.hypotheses[0]
    true_claims = join_labels([claim._replace(label=quote_claim(claim)) for claim in best.true])
    state = (
        f"{true_claims} {'are' if best.true[1:] else 'is'} true"
        if best.true
        else "no claim is true"
    )
    suffix = ", and nothing else" if best.true and best.false else ""
    yield f"Most probable ({format_probability(best.probability, best.error)}): {state}{suffix}."
    if result.suspects and (top := result.suspects[0]).probability:
        tied = [
            suspect.link.node
            for suspect in result.suspects
            if math.isclose(suspect.probability, top.probability)
        ]
        probability = format_probability(top.probability, top.error) + " each" * (len(tied) > 1)
        yield f"If so, the likeliest to have erred: {join_labels(tied)} ({probability})."


def _format_decision(decision: Decision, in_full: bool) -> Iterator[_Block]:
    def format_row(inquiry: Inquiry) -> Sequence[str]:
        cost = "-" if inquiry.cost is None else format_amount(inquiry.cost)
        return (
            capitalize_first(describe_inquiry(inquiry)),
            inquiry.claim.label,
            format_amount(inquiry.gain, inquiry.error),
            cost,
            format_amount(inquiry.net_gain),
        )

    yield format_advice(decision)
    yield _format_rows(
        (decision.decision.label, "Expected utility"),
        decision.actions,
        lambda action: (action.action.label, format_amount(action.expected_utility, action.error)),
        in_full=True,
    )
    yield _format_rows(
        ("Inquiry", "On", "Gain", "Cost", "Net"), decision.inquiries, format_row, in_full, 2
    )
