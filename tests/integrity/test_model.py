"""The rules of the integrity model, on graphs whose results follow by hand."""

from math import comb

import pytest
from rdflib import Graph, URIRef

import prov_belief
from prov_belief import PB
from tests.reference.faults import PREFIXES

EXAMPLE = """:orders pb:faultRate 0.01 . :payments pb:faultRate 0.01 .
:join prov:used :orders, :payments . :revenue prov:wasGeneratedBy :join .
:count prov:used :orders . :volume prov:wasGeneratedBy :count .
:publish prov:used :revenue, :volume . :dashboard prov:wasGeneratedBy :publish .
"""
REVENUE_FAILS = ":t1 pb:checks :revenue ; pb:passed false ."
VOLUME_PASSES = ":t2 pb:checks :volume ; pb:passed true ."


def parse_turtle(statements):
    return Graph().parse(data=PREFIXES + statements)


def assess_turtle(statements, **options):
    return prov_belief.assess(parse_turtle(statements), strict=False, **options)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("", (0.977163, 0.989010, None, None, None)),
        (":payments pb:trust 0.1 .", (0.097716, 0.989010, None, None, None)),
        (REVENUE_FAILS, (0, 0.518676, 0.480805, 0.480805, 0.048402)),
        (REVENUE_FAILS + VOLUME_PASSES, (0, 0.681824, 0.317664, 0.627965, 0.063218)),
    ],
)
def test_the_documented_example(statements, expected):
    result = assess_turtle(EXAMPLE + statements)
    actual = (
        *map(result.integrity, ("dashboard", "volume")),
        *map(result.fault_probability, ("orders", "payments", "join")),
    )
    assert actual == pytest.approx(expected, abs=1e-6)
    assert not result.notes


def test_results_are_written_as_triples_and_replaced():
    graph = parse_turtle(EXAMPLE + REVENUE_FAILS)
    join, volume = (URIRef(f"http://example.org/{name}") for name in ("join", "volume"))
    prov_belief.assess(graph)
    assert graph.value(join, PB.faultProbability).value == pytest.approx(0.048402, abs=1e-6)
    assert (volume, PB.faultProbability, None) not in graph
    graph.remove((URIRef("http://example.org/t1"), None, None))
    prov_belief.assess(graph)
    assert (None, PB.faultProbability, None) not in graph
    assert [value.value for value in graph.objects(volume, PB.integrity)] == [0.98901]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (":x prov:wasDerivedFrom :a . :a prov:wasDerivedFrom :x, :b .", 0.999**3),
        (":x prov:wasGeneratedBy [ prov:used :a ] . :a a prov:Plan ; pb:trust 0.5 .", 0.999 / 2),
        (":x prov:wasDerivedFrom :a . :a a pb:NonEvidence ; prov:wasDerivedFrom :b .", 0.999**3),
        (":x prov:hadMember :a, :b .", 0.999**2),
        (":x prov:wasGeneratedBy :run ; prov:specializationOf :h . :h pb:trust 0.5 .", 0.999 / 2),
        (":x prov:wasAttributedTo :p . :p prov:actedOnBehalfOf [ pb:trust 0 ] .", 0.999),
        (":x prov:wasDerivedFrom :a, :b . :a prov:wasAttributedTo :p . :b prov:wasAttributedTo :p ."
         ":p pb:accuracy 0.8 .", 0.999**3 * 0.8),
        (":x a prov:Entity ; pb:accuracy 0.6 . pb:Source pb:faultRate 0.1 .", 0.6),
        (":x a :A, :B, prov:Entity . :A pb:faultRate 0.2 . :B pb:faultRate 0.4 .", 0.7),
        (":x prov:wasGeneratedBy :run . prov:Activity pb:faultRate 0.1 .", 0.9),
        (":x prov:wasGeneratedBy :run . :run pb:failed true .", 0),
        (":x prov:wasGeneratedBy :run . :run pb:failed false .", 0.999),
    ],
)  # fmt: skip
def test_the_lineage_and_the_ratings_of_an_entity(statements, expected):
    assert assess_turtle(statements).integrity("x") == pytest.approx(expected, abs=1e-12)


def test_fault_ratings_leave_credibility_alone():
    ratings = ":count pb:detectability 1 . :t1 pb:sensitivity 0.9 ."
    plain = assess_turtle(EXAMPLE.partition("\n")[2])
    rated = assess_turtle(EXAMPLE + REVENUE_FAILS + ratings)
    assert [e.credibility for e in rated.entities] == [e.credibility for e in plain.entities]
    assert not rated.notes


def test_an_agent_that_cannot_be_faulty_connects_no_lineages():
    statements = ":a prov:wasAttributedTo :p . :b prov:wasAttributedTo :p . :t pb:checks :a ; "
    assert assess_turtle(statements + "pb:passed true .").fault_probability("b") is None
    coupled = assess_turtle(statements + "pb:passed true . :p pb:faultRate 0.1 .")
    assert coupled.fault_probability("b") == 0.001


