"""Resource limits of the server."""

from dataclasses import dataclass

MEGABYTE = 2**20


@dataclass(frozen=True)
class ServerLimits:
    """The limits on one request.

    Attributes:
        timeout: Seconds to evaluate a query or an update, or to read a document. It also applies,
            separately, to receiving a body and to waiting for a worker.
        report_timeout: Seconds to build the report or an explanation.
        body: Bytes in a request's body.
        result: Bytes in the response to a query.
        memory: Bytes by which a query or a write may grow its process.
        queries: The maximum number of concurrent queries.
    """

    timeout: float = 30
    report_timeout: float = 300
    body: int = 16 * MEGABYTE
    result: int = 64 * MEGABYTE
    memory: int = 2048 * MEGABYTE
    queries: int = 8
