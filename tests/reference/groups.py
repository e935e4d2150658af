"""Merges the instances whose errors are fully dependent, and gives each group its table."""

from collections import defaultdict
from functools import cache
from itertools import combinations, product
from math import prod

import numpy as np

from tests.reference import labels, tables
from tests.reference.graph import find_reachable
from tests.reference.lineage import RATES
from tests.reference.tables import NO, YES

DEFAULT_ACCURACY = 0.9
TIE_TOLERANCE = 1e-9


def get_group_variable(group):
    """Return the claim variable of a dependence group, which is a frozenset of instances."""
    return next(iter(group))[1]


class ReferenceGroups:
    """The dependence groups of an EvidenceGraph."""

    def __init__(self, evidence):
        self._evidence, self._lineage = evidence, evidence.lineage
        self._claim_model = evidence.claim_model
        self._inputs = {member: inputs for scc, inputs in evidence.inputs.items() for member in scc}
        self._group_by_instance = {member: scc for scc in evidence.inputs for member in scc}
        while pair := next(self._iter_dependent_pairs(), None):
            merged = self._group_by_instance[pair[0]] | self._group_by_instance[pair[1]]
            self._group_by_instance |= dict.fromkeys(merged, merged)
        self.groups = set(self._group_by_instance.values())
        self._get_channel = cache(self._build_channel)
        self._get_table_members = cache(self._select_table_members)

    def get_inputs(self, group):
        return set().union(*map(self._get_input_groups, group)) - {group}

    def get_observation(self, group):
        """Return the mean of the statements in ``group``, or None if it has none."""
        statements, is_superseded = self._evidence.statements, self._evidence.is_superseded
        reports = [member for member in group if member in statements and not is_superseded(member)]
        reports = [report for report in reports if not self._is_alias(report)] or reports
        if not reports:
            return None
        weights = self._claim_model.get_weights(get_group_variable(group))
        stated = [statements[report] for report in reports]
        # A soft statement on an open question is normalized over values, not over states.
        total = sum(s if s.max() == 1 else s / (s @ weights) for s in stated)
        return total / total.sum()

    def is_void(self, group):
        return any(map(self._evidence.is_void, group))

    def is_informative(self, group):
        """Return whether ``group`` is not void, and no member that sets its table has trust 0."""
        is_source = not self.get_inputs(group)
        members = self._get_table_members(group, is_source)[0]
        trusts = [self._lineage.get_rating(e, "pb:trust", is_source) for e, _ in members]
        return not self.is_void(group) and (0 not in trusts or bool(self.find_observer(group)[1]))

    def has_expert_table(self, step):
        members = self._get_table_members(step, False)[0]
        return not self.is_void(step) and any(self._evidence.has_expert_table(*m) for m in members)

    def is_correlated(self, group):
        """Return whether a member of the first-hand ``group`` errs with other sources."""
        members = self._get_table_members(group, True)[0]
        return not self.is_void(group) and any(map(self._is_correlated_member, members))

    def has_built_in_accuracy(self, group):
        weakest = self._list_least_accurate(group, {get_group_variable(group): 0}, True)
        return not self.is_void(group) and all(map(self._is_unrated_member, weakest))

    def _list_least_accurate(self, group, input_states, is_source):
        members = self._get_table_members(group, is_source)[0]
        accuracies = {m: self._compute_accuracy(m, is_source, input_states) for m in members}
        return [m for m in members if accuracies[m] < min(accuracies.values()) + TIE_TOLERANCE]

    def _list_channel_owners(self, entity, is_source):
        lineage = self._lineage
        owners = list(lineage.find_confusion_owners(entity, is_source))
        for name in RATES:
            levels = (
                [node for node in level if lineage.graph.get_objects(node, name, "pb:accuracy")]
                for level in lineage.get_lookup_levels(entity, is_source, True)
            )
            owners += next(filter(None, levels), [])
        return owners

    def _is_correlated_member(self, member):
        lineage, entity = self._lineage, member[0]
        owners = self._list_channel_owners(entity, True)
        if owners and all(lineage.graph.get_value(node, "pb:correlated") for node in owners):
            return True
        is_allowed = lineage.get_rating(entity, "pb:correlated", True) in (None, 1)
        return is_allowed and self._is_unrated_member(member)

    def _is_unrated_member(self, member):
        return (
            self._find_confusion(member, True) is None
            and not self._is_self_rated(member, True)
            and all(self._lineage.get_rating(member[0], name, True) is None for name in RATES)
        )

    def has_step_rating(self, observer):
        """Return whether a correlated member of ``observer`` has the rating of its step."""
        members = self._get_table_members(observer, True)[0]
        return any(
            self._is_correlated_member(member)
            and (
                self._find_confusion(member, True) is not None
                or any(self._lineage.get_rating(member[0], n, True) is not None for n in RATES)
            )
            and (owners := self._list_channel_owners(member[0], True))
            and owners == self._list_channel_owners(member[0], False)
            for member in members
        )

    def find_observer(self, group):
        """Return the probability that the step ``group`` observes the claim, and who does.

        The observer is a frozenset of instances. It is None where the probability is 0.
        """
        if not self.get_inputs(group) or not (members := self._get_observing_members(group)):
            return 0, None

        def get_neighbors(first):
            pairs = product(self._get_observing_members(first), self._group_by_instance)
            return {
                other
                for a, b in pairs
                if a[1] == b[1]
                and b in self._get_observing_members(other := self._group_by_instance[b])
                and self._share_observation(a[0], b[0])
            }

        connected = find_reachable([group], get_neighbors)
        if not all(map(self.get_inputs, connected)):
            return 0, None
        probability = min(self._lineage.get_first_hand_probability(e) for e, _ in members)
        return probability, frozenset().union(*map(self._get_observing_members, connected))

    def _get_observing_members(self, group):
        members = {m for m in group if not self._is_alias(m) and not self.is_void(group)}
        if not self.get_inputs(group):
            return members
        members = {m for m in members if not self._evidence.is_superseded(m)}
        return members if all(self._lineage.is_partly_first_hand(e) for e, _ in members) else set()

    def compute_distribution(self, group, input_states, is_source):
        """Return P(``group`` | ``input_states``).

        Args:
            input_states: The state of each input group; for a source, of its claim variable.
        """
        if self.is_void(group):
            weights = self._claim_model.get_weights(get_group_variable(group))
            return weights / weights.sum()
        duplicates = self._get_table_members(group, is_source)[1]
        least_accurate = self._list_least_accurate(group, input_states, is_source)
        channels = [self._get_channel(member, is_source) for member in least_accurate]
        if duplicates and not self._claim_model.is_question(get_group_variable(group)):
            limits = [self._get_channel(member, is_source) for member in duplicates]
            channel = tables.limit_likelihood_ratios([np.mean(channels, axis=0), *limits])
            channels = [channel] * len(channels)
        outputs = [
            self._combine_inputs(member, is_source, input_states) @ channel
            for member, channel in zip(least_accurate, channels, strict=True)
        ]
        return np.mean(outputs, axis=0)

    def _select_table_members(self, group, is_source):
        """Return the instances that set the table of ``group``, and those that are duplicates."""
        lineage = self._lineage
        current = [member for member in group if not self._evidence.is_superseded(member)]
        members = [m for m in current if not self._is_alias(m) or lineage.is_rated(m[0], False)]
        members = members or current
        if is_source and not self.get_inputs(group):
            sources = {member for member in group if not self._is_alias(member)}
            members += self._evidence.find_external_alternates(sources)
        if any(member not in group or self._is_alias(member) for member in members):
            return members, members
        entities = {entity for entity, _ in members}
        return members, [m for m in members if lineage.get_alternates(m[0]) & entities]

    def _iter_dependent_pairs(self):
        for a, b in combinations(self._group_by_instance, 2):
            if a[1] != b[1] or self._group_by_instance[a] == self._group_by_instance[b]:
                continue
            if self._share_errors(a, b) or self._is_alias_of(a, b) or self._is_alias_of(b, a):
                yield a, b

    def _share_errors(self, a, b):
        if self._evidence.is_void(a) or self._evidence.is_void(b):
            return False
        if self._inputs[a] or self._inputs[b]:
            have_same_inputs = self._get_input_groups(a) == self._get_input_groups(b)
            process = self._get_process(a)
            return have_same_inputs and process and process == self._get_process(b)
        return self._share_observation(a[0], b[0])

    def _share_observation(self, first, second):
        lineage = self._lineage
        if any(lineage.is_declared_independent(e, is_source=True) for e in (first, second)):
            return False
        shared_producers = lineage.get_producers(first) & lineage.get_producers(second)
        return shared_producers or first in lineage.get_alternates(second)

    def _get_process(self, instance):
        """Return the activities that generated the SCC of ``instance``, or else its authors."""
        lineage, scc = self._lineage, self._evidence.get_scc(instance)
        members = [e for e, _ in scc if not lineage.is_declared_independent(e, is_source=False)]
        activities = set().union(*map(lineage.get_activities, members))
        return activities or set().union(*map(lineage.get_authors, members))

    def _is_alias_of(self, instance, other):
        return (
            len(self._evidence.get_scc(instance)) == 1
            and self._is_alias(instance)
            and not self._evidence.is_void(instance)
            and self._get_input_groups(instance) == {self._group_by_instance[other]}
        )

    def _is_alias(self, instance):
        """Return whether ``instance`` stands for one group on its variable, or for its own SCC."""
        is_alias, scc = self._lineage.is_alias, self._evidence.get_scc(instance)
        if not is_alias(instance[0]):
            return False
        if len(scc) > 1:
            return not all(is_alias(entity) for entity, _ in scc)
        return list(map(get_group_variable, self._get_input_groups(instance))) == [instance[1]]

    def _get_input_groups(self, instance):
        return {self._group_by_instance[other] for other in self._inputs[instance]}

    def _compute_accuracy(self, instance, is_source, inputs):
        """Return the mean probability of a correct output when all ``inputs`` agree."""
        channel = self._get_channel(instance, is_source)
        if (
            self._claim_model.is_open(instance[1])
            and self._find_confusion(instance, is_source) is None
        ):
            return channel.diagonal()[self._claim_model.get_weights(instance[1]).argmin()]
        return np.mean(
            [
                self._combine_inputs(instance, is_source, dict.fromkeys(inputs, state)) @ column
                for state, column in enumerate(channel.T)
            ]
        )

    def _combine_inputs(self, instance, is_source, input_states):
        entity, variable = instance
        owner = None if is_source else self._lineage.find_rule_owner(entity)
        if not is_source and self._evidence.has_expert_table(entity, variable):
            return self._apply_expert_table(instance, owner, input_states)
        return tables.combine_inputs(
            tables.get_rule(self._lineage.graph, owner),
            list(input_states.values()),
            self._claim_model.get_cardinality(variable),
            self._claim_model.is_question(variable),
        )

    def _apply_expert_table(self, instance, owner, input_states):
        """Apply the rows of ``owner``. An input read on several variables gives their majority."""
        states_by_entity = defaultdict(list)
        for other in self._inputs[instance]:
            states_by_entity[other[0]].append(input_states[self._group_by_instance[other]])
        majorities = {
            entity: tables.combine_inputs("pb:Majority", states, 2, is_question=False)
            for entity, states in states_by_entity.items()
        }
        output = np.zeros(2)
        for states in product((NO, YES), repeat=len(majorities)):
            assignment = dict(zip(majorities, states, strict=True))
            probability = prod(majorities[entity][state] for entity, state in assignment.items())
            true_inputs = {entity for entity, state in assignment.items() if state == YES}
            output += probability * tables.get_expert_row(self._lineage.graph, owner, true_inputs)
        return output

    def _build_channel(self, instance, is_source):
        """Return the channel of ``instance``, with its trust applied."""
        (entity, variable), lineage, claim_model = instance, self._lineage, self._claim_model
        trust = lineage.get_rating(entity, "pb:trust", is_source)
        trust = 1 if trust is None else trust
        is_lossless = self._is_self_rated(instance, is_source) or (
            lineage.is_alias(entity) and not is_source
        )
        default = 1 if is_lossless else DEFAULT_ACCURACY
        rates = [lineage.get_rating(entity, name, is_source) for name in RATES]
        rates = [default if rate is None else rate for rate in rates]
        if not is_source and self._evidence.has_expert_table(entity, variable):
            channel = np.eye(2)
        elif claim_model.is_question(variable):
            channel, weights = (
                self._find_confusion(instance, is_source),
                claim_model.get_weights(variable),
            )
            if channel is None and claim_model.is_open(variable):
                return tables.build_open_channel(np.mean(rates), trust, weights)
            if channel is None:
                channel = tables.build_question_channel(np.mean(rates), len(weights))
        else:
            channel = tables.build_binary_channel(*rates)
        return tables.apply_trust(channel, trust)

    def _is_self_rated(self, instance, is_source):
        has_trust = self._lineage.get_rating(instance[0], "pb:trust", is_source) is not None
        return is_source and has_trust and self._claim_model.is_soft(*instance)

    def _find_confusion(self, instance, is_source):
        """Return the channel that tables over labels give ``instance``, or None."""
        (entity, variable), lineage = instance, self._lineage
        if not self._claim_model.is_question(variable):
            return None
        owners = lineage.find_confusion_owners(entity, is_source)
        confusions = [labels.read_confusion(lineage.graph, o, "pb:confusion") for o in owners]
        return labels.project_confusions(confusions, self._claim_model.get_answer_labels(variable))
