"""The most probable joint states of linked claims, and which groups erred under the first."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.estimates import get_max_error, round_significant
from prov_belief.analysis.queries import (
    JointState,
    OutcomeVariable,
    add_outcome_variable,
    find_most_probable_states,
    infer_posteriors,
    list_outcomes,
    to_network,
)
from prov_belief.analysis.results import ChannelError, Hypotheses, Hypothesis
from prov_belief.analysis.structure import SourceStructure
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.inference import Network, Rule, Table, as_dag
from prov_belief.network.passes.outcome_tables import compute_output_weights
from prov_belief.provenance import ClaimVariable
from prov_belief.provenance.statements import Distribution


def find_hypotheses(target: TargetAnalysis, count: int) -> Hypotheses:
    """Return up to ``count`` joint states of the claims in the component of ``target``."""
    network = to_network(target.network.dag)
    variables = target.network.claims.variables.tolist()
    outcome_variables = {
        claim_variable: add_outcome_variable(network, claim_variable, variable)
        for claim_variable, variable in zip(target.claim_variables, variables, strict=True)
        if claim_variable.states
    }
    queried = [item.variable for item in outcome_variables.values()]
    joint_states = find_most_probable_states(as_dag(network), queried, count, target.settings)
    return Hypotheses(
        target.context.get_named(target.subject),
        tuple(_build_hypothesis(target, outcome_variables, joint) for joint in joint_states),
        _infer_channel_errors(target, network, queried, joint_states[0].states),
        target.notes,
    )


def _build_hypothesis(
    target: TargetAnalysis, variables: Mapping[ClaimVariable, OutcomeVariable], joint: JointState
) -> Hypothesis:
    true_claims: list[int] = []
    false_claims: list[int] = []
    for (claim_variable, (_, outcomes)), state in zip(variables.items(), joint.states, strict=True):
        if (claim := list_outcomes(claim_variable)[outcomes[state]]) is None:
            false_claims += claim_variable.states
        else:
            true_claims.append(claim)
    return Hypothesis(
        tuple(map(target.context.get_named, true_claims)),
        tuple(map(target.context.get_named, false_claims)),
        round_significant(joint.probability),
        get_max_error(joint.error),
    )


def _infer_channel_errors(
    target: TargetAnalysis, network: Network, queried: Sequence[int], states: Sequence[int]
) -> tuple[ChannelError, ...]:
    """Return P(error) of each group upstream of a report, given ``queried`` in ``states``."""
    compiled = target.network
    dag, tables = compiled.dag, compiled.group_tables
    is_upstream = build_mask(dag.find_ancestors(dag.observed_variables), len(dag))
    # The reports on a quantity are pooled, so the network has no error of each.
    is_pooled = compiled.scope.claims.is_quantity[
        compiled.scope.variables[compiled.groups.instances]
    ]
    variable_by_group: dict[int, int] = {}
    for variable, group in np.transpose(compiled.group_variables).tolist():
        if is_upstream[variable] and not (compiled.groups.is_void[group] or is_pooled[group]):
            variable_by_group.setdefault(group, variable)
    is_mixture = tables.components.lengths > 1
    is_expert_rule = np.array([bool(rule and rule.rows) for rule in compiled.candidates.rules])
    first_components = tables.components.values[tables.components.offsets[:-1]]
    is_expert = is_expert_rule[tables.rule_indices[first_components]]

    partial_groups = set(compiled.partial.groups.tolist()) if compiled.partial else set()
    mixtures: set[int] = set()
    channels = []
    for group, variable in variable_by_group.items():
        # A partly first-hand step outputs either its gate or its own observation.
        gate, *observers = network.parents[variable] if group in partial_groups else (variable,)
        mixtures.update([gate] if is_mixture[group] else ())
        gates = network.parents[gate] if is_mixture[group] else (gate,)
        channels.append(
            [(g, bool(is_expert[group])) for g in gates] + [(v, False) for v in observers]
        )
    latents = set(compiled.latent_variables.tolist())
    latents |= {s.variable for s in compiled.time_slices if s.original in latents}
    split = _SplitNetwork(network, mixtures, latents, dict(zip(queried, states, strict=True)))
    indices = compiled.observations.indices[list(variable_by_group)].tolist()
    statements = [() if i == MISSING else compiled.observations.distributions[i] for i in indices]
    events = [
        split.add_error_event(*arguments)
        for arguments in zip(variable_by_group.values(), statements, channels, strict=True)
    ]
    conditioned = as_dag(split.network)
    variables = sorted({event.variable for event in events})
    posteriors = dict(
        zip(variables, infer_posteriors(conditioned, variables, target.settings), strict=True)
    )
    structure, channel_errors = SourceStructure(target), []
    for group, (variable, correct_state) in zip(variable_by_group, events, strict=True):
        probabilities, errors = posteriors[variable]
        probability = round_significant(np.delete(probabilities, correct_state).sum())
        error = get_max_error(errors[correct_state])
        channel_errors.append(ChannelError(structure.get_link(group), probability, error))
    return tuple(sorted(channel_errors, key=lambda channel_error: -channel_error.probability))


class _ErrorEvent(NamedTuple):
    """The event that ``variable`` is in any state but ``correct_state``."""

    variable: int
    correct_state: int


class _SplitNetwork:
    """A copy of ``original`` with each gate split in two: its combining rule, then its channel.

    Args:
        mixtures: The gates that select among the outputs of tied members, and are not split.
        latents: The variables through which unrated sources read their claim, their last parent.
        hypothesis: The state to observe, by variable. The children of each read a constant, so that
            it adds no axis to the table of a folded gate.
    """

    def __init__(
        self,
        original: Network,
        mixtures: Collection[int],
        latents: Collection[int],
        hypothesis: Mapping[int, int],
    ) -> None:
        self._original, self._latents = original, latents
        self.network = Network()
        self._indices: list[int] = []
        self._constant_states: dict[int, int] = {}
        self._indicator_tables: dict[tuple[int, int], Table] = {}
        for variable, table in enumerate(original.tables):
            parents = tuple(self._indices[parent] for parent in original.parents[variable])
            if table.rule is not Rule.TABLE and variable not in mixtures:
                gate = Table(np.eye(table.state_count), table.rule, table.threshold)
                table, parents = Table(table.probabilities), (self.network.add(gate, parents),)
            index = self.network.add(table, parents)
            if (state := hypothesis.get(variable)) is not None:
                one_hot = np.eye(1, table.state_count, state)
                self.network.evidence[index] = tuple(one_hot[0].tolist())
                index = self.network.add(Table(one_hot))
                self._constant_states[index] = state
            elif variable in original.evidence:
                self.network.evidence[index] = original.evidence[variable]
            self._indices.append(index)

    def add_error_event(
        self, variable: int, statement: Distribution, channels: Sequence[tuple[int, bool]]
    ) -> _ErrorEvent:
        """Return the event that ``variable`` differs from every error-free output.

        It needs an indicator variable only if both sides of that comparison are unknown.

        Args:
            statement: That of its group; empty if it has none.
            channels: The variables that it selects among, and whether each has an expert's table.
        """
        expected = sorted({self._add_expected_output(*channel) for channel in channels})
        if len(expected) == 1 and 1.0 in statement:
            return _ErrorEvent(expected[0], statement.index(1.0))
        if len(statement) > self._original.tables[variable].state_count:
            return self._add_outcome_indicator(variable, statement, expected[0])
        if len(expected) == 1 and expected[0] in self._constant_states:
            return _ErrorEvent(self._indices[variable], self._constant_states[expected[0]])
        key = state_count, option_count = self._original.tables[variable].state_count, len(expected)
        if key not in self._indicator_tables:
            joint_states = np.indices((state_count,) * (option_count + 1))
            *inputs, output = joint_states.reshape(option_count + 1, -1)
            is_error = np.not_equal(inputs, output).all(axis=0)
            self._indicator_tables[key] = Table(np.eye(2)[is_error.astype(int)])
        parents = *expected, self._indices[variable]
        return _ErrorEvent(self.network.add(self._indicator_tables[key], parents), 0)

    def _add_outcome_indicator(
        self, variable: int, statement: Distribution, expected: int
    ) -> _ErrorEvent:
        """Return the error of a ``variable`` with an outcome table, which hides its output."""
        parents = self.network.parents[self._indices[variable]]
        weights = compute_output_weights(self._original.tables[variable].probabilities, statement)
        rows = np.arange(weights.shape[1])[:, np.newaxis]
        outputs = np.arange(len(statement))[np.newaxis]
        if expected in parents:
            outputs = rows
        elif expected in self._constant_states:
            outputs = outputs[:, [self._constant_states[expected]]]
        else:
            parents = *parents, expected
        is_equal = (rows % len(statement) == outputs).astype(int)
        correct = (weights[is_equal, rows] * np.take(statement, outputs)).ravel().clip(max=1)
        table = Table(np.column_stack((correct, 1 - correct)))
        return _ErrorEvent(self.network.add(table, parents), 0)

    def _add_expected_output(self, variable: int, is_expert: bool) -> int:
        """Return the input of the channel ``variable``; for an expert's table, its row's mode."""
        if (parent := self._original.parents[variable][0]) in self._latents:
            return self._indices[self._original.parents[parent][-1]]
        index = self._indices[variable]
        table, parents = self.network.tables[index], self.network.parents[index]
        if len(parents) == 1 and not is_expert:
            return parents[0]
        modes = np.eye(table.state_count)[table.probabilities.argmax(axis=1)]
        return self.network.add(Table(modes), parents)
