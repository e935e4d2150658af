"""Orders the writes to the journal, the backend and the results. Not thread-safe."""

import gc
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress

from prov_belief.errors import StoreError
from prov_belief.stores.backend import Backend, Writes
from prov_belief.stores.blobs import BlobStore
from prov_belief.stores.directory import Directory
from prov_belief.stores.oxigraph import OxigraphBackend
from prov_belief.stores.results import ResultMaintainer
from prov_belief.stores.state import READER_NOTES_KEY, Metadata, StoreState, update_metadata
from prov_belief.terms import Quad, Term
from prov_belief.vocabulary import pb

# Past either limit a checkpoint is due, which bounds the work that is repeated after a crash.
MAX_JOURNAL_BYTES = 2**20
MAX_ASSESSED_NODES = 20_000
_MIN_BULK_QUADS = 1_000
_CREDIBILITY = pb("credibility")
DEFERRED_PREDICATES = frozenset((pb("belief"), _CREDIBILITY))
"""The results that can be read without computing the others."""


class WriteCoordinator:
    """Commits writes, and applies uncommitted ones while a transaction needs to read them.

    Attributes:
        pending: Committed writes that the backend does not have yet.
        version: A counter that changes whenever the backend may have.
    """

    def __init__(self, backend: Backend | None, directory: Directory | None) -> None:
        self.backend, self.directory = backend or OxigraphBackend(), directory
        self.blobs = directory.blobs if directory else BlobStore()
        self.state = (
            directory.read_state() if directory else StoreState(is_stale=backend is not None)
        )
        self.pending: Writes = {}
        self.version = 0
        self._journal = directory.journal if directory else None
        # While the backend holds uncommitted writes, these writes reverse them.
        self._undo_log: Writes | None = None
        self._needs_recovery = self._was_refresh_requested = False
        self._last_predicate: Term | None = None
        self.results = ResultMaintainer(self.backend, self.state)
        if self._journal and self._journal.size:
            self._replay_journal()

    def commit(
        self, writes: Writes, metadata: Metadata, *, sync: bool, is_applied: bool = False
    ) -> None:
        """Commit ``writes`` and ``metadata`` atomically.

        Args:
            sync: Put this and all earlier commits on the device before returning.
            is_applied: ``apply_uncommitted`` has been called with all of ``writes``.
        """
        if self._journal:
            self._journal.append_writes(writes, metadata, sync=sync)
            if sync:
                self._journal.sync()
        if self.backend.batch_size and not is_applied:
            self.pending.update(writes)
        elif not is_applied:
            self._write_through(writes)
        self._undo_log = None
        if metadata:
            self._update_metadata(metadata)
        if len(self.pending) >= self.backend.batch_size or is_applied:
            # The commit has succeeded, so a full disk is reported by the next read.
            with suppress(StoreError):
                self.flush()
                self._run_with_recovery(self._checkpoint_if_due)

    def apply_uncommitted(self, writes: Writes) -> None:
        """Apply ``writes`` to the backend, after journalling their inverse for a crash."""
        self.flush()
        undo_log = self._undo_log = self._undo_log or {}
        changes = self._select_changes(writes)
        inverse = {quad: not is_added for quad, is_added in changes.items() if quad not in undo_log}
        if self._journal:
            self._journal.append_writes(inverse, {}, sync=True)
        undo_log.update(inverse)
        self._run_with_recovery(lambda: self._apply_changes(changes))

    def revert_uncommitted(self) -> None:
        """Undo every ``apply_uncommitted`` since the last commit."""
        if self._undo_log is not None:
            self.pending, self._undo_log = self._undo_log, None
            with suppress(StoreError):
                self.flush()

    def flush(self) -> None:
        """Bring the backend up to date with the committed writes."""
        if self._needs_recovery:
            self._run_with_recovery(self._recover_backend)
        if self.pending:
            self._run_with_recovery(self._apply_pending)

    def refresh_results(self) -> None:
        """Bring the backend and its results up to date."""
        self._was_refresh_requested = True
        self.state.is_stale |= self.backend.was_bypassed()
        self._refresh()

    def infer_result(self, node: Term, predicate: Term) -> Term | None:
        """Return a value of one of ``DEFERRED_PREDICATES``, or None once the backend's is current.

        Inferring one kind of result takes at most two thirds of the time of a refresh. It is wasted
        on a client that goes on to read others, so a client that did so last time gets the refresh.
        """
        self.state.is_stale |= self.backend.was_bypassed()
        self.flush()
        results = self.results
        self._was_refresh_requested |= self._last_predicate not in (None, predicate)
        self._last_predicate = predicate
        if results.are_current:
            return None
        was_refresh_requested, self._was_refresh_requested = self._was_refresh_requested, False
        # The owner of a wrapped store can see its results.
        if isinstance(self.backend, OxigraphBackend) and not was_refresh_requested:
            if predicate == _CREDIBILITY:
                if value := results.infer_credibility(node):
                    return value
            elif results.try_infer_belief(node):
                with suppress(StoreError):
                    self._run_with_recovery(self._checkpoint_if_due)
                if not self._needs_recovery:
                    return results.inferred_beliefs.get(node)
        self._refresh()
        return None

    def infer_local_belief(self, node: Term) -> Term | None:
        """Return the ``pb:belief`` of ``node`` from its own lineage, or None to use its component.

        This leaves all other results out of date, which suits a client that mostly writes.
        """
        self.flush()
        results = self.results
        if results.are_current or not isinstance(self.backend, OxigraphBackend):
            return None
        if (belief := results.infer_local_belief(node)) or results.try_infer_belief(node):
            return belief
        return results.infer_local_belief(node)

    def contains_quads(self, quads: Collection[Quad]) -> list[bool]:
        """Return, for each of ``quads``, whether the backend holds it."""
        if self._needs_recovery:
            self.flush()
        if len(quads) >= _MIN_BULK_QUADS and not any(self.backend.triples(None, None, None)):
            graphs = set(self.backend.list_graphs())
            return [not s and g in graphs for s, _, _, g in quads]
        return self.backend.contains_quads(quads)

    def set_prefixes(self, prefixes: dict[str, str]) -> None:
        """Replace the prefix table, and invalidate the results that depend on it."""
        changed = {prefix for prefix, _ in prefixes.items() ^ self.state.prefixes.items()}
        if changed:
            is_stale = self.state.graph_metadata.uses_prefixes(changed)
            if self._journal:
                self._journal.append_prefixes(prefixes, is_stale)
            self.state.prefixes = prefixes
            self.state.is_stale |= is_stale
            self.results.invalidate_prefixes()

    def close(self) -> None:
        """Save the results, so that the next opener computes nothing, and close."""
        try:
            self.revert_uncommitted()
            self.flush()
            if self.results.has_local_beliefs and not self.results.are_current:
                # The next opener may also need only single beliefs, which cost far less.
                self.state.is_stale = True
            else:
                self.refresh_results()
            directory = self.directory
            if directory and (directory.journal.size or self.results.assessed_node_count):
                self._run_with_recovery(lambda: directory.write_checkpoint(self.state))
        finally:
            (self.directory or self.backend).close()

    def _refresh(self) -> None:
        self.flush()
        if not self.results.are_current:
            self.version += 1
            self._run_with_recovery(self.results.refresh)
            with suppress(StoreError):
                self._run_with_recovery(self._checkpoint_if_due)
            self.flush()

    def _run_with_recovery(self, operation: Callable[[], None]) -> None:
        """Run ``operation``. After an I/O error, RocksDB rejects writes until it is reopened."""
        try:
            operation()
        except StoreError as error:
            self._needs_recovery = self.directory is not None
            # The frames refer to the engine, whose lock would then outlive it.
            for raised in filter(None, (error, error.__cause__)):
                traceback.clear_frames(raised.__traceback__)
            raise

    def _recover_backend(self) -> None:
        assert self.directory
        self.version += 1
        self.state.is_stale = True
        gc.collect()
        self.directory.backend.reopen()
        self._replay_journal()
        self.pending, self._undo_log, self._needs_recovery = {}, None, False

    def _replay_journal(self) -> None:
        assert self._journal
        replay = self._journal.replay()
        self.state.is_stale |= replay.is_stale
        if replay.prefixes is not None:
            self.state.prefixes = replay.prefixes
        self._update_metadata(replay.metadata)
        self.backend.apply(replay.writes)
        self.results.mark_replayed(replay.writes)
        self.results.assessed_node_count = MAX_ASSESSED_NODES

    def _update_metadata(self, update: Metadata) -> None:
        update_metadata(self.state.metadata, update)
        if READER_NOTES_KEY in update:
            self.results.invalidate_problem_list()

    def _write_through(self, writes: Writes) -> None:
        """Apply ``writes`` to a backend that may reject one; it then keeps none."""
        try:
            self.apply_uncommitted(writes)
        except BaseException:
            self.revert_uncommitted()
            raise

    def _apply_pending(self) -> None:
        # If all results are stale, it does not matter which writes change anything.
        skip_check = self.state.is_stale and self.backend.batch_size
        self._apply_changes(self.pending if skip_check else self._select_changes(self.pending))
        self.pending = {}
        self._checkpoint_if_due()

    def _select_changes(self, writes: Writes) -> Writes:
        pairs = zip(writes.items(), self.contains_quads(writes), strict=True)
        return {quad: is_added for (quad, is_added), is_stored in pairs if is_added != is_stored}

    def _apply_changes(self, changes: Writes) -> None:
        self.version += 1
        self.results.record_changes(changes)
        self.backend.apply(changes)

    def _checkpoint_if_due(self) -> None:
        directory, results = self.directory, self.results
        if (
            directory
            and self._undo_log is None
            and (
                directory.journal.size >= MAX_JOURNAL_BYTES
                or results.assessed_node_count >= MAX_ASSESSED_NODES
            )
            and (results.is_state_complete or self.state.is_stale)
        ):
            directory.write_checkpoint(self.state)
            results.assessed_node_count = 0
