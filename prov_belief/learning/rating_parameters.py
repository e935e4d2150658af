"""The free parameters of sources and steps, and their priors."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.keys import MISSING, factorize, sort_unique
from prov_belief.learning.claim_plan import ClaimKind, ClaimPlan
from prov_belief.learning.cohorts import LEARNED_RATINGS
from prov_belief.learning.correlation import CorrelationParameters
from prov_belief.learning.first_hand import FirstHandParameters
from prov_belief.learning.owners import ROW_RATINGS, OwnerSelection, ParameterOwner, Pool
from prov_belief.learning.parameters import Block, FreeParameters
from prov_belief.learning.priors import PoolPrior, Prior, UniformPrior, build_symmetric_rows
from prov_belief.learning.report_columns import ReportColumns
from prov_belief.network import CompiledNetwork
from prov_belief.network.cpts import DEFAULT_ACCURACY
from prov_belief.provenance import Rating, Role


@dataclass
class OwnerBlocks:
    """The parameters of one owner.

    Attributes:
        channel: Specificity and sensitivity on a diagonal; or one row that starts with accuracy.
        confusion: Its table over the learned labels.
    """

    channel: Block | None = None
    confusion: Block | None = None


class RatingParameters:
    """Adds to ``parameters`` a block for each placeholder rating that the model reads.

    Args:
        correlated_nodes: The result of ``select_correlated_nodes``.

    Attributes:
        by_owner: The blocks of each owner that bears on some claim, and of its class.
        expert_tables: The block of each learned expert's table; its rows are (no, yes).
        first_hand: The blocks of ``pb:firstHand``.
        question_owners: The sources that answer questions with no shared labels, and their classes.
    """

    def __init__(
        self,
        network: CompiledNetwork | None,
        reports: ReportColumns,
        owners: OwnerSelection,
        plan: ClaimPlan,
        expert_steps: Collection[int],
        parameters: FreeParameters,
        correlated_nodes: Collection[int],
    ) -> None:
        self._owners, self._labels, self._parameters = owners, plan.labels, parameters
        self._one_sided_kinds = reports.one_sided_kinds
        self._correlated_pools = {
            pool
            for node in correlated_nodes
            if (pool := owners.by_subject[node].pool).role is Role.SOURCE
        }
        self._yes_no_pools = self._find_yes_no_pools(network) if network else set()
        self._yes_no_pools.update(
            owners.by_subject[node].pool
            for node, name in parameters.direct_uses
            if name in ROW_RATINGS
        )
        self.by_owner: dict[ParameterOwner, OwnerBlocks] = {}
        for subject, owner in owners.by_subject.items():
            self._bind_subject(subject, owner)
        self.question_owners = self._find_question_owners(reports)
        self.expert_tables: dict[int, Block] = {}
        for step in expert_steps:
            if network and (parameter := network.circuit.parameters.get((step, "row"))):
                block = parameters.add_block(np.full((len(parameter.slots) // 2, 2), 0.5))
                parameters.bind_slots(step, "row", block.indices)
                self.expert_tables[step] = block
        self.first_hand = FirstHandParameters(reports, owners.first_hand, parameters)
        # A class has the kinds of table that any of its members has.
        for owner, blocks in list(self.by_owner.items()):
            if owner.pool.class_node is not None:
                class_owner = owners.by_subject[owner.pool.class_node]
                if blocks.channel:
                    self._intern_channel(class_owner, len(blocks.channel.indices))
                if blocks.confusion:
                    self._intern_confusion(class_owner)

    def iter_priors(
        self, correlations: Mapping[ClaimKind, CorrelationParameters]
    ) -> Iterator[Prior]:
        yield from self.first_hand.priors
        members: dict[tuple[Pool, ClaimKind], list[IntArray]] = {}
        for owner, kind, block in self._iter_tables():
            tables = members.setdefault((owner.pool, kind), [])
            tables += [] if owner.is_class else [block.indices]
        for (pool, kind), tables in members.items():
            initial = _build_channel(pool, 1 + (kind is ClaimKind.YES_NO))
            if kind is ClaimKind.LABELLED:
                initial = self._build_confusion(pool)
            correlation = correlations.get(kind) if pool in self._correlated_pools else None
            yield PoolPrior(
                np.array(tables, np.int64).reshape(-1, *initial.shape),
                None if pool.class_node is None else self.get_table(pool.class_node, kind),
                initial,
                correlation.solve_table if correlation else None,
                is_symmetric=pool.role is Role.SOURCE and kind in self._one_sided_kinds,
            )
        yield from map(UniformPrior, self.expert_tables.values())

    def get_table(self, subject: int, kind: ClaimKind) -> Block:
        """Return the block that is written on ``subject`` for claims of ``kind``."""
        blocks = self.by_owner[self._owners.by_subject[subject]]
        block = blocks.confusion if kind is ClaimKind.LABELLED else blocks.channel
        assert block
        return block

    def stack_correlated_tables(
        self, kind: ClaimKind, owners: Collection[ParameterOwner] | None = None
    ) -> IntArray:
        """Return the parameters of the correlated sources' tables for ``kind``, as one array.

        Args:
            owners: The owners to include, by default all.
        """
        size = len(self._labels) if kind is ClaimKind.LABELLED else 2
        tables = [
            block.indices
            for owner, table_kind, block in self._iter_tables()
            if table_kind is kind and owner.pool in self._correlated_pools
            if owners is None or owner in owners
        ]
        return np.array(tables, np.int64).reshape(
            -1, 1 if kind is ClaimKind.UNLABELLED else size, size
        )

    def iter_blocks(self) -> Iterator[tuple[int, Block]]:
        """Yield each block, after the node that it describes."""
        for owner, blocks in self.by_owner.items():
            for block in filter(None, (blocks.channel, blocks.confusion)):
                yield owner.nodes[0], block
        yield from self.expert_tables.items()
        yield from self.first_hand.blocks.items()

    def _iter_tables(self) -> Iterator[tuple[ParameterOwner, ClaimKind, Block]]:
        """Yield each owner's blocks. A channel with two rows is one for yes/no claims."""
        for owner, blocks in self.by_owner.items():
            if block := blocks.channel:
                yield (
                    owner,
                    ClaimKind.YES_NO if len(block.indices) > 1 else ClaimKind.UNLABELLED,
                    block,
                )
            if blocks.confusion:
                yield owner, ClaimKind.LABELLED, blocks.confusion

    def _find_yes_no_pools(self, network: CompiledNetwork) -> set[Pool]:
        candidates = network.candidates
        first_rows = factorize(candidates.channel_indices)[1]
        ratings = map(
            candidates.ratings.distinct.__getitem__, candidates.ratings.indices[first_rows].tolist()
        )
        return {
            owner.pool
            for rating, space in zip(ratings, candidates.channel_spaces, strict=True)
            if not (space.is_question or rating.has_expert_table)
            for name in ROW_RATINGS
            for owner in self._find_owners(rating, name)
        }

    def _find_question_owners(self, reports: ReportColumns) -> set[ParameterOwner]:
        is_selected = (reports.instance_kinds == ClaimKind.UNLABELLED)[reports.groups.instances]
        indices = sort_unique(reports.rating_indices[is_selected])
        ratings = map(reports.ratings.__getitem__, indices[indices != MISSING].tolist())
        owners = {owner for rating in ratings for owner in self._find_owners(rating, "sensitivity")}
        classes = {owner.pool.class_node for owner in owners}
        return owners | {self._owners.by_subject[node] for node in classes if node is not None}

    def _find_owners(self, rating: Rating, name: str) -> list[ParameterOwner]:
        owners = map(self._owners.by_subject.get, rating.origins.get(name, ()))
        return [owner for owner in owners if owner and name in owner.free_names]

    def _bind_subject(self, subject: int, owner: ParameterOwner) -> None:
        for name in sorted(owner.free_names):
            if not self._parameters.is_used(subject, name):
                continue
            if name == "confusion":
                indices = self._intern_confusion(owner).indices
            else:
                # Questions show only the mean of sensitivity and specificity.
                has_two = owner.free_names != LEARNED_RATINGS or owner.pool in self._yes_no_pools
                rows = self._intern_channel(owner, 1 + has_two).indices
                # The circuit has (1 - p, p), and a block has p on its diagonal.
                indices = rows[1] if has_two and name == "sensitivity" else rows[0, ::-1]
            self._parameters.bind_slots(subject, name, indices)

    def _intern_channel(self, owner: ParameterOwner, row_count: int) -> Block:
        blocks = self.by_owner.setdefault(owner, OwnerBlocks())
        if not blocks.channel:
            blocks.channel = self._parameters.add_block(_build_channel(owner.pool, row_count))
        return blocks.channel

    def _intern_confusion(self, owner: ParameterOwner) -> Block:
        blocks = self.by_owner.setdefault(owner, OwnerBlocks())
        if not blocks.confusion:
            blocks.confusion = self._parameters.add_block(self._build_confusion(owner.pool))
        return blocks.confusion

    def _build_confusion(self, pool: Pool) -> FloatArray:
        if pool.initial_confusion:
            return np.array(pool.initial_confusion.rows)
        size = len(self._labels)
        return build_symmetric_rows([sum(pool.initial_diagonal) / 2] * size, size)


def select_correlated_nodes(owners: OwnerSelection) -> set[int]:
    """Return the subjects of the ratings that are learned with correlated errors.

    A source stays independent if the data states one of its rates, or rates its class above the
    built-in accuracy, which errors shared with the others might make impossible. A step's rating
    is among them where steps may observe a claim, but stays relative to its input.
    """
    pools = {owner.pool for owner in owners.by_subject.values()}
    pools -= {o.pool for o in owners.by_subject.values() if o.free_names != LEARNED_RATINGS}
    roles = (Role.SOURCE, Role.PROCESS) if owners.first_hand else (Role.SOURCE,)
    pools = {p for p in pools if p.role in roles and max(p.initial_diagonal) <= DEFAULT_ACCURACY}
    return {subject for subject, owner in owners.by_subject.items() if owner.pool in pools}


@lru_cache(maxsize=64)
def _build_channel(pool: Pool, row_count: int) -> FloatArray:
    diagonal = pool.initial_diagonal
    return build_symmetric_rows(diagonal if row_count == 2 else [sum(diagonal) / 2], 2)
