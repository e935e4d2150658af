"""Parsers for the values of ``pb:`` properties, whatever their datatype.

A parser raises ValueError with a phrase that follows the value in a message.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Any

import numpy as np

from prov_belief.instants import parse_duration
from prov_belief.terms import NUMBER_PATTERN, Term, get_text, is_literal
from prov_belief.vocabulary import COMBINING_RULES, ValueType, pb, xsd

ExpertRows = frozenset[tuple[frozenset[int], float]]
"""An expert's table: for each set of inputs that say yes, the probability of yes."""

_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_XSD_BOOLEAN = xsd("boolean")
# People write a third as 0.33, and floats do not add up exactly.
_MAX_SHORTFALL = 0.0101
_MIN_POSITIVE = 1e-150
_MAX_EXCESS = 1e-9


@dataclass(frozen=True, slots=True)
class CombiningRule:
    """How a step combines its inputs: one of ``COMBINING_RULES``, ``"atLeast"`` or ``"row"``."""

    name: str
    threshold: int = 0
    rows: ExpertRows = frozenset()


def parse_probability(term: Term) -> float:
    value = parse_number(term)
    if not 0 <= value <= 1:
        raise ValueError("is not a probability: give a number from 0 to 1")
    return value


def parse_count(term: Term) -> int:
    value = parse_number(term)
    if value < 1 or not value.is_integer():
        raise ValueError("is not a whole number of 1 or more")
    return int(value)


def parse_number(term: Term) -> float:
    text = parse_text(term)
    if not NUMBER_PATTERN.fullmatch(text) or term.endswith(_XSD_BOOLEAN):
        raise ValueError("is not a number, such as 0.85")
    return float(text)


def parse_positive_number(term: Term) -> float:
    if not _MIN_POSITIVE <= (value := parse_number(term)) <= 1 / _MIN_POSITIVE:
        raise ValueError("is not a positive number")
    return value


def parse_boolean(term: Term) -> bool:
    value = _BOOLEANS.get(parse_text(term).lower())
    if value is None:
        raise ValueError("is neither true nor false")
    return value


def parse_boolean_or_probability(term: Term) -> bool | float:
    if (value := _BOOLEANS.get(parse_text(term).lower())) is not None:
        return value
    try:
        return parse_probability(term)
    except ValueError:
        raise ValueError("is neither true nor false, nor a number from 0 to 1") from None


def parse_text(term: Term) -> str:
    if not is_literal(term):
        raise ValueError("must be a literal, not an IRI or a blank node")
    return get_text(term).strip()


def parse_combining_rule(term: Term) -> CombiningRule:
    for name in COMBINING_RULES:
        if term == pb(name) or (is_literal(term) and get_text(term).lower() == name.lower()):
            return CombiningRule(name)
    raise ValueError("is not one of " + ", ".join(f"pb:{name}" for name in COMBINING_RULES))


PARSERS: Mapping[ValueType, Callable[[Term], Any]] = {
    ValueType.PROBABILITY: parse_probability,
    ValueType.NUMBER: parse_number,
    ValueType.POSITIVE_NUMBER: parse_positive_number,
    ValueType.COUNT: parse_count,
    ValueType.BOOLEAN: parse_boolean,
    ValueType.BOOLEAN_OR_PROBABILITY: parse_boolean_or_probability,
    ValueType.TEXT: parse_text,
    ValueType.DURATION: lambda term: parse_duration(parse_text(term)),
    ValueType.COMBINING_RULE: parse_combining_rule,
}


def fill_distribution(stated: Mapping[int, float], state_count: int) -> tuple[float, ...]:
    """Return a distribution with the ``stated`` probabilities, and equal ones for other states.

    Raises:
        ValueError: ``stated`` sums to more than 1, or covers every state and sums to less.
    """
    total, unstated_count = fsum(stated.values()), state_count - len(stated)
    if total > 1 + _MAX_EXCESS:
        raise ValueError(f"add up to {total:.12g}, which is more than 1")
    if not unstated_count:
        if total < 1 - _MAX_SHORTFALL:
            raise ValueError(f"add up to {total:g}, though exactly one of the answers is true")
        return tuple(stated[state] / total for state in range(state_count))
    remainder = 1 - total
    # Several probabilities that add up to 1 leave no remainder, apart from rounding error.
    is_exhausted = remainder < 0 or (len(stated) > 1 and remainder < 1e-15)
    default = 0.0 if is_exhausted else remainder / unstated_count
    return tuple(stated.get(state, default) for state in range(state_count))


def rescale_distribution(
    distribution: Sequence[float], fixed: Mapping[int, float]
) -> tuple[float, ...]:
    """Return ``distribution`` with ``fixed`` probabilities by state, and the rest in proportion."""
    values = np.array(distribution, np.float64)
    is_free = np.ones(len(values), np.bool_)
    is_free[list(fixed)] = False
    weights = values[is_free] if values[is_free].any() else np.ones(is_free.sum())
    values[is_free] = (1 - fsum(fixed.values())) * (weights / weights.sum())
    values[list(fixed)] = list(fixed.values())
    return tuple(values.tolist())
