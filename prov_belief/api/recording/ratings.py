"""Validate the rating keywords of ``Recorder`` and convert them to rdflib terms."""

import re
from collections.abc import Mapping
from decimal import Decimal
from math import isfinite
from numbers import Real
from typing import Any

from rdflib import RDF, Literal, URIRef
from rdflib.term import Node

from prov_belief.api.namespace import PB
from prov_belief.errors import UsageError
from prov_belief.vocabulary import COMBINING_RULES, INPUT_PROPERTIES, RATING_PROPERTIES, ValueType

CLAIM_KEYWORDS = frozenset(("prior", "verified"))

_MAX_DECIMAL_PLACES = 18
_MAX_DECIMAL = 10**9
_RULES_BY_NAME = {name.lower(): PB[name] for name in COMBINING_RULES}


def _map_keywords(value_type: ValueType) -> dict[str, URIRef]:
    """Return the ratings of ``value_type`` by keyword: ``fault_rate`` is ``pb:faultRate``."""
    return {
        re.sub("(?=[A-Z])", "_", name).lower(): PB[name]
        for name in RATING_PROPERTIES
        if INPUT_PROPERTIES[name].value_type is value_type
    }


_FLAGS_OR_PROBABILITIES = _map_keywords(ValueType.BOOLEAN_OR_PROBABILITY)
_PROBABILITIES = _map_keywords(ValueType.PROBABILITY)
_POSITIVE_AMOUNTS = _map_keywords(ValueType.POSITIVE_NUMBER)
_AMOUNTS = _map_keywords(ValueType.NUMBER) | _POSITIVE_AMOUNTS
_FLAG_PROPERTIES = _map_keywords(ValueType.BOOLEAN) | _FLAGS_OR_PROBABILITIES


def parse_ratings(ratings: Mapping[str, Any]) -> dict[URIRef, Node | None]:
    """Return the value of each property that ``ratings`` sets, or None for one to remove."""
    values: dict[URIRef, Node | None] = {}
    for name, value in ratings.items():
        if name in _PROBABILITIES:
            literal = None if value is None else to_literal(parse_probability(name, value))
            values[_PROBABILITIES[name]] = literal
        elif name in _AMOUNTS:
            amount = None if value is None else _parse_number(name, value)
            if amount is not None and name in _POSITIVE_AMOUNTS and value <= 0:
                raise UsageError(f"{name} must be positive, got {value!r}.")
            values[_AMOUNTS[name]] = amount
        elif name in _FLAGS_OR_PROBABILITIES and value not in (True, False, None):
            values[_FLAGS_OR_PROBABILITIES[name]] = to_literal(parse_probability(name, value))
        elif name in _FLAG_PROPERTIES:
            if value not in (True, False, None):
                raise UsageError(f"{name} must be True or False, got {value!r}.")
            values[_FLAG_PROPERTIES[name]] = None if value is None else Literal(bool(value))
        elif name == "combine":
            rule = _RULES_BY_NAME.get(str(value).removeprefix(PB).lower())
            if rule is None and value is not None:
                choices = ", ".join(_RULES_BY_NAME)
                raise UsageError(f"combine must be one of {choices}, got {value!r}.")
            values |= {PB.combine: rule, PB.atLeast: values.get(PB.atLeast)}
        elif name == "at_least":
            if value is not None and not (isinstance(value, int) and value >= 1):
                raise UsageError(f"at_least must be a positive integer, got {value!r}.")
            count = None if value is None else Literal(value)
            values |= {PB.atLeast: count, PB.combine: values.get(PB.combine)}
        else:
            choices = ", ".join(
                (*_PROBABILITIES, *_AMOUNTS, "combine", "at_least", *_FLAG_PROPERTIES)
            )
            raise UsageError(f"Unknown rating {name!r}; expected one of {choices}.")
    if values.get(PB.combine) and values.get(PB.atLeast):
        raise UsageError("combine and at_least are mutually exclusive.")
    # A sensitivity or specificity from an earlier call would override the new accuracy.
    obsolete = (PB.sensitivity, PB.specificity) if values.get(PB.accuracy) is not None else ()
    return dict.fromkeys(obsolete) | values


def parse_claim_values(values: Mapping[str, Any]) -> dict[URIRef, Node | None]:
    """Return the properties that ``values`` sets on a claim, with None for one to remove."""
    if others := sorted(values.keys() - CLAIM_KEYWORDS):
        raise UsageError(f"A claim takes only prior and verified, got {', '.join(others)}.")
    prior, verified = values.get("prior"), values.get("verified")
    if verified not in (True, False, None):
        raise UsageError(f"verified must be True or False, got {verified!r}.")
    literals = {
        "prior": None if prior is None else to_literal(parse_probability("prior", prior)),
        "verified": None if verified is None else Literal(bool(verified)),
    }
    return {PB[name]: literals[name] for name in values}


def parse_estimate(value: Any, minimum: Any, maximum: Any) -> dict[URIRef, Node]:
    """Validate the numbers of an estimate, and return each by its property."""
    if (value is None) == (minimum is None and maximum is None):
        raise UsageError("Give either a value, or a minimum, a maximum or both.")
    arguments = {
        RDF.value: ("value", value),
        PB.minValue: ("minimum", minimum),
        PB.maxValue: ("maximum", maximum),
    }
    numbers = {key: _parse_number(*pair) for key, pair in arguments.items() if pair[1] is not None}
    if len(numbers) > 1 and minimum > maximum:
        raise UsageError(f"minimum must not exceed maximum, got {minimum!r} and {maximum!r}.")
    return numbers


def _parse_number(name: str, value: Any) -> Node:
    if not isinstance(value, Real | Decimal) or isinstance(value, bool) or not isfinite(value):
        raise UsageError(f"{name} must be a finite number, got {value!r}.")
    number = Decimal(repr(float(value)))
    return to_literal(number) if abs(number) < _MAX_DECIMAL else Literal(float(value))


def parse_probability(name: str, value: Any) -> Decimal:
    """Validate ``value``, the argument for the parameter ``name``, and return it exactly."""
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    if not (is_number and 0 <= float(value) <= 1):
        raise UsageError(f"{name} must be a probability between 0 and 1, got {value!r}.")
    return Decimal(repr(float(value)))


def to_literal(probability: Decimal) -> Literal:
    """Return an ``xsd:decimal``, or an ``xsd:double`` beyond Oxigraph's decimal precision.

    A decimal is preferred because rdflib writes only seven digits of a double in Turtle.
    """
    fits_decimal = probability == round(probability, _MAX_DECIMAL_PLACES)
    return Literal(probability if fits_decimal else float(probability))
