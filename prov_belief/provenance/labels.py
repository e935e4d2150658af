"""Tables over the labels (``rdf:value``) that the answers to different questions share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING
from prov_belief.names import fold_name
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.values import fill_distribution
from prov_belief.terms import Term, get_text, is_literal, make_literal
from prov_belief.vocabulary import NONE_OF_THESE, pb, rdf

Labels = tuple[str, ...]
"""Labels, normalized by ``fold_name``."""

YES_NO_LABELS = ("no", "yes")
"""The labels by which a table of correlated errors refers to the states of a yes/no claim."""

_Cells = Mapping[Labels, float]


@dataclass(frozen=True, slots=True, eq=False)
class AnswerRates:
    """The probability that each label is the true one."""

    labels: Labels
    rates: tuple[float, ...]


@dataclass(frozen=True, slots=True, eq=False)
class ConfusionTable:
    """P(reported label | actual label), with a row for each actual label."""

    labels: Labels
    rows: tuple[tuple[float, ...], ...]


@lru_cache(maxsize=4096)
def map_labels_to_states(table_labels: Labels, answer_labels: Labels) -> tuple[int, ...] | None:
    """Return the state of a question that each of ``table_labels`` denotes, or ``MISSING``.

    "None of these" takes every label that no other answer has.

    Returns:
        None if the table lacks one of ``answer_labels``, and so does not apply to the question.
    """
    state_by_label = {label: state for state, label in enumerate(answer_labels)}
    if not answer_labels or not state_by_label.keys() <= {*table_labels, NONE_OF_THESE}:
        return None
    other_state = state_by_label.get(NONE_OF_THESE, MISSING)
    return tuple(state_by_label.get(label, other_state) for label in table_labels)


class LabelReader:
    """Reads labels and the tables over them. An invalid table is None, and is reported."""

    def __init__(self, graph: GraphIndex) -> None:
        self._graph = graph
        self._label_by_node: dict[int, str] = {}
        self._labels_by_values: dict[tuple[int, ...], Labels] = {}

    def read_answer_labels(self, answers: Sequence[int]) -> Labels:
        """Return the label of each of ``answers``, or () unless each has a distinct one."""
        values = tuple(map(self._sole_values.__getitem__, answers))
        if (labels := self._labels_by_values.get(values)) is None:
            labels = tuple(filter(None, (self._read_label(v) for v in values if v != MISSING)))
            labels = labels if len(set(labels)) == len(answers) else ()
            self._labels_by_values[values] = labels
        return labels

    @cached_property
    def _sole_values(self) -> Sequence[int]:
        """The ``rdf:value`` of each node that has just one, else ``MISSING``."""
        pairs, values = (
            self._graph.get_relation(rdf("value")),
            np.full(len(self._graph.nodes), MISSING, np.int32),
        )
        is_sole = np.bincount(pairs.subjects)[pairs.subjects] == 1
        values[pairs.subjects[is_sole]] = pairs.objects[is_sole]
        return values.data

    def get_label_term(self, answer: int) -> Term:
        """Return the label of a labelled ``answer`` in its lexical form."""
        return self._graph.nodes.terms[self._sole_values[answer]]

    def read_answer_rates(self) -> dict[int, AnswerRates | None]:
        return self._read_tables("answerRate", {"rdf:value": rdf("value")}, _build_answer_rates)

    def read_confusion_tables(self, name: str) -> dict[int, ConfusionTable | None]:
        """Return each node's table of ``pb:name``, whose cells map one label to another."""
        key_properties = {"pb:actual": pb("actual"), "pb:reported": pb("reported")}
        return self._read_tables(name, key_properties, _build_confusion_table)

    def _read_tables[Table](
        self, name: str, key_properties: Mapping[str, Term], build: Callable[[_Cells], Table]
    ) -> dict[int, Table | None]:
        tables: dict[int, Table | None] = {}
        if not (links := self._graph.get_relation(pb(name))):
            return tables
        cell_set = IndexSet(links.objects)
        columns = [self._read_sole_labels(term, cell_set) for term in key_properties.values()]
        keys = dict(zip(cell_set, zip(*columns, strict=True), strict=True))
        for owner, cell_nodes in links.edges.items():
            try:
                cells = self._read_cells(cell_nodes, keys, key_properties)
                tables[owner] = None if cells is None else build(cells)
            except ValueError as error:
                self._graph.report_error("label-table", owner, name, str(error))
                tables[owner] = None
        return tables

    def _read_sole_labels(self, predicate: Term, nodes: IndexSet) -> list[str]:
        """Return the label that ``predicate`` gives each of ``nodes``, or "" unless it has one."""
        pairs = self._graph.get_relation(predicate).select_subjects(nodes)
        subjects, rows = pairs.group_objects()
        values, is_sole = np.full(len(nodes), MISSING), rows.lengths == 1
        values[nodes.array.searchsorted(subjects[is_sole])] = rows.values[
            rows.offsets[:-1][is_sole]
        ]
        distinct, indices = np.unique(values, return_inverse=True)
        labels = [
            "" if value == MISSING else self._read_label(value) for value in distinct.tolist()
        ]
        return list(map(labels.__getitem__, indices.tolist()))

    def _read_cells(
        self, cell_nodes: Sequence[int], keys: Mapping[int, Labels], key_names: Iterable[str]
    ) -> _Cells | None:
        graph = self._graph
        cells: dict[Labels, float] = {}
        for cell in cell_nodes:
            if "" in (key := keys[cell]) or cell not in graph.probabilities:
                required = ", ".join(f"one {name}" for name in key_names)
                raise ValueError(f"needs a cell with {required} and one pb:probability")
            probability = graph.probabilities[cell]
            if probability is None or cell in graph.typo_nodes:
                return None
            if cells.setdefault(key, probability) != probability:
                name = " as ".join(map(make_literal, key))
                raise ValueError(f"gives {name} both {cells[key]:g} and {probability:g}; keep one")
        return cells

    def _read_label(self, value: int) -> str:
        if value not in self._label_by_node:
            term = self._graph.nodes.terms[value]
            self._label_by_node[value] = fold_name(get_text(term)) if is_literal(term) else term
        return self._label_by_node[value]


def _collect_labels(cells: _Cells) -> Labels:
    labels = tuple(sorted({label for key in cells for label in key}))
    if len(labels) < 2:
        raise ValueError(f"names only {make_literal(labels[0])}; a table needs two or more labels")
    return labels


def _build_answer_rates(cells: _Cells) -> AnswerRates:
    labels = _collect_labels(cells)
    return AnswerRates(labels, _build_row(cells, labels))


def _build_confusion_table(cells: _Cells) -> ConfusionTable:
    labels = _collect_labels(cells)
    return ConfusionTable(labels, tuple(_build_row(cells, labels, actual) for actual in labels))


def _build_row(cells: _Cells, labels: Labels, *actual: str) -> tuple[float, ...]:
    keys = [(*actual, label) for label in labels]
    stated = {state: cells[key] for state, key in enumerate(keys) if key in cells}
    condition = f" with pb:actual {make_literal(actual[0])}" if actual else ""
    if not stated:
        raise ValueError(f"has no cell{condition}; each label needs one")
    try:
        return fill_distribution(stated, len(labels))
    except ValueError as error:
        raise ValueError(f"has cells{condition} whose probabilities {error}") from None
