"""Scores learned quantities against the mean and the median, and times them against categories.

Usage: python -m benchmarks.quantities [--size N] [DIRECTORY...]

Each directory holds reports.csv and truth.csv; no method sees the truth. With --size, a simulated
table of N quantities is assessed, and then the same table with its values read as categories.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import prov_belief
from benchmarks.defaults import read_rows
from prov_belief.graph.arrays import FloatArray

SOURCE_COUNT, REPORTS_PER_QUANTITY = 50, 5


def format_errors(estimates: FloatArray, truths: FloatArray) -> str:
    errors = np.abs(estimates - truths)
    return f"{errors.mean():14.5g} {np.mean(errors <= 0.01 * np.abs(truths)):9.3f}"


def score_set(directory: Path) -> None:
    truth_by_claim = {
        row["claim"]: float(row["value"]) for row in read_rows(directory / "truth.csv")
    }
    truths, values_by_claim = np.array(list(truth_by_claim.values())), defaultdict(list)
    for row in read_rows(directory / "reports.csv"):
        values_by_claim[row["claim"]].append(float(row["value"]))
    values = [values_by_claim[claim] for claim in truth_by_claim]
    typical_range = np.median(list(map(np.ptp, values)))
    print(f"{directory.name}: the reports' range is {typical_range:,.1f} at the median")
    print(f"  {'method':10} {'mean abs. error':>14} {'within 1%':>9} {'coverage':>9} {'width':>9}")
    for name, summarize in (("mean", np.mean), ("median", np.median)):
        print(f"  {name:11} {format_errors(np.array(list(map(summarize, values))), truths)}")
    for name, learn in (("defaults", False), ("learned", True)):
        result = prov_belief.assess(prov_belief.load(directory / "reports.csv"), learn=learn)
        by_label = {row.label: (row.median, row.lower, row.upper) for row in result.quantities}
        medians, lowers, uppers = np.array([by_label[claim] for claim in truth_by_claim]).T
        coverage = np.mean((lowers <= truths) & (truths <= uppers))
        width = np.median(uppers - lowers)
        print(f"  {name:11} {format_errors(medians, truths)} {coverage:9.3f} {width:9,.1f}")


def write_simulated_table(path: Path, size: int) -> None:
    rng = np.random.default_rng(0)
    shape = size, REPORTS_PER_QUANTITY
    errors = rng.normal(0, 3, shape) * (rng.random(shape) < 0.6)
    values = (rng.uniform(100, 900, (size, 1)) + errors).round().astype(int)
    values = np.where(rng.random(shape) < 0.1, rng.integers(100, 900, shape), values)
    sources = (rng.integers(SOURCE_COUNT, size=(size, 1)) + np.arange(shape[1])) % SOURCE_COUNT
    lines = (f"s{sources[index]},q{index[0]},{value}\n" for index, value in np.ndenumerate(values))
    path.write_text("source,claim,value\n" + "".join(lines))


def time_assessments(size: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        reports, kinds = Path(directory, "reports.csv"), Path(directory, "kinds.csv")
        write_simulated_table(reports, size)
        kinds.write_text("node,kind\npb:Question,category\n")
        seconds = {}
        for name, paths, learn in (
            ("categories", [reports, kinds], False),
            ("quantities", [reports], False),
            ("quantities, with learning", [reports], True),
        ):
            start = time.process_time()
            prov_belief.assess(prov_belief.load(*paths), learn=learn)
            seconds[name] = time.process_time() - start
            ratio = seconds[name] / seconds["categories"]
            print(f"{size:,} {name}: {seconds[name]:.1f} s of CPU time, ratio {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path)
    parser.add_argument("--size", type=int)
    arguments = parser.parse_args()
    for directory in arguments.directories:
        score_set(directory)
    if arguments.size:
        time_assessments(arguments.size)


if __name__ == "__main__":
    main()
