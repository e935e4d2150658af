"""What base rates, tables over labels and shared errors do to a belief, by hand arithmetic."""

import pytest

from tests.model.support import assess_turtle, compute_belief, odds_to_probability

approx = pytest.approx

COLOUR = """
:q a :Colour ; pb:answer :red, :green, :blue .
:red rdf:value "red" . :green rdf:value "Green" . :blue rdf:value "blue" .
"""
OPEN = """
:q a :Colour ; pb:answer :red, :rest . :red rdf:value "red" . :rest rdf:value "none of these" .
"""
LABELS = "red", "green", "blue"
SKEWED = (0.8, 0.1, 0.1), (0.4, 0.5, 0.1), (0.05, 0.05, 0.9)
RATES = """
:Colour pb:answerRate [ rdf:value "red" ; pb:probability 0.2 ],
    [ rdf:value "green" ; pb:probability 0.5 ], [ rdf:value "blue" ; pb:probability 0.3 ] .
"""
RED_REPORT = ":r prov:wasAttributedTo :eye ; pb:asserts :red ."


def format_table(node, name, rows=SKEWED):
    return "".join(
        f'{node} pb:{name} [ pb:actual "{actual}" ; pb:reported "{label}" ; pb:probability {p} ] .'
        for actual, row in zip(LABELS, rows, strict=True)
        for label, p in zip(LABELS, row, strict=True)
    )


def build_reports(count, claim=":c", accuracy=0.9):
    return "".join(f":w{n} pb:asserts {claim} ; pb:accuracy {accuracy} ." for n in range(count))


@pytest.mark.parametrize(
    ("turtle", "prior"),
    [
        ("pb:Claim pb:baseRate 0.2 .", 0.2),
        ("pb:Claim pb:baseRate 0.2 . :c a :Rare . :Rare pb:baseRate 0.01 .", 0.01),
        (
            ":c a pb:Claim, :A . :A rdfs:subClassOf :B . :B pb:baseRate 0.1 ."
            "pb:Claim pb:baseRate 0.2 .",
            0.1,
        ),
        (":c a :A, :B . :A pb:baseRate 0.1 . :B pb:baseRate 0.3 .", 0.2),
        (":c a :Rare ; pb:prior 0.7 . :Rare pb:baseRate 0.01 .", 0.7),
    ],
)
def test_a_claim_takes_its_own_prior_or_the_nearest_base_rate(turtle, prior):
    claim = assess_turtle(turtle + build_reports(1)).claim(":c")
    assert claim.belief == approx(odds_to_probability(prior / (1 - prior), 9))
    assert not claim.assumed_prior


def test_answers_take_the_rates_of_their_labels():
    assert compute_belief(COLOUR + RATES, ":green") == approx(0.5)
    assert compute_belief(OPEN + RATES, ":rest") == approx(0.8)
    assert compute_belief(COLOUR + RATES + ":red pb:prior 0.6 .", ":green") == approx(0.4 * 5 / 8)


def test_a_confusion_table_gives_the_likelihood_of_a_label():
    turtle = COLOUR + RATES + format_table(":eye", "confusion") + RED_REPORT
    assert compute_belief(turtle, ":green") == approx(
        0.5 * 0.4 / (0.2 * 0.8 + 0.5 * 0.4 + 0.3 * 0.05)
    )


def test_none_of_these_stands_for_the_other_labels():
    turtle = OPEN + format_table(":eye", "confusion") + RED_REPORT
    # "None of these" has four times the prior of :red.
    assert compute_belief(turtle, ":red") == approx(0.8 / (0.8 + 4 * (0.4 + 0.05) / 2))


def test_trust_discounts_a_confusion_table():
    turtle = COLOUR + format_table(":eye", "confusion") + RED_REPORT + ":eye pb:trust 0.4 ."
    red, green, blue = (0.4 * p + 0.2 for p in (0.8, 0.4, 0.05))
    assert compute_belief(turtle, ":red") == approx(red / (red + green + blue))


def test_a_question_with_other_labels_falls_back_on_accuracy():
    turtle = COLOUR.replace('"blue"', '"pink"') + format_table(":eye", "confusion") + RED_REPORT
    assert compute_belief(turtle + ":eye pb:accuracy 0.7 .", ":red") == approx(0.7)


@pytest.mark.parametrize("count", [1, 2, 40])
def test_a_shared_error_caps_what_agreement_can_show(count):
    yes, no = 0.9**count, 0.1**count
    drawn = 0.3 * yes + 0.7 * no
    ratio = (0.8 * yes + 0.2 * drawn) / (0.8 * no + 0.2 * drawn)
    turtle = ":c pb:prior 0.3 . pb:Claim pb:sharedError 0.2 ." + build_reports(count)
    assert compute_belief(turtle) == approx(odds_to_probability(3 / 7, ratio))


def test_a_claim_can_opt_out_of_shared_errors():
    turtle = "pb:Claim pb:sharedError 0.2 . :c pb:sharedError 0 ." + build_reports(2)
    assert compute_belief(turtle) == approx(odds_to_probability(9, 9))


def test_a_shared_confusion_replaces_the_shared_error():
    turtle = COLOUR + format_table(":Colour", "sharedConfusion") + ":Colour pb:sharedError 0.5 ."
    assert compute_belief(turtle + build_reports(3, ":red", 1), ":red") == approx(
        0.8 / (0.8 + 0.4 + 0.05)
    )


def test_sources_may_perceive_the_distractor_of_an_ambiguous_claim():
    # The distractor differs with probability 0.4 * 0.5; the truth is then dominant or secondary.
    if_true = 0.8 + 0.2 * (2 / 3 * (2 / 3) ** 3 + 1 / 3 * (1 / 3) ** 3)
    if_false = 0.2 * (2 / 3 * (1 / 3) ** 3 + 1 / 3 * (2 / 3) ** 3)
    turtle = ":c pb:ambiguity 0.4 ." + build_reports(3, accuracy=1)
    assert compute_belief(turtle) == approx(odds_to_probability(if_true / if_false))


def test_rival_table_gives_the_distractor_of_each_label():
    rivals = format_table(":Colour", "rival", ((1, 0, 0), (0.3, 0.7, 0), (0, 0, 1)))
    likelihood = 0.3 * (2 / 3 * 1 / 3 + 1 / 3 * 2 / 3)
    result = assess_turtle(COLOUR + rivals + build_reports(1, ":red", 1))
    assert result.belief(":green") == approx(likelihood / (1 + likelihood))
    assert result.belief(":blue") == 0


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        (":Colour pb:sharedError 1.5 .", "not a probability"),
        (format_table(":eye", "confusion", ((0.8, 0.8, 0.1),) * 3), "whose probabilities"),
        (':eye pb:confusion [ pb:actual "red" ; pb:probability 1 ] .', "one pb:reported"),
        (RATES + ':Colour pb:answerRate [ rdf:value "RED" ; pb:probability 0.1 ] .', "keep one"),
    ],
)
def test_invalid_table_suppresses_only_dependent_beliefs(turtle, message):
    result = assess_turtle(COLOUR + RED_REPORT + build_reports(1) + turtle)
    (problem,) = result.problems
    assert message in problem.message
    assert (result.belief(":red"), result.belief(":c")) == (None, approx(0.9))


def test_value_that_no_lookup_reads_is_noted():
    notes = assess_turtle(COLOUR + RED_REPORT + ":q pb:baseRate 0.2 .").notes
    assert any("pb:baseRate has no effect on :q" in note.message for note in notes)
