"""Assess one partition as on one machine, and merge the notes of all partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

from prov_belief.analysis.advice import build_depth_notes
from prov_belief.assessment import add_profile, assess_quads
from prov_belief.assessment.run import build_unused_file_note
from prov_belief.inference import DomainVariable, Settings
from prov_belief.instants import Instant
from prov_belief.notes import Note
from prov_belief.partitioning.facts import select_minted_nodes
from prov_belief.provenance import ProvenanceTables, read_provenance
from prov_belief.provenance.unmatched import DescribedNode, RatingMatcher, UnmatchedRatings
from prov_belief.stores.cluster.execution import Executor, PartitionedCollection, ScratchDirectory
from prov_belief.stores.cluster.output import write_triples
from prov_belief.stores.cluster.rows import ResultRows, collect_rows
from prov_belief.stores.cluster.splitting import Partition
from prov_belief.terms import Term, get_text

_EMPTY_GRAPH_NOTE_KINDS = ("no-entities", "no-provenance")


@dataclass(frozen=True)
class PartitionJob:
    """The options for assessing a partition.

    Attributes:
        graph: The graph of the results; None to write none.
        collect: Whether to send the results to the client as well.
    """

    settings: Settings
    profile: str | None
    domain: Sequence[DomainVariable]
    graph: Term | None
    collect: bool
    as_of: Instant | None = None


@dataclass
class PartitionResult:
    """The result of one partition.

    Attributes:
        triple_count: The triples in the partition, including its context.
        context_notes: The notes that name only nodes of other partitions.
        empty_graph_notes: Notes that apply to the graph only if every partition has one.
    """

    file: Path | None
    triple_count: int
    rows: ResultRows = field(default_factory=ResultRows)
    notes: list[Note] = field(default_factory=list)
    context_notes: list[Note] = field(default_factory=list)
    empty_graph_notes: list[Note] = field(default_factory=list)
    unmatched: UnmatchedRatings = field(default_factory=lambda: UnmatchedRatings([], []))


def assess_partition(
    job: PartitionJob, scratch: ScratchDirectory, partition: Partition
) -> PartitionResult:
    """Assess ``partition``, and write the results of its nodes to a file in ``scratch``."""
    quads, nodes = partition.quads, partition.nodes
    if job.profile is not None:
        add_profile(quads, job.profile)
    assessment = assess_quads(quads, job.settings, domain=job.domain, as_of=job.as_of)
    if (facts := assessment.tables.graph.quads.facts) is not None:
        nodes = nodes.union(select_minted_nodes(facts, nodes))
    file = None
    if job.graph is not None:
        file = scratch.make_unique_path()
        write_triples(
            file, [triple for triple in assessment.build_triples() if triple[0] in nodes], job.graph
        )
    node_names = {get_text(node) for node in nodes}
    result = PartitionResult(file, len(quads))
    if job.collect:
        result.rows = collect_rows(assessment, node_names)
    # Ratings are matched with the whole log, including what is later than the cut-off.
    matcher = _create_matcher(assessment.tables if job.as_of is None else read_provenance(quads))
    result.unmatched = UnmatchedRatings(
        *([node for node in group if node.term in nodes] for group in matcher.find_unmatched())
    )
    # Whether a rated name is a typo depends on the other partitions.
    unmatched_notes = matcher.list_notes()
    for note in (*assessment.notes, *build_depth_notes(assessment)):
        if note in unmatched_notes:
            continue
        if note.kind not in _EMPTY_GRAPH_NOTE_KINDS:
            is_local = not note.nodes or not node_names.isdisjoint(note.nodes)
            (result.notes if is_local else result.context_notes).append(note)
        # A file that adds nothing to this partition may add to another.
        elif note.is_problem or note.kind == "no-entities":
            result.empty_graph_notes.append(note)
    return result


def build_unmatched_notes(
    executor: Executor,
    partitions: PartitionedCollection[Partition],
    results: Sequence[PartitionResult],
) -> Iterator[Note]:
    """Yield the notes on the ratings that match no node, searching all ``partitions`` for typos."""
    unmatched = UnmatchedRatings(
        [node for result in results for node in result.unmatched.typed],
        [node for result in results for node in result.unmatched.learned],
    )
    terms = unmatched.searched_terms
    candidates = executor.gather(partitions.map(partial(_find_candidates, terms))) if terms else []
    return unmatched.build_notes(chain.from_iterable(candidates))


def _find_candidates(terms: Sequence[Term], partition: Partition) -> list[DescribedNode]:
    return _create_matcher(read_provenance(partition.quads, is_partial=True)).find_candidates(terms)


def _create_matcher(tables: ProvenanceTables) -> RatingMatcher:
    return RatingMatcher(tables.graph, tables.relations, tables.ratings, tables.claims)


def merge_notes(results: Sequence[PartitionResult], unused_files: Sequence[str]) -> Iterator[Note]:
    """Yield the notes of all partitions, without the repetitions that shared context causes."""
    notes = [note for result in results for note in result.notes]
    yield from notes
    reported_keys = {(note.kind, node) for note in notes for node in note.nodes}
    for note in chain.from_iterable(result.context_notes for result in results):
        if not reported_keys.issuperset(keys := {(note.kind, node) for node in note.nodes}):
            reported_keys |= keys
            yield note
    if all(result.empty_graph_notes for result in results):
        first_notes = (result.empty_graph_notes[0] for result in results)
        yield min(first_notes, key=lambda note: note.is_problem)
    else:
        yield from map(build_unused_file_note, unused_files)
