"""Score learning with default settings, and compare it with its targets and with crowd-kit.

Run: python -m benchmarks.learning [GROUND_TRUTH_DIRECTORY]

The directory has a subdirectory for each public set, with reports.csv and truth.csv. Without it,
only the simulations and the timing run. Beliefs come from saving the ratings and assessing with
them. Cells are accuracy / log loss.
"""

import argparse
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from benchmarks import crowds
from benchmarks.dependence import score_public_lineages
from benchmarks.measuring import print_header, print_row
from benchmarks.one_run import summarize_speed
from benchmarks.public_sets import CROWD_SETS, LabelledSet, Scores

_PAIRS = 4.5 * np.kron(np.eye(2), [[1, 0.6], [0.6, 1]])
_GRADES = 3 - 1.2 * abs(np.subtract.outer(range(5), range(5)))
_SKEWED = [0.5, 0.25, 0.15, 0.07, 0.03]
_NOISY, _INDEPENDENT = crowds.simulate_noisy_items, crowds.simulate_dawid_skene
SIMULATIONS = {
    "Similar pairs of labels": partial(_NOISY, 1, 800, 100, 10, [0.25] * 4, _PAIRS, 0.9),
    "Hard for everyone": partial(_NOISY, 2, 600, 30, 9, [0.25] * 4, 3 * np.eye(4), 1.6),
    "Careless grading": partial(_NOISY, 3, 2500, 180, 6, [0.2] * 5, _GRADES, 0.5, 0.3),
    "A rare event, 3 reports": partial(_NOISY, 4, 8000, 180, 3, [0.88, 0.12], 2.2 * np.eye(2)),
    "4 reports a source": partial(_NOISY, 5, 300, 460, 6, [0.2] * 5, 3.3 * np.eye(5)),
    "100 reports a claim": partial(_NOISY, 9, 300, 200, 100, [0.5] * 2, 1.5 * np.eye(2), 0.8),
    "4 sources": partial(_NOISY, 6, 500, 4, 4, [0.5, 0.3, 0.2], 2.2 * np.eye(3)),
    "Independent, half spammers": partial(_INDEPENDENT, 7, 1000, 60, 7, [0.5] * 2, 0.8, 0.5),
    "Independent, poor, skewed": partial(_INDEPENDENT, 8, 1000, 60, 6, _SKEWED, 0.5, 0.2, 0.3),
}
PARTS = ("crowds", "subsamples", "simulations", "lineage", "speed")
SUBSAMPLE_REPORT_COUNT = 3

type Target = tuple[str, str, str, bool]
"""What is measured, the target, the result, and whether it meets the target."""


def score_peer(data: LabelledSet) -> Scores:
    frame = pd.DataFrame(data.reports, columns=["worker", "task", "label"])
    return data.score_beliefs(DawidSkene().fit_predict_proba(frame).fillna(0).to_dict("index"))


def compare_sets(directories: Mapping[str, Path], temp_directory: Path) -> list[Target]:
    """Print the scores of each set and their means, and return the targets for crowds."""
    print_header("Set", "Vote", "Dawid-Skene", "prov-belief", "Top belief", "Coverage", "Width")

    def print_scores(name: str, scores: np.ndarray, checks: list[tuple[bool, float]]) -> None:
        cells = [f"{accuracy:.3f} / {loss:.3f}" for accuracy, loss, _ in scores]
        intervals = (
            map(format, np.mean(checks, axis=0), (".0%", ".2f"), strict=True)
            if checks
            else ("", "")
        )
        print_row(name, *cells, f"{scores[2, 2]:.3f}", *intervals)

    rows, all_checks = [], []
    for name, directory in directories.items():
        data = LabelledSet(directory)
        learning, beliefs = data.learn_and_assess(temp_directory)
        vote, learned = data.score_beliefs(data.compute_vote()), data.score_beliefs(beliefs)
        rows.append(np.array((vote, score_peer(data), learned)))
        checks = data.check_intervals(learning.estimates)
        all_checks += checks
        print_scores(name, rows[-1], checks)
    print_scores("Mean", means := np.mean(rows, axis=0), all_checks)
    accuracy, loss, top_belief = means[2]
    excess, gap = max(row[2, 1] - row[0, 1] for row in rows), top_belief - accuracy
    coverage = np.mean(all_checks, axis=0)[0]
    return [
        ("Mean accuracy", "≥ 0.816", f"{accuracy:.3f}", accuracy >= 0.816),
        ("Mean log loss", "≤ 0.52", f"{loss:.3f}", loss <= 0.52),
        ("Log loss less the vote's, worst set", "≤ 0.05", f"{excess:+.3f}", excess <= 0.05),
        ("Mean top belief less mean accuracy", "± 0.02", f"{gap:+.3f}", abs(gap) <= 0.02),
        ("Coverage", "≥ 85%", f"{coverage:.0%} of {len(all_checks)}", coverage >= 0.85),
    ]


def save_subsample(directory: Path, output_directory: Path) -> Path:
    """Save the set in ``directory`` with a few random reports on each claim."""
    data = LabelledSet(directory)
    frame = pd.DataFrame(data.reports).sample(frac=1, random_state=0)
    reports = frame.groupby(1).head(SUBSAMPLE_REPORT_COUNT).itertuples(index=False)
    return crowds.Crowd([(*row, "") for row in reports], data.truth).save(output_directory)


def compare_lineage(directory: Path, temp_directory: Path) -> list[Target]:
    print_header("Set", "Without lineage", "With lineage")
    changes = []
    for name, *scores in score_public_lineages(sorted(directory.glob("*/")), temp_directory):
        print_row(name, *(f"{accuracy:.3f} / {loss:.3f}" for accuracy, loss in scores))
        changes.append(scores[1][1] - scores[0][1])
    mean, worst = np.mean(changes), max(changes)
    return [
        ("Log loss with lineage less without, mean", "< 0", f"{mean:+.3f}", mean < 0),
        ("The same, worst set", "≤ 0.02", f"{worst:+.3f}", worst <= 0.02),
    ]


def compare_speed(max_report_count: int) -> list[Target]:
    least, greatest, megabytes = summarize_speed(max_report_count)
    return [
        ("Speed beside crowd-kit", "≥ 2x", f"{least:.1f}x to {greatest:.1f}x", least >= 2),
        ("Peak memory", "≤ 1,000 MB", f"{megabytes:,.0f} MB", megabytes <= 1000),
    ]


def iter_targets(options: argparse.Namespace, temp_directory: Path) -> Iterator[Target]:
    parts, root = options.parts, options.directory
    if root and "crowds" in parts:
        yield from compare_sets({name: root / name for name in CROWD_SETS}, temp_directory)
    if root and "subsamples" in parts:
        saved = {name: save_subsample(root / name, temp_directory / name) for name in CROWD_SETS}
        compare_sets(saved, temp_directory)
    if "simulations" in parts:
        saved = {name: run().save(temp_directory / name) for name, run in SIMULATIONS.items()}
        compare_sets(saved, temp_directory)
    if root and "lineage" in parts:
        yield from compare_lineage(root, temp_directory)
    if "speed" in parts:
        yield from compare_speed(options.max_reports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--max-reports", type=int, default=1_000_000, help="in a timed crowd")
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as temporary:
        targets = list(iter_targets(parser.parse_args(), Path(temporary)))
    print_header("Measure", "Target", "Result", "Met")
    for *cells, is_met in targets:
        print_row(*cells, "Yes" if is_met else "No")


if __name__ == "__main__":
    main()
