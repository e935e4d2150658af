"""Learning ``pb:firstHand``: how often an agent's derived reports rest on its own observation.

It is written on agents and their classes. A step with no agent stays a copy of its inputs.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.traversal import label_connected_components
from prov_belief.learning.parameters import Block, FreeParameters
from prov_belief.learning.priors import FitState, compute_class_contributions, normalize_rows
from prov_belief.learning.report_columns import ReportColumns
from prov_belief.learning.user_classes import read_user_classes, select_smallest_classes
from prov_belief.provenance import ProvenanceTables, Role
from prov_belief.provenance.ratings import Ratings
from prov_belief.terms import is_iri
from prov_belief.vocabulary import prov

MIN_REPORTS = 5
"""An agent with fewer derived reports takes its class's value. Its own would overfit them."""
PRIOR_STRENGTH = 6.0
"""The pseudo-counts that shrink an agent's probability towards its class's."""

# Beyond this many cases overfitting ends, and the strength falls towards 1: many rates are 0 or 1.
_MAX_SHORT_RECORD = 20
_PLACEHOLDER = 0.5
# A mean nearer to 1 would outweigh a long record of copying.
_MIN_PRIOR_MEAN, _MAX_PRIOR_MEAN = 0.001, 0.8


def select_first_hand_owners(tables: ProvenanceTables) -> dict[int, int]:
    """Return the class of each node whose ``pb:firstHand`` is learned; a class maps to itself.

    The nodes are the agents of derived reports, less those on which a value would override one
    that the data states.
    """
    relations, lineage, terms = tables.relations, tables.lineage, tables.nodes.terms
    # Reports on quantities are no cases of this fit.
    is_case = ~tables.claims.is_quantity[tables.statements.variables]
    reports = lineage.aliases.drop_members(IndexSet(tables.statements.entities[is_case]).array)
    reports = reports[lineage.graph.input_set_ids[reports] != MISSING]
    if not len(reports):
        return {}
    reports = reports[~mark_stated_rates(tables.ratings, reports)]
    associated = relations.direct_generation.compose(relations.association)
    authors = relations.attribution.fill_missing(associated).join(reports)[1]
    agents, counts = map(np.ndarray.tolist, np.unique(authors, return_counts=True))
    user_classes, default = read_user_classes(tables.graph), tables.nodes.intern_term(prov("Agent"))
    classes = select_smallest_classes([user_classes.get_objects(agent) for agent in agents])
    owners: dict[int, int] = {}
    for agent, count, smallest_class in zip(agents, counts, classes, strict=True):
        class_node = default if smallest_class is None else smallest_class
        owners[class_node] = class_node
        if count >= MIN_REPORTS and is_iri(terms[agent]):
            owners[agent] = class_node
    while shadowing := _find_shadowing(tables, owners):
        owners = {node: c for node, c in owners.items() if node not in shadowing}
    return owners


def build_placeholder_rates(ratings: Ratings, owners: Iterable[int]) -> dict[int, object]:
    """Return each ``pb:firstHand`` of ``ratings`` by node, and a placeholder for ``owners``."""
    return {**ratings.properties["firstHand"].values, **dict.fromkeys(owners, _PLACEHOLDER)}


def mark_stated_rates(ratings: Ratings, entities: IntArray) -> BoolArray:
    """Return whether a ``pb:firstHand`` applies to each of ``entities``."""
    if not ratings.has_property("firstHand"):
        return np.zeros(len(entities), np.bool_)
    column = ratings.get_column(entities, Role.PROCESS)
    return column.mark_rows(lambda rating: rating.first_hand is not None)


def _find_shadowing(tables: ProvenanceTables, owners: Mapping[int, int]) -> set[int]:
    """Return the ``owners`` that are as near to some entity as its stated ``pb:firstHand``."""
    if not tables.ratings.has_property("firstHand"):
        return set()
    entities = tables.relations.entities.array
    entities = entities[mark_stated_rates(tables.ratings, entities)]
    placeholders = {"firstHand": build_placeholder_rates(tables.ratings, owners)}
    column = Ratings(tables.graph, tables.relations, placeholders).get_column(
        entities, Role.PROCESS
    )
    return {n for rating in column.distinct for n in rating.origins["firstHand"] if n in owners}


