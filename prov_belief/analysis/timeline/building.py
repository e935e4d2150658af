"""Builds the result of ``timeline``."""

import numpy as np

from prov_belief.analysis.results import DELTA_DECIMALS
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.analysis.timeline.cutoffs import CutoffSolver
from prov_belief.analysis.timeline.events import TimelineEvents
from prov_belief.analysis.timeline.results import Timeline, TimelinePoint
from prov_belief.assessment.beliefs import nan_to_none
from prov_belief.instants import to_datetime
from prov_belief.terms import is_literal


def build_timeline(target: TargetAnalysis, log: TimelineEvents) -> Timeline:
    """Return the belief in the claim ``target`` after each event of its ``log``."""
    context, variable, belief = target.context, target.claim_variable, target.belief
    claims = list(variable.states)
    answer_columns = list(range(len(claims))) if variable.is_question else []
    initial_belief: float | None = belief.belief
    points: list[TimelinePoint] = []
    notes = list(target.notes)
    if len(log.cutoffs):
        solver = CutoffSolver(target, log, np.append(log.cutoffs[0] - 1, log.cutoffs))
        series = solver.compute_series()
        notes += solver.list_notes()
        column, events = claims.index(target.claim), log.describe_events()
        beliefs = series.beliefs[:, column]
        if variable.number_line:
            # The end of a reported range is a state of a quantity, but no answer that anyone gave.
            is_possible, terms = (series.beliefs > 0).any(axis=0), context.nodes.terms
            answer_columns = [
                index
                for index in answer_columns
                if is_possible[index] or not is_literal(terms[claims[index]])
            ]
        changes = np.diff(beliefs).round(DELTA_DECIMALS) + 0.0
        answers = series.beliefs[1:, answer_columns]
        initial_belief = nan_to_none(float(beliefs[0]))
        points = [
            TimelinePoint(
                to_datetime(time),
                nan_to_none(value),
                error or None,
                nan_to_none(change),
                tuple(events[time]),
                tuple(row),
                *((*series.estimates[index].tolist(), text) if text else ()),
            )
            for index, text, time, value, row, error, change in zip(
                range(1, len(beliefs)),
                map(solver.texts.get, range(1, len(beliefs))),
                log.cutoffs.tolist(),
                beliefs[1:].tolist(),
                np.where(np.isnan(answers), np.array(None), answers).tolist(),
                series.errors[1:, column].tolist(),
                changes.tolist(),
                strict=True,
            )
        ]
    return Timeline(
        subject=context.get_named(target.claim),
        question=context.get_named(variable.node) if variable.is_question else None,
        answers=tuple(context.get_named(claims[index]) for index in answer_columns),
        initial_belief=initial_belief,
        belief=belief.belief,
        error=belief.error,
        points=tuple(points),
        has_half_life=any(member.half_life for member in target.claim_variables),
        undated_reports=context.list_named(log.list_undated_reports()),
        notes=tuple(notes),
        quantity=target.quantity,
    )
