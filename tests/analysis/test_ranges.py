"""The overall range of ``what_matters``, against every corner and against hand arithmetic."""

from itertools import product

import pytest

import prov_belief
from prov_belief.analysis import corners
from tests.analysis.oracle import EX, approximate, compute_varied_belief, parse_graph

# Each has two local extremes, because a rating below 0.5 reverses the effect of others.
REVERSIBLE_GRAPHS = {
    "a weak step reports an effect": """
        :d pb:causedBy :c ; pb:accuracy 0.4 . :s pb:trust 0.7 .
        :r prov:wasDerivedFrom :s ; pb:denies :d ; pb:accuracy 0.6 .""",
    "steps contradict their input": """
        :d pb:causedBy :c ; pb:accuracy 0.4 . :s pb:asserts :d ; pb:accuracy 0.7 .
        :r prov:wasDerivedFrom :s ; pb:denies :c ; prov:wasAttributedTo :ann .
        :t prov:wasDerivedFrom :s ; pb:denies :d ; prov:wasAttributedTo :ann ; pb:trust 0.7 .""",
}


@pytest.mark.parametrize("turtle", REVERSIBLE_GRAPHS.values(), ids=REVERSIBLE_GRAPHS)
def test_enumeration_and_search_reach_the_extreme_corners(turtle, monkeypatch):
    graph = parse_graph(turtle)
    enumerated = prov_belief.what_matters(graph, EX.c, factor=10)
    monkeypatch.setattr(corners, "_MAX_ENUMERATED_COORDINATES", 0)
    searched = prov_belief.what_matters(graph, EX.c, factor=10)
    assignments = product(*([(i, i.low), (i, i.high)] for i in enumerated.influences))
    beliefs = [compute_varied_belief(graph, enumerated, corner) for corner in assignments]
    assert len(beliefs) == 32
    for result in (enumerated, searched):
        assert result.lowest == approximate(min(beliefs))
        assert result.highest == approximate(max(beliefs))


@pytest.mark.parametrize("count", [3, 8])
def test_the_prior_of_every_answer_stays_in_its_range(count):
    """The likelihood is the accuracy for the reported answer; the others divide the rest."""
    answers = "".join(f":q pb:answer :x{n} . " for n in range(count))
    graph = parse_graph(answers + ":r pb:asserts :x1 ; pb:accuracy 0.8 .")
    result = prov_belief.what_matters(graph, EX.x0, factor=2)

    def compute_expected(prior, rival_prior, accuracy):
        likelihood = (1 - accuracy) / (count - 1)
        return prior * likelihood / (rival_prior * accuracy + (1 - rival_prior) * likelihood)

    low, high = 1 / (2 * count - 1), 2 / (count + 1)
    assert result.lowest == approximate(compute_expected(low, high, 8 / 9))
    assert result.highest == approximate(compute_expected(high, low, 2 / 3))


def test_the_range_includes_the_belief_just_before_its_jump():
    """A source that is marked as correlated is independent above an accuracy of 0.925."""
    graph = parse_graph("""
        :a pb:denies :c . :b pb:asserts :c ; pb:trust 0.7 . :d pb:asserts :c . :c pb:prior 0.1 .
        pb:Source pb:accuracy 0.9 ; pb:correlated true .""")
    result = prov_belief.what_matters(graph, EX.c)
    limit = 0.925 - 1e-10
    options = [[i.low, i.high, *[limit] * (i.term == "accuracy")] for i in result.influences]
    beliefs = {
        values: compute_varied_belief(graph, result, zip(result.influences, values, strict=True))
        for values in product(*options)
    }
    assert limit in min(beliefs, key=beliefs.get)
    assert result.lowest == pytest.approx(min(beliefs.values()), rel=1e-6)
