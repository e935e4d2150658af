"""The xls and ods formats, and cell types that need care in any workbook."""

import datetime
import io

import pytest
import xlwt
from odf import opendocument, table, text

from prov_belief.errors import ReadError
from prov_belief.vocabulary import pb, prov

HEADER = ["source", "claim", "value", "derived from"]
EXPECTED_STATEMENTS = {("Ann on day", "day = 2026-03-14"), ("Bo on day", "day = 2026-03-14")}


def build_ods(rows):
    """Return ods bytes. A cell is a text, the attributes of a cell, or None if it is covered."""
    document, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="r")
    for cells in rows:
        sheet.addElement(row := table.TableRow())
        for cell in cells:
            if cell is None:
                row.addElement(table.CoveredTableCell())
                continue
            attributes = {"text": cell} if isinstance(cell, str) else dict(cell)
            paragraph = text.P(text=attributes.pop("text"))
            row.addElement(element := table.TableCell(**{"valuetype": "string"} | attributes))
            element.addElement(paragraph)
    document.spreadsheet.addElement(sheet)
    document.write(content := io.BytesIO())
    return content.getvalue()


def test_xls_with_dates_and_merged_cells_is_read(read_files):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("r")
    for row, cells in enumerate([HEADER, ["Ann"], ["Bo", None, "14 March 2026", "Ann"]]):
        for column, cell in enumerate(cells):
            if cell:
                sheet.write(row, column, cell)
    sheet.write_merge(1, 2, 1, 1, "day")
    sheet.write(1, 2, datetime.date(2026, 3, 14), xlwt.easyxf(num_format_str="DD/MM/YY"))
    workbook.save(content := io.BytesIO())
    result = read_files(book=content.getvalue())
    assert result.pairs(pb("asserts")) == EXPECTED_STATEMENTS
    assert result.pairs(prov("wasDerivedFrom")) == {("Bo on day", "Ann on day")}


def test_ods_with_dates_and_merged_cells_is_read(read_files):
    date = {"valuetype": "date", "datevalue": "2026-03-14", "text": "14/03/26"}
    merged = {"text": "day", "numberrowsspanned": 2}
    result = read_files(book=build_ods([HEADER, ["Ann", merged, date], ["Bo", None, date, "Ann"]]))
    assert result.pairs(pb("asserts")) == EXPECTED_STATEMENTS
    assert result.pairs(prov("wasDerivedFrom")) == {("Bo on day", "Ann on day")}


def test_sparse_workbook_is_rejected_before_it_is_allocated(read_files, build_workbook):
    repeated = {"text": "x", "numbercolumnsrepeated": 16384}
    with pytest.raises(ReadError, match="spans too many cells"):
        read_files(book=build_ods([HEADER, *[["x"]] * 3000, [repeated]]))
    with pytest.raises(ReadError, match="spans too many cells"):
        read_files(book=build_workbook(r=[HEADER, *[[]] * 3000, {"XFD": 1}]))


def test_long_numeric_ids_stay_distinct(read_files, build_workbook):
    rows = [["Ann", 1234567890123456, True], ["Ann", 1234567890123457, True]]
    result = read_files(book=build_workbook(r=[HEADER, *rows]))
    claims = {claim for _, claim in result.pairs(pb("asserts"))}
    assert claims == {"1234567890123456", "1234567890123457"}


def test_error_cell_is_not_read_as_empty(read_files, build_workbook):
    with pytest.raises(ReadError, match='"#DIV/0!" is a formula error'):
        read_files(book=build_workbook(r=[HEADER, ["Ann", "c", "#DIV/0!"]]))
