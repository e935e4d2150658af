"""Claims and questions as random variables, grouped into connected components."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from prov_belief.graph.adjacency import find_connected_groups, find_strong_components, reverse_edges
from prov_belief.graph.arrays import BoolArray, IntArray, build_offsets
from prov_belief.graph.csr import Csr
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, argsort_keys, build_index_map, build_mask
from prov_belief.provenance.claim_copies import (
    NO_COPIES,
    ComponentList,
    VariableCopies,
    VariableList,
    VariableMap,
    find_copies,
)
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.labels import AnswerRates, ConfusionTable, Labels
from prov_belief.provenance.number_lines import NumberLine
from prov_belief.provenance.ratings import Rating
from prov_belief.terms import is_literal
from prov_belief.vocabulary import pb

NO, YES = 0, 1
MAX_AMBIGUOUS_ANSWERS = 32
"""An ambiguous question has a latent state for each pair of answers."""


class Redraw(NamedTuple):
    """A stage between a claim and its sources. Each mapping holds values by the node stating them.

    Attributes:
        probabilities: Their mean is the probability of the stage.
        tables: Tables over labels, whose mean applies in its place.
    """

    probabilities: Mapping[int, float] = {}
    tables: Mapping[int, ConfusionTable] = {}

    @property
    def is_active(self) -> bool:
        return bool(self.tables) or any(self.probabilities.values())


@dataclass(frozen=True, slots=True, eq=False)
class Correlation:
    """How often claims are misleading and hard. Where neither is stated, the defaults apply.

    Attributes:
        labels: The labels of all its tables; empty if it has none.
    """

    misleading: Redraw = Redraw()  # noqa: RUF009
    hard: Redraw = Redraw()  # noqa: RUF009
    labels: Labels = ()


DEFAULT_CORRELATION = Correlation()


@dataclass(frozen=True, slots=True, eq=False)
class ClassRatings:
    """What a claim variable inherits from its classes, by the node that states each value."""

    base_rates: Mapping[int, float] = field(default_factory=dict)
    answer_rates: Mapping[int, AnswerRates] = field(default_factory=dict)
    shared_error: Redraw = Redraw()  # noqa: RUF009
    ambiguity: Redraw = Redraw()  # noqa: RUF009
    correlation: Correlation = DEFAULT_CORRELATION

    @property
    def has_correlation(self) -> bool:
        """Whether the data states the correlation of errors."""
        return self.correlation is not DEFAULT_CORRELATION

    @property
    def is_closing(self) -> bool:
        """Whether they give an open question just its listed states."""
        return bool(self.answer_rates) or self.has_correlation


NO_CLASS_RATINGS = ClassRatings()


@dataclass(slots=True, eq=False)
class ClaimVariable:
    """A random variable of the domain: a yes/no claim, a question with its answers, or a quantity.

    Attributes:
        node: The claim or question.
        states: The state in which each of its claims is true.
        prior: The stated priors, with equal ones for the other states. None unless it is a root.
        unstated: The claims among which the remainder of the stated priors is divided.
        has_class_prior: Whether base rates or answer rates divide that remainder.
        has_error_model: Whether a shared error or an ambiguity is stated for it, even as 0.
        open_state: If it is an open question, the state of "none of these".
        weights: If it is one, how many of its possible values each state stands for.
        half_life: The half-life of its state in microseconds; None if it does not change.
        labels: The label of each answer, if all have one and the data has tables over labels.
        causes: The claims that cause it.
        rating: The rating that gives its table from its causes.
        parents: The nodes of the variables of its causes, or of its parents in the domain model.
        domain_name: Its name in the domain model, which then gives its table.
        domain_states: For each state, the index of that state in the domain model.
        verified: For each state, 1 if the verified claims allow it, else 0.
        number_line: If it is a quantity, the cells that are its states.
        cells: If it is a claim about a quantity, the cells of that parent in which it is true.
        has_invalid_table: Whether its prior or table has a validation error.
        has_invalid_evidence: Whether its verification or its class ratings have one.
        is_malformed: Whether its states or links are undefined, so that its component is too.
        index: Its position in ``Claims.variables``.
    """

    node: int
    states: dict[int, int]
    state_count: int = 2
    is_question: bool = False
    prior: tuple[float, ...] | None = None
    unstated: tuple[int, ...] = ()
    has_class_prior: bool = False
    class_ratings: ClassRatings = NO_CLASS_RATINGS
    has_error_model: bool = False
    open_state: int | None = None
    weights: tuple[float, ...] = ()
    half_life: float | None = None
    labels: Labels = ()
    causes: tuple[int, ...] = ()
    rating: Rating | None = None
    parents: tuple[int, ...] = ()
    domain_name: str | None = None
    domain_states: tuple[int, ...] = ()
    verified: tuple[float, ...] | None = None
    number_line: NumberLine | None = None
    cells: range | None = None
    has_invalid_table: bool = False
    has_invalid_evidence: bool = False
    is_malformed: bool = False
    index: int = MISSING

    @property
    def assumed(self) -> tuple[int, ...]:
        """The claims whose prior is a built-in default."""
        return () if self.has_class_prior else self.unstated

    @property
    def verified_state(self) -> int | None:
        """The only state that the verified claims allow, if there is just one."""
        return self.verified.index(1) if self.verified and sum(self.verified) == 1 else None


class VariableSet:
    """The claim variables while they are read.

    Attributes:
        by_node: The variable of each claim and question.
        copies: The variables that are left out, because one of these is their prototype.
    """

    def __init__(self) -> None:
        self.copies = NO_COPIES
        self._variables: dict[int, ClaimVariable] = {}
        self.by_node: dict[int, ClaimVariable] = {}

    def add_variable(self, variable: ClaimVariable) -> None:
        self._variables[variable.node] = self.by_node[variable.node] = variable
        for claim in variable.states:
            self.by_node[claim] = variable

    def add_variables(self, claims: Sequence[ClaimVariable]) -> None:
        """Add the variables of yes/no ``claims``."""
        by_node = {variable.node: variable for variable in claims}
        self._variables |= by_node
        self.by_node |= by_node

    def remove_variable(self, variable: ClaimVariable) -> None:
        del self._variables[variable.node]

    def __iter__(self) -> Iterator[ClaimVariable]:
        return iter(self._variables.values())


class Claims:
    """The claim variables, as objects and as columns.

    Args:
        components: The connected groups of variables, each with causes before effects.
        copies: Further variables, if each component is one variable.

    Attributes:
        variables: The variables of all components, concatenated; shape (v,).
        by_node: The variable of each claim and question.
        component_offsets: Component ``c`` has ``variables[offsets[c]:offsets[c + 1]]``.
        component_indices: The component of each variable, shape (v,) like the next three.
        claim_nodes: Every claim, in the order of the variables; shape (m,) like the next two.
    """

    def __init__(
        self,
        components: Sequence[Sequence[ClaimVariable]],
        by_node: Mapping[int, ClaimVariable],
        copies: VariableCopies = NO_COPIES,
    ) -> None:
        distinct = list(chain.from_iterable(components))
        states = [variable.states for variable in distinct]
        claims, sizes = Csr.from_lists(states), _to_array(map(len, components))
        nodes, numbers = _to_array([v.node for v in distinct]), np.arange(len(distinct))
        is_question = np.array([variable.is_question for variable in distinct], np.bool_)
        self.claim_states = _to_array(chain.from_iterable(map(dict.values, states)))
        indices = numbers
        if len(copies.nodes):
            prototypes = build_index_map(nodes, int(nodes.max()) + 1)[copies.prototypes]
            numbers, nodes = np.append(numbers, prototypes), np.append(nodes, copies.nodes)
            # As in ``read_variables``, the questions come first.
            order = argsort_keys(nodes + (nodes.max() + 1) * ~is_question[numbers])
            indices = build_index_map(order, len(order))[: len(distinct)]
            numbers, nodes, sizes = numbers[order], nodes[order], np.ones_like(order)
            self.claim_states = Csr(claims.offsets, self.claim_states).take_rows(numbers).values
            claims = claims.append_rows(copies.claims).take_rows(order)
        for index, variable in zip(indices.tolist(), distinct, strict=True):
            variable.index = index
        self.variables = VariableList(distinct, numbers, nodes, claims)
        self.component_offsets = build_offsets(sizes)
        self.component_indices = np.arange(len(sizes)).repeat(sizes)
        self.components = ComponentList(self.variables, self.component_offsets, {})
        self.variable_nodes, self.is_question = nodes, is_question[numbers]
        self.state_counts = _to_array([variable.state_count for variable in distinct])[numbers]
        self.claim_offsets, self.claim_nodes = claims
        self.claim_variables = claims.row_indices
        self.by_node = by_node
        if len(copies.nodes):
            self.by_node = VariableMap(self.variables, self._columns_by_node[0])

    def mark_variables(self, predicate: Callable[[ClaimVariable], object]) -> BoolArray:
        """Return whether each variable satisfies ``predicate``, which must not read its nodes."""
        marks = np.array([bool(predicate(v)) for v in self.variables.distinct], np.bool_)
        return marks[self.variables.numbers]

    @cached_property
    def label_ids(self) -> IntArray:
        """For each variable, a number that is equal where the labels and weights are."""
        ids: dict[tuple[Labels, tuple[float, ...]], int] = {}
        keys = ((variable.labels, variable.weights) for variable in self.variables.distinct)
        return _to_array([ids.setdefault(key, len(ids)) for key in keys])[self.variables.numbers]

    @cached_property
    def class_ratings(self) -> tuple[IntArray, list[ClassRatings]]:
        """The index of each variable's class ratings, and the distinct ones."""
        ratings = [variable.class_ratings for variable in self.variables.distinct]
        numbers = dict(zip(dict.fromkeys(ratings), count()))
        return _to_array(map(numbers.__getitem__, ratings))[self.variables.numbers], list(numbers)

    @cached_property
    def has_error_model(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.has_error_model)

    @cached_property
    def is_quantity(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.number_line is not None)

    @cached_property
    def owner_nodes(self) -> IntArray:
        """For each variable, its node; for a claim about a quantity, the quantity's."""
        nodes = self.variable_nodes.copy()
        for variable in self.variables.distinct:
            if variable.cells is not None:
                nodes[variable.index] = variable.parents[0]
        return nodes

    @cached_property
    def is_open(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.open_state is not None)

    @cached_property
    def is_malformed(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.is_malformed)

    @cached_property
    def has_invalid_table(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.has_invalid_table)

    @cached_property
    def has_invalid_evidence(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.has_invalid_evidence)

    @cached_property
    def has_half_life(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.half_life is not None)

    @cached_property
    def has_assumed_prior(self) -> BoolArray:
        return self.mark_variables(lambda variable: variable.assumed)

    @cached_property
    def is_settled(self) -> BoolArray:
        """For each variable, whether valid verified claims leave it just one state."""
        is_verified = self.mark_variables(lambda variable: variable.verified_state is not None)
        return is_verified & ~self.has_invalid_evidence

    @cached_property
    def well_formed_components(self) -> IntArray:
        """The components that have no malformed variable, and so can be compiled."""
        malformed = self.component_indices[self.is_malformed]
        return (~build_mask(malformed, len(self.components))).nonzero()[0]

    @cached_property
    def claim_set(self) -> IndexSet:
        """The claims, without the questions."""
        return IndexSet(self.claim_nodes)

    def get_component(self, variable: ClaimVariable) -> int:
        return int(self.component_indices[variable.index])

    def locate_nodes(self, nodes: IntArray) -> tuple[IntArray, IntArray]:
        """Return the variable index of each claim or question, and its state or ``MISSING``."""
        variable_indices, states = self._columns_by_node
        return variable_indices[nodes], states[nodes]

    @cached_property
    def _columns_by_node(self) -> IntArray:
        nodes = self.variable_nodes, self.claim_nodes, _to_array(self.by_node)
        columns = np.full((2, max(int(column.max(initial=0)) for column in nodes) + 1), MISSING)
        columns[0, self.variable_nodes] = np.arange(len(self.variables))
        columns[0, self.claim_nodes] = self.claim_variables
        if np.count_nonzero(columns[0] != MISSING) < len(self.by_node):
            columns[0, list(self.by_node)] = [variable.index for variable in self.by_node.values()]
        columns[1, self.claim_nodes] = self.claim_states
        return columns


