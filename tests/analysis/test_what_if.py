"""What-if scenarios, compared with reassessing the edited graph."""

import io

import pytest
from rdflib import Literal

import prov_belief
from prov_belief import PB
from tests.analysis.oracle import (
    EX,
    approximate,
    assess_copy,
    load_hiker,
    parse_graph,
    remove_statements,
    set_parameter,
)


def collect_results(graph):
    result = assess_copy(graph)
    return (
        {claim.claim: claim.belief for claim in result.claims},
        {entity.entity: entity.credibility for entity in result.entities},
    )


def assert_equals_reassessment(comparison, before, after):
    sides = (comparison.claims, comparison.entities), *map(collect_results, (before, after))
    for deltas, old, new in zip(*sides, strict=True):
        expected = {n: (old[n], approximate(new[n])) for n in old if old[n] != approximate(new[n])}
        assert {delta.node.iri: (delta.before, delta.after) for delta in deltas} == expected
        distances = [round(abs(delta.after - delta.before), 9) for delta in deltas]
        assert distances == sorted(distances, reverse=True)
    assert comparison.claims


def test_rating_override_equals_reassessment():
    result = prov_belief.what_if(load_hiker(), ratings={"Aid worker": {"trust": 0.2}})
    assert_equals_reassessment(
        result, load_hiker(), set_parameter(load_hiker(), EX.aidWorker, "trust", 0.2)
    )


def test_accuracy_replaces_sensitivity_unless_both_are_set():
    result = prov_belief.what_if(
        load_hiker(), ratings={EX.hiker: {"sensitivity": 0.3, PB.accuracy: 0.6}}
    )
    expected = set_parameter(
        set_parameter(load_hiker(), EX.hiker, "specificity", 0.6), EX.hiker, "sensitivity", 0.3
    )
    assert_equals_reassessment(result, load_hiker(), expected)


def test_default_rating_and_combining_rule_can_be_set():
    ratings = {"pb:Process": {"accuracy": 0.99}, ":blogging": {"combine": "all"}}
    expected = set_parameter(load_hiker(), PB.Process, "accuracy", 0.99).add(
        (EX.blogging, PB.combine, PB.All)
    )
    assert_equals_reassessment(
        prov_belief.what_if(load_hiker(), ratings=ratings), load_hiker(), expected
    )


def test_prior_of_an_answer_rescales_the_others():
    graph = parse_graph(
        ":q pb:answer :a, :b, :c . :a pb:prior 0.5 . :b pb:prior 0.3 . :c pb:prior 0.2 ."
    )
    result = prov_belief.what_if(graph, ratings={EX.a: {"prior": 0.75}})
    assert [delta.after for delta in result.claims] == [0.75, 0.15, 0.1]


def test_drop_and_verify_combine():
    result = prov_belief.what_if(load_hiker(), drop="Blog post", verify={EX.dengue: False})
    expected = remove_statements(load_hiker(), EX.blogPost).add(
        (EX.dengue, PB.verified, Literal(False))
    )
    assert_equals_reassessment(result, load_hiker(), expected)


def test_drop_follows_subproperties_and_same_as():
    turtle = """:says rdfs:subPropertyOf pb:asserts . :r owl:sameAs :alias . :alias :says :c .
        :r pb:estimates [ pb:claim :d ; pb:probability 0.8 ] ."""
    result = prov_belief.what_if(parse_graph(turtle), drop=[EX.r])
    assert [(delta.before, delta.after) for delta in result.claims] == [(0.9, 0.5), (0.74, 0.5)]


def test_verify_replaces_the_verified_answer():
    graph = parse_graph(":q pb:answer :a, :b . :a pb:verified true .")
    result = prov_belief.what_if(graph, verify={EX.b: True})
    assert {delta.node.label: delta.after for delta in result.claims} == {":a": 0, ":b": 1}


def test_spreadsheet_labels_and_percentages_are_accepted():
    table = b"source,claim,value\nAnn,colour,red\nBob,colour,blue\nBob,size,big"
    graph = prov_belief.load(io.BytesIO(table), format="csv", close_lists=True)

    def run_what_if(**options):
        return {
            delta.node.label: delta.after for delta in prov_belief.what_if(graph, **options).claims
        }

    assert run_what_if(verify={"colour": "Red"}) == {"colour = red": 1, "colour = blue": 0}
    assert run_what_if(ratings={"Ann": {"accuracy": "50%"}})["colour = blue"] == 0.9
    dropped = run_what_if(drop="Bob")
    assert (dropped["colour = red"], dropped["size = big"]) == (0.9, 0.2)


def test_verify_takes_the_answer_of_a_question():
    graph = parse_graph(":q pb:answer :a, :b . :c pb:prior 0.5 .")
    assert [delta.after for delta in prov_belief.what_if(graph, verify={":q": ":b"}).claims] == [
        0,
        1,
    ]
    with pytest.raises(prov_belief.UsageError, match="not an answer to :q"):
        prov_belief.what_if(graph, verify={":q": ":c"})


def test_impact_equals_trust_zero():
    result = prov_belief.impact(load_hiker(), "Village clinic")
    assert_equals_reassessment(
        result, load_hiker(), set_parameter(load_hiker(), EX.villageClinic, "trust", 0)
    )


