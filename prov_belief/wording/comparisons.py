"""Arrange a comparison as tables."""

from collections.abc import Sequence
from typing import NamedTuple

from prov_belief.analysis.results import Comparison, ResultDelta


class DeltaTable(NamedTuple):
    """The changes in one ``quantity``. If it ``is_complete``, it is never truncated."""

    noun: str
    quantity: str
    rows: Sequence[ResultDelta]
    is_complete: bool = False


def list_comparison_tables(result: Comparison) -> list[DeltaTable]:
    """Return the non-empty tables of ``result``. Integrity leads unless a belief changes."""
    outputs = {delta.node for delta in result.outputs}
    evidence = [
        DeltaTable("Claim", "Belief", result.claims),
        DeltaTable("Entity", "Credibility", result.entities),
    ]
    integrity = [
        DeltaTable("Output reached", "Integrity", result.outputs, is_complete=True),
        DeltaTable("Entity", "Integrity", [d for d in result.integrities if d.node not in outputs]),
        DeltaTable("Component", "Fault probability", result.faults),
    ]
    tables = evidence + integrity if result.claims else integrity + evidence
    return [table for table in tables if table.rows]
