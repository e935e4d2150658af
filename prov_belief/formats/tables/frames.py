"""Conversion of pandas and Polars data frames to sheets. Neither library is imported."""

import sys
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from hashlib import blake2b
from typing import Any

import numpy as np

from prov_belief.errors import UsageError
from prov_belief.formats.inputs import InputFile
from prov_belief.formats.tables.cells import (
    has_ambiguous_separator,
    is_missing_marker,
    is_missing_value,
    parse_boolean,
    unescape_formula,
)
from prov_belief.formats.tables.headers import quote_names
from prov_belief.formats.tables.nodes import make_name_key
from prov_belief.formats.tables.sheets import Sheet
from prov_belief.formats.tables.table import Indices, factorize_rows
from prov_belief.formats.tables.titles import (
    REQUIRED_REPORT_COLUMNS,
    find_column_name,
    find_report_titles,
    map_titles,
    normalize_title,
)
from prov_belief.formats.tables.workbooks import format_cell
from prov_belief.tabular import FrameColumn

type Titles = Mapping[Any, str | None]
"""From a title in the user's frames to the title to read it as, or to None to ignore it."""

_ID_TITLES = ("task", "item", "worker", "annotator", "rater")


@dataclass
class _EncodedColumn:
    """A column whose cells are ``values[codes]``, and ``texts[codes]`` as text.

    Attributes:
        name: The column of a table that ``title`` denotes, if any.
    """

    title: str
    name: str | None
    dtype: Any
    values: list[Any]
    texts: list[str]
    codes: Indices

    def to_frame_column(self) -> FrameColumn:
        texts = map(_clean_text, self.texts)
        return FrameColumn(dict(zip(texts, self.values, strict=True)), self.dtype)


def convert_frames(
    frames: list[Any], titles: Titles
) -> tuple[list[InputFile], dict[str, list[FrameColumn]]]:
    """Return an input for each of ``frames``, and their columns of sources, claims and values.

    Raises:
        UsageError: A key of ``titles`` is in none of ``frames``, or the columns of a frame's
            sources, claims and values are ambiguous or hold collections.
    """
    all_series = list(map(list_series, frames))
    own_titles = list(dict.fromkeys(title for series in all_series for title, _ in series))
    if unknown := [str(title) for title in titles if title not in own_titles]:
        raise UsageError(
            f"columns has the keys {quote_names(unknown)}, which title no column of a data frame; "
            f"the titles are {quote_names(list(map(str, own_titles))) or 'none'}. Map your title "
            'to ours, as in columns={"annotator_id": "source"}.'
        )
    names = [f"data frame {number}" for number in range(1, len(frames) + 1)]
    names = ["data frame"] if len(frames) == 1 else names
    tables = [
        _encode_columns(name, _rename_series(series, titles))
        for name, series in zip(names, all_series, strict=True)
    ]
    columns_by_key = {
        key: [column for table in tables for column in table if column.name == key]
        for key in REQUIRED_REPORT_COLUMNS
    }
    _disambiguate_ids(columns_by_key["source"])
    _disambiguate_ids(columns_by_key["claim"])
    _quote_unknown_classes(columns_by_key["value"])
    return list(map(_build_input, names, tables, strict=True)), {
        key: [column.to_frame_column() for column in columns]
        for key, columns in columns_by_key.items()
    }


def list_series(frame: Any, *, with_unnamed_index: bool = False) -> list[tuple[Any, Any]]:
    """Return the title and the Series of each column, and of each named level of an index.

    Args:
        with_unnamed_index: Whether to include the other levels too, unless they are integers.
    """
    if type(frame).__name__ == "Series":
        frame = frame.to_frame()
    if type(frame).__module__.startswith("polars"):
        return [(series.name, series) for series in frame.lazy().collect()]
    levels = [
        (level.name, level)
        for level in map(frame.index.get_level_values, range(frame.index.nlevels))
        if (level.name is not None and level.name not in frame.columns)
        or (with_unnamed_index and level.dtype.kind != "i")
    ]
    return [*levels, *frame.items()]


def _rename_series(series: list[tuple[Any, Any]], titles: Titles) -> list[tuple[str, Any]]:
    """Apply ``titles``, and drop each other column that would compete with a renamed one."""
    taken = {find_column_name(titles.get(title) or "") for title, _ in series} - {None}
    return [
        (str(titles.get(title, title)), column)
        for title, column in series
        if (titles[title] if title in titles else find_column_name(str(title)) not in taken)
    ]


def _encode_columns(frame_name: str, series: list[tuple[str, Any]]) -> list[_EncodedColumn]:
    header = [title for title, _ in series]
    _reject_competing_titles(frame_name, header)
    columns, names = [], map_titles(header)
    for name, (title, column) in zip(names, series, strict=True):
        values, codes = _factorize_series(column)
        if name in REQUIRED_REPORT_COLUMNS and not all(isinstance(v, Hashable) for v in values):
            raise UsageError(
                f'{frame_name}: the column "{title}" holds lists or dicts, but a {name} must be '
                "one value. For several labels per task, make each pair of task and label a claim."
            )
        if name == "value" and "source" in names and str(column.dtype) == "category":
            title = "label"  # Under this title, integers are classes and not quantities.
        elif name is None and normalize_title(title) == "label" and "source" in names:
            continue  # It is not read, and must not compete with a retitled column.
        texts = list(map(_format_value, values))
        columns.append(_EncodedColumn(title, name, column.dtype, values, texts, codes))
    return columns


