"""Inputs that must not be merged, dropped or reinterpreted without a message."""

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.vocabulary import pb, prov, rdf
from tests.formats.tables.conftest import INDEPENDENT_SOURCES

HEADER = "source,claim,value\n"
TWO_AGREEING = 0.9**2 / (0.9**2 + 0.1**2)


def compute_beliefs(result, *names):
    assessment = assess_quads(result.quads)
    return [assessment.belief(name) for name in names]


def test_claim_ids_that_differ_in_case_are_two_claims(read_files):
    result = read_files(
        r=f"{HEADER}w1,aB3,1\nw2,aB3,1\nw3,Ab3,0\nw4,Ab3,0", ratings=INDEPENDENT_SOURCES
    )
    assert compute_beliefs(result, "aB3", "Ab3") == pytest.approx([TWO_AGREEING, 1 - TWO_AGREEING])
    assert result.notes[0].endswith('identifiers and units: "aB3" and "Ab3".')


def test_source_ids_that_differ_in_case_are_rated_separately(read_files):
    result = read_files(r=f"{HEADER}xK9,c,yes\nXk9,c,yes", ratings="node,accuracy\nXk9,0.6")
    assert compute_beliefs(result, "c") == pytest.approx([0.54 / (0.54 + 0.04)])


def test_units_that_differ_in_case_are_two_answers(read_files):
    result = read_files(
        r=f"{HEADER}Alice,output,5 mW\nBob,output,5 MW", ratings=INDEPENDENT_SOURCES
    )
    # A report multiplies the odds of its answer, one of five, by 36.
    expected = 36 / (2 * 36 + 3)
    beliefs = compute_beliefs(result, "output = 5 mW", "output = 5 MW")
    assert beliefs == pytest.approx([expected, expected])


def test_every_merge_of_names_is_noted(read_files):
    result = read_files(
        ':lab rdfs:label "Field Lab" .',
        r=f"{HEADER}Ann,Colour,Red\nANN,colour?,red\nfield lab,Colour,Red",
        ratings="node,trust\nann,0.5",
    )
    assert result.notes == [
        'Read as one answer: "Red" and "red".',
        'Read as one name: "Colour" and "colour?"; "Ann" and "ANN"; "Field Lab" and "field lab"; '
        '"Ann" and "ann".',
    ]


@pytest.mark.parametrize("title", ["label", "kind", "Descendants", ""])
def test_column_that_may_name_a_source_is_rejected_among_verified_claims(read_files, title):
    with pytest.raises(ReadError, match=f'If "{title or "untitled column 1"}" says who reported'):
        read_files(r=f"{title},claim,value\nBlog,outbreak,yes")


@pytest.mark.parametrize(
    "table",
    [
        "task,worker,label\nt1,w1,cat\nt1,w2,dog",
        "Annotator;Item;Label\nw1;t1;cat\nw2;t1;dog",
        "source,question,answer,label\nw1,t1,cat,x\nw2,t1,dog,x",
    ],
)
def test_crowdsourcing_titles_are_read(read_files, table):
    assert read_files(r=table).pairs(pb("asserts")) == {
        ("w1 on t1", "t1 = cat"),
        ("w2 on t1", "t1 = dog"),
    }


def test_rows_above_the_header_are_noted(read_files):
    (note,) = read_files(r=f"Ann,rain,yes\n{HEADER}Zed,rain,no").notes
    assert note.endswith("rows above the header not read: 1.")


def test_formula_error_is_rejected_as_a_name(read_files):
    with pytest.raises(ReadError, match='row 2, column "claim": "#REF!" is a formula error'):
        read_files(r=f"{HEADER}Ann,#REF!,yes")


@pytest.mark.parametrize(
    "turtle",
    [
        ":r2 prov:wasRevisionOf :r1 .",
        ":r2 <http://purl.org/pav/previousVersion> :r1 .",
        ":r2 :fixes :r1 . :fixes rdfs:subPropertyOf prov:wasRevisionOf .",
        "<urn:prov-belief:report:r2> prov:wasRevisionOf <urn:prov-belief:report:r1> .",
        "<r.csv#r2> prov:wasRevisionOf <r.csv#r1> .",
    ],
)
def test_rdf_file_refers_to_reports_by_id(read_files, turtle):
    table = "id,source,claim,value\nr1,Northwire,bridge down,yes\nr2,Northwire,bridge down,no"
    assert compute_beliefs(read_files(turtle, r=table), "bridge down") == pytest.approx([0.1])


def test_source_with_lineage_in_another_vocabulary_is_an_entity(read_files):
    turtle = ":memo <http://purl.org/dc/terms/source> :call ."
    result = read_files(turtle, r=f"{HEADER}memo,rain,yes\ncall,rain,yes")
    assert compute_beliefs(result, "rain") == pytest.approx([0.9])


def test_id_that_equals_the_name_of_an_agent_is_a_new_report(read_files):
    result = read_files(":ann pb:accuracy 0.8 .", r="id,source,claim,value\nann,ann,rain,yes")
    assert result.pairs(prov("wasAttributedTo")) == {("ann (ann)", ":ann")}


