"""Commands on lineages too wide for exact inference. Run: python -m benchmarks.wide_lineages

Each time is the CPU time of a whole command, start-up included. With ``--baseline DIRECTORY``,
``assess`` is also timed in that checkout of another version.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

PREFIXES = """@prefix : <http://example.org/> .
@prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> ."""
CASES = ("cite:200", "lattice:32", "wiki:500", "answers:10")


def generate_citations(size: int, rng: random.Random) -> Iterator[str]:
    """Most papers cite ten earlier ones, and every tenth states the claim."""
    for paper in range(size):
        yield f":p{paper} prov:wasAttributedTo :a{paper} ."
        if paper >= 10 and rng.random() > 0.05:
            for cited in rng.sample(range(paper), 10):
                yield f":p{paper} prov:wasDerivedFrom :p{cited} ."
        if paper % 10 == 9:
            yield f":p{paper} pb:{'asserts' if rng.random() < 0.8 else 'denies'} :c0 ."


def generate_lattice(size: int, _: random.Random) -> Iterator[str]:
    """Each cell of a square grid is derived from two in the row above."""
    yield "pb:Process pb:accuracy 0.99 ."
    for column in range(size):
        yield f":g0_{column} prov:wasAttributedTo :a{column} ."
        for row in range(1, size):
            inputs = f":g{row - 1}_{column}, :g{row - 1}_{(column + 1) % size}"
            yield f":g{row}_{column} prov:wasDerivedFrom {inputs} ."
        if column % 3 == 0:
            yield f":g{size - 1}_{column} pb:asserts :c0 ."


def generate_wiki(size: int, rng: random.Random) -> Iterator[str]:
    """Every third revision cites one of 40 publishers, and every 50th states the claim."""
    yield "pb:Process pb:accuracy 0.99 ."
    for version in range(size):
        yield f":v{version} prov:wasAttributedTo :u{int(rng.paretovariate(0.7)) % 200} ."
        if version:
            yield f":v{version} prov:wasRevisionOf :v{version - 1} ."
        if version % 3 == 0:
            yield f":v{version} prov:wasDerivedFrom :s{version} ."
            yield f":s{version} prov:wasAttributedTo :pub{rng.randrange(40)} ."
        if version % 50 == 49:
            yield f":v{version} pb:asserts :c0 ."


def generate_answers(size: int, rng: random.Random, answer_count: int = 200) -> Iterator[str]:
    """Digests of five unread sources each give one of many answers, mostly the same one."""
    yield f":q pb:answer {', '.join(f':c{answer}' for answer in range(answer_count))} ."
    for source in range(size):
        yield f":s{source} prov:wasAttributedTo :a{source} ."
    for digest in range(size // 2):
        sources = ", ".join(f":s{source}" for source in rng.sample(range(size), 5))
        answer = 0 if rng.random() < 0.7 else rng.randrange(answer_count)
        yield f":d{digest} prov:wasDerivedFrom {sources} ; pb:asserts :c{answer} ."


GENERATORS = {
    "cite": generate_citations,
    "lattice": generate_lattice,
    "wiki": generate_wiki,
    "answers": generate_answers,
}


def build_turtle(shape: str, size: int, seed: int = 1, **options: int) -> str:
    """Return a graph of ``shape`` whose reports are on the claim ``:c0``."""
    return "\n".join((PREFIXES, *GENERATORS[shape](size, random.Random(seed), **options)))


def run_command(checkout: Path, *arguments: object) -> tuple[float, str]:
    """Return the CPU seconds and the output of a command of the package in ``checkout``."""
    command = [sys.executable, "-m", "prov_belief", *map(str, arguments)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output.stdout


def run_repeatedly(checkout: Path, *arguments: object) -> tuple[float, str]:
    """Return the result of ``run_command`` that has the median time among three runs."""
    return sorted(run_command(checkout, *arguments) for _ in range(3))[1]


def measure_case(case: str, commands: list[str], baseline: Path | None, directory: Path) -> str:
    """Return the table row of ``case``, which is ``shape:size``."""
    shape, size = case.split(":")
    path, checkout = directory / "graph.ttl", Path(__file__).parents[1]
    path.write_text(build_turtle(shape, int(size)))
    assess_seconds, output = run_repeatedly(checkout, "assess", path, "--format", "json")
    claim = next(row for row in json.loads(output)["claims"] if row["claim"].endswith("/c0"))
    cells = [f"{shape} {size}", f"{claim['belief']:.4f} ±{claim['error'] or 0:.4f}"]
    cells.append(f"{assess_seconds:.1f} s")
    if baseline:
        cells[-1] += f", {run_command(baseline, 'assess', path)[0] / assess_seconds:.0f}x faster"
    options = {"report": ("-o", directory / "report.html"), "learn": ()}
    for command in commands:
        arguments = options.get(command, ("--claim", ":c0"))
        seconds, _ = run_repeatedly(checkout, command, path, *arguments)
        cells.append(f"{seconds:.1f} s, {seconds / assess_seconds:.1f}x")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="SHAPE:SIZE", default=CASES)
    parser.add_argument("--commands", nargs="*", default=["explain", "report", "learn"])
    parser.add_argument("--baseline", type=Path)
    options = parser.parse_args()
    print(f"| {' | '.join(('Input', 'Belief', 'assess', *options.commands))} |")
    print("|---" * (3 + len(options.commands)) + "|")
    with TemporaryDirectory() as directory:
        for case in options.cases:
            row = measure_case(case, options.commands, options.baseline, Path(directory))
            print(row, flush=True)


if __name__ == "__main__":
    main()
