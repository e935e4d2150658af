"""Score learning with and without what is known or suspected of dependence between sources.

Run: python -m benchmarks.dependence [GROUND_TRUTH_DIRECTORY]

The directory has a subdirectory for each public set, with reports.csv and truth.csv. Without it,
only the simulations run. Learning sees no truth. Cells are accuracy / log loss.
"""

import argparse
import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import crowds
from benchmarks.measuring import print_row
from prov_belief.learning import Learning

type Scores = tuple[float, float]

_RATES = (0.0, 0.0, 0.2, 0.5, 0.8, 1.0)
LINEAGES = {
    "Exact copies": {"first_hand": [0.0] * 8, "accuracy": 1.0},
    "First-hand rates from 0 to 1": {"first_hand": _RATES},
    "The same, on four labels": {"first_hand": _RATES, "label_count": 4},
    "The same, on 60 claims": {"first_hand": _RATES, "claim_count": 60},
    "Citations that mean nothing": {"first_hand": [1.0] * 8, "accuracy": 0.75},
}
HIDDEN_COPIERS = {
    f"Eight copiers, first-hand rate {rate}": {"first_hand": [rate] * 8, "accuracy": accuracy}
    for rate, accuracy in ((0.0, 0.98), (0.2, 0.95), (0.4, 0.9))
}


def simulate_partial_copiers(
    seed: int,
    first_hand: Sequence[float],
    accuracy: float = 0.9,
    claim_count: int = 600,
    label_count: int = 2,
    is_recorded: bool = True,
) -> crowds.Crowd:
    """Simulate five independent sources, and copiers of a sixth whose accuracy is 0.65.

    Args:
        first_hand: For each copier, the probability that it reads the truth, not that source.
        accuracy: The probability that a copier reports what it reads.
        is_recorded: Whether a copier's reports state what they were derived from.
    """
    rng, crowd = np.random.default_rng(seed), crowds.Crowd()
    truth = rng.integers(label_count, size=claim_count)
    crowd.truth = {f"c{claim}": str(value) for claim, value in enumerate(truth)}

    def add_reports(name: str, inputs: np.ndarray, accuracy: float, origin: str = "") -> np.ndarray:
        mistakes = (inputs + rng.integers(1, label_count, claim_count)) % label_count
        outputs = np.where(rng.random(claim_count) < accuracy, inputs, mistakes)
        crowd.reports += ((name, f"c{c}", str(value), origin) for c, value in enumerate(outputs))
        return outputs

    copied = add_reports("s0", truth, 0.65)
    for source in range(1, 6):
        add_reports(f"s{source}", truth, rng.uniform(0.75, 0.9))
    for copier, rate in enumerate(first_hand):
        inputs = np.where(rng.random(claim_count) < rate, truth, copied)
        add_reports(f"r{copier}", inputs, accuracy, "s0" if is_recorded else "")
        crowd.ratings[f"r{copier}", "firstHand"] = rate
    return crowd


def score_learning(
    files: Sequence[Path], directory: Path, temp_directory: Path
) -> tuple[Learning, Scores]:
    """Learn from ``files``, assess them, and score the beliefs by the truth in ``directory``."""
    learning, beliefs = crowds.learn_and_assess(files, temp_directory)
    truth = crowds.read_truths(files[0], directory / "truth.csv")
    return learning, crowds.score_beliefs(beliefs, {c: truth[c] for c in truth if c in beliefs})


def score_lineage(directory: Path, temp_directory: Path) -> tuple[Scores, Scores, Learning]:
    """Return the scores without and with the column "derived from", and what it gives."""
    with (directory / "reports.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    for row in rows:
        row[header.index("derived from")] = ""
    flat = crowds.write_rows(temp_directory / "flat.csv", header, rows)
    learning, scores = score_learning([directory / "reports.csv"], directory, temp_directory)
    return score_learning([flat], directory, temp_directory)[1], scores, learning


def score_public_lineages(
    directories: Iterable[Path], temp_directory: Path
) -> Iterator[tuple[str, Scores, Scores]]:
    """Yield the name of each set that records lineage, and its scores without and with it."""
    for directory in directories:
        with (directory / "reports.csv").open(encoding="utf-8") as file:
            has_lineage = "derived from" in file.readline()
        if has_lineage:
            yield directory.name, *score_lineage(directory, temp_directory)[:2]


def score_copying(directory: Path, temp_directory: Path) -> tuple[Scores, Scores]:
    """Return the scores before and after the suggestions of ``--copying`` are accepted."""
    files = [directory / "reports.csv", temp_directory / "copying.ttl"]
    learning, before = score_learning(files[:1], directory, temp_directory)
    if all(group.disputed for group in learning.copying_groups):
        return before, before
    learning.save_suggestions(files[1])
    return before, score_learning(files, directory, temp_directory)[1]


def measure_first_hand(learning: Learning, crowd: crowds.Crowd) -> list[tuple[float, bool]]:
    """Return each copier's absolute error, and whether its interval is within 0.01 of the truth."""
    pairs = ((e, crowd.ratings.get((e.label, e.property))) for e in learning.estimates)
    return [
        (abs(e.value - rate), e.lower - 0.01 <= rate <= e.upper + 0.01)
        for e, rate in pairs
        if rate is not None
    ]


def print_scores(name: str, *cells: Scores | str) -> None:
    texts = (cell if isinstance(cell, str) else "{:.3f} / {:.3f}".format(*cell) for cell in cells)
    print_row(name, *texts)


def main(options: argparse.Namespace, temp_directory: Path) -> None:
    truths = sorted(options.directory.glob("*/truth.csv")) if options.directory else []
    public = [path.parent for path in truths if path.parent.name not in options.skip]
    print(
        "| Set | Without lineage | With it | Mean error of `pb:firstHand` | Intervals within 0.01 |"
    )
    print("|---|--:|--:|--:|--:|")
    for row in score_public_lineages(public, temp_directory):
        print_scores(*row, "", "")
    for name, arguments in LINEAGES.items():
        scores, measures = [], []
        for seed in range(options.seeds):
            crowd = simulate_partial_copiers(seed, **arguments)
            *pair, learning = score_lineage(crowd.save(temp_directory / "set"), temp_directory)
            scores.append(pair)
            measures += measure_first_hand(learning, crowd)
        error, coverage = np.mean(measures, axis=0)
        print_scores(name, *np.mean(scores, axis=0), f"{error:.2f}", f"{coverage:.0%}")

    print("\n| Set | Before `--copying` | After |\n|---|--:|--:|")
    for directory in public:
        print_scores(directory.name, *score_copying(directory, temp_directory))
    for name, arguments in HIDDEN_COPIERS.items():
        scores = []
        for seed in range(options.seeds):
            crowd = simulate_partial_copiers(seed, is_recorded=False, **arguments)
            scores.append(score_copying(crowd.save(temp_directory / "set"), temp_directory))
        print_scores(name, *np.mean(scores, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--skip", nargs="+", default=("emotion", "population", "weather"))
    parser.add_argument("--seeds", type=int, default=5, help="simulations of each kind")
    with TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
