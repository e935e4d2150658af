"""The Metropolis-Hastings kernel that samples the set of detectable faults of a cluster.

Faults are rare, so a chain that changes one component at a time cannot pass between explanations
of the same failures. Besides such a *flip*, there are two transitions:

- A *swap* replaces one fault by another.
- An *exchange* picks a block of neighboring suites, removes most faults that they observe, and
  draws a new cause for each suite that is left without one.
"""

from math import exp, inf, log
from typing import NamedTuple

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.jit import kernel

SAMPLES_PER_WORD = 62

_SWAP_PROBABILITY, _EXCHANGE_PROBABILITY = 0.6, 0.15
_MAX_REMOVAL_PROBABILITY = 0.95
# Half of the blocks are the suites of one component. The others add those of up to this many more.
_MAX_BLOCK_EXTENSIONS = 12
# The other exchanges draw causes by their priors.
_ADAPTED_PROBABILITY = 0.75


class ChainTarget(NamedTuple):
    """The posterior over n components and f suites.

    Attributes:
        log_odds: The prior log-odds of each component.
        suite_offsets: Suite ``s`` has the slots ``suite_offsets[s]:suite_offsets[s + 1]``: one for
            a false alarm, then one for each component that it observes.
        slot_components: The component of each slot, ascending within a suite.
        log_likelihoods: At slot ``k`` of a suite, log P(it fails | k detectable faults).
    """

    log_odds: FloatArray
    suite_offsets: IntArray
    slot_components: IntArray
    log_likelihoods: FloatArray


class ChainProposal(NamedTuple):
    """The proposal distributions.

    Attributes:
        component_cdf: The cumulative probabilities of picking each component, shape (n,).
        cause_cdfs: Two distributions over each suite's slots, cumulative within the suite: the
            table of the priors, followed by the one adapted to the posterior.
        cause_logs: The log-probabilities of the same.
    """

    component_cdf: FloatArray
    cause_cdfs: FloatArray
    cause_logs: FloatArray


class ChainState(NamedTuple):
    """One chain.

    Attributes:
        header: The number of faults, and the two seeds of the random number generator.
        faults: The faulty components come first, shape (n,).
        positions: The index of each component in ``faults``, shape (n,).
        counts: The number of faults that each suite observes, shape (f,).
        exchanged: Scratch space for the removed faults and then the added ones, shape (n + f,).
        drawn_suites: The suite for which each added one was drawn, shape (n + f,).
        block: Scratch space for the suites of a block, shape (f,).
        is_in_block: Whether each suite is among those, shape (f,).
    """

    header: IntArray
    faults: IntArray
    positions: IntArray
    counts: IntArray
    exchanged: IntArray
    drawn_suites: IntArray
    block: IntArray
    is_in_block: BoolArray


@kernel
def run_chain(
    target: ChainTarget,
    patterns: Csr,
    proposal: ChainProposal,
    state: ChainState,
    thinning: int,
    word_count: int,
    samples: IntArray,
) -> None:
    """Draw ``word_count`` words of samples, and set a bit in row ``c`` where ``c`` is faulty."""
    for sample in range(word_count * SAMPLES_PER_WORD):
        for _ in range(thinning):
            choice = _draw_uniform(state)
            if choice < _SWAP_PROBABILITY:
                _propose_swap(target, patterns, proposal, state)
                continue
            component = _draw_index(proposal.component_cdf, 0, len(state.faults), state)
            if choice > 1 - _EXCHANGE_PROBABILITY:
                block_size = _select_block(target, patterns, proposal, state, component)
                _propose_exchange(target, patterns, proposal, state, block_size)
                for index in range(block_size):
                    state.is_in_block[state.block[index]] = False
            elif not _is_accepted(_toggle_fault(target, patterns, state, component), state):
                _toggle_fault(target, patterns, state, component)
        word, bit = sample // SAMPLES_PER_WORD, 1 << sample % SAMPLES_PER_WORD
        for index in range(state.header[0]):
            samples[state.faults[index] * word_count + word] |= bit


@kernel
def propagate_samples(downstream: Csr, word_count: int, samples: IntArray) -> None:
    """Set each bit of a vertex's row of ``samples`` in the rows of all its descendants."""
    offsets, consumers = downstream
    for vertex in range(len(offsets) - 1):
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            for word in range(word_count):
                samples[consumers[edge] * word_count + word] |= samples[vertex * word_count + word]


