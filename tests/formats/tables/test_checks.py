import pytest

from prov_belief.assessment import assess_quads
from prov_belief.errors import ReadError
from prov_belief.instants import parse_cutoff
from prov_belief.vocabulary import owl, pb
from tests.formats.labelled import LabelledGraph, assert_valid_rdf

GRAPH = """:revenue prov:wasGeneratedBy :join . :join prov:used :orders, :output, "scan:17" ."""


@pytest.mark.parametrize(
    "header",
    [
        "entity,check,passed",
        "Dataset,Test,Result",
        "table_name,test_name,status",
        "model,assertion,Pass/Fail",
        "node,rule,Test outcome",
    ],
)
def test_usual_titles_give_a_checks_table(read_files, header):
    result = read_files(GRAPH, checks=f"{header}\nrevenue,positive,fail\noutput,unique,passed")
    assert result.pairs(pb("checks")) == {("positive", ":revenue"), ("unique", ":output")}
    assert result.pairs(pb("passed")) == {("positive", "false"), ("unique", "true")}
    assert result.notes == result.problems == []
    assert_valid_rdf(result.quads)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("PASS,Passed,ok,success,yes,TRUE,1,✔️", {"true"}),
        ("FAIL,failed,Error,not ok,no,FALSE,0,❌,warn", {"false"}),
        ("skipped,SKIP,not run,n/a,,-,pending", set()),
    ],
)
def test_result_words(read_files, words, expected):
    for word in words.split(","):
        result = read_files(GRAPH, checks=f"entity,passed\nrevenue,{word}")
        assert {value for _, value in result.pairs(pb("passed"))} == expected, word


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("table,result\nrevenue,0", r'row 2, column "result": "0" is not .* "passed"'),
        ("table,result\nrevenue,fial", '"fial" is not pass, fail'),
        ("table,result\n,fail", "this cell is empty"),
        ("table,passed,sensitivity\nrevenue,no,90", '"90" is not a probability'),
        ("table,passed,sensitivty\nrevenue,no,0.9", 'Did you mean "sensitivity"'),
        ("table,passed,trust\nrevenue,no,0.9", 'a checks table has no column "trust"'),
        ("table,test,passed,date\norders,a,no,1/2/26\norders,a,yes,2/1/26", 'write "1/2/26" as'),
    ],
)
def test_invalid_table_is_an_error(read_files, table, message):
    with pytest.raises(ReadError, match=message):
        read_files(GRAPH, checks=table)


def test_sensitivity_and_specificity_belong_to_the_check(read_files):
    result = read_files(
        GRAPH,
        checks="node,test,status,Sensitivity (%),specificity\n"
        "revenue,a,fail,80,0.99\nrevenue,b,warn,,\nrevenue,c,pass,n/a,",
    )
    assert result.pairs(pb("sensitivity")) == {("a", "0.8")}
    assert result.pairs(pb("specificity")) == {("a", "0.99"), ("b", "0.9")}


@pytest.mark.parametrize("name", ["revenu", "join"])
def test_name_of_no_entity_is_a_problem(read_files, name):
    result = read_files(GRAPH, checks=f"table,test,result\n{name},positive,fail")
    (problem,) = result.problems
    assert f'row 2, column "table": No node is named "{name}"' in problem


def test_latest_result_of_a_check_counts(read_files):
    result = read_files(
        GRAPH,
        checks="table,test,column,result,date\n"
        "orders,not null,id,pass,2026-01-02\norders,not null,id,fail,2026-01-01\n"
        "orders,not null,id,skipped,2026-01-03\norders,not null,amount,fail,2026-01-01",
    )
    assert result.pairs(pb("passed")) == {("not null (id)", "true"), ("not null (amount)", "false")}


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("15/03/2026", "01/04/2026"),
        ("3/15/2026", "4/1/2026"),
        ("46042", "2026-01-21"),
        ("9 Mar 2026", "10.03.2026"),
        ("2026-03-14T10:00:00.5+02:00", "14 March 2026 9:30 am"),
    ],
)
def test_dates_are_ordered_in_any_format(read_files, earlier, later):
    rows = f"orders,a,pass,{later}\norders,a,fail,{earlier}"
    result = read_files(GRAPH, checks=f"table,test,result,date\n{rows}")
    assert result.pairs(pb("passed")) == {("a", "true")}


