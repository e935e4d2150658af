"""Rules that tests/cases does not cover, with expected values computed by hand."""

import math

import pytest

from tests.model.support import (
    assess_turtle,
    collect_result_values,
    compute_belief,
    odds_to_probability,
)

approx = pytest.approx

ASSERTS = ":r pb:asserts :c ."
INACCURATE_SOURCE = ":s pb:accuracy 0.6 ."
ONE_STEP_BELIEF = 0.6 * 0.9 + 0.4 * 0.1


@pytest.mark.parametrize(
    "link",
    [
        ":s prov:hadDerivation :r .",
        ":s prov:quotedAs :r .",
        ":r prov:hadPrimarySource :s .",
        ":r prov:wasInfluencedBy :s .",
        ":s prov:influenced :r .",
        ":r prov:qualifiedRevision [ prov:entity :s ] .",
        ":r prov:qualifiedInfluence [ prov:influencer :s ] .",
        ":r prov:qualifiedInfluence [ a prov:Quotation ; prov:entity :s ] .",
        ":run prov:generated :r . :s prov:wasUsedBy :run .",
        ":r :cites :s . :cites rdfs:subPropertyOf :uses ."
        ":uses rdfs:subPropertyOf prov:wasDerivedFrom .",
        ":s :feeds :r . :feeds owl:inverseOf prov:wasDerivedFrom .",
        ":r prov:wasDerivedFrom :alias . :s owl:sameAs :alias .",
        ":r prov:wasDerivedFrom :s, :r .",
        ':r prov:wasDerivedFrom "http://example.org/s"^^xsd:anyURI .',
        ':r prov:wasDerivedFrom ":s" .',
        ":r prov:wasderivedfrom :s .",
        ":r prov:wasGeneratedBy :step, :run . :run dcterms:hasPart :stage ; prov:used :x, :y ."
        ":stage dcterms:hasPart :step . :step prov:used :s .",
        ":r prov:wasGeneratedBy :b . :b prov:wasInformedBy :a ; prov:used :s ."
        ":a prov:generated :s .",
        ":r prov:wasGeneratedBy :run . :run prov:used :s, :script ;"
        "prov:qualifiedAssociation [ prov:hadPlan :script ] .",
    ],
)
def test_every_form_of_a_derivation_is_read(link):
    assert compute_belief(ASSERTS + INACCURATE_SOURCE + link) == approx(ONE_STEP_BELIEF)


def test_activity_of_a_qualified_derivation_is_the_process():
    text = (
        ":r prov:qualifiedDerivation [ prov:entity :s ; prov:hadActivity :p ] . :p pb:accuracy 1 ."
    )
    assert compute_belief(ASSERTS + INACCURATE_SOURCE + text) == approx(0.6)


def test_batch_outputs_share_inputs_that_no_derivation_names():
    text = """:p prov:used :s1, :s2, :glossary ; pb:combine pb:Average ; pb:accuracy 1 .
        :r prov:wasGeneratedBy :p ; prov:wasDerivedFrom :s1 . :s1 pb:accuracy 0.6 .
        :r2 prov:wasGeneratedBy :p ; prov:wasDerivedFrom :s2 . :glossary pb:accuracy 0.8 ."""
    assert assess_turtle(text).credibility(":r") == approx(0.7)


def test_authors_written_as_text_are_one_author():
    text = ':r1 pb:asserts :c ; dcterms:creator "A. Source" . :r2 pb:asserts :c ;'
    assert compute_belief(text + 'dcterms:creator "A. Source"@en .') == approx(0.9)


PRODUCTION_GRAPH = """:r pb:asserts :c ; a :Note ; prov:wasAttributedTo :author .
    :r prov:wasGeneratedBy :run .
    :run a :Run ; prov:qualifiedAssociation [ prov:agent :operator ; prov:hadPlan :plan ] .
    :author a :Person ; prov:actedOnBehalfOf :unit . :unit prov:actedOnBehalfOf :ministry .
    :plan a :Script . :operator a :Staff . :ministry a :Body . :Note rdfs:subClassOf :Text ."""
ENTITY_CLASSES = [":Note", ":Text", "prov:Entity"]
SOURCE_ORDER = [
    ":r",
    ":author",
    ":run",
    ":plan",
    ":operator",
    ":unit",
    ":ministry",
    *ENTITY_CLASSES,
]
SOURCE_ORDER += [":Person", ":Run", ":Script", ":Staff", ":Body", "pb:Source"]
STEP_ORDER = [":r", ":run", ":plan", ":author", ":operator", ":unit", ":ministry", *ENTITY_CLASSES]
STEP_ORDER += [":Run", ":Script", ":Person", ":Staff", ":Body", "pb:Process"]


