"""Whether each independent source is for or against a claim."""

from collections.abc import Sequence

from prov_belief.analysis.results import Named, Stance
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.adjacency import merge_sets
from prov_belief.provenance.statements import Distribution

_UNIFORM_TOLERANCE = 1e-12


def get_stance(statement: Distribution, state: int) -> Stance:
    """Return whether ``statement`` gives ``state`` more or less than a uniform probability."""
    difference = statement[state] - 1 / len(statement)
    if abs(difference) <= _UNIFORM_TOLERANCE:
        return "neither"
    return "for" if difference > 0 else "against"


def find_stances(
    target: TargetAnalysis, sources_by_group: Sequence[frozenset[int]]
) -> dict[int, tuple[Named, Stance]]:
    """Return a claim, and the stance on it, for each source group behind a statement.

    That is the stance of its own statement, or else of the nearest ones downstream: a copy of an
    observed report says nothing about the sources of that report.
    """
    network, observations = target.network, target.network.observations
    instances, indices = network.groups.instances.tolist(), observations.indices.tolist()
    is_observed, inputs = observations.is_observed.tolist(), network.groups.inputs
    claims = [_select_claim(target, instance) for instance in range(len(target.claim_variables))]
    unobserved: list[frozenset[int]] = []
    stances: dict[int, dict[int, set[Stance]]] = {}
    for group, sources in enumerate(sources_by_group):
        upstream = [unobserved[other] for other in inputs.get(group) if sources]
        pending = merge_sets(upstream + [frozenset([group])] * (group in sources))
        unobserved.append(frozenset() if is_observed[group] else pending)
        if is_observed[group]:
            instance = instances[group]
            stance = get_stance(observations.distributions[indices[group]], claims[instance][1])
            for source in pending:
                stances.setdefault(source, {}).setdefault(instance, set()).add(stance)

    result: dict[int, tuple[Named, Stance]] = {}
    for source, by_instance in stances.items():
        instance = target.instance if target.instance in by_instance else min(by_instance)
        first, *others = by_instance[instance] - {"neither"} or by_instance[instance]
        result[source] = target.context.get_named(claims[instance][0]), "both" if others else first
    return result


def _select_claim(target: TargetAnalysis, instance: int) -> tuple[int, int]:
    """Return a claim of ``instance`` and its state: the target, or else the most believed one."""
    if instance == target.instance:
        return target.subject, target.state
    variable = target.claim_variables[instance]
    log_odds = {c: belief.log_odds for c in variable.states if (belief := target.get_belief(c))}
    claim = max(log_odds, key=log_odds.__getitem__, default=variable.node)
    return claim, variable.states.get(claim, 0)
