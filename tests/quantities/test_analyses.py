"""Analyses of quantities agree with reassessment, through every way in."""

import pytest
import rdflib
from distributed import Client

import prov_belief
from prov_belief import PB, ProvBeliefStore, Recorder
from prov_belief.assessment.quantities import format_estimate
from tests.cli.running import run_cli
from tests.model.support import EX, HEADER
from tests.quantities.support import (
    compute_summary,
    format_reports,
    get_summary,
    load_tables,
    parse_graph,
)

VALUES = [17, 21, "pb:minValue 10", 21, 18]
LINEAGE = """
    :r0 prov:wasAttributedTo :a ; prov:generatedAtTime "2026-01-03T00:00:00Z"^^xsd:dateTime .
    :r1 prov:generatedAtTime "2026-01-02T00:00:00Z"^^xsd:dateTime .
    :r2 prov:generatedAtTime "2026-01-01T00:00:00Z"^^xsd:dateTime .
    :r3 prov:wasDerivedFrom :r1 ; prov:generatedAtTime "2026-01-04T00:00:00Z"^^xsd:dateTime .
    :r4 prov:wasDerivedFrom :document . :document prov:wasAttributedTo :b .
    :a pb:accuracy 0.8 . :major pb:quantity :q ; pb:minValue 19 ."""
TURTLE = format_reports(VALUES, LINEAGE)
DECISION = """
    :decision pb:action :send, :wait .
    :send pb:outcome [ pb:claim :major ; pb:ifTrue 100 ; pb:ifFalse -30 ] .
    :wait pb:outcome [ pb:claim :major ; pb:ifTrue 0 ; pb:ifFalse 0 ] .
    :coroner a prov:Agent ; pb:accuracy 0.99 ; pb:cost 1 .
    :passerby a prov:Agent ; pb:accuracy 0.3 ; pb:cost 1 ."""


def test_explanation_matches_reassessment():
    explanation = prov_belief.explain(parse_graph(TURTLE), ":major")
    assert len(explanation.reports) == len(VALUES)
    for effect in explanation.reports:
        graph, report = parse_graph(TURTLE), rdflib.URIRef(effect.report.iri)
        graph.remove((graph.value(report, PB.estimates), None, None))
        graph.remove((report, PB.estimates, None))
        graph.add((report, PB.about, rdflib.URIRef(f"{EX}q")))
        expected = prov_belief.assess(graph)
        assert effect.belief_without == pytest.approx(expected.belief(":major"), abs=1e-9)
        assert effect.median_without == pytest.approx(get_summary(expected)[0])
    influence = next(item for item in explanation.influences if item.node.iri == f"{EX}a")
    changed = prov_belief.assess(
        parse_graph(TURTLE.replace("accuracy 0.8", f"accuracy {influence.high}"))
    )
    assert influence.belief_at_high == pytest.approx(changed.belief(":major"))
    text = prov_belief.to_text(explanation)
    assert explanation.quantity.text in text
    assert "asserts :q = at least 10" in text


@pytest.mark.parametrize("half_life", ["", ':q pb:halfLife "P1D"^^xsd:duration .'])
@pytest.mark.parametrize("name", [":q", ":major"])
def test_timeline_matches_reassessment(name, half_life):
    points = prov_belief.timeline(parse_graph(TURTLE + half_life), name).points
    assert len(points) == 4
    for point in points:
        expected = prov_belief.assess(parse_graph(TURTLE + half_life), as_of=point.time)
        assert (point.median, point.lower, point.upper) == get_summary(expected)


def test_the_end_of_a_range_is_no_answer(tmp_path):
    bound = "date,source,claim,value\n2026-01-01,A,toll,at least 20\n"
    graph = load_tables(tmp_path, bound)
    assert prov_belief.explain(graph, "toll").subject.label == "toll = at least 20"
    timeline = prov_belief.timeline(load_tables(tmp_path, bound + "2026-01-02,B,toll,25"), "toll")
    assert [answer.label for answer in timeline.answers] == ["toll = 25"]


def test_a_skewed_interval_keeps_its_nearer_bound_distinct():
    assert format_estimate(22.9, 16.8, 123.7, (20.0,)) == "23 (17 to 124)"


def test_what_if_lists_the_changed_estimate():
    (delta,) = prov_belief.what_if(parse_graph(format_reports([17, 21])), drop=[":r0"]).quantities
    assert (delta.before, delta.after) == (19, 21)


