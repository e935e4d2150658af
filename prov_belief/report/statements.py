"""Who said what on a claim, with the date, quotation and link of each report."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.explanation import find_stated_claim, read_report_texts
from prov_belief.instants import UNDATED, Instant
from prov_belief.network import CompiledNetwork, Scope
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.provenance import ClaimVariable
from prov_belief.report.data import ReportData
from prov_belief.vocabulary import URL, prov

type VoidStatuses = Mapping[tuple[int, int], str]
"""Why a statement is no evidence, by variable index and report."""


class ReportDetails(NamedTuple):
    """What a log records about a report. ``url`` is unchecked text."""

    time: Instant | None = None
    quote: str | None = None
    url: str | None = None

    @property
    def sort_key(self) -> Instant:
        """The time, which puts undated reports first."""
        return UNDATED if self.time is None else self.time


class StatedReport(NamedTuple):
    """The statement of one report.

    Attributes:
        source: The label of its authors, or else its own.
        claim: The claim or answer that it is most definite about.
        says: The probability that it gives to ``claim``.
        status: Why it is no evidence; empty if it is.
    """

    report: int
    source: str
    claim: int
    says: float
    status: str


class StatementReader:
    """Reads statements without inference, so that it is affordable for every claim."""

    def __init__(self, data: ReportData) -> None:
        self._data, self._tables = data, data.tables

    def list_reports(self, variable: ClaimVariable, statuses: VoidStatuses) -> list[StatedReport]:
        """Return the valid statements on ``variable``, those that are evidence first."""
        find_claim = cache(find_stated_claim)
        reports = [
            StatedReport(
                report,
                self._format_source(report),
                *find_claim(variable, statement.distribution),
                statuses.get((variable.index, report), ""),
            )
            for report, statement in self._tables.statements.get_statements(variable.index).items()
            if not statement.is_invalid
        ]
        return sorted(reports, key=lambda report: bool(report.status))

    def get_details(self, report: int) -> ReportDetails:
        times = self._tables.times
        time = int(times.stated[report]) if times.has_times else UNDATED
        return ReportDetails(
            None if time == UNDATED else time, self._quotes.get(report), self._urls.get(report)
        )

    def compute_statuses(self, variables: Sequence[ClaimVariable]) -> VoidStatuses:
        """Compile the components of ``variables``, and return the statuses of their statements."""
        tables, claims = self._tables, self._tables.claims
        if not (
            tables.withdrawn or tables.times.has_times or tables.lineage.graph.input_sets.row_count
        ):
            return {}
        components = np.intersect1d(
            claims.component_indices[[variable.index for variable in variables]],
            claims.well_formed_components,
        )
        scope = Scope.from_components(tables, components)
        return read_void_statuses(
            self._data.compiler.compile_network(scope, outcome_policy=OutcomePolicy.ALL)
        )

    def _format_source(self, report: int) -> str:
        authors = self._tables.relations.attribution.edges.get(report) or (report,)
        return " and ".join([self._data.get_named(node).label for node in authors])

    @cached_property
    def _quotes(self) -> dict[int, str]:
        return read_report_texts(self._tables.graph, prov("value"), self._tables.statements.reports)

    @cached_property
    def _urls(self) -> dict[int, str]:
        return read_report_texts(self._tables.graph, URL, self._tables.statements.reports)


def read_void_statuses(network: CompiledNetwork) -> VoidStatuses:
    """Return the status of each statement of ``network`` that is no evidence."""
    scope, structure = network.scope, network.structure
    corrections = structure.corrections
    is_corrected = np.isin(scope.statement_keys, [*corrections.replaced, *corrections.superseded])
    is_withdrawn = structure.tables.withdrawn.mark_members(scope.statement_entities)
    statuses = np.select([is_withdrawn, is_corrected], ["withdrawn", "corrected"], "unsupported")
    rows = (network.mark_void_statements() | is_corrected).nonzero()[0]
    variables, reports = (
        scope.variables[scope.statement_instances[rows]],
        scope.statement_entities[rows],
    )
    keys = zip(variables.tolist(), reports.tolist(), strict=True)
    return dict(zip(keys, statuses[rows].tolist(), strict=True))


def find_void_reports(network: CompiledNetwork) -> dict[int, str]:
    """Return the status of each report none of whose statements in ``network`` is evidence."""
    statuses = read_void_statuses(network)
    void_counts = Counter(report for _, report in statuses)
    counts = Counter(network.scope.statement_entities.tolist())
    return {r: status for (_, r), status in statuses.items() if void_counts[r] == counts[r]}


def group_supporters(reports: Iterable[StatedReport]) -> dict[tuple[int, bool], list[str]]:
    """Return the distinct sources that count for (True) and against (False) each claim."""
    sources: dict[tuple[int, bool], dict[str, None]] = {}
    for report in reports:
        if not report.status and report.says != 0.5:
            sources.setdefault((report.claim, report.says > 0.5), {})[report.source] = None
    return {key: list(labels) for key, labels in sources.items()}
