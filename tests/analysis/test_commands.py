"""The analysis commands."""

import json

import pytest
from rdflib import Graph

from prov_belief import PB
from tests.analysis.oracle import (
    EX,
    EXAMPLES,
    approximate,
    compute_belief,
    load_hiker,
    remove_statements,
    set_parameter,
)
from tests.cli.running import run_cli
from tests.model.support import HEADER

HIKER, UTILITIES = EXAMPLES / "hiker.ttl", EXAMPLES / "hiker-decision.csv"


def run_json(*arguments, **options):
    return json.loads(run_cli(*arguments, "--format", "json", **options).stdout)


def test_explain_prints_beliefs_without_each_report():
    data = run_json("explain", HIKER, "--claim", "Dengue outbreak")
    assert (data["prior"], data["belief"]) == (
        0.02,
        approximate(compute_belief(load_hiker(), EX.dengue)),
    )
    assert {row["report"]: row["belief_without"] for row in data["reports"]} == {
        str(report): approximate(compute_belief(remove_statements(load_hiker(), report), EX.dengue))
        for report in (EX.advisory, EX.blogPost)
    }


def test_explain_prints_the_credibility_of_an_entity():
    data = run_json("explain", HIKER, "--entity", ":advisory")
    assert data["credibility"] == approximate(compute_belief(load_hiker(), EX.advisory, "entity"))


def test_long_tables_are_truncated_without_all():
    arguments = "what-matters", HIKER, "--claim", ":dengue"
    assert run_cli(*arguments).stdout.endswith("Left out: 3 more. --all shows every row.\n")
    assert "Left out" not in run_cli(*arguments, "--all").stdout


def test_what_if_combines_set_and_drop():
    data = run_json("what-if", HIKER, "--set", ":dengue", "prior", "0.1", "--drop", "Blog post")
    changed = remove_statements(set_parameter(load_hiker(), EX.dengue, "prior", 0.1), EX.blogPost)
    after = {row["node"]: row["after"] for row in data["claims"]}
    assert after[str(EX.dengue)] == approximate(compute_belief(changed, EX.dengue))


def test_impact_discredits_a_source():
    assert run_json("impact", HIKER, "--source", "Aid worker")["entities"][0]["after"] == 0.5


def test_hypotheses_takes_a_count():
    assert len(run_json("hypotheses", HIKER, "--claim", ":dengue", "-k", 2)["hypotheses"]) == 2


def test_decide_writes_its_results(tmp_path):
    (data,) = run_json("decide", HIKER, UTILITIES, "-o", tmp_path / "out.ttl")["decisions"]
    assert data["next_step"]["node"] == str(EX.districtHospital)
    (best,) = Graph().parse(tmp_path / "out.ttl").objects(None, PB.bestAction)
    assert str(best) == data["best"]
    assert run_json("decide", tmp_path / "out.ttl")["decisions"] == [data]


def test_invalid_decision_does_not_suppress_others(tmp_path):
    (tmp_path / "more.ttl").write_text(HEADER + ":other pb:action :wait .")
    result = run_cli("decide", HIKER, UTILITIES, tmp_path / "more.ttl", status=1)
    assert result.stdout.startswith("Best action now: Go")
    assert ":wait pb:outcome has no value" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("explain", "--claim", "Dengue outbrake"), 2, 'Did you mean "Dengue outbreak"'),
        (("explain", "--claim", ":dengue", "--threshold", "nan"), 2, "threshold"),
        (("what-if",), 2, "at least one of --set"),
        (("what-if", "--set", ":hiker", "trust", "80"), 2, "not a probability"),
        (("decide",), 1, "No decision was found"),
    ],
)
def test_invalid_arguments_exit_with_a_message(arguments, status, message):
    result = run_cli(arguments[0], HIKER, *arguments[1:], status=status)
    assert (message in result.stderr, result.stdout) == (True, "")
