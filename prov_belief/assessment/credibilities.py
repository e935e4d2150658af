"""The credibility of every entity."""

from dataclasses import dataclass, replace

import numpy as np

from prov_belief.assessment.beliefs import build_over_budget_note, scale_progress
from prov_belief.assessment.precision import list_tolerance_notes
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import FloatArray, logsumexp
from prov_belief.inference import Responses, Settings, Status, responses
from prov_belief.network import NetworkCompiler, compile_credibility
from prov_belief.network.credibility import CredibilityNetwork
from prov_belief.network.diagnostics import Diagnostics
from prov_belief.network.passes.correlated_errors import REGIME_PROBABILITIES
from prov_belief.provenance import NO, YES

CREDIBILITY, SENSITIVITY, SPECIFICITY, ERROR = range(4)
"""The columns of ``Credibilities.results``."""


@dataclass(frozen=True, eq=False)
class Credibilities:
    """The results of the n entities, in ascending order of their nodes.

    Attributes:
        results: Shape (n, 4), with NaN for an absent value.
    """

    results: FloatArray
    diagnostics: Diagnostics


def infer_credibilities(
    compiler: NetworkCompiler, settings: Settings
) -> tuple[Credibilities, FloatArray]:
    """Infer every entity's results. Those over budget add a problem to the graph's notes.

    Returns:
        The results; and ``SharedLineage.channels``, unrounded, and NaN unless exact. Those are
        empty for a graph without steps.
    """
    tables, network = compiler.tables, compile_credibility(compiler)
    weights = np.array(REGIME_PROBABILITIES if len(network.dags) > 1 else (1.0,))
    by_regime = _infer_regimes(network, weights, settings)
    regime_logs = np.stack([result.log_probabilities for result in by_regime])
    status = np.max([result.status for result in by_regime], axis=0)
    regime_logs[:, status > Status.SAMPLED] = 0
    logs = logsumexp(regime_logs + np.log(weights).reshape(-1, 1, 1, 1), axis=0)
    true_yes, false_yes = logs[:, YES, YES], logs[:, NO, YES]
    # An entity that can never say yes has no credibility: 0 / 0.
    with np.errstate(invalid="ignore"):
        credibility = true_yes - np.logaddexp(true_yes, false_yes)
    channels = np.exp(regime_logs).swapaxes(0, 1)
    errors = weights @ np.stack([result.errors for result in by_regime])
    errors[status != Status.SAMPLED] = np.nan
    results = np.column_stack((*np.exp((credibility, true_yes, logs[:, NO, NO])), errors))
    results[status > Status.SAMPLED], channels[status != Status.EXACT] = np.nan, np.nan
    # No entity has the root's variable, so its row serves those that have none.
    results[0], channels[0] = np.nan, np.nan
    scc_variables = np.maximum(network.variables, 0)

    entities = tables.lineage.entities.array
    variables = scc_variables[tables.lineage.condensation.scc_indices[entities]]
    if over_budget := entities[(status > Status.SAMPLED)[variables]].tolist():
        tables.graph.notes.append(
            build_over_budget_note(tables.nodes, "credibility", over_budget, settings)
        )
    rounded = round_probabilities(results)[variables]
    tables.graph.notes += list_tolerance_notes(
        tables.nodes, "credibility of", entities, rounded[:, ERROR], settings
    )
    has_steps = tables.lineage.graph.input_sets.row_count > 0
    return Credibilities(rounded, network.diagnostics), channels[scc_variables if has_steps else []]


def _infer_regimes(
    network: CredibilityNetwork, weights: FloatArray, settings: Settings
) -> list[Responses]:
    """Return the responses in each regime, whose probabilities are ``weights``."""
    dag_weights = np.bincount(network.dag_indices, weights)
    # These take the fewest samples among tolerances whose weighted mean is the requested one.
    factors = dag_weights ** (-1 / 3) / (dag_weights ** (2 / 3)).sum()
    tolerances = (settings.tolerance * factors).clip(max=max(settings.tolerance, 0.5)).tolist()
    results: list[Responses] = []
    for index, (dag, tolerance) in enumerate(zip(network.dags, tolerances, strict=True)):
        is_sampled = results[0].status == Status.SAMPLED if index else None
        options = scale_progress(replace(settings, tolerance=tolerance), index, len(tolerances))
        results.append(responses(dag, options, is_sampled))
    return [
        replace(result, log_probabilities=result.log_probabilities[:, ::-1])
        if is_mirrored
        else result
        for result, is_mirrored in zip(
            map(results.__getitem__, network.dag_indices), network.is_mirrored, strict=True
        )
    ]
