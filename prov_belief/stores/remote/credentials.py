"""Client authentication for an endpoint. No message contains a secret."""

import os
import tomllib
from base64 import b64encode
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from prov_belief.errors import UsageError
from prov_belief.stores.remote.endpoint import Endpoint, redact_url

_AuthFlow = Generator[httpx2.Request, httpx2.Response]

_KEYS = ("user", "password", "token")
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")

CREDENTIALS_HINT = (
    "Set PROV_BELIEF_ENDPOINT_USER and PROV_BELIEF_ENDPOINT_PASSWORD, or "
    "PROV_BELIEF_ENDPOINT_TOKEN, or name a credentials file."
)


@dataclass
class Credentials(httpx2.Auth):
    """Authenticates with a bearer token, or by Basic or Digest as the server requires.

    Attributes:
        is_from_environment: If so, a reusable secret is never sent unencrypted to another machine.
            The environment outlives a call, so its secret may be meant for another server.
    """

    user: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    is_from_environment: bool = False
    _digests: dict[bytes, httpx2.DigestAuth] = field(default_factory=dict, repr=False)

    def __bool__(self) -> bool:
        return bool(self.user or self.token)

    def auth_flow(self, request: httpx2.Request) -> _AuthFlow:
        if self.token:
            yield _authorize_request(request, f"Bearer {self.token}")
            return
        server = request.url.netloc
        if server not in self._digests:
            # Basic is sent preemptively, since a store may silently hide data from anonymous
            # clients; but not in clear text over a network, where Digest might be available.
            response = (
                yield _authorize_request(request, f"Basic {self._basic_token}")
                if _is_private(str(request.url))
                else request
            )
            if response.status_code != httpx2.codes.UNAUTHORIZED:
                return
            if "WWW-Authenticate" not in response.headers:
                # Virtuoso sends its challenge only to an unauthenticated request.
                response = yield httpx2.Request("GET", request.url, extensions=request.extensions)
            challenges = response.headers.get_list("WWW-Authenticate")
            if not any(challenge.lower().startswith("digest ") for challenge in challenges):
                self.check_transport(str(request.url))
                yield _authorize_request(request, f"Basic {self._basic_token}")
                return
            request.headers.pop("Authorization", None)
            self._digests[server] = httpx2.DigestAuth(self.user, self.password)
        yield from self._digests[server].auth_flow(request)

    def check_transport(self, url: str) -> None:
        """Raise UsageError if the token or Basic password must not be sent to ``url``."""
        if self.is_from_environment and not _is_private(url):
            key = "token" if self.token else "password"
            raise UsageError(
                f"PROV_BELIEF_ENDPOINT_{key.upper()} would be sent unencrypted to "
                f"{redact_url(url)}. Use https, unset it, or name a credentials file with the "
                f"{key} to send it anyway."
            )

    def redact_secrets(self, text: str) -> str:
        """Return the server's ``text``, which may quote the request, with secrets masked."""
        for secret in filter(None, (self.token, self.user and self._basic_token, self.password)):
            text = text.replace(secret, "***")
        return text

    @property
    def _basic_token(self) -> str:
        return b64encode(f"{self.user}:{self.password}".encode()).decode()


def _is_private(url: str) -> bool:
    """Return whether a request to ``url`` is encrypted, or stays on this machine."""
    parts = urlsplit(url)
    return parts.scheme == "https" or parts.hostname in LOOPBACK_HOSTS


def _authorize_request(request: httpx2.Request, authorization: str) -> httpx2.Request:
    request.headers["Authorization"] = authorization
    return request


def load_credentials(endpoint: Endpoint) -> Credentials:
    """Load the credentials file of ``endpoint``, else the environment. They may be empty."""
    if (path := endpoint.credentials) is None:
        origin = "The environment"
        values = {key: os.environ.get(f"PROV_BELIEF_ENDPOINT_{key.upper()}", "") for key in _KEYS}
    else:
        origin, values = os.fspath(path), _read_file(Path(path))
    user, password, token = (values.get(key, "") for key in _KEYS)
    token = token.strip()
    if (token and user) or (password and not user):
        raise UsageError(f"{origin} must give either a user with a password, or a token.")
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{origin} gives a token with characters that HTTP cannot carry.")
    credentials = Credentials(user, password, token, is_from_environment=path is None)
    # A password is checked once the server asks for Basic, since Digest does not send it.
    for url in filter(None, (endpoint.url, endpoint.update_url)) if token else ():
        credentials.check_transport(url)
    return credentials


def _read_file(path: Path) -> dict[str, str]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except ValueError:
        values = {}  # The parser's own message may quote the file.
    if not values or not all(key in _KEYS and isinstance(values[key], str) for key in values):
        raise UsageError(
            f'{path} must hold the lines user = "..." and password = "...", or token = "...".'
        )
    return values
