"""The one path from quads to results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from prov_belief.assessment.beliefs import Beliefs, infer_all_beliefs
from prov_belief.assessment.credibilities import infer_credibilities
from prov_belief.assessment.integrities import infer_integrities
from prov_belief.assessment.precision import list_tolerance_notes
from prov_belief.assessment.result import Assessment
from prov_belief.assessment.triples import find_assessment_ids, mark_result_rows
from prov_belief.graph.arrays import BoolArray, FloatArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.jit import announce_work
from prov_belief.inference import DomainVariable, Settings
from prov_belief.instants import Instant, format_instant
from prov_belief.network import NetworkCompiler
from prov_belief.network.passes.shared_lineage import SharedLineage, find_shared_lineage
from prov_belief.notes import Note
from prov_belief.provenance import ProvenanceTables, read_provenance
from prov_belief.provenance.faults import has_fault_annotations
from prov_belief.quads import Quads

RESULTS_IN_INPUT = Note(
    "results-in-input",
    "Results in the input, such as pb:belief and pb:credibility, are replaced and never read. "
    "To give an input, use pb:prior on a claim, or pb:accuracy on a source.",
)

ProgressCallback = Callable[[str, float], None]
"""Takes the name of the current stage, and the fraction of it that is done."""

# Announced at the start, so that a large job does not interpret its first kernels.
_INTERPRETED_SECONDS_PER_INPUT = 3e-5


def assess_quads(
    quads: Quads,
    settings: Settings | None = None,
    *,
    domain: Sequence[DomainVariable] = (),
    progress: ProgressCallback | None = None,
    allow_empty: bool = False,
    as_of: Instant | None = None,
) -> Assessment:
    """Compute every result. Validation errors become the assessment's problems.

    Args:
        allow_empty: Whether more data may arrive, so that neither the lack of any provenance nor
            a rating of an absent node is an error.
        as_of: The cut-off, in place of ``quads.as_of``.
    """
    settings = settings or Settings()

    def begin_stage(stage: str) -> Settings:
        if not progress:
            return settings
        progress(stage, 0.0)
        return replace(settings, progress=partial(progress, stage))

    begin_stage("lineage")
    result_rows = mark_result_rows(quads)
    compiler = create_compiler(
        quads, domain=domain, ignored_rows=result_rows, is_partial=allow_empty, as_of=as_of
    )
    tables = compiler.tables
    _report_unused_input(tables, quads, result_rows, allow_empty)
    # What can add no note is computed on request, since a caller may want only the beliefs.
    get_credibilities = cache(lambda: infer_credibilities(compiler, settings)[0])
    get_integrities = cache(partial(infer_integrities, tables, settings))
    shared_lineage, lineage_diagnostics = None, []
    if tables.lineage.graph.input_sets.row_count:
        credibilities, channels = infer_credibilities(compiler, begin_stage("credibility"))
        shared_lineage = _share_lineage(compiler, lambda: channels)
        get_credibilities = cache(lambda: credibilities)
        lineage_diagnostics.append(credibilities.diagnostics)
    beliefs, diagnostics = infer_all_beliefs(compiler, begin_stage("beliefs"), shared_lineage)
    tables.graph.notes += list_tolerance_notes(
        tables.nodes, "belief in", beliefs.claims, beliefs.errors, settings
    )
    diagnostics += lineage_diagnostics
    if has_fault_annotations(tables.graph):
        get_integrities()
    return Assessment(
        quads, result_rows, tables, beliefs, get_credibilities, get_integrities, diagnostics
    )


def infer_beliefs_only(compiler: NetworkCompiler, settings: Settings) -> Beliefs:
    """Return the beliefs of ``assess_quads``. It infers credibilities only to share lineage."""
    lineage = _share_lineage(compiler, lambda: infer_credibilities(compiler, settings)[1])
    return infer_all_beliefs(compiler, settings, lineage)[0]


def _share_lineage(
    compiler: NetworkCompiler, get_channels: Callable[[], FloatArray]
) -> SharedLineage | None:
    return find_shared_lineage(compiler.tables, compiler.topics, compiler.anonymity, get_channels)


def create_compiler(
    quads: Quads,
    *,
    domain: Sequence[DomainVariable] = (),
    ignored_rows: BoolArray | None = None,
    is_partial: bool = False,
    as_of: Instant | None = None,
) -> NetworkCompiler:
    """Interpret ``quads`` less the ``ignored_rows``, which by default are earlier results."""
    ignored_rows = mark_result_rows(quads) if ignored_rows is None else ignored_rows
    tables = read_provenance(
        quads, ignored_rows=ignored_rows, domain=domain, is_partial=is_partial, as_of=as_of
    )
    announce_work(len(tables.lineage.graph.input_sets.values) * _INTERPRETED_SECONDS_PER_INPUT)
    return NetworkCompiler(tables, domain)


def build_unused_file_note(file_name: str) -> Note:
    return Note("no-provenance", f"{file_name}: holds no provenance and no annotation.")


def _report_unused_input(
    tables: ProvenanceTables, quads: Quads, result_rows: BoolArray, allow_empty: bool
) -> None:
    relations, notes = tables.relations, tables.graph.notes
    if not (relations.entities or tables.claims.variables):
        if (as_of := tables.times.as_of) is not None and len(quads):
            notes.append(Note("no-entities", f"No entity exists as of {format_instant(as_of)}."))
        elif relations.activities or relations.agents:
            notes.append(Note("no-entities", "The provenance has no entity, so nothing is rated."))
        else:
            files = ", ".join(quads.origins)
            message = (
                f"No provenance was found{files and ' in ' + files}: no entity, activity, agent or "
                "claim, in PROV or a vocabulary that maps to it."
            )
            notes.append(Note("no-provenance", message, is_problem=not allow_empty))
    elif len(quads.origins) > 1 and tables.times.as_of is None:
        typed = (
            nodes.array for nodes in (relations.entities, relations.activities, relations.agents)
        )
        model_nodes = IndexSet(*typed, tables.claims.claim_nodes, tables.claims.variable_nodes)
        notes += map(build_unused_file_note, tables.graph.find_unused_files(model_nodes))
    if result_rows.any() and not find_assessment_ids(quads):
        notes.append(RESULTS_IN_INPUT)
