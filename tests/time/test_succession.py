"""Of one author's dated statements on a claim, the latest stands."""

import pytest

from tests.model.support import EX, assess_turtle, compute_belief
from tests.time.support import format_report

TOLL = (
    ":toll pb:answer :four, :seventeen . pb:Source pb:accuracy 0.9 . pb:Process pb:accuracy 1 .\n"
)
FOUR, SEVENTEEN = "pb:asserts :four", "pb:asserts :seventeen"
FIRST = format_report(":first", ":A", 1, FOUR)
UPDATE = format_report(":update", ":A", 2, SEVENTEEN)


def compute_toll_belief(*reports):
    return compute_belief(TOLL + "".join(reports), ":seventeen")


@pytest.mark.parametrize("first_source", [None, ":memo"])
@pytest.mark.parametrize("update_source", [None, ":bulletin", ":first", ":notes"])
def test_author_counts_for_the_later_statement(first_source, update_source):
    first = format_report(":first", ":A", 1, FOUR, first_source)
    update = format_report(":update", ":A", 2, SEVENTEEN, update_source)
    lineage = ":notes prov:wasDerivedFrom :first ."
    assert compute_toll_belief(first, update, lineage) == pytest.approx(0.9)


def test_softened_statement_made_from_the_earlier_one_counts():
    update = format_report(":update", ":A", 2, f"{FOUR} ; pb:confidence 0.75", ":first")
    assert compute_toll_belief(FIRST, update) == pytest.approx(0.75 * 0.1 + 0.25 * 0.9)


@pytest.mark.parametrize(
    "copy",
    [
        format_report(":copy", ":B", 3, FOUR, ":first"),
        format_report(":copy", ":B", None, FOUR, ":first"),
        format_report(":copy", ":A", 3, FOUR, ":first"),
        format_report(":copy", ":B", 3, FOUR) + ":copy prov:alternateOf :first .",
        ":copy prov:specializationOf :first ; pb:asserts :four .",
    ],
)
def test_copy_of_a_superseded_statement_adds_nothing(copy):
    assert compute_toll_belief(FIRST, UPDATE, copy) == pytest.approx(0.9)


@pytest.mark.parametrize("day", [None, 1])
def test_undated_or_simultaneous_statements_are_averaged(day):
    update = format_report(":update", ":A", day, SEVENTEEN)
    assert compute_toll_belief(FIRST, update) == pytest.approx(0.5)


def test_independent_author_makes_separate_readings():
    third = format_report(":third", ":A", 3, FOUR)
    assert compute_toll_belief(FIRST, UPDATE, third, ":A pb:independent true .") == pytest.approx(
        0.1
    )


def test_withdrawn_update_corrects_nothing():
    assert compute_toll_belief(FIRST, UPDATE, ":update pb:retracted true .") == pytest.approx(0.1)


def test_stated_revision_overrides_the_dates():
    revision = ":first prov:wasRevisionOf :update ."
    assert compute_toll_belief(FIRST, UPDATE, revision) == pytest.approx(0.1)


def test_note_names_both_reports():
    result = assess_turtle(TOLL + FIRST + UPDATE)
    (note,) = result.notes
    assert (note.kind, note.nodes) == ("correction", (f"{EX}toll", f"{EX}update", f"{EX}first"))
    assert {claim.sources for claim in result.claims} == {1}
