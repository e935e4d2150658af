import csv
import io
import json
import runpy
from pathlib import Path

import pytest

from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli

EXPECTED = json.loads((Path(__file__).parent / "cases" / "expected.json").read_text())


def assess_examples(*names):
    return json.loads(run_cli("assess", *(EXAMPLES / n for n in names), "--format", "json").stdout)


def assess_claims(name):
    return {row["claim"].rpartition("/")[2]: row for row in assess_examples(name)["claims"]}


@pytest.mark.parametrize("hiker", ["hiker.ttl", "hiker.json"])
@pytest.mark.parametrize("intern", [None, "good-intern", "bad-intern"])
def test_hiker_matches_the_expected_results(hiker, intern):
    results = assess_examples(hiker, f"{intern}.ttl") if intern else assess_examples(hiker)
    expected = EXPECTED[f"dengue-{intern}" if intern else "dengue"]
    beliefs = {row["entity"]: row["belief"] for row in results["entities"] if row["belief"]}
    beliefs |= {row["claim"]: row["belief"] for row in results["claims"]}
    credibility = {row["entity"]: row["credibility"] for row in results["entities"]}
    assert beliefs == pytest.approx(expected["belief"], abs=1e-9)
    for entity, value in expected["credibility"].items():
        assert credibility[entity] == pytest.approx(value, abs=1e-9)


def test_copies_of_one_informant_count_as_one_source():
    results = assess_claims("informant.ttl")
    likelihood_if_true, likelihood_if_false = (
        0.7 * 0.9**4 + 0.3 * 0.1**4,
        0.3 * 0.9**4 + 0.7 * 0.1**4,
    )
    assert {name: (row["belief"], row["sources"]) for name, row in results.items()} == {
        "bridgeDown": (
            pytest.approx(likelihood_if_true / (likelihood_if_true + likelihood_if_false)),
            1,
        ),
        "roadFlooded": (pytest.approx(0.7**4 / (0.7**4 + 0.3**4)), 4),
    }


def test_trust_discounts_a_report():
    beliefs = {name: round(row["belief"], 4) for name, row in assess_claims("trust.ttl").items()}
    assert beliefs == {"monday": 0.6923, "tuesday": 0.59, "wednesday": 0.6652}


def test_prov_example_prints_belief_and_credibility(capsys):
    runpy.run_path(str(EXAMPLES / "with_prov.py"))
    # The advisory says yes with 0.1 + 0.8 * 0.815 if true, and 0.1 + 0.8 * 0.095 if false.
    belief, credibility = 0.02 * 0.752 / (0.02 * 0.752 + 0.98 * 0.176), 0.752 / (0.752 + 0.176)
    values = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert values == [f"{belief:.4f}", f"{credibility:.4f}"]


FIRST_COLUMNS = {
    "assumed-priors": "monday tuesday wednesday",
    "beliefs": "roadFlooded bridgeDown monday wednesday tuesday symptoms dengue",
    "doubtful-reports": "advisory",
    "downstream": "trailDiary",
    "echoes": "bridgeDown",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("queries/*.rq")), ids=lambda path: path.stem)
def test_example_query_returns_the_expected_rows(path):
    files = (EXAMPLES / name for name in ("hiker.ttl", "informant.ttl", "trust.ttl"))
    _, *rows = csv.reader(
        io.StringIO(run_cli("query", *files, "-f", path, "--format", "csv").stdout)
    )
    assert [row[0].rpartition("/")[2] for row in rows] == FIRST_COLUMNS[path.stem].split()


def test_the_index_says_what_each_example_shows():
    index = (EXAMPLES / "README.md").read_text()
    names = {path.name for path in EXAMPLES.iterdir()} - {"README.md", "__pycache__"}
    assert not {name for name in names if f"`{name}" not in index}


def test_examples_command_never_overwrites_a_directory(tmp_path):
    run_cli("examples", tmp_path / "copy")
    assert "0.0346" in run_cli("assess", tmp_path / "copy" / "hiker.ttl").stdout
    assert "exists" in run_cli("examples", tmp_path / "copy", status=2).stderr
