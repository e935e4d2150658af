"""Helpers that write facts in each form, and assess them."""

import io

from prov_belief.analysis.facts import FactSelection
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from tests.stores.cluster.support import DECLARATIONS

HEADER = f"{DECLARATIONS}PREFIX : <http://example.org/>\nPREFIX npx: <http://purl.org/nanopub/x/>\n"

# Each takes a number n, the terms s, p and o, and the triples `provenance` of the reifier.
FORMS = {
    "annotation": "{s} {p} {o} {{| {provenance} |}} .",
    "reifier": "<< {s} {p} {o} ~ :r{n} >> {provenance} .",
    "statement": "[] rdf:subject {s} ; rdf:predicate {p} ; rdf:object {o} ; {provenance} .",
    "claim": ":r{n} a pb:Claim ; rdf:subject {s} ; rdf:predicate {p} ; rdf:object {o} ; "
    "{provenance} .",
    "nanopublication": ":n{n} np:hasAssertion :g{n} . :g{n} {{ {s} {p} {o} }} :g{n} {provenance} .",
    "graph": "pb:Claim pb:graphFacts true . :g{n} {{ {s} {p} {o} }} :g{n} {provenance} .",
    "dated": '{s} {p} {o} {{| {provenance} ; prov:generatedAtTime "2020-01-01" |}} .',
}


def format_fact(form, number, triple, provenance):
    s, p, o = triple
    return FORMS[form].format(n=number, s=s, p=p, o=o, provenance=provenance)


def read_trig(text):
    return read([io.BytesIO((HEADER + text).encode())])


def assess_trig(text, **options):
    result = assess_quads(read_trig(text), **options)
    assert not result.problems
    return result


def list_facts(text, **options):
    return FactSelection(assess_trig(text, **options)).build_result().facts


def compute_beliefs(text, **options):
    """Return the belief in each fact, by its label."""
    return {fact.label: fact.belief for fact in list_facts(text, **options)}
