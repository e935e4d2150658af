"""The OWL file and the SHACL shapes say what the code does."""

from pathlib import Path

import pyshacl
import pytest
from rdflib import OWL, RDF, RDFS, Graph, URIRef

import prov_belief
from prov_belief import PB, vocabulary
from prov_belief.resources import ONTOLOGIES

CASES = Path(__file__).parent / "cases"
PREFIXES = f"@prefix : <http://example.org/> . @prefix pb: <{PB}> . "
PROPERTIES = {name for name in vocabulary.PB_NAMES if name[0].islower()}


@pytest.fixture(scope="module")
def ontology():
    return Graph().parse(ONTOLOGIES / "prov-belief.ttl")


@pytest.fixture(scope="module")
def shapes():
    return Graph().parse(ONTOLOGIES / "shapes.ttl")


def get_pb_names(terms):
    return {term[len(PB) :] for term in terms if isinstance(term, URIRef) and term in PB}


def test_the_ontology_defines_the_terms_of_the_code(ontology):
    assert get_pb_names(ontology.subjects()) == set(vocabulary.PB_NAMES)
    assert get_pb_names(ontology.objects()) <= set(vocabulary.PB_NAMES)


@pytest.mark.parametrize("name", vocabulary.PB_NAMES)
def test_a_term_has_a_label_and_a_comment(ontology, name):
    assert ontology.value(PB[name], RDFS.label)
    assert ontology.value(PB[name], RDFS.comment).endswith(".")


def test_terms_are_of_the_kind_that_the_code_reads(ontology):
    def get_instances(kind):
        return get_pb_names(ontology.subjects(RDF.type, kind))

    assert get_instances(OWL.Class) == set(vocabulary.CLASSES)
    assert get_instances(OWL.NamedIndividual) == set(vocabulary.COMBINING_RULES)
    assert get_instances(OWL.ObjectProperty) | get_instances(OWL.DatatypeProperty) == PROPERTIES
    assert get_instances(OWL.ObjectProperty) >= set(vocabulary.NODE_PROPERTIES)
    assert not get_instances(OWL.DatatypeProperty) & set(vocabulary.NODE_PROPERTIES)


def test_the_shapes_cover_every_property_and_invent_none(shapes):
    assert PROPERTIES <= get_pb_names(shapes.objects()) <= set(vocabulary.PB_NAMES)


def test_the_cases_conform_with_their_results(shapes):
    together = Graph()
    for path in sorted(CASES.glob("*.ttl")):
        text = path.read_text().replace("example.org/", f"example.org/{path.stem}/")
        case = Graph().parse(data=text)
        prov_belief.assess(case, strict=False)
        together += case
    conforms, _, report = pyshacl.validate(together, shacl_graph=shapes, meta_shacl=True)
    assert conforms, report


@pytest.mark.parametrize(
    ("annotation", "is_valid"),
    [
        (":r pb:accuracy 1 .", True),
        (':r pb:accuracy "0.8" .', True),
        (":r pb:accuracy 8e-1 .", True),
        (':c pb:verified "Yes" .', True),
        (':r pb:combine "any" .', True),
        (":r pb:atLeast 2 .", True),
        (":r pb:accuracy 1.2 .", False),
        (":r pb:trust -0.1 .", False),
        (':r pb:trust "1.5" .', False),
        (':r pb:sensitivity "high" .', False),
        (":r pb:specificity true .", False),
        (":r pb:confidence :high .", False),
        (":c pb:prior 0.1, 0.2 .", False),
        (':c pb:verified "perhaps" .', False),
        (":r pb:atLeast 0 .", False),
        (":r pb:atLeast 1.5 .", False),
        (":r pb:combine :Vote .", False),
        (":r pb:combine pb:Any ; pb:atLeast 2 .", False),
        (":q pb:answer :c .", False),
        (":c pb:causedBy :d ; pb:accuracy 0.9 ; pb:prior 0.1 .", False),
        (":s pb:estimates [ pb:claim :c ] .", False),
        (":r pb:row [ pb:when :a ] .", False),
    ],
)
def test_the_shapes_and_the_code_agree(shapes, annotation, is_valid):
    graph = Graph().parse(data=f"{PREFIXES} :r pb:asserts :c . {annotation}")
    assert pyshacl.validate(graph, shacl_graph=shapes)[0] == is_valid
    assert (not prov_belief.assess(graph, strict=False).problems) == is_valid
