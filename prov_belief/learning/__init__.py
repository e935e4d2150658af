"""Ratings, base rates and shared errors from track records and agreement."""

from prov_belief.learning.estimates import Estimate
from prov_belief.learning.evaluation import (
    DEFAULT_FOLD_COUNT,
    Bin,
    Evaluation,
    Scores,
    evaluate_quads,
)
from prov_belief.learning.result import CopyingGroup, CopyingPair, Learning
from prov_belief.learning.run import LearnOptions, learn_quads

__all__ = [
    "DEFAULT_FOLD_COUNT",
    "Bin",
    "CopyingGroup",
    "CopyingPair",
    "Estimate",
    "Evaluation",
    "LearnOptions",
    "Learning",
    "Scores",
    "evaluate_quads",
    "learn_quads",
]
