"""The stages of a distributed assessment, independent of the task runner."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from prov_belief.api.inputs import parse_graph_name
from prov_belief.assessment import add_profile
from prov_belief.errors import UsageError
from prov_belief.formats import ReadOptions
from prov_belief.inference import DomainVariable, Settings
from prov_belief.instants import Instant
from prov_belief.partitioning.fragment import GraphSummary
from prov_belief.quads import Quads
from prov_belief.stores.cluster.coupling import find_coupled_nodes
from prov_belief.stores.cluster.execution import Executor, ScratchDirectory, TaskRunner
from prov_belief.stores.cluster.output import check_output_directory, open_scratch, publish_results
from prov_belief.stores.cluster.partitions import (
    PartitionJob,
    assess_partition,
    build_unmatched_notes,
    merge_notes,
)
from prov_belief.stores.cluster.planning import plan_batches
from prov_belief.stores.cluster.reading import read_batches
from prov_belief.stores.cluster.result import ClusterAssessment
from prov_belief.stores.cluster.rows import merge_rows
from prov_belief.stores.cluster.splitting import split_into_partitions
from prov_belief.terms import DEFAULT_GRAPH, Term

PARTITION_SIZE = 250_000


@dataclass(frozen=True)
class ClusterRequest:
    """The validated arguments of ``assess_cluster``."""

    sources: Sequence[str | os.PathLike[str]]
    output: str | os.PathLike[str] | None = None
    graph: str | None = None
    collect: bool = True
    partition_size: int = PARTITION_SIZE
    options: ReadOptions = field(default_factory=ReadOptions)
    profile: str | None = None
    domain: Sequence[DomainVariable] = ()
    settings: Settings = field(default_factory=Settings)
    as_of: Instant | None = None

    def __post_init__(self) -> None:
        if not self.sources:
            raise UsageError("Name the files or directories to assess.")
        if self.partition_size < 1:
            raise UsageError(f"partition_size must be at least 1, got {self.partition_size}.")
        if self.output is not None:
            check_output_directory(self.output)
        elif self.graph is not None:
            raise UsageError("A graph is named for the results, but no output to write them to.")
        if self.profile is not None:
            add_profile(Quads(), self.profile)


def assess_request(
    request: ClusterRequest, make_runner: Callable[[ScratchDirectory], TaskRunner]
) -> ClusterAssessment:
    """Read, split and assess, with the task runner that ``make_runner`` returns."""
    directory = None if request.output is None else check_output_directory(request.output)
    contexts = {url: path.absolute() for url, path in request.options.contexts.items()}
    options = replace(request.options, contexts=contexts)
    batches = plan_batches(request.sources, options, request.partition_size)
    with open_scratch(directory) as scratch:
        executor = Executor(make_runner(scratch), scratch)
        summary = read_batches(executor.with_stage("reading"), batches, options)
        if request.as_of is not None and summary.has_named_retractions:
            raise UsageError(
                "A cluster cannot date an npx:retracts in a named graph, so it cannot apply a "
                "cut-off to this input. Assess it on one machine."
            )
        prefixes = summary.prefixes
        graph = _resolve_graph(request.graph, prefixes)

        axioms, predicates = sorted(summary.axioms), frozenset(summary.predicates)
        graph_summary = GraphSummary(
            axioms,
            predicates,
            prefixes,
            bool(request.domain),
            has_triple_terms=summary.has_triple_terms,
            has_fact_iris=summary.has_fact_iris,
        )
        partition_count = max(1, -(-summary.triple_count // request.partition_size))
        blocks = scratch.load_collection(summary.block_names)
        splitter = executor.with_stage("splitting")
        split_graph = partial(
            split_into_partitions, splitter, blocks, partition_count=partition_count
        )
        partitions, unused_files = split_graph(graph_summary)
        # Only the model knows which shared nodes may be faulty, and it needs whole lineages.
        may_couple = partition_count > 1 and graph_summary.has_checks
        if may_couple and (coupled := find_coupled_nodes(splitter, partitions, request.profile)):
            partitions, _ = split_graph(replace(graph_summary, coupled_nodes=coupled))

        output_graph = graph if directory else None
        job = PartitionJob(
            request.settings,
            request.profile,
            request.domain,
            output_graph,
            request.collect,
            request.as_of,
        )
        tasks = partitions.map(partial(assess_partition, job, scratch))
        results = executor.with_stage("assessing").gather(tasks)
        unmatched_notes = build_unmatched_notes(
            executor.with_stage("assessing"), partitions, results
        )
        part_files = [result.file for result in results if result.file]
        files = (
            publish_results(part_files, graph, scratch, directory, request.as_of)
            if directory
            else []
        )
    notes = [*summary.notes, *unmatched_notes, *merge_notes(results, unused_files)]
    rows = merge_rows([result.rows for result in results]) if request.collect else None
    sizes = [result.triple_count for result in results]
    return ClusterAssessment(files, summary.triple_count, sizes, notes, rows, prefixes)


def _resolve_graph(name: str | None, prefixes: dict[str, str]) -> Term:
    quads = Quads()
    quads.prefixes = prefixes
    return DEFAULT_GRAPH if name is None else parse_graph_name(name, quads)
