"""The belief in one claim of a long recorded history, at a cost independent of its length.

An agent that rereads documents and its own answers joins all claims into one component. A claim's
belief still depends only on its reports and their ancestors, so only those are read, without their
statements on other claims.

Distant ancestors are cut off too if the reports are *grounded*: each of their first-hand ancestors
states some claim. On this claim such an ancestor is either observed or off topic, so no step below
it is evidence. A placeholder with the same topics replaces the rest of the lineage, and the
compiler's output shows whether the belief could depend on more than that.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from prov_belief.assessment import create_compiler
from prov_belief.assessment.beliefs import infer_all_beliefs
from prov_belief.graph.keys import MISSING
from prov_belief.inference import Settings
from prov_belief.network import NetworkCompiler, Scope
from prov_belief.partitioning.components import DEFAULT_CLASSES, MARKER_SUBJECT
from prov_belief.provenance.values import parse_boolean_or_probability
from prov_belief.quads import Quads
from prov_belief.stores.backend import Backend
from prov_belief.stores.plain_graphs import PlainGraphMonitor
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, Triple, is_literal
from prov_belief.vocabulary import SubjectType, pb, prov, rdf, rdfs, select_properties

MAX_DEPTH = 3
"""The number of steps above a report at which a grounded lineage is cut."""
# Without a write in between, more reads than this are served faster by one full assessment.
_MIN_READ_LIMIT, _ENTITIES_PER_READ = 20, 20

_ASSERTS, _DENIES, _ESTIMATES, _CLAIM = map(pb, ("asserts", "denies", "estimates", "claim"))
_DERIVED_FROM, _GENERATED_BY, _USED = map(prov, ("wasDerivedFrom", "wasGeneratedBy", "used"))
_AUTHOR, _AGENT, _PLAN = map(prov, ("wasAttributedTo", "wasAssociatedWith", "hadPlan"))
_STATEMENT_PROPERTIES = frozenset((_ASSERTS, _DENIES, _ESTIMATES))
_UNREAD_PROPERTIES = _STATEMENT_PROPERTIES | {
    rdfs("label"),
    prov("atLocation"),
    pb("overwrittenBy"),
}
_RATINGS = tuple(map(pb, select_properties(SubjectType.RATED)))
_ANSWER, _FIRST_HAND = pb("answer"), pb("firstHand")
_WITHDRAWAL_PROPERTIES = pb("retracted"), prov("invalidatedAtTime")
_OTHER_CLAIM, _OTHER_SOURCE, _ANONYMOUS = (
    f"_:prov-belief-{name}" for name in ("claim", "other", "anonymous")
)


class _Entity(NamedTuple):
    """What decides whether an entity is grounded.

    Attributes:
        activity: Its generating activity, if it has one.
        is_regular: Whether ``inputs`` are exactly its inputs, and its ratings cannot conflict.
        is_anonymous: Whether it has no provenance, statement or rating.
    """

    inputs: frozenset[Term]
    activity: Term | None
    is_regular: bool
    has_statement: bool
    has_agent: bool
    is_anonymous: bool


class LocalBeliefs:
    """Infers single beliefs in ``backend``, every change to which must reach ``record_changes``."""

    def __init__(self, backend: Backend, quads: Iterable[Quad]) -> None:
        self._backend, self._monitor = backend, PlainGraphMonitor(backend, quads)
        # The entities whose lineage is grounded or anonymous, with their state at that time.
        self._entities: dict[Term, _Entity] = {}
        self._ranks: dict[Term, int] = {}  # Ancestors come before their descendants.
        self._has_anonymous_ancestor: set[Term] = set()
        self._outputs_by_activity: dict[Term, list[Term]] = {}
        self._changed_entities: set[Term] = set()
        self._beliefs: dict[Term, float | None] = {}

    def record_changes(self, quads: Iterable[Quad]) -> None:
        self._monitor.record_changes(quads := list(quads))
        self._beliefs.clear()
        for subject, predicate, value, _ in quads if self._entities else ():
            node = value if predicate == _PLAN else subject
            self._changed_entities.update(self._outputs_by_activity.get(node, ()))
            if node in self._entities:
                self._changed_entities.add(node)

    def infer_belief(self, claim: Term) -> float | None:
        """Return the exact belief in ``claim``, or None if its whole component must be assessed."""
        read_limit = max(_MIN_READ_LIMIT, len(self._entities) // _ENTITIES_PER_READ)
        if claim not in self._beliefs and len(self._beliefs) < read_limit:
            self._beliefs[claim] = self._infer_belief(claim) if self._monitor.is_plain() else None
        return self._beliefs.get(claim)

    def _infer_belief(self, claim: Term) -> float | None:
        if not (claims := self._find_answers(claim)):
            return None
        statements = [triple for node in claims for triple in self._read_statements(node)]
        reports = {s for s, predicate, _ in statements if predicate in _STATEMENT_PROPERTIES}
        if not reports:
            return None
        degrees = self._read_first_hand_degrees()
        is_grounded = 1 not in degrees and self._are_grounded(reports)
        placeholders = self._find_placeholders(reports) if is_grounded else {}
        # A step with no agent passes on the statements of its inputs, which a rebuttal compares.
        relays = {
            n for n, report in placeholders.items() if report and not self._entities[n].has_agent
        }
        if relays and any(self._may_rebut_relay(report, reports, relays) for report in reports):
            placeholders = {}
        compiler = self._create_compiler(claims, statements, reports, placeholders)
        if (
            compiler
            and placeholders
            and _may_depend_on_cut(compiler, claim, placeholders, bool(relays), any(degrees))
        ):
            compiler = self._create_compiler(claims, statements, reports, {})
        if compiler is None or (node := compiler.tables.nodes.find_node(claim)) is None:
            return None
        result = infer_all_beliefs(compiler, Settings(), None)[0].get_belief(node)
        return result.belief if result and result.error is None else None

    def _has_match(self, s: Term | None, p: Term, o: Term | None) -> bool:
        return p in self._monitor.predicates and any(self._backend.triples(s, p, o))

    def _list_objects(self, subject: Term, predicate: Term) -> list[Term]:
        if predicate not in self._monitor.predicates:
            return []
        return [value for _, _, value in self._backend.triples(subject, predicate, None)]

    def _find_answers(self, claim: Term) -> list[Term]:
        """Return ``claim`` with any question and its answers; none if they are not plain claims."""
        nodes, visited = [claim], {claim}
        for node in nodes:
            entity = self._read_entity(node)  # The sources of a claim assert it.
            if entity.inputs or entity.has_agent or entity.activity:
                return []
            if self._has_match(node, rdf("type"), pb("Quantity")):
                return []
            questions = [question for question, _, _ in self._backend.triples(None, _ANSWER, node)]
            linked = {*questions, *self._list_objects(node, _ANSWER)} - visited
            nodes += linked
            visited |= linked
        return nodes

    def _read_first_hand_degrees(self) -> set[float]:
        values = {value for _, _, value in self._backend.triples(None, _FIRST_HAND, None)}
        return set(map(parse_boolean_or_probability, values))

    def _read_statements(self, claim: Term) -> list[Triple]:
        triples = [t for p in (_ASSERTS, _DENIES) for t in self._backend.triples(None, p, claim)]
        for estimate, _, _ in list(self._backend.triples(None, _CLAIM, claim)):
            triples += self._backend.triples(None, _ESTIMATES, estimate)
            triples += self._backend.triples(estimate, None, None)
        return triples

    def _has_statement(self, node: Term) -> bool:
        return any(self._has_match(node, name, None) for name in _STATEMENT_PROPERTIES)

    def _read_entity(self, node: Term) -> _Entity:
        originals, authors = (self._list_objects(node, p) for p in (_DERIVED_FROM, _AUTHOR))
        activities = self._list_objects(node, _GENERATED_BY)
        used, agents = (
            [value for activity in activities for value in self._list_objects(activity, predicate)]
            for predicate in (_USED, _AGENT)
        )
        inputs, has_statement = frozenset((*originals, *used)), self._has_statement(node)
        is_regular = not (
            (originals and activities)
            or (inputs and max(map(len, (activities, authors, agents))) > 1)
            or len(activities) > 1
            or self._has_match(None, _PLAN, node)
            or self._has_match(node, prov("wasRevisionOf"), None)
        )
        is_anonymous = not (inputs or activities or authors or has_statement) and not any(
            self._has_match(node, name, None) for name in _RATINGS
        )
        has_agent, activity = bool(authors or agents), next(iter(activities), None)
        return _Entity(inputs, activity, is_regular, has_statement, has_agent, is_anonymous)

    def _are_grounded(self, reports: Iterable[Term]) -> bool:
        """Return whether ``reports`` are grounded. Each entity is read once, unless it changes."""
        entities, changed = self._entities, self._changed_entities
        if any(self._read_entity(node) != entities[node] for node in changed):
            for cache in (
                entities,
                self._ranks,
                self._has_anonymous_ancestor,
                self._outputs_by_activity,
            ):
                cache.clear()
        changed.clear()
        # A step drops an anonymous input, unless the step has a combining rule.
        allows_anonymous = not self._has_match(None, pb("combine"), None) and not any(
            self._has_match(prov("Entity"), name, None) for name in _RATINGS
        )
        stack, open_entities = list(reports), dict[Term, _Entity]()
        while stack:
            if (node := stack[-1]) in entities:
                stack.pop()
            elif node not in open_entities:
                entity = open_entities[node] = self._read_entity(node)
                is_grounded = entity.inputs or entity.has_statement or entity.is_anonymous
                is_cyclic = not open_entities.keys().isdisjoint(entity.inputs)
                if is_cyclic or not (entity.is_regular and is_grounded):
                    return False
                stack += entity.inputs
            elif not self._add_entity(node, open_entities.pop(node)):
                return False
        return allows_anonymous or self._has_anonymous_ancestor.isdisjoint(reports)

    def _add_entity(self, node: Term, entity: _Entity) -> bool:
        """Cache ``entity``, whose inputs are cached. Return False if all those are anonymous."""
        if entity.inputs and all(self._entities[other].is_anonymous for other in entity.inputs):
            return False
        if entity.is_anonymous or not self._has_anonymous_ancestor.isdisjoint(entity.inputs):
            self._has_anonymous_ancestor.add(node)
        if entity.activity:
            self._outputs_by_activity.setdefault(entity.activity, []).append(node)
        self._entities[node], self._ranks[node] = entity, len(self._ranks)
        return True

    def _find_placeholders(self, reports: set[Term]) -> dict[Term, Term | None]:
        """Return the steps ``MAX_DEPTH`` above ``reports``, each with a report above it or None."""
        visited, level = set(reports), reports
        for _ in range(MAX_DEPTH):
            level = {other for node in level for other in self._entities[node].inputs} - visited
            visited |= level
        steps = (node for node in level if self._entities[node].inputs)
        return {step: self._find_ancestor(step, reports) for step in steps}

    def _find_ancestor(self, node: Term, candidates: set[Term]) -> Term | None:
        """Return the nearest ancestor of ``node`` among ``candidates``, reading only the cache."""
        min_rank = min(map(self._ranks.__getitem__, candidates))
        pending, visited = [node], {node}
        for current in pending:
            if current in candidates:
                return current
            if self._ranks[current] > min_rank:
                pending += (inputs := self._entities[current].inputs - visited)
                visited |= inputs
        return None

    def _create_compiler(
        self,
        claims: list[Term],
        statements: list[Triple],
        reports: set[Term],
        placeholders: Mapping[Term, Term | None],
    ) -> NetworkCompiler | None:
        """Return a compiler for the triples that ``reports`` lead to; None if others matter too."""
        predicates = self._monitor.predicates - _UNREAD_PROPERTIES
        triples = statements.copy()
        pending = [*claims, *reports, *DEFAULT_CLASSES]
        visited = set(pending)
        for node in pending:
            if node in placeholders:
                triples += self._describe_placeholder(node, placeholders[node])
                continue
            outgoing = [(node, p, o) for p in predicates for o in self._list_objects(node, p)]
            triples += outgoing
            targets = {value for _, _, value in outgoing if not is_literal(value)}
            if node not in reports and self._has_statement(node):
                triples.append((node, _ASSERTS, _OTHER_CLAIM))
            if self._has_match(None, _PLAN, node):
                triples.append((MARKER_SUBJECT, _PLAN, node))
            # The other outputs of its activity may take some of the inputs for themselves.
            is_paired = {_DERIVED_FROM, _GENERATED_BY} <= {name for _, name, _ in outgoing}
            pending += targets - visited
            visited |= targets
            if is_paired:
                return None
        quads = Quads((*triple, DEFAULT_GRAPH) for triple in triples)
        return create_compiler(quads, is_partial=True)

    def _describe_placeholder(self, node: Term, report: Term | None) -> Iterator[Triple]:
        if report:
            # Lossless, so that evidence which the real steps make impossible gives no belief.
            yield node, _DERIVED_FROM, report
            yield from ((node, pb(name), '"1"') for name in ("accuracy", "trust"))
        if self._entities[node].has_agent:
            yield node, _AUTHOR, f"_:prov-belief-agent-{self._ranks[node]}"
        yield node, _DERIVED_FROM, _OTHER_SOURCE
        yield _OTHER_SOURCE, _ASSERTS, _OTHER_CLAIM
        if node in self._has_anonymous_ancestor:
            yield node, _DERIVED_FROM, _ANONYMOUS

    def _may_rebut_relay(self, report: Term, reports: set[Term], relays: set[Term]) -> bool:
        """Return whether ``report`` may be compared only with statements behind ``relays``."""
        if not self._entities[report].has_agent:
            return False
        pending = list(self._entities[report].inputs)
        visited, reaches_relay = set(pending), False
        for node in pending:
            entity = self._entities[node]
            if node in reports:
                if not any(self._has_match(node, name, None) for name in _WITHDRAWAL_PROPERTIES):
                    return False
            elif node in relays:
                reaches_relay = True
            elif not entity.has_agent:
                pending += entity.inputs - visited
                visited |= entity.inputs
        return reaches_relay


def _may_depend_on_cut(
    compiler: NetworkCompiler,
    claim: Term,
    placeholders: Iterable[Term],
    has_relay: bool,
    has_observing_steps: bool,
) -> bool:
    """Return whether the belief in ``claim`` may depend on the lineage behind ``placeholders``.

    Args:
        has_relay: Whether one of them is on topic and has no agent.
        has_observing_steps: Whether any step in the store is partly first-hand.
    """
    tables = compiler.tables
    if (node := tables.nodes.find_node(claim)) is None or node not in tables.claims.by_node:
        return True
    variable = tables.claims.by_node[node].index
    scope = Scope.from_components(tables, tables.claims.component_indices[[variable]])
    structure = compiler.compile_structure(scope)
    rows, corrections = structure.rows, structure.corrections
    evidence = set(structure.sccs.members.take_rows(rows.sccs).values.tolist())
    if evidence.isdisjoint(map(tables.nodes.find_node, placeholders)) and not has_relay:
        return False
    # A placeholder that only passes on observed statements changes no belief.
    sources = structure.sccs.members.take_rows(rows.sccs[rows.selections == MISSING]).values
    return bool(
        has_observing_steps
        or (has_relay and len(structure.rebuttals.reports))
        or corrections.links
        or corrections.superseded
        or not np.all(tables.statements.reports.mark_members(sources))
    )
