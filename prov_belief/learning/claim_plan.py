"""Which base rates and correlations of errors are learned, and over which labels."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import count
from typing import Any

import numpy as np

from prov_belief.formats.tables.nodes import MINTED_PREFIXES
from prov_belief.graph.arrays import BoolArray, IntArray, group_by_label
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask, factorize, sort_unique
from prov_belief.graph.relation import EMPTY_RELATION
from prov_belief.learning.priors import build_symmetric_rows
from prov_belief.learning.user_classes import read_user_classes, select_smallest_classes
from prov_belief.network.passes.correlation_tables import DEFAULT_HARD_RATE
from prov_belief.provenance import ClaimVariable, ProvenanceTables
from prov_belief.provenance.claim_classes import ClaimClasses, set_class_ratings
from prov_belief.provenance.claims import ClassRatings, Correlation, Redraw
from prov_belief.provenance.inheritance import InheritedProperty
from prov_belief.provenance.labels import (
    YES_NO_LABELS,
    AnswerRates,
    ConfusionTable,
    LabelReader,
    Labels,
    map_labels_to_states,
)
from prov_belief.provenance.statements import Distribution
from prov_belief.terms import Term, make_literal
from prov_belief.vocabulary import NONE_OF_THESE, pb

MAX_LABELS = 12

_SHARED_ERROR_PROPERTIES = "sharedError", "sharedConfusion"
_MIN_QUESTIONS_PER_LABEL = 2
_INITIAL_MISLEADING_RATE = 0.02

type _LabelsByVariable = Mapping[ClaimVariable, Labels]


class ClaimKind(IntEnum):
    """The claims of one kind have one correlation of errors."""

    YES_NO = 0
    LABELLED = 1
    """A question that draws its answers from the shared labels."""
    UNLABELLED = 2


def find_stated_states(distributions: Sequence[Distribution]) -> IntArray:
    """Return the state to which each of ``distributions`` gives more than half, or ``MISSING``."""
    return np.array([d.index(max(d)) if max(d) > 0.5 else MISSING for d in distributions], np.int64)


class ClaimPlan:
    """Selects the free parameters of the claim variables ``indices``, and gives them placeholders.

    Args:
        shared_error: The probability to use where the data states none, in place of a correlation.

    Attributes:
        default_classes: The nodes of ``pb:Claim`` and ``pb:Question``.
        unreported: The questions whose true answer exists only because a table verifies it.
        has_closed_lists: Whether the questions from tables lack "none of these".
        labels: The labels that most questions draw their answers from; empty if they share none.
        kinds: The ``ClaimKind`` of each claim variable of ``tables``; shape (v,) like the next two.
        rate_classes: The class whose learned base rate or answer rates it takes, or ``MISSING``.
        is_plain: Whether those rates and a learned correlation are all that there is to it.
        rate_keys: Each of those classes, with whether it has answer rates.
        correlations: For each kind, the initial value of the correlation, or the stated one.
        learned_kinds: The kinds whose correlation is learned.
        shared_error_classes: The default classes on which ``shared_error`` applies.
    """

    def __init__(
        self,
        tables: ProvenanceTables,
        indices: IntArray,
        shared_error: float | None,
    ) -> None:
        self._tables, self.shared_error = tables, shared_error
        graph, claims = tables.graph, tables.claims
        numbers, variables = claims.variables.factorize_objects(indices)
        # The index in ``variables`` of each claim variable, or ``MISSING``.
        self._numbers = np.full(len(claims.variables), MISSING)
        self._numbers[indices], self._variables = numbers, variables
        answers = graph.nodes.find_prefix_range(f"<{MINTED_PREFIXES['answer']}")
        self._table_answers = IndexSet(np.arange(answers.start, answers.stop))
        self.default_classes = [graph.nodes.intern_term(pb(name)) for name in ("Claim", "Question")]
        self._stated = ClaimClasses(graph)
        self._reported = IndexSet(
            *(graph.get_relation(pb(n)).objects for n in ("asserts", "claim"))
        )
        written = {v: self._stated.read_labels(v) for v in variables if v.is_question}
        verified = [variable for variable in written if variable.verified]
        shared = self._collect_unmentioned_labels(written) if verified else set()
        self.unreported = {
            variable
            for variable in filter(self._has_unreported_truth, verified)
            if written[variable][variable.verified_state or 0] not in shared
        }
        masked = written | {v: self._mask_truth(v, written[v]) for v in self.unreported}
        lists = Counter[Labels]()
        for variable, size in zip(variables, np.bincount(numbers).tolist(), strict=True):
            if variable.is_question:
                lists[masked[variable]] += size
        self.labels = self._select_labels(lists, written)
        is_closed = self._build_column(
            lambda v: bool(masked.get(v)) and NONE_OF_THESE not in masked[v]
        )
        first_answers = claims.claim_nodes[claims.claim_offsets[:-1][is_closed]]
        self.has_closed_lists = bool(self._table_answers.mark_members(first_answers).any())
        covered = {labels for labels in lists if map_labels_to_states(self.labels, labels)}
        labelled = {v: labels for v, labels in masked.items() if labels in covered}
        for variable, labels in labelled.items():
            variable.labels = labels

        self.kinds = np.where(claims.is_question, ClaimKind.UNLABELLED, ClaimKind.YES_NO)
        self.kinds[self._build_column(labelled.__contains__)] = ClaimKind.LABELLED
        self._profiles = self._group_variables(indices)
        self.rate_classes = np.full(len(self.kinds), MISSING)
        self.rate_keys: list[tuple[int, bool]] = []
        for kind in (ClaimKind.YES_NO, ClaimKind.LABELLED):
            roots = [v for v in self._profiles if v.prior and self.kinds[v.index] == kind]
            classes = self._select_rate_classes(roots, is_question=bool(kind))
            self.rate_keys += ((node, bool(kind)) for node in sorted(set(classes.values())))
            for variable, node in classes.items():
                self.rate_classes[self._profiles[variable]] = node
        self.is_plain: BoolArray = np.zeros(len(self.kinds), np.bool_)
        self.correlations: dict[ClaimKind, Correlation] = {}
        self._placeholders: list[tuple[IntArray, ClassRatings]] = []
        self.learned_kinds: list[ClaimKind] = []
        self.shared_error_classes: set[int] = set()

    def is_labelled(self, variable: ClaimVariable) -> bool:
        """Return whether ``variable`` is a question that draws its answers from ``labels``."""
        return bool(self.kinds[variable.index] == ClaimKind.LABELLED)

    def select_placeholders(
        self, shared_variables: IntArray, selective_kinds: Collection[ClaimKind]
    ) -> None:
        """Select for each variable class ratings with a placeholder for every free parameter.

        Only verified claims show how often claims mislead. The others read that from ``~node`` in
        place of the class ``node``, so that their expected counts can be left out.

        Args:
            shared_variables: The variables that two or more correlated sources observe.
            selective_kinds: The kinds on which only verified claims show a base rate, likewise.
        """
        self._select_correlations(shared_variables)
        correlations = {
            (kind, is_verified): self._build_correlation(kind, is_verified=is_verified)
            for kind in self.learned_kinds
            for is_verified in (False, True)
        }
        for variable, indices in self._profiles.items():
            kind, ratings = ClaimKind(self.kinds[variable.index]), variable.class_ratings
            node, is_verified = int(self.rate_classes[variable.index]), bool(variable.verified)
            if node != MISSING:
                is_counted = is_verified or kind not in selective_kinds
                ratings = self._add_rates(ratings, kind, node if is_counted else ~node)
            if self.shared_error is not None:
                ratings = self._add_shared_error(ratings, variable, self.shared_error)
            elif kind in self.learned_kinds and not variable.has_error_model:
                ratings = replace(ratings, correlation=correlations[kind, is_verified])
                self.is_plain[indices] = (
                    node != MISSING
                    and not (is_verified or variable.half_life)
                    and len(variable.unstated) == len(variable.states)
                    and MISSING not in self._map_labels(variable)
                )
            self._placeholders.append((indices, ratings))

    def set_placeholders(self, selected: IntArray) -> None:
        """Give the ``selected`` variables the class ratings of ``select_placeholders``."""
        variables = self._tables.claims.variables
        is_selected = build_mask(selected, len(variables))
        for indices, ratings in self._placeholders:
            for index in indices[is_selected[indices]].tolist():
                set_class_ratings(variables[index], ratings)

    def find_labels(self, variables: IntArray, instances: IntArray, states: IntArray) -> IntArray:
        """Return the index of the one label that each of ``states`` stands for, or ``MISSING``.

        Args:
            variables: The claim variable of each instance; ``instances`` has that of each state.
        """
        label_states = self.list_label_states(variables)
        labels = np.full((len(variables), label_states.shape[1] + 2), MISSING)
        rows = np.arange(len(variables))
        counts = np.zeros_like(labels)
        for label, column in enumerate(label_states.T):
            labels[rows, column] = label
            counts[rows, column] += 1
        labels[counts > 1] = labels[:, -1] = MISSING
        return np.asarray(labels[instances, states.clip(max=labels.shape[1] - 1)])

    def list_label_states(self, variables: IntArray) -> IntArray:
        """Return the state that each label denotes on each of ``variables``, or ``MISSING``."""
        states = np.full((len(self.kinds), max(len(self.labels), 2)), MISSING)
        for variable, indices in self._profiles.items():
            row = self._map_labels(variable)
            states[indices, : len(row)] = row
        return states[variables]

    def compute_answer_count(self) -> float:
        """Return the typical number of answers of the questions that share no labels."""
        counts = self._tables.claims.state_counts[self.kinds == ClaimKind.UNLABELLED]
        return float(1 + 1 / np.mean(1 / (counts - 1)))

    def collect_label_terms(self) -> list[Term]:
        """Return each of ``labels`` in the lexical form that the data uses."""
        reader = LabelReader(self._tables.graph)
        terms = {NONE_OF_THESE: make_literal(NONE_OF_THESE)}
        for variable in filter(self.is_labelled, self._profiles):
            labels = variable.labels
            for answer, state in variable.states.items():
                if labels[state] not in terms:
                    terms[labels[state]] = reader.get_label_term(answer)
        return [terms[label] for label in self.labels]

    def _build_column(self, function: Callable[[ClaimVariable], int], default: int = False) -> Any:
        """Return ``function`` of each selected variable, and ``default`` for the others; (v,)."""
        return np.array([*map(function, self._variables), default])[self._numbers]

    def _group_variables(self, indices: IntArray) -> dict[ClaimVariable, IntArray]:
        """Return the indices of the variables that get the same placeholders, by the first."""
        origins = self._stated.number_origins()
        keys = [
            (
                origins.item(v.node),
                v.is_question,
                v.labels,
                v.class_ratings,
                v.has_error_model,
                v.half_life,
                not v.prior,
                not v.verified,
                len(v.unstated),
                len(v.states),
            )
            for v in self._variables
        ]
        number_by_key = dict(zip(dict.fromkeys(keys), count()))
        numbers = np.fromiter(map(number_by_key.__getitem__, keys), np.int64, len(keys))
        groups = group_by_label(numbers[self._numbers[indices]], np.arange(len(indices)))
        return {self._tables.claims.variables[indices[rows[0]]]: indices[rows] for rows in groups}

    def _map_labels(self, variable: ClaimVariable) -> tuple[int, ...]:
        if not variable.is_question:
            return 0, 1
        is_labelled = self.is_labelled(variable)
        return (is_labelled and map_labels_to_states(self.labels, variable.labels)) or ()

    def _select_correlations(self, shared_variables: IntArray) -> None:
        """Use a kind's most common stated correlation, or learn one if sources share a claim."""
        if self.shared_error is not None:
            return
        stated: Counter[tuple[ClaimKind, Correlation]] = Counter()
        is_free = np.zeros(len(self.kinds), np.bool_)
        for variable, indices in self._profiles.items():
            is_free[indices] = not variable.has_error_model
            if variable.class_ratings.has_correlation and not variable.has_error_model:
                kind = ClaimKind(self.kinds[variable.index])
                stated[kind, variable.class_ratings.correlation] += len(indices)
        self.correlations = dict(key for key, _ in reversed(stated.most_common()))
        present = set(sort_unique(self.kinds[is_free]).tolist())
        shared = set(sort_unique(self.kinds[shared_variables[is_free[shared_variables]]]).tolist())
        # One sensitivity and specificity serve both of these kinds.
        if not shared.isdisjoint(unlabelled := {ClaimKind.YES_NO, ClaimKind.UNLABELLED}):
            shared |= present & unlabelled
        self.learned_kinds = [k for k in ClaimKind if k in shared and k not in self.correlations]
        for kind in self.learned_kinds:
            self.correlations[kind] = self._build_correlation(kind, is_verified=True)

    def _build_correlation(self, kind: ClaimKind, *, is_verified: bool) -> Correlation:
        node = self.default_classes[kind is not ClaimKind.YES_NO]
        labels = (YES_NO_LABELS, self.labels, ())[kind]

        def build_redraw(owner: int, rate: float) -> Redraw:
            if not labels:
                return Redraw({owner: rate})
            rows = build_symmetric_rows([1 - rate] * len(labels), len(labels)).tolist()
            return Redraw(tables={owner: ConfusionTable(labels, tuple(map(tuple, rows)))})

        misleading = build_redraw(node if is_verified else ~node, _INITIAL_MISLEADING_RATE)
        hard = build_redraw(node, DEFAULT_HARD_RATE if labels else 0.0)
        return Correlation(misleading, hard, labels)

    def _add_rates(self, ratings: ClassRatings, kind: ClaimKind, node: int) -> ClassRatings:
        if kind is ClaimKind.YES_NO:
            return replace(ratings, base_rates={node: 0.5})
        uniform = (1 / len(self.labels),) * len(self.labels)
        return replace(ratings, answer_rates={node: AnswerRates(self.labels, uniform)})

    def _add_shared_error(
        self, ratings: ClassRatings, variable: ClaimVariable, probability: float
    ) -> ClassRatings:
        if not (variable.prior and self._select_unstated([variable], _SHARED_ERROR_PROPERTIES)):
            return ratings
        self.shared_error_classes.add(node := self.default_classes[variable.is_question])
        return replace(ratings, shared_error=Redraw({node: probability}))

    def _has_unreported_truth(self, variable: ClaimVariable) -> bool:
        truth = variable.verified_state
        return truth is not None and any(
            state == truth and answer not in self._reported and answer in self._table_answers
            for answer, state in variable.states.items()
        )

    def _collect_unmentioned_labels(self, written: _LabelsByVariable) -> set[str]:
        """Return the labels that closed lists add to a question whoever reports or verifies it."""
        claims, denied = self._tables.claims, self._tables.graph.get_relation(pb("denies")).objects
        numbers, answers = self._numbers[claims.claim_variables], claims.claim_nodes
        is_selected = self._table_answers.mark_members(answers) & (numbers != MISSING)
        is_selected &= ~IndexSet(self._reported.array, denied).mark_members(answers)
        numbers, states = numbers[is_selected], claims.claim_states[is_selected]
        firsts = factorize(numbers, states)[1]
        variables = map(self._variables.__getitem__, numbers[firsts].tolist())
        return {
            labels[state]
            for variable, state in zip(variables, states[firsts].tolist(), strict=True)
            if (labels := written.get(variable))
            and NONE_OF_THESE not in labels
            and state != variable.verified_state
        }

    def _mask_truth(self, variable: ClaimVariable, labels: Labels) -> Labels:
        """Relabel an unreported truth as the "none of these" it replaced, so it cannot leak."""
        if NONE_OF_THESE in labels:
            return labels
        truth = variable.verified_state
        return tuple(NONE_OF_THESE if i == truth else label for i, label in enumerate(labels))

    def _select_labels(self, lists: Counter[Labels], written: _LabelsByVariable) -> Labels:
        counts = Counter[str]()
        for labels, question_count in lists.items():
            counts.update(dict.fromkeys(labels, question_count))
        has_other_truths = any(label not in counts for v in self.unreported for label in written[v])
        if NONE_OF_THESE in counts and not (has_other_truths or self._is_none_chosen(written)):
            del counts[NONE_OF_THESE]
        by_frequency = sorted(counts, key=lambda label: (-counts[label], label))
        common = tuple(sorted(by_frequency[:MAX_LABELS]))
        covered_count = sum(
            n for labels, n in lists.items() if map_labels_to_states(common, labels)
        )
        min_count = max(_MIN_QUESTIONS_PER_LABEL * len(common), lists.total() / 2)
        return common if len(common) > 1 and covered_count >= min_count else ()

    def _is_none_chosen(self, written: _LabelsByVariable) -> bool:
        """Return whether "none of these" is reported or verified, and so is an ordinary label."""
        statements = self._tables.statements
        state_by_labels = {
            w: w.index(NONE_OF_THESE) for w in set(written.values()) if NONE_OF_THESE in w
        }
        if any(
            v.verified and v.verified_state == state_by_labels.get(w, MISSING)
            for v, w in written.items()
        ):
            return True
        none_states = self._build_column(
            lambda variable: state_by_labels.get(written.get(variable, ()), MISSING), MISSING
        )
        stated = find_stated_states(statements.distributions)[statements.distribution_indices]
        return bool(((stated == none_states[statements.variables]) & (stated != MISSING)).any())

    def _select_unstated(
        self, variables: Sequence[ClaimVariable], names: Sequence[str]
    ) -> Sequence[ClaimVariable]:
        """Return those of ``variables`` to which none of the properties ``names`` applies."""
        for name in names:
            variables = [v for v in variables if not self._stated.find_values(name, v)]
        return variables

    def _select_rate_classes(
        self, variables: Sequence[ClaimVariable], *, is_question: bool
    ) -> dict[ClaimVariable, int]:
        """Return each variable's smallest class, among those that reach no other's variables."""
        graph = self._tables.graph
        unstated = self._select_unstated(variables, ["answerRate" if is_question else "baseRate"])
        # Rates weight the labels behind "none of these" even where the answers have priors.
        selected = [variable for variable in unstated if variable.unstated or is_question]
        stated = dict.fromkeys(set(variables).difference(unstated))
        types = read_user_classes(graph).edges
        candidates = [frozenset(types.get(variable.node, ())) for variable in selected]
        sizes = [len(self._profiles[variable]) for variable in selected]
        while True:
            chosen = dict(zip(selected, select_smallest_classes(candidates, sizes), strict=True))
            subjects = {node: True for node in chosen.values() if node is not None}
            lookup = InheritedProperty(subjects, graph, EMPTY_RELATION)
            conflicts = subjects and {
                origin
                for variable, expected in (chosen | stated).items()
                for origin in lookup.find_own_origins(variable.node)
                if origin != expected and origin in subjects
            }
            if not conflicts:
                break
            candidates = [classes.difference(conflicts) for classes in candidates]
        default = self.default_classes[is_question]
        classes = {variable: default if node is None else node for variable, node in chosen.items()}
        required = {node for variable, node in classes.items() if variable.unstated}
        return {variable: node for variable, node in classes.items() if node in required}
