"""What the tests of the OPM, OpenLineage, RO-Crate and table readers share."""

import copy
import json

import pyoxigraph

from prov_belief import formats
from prov_belief.names import NameIndex
from prov_belief.terms import get_text, is_literal
from prov_belief.vocabulary import pb, prov

JUNK = [None, True, 0, -1.5, "", " ", "#", "_:", "a b", "http://[", "é/../", [], {}, [[]], [{}]]


class LabelledGraph:
    """Files, written to a directory and read, whose triples are looked up by label."""

    def __init__(self, directory, files, **options):
        self.paths = [directory / name for name in files]
        for path, content in zip(self.paths, files.values(), strict=True):
            if not isinstance(content, str | bytes):
                content = json.dumps(content)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.quads = formats.read(self.paths, formats.ReadOptions(**options))
        self.names = NameIndex(self.quads)
        self.notes = [note.message for note in self.quads.notes if not note.is_problem]
        self.problems = [note.message for note in self.quads.notes if note.is_problem]

    def pairs(self, predicate):
        """Return the labels of the subjects and objects, except those of invalidated checks."""
        invalidated = {s for s, p, _, _ in self.quads if p == prov("invalidatedAtTime")}
        invalidated &= {s for s, p, _, _ in self.quads if p == pb("checks")}
        return {
            (self._format_term(subject), self._format_term(value))
            for subject, row_predicate, value, _ in self.quads
            if row_predicate == predicate and subject not in invalidated
        }

    def _format_term(self, term):
        return get_text(term) if is_literal(term) else self.names.get_display_name(term)


def assert_valid_rdf(quads):
    text = "".join(f"{s} {p} {o} .\n" for s, p, o, _ in quads)
    list(pyoxigraph.parse(text, pyoxigraph.RdfFormat.N_TRIPLES))


def mutate_json(document, random):
    """A JSON document with a few of its values removed, or replaced by junk or by each other."""
    document = copy.deepcopy(document)
    places, pending = [], [document]
    for container in pending:
        for key in container if isinstance(container, dict) else range(len(container)):
            places.append((container, key))
            if isinstance(container[key], dict | list):
                pending.append(container[key])
    values = [copy.deepcopy(container[key]) for container, key in random.sample(places, 8)]
    for container, key in random.sample(places, random.randint(1, 6)):
        if isinstance(container, dict) and random.random() < 0.2:
            del container[key]
        else:
            container[key] = random.choice(random.choice([JUNK, values]))
    return document
