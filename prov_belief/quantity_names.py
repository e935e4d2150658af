"""What the name of a numeric claim or property implies about its numbers."""

import re
from enum import IntEnum


class Scale(IntEnum):
    """What a number measures. Of several that a name implies, the least applies."""

    PERCENTAGE = 0
    IDENTIFIER = 1
    TEMPERATURE = 2
    AMOUNT = 3
    YEAR = 4
    PLURAL = 5
    """Probably a count: no year unless something else says so, but possibly an identifier."""
    UNKNOWN = 6


UNNAMED_YEARS, ROUND_AMOUNT = (1500, 2100), 50
"""Under a neutral name, integers in that range may be years, unless all are multiples of this."""

_WORD_BOUNDARY = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_PREPOSITION = re.compile(r"\b(?:after|at|before|by|for|from|in|near|of|on|since|to|until|with)\b")
_QUALIFIER = re.compile(rf"(?!of\b){_PREPOSITION.pattern}")
_PLURAL = re.compile(r"[a-z]{2}[^\W\disu]s\b")
# These are identifiers only as the head noun: "room", but not "room humidity" or "guests in room".
_IDENTIFIER_HEAD = re.compile(
    r"\b(?:apartment|bus|category|channel|diagnosis|district|extension|flight|gate|platform|port|"
    r"precinct|room|route|sector|status|suite|type) *$"
)
# Of the amounts, those that are never measured in metres, and those that are.
_COUNT_WORDS = (
    "count|toll|deaths|casualties|population|attendance|votes|people|employees|price|cost|"
    "revenue|sales|salary|income|budget|rent|headcount|turnout|victims|dead|killed|injured|wounded"
)
_LENGTH_WORDS = "height|length|distance|elevation|depth|width|altitude|diameter|radius"
_COUNT_WORD = re.compile(rf"\b(?:{_COUNT_WORDS}|number of|how many)\b")
_LENGTH_WORD = re.compile(rf"\b(?:{_LENGTH_WORDS})\b")
_GRADE_WORD = re.compile(
    r"\b(?:band|bracket|category|cent(?:er|re)|channel|class|district|grade|group|level|quality|"
    r"quintile|rank|rating|region|score|stage|status|tier|type|zone)\b"
)
_NAME_PATTERN = re.compile(
    r"\b(?:(?P<IDENTIFIER>(?:id|identifier|(?<!of )code|zip|zipcode|postcode|plz|"
    r"phone|telephone|tel|fax|isbn|issn|ean|upc|gtin|barcode|sku|ssn|iban|imei|pmid|fips|pin|"
    r"serial|version|chapter|clause|release(?! (?:year|date)))(?: number)?|"
    r"(?:account|badge|card|case|company|contact|customer|"
    r"employee|flight|house|invoice|licen[cs]e|member|mobile|model|order|part|passport|patent|"
    r"policy|port|reference|registration|room|route|ticket|tracking) (?:number|no))"
    r"|(?P<TEMPERATURE>temperature|temp)"
    rf"|(?P<AMOUNT>{_COUNT_WORDS}|{_LENGTH_WORDS}|amount|number|total|sum|size|area|weight|mass|"
    r"volume|capacity|score|rating|per|coverage|(?:a|each|every|last|next|this) year|to date)"
    r"|(?P<YEAR>year|when|date|born|birth|founded|established|inception))\b"
)


def infer_scale(name: str) -> Scale:
    """Return the scale that the English words of ``name`` imply; it may be in camel case."""
    name = _normalize_name(name)
    scales = _list_scales(name)
    if not scales:
        if _IDENTIFIER_HEAD.search(_PREPOSITION.split(name)[0]):
            return Scale.IDENTIFIER
        return Scale.PLURAL if _PLURAL.search(name) else Scale.UNKNOWN
    # The head noun decides between "phone price" and "price code". It precedes any preposition.
    phrases = map(_list_scales, _PREPOSITION.split(name))
    if next(filter(None, phrases), scales)[-1] == Scale.AMOUNT:
        return Scale.TEMPERATURE if Scale.TEMPERATURE in scales else Scale.AMOUNT
    return min(scales)


def is_length(name: str) -> bool | None:
    """Return True for the ``name`` of a length, False for a count's or a price's, else None."""
    # A prepositional phrase only qualifies the name: "flood at toll bridge", "deaths in zone 3".
    name = _QUALIFIER.split(_normalize_name(name))[0]
    if _GRADE_WORD.search(name):
        return None
    return True if _LENGTH_WORD.search(name) else False if _COUNT_WORD.search(name) else None


def _normalize_name(name: str) -> str:
    return _WORD_BOUNDARY.sub(" ", name).lower()


def _list_scales(text: str) -> list[Scale]:
    return [Scale[match.lastgroup or ""] for match in _NAME_PATTERN.finditer(text)]
