"""The labels by which a worker or a labelling function declines to give a class."""

from dataclasses import replace

from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.table import SheetTable
from prov_belief.formats.tables.value_types import has_class_ids, has_labels

_ABSTENTION_WORDS = frozenset({"skip", "skipped", "abstain", "abstained"})


def clear_abstentions(tables: list[SheetTable], diagnostics: TableDiagnostics) -> list[SheetTable]:
    """Return ``tables`` with an empty cell for each abstention in a column of labels.

    -1 is one beside class ids from 0 to at least 2. Beside only 0 and 1 it is ambiguous.
    """
    cleared = _clear_labels(tables, _ABSTENTION_WORDS, diagnostics)
    labelled = list(filter(has_labels, cleared))
    labels = {text for table in labelled for text in table.columns["value"].texts}
    if not labels >= {"-1", "0"} or "-2" in labels or not all(map(has_class_ids, labelled)):
        return cleared
    if any(label.isdecimal() for label in labels - {"0", "1"}):
        return _clear_labels(cleared, frozenset({"-1"}), diagnostics)
    diagnostics.add_note(
        "ambiguous-label",
        "The label -1 is read as a class, as on a scale from -1 to 1. If it marks an abstention, "
        "as in Snorkel, drop those rows or leave their labels empty.",
    )
    return cleared


def _clear_labels(
    tables: list[SheetTable], markers: frozenset[str], diagnostics: TableDiagnostics
) -> list[SheetTable]:
    """Return ``tables`` with the labels that are among the lowercase ``markers`` emptied."""
    cleared = []
    for table in tables:
        column = table.columns["value"]
        texts = column.texts if has_labels(table) else ()
        if matches := [text for text in texts if text.casefold() in markers]:
            diagnostics.add_note(
                "abstention",
                f'{table.name}: the label "{matches[0]}" is read as an abstention. If it is a '
                'class, rename it, or title the column "value".',
            )
            column = column.replace_texts("" if t in matches else t for t in column.texts)
        cleared.append(
            replace(table, columns=table.columns | {"value": column}) if matches else table
        )
    return cleared
