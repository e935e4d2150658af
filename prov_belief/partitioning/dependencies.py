"""Classifies edges by how the results at their endpoints depend on each other.

A property that is not named here joins its endpoints, which is always safe.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from prov_belief.partitioning.edges import SAME_AS, SUBCLASS, AdjacencyCache
from prov_belief.partitioning.schema import HAS_PART, TYPO
from prov_belief.provenance.dialects import (
    ENDPOINT_TYPES,
    QUALIFIED,
    QUALIFIER_PROPERTIES,
    REFERENCE_WORK,
    WIKIBASE_STATEMENT,
    WIKIBASE_VALUE,
)
from prov_belief.terms import Term
from prov_belief.vocabulary import RATING_PROPERTIES, owl, pb, prov, rdf


class EdgeDependency(Enum):
    JOIN = auto()
    """The results at either endpoint may depend on the other."""
    LOOKUP = auto()
    """Only the dependent node needs the target, which at most gets its type from the edge."""
    TYPE_ONLY = auto()
    """Neither endpoint needs the other, but the target gets its type from the edge."""


TYPE, _AGENT, _PLAN, _USED = rdf("type"), prov("agent"), prov("hadPlan"), prov("used")
_INFLUENCE = prov("wasInfluencedBy")
HAD_ACTIVITY, EQUIVALENT = prov("hadActivity"), owl("equivalentClass")
_FROM_AGENT, _TO_AGENT = (
    frozenset(prov(name) for name, types in ENDPOINT_TYPES.items() if types[end] == "Agent")
    | {pb("copies")}
    for end in (0, 1)
)
_AGENT_PROPERTIES = _TO_AGENT - {_AGENT}
_INPUT_PROPERTIES = frozenset((_USED, prov("wasDerivedFrom")))
_TRIGGER_PROPERTIES = frozenset((prov("wasStartedBy"), prov("wasEndedBy")))
POINTER_PROPERTIES = frozenset((_AGENT, prov("entity"), prov("influencer")))
_ENTITY_CLASS, _AGENT_CLASS = prov("Entity"), prov("Agent")
_NON_EVIDENCE_CLASSES = frozenset((prov("Plan"), pb("NonEvidence")))
_QUALIFIER_BY_PROPERTY = {prov(f"qualified{name}"): name for name, _ in QUALIFIED.values()}
_QUALIFIER_BY_CLASS = {prov(name): name for name in _QUALIFIER_BY_PROPERTY.values()}
_AGENT_QUALIFIERS = frozenset(name for name, pointer in QUALIFIED.values() if pointer == "agent")
_INPUT_QUALIFIERS = frozenset(("Usage", "Derivation", "Influence", "Start", "End"))

_LOOKUP_PROPERTIES = _AGENT_PROPERTIES.union(
    (TYPE, SUBCLASS, HAS_PART, TYPO, _PLAN, rdf("value")),
    (rdf("subject"), rdf("predicate"), rdf("object")),
    (WIKIBASE_STATEMENT, WIKIBASE_VALUE, *QUALIFIER_PROPERTIES),
    _TRIGGER_PROPERTIES,
    map(pb, ("combine", "when", "actual", "reported")),
)
# The edges that cannot make an agent an entity as well.
_AGENT_INCOMING = _LOOKUP_PROPERTIES | POINTER_PROPERTIES | {SAME_AS, _INFLUENCE, HAD_ACTIVITY}
_AGENT_OUTGOING = _LOOKUP_PROPERTIES.union(
    (SAME_AS, _INFLUENCE, prov("qualifiedDelegation")), map(pb, RATING_PROPERTIES)
)

RELEVANT_CLASSES = (
    _ENTITY_CLASS,
    _AGENT_CLASS,
    *sorted(_NON_EVIDENCE_CLASSES),
    *_QUALIFIER_BY_CLASS,
)
"""The only classes that affect a dependency."""

QUALIFIERS = tuple(_QUALIFIER_BY_PROPERTY.values())

SAMPLED_PROPERTIES = (
    _LOOKUP_PROPERTIES | _INPUT_PROPERTIES | {_INFLUENCE, REFERENCE_WORK, prov("wasGeneratedBy")}
)
"""All edges of one of these properties to one node have the same dependency."""

MARKER_PROPERTIES = {
    **dict.fromkeys((HAS_PART, _INFLUENCE, *POINTER_PROPERTIES), prov("influencer")),
    **dict.fromkeys(_TO_AGENT, _AGENT),
    **dict.fromkeys(_INPUT_PROPERTIES, _USED),
    **{name: name for name in (_PLAN, HAD_ACTIVITY, *_TRIGGER_PROPERTIES)},
}
"""For each property that may cross components, the property of the marker triple that replaces it.

