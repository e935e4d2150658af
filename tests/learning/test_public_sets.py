"""Public crowds with known truths, and simulated ones of other kinds, with default settings."""

import numpy as np
import pytest

from benchmarks import crowds
from benchmarks.public_sets import LabelledSet
from prov_belief.formats import read
from prov_belief.learning import learn_quads


@pytest.mark.parametrize(
    ("name", "dawid_skene", "max_loss"), [("rte", 0.928, 0.25), ("duck", 0.889, 0.42)]
)
def test_accuracy_matches_dawid_skene_with_a_low_log_loss(
    name, dawid_skene, max_loss, shared, tmp_path
):
    data = LabelledSet(shared / "ground-truth" / name)
    learning, beliefs = data.learn_and_assess(tmp_path)
    accuracy, loss, _ = data.score_beliefs(beliefs)
    assert np.mean([is_held for is_held, _ in data.check_intervals(learning.estimates)]) >= 0.85
    # Within one standard error, which on the 108 claims of duck is three claims.
    assert accuracy >= dawid_skene - np.sqrt(dawid_skene * (1 - dawid_skene) / len(data.truth))
    assert loss <= max_loss
    assert not learning.copying_groups


def test_the_flight_feeds_are_found(shared):
    directory = shared / "ground-truth" / "flights"
    feeds = {}
    for source, feed in crowds.read_rows(directory / "copy_groups_inferred.csv"):
        feeds.setdefault(feed, set()).add(source)
    groups = learn_quads(read([directory / "reports.csv"])).copying_groups
    is_disputed = {frozenset(group.labels): group.disputed for group in groups}
    # The largest feed is right where it outvotes the rest, and discounting it would lose that.
    assert [is_disputed[frozenset(feed)] for feed in feeds.values()] == [True, False, False, False]


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param((400, 30, 7, [0.5] * 2, 0.8, 0.5), id="half are spammers"),
        pytest.param((600, 40, 3, [0.88, 0.12], 0.8, 0.15), id="a rare yes"),
        pytest.param((300, 300, 4, [0.4, 0.35, 0.25], 0.7, 0.1), id="many sparse sources"),
        pytest.param((400, 30, 6, [0.2] * 5, 0.5, 0.1, 0.3), id="grades"),
    ],
)
def test_learned_beliefs_beat_a_vote_on_simulated_crowds(shape, tmp_path):
    crowd = crowds.simulate_dawid_skene(0, *shape)
    data = LabelledSet(crowd.save(tmp_path))
    learned = data.score_beliefs(data.learn_and_assess(tmp_path)[1])
    vote = data.score_beliefs(data.compute_vote())
    assert learned.accuracy > vote.accuracy
    assert learned.log_loss < vote.log_loss
