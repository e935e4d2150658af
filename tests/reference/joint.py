"""The full joint distribution of a network, with one array axis per variable."""

from itertools import product

import numpy as np

from tests.reference import tables
from tests.reference.groups import get_group_variable

MAX_JOINT_SIZE = 2**20
# Of an ambiguous pair: P(a source sees the dominant one), and P(the dominant one is not the rival).
DOMINANT_PROBABILITY = 2 / 3


class JointTooLargeError(Exception):
    """The joint distribution has more than MAX_JOINT_SIZE cells."""


class JointDistribution:
    def __init__(self, cells=None, sizes=()):
        self.cells = np.ones(()) if cells is None else cells
        self._sizes = dict(sizes)

    def __contains__(self, variable):
        return variable in self._sizes

    def add_variable(self, variable, parents, compute_row):
        """Add ``variable``, whose distribution is ``compute_row(*states of parents)``."""
        shape = [self._sizes[parent] for parent in parents]
        rows = [compute_row(*states) for states in product(*map(range, shape))]
        table = np.reshape(rows, [*shape, -1])
        if self.cells.size * table.shape[-1] > MAX_JOINT_SIZE:
            raise JointTooLargeError
        old_axes = self._get_axes(self._sizes)
        self._sizes[variable] = table.shape[-1]
        table_axes = self._get_axes([*parents, variable])
        self.cells = np.einsum(self.cells, old_axes, table, table_axes, self._get_axes(self._sizes))

    def with_likelihood(self, variable, likelihood):
        """Return the unnormalized distribution with ``likelihood`` applied to ``variable``."""
        axes = self._get_axes(self._sizes)
        cells = np.einsum(self.cells, axes, likelihood, self._get_axes([variable]), axes)
        return JointDistribution(cells, self._sizes)

    def compute_marginal(self, *variables):
        return np.einsum(self.cells, self._get_axes(self._sizes), self._get_axes(variables))

    def _get_axes(self, variables):
        return list(map(list(self._sizes).index, variables))


def build_claim_joint(claim_model, component):
    """Return the prior distribution of the claim variables in ``component``."""
    joint = JointDistribution()

    def add_claim_variable(variable):
        if variable not in joint:
            parents = sorted(claim_model.get_parents(variable))
            for parent in parents:
                add_claim_variable(parent)
            joint.add_variable(
                variable,
                parents,
                lambda *states: claim_model.compute_distribution(
                    variable, dict(zip(parents, states, strict=True))
                ),
            )

    for variable in component:
        add_claim_variable(variable)
    return joint


