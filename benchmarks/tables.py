"""Time `assess` on a CSV of reports beside a baseline version, and compare their beliefs.

    python -m benchmarks.tables [--baseline PATH_OR_REVISION] [--reports N]

The baseline runs in this environment, so its dependencies must be installed.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
REPORTS_PER_CLAIM = 10
MAX_DIFFERENCE = 1e-9
INDEPENDENT_SOURCES = "@prefix pb: <https://w3id.org/prov-belief#> . pb:Source pb:accuracy 0.9 ."


def write_reports(path, report_count):
    """Write yes/no reports by sources whose accuracy ranges from 0.6 to 0.95."""
    rng, source_count = random.Random(1), max(50, report_count // 500)
    with path.open("w") as stream:
        print("source,claim,value", file=stream)
        for claim in range(report_count // REPORTS_PER_CLAIM):
            is_true = rng.random() < 0.4
            for source in rng.sample(range(source_count), REPORTS_PER_CLAIM):
                is_correct = rng.random() < 0.6 + 0.35 * source / source_count
                print(f"s{source},c{claim},{'yes' if is_true == is_correct else 'no'}", file=stream)


def check_out_baseline(baseline, directory):
    """Return ``baseline`` if it is a directory, and else export that git revision."""
    if Path(baseline).is_dir():
        return Path(baseline).resolve()
    archive = directory / "baseline.tar"
    subprocess.run(["git", "archive", "-o", archive, baseline], cwd=ROOT, check=True)
    with tarfile.open(archive) as members:
        members.extractall(directory / "baseline", filter="data")
    return directory / "baseline"


def measure_assess(checkout, arguments, output_path):
    return measure_python(checkout, ["-m", "prov_belief", "assess", *arguments], output_path)


def measure_python(checkout, arguments, output_path):
    """Return the elapsed seconds, CPU seconds and peak megabytes of Python in ``checkout``."""
    command = [sys.executable, *arguments]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    with output_path.open("w") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, cwd=checkout, env=environment, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def read_beliefs(path):
    with path.open() as stream:
        return {
            row["node"]: float(row["belief"]) for row in csv.DictReader(stream) if row["belief"]
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", default="0b5a0e4", help="a checkout or a git revision")
    parser.add_argument("--reports", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        checkouts = {"baseline": check_out_baseline(options.baseline, directory), "current": ROOT}
        write_reports(reports := directory / "reports.csv", options.reports)
        # The untimed run fills numba's cache, and gives every belief to compare. The rating makes
        # the sources independent, which they are by default in the baseline only.
        (rating := directory / "rating.ttl").write_text(INDEPENDENT_SOURCES)
        for version, checkout in checkouts.items():
            arguments = [reports, rating, "--format", "csv"]
            measure_assess(checkout, arguments, directory / f"{version}.csv")
        seconds = {}
        for version, checkout in checkouts.items():
            seconds[version], cpu, memory = measure_assess(checkout, [reports], directory / "out")
            print(f"{version:9}{seconds[version]:7.2f} s{cpu:8.2f} s CPU{memory:7.0f} MB")
        expected, actual = (read_beliefs(directory / f"{version}.csv") for version in checkouts)
    if expected.keys() != actual.keys():
        sys.exit("the two versions assess different claims")
    difference = max(abs(expected[claim] - actual[claim]) for claim in expected)
    print(
        f"{seconds['baseline'] / seconds['current']:.1f} times as fast on {options.reports:,} "
        f"reports; {len(expected):,} beliefs differ by at most {difference:.1e}"
    )
    if difference > MAX_DIFFERENCE:
        sys.exit(f"the beliefs differ by more than {MAX_DIFFERENCE}")


if __name__ == "__main__":
    main()
