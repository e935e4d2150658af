"""Names a fact by its three terms, and a question or quantity by its two."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import combinations, pairwise

from prov_belief.fact_terms import (
    MIDNIGHT,
    FactTable,
    canonicalize_value,
    get_entity_iri,
    split_triple_term,
)
from prov_belief.terms import (
    Term,
    get_local_name,
    get_text,
    is_iri,
    is_literal,
    is_triple_term,
    make_literal,
)
from prov_belief.vocabulary import NONE_OF_THESE, rdf, xsd

_BRACKETS = re.compile(r"<<\(?(.*?)\)?>>", re.DOTALL)
_WORD = re.compile(r'"(?:[^"\\]|\\.)*"\S*|\S+')
_TAGGED_LITERAL = re.compile(r'"(.*)"(?:\^\^\S+)?', re.DOTALL)
_MAX_WORD_COUNT = 200


class FactNames:
    """Describes and finds the nodes in ``facts``.

    Args:
        get_label: Returns the label that the data gives to a term.
        abbreviate: Returns the shortest name of a term.
        expand: Returns the IRI of a prefixed name, or None.
        fold: Normalizes a name for an inexact match.
    """

    def __init__(
        self,
        facts: FactTable,
        get_label: Callable[[Term], str | None],
        abbreviate: Callable[[Term], str],
        expand: Callable[[str], Term | None],
        fold: Callable[[str], str],
    ) -> None:
        self._facts, self._abbreviate, self._fold = facts, abbreviate, fold
        self._get_stated_label, self._expand = get_label, expand
        self.format_term = cache(self._format_term)
        self._index_subjects = cache(self._build_subject_index)

    def describe_node(self, term: Term) -> str | None:
        """Return the label of the minted ``term``, or None if it is not one."""
        facts = self._facts
        if terms := facts.triples.get(term) or facts.questions.get(term):
            return " ".join((*map(self.format_term, terms), *self._format_scope(term)))
        if question := facts.remainders.get(term):
            return f"{self.describe_node(question)}: {NONE_OF_THESE}"
        if source := facts.citations.get(term):
            return f"{self.format_term(source)} (as cited)"
        return None

    def find_nodes(self, name: str) -> Iterator[set[Term]]:
        """Yield the nodes whose terms ``name`` lists: first exactly, then ignoring letter case."""
        brackets = _BRACKETS.fullmatch(name := name.strip())
        words = _WORD.findall(brackets[1] if brackets else name)
        if 2 <= len(words) <= _MAX_WORD_COUNT:
            for fold in (str, self._fold):
                yield set(self._match_words(words, fold))

    def _format_scope(self, node: Term) -> list[str]:
        """Return the scope of ``node`` in parentheses, as a list that is empty without one."""
        if not (scope := self._facts.scopes.get(node)):
            return []
        words = (self.format_term(word) if is_iri(word) else word for word in scope.split())
        return [f"({' '.join(words)})"]

    def _format_term(self, term: Term) -> str:
        if is_triple_term(term):
            return f"<<( {' '.join(map(self.format_term, split_triple_term(term)))} )>>"
        if is_literal(term):
            return get_text(term) if term.endswith(">") else self._abbreviate(term)
        return self._get_label(term) or self._abbreviate(term)

    def _get_label(self, term: Term) -> str | None:
        return self._get_stated_label(term) or self._get_stated_label(get_entity_iri(term))

    def _match_words(self, words: Sequence[str], fold: Callable[[str], str]) -> Iterator[Term]:
        heads = (" ".join(words[:count]) for count in range(1, len(words)))
        index, subjects = self._index_subjects(fold), {self._expand(words[0]) or ""}
        for head in heads:
            subjects.update(*(index.get(fold(name), ()) for name in (head, head.strip('"'))))
        for subject in subjects:
            entries = self._entries_by_subject.get(subject, ())
            for node, terms in entries:
                names = [set(map(fold, self._list_names(term))) for term in terms]
                for splits in combinations(range(1, len(words)), len(terms) - 1):
                    parts = [" ".join(words[a:b]) for a, b in pairwise((0, *splits, len(words)))]
                    if all(
                        self._expand(part) == term
                        or not expected.isdisjoint(map(fold, _list_readings(part, term)))
                        for part, term, expected in zip(parts, terms, names, strict=True)
                    ):
                        yield node

    def _build_subject_index(self, fold: Callable[[str], str]) -> dict[str, list[Term]]:
        """Return the subjects that have each name, as ``fold`` normalizes it."""
        index: dict[str, list[Term]] = {}
        for subject in self._entries_by_subject:
            for name in set(map(fold, self._list_names(subject))):
                index.setdefault(name, []).append(subject)
        return index

    def _list_names(self, term: Term) -> Iterable[str]:
        if is_literal(term):
            text = get_text(term)
            return term, text, text.removesuffix(MIDNIGHT), canonicalize_value(term)
        names = [term, self.format_term(term), self._abbreviate(term)]
        if is_iri(term):
            names += get_text(term), get_local_name(term), *["a"] * (term == rdf("type"))
        return [" ".join(name.split()) for name in names]

    @cached_property
    def _entries_by_subject(self) -> dict[Term, list[tuple[Term, Sequence[Term]]]]:
        entries: dict[Term, list[tuple[Term, Sequence[Term]]]] = {}
        for node, terms in (*self._facts.triples.items(), *self._facts.questions.items()):
            entries.setdefault(terms[0], []).append((node, terms))
            for scope in self._format_scope(node):
                entries[terms[0]].append((node, (*terms, make_literal(scope))))
        return entries


def _list_readings(text: str, term: Term) -> list[str]:
    """Return the names that the typed ``text`` may mean, where ``term`` is expected."""
    if quoted := _TAGGED_LITERAL.fullmatch(text):
        readings = [text, text := quoted[1]]
    else:
        readings = [text]
    if is_literal(term):
        readings.append(canonicalize_value(make_literal(text, xsd("decimal"))))
    return readings
