"""Read the body, the parameters and the SPARQL Protocol operation of an HTTP request."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request

from prov_belief.analysis.override_parsing import Scenario
from prov_belief.errors import UsageError
from prov_belief.instants import Instant, parse_cutoff
from prov_belief.names import suggest_names
from prov_belief.server.limits import MEGABYTE, ServerLimits
from prov_belief.server.responses import HttpError

_FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
_PARAMETER_BY_MEDIA_TYPE = {
    "application/sparql-query": "query",
    "application/sparql-update": "update",
}
_MAX_PARAMETER_COUNT = 1000
_SCENARIO_PARAMETERS = ("set", "drop", "discredit", "verify")
# Clients add parameters of their own, so an unknown one is an error only if it resembles these.
_OPTIONAL_PARAMETERS = (
    *("as-of", "as_of", "claim", "threshold", "factor", *_SCENARIO_PARAMETERS),
    *("default-graph-uri", "named-graph-uri", "using-graph-uri", "using-named-graph-uri"),
)


class RequestParameters(defaultdict[str, list[str]]):
    """The values of each parameter in UTF-8 query strings and forms."""

    def __init__(self, *encoded_forms: bytes) -> None:
        super().__init__(list)
        for encoded_form in encoded_forms:
            try:
                pairs = parse_qsl(
                    encoded_form.decode(),
                    True,
                    errors="strict",
                    max_num_fields=_MAX_PARAMETER_COUNT,
                )
            except ValueError as error:
                raise _build_bad_request(
                    "The parameters are not UTF-8, or are too many."
                ) from error
            for name, value in pairs:
                self[name].append(value)
        for name in self.keys() - {"query", "update", *_OPTIONAL_PARAMETERS}:
            for intended in suggest_names(name, _OPTIONAL_PARAMETERS, min_similarity=0.8):
                raise _build_bad_request(f"Unknown parameter {name!r}. Did you mean {intended}?")

    def get_single(self, name: str) -> str | None:
        if len(self[name]) > 1:
            raise _build_bad_request(f"The parameter {name} is given more than once.")
        return next(iter(self[name]), None)

    def get_nonempty(self, name: str) -> list[str]:
        """Return the values of ``name``, without the empty ones that blank form fields send."""
        return list(filter(None, self[name]))

    def get_cutoff(self) -> Instant | None:
        """Return the parameter ``as-of``, which may also be written ``as_of``."""
        self["as-of"] += self.pop("as_of", ())
        text = (self.get_single("as-of") or "").strip()
        # An unescaped + before a zone arrives as a space.
        text = re.sub(r"(:[\d.]+) (?=\d)", r"\1+", text)
        try:
            return parse_cutoff(text or None)
        except UsageError as error:
            raise _build_bad_request(str(error)) from error

    def get_number(self, name: str, default: float) -> float:
        text = self.get_single(name)
        try:
            return default if text is None else float(text)
        except ValueError as error:
            raise _build_bad_request(
                f"The parameter {name} must be a number, got {text!r}."
            ) from error


@dataclass(frozen=True)
class ProtocolOperation:
    """A query or an update; if ``text`` is None, a request for the service description."""

    text: str | None
    is_update: bool
    parameters: RequestParameters


async def read_operation(request: Request, limits: ServerLimits) -> ProtocolOperation:
    is_post, query_string = request.method == "POST", request.scope["query_string"]
    media_type = get_media_type(request)
    if not is_post:
        parameters = RequestParameters(query_string)
    elif media_type == _FORM_MEDIA_TYPE:
        parameters = RequestParameters(query_string, await read_body(request, limits))
    elif media_type in _PARAMETER_BY_MEDIA_TYPE:
        parameters = RequestParameters(query_string)
        try:
            parameters[_PARAMETER_BY_MEDIA_TYPE[media_type]].append(
                (await read_body(request, limits)).decode()
            )
        except UnicodeDecodeError as error:
            raise _build_bad_request("The body is not UTF-8.") from error
    else:
        direct_types = " or ".join(_PARAMETER_BY_MEDIA_TYPE)
        message = f"Post {_FORM_MEDIA_TYPE}, {direct_types}. Documents go to /documents."
        raise HttpError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
    query, update = parameters.get_single("query"), parameters.get_single("update")
    if update is not None and not is_post:
        raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, "Post an update.", {"Allow": "POST"})
    if is_post and (query is None) == (update is None):
        raise _build_bad_request("Give either a query or an update.")
    text = query if update is None else update
    return ProtocolOperation(text and text.removeprefix("\ufeff"), update is not None, parameters)


def read_scenario(parameters: RequestParameters) -> Scenario | None:
    """Return the scenario of ``set``, ``drop``, ``discredit`` and ``verify``, or None."""
    ratings = [_split_words(text, "set=NODE TERM VALUE") for text in parameters["set"]]
    truths = [_split_words(text, "verify=CLAIM true|false") for text in parameters["verify"]]
    drop, discredit = map(parameters.get_nonempty, ("drop", "discredit"))
    try:
        scenario = Scenario.from_arguments(ratings, drop, discredit, truths)
    except UsageError as error:
        raise _build_bad_request(str(error)) from error
    return scenario if scenario.names else None


def reject_scenario(parameters: RequestParameters) -> None:
    """Raise HttpError if ``parameters`` has a scenario, which the response would not reflect."""
    for name in filter(parameters.get_nonempty, _SCENARIO_PARAMETERS):
        raise _build_bad_request(f"The parameter {name} has no effect here. Use /what-if.")


def _split_words(text: str, syntax: str) -> list[str]:
    """Split ``text`` into as many words as ``syntax`` has. The first may contain spaces."""
    if len(words := text.rsplit(maxsplit=syntax.count(" "))) <= syntax.count(" "):
        raise _build_bad_request(f"Expected {syntax}, got {text!r}.")
    return words


def read_format(parameters: RequestParameters, *formats: str) -> str:
    """Return the parameter ``format``, which is one of ``formats`` and by default the first."""
    if (format := parameters.get_single("format") or formats[0]) not in formats:
        raise _build_bad_request(f"format must be {' or '.join(formats)}, got {format!r}.")
    return format


def get_media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, limits: ServerLimits) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)), limits)
    body = bytearray()
    try:
        async with asyncio.timeout(limits.timeout):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body), limits)
    except (TimeoutError, ClientDisconnect) as error:
        message = f"The body did not arrive in {limits.timeout:g} s, which --timeout sets."
        raise HttpError(HTTPStatus.REQUEST_TIMEOUT, message, {"Connection": "close"}) from error
    return bytes(body)


def _check_size(size: int, limits: ServerLimits) -> None:
    if size > limits.body:
        message = f"The body is larger than {limits.body / MEGABYTE:g} MB, which --max-body sets."
        raise HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)


def _build_bad_request(message: str) -> HttpError:
    return HttpError(HTTPStatus.BAD_REQUEST, message)
