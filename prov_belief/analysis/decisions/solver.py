"""Solve decisions: expected utilities, switch points and the value of information."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.decisions.inquiries import InquiryFinder
from prov_belief.analysis.decisions.payoffs import (
    Payoff,
    compute_perfect_information,
    find_crossings,
    group_by_component,
)
from prov_belief.analysis.decisions.reading import UNNAMED_DECISION, DecisionSpec, read_decisions
from prov_belief.analysis.estimates import get_max_error, round_significant
from prov_belief.analysis.results import (
    ActionUtility,
    ClaimBelief,
    Decision,
    Inquiry,
    Named,
    SwitchPoint,
)
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.errors import DataError
from prov_belief.graph.arrays import FloatArray
from prov_belief.notes import Note


class DecisionSolver:
    """Reads the decisions in the graph of ``context``, and solves each at most once."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context = context
        self.specs_by_node = {spec.node: spec for spec in read_decisions(context.tables)}
        self._results: dict[int, Decision] = {}

    def solve(self, node: int) -> Decision:
        """Solve the decision ``node``. Raises DataError if a validation error affects it."""
        if node not in self._results:
            self._results[node] = _solve_decision(self._context, self.specs_by_node[node])
        return self._results[node]

    def solve_valid(self) -> list[Decision]:
        """Solve every valid decision, and add the errors of the others to the graph's notes."""
        decisions = []
        for node in self.specs_by_node:
            try:
                decisions.append(self.solve(node))
            except DataError as error:
                self._context.tables.graph.notes += error.problems
        return decisions


def _solve_decision(context: AnalysisContext, spec: DecisionSpec) -> Decision:
    if not spec.is_valid:
        raise DataError(context.problems)
    claims = sorted({claim for utilities in spec.actions.values() for claim in utilities})
    variable_by_node = context.tables.claims.by_node
    targets = {variable_by_node[claim]: TargetAnalysis(context, claim) for claim in claims}
    # Reading the notes compiles each network, which raises DataError if it is invalid.
    notes = dict.fromkeys(note for target in targets.values() for note in target.notes)
    utilities = list(spec.actions.values())
    payoffs = [Payoff.from_utilities(target, utilities) for target in targets.values()]
    actions = list(map(context.get_named, spec.actions))
    expected = np.sum([payoff.expected_utilities for payoff in payoffs], axis=0)
    errors = np.sum([payoff.expected_errors for payoff in payoffs], axis=0)
    values = map(round_significant, expected), map(get_max_error, errors)
    ranked = sorted(
        map(ActionUtility, actions, *values, strict=True),
        key=lambda action: -action.expected_utility,
    )
    beliefs = {c: b for c in claims if (b := targets[variable_by_node[c]].get_belief(c))}
    assumed = [claim for claim, belief in beliefs.items() if belief.is_assumed]
    inquiries = _rank_inquiries(payoffs, spec)
    perfect = compute_perfect_information(payoffs)
    named = context.get_named(spec.node)
    is_unnamed = context.nodes.terms[spec.node] == UNNAMED_DECISION
    return Decision(
        named._replace(label="Decision") if is_unnamed else named,
        actions=tuple(ranked),
        best=ranked[0].action,
        stakes=tuple(
            ClaimBelief(context.get_named(claim), belief.belief, belief.error)
            for claim, belief in beliefs.items()
        ),
        switches=tuple(
            point
            for payoff in payoffs
            for point in _find_switch_points(payoff, claims, actions, expected)
        ),
        value_of_perfect_information=round_significant(perfect.value) if perfect else None,
        error_of_perfect_information=get_max_error(perfect.error) if perfect else None,
        inquiries=inquiries,
        next_step=_select_next_step(inquiries),
        notes=(
            *notes,
            *([_build_assumed_prior_note(context, assumed)] if assumed else ()),
            *_iter_omission_notes(context, spec, inquiries),
        ),
    )


def _rank_inquiries(payoffs: Sequence[Payoff], spec: DecisionSpec) -> tuple[Inquiry, ...]:
    inquiries = (
        inquiry
        for linked in group_by_component(payoffs)
        for inquiry in InquiryFinder(linked, payoffs, spec.costs).iter_inquiries()
    )
    return tuple(sorted(inquiries, key=lambda i: (-i.net_gain, i.method, i.node.iri)))


def _select_next_step(inquiries: Sequence[Inquiry]) -> Inquiry | None:
    """Return the best inquiry if it pays off. If some have a cost, others may be unavailable."""
    available = [inquiry for inquiry in inquiries if inquiry.cost is not None] or inquiries
    return next((best for best in available[:1] if best.net_gain > (best.error or 0)), None)


def _find_switch_points(
    payoff: Payoff, claims: Collection[int], actions: Sequence[Named], expected: FloatArray
) -> Iterator[SwitchPoint]:
    """Vary the belief in each of ``claims`` in ``payoff``; other answers keep their proportions."""
    offsets = expected - payoff.expected_utilities
    for outcome, claim in enumerate(payoff.target.claim_variable.states):
        if claim in claims:
            others = np.delete(payoff.probabilities, outcome)
            weights = others if others.any() else None
            if_false = np.average(np.delete(payoff.utilities, outcome, 1), axis=1, weights=weights)
            if_true = payoff.utilities[:, outcome]
            named = payoff.target.context.get_named(claim)
            for belief, below, above in find_crossings(offsets + if_false, offsets + if_true):
                yield SwitchPoint(named, round_significant(belief), actions[below], actions[above])


def _iter_omission_notes(
    context: AnalysisContext, spec: DecisionSpec, inquiries: Sequence[Inquiry]
) -> Iterator[Note]:
    """Yield a note if nodes have a cost but none of ``inquiries``."""
    listed = {inquiry.node.iri for inquiry in inquiries}
    if omitted := [node for node in spec.costs if context.get_named(node).iri not in listed]:
        message = (
            f"There is a cost but no gain for {context.nodes.format_nodes(omitted)}: the answer "
            "is unrelated to this decision, or would change the weight of another report."
        )
        yield Note("omitted-inquiry", message, context.nodes.get_identifiers(omitted))


def _build_assumed_prior_note(context: AnalysisContext, claims: Sequence[int]) -> Note:
    is_from_table = all(map(context.nodes.is_from_table, claims))
    prior = 'it a "prior" in a ratings table' if is_from_table else "a pb:prior"
    message = (
        f"The belief in {context.nodes.format_nodes(claims)} rests on a prior that was not given, "
        f"and so does the decision. Give {prior}."
    )
    return Note("assumed-prior", message, context.nodes.get_identifiers(claims))
