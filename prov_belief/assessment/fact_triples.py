"""The result triples that say which triple a fact is."""

from itertools import chain

import numpy as np

from prov_belief.fact_terms import DESCRIPTION_PROPERTIES
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_index_map, mark_run_starts
from prov_belief.provenance import ProvenanceTables
from prov_belief.quads import Quads, TripleColumns
from prov_belief.terms import make_literal
from prov_belief.vocabulary import pb


def add_fact_descriptions(results: TripleColumns, tables: ProvenanceTables) -> TripleColumns:
    """Return ``results`` with the terms of each fact, and of each quantity that has results.

    Args:
        results: Grouped by subject. Their first term ids are the nodes of ``tables``.
    """
    graph = tables.graph
    if (facts := graph.quads.facts) is None:
        return results
    subjects, nodes = results.rows[:, 0].astype(np.int64), graph.nodes
    starts = mark_run_starts(subjects).nonzero()[0]
    runs = build_index_map(subjects[starts], len(results.built_terms))
    quantities = graph.find_instances(pb("Quantity"))
    terms = map(nodes.terms.__getitem__, quantities[runs[quantities] != MISSING].tolist())
    quantity_iris = [term for term in dict.fromkeys(terms) if term in facts.questions]
    iris = [*facts.triples, *quantity_iris]

    table = Quads()
    predicates = table.intern(DESCRIPTION_PROPERTIES)
    fact_terms = table.intern(chain.from_iterable(facts.triples.values()))
    quantity_terms = table.intern(
        chain.from_iterable(map(facts.questions.__getitem__, quantity_iris))
    )
    dated = [index for index, iri in enumerate(iris) if iri in facts.periods]
    periods = table.intern(make_literal(facts.periods[iris[index]]) for index in dated)
    fact_count, term_count = len(facts.triples), len(table.terms)
    owners = np.concatenate(
        (
            np.arange(fact_count).repeat(3),
            np.arange(fact_count, len(iris)).repeat(2),
            facts.triple_term_facts,
            np.array(dated, np.int64),
        )
    )
    added = np.empty((len(owners), 3), np.int32)
    added[:, 1] = np.concatenate(
        (
            np.tile(predicates[:3], fact_count),
            np.tile(predicates[:2], len(quantity_iris)),
            np.tile(predicates[3], len(facts.triple_terms)),
            np.tile(predicates[4], len(dated)),
        )
    )
    triple_terms = term_count + np.arange(len(facts.triple_terms))
    added[:, 2] = np.concatenate((fact_terms, quantity_terms, triple_terms, periods))
    added[:, 0] = owners + term_count + len(triple_terms)
    added += len(results.built_terms)

    # A description goes before the results on its IRI, unless that is a synonym or has none.
    iri_nodes = nodes.node_by_id[graph.quads.intern(iris)]
    is_grouped = runs[iri_nodes] != MISSING
    is_grouped &= ~IndexSet.from_iterable(nodes.synonyms).mark_members(iri_nodes)
    indices = np.where(is_grouped, np.append(starts, 0)[runs[iri_nodes]], len(subjects))
    added[:, 0] = np.where(is_grouped[owners], iri_nodes[owners], added[:, 0])
    order = owners.argsort(kind="stable")
    if tables.times.later_rows is not None:
        # A fact that is only stated after the cut-off does not exist yet.
        exists = IndexSet(tables.claims.claim_nodes, quantities).mark_members(iri_nodes)
        order = order[exists[owners[order]]]
    rows = np.insert(results.rows, indices[owners[order]], added[order], axis=0)
    all_terms = [*results.built_terms, *table.terms, *facts.triple_terms, *iris]
    return TripleColumns(all_terms, rows, results.doubles)
