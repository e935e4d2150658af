import csv

import pytest

from prov_belief import formats
from prov_belief.errors import ReadError
from prov_belief.names import NameIndex
from prov_belief.terms import get_text
from prov_belief.vocabulary import pb, prov, rdf

HEADER = "source,claim,value\n"
DERIVED = "id,source,claim,value,derived from\n"


def get_answers(result):
    return {answer for _, answer in result.pairs(pb("answer"))}


@pytest.mark.parametrize(
    ("yes", "no"), [("yes", "no"), ("TRUE", "False"), ("1", "0"), ("1.0", "0.0"), ("WAHR", "No.")]
)
def test_yes_and_no_make_a_claim(read_files, yes, no):
    result = read_files(reports=f"{HEADER}Ann,rain,{yes}\nBo,Rain,{no}")
    assert result.pairs(pb("asserts")) == {("Ann on rain", "rain")}
    assert result.pairs(pb("denies")) == {("Bo on rain", "rain")}
    assert result.pairs(prov("wasAttributedTo")) == {("Ann on rain", "Ann"), ("Bo on rain", "Bo")}


def test_zero_and_one_are_answers_on_a_numeric_scale(read_files):
    result = read_files(reports=f"{HEADER}Ann,a,1\nAnn,b,2")
    assert get_answers(result) == {"a = 1", "a = none of these", "b = 2", "b = none of these"}
    assert ("a = 1", "1") in result.pairs(rdf("value"))


def test_numeric_scale_applies_across_tables(read_files):
    result = read_files(first=f"{HEADER}Ann,a,1\nAnn,b,0", second=f"{HEADER}Bo,a,2")
    assert {"a = 1", "a = 2", "b = 0"} < get_answers(result)


def test_spellings_of_an_answer_are_one_answer_with_one_label(read_files):
    spellings = ["Red", "RED ", "re\u200bd", "9:05", "09:05:00", "2.5", '"2,5"', '"1,000"', "2"]
    result = read_files(
        reports=HEADER + "".join(f"Ann,q{n},{v}\n" for n, v in enumerate(spellings))
    )
    values = {value for _, value in result.pairs(rdf("value"))}
    assert values == {"Red", "09:05", "2.5", "1,000", "2", "none of these"}


def test_closed_list_keeps_at_least_two_answers(read_files):
    result = read_files(reports=f"{HEADER}Ann,a,red\nBo,a,blue\nAnn,b,big", close_lists=True)
    assert get_answers(result) == {"a = red", "a = blue", "b = big", "b = none of these"}


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        ("xy yz z", "xyz xyz xyz"),
        ("xy X pq q", "xy xy pq pq"),
        ("xy yz", "xy yz"),
    ],
    ids=["one set", "two sets", "one label in common"],
)
def test_closed_lists_give_each_question_all_shared_labels(read_files, reported, expected):
    rows = (f"s{v},q{n},{v}{v}" for n, values in enumerate(reported.split()) for v in values)
    result = read_files(reports=HEADER + "\n".join(rows), close_lists=True)
    assert get_answers(result) == {
        f"q{n} = {value}{value}" for n, values in enumerate(expected.split()) for value in values
    }


def test_closed_lists_do_not_share_many_recurring_values(read_files):
    rows = (f"s{s},q{n},town {n + s}" for n in range(40) for s in (0, 1))
    assert len(get_answers(read_files(reports=HEADER + "\n".join(rows), close_lists=True))) == 80


def test_missing_value_gives_an_unobserved_report(read_files):
    result = read_files(reports=f"{HEADER}Ann,rain,yes\nBo,rain,\nCy,rain,N/A")
    assert result.pairs(pb("asserts")) == {("Ann on rain", "rain")}
    assert result.pairs(pb("about")) == {("Bo on rain", "rain"), ("Cy on rain", "rain")}
    assert result.notes[0].endswith("rows with no value: 3, 4.")


