"""Whether data describes a pipeline, for which credibility is not shown by default."""

from enum import IntEnum

from prov_belief.provenance.tables import ProvenanceTables
from prov_belief.vocabulary import pb


class DataKind(IntEnum):
    """What data describes. The kind of a union is the maximum of the kinds of its parts."""

    LINEAGE = 0
    """Neither of the others."""
    PIPELINE = 1
    """It has a plan, a check, a failed run or a fault rate."""
    EVIDENCE = 2
    """It has a claim, or a rating that affects credibility and not integrity."""


def classify_data(tables: ProvenanceTables) -> DataKind:
    graph = tables.graph
    if tables.claims.variables or tables.ratings.has_property("combine"):
        return DataKind.EVIDENCE
    checks = graph.get_relation(pb("checks")).subject_set
    for name in ("sensitivity", "specificity"):
        if len(checks.drop_members(graph.get_relation(pb(name)).subjects)):
            return DataKind.EVIDENCE
    has_faults = any(graph.get_relation(pb(name)) for name in ("checks", "failed", "faultRate"))
    return DataKind.PIPELINE if has_faults or tables.relations.plans else DataKind.LINEAGE
