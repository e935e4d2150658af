"""Read the stated ratings, with the intervals of those that were learned."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import fsum

from prov_belief.analysis.results import Named
from prov_belief.provenance import values
from prov_belief.provenance.ratings import CHANNEL_RATINGS
from prov_belief.report.data import ReportData
from prov_belief.terms import get_text
from prov_belief.vocabulary import (
    CLASS_PROPERTIES,
    GRADE_CLASSES,
    LEARNING_NAMES,
    RATING_PROPERTIES,
    ValueType,
    pb,
    select_properties,
)
from prov_belief.wording.phrases import format_property

_SCALAR_PROPERTIES = sorted(
    (
        name
        for name in select_properties(None, ValueType.PROBABILITY)
        if name in (*RATING_PROPERTIES, *CLASS_PROPERTIES)
    ),
    key=lambda name: (name != "accuracy", name in CLASS_PROPERTIES),
)
_CLASS_LABELS = {
    "pb:Source": "Any other source",
    "pb:Process": "Any other process",
    "pb:Claim": "Claims in general",
    "pb:Question": "Questions in general",
}


@dataclass(frozen=True, slots=True)
class StatedRating:
    """One parameter of a source, process or class.

    Attributes:
        name: The ``pb:`` property that sets it on ``node``; empty if none does.
        interval: The bounds of its 95% interval, if it was learned.
        count: The expected number of cases that it was learned from.
    """

    node: Named
    term: str
    name: str
    value: float
    interval: tuple[float, float] | None
    count: float | None


def read_stated_ratings(data: ReportData) -> list[StatedRating]:
    """Return the ratings by node, best rated first. A confusion table gives its diagonal."""
    reader = _StatedRatingReader(data)
    ratings_by_node: dict[Named, list[StatedRating]] = {}
    for rating in (
        *reader.read_scalars(),
        *reader.read_grades(),
        *reader.read_confusion_diagonals(),
    ):
        ratings_by_node.setdefault(rating.node, []).append(rating)
    means = {
        node: fsum(rating.value for rating in ratings) / len(ratings)
        for node, ratings in ratings_by_node.items()
    }
    ranked = sorted(means, key=lambda node: (-means[node], node))
    return [rating for node in ranked for rating in ratings_by_node[node]]


class _StatedRatingReader:
    def __init__(self, data: ReportData) -> None:
        self._data, self._graph = data, data.tables.graph
        self._records = {name: data.get_relation(pb(name)) for name in LEARNING_NAMES}

    def read_scalars(self) -> Iterator[StatedRating]:
        claims = self._data.tables.claims.by_node
        for name in _SCALAR_PROPERTIES:
            term = self._data.nodes.find_node(pb(name))
            for node in self._graph.get_relation(pb(name)).edges:
                if node not in claims and (value := self._read_number(node, name)) is not None:
                    records = self._get_objects(node, "learned")
                    matches = (
                        record
                        for record in records
                        if term in self._get_objects(record, "property")
                    )
                    yield self._build_rating(
                        node, format_property(name), name, value, next(matches, -1)
                    )

    def read_grades(self) -> Iterator[StatedRating]:
        """Yield the accuracy of each source that has a reliability grade and no rating itself."""
        ratings = self._data.tables.ratings
        for name in GRADE_CLASSES:
            grade = self._data.nodes.find_node(pb(name))
            if grade is not None and (accuracy := ratings.accuracies.get(grade)) is not None:
                for node in self._graph.find_instances(pb(name)).tolist():
                    if all(ratings.get_value(n, node) is None for n in CHANNEL_RATINGS):
                        term = f"accuracy (grade {name[-1]})"
                        yield self._build_rating(node, term, "accuracy", accuracy, -1)

    def read_confusion_diagonals(self) -> Iterator[StatedRating]:
        terms = self._data.nodes.terms
        for node, cells in self._graph.get_relation(pb("confusion")).edges.items():
            for actual, cell in sorted((self._get_objects(cell, "actual"), cell) for cell in cells):
                value = self._read_number(cell, "probability")
                if actual and actual == self._get_objects(cell, "reported") and value is not None:
                    yield self._build_rating(
                        node, f"right on “{get_text(terms[actual[0]])}”", "", value, cell
                    )

    def _build_rating(
        self, node: int, term: str, name: str, value: float, record: int
    ) -> StatedRating:
        named = self._data.get_named(node)
        named = named._replace(label=_CLASS_LABELS.get(named.label, named.label))
        lower, upper, count = (
            self._read_number(record, name) for name in ("lower", "upper", "count")
        )
        # A record no longer describes a value that was edited to lie outside its interval.
        if lower is None or upper is None or not 0 <= lower <= value <= upper <= 1:
            return StatedRating(named, term, name, value, None, None)
        return StatedRating(named, term, name, value, (lower, upper), count)

    def _get_objects(self, node: int, name: str) -> tuple[int, ...]:
        relation = (
            self._records[name] if name in self._records else self._graph.get_relation(pb(name))
        )
        return relation.edges.get(node, ())

    def _read_number(self, node: int, name: str) -> float | None:
        """Return the single valid value of ``pb:name``, or None. The assessment reports errors."""
        parse = values.parse_number if name == "count" else values.parse_probability
        try:
            (number,) = {
                parse(self._data.nodes.terms[term]) for term in self._get_objects(node, name)
            }
        except ValueError:
            return None
        return number
