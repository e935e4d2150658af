"""Learn ratings and apply them to the same input, for ``--learn`` and ``learn=True``."""

from collections.abc import Sequence

from prov_belief.assessment import ProgressCallback
from prov_belief.inference import DomainVariable
from prov_belief.learning.result import Learning
from prov_belief.learning.run import LearnOptions, learn_quads
from prov_belief.notes import Note
from prov_belief.quads import Quads
from prov_belief.terms import DEFAULT_GRAPH
from prov_belief.vocabulary import pb

MAX_DIAGNOSED_REPORTS = 5_000
"""With more reports, the intervals take too large a part of the run."""

EARLIER_RATINGS = Note(
    "earlier-ratings",
    "The input has ratings that were learned earlier. They count as stated, and are not updated. "
    "To learn them from these reports, leave them out of the input.",
)


def add_learned_ratings(
    quads: Quads,
    domain: Sequence[DomainVariable] = (),
    progress: ProgressCallback | None = None,
    *,
    needs_intervals: bool = False,
) -> Learning:
    """Learn from ``quads`` up to their cut-off, and append the ratings and the notes on the fit.

    Args:
        needs_intervals: Whether to append the interval of each rating, and the notes on confounded
            ratings, however many reports there are. No belief depends on those.
    """
    # A spreadsheet of ratings has the records of its values, but no activity.
    has_earlier_ratings = any(quads.get_id(pb(n)) is not None for n in ("Learning", "learned"))
    learning = learn_quads(quads, LearnOptions(domain=domain), progress)
    # Whatever interprets the quads next reports the notes on the input again.
    input_notes = {*quads.notes, *learning.tables.graph.notes}
    is_complete = needs_intervals or len(learning.tables.statements) <= MAX_DIAGNOSED_REPORTS
    notes = learning.notes if is_complete else learning.fit_notes
    quads.notes += [note for note in notes if note not in input_notes]
    quads.notes += [EARLIER_RATINGS] * has_earlier_ratings
    triples = learning.triples() if is_complete else learning.value_triples()
    quads.add((*triple, DEFAULT_GRAPH) for triple in triples)
    return learning
