"""The part of a store that its tables are read against, maintained from load to load.

Matching names needs a scan of the whole store. The nodes that matched are therefore recorded, and
a later load matches only what it changed. A new table, or a direct write, needs another scan.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from prov_belief.fact_terms import may_have_facts
from prov_belief.formats import InputFile, Limits
from prov_belief.formats.prefixes import get_valid_prefixes
from prov_belief.formats.tables.excerpt import TableNames, collect_table_names, find_named_nodes
from prov_belief.formats.tables.nodes import MINTED_NAMESPACE, NodeIndex
from prov_belief.graph.adjacency import find_reachable
from prov_belief.quads import Quads
from prov_belief.stores.backend import Pattern
from prov_belief.stores.catalog import Catalog
from prov_belief.stores.state import TABLE_CONTEXT_KEY
from prov_belief.terms import Quad, Term
from prov_belief.vocabulary import PROPERTY_AXIOMS, owl, pb, rdf

_SAME_AS, _ANSWER = owl("sameAs"), pb("answer")
# These affect the reading of a table whatever their subject.
_GLOBAL_PREDICATES = (*PROPERTY_AXIOMS, rdf("value"))


class TableContext:
    """The nodes that the retained tables ``inputs`` may name, in the open transaction."""

    def __init__(self, catalog: Catalog, inputs: Sequence[InputFile], limits: Limits) -> None:
        self._catalog, self._store = catalog, catalog.store
        self._inputs, self._limits = inputs, limits
        self._file_keys = [file.key for file in catalog.list_files("table")]
        self._nodes: set[Term] | None = None

    def apply_changes(self) -> bool:
        """Match the writes of the transaction; return whether the tables must be read again."""
        record, changes = self._store.get_uncommitted_changes(TABLE_CONTEXT_KEY)
        if (
            not record
            or record["files"] != self._file_keys
            or self._uses_new_prefix(record["prefixes"])
        ):
            return True
        changed = Quads(quad for quad in changes if quad[0])
        if self._may_report_on_facts(changed):
            return True
        self._nodes = set(json.loads(zlib.decompress(self._store.blobs.read(record["blob"]))))
        terms = {term for s, _, o, _ in changed for term in (s, o)}
        # A node that had a matching label before is recorded, so the store's labels are not needed.
        changed.prefixes = get_valid_prefixes(self._store.prefixes)
        self._nodes |= self._match_names(changed)
        has_global_change = any(changed.get_id(term) is not None for term in _GLOBAL_PREDICATES)
        # A name that matched nothing so far may be that of a new fact.
        has_global_change |= may_have_facts(changed.terms) and bool(self._names.rated)
        return has_global_change or not self._nodes.isdisjoint(terms)

    def read_excerpt(self) -> Quads | None:
        """Return the data about the recorded nodes, or None if there is no valid record."""
        if (nodes := self._nodes) is None:
            return None
        table_quads = set(self._catalog.list_exclusive(["table"]))

        def match_other_data(patterns: Iterable[Pattern]) -> list[Quad]:
            matches = chain.from_iterable(map(self._store.match_data, patterns))
            return [quad for quad in matches if quad not in table_quads]

        quads = match_other_data((None, p, None, None) for p in _GLOBAL_PREDICATES)
        pending = set(nodes)
        while pending:
            incident = match_other_data((node, None, None, None) for node in pending)
            incident += match_other_data((None, None, node, None) for node in pending)
            quads += incident
            pending = {node for _, node in _iter_links(incident)} - nodes
            nodes |= pending
        excerpt = Quads(dict.fromkeys(quads))
        excerpt.prefixes = get_valid_prefixes(self._store.prefixes)
        return excerpt

    def read_all(self) -> Quads:
        """Return all data but that of the tables, and match the names against it."""
        quads = self._catalog.read_store_without(["table"])
        if self._may_report_on_facts(quads):
            self._nodes = None
            return quads
        index = NodeIndex(quads)
        links: dict[Term, list[Term]] = {}
        pairs = ((s, p, o, "") for p in (_SAME_AS, _ANSWER) for s, o in index.list_pairs(p))
        for node, related in _iter_links(pairs):
            links.setdefault(node, []).append(related)
        self._nodes = set(find_reachable(self._match_names(quads), links))
        return quads

    def save(self) -> None:
        """Record the nodes for the next load."""
        record = None
        if self._nodes is not None and self._catalog.list_files("table"):
            blob = self._catalog.retain_data(json.dumps(sorted(self._nodes)).encode())
            record = {
                "blob": blob,
                "files": self._file_keys,
                "prefixes": dict(self._store.prefixes),
            }
        self._store.write_loaded({}, {TABLE_CONTEXT_KEY: record})

    @cached_property
    def _names(self) -> TableNames:
        return collect_table_names(self._inputs, self._limits)

    def _may_report_on_facts(self, quads: Quads) -> bool:
        """Return whether a report may name a fact of ``quads``, which no excerpt would show."""
        return may_have_facts(quads.terms) and bool(self._names.claims)

    def _match_names(self, quads: Quads) -> set[Term]:
        """Return the terms of ``quads`` that a table may name, or may mint too."""
        if not len(quads):
            return set()
        minted = (term for term in quads.terms if term.startswith(MINTED_NAMESPACE, 1))
        return find_named_nodes(quads, self._names).union(minted)

    def _uses_new_prefix(self, old_prefixes: dict[str, str]) -> bool:
        changed = old_prefixes.items() ^ self._store.prefixes.items()
        starts = tuple(f"{prefix.casefold()}:" for prefix, _ in changed)
        return bool(starts) and any(name.startswith(starts) for name in self._names.all)


def _iter_links(quads: Iterable[Quad]) -> Iterator[tuple[Term, Term]]:
    """Yield the pairs of a node and one that is read with it: an alias, or an answer."""
    for s, p, o, _ in quads:
        if p in (_SAME_AS, _ANSWER):
            yield s, o
        if p == _SAME_AS:
            yield o, s
