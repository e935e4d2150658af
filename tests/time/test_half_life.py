"""Claims whose state changes."""

import random

import pytest
from rdflib import URIRef

import prov_belief
from prov_belief.instants import parse_cutoff
from tests.model.support import EX, assess_turtle, compute_belief, odds_to_probability
from tests.time.support import format_report, parse_graph

CHANGING = ':c pb:prior 0.5 ; pb:halfLife "P1D"^^xsd:duration . :A pb:accuracy 0.9 .\n'
REPORT = format_report(":r", ":A", 1)


def compute_belief_on(day, turtle, claim=":c"):
    result = assess_turtle(turtle, as_of=parse_cutoff(f"2024-03-{day:02}T00:00"))
    assert not result.problems
    return result.belief(claim)


def test_report_decays_and_a_repost_does_not_refresh_it():
    reposted = CHANGING + REPORT + format_report(":repost", ":B", 2, source=":r")
    assert compute_belief(CHANGING + REPORT) == pytest.approx(0.9)
    assert compute_belief_on(1, CHANGING + REPORT) == pytest.approx(0.9)
    assert compute_belief_on(2, CHANGING + REPORT) == pytest.approx(0.7)
    assert compute_belief(reposted) == pytest.approx(0.7)
    assert compute_belief_on(3, reposted) == pytest.approx(0.6)


def test_mirror_does_not_refresh_a_report():
    mirror = (
        format_report(":mirror", ":B", 2) + ":mirror prov:alternateOf :r . :B pb:accuracy 0.9 ."
    )
    assert compute_belief(CHANGING + REPORT + mirror) == pytest.approx(0.7)


def test_repeated_observations_of_one_author_count_once_at_the_latest():
    repeated = CHANGING + REPORT + format_report(":again", ":A", 2)
    assert compute_belief_on(3, repeated) == pytest.approx(0.7)
    independent = repeated + ":A pb:independent true ."
    assert compute_belief(independent) == pytest.approx(odds_to_probability(7 / 3, 9))


def test_undated_report_does_not_decay():
    assert compute_belief_on(9, CHANGING + format_report(":r", ":A", None)) == pytest.approx(0.9)


def test_undated_source_is_as_old_as_its_first_use():
    turtle = CHANGING + ":memo prov:wasAttributedTo :A . pb:Process pb:accuracy 1 ."
    turtle += format_report(":r", ":B", 1, source=":memo")
    turtle += format_report(":s", ":C", 2, source=":memo")
    assert compute_belief(turtle) == pytest.approx(0.7)


@pytest.mark.parametrize(
    "turtle",
    [
        'pb:Claim pb:halfLife "PT24H" .',
        ':c a :Weather . :Weather rdfs:subClassOf :News . :News pb:halfLife "P1D" .',
        ':c pb:halfLife "P1D" . pb:Claim pb:halfLife "P9D" .',
    ],
)
def test_half_life_is_inherited(turtle):
    assert compute_belief_on(2, REPORT + turtle) == pytest.approx(0.7)


def test_caused_claim_follows_its_cause():
    turtle = CHANGING + ":e pb:causedBy :c ; pb:accuracy 0.75 ."
    turtle += format_report(":r", ":A", 1, "pb:asserts :e")
    # On the first day the cause has 0.75 * 0.9 + 0.25 * 0.1 = 0.7.
    assert compute_belief_on(2, turtle) == pytest.approx(0.6)
    assert compute_belief_on(2, turtle, ":e") == pytest.approx(0.55)


