"""Equivalent spellings of an answer, and ambiguous or missing values."""

import datetime

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.vocabulary import pb, rdf
from tests.formats.tables.conftest import INDEPENDENT_SOURCES

HEADER = "source;claim;value\n"


def make_table(*values, claim="q"):
    return HEADER + "".join(f"s{n};{claim};{value}\n" for n, value in enumerate(values))


def get_answers(result):
    return {value for _, value in result.pairs(rdf("value"))} - {"none of these"}


@pytest.mark.parametrize(
    ("spellings", "answer"),
    [
        (
            "14/03/2026|3/14/26|14.3.2026|14.03.26|2026/3/14|14-Mar-26|14/03/2026 00:00",
            "2026-03-14",
        ),
        ("Sat 14th March 2026|March 14, 2026|the 14th of Mar. 2026|2026-03-14", "2026-03-14"),
        ("14 March 2026 at 2:30 pm|2026-03-14T14:30:00|3/14/2026 14:30", "2026-03-14 14:30"),
        ("2026-03-14T09:00Z|14 Mar 2026 9:00 UTC|2026-03-13 23:30-09:30", "2026-03-14 09:00 UTC"),
        ("03.04.2026|3 April 2026", "2026-04-03"),
        ("04/04/2026|2026-04-04", "2026-04-04"),
        ("March 2026|Mar 2026|2026-03", "March 2026"),
        ("14 March|Mar 14th", "14 March"),
        ("2:30 PM|14:30:00|2.30p.m.", "14:30"),
        ("00:30+01:00|23:30Z", "23:30 UTC"),
        ("12am|0:00", "00:00"),
        ("1200.5|1,200.50|1.200,5|1 200,5|1'200.5|+1.2005E+03", "1200.5"),
        ("12000|12,000|12 000|12000.00", "12000"),
        ("50%|50 %|0.5|,50", "50%"),
        ("12 kg|12.0kg", "12 kg"),
        ("$1,200.00|$ 1200|1200 $", "$1,200.00"),
        ("Rotterdam|rotterdam.", "Rotterdam"),
    ],
)
def test_spellings_are_one_answer(read_files, spellings, answer):
    assert get_answers(read_files(reports=make_table(*spellings.split("|")))) == {answer}


@pytest.mark.parametrize(
    "values",
    [
        "12 kg|12 t|12|-12|$12|12%",
        "1.2.10|1.2.2010a|v3.1|v3.10|10.0.0.1",
        "1234567890123456789012345678901|1234567890123456789012345678902",
        "03/04/2026|05/04/2026|2026-04-06",
        "31/02/2026|3 May Street|May",
        "1,500|2,500",
        "N|No|S",
        "NA|ZA",
        "-|+",
    ],
)
def test_distinct_values_stay_distinct_and_keep_their_spelling(read_files, values):
    assert get_answers(read_files(reports=make_table(*values.split("|")))) == set(values.split("|"))


def test_merged_spellings_corroborate_one_answer(read_files, build_workbook):
    days = [datetime.date(2026, 3, 14), "14 March 2026", "15/03/2026"]
    rows = [[f"s{n}", "left", day] for n, day in enumerate(days)]
    result = read_files(
        book=build_workbook(r=[["source", "claim", "value"], *rows]), ratings=INDEPENDENT_SOURCES
    )
    joint = [36**2, 36, 3]
    belief = assess_quads(result.quads).belief("left = 2026-03-14")
    assert belief == pytest.approx(joint[0] / sum(joint))
    assert result.notes == ['Read as one answer: "2026-03-14" and "14 March 2026".']


@pytest.mark.parametrize(
    ("value", "other", "meaning"),
    [
        ("03/04/2026", "15/03/2026", "2026-04-03"),
        ("03/04/2026", "03/15/2026", "2026-03-04"),
        ("1,200", "2.5", "1200"),
        ("1,200", "2,5", "1.2"),
    ],
)
def test_other_values_disambiguate_a_date_or_number(read_files, value, other, meaning):
    result = read_files(
        reports=f"{make_table(value)}x;other;{other}", truth=f"claim;value\nq;{value}"
    )
    assert result.pairs(pb("verified")) == {(f"q = {meaning}", "true")}
    assert ("s0 on q", f"q = {meaning}") in result.pairs(pb("asserts"))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["03/04/2026", "2026-04-03"], r"row 2.*2026-04-03 \(day first\) or 2026-03-04 \(month"),
        (["03/04/2026", "04/03/2026"], "with the year first"),
        (["03/04/2026", "3 April 2026", "15/03/2026", "03/16/2026"], "day first"),
        (["1.200", "1200"], '"1.200" may mean 1200 or 1.2'),
        (["12,000", "12"], "for thousands or for decimals"),
        (["2026-03-14", "46095"], "row 3.*Format the cell as a date"),
        (["14:30", "0.604166666666667"], "row 3.*Format the cell as a time"),
        (["2:30 pm", "0,5"], "Format the cell as a time"),
        (["3.1", "3.10"], '"3.1" and "3.10" may be one number, or two versions'),
        (["01234", "1234"], "two versions or codes"),
        (["red", "#REF!"], "a formula error"),
    ],
)
def test_ambiguity_that_affects_beliefs_is_rejected(read_files, values, message):
    with pytest.raises(ReadError, match=message):
        read_files(reports=make_table(*values))


def test_ambiguous_declared_answer_is_rejected(read_files):
    with pytest.raises(ReadError, match="day first"):
        read_files(
            ':q pb:answer :a . :a rdf:value "03/04/2026" .', reports=make_table("2026-04-03")
        )


def test_harmless_ambiguous_date_is_noted(read_files):
    result = read_files(reports=make_table("3/4/26", "03-04-2026"))
    assert get_answers(result) == {"3/4/26"}
    assert "may have the day or the month first" in result.notes[-1]


def test_boolean_spellings_merge_on_a_declared_question(read_files):
    result = read_files(
        reports=make_table("Yes", "Y", "TRUE", "no", "0"), turtle=":q a pb:Question ."
    )
    assert get_answers(result) == {"Yes", "no"}


def test_a_missing_value_is_no_answer_to_a_question(read_files):
    result = read_files(reports=make_table("12", "N/A", "n/a", "NA", "-", "?", "NaN"))
    assert get_answers(result) == {"12"}
    assert len(result.pairs(pb("about"))) == 6


def test_unknown_is_a_missing_value_unless_it_is_a_declared_answer(read_files):
    result = read_files(a=make_table("red", "Unknown"), b=make_table("yes", "not sure", claim="c"))
    assert result.pairs(pb("about")) == {("s1 on q", "q"), ("s1 on c", "c")}
    assert ("s0 on c", "c") in result.pairs(pb("asserts"))
    result = read_files(':q pb:answer :a, :b . :a rdf:value "unknown" .', a=make_table("Unknown"))
    assert result.pairs(pb("asserts")) == {("s0 on q", ":a")}


def test_a_rating_may_spell_its_answer_another_way(read_files):
    result = read_files(reports=make_table("2026-03-14"), ratings="node,prior\nq=14 March 2026,0.2")
    assert result.pairs(pb("prior")) == {("q = 2026-03-14", "0.2")}
