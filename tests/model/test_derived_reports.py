"""Rebuttals, partial independence and unsupported statements."""

import io
import tracemalloc

import pytest
from rdflib import Namespace

import prov_belief
from prov_belief.assessment import assess_quads
from prov_belief.formats import ReadOptions, read
from prov_belief.network import NetworkCompiler, compile_credibility
from tests.model.support import (
    assess_turtle,
    collect_result_values,
    compute_belief,
    odds_to_probability,
)

approx = pytest.approx

RUMOUR = """:rumour pb:asserts :c ; prov:wasAttributedTo :channel .
    :channel pb:accuracy 0.7 . :checker pb:accuracy 0.99 ."""
DENIAL = ":check pb:denies :c ; prov:wasAttributedTo :checker"
REBUTTED = odds_to_probability(7 / 3, 1 / 99)


def assess_table(text):
    return assess_quads(read([io.BytesIO(text.encode())], ReadOptions(format="csv")))


def test_three_checkers_refute_a_rumour_in_a_table():
    result = assess_table(
        "id,source,claim,value,derived from\nr1,Channel,strike,yes,\n"
        + "".join(f"r{name},Checker {name},strike,no,r1\n" for name in "ABC")
        + "\nnode,accuracy\nChannel,0.7\n"
        + "".join(f"Checker {name},0.99\n" for name in "ABC")
    )
    assert result.belief("strike") == approx(odds_to_probability(7 / 3, 99**-3))


@pytest.mark.parametrize(
    "link",
    [
        "prov:wasDerivedFrom :rumour",
        "prov:wasRevisionOf :rumour",
        "prov:wasGeneratedBy :review . :review prov:used :rumour, :prompt",
        "prov:wasDerivedFrom :screenshot . :screenshot prov:wasDerivedFrom :rumour",
        "prov:wasDerivedFrom :rumour, :post . :post pb:asserts :c ; prov:wasDerivedFrom :rumour",
        "prov:wasDerivedFrom :rumour, :weather . :weather pb:asserts :rain",
        "prov:wasDerivedFrom :rumour . :copy pb:denies :c ; prov:wasDerivedFrom :check",
    ],
)
def test_contradiction_by_another_author_is_first_hand(link):
    assert compute_belief(f"{RUMOUR} {DENIAL} ; {link} .") == approx(REBUTTED)


@pytest.mark.parametrize(
    "report",
    [
        ":check pb:denies :c ; prov:wasDerivedFrom :rumour",
        f"{DENIAL} ; prov:wasQuotedFrom :rumour",
        f"{DENIAL} ; prov:qualifiedQuotation [ prov:entity :rumour ]",
        f"{DENIAL} ; prov:qualifiedDerivation [ a prov:Quotation ; prov:entity :rumour ]",
        f"{DENIAL} ; prov:wasDerivedFrom :rumour ; pb:firstHand false",
        f"{DENIAL} ; prov:wasDerivedFrom :rumour . :checker pb:firstHand 0.0",
    ],
)
def test_contradiction_without_an_author_or_declared_a_copy_is_a_copy_error(report):
    result = assess_turtle(f"{RUMOUR} {report} .")
    assert result.belief(":c") == approx(0.7)
    assert result.notes[-1].kind == "miscopy"


def test_report_that_agrees_with_one_input_is_no_rebuttal():
    text = (
        f"{RUMOUR} :s pb:denies :c ; pb:accuracy 0.8 . {DENIAL} ; prov:wasDerivedFrom :rumour, :s ."
    )
    assert compute_belief(text) == approx(odds_to_probability(7 / 3, 1 / 4))


def test_rebuttals_that_cite_one_document_count_it_once():
    text = RUMOUR + ":statement prov:wasAttributedTo :police ; pb:accuracy 0.8 ."
    text += "".join(
        f":r{i} pb:denies :c ; prov:wasAttributedTo :outlet{i} ; pb:accuracy 1 ;"
        " prov:wasDerivedFrom :rumour, :statement ."
        for i in range(10)
    )
    assert compute_belief(text) == approx(odds_to_probability(7 / 3, 1 / 4))


def test_revised_rebuttal_stays_first_hand():
    text = f"""{RUMOUR} {DENIAL} ; prov:wasRevisionOf :draft .
        :draft pb:denies :c ; pb:confidence 0.6 ; prov:wasAttributedTo :checker ;
            prov:wasDerivedFrom :rumour ."""
    assert compute_belief(text) == approx(REBUTTED)


@pytest.mark.parametrize("rating", ["", ":channel pb:firstHand 0.4 ."])
def test_contradiction_by_the_same_author_is_a_correction(rating):
    result = assess_turtle(
        RUMOUR
        + rating
        + ":update pb:denies :c ; prov:wasAttributedTo :channel ; prov:wasDerivedFrom :rumour ."
    )
    assert result.belief(":c") == approx(0.3)
    assert result.notes[-1].kind == "correction"


