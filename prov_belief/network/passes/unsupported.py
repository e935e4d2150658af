"""Rule: a report is no evidence on a claim if every source behind it has only other topics."""

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, find_keys
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import mark_reachable
from prov_belief.network.passes import input_kernel
from prov_belief.network.passes.cycles import SccTable
from prov_belief.network.passes.inputs import Rows
from prov_belief.network.passes.topics import TopicIndex
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ProvenanceTables


def mark_unsupported_rows(
    tables: ProvenanceTables,
    topics: TopicIndex,
    scope: Scope,
    sccs: SccTable,
    rows: Rows,
    rule_kinds: IntArray,
) -> BoolArray:
    """Return whether each row carries nothing on its claim. No left-out statement changes that.

    Args:
        rule_kinds: The result of ``classify_rules`` for ``sccs``.
    """
    is_step: BoolArray = rows.selections != MISSING
    if not is_step.any():
        return is_step
    members = sccs.members.take_rows(rows.sccs)
    entities, member_rows = members.values, members.row_indices
    variables = scope.variables[rows.instances]
    member_keys = variables[member_rows] * KEY_STRIDE + entities

    def mark_rows(is_match: BoolArray) -> BoolArray:
        return build_mask(member_rows[is_match], len(rows))

    def mark_topical(entities_by_variable: Relation) -> BoolArray:
        keys = entities_by_variable.subjects * KEY_STRIDE + entities_by_variable.objects
        return np.not_equal(find_keys(keys, member_keys), MISSING)

    is_topical = mark_rows(mark_topical(topics.origins))
    is_off_topic: BoolArray = ~is_step & ~is_topical
    is_off_topic &= ~mark_rows(topics.sole_topics[entities] == MISSING)
    if not is_off_topic.any():
        return is_off_topic
    # These steps say that their inputs bear on the claim, whatever the inputs' own topics.
    asserts_relevance = mark_rows(
        mark_topical(tables.statements.about) | _mark_own_revisions(tables, entities)
    )
    is_expert = rule_kinds[rows.sccs] == input_kernel.HAS_EXPERT_TABLE
    asserts_relevance |= is_expert & ~scope.claims.is_question[variables]
    upstream = rows.graph
    is_blocked = np.concatenate((is_topical, np.zeros(rows.inputs.row_count, np.bool_)))
    is_relevant = mark_reachable(
        upstream.filter_values(~is_blocked[upstream.values]),
        (asserts_relevance & is_step).nonzero()[0],
    )[: len(rows)]
    is_observing = mark_rows(tables.lineage.partly_first_hand.mark_members(entities)) & is_topical
    origins = (~is_step & ~is_off_topic) | is_relevant | is_observing
    return ~mark_reachable(upstream.transpose(), origins.nonzero()[0])[: len(rows)]


def _mark_own_revisions(tables: ProvenanceTables, entities: IntArray) -> BoolArray:
    """Return whether each entity revises its own agent's work, to which it may add a claim."""
    agents = tables.lineage.producing_agents
    inherited = tables.relations.revision.compose(agents)
    return inherited.filter_pairs(agents.mark_pairs(inherited)).subject_set.mark_members(entities)
