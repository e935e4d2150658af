"""Parse files into blocks of triples, with the same readers as on one machine."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from prov_belief.assessment.run import RESULTS_IN_INPUT
from prov_belief.assessment.triples import find_assessment_ids, mark_result_rows
from prov_belief.errors import ReadError
from prov_belief.fact_terms import FACT_PREFIX, make_triple_term
from prov_belief.formats import InputFile, ReadOptions, read
from prov_belief.formats.linking import find_document_iris
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.formats.tables.excerpt import (
    TableNames,
    collect_table_names,
    extract_triples,
    find_named_nodes,
    find_related_nodes,
)
from prov_belief.formats.tables.nodes import NodeIndex
from prov_belief.graph.arrays import BoolArray, group_by_label
from prov_belief.notes import Note
from prov_belief.partitioning.schema import GraphMetadata, GraphSchema
from prov_belief.provenance.dialects import GRAPH_CONTAINS, RETRACTS
from prov_belief.provenance.facts import is_fact
from prov_belief.quads import FileKind, FileRecord, Quads
from prov_belief.stores.cluster.blocks import TripleBlock
from prov_belief.stores.cluster.execution import (
    Executor,
    PartitionedCollection,
    ScratchDirectory,
    make_collection,
)
from prov_belief.stores.cluster.planning import DECOMPRESSION_ERRORS, LineRange, ReadBatch
from prov_belief.terms import DEFAULT_GRAPH, Term, Triple, is_triple_term, make_iri
from prov_belief.vocabulary import PROPERTY_AXIOMS

_LINE_NUMBER = re.compile(r"^, line (\d+)")


@dataclass
class ReadSummary:
    """The metadata that reading tasks return; the triples stay in the scratch directory.

    Attributes:
        block_names: The names of the blocks' files in the scratch directory.
        prefix_declarations: The prefixes of each file, in order.
        deferred: The kind of each file that must be read together with others, by path.
        named_files: The files that define local names.
        document_iris: The IRIs that relative references may match, without fragments.
        keeps_graphs: Whether to save the triples of named graphs as ``GRAPH_CONTAINS`` too.
    """

    block_names: list[str] = field(default_factory=list)
    triple_count: int = 0
    predicates: set[Term] = field(default_factory=set)
    axioms: set[Triple] = field(default_factory=set)
    prefix_declarations: list[dict[str, str]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    deferred: dict[str, FileKind] = field(default_factory=dict)
    named_files: list[FileRecord] = field(default_factory=list)
    document_iris: set[str] = field(default_factory=set)
    has_results: bool = False
    has_assessment: bool = False
    has_triple_terms: bool = False
    has_fact_iris: bool = False
    has_named_retractions: bool = False
    keeps_graphs: bool = False

    @property
    def prefixes(self) -> dict[str, str]:
        prefixes: dict[str, str] = {}
        for declarations in self.prefix_declarations:
            merge_prefixes(prefixes, declarations)
        return prefixes

    def save_block(self, quads: Quads, scratch: ScratchDirectory, start: int = 0) -> None:
        """Save the rows of ``quads`` from the index ``start`` on as a block."""
        is_result, stated_count = mark_result_rows(quads), len(quads) - start
        self.has_results |= bool(is_result.any())
        if fact_ids := [n for n, term in enumerate(quads.terms) if term.startswith(FACT_PREFIX)]:
            self.has_fact_iris |= bool(np.isin(quads.rows[~is_result], fact_ids).any())
        if (retracts_id := quads.get_id(RETRACTS)) is not None:
            graphs = quads.rows[quads.rows[:, 1] == retracts_id, 3]
            self.has_named_retractions |= bool((graphs != quads.get_id(DEFAULT_GRAPH)).any())
        if self.keeps_graphs:
            _add_graph_contents(quads, is_result)
        block = TripleBlock.from_quads(quads, start)
        terms, triples = block.terms, block.triples
        self.block_names.append(scratch.save_values([block]))
        self.triple_count += stated_count
        self.notes += quads.notes
        self.document_iris |= find_document_iris(terms)
        self.has_triple_terms |= any(map(is_triple_term, terms))
        self.has_assessment |= bool(find_assessment_ids(quads))
        for predicate in np.unique(triples[:, 1]).tolist():
            self.predicates.add(terms[predicate])
            if terms[predicate] in PROPERTY_AXIOMS:
                axioms = triples[triples[:, 1] == predicate].tolist()
                self.axioms.update((terms[s], terms[p], terms[o]) for s, p, o in axioms)

    def merge(self, others: Iterable[ReadSummary]) -> None:
        """Add ``others`` to this summary, and raise ReadError with a line for each error."""
        for other in others:
            self.block_names += other.block_names
            self.triple_count += other.triple_count
            self.predicates |= other.predicates
            self.axioms |= other.axioms
            self.prefix_declarations += other.prefix_declarations
            self.notes += other.notes
            self.errors += other.errors
            self.deferred |= other.deferred
            self.named_files += other.named_files
            self.document_iris |= other.document_iris
            self.has_results |= other.has_results
            self.has_assessment |= other.has_assessment
            self.has_triple_terms |= other.has_triple_terms
            self.has_fact_iris |= other.has_fact_iris
            self.has_named_retractions |= other.has_named_retractions
        if self.errors:
            raise ReadError("\n".join(dict.fromkeys(self.errors)))


def read_batches(
    executor: Executor, batches: Sequence[ReadBatch], options: ReadOptions
) -> ReadSummary:
    """Read all ``batches``, or raise ReadError with a line for each unreadable file."""
    total = _read_all(executor, batches, options, options.graph_facts)
    schema = GraphSchema(total.axioms, GraphMetadata(), {})
    if not total.keeps_graphs and schema.implies_graph_facts(total.predicates):
        return _read_all(executor, batches, options, keeps_graphs=True)
    return total


def _add_graph_contents(quads: Quads, is_result: BoolArray) -> None:
    """Add a triple that links each named graph to each possible fact in it."""
    terms, rows = quads.terms, quads.rows
    origins = TripleBlock.from_quads(quads).origins
    is_named = ~is_result & (rows[:, 3] != quads.get_id(DEFAULT_GRAPH))
    for indices in group_by_label(origins.indices, is_named.nonzero()[0]):
        named = (
            (terms[g], (terms[s], terms[p], terms[o])) for s, p, o, g in rows[indices].tolist()
        )
        quads.add(
            [
                (g, GRAPH_CONTAINS, make_triple_term(t), DEFAULT_GRAPH)
                for g, t in named
                if is_fact(t)
            ],
            origins.names[origins.indices[indices[0]]],
        )


def _read_all(
    executor: Executor, batches: Sequence[ReadBatch], options: ReadOptions, keeps_graphs: bool
) -> ReadSummary:
    total = _read_independent(executor, batches, options, [], keeps_graphs)
    iri_counts = Counter(digest for digest, _ in {(f.digest, f.iri) for f in total.named_files})
    if copies := [
        replace(file, name="") for file in total.named_files if iri_counts[file.digest] > 1
    ]:
        # Copies under different file names must agree on one base IRI.
        total = _read_independent(executor, batches, options, copies, keeps_graphs)
    for is_table in (False, True):
        files = [path for path, kind in total.deferred.items() if (kind == "table") == is_table]
        if files:
            context_triples = (
                _collect_table_context(executor, files, options, total) if is_table else []
            )
            task = partial(_read_deferred, executor.scratch, options, context_triples, total)
            total.merge(executor.gather(make_collection([files]).map(task)))
    if total.has_results and not total.has_assessment:
        total.notes.append(RESULTS_IN_INPUT)
    return total


def _read_independent(
    executor: Executor,
    batches: Sequence[ReadBatch],
    options: ReadOptions,
    copies: Sequence[FileRecord],
    keeps_graphs: bool,
) -> ReadSummary:
    total = ReadSummary(keeps_graphs=keeps_graphs)
    task = partial(_read_batch, executor.scratch, options, copies, keeps_graphs)
    total.merge(executor.gather(make_collection(batches).map(task)))
    return total


def _read_batch(
    scratch: ScratchDirectory,
    options: ReadOptions,
    copies: Sequence[FileRecord],
    keeps_graphs: bool,
    batch: ReadBatch,
) -> ReadSummary:
    summary = ReadSummary(keeps_graphs=keeps_graphs)
    if isinstance(batch, LineRange):
        try:
            for offset, chunk in batch.read_chunks(options.limits.size):
                summary.save_block(_read_chunk(batch, offset, chunk, options), scratch)
        except ReadError as error:
            summary.errors.append(str(error))
        except DECOMPRESSION_ERRORS as error:
            summary.errors.append(f"{batch.path}: cannot be read to its end: {error}")
        return summary
    quads = Quads()
    for path in batch:
        try:
            file_quads = read([path], options, context_files=copies, defer_dependent=True)
        except ReadError as error:
            summary.errors.append(str(error))
            continue
        (record,) = file_quads.files
        if record.is_dependent:
            summary.deferred[path] = record.kind
        if record.has_local_names:
            summary.named_files.append(record)
        if file_quads.prefixes not in summary.prefix_declarations[-1:]:
            summary.prefix_declarations.append(file_quads.prefixes)
        quads.notes += file_quads.notes
        quads.extend(file_quads)
    summary.save_block(quads, scratch)
    return summary


def _read_chunk(line_range: LineRange, offset: int, chunk: bytes, options: ReadOptions) -> Quads:
    try:
        # With its file's digest, the chunk shares blank nodes with the other chunks.
        quads = read(
            [InputFile(line_range.path, line_range.path, chunk, digest=line_range.digest)], options
        )
    except ReadError as error:
        line_offset = line_range.count_lines_before(offset)
        message = str(error).removeprefix(line_range.path)
        message = _LINE_NUMBER.sub(lambda line: f", line {int(line[1]) + line_offset}", message)
        raise ReadError(line_range.path + message) from error
    quads.notes = [note for note in quads.notes if note.kind != "empty"]
    return quads


def _read_deferred(
    scratch: ScratchDirectory,
    options: ReadOptions,
    context_triples: Sequence[Triple],
    total: ReadSummary,
    files: Sequence[str],
) -> ReadSummary:
    quads = Quads((*triple, DEFAULT_GRAPH) for triple in context_triples)
    quads.prefixes = total.prefixes
    read(
        files,
        options,
        into=quads,
        context_files=[file for file in total.named_files if file.location not in files],
        get_context_terms=lambda: map(make_iri, total.document_iris),
    )
    summary = ReadSummary(prefix_declarations=[quads.prefixes], keeps_graphs=total.keeps_graphs)
    summary.save_block(quads, scratch, len(context_triples))
    return summary


def _collect_table_context(
    executor: Executor, tables: list[str], options: ReadOptions, total: ReadSummary
) -> list[Triple]:
    """Return the triples in the other files about the nodes that ``tables`` may name."""
    (names,) = executor.gather(
        make_collection([tables]).map(partial(collect_table_names, limits=options.limits))
    )
    blocks: PartitionedCollection[TripleBlock] = executor.scratch.load_collection(total.block_names)
    graphs = blocks.map(partial(_convert_block, total.prefixes))
    nodes: set[Term] = set().union(*executor.gather(graphs.map(partial(_match_names, names))))
    while True:
        excerpts = executor.gather(
            graphs.map(partial(extract_triples, nodes=nodes, names=names.all))
        )
        triples = list(dict.fromkeys(chain.from_iterable(excerpts)))
        if not (new_nodes := find_related_nodes(triples, nodes)):
            return triples
        nodes |= new_nodes


def _match_names(names: TableNames, quads: Quads) -> set[Term]:
    """Return the nodes that tables may name. A report on a fact that is named so is an error."""
    index = NodeIndex(quads)
    for name in sorted(names.claims):
        if not index.parse_iri(name) and (facts := index.find_facts(name)):
            raise ReadError(f'On a cluster, a table must name "{name}" by its IRI, {facts[0]}.')
    return find_named_nodes(quads, names)


def _convert_block(prefixes: dict[str, str], block: TripleBlock) -> Quads:
    quads = block.append_to(Quads())
    quads.prefixes = prefixes
    return quads
