"""Reads only the connected components that an analysis of some named nodes depends on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from prov_belief.assessment import Name
from prov_belief.assessment.lookup import convert_to_term
from prov_belief.formats.identifiers import is_valid_iri
from prov_belief.formats.prefixes import get_valid_prefixes
from prov_belief.names import LABEL_PROPERTIES, NameIndex
from prov_belief.notes import Note
from prov_belief.partitioning import ComponentFinder, GraphMetadata, TripleSource
from prov_belief.partitioning.name_patterns import expand_local_name
from prov_belief.provenance import read_provenance
from prov_belief.provenance.dialects import RETRACTION_PROPERTIES
from prov_belief.provenance.nodes import expand_prefixed_name
from prov_belief.quads import Quads
from prov_belief.stores.backend import Backend, Pattern
from prov_belief.stores.live import LiveStore
from prov_belief.stores.state import decode_reader_notes
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Quad,
    Term,
    Triple,
    get_text,
    is_iri,
    make_iri,
    make_literal,
)
from prov_belief.vocabulary import PREFIXES, rdf

# Past the larger of these node counts, reading the whole store is faster.
_MAX_NODES_PER_QUAD = 1 / 16
_MIN_NODE_LIMIT = 1_000


@dataclass(frozen=True)
class StoreSummary:
    """What an analysis needs to know about the rest of a store.

    Attributes:
        reader_notes: The notes on loaded files, such as an unknown name in a ratings table.
        problem_nodes: The nodes that each validation error names.
        max_nodes: The size above which a subgraph is not worth extracting.
    """

    prefixes: Mapping[str, str]
    reader_notes: Sequence[Note]
    metadata: GraphMetadata
    problem_nodes: Sequence[tuple[Term, ...]]
    max_nodes: int

    @classmethod
    def from_store(cls, store: LiveStore) -> StoreSummary:
        """Copy the summary of ``store``. Call it inside ``lock_backend``."""
        state = store.get_state()
        return cls(
            get_valid_prefixes(state.prefixes),
            decode_reader_notes(store.get_metadata()),
            GraphMetadata(
                **{name: set(items) for name, items in vars(state.graph_metadata).items()}
            ),
            list(state.problems.values()),
            # A power of two, so that few writes change the summary.
            max(_MIN_NODE_LIMIT, 1 << int(state.quad_count * _MAX_NODES_PER_QUAD).bit_length()),
        )


def read_store_subgraph(
    store: LiveStore, names: Sequence[Name], graph: Term | None = None
) -> Quads | None:
    """Return ``read_subgraph`` for the union of all graphs in ``store``, or for one ``graph``."""
    with store.lock_backend() as backend:
        if graph is not None and not set(backend.list_graphs()) <= {graph}:
            return None
        source = backend if graph is None else _GraphSource(backend, graph)
        return read_subgraph(source, StoreSummary.from_store(store), names)


def read_subgraph(
    source: Backend | _GraphSource, summary: StoreSummary, names: Sequence[Name]
) -> Quads | None:
    """Return all that depends on the nodes with ``names``, with its context and labels.

    The components that have a validation error are included, so that those are still reported.

    Returns:
        None if the whole graph must be read: the subgraph would be large, a name matches no node
        exactly, it has facts or retractions, or checks outside it may affect the result.
    """
    finder = ComponentFinder(source, summary.metadata, summary.prefixes, source.match)
    matches = [_find_exact_matches(source, summary, name) for name in names]
    if not (matches and all(matches) and all(summary.problem_nodes)):
        return None
    # A class stays among the unlinked nodes when it gains instances.
    unlinked = (
        n for n in summary.metadata.unlinked_nodes if not any(source.triples(None, rdf("type"), n))
    )
    seeds = chain(*matches, *summary.problem_nodes, unlinked)
    component = finder.find_affected(set(), seeds, summary.max_nodes)
    if component is None or component.has_facts:
        return None
    quads, label_properties = component.quads, summary.metadata.predicates & set(LABEL_PROPERTIES)
    nodes = {*component.nodes, *quads.terms} - {DEFAULT_GRAPH}
    # A retraction has the time of its named graph, and the subgraph has no graph names.
    if not nodes.isdisjoint(RETRACTION_PROPERTIES):
        return None
    quads.add(
        (*triple, DEFAULT_GRAPH)
        for node in sorted(nodes)
        for label_property in label_properties
        for triple in source.triples(node, label_property, None)
    )
    quads.notes = list(summary.reader_notes)
    # A scenario can make any shared agent or plan fallible, and so let a distant check bear on it.
    if finder.may_have_checks(()) and not _are_only_claims(quads, set().union(*matches)):
        return None
    # An inexact match in the subgraph may have an equally good one outside it.
    index = NameIndex(quads)
    is_exact = all(
        type(name) is not str or index.find_candidates(name) <= exact_matches
        for name, exact_matches in zip(names, matches, strict=True)
    )
    return quads if is_exact else None


def _are_only_claims(quads: Quads, terms: set[Term]) -> bool:
    """Return whether ``terms`` are claims or questions of ``quads`` that are in no lineage."""
    tables = read_provenance(quads, is_partial=True)
    relations = tables.relations
    inputs = {*relations.usage.objects.tolist(), *relations.derivation.objects.tolist()}
    nodes = map(tables.nodes.find_node, terms)
    return all(node in tables.claims.by_node and node not in inputs for node in nodes)


def _find_exact_matches(source: TripleSource, summary: StoreSummary, name: Name) -> set[Term]:
    """Return the nodes whose IRI, prefixed name, label, local name or text equals ``name``."""
    if type(name) is not str:
        term = convert_to_term(name)
        return {term} if _is_mentioned(source, term) else set()
    if not name.isprintable():
        return set()
    metadata, text = summary.metadata, name.strip()
    iris = {
        text.removeprefix("<").removesuffix(">"),
        expand_prefixed_name(text, {**PREFIXES, **summary.prefixes}),
        *expand_local_name(metadata.iri_patterns, name),
    }
    terms = [
        *map(make_iri, filter(is_valid_iri, iris)),
        *(literal for literal in metadata.node_literals if get_text(literal).strip() == text),
    ]
    return {term for term in terms if _is_mentioned(source, term)} | {
        subject
        for label_property in metadata.predicates.intersection(LABEL_PROPERTIES)
        for suffix in metadata.label_suffixes
        for subject, _, _ in source.triples(None, label_property, make_literal(name) + suffix)
    }


def _is_mentioned(source: TripleSource, term: Term) -> bool:
    if is_iri(term) and not is_valid_iri(get_text(term)):
        return False
    return any(source.triples(None, None, term)) or any(source.triples(term, None, None))


@dataclass(frozen=True)
class _GraphSource:
    """A ``TripleSource`` over one ``graph`` of ``backend``."""

    backend: Backend
    graph: Term

    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        return (quad[:3] for quad in self.backend.match((s, p, o, self.graph)))

    def match(self, pattern: Pattern) -> Iterator[Quad]:
        return (quad for quad in self.backend.match(pattern) if quad[3] == self.graph)
