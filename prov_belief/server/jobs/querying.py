"""Evaluate queries on a replica, and serialize the results."""

import io
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import pyoxigraph as ox

from prov_belief.assessment import assess_quads
from prov_belief.formats.rdf import INVALID_XML_CHARACTER
from prov_belief.instants import Instant
from prov_belief.server.jobs.replica import StoreReplica
from prov_belief.server.limits import MEGABYTE
from prov_belief.server.responses import HttpError, ResponseBody, negotiate_media_type
from prov_belief.server.snapshot_log import PendingChanges
from prov_belief.sparql import Query, Results, build_query_store, parse_graph_names

RESULT_FORMATS = {
    "application/sparql-results+json": ox.QueryResultsFormat.JSON,
    "application/sparql-results+xml": ox.QueryResultsFormat.XML,
    "text/csv": ox.QueryResultsFormat.CSV,
    "text/tab-separated-values": ox.QueryResultsFormat.TSV,
    "application/json": ox.QueryResultsFormat.JSON,
    "application/xml": ox.QueryResultsFormat.XML,
}
GRAPH_FORMATS = {
    "text/turtle": ox.RdfFormat.TURTLE,
    "application/n-triples": ox.RdfFormat.N_TRIPLES,
    "application/rdf+xml": ox.RdfFormat.RDF_XML,
    "application/ld+json": ox.RdfFormat.JSON_LD,
    "application/n-quads": ox.RdfFormat.N_QUADS,
    "application/trig": ox.RdfFormat.TRIG,
    "text/n3": ox.RdfFormat.N3,
    "application/json": ox.RdfFormat.JSON_LD,
    "application/xml": ox.RdfFormat.RDF_XML,
}
# Oxigraph writes this for a property whose IRI does not end in an XML name.
_NAMELESS_TAG = b"<oxprefix: "


class QueryRequest(NamedTuple):
    """A query with its protocol parameters.

    Attributes:
        default_graphs: With ``named_graphs``, the dataset, if either is not empty.
        accept: The Accept header.
        max_bytes: The size limit of the response body.
        as_of: The cut-off at which the data is assessed for this query alone.
    """

    text: str
    default_graphs: list[str]
    named_graphs: list[str]
    accept: str
    max_bytes: int
    as_of: Instant | None = None


class QueryWorker:
    def __init__(self, directory: Path) -> None:
        self.replica = StoreReplica(directory)

    def answer_query(self, changes: PendingChanges, query_request: QueryRequest) -> ResponseBody:
        self.replica.apply_changes(changes)
        return self.evaluate_query(query_request)

    def evaluate_query(self, query_request: QueryRequest) -> ResponseBody:
        query = Query(query_request.text, self.replica.metadata.prefixes)
        write = partial(_serialize_results, query_request, query.prefixes)
        engine = self.replica.backend.engine
        if query_request.as_of is not None:
            quads = self.replica.read_input_quads(query_request.as_of)
            change = assess_quads(quads, allow_empty=True).build_query_change()
            engine = build_query_store(quads, change)
        return query.run(engine, write, **_build_dataset_options(query_request))


class _BoundedBuffer(io.BytesIO):
    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self._max_bytes = max_bytes

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        if self.tell() > self._max_bytes:
            raise HttpError(
                HTTPStatus.UNPROCESSABLE_ENTITY,
                f"The answer is larger than {self._max_bytes / MEGABYTE:g} MB, "
                "which --max-result sets. Ask for less, as with LIMIT.",
            )
        return count


def _build_dataset_options(query_request: QueryRequest) -> dict[str, Any]:
    graphs = {
        "default_graph": query_request.default_graphs,
        "named_graphs": query_request.named_graphs,
    }
    if not any(graphs.values()):
        return {}
    return {option: parse_graph_names(iris) for option, iris in graphs.items()}


def _serialize_results(
    query_request: QueryRequest, prefixes: Mapping[str, str], results: Results
) -> ResponseBody:
    output = _BoundedBuffer(query_request.max_bytes)
    if isinstance(results, ox.QueryTriples):
        media_type = negotiate_media_type(query_request.accept, tuple(GRAPH_FORMATS))
        # Not every Turtle prefix is valid in XML.
        output_prefixes = None if media_type.endswith("xml") else dict(prefixes)
        try:
            ox.serialize(results, output, GRAPH_FORMATS[media_type], prefixes=output_prefixes)
        except (OSError, ValueError) as error:
            message = f"The answer cannot be written as {media_type}: {error}. Accept text/turtle."
            raise HttpError(HTTPStatus.NOT_ACCEPTABLE, message) from error
    else:
        media_type = negotiate_media_type(query_request.accept, tuple(RESULT_FORMATS))
        if media_type == "text/csv" and isinstance(results, ox.QuerySolutions):
            from prov_belief.formats.tables.solutions import write_solutions

            text = io.TextIOWrapper(output, "utf-8", newline="", write_through=True)
            write_solutions([variable.value for variable in results.variables], results, text)
            text.detach()
        else:
            results.serialize(output, RESULT_FORMATS[media_type])
    body = output.getvalue()
    if media_type.endswith("xml") and (
        _NAMELESS_TAG in body or INVALID_XML_CHARACTER.search(body.decode())
    ):
        message = "The answer has a character or a property that XML cannot hold. Accept JSON."
        raise HttpError(HTTPStatus.NOT_ACCEPTABLE, message)
    return ResponseBody(body, media_type)
