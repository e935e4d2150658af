import csv
import io
import json
import random

import pytest
from prov.model import ProvDocument
from rdflib import RDF, Dataset, Graph, Namespace

import prov_belief
from prov_belief import PB
from prov_belief.display import format_probability
from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli

EX = Namespace("http://example.org/")
HIKER = EXAMPLES / "hiker.ttl"


def format_chain(steps):
    return " ".join(f":e{n + 1} prov:wasDerivedFrom :e{n} ." for n in range(steps))


def format_claims(count):
    return " ".join(f":r{n} pb:asserts :c{n} ; pb:accuracy 0.{500 + n} ." for n in range(count))


def split_cells(text):
    return [line.split() for line in text.splitlines()]


def test_the_table_shows_claims_then_the_least_credible_final_entities(turtle):
    data = turtle("""
        :a pb:prior 0.2 . :r pb:asserts :a ; pb:accuracy 0.8 .
        :s pb:asserts :b ; prov:wasDerivedFrom :unseen . :unseen pb:accuracy 0.6 .""")
    assert split_cells(run_cli("assess", data).stdout) == [
        ["Claim", "Prior", "Belief", "Independent", "sources"],
        [":b", "0.5000", "0.5800", "1", "prior", "assumed"],
        [":a", "0.2000", "0.5000", "1"],
        [],
        ["Final", "entity", "Credibility"],
        [":s", "0.5800"],
        [":r", "0.8000"],
        [],
        ["Left", "out:", "1", "entity.", "--all", "shows", "every", "row."],
    ]


def test_only_the_table_format_is_truncated(turtle):
    data = turtle(format_claims(30))
    assert "Left out: 10 claims and 20 entities." in run_cli("assess", data).stdout
    assert len(run_cli("assess", data, "--all").stdout.splitlines()) == 31 + 1 + 31
    document = json.loads(run_cli("assess", data, "--format", "json").stdout)
    rows = list(csv.DictReader(io.StringIO(run_cli("assess", data, "--format", "csv").stdout)))
    expected = {f"{EX}c{n}": pytest.approx(0.5 + n / 1000) for n in range(30)}
    assert {claim["claim"]: claim["belief"] for claim in document["claims"]} == expected
    assert {row["node"]: float(row["belief"]) for row in rows if row["kind"] == "claim"} == expected
    assert len(document["entities"]) == len(rows) - 30 == 30


def test_a_question_shows_its_best_answers_together(turtle):
    answers = ", ".join(f":a{n}" for n in range(8))
    data = turtle(f":q pb:answer {answers} . :r pb:asserts :a7 . :c pb:prior 0.5 .")
    output = run_cli("assess", data).stdout
    assert [row[0] for row in split_cells(output)[1:7]] == [":a7", ":a0", ":a1", ":a2", ":a3", ":c"]
    assert "Left out: 3 claims." in output


@pytest.mark.parametrize(
    ("probability", "error", "text"),
    [
        (0.5, None, "0.5000"),
        (1.0, None, "1.0000"),
        (0.99996, None, "0.999960"),
        (1 - 1e-9, None, ">0.999999"),
        (0.00004, None, "0.000040"),
        (1e-9, None, "<0.000001"),
        (0.5, 0.00421, "0.5000 ±0.0043"),
        (1.0, 1e-9, ">0.999999 ±0.0001"),
        (None, None, "-"),
    ],
)
def test_format_probability_never_rounds_to_0_or_1(probability, error, text):
    assert format_probability(probability, error) == text


def test_only_an_exact_belief_of_1_is_printed_as_1(turtle):
    reports = " ".join(f":r{n} pb:asserts :likely ." for n in range(80))
    rows = split_cells(run_cli("assess", turtle(f"{reports} :known pb:verified true .")).stdout)
    assert [(row[0], row[2]) for row in rows[1:3]] == [
        (":known", "1.0000"),
        (":likely", ">0.999999"),
    ]


@pytest.mark.parametrize("format", ["table", "json", "csv"])
def test_control_characters_in_labels_are_escaped(turtle, format):
    data = turtle(r':r pb:asserts :c . :c rdfs:label "a\u001b[2J\u009b\u202e\rb" .')
    output = run_cli("assess", data, "--format", format).stdout_bytes.decode()
    assert not set(output) & set("\x1b\x9b\u202e\r")
    assert r"a\u001b[2J\u009b\u202e" in output
    if format == "json":
        assert json.loads(output)["claims"][0]["label"] == "a\x1b[2J\x9b\u202e\rb"


def test_control_characters_in_messages_are_escaped(turtle):
    result = run_cli("assess", turtle(r':r pb:asserts :c ; pb:trust "\u001b[2J"^^:t .'), status=1)
    assert r"\u001b[2J" in result.stderr


