"""Incremental maintenance of results: writes mark triples dirty, and a refresh recomputes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import filterfalse
from time import time

import numpy as np

from prov_belief.assessment import (
    Assessment,
    assess_quads,
    build_assessment_record,
    create_compiler,
)
from prov_belief.assessment.beliefs import infer_all_beliefs
from prov_belief.assessment.coupling import group_shared_nodes
from prov_belief.assessment.credibilities import CREDIBILITY, ERROR, infer_credibilities
from prov_belief.assessment.rounding import normalize_double
from prov_belief.assessment.triples import mark_stored_result_rows
from prov_belief.fact_terms import FACT_PREFIX, REIFIES, is_description
from prov_belief.formats.prefixes import get_valid_prefixes
from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference import Settings
from prov_belief.network import NetworkCompiler
from prov_belief.partitioning import ComponentFinder, GraphComponent, GraphMetadata
from prov_belief.partitioning.facts import parse_subject_key, select_minted_nodes
from prov_belief.partitioning.graph_facts import make_content_triples
from prov_belief.partitioning.name_patterns import record_iri_patterns
from prov_belief.quads import Quads, make_reifier, reify_subjects, select_rows
from prov_belief.stores.backend import Backend, Pattern, Writes
from prov_belief.stores.local_beliefs import LocalBeliefs
from prov_belief.stores.problems import ProblemIndex, find_problem_nodes
from prov_belief.stores.state import StoreState, decode_reader_notes
from prov_belief.terms import (
    DEFAULT_GRAPH,
    Quad,
    Term,
    Triple,
    is_blank,
    is_iri,
    make_doubles,
    make_literal,
)
from prov_belief.vocabulary import RESULT_PREDICATES, pb, prov, rdf

_TYPE, _ASSESSMENT = rdf("type"), pb("Assessment")

_PROBLEM, _ENDED_AT_TIME = pb("problem"), prov("endedAtTime")
# Every node that has results has one of these.
_MARKER_PREDICATES = tuple(
    map(pb, ("belief", "effectiveSensitivity", "integrity", "faultProbability"))
)
_STATEMENT_PREDICATES = (pb("asserts"), pb("denies"))
_ACTIVITY_CLASSES = (None, _ASSESSMENT, prov("Activity"))
# A change is recomputed incrementally up to the larger of these; past it a full run is faster.
_MAX_INCREMENTAL_FRACTION = 1 / 8
_MIN_INCREMENTAL_LIMIT = 1_000
_MAX_SEARCH_COUNT = 12
# Local inference starts with a scan of the store. That is amortized once the inferred components of
# at least this many nodes have one node for every 50 quads.
_MIN_LARGE_NODE_COUNT = 40
_QUADS_PER_LARGE_NODE = 50


class ResultMaintainer:
    """Maintains the results that ``backend`` holds beside the user's quads.

    Attributes:
        activity: The single ``pb:Assessment``. It exists while there are results or problems.
        inferred_beliefs: For each node whose stored results are out of date, its current
            ``pb:belief`` if that has been inferred, or else None.
        assessed_node_count: The number of nodes assessed since the caller last reset this.
    """

    def __init__(self, backend: Backend, state: StoreState) -> None:
        self._backend, self._state = backend, state
        self._triple_cache = _SubjectCache(backend)
        self._problem_index = ProblemIndex(state.problems)
        self._component_finder: ComponentFinder | None = None
        # For each changed quad, whether it was stored at the last refresh.
        self._previous_values: Writes = {}
        # The dirty triples that ``inferred_beliefs`` does not reflect, and those of them that the
        # component finder has not been given.
        self._new_triples = set(state.dirty_triples)
        self._unsearched_triples = set(state.dirty_triples)
        self._inferred_credibilities: dict[Term, Term] = {}
        self.inferred_beliefs: dict[Term, Term | None] = {}
        self._is_problem_list_written = False
        self._is_activity_dirty = False
        self._written_activity_key: tuple[bool, int] | None = None
        stored_activities = backend.triples(None, _TYPE, _ASSESSMENT)
        self.activity = next(stored_activities, build_assessment_record()[0])[0]
        self.assessed_node_count = self._large_node_count = 0
        self._local_beliefs: LocalBeliefs | None = None

    @property
    def are_current(self) -> bool:
        """Whether ``refresh`` has nothing to do."""
        is_dirty = self._previous_values or self._state.dirty_triples or self._is_activity_dirty
        return not (is_dirty or self._state.is_stale)

    @property
    def has_local_beliefs(self) -> bool:
        """Whether a client has read beliefs with ``infer_local_belief``."""
        return self._local_beliefs is not None

    @property
    def is_state_complete(self) -> bool:
        """Whether the state accounts for every change, so that the journal may be cleared."""
        return not (self._previous_values or self._new_triples or self._is_activity_dirty)

    def is_result(self, quad: Quad) -> bool:
        """Return whether ``quad`` is a result or describes the assessment."""
        s, p, o, _ = quad
        if p in RESULT_PREDICATES or s == self.activity or is_description(s, p):
            return True
        return p == REIFIES and s == make_reifier(o)

    def may_match(self, pattern: Pattern) -> bool:
        """Return whether ``pattern`` can match a result."""
        s, p, o, g = pattern
        if g:
            return False
        if p in (None, REIFIES) or p in RESULT_PREDICATES:
            return True
        if is_description(s or FACT_PREFIX, p):
            return True
        is_about_activity = p == _ENDED_AT_TIME or (p == _TYPE and o in _ACTIVITY_CLASSES)
        return is_about_activity and s in (None, self.activity)

    def record_changes(self, changes: Mapping[Quad, bool]) -> None:
        """Record ``changes`` before the backend gets them. A reverted change costs nothing."""
        if self._local_beliefs:
            self._local_beliefs.record_changes(changes)
        self._state.quad_count += 2 * sum(changes.values()) - len(changes)
        if len(self._previous_values) + len(changes) > self._incremental_limit:
            self._state.is_stale = True
        if not self._state.is_stale:
            for quad, is_added in changes.items():
                self._previous_values.setdefault(quad, not is_added)

    def _mark_dirty(self, quads: Iterable[Quad]) -> None:
        """Mark ``quads`` as changed, whatever their state at the last refresh."""
        quads = [quad for quad in quads if quad[0]]
        triples = [quad[:3] for quad in quads]
        is_named = not self._state.is_stale and any(quad[3] for quad in quads)
        if is_named and self._get_component_finder().may_have_graph_facts():
            triples += make_content_triples(quads)
        self._new_triples.update(triples)
        self._unsearched_triples.update(triples)
        if triples:
            self._inferred_credibilities = {}
        self._state.dirty_triples.update(triples)
        self._state.is_stale |= len(self._state.dirty_triples) > self._incremental_limit

    def mark_replayed(self, quads: Collection[Quad]) -> None:
        """Mark the ``quads`` of the journal as changed, once the backend has them."""
        self._local_beliefs = None
        self._mark_dirty(quads)
        # The nodes that checks have coupled since the checkpoint are not recorded.
        if not self._state.is_stale:
            finder = self._get_component_finder()
            # Facts are found through their stored results, which a crash may leave incomplete.
            may_lose_facts = bool(self._new_triples) and finder.may_have_facts()
            self._state.is_stale = may_lose_facts or finder.may_have_checks(self._new_triples)

    def invalidate_prefixes(self) -> None:
        """Drop the caches that depend on the prefixes."""
        self._component_finder = None

    def invalidate_problem_list(self) -> None:
        """Make the next refresh write the ``pb:problem`` values."""
        self._is_activity_dirty, self._is_problem_list_written = True, False

    def infer_local_belief(self, node: Term) -> Term | None:
        """Return the ``pb:belief`` of ``node`` if it can be inferred without its component."""
        if self._local_beliefs is None:
            is_amortized = self._large_node_count * _QUADS_PER_LARGE_NODE > self._state.quad_count
            if not (is_amortized or self._state.is_stale):
                return None
            quads = self._backend.match((None, None, None, None))
            self._local_beliefs = LocalBeliefs(self._backend, filterfalse(self.is_result, quads))
        belief = self._local_beliefs.infer_belief(node)
        return None if belief is None else self._normalize_value(make_doubles([belief])[0])

    def try_infer_belief(self, node: Term) -> bool:
        """Update only ``inferred_beliefs``. Return False if ``node`` needs a refresh."""
        self._mark_net_changes()
        is_report = any(any(self._backend.triples(node, p, None)) for p in _STATEMENT_PREDICATES)
        if self._state.is_stale or is_report:
            return False
        if self._new_triples:
            component = self._search_changes(self._new_triples, follows_statements=True)
            node_count = self._incremental_limit if component is None else len(component.nodes)
            self._large_node_count += node_count if node_count >= _MIN_LARGE_NODE_COUNT else 0
            if component is None or component.has_facts:
                return False
            self.inferred_beliefs.update(self._infer_beliefs(component))
            self._new_triples = set()
        return self.inferred_beliefs.get(node, "") is not None

    def infer_credibility(self, node: Term) -> Term | None:
        """Return the ``pb:credibility`` of a recently changed ``node``; None if it needs a refresh.

        A credibility does not depend on claims, so the other reports on them are not read.
        """
        self._mark_net_changes()
        if self._state.is_stale:
            return None
        if changed := self._unsearched_triples:
            component = self._search_changes(changed, follows_statements=False)
            if component and node in component.nodes and not component.has_facts:
                self._inferred_credibilities = self._infer_credibilities(component)
        return self._inferred_credibilities.get(node)

    def refresh(self) -> None:
        """Bring the results up to date. After an interruption it can be called again."""
        self._mark_net_changes()
        try:
            if self._state.is_stale or (self._state.dirty_triples and not self._try_assess_dirty()):
                self._assess_all()
            if self._is_activity_dirty:
                self._write_activity(self._has_results())
        except BaseException:
            self._component_finder, self._is_problem_list_written = None, False
            raise
        finally:
            self._triple_cache.triples_by_subject.clear()
        self._state.dirty_triples, self._new_triples, self.inferred_beliefs = set(), set(), {}
        self._unsearched_triples, self._inferred_credibilities = set(), {}

    @property
    def _incremental_limit(self) -> int:
        return max(_MIN_INCREMENTAL_LIMIT, int(self._state.quad_count * _MAX_INCREMENTAL_FRACTION))

    def _mark_net_changes(self) -> None:
        previous = self._previous_values
        if previous and not self._state.is_stale:
            pairs = zip(previous.items(), self._backend.contains_quads(previous), strict=True)
            self._mark_dirty(quad for (quad, before), after in pairs if before != after)
        self._previous_values = {}

    def _get_component_finder(self) -> ComponentFinder:
        if self._component_finder is None:
            self._component_finder = ComponentFinder(
                self._triple_cache,
                self._state.graph_metadata,
                get_valid_prefixes(self._state.prefixes),
                self._backend.match,
            )
        return self._component_finder

    def _search_changes(
        self, changed: set[Triple], *, follows_statements: bool
    ) -> GraphComponent | None:
        """Return ``find_affected`` for ``changed``, which has all ``_unsearched_triples``."""
        finder, self._component_finder = self._get_component_finder(), None
        try:
            component = finder.find_affected(
                changed, (), self._incremental_limit, follows_statements=follows_statements
            )
        finally:
            self._triple_cache.triples_by_subject.clear()
        if component is not None:
            self._component_finder, self._unsearched_triples = finder, set()
        return component

    def _infer_beliefs(self, component: GraphComponent) -> dict[Term, Term | None]:
        """Return, for each node of ``component``, its belief if it is a claim with an exact one."""
        values: dict[Term, Term | None] = dict.fromkeys(component.nodes)
        if values:
            compiler = create_compiler(component.quads, is_partial=True)
            beliefs, _ = infer_all_beliefs(compiler, Settings(), None)
            columns = beliefs.claims, beliefs.beliefs, beliefs.errors
            values |= self._format_exact_values(component, compiler, *columns)
        return values

    def _infer_credibilities(self, component: GraphComponent) -> dict[Term, Term]:
        compiler = create_compiler(component.quads, is_partial=True)
        # Whether an alternate is withdrawn too depends on its claim's question.
        if compiler.tables.withdrawn or not (entities := compiler.tables.lineage.entities):
            return {}
        results = infer_credibilities(compiler, Settings())[0].results
        columns = entities.array, results[:, CREDIBILITY], results[:, ERROR]
        return self._format_exact_values(component, compiler, *columns)

    def _format_exact_values(
        self,
        component: GraphComponent,
        compiler: NetworkCompiler,
        nodes: IntArray,
        values: FloatArray,
        errors: FloatArray,
    ) -> dict[Term, Term]:
        """Return the literal of each of ``values`` that is exact, by member of ``component``."""
        # A sampled value would change at the next refresh, without any write.
        is_exact = np.isnan(errors) & ~np.isnan(values)
        literals = make_doubles(values[is_exact].tolist())
        return {
            term: self._normalize_value(literal)
            for node, literal in zip(nodes[is_exact].tolist(), literals, strict=True)
            for term in compiler.tables.nodes.get_terms(node)
            if term in component.nodes and (is_iri(term) or is_blank(term))
        }

    def _normalize_value(self, value: Term) -> Term:
        return (
            self._backend.normalize_literal(normalize_double(value)) if value[0] == '"' else value
        )

    def _try_assess_dirty(self) -> bool:
        """Assess the dirty components. Return False, having written nothing, if they are large."""
        finder, limit = self._get_component_finder(), self._incremental_limit
        changed_terms = {term for triple in self._state.dirty_triples for term in triple[::2]}
        record_iri_patterns(self._state.graph_metadata.iri_patterns, changed_terms)
        state, extra_nodes = self._state, set[Term]()
        for _ in range(_MAX_SEARCH_COUNT):
            component = finder.find_affected(state.dirty_triples, extra_nodes, limit)
            if component is None or not component.nodes:
                return component is not None
            # A node that checks couple, before or after the change, joins all that looks it up.
            if not (missing := state.coupled_nodes.intersection(component.context)):
                assessment = assess_quads(component.quads, allow_empty=True)
                coupled_nodes = _find_coupled_nodes(assessment)
                missing = coupled_nodes.intersection(component.context)
                missing |= self._problem_index.find_unverified_nodes(component, assessment.problems)
                minted = _list_minted_nodes(component, assessment)
                # The data may name a fact by its IRI before the fact exists.
                missing.update(filter(self._is_mentioned, minted.difference(component.nodes)))
                if not missing:
                    state.coupled_nodes |= coupled_nodes
                    state.is_stale = component.has_facts
                    self._write_component(component, assessment, minted)
                    state.is_stale = False
                    state.coupled_nodes -= set(component.nodes) - coupled_nodes
                    return True
            extra_nodes |= missing
        return False

    def _is_mentioned(self, node: Term) -> bool:
        triples = self._backend.triples
        return any(triples(node, None, None)) or any(triples(None, None, node))

    def _write_component(
        self, component: GraphComponent, assessment: Assessment, minted: set[Term]
    ) -> None:
        old_results = [
            (s, p, o, DEFAULT_GRAPH)
            for node in component.nodes
            if parse_subject_key(node) is None
            for s, p, o in self._triple_cache.triples(node, None, None)
            if p in RESULT_PREDICATES or is_description(s, p)
        ]
        new_results = [
            triple
            for triple in assessment.build_triples()
            if triple[0] in component.nodes or triple[0] in minted
        ]
        if self._problem_index.update(component, assessment.problems):
            self._is_problem_list_written = False
        unlinked = self._state.graph_metadata.unlinked_nodes
        unlinked.difference_update(component.nodes)
        unlinked.update(
            term for term in _list_unlinked_terms(assessment) if term in component.nodes
        )
        self._replace_results(old_results, new_results)
        self.assessed_node_count += len(component.nodes)

    def _assess_all(self) -> None:
        state = self._state
        state.is_stale = True
        stored = self._backend.dump()
        is_result = mark_stored_result_rows(stored)
        quads = select_rows(stored, ~is_result)
        quads.prefixes = get_valid_prefixes(state.prefixes)
        assessment = assess_quads(quads, allow_empty=True)
        state.quad_count, state.graph_metadata = len(quads), GraphMetadata()
        state.coupled_nodes = _find_coupled_nodes(assessment)
        state.problems = find_problem_nodes(assessment.problems, quads)
        self._problem_index, self._is_problem_list_written = ProblemIndex(state.problems), False
        self._component_finder = None
        self._get_component_finder().record_triples(_sample_schema_triples(quads))
        record_iri_patterns(state.graph_metadata.iri_patterns, quads.terms)
        state.graph_metadata.unlinked_nodes = _list_unlinked_terms(assessment)
        old_results = (
            quad for quad in select_rows(stored, is_result) if quad[0] != self.activity or quad[3]
        )
        self._replace_results(old_results, assessment.build_triples())
        self.assessed_node_count += len(quads.terms) + 1
        state.is_stale = False

    def _replace_results(self, old_results: Iterable[Quad], new_results: Sequence[Triple]) -> None:
        """Write only the difference, since most results survive most changes."""
        new_results = reify_subjects(new_results)
        # The terms of a fact come from the backend, and so are normal already.
        normalize = cache(self._normalize_value)
        writes = {
            (s, p, normalize(o) if p in RESULT_PREDICATES else o, DEFAULT_GRAPH): True
            for s, p, o in new_results
        }
        for quad in old_results:
            if not writes.pop(quad, False):
                writes[quad] = False
        self._backend.apply(writes)
        self._write_activity(bool(new_results) or self._has_results())

    def _has_results(self) -> bool:
        return any(any(self._backend.triples(None, p, None)) for p in _MARKER_PREDICATES)

    def _write_activity(self, has_results: bool) -> None:
        """Update the ``pb:Assessment``, and its list of problems only if that changed."""
        backend, activity, state = self._backend, self.activity, self._state
        reader_problems = [note for note in decode_reader_notes(state.metadata) if note.is_problem]
        exists = bool(has_results or state.problems or reader_problems)
        # The time of the assessment is in whole seconds, so most refreshes change nothing.
        activity_key = exists, int(time())
        if self._is_problem_list_written and activity_key == self._written_activity_key:
            return
        properties = [(p, backend.normalize_literal(o)) for _, p, o in build_assessment_record()]
        predicates: set[Term | None] = {p for p, _ in properties}
        if not exists:
            properties = []
        if not self._is_problem_list_written:
            problems = (*reader_problems, *state.problems)
            properties += ((_PROBLEM, make_literal(note.message)) for note in problems)
            predicates = {None}
        new = {(activity, p, o) for p, o in properties}
        old = {triple for p in predicates for triple in backend.triples(activity, p, None)}
        if new != old:
            # The class is added first and removed last, or a crash could leave the rest as data.
            ordered = sorted(new ^ old, key=lambda row: (row[2] == _ASSESSMENT) != (row in new))
            backend.apply({(*triple, DEFAULT_GRAPH): triple in new for triple in ordered})
        self._is_problem_list_written, self._is_activity_dirty = True, False
        self._written_activity_key = activity_key


class _SubjectCache:
    """Caches triples by subject, for both the component search and the look-up of old results."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.triples_by_subject: dict[Term, list[Triple]] = {}

    def triples(self, s: Term | None, p: Term | None, o: Term | None) -> Iterator[Triple]:
        if s is None or p or o:
            return self._backend.triples(s, p, o)
        if s not in self.triples_by_subject:
            self.triples_by_subject[s] = list(self._backend.triples(s, None, None))
        return iter(self.triples_by_subject[s])


