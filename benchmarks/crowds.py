"""Simulated reports with known truths, and the scoring of beliefs against them."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.learning import Learning, learn_quads
from prov_belief.terms import get_text
from prov_belief.vocabulary import pb

MIN_BELIEF = 1e-6


@dataclass
class Crowd:
    """Rows of source, claim, value and origin; each claim's truth; each source's true ratings."""

    reports: list[tuple[str, str, str, str]] = field(default_factory=list)
    truth: dict[str, str] = field(default_factory=dict)
    ratings: dict[tuple[str, str], float] = field(default_factory=dict)

    def save(self, directory: Path) -> Path:
        """Write reports.csv and truth.csv to ``directory``, and return it."""
        directory.mkdir(exist_ok=True)
        header = "source", "claim", "value", "derived from"
        write_rows(directory / "reports.csv", header, self.reports)
        write_rows(directory / "truth.csv", ("claim", "value"), self.truth.items())
        return directory


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_rows(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def simulate_copiers(
    seed: int,
    claim_count: int = 600,
    source_count: int = 6,
    copied_sources: Sequence[int] = (0, 0, 0, 0, 0, 1),
    is_recorded: bool = True,
    unobserved_fraction: float = 0.0,
) -> Crowd:
    """Simulate yes/no claims with sources, of which the first is the weakest, and copiers.

    Args:
        copied_sources: The source that each copier relays.
        is_recorded: Whether a copy states what it was derived from.
        unobserved_fraction: The probability that a copied source's statement is missing.
    """
    rng, crowd = np.random.default_rng(seed), Crowd()
    truth = rng.random(claim_count) < 0.35
    crowd.truth = {f"c{claim}": str(int(value)) for claim, value in enumerate(truth)}

    def sample_outputs(name: str, inputs: np.ndarray, low: float, high: float) -> np.ndarray:
        sensitivity, specificity = rng.uniform(low, high, 2)
        crowd.ratings |= {(name, "sensitivity"): sensitivity, (name, "specificity"): specificity}
        return rng.random(claim_count) < np.where(inputs, sensitivity, 1 - specificity)

    outputs = [sample_outputs("s0", truth, 0.62, 0.75)]
    outputs += (sample_outputs(f"s{n}", truth, 0.7, 0.95) for n in range(1, source_count))
    for source, answers in enumerate(outputs):
        is_observed = rng.random(claim_count) >= unobserved_fraction
        is_observed |= source not in copied_sources
        values = np.where(is_observed, answers.astype(int).astype(str), "").tolist()
        crowd.reports += ((f"s{source}", f"c{c}", value, "") for c, value in enumerate(values))
    for copier, source in enumerate(copied_sources):
        name, origin = f"r{copier}", f"s{source}" if is_recorded else ""
        answers = sample_outputs(name, outputs[source], 0.85 if is_recorded else 0.98, 0.99)
        crowd.reports += ((name, f"c{c}", str(int(a)), origin) for c, a in enumerate(answers))
    return crowd


def simulate_noisy_items(
    seed: int,
    claim_count: int,
    source_count: int,
    reports_per_claim: int,
    rates: Sequence[float],
    similarity: np.ndarray,
    item_noise: float = 0.6,
    spammer_fraction: float = 0.1,
) -> Crowd:
    """Simulate sources with skills and biases that judge items with noisy features.

    This is not the model that is fitted: difficulty is continuous, and shared by all sources.

    Args:
        similarity: How strongly an item of each label suggests each label, shape (k, k).
        item_noise: The standard deviation of an item's features.
        spammer_fraction: The fraction of sources that ignore the item.
    """
    rng, label_count = np.random.default_rng(seed), len(rates)
    truth = rng.choice(label_count, claim_count, p=rates)
    features = similarity[truth] * rng.lognormal(0, 0.3, (claim_count, 1))
    features += rng.normal(0, item_noise, features.shape)
    skills = rng.lognormal(0, 0.4, source_count) * (rng.random(source_count) > spammer_fraction)
    biases = rng.normal(0, 0.5, (source_count, label_count)) + np.log(rates) / 2
    sources, claims = _assign_reports(rng, claim_count, source_count, reports_per_claim)
    logits = skills[sources, np.newaxis] * features[claims] + biases[sources]
    return _sample_crowd(rng, truth, sources, claims, logits)


def simulate_dawid_skene(
    seed: int,
    claim_count: int,
    source_count: int,
    reports_per_claim: int,
    rates: Sequence[float],
    accuracy: float,
    spammer_fraction: float,
    decay: float = 1.0,
) -> Crowd:
    """Simulate sources that err independently, each by its confusion table.

    Args:
        spammer_fraction: The fraction of sources whose answers do not depend on the truth.
        decay: The factor on a mistake's probability for each label of distance from the truth.
    """
    rng, label_count = np.random.default_rng(seed), len(rates)
    truth, identity = rng.choice(label_count, claim_count, p=rates), np.eye(label_count)
    mistakes = decay ** abs(np.subtract.outer(range(label_count), range(label_count))) - identity
    skills = rng.beta(5 * accuracy, 5 * (1 - accuracy), (source_count, 1, 1)).clip(1 / label_count)
    means = skills * identity + (1 - skills) * mistakes / mistakes.sum(axis=1, keepdims=True)
    preferences = rng.gamma(0.5, size=(source_count, 1, label_count))
    is_spammer = rng.random((source_count, 1, 1)) < spammer_fraction
    tables = np.where(is_spammer, preferences, rng.gamma(25 * means + 0.1))
    sources, claims = _assign_reports(rng, claim_count, source_count, reports_per_claim)
    return _sample_crowd(rng, truth, sources, claims, np.log(tables[sources, truth[claims]]))


def _assign_reports(
    rng: np.random.Generator, claim_count: int, source_count: int, reports_per_claim: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the source and the claim of each report. The sources' activity follows Zipf's law."""
    scores = rng.gumbel(size=(claim_count, source_count)) - np.log(np.arange(1, source_count + 1))
    sources = np.argsort(-scores)[:, :reports_per_claim].ravel()
    return sources, np.arange(claim_count).repeat(reports_per_claim)


