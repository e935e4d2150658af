"""The tables of correlated errors: of a claim's latent variable, and of the sources that read it.

A source's rating is its marginal table C = M B, where M takes the truth to what the source reads,
and B takes that to its report. B is solved from C, unless it is *relative*: learning fits B itself.
If B has a negative entry, a stated rating wins and the source is independent. The built-in accuracy
is only an assumption, so there the correlation wins and B is clipped.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, build_offsets, group_by_label
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.network.circuit import ONE, ZERO, Circuit, Slot
from prov_belief.network.cpts import Channel, StateSpace
from prov_belief.network.label_tables import LabelRates, build_label_rates, build_label_table
from prov_belief.provenance.claims import Correlation, Redraw
from prov_belief.provenance.labels import AnswerRates, Labels, map_labels_to_states

DEFAULT_HARD_RATE = 0.2
"""P(a claim is hard)."""
HARD_ERROR_RATES = (0.15, 0.25, 0.45)
"""The equally likely degrees of difficulty of a hard claim.

Each is both P(the shared perception is wrong) and P(a source misreads it), so a large crowd's split
shows the degree, and the belief in its majority follows the split. Between two labels, a reading is
wrong with a mean probability of 3/8. Stored ratings rely on that figure.
"""
ERROR_RATES = np.array((0, *HARD_ERROR_RATES))
"""The error rate of each difficulty. Difficulty 0 is easy."""

_MAX_CONDITION_NUMBER = 1e9


def compute_kept_fractions(value_count: float) -> FloatArray:
    """Return, by difficulty, P(keep) of a redraw from all values that has its error rate."""
    return np.asarray(1 - ERROR_RATES * value_count / (value_count - 1))


def compute_read_fraction(misleading_rate: float, hard_rate: float, value_count: float) -> float:
    """Return the fraction of a source's readings that are the truth, and not a random value."""
    on_hard_claims = float((compute_kept_fractions(value_count)[1:] ** 2).mean())
    misleading = 1 - misleading_rate * value_count / (value_count - 1)
    return misleading * (1 - hard_rate + hard_rate * on_hard_claims)


class LabelStates(NamedTuple):
    """The L states of the latent variable over K labels: K easy ones, then the hard ones.

    Attributes:
        pairs: The perception and the distractor, which are equal on an easy claim; shape (L, 2).
        difficulties: Indices in ``ERROR_RATES``, shape (L,).
    """

    pairs: IntArray
    difficulties: IntArray

    @property
    def reading_weights(self) -> FloatArray:
        """P(a source reads each label of the pair), shape (L, 2)."""
        error_rates = ERROR_RATES[self.difficulties]
        return np.column_stack((1 - error_rates, error_rates))

    @property
    def appearance_weights(self) -> FloatArray:
        """P(state | the claim appears as each label of the pair, with the other as distractor)."""
        degree_counts = np.where(self.difficulties, len(HARD_ERROR_RATES), 1)
        weights: FloatArray = self.reading_weights / degree_counts[:, np.newaxis]
        return weights


@cache
def list_label_states(label_count: int) -> LabelStates:
    is_equal = np.eye(label_count, dtype=np.bool_)
    blocks = [np.argwhere(is_equal), *[np.argwhere(~is_equal)] * len(HARD_ERROR_RATES)]
    return LabelStates(np.concatenate(blocks), np.arange(len(blocks)).repeat([*map(len, blocks)]))


def build_reading_matrix(label_count: int) -> FloatArray:
    """Return P(what one source reads | latent state), shape (L, K)."""
    states = list_label_states(label_count)
    return np.asarray(np.eye(label_count)[:, states.pairs] * states.reading_weights).sum(axis=2).T


def compute_pair_table(misleading: FloatArray, hard: FloatArray) -> FloatArray:
    """Return P(latent state | truth), shape (K, L), from two (K, K) tables."""
    states = list_label_states(len(hard))
    weights = states.appearance_weights * hard[states.pairs, states.pairs[:, ::-1]]
    table: FloatArray = (misleading[:, states.pairs] * weights).sum(axis=2)
    return table


