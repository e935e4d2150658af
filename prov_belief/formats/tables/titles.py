"""The recognized column titles, and detection of header rows."""

import re
from functools import lru_cache

from prov_belief.formats.tables.cells import parse_number
from prov_belief.vocabulary import INPUT_PROPERTIES, RATING_PROPERTIES, ValueType

# A rating's column is its property in words: pb:faultRate is "fault rate".
PROPERTY_BY_COLUMN = {
    re.sub("(?=[A-Z])", " ", name).lower(): name
    for name in (*RATING_PROPERTIES, "prior", "verified", "cost")
    if INPUT_PROPERTIES[name].value_type is not ValueType.NODE
}
COMMON_WORD_RATINGS = ("reliability", "credibility", "half life", "noise", "same as")
"""Columns of a ratings table whose titles are the user's in tables that cannot have them."""
RATING_COLUMNS = (*PROPERTY_BY_COLUMN, *COMMON_WORD_RATINGS)
PROBABILITY_COLUMNS = tuple(
    column
    for column, name in PROPERTY_BY_COLUMN.items()
    if INPUT_PROPERTIES[name].value_type is ValueType.PROBABILITY
)
KEY_COLUMNS = ("node", "source", "claim")
REQUIRED_REPORT_COLUMNS = ("source", "claim", "value")
REPORT_COLUMNS = (*REQUIRED_REPORT_COLUMNS, "id", "confidence", "derived from")
# The normalized titles of the columns that only a log of reports has, by precedence.
_TITLES_BY_LOG_COLUMN = {
    "date": ("date", "reportdate", "datereported", "reportedon", "publicationdate", "published"),
    "time": ("timestamp", "datetime", "time", "reporttime", "timereported", "reportedat"),
    "supersedes": ("supersedes", "supercedes", "corrects", "replaces", "wasrevisionof"),
    "superseded by": ("supersededby", "supercededby", "replacedby"),
    "status": ("status", "reportstatus"),
    "retracted": ("retracted", "withdrawn", "retractedon", "retractedat", "withdrawnon"),
    "first hand": ("firsthand",),
    "reliability": ("reliability", "sourcereliability"),
    "credibility": ("credibility", "informationcredibility"),
    "grade": ("admiralty", "admiraltycode", "admiraltygrade", "grade", "grading"),
    "url": ("url", "link"),
    "quote": ("quote", "quotation", "excerpt"),
}
LOG_COLUMNS = tuple(_TITLES_BY_LOG_COLUMN)
ANNOTATION_COLUMNS = tuple(c for c in LOG_COLUMNS if c not in ("date", "time", "supersedes"))
"""The columns that may change while a row remains the same report."""
UTILITY_COLUMNS = ("action", "claim", "if true", "if false", "decision")
REQUIRED_LEARNED_COLUMNS = ("node", "property", "value")
LEARNED_COLUMNS = (
    *REQUIRED_LEARNED_COLUMNS,
    *("lower", "upper", "count", "actual", "reported", "when", "applies to"),
)
BOOLEAN_RESULT_TITLES = ("passed", "pass", "passfail", "success", "ok")
_ENTITY_TITLES = ("entity", "dataset", "table", "model", "file", "output", "node")
# The normalized titles of each column of a checks table, by precedence.
_TITLES_BY_CHECK_COLUMN = {
    "entity": tuple(title + suffix for title in _ENTITY_TITLES for suffix in ("", "name")),
    "check": ("check", "test", "checkname", "testname", "assertion", "expectation", "rule"),
    "passed": (
        *BOOLEAN_RESULT_TITLES,
        *(p + title for title in ("status", "result", "outcome") for p in ("check", "test", "")),
    ),
    "column": ("column", "columnname", "field"),
    "time": ("timestamp", "datetime", "checkedat", "runat", "executedat", "date", "time"),
    "sensitivity": ("sensitivity",),
    "specificity": ("specificity",),
}
CHECK_COLUMNS = tuple(_TITLES_BY_CHECK_COLUMN)
RESULT_TITLES = _TITLES_BY_CHECK_COLUMN["passed"]
COMMENT_TITLES = ("note", "notes", "comment", "comments")
IGNORED_TITLES = (*COMMENT_TITLES, "label", "kind", "descendants")

COLUMN_BY_KEY = {"question": "claim", "answer": "value", "wasderivedfrom": "derived from"} | {
    column.replace(" ", ""): column
    for column in ("node", *REPORT_COLUMNS, *RATING_COLUMNS, *UTILITY_COLUMNS)
}
# An alias applies only if the table lacks the column, since it may title a column of the user's.
_COLUMN_BY_ALIAS = {
    title.replace(" ", ""): column
    for column, titles in {
        "source": (
            *("reported by", "reporter", "source name", "informant", "witness"),
            *("worker", "annotator", "rater"),
        ),
        "claim": ("task", "item"),
        "value": ("label",),
        "id": ("ref", "report id", "report no", "report number"),
        "derived from": ("based on", "copied from", "heard from"),
    }.items()
    for title in titles
}
_LEARNED_COLUMN_BY_KEY = {column.replace(" ", ""): column for column in LEARNED_COLUMNS}
_DECORATION = re.compile(r"^(?:pb|prov):|\([^()]*\)|\[[^\[\]]*\]")
_WORD = re.compile(r"[^\W_]+")

KEY_TITLE = re.compile(
    r"(?:pb:|prov:)?[\W_]*(?:source|claim|question|task|item|action|"
    rf"(?:{'|'.join(_ENTITY_TITLES)})(?:[\W_]*name)?)[\W_]*(?:[(\[].*)?",
    re.IGNORECASE,
)
"""Matches some title of every header, and so selects the rows to pass to ``is_header``."""


