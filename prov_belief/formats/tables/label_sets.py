"""Finds the questions that draw their answers from one set of labels, as in a labelling task."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from prov_belief.graph.arrays import group_by_label
from prov_belief.graph.traversal import label_connected_components

MAX_LABEL_COUNT = 32
"""More values than this, such as times of day, recur by chance and are no list of options."""


def iter_shared_label_sets(
    labels_by_question: Sequence[Collection[str]],
) -> Iterator[tuple[list[int], list[str]]]:
    """Yield the indices of questions that share a label set, and its labels in sorted order.

    Questions are linked by the labels that they have in common. A connected component shares its
    labels if at least half of them occur on several questions.
    """
    labels = sorted(set().union(*labels_by_question))
    index_by_label = {label: index for index, label in enumerate(labels)}
    question_count = len(labels_by_question)
    questions = np.arange(question_count).repeat([len(item) for item in labels_by_question])
    indices = np.array([index_by_label[x] for item in labels_by_question for x in item], np.int64)
    components = label_connected_components(
        questions, question_count + indices, question_count + len(labels)
    )
    label_components, size = components[question_count:], len(components)
    label_counts = np.bincount(label_components, minlength=size)
    recurring_counts = np.bincount(label_components, np.bincount(indices) > 1, size)
    is_shared = (label_counts <= MAX_LABEL_COUNT) & (2 * recurring_counts >= label_counts)
    for nodes in group_by_label(components, is_shared[components].nonzero()[0]):
        is_question = nodes < question_count
        label_indices = np.sort(nodes[~is_question]) - question_count
        yield nodes[is_question].tolist(), [labels[index] for index in label_indices.tolist()]
