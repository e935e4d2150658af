import json
import socket

import pytest
from rdflib import Graph, URIRef

from prov_belief import PB
from prov_belief.resources import EXAMPLES
from prov_belief.sparql import MAX_OPERATORS
from tests.cli.running import run_cli

HIKER = EXAMPLES / "hiker.ttl"


def run_query(query, format="csv", data=HIKER):
    return run_cli("query", data, "-q", query, "--format", format).stdout_bytes.decode()


def get_usage_error(query):
    return run_cli("query", HIKER, "-q", query, status=2).stderr


@pytest.fixture
def url():
    """The URL of a local listener. The test fails if anything connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_select_in_each_format():
    query = (
        "SELECT ?c ?l ?none { ?c pb:sources 0 ; rdfs:label ?l ; pb:belief ?b FILTER(?b < 0.04) }"
    )
    assert run_query(query) == "c,l,none\r\nhttp://example.org/dengue,Dengue outbreak,\r\n"
    assert (
        run_query(query, "table")
        == "c        l                none\n:dengue  Dengue outbreak\n(1 row)\n"
    )
    document = json.loads(run_query(query, "json"))
    assert document["head"]["vars"] == ["c", "l", "none"]
    assert document["results"]["bindings"][0]["l"] == {
        "type": "literal",
        "value": "Dengue outbreak",
    }


def test_ask_prints_a_boolean():
    assert run_query("ASK { :dengue pb:belief [] }", "table") == "true\n"
    assert json.loads(run_query("ASK { :hiker pb:belief [] }", "json"))["boolean"] is False


@pytest.mark.parametrize("query", ["CONSTRUCT WHERE { :dengue pb:belief ?b }", "DESCRIBE :dengue"])
@pytest.mark.parametrize(("format", "syntax"), [("table", "turtle"), ("json", "json-ld")])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_construct_and_describe_print_a_graph(query, format, syntax):
    graph = Graph().parse(data=run_query(query, format), format=syntax)
    belief = graph.value(URIRef("http://example.org/dengue"), PB.belief)
    assert float(belief) == pytest.approx(0.034594340304)


def test_csv_escapes_formulas_but_not_numbers():
    query = r'CONSTRUCT { :a :b "=1+1", "-1+1", -1.5, "\u001b" } {}'
    header, *rows = run_query(query).splitlines()
    assert header == "subject,predicate,object"
    assert {row.split(",")[2] for row in rows} == {"'=1+1", "'-1+1", "-1.5", r"\u001b"}


def test_all_graphs_are_seen_and_a_triple_counts_once(turtle):
    data = turtle(
        ":r pb:asserts :c . :g { :r pb:asserts :c . :s pb:asserts :c } :h { :s pb:asserts :c }"
    )
    count = "SELECT (COUNT(*) AS ?n) %s { %s }"
    pattern = "?r pb:asserts ?c"
    assert run_query(count % ("", f"{pattern} . ?c pb:belief []"), data=data).split() == ["n", "2"]
    assert run_query(count % ("", f"GRAPH ?g {{ {pattern} }}"), data=data).split() == ["n", "3"]
    assert run_query(count % ("FROM :h", pattern), data=data).split() == ["n", "1"]


def test_query_file_may_have_a_bom_and_crlf(tmp_path):
    path = tmp_path / "query.rq"
    path.write_bytes("\ufeff# é\r\nASK { :dengue a pb:Claim }".encode())
    assert run_cli("query", HIKER, "-f", path).stdout == "true\n"
    assert f"-f {path}" in get_usage_error(path)
    assert "-q" in run_cli("query", HIKER, status=2).stderr


def test_validation_error_leaves_other_results_queryable(turtle):
    data = turtle(":r pb:asserts :c . :s pb:asserts :d ; pb:trust 2 .")
    result = run_cli("query", data, "-q", "SELECT ?c { ?c pb:sources [] }", status=1)
    assert result.stdout.split()[:3] == ["c", ":c", "(1"]


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT * {\n?a ?b }", "line 2"),
        ("SELECT * { ?a foo:b ?c }", 'prefix "foo:" is not declared'),
        ("SELECT ?service { ?a ?b }", "not valid"),
        ("SELECT (:f(1) AS ?x) {}", "not supported"),
        ("ASK { \udc80 }", "not valid"),
        ("ASK " + "{" * (MAX_OPERATORS + 1), "brackets and operators"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_invalid_query_is_a_usage_error(query, reason):
    assert reason in get_usage_error(query)


def test_nesting_up_to_the_limit_is_answered():
    depth = MAX_OPERATORS - 2
    assert run_query(f"ASK {{ FILTER({'STR(' * depth}1{')' * depth}) }}") == "true\n"


@pytest.mark.parametrize(
    "pattern",
    [
        "SERVICE <URL> { ?s ?p ?o }",
        "sErViCe silent <URL> { ?s ?p ?o }",
        "SERVICESILENT<URL>{?s?p?o}",
        "SERVICE#comment\n<URL>{?s?p?o}",
        "SERVICEu:{?s?p?o}",
        "BIND(<URL> AS ?u)SERVICE?u{?s?p?o}",
        "?s?p?o.FILTER(1<2)SERVICE<URL>{?s?p?o}",
        "OPTIONAL{?s?p 1SERVICE<URL>{?s?p?o}}",
        "FILTER EXISTS { { SELECT * { SERVICE <URL> {} } } }",
        "BIND('service' AS ?service) SERVICE <URL> {}",
        r"\u0053ERVICE <URL> {}",
        r"SER\U00000056ICE <URL> {}",
    ],
)
def test_service_is_rejected_in_every_lexical_form(url, pattern):
    query = f"PREFIX u: <URL> SELECT * {{ {pattern} }}".replace("URL", url)
    assert "SERVICE is refused" in get_usage_error(query)


@pytest.mark.parametrize("update", ["LOAD <URL>", "# x\nPREFIX u: <URL> load u:", "CLEAR ALL"])
def test_updates_are_rejected(url, update):
    assert "only reads" in get_usage_error(update.replace("URL", url))


def test_from_fetches_nothing(url):
    for graph in (url, HIKER.as_uri()):
        assert run_query(f"ASK FROM <{graph}> {{ ?s ?p ?o }}") == "false\n"
        assert run_query(f"ASK FROM NAMED <{graph}> {{ GRAPH ?g {{ ?s ?p ?o }} }}") == "false\n"


def test_service_keyword_is_allowed_in_strings_iris_names_and_comments(turtle):
    data = turtle(
        '@prefix service: <urn:service:> . service:a pb:asserts :SERVICE ; :p "service" .'
    )
    query = r"""SELECT ?service { # SERVICE <urn:x> {}
        ?service pb:asserts :SERVICE ; :p "service", 'ser\u0076ice' .
        FILTER(?service = service:a && ?service = <urn:service:a>)
        FILTER("SERVICE <a> {}" != "\\u0053ervice")
    }"""
    assert run_query(query, data=data).split() == ["service", "urn:service:a"]
