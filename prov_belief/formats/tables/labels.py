"""Labels tables, which give readable labels to the claims that other tables name by an id."""

import numpy as np

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.resolution import resolve_names
from prov_belief.formats.tables.table import Column, SheetTable, TableGroup
from prov_belief.formats.tables.titles import COMMENT_TITLES, normalize_title
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.notes import format_names
from prov_belief.quads import Quads

_LABEL_TITLES = ("label", "title", "name", "text", "description")


def select_label_indices(titles: dict[int, str]) -> list[int]:
    """Return the indices of the ``titles`` whose columns make the label; empty if none do.

    One column of an unknown title is no label, since it may hold the truth or a prior.
    """
    keys = {index: normalize_title(title) for index, title in titles.items()}
    for label_title in _LABEL_TITLES:
        if indices := [index for index, key in keys.items() if key == label_title]:
            return indices[:1]
    indices = [index for index, key in keys.items() if key and key not in COMMENT_TITLES]
    return indices if len(indices) > 1 else []


def join_label_columns(claims: Column, columns: list[Column]) -> Column | None:
    """Return the label of each row, or None if the rows are more likely reports or truths.

    Each of ``claims`` must have one label, which no other has and which is not only values.
    """
    labels = [" ".join(filter(None, row)) for row in zip(*columns, strict=True)]
    pairs = {(claim, label) for claim, label in zip(claims, labels, strict=True) if label}
    is_one_to_one = all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))
    has_text = any(
        not cells.is_boolean_word(text) and cells.parse_number(text.removesuffix("%")) is None
        for column in columns
        for text in filter(None, column.texts)
    )
    if not (is_one_to_one and has_text):
        return None
    return Column.from_codes(labels, np.arange(len(labels))).replace_texts(labels)


def read_labels(tables: list[SheetTable], quads: Quads, diagnostics: TableDiagnostics) -> None:
    """Add the labels to ``quads``, before the reports, whose own labels are built from them."""
    buffer, rows = TripleBuffer(quads, diagnostics), TableGroup(tables)
    nodes = buffer.nodes
    claims, indices = resolve_names(rows, "claim", buffer, nodes.claims, nodes.possible_claims)
    label_by_index: dict[int, str] = {}
    unchanged_names = []
    for row, (index, label) in enumerate(zip(indices, rows.get_column("label"), strict=True)):
        claim = claims[index]
        if label and label_by_index.setdefault(index, label) != label:
            diagnostics.add_error(
                f'{rows.format_location(row, "claim")}: "{claim.label}" has the labels '
                f'"{label_by_index[index]}" and "{label}". Keep one.'
            )
        elif label and nodes.names.get_label(claim.node) not in (None, label):
            unchanged_names.append(claim.label)
        elif label:
            buffer.add_label(claim.origin, claim.node, label)
    if unchanged_names:
        names = format_names(unchanged_names, len(unchanged_names))
        diagnostics.add_note("unread-row", f"These claims keep the labels that they have: {names}.")
    buffer.commit()
