"""A store of quads whose results are always current. Terms are N-Triples text, without rdflib."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any

import pyoxigraph as ox

from prov_belief.assessment.triples import mark_stored_result_rows
from prov_belief.errors import UsageError
from prov_belief.fact_terms import is_description
from prov_belief.formats.prefixes import get_valid_prefixes
from prov_belief.notes import Note
from prov_belief.quads import Quads, select_rows
from prov_belief.sparql import Query, Results
from prov_belief.stores.backend import Backend, Pattern, Writes, make_graph_entry, matches_pattern
from prov_belief.stores.coordinator import DEFERRED_PREDICATES
from prov_belief.stores.oxigraph import OxigraphBackend
from prov_belief.stores.state import (
    TABLE_CONTEXT_KEY,
    Metadata,
    StoreState,
    decode_reader_notes,
)
from prov_belief.stores.transactional import TransactionalStore
from prov_belief.stores.watching import Crossing, Watch, run_callbacks
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, get_text
from prov_belief.vocabulary import RESULT_PREDICATES, pb, rdf

# A removal scans up to this many uncommitted writes, instead of applying them first.
_MAX_SCANNED_WRITES = 500
_ASSESSMENT, _BELIEF, _TYPE = pb("Assessment"), pb("belief"), rdf("type")


class LiveStore(TransactionalStore):
    """A thread-safe store in which every read shows current results, in the default graph.

    Writes are atomic. Writes and removals of results are ignored.
    """

    def add(self, quads: Iterable[Quad]) -> None:
        """Add ``quads``, whose terms must be valid. Unloading a file never removes them."""
        writes: Writes = {}
        assessments = []
        for quad in quads:
            s, p, o, g = quad
            if p in RESULT_PREDICATES or s in self.assessments or is_description(s, p):
                continue
            if o == _ASSESSMENT and p == _TYPE:
                assessments.append(s)
                continue
            if g:
                writes[make_graph_entry(g)] = True
            writes[(s, p, self.normalize_literal(o), g) if o[0] == '"' else quad] = True
        if not assessments:
            with self._write_lock:
                pins = self.contributions.make_pins(writes) if self.contributions else {}
                crossings = self._stage_direct_writes(writes, pins)
            if crossings:
                run_callbacks(crossings)
            return
        # The record of an earlier assessment is a result too, whenever its triples arrive.
        with self.transaction(sync=False):
            self.add(quad for quad in writes if quad[0])
            for activity in assessments:
                self.remove((activity, None, None, None))
        self.assessments.update(assessments)

    def try_add_untracked[Batch](self, add_batch: Callable[[Batch], None], batch: Batch) -> bool:
        """Let ``add_batch`` write ``batch`` straight to the backend, if nothing tracks changes.

        Returns:
            False, with nothing done, unless all results are stale and there is no transaction,
            watch or loaded file.
        """
        with self._write_lock, self._read_lock:
            is_tracked = self._transaction or self._watches or self.contributions
            if is_tracked or not self._get_coordinator().state.is_stale:
                return False
            add_batch(batch)
            return True

    def remove(self, pattern: Pattern) -> None:
        """Remove the quads that match ``pattern``."""
        with self._write_lock:
            matches = self._find_removable(self._normalize_pattern(pattern))
            crossings = self._stage_direct_writes(dict.fromkeys(matches, False), {})
        run_callbacks(crossings)

    def add_graph(self, name: Term) -> None:
        """Create the named graph ``name``, if it does not exist."""
        if name != DEFAULT_GRAPH:
            with self._write_lock:
                self._stage_writes({make_graph_entry(name): True}, {}, check_watches=False)

    def remove_graph(self, name: Term) -> None:
        """Empty the graph ``name``, and drop it if it is a named graph."""
        with self.transaction(sync=False):
            self.remove((None, None, None, name))
            if name != DEFAULT_GRAPH:
                self._stage_writes({make_graph_entry(name): False}, {})

    def write_loaded(self, writes: Writes, metadata: Metadata) -> None:
        """Write normalised quads and the ``metadata`` that accounts for them, atomically."""
        with self.transaction():
            assert self._transaction
            self._transaction.has_blobs = True
            self._stage_writes(writes, metadata)
            self.contributions.reset(self.get_metadata())

    @property
    def prefixes(self) -> Mapping[str, str]:
        """Namespace by prefix. Setting them is not part of a transaction."""
        return self._get_coordinator().state.prefixes

    @prefixes.setter
    def prefixes(self, prefixes: Mapping[str, str]) -> None:
        with self._read_lock:
            self._get_coordinator().set_prefixes(dict(prefixes))

    def get_state(self) -> StoreState:
        """Return the state that goes with the backend. Use it only inside ``lock_backend``."""
        return self._get_coordinator().state

    def match(self, pattern: Pattern) -> Iterator[Quad]:
        """Return a snapshot of the matches. Results are computed only if one could match."""
        s, p, o, g = pattern
        with self._read_lock:
            needs_results = self._get_coordinator().results.may_match(pattern)
            if s and p and p in DEFERRED_PREDICATES and not (o or g):
                coordinator = self._prepare_read(with_results=False)
                if value := coordinator.infer_result(s, p):
                    return iter([(s, p, value, DEFAULT_GRAPH)])
                needs_results = False
            coordinator = self._prepare_read(needs_results)
            return coordinator.backend.match(self._normalize_pattern(pattern))

    def match_data(self, pattern: Pattern) -> list[Quad]:
        """Return the matches that are not results, without computing any."""
        with self._read_lock:
            coordinator = self._prepare_read(with_results=False)
            matches = coordinator.backend.match(self._normalize_pattern(pattern))
            return [quad for quad in matches if not coordinator.results.is_result(quad)]

    def get_uncommitted_changes(self, key: str) -> tuple[Any, Writes]:
        """Return the committed metadata at ``key``, and the writes of the open transaction.

        The metadata is None for a wrapped store, whose owner may have written unnoticed.
        """
        coordinator, transaction = self._get_coordinator(), self._get_thread_transaction()
        assert transaction
        is_tracked = isinstance(coordinator.backend, OxigraphBackend)
        value = coordinator.state.metadata.get(key) if is_tracked else None
        return value, transaction.merge_writes()

    def match_with_results(self, pattern: Pattern) -> Iterator[Quad]:
        """Return the matches in a named graph, and the results that would match in it."""
        default_pattern = (*pattern[:3], DEFAULT_GRAPH)
        with self._read_lock:
            results = self._get_coordinator().results
            candidates = self.match(default_pattern) if results.may_match(default_pattern) else ()
            return chain(self.match(pattern), filter(results.is_result, candidates))

    def contains_quads(self, quads: Collection[Quad]) -> list[bool]:
        """Return, for each of the normalised ``quads``, whether it is stored."""
        with self._read_lock:
            return self._prepare_read(with_results=False).contains_quads(quads)

    def get_belief(self, node: Term) -> float | None:
        quad = next(self.match((node, _BELIEF, None, DEFAULT_GRAPH)), None)
        return None if quad is None else float(get_text(quad[2]))

    def get_local_belief(self, claim: Term) -> float | None:
        """Return ``get_belief(claim)``, where possible without assessing other claims."""
        with self._read_lock:
            value = self._prepare_read(with_results=False).infer_local_belief(claim)
            return float(get_text(value)) if value else self.get_belief(claim)

    def list_problems(self) -> list[Note]:
        """Return the validation errors in the data and in the retained files."""
        with self._read_lock:
            reader_notes = decode_reader_notes(self.get_metadata())
            problems = self._prepare_read().state.problems
            return [*(note for note in reader_notes if note.is_problem), *problems]

    def list_graphs(self) -> list[Term]:
        """Return the names of the named graphs."""
        with self._read_lock:
            return self._prepare_read(with_results=False).backend.list_graphs()

    def has_graph(self, name: Term) -> bool:
        """Return whether the named graph ``name`` exists, without applying any write."""
        with self._read_lock:
            coordinator, entry = self._get_coordinator(), make_graph_entry(name)
            transaction = self._get_thread_transaction()
            steps = transaction.steps if transaction else []
            for writes in chain(reversed(steps), [coordinator.pending]):
                if entry in writes:
                    return writes[entry]
            return coordinator.contains_quads([entry])[0]

    def count_triples(self, graph: Term | None = None) -> int:
        """Return the number of triples in ``graph``, or of distinct triples if it is None."""
        with self._read_lock:
            return self._prepare_read(with_results=not graph).backend.count_triples(graph)

    def dump_quads(self, *, with_results: bool = True) -> Quads:
        """Return a copy of all quads, with the prefixes and the notes on the retained files."""
        with self._read_lock:
            coordinator = self._prepare_read(with_results)
            quads, prefixes = (
                coordinator.backend.dump(),
                get_valid_prefixes(coordinator.state.prefixes),
            )
            notes = decode_reader_notes(self.get_metadata())
        quads = quads if with_results else select_rows(quads, ~mark_stored_result_rows(quads))
        quads.prefixes, quads.notes = prefixes, notes
        return quads

    @contextmanager
    def lock_backend(self) -> Iterator[Backend]:
        """Yield the backend with current results, excluding other threads during the block."""
        with self._read_lock:
            yield self._prepare_read().backend

    def query[Answer](
        self,
        query: Query,
        consume: Callable[[Results], Answer],
        graph: Term | None = DEFAULT_GRAPH,
    ) -> Answer:
        """Run ``query`` on ``graph``, or on the union for None, and return ``consume(results)``.

        Other threads continue meanwhile, unless a write comes before Oxigraph has its snapshot.

        Raises:
            UsageError: Oxigraph cannot answer the query, or is not the backend.
        """
        with self.lock_backend():
            coordinator = self._get_coordinator()
            version, (engine, options) = coordinator.version, self._select_dataset(query, graph)
        answers = query.run(
            engine,
            lambda results: [consume(results)] if coordinator.version == version else [],
            **options,
        )
        if answers:
            return answers[0]
        with self.lock_backend():
            engine, options = self._select_dataset(query, graph)
            return query.run(engine, consume, **options)

    def watch(
        self, claim: Term, threshold: float, callback: Callable[[Crossing], object]
    ) -> Callable[[], None]:
        """Call ``callback`` after each write that moves the belief across ``threshold``.

        Returns:
            A function that cancels the watch.
        """
        if not (isinstance(threshold, Real | Decimal) and 0 <= float(threshold) <= 1):
            raise UsageError(f"threshold must be a probability from 0 to 1, got {threshold!r}.")
        with self._write_lock:
            watch = Watch(claim, float(threshold), callback, self.get_belief(claim))
            watches = self._watches
            watches[watch] = None
        return lambda: watches.pop(watch, None)

    def adopt_watches(self, previous: LiveStore) -> None:
        """Continue the watches of ``previous``, starting from the beliefs in this store."""
        self._watches = previous._watches
        for watch in list(self._watches):
            watch.belief = self.get_belief(watch.claim)

    def _select_dataset(self, query: Query, graph: Term | None) -> tuple[ox.Store, dict[str, Any]]:
        backend = self._get_coordinator().backend
        if not isinstance(backend, OxigraphBackend):
            raise UsageError("The backend of this store is not Oxigraph.")
        options = backend.build_query_options(graph)
        if options and query.may_choose_graphs:
            raise UsageError("Oxigraph would ignore the FROM clause of the query.")
        return backend.engine, options

    def _stage_direct_writes(
        self, writes: Writes, metadata: Metadata
    ) -> list[tuple[Watch, Crossing]]:
        has_loaded = self._transaction and self._transaction.has_blobs
        if writes and (has_loaded or TABLE_CONTEXT_KEY in self._get_coordinator().state.metadata):
            metadata[TABLE_CONTEXT_KEY] = None
        return self._stage_writes(writes, metadata)

    def _find_removable(self, pattern: Pattern) -> list[Quad]:
        transaction = self._transaction
        if pattern[1] in RESULT_PREDICATES:
            return []
        with self._read_lock:
            coordinator = self._get_coordinator()
            buffered: Writes = {}
            steps = transaction.steps[transaction.applied_count :] if transaction else []
            if transaction and sum(map(len, steps)) < _MAX_SCANNED_WRITES:
                buffered = transaction.merge_writes(transaction.applied_count)
                coordinator.flush()
            else:
                self._prepare_read(with_results=False)
            matches = list(coordinator.backend.match(pattern))
        matches += (quad for quad in buffered if matches_pattern(quad, pattern))
        return [quad for quad in matches if quad[0] and not coordinator.results.is_result(quad)]

    def _normalize_pattern(self, pattern: Pattern) -> Pattern:
        s, p, o, g = pattern
        return (s, p, self.normalize_literal(o), g) if o and o[0] == '"' else pattern
