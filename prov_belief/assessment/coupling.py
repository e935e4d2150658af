"""The shared nodes through which checks couple lineages that credibility keeps apart.

A check changes the fault probability of the agents, plans and scripts in its entity's lineage, and
thereby the integrity of every other entity that has one of them in its lineage.
"""

from typing import NamedTuple

import numpy as np

from prov_belief.assessment.integrities import label_connected_lineages
from prov_belief.graph.arrays import group_by_label
from prov_belief.graph.index_set import IndexSet
from prov_belief.integrity import FaultModel
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.faults import FaultTables
from prov_belief.terms import Term


class SharedNodeGroup(NamedTuple):
    """The terms of the agents, plans and ``pb:NonEvidence`` that connect one lineage."""

    terms: list[Term]
    has_check: bool


def group_shared_nodes(
    tables: ProvenanceTables, faults: FaultTables, model: FaultModel
) -> list[SharedNodeGroup]:
    """Return a group for each connected lineage that has such nodes."""
    graph, relations = model.graph, tables.relations
    vertex_labels = label_connected_lineages(model)
    # An agent or a plan that cannot be faulty connects nothing, unless it is an input.
    labels = np.where(model.priors != 0, vertex_labels[graph.component_vertices], -1)
    entity_labels = vertex_labels[graph.entity_vertices]
    labels[faults.component_indices[relations.entities.array]] = entity_labels
    shared = IndexSet(relations.agents.array, relations.non_evidence.array)
    indices = (shared.mark_members(faults.components) & (labels >= 0)).nonzero()[0]
    checked_labels = set(entity_labels[model.suites.entities].tolist())
    return [
        SharedNodeGroup(
            [
                term
                for node in faults.components[group].tolist()
                for term in tables.nodes.get_terms(node)
            ],
            labels[group[0]] in checked_labels,
        )
        for group in group_by_label(labels, indices)
    ]
