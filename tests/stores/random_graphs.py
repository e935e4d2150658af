"""Random provenance that uses every way in which one triple can bear on a distant result."""

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.fact_terms import is_description, make_fact_iri, make_triple_term
from prov_belief.quads import Quads
from prov_belief.terms import get_text, make_iri, make_literal
from prov_belief.vocabulary import PREFIXES, RESULT_PROPERTIES, pb, rdf, xsd

EX = "http://example.org/"
NAMESPACES = PREFIXES | {
    "ex": EX,
    "foaf": "http://xmlns.com/foaf/0.1/",
    "opmo": "http://openprovenance.org/model/opmo#",
    "np": "http://www.nanopub.org/nschema#",
    "wikibase": "http://wikiba.se/ontology#",
    "p": "http://www.wikidata.org/prop/",
    "ps": "http://www.wikidata.org/prop/statement/",
    "psv": "http://www.wikidata.org/prop/statement/value/",
    "wdno": "http://www.wikidata.org/prop/novalue/",
    "pr": "http://www.wikidata.org/prop/reference/",
    "wdt": "http://www.wikidata.org/prop/direct/",
}
RESULTS = {pb(name) for name in RESULT_PROPERTIES}

# A capital letter is a node of one pool. Each pattern has a weight.
POOLS = {"E": 14, "A": 5, "G": 4, "C": 6, "S": 2, "K": 3, "Q": 6, "P": 2, "U": 2, "T": 5}
POOLS |= {"N": 5, "R": 60, "W": 8, "Y": 2, "Z": 3}
PATTERNS = {
    "E pb:asserts C": 10,
    "E pb:denies C": 3,
    "E pb:about C": 1,
    "E pb:retracted TRUTH": 0.5,
    "E prov:wasInvalidatedBy A": 0.3,
    "G <http://purl.org/nanopub/x/retracts> E, E prov:wasAttributedTo G": 0.5,
    "E pb:denies C, E prov:wasAttributedTo G, E prov:wasDerivedFrom E2, E2 pb:asserts C": 1,
    "E prov:wasQuotedFrom E2": 0.5,
    "G pb:firstHand NUMBER": 0.5,
    "E pb:confidence NUMBER": 1,
    "E pb:estimates Q, Q pb:claim C, Q pb:probability NUMBER": 1,
    "C pb:prior NUMBER": 2,
    "C pb:verified TRUTH": 0.5,
    "C pb:causedBy C2, C pb:accuracy NUMBER": 1,
    "U pb:answer C, U pb:answer C2": 0.5,
    "E prov:wasDerivedFrom E2": 4,
    "E prov:hadDerivation E2": 1,
    "E prov:wasRevisionOf E2": 1,
    "E prov:alternateOf E2": 1,
    "E prov:specializationOf E2": 1,
    "E prov:hadMember E2": 1,
    "E prov:wasGeneratedBy A, A prov:used E2": 4,
    "E prov:wasGeneratedBy A": 2,
    "E prov:wasAttributedTo G": 8,
    "G prov:contributed E": 1,
    "E dcterms:creator TEXT": 2,
    "E prov:wasDerivedFrom TEXT": 1,
    "A prov:wasAssociatedWith G": 3,
    "G prov:actedOnBehalfOf G2": 2,
    "G pb:copies G2": 1,
    "ANY pb:copies ANY2": 0.2,
    "A prov:wasInformedBy A2": 1,
    "A prov:wasStartedBy A2": 1,
    "A dcterms:hasPart A2": 1,
    "E prov:wasInfluencedBy G": 3,
    "E prov:wasInfluencedBy ANY": 1,
    "A prov:used S": 3,
    "E prov:wasDerivedFrom S": 2,
    "S a pb:NonEvidence": 1,
    "S a prov:Plan": 1,
    "A prov:qualifiedAssociation Q, Q prov:agent G, Q prov:hadPlan S": 2,
    "A prov:qualifiedUsage Q, Q prov:entity S": 2,
    "E prov:qualifiedDerivation Q, Q prov:entity E2, Q prov:hadActivity A": 1,
    "E prov:qualifiedDerivation Q, Q prov:agent G": 0.5,
    "E prov:qualifiedInfluence Q, Q prov:influencer G": 1,
    "G prov:qualifiedDelegation Q, Q prov:agent G2, Q prov:hadActivity A": 1,
    "Q opmo:effect A, Q opmo:cause G, Q a opmo:WasControlledBy": 1,
    "Q a K, K rdfs:subClassOf QUALIFIER": 0.5,
    "T pb:checks E, T pb:passed TRUTH": 5,
    "T pb:checks ANY": 0.5,
    "T pb:sensitivity NUMBER": 0.5,
    "T a K": 0.3,
    "A pb:failed TRUTH": 1,
    "G FAULT NUMBER": 3,
    "ANY FAULT NUMBER": 2,
    "KIND FAULT NUMBER": 0.3,
    "E pb:overwrittenBy E2": 1,
    "S prov:wasDerivedFrom E": 1,
    "S prov:wasAttributedTo G": 1,
    "G RATING NUMBER": 5,
    "ANY RATING NUMBER": 3,
    "K RATING NUMBER": 3,
    "KIND RATING NUMBER": 1,
    "ANY pb:combine RULE": 1,
    "ANY pb:independent TRUTH": 1,
    "ANY pb:firstHand TRUTH": 0.5,
    "ANY pb:row Q, Q pb:when E, Q pb:probability NUMBER": 0.3,
    "K pb:baseRate NUMBER, C a K": 0.5,
    "pb:Claim pb:sharedError NUMBER": 0.2,
    "ANY a K": 4,
    "ANY a KIND": 2,
    "K rdfs:subClassOf K2": 1,
    "K owl:equivalentClass K2": 0.5,
    "K rdfs:subClassOf KIND": 1,
    "G owl:sameAs G2": 1,
    "K owl:sameAs K2": 0.5,
    "C owl:sameAs C2": 0.5,
    "ANY owl:sameAs ANY2": 1,
    "G owl:sameAs TEXT": 0.3,
    "E P ANY": 2,
    "P AXIOM RELATION": 0.4,
    "ANY RELATION ANY2": 2,
    "ANY rdfs:label TEXT": 1,
    "<ark:1> rdfs:label TEXT": 0.3,
    "ANY pb:trust INVALID": 0.4,
    "ANY TYPO ANY2": 0.3,
    "ANY rdfs:seeAlso pb:Nonevidence": 0.1,
    "pb:source pb:accuracy NUMBER": 0.05,
}
CHOICES = {
    "RATING": "pb:accuracy pb:trust pb:sensitivity",
    "FAULT": "pb:faultRate pb:faultRate pb:detectability",
    "RULE": "pb:Any pb:All pb:Average",
    "KIND": "prov:Agent prov:Entity prov:Activity prov:Plan prov:Person foaf:Person pb:Source "
    "pb:Process pb:NonEvidence pb:Claim",
    "QUALIFIER": "prov:Usage prov:Derivation prov:Attribution prov:Revision",
    "AXIOM": "rdfs:subPropertyOf owl:inverseOf owl:equivalentProperty",
    "RELATION": "prov:wasDerivedFrom prov:wasAttributedTo prov:used prov:hadPlan prov:entity "
    "prov:agent prov:wasGeneratedBy prov:wasStartedBy prov:qualifiedInfluence pb:asserts",
    "TYPO": "pb:assert pb:zzzz prov:wasderivedfrom prov:wasDerivedFrm",
}
VALUES = {
    "NUMBER": [make_literal(text, xsd("decimal")) for text in ("0.2", "0.6", "0.75", "0.95")],
    "TRUTH": [make_literal(text, xsd("boolean")) for text in ("true", "false")],
    "INVALID": [make_literal("high"), make_literal("7", xsd("integer"))],
    "TEXT": [
        *map(make_literal, ("Ann", " Ann ", "ex:G1", f"{EX}G2", "ex:E1", f" {EX}E2", "ark:1")),
        make_literal("Ann", language="en"),
    ],
}


