"""Resolve the names and values that a user gives for a what-if scenario."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.overrides import GraphOverrides, OverrideValue
from prov_belief.assessment import Name
from prov_belief.errors import UsageError
from prov_belief.formats.tables import cells
from prov_belief.formats.tables.canonical_forms import make_answer_key
from prov_belief.graph.index_set import IndexSet
from prov_belief.provenance.values import PARSERS, CombiningRule, parse_text
from prov_belief.terms import make_iri, make_literal
from prov_belief.vocabulary import (
    INPUT_PROPERTIES,
    PREFIXES,
    SubjectType,
    ValueType,
    pb,
    rdf,
    select_properties,
)

SETTABLE_PROPERTIES = tuple(
    name
    for name in select_properties(
        None,
        ValueType.PROBABILITY,
        ValueType.COUNT,
        ValueType.BOOLEAN,
        ValueType.BOOLEAN_OR_PROBABILITY,
        ValueType.COMBINING_RULE,
    )
    if name != "verified" and INPUT_PROPERTIES[name].subject_type is not SubjectType.DETAIL
)
"""The properties that ``Scenario.ratings`` may set. ``pb:verified`` has an argument of its own."""


@dataclass(frozen=True)
class Scenario:
    """The arguments of ``prov_belief.what_if``."""

    ratings: Mapping[Name, Mapping[str, OverrideValue]] = field(default_factory=dict)
    drop: Sequence[Name] = ()
    discredit: Sequence[Name] = ()
    verify: Mapping[Name, bool | str] = field(default_factory=dict)

    @classmethod
    def from_arguments(
        cls,
        ratings: Iterable[Sequence[str]],
        drop: Sequence[str],
        discredit: Sequence[str],
        truths: Iterable[Sequence[str]],
    ) -> "Scenario":
        """Group the (node, term, value) of ``ratings``, and the (claim, value) of ``truths``."""
        values_by_node: dict[Name, dict[str, str]] = {}
        for node, term, value in ratings:
            if (earlier := values_by_node.setdefault(node, {}).setdefault(term, value)) != value:
                raise UsageError(f"set gives {node} {term} both {earlier} and {value}.")
        value_by_claim: dict[Name, str] = {}
        for claim, value in truths:
            if (earlier := value_by_claim.setdefault(claim, value)) != value:
                raise UsageError(f"verify gives {claim} both {earlier} and {value}.")
        return cls(values_by_node, drop, discredit, value_by_claim)

    @property
    def names(self) -> list[Name]:
        """The names of all nodes that it edits."""
        return [*self.ratings, *self.drop, *self.discredit, *self.verify]


class ScenarioParser:
    """Converts scenarios on the graph of ``context`` to overrides."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context, self._tables = context, context.tables
        self._nodes, self._lookup = context.nodes, context.lookup

    def parse_scenario(self, scenario: Scenario) -> GraphOverrides:
        """Return the edits of ``scenario``. Raises UsageError for an invalid name or value."""
        overrides = GraphOverrides(self._context)
        values_by_key: dict[tuple[int, str], OverrideValue] = {}

        def reject_conflict(node: int, name: str, value: OverrideValue) -> None:
            # Two names may denote one node or property.
            if (earlier := values_by_key.setdefault((node, name), value)) != value:
                subject = self._nodes.format_node(node)
                raise UsageError(f"{subject} pb:{name} is given both {earlier} and {value}.")

        for subject, values in scenario.ratings.items():
            # "accuracy" sorts first, so it does not replace a sensitivity that is set with it.
            for name, value in sorted(
                ((_parse_property(key), value) for key, value in values.items()),
                key=lambda pair: pair[0],
            ):
                node = self._find_subject(subject, name)
                reject_conflict(node, name, parsed := self._parse_value(node, name, value))
                overrides.set_value(node, name, parsed)
        dropped: list[int] = []
        for subject in scenario.drop:
            kind = "a report, or the producer of one"
            node = self._lookup.find_node(subject, self._reports_by_node, kind)
            dropped += self._reports_by_node[node]
        if dropped:
            overrides.drop_statements(IndexSet.from_iterable(dropped))
        for subject in scenario.discredit:
            if not overrides.discredit_node(node := self.find_ratable(subject)):
                raise UsageError(f"Nothing was made by or from {self._nodes.format_node(node)}.")
        for subject, value in scenario.verify.items():
            node = self._lookup.find_claim_or_question(subject)
            claim, is_true = self._parse_verification(node, value)
            reject_conflict(claim, "verified", is_true)
            if is_true and (variable := self._tables.claims.by_node[claim]).is_question:
                reject_conflict(variable.node, "answer", self._nodes.format_node(claim))
            overrides.verify_claim(claim, is_true)
        return overrides

    def find_ratable(self, subject: Name) -> int:
        """Return the node named ``subject``, which must be able to carry a rating."""
        if isinstance(subject, str):
            term = self._lookup.names.expand_name(subject) or make_iri(subject)
            if term in (pb("Source"), pb("Process")):
                return self._nodes.intern_term(term)
        kind = "a source, a process or a class of them"
        return self._lookup.find_node(subject, self._ratable_nodes, kind)

    def _find_subject(self, subject: Name, name: str) -> int:
        """Return the node named ``subject``, which must be able to carry the property ``name``."""
        lookup = self._lookup
        match INPUT_PROPERTIES[name].subject_type:
            case SubjectType.CLAIM:
                return lookup.find_claim(subject)
            case SubjectType.CLAIM_OR_CLASS:
                nodes = {*self._tables.claims.by_node, *self._classes}
                return lookup.find_node(subject, nodes, "a claim, a question or a class of them")
            case SubjectType.REPORT:
                return lookup.find_node(subject, self._tables.statements.reports, "a report")
            case SubjectType.CHECK:
                checks = self._tables.graph.get_relation(pb("checks")).subject_set
                return lookup.find_node(subject, checks, "a check")
            case _:
                return self.find_ratable(subject)

    def _parse_value(self, node: int, name: str, value: OverrideValue) -> OverrideValue:
        """Parse ``value`` for the property ``name``, also in spreadsheet forms such as 60%."""
        value_type, text = INPUT_PROPERTIES[name].value_type, str(value).strip()
        if value_type is ValueType.BOOLEAN_OR_PROBABILITY:
            if (flag := cells.parse_boolean(text)) is not None:
                return flag
            if (probability := cells.parse_probability(text)) is not None:
                return float(probability)
        elif value_type is ValueType.PROBABILITY:
            if (probability := cells.parse_probability(text)) is not None:
                return float(probability)
        elif value_type is ValueType.BOOLEAN and (flag := cells.parse_boolean(text)) is not None:
            return flag
        try:
            parsed = PARSERS[value_type](make_literal(_strip_namespace(text)))
        except ValueError as error:
            subject = self._nodes.format_node(node)
            raise UsageError(f'{subject} pb:{name} "{value}" {error}.') from None
        return parsed.name if isinstance(parsed, CombiningRule) else parsed

    def _parse_verification(self, node: int, value: bool | str) -> tuple[int, bool]:
        """Return a claim and its truth value. For a question, ``value`` names the answer."""
        answers = self._tables.claims.by_node[node].states
        if node in answers:
            return node, bool(self._parse_value(node, "verified", value))
        labels = self._tables.graph.get_relation(rdf("value"))
        answer_by_text = {
            parse_text(self._nodes.terms[label]): answer
            for answer in answers
            for label in labels.get_objects(answer)
        }
        for normalize in (make_answer_key, _normalize_boolean):
            for text, answer in answer_by_text.items():
                if normalize(text) == normalize(str(value)):
                    return answer, True
        kind = f"an answer to {self._nodes.format_node(node)}"
        return self._lookup.find_node(str(value), answers, kind), True

    @cached_property
    def _reports_by_node(self) -> Mapping[int, Collection[int]]:
        """From a report to itself, and from a producer to its reports."""
        reports = self._tables.statements.reports
        by_producer = self._tables.lineage.producers.select_subjects(reports).inverse.edges
        return by_producer | {report: (report,) for report in reports}

    @cached_property
    def _ratable_nodes(self) -> IndexSet:
        graph, relations = self._tables.graph, self._tables.relations
        return IndexSet(
            relations.entities.array,
            relations.activities.array,
            relations.agents.array,
            relations.plans.objects,
            graph.get_relation(pb("causedBy")).subjects,
            graph.get_relation(pb("checks")).subjects,
            self._classes.array,
        )

    @cached_property
    def _classes(self) -> IndexSet:
        graph = self._tables.graph
        superclasses = IndexSet.from_iterable(graph.subclasses).array
        return IndexSet(graph.get_relation(rdf("type")).objects, superclasses)


def _parse_property(key: str) -> str:
    normalized = _strip_namespace(str(key)).replace("_", "").casefold()
    for name in SETTABLE_PROPERTIES:
        if name.casefold() == normalized:
            return name
    raise UsageError(f'"{key}" cannot be set. Choose from: {", ".join(SETTABLE_PROPERTIES)}.')


def _strip_namespace(text: str) -> str:
    return text.removeprefix(PREFIXES["pb"]).removeprefix("pb:")


def _normalize_boolean(text: str) -> bool | str | None:
    """Return ``text`` as a Boolean if it is one, since "yes" and "no" may be answers."""
    return cells.parse_boolean(text) if cells.is_boolean_word(text) else text
