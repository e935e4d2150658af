"""Rule: an entity is anonymous if none of its first-hand ancestors is attributed or rated."""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray
from prov_belief.provenance import ProvenanceTables, Role


class Anonymity(NamedTuple):
    """Two masks over the nodes.

    Attributes:
        is_anonymous: No first-hand ancestor is attributed or rated. Topics are not considered.
        is_attributed: Some first-hand ancestor is attributed. Unset if no entity is anonymous.
    """

    is_anonymous: BoolArray
    is_attributed: BoolArray


def find_anonymous_entities(tables: ProvenanceTables) -> Anonymity:
    graph, sources = tables.lineage.graph, tables.lineage.sources.array
    has_author = tables.relations.attribution.subject_set.mark_members(sources)
    attributed, unattributed = sources[has_author], sources[~has_author]
    if len(unattributed):
        column = tables.ratings.get_column(unattributed, Role.SOURCE)
        is_rated = column.mark_rows(lambda rating: rating.is_rated or rating.is_invalid)
        if not is_rated.all():
            is_identified = graph.mark_descendants(
                np.concatenate((attributed, unattributed[is_rated]))
            )
            return Anonymity(~is_identified, graph.mark_descendants(attributed))
    unset = np.zeros(graph.vertex_count, np.bool_)
    return Anonymity(unset, unset)
