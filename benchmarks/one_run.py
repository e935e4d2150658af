"""Time `assess --learn` beside crowd-kit's Dawid-Skene: whole processes, CSV in and CSV out.

    python -m benchmarks.one_run [--max-reports N]

The peer prints a probability for each claim and label, as `--claims-only` does. Without that
option we also print a row for each report. Times are CPU seconds.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.tables import ROOT, measure_assess, measure_python

PEER_PROGRAM = """
import sys, pandas
from crowdkit.aggregation import DawidSkene
reports = pandas.read_csv(sys.argv[1]).set_axis(["worker", "task", "label"], axis=1)
DawidSkene().fit_predict_proba(reports).to_csv(sys.stdout)
"""
MAX_ACCURACY_LOSS = 0.01


class Shape(NamedTuple):
    report_count: int
    label_count: int
    reports_per_claim: int
    source_count: int


class Comparison(NamedTuple):
    """The CPU seconds and peak megabytes of the peer, of our claims alone, and of all our rows."""

    shape: Shape
    peer: tuple[float, float]
    claims_only: tuple[float, float]
    all_rows: tuple[float, float]


SHAPES = (
    Shape(10_000, 2, 10, 100),
    Shape(10_000, 5, 5, 100),
    Shape(100_000, 2, 3, 5_000),
    Shape(100_000, 5, 5, 500),
    Shape(100_000, 10, 50, 100),
    Shape(1_000_000, 2, 10, 2_000),
    Shape(1_000_000, 5, 5, 2_000),
)


def write_crowd(path, shape):
    """Write reports by sources that are right 55% to 95% of the time; return the true labels."""
    report_count, label_count, per_claim, source_count = shape
    rng, size = np.random.default_rng(0), (report_count // per_claim, per_claim)
    truths = rng.integers(label_count, size=(size[0], 1))
    # The steps sum to less than the number of sources, so none reports twice on a claim.
    steps = rng.integers(1, max(2, source_count // per_claim), size)
    sources = (rng.integers(source_count, size=truths.shape) + steps.cumsum(1)) % source_count
    is_right = rng.random(size) < rng.uniform(0.55, 0.95, source_count)[sources]
    labels = np.where(is_right, truths, (truths + rng.integers(1, label_count, size)) % label_count)
    names = ["no", "yes"] if label_count == 2 else [f"label{i}" for i in range(label_count)]
    with path.open("w") as stream:
        print("source,claim,value", file=stream)
        for (claim, _), source, label in zip(
            np.ndindex(size), sources.flat, labels.flat, strict=True
        ):
            print(f"s{source},c{claim},{names[label]}", file=stream)
    return {f"c{claim}": names[truth] for claim, truth in enumerate(truths.flat)}


def read_peer_labels(path):
    with path.open() as stream:
        rows = {row.pop("task"): row for row in csv.DictReader(stream)}
    return {claim: max(row, key=lambda label: float(row[label])) for claim, row in rows.items()}


def read_our_labels(path):
    best = {}
    with path.open() as stream:
        for row in csv.DictReader(stream):
            claim, _, label = row["label"].partition(" = ")
            belief = float(row["belief"])
            option = (belief, label or ("yes" if belief > 0.5 else "no"))
            best[claim] = max(best.get(claim, option), option)
    return {claim: label for claim, (_, label) in best.items()}


def compare_programs(shape, directory):
    """Run both programs on a crowd of ``shape``. Raise if we label fewer claims correctly."""
    reports, output = directory / "reports.csv", directory / "beliefs.csv"
    truths, run_count = write_crowd(reports, shape), 3 if shape.report_count <= 100_000 else 1

    def measure(function, *arguments):
        return min(function(ROOT, arguments, output)[1:] for _ in range(run_count))

    def compute_accuracy(labels):
        return np.mean([labels[claim] == truth for claim, truth in truths.items()])

    peer = measure(measure_python, "-c", PEER_PROGRAM, reports)
    peer_accuracy = compute_accuracy(read_peer_labels(output))
    arguments = reports, "--learn", "--format", "csv", "--notes", "none"
    claims_only = measure(measure_assess, *arguments, "--claims-only")
    if (accuracy := compute_accuracy(read_our_labels(output))) < peer_accuracy - MAX_ACCURACY_LOSS:
        raise AssertionError(f"{shape}: our accuracy is {accuracy}, the peer's {peer_accuracy}")
    return Comparison(shape, peer, claims_only, measure(measure_assess, *arguments))


def iter_comparisons(max_report_count=1_000_000):
    with TemporaryDirectory() as name:
        for shape in SHAPES:
            if shape.report_count <= max_report_count:
                yield compare_programs(shape, Path(name))


def summarize_speed(max_report_count=1_000_000):
    """Return the least and the greatest speed ratio of `--claims-only`, and its peak megabytes."""
    comparisons = list(iter_comparisons(max_report_count))
    ratios = [item.peer[0] / item.claims_only[0] for item in comparisons]
    return min(ratios), max(ratios), max(item.claims_only[1] for item in comparisons)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-reports", type=int, default=1_000_000)
    header = "Reports", "Labels", "Reports per claim", "Sources", "crowd-kit", "`--claims-only`"
    print("|", " | ".join(header), "| Every row |")
    print("|--:" * 7 + "|")
    for shape, peer, *ours in iter_comparisons(parser.parse_args().max_reports):
        cells = [f"{count:,}" for count in shape] + [f"{peer[0]:.1f} s, {peer[1]:,.0f} MB"]
        cells += [f"{peer[0] / seconds:.1f}x, {memory:,.0f} MB" for seconds, memory in ours]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
