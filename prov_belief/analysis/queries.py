"""Posterior queries on a compiled network, extended by deterministic auxiliary variables."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

import numpy as np

from prov_belief.errors import DataError
from prov_belief.graph.arrays import FloatArray
from prov_belief.inference import (
    Dag,
    Network,
    Rule,
    Settings,
    Status,
    Table,
    most_probable,
    posteriors,
)
from prov_belief.notes import Note
from prov_belief.provenance import ClaimVariable


class JointState(NamedTuple):
    """One state per queried variable, their joint posterior, and its error (0 if exact)."""

    states: tuple[int, ...]
    probability: float
    error: float


class Posterior(NamedTuple):
    """The distribution of a variable and its errors (0 if exact), both of shape (states,)."""

    probabilities: FloatArray
    errors: FloatArray


class OutcomeVariable(NamedTuple):
    """A variable, and the index in ``list_outcomes`` of each of its states."""

    variable: int
    outcomes: Sequence[int]


def to_network(dag: Dag) -> Network:
    """Return ``dag`` as a ``Network``, to which variables can be appended."""
    keys = list(
        zip(dag.table_starts.tolist(), dag.rules.tolist(), dag.thresholds.tolist(), strict=True)
    )
    tables = {
        key: Table(dag.get_table(variable), Rule(key[1]), key[2])
        for key, variable in {key: variable for variable, key in enumerate(keys)}.items()
    }
    observed, entries = dag.observed_variables, dag.entries[dag.table_entry_count :].tolist()
    starts = dag.likelihood_starts[observed] - dag.table_entry_count
    columns = observed, starts, dag.state_counts[observed]
    evidence = {
        variable: tuple(entries[start : start + state_count])
        for variable, start, state_count in np.column_stack(columns).tolist()
    }
    return Network([tables[key] for key in keys], list(map(tuple, dag.list_parents())), evidence)


def add_function(network: Network, parents: Sequence[int], states: Sequence[int]) -> int:
    """Add a variable that is in ``states[i]`` for the i-th joint state of ``parents``."""
    return network.add(Table(np.eye(max(*states, 1) + 1)[list(states)]), tuple(parents))


def list_outcomes(claim_variable: ClaimVariable) -> list[int | None]:
    """Return the claims of ``claim_variable``, then None if all of them can be false."""
    claims = claim_variable.states
    return [*claims, *[None] * (len(claims) < claim_variable.state_count)]


def map_states_to_outcomes(claim_variable: ClaimVariable) -> list[int]:
    """Return the index in ``list_outcomes`` of each state of ``claim_variable``."""
    outcomes = {state: outcome for outcome, state in enumerate(claim_variable.states.values())}
    return [outcomes.get(state, len(outcomes)) for state in range(claim_variable.state_count)]


def add_outcome_variable(
    network: Network, claim_variable: ClaimVariable, variable: int
) -> OutcomeVariable:
    """Return ``variable`` if its states are the outcomes of ``claim_variable``, else a new child.

    A search for joint states first sums out all other variables, which would connect the children.
    """
    outcomes = map_states_to_outcomes(claim_variable)
    if len(set(outcomes)) == len(outcomes):
        return OutcomeVariable(variable, outcomes)
    return OutcomeVariable(add_function(network, [variable], outcomes), range(max(outcomes) + 1))


def observe_states(dag: Dag, variables: Sequence[int], states: Sequence[int]) -> Dag:
    """Return ``dag`` with ``variables`` fixed in ``states``, in place of their own evidence."""
    likelihoods = [
        float(other == state)
        for variable, state in zip(variables, states, strict=True)
        for other in range(dag.state_counts[variable])
    ]
    return dag.with_evidence(variables, likelihoods)


def infer_posteriors(dag: Dag, variables: Sequence[int], settings: Settings) -> list[Posterior]:
    """Return the posterior of each of ``variables``.

    Raises:
        DataError: Inference exceeds the budget.
    """
    if not variables:
        return []
    result = posteriors(dag, variables, settings)
    if (result.status > Status.SAMPLED).any():
        message = "The network is too large for this analysis" + " to be exact" * settings.exact
        raise DataError([Note("too-large", f"{message}.", is_problem=True)])
    bounds = result.offsets[1:-1]
    columns = np.split(np.exp(result.log_probabilities), bounds), np.split(result.errors, bounds)
    return list(map(Posterior, *columns, strict=True))


def find_most_probable_states(
    dag: Dag, variables: Sequence[int], count: int, settings: Settings
) -> list[JointState]:
    """Return up to ``count`` possible joint states of ``variables``, the most probable first."""
    result = most_probable(dag, variables, count, settings)
    if result.status is not Status.EXACT:
        return list(islice(_search_joint_states(dag, variables, settings), count))
    pairs = zip(result.states.tolist(), np.exp(result.log_probabilities).tolist(), strict=True)
    return [JointState(tuple(states), probability, 0.0) for states, probability in pairs]


def _search_joint_states(
    dag: Dag, variables: Sequence[int], settings: Settings
) -> Iterator[JointState]:
    """Yield joint states by best-first search over their prefixes, using the chain rule."""
    heap: list[tuple[float, tuple[int, ...], float]] = [(-1.0, (), 0.0)]
    while heap:
        priority, prefix, error = heappop(heap)
        if len(prefix) == len(variables):
            yield JointState(prefix, -priority, error)
            continue
        conditioned = observe_states(dag, variables[: len(prefix)], prefix)
        (posterior,) = infer_posteriors(conditioned, [variables[len(prefix)]], settings)
        for state, (probability, state_error) in enumerate(np.transpose(posterior).tolist()):
            if probability:
                joint_error = error * probability - priority * state_error
                heappush(heap, (priority * probability, (*prefix, state), joint_error))
