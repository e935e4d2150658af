"""The prior of base rates and answer rates."""

from dataclasses import dataclass

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.keys import MISSING, build_mask, find_keys
from prov_belief.learning.claim_plan import ClaimKind, ClaimPlan
from prov_belief.learning.parameters import Block
from prov_belief.learning.priors import FitState
from prov_belief.learning.report_columns import ReportColumns
from prov_belief.provenance import NO, YES

# Each unverified claim adds this many pseudo-counts, and each of the first few adds one more.
_PSEUDO_COUNTS_PER_CLAIM, _MAX_EXTRA_PSEUDO_COUNT = 0.3, 100
# This many verified claims halve those pseudo-counts.
_HALVING_VERIFIED_COUNT = 10


@dataclass(frozen=True)
class RatePrior:
    """A uniform prior, to which ``pseudo_counts`` of each label are added until the last iteration.

    A base rate can be traded against a bias of all sources at almost no cost in likelihood, and EM
    would drift along that ridge. The pseudo-counts hold it near the labels' reported frequencies.
    """

    block: Block
    pseudo_counts: FloatArray

    def update_state(self, state: FitState, counts: FloatArray) -> None:
        prior = 1 + self.pseudo_counts * (not state.is_final)
        strength = float(prior.sum())
        state.set_posterior_means(self.block.indices, counts, prior / strength, strength)


def build_rate_priors(
    rates: dict[tuple[int, bool], Block], plan: ClaimPlan, reports: ReportColumns
) -> list[RatePrior]:
    """Return the prior of each of ``rates``, which are by class and ``is_question``."""
    scope, instances, labels = reports.scope, reports.groups.instances, reports.labels
    keys = np.array([2 * node + is_question for node, is_question in rates], np.int64)
    order = keys.argsort()
    instance_keys = 2 * plan.rate_classes[scope.variables] + (reports.instance_kinds > 0)
    positions = find_keys(keys[order], instance_keys)
    rows, size = np.append(order, len(keys))[positions], max(len(plan.labels), 2)
    is_stated = labels != MISSING
    cells = rows[instances[is_stated]] * size + labels[is_stated]
    frequencies = np.bincount(cells, minlength=(len(keys) + 1) * size).reshape(-1, size)
    frequencies = frequencies / frequencies.sum(axis=1, keepdims=True).clip(1)
    is_vote = is_stated & (reports.instance_kinds == ClaimKind.YES_NO)[instances]
    _correct_rare_rates(frequencies, rows, instances[is_vote], labels[is_vote])
    is_verified = scope.claims.is_settled[scope.variables]
    is_open = build_mask(instances[is_stated], len(rows)) & ~is_verified
    verified, unverified = (np.bincount(rows, m, len(keys) + 1) for m in (is_verified, is_open))
    strengths = _PSEUDO_COUNTS_PER_CLAIM * unverified + unverified.clip(max=_MAX_EXTRA_PSEUDO_COUNT)
    strengths /= 1 + verified / _HALVING_VERIFIED_COUNT
    pseudo_counts = frequencies * strengths[:, np.newaxis]
    return [
        RatePrior(
            block,
            row[: block.indices.size] * (ClaimKind(is_question) not in reports.selective_kinds),
        )
        for ((_, is_question), block), row in zip(rates.items(), pseudo_counts, strict=False)
    ]


def _correct_rare_rates(
    frequencies: FloatArray, rows: IntArray, instances: IntArray, labels: IntArray
) -> None:
    """Move each yes/no row of ``frequencies`` towards its majority votes, the more if uneven.

    Every error on the common label is a report of the rare one. So the fraction of reports
    overstates a rare event by the sources' error rate, which a majority largely removes.

    Args:
        rows: The row of each claim instance.
        instances: The instance of each report on a yes/no claim; ``labels`` has its label.
    """
    margins = np.bincount(instances, np.where(labels == YES, 1, -1), len(rows))
    claim_counts = np.bincount(rows, build_mask(instances, len(rows)), len(frequencies))
    skews = np.bincount(rows, np.sign(margins), len(frequencies)) / claim_counts.clip(1)
    shifts = np.abs(skews) * ((1 + skews) / 2 - frequencies[:, YES])
    frequencies[:, YES] += shifts
    frequencies[:, NO] -= shifts
