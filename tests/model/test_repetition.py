"""Repetition never makes a report stronger evidence than its source."""

import random

import pytest

from tests.model.graphs import RULES, generate_rating, join_statements
from tests.model.support import assess_turtle, compute_belief, odds_to_probability

approx = pytest.approx


def generate_rated_source(rng):
    sensitivity, specificity = rng.uniform(0.55, 0.99), rng.uniform(0.55, 0.99)
    prior = rng.uniform(0.01, 0.7)
    lines = [
        f":c pb:prior {prior}",
        f":e0 pb:sensitivity {sensitivity} ; pb:specificity {specificity}",
    ]
    return lines, odds_to_probability(prior / (1 - prior), sensitivity / (1 - specificity))


@pytest.mark.parametrize("seed", range(75))
def test_derived_reports_never_exceed_the_belief_from_their_source(seed):
    rng = random.Random(seed)
    lines, source_belief = generate_rated_source(rng)
    size = rng.randint(2, 14)
    if rng.random() < 0.3:
        lines.append(":e0 pb:asserts :c")
    for index in range(1, size):
        relation = rng.choice(("wasDerivedFrom", "wasQuotedFrom", "wasRevisionOf"))
        inputs = rng.sample(range(index), min(index, rng.randint(1, 3)))
        lines += [f":e{index} prov:{relation} :e{number}" for number in inputs]
        for probability, statement in (
            (0.7, "pb:asserts :c"),
            (0.5, f"prov:wasAttributedTo :outlet{rng.randrange(3)}"),
            (0.5, generate_rating(rng)),
            (0.2, rng.choice(RULES)),
            (0.1, "pb:independent true"),
            (0.1, f"prov:wasDerivedFrom :e{rng.randrange(1, size)}"),
        ):
            if rng.random() < probability:
                lines.append(f":e{index} {statement}")
    assert compute_belief(join_statements(lines)) <= source_belief + 1e-12


@pytest.mark.parametrize("seed", range(75))
def test_alternates_and_unchanged_revisions_never_raise_the_belief(seed):
    rng = random.Random(seed)
    lines, source_belief = generate_rated_source(rng)
    lines.append(":e0 pb:asserts :c")
    if rng.random() < 0.7:
        lines.append(":e0 prov:wasAttributedTo :author")
    for index in range(1, rng.randint(2, 8)):
        relation = rng.choice(("alternateOf", "specializationOf", "wasRevisionOf"))
        original = rng.randrange(index)
        lines.append(f":e{index} pb:asserts :c ; prov:{relation} :e{original}")
        if rng.random() < 0.6:
            lines.append(f":e{index} prov:wasAttributedTo :host{index}")
        if rng.random() < 0.5:
            lines.append(f":e{index} {generate_rating(rng)}")
    assert compute_belief(join_statements(lines)) <= source_belief + 1e-12


def test_alternate_with_a_higher_likelihood_ratio_does_not_raise_the_belief():
    # The host has lower accuracy (0.9 against 0.92) but a higher likelihood ratio (9 against 6.6).
    text = """:r pb:asserts :c ; pb:sensitivity 0.99 ; pb:specificity 0.85 .
        :r prov:wasAttributedTo :a .
        :mirror pb:asserts :c ; prov:alternateOf :r ; prov:wasAttributedTo :host ."""
    assert compute_belief(text) == approx(odds_to_probability(0.99 / 0.15))


def test_copies_of_soft_evidence_do_not_change_it_for_other_consumers():
    text = """:s pb:asserts :c ; pb:confidence 0.6 ; pb:trust 1 . :t pb:accuracy 0.8 .
        :summary pb:denies :c ; prov:wasDerivedFrom :s, :t ; pb:combine pb:All ; pb:accuracy 1 ."""
    copies = "".join(f":copy{i} pb:asserts :c ; prov:wasQuotedFrom :s ." for i in range(20))
    expected = odds_to_probability(0.6 / 0.4, (1 - 0.6 * 0.8) / (1 - 0.6 * 0.2))
    assert compute_belief(text) == approx(expected)
    assert compute_belief(text + copies) == approx(expected)


def test_conflicting_perfect_copies_of_soft_evidence_are_impossible():
    result = assess_turtle(""":s pb:asserts :c ; pb:confidence 0.6 .
        :yes pb:asserts :c ; prov:wasQuotedFrom :s ; pb:accuracy 1 .
        :no pb:denies :c ; prov:wasQuotedFrom :s ; pb:accuracy 1 .""")
    assert [problem.kind for problem in result.problems] == ["impossible-evidence"]


def test_copy_of_an_unobserved_alternate_is_not_independent():
    text = """:r pb:asserts :c ; prov:wasDerivedFrom :s .
        :mirror prov:alternateOf :r ; prov:wasAttributedTo :host .
        :copy pb:asserts :c ; prov:wasDerivedFrom :mirror ."""
    assert compute_belief(text) == approx(0.82)


