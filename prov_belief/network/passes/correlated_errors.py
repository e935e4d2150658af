"""Rule: sources err together, on the claims that are hard or misleading.

On an easy claim they read what it appears to be. On a hard one they read one shared perception,
which may be wrong, and each may misread it; both are likelier the harder the claim. This applies to
sources with the built-in accuracy or ``pb:correlated true``. A source's rating stays its marginal
rate over all claims.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, group_by_label
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.network.circuit import Circuit
from prov_belief.network.cpts import YES_NO, Channel, StateSpace
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.channels import Candidates, is_unrated_source
from prov_belief.network.passes.correlation_tables import (
    DEFAULT_HARD_RATE,
    ERROR_RATES,
    HARD_ERROR_RATES,
    LabelFormulas,
    RateFormulas,
)
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.outcome_tables import build_outcome_table
from prov_belief.network.passes.weakest_member import GroupTables
from prov_belief.provenance import ClaimVariable, Rating, Role
from prov_belief.provenance.claims import DEFAULT_CORRELATION, Correlation
from prov_belief.provenance.labels import YES_NO_LABELS
from prov_belief.provenance.ratings import CHANNEL_RATINGS, Ratings
from prov_belief.provenance.statements import Distribution

# A regime is a difficulty, and whether the perception is wrong. Regime 0 is an easy claim.
_PERCEPTION_RATES = np.c_[1 - ERROR_RATES, ERROR_RATES]
_REGIMES = np.argwhere(_PERCEPTION_RATES > 0)
IS_MISPERCEIVED: BoolArray = _REGIMES[:, 1] == 1
"""For each regime, whether its perception is wrong. It then follows the one where that is right."""
REGIME_PROBABILITIES: FloatArray = _PERCEPTION_RATES[*_REGIMES.T] * np.where(
    _REGIMES[:, 0], DEFAULT_HARD_RATE / len(HARD_ERROR_RATES), 1 - DEFAULT_HARD_RATE
)
"""The probability of each regime of a yes/no claim. Given that, sources are independent."""


class SourceTables(NamedTuple):
    """Tables that replace the plain channels of some of g first-hand groups.

    Attributes:
        tables: The table of each group, or ``MISSING`` where it is not replaced; shape (g,).
        parents: The parent variables of each group that has a table.
    """

    tables: IntArray
    parents: Csr


class ErrorCorrelation:
    """Applies the rule to the groups of one network, and shares its tables among them.

    Args:
        variables: One claim variable of each *kind*: those of a kind have the same tables.
    """

    def __init__(self, builder: DagBuilder, variables: Sequence[ClaimVariable]) -> None:
        self._builder, self._variables = builder, variables
        self._answers = [v.labels if v.is_question else YES_NO_LABELS for v in variables]
        self._label_formulas: dict[Correlation, LabelFormulas] = {}
        self._formulas = list(map(self._build_formulas, variables))

    def add_latent_variables(self, claim_variables: IntArray, kinds: IntArray) -> IntArray:
        """Add the latent variable of each of ``claim_variables``."""
        builder, tables = self._builder, []
        for variable, answers, formulas in zip(
            self._variables, self._answers, self._formulas, strict=True
        ):
            if isinstance(formulas, LabelFormulas):
                table = formulas.build_latent_table(answers, variable.class_ratings.answer_rates)
            else:
                table = formulas.build_latent_table()
            tables.append(builder.add_table(table.ravel(), table.shape[1]))
        variables = builder.reserve_variables(len(kinds))
        parents = Csr(np.arange(len(kinds) + 1), claim_variables)
        builder.define_variables(variables, np.array(tables, np.int64)[kinds], parents)
        return variables

    def build_source_tables(
        self,
        tables: tuple[GroupTables, GroupTables],
        kinds: IntArray,
        is_relative: BoolArray,
        is_built_in: BoolArray,
        outcomes: IntArray,
        statements: Sequence[Distribution],
    ) -> IntArray:
        """Return the table of each of g groups, or ``MISSING`` if it stays independent.

        Args:
            tables: The groups' tables over the states of their claims, and over all labels.
            kinds: The kind of each group's claim, or ``MISSING`` if it reads no latent variable.
            is_relative: Whether its rating is relative to what it reads, and so is not solved.
            is_built_in: Whether its weakest members have the built-in accuracy.
            outcomes: The index in ``statements`` for its outcome table, or ``MISSING``.
        """
        result = np.full(len(kinds), MISSING)
        formula_numbers = np.array([*map(self._formulas.index, self._formulas)], np.int64)
        selected = (kinds != MISSING).nonzero()[0]
        for rows in group_by_label(formula_numbers[kinds[selected]], np.arange(len(selected))):
            groups = selected[rows]
            formulas = self._formulas[kinds[groups[0]]]
            has_labels = isinstance(formulas, LabelFormulas)
            indices = _get_channel_indices(tables[has_labels], groups)
            numbers, firsts = factorize(indices, is_relative[groups], is_built_in[groups])
            channels = [tables[has_labels].channels[index] for index in indices[firsts].tolist()]
            arguments = channels, is_relative[groups[firsts]], is_built_in[groups[firsts]]
            uses, first_uses = factorize(numbers, kinds[groups], outcomes[groups] - MISSING)
            numbers, users = numbers[first_uses], groups[first_uses]
            if isinstance(formulas, LabelFormulas):
                built = formulas.build_source_tables(
                    *arguments, (numbers, kinds[users]), self._answers
                )
            else:
                solved = formulas.solve_channels(*arguments)
                built = [
                    _stack_channels(
                        self._builder.circuit,
                        solved[number],
                        None if outcome == MISSING else statements[outcome],
                    )
                    for number, outcome in zip(numbers, outcomes[users].tolist(), strict=True)
                ]
            add_table = self._builder.add_table
            added = [MISSING if t is None else add_table(t.ravel(), t.shape[1]) for t in built]
            result[groups] = np.array(added, np.int64)[uses]
        return result

    def _build_formulas(self, variable: ClaimVariable) -> RateFormulas | LabelFormulas:
        circuit, correlation = self._builder.circuit, variable.class_ratings.correlation
        if not correlation.labels:
            return RateFormulas(circuit, correlation, StateSpace.from_variable(variable))
        if correlation not in self._label_formulas:
            self._label_formulas[correlation] = LabelFormulas(circuit, correlation)
        return self._label_formulas[correlation]


def compute_regime_channels(
    circuit: Circuit,
    tables: GroupTables,
    is_correlated: BoolArray,
    is_relative: BoolArray,
    is_built_in: BoolArray,
) -> dict[int, FloatArray]:
    """Return, by index, each correlated yes/no channel in each default regime; shape (r, 2, 2)."""
    if not len(groups := is_correlated.nonzero()[0]):
        return {}
    # A channel belongs to one rating or one set of them, so its groups agree on ``is_relative``.
    distinct, firsts = np.unique(_get_channel_indices(tables, groups), return_index=True)
    indices = distinct.tolist()
    solved = RateFormulas(circuit, DEFAULT_CORRELATION, YES_NO).solve_channels(
        [tables.channels[index] for index in indices],
        is_relative[groups[firsts]],
        is_built_in[groups[firsts]],
    )
    slots = {i: [c.slots for c in row] for i, row in zip(indices, solved, strict=True) if row}
    values = circuit.get_values(np.array(list(slots.values()), np.int64))
    difficulties, perceptions = _REGIMES[:, :1], _REGIMES[:, 1:] ^ np.arange(2)
    regimes = values.reshape(-1, len(ERROR_RATES), 2, 2)[:, difficulties, perceptions]
    return dict(zip(slots, regimes, strict=True))


def mark_correlated_candidates(
    ratings: Ratings, groups: DependenceGroups, candidates: Candidates
) -> BoolArray:
    """Return whether each candidate is a source that errs with the others."""
    if not ratings.has_property("correlated"):
        return candidates.has_default_accuracy
    is_allowed = candidates.ratings.mark_rows(
        lambda rating: "correlated" in rating.flags or "correlated" not in rating.origins
    )
    is_correlated: BoolArray = candidates.has_default_accuracy & is_allowed
    return is_correlated | mark_sources_rated_by(find_correlated_nodes(ratings), groups, candidates)


def find_correlated_nodes(ratings: Ratings) -> set[int]:
    """Return the nodes that state ``pb:correlated true``."""
    return {node for node, value in ratings.properties["correlated"].values.items() if value}


def mark_step_ratings(
    ratings: Ratings, nodes: Collection[int], observers: DependenceGroups, candidates: Candidates
) -> BoolArray:
    """Return whether each candidate of ``observers`` has the rating of its step, on ``nodes``.

    A step's rating is the channel from its input, so here it is the one from what it reads.
    """

    def is_step_rating(row: int) -> bool:
        channel, entity = candidates.channel_indices[row], entities[row]
        rating = ratings.get_rating(entity, Role.SOURCE)
        step_origins = list_channel_origins(ratings.get_rating(entity, Role.PROCESS))
        return (
            channel != MISSING
            and is_source_rated_by(nodes, rating)
            and not is_unrated_source(rating, candidates.channel_spaces[channel])
            and list_channel_origins(rating) == step_origins
        )

    entities = observers.members.entities[candidates.members]
    numbers, firsts = factorize(candidates.channel_indices - MISSING)
    return np.array(list(map(is_step_rating, firsts.tolist())), np.bool_)[numbers]


def mark_sources_rated_by(
    nodes: Collection[int], groups: DependenceGroups, candidates: Candidates
) -> BoolArray:
    """Return whether each candidate is an informative source whose rates all are on ``nodes``."""
    is_match = candidates.ratings.mark_rows(lambda rating: is_source_rated_by(nodes, rating))
    return is_match & ~groups.is_void[candidates.groups]


def list_channel_origins(rating: Rating) -> list[int]:
    """Return the nodes that state the sensitivity, specificity or confusion table of ``rating``."""
    return [n for name in (*CHANNEL_RATINGS, "confusion") for n in rating.origins.get(name, ())]


def is_source_rated_by(nodes: Collection[int], rating: Rating) -> bool:
    origins = list_channel_origins(rating)
    return rating.role is Role.SOURCE and bool(origins) and all(n in nodes for n in origins)


def arrange_regime_table(regimes: FloatArray) -> FloatArray:
    """Return P(output | truth, difficulty, perception) from yes/no ``regimes``, shape (r, 2, 2)."""
    # An easy claim is never misperceived, so any regime serves for those rows.
    numbers = np.zeros((len(ERROR_RATES), 2), np.int64)
    numbers[*_REGIMES.T] = np.arange(len(_REGIMES))
    truth, difficulty, perception = np.indices((2, *numbers.shape))
    table: FloatArray = regimes[numbers[difficulty, truth ^ perception], truth]
    return table


def _stack_channels(
    circuit: Circuit, channels: Sequence[Channel] | None, statement: Distribution | None
) -> IntArray | None:
    """Return P(output | difficulty, perception) from the channel at each difficulty, if any."""
    if channels is None:
        return None
    rows = [
        build_outcome_table(circuit, c, statement) if statement else c.expand_slots()
        for c in channels
    ]
    return np.array(rows, np.int64).reshape(len(rows) * channels[0].state_count, -1)


def _get_channel_indices(tables: GroupTables, sources: IntArray) -> IntArray:
    """Return the channel of each of the valid first-hand groups ``sources``."""
    return tables.channel_indices[tables.components.values[tables.components.offsets[sources]]]
