"""Helpers for the tests of the live store."""

import json
from contextlib import nullcontext

import pytest
from rdflib import Namespace

from prov_belief import PB
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.stores import LiveStore
from tests.cli.running import run_cli
from tests.stores.random_graphs import assert_same_results

EX = Namespace("http://example.org/")
TURTLE = """
@prefix : <http://example.org/> .
@prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
# At even odds, by the default accuracy of 0.9.
ONE_REPORT = 0.9
# Unrated sources are right 33, 25 or 9 times in 34, with weights 0.8, 0.15 and 0.05.
_BOTH_RIGHT = 0.8 * 33**2 + 0.15 * 25**2 + 0.05 * 9**2
_BOTH_WRONG = 0.8 * 1**2 + 0.15 * 9**2 + 0.05 * 25**2
TWO_REPORTS = pytest.approx(_BOTH_RIGHT / (_BOTH_RIGHT + _BOTH_WRONG))


def get_belief(graph, claim=EX.c):
    value = graph.value(claim, PB.belief, any=False)
    return None if value is None else float(value)


def assess_beliefs(*arguments, status=0):
    """Return the beliefs that ``assess`` prints for ``arguments``, by the claim's local name."""
    output = run_cli("assess", *arguments, "--format", "json", status=status).stdout
    return {
        claim["claim"].removeprefix(EX).removeprefix("urn:prov-belief:claim:"): claim["belief"]
        for claim in json.loads(output)["claims"]
    }


def read_contents(directory):
    """Return the data, named graphs, prefixes and problems of the store in ``directory``."""
    with LiveStore.open(directory) as store:
        quads = set(store.dump_quads(with_results=False))
        return quads, set(store.list_graphs()), dict(store.prefixes), store.list_problems()


def make_event(run_number, inputs, output, job="load"):
    """Return a line of an OpenLineage log; runs end in the order of their numbers."""
    event = {
        "eventType": "COMPLETE",
        "eventTime": f"2026-03-14T10:{run_number:02}:00Z",
        "run": {"runId": f"0176a8c2-fe01-7439-87e6-56a1a1b402{run_number:02}"},
        "job": {"namespace": "etl", "name": job},
        "inputs": [{"namespace": "db", "name": name} for name in inputs],
        "outputs": [{"namespace": "db", "name": output}],
    }
    return json.dumps(event) + "\n"


def assert_store_equals_files(store, paths):
    """Check the results in ``store``, a LiveStore or a directory, against one read of ``paths``."""
    with nullcontext(store) if isinstance(store, LiveStore) else LiveStore.open(store) as live:
        stored = [quad[:3] for quad in live.dump_quads()]
    expected = assess_quads(read(paths)).build_triples()
    assert expected
    assert_same_results(stored, expected)
