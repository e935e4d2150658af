"""Convert a network to what other tools accept: plain tables, unique names and hard evidence."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prov_belief.errors import WriteError
from prov_belief.extras import require_pgmpy
from prov_belief.graph.arrays import FloatArray
from prov_belief.inference.dag import Dag, as_dag
from prov_belief.inference.gates import MAX_EXPANDED_ENTRIES, count_expanded_entries, expand_gates
from prov_belief.inference.model import Network

_MAX_IDENTIFIER_LENGTH = 80

NameFormatter = Callable[[str], str]


@dataclass(slots=True)
class ExportedVariable:
    """A variable with a plain table.

    Attributes:
        parents: Indices of earlier exported variables.
        rows: P(state | parent states), shape (rows, states), the last parent varying fastest.
        evidence: The observed state, if any.
    """

    name: str
    states: list[str]
    parents: tuple[int, ...]
    rows: FloatArray
    evidence: str | None = None


class _NameAllocator:
    """Allocates names that differ by more than letter case, which some BIF readers ignore."""

    def __init__(self, format_name: NameFormatter) -> None:
        self._format_name = format_name
        self._use_counts: dict[str, int] = {}

    def allocate_name(self, label: str) -> str:
        name = stem = self._format_name(label)
        while name.lower() in self._use_counts:
            self._use_counts[stem.lower()] += 1
            name = f"{stem}_{self._use_counts[stem.lower()]}"
        self._use_counts[name.lower()] = 1
        return name


def export_variables(
    network: Dag | Network,
    names: Sequence[str],
    state_names: Sequence[Sequence[str]],
    format_name: NameFormatter,
) -> list[ExportedVariable]:
    """Return the variables that ``to_model`` describes, named through ``format_name``."""
    dag = as_dag(network)
    _check_size(dag, names)
    expanded, new_indices = expand_gates(dag)
    allocator = _NameAllocator(format_name)
    variables: list[ExportedVariable] = []

    def append_variable(name: str, states: list[str]) -> None:
        parents, table = expanded.parents[len(variables)], expanded.tables[len(variables)]
        variables.append(ExportedVariable(name, states, parents, table.probabilities))

    # The user's names take precedence over generated ones.
    unique_names = list(map(allocator.allocate_name, names))
    for name, states, index in zip(unique_names, state_names, new_indices, strict=True):
        for step, table in enumerate(expanded.tables[len(variables) : index], 1):
            count_states = [f"t{state}" for state in range(table.state_count)]
            append_variable(allocator.allocate_name(f"{name} tally {step}"), count_states)
        append_variable(name, list(map(_NameAllocator(format_name).allocate_name, states)))
    for old_index, index in enumerate(new_indices):
        likelihood, variable = dag.get_likelihood(old_index), variables[index]
        if likelihood is None:
            continue
        if np.count_nonzero(likelihood) == 1:
            variable.evidence = variable.states[likelihood.argmax()]
        else:
            yes = likelihood / max(1.0, likelihood.max())
            name = allocator.allocate_name(f"{variable.name} stated")
            rows = np.stack([1 - yes, yes], axis=1)
            variables.append(ExportedVariable(name, ["no", "yes"], (index,), rows, "yes"))
    return variables


def _check_size(dag: Dag, names: Sequence[str]) -> None:
    sizes = [count_expanded_entries(dag, variable) for variable in range(len(dag))]
    if sum(sizes) > MAX_EXPANDED_ENTRIES:
        largest = sizes.index(max(sizes))
        raise WriteError(
            f"As plain tables, the network would exceed {MAX_EXPANDED_ENTRIES:,} entries. The "
            f"largest variable is {names[largest]}, with {dag.parent_counts[largest]:,} inputs "
            f"and {dag.state_counts[largest]:,} states."
        )


def pad_single_states(variables: list[ExportedVariable]) -> list[ExportedVariable]:
    """Add an impossible state to each variable with one state, which pyAgrum cannot load."""
    padded = []
    for variable in variables:
        rows, states = variable.rows, variable.states
        block_size = 1
        for parent in variable.parents:
            state_count = len(variables[parent].states)
            if state_count == 1:
                rows = rows.reshape(block_size, -1).repeat(2, axis=0).reshape(-1, len(states))
            block_size *= max(2, state_count)
        if len(states) == 1:
            rows, states = np.pad(rows, ((0, 0), (0, 1))), [*states, f"not_{states[0]}"]
        padded.append(replace(variable, states=states, rows=rows))
    return padded


def format_identifier(label: str) -> str:
    """Reduce ``label`` to letters, digits and underscores, starting with a letter."""
    identifier = re.sub(r"\W+", "_", label).strip("_")[:_MAX_IDENTIFIER_LENGTH]
    return identifier if identifier[:1].isalpha() else f"n_{identifier}"


def format_numbers(values: FloatArray, separator: str) -> str:
    """Join ``values`` with ``separator``, at full precision."""
    return separator.join(map(repr, values.ravel().tolist()))


@contextmanager
def suppress_import_warnings() -> Iterator[None]:
    """Suppress the deprecation warnings that importing pgmpy emits about its own modules."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        yield


def to_model(
    network: Dag | Network, names: Sequence[str], state_names: Sequence[Sequence[str]]
) -> tuple[Any, dict[str, str]]:
    """Return a pgmpy ``DiscreteBayesianNetwork``, and the observed state by variable name.

    ``names`` and ``state_names`` have one element per variable. A duplicate name gets a numeric
    suffix. A wide gate gains a chain of variables ``NAME tally 1``, ``NAME tally 2``..., and soft
    evidence an observed child ``NAME stated``.

    Raises:
        WriteError: The plain tables would exceed ``MAX_EXPANDED_ENTRIES``.
    """
    require_pgmpy("to_pgmpy")
    with suppress_import_warnings():
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork

    variables = export_variables(network, names, state_names, str)
    model = DiscreteBayesianNetwork()
    for variable in variables:
        name, states = variable.name, variable.states
        parents = {variables[parent].name: variables[parent].states for parent in variable.parents}
        model.add_node(name)
        model.add_edges_from([(parent, name) for parent in parents])
        sizes = list(map(len, parents.values()))
        columns, all_states = variable.rows.T, {name: states, **parents}
        # add_cpds would search all earlier tables for each new one.
        model.cpds.append(TabularCPD(name, len(states), columns, list(parents), sizes, all_states))
    return model, {v.name: v.evidence for v in variables if v.evidence is not None}
