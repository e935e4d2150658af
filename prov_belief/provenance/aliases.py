"""What an entity without generation, derivation or attribution stands for."""

from collections.abc import Iterable, Mapping, Sequence

from prov_belief.graph.adjacency import find_reachable, reverse_edges
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.input_graph import InputGraph
from prov_belief.graph.relation import Relation
from prov_belief.provenance.relations import ProvRelations

_Targets = dict[int, tuple[int, ...]]


def resolve_aliases(
    relations: ProvRelations, graph: InputGraph, alternate_groups: Relation, first_hand: IndexSet
) -> _Targets:
    """Return what each alias stands for: its alternates, else its collections, else its members.

    Args:
        graph: The stated inputs.
        first_hand: The entities that are declared first-hand, and so are no aliases.
    """
    if not (alternate_groups or relations.membership):
        return {}
    with_provenance = IndexSet(
        relations.generation.subjects,
        relations.derivation.subjects,
        relations.attribution.subjects,
        first_hand.array,
    )
    candidates = set(with_provenance.drop_members(relations.entities.array).tolist())
    non_evidence = set(relations.non_evidence)
    evidence_members = relations.membership.drop_objects(relations.non_evidence)
    to_members = evidence_members.drop_subjects(with_provenance).edges
    graph = graph.with_inputs(to_members)

    targets: _Targets = {}
    for group in alternate_groups.inverse.edges.values():
        aliases = [entity for entity in group if entity in candidates]
        others = [e for e in group if e not in candidates and e not in non_evidence]
        if aliases and others and (originals := graph.drop_descendants(others, aliases)):
            targets.update(dict.fromkeys(aliases, tuple(originals)))

    members = _drop_circular_members(
        relations.membership.edges, graph.with_inputs(targets), candidates
    )
    grounded_collections = find_reachable(
        (c for c in members if (c not in candidates or c in targets) and c not in non_evidence),
        members,
        lambda member: member in candidates and member not in non_evidence,
    )
    for member, collections in reverse_edges(members).items():
        if member in candidates and (grounded := grounded_collections.intersection(collections)):
            targets.setdefault(member, tuple(sorted(grounded)))
    return to_members | targets


def _drop_circular_members(
    members: Mapping[int, Sequence[int]], graph: InputGraph, candidates: set[int]
) -> Mapping[int, Sequence[int]]:
    """Drop the members that a collection was made from, because they cannot stand for it."""
    derived = {c: members[c] for c in members if graph.get_inputs(c) and c not in candidates}
    if not derived:
        return members
    with_collections = graph.with_inputs(
        {
            member: (*graph.get_inputs(member), *collections)
            for member, collections in reverse_edges(derived).items()
            if member in candidates
        }
    )
    ranks = with_collections.ranks.tolist()

    def find_ancestors_on_cycle(collection: int) -> Iterable[int]:
        return graph.find_ancestors(
            (collection,), lambda v: v >= graph.vertex_count or ranks[v] == ranks[collection]
        )

    remaining = dict(members)
    for collection, listed in derived.items():
        if any(ranks[member] == ranks[collection] for member in listed):
            ancestors = set(find_ancestors_on_cycle(collection))
            remaining[collection] = [member for member in listed if member not in ancestors]
    return remaining
