"""Rule: with probability ``pb:firstHand`` a step observes the claim, in place of its inputs.

The observation is a first-hand group of its own, an *observer*. Steps that share a producer share
one. A producer with a first-hand report on the claim has no second observation to add.
"""

from dataclasses import dataclass, replace

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import NO_INDICES, build_mask, factorize, mark_run_starts
from prov_belief.graph.relation import Relation
from prov_belief.network.passes.groups import DependenceGroups, connect_by_keys, list_merge_keys
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.provenance import ProvenanceTables, Role
from prov_belief.provenance.ratings import RatingColumn


@dataclass(frozen=True, eq=False)
class PartialIndependence:
    """The p step groups that may observe the claim themselves.

    Attributes:
        groups: Those groups in ascending order, shape (p,) like the next two.
        ratings: The rating that gives each one's probability, which is its members' lowest.
        observer_indices: The index of each one's observer.
        observers: The observers, whose members are those of the steps.
        member_indices: For each member of ``observers``, its index among the network's members.
        has_shared_producer: For each group of the network, whether its observer depends on others.
        leaders: For each group of the network, the first one that shared producers connect it to.
        keys: From the groups that may observe, and the first-hand groups, to their producers.
    """

    groups: IntArray
    ratings: RatingColumn
    observer_indices: IntArray
    observers: DependenceGroups
    member_indices: IntArray
    has_shared_producer: BoolArray
    leaders: IntArray
    keys: Relation

    def invalidate_tables(self, tables: GroupTables, observer_tables: GroupTables) -> GroupTables:
        """Return ``tables``, in which a step is invalid if its observer is."""
        invalid = self.groups[observer_tables.is_invalid[self.observer_indices]]
        components = tables.components
        is_kept = ~build_mask(invalid, components.row_count)[components.row_indices]
        return replace(tables, components=components.filter_values(is_kept))


def find_partial_independence(
    tables: ProvenanceTables, groups: DependenceGroups
) -> PartialIndependence | None:
    """Return None if no entity in ``groups`` has a ``pb:firstHand`` strictly between 0 and 1."""
    members, partial = groups.members, tables.lineage.partly_first_hand
    if not (partial and (is_partial := partial.mark_members(members.entities)).any()):
        return None
    is_live = ~groups.is_void[members.groups] & ~members.is_alias
    is_step = groups.input_counts[members.groups] > 0
    is_current = is_live & is_step & ~members.is_replaced
    has_copy = build_mask(members.groups[is_current & ~is_partial], len(groups))
    is_observing = is_current & ~has_copy[members.groups]

    is_source = is_live & ~is_step
    is_keyed = is_observing | is_source
    keys = list_merge_keys(tables, members.groups[is_keyed], members.entities[is_keyed])
    leaders = connect_by_keys(keys, groups.instances)
    sizes = np.bincount(leaders[members.groups], minlength=len(groups))[leaders]
    has_shared_producer = build_mask(members.groups[is_partial], len(groups)) & (sizes > 1)
    has_source = build_mask(leaders[members.groups[is_source]], len(groups))[leaders]
    indices = (is_observing & ~has_source[members.groups]).nonzero()[0]

    steps = members.take_members(indices)
    column = tables.ratings.get_column(steps.entities, Role.PROCESS)
    probabilities = np.array([rating.first_hand for rating in column.distinct], np.float64)
    order = np.lexsort((probabilities[column.indices], steps.groups))
    lowest = order[mark_run_starts(steps.groups[order])]
    numbers, firsts = factorize(leaders[steps.groups])
    order = numbers.argsort(kind="stable")
    observers = DependenceGroups(
        groups.instances[steps.groups[firsts]],
        Csr(np.zeros(len(firsts) + 1, np.int64), NO_INDICES),
        NO_INDICES,
        steps._replace(groups=numbers).take_members(order),
        np.zeros(len(firsts), np.bool_),
    )
    return PartialIndependence(
        steps.groups[lowest],
        RatingColumn(column.distinct, column.indices[lowest]),
        numbers[lowest],
        observers,
        indices[order],
        has_shared_producer,
        leaders,
        keys,
    )
