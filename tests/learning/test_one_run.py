"""``--learn`` and ``learn=True`` give the results of ``learn`` followed by ``assess``."""

import json
import random

import pytest
import rdflib

import prov_belief
from prov_belief import PB
from tests.cli.running import run_cli


def write_log(path, labels=("yes", "no"), claim_count=24, source_count=4):
    """Write one report per source and claim. Claim ``c<i>`` is reported in the year 2000 + i."""
    rng, lines = random.Random(1), ["source,claim,value,date"]
    for claim in range(claim_count):
        truth = rng.choice(labels)
        for source in range(source_count):
            value = truth if rng.random() < 0.9 - 0.2 * source else rng.choice(labels)
            lines.append(f"s{source},c{claim},{value},{2000 + claim}-01-01")
    path.write_text("\n".join(lines))
    return path


def assess_json(*arguments):
    return json.loads(run_cli("assess", *arguments, "--format", "json").stdout)


def read_beliefs(*arguments):
    return {row["claim"]: row["belief"] for row in assess_json(*arguments)["claims"]}


def list_note_kinds(*arguments):
    return [note["kind"] for note in assess_json(*arguments)["notes"]]


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (("yes", "no"), ()),
        (("cat", "dog", "fox"), ()),
        (("yes", "no"), ("--profile", "pipeline")),
    ],
)
def test_one_run_equals_two_runs(tmp_path, labels, options):
    log, ratings = write_log(tmp_path / "log.csv", labels), tmp_path / "ratings.ttl"
    run_cli("learn", log, *options, "-o", ratings)
    expected, actual = assess_json(log, ratings, *options), assess_json(log, "--learn", *options)
    for rows in ("claims", "entities"):
        assert actual[rows] == [pytest.approx(row, abs=1e-9) for row in expected[rows]]
    assert actual["claims"] != assess_json(log, *options)["claims"]


def test_large_log_has_the_same_beliefs_without_intervals(log, tmp_path, monkeypatch):
    expected = read_beliefs(log, "--learn")
    monkeypatch.setattr("prov_belief.learning.applying.MAX_DIAGNOSED_REPORTS", 0)
    assert read_beliefs(log, "--learn") == expected
    run_cli("assess", log, "--learn", "-o", output := tmp_path / "out.ttl")
    assert "pb:lower" in output.read_text()


def test_reports_after_the_cutoff_are_not_learned_from(log, tmp_path):
    earlier = write_log(tmp_path / "earlier.csv", claim_count=10)
    expected = read_beliefs(earlier, "--learn")
    assert read_beliefs(log, "--learn", "--as-of", "2009-06-01") == pytest.approx(expected)


def test_output_has_the_ratings_that_reproduce_its_beliefs(log, tmp_path):
    run_cli("assess", log, "--learn", "-o", output := tmp_path / "out.ttl")
    assert read_beliefs(output) == pytest.approx(read_beliefs(log, "--learn"))
    assert "earlier-ratings" in list_note_kinds(output, "--learn")
    run_cli("learn", log, "-o", table := tmp_path / "ratings.csv")
    assert "earlier-ratings" in list_note_kinds(log, table, "--learn")


def test_standard_input_is_read_once(log):
    arguments = "assess", "--learn", "--format", "json"
    result = run_cli(*arguments, "-", "--from", "csv", input=log.read_text())
    beliefs = {row["claim"]: row["belief"] for row in json.loads(result.stdout)["claims"]}
    assert beliefs == pytest.approx(read_beliefs(log, "--learn"))


def test_python_result_has_the_ratings_and_data_does_not(log):
    data = prov_belief.load(log)
    result = prov_belief.assess(data, learn=True)
    beliefs = {claim.claim: claim.belief for claim in result.claims}
    assert beliefs == pytest.approx(read_beliefs(log, "--learn"))
    assert result.learning.estimates == prov_belief.learn(data).estimates
    assert (None, rdflib.RDF.type, PB.Learning) not in data
    assert len(result.notes) == len(set(result.notes))
    assert prov_belief.assess(data).learning is None


def test_analysis_of_a_store_learns_from_all_of_it(log, tmp_path):
    run_cli("load", log, "--store", store := tmp_path / "store")
    query = "SELECT ?belief { ?claim rdfs:label 'c3'; pb:belief ?belief }"
    queried = run_cli("query", "--store", store, "--learn", "-q", query, "--format", "csv")
    explained = run_cli("explain", "--store", store, "--learn", "--claim", "c3", "--format", "json")
    expected = prov_belief.assess(prov_belief.load(log), learn=True).belief("c3")
    assert float(queried.stdout.split()[1]) == pytest.approx(expected)
    assert json.loads(explained.stdout)["belief"] == pytest.approx(expected)


def test_cluster_rejects_learn(log):
    result = run_cli("assess", log, "--learn", "--scheduler", "tcp://127.0.0.1:1", status=2)
    assert "--learn fits all claims together" in result.stderr


@pytest.mark.parametrize(
    ("claim_count", "source_count", "expected"), [(20, 3, True), (19, 3, False), (40, 2, False)]
)
def test_note_needs_enough_overlapping_reports(tmp_path, claim_count, source_count, expected):
    log = write_log(tmp_path / "log.csv", claim_count=claim_count, source_count=source_count)
    assert ("learnable" in list_note_kinds(log)) == expected


def test_note_is_only_on_unrated_sources_and_fails_no_requirement(log, tmp_path):
    assert "4 unrated sources" in run_cli("assess", log, "--require", "c0 > 0").stderr
    (ratings := tmp_path / "ratings.csv").write_text("source,accuracy\ns0,0.9\n")
    assert "3 unrated sources" in run_cli("assess", log, ratings).stderr
    assert "learnable" not in list_note_kinds(log, "--learn")
