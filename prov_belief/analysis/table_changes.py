"""The tables that differ in each of many scenarios of one network."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import BoolArray, FloatArray, IntArray
from prov_belief.graph.csr import Csr
from prov_belief.graph.keys import find_keys
from prov_belief.inference import Dag
from prov_belief.inference.editing import add_table_entries, copy_subnetworks
from prov_belief.network.scope import KEY_STRIDE


class TableChanges(NamedTuple):
    """The variables that get other tables, sorted by scenario.

    Attributes:
        starts: The index in ``entries`` of each variable's new table.
    """

    scenarios: IntArray
    variables: IntArray
    starts: IntArray
    entries: FloatArray

    def filter_scenarios(self, is_kept: BoolArray) -> TableChanges:
        rows = is_kept[self.scenarios]
        return TableChanges(
            self.scenarios[rows], self.variables[rows], self.starts[rows], self.entries
        )

    def copy_network(self, dag: Dag, scenarios: IntArray) -> Dag:
        """Return a copy of ``dag`` for each of the ascending ``scenarios``, with its changes."""
        offsets = np.arange(len(scenarios) + 1) * len(dag)
        variables = Csr(offsets, np.tile(np.arange(len(dag)), len(scenarios)))
        return self.apply_to_copies(copy_subnetworks(dag, variables), variables, scenarios)

    def apply_to_copies(self, copies: Dag, variables: Csr, scenarios: IntArray) -> Dag:
        """Apply the changes of the ascending ``scenarios``, one for each row of ``variables``."""
        keys = scenarios[variables.row_indices] * KEY_STRIDE + variables.values
        indices = find_keys(keys, self.scenarios * KEY_STRIDE + self.variables)
        starts = copies.table_starts.copy()
        starts[indices[indices >= 0]] = copies.table_entry_count + self.starts[indices >= 0]
        return replace(add_table_entries(copies, self.entries), table_starts=starts)
