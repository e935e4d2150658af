"""Times, supersession and statuses in reports tables."""

import random
from datetime import date, datetime, time
from pathlib import Path

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.formats import InputFile, ReadOptions, read
from prov_belief.instants import parse_cutoff
from prov_belief.resources import EXAMPLES
from prov_belief.stores.live import LiveStore
from prov_belief.stores.loading import load_files
from prov_belief.vocabulary import URL, pb, prov
from tests.formats.labelled import LabelledGraph, assert_valid_rdf

GENERATED = prov("generatedAtTime")
HEADER = "id,date,source,claim,value,derived from,supersedes,status\n"


def get_times(result):
    return sorted(text for _, text in result.pairs(GENERATED))


def compute_belief(result, claim="rain", as_of=None):
    return assess_quads(result.quads, as_of=parse_cutoff(as_of)).belief(claim)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("date", "2026-03-14 14:30"),
        ("Time", "2026-03-14T15:30:00+01:00"),
        ("timestamp", "2026-03-14T14:30:00.000Z"),
        ("timestamp", "1773498600"),
        ("timestamp", "1773498600000"),
        ("timestamp", "1773498600.0"),
        ("Date/Time", "14/03/2026 14:30"),
        ("date", "3/14/26 2:30 PM"),
        ("date", "14.3.2026 14:30:00"),
        ("date", '"March 14th, 2026 at 2:30pm"'),
        ("date", '"Sat, 14 Mar 2026 09:30:00 -0500"'),
        ("date", "14 March 2026 15:30 UTC+1"),
        ("date,time", "2026-03-14,14:30"),
        ("time,date", "2:30 pm,14-Mar-26"),
        ("date,time", "2026-03-15,00:30+10:00"),
        ("date,time", "2026-03-14 00:00:00,14:30:00"),
    ],
)
def test_time_spellings_give_the_same_quads(read_files, columns, cells):
    expected = read_files(log="source,claim,value,time\nAnn,rain,yes,2026-03-14T14:30:00Z")
    result = read_files(log=f"source,claim,value,{columns}\nAnn,rain,yes,{cells}")
    assert get_times(result) == ["2026-03-14T14:30:00Z"]
    assert set(result.quads) == set(expected.quads)
    assert not result.notes


def test_answer_with_an_offset_and_no_year_is_read(read_files):
    rows = "Ann,landing,8 Jan 14:30+01:00\nBo,landing,January 8th 2:30 pm +01:00"
    result = read_files(log=f"source,claim,value\n{rows}")
    assert len({answer for _, answer in result.pairs(pb("asserts"))}) == 1


def test_workbook_dates_equal_typed_dates(read_files, build_workbook, tmp_path):
    rows = [
        ("source", "claim", "value", "date", "time"),
        ("Ann", "rain", "yes", date(2026, 3, 4), time(9, 5)),
        ("Bo", "rain", "yes", datetime(2026, 3, 4, 18, 0)),
        ("Cy", "rain", "yes", date(2026, 3, 4)),
    ]
    result = LabelledGraph(tmp_path, {"log.xlsx": build_workbook(log=rows)})
    assert get_times(result) == ["2026-03-04", "2026-03-04T09:05:00Z", "2026-03-04T18:00:00Z"]


@pytest.mark.parametrize(("other", "expected"), [("15/04/2026", "04-03"), ("04/15/2026", "03-04")])
def test_another_date_settles_the_order(read_files, other, expected):
    first, second = "source,claim,value,date\nAnn,rain,yes,03/04/2026\n", f"Bo,rain,no,{other}"
    whole = read_files(log=first + second)
    assert get_times(whole) == [f"2026-{expected}", "2026-04-15"]
    pieces = read_files(first=first, second=f"source,claim,value,date\n{second}")
    assert set(pieces.quads) == set(whole.quads)
    assert "like the dates of another table" in pieces.notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("r1,03/04/2026,A,c,yes", r'row 2, column "date": "03/04/2026" is ambiguous.*year first'),
        ("r1,03/04/2026,A,c,yes\nr2,13/04/2026,A,c,no\nr3,04/13/2026,A,c,no", "both orders"),
        ("r1,2026-02-01,A,c,yes\nr2,2026-02-31,A,c,no", '"2026-02-31" is not a date'),
        ("r1,,A,c,yes,,,retraced", 'Did you mean "retracted"'),
        ("r1,,A,c,yes\nr2,,A,c,no,,r11", 'no report has the id "r11". Did you mean "r1"'),
        ("r1,,A,c,yes,,r1", "cannot supersede itself"),
        ("r1,2026-03-02,A,c,yes,,r2\nr2,2026-03-03,A,c,no", "cannot supersede a later one"),
    ],
)
def test_invalid_log_raises_read_error(read_files, rows, message):
    with pytest.raises(ReadError, match=message):
        read_files(log=HEADER + rows)


