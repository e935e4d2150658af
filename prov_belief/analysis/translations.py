"""How a change of a causal table alters the way that inputs on linked claims are read.

Between yes/no claims, a translation depends only on the sign of their association. Where one claim
descends from the other, that is the product of the slopes of the tables between them. A scenario
that reverses it negates one input variable, which needs no new network.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from prov_belief.analysis.reweighting import (
    infer_joints,
    iter_batches,
    mark_small_boundaries,
    reweight_posterior,
)
from prov_belief.analysis.table_changes import TableChanges
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import NO_INDICES, build_mask
from prov_belief.graph.relation import Relation
from prov_belief.inference import Dag, Rule
from prov_belief.inference.editing import copy_subnetworks

# With more causes or links, or a smaller slope, an association may be too weak to count.
_MAX_CAUSES, _MAX_PATH_LENGTH, _MIN_SLOPE = 4, 8, 1e-5
# The slope at which a symmetric table reaches the least association that negates an input.
_ZERO_SLOPE = 2e-9


class TranslationIndex:
    """The translations that can affect ``target``.

    Attributes:
        opaque_instances: The claims whose tables determine a translation in any other way.
        signed_variables: The claims' variables whose slopes determine the rest.
    """

    def __init__(self, target: TargetAnalysis) -> None:
        self._target, network, dag = target, target.network, target.network.dag
        self.opaque_instances = self.signed_variables = NO_INDICES
        self._paths: dict[int, list[int]] = {}
        self._inputs_by_claim: dict[int, list[int]] = {}
        steps, sources = _list_translated_edges(target)
        if not len(steps):
            return
        groups, claims, candidates = network.groups, network.claims.variables, network.candidates
        self._children = Csr(dag.parent_offsets, dag.parents).transpose()
        # Negating a variable changes what all its consumers read.
        readers = Relation.from_columns(
            groups.inputs.values, groups.instances[groups.inputs.row_indices]
        )
        is_mixed = np.bincount(readers.subjects) > 1
        experts = candidates.groups[candidates.has_expert_table]
        is_mixed[groups.inputs.take_rows(experts).values] = True
        outputs, cuts = (
            Relation.from_columns(owners, variables).edges
            for variables, owners in (network.group_variables, network.cut_variables)
        )
        opaque: list[int] = []
        pairs = claims[groups.instances[np.column_stack((sources, steps))]].tolist()
        for source, pair in zip(sources.tolist(), pairs, strict=True):
            path = None if is_mixed[source] else _find_path(dag, min(pair), max(pair))
            slope = self._multiply_slopes(path or (), {})
            if not path or not target.is_relevant[path].all() or abs(slope) < _MIN_SLOPE:
                opaque += pair
                continue
            for variable in cuts.get(source) or outputs[source]:
                # The consumers of a negated input read a variable of its own.
                for read in self._children.get(variable) if slope < 0 else (variable,):
                    self._paths[read] = path
        for variable, path in self._paths.items():
            for claim in path:
                self._inputs_by_claim.setdefault(claim, []).append(variable)
        self.signed_variables = np.fromiter(self._inputs_by_claim, np.int64)
        ancestors = dag.find_ancestors(np.array(opaque, np.int64))
        self.opaque_instances = np.isin(claims, ancestors).nonzero()[0]

    def solve_reversals(self, changes: TableChanges, count: int) -> tuple[BoolArray, FloatArray]:
        """Find those of ``count`` scenarios that alter a translation.

        Returns:
            A mask of them, and the target's log-odds in each scenario. These are NaN in the other
            scenarios, and where they need a new network.
        """
        is_reversed, log_odds = np.zeros(count, np.bool_), np.full(count, np.nan)
        rows = np.isin(changes.variables, self.signed_variables).nonzero()[0]
        new_slopes = changes.entries[changes.starts[rows] + 3]
        new_slopes -= changes.entries[changes.starts[rows] + 1]
        slopes_by_scenario: dict[int, dict[int, float]] = {}
        for row, slope in zip(rows.tolist(), new_slopes.tolist(), strict=True):
            scenario = int(changes.scenarios[row])
            slopes_by_scenario.setdefault(scenario, {})[int(changes.variables[row])] = slope
        pairs: list[tuple[int, int]] = []
        for scenario, slopes in slopes_by_scenario.items():
            products = {
                variable: self._multiply_slopes(self._paths[variable], slopes)
                for claim in slopes
                for variable in self._inputs_by_claim[claim]
            }
            negated = [
                variable
                for variable, slope in products.items()
                if (slope < -_ZERO_SLOPE) != (self._multiply_slopes(self._paths[variable], {}) < 0)
            ]
            is_reversed[scenario] = bool(negated)
            pairs += ((scenario, variable) for variable in negated)
        if pairs and self._target.belief.error is None:
            self._reweight_families(changes, Relation.from_pairs(pairs), log_odds)
        return is_reversed, log_odds

    def _multiply_slopes(self, path: Sequence[int], changed: Mapping[int, float]) -> float:
        """Return the product of P(yes | yes) - P(yes | no) on ``path``, after ``changed``."""
        get_table = self._target.network.dag.get_table
        return math.prod(
            changed[v] if v in changed else get_table(v)[1, 1] - get_table(v)[0, 1] for v in path
        )

    def _reweight_families(
        self, changes: TableChanges, negated: Relation, log_odds: FloatArray
    ) -> None:
        """Fill in ``log_odds`` for the scenarios with ``changes`` and some ``negated`` inputs.

        The subnetwork of a scenario has the changed variables, the consumers of those inputs, and
        the parents of both.
        """
        target, dag, count = self._target, self._target.network.dag, len(log_odds)

        def join_rows(pairs: Relation, edges: Csr) -> Relation:
            rows = edges.take_rows(pairs.objects)
            return Relation.from_columns(pairs.subjects[rows.row_indices], rows.values)

        is_eligible = build_mask(negated.subjects, count)
        inner = Relation.from_columns(changes.scenarios, changes.variables)
        inner = inner.filter_pairs(is_eligible[inner.subjects]) | join_rows(negated, self._children)
        inner_keys = inner.subjects * len(dag) + inner.objects
        is_inner = np.isin(negated.subjects * len(dag) + negated.objects, inner_keys)
        is_eligible[negated.subjects[is_inner]] = False
        variables = (inner | join_rows(inner, Csr(dag.parent_offsets, dag.parents))).to_csr(count)
        is_boundary = dag.child_counts > 0
        is_boundary[target.variable] = True
        boundaries = variables.filter_values(is_boundary[variables.values])
        eligible = (is_eligible & mark_small_boundaries(dag, boundaries)).nonzero()[0]
        for batch in iter_batches(eligible, variables.lengths[eligible]):
            selected = variables.take_rows(batch)
            keys = batch[selected.row_indices] * len(dag) + selected.values
            copies = copy_subnetworks(dag, selected, ~np.isin(keys, inner_keys))
            copied = Csr(selected.offsets, np.arange(len(copies)))
            copied = copied.filter_values(is_boundary[selected.values])
            copies = copies.without_evidence(copied.values)
            offsets, before = infer_joints(copies, copied, target.settings)
            changed = changes.apply_to_copies(copies, selected, batch)
            after = infer_joints(changed, copied, target.settings)[1]
            for index, scenario in enumerate(batch.tolist()):
                boundary = list(boundaries.get(scenario))
                axes = [boundary.index(v) for v in negated.edges[scenario] if v in boundary]
                logs = after[offsets[index] : offsets[index + 1]]
                logs[:] = np.flip(logs.reshape(dag.state_counts[boundary]), tuple(axes)).ravel()
            log_odds[batch] = reweight_posterior(target, boundaries.take_rows(batch), before, after)


def _list_translated_edges(target: TargetAnalysis) -> tuple[IntArray, IntArray]:
    """Return the steps that can affect ``target``, and their input groups on other claims."""
    network, dag = target.network, target.network.dag
    inputs, instances = network.groups.inputs, network.groups.instances
    steps = inputs.row_indices
    if not (is_translated := instances[inputs.values] != instances[steps]).any():
        return NO_INDICES, NO_INDICES
    # A redundant step matters only if it is relevant, or can make the evidence impossible.
    variables, groups = network.group_variables
    is_active = target.is_relevant | build_mask(
        dag.find_ancestors(network.probes.variables), len(dag)
    )
    is_active_group = build_mask(groups[is_active[variables]], len(instances))
    is_translated &= (is_active_group | ~network.redundancy.is_redundant)[steps]
    return steps[is_translated], inputs.values[is_translated]


def _find_path(dag: Dag, ancestor: int, descendant: int) -> list[int] | None:
    """Return the claims after ``ancestor`` up to ``descendant``, if their slopes give the sign.

    That holds for a chain of single causes, and for one of several causes under Any or All.
    """
    parents, path = Csr(dag.parent_offsets, dag.parents), [descendant]
    while len(path) <= _MAX_PATH_LENGTH and dag.state_counts[claim := path[-1]] == 2:
        causes, threshold = list(parents.get(claim)), dag.thresholds[claim]
        is_any_or_all = dag.rules[claim] == Rule.AT_LEAST and threshold in (1, len(causes))
        is_single = len(causes) == 1 and (is_any_or_all or dag.rules[claim] != Rule.AT_LEAST)
        is_direct = is_any_or_all and len(path) == 1 and len(causes) <= _MAX_CAUSES
        if dag.table_sizes[claim] != 4 or not (is_single or is_direct):
            break
        if ancestor in causes:
            # A certain cause is associated with nothing, and a nearly certain one masks the others.
            weight = math.prod(dag.get_table(c).min() for c in causes if c != ancestor)
            return path if dag.get_table(ancestor).all() and weight >= _MIN_SLOPE else None
        if not is_single:
            break
        path += causes
    return None
