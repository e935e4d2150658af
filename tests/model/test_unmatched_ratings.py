"""A rating that matches no node is reported, and cannot pass a gate."""

import json

import pytest
from rdflib import Graph

from tests.cli.running import run_cli
from tests.model.support import EX, HEADER, assess_turtle

RUN = """:report pb:asserts :outbreak ; prov:wasAttributedTo :clinic, :siteA, :worker12 ;
    prov:wasGeneratedBy :embassyForward ; a :FieldReport . :outbreak a :Rumour ."""
GATES = [
    ("--require", "outbreak >= 0.5"),
    ("--require", "credibility of report >= 0.5"),
    ("--min-credibility", "0.5"),
]


@pytest.fixture
def write_inputs(tmp_path):
    def write(ratings):
        (tmp_path / "run.ttl").write_text(HEADER + RUN)
        (tmp_path / "ratings.ttl").write_text(HEADER + ratings)
        return tmp_path / "run.ttl", tmp_path / "ratings.ttl"

    return write


@pytest.mark.parametrize(
    ("rating", "suggestion"),
    [
        (":embasyForward pb:sensitivity 0.8 .", ":embassyForward"),
        (":embasyForward a prov:Activity ; pb:trust 0 .", ":embassyForward"),
        (":embassy_forward pb:trust 0 .", ":embassyForward"),
        (":clniic a prov:Agent ; pb:independent false .", ":clinic"),
        ("<https://example.org/clinic> pb:trust 0 .", ":clinic"),
        (":reprot a prov:Entity ; pb:trust 0 .", ":report"),
        (":FeildReport pb:accuracy 0.6 .", ":FieldReport"),
        (":outbrek pb:prior 0.01 .", ":outbreak"),
        (":Rumor pb:baseRate 0.01 .", ":Rumour"),
    ],
)
def test_probable_typo_is_an_error_with_a_suggestion(write_inputs, rating, suggestion):
    stderr = run_cli("assess", *write_inputs(rating), *GATES[0], status=1).stderr
    assert "ratings.ttl: " in stderr
    assert f"Did you mean {suggestion}?" in stderr


def test_typo_in_prov_json_is_an_error(write_inputs, tmp_path):
    prefixes = {"ex": EX, "pb": "https://w3id.org/prov-belief#"}
    path = tmp_path / "ratings.json"
    path.write_text(json.dumps({"prefix": prefixes, "agent": {"ex:clinc": {"pb:trust": 0}}}))
    assert "Did you mean" in run_cli("assess", write_inputs("")[0], path, status=1).stderr


@pytest.mark.parametrize(
    "ratings",
    [
        ":school pb:trust 0 .",
        ":school a prov:Agent ; pb:trust 0 .",
        ":siteB pb:trust 0 . :worker13 pb:trust 0 .",
        ":clinic pb:trust 1 . :clinics pb:trust 0 .",
    ],
)
def test_rating_of_an_absent_source_is_a_note(write_inputs, ratings):
    assert "note: Ratings have no effect" in run_cli("assess", *write_inputs(ratings)).stderr


@pytest.mark.parametrize("gate", GATES)
def test_unused_rating_fails_a_gate_unless_allowed(write_inputs, gate):
    inputs = write_inputs(":school pb:trust 0 .")
    assert ":school" in run_cli("assess", *inputs, *gate, "--notes", "none", status=3).stderr
    run_cli("assess", *inputs, *gate, "--allow-unused-ratings")


@pytest.mark.parametrize(
    "ratings",
    [
        ":clinics pb:accuracy 0.6 ; pb:learned [ pb:property pb:accuracy ] .",
        """:clinics pb:confusion
            [ pb:actual "a" ; pb:reported "b" ; pb:probability 0.1 ; pb:lower 0 ],
            [ pb:actual "b" ; pb:reported "a" ; pb:probability 0.1 ; pb:lower 0 ] .""",
        "prov:Person pb:accuracy 0.8 . pb:Process pb:accuracy 0.8 . :other pb:prior 0.1 .",
    ],
)
def test_learned_ratings_and_defaults_may_be_unused(write_inputs, ratings):
    run_cli("assess", *write_inputs(ratings), *GATES[0])


def test_live_store_accepts_a_rating_before_its_node():
    graph = Graph(store="ProvBelief")
    graph.parse(data=f"{HEADER}{RUN} :clinics pb:trust 0 .", format="turtle")
    assert graph.store.problems() == []


def test_input_given_as_text_is_listed_and_can_be_rated():
    run_text = ':fig prov:wasGeneratedBy :run . :run prov:used "scan:17" .'
    result = assess_turtle(run_text)
    assert [entity.label for entity in result.entities] == ["scan:17", ":fig"]
    assert result.credibility("scan:17") == 0.9
    for rating in ("<scan:17> pb:accuracy 0.6 .", '[] owl:sameAs "scan:17" ; pb:accuracy 0.6 .'):
        assert assess_turtle(run_text + rating).credibility(":fig") == pytest.approx(
            0.6 * 0.9 + 0.4 * 0.1
        )
