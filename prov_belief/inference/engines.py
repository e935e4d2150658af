"""Posteriors and responses, computed by the engine that the settings name."""

from dataclasses import replace

import numpy as np

from prov_belief.errors import UsageError
from prov_belief.graph import jit
from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets, concatenate_ranges, log
from prov_belief.inference import native
from prov_belief.inference.contraction import LOG_IDENTITY, compose_channels, contract_chains
from prov_belief.inference.dag import NO_EVIDENCE, Dag, Indices, as_dag
from prov_belief.inference.exact.narrow import solve_narrow_components
from prov_belief.inference.model import Network, Posteriors, Responses, Settings, Status
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import Goal, InferenceQuery, Marginals
from prov_belief.inference.sampling.forward import compute_max_errors

_INTERPRETED_SECONDS_PER_VARIABLE = 1e-5


def posteriors(network: Dag | Network, targets: Indices, settings: Settings) -> Posteriors:
    """Compute P(target | all evidence) for each of ``targets``, which may repeat.

    Impossible evidence or an exceeded budget affects only the targets in that connected component.
    """
    dag = as_dag(network)
    if not len(dag.parents) and (dag.likelihood_starts == NO_EVIDENCE).all():
        return _read_root_tables(dag, np.asarray(targets, np.int64), settings)
    distinct_targets, indices = np.unique(np.asarray(targets, np.int64), return_inverse=True)
    query = _build_query(dag, distinct_targets, Goal.POSTERIORS)
    marginals = _solve_narrow(query, settings)
    if len(unsolved := marginals.is_unsolved.nonzero()[0]):
        marginals.assign(unsolved, _run_engine(query, distinct_targets[unsolved], settings))
    ProgressRange(settings.progress).report(1)
    entries = marginals.find_entries(indices)
    return Posteriors(
        offsets=build_offsets(dag.state_counts[distinct_targets[indices]]),
        log_probabilities=marginals.logs[entries],
        errors=marginals.errors[entries],
        status=marginals.status[indices],
    )


def responses(
    network: Dag | Network, settings: Settings, is_sampled: BoolArray | None = None
) -> Responses:
    """Compute P(variable | variable 0) throughout a binary network, ignoring any evidence.

    Args:
        is_sampled: The variables that had to be sampled in a network of the same structure. No
            exact solution is planned for them.

    Raises:
        UsageError: A variable does not have 2 states.
    """
    dag = as_dag(network).without_evidence()
    if (dag.state_counts != 2).any():
        variable = (dag.state_counts != 2).argmax()
        raise UsageError(
            f"Variable {variable} must have 2 states, got {dag.state_counts[variable]}."
        )
    targets = np.arange(1, len(dag))
    query = _build_query(dag, targets, Goal.RESPONSES)
    marginals = _solve_narrow(query, settings)
    logs = np.append(LOG_IDENTITY, marginals.logs).reshape(-1, 2, 2)[: len(dag)]
    status = np.append(np.int8(Status.EXACT), marginals.status)[: len(dag)]
    errors = np.zeros(len(dag))
    if len(unsolved := targets[marginals.is_unsolved]):
        variables = np.append(0, unsolved)
        is_sampled = np.zeros(len(dag), bool) if is_sampled is None else is_sampled
        wide = _compute_wide_responses(
            dag.extract_subnetwork(variables), settings, is_sampled[variables]
        )
        logs[variables], errors[variables] = wide.log_probabilities, wide.errors
        status[variables] = wide.status
    ProgressRange(settings.progress).report(1)
    return Responses(logs, errors, status)


def _compute_wide_responses(dag: Dag, settings: Settings, is_sampled: BoolArray) -> Responses:
    """Run the engine for the variables with several parents, and derive the others from those."""
    heads, channels = contract_chains(dag)
    targets = (heads == np.arange(len(dag))).nonzero()[0][1:]
    query = _build_query(dag, targets, Goal.RESPONSES)
    marginals = Marginals.create_unsolved(query)
    sampling = replace(settings, budget=0, progress=None)
    for mask, options in ((~is_sampled[targets], settings), (is_sampled[targets], sampling)):
        marginals.assign(mask.nonzero()[0], _run_engine(query, targets[mask], options))

    # The root is not a target, so its index is -1: the element appended here.
    indices = dag.build_index_map(targets)[heads]
    head_logs = np.append(marginals.logs, LOG_IDENTITY).reshape(-1, 2, 2)[indices]
    status = np.append(marginals.status, np.int8(Status.EXACT))[indices]
    logs, errors = compose_channels(head_logs, channels), np.zeros(len(dag))
    sampled = (status == int(Status.SAMPLED)).nonzero()[0]
    if len(sampled):
        slopes = abs(np.diff(np.exp(channels[sampled, :, 1])))
        half_widths = marginals.errors.reshape(-1, 2, 2)[indices[sampled], :, 1] * slopes
        errors[sampled] = compute_max_errors(np.exp(logs[sampled, :, 1]), half_widths)
    return Responses(logs, errors, status)


def _read_root_tables(dag: Dag, targets: IntArray, settings: Settings) -> Posteriors:
    """Return the posteriors in a network with no edge and no evidence, which need no kernel."""
    counts = dag.state_counts[targets]
    logs = log(dag.entries[concatenate_ranges(dag.table_starts[targets], counts)])
    ProgressRange(settings.progress).report(1)
    status = np.full(len(targets), Status.EXACT, np.int8)
    return Posteriors(build_offsets(counts), logs, np.zeros(len(logs)), status)


def _build_query(dag: Dag, targets: IntArray, goal: Goal) -> InferenceQuery:
    # Announced first, so that a large job does not run its first kernels interpreted.
    jit.announce_work(len(dag) * _INTERPRETED_SECONDS_PER_VARIABLE)
    components = dag.label_components(ignored=0 if goal is Goal.RESPONSES else -1)
    return InferenceQuery(dag, targets, components, goal)


def _solve_narrow(query: InferenceQuery, settings: Settings) -> Marginals:
    if len(query.targets) == 0 or settings.engine != "native":
        return Marginals.create_unsolved(query)
    return solve_narrow_components(query, settings.budget)


def _run_engine(query: InferenceQuery, targets: IntArray, settings: Settings) -> Marginals:
    """Solve ``query`` for ``targets`` with the planning engine that ``settings`` names."""
    if len(targets) == 0:
        return Marginals.create_unsolved(replace(query, targets=targets))
    solve_query = native.solve_query
    if settings.engine == "pgmpy":
        from prov_belief.inference.pgmpy_engine import solve_query
    return solve_query(query.restrict(targets), settings, ProgressRange(settings.progress))
