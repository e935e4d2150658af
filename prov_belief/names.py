"""Resolution of user-typed names to nodes, and display names for nodes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray

from prov_belief.errors import UsageError
from prov_belief.fact_names import FactNames
from prov_belief.notes import format_names
from prov_belief.quads import Quads
from prov_belief.term_index import PLACEHOLDER
from prov_belief.terms import (
    Term,
    abbreviate_term,
    get_local_name,
    get_text,
    is_blank,
    is_iri,
    is_literal,
    list_texts,
    make_iri,
)
from prov_belief.vocabulary import FILE_NAME, PREFIXES, dcterms, owl, prov, rdfs

__all__ = ["LABEL_PROPERTIES", "NameIndex", "TypoIndex", "fold_case", "fold_name", "suggest_names"]

# In order of preference, for a node that has several.
LABEL_PROPERTIES = (
    rdfs("label"),
    prov("label"),
    make_iri("http://www.w3.org/2004/02/skos/core#prefLabel"),
    dcterms("title"),
    make_iri("http://xmlns.com/foaf/0.1/name"),
    make_iri("http://schema.org/name"),
    make_iri("https://schema.org/name"),
    make_iri("http://purl.org/dc/elements/1.1/title"),
    make_iri("http://openprovenance.org/model/opmo#label"),
    make_iri("http://openprovenance.org/ontology#label"),
    FILE_NAME,
)
_HASH_SCHEMES = ("<urn:hash:", "<nih:", "<ni:")
_CHECKSUM = re.compile(r"sha-?\d+[$:=]([0-9a-f]+)")
_FOREIGN_LANGUAGE = re.compile(r'"@(?!en\b)[\w-]+$', re.IGNORECASE)
_INVISIBLE_CHARACTERS = str.maketrans("", "", "\u00ad\u200b\ufeff")
_EXPONENT = re.compile(r"(?<=[0-9])(?=[⁰¹²³⁴-⁹⁻])")
_UNIT_SYMBOLS = (
    "[abcfghjklmnstvwω]|mol|cd|hz|pa|wh|ah|va|wb|lm|lx|bq|gy|sv|ev|da|bar|cal|rad|bits?|bps|ib"
)
_TOKEN = re.compile(
    r"(?P<url>(?<!\S)(?=\S{1,255}?(?:://|\.\w+/))\S+)"
    r"|(?P<unit>(?<=\d )(?![ap]m\b)"
    rf"(?:[pnuμmcdkgt]?(?:{_UNIT_SYMBOLS}))\b(?:/\w+)*)"
    r"|\w+",
    re.IGNORECASE,
)
# "McDonald" and "YouTube" are words; "aBc" and "AbCd" are not.
_COMPOUND_WORD = re.compile(r"(?=.*[a-z]{3})(?:[A-Z][a-z]+){2,}")
_ORDINAL = re.compile(r"\d+(?:ST|ND|RD|TH)")
_MAX_SUGGESTIONS = 3
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_MIN_TYPO_LENGTH, _MIN_LENGTH_FOR_SUBSTITUTION, _MIN_LENGTH_FOR_TWO_EDITS = 3, 5, 12
# A name is no shortened form of one that is more than this many times as long.
_MAX_LENGTH_RATIO = 4

_NodesByName = dict[str, list[Term]]


def fold_case(text: str) -> str:
    """Normalize Unicode and whitespace in ``text``, and fold all letter case."""
    return _normalize_text(text).casefold()


def fold_name(name: str) -> str:
    """Normalize Unicode and whitespace in ``name``, and fold the letter case of its words.

    Case is kept in identifiers (``aB3``, ``W1``, ``user_A``), URLs and the unit after a number
    (``5 MW``), where it distinguishes one name from another.
    """
    if not name.isascii():
        name = _EXPONENT.sub("^", name)  # NFKC would turn 10³ into 103.
    name = _normalize_text(name)
    return name if name.isascii() and name.islower() else _TOKEN.sub(_fold_token, name)


def _normalize_text(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE_CHARACTERS)
    return " ".join(text.split())


def _fold_token(match: re.Match[str]) -> str:
    token = match[0]
    if match.lastgroup:
        return token
    if token.isalpha():
        is_word = (
            token.isupper() or token[1:] == token[1:].lower() or _COMPOUND_WORD.fullmatch(token)
        )
    else:
        is_word = _ORDINAL.fullmatch(token)
    return token.casefold() if is_word else token


def suggest_names(
    name: str, candidates: Iterable[str], *, limit: int = 3, min_similarity: float = 0.6
) -> list[str]:
    """Return up to ``limit`` of ``candidates`` that resemble ``name``, most similar first.

    Similarity is the normalized indel similarity, from 0 to 1, ignoring letter case. Ties go to
    the candidate whose case is closest to that of ``name``, then to the first in sort order.
    """
    from rapidfuzz import fuzz, process

    matches = process.extract(
        name,
        list(candidates),
        scorer=fuzz.ratio,
        processor=str.casefold,
        score_cutoff=100 * min_similarity,
        limit=None,
    )
    ranked = sorted({(-score, -fuzz.ratio(name, text), text) for text, score, _ in matches})
    return [text for _, _, text in ranked[:limit]]


class TypoIndex:
    """Decides whether a name that matches nothing is a probable typo of one of ``names``.

    It is if the two differ only in case, punctuation and one edit (two from 12 characters), or if
    one of ``names`` has several words and the typo omits some or has text around them. Names that
    differ in a number or a single letter are siblings, as "w16" and "w17" or "siteA" and "siteB".
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names_by_numbers: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._phrases_by_word: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for name in set(names):
            self._names_by_numbers[tuple(_NUMBER.findall(name))].append(name)
            if " " in name.strip():
                words = _split_words(name)
                for word in set(words):
                    self._phrases_by_word[word].append((name, words))
        self._keys_by_identifiers: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)

    def find_intended_names(self, name: str) -> list[str]:
        """Return the names of which ``name`` is a probable typo, the closest first."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        # Splitting is slow, and only a name with the same numbers can be within a few edits.
        for other in self._names_by_numbers.pop(tuple(_NUMBER.findall(name)), ()):
            if words := _split_words(other):
                self._keys_by_identifiers[_select_identifiers(words)][other] = "".join(words)
        words = _split_words(name)
        key = "".join(words)
        max_edits = (len(key) >= _MIN_TYPO_LENGTH) + (len(key) >= _MIN_LENGTH_FOR_TWO_EDITS)
        keys = self._keys_by_identifiers.get(_select_identifiers(words), {})
        matches = process.extract(
            key, keys, scorer=OSA.distance, score_cutoff=max_edits, limit=None
        )
        ranked = sorted(
            (distance, other)
            for other_key, distance, other in matches
            # One substitution makes another short word, as "map" does of "gap".
            if len(key) >= _MIN_LENGTH_FOR_SUBSTITUTION
            or len(key) != len(other_key)
            or sorted(key) == sorted(other_key)
        )
        phrases = sorted(
            other
            for word in set(words)
            for other, other_words in self._phrases_by_word.get(word, ())
            if _is_partial_phrase(words, other_words)
        )
        return list(dict.fromkeys([other for _, other in ranked] + phrases))


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(_normalize_text(name))]


def _select_identifiers(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(word for word in words if word.isdigit() or len(word) == 1)


def _is_partial_phrase(words: list[str], phrase: list[str]) -> bool:
    """Return whether ``words`` are some of the words of ``phrase``, or contain all in sequence."""
    if len(words) > len(phrase):
        return f" {' '.join(phrase)} " in f" {' '.join(words)} "
    is_long_enough = _MAX_LENGTH_RATIO * sum(map(len, words)) >= sum(map(len, phrase))
    return is_long_enough and set(words) < set(phrase)


class NameIndex:
    """Lazily built indexes of the node names in ``quads``, which must not change during use.

    Args:
        quads: The graph.
        term_mask: Shape (term count,). If passed, only the selected terms are indexed by label
            and local name.
    """

    def __init__(self, quads: Quads, term_mask: NDArray[np.bool_] | None = None) -> None:
        self._quads = quads
        self._term_mask = term_mask
        self._prefixes = PREFIXES | quads.prefixes

    def find_node(self, name: str, among: Collection[Term] | None = None) -> Term:
        """Return the node whose IRI, prefixed name, label or local name is ``name``.

        Args:
            name: An exact match takes precedence over one that is equal under ``fold_name``.
            among: If passed, the only nodes to consider.

        Raises:
            UsageError: ``name`` matches no node, or several.
        """
        matches = self.find_matches(name, among)
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = format_names(map(self._abbreviate_term, matches), len(matches))
            raise UsageError(f'"{name}" names {len(matches):,} nodes; write one of {choices}.')
        suggestions = " or ".join(f'"{text}"' for text in self._suggest_names(name, among))
        hint = f" Did you mean {suggestions}?" if suggestions else ""
        raise UsageError(f'No node is named "{name}".{hint}')

    def find_matches(self, name: str, among: Collection[Term] | None = None) -> list[Term]:
        """Return the sorted nodes of ``among`` that match ``name`` under the strictest rule."""
        for candidates in self._iter_match_levels(name):
            if nodes := {node for node in candidates if among is None or node in among}:
                return self._merge_file_copies(self._drop_aliases(sorted(nodes)), among)
        return []

    def find_candidates(self, name: str) -> set[Term]:
        """Return the nodes that match ``name`` under any rule."""
        return set().union(*self._iter_match_levels(name))

    def expand_name(self, name: str) -> Term | None:
        """Return the IRI of the prefixed ``name``, or None if its prefix is not declared."""
        prefix, colon, local_name = name.partition(":")
        if colon and prefix in self._prefixes:
            return make_iri(self._prefixes[prefix] + local_name)
        return None

    def get_label(self, term: Term) -> str | None:
        """Return the label of ``term``; for a fact that has none, its three terms."""
        label = self._get_stated_label(term)
        return label or (self.fact_names.describe_node(term) if self.fact_names else None)

    @cached_property
    def fact_names(self) -> FactNames | None:
        if (facts := self._quads.facts) is None:
            return None
        return FactNames(
            facts, self._get_stated_label, self._abbreviate_term, self.expand_name, fold_case
        )

    def _get_stated_label(self, term: Term) -> str | None:
        """Return the label of ``term``: by property, then English or untagged, then sort order."""
        offsets, ranks, value_ids = self._label_table
        term_id = self._quads.get_id(term)
        if term_id is None or term_id + 1 >= len(offsets):
            return None
        rows = slice(offsets[term_id], offsets[term_id + 1])
        values = list(map(self._quads.built_terms.__getitem__, value_ids[rows]))
        if PLACEHOLDER in values:
            values = self._quads.take_terms(np.asarray(value_ids[rows]))
        labels = [
            (rank, value[-1] != '"' and bool(_FOREIGN_LANGUAGE.search(value)), text)
            for rank, value in zip(ranks[rows], values, strict=True)
            if (text := _get_label_text(value))
        ]
        return min(labels)[2] if labels else None

    def list_plain_labels(self, term_ids: NDArray[np.int64]) -> list[str | None]:
        """Return the label of each term that has just one, which is not blank; else None."""
        offsets, _, value_ids = map(np.asarray, self._label_table)
        starts = offsets.take(term_ids, mode="clip")
        is_single = offsets.take(term_ids + 1, mode="clip") - starts == 1
        values = self._quads.take_terms(value_ids[starts[is_single]])
        texts: Sequence[str | None] = list_texts(values)
        # Literals sort before all other terms.
        if values and (not is_literal(max(values)) or any(map(str.isspace, texts)) or "" in texts):  # type: ignore[arg-type]
            texts = list(map(_get_label_text, values))
        if is_single.all():
            return list(texts)
        labels = np.full(len(term_ids), None, object)
        labels[is_single] = texts
        return labels.tolist()  # type: ignore[no-any-return]

    def get_display_name(self, term: Term) -> str:
        """Return the label of ``term``, or else its shortest name."""
        return self.get_label(term) or self._abbreviate_term(term)

    def _abbreviate_term(self, term: Term) -> str:
        return abbreviate_term(term, self._prefixes)

    def _iter_match_levels(self, name: str) -> Iterator[Iterable[Term]]:
        """Yield the nodes that match ``name`` under each rule, the strictest first."""
        stripped = name.strip()
        for term in (stripped, make_iri(stripped), self.expand_name(stripped)):
            if term and self._is_node(term):
                yield (term,)
        yield self._nodes_by_label.get(name, ())
        yield self._nodes_by_local_name.get(name, ())
        folded_name = fold_name(name)
        yield self._nodes_by_folded_label.get(folded_name, ())
        yield self._nodes_by_folded_local_name.get(folded_name, ())
        if self.fact_names:
            yield from self.fact_names.find_nodes(stripped)
        if ":" in stripped:
            yield self._match_prefixed_name(stripped)
        if checksum := _CHECKSUM.fullmatch(folded_name.lower()):
            yield self._find_hash_nodes(checksum[1])
        if "/" in stripped and "://" not in stripped:
            # cwltool records no paths. It keeps each file under its hash.
            file_name = PurePosixPath(stripped).name
            yield self._nodes_by_file_name.get(file_name) or self._find_hash_nodes(file_name)

    def _match_prefixed_name(self, name: str) -> Iterator[Term]:
        prefix, _, local_name = name.partition(":")
        namespaces = {iri for key, iri in self._prefixes.items() if key.lower() == prefix.lower()}
        for node in self._nodes_by_folded_local_name.get(fold_name(local_name), ()):
            if any(fold_case(node) == fold_case(make_iri(iri + local_name)) for iri in namespaces):
                yield node

    def _find_hash_nodes(self, digest: str) -> list[Term]:
        nodes = self._nodes_by_local_name.get(digest, ())
        return [node for node in nodes if node.startswith(_HASH_SCHEMES)]

    def _merge_file_copies(self, nodes: list[Term], among: Collection[Term] | None) -> list[Term]:
        """Replace several copies of one file in ``nodes`` by their content hash."""
        if len(nodes) == 1:
            return nodes
        merged: list[Term] = []
        groups = _group_nodes((self._hash_by_node.get(node, node), node) for node in nodes)
        for content, copies in groups.items():
            is_merged = len(copies) > 1 and (among is None or content in among)
            merged += [content] if is_merged else copies
        return merged

    def _is_node(self, term: Term) -> bool:
        return (is_iri(term) or is_blank(term)) and self._quads.get_id(term) is not None

    def _drop_aliases(self, nodes: list[Term]) -> list[Term]:
        """Keep the first node of every ``owl:sameAs`` component in ``nodes``."""
        if len(nodes) == 1:
            return nodes
        visited: set[Term] = set()
        representatives = []
        for node in nodes:
            if node not in visited:
                representatives.append(node)
            stack = [node]
            while stack:
                if (alias := stack.pop()) not in visited:
                    visited.add(alias)
                    stack += self._aliases_by_node.get(alias, ())
        return representatives

    def _suggest_names(self, name: str, among: Collection[Term] | None) -> list[str]:
        query = get_local_name(make_iri(name.strip("<> "))) if ":" in name else name
        labels, local_names = self._nodes_by_label, self._nodes_by_local_name
        candidates = [*labels, *local_names]
        suggestion_by_node: dict[Term, str] = {}
        for text in suggest_names(fold_name(query), candidates, limit=len(candidates)):
            for node in labels.get(text, ()):
                suggestion_by_node.setdefault(node, text)
            for node in local_names.get(text, ()):
                label = self.get_label(node) or ""
                is_label = fold_name(label) == fold_name(text)
                suggestion_by_node.setdefault(
                    node, label if is_label else self._abbreviate_term(node)
                )
        allowed = (
            text for node, text in suggestion_by_node.items() if among is None or node in among
        )
        return list(dict.fromkeys(islice(allowed, _MAX_SUGGESTIONS)))

    def _select_rows(self, predicate: Term) -> NDArray[np.int32]:
        """Return the subject and object ids of the triples with ``predicate``, shape (n, 2)."""
        rows, predicate_id = self._quads.rows, self._quads.get_id(predicate)
        pairs = (
            rows[:0] if predicate_id is None else rows.compress(rows[:, 1] == predicate_id, axis=0)
        )
        pairs = pairs[:, :3:2]
        return pairs if self._term_mask is None else pairs[self._term_mask[pairs[:, 0]]]

    def _list_pairs(self, predicate: Term) -> list[tuple[Term, Term]]:
        terms = self._quads.terms
        subject_ids, object_ids = self._select_rows(predicate).T.tolist()
        return [(terms[s], terms[o]) for s, o in zip(subject_ids, object_ids, strict=True)]

    @cached_property
    def _label_table(self) -> tuple[memoryview, memoryview, memoryview]:
        """Label triples in CSR form by subject id: offsets, property ranks and object ids."""
        blocks = [self._select_rows(predicate) for predicate in LABEL_PROPERTIES]
        ranks = np.repeat(np.arange(len(blocks), dtype=np.int8), list(map(len, blocks)))
        subject_ids, value_ids = np.concatenate(blocks).T
        order = subject_ids.astype(np.int64) << 32 | np.arange(len(subject_ids))
        order.sort()  # Several times faster than a stable argsort.
        order &= 0xFFFFFFFF
        offsets = np.append(0, np.bincount(subject_ids).cumsum())
        # Indexing a memoryview is several times faster than indexing an array.
        return offsets.data, ranks.take(order).data, value_ids.take(order).data

    @cached_property
    def _aliases_by_node(self) -> _NodesByName:
        pairs = self._list_pairs(owl("sameAs"))
        return _group_nodes(pairs + [(alias, node) for node, alias in pairs])

    @cached_property
    def _hash_by_node(self) -> dict[Term, Term]:
        pairs = sorted(self._list_pairs(prov("specializationOf")))
        return {node: content for node, content in pairs if content.startswith(_HASH_SCHEMES)}

    @cached_property
    def _nodes_by_file_name(self) -> _NodesByName:
        return _group_nodes((get_text(name), node) for node, name in self._list_pairs(FILE_NAME))

    @cached_property
    def _nodes_by_label(self) -> _NodesByName:
        return _group_nodes(
            (text, node)
            for predicate in LABEL_PROPERTIES
            for node, value in self._list_pairs(predicate)
            if (text := _get_label_text(value))
        )

    @cached_property
    def _nodes_by_local_name(self) -> _NodesByName:
        terms = self._quads.terms
        is_node = np.zeros(len(terms), np.bool_)
        is_node[self._quads.rows[:, :3:2]] = True
        if self._term_mask is not None:
            is_node &= self._term_mask
        nodes = filter(is_iri, map(terms.__getitem__, np.flatnonzero(is_node).tolist()))
        return _group_nodes((get_local_name(node), node) for node in nodes)

    @cached_property
    def _nodes_by_folded_label(self) -> _NodesByName:
        return _fold_keys(self._nodes_by_label)

    @cached_property
    def _nodes_by_folded_local_name(self) -> _NodesByName:
        return _fold_keys(self._nodes_by_local_name)


def _get_label_text(value: Term) -> str | None:
    return text if is_literal(value) and (text := get_text(value)).strip() else None


def _group_nodes(pairs: Iterable[tuple[str, Term]]) -> _NodesByName:
    groups = defaultdict(list)
    for name, node in pairs:
        groups[name].append(node)
    return groups


def _fold_keys(index: _NodesByName) -> _NodesByName:
    return _group_nodes((fold_name(name), node) for name, nodes in index.items() for node in nodes)
