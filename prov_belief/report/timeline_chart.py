"""The geometry of a timeline's chart. Coordinates are percentages from the top left corner."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prov_belief.analysis.results import Named
from prov_belief.analysis.timeline.results import Timeline, TimelinePoint
from prov_belief.report.charts import Axis, list_ticks
from prov_belief.wording.timelines import format_times, select_points

_MAX_OTHER_ANSWERS = 3
# The belief before the first point and after the last one is drawn in these margins.
_MARGIN = 4.0


class ChartMarker(NamedTuple):
    point: TimelinePoint
    time_text: str
    x: float
    y: float | None


class TimelineChart(NamedTuple):
    """The marks of one chart.

    Attributes:
        paths: The SVG path data for the subject, then for the answers that come closest to it.
        markers: The points that the table lists.
        ticks: The y and the text of each line of the grid.
        band: The SVG path data for the 95% interval of a quantity.
    """

    paths: list[tuple[Named, str]]
    markers: list[ChartMarker]
    ticks: list[tuple[float, str]]
    band: str = ""


def build_timeline_chart(timeline: Timeline, shows_median: bool = False) -> TimelineChart:
    """Lay out ``timeline``, which must have a point, on a linear time axis.

    Args:
        shows_median: Whether to plot the estimate of its quantity, if any, and not the belief.
    """
    points = timeline.points
    xs = [_compute_x(timeline, point) for point in points]
    if shows_median and any(point.median is not None for point in points):
        return _build_median_chart(timeline, xs)
    beliefs = [timeline.initial_belief, *(point.belief for point in points)]
    paths = [(timeline.subject, _build_step_path([0, *xs], beliefs))]
    columns = zip(*(point.answer_beliefs for point in points), strict=True)
    others = [
        (answer, column)
        for answer, column in zip(timeline.answers, columns, strict=True)
        if answer != timeline.subject
    ]
    others.sort(key=lambda pair: -max(belief or 0 for belief in pair[1]))
    paths += ((answer, _build_step_path(xs, row)) for answer, row in others[:_MAX_OTHER_ANSWERS])
    ticks = [(_to_y(tick), f"{tick:g}") for tick in Axis().ticks]
    return TimelineChart(paths, _list_markers(timeline, lambda point: point.belief), ticks)


def _build_median_chart(timeline: Timeline, xs: Sequence[float]) -> TimelineChart:
    points = timeline.points
    medians = [point.median for point in points if point.median is not None]
    ends = [end for point in points for end in (point.lower, point.upper) if end is not None]
    # Early intervals may be very wide, so only the last one is sure to fit the axis.
    reach = (max(medians) - min(medians)) / 2 or math.inf
    low, high = max(min(ends), min(medians) - reach), min(max(ends), max(medians) + reach)
    low, high = min(low, ends[-2]), max(high, ends[-1])
    margin = (high - low) / 20 or abs(high) / 20 or 1
    low, high = low - margin, high + margin

    def to_fraction(value: float) -> float:
        return min(max((value - low) / (high - low), 0), 1)

    def locate_median(point: TimelinePoint) -> float | None:
        return None if point.median is None else to_fraction(point.median)

    band = "".join(
        f"M{x:g} {_to_y(to_fraction(p.lower)):g}H{end:g}V{_to_y(to_fraction(p.upper)):g}H{x:g}z"
        for x, end, p in zip(xs, [*xs[1:], 100], points, strict=True)
        if p.lower is not None and p.upper is not None
    )
    path = _build_step_path(xs, list(map(locate_median, points)))
    ticks = [(_to_y(to_fraction(tick)), f"{tick:.12g}") for tick in list_ticks(low, high)]
    markers = _list_markers(timeline, locate_median)
    return TimelineChart([(timeline.subject, path)], markers, ticks, band)


def _compute_x(timeline: Timeline, point: TimelinePoint) -> float:
    start, end = timeline.points[0].time, timeline.points[-1].time
    fraction = (point.time - start) / (end - start) if end > start else 0.5
    return round(_MARGIN + (100 - 2 * _MARGIN) * fraction, 2)


def _list_markers(
    timeline: Timeline, get_height: Callable[[TimelinePoint], float | None]
) -> list[ChartMarker]:
    """Return the markers of the listed points. ``get_height`` gives a fraction of the y axis."""
    points = select_points(timeline)
    return [
        ChartMarker(point, text, _compute_x(timeline, point), None if y is None else _to_y(y))
        for point, text, y in zip(
            points, format_times(points), map(get_height, points), strict=True
        )
    ]


def _build_step_path(xs: Sequence[float], beliefs: Sequence[float | None]) -> str:
    """Return a path that holds each of ``beliefs`` until the next, with a gap for None."""
    commands, is_open = [], False
    for x, next_x, belief in zip(xs, [*xs[1:], 100], beliefs, strict=True):
        if belief is not None:
            move = "V" if is_open else f"M{x:g} "
            commands.append(f"{move}{_to_y(belief):g}H{next_x:g}")
        is_open = belief is not None
    return "".join(commands)


def _to_y(belief: float) -> float:
    return round(100 * (1 - belief), 1)
