"""The entities that are withdrawn: retracted, or invalidated although they state a claim."""

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import Relation
from prov_belief.provenance.dialects import HAS_ASSERTION, RETRACTS
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import Ratings, Role
from prov_belief.provenance.relations import ProvRelations
from prov_belief.provenance.statements import Statements


def read_retraction_flags(graph: GraphIndex) -> dict[int, bool | None]:
    """Return each ``pb:retracted``. An invalid one suppresses results, as a typo does."""
    flags = graph.read_values("retracted")
    graph.typo_nodes.update(node for node, flag in flags.items() if flag is None)
    return flags


def find_withdrawn_entities(
    graph: GraphIndex,
    relations: ProvRelations,
    ratings: Ratings,
    lineage: Lineage,
    statements: Statements,
    flags: dict[int, bool | None],
) -> IndexSet:
    """Return the withdrawn entities, with the alternates that only repeat them.

    Args:
        flags: The values of ``pb:retracted``. False overrides every other form of withdrawal.
    """
    retracted, unretracted = (
        IndexSet.from_iterable(node for node, flag in flags.items() if flag is value)
        for value in (True, False)
    )
    if misplaced := relations.entities.drop_members(retracted.array).tolist():
        message = (
            f"pb:retracted has no effect on {graph.nodes.format_nodes(misplaced)}. It belongs on "
            "a report. To disregard every report of a source, give that source pb:trust 0."
        )
        graph.add_note("unused-annotation", message, misplaced)
    invalidated = relations.invalidated.array
    withdrawn = IndexSet(
        relations.entities.select_members(retracted.array),
        statements.reports.select_members(invalidated) if len(invalidated) else invalidated,
        _read_author_retractions(graph, relations, lineage).array,
    )
    withdrawn = IndexSet(unretracted.drop_members(withdrawn.array))
    if not lineage.alternate_groups.select_subjects(withdrawn):
        return withdrawn
    mirrors = _find_mirrors(relations, lineage, statements, withdrawn).array
    mirrors = mirrors[~ratings.mark_independent(mirrors, Role.SOURCE)]
    return IndexSet(withdrawn.array, unretracted.drop_members(mirrors))


def _read_author_retractions(
    graph: GraphIndex, relations: ProvRelations, lineage: Lineage
) -> IndexSet:
    """Return the targets of ``npx:retracts`` whose subject is, or is by, one of their agents."""
    retractions = graph.get_relation(RETRACTS)
    if not retractions:
        return IndexSet()
    assertions = graph.get_relation(HAS_ASSERTION)
    retractions |= retractions.compose(assertions)
    retractions = retractions.select_objects(relations.entities)
    agents = lineage.producing_agents
    # Citing a source gives no authority over other assertions that cite it.
    retractors = (agents | assertions.inverse.compose(agents)).fill_missing(
        assertions.compose(agents)
    )
    retractors |= retractors.compose(relations.delegation)
    # Whoever wrote the source of an assertion may retract it too.
    sources = relations.derivation.select_subjects(IndexSet(assertions.objects))
    agents |= sources.compose(agents)
    agents |= assertions.compose(agents)
    agents |= assertions.inverse.compose(agents)
    agents |= agents.compose(relations.delegation)
    accepted = IndexSet.from_iterable(
        target
        for subject, target in retractions
        if not {subject, *retractors.get_objects(subject)}.isdisjoint(agents.get_objects(target))
    )
    if ignored := sorted(set(accepted.drop_members(retractions.objects).tolist())):
        message = (
            f"npx:retracts or npx:supersedes has no effect on {graph.nodes.format_nodes(ignored)}, "
            "as it does not come from an author. To withdraw a report anyway, mark it "
            "pb:retracted true."
        )
        graph.add_note("unused-annotation", message, ignored)
    return accepted


def _find_mirrors(
    relations: ProvRelations, lineage: Lineage, statements: Statements, withdrawn: IndexSet
) -> IndexSet:
    """Return the alternates of ``withdrawn`` that state nothing else, and are no other version."""
    groups = lineage.alternate_groups
    members = groups.select_objects(IndexSet(groups.select_subjects(withdrawn).objects))
    indices, rows = Relation.from_columns(statements.entities, np.arange(len(statements))).join(
        members.subjects
    )
    entities = members.subjects[indices]
    keys = np.column_stack(
        (
            members.objects[indices],
            statements.variables[rows],
            statements.distribution_indices[rows],
        )
    )
    withdrawn_keys = set(map(tuple, keys[withdrawn.mark_members(entities)].tolist()))
    is_new = np.array([tuple(key) not in withdrawn_keys for key in keys.tolist()], np.bool_)
    revision = relations.revision
    versions = find_reachable(withdrawn, (revision | revision.inverse).edges)
    exempt = IndexSet(
        entities[is_new], lineage.declared_first_hand.array, np.fromiter(versions, np.int64)
    )
    return members.drop_subjects(exempt).subject_set
