"""Reading and updating a caller's ``ProvDocument``, which receives its results as attributes."""

from collections import defaultdict

from prov.model import ProvDocument, ProvRecord

from prov_belief.formats.documents.from_quads import RecordBuilder
from prov_belief.formats.documents.naming import TermEncoder
from prov_belief.formats.documents.placeholders import PLACEHOLDER
from prov_belief.formats.documents.prov_adapter import remove_attribute, remove_records
from prov_belief.formats.documents.relations import RELATIONS, TYPE
from prov_belief.formats.documents.to_quads import PropertyValue, RecordConverter
from prov_belief.formats.identifiers import escape_iri_text
from prov_belief.formats.source import Source
from prov_belief.quads import Change, Quads
from prov_belief.terms import DEFAULT_GRAPH, Term, make_iri

_PROPERTY_BY_TYPE = {relation.record_type: relation.plain_property for relation in RELATIONS}

_StatementsBySubject = dict[Term, set[PropertyValue]]


class _InMemorySource(Source):
    """A source that is never merged with another, so its blank nodes keep their labels."""

    def make_blank_node(self, label: str) -> Term:
        return f"_:{escape_iri_text(label)}"


def _create_source() -> Source:
    return _InMemorySource("the document", "urn:x-prov-belief:document")


def convert_document(document: ProvDocument) -> Quads:
    """Convert ``document`` to quads, with its prefixes and notes."""
    source, quads = _create_source(), Quads()
    converter = RecordConverter(source)
    converter.add_document(document)
    converter.flush(quads)
    quads.prefixes.update(source.prefixes)
    quads.notes += source.list_notes()
    return quads


def apply_change(document: ProvDocument, quads: Quads, change: Change) -> None:
    """Apply ``change`` in place to ``document``, from which ``quads`` was converted."""
    removed_by_graph: defaultdict[Term, _StatementsBySubject] = defaultdict(dict)
    terms = quads.terms
    for row in quads.rows[change.removed].tolist():
        subject, predicate, value, graph = map(terms.__getitem__, row)
        removed_by_graph[graph].setdefault(subject, set()).add((predicate, value))
    converter = RecordConverter(_create_source())
    record_by_node: dict[Term, ProvRecord] = {}
    for graph, bundle in converter.iter_bundles(document):
        if removed := removed_by_graph.get(graph):
            records = bundle.get_records()
            emptied = [record for record in records if _strip_record(record, removed, converter)]
            remove_records(bundle, emptied)
        # A result in the default graph is added to the node's record in any bundle.
        if change.graph in (graph, DEFAULT_GRAPH):
            for record in bundle.get_records():
                if record.is_element() and record.identifier:
                    record_by_node.setdefault(converter.get_node(record.identifier.uri), record)
    graphs = {change.graph: change.added}
    RecordBuilder(document, TermEncoder(document), graphs, record_by_node).add_records()


def _strip_record(
    record: ProvRecord, removed: _StatementsBySubject, converter: RecordConverter
) -> bool:
    """Delete the ``removed`` statements from ``record``, and return whether it has none left."""
    if record.identifier is None:
        subject, value = (name and converter.get_node(name.uri) for name in record.args[:2])
        return (_PROPERTY_BY_TYPE.get(record.get_type()), value) in removed.get(subject, ())
    statements = removed.get(converter.get_node(record.identifier.uri))
    if not statements:
        return False
    for name, value in record.attributes:
        if not statements.isdisjoint(converter.convert_attribute(name, value)):
            remove_attribute(record, name, value)
    remaining = [make_iri(name.uri) for name, _ in record.attributes]
    is_type_removed = (TYPE, make_iri(record.get_type().uri)) in statements
    return remaining == [PLACEHOLDER] or (is_type_removed and not remaining)
