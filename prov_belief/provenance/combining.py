"""The combining rules that users state: a named rule, a threshold, or an expert's table."""

from collections.abc import Collection
from itertools import combinations

from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.values import CombiningRule, ExpertRows
from prov_belief.vocabulary import pb


def read_combining_rules(graph: GraphIndex) -> dict[int, CombiningRule | None]:
    """Return each node's rule. An invalid one is None, and is reported."""
    thresholds = graph.read_values("atLeast")
    rules_by_property = {
        "combine": graph.read_values("combine"),
        "atLeast": {
            node: None if threshold is None else CombiningRule("atLeast", threshold)
            for node, threshold in thresholds.items()
        },
        "row": _read_expert_tables(graph),
    }
    rules: dict[int, CombiningRule | None] = {}
    for name, stated in rules_by_property.items():
        for node, rule in stated.items():
            if node in rules:
                other = next(key for key, nodes in rules_by_property.items() if node in nodes)
                text = f"stands beside pb:{other}; keep one rule"
                graph.report_error("two-values", node, name, text)
            rules[node] = None if node in rules else rule
    return rules


def validate_expert_rows(
    graph: GraphIndex, rows: ExpertRows, inputs: Collection[int], user: int, owner: int
) -> bool:
    """Return whether ``rows`` has one row per subset of ``inputs``; otherwise report an error.

    Args:
        user: The step or caused claim that has the ``inputs``.
        owner: The node that states the rows.
    """
    format_nodes, user_name = graph.nodes.format_nodes, graph.nodes.format_node(user)
    conditions = {when for when, _ in rows}
    if unknown := frozenset().union(*conditions).difference(inputs):
        text = (
            f"names {format_nodes(unknown)}, but what {user_name} draws on is "
            f"{format_nodes(inputs) or 'nothing'}"
        )
        graph.report_error("expert-table", owner, "row", text, (user, *sorted(unknown)))
        return False
    if len(conditions) == 2 ** len(inputs):
        return True
    missing = next(
        when
        for size in range(len(inputs) + 1)
        for when in map(frozenset, combinations(inputs, size))
        if when not in conditions
    )
    condition = f"pb:when {format_nodes(missing)}" if missing else "no pb:when"
    text = (
        f"is an incomplete table for {user_name}: it needs a row for each combination of "
        f"{format_nodes(inputs)}, and lacks the one with {condition}"
    )
    graph.report_error("expert-table", owner, "row", text, (user,))
    return False


def _read_expert_tables(graph: GraphIndex) -> dict[int, CombiningRule | None]:
    probabilities = graph.probabilities
    conditions = graph.get_relation(pb("when")).edges
    tables: dict[int, CombiningRule | None] = {}
    for owner, rows in graph.get_relation(pb("row")).edges.items():
        table: dict[frozenset[int], float] = {}
        is_valid = True
        for row in rows:
            when, probability = frozenset(conditions.get(row, ())), probabilities.get(row)
            if row not in probabilities:
                graph.report_error("expert-table", owner, "row", "has a row with no pb:probability")
            if probability is None or row in graph.typo_nodes:
                is_valid = False
            elif table.setdefault(when, probability) != probability:
                text = (
                    f"gives both {table[when]:g} and {probability:g} "
                    f"when {graph.nodes.format_nodes(when) or 'no input'} says yes"
                )
                graph.report_error("two-values", owner, "row", text)
                is_valid = False
        tables[owner] = CombiningRule("row", rows=frozenset(table.items())) if is_valid else None
    return tables
