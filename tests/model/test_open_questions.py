"""The weight of a report on an open question does not depend on the other answers."""

import io

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.formats import ReadOptions, read

approx = pytest.approx

REPORTS = [("Alpha", "red"), ("Beta", "red"), ("Coroner", "blue")]
RATINGS = [("Alpha", 0.6, ""), ("Beta", 0.6, ""), ("Coroner", 0.95, "")]


def compute_beliefs(reports, ratings=()):
    text = "source,claim,value\n" + "".join(f"{name},car,{value}\n" for name, value in reports)
    if ratings:
        text += "\nnode,accuracy,trust\n" + "".join("{},{},{}\n".format(*row) for row in ratings)
    result = assess_quads(read([io.BytesIO(text.encode())], ReadOptions(format="csv")))
    assert not result.problems
    return {claim.label.removeprefix("car = "): claim.belief for claim in result.claims}


def list_dissenters(count):
    return [(f"Other {index}", f"shade {index}") for index in range(count)]


@pytest.mark.parametrize("accuracy", [0.1, 0.4, 0.9])
def test_one_report_is_believed_with_its_accuracy(accuracy):
    assert compute_beliefs([("A", "red")], [("A", accuracy, "")])["red"] == approx(accuracy)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 20])
def test_sources_with_trust_zero_change_no_other_answer(count):
    trolls = list_dissenters(count)
    beliefs = compute_beliefs(REPORTS + trolls, RATINGS + [(name, "", 0) for name, _ in trolls])
    # A report multiplies the odds by 4 * a / (1 - a), and three of five values have no report.
    assert (beliefs["red"], beliefs["blue"]) == approx((36 / 115, 76 / 115))
    assert sum(beliefs.values()) == approx(1)


@pytest.mark.parametrize("count", [1, 2, 3, 20, 300])
def test_odds_between_two_answers_do_not_depend_on_the_others(count):
    others = list_dissenters(count)
    beliefs = compute_beliefs(REPORTS + others, RATINGS + [(name, 0.5, "") for name, _ in others])
    assert beliefs["blue"] / beliefs["red"] == approx(76 / 36)
    assert beliefs["blue"] / beliefs["shade 0"] == approx(76 / 4)


@pytest.mark.parametrize("count", [0, 1, 10])
@pytest.mark.parametrize(("accuracy", "is_support"), [(0.15, False), (0.25, True)])
def test_accuracy_supports_or_opposes_whatever_the_number_of_answers(count, accuracy, is_support):
    reports = [("A", "red"), ("Neutral", "blue"), *list_dissenters(count)]
    beliefs = compute_beliefs(reports, [("A", accuracy, ""), ("Neutral", 0.2, "")])
    assert (beliefs["red"] > beliefs["blue"]) == is_support
