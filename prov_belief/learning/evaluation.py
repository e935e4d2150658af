"""Cross-validation of the learned beliefs on verified claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from prov_belief.assessment import ProgressCallback, create_compiler, mark_result_rows
from prov_belief.assessment.beliefs import Beliefs
from prov_belief.assessment.run import infer_beliefs_only
from prov_belief.display import format_count
from prov_belief.errors import DataError, UsageError
from prov_belief.graph.arrays import FloatArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.inference import Settings
from prov_belief.learning.claim_plan import ClaimPlan
from prov_belief.learning.diagnostics import collect_notes, sort_notes
from prov_belief.learning.fitting import fit_model
from prov_belief.learning.model import find_valid_components
from prov_belief.learning.quantities.evaluation import QuantityScores, cross_validate_quantities
from prov_belief.learning.result import Learning
from prov_belief.learning.run import LearnOptions, build_model
from prov_belief.network import Scope
from prov_belief.notes import Note
from prov_belief.provenance import ClaimVariable, ProvenanceTables, Statements, read_provenance
from prov_belief.provenance.claim_classes import ClaimClasses
from prov_belief.provenance.facts.edit import GraphEdit
from prov_belief.quads import Quads
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import TableBuilders, Tabular, build_fields
from prov_belief.terms import DEFAULT_GRAPH, make_literal
from prov_belief.vocabulary import NONE_OF_THESE, pb, rdf

DEFAULT_FOLD_COUNT = 5

_MIN_BELIEF = 1e-6
_TIE_TOLERANCE = 1e-9
_MIN_RELIABLE_CASES = 100
# The bins are narrower near 1, where overconfidence costs most.
_BIN_EDGES = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)


@dataclass(frozen=True, slots=True)
class Bin:
    """A point of a reliability diagram: the claims whose top belief is in one interval.

    Attributes:
        lower: The lower end of the interval; likewise ``upper``.
        belief: Their mean top belief.
        right: The fraction that were right. For a calibrated method it is close to ``belief``.
    """

    lower: float
    upper: float
    claims: int
    belief: float
    right: float


@dataclass(frozen=True, slots=True)
class Scores:
    """The scores of one method.

    Attributes:
        accuracy: How often its likeliest answer was right; ties count in part.
        brier: The mean squared error of a yes/no belief; for a question, half that of all answers.
        log_loss: The mean of -ln(belief in the truth), with beliefs clipped to 1e-6.
        log_loss_of_all: The same with the unreported truths, each taken as "none of these".
        reliability: The bins that are not empty.
    """

    accuracy: float
    brier: float
    log_loss: float
    log_loss_of_all: float
    reliability: tuple[Bin, ...]


@dataclass(frozen=True, slots=True)
class Evaluation(HtmlRenderable, Tabular):
    """Cross-validated scores of the learned beliefs, and those of a plain vote of all reports.

    Attributes:
        claims: The number of verified claims and questions that were scored.
        unreported: The questions among them whose true answer no report gave. They count as wrong,
            and are left out of the Brier score and log loss.
        learned: None, like ``vote``, if only quantities are verified, and no report gave a truth.
        quantities: The scores on the verified quantities, for each method.
    """

    claims: int
    unreported: int
    folds: int
    learned: Scores | None
    vote: Scores | None
    notes: tuple[Note, ...]
    quantities: tuple[QuantityScores, ...] = ()

    def get_tables(self) -> TableBuilders:
        if not (self.learned and self.vote):
            return Tabular.get_tables(self)
        scores = {"method": ["learned", "vote"]} | build_fields((self.learned, self.vote), Scores)
        del scores["reliability"]
        learned, vote = self.learned.reliability, self.vote.reliability
        methods = ["learned"] * len(learned) + ["vote"] * len(vote)
        bins = {"method": methods} | build_fields(learned + vote, Bin)
        return {"scores": lambda: scores, "reliability": lambda: bins} | Tabular.get_tables(self)


class _Case(NamedTuple):
    """A verified claim variable that has reports.

    Attributes:
        is_reported: Whether a report, or the user's list of answers, has its truth.
        is_answer: Whether the truth was among the answers, if only as "none of these".
    """

    variable: ClaimVariable
    component: int
    true_state: int
    vote: FloatArray
    is_reported: bool
    is_answer: bool


def evaluate_quads(
    quads: Quads,
    options: LearnOptions | None = None,
    folds: int = DEFAULT_FOLD_COUNT,
    progress: ProgressCallback | None = None,
) -> Evaluation:
    """Score the beliefs that learning and assessment give without each fold's verifications.

    Linked claims are held out together, so that none reveals another.

    Raises:
        DataError: No claim is both reported and verified.
    """
    if folds < 2:
        raise UsageError(f"folds must be 2 or more, got {folds}.")
    options, report_progress = options or LearnOptions(), progress and partial(progress, "fitting")
    tables = read_provenance(quads, ignored_rows=mark_result_rows(quads), domain=options.domain)
    cases = _collect_cases(tables)
    components = list(dict.fromkeys(case.component for case in cases))
    fold_count = min(folds, len(components))
    scored: list[tuple[_Case, FloatArray]] = []
    notes: list[Note] = [*quads.notes, *tables.graph.notes]
    for fold in range(fold_count):
        held_out = set(components[fold::fold_count])
        fold_cases = [case for case in cases if case.component in held_out]
        fold_quads = _hide_verifications(tables, fold_cases)
        fit = fit_model(build_model(fold_quads, options))
        notes += collect_notes(quads, fit)
        fold_quads.add((*t, DEFAULT_GRAPH) for t in Learning(fold_quads, fit).value_triples())
        compiler = create_compiler(fold_quads, domain=options.domain)
        read_beliefs = partial(
            _read_beliefs, infer_beliefs_only(compiler, Settings()), compiler.tables, tables
        )
        beliefs = ((case, read_beliefs(case.variable)) for case in fold_cases)
        scored += ((case, belief) for case, belief in beliefs if belief is not None)
        if report_progress:
            report_progress((fold + 1) / fold_count)
    notes = sort_notes(notes)
    quantities, answers = cross_validate_quantities(tables, options.domain, folds, report_progress)
    for variable, true_state, vote, belief in answers:
        is_reported, component = bool(vote[true_state]), tables.claims.get_component(variable)
        case = _Case(variable, component, true_state, vote, is_reported, is_reported)
        scored.append((case, belief))
    fold_count = max(fold_count, min(folds, len(answers)))
    if quantities and not any(case.is_reported for case, _ in scored):
        return Evaluation(0, 0, fold_count, None, None, tuple(notes), quantities)
    if not any(case.is_reported for case, _ in scored):
        message = "There is nothing to evaluate on: " + (
            "no verified value is one that a report gave. Check their spelling."
            if scored
            else "no claim has both a report and pb:verified. "
            "Add a table of verified claims, with the columns claim and value."
        )
        problems = (note for note in notes if note.is_problem)
        raise DataError([*problems, Note("nothing-verified", message, is_problem=True)])
    if len(scored) < _MIN_RELIABLE_CASES:
        claim_count = format_count(len(scored), "verified claim")
        notes.append(Note("few-verified", f"With only {claim_count}, these scores are rough."))
    return Evaluation(
        claims=len(scored),
        unreported=sum(not case.is_reported for case, _ in scored),
        folds=fold_count,
        learned=_compute_scores(scored),
        vote=_compute_scores([(case, case.vote) for case, _ in scored]),
        notes=tuple(notes),
        quantities=quantities,
    )


def _collect_cases(tables: ProvenanceTables) -> list[_Case]:
    """Return the cases in a pseudo-random order that is the same on every run."""
    indices = Scope.from_components(tables, find_valid_components(tables)).variables
    plan, cases = ClaimPlan(tables, indices, None), {}
    for index in indices.tolist():
        variable = tables.claims.variables[index]
        truth = variable.verified_state
        if truth is not None and (rows := tables.statements.get_rows(index)):
            is_reported = variable not in plan.unreported
            key = sha256(tables.nodes.terms[variable.node].encode()).digest()
            cases[key] = _Case(
                variable,
                int(tables.claims.component_indices[index]),
                truth,
                _compute_vote(tables.statements, rows),
                is_reported,
                is_answer=is_reported or not plan.has_closed_lists,
            )
    return [cases[key] for key in sorted(cases)]


def _hide_verifications(tables: ProvenanceTables, cases: Sequence[_Case]) -> Quads:
    """Return the input as it would be if no claim in the components of ``cases`` were verified."""
    graph, claims = tables.graph, tables.claims
    edit, classes = GraphEdit(graph), ClaimClasses(graph)
    variables = [v for index in {c.component for c in cases} for v in claims.components[index]]
    hidden = IndexSet.from_iterable(claim for v in variables for claim in v.states)
    edit.hide_property(pb("verified"), hidden)
    # An unreported truth took the place of "none of these", and its label would reveal it.
    truths = IndexSet.from_iterable(
        answer
        for case in cases
        if not (case.is_reported or NONE_OF_THESE in classes.read_labels(case.variable))
        for answer, state in case.variable.states.items()
        if state == case.true_state
    )
    edit.hide_property(rdf("value"), truths)
    edit.add_triples(truths.array, rdf("value"), make_literal(NONE_OF_THESE))
    quads = edit.build_quads()
    quads.facts = graph.quads.facts
    return quads


def _read_beliefs(
    fold_beliefs: Beliefs,
    fold_tables: ProvenanceTables,
    tables: ProvenanceTables,
    variable: ClaimVariable,
) -> FloatArray | None:
    """Return the belief in each state of ``variable`` of ``tables``, or None if it has none."""
    beliefs = np.full(variable.state_count, np.nan)
    for claim, state in variable.states.items():
        node = fold_tables.nodes.intern_term(tables.nodes.terms[claim])
        if not (result := fold_beliefs.get_belief(node)):
            return None
        beliefs[state] = result.belief
    # No claim stands for "no", or for a state that only the domain model has.
    if (is_unnamed := np.isnan(beliefs)).any():
        beliefs[is_unnamed] = max(1 - np.nansum(beliefs), 0) / is_unnamed.sum()
    return beliefs


def _compute_vote(statements: Statements, rows: range) -> FloatArray:
    indices = statements.distribution_indices[rows.start : rows.stop].tolist()
    vote: FloatArray = np.mean([statements.distributions[index] for index in indices], axis=0)
    return vote


def _compute_scores(scored: Sequence[tuple[_Case, FloatArray]]) -> Scores:
    top_beliefs, accuracies, squared_errors, losses = [], [], [], []
    for case, belief in scored:
        is_top, true_belief = belief >= belief.max() - _TIE_TOLERANCE, belief[case.true_state]
        top_beliefs.append(belief.max())
        accuracies.append(case.is_reported * is_top[case.true_state] / is_top.sum())
        squared_errors.append((belief @ belief - 2 * true_belief + 1) / 2)
        losses.append(-np.log(max(case.is_answer * true_belief, _MIN_BELIEF)))
    is_reported = np.array([case.is_reported for case, _ in scored])
    weights = is_reported / is_reported.sum()
    return Scores(
        accuracy=float(np.mean(accuracies)),
        brier=float(weights @ squared_errors),
        log_loss=float(weights @ losses),
        log_loss_of_all=float(np.mean(losses)),
        reliability=_build_bins(np.array(top_beliefs), np.array(accuracies)),
    )


def _build_bins(top_beliefs: FloatArray, accuracies: FloatArray) -> tuple[Bin, ...]:
    indices = np.digitize(top_beliefs + _TIE_TOLERANCE, _BIN_EDGES[1:-1])
    bins = []
    for index in np.unique(indices).tolist():
        is_member = indices == index
        means = float(top_beliefs[is_member].mean()), float(accuracies[is_member].mean())
        bins.append(Bin(_BIN_EDGES[index], _BIN_EDGES[index + 1], int(is_member.sum()), *means))
    return tuple(bins)
