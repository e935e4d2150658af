"""A pool of workers with one replica each, which grows while jobs are slow."""

import asyncio
import logging
import secrets
import shutil
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from prov_belief.server.responses import HttpError
from prov_belief.server.snapshot_log import LogPosition, PendingChanges, SnapshotLog
from prov_belief.server.workers import SLOW_SECONDS, ResourceLimits, WorkerProcess


@dataclass(eq=False)
class _PoolMember[State]:
    worker: WorkerProcess[State]
    directory: Path
    position: LogPosition | None = None


class WorkerPool[State]:
    """Runs jobs in order of arrival, each on the state that is current when it starts.

    Args:
        create_state: Creates a worker's state object, given a directory for its replica.
        get_log: Returns the current snapshot log.
        spare_count: The number of workers to keep besides those with a slow job.
        max_count: The maximum number of workers.
    """

    def __init__(
        self,
        create_state: Callable[[Path], State],
        scratch_directory: Path,
        get_log: Callable[[], SnapshotLog],
        spare_count: int,
        max_count: int,
    ) -> None:
        self._create_state, self._get_log = create_state, get_log
        self._scratch_directory = scratch_directory
        self._spare_count, self._max_count = spare_count, max_count
        self._members: set[_PoolMember[State]] = set()
        self._idle: list[_PoolMember[State]] = []
        self._idle_semaphore = asyncio.Semaphore(0)
        self._tasks: set[asyncio.Task[None]] = set()
        self._size = self._slow_count = 0

    async def start(self) -> None:
        """Start the spare workers now, rather than at the first job."""
        self._scale_up()
        await asyncio.gather(*self._tasks)

    async def close(self) -> None:
        self._max_count = 0
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*map(self._stop_worker, list(self._members)))

    async def run[Argument, Result](
        self,
        limits: ResourceLimits,
        method: Callable[[State, PendingChanges, Argument], Result],
        argument: Argument,
    ) -> Result:
        member = await self._acquire_worker(limits.timeout)
        # This reference keeps the snapshot until the worker has linked its files.
        log = self._get_log()
        changes, member.position = log.get_changes_since(member.position), log.position
        is_slow = False

        def mark_slow() -> None:
            nonlocal is_slow
            is_slow = True
            self._slow_count += 1
            self._scale_up()

        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, mark_slow)
        try:
            return await member.worker.call(limits, method, changes, argument)
        finally:
            timer.cancel()
            self._slow_count -= is_slow
            self._release_worker(member)

    async def _acquire_worker(self, timeout: float) -> _PoolMember[State]:
        self._scale_up()
        try:
            async with asyncio.timeout(timeout):
                while True:
                    await self._idle_semaphore.acquire()
                    member = self._idle.pop()
                    if member.worker.is_alive:
                        return member
                    self._release_worker(member)
        except TimeoutError:
            message = f"The server is busy: no process became free in {timeout:g} s."
            status = HTTPStatus.SERVICE_UNAVAILABLE
            raise HttpError(status, message, {"Retry-After": "1"}) from None

    def _release_worker(self, member: _PoolMember[State]) -> None:
        if member.worker.is_alive:
            self._idle.append(member)
            self._idle_semaphore.release()
        else:
            self._size -= 1
            self._spawn_task(self._stop_worker(member))
            self._scale_up()

    def _scale_up(self) -> None:
        while self._size < min(self._max_count, self._spare_count + self._slow_count):
            self._size += 1
            self._spawn_task(self._start_worker())

    async def _start_worker(self) -> None:
        directory = self._scratch_directory / f"replica-{secrets.token_hex(8)}"
        try:
            worker = await WorkerProcess.start(partial(self._create_state, directory), directory)
        except (OSError, HttpError) as error:
            self._size -= 1
            logging.getLogger(__name__).error("error: a process did not start: %s", error)
            return
        member = _PoolMember(worker, directory)
        self._members.add(member)
        self._release_worker(member)

    async def _stop_worker(self, member: _PoolMember[State]) -> None:
        await member.worker.stop()
        self._members.discard(member)
        shutil.rmtree(member.directory, ignore_errors=True)

    def _spawn_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
