"""The URLs, graphs and request options of an external triple store."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from prov_belief.errors import UsageError
from prov_belief.formats.identifiers import is_valid_iri


@dataclass(frozen=True)
class Endpoint:
    """A triple store. Constructing one sends nothing.

    Attributes:
        url: Where it answers SPARQL queries.
        update_url: Where it takes SPARQL updates. Without it, nothing is written.
        graph: The IRI of the named graph that holds the results, and nothing else.
        from_graphs: The only named graphs to read; by default all, and the default graph.
        credentials: A TOML file with ``user`` and ``password``, or ``token``. Without it, they
            come from ``PROV_BELIEF_ENDPOINT_USER``, ``..._PASSWORD`` and ``..._TOKEN``.
        timeout: The seconds that one request may take.
        retries: How often to retry a request that was interrupted, timed out or got a busy status.
    """

    url: str
    update_url: str | None = None
    graph: str = "urn:prov-belief:results"
    from_graphs: Sequence[str] = ()
    credentials: str | os.PathLike[str] | None = None
    timeout: float = 300
    retries: int = 3

    def __post_init__(self) -> None:
        _check_url(self.url)
        if self.update_url is not None:
            _check_url(self.update_url)
        if isinstance(self.from_graphs, str):
            raise UsageError("from_graphs takes a list of IRIs, not one string.")
        for name in (self.graph, *self.from_graphs):
            if not is_valid_iri(name):
                raise UsageError(f'A graph name must be a full IRI, got "{name}".')
        if str(self.graph) in map(str, self.from_graphs):
            raise UsageError(f"<{self.graph}> cannot both be read and take the results.")
        if not 0 < self.timeout < float("inf"):
            raise UsageError(f"timeout must be finite and above 0 seconds, got {self.timeout}.")
        if self.retries < 0:
            raise UsageError(f"retries must be 0 or more, got {self.retries}.")


def redact_url(url: str) -> str:
    """Return ``url`` without its user information, query and fragment, which may be secret."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, query="", fragment="").geturl()


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable():
        raise UsageError("An endpoint is a URL such as http://localhost:8890/sparql.")
    if "@" in parts.netloc:
        raise UsageError(
            "Leave the user and password out of the URL, where others can see them. Set "
            "PROV_BELIEF_ENDPOINT_USER and PROV_BELIEF_ENDPOINT_PASSWORD, or name a file of them."
        )
