"""Graph-wide facts that no triple pattern finds quickly, and the meaning of each predicate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

from prov_belief.names import LABEL_PROPERTIES
from prov_belief.partitioning.name_patterns import record_label_suffix
from prov_belief.provenance import typos
from prov_belief.provenance.dialects import (
    HAS_ASSERTION,
    WIKIBASE_STATEMENT,
    Dialect,
    DirectedProperty,
)
from prov_belief.provenance.graph_index import NODE_VALUED
from prov_belief.provenance.nodes import expand_prefixed_name
from prov_belief.terms import Term, Triple, get_text, make_iri, make_literal
from prov_belief.vocabulary import PREFIXES, dcterms, pb

HAS_PART, _CHECKS = dcterms("hasPart"), pb("checks")

TYPO, UNKNOWN = "typo", "unknown"
"""Pseudo-properties of an undefined term: with a suggestion, and without one.

Without a suggestion, the results of the triple's object are suppressed too.
"""


@dataclass
class GraphMetadata:
    """Recorded as triples arrive, and never reduced when they are removed.

    Attributes:
        predicates: The predicates in use.
        node_literals: The literals that are objects of a property that takes nodes.
        typo_subjects: The undefined terms used as subjects; each may mean a default class.
        label_suffixes: The language tags and datatypes of labels, as N-Triples writes them.
        iri_patterns: The IRIs without their local names; see ``name_patterns``.
        unlinked_nodes: The rated nodes that were in no relation when they were last assessed.
    """

    predicates: set[Term] = field(default_factory=set)
    node_literals: set[Term] = field(default_factory=set)
    typo_subjects: set[Term] = field(default_factory=set)
    label_suffixes: set[str] = field(default_factory=set)
    iri_patterns: set[str] = field(default_factory=set)
    unlinked_nodes: set[Term] = field(default_factory=set)

    def uses_prefixes(self, prefixes: Iterable[str]) -> bool:
        """Return whether a literal would denote another node if one of ``prefixes`` changed."""
        starts = tuple(f"{prefix}:" for prefix in prefixes)
        return any(get_text(term).lstrip().startswith(starts) for term in self.node_literals)


class GraphSchema:
    """Interprets predicates under the property ``axioms``, and literals under ``prefixes``.

    Attributes:
        aliases: For each term, the terms that may be the same node through a literal.
    """

    def __init__(
        self, axioms: Iterable[Triple], metadata: GraphMetadata, prefixes: Mapping[str, str]
    ) -> None:
        self.metadata = metadata
        self.aliases: dict[Term, list[Term]] = {}
        self._dialect, self._shipped_dialect = Dialect(axioms), Dialect()
        self._prefixes = {**PREFIXES, **prefixes}
        self.get_edge_properties = cache(self._find_edge_properties)
        self.get_declared_properties = cache(self._find_declared_properties)
        self.takes_nodes = cache(self._takes_nodes)
        for literal in metadata.node_literals:
            self._add_aliases(literal)

    def record_triples(self, triples: Iterable[Triple]) -> list[Term]:
        """Add ``triples`` to the metadata, and return the node literals that are new to it."""
        metadata, new_literals = self.metadata, []
        for s, p, o in triples:
            metadata.predicates.add(p)
            if o[0] == '"' and self.takes_nodes(p) and o not in metadata.node_literals:
                metadata.node_literals.add(o)
                self._add_aliases(o)
                new_literals.append(o)
            if p in LABEL_PROPERTIES:
                record_label_suffix(metadata.label_suffixes, o)
            if is_unknown_term(s):
                metadata.typo_subjects.add(s)
        return new_literals

    def implies_property(self, predicates: Iterable[Term], *names: Term) -> bool:
        """Return whether one of ``predicates`` is read as one of the properties ``names``."""
        return any(name in names for p in predicates for name, _ in self.get_edge_properties(p))

    def implies_checks(self, predicates: Iterable[Term]) -> bool:
        """Return whether one of ``predicates`` is read as ``pb:checks``."""
        return self.implies_property(predicates, _CHECKS)

    def implies_graph_facts(self, predicates: Iterable[Term]) -> bool:
        """Return whether one of ``predicates`` can make facts of the triples in a named graph."""
        return self.implies_property(predicates, HAS_ASSERTION, pb("graphFacts"))

    def _find_edge_properties(self, predicate: Term) -> Sequence[DirectedProperty]:
        """Return the properties that ``predicate`` is read as; none if it affects no result.

        Each comes with whether the object is the dependent node, as a step is of its enclosing run.
        """
        intended: Term | None = predicate
        is_certain = True
        if suggestions := typos.find_unknown_pb_terms([predicate]):
            intended, is_certain = suggestions[predicate], False
        elif correction := typos.correct_mapped_property(predicate):
            intended, is_certain = correction
        implied = sorted(
            (name, is_inverse != (name in (HAS_PART, WIKIBASE_STATEMENT)))
            for name, is_inverse in self._dialect.get_implied_properties(intended or predicate)
        )
        return implied if is_certain else [*implied, (TYPO if intended else UNKNOWN, False)]

    def _find_declared_properties(self, predicate: Term) -> Sequence[DirectedProperty]:
        """Return the properties that ``predicate`` implies only through the graph's axioms."""
        return sorted(
            self._dialect.get_implied_properties(predicate)
            - self._shipped_dialect.get_implied_properties(predicate)
        )

    def _takes_nodes(self, predicate: Term) -> bool:
        return any(name in NODE_VALUED for name, _ in self.get_edge_properties(predicate))

    def _add_aliases(self, literal: Term) -> None:
        if not (text := get_text(literal).strip()):
            return
        self.aliases.setdefault(literal, [])
        aliases = {
            make_literal(text),
            make_iri(expand_prefixed_name(text, self._prefixes)) if ":" in text else literal,
        }
        for alias in aliases - {literal}:
            self.aliases[literal].append(alias)
            self.aliases.setdefault(alias, []).append(literal)


def is_unknown_term(term: Term) -> bool:
    """Return whether ``term`` is in or near the pb: namespace, but is not defined."""
    return "w3id" in term and _is_unknown_pb_term(term)


@lru_cache(maxsize=4096)
def _is_unknown_pb_term(term: Term) -> bool:
    return bool(typos.find_unknown_pb_terms([term]))
