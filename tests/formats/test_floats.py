import numpy as np
import pytest

from prov_belief.formats.floats import format_floats
from prov_belief.terms import format_doubles


@pytest.mark.parametrize("seed", range(3))
def test_formatted_floats_equal_their_repr(seed):
    rng = np.random.default_rng(seed)
    values = rng.random(300) * 10.0 ** rng.integers(-6, 2, 300)
    limits = [0.0, -0.0, 1.0, 1e-4, 9.9999999999e-5, 1 - 1e-15, 1 - 1e-16, -0.5, 1e300, 0.1 + 0.2]
    values = np.concatenate([limits, values, *(values.round(digits) for digits in range(19))])
    assert format_floats(values, format_doubles, "E0") == list(format_doubles(values.tolist()))
    for column in (np.append(values, [np.nan, np.inf]), values + 2):
        assert format_floats(column, lambda x: map(repr, x)) == list(map(repr, column.tolist()))
