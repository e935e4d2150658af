"""Facts are read from real servers, and their beliefs are found there by their three terms."""

import json

import pytest

from prov_belief import assess_endpoint
from tests.cli.running import run_cli
from tests.facts.support import HEADER

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
BELIEFS = f"""SELECT (STR(?o) AS ?value) (STR(?b) AS ?belief) {{ GRAPH <urn:prov-belief:results> {{
    ?fact <{RDF}subject> <http://example.org/ada> ; <{RDF}object> ?o ; pb:belief ?b }} }}"""
TURTLE_HEADER = "".join(f"@prefix {line[7:]} .\n" for line in HEADER.splitlines())


def query_beliefs(server):
    return {value: float(belief) for value, belief in server.select(BELIEFS)}


def test_statements_and_nanopublications_get_beliefs_that_the_next_run_replaces(server):
    server.load(
        TURTLE_HEADER
        + r""":x pb:accuracy 0.95 . :y pb:accuracy 0.6 . :bornIn a owl:FunctionalProperty .
        [] rdf:subject :ada ; rdf:predicate :bornIn ; rdf:object :leeds ; prov:wasDerivedFrom :x .
        :ada p:P1 :st . :st ps:P1 "a \"b\" }\n\\" ; prov:wasDerivedFrom [ pr:P248 :y ] .
        [] owl:sourceIndividual :ada ; owl:assertionProperty :knows ; owl:targetValue "Tom" ;
            prov:wasDerivedFrom :y .
        :n np:hasAssertion :g . :g prov:wasDerivedFrom :y ."""
    )
    server.load(f"{TURTLE_HEADER} :ada :bornIn :york .", "http://example.org/g")
    expected = {
        "http://example.org/leeds": 76 / 85,
        "http://example.org/york": 6 / 85,
        "Tom": 0.4,
        'a "b" }\n\\': 0.6,
    }
    for _ in range(2):
        assert not assess_endpoint(server.build_endpoint()).notes
        assert query_beliefs(server) == pytest.approx(expected)


def test_annotations_and_graph_facts_get_beliefs(oxigraph):
    oxigraph.load(
        TURTLE_HEADER
        + """:ada :knows :tom {| prov:wasDerivedFrom :x |}, [] {| prov:wasDerivedFrom :x |} .
        :g prov:wasDerivedFrom :x . :x pb:accuracy 0.7 ."""
    )
    oxigraph.load(f"{TURTLE_HEADER} :ada :knows :eve .", "http://example.org/g")
    result = assess_endpoint(oxigraph.build_endpoint(), graph_facts=True)
    assert query_beliefs(oxigraph) == {"http://example.org/tom": 0.7, "http://example.org/eve": 0.7}
    # An update cannot name the blank node of the third fact.
    assert [claim.belief for claim in result.claims] == [0.7] * 3
    assert [note.kind for note in result.notes] == ["results-left-out"]


def test_facts_command_reads_an_endpoint(oxigraph):
    oxigraph.load(TURTLE_HEADER + ":a :p :b {| prov:wasDerivedFrom :x |} . :x pb:accuracy 0.7 .")
    output = run_cli(
        "facts", "--endpoint", oxigraph.build_endpoint().url, "--format", "json"
    ).stdout
    assert [fact["belief"] for fact in json.loads(output)["facts"]] == [0.7]
