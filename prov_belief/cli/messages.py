"""Print notes, errors and failed requirements to standard error, and set the exit status."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

import click

from prov_belief.display import escape_control_characters, format_count
from prov_belief.notes import Note

_MAX_NOTES_PER_KIND = 3
_VERBOSITY_KEY = "prov_belief.notes"


class ExitStatus(IntEnum):
    DATA_ERROR = 1
    USAGE_ERROR = 2
    REQUIREMENT_FAILED = 3
    INTERRUPTED = 130


def _store_verbosity(context: click.Context, _: click.Parameter, verbosity: str) -> None:
    context.meta[_VERBOSITY_KEY] = verbosity


notes_option = click.option(
    "--notes",
    type=click.Choice(["few", "all", "none"]),
    default="few",
    show_default=True,
    expose_value=False,
    callback=_store_verbosity,
    help="How many notes of each kind to print. Errors are always printed.",
)


def report_and_exit(notes: Sequence[Note], failures: Sequence[str] = ()) -> None:
    """Print ``notes``, each once, and the ``failures`` of requirements.

    Exits with status 1 if a note is a problem, else with 3 if there is a failure.
    """
    show_notes(notes)
    _print_messages("failed", failures)
    if any(note.is_problem for note in notes):
        click.get_current_context().exit(ExitStatus.DATA_ERROR)
    if failures:
        click.get_current_context().exit(ExitStatus.REQUIREMENT_FAILED)


def show_notes(notes: Sequence[Note]) -> None:
    notes = list(dict.fromkeys(notes))
    _print_messages("note", _select_messages(notes))
    _print_messages("error", (note.message for note in notes if note.is_problem))


def show_error(message: str) -> None:
    _print_messages("error", message.split("\n"))


def _select_messages(notes: Iterable[Note]) -> Iterator[str]:
    """Yield the messages of the notes that are not problems, limited by ``--notes``."""
    verbosity = click.get_current_context().meta.get(_VERBOSITY_KEY, "few")
    if verbosity == "none":
        return
    counts: Counter[str] = Counter()
    for note in notes:
        if not note.is_problem:
            counts[note.kind] += 1
            if verbosity == "all" or counts[note.kind] <= _MAX_NOTES_PER_KIND:
                yield note.message
    omitted = counts - Counter(dict.fromkeys(counts, _MAX_NOTES_PER_KIND))
    if verbosity == "few" and omitted:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in omitted.most_common())
        yield f"{format_count(omitted.total(), 'more note')} ({kinds}); --notes all prints them."


def _print_messages(prefix: str, messages: Iterable[str]) -> None:
    text = "".join(f"{prefix}: {escape_control_characters(message)}\n" for message in messages)
    click.echo(text, nl=False, err=True)
