"""Shapes that would overflow a stack, a table or a float, against closed forms."""

import math
import random
import tracemalloc

import pytest

from benchmarks import lineages
from tests.model.graphs import generate_reported_lineage, join_statements
from tests.model.support import assess_turtle, collect_result_values

approx = pytest.approx


def assess_shape(generate, n):
    result = assess_turtle(join_statements(generate(n)))
    assert not result.problems
    assert all(entity.error is None for entity in result.entities)
    return result


def test_long_chain_matches_closed_form():
    result = assess_shape(lineages.generate_chain, 20_000)
    assert result.belief(":c") == approx(0.5 + 0.4 * 0.99998**19_999)
    assert result.credibility(":e10000") == approx(0.5 + 0.4 * 0.99998**10_000)


def test_many_copies_converge_to_the_belief_of_their_source():
    assert assess_shape(lineages.generate_copies, 20_000).belief(":c") == approx(0.9)


def test_conflicting_reports_cancel_without_underflow():
    claim = assess_shape(lineages.generate_reports, 10_001).claim(":c")
    assert (claim.belief, claim.log_odds, claim.sources) == approx((0.999, math.log(999), 10_001))


def test_outputs_of_one_wide_activity_are_one_dependence_group():
    result = assess_shape(lineages.generate_many_outputs, 4_000)
    # The majority of many unrated sources is wrong only on a hard, misperceived claim.
    misperceived = 0.2 * (0.15 + 0.25 + 0.45) / 3
    expected = 0.9 * (1 - misperceived) + 0.1 * misperceived
    assert (result.belief(":c"), result.credibility(":out7")) == approx((expected, expected))


def test_rating_is_inherited_through_a_deep_class_hierarchy():
    assert assess_shape(lineages.generate_class_ladder, 3_000).belief(":c2999") == approx(0.7)


@pytest.mark.parametrize("seed", range(20))
def test_inputs_shared_through_a_wide_activity_equal_explicit_derivations(seed):
    inputs = ", ".join([":e0", ":e1", ":e2", *(f":source{index}" for index in range(70))])
    outputs = [f":output{index}" for index in range(3)]
    lines = generate_reported_lineage(random.Random(seed), 8)
    lines += [f"{output} prov:wasGeneratedBy :wide ; pb:asserts :c" for output in outputs]
    lines += [":wide pb:combine pb:Average"] * (seed % 2)
    lines += [":source0 pb:about :other", ":source1 pb:about :effect", ":source2 pb:accuracy 0.7"]
    shared = assess_turtle(join_statements([*lines, f":wide prov:used {inputs}"]))
    explicit = assess_turtle(
        join_statements([*lines, *(f"{o} prov:wasDerivedFrom {inputs}" for o in outputs)])
    )
    assert collect_result_values(shared) == approx(collect_result_values(explicit), abs=1e-10)


def test_memory_is_linear_in_a_history_whose_versions_state_different_claims():
    count = 2_000
    turtle = " ".join(
        f":e{i} prov:wasRevisionOf :e{i - 1} ; prov:wasDerivedFrom :r{i} ; pb:asserts :c{i} ."
        f":r{i} pb:asserts :c{i} ."
        for i in range(1, count)
    )
    assess_turtle(turtle)  # Loads the kernels.
    tracemalloc.start()
    result = assess_turtle(turtle)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.belief(":c1999") == approx(0.9)
    assert peak_bytes < 25 * count**2