class RateFormulas:
    """The tables for one state space, where probabilities give the ``correlation``.

    The latent variable is (difficulty, perception), with 4 * k states.
    """

    def __init__(self, circuit: Circuit, correlation: Correlation, space: StateSpace) -> None:
        self._circuit, self._state_count = circuit, space.state_count
        weights = np.array(space.weights or (1.0,) * space.state_count)
        self._value_count = count = float(weights.sum())
        self._fractions: FloatArray = weights / count
        self._misleading, self._hard = _read_rates(circuit, correlation)
        rates = circuit.values[self._misleading[1]], circuit.values[self._hard[1]]
        self._read_fraction = compute_read_fraction(*rates, count)

    def build_latent_table(self) -> IntArray:
        """Return P(difficulty, perception | truth), shape (k, 4 * k)."""
        circuit, count = self._circuit, self._state_count
        fractions, columns = np.unique(self._fractions, return_inverse=True)
        table, states = np.full((count, len(ERROR_RATES), count), ZERO), np.arange(count)
        for difficulty, kept in enumerate(compute_kept_fractions(self._value_count).tolist()):
            # One column for a claim that appears as it is, and one for a misleading claim.
            keeps = kept * np.array([1, -1 / (self._value_count - 1)])
            weight = 1 / len(HARD_ERROR_RATES) if difficulty else 1
            drawn, keeps = weight * np.outer(fractions, 1 - keeps), weight * keeps
            factors = np.array(self._misleading), self._hard[difficulty > 0]
            table[:, difficulty] = circuit.add_sums(drawn, *factors)[columns]
            table[states, difficulty, states] = circuit.add_sums(drawn + keeps, *factors)[columns]
        return table.reshape(count, -1)

    def solve_channels(
        self, channels: Sequence[Channel], is_relative: BoolArray, is_built_in: BoolArray
    ) -> list[list[Channel] | None]:
        """Return each channel at each difficulty; None if its stated rates are too extreme."""
        circuit, count = self._circuit, self._state_count
        lengths = np.array([len(channel.slots) for channel in channels], np.int64)
        offsets = build_offsets(lengths)
        slots = np.fromiter((s for c in channels for s in c.slots), np.int64, offsets[-1])
        # What a source says of a redrawn state is the same at each difficulty.
        means = np.full(len(slots), circuit.add_constants([1 / count])[0])
        if (is_full := (lengths > 2).repeat(lengths)).any():
            tables = slots[is_full].reshape(-1, count, count)
            column_means = circuit.add_sums(self._fractions, tables.transpose(0, 2, 1))
            means[is_full] = column_means.repeat(count, axis=0).ravel()
        is_solvable = abs(self._read_fraction) > 1 / _MAX_CONDITION_NUMBER
        scales = np.where(is_relative, 1, 1 / self._read_fraction if is_solvable else 1)
        numbers, firsts = factorize(slots, means, is_relative.repeat(lengths))
        scales, means = scales.repeat(lengths)[firsts], means[firsts]
        easy = circuit.add_sums(np.c_[scales, 1 - scales], np.c_[slots[firsts], means])
        hard = [
            circuit.add_sums([kept, 1 - kept], np.c_[easy, means])
            for kept in compute_kept_fractions(self._value_count)[1:].tolist()
        ]
        minima = np.minimum.reduceat(circuit.get_values(easy)[numbers], offsets[:-1])
        is_feasible = is_relative | (is_solvable & (minima >= 0))
        by_difficulty = [column[numbers].tolist() for column in (easy, *hard)]
        results: list[list[Channel] | None] = [
            [c._replace(slots=column[start:stop]) for column in by_difficulty]
            if has_solution
            else None
            for c, has_solution, start, stop in zip(
                channels, is_feasible.tolist(), offsets.tolist(), offsets[1:].tolist(), strict=False
            )
        ]
        for index in (is_built_in & ~is_feasible).nonzero()[0].tolist():
            solved = by_difficulty[0][offsets[index] : offsets[index + 1]]
            table = np.array(channels[index]._replace(slots=solved).expand_slots())
            entries = _clip_rows(circuit, table.reshape(count, count)).ravel()[: len(solved)]
            clipped, flags = channels[index]._replace(slots=entries.tolist()), np.ones(1, np.bool_)
            (results[index],) = self.solve_channels([clipped], flags, flags)
        return results