@pytest.mark.parametrize("source", [EX.ann, EX.firm, EX.Tabloid, EX.r, PB.Source])
def test_discredit_overrides_a_nearer_trust(source):
    graph = parse_graph("""
        :r prov:wasAttributedTo :ann, :bob ; pb:trust 1 ; pb:asserts :c . :bob pb:trust 1 .
        :ann prov:actedOnBehalfOf :firm ; a :Tabloid .""")
    (delta,) = prov_belief.impact(graph, source).claims
    assert (delta.before, delta.after) == (0.9, 0.5)


def test_impossible_scenario_is_reported():
    graph = parse_graph(":r pb:asserts :c ; pb:accuracy 1 .")
    result = prov_belief.what_if(graph, verify={EX.c: False})
    assert [(delta.before, delta.after) for delta in result.claims] == [(1, None)]
    assert [note.kind for note in result.notes] == ["impossible-evidence"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratings": {EX.hiker: {"trust": 80}}}, "not a probability"),
        ({"ratings": {EX.hiker: {"trust": float("nan")}}}, "not a number"),
        ({"ratings": {EX.hiker: {"trsut": 0.8}}}, "cannot be set"),
        ({"ratings": {EX.hiker: {"prior": 0.8}}}, "not a claim"),
        ({"ratings": {EX.dengue: {"trust": 0.8}}}, "not a source"),
        ({"drop": EX.clinicReport}, "not a report"),
        ({"discredit": EX.symptoms}, "Nothing was made"),
        ({"verify": {EX.dengue: "perhaps"}}, "neither true nor false"),
    ],
)
def test_invalid_scenario_raises_usage_error(options, message):
    with pytest.raises(prov_belief.UsageError, match=message):
        prov_belief.what_if(load_hiker(), **options)


def test_verify_accepts_another_lexical_form_of_an_answer(tmp_path):
    table = "source,claim,value\nAnn,left,Yes\nBo,left,No\nAnn,day,2026-03-14\nCy,left,maybe"
    (tmp_path / "log.csv").write_text(table)
    graph = prov_belief.load(tmp_path / "log.csv")
    result = prov_belief.what_if(graph, verify={"left": False, "day": "14 Mar 2026"})
    certain = {delta.node.label for delta in result.claims if delta.after == 1}
    assert certain == {"left = No", "day = 2026-03-14"}


def test_impact_reaches_an_input_that_is_given_as_text():
    graph = parse_graph(':fig prov:wasDerivedFrom "scan:17" .')
    result = prov_belief.impact(graph, "scan:17")
    assert {delta.node.label: (delta.before, delta.after) for delta in result.entities} == {
        "scan:17": (0.9, 0.5),
        ":fig": (0.82, 0.5),
    }


def test_discredit_overrides_the_trust_of_a_text_input_in_the_same_scenario():
    graph = parse_graph(':fig prov:wasDerivedFrom "scan:17" .')
    result = prov_belief.what_if(graph, ratings={"scan:17": {"trust": 1}}, discredit="pb:Source")
    assert {delta.after for delta in result.entities} == {0.5}


def test_prior_of_an_answer_rescales_priors_from_class_rates():
    graph = parse_graph("""
        :q a :Colour ; pb:answer :a, :b, :c .
        :a rdf:value "a" . :b rdf:value "b" . :c rdf:value "c" .
        :Colour pb:answerRate [ rdf:value "a" ; pb:probability 0.5 ],
            [ rdf:value "b" ; pb:probability 0.4 ], [ rdf:value "c" ; pb:probability 0.1 ] .""")
    result = prov_belief.what_if(graph, ratings={EX.a: {"prior": 0.75}})
    assert [delta.after for delta in result.claims] == [0.75, 0.2, 0.05]


def test_base_rate_of_a_class_can_be_set():
    graph = parse_graph(":c a pb:Claim, :Fire . :Fire pb:baseRate 0.1 .")
    for subject in (":Fire", ":c"):
        (delta,) = prov_belief.what_if(graph, ratings={subject: {"base_rate": 0.3}}).claims
        assert (delta.before, delta.after) == (0.1, 0.3)


@pytest.mark.parametrize(
    ("ratings", "has_note"),
    [
        ({":a": {"accuracy": 0.7}}, True),
        ({"pb:Source": {"accuracy": 0.8}}, True),
        ({":a": {"accuracy": 0.7, "correlated": True}}, False),
        ({":a": {"trust": 0.5}}, False),
        ({":rated": {"accuracy": 0.7}}, False),
        ({":alone": {"accuracy": 0.7}}, False),
    ],
)
def test_note_says_that_a_new_rating_makes_a_source_independent(ratings, has_note):
    graph = parse_graph(
        """:a pb:asserts :c . :b pb:asserts :c . :rated pb:asserts :c ; pb:accuracy 0.6 .
        :alone pb:asserts :d ."""
    )
    result = prov_belief.what_if(graph, ratings=ratings)
    assert result.claims
    assert [note.kind for note in result.notes] == ["now-independent"] * has_note
