"""Scores the built-in ratings, with no learning, against an add-one vote on sets with known truths.

Usage: python -m benchmarks.defaults DIRECTORY... Each holds reports.csv and truth.csv.
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.terms import get_text
from prov_belief.vocabulary import NONE_OF_THESE, rdf

MIN_PROBABILITY = 1e-6
MAX_SHARED_LABELS = 12
"""In a set with no more labels, "none of these" is divided among a claim's unreported ones."""

type Predictions = Mapping[str, Mapping[str, float]]
"""The probability of each label, by claim."""


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def predict_by_vote(reports: list[dict[str, str]], labels: set[str]) -> Predictions:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for report in reports:
        counts[report["claim"]][report["value"]] += 1
    return {
        claim: {label: (votes[label] + 1) / (votes.total() + len(labels)) for label in labels}
        for claim, votes in counts.items()
    }


def predict_by_assessment(path: Path, labels: set[str]) -> Predictions:
    result = assess_quads(read([path]))
    result.raise_for_problems()
    tables = result.tables
    values = tables.graph.get_relation(rdf("value")).edges
    predictions = {}
    for variable in tables.claims.variables:
        beliefs = {node: result.get_claim_result(node).belief or 0.0 for node in variable.states}
        if variable.is_question:
            by_label = {get_text(tables.nodes.terms[values[n][0]]): p for n, p in beliefs.items()}
            remainder, unreported = by_label.pop(NONE_OF_THESE, 0.0), labels - by_label.keys()
            if unreported and len(labels) <= MAX_SHARED_LABELS:
                by_label |= dict.fromkeys(unreported, remainder / len(unreported))
        else:
            by_label = {"1": beliefs[variable.node], "0": 1 - beliefs[variable.node]}
        predictions[result.lookup.get_label(variable.node)] = by_label
    return predictions


def compute_log_loss(predictions: Predictions, truths: Mapping[str, str]) -> float:
    probabilities = [predictions[claim].get(truth, 0.0) for claim, truth in truths.items()]
    return float(-np.log(np.maximum(probabilities, MIN_PROBABILITY)).mean())


def compute_auc(predictions: Predictions, truths: Mapping[str, str]) -> float:
    """Return P(a true yes/no claim has a higher belief than a false one), with ties as half."""
    beliefs = np.array([predictions[claim]["1"] for claim in truths])
    is_true = np.array([truth == "1" for truth in truths.values()])
    return float((np.sign(beliefs[is_true, np.newaxis] - beliefs[~is_true]).mean() + 1) / 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    print("| Set | Vote, log loss | Defaults, log loss | Ratio | Defaults, AUC |")
    print("|---|--:|--:|--:|--:|")
    losses = []
    for directory in parser.parse_args().directories:
        reports = read_rows(directory / "reports.csv")
        claims = {report["claim"] for report in reports}
        rows = read_rows(directory / "truth.csv")
        truths = {row["claim"]: row["value"] for row in rows if row["claim"] in claims}
        labels = {report["value"] for report in reports} | set(truths.values())
        predictions = predict_by_assessment(directory / "reports.csv", labels)
        vote = compute_log_loss(predict_by_vote(reports, labels), truths)
        loss = compute_log_loss(predictions, truths)
        auc = f"{compute_auc(predictions, truths):.3f}" if labels == {"0", "1"} else ""
        print(f"| {directory.name} | {vote:.3f} | {loss:.3f} | {loss / vote:.2f} | {auc} |")
        losses.append((vote, loss))
    vote, loss = np.mean(losses, axis=0)
    print(f"| Mean | {vote:.3f} | {loss:.3f} | {loss / vote:.2f} | |")


if __name__ == "__main__":
    main()
