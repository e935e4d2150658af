"""How much information the data has on each parameter, with the truth and the others unknown.

Each probability row has one direction: its likeliest outcome against the rest. The scenarios'
scores along these directions give the Fisher information, as a fraction of that of complete data.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr
from scipy.special import betaincinv

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, build_offsets, group_by_label
from prov_belief.graph.keys import NO_INDICES, build_mask
from prov_belief.learning.claim_plan import ClaimKind
from prov_belief.learning.fitting import Fit
from prov_belief.learning.model import LearningModel
from prov_belief.learning.parameters import Block
from prov_belief.learning.priors import PoolPrior
from prov_belief.network.counts import SparseArray, invert

TAIL_PROBABILITY = 0.025

# A prior's mean and strength are estimates too, so only this fraction narrows an interval.
_PRIOR_FRACTION = 0.5
# As in Jeffreys' interval: an outcome that was never observed may still occur.
_MIN_PSEUDO_COUNT = 0.5
# A row with fewer cases, or with less of its information missing, is treated as independent.
_MIN_CASES = 8
_MIN_MISSING_FRACTION = 0.05
_MIN_Z_SCORE = 3
# Rows are analysed jointly in groups of at most this size, which keeps the cost linear.
_MAX_GROUP_SIZE = 256
_MAX_HUB_COUNT = 16
# Eigenvalues of a correlation matrix below which a direction is not identified.
_SINGULAR_THRESHOLD, _NEARLY_SINGULAR_THRESHOLD = 0.005, 0.15
_MIN_LOADING = 0.03
# Agreement shows nothing of misleading claims. In an interval, the default is worth this many.
_MISLEADING_CASES = 8.0


@dataclass(frozen=True)
class Uncertainty:
    """The arrays have, for each parameter, a value for its marginal rate; shape (p,).

    Attributes:
        case_counts: The expected number of cases.
        effective_counts: The number of fully observed cases that data and prior are equivalent to.
        lower: The lower end of its 95% interval; likewise ``upper``.
        confounded: Groups of blocks in which the others could compensate for a change to one.
    """

    case_counts: FloatArray
    effective_counts: FloatArray
    lower: FloatArray
    upper: FloatArray
    confounded: list[list[Block]]

    def extend_intervals(self, cells: IntArray | slice, means: FloatArray) -> None:
        """Make the intervals of ``cells`` hold those around ``means``, by the effective counts."""
        lower, upper = compute_intervals(means, self.effective_counts[cells])
        self.lower[cells] = np.minimum(self.lower[cells], lower)
        self.upper[cells] = np.maximum(self.upper[cells], upper)

    def combine_intervals(
        self, cells: IntArray, weights: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the bounds and the cases of weighted means of ``cells``; all have shape (n, m)."""
        # The cells' errors are correlated, by their prior and by misleading claims.
        lower, upper = (
            (bounds[cells] * weights).sum(axis=1) for bounds in (self.lower, self.upper)
        )
        return lower, upper, self.case_counts[cells].sum(axis=1)