def test_alternate_of_a_collection_member_is_not_independent():
    text = """:dataset prov:wasDerivedFrom :s ; prov:hadMember :r .
        :r pb:asserts :c . :mirror pb:asserts :c ; prov:alternateOf :r ."""
    assert compute_belief(text) == approx(0.82)


def test_two_cycles_on_one_source_count_as_two_copies():
    text = "".join(
        f":a{i} pb:asserts :c ; prov:wasDerivedFrom :b{i}, :s . :b{i} prov:wasDerivedFrom :a{i} ."
        for i in (1, 2)
    )
    assert compute_belief(text) == approx(
        odds_to_probability((0.9 * 0.81 + 0.1 * 0.01) / (0.1 * 0.81 + 0.9 * 0.01))
    )


SYMPTOM = ":symptom pb:causedBy :c ; pb:sensitivity 0.9 ; pb:specificity 0.97 ."
# P(a default source reports the symptom | cause) / P(the same | no cause).
SYMPTOM_LIKELIHOOD_RATIO = (0.9 * 0.9 + 0.1 * 0.1) / (0.03 * 0.9 + 0.97 * 0.1)


def test_experts_diagnosis_from_a_known_symptom_adds_nothing():
    text = f"""{SYMPTOM} :s pb:asserts :symptom . :r pb:asserts :c ; prov:wasDerivedFrom :s ;
        pb:row [ pb:when :s ; pb:probability 0.9 ], [ pb:probability 0.1 ] ."""
    assert compute_belief(text) == approx(odds_to_probability(SYMPTOM_LIKELIHOOD_RATIO))


def test_diagnosis_among_answers_drawn_from_a_known_symptom_adds_nothing():
    text = f"""{SYMPTOM} :q pb:answer :c, :d, :e .
        :s pb:asserts :symptom . :r pb:asserts :c ; prov:wasDerivedFrom :s ."""
    assert compute_belief(text) == approx(odds_to_probability(1 / 2, SYMPTOM_LIKELIHOOD_RATIO))


def test_symptom_drawn_from_a_known_answer_adds_nothing():
    text = f"""{SYMPTOM} :q pb:answer :c, :d, :e .
        :s pb:asserts :c . :r pb:asserts :symptom ; prov:wasDerivedFrom :s ."""
    assert compute_belief(text) == approx(0.9)


def test_asserting_agent_is_one_dependence_group_with_its_reports():
    text = ":a pb:accuracy 0.7 ; pb:asserts :c . :r pb:asserts :c ; prov:wasAttributedTo :a ."
    assert compute_belief(text) == approx(0.7)


MIRROR = ":mirror pb:asserts :c ; prov:wasAttributedTo :host ; prov:alternateOf :silent ."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (":s pb:asserts :c . :silent prov:wasDerivedFrom :s .", 0.9),
        (":silent pb:trust 0 .", 0.5),
        (":silent prov:wasAttributedTo :a ; pb:about :c . :a pb:accuracy 0.6 .", 0.6),
        (":silent prov:wasDerivedFrom :s . :s pb:trust 0 .", 0.5),
        (":silent pb:trust 0 . :host pb:independent true .", 0.9),
        (":silent pb:accuracy 0.99 .", 0.9),
        (":silent prov:wasDerivedFrom :s .", 0.9),
    ],
)
def test_report_is_limited_by_an_alternate_outside_its_lineage(text, expected):
    assert compute_belief(MIRROR + text) == approx(expected)


def test_alternates_of_two_unobserved_copies_share_one_source():
    text = "".join(
        f":copy{i} prov:wasDerivedFrom :s . :m{i} pb:asserts :c ; prov:alternateOf :copy{i} ;"
        f" prov:wasAttributedTo :host{i} ."
        for i in (1, 2)
    )
    both_right, both_wrong = 0.82**2, 0.18**2
    ratio = (0.9 * both_right + 0.1 * both_wrong) / (0.1 * both_right + 0.9 * both_wrong)
    assert compute_belief(text) == approx(odds_to_probability(ratio))


def test_rating_on_a_content_hash_reaches_the_files_that_have_it():
    result = assess_turtle(""":hash pb:trust 0 . :in prov:specializationOf :hash .
        :out prov:wasDerivedFrom :in ; pb:asserts :c .
        :made prov:wasDerivedFrom :s ; prov:specializationOf :other . :other pb:accuracy 0.6 .""")
    assert result.belief(":c") == result.credibility(":out") == 0.5
    assert result.credibility(":made") == approx(0.9 * 0.6 + 0.1 * 0.4)


def test_member_is_not_an_alias_of_a_collection_derived_from_it():
    text = """:s pb:asserts :c ; pb:confidence 0.6 .
        :bundle pb:asserts :c ; prov:wasDerivedFrom :s ; prov:hadMember :s ."""
    assert compute_belief(text) == approx(0.6 * 0.9 + 0.4 * 0.1)
