"""The report page, and its export as HTML, SVG or DOT."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from os import PathLike
from pathlib import PurePath
from typing import NamedTuple

from markupsafe import Markup

from prov_belief.analysis.advice import build_annotation_notes, build_depth_notes
from prov_belief.analysis.decisions import DecisionSolver
from prov_belief.analysis.fault_causes import build_fault_cause, find_suspects
from prov_belief.analysis.results import Decision, FaultCause
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.assessment import ClaimResult, EntityResult, Name
from prov_belief.errors import DataError, UsageError
from prov_belief.formats import open_atomic
from prov_belief.notes import Note, format_names
from prov_belief.report.assets import (
    Section,
    build_content_security_policy,
    build_script,
    build_style,
)
from prov_belief.report.claim_rows import ClaimRow, build_claim_rows
from prov_belief.report.data import ReportData
from prov_belief.report.drawing import Drawing, build_drawing, compute_layout, to_dot, trace_all
from prov_belief.report.outlines import pack_outlines
from prov_belief.report.ratings import read_stated_ratings
from prov_belief.report.scope import PageScope
from prov_belief.report.selection import (
    DEFAULT_MAX_CLAIMS,
    is_probably_faulty,
    rank_claims,
    rank_entities,
    select_default_targets,
)
from prov_belief.report.subjects import (
    BUDGET_PER_CLAIM,
    DEFAULT_MAX_NODES,
    MIN_NODES,
    RenderedSubject,
    SubjectRenderer,
)
from prov_belief.report.templating import render_template

_SUFFIXES = {".html": ".html", ".htm": ".html", ".svg": ".svg", ".dot": ".dot", ".gv": ".dot"}
_MAX_ROWS = 50_000


class PageOrigin(NamedTuple):
    """The data behind a served page.

    Attributes:
        names: The files or the store, without directories.
        time: When the server last read or changed the data.
    """

    names: Sequence[str]
    time: datetime


class ReportPage:
    """The report on a graph. Validation errors are shown on it, not raised.

    Each part is computed when it is first needed. The same data always gives the same text.

    Args:
        origin: If given, the page is served: it requests the explanations that it lacks.
        explained: The IRIs of the claims and entities to explain, instead of ``subjects`` or the
            default selection. Those that ``data`` lacks are skipped.
    """

    def __init__(
        self,
        data: ReportData,
        subjects: Sequence[Name] = (),
        *,
        title: str | None = None,
        max_claims: int = DEFAULT_MAX_CLAIMS,
        max_nodes: int = DEFAULT_MAX_NODES,
        origin: PageOrigin | None = None,
        explained: Sequence[str] | None = None,
    ) -> None:
        if max_claims < 0 or max_nodes < MIN_NODES:
            raise UsageError(
                f"max_claims must be at least 0 and max_nodes at least {MIN_NODES}, "
                f"got {max_claims} and {max_nodes}."
            )
        self._data, self._max_claims, self._max_nodes = data, max_claims, max_nodes
        targets = (_resolve_target(data, name) for name in subjects)
        self._targets = list({target.subject: target for target in targets}.values())
        self._title, self._origin = title or "Belief report", origin
        self._explained = explained

    @property
    def notes(self) -> list[Note]:
        """The problems found so far, then the other notes, for the whole graph."""
        assessment = self._data.assessment
        notes = dict.fromkeys((*assessment.notes, *self._data.problems, *self._advice))
        return sorted(notes, key=lambda note: not note.is_problem)

    def html(self, sections: Sequence[Section] = ()) -> str:
        """Render the page, with the extra ``sections`` after its explanations."""
        data = self._data
        # These may find further problems, so they come before the notes.
        subjects, decisions = self._subjects, self._decisions
        scope, rows = self._scope, self._rows[:_MAX_ROWS]
        # Of two answers to one question, the first gets the link.
        anchors = {s.node.iri: f"subject-{n}" for n, s in reversed(list(enumerate(subjects, 1)))}
        unexplained = [] if self._origin else [row for row in rows if row.node.iri not in anchors]
        names = self._origin.names if self._origin else data.files
        return render_template(
            "page.html",
            data=data,
            title=self._title,
            files=format_names(names, len(names)),
            origin=self._origin,
            policy=build_content_security_policy(sections),
            style=build_style(sections),
            script=build_script(sections),
            sections=[(section.title, Markup(section.html), section.data) for section in sections],
            has_named_subjects=bool(self._targets),
            max_rows=_MAX_ROWS,
            rows=self._rows,
            entities=self._entities,
            subjects=subjects,
            anchors=anchors,
            outlines=pack_outlines(data, unexplained) if unexplained else "",
            decisions=decisions,
            outputs=self._outputs,
            faulty_outputs=list(filter(is_probably_faulty, self._outputs)),
            suspects=self._list_suspects(),
            overview=self._overview if self._renderer.has_overview else None,
            ratings=[rating for rating in read_stated_ratings(data) if rating.node.iri in scope],
            notes=scope.select_notes(self.notes),
            advice=scope.select_notes(self._advice),
        )

    def render_subjects(self) -> str:
        """Render only the explanations, for a served page to insert."""
        return "".join(subject.html for subject in self._subjects)

    def svg(self) -> str:
        """Render the lineage of the only subject, or with no subject that of the whole graph."""
        return render_template("lineage.svg", layout=compute_layout(self._get_exported_drawing()))

    def dot(self) -> str:
        """Render the same lineage as ``svg`` in Graphviz's DOT language."""
        return to_dot(self._get_exported_drawing())

    def save(self, path: str | PathLike[str]) -> None:
        """Write .html, .svg or .dot. The file is replaced atomically.

        Raises:
            WriteError: The file cannot be written.
        """
        text = {".html": self.html, ".svg": self.svg, ".dot": self.dot}[get_output_suffix(path)]()
        with open_atomic(path) as stream:
            stream.write(text.encode())

    def __repr__(self) -> str:
        return f"<ReportPage: {len(self._claims):,} claims, {len(self._entities):,} entities>"

    def _repr_html_(self) -> str:
        return render_template("frame.html", title=self._title, page=Markup.escape(self.html()))

    def _get_exported_drawing(self) -> Drawing:
        if len(self._targets) > 1:
            raise UsageError(f"A drawing takes at most one subject, got {len(self._targets)}.")
        return self._renderer.draw_lineage(self._targets[0]) if self._targets else self._overview

    @cached_property
    def _scope(self) -> PageScope:
        return PageScope(self._data, self._targets)

    @cached_property
    def _claims(self) -> list[ClaimResult]:
        claims = self._data.assessment.claims
        return rank_claims(claim for claim in claims if claim.claim in self._scope)

    @cached_property
    def _rows(self) -> list[ClaimRow]:
        return build_claim_rows(self._data, self._claims, self._scope)

    @cached_property
    def _entities(self) -> list[EntityResult]:
        entities = rank_entities(self._data.assessment)
        return [entity for entity in entities if entity.entity in self._scope]

    @cached_property
    def _outputs(self) -> list[EntityResult]:
        """The outputs, by ascending integrity. Beside claims, only after a failure."""
        if self._rows and not self._data.has_failures:
            return []
        subjects = {self._data.get_named(target.subject).iri for target in self._targets}
        outputs = (e for e in self._entities if e.is_output or e.entity in subjects)
        return sorted(outputs, key=lambda entity: (entity.integrity or 0, entity.label))

    def _list_suspects(self) -> list[FaultCause]:
        data = self._data
        nodes = [data.get_node(entity.entity) for entity in self._outputs]
        suspects = find_suspects(data.integrities, data.integrities.entities.searchsorted(nodes))
        return [build_fault_cause(data, index, None) for index in suspects.tolist()]

    @cached_property
    def _renderer(self) -> SubjectRenderer:
        has_overview = not (self._targets or self._rows) and bool(self._entities)
        rows = {row.variable.node: row for row in self._rows}
        return SubjectRenderer(self._data, self._max_nodes, has_overview, rows, bool(self._origin))

    @cached_property
    def _subjects(self) -> list[RenderedSubject]:
        if self._explained is not None:
            iris = filter(self._data.has_node, dict.fromkeys(self._explained))
            return self._renderer.render_subjects([_resolve_target(self._data, i) for i in iris])
        if self._targets:
            return self._renderer.render_subjects(self._targets)
        targets = select_default_targets(self._data, self._rows, self._entities, self._max_claims)
        return self._renderer.render_subjects(targets, BUDGET_PER_CLAIM * self._max_claims)

    @cached_property
    def _overview(self) -> Drawing:
        return build_drawing(self._data, trace_all(self._data.tables), self._max_nodes)

    @cached_property
    def _decisions(self) -> list[Decision]:
        return [
            decision
            for decision in DecisionSolver(self._data).solve_valid()
            if all(stake.claim.iri in self._scope for stake in decision.stakes)
        ]

    @cached_property
    def _advice(self) -> list[Note]:
        assessment = self._data.assessment
        return [*build_annotation_notes(assessment), *build_depth_notes(assessment)]


def get_output_suffix(path: str | PathLike[str]) -> str:
    """Return the canonical extension for ``path``. Raises UsageError if it is unsupported."""
    if (suffix := _SUFFIXES.get(PurePath(path).suffix.lower())) is None:
        raise UsageError(f"cannot write {path}: use .html, or .svg or .dot for the lineage alone")
    return suffix


def _resolve_target(data: ReportData, name: Name) -> TargetAnalysis:
    try:
        return TargetAnalysis.from_name(data, name)
    except UsageError:
        if identifier := data.find_by_display_name(name):
            return _resolve_target(data, identifier)
        raise
    except DataError:
        # No answer to the question has a belief, but its lineage can still be drawn.
        return TargetAnalysis(data, data.lookup.find_claim_or_question(name))
