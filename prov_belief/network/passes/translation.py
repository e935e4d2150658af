"""Rule: how an input on one claim reads on a linked one.

Between yes/no claims, yes reads as yes; or as no, if they are negatively associated and the step
has no expert's table. Where either is a question, each state of the target is weighted by how
probable it makes the stated state.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import build_mask
from prov_belief.inference import (
    Dag,
    DomainVariable,
    Settings,
    Status,
    copy_subnetworks,
    posteriors,
)
from prov_belief.network.circuit import ONE, ZERO, Circuit
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.claim_variables import add_claim_variables
from prov_belief.network.scope import Scope
from prov_belief.network.wiring import GroupWiring, map_distinct
from prov_belief.provenance import Claims, ClaimVariable, ProvenanceTables
from prov_belief.provenance.ratings import CHANNEL_RATINGS

_MIN_ASSOCIATION = 1e-9
_MAX_BATCH_VARIABLES = 50_000


class Translations:
    """Infers, on first use, how the states of each claim variable read on a linked one."""

    def __init__(self, tables: ProvenanceTables, domain: Mapping[str, DomainVariable]) -> None:
        self._tables, self._claims, self._domain = tables, tables.claims, domain
        self._table_by_pair: dict[tuple[int, int], FloatArray] = {}
        self._is_monotonic_by_component: dict[int, bool] = {}
        self._network_by_component: dict[int, tuple[Dag, IntArray]] = {}

    def translate_states(
        self, source: int, target: int, states: frozenset[int]
    ) -> frozenset[int] | None:
        """Return the states of ``target`` that ``states`` of ``source`` read as; None if mixed."""
        if source == target:
            return states
        if self._claims.is_question[source] or self._claims.is_question[target]:
            return None
        return frozenset(1 - s for s in states) if self._is_negated(source, target) else states

    def _is_negated(self, source: int, target: int) -> bool:
        """Return whether the yes/no ``source`` and ``target`` are negatively associated."""
        if self._is_monotonic(self._claims.component_indices[target]):
            return False
        low, high = sorted(self._infer_table(source, target).diagonal() - 0.5)
        # A nearly certain state of ``source`` is about equally probable under both of ``target``.
        return bool(low < -_MIN_ASSOCIATION and high < _MIN_ASSOCIATION)

    def add_variables(
        self,
        wiring: GroupWiring,
        scope: Scope,
        parents: IntArray,
        steps: IntArray,
        inputs: IntArray,
    ) -> bool:
        """Translate ``parents`` in place, and return whether that took inference.

        Args:
            steps: The group that reads each of ``parents``.
            inputs: The group that each of ``parents`` carries.
        """
        variables = scope.variables[wiring.groups.instances]
        targets, sources = variables[steps], variables[inputs]
        claims, edges = self._claims, (sources != targets).nonzero()[0]
        components, candidates = claims.component_indices[targets[edges]], wiring.candidates
        experts = candidates.groups[candidates.has_expert_table]
        is_selected = map_distinct(self._is_monotonic, components) == 0
        is_selected &= ~build_mask(experts, len(variables))[steps[edges]]
        is_selected |= claims.is_question[sources[edges]] | claims.is_question[targets[edges]]
        edges, add_variable = edges[is_selected], partial(self._add_variable, wiring.builder)
        self._infer_tables(zip(sources[edges].tolist(), targets[edges].tolist(), strict=True))
        parents[edges] = map_distinct(add_variable, parents[edges], sources[edges], targets[edges])
        return len(edges) > 0

    def _add_variable(self, builder: DagBuilder, parent: int, source: int, target: int) -> int:
        if self._claims.is_question[[source, target]].any():
            probabilities = self._infer_table(source, target)
            table = builder.intern_table(
                ("translation", source, target),
                probabilities.shape[1],
                lambda: builder.circuit.add_constants(probabilities.ravel().tolist()),
            )
        elif self._is_negated(source, target):
            table = builder.intern_table("negation", 2, lambda: (ZERO, ONE, ONE, ZERO))
        else:
            return parent
        return builder.add_variable(table, (parent,))

    def _infer_table(self, source: int, target: int) -> FloatArray:
        if (pair := (source, target)) not in self._table_by_pair:
            self._infer_tables([pair])
        return self._table_by_pair[pair]

    def _infer_tables(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Cache the table of each (source, target) in ``pairs``, in one query per component."""
        pairs_by_component: dict[int, list[tuple[int, int]]] = {}
        for pair in dict.fromkeys(pairs):
            if pair not in self._table_by_pair:
                component = int(self._claims.component_indices[pair[1]])
                pairs_by_component.setdefault(component, []).append(pair)
        for component, selected in pairs_by_component.items():
            if component not in self._network_by_component:
                self._network_by_component[component] = self._build_network(component)
            dag, variables = self._network_by_component[component]
            indices = np.array(selected) - self._claims.component_offsets[component]
            tables = _infer_translations(dag, variables[indices].tolist())
            self._table_by_pair.update(zip(selected, tables, strict=True))

    def _build_network(self, component: int) -> tuple[Dag, IntArray]:
        """Return the network of ``component`` without evidence, and each claim's variable."""
        builder = DagBuilder(Circuit())
        layout = add_claim_variables(self._tables, self._domain, builder, np.array([component]))
        dag, _, indices = builder.build_dag()
        return dag.without_evidence(), indices[layout.variables]

    def _is_monotonic(self, component: int) -> bool:
        claims, cache = self._claims, self._is_monotonic_by_component
        if component not in cache:
            cache[component] = all(_is_increasing(claims, v) for v in claims.components[component])
        return cache[component]


