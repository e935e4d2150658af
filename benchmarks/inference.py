"""Inference time, beside pyAgrum. Run: python -m benchmarks.inference [--scale X]

Each side starts from its finished model: our flat arrays, with the kernels loaded, and pyAgrum's
BayesNet. pyAgrum's time is that of the fastest of its exact engines, given the one target. The last
column also charges us for making the arrays from Python lists, while pyAgrum's building stays free.
Both run on one core, alternately; each time is the minimum CPU time of several runs.
"""

import argparse
from collections.abc import Callable
from functools import partial
from time import process_time
from typing import Any

import numpy as np
import pyagrum as gum

from benchmarks import shapes
from prov_belief.graph import jit
from prov_belief.inference import Network, Rule, Settings, Status, as_dag, posteriors
from prov_belief.inference.gates import GateSignature, build_selector

PEERS = (gum.LazyPropagation, gum.VariableElimination, gum.ShaferShenoyInference)
EXACT = Settings(exact=True)
ROUNDS = 10

# A name, a size, and the network of that size.
CASES: list[tuple[str, int, Callable[[int], Network]]] = [
    ("{:,} networks of 20", 200, partial(shapes.build_claims, variable_count=19)),
    ("tree of {:,}", 1000, shapes.build_tree),
    ("chain of {:,}", 1000, shapes.build_chain),
    ("chain of {:,}", 10_000, shapes.build_chain),
    # On wider bands of this kind, pyAgrum's job_times triangulation is far wider than the band.
    ("band of {} by 8, majorities of 3", 200, partial(shapes.build_band, width=8, inputs=3)),
    *(
        (
            f"band of {{}} by {w}, majorities of {w}",
            200,
            partial(shapes.build_band, width=w, inputs=w),
        )
        for w in (8, 12, 16)
    ),
    *(
        (f"band of {{}} by {w}, full tables", 100, partial(shapes.build_table_band, width=w))
        for w in (8, 12, 16)
    ),
]


def measure_min_times(jobs: list[Callable[[], Any]]) -> list[float]:
    """Return each job's minimum CPU time. Jobs alternate, so that load affects all equally."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, job_times in zip(jobs, times, strict=True):
            for _ in range(3):
                if sum(job_times) < 1:
                    start = process_time()
                    job()
                    job_times.append(process_time() - start)
    return [min(job_times) for job_times in times]


def build_peer_model(network: Network, start: int, stop: int) -> tuple[Any, dict[int, Any]]:
    model = gum.BayesNet()
    model.beginTopologyTransformation()
    for variable in range(start, stop):
        model.add(f"v{variable}", 2)
        for parent in reversed(network.parents[variable]):
            model.addArc(parent - start, variable - start)
    model.endTopologyTransformation()
    evidence: dict[int, Any] = {}
    for variable in range(start, stop):
        table, inputs = network.tables[variable], len(network.parents[variable])
        rows = table.probabilities
        if table.rule is not Rule.TABLE:
            rows = build_selector(GateSignature(table.rule, table.threshold, 2, inputs)) @ rows
        model.cpt(variable - start).fillWith(rows.ravel().tolist())
        if likelihood := network.evidence.get(variable):
            evidence[variable - start] = (
                likelihood.index(1) if 0 in likelihood else list(likelihood)
            )
    return model, evidence


def compute_peer_beliefs(engine: Any, models: list[tuple[Any, dict[int, Any]]]) -> list[float]:
    beliefs = []
    for model, evidence in models:
        inference = engine(model)
        inference.addTarget(0)
        for variable, likelihood in evidence.items():
            inference.addEvidence(variable, likelihood)
        beliefs.append(inference.posterior(0)[1])
    return beliefs


def compare_engines(name: str, network: Network) -> None:
    claims = [variable for variable, parents in enumerate(network.parents) if not parents]
    stops = [*claims[1:], len(network)]
    models = [
        build_peer_model(network, start, stop) for start, stop in zip(claims, stops, strict=True)
    ]
    ours = partial(posteriors, as_dag(network), np.array(claims), EXACT)
    peers = [partial(compute_peer_beliefs, engine, models) for engine in PEERS]
    result = ours()
    assert set(result.status) == {Status.EXACT}
    np.testing.assert_allclose(
        np.exp(result.log_probabilities[1::2]), peers[0](), rtol=1e-9, atol=1e-12
    )
    dag_seconds, builder_seconds, *peer_seconds = measure_min_times(
        [ours, partial(posteriors, network, claims, EXACT), *peers]
    )
    best = min(peer_seconds)
    print(
        f"| {name} | {1e3 * dag_seconds:.1f} | {1e3 * best:.1f} | {best / dag_seconds:.1f}x "
        f"| {best / builder_seconds:.1f}x |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    scale = parser.parse_args().scale
    gum.setNumberOfThreads(1)
    print("| Belief in | Ours, ms | pyAgrum, ms | Ratio | With our building |")
    print("|---|---|---|---|---|")
    with jit.force_mode(compiled=True):
        for name, size, shape in CASES:
            compare_engines(name.format(round(scale * size)), shape(round(scale * size)))
