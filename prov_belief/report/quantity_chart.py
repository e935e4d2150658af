"""The geometry of a quantity's chart: its distribution above, and a row for each value below."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.queries import infer_posteriors
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.assessment import QuantityResult
from prov_belief.graph.arrays import FloatArray
from prov_belief.network.quantities.pooling import PooledBatch
from prov_belief.provenance.number_lines import Bounds, format_number
from prov_belief.report.charts import list_ticks
from prov_belief.report.statements import StatedReport

_BIN_COUNT = 120
_MARGIN = 0.08
# The axis reaches the reports within this many widths of the interval; others stand at its ends.
_MAX_REPORT_DISTANCE = 3
_MIN_STEM_PROBABILITY = 0.005


class ReportMark(NamedTuple):
    """The reports that state one value. Positions are percentages of the axis.

    Attributes:
        text: The value or the range that they state.
        start: Where that begins; equal to ``end`` for a value.
        is_off_axis: Whether it lies beyond the end of the axis at which it is drawn.
        is_void: Whether they are withdrawn, corrected or unsupported.
    """

    sources: list[str]
    text: str
    start: float
    end: float
    is_off_axis: bool
    is_void: bool


class QuantityChart(NamedTuple):
    """Positions are percentages of the axis, and heights of the plot.

    Attributes:
        area: The SVG path of the density between the reported values.
        stems: The position, height, value and probability of each point mass.
        interval: The positions of the ends of the 95% interval.
        ticks: The position and the text of each tick.
    """

    result: QuantityResult
    area: str
    stems: list[tuple[float, float, str, float]]
    median: float
    interval: tuple[float, float]
    ticks: list[tuple[float, str]]
    marks: list[ReportMark]


def build_quantity_chart(
    target: TargetAnalysis, reports: Sequence[StatedReport]
) -> QuantityChart | None:
    """Return the chart of the quantity ``target`` with its ``reports``; None without evidence."""
    line, result = target.claim_variable.number_line, target.quantity
    if not (line and result and (quantities := target.network.quantities)):
        return None
    batch = quantities.get_batch(int(quantities.readings.instances.searchsorted(target.instance)))
    if not batch or result.median is None or result.lower is None or result.upper is None:
        return None
    cells = {node: range(cell, cell + 1) for node, cell in target.claim_variable.states.items()}
    cells |= {node: stated for stated, node in line.range_nodes.items()}
    bounds = [line.get_bounds(cells[report.claim]) for report in reports]
    low, high = _select_axis(result.lower, result.upper, float(batch.noises[0]), bounds)

    def locate(value: float) -> float:
        return round(100 * min(max((value - low) / (high - low), 0), 1), 2)

    probabilities = infer_posteriors(target.network.dag, [target.variable], target.settings)[0][0]
    masses = _compute_bin_masses(batch, probabilities, np.linspace(low, high, _BIN_COUNT + 1))
    on_values = probabilities[1::2].tolist()
    # The area and the stems are each as high as their share of the probability allows.
    heights = 100 * masses / max(masses.max(), 1e-300) * min(2 * masses.sum(), 1)
    points = " ".join(
        f"{100 * (index + 0.5) / _BIN_COUNT:.1f},{100 - height:.1f}"
        for index, height in enumerate(heights.tolist())
    )
    stems = [
        (locate(value), round(100 * p / max(*on_values, 0.5), 1), format_number(value), p)
        for value, p in zip(line.values, on_values, strict=True)
        if p >= _MIN_STEM_PROBABILITY and low <= value <= high
    ]
    marks: dict[tuple[str, bool], ReportMark] = {}
    for report, item in sorted(zip(reports, bounds, strict=True), key=lambda pair: pair[1]):
        is_denial = report.says < 0.5 and (report.says == 0 or not item.is_point)
        text, is_void = "not " * is_denial + item.format_text(), bool(report.status)
        is_off_axis = item.upper < low or item.lower > high
        mark = ReportMark([], text, locate(item.lower), locate(item.upper), is_off_axis, is_void)
        marks.setdefault((text, is_void), mark).sources.append(report.source)
    ticks = [(locate(tick), f"{tick:.12g}") for tick in list_ticks(low, high)]
    interval = locate(result.lower), locate(result.upper)
    area = f"M0,100 L{points} 100,100Z"
    return QuantityChart(
        result, area, stems, locate(result.median), interval, ticks, list(marks.values())
    )


def _select_axis(
    lower: float, upper: float, noise: float, bounds: Sequence[Bounds]
) -> tuple[float, float]:
    """Return the ends of an axis that holds the interval and the reports near it."""
    width = max(upper - lower, 2 * noise, 1e-9 * abs(upper))
    reach = _MAX_REPORT_DISTANCE * width
    ends = [end for item in bounds for end in item[:2] if lower - reach <= end <= upper + reach]
    middle = (lower + upper) / 2
    low, high = min((middle - width / 2, *ends)), max((middle + width / 2, *ends))
    return low - _MARGIN * (high - low), high + _MARGIN * (high - low)


def _compute_bin_masses(
    batch: PooledBatch, probabilities: FloatArray, edges: FloatArray
) -> FloatArray:
    """Return the posterior mass between ``edges``, without the point masses."""
    lowers, uppers, masses = (rows[0] for rows in batch.histograms)
    cells = 2 * batch.values[0].searchsorted((lowers + uppers) / 2)
    masses = masses * (uppers > lowers) * (probabilities / batch.cell_masses[0])[cells]
    totals: FloatArray = np.interp(
        edges, np.append(lowers[0], uppers), np.append(0, masses.cumsum())
    )
    return np.diff(totals)
