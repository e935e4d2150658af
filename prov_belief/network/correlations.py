"""Adds the latent variables of correlated errors to the claims whose sources need one."""

from collections.abc import Callable, Sequence

import numpy as np

from prov_belief.graph.arrays import BoolArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import MISSING, factorize
from prov_belief.network.compiled import NetworkStructure
from prov_belief.network.cpts import YES_NO, StateSpace
from prov_belief.network.dag_builder import DagBuilder
from prov_belief.network.passes.correlated_errors import ErrorCorrelation, SourceTables
from prov_belief.network.scope import Scope
from prov_belief.network.sources import RatedGroups, StateSpaces
from prov_belief.provenance.claims import DEFAULT_CORRELATION, Claims, Correlation
from prov_belief.provenance.statements import Distribution


def add_correlations(
    structure: NetworkStructure,
    builder: DagBuilder,
    rated: Sequence[RatedGroups],
    rate_in_spaces: Callable[[StateSpaces], Sequence[RatedGroups]],
    claim_variables: IntArray,
    outcomes: IntArray,
    statements: Sequence[Distribution],
    is_fragment: bool,
) -> tuple[IntArray, Sequence[SourceTables | None]]:
    """Return the latent variable of each instance, and the tables of the groups that read one."""
    scope, groups, lineage = structure.scope, structure.groups, structure.shared_lineage
    shared_rows = structure.shared_rows
    if lineage:
        shared_rows = shared_rows[lineage.is_correlated[structure.rows.sccs[shared_rows]]]
    shared_groups = groups.row_groups[shared_rows]
    instances = [item.groups.instances[item.is_correlated] for item in rated]
    instances.append(groups.instances[shared_groups])
    # A single source has its marginal table, unless its rating is relative or over labels.
    counts = np.bincount(np.concatenate(instances), minlength=scope.instance_count)
    is_required = mark_correlations(scope, lambda c: c is not DEFAULT_CORRELATION) & (counts > 0)
    is_required[rated[-1].groups.instances[rated[-1].latent_readers]] = True
    is_selected = (counts > 1) | is_fragment | is_required
    has_own_model = (scope.claims.has_error_model | scope.claims.is_quantity)[scope.variables]
    selected = (is_selected & ~has_own_model).nonzero()[0]
    latents, kinds = np.full((2, scope.instance_count), MISSING)
    if not len(selected):
        return latents, [None] * len(rated)
    claims, variables = scope.claims, scope.variables[selected]
    kinds[selected], firsts = factorize(
        *_list_space_keys(claims, variables), claims.class_ratings[0][variables]
    )
    distinct = [claims.variables[index] for index in variables[firsts].tolist()]
    correlation = ErrorCorrelation(builder, distinct)
    latents[selected] = correlation.add_latent_variables(claim_variables[selected], kinds[selected])
    over_labels = rated
    if any(v.is_question and v.class_ratings.correlation.labels for v in distinct):
        over_labels = rate_in_spaces(_number_label_spaces(scope))
    results = []
    for item, labelled in zip(rated, over_labels, strict=True):
        readers = item.groups.instances
        tables = correlation.build_source_tables(
            (item.tables, labelled.tables),
            np.where(item.is_correlated, kinds[readers], MISSING),
            item.is_relative,
            item.is_built_in,
            outcomes if item is rated[0] else np.full(len(readers), MISSING),
            statements,
        )
        results.append(SourceTables(tables, Csr(np.arange(len(readers) + 1), latents[readers])))
    has_latent = latents[instances[-1]] != MISSING
    if lineage and has_latent.any():
        shared_groups, sccs = (
            shared_groups[has_latent],
            structure.rows.sccs[shared_rows[has_latent]],
        )
        results[0] = lineage.add_regime_tables(
            builder, results[0], shared_groups, sccs, claim_variables[instances[-1][has_latent]]
        )
    return latents, results


def _list_space_keys(claims: Claims, variables: IntArray) -> list[IntArray | BoolArray]:
    """Return the columns on which ``variables`` agree if they have the same state space."""
    columns = claims.state_counts, claims.is_question, claims.is_quantity, claims.label_ids
    return [column[variables] for column in columns]


def number_state_spaces(scope: Scope) -> StateSpaces:
    claims, variables = scope.claims, scope.variables
    numbers, firsts = factorize(*_list_space_keys(claims, variables))
    distinct = [StateSpace.from_variable(claims.variables[v]) for v in variables[firsts].tolist()]
    return StateSpaces(distinct, numbers)


def _number_label_spaces(scope: Scope) -> StateSpaces:
    """Give each question the labels of its correlated errors as states, or else two states."""
    claims, variables = scope.claims, scope.variables
    numbers, firsts = factorize(claims.is_question[variables], claims.class_ratings[0][variables])
    indices: dict[StateSpace, int] = {}
    by_number = []
    for variable in map(claims.variables.__getitem__, variables[firsts].tolist()):
        labels = variable.class_ratings.correlation.labels
        space = StateSpace(len(labels) or 2, True, labels) if variable.is_question else YES_NO
        by_number.append(indices.setdefault(space, len(indices)))
    return StateSpaces(list(indices), np.array(by_number, np.int64)[numbers])


def mark_correlations(scope: Scope, predicate: Callable[[Correlation], object]) -> BoolArray:
    """Return whether the correlation of errors on each instance satisfies ``predicate``."""
    indices, distinct = scope.claims.class_ratings
    is_match = np.array([bool(predicate(r.correlation)) for r in distinct], np.bool_)
    return is_match[indices[scope.variables]]