def compute_intervals(means: FloatArray, counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the central 95% intervals of beta distributions, widened to contain their means."""
    shapes = np.maximum((means * counts, (1 - means) * counts), _MIN_PSEUDO_COUNT)
    lower, upper = betaincinv(*shapes, TAIL_PROBABILITY), betaincinv(*shapes, 1 - TAIL_PROBABILITY)
    # With at most one case of an outcome, the density is greatest where that never occurs.
    lower, upper = np.where(shapes[0] > 1, lower, 0), np.where(shapes[1] > 1, upper, 1)
    return np.minimum(lower, means), np.maximum(upper, means)


def estimate_uncertainty(fit: Fit, marginals: FloatArray) -> Uncertainty:
    """Return the uncertainty of ``marginals``, the parameters of ``fit`` as marginal rates."""
    rating_blocks = [block for _, block in fit.model.ratings.iter_blocks()]
    rate_blocks = list(fit.model.claims.rates.values())
    blocks = [*rating_blocks, *rate_blocks, *fit.model.claims.correlation_blocks]
    case_counts, effective_counts = np.zeros((2, len(fit.counts)))
    if not (blocks and (fit.network or fit.direct)):
        return Uncertainty(
            case_counts, effective_counts, *compute_intervals(marginals, effective_counts), []
        )
    parts = [fit.network.count_by_scenario()] if fit.network else []
    parts += (c.count_by_claim(fit.state.parameters, result.posteriors) for c, result in fit.direct)
    scenario_counts = vstack(parts, "csr") if len(parts) > 1 else parts[0]
    rows = _ParameterRows(fit, blocks, scenario_counts)
    effective = rows.observed_fractions * rows.case_counts
    reported: set[int] = set()
    confounded: list[list[Block]] = []
    # A marginal rate does not depend on how its errors divide into shared and own ones.
    is_analyzed = rows.blocks < len(rating_blocks) + len(rate_blocks)
    is_hub = rows.blocks >= len(rating_blocks)
    for group, products in _iter_correlated_groups(rows, is_analyzed, is_hub):
        joint, is_confounded = _analyze_group(rows, group, products)
        effective[group] = np.minimum(effective[group], joint)
        if (indices := set(rows.blocks[group[is_confounded]].tolist())) - reported:
            confounded.append([blocks[index] for index in sorted(indices)])
            reported |= indices
    for correlation in fit.model.claims.correlations.values():
        if correlation.hard in blocks:
            is_hard = rows.blocks == blocks.index(correlation.hard)
            effective[is_hard] *= _compute_unexplained_fraction(rows, is_hard, is_analyzed)
    case_counts[rows.indices] = rows.case_counts[rows.row_indices]
    effective_counts[rows.indices] = (effective + _PRIOR_FRACTION * rows.strengths)[
        rows.row_indices
    ]
    for prior in fit.model.priors:
        if isinstance(prior, PoolPrior) and prior.class_block:
            case_counts[prior.class_block.indices] += case_counts[prior.members].sum(axis=0)
    uncertainty = Uncertainty(
        case_counts, effective_counts, marginals.copy(), marginals.copy(), confounded
    )
    verified_counts = scenario_counts[_find_verified_scenarios(fit.model)].sum(axis=0)
    for kind in fit.model.claims.correlations:
        _add_misleading_claims(uncertainty, fit, kind, marginals, verified_counts)
    uncertainty.extend_intervals(slice(None), marginals)
    return uncertainty


def _find_verified_scenarios(model: LearningModel) -> IntArray:
    """Return those of the model's network, which are the first rows of the counts by scenario."""
    if not model.network_claims:
        return NO_INDICES
    scope = model.network_claims.network.scope
    is_settled = scope.claims.is_settled[scope.variables]
    return np.flatnonzero(~build_mask(scope.scenarios[~is_settled], scope.scenario_count))


def _add_misleading_claims(
    uncertainty: Uncertainty,
    fit: Fit,
    kind: ClaimKind,
    marginals: FloatArray,
    verified_counts: FloatArray,
) -> None:
    """Update ``uncertainty`` for the rates that depend on how often claims of ``kind`` mislead.

    Args:
        verified_counts: The expected count of each parameter on verified claims alone.
    """
    correlation, parameters = fit.model.claims.correlations[kind], fit.state.parameters
    sources, indices = correlation.sources, correlation.misleading.indices
    misleading, reading = parameters[indices], correlation.compute_reading(parameters)

    def count_true_cases(read_cases: FloatArray) -> FloatArray:
        """Return the sources' cases by true label, from those by the label that they read."""
        if len(reading) == 1:
            return read_cases[..., np.newaxis]
        cases = (read_cases @ np.linalg.pinv(reading)).clip(0)
        scales = read_cases.sum(axis=1) * invert(cases.sum(axis=1))
        return np.asarray(cases * scales[:, np.newaxis])[..., np.newaxis]

    def add_variances(cells: IntArray, variances: FloatArray, verified: FloatArray) -> None:
        spreads = marginals[cells] * (1 - marginals[cells])
        counts = uncertainty.effective_counts[cells]
        widened = 1 / (1 / (counts + 1) + variances / spreads) - 1
        # Verified cases measure a rate directly.
        uncertainty.effective_counts[cells] = np.maximum(widened, verified + np.minimum(widened, 1))

    uncertainty.case_counts[sources] = count_true_cases(uncertainty.case_counts[sources[..., 0]])
    if kind not in fit.model.plan.learned_kinds:
        return
    weights = 1 / (uncertainty.case_counts[indices[:, :1]] + _MISLEADING_CASES + 1)
    uncertainty.effective_counts[indices] = 1 / weights - 1
    # The interval holds the rates that follow from the fewest shared errors that are plausible.
    least_correlated = parameters.copy()
    for block in {correlation.misleading, correlation.hard} & {
        *fit.model.claims.correlation_blocks
    }:
        table, counts = (
            parameters[block.indices],
            uncertainty.effective_counts[block.indices[:, :1]],
        )
        errors, identity = 1 - table.diagonal()[:, np.newaxis], np.eye(*table.shape)
        scales = compute_intervals(errors, counts)[0] / errors
        least_correlated[block.indices] = identity + scales * (table - identity)
    uncertainty.extend_intervals(sources, correlation.compute_marginals(least_correlated))
    tables = correlation.expand_tables(parameters)
    variances = (misleading @ tables**2 - (misleading @ tables) ** 2).clip(0) * weights
    add_variances(sources, variances, count_true_cases(verified_counts[sources].sum(axis=2)))
    for (_, is_question), block in fit.model.claims.rates.items():
        if kind is (ClaimKind.LABELLED if is_question else ClaimKind.YES_NO):
            joint = parameters[block.indices[0], np.newaxis] * misleading
            variances = (joint * (joint.sum(axis=0) - joint)).sum(axis=1) * weights.mean()
            uncertainty.extend_intervals(
                block.indices,
                (joint.sum(axis=0) @ np.linalg.pinv(least_correlated[indices])).clip(0, 1),
            )
            add_variances(block.indices, variances, verified_counts[block.indices].sum(axis=1))


class _ParameterRows:
    """The r probability rows of ``blocks``.

    Attributes:
        blocks: The index of each row's block, shape (r,).
        indices: The parameters of all rows; ``row_indices`` has the row of each.
        scores: Shape (scenarios, r). With complete data, a column's squares would sum to 1.
        observed_fractions: What they do sum to.
    """

    def __init__(self, fit: Fit, blocks: list[Block], scenario_counts: SparseArray) -> None:
        heights, widths = np.array([block.indices.shape for block in blocks]).T
        self.blocks = np.arange(len(blocks)).repeat(heights)
        self.indices = np.concatenate([block.indices for block in blocks], axis=None)
        self.row_indices = rows = np.arange(len(self.blocks)).repeat(widths[self.blocks])
        starts = build_offsets(widths[self.blocks])[:-1]
        values, counts = fit.state.parameters[self.indices], fit.counts[self.indices]
        modes = np.lexsort((-values, rows))[starts]
        directions = -values[modes][rows]
        directions[modes] += 1
        self.case_counts = np.add.reduceat(counts, starts)
        self.strengths = fit.state.strengths[self.indices[starts]]
        directions *= np.sqrt(invert(np.add.reduceat(counts * directions**2, starts)))[rows]
        projection = csr_array((directions, (self.indices, rows)), (len(fit.counts), len(starts)))
        self.scores = (scenario_counts @ projection).tocsc()
        self.observed_fractions = np.minimum((self.scores**2).sum(axis=0), 1)


def _compute_unexplained_fraction(
    rows: _ParameterRows, is_target: BoolArray, is_nuisance: BoolArray
) -> float:
    """Return the fraction of the information on the target rows that the nuisance rows leave.

    With few reports on a claim, more hard claims look much like less accurate sources. The fraction
    is the residual of a regression of scores, in which the priors are the ridge penalty.
    """
    target = rows.scores @ (is_target * np.sqrt(rows.case_counts))
    penalties = np.sqrt(rows.strengths * invert(rows.case_counts))[is_nuisance]
    matrix = vstack((rows.scores[:, is_nuisance], diags_array(penalties)))
    residual = lsqr(matrix, np.append(target, np.zeros(len(penalties))), atol=1e-4)[3]
    return float(residual**2 / max(target @ target, 1e-12))


def _iter_correlated_groups(
    rows: _ParameterRows, is_analyzed: BoolArray, is_hub: BoolArray
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield groups of rows whose scores correlate significantly, with their inner products.

    Args:
        is_hub: The rows of base rates. They would connect all rows, so they are added
            to each group instead.
    """
    is_incomplete = rows.observed_fractions < 1 - _MIN_MISSING_FRACTION
    selected = np.flatnonzero((rows.case_counts >= _MIN_CASES) & is_incomplete & is_analyzed)
    scores = rows.scores[:, selected]
    products, squares = (scores.T @ scores).tocsr(), scores**2
    is_linked = products**2 > _MIN_Z_SCORE**2 * (squares.T @ squares)
    degrees = is_linked.sum(axis=1) - is_linked.diagonal()
    hubs = np.flatnonzero(is_hub[selected] & (degrees > 0))
    hubs = hubs[np.argsort(-degrees[hubs], kind="stable")[:_MAX_HUB_COUNT]]
    others = np.setdiff1d(np.flatnonzero(degrees), hubs)
    _, labels = connected_components(is_linked[others][:, others], directed=False)
    # The rows that are linked only to hubs form one group.
    labels = np.where(np.bincount(labels)[labels] > 1, labels, -1)
    for members in group_by_label(labels, np.arange(len(others))):
        for start in range(0, len(members), _MAX_GROUP_SIZE):
            group = np.append(others[members[start : start + _MAX_GROUP_SIZE]], hubs)
            yield selected[group], products[group][:, group].toarray()


def _analyze_group(
    rows: _ParameterRows, group: IntArray, products: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return each row's effective count with the others unknown, and whether it is confounded."""
    fractions, strengths = rows.observed_fractions[group], rows.strengths[group]
    # Only missing information can couple two rows; any excess is noise, or copying.
    bounds = np.sqrt(np.outer(1 - fractions, 1 - fractions))
    information = products.clip(-bounds, bounds)
    np.fill_diagonal(information, fractions)
    scales = np.sqrt(fractions.clip(1e-12))
    eigenvalues, eigenvectors = np.linalg.eigh(information / np.outer(scales, scales))
    scaled = eigenvectors * (scales * np.sqrt(rows.case_counts[group]))[:, np.newaxis]
    covariance = np.linalg.inv((scaled * eigenvalues.clip(0)) @ scaled.T + np.diag(strengths))
    effective = (1 / covariance.diagonal() - strengths).clip(0)
    if eigenvalues[0] > _NEARLY_SINGULAR_THRESHOLD:
        return effective, np.zeros(len(group), np.bool_)
    norms = np.sqrt(products.diagonal().clip(1e-12))
    raw_eigenvalues, raw_eigenvectors = np.linalg.eigh(products / np.outer(norms, norms))
    loadings = np.minimum(
        np.square(eigenvectors[:, eigenvalues < _NEARLY_SINGULAR_THRESHOLD]).sum(axis=1),
        np.square(raw_eigenvectors[:, raw_eigenvalues < _SINGULAR_THRESHOLD]).sum(axis=1),
    )
    return effective, loadings > _MIN_LOADING / len(group)
