"""Results go into the caller's graph or document, in place of earlier ones."""

import random

import prov.model
import pytest
import rdflib
from rdflib import PROV, RDF, XSD

import prov_belief
from prov_belief import PB
from tests.model.graphs import generate_reported_lineage, join_statements
from tests.model.support import EX as NAMESPACE
from tests.model.support import HEADER

EX = rdflib.Namespace(NAMESPACE)


def remove_assessment_record(graph):
    (record,) = graph.subjects(RDF.type, PB.Assessment)
    return {triple for triple in graph if triple[0] != record}


@pytest.mark.parametrize("seed", range(15))
def test_reassessing_an_output_is_idempotent(seed):
    graph = rdflib.Graph().parse(
        data=HEADER + join_statements(generate_reported_lineage(random.Random(seed), 8))
    )
    prov_belief.assess(graph, strict=False)
    again = rdflib.Graph().parse(data=graph.serialize(format="turtle"))
    prov_belief.assess(again, strict=False)
    assert remove_assessment_record(again) == remove_assessment_record(graph)


def test_assessment_record_has_time_and_version():
    graph = rdflib.Graph().parse(data=HEADER + ":r pb:asserts :c .")
    prov_belief.assess(graph)
    record = graph.value(predicate=RDF.type, object=PB.Assessment)
    assert str(graph.value(record, PB.version)) == prov_belief.__version__
    assert graph.value(record, PROV.endedAtTime).datatype == XSD.dateTime


def test_data_error_is_raised_after_writing_valid_results_and_removing_stale_ones():
    graph = rdflib.Graph().parse(data=HEADER + ":r pb:asserts :c . :r2 pb:asserts :d .")
    prov_belief.assess(graph)
    graph.add((EX.c, PB.prior, rdflib.Literal(7)))
    graph.add((EX.d, PB.prior, rdflib.Literal(0.1)))
    with pytest.raises(prov_belief.DataError, match="pb:prior 7"):
        prov_belief.assess(graph)
    assert graph.value(EX.c, PB.belief) is None
    assert graph.value(EX.d, PB.belief).value == 0.5


def test_named_graphs_are_read_together_and_results_move_to_the_graph_named():
    dataset = rdflib.Dataset()
    dataset.parse(data=HEADER + ":g { :r pb:asserts :c } :h { :r pb:accuracy 0.7 }", format="trig")
    prov_belief.assess(dataset)
    assert float(dataset.default_graph.value(EX.c, PB.belief)) == 0.7
    prov_belief.assess(dataset, graph=EX.results)
    assert [quad[3] for quad in dataset.quads((EX.c, PB.belief, None))] == [EX.results]


@pytest.mark.parametrize(
    ("prior", "written"),
    [("1e-12", "0.000000000001"), ("0.99999996", "0.99999996"), ("1e-30", "0.0")],
)
def test_extreme_beliefs_survive_turtle(prior, written):
    graph = rdflib.Graph().parse(data=f"{HEADER} :c pb:prior {prior} .")
    prov_belief.assess(graph)
    value = rdflib.Graph().parse(data=graph.serialize(format="turtle")).value(EX.c, PB.belief)
    assert (value.datatype, value.value) == (XSD.double, float(written))


def test_prov_document_gets_attributes():
    document = prov.model.ProvDocument()
    ex, pb = document.add_namespace("ex", NAMESPACE), document.add_namespace("pb", str(PB))
    report = document.entity(ex["r"], {pb["asserts"]: ex["c"]})
    document.wasAttributedTo(report, document.agent(ex["a"], {pb["accuracy"]: 0.7}))
    for _ in range(2):
        result = prov_belief.assess(document)
    assert result.belief(ex["c"]) == result.credibility(report) == 0.7
    (credibility,) = report.get_attribute(pb["credibility"])
    assert float(getattr(credibility, "value", credibility)) == 0.7


def test_user_default_overrides_the_profile():
    text = HEADER + ":out prov:wasDerivedFrom :a, :b, :bad . :bad pb:accuracy 0.6 ."
    plain = prov_belief.assess(rdflib.Graph().parse(data=text), profile="pipeline")
    assert plain.credibility(":out") == pytest.approx(0.8 * 0.999 + 0.2 * 0.001)
    graph = rdflib.Graph().parse(data=text + "pb:Process pb:accuracy 1 .")
    assert prov_belief.assess(graph, profile="pipeline").credibility(":out") == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("name", "expected_text"),
    [
        ("dengu", "Did you mean"),
        (":clinic", "not a claim"),
        (7, 'No node is named "7"'),
        (7.5, "a prefixed name or a label, got 7.5"),
    ],
)
def test_unresolvable_name_is_a_usage_error(name, expected_text):
    text = HEADER + ":r pb:asserts :dengue ; prov:wasAttributedTo :clinic ."
    with pytest.raises(prov_belief.UsageError, match=expected_text):
        prov_belief.assess(rdflib.Graph().parse(data=text)).belief(name)
