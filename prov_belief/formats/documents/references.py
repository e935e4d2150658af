"""Resolution of names, in any form that producers write, to RDF nodes."""

import re
from collections.abc import Mapping

from prov.model import ProvBundle

from prov_belief.formats.documents.placeholders import PLACEHOLDER_NAMESPACES
from prov_belief.formats.identifiers import is_valid_iri, make_valid_iri
from prov_belief.formats.source import Source
from prov_belief.terms import Term, get_datatype, get_language, get_text, is_literal, make_iri
from prov_belief.vocabulary import NODE_PROPERTIES, PREFIXES, owl, pb, rdf, rdfs, xsd

VOPROV = "http://www.ivoa.net/documents/ProvenanceDM/index.html#"
WELL_KNOWN_PREFIXES = PREFIXES | {
    "dct": PREFIXES["dcterms"],
    "foaf": "http://xmlns.com/foaf/0.1/",
    "pav": "http://purl.org/pav/",
    "voprov": VOPROV,
    "wfprov": "http://purl.org/wf4ever/wfprov#",
}
NODE_VALUED = frozenset(map(pb, NODE_PROPERTIES))
"""The properties whose string values are always names."""
MAYBE_NODE_VALUED = frozenset(
    {rdf("type"), owl("sameAs"), rdfs("subClassOf"), rdfs("subPropertyOf")}
)
"""The properties whose string values may be names, and are kept beside the named node."""

_ANY_URI = xsd("anyURI")
_ABSOLUTE_IRI = re.compile(r"[a-z][a-z0-9+.-]*://|(urn|mailto|file|doi|tag):", re.IGNORECASE)
_PREFIXED_NAME = re.compile(r"[^\W\d_][\w.-]*:")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def get_namespaces(bundle: ProvBundle) -> dict[str, str]:
    """Return the namespaces that ``bundle`` itself declares, with ``""`` for the default one."""
    declared = {namespace.prefix: namespace.uri for namespace in bundle.get_registered_namespaces()}
    if bundle.default_ns_uri:
        declared[""] = bundle.default_ns_uri
    reserved = PLACEHOLDER_NAMESPACES.values()
    return {prefix: iri for prefix, iri in declared.items() if iri not in reserved}


def resolve_name(name: str, namespaces: Mapping[str, str], source: Source) -> Term:
    """Resolve ``name`` against ``namespaces``, and add a note to ``source`` for each assumption."""
    prefix, colon, local = name.partition(":")
    if name.startswith("<") and name.endswith(">"):
        return source.resolve(name[1:-1])
    if name.startswith("_:"):
        return source.make_blank_node(local)
    if colon and prefix in namespaces and not name.startswith(("http://", "https://")):
        return source.resolve(namespaces[prefix] + local)
    if _ABSOLUTE_IRI.match(name):
        source.record_repair("iri-as-name", "read as the IRI that it spells the name", name)
        return source.resolve(name)
    if _PREFIXED_NAME.match(name):
        return source.resolve(_assume_namespace(prefix, source) + local)
    if "" in namespaces:
        return source.resolve(namespaces[""] + name)
    if _UUID.fullmatch(name):
        source.record_repair("no-prefix", "read as a urn:uuid: the name", name)
        return make_iri(f"urn:uuid:{name.lower()}")
    source.prefixes.setdefault("", f"{source.base}#")
    action = f"took for this file's own (beside it, <{source.base.rpartition('/')[2]}#name>)"
    source.record_repair("no-prefix", f"{action} the names with no prefix:", name)
    return source.make_local_iri(name)


def _assume_namespace(prefix: str, source: Source) -> str:
    """Return a namespace for the undeclared ``prefix`` that is the same in every file."""
    if prefix in WELL_KNOWN_PREFIXES:
        namespace = WELL_KNOWN_PREFIXES[prefix]
        action = "gave its usual namespace to the undeclared"
    else:
        namespace = make_valid_iri(f"{prefix}:")
        action = "read as IRIs of their own, such as <prefix:name>, the names with the undeclared"
    source.record_repair("undeclared-prefix", action, f"{prefix}:")
    source.prefixes.setdefault(prefix, namespace)
    return namespace


def get_name_text(term: Term) -> str:
    """Return the stripped text of a string or ``xsd:anyURI`` literal, and else ``""``."""
    if is_literal(term) and get_datatype(term) in (None, _ANY_URI) and not get_language(term):
        return get_text(term).strip()
    return ""


def resolve_literal(term: Term, namespaces: Mapping[str, str]) -> Term | None:
    """Return the node that ``term`` names unambiguously: by a URL, or with a bound prefix."""
    if not (text := get_name_text(term)):
        return None
    prefix, colon, local = text.partition(":")
    namespace = namespaces.get(prefix) or WELL_KNOWN_PREFIXES.get(prefix)
    if colon and namespace and not local.startswith("//"):
        text = namespace + local
    elif not (local.startswith("//") or get_datatype(term) == _ANY_URI):
        return None
    return make_iri(text) if is_valid_iri(text) else None
