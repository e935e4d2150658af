"""Rule: as of a cut-off, later entities do not exist and later withdrawals have not happened."""

import numpy as np

from prov_belief.fact_terms import FACT_PREFIX
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import build_mask
from prov_belief.graph.relation import Relation
from prov_belief.instants import UNDATED, Instant
from prov_belief.notes import Note
from prov_belief.provenance.dialects import HAS_ASSERTION, LINEAGE_PROPERTIES, QUALIFIED, RETRACTS
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.nodes import NodeTable
from prov_belief.provenance.relations import ProvRelations, QualifiedForms
from prov_belief.provenance.times import Times
from prov_belief.quads import Quads
from prov_belief.terms import Term, get_text
from prov_belief.vocabulary import NONE_OF_THESE, RATING_PROPERTIES, owl, pb, prov, rdf

_DETAIL_PROPERTIES = (
    pb("estimates"),
    *(prov(f"qualified{qualifier}") for qualifier, _ in QUALIFIED.values()),
)
_WITHDRAWAL_PROPERTIES = (
    pb("retracted"),
    *map(prov, ("invalidatedAtTime", "wasInvalidatedBy", "qualifiedInvalidation")),
)
_QUESTION_CLASSES = pb("Question"), pb("Quantity")
_CLAIM_REFERENCES = tuple(map(pb, ("asserts", "denies", "about", "claim", "causedBy")))
_CLAIM_ANNOTATIONS = tuple(map(pb, ("prior", "verified", "causedBy", "variable")))
_TABLE_CLAIM_PREFIXES = ("<urn:prov-belief:claim:", "<urn:prov-belief:answer:", FACT_PREFIX)


def list_undated_notes(nodes: NodeTable, times: Times, reports: IntArray) -> list[Note]:
    """Return a note on those of ``reports`` that have no stated or inferred time."""
    if not (undated := list(IndexSet(reports[times.generated[reports] == UNDATED]))):
        return []
    names = nodes.format_nodes(undated)
    message = f"These reports have no time, so they count at every cut-off: {names}."
    return [Note("undated-report", message, nodes.get_identifiers(undated))]


