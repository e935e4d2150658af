import random
from pathlib import Path

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.partitioning import ComponentFinder, GraphMetadata, TripleIndex
from prov_belief.terms import is_literal
from tests.stores.random_graphs import (
    NAMESPACES,
    assert_same_results,
    assess_from_scratch,
    generate_triples,
    parse_term,
    parse_triples,
)

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.ttl"))
TWO_REPORTS = "ex:r1 pb:asserts ex:c1, ex:r2 pb:asserts ex:c2, "
TWO_STEPS = TWO_REPORTS + "ex:r1 prov:wasGeneratedBy ex:a1, ex:r2 prov:wasGeneratedBy ex:a2, "


def create_finder(triples):
    finder = ComponentFinder(TripleIndex(triples), GraphMetadata(), NAMESPACES)
    finder.record_triples(triples)
    return finder


def assess_by_component(triples):
    nodes = [node for s, _, o in triples for node in (s, o)]
    return [
        triple
        for component in create_finder(triples).iter_components(nodes)
        for triple in assess_quads(component.quads, allow_empty=True).build_triples()
        if triple[0] in component.nodes
    ]


def assert_components_equal_whole(triples):
    whole = assess_from_scratch((*triple, "") for triple in triples)
    assert_same_results(assess_by_component(triples), whole.build_triples())


@pytest.mark.parametrize("case", CASES[::4], ids=lambda path: path.stem)
def test_components_of_an_example_give_its_results(case):
    assert_components_equal_whole([quad[:3] for quad in read([case])])


@pytest.mark.parametrize("seed", range(12))
def test_components_of_a_random_graph_give_its_results(seed):
    rng = random.Random(seed)
    triples = [triple for _ in range(35) for triple in generate_triples(rng)]
    # The tests of the stores cover the components that checks couple.
    assert_components_equal_whole([t for t in triples if t[1] != parse_term("pb:checks")])


SHARED = {
    "agent": "ex:r1 prov:wasAttributedTo ex:x, ex:r2 prov:wasAttributedTo ex:x",
    "inverse": "ex:x prov:contributed ex:r1, ex:x prov:contributed ex:r2",
    "agent as text": 'ex:r1 dcterms:creator "Ann", ex:r2 dcterms:creator "Ann"@en',
    "influence": "ex:r1 prov:wasInfluencedBy ex:x, ex:r2 prov:wasInfluencedBy ex:x, "
    "ex:x a foaf:Person",
    "alias": "ex:r1 prov:wasAttributedTo ex:x, ex:r2 prov:wasAttributedTo ex:y, "
    "ex:x owl:sameAs ex:y",
    "principal": "ex:r1 prov:wasAttributedTo ex:g, ex:r2 prov:wasAttributedTo ex:h, "
    "ex:g prov:actedOnBehalfOf ex:x, ex:h prov:actedOnBehalfOf ex:x",
    "copied agent": "ex:r1 prov:wasAttributedTo ex:g, ex:r2 prov:wasAttributedTo ex:h, "
    "ex:g pb:copies ex:x, ex:h pb:copies ex:x",
    "class": "ex:r1 a ex:x, ex:r2 a ex:y, ex:y rdfs:subClassOf ex:x, ex:c1 a ex:x",
    "script": "ex:a1 prov:used ex:x, ex:a2 prov:used ex:x, ex:x a pb:NonEvidence",
    "plan": "ex:a1 prov:qualifiedAssociation _:p, _:p prov:hadPlan ex:x, _:p prov:agent ex:g, "
    "ex:a2 prov:qualifiedAssociation _:q, _:q prov:hadPlan ex:x, _:q prov:agent ex:g",
    "used plan": "ex:a1 prov:qualifiedUsage _:p, _:p prov:entity ex:x, ex:x a prov:Plan, "
    "ex:a2 prov:qualifiedUsage _:q, _:q prov:entity ex:x",
    "opm": "_:p opmo:effect ex:a1, _:p opmo:cause ex:x, _:p a opmo:WasControlledBy, "
    "_:q opmo:effect ex:a2, _:q opmo:cause ex:x, _:q a opmo:WasControlledBy, ex:x a prov:Agent",
    "delegation": "ex:g prov:qualifiedDelegation _:p, _:p prov:hadActivity ex:a1, "
    "ex:g prov:qualifiedDelegation _:q, _:q prov:hadActivity ex:a2",
    "catalogue": "ex:r1 dcterms:isPartOf ex:x, ex:r2 dcterms:isPartOf ex:x",
    "default": 'pb:Source pb:accuracy "0.7"',
}
JOINING = {
    "input": "ex:a1 prov:used ex:x, ex:a2 prov:used ex:x",
    "alternate": "ex:r1 prov:specializationOf ex:x, ex:r2 prov:specializationOf ex:x",
    "alternate's ancestor": "ex:x prov:alternateOf ex:r1, ex:x prov:wasDerivedFrom ex:r2",
    "cause": "ex:c1 pb:causedBy ex:c2",
    "question": "ex:q pb:answer ex:c1, ex:q pb:answer ex:c2",
    "same claim": "ex:c1 owl:sameAs ex:c2",
    "text": 'ex:r1 prov:wasDerivedFrom "ex:r2"',
    "declared": "ex:r1 ex:cites ex:r2, ex:cites rdfs:subPropertyOf prov:wasDerivedFrom",
    "agent as input": "ex:r1 prov:wasInfluencedBy ex:x, ex:r2 prov:wasDerivedFrom ex:x, "
    "ex:x a prov:Agent",
}


