"""The results of a decision as triples."""

from collections.abc import Iterator
from uuid import uuid4

from prov_belief.analysis.results import Decision, Named
from prov_belief.terms import Term, Triple, is_blank, make_double, make_iri
from prov_belief.vocabulary import pb

_DECIMAL_PLACES = 18


def build_decision_triples(decision: Decision) -> Iterator[Triple]:
    """Yield ``decision`` with result properties only, so that a later run replaces every triple."""
    subject = _to_term(decision.decision)
    inquiries = {make_iri(uuid4().urn): inquiry for inquiry in decision.inquiries}
    yield subject, pb("bestAction"), _to_term(decision.best)
    yield from _build_value_triples(
        subject,
        valueOfPerfectInformation=decision.value_of_perfect_information,
        error=decision.error_of_perfect_information,
    )
    yield from ((subject, pb("inquiry"), node) for node in inquiries)
    for action in decision.actions:
        yield from _build_value_triples(
            _to_term(action.action), expectedUtility=action.expected_utility, error=action.error
        )
    for node, inquiry in inquiries.items():
        yield node, pb(inquiry.method), _to_term(inquiry.node)
        yield node, pb("tellsAbout"), _to_term(inquiry.claim)
        yield from _build_value_triples(
            node, expectedGain=inquiry.gain, netGain=inquiry.net_gain, error=inquiry.error
        )


def _to_term(node: Named) -> Term:
    return node.iri if is_blank(node.iri) else make_iri(node.iri)


def _build_value_triples(subject: Term, **values: float | None) -> Iterator[Triple]:
    for name, value in values.items():
        if value is not None:
            yield subject, pb(name), make_double(round(value, _DECIMAL_PLACES))
