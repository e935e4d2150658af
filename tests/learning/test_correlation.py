"""Correlated errors over labels, marginal ratings, and reports that hide the base rate."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from benchmarks import crowds
from benchmarks.public_sets import LabelledSet
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.graph.keys import NO_INDICES
from prov_belief.learning import LearnOptions, learn_quads
from prov_belief.learning.fitting import fit_model
from prov_belief.learning.model import LearningModel
from prov_belief.learning.run import build_model
from tests.learning.support import (
    format_triples,
    get_note_kinds,
    index_estimates,
    learn_turtle,
    read_crowd,
)
from tests.learning.test_class_ratings import COLOUR, OPEN, RATES, format_table
from tests.model.support import assess_turtle, compute_belief

approx = pytest.approx

MISLEADING = np.array([(0.9, 0.08, 0.02), (0.03, 0.95, 0.02), (0.05, 0.05, 0.9)])
HARD = np.array([(0.7, 0.2, 0.1), (0.1, 0.9, 0), (0.3, 0.1, 0.6)])
OWN = np.array([(0.9, 0.06, 0.04), (0.2, 0.7, 0.1), (0.05, 0.15, 0.8)])
PRIOR = np.array([0.2, 0.5, 0.3])


def compute_likelihoods(answers):
    """Return P(sources with the table ``OWN`` give ``answers`` | each truth), by enumeration."""
    likelihoods = np.zeros(3)
    cases = product(range(3), range(3), range(3), (0.15, 0.25, 0.45), (0, 1))
    for truth, apparent, rival, error, is_swapped in cases:
        weight = MISLEADING[truth, apparent] * HARD[apparent, rival] / 3
        first, second = (rival, apparent) if is_swapped else (apparent, rival)
        row = (1 - error) * OWN[first] + error * OWN[second]
        likelihoods[truth] += weight * (1 - error, error)[is_swapped] * np.prod(row[answers])
    return likelihoods


@pytest.mark.parametrize("trust", ["", "pb:Source pb:trust 1 ."], ids=["plain", "trust"])
@pytest.mark.parametrize(
    ("question", "answers"), [(COLOUR, [0]), (COLOUR, [0, 0, 2, 1]), (OPEN, [0, 0, 0])]
)
def test_tables_over_labels_give_the_enumerated_belief(question, answers, trust):
    marginal = np.transpose([compute_likelihoods([label]) for label in range(3)])
    turtle = question + RATES + trust + "pb:Source pb:correlated true ."
    turtle += format_table("pb:Source", "confusion", marginal.round(12))
    turtle += format_table(":Colour", "misleadingConfusion", MISLEADING)
    turtle += format_table(":Colour", "hardConfusion", HARD)
    for number, label in enumerate(answers):
        turtle += f":r{number} pb:asserts :{('red', 'green', 'blue')[label]} ."
    joint = PRIOR * compute_likelihoods(answers)
    assert compute_belief(turtle, ":red") == approx(joint[0] / joint.sum())


def test_one_report_on_a_new_claim_is_believed_by_its_learned_rates(tmp_path):
    crowd = crowds.simulate_noisy_items(0, 200, 6, 5, [0.7, 0.3], 2 * np.eye(2))
    learning = learn_quads(read_crowd(crowd, tmp_path))
    estimates = index_estimates(learning)
    sensitivity, specificity = (estimates["s0", name] for name in ("sensitivity", "specificity"))
    rate = estimates["pb:Claim", "baseRate"].value
    true, false = rate * sensitivity.value, (1 - rate) * (1 - specificity.value)
    report = f":r prov:wasAttributedTo <{sensitivity.node}> ; pb:asserts :new ."
    belief = assess_turtle(report + format_triples(learning.triples())).belief(":new")
    assert belief == approx(true / (true + false), abs=1e-5)


@pytest.mark.parametrize("label_count", [2, 3])
def test_matrix_products_give_the_fit_of_the_network(label_count, tmp_path, monkeypatch):
    rates = [1 / label_count] * label_count
    crowd = crowds.simulate_noisy_items(0, 60, 6, 3, rates, 2 * np.eye(label_count))
    direct = fit_model(build_model(read_crowd(crowd, tmp_path, 10), LearnOptions()))
    assert sum(len(claims.instances) for claims, _ in direct.direct) == 50
    monkeypatch.setattr(
        LearningModel, "_mark_direct_instances", lambda self, _: np.zeros(60, np.bool_)
    )
    compiled = fit_model(build_model(read_crowd(crowd, tmp_path, 10), LearnOptions()))
    assert direct.state.parameters == approx(compiled.state.parameters, abs=5e-3)
    ((claims, _),), parameters = direct.direct, compiled.state.parameters
    verified = direct.model.network_claims.plan_step(NO_INDICES, None)
    same = replace(
        direct,
        state=compiled.state,
        network=verified.compute_expectation(parameters),
        direct=[(claims, claims.compute_expectation(parameters))],
    )
    assert same.beliefs == approx(compiled.beliefs, abs=1e-5)
    assert same.counts[claims.sources] == approx(compiled.counts[claims.sources], abs=1e-3)


@pytest.mark.parametrize("label_count", [2, 3])
def test_intervals_hold_the_rates_of_independent_sources(label_count, tmp_path):
    rng, accuracies = np.random.default_rng(1), [0.95, 0.8, 0.7, 0.6, 0.55]
    crowd = crowds.Crowd()
    for claim, (source, accuracy) in product(range(300), enumerate(accuracies)):
        shift = (rng.random() > accuracy) * rng.integers(1, label_count)
        crowd.reports.append((f"s{source}", f"c{claim}", str((claim + shift) % label_count), ""))
    estimates = index_estimates(learn_quads(read_crowd(crowd, tmp_path)))
    for source, accuracy in enumerate(accuracies):
        estimate = estimates[f"s{source}", "sensitivity" if label_count == 2 else "accuracy"]
        assert estimate.upper - 0.45 < estimate.lower < accuracy < estimate.upper


@pytest.mark.parametrize("values", [("yes", "no"), ("spam", "ham")])
def test_sources_that_give_one_value_leave_the_base_rate_even(values, tmp_path):
    rows = [
        (f"{value}{(claim + offset) % 3}", f"c{claim}", value)
        for claim in range(40)
        for value in [values[claim % 5 > 2]]
        for offset in (0, 1)
    ]
    path = crowds.write_rows(tmp_path / "reports.csv", ("source", "claim", "value"), rows)
    learning = learn_quads(read([path]))
    assert "one-sided" in get_note_kinds(learning)
    assert {e.value for e in learning.estimates if e.property in ("baseRate", "answerRate")} == {
        0.5
    }
    learning.save(tmp_path / "ratings.csv")
    result = assess_quads(read([path, tmp_path / "ratings.csv"]))
    beliefs = {
        (item.question_label or item.label, item.answer): item.belief for item in result.claims
    }
    # Only sources of the second value report on c4.
    assert beliefs["c4", None] < 0.25 if values[0] == "yes" else beliefs["c4", "ham"] > 0.75


def test_claims_that_all_have_an_assertion_give_no_base_rate():
    turtle = "".join(
        f":r{n} prov:wasAttributedTo :s{n} ; pb:asserts :c{n} ."
        + f":d{n} prov:wasAttributedTo :t{n} ; pb:denies :c{n} ." * (n % 3 == 0)
        for n in range(60)
    )
    learning = learn_turtle(turtle)
    assert "only-asserted" in get_note_kinds(learning)
    assert index_estimates(learning)["pb:Claim", "baseRate"].value == 0.5
    verified = "".join(f":c{n} pb:verified {str(n < 2).lower()} ." for n in range(8))
    assert index_estimates(learn_turtle(turtle + verified))["pb:Claim", "baseRate"].value == 0.3


def test_a_rare_event_keeps_its_base_rate(tmp_path):
    crowd = crowds.simulate_dawid_skene(0, 1500, 100, 3, [0.95, 0.05], 0.9, 0)
    learning = learn_quads(read_crowd(crowd, tmp_path))
    assert not {"one-sided", "only-asserted"} & get_note_kinds(learning)
    assert index_estimates(learning)["pb:Claim", "baseRate"].value == approx(0.05, abs=0.03)


def test_false_alarms_do_not_inflate_a_rare_base_rate(tmp_path):
    rng, crowd = np.random.default_rng(0), crowds.Crowd()
    accuracies = 0.9, 0.85, 0.8, 0.75, 0.7, 0.7, 0.65
    # One claim in 20 is true; one report in four says yes, and one majority in ten.
    for claim, (source, accuracy) in product(range(2000), enumerate(accuracies)):
        value = (claim % 20 == 0) == (rng.random() < accuracy)
        crowd.reports.append((f"s{source}", f"c{claim}", str(int(value)), ""))
    learning = learn_quads(read_crowd(crowd, tmp_path))
    rate = index_estimates(learning)["pb:Claim", "baseRate"]
    assert rate.lower < 0.05 < rate.upper
    assert rate.value < 0.1


def test_errors_on_a_common_label_do_not_swamp_a_rare_one(tmp_path):
    rng, crowd = np.random.default_rng(0), crowds.Crowd()
    for claim, source in product(range(2000), range(5)):
        value = (claim % 50 == 0) != (rng.random() < 0.05)
        crowd.reports.append((f"s{source}", f"c{claim}", str(int(value)), ""))
    learning, beliefs = LabelledSet(crowd.save(tmp_path)).learn_and_assess(tmp_path)
    estimates = index_estimates(learning)
    assert estimates["pb:Claim", "baseRate"].value == approx(0.02, abs=0.01)
    assert 0.8 < estimates["s0", "sensitivity"].value < 0.95 < estimates["s0", "sensitivity"].upper
    assert np.median([belief["1"] for belief in beliefs.values()]) < 0.005


@pytest.mark.parametrize("verified_count", [0, 50])
def test_a_rating_for_claims_and_questions_keeps_the_shared_errors(verified_count):
    # Four sources always agree. On every fifth verified question they are all wrong.
    turtle = "".join(
        f":q{n} pb:answer :x{n}, :y{n}, :z{n} ."
        + f":{'xy'[n % 5 == 0]}{n} pb:verified true ." * (n < verified_count)
        + "".join(
            f":r{n}{s} prov:wasAttributedTo :{s} ; pb:asserts :x{n} ."
            f":t{n}{s} prov:wasAttributedTo :{s} ; pb:{('asserts', 'denies')[n % 2]} :c{n} ."
            for s in "abcd"
        )
        for n in range(100)
    )
    learning = learn_turtle(turtle)
    rate = index_estimates(learning)["pb:Question", "misleadingRate"].value
    assert rate == approx(0.2 * bool(verified_count), abs=0.04)
    belief = assess_turtle(turtle + format_triples(learning.triples())).belief(":x99")
    assert belief == approx(1 - rate, abs=1e-3)


def test_few_reports_by_biased_sources_do_not_collapse_the_base_rate(shared, tmp_path):
    data = LabelledSet(shared / "ground-truth" / "duck")
    # Three of the 39 reports on each claim; 44% of the claims are true.
    reports = sorted(data.reports, key=lambda row: row[1])
    rng = np.random.default_rng(0)
    rows = [
        reports[start + i] for start in range(0, len(reports), 39) for i in rng.permutation(39)[:3]
    ]
    path = crowds.write_rows(tmp_path / "reports.csv", ("source", "claim", "value"), rows)
    assert 0.25 < index_estimates(learn_quads(read([path])))["pb:Claim", "baseRate"].value < 0.6
