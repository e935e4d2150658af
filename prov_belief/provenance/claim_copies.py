"""Claim variables that differ only in their nodes share one object until they are accessed.

A crowd has many questions, and few lists of labels. The rules run on the first variable of each
kind, its *prototype*, and columns take the value of the prototype for all its *copies*.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, NO_INDICES, factorize
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.vocabulary import CLASS_PROPERTIES, pb, rdf

if TYPE_CHECKING:
    from prov_belief.provenance.claims import ClaimVariable

_OWN_PROPERTIES = tuple(map(pb, ("prior", "verified", *CLASS_PROPERTIES)))
"""The properties that the rules read from the node of a variable, or from its answers."""

_instantiation_lock = Lock()


class VariableCopies(NamedTuple):
    """c variables, each of which equals an earlier one apart from its nodes.

    Attributes:
        nodes: The claim or question of each, shape (c,).
        prototypes: The node of that earlier variable, shape (c,).
        claims: The claims of each, in the order of their states.
    """

    nodes: IntArray
    prototypes: IntArray
    claims: Csr

    def append_copies(self, other: VariableCopies) -> VariableCopies:
        return VariableCopies(
            np.concatenate((self.nodes, other.nodes)),
            np.concatenate((self.prototypes, other.prototypes)),
            self.claims.append_rows(other.claims),
        )


NO_COPIES = VariableCopies(NO_INDICES, NO_INDICES, Csr(np.zeros(1, np.int64), NO_INDICES))


def find_copies(
    graph: GraphIndex, nodes: IntArray, claims: Csr, is_unique: BoolArray
) -> VariableCopies:
    """Return the copies among the variables ``nodes``, all questions or all yes/no claims.

    Args:
        claims: The claims of each variable.
        is_unique: Whether each variable needs an object of its own in any case.
    """
    if len(nodes) < 2 or is_unique.all():
        return NO_COPIES
    values = graph.get_relation(rdf("value"))
    annotated = IndexSet(
        *(graph.get_relation(name).subjects for name in _OWN_PROPERTIES),
        values.subjects[1:][values.subjects[1:] == values.subjects[:-1]],
        np.fromiter(graph.typo_nodes, np.int64),
        graph.nodes.literals.array,
    )
    is_unique = is_unique | annotated.mark_members(nodes)
    is_unique[claims.row_indices[annotated.mark_members(claims.values)]] = True
    labels = np.zeros(len(graph.nodes), np.int64)
    labels[values.subjects] = values.objects + 1
    types = Csr.from_sorted_pairs(*graph.get_relation(rdf("type")).join(nodes), len(nodes))
    kinds, firsts = factorize(
        Csr(claims.offsets, labels[claims.values]).factorize_rows()[0],
        types.factorize_rows()[0],
        is_unique.cumsum() * is_unique,
    )
    rows = (firsts[kinds] != np.arange(len(nodes))).nonzero()[0]
    return VariableCopies(nodes[rows], nodes[firsts[kinds[rows]]], claims.take_rows(rows))


class VariableList(Sequence["ClaimVariable"]):
    """v variables. Indexing gives a variable an object of its own, which may then be changed.

    Args:
        nodes: The node of each variable, shape (v,).
        claims: The claims of each variable.

    Attributes:
        distinct: The prototypes, and the objects of single variables.
        numbers: The index in ``distinct`` of each variable, shape (v,).
        prototypes: Those of ``distinct`` that several variables share. Their nodes are arbitrary.
    """

    def __init__(
        self, distinct: list[ClaimVariable], numbers: IntArray, nodes: IntArray, claims: Csr
    ) -> None:
        self.distinct, self.numbers, self._nodes, self._claims = distinct, numbers, nodes, claims
        shared = (np.bincount(numbers) > 1).nonzero()[0]
        self.prototypes = set(map(distinct.__getitem__, shared.tolist()))

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[ClaimVariable]:
        return map(self.__getitem__, range(len(self))) if self.prototypes else iter(self.distinct)

    def __getitem__(self, index: int | np.integer) -> ClaimVariable:  # type: ignore[override]
        variable = self.distinct[self.numbers.item(int(index))]
        return self._instantiate_copy(int(index)) if variable in self.prototypes else variable

    def _instantiate_copy(self, index: int) -> ClaimVariable:
        with _instantiation_lock:
            variable = self.distinct[self.numbers.item(index)]
            if variable in self.prototypes:
                claims = self._claims.get(index)
                variable = replace(
                    variable,
                    node=self._nodes.item(index),
                    states=dict(zip(claims, variable.states.values(), strict=True)),
                    # No claim of a copy has a stated prior.
                    unstated=tuple(claims) if variable.unstated else (),
                    index=index,
                )
                self.distinct.append(variable)
                self.numbers[index] = len(self.distinct) - 1
            return variable

    def factorize_objects(self, indices: IntArray) -> tuple[IntArray, list[ClaimVariable]]:
        """Return a number for each of ``indices``, and their objects by first appearance."""
        numbers = self.numbers[indices].tolist()
        rank_by_number = dict(zip(dict.fromkeys(numbers), count()))
        ranks = np.fromiter(map(rank_by_number.__getitem__, numbers), np.int64, len(numbers))
        return ranks, list(map(self.distinct.__getitem__, rank_by_number))


class VariableMap(Mapping[int, "ClaimVariable"]):
    """The one of ``variables`` for each node whose element of ``indices`` is not ``MISSING``."""

    def __init__(self, variables: VariableList, indices: IntArray) -> None:
        self._variables, self._indices = variables, indices
        self._nodes = IndexSet((indices != MISSING).nonzero()[0])

    def __getitem__(self, node: int) -> ClaimVariable:
        if node not in self._nodes:
            raise KeyError(node)
        return self._variables[self._indices.item(node)]

    def __contains__(self, node: object) -> bool:
        return node in self._nodes

    def __iter__(self) -> Iterator[int]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


class ComponentList(Sequence[Sequence["ClaimVariable"]]):
    """Component ``c`` is ``replaced[c]``, or else ``variables[offsets[c]:offsets[c + 1]]``."""

    def __init__(
        self,
        variables: VariableList,
        offsets: IntArray,
        replaced: Mapping[int, Sequence[ClaimVariable]],
    ) -> None:
        self._variables, self._offsets, self._replaced = variables, offsets, replaced

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, component: int) -> Sequence[ClaimVariable]:  # type: ignore[override]
        if members := self._replaced.get(component):
            return members
        start, stop = self._offsets.item(component), self._offsets.item(component + 1)
        if not self._variables.prototypes:
            return self._variables.distinct[start:stop]
        return [self._variables[index] for index in range(start, stop)]

    def replace_component(self, component: int, members: Sequence[ClaimVariable]) -> ComponentList:
        return ComponentList(self._variables, self._offsets, {**self._replaced, component: members})

    def iter_with_prototypes(self, components: IntArray) -> Iterator[Sequence[ClaimVariable]]:
        """Yield ``components``, with its prototype in place of each copy of an earlier one."""
        variables, visited = self._variables, set()
        numbers = variables.numbers[self._offsets[components]].tolist()
        for component, number in zip(components.tolist(), numbers, strict=True):
            if component in self._replaced:
                yield self[component]
            elif number in visited:
                yield (variables.distinct[number],)
            else:
                if variables.distinct[number] in variables.prototypes:
                    visited.add(number)
                yield self[component]