STALE_COPIES = """:v1 pb:{} :c ; prov:wasAttributedTo :police .
    :v2 prov:wasRevisionOf :v1 ; pb:denies :c ; prov:wasAttributedTo :police .
    :wire1 prov:wasDerivedFrom :v1 ; pb:asserts :c ; prov:wasAttributedTo :northwire .
    :wire2 prov:wasDerivedFrom :v1 ; pb:asserts :c ; prov:wasAttributedTo :southpress ."""


@pytest.mark.parametrize("verb", ["asserts", "about"])
def test_copies_of_a_corrected_version_add_nothing(verb):
    assert compute_belief(STALE_COPIES.format(verb)) == approx(0.1)


SOURCE = (
    ":s pb:asserts :c ; pb:accuracy 0.8 ; prov:wasAttributedTo :agency . :outlet pb:accuracy 0.9 ."
)
COPY = "pb:asserts :c ; prov:wasDerivedFrom :s ; prov:wasAttributedTo :outlet"


@pytest.mark.parametrize(
    ("value", "probability"), [("false", 0), ("0", 0), ("0.25", 0.25), ("1.0", 1), ("true", 1)]
)
def test_partly_first_hand_report_mixes_a_copy_and_an_observation(value, probability):
    copied = (1 - probability) * 0.9
    ratio = (copied + probability * 0.9) / (copied + probability * 0.1)
    belief = compute_belief(f"{SOURCE} :r {COPY} . :outlet pb:firstHand {value} .")
    assert belief == approx(odds_to_probability(4, ratio))


def test_first_hand_probability_weighs_a_contradiction():
    text = f"{RUMOUR} {DENIAL} ; prov:wasDerivedFrom :rumour ; pb:firstHand 0.5 ."
    assert compute_belief(text) == approx(odds_to_probability(7 / 3, 0.01 / 0.5))


def test_partly_first_hand_reports_of_one_author_share_one_observation():
    text = SOURCE + f":outlet pb:firstHand 0.5 . :r0 {COPY} ."
    text += "".join(
        f":r{i + 1} pb:asserts :c ; prov:wasDerivedFrom :r{i} ; prov:wasAttributedTo :outlet ."
        for i in range(5)
    )
    agree, disagree = 0.95**6, 0.45**6
    ratio = (0.9 * agree + 0.1 * disagree) / (0.1 * agree + 0.9 * disagree)
    assert compute_belief(text) == approx(odds_to_probability(4, ratio))


def test_author_of_a_first_hand_report_has_no_second_observation():
    text = f"""{SOURCE} :r pb:asserts :c ; prov:wasDerivedFrom :s ; prov:wasAttributedTo :agency ;
        pb:firstHand 0.9 ."""
    assert compute_belief(text) == approx(0.8)


def test_first_hand_probability_is_read_from_a_table():
    result = assess_table(
        "id,source,claim,value,derived from\nr1,Agency,strike,yes,\nr2,Outlet,strike,yes,r1\n\n"
        "node,accuracy,first hand\nAgency,0.8,\nOutlet,0.9,50%\n"
    )
    assert result.belief("strike") == approx(odds_to_probability(4, 0.9 / 0.5))


def test_first_hand_value_above_one_is_a_problem():
    result = assess_turtle(f"{SOURCE} :r {COPY} ; pb:firstHand 1.5 .")
    assert "nor a number from 0 to 1" in result.problems[0].message
    assert result.belief(":c") is None


CITATION = """:d1 pb:asserts :rain . :d2 pb:about :rain . :d3 pb:denies :rain .
    :answer pb:asserts :c ; prov:wasDerivedFrom :d1, :d2, :d3 ; prov:wasAttributedTo :model .
    :c pb:prior 0.2 ."""


def test_report_on_off_topic_sources_and_its_copy_are_unsupported():
    result = assess_turtle(CITATION + ":copy pb:asserts :c ; prov:wasDerivedFrom :answer .")
    assert (result.belief(":c"), result.claim(":c").sources) == (0.2, 0)
    marked = {node for node, name in collect_result_values(result) if name == "unsupported"}
    assert marked == {"answer", "copy"}


