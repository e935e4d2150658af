"""Results as named tables of columns, from which JSON, CSV and data frames are built.

Every form has the same keys. A node is its IRI, with its label beside it: under ``label`` for the
row's first field, and under ``FIELD_label`` or ``FIELD_labels`` for any other.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import repeat
from types import NoneType, UnionType
from typing import Any, NamedTuple, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from prov_belief.errors import UsageError
from prov_belief.instants import format_instant, to_instant

type Field = Sequence[Any] | NDArray[Any]
"""One field of many results. An absent value is NaN in an array, and otherwise None."""
type Fields = dict[str, Field]
type TableBuilders = dict[str, Callable[[], "Fields | Matrix"]]


class Named(NamedTuple):
    """A node: its IRI (or blank node label), and its label or else its shortest name."""

    iri: str
    label: str

    def __str__(self) -> str:
        return self.label


class FrameColumn(NamedTuple):
    """The distinct values in a column of the user's data frame, by their text, and its dtype."""

    value_by_text: dict[str, Any]
    dtype: Any


class TypedValues(list[Any]):
    """Values from the user's data frames, with the ``dtype`` that all had there, or else None."""

    def __init__(self, values: Iterable[Any], dtype: Any = None) -> None:
        super().__init__(values)
        self.dtype = dtype


@dataclass(frozen=True)
class Matrix:
    """A table whose ``values`` have the shape (len(rows), len(columns))."""

    row_title: str
    rows: TypedValues
    columns: list[Any]
    values: NDArray[np.float64]

    def to_fields(self) -> Fields:
        """Return ``rows`` and then each column, with text as titles."""
        columns: Fields = dict(zip(map(str, self.columns), self.values.T, strict=True))
        title = self.row_title
        while title in columns:
            title += "_"
        return {title: self.rows} | columns


class Tabular:
    """A result that converts to JSON and to data frames."""

    __slots__ = ()

    def get_tables(self) -> TableBuilders:
        """Return a builder for each table by its name; the first table is the default.

        Unless overridden, each field that is a sequence of dataclasses is a table.
        """
        result_type: type = type(self)
        return {
            name: partial(build_fields, getattr(self, name), row_type)
            for name, field_type in _get_field_types(result_type).items()
            if is_dataclass(row_type := _get_item_type(field_type))
        }

    def build_json(self) -> dict[str, Any]:
        """Return the result as JSON values.

        A dataclass gives its fields, and ``labels``: the label of each ``Named`` by its IRI. Any
        other result gives the tables that are attributes too.
        """
        if not is_dataclass(self):
            names = filter(partial(hasattr, type(self)), self.get_tables())
            return {name: build_records(getattr(self, name)) for name in names}
        labels: dict[str, str] = {}
        record: dict[str, Any] = build_records([self], labels)[0]
        return record | {"labels": labels}

    def build_table(self, name: str | None = None) -> Fields | Matrix:
        tables = self.get_tables()
        if name is not None and name not in tables:
            raise UsageError(f"table must be one of {', '.join(tables)}, got {name!r}.")
        return tables[name or next(iter(tables))]()

    def to_pandas(self, table: str | None = None) -> Any:
        """Return ``table``, or else the main table, as a pandas DataFrame."""
        pandas, content = _import_library("pandas"), self.build_table(table)
        if isinstance(content, Matrix):
            index = pandas.Index(_to_pandas_column(pandas, content.rows), name=content.row_title)
            return pandas.DataFrame(content.values, index, content.columns)
        return pandas.DataFrame({k: _to_pandas_column(pandas, v) for k, v in content.items()})

    def to_polars(self, table: str | None = None) -> Any:
        """Return ``table``, or else the main table, as a Polars DataFrame."""
        polars, content = _import_library("polars"), self.build_table(table)
        if isinstance(content, Matrix):
            content = content.to_fields()
        return polars.DataFrame({k: _to_polars_column(polars, v) for k, v in content.items()})


def build_fields(rows: Sequence[Any], row_type: Any) -> Fields:
    """Return the dataclasses ``rows`` as columns. A nested dataclass gives ``FIELD_INNER``."""
    return _RowConverter(is_flat=True).convert_rows(rows, row_type)


def build_records(rows: Sequence[Any], labels: dict[str, str] | None = None) -> list[Any]:
    """Return the dataclasses ``rows`` as JSON objects, and add their nodes to ``labels``."""
    if not rows:
        return []
    converter = _RowConverter(is_flat=False, labels=labels)
    return zip_records(converter.convert_rows(rows, type(rows[0])))