# Small pipelines, which only their shared agents, plans and scripts connect.
PIPELINE_PATTERNS = {
    "E prov:wasGeneratedBy A": 4,
    "E prov:wasAttributedTo G": 6,
    "E dcterms:creator TEXT": 1,
    "A prov:wasAssociatedWith G": 2,
    "A prov:qualifiedAssociation Q, Q prov:agent G, Q prov:hadPlan S": 2,
    "E prov:wasDerivedFrom S, S a pb:NonEvidence": 3,
    "A prov:used S, S a prov:Plan": 1,
    "S prov:wasDerivedFrom E": 0.7,
    "S prov:wasAttributedTo G": 0.7,
    "E prov:wasDerivedFrom E2": 1,
    "E pb:overwrittenBy E2": 0.7,
    "E pb:asserts C": 1,
    "T pb:checks E, T pb:passed TRUTH": 2,
    "A pb:failed TRUTH": 0.5,
    "G FAULT NUMBER": 2,
    "S FAULT NUMBER": 1,
    "G a K, K pb:trust NUMBER": 0.5,
    "G owl:sameAs G2": 0.3,
}


# Facts about the subjects N with the properties F and the values V, in each form. R is a reifier.
FACT_PATTERNS = {
    "R rdf:reifies TERM, R prov:wasDerivedFrom E": 8,
    "R rdf:reifies TERM, R prov:wasAttributedTo G": 4,
    "R rdf:subject N, R rdf:predicate F, R rdf:object V, R prov:wasDerivedFrom E": 3,
    "R owl:sourceIndividual N, R owl:assertionProperty F, R owl:targetIndividual V, "
    "R prov:wasDerivedFrom E": 3,
    "N p:P1 R, R ps:P1 V, R prov:wasDerivedFrom W, W pr:P248 E": 3,
    "R wikibase:rank wikibase:DeprecatedRank": 1,
    "R rdf:reifies TERM, R prov:wasDerivedFrom E, R dcterms:temporal TEXT": 1,
    "N p:P1 R, R a wdno:P1, R prov:wasDerivedFrom E": 0.5,
    "N p:P1 R, R ps:P1 V, R psv:P1 K, K wikibase:quantityUnit P, R prov:wasDerivedFrom E": 1,
    "E pb:asserts TERM": 3,
    "E pb:denies R": 1,
    "C a pb:Claim, C prov:wasDerivedFrom E": 1,
    "U np:hasAssertion GRAPH, GRAPH prov:wasDerivedFrom E": 1,
    "GRAPH prov:wasAttributedTo G": 1,
    "pb:Claim pb:graphFacts TRUTH": 0.4,
    "N F V": 5,
    "F a owl:FunctionalProperty": 3,
    "F pb:baseRate NUMBER": 0.3,
    "N owl:sameAs N2": 1,
    "N rdfs:label TEXT": 1,
    "FACT pb:prior NUMBER": 0.3,
    "R pb:confidence NUMBER": 1,
    "R pb:retracted TRUTH": 0.5,
    "R prov:wasGeneratedBy A": 1,
    "R TYPO E": 0.1,
    "E prov:wasDerivedFrom E2": 2,
    "E prov:wasAttributedTo G": 2,
    "E pb:asserts C": 3,
    "E RATING NUMBER": 3,
    "G RATING NUMBER": 2,
    "A RATING NUMBER": 0.5,
}
# No named graph holds facts, and a few sources Z are cited often, so the store updates by subject.
CITATION_PATTERNS = {
    pattern: weight / 2
    for pattern, weight in FACT_PATTERNS.items()
    if "raph" not in pattern.lower()
} | {
    "R rdf:reifies TERM, R prov:wasDerivedFrom Z": 10,
    "R rdf:reifies TERM, R prov:wasDerivedFrom Z, R prov:wasGeneratedBy A": 2,
    "R owl:sourceIndividual N, R owl:assertionProperty F, R owl:targetIndividual V, "
    "R prov:wasDerivedFrom E": 3,
    "N p:P1 R, R ps:P1 V, R prov:wasDerivedFrom W, W pr:P248 Y": 5,
    "W pr:P854 E": 0.3,
    "Z RATING NUMBER": 1,
    "Z prov:wasAttributedTo G": 0.5,
    "E prov:wasDerivedFrom Z, E prov:wasDerivedFrom E2": 0.3,
    "E prov:wasDerivedFrom R": 0.3,
}
# The named graphs hold facts about several subjects, and cite a few sources Z.
NANOPUBLICATION_PATTERNS = {pattern: weight / 8 for pattern, weight in FACT_PATTERNS.items()} | {
    "N F V": 30,
    "F a owl:FunctionalProperty": 1,
    "U np:hasAssertion GRAPH": 4,
    "GRAPH prov:wasDerivedFrom Z": 2,
    "GRAPH prov:wasAttributedTo G": 1,
    "GRAPH prov:wasGeneratedBy A": 0.4,
    "GRAPH RATING NUMBER": 0.3,
    "U prov:wasAttributedTo G": 1,
    "U <http://purl.org/nanopub/x/supersedes> U2": 0.5,
    "R rdf:reifies TERM, R prov:wasDerivedFrom Z": 3,
    "Z RATING NUMBER": 1,
    "E prov:wasDerivedFrom GRAPH": 0.2,
}
VALUES["V"] = [
    *(make_iri(f"{EX}N{number}") for number in range(2)),
    make_literal("north"),
    make_literal("17"),
    make_literal("17", xsd("integer")),
    make_literal("17", xsd("decimal")),
    make_literal("18.5", xsd("decimal")),
]
CHOICES |= {"F": "ex:F0 ex:F1 wdt:P1", "GRAPH": "ex:g1 ex:g2"}