@pytest.mark.parametrize(
    ("annotation", "accuracy"),
    [
        (":answer pb:firstHand true .", 0.9),
        (":d2 pb:about :c .", 0.82),
        (":answer prov:wasDerivedFrom :d4 . :d4 prov:wasAttributedTo :someone .", 0.82),
        (":answer prov:wasDerivedFrom :x . :x pb:about :c ; prov:wasDerivedFrom :d1 .", 0.756),
    ],
)
def test_support_from_one_input_or_from_own_evidence_suffices(annotation, accuracy):
    result = assess_turtle(CITATION + annotation)
    assert result.belief(":c") == approx(odds_to_probability(1 / 4, accuracy / (1 - accuracy)))
    assert not result.entity(":answer").unsupported


def test_unsupported_report_does_not_weaken_its_authors_other_report():
    text = (
        CITATION
        + ":own pb:asserts :c ; prov:wasAttributedTo :model . :d1 prov:wasAttributedTo :model ."
    )
    assert compute_belief(text) == approx(odds_to_probability(1 / 4, 9))


def test_author_may_add_a_claim_in_a_revision():
    text = """:v1 pb:asserts :rain ; prov:wasAttributedTo :a .
        :v2 pb:asserts :rain, :c ; prov:wasRevisionOf :v1 ; prov:wasAttributedTo :a ."""
    assert compute_belief(text) == approx(0.82)


def test_recorded_answer_that_cites_unrelated_documents_is_unsupported():
    names, recorder = Namespace("urn:rag:"), prov_belief.Recorder()
    documents = [recorder.report(names.itRained, source=names[f"site{i}"]) for i in range(3)]
    answer = recorder.report(names.ceoResigned, source=names.llm, derived_from=documents)
    result = prov_belief.assess(recorder.graph)
    assert (result.belief(names.ceoResigned), result.claim(names.ceoResigned).sources) == (0.5, 0)
    assert result.entity(answer).unsupported


def test_partly_first_hand_report_on_many_answers_needs_no_cubic_table():
    count = 300
    text = "".join(f":q pb:answer :a{n} ." for n in range(count))
    text += """:wire pb:about :a0 ; pb:accuracy 0.8 .
        :outlet pb:asserts :a0 ; prov:wasDerivedFrom :wire ; pb:accuracy 1 ; pb:firstHand 0.5 ."""
    assess_turtle(text.replace(" ; pb:firstHand 0.5", ""))
    tracemalloc.start()
    belief = assess_turtle(text).belief(":a0")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert belief == approx(0.5 + 0.5 * 0.8)
    assert peak_bytes < 4 * count**3


PREVENTION = """:flu pb:causedBy :vaccinated ; pb:sensitivity 0.1 ; pb:specificity 0.1 .
    :card pb:accuracy 1 . :advice pb:denies :flu ; prov:wasDerivedFrom :card ."""


def test_input_on_a_preventive_cause_reads_as_its_opposite():
    # The advice makes vaccination 0.9 likely.
    belief = compute_belief(PREVENTION + ":card pb:about :vaccinated .", ":flu")
    assert belief == pytest.approx(0.9 * 0.1 + 0.1 * 0.9)


def test_expert_table_reads_a_preventive_cause_unchanged():
    rows = """:card pb:about :vaccinated .
        :advice pb:row [ pb:probability 0.8 ], [ pb:when :card ; pb:probability 0.2 ] ."""
    assert compute_belief(PREVENTION + rows, ":flu") == pytest.approx(0.8 * 0.1 + 0.2 * 0.9)


@pytest.mark.parametrize(("stance", "kinds"), [("asserts", []), ("denies", ["miscopy"])])
def test_copy_errors_follow_the_sign_of_a_preventive_cause(stance, kinds):
    result = assess_turtle(PREVENTION + f":card pb:{stance} :vaccinated .")
    assert [note.kind for note in result.notes] == ["linked-input", *kinds]


def format_edited_page(version_count):
    """Return a chain of revisions by three editors, of whom the first also wrote the original."""
    return "prov:Agent pb:firstHand 0.3 . :v0 prov:wasAttributedTo :editor0 . " + "".join(
        f":v{n} prov:wasRevisionOf :v{n - 1} ; prov:wasAttributedTo :editor{n % 3} . "
        for n in range(1, version_count)
    )


@pytest.mark.parametrize(
    "extra", ["", ":v4 pb:accuracy 0.6 .", ":v4 prov:wasAttributedTo :editor2 ."]
)
def test_later_versions_do_not_change_the_credibility_of_a_partly_first_hand_one(extra):
    result = assess_turtle(format_edited_page(9) + extra)
    for number in range(9):
        expected = assess_turtle(format_edited_page(number + 1) + extra).credibility(f":v{number}")
        assert result.credibility(f":v{number}") == approx(expected)


def test_partly_first_hand_versions_share_one_credibility_network():
    compiler = NetworkCompiler(assess_turtle(format_edited_page(100)).tables)
    assert len(compile_credibility(compiler).dags[0]) < 300
