"""Finds the reports in which a source reconsiders its own statement after reading others'.

A source has one observation of a claim, so no ``pb:firstHand`` below 1 gives such a report any
weight, and the data cannot show how much of it is copied. Learning falls back to the model without
lineage: it marks the report first-hand, which merges it with its source's other statements.
"""

from dataclasses import replace

import numpy as np

from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.learning.first_hand import mark_stated_rates
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import ProvenanceTables, Role
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import Ratings
from prov_belief.terms import is_iri


def find_restatements(tables: ProvenanceTables) -> Relation:
    """Return, from each author, its reports that are derived from its own work and from others'.

    The author must have a first-hand report on each of their claims, so that none adds a source.
    """
    relations, graph, statements = tables.relations, tables.lineage.graph, tables.statements
    if not graph.input_sets.row_count:
        return EMPTY_RELATION
    rows, authors = relations.attribution.join(statements.entities)
    entities, keys = statements.entities[rows], statements.variables[rows] * KEY_STRIDE + authors
    is_counted = ~tables.withdrawn.mark_members(entities)
    is_counted &= ~tables.ratings.mark_independent(entities, Role.SOURCE)
    is_source = graph.input_set_ids[entities] == MISSING
    is_candidate = is_counted & ~is_source & np.isin(keys, keys[is_source & is_counted])
    excluded = IndexSet(
        entities[~is_candidate], relations.quotations.array, relations.revision.subjects
    )
    reports = excluded.drop_members(np.unique(entities))
    reports = reports[~mark_stated_rates(tables.ratings, reports)]

    inputs = graph.input_sets.take_rows(graph.input_set_ids[reports])
    edges, input_authors = relations.attribution.join(inputs.values)
    owners = inputs.row_indices[edges]
    pairs = relations.attribution.subjects * KEY_STRIDE + relations.attribution.objects
    is_own = np.isin(reports[owners] * KEY_STRIDE + input_authors, pairs)
    has_own, has_other = (build_mask(owners[mask], len(reports)) for mask in (is_own, ~is_own))
    # A ratings file cannot refer to a blank node.
    named = (r for r in reports[has_own & has_other].tolist() if is_iri(tables.nodes.terms[r]))
    return relations.attribution.select_subjects(IndexSet.from_iterable(named)).inverse


def apply_restatements(tables: ProvenanceTables, restatements: Relation) -> ProvenanceTables:
    """Return ``tables`` as if the data marked the ``restatements`` with ``pb:firstHand true``."""
    if not restatements:
        return tables
    values = {"firstHand": dict.fromkeys(restatements.objects.tolist(), True)}
    ratings = Ratings(tables.graph, tables.relations, values)
    return replace(tables, ratings=ratings, lineage=Lineage(tables.relations, ratings))
