"""Render the explanation and the drawing of each claim or entity on a page."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice

import numpy as np
from markupsafe import Markup

from prov_belief import forking
from prov_belief.analysis.explanation import build_explanation
from prov_belief.analysis.fault_causes import add_integrity
from prov_belief.analysis.influences import DEFAULT_FACTOR, DEFAULT_THRESHOLD
from prov_belief.analysis.results import Explanation, Named
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.results import Timeline
from prov_belief.errors import DataError
from prov_belief.instants import UNDATED
from prov_belief.report.claim_rows import ClaimRow
from prov_belief.report.data import ReportData
from prov_belief.report.drawing import Drawing, LineageGraph, build_drawing, trace_subject
from prov_belief.report.drawing.graph import NodeKind
from prov_belief.report.rows import select_report_rows
from prov_belief.report.selection import create_target
from prov_belief.report.statements import (
    StatementReader,
    find_void_reports,
    group_supporters,
    read_void_statuses,
)
from prov_belief.report.templating import render_template
from prov_belief.wording.phrases import MAX_TABLE_ROWS

MIN_NODES, DEFAULT_MAX_NODES = 10, 70
# Cost is measured in traced nodes, not in seconds, so that the page is deterministic.
BUDGET_PER_CLAIM = 300

_SAMPLING_COST = 10_000
_READ_COST = 50
_MIN_TARGETS_TO_FORK = 20
_MAX_EDITABLE_REPORTS = 200
_MAX_TIMELINE_POINTS = 2_000
_MAX_TIMELINE_QUADS = 1_000_000


@dataclass(frozen=True, slots=True)
class RenderedSubject:
    """The heading and the body for one claim, question or entity."""

    node: Named
    html: Markup
    cost: int


@dataclass(frozen=True)
class SubjectRenderer:
    """Explains and draws claims and entities.

    Attributes:
        has_overview: The page draws the whole lineage, so a subject's drawing starts collapsed.
        rows_by_variable: The rows of the page's claims and questions, by the variable's node.
        is_served: Whether to mark the ratings and reports that the reader may change.
    """

    data: ReportData
    max_nodes: int
    has_overview: bool
    rows_by_variable: Mapping[int, ClaimRow]
    is_served: bool

    def render_subjects(
        self, targets: Sequence[TargetAnalysis], budget: float = math.inf
    ) -> list[RenderedSubject]:
        """Render ``targets`` in order until their total cost reaches ``budget``; at least one."""

        def render_slice(start: int, step: int) -> Iterator[RenderedSubject]:
            # A target caches its networks; the copy lets them be freed after rendering.
            return (self._render_subject(copy(target)) for target in targets[start::step])

        if not forking.should_fork(len(targets), _MIN_TARGETS_TO_FORK):
            return list(_limit_cost(render_slice(0, 1), budget))
        with forking.fork_worker(lambda: render_slice(1, 2)) as odd_subjects:
            iterators = islice(cycle((render_slice(0, 2), odd_subjects)), len(targets))
            return list(_limit_cost(map(next, iterators), budget))

    def draw_lineage(self, target: TargetAnalysis) -> Drawing:
        graph = _trace_target(self.data, target, _try_explain(target))
        return build_drawing(self.data, graph, self.max_nodes)

    def _render_subject(self, target: TargetAnalysis) -> RenderedSubject:
        data, reader, is_claim = self.data, self._reader, target.kind == "claim"
        owner = data.get_row_variable(target.subject).node if is_claim else target.subject
        row = self.rows_by_variable.get(owner) if is_claim else None
        if row and row.quantity and target.claim_variable is not row.variable:
            target = create_target(data, row)
        node = data.get_named(owner)
        with data.omit_from_labels(owner) if is_claim else nullcontext():
            explanation = _try_explain(target)
            graph = _trace_target(data, target, explanation)
            if is_claim:
                _simplify_claims(data, graph, target)
            drawing = build_drawing(data, graph, self.max_nodes)
        timeline, timeline_cost = _build_optional_timeline(target) if explanation else (None, 0)
        reports = []
        if row and row.variable.is_question:
            statuses = read_void_statuses(target.network) if explanation else {}
            reports = reader.list_reports(row.variable, statuses)
        report_rows = select_report_rows(
            explanation.reports if explanation else (),
            lambda effect: reader.get_details(data.get_node(effect.report.iri)),
            _MAX_EDITABLE_REPORTS if self.is_served else MAX_TABLE_ROWS,
        )
        distribution = None
        if explanation and target.claim_variable.number_line:
            from prov_belief.report.quantity_chart import build_quantity_chart

            distribution = build_quantity_chart(target, reports)
        html = render_template(
            "subject.html",
            data=data,
            node=node,
            row=row,
            claim=data.get_claim_result(target.subject) if is_claim else None,
            entity=None if is_claim else data.get_entity_result(target.subject),
            result=explanation,
            supporters=group_supporters(reports),
            report_rows=report_rows,
            timeline=timeline,
            distribution=distribution,
            drawing=drawing,
            has_overview=self.has_overview,
            is_served=self.is_served,
        )
        is_sampled = explanation is not None and explanation.error is not None
        cost = len(graph.kinds) + is_sampled * _SAMPLING_COST + timeline_cost
        return RenderedSubject(node, Markup(html), cost)

    @cached_property
    def _reader(self) -> StatementReader:
        return StatementReader(self.data)


def _simplify_claims(data: ReportData, graph: LineageGraph, target: TargetAnalysis) -> None:
    """Draw a quantity without its values, and a question as its answers alone."""
    quantity = target.quantity_node
    if quantity is not None:
        claims = [node for node, kind in graph.kinds.items() if kind is NodeKind.CLAIM]
        graph.merge_values(
            quantity, {n for n in claims if data.get_row_variable(n).node == quantity}
        )
    elif len(target.claim_variables) == 1:
        graph.remove_question(target.claim_variable.node)


def _try_explain(target: TargetAnalysis) -> Explanation | None:
    # The page shows no influences on a quantity, each of which compiles several networks.
    has_influences = target.claim_variable.number_line is None
    try:
        result = build_explanation(
            target, DEFAULT_THRESHOLD, DEFAULT_FACTOR, has_influences=has_influences
        )
        result = add_integrity(result, target)
    except DataError:
        return None  # The page lists the problems.
    if result.quantity and (node := target.quantity_node) is not None:
        label = target.context.get_named(node).label
        return replace(result, quantity=replace(result.quantity, label=label))
    return result


def _build_optional_timeline(target: TargetAnalysis) -> tuple[Timeline | None, int]:
    """Return the timeline and its cost. It is None with few event times, or if too costly."""
    if target.kind != "claim" or not target.compiler.tables.times.has_times:
        return None, 0
    from prov_belief.analysis.timeline.building import build_timeline
    from prov_belief.analysis.timeline.events import TimelineEvents
    from prov_belief.analysis.timeline.periods import list_answer_starts, list_period_starts

    events = TimelineEvents(target)
    if not 1 < len(events.cutoffs) <= _MAX_TIMELINE_POINTS:
        return None, 0
    # The graph is read again, or a quantity gets a new grid, at most at each of these times.
    starts = np.union1d(list_period_starts(target, events), list_answer_starts(target))
    read_count = min(len(events.cutoffs), int(np.count_nonzero(starts != UNDATED)))
    if read_count * len(target.context.quads) > _MAX_TIMELINE_QUADS:
        return None, 0
    return build_timeline(target, events), len(events.cutoffs) + read_count * _READ_COST


def _limit_cost(subjects: Iterable[RenderedSubject], budget: float) -> Iterator[RenderedSubject]:
    for subject in subjects:
        yield subject
        budget -= subject.cost
        if budget <= 0:
            return


def _trace_target(
    data: ReportData, target: TargetAnalysis, explanation: Explanation | None
) -> LineageGraph:
    variables = target.claim_variables if target.kind == "claim" else ()
    if explanation is None:
        return trace_subject(data.tables, target.subject, variables, None)
    counted = set(target.network.groups.members.entities.tolist())
    graph = trace_subject(data.tables, target.subject, variables, counted)
    if variables:
        graph.void_reports = find_void_reports(target.network)
    for origin in explanation.sources:
        if origin.reports > 1 and (node := data.get_node(origin.source.node.iri)) in graph.kinds:
            graph.shared_sources[node] = origin.reports, "reports"
    return graph
