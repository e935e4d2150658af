"""The likeliest causes of a loss of integrity, and their paths through the lineage."""

import numpy as np

from prov_belief.assessment.integrities import Integrities
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import BoolArray, IntArray

# Probabilities that agree to this many places tie.
_RANKING_DECIMAL_PLACES = 9


def rank_components(integrities: Integrities, is_candidate: BoolArray) -> IntArray:
    """Return the indices of the candidates that may be faulty, likeliest first.

    Of those that tie, the most upstream comes first, and an entity before its producers.
    """
    probabilities = integrities.posterior.fault_probabilities
    indices = (is_candidate & (probabilities > 0)).nonzero()[0]
    is_entity = integrities.faults.lineage.entities.mark_members(
        integrities.faults.components[indices]
    )
    rounded = round_probabilities(probabilities[indices]).round(_RANKING_DECIMAL_PLACES)
    vertices = integrities.model.graph.component_vertices[indices]
    return indices[np.lexsort((~is_entity, vertices, -rounded))]


def find_likeliest_cause(integrities: Integrities, entity: int) -> int | None:
    """Return the node of the component in the lineage of ``entity`` that is likeliest faulty."""
    in_lineage = integrities.model.graph.mark_lineage(integrities.entities.searchsorted([entity]))
    ranked = rank_components(integrities, in_lineage)
    return int(integrities.faults.components[ranked[0]]) if len(ranked) else None


def find_fault_path(integrities: Integrities, cause: int, entity: int) -> list[int]:
    """Return the node ``cause``, then the entities on a shortest path from it to ``entity``.

    The list is empty if ``cause`` is not in the lineage of ``entity``.
    """
    graph = integrities.faults.lineage.graph
    users = integrities.faults.direct_components.inverse.get_objects(cause)
    previous: dict[int, int | None] = dict.fromkeys(users)
    queue = list(users)
    for vertex in queue:
        if vertex == entity:
            break
        for consumer in graph.downstream.get(vertex):
            if consumer not in previous:
                previous[consumer] = vertex
                queue.append(consumer)
    else:
        return []
    path = [entity]
    while (predecessor := previous[path[-1]]) is not None:
        path.append(predecessor)
    return [cause, *(v for v in reversed(path) if v < graph.vertex_count and v != cause)]
