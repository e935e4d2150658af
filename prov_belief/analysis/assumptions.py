"""The defaults and assumed priors that a belief depends on."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from prov_belief.analysis.estimates import round_significant
from prov_belief.analysis.parameters import ParameterIndex
from prov_belief.analysis.results import Assumption
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.keys import MISSING
from prov_belief.provenance import CombiningRule, Role

_KINDS: dict[Role, Literal["source", "process"]] = {Role.SOURCE: "source", Role.PROCESS: "process"}


def find_assumptions(target: TargetAnalysis, parameters: ParameterIndex) -> tuple[Assumption, ...]:
    return (*_iter_assumed_values(target, parameters), *_iter_assumed_rules(target))


def _iter_assumed_values(
    target: TargetAnalysis, parameters: ParameterIndex
) -> Iterator[Assumption]:
    list_named = target.context.list_named
    claims_by_prior: dict[float, list[int]] = {}
    for parameter in parameters.users:
        if parameter.term == "prior" and parameter.is_assumed:
            prior = round_significant(parameter.value)
            claims_by_prior.setdefault(prior, []).append(parameter.node)
    for prior, claims in claims_by_prior.items():
        yield Assumption("claim", "prior", prior, list_named(claims), is_built_in=True)
    has_correlation = bool((target.network.latent_variables != MISSING).any())
    for role, default_class in target.context.tables.ratings.default_classes.items():
        for (node, term, value, is_assumed, _, _), users in parameters.users.items():
            if node == default_class:
                is_correlated = is_assumed and role is Role.SOURCE and has_correlation
                yield Assumption(
                    _KINDS[role], term, value, list_named(set(users)), is_assumed, is_correlated
                )


def _iter_assumed_rules(target: TargetAnalysis) -> Iterator[Assumption]:
    """Yield the rules of the steps and caused claims that have several inputs and state no rule."""
    tables, groups, list_named = (
        target.context.tables,
        target.network.groups,
        target.context.list_named,
    )
    combining = target.relevant_groups[groups.input_counts[target.relevant_groups] > 1]
    members = groups.members
    steps = members.entities[np.isin(members.groups, combining) & ~members.is_alias]
    column = tables.ratings.get_column(steps, tables.lineage.get_step_roles(steps))
    default = (tables.ratings.default_classes[Role.PROCESS],)
    steps_by_rule: dict[CombiningRule | None, set[int]] = {}
    for step, index in zip(steps.tolist(), column.indices.tolist(), strict=True):
        if column.distinct[index].origins.get("combine", default) == default:
            steps_by_rule.setdefault(column.distinct[index].rule, set()).add(step)
    for rule, entities in steps_by_rule.items():
        name = "Majority" if rule is None else f"{rule.name} {rule.threshold or ''}".rstrip()
        yield Assumption("process", "combine", name, list_named(entities), rule is None)
    caused = [
        variable.node
        for variable in map(target.claim_variables.__getitem__, target.relevant_instances.tolist())
        if len(variable.causes) > 1 and variable.rating and variable.rating.rule is None
    ]
    if caused:
        yield Assumption("claim", "combine", "Any", list_named(caused), is_built_in=True)
