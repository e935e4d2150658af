"""The columnar CSV writer agrees with the row writer, which uses the csv module."""

import io

import numpy as np
import pytest

from prov_belief.formats.tables.writing import format_csv_columns, write_csv

TEXTS = ["", "a,b", 'say "x"', "a\nb", "a\rb", "=1+1", " @x", "'=x", "'", "\tx", "-", "é", " a"]


@pytest.mark.parametrize("row_count", [0, 1, 500])
def test_columns_with_few_distinct_cells_equal_rows(row_count):
    rng = np.random.default_rng(0)
    columns = [rng.integers(size, size=row_count) / 4 for size in (2, 3, 1000, 5, 1, 1000, 2)]
    columns.insert(2, [[None, "a,b", 7][index % 3] for index in range(row_count)])
    rows = zip(*(np.array(column, object).tolist() for column in columns), strict=True)
    write_csv(expected := io.StringIO(), ["header"], rows)
    assert "header\n" + format_csv_columns(columns) == expected.getvalue()


@pytest.mark.parametrize("text", TEXTS)
def test_columns_equal_rows(text):
    columns = [
        "kind",
        ["plain", text],
        "",
        [None, text],
        np.array([1e-20, np.nan]),
        np.array([np.nan, np.nan]),
        np.array([True, False]),
        [3, None],
        np.array([-0.5, -0.5]),
    ]
    rows = [
        ("kind", "plain", None, None, 1e-20, None, "true", 3, -0.5),
        ("kind", text, None, text, None, None, "false", None, -0.5),
    ]
    write_csv(expected := io.StringIO(), ["header"], rows)
    assert "header\n" + format_csv_columns(columns) == expected.getvalue()
