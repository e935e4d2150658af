"""The options that ``learn`` and ``evaluate`` share."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

import click

from prov_belief.cli.inputs import Callback, Inputs
from prov_belief.learning import LearnOptions


def add_learning_options(callback: Callback) -> Callback:
    """Add the argument ``options`` to a command. Apply it below the input options."""

    @click.option(
        "--table",
        "tables",
        metavar="STEP",
        multiple=True,
        help="Learn a probability table for this step, with a row for each combination of inputs.",
    )
    @click.option(
        "--shared-error",
        type=float,
        metavar="X",
        help="Use this pb:sharedError in place of learning how errors are correlated.",
    )
    @wraps(callback)
    def call_with_options(
        inputs: Inputs, tables: Sequence[str], shared_error: float | None, **arguments: Any
    ) -> None:
        callback(
            inputs=inputs, options=LearnOptions(tables, shared_error, inputs.domain), **arguments
        )

    return call_with_options
