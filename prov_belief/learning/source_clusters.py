"""Clusters sources by how often they agree, and by the mistakes that they share."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.spatial.distance import squareform

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray, group_by_label
from prov_belief.graph.keys import MISSING, NO_INDICES
from prov_belief.network.counts import invert

_MIN_DUPLICATE_AGREEMENT = 0.9
# By how much a cluster's chance-corrected agreement must exceed that of independent sources.
_MIN_EXCESS_KAPPA = 0.2
# The fraction of their mistakes that any two members of a tight or of a loose group share.
_MIN_TIGHT_SIMILARITY, _MIN_LOOSE_SIMILARITY = 0.8, 0.6
# A smaller difference in similarity or in kappa may be sampling noise.
_MIN_DIFFERENCE = 0.1


def cluster_duplicates(agreements: FloatArray, overlaps: FloatArray, chance: float) -> IntArray:
    """Label the n sources so that those with one label may be a single source, without any truth.

    Args:
        agreements: For each two sources, the claims on which they agree, shape (n, n).
        overlaps: The claims that both report; 0 where those are too few to compare them.
        chance: The probability that two reports on different claims have the same label.
    """
    rates = agreements * invert(overlaps)
    labels = _cluster_sources(rates, _MIN_DUPLICATE_AGREEMENT)
    members = _find_dependent_cluster(rates, overlaps, chance)
    return np.where(np.isin(labels, labels[members]), 0, labels)


def _find_dependent_cluster(rates: FloatArray, overlaps: FloatArray, chance: float) -> IntArray:
    """Return the cluster C whose members agree most in excess of what the rest R imply, if any.

    For independent sources, kappa(C, C) = kappa(C, R) ** 2 / kappa(R, R). An excess in C is also
    one in R, so the side that agrees more is taken to be the dependent one.
    """
    size = len(rates)
    tree = linkage(squareform(1 - rates, checks=False), "average")
    order = leaves_list(tree)
    # Each cluster of the tree is a range of that order.
    starts = order.argsort().tolist()
    for left, right in tree[:, :2].astype(np.int64).tolist():
        starts.append(min(starts[left], starts[right]))
    first = np.array(starts[size:])
    last = first + tree[:, 3].astype(np.int64)

    def sum_blocks(matrix: FloatArray) -> FloatArray:
        """Return the sums over C x C, C x R and R x R for each cluster, shape (3, n - 1)."""
        matrix = (matrix - np.diag(matrix.diagonal()))[np.ix_(order, order)]
        sums = np.pad(matrix.cumsum(axis=0).cumsum(axis=1), (1, 0))
        inside = sums[last, last] - 2 * sums[first, last] + sums[first, first]
        across = sums[last, -1] - sums[first, -1] - inside
        return np.array((inside, across, sums[-1, -1] - inside - 2 * across))

    inside, across, outside = sum_blocks((rates - chance) * overlaps) * invert(
        sum_blocks(overlaps) * (1 - chance)
    )
    excess = inside - across**2 * invert(outside.clip(0))
    excess[(inside < outside + _MIN_DIFFERENCE) | (outside <= 0) | (last - first > size - 2)] = 0
    best = excess.argmax()
    members: IntArray = order[first[best] : last[best]]
    return members if excess[best] >= _MIN_EXCESS_KAPPA else NO_INDICES


def label_copying_groups(similarity: FloatArray) -> IntArray:
    """Return the index of each source's group, or ``MISSING``.

    A group starts as a tight cluster, or else as a loose one. It stays apart from an earlier group
    only if its members resemble each other more than they resemble that group.

    Args:
        similarity: The fraction of their mistakes that each two sources share, if that is
            significant, or else 0; shape (n, n).
    """
    labels = np.full(len(similarity), MISSING)
    for threshold in (_MIN_TIGHT_SIMILARITY, _MIN_LOOSE_SIMILARITY):
        if len(rest := (labels == MISSING).nonzero()[0]) < 2:
            break
        clusters = _cluster_sources(similarity[np.ix_(rest, rest)], threshold)
        is_clustered = np.bincount(clusters)[clusters] > 1
        for rows in sorted(group_by_label(clusters, is_clustered.nonzero()[0]), key=len)[::-1]:
            members = rest[rows]
            inside = similarity[np.ix_(members, members)].sum() / len(members) / (len(members) - 1)
            label, across = _find_nearest_group(similarity[members].mean(axis=0), labels)
            labels[members] = label if across > inside - _MIN_DIFFERENCE else labels.max() + 1
    return labels


def extend_groups(similarity: FloatArray, labels: IntArray, is_extended: BoolArray) -> IntArray:
    """Return ``labels``, with each ungrouped source in the group that it resembles most, if any.

    Args:
        is_extended: Whether each group may gain members.
    """
    targets = np.where(np.append(is_extended, False)[labels], labels, MISSING)
    result = labels.copy()
    for source in ((labels == MISSING) & (similarity @ (targets != MISSING) > 0)).nonzero()[0]:
        result[source] = _find_nearest_group(similarity[source], targets)[0]
    return result


def _find_nearest_group(similarities: FloatArray, labels: IntArray) -> tuple[int, float]:
    """Return the one of ``labels`` whose sources have the highest mean, and that mean."""
    is_grouped = labels != MISSING
    totals = np.bincount(labels[is_grouped], similarities[is_grouped], 1)
    means = totals / np.bincount(labels[is_grouped], minlength=1).clip(1)
    return int(means.argmax()), float(means.max())


def _cluster_sources(similarity: FloatArray, threshold: float) -> IntArray:
    """Label the sources from 1; any two with one label are at least ``threshold`` similar."""
    tree = linkage(squareform(1 - similarity, checks=False), "complete")
    return np.asarray(fcluster(tree, 1 - threshold, "distance"), np.int64)
