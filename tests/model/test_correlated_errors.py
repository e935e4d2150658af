"""Unrated sources err together, and each keeps its marginal accuracy."""

import pytest

from tests.model.support import assess_turtle, compute_belief, odds_to_probability

approx = pytest.approx

# At the error rate d, a reading is wrong with probability 2d(1 - d), whose mean is 0.375. The
# accuracy on an easy claim solves 0.9 = 0.8 * easy + 0.2 * (0.625 * easy + 0.375 * (1 - easy)).
EASY = (0.9 - 0.2 * 0.375) / 0.85
REGIMES = [(0.8, EASY)] + [
    (0.2 / 3 * kept, kept * EASY + (1 - kept) * (1 - EASY))
    for error_rate in (0.15, 0.25, 0.45)
    for kept in (1 - error_rate, error_rate)
]
# The default correlation, in the form that learning writes.
LEARNED_CORRELATION = """pb:Source pb:accuracy 0.9 ; pb:correlated true .
    pb:Claim pb:hardConfusion [ pb:actual "no" ; pb:reported "yes" ; pb:probability 0.2 ],
        [ pb:actual "yes" ; pb:reported "no" ; pb:probability 0.2 ] ."""


def build_reports(yes_count, no_count=0, suffix=""):
    verbs = ["asserts"] * yes_count + ["denies"] * no_count
    return "".join(f":r{index} pb:{verb} :c {suffix} .\n" for index, verb in enumerate(verbs))


def compute_likelihood_ratio(yes_count, no_count):
    if_true, if_false = (
        sum(weight * accuracy**right * (1 - accuracy) ** wrong for weight, accuracy in REGIMES)
        for right, wrong in ((yes_count, no_count), (no_count, yes_count))
    )
    return if_true / if_false


@pytest.mark.parametrize(("yes_count", "no_count"), [(2, 0), (4, 0), (2, 1), (20, 13), (700, 300)])
def test_belief_is_a_mixture_over_easy_and_hard_claims(yes_count, no_count):
    expected = odds_to_probability(compute_likelihood_ratio(yes_count, no_count))
    assert compute_belief(build_reports(yes_count, no_count)) == approx(expected)


def test_agreement_is_strong_evidence_and_a_split_is_weak():
    assert 0.95 < compute_belief(build_reports(4)) < 0.99
    assert 0.5 < compute_belief(build_reports(20, 13)) < 0.85


@pytest.mark.parametrize("percent", [51, 56, 62, 66, 70, 77, 80, 88, 93, 98])
@pytest.mark.parametrize("correlation", ["", LEARNED_CORRELATION])
def test_belief_of_a_large_crowd_follows_its_split(percent, correlation):
    belief = compute_belief(build_reports(10 * percent, 1000 - 10 * percent) + correlation)
    assert belief == approx(percent / 100, abs=0.1)


@pytest.mark.parametrize("prior", [0.001, 0.3, 0.5, 0.97])
@pytest.mark.parametrize("other", ["", ":other pb:denies :c ; pb:trust 0 ."])
def test_one_report_has_a_likelihood_ratio_of_nine(prior, other):
    belief = compute_belief(f":c pb:prior {prior} . {build_reports(1)} {other}")
    assert belief == approx(odds_to_probability(prior / (1 - prior), 9), abs=1e-12)


@pytest.mark.parametrize("answer_count", [3, 40, 300])
def test_one_report_on_a_question_keeps_its_accuracy(answer_count):
    answers = ", ".join(f":a{index}" for index in range(1, answer_count))
    text = f":q pb:answer :c, {answers} . :r pb:asserts :c . :troll pb:asserts :a1 ; pb:trust 0 ."
    assert compute_belief(text) == approx(0.9)


@pytest.mark.parametrize(
    "annotation",
    [
        "pb:Source pb:accuracy 0.9 .",
        "prov:Entity pb:sensitivity 0.9 .",
        "pb:Claim pb:sharedError 0 .",
        ":c pb:ambiguity 0 .",
    ],
)
def test_stated_accuracy_or_error_model_makes_sources_independent(annotation):
    assert compute_belief(build_reports(4) + annotation) == approx(odds_to_probability(9**4))


def test_stated_shared_error_is_the_only_correlation():
    agree, disagree = 0.9**4, 0.1**4
    ratio = (0.95 * agree + 0.05 * disagree) / (0.05 * agree + 0.95 * disagree)
    belief = compute_belief(build_reports(4) + ":c pb:sharedError 0.1 .")
    assert belief == approx(odds_to_probability(ratio))


def test_rated_source_is_independent_of_unrated_ones():
    belief = compute_belief(build_reports(3, 1) + ":expert pb:denies :c ; pb:accuracy 0.8 .")
    assert belief == approx(odds_to_probability(compute_likelihood_ratio(3, 1), 1 / 4))


def test_credibility_of_a_majority_allows_for_correlated_sources():
    majority = sum(weight * (p**3 + 3 * p**2 * (1 - p)) for weight, p in REGIMES)
    result = assess_turtle(":summary prov:wasDerivedFrom :s1, :s2, :s3 ; pb:accuracy 1 .")
    assert result.credibility(":summary") == approx(majority)