class GraphCut:
    """Finds the quads of ``graph`` that are not yet in the log at ``as_of``.

    Attributes:
        later_rows: For each quad, whether it is one of those.
        notes: The notes on the entities that lose an input.
    """

    def __init__(
        self,
        quads: Quads,
        graph: GraphIndex,
        relations: ProvRelations,
        times: Times,
        as_of: Instant,
    ) -> None:
        self._graph, self._relations = graph, relations
        self._forms = QualifiedForms(graph)
        self._subjects, self._objects = graph.nodes.node_by_id[quads.rows[:, ::2]].T
        # Text may stand for a node.
        for name in LINEAGE_PROPERTIES:
            for rows, subjects, objects in graph.iter_columns(name):
                self._subjects[rows], self._objects[rows] = subjects, objects
        self.later_rows = np.zeros(len(quads), np.bool_)
        self._is_removed = np.zeros(len(graph.nodes), np.bool_)

        self._remove_nodes((times.generated > as_of).nonzero()[0])
        if quads.facts is not None:
            citations = quads.facts.citations.items()
            pairs = (map(graph.nodes.intern_term, pair) for pair in citations)
            self._remove_orphans(Relation.from_pairs((source, report) for report, source in pairs))
        self.notes = self._list_notes()
        self._remove_withdrawals(times.withdrawn > as_of)
        self._remove_retractions(quads)
        self._remove_activities(times.activities > as_of)
        self._remove_orphans(graph.get_relation(pb("checks")).inverse)
        self._remove_details()
        self._remove_table_claims()
        self._restore_classes()

    def _remove_nodes(self, nodes: IntArray) -> None:
        if len(nodes):
            is_removed = self._is_removed
            is_removed[nodes] = True
            self.later_rows |= is_removed[self._subjects] | is_removed[self._objects]

    def _remove_orphans(self, references: Relation) -> None:
        """Remove the objects of ``references`` that only removed subjects refer to."""
        kept = IndexSet(references.objects[~self._is_removed[references.subjects]])
        self._remove_nodes(kept.drop_members(references.objects))

    def _restore_classes(self) -> None:
        """Keep a removed node as a rated class, as a dataset's last state is of earlier ones."""
        is_removed, is_class = self._is_removed, np.zeros_like(self._is_removed)
        for rows, subjects, classes in self._graph.iter_columns(rdf("type")):
            is_restored = is_removed[classes] & ~is_removed[subjects]
            is_class[classes[is_restored]], self.later_rows[rows[is_restored]] = True, False
        for name in (owl("sameAs"), *map(pb, RATING_PROPERTIES)) if is_class.any() else ():
            for rows, subjects, _ in self._graph.iter_columns(name):
                self.later_rows[rows[is_class[subjects]]] = False

    def _remove_withdrawals(self, is_later: BoolArray) -> None:
        for name in _WITHDRAWAL_PROPERTIES:
            for rows, subjects, _ in self._graph.iter_columns(name):
                self.later_rows[rows[is_later[subjects]]] = True
        invalidations = self._forms.read_qualified("wasInvalidatedBy")
        self._remove_nodes(invalidations.objects[is_later[invalidations.subjects]])

    def _remove_retractions(self, quads: Quads) -> None:
        """Remove each ``npx:retracts`` in a later graph, or in a later nanopublication's."""
        graph, is_later = self._graph, self._is_removed.copy()
        assertions = graph.get_relation(HAS_ASSERTION)
        is_later[assertions.objects[is_later[assertions.subjects]]] = True
        for rows, _, _ in graph.iter_columns(RETRACTS):
            self.later_rows[rows[is_later[graph.nodes.node_by_id[quads.rows[rows, 3]]]]] = True

    def _remove_activities(self, is_later: BoolArray) -> None:
        """Remove the activities that are later or have outputs, unless one of those exists."""
        generation = self._relations.generation
        is_later = is_later | build_mask(generation.objects, len(is_later))
        is_later[generation.objects[~self._is_removed[generation.subjects]]] = False
        self._remove_nodes(is_later.nonzero()[0])

    def _remove_details(self) -> None:
        """Remove the estimates and qualified relations of, or to, a removed node."""
        for name in _DETAIL_PROPERTIES:
            self._remove_orphans(self._graph.get_relation(name))
        targets = self._forms.read_influencers("wasInfluencedBy")
        self._remove_orphans(targets.inverse.drop_objects(self._relations.entities))

    def _remove_table_claims(self) -> None:
        """Remove the claims and answers that only later rows or citations state."""
        graph, terms = self._graph, self._graph.nodes.terms
        answers = graph.get_relation(pb("answer"))
        declared = IndexSet(graph.find_instances(pb("Claim"), *_QUESTION_CLASSES), answers.objects)
        minted = {node for node in declared if terms[node].startswith(_TABLE_CLAIM_PREFIXES)}
        if not minted:
            return
        used = IndexSet(
            *(self._select_existing(name).objects for name in _CLAIM_REFERENCES),
            *(self._select_existing(name).subjects for name in _CLAIM_ANNOTATIONS),
        )
        values = graph.get_relation(rdf("value")).edges
        unused = {node for node in minted if node not in used}
        if graph.quads.facts is not None:
            # A source is pb:about each fact that it is ever cited for, and a fact needs no report.
            facts = {node for node in minted if terms[node] in graph.quads.facts.triples}
            asserted = IndexSet(graph.get_relation(pb("asserts")).objects)
            stated = IndexSet(
                *(self._select_existing(pb(n)).objects for n in ("asserts", "denies", "claim")),
                *(self._select_existing(name).subjects for name in _CLAIM_ANNOTATIONS),
                graph.get_relation(pb("causedBy")).objects,
            )
            unused = (unused - facts) | {n for n in facts if n in asserted and n not in stated}
        emptied, quantities = [], IndexSet(graph.find_instances(pb("Quantity")))
        for question, listed in answers.edges.items():
            later = [answer for answer in listed if answer in unused]
            if len(later) == len(listed):
                emptied.append(question)
                continue
            unused.discard(question)
            if question in quantities:
                continue
            remainders = [
                answer
                for answer in later
                if any(get_text(terms[v]) == NONE_OF_THESE for v in values.get(answer, ()))
            ]
            # A question needs two answers, even if its list is closed.
            unused.difference_update(remainders or later[: max(2 - len(listed) + len(later), 0)])
        self._remove_nodes(np.fromiter(unused, np.int64))
        # With no answer yet, a table declares a yes/no claim.
        for rows, subjects, classes in graph.iter_columns(rdf("type")) if emptied else ():
            is_question = np.isin(classes, list(map(graph.nodes.intern_term, _QUESTION_CLASSES)))
            self.later_rows[rows[is_question & np.isin(subjects, emptied)]] = True

    def _select_existing(self, name: Term) -> Relation:
        relation = self._graph.get_relation(name)
        return relation.filter_pairs(~self._is_removed[relation.subjects])

    def _list_notes(self) -> list[Note]:
        derivation, nodes = self._relations.derivation, self._graph.nodes
        is_cut = self._is_removed[derivation.objects] & ~self._is_removed[derivation.subjects]
        if not (entities := list(derivation.filter_pairs(is_cut).subject_set)):
            return []
        message = (
            "These are derived from an entity that is later than the cut-off, and are read without "
            f"that input: {nodes.format_nodes(entities)}. Date each after its inputs."
        )
        return [Note("later-input", message, nodes.get_identifiers(entities))]
