"""Results as doubles: arithmetic in both SPARQL engines, and precision through every writer."""

import copy
import pickle

import prov.model
import pytest
import rdflib
from rdflib import XSD, Literal

import prov_belief
from prov_belief import PB

EX = rdflib.Namespace("http://example.org/")
PREFIXES = f"PREFIX : <{EX}> PREFIX pb: <{PB}> "
DATA = f"""{PREFIXES}
:x pb:prior 0.03 . :a pb:asserts :x ; pb:accuracy 0.83 .
:y pb:prior 0.07 . :b pb:asserts :y ; pb:accuracy 0.71 .
:u pb:prior 0.7 . :v pb:prior 0.1 . :w pb:prior 0.99999996 ."""
X = 0.03 * 0.83 / (0.03 * 0.83 + 0.97 * 0.17)
Y = 0.07 * 0.71 / (0.07 * 0.71 + 0.93 * 0.29)
PATTERN = ":x pb:belief ?p ; pb:prior ?prior . :y pb:belief ?q"


@pytest.fixture(
    scope="module",
    params=["assessed graph", "reassessed graph", "store", "store with rdflib's engine"],
)
def run_query(request):
    if request.param.endswith("graph"):
        graph = rdflib.Graph().parse(data=DATA)
        prov_belief.assess(graph)
        if request.param == "reassessed graph":
            graph = rdflib.Graph().parse(data=graph.serialize())
            prov_belief.assess(graph)
    else:
        graph = rdflib.Graph(store="ProvBelief").parse(data=DATA)
    # A query with bindings goes to rdflib's engine.
    bindings = {"unused": EX.x} if request.param.endswith("engine") else None
    return lambda query: graph.query(PREFIXES + query, initBindings=bindings)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("?p * ?q", X * Y),
        ("?p * (1 - ?p)", X * (1 - X)),
        ("?p * ?q * ?p * ?q * ?p * ?q", (X * Y) ** 3),
        ("?p * ?q * 0.5", X * Y / 2),
        ("0.5 * ?p * ?q * ?prior", X * Y * 0.015),
        ("(1 - ?p) * (1 - ?q) / ?prior", (1 - X) * (1 - Y) / 0.03),
        ("(?p + ?prior - ?q) * ?q * 2e0", (X + 0.03 - Y) * Y * 2),
        ("-?p * ?q * 0.5", -X * Y / 2),
        ("ABS(?p - ?q) * ?q * 0.5", (Y - X) * Y / 2),
        ("SUM(?p * ?q) * AVG(?p) * MAX(?q) * 0.5", (X * Y) ** 2 / 2),
    ],
)
def test_arithmetic_on_results(run_query, expression, expected):
    ((value,),) = run_query(f"SELECT ({expression} AS ?value) {{ {PATTERN} }}")
    assert float(value) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("?b >= 0.7", "uw"),
        ("0.7 <= ?b", "uw"),
        ("?b >= 0.7e0", "uw"),
        ("?b <= 0.1", "v"),
        ("0.1 < ?b", "uwxy"),
        ("?prior = ?b", "uvw"),
        ("?b * (1 - ?b) > 0.1", "uxy"),
    ],
)
def test_filter_compares_results_with_decimals(run_query, condition, expected):
    rows = run_query(f"SELECT ?c {{ ?c pb:prior ?prior ; pb:belief ?b FILTER({condition}) }}")
    assert sorted(row.c for row in rows) == [EX[name] for name in expected]


@pytest.mark.parametrize("syntax", ["turtle", "trig", "n3", "longturtle", "nt", "xml", "json-ld"])
def test_construct_result_keeps_precision(run_query, syntax):
    text = run_query("CONSTRUCT WHERE { ?c pb:belief ?b }").graph.serialize(format=syntax)
    dataset = rdflib.Dataset(default_union=True)
    dataset.parse(data=text, format=syntax.removeprefix("long"))
    assert dataset.value(EX.w, PB.belief) == Literal(0.99999996)
    assert float(dataset.value(EX.x, PB.belief)) == pytest.approx(X, rel=1e-12)


def test_copied_result_keeps_precision():
    graph = rdflib.Graph().parse(data=DATA)
    prov_belief.assess(graph)
    for clone in (copy.deepcopy(graph), pickle.loads(pickle.dumps(graph))):
        assert '"0.99999996"^^xsd:double' in clone.serialize(format="turtle")


@pytest.mark.parametrize("syntax", ["json", "xml", "provn", "rdf"])
def test_prov_document_keeps_precision(syntax):
    document = prov.model.ProvDocument()
    document.add_namespace("ex", str(EX))
    document.add_namespace("pb", str(PB))
    document.entity("ex:w", {"pb:prior": 0.9999999612345})
    prov_belief.assess(document)
    text = document.serialize(format=syntax)
    restored = prov.model.ProvDocument.deserialize(content=text, format=syntax)
    (record,) = restored.unified().get_record("ex:w")
    (belief,) = record.get_attribute("pb:belief")
    assert float(belief if syntax == "rdf" else belief.value) == 0.9999999612345


def test_rdflib_still_has_the_defects_that_the_subclasses_avoid():
    """When this fails, delete the corresponding class of ``rdflib_literals``."""
    graph = rdflib.Graph()
    graph.add((EX.w, PB.belief, Literal("0.99999996", datatype=XSD.double)))
    assert "1e+00" in graph.serialize(format="turtle")
    assert not graph.query("ASK { FILTER(0.7e0 >= 0.7) }")
