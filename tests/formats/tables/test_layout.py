import contextlib
import datetime
import io
import random
import zipfile

import pytest
from openpyxl import load_workbook

from prov_belief.errors import ReadError
from prov_belief.formats import Limits, read
from prov_belief.formats.source import Source
from prov_belief.formats.tables.reading import read_tables
from prov_belief.quads import Quads
from prov_belief.vocabulary import pb, prov, rdf
from tests.formats.labelled import assert_valid_rdf

CLEAN = "source,claim,value,confidence\nZoë,rain,yes,0.8\nBo,rain,no,\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [
    ["source", "claim", "value", "confidence"],
    ["Zoë", "rain", True, 0.8],
    ["Bo", "rain", "no"],
]


def get_statements(result):
    return [result.pairs(pb(name)) for name in ("asserts", "denies", "confidence")]


EXPECTED = [{("Zoë on rain", "rain")}, {("Bo on rain", "rain")}, {("Zoë on rain", "0.8")}]


def read_bytes(content, **options):
    quads = Quads()
    read_tables([(Source("t", "file:///t"), content)], quads, close_lists=False, **options)
    return quads


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        "sep=;\n" + GERMAN,
        "Reports, by source, of May\n\n" + GERMAN,
        "Source,Weather desk\n,,,\n" + CLEAN,
        GERMAN.encode("cp1252"),
        CLEAN + "# \x1b[32mchecked\x1b[0m",
        CLEAN.replace("\n", "\r").encode("mac-roman"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\r\n\r\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "|"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("source,claim", "SOURCE,Claim:"),
        CLEAN.replace("Bo", "source,claim,value\nBo") + "# checked on Monday\n",
        ",value,claim,source,confidence\n0,yes,rain,Zoë,0.8\n1,no,rain,Bo",
    ],
)
def test_encoding_separator_and_layout_do_not_change_statements(read_files, content):
    assert get_statements(read_files(reports=content)) == EXPECTED


@pytest.mark.parametrize("name", ["AßAñ€a", "℃A", "東京", "Aم"])
def test_short_utf8_file_is_decoded_as_utf8(read_files, name):
    result = read_files(reports=f"source,claim,value\n{name},c,1")
    assert result.pairs(pb("asserts")) == {(f"{name} on c", "c")}


def test_stacked_tables_are_all_read(read_files):
    result = read_files(
        both="node,trust\nBo,0.5\n\nReports\n" + CLEAN + "\nTruth\nclaim,value\nrain,1"
    )
    assert get_statements(result) == EXPECTED
    assert result.pairs(pb("trust")) == {("Bo", "0.5")}
    assert result.pairs(pb("verified")) == {("rain", "true")}


def test_workbook_sheets_are_read_in_any_order_and_others_noted(read_files, build_workbook):
    ratings = [["Our sources"], [], [None, "node", "trust"], [None, "bo", 0.1 + 0.2]]
    result = read_files(
        book=build_workbook(about=[["Made by", "the desk"]], ratings=ratings, reports=ROWS)
    )
    assert get_statements(result) == EXPECTED
    assert result.pairs(pb("trust")) == {("Bo", "0.3")}
    assert result.notes[0].endswith("sheet about: no known header, so it was not read.")


def test_typed_cells_are_converted_to_canonical_text(read_files, build_workbook):
    values = [2.0, datetime.time(9, 5), datetime.date(2024, 5, 1)]
    result = read_files(book=build_workbook(r=[ROWS[0], *(["Bo", "q", value] for value in values)]))
    labels = {value for _, value in result.pairs(rdf("value"))}
    assert labels == {"2", "09:05", "2024-05-01", "none of these"}


def test_unknown_column_is_noted(read_files):
    result = read_files(reports="source,source url,claim,value,day,notes\nBo,x,rain,no,today,hm")
    assert result.notes[0].endswith('columns not read: "source url", "day".')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("node,trust,sensitivty\n", 'row 1: there is no column "sensitivty". .*"sensitivity"'),
        ("node,turst\n", 'Did you mean "trust"'),
        ("node,sens,spec\n", 'Did you mean "specificity"'),
        ("node,accuracy,trust score\n", 'Did you mean "trust"'),
        ("sorce,claim,value\n", 'Did you mean "source"'),
        ("sources,claims,values\n", 'Did you mean "claim"'),
        ("source,claim,value,derived form\n", 'Did you mean "derived from"'),
        ("outlet,claim,value\n", 'If "outlet" says who reported it'),
        ("claim,value,confidence\n", 'needs a "source" too'),
        ("source,claim,value,via\nAnn,a,1\nBo,a,1,ann\n", '"via" names other reports or sources'),
        ("id,source,claim,value,cf\nr1,A,a,1,-\nr2,B,a,1,r1", 'name it "derived from"'),
        ("no,source,claim,value,derived from\nr1,A,a,1\nr2,B,a,1,r1", 'give it the title "id"'),
        ("node,quality\n", "make no known table"),
        ("node,trust,Trust\n", '"Trust" repeats the column "trust"'),
        ("source,claim,value,trust\n", 'a reports table has no column "trust"'),
        ("Bo,rain,yes\n", 'no header was found; the first row holds "Bo", "rain", "yes"'),
        ("node,trust\nBo,0,5", 'row 2: "5" stands under no column'),
        ("node,trust (%)\nBo,0.9", '"0.9" may be a fraction'),
        ('node,trust\nBo,1\n"Cy,1\nDi,1', "unbalanced quotation mark in or after row 3"),
        ("", "this file is empty"),
        (CLEAN.encode("utf-16")[:-1], "not text in a known encoding"),
        (b"\xd0\xcf\x11\xe0", "not a readable xlsx, xls or ods"),
        (b"PK\x03\x04", "not a readable xlsx, xls or ods"),
    ],
)
def test_invalid_table_raises_read_error(read_files, content, message):
    with pytest.raises(ReadError, match=message):
        read_files(table=content)


