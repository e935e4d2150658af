"""IRIs for the nodes that tables introduce, and the roles of the nodes in the other input."""

import re
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from prov_belief.fact_terms import FACT_PREFIX, FactTable, may_have_facts
from prov_belief.formats.identifiers import is_valid_iri
from prov_belief.formats.tables.canonical_forms import parse_readings
from prov_belief.names import NameIndex, TypoIndex, fold_name
from prov_belief.quads import Quads
from prov_belief.resources import read_shipped_triples
from prov_belief.terms import Term, get_local_name, is_literal, make_iri, make_literal
from prov_belief.vocabulary import (
    PREFIXES,
    PROPERTY_AXIOMS,
    RATING_PROPERTIES,
    pb,
    prov,
    rdf,
)

MINTED_NAMESPACE = "urn:prov-belief:"
MINTED_PREFIXES = {
    kind: f"{MINTED_NAMESPACE}{kind}:" for kind in ("source", "claim", "answer", "report")
}
_SUB_PROPERTY, _EQUIVALENT, _INVERSE = PROPERTY_AXIOMS
_SUBJECT, _OBJECT = 0, 2
_UNRESERVED = re.compile(r"[A-Za-z0-9_.~-]*")


def encode_key(text: str) -> str:
    """Percent-encode ``text`` as one comma-separated part of a minted IRI."""
    return text if _UNRESERVED.fullmatch(text) else quote(text, safe="")


def mint_iri(kind: str, *encoded_keys: str) -> Term:
    return f"<{MINTED_NAMESPACE}{kind}:{','.join(encoded_keys)}>"


def make_name_key(name: str) -> str:
    """Return the encoded key that identifies a source or claim: "Acme Inc." equals "ACME Inc"."""
    if name.isalnum() and name.isascii() and (name.islower() or name.isdigit()):
        return name
    folded_name = fold_name(name)
    return encode_key(folded_name.rstrip(".? ") or folded_name)


def is_minted(node: Term, kind: str) -> bool:
    return node.startswith(MINTED_PREFIXES[kind], 1)


