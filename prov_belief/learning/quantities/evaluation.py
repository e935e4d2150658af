"""Cross-validation of the learned estimates on verified quantities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from prov_belief.assessment import create_compiler, mark_result_rows
from prov_belief.assessment.beliefs import infer_beliefs
from prov_belief.graph.arrays import FloatArray
from prov_belief.inference import DomainVariable, Settings
from prov_belief.learning.quantities.properties import learn_quantity_ratings
from prov_belief.learning.triples import build_rating_triples
from prov_belief.network import Scope
from prov_belief.provenance import ClaimVariable, ProvenanceTables
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH
from prov_belief.vocabulary import pb


@dataclass(frozen=True, slots=True)
class QuantityScores:
    """The scores of one method on the verified quantities.

    Attributes:
        method: "learned", or "plain median" for that of all reported values.
        quantities: How many were scored: those for which both methods have an estimate.
        error: The mean absolute error of the median.
        coverage: How often the 95% interval held the truth; for the plain median, the range of the
            reported values.
        width: The median width of that interval.
    """

    method: str
    quantities: int
    error: float
    coverage: float
    width: float


class AnswerBeliefs(NamedTuple):
    """A verified quantity as a question, whose answers are its reported values and any other.

    Attributes:
        true_index: The index of the true answer, which is the last if nobody reported it.
        vote: The fraction of the reports that give each answer.
        beliefs: The learned belief in each, given that the truth is a reported value.
    """

    variable: ClaimVariable
    true_index: int
    vote: FloatArray
    beliefs: FloatArray


def cross_validate_quantities(
    tables: ProvenanceTables,
    domain: Sequence[DomainVariable],
    fold_count: int,
    progress: Callable[[float], None] | None = None,
) -> tuple[tuple[QuantityScores, ...], list[AnswerBeliefs]]:
    """Return the scores of both methods, if any, and the beliefs of each scored quantity."""
    claims, terms = tables.claims, tables.nodes.terms
    verified = [
        variable
        for index in (claims.is_quantity & claims.is_settled).nonzero()[0].tolist()
        if _list_reported_values(tables, variable := claims.variables[index])
    ]
    verified.sort(key=lambda variable: sha256(terms[variable.node].encode()).digest())
    rows, answers = [], []
    for fold in range(fold_count := min(fold_count, len(verified))):
        held_out = verified[fold::fold_count]
        predictions = _predict_held_out(tables, domain, held_out)
        for variable, (estimate, beliefs) in zip(held_out, predictions, strict=True):
            assert variable.number_line
            values = _list_reported_values(tables, variable)
            truth = variable.number_line.values[(variable.verified_state or 0) // 2]
            if not np.isnan(estimate[0]):
                rows.append((truth, *estimate, np.median(values), min(values), max(values)))
                answers.append(AnswerBeliefs(variable, *_align_answers(truth, values, beliefs)))
        if progress:
            progress((fold + 1) / fold_count)
    if not rows:
        return (), []
    columns = np.array(rows).T
    learned = _compute_scores("learned", columns[0], columns[1:4])
    return (learned, _compute_scores("plain median", columns[0], columns[4:])), answers


def _align_answers(
    truth: float, values: list[float], belief_by_value: dict[float, float]
) -> tuple[int, FloatArray, FloatArray]:
    distinct, counts = np.unique(values, return_counts=True)
    beliefs = np.array([max(belief_by_value.get(value, 0), 1e-300) for value in distinct.tolist()])
    true_index = int(np.append(distinct, truth).tolist().index(truth))
    return (true_index, np.append(counts / counts.sum(), 0), np.append(beliefs / beliefs.sum(), 0))


def _list_reported_values(tables: ProvenanceTables, variable: ClaimVariable) -> list[float]:
    assert variable.number_line
    distributions = (
        s.distribution for s in tables.statements.get_statements(variable.index).values()
    )
    cells = (d.index(peak) for d in distributions if d.count(peak := max(d)) == 1)
    return [value for value in map(variable.number_line.get_value, cells) if not np.isnan(value)]


def _predict_held_out(
    tables: ProvenanceTables, domain: Sequence[DomainVariable], held_out: Sequence[ClaimVariable]
) -> Iterator[tuple[tuple[float, ...], dict[float, float]]]:
    """Yield the estimate and the beliefs by value of each of ``held_out``, as if unverified."""
    original, claims = tables.graph.quads, tables.claims
    components = {claims.get_component(variable) for variable in held_out}
    is_hidden = mark_result_rows(original)
    for row, claim, _ in tables.graph.iter_rows(pb("verified")):
        is_hidden[row] |= (
            claim in claims.by_node and claims.get_component(claims.by_node[claim]) in components
        )
    quads: Quads = original.copy_terms()
    quads.add_rows(original.rows[~is_hidden])
    quads.prefixes, quads.as_of, quads.facts = original.prefixes, tables.times.as_of, original.facts
    compiler = create_compiler(quads, domain=domain)
    properties = learn_quantity_ratings(compiler).properties
    quads.add(
        (*t, DEFAULT_GRAPH) for t in build_rating_triples(properties, compiler.tables.nodes, ())
    )

    compiler = create_compiler(quads, domain=domain)
    claims = compiler.tables.claims
    nodes = [compiler.tables.nodes.intern_term(tables.nodes.terms[v.node]) for v in held_out]
    indices = np.array([claims.get_component(claims.by_node[node]) for node in nodes])
    scope = Scope.from_components(
        compiler.tables, np.intersect1d(indices, claims.well_formed_components)
    )
    beliefs = infer_beliefs(compiler, compiler.compile_network(scope), Settings())
    estimates = beliefs.quantities
    by_node = dict(zip(estimates.nodes.tolist(), zip(*estimates[1:4], strict=True), strict=True))
    for node in nodes:
        variable = claims.by_node[node]
        assert variable.number_line
        belief_by_value = {
            variable.number_line.values[cell // 2]: result.belief
            for claim, cell in variable.states.items()
            if (result := beliefs.get_belief(claim))
        }
        yield by_node.get(node, (np.nan,) * 3), belief_by_value


def _compute_scores(method: str, truths: FloatArray, estimates: FloatArray) -> QuantityScores:
    medians, lowers, uppers = estimates
    return QuantityScores(
        method,
        len(truths),
        error=float(np.abs(medians - truths).mean()),
        coverage=float(np.mean((lowers <= truths) & (truths <= uppers))),
        width=float(np.median(uppers - lowers)),
    )
