"""Naming the reports that make the evidence impossible."""

from bisect import bisect_left

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.inference import Dag, Settings, Status, posteriors
from prov_belief.network import NetworkCompiler, Scope
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.notes import Note

# Each observation that is named costs a search. Beyond this many, all remaining ones are named.
MAX_CONFLICT_SEARCHES = 12


def explain_impossible_evidence(compiler: NetworkCompiler, component: int) -> Note:
    """Return the problem for a claim ``component`` whose evidence has probability 0."""
    tables, nodes = compiler.tables, compiler.tables.nodes
    scope = Scope.from_components(tables, np.array([component]))
    network = compiler.compile_network(scope, outcome_policy=OutcomePolicy.ALL)
    targets = np.concatenate((network.claims.variables, network.probes.variables))
    conflict = _find_minimal_conflict(network.dag, targets)
    outputs, cuts, members = network.group_variables, network.cut_variables, network.groups.members
    groups = np.concatenate(
        (
            outputs.groups[np.isin(outputs.variables, conflict)],
            cuts.groups[np.isin(cuts.variables, network.dag.find_ancestors(conflict))],
        )
    )
    is_involved = network.observations.is_counted & np.isin(members.groups, groups)
    reports = sorted(set(members.entities[is_involved].tolist()))
    variables = tables.claims.components[component]
    claims = [variable.node for variable in variables if variable.states]
    verified = [
        variables[index].node
        for index in np.isin(network.claims.variables, conflict).nonzero()[0].tolist()
    ]
    involved = [nodes.format_nodes(reports)] if reports else []
    if verified:
        involved.append(f"what is verified of {nodes.format_nodes(verified)}")
    message = (
        f"The evidence on {nodes.format_nodes(claims)} is impossible under the given tables: "
        f"{' and '.join(involved)} cannot all be as stated. "
        "A rating or prior of exactly 0 or 1 allows no error; move it away from there."
    )
    return Note(
        "impossible-evidence", message, nodes.get_identifiers([*claims, *reports]), is_problem=True
    )


def _find_minimal_conflict(dag: Dag, targets: IntArray) -> IntArray:
    """Return observed variables that are impossible together, but possible without any one."""
    observed = dag.observed_variables.tolist()
    suspects = [variable for variable in observed if not np.all(dag.get_likelihood(variable))]
    conflict: list[int] = []

    def is_impossible_with(count: int) -> bool:
        dropped = sorted(set(observed).difference(conflict, suspects[:count]))
        result = posteriors(dag.without_evidence(dropped), targets, Settings())
        return bool((result.status == Status.IMPOSSIBLE).any())

    while len(conflict) < MAX_CONFLICT_SEARCHES:
        count = bisect_left(range(len(suspects)), True, key=is_impossible_with)
        if not count:
            return np.array(conflict, np.int64)
        conflict.append(suspects[count - 1])
        del suspects[count - 1 :]
    return np.array(conflict + suspects, np.int64)
