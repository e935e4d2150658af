"""Draw, weigh and move particles: assignments of a state to every variable.

A transition changes one variable. Each child then either keeps its state or is *coupled*: it is
redrawn from the maximal coupling of its old and new distributions, and its own children follow in
turn. So a source and all its near-perfect copies change together, where Gibbs sampling gets stuck.
"""

from math import inf, log
from typing import NamedTuple

from numpy.random import Generator

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.jit import kernel
from prov_belief.inference.model import Rule

_TABLE, _MAJORITY, _AT_LEAST = int(Rule.TABLE), int(Rule.MAJORITY), int(Rule.AT_LEAST)


class ParticleGraph(NamedTuple):
    """Columns by variable, and the children of each in CSR form."""

    state_offsets: IntArray
    """In an array by state, variable ``v`` has ``state_offsets[v]:state_offsets[v + 1]``."""
    rules: IntArray
    thresholds: IntArray
    table_starts: IntArray
    is_collapsed: BoolArray
    """Whether the variable is summed out, which requires that it is a leaf and no target."""
    child_offsets: IntArray
    children: IntArray
    row_strides: IntArray
    """Per edge, the parent's stride among the rows of the child's table; 0 if that is a gate."""


class Density(NamedTuple):
    """Tables, likelihoods by state, and additional log-weights by state, of any magnitude."""

    tables: FloatArray
    likelihoods: FloatArray
    log_weights: FloatArray


class ParticleScratch(NamedTuple):
    counts: IntArray
    """By state, the number of a gate's inputs in it. For a plain table, the first is its row."""
    weights: FloatArray
    """By state, its probability given the parents, times its likelihood."""
    proposed: FloatArray
    queue: IntArray
    is_queued: BoolArray
    old_states: IntArray
    """By index in ``queue``, the state before the transition."""


@kernel
def weigh_particles(
    graph: ParticleGraph, density: Density, should_draw: bool, scratch: ParticleScratch,
    particles: IntArray, logs: FloatArray, rng: Generator,
) -> None:  # fmt: skip
    """Write each particle's log-density to ``logs``, or draw it and write its log-weight."""
    size = len(graph.rules)
    for index in range(len(logs)):
        particle = particles[index * size : (index + 1) * size]
        logs[index] = _load_particle(graph, density, scratch, particle, should_draw, rng)
        if not should_draw:
            logs[index] = _compute_log_density(graph, density, scratch, particle)


@kernel
def sweep_particles(
    graph: ParticleGraph, density: Density, scratch: ParticleScratch, particles: IntArray,
    logs: FloatArray, rng: Generator,
) -> int:  # fmt: skip
    """Try a transition on each variable of each particle, and write the new log-densities.

    Returns:
        The number of variables visited.
    """
    size, visits = len(graph.rules), 2 * len(particles)
    for index in range(len(logs)):
        particle = particles[index * size : (index + 1) * size]
        _load_particle(graph, density, scratch, particle, False, rng)
        for variable in range(size):
            # Some are skipped, or variables that always flip would make the chain periodic.
            choice = 1.0 if graph.is_collapsed[variable] else rng.random()
            if choice < 0.9:
                rate = 1.0 if choice < 0.45 else 0.5 if choice < 0.6 else 0.0
                visits += _try_transition(graph, density, scratch, particle, variable, rate, rng)
        logs[index] = _compute_log_density(graph, density, scratch, particle)
    return visits


def _load_particle(
    graph: ParticleGraph, density: Density, scratch: ParticleScratch, particle: IntArray,
    should_draw: bool, rng: Generator,
) -> float:  # fmt: skip
    """Fill the counts and weights of ``scratch``. If ``should_draw``, return the log-weight."""
    log_part, linear_part = 0.0, 1.0
    for index in range(graph.state_offsets[len(particle)]):
        scratch.counts[index] = 0
    for variable in range(len(particle)):
        total = _weigh_states(graph, density, scratch.counts, variable, scratch.weights)
        if should_draw:
            start, stop = graph.state_offsets[variable], graph.state_offsets[variable + 1]
            particle[variable] = _select_state(scratch.weights, start, stop, total * rng.random())
            log_part += density.log_weights[start + particle[variable]]
            log_part, linear_part = _multiply_scaled(log_part, linear_part, total)
        _update_counts(graph, scratch.counts, variable, particle[variable], 1)
    return log_part + _to_log(linear_part)