def _reject_competing_titles(frame_name: str, header: list[str]) -> None:
    """Reject reports with two candidates for a key column, such as "label" and "answer"."""
    candidates = find_report_titles(header)
    # Beside "source", "claim" and "value", an alias such as "label" titles the user's own column.
    is_explicit = set(map(normalize_title, header)).issuperset(candidates)
    if not all(candidates.values()) or (is_explicit and min(map(len, candidates.values())) == 1):
        return
    for name, titles in candidates.items():
        if len(titles) > 1:
            raise UsageError(
                f"{frame_name}: each of the columns {quote_names(titles)} could be the {name}. "
                f'Drop the others, or select one, as in columns={{"{titles[0]}": "{titles[0]}"}}.'
            )


def _disambiguate_ids(columns: list[_EncodedColumn]) -> None:
    """Append a hash to distinct ids that a spreadsheet would merge, such as "US" and "us"."""
    ids = {
        text
        for column in columns
        if normalize_title(column.title) in _ID_TITLES
        for text, value in zip(column.texts, column.values, strict=True)
        if isinstance(value, str) and text.strip()
    }
    keys = [make_name_key(_clean_text(text)) for text in ids]
    counts = Counter(keys)
    if len(counts) == len(ids):
        return
    replacements = {
        text: f"{text.strip()} #{_hash_text(text, 4).hexdigest()}"
        for text, key in zip(ids, keys, strict=True)
        if counts[key] > 1
    }
    _replace_texts(columns, replacements)


def _quote_unknown_classes(columns: list[_EncodedColumn]) -> None:
    """Quote a label such as "unknown", so that it is a class. Beside yes and no it is missing."""
    labels = {
        text
        for column in columns
        if normalize_title(column.title) == "label"
        for text in column.texts
        if text.strip() and not is_missing_marker(text.strip())
    }
    quoted = {text: f'"{text.strip()}"' for text in labels if is_missing_value(text.strip())}
    others = labels - quoted.keys()
    if quoted and (not others or None in map(parse_boolean, others)):
        _replace_texts(columns, quoted)


def _replace_texts(columns: list[_EncodedColumn], replacements: Mapping[str, str]) -> None:
    for column in columns:
        column.texts = [replacements.get(text, text) for text in column.texts]


def _build_input(name: str, columns: list[_EncodedColumn]) -> InputFile:
    header = [column.title for column in columns]
    sheet = Sheet.from_columns(name, header, [(column.texts, column.codes) for column in columns])
    digest = _hash_text(repr(sheet.texts), 16)
    digest.update(sheet.codes)
    return InputFile(name, None, b"", digest=digest.hexdigest(), sheet=sheet)


def _hash_text(text: str, byte_count: int) -> blake2b:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=byte_count)


def _clean_text(text: str) -> str:
    """Return ``text`` as a ``Sheet`` holds it."""
    return unescape_formula(text.strip())


def _factorize_series(series: Any) -> tuple[list[Any], Indices]:
    """Return the distinct values of ``series``, and the index among them of each row's value."""
    is_polars = type(series).__module__.startswith("polars")
    try:
        if not is_polars:
            codes, distinct = sys.modules["pandas"].factorize(series)
            values = [*distinct.tolist(), None]  # A missing value has the code -1.
            codes = codes % len(values)
        elif series.dtype.is_nested() or series.dtype.is_object() or not series.count():
            return series.to_list(), np.arange(len(series))
        else:
            codes, first_rows = factorize_rows(series.rank("dense").fill_null(0).to_numpy())
            values = series.gather(first_rows).to_list()
    except TypeError:  # Lists cannot be hashed.
        return series.where(series.notna(), None).tolist(), np.arange(len(series))
    if str(series.dtype).lower().startswith("float32"):
        # Widening would turn 0.1 into 0.10000000149.
        values = [None if value is None else float(str(np.float32(value))) for value in values]
    return values, codes


def _format_value(value: Any) -> str:
    """Format a value of a data frame as unambiguous cell text."""
    match value:
        case str():
            return value
        case int():
            return str(value)
        case list() | tuple() | set() | np.ndarray():
            return "; ".join(map(_format_value, value))
        case _ if value is None or value != value:
            return ""
        case datetime() if value.tzinfo:
            return value.isoformat()
        case timedelta():
            return f"{format_cell(value.total_seconds())} s"
        case Decimal():
            return f"{value:f}0" if has_ambiguous_separator(f"{value:f}") else f"{value:f}"
        case bytes():
            return value.decode(errors="backslashreplace")
    return format_cell(value)
