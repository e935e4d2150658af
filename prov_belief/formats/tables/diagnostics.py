"""Collection of the errors and notes from all tables, so that one run reports them all."""

from collections.abc import Iterable

from prov_belief.errors import ReadError
from prov_belief.notes import MAX_LISTED_NAMES, Note

_MAX_LISTED_ERRORS = 200
# A suggestion scans every name, which is too slow for a column in which every cell is wrong.
_MAX_SUGGESTION_COUNT = 50


class TableDiagnostics:
    """The fatal errors, problems and notes of one ``read_tables`` call."""

    def __init__(self, allow_unresolved: bool = False) -> None:
        self._allow_unresolved = allow_unresolved
        self._errors: list[str] = []
        self._problems: list[Note] = []
        self._notes: list[Note] = []
        self._merged_names: dict[tuple[str, str], None] = {}

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    @property
    def should_suggest(self) -> bool:
        return len(self._errors) + len(self._problems) < _MAX_SUGGESTION_COUNT

    def add_error(self, message: str) -> None:
        """Record an error that could make any result wrong, and so prevents the assessment."""
        self._errors.append(" ".join(message.splitlines()))

    def add_mismatch(self, message: str, *, is_pending: bool) -> None:
        """Record a name that matches no single node, so that its row has no effect."""
        self._problems.append(Note("unknown-node", message, is_problem=True, is_pending=is_pending))

    def add_unresolved_name(self, message: str, report: str, *, is_pending: bool) -> None:
        """Record that the IRI ``report`` derives from a name which a later file may define."""
        if self._allow_unresolved:
            note = Note("unknown-node", message, (report,), is_problem=True, is_pending=is_pending)
            self._problems.append(note)
        else:
            self.add_error(message)

    def add_note(self, kind: str, message: str) -> None:
        self._notes.append(Note(kind, message))

    def add_pair_note(self, kind: str, heading: str, pairs: Iterable[tuple[str, str]]) -> None:
        """Add one note that lists the first few distinct ``pairs`` of names, if there are any."""
        if phrases := [f'"{first}" and "{second}"' for first, second in dict.fromkeys(pairs)]:
            if (hidden_count := len(phrases) - MAX_LISTED_NAMES) > 0:
                phrases[MAX_LISTED_NAMES:] = [f"and {hidden_count:,} more"]
            self.add_note(kind, f"{heading}: {'; '.join(phrases)}.")

    def record_merge(self, name: str, variant: str) -> None:
        """Record that ``variant`` was read as ``name``, unless only their whitespace differs."""
        if name.split() != variant.split():
            self._merged_names[name, variant] = None

    def collect_notes(self) -> list[Note]:
        """Return the notes, then the problems.

        Raises:
            ReadError: A fatal error was recorded. The message has one line per error.
        """
        if self._errors:
            messages = self._errors + [problem.message for problem in self._problems]
            raise ReadError("\n".join(messages[:_MAX_LISTED_ERRORS] + _format_overflow(messages)))
        self.add_pair_note("same-name", "Read as one name", self._merged_names)
        overflow = _format_overflow(self._problems)
        return [
            *self._notes,
            *self._problems[:_MAX_LISTED_ERRORS],
            *(Note("more-faults", message, is_problem=True) for message in overflow),
        ]


def _format_overflow(errors: list[str] | list[Note]) -> list[str]:
    hidden_count = len(errors) - _MAX_LISTED_ERRORS
    return [f"The tables have {hidden_count:,} more errors."] if hidden_count > 0 else []
