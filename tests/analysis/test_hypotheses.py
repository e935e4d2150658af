"""Hypotheses and suspects against enumeration."""

from collections import Counter

import pytest

import prov_belief
from tests.analysis.oracle import (
    EX,
    approximate,
    compute_probability,
    enumerate_joint_states,
    list_labels,
    load_hiker,
    parse_graph,
)

LINKED = """
    :q pb:answer :flu, :dengue, :none . :flu pb:prior 0.2 . :dengue pb:prior 0.1 .
    :fever pb:causedBy :flu, :dengue ; pb:sensitivity 0.9 ; pb:specificity 0.8 .
    :rash pb:causedBy :dengue ; pb:accuracy 0.75 .
    :a pb:asserts :fever . :b pb:denies :rash ; pb:accuracy 0.7 .
    :d pb:asserts :dengue ; pb:accuracy 0.6 .
"""


def collect_error_probabilities(result):
    return {suspect.link.node.label: suspect.probability for suspect in result.suspects}


@pytest.mark.parametrize("count", [1, 4, 50])
def test_hypotheses_equal_enumeration(count):
    graph, expected = parse_graph(LINKED), Counter()
    for state, weight in enumerate_joint_states(graph, EX.q):
        true = [state["q"], *(name for name in ("fever", "rash") if state[name] == "yes")]
        expected[frozenset(f":{name}" for name in true)] += weight
    actual = prov_belief.hypotheses(graph, EX.rash, count=count).hypotheses
    assert [
        (set(list_labels(hypothesis.true)), hypothesis.probability) for hypothesis in actual
    ] == [(true, approximate(weight)) for true, weight in expected.most_common(count)]
    assert all(len(hypothesis.true) + len(hypothesis.false) == 3 for hypothesis in actual)


def test_error_probabilities_equal_enumeration():
    joint, result = (
        enumerate_joint_states(load_hiker(), EX.dengue),
        prov_belief.hypotheses(load_hiker(), EX.dengue),
    )
    assert not result.hypotheses[0].true

    def compute_expected(is_error):
        return approximate(
            compute_probability(
                joint,
                is_error,
                lambda s: s["Dengue outbreak"] == s["People have the symptoms"] == "no",
            )
        )

    def compute_majority(state):
        return sorted(state[e] for e in ("Clinic report", "Hospital report", "Field note"))[1]

    actual = collect_error_probabilities(result)
    assert actual["Aid worker"] == compute_expected(lambda s: s["Field note"] == "yes")
    assert actual["Ministry review"] == compute_expected(
        lambda s: s["Ministry report"] != compute_majority(s)
    )
    assert actual["Embassy intern's summary"] == compute_expected(
        lambda s: s["Ministry report"] == "no"
    )
    assert list(actual.values()) == sorted(actual.values(), reverse=True)


def test_copy_that_contradicts_its_input_has_error_probability_one():
    graph = parse_graph(":s pb:asserts :c . :r prov:wasDerivedFrom :s ; pb:denies :c .")
    assert collect_error_probabilities(prov_belief.hypotheses(graph, EX.c)) == {":r": 1, ":s": 0}


def test_error_under_an_expert_table_is_the_less_probable_output():
    graph = parse_graph("""
        :c pb:verified false . :s pb:accuracy 0.8 .
        :r prov:wasDerivedFrom :s ; pb:asserts :c ;
            pb:row [ pb:when :s ; pb:probability 0.7 ], [ pb:probability 0.1 ] .""")
    actual = collect_error_probabilities(prov_belief.hypotheses(graph, EX.c))
    assert actual == {":s": approximate(0.14 / 0.22), ":r": approximate(0.08 / 0.22)}


def test_error_probability_of_tied_members_with_different_rules():
    graph = parse_graph("""
        :c pb:verified false . :run prov:used :s, :t . :s pb:accuracy 1 . :t pb:accuracy 1 .
        :x prov:wasGeneratedBy :run ; pb:combine pb:Any ; pb:asserts :c .
        :y prov:wasGeneratedBy :run ; pb:combine pb:All ; pb:asserts :c .""")
    assert collect_error_probabilities(prov_belief.hypotheses(graph, EX.c)) == {
        ":run": 1,
        ":s": 0,
        ":t": 0,
    }


def test_count_below_one_raises_usage_error():
    with pytest.raises(prov_belief.UsageError, match="count"):
        prov_belief.hypotheses(load_hiker(), EX.dengue, count=0)
