"""Learning ``pb:firstHand``."""

import pytest

import prov_belief
from benchmarks.dependence import measure_first_hand, score_lineage, simulate_partial_copiers
from prov_belief.learning import learn_quads
from tests.learning.support import format_triples, learn_turtle, read_crowd
from tests.model.support import assess_turtle, compute_belief


def get_rates(learning):
    return {e.label: e.value for e in learning.estimates if e.property == "firstHand"}


def build_replies(claim_count, **verbs):
    """Return rumours, each with a reply from every agent in ``verbs``."""
    return "".join(
        f":r{n} pb:asserts :c{n} ; prov:wasAttributedTo :forum ."
        + "".join(
            f":{agent}{n} pb:{verb} :c{n} ; prov:wasAttributedTo :{agent} ;"
            f" prov:wasDerivedFrom :r{n} ."
            for agent, verb in verbs.items()
        )
        for n in range(claim_count)
    )


def test_known_rates_are_recovered(tmp_path):
    crowd = simulate_partial_copiers(0, [0.0, 0.3, 0.7, 1.0], claim_count=400)
    measures = measure_first_hand(learn_quads(read_crowd(crowd, tmp_path)), crowd)
    errors, is_covered = zip(*measures, strict=True)
    assert len(errors) == 4
    assert max(errors) < 0.15
    assert sum(is_covered) >= 3


def test_meaningless_citations_cost_nothing(tmp_path):
    crowd = simulate_partial_copiers(0, [1.0] * 5, accuracy=0.75, claim_count=200)
    without, with_lineage, _ = score_lineage(crowd.save(tmp_path), tmp_path)
    assert with_lineage[1] < without[1] + 0.02


def test_faithful_copies_add_no_evidence_after_learning():
    replies = build_replies(2, **dict.fromkeys("abdefghijk", "asserts"))
    ratings = format_triples(learn_turtle(replies).triples())
    new = ":new pb:asserts :c ; prov:wasAttributedTo :forum ."
    copies = "".join(
        f"[] pb:asserts :c ; prov:wasAttributedTo :{agent} ; prov:wasDerivedFrom :new ."
        for agent in "abdefghijk"
    )
    assert compute_belief(ratings + new + copies) == pytest.approx(
        compute_belief(ratings + new), abs=0.002
    )


def test_a_checker_that_is_right_against_its_input_is_first_hand():
    verified = "".join(f":c{n} pb:verified false ." for n in range(20))
    verified += "".join(f":c{n} pb:verified true ." for n in range(20, 40))
    replies = build_replies(40, bot="asserts", checker="asserts")
    for n in range(20):
        replies = replies.replace(f":checker{n} pb:asserts", f":checker{n} pb:denies")
    rates = get_rates(learn_turtle(replies + verified))
    assert rates[":bot"] < 1 / 3 < 0.8 < rates[":checker"]


def test_rates_are_pooled_by_class():
    text = build_replies(5, a="asserts", b="denies", d="asserts") + ":a a :Bot . :d a :Bot ."
    assert set(get_rates(learn_turtle(text))) == {":a", ":b", ":d", ":Bot", "prov:Agent"}


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        (":a pb:firstHand 0.3", {":b", "prov:Agent"}),
        (":a0 pb:firstHand false", {":a", ":b", "prov:Agent"}),
        (":a a :Bot . :Bot pb:firstHand false", {":b", "prov:Agent"}),
        (":a0 a :Repost . :Repost pb:firstHand false", {":b", "prov:Agent"}),
        ("pb:Process pb:firstHand false", set()),
    ],
)
def test_a_stated_rate_is_not_overridden(stated, expected):
    text = f"{build_replies(6, a='asserts', b='denies')} {stated} ."
    assert set(get_rates(learn_turtle(text))) == expected


def test_a_step_with_no_agent_stays_a_copy():
    ratings = format_triples(learn_turtle(build_replies(5, a="asserts", b="denies")).triples())
    new = ":new pb:asserts :c ; prov:wasAttributedTo :forum ."
    copy = ":copy pb:asserts :c ; prov:wasDerivedFrom :new ."
    assert assess_turtle(ratings + new + copy).belief(":c") == compute_belief(ratings + new)


def test_a_spreadsheet_of_ratings_keeps_the_rates(tmp_path):
    crowd = simulate_partial_copiers(0, [0.2, 0.8], claim_count=30)
    reports = crowd.save(tmp_path) / "reports.csv"
    learning, beliefs = prov_belief.learn(prov_belief.load(reports)), []
    for path in (tmp_path / "ratings.ttl", tmp_path / "ratings.csv"):
        learning.save(path)
        result = prov_belief.assess(prov_belief.load(reports, path))
        beliefs.append([claim.belief for claim in result.claims])
    assert "firstHand" in path.read_text()
    assert beliefs[0] == pytest.approx(beliefs[1])


SECOND_ROUND = """:a1 pb:asserts :c ; prov:wasAttributedTo :a .
    :b1 pb:denies :c ; prov:wasAttributedTo :b .
    :a2 pb:denies :c ; prov:wasAttributedTo :a ."""


def test_a_second_round_is_read_as_without_lineage():
    derived = f"{SECOND_ROUND} :a2 prov:wasDerivedFrom :a1, :b1 ."
    beliefs = [
        compute_belief(text + format_triples(learn_turtle(text).triples()))
        for text in (SECOND_ROUND, derived)
    ]
    assert beliefs[1] == pytest.approx(beliefs[0])


@pytest.mark.parametrize(
    "links",
    [
        ":a2 prov:wasDerivedFrom :b1",
        ":a2 prov:wasDerivedFrom :a1",
        ":a2 prov:wasDerivedFrom :a1, :b1 . :a1 prov:wasDerivedFrom :b1",
        ":a2 prov:wasDerivedFrom :a1, :b1 . :a pb:independent true",
        ":a2 prov:wasDerivedFrom :a1 ; prov:wasQuotedFrom :b1",
    ],
    ids=["relay", "correction", "no observation", "separate readings", "quotation"],
)
def test_other_derived_reports_are_not_marked_first_hand(links):
    assert max(get_rates(learn_turtle(f"{SECOND_ROUND} {links} .")).values()) < 1
