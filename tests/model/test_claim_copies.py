"""Variables that share a prototype give the results of variables that are read one by one."""

import io
import random

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.formats import ReadOptions, read
from prov_belief.learning.applying import add_learned_ratings
from prov_belief.provenance import claims
from prov_belief.provenance.claim_copies import NO_COPIES

PREFIXES = """
@prefix pb: <https://w3id.org/prov-belief#> . @prefix : <http://example.org/> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix claim: <urn:prov-belief:claim:> . @prefix source: <urn:prov-belief:source:> .
"""
RED = "<urn:prov-belief:answer:q{},red>"
ANNOTATIONS = {
    "none": "",
    "priors": f"claim:c0 pb:prior 0.1 . claim:c4 pb:prior 0.9 . {RED.format(0)} pb:prior 0.7 .",
    "verified": f"claim:c0 pb:verified true . {RED.format(3)} pb:verified true .",
    "classes": "claim:c0 a :Rare . claim:c3 a :Rare . :Rare pb:baseRate 0.01 . "
    "claim:q2 a :Hard . claim:q5 a :Hard . :Hard pb:ambiguity 0.3 .",
    "own ratings": "claim:c0 pb:sharedError 0.2 . claim:q1 pb:sharedError 0.3 .",
    "invalid class": "pb:Claim pb:baseRate 2 .",
    "typos": f"claim:c0 pb:prio 0.2 . {RED.format(1)} pb:prio 0.2 .",
    "two values": f"{RED.format(0)} rdf:value 'crimson' .",
    "shared answer": f"claim:q1 pb:answer {RED.format(0)} .",
    "zero trust": "source:s0 pb:trust 0 .",
}


def build_reports():
    rng, lines = random.Random(0), ["source,claim,value"]
    for index in range(12):
        for source in range(4):
            lines.append(f"s{source},c{index},{rng.choice(['yes', 'yes', 'no'])}")
            lines.append(f"s{source},q{index},{rng.choice(['red', 'blue']) if source else 'red'}")
    # These have more answers than an open question has values, and s0 reports on every other one.
    for index in range(4):
        lines += (f"s{n + index % 2},wide{index},shade {'abcdef'[n]}" for n in range(6))
    return "\n".join(lines)


@pytest.mark.parametrize("should_learn", [False, True])
@pytest.mark.parametrize("name", ANNOTATIONS)
def test_copies_equal_separate_variables(name, should_learn, monkeypatch):
    def assess():
        quads = read([io.BytesIO(build_reports().encode())], ReadOptions(format="csv"))
        turtle = io.BytesIO((PREFIXES + ANNOTATIONS[name] + " :x a :Y .").encode())
        quads.extend(read([turtle], ReadOptions(format="turtle")))
        if should_learn:
            add_learned_ratings(quads)
        return assess_quads(quads)

    def list_variables(result):
        variables = result.tables.claims.variables
        return [(v.index, v.node, v.states, v.prior, v.unstated, v.weights) for v in variables]

    actual = assess()
    monkeypatch.setattr(claims, "find_copies", lambda *_: NO_COPIES)
    expected = assess()
    assert actual.tables.claims.variables.prototypes
    assert not expected.tables.claims.variables.prototypes
    assert actual.claims == expected.claims
    assert actual.notes == expected.notes
    if not should_learn:
        assert list_variables(actual) == list_variables(expected)
