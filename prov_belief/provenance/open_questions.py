"""Rule: an open question has a fixed number of possible values, whichever of them are reported.

A question is open if "none of these" is one of its answers. That answer stands for the values that
no other does, so that neither the weight of a report nor a prior depends on who else reports.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import fsum
from operator import attrgetter

import numpy as np

from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import build_mask, factorize, sort_unique
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import mark_reachable
from prov_belief.provenance.claims import Claims, ClaimVariable
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.ratings import Ratings, Role
from prov_belief.provenance.relations import ProvRelations
from prov_belief.terms import get_text, is_literal
from prov_belief.vocabulary import NONE_OF_THESE, OPEN_VALUE_COUNT, pb, rdf

NEGLIGIBLE_WEIGHT = 1e-20
"""The weight of an answer that only uninformative reports give. With 0 they would be impossible."""


def mark_open_questions(graph: GraphIndex, claims: Claims) -> None:
    """Set ``open_state`` on each open question that has no learned or stated model of errors."""
    answers = IndexSet(graph.get_relation(pb("answer")).objects)
    labels, terms = graph.get_relation(rdf("value")).select_subjects(answers), graph.nodes.terms
    matches = IndexSet.from_iterable(
        node
        for node in sort_unique(labels.objects).tolist()
        if is_literal(terms[node])
        and " ".join(get_text(terms[node]).casefold().split()) == NONE_OF_THESE
    )
    remainders = labels.select_objects(matches).subject_set.array
    remainders = claims.claim_set.select_members(remainders)
    variables, states = claims.locate_nodes(remainders)
    is_unique = np.bincount(variables)[variables] == 1
    numbers, states = claims.variables.numbers[variables[is_unique]], states[is_unique]
    firsts = factorize(numbers)[1]
    for number, state in zip(numbers[firsts].tolist(), states[firsts].tolist(), strict=True):
        variable = claims.variables.distinct[number]
        is_modeled = variable.has_error_model or variable.class_ratings.is_closing
        if variable.prior and not (is_modeled or variable.is_malformed):
            variable.open_state = state


def weight_open_answers(
    graph: GraphIndex,
    relations: ProvRelations,
    ratings: Ratings,
    lineage: Lineage,
    claims: Claims,
    withdrawn: IndexSet,
    variables: Sequence[ClaimVariable] | None = None,
) -> None:
    """Set the ``weights`` of each open question, and divide its unstated priors by them.

    Args:
        variables: The variables to change, in place of those of ``claims``.
    """
    candidates = claims.variables.distinct if variables is None else variables
    ignored: set[int] = set()
    if any(v.open_state is not None and v.state_count > OPEN_VALUE_COUNT for v in candidates):
        ignored = _find_uninformed_answers(graph, relations, ratings, lineage, withdrawn)
        # The access gives each of them an object of its own, which is added to ``distinct``.
        for claim in ignored:
            claims.by_node.get(claim)
    for variable in candidates:
        if variable.open_state is None:
            continue
        states: tuple[int, ...] = ()
        is_shared = variable in claims.variables.prototypes
        if ignored and variable.state_count > OPEN_VALUE_COUNT and not is_shared:
            states = tuple(state for claim, state in variable.states.items() if claim in ignored)
        variable.weights = _compute_weights(variable.state_count, variable.open_state, states)
        if variable.unstated:
            variable.prior = _divide_prior(variable)


def close_question(variable: ClaimVariable) -> None:
    """Give the open ``variable`` just its listed states, as when it has learned class ratings."""
    variable.weights = (1.0,) * variable.state_count
    if variable.unstated:
        variable.prior = _divide_prior(variable)
    variable.open_state, variable.weights = None, ()


@lru_cache(maxsize=1024)
def _compute_weights(
    state_count: int, open_state: int, ignored_states: tuple[int, ...]
) -> tuple[float, ...]:
    """Return how many possible values each state stands for."""
    weights = [1.0] * state_count
    for state in ignored_states:
        weights[state] = NEGLIGIBLE_WEIGHT
    weights[open_state] = 0.0
    weights[open_state] = max(OPEN_VALUE_COUNT - weights.count(1.0), 1.0)
    return tuple(weights)


def _divide_prior(variable: ClaimVariable) -> tuple[float, ...]:
    states = tuple(map(variable.states.__getitem__, variable.unstated))
    return _divide_masses(variable.prior or (), variable.weights, states)


@lru_cache(maxsize=1024)
def _divide_masses(
    masses: tuple[float, ...], weights: tuple[float, ...], states: tuple[int, ...]
) -> tuple[float, ...]:
    """Return ``masses``, with the total of ``states`` divided among them by their ``weights``."""
    prior = list(masses)
    scale = fsum(map(prior.__getitem__, states)) / fsum(map(weights.__getitem__, states))
    for state in states:
        prior[state] = scale * weights[state]
    return tuple(prior)


def _find_uninformed_answers(
    graph: GraphIndex,
    relations: ProvRelations,
    ratings: Ratings,
    lineage: Lineage,
    withdrawn: IndexSet,
) -> set[int]:
    """Return the claims that only reports with trust 0, withdrawn ones and their copies name."""
    entities, inputs = lineage.entities.array, lineage.graph
    is_excluded = withdrawn.mark_members(entities)
    if ratings.has_property("trust"):
        is_source = lineage.sources.mark_members(entities)
        roles = np.where(is_source, Role.SOURCE, lineage.get_step_roles(entities))
        column = ratings.get_column(entities, roles)
        # A step may turn out to be first-hand, and then has the trust of a source.
        source_column = ratings.get_column(entities, Role.SOURCE)
        has_zero_trust = attrgetter("has_zero_trust")
        is_excluded |= column.mark_rows(has_zero_trust) & source_column.mark_rows(has_zero_trust)
    if not is_excluded.any():
        return set()
    excluded, downstream = IndexSet(entities[is_excluded]), inputs.downstream
    origins = IndexSet(
        lineage.sources.array, relations.revision.subjects, lineage.partly_first_hand.array
    )
    is_informed = mark_reachable(
        downstream.filter_values(~excluded.mark_members(downstream.values)),
        excluded.drop_members(origins.array),
    )

    def read(name: str) -> Relation:
        return graph.get_relation(pb(name))

    mentions = read("asserts") | read("denies") | read("estimates").compose(read("claim"))
    reports = mentions.subject_set.array
    mentions |= read("about")
    mentions = mentions.select_subjects(lineage.entities)
    # A report that departs from an uninformed statement may be a rebuttal, which is evidence.
    may_rebut = inputs.mark_descendants(reports[~is_informed[reports]])[mentions.subjects]
    may_rebut &= lineage.producing_agents.subject_set.mark_members(mentions.subjects)
    may_rebut &= ~relations.derivation.compose(mentions).mark_pairs(mentions)
    is_counted = (is_informed[mentions.subjects] | may_rebut) & ~excluded.mark_members(
        mentions.subjects
    )
    stated = (read("prior").subjects, read("verified").subjects, read("causedBy").objects)
    is_kept = build_mask(np.concatenate((mentions.objects[is_counted], *stated)), len(graph.nodes))
    return set(mentions.objects[~is_kept[mentions.objects]].tolist())
