"""The facts of an assessment, with their sources for and against, and the accepted graph."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from prov_belief.assessment import Assessment
from prov_belief.assessment.quantities import QuantityResult, build_quantity_results
from prov_belief.errors import UsageError
from prov_belief.fact_terms import (
    NO_VALUE_PATH,
    REIFIES,
    FactTable,
    make_triple_term,
    split_triple_term,
)
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.network.passes.succession import find_succession
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.notes import Note
from prov_belief.quads import Quads
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import Named, Tabular, list_values
from prov_belief.terms import DEFAULT_GRAPH, Term, Triple, get_text, make_doubles
from prov_belief.vocabulary import pb, rdf

if TYPE_CHECKING:
    from rdflib import Graph

NO_FACTS = Note(
    "no-facts",
    "No triple has provenance. Annotate triples with a reifier or an rdf:Statement; or, if named "
    "graphs have provenance, give --graph-facts.",
)
NO_SOURCES = Note(
    "no-sources",
    "No fact has a source or an author, so each has its prior. If a property of your own gives the "
    "source, declare it: :source rdfs:subPropertyOf prov:wasDerivedFrom.",
)
_TYPE, _TIE_TOLERANCE = rdf("type"), 1e-9


@dataclass(frozen=True, slots=True)
class FactResult:
    """One triple and the belief in it.

    Attributes:
        fact: Its IRI, which is the same in every file and form.
        object: For a literal, ``iri`` is its lexical form.
        period: The time at which a value of a functional property holds, if that is stated.
        question: The IRI of the question or quantity of which it is one value, if any.
        belief: None if a validation error suppresses it.
        error: The half-width of the belief's 95% interval; None if it is exact.
        sources: The number of independent sources on it and on the conflicting values.
        is_accepted: Whether the belief is at least ``min_belief``, or by default above 0.5.
            Of conflicting values only the likeliest is accepted, and of periods only the latest.
        is_conflict: Whether any source is against it.
        sources_against: Those that deny it or give a conflicting value. Withdrawn and
            corrected statements are not listed.
        triple: The three terms in N-Triples.
    """

    fact: str
    label: str
    subject: Named
    predicate: Named
    object: Named
    period: str | None
    question: str | None
    belief: float | None
    error: float | None
    sources: int | None
    is_accepted: bool
    is_conflict: bool
    sources_for: tuple[Named, ...]
    sources_against: tuple[Named, ...]
    triple: str


@dataclass(frozen=True, slots=True)
class Facts(Tabular, HtmlRenderable):
    """The facts of a graph.

    Attributes:
        facts: Those with at least ``min_belief``. The conflicts come first, the closest of them at
            the top; conflicting values are adjacent.
        quantities: The estimate of each quantity of which one of those is a value.
        fact_count: The number of facts in the graph; likewise the next two.
        listed_count: The number of those with at least ``min_belief``.
    """

    facts: tuple[FactResult, ...]
    quantities: tuple[QuantityResult, ...]
    min_belief: float | None
    fact_count: int
    conflict_count: int
    accepted_count: int
    listed_count: int
    notes: tuple[Note, ...]

    def to_graph(self) -> "Graph":
        """Return the accepted triples as an rdflib Graph."""
        from rdflib import Graph

        from prov_belief.formats import to_rdflib

        graph = Graph()
        for fact in self.facts:
            if fact.is_accepted:
                s, p, o = map(to_rdflib, split_triple_term(f"<<( {fact.triple} )>>"))
                graph.add((s, p, o))
        return graph


def validate_min_belief(min_belief: float | None) -> None:
    if min_belief is not None and not (
        isinstance(min_belief, int | float) and 0 <= min_belief <= 1
    ):
        raise UsageError(f"min_belief must be a number from 0 to 1, got {min_belief!r}.")


def _make_period_key(period: str) -> tuple[float, str]:
    """Return a key that orders periods by their year, then by text. No period comes first."""
    year = re.match(r"-?\d+", period)
    return float(year[0]) if year else -np.inf, period


class FactSelection:
    """The facts of ``assessment`` as columns, with one row for each set of synonymous facts."""

    def __init__(self, assessment: Assessment, min_belief: float | None = None) -> None:
        self._assessment, self._min_belief = assessment, min_belief
        self._tables = tables = assessment.tables
        self._facts = tables.graph.quads.facts or FactTable()
        iris = sorted(self._facts.triples, key=self._facts.triples.__getitem__)
        if ranks := self._facts.ranks:
            iris.sort(key=lambda iri: ranks.get(iri, 0))
        nodes = np.fromiter(map(tables.nodes.intern_term, iris), np.int64)
        indices = np.sort(factorize(nodes)[1])
        # A fact that is later than the cut-off is no claim.
        indices = indices[tables.claims.claim_set.mark_members(nodes[indices])]
        self._iris, self._nodes = [iris[index] for index in indices.tolist()], nodes[indices]
        rows = assessment.claim_columns.find_rows(self._nodes)
        self._beliefs = np.append(assessment.claim_columns.beliefs, np.nan)[rows]
        is_likely = self._beliefs > 0.5 if min_belief is None else self._beliefs >= min_belief
        self._is_listed = is_likely | (min_belief is None)
        self._is_accepted = self._mark_accepted(is_likely)
        self.notes = list(assessment.notes)
        if not iris:
            self.notes.append(NO_FACTS)
        elif not len(tables.statements) and tables.times.later_rows is None:
            self.notes.append(NO_SOURCES)

    def build_result(self, max_row_count: int | None = None) -> Facts:
        """Return the listed facts, or only the first ``max_row_count`` of them."""
        is_conflict = self._opposition.subject_set.mark_members(self._nodes)
        groups, first_rows = factorize(self._owners)
        beliefs = np.nan_to_num(self._beliefs)
        leading, has_conflict = np.zeros(len(first_rows)), np.bincount(groups, is_conflict) > 0
        np.maximum.at(leading, groups, beliefs)
        # A yes/no fact is as uncertain at a belief of 0.4 as at 0.6.
        is_binary = self._owners[first_rows] == self._nodes[first_rows]
        certainty = np.where(is_binary, np.maximum(leading, 1 - leading), leading)
        order = np.lexsort(
            (-beliefs, first_rows[groups], np.where(has_conflict, certainty, 2)[groups])
        )
        order = order[self._is_listed[order]]
        order, estimates = order[:max_row_count], self._assessment.claim_columns.quantities
        owners = np.fromiter(dict.fromkeys(self._owners[order].tolist()), np.int64)
        claims = self._tables.claims
        quantities = IndexSet(claims.variable_nodes[claims.is_quantity]).select_members(owners)
        return Facts(
            tuple(self._build_rows(order)),
            tuple(build_quantity_results(self._tables, estimates, quantities)),
            self._min_belief,
            len(self._iris),
            int(is_conflict.sum()),
            int(self._is_accepted.sum()),
            int(self._is_listed.sum()),
            tuple(self.notes),
        )

    def build_accepted_quads(self, annotate: bool) -> Quads:
        """Return the accepted triples; with ``annotate``, also a reifier with each one's belief."""
        iris = [self._iris[row] for row in self._is_accepted.nonzero()[0].tolist()]
        triples = list(map(self._get_triple, iris))
        if annotate:
            beliefs, belief = make_doubles(self._beliefs[self._is_accepted].tolist()), pb("belief")
            triples += chain.from_iterable(
                ((iri, REIFIES, make_triple_term(triple)), (iri, belief, value))
                for iri, triple, value in zip(iris, triples.copy(), beliefs, strict=True)
            )
        quads = Quads((*triple, DEFAULT_GRAPH) for triple in triples)
        quads.prefixes = self._tables.graph.quads.prefixes
        return quads

    def _get_triple(self, iri: Term) -> Triple:
        """Return the triple of the fact ``iri``; "no value" is written as a Wikibase writes it."""
        subject, _, value = triple = self._facts.triples[iri]
        return (subject, _TYPE, value) if value[0] == "<" and NO_VALUE_PATH in value else triple

    def _mark_accepted(self, is_likely: BoolArray) -> BoolArray:
        """Return ``is_likely`` without the facts that are retracted, outranked or outdated."""
        is_accepted = is_likely.copy()
        if withdrawn := self._tables.withdrawn:
            graph = self._tables.graph
            retracted = IndexSet(
                graph.get_relation(pb("asserts")).select_subjects(withdrawn).objects
            )
            upheld = IndexSet(
                self._stances[0].subjects, graph.get_relation(pb("verified")).subjects
            )
            is_accepted &= upheld.mark_members(self._nodes) | ~retracted.mark_members(self._nodes)
        rows = is_accepted.nonzero()[0]
        groups, beliefs = factorize(self._owners[rows])[0], self._beliefs[rows]
        leading = np.zeros(len(rows))
        np.maximum.at(leading, groups, beliefs)
        is_leading = beliefs >= leading[groups] - _TIE_TOLERANCE
        is_accepted[rows] = is_leading & (np.bincount(groups, is_leading)[groups] == 1)
        if self._facts.periods or self._facts.ranks:
            is_accepted[self._find_outdated_rows(is_accepted.nonzero()[0].tolist())] = False
        return is_accepted

    def _find_outdated_rows(self, rows: list[int]) -> list[int]:
        """Return those of ``rows`` that yield to a later period, or else to a more precise date."""
        intern, facts = self._tables.nodes.intern_term, self._facts
        iris = [self._iris[row] for row in rows]
        keys = [tuple(map(intern, facts.triples[iri][:2])) for iri in iris]
        priorities = [
            (_make_period_key(facts.periods.get(iri, "")), -facts.ranks.get(iri, 0)) for iri in iris
        ]
        best = dict(sorted(zip(keys, priorities, strict=True)))
        return [r for r, key, p in zip(rows, keys, priorities, strict=True) if p != best[key]]

    @cached_property
    def _owners(self) -> IntArray:
        """The question or quantity of each fact, or else the fact itself."""
        claims = self._tables.claims
        owners: IntArray = claims.owner_nodes[claims.locate_nodes(self._nodes)[0]]
        return owners

    @cached_property
    def _stances(self) -> tuple[Relation, Relation]:
        """From a claim to the reports that are for it, and to those that deny it."""
        graph = self._tables.graph
        asserts, denies, estimates, claims = (
            graph.get_relation(pb(name)) for name in ("asserts", "denies", "estimates", "claim")
        )
        # On a yes/no claim, a confidence below one half speaks for the opposite.
        confidences = graph.read_values("confidence").items()
        low_confidence = IndexSet.from_iterable(n for n, value in confidences if (value or 0) < 0.5)
        binary = IndexSet(self._nodes[self._owners == self._nodes])
        inverted = [
            r.select_subjects(low_confidence).select_objects(binary) for r in (asserts, denies)
        ]
        probabilities = graph.probabilities.items()
        high = IndexSet.from_iterable(n for n, value in probabilities if (value or 0) > 0.5)
        low = IndexSet.from_iterable(n for n, value in probabilities if (value or 0) < 0.5)
        support = (
            (asserts - inverted[0]) | inverted[1] | estimates.select_objects(high).compose(claims)
        )
        denial = (
            (denies - inverted[1]) | inverted[0] | estimates.select_objects(low).compose(claims)
        )
        withdrawn = self._tables.withdrawn
        corrected = self._find_corrected_statements()
        return (
            support.drop_subjects(withdrawn).inverse - corrected,
            denial.drop_subjects(withdrawn).inverse - corrected,
        )

    def _find_corrected_statements(self) -> Relation:
        """Return the pairs of a fact and a report whose statement on it a later one replaced."""
        tables = self._tables
        if not (tables.times.has_times or tables.relations.revision):
            return EMPTY_RELATION
        scope = Scope.from_components(tables, np.arange(len(tables.claims.component_offsets) - 1))
        corrections = find_succession(tables, scope).find_corrections(tables, scope, {})
        keys = np.fromiter(corrections.replaced | corrections.superseded, np.int64)
        reports = Relation.from_columns(scope.variables[keys // KEY_STRIDE], keys % KEY_STRIDE)
        variables = tables.claims.locate_nodes(self._nodes)[0]
        return Relation.from_columns(self._nodes, variables).compose(reports)

    @cached_property
    def _opposition(self) -> Relation:
        """From a fact to the reports that deny it or are for a conflicting value."""
        support, denial = self._stances
        owners = Relation.from_columns(self._nodes, self._owners)
        return (owners.compose(owners.inverse.compose(support)) - support) | denial

    def _build_rows(self, rows: IntArray) -> list[FactResult]:
        table, facts, nodes = self._tables.nodes, self._facts, self._nodes[rows]
        if not (len(rows) and (names := table.names.fact_names)):
            return []
        fields = self._assessment.build_claim_fields(nodes)

        @cache
        def describe_term(term: Term) -> Named:
            return Named(get_text(term), names.format_term(term))

        @cache
        def describe_source(report: int) -> Named:
            term = table.terms[report]
            source = table.intern_term(facts.citations.get(term) or facts.authors.get(term, term))
            return Named(get_text(table.terms[source]), table.get_label(source))

        def list_sources(relation: Relation) -> list[tuple[Named, ...]]:
            edges = relation.select_subjects(IndexSet(nodes)).edges
            reports = (edges.get(node, ()) for node in nodes.tolist())
            return [tuple(sorted(set(map(describe_source, group)))) for group in reports]

        iris = [self._iris[row] for row in rows.tolist()]
        triples = list(map(facts.triples.__getitem__, iris))
        opponents = list_sources(self._opposition)
        questions = np.where(self._owners[rows] == nodes, MISSING, self._owners[rows]).tolist()
        return list(
            map(
                FactResult,
                map(get_text, iris),
                fields["label"],
                *(map(describe_term, terms) for terms in zip(*triples, strict=True)),
                map(facts.periods.get, iris),
                (None if node == MISSING else get_text(table.terms[node]) for node in questions),
                *(list_values(fields[name]) for name in ("belief", "error", "sources")),
                self._is_accepted[rows].tolist(),
                map(bool, opponents),
                list_sources(self._stances[0]),
                opponents,
                map(" ".join, map(self._get_triple, iris)),
                strict=True,
            )
        )
