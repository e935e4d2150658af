"""Parsing of times, cut-offs and durations, and where a report's time comes from."""

from datetime import date, datetime, timedelta, timezone

import pytest

from prov_belief import UsageError
from prov_belief.instants import format_instant, parse_cutoff, parse_duration, parse_instant
from tests.model.support import EX, assess_turtle


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-01T10:00:00", "2024-03-01T10:00:00Z"),
        (" 2024-03-01 10:00 UTC", "2024-03-01T10:00:00Z"),
        ("2024-03-01t10:00:00.123456789z", "2024-03-01T10:00:00.123456Z"),
        ("2024-03-01T10:00:00+02:00", "2024-03-01T08:00:00Z"),
        ("2024-03-01T24:00:00", "2024-03-02T00:00:00Z"),
        ("2024-03-01", "2024-03-01T00:00:00Z"),
        ("2024-03-01+02:00", "2024-02-29T22:00:00Z"),
        ("2024-03", "2024-03-01T00:00:00Z"),
        ("1912Z", "1912-01-01T00:00:00Z"),
    ],
)
def test_parses_iso_8601_times(text, expected):
    assert format_instant(parse_instant(text)) == expected


@pytest.mark.parametrize(
    ("as_of", "expected"),
    [
        ("2024-03-01", "2024-03-01T23:59:59.999999Z"),
        ("20240301", "2024-03-01T23:59:59.999999Z"),
        (date(2024, 3, 1), "2024-03-01T23:59:59.999999Z"),
        ("2024-02", "2024-02-29T23:59:59.999999Z"),
        ("2024", "2024-12-31T23:59:59.999999Z"),
        ("9999-12-31", "9999-12-31T23:59:59.999999Z"),
        (datetime(2024, 3, 1), "2024-03-01T00:00:00Z"),
        (datetime(2024, 3, 1, tzinfo=timezone(timedelta(hours=-5))), "2024-03-01T05:00:00Z"),
    ],
)
def test_date_as_cutoff_means_its_end(as_of, expected):
    assert format_instant(parse_cutoff(as_of)) == expected


@pytest.mark.parametrize(
    "as_of", ["", "yesterday", "03/04/2024", "2024-02-30", 1.7e9, "9999-12-31-05:00"]
)
def test_invalid_cutoff_is_rejected(as_of):
    with pytest.raises(UsageError, match="ISO 8601"):
        parse_cutoff(as_of)


@pytest.mark.parametrize(
    ("text", "hours"),
    [("P1D", 24), ("PT90M", 1.5), ("P1DT6H", 30), ("P2W", 336), ("P1Y", 8765.82), ("PT1.8S", 5e-4)],
)
def test_parses_durations(text, hours):
    assert parse_duration(text) == pytest.approx(hours * 3.6e9)


@pytest.mark.parametrize("text", ["P", "PT", "P0D", "-P1D", "1", "P1H", "1 day"])
def test_invalid_duration_is_rejected(text):
    with pytest.raises(ValueError, match="positive duration"):
        parse_duration(text)


TIME_FORMS = [
    ":r prov:generatedAtTime {} .",
    ":r prov:wasGeneratedBy :a . :a prov:endedAtTime {} .",
    ":r prov:qualifiedGeneration [ prov:activity :a ] . :a prov:startedAtTime {} .",
    ":r dcterms:issued {} .",
    ":r dcterms:created {} .",
    ":r dcterms:date {} .",
]


def read_report_time(turtle):
    tables = assess_turtle(f":r pb:asserts :c . {turtle}").tables
    return format_instant(tables.times.generated[tables.nodes.find_node(f"<{EX}r>")])


@pytest.mark.parametrize("first", range(len(TIME_FORMS)))
def test_first_stated_form_gives_the_time(first):
    years = range(2000 + first, 2000 + len(TIME_FORMS))
    turtle = " ".join(
        form.format(f'"{y}"') for form, y in zip(TIME_FORMS[first:], years, strict=True)
    )
    assert read_report_time(turtle) == f"{years[0]}-01-01T00:00:00Z"


@pytest.mark.parametrize(
    "form",
    [
        ":r prov:qualifiedGeneration [ prov:atTime {} ] .",
        ":a prov:generated :r ; prov:qualifiedEnd [ prov:atTime {} ] .",
        ":r :posted {} . :posted rdfs:subPropertyOf prov:generatedAtTime .",
    ],
)
def test_reads_qualified_and_declared_forms(form):
    assert read_report_time(form.format('"2024-03-01"^^xsd:date')) == "2024-03-01T00:00:00Z"


@pytest.mark.parametrize(
    ("extra", "as_of", "is_problem"),
    [("", None, False), ("", 0, True), (':c pb:halfLife "P1D" .', None, True)],
)
def test_unreadable_time_is_reported(extra, as_of, is_problem):
    result = assess_turtle(f':r pb:asserts :c ; dcterms:date "last spring" . {extra}', as_of=as_of)
    (note,) = (note for note in result.notes if note.kind == "invalid-time")
    assert "last spring" in note.message
    assert (note.nodes, note.is_problem) == ((f"{EX}r",), is_problem)


CORRECTION = """
:A pb:accuracy 0.9 .
:r pb:asserts :c ; prov:wasAttributedTo :A ; prov:generatedAtTime "2024-03-02" .
:s pb:denies :c ; prov:wasAttributedTo {author} ; prov:generatedAtTime {time} .
"""


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ('"8 January 2027"', "2027-01-08T00:00:00Z"),
        ('"2027/01/08"^^xsd:date', "2027-01-08T00:00:00Z"),
        ('"Jan 8th, 2027 at 2:30 pm"@en', "2027-01-08T14:30:00Z"),
        ('"Fri, 08 Jan 2027 09:30:00 -0500"', "2027-01-08T14:30:00Z"),
        ('"15/01/2027"', "2027-01-15T00:00:00Z"),
        ('"01/01/2027"', "2027-01-01T00:00:00Z"),
        ("20270108.0", "2027-01-08T00:00:00Z"),
        ("1711101200", "2024-03-22T09:53:20Z"),
        ("1711101200000", "2024-03-22T09:53:20Z"),
    ],
)
def test_time_in_rdf_takes_the_formats_of_a_table(literal, expected):
    assert read_report_time(f":r prov:generatedAtTime {literal} .") == expected
    result = assess_turtle(CORRECTION.format(author=":A", time=literal))
    assert result.belief(":c") == pytest.approx(0.1)
    assert "invalid-time" not in {note.kind for note in result.notes}


@pytest.mark.parametrize(("author", "is_problem"), [(":A", True), (":B", False)])
def test_ambiguous_time_is_a_problem_where_it_orders_statements(author, is_problem):
    result = assess_turtle(CORRECTION.format(author=author, time='"01/04/2024"'))
    (note,) = (note for note in result.notes if note.kind == "invalid-time")
    assert "2024-04-01 (day first) or 2024-01-04 (month first)" in note.message
    assert (note.nodes, note.is_problem) == ((f"{EX}s",), is_problem)


def test_problem_names_only_the_ambiguous_times_that_order_statements():
    other = ':t pb:asserts :d ; prov:wasAttributedTo :A ; prov:generatedAtTime "02/05/2024" .'
    result = assess_turtle(CORRECTION.format(author=":A", time='"01/04/2024"') + other)
    notes = {note.nodes: note for note in result.notes if note.kind == "invalid-time"}
    assert {nodes: note.is_problem for nodes, note in notes.items()} == {
        (f"{EX}s",): True,
        (f"{EX}t",): False,
    }
    assert "2024-05-02 (day first)" in notes[f"{EX}t",].message
