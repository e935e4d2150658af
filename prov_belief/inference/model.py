"""The inputs, settings and results of inference.

A binary variable has the states 0 (no) and 1 (yes). All logarithms are natural.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from prov_belief.errors import UsageError
from prov_belief.extras import require_pgmpy
from prov_belief.graph.arrays import FloatArray, IntArray, build_offsets, concatenate_ranges

ENGINES = ("native", "pgmpy")


class Rule(IntEnum):
    """How the states of a variable's parents select the row of its table.

    A variable with any rule but ``TABLE`` is a *gate*: its table is square, and its parents have
    the same states as itself.
    """

    TABLE = 0
    """One row per combination of parent states, with the last parent varying fastest."""
    MAJORITY = 1
    """The row of the most frequent parent state; ties split evenly."""
    AT_LEAST = 2
    """Row 1 if at least ``threshold`` binary parents are in state 1, else row 0."""
    AVERAGE = 3
    """The row of the state of one parent, chosen uniformly."""


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """P(state | selected row), shape (rows, states). Many variables may share one table."""

    probabilities: FloatArray
    rule: Rule = Rule.TABLE
    threshold: int = 0

    @property
    def state_count(self) -> int:
        return int(self.probabilities.shape[1])


@dataclass(frozen=True, slots=True)
class TableColumns:
    """A list of t tables in columnar form.

    Attributes:
        rules: The ``Rule`` of each table, shape (t,).
        thresholds: The threshold of ``Rule.AT_LEAST``, ignored for other rules, shape (t,).
        state_counts: The number of columns of each table, shape (t,).
        offsets: Table ``i`` is ``entries[offsets[i]:offsets[i + 1]]``, shape (t + 1,).
        entries: The probabilities of all tables, each in row-major order.
    """

    rules: IntArray
    thresholds: IntArray
    state_counts: IntArray
    offsets: IntArray
    entries: FloatArray

    @classmethod
    def from_tables(cls, tables: Sequence[Table]) -> Self:
        arrays = [table.probabilities for table in tables]
        return cls(
            rules=np.array([table.rule for table in tables], np.int64),
            thresholds=np.array([table.threshold for table in tables], np.int64),
            state_counts=np.array([array.shape[1] for array in arrays], np.int64),
            offsets=build_offsets(np.array([array.size for array in arrays], np.int64)),
            entries=np.concatenate([np.empty(0), *arrays], axis=None),
        )


@dataclass(slots=True)
class Network:
    """A builder for a small ``Dag``, one variable at a time and each after its parents.

    Attributes:
        tables: The table of each variable.
        parents: The distinct parents of each variable.
        evidence: One likelihood per state, by observed variable.
    """

    tables: list[Table] = field(default_factory=list)
    parents: list[tuple[int, ...]] = field(default_factory=list)
    evidence: dict[int, tuple[float, ...]] = field(default_factory=dict)

    def add(self, table: Table, parents: tuple[int, ...] = ()) -> int:
        """Append a variable with ``table`` and ``parents``, and return its index."""
        self.tables.append(table)
        self.parents.append(parents)
        return len(self.tables) - 1

    def __len__(self) -> int:
        return len(self.tables)


@dataclass(frozen=True, slots=True)
class DomainVariable:
    """A variable of a user-supplied Bayesian network. Its table has the rule ``TABLE``."""

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: Table


@dataclass(frozen=True, slots=True)
class Settings:
    """The options of inference.

    Attributes:
        engine: ``"native"`` or ``"pgmpy"``.
        tolerance: The half-width of the 95% interval at which sampling stops.
        exact: Report ``Status.OVER_BUDGET`` instead of sampling.
        progress: Called periodically with the fraction of the work that is done.
        budget: The maximum number of multiplications of exact inference per connected component.
            Its tables may take a quarter as many bytes: by default, 1 GB.

    Raises:
        UsageError: ``engine`` is unknown, or ``tolerance`` is not between 0 and 1.
    """

    engine: str = "native"
    tolerance: float = 0.005
    exact: bool = False
    progress: Callable[[float], None] | None = None
    budget: float = 2.0**32

    def __post_init__(self) -> None:
        if self.engine not in ENGINES:
            raise UsageError(f"Unknown engine {self.engine!r}. Choose from: {', '.join(ENGINES)}.")
        if self.engine == "pgmpy":
            require_pgmpy("The engine 'pgmpy'")
        if not 0 < self.tolerance < 1:
            raise UsageError(f"tolerance must be above 0 and below 1, got {self.tolerance!r}.")


class Status(IntEnum):
    """How a result was computed, or why there is none."""

    EXACT = 0
    SAMPLED = 1
    IMPOSSIBLE = 2
    """The evidence in the variable's connected component has probability 0."""
    OVER_BUDGET = 3
    """The budget is exceeded, and sampling is disabled or found no possible state."""