def parse_term(name):
    if name == "a":
        return rdf("type")
    prefix, _, local = name.partition(":")
    return name if name[0] in '<"_' else make_iri(NAMESPACES[prefix] + local)


def parse_triples(text):
    """Parse triples such as ``"ex:a pb:asserts ex:c, ex:a a ex:Rumour"``."""
    return [tuple(map(parse_term, statement.split())) for statement in text.split(",")]


def generate_triples(rng, patterns=PATTERNS):
    """Return the triples of one random pattern."""
    (pattern,) = rng.choices(list(patterns), list(patterns.values()))
    words = dict.fromkeys(pattern.replace(",", "").split())
    chosen = {word: _choose_term(word, rng) for word in words}
    return [tuple(chosen[word] for word in text.split()) for text in pattern.split(",")]


def _choose_term(word, rng):
    kind = word.removesuffix("2")
    if kind in ("TERM", "FACT"):
        triple = tuple(_choose_term(part, rng) for part in "NFV")
        return make_triple_term(triple) if kind == "TERM" else make_fact_iri(*triple)
    if kind == "ANY":
        kind = rng.choice("EEAAGGSCQK")
    if kind in POOLS:
        number = rng.randrange(POOLS[kind])
        return f"_:q{number}" if kind == "Q" else make_iri(f"{EX}{kind}{number}")
    if kind in VALUES:
        return rng.choice(VALUES[kind])
    return parse_term(rng.choice(CHOICES[kind].split()) if kind in CHOICES else word)


def assess_from_scratch(quads, prefixes=NAMESPACES):
    table = Quads(quads)
    table.prefixes = dict(prefixes)
    return assess_quads(table, allow_empty=True)


def collect_results(triples):
    """Return the results by node and property. Each must have one value."""
    actual = [((s, p), get_text(o)) for s, p, o in triples if p in RESULTS]
    actual = [(key, text) for key, text in actual if key[1] not in (pb("version"), pb("problem"))]
    assert len(actual) == len(dict(actual))
    return {key: float(text == "true" if text.isalpha() else text) for key, text in actual}


def collect_descriptions(triples):
    """Return the result triples that give the terms of each fact."""
    return {tuple(triple) for triple in triples if is_description(*triple[:2])}


def assert_same_results(actual, expected):
    assert collect_descriptions(actual) == collect_descriptions(expected)
    assert collect_results(actual) == pytest.approx(collect_results(expected), abs=1e-9)


def collect_problem_keys(problems):
    """One message may name many nodes, which another assessment names one by one."""
    return {(note.kind, node) for note in problems for node in note.nodes}
