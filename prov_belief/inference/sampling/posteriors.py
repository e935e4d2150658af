"""Sample posteriors with the fastest method that is reliable for the network."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from prov_belief.graph import jit
from prov_belief.inference.progress import ProgressRange
from prov_belief.inference.query import InferenceQuery, Marginals
from prov_belief.inference.sampling.annealing import Annealer
from prov_belief.inference.sampling.filtering import FilterSampler
from prov_belief.inference.sampling.sampler import THREAD_COUNT, ParticleSampler
from prov_belief.inference.sampling.tempering import TemperingPath

_MAX_VISITS = 1e9
_MAX_ANNEALED_STATES, _MAX_ANNEALED_EDGES = 32, 500
# A filter that misses the tolerance by less than this factor is not worth a second method.
_MAX_ERROR_RATIO = 3


def sample_posteriors(
    query: InferenceQuery, tolerance: float, progress: ProgressRange
) -> Marginals:
    """Sample until all errors are within ``tolerance``, or the limit on the work is reached.

    The targets stay unsolved if no particle is consistent with the evidence.
    """
    filtered = FilterSampler(query).sample(tolerance, progress.select(0, 0.5))
    if filtered and (
        filtered.errors.max() <= _MAX_ERROR_RATIO * tolerance or is_annealing_slow(query)
    ):
        return filtered
    annealed = sample_by_annealing(query, tolerance, progress.select(0.5, 1))
    is_better = not annealed.is_unsolved.any() and (
        not filtered or annealed.errors.max() < filtered.errors.max()
    )
    return annealed if is_better or not filtered else filtered


def is_annealing_slow(query: InferenceQuery) -> bool:
    """Return whether a sweep takes so long that annealing cannot improve on a filter.

    A transition visits every state of a variable. In one claim's lineage, unlike among linked
    claims, it also spreads to most descendants.
    """
    is_large_lineage = len(query.targets) == 1 and len(query.dag.parents) > _MAX_ANNEALED_EDGES
    return is_large_lineage or bool(query.dag.state_counts.max() > _MAX_ANNEALED_STATES)


def sample_by_annealing(
    query: InferenceQuery,
    tolerance: float,
    progress: ProgressRange,
    max_visits: float = _MAX_VISITS,
) -> Marginals:
    """Sample until all errors are within ``tolerance``, or for ``max_visits`` variable visits."""
    jit.announce_work(np.inf)
    path = TemperingPath(query)
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        sampler = ParticleSampler(path.graph, executor, max_visits)
        return Annealer(path, sampler).sample(tolerance, progress)
