"""What claims inherit from their classes: base rates, models of errors, and half-lives."""

from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from itertools import chain
from math import fsum, nan
from typing import Any, NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.relation import EMPTY_RELATION
from prov_belief.provenance.claims import (
    DEFAULT_CORRELATION,
    MAX_AMBIGUOUS_ANSWERS,
    ClaimVariable,
    ClassRatings,
    Correlation,
    Redraw,
    VariableSet,
)
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.inheritance import InheritedProperty
from prov_belief.provenance.labels import (
    YES_NO_LABELS,
    ConfusionTable,
    LabelReader,
    Labels,
    map_labels_to_states,
)
from prov_belief.provenance.number_lines import QUANTITY_SETTINGS, NumberLine, QuantitySettings
from prov_belief.provenance.open_questions import close_question
from prov_belief.vocabulary import CLASS_PROPERTIES, pb, rdf

CORRELATION_TABLES = {"misleadingRate": "misleadingConfusion", "hardRate": "hardConfusion"}
"""The properties of correlated errors: each probability, and the table that replaces it."""

# The classes that each property applies to. The others apply only to questions.
_APPLIES_TO = {
    "baseRate": ("Claim",),
    "sharedError": ("Claim", "Question"),
    "ambiguity": ("Claim", "Question"),
    "halfLife": ("Claim", "Question", "Quantity"),
    **dict.fromkeys(QUANTITY_SETTINGS, ("Quantity",)),
    **dict.fromkeys(chain(*CORRELATION_TABLES.items()), ("Claim", "Question")),
}
_CLASS_NOUNS = {"Claim": "yes/no claim", "Question": "question", "Quantity": "quantity"}
_REDRAW_TABLES = {"sharedError": "sharedConfusion", "ambiguity": "rival"}


class _Inherited(NamedTuple):
    ratings: ClassRatings
    has_invalid_rates: bool
    has_invalid_redraw: bool
    has_error_model: bool


