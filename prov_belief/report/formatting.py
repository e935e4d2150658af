"""Format the values of claim and entity results, and the details of reports."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from prov_belief.assessment import ClaimResult, EntityResult
from prov_belief.display import format_probability
from prov_belief.instants import Instant, to_datetime

_MAX_LOG_ODDS = 1e300


def format_claim_belief(claim: ClaimResult) -> str:
    if claim.belief is None:
        return "withheld"
    return format_probability(claim.belief, claim.error, certain=claim.log_odds is None)


def get_sort_value(claim: ClaimResult) -> float | None:
    """Return finite log-odds, which also rank the beliefs that round to 0 or 1."""
    if claim.belief is None or claim.log_odds is not None:
        return claim.log_odds
    return _MAX_LOG_ODDS if claim.belief else -_MAX_LOG_ODDS


def format_credibility(entity: EntityResult) -> str:
    if entity.credibility is None:
        return "none"
    # A credibility has no log-odds to show whether 1.0 is exact or rounded.
    return format_probability(entity.credibility, entity.error, certain=False)


def has_asymmetric_errors(entities: Iterable[EntityResult]) -> bool:
    """Return whether the displayed sensitivity and specificity differ for any of ``entities``."""
    return any(
        format_probability(entity.effective_sensitivity)
        != format_probability(entity.effective_specificity)
        for entity in entities
    )


def format_time(instant: Instant) -> str:
    """Format ``instant`` in UTC, without the seconds or the time of day if those are zero."""
    text = to_datetime(instant).replace(tzinfo=None).isoformat(" ", "seconds")
    return text.removesuffix(":00").removesuffix(" 00:00")


def get_link_host(url: str) -> str | None:
    """Return the host of ``url`` if it may become a link, which only http and https may."""
    # A browser reads a backslash as a slash, and would open another host than the one shown.
    if not url.lower().startswith(("http://", "https://")) or "\\" in url or not url.isprintable():
        return None
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
