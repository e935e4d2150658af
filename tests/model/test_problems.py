"""Validation errors are reported, and suppress only the results that depend on them."""

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from tests.model.support import HEADER, assess_turtle

VALID_REPORT = ":fine pb:asserts :unrelated ."
TWO_INPUTS = ":r pb:asserts :c ; prov:wasDerivedFrom :a, :b ."


@pytest.mark.parametrize(
    ("text", "expected_fragments"),
    [
        (":c pb:prior 1.5 .", [":c pb:prior 1.5", "probability"]),
        (':c pb:prior "likely" .', [':c pb:prior "likely"', "not a number"]),
        (':c pb:prior "NaN"^^xsd:double .', ["NaN", "not a number"]),
        (":c pb:prior true .", ["true", "not a number"]),
        (":c pb:prior :high .", [":high"]),
        (":c pb:prior 0.1, 0.2 .", [":c pb:prior", "0.1 and 0.2"]),
        (":c pb:prior 0.1 ; owl:sameAs :d . :d pb:prior 0.2 .", ["0.1 and 0.2"]),
        (':c pb:verified "maybe" .', ["pb:verified", "maybe"]),
        (":r pb:asserts :c ; pb:confidence -0.2 .", [":r pb:confidence -0.2"]),
        (":r pb:asserts :c ; prov:wasAttributedTo :a . :a pb:trust 90 .", [":a pb:trust 90"]),
        (":r pb:asserts :c ; a :K . :K pb:accuracy 2 .", [":K pb:accuracy 2"]),
        (':r pb:asserts :c ; pb:independent "often" .', ["pb:independent"]),
        (
            ":r pb:asserts :c ; prov:alternateOf :t . :t prov:wasDerivedFrom :r ; pb:firstHand 7 .",
            [":t pb:firstHand 7"],
        ),
        (
            ":r pb:asserts :c ; pb:independent false ; prov:wasAttributedTo :a ."
            " :a prov:actedOnBehalfOf :b . :b prov:actedOnBehalfOf :h . :h pb:independent 7 .",
            [":h pb:independent 7"],
        ),
        (":r pb:asserts :c ; pb:denies :c .", [":r", "both asserts and denies"]),
        (":r pb:asserts :c ; pb:acuracy 0.6 .", ["pb:acuracy", ":r", "mean pb:accuracy?"]),
        (":r pb:assert :c .", ["pb:assert,", "mean pb:asserts?"]),
        (":r pb:asserts :c ; <http://w3id.org/prov-belief#trust> 0 .", ["mean pb:trust?"]),
        (":r pb:asserts :c ; prov:trust 0 .", ["prov:trust", "mean pb:trust?"]),
        (":r pb:asserts :c ; prov:wasDerviedFrom :s .", ["mean prov:wasDerivedFrom?"]),
        (":c a pb:Claim . :r pb:xyzzy :c .", ["pb:xyzzy"]),
        (f"{TWO_INPUTS} :a a pb:NonEvidnce .", ["mean pb:NonEvidence?"]),
        (f"{TWO_INPUTS} :r pb:combine :Loudest .", [":Loudest", "pb:Majority"]),
        (f"{TWO_INPUTS} :r pb:atLeast 1.5 .", ["pb:atLeast 1.5"]),
        (f"{TWO_INPUTS} :r pb:atLeast 1 ; pb:combine pb:All .", ["pb:atLeast", "pb:combine"]),
        (f"{TWO_INPUTS} :r a :J, :K . :J pb:combine pb:All . :K pb:combine pb:Any .", [":J", ":K"]),
        (
            f"{TWO_INPUTS} :r pb:row [ pb:when :a ; pb:probability 1 ], [ pb:probability 0 ] .",
            [":r pb:row", "incomplete", "pb:when :b"],
        ),
        (f"{TWO_INPUTS} :r pb:row [ pb:when :z ; pb:probability 1 ] .", [":z", ":a, :b"]),
        (f"{TWO_INPUTS} :r pb:row [ pb:probability 7 ] .", ["a row of :r", "7"]),
        (":q pb:answer :c .", [":q pb:answer", "two or more"]),
        (":q pb:answer :c, :d, :e . :c pb:prior 0.7 . :d pb:prior 0.6 .", [":q", "1.3"]),
        (":q pb:answer :c, :d . :c pb:prior 0.2 . :d pb:prior 0.2 .", [":q", "0.4"]),
        (":q pb:answer :c, :d . :q2 pb:answer :c, :e, :f .", ["already answers :q"]),
        (":q pb:answer :c, :d . :r pb:asserts :q .", ["is a question"]),
        (":q pb:answer :c, :d . :r pb:asserts :c, :d .", ["several answers"]),
        (":q pb:answer :c, :d . :c pb:verified true . :d pb:verified true .", ["exactly one"]),
        (":r pb:estimates [ pb:claim :c ] .", [":r pb:estimates", "pb:probability"]),
        (":c pb:causedBy :d .", [":c pb:causedBy", "pb:sensitivity"]),
        (":c pb:causedBy :d ; pb:accuracy 0.9 ; pb:prior 0.1 .", [":c pb:prior"]),
        (":c pb:causedBy :d ; pb:accuracy 0.9 . :d pb:causedBy :c ; pb:accuracy 0.9 .", ["loop"]),
        (':c pb:variable "Rain" .', ["no domain model"]),
        (":c pb:prior 0 ; pb:verified true .", ["impossible", "verified of :c"]),
    ],
)
def test_validation_error_is_reported_and_suppresses_only_its_claim(text, expected_fragments):
    result = assess_turtle(VALID_REPORT + text)
    message = "\n".join(map(str, result.problems))
    assert [fragment for fragment in expected_fragments if fragment not in message] == []
    assert result.belief(":c") is None
    assert result.belief(":unrelated") == result.credibility(":fine") == 0.9


