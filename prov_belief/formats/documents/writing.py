"""Serialization of quads in the formats that ``prov`` writes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import IO, Any

from prov import Error
from prov.model import ProvDocument

from prov_belief.formats.documents.from_quads import RecordBuilder
from prov_belief.formats.documents.naming import TermEncoder, declare_prefixes
from prov_belief.formats.rdf import select_remaining_rows
from prov_belief.quads import Change, Quads
from prov_belief.terms import DEFAULT_GRAPH, Term, Triple

_SERIALIZER_OPTIONS: dict[str, dict[str, Any]] = {
    "prov-json": {"format": "json", "indent": 1},
    "prov-n": {"format": "provn"},
    "prov-xml": {"format": "xml"},
    "prov-jsonld": {"format": "jsonld", "indent": 1},
}


def write_document(
    quads: Quads, change: Change, format: str, prefixes: Mapping[str, str], stream: IO[bytes]
) -> None:
    """Write ``quads``, with ``change`` applied, to ``stream`` in ``format``.

    Raises:
        ValueError: ``format`` cannot represent a quad.
    """
    graphs: defaultdict[Term, list[Triple]] = defaultdict(list, {DEFAULT_GRAPH: []})
    terms = quads.terms
    for subject, predicate, value, graph in select_remaining_rows(quads, change).tolist():
        graphs[terms[graph]].append((terms[subject], terms[predicate], terms[value]))
    if change.added:
        graphs[change.graph] += change.added
    document = ProvDocument()
    try:
        declare_prefixes(document, prefixes)
        encoder = TermEncoder(document, for_xml=format == "prov-xml")
        RecordBuilder(document, encoder, graphs, {}).add_records(mentions=format != "prov-jsonld")
        document.serialize(stream, **_SERIALIZER_OPTIONS[format])
    except Error as error:
        raise ValueError(str(error)) from error
