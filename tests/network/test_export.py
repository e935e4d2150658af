"""Exported networks that contain latent variables, solved by pgmpy."""

import pytest
from pgmpy.inference import VariableElimination
from rdflib import Graph

import prov_belief
from tests.model.support import HEADER


@pytest.mark.parametrize(
    ("turtle", "expected"),
    [
        (":c pb:prior 0.4 ; pb:sharedError 0.1 .", 0.4),
        # A new draw is wrong half the time, so the source is right with 0.9 * 0.9 + 0.1 * 0.1.
        (":c pb:sharedError 0.2 . :r pb:asserts :c .", 0.82),
        # It perceives the distractor with probability 4/9, and that is wrong with 0.9 / 2.
        (":c pb:ambiguity 0.9 . :r pb:asserts :c .", 0.8 * 0.9 + 0.2 * 0.1),
    ],
)
def test_shared_errors_and_ambiguity_are_exported(turtle, expected):
    model, evidence = prov_belief.to_pgmpy(Graph().parse(data=HEADER + turtle), ":c")
    posterior = VariableElimination(model).query(["c"], evidence, show_progress=False)
    assert posterior.get_value(c="yes") == pytest.approx(expected)


def test_latent_variable_over_labels_is_exported():
    turtle = """pb:Claim pb:hardConfusion
            [ pb:actual "no" ; pb:reported "yes" ; pb:probability 0.2 ],
            [ pb:actual "yes" ; pb:reported "no" ; pb:probability 0.2 ] .
        :first pb:asserts :c . :second pb:asserts :c ."""
    model, evidence = prov_belief.to_pgmpy(Graph().parse(data=HEADER + turtle), ":c")
    inference, latent = VariableElimination(model), "difficulty and perception of c"
    prior = inference.query([latent], {"c": "yes"}, show_progress=False)
    expected = {"easy no": 0, "easy yes": 0.8}
    for degree, error_rate in enumerate((0.15, 0.25, 0.45), 1):
        expected[f"hard {degree} no or yes"] = 0.2 / 3 * error_rate
        expected[f"hard {degree} yes or no"] = 0.2 / 3 * (1 - error_rate)
    actual = dict(zip(prior.state_names[latent], prior.values, strict=True))
    assert actual == pytest.approx(expected)
    # This table equals the built-in correlation, whose belief docs/model.md derives.
    posterior = inference.query(["c"], evidence, show_progress=False)
    assert posterior.get_value(c="yes") == pytest.approx(0.956, abs=5e-4)