def test_formula_labels_are_escaped_in_csv(turtle):
    data = turtle(':r pb:denies :c . :c rdfs:label "=1+1" .')
    row = next(csv.DictReader(io.StringIO(run_cli("assess", data, "--format", "csv").stdout)))
    assert (row["label"], row["log_odds"][:5]) == ("'=1+1", "-2.19")


def test_wide_characters_keep_columns_aligned(turtle):
    data = turtle(':a rdfs:label "登革热" ; pb:prior 0.5 . :b rdfs:label "abcdef" ; pb:prior 0.5 .')
    _, first, second = run_cli("assess", data).stdout.splitlines()
    assert first.replace("登革热", "abcdef") == second


def test_duplicate_labels_are_disambiguated_on_one_line(turtle):
    data = turtle(
        r':a rdfs:label "out\nput" ; a prov:Entity . :b rdfs:label "out\nput" ; a prov:Entity .'
    )
    assert [row[:3] for row in split_cells(run_cli("assess", data).stdout)[1:]] == [
        ["out", "put", "(:a)"],
        ["out", "put", "(:b)"],
    ]


def test_output_holds_input_and_results_and_can_be_assessed_again(tmp_path):
    first, second = tmp_path / "first.ttl", tmp_path / "second.ttl"
    assert run_cli("assess", HIKER, "-o", first).stdout == ""
    assert "0.0346" in run_cli("assess", first, "-o", second, "--format", "table").stdout
    graph = Graph().parse(second)
    assert set(Graph().parse(HIKER)) < set(graph)
    assert float(graph.value(EX.dengue, PB.belief, any=False)) == pytest.approx(0.034594340304)
    assert len(list(graph.subjects(RDF.type, PB.Assessment))) == 1


def test_prov_reads_output_as_prov_json(tmp_path):
    run_cli("assess", HIKER, "-o", tmp_path / "out.json")
    (advisory,) = ProvDocument.deserialize(tmp_path / "out.json").get_record(str(EX.advisory))
    (credibility,) = (v for name, v in advisory.attributes if name.localpart == "credibility")
    assert float(credibility.value) == pytest.approx(0.787046438655)


@pytest.mark.parametrize("name", [":results", str(EX.results), f"<{EX.results}>"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_results_go_to_a_named_graph(tmp_path, name):
    run_cli("assess", HIKER, "-o", tmp_path / "out.nq", "--graph", name)
    dataset = Dataset()
    dataset.parse(tmp_path / "out.nq")
    assert {graph for *_, graph in dataset.quads((None, PB.belief, None, None))} == {EX.results}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["-o", "out.docx"], ".ttl"),
        (["-o", ""], ".ttl"),
        (["-o", "nowhere/out.ttl"], "nowhere"),
        (["--graph", "urn:g"], "give -o"),
        (["--graph", "urn:g", "-o", "out.ttl"], ".trig"),
        (["--tolerance", "2"], "tolerance"),
        (["--context", "context.json"], "URL=FILE"),
        (["--from", "yaml"], "prov-json"),
    ],
)
def test_usage_error_is_raised_before_reading(tmp_path, monkeypatch, options, reason):
    monkeypatch.chdir(tmp_path)
    assert reason in run_cli("assess", "missing.ttl", *options, status=2).stderr


def test_every_validation_error_is_reported_and_other_results_are_written(turtle, tmp_path):
    data = turtle("""
        :r1 pb:asserts :c1 ; pb:accuracy 1.5 .
        :r2 pb:asserts :c2 ; pb:trust 0.1, 0.2 .
        :r3 pb:asserts :c3 ; pb:sensitivty 0.5 .
        :q pb:answer :only .
        :x pb:causedBy :y ; pb:accuracy 0.9 . :y pb:causedBy :x ; pb:accuracy 0.9 .
        :r pb:asserts :sound ; pb:accuracy "0.8" .""")
    result = run_cli("assess", data, "-o", tmp_path / "out.ttl", "--format", "table", status=1)
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    for words in (":r1 pb:accuracy 1.5", ":r2 pb:trust", "mean pb:sensitivity", ":q ", "causedBy"):
        assert any(words in error and "data.ttl" in error for error in errors), words
    assert [":c1", "-", "-", "-", "withheld"] in split_cells(result.stdout)
    written = Graph().parse(tmp_path / "out.ttl")
    assert set(written.subjects(PB.belief)) == {EX.sound, EX.r}