def _is_increasing(claims: Claims, variable: ClaimVariable) -> bool:
    """Return whether each parent of ``variable`` is a yes/no claim that cannot make it less likely.

    If that holds for a whole component, no two of its claims are negatively associated.
    """
    rating = variable.rating
    if not variable.parents:
        return True
    if rating is None or any(claims.by_node[node].is_question for node in variable.parents):
        return False
    if rating.rule and (rows := dict(rating.rule.rows)):
        return all(p >= rows.get(when - {node}, 0) for when, p in rows.items() for node in when)
    return sum(rating.means.get(name, 1) for name in CHANNEL_RATINGS) >= 1


def _infer_translations(dag: Dag, pairs: Iterable[Sequence[int]]) -> Iterator[FloatArray]:
    """Yield the translation table of each (source, target) in ``pairs`` of variables of ``dag``.

    ``dag`` has no evidence, so a pair needs only its ancestors.
    """
    parents = Csr(dag.parent_offsets, dag.parents)
    batch: list[tuple[int, int, list[int]]] = []
    variable_count = 0
    for source, target in pairs:
        if variable_count > _MAX_BATCH_VARIABLES:
            yield from _infer_batch(dag, batch)
            batch, variable_count = [], 0
        ancestors = sorted(find_reachable((source, target), parents))
        batch.append((source, target, ancestors))
        variable_count += len(ancestors) * int(dag.state_counts[target])
    yield from _infer_batch(dag, batch)


def _infer_batch(dag: Dag, batch: Sequence[tuple[int, int, list[int]]]) -> Iterator[FloatArray]:
    """Yield the table of each (source, target, ancestors), from a copy for each target state."""
    sources, targets, ancestors = zip(*batch, strict=True)
    state_counts = dag.state_counts[list(targets)]
    pair_indices = np.arange(len(batch)).repeat(state_counts)
    variables = Csr.from_lists(ancestors).take_rows(pair_indices)
    source_copies, target_copies = (
        (variables.values == np.take(column, pair_indices[variables.row_indices])).nonzero()[0]
        for column in (sources, targets)
    )
    likelihoods = np.concatenate([np.eye(count).ravel() for count in state_counts.tolist()])
    copies = copy_subnetworks(dag, variables).with_evidence(target_copies, likelihoods)
    result = posteriors(copies, source_copies, Settings())
    is_answered = (result.status <= Status.SAMPLED).repeat(np.diff(result.offsets))
    probabilities = np.exp(np.where(is_answered, result.log_probabilities, -np.inf))
    segments = np.split(probabilities, result.offsets[state_counts.cumsum()[:-1]])
    for segment, state_count in zip(segments, state_counts.tolist(), strict=True):
        weights = segment.reshape(state_count, -1).T
        weights[weights.sum(axis=1) == 0] = 1
        yield weights / weights.sum(axis=1, keepdims=True)
