"""Describe a decision in sentences."""

from prov_belief.analysis.results import Decision, Inquiry, SwitchPoint
from prov_belief.wording.phrases import (
    capitalize_first,
    format_amount,
    format_belief,
    format_rating,
    quote_claim,
)


def format_advice(decision: Decision) -> list[str]:
    """Return sentences on the best action, the beliefs that change it, and the best inquiry."""
    best, second, *_ = decision.actions
    utility = format_amount(best.expected_utility, best.error)
    margin = best.expected_utility - second.expected_utility
    is_tied = margin <= (best.error or 0) + (second.error or 0)
    tie_clause = f"; {second.action} is as good" if is_tied else ""
    sentences = [f"Best action now: {best.action} (expected utility {utility}{tie_clause})."]
    for stake in decision.stakes:
        switches = (switch for switch in decision.switches if switch.claim == stake.claim)
        changes = "; ".join(map(_describe_switch, switches))
        probability = format_belief(stake.belief, stake.error)
        outlook = capitalize_first(changes) or "No other value would change the action"
        sentences.append(f"The belief in {quote_claim(stake.claim)} is {probability}. {outlook}.")
    if (perfect_value := decision.value_of_perfect_information) is not None:
        amount_text = format_amount(perfect_value, decision.error_of_perfect_information)
        sentences.append(f"Perfect information would be worth {amount_text}.")
    return [*sentences, _describe_next_step(decision)]


def describe_inquiry(inquiry: Inquiry) -> str:
    """Return a phrase such as "ask District hospital"."""
    node = quote_claim(inquiry.node) if inquiry.method == "verify" else inquiry.node
    return f"{inquiry.method} {node}"


def _describe_switch(switch: SwitchPoint) -> str:
    threshold = format_rating(switch.belief)
    return f"at {threshold} the best action turns from {switch.below} to {switch.above}"


def _describe_next_step(decision: Decision) -> str:
    if not decision.inquiries:
        return "The data names no source to ask, report to read or linked claim to verify."
    step, best_inquiry = decision.next_step, decision.inquiries[0]
    if step is not None:
        cost = (
            "; no cost was given" if step.cost is None else f" and costs {format_amount(step.cost)}"
        )
        gain = _format_gain(step)
        text = f"Before acting, {describe_inquiry(step)}: the answer is worth {gain}{cost}."
    elif any(map(_is_inconclusive, decision.inquiries)):
        text = "Sampling is too rough to tell whether an inquiry would pay."
    elif not any(map(_has_gain, decision.inquiries)):
        text = "No single inquiry would change the action."
    else:
        qualifier = "that has a price " if _has_gain_but_no_cost(best_inquiry) else ""
        text = f"No single inquiry {qualifier}is worth its cost."
    if _has_gain_but_no_cost(best_inquiry) and best_inquiry != step:
        gain = _format_gain(best_inquiry)
        text += (
            f" If you can {describe_inquiry(best_inquiry)}, that is worth {gain}; give it a cost."
        )
    return text


def _format_gain(inquiry: Inquiry) -> str:
    return format_amount(inquiry.gain, inquiry.error)


def _is_inconclusive(inquiry: Inquiry) -> bool:
    return inquiry.error is not None and abs(inquiry.net_gain) <= inquiry.error


def _has_gain(inquiry: Inquiry) -> bool:
    return inquiry.gain > (inquiry.error or 0)


def _has_gain_but_no_cost(inquiry: Inquiry) -> bool:
    return inquiry.cost is None and _has_gain(inquiry)
