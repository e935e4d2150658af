"""The cut-off in each interface."""

import json

import pytest
from rdflib import Graph, URIRef

import prov_belief
from prov_belief.instants import parse_cutoff
from tests.cli.running import run_cli
from tests.model.support import EX, HEADER
from tests.server.serving import start_server
from tests.stores.cluster.support import assess_in_process
from tests.time.support import BELIEF_AFTER_DENIAL, BELIEF_BEFORE_DENIAL, STORY, parse_graph

CUTOFF = "2024-03-01"
EARLIER, CURRENT = pytest.approx(BELIEF_BEFORE_DENIAL), pytest.approx(BELIEF_AFTER_DENIAL)
BELIEF_QUERY = f"SELECT ?b {{ <{EX}c> pb:belief ?b }}"
DECISION = """
:d a pb:Decision ; pb:action :go, :stay .
:go pb:outcome [ pb:claim :c ; pb:ifTrue 1 ; pb:ifFalse 0 ] .
:stay pb:outcome [ pb:claim :c ; pb:ifTrue 0.8 ; pb:ifFalse 0.8 ] .
"""


@pytest.fixture
def story(tmp_path):
    path = tmp_path / "story.ttl"
    path.write_text(HEADER + STORY + DECISION)
    return path


def read_binding(document):
    (binding,) = document["results"]["bindings"]
    return float(binding["b"]["value"])


def test_python_calls_take_a_cutoff():
    graph, options = parse_graph(STORY + DECISION), {"as_of": CUTOFF}
    assert prov_belief.explain(graph, ":c", **options).belief == EARLIER
    assert prov_belief.what_matters(graph, ":c", **options).belief == EARLIER
    assert prov_belief.hypotheses(graph, ":c", **options).hypotheses[0].probability == EARLIER
    (delta,) = prov_belief.what_if(graph, ratings={":A": {"accuracy": 0.6}}, **options).claims
    assert (delta.before, delta.after) == (EARLIER, pytest.approx(0.6))
    assert prov_belief.impact(graph, ":A", **options).claims[0].after == pytest.approx(0.5)
    assert prov_belief.decide(graph, **options).actions[0].expected_utility == EARLIER
    assert list(prov_belief.to_pgmpy(graph, ":c", **options)[1].values()) == ["yes"]
    assert "0.69" not in prov_belief.report_page(graph, **options).html()
    assert not prov_belief.check(graph, **options).problems


def test_learning_uses_only_earlier_reports():
    graph = parse_graph(STORY.replace("pb:accuracy", ":rank") + ":c pb:verified true .")
    learned = prov_belief.learn(graph, as_of=CUTOFF).graph()
    assert (URIRef(f"{EX}A"), None, None) in learned
    assert (URIRef(f"{EX}B"), None, None) not in learned


def test_writing_results_keeps_later_triples(story, tmp_path):
    graph, output = parse_graph(STORY), tmp_path / "out.ttl"
    original = set(graph)
    assert prov_belief.assess(graph, as_of=CUTOFF).belief(":c") == EARLIER
    run_cli("assess", story, "--as-of", CUTOFF, "-o", output)
    for written in (graph, Graph().parse(output)):
        assert original <= set(written)
        (cutoff,) = written.objects(None, prov_belief.PB.asOf)
        assert cutoff.toPython().isoformat() == "2024-03-01T23:59:59.999999+00:00"
    assert prov_belief.assess(graph).belief(":c") == CURRENT
    assert (None, prov_belief.PB.asOf, None) not in graph


@pytest.mark.parametrize("uses_store", [False, True])
def test_commands_take_a_cutoff(story, tmp_path, uses_store):
    inputs = ["--store", tmp_path / "store"] if uses_store else [story]
    if uses_store:
        run_cli("load", story, *inputs)

    def run_json(*arguments, options=("--as-of", CUTOFF)):
        return json.loads(run_cli(*arguments, *inputs, *options, "--format", "json").stdout)

    assert run_json("assess")["claims"][0]["belief"] == EARLIER
    assert run_json("explain", "--claim", ":c")["belief"] == EARLIER
    assert read_binding(run_json("query", "-q", BELIEF_QUERY)) == EARLIER
    assert run_json("query", "-q", "ASK { ?r pb:denies ?c }")["boolean"] is False
    assert read_binding(run_json("query", "-q", BELIEF_QUERY, options=())) == CURRENT


def test_commands_that_keep_current_results_reject_a_cutoff(story, tmp_path):
    for command in (["load", "--store", tmp_path / "store"], ["serve"]):
        assert "current" in run_cli(*command, story, "--as-of", CUTOFF, status=2).stderr


def test_rating_of_a_later_source_meets_requirements(story):
    run_cli("assess", story, "--as-of", CUTOFF, "--require", ":c > 0.85")


def test_live_store_stays_current():
    graph = Graph(store=prov_belief.ProvBeliefStore()).parse(data=HEADER + STORY)
    assert prov_belief.assess(graph, as_of=CUTOFF).belief(":c") == EARLIER
    assert prov_belief.explain(graph, f"{EX}c", as_of=CUTOFF).belief == EARLIER
    assert graph.value(URIRef(f"{EX}c"), prov_belief.PB.belief).toPython() == CURRENT


def test_partitions_take_a_cutoff(story):
    result = assess_in_process([story], as_of=parse_cutoff(CUTOFF))
    assert [claim.belief for claim in result.claims] == [EARLIER]
    assert not result.notes


def test_server_takes_a_cutoff_per_request(story):
    with start_server(story) as server:

        def send_request(path, as_of, **parameters):
            return server.http.get(path, params={"as-of": as_of, **parameters})

        for as_of, expected in (
            (CUTOFF, EARLIER),
            ("", CURRENT),
            ("2024-03-02T11:00 02:00", EARLIER),
        ):
            assert (
                read_binding(send_request("sparql", as_of, query=BELIEF_QUERY).json()) == expected
            )
            assert send_request("explain", as_of, claim=":c").json()["belief"] == expected
            assert ("0.69" in send_request("", as_of).text) == (as_of == "")
        assert send_request("explain", "soon", claim=":c").status_code == 400


def test_live_store_and_partitions_read_dates_that_are_not_iso(tmp_path):
    turtle = STORY.replace(":B ;", ":A ;").replace("2024-03-02T10:00:00Z", "2 March 2024")
    expected = pytest.approx(0.1)
    graph = Graph(store=prov_belief.ProvBeliefStore()).parse(data=HEADER + turtle)
    assert graph.value(URIRef(f"{EX}c"), prov_belief.PB.belief).toPython() == expected
    (path := tmp_path / "story.ttl").write_text(HEADER + turtle)
    assert [claim.belief for claim in assess_in_process([path]).claims] == [expected]