def _list_minted_nodes(component: GraphComponent, assessment: Assessment) -> set[Term]:
    facts = assessment.tables.graph.quads.facts
    return set(select_minted_nodes(facts, component.nodes) if facts else ())


def _find_coupled_nodes(assessment: Assessment) -> set[Term]:
    faults, model = assessment.integrities.faults, assessment.integrities.model
    if not len(model.suites.entities):
        return set()
    groups = group_shared_nodes(assessment.tables, faults, model)
    return {term for group in groups if group.has_check for term in group.terms}


def _list_unlinked_terms(assessment: Assessment) -> set[Term]:
    graph = assessment.tables.graph
    return {graph.nodes.terms[node] for node in graph.unlinked_nodes}


def _sample_schema_triples(quads: Quads) -> Iterator[Triple]:
    """Yield one triple per predicate and literal, and all triples about terms of ``pb:``."""
    terms, (s, p, o, _) = quads.terms, quads.rows.T.astype(np.int64)
    is_literal = np.array([term[:1] == '"' for term in terms], np.bool_)
    is_vocabulary = np.array(["w3id" in term for term in terms], np.bool_)
    _, first_rows = np.unique(p << 32 | np.where(is_literal[o], o + 1, 0), return_index=True)
    rows = quads.rows[np.union1d(first_rows, np.flatnonzero(is_vocabulary[s]))]
    return ((terms[a], terms[b], terms[c]) for a, b, c, _ in rows.tolist())
