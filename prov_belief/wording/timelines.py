"""Format a timeline as sentences, a text table and CSV rows."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import time
from math import isclose

from prov_belief.analysis.results import Named, get_likelihood_term
from prov_belief.analysis.timeline.results import Timeline, TimelineEvent, TimelinePoint
from prov_belief.display import format_count, format_table
from prov_belief.tabular import format_iso_time
from prov_belief.wording.phrases import (
    describe_quantity,
    format_belief,
    format_stance,
    join_labels,
    quote_claim,
)

MAX_POINT_ROWS = 40
_MAX_EVENTS_PER_ROW = 3
_KIND_SUFFIXES = {"correction": " (a correction)", "rebuttal": " (a rebuttal)", "copy": " (a copy)"}


def format_timeline(timeline: Timeline, in_full: bool) -> Iterator[Iterable[str]]:
    yield summarize_timeline(timeline)
    if not timeline.points:
        return
    points = timeline.points if in_full else select_points(timeline)
    has_summary = bool(timeline.answers or timeline.quantity)
    rows = [
        [
            text,
            format_belief(point.belief, point.error),
            format_change(point),
            *[describe_best_answer(timeline, point)] * has_summary,
            describe_point(timeline, point, in_full),
        ]
        for point, text in zip(points, format_times(points), strict=True)
    ]
    header = ["Time (UTC)", "Belief", "Change", *[get_summary_title(timeline)] * has_summary]
    lines = format_table([*header, "What happened"], rows, (1, 2))
    if omitted := len(timeline.points) - len(points):
        lines.append(f"Left out: {omitted:,} more, with smaller changes. --all shows every row.")
    yield lines


def summarize_timeline(timeline: Timeline) -> list[str]:
    belief = format_belief(timeline.belief, timeline.error)
    term = get_likelihood_term(timeline.belief)
    sentences = [f"The belief in {quote_claim(timeline.subject)} is {belief} ({term})."]
    if timeline.quantity:
        sentences.insert(0, describe_quantity(timeline.quantity))
    if not timeline.points:
        return [*sentences, "No report on it has a date."]
    if timeline.initial_belief is not None:
        initial_belief = format_belief(timeline.initial_belief)
        sentences.append(f"Before the first dated report it was {initial_belief}.")
    if timeline.points[0].belief is None and any(timeline.points[0].answer_beliefs):
        sentences.append("It has no belief until a report names that answer.")
    if timeline.has_half_life:
        sentences.append("Under the half-life it also moves towards the prior between these times.")
    if undated := timeline.undated_reports:
        count = format_count(len(undated), "undated report counts", "undated reports count")
        sentences.append(f"{count} at every time: {join_labels(undated)}.")
    return sentences


def select_points(timeline: Timeline) -> list[TimelinePoint]:
    """Return the first and the last point and those with the largest changes, in time order."""
    points = timeline.points

    def get_priority(index: int) -> float:
        return 2.0 if index in (0, len(points) - 1) else abs(points[index].change or 0)

    indices = sorted(range(len(points)), key=get_priority, reverse=True)[:MAX_POINT_ROWS]
    return [points[index] for index in sorted(indices)]


def format_times(points: Sequence[TimelinePoint]) -> list[str]:
    """Format the times of ``points`` with the least precision that loses nothing."""
    times = [point.time.replace(tzinfo=None) for point in points]
    if all(value.time() == time.min for value in times):
        return [value.date().isoformat() for value in times]
    has_seconds = any(value.second or value.microsecond for value in times)
    return [value.isoformat(" ", "auto" if has_seconds else "minutes") for value in times]


def format_change(point: TimelinePoint) -> str:
    return "-" if point.change is None else f"{point.change:+z.4f}" if point.change else "0"


def get_summary_title(timeline: Timeline) -> str:
    """Return the title of the column that ``describe_best_answer`` fills."""
    return "Median (95% interval)" if timeline.quantity else "Leading answer"


def describe_best_answer(timeline: Timeline, point: TimelinePoint) -> str:
    """Return the estimate at ``point``, or the most probable answers with their belief."""
    if timeline.quantity:
        return point.estimate or "-"
    best = max((belief or 0 for belief in point.answer_beliefs), default=0)
    pairs = zip(timeline.answers, point.answer_beliefs, strict=True)
    answers = [
        shorten_label(timeline, a) for a, belief in pairs if belief and isclose(belief, best)
    ]
    return f"{join_labels(answers)} ({format_belief(best)})" if answers else "-"


def describe_point(timeline: Timeline, point: TimelinePoint, in_full: bool = False) -> str:
    events = point.reports if in_full else point.reports[:_MAX_EVENTS_PER_ROW]
    phrases = [_describe_event(timeline, event) for event in events]
    if omitted := len(point.reports) - len(events):
        phrases.append(f"and {omitted:,} more")
    return "; ".join(phrases)


def build_csv_table(timeline: Timeline) -> tuple[list[str], list[list[object]]]:
    """Return a header and a row for each point. A question has a column for each answer."""
    names = ("median", "lower", "upper") if timeline.quantity else ()
    header = ["time", "belief", "error", "change", "reports", *names, *map(str, timeline.answers)]
    return header, [
        [
            format_iso_time(point.time),
            point.belief,
            point.error,
            point.change,
            describe_point(timeline, point, in_full=True),
            *(getattr(point, name) for name in names),
            *point.answer_beliefs,
        ]
        for point in timeline.points
    ]


def shorten_label(timeline: Timeline, claim: Named) -> Named:
    """Remove the question from a label of the form "question = answer"."""
    return claim._replace(label=claim.label.removeprefix(f"{timeline.question} = "))


def _describe_event(timeline: Timeline, event: TimelineEvent) -> str:
    if event.kind == "withdrawal":
        return f"{event.report} is withdrawn"
    if event.claim is None or event.says is None:
        return f"{event.report} appears as an input"
    is_subject = event.claim == timeline.subject and not timeline.answers
    claim = "it" if is_subject else quote_claim(shorten_label(timeline, event.claim))
    author = join_labels(event.authors) or event.report
    return f"{author} {format_stance(event.says)} {claim}{_KIND_SUFFIXES.get(event.kind, '')}"
