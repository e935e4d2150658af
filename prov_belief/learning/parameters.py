"""The vector of free parameters, and the circuit slots that take their values from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.keys import NO_INDICES
from prov_belief.network.circuit import Circuit


@dataclass(frozen=True, eq=False)
class Block:
    """Probability rows that each sum to 1, as ``indices`` of parameters; shape (rows, columns)."""

    indices: IntArray


class Bindings(NamedTuple):
    """The initial values; and for each bound slot, its parameter and the weight of its counts."""

    initial_parameters: FloatArray
    slots: IntArray
    indices: IntArray
    weights: FloatArray


class FreeParameters:
    """Allocates the free parameters, and binds parameters of ``circuit`` to them.

    Several of the circuit's parameters may be bound to one block, which ties their values.

    Attributes:
        direct_uses: The (node, property) pairs that are read outside the circuit.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self.direct_uses: set[tuple[int, str]] = set()
        self._initial_values: list[FloatArray] = [np.empty(0)]
        self._count = 0
        self._slots: list[int] = []
        self._indices: list[IntArray] = [NO_INDICES]
        self._is_counted: list[bool] = []

    def add_block(self, initial_rows: ArrayLike) -> Block:
        rows = np.atleast_2d(np.asarray(initial_rows, np.float64))
        self._initial_values.append(rows.ravel())
        self._count += rows.size
        return Block(np.arange(self._count - rows.size, self._count).reshape(rows.shape))

    def is_used(self, node: int, name: str) -> bool:
        """Return whether the model reads ``pb:name`` on ``node``."""
        return (node, name) in self._circuit.parameters or (node, name) in self.direct_uses

    def bind_slots(
        self, node: int, name: str, indices: IntArray, *, is_counted: bool = True
    ) -> None:
        """Make ``pb:name`` on ``node``, if the network reads it, follow the parameters ``indices``.

        Args:
            is_counted: Whether its expected counts go to those parameters.
        """
        if parameter := self._circuit.parameters.get((node, name)):
            self._slots += parameter.slots
            self._indices.append(indices.ravel())
            self._is_counted += [is_counted] * indices.size

    def build_bindings(self) -> Bindings:
        return Bindings(
            np.concatenate(self._initial_values),
            np.array(self._slots, np.int64),
            np.concatenate(self._indices),
            np.array(self._is_counted, np.float64),
        )