def zip_records(columns: Fields) -> list[dict[str, Any]]:
    rows = zip(*map(list_values, columns.values()), strict=True)
    return list(map(dict, map(zip, repeat(list(columns)), rows)))


def list_values(field: Field) -> Sequence[Any]:
    """Return ``field`` as Python values, with None for NaN."""
    if not isinstance(field, np.ndarray):
        return field
    is_absent = field != field
    return (np.where(is_absent, None, field) if is_absent.any() else field).tolist()  # type: ignore[call-overload,no-any-return]


def format_iso_time(value: datetime) -> str:
    return format_instant(to_instant(value))


@dataclass(frozen=True)
class _RowConverter:
    """Converts dataclasses to columns: of a table if ``is_flat``, and else of JSON values."""

    is_flat: bool
    labels: dict[str, str] | None = None

    def convert_rows(self, rows: Sequence[Any], row_type: Any) -> Fields:
        columns: Fields = {}
        for index, (name, field_type) in enumerate(_get_field_types(row_type).items()):
            values = [row and getattr(row, name) for row in rows]
            if field_type is Named:
                columns[name] = [node and self._get_iri(node) for node in values]
                label_name = f"{name}_label" if index else "label"
                columns[label_name] = [node and node.label for node in values]
            elif self.is_flat and is_dataclass(field_type):
                inner = self.convert_rows(values, field_type)
                columns |= {f"{name}_{key}": column for key, column in inner.items()}
            elif self.is_flat and field_type is float:
                columns[name] = np.array(values, np.float64)
            elif field_type is bool and None not in values:
                columns[name] = np.array(values, np.bool_)
            elif field_type in (str, int, float) or (self.is_flat and field_type is datetime):
                columns[name] = values
            else:
                columns[name] = list(map(self._convert_value, values))
                if _get_item_type(field_type) is Named:
                    columns[f"{name}_labels"] = [
                        None if nodes is None else [node.label for node in nodes]
                        for nodes in values
                    ]
        return columns

    def _convert_value(self, value: Any) -> Any:
        if isinstance(value, Named):
            return self._get_iri(value)
        if isinstance(value, tuple | list):
            if value and is_dataclass(value[0]):
                return build_records(value, self.labels)
            return list(map(self._convert_value, value))
        if isinstance(value, datetime):
            return format_iso_time(value)
        return build_records([value], self.labels)[0] if is_dataclass(value) else value

    def _get_iri(self, node: Named) -> str:
        if self.labels is not None:
            self.labels[node.iri] = node.label
        return node.iri


@cache
def _get_field_types(row_type: Any) -> dict[str, Any]:
    """Return the type of each field, less ``| None``, and of each of its ``COMPUTED_FIELDS``."""
    types: dict[str, Any] = {}
    for field in fields(row_type):
        options = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
        first, *others = (option for option in options if option is not NoneType)
        types[field.name] = object if others else first
    return types | getattr(row_type, "COMPUTED_FIELDS", {})


def _get_item_type(field_type: Any) -> Any:
    return get_args(field_type)[0] if get_origin(field_type) in (tuple, list) else None


def _import_library(name: str) -> Any:
    if find_spec(name) is None:
        raise UsageError(f"to_{name} needs {name}, which is not installed: pip install {name}")
    return import_module(name)


def _get_own_dtype(library: Any, column: Field) -> Any:
    """Return the dtype that ``column`` had in a data frame of ``library``, if it came from one."""
    dtype = column.dtype if isinstance(column, TypedValues) else None
    is_polars = type(dtype).__module__.startswith("polars")
    return dtype if is_polars == (library.__name__ == "polars") else None


def _to_pandas_column(pandas: Any, column: Field) -> Any:
    dtype = _get_own_dtype(pandas, column)
    if isinstance(column, np.ndarray):
        return column
    # NumPy's integers and booleans have no missing value.
    if None in column and {int, bool} & set(map(type, column)):
        return pandas.Series(column, dtype=object).convert_dtypes()
    return pandas.Series(column, dtype=dtype)


def _to_polars_column(polars: Any, column: Field) -> Any:
    if isinstance(column, np.ndarray):
        return polars.Series(column, nan_to_null=True)
    value_types = set(map(type, column)) - {NoneType}
    if not value_types or (len(value_types) > 1 and value_types != {int, float}):
        return polars.Series([None if v is None else str(v) for v in column], dtype=polars.String)
    return polars.Series(list(column), dtype=_get_own_dtype(polars, column), strict=False)
