"""Parsing and formatting of single cells."""

import re
from decimal import Decimal
from functools import lru_cache

from prov_belief.names import fold_case, fold_name
from prov_belief.terms import Term, make_literal
from prov_belief.vocabulary import xsd

# Excel writes a boolean cell to CSV in the language of its user.
_TRUE_TEXTS = "yes y true 1 wahr vrai verdadero verdadeiro vero waar"
_FALSE_TEXTS = "no n false 0 falsch faux falso onwaar"
_BOOLEANS = dict.fromkeys(_TRUE_TEXTS.split(), True) | dict.fromkeys(_FALSE_TEXTS.split(), False)
_MISSING_MARKERS = frozenset(
    {"na", "n/a", "#n/a", "nan", "null", "-", "--", "\u2013", "\u2014", "?"}
)
_UNKNOWN_WORDS = frozenset(
    {"unknown", "not known", "don't know", "unsure", "not sure", "tbc", "tbd"}
)
_FORMULA_ERROR = re.compile(r"#(?:REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|#{3,})")

_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?)\s*(%?)")
_MAX_NUMBER_LENGTH = 100
_MAX_DECIMAL_PLACES = 18
# A separator before exactly three digits may be a thousands separator.
_DECIMAL = re.compile(r"(-?\d+)[.,](\d\d?|\d{4,})")
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Two groups, a space, or a different decimal separator identify a thousands separator.
_GROUPED_NUMBER = re.compile(r"([+-]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::00)?")
_LIST_SEPARATOR = re.compile(r"[;,|\n]")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")


@lru_cache(maxsize=4096)
def normalize_cell(text: str) -> str:
    """Fold ``text`` and undo the reformatting that spreadsheets apply: 2.0, 2,5 and 09:05:00."""
    text = fold_name(text)
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2]}" if number[2].strip("0") else number[1]
    if time := _TIME.fullmatch(text):
        return f"{time[1]:0>2}:{time[2]}"
    return text


def parse_boolean(text: str) -> bool | None:
    """Parse ``text`` as yes or no; return None if it is neither."""
    return _BOOLEANS.get(normalize_cell(text).casefold().removesuffix("."))


def is_boolean_word(text: str) -> bool:
    return text[:1].isalpha() and parse_boolean(text) is not None


def is_missing_marker(text: str) -> bool:
    return text.casefold() in _MISSING_MARKERS


def is_missing_value(text: str) -> bool:
    """Return whether the value cell ``text`` is empty, marked as missing, or says "unknown"."""
    words = text.casefold().replace("\u2019", "'").removesuffix(".")
    return not text or is_missing_marker(text) or words in _UNKNOWN_WORDS


def is_omitted(text: str) -> bool:
    """Return whether ``text`` marks an omitted number. NaN and #N/A are failed calculations."""
    return is_missing_marker(text) and text.casefold() not in ("nan", "#n/a")


def is_formula_error(text: str) -> bool:
    return bool(_FORMULA_ERROR.fullmatch(text))


def has_ambiguous_separator(text: str) -> bool:
    """Return whether the separator in ``text`` could mark either thousands or decimals."""
    return bool(_AMBIGUOUS_NUMBER.fullmatch(text))


def strip_currency(text: str, symbol: str) -> str:
    """Remove the currency ``symbol`` from ``text``, and thousands commas if it is $ or £."""
    if symbol not in text:
        return text
    amount = re.sub(rf"\s*{re.escape(symbol)}\s*", "", text, count=1)
    return _THOUSANDS_COMMA.sub("", amount) if symbol in "$£" else amount


def split_names(text: str) -> list[str]:
    return [name for name in map(str.strip, _LIST_SEPARATOR.split(text)) if name]


def parse_number(text: str) -> Decimal | None:
    """Parse a number with a decimal point or comma, or a percentage; return None if invalid."""
    if len(text) > _MAX_NUMBER_LENGTH or not (match := _NUMBER.fullmatch(fold_case(text))):
        return None
    number = Decimal(match[1].replace(",", "."))
    return number / 100 if match[2] else number


def parse_amount(text: str) -> Decimal | None:
    """Parse a utility or a cost; return None if it is invalid or its separator is ambiguous."""
    text = fold_case(text).replace("\u2212", "-").replace("\u2013", "-")
    if text[:1] + text[-1:] == "()":
        text = f"-{text[1:-1]}"
    if has_ambiguous_separator(text):
        return None
    if match := _GROUPED_NUMBER.fullmatch(text):
        text = match[1].replace(match[2], "") + (match[3] or "")
    return parse_number(text)


def parse_probability(text: str) -> Decimal | None:
    """Parse a number between 0 and 1; return None if ``text`` is anything else."""
    number = parse_number(text)
    return abs(number) if number is not None and 0 <= number <= 1 else None


def make_decimal(number: Decimal) -> Term:
    """Return an ``xsd:decimal``, or an ``xsd:double`` if Oxigraph could not compute with that."""
    text = f"{number.normalize():f}"
    if len(text.partition(".")[2]) > _MAX_DECIMAL_PLACES:
        return make_literal(f"{number.normalize():E}", xsd("double"))
    return make_literal(text, xsd("decimal"))


def escape_formula(text: str) -> str:
    """Prefix ``text`` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert ``escape_formula``, and strip the whitespace that it protected."""
    return text[1:].strip() if text.startswith("'") and _FORMULA.match(text, 1) else text
