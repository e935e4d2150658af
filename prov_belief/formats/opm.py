"""Conversion of OPM XML to PROV-O.

Elements are matched by local name, which the schemas of OPM 1.01, 1.1 and OPMX share.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from prov_belief.formats.identifiers import has_scheme, make_valid_iri
from prov_belief.formats.mapping import TYPE, TripleSet, is_node_property
from prov_belief.formats.source import Source
from prov_belief.instants import parse_time
from prov_belief.terms import Quad, Term, make_iri, make_literal
from prov_belief.vocabulary import PREFIXES, owl, prov

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

_CLASS_BY_NODE = {"artifact": "Entity", "process": "Activity", "agent": "Agent"}
# For each edge: the PROV property, the class of its qualified form, and the property to the cause.
_EDGES = {
    "used": ("used", "Usage", "entity"),
    "wasGeneratedBy": ("wasGeneratedBy", "Generation", "activity"),
    "wasDerivedFrom": ("wasDerivedFrom", "Derivation", "entity"),
    "wasControlledBy": ("wasAssociatedWith", "Association", "agent"),
    "wasTriggeredBy": ("wasInformedBy", "Communication", "activity"),
}
_NODE_SECTIONS = ("artifacts", "processes", "agents")
_EDGE_SECTIONS = ("dependencies", "causalDependencies")
_CORE_ANNOTATIONS = ("label", "type", "pname")
_ANNOTATIONS = (*_CORE_ANNOTATIONS, "value", "annotation")
_SUBJECT_TAGS = ("{*}localSubject", "{*}externalSubject")
_OPM_NAMESPACE_PREFIX = "http://openprovenance.org/"


def is_opm_graph(root: Element) -> bool:
    """Return whether ``root`` is the root element of an OPM graph."""
    return _get_local_name(root) == "opmGraph"


def convert_opm_graph(root: Element, source: Source) -> Iterable[Quad]:
    """Convert the nodes, edges and annotations of the OPM graph ``root``, merging its accounts.

    Raises:
        ReadError: A node has no id, an edge is incomplete or of an unknown type, or a node, an
            edge or a ``pb:`` property is in an element that is not read.
    """
    converter = _OpmConverter(root, source)
    for child in root.iterchildren("*"):
        name = _get_local_name(child)
        if name in (*_NODE_SECTIONS, *_EDGE_SECTIONS, "annotations"):
            for element in child.iterchildren("*"):
                converter.add_element(element, expects_edge=name in _EDGE_SECTIONS)
        elif name == "accounts":
            converter.check_skipped(child)
        else:
            converter.add_element(child)
    accounts = dict.fromkeys(
        account.get("ref") or account.get("id") for account in root.iter("{*}account")
    )
    if len(names := list(filter(None, accounts))) > 1:
        for name in names:
            source.record_repair("accounts", "read as one graph the accounts", name)
    return converter.statements


class _OpmConverter:
    def __init__(self, root: Element, source: Source) -> None:
        self._source = source
        self._annotated_ids = {_get_text(subject) for subject in root.iter(*_SUBJECT_TAGS)}
        self.statements = TripleSet()

    def add_element(self, element: Element, *, expects_edge: bool = False) -> None:
        """Add a node, an edge or a standalone annotation, and skip any other ``element``."""
        name = _get_local_name(element)
        subjects = [child for child in element.iterchildren(*_SUBJECT_TAGS) if _get_text(child)]
        if name in _CLASS_BY_NODE:
            self._add_node(element)
        elif expects_edge or _get_edge_type(element) in _EDGES:
            self._add_edge(element)
        elif name in _ANNOTATIONS and subjects:
            for subject in subjects:
                self._add_annotation(self._resolve_name(_get_text(subject), subject), element)
        else:
            self._skip_element(element)

    def check_skipped(self, element: Element) -> None:
        """Raise if ``element``, which is not read, contains a node, an edge or a ``pb:`` term."""
        for child in element.iter("*"):
            name, key = _get_local_name(child), _get_property_key(child)
            is_belief_term = str(child.tag).startswith(f"{{{PREFIXES['pb']}}}") or (
                key and self._resolve_term(key, child).startswith(PREFIXES["pb"], 1)
            )
            is_node = name in _CLASS_BY_NODE and child.get("id")
            if is_belief_term or is_node or _get_edge_type(child) in _EDGES:
                raise self._source.error(
                    f"<{_get_local_name(element)}> is not a node, an edge or an annotation of "
                    f"either, so {key or f'<{name}>'} would be lost",
                    child.sourceline,
                )

    def _skip_element(self, element: Element) -> None:
        self.check_skipped(element)
        self._source.record_repair("left-out", "left out the element", _get_local_name(element))

    def _skip_attributes(self, element: Element, *used_attributes: str) -> None:
        for key in element.attrib:
            if key.startswith(f"{{{PREFIXES['pb']}}}"):
                message = f"pb:{key.partition('}')[2]} must be an annotation property"
                raise self._source.error(f"{message}, got an XML attribute", element.sourceline)
            if key not in used_attributes and not key.startswith("{http://www.w3.org/"):
                self._source.record_repair("left-out", "left out the XML attribute", key)

    def _add_node(self, element: Element) -> None:
        tag = _get_local_name(element)
        if not (identifier := element.get("id", "").strip()):
            raise self._source.error(f"<{tag}> has no id", element.sourceline)
        node = self._resolve_name(identifier, element)
        self.statements.declare_node(node, _CLASS_BY_NODE[tag])
        self._skip_attributes(element, "id")
        for child in element.iterchildren("*"):
            if _get_local_name(child) != "account":
                self._add_annotation(node, child)

    def _add_edge(self, element: Element) -> None:
        tag, edge_type = _get_local_name(element), _get_edge_type(element)
        if edge_type not in _EDGES:
            raise self._source.error(
                f"<{tag}> is not an OPM edge; expected one of {', '.join(_EDGES)}",
                element.sourceline,
            )
        if tag != edge_type:
            self._source.record_repair(
                "multi-step", "read as a single step each multi-step edge", tag
            )
        predicate, class_name, cause_property = _EDGES[edge_type]
        effect, cause = (self._resolve_endpoint(element, name) for name in ("effect", "cause"))
        self.statements.add(effect, prov(predicate), cause)
        self._skip_attributes(element, "id")
        identifier = element.get("id", "").strip()
        is_annotated = bool(identifier) and identifier in self._annotated_ids
        if is_annotated:
            node = self._resolve_name(identifier, element)
        else:
            node = self._source.make_blank_node(f"edge{len(self.statements)}")
        statement_count = len(self.statements)
        for child in element.iterchildren("*"):
            if _get_local_name(child) not in ("effect", "cause", "account"):
                self._add_edge_property(node, child)
        if is_annotated or len(self.statements) > statement_count:
            self.statements.add(effect, prov(f"qualified{class_name}"), node)
            self.statements.declare_node(node, class_name)
            self.statements.add(node, prov(cause_property), cause)

    def _add_edge_property(self, node: Term, element: Element) -> None:
        name = _get_local_name(element)
        if name == "role":
            if role := element.get("value", "").strip() or (element.text or "").strip():
                self.statements.add(node, prov("hadRole"), make_literal(role))
            for child in element.iterchildren("*"):
                self._skip_element(child)
        elif name == "time" and (text := element.get("exactlyAt")):
            self._skip_attributes(element, "exactlyAt")
            if (time := parse_time(text)) is None:
                self._source.record_repair(
                    "invalid-value", "left out the invalid or ambiguous time", text
                )
            self.statements.add_time(node, "atTime", time)
        else:
            self._add_annotation(node, element)

    def _resolve_endpoint(self, edge: Element, tag: str) -> Term:
        """Return the node that the child ``tag`` of ``edge`` refers to."""
        # OPM 1.01 refers to a node by "id", later versions by "ref".
        children = edge.iterchildren("{*}" + tag)
        names = [(child.get("ref") or child.get("id", "")).strip() for child in children]
        if len(names := list(filter(None, names))) != 1:
            raise self._source.error(
                f"<{_get_local_name(edge)}> must name one {tag}, got {len(names)}", edge.sourceline
            )
        return self._resolve_name(names[0], edge)

    def _resolve_name(self, name: str, context: Element) -> Term:
        prefix, colon, local = name.partition(":")
        if colon and (namespace := context.nsmap.get(prefix)):
            return make_iri(make_valid_iri(namespace + local))
        if "://" in name or name.startswith("urn:"):
            return make_iri(make_valid_iri(name))
        return self._source.make_local_iri(name)

    def _resolve_term(self, name: str, context: Element) -> Term:
        """Resolve the ``name`` of a property or class, whose prefix may be undeclared."""
        prefix, colon, local = name.partition(":")
        if colon and prefix in PREFIXES and prefix not in context.nsmap:
            action = "gave its usual namespace to the undeclared"
            self._source.record_repair("undeclared-prefix", action, f"{prefix}:")
            return make_iri(make_valid_iri(PREFIXES[prefix] + local))
        return self._resolve_name(name, context)

    def _add_annotation(self, node: Term, element: Element) -> None:
        name = _get_local_name(element)
        if name not in _ANNOTATIONS:
            self._skip_element(element)
            return
        content = []
        for child in element.iterchildren("*"):
            if _get_local_name(child) == "property":
                self._add_property(node, child)
            elif _get_local_name(child) in ("account", "localSubject", "externalSubject"):
                continue
            elif name == "annotation" or _get_local_name(child) in _ANNOTATIONS:
                self._skip_element(child)
            else:
                content.append(_get_text(child))
        text = element.get("value") or " ".join([element.text or "", *content]).strip()
        if name in _CORE_ANNOTATIONS:
            self._add_core_annotation(node, name, text.strip(), element)
        elif name == "value" and text:
            self.statements.add(node, prov("value"), make_literal(text))
            # OPM 1.01 has no labels: a node's value is its name.
            if "/v1.01" in str(element.tag):
                self.statements.add_label(node, text)
        elif text:
            self._source.record_repair(
                "left-out", "left out an annotation's text with no key,", text
            )

    def _add_property(self, node: Term, element: Element) -> None:
        key, value = _get_property_key(element), _get_text(element) or element.get("value", "")
        if not (key and value):
            action = "left out a property that lacks its key or its value:"
            self._source.record_repair("left-out", action, key or value)
        elif key.startswith(_OPM_NAMESPACE_PREFIX) and key.rpartition("#")[2] in _CORE_ANNOTATIONS:
            self._add_core_annotation(node, key.rpartition("#")[2], value, element)
        else:
            predicate = self._resolve_term(key, element)
            is_node = is_node_property(predicate)
            term = self._resolve_term(value, element) if is_node else make_literal(value)
            self.statements.add(node, predicate, term)

    def _add_core_annotation(self, node: Term, name: str, value: str, context: Element) -> None:
        if name == "label":
            self.statements.add_label(node, value)
        elif name == "type" and value:
            self.statements.add(node, TYPE, self._resolve_term(value, context))
        elif has_scheme(value):
            # A persistent name identifies one node across OPM graphs.
            self.statements.add(node, owl("sameAs"), make_iri(make_valid_iri(value)))
        elif value:
            self._source.record_repair(
                "left-out", "left out, as it is not an IRI, the pname", value
            )


def _get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _get_edge_type(element: Element) -> str:
    """Return the local name of ``element`` without the suffix of a multi-step edge."""
    return _get_local_name(element).removesuffix("Star").removesuffix("_")


def _get_property_key(element: Element) -> str:
    return (element.get("key") or element.get("uri") or "").strip()


def _get_text(element: Element) -> str:
    return " ".join(filter(None, (str(text).strip() for text in element.itertext("*"))))
