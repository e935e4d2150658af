"""Quads as relations between nodes, indexed by the properties that the model reads."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prov_belief.graph.adjacency import find_reachable
from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, NO_INDICES, build_index_map
from prov_belief.graph.relation import EMPTY_RELATION, Relation
from prov_belief.notes import Note
from prov_belief.provenance import dialects, typos
from prov_belief.provenance.nodes import NodeTable
from prov_belief.provenance.values import PARSERS
from prov_belief.quads import Quads
from prov_belief.terms import Term, Triple, get_text, is_literal
from prov_belief.vocabulary import (
    INPUT_PROPERTIES,
    NODE_PROPERTIES,
    PROPERTY_AXIOMS,
    owl,
    pb,
    rdf,
    rdfs,
)

NODE_VALUED = dialects.LINEAGE_PROPERTIES | {*map(pb, NODE_PROPERTIES), rdf("type"), owl("sameAs")}

_DETAIL_NOUNS = {"estimates": "an estimate", "row": "a row", "outcome": "an outcome"}


class GraphIndex:
    """The union of all graphs in ``quads`` less the ``ignored_rows``, and its diagnostics.

    Attributes:
        quads: The table that row indices refer to.
        notes: The notes and validation errors so far.
        typo_nodes: The nodes that use an unknown term. Results that depend on them are suppressed.
        unlinked_nodes: The rated nodes that are in no relation, so that their names may be typos.
    """

    def __init__(self, quads: Quads, ignored_rows: BoolArray | None = None) -> None:
        self.notes: list[Note] = []
        self.typo_nodes: set[int] = set()
        self.unlinked_nodes: set[int] = set()
        self.quads, self.ignored_rows = quads, ignored_rows
        self._rows_by_predicate = _group_rows_by_predicate(quads, ignored_rows)
        self._relations: dict[Term, Relation] = {}
        self._row_by_subject: dict[Term, dict[int, int]] = {}
        axioms = list(self._iter_property_axioms())
        self._dialect = dialects.Dialect(axioms) if axioms else _get_shipped_dialect()
        self._suggestions = typos.find_unknown_pb_terms(quads.built_terms)
        self._corrections: dict[Term, Term] = {}
        self._predicates = self._index_predicates()
        read = {term for implying in self._predicates.values() for term, _ in implying}
        self._read_predicates = read
        self.nodes = NodeTable(quads, map(self._rows_by_predicate.__getitem__, read))
        for terms in self._corrections.items():
            self.add_note(
                "respelt", "{} was read as {}.".format(*map(self.nodes.format_term, terms))
            )
        if same_as := self.get_relation(owl("sameAs")).drop_loops():
            self.nodes.merge_nodes(same_as)
            self._relations.clear()
        self._report_typos()
        if quads.facts is not None:
            minted = map(self.nodes.intern_term, (*quads.facts.citations, *quads.facts.remainders))
            self.nodes.unnamed.update(minted)

    def get_relation(self, name: Term) -> Relation:
        """Return the pairs of the property ``name``, from every predicate that implies it."""
        relation = self._relations.get(name)
        if relation is None:
            relation = self._read_relation(name)
            for first, second in self._chains.get(name, ()):
                relation |= self._read_relation(first).compose(self._read_relation(second))
            self._relations[name] = relation
        return relation

    def has_property(self, name: Term) -> bool:
        """Return whether any quad implies the property ``name``."""
        return name in self._predicates

    def iter_rows(self, name: Term) -> Iterator[tuple[int, int, int]]:
        """Yield the index, subject and object of each quad that implies the property ``name``."""
        for columns in self.iter_columns(name):
            yield from zip(*(column.tolist() for column in columns), strict=True)

    def iter_triples(self, name: Term) -> Iterator[Triple]:
        """Yield the triples that imply the property ``name``, with their terms as stated."""
        terms = self.quads.terms
        for rows, _, _ in self.iter_columns(name):
            for s, p, o in self.quads.rows[rows, :3].tolist():
                yield terms[s], terms[p], terms[o]

    def list_unread_predicates(self) -> list[Term]:
        """Return the predicates that imply no property which the model reads."""
        return sorted(self._rows_by_predicate.keys() - self._read_predicates)

    def get_subjects(self, predicate: Term) -> IntArray:
        """Return the subjects of ``predicate``, which need not be one that the model reads."""
        rows = self._rows_by_predicate.get(predicate, NO_INDICES)
        subjects: IntArray = self.nodes.node_by_id[self.quads.rows[rows, 0]]
        return subjects

    def read_predicate(self, predicate: Term) -> Relation:
        """Return the pairs of ``predicate``, which need not be one that the model reads."""
        rows = self.quads.rows[self._rows_by_predicate.get(predicate, NO_INDICES)]
        return Relation.from_columns(*self.nodes.node_by_id[rows[:, [0, 2]].T])

    @cached_property
    def subclasses(self) -> dict[int, tuple[int, ...]]:
        """The direct subclasses of each class, by the data and by the shipped ontologies."""
        equivalent = self.get_relation(owl("equivalentClass"))
        stated = self.get_relation(rdfs("subClassOf")) | equivalent | equivalent.inverse
        shipped = dialects.get_shipped_superclasses()
        pending = self.nodes.select_present(shipped)
        for term in pending:
            pending += (parent for parent in shipped.get(term, ()) if parent not in pending)
        intern = self.nodes.intern_term
        pairs = [(intern(t), intern(parent)) for t in pending for parent in shipped.get(t, ())]
        return (stated | Relation.from_pairs(pairs)).inverse.edges

    def find_instances(self, *classes: Term) -> IntArray:
        """Return the instances of ``classes`` and their subclasses; an instance may repeat."""
        subclasses, types = self.subclasses, self.get_relation(rdf("type"))
        roots = [node for term in classes if (node := self.nodes.find_node(term)) is not None]
        if not (roots and types):
            return NO_INDICES
        class_set = IndexSet.from_iterable(find_reachable(roots, subclasses))
        return types.subjects[class_set.mark_members(types.objects)]

    def read_values(self, name: str) -> dict[int, Any]:
        """Return each node's value of ``pb:name``. An invalid one is None, and is reported."""
        relation = self.get_relation(pb(name))
        if not relation:
            return {}
        parse = PARSERS[INPUT_PROPERTIES[name].value_type]
        objects = relation.objects.tolist()
        parsed: dict[int, Any] = {}
        errors: dict[int, ValueError] = {}
        for value in set(objects):
            try:
                parsed[value] = parse(self.nodes.terms[value])
            except ValueError as error:
                errors[value] = error
        values = dict(zip(relation.subjects.tolist(), map(parsed.get, objects), strict=True))
        if not errors and len(values) == len(relation):
            return values
        for node, stated in relation.edges.items():
            if invalid := [value for value in stated if value in errors]:
                values[node] = None
                for value in invalid:
                    text = f"{self.format_value(value)} {errors[value]}"
                    self.report_error("invalid-value", node, name, text)
            elif len({parsed[value] for value in stated}) > 1:
                values[node] = None
                listed = " and ".join(map(self.format_value, stated))
                text = f"has more than one value, {listed}; keep one"
                self.report_error("two-values", node, name, text)
        return values

    @cached_property
    def probabilities(self) -> dict[int, float | None]:
        """The ``pb:probability`` of each estimate, row and cell."""
        return self.read_values("probability")

    def find_unused_files(self, model_nodes: IndexSet) -> list[str]:
        """Return the files with no relation of the model, and no triple on ``model_nodes``."""
        quads = self.quads
        is_used = model_nodes.mark_members(self.nodes.node_by_id[quads.rows[:, 0]])
        if quads.facts is not None:
            is_used |= model_nodes.mark_members(self.nodes.node_by_id[quads.rows[:, 3]])
            is_used |= quads.rows[:, 2] == quads.get_id(dialects.FUNCTIONAL_PROPERTY)
        predicates = {term for implying in self._predicates.values() for term, _ in implying}
        predicates.update(PROPERTY_AXIOMS, [dialects.REWRITTEN])
        for predicate in predicates - {rdf("type"), rdf("value")}:
            is_used[self._rows_by_predicate.get(predicate, NO_INDICES)] = True
        unused = quads.get_origins((~is_used).nonzero()[0])
        return sorted(filter(None, unused - quads.get_origins(is_used.nonzero()[0])))

    def format_value(self, value: int) -> str:
        """Return the node ``value`` as Turtle abbreviates it."""
        term = self.nodes.terms[value]
        is_typed = is_literal(term) and term.endswith(">") and not term.endswith("#string>")
        return get_text(term) if is_typed else self.nodes.format_node(value)

    def format_location(self, node: int, name: str) -> str:
        """Return a message prefix with a file that states ``pb:name`` of ``node``, if known."""
        term = pb(name)
        if term not in self._row_by_subject:
            self._row_by_subject[term] = {subject: row for row, subject, _ in self.iter_rows(term)}
        return self._format_origin(self._row_by_subject[term].get(node))

    def report_error(
        self, kind: str, node: int, name: str, text: str, other_nodes: Iterable[int] = ()
    ) -> None:
        """Record a validation error in ``pb:name`` of ``node``; ``text`` ends the message."""
        message = f"{self.format_location(node, name)}{self._describe_node(node)} pb:{name} {text}."
        identifiers = self.nodes.get_identifiers((node, *other_nodes))
        self.notes.append(Note(kind, message, identifiers, is_problem=True, property_name=name))

    def add_note(
        self, kind: str, message: str, nodes: Iterable[int] = (), *, is_problem: bool = False
    ) -> None:
        self.notes.append(Note(kind, message, self.nodes.get_identifiers(nodes), is_problem))

    def _describe_node(self, node: int) -> str:
        """Name ``node``; or its owner, if it is an estimate or a row, which is usually blank."""
        for name, noun in _DETAIL_NOUNS.items():
            if owners := self.get_relation(pb(name)).inverse.get_objects(node):
                return f"{noun} of {self.nodes.format_nodes(owners)}:"
        return self.nodes.format_node(node)

    def _format_origin(self, row: int | None) -> str:
        origin = None if row is None else self.quads.get_origin(row)
        return f"{origin}: " if origin else ""

    def iter_columns(self, name: Term) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
        """Yield the rows, subjects and objects of each predicate that implies ``name``."""
        for predicate, is_inverse in self._predicates.get(name, ()):
            rows = self._rows_by_predicate[predicate].astype(np.int64)
            quad_rows = self.quads.rows.take(rows, axis=0)
            subjects = self.nodes.node_by_id.take(quad_rows[:, 0])
            objects = self.nodes.node_by_id.take(quad_rows[:, 2])
            if name in NODE_VALUED and objects.min() < self.nodes.literal_stop:
                self._resolve_literals(objects)
                is_node = objects != MISSING
                rows, subjects, objects = rows[is_node], subjects[is_node], objects[is_node]
            yield (rows, objects, subjects) if is_inverse else (rows, subjects, objects)

    def _resolve_literals(self, objects: IntArray) -> None:
        """Replace each literal in ``objects`` with the node that it denotes, or ``MISSING``."""
        is_text = objects < self.nodes.literal_stop
        literals, indices = np.unique(objects[is_text], return_inverse=True)
        nodes = map(self.nodes.resolve_literal, literals.tolist())
        objects[is_text] = np.array([MISSING if node is None else node for node in nodes])[indices]

    def _read_relation(self, name: Term) -> Relation:
        relation = EMPTY_RELATION
        if name in self._predicates:
            for _, subjects, objects in self.iter_columns(name):
                relation |= Relation.from_columns(subjects, objects)
        return relation

    @cached_property
    def _chains(self) -> dict[Term, list[tuple[Term, Term]]]:
        """For each property, the paths of two properties in the data that imply it."""
        chains: dict[Term, list[tuple[Term, Term]]] = {}
        for implied, first, second in dialects.get_property_chains():
            if first in self._predicates:
                for name, is_inverse in self._dialect.get_implied_properties(implied):
                    if not is_inverse:
                        chains.setdefault(name, []).append((first, second))
        return chains

    def _iter_property_axioms(self) -> Iterator[Triple]:
        terms = self.quads.built_terms
        for axiom in PROPERTY_AXIOMS:
            if axiom in self._rows_by_predicate:
                for s, o in self.quads.rows[self._rows_by_predicate[axiom], ::2].tolist():
                    yield terms[s], axiom, terms[o]

    def _index_predicates(self) -> dict[Term, list[dialects.DirectedProperty]]:
        """Return, for each property that the model reads, the predicates that imply it."""
        predicates: dict[Term, list[dialects.DirectedProperty]] = {}
        for predicate in sorted(self._rows_by_predicate):
            intended = predicate
            if correction := typos.correct_mapped_property(predicate):
                intended, is_certain = correction
                if is_certain:
                    self._corrections[predicate] = intended
                else:
                    self._suggestions[predicate] = intended
            # Reading a typo as its suggestion finds the results to suppress.
            effective = self._suggestions.get(predicate) or intended
            for name, is_inverse in self._dialect.get_implied_properties(effective):
                key = dialects.MULTI_STEP_PROPERTIES.get(intended, name)
                predicates.setdefault(key, []).append((predicate, is_inverse))
        return predicates

    def _report_typos(self) -> None:
        quad_rows, format_term = self.quads.rows, self.nodes.format_term
        for term, suggestion in sorted(self._suggestions.items()):
            is_use = quad_rows[:, :3] == self.quads.get_id(term)
            rows = is_use.any(axis=1).nonzero()[0]
            if not len(rows):
                continue
            subjects, _, objects = self.nodes.node_by_id[quad_rows[rows, :3]].T
            users = set(subjects.tolist())
            self.typo_nodes |= users
            if suggestion is None:
                self.typo_nodes.update(objects[is_use[rows, 1]].tolist())
            elif is_use[:, 0].any():
                self.typo_nodes.add(self.nodes.intern_term(suggestion))
            advice = (
                f"Did you mean {format_term(suggestion)}?" if suggestion else "See the vocabulary."
            )
            message = (
                f"{self._format_origin(rows[0])}{format_term(term)}, used on "
                f"{self.nodes.format_nodes(users)}, is not a known term. {advice}"
            )
            self.add_note("unknown-term", message, sorted(users), is_problem=True)


@cache
def _get_shipped_dialect() -> dialects.Dialect:
    return dialects.Dialect()


def _group_rows_by_predicate(
    quads: Quads, ignored_rows: BoolArray | None
) -> dict[Term, NDArray[np.int32]]:
    predicates = np.bincount(quads.rows[:, 1]).nonzero()[0]
    # NumPy sorts narrow integers by radix. Ignored rows get the last number.
    dtype = np.min_scalar_type(len(predicates))
    numbers = (
        build_index_map(predicates, len(quads.built_terms)).astype(dtype).take(quads.rows[:, 1])
    )
    if ignored_rows is not None:
        numbers[ignored_rows] = len(predicates)
    rows = numbers.argsort(kind="stable").astype(np.int32)
    bounds = pairwise(
        build_offsets(np.bincount(numbers, minlength=len(predicates) + 1)[:-1]).tolist()
    )
    return {
        quads.built_terms[predicate]: rows[start:stop]
        for predicate, (start, stop) in zip(predicates.tolist(), bounds, strict=True)
        if start < stop
    }
