"""Integrities and fault probabilities equal those of enumeration."""

import pytest
from rdflib import Graph

import prov_belief
from tests.reference.faults import enumerate_faults, generate_pipeline


@pytest.mark.parametrize("seed", range(100))
def test_a_random_pipeline_matches_enumeration(seed):
    pipeline = generate_pipeline(seed, check_count=4 if seed % 4 else 14)
    result = prov_belief.assess(Graph().parse(data=pipeline.turtle), strict=False)
    expected = enumerate_faults(pipeline)
    if expected is None:
        assert {problem.kind for problem in result.problems} == {"impossible-evidence"}
        assert any(row.integrity is None for row in result.entities)
        return
    assert not result.problems
    integrities, fault_probabilities = expected
    assert {row.label[1:]: row.integrity for row in result.entities} == pytest.approx(
        integrities, abs=1e-9
    )
    actual = {row.label[1:]: row.fault_probability for row in result.components}
    assert actual == pytest.approx({name: fault_probabilities[name] for name in actual}, abs=1e-9)
    observed = set().union(*(pipeline.lineages[entity] for entity in pipeline.checks))
    assert observed & fault_probabilities.keys() <= actual.keys()
    assert pipeline.checks or not actual
    assert all(row.error is None for row in (*result.entities, *result.components))
