"""Write what an entity states, so that a confidence applies only to the claim it came with."""

from collections.abc import Mapping
from decimal import Decimal
from uuid import uuid4

from rdflib import PROV, RDF, Graph, URIRef
from rdflib.term import Node

from prov_belief.api.namespace import PB
from prov_belief.api.recording.ratings import to_literal

STATEMENT_PROPERTIES = (PB.asserts, PB.denies, PB.estimates)


def set_statement(
    graph: Graph, entity: Node, claim: Node, holds: bool, confidence: Decimal | None
) -> None:
    """Make ``entity`` assert or deny ``claim``, replacing its previous statement on that claim.

    ``pb:confidence`` applies to all assertions and denials of an entity. An entity that has both
    a confidence and several claims therefore gets one ``pb:estimates`` for each claim.
    """
    has_other_claims = has_statements(graph, entity)
    if has_other_claims:
        _remove_statement(graph, entity, claim)
        has_other_claims = has_statements(graph, entity)
        if not has_other_claims:
            graph.remove((entity, PB.confidence, None))
    if has_other_claims and (
        confidence is not None
        or any((entity, name, None) in graph for name in (PB.confidence, PB.estimates))
    ):
        _convert_to_estimates(graph, entity)
        _add_estimate(graph, entity, claim, holds, confidence)
    else:
        graph.add((entity, PB.asserts if holds else PB.denies, claim))
        if confidence is not None:
            graph.set((entity, PB.confidence, to_literal(confidence)))


def set_estimate(
    graph: Graph, entity: Node, quantity: Node, numbers: Mapping[URIRef, Node]
) -> None:
    """Give ``entity`` an estimate with ``numbers``, replacing its previous one of ``quantity``."""
    _remove_statement(graph, entity, quantity)
    if (entity, PB.confidence, None) in graph:
        _convert_to_estimates(graph, entity)
    estimate = URIRef(uuid4().urn)
    graph.add((quantity, RDF.type, PB.Quantity))
    graph.add((entity, PB.estimates, estimate))
    for name, value in {PB.claim: quantity, **numbers}.items():
        graph.add((estimate, name, value))


def has_statements(graph: Graph, entity: Node) -> bool:
    return any((entity, name, None) in graph for name in STATEMENT_PROPERTIES)


def _remove_statement(graph: Graph, entity: Node, claim: Node) -> None:
    graph.remove((entity, PB.asserts, claim))
    graph.remove((entity, PB.denies, claim))
    if (entity, PB.estimates, None) in graph:
        for estimate in list(graph.subjects(PB.claim, claim)):
            if (entity, PB.estimates, estimate) in graph:
                graph.remove((entity, PB.estimates, estimate))
                if (None, PB.estimates, estimate) not in graph:
                    graph.remove((estimate, None, None))


def _convert_to_estimates(graph: Graph, entity: Node) -> None:
    literal = graph.value(entity, PB.confidence)
    confidence = None if literal is None else Decimal(str(literal))
    for stance in (PB.asserts, PB.denies):
        for claim in list(graph.objects(entity, stance)):
            _add_estimate(graph, entity, claim, stance == PB.asserts, confidence)
        graph.remove((entity, stance, None))
    graph.remove((entity, PB.confidence, None))


def _add_estimate(
    graph: Graph, entity: Node, claim: Node, holds: bool, confidence: Decimal | None
) -> None:
    probability = Decimal(1) if confidence is None else confidence
    estimate = URIRef(uuid4().urn)
    graph.add((entity, PB.estimates, estimate))
    graph.add((estimate, PB.claim, claim))
    graph.add((estimate, PB.probability, to_literal(probability if holds else 1 - probability)))


def list_reports(graph: Graph, source: Node, claim: Node) -> list[Node]:
    """Return the entities that are attributed to ``source`` and state ``claim``."""
    paths = PB.asserts | PB.denies | PB.estimates / PB.claim
    reports = dict.fromkeys(graph.subjects(paths, claim))
    return [report for report in reports if (report, PROV.wasAttributedTo, source) in graph]
