"""Reading, by the SPARQL 1.1 Protocol and by real clients."""

import csv
import io
import json
import shutil
import subprocess

import pytest
import rdflib
import SPARQLWrapper
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from rdflib.query import Result

import prov_belief
from prov_belief import PB
from prov_belief.wording import to_json
from tests.server.serving import EX, EXAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

BELIEF = "SELECT ?belief { :dengue pb:belief ?belief }"
TRIPLE = "CONSTRUCT WHERE { :dengue pb:belief ?belief }"
DENGUE = rdflib.URIRef(f"{EX}dengue")
SD = rdflib.Namespace("http://www.w3.org/ns/sparql-service-description#")
FORM, DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"


@pytest.fixture(scope="module")
def expected():
    belief = prov_belief.assess(prov_belief.load(EXAMPLES / "hiker.ttl")).belief(DENGUE)
    return pytest.approx(belief, abs=1e-12)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize(
    "arguments",
    [
        ["--get", "--data-urlencode", f"query={BELIEF}"],
        ["--data-urlencode", f"query={BELIEF}"],
        ["-H", f"Content-Type: {DIRECT}; charset=UTF-8", "--data-binary", f"\ufeff{BELIEF}"],
    ],
    ids=["get", "form", "direct"],
)
def test_curl_queries_by_each_method(hiker, expected, arguments):
    output = subprocess.check_output(["curl", "-sf", "--noproxy", "*", *arguments, hiker.endpoint])
    assert float(json.loads(output)["results"]["bindings"][0]["belief"]["value"]) == expected


@pytest.mark.parametrize("method", ["GET", "POST", "POST_FORM"])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_rdflib_sparql_store_reads(hiker, expected, method, format):
    graph = rdflib.Graph(SPARQLStore(hiker.endpoint, method=method, returnFormat=format))
    assert float(graph.value(DENGUE, PB.belief)) == expected
    assert (DENGUE, rdflib.RDF.type, PB.Claim) in graph
    assert len(rdflib.Graph(graph.store, rdflib.URIRef(f"{EX}one"))) == 2


@pytest.mark.parametrize("method", [SPARQLWrapper.GET, SPARQLWrapper.POST])
def test_sparqlwrapper_reads(hiker, expected, method):
    client = SPARQLWrapper.SPARQLWrapper(hiker.endpoint)
    client.setMethod(method)
    client.setQuery(TRIPLE)
    assert float(client.queryAndConvert().value(DENGUE, PB.belief)) == expected
    client.setQuery(BELIEF)
    client.setReturnFormat(SPARQLWrapper.JSON)
    assert float(client.queryAndConvert()["results"]["bindings"][0]["belief"]["value"]) == expected


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("*/*", "application/sparql-results+json"),
        ("", "application/sparql-results+json"),
        ("text/html, *; q=.2, */*; q=.2", "application/sparql-results+json"),
        ("application/sparql-results+json;q=0, */*", "application/sparql-results+xml"),
        ("text/csv;q=0.5, Text/Tab-Separated-Values", "text/tab-separated-values"),
        ("text/turtle, text/csv;q=0.1", "text/csv"),
    ],
)
def test_solutions_are_negotiated(hiker, expected, accept, media_type):
    response = hiker.query(BELIEF, accept)
    assert response.headers["content-type"].partition(";")[0] == media_type
    ((belief,),) = Result.parse(io.BytesIO(response.content), content_type=media_type)
    assert float(belief) == expected


@pytest.mark.parametrize(
    "kind", ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"]
)
def test_triples_are_negotiated(hiker, expected, kind):
    graph = rdflib.Graph().parse(data=hiker.query(TRIPLE, kind).text, format=kind)
    assert float(graph.value(DENGUE, PB.belief)) == expected


def test_results_can_be_multiplied(hiker, expected):
    query = "SELECT ?b (?b * (1 - ?b) * ?b AS ?product) { :dengue pb:belief ?b }"
    ((belief, product),) = [map(float, row) for row in hiker.select_rows(query)]
    assert belief == expected
    assert product == pytest.approx(belief**2 * (1 - belief), rel=1e-14)