@pytest.mark.parametrize("first", range(len(SOURCE_ORDER)))
@pytest.mark.parametrize(
    ("order", "inputs"),
    [(SOURCE_ORDER, ""), (STEP_ORDER, ":run prov:used :s . :s pb:accuracy 1 .")],
)
def test_nearest_rating_takes_precedence(order, inputs, first):
    ratings = "".join(f"{node} pb:accuracy 0.6 ." for node in order[first + 1 :])
    assert compute_belief(
        f"{PRODUCTION_GRAPH} {inputs} {ratings} {order[first]} pb:accuracy 0.75 ."
    ) == approx(0.75)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (":r prov:wasAttributedTo :a, :b . :a pb:accuracy 0.6 . :b pb:accuracy 0.8 .", 0.7),
        (":r a :A, :B . :A pb:accuracy 0.6 . :B pb:accuracy 0.8 .", 0.7),
        (":r pb:accuracy 0.6 ; pb:sensitivity 0.8 .", 0.8 / 1.2),
        (':r pb:accuracy "0.7" .', 0.7),
        (":r pb:accuracy 7e-1, 0.70 .", 0.7),
        (":r pb:confidence 0.6 .", 0.58),
        (":r pb:confidence 0.6 . pb:Source pb:trust 1 .", 0.6),
        (":r pb:confidence 0.3 ; pb:trust 1 .", 0.3),
        (":r prov:wasAttributedTo :a ; pb:sensitivity 0.8 ; pb:specificity 0.6 ."
         ":r2 pb:asserts :c ; prov:wasAttributedTo :a ; pb:sensitivity 0.6 ; pb:specificity 0.8 .",
         0.7),
        (":q pb:answer :c, :d . :r pb:sensitivity 0.9 ; pb:specificity 0.5 .", 0.7),
        (":q pb:answer :c, :d, :e . :r pb:accuracy 1 ; pb:trust 0.4 .", 0.4 + 0.6 / 3),
        (":q pb:answer :c, :d, :e . :d pb:verified false .", 0.9 / 0.95),
        (":q pb:answer :c, :d, :e . :c pb:prior 0.33 . :d pb:prior 0.33 . :e pb:prior 0.33 .", 0.9),
    ],
)  # fmt: skip
def test_ratings_and_statements_give_the_expected_belief(text, expected):
    assert compute_belief(ASSERTS + text) == approx(expected)


def test_members_that_tie_under_different_rules_are_averaged():
    text = """:p prov:used :s1, :s2 ; pb:accuracy 1 .
        :r pb:asserts :c ; prov:wasGeneratedBy :p ; pb:combine pb:Any .
        :r2 prov:wasGeneratedBy :p ; pb:combine pb:All ; pb:asserts :c ."""
    assert compute_belief(text) == approx((0.99 + 0.81) / 2)


def test_expert_table_inputs_in_one_dependence_group_have_equal_states():
    text = """:r prov:wasDerivedFrom :a, :b ; pb:trust 0.5 ; pb:row [ pb:probability 0 ],
            [ pb:when :a, :b ; pb:probability 1 ], [ pb:when :a ; pb:probability 0.3 ],
            [ pb:when :b ; pb:probability 0.3 ] .
        :a prov:wasAttributedTo :x . :b prov:wasAttributedTo :x ."""
    assert compute_belief(ASSERTS + text) == approx(0.5 * 0.9 + 0.25)


def test_caused_claim_may_have_an_experts_table():
    result = assess_turtle(""":a pb:prior 0.1 . :b pb:prior 0.5 . :c pb:causedBy :a, :b ; pb:row
        [ pb:when :a, :b ; pb:probability 1 ], [ pb:when :a ; pb:probability 0.6 ],
        [ pb:when :b ; pb:probability 0.2 ], [ pb:probability 0 ] .""")
    assert result.claim(":c").prior == result.belief(":c") == approx(0.05 + 0.03 + 0.09)


def test_unobserved_source_of_cause_and_effect_reports_observes_the_effect():
    text = """:symptom pb:causedBy :c ; pb:accuracy 0.8 . pb:Process pb:accuracy 1 .
        :r1 pb:asserts :c ; prov:wasDerivedFrom :s .
        :r2 pb:asserts :symptom ; prov:wasDerivedFrom :s ."""
    assert compute_belief(text) == approx(0.8 * 0.9 + 0.2 * 0.1)


