"""Edits through the pruned index equal the weakest-member rule on all remaining options."""

import numpy as np
import pytest

from prov_belief.network.option_index import OptionIndex
from prov_belief.network.passes.weakest_member import Options, combine_options

OPTION_COUNT = 24
WIDTHS = np.array([6])


def generate_vectors(rng, count):
    """Draw from few rates, so that equal options and tied accuracies are frequent."""
    se, sp = rng.choice(rng.choice(np.arange(9, 21) / 20, 5), (2, count))
    return np.column_stack((se, sp, sp, 1 - sp, 1 - se, se))


@pytest.mark.parametrize("seed", range(40))
def test_edits_equal_combining_all_options(seed):
    rng = np.random.default_rng(seed)
    vectors = generate_vectors(rng, OPTION_COUNT)
    options = Options(
        owners=np.zeros(OPTION_COUNT, np.int64),
        gains=np.ones(OPTION_COUNT),
        counts=rng.integers(0, 4, OPTION_COUNT),
        is_capping=rng.random(OPTION_COUNT) < seed % 3 / 2,
    )
    index = OptionIndex(options, vectors.ravel(), WIDTHS)
    for edit_count in (1, 2, 3, 8) * 5:
        edited = rng.choice(OPTION_COUNT, edit_count, replace=False)
        is_kept = rng.random(edit_count) < 0.5
        changed = vectors.copy()
        changed[edited] = generate_vectors(rng, edit_count)
        remaining = np.delete(np.arange(OPTION_COUNT), edited[~is_kept])
        expected = combine_options(
            Options(*(column[remaining] for column in options)), changed[remaining].ravel(), WIDTHS
        )
        result = index.combine_edits(
            np.zeros(edit_count, np.int64), edited, is_kept, changed[edited[is_kept]].ravel()
        )
        assert result.values == pytest.approx(expected, abs=1e-14)
