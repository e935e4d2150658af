"""Every call that assesses takes the options of ``assess``, and rejects any other."""

import csv

import pytest

import prov_belief
from prov_belief import PB
from tests.cli.running import run_cli

CALLS = {
    "check": (),
    "decide": (),
    "diagnose": (),
    "explain": ("c0",),
    "facts": (),
    "hypotheses": ("c0",),
    "impact": ("a",),
    "report_page": (),
    "timeline": ("c0",),
    "to_pgmpy": ("c0",),
    "what_if": (),
    "what_matters": ("c0",),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Write a table in which the source c contradicts a and b on every other claim."""
    rows = (
        f"{source},c{index},{(index % 3 > 0) != (source == 'c' and index % 2 == 0)}"
        for index in range(12)
        for source in "abc"
    )
    path = tmp_path_factory.mktemp("options") / "reports.csv"
    path.write_text("\n".join(["source,claim,value", *rows]))
    return path


@pytest.mark.parametrize("name", CALLS)
def test_a_misspelt_option_is_rejected(name, reports):
    with pytest.raises(TypeError, match="Did you mean 'as_of'"):
        getattr(prov_belief, name)(prov_belief.load(reports), *CALLS[name], asof="2020")


def test_analyses_use_the_ratings_that_assess_learns(reports):
    data = prov_belief.load(reports)
    expected = prov_belief.assess(data, learn=True).belief("c0")
    assert abs(expected - prov_belief.explain(data, "c0").belief) > 0.02
    assert prov_belief.explain(data, "c0", learn=True).belief == pytest.approx(expected)
    assert f"{expected:.4f}" in prov_belief.report_page(data, "c0", learn=True).html()


def test_the_sources_table_of_the_command_has_the_learned_ratings(reports):
    output = run_cli("assess", reports, "--learn", "--format", "csv", "--rows", "sources").stdout
    rates = {
        row["source"]: float(row["specificity"]) for row in csv.DictReader(output.splitlines())
    }
    assert rates["c"] < rates["a"] == pytest.approx(rates["b"])


def test_terms_that_are_string_methods_are_attributes():
    assert (PB.lower, PB.upper, PB.count) == (PB["lower"], PB["upper"], PB["count"])