def _sample_crowd(
    rng: np.random.Generator,
    truth: np.ndarray,
    sources: np.ndarray,
    claims: np.ndarray,
    logits: np.ndarray,
) -> Crowd:
    answers = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Crowd(
        [(f"s{s}", f"c{c}", str(a), "") for s, c, a in zip(sources, claims, answers, strict=True)],
        {f"c{claim}": str(value) for claim, value in enumerate(truth)},
    )


def learn_and_assess(
    files: Sequence[Path], output_directory: Path
) -> tuple[Learning, dict[str, dict]]:
    """Return what is learned; and by claim or question, the beliefs under the saved ratings.

    A yes/no claim has beliefs in True and False, a question in the IRIs of its answers.
    """
    learning = learn_quads(read(files))
    learning.raise_for_problems()
    learning.save(output_directory / "ratings.ttl")
    assessment = assess_quads(read([*files, output_directory / "ratings.ttl"]))
    assessment.raise_for_problems()
    beliefs: dict[str, dict] = {}
    for result in assessment.claims:
        if result.question:
            beliefs.setdefault(result.question, {})[result.claim] = result.belief
        else:
            beliefs[result.claim] = {True: result.belief, False: 1 - result.belief}
    return learning, beliefs


def read_truths(reports_path: Path, truth_path: Path) -> dict[str, str | bool]:
    """Return a table of truths with the keys and values of ``learn_and_assess``."""
    quads = list(read([reports_path, truth_path]))
    questions = {o: s for s, p, o, _ in quads if p == pb("answer")}
    return {
        get_text(questions.get(s, s)): get_text(s) if s in questions else get_text(o) == "true"
        for s, p, o, _ in quads
        if p == pb("verified")
    }


def score_beliefs(
    beliefs: Mapping[str, Mapping], truth: Mapping[str, object]
) -> tuple[float, float]:
    """Return accuracy, with ties split, and log loss. A truth that is no answer has no loss."""
    accuracies, losses = [], []
    for claim, value in truth.items():
        threshold = max(beliefs[claim].values()) - 1e-12
        modes = [answer for answer, belief in beliefs[claim].items() if belief > threshold]
        accuracies.append((value in modes) / len(modes))
        if value in beliefs[claim]:
            losses.append(-np.log(max(beliefs[claim][value], MIN_BELIEF)))
    return float(np.mean(accuracies)), float(np.mean(losses))


def check_coverage(learning: Learning, crowd: Crowd) -> list[bool]:
    """Return, for each true rating, whether its interval contains it."""
    return [
        estimate.lower <= crowd.ratings[estimate.label, estimate.property] <= estimate.upper
        for estimate in learning.estimates
        if (estimate.label, estimate.property) in crowd.ratings
    ]
