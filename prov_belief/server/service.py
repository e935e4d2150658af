"""Coordinate the worker processes, so that every response reflects all acknowledged writes."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from pathlib import Path

from prov_belief.formats import ReadOptions
from prov_belief.report import PageOrigin
from prov_belief.server.file_watcher import FileWatcher
from prov_belief.server.jobs.querying import QueryRequest, QueryWorker
from prov_belief.server.jobs.reporting import PageRequest, ReportWorker
from prov_belief.server.jobs.updating import UpdateRequest
from prov_belief.server.jobs.writer import StoreWriter
from prov_belief.server.limits import ServerLimits
from prov_belief.server.pool import WorkerPool
from prov_belief.server.redaction import redact_directories
from prov_belief.server.responses import HttpError, ResponseBody, build_json_body
from prov_belief.server.snapshot_log import PendingChanges, SnapshotLog
from prov_belief.server.workers import DisconnectCheck, ResourceLimits, WorkerProcess

# Inside the store's directory, since hard links do not cross file systems.
SCRATCH_DIRECTORY = ".serving"
_MAX_REPORT_WORKERS = 2


class SparqlService:
    """Serves the store in the directory ``store``.

    A write is acknowledged only once it is durable and every later read will see it.

    Args:
        options: How to read posted documents.
        input_paths: The files that were loaded into the store, for the page to name.
        is_temporary: Whether to delete the store if the server is killed.
        watcher: Watches the files that the store was loaded from, to reload them on a change.
        query_worker: The class that evaluates queries.
    """

    _writer: WorkerProcess[StoreWriter]
    _log: SnapshotLog
    _commit_time: datetime

    def __init__(
        self,
        store: Path,
        limits: ServerLimits,
        options: ReadOptions,
        *,
        input_paths: Sequence[str] = (),
        is_temporary: bool = False,
        watcher: FileWatcher | None = None,
        query_worker: type[QueryWorker] = QueryWorker,
    ) -> None:
        self.limits, store = limits, store.absolute()
        self._private_paths: list[str | Path] = [
            store,
            *options.contexts.values(),
            *(watcher.paths if watcher else ()),
        ]
        names = (Path(path).absolute().name for path in input_paths)
        self._input_names = list(dict.fromkeys(names)) or [f"the store {store.name}"]
        self._scratch_directory = store / SCRATCH_DIRECTORY
        self._create_writer = partial(StoreWriter, store, self._scratch_directory, options)
        self._temporary_directory = store if is_temporary else self._scratch_directory
        self._watcher = watcher
        self._write_lock, self._reload_lock = asyncio.Lock(), asyncio.Lock()
        self._may_be_stale = False
        spare_count = max(2, os.cpu_count() or 2)
        self._query_pool = WorkerPool(
            query_worker, self._scratch_directory, lambda: self._log, spare_count, limits.queries
        )
        self._report_pool = WorkerPool(
            ReportWorker, self._scratch_directory, lambda: self._log, 1, _MAX_REPORT_WORKERS
        )

    @asynccontextmanager
    async def start_workers(self) -> AsyncIterator[None]:
        """Run the workers during the block. Raise HttpError if the store cannot be opened."""
        await self._start_writer(is_first=True)
        try:
            await self._query_pool.start()
            yield
        finally:
            await asyncio.gather(self._query_pool.close(), self._report_pool.close())
            async with self._write_lock:
                shutil.rmtree(self._scratch_directory, ignore_errors=True)
                # Without this call, the next opener recovers from the journal.
                with suppress(HttpError):
                    await self._writer.call(None, StoreWriter.close)
                await self._writer.stop()

    async def ensure_current(self) -> None:
        """Restart the writer or reload the files if the replicas could otherwise be stale."""
        if self._may_be_stale or not (self._writer.is_alive or self._writer.was_stopped):
            self._may_be_stale = True
            async with self._write_lock:
                await self._ensure_writer()
        if watcher := self._watcher:
            if watcher.compute_signature() != watcher.last_signature:
                await self._reload_files(watcher)
            if watcher.error_message:
                raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, watcher.error_message)

    async def run_query(
        self, query_request: QueryRequest, is_disconnected: DisconnectCheck
    ) -> ResponseBody:
        await self.ensure_current()
        return await self._query_pool.run(
            self._get_query_limits(is_disconnected), QueryWorker.answer_query, query_request
        )

    async def render_page(
        self, page_request: PageRequest, is_disconnected: DisconnectCheck
    ) -> ResponseBody:
        await self.ensure_current()
        origin = PageOrigin(self._input_names, self._commit_time)
        return await self.run_analysis(
            ReportWorker.render_page, page_request._replace(origin=origin), is_disconnected
        )

    async def run_analysis[Request](
        self,
        job: Callable[[ReportWorker, PendingChanges, Request], ResponseBody],
        request: Request,
        is_disconnected: DisconnectCheck,
    ) -> ResponseBody:
        """Call the method ``job`` of a report worker with ``request``."""
        await self.ensure_current()
        return await self._report_pool.run(self._get_report_limits(is_disconnected), job, request)

    async def run_update(self, request: UpdateRequest, is_disconnected: DisconnectCheck) -> None:
        limits = self._get_query_limits(is_disconnected)
        await self._run_write(
            lambda writer: writer.call(limits, StoreWriter.prepare_update, request)
        )

    async def add_document(
        self, body: bytes, name: str, format: str | None, is_disconnected: DisconnectCheck
    ) -> ResponseBody:
        limits = self._get_query_limits(is_disconnected)
        receipt = await self._run_write(
            lambda writer: writer.call(limits, StoreWriter.prepare_document, body, name, format)
        )
        return build_json_body(receipt)

    async def _reload_files(self, watcher: FileWatcher) -> None:
        async with self._reload_lock:
            if (signature := watcher.compute_signature()) == watcher.last_signature:
                return
            try:
                await self._run_write(
                    lambda writer: writer.call(
                        None, StoreWriter.prepare_files, watcher.paths, watcher.profile
                    )
                )
                watcher.error_message = None
            except HttpError as error:
                if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise
                watcher.error_message = f"The files changed, and cannot be read: {error.message}"
            watcher.last_signature = signature

    async def _run_write(
        self, prepare: Callable[[WorkerProcess[StoreWriter]], Awaitable[None]]
    ) -> object:
        """Call ``prepare`` and commit its write; return the writer's receipt."""
        async with self._write_lock:
            await self._ensure_writer()
            try:
                await prepare(self._writer)
                return await self._commit_write()
            except HttpError as error:
                if self._writer.was_stopped:
                    # Retake the store's lock at once.
                    await self._ensure_writer()
                raise HttpError(error.status, self._redact_message(error)) from error

    async def _commit_write(self) -> object:
        try:
            change_set, receipt = await self._writer.call(None, StoreWriter.commit)
        except BaseException:
            self._may_be_stale = True
            await self._writer.stop()
            raise
        self._commit_time = datetime.now(UTC)
        if change_set.snapshot:
            self._log = SnapshotLog(change_set, change_set.snapshot)
        else:
            self._log.append(change_set)
        return receipt

    async def _ensure_writer(self) -> None:
        if not self._writer.is_alive:
            await self._writer.stop()
            try:
                await self._start_writer(is_first=False)
            except HttpError as error:
                self._may_be_stale = True
                raise HttpError(
                    HTTPStatus.SERVICE_UNAVAILABLE, self._redact_message(error)
                ) from error
        self._may_be_stale = False

    async def _start_writer(self, is_first: bool) -> None:
        self._writer = await WorkerProcess.start(
            partial(self._create_writer, is_first), self._temporary_directory
        )
        await self._commit_write()

    def _redact_message(self, error: HttpError) -> str:
        return redact_directories(error.message, self._private_paths)

    def _get_query_limits(self, is_disconnected: DisconnectCheck) -> ResourceLimits:
        return ResourceLimits(self.limits.timeout, "--timeout", self.limits.memory, is_disconnected)

    def _get_report_limits(self, is_disconnected: DisconnectCheck) -> ResourceLimits:
        return ResourceLimits(self.limits.report_timeout, "--report-timeout", None, is_disconnected)
