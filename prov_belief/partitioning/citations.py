"""Finds the shared sources and activities of a distributed graph, from the features of its nodes.

A source that is cited for many facts would join them all. It is *shared*, and only looked up, if
it has no lineage and only citations lead to it: then no result depends on which facts cite it.
"""

from collections.abc import Mapping

import numpy as np

from prov_belief.fact_terms import REIFIES, TRIPLE_PROPERTIES
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.partitioning.features import (
    HAS_UNSHARED_WORK,
    INCOMING,
    IS_UPSTREAM,
    OUTGOING,
    FeatureLayout,
    FeatureMasks,
)
from prov_belief.provenance.dialects import (
    FACT_PROPERTIES,
    GRAPH_CONTAINS,
    HAS_ASSERTION,
    REFERENCE_URL,
    REFERENCE_WORK,
    RETRACTS,
    TIME_PROPERTIES,
    WIKIBASE_STATEMENT,
    WIKIBASE_VALUE,
)
from prov_belief.terms import Term
from prov_belief.vocabulary import RATING_PROPERTIES, pb, prov, rdf

DERIVATION, GENERATION = prov("wasDerivedFrom"), prov("wasGeneratedBy")
CITATION_PROPERTIES = frozenset((DERIVATION, GENERATION, REFERENCE_WORK))
MENTION_PROPERTIES = frozenset((*TRIPLE_PROPERTIES, WIKIBASE_STATEMENT, WIKIBASE_VALUE))
"""The properties that lead to a term of a fact. They do not change the results of that term."""

SHARED_NODE_PROPERTIES = frozenset((
    rdf("type"), pb("retracted"), prov("wasAttributedTo"), prov("wasAssociatedWith"),
    *TIME_PROPERTIES, *map(pb, RATING_PROPERTIES),
)) - {prov("invalidatedAtTime")}  # fmt: skip
"""The properties that a shared node may have. An invalidation applies only to a cited source."""

REIFIER_PROPERTIES = SHARED_NODE_PROPERTIES.union(
    FACT_PROPERTIES - {REFERENCE_WORK, REFERENCE_URL},
    (DERIVATION, GENERATION, pb("confidence"), pb("graphFacts")),
)
"""The properties that a reifier may have without making its sources the input of a report."""

REIFIER_INCOMING_PROPERTIES = frozenset((HAS_ASSERTION, RETRACTS))


class CitationClassifier:
    """Classifies the citation ``edges`` of a fragment, by property, under the merged ``masks``."""

    def __init__(
        self, layout: FeatureLayout, masks: FeatureMasks, edges: Mapping[Term, IntArray]
    ) -> None:
        self._layout, self._masks = layout, masks
        self._edges = {name: edges[name] for name in CITATION_PROPERTIES if name in edges}
        is_cited = ~layout.has_feature(masks, IS_UPSTREAM)
        citation_counts = sum(
            self._mark(INCOMING, name).astype(int) for name in CITATION_PROPERTIES
        )
        self._is_source = (
            (is_cited & (citation_counts == 1))
            & layout.has_only(masks, OUTGOING, SHARED_NODE_PROPERTIES)
            & layout.has_only(masks, INCOMING, CITATION_PROPERTIES | MENTION_PROPERTIES)
        )
        self.is_reference = (
            (is_cited & self._mark(OUTGOING, REFERENCE_WORK) & self._mark(INCOMING, DERIVATION))
            & layout.has_only(masks, OUTGOING, {REFERENCE_WORK, REFERENCE_URL, rdf("type")})
            & layout.has_only(masks, INCOMING, {DERIVATION})
        )

    def propagate_features(self) -> FeatureMasks:
        """Return the masks with ``IS_UPSTREAM`` and ``HAS_UNSHARED_WORK`` moved one edge on."""
        layout, masks = self._layout, self._masks.copy()
        is_reifier = (
            self._mark(OUTGOING, REIFIES, TRIPLE_PROPERTIES[0], WIKIBASE_STATEMENT, GRAPH_CONTAINS)
            & layout.has_only(masks, OUTGOING, REIFIER_PROPERTIES)
            & layout.has_only(masks, INCOMING, REIFIER_INCOMING_PROPERTIES)
        )
        is_statement = self._mark(OUTGOING, WIKIBASE_STATEMENT) & self._mark(
            OUTGOING, WIKIBASE_VALUE
        )
        for name, edges in self._edges.items():
            subjects, targets = edges.T
            if name == REFERENCE_WORK:
                is_plain = self.is_reference[subjects]
                layout.set_feature(masks, subjects[~self._is_source[targets]], HAS_UNSHARED_WORK)
            else:
                # A work replaces its reference only for a complete statement.
                is_plain = is_statement[subjects] | ~self.is_reference[targets]
                is_plain &= is_reifier[subjects]
            layout.set_feature(masks, targets[~is_plain], IS_UPSTREAM)
        return masks

    def mark_shared_nodes(self) -> BoolArray:
        """Return whether the citations of each node only look it up, shape (node_count,)."""
        has_unshared_work = self._layout.has_feature(self._masks, HAS_UNSHARED_WORK)
        return self._is_source | (self.is_reference & ~has_unshared_work)

    def _mark(self, group: str, *names: Term) -> BoolArray:
        """Return whether each node has an edge of one of the properties ``names`` in ``group``."""
        marks = [self._layout.has_feature(self._masks, (group, name)) for name in names]
        is_marked: BoolArray = np.logical_or.reduce(marks)
        return is_marked
