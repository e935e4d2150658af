"""Admiralty grades, half-lives and second names."""

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.vocabulary import pb

REPORTS = "source,claim,value\nAnn,rain,yes\n"


def compute_belief(result, claim="rain"):
    assessment = assess_quads(result.quads)
    assert not [note.message for note in assessment.notes if note.is_problem]
    return assessment.belief(claim)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("reliability,credibility", "B,3"),
        ("Source reliability,credibility", "b - usually reliable,3.0"),
        ("reliability,credibility", "Usually reliable,3 (possibly true)"),
        ("grade", "B3"),
        ("Admiralty code", "B-3"),
        ("credibility", "B3"),
    ],
)
def test_grade_spellings_give_the_same_belief(read_files, columns, cells):
    result = read_files(log=f"source,claim,value,{columns}\nAnn,rain,yes,{cells}")
    assert compute_belief(result) == pytest.approx(0.8 * 0.95 + 0.2 * 0.5)


def test_grades_in_rdf_and_in_a_register_apply(read_files):
    turtle = ":r a pb:Credibility3; prov:wasAttributedTo :Ann; pb:asserts :rain ."
    assert compute_belief(read_files(turtle, grades="source,reliability\nAnn,B")) == pytest.approx(
        0.86
    )


@pytest.mark.parametrize(("value", "claim"), [("yes", "c"), ("no", "c"), ("red", "c = red")])
def test_worse_grade_weakens_and_never_inverts(read_files, value, claim):
    def compute_support(grade):
        result = read_files(log=f"source,claim,value,grade\nAnn,c,{value},{grade}")
        return abs((value == "no") - compute_belief(result, claim))

    prior = 0.2 if value == "red" else 0.5
    for grades in (["A1", "B1", "C1", "D1", "E1", "E5"], ["F1", "F2", "F3", "F4", "F5"]):
        supports = [*map(compute_support, grades), prior]
        assert supports == sorted(set(supports), reverse=True)


def test_f_and_6_mean_unrated(read_files):
    rows = ["Ann,rain,yes", "Bo,rain,yes", "Cy,rain,yes"]
    unrated = read_files(log="\n".join(["source,claim,value", *rows]))
    graded = read_files(log="\n".join(["source,claim,value,grade", *(f"{r},F6" for r in rows)]))
    assert compute_belief(graded) == pytest.approx(compute_belief(unrated))


def test_scale_can_be_replaced(read_files):
    result = read_files(
        log="source,claim,value,grade\nAnn,rain,yes,B3",
        scale="node,accuracy,trust\nReliability B,0.7,\npb:Credibility3,,0.5\nreliability A,0.9,",
    )
    assert compute_belief(result) == pytest.approx(0.6)
    assert not assess_quads(result.quads).notes


def test_column_of_other_values_is_not_read_as_grades(read_files):
    result = read_files(
        log="source,claim,value,credibility,grade\nAnn,rain,yes,high,B",
        ratings="source,accuracy,reliability\nAnn,0.7,0.95",
    )
    assert compute_belief(result) == pytest.approx(0.7)
    assert ["is not read" in note for note in result.notes] == [True] * 3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("source,reliability\nAnn,0.9", 'name the column "accuracy"'),
        ("source,reliability\nAnn,A\nann,C", "two grades, A and C"),
        ("source,claim,value,credibility\nA,c,yes,2\nB,c,yes,7", '"7" is not a number from 1 to 6'),
        ("source,claim,value,reliability,grade\nA,c,yes,A,B2", "the reliability is both A and B"),
        ("source,claim,value,credibilty\nA,c,yes,2", 'Did you mean "credibility"'),
    ],
)
def test_invalid_grade_raises_read_error(read_files, table, message):
    with pytest.raises(ReadError, match=message):
        read_files(reports=REPORTS, table=table)


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        *(
            ("half life", text, "P1DT12H")
            for text in ("36h", "1.5 Days", "1d 12h", "1 day and 12 hours", "36:00", "PT36H")
        ),
        ("half life", '"1 day, 12:00"', "P1DT12H"),
        ("Half-life (days)", "1.5", "P1DT12H"),
        ("half_life", "two weeks", "P14D"),
        ("half life", "half an hour", "PT30M"),
        ("half life", "1h30m", "PT1H30M"),
        *(("half life", text, text) for text in ("6", "6m", "-2 days", "0 days", "soon")),
    ],
)
def test_half_life_becomes_a_duration_or_stays_text(read_files, title, text, expected):
    result = read_files(reports=REPORTS, ratings=f"claim,{title}\nrain,{text}")
    assert result.pairs(pb("halfLife")) == {("rain", expected)}


def test_two_names_of_a_source_count_once_and_share_ratings(read_files):
    result = read_files(
        reports=REPORTS + "A. Smith,rain,yes",
        ratings="source,same as,accuracy\nDr Smith,Ann; A. Smith,0.7",
    )
    assert compute_belief(result) == pytest.approx(0.7)
    assert not result.problems


@pytest.mark.parametrize(
    "table",
    [
        "node,same as\nBombay,Mumbai",
        "node,same as\ncity = Bombay,mumbai",
        "answer,same as\nBombay,city = Mumbai",
        "question,answer,same as\ncity,Bombay,Mumbai",
    ],
)
def test_two_names_of_an_answer_are_one_answer(read_files, table):
    reports = "source,claim,value\nAnn,city,{}\nBo,city,Mumbai\nCy,city,Pune"
    expected = compute_belief(read_files(reports=reports.format("Mumbai")), "city = Mumbai")
    result = read_files(reports=reports.format("Bombay"), names=table)
    assert compute_belief(result, "city = Mumbai") == pytest.approx(expected)


def test_two_names_of_a_question_share_their_answers(read_files):
    reports = "source,claim,value\nAnn,{},Mumbai\nBo,city,Mumbai\nCy,city,Pune"
    expected = compute_belief(read_files(reports=reports.format("city")), "city = Mumbai")
    result = read_files(reports=reports.format("town"), names="claim,same as\ntown,city")
    assert compute_belief(result, "city = Mumbai") == pytest.approx(expected)


def test_same_as_of_unknown_names_is_a_problem(read_files):
    result = read_files(reports=REPORTS, names="node,same as\nsnow,sleet")
    assert '"snow" and "sleet" are not two' in result.problems[0]


def test_second_name_of_an_answer_that_nobody_gave_is_a_note(read_files):
    result = read_files(
        reports="source,claim,value\nBo,city,Pune", names="node,same as\nPoona,Pune"
    )
    assert not result.problems
    assert '"Poona" and "Pune" are not two' in result.notes[0]