def read_variables(graph: GraphIndex, quantities: IndexSet, *, has_domain: bool) -> VariableSet:
    """Return a variable for each question but ``quantities``, and for each other claim."""
    variables, literal_nodes = VariableSet(), graph.nodes.literals
    # Links look up their variables by node, so those must be no copies.
    links = (graph.get_relation(pb(name)) for name in ("causedBy", "variable"))
    has_links = bool(has_domain or quantities or any(links))
    answers = graph.get_relation(pb("answer"))
    questions = IndexSet(graph.find_instances(pb("Question")), answers.subjects)
    if questions := IndexSet(quantities.drop_members(questions.array)):
        _add_questions(graph, questions, variables, has_links=has_links)
    references = {
        name: graph.get_relation(pb(name))
        for name in ("asserts", "denies", "about", "claim", "causedBy")
    }
    mentioned = IndexSet(
        graph.find_instances(pb("Claim")),
        *(
            graph.get_relation(pb(n)).subjects
            for n in ("prior", "verified", "causedBy", "variable")
        ),
        *(relation.objects for relation in references.values()),
    )
    literals = set(literal_nodes.select_members(mentioned.array).tolist())
    for name, relation in references.items() if literals else ():
        for node, literal in relation.select_objects(IndexSet.from_iterable(literals)):
            text = f"{graph.format_value(literal)} is text, where the IRI of a claim belongs"
            graph.report_error("invalid-value", node, name, text)
    copies = variables.copies
    listed = IndexSet(_to_array(variables.by_node), copies.nodes, copies.claims.values)
    claims = listed.drop_members(mentioned.array)
    rows = Csr(np.arange(len(claims) + 1), claims)
    copies = find_copies(graph, claims, rows, np.full(len(claims), has_links))
    variables.copies = variables.copies.append_copies(copies)
    claims = IndexSet(copies.nodes).drop_members(claims)
    variables.add_variables([ClaimVariable(claim, {claim: YES}) for claim in claims.tolist()])
    for node in literals:
        variables.by_node[node].is_malformed = True
    for node in graph.typo_nodes.intersection(variables.by_node):
        variable = variables.by_node[node]
        variable.has_invalid_table = variable.has_invalid_evidence = True
    return variables