def test_title_alias_applies_only_if_the_column_is_missing(read_files):
    result = read_files(r="Ref,Reported by,Question,Answer,Based on\n1,Ann,a,yes\n2,Bo,a,yes,1")
    assert result.pairs(prov("wasDerivedFrom")) == {("2 (Bo)", "1 (Ann)")}
    result = read_files(r="source,reporter,claim,value\nPaper,Ann,a,yes")
    assert result.pairs(pb("asserts")) == {("Paper on a", "a")}


def test_coincidental_name_matches_are_not_taken_for_lineage(read_files):
    result = read_files(r="id,source,claim,value,round,desk\n1,Ann,a,yes,2,Ann\n2,Bo,a,yes,1,Ann")
    assert result.notes[0].endswith('columns not read: "round", "desk".')


def test_verified_table_accepts_date_and_checker_columns(read_files):
    result = read_files(t="claim,value,day,Checked by\nrain,no,9 March 2026,Ann")
    assert result.pairs(pb("verified")) == {("rain", "false")}


def test_missing_marker_sets_no_rating_or_confidence(read_files):
    result = read_files(reports=CLEAN.replace("no,", "no,n/a"), ratings="node,trust\nBo,-")
    assert get_statements(result) == EXPECTED
    assert not result.pairs(pb("trust"))


def test_amounts_in_one_currency_and_typed_decimals_are_numbers(read_files, build_workbook):
    result = read_files(
        reports=CLEAN,
        a='action,claim,if true,if false\nGo,rain,"-$1,500",($2.50)',
        b=build_workbook(r=[["node", "cost"], ["Bo", 1.125]]),
    )
    amounts = [
        value for name in ("ifTrue", "ifFalse", "cost") for _, value in result.pairs(pb(name))
    ]
    assert amounts == ["-1500", "-2.5", "1.125"]
    with pytest.raises(ReadError, match="not clear as a number"):
        read_files(reports=CLEAN, a="action,claim,if true,if false\nGo,rain,$1,€1")


def test_merged_cell_applies_to_all_its_rows(read_files, build_workbook):
    rows = [["Log"], ["source", "claim", "value", "derived from"], ["Ann", "rain", "yes"]]
    book = load_workbook(io.BytesIO(build_workbook(r=[*rows, ["Bo", None, None, "Ann"], ["Cy"]])))
    for cells in ("A1:D1", "B3:B5", "C3:C5", "D4:D5"):
        book["r"].merge_cells(cells)
    book["r"].sheet_state = "hidden"
    book.save(content := io.BytesIO())
    result = read_files(book=content.getvalue())
    assert len(result.pairs(pb("asserts"))) == 3
    assert result.pairs(prov("wasDerivedFrom")) == {
        ("Bo on rain", "Ann on rain"),
        ("Cy on rain", "Ann on rain"),
    }
    assert result.notes[0].endswith("sheet r: this sheet is hidden, but was read.")


def test_uncalculated_formula_is_rejected(read_files, build_workbook):
    with pytest.raises(ReadError, match="never calculated"):
        read_files(book=build_workbook(r=[ROWS[0], ["Bo", "rain", "yes", "=4/5"]]))


def test_workbook_over_the_size_limit_is_rejected(build_workbook):
    bomb = io.BytesIO(build_workbook(r=ROWS))
    with zipfile.ZipFile(bomb, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(10**6))
    with pytest.raises(ReadError, match="expands to more than the limit of 1,000,000 bytes"):
        read_bytes(bomb.getvalue(), limits=Limits(size=10**6))
    with pytest.raises(ReadError, match="spans too many cells"):
        read_bytes(build_workbook(r=[{"XFD": 1}] * 10), limits=Limits(size=10**6))


def test_mutated_files_give_valid_rdf_or_read_error(build_workbook):
    sample = (
        b"id,source,claim,value,confidence,derived from\n"
        b"r1,Ann,a,red,80%,\nr2,Bo,a,blue,,r1;Ann\n\n"
        b"source,claim,value\nAnn,b,yes\n\nclaim,value\na,green\nb,0\n\n"
        b"node,trust (%),at least,combine,prior\nAnn,90,2\nr2,,,any\nb,,,,0.5\n"
    )
    random_bytes = [*b'",;\n\r\0\xff%<>:#-e9', *sample]
    rng = random.Random(1)
    for content in [sample] * 600 + [build_workbook(r=ROWS)] * 40:
        mutant = bytearray(content)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(mutant))
            mutant[start : start + rng.randrange(4)] = rng.choices(random_bytes, k=rng.randrange(3))
        with contextlib.suppress(ReadError):
            assert_valid_rdf(read_bytes(bytes(mutant)))


@pytest.mark.parametrize("title", ["answer", "value", "question", "source", "annotator"])
def test_column_that_competes_with_an_alias_is_rejected(tmp_path, title):
    (path := tmp_path / "labels.csv").write_text(f"task,worker,label,{title}\nt1,w1,good,Paris\n")
    with pytest.raises(ReadError, match=f'"{title}" could be the'):
        read([path])