@pytest.mark.parametrize("rating", ["", ":s3 pb:sensitivity 0.8 ; pb:specificity 0.6 ."])
def test_rates_of_an_asymmetric_step_allow_for_a_wrong_perception(rating):
    text = ":all prov:wasDerivedFrom :s1, :s2, :s3 ; pb:combine pb:All ; pb:accuracy 1 ."
    true_yes = sum(weight * p**2 * (0.8 if rating else p) for weight, p in REGIMES)
    false_yes = sum(weight * (1 - p) ** 2 * (0.4 if rating else 1 - p) for weight, p in REGIMES)
    credibility = assess_turtle(text + rating).credibility(":all")
    assert credibility == approx(true_yes / (true_yes + false_yes))


@pytest.mark.parametrize("rating", ["", "; pb:accuracy 0.7"])
def test_deep_shared_lineage_is_correlated_with_other_unrated_sources(rating):
    chain = "".join(f":e{index + 1} prov:wasDerivedFrom :e{index} .\n" for index in range(20))
    text = f"""{chain} pb:Process pb:accuracy 1 . :e0 prov:wasAttributedTo :author {rating} .
        :r pb:asserts :c ; prov:wasDerivedFrom :e20 .
        :other pb:asserts :d ; prov:wasDerivedFrom :e20 .
        :w1 pb:asserts :c . :w2 pb:asserts :c ."""
    ratios = (
        (compute_likelihood_ratio(2, 0), 7 / 3) if rating else (compute_likelihood_ratio(3, 0),)
    )
    result = assess_turtle(text)
    assert result.belief(":c") == approx(odds_to_probability(*ratios))
    assert result.belief(":d") == approx(0.7 if rating else 0.9)


@pytest.mark.parametrize("other", ["", ":idle pb:asserts :c ; pb:trust 0 ."])
def test_correlated_rating_of_a_step_applies_to_what_its_observation_reads(other):
    text = """:wire pb:asserts :c ; pb:accuracy 0.5 .
        :outlet pb:denies :c ; prov:wasDerivedFrom :wire ;
            pb:accuracy 1 ; pb:correlated true ; pb:firstHand 0.5 ."""
    # The outlet differs from its input, so it observed the claim. It misreads 3/8 of hard claims.
    assert compute_belief(text + other) == approx(0.2 * 3 / 8)


HARD_TABLE = """pb:Claim pb:hardConfusion
    [ pb:actual "no" ; pb:reported "yes" ; pb:probability {0} ],
    [ pb:actual "yes" ; pb:reported "no" ; pb:probability {0} ] ."""


@pytest.mark.parametrize("template", ["pb:Claim pb:hardRate {} .", HARD_TABLE])
@pytest.mark.parametrize("hard_rate", [0.27, 0.5, 1])
@pytest.mark.parametrize("count", [1, 4])
def test_hard_claims_limit_the_built_in_accuracy(template, hard_rate, count):
    # Above 0.1 / 0.375, the shared errors alone exceed 0.1, so a source adds none of its own.
    regimes = [(1 - hard_rate, 1)]
    regimes += [(hard_rate / 3 * p, p) for d in (0.15, 0.25, 0.45) for p in (d, 1 - d)]
    if_true = sum(weight * p**count for weight, p in regimes)
    if_false = sum(weight * (1 - p) ** count for weight, p in regimes)
    assessment = assess_turtle(build_reports(count) + template.format(hard_rate))
    assert assessment.belief(":c") == approx(if_true / (if_true + if_false))
    assert not assessment.notes


@pytest.mark.parametrize("answer_count", [3, 6])
def test_more_hard_questions_lower_the_belief_in_a_unanimous_answer(answer_count):
    answers = ", ".join([":c", *(f":other{index}" for index in range(1, answer_count))])
    turtle = f":q pb:answer {answers} ." + build_reports(4)
    rates = 0.1, 0.2, 0.3, 0.5, 1
    beliefs = [compute_belief(f"{turtle} :q pb:hardRate {rate} .") for rate in rates]
    assert beliefs == sorted(set(beliefs), reverse=True)


@pytest.mark.parametrize("correlation", ["", HARD_TABLE.format(0.2)])
def test_stated_rating_that_rules_out_the_correlation_gets_a_note(correlation):
    rating = "pb:Source pb:accuracy 0.95 ; pb:correlated true ."
    assessment = assess_turtle(build_reports(2) + rating + correlation)
    assert assessment.belief(":c") == approx(odds_to_probability(19**2))
    assert [note.kind for note in assessment.notes] == ["too-accurate"]


@pytest.mark.parametrize(
    ("rating", "expected_odds"),
    [
        ("pb:sensitivity 0.6 ; pb:specificity 0.999 .", 600 * 9),
        ("pb:accuracy 0.85 . :c pb:hardRate 1 .", 85 / 15 * 5 / 3),
    ],
)
def test_stated_rating_of_the_weakest_member_is_not_clipped(rating, expected_odds):
    turtle = f""":a prov:wasAttributedTo :ann ; pb:asserts :c ; {rating}
        :b prov:wasAttributedTo :ann ; pb:asserts :c . :other pb:asserts :c ."""
    assert compute_belief(turtle) == approx(odds_to_probability(expected_odds))


@pytest.mark.parametrize("correlation", ["", HARD_TABLE.format(0.2)])
def test_misleading_rate_above_one_half_does_not_reverse_a_source(correlation):
    turtle = build_reports(1) + ":c pb:misleadingRate 0.7 ." + correlation
    # It reads the truth with probability 0.3 * 0.925 + 0.7 * 0.075, and at best negates that.
    assert compute_belief(turtle) == approx(1 - 0.33)
