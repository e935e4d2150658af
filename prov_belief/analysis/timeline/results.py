"""The result of ``timeline``."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from prov_belief.analysis.results import Named
from prov_belief.assessment.quantities import QuantityResult
from prov_belief.notes import Note
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import Fields, TableBuilders, Tabular, build_fields

type EventKind = Literal["report", "correction", "rebuttal", "copy", "withdrawal", "input"]


@dataclass(frozen=True, slots=True)
class TimelineEvent:
    """An entity that appears or is withdrawn.

    Attributes:
        kind: An ``input`` states nothing, and is later than an entity that derives from it.
        authors: The agents that produced ``report``.
        claim: The claim of its statement, as in ``ReportEffect``; None if it has no statement.
        says: The probability that it assigns to ``claim``.
    """

    report: Named
    kind: EventKind
    authors: tuple[Named, ...]
    claim: Named | None
    says: float | None


@dataclass(frozen=True, slots=True)
class TimelinePoint:
    """The assessment with the cut-off ``time``, and the events at that time.

    Attributes:
        belief: None if the claim does not exist yet, or a validation error suppresses it.
        change: The difference from the previous belief, or from ``Timeline.initial_belief``.
        answer_beliefs: The belief in each of ``Timeline.answers``.
        median: The median of ``Timeline.quantity``, between ``lower`` and ``upper``.
        estimate: Those three numbers as text.
    """

    time: datetime
    belief: float | None
    error: float | None
    change: float | None
    reports: tuple[TimelineEvent, ...]
    answer_beliefs: tuple[float | None, ...]
    median: float | None = None
    lower: float | None = None
    upper: float | None = None
    estimate: str | None = None


@dataclass(frozen=True, slots=True)
class Timeline(HtmlRenderable, Tabular):
    """The belief in the claim ``subject`` at each time when the evidence on it changes.

    Attributes:
        question: The question that ``subject`` is one of the ``answers`` to, if any.
        initial_belief: The belief just before the first point, from the undated reports alone.
        belief: The belief at the cut-off, or without one at the end of the log.
        has_half_life: Whether it or a linked claim has one, so that beliefs move between points.
        undated_reports: The reports that have no time, and so count at every point.
        quantity: The final estimate of the quantity that ``subject`` is about, if there is one.
    """

    subject: Named
    question: Named | None
    answers: tuple[Named, ...]
    initial_belief: float | None
    belief: float
    error: float | None
    points: tuple[TimelinePoint, ...]
    has_half_life: bool
    undated_reports: tuple[Named, ...]
    notes: tuple[Note, ...]
    quantity: QuantityResult | None = None

    def get_tables(self) -> TableBuilders:
        return {
            "points": self._build_points,
            "events": self._build_events,
            "notes": lambda: build_fields(self.notes, Note),
        }

    def _build_points(self) -> Fields:
        """Return a row for each point, with a column for each of ``answers``."""
        columns = build_fields(self.points, TimelinePoint)
        beliefs = columns.pop("answer_beliefs")
        for name in () if self.quantity else ("median", "lower", "upper", "estimate"):
            del columns[name]
        return columns | {
            answer.iri if answer.label in columns else answer.label: [row[index] for row in beliefs]
            for index, answer in enumerate(self.answers)
        }

    def _build_events(self) -> Fields:
        times = [point.time for point in self.points for _ in point.reports]
        events = [event for point in self.points for event in point.reports]
        return {"time": times} | build_fields(events, TimelineEvent)
