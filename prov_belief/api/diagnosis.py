"""Find what broke a pipeline."""

from typing import Unpack

from prov_belief.analysis.diagnosis import Diagnosis, build_diagnosis
from prov_belief.api.inputs import Data, to_quads
from prov_belief.api.options import AssessmentOptions, apply_options


def diagnose(data: Data, *, strict: bool = True, **options: Unpack[AssessmentOptions]) -> Diagnosis:
    """Rank the components of ``data`` by fault probability. ``data`` is not changed.

    Args:
        strict: Raise on validation errors. Otherwise they are among the ``notes``, and the
            components that depend on them are left out.
        options: Those of ``assess``.

    Raises:
        DataError: The data is invalid.
    """
    assessment = apply_options(to_quads(data), **options).assess()
    if strict:
        assessment.raise_for_problems()
    return build_diagnosis(assessment)
