"""The "kind" column of a ratings table, which says whether a claim's values are numbers."""

from collections.abc import Iterable

from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.table import SheetTable, TableGroup
from prov_belief.names import fold_case, fold_name

IS_QUANTITY_BY_WORD = {
    **dict.fromkeys(("quantity", "pb:quantity", "number", "numeric", "numerical"), True),
    **dict.fromkeys(("category", "categorical", "code", "question", "pb:question"), False),
}
_DEFAULT_NAMES = ("pb:question", "pb:claim", "*")


class StatedKinds:
    """The kinds in the ratings ``tables``. One for ``pb:Question`` applies to every question."""

    def __init__(self, tables: Iterable[SheetTable], diagnostics: TableDiagnostics) -> None:
        self._diagnostics = diagnostics
        self._rows: dict[str, tuple[str, str, str]] = {}
        for table in (table for table in tables if "kind" in table.columns):
            names = table.columns["claim" if "claim" in table.columns else "node"]
            for row, (name, word) in enumerate(zip(names, table.columns["kind"], strict=True)):
                stated = name, word.casefold(), table.format_location(row, "kind")
                other = self._rows.setdefault(_make_key(name), stated) if word else stated
                if IS_QUANTITY_BY_WORD.get(other[1]) != IS_QUANTITY_BY_WORD.get(stated[1]):
                    diagnostics.add_error(f'{stated[2]}: "{name}" has two kinds. Keep one.')
        defaults = (self._rows.pop(name)[1] for name in _DEFAULT_NAMES if name in self._rows)
        self.default = next(iter([IS_QUANTITY_BY_WORD.get(word) for word in defaults]), None)

    def match_claims(self, rows: TableGroup) -> dict[int, bool]:
        """Return whether each claim with a kind is a quantity, by one of its ``rows``."""
        if not self._rows:
            return {}
        row_by_key = {
            _make_key(text): row for row, text in rows.get_column("claim").iter_distinct()
        }
        kinds = {}
        for key, (name, word, location) in self._rows.items():
            if key in row_by_key and word in IS_QUANTITY_BY_WORD:
                kinds[row_by_key[key]] = IS_QUANTITY_BY_WORD[word]
            elif key in row_by_key:
                message = f'the kind of a claim is "quantity" or "category", got "{word}".'
                self._diagnostics.add_error(f"{location}: {message}")
            elif word in IS_QUANTITY_BY_WORD:
                message = f'no table has a claim "{name}", so its kind applies to nothing.'
                self._diagnostics.add_mismatch(f"{location}: {message}", is_pending=True)
        return kinds


def _make_key(name: str) -> str:
    return fold_case(fold_name(name))
