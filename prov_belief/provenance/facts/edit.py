"""An edit to the quads of a graph, written in terms of its nodes."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from prov_belief.fact_terms import CITATION_PREFIX, FACT_PREFIX, FactTable
from prov_belief.graph.arrays import IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING
from prov_belief.graph.relation import Relation
from prov_belief.notes import Note
from prov_belief.provenance.dialects import REWRITTEN
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH, Term


class GraphEdit:
    """Collects triples to add to ``graph``, and rows to hide in it.

    Attributes:
        facts: What the minted IRIs stand for.
        notes: The notes on the facts.
    """

    def __init__(self, graph: GraphIndex) -> None:
        self._graph = graph
        self.facts = FactTable()
        self.notes: list[Note] = []
        self._is_hidden = np.zeros(len(graph.quads), np.bool_)
        prefixes = repeat((FACT_PREFIX, CITATION_PREFIX))
        self._has_minted_iris = any(map(str.startswith, graph.nodes.terms, prefixes))  # noqa: B912
        self._added: list[IntArray] = []

    def intern_terms(self, terms: Iterable[Term]) -> IntArray:
        """Return the node of each of ``terms``, adding those that the graph lacks."""
        return np.fromiter(map(self._graph.nodes.intern_term, terms), np.int64)

    def intern_iris(self, iris: Sequence[Term]) -> IntArray:
        """Return a node for each of the distinct minted ``iris``, which the data may use too."""
        if self._has_minted_iris:
            return self.intern_terms(iris)
        return self._graph.nodes.add_iris(iris)

    def add_triples(self, subjects: IntArray, predicate: Term, objects: IntArray | Term) -> None:
        """Add a triple for each of the nodes ``subjects``; a single object applies to all."""
        if len(subjects):
            intern = self._graph.nodes.intern_term
            values = intern(objects) if isinstance(objects, str) else objects
            columns = np.broadcast_arrays(subjects, intern(predicate), values)
            self._added.append(np.column_stack(columns))

    def add_relation(self, predicate: Term, relation: Relation) -> None:
        self.add_triples(relation.subjects, predicate, relation.objects)

    def copy_property(self, name: Term, copies: Relation) -> None:
        """Give the values of the property ``name`` on each subject of ``copies`` to its objects."""
        if values := self._graph.get_relation(name):
            self.add_relation(name, copies.inverse.compose(values))

    def hide_property(self, name: Term, subjects: IndexSet | None = None) -> None:
        """Hide the rows that imply the property ``name`` on ``subjects``, by default on all."""
        for rows, nodes, _ in self._graph.iter_columns(name):
            self._is_hidden[rows if subjects is None else rows[subjects.mark_members(nodes)]] = True

    def hide_objects(self, name: Term, objects: IndexSet) -> None:
        """Hide the rows that imply the property ``name`` with one of ``objects``."""
        for rows, _, nodes in self._graph.iter_columns(name):
            self._is_hidden[rows[objects.mark_members(nodes)]] = True

    def replace_objects(self, name: Term, replacements: Relation) -> None:
        """Where the property ``name`` leads to a subject of ``replacements``, use its object."""
        if replacements:
            self.hide_objects(name, replacements.subject_set)
            self.add_relation(name, self._graph.get_relation(name).compose(replacements))

    def build_quads(self) -> Quads:
        """Return the edited quads. Rows keep their indices: a hidden one is made inert."""
        original, nodes = self._graph.quads, self._graph.nodes
        quads = original.copy_terms()
        quads.prefixes, quads.as_of, quads.facts = original.prefixes, original.as_of, self.facts
        quads.read_as, quads.notes = original.read_as, self.notes
        quads.frame_columns = original.frame_columns
        added = np.concatenate([np.empty((0, 3), np.int64), *self._added])
        term_count = len(nodes.node_by_id)
        id_by_node = np.full(len(nodes), MISSING, np.int32)
        id_by_node[nodes.node_by_id] = np.arange(term_count)
        id_by_node[term_count:] = quads.intern(nodes.terms[term_count:])
        rewritten, default_graph = quads.intern([REWRITTEN, DEFAULT_GRAPH])
        rows = original.rows.copy()
        # A typo in a term must still be found, and suppress the results that depend on it.
        typo_nodes = IndexSet.from_iterable(self._graph.typo_nodes)
        rows[self._is_hidden & ~typo_nodes.mark_members(nodes.node_by_id[rows[:, 0]]), 1] = (
            rewritten
        )
        starts, origins = zip(*original.list_origin_starts(), strict=True)
        for block, origin in zip(np.split(rows, starts[1:]), origins, strict=True):
            quads.add_rows(block, origin)
        quads.add_rows(np.insert(id_by_node[added], 3, default_graph, axis=1))
        return quads
