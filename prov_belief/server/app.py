"""The ASGI application: routes and middleware."""

from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from prov_belief.analysis.influences import DEFAULT_FACTOR, DEFAULT_THRESHOLD
from prov_belief.formats import FORMATS
from prov_belief.report import build_content_security_policy
from prov_belief.server.access import AccessPolicy
from prov_belief.server.description import build_service_description
from prov_belief.server.jobs.querying import QueryRequest
from prov_belief.server.jobs.reporting import (
    ExplainRequest,
    PageRequest,
    ReportWorker,
    TimelineRequest,
    WhatIfRequest,
)
from prov_belief.server.jobs.updating import UpdateRequest
from prov_belief.server.protocol import (
    RequestParameters,
    get_media_type,
    read_body,
    read_format,
    read_operation,
    read_scenario,
    reject_scenario,
)
from prov_belief.server.responses import HttpError, ResponseBody, build_json_body
from prov_belief.server.sections import list_sections
from prov_belief.server.service import SparqlService

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Readers detect the format from the content, and use the extension where that is ambiguous.
_FORMAT_BY_MEDIA_TYPE = {
    "text/turtle": "turtle",
    "application/trig": "trig",
    "application/n-triples": "ntriples",
    "application/n-quads": "nquads",
    "text/n3": "n3",
    "application/rdf+xml": "rdf-xml",
    "application/ld+json": "json-ld",
    "application/json": "prov-json",
    "text/provenance-notation": "prov-n",
    "application/provenance+xml": "prov-xml",
    "application/xml": "prov-xml",
    "text/xml": "prov-xml",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
}


def build_app(service: SparqlService, access: AccessPolicy) -> Starlette:
    routes = _RouteHandlers(service, access)
    middleware = [Middleware(_AccessMiddleware, access)]
    if access.origins:
        cors = Middleware(
            CORSMiddleware, access.origins, ("GET", "POST"), ("Authorization", "Content-Type")
        )
        middleware.insert(0, cors)
    return Starlette(
        routes=[
            Route("/sparql", routes.handle_sparql, methods=["GET", "POST"]),
            Route("/documents", routes.handle_documents, methods=["POST"]),
            Route("/explain", routes.handle_explain),
            Route("/timeline", routes.handle_timeline),
            Route("/what-if", routes.handle_what_if),
            Route("/health", routes.handle_health),
            Route("/", routes.handle_page),
        ],
        middleware=middleware,
        exception_handlers={HttpError: _handle_http_error},
    )