@dataclass(frozen=True, slots=True)
class Posteriors:
    """P(target | all evidence), for each target in the order requested.

    Attributes:
        offsets: Target ``i`` has the entries ``offsets[i]:offsets[i + 1]``, one per state.
        log_probabilities: Undefined unless the status is ``EXACT`` or ``SAMPLED``.
        errors: The half-width of each probability's 95% interval; 0 where exact.
        status: The ``Status`` of each target.
    """

    offsets: IntArray
    log_probabilities: FloatArray
    errors: FloatArray
    status: NDArray[np.int8]


@dataclass(frozen=True, slots=True)
class Responses:
    """The distribution of each variable of a binary network given variable 0, the root.

    Attributes:
        log_probabilities: log P(variable = s | root = r) at ``[variable, r, s]``, shape (n, 2, 2).
        errors: Per variable, the largest 95% half-width among P(yes | root yes), P(no | root no)
            and P(root yes | yes) at even prior odds; 0 where exact.
        status: The ``Status`` of each variable.
    """

    log_probabilities: FloatArray
    errors: FloatArray
    status: NDArray[np.int8]


@dataclass(frozen=True, slots=True)
class Derivatives:
    """The logarithms of the partial derivatives of log P(evidence); NaN where not computed.

    An entry times its derivative is a posterior: of the variable's state and selected row for a
    table entry, and of its state for a likelihood. The derivative with respect to a likelihood is
    P(state, all other evidence) / P(evidence). An unobserved variable has a likelihood of 1.

    Attributes:
        log_evidence: Per variable, log P(the evidence in its connected component).
        status: The ``Status`` of each variable. If a wide gate with more than two states had to be
            folded, it and the ancestors that only it depends on have no table gradient, and those
            ancestors are ``OVER_BUDGET``.
        log_table_gradients: Variable ``v`` has ``table_offsets[v]:table_offsets[v + 1]``, in
            row-major order. Variables that share a table have separate gradients.
        log_likelihood_gradients: Variable ``v`` has ``state_offsets[v]:state_offsets[v + 1]``.
    """

    log_evidence: FloatArray
    status: NDArray[np.int8]
    table_offsets: IntArray
    log_table_gradients: FloatArray
    state_offsets: IntArray
    log_likelihood_gradients: FloatArray

    def get_log_likelihood_gradient(self, variable: int) -> FloatArray:
        """Return the log-derivatives for the likelihood of ``variable``, shape (states,)."""
        return self.log_likelihood_gradients[slice(*self.state_offsets[variable : variable + 2])]

    def get_log_table_gradient(self, variable: int) -> FloatArray:
        """Return the log-derivatives for the table of ``variable``, shape (rows, states)."""
        logs = self.log_table_gradients[slice(*self.table_offsets[variable : variable + 2])]
        return logs.reshape(-1, len(self.get_log_likelihood_gradient(variable)))

    def take_variables(self, variables: IntArray) -> Derivatives:
        """Return the derivatives of ``variables`` only, in their order."""

        def take_segments(offsets: IntArray, logs: FloatArray) -> tuple[IntArray, FloatArray]:
            sizes = np.diff(offsets)[variables]
            return build_offsets(sizes), logs[concatenate_ranges(offsets[variables], sizes)]

        return Derivatives(
            self.log_evidence[variables],
            self.status[variables],
            *take_segments(self.table_offsets, self.log_table_gradients),
            *take_segments(self.state_offsets, self.log_likelihood_gradients),
        )


@dataclass(frozen=True, slots=True)
class JointStates:
    """Joint states of some variables, most probable first; empty unless ``status`` is ``EXACT``.

    Attributes:
        states: Shape (joint states, variables), with the variables in the order requested.
        log_probabilities: log P(joint state | all evidence).
    """

    states: IntArray
    log_probabilities: FloatArray
    status: Status
