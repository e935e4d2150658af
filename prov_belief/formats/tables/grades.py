"""Admiralty grades in cells: "B", "2", "B2", "B - usually reliable" or "usually reliable"."""

import re

from prov_belief.formats.tables import cells
from prov_belief.terms import Term
from prov_belief.vocabulary import GRADE_CLASSES, pb

_CODE_BY_DESCRIPTION = {
    "completely reliable": "a",
    "usually reliable": "b",
    "fairly reliable": "c",
    "not usually reliable": "d",
    "unreliable": "e",
    "reliability cannot be judged": "f",
    "confirmed by other sources": "1",
    "probably true": "2",
    "possibly true": "3",
    "doubtful": "4",
    "improbable": "5",
    "truth cannot be judged": "6",
}
_GRADE = re.compile(r"([a-f])?[ /-]?([1-6])?(?: ?[-\u2013:=(] ?[a-z][a-z ]{3,}\)?)?")
_UNRATED_WORDS = frozenset({"cannot be judged", "unrated", "ungraded"})
_CLASS_BY_CODE = {name[-1].lower(): pb(name) for name in GRADE_CLASSES}

EXPECTED_GRADES = {
    "reliability": "a letter from A to F",
    "credibility": "a number from 1 to 6",
    "grade": "a letter from A to F and a number from 1 to 6, such as B2",
}
"""What each column of grades holds."""


def parse_grade(column: str, text: str) -> str | None:
    """Return the code in a cell of ``column``, such as "b2"; "" if empty, and None if invalid."""
    text = cells.normalize_cell(text).casefold()
    if (number := cells.parse_number(text)) is not None:
        text = f"{number.normalize():f}"
    if cells.is_missing_value(text) or text in _UNRATED_WORDS:
        return ""
    if not (match := _GRADE.fullmatch(_CODE_BY_DESCRIPTION.get(text, text))) or text[0] in "/-":
        return None
    letter, digit = match.groups("")
    is_valid = (letter or column == "credibility") and (digit or column == "reliability")
    return letter + digit if is_valid else None


def get_grade_class(character: str) -> Term:
    """Return the class of one letter or digit of a code."""
    return _CLASS_BY_CODE[character]
