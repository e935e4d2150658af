"""Learning from so many reports on one question that their likelihoods underflow."""

import pytest

import prov_belief
from tests.analysis.oracle import EX, parse_graph

DIGESTS = ":d prov:wasDerivedFrom :s, :t ; pb:asserts :x0 ."


@pytest.mark.parametrize("extra", ["", DIGESTS], ids=["tree", "loop"])
def test_a_divided_crowd_is_not_impossible_evidence(extra):
    """Its reports favor a hard claim, to which learning gives probability 0 on such a question."""
    answers = [index % 20 if index % 4 else 0 for index in range(1200)]
    lines = [f":q pb:answer :x{answer} ." for answer in range(20)]
    lines += (f":r{index} pb:asserts :x{answer} ." for index, answer in enumerate(answers))
    result = prov_belief.assess(parse_graph("\n".join(lines) + extra), learn=True, strict=False)
    assert not result.problems
    assert max(result.claims, key=lambda claim: claim.belief).claim == str(EX.x0)