def test_a_better_source_is_worth_more_to_a_decision():
    graph = parse_graph(TURTLE + DECISION)
    decision, belief = prov_belief.decide(graph), prov_belief.assess(graph).belief(":major")
    assert decision.actions[0].expected_utility == pytest.approx(100 * belief - 30 * (1 - belief))
    gains = {inquiry.node.label: inquiry.gain for inquiry in decision.inquiries}
    assert gains[":q"] == pytest.approx(30 * (1 - belief))
    assert gains[":a"] == 0 <= gains[":passerby"] < gains[":coroner"] < gains[":q"]


@pytest.mark.parametrize("command", ["hypotheses", "what-matters", "network"])
def test_other_commands_accept_a_quantity(command, tmp_path):
    (path := tmp_path / "data.ttl").write_text(HEADER + TURTLE)
    output = ["-o", tmp_path / "network.bif"] * (command == "network")
    result = run_cli(command, path, "--claim", ":q", *output)
    assert "18" in (output[1].read_text() if output else result.stdout)


def test_a_live_store_stays_current():
    graph, names = rdflib.Graph(ProvBeliefStore()), (PB.median, PB.intervalLower, PB.intervalUpper)
    turtle = ""
    for added in (
        format_reports(VALUES[:1]),
        format_reports(VALUES).partition("\n")[2],
        LINEAGE,
        "pb:Quantity pb:noise 5 . :b pb:relativePrecision 3 .",
        ":r0 pb:retracted true .",
    ):
        graph.parse(data=HEADER + added, format="turtle")
        turtle += added
        stored = [float(graph.value(rdflib.URIRef(f"{EX}q"), name)) for name in names]
        assert stored == pytest.approx(compute_summary([], turtle))


def test_a_cluster_gives_the_same_estimates(tmp_path):
    other = ":s pb:estimates [ pb:claim :other ; rdf:value 3 ] . pb:Quantity pb:noise 2 ."
    parse_graph(TURTLE + other).serialize(path := tmp_path / "data.nt", "nt", encoding="utf-8")
    options = {
        "processes": False,
        "dashboard_address": None,
        "host": "127.0.0.1",
        "protocol": "tcp",
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with Client(set_as_default=False, local_directory=tmp_path, **options) as client:
        result = prov_belief.assess_cluster(client, path, collect=True, partition_size=10)
    assert len(result.partition_sizes) > 1
    assert result.quantities == prov_belief.assess(prov_belief.load(path)).quantities


def test_the_recorder_writes_estimates():
    recorder = Recorder(rdflib.Graph())
    first = recorder.estimate("toll", 4, source="Police")
    recorder.estimate("toll", 17, source="Police", corrects=first)
    recorder.estimate("toll", 17, source="Wire", derived_from="Police")
    recorder.estimate("toll", minimum=15, maximum=20.5, source="Hospital", confidence=0.9)
    recorder.rate("Hospital", outlier_rate=0.2, relative_precision=2)
    quantity = recorder.quantity("toll")
    expected = compute_summary(
        [17, "pb:minValue 15 ; pb:maxValue 20.5 ; pb:probability 0.9"],
        ":r1 pb:outlierRate 0.2 ; pb:relativePrecision 2 .",
    )
    assert (quantity.median, quantity.lower, quantity.upper) == pytest.approx(expected)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"value": 1, "minimum": 0},
        {"value": "17"},
        {"value": float("nan")},
        {"minimum": 2, "maximum": 1},
    ],
)
def test_the_recorder_rejects_an_invalid_estimate(arguments):
    recorder = Recorder(rdflib.Graph())
    with pytest.raises(prov_belief.UsageError):
        recorder.estimate("toll", **arguments)
    assert not len(recorder.graph)


def test_over_budget_explanation_recompiles_the_influential_reports(monkeypatch):
    values = [*range(100, 130), 140, 140]
    turtle = ":r30 pb:relativePrecision 9 . :r31 pb:relativePrecision 9 ."
    graph = parse_graph(format_reports(values, turtle + " :c pb:quantity :q ; pb:minValue 120 ."))
    expected = {effect.report: effect for effect in prov_belief.explain(graph, ":c").reports}
    monkeypatch.setattr("prov_belief.analysis.leave_one_out._MAX_RECOMPILE_COST", 1500)
    effects = prov_belief.explain(graph, ":c").reports
    exact = [effect for effect in effects if effect.error is None]
    assert 4 <= len(exact) < len(effects) / 2
    assert exact == [expected[effect.report] for effect in exact]
    for effect in effects:
        assert abs(effect.belief_without - expected[effect.report].belief_without) <= (
            1.5 * (effect.error or 0)
        )
