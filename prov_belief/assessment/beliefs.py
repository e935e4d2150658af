"""The belief in every claim, from one run of the engine over all their networks."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prov_belief.assessment.conflicts import explain_impossible_evidence
from prov_belief.assessment.quantities import QuantityEstimates, summarize_quantities
from prov_belief.assessment.rounding import round_log_odds, round_probabilities
from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_log_normalizers,
    concatenate_ranges,
    group_by_label,
)
from prov_belief.graph.jit import announce_work
from prov_belief.graph.keys import MISSING, NO_INDICES, build_index_map, build_mask
from prov_belief.inference import Settings, Status, posteriors
from prov_belief.network import CompiledNetwork, NetworkCompiler, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.network.diagnostics import Diagnostics
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.network.passes.shared_lineage import SharedLineage
from prov_belief.network.passes.stars import StarEvidence, StarSolver
from prov_belief.notes import Note
from prov_belief.provenance.nodes import NodeTable

STATEMENTS_PER_BATCH = 2**15
_INTERPRETED_SECONDS_PER_GROUP = 1e-5


class Belief(NamedTuple):
    """One row of ``Beliefs``, with None in place of NaN."""

    prior: float | None
    belief: float
    disbelief: float
    log_odds: float
    source_count: int
    is_assumed: bool
    error: float | None


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The results of the n claims that have them. The columns up to ``errors`` have shape (n,).

    Attributes:
        claims: The node of each claim.
        priors: P(claim) before any report; NaN if a validation error bears on it.
        disbeliefs: 1 - belief, which keeps its precision where the belief is near 1.
        is_assumed: Whether the belief depends on a prior that the data does not state.
        errors: The half-width of the belief's 95% interval; NaN where it is exact.
        unsupported_reports: The entities with an unsupported statement; one may repeat.
        quantities: The results of the quantities, one row each.
    """

    claims: IntArray
    priors: FloatArray
    beliefs: FloatArray
    disbeliefs: FloatArray
    log_odds: FloatArray
    source_counts: IntArray
    is_assumed: BoolArray
    errors: FloatArray
    unsupported_reports: IntArray
    quantities: QuantityEstimates

    @classmethod
    def from_batches(cls, batches: Sequence[Beliefs]) -> Beliefs:
        if len(batches) == 1:
            return batches[0]
        columns = (np.concatenate([getattr(b, f.name) for b in batches]) for f in fields(cls)[:-1])
        estimates = map(np.concatenate, zip(*(batch.quantities for batch in batches), strict=True))
        return cls(*columns, QuantityEstimates._make(estimates))  # type: ignore[call-arg,arg-type]

    def __len__(self) -> int:
        return len(self.claims)

    def get_belief(self, claim: int) -> Belief | None:
        if (row := self._row_by_node.item(min(claim, len(self._row_by_node) - 1))) == MISSING:
            return None
        return Belief(
            nan_to_none(self.priors.item(row)),
            self.beliefs.item(row),
            self.disbeliefs.item(row),
            self.log_odds.item(row),
            self.source_counts.item(row),
            self.is_assumed.item(row),
            nan_to_none(self.errors.item(row)),
        )

    def find_rows(self, nodes: IntArray) -> IntArray:
        """Return the row of each of ``nodes``, or ``MISSING`` if it has no belief."""
        return self._row_by_node.take(nodes, mode="clip")

    @cached_property
    def _row_by_node(self) -> IntArray:
        """The last element is ``MISSING``, and answers for every greater node."""
        return build_index_map(self.claims, int(self.claims.max(initial=0)) + 2)


