"""The distribution that each report states over each claim variable."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import fsum
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, argsort_keys, factorize, mark_run_starts
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.provenance.claims import Claims, ClaimVariable
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.values import fill_distribution
from prov_belief.vocabulary import OPEN_VALUE_COUNT, pb

Distribution = tuple[float, ...]

# Each triple is coded by its state and its weight: one of these, or an index into the estimates.
_ASSERTED, _DENIED, _FIRST_ESTIMATE = range(3)


class Statement(NamedTuple):
    """A distribution over the states of a claim variable.

    Attributes:
        is_soft: Whether the report gave a probability strictly between 0 and 1.
        is_invalid: Whether it has a validation error. The distribution is then uniform.
    """

    distribution: Distribution
    is_soft: bool = False
    is_invalid: bool = False


@dataclass(frozen=True, eq=False)
class Statements:
    """One row for each report and claim variable, sorted by variable and then by report.

    Attributes:
        variables: The variable index of each row, shape (n,) like the next two.
        entities: The report of each row.
        value_indices: The index of each row's statement in ``values``.
        values: The distinct statements.
        about: From a variable index to the entities that are ``pb:about`` it.
    """

    variables: IntArray
    entities: IntArray
    value_indices: IntArray
    values: Sequence[Statement]
    about: Relation = EMPTY_RELATION

    @classmethod
    def from_mapping(
        cls, statements: Mapping[tuple[int, int], Statement], about: Relation = EMPTY_RELATION
    ) -> Statements:
        """Build from the statement of each (variable index, entity)."""
        keys = sorted(statements)
        variables, entities = np.array(keys, np.int64).reshape(-1, 2).T.copy()
        indices, values = _intern_values(map(statements.__getitem__, keys))
        return cls(variables, entities, indices, values, about)

    def __len__(self) -> int:
        return len(self.variables)

    @cached_property
    def is_soft(self) -> BoolArray:
        return np.array([value.is_soft for value in self.values], np.bool_)[self.value_indices]

    @cached_property
    def is_invalid(self) -> BoolArray:
        return np.array([value.is_invalid for value in self.values], np.bool_)[self.value_indices]

    @cached_property
    def distributions(self) -> list[Distribution]:
        """The distinct distributions."""
        return list(dict.fromkeys(value.distribution for value in self.values))

    @cached_property
    def distribution_indices(self) -> IntArray:
        """The index of each row's distribution in ``distributions``."""
        indices, _ = _intern_values(value.distribution for value in self.values)
        return indices[self.value_indices]

    @cached_property
    def reports(self) -> IndexSet:
        return IndexSet(self.entities)

    def get_rows(self, variable_index: int) -> range:
        return range(*self.variables.searchsorted((variable_index, variable_index + 1)).tolist())

    def get_statements(self, variable_index: int) -> dict[int, Statement]:
        """Return the statement of each report on one variable."""
        rows = self.get_rows(variable_index)
        entities = self.entities[rows.start : rows.stop].tolist()
        indices = self.value_indices[rows.start : rows.stop].tolist()
        return dict(zip(entities, map(self.values.__getitem__, indices), strict=True))


