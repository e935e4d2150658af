"""The claims and questions that tables name, and the answers of the questions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, product
from operator import attrgetter

import numpy as np

from prov_belief.formats.tables.canonical_forms import make_answer_key, make_answer_label
from prov_belief.formats.tables.kinds import StatedKinds
from prov_belief.formats.tables.label_sets import iter_shared_label_sets
from prov_belief.formats.tables.nodes import encode_key, is_minted, mint_iri
from prov_belief.formats.tables.resolution import ResolvedName, resolve_names
from prov_belief.formats.tables.sorted_iris import mint_sorted_iris
from prov_belief.formats.tables.table import Column, Indices, TableGroup
from prov_belief.formats.tables.triples import ABSENT, TermColumn, TripleBuffer
from prov_belief.formats.tables.value_types import TableClaimKind, infer_claim_kinds
from prov_belief.graph.arrays import FloatArray
from prov_belief.graph.keys import build_index_map
from prov_belief.joined_terms import JoinedTerms
from prov_belief.names import fold_name
from prov_belief.notes import format_names
from prov_belief.terms import Term, get_text, make_literal
from prov_belief.vocabulary import NONE_OF_THESE, OPEN_VALUE_COUNT, pb, rdf, rdfs

_TYPE, _VALUE, _ANSWER = rdf("type"), rdf("value"), pb("answer")
_LABEL = rdfs("label")
_CLAIM, _QUESTION, _QUANTITY = pb("Claim"), pb("Question"), pb("Quantity")


@dataclass(slots=True, eq=False)
class TableQuestion:
    """A question that a table names.

    Attributes:
        index: Its index in ``ClaimRegistry.names``.
        answers: The object index of every answer, by its ``answer_key``.
        is_declared: Whether the other input has it.
        is_extensible: Whether tables may add answers; false for a question of an RDF file.
        has_unreported_truth: Whether the verified answer is one that no source reported.
        is_quantity: Whether its values are numbers; None until that is stated or guessed.
    """

    name: ResolvedName
    index: int
    answers: dict[str, int] = field(default_factory=dict)
    is_declared: bool = False
    is_extensible: bool = True
    has_unreported_truth: bool = False
    is_quantity: bool | None = None


class ClaimRegistry:
    """The claims and questions in ``rows``, of which the first ``report_count`` are reports.

    The *objects* are the ``names``, then the answers that the other input declares, and then the
    new answers.

    Attributes:
        names: The distinct claims and questions.
        indices: Shape (row count,). The index in ``names`` of every row's claim or question.
        is_question: Shape (len(names),).
        questions: The questions, by index in ``names``.
    """

    def __init__(
        self, rows: TableGroup, report_count: int, buffer: TripleBuffer, stated_kinds: StatedKinds
    ) -> None:
        self._buffer = buffer
        nodes = buffer.nodes
        self.names, self.indices = resolve_names(
            rows, "claim", buffer, nodes.claims, nodes.possible_claims
        )
        self._objects = [name.node for name in self.names]
        self.questions: dict[int, TableQuestion] = {}
        # The question index, the value and the encoded key of each new answer.
        self._answer_questions: list[int] = []
        self._answer_values: list[str] = []
        self._answer_keys: list[str] = []
        self._new_answers: TermColumn | None = None
        self._keys_by_value: dict[str, tuple[str, str]] = {}
        # Questions share a label only if its text is equal, so the first spelling is reused.
        self._label_by_folded_label: dict[str, str] = {}
        self._value_by_key: dict[str, str] = {}
        kinds = np.full(len(self.names), TableClaimKind.UNKNOWN, np.int8)
        if not buffer.is_graph_empty:
            kinds[:] = self._read_declared_kinds()
        stated = {
            self.indices.item(row): kind for row, kind in stated_kinds.match_claims(rows).items()
        }
        for index, is_quantity in stated.items():
            if is_quantity and kinds[index] == TableClaimKind.UNKNOWN:
                kinds[index] = TableClaimKind.QUESTION
        declared_answers = [key for question in self.questions.values() for key in question.answers]
        infer_claim_kinds(
            rows, report_count, self.indices, kinds, declared_answers, buffer.diagnostics
        )
        self.is_question = kinds == TableClaimKind.QUESTION
        for index in np.flatnonzero(self.is_question).tolist():
            question = self.questions.setdefault(index, TableQuestion(self.names[index], index))
            if not question.is_declared:
                question.is_quantity = stated.get(index, stated_kinds.default)

    def get_object(self, index: int) -> Term:
        if (new_index := index - len(self._objects)) < 0:
            return self._objects[index]
        name = self.names[self._answer_questions[new_index]]
        return mint_iri("answer", name.key, self._answer_keys[new_index])

    def select_objects(self, indices: Indices) -> Iterator[TermColumn]:
        """Yield columns that together have the objects ``indices``. Requires ``declare_claims``."""
        new_indices = indices - len(self._objects)
        yield TermColumn(self._objects, np.where(new_indices < 0, indices, ABSENT))
        if self._new_answers:
            terms, ranks = self._new_answers
            yield TermColumn(
                terms, np.where(new_indices < 0, ABSENT, np.take(ranks, new_indices, mode="clip"))
            )

    def resolve_answer(self, question: TableQuestion, value: str) -> int:
        """Return the object index of the answer ``value``, or ``ABSENT`` if there is none.

        An extensible ``question`` gets the answer if it lacks it.
        """
        key, encoded_key = self._keys_by_value.get(value) or self._add_value(value)
        if key in (answers := question.answers):
            return answers[key]
        if question.is_declared:
            index_by_node = {
                self._objects[index]: index
                for index in answers.values()
                if index < len(self._objects)
            }
            if not question.is_extensible:
                matches = self._buffer.nodes.primary_names.find_matches(value, index_by_node)
                return index_by_node[matches[0]] if len(matches) == 1 else ABSENT
            if mint_iri("answer", question.name.key, encoded_key) in index_by_node:
                # Store format 1 gave the lower-case IRI to an answer such as "BRCA1".
                encoded_key += ",2"
        answers[key] = index = len(self._objects) + len(self._answer_keys)
        self._answer_questions.append(question.index)
        self._answer_values.append(value)
        self._answer_keys.append(encoded_key)
        return index

    def _add_value(self, value: str) -> tuple[str, str]:
        """Record the answer key of ``value``, and its encoded form."""
        key = make_answer_key(value)
        self._value_by_key.setdefault(key, value)
        self._keys_by_value[value] = key, encode_key(key)
        return self._keys_by_value[value]

    def format_unknown_answer(self, question: TableQuestion, value: str) -> str:
        nodes = dict.fromkeys(map(self.get_object, question.answers.values()))
        answers = format_names(map(self._buffer.nodes.names.get_display_name, nodes), len(nodes))
        return f'"{value}" is no answer to "{question.name.label}", whose answers are {answers}.'

    def declare_claims(self, close_lists: bool) -> None:
        """Add the label and type of every claim and question, and the "none of these" answers."""
        if close_lists:
            self._add_shared_labels()
        single_answer_labels = []
        for question in self.questions.values():
            if question.answers and question.is_extensible and not question.is_quantity:
                is_complete = close_lists or question.has_unreported_truth
                if not is_complete or len(question.answers) == 1:
                    self.resolve_answer(question, NONE_OF_THESE)
                    single_answer_labels.append(question.name.label)
        if self.names:
            self._add_triples()
        if close_lists and single_answer_labels:
            self._buffer.diagnostics.add_note(
                "open-question",
                f'A question with one reported value keeps its "{NONE_OF_THESE}" answer: '
                f"{format_names(single_answer_labels, len(single_answer_labels))}.",
            )

    def compute_chances(self) -> FloatArray:
        """Return, for each of ``names``, the confidence below which a report opposes its value."""
        chances, open_key = np.full(len(self.names), 0.5), make_answer_key(NONE_OF_THESE)
        for index, question in self.questions.items():
            count = len(set(question.answers.values())) or 1
            count = max(count, OPEN_VALUE_COUNT) if open_key in question.answers else count
            chances[index] = 0 if question.is_quantity else 1 / count
        return chances

    def _add_triples(self) -> None:
        """Add the triples of the claims, of the questions, and of the new answers."""
        names, buffer, objects = self.names, self._buffer, self._objects
        runs = groupby(map(attrgetter("origin"), names))
        origin_names, lengths = zip(
            *((origin, len(list(run))) for origin, run in runs), strict=True
        )
        stops = np.cumsum(lengths)
        literals = [make_literal(name.label) for name in names]
        labels = buffer.select_labels(objects[: len(names)], literals)
        is_foreign = [name.is_matched and not is_minted(name.node, "claim") for name in names]
        kinds = self.is_question.astype(np.int8)
        kinds[[index for index, question in self.questions.items() if question.is_quantity]] = 2
        kinds[[index for index, question in self.questions.items() if not question.answers]] = (
            ABSENT
        )
        buffer.add_columns(
            list(zip(origin_names, stops.tolist(), strict=True)),
            TermColumn(objects, np.arange(len(names))),
            [
                (
                    TermColumn([_LABEL]),
                    TermColumn(literals, np.where(is_foreign, ABSENT, labels.indices)),
                ),
                (TermColumn([_TYPE]), TermColumn([_CLAIM, _QUESTION, _QUANTITY], kinds)),
            ],
        )
        if not self._answer_values:
            return
        values = Column.from_texts(self._answer_values)
        texts = [
            make_literal(self._label_by_folded_label.setdefault(fold_name(label), label))
            for label in map(make_answer_label, values.texts)
        ]
        order = np.argsort(self._answer_questions, kind="stable")
        questions, codes = np.array(self._answer_questions)[order], values.codes[order]
        keys = Column.from_texts(self._answer_keys)
        iris, iri_order = mint_sorted_iris(
            "answer",
            ([name.key for name in names], np.array(self._answer_questions)),
            (keys.texts, keys.codes),
        )
        ranks = build_index_map(iri_order, len(iris))
        self._new_answers, answers = TermColumn(iris, ranks), TermColumn(iris, ranks[order])
        origins = list(zip(origin_names, questions.searchsorted(stops).tolist(), strict=True))
        heads, tails = [f"{text[:-1]} = " for text in literals], [text[1:] for text in texts]
        labels = buffer.select_labels(
            map(iris.__getitem__, np.asarray(answers.indices)),
            JoinedTerms((heads, questions), (tails, codes), " = "),
        )
        buffer.add_columns(
            origins, TermColumn(objects, questions), [(TermColumn([_ANSWER]), answers)]
        )
        properties = [
            (TermColumn([_VALUE]), TermColumn(texts, codes)),
            (TermColumn([_LABEL]), labels),
        ]
        buffer.add_columns(origins, answers, properties)

    def _add_shared_labels(self) -> None:
        """Give every question that draws on a shared set of labels all of them as answers."""
        questions = [
            q
            for q in self.questions.values()
            if q.answers and q.is_extensible and not q.is_quantity
        ]
        keys = self._value_by_key.keys() - {make_answer_key(NONE_OF_THESE)}
        for indices, shared in iter_shared_label_sets([q.answers.keys() & keys for q in questions]):
            for index, key in product(indices, shared):
                if key not in questions[index].answers:
                    self.resolve_answer(questions[index], self._value_by_key[key])

    def _read_declared_kinds(self) -> list[TableClaimKind]:
        """Return the kind that the other input gives every name, and adopt labels and answers."""
        nodes = self._buffer.nodes
        values_by_node: defaultdict[Term, list[str]] = defaultdict(list)
        for node, value in nodes.list_pairs(_VALUE):
            values_by_node[node].append(text := get_text(value))
            self._label_by_folded_label.setdefault(fold_name(text), text)
        quantities = nodes.find_instances(_QUANTITY)
        quantities |= {node for _, node in nodes.list_pairs(pb("quantity"))}
        declared = nodes.find_instances(_QUESTION) | quantities
        answers_by_question = {node: list[Term]() for node in declared}
        for node, answer in nodes.list_pairs(_ANSWER):
            answers_by_question.setdefault(node, []).append(answer)
        kinds = []
        for index, name in enumerate(self.names):
            name.label = nodes.names.get_label(name.node) or name.label
            if (answers := answers_by_question.get(name.node)) is not None:
                answer_by_key = {
                    make_answer_key(value): answer_index
                    for answer_index, answer in enumerate(
                        dict.fromkeys(answers), len(self._objects)
                    )
                    for value in values_by_node.get(answer, [get_text(answer)])
                }
                self._objects += dict.fromkeys(answers)
                is_extensible = all(is_minted(answer, "answer") for answer in answers)
                self.questions[index] = TableQuestion(
                    name, index, answer_by_key, is_declared=True, is_extensible=is_extensible
                )
                question = self.questions[index]
                question.is_quantity = name.node in quantities
                question.is_extensible |= question.is_quantity
                kinds.append(TableClaimKind.QUESTION)
            else:
                claims = nodes.stated_claims if is_minted(name.node, "claim") else nodes.claims
                is_binary = name.node in claims or nodes.is_fact(name.node)
                kinds.append(TableClaimKind.BINARY if is_binary else TableClaimKind.UNKNOWN)
        return kinds
