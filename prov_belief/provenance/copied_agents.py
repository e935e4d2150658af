"""Rule: ``:a pb:copies :b`` derives each report of ``:a`` that has no inputs from what ``:b`` saw.

That observation is an unnamed entity attributed to ``:b``. Each report has one of its own, so the
rule links no claims; on one claim they form a dependence group, with any report of ``:b``.
"""

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.keys import find_keys
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.provenance.nodes import NodeTable


def add_copied_entities(
    nodes: NodeTable, copies: Relation, producers: Relation
) -> tuple[Relation, Relation]:
    """Add an entity for each report and each agent that it copies, directly or through others.

    Args:
        copies: From an agent to those that it copies.
        producers: From each report with no inputs to its agents.

    Returns:
        The derivations from those entities, and their attribution.
    """
    if not (direct := producers.compose(copies)):
        return EMPTY_RELATION, EMPTY_RELATION
    reachable = Relation.from_pairs(
        (agent, origin)
        for agent in set(direct.objects.tolist())
        for origin in find_reachable((agent,), copies.edges)
    )
    pairs = direct.compose(reachable)
    reports, origins = pairs.subjects, pairs.objects
    descriptions = {o: f"what {nodes.format_node(o)} reported" for o in reachable.objects.tolist()}
    entities = np.array([nodes.add_unnamed(descriptions[o]) for o in origins.tolist()], np.int64)
    rows, upstream = copies.join(origins)
    consumers = np.concatenate((direct.subjects, entities[rows]))
    input_keys = np.append(direct.subjects, reports[rows]) * len(nodes)
    input_keys += np.append(direct.objects, upstream)
    inputs = entities[find_keys(reports * len(nodes) + origins, input_keys)]
    return Relation.from_columns(consumers, inputs), Relation.from_columns(entities, origins)
