"""Rule: with ``pb:perRun true``, a plan's or agent's fault rate is that of each of its runs.

Without it the plan or agent is one component, whose fault affects all its runs together.
"""

from collections.abc import Mapping

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import Relation
from prov_belief.provenance.inheritance import InheritedProperty
from prov_belief.provenance.relations import ProvRelations


def find_rate_providers(relations: ProvRelations, providers: IndexSet) -> Relation:
    """Return the ``providers`` whose rate each run takes: its plans, or else its agents.

    An entity that no activity generated counts as a run of its authors.
    """
    authors = relations.attribution.drop_subjects(relations.direct_generation.subject_set)
    agents = (relations.association | authors).select_objects(providers)
    return relations.plans.select_objects(providers).fill_missing(agents)


def find_per_run_nodes(
    relations: ProvRelations, rates: InheritedProperty[float], flags: Mapping[int, bool | None]
) -> IndexSet:
    """Return the plans and agents whose fault rate comes from nodes with true ``flags``."""
    candidates = IndexSet(relations.plans.objects, relations.agents.array)
    return IndexSet.from_iterable(
        node
        for node in candidates
        if (origins := rates.find_own_origins(node))
        and all(flags.get(origin, False) is not False for origin in origins)
    )


def move_rates_to_runs(
    values: FloatArray, indices: IntArray, providers: IndexSet, runs: Relation
) -> FloatArray:
    """Return the components' fault rates ``values``, with those of ``providers`` moved to runs.

    Args:
        indices: For each node, its index in ``values``.
        runs: From each run that states no rate to its providers, whose mean it takes.
    """
    nodes, rows = runs.group_objects()
    totals = np.bincount(rows.row_indices, values[indices[rows.values]], len(nodes))
    values = values.copy()
    values[indices[nodes]] = totals / rows.lengths
    values[indices[providers.array]] = 0
    return values
