"""The locks, transactions and life cycle of a live store."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock, get_ident
from typing import Self

from prov_belief.errors import StoreError
from prov_belief.stores.backend import Backend, Writes
from prov_belief.stores.blobs import BlobStore
from prov_belief.stores.contributions import ContributionIndex
from prov_belief.stores.coordinator import WriteCoordinator
from prov_belief.stores.directory import Directory
from prov_belief.stores.state import Metadata, list_blob_digests, update_metadata
from prov_belief.stores.transaction import Transaction
from prov_belief.stores.watching import Crossing, Watch, run_callbacks
from prov_belief.terms import Term


class TransactionalStore(ABC):
    """Serializes the access of threads to a ``WriteCoordinator``.

    Args:
        backend: The engine; by default Oxigraph in memory.
        directory: The directory that holds ``backend``, if it is on disk.

    Attributes:
        assessments: The activities whose triples count as results.
        contributions: The index of the quads that loaded files gave.
        defer_callbacks: Called after a write. If it returns True, watches are not checked until
            it calls its argument.
    """

    def __init__(self, backend: Backend | None = None, directory: Directory | None = None) -> None:
        coordinator = WriteCoordinator(backend, directory)
        self._coordinator: WriteCoordinator | None = coordinator
        # A writer takes both locks in this order; a reader takes only the second.
        self._write_lock, self._read_lock = RLock(), RLock()
        self._transaction: Transaction | None = None
        self._watches: dict[Watch, None] = {}
        self._owner_pid = os.getpid() if directory else None
        self.directory = directory
        self.blobs: BlobStore = coordinator.blobs
        self.assessments = {coordinator.results.activity}
        self.contributions = ContributionIndex(self.blobs)
        self.contributions.reset(coordinator.state.metadata)
        self.defer_callbacks: Callable[[Callable[[], None]], bool] = lambda _: False
        self.normalize_literal = coordinator.backend.normalize_literal

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, create: bool = False) -> Self:
        """Open the store in the directory ``path``, recovering every acknowledged write.

        Raises:
            StoreError: There is none, or it is in use, damaged, or of a newer format.
        """
        directory = Directory(path, create=create)
        try:
            return cls(directory.backend, directory)
        except BaseException:
            directory.close()
            raise

    def close(self) -> None:
        """Sync and close the store, rolling back this thread's open transaction."""
        if self._is_forked_child():
            return
        with self._write_lock, self._read_lock:
            coordinator, self._coordinator = self._coordinator, None
            if coordinator:
                coordinator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self, *, sync: bool = True, raise_errors: bool = True) -> Iterator[None]:
        """Make the block's writes atomic. An exception undoes them; blocks may nest.

        Other threads never see them early. Their writes wait for the block to end, and so do
        their reads once the block has read its own writes.

        Args:
            sync: On leaving the outermost block, fsync all writes so far.
            raise_errors: Raise the exception of a watch callback, instead of printing it.
        """
        with self._write_lock:
            outer = self._transaction
            transaction = self._transaction = outer or Transaction()
            savepoint = len(transaction.steps), len(transaction.metadata_steps)
            try:
                yield
                if not outer:
                    self._commit_transaction(transaction, sync)
            except BaseException:
                self._roll_back_to(transaction, *savepoint)
                raise
            finally:
                self._transaction = outer
                if not outer:
                    self._end_transaction(transaction)
            crossings = self._find_crossings()
        run_callbacks(crossings, raise_errors=raise_errors)

    def rollback(self) -> bool:
        """Undo this thread's open transaction so far. Return False if it has none."""
        if transaction := self._get_thread_transaction():
            self._roll_back_to(transaction, 0, 0)
        return transaction is not None

    def sync(self) -> None:
        """Call fsync on all committed writes."""
        if directory := self._get_coordinator().directory:
            directory.journal.sync()

    def get_metadata(self) -> Metadata:
        """Return a shallow copy of the metadata, with this thread's uncommitted updates."""
        with self._read_lock:
            metadata = dict(self._get_coordinator().state.metadata)
        if transaction := self._get_thread_transaction():
            update_metadata(metadata, transaction.merge_metadata())
        return metadata

    @abstractmethod
    def get_belief(self, node: Term) -> float | None:
        """Return the belief of ``node``, or None if it has none."""

    def _get_coordinator(self) -> WriteCoordinator:
        if self._coordinator is None:
            raise StoreError("The store is closed, or open() found none and had no create=True.")
        if self._owner_pid and self._is_forked_child():
            raise StoreError(
                "The store was opened by the process that forked this one, and only that one can "
                "use it. Return the triples to it, or share the store with `prov-belief serve`."
            )
        return self._coordinator

    def _is_forked_child(self) -> bool:
        """A forked child inherits the lock, but its parent would overwrite its writes."""
        return self._owner_pid is not None and self._owner_pid != os.getpid()

    def _get_thread_transaction(self) -> Transaction | None:
        transaction = self._transaction
        return transaction if transaction and transaction.thread_id == get_ident() else None

    def _prepare_read(self, with_results: bool = True) -> WriteCoordinator:
        """Give the backend every write that this thread may see, and return the coordinator."""
        coordinator, transaction = self._get_coordinator(), self._get_thread_transaction()
        try:
            if transaction and not transaction.is_applied:
                if not transaction.holds_read_lock:
                    transaction.holds_read_lock = self._read_lock.acquire()
                coordinator.apply_uncommitted(transaction.merge_writes(transaction.applied_count))
                transaction.applied_count = len(transaction.steps)
            if with_results:
                coordinator.refresh_results()
            else:
                coordinator.flush()
        except StoreError:
            # Recovery from an I/O error discards the uncommitted writes in the backend.
            if transaction:
                transaction.applied_count = 0
            raise
        return coordinator

    def _stage_writes(
        self, writes: Writes, metadata: Metadata, *, check_watches: bool = True
    ) -> list[tuple[Watch, Crossing]]:
        """Buffer the writes in the open transaction, or else commit them. Needs the write lock."""
        if transaction := self._transaction:
            if writes:
                transaction.steps.append(writes)
            if metadata:
                transaction.metadata_steps.append(metadata)
        elif writes:
            with self._read_lock:
                self._get_coordinator().commit(writes, metadata, sync=False)
            if check_watches:
                return self._find_crossings()
        return []

    def _commit_transaction(self, transaction: Transaction, sync: bool) -> None:
        with self._read_lock:
            self._get_coordinator().commit(
                transaction.merge_writes(),
                transaction.merge_metadata(),
                sync=sync or transaction.has_blobs,
                is_applied=transaction.holds_read_lock and transaction.is_applied,
            )

    def _roll_back_to(self, transaction: Transaction, step_count: int, metadata_count: int) -> None:
        del transaction.steps[step_count:], transaction.metadata_steps[metadata_count:]
        if self._coordinator and transaction.holds_read_lock:
            transaction.applied_count = 0
            self._coordinator.revert_uncommitted()
        if self._coordinator and transaction.has_blobs:
            self.contributions.reset(self.get_metadata())

    def _end_transaction(self, transaction: Transaction) -> None:
        if transaction.holds_read_lock:
            self._read_lock.release()
        if self._coordinator and transaction.has_blobs:
            self.blobs.delete_unreferenced(list_blob_digests(self._coordinator.state.metadata))

    def _find_crossings(self) -> list[tuple[Watch, Crossing]]:
        if self._transaction or not self._watches or self.defer_callbacks(self._check_watches):
            return []
        watches = list(self._watches)
        # Compute all beliefs first: an error between two updates would lose a crossing.
        beliefs = [self.get_belief(watch.claim) for watch in watches]
        updates = zip(watches, map(Watch.update_belief, watches, beliefs, strict=True), strict=True)
        return [(watch, crossing) for watch, crossing in updates if crossing]

    def _check_watches(self) -> None:
        with self._write_lock:
            crossings = self._find_crossings() if self._coordinator else []
        run_callbacks(crossings, raise_errors=False)