def test_all_validation_errors_are_reported_with_their_files(tmp_path):
    (tmp_path / "run.ttl").write_text(HEADER + ":r pb:asserts :c ; pb:confidence 2 .")
    (tmp_path / "ratings.ttl").write_text(HEADER + ":r pb:trust 3 ; pb:acuracy 0.5 .")
    result = assess_quads(read([tmp_path / "run.ttl", tmp_path / "ratings.ttl"]))
    files = sorted(str(problem).split(": ")[0].rsplit("/")[-1] for problem in result.problems)
    assert files == ["ratings.ttl", "ratings.ttl", "run.ttl"]


def test_invalid_rating_suppresses_only_downstream_credibility():
    result = assess_turtle("""
        :b prov:wasDerivedFrom :a ; pb:accuracy 2 . :c prov:wasDerivedFrom :b .
        :d prov:wasDerivedFrom :a ; prov:wasAttributedTo :x ; pb:trust 1 . :x pb:trust 5 .""")
    assert [result.credibility(f":{name}") for name in "abcd"] == [0.9, None, None, 0.82]


def test_invalid_rating_does_not_propagate_through_a_shared_author():
    result = assess_turtle("""
        :a prov:wasAttributedTo :x ; pb:accuracy 2 . :b prov:wasAttributedTo :x .
        :both prov:wasDerivedFrom :a, :b .""")
    assert [result.credibility(name) for name in (":a", ":b", ":both")] == [None, 0.9, None]


def test_invalid_statement_does_not_suppress_credibility():
    assert assess_turtle(":r pb:asserts :c ; pb:confidence 2 .").credibility(":r") == 0.9


def test_invalid_table_of_an_unreported_effect_does_not_suppress_its_cause():
    text = ":r pb:asserts :c . :effect pb:causedBy :c ; pb:accuracy 2 ."
    assert [assess_turtle(text).belief(name) for name in (":c", ":effect")] == [0.9, None]
    assert assess_turtle(text + ":r2 pb:asserts :effect .").belief(":c") is None


def test_invalid_table_suppresses_a_cause_that_a_report_on_its_effect_reads():
    text = """:effect pb:causedBy :c ; pb:sensitivity 0.02 .
        :advice pb:denies :effect ; prov:wasDerivedFrom :card ."""
    # The table decides whether the advice is evidence for the cause or against it.
    assert assess_turtle(text + ":card pb:about :c .").belief(":c") is None


def test_typo_in_a_default_class_suppresses_dependent_results():
    assert assess_turtle(":r pb:asserts :c . pb:Sorce pb:accuracy 0.6 .").belief(":c") is None


def test_impossible_evidence_names_the_conflicting_reports_and_suppresses_linked_claims():
    result = assess_turtle(""":effect pb:causedBy :c ; pb:accuracy 0.9 . :bystander pb:asserts :c .
        :yes pb:asserts :c ; pb:accuracy 1 . :no pb:denies :c ; pb:accuracy 1 .""")
    (problem,) = result.problems
    assert ":no, :yes cannot" in problem.message
    assert "bystander" not in problem.message
    assert result.belief(":effect") is None


@pytest.mark.parametrize("text", ["", ':book dcterms:title "No provenance here" .'])
def test_input_without_provenance_is_an_error(text):
    assert [problem.kind for problem in assess_turtle(text).problems] == ["no-provenance"]