@pytest.mark.parametrize(
    ("statements", "kind", "suppressed"),
    [
        (":count pb:faultRate 2 .", "invalid-value", {"volume", "dashboard"}),
        (":join pb:failed 'maybe' .", "invalid-value", {"revenue", "dashboard"}),
        (":join pb:detectability 2 .", "invalid-value", set()),
        (":count pb:sensitivity 2 .", "invalid-value", set()),
        (":t pb:checks :payments .", "incomplete-check", {"payments", "revenue", "dashboard"}),
        (":t pb:passed false .", "incomplete-check", set()),
        (":t pb:checks :join ; pb:passed false .", "invalid-value", set()),
        (":t pb:checks :revenu ; pb:passed false .", "unknown-node", set()),
        (":revenu pb:faultRate 0.5 .", "unknown-node", set()),
        (":publsh pb:failed true .", "unknown-node", set()),
        (":publish pb:trust 2 ." + REVENUE_FAILS, "invalid-value", {"dashboard"}),
        (
            ":join pb:trust 2 ." + REVENUE_FAILS,
            "invalid-value",
            {"orders", "payments", "revenue", "volume", "dashboard"},
        ),
        (
            ":t pb:checks :payments ; pb:passed false . :payments pb:detectability 0 .",
            "impossible-evidence",
            {"payments", "revenue", "dashboard"},
        ),
        (
            ":t pb:checks :volume ; pb:passed true ; pb:sensitivity 1 ."
            ":count pb:failed true ; pb:detectability 1 .",
            "impossible-evidence",
            {"volume", "dashboard"},
        ),
    ],
)
def test_a_validation_error_suppresses_only_what_depends_on_it(statements, kind, suppressed):
    result = assess_turtle(EXAMPLE + statements)
    assert [problem.kind for problem in result.problems] == [kind]
    assert {row.label[1:] for row in result.entities if row.integrity is None} == suppressed


def test_a_failure_is_explained_although_thousands_of_passes_speak_against_it():
    # Both causes have odds below 2^-1100. One more suite passed on :b, which halves its odds.
    passes = "".join(
        f":d{i} prov:wasDerivedFrom :hub . :t{i} pb:checks :d{i} ; pb:passed true ."
        for i in range(1100)
    )
    result = assess_turtle(
        ":hub prov:hadMember :a, :b . :t pb:checks :hub ; pb:passed false ."
        ":u pb:checks :b ; pb:passed true ." + passes
    )
    undetectable = 0.0005 / 0.9995
    row = result.entity("a")
    assert row.fault_probability == pytest.approx(
        2 / 3 + undetectable / 3, abs=2 * (row.error or 1e-9)
    )
    assert result.integrity("hub") == 0


def test_many_failures_with_one_shared_cause_are_exact():
    result = assess_turtle(
        "".join(
            f":m{i} prov:wasDerivedFrom :raw . :t{i} pb:checks :m{i} ; pb:passed false ."
            for i in range(40)
        ),
        exact=True,
    )
    # With the shared fault, a model's own detectable fault raises P(fail) from 1/2 to 3/4.
    expected = (0.0005 * 0.75 + 0.0005 * 0.5) / (0.0005 * 0.75 + 0.9995 * 0.5)
    assert result.fault_probability("raw") == 1
    assert result.fault_probability("m0") == pytest.approx(expected, rel=1e-9)


def test_a_cluster_over_the_budget_is_sampled_or_reported():
    # Every suite observes every source, so the sources are exchangeable.
    sources = ", ".join(f":s{i}" for i in range(400))
    statements = f":run prov:used {sources} ." + "".join(
        f":m{i} prov:wasGeneratedBy :run . :t{i} pb:checks :m{i} ; pb:passed false ."
        for i in range(16)
    )
    # The weight of k detectable faults among the 401 components.
    weights = [comb(401, k) * (0.0005 / 0.9995) ** k * (1 - 0.5**k) ** 16 for k in range(40)]
    detectable = sum(k * weight for k, weight in enumerate(weights)) / sum(weights) / 401
    expected = detectable + (1 - detectable) * 0.0005 / 0.9995
    row = assess_turtle(statements).entity("s0")
    assert abs(row.fault_probability - expected) <= 2 * row.error <= 0.01
    assert abs(1 - row.integrity - expected) <= 3 * row.integrity_error <= 0.015
    result = assess_turtle(statements, exact=True)
    assert [problem.kind for problem in result.problems] == ["too-large"]
    assert result.integrity("s0") is None


def test_one_distrusted_scan_spoils_the_graphics_of_pc1(shared, tmp_path):
    ratings = tmp_path / "ratings.csv"
    ratings.write_text("node,trust\nAnatomy I1,0.1\n")
    path = shared / "corpus/provtoolbox/pc1.provn"
    sound, spoiled = (prov_belief.assess(prov_belief.load(path, *more)) for more in ((), [ratings]))
    for name in ("Atlas X Graphic", "Atlas Y Graphic", "Atlas Z Graphic"):
        assert sound.integrity(name) > 0.95
        assert spoiled.integrity(name) == pytest.approx(0.1 * sound.integrity(name))
