"""Rule: each claim instance is a variable: a root, an effect of its causes, or a domain model's."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.inference import DomainVariable
from prov_belief.network.circuit import ONE, ZERO, Slot
from prov_belief.network.cpts import YES_NO, build_channel
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.label_tables import build_label_rates
from prov_belief.network.passes.priors import build_prior
from prov_belief.network.passes.shared_errors import build_ambiguity_table, build_redraw_table
from prov_belief.provenance import ClaimVariable, CombiningRule, ProvenanceTables
from prov_belief.provenance.statements import flatten_distributions

_DEFAULT_CAUSAL_RULE = CombiningRule("Any")


class RootTables(NamedTuple):
    """The tables of a claim variable that has no parents; None for a stage that it lacks.

    Attributes:
        prior: The slots of its prior, which no other variable of its component shares.
        shared_error: Likewise for (1 - p, p), if a probability gives that stage; as ``ambiguity``.
    """

    prior_table: int
    shared_error_table: int | None
    ambiguity_table: int | None
    prior: Sequence[Slot]
    shared_error: Sequence[Slot]
    ambiguity: Sequence[Slot]


@dataclass(frozen=True, eq=False)
class ClaimLayout:
    """The variables of each instance.

    Attributes:
        variables: The variable of the claim itself.
        perceived: The variable that its first-hand sources read, after any shared errors.
        is_ambiguous: Whether that holds a pair of answers, of which each source perceives one.
        roots: Its tables, if it has a valid prior.
    """

    variables: IntArray
    perceived: IntArray
    is_ambiguous: BoolArray
    roots: Sequence[RootTables | None]


def add_claim_variables(
    tables: ProvenanceTables,
    domain: Mapping[str, DomainVariable],
    builder: DagBuilder,
    components: IntArray,
) -> ClaimLayout:
    """Add the variables of each of ``components``, with what is verified as their evidence."""
    adder = _VariableAdder(tables, domain, builder)
    variables, perceived, roots, observed, likelihoods = [], [], [], [], []
    for component in tables.claims.components.iter_with_prototypes(components):
        by_node: dict[int, int] = {}
        for position, claim in enumerate(component):
            root = adder.intern_root_tables(claim, position)
            variable = (
                builder.add_variable(root.prior_table) if root else adder.add_child(claim, by_node)
            )
            by_node[claim.node] = variable
            variables.append(variable)
            if claim.verified:
                observed.append(variable)
                likelihoods.append(claim.verified)
            if root and root.shared_error_table is not None:
                variable = builder.add_variable(root.shared_error_table, (variable,))
            if root and root.ambiguity_table is not None:
                variable = builder.add_variable(root.ambiguity_table, (variable,))
            perceived.append(variable)
            roots.append(root)
    if observed:
        builder.add_evidence(np.array(observed), flatten_distributions(likelihoods))
    is_ambiguous = [root is not None and root.ambiguity_table is not None for root in roots]
    return ClaimLayout(
        np.array(variables, np.int64),
        np.array(perceived, np.int64),
        np.array(is_ambiguous, np.bool_),
        roots,
    )


class _VariableAdder:
    def __init__(
        self, tables: ProvenanceTables, domain: Mapping[str, DomainVariable], builder: DagBuilder
    ) -> None:
        self._tables, self._domain = tables, domain
        self._builder, self._circuit = builder, builder.circuit
        self._roots: dict[Hashable, RootTables] = {}
        self._root_by_claim: dict[ClaimVariable, RootTables] = {}

    def intern_root_tables(self, claim: ClaimVariable, position: int) -> RootTables | None:
        """Share tables between components, but never within one, where scenarios vary them."""
        if root := self._root_by_claim.get(claim):
            return root
        if claim.prior is None or claim.has_invalid_table:
            return None
        if claim.number_line:
            # Its readings fill in this table later.
            prior = self._circuit.add_constants(claim.prior)
            return RootTables(self._builder.add_table(prior, len(prior)), None, None, prior, (), ())
        unstated = claim.has_class_prior and tuple(map(claim.states.get, claim.unstated))
        key = position, claim.prior, unstated, claim.labels, claim.class_ratings
        root = self._roots.get(key)
        if root is None:
            root = self._roots[key] = self._build_root_tables(claim)
        self._root_by_claim[claim] = root
        return root

    def add_child(self, claim: ClaimVariable, by_node: Mapping[int, int]) -> int:
        """Add a variable that has no valid prior; ``by_node`` has the variables of its parents."""
        parents = [by_node[parent] for parent in claim.parents]
        if claim.domain_name is not None:
            return self._builder.add_variable(self._intern_domain_table(claim), parents)
        if claim.has_invalid_table:
            return self._add_invalid(claim, parents)
        if claim.cells is not None:
            return self._add_indicator(claim.parents[0], claim.cells, by_node)
        return self._add_effect(claim, by_node)

    def _build_root_tables(self, claim: ClaimVariable) -> RootTables:
        circuit, add_table = self._circuit, self._builder.add_table
        inherited, state_count = claim.class_ratings, claim.state_count
        rates = build_label_rates(circuit, inherited.answer_rates)
        prior = build_prior(circuit, claim, rates)
        root = RootTables(add_table(prior, state_count), None, None, prior, (), ())
        if inherited.shared_error.is_active:
            names = "sharedError", "sharedConfusion"
            slots, probability = build_redraw_table(
                circuit, names, inherited.shared_error, prior, claim.labels, rates
            )
            root = root._replace(
                shared_error_table=add_table(slots, state_count), shared_error=probability
            )
        if inherited.ambiguity.is_active:
            names = "ambiguity", "rival"
            slots, probability = build_redraw_table(
                circuit, names, inherited.ambiguity, prior, claim.labels, rates
            )
            table = add_table(build_ambiguity_table(circuit, slots, state_count), state_count**2)
            root = root._replace(ambiguity_table=table, ambiguity=probability)
        return root

    def _add_effect(self, claim: ClaimVariable, by_node: Mapping[int, int]) -> int:
        builder, rating = self._builder, claim.rating
        assert rating
        causes = {cause: [self._add_cause(cause, by_node)] for cause in claim.causes}
        channel = build_channel(
            self._circuit, self._tables.ratings, rating, YES_NO, has_default=False
        )
        rule = rating.rule or _DEFAULT_CAUSAL_RULE
        if rule.rows:
            owner = rating.origins["combine"][0]
            return builder.add_variable(
                *builder.build_expert_variable(owner, rule.rows, channel, causes)
            )
        parents = [variable for (variable,) in causes.values()]
        return builder.add_variable(builder.add_gate_table(channel, rule, len(parents)), parents)

    def _add_cause(self, cause: int, by_node: Mapping[int, int]) -> int:
        """Return a yes/no variable for the claim ``cause``, which may be an answer."""
        parent = self._tables.claims.by_node[cause]
        if not parent.is_question:
            return by_node[parent.node]
        state = parent.states[cause]
        return self._add_indicator(parent.node, range(state, state + 1), by_node)

    def _add_indicator(self, node: int, states: range, by_node: Mapping[int, int]) -> int:
        """Return a yes/no variable for whether the variable of ``node`` is in ``states``."""
        state_count = self._tables.claims.by_node[node].state_count
        rows = ((ZERO, ONE) if row in states else (ONE, ZERO) for row in range(state_count))
        key = "indicator", state_count, states
        table = self._builder.intern_table(key, 2, lambda: [slot for row in rows for slot in row])
        return self._builder.add_variable(table, (by_node[node],))

    def _add_invalid(self, claim: ClaimVariable, parents: Sequence[int]) -> int:
        """Add a uniform variable that keeps its links, by which dependent results are found."""
        builder, state_count = self._builder, claim.state_count
        variable = builder.add_variable(builder.intern_root_table((1 / state_count,) * state_count))
        for node, parent in zip(claim.parents, parents, strict=True):
            size = state_count**2 * self._tables.claims.by_node[node].state_count
            slots = [*self._circuit.add_constants([1 / state_count])] * size
            variable = builder.add_variable(
                builder.add_table(slots, state_count), (variable, parent)
            )
        return variable

    def _intern_domain_table(self, claim: ClaimVariable) -> int:
        """Return the domain model's table, with the states of each variable in our order."""

        def build_slots() -> IntArray:
            assert claim.domain_name is not None
            by_node = self._tables.claims.by_node
            orders = [
                *(by_node[parent].domain_states for parent in claim.parents),
                claim.domain_states,
            ]
            table = self._domain[claim.domain_name].table.probabilities
            reordered = table.reshape([len(order) for order in orders])[np.ix_(*orders)]
            slots = self._circuit.add_constants(reordered.ravel().tolist())
            return np.arange(slots.start, slots.stop)

        return self._builder.intern_table(("domain", claim.node), claim.state_count, build_slots)
