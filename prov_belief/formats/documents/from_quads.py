"""Conversion of PROV-O quads to ``prov`` records; the inverse of ``to_quads``.

A triple that is not a PROV-DM relation becomes an attribute of its subject.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any

from prov.constants import PROV_ACTIVITY, PROV_AGENT, PROV_ENTITY, PROV_MENTION, PROV_TYPE
from prov.identifier import QualifiedName
from prov.model import PROV_REC_CLS, ProvBundle, ProvDocument, ProvRecord

from prov_belief.formats.documents.naming import TermEncoder
from prov_belief.formats.documents.placeholders import PLACEHOLDER, SHARED_ID
from prov_belief.formats.documents.references import (
    MAYBE_NODE_VALUED,
    get_namespaces,
    resolve_literal,
)
from prov_belief.formats.documents.relations import (
    AT_TIME,
    BINARY_RELATIONS,
    DERIVATION,
    DERIVATION_SUBTYPES,
    ELEMENT_TYPE_BY_CLASS,
    IN_BUNDLE,
    MENTION_OF,
    PROPERTY_BY_ATTRIBUTE,
    RELATIONS,
    TYPE,
    ProvRelationType,
    parse_record_time,
)
from prov_belief.terms import Term, Triple, get_datatype, get_text, is_blank, is_iri, is_literal
from prov_belief.vocabulary import prov, xsd

# The values of each property of one subject, as an ordered set. Converted values are removed.
_Description = dict[Term, dict[Term, None]]
_Attributes = list[tuple[QualifiedName, Any]]

# The relation and the subclass that each property implies. Subtypes of derivation come first,
# because their records also imply prov:wasDerivedFrom.
_PLAIN_PROPERTIES: dict[Term, tuple[ProvRelationType, Term | None]] = {
    plain: (DERIVATION, subclass) for subclass, (plain, _) in DERIVATION_SUBTYPES.items()
} | {relation.plain_property: (relation, None) for relation in RELATIONS}
_QUALIFIED_PROPERTIES: dict[Term, tuple[ProvRelationType, Term | None]] = {
    qualified: (DERIVATION, subclass) for subclass, (_, qualified) in DERIVATION_SUBTYPES.items()
} | {relation.qualified_property: (relation, None) for relation in RELATIONS}
_RELATION_BY_CLASS = {
    relation.rdf_class: relation for relation in RELATIONS if relation not in BINARY_RELATIONS
}
_AGENT_CLASSES = frozenset(map(prov, ("Person", "Organization", "SoftwareAgent")))
_ELEMENT_TYPE_BY_ARGUMENT = dict.fromkeys(
    ("activity", "informed", "informant", "starter", "ender"), PROV_ACTIVITY
) | dict.fromkeys(("agent", "delegate", "responsible"), PROV_AGENT)


class RecordBuilder:
    """Adds RDF graphs to a document as records.

    Args:
        document: The document that receives the records.
        encoder: The term encoder of ``document``.
        graphs: The triples of each graph; a named graph becomes a bundle.
        record_by_node: Existing records, which receive the attributes of their nodes.
    """

    def __init__(
        self,
        document: ProvDocument,
        encoder: TermEncoder,
        graphs: Mapping[Term, Iterable[Triple]],
        record_by_node: Mapping[Term, ProvRecord],
    ) -> None:
        self._document = document
        self._encoder = encoder
        self._record_by_node = record_by_node
        self._namespaces = get_namespaces(document)
        self._graphs = {name: _group_by_subject(triples) for name, triples in graphs.items()}
        self._reference_counts: Counter[Term] = Counter(list(graphs))
        self._declared_types: dict[Term, QualifiedName] = {}
        self._inferred_types: dict[Term, QualifiedName] = {}
        for descriptions in self._graphs.values():
            self._index_nodes(descriptions)

    def add_records(self, *, mentions: bool = True) -> None:
        """Add the graphs. If ``mentions`` is false, a mentionOf becomes two attributes."""
        bundles = {bundle.identifier: bundle for bundle in self._document.bundles}
        for graph, descriptions in self._graphs.items():
            bundle: ProvBundle = self._document
            if graph:
                name = self._encoder.encode_node(graph)
                bundle = bundles[name] if name in bundles else self._document.bundle(name)
            implied = set(self._add_qualified_relations(bundle, descriptions))
            for subject, description in descriptions.items():
                if not _PLAIN_PROPERTIES.keys().isdisjoint(description):
                    self._add_plain_relations(bundle, subject, description, implied)
            for subject, description in descriptions.items():
                if mentions and MENTION_OF in description:
                    self._add_mention(bundle, subject, description)
                if any(description.values()):
                    self._add_elements(bundle, subject, description)

    def _index_nodes(self, descriptions: dict[Term, _Description]) -> None:
        """Count the references to blank nodes, and collect the element type of each subject."""
        for subject, description in descriptions.items():
            self._reference_counts[subject] += 1
            for values in description.values():
                for value in filter(is_blank, values):
                    self._reference_counts[value] += 1
            for rdf_class in description.get(TYPE, ()):
                if rdf_class in ELEMENT_TYPE_BY_CLASS:
                    self._declared_types.setdefault(subject, ELEMENT_TYPE_BY_CLASS[rdf_class])
                elif rdf_class in _AGENT_CLASSES:
                    self._inferred_types[subject] = PROV_AGENT

    def _add_qualified_relations(
        self, bundle: ProvBundle, descriptions: dict[Term, _Description]
    ) -> Iterator[Triple]:
        """Add a record per qualified relation, and yield the plain triples that it implies."""
        for node, (relation, subjects) in _pop_qualifying_nodes(descriptions).items():
            description = descriptions.get(node, {})
            classes = description.get(TYPE, {})
            classes.pop(relation.rdf_class, None)
            predicates = [relation.plain_property]
            if relation is DERIVATION:
                predicates += [
                    plain for plain, _ in filter(None, map(DERIVATION_SUBTYPES.get, classes))
                ]
            arguments = [
                None if predicate == AT_TIME else _pop_node(description, predicate)
                for predicate in relation.argument_properties
            ]
            has_time = AT_TIME in relation.argument_properties
            times = _pop_times(description, AT_TIME) if has_time else []
            is_anonymous = is_blank(node) and self._reference_counts[node] <= 1 + bool(subjects)
            identifier = _pop_node(description, SHARED_ID) or (None if is_anonymous else node)
            attributes = self._pop_attributes(description, relation.record_type)
            for subject in subjects or [None]:
                for time in [[(relation.arguments[-1], time)] for time in times] or [[]]:
                    nodes = [subject, *arguments]
                    self._add_relation(bundle, relation, identifier, nodes, time + attributes)
                if subject and arguments[0]:
                    yield from ((subject, predicate, arguments[0]) for predicate in predicates)

    def _add_plain_relations(
        self, bundle: ProvBundle, subject: Term, description: _Description, implied: set[Triple]
    ) -> None:
        for predicate in filter(description.__contains__, _PLAIN_PROPERTIES):
            relation, subclass = _PLAIN_PROPERTIES[predicate]
            for value in list(filter(_is_node, description[predicate])):
                del description[predicate][value]
                if (subject, predicate, value) in implied:
                    continue
                attributes = [(PROV_TYPE, self._encoder.encode_node(subclass))] if subclass else []
                self._add_relation(bundle, relation, None, [subject, value], attributes)
                if subclass:
                    implied.add((subject, relation.plain_property, value))

    def _add_relation(
        self,
        bundle: ProvBundle,
        relation: ProvRelationType,
        identifier: Term | None,
        nodes: list[Term | None],
        attributes: _Attributes,
    ) -> None:
        arguments: _Attributes = []
        for argument, node in zip(relation.arguments, nodes, strict=False):
            if node:
                arguments.append((argument, self._encoder.encode_node(node)))
                if element_type := _ELEMENT_TYPE_BY_ARGUMENT.get(argument.localpart):
                    self._inferred_types.setdefault(node, element_type)
        name = self._encoder.encode_node(identifier) if identifier else None
        bundle.new_record(relation.record_type, name, arguments + attributes)

    def _add_mention(self, bundle: ProvBundle, subject: Term, description: _Description) -> None:
        value_sets = [description.get(predicate, {}) for predicate in (MENTION_OF, IN_BUNDLE)]
        if all(len(values) == 1 and all(map(_is_node, values)) for values in value_sets):
            nodes = [subject, *(values.popitem()[0] for values in value_sets)]
            names = map(self._encoder.encode_node, nodes)
            arguments = zip(PROV_REC_CLS[PROV_MENTION].FORMAL_ATTRIBUTES, names, strict=True)
            bundle.new_record(PROV_MENTION, None, list(arguments))

    def _add_elements(self, bundle: ProvBundle, subject: Term, description: _Description) -> None:
        types = list(filter(None, map(ELEMENT_TYPE_BY_CLASS.get, description.get(TYPE, ()))))
        record = self._record_by_node.get(subject)
        if record and all(element_type == record.get_type() for element_type in types):
            record.add_attributes(self._pop_attributes(description, record.get_type()))
            return
        marker: _Attributes = []
        if not types and subject in self._declared_types:
            types = [self._declared_types[subject]]
        elif not types:
            types = [self._inferred_types.get(subject, PROV_ENTITY)]
            marker = [(self._encoder.encode_property(PLACEHOLDER), True)]
        interval = _pop_interval(description) if PROV_ACTIVITY in types else []
        attributes = self._pop_attributes(description, types[0]) + marker
        for element_type in types:
            arguments = interval if element_type == PROV_ACTIVITY else []
            name = self._encoder.encode_node(subject)
            bundle.new_record(element_type, name, arguments + attributes)
            attributes = []

    def _pop_attributes(self, description: _Description, record_type: QualifiedName) -> _Attributes:
        """Move all values of ``description`` into attributes, except the element classes."""
        attributes: _Attributes = []
        for predicate, values in description.items():
            if not values:
                continue
            retained: dict[Term, None] = {}
            encode = self._encoder.encode_value
            if predicate == TYPE:
                retained = {value: None for value in values if value in ELEMENT_TYPE_BY_CLASS}
                encode = partial(self._encoder.encode_type, record_type)  # type: ignore[assignment]
            excluded: Collection[Term | None] = retained
            if predicate in MAYBE_NODE_VALUED:
                # The reader derives these nodes from the literals that name them.
                named_nodes = (resolve_literal(value, self._namespaces) for value in values)
                excluded = {*retained, *named_nodes}
            name = self._encoder.encode_property(predicate)
            attributes += [(name, encode(value)) for value in values if value not in excluded]
            description[predicate] = retained
        return attributes


def _group_by_subject(triples: Iterable[Triple]) -> dict[Term, _Description]:
    descriptions: defaultdict[Term, _Description] = defaultdict(dict)
    for subject, predicate, value in triples:
        descriptions[subject].setdefault(predicate, {})[value] = None
    return dict(descriptions)


def _pop_qualifying_nodes(
    descriptions: dict[Term, _Description],
) -> dict[Term, tuple[ProvRelationType, list[Term | None]]]:
    """Return the relation and the subjects of each qualifying node, and remove the links to it."""
    links: dict[Term, tuple[ProvRelationType, list[Term | None]]] = {}
    for subject, description in list(descriptions.items()):
        for predicate in list(filter(_QUALIFIED_PROPERTIES.__contains__, description)):
            relation, subclass = _QUALIFIED_PROPERTIES[predicate]
            for node in list(filter(_is_node, description[predicate])):
                node_description = descriptions.setdefault(node, {})
                objects = node_description.get(relation.argument_properties[0], ())
                if relation in BINARY_RELATIONS and not any(map(_is_node, objects)):
                    continue
                if links.setdefault(node, (relation, []))[0] is relation:
                    links[node][1].append(subject)
                    del description[predicate][node]
                    if subclass:
                        node_description.setdefault(TYPE, {})[subclass] = None
    for node, description in descriptions.items():
        for rdf_class in description.get(TYPE, ()):
            if rdf_class in _RELATION_BY_CLASS:
                links.setdefault(node, (_RELATION_BY_CLASS[rdf_class], []))
    return links


def _pop_node(description: _Description, predicate: Term) -> Term | None:
    node = next(filter(_is_node, description.get(predicate, ())), None)
    if node:
        del description[predicate][node]
    return node


def _pop_times(description: _Description, predicate: Term) -> list[datetime]:
    values = description.get(predicate, {})
    times = {
        value: time
        for value in values
        if is_literal(value)
        and get_datatype(value) == xsd("dateTime")
        and (time := parse_record_time(get_text(value)))
    }
    for value in times:
        del values[value]
    return list(times.values())


def _pop_interval(description: _Description) -> _Attributes:
    """Remove and return an activity's start and end time, where each has a single value."""
    return [
        (argument, time)
        for argument in PROV_REC_CLS[PROV_ACTIVITY].FORMAL_ATTRIBUTES
        if len(description.get(PROPERTY_BY_ATTRIBUTE[argument.uri], ())) == 1
        for time in _pop_times(description, PROPERTY_BY_ATTRIBUTE[argument.uri])
    ]


def _is_node(term: Term) -> bool:
    return is_iri(term) or is_blank(term)
