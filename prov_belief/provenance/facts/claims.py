"""Declares a claim for each fact, and the question or quantity that conflicting values answer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count, starmap
from typing import NamedTuple

import numpy as np

from prov_belief.fact_terms import FACT_PREFIX, make_fact_iri, make_hash_iri, parse_numeric_literal
from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import build_mask, factorize
from prov_belief.graph.relation import Relation
from prov_belief.provenance.facts.edit import GraphEdit
from prov_belief.provenance.facts.forms import StatedTriples, find_functional_properties
from prov_belief.provenance.facts.values import StatedValue, compare_values
from prov_belief.provenance.facts.wikibase import WikibaseValues
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.quantity_names import Scale, infer_scale
from prov_belief.terms import Term, Triple, get_local_name, is_literal, make_literal
from prov_belief.vocabulary import CLASS_PROPERTIES, NONE_OF_THESE, owl, pb, rdf

_SAME_AS, _TYPE, _VALUE = owl("sameAs"), rdf("type"), rdf("value")


class FactClaims(NamedTuple):
    """The claims of the facts. Of facts that are equal, one stands for all.

    Attributes:
        by_reifier: From a reifier to its facts.
        questions: From a fact to the question that it answers.
    """

    by_reifier: Relation
    questions: Relation


class _FactColumns:
    """The distinct facts of ``stated``, one in each row.

    Attributes:
        triples: With the first term of each merged node, and the value that a quantity reads.
        scopes: The period, language or unit that separates the questions of one subject.
        by_reifier: From a reifier to rows.
        representatives: For each row, the row of the equal fact that stands for it.
    """

    def __init__(self, graph: GraphIndex, stated: StatedTriples, edit: GraphEdit) -> None:
        self._graph, self._facts = graph, edit.facts
        iris = list(starmap(make_fact_iri, stated.triples))
        for index, period in stated.periods.items():
            iris[index] = make_hash_iri(FACT_PREFIX, f"{iris[index]} {period}")
            edit.facts.scopes[iris[index]] = edit.facts.periods[iris[index]] = period
        triple_by_iri = edit.facts.triples = dict(zip(iris, stated.triples, strict=True))
        rows = np.arange(len(iris))
        if len(triple_by_iri) < len(iris):
            for iri, triple in zip(iris, stated.triples, strict=True):
                triple_by_iri[iri] = min(triple_by_iri[iri], triple)
            rows = np.fromiter(map(dict(zip(triple_by_iri, count())).__getitem__, iris), np.int64)
        edit.facts.triple_terms = stated.triple_terms
        edit.facts.triple_term_facts = rows[: len(stated.triple_terms)]
        self.iris = list(triple_by_iri)
        self.triples = _resolve_synonyms(graph, list(triple_by_iri.values()))
        self.scopes = [edit.facts.scopes.get(iri, "") for iri in self.iris]
        reifiers, indices = stated.by_reifier.subjects, stated.by_reifier.objects
        self.by_reifier = Relation.from_columns(reifiers, rows[indices])
        self.representatives = np.arange(len(self.iris))
        if graph.nodes.synonyms:
            first_rows: dict[tuple[Term, str], int] = {}
            for row in sorted(range(len(self.iris)), key=self.iris.__getitem__):
                key = make_fact_iri(*self.triples[row]), self.scopes[row]
                self.representatives[row] = first_rows.setdefault(key, row)

    def merge_agreeing_values(self, answers: IntArray) -> IntArray:
        """Compare the values in the rows ``answers``, and return the rows that stay answers."""
        triples, values = self.triples, self._read_wikibase_values(answers)
        groups = defaultdict[tuple[Term, Term, str], list[int]](list)
        for row in answers.tolist():
            if triples[row][2][0] == '"' or row in values:
                groups[*triples[row][:2], self.scopes[row]].append(row)
        excluded = []
        for rows in groups.values():
            if len(rows) == 1 and rows[0] not in values:
                continue
            stated = [values.get(row) or StatedValue(triples[row][2]) for row in rows]
            first_rows: dict[tuple[str, str], int] = {}
            for value, row in sorted(
                zip(compare_values(stated), rows, strict=True),
                key=lambda pair: (pair[0].rank, self.iris[pair[1]]),
            ):
                if value.rank:
                    self._facts.ranks[self.iris[row]] = value.rank
                if value.key is None:
                    excluded.append(row)
                    continue
                self.representatives[row] = first_rows.setdefault((value.scope, value.key), row)
                self.scopes[row] = f"{self.scopes[row]} {value.scope}".strip()
                triples[row] = (*triples[row][:2], value.term)
        return np.setdiff1d(answers, excluded, assume_unique=True)

    def _read_wikibase_values(self, rows: IntArray) -> dict[int, StatedValue]:
        reader, values = WikibaseValues(self._graph), dict[int, StatedValue]()
        statements = self.by_reifier.select_subjects(reader.statements)
        for statement, row in statements.select_objects(IndexSet(rows)):
            value = reader.read_value(statement, self.triples[row][2])
            values[row] = max(values.get(row, value), value)
        return values


def declare_fact_claims(graph: GraphIndex, stated: StatedTriples, edit: GraphEdit) -> FactClaims:
    columns = _FactColumns(graph, stated, edit)
    nodes = edit.intern_iris(columns.iris)
    edit.add_triples(nodes, _TYPE, pb("Claim"))
    predicate_terms = [triple[1] for triple in columns.triples]
    node_by_predicate = {term: graph.nodes.intern_term(term) for term in set(predicate_terms)}
    predicates = np.fromiter(map(node_by_predicate.__getitem__, predicate_terms), np.int64)
    is_answer = find_functional_properties(graph).mark_members(predicates)
    # A fact that the data lists as an answer belongs to that question.
    listed = graph.get_relation(pb("answer")).objects
    is_listed = IndexSet(listed).mark_members(nodes)
    is_listed[columns.by_reifier.join(listed)[1]] = True
    is_answer &= ~build_mask(columns.representatives[is_listed], len(nodes))[
        columns.representatives
    ]
    answers = columns.merge_agreeing_values(is_answer.nonzero()[0])
    representatives = nodes[columns.representatives]
    edit.add_relation(_SAME_AS, Relation.from_columns(nodes, representatives).drop_loops())

    variables = representatives.copy()
    categorical = IndexSet(
        _find_subclasses(graph, pb("Question")).array,
        _find_identifier_properties(graph, node_by_predicate),
    )
    is_categorical = categorical.mark_members(predicates[answers])
    variables[answers] = _declare_questions(columns, answers, nodes, is_categorical, edit)
    questions = Relation.from_columns(representatives[answers], variables[answers])
    edit.add_relation(pb("answer"), questions.inverse)

    # A property serves as the class of its facts, so that it can give them a half-life or a rate.
    rated = [graph.get_relation(pb(name)).subjects for name in CLASS_PROPERTIES]
    is_rated = build_mask(np.concatenate(rated), len(graph.nodes))[predicates]
    edit.add_triples(variables[is_rated], _TYPE, predicates[is_rated])
    reifiers, rows = columns.by_reifier.subjects, columns.by_reifier.objects
    return FactClaims(Relation.from_columns(reifiers, representatives[rows]), questions)


def _find_subclasses(graph: GraphIndex, name: Term) -> IndexSet:
    return IndexSet.from_iterable(find_reachable([graph.nodes.intern_term(name)], graph.subclasses))


def _find_identifier_properties(graph: GraphIndex, node_by_predicate: dict[Term, int]) -> IntArray:
    """Return the properties that are named like identifiers, and not declared as quantities."""
    nodes = [
        node
        for term, node in node_by_predicate.items()
        if infer_scale(get_local_name(term)) == Scale.IDENTIFIER
    ]
    return _find_subclasses(graph, pb("Quantity")).drop_members(np.array(nodes, np.int64))


def _resolve_synonyms(graph: GraphIndex, triples: list[Triple]) -> list[Triple]:
    """Return ``triples`` with the first term of each node that ``owl:sameAs`` merged."""
    first_terms = {
        term: terms[0]
        for terms in graph.nodes.synonyms.values()
        for term in terms
        if not is_literal(term)
    }
    if not first_terms:
        return triples
    resolve = first_terms.get
    # Each link of a group is a fact of its own.
    return [
        (s, p, o) if p == _SAME_AS else (resolve(s, s), resolve(p, p), resolve(o, o))
        for s, p, o in triples
    ]


def _declare_questions(
    columns: _FactColumns,
    answers: IntArray,
    fact_nodes: IntArray,
    is_categorical: BoolArray,
    edit: GraphEdit,
) -> IntArray:
    """Return the open question, or the quantity, of which each of the rows ``answers`` is a value.

    Args:
        fact_nodes: The node of each row of ``columns``.
        is_categorical: For each of ``answers``, whether its property takes numbers as labels.
    """
    triples, scopes = columns.triples, columns.scopes
    index_by_key: defaultdict[tuple[Term, Term, str], int] = defaultdict(count().__next__)
    keys = ((*triples[row][:2], scopes[row]) for row in answers.tolist())
    indices = np.fromiter(map(index_by_key.__getitem__, keys), np.int64)
    iris = [make_hash_iri(FACT_PREFIX, " ".join(key).rstrip()) for key in index_by_key]
    edit.facts.questions = {iri: key[:2] for iri, key in zip(iris, index_by_key, strict=True)}
    edit.facts.scopes.update((i, k[2]) for i, k in zip(iris, index_by_key, strict=True) if k[2])
    if periods := edit.facts.periods:
        for row, index in zip(answers.tolist(), indices.tolist(), strict=True):
            if period := periods.get(columns.iris[row]):
                periods[iris[index]] = period
    nodes = edit.intern_iris(iris)

    is_first = columns.representatives[answers] == answers
    rows, owners = answers[is_first], indices[is_first]
    values = [triples[row][2] for row in rows.tolist()]
    is_quantity = _mark_quantities(values, owners, is_categorical[is_first], len(iris))
    edit.add_triples(nodes[is_quantity], _TYPE, pb("Quantity"))
    value_nodes = edit.intern_terms(compress(values, is_quantity[owners]))
    edit.add_triples(fact_nodes[rows[is_quantity[owners]]], _VALUE, value_nodes)

    questions, question_iris = nodes[~is_quantity], list(compress(iris, ~is_quantity))
    # These sort after the facts, so that questions of one size have one state space.
    remainder_iris = [f"{FACT_PREFIX}none:{iri[len(FACT_PREFIX) :]}" for iri in question_iris]
    edit.facts.remainders = dict(zip(remainder_iris, question_iris, strict=True))
    remainders = edit.intern_iris(remainder_iris)
    edit.add_triples(questions, _TYPE, pb("Question"))
    edit.add_triples(questions, pb("answer"), remainders)
    edit.add_triples(remainders, _VALUE, make_literal(NONE_OF_THESE))
    return nodes[indices]


def _mark_quantities(
    values: Sequence[Term], owners: IntArray, is_categorical: BoolArray, question_count: int
) -> BoolArray:
    """Return whether at least half of the distinct ``values`` of each question are numbers.

    Args:
        owners: The index of the question of each value.
    """
    numbers = [
        np.nan if (n := parse_numeric_literal(value)) is None else float(n) for value in values
    ]
    floats = np.array(numbers, np.float64)
    is_number = np.isfinite(floats) & ~is_categorical
    is_quantity: BoolArray = np.bincount(owners, np.where(is_number, 1, -1), question_count) >= 0
    # Numbers that differ only past the precision of a double are identifiers.
    owners = owners[is_number]
    groups, first_rows = factorize(owners, np.unique(floats[is_number], return_inverse=True)[1])
    is_quantity[owners[first_rows[np.bincount(groups) > 1]]] = False
    return is_quantity
