"""Picklable response bodies and errors, and content negotiation."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

import mimeparse

from prov_belief.errors import ProvBeliefError


class ResponseBody(NamedTuple):
    body: bytes
    media_type: str


class HttpError(ProvBeliefError):
    """An error response, whose message may be shown to the client."""

    def __init__(
        self, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.status, self.message, self.headers = status, message, headers

    def __str__(self) -> str:
        return self.message


def build_json_body(data: object) -> ResponseBody:
    return ResponseBody(json.dumps(data).encode(), "application/json")


def negotiate_media_type(accept: str, media_types: Sequence[str]) -> str:
    """Return the one of ``media_types`` that the ``accept`` header prefers; on a tie, the first."""
    try:
        media_type = _find_best_match(accept.strip().lower() or "*/*", tuple(media_types))
    except ValueError as error:
        raise HttpError(HTTPStatus.BAD_REQUEST, "The Accept header is not valid.") from error
    if not media_type:
        raise HttpError(HTTPStatus.NOT_ACCEPTABLE, f"Accept one of {', '.join(media_types)}.")
    return media_type


@lru_cache(maxsize=64)
def _find_best_match(accept: str, media_types: tuple[str, ...]) -> str:
    return str(mimeparse.best_match(reversed(media_types), accept))
