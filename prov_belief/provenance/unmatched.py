"""Diagnostics for ratings whose subject plays no part in the provenance."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from heapq import nsmallest
from typing import NamedTuple

from prov_belief.graph.index_set import IndexSet
from prov_belief.names import TypoIndex
from prov_belief.notes import Note, format_names
from prov_belief.provenance.claims import Claims
from prov_belief.provenance.dialects import (
    LINEAGE_PROPERTIES,
    MULTI_STEP_PROPERTIES,
    get_shipped_superclasses,
)
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.ratings import Ratings
from prov_belief.provenance.relations import ProvRelations
from prov_belief.terms import Term, get_local_name, get_text, is_iri, is_literal
from prov_belief.vocabulary import (
    CLASS_PROPERTIES,
    CONFUSION_PROPERTIES,
    FAULT_RATINGS,
    GRADE_CLASSES,
    RATING_PROPERTIES,
    pb,
    prov,
    rdf,
)

_LINK_PROPERTIES = (
    *sorted(LINEAGE_PROPERTIES.union(MULTI_STEP_PROPERTIES.values())),
    *map(pb, ("asserts", "denies", "estimates", "about", "claim", "answer", "causedBy", "copies")),
)
_DEFAULT_CLASSES = (
    *map(pb, ("Source", "Process", "Claim", "Question", "Quantity", *GRADE_CLASSES)),
    *map(prov, ("Entity", "Activity", "Agent")),
)
_CLAIM_RATINGS = (*CLASS_PROPERTIES, "prior", "verified")
_COMPONENT_RATINGS = (*FAULT_RATINGS, "failed")
_TABLE_PROPERTIES = ("row", "answerRate", *CONFUSION_PROPERTIES)
# Each search compares one name with every node. Ratings beyond the limit still get the note.
MAX_TYPO_SEARCHES = 200


class DescribedNode(NamedTuple):
    """A node as a message shows it, independent of the graph that it came from.

    Attributes:
        location: A message prefix with a file that rates it; None if it has no rating.
        has_results: Whether it is an entity or a claim, to whose own results a rating applies.
    """

    term: Term
    name: str
    location: str | None
    has_results: bool
    is_checked: bool


class UnmatchedRatings(NamedTuple):
    """The rated nodes that are in no relation, by whether a person typed their names."""

    typed: list[DescribedNode]
    learned: list[DescribedNode]

    @property
    def searched_terms(self) -> list[Term]:
        """The terms for which a typo is searched."""
        return nsmallest(MAX_TYPO_SEARCHES, (node.term for node in self.typed if is_iri(node.term)))

    def build_notes(self, candidates: Iterable[DescribedNode]) -> Iterator[Note]:
        """Yield an error for each probable typo of one of ``candidates``, and notes on the rest.

        Those are no errors, because one ratings file may serve many runs.
        """
        if self.learned:
            yield _build_note(
                "unused-learned-rating", "Learned ratings are not used in this data", self.learned
            )
        unused = {node.term: node for node in self.typed}
        candidates_by_name: dict[str, list[DescribedNode]] = defaultdict(list)
        for candidate in sorted({node.term: node for node in candidates}.values()):
            if candidate.term not in unused:
                candidates_by_name[_get_name(candidate.term)].append(candidate)
        index = TypoIndex(candidates_by_name)
        for term in self.searched_terms if candidates_by_name else ():
            node, names = unused[term], index.find_intended_names(_get_name(term))
            matches = (match for name in names for match in candidates_by_name[name])
            # A file that rates both names tells them apart.
            if match := next((m for m in matches if m.location != node.location), None):
                del unused[term]
                verb = "checked" if node.is_checked else "rated"
                message = (
                    f"{node.location}{node.name} is {verb}, but plays no part in the provenance. "
                    f"Did you mean {match.name}?"
                )
                yield Note("unknown-node", message, (get_text(term), get_text(match.term)), True)
        if nodes := [node for node in unused.values() if not node.has_results]:
            heading = "Ratings have no effect on what the provenance does not mention"
            yield _build_note("unused-annotation", heading, nodes)


class RatingMatcher:
    """Compares the rated nodes of one graph, or of one partition, with the nodes in use."""

    def __init__(
        self, graph: GraphIndex, relations: ProvRelations, ratings: Ratings, claims: Claims
    ) -> None:
        self._graph, self._relations, self._claims = graph, relations, claims
        self._checked = IndexSet(graph.get_relation(pb("checks")).objects)
        self._rated = IndexSet(
            ratings.rated_nodes.array,
            self._checked.array,
            *(graph.get_relation(pb(n)).subjects for n in (*_CLAIM_RATINGS, *_COMPONENT_RATINGS)),
        )
        self.typed_nodes = _find_unlinked(graph, self._rated)
        self._learned_nodes = self.typed_nodes and self.typed_nodes & _find_learned(graph)
        self.typed_nodes = self.typed_nodes - self._learned_nodes

    def find_unmatched(self) -> UnmatchedRatings:
        node_sets = (self.typed_nodes, self._learned_nodes)
        return UnmatchedRatings(*(list(map(self._describe_node, nodes)) for nodes in node_sets))

    def find_candidates(self, terms: Collection[Term]) -> list[DescribedNode]:
        """Return the nodes in use of which one of ``terms`` is a probable typo."""
        if not terms:
            return []
        relations, node_terms = self._relations, self._graph.nodes.terms
        classes = self._graph.get_relation(rdf("type")).objects.tolist()
        in_use = set(self._claims.by_node).union(
            relations.entities, relations.activities, relations.agents, classes
        )
        names = {
            node: _get_name(term)
            for node in in_use - self._graph.nodes.unnamed
            if is_iri(term := node_terms[node]) or is_literal(term)
        }
        index = TypoIndex(names.values())
        intended = {name for term in terms for name in index.find_intended_names(_get_name(term))}
        return [self._describe_node(node) for node, name in names.items() if name in intended]

    def list_notes(self, is_partial: bool = False) -> list[Note]:
        """Return the notes. With ``is_partial``, more nodes may arrive, so no name is a typo."""
        if not (self.typed_nodes or self._learned_nodes):
            return []
        unmatched = self.find_unmatched()
        candidates = [] if is_partial else self.find_candidates(unmatched.searched_terms)
        return list(unmatched.build_notes(candidates))

    def _describe_node(self, node: int) -> DescribedNode:
        graph = self._graph
        return DescribedNode(
            graph.nodes.terms[node],
            graph.nodes.format_node(node),
            _format_location(graph, node) if node in self._rated else None,
            node in self._relations.entities or node in self._claims.by_node,
            node in self._checked,
        )


def _build_note(kind: str, heading: str, nodes: Iterable[DescribedNode]) -> Note:
    ordered = sorted(nodes)
    names = format_names((node.name for node in ordered), len(ordered))
    return Note(kind, f"{heading}: {names}.", tuple(get_text(node.term) for node in ordered))


def _get_name(term: Term) -> str:
    return get_local_name(term) if is_iri(term) else get_text(term)


def _find_learned(graph: GraphIndex) -> set[int]:
    """Return the nodes with learned ratings, which cover every source of the training data."""
    learned = set(graph.get_subjects(pb("learned")).tolist())
    learned_cells = IndexSet(graph.get_subjects(pb("lower")))
    for name in _TABLE_PROPERTIES:
        learned.update(graph.get_relation(pb(name)).select_objects(learned_cells).subject_set)
    return learned


def _find_unlinked(graph: GraphIndex, nodes: IndexSet) -> set[int]:
    """Return the ``nodes`` that are in no relation, and are no class of the data or the model."""
    if not nodes:
        return set()
    links = [relation for name in _LINK_PROPERTIES if (relation := graph.get_relation(name))]
    linked = IndexSet(
        *(column for relation in links for column in (relation.subjects, relation.objects)),
        graph.get_relation(rdf("type")).objects,
        graph.get_relation(pb("variable")).subjects,
        graph.get_relation(pb("checks")).subjects,
    )
    unlinked = set(linked.drop_members(nodes.array).tolist()) - graph.typo_nodes
    if unlinked:
        classes = (*_DEFAULT_CLASSES, *get_shipped_superclasses())
        unlinked.difference_update(graph.subclasses, map(graph.nodes.find_node, classes))
    return unlinked


def _format_location(graph: GraphIndex, node: int) -> str:
    """Return a message prefix with a file that rates ``node``, or an empty string."""
    names = (*RATING_PROPERTIES, *_CLAIM_RATINGS, "failed")
    return next(filter(None, (graph.format_location(node, name) for name in names)), "")
