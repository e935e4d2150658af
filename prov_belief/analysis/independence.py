"""The belief that would result if the reports were independent."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prov_belief.analysis.estimates import BeliefEstimates, compute_probabilities, get_max_error
from prov_belief.analysis.reweighting import iter_batches
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, group_by_label, log
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, NO_INDICES, build_index_map, build_mask, factorize
from prov_belief.inference import Dag, Posteriors, Settings, Status, posteriors, responses
from prov_belief.inference.editing import append_variables, copy_subnetworks
from prov_belief.network import CompiledNetwork
from prov_belief.network.assembly import assemble_network
from prov_belief.network.passes.groups import DependenceGroups, Members
from prov_belief.network.passes.outcome_tables import OUTCOME_LIKELIHOOD, OutcomePolicy

# A float holds a likelihood ratio of e^700, so a greater one is spread over several variables.
_MAX_LOG_RATIO = 600.0
# In a sampled network, every report's lineage may be too wide, so each gets part of the budget.
_REPORT_BUDGET_FRACTION = 1 / 16
# The error sums those of all reports, so its limit is a large multiple of the tolerance.
_MAX_ERROR_RATIO, _MAX_ERROR = 20, 0.25


class _Reports(NamedTuple):
    """r reports on ``instance``, which has k states, whose variables have equally many states.

    Attributes:
        outputs: The variable of each report, shape (r,).
        statements: Its likelihood, shape (r, the states of those variables).
        likelihoods: Receives P(report | state) and its error, shape (2, k, r).
    """

    instance: int
    outputs: IntArray
    statements: FloatArray
    likelihoods: FloatArray


class _StateCopy(NamedTuple):
    """A copy of ``variables``, for the reports at ``indices``, with ``claim`` in ``state``."""

    batch: _Reports
    indices: IntArray
    variables: Sequence[int]
    claim: int
    is_root: bool
    state: int


def compute_belief_if_independent(target: TargetAnalysis) -> tuple[float | None, float | None]:
    """Return the belief and its error if each report had a private copy of its lineage.

    Both are None if that belief is undefined, or if sampling leaves it too imprecise.
    """
    network, scope = target.network, target.network.scope
    if network.quantities:
        return None, None
    if len(scope.statement_entities) < 2 or (
        (network.claims.perceived == network.claims.variables).all()
        and not network.is_correlated.any()
        and not network.groups.input_counts.any()
        and len(network.groups.members.groups) == len(network.groups)
    ):
        return target.belief.belief, target.belief.error
    # Reports of different times have no likelihood on one state of the claim.
    if network.time_slices:
        return None, None
    unobserved, instances, outputs, rows = _separate_reports(target)
    distributions = [*map(np.array, scope.statements.distributions), np.array(OUTCOME_LIKELIHOOD)]
    state_counts = scope.claims.state_counts[scope.variables[instances]]
    has_outcome = unobserved.dag.state_counts[outputs] != state_counts
    indices = np.where(has_outcome, -1, scope.statements.distribution_indices[rows])
    claims = target.compiler.compile_network(scope.without_statements())
    unobserved = replace(unobserved, dag=unobserved.dag.without_evidence())
    batches = [
        _Reports(
            int(instances[reports[0]]),
            outputs[reports],
            np.array([distributions[index] for index in indices[reports].tolist()]),
            np.zeros((2, state_counts[reports[0]], len(reports))),
        )
        for reports in group_by_label(2 * instances + has_outcome, np.arange(len(rows)))
    ]
    pending = [(batch, _infer_directly(target, unobserved, batch)) for batch in batches]
    _infer_by_state(target, unobserved, [item for item in pending if len(item[1])])
    belief, error = _combine_likelihoods(target, claims, batches)
    max_error = min(_MAX_ERROR_RATIO * target.settings.tolerance, _MAX_ERROR)
    return (belief, error) if (error or 0) <= max_error else (None, None)


def _combine_likelihoods(
    target: TargetAnalysis, claims: CompiledNetwork, batches: Sequence[_Reports]
) -> tuple[float | None, float | None]:
    """Return the belief and its error in the network ``claims``, given the filled ``batches``."""
    parents, tables, log_error = [], [], 0.0
    for instance, _, _, (likelihoods, margins) in batches:
        errors = np.zeros_like(margins)
        np.divide(margins, np.maximum(likelihoods, margins), errors, where=margins > 0)
        logs, error = log(likelihoods).sum(axis=1), float(errors.sum(axis=1).max())
        logs += log(np.array(target.claim_variables[instance].verified or 1.0))
        if not np.isfinite(logs.max()):
            return None, None
        logs -= logs.max()
        count = math.ceil(-logs[np.isfinite(logs)].min() / _MAX_LOG_RATIO) or 1
        likelihood = np.exp(logs / count)
        tables += [np.column_stack((1 - likelihood, likelihood))] * count
        parents += [[claims.claims.variables[instance]]] * count
        log_error += error
    dag = append_variables(claims.dag, Csr.from_lists(parents), tables, np.arange(len(tables)))
    dag = dag.with_evidence(np.arange(len(claims.dag), len(dag)), [0.0, 1.0] * len(tables))
    result = posteriors(dag, claims.claims.variables[[target.instance]], target.settings)
    estimates = BeliefEstimates.from_posteriors(result, 1, target.state)
    # Each side's log-likelihood may be off by log_error.
    bounds = compute_probabilities(estimates.log_odds + np.array([-2, 0, 2]) * log_error)
    margin = np.nan_to_num(np.diff(bounds)).max()
    return estimates.list_beliefs()[0], get_max_error(estimates.errors[0] + margin)


def _separate_reports(
    target: TargetAnalysis,
) -> tuple[CompiledNetwork, IntArray, IntArray, IntArray]:
    """Compile a network without observations, in which no report takes another's table.

    Returns:
        That network; and the instance, variable and statement row of each statement that counts.
    """
    network, groups = target.network, target.network.groups
    members, rows = groups.members, network.observations.statement_rows
    stating = ((rows != MISSING) & ~members.is_replaced).nonzero()[0]
    report_groups = members.groups[stating]
    is_moved = np.bincount(members.groups, ~members.is_alias)[report_groups] > 1
    is_moved &= ~target.compiler.tables.lineage.aliases.mark_members(members.entities[stating])
    moved = members.take_members(stating[is_moved])
    numbers, firsts = _number_equal_steps(target, moved, rows[stating[is_moved]])
    report_groups[is_moved] = len(groups) + numbers
    originals = moved.groups[firsts]
    moved = moved.take_members(firsts)._replace(groups=len(groups) + np.arange(len(firsts)))
    separated = DependenceGroups(
        np.append(groups.instances, groups.instances[originals]),
        groups.inputs.append_rows(groups.inputs.take_rows(originals)),
        groups.row_groups,
        Members(*map(np.concatenate, zip(members, moved, strict=True))),  # type: ignore[arg-type]
        np.append(groups.is_void, groups.is_void[originals]),
    )
    structure = replace(network.structure, groups=separated)
    result = assemble_network(
        structure,
        target.compiler.domain,
        keep_copies=False,
        outcome_policy=OutcomePolicy.ISOLATED,
        is_observed=False,
    )
    variables, owners = result.group_variables
    outputs = variables[build_index_map(owners, len(separated))[report_groups]]
    return result, separated.instances[report_groups], outputs, rows[stating]


def _number_equal_steps(
    target: TargetAnalysis, members: Members, statement_rows: IntArray
) -> tuple[IntArray, IntArray]:
    """Factorize ``members`` by the inputs, rating and statement that each has by itself.

    One group then serves the n outputs of a step, which would otherwise repeat its inputs n times.
    """
    tables, entities = target.compiler.tables, members.entities
    ratings = tables.ratings.get_column(entities, tables.lineage.get_step_roles(entities))
    is_unique = members.is_alias | (target.network.groups.input_counts[members.groups] == 0)
    is_unique |= ratings.mark_rows(lambda rating: rating.first_hand or rating.has_expert_table)
    statements = target.network.scope.statements.distribution_indices[statement_rows]
    return factorize(
        members.groups, ratings.indices, statements, np.where(is_unique, entities + 1, 0)
    )


def _infer_directly(target: TargetAnalysis, network: CompiledNetwork, batch: _Reports) -> IntArray:
    """Fill in the likelihoods of ``batch``, and return the indices of those that remain.

    Args:
        network: The network without evidence.
    """
    dag, (instance, outputs, statements, (likelihoods, margins)) = network.dag, batch
    if len(target.claim_variables) == 1 and (dag.state_counts == 2).all():
        result = responses(dag, target.scenario_settings)
        logs = result.log_probabilities[outputs]
        logs[result.status[outputs] > Status.SAMPLED] = np.nan
        likelihoods[:] = (np.exp(logs).swapaxes(0, 1) * statements).sum(axis=2)
        margins[:] = result.errors[outputs] * statements.sum(axis=1)
        return NO_INDICES
    claim, latent = int(network.claims.variables[instance]), network.latent_variables[instance]
    # The tables of a child of the claim, or of its latent variable, need no inference.
    parents = dag.parents[dag.parent_offsets[outputs]]
    is_child = (parents == claim) | (parents == latent)
    is_child &= (dag.parent_counts[outputs] == 1) & (dag.rules[outputs] == 0)
    for reports in group_by_label(parents, is_child.nonzero()[0]):
        columns = np.transpose([dag.get_table(outputs[r]) @ statements[r] for r in reports])
        is_direct = parents[reports[0]] == claim
        likelihoods[:, reports] = columns if is_direct else dag.get_table(latent) @ columns
    pending: IntArray = (~is_child).nonzero()[0]
    if not len(pending) or len(target.claim_variables) > 1 or dag.parent_counts[claim]:
        return pending
    if (lineages := _list_small_lineages(dag, claim, outputs[pending])) is None:
        return pending
    settings = target.scenario_settings
    if target.belief.error is not None:
        settings = replace(settings, budget=_REPORT_BUDGET_FRACTION * target.settings.budget)
    batch.likelihoods[:, :, pending] = _infer_by_report(
        dag, claim, lineages, outputs[pending], statements[pending], settings
    )
    return NO_INDICES


def _list_small_lineages(dag: Dag, claim: int, outputs: IntArray) -> Csr | None:
    """Return the ascending ancestors of ``claim`` and each of ``outputs``, including both.

    Returns None if these rows are larger than one copy of their union for each state of ``claim``.
    """
    parents, lineages = Csr(dag.parent_offsets, dag.parents), []
    capacity = dag.state_counts[claim] * len(dag.find_ancestors(np.append(outputs, claim)))
    for output in outputs.tolist():
        lineages.append(sorted(find_reachable((claim, output), parents)))
        capacity -= len(lineages[-1])
        if capacity <= 0:
            return None
    return Csr.from_lists(lineages)


def _infer_by_report(
    dag: Dag,
    claim: int,
    variables: Csr,
    outputs: IntArray,
    statements: FloatArray,
    settings: Settings,
) -> FloatArray:
    """Return ``_Reports.likelihoods``, up to a factor per report, for a root ``claim``.

    Under a uniform prior, the posterior given one report is proportional to its likelihood.

    Args:
        variables: The result of ``_list_small_lineages`` for ``outputs``.
    """
    copies = copy_subnetworks(dag, variables, variables.values == claim)
    is_output = variables.values == outputs[variables.row_indices]
    copies = copies.with_evidence(is_output.nonzero()[0], statements.ravel())
    # Reports with equal statements and tables in the same arrangement need only one query.
    bounds = variables.offsets.tolist()
    firsts: dict[tuple[bytes, ...], int] = {}
    originals = []
    columns = copies.table_starts, copies.rules, copies.thresholds, copies.parent_counts
    for report, (start, stop) in enumerate(pairwise(bounds)):
        edges = copies.parents[copies.parent_offsets[start] : copies.parent_offsets[stop]] - start
        arrays = statements[report], edges, *(column[start:stop] for column in columns)
        originals.append(firsts.setdefault(tuple(array.tobytes() for array in arrays), report))
    distinct, numbers = np.unique(originals, return_inverse=True)
    selected = np.isin(variables.row_indices, distinct).nonzero()[0]
    targets = (variables.values[selected] == claim).nonzero()[0]
    result = posteriors(copies.extract_subnetwork(selected), targets, settings)
    values = np.array([_read_probabilities(result), result.errors]).reshape(2, len(distinct), -1)
    for index in (result.status == Status.SAMPLED).nonzero()[0].tolist():
        values[1, index] = _tighten_errors(*values[:, index])
    return values[:, numbers].swapaxes(1, 2)


def _tighten_errors(probabilities: FloatArray, errors: FloatArray) -> FloatArray:
    """Return the ``errors`` of one sampled distribution, reduced by the fact that it sums to 1.

    Symmetric states are sampled as one, and so have equal ``probabilities``. Their total has no
    greater error than that of the other states, and they divide it evenly.
    """
    rounded = probabilities.astype(np.float32)  # Hides the order of summation.
    _, classes, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    limits = (errors.sum() - np.bincount(classes, errors)) / counts
    is_limited = (counts > 1) & (counts < len(errors))
    return np.where(is_limited[classes], np.minimum(errors, limits[classes]), errors)


def _infer_by_state(
    target: TargetAnalysis, network: CompiledNetwork, pending: Sequence[tuple[_Reports, IntArray]]
) -> None:
    """Fill in the likelihoods of the ``pending`` reports, each a batch and indices into it.

    Each state of each claim is observed in a copy of the ancestors of its reports.
    """
    dag, claims = network.dag, network.claims.variables
    parents, is_claim = Csr(dag.parent_offsets, dag.parents), build_mask(claims, len(dag))
    rows: list[_StateCopy] = []
    for batch, indices in pending:
        claim = int(claims[batch.instance])
        variables, is_root = _find_conditioned_lineage(
            parents, is_claim, claim, batch.outputs[indices].tolist()
        )
        rows += (
            _StateCopy(batch, indices, variables, claim, is_root, state)
            for state in range(dag.state_counts[claim])
        )
    costs = np.array([len(row.variables) * dag.state_counts[row.claim] for row in rows], np.int64)
    for numbers in iter_batches(np.arange(len(rows)), costs):
        selected = [rows[number] for number in numbers.tolist()]
        copied = Csr.from_lists([row.variables for row in selected])
        starts = copied.offsets[:-1].tolist()
        observed = (
            copied.values == np.repeat([r.claim for r in selected], copied.lengths)
        ).nonzero()[0]
        roots = observed[[row.is_root for row in selected]]
        copies = copy_subnetworks(dag, copied, build_mask(roots, len(copied.values)))
        evidence = [np.arange(dag.state_counts[row.claim]) == row.state for row in selected]
        copies = copies.with_evidence(observed, np.concatenate(evidence).astype(float))
        targets = [
            start + np.searchsorted(row.variables, row.batch.outputs[row.indices])
            for start, row in zip(starts, selected, strict=True)
        ]
        result = posteriors(copies, np.concatenate(targets), target.scenario_settings)
        values, start = np.array([_read_probabilities(result), result.errors]), 0
        for row in selected:
            statements = row.batch.statements[row.indices]
            block = values[:, start : (start := start + statements.size)]
            sums = (block.reshape(2, *statements.shape) * statements).sum(axis=2)
            row.batch.likelihoods[:, row.state, row.indices] = sums


def _find_conditioned_lineage(
    parents: Csr, is_claim: BoolArray, claim: int, outputs: Sequence[int]
) -> tuple[list[int], bool]:
    """Return the ascending variables that P(``outputs`` | ``claim``) needs.

    The second result is whether ``claim`` may become a root. Its ancestors matter only to outputs
    that descend from an earlier claim by another path.
    """
    reached = find_reachable(outputs, parents, lambda v: v > claim or not is_claim[v]) - {claim}
    boundary = {parent for variable in reached for parent in parents.get(variable)} - reached
    if boundary <= {claim}:
        return sorted({claim, *reached}), True
    return sorted(find_reachable((claim, *outputs), parents)), False


def _read_probabilities(result: Posteriors) -> FloatArray:
    """Return the probabilities of ``result``: 0 if impossible, and NaN if over the budget."""
    status = result.status.repeat(np.diff(result.offsets))
    probabilities = np.where(status == Status.IMPOSSIBLE, 0, np.exp(result.log_probabilities))
    return np.where(status == Status.OVER_BUDGET, np.nan, probabilities)
