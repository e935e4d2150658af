"""A user's own pgmpy model as the domain model."""

import pytest
import rdflib
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import BIFWriter, XMLBIFWriter

import prov_belief
from tests.model.support import CASES, EXPECTED, HEADER, odds_to_probability

approx = pytest.approx

STATES = {"Season": ["wet", "dry"], "Illness": ["flu", "cold", "none"], "Fever": ["yes", "no"]}
BINDINGS = (
    ':fever pb:variable "Fever" . :illness pb:variable "Illness" ; pb:answer :flu, :cold, :none .'
)
# P(illness) with the season summed out, and P(a default source reports fever | illness).
FLU, COLD, NONE = 0.2, 0.25, 0.55
REPORT_LIKELIHOODS = 0.82, 0.34, 0.1


@pytest.fixture(scope="module")
def model():
    model = DiscreteBayesianNetwork([("Season", "Illness"), ("Illness", "Fever")])
    illness = [[0.3, 0.1], [0.3, 0.2], [0.4, 0.7]]
    model.add_cpds(
        TabularCPD("Season", 2, [[0.5], [0.5]], state_names=STATES),
        TabularCPD("Illness", 3, illness, ["Season"], [2], STATES),
        TabularCPD("Fever", 2, [[0.9, 0.3, 0], [0.1, 0.7, 1]], ["Illness"], [3], STATES),
    )
    return model


def parse_graph(turtle):
    return rdflib.Graph().parse(data=HEADER + turtle)


def compute_flu_posterior():
    joint = [prior * p for prior, p in zip((FLU, COLD, NONE), REPORT_LIKELIHOODS, strict=True)]
    return joint[0] / sum(joint)


@pytest.mark.parametrize("form", ["model", "xmlbif", "bif"])
def test_report_updates_other_domain_variables(model, form, tmp_path):
    domain = model
    if form != "model":
        domain = tmp_path / f"illness.{form}"
        domain.write_text(str((XMLBIFWriter if form == "xmlbif" else BIFWriter)(model)))
    result = prov_belief.assess(parse_graph(BINDINGS + ":r pb:asserts :fever ."), domain=domain)
    flu = result.claim(":flu")
    assert (flu.prior, flu.belief, flu.assumed_prior) == approx(
        (FLU, compute_flu_posterior(), False)
    )


def test_report_derived_across_a_domain_arc_adds_no_evidence(model):
    text = BINDINGS + ":s pb:asserts :fever . :r pb:asserts :flu ; prov:wasDerivedFrom :s ."
    result = prov_belief.assess(parse_graph(text), domain=model)
    assert result.belief(":flu") == approx(compute_flu_posterior())


def test_claim_binds_to_a_named_state(model):
    text = ':dry pb:variable "Season" ; pb:state "dry" . :flu pb:variable "Illness" ;'
    result = prov_belief.assess(
        parse_graph(text + 'pb:state "flu" ; pb:verified true .'), domain=model
    )
    assert result.belief(":dry") == approx(odds_to_probability(0.1 / 0.3))


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (':c pb:variable "Fever" ; pb:prior 0.1 .', ":c pb:prior is not allowed"),
        (':c pb:variable "Fevr" .', "did you mean 'Fever'"),
        (':c pb:variable "Season" .', "pb:state out of 'wet', 'dry'"),
    ],
)
def test_invalid_binding_suppresses_the_belief(model, text, expected_text):
    graph = parse_graph(text)
    with pytest.raises(prov_belief.DataError, match=expected_text):
        prov_belief.assess(graph, domain=model)
    assert (None, prov_belief.PB.belief, None) not in graph


@pytest.mark.parametrize(
    ("case", "variable", "state"),
    [
        ("dengue", "dengue", "yes"),
        ("copies-of-known", "c", "yes"),
        ("fusion-expert-table", "c", "yes"),
        ("explaining-away", "c", "yes"),
        ("question", "q", "c"),
    ],
)
def test_exported_network_gives_the_same_belief_in_pgmpy(case, variable, state):
    exported, evidence = prov_belief.to_pgmpy(prov_belief.load(CASES / f"{case}.ttl"), variable)
    actual = VariableElimination(exported).query([variable], evidence, show_progress=False)
    claim = f"http://example.org/{state if variable == 'q' else variable}"
    assert actual.get_value(**{variable: state}) == approx(EXPECTED[case]["belief"][claim])
