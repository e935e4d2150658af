"""Collect the variables and tables of a domain model as a parser meets them."""

from collections.abc import Sequence
from math import prod

import numpy as np

from prov_belief.errors import ReadError
from prov_belief.graph.arrays import FloatArray
from prov_belief.inference.gates import MAX_EXPANDED_ENTRIES
from prov_belief.inference.model import DomainVariable, Table


class DomainBuilder:
    """Declare all variables, then add their tables. Every method raises ``ReadError``.

    Attributes:
        states: The state names of each declared variable.
    """

    def __init__(self) -> None:
        self.states: dict[str, tuple[str, ...]] = {}
        self._variables: dict[str, DomainVariable] = {}
        self._entry_count = 0

    def declare_variable(self, name: str, states: Sequence[str]) -> None:
        if not name:
            raise ReadError(f"variable {len(self.states) + 1} has no name")
        if name in self.states:
            raise ReadError(f"two variables are named {name}")
        if not states:
            raise ReadError(f"{name} has no states")
        if len(set(states)) < len(states):
            raise ReadError(f"{name} has a duplicate state: {', '.join(states)}")
        self.states[name] = tuple(states)

    def resolve_name(self, name: str) -> str:
        """Return the declared name that equals ``name``, else the only one that differs by case."""
        if name in self.states:
            return name
        matches = [declared for declared in self.states if declared.lower() == name.lower()]
        if len(matches) != 1:
            raise ReadError(f"a table refers to the variable {name!r}, which is not declared")
        return matches[0]

    def get_shape(self, name: str, parents: Sequence[str]) -> tuple[int, ...]:
        """Return the state counts of ``parents`` and of ``name``, if such a table is allowed."""
        if len(set(parents)) < len(parents):
            raise ReadError(f"{name} has a duplicate parent: {', '.join(parents)}")
        shape = tuple(len(self.states[member]) for member in (*parents, name))
        if self._entry_count + prod(shape) > MAX_EXPANDED_ENTRIES:
            raise ReadError(f"with {name}, the tables exceed {MAX_EXPANDED_ENTRIES:,} entries")
        return shape

    def add_table(self, name: str, parents: Sequence[str], entries: FloatArray) -> None:
        """Add the table of ``name``, with ``entries`` in the row-major order of ``get_shape``."""
        if name in self._variables:
            raise ReadError(f"{name} has two tables")
        shape = self.get_shape(name, parents)
        check_entry_count(f"the table of {name}", entries, prod(shape))
        self._entry_count += entries.size
        table = Table(entries.reshape(-1, shape[-1]))
        self._variables[name] = DomainVariable(name, self.states[name], tuple(parents), table)

    def build_variables(self) -> list[DomainVariable]:
        """Return the variables in the order of their declarations."""
        if not self.states:
            raise ReadError("it declares no variable")
        for name in self.states:
            if name not in self._variables:
                raise ReadError(f"{name} has no table")
        return [self._variables[name] for name in self.states]


def check_entry_count(description: str, entries: FloatArray, expected_count: int) -> None:
    if entries.size != expected_count:
        raise ReadError(
            f"{description} must have {expected_count} probabilities, got {entries.size}"
        )


def parse_numbers(name: str, tokens: Sequence[str]) -> FloatArray:
    """Convert ``tokens`` from the table of the variable ``name`` to an array."""
    numbers = np.empty(len(tokens))
    for index, token in enumerate(tokens):
        try:
            numbers[index] = float(token)
        except ValueError:
            raise ReadError(f"the table of {name} must hold numbers, got {token!r}") from None
    return numbers