def _propose_swap(
    target: ChainTarget, patterns: Csr, proposal: ChainProposal, state: ChainState
) -> None:
    """Replace one fault by another component that one of its suites observes."""
    if state.header[0] == 0:
        return
    old = state.faults[int(state.header[0] * _draw_uniform(state))]
    old_size = patterns.offsets[old + 1] - patterns.offsets[old]
    suite = patterns.values[patterns.offsets[old] + int(old_size * _draw_uniform(state))]
    table_offset = len(target.slot_components)
    slot = _draw_slot(target, proposal, state, suite, table_offset)
    new = target.slot_components[slot]
    if new < 0 or state.positions[new] < state.header[0]:
        return
    log_ratio = log(old_size / (patterns.offsets[new + 1] - patterns.offsets[new]))
    log_ratio += proposal.cause_logs[table_offset + _find_slot(target, suite, old)]
    log_ratio -= proposal.cause_logs[table_offset + slot]
    state.exchanged[0], state.exchanged[1] = new, old
    if not _is_accepted(log_ratio + _toggle_range(target, patterns, state, 0, 2), state):
        _toggle_range(target, patterns, state, 0, 2)


def _select_block(
    target: ChainTarget, patterns: Csr, proposal: ChainProposal, state: ChainState, component: int
) -> int:
    """Fill the block with the suites of ``component`` and of its neighbors, and return its size.

    The choice ignores the current faults, so it cancels in the acceptance ratio.
    """
    size, draw = 0, 2 * _draw_uniform(state) - 1
    for step in range(1 + int(max(0.0, draw) * (_MAX_BLOCK_EXTENSIONS + 1))):
        if size == len(state.block):
            break
        if step:
            suite = state.block[int(size * _draw_uniform(state))]
            slot = _draw_slot(target, proposal, state, suite, len(target.slot_components))
            component = target.slot_components[slot]
        if component >= 0:
            for edge in range(patterns.offsets[component], patterns.offsets[component + 1]):
                suite = patterns.values[edge]
                if not state.is_in_block[suite]:
                    state.is_in_block[suite], state.block[size] = True, suite
                    size += 1
    return size


def _propose_exchange(
    target: ChainTarget, patterns: Csr, proposal: ChainProposal, state: ChainState, block_size: int
) -> None:
    exchanged, removed_count = state.exchanged, 0
    # One shared cause and many separate ones are seldom likely in the same table.
    table_offset = len(target.slot_components) * (_draw_uniform(state) < _ADAPTED_PROBABILITY)
    reverse_offset = len(target.slot_components) * (_draw_uniform(state) < _ADAPTED_PROBABILITY)
    for index in range(state.header[0]):
        probability = _compute_removal_probability(patterns, state, state.faults[index])
        if probability > 0 and _draw_uniform(state) < probability:
            exchanged[removed_count] = state.faults[index]
            removed_count += 1
    log_ratio = _toggle_range(target, patterns, state, 0, removed_count)
    # Draw the added faults. A false alarm is listed among them as -1.
    stop = removed_count
    for index in range(block_size):
        if state.counts[state.block[index]] == 0:
            slot = _draw_slot(target, proposal, state, state.block[index], table_offset)
            exchanged[stop] = target.slot_components[slot]
            state.drawn_suites[stop] = state.block[index]
            log_ratio -= proposal.cause_logs[table_offset + slot]
            if exchanged[stop] >= 0:
                log_ratio += _toggle_fault(target, patterns, state, exchanged[stop])
                log_ratio += log(_compute_removal_probability(patterns, state, exchanged[stop]))
            stop += 1
    # The reverse exchange would retrace these draws with this probability.
    for index in range(removed_count, stop):
        option_count = 0
        for later in range(index, stop):
            option_count += _find_slot(target, state.drawn_suites[index], exchanged[later]) >= 0
        if option_count:
            log_ratio -= log(option_count) if exchanged[index] >= 0 else inf
    _toggle_range(target, patterns, state, removed_count, stop)
    log_ratio += _restore_faults(
        target, patterns, proposal, state, block_size, removed_count, reverse_offset
    )
    if _is_accepted(log_ratio, state):
        _toggle_range(target, patterns, state, 0, stop)


