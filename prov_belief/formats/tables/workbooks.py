"""Reading of xlsx, xls and ods workbooks with python-calamine."""

import io
import re
import zipfile
from datetime import datetime, time, timedelta
from functools import reduce
from typing import TYPE_CHECKING

from prov_belief.errors import ReadError
from prov_belief.formats.content import parse_xml
from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source
from prov_belief.formats.tables.cells import has_ambiguous_separator
from prov_belief.formats.tables.sheets import Sheet

if TYPE_CHECKING:
    from lxml.etree import _Element

_CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The zero-based (row, column) of the top left and the bottom right cell."""

_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# calamine allocates this much for every cell of a sheet's bounding box, empty or not.
_BYTES_PER_CELL = 32
_CELL_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")
_UNCALCULATED_FORMULA = re.compile(
    rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>'
)
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODF_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_UNCALCULATED_MESSAGE = "a formula was never calculated; open the workbook and save it again"


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def read_workbook(source: Source, content: bytes, limits: Limits) -> list[Sheet]:
    """Return every worksheet in ``content``, with merged cells repeated in each of their rows.

    Raises:
        ReadError: The workbook is damaged, encrypted or larger than ``limits.size``, or has a
            formula with no saved result.
    """
    from python_calamine import PasswordError

    try:
        return _WorkbookReader(source, limits).read_sheets(content)
    except ReadError, KeyboardInterrupt, SystemExit:
        raise
    except PasswordError as error:
        raise source.error("this workbook has a password; save a copy without one") from error
    except BaseException as error:  # A Rust panic does not derive from Exception.
        raise source.error(f"this is not a readable xlsx, xls or ods workbook ({error})") from error


class _WorkbookReader:
    def __init__(self, source: Source, limits: Limits) -> None:
        self._source = source
        self._limits = limits
        # calamine does not report the merged cells of an ods file.
        self._ods_merges: dict[str, list[_CellRange]] | None = None

    def read_sheets(self, content: bytes) -> list[Sheet]:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        if content.startswith(_ZIP_SIGNATURE):
            self._scan_archive(content)
        sheets, cell_count, ods_merges = [], 0, self._ods_merges
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            for metadata in workbook.sheets_metadata:
                if metadata.typ != SheetTypeEnum.WorkSheet:
                    continue
                name = metadata.name
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=ods_merges is None)
                last_row, last_column = sheet.end or (0, 0)
                cell_count += (last_row + 1) * (last_column + 1)
                self._check_cell_count(cell_count)
                values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                rows = [list(map(format_cell, row)) for row in values]
                merges = sheet.merged_cell_ranges if ods_merges is None else ods_merges[name]
                _fill_merged_cells(rows, merges)
                is_hidden = metadata.visible != SheetVisibleEnum.Visible
                sheets.append(
                    Sheet.from_rows(f"{self._source.name}, sheet {name}", rows, is_hidden)
                )
        return sheets

    def _check_cell_count(self, cell_count: int) -> None:
        if cell_count > (max_cell_count := self._limits.size // _BYTES_PER_CELL):
            raise self._source.error(
                f"this workbook spans too many cells (the limit is {max_cell_count:,}); delete "
                "stray cells far from the data, or raise --max-size"
            )

    def _scan_archive(self, content: bytes) -> None:
        """Check the size limits before calamine allocates anything."""
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # No entry yields more than its declared size.
            if sum(entry.file_size for entry in archive.infolist()) > self._limits.size:
                raise self._source.error(
                    f"this workbook expands to more than the limit of {self._limits.size:,} bytes"
                )
            for name in archive.namelist():
                if name.endswith("workbook.bin"):
                    raise self._source.error("xlsb is not supported; save the workbook as xlsx")
                data = archive.read(name)
                if name == "content.xml":
                    self._scan_ods_content(parse_xml(data, self._source, self._limits))
                elif b"sheetData" in data:
                    self._scan_xlsx_sheet(data)

    def _scan_xlsx_sheet(self, xml: bytes) -> None:
        if b"</f>" in xml and _UNCALCULATED_FORMULA.search(xml):
            raise self._source.error(_UNCALCULATED_MESSAGE)
        row_count, column_names = 0, {b"A"}
        # Cells that only have a style are self-closing, and calamine skips them.
        for match in _CELL_REFERENCE.finditer(xml):
            if xml[xml.index(b">", match.end()) - 1] != ord("/"):
                row_count = max(row_count, int(match[2]))
                column_names.add(match[1])
        self._check_cell_count(row_count * max(map(_parse_column_name, column_names)))

    def _scan_ods_content(self, root: _Element) -> None:
        self._ods_merges, cell_count = {}, 0
        for table in root.iter(f"{_ODF_TABLE}table"):
            merges = self._ods_merges.setdefault(table.get(f"{_ODF_TABLE}name", ""), [])
            row_index = row_count = column_count = 0
            for row in table.iter(f"{_ODF_TABLE}table-row"):
                column_index, next_row_index = 0, row_index + _get_count(row, "rows-repeated")
                for cell in row:
                    next_column_index = column_index + _get_count(cell, "columns-repeated")
                    if len(cell) or cell.get(_ODF_VALUE_TYPE):
                        row_count = next_row_index
                        column_count = max(column_count, next_column_index)
                    elif cell.get(f"{_ODF_TABLE}formula"):
                        raise self._source.error(_UNCALCULATED_MESSAGE)
                    if (span := _get_count(cell, "rows-spanned")) > 1:
                        bottom = row_index + span - 1
                        merges.append(((row_index, column_index), (bottom, column_index)))
                    column_index = next_column_index
                row_index = next_row_index
            cell_count += row_count * column_count
            self._check_cell_count(cell_count)


def _get_count(element: _Element, attribute: str) -> int:
    return int(element.get(f"{_ODF_TABLE}number-{attribute}", "1"))


def _parse_column_name(name: bytes) -> int:
    """Convert a column name to its number: 1 for ``A``, 27 for ``AA``."""
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, name.upper(), 0)


def _fill_merged_cells(rows: list[list[str]], merges: list[_CellRange]) -> None:
    """Copy the text of every merged cell to the other non-blank rows that it spans."""
    for (top, left), (bottom, _) in merges:
        if top < len(rows) and left < len(rows[top]):
            for row in filter(any, rows[top + 1 : bottom + 1]):
                row[left] = rows[top][left]


def format_cell(value: object) -> str:
    """Format a typed cell as unambiguous CSV text."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        # Rounding to 15 digits would merge long numeric ids.
        text = f"{value:.0f}" if value.is_integer() and abs(value) < 1e19 else f"{value:.15g}"
        return f"{text}0" if has_ambiguous_separator(text) else text
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, time | timedelta):
        return str(value).removesuffix(":00")
    return str(getattr(value, "value", value))  # A CellError has its text, such as #REF!, there.
