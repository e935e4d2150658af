"""The results that partitions send to the client."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from heapq import nsmallest
from itertools import chain

from prov_belief.assessment import Assessment, QuantityResult
from prov_belief.assessment.rows import ClaimResult, ComponentResult, EntityResult, FaultPath
from prov_belief.provenance.data_kind import DataKind, classify_data
from prov_belief.terms import Term, Triple

MAX_TRACED_ENTITIES = 20
"""How many of the entities that a gate would list first get a fault path, in each partition."""


@dataclass
class ResultRows:
    """The results of one partition or of all. Nodes are identifiers, as in the rows.

    Attributes:
        overwrites: For each overwritten entity, the entities that replace it.
        non_evidence: The plans, scripts and parameters.
        consumed: The entities of other partitions that are no outputs, since this one uses them.
        cited: The entities of other partitions that are not final, since this one cites them.
        facts: The triple of each fact, by which it may be named.
    """

    claims: list[ClaimResult] = field(default_factory=list)
    entities: list[EntityResult] = field(default_factory=list)
    components: list[ComponentResult] = field(default_factory=list)
    quantities: list[QuantityResult] = field(default_factory=list)
    fault_paths: dict[str, FaultPath | None] = field(default_factory=dict)
    overwrites: dict[str, tuple[str, ...]] = field(default_factory=dict)
    non_evidence: set[str] = field(default_factory=set)
    consumed: set[str] = field(default_factory=set)
    cited: set[str] = field(default_factory=set)
    facts: dict[Term, Triple] = field(default_factory=dict)
    data_kind: DataKind = DataKind.LINEAGE


def collect_rows(assessment: Assessment, nodes: Collection[str]) -> ResultRows:
    """Return the results of ``nodes`` in ``assessment``."""
    get_identifiers = assessment.tables.nodes.get_identifiers
    entities = [row for row in assessment.entities if row.entity in nodes]
    outputs = [row for row in entities if row.is_output]
    failed = [row for row in entities if row.failed_checks and row.is_current]
    traced = chain(
        nsmallest(MAX_TRACED_ENTITIES, outputs, key=lambda row: row.integrity or 0),
        nsmallest(MAX_TRACED_ENTITIES, outputs, key=lambda row: row.relative_integrity or 0),
        nsmallest(MAX_TRACED_ENTITIES, failed, key=lambda row: row.relative_integrity or 0),
    )
    overwrites = assessment.entity_columns.overwrites.edges
    facts, table = assessment.tables.graph.quads.facts, assessment.tables.nodes
    return ResultRows(
        data_kind=classify_data(assessment.tables),
        facts={
            table.terms[table.intern_term(iri)]: triple
            for iri, triple in (facts.triples.items() if facts else ())
            if iri[1:-1] in nodes
        },
        claims=[row for row in assessment.claims if row.claim in nodes],
        quantities=[row for row in assessment.quantities if row.quantity in nodes],
        entities=entities,
        components=[row for row in assessment.components if row.node in nodes],
        fault_paths={
            row.entity: assessment.trace_fault(row)
            for row in set(traced)
            if row.integrity is not None
        },
        overwrites=dict(
            zip(get_identifiers(overwrites), map(get_identifiers, overwrites.values()), strict=True)
        ),
        non_evidence=set(get_identifiers(assessment.tables.relations.non_evidence)),
        consumed={
            row.entity for row in assessment.entities if not (row.is_output or row.entity in nodes)
        },
        cited={
            row.entity for row in assessment.entities if not (row.is_final or row.entity in nodes)
        },
    )


def merge_rows(partition_rows: Sequence[ResultRows]) -> ResultRows:
    """Return the union of ``partition_rows``."""
    merged = ResultRows()
    consumed = set[str]().union(*(rows.consumed for rows in partition_rows))
    cited = set[str]().union(*(rows.cited for rows in partition_rows))
    for rows in partition_rows:
        merged.claims += rows.claims
        # A script's partition has its inputs, but not the entities that it generates.
        entities = (
            replace(row, is_output=False) if row.entity in consumed else row
            for row in rows.entities
        )
        merged.entities += (
            replace(row, is_final=False) if row.entity in cited else row for row in entities
        )
        merged.quantities += rows.quantities
        merged.components += rows.components
        merged.fault_paths |= rows.fault_paths
        merged.facts |= rows.facts
        merged.overwrites |= rows.overwrites
        merged.non_evidence |= rows.non_evidence
        merged.data_kind = max(merged.data_kind, rows.data_kind)
    return merged
