"""Finds the mirrors that change no belief, so that they start no period and are not compiled."""

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, mark_run_starts
from prov_belief.graph.relation import Relation, mark_varied
from prov_belief.instants import UNDATED
from prov_belief.network import NetworkCompiler, Scope
from prov_belief.network.versions import may_forbid_agreement
from prov_belief.provenance import ProvenanceTables, Role


def find_redundant_mirrors(compiler: NetworkCompiler, scope: Scope) -> IndexSet:
    """Return the mirrors in ``scope`` that are redundant from the time of their generation.

    Each has the statement of all its derived alternates, is dated no earlier than those and their
    inputs, and is read by nothing. The earliest in each alternate group is left out, since it may
    be what gives its original an alternate.
    """
    tables, claims = compiler.tables, scope.claims
    is_special = claims.has_half_life[scope.variables] | claims.is_quantity[scope.variables]
    if not compiler.mirrors or scope.instance_count > 1 or is_special.any():
        return IndexSet()
    lineage, times, reports = tables.lineage, tables.times.generated, scope.statement_entities
    graph, revision = lineage.graph, tables.relations.revision
    statements = np.full(len(tables.nodes), MISSING)
    statements[reports] = scope.statements.distribution_indices[scope.statement_rows.values]
    groups = lineage.alternate_groups
    groups = groups.select_objects(IndexSet(groups.join(reports)[1]))
    originals = groups.drop_subjects(lineage.sources)
    versions = IndexSet(revision.subjects, revision.objects)
    leaves = _list_leaf_mirrors(tables, compiler.mirrors.candidates.select_members(reports))
    mirrors = groups.select_subjects(IndexSet(versions.drop_members(leaves)))

    # A withdrawal, an alias or an inferred time depends on all members of the alternate group.
    is_irregular = IndexSet(tables.withdrawn.array, lineage.aliases.array).mark_members(
        groups.subjects
    )
    is_irregular |= times[groups.subjects] != tables.times.stated[groups.subjects]
    is_varied = mark_varied(originals.objects, statements[originals.subjects])
    mirrors = mirrors.drop_objects(
        IndexSet(groups.objects[is_irregular], originals.objects[is_varied])
    )
    group_statements = np.full(len(statements), MISSING)
    group_statements[originals.objects] = statements[originals.subjects]
    mirrors = mirrors.filter_pairs(
        statements[mirrors.subjects] == group_statements[mirrors.objects]
    )
    mirrors = mirrors.drop_subjects(_find_linked_mirrors(tables, scope, mirrors, statements))

    # A rating caps any first-hand member of the group, which a rebuttal or a correction may become.
    inputs = graph.input_sets.take_rows(graph.input_set_ids[originals.subjects])
    input_groups = originals.objects[inputs.row_indices]
    cappable_groups = IndexSet(
        groups.select_subjects(lineage.sources).drop_subjects(mirrors.subject_set).objects,
        originals.select_subjects(versions).objects,
        input_groups[graph.mark_descendants(reports)[inputs.values]],
    )
    rated = compiler.mirrors.rated_members.select_subjects(cappable_groups)
    mirrors = mirrors.drop_subjects(IndexSet(rated.objects))

    latest_times = np.full(len(statements), UNDATED)
    np.maximum.at(latest_times, originals.objects, times[originals.subjects])
    np.maximum.at(latest_times, input_groups, times[inputs.values])
    mirrors = mirrors.filter_pairs(times[mirrors.subjects] >= latest_times[mirrors.objects])
    order = np.lexsort((times[mirrors.subjects], mirrors.objects))
    return IndexSet(mirrors.subjects[order][~mark_run_starts(mirrors.objects[order])])


def _list_leaf_mirrors(tables: ProvenanceTables, candidates: IntArray) -> IntArray:
    """Return the ``candidates`` that are plain copies, linked only to one derived alternate."""
    lineage = tables.lineage
    links = tables.relations.alternates | tables.relations.alternates.inverse
    links = links.filter_pairs(np.bincount(links.subjects)[links.subjects] == 1)
    mirrors = links.drop_objects(lineage.sources).subject_set.select_members(candidates)
    mirrors = lineage.partly_first_hand.drop_members(mirrors[~lineage.graph.is_input[mirrors]])
    column = tables.ratings.get_column(mirrors, Role.PROCESS)
    return mirrors[~column.mark_rows(may_forbid_agreement)]


def _find_linked_mirrors(
    tables: ProvenanceTables, scope: Scope, mirrors: Relation, statements: IntArray
) -> IndexSet:
    """Return the ``mirrors`` that may merge with, supersede or be superseded by another entity.

    Args:
        statements: The index of each node's distribution in ``scope``, or ``MISSING``.
    """
    lineage, entities = tables.lineage, scope.statement_entities
    alternates = lineage.alternate_groups.subjects
    is_relevant = lineage.graph.mark_ancestors(np.append(entities, alternates))
    origins = lineage.producers | tables.relations.direct_generation
    origins = origins.filter_pairs(is_relevant[origins.subjects])
    is_shared = mark_varied(origins.objects, statements[origins.subjects])
    is_shared |= ~mirrors.subject_set.mark_members(origins.subjects)
    return origins.select_objects(IndexSet(origins.objects[is_shared])).subject_set
