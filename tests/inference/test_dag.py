"""The columnar constructor of ``Dag`` and its copies, against hand arithmetic."""

from dataclasses import replace

import numpy as np
import pytest

from prov_belief.errors import UsageError
from prov_belief.inference import Dag, Rule, Settings, TableColumns, posteriors

# A prior of 0.2, a source with sensitivity 0.9 and specificity 0.7, and a noiseless AND gate.
TABLES = TableColumns(
    rules=np.array([Rule.TABLE, Rule.TABLE, Rule.AT_LEAST]),
    thresholds=np.array([0, 0, 2]),
    state_counts=np.array([2, 2, 2]),
    offsets=np.array([0, 2, 6, 10]),
    entries=np.array([0.8, 0.2, 0.7, 0.3, 0.1, 0.9, 1, 0, 0, 1]),
)
COLUMNS = {
    "parent_offsets": np.array([0, 0, 1, 2, 4]),
    "parents": np.array([0, 0, 1, 2]),
    "table_indices": np.array([0, 1, 1, 2]),
    "tables": TABLES,
    "observed_variables": np.array([3, 1]),
    "likelihoods": np.array([0, 1, 0.5, 1]),
}
DAG = Dag.from_columns(**COLUMNS)


def compute_odds(dag):
    no, yes = np.exp(posteriors(dag, [0], Settings()).log_probabilities)
    return yes / no


def test_from_columns_gives_the_posterior():
    assert compute_odds(DAG) == pytest.approx(0.2 / 0.8 * (0.9 / 0.3) ** 2)


def test_with_entries_keeps_the_evidence_and_the_original():
    entries = np.append([0.5, 0.5], TABLES.entries[2:])
    assert compute_odds(DAG.with_entries(entries)) == pytest.approx(9)
    assert compute_odds(DAG) == pytest.approx(9 / 4)


def test_evidence_is_overridden_and_removed_per_variable():
    soft_ratio = (0.5 * 0.1 + 0.9) / (0.5 * 0.7 + 0.3)
    assert compute_odds(DAG.without_evidence()) == pytest.approx(1 / 4)
    assert compute_odds(DAG.without_evidence([3])) == pytest.approx(soft_ratio / 4)
    assert compute_odds(DAG.with_evidence([0], [1, 2])) == pytest.approx(2 * 9 / 4)
    changed = DAG.without_evidence([3]).with_evidence([2, 1], [0, 1, 1, 0])
    assert compute_odds(changed) == pytest.approx(3 / 7 / 4)


def test_subnetwork_keeps_evidence_and_accepts_entries():
    subnetwork = DAG.with_evidence([2], [1, 0]).extract_subnetwork(np.array([0, 2]))
    assert compute_odds(subnetwork) == pytest.approx(1 / 7 / 4)
    entries = np.append([0.5, 0.5], TABLES.entries[2:])
    assert compute_odds(subnetwork.with_entries(entries)) == pytest.approx(1 / 7)


@pytest.mark.parametrize("variables", [[0, 1, 3], [1, 0]])
def test_subnetwork_requires_parents_first(variables):
    with pytest.raises(UsageError, match=r"parents of variable [13] before it"):
        DAG.extract_subnetwork(np.array(variables))


def test_with_entries_rejects_another_length():
    with pytest.raises(UsageError, match="must have 10 elements, got 2"):
        DAG.with_entries(np.ones(2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"parents": np.array([0, 3, 1, 2])}, "Variable 2 must come after its parents"),
        ({"parents": np.array([0, 0, 1])}, "parent_offsets must have 5 elements and end at 3"),
        ({"table_indices": np.array([0, 1, 1, 1])}, "Variable 3 must have one table row"),
        ({"tables": replace(TABLES, entries=np.ones(3))}, "offsets must end at 3, got 10"),
        ({"likelihoods": np.ones(3)}, "expected 4, got 3"),
    ],
)
def test_from_columns_rejects_invalid_shapes(changes, message):
    with pytest.raises(UsageError, match=message):
        Dag.from_columns(**COLUMNS | changes)