def build_revision_history(*predicates):
    """Return one agency's revisions, one for each of `predicates`; None makes no statement."""
    return "".join(
        f":v{i} prov:wasAttributedTo :agency ."
        + (f":v{i} prov:wasRevisionOf :v{i - 1} ." if i else "")
        + (f":v{i} pb:{predicate} :c ." if predicate else "")
        for i, predicate in enumerate(predicates)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_revision_history("asserts", "denies", "asserts"), 0.9),
        (build_revision_history("asserts", None, "denies"), 0.1),
        (build_revision_history("asserts", "asserts", "denies", "denies", None), 0.1),
        (build_revision_history(None, "asserts", "denies"), 0.18),
        (build_revision_history("asserts", "denies") + ":v0 prov:wasRevisionOf :v1 .", 0.5),
        (":v0 pb:asserts :c . :v1 pb:denies :c ; prov:wasRevisionOf :v0 .", 0.1),
        (build_revision_history("asserts") + ":v1 pb:denies :c ; prov:wasRevisionOf :v0 .", 0.9),
        (build_revision_history("asserts") + ":v1 pb:asserts :c ; prov:wasRevisionOf :v0 ."
         ":v1 prov:wasAttributedTo :vandal ."
         ":v2 pb:denies :c ; prov:wasRevisionOf :v1 ; prov:wasAttributedTo :agency .", 0.1),
    ],
)  # fmt: skip
def test_correction_supersedes_earlier_versions(text, expected):
    assert compute_belief(text) == approx(expected)


@pytest.mark.parametrize(
    ("text", "assumed"),
    [
        (":r pb:asserts :c .", {"c"}),
        (":c pb:verified true .", set()),
        (":q pb:answer :c, :d . :c pb:prior 0.2 . :r pb:asserts :c .", set()),
        (":q pb:answer :c, :d, :e . :c pb:prior 0.2 .", {"d", "e"}),
        (":c pb:prior 0.1 . :s pb:causedBy :c, :d ; pb:accuracy 0.9 .", {"d", "s"}),
        (
            ":c pb:prior 0.1 . :s pb:causedBy :c, :d ; pb:accuracy 0.9 . :r pb:asserts :s .",
            {*"cds"},
        ),
    ],
)
def test_assumed_prior_marks_the_claims_that_depend_on_one(text, assumed):
    assert {
        node for node, name in collect_result_values(assess_turtle(text)) if name == "assumedPrior"
    } == assumed


def test_log_odds_rank_what_rounds_to_one_and_are_absent_where_infinite():
    reports = "".join(f":r{i} pb:asserts :c ; pb:accuracy 0.999 ." for i in range(200))
    actual = collect_result_values(assess_turtle(reports + ":known pb:verified true ."))
    assert actual["c", "belief"] == 1
    assert actual["c", "logOdds"] == approx(200 * math.log(999))
    assert ("known", "logOdds") not in actual


def test_denial_keeps_its_precision_beside_a_near_certain_claim():
    text = "".join(f":r{i} pb:asserts :c ; pb:accuracy 0.999 ." for i in range(6))
    result = assess_turtle(text + ":no pb:denies :c ; pb:accuracy 0.999 .")
    assert result.belief(":no") == approx(odds_to_probability(999.0**-5), rel=1e-3, abs=0)


def test_entity_that_never_outputs_yes_has_no_credibility():
    actual = collect_result_values(
        assess_turtle(":e a prov:Entity ; pb:sensitivity 0 ; pb:specificity 1 .")
    )
    assert actual == {
        ("e", "effectiveSensitivity"): 0,
        ("e", "effectiveSpecificity"): 1,
        ("e", "integrity"): 0.999,
    }


def test_results_are_written_on_every_alias_of_a_node():
    actual = collect_result_values(
        assess_turtle(":r pb:asserts :c . :c owl:sameAs :d . :r2 owl:sameAs :r .")
    )
    assert actual["c", "belief"] == actual["d", "belief"] == actual["r2", "credibility"] == 0.9


def test_report_on_several_claims_has_no_belief_of_its_own():
    result = assess_turtle(":r pb:asserts :c ; pb:denies :d .")
    assert [result.belief(node) for node in (":c", ":d", ":r")] == [0.9, 0.1, None]