class LabelFormulas:
    """The tables where tables over K labels give the ``correlation``.

    The latent variable has ``LabelStates``. They range over all labels, also where "none of these"
    stands for several.
    """

    def __init__(self, circuit: Circuit, correlation: Correlation) -> None:
        self._circuit, self._labels = circuit, correlation.labels
        size = len(self._labels)
        self._states = states = list_label_states(size)
        misleading, hard = read_label_tables(circuit, correlation)
        self._pairs = circuit.add_sums(
            states.appearance_weights,
            misleading[:, states.pairs],
            hard[states.pairs, states.pairs[:, ::-1]],
        )
        self._pair_values = circuit.get_values(self._pairs)
        matrix = self._pair_values @ build_reading_matrix(size)
        self._is_solvable = bool(np.linalg.cond(matrix) < _MAX_CONDITION_NUMBER)
        self._inverse = np.linalg.inv(matrix) if self._is_solvable else np.eye(size)

    def solve_values(self, marginals: FloatArray) -> FloatArray:
        """Return B for each of ``marginals``, shape (n, K, K); negative if it has no solution."""
        return self._inverse @ marginals if self._is_solvable else np.full(marginals.shape, -1.0)

    def build_latent_table(self, answers: Labels, rates: Mapping[int, AnswerRates]) -> IntArray:
        """Return P(latent state | answer), shape (k, L), given answer ``rates``."""
        circuit, rows = self._circuit, []
        label_rates = build_label_rates(circuit, rates)
        slots = np.array(list(label_rates.values()), np.int64)
        states = np.array(map_labels_to_states(self._labels, answers))
        for state in range(len(answers)):
            is_member = states == state
            pairs = self._pairs[is_member].T
            if pairs.shape[1] == 1:
                rows.append(pairs[:, 0])
            elif tuple(label_rates) == self._labels and circuit.get_values(slots)[is_member].any():
                members, others = slots[is_member], slots[~is_member].tolist()
                scale = circuit.add_normalizer(members.tolist(), others)
                rows.append(
                    circuit.add_sums(1, pairs, circuit.add_sums(1, members[:, None], scale))
                )
            else:
                # An answer that has no label in the table may be any of them.
                pairs = pairs if is_member.any() else self._pairs.T
                rows.append(circuit.add_sums(1 / pairs.shape[1], pairs))
        return np.array(rows).reshape(len(answers), -1)

    def compute_latent_values(self, answers: Labels, rates: LabelRates) -> FloatArray:
        """Return the values of ``build_latent_table``, without adding its slots."""
        states = np.array(map_labels_to_states(self._labels, answers))
        members = (states == np.arange(len(answers))[:, np.newaxis]).astype(np.float64)
        if tuple(rates) == self._labels:
            weights = members * self._circuit.get_values(np.array(list(rates.values())))
            members = np.where(weights.any(axis=1, keepdims=True), weights, members)
        members[~members.any(axis=1)] = 1
        values: FloatArray = members / members.sum(axis=1, keepdims=True) @ self._pair_values
        return values

    def build_source_tables(
        self,
        channels: Sequence[Channel],
        is_relative: BoolArray,
        is_built_in: BoolArray,
        uses: tuple[IntArray, IntArray],
        answers: Sequence[Labels],
    ) -> list[IntArray | None]:
        """Return P(answer | latent state) for each of ``uses``, shape (L, k).

        Args:
            channels: Channels over the K labels. One with too extreme stated rates gets None.
            uses: Pairs of an index in ``channels`` and one in ``answers``.
        """
        circuit, size = self._circuit, len(self._labels)
        slots = np.array([c.expand_slots() for c in channels], np.int64).reshape(-1, size, size)
        # The last axis of these arrays is the label that is read.
        columns = slots.transpose(0, 2, 1)
        columns[~is_relative] = circuit.add_sums(self._inverse, columns[~is_relative, :, None])
        is_feasible = (circuit.get_values(columns) >= 0).all(axis=(1, 2)) & self._is_solvable
        for index in (is_built_in & ~(is_feasible | is_relative)).nonzero()[0].tolist():
            columns[index] = _clip_rows(circuit, columns[index].T).T
        is_feasible |= is_relative | is_built_in
        mixed = self._mix_readings(columns)
        results: list[IntArray | None] = [None] * len(uses[0])
        for rows in group_by_label(uses[1], is_feasible[uses[0]].nonzero()[0]):
            labels, indices, table = answers[uses[1][rows[0]]], uses[0][rows], []
            states = np.array(map_labels_to_states(self._labels, labels))
            for state in range(len(labels)):
                # A label that is no answer is spread evenly.
                weights = (states == state) + (states == MISSING) / len(labels)
                if len(members := weights.nonzero()[0]) == 1 and weights[members[0]] == 1:
                    table.append(mixed[indices, members[0]])
                else:
                    terms = columns[indices][:, members].transpose(0, 2, 1)
                    table.append(self._mix_readings(circuit.add_sums(weights[members], terms)))
            for row, result in zip(rows.tolist(), np.stack(table, axis=-1), strict=True):
                results[row] = result
        return results

    def _mix_readings(self, slots: IntArray) -> IntArray:
        """Turn the last axis of ``slots`` from the label that is read into the latent state."""
        return self._circuit.add_sums(self._states.reading_weights, slots[..., self._states.pairs])


