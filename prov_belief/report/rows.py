"""Select and group the rows of an explanation's tables."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prov_belief.analysis.results import Influence, ReportEffect
from prov_belief.report.statements import ReportDetails
from prov_belief.wording.phrases import MAX_TABLE_ROWS, format_belief, format_report_status

MAX_REPORT_ROWS = 50

_MIN_INFLUENCES = 3
# A swing below this fraction of the largest one is invisible in the chart.
_MIN_SWING_FRACTION = 0.01


class ReportRow(NamedTuple):
    """One report, or several whose rows would differ only in the name."""

    reports: list[ReportEffect]
    details: ReportDetails


def select_influences(influences: Sequence[Influence]) -> list[Influence]:
    """Return the leading ``influences``, which are sorted by descending swing."""
    return [
        influence
        for rank, influence in enumerate(influences[:MAX_TABLE_ROWS])
        if rank < _MIN_INFLUENCES or influence.swing > _MIN_SWING_FRACTION * influences[0].swing
    ]


def select_report_rows(
    reports: Sequence[ReportEffect],
    get_details: Callable[[ReportEffect], ReportDetails] = lambda report: ReportDetails(
        None, report.quote, report.url
    ),
    max_ungrouped: int = MAX_TABLE_ROWS,
) -> list[ReportRow]:
    """Return the rows of the leading ``reports``: undated ones by effect, then dated ones by time.

    Args:
        max_ungrouped: Above this number of ``reports``, equal rows are merged.
    """
    rows: dict[object, ReportRow] = {}
    for report in reports:
        details, belief = get_details(report), format_belief(report.belief_without, report.error)
        content = report.claim, report.says, format_report_status(report), belief, details
        key = content if len(reports) > max_ungrouped else report.report
        rows.setdefault(key, ReportRow([], details)).reports.append(report)
    selected = list(rows.values())[: max(MAX_REPORT_ROWS, max_ungrouped)]
    return sorted(selected, key=lambda row: row.details.sort_key)
