"""A proposal that draws the answers which the evidence names more often than their tables do.

Among hundreds of answers, a source almost never gives by chance the wrong one that a report drawn
from it states. Yet that is a likely explanation of the report.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference.dag import Dag
from prov_belief.inference.sampling.conditionals import Conditional, States, draw_bytes

TAIL_MARGIN = 1.4
"""A factor on the errors of a filter with hints, whose weights have a heavy tail."""

_MIN_STATE_COUNT = 8
# Each forced draw costs effective samples, so a particle gets this many on average.
_FORCED_DRAWS = 1.5
_MIN_RATE, _MAX_RATE, _MAX_TOTAL_RATE = 0.005, 0.1, 0.4
_MAX_STATES = 8


class Hint(NamedTuple):
    """How the proposal for one variable differs from its table.

    Attributes:
        deadlines: For each state that observed descendants name, the last of those. The weights
            are corrected only there, or resampling would drop the particles before they gain.
        weight: The probability of being forced into each of those states, times 256.
    """

    deadlines: dict[int, int]
    weight: int

    @property
    def unforced_rate(self) -> float:
        return 1 - self.weight * len(self.deadlines) / 256

    def force_states(
        self, conditional: Conditional, rows: States, states: States, rng: np.random.Generator
    ) -> Iterator[tuple[int, IntArray, FloatArray]]:
        """Overwrite some of ``states``, which were drawn from ``rows``.

        Yields:
            A deadline, some particles, and their importance ratios times ``unforced_rate``.
        """
        draws = draw_bytes(rng, len(rows))
        for index, state in enumerate(sorted(self.deadlines)):
            states[(draws - np.uint8(index * self.weight) < self.weight).nonzero()] = state
        for state, deadline in self.deadlines.items():
            column = self.unforced_rate * conditional.table[:, state]
            matches = (states == state).nonzero()[0]
            yield (
                deadline,
                matches,
                (column / (column + self.weight / 256)).take(rows.take(matches)),
            )


def find_hints(dag: Dag, observed: Sequence[int], relabeled: Container[int]) -> dict[int, Hint]:
    """Return the hints of the variables with many states, from ``observed`` not ``relabeled``."""
    if not observed or dag.state_counts.max() < _MIN_STATE_COUNT:
        return {}
    named: dict[int, dict[int, int]] = {}
    for variable in observed:
        likelihood = np.asarray(dag.get_likelihood(variable))
        is_named = variable not in relabeled and likelihood.max() > 1.001 * np.median(likelihood)
        named[variable] = {int(likelihood.argmax()): variable} if is_named else {}
    received: dict[int, dict[int, int]] = defaultdict(dict)
    deadlines_by_variable, all_parents, child_counts = {}, dag.list_parents(), dag.child_counts
    for variable in reversed(range(len(dag))):
        deadlines, count = received.pop(variable, {}), dag.state_counts[variable]
        if variable in named:
            deadlines = named[variable]
        elif 0 < len(deadlines) <= _MAX_STATES:
            deadlines_by_variable[variable] = deadlines
            if child_counts[variable] > 1:
                continue
        for parent in all_parents[variable]:
            if dag.state_counts[parent] == count >= _MIN_STATE_COUNT:
                for state, deadline in deadlines.items():
                    received[parent].setdefault(state, deadline)
    # The most frequent answer is mostly the one that a variable would take anyway.
    counts = Counter(state for states in deadlines_by_variable.values() for state in states)
    wrong_count = counts.total() - max(counts.values(), default=0)
    rate = float(np.clip(_FORCED_DRAWS / (wrong_count or 1), _MIN_RATE, _MAX_RATE))
    return {
        variable: Hint(states, round(256 * min(rate, _MAX_TOTAL_RATE / len(states))))
        for variable, states in deadlines_by_variable.items()
    }
