"""Group claim results into one row for each yes/no claim, question or quantity."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from math import fsum, isclose

from prov_belief.analysis.results import Named
from prov_belief.assessment import ClaimResult, QuantityResult
from prov_belief.provenance import ClaimVariable
from prov_belief.report.data import ReportData


@dataclass(frozen=True, slots=True)
class ClaimRow:
    """A yes/no claim, a question or a quantity.

    Attributes:
        claims: The claim itself; or by descending belief the question's answers, or the values
            and ranges that were reported for the quantity, of which there may be none.
        answers: The label of each of ``claims`` without the question; empty for a yes/no claim.
        is_verified: Whether verified claims determine ``leading``.
    """

    node: Named
    variable: ClaimVariable
    claims: Sequence[ClaimResult]
    answers: Sequence[str]
    is_verified: bool
    quantity: QuantityResult | None

    @property
    def leading(self) -> ClaimResult | None:
        """The claim or the most probable answer; None for a quantity."""
        return None if self.quantity else self.claims[0]

    @property
    def belief(self) -> float | None:
        return self.leading.belief if self.leading else None

    @property
    def tie_count(self) -> int:
        """The number of other answers that are as probable as the first."""
        first, *others = (claim.belief or 0 for claim in self.claims)
        return sum(isclose(first, other) for other in others) if first else 0

    @property
    def remainder(self) -> float | None:
        """The belief in the answers that have no result, such as a fact's "none of these"."""
        beliefs = [claim.belief for claim in self.claims if claim.belief is not None]
        if not self.quantity and len(self.claims) == len(beliefs) < len(self.variable.states):
            return max(1 - fsum(beliefs), 0)
        return None


def build_claim_rows(
    data: ReportData, claims: Iterable[ClaimResult], scope: Container[str]
) -> list[ClaimRow]:
    """Return a row for each quantity in ``scope``, then the rows of the ranked ``claims``."""
    quantities = {node: q for node, q in data.quantities.items() if q.quantity in scope}
    nodes = sorted(quantities, key=lambda node: _split_numbers(quantities[node].label))
    claims_by_node: dict[int, list[ClaimResult]] = {node: [] for node in nodes}
    for claim in claims:
        variable = data.get_row_variable(data.get_node(claim.claim))
        claims_by_node.setdefault(variable.node, []).append(claim)
    rows = []
    for node, results in claims_by_node.items():
        variable, quantity = data.tables.claims.by_node[node], quantities.get(node)
        nodes = [data.get_node(claim.claim) for claim in results] if variable.is_question else []
        answers = list(map(data.get_answer_label, nodes))
        is_verified = not quantity and data.is_claim_verified(results[0])
        rows.append(
            ClaimRow(data.get_named(node), variable, results, answers, is_verified, quantity)
        )
    return rows


def _split_numbers(label: str) -> list[tuple[int, str]]:
    """Return a sort key that puts "e2" before "e10"."""
    return [(len(part) * part.isdecimal(), part) for part in re.split(r"(\d+)", label.casefold())]
