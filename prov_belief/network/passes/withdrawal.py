"""Rule: a withdrawn entity says what it said, but that depends on neither its inputs nor the claim.

So it is no evidence, and neither is a report that rests on it alone.
"""

import numpy as np

from prov_belief.graph.arrays import BoolArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import build_mask
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.passes.inputs import Rows


def mark_withdrawn_rows(withdrawn: IndexSet, sccs: SccTable, rows: Rows) -> BoolArray:
    """Return whether each row has a ``withdrawn`` entity that no correction has replaced."""
    if not withdrawn:
        return np.zeros(len(rows), np.bool_)
    is_match = withdrawn.mark_members(sccs.members.values) & ~sccs.is_replaced
    return build_mask(sccs.members.row_indices[is_match], sccs.members.row_count)[rows.sccs]