def read_statements(graph: GraphIndex, claims: Claims, ignored: IndexSet) -> Statements:
    """Read ``pb:asserts``, ``pb:denies``, ``pb:estimates``, ``pb:confidence`` and ``pb:about``.

    Args:
        ignored: The claims and estimates on quantities, which have their own reader.
    """
    confidences = graph.read_values("confidence")
    asserts, denies, about = (
        graph.get_relation(pb(name)).drop_objects(ignored)
        for name in ("asserts", "denies", "about")
    )
    estimate_columns, estimates = _read_estimates(graph, claims, ignored)
    entities = np.concatenate((asserts.subjects, denies.subjects, estimate_columns[0]))
    nodes = np.concatenate((asserts.objects, denies.objects, estimate_columns[1]))
    weights = np.repeat((_ASSERTED, _DENIED), (len(asserts), len(denies)))
    weights = np.concatenate((weights, estimate_columns[2] + _FIRST_ESTIMATE))
    variables, states = claims.locate_nodes(nodes)

    keys = variables * len(graph.nodes) + entities
    order = argsort_keys(keys)
    starts = mark_run_starts(keys[order]).nonzero()[0]
    weight_count = _FIRST_ESTIMATE + len(estimates)
    codes = (states - MISSING) * weight_count + weights
    triples = Csr(np.concatenate((starts, (len(order),))), codes[order])
    variables, entities = variables[order[starts]], entities[order[starts]]

    def parse_row(row: int) -> Statement | None:
        decoded = [divmod(code, weight_count) for code in triples.get(row)]
        parser = _StatementParser(graph, claims.variables[variables[row]], estimates, decoded)
        return parser.parse_statement(confidences.get(int(entities[row]), 1.0))

    # Rows that agree in all that parsing depends on are parsed once.
    kinds, first_rows = factorize(
        triples.factorize_rows()[0],
        _number_values(confidences, entities),
        (4 * claims.state_counts + 2 * claims.is_open + claims.is_malformed)[variables],
        IndexSet.from_iterable(graph.typo_nodes).mark_members(entities),
    )
    parsed, failed_kinds = [], []
    for kind, row in enumerate(first_rows.tolist()):
        try:
            statement = parse_row(row)
        except _StatementError:
            statement = None
            failed_kinds.append(kind)
        if statement is None or entities[row] in graph.typo_nodes:
            uniform = fill_distribution({}, int(claims.state_counts[variables[row]]))
            statement = Statement(uniform, is_invalid=True)
        parsed.append(statement)
    for row in np.isin(kinds, failed_kinds).nonzero()[0].tolist() if failed_kinds else ():
        try:
            parse_row(row)
        except _StatementError as error:
            node, (name, reason) = claims.variables[variables[row]].node, error.args
            text = f"on {graph.nodes.format_node(node)}: {reason}"
            graph.report_error("invalid-statement", int(entities[row]), name, text, [node])

    if confidences:
        users = [graph.get_relation(pb(name)).subjects for name in ("asserts", "denies")]
        users.append(graph.get_relation(pb("estimates")).select_objects(ignored).subjects)
        _report_unused_confidences(graph, confidences, IndexSet(*users))
    about = about and Relation.from_columns(claims.locate_nodes(about.objects)[0], about.subjects)
    value_indices, values = _intern_values(parsed)
    return Statements(variables, entities, value_indices[kinds], values, about)


def flatten_distributions(distributions: Iterable[Distribution]) -> FloatArray:
    return np.fromiter(chain.from_iterable(distributions), np.float64)


def _intern_values[Value](values: Iterable[Value]) -> tuple[IntArray, list[Value]]:
    """Return the index of each of ``values`` in a list of the distinct ones, and that list."""
    index_by_value: dict[Value, int] = {}
    indices = [index_by_value.setdefault(value, len(index_by_value)) for value in values]
    return np.array(indices, np.int64), list(index_by_value)


def _number_values(values: Mapping[int, float | None], nodes: IntArray) -> IntArray:
    """Return a number for each of ``nodes`` that identifies its value, or 0 if it has none."""
    numbers = np.zeros(max(values, default=0) + 2, np.int64)
    numbers[list(values)] = _intern_values(values.values())[0] + 1
    return numbers.take(nodes, mode="clip")


def _read_estimates(
    graph: GraphIndex, claims: Claims, ignored: IndexSet
) -> tuple[IntArray, list[float | None]]:
    """Return columns of entity, claim and index, shape (3, n), and the indexed probabilities."""
    pairs: list[tuple[int, int]] = []
    probabilities: list[float | None] = []
    claims_by_estimate = graph.get_relation(pb("claim")).edges
    for entity, estimate in graph.get_relation(pb("estimates")).drop_objects(ignored):
        named = claims_by_estimate.get(estimate, ())
        is_complete = len(named) == 1 and estimate in graph.probabilities
        if not is_complete:
            text = "needs an estimate with one pb:claim and one pb:probability"
            graph.report_error("invalid-statement", entity, "estimates", text)
        is_valid = is_complete and estimate not in graph.typo_nodes
        # `:r pb:estimates :c` is invalid, but it is meant to bear on :c.
        for claim in named or [estimate] * (estimate in claims.by_node):
            if claim not in ignored:
                pairs.append((entity, claim))
                probabilities.append(graph.probabilities[estimate] if is_valid else None)
    indices, distinct = _intern_values(probabilities)
    return np.vstack((np.array(pairs, np.int64).reshape(-1, 2).T, indices)), distinct


