"""Learned ratings give the same beliefs from a spreadsheet as from Turtle."""

import csv
import random
from pathlib import Path

import pytest

from prov_belief import formats
from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.formats.tables.learned import LEARNED_HEADER
from prov_belief.vocabulary import pb
from tests.cli.running import run_cli

PREFIXES = """@prefix : <http://example.org/> . @prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
"""


def write_crowd(labels):
    """Write reports on claims of which a third are split between two labels."""
    rng, lines = random.Random(1), ["source,claim,value"]
    for claim in range(60):
        candidates = rng.sample(labels, 2)[: 1 if claim % 3 else 2]
        for source in range(8):
            value = rng.choice(candidates if rng.random() < 0.95 else labels)
            lines.append(f"W{source},c{claim},{value}")
    Path("data.csv").write_text("\n".join(lines))
    return "data.csv"


def write_graph():
    """Write an agent that is both a source and a relay, and a step with a table to learn."""
    rng, lines = random.Random(1), [PREFIXES]
    for n in range(30):
        a, b = (rng.choice(["asserts", "asserts", "denies"]) for _ in "ab")
        lines.append(
            f":a{n} prov:wasAttributedTo :ann; pb:{a} :c{n} . "
            f":b{n} prov:wasAttributedTo :bo; pb:{b} :c{n} . "
            f":d{n} prov:wasDerivedFrom :a{n}, :b{n}; prov:wasAttributedTo :ann; pb:{a} :c{n} ."
        )
    Path("data.ttl").write_text("\n".join(lines))
    return "data.ttl"


def compute_beliefs(*paths):
    assessment = assess_quads(formats.read(paths))
    assert not assessment.problems
    return {claim.claim: claim.belief for claim in assessment.claims}


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("labels", "properties"),
    [
        (["yes", "no"], {"baseRate", "sensitivity", "specificity", "misleadingConfusion"}),
        (["5 mW", "5 MW", "=red"], {"answerRate", "confusion", "accuracy"}),
        (None, {"sensitivity"}),
    ],
)
def test_learned_ratings_round_trip(labels, properties):
    data = write_crowd(labels) if labels else write_graph()
    run_cli("learn", data, "-o", "ratings.ttl")
    printed = run_cli("learn", data, "-o", "ratings.xlsx", "--format", "csv").stdout
    Path("printed.csv").write_text(printed)
    run_cli("learn", data, "-o", "ratings.csv")
    rows = list(csv.DictReader(printed.splitlines()))
    assert {row["property"] for row in rows} >= properties
    assert any(row["applies_to"] for row in rows) == (labels is None)
    expected = compute_beliefs(data, "ratings.ttl")
    assert expected != pytest.approx(compute_beliefs(data), abs=1e-3)
    for path in ("ratings.csv", "ratings.xlsx", "printed.csv"):
        assert compute_beliefs(data, path) == pytest.approx(expected, abs=1e-12)


def test_expert_table_rows_are_read(read_files):
    turtle = """:d prov:wasDerivedFrom :a, :b; pb:asserts :c .
        :a prov:wasAttributedTo :ann . :b prov:wasAttributedTo :bo . pb:Source pb:accuracy 0.9 ."""
    rows = "d,row,0.1,\nd,row,0.8,a\nd,row,0.3,b\nd,row,0.9,a b"
    result = read_files(turtle, learned=f"node,property,value,when\n{rows}")
    if_true = 0.01 * 0.1 + 0.09 * 0.8 + 0.09 * 0.3 + 0.81 * 0.9
    if_false = 0.81 * 0.1 + 0.09 * 0.8 + 0.09 * 0.3 + 0.01 * 0.9
    assert assess_quads(result.quads).belief("c") == pytest.approx(if_true / (if_true + if_false))


def test_label_reformatted_by_a_spreadsheet_is_restored(read_files):
    result = read_files(
        r="source,claim,value\nAnn,day,2026-03-14",
        learned="node,property,value,actual,reported\nAnn,confusion,1,14/03/2026,14/03/2026",
    )
    assert {label for _, label in result.pairs(pb("actual"))} == {"2026-03-14"}


def test_learned_rating_of_an_absent_source_is_no_problem(read_files):
    row = "urn:prov-belief:source:gone,gone,source,accuracy,0.7,0.6,0.8,9"
    result = read_files(r="source,claim,value\nAnn,c,1", l=f"{','.join(LEARNED_HEADER)}\n{row}")
    assert not assess_quads(result.quads).problems


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Ann,acuracy,0.7", 'column "property": the property must be one of'),
        ("Ann,accuracy,70", 'column "value": pb:accuracy must be between 0 and 1, got "70"'),
        ("Annn,accuracy,0.7", 'Did you mean "Ann"'),
        ("Ann,confusion,0.7", 'needs a label in the column "actual"'),
    ],
)
def test_invalid_row_is_rejected(read_files, row, message):
    with pytest.raises(ReadError, match=message):
        read_files(r="source,claim,value\nAnn,c,1", learned=f"node,property,value\n{row}")
