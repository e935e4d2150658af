"""How often a sampled 95% interval covers the exact value. Run: python -m benchmarks.sampling

A budget of 0 forces sampling on networks that are small enough to solve exactly too.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count, islice

import numpy as np
from rdflib import Graph

from benchmarks import shapes
from benchmarks.hard_lineages import HARD_SHAPES, build_hard_turtle
from benchmarks.wide_lineages import build_turtle
from prov_belief.analysis.analyst import Analyst
from prov_belief.assessment import assess_quads
from prov_belief.formats import from_graph
from prov_belief.inference import Network, Settings, Status, posteriors, responses

# A shape, its least size, and the options of its generator.
SMALL_LINEAGES = (
    ("cite", 30, {}),
    ("lattice", 5, {}),
    ("wiki", 100, {}),
    ("answers", 5, {"answer_count": 8}),
)

type Estimates = dict[str, dict[object, tuple[float, float]]]
"""Probabilities with their errors, by kind and key."""


def compute_beliefs(network: Network, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Return P(yes) and its error for the claim, which is the anchor, and for a source."""
    result = posteriors(network, [0, 1], settings)
    return np.exp(result.log_probabilities[1::2]), result.errors[1::2]


def compute_credibility(network: Network, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Return the credibility and its error for the last variable with several inputs."""
    result = responses(replace(network, evidence={}), settings)
    last = max(v for v, parents in enumerate(network.parents) if len(parents) > 1)
    yes = np.exp(result.log_probabilities[last, :, 1])
    return yes[1:] / yes.sum(), result.errors[last : last + 1]


def compute_all_beliefs(network: Network, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    result = posteriors(network, range(len(network)), settings)
    return np.exp(result.log_probabilities[1::2]), result.errors[1::2]


def measure_deviations(
    compute, networks: list[Network], tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the absolute deviations and the reported errors, at [network, probability]."""
    exact = np.array([compute(network, Settings(exact=True))[0] for network in networks])
    sampled = [compute(network, Settings(tolerance=tolerance, budget=0)) for network in networks]
    estimates, errors = map(np.array, zip(*sampled, strict=True))
    return abs(estimates - exact), errors


def assess_graph(turtle: str, settings: Settings) -> Estimates:
    """Return each belief and credibility in the graph with its error."""
    result = assess_quads(from_graph(Graph().parse(data=turtle, format="turtle")), settings)
    return {
        "belief": {claim.claim: (claim.belief, claim.error) for claim in result.claims},
        "credibility": {e.entity: (e.credibility, e.error) for e in result.entities},
    }


def explain_claim(turtle: str, settings: Settings) -> Estimates:
    """Return each probability in the explanation of ``:c0`` with its error, by kind and key."""
    graph = Graph().parse(data=turtle, format="turtle")
    result = Analyst(from_graph(graph), settings).explain(":c0")
    return {
        "belief": {None: (result.belief, result.error)},
        "belief without a report": {r.report: (r.belief_without, r.error) for r in result.reports},
        "belief under another rating": {
            (item.node, item.term, bound): (getattr(item, bound), item.error)
            for item in result.influences
            for bound in ("belief_at_low", "belief_at_high")
        },
        "belief if independent": {
            None: (result.belief_if_independent, result.error_if_independent)
        },
    }


def compare_estimates(
    estimate: Callable[[str, Settings], Estimates], graphs: Iterable[str], tolerance: float
) -> dict[str, np.ndarray]:
    """Return by kind the deviations and the errors of the sampled results, shape (2, n)."""
    pairs = defaultdict(list)
    for turtle in graphs:
        exact = estimate(turtle, Settings(exact=True))
        for kind, items in estimate(turtle, Settings(tolerance=tolerance, budget=0)).items():
            pairs[kind] += [
                (abs(value - exact[kind][key][0]), error)
                for key, (value, error) in items.items()
                if error and key in exact[kind]
            ]
    return {kind: np.transpose(values) for kind, values in pairs.items() if values}


def measure_explanations(seeds: range, tolerance: float) -> dict[str, np.ndarray]:
    """Return ``compare_estimates`` for the explanations of ``SMALL_LINEAGES``."""
    graphs = []
    for seed in seeds:
        shape, size, options = SMALL_LINEAGES[seed % len(SMALL_LINEAGES)]
        graphs.append(build_turtle(shape, size + seed // len(SMALL_LINEAGES) % 3, seed, **options))
    return compare_estimates(explain_claim, graphs, tolerance)


def print_row(name: str, deviations: np.ndarray, errors: np.ndarray) -> None:
    coverage, worst = np.mean(deviations <= errors), (deviations / errors).max()
    print(
        f"| {name} | {errors.size} | {coverage:.1%} | {errors.max():.3f} | {worst:.1f} |",
        flush=True,
    )


def measure_hard_shape(
    shape: str, graph_count: int, explained_count: int, tolerance: float
) -> None:
    graphs = [build_hard_turtle(shape, seed) for seed in range(graph_count)]
    for kind, columns in compare_estimates(assess_graph, graphs, tolerance).items():
        print_row(f"{shape}: {kind}", *columns)
    if explained := compare_estimates(explain_claim, graphs[:explained_count], tolerance):
        print_row(f"{shape}: explanation", *np.hstack(list(explained.values())))


def measure_networks(graphs: int, tolerance: float) -> None:
    candidates = map(shapes.build_hard_network, count())
    possible = (n for n in candidates if posteriors(n, [0], Settings()).status[0] == Status.EXACT)
    networks = list(islice(possible, graphs))
    deviations, errors = measure_deviations(compute_beliefs, networks, tolerance)
    print_row("belief", deviations[:, 0], errors[:, 0])
    print_row("belief in a second variable", deviations[:, 1], errors[:, 1])
    print_row("credibility", *measure_deviations(compute_credibility, networks, tolerance))
    for kind, columns in measure_explanations(range(graphs // 2), tolerance).items():
        print_row(f"explanation: {kind}", *columns)
    linked = shapes.build_linked_claims(10 * graphs)
    print_row(
        f"{len(linked):,} linked claims in one graph",
        *measure_deviations(compute_all_beliefs, [linked], tolerance),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", choices=("networks", *HARD_SHAPES))
    parser.add_argument("--graphs", type=int, default=200)
    parser.add_argument("--explained", type=int, default=2, help="graphs of each hard shape")
    parser.add_argument("--tolerance", type=float, default=Settings().tolerance)
    options = parser.parse_args()
    print("| Result | Intervals | Hold the exact value | Largest error | Worst miss, in errors |")
    print("|---|---|---|---|---|")
    for shape in options.shapes or ("networks", *HARD_SHAPES):
        if shape == "networks":
            measure_networks(options.graphs, options.tolerance)
        else:
            measure_hard_shape(shape, options.graphs, options.explained, options.tolerance)


if __name__ == "__main__":
    main()