class ClaimClasses:
    """The properties that a claim takes from itself, its nearest classes, or its default class."""

    def __init__(self, graph: GraphIndex) -> None:
        self._graph, self._labels = graph, LabelReader(graph)
        values: dict[str, Mapping[int, Any]] = {
            "baseRate": graph.read_values("baseRate"),
            "halfLife": graph.read_values("halfLife"),
            "answerRate": self._labels.read_answer_rates(),
            **{name: graph.read_values(name) for name in QUANTITY_SETTINGS},
        }
        for name, table_name in (_REDRAW_TABLES | CORRELATION_TABLES).items():
            values[name] = graph.read_values(name)
            tables = self._labels.read_confusion_tables(table_name)
            # A probability that is nearer than a table wins, so both are looked up together.
            values[table_name] = tables and {**values[name], **tables}
        self._defaults = [graph.nodes.find_node(pb(name)) for name in _CLASS_NOUNS]
        typos = dict.fromkeys(graph.typo_nodes)
        self._values = {name: {**stated, **typos} for name, stated in values.items() if stated}
        # A stated default class must not count as nearer than the same class unstated.
        self._properties = {
            name: InheritedProperty[Any](
                {node: value for node, value in stated.items() if node not in self._defaults},
                graph,
                EMPTY_RELATION,
            )
            for name, stated in self._values.items()
        }
        self._correlations: dict[Hashable, Correlation] = {}
        self._rated_nodes = set().union(*self._values.values())

    def find_values(self, name: str, variable: ClaimVariable) -> dict[int, Any]:
        """Return the values of ``pb:name`` that apply to ``variable``, by the node stating each."""
        if name not in self._values:
            return {}
        stated, default = self._values[name], self._defaults[_get_class_index(variable)]
        origins = self._properties[name].find_own_origins(variable.node) or (default,)
        return {node: stated[node] for node in origins if node is not None and node in stated}

    def read_labels(self, variable: ClaimVariable) -> Labels:
        """Return the label of each state of ``variable``, or () unless each has a distinct one."""
        # A domain model may order the states otherwise, or have one without an answer.
        if not variable.is_question or len(variable.states) != variable.state_count:
            return ()
        answers = sorted(variable.states, key=variable.states.__getitem__)
        return self._labels.read_answer_labels(answers)

    def number_origins(self) -> IntArray:
        """Return a number for each node, which is equal for nodes that inherit the same values."""
        typed_nodes, types = self._graph.get_relation(rdf("type")).group_objects()
        origins = np.full(len(self._graph.nodes), types.row_count)
        origins[typed_nodes] = types.factorize_rows()[0]
        rated = np.fromiter(self._rated_nodes, np.int64)
        origins[rated] = ~rated
        return origins

    def apply_to(self, variables: VariableSet) -> None:
        """Set the labels and the class ratings of each of ``variables``."""
        origin_by_node, has_half_lives = self.number_origins().data, "halfLife" in self._values
        cache: dict[Hashable, _Inherited] = {}
        for variable in variables:
            variable.labels = self.read_labels(variable)
            if variable.prior is None:
                self._reject_own_values(variable)
                variable.has_error_model = self._has_error_model(variable)
                if (correlation := self._find_correlation(variable)) is None:
                    variable.has_invalid_evidence = True
                elif correlation is not DEFAULT_CORRELATION:
                    variable.class_ratings = ClassRatings(correlation=correlation)
            elif variable.number_line:
                self._set_quantity_settings(variable, variable.number_line)
                self._set_half_life(variable)
            elif not variable.is_malformed:
                key = origin_by_node[variable.node], variable.is_question, variable.labels
                if (inherited := cache.get(key)) is None:
                    inherited = cache[key] = self._inherit_ratings(variable)
                self._set_ratings(variable, inherited)
                if has_half_lives:
                    self._set_half_life(variable)
        self._report_misplaced(variables)

    def _inherit_ratings(self, variable: ClaimVariable) -> _Inherited:
        rates = self.find_values("answerRate" if variable.is_question else "baseRate", variable)
        has_invalid_rates = None in rates.values()
        rates = {} if has_invalid_rates else rates
        shared_error, ambiguity = (self._find_redraw(name, variable) for name in _REDRAW_TABLES)
        correlation = self._find_correlation(variable)
        has_invalid_redraw = shared_error is None or ambiguity is None or correlation is None
        correlation = correlation or DEFAULT_CORRELATION
        if shared_error is None or ambiguity is None:
            shared_error = ambiguity = Redraw()
        if variable.is_question:
            tables = {
                n: t for n, t in rates.items() if map_labels_to_states(t.labels, variable.labels)
            }
            ratings = ClassRatings({}, tables, shared_error, ambiguity, correlation)
        else:
            ratings = ClassRatings(rates, {}, shared_error, ambiguity, correlation)
        return _Inherited(
            ratings, has_invalid_rates, has_invalid_redraw, self._has_error_model(variable)
        )

    def _has_error_model(self, variable: ClaimVariable) -> bool:
        names = (*_REDRAW_TABLES, *(_REDRAW_TABLES.values() if variable.is_question else ()))
        return any(self.find_values(name, variable) for name in names)

    def _find_correlation(self, variable: ClaimVariable) -> Correlation | None:
        """Return the correlation of errors on ``variable``, or None if a value is invalid."""
        misleading, hard = (self._find_redraw(name, variable) for name in CORRELATION_TABLES)
        if misleading is None or hard is None:
            return None
        labels = {table.labels for r in (misleading, hard) for table in r.tables.values()}
        if len(labels) > 1:
            misleading, hard = (Redraw(self.find_values(n, variable)) for n in CORRELATION_TABLES)
            labels = set()
        key = tuple(map(tuple, (*misleading, *hard)))
        if not any(key):
            return DEFAULT_CORRELATION
        return self._correlations.setdefault(key, Correlation(misleading, hard, *labels))

    def _find_redraw(self, name: str, variable: ClaimVariable) -> Redraw | None:
        """Return the stage of ``pb:name`` or of its table form, or None if a value is invalid."""
        probabilities = self.find_values(name, variable)
        nearest, labels = {}, variable.labels if variable.is_question else YES_NO_LABELS
        if variable.is_question or name in CORRELATION_TABLES:
            nearest = self.find_values((_REDRAW_TABLES | CORRELATION_TABLES)[name], variable)
        if None in probabilities.values() or None in nearest.values():
            return None
        are_tables = nearest and all(
            isinstance(table, ConfusionTable)
            and map_labels_to_states(table.labels, labels)
            and (variable.is_question or table.labels == labels)
            for table in nearest.values()
        )
        return Redraw(tables=nearest) if are_tables else Redraw(probabilities)

    def _set_ratings(self, variable: ClaimVariable, inherited: _Inherited) -> None:
        ratings = inherited.ratings
        if variable.state_count > MAX_AMBIGUOUS_ANSWERS and ratings.ambiguity.is_active:
            text = f"is for questions with up to {MAX_AMBIGUOUS_ANSWERS} answers; set it to 0 here"
            self._graph.report_error("invalid-question", variable.node, "ambiguity", text)
            variable.has_invalid_evidence = True
            ratings = ClassRatings(ratings.base_rates, ratings.answer_rates)
        set_class_ratings(variable, ratings)
        variable.has_error_model = inherited.has_error_model
        variable.has_invalid_evidence |= inherited.has_invalid_redraw
        if variable.unstated:
            variable.has_invalid_table |= inherited.has_invalid_rates

    def _set_quantity_settings(self, variable: ClaimVariable, line: NumberLine) -> None:
        found = [self.find_values(name, variable) for name in QUANTITY_SETTINGS]
        if any(None in values.values() for values in found):
            variable.has_invalid_evidence = True
            return
        # A relative noise wins only where it is nearer than an absolute one.
        if (
            found[0]
            and found[1]
            and self._rank_origin(found[1], variable) < self._rank_origin(found[0], variable)
        ):
            found[0] = {}
        means = (fsum(values.values()) / len(values) if values else nan for values in found)
        line.settings = QuantitySettings(*line.settings[:3], *means)

    def _rank_origin(self, origins: Collection[int], variable: ClaimVariable) -> int:
        """Return 0 for the variable's own node, 1 for a class, and 2 for the default class."""
        return 0 if variable.node in origins else 1 + (self._defaults[-1] in origins)

    def _set_half_life(self, variable: ClaimVariable) -> None:
        half_lives = self.find_values("halfLife", variable).values()
        if None in half_lives:
            variable.has_invalid_evidence = True
        elif half_lives:
            variable.half_life = fsum(half_lives) / len(half_lives)

    def _reject_own_values(self, variable: ClaimVariable) -> None:
        if variable.has_invalid_table:
            return
        for name in CLASS_PROPERTIES:
            if variable.node in self._graph.get_relation(pb(name)).edges:
                text = "is not allowed on a claim that has causes or is bound to a domain model"
                self._graph.report_error("invalid-cause", variable.node, name, text)
                variable.has_invalid_evidence = True

    def _report_misplaced(self, variables: VariableSet) -> None:
        """Note the values on nodes that no lookup visits."""
        graph = self._graph
        for name in CLASS_PROPERTIES:
            classes = _APPLIES_TO.get(name, ("Question",))
            other_classes = {graph.nodes.find_node(pb(c)) for c in _CLASS_NOUNS if c not in classes}
            misplaced = [
                node
                for node in graph.get_relation(pb(name)).edges
                if node in other_classes
                or (
                    (variable := variables.by_node.get(node))
                    and (
                        variable.node != node
                        or list(_CLASS_NOUNS)[_get_class_index(variable)] not in classes
                    )
                )
            ]
            if misplaced:
                nouns = " or ".join(map(_CLASS_NOUNS.__getitem__, classes))
                message = (
                    f"pb:{name} has no effect on {graph.nodes.format_nodes(misplaced)}. "
                    f"It belongs on a {nouns}, or on a class of them."
                )
                graph.add_note("unused-annotation", message, misplaced)


