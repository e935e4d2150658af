"""Results are invariant to node names, triple order and the batching of entities."""

import random
import re

import pytest

from tests.model.graphs import generate_lineage, generate_reported_lineage, join_statements
from tests.model.support import assess_turtle, collect_result_values


@pytest.mark.parametrize("seed", range(75))
def test_results_do_not_depend_on_node_names_or_triple_order(seed):
    rng = random.Random(seed)
    lines = generate_reported_lineage(rng, rng.randint(3, 10))
    names = sorted(set(re.findall(r"(?<=\s):(\w+)", " " + join_statements(lines))))
    renamed = dict(zip(names, rng.sample([f"n{i}" for i in range(99)], len(names)), strict=True))
    shuffled = " " + join_statements(rng.sample(lines, len(lines)))
    other = re.sub(r"(?<=\s):(\w+)", lambda match: ":" + renamed[match[1]], shuffled)

    expected = {
        (renamed[n], p): v
        for (n, p), v in collect_result_values(assess_turtle(join_statements(lines))).items()
    }

    assert collect_result_values(assess_turtle(other)) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("seed", range(50))
def test_credibility_is_the_belief_if_that_entity_alone_asserted_a_claim(seed):
    rng = random.Random(seed)
    size = rng.randint(4, 10)
    # Unobserved alternates are merged only in a claim's network.
    text = join_statements(
        line for line in generate_lineage(rng, size) if seed % 2 or "alternateOf" not in line
    )
    together = assess_turtle(text)
    for entity in (f":e{number}" for number in range(size)):
        alone = assess_turtle(f"{text}{entity} pb:asserts :new .")
        if not any(note.kind == "mirror" for note in alone.notes):
            assert together.credibility(entity) == pytest.approx(alone.belief(":new")), entity
