import random
from math import log

import numpy as np
import pytest

from benchmarks import crowds
from prov_belief import DataError
from prov_belief.assessment import assess_quads
from prov_belief.formats import ReadOptions, read
from prov_belief.learning import evaluate_quads
from prov_belief.learning.applying import add_learned_ratings
from tests.learning.support import build_track_record, get_note_kinds, parse_turtle, read_crowd
from tests.model import graphs

approx = pytest.approx


def read_tables(directory, reports, truth, **options):
    files = [
        crowds.write_rows(directory / "reports.csv", ("source", "claim", "value"), reports),
        crowds.write_rows(directory / "truth.csv", ("claim", "value"), truth),
    ]
    return read(files, ReadOptions(**options))


def test_the_scores_are_those_of_hand_arithmetic():
    stated = ":a pb:accuracy 0.8 . pb:Claim pb:baseRate 0.5 ."
    result = evaluate_quads(
        parse_turtle(
            stated + build_track_record("a", 6, 1) + build_track_record("a", 1, 2, truth=False)
        )
    )
    learned, vote = result.learned, result.vote
    assert (result.claims, result.folds, get_note_kinds(result)) == (10, 5, {"few-verified"})
    assert (learned.accuracy, learned.brier) == approx((0.7, 0.7 * 0.2**2 + 0.3 * 0.8**2))
    assert learned.log_loss == approx(-0.7 * log(0.8) - 0.3 * log(0.2))
    assert (vote.accuracy, vote.brier, vote.log_loss) == approx((0.7, 0.3, -0.3 * log(1e-6)))
    (point,) = learned.reliability
    assert (point.lower, point.claims, point.belief, point.right) == approx((0.8, 10, 0.8, 0.7))


def test_truths_independent_of_the_reports_are_not_predicted(tmp_path):
    crowd = crowds.simulate_noisy_items(0, 200, 100, 3, [0.5] * 2, 2 * np.eye(2))
    crowd.truth = dict(
        zip(crowd.truth, np.random.default_rng(1).choice(["0", "1"], 200), strict=True)
    )
    assert evaluate_quads(read_crowd(crowd, tmp_path, verified_count=200)).learned.log_loss > 0.66


def test_a_linked_claim_does_not_leak_the_truth():
    turtle = "".join(
        f":c{n} pb:verified {value} ; pb:prior 0.5 ."
        f":e{n} pb:causedBy :c{n} ; pb:accuracy 1 ; pb:verified {value} ."
        f":r{n} pb:asserts :c{n} ; pb:accuracy 0.5 ."
        for n, value in enumerate(["true", "false"] * 5)
    )
    assert evaluate_quads(parse_turtle(turtle)).learned.log_loss == approx(log(2))


def assess_with_learning(quads):
    add_learned_ratings(quads)
    return assess_quads(quads).claims


# On these graphs the fit's own beliefs are approximate: one rating serves claims and questions.
@pytest.mark.parametrize("seed", [6, 10, 12, 13, 18, 25, 32, 35])
def test_scores_are_those_of_assessments_on_random_graphs(seed):
    statements = graphs.generate_reported_lineage(random.Random(seed), 8)
    statements += (f":r{claim} pb:asserts :{claim}" for claim in ("c", "y", "other"))
    verifications = {claim: f":{claim} pb:verified true" for claim in ("c", "x", "other")}

    def parse_without(hidden):
        kept = [line for claim, line in verifications.items() if claim != hidden]
        return parse_turtle(graphs.join_statements(statements + kept))

    result = evaluate_quads(parse_without(None))
    losses = [
        -log(max(row.belief, 1e-6))
        for claim in verifications
        for row in assess_with_learning(parse_without(claim))
        if row.label == f":{claim}" and row.belief is not None
    ]
    assert result.learned.log_loss == approx(np.mean(losses), abs=1e-5)


def test_scores_are_those_of_assessments_without_each_row_of_the_truth(tmp_path):
    crowd = crowds.simulate_noisy_items(0, 30, 8, 2, [0.4, 0.3, 0.2, 0.1], 1.5 * np.eye(4))
    reports, truth = [row[:3] for row in crowd.reports], list(crowd.truth.items())[:6]
    losses = []
    for claim, value in truth:
        others = [row for row in truth if row[0] != claim]
        rows = assess_with_learning(read_tables(tmp_path, reports, others))
        beliefs = {row.answer: row.belief for row in rows if row.question_label == claim}
        losses.append(-log(beliefs.get(value, beliefs["none of these"])))
    result = evaluate_quads(read_tables(tmp_path, reports, truth), folds=len(truth))
    assert result.unreported
    assert result.learned.log_loss_of_all == approx(np.mean(losses), abs=1e-5)


@pytest.mark.parametrize(("close_lists", "belief"), [(False, 1 / 3), (True, 1e-6)])
def test_an_unreported_truth_is_wrong_and_has_its_own_score(close_lists, belief, tmp_path):
    reports = [(s, f"q{n}", f"{s}{n}") for s in "ab" for n in range(4)]
    truth = [("q0", "a0"), ("q1", "a1"), ("q2", "b2"), ("q3", "other")]
    (tmp_path / "even.csv").write_text("node,trust\na,0\nb,0\n")
    read_tables(tmp_path, reports, truth)
    quads = read(sorted(tmp_path.glob("*.csv")), ReadOptions(close_lists=close_lists))
    result = evaluate_quads(quads)
    answers = 2 if close_lists else 3
    assert (result.unreported, result.learned.accuracy) == (1, approx(3 / 4 / answers))
    assert result.learned.log_loss == approx(log(answers))
    assert result.learned.log_loss_of_all == approx((3 * log(answers) - log(belief)) / 4)


def test_an_unreported_truth_among_shared_labels_is_an_ordinary_answer(tmp_path):
    reports = [("a", f"q{n}", "cat") for n in range(4)] + [("b", "q0", "dog")]
    (tmp_path / "even.csv").write_text("node,trust\na,0\nb,0\n")
    read_tables(tmp_path, reports, [("q1", "cat"), ("q2", "dog")])
    result = evaluate_quads(read(sorted(tmp_path.glob("*.csv")), ReadOptions(close_lists=True)))
    # The other verified claim and a uniform prior of two cases give the true label 1 / 3.
    assert (result.unreported, result.learned.log_loss_of_all) == (0, approx(log(3), abs=0.01))


def test_a_confidence_does_not_make_a_truth_reported(tmp_path):
    reports, truth = tmp_path / "reports.csv", tmp_path / "truth.csv"
    reports.write_text("source,claim,value,confidence\na,q,red,0.8\na,r,red,0.8\n")
    truth.write_text("claim,value\nq,red\nr,blue\n")
    assert evaluate_quads(read([reports, truth])).unreported == 1


def test_an_answer_of_the_users_own_list_is_scored_though_unreported():
    turtle = "".join(
        f":q{n} pb:answer :x{n}, :y{n} . :y{n} pb:verified true ."
        f":r{n} pb:asserts :x{n} ; pb:accuracy 0.1 ."
        for n in range(4)
    )
    result = evaluate_quads(parse_turtle(turtle))
    assert (result.unreported, result.learned.accuracy) == (0, 1)


@pytest.mark.parametrize(
    ("value", "message"), [("", "no claim has both"), ("rot", "their spelling")]
)
def test_error_names_the_cause_when_nothing_can_be_scored(value, message, tmp_path):
    with pytest.raises(DataError, match=message):
        evaluate_quads(read_tables(tmp_path, [("a", "q", "red")], [("q", value)]))