def _get_class_index(variable: ClaimVariable) -> int:
    """Return the position of the default class of ``variable`` in ``_CLASS_NOUNS``."""
    return 2 if variable.number_line else int(variable.is_question)


def set_class_ratings(variable: ClaimVariable, ratings: ClassRatings) -> None:
    """Give ``variable`` its ``ratings``, and record whether they determine its prior."""
    variable.class_ratings = ratings
    variable.has_error_model |= any((*ratings.shared_error, *ratings.ambiguity))
    if variable.weights and (variable.has_error_model or ratings.is_closing):
        close_question(variable)
    if variable.unstated:
        variable.has_class_prior = bool(ratings.base_rates) or not _find_rated_states(
            ratings, variable.labels
        ).isdisjoint(map(variable.states.__getitem__, variable.unstated))


@lru_cache(maxsize=4096)
def _find_rated_states(ratings: ClassRatings, labels: Labels) -> frozenset[int]:
    """Return the states of a question with ``labels`` that have a positive answer rate."""
    return frozenset(
        state
        for table in ratings.answer_rates.values()
        for rate, state in zip(
            table.rates, map_labels_to_states(table.labels, labels) or (), strict=True
        )
        if rate
    )


def read_claim_classes(graph: GraphIndex, variables: VariableSet) -> None:
    """Set the labels and class ratings of ``variables``, if the data has any use for them."""
    if any(graph.get_relation(pb(name)) for name in (*CLASS_PROPERTIES, "confusion")):
        ClaimClasses(graph).apply_to(variables)
