"""Convert and validate the rdflib nodes that are passed to a store."""

import re
from collections.abc import Container

from rdflib import BNode, Literal, URIRef
from rdflib.store import Store
from rdflib.term import Node

from prov_belief.errors import UsageError
from prov_belief.fact_terms import FACT_PREFIX
from prov_belief.formats import from_rdflib, to_rdflib
from prov_belief.formats.identifiers import is_language_tag, is_valid_iri
from prov_belief.provenance.nodes import ABSOLUTE_IRI, expand_prefixed_name
from prov_belief.terms import Term
from prov_belief.vocabulary import PREFIXES, RESULT_PREDICATES, pb

_SURROGATE = re.compile("[\ud800-\udfff]")
_RESULT_NODES = frozenset(map(to_rdflib, (*RESULT_PREDICATES, pb("Assessment"))))


def to_term(node: Node) -> Term:
    """Return ``from_rdflib(node)``, with a fast path for a valid IRI."""
    return f"<{node}>" if type(node) is URIRef and is_valid_iri(node) else from_rdflib(node)


def to_valid_triple(s: Node, p: Node, o: Node) -> tuple[Term, Term, Term]:
    """Return the terms of a triple; raise UsageError if RDF does not allow it."""
    if not (isinstance(s, URIRef | BNode) and isinstance(p, URIRef) and is_storable(o)):
        description = " ".join(ascii(node) for node in (s, p, o))
        raise UsageError(f"A store cannot hold {description}: it is not a valid RDF triple.")
    return to_term(s), to_term(p), to_term(o)


def is_plain_data(triple: tuple[Node, Node, Node], assessments: Container[Term]) -> bool:
    """Return True only if ``triple`` is valid and no result. False negatives are allowed."""
    s, p, o = triple
    if type(p) is not URIRef or p in _RESULT_NODES:
        return False
    if o in _RESULT_NODES if type(o) is URIRef else not is_storable(o):
        return False
    if type(s) is URIRef:
        term = "".join(("<", s, ">"))
        return not (term in assessments or term.startswith(FACT_PREFIX))
    return type(s) is BNode and from_rdflib(s) not in assessments


def is_storable(node: Node) -> bool:
    if isinstance(node, URIRef | BNode):
        return True
    if not isinstance(node, Literal) or (not node.isascii() and _SURROGATE.search(node)):
        return False
    return not node.language or is_language_tag(node.language)


def resolve_node(name: object, store: Store) -> URIRef | BNode:
    """Resolve ``name``: an rdflib term, a ``prov`` name or record, an IRI or a prefixed name."""
    if isinstance(name, URIRef | BNode):
        return name
    if uri := getattr(getattr(name, "identifier", name), "uri", None):
        return URIRef(uri)
    if type(name) is str:
        prefixes = PREFIXES | {prefix: str(namespace) for prefix, namespace in store.namespaces()}
        iri = expand_prefixed_name(name, prefixes)
        # A prefix that is not bound must not pass for the scheme of an IRI.
        if (iri != name or ABSOLUTE_IRI.fullmatch(name)) and is_valid_iri(iri):
            return URIRef(iri)
    raise UsageError(f"{name!r} does not name a node. Give a full IRI, or bind the name's prefix.")
