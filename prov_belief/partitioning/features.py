"""The features of a node that decide dependencies, as bit masks that combine by bitwise or."""

from collections.abc import Container, Iterable, Iterator
from functools import cache

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.partitioning.dependencies import (
    QUALIFIERS,
    RELEVANT_CLASSES,
    EdgeClassifier,
    InferredTypes,
    infer_qualifiers,
    infer_types,
)
from prov_belief.terms import Term

FeatureMasks = IntArray
"""The feature bits of each node, shape (node_count, word_count)."""

Feature = tuple[str, str]
"""One of the groups below, and a property, class or qualifier."""

OUTGOING, INCOMING, CLASS, POINTER_TARGET = "outgoing", "incoming", "class", "pointer target"
HAS_LITERAL_ALIAS: Feature = ("literal alias", "")
IS_COUPLED: Feature = ("coupled", "")
IS_UPSTREAM: Feature = ("upstream", "")
"""Of a source, activity or reference: something other than a reifier depends on it."""
HAS_UNSHARED_WORK: Feature = ("unshared work", "")

_BITS_PER_WORD = 63


class FeatureLayout:
    """Assigns a bit to each feature, for a graph whose edges have ``properties``."""

    def __init__(self, properties: Iterable[Term]) -> None:
        features = [
            HAS_LITERAL_ALIAS,
            IS_COUPLED,
            IS_UPSTREAM,
            HAS_UNSHARED_WORK,
            *((group, name) for name in properties for group in (OUTGOING, INCOMING)),
            *((CLASS, term) for term in RELEVANT_CLASSES),
            *((POINTER_TARGET, qualifier) for qualifier in QUALIFIERS),
        ]
        self._positions = {
            feature: divmod(index, _BITS_PER_WORD) for index, feature in enumerate(features)
        }

    def create_masks(self, node_count: int) -> FeatureMasks:
        return np.zeros((node_count, -(-len(self._positions) // _BITS_PER_WORD)), np.int64)

    def set_feature(self, masks: FeatureMasks, nodes: IntArray, feature: Feature) -> None:
        word, bit = self._positions[feature]
        masks[nodes, word] |= 1 << bit

    def has_feature(self, masks: FeatureMasks, feature: Feature) -> BoolArray:
        """Return whether each node has ``feature``, shape (node_count,)."""
        if feature not in self._positions:
            return np.zeros(len(masks), np.bool_)
        word, bit = self._positions[feature]
        return (masks[:, word] & 1 << bit).astype(np.bool_)

    def has_only(self, masks: FeatureMasks, group: str, names: Container[str]) -> BoolArray:
        """Return whether each node has no feature of ``group`` but ``names``."""
        others = self.create_masks(1)
        for feature in self._positions:
            if feature[0] == group and feature[1] not in names:
                self.set_feature(others, np.zeros(1, np.int64), feature)
        is_within: BoolArray = ~(masks & others).any(axis=1)
        return is_within

    def decode_group(self, words: list[int], group: str) -> set[str]:
        """Return the features of ``group`` that are set in the ``words`` of one node."""
        return {
            name
            for (feature_group, name), (word, bit) in self._positions.items()
            if feature_group == group and words[word] >> bit & 1
        }


class MaskEdgeClassifier(EdgeClassifier[int]):
    """Classifies edges between signatures, which number the distinct rows of ``masks``.

    Attributes:
        signatures: The signature of each node, shape (node_count,).
    """

    def __init__(self, layout: FeatureLayout, masks: FeatureMasks) -> None:
        self.signatures: IntArray = np.zeros(len(masks), np.int64)
        for column in masks.T:
            keys = self.signatures * len(masks) + np.unique(column, return_inverse=True)[1]
            _, first_nodes, self.signatures = np.unique(
                keys, return_index=True, return_inverse=True
            )
        words = masks[first_nodes].tolist()
        self._decode = cache(lambda signature, group: layout.decode_group(words[signature], group))

    def group_by_qualifier(self, nodes: IntArray) -> Iterator[tuple[str, BoolArray]]:
        """Yield each qualifier, with a mask over ``nodes`` of those that have it."""
        signatures = self.signatures[nodes]
        qualifiers = {key: self._get_qualifiers(key) for key in np.unique(signatures).tolist()}
        for name in set().union(*qualifiers.values()):
            yield name, np.isin(signatures, [key for key in qualifiers if name in qualifiers[key]])

    def _get_qualifiers(self, node: int) -> set[str]:
        return infer_qualifiers(self._decode(node, INCOMING), lambda: self._decode(node, CLASS))

    def _get_types(self, node: int) -> InferredTypes:
        outgoing, incoming, classes, qualifiers = (
            self._decode(node, group) for group in (OUTGOING, INCOMING, CLASS, POINTER_TARGET)
        )
        return infer_types(outgoing, incoming, classes, [qualifiers])