def infer_all_beliefs(
    compiler: NetworkCompiler, settings: Settings, shared_lineage: SharedLineage | None
) -> tuple[Beliefs, list[Diagnostics]]:
    """Compile and infer every well-formed claim component, in batches that bound the memory."""
    tables = compiler.tables
    components = tables.claims.well_formed_components
    first_rows = tables.statements.variables.searchsorted(
        tables.claims.component_offsets[components]
    )
    batches = group_by_label(first_rows // STATEMENTS_PER_BATCH, np.arange(len(components)))
    results, diagnostics, solver = [], [], StarSolver(tables)
    for index, batch in enumerate(batches or [NO_INDICES]):
        scope = Scope.from_components(tables, components[batch])
        structure = compiler.compile_structure(scope, shared_lineage)
        stars = solver.compute_evidence(structure) if settings.engine == "native" else None
        if stars:
            scope = structure.scope
            scope = scope.filter_statements(stars.report_counts[scope.statement_instances] == 0)
            structure = compiler.compile_structure(scope, shared_lineage)
        network = assemble_network(
            structure,
            compiler.domain,
            keep_copies=False,
            outcome_policy=OutcomePolicy.ALL,
            fold_mixtures=True,
        )
        # Otherwise the first batches of a large job would be interpreted.
        announce_work(
            len(network.groups) * (len(batches) - index - 1) * _INTERPRETED_SECONDS_PER_GROUP
        )
        batch_settings = scale_progress(settings, index, len(batches) or 1)
        results.append(infer_beliefs(compiler, network, batch_settings, stars))
        diagnostics.append(network.collect_diagnostics())
    return Beliefs.from_batches(results), diagnostics


def scale_progress(settings: Settings, batch_index: int, batch_count: int) -> Settings:
    """Return ``settings`` whose progress is that of one among ``batch_count`` equal runs."""
    if (report := settings.progress) is None:
        return settings
    return replace(
        settings, progress=lambda fraction: report((batch_index + fraction) / batch_count)
    )


def infer_beliefs(
    compiler: NetworkCompiler,
    network: CompiledNetwork,
    settings: Settings,
    stars: StarEvidence | None = None,
) -> Beliefs:
    """Infer the claims of ``network``, whose scenarios must be of distinct components.

    A component that has no answer adds a problem to the graph's notes.

    Args:
        stars: Further evidence, whose reports ``network`` lacks.
    """
    scope, claims = network.scope, network.scope.claims
    result = posteriors(
        network.dag, np.concatenate((network.claims.variables, network.probes.variables)), settings
    )
    probe_instances = network.groups.instances[network.probes.groups]
    scenarios = np.concatenate((scope.scenarios, scope.scenarios[probe_instances]))
    has_failed = build_mask(scenarios[result.status > Status.SAMPLED], scope.scenario_count)
    if network.quantities:
        readings = network.quantities.readings
        has_failed[scope.scenarios[readings.instances[readings.is_unsolved]]] = True
    if has_failed.any():
        is_impossible = build_mask(
            scenarios[result.status == Status.IMPOSSIBLE], scope.scenario_count
        )
        _report_failures(
            compiler, scope.components[has_failed], is_impossible[has_failed], settings
        )
    is_answered = ~(
        (has_failed | network.structure.is_cyclic)[scope.scenarios] | network.mark_suppressed()
    )

    starts = claims.claim_offsets[scope.variables[is_answered]]
    lengths = claims.claim_offsets[scope.variables[is_answered] + 1] - starts
    rows, instances = concatenate_ranges(starts, lengths), is_answered.nonzero()[0].repeat(lengths)
    nodes, states = claims.claim_nodes[rows], claims.claim_states[rows]
    entries = result.offsets[instances] + states
    has_answer = (result.status <= Status.SAMPLED).repeat(np.diff(result.offsets))
    logs = np.where(has_answer, result.log_probabilities, -1.0)
    source_counts = network.count_sources()
    if stars:
        offsets = result.offsets[: scope.instance_count + 1]
        products = logs[: offsets[-1]] + stars.log_likelihoods
        is_star = (stars.report_counts > 0).repeat(np.diff(offsets))
        products -= compute_log_normalizers(products, offsets)
        logs[: offsets[-1]][is_star] = products[is_star]
        source_counts += stars.report_counts
    logs, log_complements = logs[entries], _compute_log_complements(logs, result.offsets)[entries]
    errors = np.where(result.status[instances] == Status.SAMPLED, result.errors[entries], np.nan)
    beliefs, disbeliefs, errors = round_probabilities(
        np.stack((np.exp(logs), np.exp(log_complements), errors))
    )
    return Beliefs(
        claims=nodes,
        priors=_infer_priors(network, instances, states, settings),
        beliefs=beliefs,
        disbeliefs=disbeliefs,
        log_odds=round_log_odds(logs - log_complements),
        source_counts=source_counts[instances],
        is_assumed=_mark_assumed_claims(network, source_counts, instances, nodes),
        errors=errors,
        unsupported_reports=network.list_unsupported_reports()[1],
        quantities=summarize_quantities(network, result, is_answered, source_counts),
    )


def build_over_budget_note(
    nodes: NodeTable, result_name: str, subjects: Collection[int], settings: Settings
) -> Note:
    """Return the problem that ``subjects`` have no ``result_name``, such as "belief"."""
    if settings.engine != "native":
        reason = f"the {settings.engine} engine cannot solve its network; use the default engine"
    elif settings.exact:
        reason = "its network is too large to solve exactly; without --exact it is sampled"
    else:
        reason = (
            "its network is too large to solve exactly, and sampling found no state that fits the "
            "evidence; move ratings of exactly 0 or 1 away from there"
        )
    message = f"No {result_name} for {nodes.format_nodes(subjects)}: {reason}."
    return Note("too-large", message, nodes.get_identifiers(subjects), is_problem=True)


def nan_to_none(value: float) -> float | None:
    return None if math.isnan(value) else value


def _report_failures(
    compiler: NetworkCompiler, components: IntArray, is_impossible: BoolArray, settings: Settings
) -> None:
    tables = compiler.tables
    for component, has_conflict in zip(components.tolist(), is_impossible.tolist(), strict=True):
        if has_conflict:
            tables.graph.notes.append(explain_impossible_evidence(compiler, component))
        else:
            nodes = [
                variable.node for variable in tables.claims.components[component] if variable.states
            ]
            tables.graph.notes.append(
                build_over_budget_note(tables.nodes, "belief", nodes, settings)
            )


def _infer_priors(
    network: CompiledNetwork, instances: IntArray, states: IntArray, settings: Settings
) -> FloatArray:
    """Return the probability of each of ``states`` on its instance, without any evidence."""
    scope, dag = network.scope, network.dag
    is_root = np.array([root is not None for root in network.claims.roots], np.bool_)[instances]
    priors = np.full(len(instances), np.nan)
    priors[is_root] = dag.entries[
        dag.table_starts[network.claims.variables[instances[is_root]]] + states[is_root]
    ]
    if is_root.all():
        return priors
    invalid = scope.scenarios[scope.claims.has_invalid_table[scope.variables]]
    scenarios = scope.scenarios[instances]
    is_inferred = ~is_root & ~build_mask(invalid, scope.scenario_count)[scenarios]
    targets, indices = np.unique(instances[is_inferred], return_inverse=True)
    result = posteriors(dag.without_evidence(), network.claims.variables[targets], settings)
    logs = result.log_probabilities[result.offsets[indices] + states[is_inferred]]
    logs[result.status[indices] > Status.SAMPLED] = np.nan
    priors[is_inferred] = round_probabilities(np.exp(logs))
    return priors


def _mark_assumed_claims(
    network: CompiledNetwork, source_counts: IntArray, instances: IntArray, nodes: IntArray
) -> BoolArray:
    """Without evidence or links, an answer's belief depends on its own prior alone."""
    scope, is_assumed = network.scope, network.mark_assumed()[instances]
    is_isolated = (source_counts == 0) & (scope.variable_counts == 1)[scope.scenarios]
    for row in (is_assumed & is_isolated[instances]).nonzero()[0].tolist():
        variable = scope.claims.by_node[nodes[row]]
        is_assumed[row] = bool(variable.verified) or nodes[row] in variable.assumed
    return is_assumed


def _compute_log_complements(logs: FloatArray, offsets: IntArray) -> FloatArray:
    """Return log(1 - p) for each state; for a probable one, as the sum of the others."""
    is_probable = logs > math.log(0.75)
    others = np.logaddexp.reduceat(np.where(is_probable, -np.inf, logs), offsets[:-1])
    subtracted = np.log1p(-np.exp(np.where(is_probable, -1.0, logs)))
    return np.where(is_probable, others.repeat(np.diff(offsets)), subtracted)
