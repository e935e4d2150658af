"""The SPARQL 1.1 service description."""

import pyoxigraph as ox

from prov_belief.server.jobs.querying import GRAPH_FORMATS, RESULT_FORMATS
from prov_belief.server.responses import ResponseBody, negotiate_media_type

_NAMESPACE = "http://www.w3.org/ns/sparql-service-description#"


def build_service_description(endpoint: str, is_writable: bool, accept: str) -> ResponseBody:
    media_type = negotiate_media_type(accept, tuple(GRAPH_FORMATS))
    formats = {f"<{format.iri}>" for format in RESULT_FORMATS.values()}
    formats |= {f"<{format.iri}>" for format in GRAPH_FORMATS.values()}
    turtle = f"""PREFIX sd: <{_NAMESPACE}>
        <> a sd:Service ; sd:endpoint <> ; sd:feature sd:UnionDefaultGraph ;
            sd:supportedLanguage sd:SPARQL11Query {", sd:SPARQL11Update" if is_writable else ""} ;
            sd:resultFormat {", ".join(sorted(formats))} ."""
    triples = ox.parse(turtle, ox.RdfFormat.TURTLE, base_iri=endpoint, lenient=True)
    body = ox.serialize(triples, format=GRAPH_FORMATS[media_type], prefixes={"sd": _NAMESPACE})
    return ResponseBody(body or b"", media_type)
