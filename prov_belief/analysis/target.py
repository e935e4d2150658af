"""The network and the belief of one target: a claim, or the credibility of an entity."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from prov_belief.analysis.context import AnalysisContext
from prov_belief.assessment import Name
from prov_belief.assessment.beliefs import Belief, Beliefs, infer_beliefs
from prov_belief.assessment.quantities import QuantityResult, build_quantity_results
from prov_belief.errors import DataError, UsageError
from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.keys import build_mask
from prov_belief.inference import Settings
from prov_belief.inference.sampling.reweighting import PosteriorSample
from prov_belief.network import CompiledNetwork, NetworkCompiler, Scope
from prov_belief.network.assembly import assemble_network
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.network.relevance import mark_dependent_variables
from prov_belief.notes import Note
from prov_belief.provenance import (
    YES,
    Claims,
    ClaimVariable,
    ProvenanceTables,
    Statement,
    Statements,
)

type TargetKind = Literal["claim", "entity"]

_FAILURE_KINDS = ("tangled-reports", "impossible-evidence", "too-large")
_MAX_TOLERANCE = 0.5
# An analysis samples dozens of variants, and half the precision takes a quarter of the time.
_VARIANT_TOLERANCE_FACTOR = 2
_MAX_ERROR_RATIO = 2
# The ends of a plausible range are rough values, and a shared rating needs a sample for each.
_RANGE_TOLERANCE_FACTOR, _MAX_RANGE_TOLERANCE = 4, 0.1


class TargetAnalysis:
    """A claim in the network of its component. An entity is the only report of a new claim.

    Attributes:
        compiler: The compiler of ``network``; for an entity it differs from the context's.
        claim_variables: The variables of the component, which are the instances of ``network``.
        instance: The index of ``claim_variable`` among them.
        state: The state of ``claim_variable`` in which ``claim`` is true.
    """

    def __init__(self, context: AnalysisContext, subject: int, kind: TargetKind = "claim") -> None:
        self.context, self.subject, self.kind = context, subject, kind
        self.settings = context.settings
        if kind == "claim":
            self.claim, self.compiler = subject, context.compiler
        else:
            self.claim = context.nodes.add_unnamed("a new claim")
            self.compiler = _assert_new_claim(context.compiler, subject, self.claim)
        claims = self.compiler.tables.claims
        self.claim_variable = claims.by_node[self.claim]
        self.component = claims.get_component(self.claim_variable)
        self.claim_variables = claims.components[self.component]
        self.instance = self.claim_variable.index - self.claim_variables[0].index
        self.state = self.claim_variable.states.get(self.claim, 0)

    @classmethod
    def from_name(cls, context: AnalysisContext, name: Name) -> Self:
        """Analyze a claim, an entity, or the most believed answer to a question."""
        try:
            node = context.lookup.find_claim_or_question(name)
        except UsageError:
            return cls(context, context.lookup.find_claim_or_entity(name), "entity")
        target = cls(context, node)
        if node in target.claim_variable.states:
            return target
        answers = list(target.claim_variable.states)
        if target.claim_variable.number_line and not any(
            belief.belief for answer in answers if (belief := target.get_belief(answer))
        ):
            # Only ranges were reported, so the claims about them are the answers.
            answers += [v.node for v in target.claim_variables if v.parents == (node,)]
        log_odds = {
            answer: belief.log_odds for answer in answers if (belief := target.get_belief(answer))
        }
        if not log_odds:
            raise DataError(context.problems)
        best = cls(context, max(log_odds, key=log_odds.__getitem__))
        best._unchecked_network, best._beliefs = target._unchecked_network, target._beliefs
        return best

    def with_context(self, context: AnalysisContext) -> TargetAnalysis:
        """Return the analysis of the same subject in another graph."""
        subject = context.nodes.intern_term(self.context.nodes.terms[self.subject])
        return TargetAnalysis(context, subject, self.kind)

    def with_tables(self, tables: ProvenanceTables, settings: Settings) -> TargetAnalysis:
        """Return the analysis under ``tables``, which may differ only in priors and ratings."""
        other = copy(self)
        other.settings = settings
        for name in (
            "network",
            "notes",
            "is_relevant",
            "relevant_instances",
            "relevant_groups",
            "sample",
        ):
            vars(other).pop(name, None)
        scope = replace(self.network.scope, claims=tables.claims)
        structure = replace(self.network.structure, tables=tables, scope=scope)
        with self.discard_notes():
            network = assemble_network(
                structure,
                self.compiler.domain,
                keep_copies=True,
                outcome_policy=OutcomePolicy.ISOLATED,
            )
            other._beliefs = infer_beliefs(self.compiler, network, settings)
        other._unchecked_network = network
        return other

    @contextmanager
    def discard_notes(self) -> Iterator[None]:
        """Remove on exit what hypothetical networks add to the graph's notes."""
        notes = self.context.tables.graph.notes
        count = len(notes)
        try:
            yield
        finally:
            # A validation error is recorded only once, so it must stay.
            notes[count:] = (
                note
                for note in notes[count:]
                if note.is_problem and note.kind not in _FAILURE_KINDS
            )

    def get_belief(self, claim: int) -> Belief | None:
        """Return the belief in a ``claim`` of the component; None if an error suppresses it."""
        return None if self._beliefs is None else self._beliefs.get_belief(claim)

    @property
    def belief(self) -> Belief:
        """The target's belief. Raises DataError if a validation error suppresses it."""
        if (belief := self.get_belief(self.claim)) is None:
            raise DataError(self.context.problems)
        return belief

    @cached_property
    def network(self) -> CompiledNetwork:
        """The network with every copy. Raises DataError if an error bears on any of its claims."""
        if self.get_belief(self.claim):
            network = self._unchecked_network
            if not (network.mark_suppressed().any() or network.group_tables.is_invalid.any()):
                return network
        raise DataError(self.context.problems)

    @property
    def quantity_node(self) -> int | None:
        """The quantity that the claim is a value of, or is about."""
        variable = self.claim_variable
        if variable.cells is not None:
            return variable.parents[0]
        return variable.node if variable.number_line else None

    @property
    def quantity(self) -> QuantityResult | None:
        """The estimate of ``quantity_node``."""
        if (node := self.quantity_node) is None or self._beliefs is None:
            return None
        return build_quantity_results(
            self.compiler.tables, self._beliefs.quantities, np.array([node])
        )[0]

    @property
    def variable(self) -> int:
        """The variable of ``network.dag`` that stands for ``claim_variable``."""
        return int(self.network.claims.variables[self.instance])

    @property
    def variant_tolerance(self) -> float:
        """The error that a sampled variant of the network should not exceed."""
        requested = _VARIANT_TOLERANCE_FACTOR * self.context.settings.tolerance
        return max(requested, self.settings.tolerance)

    @property
    def range_tolerance(self) -> float:
        """The error that the belief at an end of a parameter's range should not exceed."""
        requested = _RANGE_TOLERANCE_FACTOR * self.context.settings.tolerance
        return max(min(requested, _MAX_RANGE_TOLERANCE), self.variant_tolerance)

    @property
    def scenario_settings(self) -> Settings:
        """The settings for variants of the network: sampled if it is, to twice the tolerance."""
        if (error := self.belief.error) is None:
            return self.settings
        tolerance = min(max(self.variant_tolerance, error), _MAX_TOLERANCE)
        return replace(self.settings, budget=0, tolerance=tolerance, progress=None)

    @property
    def max_reweighted_error(self) -> float:
        """The error beyond which a variant gets its own sample, unless it is part of a search."""
        return _MAX_ERROR_RATIO * self.scenario_settings.tolerance

    @cached_property
    def sample(self) -> PosteriorSample | None:
        """The particles that serve every variant of a sampled network; None if there are none."""
        if self.belief.error is None:
            return None
        tolerance = self.scenario_settings.tolerance
        return PosteriorSample.draw(self.network.dag, self.variable, self.state, tolerance)

    @property
    def reference_log_odds(self) -> float:
        """The log-odds that the variants are compared with; it shares their sampling noise."""
        return ((self.sample and self.sample.belief) or self.belief).log_odds

    @property
    def is_verified(self) -> bool:
        """Whether verified claims determine the target, so that no report matters."""
        return self.kind == "claim" and self.context.is_verified(self.claim)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """The diagnostics of ``network``."""
        notes = self.network.collect_diagnostics().iter_notes(self.context.nodes)
        return tuple(notes if self.kind == "claim" else map(self._convert_note, notes))

    @cached_property
    def is_relevant(self) -> BoolArray:
        """For each variable of ``network.dag``, whether the belief depends on its table."""
        network, variable = self.network, np.array([self.variable])
        dag, is_known = network.dag, network.is_known
        if is_known[self.variable]:
            return np.zeros(len(dag), np.bool_)
        cuts = network.cut_variables
        is_fixed = is_known.copy()
        is_fixed[cuts.variables[~network.observations.mark_soft()[cuts.groups]]] = True
        is_connected = mark_dependent_variables(dag, is_fixed, evidence=variable)
        ancestors = dag.find_ancestors(np.append(dag.observed_variables, variable))
        children = np.arange(len(dag)).repeat(dag.parent_counts)
        has_connected_parent = build_mask(children[is_connected[dag.parents]], len(dag))
        return is_connected & build_mask(ancestors, len(dag)) | is_known & has_connected_parent

    @cached_property
    def relevant_instances(self) -> IntArray:
        """The instances on whose own tables the belief depends."""
        claims = self.network.claims
        return (self.is_relevant[claims.variables] | self.is_relevant[claims.perceived]).nonzero()[
            0
        ]

    @cached_property
    def relevant_groups(self) -> IntArray:
        """The ascending dependence groups on whose ratings the belief depends."""
        variables, groups = self.network.group_variables
        return np.unique(groups[self.is_relevant[variables] & ~self.network.groups.is_void[groups]])

    @cached_property
    def has_off_topic_source(self) -> BoolArray:
        """For each entity, whether it may read a source with only other components' topics."""
        lineage, revision = self.compiler.tables.lineage, self.compiler.tables.relations.revision
        sources = lineage.sources.array
        is_off_topic = self.compiler.topics.mark_off_topic(sources, self.network.scope.variables)
        is_reached = np.zeros(lineage.graph.vertex_count, np.bool_)
        pending, alternates = sources[is_off_topic], lineage.alternate_groups
        while len(pending):
            is_reached |= lineage.graph.mark_descendants(pending)
            # A mirror reads its alternate, and a replaced version its correction.
            reached = is_reached.nonzero()[0]
            groups = np.unique(alternates.join(reached)[1])
            linked = np.append(alternates.inverse.join(groups)[1], revision.join(reached)[1])
            pending = linked[~is_reached[linked]]
        return is_reached

    @cached_property
    def _unchecked_network(self) -> CompiledNetwork:
        scope = Scope.from_components(self.compiler.tables, np.array([self.component]))
        return self.compiler.compile_network(
            scope, keep_copies=True, outcome_policy=OutcomePolicy.ISOLATED
        )

    @cached_property
    def _beliefs(self) -> Beliefs | None:
        if any(variable.is_malformed for variable in self.claim_variables):
            return None
        sampled = self.context.get_sampled_beliefs(
            min(self.claim_variable.states, default=self.claim)
        )
        return sampled or infer_beliefs(self.compiler, self._unchecked_network, self.settings)

    def _convert_note(self, note: Note) -> Note:
        """Return a ``note`` on the new claim as a note on the subject."""
        nodes = self.context.nodes
        prefix = f"For the credibility of {nodes.format_node(self.subject)}"
        message = note.message.replace(f"On {nodes.format_node(self.claim)}", prefix, 1)
        subject, claim = nodes.get_identifiers([self.subject, self.claim])
        identifiers = dict.fromkeys(node for node in (subject, *note.nodes) if node != claim)
        return replace(note, message=message, nodes=tuple(identifiers))


def _assert_new_claim(compiler: NetworkCompiler, entity: int, claim: int) -> NetworkCompiler:
    """Return a compiler without mirrors, in which only ``entity`` asserts only ``claim``."""
    variable = ClaimVariable(claim, {claim: YES}, prior=(0.5, 0.5))
    statements = Statements.from_mapping({(0, entity): Statement((0.0, 1.0))})
    compiler = compiler.with_statements(statements, Claims([(variable,)], {claim: variable}))
    compiler.mirrors = None
    return compiler