class FirstHandParameters:
    """Adds to ``parameters`` a row (1 - f, f) for the ``owners`` of ``select_first_hand_owners``.

    Attributes:
        blocks: The row of each class, and of each agent whose value the model reads.
        classes: The nodes among ``blocks`` that are classes.
        priors: The prior of each class and its members.
    """

    def __init__(
        self, reports: ReportColumns, owners: Mapping[int, int], parameters: FreeParameters
    ) -> None:
        self.blocks: dict[int, Block] = {}
        self.classes = {node for node, class_node in owners.items() if node == class_node}
        self.priors: list[FirstHandPrior] = []
        if not owners:
            return
        mean = _estimate_prior_mean(reports)
        members: dict[int, list[IntArray]] = {node: [] for node in sorted(set(owners.values()))}
        for node, class_node in sorted(owners.items()):
            if node == class_node or parameters.is_used(node, "firstHand"):
                block = self.blocks[node] = parameters.add_block([1 - mean, mean])
                parameters.bind_slots(node, "firstHand", block.indices)
                members[class_node] += [] if node == class_node else [block.indices]
        self.priors += (
            FirstHandPrior(np.array(rows, np.int64).reshape(-1, 2), self.blocks.get(node), mean)
            for node, rows in members.items()
        )
        self._copy_indices = np.array([b.indices[0, 0] for b in self.blocks.values()], np.int64)
        self._report_count = max(int(reports.observations.is_observed.sum()), 1)

    def compute_copied_fraction(self, counts: FloatArray) -> float:
        """Return the expected fraction of all reports that are copies, from the ``counts``."""
        if not self.blocks:
            return 0.0
        return min(float(counts[self._copy_indices].sum()) / self._report_count, 1.0)


@dataclass(frozen=True)
class FirstHandPrior:
    """Shrinks the rows ``members``, shape (n, 2), towards their class's.

    Attributes:
        class_block: The class's row, unless it would override a stated value.
        mean: The prior mean of the class's probability, which has the weight of one member.
    """

    members: IntArray
    class_block: Block | None
    mean: float

    def update_state(self, state: FitState, counts: FloatArray) -> None:
        member_counts = counts[self.members]
        contributions = compute_class_contributions(member_counts, PRIOR_STRENGTH)
        pooled = contributions.sum(axis=0) + np.array([1 - self.mean, self.mean])
        if self.class_block:
            indices = self.class_block.indices
            pooled += counts[indices[0]] / PRIOR_STRENGTH
            state.parameters[indices] = pooled / pooled.sum()
            state.strengths[indices] = pooled.sum()
        means = normalize_rows(pooled - contributions)
        case_counts = member_counts.sum(axis=1, keepdims=True).clip(_MAX_SHORT_RECORD)
        strengths = (PRIOR_STRENGTH * _MAX_SHORT_RECORD / case_counts).clip(1)
        state.parameters[self.members] = normalize_rows(member_counts + strengths * means)
        state.strengths[self.members] = strengths


def _estimate_prior_mean(reports: ReportColumns) -> float:
    """Return how often derived reports disagree within their lineage, relative to all reports.

    The ratio is 0 for exact copies, and 1 where lineage does not predict agreement.
    """
    groups, states = reports.groups, reports.states
    is_stated = states != MISSING
    lineages = label_connected_components(
        groups.inputs.row_indices, groups.inputs.values, len(groups)
    )
    instances, states = groups.instances[is_stated], states[is_stated]
    is_derived = groups.input_counts[is_stated] > 0

    def count_disagreements(*keys: IntArray) -> float:
        """Sum, over derived reports, the fraction of others with their ``keys`` that disagree."""
        numbers = factorize(*keys)[0], factorize(*keys, states)[0]
        totals, agreements = (np.bincount(column)[column] for column in numbers)
        return float(((totals - agreements) / (totals - 1).clip(1))[is_derived].sum())

    ratio = count_disagreements(instances, lineages[is_stated]) / (
        count_disagreements(instances) + 1
    )
    return float(np.clip(ratio, _MIN_PRIOR_MEAN, _MAX_PRIOR_MEAN))
