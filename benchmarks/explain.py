"""Explaining a claim with many reports, beside assessing it.

    python -m benchmarks.explain [--reports 1000] [--repeats 3] [SHAPE...] [--ratings MODE...]

Both are the public calls on an rdflib graph. Each time is the minimum CPU time of the repeats.
"""

import argparse
import random
from datetime import UTC, datetime, timedelta

from rdflib import PROV, Graph, Literal, Namespace

import prov_belief
from benchmarks.measuring import measure_cpu_seconds
from prov_belief import PB

EX = Namespace("http://example.org/")
START = datetime(2026, 3, 1, tzinfo=UTC)
RATING_MODES = ("none", "shared", "own")


def add_independent(graph, report, number):
    graph.add((report, PROV.wasAttributedTo, EX[f"witness{number}"]))


def add_unseen_source(graph, report, number):
    graph.add((report, PROV.wasDerivedFrom, EX.source))


def add_known_source(graph, report, number):
    if number:
        graph.add((report, PROV.wasDerivedFrom, EX.report0))


def add_one_author(graph, report, number):
    graph.add((report, PROV.wasAttributedTo, EX.author))


def add_ten_per_author(graph, report, number):
    graph.add((report, PROV.wasAttributedTo, EX[f"author{number // 10}"]))


def add_relays(graph, report, number):
    graph.add((report, PROV.wasDerivedFrom, EX[f"source{number}"]))


def add_chain(graph, report, number):
    if number:
        graph.add((report, PROV.wasDerivedFrom, EX[f"report{number - 1}"]))


def add_cascade(graph, report, number):
    """Derive outlets from an unobserved source, and three followers from each outlet."""
    origin = EX[f"report{number - number % 4}"] if number % 4 else EX.source
    graph.add((report, PROV.wasDerivedFrom, origin))


def add_digest(graph, report, number):
    """Derive the first report from all the others."""
    if number:
        graph.add((EX.report0, PROV.wasDerivedFrom, report))


def add_corrections(graph, report, number):
    graph.add((report, PROV.wasAttributedTo, EX[f"author{number // 2}"]))
    if number % 2:
        graph.add((report, PROV.wasRevisionOf, EX[f"report{number - 1}"]))


def add_corrected_echoes(graph, report, number):
    add_corrections(graph, report, number)
    add_unseen_source(graph, report, number)


def add_mirrors(graph, report, number):
    add_independent(graph, report, number)
    if number:
        graph.add((report, PROV.alternateOf, EX.report0))


def add_cumulative(graph, report, number):
    """Derive each report from the previous one and from a source of its own."""
    add_chain(graph, report, number)
    graph.add((report, PROV.wasDerivedFrom, EX[f"note{number}"]))
    add_independent(graph, EX[f"note{number}"], number)


def add_rebuttals(graph, report, number):
    add_independent(graph, report, number)
    add_known_source(graph, report, number)


def add_dated(graph, report, number):
    """Let each author reverse a statement an hour later."""
    graph.add((report, PROV.wasAttributedTo, EX[f"author{number // 2}"]))
    graph.add((report, PROV.generatedAtTime, Literal(START + timedelta(hours=number))))


def add_half_life(graph, report, number):
    add_independent(graph, report, number)
    graph.add((report, PROV.generatedAtTime, Literal(START + timedelta(hours=number))))
    graph.add((EX.claim, PB.halfLife, Literal("P7D")))


def add_mixed(graph, report, number):
    shape = (add_independent, add_unseen_source, add_known_source, add_ten_per_author, add_relays)[
        number % 5
    ]
    shape(graph, report, number)


SHAPES = {
    shape.__name__.removeprefix("add_").replace("_", "-"): shape
    for shape in (
        *(
            add_independent,
            add_unseen_source,
            add_known_source,
            add_one_author,
            add_ten_per_author,
            add_relays,
        ),
        *(
            add_chain,
            add_cascade,
            add_digest,
            add_corrections,
            add_corrected_echoes,
            add_mirrors,
            add_cumulative,
            add_rebuttals,
            add_dated,
            add_half_life,
            add_mixed,
        ),
    )
}


def build_graph(shape, report_count, rating_mode):
    """Make adjacent reports nearly cancel, so that most ratings have a flip to search for."""
    rng, graph = random.Random(1), Graph()
    levels = [rng.uniform(0.55, 0.95) for _ in range(report_count)]
    graph.add((EX.claim, PB.prior, Literal(0.3)))
    if rating_mode == "shared":
        graph.add((PROV.Entity, PB.accuracy, Literal(0.7)))
    for number in range(report_count):
        report = EX[f"report{number}"]
        graph.add((report, PB.denies if number % 2 else PB.asserts, EX.claim))
        if rating_mode == "own":
            rating = levels[number // 2] + rng.uniform(0, 0.002)
            graph.add((report, PB.accuracy, Literal(round(rating, 6))))
        shape(graph, report, number)
    return graph


def measure_seconds(call, create_graph, repeat_count):
    return min(measure_cpu_seconds(call, create_graph()) for _ in range(repeat_count))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", default=list(SHAPES))
    parser.add_argument("--reports", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ratings", nargs="+", choices=RATING_MODES, default=RATING_MODES)
    options = parser.parse_args()
    print(f"{'shape':18}{'ratings':8}{'assess ms':>10}{'explain ms':>12}{'ratio':>7}")
    for name in options.shapes:
        for mode in options.ratings:

            def create_graph(name=name, mode=mode):
                return build_graph(SHAPES[name], options.reports, mode)

            assess_time = measure_seconds(prov_belief.assess, create_graph, options.repeats)
            explain_time = measure_seconds(
                lambda g: prov_belief.explain(g, EX.claim), create_graph, options.repeats
            )
            ratio = explain_time / assess_time
            columns = f"{assess_time * 1e3:10.0f}{explain_time * 1e3:12.0f}{ratio:7.1f}"
            print(f"{name:18}{mode:8}{columns}", flush=True)


if __name__ == "__main__":
    main()
