"""The one worker that has the store open, and applies writes."""

import io
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from prov_belief.formats import InputFile, ReadOptions, load_input
from prov_belief.server.jobs.publishing import ChangePublisher, ChangeRecorder
from prov_belief.server.jobs.updating import UpdateRequest, execute_update
from prov_belief.server.snapshot_log import ChangeSet
from prov_belief.stores import LiveStore
from prov_belief.stores.backend import Backend
from prov_belief.stores.directory import Directory
from prov_belief.stores.loading import clear_store, load_documents
from prov_belief.stores.subgraphs import StoreSummary


class StoreWriter:
    """Applies a write in two phases: ``prepare_*``, which may be killed, then ``commit``.

    Args:
        scratch_directory: The directory for snapshots and replicas.
        is_first: Whether its contents are left over from an earlier server.
    """

    def __init__(
        self, store: Path, scratch_directory: Path, options: ReadOptions, is_first: bool
    ) -> None:
        directory = Directory(store, create=False)
        self._recorder, self._options = ChangeRecorder(directory.backend), options
        self._live = LiveStore(cast(Backend, self._recorder), directory)
        if is_first:
            shutil.rmtree(scratch_directory, ignore_errors=True)
        scratch_directory.mkdir(mode=0o700, exist_ok=True)
        with self._live.lock_backend():
            self._recorder.writes = {}
            self._publisher = ChangePublisher(directory.backend, scratch_directory)
        self._transaction = ExitStack()
        self._receipt: object = None

    def prepare_update(self, request: UpdateRequest) -> None:
        with self._begin_transaction():
            execute_update(self._live, request)

    def prepare_files(self, paths: Sequence[str], profile: str | None) -> None:
        """Replace the store's contents with the files at ``paths``."""
        live = self._live
        with self._begin_transaction():
            clear_store(live)
            load_documents(live, paths, self._options, profile=profile, allow_conflicts=True)

    def prepare_document(self, body: bytes, name: str, format: str | None) -> None:
        stream = io.BytesIO(body)
        stream.name = name
        # A posted document has no location, so its relative IRIs denote no file of the server.
        document = InputFile(name, None, load_input(stream, self._options.limits).data)
        with self._begin_transaction():
            result = load_documents(self._live, [document], replace(self._options, format=format))
        self._receipt = {"triples": result.quad_count} | {
            heading: [note.message for note in result.notes if note.is_problem == is_problem]
            for heading, is_problem in (("problems", True), ("notes", False))
        }

    def commit(self) -> tuple[ChangeSet, object]:
        """Commit the prepared write, and update the results.

        Returns:
            The change set for the replicas, and the receipt for the client.
        """
        receipt, self._receipt = self._receipt, None
        self._transaction.close()
        with self._live.lock_backend():
            writes, self._recorder.writes = self._recorder.writes, {}
            metadata = StoreSummary.from_store(self._live)
            return self._publisher.publish_writes(writes, metadata), receipt

    def close(self) -> None:
        self._live.close()

    @contextmanager
    def _begin_transaction(self) -> Iterator[None]:
        """Open a transaction that outlasts the block, for ``commit`` to end."""
        with ExitStack() as stack:
            stack.enter_context(self._live.transaction())
            yield
            self._transaction = stack.pop_all()