def _report_unused_confidences(graph: GraphIndex, nodes: Iterable[int], reports: IndexSet) -> None:
    if unused := reports.drop_members(np.fromiter(nodes, np.int64)).tolist():
        message = (
            f"pb:confidence has no effect on {graph.nodes.format_nodes(unused)}, as it goes with "
            "pb:asserts or pb:denies. To rate a source, use pb:accuracy or pb:trust."
        )
        graph.add_note("unused-annotation", message, unused)


class _StatementError(Exception):
    """Its arguments are the property at fault and the reason."""


class _StatementParser:
    """Combines the triples of one report on one variable, given as (state + 1, weight code)."""

    def __init__(
        self,
        graph: GraphIndex,
        variable: ClaimVariable,
        estimates: Sequence[float | None],
        triples: Sequence[tuple[int, int]],
    ) -> None:
        self._graph, self._variable = graph, variable
        self._asserted = [state + MISSING for state, weight in triples if weight == _ASSERTED]
        self._denied = [state + MISSING for state, weight in triples if weight == _DENIED]
        self._estimated = [
            (state + MISSING, estimates[weight - _FIRST_ESTIMATE])
            for state, weight in triples
            if weight >= _FIRST_ESTIMATE
        ]

    def parse_statement(self, confidence: float | None) -> Statement | None:
        """Return the statement, or None if it rests on a value whose error is reported already."""
        if self._variable.is_malformed:
            return None
        try:
            if self._estimated:
                return self._parse_estimates()
            self._require_claims(*self._asserted, *self._denied)
            return None if confidence is None else self._parse_assertion(confidence)
        except ValueError as error:
            name = "estimates" if self._estimated else "asserts" if self._asserted else "denies"
            raise _StatementError(name, str(error)) from None

    def _require_claims(self, *states: int) -> None:
        if MISSING in states and self._variable.number_line:
            raise ValueError("it is a quantity; give pb:estimates with an rdf:value")
        if MISSING in states:
            answers = self._graph.nodes.format_nodes(self._variable.states)
            raise ValueError(f"it is a question; name one of {answers}")

    def _parse_assertion(self, confidence: float) -> Statement:
        asserted, denied, state_count = self._asserted, self._denied, self._variable.state_count
        if len(asserted) > 1:
            raise ValueError("it asserts several answers, but only one is true; use pb:estimates")
        if set(asserted) & set(denied):
            raise ValueError("it both asserts and denies one claim")
        if len(denied) == state_count:
            raise ValueError("it denies every answer")
        if self._variable.open_state is not None and confidence < 1:
            doubt = 0.0 if asserted else (1 - confidence) / len(denied)
            stated = dict.fromkeys(denied, doubt) | dict.fromkeys(asserted, confidence)
            if len(stated) < state_count:
                return Statement(self._fill_open_distribution(stated), confidence > 0)
        if not asserted:
            allowed = [state for state in range(state_count) if state not in denied]
            stated = dict.fromkeys(allowed, confidence / len(allowed))
        elif len(denied) + 1 < state_count:
            stated = {asserted[0]: confidence, **dict.fromkeys(denied, 0.0)}
        else:
            stated = {asserted[0]: confidence}
        return Statement(fill_distribution(stated, state_count), 0 < confidence < 1)

    def _parse_estimates(self) -> Statement | None:
        if self._asserted or self._denied:
            raise ValueError("it also asserts or denies; give one statement")
        stated: dict[int, float] = {}
        for state, probability in self._estimated:
            if probability is None:
                return None
            self._require_claims(state)
            if (earlier := stated.setdefault(state, probability)) != probability:
                claim = next(c for c, other in self._variable.states.items() if other == state)
                name = self._graph.nodes.format_node(claim)
                raise ValueError(f"it gives {name} both {earlier:g} and {probability:g}; keep one")
        try:
            distribution = fill_distribution(stated, self._variable.state_count)
        except ValueError as error:
            raise ValueError(f"its probabilities {error}") from None
        if self._variable.open_state is not None and len(stated) < len(distribution):
            distribution = self._fill_open_distribution(stated)
        return Statement(distribution, any(0 < p < 1 for p in stated.values()))

    def _fill_open_distribution(self, stated: Mapping[int, float]) -> Distribution:
        """Divide the remainder among an open question's other values, however many are listed."""
        value_count = max(OPEN_VALUE_COUNT, len(stated) + 1)
        other = fill_distribution(dict(enumerate(stated.values())), value_count)[-1]
        likelihoods = [stated.get(state, other) for state in range(self._variable.state_count)]
        total = fsum(likelihoods)
        return tuple(likelihood / total for likelihood in likelihoods)
