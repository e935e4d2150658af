"""The results of analyses. Every ``error`` is the half-width of a 95% interval; None if exact."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from prov_belief.assessment.quantities import QuantityResult
from prov_belief.notes import Note
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import Fields, TableBuilders, Tabular, build_fields
from prov_belief.tabular import Named as Named

if TYPE_CHECKING:
    from prov_belief.analysis.timeline.results import Timeline

DELTA_DECIMALS = 12
"""Results carry 13 digits, and the last may depend on the order of a sum."""

_LIKELIHOOD_UPPER_BOUNDS = (0.05, 0.2, 0.45, 0.55, 0.8, 0.95)
_LIKELIHOOD_TERMS = (
    "almost no chance",
    "very unlikely",
    "unlikely",
    "roughly even chance",
    "likely",
    "very likely",
    "almost certain",
)


def get_likelihood_term(probability: float) -> str:
    """Return the ICD 203 term for ``probability``. Every band includes its upper bound."""
    return _LIKELIHOOD_TERMS[bisect_left(_LIKELIHOOD_UPPER_BOUNDS, probability)]


type Stance = Literal["for", "against", "both", "neither"]


@dataclass(frozen=True, slots=True)
class ReportEffect:
    """A report on the target claim or a linked one, and its effect on the belief.

    Attributes:
        claim: The claim of its statement. Among a question's answers, the one with the most
            extreme probability; among linked claims, the target or else the first.
        says: The probability that it assigns to ``claim``: 1 if it asserts it, 0 if it denies it.
        belief_without: The belief with its statements on these claims left out; None if the
            evidence would then be impossible.
        repeats: If it derives entirely from observed reports, those that it agrees with.
        is_replaced: Whether a correction replaced it.
        sources: The independent sources in its lineage; none if it is no evidence.
        miscopies: If it derives entirely from observed reports, those that it contradicts.
        rebuts: The reports that it derives from and contradicts, on evidence of its own.
        is_withdrawn: Whether it is retracted or invalidated, and so no evidence.
        is_unsupported: Whether all sources behind its statement are on other topics.
        url: Its ``schema:url``, as unchecked text.
        quote: Its ``prov:value``.
        median_without: The median of ``Explanation.quantity`` with its statements left out.
    """

    report: Named
    claim: Named
    says: float
    belief_without: float | None
    error: float | None
    repeats: tuple[Named, ...]
    is_replaced: bool
    sources: tuple[Named, ...]
    miscopies: tuple[Named, ...] = ()
    rebuts: tuple[Named, ...] = ()
    is_withdrawn: bool = False
    is_unsupported: bool = False
    url: str | None = None
    quote: str | None = None
    median_without: float | None = None


@dataclass(frozen=True, slots=True)
class GroupChannel:
    """A dependence group, which is a source or a process, and its channel probabilities.

    Attributes:
        node: Its only agent or activity, or else its first entity.
        claim: The claim or question whose network it belongs to.
        sensitivity: P(output yes | input yes), with trust applied. On a question, P(the output
            equals the input).
        specificity: P(output no | input no), likewise.
    """

    node: Named
    kind: Literal["source", "process"]
    entities: tuple[Named, ...]
    claim: Named
    sensitivity: float
    specificity: float


@dataclass(frozen=True, slots=True)
class IndependentSource:
    """An independent source, and the number of reports that derive from it.

    Attributes:
        claim: The claim that ``stance`` refers to: the target, or else a linked one.
        stance: What it states itself, or else what the reports that rest on it state; "both" if
            they disagree, and "neither" if they are even.
    """

    source: GroupChannel
    reports: int
    claim: Named
    stance: Stance


@dataclass(frozen=True, slots=True)
class SharedSourceGroup:
    """Two or more reports with identical sets of sources."""

    sources: tuple[Named, ...]
    reports: tuple[Named, ...]


@dataclass(frozen=True, slots=True)
class ReportConflict:
    """The reports that support a claim, and those that oppose it."""

    claim: Named
    supporting: tuple[Named, ...]
    opposing: tuple[Named, ...]


@dataclass(frozen=True, slots=True)
class Assumption:
    """A default rating or an assumed prior that the belief depends on.

    Attributes:
        kind: Whether it is a claim's prior, or a rating of sources or of processes.
        term: The ``pb:`` property that would replace it, such as ``"accuracy"`` or ``"combine"``.
        value: A probability, or the name of a combining rule.
        nodes: The claims or entities that it was applied to.
        is_built_in: False for a default that the data or a profile sets.
        is_correlated: Whether those sources are also assumed to err together.
    """

    kind: Literal["claim", "source", "process"]
    term: str
    value: float | str
    nodes: tuple[Named, ...]
    is_built_in: bool
    is_correlated: bool = False


@dataclass(frozen=True, slots=True)
class Influence:
    """The response of the belief to one prior or rating, with all other parameters fixed.

    Attributes:
        node: The subject of the parameter; ``pb:Source`` or ``pb:Process`` for a default.
        term: Its ``pb:`` property, such as ``"prior"``, ``"accuracy"`` or ``"trust"``.
        is_assumed: Whether ``value`` is a built-in default.
        low: The lower bound of its plausible range; ``high`` is the upper bound.
        belief_at_low: The belief at ``low``; None if the evidence would be impossible.
        swing: The range of the current belief, ``belief_at_low`` and ``belief_at_high``.
        flips_at: The nearest value at which the belief crosses the threshold, if any.
    """

    node: Named
    term: str
    value: float
    is_assumed: bool
    low: float
    high: float
    belief_at_low: float | None
    belief_at_high: float | None
    swing: float
    flips_at: float | None
    error: float | None


@dataclass(frozen=True, slots=True)
class FaultCause:
    """A component in the lineage of an entity, as a possible cause of a fault in it.

    Attributes:
        prior: P(it is faulty) before any check.
        fault_probability: P(it is faulty | all checks).
        path: The component, then the entities on a shortest path to the explained one.
    """

    node: Named
    prior: float
    fault_probability: float
    error: float | None
    path: tuple[Named, ...]


@dataclass(frozen=True, slots=True)
class Explanation(HtmlRenderable, Tabular):
    """Why a claim has its belief, or an entity its credibility and its integrity.

    An entity is explained as the only report of a new claim at even odds: ``prior`` is 0.5,
    ``belief`` is its credibility, and there are no ``reports``.

    Attributes:
        word: The ICD 203 likelihood term for the belief.
        is_verified: Whether verified claims determine the claim, so that no report affects it.
        reports: The reports on the claim or a linked one, by descending effect on the belief.
        sources: Their independent sources, by descending number of reports.
        bottlenecks: The sources and processes on every path to a report, in topological order.
        belief_if_independent: The belief if no two reports had any lineage in common. None under
            a half-life, on a quantity, or if sampling leaves it too imprecise.
        weakest_link: Of the sources and processes that the belief depends on, the one that is less
            accurate than all others, if there is one.
        influences: The priors and ratings that the belief depends on, by descending swing.
        threshold: The belief at which the conclusion flips.
        notes: What was excluded or merged in this claim's network.
        time: The time that the belief is for, if there is a cut-off or a half-life.
        integrity: P(no component in the entity's lineage is faulty | all checks); None for a claim.
        failed_checks: The failed checks of the entities in that lineage.
        causes: Up to ten components of that lineage, by descending fault probability.
        quantity: The estimate of the quantity that the claim is about, if there is one.
    """

    subject: Named
    kind: Literal["claim", "entity"]
    prior: float
    belief: float
    error: float | None
    word: str
    is_verified: bool
    reports: tuple[ReportEffect, ...]
    sources: tuple[IndependentSource, ...]
    echoes: tuple[SharedSourceGroup, ...]
    bottlenecks: tuple[GroupChannel, ...]
    belief_if_independent: float | None
    error_if_independent: float | None
    conflicts: tuple[ReportConflict, ...]
    weakest_link: GroupChannel | None
    assumptions: tuple[Assumption, ...]
    influences: tuple[Influence, ...]
    threshold: float
    notes: tuple[Note, ...]
    time: datetime | None = None
    integrity: float | None = None
    integrity_error: float | None = None
    failed_checks: tuple[Named, ...] = ()
    causes: tuple[FaultCause, ...] = ()
    quantity: QuantityResult | None = None

    def build_json(self) -> dict[str, Any]:
        record = Tabular.build_json(self)
        return record | {"credibility": self.belief} if self.kind == "entity" else record


@dataclass(frozen=True, slots=True)
class Sensitivity(HtmlRenderable, Tabular):
    """The sensitivity of a belief or a credibility to its priors and ratings.

    Attributes:
        factor: A plausible change multiplies or divides a parameter's odds by this.
        influences: By descending swing.
        lowest: The minimum belief found with all parameters varied over their plausible ranges.
        highest: The maximum.
    """

    subject: Named
    kind: Literal["claim", "entity"]
    belief: float
    threshold: float
    factor: float
    influences: tuple[Influence, ...]
    lowest: float
    highest: float
    error: float | None
    notes: tuple[Note, ...]


@dataclass(frozen=True, slots=True)
class ResultDelta:
    """One result of a node, before and after a change; None where it has no result."""

    node: Named
    before: float | None
    after: float | None
    error: float | None

    COMPUTED_FIELDS: ClassVar[dict[str, type]] = {"change": float}

    @property
    def change(self) -> float | None:
        """``after`` minus ``before``; None if either is."""
        if self.before is None or self.after is None:
            return None
        return round(self.after - self.before, DELTA_DECIMALS)


@dataclass(frozen=True, slots=True)
class QuantityDelta:
    """The median of a quantity before and after a change, and both estimates as text."""

    node: Named
    before: float | None
    after: float | None
    text_before: str | None
    text_after: str | None


@dataclass(frozen=True, slots=True)
class Comparison(HtmlRenderable, Tabular):
    """The results that a scenario changes, by descending size of the change.

    Attributes:
        claims: The changed beliefs.
        entities: The changed credibilities.
        integrities: The changed integrities of current data.
        faults: The changed fault probabilities, in lineages that have checks.
        outputs: The integrity of every output that a discredited node reaches, changed or not.
        notes: The validation errors in the data, then those that the scenario introduces.
        quantities: The quantities whose median or interval changes.
    """

    claims: tuple[ResultDelta, ...]
    entities: tuple[ResultDelta, ...]
    integrities: tuple[ResultDelta, ...]
    faults: tuple[ResultDelta, ...]
    outputs: tuple[ResultDelta, ...]
    notes: tuple[Note, ...]
    quantities: tuple[QuantityDelta, ...] = ()

    def get_tables(self) -> TableBuilders:
        return {"changes": self._build_changes} | Tabular.get_tables(self)

    def _build_changes(self) -> Fields:
        """Return every changed result, with its name in the column ``result``."""
        deltas = {
            "belief": self.claims,
            "credibility": self.entities,
            "integrity": self.integrities,
            "fault_probability": self.faults,
        }
        names = [name for name, rows in deltas.items() for _ in rows]
        return {"result": names} | build_fields(sum(deltas.values(), ()), ResultDelta)


@dataclass(frozen=True, slots=True)
class Hypothesis:
    """One joint state of linked claims. A question is represented by its true answer."""

    true: tuple[Named, ...]
    false: tuple[Named, ...]
    probability: float
    error: float | None


@dataclass(frozen=True, slots=True)
class ChannelError:
    """P(the output of a source or process differs from its input | the best hypothesis)."""

    link: GroupChannel
    probability: float
    error: float | None


@dataclass(frozen=True, slots=True)
class Hypotheses(HtmlRenderable, Tabular):
    """The most probable joint states of linked claims, and who erred if the first is true."""

    subject: Named
    hypotheses: tuple[Hypothesis, ...]
    suspects: tuple[ChannelError, ...]
    notes: tuple[Note, ...]


@dataclass(frozen=True, slots=True)
class ActionUtility:
    action: Named
    expected_utility: float
    error: float | None


@dataclass(frozen=True, slots=True)
class ClaimBelief:
    """The belief in a claim that the utilities depend on."""

    claim: Named
    belief: float
    error: float | None


@dataclass(frozen=True, slots=True)
class SwitchPoint:
    """The belief in a claim at which the best action changes from ``below`` to ``above``."""

    claim: Named
    belief: float
    below: Named
    above: Named


@dataclass(frozen=True, slots=True)
class Inquiry:
    """An observation that could be made before acting, and its value of information.

    Attributes:
        method: Ask a source, read a report that has no statement, or verify a claim.
        claim: The claim or question that the observation is about.
        gain: The expected increase in the utility of the best action.
        cost: Its ``pb:cost``, if any. Reading a first-hand report defaults to the cost of
            asking its producer.
        net_gain: ``gain`` minus ``cost``.
    """

    method: Literal["ask", "read", "verify"]
    node: Named
    claim: Named
    gain: float
    cost: float | None
    net_gain: float
    error: float | None


@dataclass(frozen=True, slots=True)
class Decision(HtmlRenderable, Tabular):
    """The best action, and the value of further information.

    Attributes:
        actions: By descending expected utility.
        best: The best action on the current evidence.
        value_of_perfect_information: The expected gain from observing every claim in ``stakes``;
            None if they have too many joint states.
        inquiries: By descending net gain.
        next_step: The first inquiry, if its gain exceeds its cost. If any inquiry has a cost,
            only those with a cost are considered.
    """

    decision: Named
    actions: tuple[ActionUtility, ...]
    best: Named
    stakes: tuple[ClaimBelief, ...]
    switches: tuple[SwitchPoint, ...]
    value_of_perfect_information: float | None
    error_of_perfect_information: float | None
    inquiries: tuple[Inquiry, ...]
    next_step: Inquiry | None
    notes: tuple[Note, ...]


type AnalysisResult = Explanation | Sensitivity | Comparison | Hypotheses | Decision | Timeline
