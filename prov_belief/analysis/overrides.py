"""Hypothetical edits, applied to a copy of the graph."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from prov_belief.analysis.context import AnalysisContext
from prov_belief.graph.index_set import IndexSet
from prov_belief.network.passes.outcome_tables import OutcomePolicy
from prov_belief.network.passes.priors import compute_prior
from prov_belief.network.scope import KEY_STRIDE, Scope
from prov_belief.provenance import ClaimVariable, ProvenanceTables, Role
from prov_belief.provenance.faults import FaultTables
from prov_belief.provenance.values import rescale_distribution
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH, Term, make_boolean, make_literal
from prov_belief.vocabulary import pb, xsd

type OverrideValue = float | bool | str

_ZERO = make_literal("0.0", xsd("double"))
_COMBINING_PROPERTIES = ("combine", "atLeast", "row")
# Setting a key removes these properties, which would take precedence or conflict with it.
_EXCLUSIVE_PROPERTIES = {
    "accuracy": ("accuracy", "sensitivity", "specificity"),
    "combine": _COMBINING_PROPERTIES,
    "atLeast": _COMBINING_PROPERTIES,
}


class GraphOverrides:
    """Collects edits to the graph of ``context``. Of two values for one property, the last wins.

    A ``name`` is the local name of a ``pb:`` property.

    Attributes:
        discredited: The terms of the components that ``discredit_node`` has given trust 0.
    """

    def __init__(self, context: AnalysisContext) -> None:
        self._context, self._claims = context, context.tables.claims
        self.discredited: set[Term] = set()
        self._removed_rows: set[int] = set()
        self._literals: dict[tuple[int, str], Term] = {}
        self._added_triples: list[tuple[int, Term, int]] = []
        self._priors: dict[ClaimVariable, tuple[float, ...]] = {}
        self._rows_by_name: dict[str, dict[int, list[tuple[int, int]]]] = {}

    def set_value(self, node: int, name: str, value: OverrideValue) -> None:
        """Set ``name`` of ``node``. For an answer's prior, the other answers are rescaled."""
        variable = self._claims.by_node.get(node)
        if name == "prior" and variable and variable.is_question and variable.prior:
            prior = self._priors.get(variable) or compute_prior(variable)
            prior = rescale_distribution(prior, {variable.states[node]: float(value)})
            self._priors[variable] = prior
            for answer, state in variable.states.items():
                # A stated prior would count an answer that only uninformative reports give.
                if answer == node or not variable.weights or variable.weights[state] >= 1:
                    self._replace_value(answer, name, prior[state])
        else:
            self._replace_value(node, name, value)

    def verify_claim(self, claim: int, is_true: bool) -> None:
        if is_true:
            for answer in self._claims.by_node[claim].states:
                self._remove_values(answer, ["verified"])
        self._replace_value(claim, "verified", is_true)

    def drop_statements(self, reports: IndexSet) -> None:
        """Remove the statements of ``reports``, which stay ``pb:about`` those claims.

        A statement that is void under the earlier edits stays: it is no evidence, but without it
        its copies could be.
        """
        tables, void = self._context.tables, self._find_void_claims(reports)
        claims_by_estimate = tables.graph.get_relation(pb("claim")).edges
        retained = {report for report, _ in void}
        for report, name in product(reports, ("asserts", "denies", "estimates")):
            for row, value in self._get_rows(name).get(report, ()):
                claims = claims_by_estimate.get(value, ()) if name == "estimates" else (value,)
                if void.isdisjoint((report, claim) for claim in claims):
                    self._removed_rows.add(row)
                    self._added_triples += ((report, pb("about"), claim) for claim in claims)
        for report in set(reports) - retained:
            self._remove_values(report, ["confidence"])
            if tables.withdrawn and report in tables.lineage.alternate_groups.subject_set:
                # An alternate with no statement of its own would be withdrawn with its original.
                self._replace_value(report, "retracted", False)

    def discredit_node(self, node: int) -> bool:
        """Give trust 0 to ``node`` and what inherits its ratings; return whether anything does."""
        probe = GraphOverrides(self._context)
        probe._removed_rows = {row for rows in self._get_rows("trust").values() for row, _ in rows}
        probe._replace_value(node, "trust", 0.0)
        context = probe.build_context()
        faults, inheritors = FaultTables(context.tables), _find_entities_with_trust(context.tables)
        components = IndexSet(faults.components[faults.trusts == 0])
        covered = faults.direct_components.select_objects(components).subject_set
        has_trust = any(n == "trust" and v != _ZERO for (_, n), v in self._literals.items())
        shielded = _find_entities_with_trust(self._context.tables)
        self._replace_value(node, "trust", 0.0)
        # A needless trust on an entity would count as a second fault, beside that of ``node``.
        for entity in set(inheritors) - context.nodes.unnamed:
            original = self._context.import_node(entity, context)
            if has_trust or original in shielded or entity not in covered:
                self._replace_value(original, "trust", 0.0)
        self.discredited.update(context.nodes.terms[n] for n in (*components, *inheritors))
        return bool(inheritors or covered)

    def add_triple(self, subject: int, predicate: Term, value: int) -> None:
        """Add a triple between the nodes ``subject`` and ``value``."""
        self._added_triples.append((subject, predicate, value))

    def build_context(self) -> AnalysisContext:
        """Return a context for the edited graph."""
        return self._context.with_quads(self.build_quads())

    def build_quads(self) -> Quads:
        """Return a copy of the graph with the edits applied."""
        original, terms = self._context.tables.graph.quads, self._context.nodes.terms
        quads = Quads()
        quads.prefixes, quads.as_of, quads.facts = original.prefixes, original.as_of, original.facts
        term_ids = quads.intern(original.terms)
        quads.add_rows(term_ids[np.delete(original.rows, sorted(self._removed_rows), axis=0)])
        quads.add(
            (terms[node], pb(name), literal, DEFAULT_GRAPH)
            for (node, name), literal in self._literals.items()
        )
        quads.add((terms[s], p, terms[o], DEFAULT_GRAPH) for s, p, o in self._added_triples)
        return quads

    def _find_void_claims(self, reports: IndexSet) -> set[tuple[int, int]]:
        """Return each of ``reports`` with the claims on which it is, and will stay, no evidence."""
        original = self._context
        context = self.build_context() if self._literals or self._removed_rows else original
        tables, claims = context.tables, context.tables.claims
        dropped = IndexSet.from_iterable(context.import_node(r, original) for r in reports)
        variables = tables.statements.variables[dropped.mark_members(tables.statements.entities)]
        components = np.intersect1d(
            claims.component_indices[variables], claims.well_formed_components
        )
        scope = Scope.from_components(tables, components)
        network = context.compiler.compile_network(scope, outcome_policy=OutcomePolicy.ALL)
        scope, is_void = network.scope, network.mark_void_statements()
        keys, is_dropped = scope.statement_keys, dropped.mark_members(scope.statement_entities)
        # A superseded statement would stand again without a later one of its agent.
        indices, agents = tables.lineage.producing_agents.join(scope.statement_entities)
        histories = scope.statement_instances[indices] * KEY_STRIDE + agents
        revived = indices[np.isin(histories, histories[(is_dropped & ~is_void)[indices]])]
        is_void[revived[np.isin(keys[revived], list(network.structure.corrections.superseded))]] = (
            False
        )
        instances, entities = np.divmod(keys[is_void & is_dropped], KEY_STRIDE)
        return {
            (original.import_node(entity, context), original.import_node(claim, context))
            for variable, entity in zip(
                scope.variables[instances].tolist(), entities.tolist(), strict=True
            )
            for claim in claims.variables[variable].states
        }

    def _replace_value(self, node: int, name: str, value: OverrideValue) -> None:
        self._remove_values(node, _EXCLUSIVE_PROPERTIES.get(name, (name,)))
        self._literals[node, name] = _make_typed_literal(value)

    def _remove_values(self, node: int, names: Iterable[str]) -> None:
        for name in names:
            self._removed_rows.update(row for row, _ in self._get_rows(name).get(node, ()))
            self._literals.pop((node, name), None)

    def _get_rows(self, name: str) -> dict[int, list[tuple[int, int]]]:
        """Return the row index and object of each quad with the property ``name``, by subject."""
        if name not in self._rows_by_name:
            rows_by_subject = self._rows_by_name[name] = {}
            for row, subject, value in self._context.tables.graph.iter_rows(pb(name)):
                rows_by_subject.setdefault(subject, []).append((row, value))
        return self._rows_by_name[name]


def _find_entities_with_trust(tables: ProvenanceTables) -> IndexSet:
    """Return the entities to which a ``pb:trust`` applies."""
    lineage = tables.lineage
    entities = lineage.entities.array
    roles = np.where(
        lineage.sources.mark_members(entities), Role.SOURCE, lineage.get_step_roles(entities)
    )
    ratings = tables.ratings.get_column(entities, roles)
    return IndexSet(entities[ratings.mark_rows(lambda rating: "trust" in rating.origins)])


def _make_typed_literal(value: OverrideValue) -> Term:
    if isinstance(value, str):
        return make_literal(value)
    if isinstance(value, bool):
        return make_boolean(value)
    return make_literal(repr(float(value)), xsd("double"))
