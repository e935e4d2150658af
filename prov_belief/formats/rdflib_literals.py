"""``xsd:double`` literals that avoid two defects of rdflib.

Its Turtle writers keep seven significant digits of a double. Its SPARQL engine does not promote a
decimal that meets a double: ``0.7e0 >= 0.7`` is false and ``?p * ?q * 0.5`` raises TypeError.

This is the only module that uses private members of rdflib's ``Literal`` and ``Memory``.
"""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self

from rdflib import XSD, Literal
from rdflib.store import Store
from rdflib.term import Identifier


class DoubleLiteral(Literal):
    """A double whose lexical form Turtle, TriG, N3 and longturtle write unchanged."""

    __slots__ = ()

    def __new__(cls, lexical_form: str) -> Self:
        literal: Self = super().__new__(cls, lexical_form, datatype=XSD.double, normalize=False)
        return literal

    def __reduce__(self) -> Any:
        return type(self), (str(self),)

    def _literal_n3(self, use_plain: bool = False, qname_callback: Any = None) -> str:
        return super()._literal_n3(False, qname_callback)


class ResultLiteral(DoubleLiteral):
    """A computed double to which rdflib's SPARQL engine promotes decimal operands."""

    __slots__ = ()

    @property
    def value(self) -> Decimal:
        """The operand of rdflib's comparisons."""
        return _PromotingDecimal(str(self))

    def toPython(self) -> float:  # noqa: N802
        """Return the operand of rdflib's arithmetic."""
        return _PromotingFloat(str(self))


def to_result_node(node: Identifier) -> Identifier:
    """Return ``node``, the object of a result triple, as a ResultLiteral if it is a double."""
    return ResultLiteral(repr(float(node))) if isinstance(node, DoubleLiteral) else node


def drop_unused_objects(store: Store) -> None:
    """Remove the objects of deleted triples from the index of rdflib's in-memory ``store``.

    Otherwise the index returns an old plain literal in place of an equal ResultLiteral.
    """
    for subjects_by_object in getattr(store, "_Memory__pos", {}).values():
        for value in [value for value, subjects in subjects_by_object.items() if not subjects]:
            del subjects_by_object[value]


def _promote_operands(function: Callable[[float, float], Any], *, reflected: bool = False) -> Any:
    """Return a method that applies the binary ``function`` to its operands as floats."""

    def apply_operator(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float | Decimal):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        result = function(float(left), float(right))
        return result if isinstance(result, bool) else _PromotingFloat(result)

    return apply_operator


class _PromotingOperators:
    """Arithmetic and comparison in double precision, with an int, a float or a Decimal."""

    __slots__ = ()

    __add__ = __radd__ = _promote_operands(operator.add)
    __mul__ = __rmul__ = _promote_operands(operator.mul)
    __sub__ = _promote_operands(operator.sub)
    __rsub__ = _promote_operands(operator.sub, reflected=True)
    __truediv__ = _promote_operands(operator.truediv)
    __rtruediv__ = _promote_operands(operator.truediv, reflected=True)
    __eq__ = _promote_operands(operator.eq)
    __ne__ = _promote_operands(operator.ne)
    __lt__ = _promote_operands(operator.lt)
    __le__ = _promote_operands(operator.le)
    __gt__ = _promote_operands(operator.gt)
    __ge__ = _promote_operands(operator.ge)

    def __hash__(self: Any) -> int:
        return hash(float(self))


class _PromotingFloat(_PromotingOperators, float):
    __slots__ = ()


class _PromotingDecimal(_PromotingOperators, Decimal):
    """Only a subclass of Decimal takes precedence over a Decimal on the left of a comparison."""

    __slots__ = ()
