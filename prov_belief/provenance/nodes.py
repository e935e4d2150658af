"""Terms as nodes: integers in the sort order of the terms, one for all synonyms."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from heapq import nsmallest
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.adjacency import find_connected_groups
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_index_map
from prov_belief.graph.relation import Relation
from prov_belief.joined_terms import SortedIris, SplicedTerms, take_terms
from prov_belief.names import NameIndex
from prov_belief.notes import MAX_LISTED_NAMES, format_names
from prov_belief.quads import Quads
from prov_belief.term_index import PLACEHOLDER
from prov_belief.terms import (
    Term,
    abbreviate_term,
    get_text,
    is_literal,
    list_texts,
    make_iri,
    make_literal,
)
from prov_belief.vocabulary import OPENLINEAGE_NAMESPACE, PREFIXES

ABSOLUTE_IRI = re.compile(r"(?:[a-z][\w+.-]*://|urn:|mailto:|doi:|tag:)[^\s<>\"{}|^`\\]+", re.I)
_MINTED_PREFIX = "<urn:prov-belief:"
_MINTED_PREFIXES = _MINTED_PREFIX, "<urn:hash::sha256:", "<urn:uuid:", f"<{OPENLINEAGE_NAMESPACE}"
_TABLE_PREFIXES = tuple(f"{_MINTED_PREFIX}{kind}:" for kind in ("report", "claim", "answer"))


def expand_prefixed_name(text: str, prefixes: Mapping[str, str]) -> str:
    """Return the IRI of a name with one of ``prefixes``, and any other ``text`` unchanged."""
    prefix, colon, local = text.partition(":")
    if colon and prefix in prefixes and not local.startswith("//"):
        return prefixes[prefix] + local
    return text


class NodeTable:
    """The nodes of ``quads``. Numbering them by term makes results independent of triple order.

    Args:
        read_rows: The quads that the model reads. Other terms are numbered last, and not sorted.

    Attributes:
        terms: The term of each node. The reports and answers of a large table are built on request.
        node_by_id: The node of each term id of the quads. Unbuilt labels share a placeholder node.
        literal_stop: The literals of ``read_rows`` sort first, and are the nodes below this one.
        synonyms: All terms of each node that ``owl:sameAs`` merged.
        unnamed: The nodes that the data does not name, which get no results.
    """

    def __init__(self, quads: Quads, read_rows: Iterable[NDArray[np.int32]]) -> None:
        self._quads = quads
        self._prefixes = PREFIXES | quads.prefixes
        self._added: dict[Term, int] = {}
        self._merged: dict[int, int] = {}
        is_read = _mark_read_terms(quads, read_rows)
        unbuilt = quads.unbuilt_columns
        read = [(ids, c) for ids, c in unbuilt.items() if is_read[ids.start : ids.stop].any()]
        if not all(
            isinstance(column, SortedIris) and is_read[ids.start : ids.stop].all()
            for ids, column in read
        ):
            terms, unbuilt, read = quads.terms, {}, []
        else:
            terms = quads.built_terms
        is_built = np.ones(len(terms), np.bool_)
        for ids in unbuilt:
            is_built[ids.start : ids.stop] = False
        # `sorted` compares strings twice as fast as NumPy compares objects.
        read_ids = sorted((is_read & is_built).nonzero()[0].tolist(), key=terms.__getitem__)
        order = np.concatenate((np.array(read_ids, np.int64), (is_built & ~is_read).nonzero()[0]))
        self._built_terms: list[Term] = list(map(terms.__getitem__, read_ids))
        self._built_terms += compress(terms, (is_built & ~is_read).tobytes())
        self.terms: Sequence[Term] = self._built_terms
        self._sorted_count = len(read_ids)
        for ids, column in read:
            start = bisect_left(self.terms, column[0], hi=self._sorted_count)
            order = np.concatenate((order[:start], np.arange(ids.start, ids.stop), order[start:]))
            self.terms = SplicedTerms(self.terms, start, column)
            self._sorted_count += len(column)
        self.node_by_id = build_index_map(order, len(terms))
        self._placeholder_node = MISSING
        if len(order) < len(terms):
            self._built_terms.append(PLACEHOLDER)
            self.node_by_id[self.node_by_id == MISSING] = self._placeholder_node = len(order)
        self._id_by_node = order.astype(np.int32)
        self.literal_stop = bisect_left(self._built_terms, "#", hi=len(read_ids))
        self._interned_literals: set[int] = set()
        self.synonyms: dict[int, tuple[Term, ...]] = {}
        self.unnamed: set[int] = set()

    def __len__(self) -> int:
        return len(self.terms)

    def merge_nodes(self, same_as: Relation) -> None:
        """Make one node of each group that ``same_as`` connects."""
        for group in find_connected_groups(same_as.edges, same_as.edges, same_as.inverse.edges):
            first, *others = sorted(group, key=lambda node: (is_literal(self.terms[node]), node))
            self.synonyms[first] = tuple(self.terms[node] for node in (first, *others))
            self._merged.update(dict.fromkeys(others, first))
        renumbered = np.arange(len(self.terms))
        renumbered[list(self._merged)] = list(self._merged.values())
        self.node_by_id = renumbered[self.node_by_id]

    def find_node(self, term: Term) -> int | None:
        term_id = self._quads.get_id(term)
        if term_id is not None and term_id < len(self.node_by_id):
            stated: int = self.node_by_id.item(term_id)
            if stated != self._placeholder_node:
                return stated
        node = self._added.get(term)
        return None if node is None else self._merged.get(node, node)

    def find_prefix_range(self, prefix: str) -> range:
        """Return the nodes in sort order whose term starts with ``prefix``."""
        keys = prefix, f"{prefix}\U0010ffff"
        return range(*(bisect_left(self.terms, key, hi=self._sorted_count) for key in keys))

    def find_blank_nodes(self) -> IndexSet:
        """Return the blank nodes in the triples that the model reads."""
        nodes = self.find_prefix_range("_:")
        return IndexSet(np.arange(nodes.start, nodes.stop))

    def is_from_table(self, node: int) -> bool:
        """Return whether a spreadsheet introduced ``node``, so that advice must name columns."""
        return self.terms[node].startswith(_TABLE_PREFIXES)

    def select_present(self, terms: Collection[Term]) -> list[Term]:
        """Return those of ``terms`` that have a node, in sort order."""
        if len(self.terms) < len(terms):
            return sorted(term for term in self.terms if term in terms)
        return sorted(term for term in terms if self.find_node(term) is not None)

    def intern_term(self, term: Term) -> int:
        """Return the node of ``term``, which is added if the quads lack it."""
        node = self.find_node(term)
        if node is None:
            node = self._added[term] = len(self.terms)
            self._built_terms.append(term)
        if is_literal(self.terms[node]):
            self._interned_literals.add(node)
        return node

    def add_iris(self, iris: Sequence[Term]) -> IntArray:
        """Add a node for each of the distinct ``iris``, none of which has one yet."""
        nodes = range(len(self.terms), len(self.terms) + len(iris))
        self._added.update(zip(iris, nodes, strict=True))
        self._built_terms += iris
        return np.arange(nodes.start, nodes.stop)

    def add_unnamed(self, description: str) -> int:
        """Add a node that no term denotes; messages show its ``description``."""
        self.unnamed.add(len(self.terms))
        self._built_terms.append(make_literal(description))
        return len(self.terms) - 1

    def resolve_literal(self, literal_node: int) -> int | None:
        """Return the node that a literal denotes in place of an IRI, or None if it is blank."""
        text = get_text(self.terms[literal_node]).strip()
        iri = expand_prefixed_name(text, self._prefixes)
        if ABSOLUTE_IRI.fullmatch(iri) or self.find_node(make_iri(iri)) is not None:
            return self.intern_term(make_iri(iri))
        return self.intern_term(make_literal(text)) if text else None

    def get_terms(self, node: int) -> tuple[Term, ...]:
        """Return the term of ``node``, followed by its synonyms."""
        return self.synonyms.get(node) or (self.terms[node],)

    def get_identifiers(self, nodes: Iterable[int]) -> tuple[str, ...]:
        """Return ``nodes`` in the form of ``Note.nodes``."""
        return tuple(list_texts(take_terms(self.terms, nodes)))

    def list_labels(self, nodes: IntArray) -> list[str]:
        """Return ``get_label`` of each of ``nodes``."""
        if not len(nodes):
            return []
        is_plain = (nodes >= self.literal_stop) & (nodes < len(self._id_by_node))
        term_ids = np.where(is_plain, self._id_by_node.take(nodes, mode="clip"), MISSING)
        labels = self.names.list_plain_labels(term_ids)
        if all(labels):
            return labels  # type: ignore[return-value]
        return [a or self.get_label(node) for a, node in zip(labels, nodes.tolist(), strict=True)]

    def get_label(self, node: int) -> str:
        """Return the label of ``node``, or else its shortest name."""
        if is_literal(term := self.terms[node]):
            return get_text(term)
        labels = filter(None, map(self.names.get_label, self.get_terms(node)))
        return next(labels, None) or self.format_node(node)

    def format_node(self, node: int) -> str:
        """Return the name of ``node`` for a message."""
        term = self.terms[node]
        # Users have never seen the IRIs that are minted for cells, content, reports and datasets.
        if term.startswith(_MINTED_PREFIXES) and (label := self.names.get_label(term)):
            return f'"{label}"'
        return self.format_term(term)

    def format_term(self, term: Term) -> str:
        return abbreviate_term(term, self._prefixes)

    def format_nodes(self, nodes: Collection[int], unlisted_count: int = 0) -> str:
        """Return the first few ``nodes`` as a phrase that counts ``unlisted_count`` more."""
        names = map(self.format_node, nsmallest(MAX_LISTED_NAMES, nodes))
        return format_names(names, len(nodes) + unlisted_count)

    @property
    def literals(self) -> IndexSet:
        """The nodes of the model whose term is a literal, and the unnamed ones."""
        return IndexSet(self.stated_literals.array, np.fromiter(self.unnamed, np.int64))

    @property
    def stated_literals(self) -> IndexSet:
        """The nodes of the model whose term is a literal of the data."""
        return IndexSet(
            np.arange(self.literal_stop), np.fromiter(self._interned_literals, np.int64)
        )

    @cached_property
    def names(self) -> NameIndex:
        return NameIndex(self._quads)


def _mark_read_terms(quads: Quads, read_rows: Iterable[NDArray[np.int32]]) -> BoolArray:
    """Return, for each term id, whether it is the subject or object of one of ``read_rows``."""
    is_read = np.zeros(len(quads.built_terms), np.bool_)
    for indices in read_rows:
        rows = quads.rows.take(indices, axis=0)
        is_read[rows[:, 0]] = is_read[rows[:, 2]] = True
    return is_read
