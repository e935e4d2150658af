"""From quads to everything that the model reads in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import BoolArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.instants import Instant
from prov_belief.provenance.binding import BindableVariable, bind_domain
from prov_belief.provenance.claim_classes import read_claim_classes
from prov_belief.provenance.claims import Claims, group_variables, read_variables
from prov_belief.provenance.facts import expand_facts
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.nodes import NodeTable
from prov_belief.provenance.open_questions import mark_open_questions, weight_open_answers
from prov_belief.provenance.priors import read_priors
from prov_belief.provenance.quantities import (
    find_quantities,
    read_quantities,
    report_possible_years,
)
from prov_belief.provenance.quantity_statements import add_quantity_statements
from prov_belief.provenance.ratings import Ratings
from prov_belief.provenance.relations import ProvRelations, read_relations
from prov_belief.provenance.statements import Statements, read_statements
from prov_belief.provenance.times import Times
from prov_belief.provenance.unmatched import RatingMatcher
from prov_belief.provenance.withdrawals import find_withdrawn_entities, read_retraction_flags
from prov_belief.quads import Quads


@dataclass(frozen=True)
class ProvenanceTables:
    """The input of the network compiler. Notes and validation errors collect in ``graph.notes``."""

    graph: GraphIndex
    relations: ProvRelations
    ratings: Ratings
    lineage: Lineage
    claims: Claims
    statements: Statements
    times: Times
    withdrawn: IndexSet

    @property
    def nodes(self) -> NodeTable:
        return self.graph.nodes


def read_provenance(
    quads: Quads,
    *,
    ignored_rows: BoolArray | None = None,
    domain: Sequence[BindableVariable] = (),
    is_partial: bool = False,
    as_of: Instant | None = None,
) -> ProvenanceTables:
    """Interpret ``quads``. Validation errors are recorded, not raised.

    Args:
        ignored_rows: For each quad, whether to skip it.
        domain: The variables of the user's domain model.
        is_partial: Whether more data may arrive, so that a rating of an absent node is no error.
        as_of: The cut-off, in place of ``quads.as_of``.
    """
    as_of = quads.as_of if as_of is None else as_of
    graph = GraphIndex(quads, ignored_rows)
    relations, row_count = read_relations(graph), len(quads)
    if (expanded := expand_facts(graph, relations)) is not None:
        quads = expanded
        if ignored_rows is not None:
            ignored_rows = np.pad(ignored_rows, (0, len(quads) - row_count))
        graph = GraphIndex(quads, ignored_rows)
        relations = read_relations(graph)
    tables = _read_tables(graph, relations, domain, as_of)
    # A rating is not a typo because its node is later than the cut-off.
    matcher = RatingMatcher(tables.graph, tables.relations, tables.ratings, tables.claims)
    notes = matcher.list_notes(is_partial)
    notes += quads.notes if quads.facts is not None else ()
    if as_of is not None:
        from prov_belief.provenance.cutoff import GraphCut, list_undated_notes

        cut = GraphCut(quads, tables.graph, tables.relations, tables.times, as_of)
        notes += cut.notes + [note for note in tables.graph.notes if note.kind == "invalid-time"]
        notes += list_undated_notes(tables.nodes, tables.times, tables.statements.entities)
        if cut.later_rows.any():
            rows = cut.later_rows if ignored_rows is None else cut.later_rows | ignored_rows
            terms, tables = tables.nodes.terms, read_rows(quads, rows, domain, as_of)
            tables.times.later_rows = cut.later_rows[:row_count]
            matcher.typed_nodes = {tables.nodes.intern_term(terms[n]) for n in matcher.typed_nodes}
    tables.graph.unlinked_nodes = matcher.typed_nodes
    tables.graph.notes += notes
    if as_of is not None:
        tables.graph.notes[:] = dict.fromkeys(tables.graph.notes)
    return tables


def read_rows(
    quads: Quads, ignored_rows: BoolArray, domain: Sequence[BindableVariable], as_of: Instant | None
) -> ProvenanceTables:
    """Interpret ``quads`` less ``ignored_rows``, without expanding facts or applying ``as_of``."""
    graph = GraphIndex(quads, ignored_rows)
    return _read_tables(graph, read_relations(graph), domain, as_of)


def _read_tables(
    graph: GraphIndex,
    relations: ProvRelations,
    domain: Sequence[BindableVariable],
    as_of: Instant | None,
) -> ProvenanceTables:
    retraction_flags = read_retraction_flags(graph)
    ratings = Ratings(graph, relations)
    quantity_nodes = find_quantities(graph)
    variables = read_variables(graph, quantity_nodes, has_domain=bool(domain))
    quantities = read_quantities(graph, ratings, quantity_nodes, variables)
    bind_domain(graph, variables, domain)
    read_priors(graph, ratings, variables)
    claims = group_variables(graph, variables)
    read_claim_classes(graph, variables)
    report_possible_years(graph, quantities.variables)
    mark_open_questions(graph, claims)
    statements = read_statements(graph, claims, IndexSet.from_iterable(quantities.owners))
    statements = add_quantity_statements(graph, quantities, statements)
    lineage = Lineage(relations, ratings)
    times = Times(graph, relations, lineage, statements, as_of)
    withdrawn = find_withdrawn_entities(
        graph, relations, ratings, lineage, statements, retraction_flags
    )
    weight_open_answers(graph, relations, ratings, lineage, claims, withdrawn)
    return ProvenanceTables(
        graph, relations, ratings, lineage, claims, statements, times, withdrawn
    )
