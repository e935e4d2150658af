"""Tables over answer labels: answer rates, confusions, shared confusions and rivals."""

import numpy as np

from tests.reference.tables import fill_distribution

NONE_OF_THESE = "none of these"


def get_label(graph, node, predicate="rdf:value"):
    """Return the text of ``predicate`` on ``node`` with case and spacing normalized, or None."""
    text = graph.get_value(node, predicate)
    return text and " ".join(text.strip('"').lower().split())


def read_answer_rates(graph, owner):
    """Return the ``pb:answerRate`` table of ``owner`` as {label: probability}."""
    cells = graph.get_objects(owner, "pb:answerRate")
    return {get_label(graph, cell): graph.get_value(cell, "pb:probability") for cell in cells}


def read_confusion(graph, owner, predicate):
    """Return the table of ``owner`` as {actual label: {reported label: probability}}."""
    cells = {
        (get_label(graph, cell, "pb:actual"), get_label(graph, cell, "pb:reported")): cell
        for cell in graph.get_objects(owner, predicate)
    }
    labels = sorted({label for pair in cells for label in pair})
    table = {}
    for actual in labels:
        stated = {
            index: graph.get_value(cells[actual, reported], "pb:probability")
            for index, reported in enumerate(labels)
            if (actual, reported) in cells
        }
        table[actual] = dict(zip(labels, fill_distribution(len(labels), stated), strict=True))
    return table


def covers_answers(table, answers):
    """Return whether ``table`` has every label in ``answers``, which lists them by state."""
    return None not in answers and set(answers) <= {*table, NONE_OF_THESE}


def get_denoted_labels(table, answers, answer):
    """Return the labels of ``table`` that ``answer``, one of ``answers``, stands for."""
    if answer != NONE_OF_THESE:
        return [answer]
    return [label for label in table if label == answer or label not in answers]


def project_confusions(tables, answers, rates=None):
    """Return the mean of ``tables`` as a channel over ``answers``; None unless all cover them.

    Args:
        rates: {label: probability}, to weight the labels that one answer stands for.
    """
    if not tables or not all(covers_answers(table, answers) for table in tables):
        return None
    return np.mean([_project_confusion(table, answers, rates) for table in tables], axis=0)


def _project_confusion(table, answers, rates):
    def project_row(row):
        denoted = [get_denoted_labels(table, answers, answer) for answer in answers]
        probabilities = np.array([sum(row[label] for label in labels) for labels in denoted])
        # A reported label that is no answer is spread evenly.
        return probabilities + (1 - probabilities.sum()) / len(answers)

    channel = []
    for answer in answers:
        labels = get_denoted_labels(table, answers, answer)
        has_rates = labels and rates and rates.keys() == table.keys()
        weights = [rates[label] for label in labels] if has_rates else None
        rows = [project_row(table[label]) for label in labels or table]
        channel.append(np.average(rows, axis=0, weights=weights))
    return channel