@pytest.mark.parametrize("errors", ["", ":c pb:sharedError 0.2 .", ":c pb:ambiguity 0.3 ."])
def test_shared_errors_last_as_long_as_the_state(errors):
    static = errors + "".join(format_report(f":r{day}", f":S{day}", day) for day in range(1, 6))
    changing = static + ':c pb:halfLife "P9999999Y" .'
    assert compute_belief(changing) == pytest.approx(compute_belief(static), abs=1e-6)


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        (':c pb:halfLife "a day" .', "positive duration"),
        (':c pb:causedBy :d ; pb:accuracy 0.8 ; pb:halfLife "P1D" .', "has causes"),
    ],
)
def test_invalid_half_life_suppresses_the_belief(turtle, message):
    result = assess_turtle(REPORT + turtle)
    assert message in result.problems[0].message
    assert result.belief(":c") is None


def test_long_series_matches_the_forward_recursion():
    turtle, expected = ':c pb:prior 0.3 ; pb:halfLife "PT10M" . pb:Source pb:accuracy 0.7 .\n', 0.3
    for minute in range(1000):
        is_yes = minute * minute % 7 < 2
        turtle += (
            f":r{minute} pb:{'asserts' if is_yes else 'denies'} :c ; "
            f'prov:generatedAtTime "2024-03-01T{minute // 60:02}:{minute % 60:02}" .\n'
        )
        expected = 0.3 + (expected - 0.3) * 2**-0.1
        expected = odds_to_probability(expected / (1 - expected), 7 / 3 if is_yes else 3 / 7)
    (claim,) = assess_turtle(turtle).claims
    assert (claim.belief, claim.error) == (pytest.approx(expected), None)


def test_decision_values_a_new_report_at_the_time_of_the_belief():
    graph = parse_graph(f"""{CHANGING} {REPORT}
        :B a prov:Agent ; pb:accuracy 0.9 ; pb:cost 0 . :c pb:cost 0 .
        :d a pb:Decision ; pb:action :go, :stay .
        :go pb:outcome [ pb:claim :c ; pb:ifTrue 1 ; pb:ifFalse 0 ] .
        :stay pb:outcome [ pb:claim :c ; pb:ifTrue 0 ; pb:ifFalse 1 ] .""")
    decision = prov_belief.decide(graph, as_of="2024-03-02T00:00")
    assert decision.actions[0].expected_utility == pytest.approx(0.7)
    gains = {inquiry.node.label: inquiry.gain for inquiry in decision.inquiries}
    assert (gains[":c"], gains[":B"]) == pytest.approx((1 - 0.7, 0.9 - 0.7))


def test_learning_does_not_count_a_change_as_an_error():
    rng, turtle = random.Random(0), 'pb:Claim pb:halfLife "P1D" .'
    for number in range(300):
        claim, is_true = f":c{number}", rng.random() < 0.5
        for day, author in enumerate((":A", ":B", ":C"), 1):
            is_true = is_true if rng.random() < 0.5 else rng.random() < 0.5
            predicate = "asserts" if is_true == (rng.random() < 0.9) else "denies"
            turtle += format_report(f"{claim}-{day}", author, day, f"pb:{predicate} {claim}")
        turtle += f"{claim} pb:verified {str(is_true).lower()} ."

    def learn_sensitivity(text):
        learned = prov_belief.learn(parse_graph(text), shared_error=0).graph()
        return learned.value(URIRef(f"{EX}B"), prov_belief.PB.sensitivity).toPython()

    assert learn_sensitivity(turtle) == pytest.approx(0.9, abs=0.08)
    # A day later, the source agrees with the state with probability 0.7.
    static = turtle.replace("pb:halfLife", ":age")
    assert learn_sensitivity(static) == pytest.approx(0.7, abs=0.08)


def test_exported_network_gives_the_belief():
    from pgmpy.inference import VariableElimination

    graph = parse_graph(
        CHANGING + REPORT + format_report(":s", ":B", 2) + format_report(":t", ":C", 3)
    )
    model, evidence = prov_belief.to_pgmpy(graph, ":c")
    assert "c at 2024-03-01T00:00:00Z" in model.nodes
    posterior = VariableElimination(model).query(["c"], evidence, show_progress=False)
    assert posterior.get_value(c="yes") == pytest.approx(prov_belief.assess(graph).belief(":c"))
