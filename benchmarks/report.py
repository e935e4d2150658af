"""Time `report` against `assess` on the same file.

    python -m benchmarks.report [--size 100000] [FILE...]

Both are whole commands. Times are CPU seconds, including those of child processes.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import measure_cpu_seconds

HIKER = Path(__file__).parents[1] / "examples" / "hiker.ttl"
SOURCES_PER_CLAIM = 10


def write_copies(path, size):
    """Write one claim, and posts that all repeat one tip."""
    path.write_text(
        "@prefix : <http://example.org/> . @prefix pb: <https://w3id.org/prov-belief#> .\n"
        "@prefix prov: <http://www.w3.org/ns/prov#> .\n"
        + "".join(f":post{n} prov:wasDerivedFrom :tip ; pb:asserts :dam .\n" for n in range(size))
    )
    return path


def write_votes(path, size):
    """Write a spreadsheet in which a few of 200 sources say yes or no to each claim."""
    rng = random.Random(0)
    path.write_text(
        "source,claim,value\n"
        + "".join(
            f"s{source},c{claim},{rng.choice(('yes', 'no'))}\n"
            for claim in range(size // SOURCES_PER_CLAIM)
            for source in rng.sample(range(200), SOURCES_PER_CLAIM)
        )
    )
    return path


def measure_command(*arguments):
    command = [sys.executable, "-m", "prov_belief", *arguments]
    return measure_cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="reports in each generated file")
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        generated_files = (
            write_copies(directory / "echoes.ttl", options.size),
            write_votes(directory / "votes.csv", options.size),
        )
        page = directory / "page.html"
        print(f"{'file':24}{'assess':>8}{'report':>8}{'ratio':>7}{'page, MB':>10}")
        for file in (HIKER, *options.files, *generated_files):
            assess, report = (
                measure_command("assess", file),
                measure_command("report", file, "-o", page),
            )
            columns = f"{assess:8.2f}{report:8.2f}{report / assess:7.1f}"
            print(f"{file.name:24}{columns}{page.stat().st_size / 1e6:10.2f}", flush=True)


if __name__ == "__main__":
    main()
