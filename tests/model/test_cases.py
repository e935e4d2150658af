import pytest
import rdflib

import prov_belief
from prov_belief import PB
from prov_belief.inference import ENGINES
from tests.model.support import CASES, EXPECTED


def test_every_case_has_expected_values():
    assert {path.stem for path in CASES.glob("*.ttl")} == set(EXPECTED)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", EXPECTED)
def test_case_matches_expected_values(case, engine):
    graph = rdflib.Graph().parse(CASES / f"{case}.ttl")
    result = prov_belief.assess(graph, engine=engine, strict=False)
    for term, expected in EXPECTED[case].items():
        actual = {str(node): float(value) for node, value in graph.subject_objects(PB[term])}
        assert actual == pytest.approx(expected, abs=1e-9), term
    assert bool(result.problems) == (case == "impossible-evidence")
