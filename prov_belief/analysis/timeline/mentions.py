"""When the log first mentions each answer or value, which may not exist before that."""

from typing import NamedTuple

import numpy as np

from prov_belief.graph.arrays import IntArray
from prov_belief.graph.keys import NO_INDICES
from prov_belief.instants import UNDATED
from prov_belief.provenance import ClaimVariable, ProvenanceTables
from prov_belief.vocabulary import pb

_NEVER = np.iinfo(np.int64).max


class LineHistory(NamedTuple):
    """Since when the parts of a quantity exist.

    Attributes:
        value_times: The time of each value of its number line.
        time_by_claim: The time of each of its states, and of each other claim about it.
    """

    value_times: IntArray
    time_by_claim: dict[int, int]

    def list_times(self) -> IntArray:
        times = np.append(self.value_times, np.fromiter(self.time_by_claim.values(), np.int64))
        return np.unique(times[times != _NEVER])


def list_mention_times(tables: ProvenanceTables, variable: ClaimVariable) -> IntArray:
    """Return the ascending times at which ``variable``, or a state of it, may begin to exist."""
    if not variable.is_question:
        return NO_INDICES
    times = _find_first_mentions(tables, [variable.node, *variable.states])
    if variable.number_line:
        times = np.append(times, build_line_history(tables, variable).list_times())
    return np.unique(times[times != _NEVER])


def build_line_history(
    tables: ProvenanceTables, quantity: ClaimVariable, earlier: ProvenanceTables | None = None
) -> LineHistory:
    """Date the parts of ``quantity``. Those that the ``earlier`` tables have are ``UNDATED``."""
    line, terms = quantity.number_line, tables.nodes.terms
    assert line
    nodes = list(line.cells_by_node)
    times = _find_first_mentions(tables, nodes)
    if earlier and (node := earlier.nodes.find_node(terms[quantity.node])) is not None:
        variable = earlier.claims.by_node.get(node)
        existing = variable.number_line.cells_by_node if variable and variable.number_line else {}
        times[[earlier.nodes.find_node(terms[node]) in existing for node in nodes]] = UNDATED
    # Value i is cell 2i + 1. The two extra elements serve the infinite ends.
    ends = np.array([(c.start, c.stop) for c in line.cells_by_node.values()], np.int64)
    edge_times = np.full(len(line.values) + 2, _NEVER)
    np.minimum.at(edge_times, (ends.reshape(-1, 2) + 1) // 2, times[:, np.newaxis])
    time_by_claim = {n: int(edge_times[(cell + 1) // 2]) for n, cell in quantity.states.items()}
    claims = tables.claims.claim_set
    time_by_claim |= {n: t for n, t in zip(nodes, times.tolist(), strict=True) if n in claims}
    return LineHistory(edge_times[1:-1], time_by_claim)


def _find_first_mentions(tables: ProvenanceTables, nodes: list[int]) -> IntArray:
    """Return the time of the first entity that refers to each of ``nodes``."""
    asserts, denies, about, estimates, claim = (
        tables.graph.get_relation(pb(name))
        for name in ("asserts", "denies", "about", "estimates", "claim")
    )
    mentions = (asserts | denies | about | estimates | estimates.compose(claim)).inverse
    indices, entities = mentions.join(np.array(nodes, np.int64))
    times = np.full(len(nodes), _NEVER)
    np.minimum.at(times, indices, tables.times.generated[entities])
    return times
