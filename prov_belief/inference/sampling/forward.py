"""Responses by forward sampling, which needs no weights or mixing because there is no evidence."""

from collections import defaultdict
from math import ceil

import numpy as np

from prov_belief.graph.arrays import FloatArray, log
from prov_belief.inference.model import Status
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import InferenceQuery, Marginals
from prov_belief.inference.sampling.conditionals import StateBuffer, build_conditionals, create_rng

_CRITICAL_VALUE = 2.0
# Added for each extreme row, so that rows never sampled still widen the interval.
_VARIANCE_PSEUDOCOUNT = 2
_MIN_ERROR = 1e-12
_MAX_BATCH_BYTES = 2**27
_MAX_BATCH_SIZE = 2**16
_MAX_DRAWS = 2**34
_MIN_SAMPLES = 2**11


def sample_responses(query: InferenceQuery, tolerance: float, progress: ProgressRange) -> Marginals:
    """Sample until every target is within ``tolerance``, or the draw limit is reached."""
    dag = query.dag
    conditionals, buffer, rng = build_conditionals(dag), StateBuffer(dag), create_rng()
    row_counts = {v: np.zeros((2, len(conditionals[v].table))) for v in query.targets.tolist()}
    indices_by_conditional = defaultdict(list)
    for index, target in enumerate(row_counts):
        indices_by_conditional[conditionals[target]].append(index)
    max_batch_size = np.clip(_MAX_BATCH_BYTES // (2 * buffer.max_live_count), 64, _MAX_BATCH_SIZE)
    max_samples = max(_MIN_SAMPLES, _MAX_DRAWS // (2 * len(dag) + len(dag.parents) // 8))
    sample_count, required_count, done_fraction = 0, _MIN_SAMPLES, 0.0
    while True:
        while sample_count < required_count:
            batch_size = 8 * ceil(min(max_batch_size, required_count - sample_count) / 8)
            buffer.store_states(0, np.arange(2, dtype=np.uint8).repeat(batch_size))
            for variable, conditional in enumerate(conditionals[1:], 1):
                rows = conditional.compute_rows(buffer.get_inputs(variable), 2 * batch_size)
                buffer.store_states(variable, conditional.draw_states(rows, rng))
                if (counts := row_counts.get(variable)) is not None:
                    counts += conditional.count_rows(rows.reshape(2, -1))
            sample_count += batch_size
            done_fraction = max(done_fraction, sample_count / max(required_count, 8 * _MIN_SAMPLES))
            progress.report(done_fraction)
        probabilities, half_widths = (
            np.empty((len(row_counts), 2, 2)),
            np.empty((len(row_counts), 2)),
        )
        for conditional, indices in indices_by_conditional.items():
            counts = np.array([row_counts[target] for target in query.targets[indices].tolist()])
            probabilities[indices], half_widths[indices] = _estimate_responses(
                counts, conditional.table
            )
        error = compute_max_errors(probabilities[:, :, 1], half_widths).max()
        if error <= tolerance or sample_count >= max_samples:
            break
        growth = min(32, 1.1 * (error / tolerance) ** 2)
        required_count = int(min(max_samples, sample_count * growth))
    marginals = Marginals.create_unsolved(query)
    marginals.logs[:], marginals.errors[:] = log(probabilities).ravel(), half_widths.repeat(2)
    marginals.status[:] = Status.SAMPLED
    return marginals


def _estimate_responses(counts: FloatArray, table: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Average the sampled rows of ``table`` (Rao-Blackwellization), given ``counts`` (n, 2, rows).

    Returns:
        P(state | root state), shape (n, 2, 2), and the half-widths by root state, shape (n, 2).
    """
    sample_count, yes = counts[0, 0].sum(), table[:, 1]
    extremes = [yes.argmin(), yes.argmax()]
    # A pseudocount keeps a state that was never sampled from being reported as impossible.
    probabilities = (counts @ table + table[extremes].sum(axis=0) / 4) / (sample_count + 1 / 2)
    squares = (yes - probabilities[..., 1:]) ** 2
    total = (counts * squares).sum(axis=2)
    total += _VARIANCE_PSEUDOCOUNT * squares[..., extremes].sum(axis=2)
    return probabilities, _CRITICAL_VALUE * np.sqrt(total) / sample_count


def compute_max_errors(yes: FloatArray, half_widths: FloatArray) -> FloatArray:
    """Return the largest half-width of P(yes | root no), P(yes | root yes) and P(root yes | yes).

    ``yes`` and ``half_widths`` have the shape (n, 2): one independent estimate per root state.
    """
    total = yes.sum(axis=1).clip(1e-150)
    ratio_errors = np.hypot(*(yes[:, ::-1] * half_widths).T) / total**2
    # The ratio is far from linear where the errors approach its denominator.
    ratio_errors /= (1 - np.hypot(*half_widths.T) / total).clip(1e-9)
    errors: FloatArray = np.maximum(half_widths.max(axis=1), ratio_errors).clip(_MIN_ERROR, 1)
    return errors
