"""The options that the public functions share with ``assess``."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from prov_belief.analysis.advice import build_depth_notes, build_learning_notes
from prov_belief.api.inputs import Domain, read_domain_variables
from prov_belief.assessment import Assessment, add_profile, assess_quads
from prov_belief.fact_terms import GRAPH_FACTS_QUAD
from prov_belief.inference import DomainVariable, Settings
from prov_belief.instants import Cutoff, Instant, parse_cutoff
from prov_belief.quads import Quads

if TYPE_CHECKING:
    from prov_belief.learning import Learning


class AssessmentOptions(TypedDict, total=False):
    """The keywords of ``apply_options``, which ``assess`` documents."""

    learn: bool
    graph_facts: bool
    profile: str | None
    domain: "Domain | None"
    as_of: Cutoff | None
    engine: str
    tolerance: float
    exact: bool


class ConfiguredInput(NamedTuple):
    """Quads with their cut-off and any added ratings, and the settings for assessing them."""

    quads: Quads
    settings: Settings
    domain: Sequence[DomainVariable]
    learning: "Learning | None"

    def assess(self, *, allow_empty: bool = False, with_advice: bool = False) -> Assessment:
        """Assess the quads; ``with_advice`` adds notes that suggest a profile or learning."""
        quads, settings, domain, learning = self
        result = assess_quads(quads, settings, domain=domain, allow_empty=allow_empty)
        result.learning = learning
        if with_advice:
            advice = build_depth_notes(result) + ([] if learning else build_learning_notes(result))
            if advice:  # The notes are otherwise built on request.
                result.notes += advice
        return result


def configure_quads(
    quads: Quads, as_of: Instant | None, profile: str | None, *, graph_facts: bool
) -> Quads:
    """Return ``quads``, with the cut-off ``as_of`` and the triples that the other options add."""
    quads.as_of = as_of
    if graph_facts:
        quads.add([GRAPH_FACTS_QUAD])
    if profile is not None:
        add_profile(quads, profile)
    return quads


def apply_options(
    quads: Quads,
    *,
    learn: bool = False,
    graph_facts: bool = False,
    profile: str | None = None,
    domain: "Domain | None" = None,
    as_of: Cutoff | None = None,
    engine: str = Settings().engine,
    tolerance: float = Settings().tolerance,
    exact: bool = False,
) -> ConfiguredInput:
    """Set the cut-off of ``quads``, and add the ratings of ``profile`` and any learned ones."""
    settings, variables = Settings(engine, tolerance, exact), read_domain_variables(domain)
    configure_quads(quads, parse_cutoff(as_of), profile, graph_facts=graph_facts)
    if not learn:
        return ConfiguredInput(quads, settings, variables, None)
    from prov_belief.learning.applying import add_learned_ratings

    return ConfiguredInput(quads, settings, variables, add_learned_ratings(quads, variables))