The marker gives the target the same type, and shows that the provenance mentions it.
"""


class InferredTypes(NamedTuple):
    """What the incident edges and the classes of a node prove about its type."""

    is_agent: bool
    is_only_agent: bool
    is_non_evidence: bool
    is_typed_entity: bool


def infer_types(
    outgoing: set[Term], incoming: set[Term], classes: set[Term], qualifiers: Iterable[set[str]]
) -> InferredTypes:
    """Return the types of a node.

    Args:
        outgoing: The properties of its outgoing edges.
        incoming: The properties of its incoming edges.
        classes: Its classes and their superclasses.
        qualifiers: The qualifiers of each qualified node that points to it.
    """
    is_entity = _ENTITY_CLASS in classes
    is_agent = (
        _AGENT_CLASS in classes
        or not _FROM_AGENT.isdisjoint(outgoing)
        or not _TO_AGENT.isdisjoint(incoming)
    )
    is_only_agent = (
        is_agent
        and not is_entity
        and outgoing <= _AGENT_OUTGOING
        and incoming <= _AGENT_INCOMING
        and all(names <= _AGENT_QUALIFIERS | {"Influence"} for names in qualifiers)
    )
    is_non_evidence = _PLAN in incoming or not _NON_EVIDENCE_CLASSES.isdisjoint(classes)
    return InferredTypes(is_agent, is_only_agent, is_non_evidence, is_entity)


def infer_qualifiers(incoming: Iterable[Term], get_classes: Callable[[], set[Term]]) -> set[str]:
    """Return the relations, such as "Usage", that a node with ``incoming`` properties qualifies."""
    names = {_QUALIFIER_BY_PROPERTY[name] for name in incoming if name in _QUALIFIER_BY_PROPERTY}
    if "Influence" in names:
        names.update(
            map(_QUALIFIER_BY_CLASS.__getitem__, get_classes() & _QUALIFIER_BY_CLASS.keys())
        )
    return names


class EdgeClassifier[Node](ABC):
    """Classifies edges; a subclass says how the types of a ``Node`` are obtained."""

    def classify_edge(self, edge: tuple[Node, Term, Node, object]) -> EdgeDependency:
        subject, name, target, _ = edge
        if name in _LOOKUP_PROPERTIES:
            return EdgeDependency.LOOKUP
        if name in _INPUT_PROPERTIES:
            is_lookup = self._get_types(target).is_non_evidence
        elif name == _INFLUENCE:
            is_lookup = "Influence" in self._get_lookup_qualifiers(target)
        elif name in POINTER_PROPERTIES:
            lookup_qualifiers = self._get_lookup_qualifiers(target)
            is_lookup = (
                bool(lookup_qualifiers) and self._get_qualifiers(subject) <= lookup_qualifiers
            )
        elif name == HAD_ACTIVITY and self._get_qualifiers(subject) == {"Delegation"}:
            return EdgeDependency.TYPE_ONLY
        else:
            return EdgeDependency.JOIN
        return EdgeDependency.LOOKUP if is_lookup else EdgeDependency.JOIN

    def _get_lookup_qualifiers(self, node: Node) -> frozenset[str]:
        """Return the relations to ``node`` that neither make it an input nor change its type."""
        types = self._get_types(node)
        qualifiers = _AGENT_QUALIFIERS if types.is_agent else frozenset()
        if types.is_non_evidence and types.is_typed_entity:
            return qualifiers | _INPUT_QUALIFIERS
        return qualifiers | {"Influence"} if types.is_only_agent else qualifiers

    @abstractmethod
    def _get_qualifiers(self, node: Node) -> set[str]: ...

    @abstractmethod
    def _get_types(self, node: Node) -> InferredTypes: ...


class TermEdgeClassifier(EdgeClassifier[Term]):
    """Classifies edges between terms. Call ``invalidate`` for each node whose edges change."""

    def __init__(self, adjacency: AdjacencyCache) -> None:
        self._retained_types: dict[Term, InferredTypes] = {}
        self._types: dict[Term, InferredTypes] = {}
        self._get_edges = adjacency.get_edges
        self._superclasses: dict[Term, set[Term]] = {}

    def end_search(self, retained_nodes: Container[Term]) -> None:
        """Drop the types that this search inferred, except those of ``retained_nodes``."""
        self._retained_types.update(
            item for item in self._types.items() if item[0] in retained_nodes
        )
        self._types, self._superclasses = {}, {}

    def invalidate(self, node: Term) -> None:
        self._retained_types.pop(node, None)
        self._types.pop(node, None)

    def _get_qualifiers(self, node: Term) -> set[str]:
        aliases = self._find_aliases(node)
        incoming = (edge[1] for alias in aliases for edge in self._get_edges(alias).incoming)
        return infer_qualifiers(incoming, lambda: self._find_classes(aliases))

    def _get_types(self, node: Term) -> InferredTypes:
        types = self._types.get(node) or self._retained_types.get(node)
        if types is None:
            aliases = self._find_aliases(node)
            alias_edges = list(map(self._get_edges, aliases))
            incoming = [edge for edges in alias_edges for edge in edges.incoming]
            types = self._types[node] = infer_types(
                {edge[1] for edges in alias_edges for edge in edges.outgoing},
                {edge[1] for edge in incoming},
                self._find_classes(aliases),
                (
                    self._get_qualifiers(edge[0])
                    for edge in incoming
                    if edge[1] in POINTER_PROPERTIES
                ),
            )
        return types

    def _find_aliases(self, node: Term) -> list[Term]:
        aliases = [node]
        for alias in aliases:
            for neighbor in self._get_edges(alias).aliases:
                if neighbor not in aliases:
                    aliases.append(neighbor)
        return aliases

    def _iter_neighbors(self, node: Term, properties: tuple[Term, ...]) -> Iterator[Term]:
        edges = self._get_edges(node)
        yield from (edge[2] for edge in edges.outgoing if edge[1] in properties)
        yield from (edge[0] for edge in edges.incoming if edge[1] in properties)

    def _find_classes(self, nodes: Iterable[Term]) -> set[Term]:
        classes: set[Term] = set()
        for node in nodes:
            for _, name, target, _ in self._get_edges(node).outgoing:
                if name == TYPE:
                    classes |= self._superclasses.get(target) or self._find_superclasses(target)
        return classes

    def _find_superclasses(self, start: Term) -> set[Term]:
        superclasses = self._superclasses[start] = {start}
        pending = [start]
        for node in pending:
            direct = {edge[2] for edge in self._get_edges(node).outgoing if edge[1] == SUBCLASS}
            new = direct.union(self._iter_neighbors(node, (SAME_AS, EQUIVALENT))) - superclasses
            superclasses |= new
            pending += new
        return superclasses
