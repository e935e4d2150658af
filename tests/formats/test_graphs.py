from importlib.metadata import entry_points

import numpy as np
import pytest
import rdflib
from rdflib import BNode, Literal, URIRef

from prov_belief import formats
from prov_belief.formats.lazy_store import create_lazy_dataset
from prov_belief.formats.rdf import SYNTAXES
from prov_belief.quads import Change
from prov_belief.terms import make_literal
from prov_belief.vocabulary import pb, xsd
from tests.formats.samples import (
    EX,
    HEAD,
    MALFORMED_SAMPLES,
    STORY,
    VALID_SAMPLES,
    canonicalize_quads,
    canonicalize_trig,
    ex,
    get_pairs,
    read,
    save_file,
)

BELIEF = URIRef(pb("belief")[1:-1])
TRIG = STORY + ':g { :a :b 0.90, 007, "2020-01-01T00:00:00Z"^^xsd:dateTime }'


def test_a_dataset_keeps_every_quad_and_shows_all_graphs_to_queries(tmp_path):
    dataset = create_lazy_dataset(read(tmp_path, "a.trig", HEAD + TRIG))
    assert len(dataset.query("SELECT ?o { :a :b ?o }")) == 3
    assert canonicalize_quads(formats.from_graph(dataset)) == canonicalize_trig(TRIG)
    assert formats.from_graph(dataset).prefixes[""] == EX


@pytest.mark.parametrize("store", ["Memory", "Oxigraph"])
@pytest.mark.parametrize("name", ["", ":results"])
def test_change_is_applied_to_a_dataset(store, name):
    dataset = rdflib.Dataset(store).parse(
        data=HEAD + ':g { :c pb:belief "old" ; :p :q }', format="trig"
    )
    quads = formats.from_graph(dataset)
    removed = quads.rows[:, 1] == quads.get_id(pb("belief"))
    added = [(ex("c"), pb("belief"), '"new"')]
    formats.apply_change_to_graph(dataset, quads, Change(removed, added, name and ex("results")))
    expected_quads = canonicalize_trig(f':g {{ :c :p :q }} {name} {{ :c pb:belief "new" }}')
    assert canonicalize_quads(formats.from_graph(dataset)) == expected_quads


@pytest.mark.parametrize(
    "node", [URIRef(EX + "a b"), URIRef("bare"), BNode("odd label."), BNode("b")]
)
def test_results_are_added_to_invalid_rdflib_nodes(node):
    graph = rdflib.Graph().add((node, BELIEF, Literal("old", datatype=rdflib.XSD.string)))
    quads = formats.from_graph(graph)
    assert len(canonicalize_quads(quads)) == 1
    added = [(formats.from_rdflib(node), pb("belief"), make_literal("0.50", xsd("decimal")))]
    formats.apply_change_to_graph(graph, quads, Change(np.ones(1, bool), added, ex("results")))
    assert [(s, str(o)) for s, _, o in graph] == [(node, "0.50")]


def test_each_format_that_is_not_rdf_is_a_parser_plugin():
    plugins = {point.name: point for point in entry_points(group="rdf.plugins.parser")}
    for name in formats.FORMATS.keys() - SYNTAXES.keys():
        assert plugins[name].load().format == name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("prov-n", VALID_SAMPLES["story.provn"]),
        ("prov-json", MALFORMED_SAMPLES["careless.json"]),
        ("prov-xml", VALID_SAMPLES["story.provx"]),
        ("prov-jsonld", VALID_SAMPLES["story.jsonld"]),
    ],
)
def test_rdflib_parses_through_a_plugin(tmp_path, name, text):
    for arguments in ({"data": text}, {"source": save_file(tmp_path, "story", text)}):
        graph = rdflib.Graph().parse(format=name, **arguments)
        assert canonicalize_quads(formats.from_graph(graph)) == canonicalize_trig(STORY)


def test_a_plugin_gives_bundles_to_a_dataset_and_their_triples_to_a_graph():
    text = f"document default <{EX}> bundle b entity(e) endBundle endDocument"
    for graph, trig in [
        (rdflib.Dataset(), ":b { :e a prov:Entity }"),
        (rdflib.Graph(), "{ :e a prov:Entity }"),
    ]:
        graph.parse(data=text, format="prov-n")
        assert canonicalize_quads(formats.from_graph(graph)) == canonicalize_trig(trig)


def test_a_table_rates_the_nodes_that_the_graph_holds():
    graph = rdflib.Graph().parse(data=HEAD + STORY).parse(data="node,trust\n:ann,0.5", format="csv")
    assert {node for node, _ in get_pairs(formats.from_graph(graph), "trust")} == {ex("ann")}


@pytest.mark.parametrize(
    "term", ['<<( :c :d <<( :e :f "g\\u0001 h" )>> )>>', '"g"@ar--rtl', '"da39ff"^^xsd:hexBinary']
)
def test_term_survives_rdflib_and_its_serializer(tmp_path, term):
    quads = read(tmp_path, "a.ttl", f"{HEAD}:a :b {term} .")
    dataset = create_lazy_dataset(quads)
    assert list(formats.from_graph(dataset)) == list(quads)
    assert list(read(tmp_path, "b.ttl", dataset.serialize(format="turtle"))) == list(quads)
