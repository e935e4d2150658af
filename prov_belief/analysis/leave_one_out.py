"""The belief without each report's statements, each by the cheapest method."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from prov_belief.analysis.estimates import BeliefEstimates, compute_probabilities
from prov_belief.analysis.gradients import TargetGradients
from prov_belief.analysis.quantities import infer_medians, rank_isolated_reports
from prov_belief.analysis.reweighting import iter_batches
from prov_belief.analysis.sampled_scenarios import reweight_scenarios
from prov_belief.analysis.subnetworks import reweight_clusters
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, log
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, build_index_map
from prov_belief.graph.relation import Relation
from prov_belief.graph.traversal import label_connected_components
from prov_belief.inference import Status, posteriors
from prov_belief.inference.sampling.reweighting import PosteriorSample
from prov_belief.network import NetworkCompiler, Scope
from prov_belief.network.history_removal import HistoryRemoval
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.network.statement_removal import GroupEdit, StatementRemoval

MAX_UNCLUSTERED_COST = 1000
"""Compiling this many members takes as long as finding and reweighting clusters."""

_CELLS_PER_COST_UNIT = 16
_MAX_RECOMPILE_COST, _MIN_RECOMPILED_RANKS = 500_000, 4


def compute_beliefs_without(
    target: TargetAnalysis,
    gradients: TargetGradients,
    reports: IntArray,
    medians: FloatArray | None = None,
) -> BeliefEstimates:
    """Return the belief without each of the ascending ``reports``, which keeps its topics.

    A void statement stays: it is no evidence, but without it its copies could be.

    Args:
        medians: Receives the median of the target's quantity without each report, if it has one.
    """
    estimates = BeliefEstimates.create_unsolved(len(reports))
    if not len(reports):
        return estimates
    if target.network.quantities:
        return _recompile_without(
            target, reports, np.empty(len(reports)) if medians is None else medians
        )
    scope, is_void = target.network.scope, target.network.mark_void_statements()
    edits = StatementRemoval(target.compiler, target.network).find_edits()
    edits |= dict.fromkeys(np.setdiff1d(reports, scope.statement_entities[~is_void]).tolist())
    unchanged = [report for report, edit in edits.items() if edit is None]
    estimates.assign(reports.searchsorted(unchanged), target.belief)
    changes = {report: edit for report, edit in edits.items() if edit}
    if changes and target.belief.error is None:
        log_odds = _apply_edits(target, gradients, list(changes.values()))
        estimates.log_odds[reports.searchsorted(list(changes))] = log_odds
    elif changes and target.sample:
        _reweight_edits(target, target.sample, reports, changes, estimates)

    size = len(target.network.groups.members.groups)
    version_keys = _solve_histories(target, reports, size, estimates)
    unsolved = estimates.list_unsolved()
    representatives = unsolved[_find_equivalents(target, reports[unsolved], changes, version_keys)]
    pending = np.unique(representatives)
    pending = _solve_topic_changes(target, reports, pending, estimates)
    # The time slices of a claim connect reports across clusters.
    has_clusters = target.belief.error is None and not target.network.observation_times
    for use_hubs in (True, False) if has_clusters else ():
        if len(pending) * size > MAX_UNCLUSTERED_COST:
            estimates.log_odds[pending] = reweight_clusters(target, reports[pending], use_hubs)
            pending = pending[np.isnan(estimates.log_odds[pending])]
    _solve_recompiled(target, reports, pending, size, estimates)
    estimates.assign(unsolved, estimates.take_scenarios(representatives))
    return estimates


def _solve_histories(
    target: TargetAnalysis, reports: IntArray, cost: int, estimates: BeliefEstimates
) -> dict[int, Hashable]:
    """Solve the unanimous copies among ``reports``, and return the keys of equivalent versions.

    Args:
        cost: That of compiling the whole network once.
    """
    unsolved = reports[estimates.list_unsolved()]
    if len(unsolved) * cost <= MAX_UNCLUSTERED_COST or target.network.observation_times:
        return {}
    unsolved = unsolved[~_mark_topic_changes(target, unsolved)]
    histories = HistoryRemoval(target.network)
    copies = np.intersect1d(histories.find_unanimous_copies(), unsolved)
    estimates.assign(reports.searchsorted(copies), target.belief)
    keys = histories.classify_versions() if target.network.structure.corrections.links else {}
    return {report: keys[report] for report in unsolved.tolist() if report in keys}


def _recompile_without(
    target: TargetAnalysis, reports: IntArray, medians: FloatArray
) -> BeliefEstimates:
    """Compile a scenario for each report, since a quantity's noise depends on all its readings.

    Above ``_MAX_RECOMPILE_COST``, the least influential of the isolated reports are skipped.
    """
    network, estimates = target.network, BeliefEstimates.create_unsolved(len(reports))
    is_void = ~np.isin(reports, network.scope.statement_entities[~network.mark_void_statements()])
    estimates.assign(is_void.nonzero()[0], target.belief)
    if (quantity := target.quantity) and quantity.median is not None:
        medians[is_void] = quantity.median

    pending = _solve_topic_changes(target, reports, (~is_void).nonzero()[0], estimates, medians)
    cell_count = max(variable.state_count for variable in target.claim_variables)
    size = len(network.groups.members.groups) * (1 + cell_count // _CELLS_PER_COST_UNIT)
    keys = {}
    if network.structure.corrections.links and not network.observation_times:
        keys = HistoryRemoval(network).classify_updates()
    unsolved, equivalents = pending, pending[_find_equivalents(target, reports[pending], {}, keys)]
    pending = np.unique(equivalents)
    rank_count = max(_MAX_RECOMPILE_COST // size, _MIN_RECOMPILED_RANKS)
    ranks = np.full(len(pending), MISSING)
    if len(pending) > rank_count:
        ranks = rank_isolated_reports(network, reports[pending])
    ranked = pending[ranks != MISSING]
    _, firsts, ranks = np.unique(ranks[ranks != MISSING], return_index=True, return_inverse=True)
    representatives = ranked[firsts[:rank_count]]
    pending = np.union1d(np.setdiff1d(pending, ranked), representatives)
    _solve_recompiled(target, reports, pending, size, estimates, medians)

    solved, originals = ranked[ranks < rank_count], representatives[ranks[ranks < rank_count]]
    estimates.assign(solved, estimates.take_scenarios(originals))
    medians[solved] = medians[originals]
    # The less influential reports keep the belief, within the shifts of those ranked above them.
    if len(skipped := ranked[ranks >= rank_count]):
        estimates.assign(skipped, target.belief)
        beliefs = compute_probabilities(estimates.log_odds)
        shifts = beliefs[representatives[rank_count // 2 :]] - beliefs[skipped[0]]
        estimates.errors[skipped] += np.nan_to_num(abs(shifts)).max()
    estimates.assign(unsolved, estimates.take_scenarios(equivalents))
    medians[unsolved] = medians[equivalents]
    return estimates


def _solve_topic_changes(
    target: TargetAnalysis,
    reports: IntArray,
    indices: IntArray,
    estimates: BeliefEstimates,
    medians: FloatArray | None = None,
) -> IntArray:
    """Solve those ``indices`` into ``reports`` that need other topics, and return the rest."""
    is_decisive = _mark_topic_changes(target, reports[indices])
    for index in indices[is_decisive].tolist():
        compiler = _replace_statements_by_topics(target, int(reports[index]))
        scope = Scope.from_components(compiler.tables, np.array([target.component]))
        _infer_scenarios(target, compiler, scope, np.array([index]), estimates, medians)
    return indices[~is_decisive]


def _solve_recompiled(
    target: TargetAnalysis,
    reports: IntArray,
    indices: IntArray,
    cost: int,
    estimates: BeliefEstimates,
    medians: FloatArray | None = None,
) -> None:
    """Compile the whole network, at ``cost``, for each of the ``indices`` into ``reports``."""
    for batch in iter_batches(indices, np.full(len(indices), cost)):
        scope = _build_scope_without(target.network.scope, reports[batch])
        _infer_scenarios(target, target.compiler, scope, batch, estimates, medians)


def _mark_topic_changes(target: TargetAnalysis, reports: IntArray) -> BoolArray:
    """Return whether it matters that each of ``reports`` becomes ``pb:about`` what it stated."""
    if not len(reports):
        return np.zeros(0, np.bool_)
    scope, tables = target.network.scope, target.compiler.tables
    decisive = [
        *target.compiler.topics.find_decisive_reports(scope),
        *scope.statement_entities[target.network.mark_void_statements()].tolist(),
    ]
    # A step that is about a claim keeps its off-topic inputs supported, if a report reads it.
    is_reachable = tables.lineage.graph.is_input[reports]
    is_reachable |= tables.lineage.alternate_groups.subject_set.mark_members(reports)
    return np.isin(reports, decisive) | (is_reachable & target.has_off_topic_source[reports])


def _apply_edits(
    target: TargetAnalysis, gradients: TargetGradients, edits: list[GroupEdit]
) -> FloatArray:
    """Return the log-odds after each of ``edits``; NaN where derivatives do not determine them."""
    dag, cuts = target.network.dag, _list_cut_variables(target)
    variables = _get_output_variables(target)[[edit.group for edit in edits]]
    reconnected = [() if edit.statement else cuts.get(edit.group, ()) for edit in edits]

    def mark_separated(fixed: list[int]) -> BoolArray:
        """Return whether each group is independent of its consumers, given the ``fixed`` ones."""
        children = np.arange(len(dag)).repeat(dag.parent_counts)
        is_open = ~np.isin(dag.parents, fixed)
        labels = label_connected_components(dag.parents[is_open], children[is_open], len(dag))
        pairs = zip(variables, reconnected, strict=True)
        return np.array([all(labels[cut] != labels[v] for cut in own) for v, own in pairs])

    # Each side fixes the state of a binary target, which then connects nothing.
    is_binary = target.claim_variable.state_count == 2
    is_separated = mark_separated([target.variable] * is_binary)
    ratios = _compute_ratios(target, gradients, edits, variables, reconnected)
    latent = int(target.network.latent_variables[target.instance])
    if is_binary and latent != MISSING and not is_separated.all():
        # Correlated sources are independent in each state of their latent variable.
        # A state that is impossible now, but may be possible after an edit, has the term NaN.
        terms = [
            np.where(
                logs[:, None] == -np.inf,
                np.where(is_excluded[:, None], -np.inf, np.nan),
                logs[:, None] + _compute_ratios(target, conditioned, edits, variables, reconnected),
            )
            for is_excluded, (logs, conditioned) in zip(
                _mark_excluded_states(target, latent).T,
                gradients.iter_conditioned(latent),
                strict=True,
            )
        ]
        with np.errstate(invalid="ignore"):
            ratios = np.where(is_separated, ratios, np.logaddexp.reduce(terms))
        is_separated = mark_separated([target.variable, latent])
    keeps_zeros = gradients.mark_positive(variables) & [not own for own in reconnected]
    return np.where(is_separated, gradients.compute_log_odds(ratios, keeps_zeros), np.nan)


def _mark_excluded_states(target: TargetAnalysis, latent: int) -> BoolArray:
    """Return whether each state of ``latent`` stays impossible after any one edit, on each side."""
    dag, table = target.network.dag, target.network.dag.get_table(latent)
    first_parents = np.append(dag.parents, MISSING)[dag.parent_offsets[:-1]]
    readers = ((dag.parent_counts == 1) & (first_parents == latent)).nonzero()[0]
    zero_counts = np.zeros(table.shape[1], np.int64)
    for reader in np.intersect1d(readers, dag.observed_variables).tolist():
        zero_counts += dag.get_table(reader) @ np.asarray(dag.get_likelihood(reader)) == 0
    is_excluded = zero_counts > 1
    if first_parents[latent] == target.variable:
        return np.asarray(is_excluded | (table[[target.state, 1 - target.state]] == 0))
    return np.tile(is_excluded | ~table.any(axis=0), (2, 1))


def _compute_ratios(
    target: TargetAnalysis,
    gradients: TargetGradients,
    edits: list[GroupEdit],
    variables: IntArray,
    reconnected: Sequence[Sequence[int]],
) -> FloatArray:
    """Return the log ratios of ``edits`` to ``variables``, which replace ``reconnected``."""
    likelihoods = []
    for edit, variable, cuts in zip(edits, variables.tolist(), reconnected, strict=True):
        logs = np.zeros((2, target.network.dag.state_counts[variable]))
        if edit.statement:
            logs += log(np.array(edit.statement))
        # What the consumers of a cut variable observe becomes a likelihood on the group.
        for cut in cuts:
            logs += gradients.get_table_gradients(cut)[:, 0]
        likelihoods.append(logs)
    ratios = gradients.compute_evidence_ratios(variables, np.hstack(likelihoods))
    for index, edit in enumerate(edits):
        if edit.table is not None:
            leaf = int(variables[index])
            ratios[:, index] = gradients.compute_leaf_ratios(leaf, edit.table, likelihoods[index])
    return ratios


def _reweight_edits(
    target: TargetAnalysis,
    sample: PosteriorSample,
    reports: IntArray,
    edits: Mapping[int, GroupEdit],
    estimates: BeliefEstimates,
) -> None:
    """Store in ``estimates`` the beliefs after those ``edits`` that ``sample`` can answer."""
    variables, cuts = _get_output_variables(target), _list_cut_variables(target)
    indices = reports.searchsorted(list(edits))
    firsts = indices[_find_equivalents(target, reports[indices], edits, {})]
    for index in np.unique(firsts).tolist():
        group, statement, table = edits[int(reports[index])]
        belief = sample.compute_with_evidence(
            int(variables[group]),
            np.array(statement) if statement else None,
            table,
            () if statement else cuts.get(group, ()),
        )
        estimates.assign_sampled(index, belief, target.max_reweighted_error)
    estimates.assign(indices, estimates.take_scenarios(firsts))


def _list_cut_variables(target: TargetAnalysis) -> Mapping[int, Sequence[int]]:
    """Return the cut variables of each group that has any."""
    variables, groups = target.network.cut_variables
    return Relation.from_columns(groups, variables).edges


def _find_equivalents(
    target: TargetAnalysis,
    reports: IntArray,
    edits: Mapping[int, GroupEdit],
    keys: Mapping[int, Hashable],
) -> IntArray:
    """Return for each of ``reports`` the index of the first with a symmetric edit or equal key."""
    network, dag = target.network, target.network.dag
    variables, read = _get_output_variables(target), set(network.cut_variables.groups.tolist())
    parents = Csr(dag.parent_offsets, dag.parents)

    def get_key(report: int) -> Hashable:
        if (edit := edits.get(report)) is None:
            return keys.get(report, report)
        variable = int(variables[edit.group])
        statement = network.observations.indices[edit.group]
        leaf = dag.table_starts[variable], statement, *parents.get(variable)
        table = None if edit.table is None else edit.table.tobytes()
        return edit.group if edit.group in read else leaf, edit.statement, table

    firsts: dict[Hashable, int] = {}
    indices = (firsts.setdefault(get_key(r), index) for index, r in enumerate(reports.tolist()))
    return np.fromiter(indices, np.int64)


def _get_output_variables(target: TargetAnalysis) -> IntArray:
    """Return a variable of each group. An observed group has only one."""
    variables, groups = target.network.group_variables
    return variables[build_index_map(groups, len(target.network.groups))]


def _build_scope_without(scope: Scope, reports: IntArray) -> Scope:
    """Repeat the only scenario of ``scope`` for each of ``reports``, without that report."""
    copies = np.zeros(len(reports), np.int64)
    rows = scope.statement_rows.take_rows(copies)
    scope = Scope(scope.claims, scope.statements, scope.components[copies], rows)
    return scope.filter_statements(scope.statement_entities != reports[rows.row_indices])


def _replace_statements_by_topics(target: TargetAnalysis, report: int) -> NetworkCompiler:
    """Return a compiler in which ``report`` is only about the variables that it states."""
    scope, statements = target.network.scope, target.network.scope.statements
    is_removed = (scope.statement_entities == report) & ~target.network.mark_void_statements()
    rows = scope.statement_rows.values[is_removed]
    about = Relation.from_columns(statements.variables[rows], statements.entities[rows])
    remaining = replace(
        statements,
        variables=np.delete(statements.variables, rows),
        entities=np.delete(statements.entities, rows),
        value_indices=np.delete(statements.value_indices, rows),
        about=statements.about | about,
    )
    return target.compiler.with_statements(remaining)


def _infer_scenarios(
    target: TargetAnalysis,
    compiler: NetworkCompiler,
    scope: Scope,
    indices: IntArray,
    estimates: BeliefEstimates,
    medians: FloatArray | None,
) -> None:
    """Store the result of each scenario of ``scope`` at ``indices`` of the last two arguments."""
    with target.discard_notes():
        network = compiler.compile_network(scope, outcome_policy=OutcomePolicy.ISOLATED)
    if medians is not None and (node := target.quantity_node) is not None:
        medians[indices] = infer_medians(network, node, target.settings)
    if not network.quantities and target.sample:
        estimates.assign(indices, reweight_scenarios(target, target.sample, network))
    if not len(unsolved := estimates.take_scenarios(indices).list_unsolved()):
        return
    variables = network.claims.variables[scope.instance_offsets[unsolved] + target.instance]
    result = posteriors(
        network.dag, np.append(variables, network.probes.variables), target.scenario_settings
    )
    estimates.assign(
        indices[unsolved], BeliefEstimates.from_posteriors(result, len(unsolved), target.state)
    )
    has_failed = result.status[len(unsolved) :] > Status.SAMPLED
    estimates.log_odds[indices[network.mark_failed_scenarios(has_failed)]] = np.nan
