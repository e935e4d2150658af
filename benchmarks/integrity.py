"""The speed and the accuracy of the integrity model, on simulated dbt projects.

python -m benchmarks.integrity [passing] [failing] [accuracy] [--scale 0.1]
"""

import argparse
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.measuring import measure_cpu_seconds, read_cpu_seconds, time_call
from prov_belief.analysis.diagnosis import build_diagnosis
from prov_belief.assessment import assess_quads
from prov_belief.assessment.integrities import Integrities, infer_integrities
from prov_belief.graph.jit import force_mode
from prov_belief.inference import Settings
from prov_belief.provenance import read_provenance
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH, Triple, make_iri, make_literal
from prov_belief.vocabulary import pb, prov, rdf, xsd

DOMAIN_SIZE, SOURCES_PER_DOMAIN = 50, 12
CALIBRATION_BOUNDS = (0, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1.001)


@dataclass
class Project:
    """Tables in topological order. Component ``i`` is source ``i``, or the run that builds it."""

    inputs: list[list[int]]
    checked: list[int]

    @classmethod
    def generate(cls, size: int, check_count: int, rng: random.Random) -> Project:
        """Most inputs of a model are in its domain; one in twenty is any earlier table."""
        inputs = []
        for table in range(size):
            start = table - table % DOMAIN_SIZE
            count = rng.choice((1, 1, 2, 2, 3)) if table - start >= SOURCES_PER_DOMAIN else 0
            starts = (0 if rng.random() < 0.05 else start for _ in range(count))
            inputs.append(sorted({rng.randrange(first, table) for first in starts}))
        return cls(inputs, rng.sample(range(size), check_count))

    def find_lineage(self, table: int) -> set[int]:
        lineage, pending = {table}, [table]
        for current in pending:
            pending += (other for other in self.inputs[current] if other not in lineage)
            lineage.update(self.inputs[current])
        return lineage

    def get_component_term(self, table: int) -> str:
        return make_iri(f"http://example.org/{'run' if self.inputs[table] else 'table'}{table}")

    def build_quads(self, failed: set[int], fault_rate: float | None = None) -> Quads:
        return Quads((*triple, DEFAULT_GRAPH) for triple in self._iter_triples(failed, fault_rate))

    def _iter_triples(self, failed: set[int], fault_rate: float | None) -> Iterator[Triple]:
        tables = [make_iri(f"http://example.org/table{i}") for i in range(len(self.inputs))]
        for table, inputs in enumerate(self.inputs):
            yield tables[table], rdf("type"), prov("Entity")
            if inputs:
                run = self.get_component_term(table)
                yield tables[table], prov("wasGeneratedBy"), run
                yield from ((run, prov("used"), tables[other]) for other in inputs)
        for table in self.checked:
            check = make_iri(f"http://example.org/check{table}")
            outcome = "false" if table in failed else "true"
            yield check, pb("checks"), tables[table]
            yield check, pb("passed"), make_literal(outcome, xsd("boolean"))
        if fault_rate is not None:
            for name in ("Source", "Process"):
                yield pb(name), pb("faultRate"), make_literal(str(fault_rate), xsd("decimal"))


def draw_failures(lineages: dict[int, set[int]], faults: set[int], rng: random.Random) -> set[int]:
    """Return the checked tables whose suite catches one of the detectable ``faults``."""
    return {t for t, lineage in lineages.items() if rng.random() >= 0.5 ** len(lineage & faults)}


def measure_seconds[Result](function: Callable[[], Result]) -> tuple[float, Result]:
    """Return the least CPU time of two calls, so that loading kernels is not counted."""
    first = measure_cpu_seconds(function)
    second, result = time_call(function, clock=read_cpu_seconds)
    return min(first, second), result


def describe_errors(result: Integrities) -> str:
    errors = np.concatenate((result.posterior.integrity_errors, result.posterior.fault_errors))
    return "exact" if np.isnan(errors).all() else f"sampled to ±{np.nanmax(errors):.4f}"