@pytest.mark.parametrize("yes", ["yes", "1"])
def test_yes_no_claim_stays_binary_beside_a_question(read_files, yes):
    result = read_files(r=f"{HEADER}Clinic,outbreak,{yes}\nClinic,cases,12")
    assert {("outbreak", "pb:Claim"), ("cases", "pb:Question")} < result.pairs(rdf("type"))
    assert compute_beliefs(result, "outbreak", "cases = 12") == pytest.approx([0.9, 0.9])
    assert len(result.notes) == (yes == "1")


def test_typo_in_a_value_affects_only_its_claim(read_files):
    rows = "A,outbreak,yes\nB,outbreak,yes\nC,flood,no\nD,flood,no\nE,fire,yse"
    result = read_files(r=HEADER + rows, ratings=INDEPENDENT_SOURCES)
    beliefs = compute_beliefs(result, "outbreak", "flood")
    assert beliefs == pytest.approx([TWO_AGREEING, 1 - TWO_AGREEING])
    assert '"yse" is neither yes nor no, so "fire" is read as a question' in result.notes[0]


def test_typo_beside_yes_or_no_is_an_error(read_files):
    with pytest.raises(ReadError, match=r'row 3, .*"fire" is a yes/no claim, and "yse" is neither'):
        read_files(r=f"{HEADER}A,fire,yes\nB,fire,yse")
    result = read_files(r=f"{HEADER}A,country,NO\nB,country,NOR")
    assert ("country", "pb:Question") in result.pairs(rdf("type"))


def test_answer_of_another_question_is_no_typo_of_no(read_files):
    result = read_files(r=f"{HEADER}A,launch,no\nB,launch,Nov\nA,recall,Nov\nB,recall,Dec")
    assert ("launch", "pb:Question") in result.pairs(rdf("type"))


def test_word_that_is_two_edits_from_true_is_no_typo(read_files):
    assert not read_files(r=f"{HEADER}A,fire,yes\nA,cause,Truck\nB,cause,ship").notes


def test_version_like_numbers_merge_only_among_decimals(read_files):
    prices = read_files(r=f"{HEADER}A,price,3.1\nB,price,3.10\nA,tax,0.05")
    assert prices.notes[0] == 'Read as one answer: "3.1" and "3.10".'
    with pytest.raises(ReadError, match="two versions"):
        read_files(r=f"{HEADER}A,git version,2.5\nB,git version,2.50")


@pytest.mark.parametrize("name", ["Quiet Lab", "w17"])
def test_rated_source_that_has_not_reported_is_a_note(read_files, name):
    reports = f"{HEADER}Clinic,outbreak,yes\nw16,flood,no\nField Lab,flood,no\n"
    result = read_files(r=f"{reports}\nsource,accuracy\nClinic,0.7\n{name},0.8")
    assert not result.problems
    assert result.notes[0].endswith(f'sources that have not reported: "{name}".')
    assert compute_beliefs(result, "outbreak") == pytest.approx([0.7])


@pytest.mark.parametrize("name", ["Vilage Clinic", "Clinic", "Lba", "W16", "<b>Village Clinic</b>"])
def test_rated_source_with_a_similar_name_is_a_problem(read_files, name):
    reports = f"{HEADER}Village Clinic,c,yes\nLab,c,yes\nw16,c,no"
    (problem,) = read_files(r=reports, ratings=f"source,accuracy\n{name},0.8").problems
    assert f'No node is named "{name}". Did you mean' in problem


def test_input_given_as_text_can_be_rated(read_files):
    turtle = ':memo prov:wasDerivedFrom "scan:17"; pb:asserts :c . pb:Process pb:accuracy 1 .'
    result = read_files(turtle, ratings="node,accuracy\nscan:17,0.7")
    assert compute_beliefs(result, "c") == pytest.approx([0.7])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,c,yes,30%\nB,c,yes,30%\nC,c,yes,30%", '"yes, 30%" counts against the claim "c"'),
        ("A,c,no,0.2", '"no, 0.2" counts for the claim "c"'),
        ("A,c,red,0.4\nB,c,blue,0.1", '"blue, 0.1" counts against that answer to "c"'),
    ],
)
def test_confidence_below_chance_is_noted(read_files, rows, message):
    (note,) = read_files(r=f"source,claim,value,confidence\n{rows}").notes
    assert message in note


def test_confidence_above_the_chance_of_an_open_question_is_support(read_files):
    result = read_files(r="source,claim,value,confidence\nA,c,red,0.3")
    assert compute_beliefs(result, "c = red") == pytest.approx([0.3 * 0.9 + 0.7 * 0.1 / 4])
    assert not result.notes


def test_confidence_in_the_only_value_of_a_quantity_is_not_noted(read_files):
    result = read_files(
        r="source,claim,value,confidence\nA,toll,170,0.8", k="node,kind\ntoll,quantity"
    )
    assert not result.notes
