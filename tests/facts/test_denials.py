"""The sources of an ``owl:NegativePropertyAssertion`` deny its fact."""

import pytest

from tests.facts.support import compute_beliefs

FUNCTIONAL = ":p a owl:FunctionalProperty ."


def deny_value(value, provenance="prov:wasDerivedFrom :y", node="[]"):
    return f"""{node} a owl:NegativePropertyAssertion ; owl:sourceIndividual :a ;
        owl:assertionProperty :p ; owl:targetIndividual {value} ; {provenance} ."""


CITED = """:x pb:accuracy 0.8 . :y pb:accuracy 0.9 . pb:Source pb:correlated false .
    :a :p :b {| prov:wasDerivedFrom :x |} ."""
# The source :x multiplies the odds by 4, and a denial by :y divides them by 9.
DENIED = 4 / 13
CASES = [
    (deny_value(":b"), DENIED),
    (deny_value(":b", node=":n"), DENIED),
    (deny_value(":b", "prov:wasAttributedTo :y"), DENIED),
    (deny_value(":b", "prov:wasAttributedTo :y", ":n"), DENIED),
    (deny_value(":b", 'prov:wasDerivedFrom :y ; prov:generatedAtTime "2020-01-01"'), DENIED),
    (deny_value(":b", "prov:wasDerivedFrom :y ; pb:retracted true"), 0.8),
    (deny_value(":b", "prov:wasDerivedFrom :x"), 0.5),
    # Among five values, :x multiplies the odds of its own by 16.
    (FUNCTIONAL + deny_value(":c", 'rdfs:comment "an axiom"'), 16 / 20),
    (FUNCTIONAL + deny_value(":c", "prov:wasDerivedFrom :x"), 16 / 20),
]


@pytest.mark.parametrize(("addition", "expected"), CASES)
def test_negative_assertion_counts_against_its_fact(addition, expected):
    assert compute_beliefs(CITED + addition)[":a :p :b"] == pytest.approx(expected)


@pytest.mark.parametrize("values", [[":b"], [":c"], [":b", ":c"]])
def test_denied_values_of_a_functional_property_equal_explicit_denials(values):
    explicit = "".join(f":y pb:denies <<( :a :p {value} )>> ." for value in values)
    actual = compute_beliefs(CITED + FUNCTIONAL + "".join(map(deny_value, values)))
    assert actual == pytest.approx(compute_beliefs(CITED + FUNCTIONAL + explicit))


def test_negative_assertion_without_provenance_is_no_fact():
    assert compute_beliefs(CITED + deny_value(":c", 'rdfs:label "axiom"')) == {":a :p :b": 0.8}
