"""A withdrawn report is no evidence, and neither is what rests on it alone."""

import pytest

from tests.model.support import assess_turtle, compute_belief, odds_to_probability

approx = pytest.approx

STORY = """@prefix npx: <http://purl.org/nanopub/x/> .
    @prefix np: <http://www.nanopub.org/nschema#> .
    :story pb:asserts :c ; prov:wasAttributedTo :wire ."""
RETRACTED = STORY + ":story pb:retracted true ."


@pytest.mark.parametrize(
    "withdrawal",
    [
        ":story pb:retracted true .",
        ":story prov:wasInvalidatedBy :retraction .",
        ":retraction prov:invalidated :story .",
        ':story prov:invalidatedAtTime "2026-03-03T00:00:00Z"^^xsd:dateTime .',
        ":story prov:qualifiedInvalidation [ a prov:Invalidation ] .",
        ":wire npx:retracts :story .",
        ":notice npx:retracts :story ; prov:wasAttributedTo :wire .",
        ":wire npx:retracts :np . :np np:hasAssertion :story .",
    ],
)
def test_withdrawn_report_and_its_copies_leave_the_prior(withdrawal):
    result = assess_turtle(f"""{STORY} {withdrawal}
        :copy pb:asserts :c ; prov:wasDerivedFrom :story ; prov:wasAttributedTo :outlet .
        :mirror pb:asserts :c ; prov:alternateOf :story ; prov:wasAttributedTo :host .""")
    assert (result.belief(":c"), result.claim(":c").sources) == (0.5, 0)
    assert [note.kind for note in result.notes] == ["withdrawn"]


@pytest.mark.parametrize(
    ("annotation", "expected_text"),
    [
        (":rival npx:retracts :story .", "does not come from an author"),
        (":wire pb:retracted true .", "pb:trust 0"),
        (":story2 prov:wasRevisionOf :story ; pb:about :c ; prov:wasAttributedTo :wire .",
         "no longer makes the claim"),
        (":story2 prov:wasRevisionOf :story ; pb:asserts :d ; prov:wasAttributedTo :wire .",
         "pb:retracted true"),
    ],
)  # fmt: skip
def test_annotation_that_withdraws_nothing_has_a_note(annotation, expected_text):
    result = assess_turtle(STORY + annotation)
    assert result.belief(":c") == approx(0.9)
    assert any(expected_text in note.message for note in result.notes)


def test_retracting_the_version_that_a_revision_dropped_leaves_the_prior():
    text = (
        RETRACTED + ":story2 prov:wasRevisionOf :story ; pb:about :c ; prov:wasAttributedTo :wire ."
    )
    assert compute_belief(text) == 0.5


def test_retracted_false_overrides_an_invalidation():
    assert compute_belief(STORY + ":story prov:wasInvalidatedBy :x ; pb:retracted false .") == 0.9


@pytest.mark.parametrize(("verb", "expected"), [("asserts", 0.9), ("denies", 0.1)])
@pytest.mark.parametrize("link", ["", "; prov:wasRevisionOf :story"])
def test_authors_other_report_or_later_version_stands(verb, expected, link):
    text = f"{RETRACTED} :other pb:{verb} :c ; prov:wasAttributedTo :wire {link} ."
    assert compute_belief(text) == approx(expected)


def test_withdrawn_copy_leaves_its_source_unobserved():
    result = assess_turtle(RETRACTED + ":story prov:wasDerivedFrom :tip . :tip pb:accuracy 0.8 .")
    assert (result.belief(":c"), result.claim(":c").sources) == (0.5, 0)


def test_report_with_another_source_is_evidence_on_that_one():
    text = f"""{RETRACTED} :tip pb:accuracy 0.8 .
        :summary pb:asserts :c ; prov:wasDerivedFrom :story, :tip ; pb:accuracy 1 ."""
    # It says yes if the tip does, and otherwise breaks the tie at random.
    assert compute_belief(text) == approx(odds_to_probability(0.9 / 0.6))


@pytest.mark.parametrize(
    ("withdrawal", "expected"),
    [("prov:wasInvalidatedBy :cleanup", 0.82), ("pb:retracted true", 0.5)],
)
def test_entity_without_a_statement_is_withdrawn_only_by_retraction(withdrawal, expected):
    result = assess_turtle(f":r pb:asserts :c ; prov:wasDerivedFrom :file . :file {withdrawal} .")
    assert (result.belief(":c"), result.credibility(":r")) == approx((expected, expected))


def test_invalid_retraction_flag_suppresses_the_belief():
    result = assess_turtle(STORY + ':story pb:retracted "maybe" .')
    assert "neither true nor false" in result.problems[0].message
    assert result.belief(":c") is None


@pytest.mark.parametrize("depth", [1, 20])
@pytest.mark.parametrize("distrusted", [":e0", ":e1"])
def test_lineage_with_trust_zero_is_no_source(distrusted, depth):
    chain = "".join(f":e{n + 1} prov:wasDerivedFrom :e{n} . " for n in range(depth))
    reports = f""":r pb:asserts :c ; prov:wasDerivedFrom :e{depth} .
        :s pb:asserts :d ; prov:wasDerivedFrom :e{depth} . :witness pb:asserts :c ."""
    result = assess_turtle(f"{chain}{reports} {distrusted} pb:trust 0 .")
    assert (result.claim(":c").sources, result.claim(":d").sources) == (1, 0)