class NodeIndex:
    """The nodes of ``quads`` by role. Sources and claims are separate namespaces."""

    def __init__(self, quads: Quads) -> None:
        self._quads = quads
        self.names = NameIndex(quads)

    def __contains__(self, node: Term) -> bool:
        return self._quads.get_id(node) is not None

    def parse_iri(self, name: str) -> Term | None:
        """Return the IRI that ``name`` spells in full or with a prefix, if it spells one."""
        if ":" not in name:
            return None
        iri = self.names.expand_name(name) or (name if name.startswith("<") else make_iri(name))
        is_iri = iri != make_iri(name) or "://" in name or name.startswith("urn:")
        return iri if is_iri and iri.endswith(">") and is_valid_iri(iri[1:-1]) else None

    def find_nodes(self, name: str, among: set[Term], names: NameIndex | None = None) -> list[Term]:
        """Return the nodes of ``among`` that ``name`` matches, or else whose minted IRI it gives.

        Args:
            names: The index to search, by default ``primary_names``.
        """
        if not among:
            return []
        if matches := (names or self.primary_names).find_matches(name, among):
            return matches
        question, _, value = name.rpartition("=")
        nodes = [mint_iri(kind, make_name_key(name)) for kind in ("source", "claim")]
        for key in parse_readings(value).values():
            nodes.append(mint_iri("answer", make_name_key(question), encode_key(key)))
        return [node for node in nodes if node in among]

    def find_facts(self, name: str) -> list[Term]:
        """Return the facts, or else their questions, that ``name`` denotes."""
        if self._fact_index is None:
            return []
        names, nodes, _ = self._fact_index
        return names.find_matches(name, nodes)

    def is_fact(self, node: Term) -> bool:
        """Return whether ``node`` is the IRI of a triple that has provenance."""
        index = self._fact_index if node.startswith(FACT_PREFIX) else None
        return index is not None and node in index[2].triples

    def is_text_node(self, name: str) -> bool:
        """Return whether the literal ``name`` is an input or author, as in ``prov:used "a"``."""
        return make_literal(name) in self and make_literal(name) in self._lineage_objects

    def is_new_name(self, name: str, *, include_claims: bool = True) -> bool:
        """Return whether ``name`` is neither the name of a node nor a probable typo of one."""
        if not name or self.primary_names.find_matches(name):
            return False
        if self.find_intended_nodes(name):
            return False
        return not (include_claims and self._claim_typos.find_intended_names(name))

    def find_intended_nodes(self, name: str) -> set[Term]:
        """Return the ratable nodes of whose name ``name`` is a probable typo."""
        name = get_local_name(iri) if (iri := self.parse_iri(name)) else name
        nodes_by_name, index = self._ratable_typos
        return {node for other in index.find_intended_names(name) for node in nodes_by_name[other]}

    def list_pairs(self, predicate: Term) -> list[tuple[Term, Term]]:
        """Return the subject and object of every triple with ``predicate``."""
        terms = self._quads.terms
        return [(terms[s], terms[o]) for s, _, o, _ in self._select_rows([predicate]).tolist()]

    @cached_property
    def primary_names(self) -> NameIndex:
        """The names of all nodes but minted reports, which may number millions."""
        return NameIndex(self._quads, ~self._is_minted_report)

    @cached_property
    def minted_reports(self) -> set[Term]:
        return self._get_terms(np.flatnonzero(self._is_minted_report))

    @cached_property
    def claims(self) -> set[Term]:
        """Claims, questions and answers."""
        as_object = ("asserts", "denies", "about", "claim", "answer", "causedBy")
        as_subject = ("prior", "verified", "answer", "causedBy", "variable")
        return (
            self._find_ends(_OBJECT, map(pb, as_object))
            | self._find_ends(_SUBJECT, map(pb, as_subject))
            | self.find_instances(pb("Claim"), pb("Question"), pb("Quantity"))
        )

    @cached_property
    def stated_claims(self) -> set[Term]:
        return self._find_ends(_OBJECT, (pb("asserts"), pb("denies")))

    @cached_property
    def ratable_nodes(self) -> set[Term]:
        """All nodes but claims and minted reports, whose ids may equal the names of sources."""
        is_node = np.zeros(len(self._is_minted_report), np.bool_)
        is_node[self._quads.rows[:, :3:2]] = True
        nodes = self._get_terms(np.flatnonzero(is_node & ~self._is_minted_report))
        return {node for node in nodes if not is_literal(node)} - self.claims

    @cached_property
    def possible_sources(self) -> set[Term]:
        """The nodes of other files that could be a source or a report."""
        if not (nodes := self.ratable_nodes):
            return set()
        classes = self._find_ends(_OBJECT, [rdf("type")]) - self.entities
        return {node for node in nodes - classes if not node.startswith(MINTED_NAMESPACE, 1)}

    @cached_property
    def possible_reports(self) -> set[Term]:
        """The same, without agents and activities."""
        if not (nodes := self.possible_sources):
            return set()
        activities = self.find_instances(prov("Activity")) | self._find_role(
            ("used", "wasAssociatedWith", "wasInformedBy"), ("wasGeneratedBy", "wasInformedBy")
        )
        return (nodes - self._agents - activities) | (nodes & self.entities)

    @cached_property
    def possible_claims(self) -> set[Term]:
        """The nodes that could be a claim, though no triple says so."""
        if not (nodes := self.possible_sources):
            return set()
        prov_terms = [term for term in self._quads.terms if term.startswith(PREFIXES["prov"], 1)]
        rated = self._find_ends(_SUBJECT, map(pb, (*RATING_PROPERTIES, "asserts", "denies")))
        lineage = self._find_ends(_SUBJECT, prov_terms) | self._find_ends(_OBJECT, prov_terms)
        return nodes - rated - lineage - self.find_instances(*prov_terms)

    @cached_property
    def entities(self) -> set[Term]:
        """The nodes that are entities and not agents."""
        between_entities = ("wasDerivedFrom", "wasRevisionOf", "alternateOf", "specializationOf")
        as_subject = ("wasGeneratedBy", "wasAttributedTo", "wasInvalidatedBy")
        qualified = ("qualifiedGeneration", "qualifiedDerivation", "qualifiedRevision")
        entities = self.find_instances(prov("Entity")) | self._find_role(
            (*between_entities, *as_subject, *qualified),
            (*between_entities, "used", "entity", "generated"),
        )
        return entities - self._agents

    def find_instances(self, *classes: Term) -> set[Term]:
        rows = self._select_rows([rdf("type")])
        return self._get_terms(rows[np.isin(rows[:, _OBJECT], self._get_ids(classes)), _SUBJECT])

    @cached_property
    def _fact_index(self) -> tuple[NameIndex, set[Term], FactTable] | None:
        """The names in the graph with its facts as claims, those claims, and their table."""
        if not may_have_facts(self._quads.terms):
            return None
        from prov_belief.provenance.facts import expand_quads

        expanded = expand_quads(self._quads)
        if expanded is None or (facts := expanded.facts) is None:
            return None
        return NameIndex(expanded), {*facts.triples, *facts.questions}, facts

    @cached_property
    def _ratable_typos(self) -> tuple[dict[str, list[Term]], TypoIndex]:
        nodes_by_name = self._group_by_name(self.ratable_nodes)
        return nodes_by_name, TypoIndex(nodes_by_name)

    @cached_property
    def _claim_typos(self) -> TypoIndex:
        return TypoIndex(self._group_by_name(self.claims))

    def _group_by_name(self, nodes: Iterable[Term]) -> dict[str, list[Term]]:
        nodes_by_name: dict[str, list[Term]] = {}
        for node in nodes:
            for name in filter(None, (self.names.get_label(node), get_local_name(node))):
                nodes_by_name.setdefault(name, []).append(node)
        return nodes_by_name

    @cached_property
    def _agents(self) -> set[Term]:
        classes = map(prov, ("Agent", "Person", "Organization", "SoftwareAgent"))
        return self.find_instances(*classes) | self._find_role(
            (), ("wasAttributedTo", "wasAssociatedWith", "agent")
        )

    @cached_property
    def _lineage_objects(self) -> set[Term]:
        inputs = (
            "used",
            "entity",
            "wasDerivedFrom",
            "wasRevisionOf",
            "wasInfluencedBy",
            "hadMember",
        )
        return self._agents | self._find_role((), (*inputs, "wasGeneratedBy", "actedOnBehalfOf"))

    @cached_property
    def _is_minted_report(self) -> NDArray[np.bool_]:
        prefix = f"<{MINTED_PREFIXES['report']}"
        return np.fromiter((term.startswith(prefix) for term in self._quads.terms), np.bool_)

    def _find_role(self, as_subject: Iterable[str], as_object: Iterable[str]) -> set[Term]:
        """Return the subjects and objects of the named PROV properties and their sub-properties."""
        axioms = [(s, p, o) for p in PROPERTY_AXIOMS for s, o in self.list_pairs(p)]
        axioms += (triple for triple in read_shipped_triples() if triple[1] in PROPERTY_AXIOMS)
        axioms += [(o, p, s) for s, p, o in axioms if p != _SUB_PROPERTY]
        ends = {(prov(name), _SUBJECT) for name in as_subject}
        ends |= {(prov(name), _OBJECT) for name in as_object}
        while implied_ends := {
            (narrower, _OBJECT - end if axiom == _INVERSE else end)
            for narrower, axiom, broader in axioms
            for end in (_SUBJECT, _OBJECT)
            if (broader, end) in ends
        }.difference(ends):
            ends |= implied_ends
        subjects = self._find_ends(_SUBJECT, (p for p, end in ends if end == _SUBJECT))
        return subjects | self._find_ends(_OBJECT, (p for p, end in ends if end == _OBJECT))

    def _find_ends(self, end: int, predicates: Iterable[Term]) -> set[Term]:
        return self._get_terms(self._select_rows(predicates)[:, end])

    def _select_rows(self, predicates: Iterable[Term]) -> NDArray[np.int32]:
        rows = self._quads.rows
        return rows[np.isin(rows[:, 1], self._get_ids(predicates))]

    def _get_ids(self, terms: Iterable[Term]) -> NDArray[np.int32]:
        return np.array([i for i in map(self._quads.get_id, terms) if i is not None], np.int32)

    def _get_terms(self, term_ids: NDArray[np.int32] | NDArray[np.intp]) -> set[Term]:
        return set(map(self._quads.terms.__getitem__, term_ids.tolist()))
