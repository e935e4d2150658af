"""A note on a table names columns, and following its advice gives what it promises."""

import pytest

from prov_belief.assessment import assess_quads

HEADER = "id,source,claim,value,derived from,supersedes,status,first hand,date\n"
# A has the odds 4 and B the odds 9.
RATINGS = "source,accuracy,independent\nA,0.8,{}\nB,0.9,\n"
FIRST = "r1,A,rain,yes\n"
DATED = "r1,A,rain,yes,,,,,2026-03-01\nr2,A,rain,no,,,,,2026-03-02"
OFF_TOPIC = "r1,A,hail,yes\n"
FIRST_HAND = '"yes" under "first hand"'

CASES = {
    # The kind of note, its advice, the log and its belief, and those after following the advice.
    "revision": (
        ("correction", 'clear the "supersedes"'),
        (f"{FIRST}r2,A,rain,no,,r1", 0.2),
        (f"{FIRST}r2,A,rain,no", 0.5),
    ),
    "latest": (("correction", '"yes" under "independent"'), (DATED, 0.2), (DATED, 0.5, "yes")),
    "withdrawn": (
        ("withdrawn", 'clear its "status"'),
        ("r1,A,rain,yes,,,retracted", 0.5),
        (FIRST, 0.8),
    ),
    "rebuttal": (
        ("rebuttal", '"no" under "first hand"'),
        (f"{FIRST}r2,B,rain,no,r1", 4 / 13),
        (f"{FIRST}r2,B,rain,no,r1,,,no", 0.8),
    ),
    "copy error": (
        ("miscopy", FIRST_HAND),
        (f"{FIRST}r2,B,rain,no,r1,,,no", 0.8),
        (f"{FIRST}r2,B,rain,no,r1,,,yes", 4 / 13),
    ),
    "corrected copy": (
        ("miscopy", FIRST_HAND),
        (f"{FIRST}r2,B,rain,yes,r1\nr3,B,rain,no,r1,r2", 0.8),
        (f"{FIRST}r2,B,rain,yes,r1\nr3,B,rain,no,r1,r2,,yes", 4 / 13),
    ),
    "own evidence": (
        ("unsupported", FIRST_HAND),
        (f"{OFF_TOPIC}r2,B,rain,yes,r1", 0.5),
        (f"{OFF_TOPIC}r2,B,rain,yes,r1,,,yes", 0.9),
    ),
    "input on topic": (
        ("unsupported", "a row on this claim with an empty value"),
        (f"{OFF_TOPIC}r2,B,rain,yes,r1", 0.5),
        (f"{OFF_TOPIC}r2,B,rain,yes,r1;r3\nr3,A,rain,", 0.8 * 0.9 + 0.2 * 0.1),
    ),
    "off topic": (
        ("off-topic-input", "a row on this claim with an empty value"),
        (f"{OFF_TOPIC}r0,B,rain,\nr2,B,rain,yes,r0;r1", 0.82),
        (f"{OFF_TOPIC}r0,B,rain,\nr2,B,rain,yes,r0;r3\nr3,A,rain,", 0.85 * 0.9 + 0.15 * 0.1),
    ),
    "cycle": (
        ("cycle", FIRST_HAND),
        ("r1,A,rain,yes,r2\nr2,B,rain,yes,r1", 0.8),
        ("r1,A,rain,yes,r2\nr2,B,rain,yes,r1,,,yes", 0.9),
    ),
    "correction": (
        ("self-contradiction", 'earlier one under "supersedes"'),
        (f"{FIRST}r2,A,rain,no", 0.5),
        (f"{FIRST}r2,A,rain,no,,r1", 0.2),
    ),
    "separate readings": (
        ("self-contradiction", '"yes" under "independent"'),
        (f"{FIRST}r2,A,rain,no\nr3,A,rain,yes", 0.6),
        (f"{FIRST}r2,A,rain,no\nr3,A,rain,yes", 0.8, "yes"),
    ),
}


@pytest.mark.parametrize(("expected_note", "before", "after"), CASES.values(), ids=list(CASES))
def test_following_the_advice_gives_the_promised_belief(read_files, expected_note, before, after):
    kind, advice = expected_note

    def list_messages(rows, expected_belief, independent=""):
        result = read_files(log=HEADER + rows, ratings=RATINGS.format(independent))
        assessment = assess_quads(result.quads)
        assert assessment.belief("rain") == pytest.approx(expected_belief)
        assert not [
            note for note in assessment.notes if "pb:" in note.message or "prov:" in note.message
        ]
        return [note.message for note in assessment.notes if note.kind == kind]

    assert advice in list_messages(*before)[0]
    assert not list_messages(*after)


def test_note_on_rows_and_rdf_has_both_forms_of_advice(read_files):
    result = read_files(
        ":r pb:asserts :rain; pb:retracted true .", log=f"{HEADER}r1,A,rain,yes,,,retracted"
    )
    (message,) = (n.message for n in assess_quads(result.quads).notes if n.kind == "withdrawn")
    assert "pb:retracted false" in message
    assert 'clear its "status"' in message


def test_faithful_copy_of_a_corrected_report_is_no_copy_error(read_files):
    result = read_files(log=f"{HEADER}{FIRST}r2,B,rain,yes,r1\nr3,A,rain,no,,r1")
    assert [note.kind for note in assess_quads(result.quads).notes] == ["correction"]