def test_after_an_unreadable_file_all_is_reported_and_nothing_written(turtle, tmp_path):
    files = turtle(":r pb:trust 7 ."), turtle(":a :b .", "broken.ttl"), tmp_path / "missing.ttl"
    output = tmp_path / "out.ttl"
    output.write_text("earlier")
    result = run_cli("assess", *files, "--domain", tmp_path / "lost.bif", "-o", output, status=1)
    broken, missing, domain, invalid_value = result.stderr.splitlines()
    assert "broken.ttl, line 6" in broken
    assert "missing.ttl" in missing
    assert "lost.bif" in domain
    assert ":r pb:trust 7" in invalid_value
    assert (result.stdout, output.read_text()) == ("", "earlier")


def test_file_without_provenance_exits_1(turtle):
    assert "No provenance" in run_cli("assess", turtle(":a :b :c ."), status=1).stderr


def test_notes_option_limits_notes_but_not_errors(turtle):
    cycles = " ".join(
        f":a{n} pb:asserts :c{n} ; prov:wasDerivedFrom :b{n} . :b{n} prov:wasDerivedFrom :a{n} . "
        f":r{n} pb:asserts :d{n} ; pb:trust 2 ."
        for n in range(50)
    )

    def count_messages(*options):
        text = run_cli("assess", turtle(cycles), *options, status=1).stderr
        return text.count("on a cycle"), text.count("error: "), "--notes all" in text

    note_count, *rest = count_messages("--notes", "all")
    assert note_count >= 50
    assert rest == [50, False]
    assert count_messages() == (3, 50, True)
    assert count_messages("--notes", "none") == (0, 50, False)


def test_unannotated_graph_gets_one_note_on_what_to_rate(turtle):
    result = run_cli("assess", turtle(format_chain(2)))
    assert [":e2", "0.9970", "0.7560"] in split_cells(result.stdout)
    (line,) = result.stderr.splitlines()
    assert "Rate :e0 first (2 descendants)" in line
    assert run_cli("assess", turtle(f"{format_chain(2)} :e0 pb:trust 1 .")).stderr == ""


def test_a_deep_unrated_lineage_names_the_profile(turtle):
    data = turtle(format_chain(30))
    assert ":e30 is 30 unrated steps" in run_cli("assess", data).stderr
    assert "--profile pipeline" in run_cli("query", data, "-q", "ASK {}").stderr
    assert [note.kind for note in prov_belief.assess(Graph().parse(data)).notes] == ["deep-lineage"]
    result = run_cli("assess", data, "--profile", "pipeline")
    assert "--profile" not in result.stderr
    assert [":e30", f"{0.999**31:.4f}", f"{0.5 + 0.4 * 0.998**30:.4f}"] in split_cells(
        result.stdout
    )


def test_the_engine_and_the_limits_of_inference_can_be_chosen(turtle):
    assert run_cli("assess", HIKER, "--engine", "pgmpy").stdout == run_cli("assess", HIKER).stdout
    rng = random.Random(0)
    data = turtle(
        " ".join(
            f":r{n} pb:asserts :c ; prov:wasDerivedFrom :s{source} . :s{source} pb:accuracy 0.55 ."
            for n in range(150)
            for source in rng.sample(range(120), 3)
        )
    )
    assert "±" in run_cli("assess", data, "--tolerance", "0.05").stdout.splitlines()[1]
    assert "withheld" in run_cli("assess", data, "--exact", status=1).stdout


def test_standard_input_is_read_within_the_limits():
    assert "0.0346" in run_cli("assess", "-", input=HIKER.read_bytes()).stdout
    deep = run_cli("assess", EXAMPLES / "hiker.json", "--max-depth", "2", status=1)
    assert "hiker.json" in deep.stderr
    large = HIKER.read_bytes() + b" " * 2**20
    run_cli("assess", "-", "--max-size", "1", input=large, status=1)
    run_cli("assess", "-", "--max-size", "2", input=large)


def test_provenance_challenge_agrees_across_formats_and_responds_to_ratings(shared, tmp_path):
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("node,trust\nAnatomy I1,0.1\n")
    query = "SELECT ?c { ?e rdfs:label 'Atlas X Graphic' ; pb:credibility ?c }"

    def query_credibility(name, *more):
        path = shared / "corpus" / "provtoolbox" / name
        return float(run_cli("query", path, *more, "-q", query).stdout.split()[1])

    assert (
        query_credibility("pc1.json")
        == query_credibility("pc1.ttl")
        > query_credibility("pc1.json", ratings)
    )


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_claims_only_prints_no_entity(turtle, format):
    path = turtle(':report pb:asserts :flood . :flood rdfs:label "Flood" .')
    assert ":report" in run_cli("assess", path, "--format", format).stdout
    output = run_cli("assess", path, "--format", format, "--claims-only").stdout
    assert "Flood" in output
    assert ":report" not in output
