"""Rewrites the facts of a graph as ordinary claims and reports."""

import re

import numpy as np

from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import Relation
from prov_belief.provenance.dialects import FACT_PROPERTIES
from prov_belief.provenance.facts.citations import CitationWriter
from prov_belief.provenance.facts.claims import declare_fact_claims
from prov_belief.provenance.facts.edit import GraphEdit
from prov_belief.provenance.facts.forms import (
    CLAIM_REFERENCES,
    find_denials,
    find_triple_term_claims,
    has_fact_forms,
    read_stated_triples,
)
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.relations import ProvRelations, read_relations
from prov_belief.quads import Quads
from prov_belief.terms import get_local_name
from prov_belief.vocabulary import SubjectType, owl, pb, select_properties

_CLAIM_ANNOTATIONS = tuple(
    pb(name)
    for subject_type in (SubjectType.CLAIM, SubjectType.CLAIM_OR_CLASS)
    for name in select_properties(subject_type)
)
_ANNOTATION_NAMES = {
    "pb:confidence": re.compile(r"confidence|certainty|probability|^score$"),
    "prov:wasDerivedFrom": re.compile(r"(?<!re)source|citation|accordingto|statedin|extractedfrom"),
}


def expand_quads(quads: Quads) -> Quads | None:
    """Return ``expand_facts`` for ``quads``."""
    graph = GraphIndex(quads)
    return expand_facts(graph, read_relations(graph))


def expand_facts(graph: GraphIndex, relations: ProvRelations) -> Quads | None:
    """Return the quads of ``graph`` with its facts as claims, or None if it has no facts.

    Rows keep their indices, and new ones follow. The result's ``notes`` are those on facts.
    """
    if graph.quads.facts is not None:
        return None
    described = IndexSet(*(relation.subjects for relation in relations.provenance_relations))
    described_claims = described.select_members(graph.find_instances(pb("Claim")))
    if not (len(described_claims) or has_fact_forms(graph)):
        return None
    note_count, edit = len(graph.notes), GraphEdit(graph)
    stated = read_stated_triples(graph, relations)
    _report_unread_annotations(graph, stated.by_reifier.subject_set)
    edit.notes += graph.notes[note_count:]
    by_reifier, questions = declare_fact_claims(graph, stated, edit)
    fact_counts = np.bincount(by_reifier.subjects)[by_reifier.subjects]
    sole_facts = by_reifier.filter_pairs(fact_counts == 1).drop_subjects(stated.graphs)
    # A denial does not stand for its fact.
    denials = find_denials(graph)
    sole_facts = sole_facts.drop_subjects(denials)
    terms = graph.nodes.terms
    named = sole_facts.drop_subjects(graph.nodes.find_blank_nodes())
    edit.facts.reifiers = {terms[reifier]: terms[fact] for reifier, fact in named}
    claim_reifiers = _link_claim_reifiers(
        graph, by_reifier.drop_subjects(denials), sole_facts, edit
    )

    own_claims = sole_facts.subject_set.drop_members(described_claims)
    stated_claims = graph.get_relation(pb("asserts")) | graph.get_relation(pb("denies"))
    stated_claims |= graph.get_relation(pb("estimates")).compose(graph.get_relation(pb("claim")))
    listed_answers = _resolve_reifiers(graph.get_relation(pb("answer")), sole_facts).inverse
    claims = by_reifier | Relation.from_columns(own_claims, own_claims)
    statements = _resolve_reifiers(stated_claims, sole_facts)
    writer = CitationWriter(
        graph,
        relations,
        edit,
        claims=claims,
        questions=questions | listed_answers,
        claim_reifiers=IndexSet(claim_reifiers.array, own_claims),
        denials=denials,
        entities=IndexSet(stated.graphs.array, own_claims),
    )
    writer.add_reports(
        statements.select_objects(IndexSet(claims.objects, listed_answers.subjects)),
        _resolve_reifiers(graph.get_relation(pb("asserts")), sole_facts),
    )
    for name in FACT_PROPERTIES:
        edit.hide_property(name)
    return edit.build_quads()


def _report_unread_annotations(graph: GraphIndex, reifiers: IndexSet) -> None:
    """Note each property of the ``reifiers`` that is named like one the model reads, and is not."""
    for predicate in graph.list_unread_predicates():
        name = get_local_name(predicate).lower()
        parent = next((p for p, pattern in _ANNOTATION_NAMES.items() if pattern.search(name)), None)
        if parent and reifiers.mark_members(graph.get_subjects(predicate)).any():
            label = graph.nodes.format_term(predicate)
            graph.add_note(
                "unread-annotation",
                f"The annotation {label} has no effect on the beliefs in facts. To use it, add "
                f'"{label} rdfs:subPropertyOf {parent} ."',
            )


def _link_claim_reifiers(
    graph: GraphIndex, by_reifier: Relation, sole_facts: Relation, edit: GraphEdit
) -> IndexSet:
    """Make each reifier that the data uses as a claim a synonym of its fact, and return them."""
    triple_terms = sole_facts.select_subjects(find_triple_term_claims(graph))
    used = IndexSet(
        graph.find_instances(pb("Claim")),
        *(graph.get_relation(name).objects for name in CLAIM_REFERENCES),
        *(graph.get_relation(name).subjects for name in _CLAIM_ANNOTATIONS),
        # A typo on a reifier must suppress the belief in its fact.
        np.fromiter(graph.typo_nodes, np.int64),
    )
    synonyms = sole_facts.select_subjects(used) - triple_terms
    edit.add_relation(owl("sameAs"), synonyms)
    for name in CLAIM_REFERENCES:
        edit.replace_objects(name, triple_terms)
    # What affirms a set of triples affirms each of them.
    if members := by_reifier - sole_facts:
        for name in map(pb, ("asserts", "about")):
            edit.add_relation(name, graph.get_relation(name).compose(members))
        flags = graph.read_values("verified")
        verified = IndexSet.from_iterable(node for node, flag in flags.items() if flag)
        edit.copy_property(pb("verified"), members.select_subjects(verified))
    return synonyms.subject_set


def _resolve_reifiers(references: Relation, sole_facts: Relation) -> Relation:
    """Return ``references`` with each object that is a reifier replaced by its fact."""
    return references.drop_objects(sole_facts.subject_set) | references.compose(sole_facts)
