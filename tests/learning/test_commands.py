"""``learn`` and ``evaluate``, on the command line and in Python."""

import csv
import json

import pytest
from rdflib import PROV, RDF, Graph, URIRef

import prov_belief
from benchmarks import crowds
from prov_belief import PB, DataError
from tests.cli.running import run_cli


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    crowds.simulate_copiers(0, claim_count=120, copied_sources=(0,), is_recorded=False).save(
        tmp_path
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assess_files(*files):
    claims = json.loads(run_cli("assess", *files, "--format", "json").stdout)["claims"]
    return {item["claim"]: item["belief"] for item in claims}


@pytest.mark.parametrize("name", ["ratings.ttl", "ratings.nt", "ratings.jsonld", "ratings.provn"])
def test_saved_ratings_give_the_beliefs_that_python_gives(name):
    run_cli("learn", "reports.csv", "-o", name)
    data = prov_belief.load("reports.csv")
    size = len(data)
    ratings = prov_belief.learn(data).graph()
    assert len(data) == size
    for triple in ratings:
        data.add(triple)
    expected = {item.claim: item.belief for item in prov_belief.assess(data).claims}
    assert assess_files("reports.csv", name) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["ratings.csv", "ratings.xlsx"])
def test_save_writes_a_spreadsheet_with_the_same_ratings(name, directory):
    learning = prov_belief.learn(prov_belief.load("reports.csv"))
    learning.save(directory / name)
    learning.save("ratings.ttl")
    expected = assess_files("reports.csv", "ratings.ttl")
    assert assess_files("reports.csv", name) == pytest.approx(expected, abs=1e-9)


def test_each_rating_has_its_interval_count_and_provenance():
    run_cli("learn", "reports.csv", "truth.csv", "-o", "ratings.ttl")
    graph, source = Graph().parse("ratings.ttl"), URIRef("urn:prov-belief:source:s1")
    counts = []
    for record in graph.objects(source, PB.learned):
        value = graph.value(source, graph.value(record, PB.property))
        assert graph.value(record, PB["lower"]) < value < graph.value(record, PB["upper"])
        assert (graph.value(record, PB.learnedBy), RDF.type, PROV.Activity) in graph
        counts.append(float(graph.value(record, PB["count"])))
    assert (len(counts), sum(counts)) == (2, pytest.approx(120, abs=0.2))


def test_every_format_shows_the_same_estimates():
    output = json.loads(run_cli("learn", "reports.csv", "--format", "json").stdout)
    rows = csv.DictReader(run_cli("learn", "reports.csv", "--format", "csv").stdout.splitlines())
    assert [float(row["value"]) for row in rows] == [item["value"] for item in output["estimates"]]
    text = run_cli("learn", "reports.csv", "--all").stdout
    assert all(f"{e['lower']:.3f} to {e['upper']:.3f}" in text for e in output["estimates"])
    (group,) = output["copying_groups"]
    assert ", ".join(group["labels"]) in text


def test_the_order_of_rows_changes_nothing(directory):
    header, *rows = (directory / "reports.csv").read_text().splitlines()
    (directory / "reversed.csv").write_text("\n".join([header, *reversed(rows)]))
    first, second = (
        {(e.node, e.property): e.value for e in prov_belief.learn(prov_belief.load(name)).estimates}
        for name in ("reports.csv", "reversed.csv")
    )
    assert first == pytest.approx(second, abs=1e-5)


def test_fixed_shared_error_is_written_unchanged():
    run_cli("learn", "reports.csv", "--shared-error", 0.25, "-o", "ratings.ttl")
    assert float(Graph().parse("ratings.ttl").value(PB.Claim, PB.sharedError)) == 0.25


def test_an_input_is_never_replaced(directory):
    (directory / "own.ttl").write_text(text := f"<urn:x> <{PB.trust}> 0.5 .")
    assert "own.ttl" in run_cli("learn", "reports.csv", "own.ttl", "-o", "own.ttl", status=2).stderr
    assert (directory / "own.ttl").read_text() == text


def test_with_no_reports_earlier_ratings_are_kept(directory):
    (directory / "ratings.ttl").write_text("# earlier")
    assert "nothing to learn" in run_cli("learn", "truth.csv", "-o", "ratings.ttl", status=1).stderr
    assert (directory / "ratings.ttl").read_text() == "# earlier"
    with pytest.raises(DataError, match="nothing to learn"):
        prov_belief.learn(prov_belief.load("truth.csv"))


def test_evaluate_prints_the_scores_that_python_gives():
    result = prov_belief.evaluate(prov_belief.load("reports.csv", "truth.csv"), folds=3)
    text = run_cli("evaluate", "reports.csv", "truth.csv", "--folds", 3).stdout
    assert "120 verified claims, in 3 folds." in text
    assert f"{result.learned.log_loss:.4f}" in text
    assert text.count("|") == len(result.learned.reliability) + len(result.vote.reliability)
    output = json.loads(run_cli("evaluate", "reports.csv", "truth.csv", "--format", "json").stdout)
    assert output["vote"]["brier"] == pytest.approx(result.vote.brier)


def test_earlier_ratings_that_leave_nothing_to_learn_are_noted():
    run_cli("learn", "reports.csv", "-o", "ratings.ttl")
    assert "every parameter already" in run_cli("learn", "reports.csv", "ratings.ttl").stderr