@pytest.mark.parametrize("text", ["12.5", "0:45", "3 min", "morning", "2 March"])
def test_time_column_without_dates_is_not_read(read_files, text):
    result = read_files(log=f"source,claim,value,time\nAnn,rain,yes,{text}")
    assert f'"time" is not read, because "{text}" is not a date' in result.notes[0]
    assert set(result.quads) == set(read_files(log="source,claim,value\nAnn,rain,yes").quads)


def test_statement_repeated_on_two_dates_is_two_reports(read_files):
    first, second = (f",2026-03-0{day},Ann,rain,yes\n" for day in (1, 3))
    together = read_files(log=HEADER + first + second)
    assert len({s for s, p, _, _ in together.quads if p == GENERATED}) == 2
    separate = {*read_files(log=HEADER + first).quads, *read_files(log=HEADER + second).quads}
    assert separate == set(together.quads)
    assert compute_belief(together) == pytest.approx(0.9)


@pytest.mark.parametrize("title", ["supersedes", "Corrects", "replaces", "derived from"])
def test_correction_replaces_the_earlier_report(read_files, title):
    rows = "r1,2026-03-02,Wire,rain,yes,\nr2,2026-03-03,Wire,rain,no,r1"
    result = read_files(log=f"id,date,source,claim,value,{title}\n{rows}")
    assert compute_belief(result) == pytest.approx(0.1)
    assert compute_belief(result, as_of="2026-03-02") == pytest.approx(0.9)


def test_superseded_by_is_the_reverse_of_supersedes(read_files):
    result = read_files(log="id,source,claim,value,superseded by\nr1,A,rain,yes,r2\nr2,A,rain,no")
    assert compute_belief(result) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("row", "expected"),
    [("Bo,rain,no,", 0.1), ("Bo,rain,no,r1", 0.1), ("Ann,hail,yes,", 0.5), ("Ann,rain,,", 0.5)],
)
def test_superseding_row_that_is_no_revision_withdraws_the_report(read_files, row, expected):
    result = read_files(log=f"{HEADER}r1,2026-03-02,Ann,rain,yes\nr2,2026-03-03,{row},r1")
    assert compute_belief(result) == pytest.approx(expected)
    assert compute_belief(result, as_of="2026-03-02") == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("title", "text", "expected_before", "expected_after"),
    [
        ("status", "Retracted", 0.5, 0.5),
        ("status", "superseded", 0.5, 0.5),
        ("status", "withdrawn on 4 March 2026", 0.9, 0.5),
        ("status", "active", 0.9, 0.9),
        ("status", "not retracted", 0.9, 0.9),
        ("retracted", "yes", 0.5, 0.5),
        ("retracted", "x", 0.5, 0.5),
        ("retracted", "FALSE", 0.9, 0.9),
        ("retracted", "2026-03-04", 0.9, 0.5),
    ],
)
def test_status_withdraws_a_report(read_files, title, text, expected_before, expected_after):
    result = read_files(log=f"date,source,claim,value,{title}\n2026-03-02,Ann,rain,yes,{text}")
    assert compute_belief(result, as_of="2026-03-03") == pytest.approx(expected_before)
    assert compute_belief(result) == pytest.approx(expected_after)
    assert not result.notes


def test_invalid_date_of_a_retraction_is_noted(read_files):
    result = read_files(log=f"{HEADER}r1,2026-03-02,Ann,rain,yes,,,retracted on 4 Marhc 2026")
    assert '"4 marhc 2026" is not a date' in result.notes[0]
    assert compute_belief(result, as_of="2026-03-03") == pytest.approx(0.5)


def test_unknown_status_is_noted(read_files):
    result = read_files(log=f"{HEADER}r1,,Ann,rain,yes,,,approved")
    assert 'count as usual: "approved"' in result.notes[0]
    assert compute_belief(result) == pytest.approx(0.9)


def test_later_version_of_a_file_retracts_a_row():
    versions = [
        "source,claim,value\nAnn,rain,yes\nBo,rain,no",
        "source,claim,value,date,status\nAnn,rain,yes,2026-03-02,retracted",
    ]
    quads = read([InputFile("log.csv", None, text.encode()) for text in versions])
    assert assess_quads(quads).belief("rain") == pytest.approx(0.1)


