"""Minted IRIs do not depend on how rows are arranged, and agree with stored data."""

import random

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.vocabulary import pb, prov, rdfs

HEADER = "id,source,claim,value,confidence,derived from\n"
VALUES_BY_CLAIM = {
    "rain": ["yes", "no", "1", ""],
    "aB3": ["0", "1"],
    "Ab3": ["0", "1", "2"],
    "power": ["5 mW", "5 MW", "12"],
    "day": ["03/04/2026", "2026-04-03"],
}
# What store format 1 holds for the row "W1,Ab3,yes,0.6".
STORED_REPORT = """
<urn:prov-belief:source:w1> a prov:Agent; rdfs:label "W1" .
<urn:prov-belief:claim:ab3> a pb:Claim; rdfs:label "Ab3" .
<urn:prov-belief:report:w1,ab3,yes,1> rdfs:label "W1 on Ab3"; pb:confidence 0.6;
    prov:wasAttributedTo <urn:prov-belief:source:w1>; pb:asserts <urn:prov-belief:claim:ab3> .
"""


def generate_rows(rng):
    rows = [",Ann,day,15/03/2026,,\n"]
    for number in range(30):
        claim = rng.choice(list(VALUES_BY_CLAIM))
        cells = (
            rng.choice(["", f"r{number}"]),
            rng.choice(["Ann", "Bo", "W1", "w1"]),
            claim,
            rng.choice(VALUES_BY_CLAIM[claim]),
            rng.choice(["", "", "0.6", "80%"]),
            rng.choice(["", "", "Ann"]),
        )
        rows.append(",".join(cells) + "\n")
    return rows


def get_structure(result):
    """Return the quads without labels, whose spelling is that of the first row."""
    return {quad for quad in result.quads if quad[1] != rdfs("label")}


def get_subjects(result, predicate):
    return {subject for subject, other, _, _ in result.quads if other == predicate}


@pytest.mark.parametrize("seed", range(25))
def test_any_split_and_order_of_rows_gives_the_same_quads(read_files, seed):
    rng = random.Random(seed)
    rows = generate_rows(rng)
    expected = get_structure(read_files(whole=HEADER + "".join(rows)))
    rng.shuffle(rows)
    cuts = [0, *sorted(rng.sample(range(1, len(rows)), 3)), len(rows)]
    # The comment makes equal parts different files, and not copies of one.
    parts = {f"part{n}": f"# {n}\n{HEADER}{''.join(rows[cuts[n] : cuts[n + 1]])}" for n in range(4)}
    assert get_structure(read_files(**parts)) == expected


def test_file_order_does_not_change_labels(read_files):
    first, second = f"{HEADER},Ann,Rain,yes", f"{HEADER},ANN,rain,no"
    assert set(read_files(a=first, b=second).quads) == set(read_files(b=second, a=first).quads)


def test_tables_read_separately_mint_the_same_reports_as_together(read_files):
    week1 = "source,claim,value,confidence\nClinic,outbreak,yes,0.6"
    week2 = "source,claim,value\nClinic,outbreak,yes"
    together = read_files(week1=week1, week2=week2)
    assert len(get_subjects(together, pb("asserts"))) == 2
    assert {*read_files(week1=week1).quads, *read_files(week2=week2).quads} == set(together.quads)


@pytest.mark.parametrize(
    ("row", "report_count", "claim_count"),
    [
        (",W1,Ab3,yes,60%", 1, 1),
        (",W1,Ab3,yes", 2, 1),
        (",W1,ab3,yes", 2, 2),
        (",W1,aB3,yes", 2, 2),
    ],
)
def test_stored_nodes_are_reused_only_for_equal_content(read_files, row, report_count, claim_count):
    result = read_files(STORED_REPORT, new=HEADER + row)
    assert len(get_subjects(result, pb("asserts"))) == report_count
    assert len({o for _, p, o, _ in result.quads if p == pb("asserts")}) == claim_count
    assert len({o for _, p, o, _ in result.quads if p == prov("wasAttributedTo")}) == 1


def test_rating_of_a_case_folded_iri_applies_to_its_only_spelling(read_files):
    rating = "<urn:prov-belief:source:a2x> pb:accuracy 0.7 ."
    result = read_files(rating, new=f"{HEADER},A2X,rain,yes")
    assert assess_quads(result.quads).belief("rain") == pytest.approx(0.7)
    assert result.notes == ['Read as one name: "source:a2x" and "A2X".']
    result = read_files(rating, new=f"{HEADER},A2X,rain,yes\n,a2x,hail,yes")
    assessment = assess_quads(result.quads)
    assert [assessment.belief("rain"), assessment.belief("hail")] == pytest.approx([0.9, 0.7])


def test_answer_does_not_take_the_lower_case_iri_of_a_stored_answer(read_files):
    stored = """<urn:prov-belief:claim:gene> rdfs:label "gene" ;
        pb:answer <urn:prov-belief:answer:gene,brca1> .
    <urn:prov-belief:answer:gene,brca1> rdf:value "BRCA1" ; rdfs:label "gene = BRCA1" ."""
    result = read_files(stored, reports="source,question,answer\nAnn,gene,BRCA1\nBob,gene,brca1")
    assert result.pairs(pb("asserts")) == {
        ("Ann on gene", "gene = BRCA1"),
        ("Bob on gene", "gene = brca1"),
    }