@pytest.mark.parametrize("name", ["a", ""])
def test_cutoff_selects_the_result_that_was_current(read_files, name):
    rows = (
        f"orders,{name},{r},2026-01-0{day}" for day, r in ((2, "fail"), (3, "fail"), (4, "pass"))
    )
    quads = read_files(GRAPH, checks="\n".join(("table,test,result,date", *rows))).quads
    cutoffs = (parse_cutoff(f"2026-01-0{day}") for day in range(1, 5))
    is_faulty = [assess_quads(quads, as_of=time).integrity("orders") == 0 for time in cutoffs]
    # Unnamed checks are different tests, so none replaces another.
    assert is_faulty == [False, True, True, not name]


def test_failure_with_only_a_date_outlasts_the_passes_of_that_day(read_files):
    rows = "orders,a,pass,2026-01-01 09:00\norders,a,fail,2026-01-01"
    result = read_files(GRAPH, checks=f"table,test,result,date\n{rows}")
    assert result.pairs(pb("passed")) == {("a", "false")}


def test_two_possible_result_columns_are_refused(read_files):
    with pytest.raises(ReadError, match=r'"result" repeats .* Rename it or "status"'):
        read_files(GRAPH, checks="table,test,status,result\norders,a,success,fail")


def test_undated_failure_is_kept_beside_a_pass(read_files):
    result = read_files(GRAPH, checks="table,test,result\norders,a,fail\norders,a,pass")
    assert result.pairs(pb("passed")) == {("a", "true"), ("a", "false")}
    assert "both passed and failed" in result.notes[0]


def test_checks_may_follow_ratings_in_one_sheet(read_files):
    result = read_files(
        GRAPH,
        both="table,Fault rate,detectability\norders,1%,0.9\n\nentity,check,passed\nrevenue,a,no",
    )
    assert result.pairs(pb("faultRate")) == {(":orders", "0.01")}
    assert result.pairs(pb("detectability")) == {(":orders", "0.9")}
    assert result.pairs(pb("checks")) == {("a", ":revenue")}


@pytest.mark.parametrize("result", ["fail", "Not OK", "❌", "warn"])
def test_failure_in_a_table_that_may_hold_ratings_is_an_error(read_files, result):
    with pytest.raises(ReadError, match='"status" holds failures'):
        read_files(GRAPH, checks=f"table,status,sensitivity\norders,ok,0.8\nrevenue,{result},0.9")


def test_ratings_table_may_have_a_status_column(read_files):
    result = read_files(GRAPH, ratings="node,status,sensitivity\norders,ok,0.8")
    assert result.pairs(pb("sensitivity")) == {(":orders", "0.8")}
    assert not result.pairs(pb("checks"))


def test_text_input_can_be_rated_and_checked(read_files):
    result = read_files(GRAPH, ratings="node,trust\nscan:17,0", checks="file,ok\nscan:17,no")
    assert result.pairs(owl("sameAs")) == {("scan:17", "scan:17")}
    assert result.pairs(pb("trust")) == {("scan:17", "0")}
    assert result.pairs(pb("checks")) == {("check of scan:17", "scan:17")}


def test_workbook_booleans_are_results(tmp_path, build_workbook):
    book = build_workbook(tests=[["dataset", "test", "passed"], ["b", "unique", False]])
    graph = "<urn:x:b> <http://www.w3.org/ns/prov#wasDerivedFrom> <urn:x:a> ."
    result = LabelledGraph(tmp_path, {"checks.xlsx": book, "graph.nt": graph})
    assert result.pairs(pb("passed")) == {("unique", "false")}
