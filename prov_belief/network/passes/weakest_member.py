"""Rule: a group has the table of its least accurate member, or the mean of those that tie.

Among alternates that table is weakened further, until neither its yes nor its no has a greater
likelihood ratio than any alternate's. Otherwise a mirror could strengthen the report it repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_mask, factorize, mark_run_starts
from prov_belief.network.circuit import Circuit
from prov_belief.network.cpts import Channel, sort_expert_rows
from prov_belief.network.passes.channels import Candidates
from prov_belief.network.passes.groups import DependenceGroups
from prov_belief.provenance import CombiningRule, Lineage

TIE_TOLERANCE = 1e-12


class Options(NamedTuple):
    """The distinct tables among the members of some groups; one element for each option.

    Attributes:
        owners: The ascending number of the group that it belongs to. No number is skipped.
        gains: The result of ``compute_gain`` for its rule.
        counts: How many members have it. With 0 it is never selected, and can only cap.
        is_capping: Whether it is an alternate's, and so caps the group's likelihood ratios.
    """

    owners: IntArray
    gains: FloatArray
    counts: IntArray
    is_capping: BoolArray


@dataclass(frozen=True, eq=False)
class GroupTables:
    """The table of each group, as a mixture with one component for each rule among tied members.

    Attributes:
        components: For each group, its indices into the next three. Empty if a rating is invalid.
        channel_indices: The index of each component's channel in ``channels``.
        rule_indices: The index of its rule in ``Candidates.rules``.
        member_counts: Its weight, which is how many members it stands for.
        channels: ``Candidates.channels``, followed by those that ``stage`` computes.
    """

    components: Csr
    channel_indices: IntArray
    rule_indices: IntArray
    member_counts: IntArray
    channels: Sequence[Channel]
    stage: WeakestMemberStage | None = None

    @cached_property
    def is_invalid(self) -> BoolArray:
        is_invalid: BoolArray = self.components.lengths == 0
        return is_invalid


def compute_gain(rule: CombiningRule | None, input_count: int) -> float:
    """Return P(yes | all inputs say yes) - P(yes | none does), for the output of ``rule``."""
    if rule and rule.rows:
        rows = sort_expert_rows(rule.rows)
        return rows[-1][1] - rows[0][1]
    return 0.0 if rule and rule.threshold > input_count else 1.0


def compute_accuracy(
    sensitivity: FloatArray, specificity: FloatArray, gain: FloatArray
) -> FloatArray:
    """Return how often a member is right when its inputs agree and are right."""
    return (1 + gain * (sensitivity + specificity - 1)) / 2


def compute_margins(
    options: Options, sensitivity: FloatArray, specificity: FloatArray
) -> FloatArray:
    """Return how much more accurate each option is than the weakest of its group."""
    accuracy = np.where(
        options.counts, compute_accuracy(sensitivity, specificity, options.gains), np.inf
    )
    starts = mark_run_starts(options.owners).nonzero()[0]
    return accuracy - np.minimum.reduceat(accuracy, starts)[options.owners]


def combine_options(options: Options, values: FloatArray, widths: IntArray) -> FloatArray:
    """Return the channel of each group.

    Args:
        values: For each option, concatenated: sensitivity, specificity, then its table entries.
        widths: For each group, the length of that vector; the result has the same layout.
    """
    option_widths = widths[options.owners]
    option_starts, starts = build_offsets(option_widths)[:-1], build_offsets(widths)[:-1]
    sensitivity, specificity = values[option_starts], values[option_starts + 1]
    counts = options.counts * (compute_margins(options, sensitivity, specificity) <= TIE_TOLERANCE)
    weights = counts / np.bincount(options.owners, counts)[options.owners]
    targets = concatenate_ranges(starts[options.owners], option_widths)
    result = np.asarray(np.bincount(targets, values * weights.repeat(option_widths)), np.float64)
    if len(capping := options.is_capping.nonzero()[0]):
        owners = options.owners[capping]
        firsts = mark_run_starts(owners).nonzero()[0]
        capped = starts[owners[firsts]]
        is_changed, se, sp = _cap_likelihood_ratios(
            result[capped], result[capped + 1], sensitivity[capping], specificity[capping], firsts
        )
        vectors = np.column_stack((se, sp, sp, 1 - sp, 1 - se, se))
        result[capped[is_changed, np.newaxis] + np.arange(6)] = vectors[is_changed]
    return result


def rank_options(options: Options, sensitivity: FloatArray, specificity: FloatArray) -> IntArray:
    """Return for each option a number of others that must go before it affects its group."""
    owners, se, sp = options.owners, sensitivity, specificity
    starts = mark_run_starts(owners).nonzero()[0][owners]
    margins = np.minimum(compute_margins(options, se, sp), 2)
    order = np.lexsort((margins, owners))
    levels = (np.diff(margins[order], prepend=0) > TIE_TOLERANCE).cumsum()
    ranks = np.empty(len(owners), np.int64)
    ranks[order] = levels - levels[starts]
    ranks[options.counts == 0] = len(owners)
    if options.is_capping.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            criteria = (sp - 1) / se, (se - 1) / sp, se + sp, se == sp
        for criterion in criteria:
            order = np.lexsort((criterion, ~options.is_capping, owners))
            positions = np.arange(len(owners)) - starts
            ranks[order] = np.where(
                options.is_capping[order], np.minimum(ranks[order], positions), ranks[order]
            )
    return ranks


def _cap_likelihood_ratios(
    se: FloatArray, sp: FloatArray, other_se: FloatArray, other_sp: FloatArray, starts: IntArray
) -> tuple[BoolArray, FloatArray, FloatArray]:
    """Weaken each yes/no channel to those of its alternates, which begin at ``starts``.

    Returns:
        Whether each channel changes, and if so its new sensitivity and specificity.
    """
    is_asymmetric = (se != sp) | np.logical_or.reduceat(other_se != other_sp, starts)
    is_informative = se + sp - 1 > TIE_TOLERANCE
    has_uninformative = np.minimum.reduceat(other_se + other_sp - 1, starts) <= TIE_TOLERANCE
    with np.errstate(divide="ignore", invalid="ignore"):
        # The inverse likelihood ratios of a yes and of a no: 0 is proof, and 1 is no evidence.
        yes, no = (1 - sp) / se, (1 - se) / sp
        max_yes = np.maximum(yes, np.maximum.reduceat((1 - other_sp) / other_se, starts))
        max_no = np.maximum(no, np.maximum.reduceat((1 - other_se) / other_sp, starts))
        is_stronger = (max_yes > yes + TIE_TOLERANCE) | (max_no > no + TIE_TOLERANCE)
        scale = 1 - max_yes * max_no
        return (
            is_asymmetric & is_informative & (has_uninformative | is_stronger),
            np.where(has_uninformative, 0.5, (1 - max_no) / scale),
            np.where(has_uninformative, 0.5, (1 - max_yes) / scale),
        )


@dataclass(frozen=True, eq=False)
class WeakestMemberStage:
    """The circuit stage that applies ``combine_options``; its slots start at ``first_slot``."""

    options: Options
    option_slots: IntArray
    widths: IntArray
    first_slot: int

    def evaluate(self, values: FloatArray) -> None:
        result = combine_options(self.options, values[self.option_slots], self.widths)
        values[self.first_slot : self.first_slot + len(result)] = result


def mark_capping(lineage: Lineage, groups: DependenceGroups, candidates: Candidates) -> BoolArray:
    """Return whether each candidate is the same content as another, with a plain yes/no channel."""
    members = groups.members.take_members(candidates.members)
    is_repeated = build_mask(members.groups[members.is_alias], len(groups))[members.groups]
    indices, alternate_groups = lineage.alternate_groups.join(members.entities)
    numbers, _ = factorize(members.groups[indices], alternate_groups)
    is_repeated[indices[np.bincount(numbers)[numbers] > 1]] = True
    is_yes_no = np.array([*(not space.is_question for space in candidates.channel_spaces), False])
    return is_repeated & is_yes_no[candidates.channel_indices] & ~candidates.has_expert_table  # type: ignore[no-any-return]


def mark_built_in_groups(circuit: Circuit, candidates: Candidates, group_count: int) -> BoolArray:
    """Return whether each group has a member with the built-in accuracy, and none rated as weak."""
    is_default, owners = candidates.has_default_accuracy, candidates.groups
    is_built_in = build_mask(owners[is_default], group_count)
    if (is_built_in[owners] & ~is_default).any():
        rates = circuit.get_values(np.array([c[:2] for c in candidates.channels], np.int64))
        accuracies = np.append(rates.mean(axis=1), np.inf)[candidates.channel_indices]
        minima = np.full(group_count, np.inf)
        np.minimum.at(minima, owners, accuracies)
        is_built_in[owners[~is_default & (accuracies <= minima[owners] + TIE_TOLERANCE)]] = False
    return is_built_in


def select_group_tables(
    lineage: Lineage, circuit: Circuit, groups: DependenceGroups, candidates: Candidates
) -> GroupTables:
    owners, channels, rules = candidates.groups, candidates.channel_indices, candidates.rule_indices
    is_valid = ~build_mask(owners[channels == MISSING], len(groups))
    firsts = mark_run_starts(owners).nonzero()[0]
    is_different = (channels != channels[firsts][owners]) | (rules != rules[firsts][owners])
    is_mixed = is_valid & build_mask(owners[is_different], len(groups))
    uniform = (is_valid & ~is_mixed).nonzero()[0]
    columns = channels[firsts[uniform]], rules[firsts[uniform]], np.bincount(owners)[uniform]
    if not is_mixed.any():
        components = Csr.from_sorted_pairs(uniform, np.arange(len(uniform)), len(groups))
        return GroupTables(components, *columns, candidates.channels)

    # Groups with the same options share an option set, and so their tables.
    rows, is_capping = is_mixed[owners].nonzero()[0], mark_capping(lineage, groups, candidates)
    numbers, option_rows = factorize(owners[rows], channels[rows], rules[rows], is_capping[rows])
    counts, option_rows = np.bincount(numbers), rows[option_rows]
    gains = _compute_gains(
        candidates.rules, rules[option_rows], groups.input_counts[owners[option_rows]]
    )
    codes, _ = factorize(
        *(c[option_rows] for c in (channels, rules, is_capping)), counts, gains == 0
    )
    by_group = Csr(build_offsets(np.bincount(owners[option_rows])[is_mixed.nonzero()[0]]), codes)
    option_sets, first_groups = by_group.factorize_rows()
    by_option_set = Csr(by_group.offsets, np.arange(len(codes))).take_rows(first_groups)
    picked = by_option_set.values
    options = Options(
        by_option_set.row_indices, gains[picked], counts[picked], is_capping[option_rows[picked]]
    )
    mixed = _build_mixtures(
        circuit, candidates, options, option_rows[picked], by_option_set.offsets
    )

    mixed_components = mixed.components.take_rows(option_sets)
    components = Csr.from_pairs(
        np.concatenate((uniform, is_mixed.nonzero()[0].repeat(mixed_components.lengths))),
        np.concatenate((np.arange(len(uniform)), mixed_components.values + len(uniform))),
        len(groups),
    )
    mixed_columns = mixed.channel_indices, mixed.rule_indices, mixed.member_counts
    channels, rules, counts = map(np.concatenate, zip(columns, mixed_columns, strict=True))
    return GroupTables(components, channels, rules, counts, mixed.channels, mixed.stage)


def _compute_gains(
    rules: Sequence[CombiningRule | None], rule_indices: IntArray, input_counts: IntArray
) -> FloatArray:
    numbers, firsts = factorize(rule_indices, input_counts)
    pairs = zip(rule_indices[firsts].tolist(), input_counts[firsts].tolist(), strict=True)
    return np.array([compute_gain(rules[index], count) for index, count in pairs])[numbers]


def _build_mixtures(
    circuit: Circuit, candidates: Candidates, options: Options, rows: IntArray, offsets: IntArray
) -> GroupTables:
    """Return the table of each option set; ``options`` are those of the candidates ``rows``."""
    channels = [candidates.channels[index] for index in candidates.channel_indices[rows].tolist()]
    rules = candidates.rule_indices[rows]
    se, sp = np.array(
        [(circuit.values[c.sensitivity], circuit.values[c.specificity]) for c in channels]
    ).T
    tied = (compute_margins(options, se, sp) <= TIE_TOLERANCE).nonzero()[0]
    numbers, firsts = factorize(options.owners[tied], rules[tied])
    option_sets, component_rules = options.owners[tied[firsts]], rules[tied[firsts]]
    components = Csr.from_sorted_pairs(option_sets, np.arange(len(option_sets)), len(offsets) - 1)

    # A component selects among the options with its rule; among all, if it is the only component.
    by_component = Csr(offsets, np.arange(len(rows))).take_rows(option_sets)
    picked, owners = by_component.values, by_component.row_indices
    is_selectable = (components.lengths[option_sets] == 1)[owners] | (
        rules[picked] == component_rules[owners]
    )
    counts = options.counts[picked] * is_selectable
    slots: list[Sequence[int] | IntArray] = []
    results, next_slot = [], len(circuit.values)
    for start, stop in pairwise(by_component.offsets.tolist()):
        inputs = [channels[index] for index in picked[start:stop].tolist()]
        width = max(len(channel.slots) for channel in inputs)
        for channel in inputs:
            slots.append((channel.sensitivity, channel.specificity))
            slots.append(channel.expand_slots() if width > 2 else channel.slots)
        entries = range(next_slot + 2, next_slot + 2 + width)
        results.append(Channel(next_slot, next_slot + 1, entries, inputs[0].state_count))
        next_slot = entries.stop
    stage = WeakestMemberStage(
        Options(owners, options.gains[picked], counts, options.is_capping[picked]),
        np.fromiter(chain.from_iterable(slots), np.int64),
        np.array([len(channel.slots) + 2 for channel in results]),
        len(circuit.values),
    )
    circuit.add_stage(stage, next_slot - len(circuit.values))
    return GroupTables(
        components,
        len(candidates.channels) + np.arange(len(results)),
        component_rules,
        np.bincount(numbers, options.counts[tied]).astype(np.int64),
        [*candidates.channels, *results],
        stage,
    )