class _AccessMiddleware:
    """Applies the access policy to every request, before routing."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, headers = self._app, Request(scope).headers
        try:
            self._access.check_origin(headers, scope["server"][0], scope["path"] == "/")
            if scope["path"] != "/health":
                self._access.authorize_read(headers)
        except HttpError as http_error:
            app = _build_error_response(http_error)
        await app(scope, receive, send)


class _RouteHandlers:
    def __init__(self, service: SparqlService, access: AccessPolicy) -> None:
        self._service, self._access = service, access
        policy = build_content_security_policy(list_sections({}))
        self._page_headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}

    async def handle_sparql(self, request: Request) -> Response:
        limits, accept = self._service.limits, ",".join(request.headers.getlist("accept"))
        operation = await read_operation(request, limits)
        text, parameters = operation.text, operation.parameters
        reject_scenario(parameters)
        if text is None:
            endpoint = str(request.url.replace(query=""))
            content = build_service_description(endpoint, self._access.writable, accept)
        elif operation.is_update:
            self._access.authorize_write(request.headers)
            if parameters.get_cutoff() is not None:
                raise HttpError(HTTPStatus.BAD_REQUEST, "An update takes no as-of parameter.")
            graphs = map(parameters.get_nonempty, ("using-graph-uri", "using-named-graph-uri"))
            update = UpdateRequest(text, *graphs)
            await self._service.run_update(update, request.is_disconnected)
            return Response(status_code=HTTPStatus.NO_CONTENT, headers=_HEADERS)
        else:
            default, named = map(parameters.get_nonempty, ("default-graph-uri", "named-graph-uri"))
            query_request = QueryRequest(
                text, default, named, accept, limits.result, parameters.get_cutoff()
            )
            content = await self._service.run_query(query_request, request.is_disconnected)
        return _build_response(content, {"Vary": "Accept"})

    async def handle_documents(self, request: Request) -> Response:
        self._access.authorize_write(request.headers)
        parameters = RequestParameters(request.scope["query_string"])
        media_type = get_media_type(request)
        format = parameters.get_single("format")
        if media_type.startswith("multipart/") or format not in (None, *FORMATS):
            message = f"Post the document itself as the body, in one of {', '.join(FORMATS)}."
            raise HttpError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, message)
        extension = (
            FORMATS[_FORMAT_BY_MEDIA_TYPE[media_type]].extensions[0]
            if media_type in _FORMAT_BY_MEDIA_TYPE
            else ""
        )
        name = (
            PurePosixPath(parameters.get_single("name") or "").name.strip(".")
            or f"document{extension}"
        )
        body = await read_body(request, self._service.limits)
        return _build_response(
            await self._service.add_document(body, name, format, request.is_disconnected)
        )

    async def handle_explain(self, request: Request) -> Response:
        parameters = RequestParameters(request.scope["query_string"])
        if not (name := parameters.get_single("claim") or parameters.get_single("entity")):
            raise HttpError(HTTPStatus.BAD_REQUEST, "Expected /explain?claim=NAME.")
        scenario = read_scenario(parameters)
        if read_format(parameters, "json", "html") == "html":
            page_request = PageRequest([name], parameters.get_cutoff(), scenario, is_fragment=True)
            return await self._render_page(page_request, request)
        if scenario:
            raise HttpError(
                HTTPStatus.BAD_REQUEST, "set, drop, discredit and verify need format=html."
            )
        options = (
            parameters.get_number("threshold", DEFAULT_THRESHOLD),
            parameters.get_number("factor", DEFAULT_FACTOR),
        )
        explain_request = ExplainRequest(name, *options, parameters.get_cutoff())
        return _build_response(
            await self._service.run_analysis(
                ReportWorker.explain_node, explain_request, request.is_disconnected
            )
        )

    async def handle_timeline(self, request: Request) -> Response:
        parameters = RequestParameters(request.scope["query_string"])
        if not (name := parameters.get_single("claim")):
            raise HttpError(HTTPStatus.BAD_REQUEST, "Expected /timeline?claim=NAME.")
        reject_scenario(parameters)
        timeline_request = TimelineRequest(name, parameters.get_cutoff())
        return _build_response(
            await self._service.run_analysis(
                ReportWorker.build_timeline, timeline_request, request.is_disconnected
            )
        )

    async def handle_what_if(self, request: Request) -> Response:
        parameters = RequestParameters(request.scope["query_string"])
        scenario, cutoff = read_scenario(parameters), parameters.get_cutoff()
        if (format := read_format(parameters, "json", "summary", "html")) == "html":
            subjects, explained = map(parameters.get_nonempty, ("claim", "explain"))
            page_request = PageRequest(subjects, cutoff, scenario, explained)
            return await self._render_page(page_request, request)
        if scenario is None:
            raise HttpError(
                HTTPStatus.BAD_REQUEST, "Give at least one of set, drop, discredit or verify."
            )
        what_if_request = WhatIfRequest(scenario, cutoff)
        job = ReportWorker.compare_scenario if format == "json" else ReportWorker.summarize_scenario
        return _build_response(
            await self._service.run_analysis(job, what_if_request, request.is_disconnected)
        )

    async def handle_health(self, _: Request) -> Response:
        try:
            await self._service.ensure_current()
        except HttpError as error:
            if not self._access.requires_token_to_read:
                raise
            # This route needs no token, and the reason may quote the data.
            raise HttpError(error.status, "Unavailable. Other paths give the reason.") from error
        return _build_response(build_json_body({"status": "ok"}))

    async def handle_page(self, request: Request) -> Response:
        parameters = RequestParameters(request.scope["query_string"])
        reject_scenario(parameters)
        page_request = PageRequest(parameters.get_nonempty("claim"), parameters.get_cutoff())
        return await self._render_page(page_request, request, self._page_headers)

    async def _render_page(
        self, page_request: PageRequest, request: Request, headers: dict[str, str] | None = None
    ) -> Response:
        content = await self._service.render_page(page_request, request.is_disconnected)
        return _build_response(content, headers)


def _build_response(content: ResponseBody, headers: dict[str, str] | None = None) -> Response:
    return Response(content.body, headers=_HEADERS | (headers or {}), media_type=content.media_type)


def _build_error_response(error: HttpError) -> Response:
    text = f"{error.message}\n".encode(errors="backslashreplace")
    return PlainTextResponse(text, error.status, _HEADERS | dict(error.headers or {}))


async def _handle_http_error(_: Request, error: Any) -> Response:
    return _build_error_response(error)
