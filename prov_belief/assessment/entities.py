"""The results of all entities, as columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.assessment.beliefs import Beliefs
from prov_belief.assessment.credibilities import (
    CREDIBILITY,
    ERROR,
    SENSITIVITY,
    SPECIFICITY,
    Credibilities,
)
from prov_belief.assessment.integrities import Integrities
from prov_belief.assessment.rounding import round_probabilities
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, build_mask
from prov_belief.graph.relation import Relation
from prov_belief.provenance import Lineage, ProvenanceTables, Role
from prov_belief.vocabulary import pb


@dataclass(frozen=True, eq=False)
class EntityColumns:
    """The results of the n entities, in ascending order. A value is NaN where it is absent.

    Attributes:
        beliefs: P(what it says is true), if it asserts or denies just one claim.
        errors: The widest 95% half-width among its sampled values.
    """

    tables: ProvenanceTables
    integrities: Integrities
    entities: IntArray
    credibilities: FloatArray
    sensitivities: FloatArray
    specificities: FloatArray
    beliefs: FloatArray
    errors: FloatArray

    @classmethod
    def from_results(
        cls,
        tables: ProvenanceTables,
        credibilities: Credibilities,
        beliefs: Beliefs,
        integrities: Integrities,
    ) -> EntityColumns:
        entities, results = tables.lineage.entities.array, credibilities.results
        reports, report_beliefs, report_errors = _compute_report_beliefs(tables, beliefs)
        if (facts := tables.graph.quads.facts) is not None:
            # A source is no report of the one fact for which it happens to be cited.
            cited = IndexSet.from_iterable(map(tables.nodes.intern_term, facts.sources))
            report_beliefs = np.where(cited.mark_members(reports), np.nan, report_beliefs)
        rows = entities.searchsorted(reports)
        belief_column, errors = np.full(len(entities), np.nan), results[:, ERROR].copy()
        belief_column[rows], errors[rows] = report_beliefs, np.fmax(errors[rows], report_errors)
        if len(integrities.model.suites.entities):
            posterior, indices = integrities.posterior, integrities.faults.component_indices
            sampled = np.fmax(posterior.integrity_errors, posterior.fault_errors[indices[entities]])
            errors = np.fmax(errors, round_probabilities(sampled))
        values = (results[:, column] for column in (CREDIBILITY, SENSITIVITY, SPECIFICITY))
        return cls(tables, integrities, entities, *values, beliefs=belief_column, errors=errors)  # type: ignore[misc]

    @cached_property
    def is_current(self) -> BoolArray:
        """Whether no later state of its dataset has overwritten each entity."""
        return ~self.overwrites.subject_set.mark_members(self.entities)

    @cached_property
    def overwrites(self) -> Relation:
        """From a state of a dataset to the states that replaced or extended it."""
        return self.tables.graph.get_relation(pb("overwrittenBy")).drop_loops()

    @cached_property
    def is_final(self) -> BoolArray:
        """Whether each entity is current evidence that leads to nothing new, or is delivered."""
        lineage, non_evidence = self.tables.lineage, self.tables.relations.non_evidence
        is_delivered = self._mark_delivered(lineage, self._mark_content(lineage))
        return is_delivered & ~non_evidence.mark_members(self.entities)

    @cached_property
    def is_data(self) -> BoolArray:
        """Whether each entity is no alias, plan, ``pb:NonEvidence``, claim or unnamed message."""
        tables = self.tables
        others = IndexSet(
            tables.relations.non_evidence.array,
            tables.claims.claim_nodes,
            tables.claims.variable_nodes,
            np.fromiter(tables.nodes.unnamed, np.int64),
        )
        is_content = self._mark_content(self.integrities.faults.lineage)
        return (is_content | self._is_declared_output) & ~others.mark_members(self.entities)

    @cached_property
    def is_output(self) -> BoolArray:
        """Whether each entity is current data that no other is made from, or is delivered."""
        return self.is_data & self._mark_delivered(self.integrities.faults.lineage, self.is_data)

    @cached_property
    def _is_declared_output(self) -> BoolArray:
        """Whether a run declares each entity as the output of its step."""
        relations = self.tables.relations
        delivered = (relations.generation - relations.direct_generation).subject_set
        return delivered.mark_members(self.entities)

    def _mark_content(self, lineage: Lineage) -> BoolArray:
        """Return whether each entity is more than another name for others."""
        # An alias is only another name, and so is an alternate without provenance, such as a hash.
        alternates, groups = lineage.alternate_groups.subjects, lineage.alternate_groups.objects
        is_plain = lineage.graph.input_set_ids[alternates] == MISSING
        if len(alternates):
            is_plain &= ~lineage.producers.subject_set.mark_members(alternates)
        named_groups = IndexSet(groups[~is_plain | lineage.graph.is_input[alternates]])
        names = IndexSet(
            lineage.aliases.array, alternates[is_plain & named_groups.mark_members(groups)]
        )
        # The state of a table after an append is an alias of its parts.
        contents = IndexSet(self.tables.statements.reports.array, self.overwrites.objects)
        return ~names.mark_members(self.entities) | contents.mark_members(self.entities)

    def _mark_delivered(self, lineage: Lineage, is_candidate: BoolArray) -> BoolArray:
        """Return the current candidates that lead to no other, and the current declared outputs."""
        is_terminal = self._mark_terminal(lineage, is_candidate & self.is_current)
        if self.overwrites:
            # A source that only overwritten states were made from is out of use.
            faults = self.integrities.faults
            is_source = faults.roles[faults.component_indices[self.entities]] == Role.SOURCE
            is_terminal &= ~is_source | self._mark_terminal(lineage, is_candidate)
        return is_terminal | self._is_declared_output & self.is_current

    def _mark_terminal(self, lineage: Lineage, is_candidate: BoolArray) -> BoolArray:
        """Return the candidates that are no ancestor of another."""
        sccs = lineage.condensation
        read_sets = build_mask(
            sccs.input_set_ids[sccs.scc_indices[self.entities[is_candidate]]],
            sccs.input_sets.row_count + 1,
        )
        inputs = sccs.input_sets.take_rows(read_sets[:-1].nonzero()[0]).values
        is_terminal: BoolArray = is_candidate & ~lineage.graph.mark_ancestors(inputs)[self.entities]
        return is_terminal


def _compute_report_beliefs(
    tables: ProvenanceTables, beliefs: Beliefs
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the reports of just one claim, the probability that each is right, and its error."""
    asserts, statements = tables.graph.get_relation(pb("asserts")), tables.statements
    stated = asserts | tables.graph.get_relation(pb("denies"))
    reports, claims = stated.subjects, stated.objects
    rows = beliefs.find_rows(claims)
    is_kept = (np.bincount(reports)[reports] == 1) & (rows != MISSING)
    claim_nodes = IndexSet(tables.claims.claim_nodes, tables.claims.variable_nodes)
    is_kept &= ~claim_nodes.mark_members(reports)
    if statements.is_invalid.any():
        invalid = (statements.variables << 32 | statements.entities)[statements.is_invalid]
        is_kept &= ~np.isin(tables.claims.locate_nodes(claims)[0] << 32 | reports, invalid)
    reports, rows = reports[is_kept], rows[is_kept]
    is_asserted = asserts.subject_set.mark_members(reports)
    return (
        reports,
        np.where(is_asserted, beliefs.beliefs[rows], beliefs.disbeliefs[rows]),
        beliefs.errors[rows],
    )
