"""Validate data, and list the ratings and priors that it lacks."""

from typing import Unpack

from prov_belief.analysis.advice import Check, check_assessment
from prov_belief.api.inputs import Data, to_quads
from prov_belief.api.options import AssessmentOptions, apply_options


def check(data: Data, **options: Unpack[AssessmentOptions]) -> Check:
    """Return every validation error and the unrated nodes. ``data`` is not modified.

    Args:
        data: An rdflib Graph or Dataset, or a ProvDocument.
        options: Those of ``assess``.
    """
    return check_assessment(apply_options(to_quads(data), **options).assess())
