"""When each entity was generated and withdrawn, and when each activity ran."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import factorize
from prov_belief.graph.relation import Relation, mark_varied
from prov_belief.instants import UNDATED, Instant, parse_time, to_instant
from prov_belief.provenance.dialects import DOCUMENT_DATES, HAS_ASSERTION, TIME_PROPERTIES
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.inferred_times import infer_times
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.relations import ProvRelations, QualifiedForms
from prov_belief.provenance.statements import Statements
from prov_belief.terms import get_text, is_literal
from prov_belief.vocabulary import pb, prov


class Times:
    """Instants by node, parsed on first use. Of several values of one property, the latest counts.

    Attributes:
        as_of: The cut-off at which the graph was read, if any.
        later_rows: For each quad, whether the cut-off hides it; None if it hides none.
    """

    def __init__(
        self,
        graph: GraphIndex,
        relations: ProvRelations,
        lineage: Lineage,
        statements: Statements,
        as_of: Instant | None,
    ) -> None:
        self._graph, self._relations, self._lineage, self.as_of = graph, relations, lineage, as_of
        self._statements = statements
        self.later_rows: BoolArray | None = None
        self._node_count = len(graph.nodes)

    @cached_property
    def has_times(self) -> bool:
        """Whether the graph states any time."""
        return any(map(self._graph.get_relation, TIME_PROPERTIES))

    @cached_property
    def generated(self) -> IntArray:
        """The time from which each node exists: ``stated``, or inferred from its lineage."""
        overwritten = self._graph.get_relation(pb("overwrittenBy")).subject_set
        return infer_times(self._lineage, self.stated, overwritten)

    @cached_property
    def stated(self) -> IntArray:
        """The time of each entity, check and nanopublication, else ``UNDATED``; by node."""
        get_relation, relations = self._graph.get_relation, self._relations
        checks = get_relation(pb("checks")).subjects
        activities = relations.direct_generation | Relation.from_columns(checks, checks)
        candidates = (
            self._read_event_times("generatedAtTime", "wasGeneratedBy"),
            activities.compose(self._activity_literals),
            *map(get_relation, DOCUMENT_DATES),
        )
        return self._parse_column(
            candidates,
            IndexSet(relations.entities.array, checks, get_relation(HAS_ASSERTION).subjects),
        )

    @cached_property
    def withdrawn(self) -> IntArray:
        """The time of each entity's or check's invalidation, else ``UNDATED``; by node."""
        candidates = (
            self._read_event_times("invalidatedAtTime", "wasInvalidatedBy"),
            self._forms.read_plain("wasInvalidatedBy").compose(self._activity_literals),
        )
        checks = self._graph.get_relation(pb("checks")).subjects
        return self._parse_column(candidates, IndexSet(self._relations.entities.array, checks))

    @cached_property
    def activities(self) -> IntArray:
        """The end, else the start, of each activity, else ``UNDATED``; shape (node count,)."""
        return self._parse_column([self._activity_literals], self._relations.activities)

    @cached_property
    def _forms(self) -> QualifiedForms:
        return QualifiedForms(self._graph)

    @cached_property
    def _activity_literals(self) -> Relation:
        ends = self._read_event_times("endedAtTime", "wasEndedBy")
        return ends.fill_missing(self._read_event_times("startedAtTime", "wasStartedBy"))

    def _read_event_times(self, time_name: str, relation_name: str) -> Relation:
        """Return the literals of ``prov:time_name``, and of the qualified ``relation_name``."""
        get_relation = self._graph.get_relation
        qualified = self._forms.read_qualified(relation_name)
        return get_relation(prov(time_name)) | qualified.compose(get_relation(prov("atTime")))

    def _parse_column(self, candidates: Iterable[Relation], nodes: IndexSet) -> IntArray:
        """Return the instant of each of ``nodes``, from the first candidate with a valid one."""
        column = np.full(self._node_count, UNDATED)
        for candidate in candidates:
            stated = candidate.select_subjects(nodes)
            stated = stated.filter_pairs(column[stated.subjects] == UNDATED)
            literals, indices = np.unique(stated.objects, return_inverse=True)
            instants = np.fromiter(map(self._parse_literal, literals.tolist()), np.int64)[indices]
            np.maximum.at(column, stated.subjects, instants)
            if invalid := stated.filter_pairs(instants == UNDATED):
                self._report_invalid_times(invalid)
        return column

    def _parse_literal(self, literal: int) -> Instant:
        time = parse_time(self._get_literal_text(literal))
        return to_instant(time) if time else UNDATED

    def _get_literal_text(self, node: int) -> str:
        term = self._graph.nodes.terms[node]
        return get_text(term).strip() if is_literal(term) else ""

    def _report_invalid_times(self, invalid: Relation) -> None:
        """Add a note on the times in ``invalid`` for each cause and severity."""
        from prov_belief.dates import format_date_readings, parse_timestamps

        literals = invalid.objects.tolist()
        readings = {node: parse_timestamps(self._get_literal_text(node)) for node in set(literals)}
        is_ambiguous = np.fromiter((bool(readings[node]) for node in literals), np.bool_)
        needs_times = self.as_of is not None or bool(self._graph.get_relation(pb("halfLife")))
        if ambiguous := invalid.filter_pairs(is_ambiguous):
            is_needed = self._find_ordered_entities().mark_members(ambiguous.subjects) | needs_times
            for is_problem in (True, False):
                if selected := ambiguous.filter_pairs(is_needed == is_problem):
                    dates = format_date_readings(readings[int(selected.objects[0])])
                    advice = "Write it with the year first, or with the name of the month"
                    self._add_note(selected, f"may mean {dates}. {advice}", is_problem)
        if malformed := invalid.filter_pairs(~is_ambiguous):
            cause = "is not a date with its year, such as 2024-03-01 or 2024-03-01T14:30:00Z"
            self._add_note(malformed, cause, needs_times)

    def _find_ordered_entities(self) -> IndexSet:
        """Return the entities whose author makes different statements on one of their claims."""
        statements = self._statements
        rows, agents = self._lineage.producing_agents.join(statements.entities)
        histories, _ = factorize(statements.variables[rows], agents)
        is_varied = mark_varied(histories, statements.distribution_indices[rows])
        return IndexSet(statements.entities[rows[is_varied]])

    def _add_note(self, invalid: Relation, cause: str, is_problem: bool) -> None:
        graph, nodes = self._graph, list(invalid.subject_set)
        message = (
            f"The time of {graph.nodes.format_nodes(nodes)} cannot be read"
            f"{'' if is_problem else ', and is ignored'}: "
            f"{graph.format_value(int(invalid.objects[0]))} {cause}."
        )
        graph.add_note("invalid-time", message, nodes, is_problem=is_problem)
