"""Which entities the compiler's passes can relate, other than a step to its inputs.

``explain`` and ``timeline`` compile clusters of entities separately, and both build their clusters
from these functions. A pass that relates entities in a new way must be added here.
"""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import Relation
from prov_belief.provenance import ProvenanceTables, Role


class EntityLinks(NamedTuple):
    """The pairs that must be in one cluster.

    Attributes:
        versions: From an entity to the earlier versions that it may correct.
        keys: From an entity to a number below ``len(keys)``. Entities with the same number may
            merge, or supersede each other.
    """

    versions: Relation
    keys: Relation


def find_lineage(tables: ProvenanceTables, reports: IndexSet) -> IndexSet:
    """Return ``reports`` with their ancestors, earlier versions and alternates, transitively."""
    revision, entities = tables.relations.revision, reports
    while True:
        entities = IndexSet(tables.lineage.graph.mark_ancestors(entities.array).nonzero()[0])
        alternates = _select_alternates(tables, entities).subjects
        related = np.append(alternates, revision.select_subjects(entities).objects)
        if not len(entities.drop_members(related)):
            return entities
        entities = IndexSet(entities.array, related)


def find_links(
    tables: ProvenanceTables,
    component: int,
    entities: IndexSet,
    observers: IndexSet,
    steps: IndexSet,
) -> EntityLinks:
    """Return the links among ``entities``, the lineage of the reports on a claim ``component``.

    Args:
        observers: Those that may be first-hand, or may supersede a report or be superseded.
        steps: Those with an input in another cluster. They may merge though no input connects them.
    """
    relations, ratings, nodes = tables.relations, tables.ratings, entities.array
    is_independent = ratings.mark_independent(nodes, Role.SOURCE)
    is_independent &= ratings.mark_independent(nodes, Role.PROCESS)
    keys = tables.lineage.producers.select_subjects(observers)
    keys |= relations.direct_generation.select_subjects(steps)
    keys |= relations.attribution.select_subjects(steps)
    keys = keys.drop_subjects(IndexSet(nodes[is_independent]))
    keys |= _select_alternates(tables, entities)
    numbers, _ = factorize(keys.objects, _get_key_variables(tables, component, keys) - MISSING)
    return EntityLinks(
        relations.revision.select_subjects(entities), Relation.from_columns(keys.subjects, numbers)
    )


def _get_key_variables(tables: ProvenanceTables, component: int, keys: Relation) -> IntArray:
    """Return for each pair (entity, key) the claim variable within which the key connects.

    Reports with one statement and no lineage depend on each other only on one variable. If the key
    has any other entity, the result is ``MISSING``, which stands for all variables.
    """
    statements, lineage, entities = tables.statements, tables.lineage, keys.subjects
    variables = np.full(len(tables.nodes), MISSING)
    is_counted = tables.claims.component_indices[statements.variables] == component
    variables[statements.entities[is_counted]] = statements.variables[is_counted]
    is_isolated = (
        np.bincount(statements.entities[is_counted], minlength=len(variables))[entities] == 1
    )
    is_isolated &= (lineage.graph.input_set_ids[entities] == MISSING) & ~lineage.graph.is_input[
        entities
    ]
    revision = tables.relations.revision
    related = IndexSet(lineage.alternate_groups.subjects, revision.subjects, revision.objects)
    is_isolated &= ~related.mark_members(entities)
    is_shared = np.isin(keys.objects, keys.objects[~is_isolated])
    return np.where(is_shared, MISSING, variables[entities])


def _select_alternates(tables: ProvenanceTables, entities: IndexSet) -> Relation:
    """Return the alternate groups of ``entities``, as a relation from all their members."""
    groups = tables.lineage.alternate_groups
    return groups.select_objects(IndexSet(groups.select_subjects(entities).objects))