def _compute_log_density(
    graph: ParticleGraph, density: Density, scratch: ParticleScratch, particle: IntArray
) -> float:
    log_part, linear_part = 0.0, 1.0
    for variable in range(len(particle)):
        start, stop = graph.state_offsets[variable], graph.state_offsets[variable + 1]
        if graph.is_collapsed[variable]:
            weight = _sum_range(scratch.weights, start, stop)
        else:
            weight = scratch.weights[start + particle[variable]]
            log_part += density.log_weights[start + particle[variable]]
        log_part, linear_part = _multiply_scaled(log_part, linear_part, weight)
    return log_part + _to_log(linear_part)


def _sum_range(weights: FloatArray, start: int, stop: int) -> float:
    total = 0.0
    for index in range(start, stop):
        total += weights[index]
    return total


def _multiply_scaled(log_part: float, linear_part: float, factor: float) -> tuple[float, float]:
    """Multiply ``exp(log_part) * linear_part`` by ``factor``, taking logarithms only if needed."""
    product = linear_part * factor
    if 1e-100 < product < 1e100:
        return log_part, product
    return log_part + _to_log(linear_part) + _to_log(factor), 1.0


def _to_log(value: float) -> float:
    return log(value) if value > 0 else -inf


def _select_state(weights: FloatArray, start: int, stop: int, quantile: float) -> int:
    """Return the state at which the cumulative ``weights[start:stop]`` exceed ``quantile``."""
    state = 0
    for index in range(start, stop):
        if weights[index] > 0 and quantile >= 0:
            state = index - start
            quantile -= weights[index]
    return state


def _update_counts(
    graph: ParticleGraph, counts: IntArray, variable: int, state: int, sign: int
) -> None:
    """Add ``state`` of ``variable`` to its children's ``counts``, ``sign`` times."""
    for edge in range(graph.child_offsets[variable], graph.child_offsets[variable + 1]):
        start = graph.state_offsets[graph.children[edge]]
        if graph.row_strides[edge]:
            counts[start] += sign * state * graph.row_strides[edge]
        else:
            counts[start + state] += sign


def _weigh_states(
    graph: ParticleGraph, density: Density, counts: IntArray, variable: int, weights: FloatArray
) -> float:
    """Write the weights of the states of ``variable`` to ``weights``, and return their sum."""
    start, stop = graph.state_offsets[variable], graph.state_offsets[variable + 1]
    rule, state_count = graph.rules[variable], stop - start
    table = density.tables[graph.table_starts[variable] :]
    row = _select_row(counts, start, state_count, rule, graph.thresholds[variable])
    if row < 0:
        _average_rows(table, counts[start:stop], rule, weights[start:stop])
    total = 0.0
    for state in range(state_count):
        probability = weights[start + state] if row < 0 else table[row * state_count + state]
        weights[start + state] = weight = probability * density.likelihoods[start + state]
        total += weight
    return total


def _select_row(counts: IntArray, start: int, state_count: int, rule: int, threshold: int) -> int:
    """Return the row that a variable's parents select, or -1 if it may be a mixture of rows."""
    if rule == _TABLE:
        return int(counts[start])
    if rule == _AT_LEAST:
        return 1 if counts[start + 1] >= threshold else 0
    if rule == _MAJORITY and state_count == 2 and counts[start] != counts[start + 1]:
        return 1 if counts[start + 1] > counts[start] else 0
    return -1


def _average_rows(table: FloatArray, counts: IntArray, rule: int, result: FloatArray) -> None:
    """Average the rows of ``table`` by ``counts``; for a majority, only the most frequent rows."""
    min_count, total_count = 1, 0
    for state in range(len(result)):
        result[state] = 0.0
        if rule == _MAJORITY and counts[state] > min_count:
            min_count = counts[state]
    for row in range(len(result)):
        if counts[row] >= min_count:
            total_count += counts[row]
            for state in range(len(result)):
                result[state] += counts[row] * table[row * len(result) + state]
    for state in range(len(result)):
        result[state] /= total_count


