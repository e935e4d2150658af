"""Integrity in what-if, impact, explain and diff, compared with hand arithmetic."""

import json

import pytest
from rdflib import Dataset

import prov_belief
from tests.cli.running import run_cli
from tests.model.support import HEADER
from tests.report.graphs import FAILED_CHECK, PIPELINE, parse_turtle

SOUND, SOURCE = 0.999, 0.99


def collect_changes(deltas):
    return {delta.node.iri.rpartition("/")[2]: (delta.before, delta.after) for delta in deltas}


def approx_pair(before, after):
    return pytest.approx((before, after), abs=1e-12)


def test_fault_rate_changes_the_integrity_downstream():
    result = prov_belief.what_if(parse_turtle(PIPELINE), ratings={"payments": {"faultRate": 0.5}})
    assert collect_changes(result.integrities) == {
        "payments": approx_pair(SOURCE, 0.5),
        "revenue": approx_pair(SOURCE**2 * SOUND, 0.5 * SOURCE * SOUND),
        "dashboard": approx_pair(SOURCE**2 * SOUND**3, 0.5 * SOURCE * SOUND**3),
    }
    assert result.entities == result.faults == result.outputs == ()


def test_undetectable_source_cannot_explain_a_failed_check():
    graph = parse_turtle(PIPELINE + FAILED_CHECK)
    result = prov_belief.what_if(graph, ratings={"orders": {"detectability": 0}})
    assert collect_changes(result.faults)["orders"] == pytest.approx((0.480805, 0.01), abs=1e-6)
    assert collect_changes(result.integrities)["volume"][1] == pytest.approx(SOURCE * SOUND)


def test_outcomes_of_checks_and_runs_can_be_set():
    graph = parse_turtle(PIPELINE + FAILED_CHECK)
    result = prov_belief.what_if(
        graph, ratings={"test": {"passed": True}, "count": {"failed": True}}
    )
    changes = collect_changes(result.integrities)
    # A pass catches a fault with probability 0.5 * 0.5.
    source, step = SOURCE / (1 - 0.01 / 4), SOUND / (1 - 0.001 / 4)
    assert changes["revenue"] == approx_pair(0, source**2 * step)
    assert changes["volume"][1] == 0


def test_impact_lists_every_output_even_if_its_credibility_is_unchanged():
    chain = "".join(f":t{n + 1} prov:wasDerivedFrom :t{n}, :a{n}, :b{n} . " for n in range(60))
    outputs = "".join(f":out{n} prov:wasDerivedFrom :t60 . " for n in range(12))
    result = prov_belief.impact(parse_turtle(chain + outputs + ":other a prov:Entity ."), "t0")
    expected = approx_pair(SOUND ** (1 + 3 * 60 + 1), 0)
    assert collect_changes(result.outputs) == {f"out{n}": expected for n in range(12)}
    assert "out0" not in collect_changes(result.entities)
    first_table = prov_belief.to_text(result).split("\n\n")[0]
    assert first_table.startswith("Output reached")
    assert first_table.count(":out") == 12


def test_impact_lists_an_output_whose_integrity_is_zero_already():
    result = prov_belief.impact(parse_turtle(PIPELINE + FAILED_CHECK), "payments")
    assert collect_changes(result.outputs) == {"dashboard": (0, 0)}


@pytest.mark.parametrize("source", ["script", "plan", "ann", "firm", "Job", "run"])
def test_impact_reaches_outputs_from_every_kind_of_component(source):
    graph = parse_turtle("""
        :out prov:wasGeneratedBy :run . :script a pb:NonEvidence . :other a prov:Entity .
        :run a :Job ; prov:used :in, :script ; prov:wasAssociatedWith :ann ;
            prov:qualifiedAssociation [ prov:hadPlan :plan ] .
        :ann prov:actedOnBehalfOf :firm .""")
    assert collect_changes(prov_belief.impact(graph, source).outputs) == {
        "out": approx_pair(SOUND**2, 0)
    }


def test_discredited_run_counts_as_one_fault():
    graph = parse_turtle(PIPELINE + FAILED_CHECK)
    expected = prov_belief.what_if(graph, ratings={"join": {"trust": 0}})
    assert prov_belief.impact(graph, "join").faults == expected.faults != ()


def test_explanation_of_an_entity_has_its_integrity_and_causes():
    result = prov_belief.explain(parse_turtle(PIPELINE + FAILED_CHECK), "dashboard")
    assert (result.integrity, [check.iri[-4:] for check in result.failed_checks]) == (0, ["test"])
    causes = {cause.node.iri.rpartition("/")[2]: cause for cause in result.causes}
    assert {name: cause.fault_probability for name, cause in causes.items()} == pytest.approx(
        {
            "orders": 0.480805,
            "payments": 0.480805,
            "join": 0.048402,
            "count": 1e-3,
            "publish": 1e-3,
        },
        abs=1e-6,
    )
    assert [node.label for node in causes["payments"].path] == ["payments", "revenue", "dashboard"]
    assert prov_belief.to_text(result).startswith("dashboard has an integrity of 0.0000")
    assert prov_belief.to_json(result)["causes"][0]["prior"] == 0.01


def test_explanation_omits_a_failed_check_outside_the_lineage():
    result = prov_belief.explain(parse_turtle(PIPELINE + FAILED_CHECK), "volume")
    assert (result.integrity, result.failed_checks) == (pytest.approx(0.518676, abs=1e-6), ())


def test_analyses_in_a_store_include_checks_that_share_a_faulty_agent():
    turtle = """:tool pb:faultRate 0.1 . :test pb:checks :a ; pb:passed false .
        :a prov:wasAttributedTo :tool . :b prov:wasAttributedTo :tool ."""
    live, plain = Dataset("ProvBelief"), parse_turtle(turtle)
    live.parse(data=HEADER + turtle, format="turtle")
    expected = prov_belief.explain(plain, "b").integrity
    assert expected < 0.05
    assert prov_belief.explain(live, "b").integrity == expected
    changes = [collect_changes(prov_belief.impact(g, "a").integrities) for g in (live, plain)]
    assert changes[0] == changes[1] != {}


def test_diff_compares_the_integrity_of_outputs(tmp_path):
    old, new = tmp_path / "old.ttl", tmp_path / "new.ttl"
    old.write_text(HEADER + PIPELINE)
    new.write_text(HEADER + PIPELINE + FAILED_CHECK)
    data = json.loads(run_cli("diff", old, new, "--format", "json").stdout)
    (move,) = data["integrity_moves"]
    assert (move["label"], data["moves"]) == ("dashboard", [])
    assert (move["old"], move["new"]) == approx_pair(SOURCE**2 * SOUND**3, 0)
    assert "dashboard         0.9772  0.0000  -0.9772" in run_cli("diff", old, new).stdout
    rows = run_cli("diff", old, new, "--integrity", "--format", "csv").stdout.splitlines()
    assert [row.split(",")[1] for row in rows] == ["label", "dashboard"]