def _clip_rows(circuit: Circuit, table: IntArray) -> IntArray:
    """Return the slots of ``table`` with no negative entry, and each row rescaled to a sum of 1."""
    is_kept = circuit.get_values(table) >= 0
    clipped = np.where(is_kept, table, ZERO)
    for row in (~is_kept.all(axis=1)).nonzero()[0].tolist():
        kept = table[row, is_kept[row]]
        if len(kept) == 1:
            clipped[row, is_kept[row]] = ONE
        else:
            scale = circuit.add_normalizer(kept.tolist(), table[row, ~is_kept[row]].tolist())
            clipped[row] = circuit.add_sums(1, clipped[row, :, np.newaxis], scale)
    return clipped


def read_label_tables(circuit: Circuit, correlation: Correlation) -> list[IntArray]:
    """Return the slots of the misleading table and of the hard table, each of shape (K, K)."""
    labels, tables = correlation.labels, []
    names = "misleadingConfusion", "hardConfusion"
    redraws, rates = (correlation.misleading, correlation.hard), _read_rates(circuit, correlation)
    for name, redraw, (right, wrong) in zip(names, redraws, rates, strict=True):
        if redraw.tables:
            slots = np.array(build_label_table(circuit, name, redraw.tables, labels))
        else:
            slots = np.full(len(labels) ** 2, circuit.add_total([wrong], 1 / (len(labels) - 1)))
            slots[:: len(labels) + 1] = right
        tables.append(slots.reshape(len(labels), -1))
    return tables


def _read_rates(circuit: Circuit, correlation: Correlation) -> list[Sequence[Slot]]:
    """Return slots for (1 - p, p), of the misleading rate and of the hard rate."""

    def read_rate(name: str, redraw: Redraw) -> Sequence[Slot]:
        stated = redraw.probabilities.items()
        rows = [circuit.intern_parameter(node, name, [(1 - p, p)]) for node, p in stated]
        return circuit.add_means(rows) if rows else ()

    return [
        read_rate("misleadingRate", correlation.misleading) or (ONE, ZERO),
        read_rate("hardRate", correlation.hard)
        or circuit.add_constants((1 - DEFAULT_HARD_RATE, DEFAULT_HARD_RATE)),
    ]
