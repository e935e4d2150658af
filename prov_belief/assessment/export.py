"""A claim's network with readable names, for other tools."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from prov_belief.assessment.lookup import Name, NodeLookup
from prov_belief.errors import DataError
from prov_belief.graph.keys import MISSING
from prov_belief.inference import Dag
from prov_belief.instants import format_instant
from prov_belief.network import CompiledNetwork, NetworkCompiler, Scope
from prov_belief.network.passes.correlation_tables import HARD_ERROR_RATES, list_label_states
from prov_belief.provenance import ClaimVariable
from prov_belief.terms import get_local_name, is_iri

_DIFFICULTY_NAMES = ("easy", *(f"hard {degree + 1}" for degree in range(len(HARD_ERROR_RATES))))


@dataclass(frozen=True)
class NamedNetwork:
    """A network with its evidence, and a name for each variable and each of its states."""

    network: Dag
    names: list[str]
    state_names: list[list[str]]
    compiled: CompiledNetwork


def compile_valid_network(compiler: NetworkCompiler, component: int) -> CompiledNetwork:
    """Return the whole network of a claim ``component``, copies included.

    Raises:
        DataError: A validation error bears on that network.
    """
    tables = compiler.tables
    if not any(variable.is_malformed for variable in tables.claims.components[component]):
        scope = Scope.from_components(tables, np.array([component]))
        network = compiler.compile_network(scope, keep_copies=True)
        if not (network.structure.is_cyclic.any() or network.mark_suppressed().any()):
            return network
    raise DataError(note for note in tables.graph.notes if note.is_problem)


def build_named_network(compiler: NetworkCompiler, lookup: NodeLookup, claim: Name) -> NamedNetwork:
    """Return the network of a claim or question and of those linked to it. Raises DataError."""
    claims, terms = compiler.tables.claims, compiler.tables.nodes.terms
    component = claims.get_component(claims.by_node[lookup.find_claim_or_question(claim)])
    network, variables = compile_valid_network(compiler, component), claims.components[component]
    groups, dag = network.groups, network.dag

    def format_name(node: int) -> str:
        term = terms[node]
        plain = get_local_name(term) if is_iri(term) else lookup.get_label(node).strip('"')
        return lookup.names.get_label(term) or plain or term

    def list_states(variable: ClaimVariable) -> list[str]:
        if not variable.is_question:
            return ["no", "yes"]
        if line := variable.number_line:
            cells = (range(cell, cell + 1) for cell in range(line.cell_count))
            return [line.get_bounds(cell).format_text() for cell in cells]
        if variable.domain_name is not None:
            return list(compiler.domain[variable.domain_name].states)
        return list(map(format_name, variable.states))

    def describe_group(group: int) -> tuple[str, list[str]]:
        rows = slice(*groups.member_offsets[group : group + 2])
        entities, variable = groups.members.entities[rows], variables[groups.instances[group]]
        members, reports = (
            entities[~groups.members.is_alias[rows]],
            entities[network.observations.is_counted[rows]],
        )
        name = format_name(int(min(reports if len(reports) else members)))
        name += f" and {len(members) - 1} more" if len(members) > 1 else ""
        name += f" on {format_name(variable.node)}" if has_several_claims else ""
        return name, list_states(variable)

    has_several_claims = len(set(groups.instances.tolist())) > 1
    named = {}
    for claim_variable, index, perceived in zip(
        variables, network.claims.variables.tolist(), network.claims.perceived.tolist(), strict=True
    ):
        name, states = named[index] = format_name(claim_variable.node), list_states(claim_variable)
        if dag.state_counts[perceived] != len(states):
            named[perceived] = (
                f"ambiguity of {name}",
                list(map(" or ".join, product(states, states))),
            )
            perceived = int(dag.parents[dag.parent_offsets[perceived]])
        named.setdefault(perceived, (f"perception of {name}", states))
    for claim_variable, index in zip(variables, network.latent_variables.tolist(), strict=True):
        if index != MISSING:
            named[index] = (
                f"difficulty and perception of {format_name(claim_variable.node)}",
                _name_latent_states(claim_variable, list_states(claim_variable)),
            )
    for index, group in zip(*map(np.ndarray.tolist, network.group_variables), strict=True):
        name, states = describe_group(group)
        is_pooled = dag.state_counts[index] != len(states)
        named[index] = name, ["not pooled", "pooled"] if is_pooled else states
    for index, group in zip(*map(np.ndarray.tolist, network.cut_variables), strict=True):
        name, states = describe_group(group)
        named[index] = f"statement of {name}", states
    named |= _name_time_slices(network, named)
    # Each remaining variable prepares the input of a later one, and is named after it.
    for index in reversed(range(len(dag))):
        name, states = named[index]
        for parent in dag.parents[slice(*dag.parent_offsets[index : index + 2])].tolist():
            named.setdefault(parent, (f"input of {name}", states))
    names, state_names = zip(*map(named.__getitem__, range(len(dag))), strict=True)
    return NamedNetwork(dag, list(names), list(state_names), network)


def _name_latent_states(variable: ClaimVariable, state_names: list[str]) -> list[str]:
    """Return the state names of the latent variable of ``variable``, which has ``state_names``."""
    if not (labels := variable.class_ratings.correlation.labels):
        return list(map(" ".join, product(_DIFFICULTY_NAMES, state_names)))
    pairs, difficulties = list_label_states(len(labels))
    return [
        f"{_DIFFICULTY_NAMES[difficulty]} {labels[perception]}"
        + (f" or {labels[distractor]}" if difficulty else "")
        for (perception, distractor), difficulty in zip(pairs, difficulties, strict=True)
    ]


def _name_time_slices(
    network: CompiledNetwork, named: Mapping[int, tuple[str, list[str]]]
) -> dict[int, tuple[str, list[str]]]:
    """Return the name and states of each slice of a ``named`` variable; there is one scenario."""
    if not network.observation_times:
        return {}
    now, slices = int(network.observation_times.belief_times[0]), {}
    for variable, original, age, is_redraw in network.time_slices:
        if original in named:
            (name, states), time = named[original], format_instant(now - age)
            slices[variable] = (
                (f"{name} redrawn after {time}", ["no", "yes"])
                if is_redraw
                else (f"{name} at {time}", states)
            )
    return slices
