"""Describe an explanation in sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from prov_belief.analysis.results import (
    Assumption,
    Explanation,
    Named,
    ReportEffect,
    Stance,
    get_likelihood_term,
)
from prov_belief.assessment import QuantityResult
from prov_belief.display import format_count, format_probability
from prov_belief.tabular import format_iso_time
from prov_belief.wording.phrases import (
    capitalize_first,
    describe_parameter,
    describe_quantity,
    format_belief,
    format_median,
    format_rating,
    join_labels,
    quote_claim,
)

_MAX_GROUPS = 3
_TOLERANCE = 1e-9
_DEPENDENT_COMPLEMENT = "only on what is withdrawn, corrected, unsupported or given trust 0"


def format_summary(result: Explanation) -> list[str]:
    """Return a few sentences that lead from the prior to the belief."""
    return _summarize_entity(result) if result.kind == "entity" else list(_summarize_claim(result))


def format_findings(result: Explanation) -> list[tuple[str, list[str]]]:
    """Return the heading and sentences of each kind of finding that applies to ``result``."""
    sections = (
        ("Failed checks", _describe_failed_checks(result)),
        ("No evidence", _describe_void_reports(result)),
        ("Dependence", _describe_shared_sources(result)),
        ("Bottleneck", _describe_bottlenecks(result)),
        ("Conflict", _describe_conflicts(result)),
        ("Weakest link", _describe_weakest_link(result)),
        ("Assumed", map(_describe_assumption, result.assumptions)),
    )
    return [(heading, lines) for heading, sentences in sections if (lines := list(sentences))]


def summarize_quantity(result: Explanation) -> list[str]:
    """Return the sentences on ``result.quantity``, without those on the belief in one value."""
    assert result.quantity
    sentences = [describe_quantity(result.quantity)]
    if result.reports and not result.is_verified:
        sentences += _describe_quantity_evidence(result, result.quantity)
    return sentences


def _summarize_claim(result: Explanation) -> Iterator[str]:
    if result.quantity:
        yield describe_quantity(result.quantity)
    if result.is_verified:
        yield f"{result.subject}: verified as {'true' if result.belief else 'false'}."
        yield f"Its prior was {format_probability(result.prior)}; no report can change it now."
        return
    time = f", as of {format_iso_time(result.time)}" if result.time else ""
    yield f"{result.subject}: {result.word} ({format_belief(result.belief, result.error)}){time}."
    prior = f"{format_probability(result.prior)} ({get_likelihood_term(result.prior)})"
    change = result.belief - result.prior
    is_unchanged = abs(change) <= _TOLERANCE * min(result.prior, 1 - result.prior)
    if not result.reports:
        cause = "nothing" if is_unchanged else "only what is verified"
        yield f"There is no report on it. Its prior is {prior}, and {cause} has moved it."
        return
    effect = "risen from" if change > 0 else "fallen from"
    if is_unchanged or abs(change) <= (result.error or 0):
        effect = "stayed at" if is_unchanged else "stayed within its error of"
    evidence = _format_evidence(result)
    if result.quantity:
        yield from _describe_quantity_evidence(result, result.quantity)
        yield from _describe_top_parameter(result)
        return
    stances: dict[Named, Counter[Stance]] = {}
    for origin in result.sources:
        stances.setdefault(origin.claim, Counter())[origin.stance] += 1
    if stances.keys() == {result.subject}:
        evidence += f" ({_format_stances(stances.pop(result.subject))})"
    yield f"On {evidence}, the belief has {effect} a prior of {prior}."
    for claim in sorted(stances, key=lambda claim: claim != result.subject)[:_MAX_GROUPS]:
        yield f"Sources on {quote_claim(claim)}: {_format_stances(stances[claim])}."
    yield from _describe_strongest_reports(result)
    yield from _describe_top_parameter(result)


def _format_evidence(result: Explanation) -> str:
    return f"{format_count(len(result.reports), 'report')} from {_format_source_count(result)}"


def _describe_quantity_evidence(result: Explanation, quantity: QuantityResult) -> Iterator[str]:
    median = quantity.median
    yield f"It rests on {_format_evidence(result)}."
    medians = [(r.median_without, r.report) for r in result.reports if r.median_without is not None]
    if median is None or len(medians) < 2:
        return
    other, report = max(medians, key=lambda pair: abs(pair[0] - median))
    current, without = format_median(median, quantity), format_median(other, quantity)
    if without == current:
        yield "Without any one report, the median would be the same."
    else:
        yield f"{report} counts most: without it, the median would be {without}, not {current}."


def _format_stances(counts: Counter[Stance]) -> str:
    """Return a phrase such as "3 for, 1 against, 1 on both sides"."""
    parts = [f"{counts['for']:,} for", f"{counts['against']:,} against"]
    parts += [f"{counts['both']:,} on both sides"] * bool(counts["both"])
    parts += [f"{counts['neither']:,} on neither side"] * bool(counts["neither"])
    return ", ".join(parts)


def _describe_strongest_reports(result: Explanation) -> Iterator[str]:
    strongest = result.reports[0]
    belief = strongest.belief_without
    if (
        len(result.reports) < 2
        or belief is None
        or not _is_different(result, belief, strongest.error)
    ):
        return
    tied, error = [], 0.0
    for report in result.reports:
        gap = math.inf if report.belief_without is None else abs(report.belief_without - belief)
        if gap <= _compute_margin(report.error, strongest.error):
            tied.append(report.report)
            # The interval that is printed must hold for each of the tied reports.
            error = max(error, (report.error or 0) + gap * (gap > _TOLERANCE))
    outcome = f"the belief would be {format_belief(belief, error or None)}"
    if len(tied) == len(result.reports):
        yield f"All count alike: without any one of them, {outcome}."
    elif len(tied) > 1:
        yield f"{join_labels(tied)} count most: without any one of them, {outcome}."
    else:
        yield f"{strongest.report} counts most: without it, {outcome}."


def _is_different(result: Explanation, belief: float, error: float | None) -> bool:
    """Return whether ``belief`` differs from that of ``result`` by more than their errors."""
    return abs(belief - result.belief) > _compute_margin(error, result.error)


def _compute_margin(*errors: float | None) -> float:
    """Return the largest difference that rounding and the ``errors`` of two beliefs explain."""
    return _TOLERANCE + math.hypot(*filter(None, errors))


def _summarize_entity(result: Explanation) -> list[str]:
    sources = join_labels([origin.source.node for origin in result.sources])
    sentences = [
        f"{result.subject} has a credibility of {format_belief(result.belief, result.error)}.",
        f'If it alone asserted a claim with a prior of 0.5, that claim would be "{result.word}".',
        f"It goes back to {_format_source_count(result)}: {sources}."
        if sources
        else "It is withdrawn or has trust 0, or rests only on such entities.",
        *_describe_top_parameter(result),
    ]
    if result.integrity is None:
        return sentences
    integrity = format_probability(result.integrity, result.integrity_error)
    meaning = "the probability of no fault in its lineage"
    sentence = f"{result.subject} has an integrity of {integrity}, {meaning}."
    return [sentence, *sentences] if result.failed_checks else [*sentences, sentence]


def _describe_top_parameter(result: Explanation) -> Iterator[str]:
    if result.influences and (influence := result.influences[0]).swing:
        parameter, value = describe_parameter(influence), format_rating(influence.value)
        yield f"The result is most sensitive to the {parameter} ({value})."


def _format_source_count(result: Explanation) -> str:
    return format_count(len(result.sources), "source", "independent sources")


def _describe_failed_checks(result: Explanation) -> Iterator[str]:
    if result.failed_checks:
        yield f"{join_labels(result.failed_checks)}."
        for cause in result.causes[:1]:
            probability = format_probability(cause.fault_probability, cause.error)
            yield f"The likeliest fault is in {cause.node} ({probability})."


def _describe_void_reports(result: Explanation) -> Iterator[str]:
    withdrawn, corrected, unsupported, dependent = [], [], [], []
    for report in result.reports:
        if report.is_withdrawn:
            withdrawn.append(report.report)
        elif report.is_replaced:
            corrected.append(report.report)
        elif report.is_unsupported:
            unsupported.append(report.report)
        elif not report.sources:
            dependent.append(report.report)
    for nodes, singular, plural, complement in (
        (withdrawn, "is", "are", "withdrawn"),
        (corrected, "was", "were", "corrected"),
        (unsupported, "has", "have", "only sources on other topics"),
        (dependent, "rests", "rest", _DEPENDENT_COMPLEMENT),
    ):
        if nodes:
            yield f"{join_labels(nodes)} {_select_form(nodes, singular, plural)} {complement}."


def _describe_shared_sources(result: Explanation) -> Iterator[str]:
    for group in result.echoes[:_MAX_GROUPS]:
        sources = join_labels(group.sources) + " alone" * (len(group.sources) == 1)
        reports = [report for report in group.reports if report not in group.sources[:1]]
        yield f"{join_labels(reports)} {_select_form(reports, 'goes', 'go')} back to {sources}."
    if (omitted := len(result.echoes) - _MAX_GROUPS) > 0:
        yield f"Left out: {format_count(omitted, 'more group')} of reports with the same sources."
    described = {(node, len(group.reports)) for group in result.echoes for node in group.sources}
    shared_sources = [
        origin.source.node
        for origin in result.sources
        if origin.reports > 1 and (origin.source.node, origin.reports) not in described
    ]
    for source in shared_sources[:_MAX_GROUPS]:
        reports = [
            report.report
            for report in result.reports
            if source in report.sources and report.report != source
        ]
        yield f"{join_labels(reports)} {_select_form(reports, 'draws', 'draw')} on {source}."
    if (omitted := len(shared_sources) - _MAX_GROUPS) > 0:
        yield f"Left out: {format_count(omitted, 'more shared source')}."
    yield from _describe_copies(result)
    independent = result.belief_if_independent
    if independent is not None and _is_different(result, independent, result.error_if_independent):
        if all(origin.reports <= 1 for origin in result.sources):
            yield "No two reports share a source, but their sources may err together."
        belief = format_belief(independent, result.error_if_independent)
        term = get_likelihood_term(independent)
        yield f"Counting the reports as independent would wrongly give {belief} ({term})."


def _describe_copies(result: Explanation) -> Iterator[str]:
    """Yield a sentence for each statement, since copies of another one do not repeat it."""
    by_statement: dict[tuple[bool, Named, float], list[ReportEffect]] = {}
    for report in result.reports:
        if report.sources and (report.repeats or report.miscopies):
            key = not report.repeats, report.claim, report.says
            by_statement.setdefault(key, []).append(report)
    for (is_miscopy, _, _), copies in list(by_statement.items())[:_MAX_GROUPS]:
        nodes = [copy.report for copy in copies]
        inputs = dict.fromkeys(node for copy in copies for node in copy.repeats or copy.miscopies)
        # A chain of copies is traced to its start, unless it is a cycle.
        members = set(nodes)
        originals = join_labels([node for node in inputs if node not in members] or list(inputs))
        subject = f"{join_labels(nodes)} {_select_form(nodes, 'adds', 'add')} nothing"
        if is_miscopy:
            verb = _select_form(
                nodes, "it derives from and contradicts", "they derive from and contradict"
            )
            yield f"{subject}: {verb} {originals}, which is read as a copy error."
        else:
            verb = _select_form(nodes, "it repeats", "they repeat")
            yield f"{subject}: {verb} {originals}."
    if (omitted := len(by_statement) - _MAX_GROUPS) > 0:
        yield f"Left out: {format_count(omitted, 'more group')} of copies."


def _select_form(subjects: Sequence[Named], singular: str, plural: str) -> str:
    return singular if len(subjects) == 1 else plural


def _describe_bottlenecks(result: Explanation) -> Iterator[str]:
    nodes = list(dict.fromkeys(link.node for link in result.bottlenecks))
    # That an entity's lineage passes through the entity says nothing.
    if nodes and nodes != [result.subject]:
        yield f"Everything passes through {join_labels(nodes)}."


def _describe_conflicts(result: Explanation) -> Iterator[str]:
    for conflict in result.conflicts[:_MAX_GROUPS]:
        verb = _select_form(conflict.supporting, "speaks", "speak")
        support = f"{join_labels(conflict.supporting)} {verb} for {quote_claim(conflict.claim)}"
        yield f"{support}; {join_labels(conflict.opposing)} against."
    if (omitted := len(result.conflicts) - _MAX_GROUPS) > 0:
        yield f"Left out: {format_count(omitted, 'more claim')} in conflict."
    by_originals: dict[tuple[Named, ...], list[Named]] = {}
    for report in result.reports:
        if report.rebuts and report.sources:
            by_originals.setdefault(report.rebuts, []).append(report.report)
    for originals, nodes in list(by_originals.items())[:_MAX_GROUPS]:
        verb = _select_form(nodes, "rebuts", "rebut")
        yield f"{join_labels(nodes)} {verb} {join_labels(originals)}."
    if (omitted := len(by_originals) - _MAX_GROUPS) > 0:
        yield f"Left out: {format_count(omitted, 'more group')} of rebuttals."


def _describe_weakest_link(result: Explanation) -> Iterator[str]:
    if link := result.weakest_link:
        sensitivity, specificity = format_rating(link.sensitivity), format_rating(link.specificity)
        if link.sensitivity == link.specificity:
            ratings = f"accuracy {sensitivity}"
        else:
            ratings = f"sensitivity {sensitivity} and specificity {specificity}"
        yield f"{link.node}, a {link.kind} with {ratings}."


def _describe_assumption(assumption: Assumption) -> str:
    value, nodes = assumption.value, assumption.nodes
    if isinstance(value, str):
        operands = "causes" if assumption.kind == "claim" else "inputs"
        parameter = f"{operands} combined by the rule {value}"
    else:
        parameter = f"{assumption.term} {format_rating(value)}"
    origin = "" if assumption.is_built_in else ", a default in the data,"
    if assumption.kind == "claim":
        noun = ""
    elif assumption.kind == "source":
        noun = _select_form(nodes, "the source ", "the sources ")
    else:
        noun = _select_form(nodes, "the step that made ", "the steps that made ")
    sentence = f"{capitalize_first(parameter)}{origin} for {noun}{join_labels(nodes)}."
    if assumption.is_correlated:
        sentence += " They may err together; a stated accuracy makes a source independent."
    return sentence
