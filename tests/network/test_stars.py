"""Multiplying the reports on stars as arrays gives the beliefs of the full network."""

import random

import numpy as np
import pytest
import rdflib

from prov_belief.assessment import create_compiler
from prov_belief.assessment.beliefs import infer_all_beliefs, infer_beliefs
from prov_belief.formats import from_graph
from prov_belief.inference import Settings
from prov_belief.network import Scope
from prov_belief.network.passes.stars import StarSolver
from tests.cli.running import TURTLE_PREFIXES

# Each makes the claim of the report R no star, or else changes its evidence.
VARIATIONS = (
    "R pb:confidence 0.7 .",
    "R prov:wasAttributedTo :s0 .",
    "R prov:wasDerivedFrom :r0-0 .",
    "R pb:retracted true .",
    "R pb:accuracy 0.8 .",
    "R pb:trust 0.5 .",
    "R pb:accuracy 1; pb:correlated true .",
    "R pb:accuracy 0.6; pb:correlated true .",
    "R pb:accuracy 2 .",
    "C pb:verified true .",
    "C pb:prior 0.1 .",
    "C pb:prior 0 .",
)
ANSWER_RATES = (), (0.1, 0.2, 0.3, 0.4), (0.7, 0.3, 0, 0)


def format_table(rng, subject, name, labels, diagonal):
    cells = []
    for actual in labels:
        weights = [rng.uniform(1, 2) * (diagonal if label == actual else 1) for label in labels]
        cells += (
            f'{subject} pb:{name} [pb:actual "{actual}"; pb:reported "{label}"; '
            f"pb:probability {weight / sum(weights):.15f}] ."
            for label, weight in zip(labels, weights, strict=True)
        )
    return cells


def build_crowd(seed, labels):
    """Return 24 claims with up to four reports each, of which half have one variation."""
    rng, is_question = random.Random(seed), len(labels) > 2
    kind = "pb:Question" if is_question else "pb:Claim"
    lines = format_table(rng, kind, "misleadingConfusion", labels, 60)
    lines += format_table(rng, kind, "hardConfusion", labels, 15)
    # No rates, positive ones, or some that are 0.
    for label, rate in zip(labels, ANSWER_RATES[seed] * is_question, strict=False):
        lines.append(f'{kind} pb:answerRate [rdf:value "{label}"; pb:probability {rate}] .')
    for source in range(4):
        lines.append(f":s{source} pb:correlated true .")
        if is_question:
            lines += format_table(rng, f":s{source}", "confusion", labels, 3)
        else:
            lines.append(f":s{source} pb:sensitivity 0.{6 + source % 3}; pb:specificity 0.75 .")
    for claim in range(24):
        values = rng.choices(labels, k=rng.randint(1, 4))
        for source, value in enumerate(values):
            report, node = f":r{claim}-{source}", f":c{claim}{value * is_question}"
            predicate = "pb:denies" if value == "no" else "pb:asserts"
            lines.append(f"{report} prov:wasAttributedTo :s{source}; {predicate} {node} .")
        if is_question:
            answers = {*values, rng.choice(["none of these", "none of these", *labels])}
            for value in answers if len(answers) > 1 else {*answers, "none of these"}:
                answer = f":c{claim}{value.replace(' ', '')}"
                lines.append(f':c{claim} pb:answer {answer} . {answer} rdf:value "{value}" .')
        if claim % 2:
            lines.append(
                VARIATIONS[claim // 2].replace("R ", f"{report} ").replace("C ", f"{node} ")
            )
    prefix = "@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> ."
    return from_graph(rdflib.Graph().parse(data=prefix + TURTLE_PREFIXES + "\n".join(lines)))


@pytest.mark.parametrize("labels", [("no", "yes"), ("a", "b", "c", "d")])
@pytest.mark.parametrize("seed", range(3))
def test_stars_have_the_beliefs_of_their_networks(seed, labels):
    compiler = create_compiler(build_crowd(seed, labels))
    scope = Scope.from_components(compiler.tables, compiler.tables.claims.well_formed_components)
    stars = StarSolver(compiler.tables).compute_evidence(compiler.compile_structure(scope))
    assert 3 < np.count_nonzero(stars.report_counts) < 24
    expected = infer_beliefs(compiler, compiler.compile_network(scope), Settings())
    actual, _ = infer_all_beliefs(compiler, Settings(), None)
    for name in ("claims", "priors", "beliefs", "log_odds", "source_counts", "is_assumed"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name), abs=1e-9), name
