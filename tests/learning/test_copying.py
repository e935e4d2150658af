import numpy as np
import pytest
from rdflib import Graph

import prov_belief
from benchmarks import crowds
from benchmarks.dependence import score_learning, simulate_partial_copiers
from prov_belief.learning import learn_quads
from tests.analysis.oracle import parse_graph
from tests.learning.support import get_note_kinds, read_crowd


def get_group_labels(learning):
    return {frozenset(group.labels) for group in learning.copying_groups}


def test_unrecorded_copiers_are_grouped_with_their_source(tmp_path):
    crowd = crowds.simulate_copiers(0, copied_sources=(0, 0, 0, 1), is_recorded=False)
    learning = learn_quads(read_crowd(crowd, tmp_path))
    assert get_group_labels(learning) == {
        frozenset({"s0", "r0", "r1", "r2"}),
        frozenset({"s1", "r3"}),
    }


def test_the_evidence_counts_the_mistakes_on_verified_claims(tmp_path):
    crowd = crowds.simulate_copiers(0, claim_count=300, copied_sources=(0,), is_recorded=False)
    first, second = (
        {c for source, c, value, _ in crowd.reports if source == name and value != crowd.truth[c]}
        for name in ("s0", "r0")
    )
    (pair,) = learn_quads(read_crowd(crowd, tmp_path, verified_count=300)).copying_pairs
    assert dict(zip(pair.labels, pair.mistakes, strict=True)) == {
        "s0": len(first),
        "r0": len(second),
    }
    assert (pair.claims, pair.shared) == (300, len(first & second))
    assert pair.expected == pytest.approx(len(first) * len(second) / 300, rel=0.25)


@pytest.mark.parametrize(
    "crowd",
    [
        pytest.param(lambda: crowds.simulate_copiers(0, claim_count=300), id="recorded copying"),
        pytest.param(
            lambda: crowds.simulate_noisy_items(0, 300, 12, 10, [0.5] * 2, 2 * np.eye(2), 1.5),
            id="hard claims",
        ),
    ],
)
def test_independent_sources_are_not_suspected(crowd, tmp_path):
    assert not learn_quads(read_crowd(crowd(), tmp_path, verified_count=300)).copying_pairs


def test_copiers_that_outvote_the_rest_are_noted(tmp_path):
    crowd = crowds.simulate_copiers(0, claim_count=300, copied_sources=[0] * 8, is_recorded=False)
    learning = learn_quads(read_crowd(crowd, tmp_path))
    assert get_group_labels(learning) == {frozenset({"s0", *(f"r{n}" for n in range(8))})}
    assert "swayed-by-copiers" in get_note_kinds(learning)
    assert "swayed-by-copiers" in {note.kind for note in learning.fit_notes}


@pytest.mark.parametrize(("first_hand", "accuracy"), [(0.0, 0.98), (0.2, 0.95)])
def test_accepted_suggestions_discount_the_copiers(first_hand, accuracy, tmp_path):
    crowd = simulate_partial_copiers(1, [first_hand] * 6, accuracy, 200, is_recorded=False)
    files = [crowd.save(tmp_path) / "reports.csv", tmp_path / "copying.ttl"]
    learning, before = score_learning(files[:1], tmp_path, tmp_path)
    learning.save_suggestions(files[1])
    assert len(Graph().parse(files[1])) == len(learning.suggestions()) == 3 + 7
    learning, after = score_learning(files, tmp_path, tmp_path)
    assert not learning.copying_groups
    assert before[0] < 0.75 < 0.9 < after[0]
    rates = [e.value for e in learning.estimates if e.property == "firstHand" and e.label[0] == "r"]
    assert np.mean(rates) == pytest.approx(first_hand, abs=0.1)
    assert {claim.sources for claim in prov_belief.assess(prov_belief.load(*files)).claims} == {6}


def simulate_two_allied_feeds():
    """Return 400 claims with five good sources, and two feeds that err together, with copiers."""
    rng, crowd = np.random.default_rng(0), crowds.Crowd()
    truth = rng.random(400) < 0.5
    crowd.truth = {f"c{claim}": str(int(value)) for claim, value in enumerate(truth)}

    def flip(values, rate):
        return values ^ (rng.random(len(values)) < rate)

    large = flip(truth, 0.3)
    small = flip(large, 0.15)
    outputs = {f"s{n}": flip(truth, 0.1) for n in range(5)}
    outputs |= {f"large{n}": large for n in range(8)} | {f"small{n}": small for n in range(2)}
    for name, values in outputs.items():
        crowd.reports += ((name, f"c{c}", str(int(value)), "") for c, value in enumerate(values))
    return crowd


@pytest.mark.parametrize(("verified_count", "is_disputed"), [(0, True), (30, False)])
def test_a_supported_majority_is_discounted_only_if_verified_claims_refute_it(
    verified_count, is_disputed, tmp_path
):
    learning = learn_quads(read_crowd(simulate_two_allied_feeds(), tmp_path, verified_count))
    (group,) = (group for group in learning.copying_groups if "large0" in group.labels)
    assert (len(group.labels), group.disputed) == (8, is_disputed)
    copiers = set(map(str, learning.suggestions().subjects(prov_belief.PB.copies)))
    assert copiers.isdisjoint(group.sources) == is_disputed


def test_sources_that_give_both_answers_to_a_claim_are_not_compared_on_it():
    lines = [f":{agent} pb:independent true ." for agent in "abc"]
    lines += (
        f"[] prov:wasAttributedTo :{agent} ; pb:{stance} :c{claim} ."
        for agent in "abc"
        for claim in range(30)
        for stance in ("asserts", "denies")
    )
    assert not prov_belief.learn(parse_graph("\n".join(lines))).copying_groups
