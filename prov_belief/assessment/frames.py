"""The tables of an assessment that name questions, answers and sources as the user's data does."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from prov_belief.assessment.beliefs import nan_to_none
from prov_belief.errors import UsageError
from prov_belief.formats.tables.canonical_forms import make_answer_key
from prov_belief.formats.tables.cells import parse_boolean
from prov_belief.formats.tables.nodes import make_name_key, mint_iri
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.graph.keys import MISSING
from prov_belief.tabular import Fields, FrameColumn, Matrix, TypedValues
from prov_belief.vocabulary import NONE_OF_THESE

if TYPE_CHECKING:
    from prov_belief.assessment.result import Assessment

MAX_MATRIX_SIZE = 10**8


class ClaimTables:
    """Builds the tables of ``result``. ``frame_columns`` are those that ``load`` was given."""

    def __init__(self, result: "Assessment", frame_columns: dict[str, list[FrameColumn]]) -> None:
        self._result, self._frame_columns = result, frame_columns
        self._tables, self._nodes = result.tables, result.tables.nodes

    def build_claims(self) -> Fields:
        """Return a row for each claim: a yes/no claim, or one answer to a question."""
        fields = dict(self._claim_fields)
        del fields["question"], fields["question_label"], fields["answer"], fields["belief"]
        question_indices, questions = self._questions
        return {
            "question": TypedValues([questions[i] for i in question_indices], questions.dtype),
            "answer": self._type_answers(self._answers),
            "belief": self._beliefs,
            **{name: field for name, field in fields.items() if name not in ("claim", "label")},
            "claim": fields["claim"],
            "label": fields["label"],
        }

    def build_questions(self) -> Fields:
        """Return a row for each question or yes/no claim, with its most probable answer."""
        indices, answers, beliefs = self._list_outcomes()
        order = np.lexsort((-beliefs, indices))
        best = order[np.unique(indices[order], return_index=True)[1]]
        best_answers = [None if np.isnan(beliefs[row]) else answers[row] for row in best.tolist()]
        best_beliefs, estimates = beliefs[best], self._result.claim_columns.quantities
        # The answer for a quantity is its median, which has no belief.
        medians = dict(zip(estimates.nodes.tolist(), estimates.medians.tolist(), strict=True))
        owners = self._find_questions(self._claim_nodes).tolist() if medians else ()
        for index, owner in zip(self._questions[0], owners, strict=False):
            if owner in medians:
                best_answers[index], best_beliefs[index] = nan_to_none(medians[owner]), np.nan
        return {
            "question": self._questions[1],
            "answer": self._type_answers(best_answers),
            "belief": best_beliefs,
        }

    def add_questions(self, quantities: Fields) -> Fields:
        """Return the fields of ``QuantityResult`` after the name of each as a ``question``."""
        names = {self._nodes.terms[node][1:-1]: name for node, name in self._value_by_claim.items()}
        values = map(names.get, quantities["quantity"], quantities["label"], strict=True)
        is_own = names.keys() >= set(quantities["quantity"])
        questions = TypedValues(values, self._get_dtype("claim") if is_own else None)
        return {"question": questions} | quantities

    def build_matrix(self) -> Matrix:
        """Return the belief in each answer to each question; 0 for an answer that it lacks."""
        indices, answers, beliefs = self._list_outcomes()
        questions = self._questions[1]
        columns = sorted(set(answers) - {None}, key=_get_answer_sort_key)
        if len(questions) * len(columns) > MAX_MATRIX_SIZE:
            raise UsageError(
                f"A matrix of {len(questions):,} questions by {len(columns):,} answers exceeds "
                f"{MAX_MATRIX_SIZE:,} cells. Use the table 'claims' or 'questions'."
            )
        index_by_answer = {answer: index for index, answer in enumerate(columns)}
        values = np.zeros((len(questions), len(columns)))
        column_indices = np.array([index_by_answer.get(answer, 0) for answer in answers], int)
        np.add.at(values, (indices, column_indices), beliefs)
        values[indices[np.isnan(beliefs)]] = np.nan
        return Matrix("question", questions, columns, values)

    def build_sources(self) -> Fields:
        """Return a row for each author of statements, or for a report that has no author."""
        statements = self._tables.statements
        rows, authors = self._tables.relations.attribution.join(statements.entities)
        anonymous_rows = np.setdiff1d(np.arange(len(statements)), rows)
        rows = np.concatenate((rows, anonymous_rows))
        authors = np.concatenate((authors, statements.entities[anonymous_rows]))
        indices, sources, names = self._group_nodes(authors, "source")
        counts = np.bincount(indices, minlength=len(sources))
        agreements = np.bincount(indices, self._compute_agreements()[rows], len(sources)) / counts
        identifiers = self._nodes.get_identifiers(sources.tolist())
        return {
            "source": names,
            "reports": counts,
            "agreement": agreements,
            **self._pivot_estimates(identifiers),
            "node": identifiers,
            "label": self._nodes.list_labels(sources),
        }

    def _compute_agreements(self) -> FloatArray:
        """Return P(the statement is right) for each statement, under the final beliefs."""
        claims, statements = self._tables.claims, self._tables.statements
        columns = self._result.claim_columns
        offsets = np.append(0, claims.state_counts.cumsum())
        beliefs = np.append(columns.beliefs, np.nan)[columns.find_rows(claims.claim_nodes)]
        posterior = np.zeros(offsets[-1])
        posterior[offsets[claims.claim_variables] + claims.claim_states] = beliefs
        binary_starts = offsets[:-1][~claims.is_question]
        posterior[binary_starts] = 1 - posterior[binary_starts + 1]
        # Many statements share a variable and a distribution.
        distributions = statements.distributions
        keys = statements.variables * len(distributions) + statements.distribution_indices
        keys, inverse = np.unique(keys, return_inverse=True)
        variables, indices = np.divmod(keys, len(distributions) or 1)
        probabilities, starts = posterior.tolist(), offsets[variables].tolist()
        agreements = [
            sum(p * probabilities[state] for state, p in enumerate(distributions[index], start))
            for start, index in zip(starts, indices.tolist(), strict=True)
        ]
        return np.array(agreements, np.float64)[inverse]

    def _pivot_estimates(self, identifiers: Sequence[str]) -> Fields:
        """Return a column for each learned scalar rating of ``identifiers``, and its interval."""
        row_by_node = {node: row for row, node in enumerate(identifiers)}
        columns: dict[str, FloatArray] = {}
        for estimate in self._result.learning.estimates if self._result.learning else ():
            is_scalar = estimate.actual is None and estimate.when is None
            if is_scalar and (row := row_by_node.get(estimate.node)) is not None:
                name = estimate.format_parameter_name().replace(" ", "_")
                name = f"process_{name}" if estimate.kind == "process" else name
                for suffix, field in (("", "value"), ("_lower", "lower"), ("_upper", "upper")):
                    if name + suffix not in columns:
                        columns[name + suffix] = np.full(len(identifiers), np.nan)
                    columns[name + suffix][row] = getattr(estimate, field)
        return dict(columns)

    @cached_property
    def _claim_nodes(self) -> IntArray:
        """The listed claims, with their questions in the order of the user's data frames."""
        nodes = self._result.listed_claim_nodes
        indices = self._group_nodes(self._find_questions(nodes), "claim")[0]
        return nodes[indices.argsort(kind="stable")]

    @cached_property
    def _claim_fields(self) -> Fields:
        return self._result.build_claim_fields(self._claim_nodes)

    @cached_property
    def _is_binary(self) -> NDArray[np.bool_]:
        return np.equal(self._find_questions(self._claim_nodes), self._claim_nodes)

    @cached_property
    def _is_unanswered(self) -> NDArray[np.bool_]:
        """Whether each claim is a task with only missing labels, among tasks that are questions.

        The graph has it as a yes/no claim, but neither yes nor no is one of the user's labels.
        """
        is_task = np.isin(self._find_questions(self._claim_nodes), list(self._value_by_claim))
        is_binary, fields = is_task & self._is_binary, self._claim_fields
        if is_binary.sum() == is_task.sum() or np.asarray(fields["sources"])[is_binary].any():
            return np.zeros_like(is_task)
        return is_binary & np.asarray(fields["assumed_prior"], np.bool_)

    @cached_property
    def _beliefs(self) -> FloatArray:
        return np.where(self._is_unanswered, np.nan, self._claim_fields["belief"])

    @cached_property
    def _questions(self) -> tuple[list[int], TypedValues]:
        """The index of each claim's question, and the name of each question."""
        indices, _, names = self._group_nodes(self._find_questions(self._claim_nodes), "claim")
        return indices.tolist(), names

    def _find_questions(self, nodes: IntArray) -> IntArray:
        claims = self._tables.claims
        return claims.owner_nodes[claims.locate_nodes(nodes)[0]]

    def _group_nodes(self, nodes: IntArray, kind: str) -> tuple[IntArray, IntArray, TypedValues]:
        """Return the index of each of ``nodes`` among the distinct ones, those, and their names.

        The nodes that data frames name come first, in their order and with their values as names.
        """
        value_by_node = self._value_by_claim if kind == "claim" else self._match_names(kind)
        distinct, first_indices, inverse = np.unique(nodes, return_index=True, return_inverse=True)
        rank_by_node = {node: rank for rank, node in enumerate(value_by_node)}
        ranks = np.array([rank_by_node.get(n, len(rank_by_node)) for n in distinct.tolist()], int)
        order = np.lexsort((first_indices, ranks))
        distinct = distinct[order]
        labels = self._nodes.list_labels(distinct)
        names = map(value_by_node.get, distinct.tolist(), labels, strict=True)
        dtype = self._get_dtype(kind) if (ranks < len(rank_by_node)).all() else None
        return order.argsort()[inverse], distinct, TypedValues(names, dtype)

    @cached_property
    def _value_by_claim(self) -> dict[int, Any]:
        return self._match_names("claim")

    def _match_names(self, kind: str) -> dict[int, Any]:
        """Return the value in the data frames that names each source or claim, by its node."""

        def find_node(text: str) -> int | None:
            node = self._nodes.find_node(mint_iri(kind, make_name_key(text)))
            if node is None and text and len(terms := self._nodes.names.find_matches(text)) == 1:
                return self._nodes.find_node(terms[0])
            return node

        return self._index_values(kind, find_node)

    def _index_values(self, kind: str, get_key: Callable[[str], Any]) -> dict[Any, Any]:
        """Return the first value of the columns ``kind`` for each key that is not None."""
        value_by_key: dict[Any, Any] = {}
        for column in self._frame_columns.get(kind, ()):
            for text, value in column.value_by_text.items():
                if text and (key := get_key(text)) is not None:
                    value_by_key.setdefault(key, value)
        return value_by_key

    def _get_dtype(self, kind: str) -> Any:
        dtypes = [column.dtype for column in self._frame_columns.get(kind, ())]
        is_shared = dtypes and all(type(d) is type(dtypes[0]) and d == dtypes[0] for d in dtypes)
        return dtypes[0] if is_shared else None

    @cached_property
    def _value_by_answer_key(self) -> dict[str, Any]:
        return self._index_values("value", make_answer_key)

    @cached_property
    def _boolean_values(self) -> tuple[Any, Any]:
        """The answers no and yes, as the data frames have them."""
        values = self._index_values("value", parse_boolean)
        is_text = any(isinstance(value, str) for value in values.values()) or (
            not values and any(self._claim_fields["question"])
        )
        value_type = next((type(v) for v in values.values() if type(v) in (int, float)), bool)
        no, yes = ("no", "yes") if is_text else (value_type(0), value_type(1))
        return values.get(False, no), values.get(True, yes)

    @cached_property
    def _answers(self) -> list[Any]:
        """The answer of each claim; yes for a yes/no claim."""
        texts, values = self._claim_fields["answer"], self._value_by_answer_key
        answer_by_text = {t: values.get(make_answer_key(t), t) for t in set(texts) - {None}}
        answer_by_text[None] = self._boolean_values[1]
        answers = list(map(answer_by_text.__getitem__, texts))
        for row in np.flatnonzero(self._is_unanswered).tolist():
            answers[row] = None
        return answers

    def _type_answers(self, answers: list[Any]) -> TypedValues:
        """Return ``answers`` in the user's dtype. Unless that is text, "none of these" is None."""
        own_values = set(self._value_by_answer_key.values())
        if own_values and not any(isinstance(value, str) for value in own_values):
            answers = [None if answer == NONE_OF_THESE else answer for answer in answers]
        is_own = own_values.issuperset(set(answers) - {None})
        return TypedValues(answers, self._get_dtype("value") if is_own else None)

    def _list_outcomes(self) -> tuple[IntArray, list[Any], FloatArray]:
        """Return the question index, answer and belief of each claim, then of each negation."""
        columns, indices = self._result.claim_columns, np.array(self._questions[0], np.int64)
        is_binary = self._is_binary & ~self._is_unanswered
        rows = columns.find_rows(self._claim_nodes[is_binary])
        disbeliefs = np.where(rows == MISSING, np.nan, np.append(columns.disbeliefs, 0)[rows])
        return (
            np.concatenate((indices, indices[is_binary])),
            self._answers + [self._boolean_values[0]] * len(rows),
            np.concatenate((self._beliefs, disbeliefs)),
        )


def _get_answer_sort_key(answer: Any) -> tuple[bool, bool, Any]:
    is_number = isinstance(answer, int | float)
    return answer == NONE_OF_THESE, not is_number, answer if is_number else str(answer)
