"""Rewrites every form of a PROV relation to its plain form."""

from itertools import count

from tests.reference.graph import TripleGraph, find_reachable

INVERSES = {
    "prov:wasDerivedFrom": "prov:hadDerivation",
    "prov:wasRevisionOf": "prov:hadRevision",
    "prov:wasGeneratedBy": "prov:generated",
    "prov:used": "prov:wasUsedBy",
    "prov:wasAttributedTo": "prov:contributed",
    "prov:wasAssociatedWith": "prov:wasAssociateFor",
    "prov:actedOnBehalfOf": "prov:hadDelegate",
    "prov:wasInformedBy": "prov:informed",
    "prov:hadMember": "prov:wasMemberOf",
}
# The property that leads to the qualified node, and the one from there to the influencer.
QUALIFIED_FORMS = {
    "prov:wasDerivedFrom": ("prov:qualifiedDerivation", "prov:entity"),
    "prov:wasRevisionOf": ("prov:qualifiedRevision", "prov:entity"),
    "prov:wasQuotedFrom": ("prov:qualifiedQuotation", "prov:entity"),
    "prov:wasGeneratedBy": ("prov:qualifiedGeneration", "prov:activity"),
    "prov:used": ("prov:qualifiedUsage", "prov:entity"),
    "prov:wasAttributedTo": ("prov:qualifiedAttribution", "prov:agent"),
    "prov:wasAssociatedWith": ("prov:qualifiedAssociation", "prov:agent"),
    "prov:actedOnBehalfOf": ("prov:qualifiedDelegation", "prov:agent"),
    "prov:wasInformedBy": ("prov:qualifiedCommunication", "prov:activity"),
    "prov:wasStartedBy": ("prov:qualifiedStart", "prov:hadActivity"),
    "prov:hadPlan": ("prov:qualifiedAssociation", "prov:hadPlan"),
}


def normalize_triples(triples):
    """Return a TripleGraph of ``triples`` and the plain relations that they imply."""
    graph = TripleGraph(triples)
    for infer in (_infer_superproperties, _infer_plain_forms, _infer_influence, _infer_messages):
        graph = TripleGraph([*graph.triples, *infer(graph)])
    return graph


def _infer_superproperties(graph):
    for s, p, o in graph.triples:
        for parent in find_reachable([p], lambda q: graph.get_objects(q, "rdfs:subPropertyOf")):
            yield s, parent, o


def _infer_plain_forms(graph):
    for plain, inverse in INVERSES.items():
        yield from ((o, plain, s) for s, o in graph.get_pairs(inverse))
    for plain, (qualifier, pointer) in QUALIFIED_FORMS.items():
        for s, qualified in graph.get_pairs(qualifier):
            yield from ((s, plain, o) for o in graph.get_objects(qualified, pointer))
    for entity, derivation in graph.get_pairs("prov:qualifiedDerivation", "prov:qualifiedRevision"):
        for activity in graph.get_objects(derivation, "prov:hadActivity"):
            yield entity, "prov:wasGeneratedBy", activity
            yield activity, "prov:used", graph.get_value(derivation, "prov:entity")


def _infer_influence(graph):
    """Read influence by an agent as attribution, and any other as derivation."""
    agents = graph.get_subjects("prov:Agent", "rdf:type") | {
        agent for _, agent in graph.get_pairs("prov:wasAttributedTo", "prov:wasAssociatedWith")
    }
    for entity, other in graph.get_pairs("prov:wasInfluencedBy"):
        yield entity, "prov:wasAttributedTo" if other in agents else "prov:wasDerivedFrom", other


def _infer_messages(graph):
    """Add an entity for each communication that no stated entity explains."""
    numbers = count()
    for informed, informant in graph.get_pairs("prov:wasInformedBy"):
        inputs = graph.get_objects(informed, "prov:used")
        if not inputs & graph.get_subjects(informant, "prov:wasGeneratedBy"):
            message = f"_:message{next(numbers)}"
            yield message, "prov:wasGeneratedBy", informant
            yield informed, "prov:used", message
