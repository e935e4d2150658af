"""Read the tables of all input files into quads, each kind by its own reader."""

from collections.abc import Sequence

from prov_belief.errors import ReadError
from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source
from prov_belief.formats.tables.checks import read_checks
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.kinds import StatedKinds
from prov_belief.formats.tables.labels import read_labels
from prov_belief.formats.tables.layout import find_tables
from prov_belief.formats.tables.learned import read_learned_ratings
from prov_belief.formats.tables.log_columns import normalize_logs
from prov_belief.formats.tables.ratings import read_ratings
from prov_belief.formats.tables.reports import read_reports
from prov_belief.formats.tables.same_as import read_same_as
from prov_belief.formats.tables.sheets import Sheet
from prov_belief.formats.tables.table import SheetTable, TableKind
from prov_belief.formats.tables.utilities import read_utilities
from prov_belief.formats.tables.versions import drop_repeated_rows
from prov_belief.quads import Quads


def read_tables(
    files: Sequence[tuple[Source, bytes | Sheet]],
    quads: Quads,
    *,
    close_lists: bool,
    limits: Limits | None = None,
    allow_unresolved: bool = False,
) -> None:
    """Add the tables in CSV files, workbooks and data frames to ``quads``, whose nodes they name.

    Notes and non-fatal errors go to ``quads.notes``. An invalid rating is added as text, with its
    cell as its origin, for the layer that validates ratings.

    Args:
        files: Every table file of the run. Their order does not affect the quads. Files with one
            name are versions of one file: of a row that several have, the last counts.
        quads: The graph to extend.
        close_lists: Whether to omit the answer "none of these" from questions.
        limits: The size that a workbook may expand to.
        allow_unresolved: Whether an unknown name under "derived from" is a non-fatal error.

    Raises:
        ReadError: A table is invalid. The message has one line per error, in all files.
    """
    diagnostics = TableDiagnostics(allow_unresolved)
    file_tables: list[tuple[bytes, list[SheetTable]]] = []
    versions_by_file_name: dict[str, list[list[SheetTable]]] = {}
    for source, content in files:
        try:
            tables = find_tables(source, content, limits or Limits(), diagnostics)
        except ReadError as error:
            diagnostics.add_error(str(error))
            continue
        versions = versions_by_file_name.setdefault(source.name, [])
        drop_repeated_rows(versions, tables)
        versions.append(tables)
        file_tables.append((content if isinstance(content, bytes) else b"", tables))
        for table in tables:
            quads.add((), table.name)  # Registers the origin, even if the table is empty.
    tables_by_kind: dict[TableKind, list[SheetTable]] = {kind: [] for kind in TableKind}
    # Sorted by content, so that the first spelling of a name does not depend on file order.
    for _, tables in sorted(file_tables, key=lambda item: item[0]):
        for table in tables:
            tables_by_kind[table.kind].append(table)
    # References to the nodes of a rejected table would only add spurious errors.
    are_headers_valid = not diagnostics.has_errors
    if labels := tables_by_kind[TableKind.LABELS]:
        read_labels(labels, quads, diagnostics)
    reports, verified = tables_by_kind[TableKind.REPORTS], tables_by_kind[TableKind.VERIFIED]
    if reports or verified:
        kinds = StatedKinds(tables_by_kind[TableKind.RATINGS], diagnostics)
        read_reports(
            normalize_logs(reports, diagnostics), verified, quads, diagnostics, close_lists, kinds
        )
    if are_headers_valid:
        read_same_as(tables_by_kind[TableKind.RATINGS], quads, diagnostics)
        read_ratings(tables_by_kind[TableKind.RATINGS], quads, diagnostics)
        read_learned_ratings(tables_by_kind[TableKind.LEARNED], quads, diagnostics)
        if utilities := tables_by_kind[TableKind.UTILITIES]:
            read_utilities(utilities, quads, diagnostics)
        read_checks(tables_by_kind[TableKind.CHECKS], quads, diagnostics)
    quads.notes += diagnostics.collect_notes()