def test_repeated_rows_are_separate_reports(read_files):
    result = read_files(reports=HEADER + "Ann,rain,yes\n" * 3)
    assert len(result.names.find_matches("Ann on rain")) == 3


def test_names_mint_stable_iris_in_separate_namespaces(read_files):
    first, second = read_files(a=f"{HEADER}Ann,ann,1"), read_files(b=f"{HEADER}Bo,x,1\nANN,Ann,0")
    nodes = {"<urn:prov-belief:source:ann>", "<urn:prov-belief:claim:ann>"}
    assert set(first.names.find_matches(" Ann")) == set(second.names.find_matches(" Ann")) == nodes


def test_names_match_graph_nodes_of_the_same_role(read_files):
    result = read_files(
        ':clinic a prov:Agent; rdfs:label "Flu" . :flu pb:prior 0.1 . :hail rdfs:label "Ice" .',
        reports=f"{HEADER}flu,Flu,yes\nhttp://example.org/new,ice,no",
    )
    triples = {(predicate, value) for _, predicate, value, _ in result.quads}
    assert {
        (prov("wasAttributedTo"), "<http://example.org/clinic>"),
        (prov("wasAttributedTo"), "<http://example.org/new>"),
        (pb("asserts"), "<http://example.org/flu>"),
        (pb("denies"), "<http://example.org/hail>"),
    } < triples


def test_graph_entity_named_as_source_makes_the_statement(read_files):
    result = read_files(
        ":memo prov:wasDerivedFrom :call .",
        reports="source,claim,value,confidence\nmemo,rain,yes,\nmemo,hail,no,80%",
    )
    assert result.pairs(pb("asserts")) == {(":memo", "rain")}
    assert [value for _, value in result.pairs(pb("probability"))] == ["0.2"]
    assert not result.pairs(prov("wasAttributedTo"))


def test_graph_question_keeps_its_declared_answers(read_files):
    graph = ':who pb:answer :a, :b . :a rdf:value "butler" . :b rdfs:label "Cook" .'
    result = read_files(graph, reports=f"{HEADER}Ann,who,Butler\nBo,who,cook")
    assert result.pairs(pb("asserts")) == {("Ann on who", ":a"), ("Bo on who", "Cook")}
    assert get_answers(result) == {":a", "Cook"}
    with pytest.raises(ReadError, match='row 2, column "value": "maid" is no answer to "who"'):
        read_files(graph, reports=f"{HEADER}Ann,who,maid")


def test_reading_a_table_with_its_output_is_idempotent(read_files):
    table = f"{DERIVED}r1,Ann,a,red,\nr2,Bo,a,Blue,r1"
    first = set(read_files(reports=table).quads)
    assert (
        set(read_files("".join(f"{s} {p} {o} ." for s, p, o, _ in first), reports=table).quads)
        == first
    )


@pytest.mark.parametrize(
    ("cell", "origins"),
    [("r1", {"r1"}), ("ann", {"r1"}), ("r1; BO", {"r1", "r2"}), ('"r1,r2"', {"r1", "r2"})],
)
def test_derived_from_names_reports_or_sources(read_files, cell, origins):
    rows = f"r4,Cy,rain,yes,{cell}\nr1,Ann,rain,yes\nr2,Bo,rain,yes\nr3,Ann,hail,no"
    assert read_files(reports=DERIVED + rows).pairs(prov("wasDerivedFrom")) == {
        ("r4 (Cy)", {"r1": "r1 (Ann)", "r2": "r2 (Bo)"}[origin]) for origin in origins
    }


def test_copies_of_a_source_with_no_row_on_the_claim_share_one_original(read_files):
    result = read_files(reports=f"{DERIVED}r1,Ann,hail,no\nr2,Bo,rain,yes,Ann\nr3,Cy,rain,yes,Ann")
    assert result.pairs(prov("wasDerivedFrom")) == {
        ("r2 (Bo)", "Ann on rain"),
        ("r3 (Cy)", "Ann on rain"),
    }
    assert len(result.names.find_matches("Ann on rain")) == 1


