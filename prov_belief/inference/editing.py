"""Derives networks from a ``Dag``: with more tables or variables, or as copies of its parts."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from prov_belief.graph.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    build_offsets,
    concatenate_ranges,
)
from prov_belief.graph.csr import Csr
from prov_belief.inference.dag import NO_EVIDENCE, Dag

_NON_COLUMNS = ("parent_offsets", "parents", "entries", "table_entry_count")
_COLUMNS = [field.name for field in fields(Dag) if field.name not in _NON_COLUMNS]
_MIN_COLLAPSED_STATES = 16


def add_table_entries(dag: Dag, entries: FloatArray) -> Dag:
    """Return a copy of ``dag`` with ``entries`` from the index ``dag.table_entry_count`` on."""
    count = dag.table_entry_count
    return replace(
        dag,
        entries=np.concatenate((dag.entries[:count], entries, dag.entries[count:])),
        table_entry_count=count + len(entries),
        table_starts=dag.table_starts + len(entries) * (dag.table_starts >= count),
        likelihood_starts=dag.likelihood_starts + len(entries) * (dag.likelihood_starts >= count),
    )


def append_variables(
    dag: Dag, parents: Csr, tables: Sequence[FloatArray], table_indices: IntArray
) -> Dag:
    """Return ``dag`` with a new, unobserved variable for each row of ``parents``.

    Args:
        tables: Tables of shape (parent states, states), which ``table_indices`` assigns to them.
    """
    sizes = np.array([table.size for table in tables])
    zeros = np.zeros(parents.row_count, np.int64)
    added = {
        "state_counts": np.array([table.shape[1] for table in tables])[table_indices],
        "rules": zeros,
        "thresholds": zeros,
        "table_starts": dag.table_entry_count + build_offsets(sizes)[table_indices],
        "table_sizes": sizes[table_indices],
        "is_log_table": zeros.astype(np.bool_),
        "likelihood_starts": zeros + NO_EVIDENCE,
    }
    dag = add_table_entries(dag, np.concatenate([table.ravel() for table in tables]))
    offsets, values = Csr(dag.parent_offsets, dag.parents).append_rows(parents)
    columns = {name: np.concatenate((getattr(dag, name), added[name])) for name in _COLUMNS}
    return replace(dag, parent_offsets=offsets, parents=values, **columns)  # type: ignore[arg-type]


def mark_collapsible_leaves(dag: Dag) -> BoolArray:
    """Return a mask of the observed leaves that have enough states for ``collapse_leaves``."""
    is_leaf: BoolArray = (dag.likelihood_starts != NO_EVIDENCE) & (dag.child_counts == 0)
    is_leaf &= (dag.rules == 0) & ~dag.is_log_table & (dag.state_counts >= _MIN_COLLAPSED_STATES)
    return is_leaf


def collapse_leaves(dag: Dag, leaves: IntArray) -> Dag:
    """Replace the observed ``leaves`` by binary variables that are observed in state 0.

    The probability of that state is the table times the likelihood, which must not exceed 1. So
    P(evidence) is unchanged, and a table of k rows needs 2k derivatives in place of k squared.
    """
    if not len(leaves):
        return dag
    counts = dag.state_counts[leaves]
    likelihoods = dag.entries[concatenate_ranges(dag.likelihood_starts[leaves], counts)]
    pairs = zip(leaves.tolist(), np.split(likelihoods, counts.cumsum()[:-1]), strict=True)
    rows = np.concatenate([dag.get_table(leaf) @ likelihood for leaf, likelihood in pairs])
    state_counts, starts, sizes = map(
        np.copy, (dag.state_counts, dag.table_starts, dag.table_sizes)
    )
    sizes[leaves] = 2 * sizes[leaves] // state_counts[leaves]
    starts[leaves] = dag.table_entry_count + build_offsets(sizes[leaves])[:-1]
    state_counts[leaves] = 2
    dag = add_table_entries(dag, np.column_stack((rows, (1 - rows).clip(0))).ravel())
    dag = replace(dag, state_counts=state_counts, table_starts=starts, table_sizes=sizes)
    return dag.with_evidence(leaves, np.tile([1.0, 0.0], len(leaves)))


def copy_subnetworks(dag: Dag, variables: Csr, is_root: BoolArray | None = None) -> Dag:
    """Return unconnected copies of parts of ``dag``, whose variable i is ``variables.values[i]``.

    Args:
        variables: The ascending variables of each copy, which include their parents.
        is_root: For each of ``variables.values``, whether it becomes a uniform, unobserved root.
            Its parents are then not needed.
    """
    originals, shifts = variables.values, variables.row_indices * len(dag)
    parents = Csr(dag.parent_offsets, dag.parents).take_rows(originals)
    columns = {name: getattr(dag, name)[originals] for name in _COLUMNS}
    if is_root is not None and is_root.any():
        parents = parents.filter_values(~is_root.repeat(parents.lengths))
        sizes, indices = np.unique(columns["state_counts"][is_root], return_inverse=True)
        starts = dag.table_entry_count + build_offsets(sizes)[indices]
        columns["table_sizes"][is_root] = sizes[indices]
        columns["rules"][is_root] = columns["thresholds"][is_root] = 0
        columns["is_log_table"][is_root] = False
        dag = add_table_entries(dag, (1 / sizes).repeat(sizes))
        columns["table_starts"] = dag.table_starts[originals]
        columns["table_starts"][is_root] = starts
        columns["likelihood_starts"] = np.where(
            is_root, NO_EVIDENCE, dag.likelihood_starts[originals]
        )
    copied: IntArray = (shifts + originals).searchsorted(
        shifts.repeat(parents.lengths) + parents.values
    )
    return replace(dag, parent_offsets=parents.offsets, parents=copied, **columns)
