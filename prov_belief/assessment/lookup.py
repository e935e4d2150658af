"""From the ways in which callers name a node to the node."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

from prov_belief.errors import UsageError
from prov_belief.fact_terms import make_fact_iri
from prov_belief.formats import from_rdflib
from prov_belief.graph.index_set import IndexSet
from prov_belief.provenance import ProvenanceTables
from prov_belief.provenance.faults import find_components
from prov_belief.terms import Term, make_iri, make_literal
from prov_belief.vocabulary import pb

if TYPE_CHECKING:
    from prov.identifier import Identifier
    from prov.model import ProvRecord
    from rdflib.term import Node

type Name = str | int | Node | Identifier | ProvRecord | tuple[Node, Node, Node]


class NodeLookup:
    """Finds the node of a given kind that a name denotes, or raises UsageError."""

    def __init__(self, tables: ProvenanceTables) -> None:
        self._tables, self._nodes = tables, tables.nodes
        self.names = tables.nodes.names
        self._terms_by_kind: dict[str, set[Term]] = {}

    def find_claim(self, name: Name) -> int:
        return self.find_node(name, self._tables.claims.claim_set, "a claim")

    def find_claim_or_question(self, name: Name) -> int:
        return self.find_node(name, self._tables.claims.by_node, "a claim or a question")

    def find_entity(self, name: Name) -> int:
        return self._find_preferring_current(name, self._tables.relations.entities, "an entity")

    def find_component(self, name: Name) -> int:
        return self._find_preferring_current(
            name, self._components, "an entity, activity, plan or agent"
        )

    def _find_preferring_current(self, name: Name, candidates: IndexSet, kind: str) -> int:
        """Of several nodes with the label ``name``, take the current one, and data over a job."""
        try:
            return self.find_node(name, candidates, kind)
        except UsageError:
            for index, preferred in enumerate(self._iter_preferred(candidates)):
                if len(preferred) < len(candidates):
                    with suppress(UsageError):
                        return self.find_node(name, preferred, f"{kind} of preference {index}")
            raise

    def _iter_preferred(self, candidates: IndexSet) -> Iterator[IndexSet]:
        relations = self._tables.relations
        overwritten = self._tables.graph.get_relation(pb("overwrittenBy")).subject_set
        current = overwritten.drop_members(candidates.array)
        yield IndexSet(current)
        yield IndexSet(
            relations.non_evidence.drop_members(relations.entities.select_members(current))
        )

    def find_claim_or_entity(self, name: Name) -> int:
        """Prefer the claim, if a claim and a report share the label ``name``."""
        with suppress(UsageError):
            return self.find_claim(name)
        try:
            return self.find_node(name, self._claims_and_entities, "a claim or an entity")
        except UsageError as error:
            try:
                question = self._tables.claims.by_node[self.find_claim_or_question(name)]
            except UsageError:
                raise error from None
            answers = self._nodes.format_nodes(question.states) or "none"
            raise UsageError(
                f"{self._nodes.format_node(question.node)} has no belief of its own. Name one of "
                f"its answers: {answers}."
            ) from None

    def find_node(self, name: Name, candidates: Collection[int], kind: str) -> int:
        """Return the node among ``candidates``, which must be the same for the same ``kind``."""
        name = str(name) if isinstance(name, Integral) else name
        term = convert_to_term(name)
        node = self._nodes.find_node(term)
        if node is None and type(name) is str:
            text_node = self._nodes.find_node(make_literal(name.strip()))
            node = text_node if text_node in candidates else None
            # An exact prefixed name needs none of the name indexes.
            if node is None and (iri := self.names.expand_name(name.strip())):
                node = self._nodes.find_node(iri)
        if node is None:
            if kind not in self._terms_by_kind:
                get_terms = self._nodes.get_terms
                self._terms_by_kind[kind] = {t for other in candidates for t in get_terms(other)}
            text, terms = name if type(name) is str else term, self._terms_by_kind[kind]
            other_kinds = not self.names.find_matches(text, terms) and self.names.find_matches(text)
            term = other_kinds[0] if other_kinds else self.names.find_node(text, terms)
            node = self._nodes.find_node(term)
        if (
            node is not None
            and node not in candidates
            and (facts := self._tables.graph.quads.facts)
        ):
            node = self._nodes.find_node(facts.reifiers.get(self._nodes.terms[node], term))
        if node is None or node not in candidates:
            when = "" if self._tables.times.later_rows is None else " at the cut-off"
            raise UsageError(f"{self._nodes.format_term(term)} is not {kind}{when}.")
        return node

    def get_label(self, node: int) -> str:
        """Return the label of ``node``, or else its shortest name."""
        return self._nodes.get_label(node)

    @cached_property
    def _components(self) -> IndexSet:
        return find_components(self._tables.relations)

    @cached_property
    def _claims_and_entities(self) -> IndexSet:
        return IndexSet(self._tables.claims.claim_nodes, self._tables.relations.entities.array)


def convert_to_term(name: Name) -> Term:
    """Return ``name`` as a term, if it is a full one. Neither rdflib nor ``prov`` is imported."""
    if type(name) is str or isinstance(name, Integral):
        return make_iri(str(name))
    if isinstance(name, tuple) and len(name) == 3:
        return make_fact_iri(*map(convert_to_term, name))
    if hasattr(name, "n3"):
        return from_rdflib(name)  # type: ignore[arg-type]
    uri = getattr(getattr(name, "identifier", name), "uri", None)
    if uri is None:
        raise UsageError(f"name must be an IRI, a prefixed name or a label, got {name!r}.")
    return make_iri(uri)