def test_report_label_includes_source_and_id_resolves(read_files):
    names = read_files(reports=f"{DERIVED}r1,Ann,rain,yes").names
    assert names.get_label(names.find_node("r1")) == "r1 (Ann)"


def test_trailing_punctuation_is_ignored_in_names(read_files):
    result = read_files(
        reports=f"{DERIVED},Acme Inc.,Is it shut?,yes\n,ACME Inc,is it shut,yes\n"
        "r3,Bo,Is it shut.,no,acme inc",
        ratings="node,trust,prior\nacme inc,0.5\nis it shut,,0.1",
    )
    assert {claim for _, claim in result.pairs(pb("asserts")) | result.pairs(pb("denies"))} == {
        "Is it shut?"
    }
    assert {source for _, source in result.pairs(prov("wasAttributedTo"))} == {"Acme Inc.", "Bo"}
    assert result.pairs(pb("trust")) == {("Acme Inc.", "0.5")}
    assert result.pairs(pb("prior")) == {("Is it shut?", "0.1")}


def test_ids_are_scoped_to_their_table(read_files):
    result = read_files(a=f"{DERIVED}1,Ann,x,1\n2,Bo,x,1,1", b=f"{DERIVED}1,Cy,x,1")
    (origin,) = (o for _, p, o, _ in result.quads if p == prov("wasDerivedFrom"))
    assert (origin, prov("wasAttributedTo"), result.names.find_node("Ann"), "") in set(result.quads)


def test_all_errors_are_reported_in_one_exception(read_files):
    with pytest.raises(ReadError) as raised:
        read_files(reports=f"{DERIVED}r1,,rain,yes\nr2,Annie,,yes\nr3,Annie,x,1\nr4,Bo,x,yes,Anie")
    for message in (
        'reports.csv, row 2, column "source": this cell is empty',
        'reports.csv, row 3, column "claim": this cell is empty',
        'row 5, column "derived from": no report or source is named "Anie". Did you mean "Annie"?',
    ):
        assert message in str(raised.value)


def test_claim_and_value_alone_are_verified(read_files):
    result = read_files(
        truth="claim,value\nrain,no\na,red\nb,green\nsnow,yes",
        claims=f"{HEADER}Ann,rain,yes",
        questions=f"{HEADER}Ann,a,red\nAnn,b,red",
    )
    assert result.pairs(pb("verified")) == {
        ("rain", "false"),
        ("a = red", "true"),
        ("b = green", "true"),
        ("snow", "true"),
    }
    # The value that no source reported replaces "none of these".
    assert get_answers(result) == {"a = red", "a = none of these", "b = red", "b = green"}
    assert result.notes[0].endswith("no report speaks of snow.")


@pytest.mark.parametrize("name", ["anaesthetists", "duck", "flights", "rte"])
def test_public_data_sets_load_unchanged(shared, name):
    directory = shared / "ground-truth" / name
    paths = [path for path in (directory / "truth.csv", directory / "reports.csv") if path.exists()]
    quads = formats.read(paths)
    assert not quads.notes
    names, links = NameIndex(quads), {}
    for subject, predicate, value, _ in quads:
        links.setdefault(predicate, {})[subject] = value

    def format_cells(claim, truth):
        if claim in links.get(rdf("value"), ()):
            return names.get_label(claim).split(" = ")
        return [names.get_label(claim), str(int(truth))]

    def read_rows(path):
        return sorted(list(csv.reader(path.read_text().splitlines()))[1:])

    assert read_rows(paths[-1]) == sorted(
        [names.get_label(links[prov("wasAttributedTo")][report]), *format_cells(claim, truth)]
        for predicate, truth in ((pb("asserts"), True), (pb("denies"), False))
        for report, claim in links.get(predicate, {}).items()
    )
    verified = links.get(pb("verified"), {})
    assert [row for path in paths[:-1] for row in read_rows(path)] == sorted(
        format_cells(claim, get_text(truth) == "true") for claim, truth in verified.items()
    )
