"""Rule: the agreement on a yes/no fact that nobody would deny says nothing about its sources.

A knowledge graph lists only what some source asserts. Fitted as they are, such facts give every
source a sensitivity near 1, and every fact a base rate near 1.
"""

import numpy as np

from prov_belief.fact_terms import FACT_PREFIX
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import NO_INDICES
from prov_belief.notes import Note
from prov_belief.provenance import NO, ProvenanceTables
from prov_belief.provenance.facts.edit import GraphEdit
from prov_belief.quads import Quads
from prov_belief.terms import make_literal
from prov_belief.vocabulary import NONE_OF_THESE, pb, rdf, xsd

MIN_DENIAL_FRACTION = 0.05
"""A property is one-sided if fewer of the statements on its facts are denials."""


def rewrite_one_sided_facts(tables: ProvenanceTables) -> Quads | None:
    """Return the quads to learn from, or None if no fact is one-sided.

    An unverified one loses its statements. A verified one becomes an answer to a question of its
    own, so that it counts as a right or a wrong value, as that of a functional property does.
    """
    graph, claims = tables.graph, _find_one_sided_facts(tables)
    if not len(claims):
        return None
    edit = GraphEdit(graph)
    assert graph.quads.facts
    edit.facts, edit.notes = graph.quads.facts, list(graph.quads.notes)
    is_verified = graph.get_relation(pb("verified")).subject_set.mark_members(claims)
    verified, ignored = claims[is_verified], IndexSet(claims[~is_verified])
    questions, remainders = (
        edit.intern_iris([f"{FACT_PREFIX}{kind}:{claim}>" for claim in verified.tolist()])
        for kind in ("verification", "wrong")
    )
    edit.add_triples(questions, pb("answer"), verified)
    edit.add_triples(questions, pb("answer"), remainders)
    edit.add_triples(remainders, rdf("value"), make_literal(NONE_OF_THESE))

    estimates = graph.get_relation(pb("claim")).select_objects(ignored)
    estimating = graph.get_relation(pb("estimates")).compose(estimates)
    assertions = graph.get_relation(pb("asserts")) | graph.get_relation(pb("denies"))
    edit.add_relation(pb("about"), assertions.select_objects(ignored) | estimating)
    edit.hide_objects(pb("estimates"), estimates.subject_set)
    edit.hide_objects(pb("asserts"), ignored)
    edit.hide_objects(pb("denies"), ignored)
    unobserved = assertions.drop_objects(ignored).subject_set.drop_members(assertions.subjects)
    edit.hide_property(pb("confidence"), IndexSet(unobserved))
    # With a prior, they take no part in a learned base rate.
    unstated = graph.get_relation(pb("prior")).subject_set.drop_members(ignored.array)
    edit.add_triples(unstated, pb("prior"), make_literal("0.5", xsd("decimal")))
    if ignored:
        message = (
            f"Nothing was learned from {len(ignored):,} of the facts, since hardly any source "
            "denies a fact with their property. Declare the functional properties, or verify some "
            "of these facts."
        )
        edit.notes.append(Note("one-sided-facts", message))
    return edit.build_quads()


def _find_one_sided_facts(tables: ProvenanceTables) -> IntArray:
    """Return the yes/no facts that are linked to no claim, and whose property is one-sided."""
    if not ((facts := tables.graph.quads.facts) and facts.triples):
        return NO_INDICES
    claims, statements = tables.claims, tables.statements
    nodes = np.fromiter(map(tables.nodes.intern_term, facts.triples), np.int64)
    predicate_ids: dict[str, int] = {}
    predicates = np.array(
        [predicate_ids.setdefault(p, len(predicate_ids)) for _, p, _ in facts.triples.values()]
    )
    is_claim = claims.claim_set.mark_members(nodes)
    nodes, predicates = nodes[is_claim], predicates[is_claim]
    variables = claims.locate_nodes(nodes)[0]
    is_isolated = claims.variable_nodes[variables] == nodes
    is_isolated &= np.diff(claims.component_offsets)[claims.component_indices[variables]] == 1
    nodes, predicates, variables = (
        nodes[is_isolated],
        predicates[is_isolated],
        variables[is_isolated],
    )

    is_denial = np.array([d[NO] > 0.5 for d in statements.distributions], np.bool_)
    weights = MIN_DENIAL_FRACTION - is_denial[statements.distribution_indices]
    margins = np.bincount(statements.variables, weights, len(claims.variables))[variables]
    return IndexSet(nodes[np.bincount(predicates, margins)[predicates] > 0]).array