def _try_transition(
    graph: ParticleGraph, density: Density, scratch: ParticleScratch, particle: IntArray,
    origin: int, coupling_rate: float, rng: Generator,
) -> int:  # fmt: skip
    """Make a Metropolis-Hastings step on ``origin``, and return the number of variables visited.

    Each affected descendant is coupled with probability ``coupling_rate``.
    """
    queue, counts, old_states = scratch.queue, scratch.counts, scratch.old_states
    queue[0] = origin
    done_count, queue_length = 0, 1
    log_part, linear_part = 0.0, 1.0  # The acceptance ratio.
    while done_count < queue_length and log_part > -inf:
        variable = queue[done_count]
        start, stop = graph.state_offsets[variable], graph.state_offsets[variable + 1]
        old = new = old_states[done_count] = particle[variable]
        old_total = _sum_range(scratch.weights, start, stop)
        if done_count == 0:
            new, ratio = _propose_state(scratch, start, stop, old, old_total, rng)
        else:
            new_total = _weigh_states(graph, density, counts, variable, scratch.proposed)
            ratio = new_total / old_total
            if graph.is_collapsed[variable] or new_total == 0:
                pass
            elif coupling_rate == 1 or (coupling_rate > 0 and rng.random() < coupling_rate):
                new = _draw_coupled_state(scratch, start, stop, old, ratio, rng)
            else:
                ratio = scratch.proposed[start + old] / scratch.weights[start + old]
        done_count += 1
        log_part, linear_part = _multiply_scaled(log_part, linear_part, ratio)
        if new != old and ratio > 0:
            log_part += density.log_weights[start + new] - density.log_weights[start + old]
            particle[variable] = new
            _update_counts(graph, counts, variable, old, -1)
            _update_counts(graph, counts, variable, new, 1)
            queue_length = _enqueue_children(graph, scratch, variable, queue_length)
    draw = rng.random()
    is_accepted = draw < linear_part if log_part == 0 else _to_log(draw / linear_part) < log_part
    for index in range(queue_length):
        variable = queue[index]
        scratch.is_queued[variable] = False
        if is_accepted and index:
            for state in range(graph.state_offsets[variable], graph.state_offsets[variable + 1]):
                scratch.weights[state] = scratch.proposed[state]
        elif not is_accepted and index < done_count and particle[variable] != old_states[index]:
            _update_counts(graph, counts, variable, particle[variable], -1)
            particle[variable] = old_states[index]
            _update_counts(graph, counts, variable, particle[variable], 1)
    return queue_length


def _propose_state(
    scratch: ParticleScratch, start: int, stop: int, old: int, total: float, rng: Generator
) -> tuple[int, float]:
    """Return a state other than ``old``, half by weight and half uniformly, and its MH ratio."""
    weights, proposed = scratch.weights, scratch.proposed
    if stop - start == 2:
        return 1 - old, weights[start + 1 - old] / weights[start + old]
    for index in range(start, stop):
        proposed[index] = weights[index] / total + 1 / (stop - start)
    backward = proposed[start + old]
    proposed[start + old] = 0.0
    new = _select_state(proposed, start, stop, (2 - backward) * rng.random())
    if new == old:
        return old, 0.0
    forward = proposed[start + new]
    odds = weights[start + new] / weights[start + old]
    return new, odds * backward * (2 - backward) / (forward * (2 - forward))


def _draw_coupled_state(
    scratch: ParticleScratch, start: int, stop: int, old: int, total_ratio: float, rng: Generator
) -> int:
    """Draw from the proposed weights, reversibly keeping ``old`` as often as possible."""
    keep_probability = scratch.proposed[start + old] / (total_ratio * scratch.weights[start + old])
    if keep_probability >= 1 or rng.random() < keep_probability:
        return old
    total_gain = 0.0
    new = old
    for index in range(start, stop):
        gain = scratch.proposed[index] - total_ratio * scratch.weights[index]
        if gain > 0:
            total_gain += gain
            if gain == total_gain or rng.random() * total_gain < gain:
                new = index - start
    return new


def _enqueue_children(
    graph: ParticleGraph, scratch: ParticleScratch, parent: int, queue_length: int
) -> int:
    """Insert the children of ``parent`` into the sorted queue, and return its new length."""
    for edge in range(graph.child_offsets[parent], graph.child_offsets[parent + 1]):
        child = graph.children[edge]
        if not scratch.is_queued[child]:
            scratch.is_queued[child] = True
            index = queue_length
            while scratch.queue[index - 1] > child:
                scratch.queue[index] = scratch.queue[index - 1]
                index -= 1
            scratch.queue[index] = child
            queue_length += 1
    return queue_length