def test_source_under_derived_from_excludes_its_later_reports(read_files):
    rows = (
        "r1,2026-03-02 18:00,Ann,rain,yes\nr2,2026-03-02,Bo,rain,yes,Ann\nr3,2026-03-03,Ann,rain,no"
    )
    assert read_files(log=HEADER + rows).pairs(prov("wasDerivedFrom")) == {("r2 (Bo)", "r1 (Ann)")}


def test_first_hand_url_and_quote_are_read(read_files):
    result = read_files(
        log="id,source,claim,value,first hand,url,quote\n"
        'r1,Ann,rain,yes,Y,http://a b/<c>,"She said ""rain"""\nr2,Bo,rain,yes,25%,-,'
    )
    assert result.pairs(pb("firstHand")) == {("r1 (Ann)", "true"), ("r2 (Bo)", "0.25")}
    assert result.pairs(URL) == {("r1 (Ann)", "http://a b/<c>")}
    assert result.pairs(prov("value")) == {("r1 (Ann)", 'She said "rain"')}
    assert_valid_rdf(result.quads)


@pytest.mark.parametrize("seed", range(10))
def test_cutoff_equals_the_log_cut_at_that_time(read_files, seed):
    rng, rows = random.Random(seed), []
    for day in range(1, 10):
        earlier_ids = [f"r{number}" for number in range(1, day)]
        source, value = rng.choice("ABCD"), rng.choice(["yes", "no"])
        origin = rng.choice(["", "", "A", *earlier_ids]) if day > 1 else ""
        source = source if day > 1 else "A"
        superseded = rng.choice([""] * 9 + earlier_ids)
        rows.append(f"r{day},2026-03-0{day},{source},rain,{value},{origin},{superseded}\n")
    whole = read_files(log=HEADER + "".join(rows))
    for day in (3, 6):
        expected = compute_belief(read_files(log=HEADER + "".join(rows[:day])))
        assert compute_belief(whole, as_of=f"2026-03-0{day}") == pytest.approx(expected)


@pytest.mark.parametrize(("value", "expected"), [("no", 0.5), ("yes", 0.8)])
def test_correction_of_a_copy_is_first_hand_only_if_it_differs(read_files, value, expected):
    rows = f"r1,,Anon,rain,yes\nr2,,Wire,rain,yes,r1\nr3,,Wire,rain,{value},,r2"
    result = read_files(log=HEADER + rows, ratings="node,accuracy\nAnon,0.8\nWire,0.8")
    assert compute_belief(result) == pytest.approx(expected)


def test_developing_event():
    quads = read(sorted((Path(__file__).parent / "logs").glob("event-*.csv")))
    final, early = assess_quads(quads), assess_quads(quads, as_of=parse_cutoff("2026-03-02"))
    for claim in ("explosion at depot", "chlorine leak", "death toll = 17"):
        assert final.belief(claim) > 0.99
    assert final.belief("drone strike") < 0.01
    assert early.belief("death toll = 4") > 0.99
    # An F3 report asserts the leak; a B3 and an E5 report deny it.
    odds = 82 / 18 * 14 / 86 * 49 / 51
    assert early.belief("chlorine leak") == pytest.approx(odds / (1 + odds))


def test_serial_number_under_date_is_read_with_a_note(read_files):
    result = read_files(log="source,claim,value,date\nAnn,rain,yes,46095.6041666667")
    assert get_times(result) == ["2026-03-14T14:30:00Z"]
    assert "serial number for 2026-03-14" in result.notes[0]


def test_log_loaded_into_a_store_in_pieces_equals_the_whole(tmp_path):
    header, *rows = (EXAMPLES / "flood-log.csv").read_text().splitlines(keepends=True)[1:]
    store_directory, grades = tmp_path / "store", EXAMPLES / "flood-sources.csv"
    for start in (6, 3, 0):
        path = tmp_path / f"part{start}.csv"
        path.write_text(header + "".join(rows[start : start + 3]))
        load_files(store_directory, [path, grades], ReadOptions(), None)
    expected = assess_quads(read([EXAMPLES / "flood-log.csv", grades]))
    with LiveStore.open(store_directory) as store:
        assert not store.list_problems()
        for claim in expected.claims:
            assert store.get_belief(f"<{claim.claim}>") == pytest.approx(claim.belief)