class JointBuilder:
    """Builds the distribution of the claim variables and all ``groups``, before any evidence.

    Args:
        cut_observed: Consumers of an observed group read its observation, not its variable.
    """

    def __init__(self, claim_model, component, groups, cut_observed):
        self._claim_model, self._groups, self._cut_observed = claim_model, groups, cut_observed
        self.prior = build_claim_joint(claim_model, component)
        self.joint = build_claim_joint(claim_model, component)
        for group in groups.groups:
            self._add_group(group)

    def _add_group(self, group):
        if group in self.joint:
            return
        inputs = list(self._groups.get_inputs(group))
        if not inputs:
            self._add_source(group, group)
            return
        parents = [self._add_input(other, group) for other in inputs]
        probability, observer = self._groups.find_observer(group)
        if observer:
            parents.append(("observer", observer))
            self._add_source(parents[-1], observer, self._groups.has_step_rating(observer))

        def compute_row(*states):
            input_states = dict(zip(inputs, states, strict=False))
            row = self._groups.compute_distribution(group, input_states, is_source=False)
            if observer:
                row = (1 - probability) * row + probability * np.eye(len(row))[states[-1]]
            return row

        self.joint.add_variable(group, parents, compute_row)

    def _add_source(self, name, group, is_relative=False):
        """Add the variable ``name``, for the instances in ``group`` as one first-hand source."""
        if name in self.joint:
            return
        variable, state_name = get_group_variable(group), self._add_observed_state(group)
        weights = self._claim_model.get_weights(variable)
        channel = np.array(
            [
                self._groups.compute_distribution(group, {variable: state}, is_source=True)
                for state in range(len(weights))
            ]
        )
        misleading, hard_rates = self._claim_model.build_correlation(variable)
        easy = tables.solve_easy_channel(channel, weights, misleading, hard_rates)
        if is_relative:
            easy = channel
        if self._groups.has_built_in_accuracy(group):
            easy = easy.clip(0) / easy.clip(0).sum(axis=1, keepdims=True)
        if (
            self._groups.is_correlated(group)
            and not self._claim_model.has_error_model(variable)
            and easy.min() >= 0
        ):
            steps = np.eye(len(weights)), *tables.build_hard_channels(weights)
            degree, shared = ("difficulty", state_name), ("shared perception", state_name)
            if degree not in self.joint:
                apparent = state_name
                if (misleading.diagonal() < 1).any():
                    apparent = "apparent", state_name
                    self.joint.add_variable(apparent, [state_name], lambda s: misleading[s])
                self.joint.add_variable(
                    degree, [apparent], lambda s: [1 - hard_rates[s], *[hard_rates[s] / 3] * 3]
                )
                self.joint.add_variable(shared, [degree, apparent], lambda d, s: steps[d][s])
            self.joint.add_variable(name, [degree, shared], lambda d, s: steps[d][s] @ easy)
            return

        def compute_row(*states):
            dominant, secondary = channel[states[0]], channel[states[-1]]
            return DOMINANT_PROBABILITY * dominant + (1 - DOMINANT_PROBABILITY) * secondary

        self.joint.add_variable(name, self._add_perception(variable, state_name), compute_row)

    def _add_observed_state(self, group):
        """Return the name in the joint of the state that the first-hand ``group`` observes."""
        return get_group_variable(group)

    def _add_perception(self, variable, state_name):
        """Return the variable that sources observe, or the dominant and the secondary one."""
        joint, build_channel = self.joint, self._claim_model.build_resampling_channel
        perceived = state_name
        if (errors := build_channel(variable, "pb:sharedError", "pb:sharedConfusion")) is not None:
            perceived = "perceived", state_name
            if perceived not in joint:
                joint.add_variable(perceived, [state_name], lambda state: errors[state])
        if (rivals := build_channel(variable, "pb:ambiguity", "pb:rival")) is None:
            return [perceived]
        rival, dominant, secondary = ((name, state_name) for name in ("rival", "first", "second"))
        if rival not in joint:
            one_hot, weight = np.eye(len(rivals)), DOMINANT_PROBABILITY
            joint.add_variable(rival, [perceived], lambda state: rivals[state])
            joint.add_variable(
                dominant,
                [perceived, rival],
                lambda a, b: weight * one_hot[a] + (1 - weight) * one_hot[b],
            )
            joint.add_variable(
                secondary,
                [perceived, rival, dominant],
                lambda a, b, chosen: one_hot[b if chosen == a else a],
            )
        return [dominant, secondary]

    def _add_input(self, group, consumer):
        """Return the variable that passes the output of ``group`` to the group ``consumer``."""
        target = get_group_variable(consumer)
        self._add_group(group)
        output, source = group, get_group_variable(group)
        observation = self._groups.get_observation(group)
        if self._cut_observed and observation is not None:
            output = "observation", group
            if output not in self.joint:
                masses = observation * self._claim_model.get_weights(source)
                self.joint.add_variable(output, [], lambda: masses / masses.sum())
        if source == target:
            return output
        translated, pairs = (
            ("translated", group, target),
            self.prior.compute_marginal(source, target),
        )
        if not any(map(self._claim_model.is_question, (source, target))):
            # The odds ratio does not depend on how rare either claim is.
            is_negative = pairs[0, 0] * pairs[1, 1] < (1 - 1e-9) * pairs[0, 1] * pairs[1, 0]
            if not is_negative or self._groups.has_expert_table(consumer):
                return output
            pairs = np.eye(2)[::-1]
        if translated not in self.joint:
            # A target state with prior 0 gets no weight; an impossible output is spread evenly.
            likelihoods = np.divide(pairs, pairs.sum(axis=0), np.zeros_like(pairs), where=pairs > 0)
            likelihoods[~likelihoods.any(axis=1)] = 1
            self.joint.add_variable(
                translated, [output], lambda state: likelihoods[state] / likelihoods[state].sum()
            )
        return translated
