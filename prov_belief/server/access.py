"""Authorization: the token, and the checks against DNS rebinding and cross-site requests."""

import hmac
import ipaddress
import json
import os
import re
from base64 import b64decode
from collections.abc import Collection, Mapping
from http import HTTPStatus
from pathlib import Path

from prov_belief.errors import UsageError
from prov_belief.server.responses import HttpError

TOKEN_VARIABLE = "PROV_BELIEF_SERVER_TOKEN"

_TOKEN = re.compile(r"[!-~]{16,}")
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[0-9a-z_.-]+))(?::[0-9]{1,5})?")
_ORIGIN = re.compile(rf"https?://{_HOST.pattern}")
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
# A browser asks its user for Basic, and takes the token as the password.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="prov-belief", Bearer realm="prov-belief"'}


class AccessPolicy:
    """Decides which requests are allowed.

    Args:
        address: The host name or address to listen on.
        writable: Whether requests with the token may write.
        private: Whether reading requires the token even on loopback.
        hosts: Additional values allowed in the Host header.
        origins: Other origins whose pages may call the server.

    Raises:
        UsageError: A required token is missing, or a host or origin is invalid.
    """

    def __init__(
        self,
        address: str = "127.0.0.1",
        token: str | None = None,
        *,
        writable: bool = False,
        private: bool = False,
        hosts: Collection[str] = (),
        origins: Collection[str] = (),
    ) -> None:
        self.address, self.writable, self._token = address, writable, token
        self.origins = [origin.lower().removesuffix("/") for origin in origins]
        self._allowed_hosts = {*_LOOPBACK_NAMES, address.lower(), *map(_parse_host_name, hosts)}
        if None in self._allowed_hosts:
            raise UsageError("--allow-host takes a name alone, such as beliefs.example.org.")
        if not all(map(_ORIGIN.fullmatch, self.origins)):
            raise UsageError("--allow-origin takes a scheme and a host: https://example.org.")
        exposing_options = {
            f"--host {address}": not _is_loopback(address),
            "--allow-host": bool(hosts),
            "--private": private,
        }
        self.requires_token_to_read = any(exposing_options.values())
        for option, is_enabled in {"--writable": writable, **exposing_options}.items():
            if is_enabled and not _TOKEN.fullmatch(token or ""):
                raise UsageError(
                    f"{option} needs a token of at least 16 ASCII characters, without spaces. "
                    f"Put it in {TOKEN_VARIABLE}, or in a file for --token-file."
                )

    def check_origin(self, headers: Mapping[str, str], local_address: str, is_page: bool) -> None:
        """Reject a request with an unknown Host header, or from a page of another origin."""
        host = headers.get("host", "").lower()
        name = _parse_host_name(host)
        if name is None or not (name in self._allowed_hosts or name == local_address):
            message = "The Host header is not allowed. --allow-host adds a name."
            raise HttpError(HTTPStatus.FORBIDDEN, message)
        if (origin := headers.get("origin")) is not None:
            is_foreign = origin.lower() not in (f"http://{host}", f"https://{host}", *self.origins)
        else:
            # An image or a script has no Origin. A link to the page is harmless.
            is_link = is_page and headers.get("sec-fetch-dest") == "document"
            site = headers.get("sec-fetch-site", "none")
            is_foreign = site not in ("none", "same-origin") and not is_link
        if is_foreign:
            message = "Requests from another site are refused. --allow-origin admits one."
            raise HttpError(HTTPStatus.FORBIDDEN, message)

    def authorize_read(self, headers: Mapping[str, str]) -> None:
        if self.requires_token_to_read:
            self._check_token(headers)

    def authorize_write(self, headers: Mapping[str, str]) -> None:
        if not self.writable:
            message = "This server is read-only. --writable turns writes on."
            raise HttpError(HTTPStatus.FORBIDDEN, message)
        self._check_token(headers)

    def _check_token(self, headers: Mapping[str, str]) -> None:
        secret = _extract_secret(headers.get("authorization", ""))
        if not (self._token and hmac.compare_digest(secret, self._token.encode())):
            message = "Send the token as 'Authorization: Bearer TOKEN', or as a Basic password."
            raise HttpError(HTTPStatus.UNAUTHORIZED, message, _CHALLENGE)


def read_token(file: str | None) -> str | None:
    """Return the token in ``file``, or in the environment if ``file`` is None."""
    if file is None:
        return os.environ.get(TOKEN_VARIABLE, "").strip() or None
    try:
        data = Path(file).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the token in {file}: {error.strerror}") from error
    return data.decode(json.detect_encoding(data), "replace").strip()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address.lower() == "localhost"


def _parse_host_name(host: str) -> str | None:
    match = _HOST.fullmatch(host.lower())
    return match["address"] or match["name"] if match else None


def _extract_secret(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode()
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
