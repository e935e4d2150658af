"""The "same as" column of ratings tables: two names of one source, claim or answer."""

from collections import defaultdict
from functools import cached_property

from prov_belief.formats.tables import cells
from prov_belief.formats.tables.canonical_forms import make_answer_key
from prov_belief.formats.tables.diagnostics import TableDiagnostics
from prov_belief.formats.tables.nodes import make_name_key, mint_iri
from prov_belief.formats.tables.table import SheetTable
from prov_belief.formats.tables.titles import KEY_COLUMNS
from prov_belief.formats.tables.triples import TripleBuffer
from prov_belief.quads import Quads
from prov_belief.terms import Term, get_text
from prov_belief.vocabulary import owl, pb, rdf

_COLUMN = "same as"
_SAME_AS = owl("sameAs")


def read_same_as(tables: list[SheetTable], quads: Quads, diagnostics: TableDiagnostics) -> None:
    """Add ``owl:sameAs`` to ``quads``, so that a rating of either name applies to both."""
    if tables := [table for table in tables if _COLUMN in table.columns]:
        buffer = TripleBuffer(quads, diagnostics)
        _SameAsReader(buffer).read_tables(tables)
        buffer.commit()


class _SameAsReader:
    def __init__(self, buffer: TripleBuffer) -> None:
        self._buffer, self._nodes = buffer, buffer.nodes

    def read_tables(self, tables: list[SheetTable]) -> None:
        for table in tables:
            key = next(column for column in KEY_COLUMNS if column in table.columns)
            for row in table.columns[_COLUMN].find_rows(bool):
                name, text = table.get_cell(row, key), table.get_cell(row, _COLUMN)
                if value := table.get_cell(row, "value"):
                    name = f"{name} = {value}"
                # A comma may be part of a name.
                for other in filter(None, map(str.strip, text.replace("|", ";").split(";"))):
                    if message := self._link_names(table.name, key, name, other):
                        self._report_mismatch(table, row, key, (name, other), message)

    def _report_mismatch(
        self, table: SheetTable, row: int, key: str, names: tuple[str, str], message: str
    ) -> None:
        is_pending = all(map(self._nodes.is_new_name, names))
        message = f"{table.format_location(row, _COLUMN)}: {message}"
        if (is_pending and key == "source") or sum(bool(self._find_answers(n)) for n in names) == 1:
            self._buffer.diagnostics.add_note("unused-rating", message)
        else:
            self._buffer.diagnostics.add_mismatch(message, is_pending=is_pending)

    def _link_names(self, origin: str, key: str, name: str, other: str) -> str | None:
        """Link the nodes with the two names; return an error message if that is not possible."""
        if not name or cells.is_missing_marker(name):
            return f'the row has no {key}, so "{other}" is the same as nothing.'
        nodes = self._nodes
        sources = [nodes.find_nodes(text, nodes.ratable_nodes) for text in (name, other)]
        if key != "claim" and all(sources):
            return self._link_nodes(origin, (name, other), sources)
        if key != "source":
            if pairs := self._find_answer_pairs(name, other):
                for first, second in pairs:
                    self._buffer.add_triple(origin, first, _SAME_AS, second)
                return None
            claims = [nodes.find_nodes(text, nodes.claims) for text in (name, other)]
            if all(claims):
                return self._link_nodes(origin, (name, other), claims)
        if key != "claim" and any(sources):
            return self._add_source_name(origin, other if sources[0] else name, max(sources))
        kinds = {"source": "sources", "claim": "claims or two answers to one question"}
        expected = kinds.get(key, "sources, two claims or two answers to one question")
        return f'"{name}" and "{other}" are not two {expected} in the data.'

    def _link_nodes(
        self, origin: str, names: tuple[str, str], matches: list[list[Term]]
    ) -> str | None:
        for name, nodes in zip(names, matches, strict=True):
            if len(nodes) > 1:
                return f'"{name}" is the name of several nodes. Write its IRI.'
        (first,), (second,) = matches
        answers, other_answers = (self._answers.get(node, {}) for node in (first, second))
        if bool(answers) != bool(other_answers) or any(
            map(self._answer_nodes.__contains__, (first, second))
        ):
            return f'"{names[0]}" and "{names[1]}" must be two yes/no claims or two questions.'
        self._buffer.add_triple(origin, first, _SAME_AS, second)
        for key in sorted(answers.keys() & other_answers.keys()):
            self._buffer.add_triple(origin, answers[key], _SAME_AS, other_answers[key])
        return None

    def _add_source_name(self, origin: str, name: str, matches: list[Term]) -> str | None:
        """Give a source a ``name`` under which it has not reported, but may be rated."""
        if len(matches) > 1:
            return f'the other name of "{name}" is that of several nodes. Write its IRI.'
        if intended := sorted(self._nodes.find_intended_nodes(name).difference(matches)):
            suggestion = self._nodes.names.get_display_name(intended[0])
            return f'no source is named "{name}". Did you mean "{suggestion}"?'
        node = self._nodes.parse_iri(name) or mint_iri("source", make_name_key(name))
        self._buffer.add_triple(origin, node, _SAME_AS, matches[0])
        self._buffer.add_label(origin, node, name)
        return None

    def _find_answer_pairs(self, name: str, other: str) -> list[tuple[Term, Term]]:
        """Return the pairs of answers to one question, each named "VALUE" or "QUESTION = VALUE"."""
        first, second = self._find_answers(name), self._find_answers(other)
        return [(first[q], second[q]) for q in sorted(first.keys() & second.keys())]

    def _find_answers(self, name: str) -> dict[Term, Term]:
        """Return the answers that ``name`` stands for, by question."""
        key, nodes = make_answer_key(name), self._nodes.find_nodes(name, self._answer_nodes)
        return {
            question: answer
            for question, answers in self._answers.items()
            for value, answer in answers.items()
            if value == key or answer in nodes
        }

    @cached_property
    def _answers(self) -> dict[Term, dict[str, Term]]:
        """The answers of every question, by the key of their value."""
        values = dict(self._nodes.list_pairs(rdf("value")))
        answers: defaultdict[Term, dict[str, Term]] = defaultdict(dict)
        for question, answer in self._nodes.list_pairs(pb("answer")):
            answers[question][make_answer_key(get_text(values.get(answer, answer)))] = answer
        return answers

    @cached_property
    def _answer_nodes(self) -> set[Term]:
        return {answer for _, answer in self._nodes.list_pairs(pb("answer"))}
