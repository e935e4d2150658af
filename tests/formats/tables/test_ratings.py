import csv
import io

import pytest
from openpyxl import load_workbook

from prov_belief.formats.tables.writing import write_csv, write_ratings_template
from prov_belief.terms import make_literal
from prov_belief.vocabulary import pb, xsd
from tests.formats.labelled import LabelledGraph

GRAPH = """:memo prov:wasAttributedTo :clinic; pb:asserts :flu .
:clinic a :Hospital; rdfs:label "Village Clinic" ."""
SPECIAL_NAMES = ["=1+1", "+x", "-5", "@home", "'=quoted", "it's", 'a,"b"', "Zoë", "line\rbreak"]


@pytest.mark.parametrize(
    "cell", ["0.85", '"0,85"', "85%", "85 %", ".850", "\uff10.\uff18\uff15", "8.5E-01", '"85,0%"']
)
def test_probability_formats_parse_to_one_value(read_files, cell):
    result = read_files(GRAPH, ratings=f"node,trust\nvillage clinic,{cell}")
    assert result.pairs(pb("trust")) == {("Village Clinic", "0.85")}


def test_number_with_more_than_18_decimal_places_is_a_double(read_files):
    quads = read_files(GRAPH, ratings="node,prior\nflu,0.0012345678901234567").quads
    priors = {value for _, predicate, value, _ in quads if predicate == pb("prior")}
    assert priors == {make_literal("1.2345678901234567E-3", xsd("double"))}


def test_every_column_sets_its_property(read_files):
    result = read_files(
        GRAPH,
        ratings="Node,Combine,At least,independent,first_hand,pb:prior,Verified,Accuracy (%)\n"
        "memo,Average,,Yes,0\n:clinic,,2.0,,,,,95\nHospital,at least 3\nflu,,,,,2%,no\n"
        "pb:Source,,,,,,,1\nprov:Person,pb:Any",
    )
    assert result.pairs(pb("combine")) == {(":memo", "pb:Average"), ("prov:Person", "pb:Any")}
    assert result.pairs(pb("atLeast")) == {("Village Clinic", "2"), (":Hospital", "3")}
    assert result.pairs(pb("independent")) == {(":memo", "true")}
    assert result.pairs(pb("firstHand")) == {(":memo", "false")}
    assert result.pairs(pb("prior")) == {(":flu", "0.02")}
    assert result.pairs(pb("verified")) == {(":flu", "false")}
    assert result.pairs(pb("accuracy")) == {("Village Clinic", "0.95"), ("pb:Source", "0.01")}


def test_rating_column_selects_between_source_and_claim_of_one_name(read_files):
    result = read_files(
        ratings="node,sensitivity,prior\n7,0.8,0.1", reports="id,source,claim,value\n7,7,7,1"
    )
    rated = {(s, p) for s, p, *_ in result.quads if p in (pb("sensitivity"), pb("prior"))}
    assert rated == {
        ("<urn:prov-belief:source:7>", pb("sensitivity")),
        ("<urn:prov-belief:claim:7>", pb("prior")),
    }


def test_unmatched_rating_is_a_problem_and_other_rows_are_read(read_files):
    result = read_files(GRAPH, ratings="node,trust,prior\nVilage Clinic,1\nflu,1\nmemo,0.5,0.2\n,1")
    assert [problem.partition("ratings.csv, ")[2] for problem in result.problems] == [
        'row 2, column "node": No node is named "Vilage Clinic". Did you mean "Village Clinic"?',
        'row 3, column "node": "flu" is a claim, so it takes no "trust".',
        'row 4, column "node": "memo" is no claim, so it takes no "prior".',
        'row 5, column "node": this cell is empty, so the "trust" of its row belongs to nothing.',
    ]
    assert result.pairs(pb("trust")) == {(":memo", "0.5")}


@pytest.mark.parametrize("cell", ["85", "-0.1", "high", "NaN", "1e999", "#DIV/0!"])
def test_invalid_rating_has_its_cell_as_origin(read_files, cell):
    quads = read_files(GRAPH, ratings=f"Ratings\n\nnode,trust\nclinic,{cell}").quads
    (row,) = (
        row for row, quad in enumerate(quads) if quad[1:3] == (pb("trust"), make_literal(cell))
    )
    assert quads.get_origin(row).endswith('ratings.csv, row 4, column "trust"')


def test_problem_list_is_truncated(read_files):
    result = read_files(GRAPH, ratings="node,trust\n" + "".join(f"x{n},1\n" for n in range(1200)))
    assert len(result.problems) == 201
    assert result.problems[-1] == "The tables have 1,000 more errors."


def test_formula_like_text_is_escaped_and_round_trips(read_files):
    stream = io.StringIO()
    write_csv(stream, ["source", "claim", "value"], [(name, "c", 1) for name in SPECIAL_NAMES])
    written = [row[0] for row in csv.reader(io.StringIO(stream.getvalue(), newline=""))]
    assert written[1:6] == ["'=1+1", "'+x", "'-5", "'@home", "''=quoted"]
    result = read_files(reports=stream.getvalue())
    assert {report for report, _ in result.pairs(pb("asserts"))} == {
        f"{n} on c" for n in SPECIAL_NAMES
    }


def test_numbers_are_written_as_numbers():
    stream = io.StringIO()
    write_csv(stream, ["a", "b"], [(-1.5, None)])
    assert stream.getvalue() == "a,b\n-1.5,\n"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_the_template_loads_unfilled_and_filled(tmp_path, suffix):
    path = tmp_path / f"ratings.{suffix}"
    write_ratings_template(path, [("=Zoë", None, "source", 3), ("Bo", "=Bo", "source", 1)])
    files = {"reports.csv": "source,claim,value\n=Zoë,c,1\nBo,c,1"}
    unfilled = LabelledGraph(tmp_path, files | {path.name: path.read_bytes()})
    assert not unfilled.quads.notes
    if suffix == "xlsx":
        book = load_workbook(path)
        assert book.active["A2"].data_type == "s"
        book.active["H2"] = 0.5
        book.save(path)
    else:
        lines = path.read_bytes().splitlines()
        path.write_bytes(b"\n".join([lines[0], lines[1] + b"0.5", lines[2]]))
    filled = LabelledGraph(tmp_path, files | {path.name: path.read_bytes()})
    assert filled.pairs(pb("trust")) == {("=Zoë", "0.5")}
