"""An optimization: the reports on a *star* are multiplied as arrays, and become no variables.

A star is a lone claim with tables of correlated errors, on which each report is a group of its own,
first-hand, rated and certain of one label. That is the usual claim of a crowd with learned
ratings. Its network would need a table for each source and each list of answers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    group_by_label,
    log,
    log_matmul,
)
from prov_belief.graph.csr import Csr
from prov_belief.graph.incidence import Incidence
from prov_belief.graph.keys import MISSING, build_mask, factorize, sort_unique
from prov_belief.network.circuit import Circuit
from prov_belief.network.compiled import NetworkStructure
from prov_belief.network.cpts import YES_NO, StateSpace, build_channel
from prov_belief.network.label_tables import build_label_rates
from prov_belief.network.passes.channels import is_unrated_source
from prov_belief.network.passes.correlated_errors import find_correlated_nodes, is_source_rated_by
from prov_belief.network.passes.correlation_tables import LabelFormulas, build_reading_matrix
from prov_belief.provenance import ClaimVariable, ProvenanceTables, Rating, Role
from prov_belief.provenance.labels import YES_NO_LABELS, map_labels_to_states
from prov_belief.provenance.ratings import RatingColumn

# How a source is treated. An unsuitable one makes its claims no stars.
_PENDING, _CORRELATED, _INDEPENDENT, _UNSUITABLE = range(4)


@dataclass(frozen=True, eq=False)
class StarEvidence:
    """What the reports on the stars of a scope say of its n instances.

    Attributes:
        report_counts: The number of reports on each star, and 0 on other instances; shape (n,).
        log_likelihoods: For each state of each instance, log P(those reports | state) + a constant.
    """

    report_counts: IntArray
    log_likelihoods: FloatArray


class StarSolver:
    """Computes ``StarEvidence``, and keeps the tables of the sources from one scope to the next."""

    def __init__(self, tables: ProvenanceTables) -> None:
        self._tables = tables
        self._models: dict[object, _LabelModel] = {}

    def compute_evidence(self, structure: NetworkStructure) -> StarEvidence | None:
        """Return the evidence on the stars of ``structure``, or None if it has none."""
        scope, claims = structure.scope, structure.scope.claims
        class_indices, class_ratings = claims.class_ratings
        has_labels = np.array([bool(r.correlation.labels) for r in class_ratings], np.bool_)
        if not (is_star := has_labels[class_indices[scope.variables]]).any():
            return None
        is_star &= self._mark_star_shapes(structure)
        keys = claims.is_question, claims.label_ids, class_indices
        kinds, firsts = factorize(*(key[scope.variables] for key in keys))
        variables = [claims.variables[index] for index in scope.variables[firsts].tolist()]
        offsets = build_offsets(claims.state_counts[scope.variables])
        evidence = StarEvidence(np.zeros(len(is_star), np.int64), np.zeros(offsets[-1]))
        models = [self._get_model(variable) for variable in variables]
        numbers = {model: number for number, model in enumerate(dict.fromkeys(models))}
        model_numbers = np.array([numbers[model] for model in models])[kinds]
        for stars in group_by_label(model_numbers, is_star.nonzero()[0]):
            model = models[kinds[stars[0]]]
            assert model
            rows = scope.statement_rows.take_rows(scope.scenarios[stars])
            shared_logs, is_shared, is_valid = model.multiply_reports(variables, kinds[stars], rows)
            independent, counts = rows.filter_values(~is_shared), rows.lengths
            for members in group_by_label(kinds[stars], is_valid.nonzero()[0]):
                variable = variables[kinds[stars[members[0]]]]
                logs = log_matmul(shared_logs[members], model.get_latent_logs(variable).T)
                if len(independent.values):
                    others = independent.take_rows(members)
                    np.add.at(logs, others.row_indices, model.compute_logs(variable, others.values))
                is_finite = np.isfinite(logs).all(axis=1)
                instances = stars[members[is_finite]]
                entries = offsets[instances, np.newaxis] + np.arange(variable.state_count)
                evidence.log_likelihoods[entries] = logs[is_finite]
                evidence.report_counts[instances] = counts[members[is_finite]]
        return evidence if evidence.report_counts.any() else None

    @cached_property
    def _sources(self) -> RatingColumn:
        """The rating that the report of each statement has as a source."""
        return self._tables.ratings.get_column(self._tables.statements.entities, Role.SOURCE)

    def _get_model(self, variable: ClaimVariable) -> _LabelModel | None:
        key = variable.class_ratings.correlation, variable.is_question
        if key[0].labels and key not in self._models:
            self._models[key] = _LabelModel(self._tables, self._sources, variable)
        return self._models.get(key)

    def _mark_star_shapes(self, structure: NetworkStructure) -> BoolArray:
        """Return whether each instance is alone, and has just one plain group for each report."""
        scope, claims, members = structure.scope, structure.scope.claims, structure.groups.members
        groups, count = structure.groups, scope.instance_count
        report_counts = np.bincount(scope.statement_instances, minlength=count)
        is_plain = self._tables.lineage.sources.mark_members(members.entities)
        is_plain &= (groups.input_counts == 0)[members.groups] & ~groups.is_void[members.groups]
        is_plain &= ~(members.is_alias | members.is_replaced)
        instances = groups.instances[members.groups]
        is_special = claims.has_error_model[scope.variables] | claims.has_half_life[scope.variables]
        is_star: BoolArray = (
            (report_counts > 0)
            & (report_counts == np.bincount(groups.instances, minlength=count))
            & (report_counts == np.bincount(instances, minlength=count))
            & (scope.variable_counts == 1)[scope.scenarios]
            & ~(is_special | build_mask(instances[~is_plain], count))
        )
        return is_star


class _LabelModel:
    """The tables for the claims that have the correlation of ``variable``, over its K labels."""

    def __init__(
        self, tables: ProvenanceTables, sources: RatingColumn, variable: ClaimVariable
    ) -> None:
        self._tables, self._sources = tables, sources
        self._labels = labels = variable.class_ratings.correlation.labels
        self._space = StateSpace(len(labels), True, labels) if variable.is_question else YES_NO
        self._circuit = Circuit()
        self._formulas = LabelFormulas(self._circuit, variable.class_ratings.correlation)
        self._correlated_nodes = find_correlated_nodes(tables.ratings)
        # By rating: P(reported label | label read), and how the source is treated.
        self._readings = np.zeros((len(sources.distinct), len(labels), len(labels)))
        self._modes = np.full(len(sources.distinct), _PENDING)
        self._latent_logs: dict[object, FloatArray] = {}
        self._channel_logs: dict[tuple[int, StateSpace], FloatArray] = {}

    def multiply_reports(
        self, variables: list[ClaimVariable], kinds: IntArray, rows: Csr
    ) -> tuple[FloatArray, BoolArray, BoolArray]:
        """Multiply the reports of the correlated sources on each of n claims.

        Args:
            kinds: For each claim, the index in ``variables`` of one with the same answers.
            rows: The statements on each claim.

        Returns:
            log P(those reports | latent state), shape (n, L); whether each statement
            is one of them; and whether each claim has only reports that a star allows.
        """
        sources = self._sources.indices[rows.values]
        self._solve_sources(sort_unique(sources[self._modes[sources] == _PENDING]))
        labels = self._find_labels(variables, kinds[rows.row_indices], rows.values)
        modes = np.where(labels == MISSING, _UNSUITABLE, self._modes[sources])
        is_shared = modes == _CORRELATED
        # All other reports share the first row, whose logarithms are 0.
        numbers, firsts = factorize((sources + 1) * is_shared, labels * is_shared)
        columns = self._readings[sources[firsts], :, labels[firsts]]
        columns[~is_shared[firsts]] = 1
        logs = np.log(columns @ build_reading_matrix(len(self._labels)).T)
        addition_count = len(self._tables.statements) * logs.shape[1]
        incidence = Incidence(Csr(rows.offsets, numbers), len(logs), np.float64, addition_count)
        totals = incidence.multiply(logs)
        totals -= totals.max(axis=1, keepdims=True)
        return totals, is_shared, np.logical_and.reduceat(modes != _UNSUITABLE, rows.offsets[:-1])

    def compute_logs(self, variable: ClaimVariable, rows: IntArray) -> FloatArray:
        """Return log P(report | state) for statements of independent sources; (len(rows), k)."""
        statements, space = self._tables.statements, StateSpace.from_variable(variable)
        sources, values = self._sources.indices[rows], statements.value_indices[rows]
        numbers, firsts = factorize(sources, values)
        logs = [
            self._get_channel_logs(source, space)[:, statements.values[v].distribution.index(1.0)]
            for source, v in zip(sources[firsts].tolist(), values[firsts].tolist(), strict=True)
        ]
        return np.array(logs).reshape(-1, space.state_count)[numbers]

    def _get_channel_logs(self, source: int, space: StateSpace) -> FloatArray:
        if (source, space) not in self._channel_logs:
            self._channel_logs[source, space] = log(self._build_tables([source], space)[0])
        return self._channel_logs[source, space]

    def _build_tables(self, sources: list[int], space: StateSpace) -> FloatArray:
        """Return the marginal table of each rating of ``sources``, shape (n, k, k)."""
        circuit, ratings = Circuit(), self._tables.ratings
        slots = [
            build_channel(circuit, ratings, rating, space, has_default=True).expand_slots()
            for rating in map(self._sources.distinct.__getitem__, sources)
        ]
        shape = -1, space.state_count, space.state_count
        return circuit.get_values(np.array(slots, np.int64)).reshape(shape)

    def _solve_sources(self, sources: IntArray) -> None:
        """Set the mode of each rating of ``sources``, and the readings of the correlated ones."""
        correlated = []
        for source in sources.tolist():
            rating = self._sources.distinct[source]
            if rating.is_invalid or rating.has_zero_trust or not self._is_rated(rating):
                self._modes[source] = _UNSUITABLE
            elif is_source_rated_by(self._correlated_nodes, rating):
                correlated.append(source)
            else:
                self._modes[source] = _INDEPENDENT
        readings = self._formulas.solve_values(self._build_tables(correlated, self._space))
        minima, self._readings[correlated] = readings.min(axis=(1, 2)), readings
        # A source whose rates are too extreme needs the note that a network gives.
        self._modes[correlated] = np.where(minima > 0, _CORRELATED, _UNSUITABLE)

    def _is_rated(self, rating: Rating) -> bool:
        """Return whether ``rating`` replaces the built-in accuracy on every list of answers."""
        has_all_labels = all(table.labels == self._labels for table in rating.confusion_tables)
        return has_all_labels and not is_unrated_source(rating, self._space)

    def _find_labels(
        self, variables: list[ClaimVariable], kinds: IntArray, rows: IntArray
    ) -> IntArray:
        """Return the one label that each statement of ``rows`` gives, or ``MISSING``."""
        statements, labels = self._tables.statements, []
        numbers, firsts = factorize(kinds, statements.value_indices[rows])
        values = statements.value_indices[rows[firsts]]
        for kind, index in zip(kinds[firsts].tolist(), values.tolist(), strict=True):
            statement = statements.values[index]
            states = map_labels_to_states(self._labels, _get_answers(variables[kind])) or ()
            is_certain = 1.0 in statement.distribution and not statement.is_soft
            state = statement.distribution.index(1.0) if is_certain else MISSING
            is_single = MISSING not in states and states.count(state) == 1
            labels.append(states.index(state) if is_single else MISSING)
        return np.array(labels, np.int64)[numbers]

    def get_latent_logs(self, variable: ClaimVariable) -> FloatArray:
        """Return log P(latent state | state of ``variable``), shape (k, L)."""
        key = answers, ratings = _get_answers(variable), variable.class_ratings
        if key not in self._latent_logs:
            rates = build_label_rates(self._circuit, ratings.answer_rates)
            self._latent_logs[key] = log(self._formulas.compute_latent_values(answers, rates))
        return self._latent_logs[key]


def _get_answers(variable: ClaimVariable) -> tuple[str, ...]:
    return variable.labels if variable.is_question else YES_NO_LABELS
