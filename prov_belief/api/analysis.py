"""Explain a belief, test what would change it, and choose an action.

No function modifies ``data``, except ``decide`` with ``write=True``. The ``options`` are those of
``assess``, from ``learn`` to ``exact``. A node is named by an rdflib term, a ``prov`` name or
record, an IRI, a prefixed name or a unique label; any other name raises UsageError.
A validation error that affects the result raises DataError; others are among its ``notes``.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack, cast

from prov_belief.analysis.analyst import DEFAULT_HYPOTHESIS_COUNT, Analyst, analyze_subgraph_first
from prov_belief.analysis.influences import DEFAULT_FACTOR, DEFAULT_THRESHOLD
from prov_belief.analysis.override_parsing import Scenario
from prov_belief.analysis.overrides import OverrideValue
from prov_belief.analysis.results import Comparison, Decision, Explanation, Hypotheses, Sensitivity
from prov_belief.analysis.timeline.results import Timeline
from prov_belief.api.inputs import Data, is_graph, is_live_graph, read_live_subgraph, to_quads
from prov_belief.api.options import AssessmentOptions, apply_options
from prov_belief.assessment import Name
from prov_belief.errors import UsageError
from prov_belief.formats import apply_change_to_graph, change_document
from prov_belief.quads import Quads

if TYPE_CHECKING:
    from prov.model import ProvDocument


def explain(
    data: Data,
    subject: Name,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    factor: float = DEFAULT_FACTOR,
    **options: Unpack[AssessmentOptions],
) -> Explanation:
    """Explain the belief in a claim, or the credibility and the integrity of an entity.

    Args:
        subject: A claim or an entity; for a question, its most probable answer is explained.
        threshold: The belief at which the conclusion changes.
        factor: The odds of each prior and rating are multiplied and divided by this.
    """
    result, analyst = _run_analysis(
        lambda a: a.explain(subject, threshold, factor), data, [subject], options
    )
    return _attach_problems(result, analyst)


def timeline(data: Data, claim: Name, **options: Unpack[AssessmentOptions]) -> Timeline:
    """Return the belief after each dated report or withdrawal, as ``assess`` gives with ``as_of``.

    Args:
        claim: A claim; for a question, the answer that is most probable at the end is followed.
    """
    result, analyst = _run_analysis(lambda a: a.timeline(claim), data, [claim], options)
    return _attach_problems(result, analyst)


def what_matters(
    data: Data,
    subject: Name,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    factor: float = DEFAULT_FACTOR,
    **options: Unpack[AssessmentOptions],
) -> Sensitivity:
    """Rank the priors and ratings by their effect on a belief, and find its range if all vary.

    The arguments are those of ``explain``.
    """
    result, analyst = _run_analysis(
        lambda a: a.what_matters(subject, threshold, factor), data, [subject], options
    )
    return _attach_problems(result, analyst)


def what_if(
    data: Data,
    *,
    ratings: Mapping[Name, Mapping[str, OverrideValue]] | None = None,
    drop: "Name | Iterable[Name]" = (),
    discredit: "Name | Iterable[Name]" = (),
    verify: Mapping[Name, bool | str] | None = None,
    **options: Unpack[AssessmentOptions],
) -> Comparison:
    """Return the beliefs, credibilities and integrities that a scenario would change.

    Args:
        ratings: New values by node, such as ``{"Village clinic": {"accuracy": 0.6}}``.
        drop: Reports whose statements are removed. A source selects all of its reports.
        discredit: Sources, processes or classes; everything that they produced gets a trust of 0.
        verify: The truth value by claim, or the answer by question.
    """
    scenario = Scenario(ratings or {}, _to_list(drop), _to_list(discredit), verify or {})
    return _run_analysis(lambda a: a.what_if(scenario), data, scenario.names, options)[0]


def impact(
    data: Data, source: "Name | Iterable[Name]", **options: Unpack[AssessmentOptions]
) -> Comparison:
    """Return what would change if ``source``, one or more sources or processes, had trust 0."""
    return what_if(data, discredit=source, **options)


def hypotheses(
    data: Data,
    claim: Name,
    *,
    count: int = DEFAULT_HYPOTHESIS_COUNT,
    **options: Unpack[AssessmentOptions],
) -> Hypotheses:
    """Return the ``count`` most probable joint states of ``claim`` and the claims linked to it."""
    result, analyst = _run_analysis(lambda a: a.hypotheses(claim, count), data, [claim], options)
    return _attach_problems(result, analyst)


def decide(
    data: Data,
    decision: "Name | None" = None,
    *,
    write: bool = False,
    **options: Unpack[AssessmentOptions],
) -> Decision:
    """Return the action with the highest expected utility, and the value of each inquiry.

    Args:
        decision: The decision to solve, if the data has several.
        write: Write the results of an assessment and of every decision into ``data``, replacing
            earlier ones. If this call raises, nothing is written.
    """
    if write and is_live_graph(data) and (options.get("as_of") is not None or options.get("learn")):
        raise UsageError(
            "write=True cannot be used with as_of or learn on a live store, which stays current."
        )
    analyst = _create_analyst(to_quads(data), options)
    result = analyst.decide(decision)
    if write:
        change = analyst.build_change()
        if is_graph(data):
            apply_change_to_graph(data, analyst.context.quads, change)
        else:
            change_document(cast("ProvDocument", data), analyst.context.quads, change)
    return _attach_problems(result, analyst)


def _run_analysis[Result](
    analyze: Callable[[Analyst], Result],
    data: Data,
    names: Sequence[Name],
    options: AssessmentOptions,
) -> tuple[Result, Analyst]:
    """Run ``analyze``; in a live store, on only the components that ``names`` concern."""
    # These options may connect components.
    needs_all = (
        options.get("domain") is not None or options.get("learn") or options.get("graph_facts")
    )
    subgraph = None if needs_all else read_live_subgraph(data, names)
    return analyze_subgraph_first(
        analyze,
        None if subgraph is None else _create_analyst(subgraph, options),
        lambda: _create_analyst(to_quads(data), options),
    )


def _create_analyst(quads: Quads, options: AssessmentOptions) -> Analyst:
    quads, settings, domain, _ = apply_options(quads, **options)
    return Analyst(quads, settings, domain)


def _attach_problems[Result: (Explanation, Sensitivity, Hypotheses, Decision, Timeline)](
    result: Result, analyst: Analyst
) -> Result:
    return replace(result, notes=(*analyst.context.problems, *result.notes))


def _to_list(names: "Name | Iterable[Name]") -> list[Name]:
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
