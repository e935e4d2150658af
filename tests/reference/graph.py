"""Triples of prefixed names, quoted strings, numbers and booleans, and graph traversal."""

from collections import defaultdict

import pyoxigraph

PREFIXES = {
    "": "http://example.org/",
    "pb": "https://w3id.org/prov-belief#",
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "dcterms": "http://purl.org/dc/terms/",
}
HEADER = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in PREFIXES.items())


def find_reachable(starts, get_neighbors):
    """Return ``starts`` and every node that ``get_neighbors`` leads to from them."""
    return set().union(*iter_layers(starts, get_neighbors))


def iter_layers(starts, get_neighbors):
    """Yield the sets of nodes at distance 0, 1, 2, ... from ``starts``."""
    visited, layer = set(), set(starts)
    while layer:
        yield layer
        visited |= layer
        layer = {neighbor for node in layer for neighbor in get_neighbors(node)} - visited


class TripleGraph:
    """Triples indexed by subject and by object. owl:sameAs merges nodes under the smallest name."""

    def __init__(self, triples):
        aliases = defaultdict(set)
        for s, p, o in triples:
            if p == "owl:sameAs":
                aliases[s].add(o)
                aliases[o].add(s)
        canonical = {node: min(find_reachable([node], aliases.get)) for node in aliases}
        self.triples = {(canonical.get(s, s), p, canonical.get(o, o)) for s, p, o in triples}
        self._objects, self._subjects = defaultdict(set), defaultdict(set)
        for s, p, o in self.triples:
            self._objects[s, p].add(o)
            self._subjects[p, o].add(s)

    def get_objects(self, subject, *predicates):
        return {o for p in predicates for o in self._objects[subject, p]}

    def get_subjects(self, object_, *predicates):
        return {s for p in predicates for s in self._subjects[p, object_]}

    def get_neighbors(self, node, *predicates):
        return self.get_objects(node, *predicates) | self.get_subjects(node, *predicates)

    def get_value(self, subject, predicate, default=None):
        return next(iter(self._objects[subject, predicate]), default)

    def get_pairs(self, *predicates):
        return {(s, o) for s, p, o in self.triples if p in predicates}

    def iter_class_layers(self, nodes):
        """Yield the classes of ``nodes``, then their superclasses, nearest first."""
        classes = {class_ for node in nodes for class_ in self.get_objects(node, "rdf:type")}
        return iter_layers(classes, lambda class_: self.get_objects(class_, "rdfs:subClassOf"))


def parse_turtle(text):
    quads = pyoxigraph.parse(HEADER + text, format=pyoxigraph.RdfFormat.TURTLE)
    return [tuple(map(_convert_term, quad.triple)) for quad in quads]


def to_turtle(triples):
    """Serialize ``triples`` one per line, without the prefix declarations."""
    return "".join(
        f"{s} {p} {str(o).lower() if isinstance(o, bool) else o} .\n" for s, p, o in triples
    )


def abbreviate_iri(iri):
    prefix = next(prefix for prefix, namespace in PREFIXES.items() if iri.startswith(namespace))
    return f"{prefix}:{iri.removeprefix(PREFIXES[prefix])}"


def _convert_term(term):
    if isinstance(term, pyoxigraph.NamedNode):
        return abbreviate_iri(term.value)
    if isinstance(term, pyoxigraph.BlankNode) or term.datatype.value.endswith("#string"):
        return str(term)
    return term.value == "true" if term.value in ("true", "false") else float(term.value)
