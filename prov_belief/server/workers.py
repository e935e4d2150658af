"""A worker process, and the monitor that enforces the limits of its job."""

import asyncio
import os
import pickle
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, Concatenate, Self, cast

import psutil

from prov_belief.server.framing import HEADER_BYTES, encode_message
from prov_belief.server.limits import MEGABYTE
from prov_belief.server.responses import HttpError

DisconnectCheck = Callable[[], Awaitable[bool]]
"""Returns whether the client has disconnected."""

SLOW_SECONDS = 0.1
"""A job that takes longer counts as slow; also the polling interval of its monitor."""


@dataclass(frozen=True)
class ResourceLimits:
    """The limits at which a job's process is killed.

    Attributes:
        timeout: In seconds.
        option: The command-line option that sets ``timeout``.
        memory: The bytes by which the process may grow, or None for no limit.
    """

    timeout: float
    option: str
    memory: int | None
    is_disconnected: DisconnectCheck


class WorkerProcess[State]:
    """A process that holds one state object, and calls its methods one at a time.

    Attributes:
        was_stopped: Whether it was killed for exceeding a limit.
    """

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._is_killed = self.was_stopped = False

    @classmethod
    async def start(cls, create_state: Callable[[], State], directory: Path) -> Self:
        """Start a process, which deletes ``directory`` if it outlives the server."""
        pipe, module = asyncio.subprocess.PIPE, f"{__package__}.jobs"
        command = sys.executable, "-P", "-m", module, str(os.getpid()), str(directory)
        # In a session of its own, it leaves Ctrl-C to the server.
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, limit=MEGABYTE, start_new_session=True
        )
        worker = cls(process)
        try:
            await worker._send_request(create_state, ())
        except BaseException:
            await worker.stop()
            raise
        return worker

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None and not self._is_killed

    async def call[Result, **Arguments](
        self,
        limits: ResourceLimits | None,
        method: Callable[Concatenate[State, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        """Call ``method``; raise HttpError if it fails, exceeds ``limits`` or its process dies."""
        monitor = limits and asyncio.create_task(self._monitor_job(limits))
        try:
            return cast(Result, await self._send_request(method, arguments))
        finally:
            # A response that arrived is void if the monitor has killed the process.
            if monitor and not monitor.cancel() and (error_response := monitor.result()):
                raise error_response

    async def stop(self) -> None:
        self._kill_process()
        await self._process.wait()

    async def _send_request(self, job: Callable[..., object], arguments: tuple[object, ...]) -> Any:
        requests = cast(asyncio.StreamWriter, self._process.stdin)
        responses = cast(asyncio.StreamReader, self._process.stdout)
        try:
            requests.write(encode_message((job, arguments)))
            size = int.from_bytes(await responses.readexactly(HEADER_BYTES))
            result = pickle.loads(await responses.readexactly(size))
        except BaseException as error:
            # Otherwise its response would be read as the next job's.
            self._kill_process()
            if not isinstance(error, Exception):
                raise
            message = "The process that had this request died, perhaps for lack of memory."
            raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, message) from error
        if isinstance(result, HttpError):
            raise result
        return result

    async def _monitor_job(self, limits: ResourceLimits) -> HttpError | None:
        deadline, baseline = time.monotonic() + limits.timeout, None
        with suppress(psutil.NoSuchProcess):
            while True:
                await asyncio.sleep(min(SLOW_SECONDS, limits.timeout))
                memory = psutil.Process(self._process.pid).memory_info().rss
                baseline = baseline or memory
                if error_response := await _check_limits(limits, deadline, memory - baseline):
                    self.was_stopped = True
                    self._kill_process()
                    return error_response
        return None

    def _kill_process(self) -> None:
        if self.is_alive:
            self._is_killed = True
            with suppress(ProcessLookupError):
                self._process.kill()


async def _check_limits(limits: ResourceLimits, deadline: float, growth: int) -> HttpError | None:
    if time.monotonic() >= deadline:
        description = f"{limits.timeout:g} s, which {limits.option} sets"
        return HttpError(HTTPStatus.SERVICE_UNAVAILABLE, f"Stopped at the limit of {description}.")
    if limits.memory and growth > limits.memory:
        description = f"{limits.memory // MEGABYTE:,} MB of memory, which --max-memory sets"
        return HttpError(HTTPStatus.UNPROCESSABLE_ENTITY, f"Stopped at the limit of {description}.")
    if await limits.is_disconnected():
        return HttpError(HTTPStatus.REQUEST_TIMEOUT, "Stopped, since the client disconnected.")
    return None
