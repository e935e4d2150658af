"""The exceptions that this package raises."""

from collections.abc import Iterable

from prov_belief.notes import Note


class ProvBeliefError(Exception):
    """The base class of every exception that this package raises."""


class UsageError(ProvBeliefError, ValueError):
    """An argument is invalid, such as an unknown option or a name that matches no node."""


class ReadError(ProvBeliefError):
    """Input cannot be read. The message has a line for each such file; nothing was written."""


class WriteError(ProvBeliefError):
    """Output cannot be written. An existing file of that name is unchanged."""


class StoreError(ProvBeliefError):
    """A store cannot be opened or written: it is in use, closed, damaged, or of a newer format."""


class DataError(ProvBeliefError):
    """The data is invalid. Results that do not depend on the errors were computed and written.

    Attributes:
        problems: Every validation error.
    """

    def __init__(self, problems: Iterable[Note]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(problem.message for problem in self.problems)
