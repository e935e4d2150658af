"""Rule: a later version with a different statement, by the same agent, replaces earlier ones.

It also replaces a version that is withdrawn, or that has the claim as its topic and no statement.

Each distinct statement of an agent gets a bit pattern, so that one pass over a revision history
serves all agents. Entities are given by their keys, so that one pass serves all instances too.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from prov_belief.graph.adjacency import (
    find_connected_groups,
    find_reachable,
    find_strong_components,
    reverse_edges,
)
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize, find_keys
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components
from prov_belief.network.diagnostics import Diagnostics, NoteKind
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.statements import Distribution

_Masks = dict[int, int]
_COMPARED_DECIMAL_PLACES = 12
NO_STATEMENT = 0


@dataclass
class Corrections:
    """The corrections in a scope. Every entity is given by its key.

    Attributes:
        links: Edges in both directions along the revisions from a report to its correction.
        replaced: The versions that give neither a statement nor a table.
        superseded: The other reports that a later statement of their agent corrects.
        correcting: The reports that correct another.
        abandoned: The reports whose agent's latest version no longer states their claim.
        decisive: The entities without whose statement the corrections may differ.
    """

    links: dict[int, set[int]] = field(default_factory=dict)
    replaced: set[int] = field(default_factory=set)
    superseded: set[int] = field(default_factory=set)
    correcting: set[int] = field(default_factory=set)
    abandoned: set[int] = field(default_factory=set)
    decisive: set[int] = field(default_factory=set)


def find_corrections(
    tables: ProvenanceTables, scope: Scope, implied: Mapping[int, Sequence[int]] | None = None
) -> Corrections:
    """Find the corrections along ``prov:wasRevisionOf`` and the ``implied`` revisions.

    Args:
        implied: From the key of a report to the keys of further reports that it revises.
    """
    revision, implied = tables.relations.revision, implied or {}
    if not ((revision or implied) and (by_agent := _group_versions(tables, scope, implied))):
        return Corrections()
    earlier: dict[int, list[int]] = {}
    # A lone version corrects none, and walking its history for each claim would be quadratic.
    comparable = [statements for statements in by_agent if len(statements) > 1]
    pending = [report for statements in comparable for report in statements]
    for key in pending:
        if key not in earlier:
            entity = key % KEY_STRIDE
            earlier[key] = [key - entity + other for other in revision.edges.get(entity, ())]
            earlier[key] += implied.get(key, ())
            pending += earlier[key]
    result = compare_versions(comparable, earlier, is_implied=bool(implied))
    result.abandoned = _find_abandoned(tables, by_agent) - result.replaced
    return result


def compare_versions(
    by_agent: Iterable[Mapping[int, int]], earlier: Mapping[int, Sequence[int]], *, is_implied: bool
) -> Corrections:
    """Return the corrections among the versions in ``earlier``.

    Args:
        by_agent: For each agent, the result of ``number_statements`` for each of its versions.
        earlier: From every version to those that it revises.
        is_implied: Whether some of those revisions are implied.
    """
    result = Corrections()
    later, order = reverse_edges(earlier), find_strong_components(earlier, earlier)
    histories = find_connected_groups(earlier, earlier, later)
    stated, conflicting, agent_fields = _assign_masks(by_agent, histories)
    stated_before = _propagate_masks(stated, order, earlier)
    conflicting_after = _propagate_masks(conflicting, order[::-1], later)
    for version, predecessors in earlier.items():
        conflicts = conflicting_after[version] | conflicting.get(version, 0)
        for predecessor in predecessors:
            if conflicts & (stated_before[predecessor] | stated.get(predecessor, 0)):
                result.links.setdefault(version, set()).add(predecessor)
                result.links.setdefault(predecessor, set()).add(version)
    result.correcting = {key for key in stated if conflicting[key] & stated_before[key]}
    corrected = {key for key in stated if stated[key] & conflicting_after[key]}
    # An intermediate version that corrects nothing, such as a vandal's, is replaced too.
    result.replaced = corrected | (result.links.keys() - result.correcting)
    # Versions that revise each other in a cycle have no latest one.
    result.replaced &= find_reachable(result.correcting - corrected, earlier)
    # Without its statement, a version is corrected by every later one of its agents.
    result.decisive = set(stated)
    # Implied revisions depend on statements, and a version on a cycle is its own ancestor.
    if not is_implied:
        result.decisive -= {
            key
            for key, *others in order
            if key in stated and key in result.replaced and not (others or key in earlier[key])
            if _is_redundant(
                agent_fields[key], conflicting[key] & stated_before[key], conflicting_after[key]
            )
        }
    return result


def report_corrections(corrections: Corrections, diagnostics: Diagnostics) -> None:
    if corrections.abandoned:
        keys = np.fromiter(corrections.abandoned, np.int64)
        diagnostics.add_subjects(NoteKind.DROPPED_CLAIM, *np.divmod(keys, KEY_STRIDE))
    if outdated := corrections.replaced | corrections.superseded:
        instances, replaced = np.divmod(np.fromiter(outdated, np.int64), KEY_STRIDE)
        diagnostics.add_objects(NoteKind.CORRECTION, instances, replaced)
        latest = np.fromiter(corrections.correcting - outdated, np.int64)
        latest = latest[IndexSet(instances).mark_members(latest // KEY_STRIDE)]
        diagnostics.add_subjects(NoteKind.CORRECTION, *np.divmod(latest, KEY_STRIDE))


def number_statements(distributions: Sequence[Distribution], indices: IntArray) -> IntArray:
    """Return a positive number for each of ``indices``, equal where the distributions are.

    An index that is ``MISSING`` gets ``NO_STATEMENT``.
    """
    positions, firsts = factorize(indices - MISSING)
    numbers: dict[Distribution, int] = {(): NO_STATEMENT}
    rounded = (
        tuple(round(p, _COMPARED_DECIMAL_PLACES) for p in distributions[i]) if i != MISSING else ()
        for i in indices[firsts].tolist()
    )
    return np.array([numbers.setdefault(d, len(numbers)) for d in rounded], np.int64)[positions]


def _group_versions(
    tables: ProvenanceTables, scope: Scope, implied: Mapping[int, Sequence[int]]
) -> list[dict[int, int]]:
    """Return the statement numbers of each agent's versions on each instance.

    The versions that have no agent count as one agent's.
    """
    revision, statements = tables.relations.revision, scope.statements
    implied_keys = np.fromiter(set(implied).union(*implied.values()), np.int64)
    versions = IndexSet(revision.subjects, revision.objects, implied_keys % KEY_STRIDE)
    # These are all versions on the topic, whether or not the scope has a statement of theirs.
    is_version = versions.mark_members(statements.entities)
    topics = Relation.from_columns(
        statements.variables[is_version], statements.entities[is_version]
    )
    topics |= statements.about.select_objects(versions)
    # A history in which a scenario has no statement has no correction there.
    edges = [(key % KEY_STRIDE, other % KEY_STRIDE) for key in implied for other in implied[key]]
    links = revision | Relation.from_pairs(edges)
    histories = label_connected_components(links.subjects, links.objects, len(tables.nodes))
    stated = Relation.from_columns(scope.statement_instances, histories[scope.statement_entities])
    numbers, _ = factorize(
        np.append(topics.subjects, scope.variables[stated.subjects]),
        np.append(histories[topics.objects], stated.objects),
    )
    by_history = Relation.from_columns(numbers[: len(topics)], topics.objects)
    rows, entities = by_history.join(numbers[len(topics) :])
    instances = stated.subjects[rows]
    keys = instances * KEY_STRIDE + entities
    positions = find_keys(scope.statement_keys, keys)
    positions[tables.withdrawn.mark_members(entities)] = MISSING
    indices = np.append(statements.distribution_indices[scope.statement_rows.values], MISSING)
    statement_ids = number_statements(statements.distributions, indices[positions])
    by_agent: dict[tuple[int, int | None], dict[int, int]] = {}
    for key, statement in zip(keys.tolist(), statement_ids.tolist(), strict=True):
        instance, entity = divmod(key, KEY_STRIDE)
        for agent in tables.lineage.producing_agents.edges.get(entity) or (None,):
            by_agent.setdefault((instance, agent), {})[key] = statement
    return list(by_agent.values())


def _find_abandoned(tables: ProvenanceTables, by_agent: Iterable[Mapping[int, int]]) -> set[int]:
    """Return the reports that their agent revised into a final version with other content."""
    statements, agents = tables.statements, tables.lineage.producing_agents.edges
    later, annotated = tables.relations.revision.inverse.edges, statements.about.inverse.subject_set
    return {
        key
        for stated in by_agent
        for key, statement in stated.items()
        if statement
        for entity in [key % KEY_STRIDE]
        for version in later.get(entity, ())
        if version not in later
        and not stated.get(key - entity + version)
        and (version in annotated or version in statements.reports)
        and version not in tables.withdrawn
        and set(agents.get(entity, (None,))) & set(agents.get(version, (None,)))
    }


def _is_redundant(agent_fields: Iterable[int], conflicts_before: int, masks_after: int) -> bool:
    """Return whether the same versions are linked and replaced without one version's statement.

    That holds if each of its agents made a different statement before it, and two after it.

    Args:
        agent_fields: The bits of each of its agents. One statement sets exactly half of them.
        conflicts_before: The bits in which it conflicts with earlier versions.
        masks_after: The union of the conflict masks of later versions.
    """
    return all(
        conflicts_before & bits and 2 * (masks_after & bits).bit_count() > bits.bit_count()
        for bits in agent_fields
    )


def _assign_masks(
    by_agent: Iterable[Mapping[int, int]], histories: Sequence[Sequence[int]]
) -> tuple[_Masks, _Masks, dict[int, list[int]]]:
    """Return each report's mask and conflict mask, which intersect only for differing statements.

    An agent's statements in one history are numbered. A mask is the number and its complement.
    A version with no statement has no conflict mask, so that it corrects none.
    The third result has the bit field of each agent of each report.
    """
    history_by_key = {key: index for index, history in enumerate(histories) for key in history}
    used_bits = [0] * len(histories)
    stated: _Masks = {}
    conflicting: _Masks = {}
    agent_fields: dict[int, list[int]] = {}
    for statements in by_agent:
        by_history: dict[int, dict[int, list[int]]] = {}
        for key, statement in statements.items():
            by_history.setdefault(history_by_key[key], {}).setdefault(statement, []).append(key)
        for history, keys_by_statement in by_history.items():
            width, shift = (len(keys_by_statement) - 1).bit_length(), used_bits[history]
            bits = ((1 << 2 * width) - 1) << shift
            is_alone = sum(map(len, keys_by_statement.values())) == 1
            for number, (statement, keys) in enumerate(
                () if is_alone else keys_by_statement.items()
            ):
                complement = (1 << width) - 1 - number
                for key in keys:
                    stated[key] = stated.get(key, 0) | (number << width | complement) << shift
                    mask = (complement << width | number) << shift if statement else 0
                    conflicting[key] = conflicting.get(key, 0) | mask
                    agent_fields.setdefault(key, []).append(bits)
            used_bits[history] += 2 * width
    return stated, conflicting, agent_fields


def _propagate_masks(
    masks: _Masks, order: Iterable[Sequence[int]], edges: Mapping[int, Sequence[int]]
) -> _Masks:
    """Return, for each version, the union of the masks of the versions that it reaches."""
    reached: _Masks = {}
    for versions in order:
        mask = 0
        for version in versions:
            for neighbor in edges.get(version, ()):
                mask |= reached.get(neighbor, 0) | masks.get(neighbor, 0)
        reached.update(dict.fromkeys(versions, mask))
    return reached
