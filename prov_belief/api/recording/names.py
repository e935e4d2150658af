"""Resolve the plain names of claims and sources to the nodes that spreadsheets give them."""

from numbers import Integral
from typing import Literal as LiteralType

from rdflib import PROV, RDF, RDFS, Graph, Literal, URIRef
from rdflib.term import Node

from prov_belief.api.namespace import PB
from prov_belief.api.recording.files import RdflibTriple
from prov_belief.errors import UsageError
from prov_belief.formats import to_rdflib
from prov_belief.formats.identifiers import is_valid_iri
from prov_belief.formats.tables.nodes import make_name_key, mint_iri
from prov_belief.stores.rdflib_nodes import is_storable, resolve_node
from prov_belief.terms import get_local_name, make_iri

type NameKind = LiteralType["claim", "source"]

_INCOMING_PROPERTIES = {
    "claim": (PB.asserts, PB.denies, PB.claim, PB.about, PB.answer, PB.causedBy),
    "source": (PROV.wasAttributedTo, PROV.wasAssociatedWith, PROV.agent, PROV.actedOnBehalfOf),
}
_CLASSES = {
    "claim": (PB.Claim, PB.Quantity),
    "source": (PROV.Agent, PROV.Person, PROV.Organization, PROV.SoftwareAgent),
}


def resolve_name(graph: Graph, name: object, kind: NameKind, triples: list[RdflibTriple]) -> Node:
    """Return the node of the claim or source ``name``. A new node's label is added to ``triples``.

    A plain name denotes the node of that kind with this label or local name, if there is one.
    """
    text = str(name) if isinstance(name, Integral) and not isinstance(name, bool) else name
    try:
        return resolve_node(text, graph.store)
    except UsageError:
        if not (isinstance(text, str) and text.strip() and is_storable(Literal(text))):
            raise UsageError(f"A {kind} must be a name or a node, got {name!r}.") from None
    text = str(text).strip()
    node = to_rdflib(mint_iri(kind, make_name_key(text)))
    if (node, RDFS.label, None) in graph:
        return node
    iris = filter(is_valid_iri, (f"{namespace}{text}" for _, namespace in graph.namespaces()))
    candidates = {*graph.subjects(RDFS.label, Literal(text)), *map(URIRef, iris)} - {node}
    matches = sorted(other for other in candidates if _has_kind(graph, other, kind))  # type: ignore[type-var]
    if len(matches) > 1:
        names = ", ".join(match.n3() for match in matches)
        raise UsageError(f"{text!r} is the name of several {kind}s: {names}. Pass one of them.")
    if not matches:
        triples.append((node, RDFS.label, Literal(text)))
    return matches[0] if matches else node


def get_display_name(graph: Graph, node: Node) -> str:
    return str(graph.value(node, RDFS.label) or get_local_name(make_iri(str(node))))


def _has_kind(graph: Graph, node: Node, kind: NameKind) -> bool:
    patterns = [
        *((None, name, node) for name in _INCOMING_PROPERTIES[kind]),
        *((node, RDF.type, name) for name in _CLASSES[kind]),
        *((node, name, None) for name in (PB.prior, PB.causedBy) if kind == "claim"),
    ]
    return any(pattern in graph for pattern in patterns)