def group_variables(graph: GraphIndex, variables: VariableSet) -> Claims:
    """Group linked variables into components, and report causal loops."""
    by_node = variables.by_node
    parents = {variable.node: variable.parents for variable in variables if variable.parents}
    if not parents:
        return Claims([(variable,) for variable in variables], by_node, variables.copies)
    variable_by_node = {variable.node: variable for variable in variables}
    ranks: dict[int, int] = {}
    for rank, loop in enumerate(find_strong_components(parents, parents)):
        ranks.update(dict.fromkeys(loop, rank))
        if len(loop) > 1 or loop[0] in parents.get(loop[0], ()):
            text = f"forms a causal loop among {graph.nodes.format_nodes(loop)}; remove one link"
            graph.report_error("causal-loop", min(loop), "causedBy", text, sorted(loop)[1:])
            variable_by_node[loop[0]].is_malformed = True
    components = [
        [variable_by_node[node] for node in sorted(nodes, key=lambda node: ranks.get(node, 0))]
        for nodes in find_connected_groups(variable_by_node, parents, reverse_edges(parents))
    ]
    return Claims(components, by_node)


def _add_questions(
    graph: GraphIndex, questions: IndexSet, variables: VariableSet, *, has_links: bool
) -> None:
    """Add a variable for each of ``questions``. Only those that may be invalid are checked."""
    pairs = graph.get_relation(pb("answer")).select_subjects(questions)
    nodes, starts = pairs.objects, pairs.subjects.searchsorted(questions.array)
    answers = Csr(np.append(starts, len(nodes)), nodes)
    is_invalid = questions.mark_members(nodes) | graph.nodes.stated_literals.mark_members(nodes)
    is_suspect = answers.lengths < 2
    is_suspect[answers.row_indices[is_invalid | (np.bincount(nodes)[nodes] > 1)]] = True
    # Each question that can have a validation error reports it itself.
    is_unique = is_suspect | (answers.lengths > MAX_AMBIGUOUS_ANSWERS) | has_links
    variables.copies = find_copies(graph, questions.array, answers, is_unique)
    rows = (~IndexSet(variables.copies.nodes).mark_members(questions.array)).nonzero()[0]
    for row, question in zip(rows.tolist(), questions.array[rows].tolist(), strict=True):
        listed = answers.get(row)
        if is_suspect[row]:
            variable = _read_question(graph, question, listed, questions, variables)
        else:
            variable = ClaimVariable(question, dict(zip(listed, count())), len(listed), True)
        variables.add_variable(variable)


def _read_question(
    graph: GraphIndex,
    question: int,
    answers: Sequence[int],
    questions: IndexSet,
    variables: VariableSet,
) -> ClaimVariable:
    name = graph.nodes.format_node
    errors = []
    if len(answers) < 2:
        stated = f"only {name(answers[0])}" if answers else "no value"
        errors.append(f"has {stated}; a question needs two or more answers")
    states: dict[int, int] = {}
    for answer in answers:
        if answer in questions or is_literal(graph.nodes.terms[answer]):
            errors.append(f"{name(answer)} is not a claim")
        elif other := variables.by_node.get(answer):
            errors.append(f"{name(answer)} already answers {name(other.node)}")
            other.is_malformed = True
        else:
            states[answer] = len(states)
    for text in errors:
        graph.report_error("invalid-question", question, "answer", text)
    state_count = max(len(states), 2)
    return ClaimVariable(question, states, state_count, is_question=True, is_malformed=bool(errors))


def _to_array(values: Iterable[int]) -> IntArray:
    return np.fromiter(values, np.int64)
