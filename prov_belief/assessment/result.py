"""The result of an assessment. It holds columns, and builds row objects on request."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from prov_belief.assessment.beliefs import Beliefs, nan_to_none
from prov_belief.assessment.credibilities import Credibilities
from prov_belief.assessment.entities import EntityColumns
from prov_belief.assessment.fact_triples import add_fact_descriptions
from prov_belief.assessment.fault_paths import find_fault_path, find_likeliest_cause
from prov_belief.assessment.integrities import Integrities
from prov_belief.assessment.lookup import Name, NodeLookup
from prov_belief.assessment.quantities import QuantityResult, build_quantity_results
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.assessment.rows import (
    ClaimResult,
    ComponentResult,
    EntityResult,
    FaultPath,
    build_rows,
)
from prov_belief.assessment.triples import build_assessment_record, build_result_triples
from prov_belief.errors import DataError
from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING
from prov_belief.network.diagnostics import Diagnostics
from prov_belief.notes import Note
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.data_kind import DataKind, classify_data
from prov_belief.quads import Change, Quads, TripleColumns
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import Field, Fields, TableBuilders, Tabular, build_fields
from prov_belief.terms import DEFAULT_GRAPH, Term, get_text, is_blank, make_iri, make_literal
from prov_belief.vocabulary import rdf

if TYPE_CHECKING:
    from prov_belief.learning import Learning


class Assessment(HtmlRenderable, Tabular):
    """Beliefs, credibilities, integrities and notes.

    A node may be named by an rdflib term, a ``prov`` name or record, a full IRI, a prefixed name or
    a unique label. A name that matches no node, or several, raises UsageError.

    Attributes:
        learning: The ratings that ``learn=True`` learned and applied; otherwise None.
    """

    learning: "Learning | None" = None

    def __init__(
        self,
        quads: Quads,
        result_rows: BoolArray,
        tables: ProvenanceTables,
        beliefs: Beliefs,
        get_credibilities: Callable[[], Credibilities],
        get_integrities: Callable[[], Integrities],
        diagnostics: Sequence[Diagnostics],
    ) -> None:
        self._quads, self._result_rows, self._diagnostics = quads, result_rows, diagnostics
        self.tables, self._record = tables, build_assessment_record(tables.times.as_of)
        self.claim_columns = beliefs
        self._get_credibilities, self._get_integrities = get_credibilities, get_integrities

    @cached_property
    def integrities(self) -> Integrities:
        return self._get_integrities()

    @cached_property
    def entity_columns(self) -> EntityColumns:
        return EntityColumns.from_results(
            self.tables, self._get_credibilities(), self.claim_columns, self.integrities
        )

    def belief(self, node: Name) -> float | None:
        """Return the belief in a claim, or in what a report says; None if it has none."""
        index = self.lookup.find_claim_or_entity(node)
        if result := self.claim_columns.get_belief(index):
            return result.belief
        return (
            self.get_entity_result(index).belief
            if index in self.tables.relations.entities
            else None
        )

    def credibility(self, entity: Name) -> float | None:
        """Return the credibility of ``entity``; None if it has none."""
        return self.entity(entity).credibility

    def integrity(self, entity: Name) -> float | None:
        """Return P(no fault in the lineage of ``entity``); None if it is suppressed."""
        row = self.entity_columns.entities.searchsorted(self.lookup.find_entity(entity))
        return nan_to_none(float(self.integrities.values[row]))

    def fault_probability(self, component: Name) -> float | None:
        """Return P(``component`` is faulty); None if it cannot be, or its lineage has no check."""
        index = self.integrities.faults.component_indices[self.lookup.find_component(component)]
        return nan_to_none(float(self.integrities.fault_probabilities[index]))

    def claim(self, claim: Name) -> ClaimResult:
        return self.get_claim_result(self.lookup.find_claim(claim))

    def entity(self, entity: Name) -> EntityResult:
        return self.get_entity_result(self.lookup.find_entity(entity))

    @cached_property
    def claims(self) -> list[ClaimResult]:
        """Every claim; the answers of a question are adjacent."""
        return self.build_claim_results(self.listed_claim_nodes)

    def quantity(self, quantity: Name) -> QuantityResult:
        node = self.lookup.find_node(quantity, self._quantity_nodes, "a quantity")
        return build_quantity_results(self.tables, self.claim_columns.quantities, np.array([node]))[
            0
        ]

    @cached_property
    def quantities(self) -> list[QuantityResult]:
        """Every quantity, in the order of their IRIs."""
        nodes = self._quantity_nodes.array
        return build_quantity_results(self.tables, self.claim_columns.quantities, nodes)

    @cached_property
    def _quantity_nodes(self) -> IndexSet:
        return IndexSet(self.tables.claims.variable_nodes[self.tables.claims.is_quantity])

    @cached_property
    def entities(self) -> list[EntityResult]:
        """Every entity, in the order of their IRIs."""
        return self.build_entity_results(self.listed_entity_rows)

    @cached_property
    def components(self) -> list[ComponentResult]:
        """Every component that may be faulty in a connected lineage with checks, in IRI order."""
        integrities = self.integrities
        indices = integrities.reported_components
        unnamed = IndexSet.from_iterable(self.tables.nodes.unnamed)
        indices = indices[~unnamed.mark_members(integrities.faults.components[indices])]
        nodes = integrities.faults.components[indices]
        fields: Fields = {
            "node": self.tables.nodes.get_identifiers(nodes.tolist()),
            "label": self.tables.nodes.list_labels(nodes),
            "fault_probability": integrities.fault_probabilities[indices],
            "error": round_probabilities(integrities.posterior.fault_errors[indices]),
        }
        return build_rows(ComponentResult, fields)

    @cached_property
    def notes(self) -> list[Note]:
        """The problems, then what was repaired, assumed or dropped."""
        on_networks = (
            note for notes in self._diagnostics for note in notes.iter_notes(self.tables.nodes)
        )
        notes = (*self._quads.notes, *self.tables.graph.notes, *on_networks)
        return self.problems + [note for note in notes if not note.is_problem]

    @cached_property
    def problems(self) -> list[Note]:
        """The validation errors."""
        return select_problems((*self._quads.notes, *self.tables.graph.notes))

    @cached_property
    def is_pipeline(self) -> bool:
        """Whether the data describes runs and no evidence, so that tables omit credibility."""
        return classify_data(self.tables) is DataKind.PIPELINE

    @cached_property
    def lookup(self) -> NodeLookup:
        return NodeLookup(self.tables)

    @cached_property
    def listed_claim_nodes(self) -> IntArray:
        """The nodes that ``claims`` lists, in its order."""
        claims = self.tables.claims
        order = claims.owner_nodes[claims.claim_variables].argsort(kind="stable")
        return self.tables.nodes.literals.drop_members(claims.claim_nodes[order])

    @cached_property
    def listed_entity_rows(self) -> IntArray:
        """The rows of ``entity_columns`` that ``entities`` lists: all but the unnamed ones."""
        unnamed = IndexSet.from_iterable(self.tables.nodes.unnamed)
        return (~unnamed.mark_members(self.entity_columns.entities)).nonzero()[0]

    def find_current_state(self, entity: Name) -> list[EntityResult]:
        """Return the results of ``entity`` if it is current, else of what has overwritten it."""
        columns = self.entity_columns
        states = find_reachable((self.lookup.find_entity(entity),), columns.overwrites.edges)
        is_state = IndexSet.from_iterable(states).mark_members(columns.entities)
        return self.build_entity_results((is_state & columns.is_current).nonzero()[0])

    def trace_fault(self, entity: EntityResult) -> FaultPath | None:
        """Return the likeliest cause of a fault in ``entity``; None if there can be none."""
        integrities, nodes = self.integrities, self.tables.nodes
        identifier = entity.entity
        terms = (identifier, make_iri(identifier), make_literal(identifier))
        node = next(n for n in map(nodes.find_node, terms) if n in self.tables.relations.entities)
        assert node is not None
        if (cause := find_likeliest_cause(integrities, node)) is None:
            return None
        index = integrities.faults.component_indices[cause]
        labels = map(self.lookup.get_label, find_fault_path(integrities, cause, node))
        return FaultPath(
            tuple(label for label, _ in groupby(labels)),
            float(integrities.posterior.fault_probabilities[index]),
        )

    def get_claim_result(self, node: int) -> ClaimResult:
        return self.build_claim_results(np.array([node]))[0]

    def get_entity_result(self, node: int) -> EntityResult:
        return self.build_entity_results(self.entity_columns.entities.searchsorted([node]))[0]

    def build_claim_results(self, nodes: IntArray) -> list[ClaimResult]:
        return build_rows(ClaimResult, self.build_claim_fields(nodes))

    def build_entity_results(self, rows: IntArray) -> list[EntityResult]:
        """Return the given ``rows`` of ``entity_columns`` as objects."""
        return build_rows(EntityResult, self.build_entity_fields(rows))

    def build_claim_fields(self, nodes: IntArray) -> Fields:
        """Return the fields of ``ClaimResult`` for the claims ``nodes``."""
        beliefs, claims, table = self.claim_columns, self.tables.claims, self.tables.nodes
        rows = beliefs.find_rows(nodes)
        has_belief = rows != MISSING

        def select_values(column: NDArray[Any], absent: Any) -> NDArray[Any]:
            values = np.full(len(rows), absent)
            values[has_belief] = column[rows[has_belief]]
            return values

        owners = claims.owner_nodes[claims.locate_nodes(nodes)[0]]
        is_answer = owners != nodes
        questions, question_labels, answers = np.full((3, len(nodes)), None)
        owners, inverse = np.unique(owners[is_answer], return_inverse=True)
        questions[is_answer] = np.array(table.get_identifiers(owners.tolist()), object)[inverse]
        question_labels[is_answer] = np.array(table.list_labels(owners), object)[inverse]
        answers[:] = labels = table.list_labels(nodes)
        indices, values = self.tables.graph.get_relation(rdf("value")).join(nodes)
        values, inverse = np.unique(values, return_inverse=True)
        texts = [get_text(table.terms[value]) for value in values.tolist()]
        answers[indices], answers[~is_answer] = np.array(texts, object)[inverse], None
        log_odds = select_values(beliefs.log_odds, np.nan)
        return {
            "claim": table.get_identifiers(nodes.tolist()),
            "label": labels,
            "question": questions.tolist(),
            "prior": select_values(beliefs.priors, np.nan),
            "belief": select_values(beliefs.beliefs, np.nan),
            "log_odds": np.where(np.isfinite(log_odds), log_odds, np.nan),
            "sources": select_values(beliefs.source_counts, None).tolist(),
            "assumed_prior": select_values(beliefs.is_assumed, False),
            "error": select_values(beliefs.errors, np.nan),
            "question_label": question_labels.tolist(),
            "answer": answers.tolist(),
        }

    def build_entity_fields(self, rows: IntArray, names: Iterable[str] = ()) -> Fields:
        """Return the fields ``names`` of ``EntityResult``, or all, at ``rows``."""
        columns, integrities, table = self.entity_columns, self.integrities, self.tables.nodes
        nodes = columns.entities[rows]
        builders: dict[str, Callable[[], Field]] = {
            "entity": lambda: table.get_identifiers(nodes.tolist()),
            "label": lambda: table.list_labels(nodes),
            "is_final": lambda: columns.is_final[rows],
            "credibility": lambda: columns.credibilities[rows],
            "effective_sensitivity": lambda: columns.sensitivities[rows],
            "effective_specificity": lambda: columns.specificities[rows],
            "belief": lambda: columns.beliefs[rows],
            "error": lambda: columns.errors[rows],
            "integrity": lambda: integrities.values[rows],
            "integrity_error": lambda: round_probabilities(
                integrities.posterior.integrity_errors[rows]
            ),
            "relative_integrity": lambda: integrities.relative_values[rows],
            "fault_probability": lambda: integrities.fault_probabilities[
                integrities.faults.component_indices[nodes]
            ],
            "failed_checks": lambda: integrities.failed_check_counts[rows],
            "is_current": lambda: columns.is_current[rows],
            "is_output": lambda: columns.is_output[rows],
            "unsupported": lambda: np.isin(nodes, self.claim_columns.unsupported_reports),
        }
        return {name: builders[name]() for name in names or builders if name in builders}

    def get_tables(self) -> TableBuilders:
        from prov_belief.assessment.frames import ClaimTables

        tables = ClaimTables(self, self._quads.frame_columns)
        return {
            "claims": tables.build_claims,
            "questions": tables.build_questions,
            "quantities": lambda: tables.add_questions(
                build_fields(self.quantities, QuantityResult)
            ),
            "matrix": tables.build_matrix,
            "sources": tables.build_sources,
            "entities": lambda: self.build_entity_fields(self.listed_entity_rows),
            "components": lambda: build_fields(self.components, ComponentResult),
            "notes": lambda: build_fields(self.notes, Note),
        }

    def abbreviate_identifier(self, identifier: str) -> str:
        """Return the ``identifier`` of a result's node as a user would type it."""
        nodes = self.tables.nodes
        if is_blank(identifier) or nodes.find_node(make_iri(identifier)) is None:
            return identifier
        return nodes.format_term(make_iri(identifier))

    def raise_for_problems(self) -> None:
        if self.problems:
            raise DataError(self.problems)

    def build_triples(self) -> TripleColumns:
        """Return the results as triples."""
        results = build_result_triples(self.tables.nodes, self.entity_columns, self.claim_columns)
        return add_fact_descriptions(results, self.tables)

    def build_change(self, graph: Term = DEFAULT_GRAPH) -> Change:
        """Return the edit that replaces earlier results with these, in ``graph``."""
        return Change(self._result_rows, self.build_triples().append_triples(self._record), graph)

    def build_query_change(self) -> Change:
        """Return ``build_change()``, which also hides the quads that are later than the cut-off."""
        change, later_rows = self.build_change(), self.tables.times.later_rows
        return change if later_rows is None else Change(change.removed | later_rows, change.added)

    def __repr__(self) -> str:
        entity_count = np.count_nonzero(~np.isnan(self.entity_columns.sensitivities))
        return (
            f"<Assessment: {len(self.claim_columns):,} beliefs, {entity_count:,} entities, "
            f"{len(self.problems):,} problems>"
        )


def select_problems(notes: Iterable[Note]) -> list[Note]:
    """Return the distinct validation errors among ``notes``."""
    return list(dict.fromkeys(note for note in notes if note.is_problem))
