"""Time ``timeline`` against one ``assess`` on logs of dated reports about one claim.

    python -m benchmarks.timeline [--reports 1000] [--shape NAME] [--commands]

Each ratio compares the best CPU times of the two calls in one run, on the same spreadsheet.
"""

import argparse
import random
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import prov_belief
from benchmarks.measuring import measure_cpu_seconds

MAX_RATIO = 10
REPEAT_COUNT = 2
CLAIM = "flood"


class LogShape(NamedTuple):
    reports_per_source: int = 1
    copy_probability: float = 0.0
    values: tuple[str, ...] = ("yes", "no")
    half_life: str = ""
    is_chain: bool = False


SHAPES = {
    "distinct-sources": LogShape(),
    "repeated-sources": LogShape(10),
    "few-sources": LogShape(100),
    "one-source": LogShape(10**6),
    "copies": LogShape(1, 0.5),
    "repeated-sources-with-copies": LogShape(10, 0.3),
    "chain-of-copies": LogShape(1, 0.99, is_chain=True),
    "half-life": LogShape(1, 0.3, half_life="P1D"),
    "question": LogShape(1, 0.3, ("north", "south", "east", "west")),
    "question-with-20-answers": LogShape(1, 0.3, tuple(f"ward {index}" for index in range(20))),
    "quantity": LogShape(1, 0.3, ("4", "11", "12", "17")),
    "quantity-with-half-life": LogShape(1, 0.3, ("4", "11", "12", "17"), "P1D"),
    "quantity-with-100-values": LogShape(1, 0.3, tuple(map(str, range(950, 1050)))),
}


def write_log(directory: Path, shape: LogShape, report_count: int) -> list[str]:
    """Write the reports table, and a ratings table if ``shape`` needs one. Return their paths."""
    rng, start = random.Random(0), datetime(2024, 3, 1)
    source_count = max(report_count // shape.reports_per_source, 1)
    lines, values = ["id,date,source,claim,value,derived from"], list[str]()
    for index in range(report_count):
        value, original = rng.choice((*shape.values, shape.values[0])), ""
        if index and rng.random() < shape.copy_probability:
            parent = index - 1 if shape.is_chain else rng.randrange(index)
            original = f"r{parent}"
            value = values[parent] if rng.random() < 0.9 else value
        values.append(value)
        source = rng.randrange(source_count) if shape.reports_per_source > 1 else index
        date = start + timedelta(minutes=10 * index)
        lines.append(f"r{index},{date:%Y-%m-%d %H:%M},Source {source},{CLAIM},{value},{original}")
    tables = {"log.csv": "\n".join(lines)}
    if shape.half_life:
        tables["ratings.csv"] = f"node,half life\n{CLAIM},{shape.half_life}"
    for name, text in tables.items():
        (directory / name).write_text(f"{text}\n")
    return [str(directory / name) for name in tables]


def measure_calls(paths: list[str]) -> tuple[float, float]:
    """Return the seconds of ``assess`` and of ``timeline``, each on a freshly loaded graph."""
    first, second = prov_belief.load(*paths), prov_belief.load(*paths)
    return (
        measure_cpu_seconds(lambda: prov_belief.assess(first)),
        measure_cpu_seconds(lambda: prov_belief.timeline(second, CLAIM)),
    )


def measure_commands(paths: list[str]) -> tuple[float, float]:
    def measure_command(*arguments: str) -> float:
        command = [sys.executable, "-m", "prov_belief", *arguments, *paths, "--format", "json"]
        return measure_cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    return measure_command("assess"), measure_command("timeline", "--claim", CLAIM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=1000)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument("--commands", action="store_true", help="time commands, not Python calls")
    arguments = parser.parse_args()
    measure_pair = measure_commands if arguments.commands else measure_calls
    print(f"{'shape':30} {'assess':>8} {'timeline':>9} {'ratio':>6}")
    for name in arguments.shape or SHAPES:
        with TemporaryDirectory() as directory:
            paths = write_log(Path(directory), SHAPES[name], arguments.reports)
            runs = [measure_pair(paths) for _ in range(REPEAT_COUNT)]
        assess_seconds, timeline_seconds = map(min, zip(*runs, strict=True))
        ratio = timeline_seconds / assess_seconds
        suffix = f"  above the target of {MAX_RATIO}" if ratio > MAX_RATIO else ""
        print(f"{name:30} {assess_seconds:7.3f}s {timeline_seconds:8.3f}s {ratio:6.1f}{suffix}")


if __name__ == "__main__":
    main()