def split_title(title: str) -> list[str]:
    """Return the lowercase words of ``title``, without a prefix or bracketed remarks."""
    return _WORD.findall(_DECORATION.sub("", title.casefold()))


@lru_cache(maxsize=4096)
def normalize_title(title: str) -> str:
    return "".join(split_title(title))


def find_column_name(title: str) -> str | None:
    """Return the column of a reports or ratings table that ``title`` or its alias denotes."""
    return (_COLUMN_BY_ALIAS | COLUMN_BY_KEY).get(normalize_title(title))


def find_report_titles(header: list[str]) -> dict[str, list[str]]:
    """Return, for each required column of a reports table, the titles that could denote it."""
    return {
        name: [title for title in header if find_column_name(title) == name]
        for name in REQUIRED_REPORT_COLUMNS
    }


def map_titles(titles: list[str]) -> list[str | None]:
    """Return the canonical column name of every title in a header, or None if it has none."""
    keys = list(map(normalize_title, titles))
    if set(keys).issuperset(REQUIRED_LEARNED_COLUMNS):
        return [_LEARNED_COLUMN_BY_KEY.get(key) or COLUMN_BY_KEY.get(key) for key in keys]
    columns = list(map(COLUMN_BY_KEY.get, keys))
    aliased = columns.copy()
    for index, key in enumerate(keys):
        if key in _COLUMN_BY_ALIAS and _COLUMN_BY_ALIAS[key] not in aliased:
            aliased[index] = _COLUMN_BY_ALIAS[key]
    is_reports = set(aliased).issuperset(REQUIRED_REPORT_COLUMNS) and (
        "value" in columns or set(columns).isdisjoint(PROPERTY_BY_COLUMN)
    )
    if is_reports:
        for column, log_titles in _TITLES_BY_LOG_COLUMN.items():
            if title := next((title for title in log_titles if title in keys), None):
                aliased[keys.index(title)] = column
    if is_reports or {"claim", "value"}.issubset(columns):
        return aliased
    if check_columns := _map_check_titles(keys, columns):
        return check_columns
    if set(columns).isdisjoint(KEY_COLUMNS) and {"value", "same as"}.issubset(columns):
        columns[columns.index("value")] = "node"
    if "sourcereliability" in keys and "reliability" not in columns:
        columns[keys.index("sourcereliability")] = "reliability"
    if set(columns).isdisjoint(KEY_COLUMNS) and not set(columns).isdisjoint(RATING_COLUMNS):
        indices = [keys.index(key) for key in _TITLES_BY_CHECK_COLUMN["entity"] if key in keys]
        if len(indices) == 1:
            columns[indices[0]] = "node"
    return columns


def _map_check_titles(keys: list[str], columns: list[str | None]) -> list[str | None] | None:
    """Return the columns of a checks table with the normalized titles ``keys``, if it is one.

    Args:
        columns: The columns that ``keys`` name in other kinds of table.
    """
    mapped: list[str | None] = [None] * len(keys)
    for column, titles in _TITLES_BY_CHECK_COLUMN.items():
        title = next((title for title in titles if title in keys), None)
        mapped = [column if key == title else old for key, old in zip(keys, mapped, strict=True)]
    if set(keys).isdisjoint(BOOLEAN_RESULT_TITLES):
        # "status" may say that a test ran and "result" how it ended, so neither takes precedence.
        titles = _TITLES_BY_CHECK_COLUMN["passed"]
        mapped = ["passed" if key in titles else old for key, old in zip(keys, mapped, strict=True)]
    if "entity" not in mapped or "passed" not in mapped or "if true" in columns:
        return None
    ratings = set(columns).intersection(RATING_COLUMNS) - {"cost", *COMMON_WORD_RATINGS}
    # A ratings table may have a column "status" of the user's.
    is_explicit = "check" in mapped or keys[mapped.index("passed")] in BOOLEAN_RESULT_TITLES
    if ratings and not is_explicit:
        return None
    # A rating that a check cannot have is kept, so that the header is rejected.
    return [
        new or (old if old in ratings else None) for new, old in zip(mapped, columns, strict=True)
    ]


def score_header(cells: list[str]) -> int:
    """Score how much the row ``cells`` resembles a header; 0 means not at all."""
    titles = [cell for cell in cells if cell]
    if len(titles) < 2:
        return 0
    if columns := set(map_titles(titles)) - {None}:
        return 2 * len(columns)
    return int(sum(normalize_title(t).removesuffix("s") in COLUMN_BY_KEY for t in titles) >= 2)


def is_header(cells: list[str]) -> bool:
    """Return whether the row ``cells`` cannot be anything but a header."""
    mapped = map_titles(cells)
    columns = set(mapped)
    if columns.issuperset(REQUIRED_REPORT_COLUMNS) or columns.issuperset(REQUIRED_LEARNED_COLUMNS):
        return True
    if "passed" in columns:
        # Without a third title, "output, passed" could be a data row.
        is_result_word = normalize_title(cells[mapped.index("passed")]) in BOOLEAN_RESULT_TITLES
        return "check" in columns or not is_result_word
    # Two titles could be data by coincidence, so the other cells must fit a header too.
    if len(cells) < 2 or not (mapped[1] or cells[1].lower() in ("", *IGNORED_TITLES)):
        return False
    if any(parse_number(cell) is not None for cell in cells):
        return False
    if columns >= {"claim", "value"} or columns >= {"action", "if true"}:
        return True
    return not (columns.isdisjoint(KEY_COLUMNS) or columns.isdisjoint(RATING_COLUMNS))