@pytest.mark.parametrize("name", [*SHARED, *JOINING])
def test_context_does_not_join_components_but_lineage_does(name):
    triples = parse_triples(TWO_STEPS + (SHARED | JOINING)[name])
    (component,) = create_finder(triples).iter_components([parse_term("ex:c1")])
    assert (parse_term("ex:c2") in component.nodes) == (name in JOINING)
    assert parse_term("ex:c2") not in component.context
    assert_components_equal_whole(triples)


def make_hub_triples():
    """Return more reports of one agent than are fetched at once, and one other report."""
    reports = (f"ex:r{n} pb:asserts ex:c{n}, ex:r{n} prov:wasAttributedTo ex:g" for n in range(99))
    return parse_triples(", ".join(reports) + ", ex:g a ex:Clinic, ex:other pb:asserts ex:d")


@pytest.mark.parametrize(
    ("change", "claim_count"),
    [
        ("ex:new pb:asserts ex:c1, ex:new prov:wasAttributedTo ex:g", 1),
        ('ex:g rdfs:label "Clinic"', 0),
        ('ex:g pb:trust "0.5"', 99),
        ('ex:Clinic pb:trust "0.5"', 99),
        ("ex:r1 prov:wasDerivedFrom ex:r2", 2),
        ('pb:Source pb:trust "0.5"', None),
        ("ex:p owl:inverseOf prov:used", None),
    ],
)
def test_change_affects_only_what_depends_on_it(change, claim_count):
    component = create_finder(make_hub_triples() + parse_triples(change)).find_affected(
        set(parse_triples(change))
    )
    if claim_count is None:
        assert component is None
    else:
        names = [node for node in component.nodes if not is_literal(node)]
        assert sum(name.startswith(parse_term("ex:c")[:-1]) for name in names) == claim_count
        assert parse_term("ex:d") not in component.nodes


def test_removed_edge_affects_both_endpoints():
    component = create_finder(make_hub_triples()).find_affected(
        set(parse_triples("ex:r1 prov:wasDerivedFrom ex:r2"))
    )
    assert set(component.nodes) == set(map(parse_term, ("ex:r1", "ex:r2", "ex:c1", "ex:c2")))
    assert parse_term("prov:wasDerivedFrom") not in component.quads.terms
