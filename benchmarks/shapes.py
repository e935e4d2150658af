"""Seeded networks in the shapes that provenance takes. Variable 0 is always the claim."""

import numpy as np

from prov_belief.inference import Network, Rule, Table

EVEN_ODDS = Table(np.array([[0.5, 0.5]]))


def draw_channel(
    rng: np.random.Generator, rule: Rule = Rule.TABLE, min_accuracy: float = 0.7
) -> Table:
    specificity, sensitivity = rng.uniform(min_accuracy, 1, 2)
    return Table(np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]]), rule)


def _create_network() -> tuple[Network, np.random.Generator]:
    return Network([EVEN_ODDS], [()]), np.random.default_rng(0)


def _observe_leaves(network: Network, rng: np.random.Generator) -> Network:
    """Add random hard evidence on every variable that has no child."""
    parents_used = {parent for parents in network.parents for parent in parents}
    for variable in range(len(network)):
        if variable not in parents_used:
            network.evidence[variable] = (0.0, 1.0) if rng.random() < 0.6 else (1.0, 0.0)
    return network


def build_claims(count: int, variable_count: int) -> Network:
    """Build ``count`` claims, each with steps that relay and fuse 4 of 500 rated sources."""
    network, rng = Network(), np.random.default_rng(0)
    sources = [draw_channel(rng) for _ in range(500)]
    steps = [draw_channel(rng, Rule.MAJORITY) for _ in range(20)]
    for _ in range(count):
        claim = network.add(EVEN_ODDS)
        first = len(network)
        for source in rng.integers(500, size=4):
            network.add(sources[source], (claim,))
        for offset, (step, *draws) in enumerate(rng.random((variable_count - 4, 4)).tolist(), 4):
            inputs = {first + int(draw * offset) for draw in draws[: 3 if offset % 3 == 0 else 1]}
            network.add(steps[int(step * 20)], tuple(inputs))
    return _observe_leaves(network, rng)


def build_tree(size: int) -> Network:
    network, rng = _create_network()
    for variable in range(1, size):
        network.add(draw_channel(rng), (int(rng.integers(variable)),))
    return _observe_leaves(network, rng)


def build_chain(size: int) -> Network:
    network, rng = _create_network()
    for variable in range(1, size):
        network.add(draw_channel(rng, min_accuracy=1 - 1 / size), (variable - 1,))
    return _observe_leaves(network, rng)


def build_band(size: int, width: int, inputs: int) -> Network:
    """Build majorities of ``inputs`` of the last ``width`` variables, including both ends."""
    network, rng = _create_network()
    for variable in range(1, size):
        window = range(max(0, variable - width), variable)
        parents_used = {
            window[0],
            window[-1],
            *rng.permutation(window[1:-1])[: inputs - 2].tolist(),
        }
        network.add(draw_channel(rng, Rule.MAJORITY, 0.95), tuple(sorted(parents_used)))
        if variable % 10 == 0:
            network.evidence[variable] = (0.4, 0.6)
    return _observe_leaves(network, rng)


def build_table_band(size: int, width: int) -> Network:
    """Build variables that each have a distinct table over the last ``width`` variables."""
    network, rng = _create_network()
    for variable in range(1, size):
        window = tuple(range(max(0, variable - width), variable))
        network.add(Table(rng.dirichlet((0.2, 0.2), 2 ** len(window))), window)
        if variable % 10 == 0:
            network.evidence[variable] = (0.4, 0.6)
    return _observe_leaves(network, rng)


def build_linked_claims(size: int) -> Network:
    """Build claims that each have two recent causes and a report."""
    network, rng = _create_network()
    for claim in range(1, size):
        causes = rng.permutation(range(max(0, claim - 8), claim))[:2].tolist()
        network.add(Table(draw_channel(rng).probabilities, Rule.AT_LEAST, 1), tuple(causes))
        network.evidence[claim] = tuple(rng.permutation([0.1, 0.9]))
    return network


def build_hard_network(seed: int) -> Network:
    """Build a network that is hard to sample: near-perfect copies, a rare claim and conflict."""
    rng = np.random.default_rng(seed)
    prior = rng.choice([0.5, 0.1, 1e-3, 1e-6])
    network = Network([Table(np.array([[1 - prior, prior]]))], [()])
    errors = [[0.3, 0.1], [0.2, 0.1, 1e-3, 1e-6, 0], [1e-3, 1e-4], [1e-6, 0.05]][seed % 4]

    def add_variable(parents: tuple[int, ...], rule: Rule) -> None:
        false_yes, false_no = rng.choice(errors) * rng.uniform(0.5, 1, 2)
        rows = np.array([[1 - false_yes, false_yes], [false_no, 1 - false_no]])
        network.add(Table(rows, rule, int(rng.integers(len(parents))) + 1), parents)

    for _ in range(rng.integers(3, 9)):
        add_variable((0,), Rule.TABLE)
    for _ in range(rng.integers(8, 20)):
        count = min(len(network) - 1, rng.choice([1, 1, 2, 3, 3, 5]))
        inputs = 1 + rng.choice(len(network) - 1, count, replace=False)
        add_variable(tuple(inputs.tolist()), Rule(rng.choice([1, 1, 1, 2, 3])))
    return _observe_leaves(network, rng)
