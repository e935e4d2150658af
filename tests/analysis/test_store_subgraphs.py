"""Analyses in a store read only some components, and equal those of the whole graph."""

import json
import random

import pytest
from rdflib import Dataset, Graph, URIRef

import prov_belief
from prov_belief.formats import to_rdflib
from prov_belief.stores.subgraphs import read_store_subgraph
from tests.cli.running import run_cli
from tests.model.support import HEADER
from tests.stores.random_graphs import NAMESPACES, generate_triples

EX = "http://example.org/"
DATA = """
    :flood rdfs:label "River flood"@en ; pb:prior 0.2 .
    :note prov:wasAttributedTo :clinic ; pb:asserts :flood ; rdfs:label "Field note" .
    :clinic pb:accuracy 0.8 ; rdfs:label "Clinic" .
    :memo prov:wasAttributedTo :clinic ; pb:denies :fire .
    :post prov:wasDerivedFrom "scan:17" ; pb:asserts <http://example.org/claims/bad%20harvest/> .
    :unrelated pb:asserts :storm .
"""


def create_graphs(turtle, create_live=lambda: Dataset("ProvBelief")):
    """Return a live graph and a plain one. The live one gets `turtle` in two writes."""
    graphs = create_live(), Graph()
    first, _, second = turtle.partition(" .\n")
    for graph in graphs:
        for text in (first + " .", second):
            graph.parse(data=HEADER + text, format="turtle")
            len(graph)
    return graphs


def run_analysis(analyze, graph):
    try:
        return analyze(graph)
    except prov_belief.ProvBeliefError as error:
        return type(error), sorted(str(error).splitlines())


def assert_same_outcome(analyze, live, plain):
    assert run_analysis(analyze, live) == run_analysis(analyze, plain)


@pytest.mark.parametrize(
    "name",
    [
        ":flood",
        EX + "flood",
        URIRef(EX + "flood"),
        "River flood",
        "flood",
        "Field note",
        "bad harvest",
        "scan:17",
    ],
)
def test_exact_name_reads_only_its_component(name):
    live, plain = create_graphs(DATA)
    subgraph = read_store_subgraph(live.store.live, [name])
    assert subgraph.get_id(f"<{EX}unrelated>") is subgraph.get_id(f"<{EX}memo>") is None
    assert prov_belief.explain(live, name) == prov_belief.explain(plain, name)


@pytest.mark.parametrize(
    ("name", "turtle"),
    [
        ("river FLOOD", ""),
        ("River flod", ""),
        ("Clinic", ""),
        ("Clinic", ':storm rdfs:label "clinic" .'),
        ("Clinic", ':storm rdfs:label "CLINIC" . :fire rdfs:label "clinic" .'),
        ("River flood", ':storm dcterms:title "River flood"@de .'),
        ("flood", "<urn:other:flood> pb:prior 0.3 ."),
        ("flood", "<urn:other:%66lood> pb:prior 0.3 ."),
        ("flood", ':storm rdfs:label "flood" .'),
        ("<not an IRI", ""),
    ],
)
def test_name_lookup_equals_that_of_the_whole_graph(name, turtle):
    assert_same_outcome(lambda g: prov_belief.explain(g, name), *create_graphs(DATA + turtle))


@pytest.mark.parametrize(
    "turtle",
    [":storm pb:prior 2 .", ":notte pb:trust 0.1 .", ":flod pb:prior 0.9 .\n:x pb:xyz 1 ."],
)
def test_validation_error_in_another_component_is_reported(turtle):
    live, plain = create_graphs(DATA + turtle)
    expected = prov_belief.explain(plain, ":flood")
    assert any(note.is_problem for note in expected.notes)
    assert prov_belief.explain(live, ":flood") == expected


@pytest.mark.parametrize(
    ("scenario", "claims"),
    [
        ({"ratings": {":flood": {"prior": 0.6}}}, {"flood"}),
        ({"discredit": "Clinic"}, {"flood", "fire"}),
        ({"drop": ":memo", "verify": {":storm": False}}, {"fire", "storm"}),
        ({"ratings": {"pb:Process": {"accuracy": 0.6}}}, {"claims/bad%20harvest/"}),
    ],
)
def test_what_if_covers_every_dependent_component(scenario, claims):
    live, plain = create_graphs(DATA)
    result = prov_belief.what_if(live, **scenario)
    assert {delta.node.iri.removeprefix(EX) for delta in result.claims} == claims
    assert result == prov_belief.what_if(plain, **scenario)


def test_claim_is_read_alone_in_a_store_with_checks():
    live, plain = create_graphs(DATA + ":test pb:checks :memo ; pb:passed false .")
    assert read_store_subgraph(live.store.live, [":flood"]).get_id(f"<{EX}memo>") is None
    assert_same_outcome(lambda g: prov_belief.what_if(g, verify={":flood": True}), live, plain)


def test_graph_view_excludes_the_other_graphs_of_its_store():
    live, plain = create_graphs(DATA, lambda: Graph("ProvBelief", URIRef(EX + "view")))
    live.store.live.add([(f"<{EX}note>", f"<{prov_belief.PB.trust}>", '"0"', "")])
    assert prov_belief.explain(live, ":flood") == prov_belief.explain(plain, ":flood")


@pytest.mark.parametrize("seed", range(3))
def test_random_graph_gives_the_results_of_the_whole_graph(seed):
    rng = random.Random(seed)
    live, plain = Dataset("ProvBelief"), Graph()
    for prefix, namespace in NAMESPACES.items():
        live.bind(prefix, namespace)
        plain.bind(prefix, namespace)
    for _ in range(25):
        for triple in generate_triples(rng):
            live.add(tuple(map(to_rdflib, triple)))
            plain.add(tuple(map(to_rdflib, triple)))
    nodes = sorted({node for node in plain.all_nodes() if node.startswith(EX)})
    for node in rng.sample(nodes, 6):
        assert_same_outcome(lambda graph, node=node: prov_belief.explain(graph, node), live, plain)
        assert_same_outcome(lambda graph, node=node: prov_belief.impact(graph, node), live, plain)


def test_commands_on_a_store_equal_those_on_its_file(tmp_path):
    file, store = tmp_path / "data.ttl", tmp_path / "store"
    file.write_text(HEADER + DATA)
    run_cli("load", file, "--store", store)
    for arguments in (
        ("explain", "--claim", "River flood", "--profile", "pipeline"),
        ("explain", "--claim", "river flood"),
        ("what-if", "--set", "Clinic", "accuracy", "0.6"),
    ):
        actual, expected = (
            json.loads(run_cli(*arguments, *inputs, "--format", "json").stdout)
            for inputs in (["--store", store], [file])
        )
        assert actual == expected
