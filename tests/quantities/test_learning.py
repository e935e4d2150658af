"""Learning recovers the errors of simulated sensors."""

import numpy as np
import pytest

import prov_belief
from tests.cli.running import run_cli
from tests.quantities.support import load_tables

# By source: the standard deviation, the outlier rate, the exact rate and the bias.
SENSORS = {
    "fine": (0.5, 0, 0, 0),
    "plain": (2, 0, 0, 0),
    "coarse": (5, 0, 0, 0),
    "faulty": (2, 0.3, 0, 0),
    "biased": (2, 0, 0, 6),
    "relay 1": (2, 0, 0.6, 0),
    "relay 2": (2, 0, 0.6, 0),
}


def simulate_reports(seed, count):
    """Return a table of reports, and the truth of each quantity."""
    rng, lines = np.random.default_rng(seed), ["source,claim,value"]
    truths = {
        f"q{seed}-{index}": value
        for index, value in enumerate(rng.uniform(100, 900, count).round(2))
    }
    for claim, truth in truths.items():
        for source, (deviation, outlier_rate, exact_rate, bias) in SENSORS.items():
            value = truth + (rng.random() > exact_rate) * rng.normal(bias, deviation)
            value = rng.uniform(100, 900) if rng.random() < outlier_rate else value
            lines.append(f"{source},{claim},{value:.2f}")
    return "\n".join(lines), truths


@pytest.fixture(scope="module")
def learning(tmp_path_factory):
    return prov_belief.learn(
        load_tables(tmp_path_factory.mktemp("learning"), simulate_reports(0, 150)[0])
    )


def collect_values(learning, name):
    return {item.label: item.value for item in learning.estimates if item.property == name}


def test_each_kind_of_error_is_recovered(learning):
    outlier_rates = collect_values(learning, "outlierRate")
    assert outlier_rates["faulty"] == pytest.approx(0.3, abs=0.08)
    assert outlier_rates["plain"] < 0.02
    exact_rates = collect_values(learning, "exactRate")
    assert exact_rates["relay 1"] == pytest.approx(0.6, abs=0.15)
    assert exact_rates["plain"] < 0.1
    precisions = collect_values(learning, "relativePrecision")
    assert precisions["fine"] > 1.5 * precisions["plain"] > 2.2 * precisions["coarse"]
    assert collect_values(learning, "meanError") == {"biased": pytest.approx(6, abs=0.6)}
    assert 1 < collect_values(learning, "noise")["pb:Quantity"] < 4
    assert all(item.lower <= item.value <= item.upper for item in learning.estimates)


@pytest.mark.parametrize("name", ["ratings.ttl", "ratings.csv"])
def test_learned_ratings_carry_over(learning, name, tmp_path):
    table, truths = simulate_reports(1, 100)
    learning.save(tmp_path / name)
    (tmp_path / "reports.csv").write_text(table)

    def compute_error(*names):
        rows = prov_belief.assess(prov_belief.load(*(tmp_path / n for n in names))).quantities
        assert np.mean([row.lower <= truths[row.label] <= row.upper for row in rows]) > 0.85
        return np.mean([abs(row.median - truths[row.label]) for row in rows])

    assert compute_error("reports.csv", name) < 0.7 * compute_error("reports.csv")


def test_verified_values_rate_a_lone_source(tmp_path):
    rows = [(f"q{index}", 100 + 7 * index) for index in range(30)]
    reports = "source,claim,value\n" + "".join(
        f"scale,{claim},{value + 3}\n" for claim, value in rows
    )
    truths = "claim,value\n" + "".join(f"{claim},{value}\n" for claim, value in rows)
    learned = prov_belief.learn(load_tables(tmp_path, reports, truths))
    assert collect_values(learned, "meanError") == {"scale": 3}
    assert collect_values(learned, "exactRate")["scale"] > 0.9


