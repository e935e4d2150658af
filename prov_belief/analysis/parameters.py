"""The priors and ratings that a belief depends on, read from the circuit of its network."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.translations import TranslationIndex
from prov_belief.graph.arrays import BoolArray, IntArray, concatenate_ranges
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize
from prov_belief.graph.relation import mark_varied
from prov_belief.network.circuit import Parameter
from prov_belief.network.overrides import Overrides, SparseCircuit
from prov_belief.network.passes.channels import Candidates
from prov_belief.network.passes.correlated_errors import mark_correlated_candidates
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.network.passes.priors import compute_prior
from prov_belief.network.scope import KEY_STRIDE
from prov_belief.provenance import YES, Claims, ClaimVariable, ProvenanceTables
from prov_belief.provenance.claims import Redraw
from prov_belief.provenance.open_questions import NEGLIGIBLE_WEIGHT, weight_open_answers
from prov_belief.provenance.ratings import Role
from prov_belief.provenance.values import rescale_distribution

_REDRAW_FIELDS = {"sharedError": "shared_error", "ambiguity": "ambiguity"}
_RATING_ORDER = {"sensitivity": 0, "accuracy": 1, "specificity": 2}
_SEARCH_POINTS, _DISCONTINUITY_WIDTH = 9, 5e-11


class ScalarParameter(NamedTuple):
    """The probability ``pb:term`` on ``node``.

    Attributes:
        is_assumed: Whether it is a built-in default, which the data does not state.
        slots: The probability row of the circuit in which it is the element ``state``; empty if
            the current values leave it out of the circuit.
    """

    node: int
    term: str
    value: float
    is_assumed: bool
    slots: Sequence[int]
    state: int = YES


type Assignment = tuple[ScalarParameter, float]
type JointAssignment = Sequence[Assignment]
"""Values that hold together. The other answers to a question keep their proportions."""


class ParameterIndex:
    """The parameters of the claims and groups that are relevant to ``target``.

    Attributes:
        users: For each parameter, the claims or entities that it applies to.
        structural: The parameters whose values affect more than the circuit.
        discontinuous: The ratings of correlated sources. Beyond some value such a source is
            independent or clipped, which ``mark_structure_changes`` detects.
    """

    def __init__(self, target: TargetAnalysis) -> None:
        self._network = network = target.network
        self.circuit = SparseCircuit(network.circuit)
        self.users: dict[ScalarParameter, list[int]] = {}
        self.structural: set[ScalarParameter] = set()
        self.discontinuous: set[ScalarParameter] = set()
        ratings = (p for p in network.circuit.parameters.values() if len(p.slots) == 2)
        self._ratings = [
            ScalarParameter(
                p.node, p.name, network.circuit.values[p.slots[1]], p.is_default, p.slots
            )
            for p in sorted(ratings, key=_get_sort_key)
        ]
        dependents = self.propagate_values([(rating, rating.value / 2) for rating in self._ratings])
        indices, slots = np.divmod(dependents.keys, KEY_STRIDE)
        # A default that has no effect, as under a trust of 0, is no assumption.
        is_stated = np.array([not rating.is_assumed for rating in self._ratings], np.bool_)
        is_kept = is_stated[indices] | (dependents.values != self.circuit.values[slots])
        indices, slots = indices[is_kept], slots[is_kept]
        self._ratings_by_slot = Csr.from_pairs(slots, indices, len(self.circuit.values))
        for instance in target.relevant_instances.tolist() if target.kind == "claim" else ():
            variable = network.structure.tables.claims.components[target.component][instance]
            for parameter in self._iter_claim_parameters(instance, variable):
                self.users.setdefault(parameter, []).append(variable.node)
        # A causal table decides whether an input on a linked claim reads as yes or as no.
        self.translations = TranslationIndex(target)
        for instance in self.translations.opaque_instances.tolist():
            variable = network.structure.tables.claims.components[target.component][instance]
            if variable.causes or network.has_translations:
                self.structural.update(self._iter_claim_parameters(instance, variable))
        if any(map(_has_ignored_answer, target.claim_variables)):
            # Any other trust may make the answers that only its sources give count.
            self.structural.update(p for p in self._ratings if p.term == "trust" and not p.value)
        self._add_group_parameters(target.relevant_groups)
        self._add_observer_parameters(target.relevant_groups)
        if network.quantities:
            # The evidence on a quantity is computed outside the circuit.
            self.structural.update(self.users)

    def propagate_values(self, assignments: Sequence[Assignment]) -> Overrides:
        """Return the slots that depend on each of ``assignments``, which is one scenario."""
        return self.propagate_scenarios((assignment,) for assignment in assignments)

    def propagate_scenarios(self, scenarios: Iterable[JointAssignment]) -> Overrides:
        """Return the slots that depend on each of ``scenarios``."""
        keys: list[int] = []
        values: list[float] = []
        current = self._network.circuit.values
        for scenario, assignments in enumerate(scenarios):
            base = scenario * KEY_STRIDE
            fixed_by_row: dict[Sequence[int], dict[int, float]] = {}
            for parameter, value in assignments:
                if len(slots := parameter.slots) == 2:
                    keys += base + slots[0], base + slots[1]
                    values += (1 - value, value) if parameter.state else (value, 1 - value)
                elif slots:
                    fixed_by_row.setdefault(slots, {})[parameter.state] = value
            for slots, fixed in fixed_by_row.items():
                keys += [base + slot for slot in slots]
                values += rescale_distribution([current[slot] for slot in slots], fixed)
        return self.circuit.propagate_overrides(
            Overrides(np.array(keys, np.int64), np.array(values))
        )

    def mark_structure_changes(self, overrides: Overrides, count: int) -> BoolArray:
        """Return whether a source gains or loses its correlation in each of ``count`` scenarios.

        It is correlated if its solved channel has no negative entry. No other slot is negative.
        """
        scenarios, slots = np.divmod(overrides.keys, KEY_STRIDE)
        has_other_sign = (overrides.values < 0) != (self.circuit.values[slots] < 0)
        return build_mask(scenarios[has_other_sign], count)

    def find_discontinuity(
        self, parameter: ScalarParameter, start: float, end: float
    ) -> list[float]:
        """Return two close values around the first structure change after ``start``, if any."""
        if parameter not in self.discontinuous or parameter in self.structural:
            return []
        guesses: list[float] = []
        while abs(end - start) > _DISCONTINUITY_WIDTH:
            values = np.linspace(start, end, _SEARCH_POINTS).tolist()
            values += (guess for guess in guesses if min(start, end) < guess < max(start, end))
            values.sort(reverse=end < start)
            overrides = self.propagate_values([(parameter, value) for value in values])
            slots = overrides.values.reshape(len(values), -1)
            has_other_sign = (slots < 0) != (slots[0] < 0)
            if not (index := int(has_other_sign.any(axis=1).argmax())):
                return []
            start, end = values[index - 1 : index + 1]
            # The entry that changes its sign is usually linear in the value.
            first, second = slots[index - 1 : index + 1, has_other_sign[index].argmax()].tolist()
            root = start + (end - start) * first / (first - second)
            guesses = [root - _DISCONTINUITY_WIDTH / 3, root + _DISCONTINUITY_WIDTH / 3]
        return [start, end]

    def _list_ratings(self, slots: Iterable[int]) -> list[ScalarParameter]:
        indices = {index for slot in slots for index in self._ratings_by_slot.get(slot)}
        return [self._ratings[index] for index in sorted(indices)]

    def _iter_claim_parameters(
        self, instance: int, variable: ClaimVariable
    ) -> Iterator[ScalarParameter]:
        network, values = self._network, self._network.circuit.values
        if variable.number_line:
            return
        if (root := network.claims.roots[instance]) is None:
            dag, index = network.dag, network.claims.variables[instance : instance + 1]
            entries = concatenate_ranges(dag.table_starts[index], dag.table_sizes[index])
            yield from self._list_ratings(np.unique(network.entry_slots[entries]).tolist())
            return
        prior, assumed = tuple(root.prior), set(variable.assumed)
        for claim, state in variable.states.items():
            if not variable.weights or variable.weights[state] != NEGLIGIBLE_WEIGHT:
                yield ScalarParameter(
                    claim, "prior", values[prior[state]], claim in assumed, prior, state
                )
        for term, field in _REDRAW_FIELDS.items():
            if slots := tuple(getattr(root, field)):
                yield ScalarParameter(variable.node, term, values[slots[YES]], False, slots)

    def _add_group_parameters(self, groups: IntArray) -> None:
        network, candidates = self._network, self._network.candidates
        rows = np.isin(candidates.groups, groups).nonzero()[0]
        entities = network.groups.members.entities[candidates.members[rows]]
        channels = candidates.channel_indices[rows]
        by_channel = {
            index: self._list_ratings(candidates.channels[index][:2])
            for index in np.unique(channels).tolist()
        }
        for entity, channel in zip(entities.tolist(), channels.tolist(), strict=True):
            for parameter in by_channel[channel]:
                self.users.setdefault(parameter, []).append(entity)

        # The weakest member of a group also decides its combining rule.
        owners, rules = candidates.groups[rows], candidates.rule_indices[rows]
        for channel in np.unique(channels[mark_varied(owners, rules)]).tolist():
            self.structural.update(by_channel[channel])
        self._add_discontinuous(candidates, network.groups)

    def _add_discontinuous(self, candidates: Candidates, groups: DependenceGroups) -> None:
        if (self._network.latent_variables == MISSING).all():
            return
        ratings = self._network.structure.tables.ratings
        correlated = candidates.groups[mark_correlated_candidates(ratings, groups, candidates)]
        is_member = np.isin(candidates.groups, correlated)
        # A trust only mixes the built-in accuracy with noise, which keeps a feasible channel so.
        has_negative_entry = bool((self.circuit.values < 0).any())
        for is_rated, channel in set(
            zip(
                (~candidates.has_default_accuracy[is_member]).tolist(),
                candidates.channel_indices[is_member].tolist(),
                strict=True,
            )
        ):
            applied = self._list_ratings(candidates.channels[channel][:2])
            self.discontinuous.update(
                p for p in applied if is_rated or p.is_assumed or has_negative_entry
            )
        if has_negative_entry:
            # Whether the weakest member is rated decides between independence and clipping.
            is_default = candidates.has_default_accuracy.astype(np.int64)
            is_mixed = is_member & mark_varied(candidates.groups, is_default)
            for channel in set(candidates.channel_indices[is_mixed].tolist()):
                self.structural.update(self._list_ratings(candidates.channels[channel][:2]))

    def _add_observer_parameters(self, groups: IntArray) -> None:
        """Add ``pb:firstHand`` and the first-hand ratings of the partly first-hand ``groups``."""
        partial, candidates = self._network.partial, self._network.observers
        if not (partial and candidates):
            return
        members, parameters = self._network.groups.members, self._network.circuit.parameters
        steps = members.take_members(partial.member_indices[candidates.members])
        ratings = self._network.structure.tables.ratings
        column = ratings.get_column(steps.entities, Role.PROCESS)
        # Among several members, a rating decides whose applies and whether errors are correlated.
        rates = np.array([channel[:2] for channel in candidates.channels], np.int64)
        channel_ids = factorize(*rates[candidates.channel_indices].T)[0]
        is_mixed = mark_varied(candidates.groups, channel_ids)
        # A step has the lowest pb:firstHand of its members.
        has_choice = mark_varied(steps.groups, column.indices)
        is_selected = np.isin(steps.groups, groups)
        rows = np.isin(candidates.groups, candidates.groups[is_selected]).nonzero()[0]
        for row in rows.tolist():
            entity = int(steps.entities[row])
            applied = self._list_ratings(candidates.channels[candidates.channel_indices[row]][:2])
            self.structural.update(applied if is_mixed[row] else ())
            for node in column.distinct[column.indices[row]].origins["firstHand"]:
                stored, value = (
                    parameters.get((node, "firstHand")),
                    ratings.get_value("firstHand", node),
                )
                assert value is not None
                slots = stored.slots if stored else range(0)
                applied.append(ScalarParameter(node, "firstHand", value, False, slots))
            for parameter in applied:
                self.users.setdefault(parameter, []).append(entity)
            self.structural.update(applied if has_choice[row] else ())
        self._add_discontinuous(candidates, partial.observers)


def assign_values(target: TargetAnalysis, steps: Sequence[JointAssignment]) -> ProvenanceTables:
    """Return the target's tables after each of ``steps`` in turn."""
    tables = target.compiler.tables
    variables = list(map(copy, target.claim_variables))
    by_node = {node: v for v in variables for node in (v.node, *v.states)}
    rating_values: dict[str, dict[int, float]] = {}
    built_in_values: dict[int, float] = {}
    for assignments in steps:
        priors: dict[ClaimVariable, dict[int, float]] = {}
        for (node, term, _, is_assumed, *_), value in assignments:
            if term == "prior":
                priors.setdefault(by_node[node], {})[by_node[node].states[node]] = value
            elif term in _REDRAW_FIELDS:
                changes = {_REDRAW_FIELDS[term]: Redraw({node: value})}
                by_node[node].class_ratings = replace(by_node[node].class_ratings, **changes)  # type: ignore[arg-type]
            elif is_assumed:
                # Stating the accuracy would also make correlated sources independent.
                built_in_values[node] = value
            else:
                rating_values.setdefault(term, {})[node] = value
        for variable, fixed in priors.items():
            prior = rescale_distribution(compute_prior(variable), fixed)
            variable.prior, variable.unstated, variable.has_class_prior = prior, (), False
    ratings = tables.ratings
    if rating_values:
        ratings = ratings.with_values(rating_values)
        for variable in variables:
            variable.rating = variable.rating and ratings.build_claim_rating(variable.node)
    if built_in_values:
        ratings = copy(ratings)
        ratings.built_in_overrides = built_in_values
    claims = copy(tables.claims)
    claims.components = claims.components.replace_component(target.component, variables)
    if "trust" in rating_values and any(map(_has_ignored_answer, variables)):
        weight_open_answers(
            tables.graph,
            tables.relations,
            ratings,
            tables.lineage,
            claims,
            tables.withdrawn,
            variables,
        )
        claims = Claims(list(claims.components), claims.by_node)
    return replace(tables, ratings=ratings, claims=claims)


def _has_ignored_answer(variable: ClaimVariable) -> bool:
    return NEGLIGIBLE_WEIGHT in variable.weights


def _get_sort_key(parameter: Parameter) -> tuple[bool, int, int]:
    order = _RATING_ORDER.get(parameter.name, len(_RATING_ORDER))
    return parameter.is_default, order, parameter.node