def measure_passing(scale: float) -> None:
    size = int(100_000 * scale)
    quads = Project.generate(size, size // 10, random.Random(0)).build_quads(set())
    total, assessment = measure_seconds(lambda: assess_quads(quads))
    share, result = measure_seconds(lambda: infer_integrities(assessment.tables, Settings()))
    print(
        f"{size:,} entities, {size // 10:,} passing checks: {describe_errors(result)}; "
        f"{total:.2f} s, {total / (total - share):.2f} times the {total - share:.2f} s "
        "without integrity (target: 1.5)"
    )


def measure_failing(scale: float) -> None:
    size, failure_count, rng = int(5_000 * scale), int(50 * scale), random.Random(0)
    project = Project.generate(size, size // 2, rng)
    lineages = {table: project.find_lineage(table) for table in project.checked}
    for scenario in ("independent faults", "random failures"):
        failed: set[int] = set()
        while len(failed) < failure_count:
            if scenario == "random failures":
                failed.add(rng.choice(project.checked))
            elif len(more := failed | draw_failures(lineages, {rng.randrange(size)}, rng)) <= (
                failure_count
            ):
                failed = more
        quads = project.build_quads(failed)
        total, assessment = measure_seconds(lambda quads=quads: assess_quads(quads))
        share, result = measure_seconds(
            lambda tables=assessment.tables: infer_integrities(tables, Settings())
        )
        ranking, _ = measure_seconds(lambda assessment=assessment: build_diagnosis(assessment))
        print(
            f"{size:,} models, {failure_count} failed checks, {scenario}: "
            f"{describe_errors(result)}; diagnosed in {total + ranking:.2f} s, "
            f"{(total + ranking) / total:.2f} times assessing (target: 5), and "
            f"{(total + ranking) / (total - share):.2f} times assessing without integrity"
        )


def infer_probabilities(project: Project, failed: set[int], rate: float | None) -> np.ndarray:
    """Return the fault probability of each component of ``project``."""
    tables = read_provenance(project.build_quads(failed, rate))
    result = infer_integrities(tables, Settings(tolerance=0.02))
    terms = map(project.get_component_term, range(len(project.inputs)))
    indices = result.faults.component_indices[list(map(tables.nodes.find_node, terms))]
    return result.posterior.fault_probabilities[indices]


def score_top_three(scores: np.ndarray, cause: int) -> float:
    """Return P(``cause`` is among the three highest ``scores``), with ties broken at random."""
    scores = scores.round(9)
    higher_count, tied_count = (scores > scores[cause]).sum(), (scores == scores[cause]).sum()
    return float(np.clip((3 - higher_count) / tied_count, 0, 1))


def measure_accuracy(scale: float) -> None:
    size, rng, project_count = 2 * DOMAIN_SIZE, random.Random(0), int(500 * scale)
    hits, probabilities, is_faulty = [], [], []
    while len(hits) < project_count:
        project = Project.generate(size, size // 2, rng)
        lineages = {table: project.find_lineage(table) for table in project.checked}
        cause = rng.randrange(size)
        if not (failed := draw_failures(lineages, {cause}, rng)):
            continue
        counts = np.zeros((2, size))
        for table, lineage in lineages.items():
            counts[int(table in failed), list(lineage)] += 1
        ochiai = counts[1] / np.sqrt(len(failed) * np.maximum(counts.sum(axis=0), 1))
        rankings = infer_probabilities(project, failed, None), ochiai
        hits.append([score_top_three(scores, cause) for scores in rankings])
        # Calibration needs faults that are drawn at the stated rate, of which half are detectable.
        faults = {table for table in range(size) if rng.random() < 0.02}
        failed = draw_failures(lineages, {f for f in faults if rng.random() < 0.5}, rng)
        probabilities += infer_probabilities(project, failed, 0.02).tolist()
        is_faulty += (table in faults for table in range(size))
    ours, theirs = np.mean(hits, axis=0)
    print(f"One fault in {project_count} projects, top three: {ours:.1%}; Ochiai {theirs:.1%}")
    print("Fault probability  Components   Mean  Faulty")
    bins = np.digitize(probabilities, CALIBRATION_BOUNDS) - 1
    for index in np.unique(bins):
        low, high = CALIBRATION_BOUNDS[index : index + 2]
        mean, observed = np.mean([probabilities, is_faulty], axis=1, where=bins == index)
        count = np.count_nonzero(bins == index)
        print(f"{low:.2f} to {high:.2f}     {count:12,}  {mean:.3f}   {observed:.3f}")


def main() -> None:
    parts = {"passing": measure_passing, "failing": measure_failing, "accuracy": measure_accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="by default, all")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on every size")
    arguments = parser.parse_args()
    with force_mode(compiled=True):
        for name in arguments.parts or parts:
            parts[name](arguments.scale)


if __name__ == "__main__":
    main()
