"""Quads to tables of lineage, ratings, claims and statements, over integer nodes."""

from prov_belief.provenance.claims import NO, YES, Claims, ClaimVariable
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import Rating, Role
from prov_belief.provenance.statements import Statement, Statements
from prov_belief.provenance.tables import ProvenanceTables, read_provenance
from prov_belief.provenance.values import CombiningRule

__all__ = [
    "NO",
    "YES",
    "ClaimVariable",
    "Claims",
    "CombiningRule",
    "Lineage",
    "ProvenanceTables",
    "Rating",
    "Role",
    "Statement",
    "Statements",
    "read_provenance",
]
