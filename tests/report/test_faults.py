"""Integrity on the page, and suspects in its drawings."""

import pytest

import prov_belief
from tests.report.graphs import FAILED_CHECK, PIPELINE, load_hiker, parse_turtle
from tests.report.pages import find_texts, get_shape_classes, get_table_rows, parse_page

SOURCE_CHECK = ":test pb:checks :payments ; pb:passed false ."


def collect_marks(turtle, *subjects, **options):
    """Return the labels of the suspect shapes, and of the other shapes on their paths."""
    svg = prov_belief.report_page(parse_turtle(turtle), *subjects, **options).svg()
    shapes = get_shape_classes(svg)
    return tuple(
        {label.rpartition("/")[2].strip(":>") for label, css in shapes.items() if mark in css}
        for mark in ("suspect", "affected")
    )


def test_page_lists_suspects_and_outputs():
    root = parse_page(prov_belief.report_page(parse_turtle(PIPELINE + SOURCE_CHECK)))
    assert get_table_rows(root, "integrity") == [["payments", "0.0100", "1.0000"]]
    assert find_texts(root, "(//section[@id='integrity']//tbody)[2]/tr/*")[:2] == [
        "dashboard",
        "0.0000",
    ]


@pytest.mark.parametrize("subjects", [(), ("dashboard",)])
def test_suspect_and_its_path_are_marked(subjects):
    marks = collect_marks(PIPELINE + SOURCE_CHECK, *subjects)
    assert marks == ({"payments"}, {"join", "revenue", "publish", "dashboard"})


def test_every_plausible_cause_of_a_failed_check_is_suspect():
    assert collect_marks(PIPELINE + FAILED_CHECK)[0] == {"orders", "payments"}


def test_failed_check_with_many_weak_causes_has_one_suspect():
    inputs = ", ".join(f":in{n}" for n in range(30))
    turtle = f":revenue prov:wasDerivedFrom {inputs} . :in7 pb:faultRate 0.002 . {FAILED_CHECK}"
    assert collect_marks(turtle) == ({"in7"}, {"revenue"})


def test_nothing_is_marked_without_a_probable_fault():
    assert collect_marks(PIPELINE) == (set(), set())
    assert not parse_page(prov_belief.report_page(load_hiker())).xpath("//*[@id='integrity']")


def test_fault_in_an_overwritten_state_is_not_marked():
    turtle = PIPELINE + ":old pb:overwrittenBy :payments . :test pb:checks :old ; pb:passed false ."
    assert collect_marks(turtle) == (set(), set())


@pytest.mark.parametrize(
    "turtle",
    [
        ":count prov:used :bad . :bad a pb:NonEvidence .",
        ":count prov:qualifiedAssociation [ prov:hadPlan :bad ] .",
        ":count prov:wasAssociatedWith :bad .",
    ],
)
def test_suspect_script_plan_or_agent_is_drawn(turtle):
    marks = collect_marks(PIPELINE + turtle + ":bad pb:faultRate 0.9 .")
    assert marks == ({"bad"}, {"count", "volume", "publish", "dashboard"})


def test_folding_keeps_the_suspect_and_its_path():
    chains = "".join(
        f":b{n} prov:wasDerivedFrom :a{n} . :c{n} prov:wasDerivedFrom :b{n} . " for n in range(200)
    )
    marks = collect_marks(chains + ":a7 pb:trust 0 .", max_nodes=10)
    assert marks == ({"a7"}, {"b7", "c7"})


def test_wide_path_folds_into_marked_stacks():
    outputs = "".join(f":b{n} prov:wasDerivedFrom :a{n // 200} . " for n in range(300))
    suspects, (stack,) = collect_marks(outputs + ":a0 pb:trust 0 .")
    assert (suspects, stack.split(":")[0]) == ({"a0"}, "200 entities")