def _restore_faults(
    target: ChainTarget, patterns: Csr, proposal: ChainProposal, state: ChainState,
    block_size: int, removed_count: int, table_offset: int,
) -> float:  # fmt: skip
    """Add the removed faults again, in a random order in which an exchange could draw them.

    Returns:
        The log-probability of those draws, over that of this order and of the removal.
    """
    exchanged, restored_count, log_ratio = state.exchanged, 0, 0.0
    for block_index in range(block_size):
        suite = state.block[block_index]
        if state.counts[suite]:
            continue
        slot, option_count, chosen = target.suite_offsets[suite], 0, 0
        for index in range(restored_count, removed_count):
            candidate = _find_slot(target, suite, exchanged[index])
            if candidate >= 0:
                option_count += 1
                if option_count == 1 or option_count * _draw_uniform(state) < 1:
                    slot, chosen = candidate, index
        log_ratio += proposal.cause_logs[table_offset + slot]
        if option_count:
            fault = exchanged[chosen]
            exchanged[chosen], exchanged[restored_count] = exchanged[restored_count], fault
            log_ratio += log(option_count / _compute_removal_probability(patterns, state, fault))
            _toggle_fault(target, patterns, state, fault)
            restored_count += 1
    _toggle_range(target, patterns, state, restored_count, removed_count)
    return log_ratio if restored_count == removed_count else -inf


def _compute_removal_probability(patterns: Csr, state: ChainState, component: int) -> float:
    """Return a probability in proportion to the fraction of ``component``'s suites in the block."""
    start, stop, inside_count = patterns.offsets[component], patterns.offsets[component + 1], 0
    for edge in range(start, stop):
        inside_count += state.is_in_block[patterns.values[edge]]
    return _MAX_REMOVAL_PROBABILITY * inside_count / (stop - start)  # type: ignore[no-any-return]


def _toggle_range(
    target: ChainTarget, patterns: Csr, state: ChainState, start: int, stop: int
) -> float:
    """Toggle the faults in ``state.exchanged[start:stop]``, and return the sum of the changes."""
    change = 0.0
    for index in range(start, stop):
        if state.exchanged[index] >= 0:
            change += _toggle_fault(target, patterns, state, state.exchanged[index])
    return change


def _toggle_fault(target: ChainTarget, patterns: Csr, state: ChainState, component: int) -> float:
    """Add or remove the fault of ``component``, and return the change in the log-posterior."""
    position, fault_count = state.positions[component], state.header[0]
    step = -1 if position < fault_count else 1
    boundary = fault_count - 1 if step < 0 else fault_count
    other = state.faults[boundary]
    state.faults[position], state.positions[other] = other, position
    state.faults[boundary], state.positions[component] = component, boundary
    state.header[0] = fault_count + step
    change = step * target.log_odds[component]
    for edge in range(patterns.offsets[component], patterns.offsets[component + 1]):
        suite = patterns.values[edge]
        slot = target.suite_offsets[suite] + state.counts[suite]
        change += target.log_likelihoods[slot + step] - target.log_likelihoods[slot]
        state.counts[suite] += step
    return change  # type: ignore[no-any-return]


def _find_slot(target: ChainTarget, suite: int, component: int) -> int:
    """Return the slot of ``component`` in ``suite``, or -1 if the suite does not observe it."""
    low, high = target.suite_offsets[suite] + 1, target.suite_offsets[suite + 1] - 1
    while low < high:
        middle = (low + high) >> 1
        if target.slot_components[middle] < component:
            low = middle + 1
        else:
            high = middle
    return low if target.slot_components[low] == component else -1


def _draw_slot(
    target: ChainTarget, proposal: ChainProposal, state: ChainState, suite: int, table_offset: int
) -> int:
    """Draw a slot of ``suite`` from the table of causes that starts at ``table_offset``."""
    start, stop = target.suite_offsets[suite], target.suite_offsets[suite + 1]
    index = _draw_index(proposal.cause_cdfs, table_offset + start, table_offset + stop, state)
    return index - table_offset


def _draw_index(cdf: FloatArray, start: int, stop: int, state: ChainState) -> int:
    low, high = start, stop - 1
    threshold = _draw_uniform(state) * cdf[high]
    while low < high:
        middle = (low + high) >> 1
        if cdf[middle] < threshold:
            low = middle + 1
        else:
            high = middle
    return low


def _is_accepted(log_ratio: float, state: ChainState) -> bool:
    return log_ratio >= 0 or _draw_uniform(state) < exp(log_ratio)


def _draw_uniform(state: ChainState) -> float:
    """Return a number strictly between 0 and 1, by L'Ecuyer's combined generator."""
    header = state.header
    header[1] = header[1] * 40014 % 2147483563
    header[2] = header[2] * 40692 % 2147483399
    return ((header[1] - header[2]) % 2147483562 + 0.5) / 2147483562  # type: ignore[no-any-return]