def test_special_text_is_escaped_or_rejected_per_format(hiker):
    response = hiker.query("SELECT ?a ?b { :odd :formula ?a ; :place ?b }", "text/csv")
    assert list(csv.reader(io.StringIO(response.text))) == [["a", "b"], ["'=1+1", "Zürich"]]
    bell = "SELECT ?text { :odd :bell ?text }"
    assert hiker.select_rows(bell) == [("\a",)]
    assert hiker.query(bell, "application/sparql-results+xml").status_code == 406
    assert hiker.query("CONSTRUCT { :a :1 :b } {}", "application/rdf+xml").status_code == 406


def test_protocol_parameters_select_the_dataset(hiker):
    inside = "SELECT ?s {} {{ ?s :in ?o }} ORDER BY ?s"
    both, shared = [(f"{EX}only",), (f"{EX}shared",)], [(f"{EX}shared",)]
    assert hiker.select_rows(inside.format("")) == both
    assert hiker.select_rows(inside.format("FROM :two")) == shared
    assert hiker.select_rows(inside.format("FROM :one"), default_graph_uri=f"{EX}two") == shared
    assert hiker.select_rows(inside.format(""), named_graph_uri=f"{EX}two") == []
    graphs = "SELECT ?g { GRAPH ?g { :shared :in :both } } ORDER BY ?g"
    assert hiker.select_rows(graphs) == [(f"{EX}one",), (f"{EX}two",)]
    assert hiker.select_rows(graphs, named_graph_uri=f"{EX}two") == [(f"{EX}two",)]


def test_service_description_lists_languages(hiker, writable):
    for server, languages in ((hiker, 1), (writable, 2)):
        graph = rdflib.Graph().parse(server.endpoint)
        service = graph.value(None, SD.endpoint, rdflib.URIRef(server.endpoint))
        expected_languages = [SD.SPARQL11Query, SD.SPARQL11Update][:languages]
        assert sorted(graph.objects(service, SD.supportedLanguage)) == expected_languages


@pytest.mark.parametrize(
    ("method", "target", "headers", "body", "status", "message"),
    [
        ("GET", "sparql?query=SELECT", {}, None, 400, "not valid SPARQL"),
        ("GET", "sparql?query=", {}, None, 400, "not valid SPARQL"),
        ("GET", "sparql?query=ASK{}&query=ASK{}", {}, None, 400, "more than once"),
        ("GET", "sparql?query=%FF", {}, None, 400, "UTF-8"),
        ("GET", "sparql?query=ASK{}&default-graph-uri=a b", {}, None, 400, "absolute IRI"),
        ("GET", "sparql?query=CLEAR ALL", {}, None, 400, "only reads"),
        ("GET", "sparql?query=ASK{}", {"Accept": "image/png"}, None, 406, "text/csv"),
        ("GET", "sparql?query=ASK{}", {"Accept": "json"}, None, 400, "Accept"),
        ("GET", "sparql?update=CLEAR ALL", {}, None, 405, "Post"),
        ("PUT", "sparql", {}, "ASK {}", 405, ""),
        ("POST", "sparql", {"Content-Type": "text/plain"}, "ASK {}", 415, DIRECT),
        ("POST", "sparql", {"Content-Type": FORM}, "", 400, "either"),
        ("POST", "sparql", {"Content-Type": FORM}, "query=ASK{}&update=", 400, "either"),
        ("POST", "sparql", {"Content-Type": DIRECT}, b"\xff", 400, "UTF-8"),
        ("GET", "explain", {}, None, 400, "claim="),
        ("GET", "explain?claim=Dengue outbrake", {}, None, 404, "Dengue outbreak"),
        ("GET", "explain?claim=:dengue&threshold=2", {}, None, 400, "threshold"),
        ("GET", "explain?claim=:dengue&factor=x", {}, None, 400, "must be a number"),
        ("GET", "?claim=nothing", {}, None, 404, "No node"),
        ("GET", "?claim=:dengue", {}, None, 200, "Dengue outbreak"),
        ("GET", "elsewhere", {}, None, 404, ""),
        ("GET", "health", {}, None, 200, '"ok"'),
    ],
)
def test_request_gets_status_and_message(hiker, method, target, headers, body, status, message):
    response = hiker.http.request(method, target, headers=headers, content=body)
    assert response.status_code == status
    assert message in response.text


def test_an_explanation_is_that_of_the_files(hiker):
    local = prov_belief.explain(prov_belief.load(EXAMPLES / "hiker.ttl"), DENGUE, threshold=0.1)
    served = hiker.http.get("explain", params={"claim": "Dengue outbreak", "threshold": 0.1})
    assert served.json() == json.loads(json.dumps(to_json(local)))