def test_a_stated_rating_is_not_learned(tmp_path):
    tables = load_tables(tmp_path, simulate_reports(0, 12)[0], "source,accuracy\nfine,0.99")
    assert collect_values(prov_belief.learn(tables), "outlierRate").keys() == {
        "pb:Source",
        *SENSORS,
    } - {"fine"}


def test_lone_reports_teach_nothing(tmp_path):
    learned = prov_belief.learn(load_tables(tmp_path, "source,claim,value\nA,toll,17"))
    assert not learned.estimates
    assert "no-comparison" in [note.kind for note in learned.notes]


def test_evaluation_hides_the_truths_that_it_scores(tmp_path):
    table, truths = simulate_reports(2, 20)
    verified = "claim,value\n" + "".join(f"{claim},{value}\n" for claim, value in truths.items())
    evaluation = prov_belief.evaluate(load_tables(tmp_path, table, verified), folds=2)
    learned, plain = evaluation.quantities
    values = np.reshape([float(line.split(",")[2]) for line in table.splitlines()[1:]], (20, -1))
    assert plain.error == pytest.approx(
        np.abs(np.median(values, axis=1) - [*truths.values()]).mean()
    )
    assert 0 < learned.error < plain.error
    is_reported = (values == np.array([*truths.values()])[:, np.newaxis]).any(axis=1)
    assert (learned.quantities, evaluation.claims, evaluation.folds) == (20, 20, 2)
    assert evaluation.unreported == 20 - is_reported.sum()
    assert 0 < evaluation.learned.accuracy <= is_reported.mean()
    assert f"{plain.error:.5g}" in evaluation._repr_html_()
    assert f"{plain.error:.5g}" in run_cli("evaluate", *tmp_path.iterdir(), "--folds", 2).stdout


@pytest.mark.parametrize(
    ("report_count", "draw_values"),
    [
        (3, lambda rng, truths: truths + 10 * rng.standard_t(1.5, truths.shape)),
        (10, lambda rng, truths: 50 * (rng.normal(truths, 40) / 50).round()),
    ],
    ids=["heavy tails", "coarse scale"],
)
def test_learning_matches_the_better_of_mean_and_median(report_count, draw_values, tmp_path):
    rng = np.random.default_rng(0)
    truths = rng.uniform(200, 900, (900 // report_count, 1))
    values = draw_values(rng, truths.repeat(report_count, axis=1))
    lines = (f"s{source},q{index},{v:.2f}\n" for (index, source), v in np.ndenumerate(values))
    tables = load_tables(tmp_path, "source,claim,value\n" + "".join(lines))
    result = prov_belief.assess(tables, learn=True)
    medians = [result.quantity(f"q{index}").median for index in range(len(truths))]
    estimates = medians, values.mean(axis=1), np.median(values, axis=1)
    learned, *baselines = np.abs(estimates - truths.T).mean(axis=1)
    assert learned < 1.08 * min(baselines)


def test_evaluation_scores_the_reported_values_as_answers(tmp_path):
    reports = "source,claim,value\n" + "".join(
        f"A,q{index},100\nB,q{index},100\nC,q{index},300\n" for index in range(4)
    )
    verified = "claim,value\nq0,100\nq1,100\nq2,300\nq3,101\n"
    evaluation = prov_belief.evaluate(load_tables(tmp_path, reports, verified), folds=2)
    assert (evaluation.claims, evaluation.unreported, evaluation.vote.accuracy) == (4, 1, 0.5)
    assert evaluation.vote.log_loss == pytest.approx(-np.log([2 / 3, 2 / 3, 1 / 3]).mean())


def test_copies_of_numbers_stay_copies(tmp_path):
    table = "id,source,claim,value,derived from\na,A,toll,17,\nb,B,toll,19,\nc,C,toll,17,a"
    learned = prov_belief.learn(load_tables(tmp_path, table))
    assert collect_values(learned, "exactRate")
    assert not collect_values(learned, "firstHand")
