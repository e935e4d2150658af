"""Build the report page and explanations, cached until the next write."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from prov_belief.analysis.analyst import Analyst, analyze_subgraph_first
from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.override_parsing import Scenario, ScenarioParser
from prov_belief.analysis.results import AnalysisResult
from prov_belief.analysis.what_if import compare_assessments
from prov_belief.assessment import Name, assess_quads
from prov_belief.errors import UsageError
from prov_belief.inference import Settings
from prov_belief.instants import Instant
from prov_belief.quads import Quads
from prov_belief.report import PageOrigin, ReportData, ReportPage
from prov_belief.server.jobs.replica import StoreReplica
from prov_belief.server.responses import HttpError, ResponseBody, build_json_body
from prov_belief.server.sections import list_sections
from prov_belief.server.snapshot_log import PendingChanges
from prov_belief.stores.subgraphs import read_subgraph
from prov_belief.wording import to_json

# The page requests any other explanation when the reader selects it.
_MAX_EXPLAINED_CLAIMS = 8


class ExplainRequest(NamedTuple):
    """The arguments of ``Analyst.explain``, and the cut-off."""

    name: str
    threshold: float
    factor: float
    as_of: Instant | None = None


class TimelineRequest(NamedTuple):
    """The argument of ``Analyst.timeline``, and the cut-off."""

    name: str
    as_of: Instant | None = None


class WhatIfRequest(NamedTuple):
    """The argument of ``Analyst.what_if``, and the cut-off."""

    scenario: Scenario
    as_of: Instant | None = None


class PageRequest(NamedTuple):
    """The claims or entities that a page covers, by default all; and the cut-off.

    Attributes:
        scenario: The edits under which every result is computed.
        explained: The IRIs to explain instead of the default selection.
        is_fragment: Whether to render only the explanations of ``subjects``.
        origin: The service sets this.
    """

    subjects: list[str]
    as_of: Instant | None = None
    scenario: Scenario | None = None
    explained: list[str] | None = None
    is_fragment: bool = False
    origin: PageOrigin | None = None


class ReportWorker:
    def __init__(self, directory: Path) -> None:
        self._replica = StoreReplica(directory)
        self._cache: _ReportCache | None = None

    def render_page(self, changes: PendingChanges, request: PageRequest) -> ResponseBody:
        return self._get_cache(changes, request.as_of).render_page(request)

    def explain_node(self, changes: PendingChanges, request: ExplainRequest) -> ResponseBody:
        return self._run_analysis(
            self._get_cache(changes, request.as_of),
            [request.name],
            lambda analyst: analyst.explain(request.name, request.threshold, request.factor),
        )

    def build_timeline(self, changes: PendingChanges, request: TimelineRequest) -> ResponseBody:
        return self._run_analysis(
            self._get_cache(changes, request.as_of),
            [request.name],
            lambda analyst: analyst.timeline(request.name),
        )

    def compare_scenario(self, changes: PendingChanges, request: WhatIfRequest) -> ResponseBody:
        scenario, cache = request.scenario, self._get_cache(changes, request.as_of)
        # Reading the subgraph of a prolific source takes far longer than a reassessment.
        return self._run_analysis(
            cache,
            scenario.names,
            lambda analyst: analyst.what_if(scenario),
            use_subgraph=not cache.has_graph,
        )

    def summarize_scenario(self, changes: PendingChanges, request: WhatIfRequest) -> ResponseBody:
        """Compare the assessments behind the page without and with the scenario."""
        cache = self._get_cache(changes, request.as_of)
        before, after = cache.report_data, cache.get_scenario_data(request.scenario)
        comparison = compare_assessments(before.assessment, after.assessment, (), is_summary=True)
        return build_json_body(to_json(comparison))

    def _run_analysis(
        self,
        cache: _ReportCache,
        names: Sequence[Name],
        analyze: Callable[[Analyst], AnalysisResult],
        use_subgraph: bool = True,
    ) -> ResponseBody:
        replica = self._replica
        subgraph = read_subgraph(replica.backend, replica.metadata, names) if use_subgraph else None
        if subgraph is not None:
            subgraph.as_of = cache.as_of
        with _translate_lookup_errors(names, lambda: cache.analyst.context):
            result, _ = analyze_subgraph_first(
                analyze,
                None if subgraph is None else Analyst(subgraph),
                lambda: cache.analyst,
            )
        return build_json_body(to_json(result))

    def _get_cache(self, changes: PendingChanges, as_of: Instant | None) -> _ReportCache:
        if changes or self._cache is None or self._cache.as_of != as_of:
            self._cache = None  # Free it before building the next, since it may be large.
            self._replica.apply_changes(changes)
            self._cache = _ReportCache(self._replica, as_of)
        return self._cache


class _ReportCache:
    def __init__(self, replica: StoreReplica, as_of: Instant | None) -> None:
        self._replica, self.as_of = replica, as_of
        self._default_page: tuple[PageRequest, ResponseBody] | None = None
        self._last_scenario: tuple[Scenario, ReportData] | None = None

    @property
    def has_graph(self) -> bool:
        """Whether the whole graph has been read."""
        return "_quads" in vars(self)

    @cached_property
    def _quads(self) -> Quads:
        return self._replica.read_input_quads(self.as_of)

    @cached_property
    def analyst(self) -> Analyst:
        return Analyst(self._quads)

    def render_page(self, request: PageRequest) -> ResponseBody:
        if request.subjects or request.explained is not None:
            return self._render_html(request)
        if self._default_page is None or self._default_page[0] != request:
            self._default_page = request, self._render_html(request)
        return self._default_page[1]

    def _render_html(self, request: PageRequest) -> ResponseBody:
        scenario = request.scenario
        data = self.get_scenario_data(scenario) if scenario else self.report_data
        with _translate_lookup_errors(request.subjects, lambda: data):
            page = ReportPage(
                data,
                request.subjects,
                max_claims=_MAX_EXPLAINED_CLAIMS,
                origin=request.origin,
                explained=request.explained,
            )
        sections = list_sections(self._replica.metadata.prefixes)
        html = page.render_subjects() if request.is_fragment else page.html(sections)
        return ResponseBody(html.encode(), "text/html")

    @cached_property
    def report_data(self) -> ReportData:
        return _build_report_data(self._quads)

    def get_scenario_data(self, scenario: Scenario) -> ReportData:
        if self._last_scenario is None or self._last_scenario[0] != scenario:
            self._last_scenario, context = None, self.report_data
            with _translate_lookup_errors(scenario.names, lambda: context):
                overrides = ScenarioParser(context).parse_scenario(scenario)
            self._last_scenario = scenario, _build_report_data(overrides.build_quads())
        return self._last_scenario[1]


def _build_report_data(quads: Quads) -> ReportData:
    return ReportData(quads, Settings(), (), assess_quads(quads, allow_empty=True))


@contextmanager
def _translate_lookup_errors(
    names: Sequence[Name], get_context: Callable[[], AnalysisContext]
) -> Iterator[None]:
    """Turn a UsageError into status 404 if one of ``names`` matches no node."""
    try:
        yield
    except UsageError as error:
        if all(map(get_context().lookup.names.find_matches, map(str, names))):
            raise
        raise HttpError(HTTPStatus.NOT_FOUND, str(error)) from error
