"""Scores learning on a set of reports whose truth is hidden from it.

A set is a directory with reports.csv (source, claim, value) and truth.csv (claim, value).
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import crowds
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.learning import Estimate, Learning, learn_quads
from prov_belief.vocabulary import NONE_OF_THESE

CROWD_SETS = ("cf", "ms", "sp", "zc-all", "zc-in", "face", "adult", "duck", "rte", "trec")
MIN_MEASURED_CASES = 20
"""A rate that is measured on fewer cases is too noisy to test an interval."""

type Beliefs = Mapping[str, Mapping[str, float]]


class Scores(NamedTuple):
    """The means over the claims that have a truth. Accuracy counts ties in part."""

    accuracy: float
    log_loss: float
    top_belief: float


class LabelledSet:
    """The reports and truths of ``directory``, whose claims all have the same possible labels."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "reports.csv"
        self.reports = [row[:3] for row in crowds.read_rows(self.path) if row[2]]
        claims = {claim for _, claim, _ in self.reports}
        self.truth = {c: v for c, v in crowds.read_rows(directory / "truth.csv") if c in claims}
        self.labels = sorted({value for _, _, value in self.reports} | set(self.truth.values()))

    def compute_vote(self) -> Beliefs:
        """Return the fraction of reports for each label, with one report of each added."""
        votes: defaultdict[str, Counter[str]] = defaultdict(lambda: Counter(self.labels))
        for _, claim, value in self.reports:
            votes[claim][value] += 1
        return {c: {label: n / v.total() for label, n in v.items()} for c, v in votes.items()}

    def learn_and_assess(self, output_directory: Path) -> tuple[Learning, Beliefs]:
        """Return what is learned, and the beliefs under the saved ratings.

        The belief in "none of these" is split evenly among a claim's unreported labels.
        """
        learning = learn_quads(read([self.path]))
        learning.save(ratings := output_directory / "ratings.ttl")
        assessment = assess_quads(read([self.path, ratings]))
        assessment.raise_for_problems()
        beliefs: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for result in assessment.claims:
            if result.question:
                beliefs[result.question_label][result.answer] = result.belief
            else:
                beliefs[result.label] = {"0": 1 - result.belief, "1": result.belief}
        for answers in beliefs.values():
            remainder = answers.pop(NONE_OF_THESE, 0)
            unreported = [label for label in self.labels if label not in answers]
            answers.update((label, remainder / len(unreported)) for label in unreported)
        return learning, beliefs

    def score_beliefs(self, beliefs: Beliefs) -> Scores:
        top_belief = np.mean([max(beliefs[claim].values()) for claim in self.truth])
        complete = {claim: dict.fromkeys(self.labels, 0.0) | beliefs[claim] for claim in self.truth}
        return Scores(*crowds.score_beliefs(complete, self.truth), float(top_belief))

    def check_intervals(self, estimates: Iterable[Estimate]) -> list[tuple[bool, float]]:
        """Return whether each rating's interval holds the measured rate, and its width.

        The ratings are sensitivities, specificities, accuracies and the diagonals of tables.
        """
        outcomes = defaultdict(list)
        for source, claim, value in self.reports:
            if (truth := self.truth.get(claim)) is not None:
                outcomes[source, truth].append(value == truth)
                outcomes[source, None].append(value == truth)
        checks = []
        for item in estimates:
            label = {"sensitivity": "1", "specificity": "0"}.get(item.property, item.actual)
            is_rate = item.kind == "source" and item.property != "firstHand"
            cases = outcomes[item.label, label] if is_rate and item.actual == item.reported else []
            if len(cases) >= MIN_MEASURED_CASES:
                checks.append((item.lower <= np.mean(cases) <= item.upper, item.upper - item.lower))
        return checks
