"""An option or an input is never silently discarded."""

import json
import re

import pytest

from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli

HIKER = EXAMPLES / "hiker.ttl"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain --claim dengue --entity blog", "--claim / --entity takes one value"),
        ("assess --min-credibility 0.99 --min-credibility=0.1", "--min-credibility takes one"),
        ("assess -o a.ttl -o b.ttl", "-o / --output takes one value"),
        ("what-if --set dengue prior 0.1 --set dengue prior 0.2", "both 0.1 and 0.2"),
        ("what-if --verify dengue true --verify dengue false", "both true and false"),
        ("what-if --set dengue prior 0.1 --set :dengue pb:prior 0.2", "both 0.1 and 0.2"),
        ("what-if --verify dengue yes --verify :dengue no", "both True and False"),
        ("assess --format csv --format json", "--format takes one value"),
        ("assess --context urn:c=a.json --context urn:c=b.json", "two files, a.json and b.json"),
        ("assess --rows sources", "--format csv"),
        ("assess --require toll>=1,000", "plain number"),
        ("assess -o beliefs.csv", "--format csv > results.csv"),
        ("asess", "Did you mean 'assess'?"),
    ],
)
def test_conflicting_options_are_a_usage_error(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in run_cli(*arguments.split(), HIKER, status=2).stderr


def test_impact_discredits_every_source(turtle):
    data = turtle(":a pb:asserts :c . :b pb:asserts :c .")
    result = run_cli("impact", data, "--source", "a", "--source", "b", "--format", "json")
    assert [claim["after"] for claim in json.loads(result.stdout)["claims"]] == [0.5]


@pytest.mark.parametrize(
    "table",
    [
        "\ufeffDate;Source;Claim;Value\r\n2026-03-14;a;c;yes\r\n",
        ",task,worker,label\n0,c,a,yes\n",
        'id\t"value"\treporter\t"claim"\nr1\tyes\ta\tc\n',
    ],
)
def test_a_table_on_standard_input_may_start_with_any_column(table):
    assert "0.9000" in run_cli("assess", "-", "--claims-only", input=table.encode()).stdout


def test_reading_options_are_not_ignored_on_a_store(turtle, tmp_path):
    data = turtle(":g { :a :b :c } :g prov:wasDerivedFrom :register .", "data.trig")
    store, query = tmp_path / "store", "SELECT ?belief { ?fact rdf:object :c ; pb:belief ?belief }"
    run_cli("load", data, "--store", store)
    assert "0.9" in run_cli("query", "--store", store, "--graph-facts", "-q", query).stdout
    assert "load" in run_cli("assess", "--store", store, "--close-lists", status=2).stderr


def test_diff_lists_the_estimates_of_quantities(turtle):
    report = (
        ":n a pb:Quantity . :r pb:estimates [ pb:claim :n ; pb:minValue {0} ; pb:maxValue {0} ] ."
    )
    paths = [turtle(report.format(value), f"{value}.ttl") for value in (170, 400)]
    assert re.search(r":n +170 \(.*\) +400 \(", run_cli("diff", *paths).stdout)
    [delta] = json.loads(run_cli("diff", *paths, "--format", "json").stdout)["quantities"]
    assert (delta["before"], delta["after"]) == (170, 400)


def test_network_does_not_overwrite_an_input(tmp_path):
    provenance, domain = tmp_path / "run.xml", tmp_path / "domain.bif"
    run_cli("assess", HIKER, "-o", provenance)
    run_cli("network", HIKER, "--claim", "dengue", "-o", domain)
    for path in (provenance, domain):
        content = path.read_bytes()
        run_cli(
            "network", provenance, "--domain", domain, "--claim", "dengue", "-o", path, status=2
        )
        assert path.read_bytes() == content


def test_decide_does_not_drop_the_comments_of_an_input(turtle):
    data = turtle("# Checked by phone.\n:r pb:asserts :c .")
    decision = data.with_name("decision.csv")
    decision.write_text("action,claim,if true,if false\nGo,c,1,-1\nStay,c,0,0\n")
    run_cli("decide", data, decision, "-o", data)
    assert "# Checked by phone." in data.read_text()


def test_option_may_be_repeated_with_the_same_value():
    expected = run_cli("assess", HIKER, "--format", "csv").stdout
    assert run_cli("assess", HIKER, "--format", "csv", "--format=csv").stdout == expected
