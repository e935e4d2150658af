"""The entry point for all analyses of one graph, which takes nodes by name."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.decisions import DecisionSolver, build_decision_triples
from prov_belief.analysis.explanation import build_explanation, build_sensitivity
from prov_belief.analysis.fault_causes import add_integrity
from prov_belief.analysis.hypotheses import find_hypotheses
from prov_belief.analysis.influences import DEFAULT_FACTOR, DEFAULT_THRESHOLD
from prov_belief.analysis.override_parsing import Scenario, ScenarioParser
from prov_belief.analysis.results import Comparison, Decision, Explanation, Hypotheses, Sensitivity
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.results import Timeline
from prov_belief.analysis.what_if import compare_assessments
from prov_belief.assessment import Name, assess_quads
from prov_belief.errors import DataError, UsageError
from prov_belief.inference import DomainVariable, Settings
from prov_belief.notes import Note, format_names
from prov_belief.quads import Change, Quads

DEFAULT_HYPOTHESIS_COUNT = 5

_MAX_HYPOTHESIS_COUNT = 10_000
_MAX_FACTOR = 1000


class Analyst:
    """Runs analyses on ``quads``, which it never modifies.

    Its methods raise UsageError for a name that matches no node, and DataError for a validation
    error that affects their result.
    """

    def __init__(
        self, quads: Quads, settings: Settings | None = None, domain: Sequence[DomainVariable] = ()
    ) -> None:
        self.context = AnalysisContext(quads, settings or Settings(), domain)

    @property
    def notes(self) -> list[Note]:
        """The validation errors detected so far, then what the readers repaired or skipped."""
        notes = (*self.context.quads.notes, *self.context.tables.graph.notes)
        return self.context.problems + [note for note in notes if not note.is_problem]

    def explain(
        self, name: Name, threshold: float = DEFAULT_THRESHOLD, factor: float = DEFAULT_FACTOR
    ) -> Explanation:
        """Explain a claim, an entity, or the most probable answer to a question."""
        _validate_options(threshold, factor)
        target = TargetAnalysis.from_name(self.context, name)
        return add_integrity(build_explanation(target, threshold, factor), target)

    def timeline(self, name: Name) -> Timeline:
        """Follow a claim, or the most probable answer to a question, through the dated events."""
        from prov_belief.analysis.timeline.building import build_timeline
        from prov_belief.analysis.timeline.events import TimelineEvents

        self.context.lookup.find_claim_or_question(name)
        target = TargetAnalysis.from_name(self.context, name)
        return build_timeline(target, TimelineEvents(target))

    def what_matters(
        self, name: Name, threshold: float = DEFAULT_THRESHOLD, factor: float = DEFAULT_FACTOR
    ) -> Sensitivity:
        _validate_options(threshold, factor)
        return build_sensitivity(TargetAnalysis.from_name(self.context, name), threshold, factor)

    def what_if(self, scenario: Scenario) -> Comparison:
        overrides = ScenarioParser(self.context).parse_scenario(scenario)
        context = self.context
        edited = assess_quads(overrides.build_quads(), context.settings, domain=context.domain)
        return compare_assessments(context.assessment, edited, overrides.discredited)

    def hypotheses(self, name: Name, count: int = DEFAULT_HYPOTHESIS_COUNT) -> Hypotheses:
        if not (isinstance(count, int) and 1 <= count <= _MAX_HYPOTHESIS_COUNT):
            raise UsageError(
                f"count must be an integer from 1 to {_MAX_HYPOTHESIS_COUNT:,}, got {count!r}."
            )
        node = self.context.lookup.find_claim_or_question(name)
        result = find_hypotheses(TargetAnalysis.from_name(self.context, name), count)
        return replace(result, subject=self.context.get_named(node))

    def decide(self, name: Name | None = None) -> Decision:
        """Solve the decision ``name``, or by default the only one."""
        nodes = self._solver.specs_by_node
        if name is not None:
            return self._solver.solve(self.context.lookup.find_node(name, nodes, "a decision"))
        if len(nodes) > 1:
            names = format_names(map(self.context.nodes.format_node, nodes), len(nodes))
            raise UsageError(f"The data has {len(nodes):,} decisions; name one of {names}.")
        if not nodes:
            raise self._build_no_decision_error()
        return self._solver.solve(*nodes)

    def decide_all(self) -> list[Decision]:
        """Solve every valid decision; the errors of the others are added to ``notes``.

        Raises:
            DataError: No decision is valid.
        """
        if decisions := self._solver.solve_valid():
            return decisions
        raise self._build_no_decision_error()

    def build_change(self) -> Change:
        """Return the edit that replaces earlier results with an assessment and all decisions."""
        change = self.context.assessment.build_change()
        decisions = self._solver.solve_valid()
        triples = (triple for decision in decisions for triple in build_decision_triples(decision))
        return replace(change, added=[*change.added, *dict.fromkeys(triples)])

    def _build_no_decision_error(self) -> DataError:
        message = (
            "No decision was found. Give each action its utilities: a pb:outcome, or a table "
            'with the columns "action", "claim", "if true" and "if false".'
        )
        note = Note("no-decision", message, is_problem=True)
        return DataError(self.context.problems + ([] if self._solver.specs_by_node else [note]))

    @cached_property
    def _solver(self) -> DecisionSolver:
        return DecisionSolver(self.context)


def analyze_subgraph_first[Result](
    analyze: Callable[[Analyst], Result],
    subgraph_analyst: Analyst | None,
    create_full_analyst: Callable[[], Analyst],
) -> tuple[Result, Analyst]:
    """Return the result of ``analyze`` and the analyst that it ran on.

    After a UsageError on the subgraph, the whole graph decides: a name may have an inexact match
    there, and the suggestions in the message come from all names.
    """
    if subgraph_analyst:
        with suppress(UsageError):
            return analyze(subgraph_analyst), subgraph_analyst
    analyst = create_full_analyst()
    return analyze(analyst), analyst


def _validate_options(threshold: float, factor: float) -> None:
    if not 0 < threshold < 1:
        raise UsageError(f"threshold must be above 0 and below 1, got {threshold!r}.")
    if not 1 < factor <= _MAX_FACTOR:
        raise UsageError(f"factor must be above 1 and at most {_MAX_FACTOR}, got {factor!r}.")
