"""List the facts of a knowledge graph."""

from os import PathLike
from typing import Unpack

from prov_belief.analysis.facts import Facts, FactSelection, validate_min_belief
from prov_belief.api.inputs import Data, is_live_graph, to_quads
from prov_belief.api.options import AssessmentOptions, apply_options
from prov_belief.errors import UsageError
from prov_belief.formats import write


def facts(
    data: Data,
    *,
    min_belief: float | None = None,
    output: str | PathLike[str] | None = None,
    annotate: bool = False,
    strict: bool = True,
    **options: Unpack[AssessmentOptions],
) -> Facts:
    """List the triples of ``data`` that have provenance, conflicts first. ``data`` is not changed.

    Args:
        min_belief: List and accept only the facts with at least this belief. By default all are
            listed, and those above 0.5 are accepted.
        output: A file for the accepted triples, in the format of its extension.
        annotate: Write the belief in each accepted triple too, as an RDF 1.2 annotation.
        strict: Raise on validation errors, and write nothing. Otherwise they are among the
            ``notes``, and the facts that depend on them have no belief.
        options: Those of ``assess``.

    Raises:
        DataError: The data is invalid.
    """
    validate_min_belief(min_belief)
    if annotate and output is None:
        raise UsageError("annotate applies to the file that output names; give output too.")
    configured = apply_options(to_quads(data), **options)
    assessment = configured.assess(allow_empty=is_live_graph(data), with_advice=True)
    if strict:
        assessment.raise_for_problems()
    selection = FactSelection(assessment, min_belief)
    if output is not None:
        selection.notes += write(selection.build_accepted_quads(annotate), output)
    return selection.build_result()
