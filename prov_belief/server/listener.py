"""The listening socket and the Uvicorn server."""

import asyncio
import signal
import socket
from collections.abc import Callable

import uvicorn
import uvloop
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from prov_belief.errors import UsageError
from prov_belief.server.access import AccessPolicy
from prov_belief.server.app import build_app
from prov_belief.server.service import SparqlService

_SHUTDOWN_TIMEOUT = 3
_MAX_HEADER_BYTES = 2**16
_MAX_HEADER_TIMEOUT = 10


class _BoundedHeaderProtocol(HttpToolsProtocol):
    """Limits the size of a request's headers and the time that they take; Uvicorn does not.

    Attributes:
        header_timeout: Seconds from connecting, or from the last response, to complete headers.
    """

    header_timeout: float
    _header_bytes: int | None = 0
    _header_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_header_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._header_timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        super().data_received(data)
        if self._header_bytes is not None and not self.transport.is_closing():
            self._header_bytes += len(data)
            if self._header_bytes > _MAX_HEADER_BYTES:
                self.send_400_response("The URL and headers are larger than 64 KB. Use POST.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._header_bytes = 0

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        self._header_timer.cancel()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # Unless a pipelined request is next. This also bounds the rest of a rejected body.
        if self.cycle.response_complete:
            self._start_header_timer()

    def _start_header_timer(self) -> None:
        self._header_timer = self.loop.call_later(self.header_timeout, self.transport.close)


def open_listener(address: str, port: int) -> socket.socket:
    """Return a socket that listens on ``address`` and ``port``; port 0 selects a free one."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UsageError(f"cannot listen on {address}, port {port}: {reason}.") from error


def run_server(
    service: SparqlService,
    access: AccessPolicy,
    listener: socket.socket,
    announce: Callable[[str], object],
) -> None:
    """Serve requests until SIGINT or SIGTERM. ``announce`` receives the URL once ready."""

    class HttpProtocol(_BoundedHeaderProtocol):
        header_timeout = min(service.limits.timeout, _MAX_HEADER_TIMEOUT)

    config = uvicorn.Config(
        build_app(service, access),
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT,
    )
    server = uvicorn.Server(config)
    host, port = listener.getsockname()[:2]

    async def serve_requests() -> None:
        async with service.start_workers():
            # uvicorn raises a signal again when it has stopped, which would interrupt the cleanup.
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(signal_number, server.handle_exit)
            announce(f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/")
            await server.serve([listener])

    uvloop.run(serve_requests())
