"""The free parameters of claims: their base rates, and the correlation of errors on them."""

import numpy as np

from prov_belief.graph.arrays import FloatArray
from prov_belief.learning.claim_plan import ClaimKind, ClaimPlan
from prov_belief.learning.correlation import (
    CorrelationParameters,
    LabelCorrelation,
    RateCorrelation,
)
from prov_belief.learning.parameters import Block, FreeParameters
from prov_belief.learning.priors import Prior
from prov_belief.learning.rating_parameters import RatingParameters
from prov_belief.network.circuit import Circuit
from prov_belief.network.passes.correlation_tables import read_label_tables
from prov_belief.provenance.claim_classes import CORRELATION_TABLES
from prov_belief.provenance.claims import Correlation, Redraw
from prov_belief.provenance.labels import YES_NO_LABELS, Labels


class ClaimParameters:
    """Adds to ``parameters`` a block for each placeholder of ``plan``.

    Attributes:
        rates: By class and ``is_question``: the base rate as (no, yes), or the answer rates.
        correlations: That of each kind of claim that has one, whether it is learned or stated.
        priors: The priors of the learned correlations.
    """

    def __init__(
        self, plan: ClaimPlan, ratings: RatingParameters, parameters: FreeParameters
    ) -> None:
        self._plan, self._parameters = plan, parameters
        self.rates: dict[tuple[int, bool], Block] = {}
        for node, is_question in plan.rate_keys:
            name, size = ("answerRate", len(plan.labels)) if is_question else ("baseRate", 2)
            if parameters.is_used(node, name) or parameters.is_used(~node, name):
                block = self.rates[node, is_question] = parameters.add_block([1 / size] * size)
                self._bind_block(node, name, block)
        self.correlations: dict[ClaimKind, CorrelationParameters] = {
            kind: self._add_correlation(kind, correlation, ratings)
            for kind, correlation in plan.correlations.items()
        }
        self.priors: list[Prior] = [
            *map(self.correlations.__getitem__, plan.learned_kinds),
        ]

    @property
    def correlation_blocks(self) -> list[Block]:
        """The blocks of the learned correlations."""
        learned = [self.correlations[kind] for kind in self._plan.learned_kinds]
        hard = (item.hard for item in learned if isinstance(item, LabelCorrelation))
        return [*(item.misleading for item in learned), *hard]

    def _add_correlation(
        self, kind: ClaimKind, correlation: Correlation, ratings: RatingParameters
    ) -> CorrelationParameters:
        plan, is_rate = self._plan, kind is ClaimKind.UNLABELLED
        labels = plan.labels if kind is ClaimKind.LABELLED else YES_NO_LABELS
        tables = _evaluate_tables(correlation, labels)
        misleading, hard = (self._parameters.add_block(t[: 1 if is_rate else None]) for t in tables)
        if kind in plan.learned_kinds:
            names = ["misleadingRate"] if is_rate else CORRELATION_TABLES.values()
            for name, block in zip(names, (misleading, hard), strict=False):
                self._bind_block(plan.default_classes[kind is not ClaimKind.YES_NO], name, block)
        sources = ratings.stack_correlated_tables(kind)
        if is_rate:
            shared = ratings.stack_correlated_tables(ClaimKind.YES_NO, ratings.question_owners)
            return RateCorrelation(misleading, hard, sources, shared, plan.compute_answer_count())
        return LabelCorrelation(misleading, hard, sources, ratings.first_hand)

    def _bind_block(self, node: int, name: str, block: Block) -> None:
        self._parameters.bind_slots(node, name, block.indices)
        self._parameters.bind_slots(~node, name, block.indices, is_counted=False)


def _evaluate_tables(correlation: Correlation, labels: Labels) -> list[FloatArray]:
    """Return the misleading and the hard table of ``correlation`` over ``labels``."""
    if correlation.labels != labels:
        misleading, hard = correlation.misleading.probabilities, correlation.hard.probabilities
        correlation = Correlation(Redraw(misleading), Redraw(hard), labels)
    circuit = Circuit()
    return [np.array(circuit.get_values(s)) for s in read_label_tables(circuit, correlation)]
