"""SPARQL queries and updates over HTTP. Requests are retried, so they must be idempotent."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import httpx2

from prov_belief.formats.identifiers import is_language_tag, is_valid_iri
from prov_belief.stores.remote.credentials import CREDENTIALS_HINT, LOOPBACK_HOSTS, load_credentials
from prov_belief.stores.remote.endpoint import Endpoint, redact_url
from prov_belief.terms import (
    Term,
    get_datatype,
    get_language,
    get_text,
    is_iri,
    is_literal,
    make_iri,
    make_literal,
)
from prov_belief.version import __version__

Solution = dict[str, Term]
"""Terms by variable. A blank node is ``_:`` followed by the server's unvalidated label."""


_RETRYABLE_STATUSES = (408, 429, 502, 503, 504)
_VIRTUOSO_DEADLOCK = b"Virtuoso 40001"
_INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.25, 60
_MAX_EXCERPT_LENGTH = 300


class RequestError(Exception):
    """A request failed. The message starts with the URL."""


class RequestRejectedError(RequestError):
    """The server responded with an error status, so the request had no effect."""


class _TransientError(Exception):
    """A failure that a retry may avoid."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


def is_sendable(term: Term) -> bool:
    """Return whether ``term``, received from a store, is safe to embed in a request."""
    if not is_literal(term):
        return is_iri(term) and is_valid_iri(get_text(term))
    datatype, language = get_datatype(term), get_language(term)
    # Servers differ in when they process escapes.
    is_plain = "\\" not in term and term.count('"') == 2
    return is_plain and (is_sendable(datatype) if datatype else is_language_tag(language or "en"))


class EndpointConnection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._credentials = load_credentials(endpoint)
        self._client = httpx2.Client(
            auth=self._credentials or None,
            timeout=endpoint.timeout,
            follow_redirects=False,
            # A proxy from the environment would read the preemptively sent password.
            mounts={str(httpx2.URL(scheme="all", host=host)): None for host in LOOPBACK_HOSTS},
            headers={"User-Agent": f"prov-belief/{__version__}"},
        )

    def close(self) -> None:
        self._client.close()

    def select(self, query: str) -> list[Solution]:
        """Return the rows that the server sends for ``query``, which may be truncated."""
        return self._send_with_retries(self._endpoint.url, {"query": query}, _parse_solutions)

    def count(self, pattern: str) -> int:
        """Return the number of solutions of ``pattern``."""
        rows = self.select(f"SELECT (COUNT(*) AS ?n) WHERE {{ {pattern} }}")
        number = get_text(rows[0].get("n", "")) if len(rows) == 1 else ""
        if not number.isdecimal():
            raise RequestError(
                f"{redact_url(self._endpoint.url)} did not answer a count with a number"
            )
        return int(number)

    def update(self, operation: str) -> None:
        assert self._endpoint.update_url is not None
        self._send_with_retries(self._endpoint.update_url, {"update": operation}, len)

    def _send_with_retries[Value](
        self, url: str, form: dict[str, str], parse: Callable[[bytes], Value]
    ) -> Value:
        attempt_count = 0
        while True:
            attempt_count += 1
            try:
                return parse(self._send_request(url, form))
            except _TransientError as error:
                if attempt_count > self._endpoint.retries:
                    suffix = f" (tried {attempt_count} times)" if attempt_count > 1 else ""
                    raise RequestError(f"{redact_url(url)} {error}{suffix}") from error
                time.sleep(
                    min(
                        max(error.retry_after, _INITIAL_BACKOFF_SECONDS * 2 ** (attempt_count - 1)),
                        _MAX_BACKOFF_SECONDS,
                    )
                )

    def _send_request(self, url: str, form: dict[str, str]) -> bytes:
        timeout = self._endpoint.timeout
        deadline = time.monotonic() + timeout
        accept = "application/sparql-results+json" + (", */*;q=0.1" if "update" in form else "")
        chunks = []
        try:
            with self._client.stream(
                "POST", url, data=form, headers={"Accept": accept}
            ) as response:
                for chunk in response.iter_bytes():
                    chunks.append(chunk)
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("still sending")
        except httpx2.TimeoutException as error:
            raise _TransientError(f"did not answer within {timeout:g} s") from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            is_unreachable = isinstance(error, httpx2.ConnectError)
            failure = "cannot be reached" if is_unreachable else "interrupted its response"
            raise _TransientError(f"{failure}: {self._format_excerpt(str(error))}") from error
        body = b"".join(chunks)
        self._check_response(url, response, body, "update" in form)
        return body

    def _check_response(
        self, url: str, response: httpx2.Response, body: bytes, is_update: bool
    ) -> None:
        status, headers = response.status_code, response.headers
        if "X-SQL-State" in headers and response.is_success:
            # Virtuoso's "anytime" queries end in 200 OK, with what was found in time.
            raise RequestError(
                f"{redact_url(url)} ran out of time and gave a partial answer. Raise the server's "
                "MaxQueryExecutionTime, and leave any timeout parameter out of the URL"
            )
        if response.is_success:
            # Fuseki and Blazegraph acknowledge an update in HTML. Writes are verified by a query.
            if not is_update and headers.get("Content-Type", "").startswith("text/html"):
                raise RequestError(
                    f"{redact_url(url)} answered with a web page; is it the endpoint?"
                )
            return
        summary = f"answered {status} {response.reason_phrase}"
        if status in _RETRYABLE_STATUSES or body.startswith(_VIRTUOSO_DEADLOCK):
            retry_after = headers.get("Retry-After", "")
            raise _TransientError(summary, float(retry_after) if retry_after.isdecimal() else 0)
        if response.next_request is not None:
            location = self._format_excerpt(redact_url(str(response.next_request.url)))
            detail = f". Redirects are not followed; if you trust {location}, give that URL"
        elif status in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
            detail = " to these credentials" if self._credentials else f". {CREDENTIALS_HINT[:-1]}"
        else:
            text = self._format_excerpt(body.decode(errors="replace"))
            detail = f": {text}" if text and not text.startswith("<") else ""
        raise RequestRejectedError(f"{redact_url(url)} {summary}{detail}")

    def _format_excerpt(self, text: str) -> str:
        first_line = self._credentials.redact_secrets(text).strip().partition("\n")[0]
        return first_line[:_MAX_EXCERPT_LENGTH].rstrip(". \r")


def _parse_solutions(body: bytes) -> list[Solution]:
    try:
        rows: list[Solution] = json.loads(body, object_hook=_decode_term, strict=False)["results"][
            "bindings"
        ]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise _TransientError("sent a response that is truncated, or not SPARQL JSON") from error
    return rows


def _decode_term(value: dict[str, Any]) -> Any:
    """Convert a JSON term object to a term. No query here has a variable named ``type``."""
    match value.get("type"):
        case None:
            return value
        case "uri":
            return sys.intern(make_iri(value["value"]))
        case "bnode":
            return f"_:{value['value']}"
        case "triple":
            return "<<( {subject} {predicate} {object} )>>".format(**value["value"])
    datatype = value.get("datatype")
    language = "--".join(value[key] for key in ("xml:lang", "its:dir") if key in value)
    return make_literal(value["value"], datatype and make_iri(datatype), language)
