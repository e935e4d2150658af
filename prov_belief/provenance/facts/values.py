"""Rule: which values of one functional property agree, conflict or cannot be compared."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from prov_belief.dates import normalize_date
from prov_belief.fact_terms import canonicalize_value, parse_numeric_literal
from prov_belief.names import fold_name
from prov_belief.terms import Term, get_datatype, get_language, get_text, is_literal
from prov_belief.vocabulary import PREFIXES, xsd

_XSD_PREFIX = f"<{PREFIXES['xsd']}"
_DATE_TYPES = frozenset(map(xsd, ("gYearMonth", "date", "dateTime", "dateTimeStamp")))
_DATE = re.compile(r'"(-?\d{4,}(?:-\d\d){0,2}?)(?:T00:00:00)?(?:Z|[+-]\d\d:\d\d)?')
_DATE_SEPARATOR = re.compile(r"(?<=\d)[-T]")
_MAX_EXPONENT, _MAX_DATE_LENGTH = 400, 40
# The scope and the rank of a date that encloses another, by its number of separators.
_PRECISIONS = ("year", 6), ("month", 4), ("day", 2)
_UNKNOWN_RANK = 8


class StatedValue(NamedTuple):
    """The object of a fact. A field that does not apply is empty.

    Attributes:
        term: The object; a date has only the fields that are known.
        base_amount: The amount in ``base_unit``, which is the same for convertible units.
        is_unknown: Whether it only says that some value exists.
    """

    term: Term
    unit: Term = ""
    base_amount: Term = ""
    base_unit: Term = ""
    is_unknown: bool = False


class ComparedValue(NamedTuple):
    """A value among the others of its subject and property.

    Attributes:
        scope: The language, unit or precision, if those differ. Only values of one scope compete.
        key: Equal for values that agree. None if this one cannot be an answer.
        rank: Higher for a less specific value: a plain string, an enclosing date, an unknown one.
        term: The value as a quantity reads it.
    """

    scope: str
    key: str | None
    rank: int
    term: Term


def compare_values(values: Sequence[StatedValue]) -> list[ComparedValue]:
    """Compare the ``values`` of one functional property for one subject and period."""
    terms, scopes = [value.term for value in values], [""] * len(values)
    if len({value.unit for value in values} - {""}) > 1:
        terms = [value.base_amount or value.term for value in values]
        units = [value.base_unit or value.unit for value in values]
        scopes = units if len(set(units) - {""}) > 1 else scopes
    languages = [(is_literal(term) and get_language(term)) or "" for term in terms]
    if len(set(languages) - {""}) > 1:
        scopes = [language or scope for language, scope in zip(languages, scopes, strict=True)]
    keys = list(map(_make_key, terms))
    enclosing_keys = {
        key[: separator.start()]
        for term, key in zip(terms, keys, strict=True)
        if is_literal(term) and get_datatype(term) in _DATE_TYPES
        for separator in _DATE_SEPARATOR.finditer(key[:_MAX_DATE_LENGTH])
    }
    compared = []
    for value, term, scope, key in zip(values, terms, scopes, keys, strict=True):
        rank = int(term.endswith('"'))
        if value.is_unknown:
            compared.append(ComparedValue(scope, None, _UNKNOWN_RANK, term))
        elif key in enclosing_keys:
            precision, date_rank = _PRECISIONS[min(len(_DATE_SEPARATOR.findall(key)), 2)]
            compared.append(ComparedValue(precision, key, date_rank + rank, term))
        else:
            compared.append(ComparedValue(scope, key, rank, term))
    return compared


def _make_key(term: Term) -> str:
    """Return a key that ignores the language, XSD datatype and word case of ``term``."""
    if not is_literal(term):
        return term
    datatype, canonical = get_datatype(term), canonicalize_value(term)
    if datatype is not None and not datatype.startswith(_XSD_PREFIX):
        return canonical
    if (number := parse_numeric_literal(term)) is not None:
        is_short = abs(number.adjusted()) < _MAX_EXPONENT
        return f'"{Decimal(canonical):f}' if is_short else canonical
    key = f'"{normalize_date(get_text(canonical))}'
    if date := _DATE.fullmatch(key):
        return f'"{date[1]}'
    # A time keeps its "T", at which enclosing dates end.
    return key if _DATE.match(key) and ":" in key else f'"{fold_name(key[1:])}'
