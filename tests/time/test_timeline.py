"""The timeline in each interface, against hand arithmetic."""

import csv
import gc
import io
import json
from datetime import UTC, datetime

import pytest

import prov_belief
from prov_belief.provenance.graph_index import GraphIndex
from tests.cli.running import run_cli
from tests.model.support import EX, HEADER
from tests.report.pages import get_text, parse_page
from tests.server.serving import start_server
from tests.time.support import BELIEF_AFTER_DENIAL, STORY, format_report, parse_graph

LOG = STORY + format_report(":k", ":K", 3, source=":a") + ':a prov:invalidatedAtTime "2024-03-04" .'
BELIEFS = pytest.approx([0.9, BELIEF_AFTER_DENIAL, BELIEF_AFTER_DENIAL, 0.2])
RATED = ":c pb:prior 0.5 . pb:Source pb:accuracy 0.9 ."


@pytest.fixture
def log_path(tmp_path):
    (path := tmp_path / "log.ttl").write_text(HEADER + LOG)
    return path


def compute_timeline(turtle, **options):
    return prov_belief.timeline(parse_graph(turtle), ":c", **options)


def list_beliefs(timeline):
    return [point.belief for point in timeline.points]


def list_kinds(timeline):
    return [event.kind for point in timeline.points for event in point.reports]


def test_points_name_the_events_and_their_effects():
    timeline = compute_timeline(LOG)
    assert list_beliefs(timeline) == BELIEFS
    assert list_kinds(timeline) == ["report", "report", "copy", "withdrawal"]
    assert (timeline.initial_belief, timeline.belief) == (0.5, 0.2)
    assert timeline.points[0].time == datetime(2024, 3, 1, 10, tzinfo=UTC)
    assert [point.change for point in timeline.points[::2]] == [0.4, 0]


def test_corrections_and_rebuttals_are_labelled():
    reports = (
        format_report(":a", ":A", 1),
        format_report(":b", ":B", 2, "pb:denies :c", source=":a"),
        format_report(":e", ":A", 3, "pb:denies :c"),
    )
    timeline = compute_timeline(RATED + "".join(reports))
    assert list_beliefs(timeline) == pytest.approx([0.9, 0.5, 1 / 82])
    assert list_kinds(timeline) == ["report", "rebuttal", "correction"]


def test_correction_keeps_its_label_when_it_is_superseded():
    statements = ["pb:asserts :c", "pb:denies :c"] * 10
    reports = (format_report(f":r{day}", ":A", day, text) for day, text in enumerate(statements, 1))
    timeline = compute_timeline(RATED + "".join(reports))
    assert list_beliefs(timeline) == pytest.approx([0.9, 0.1] * 10)
    assert list_kinds(timeline) == ["report", *["correction"] * 19]


def test_undated_reports_always_count_and_simultaneous_ones_share_a_point():
    days = {":u": None, ":a": 1, ":b": 1}
    reports = (format_report(name, name.upper(), day) for name, day in days.items())
    timeline = compute_timeline(RATED + "".join(reports))
    (point,) = timeline.points
    assert (timeline.initial_belief, point.belief) == (0.9, pytest.approx(729 / 730))
    assert [event.report.label for event in point.reports] == [":a", ":b"]
    assert "1 undated report counts at every time: :u." in prov_belief.to_text(timeline)


def test_undeclared_claim_starts_from_its_prior():
    timeline = compute_timeline(format_report(":a", ":A", 1))
    assert (timeline.initial_belief, timeline.points[0].change) == (0.5, 0.4)


def test_log_without_dates_has_no_points():
    timeline = compute_timeline(RATED + format_report(":u", ":U", None))
    assert (timeline.points, timeline.belief) == ((), 0.9)
    assert "No report on it has a date." in get_text(parse_page(timeline._repr_html_()))


def test_repost_does_not_refresh_a_belief_under_a_half_life():
    reports = format_report(":a", ":A", 1) + format_report(":b", ":B", 2, source=":a")
    turtle = f'{RATED} :c pb:halfLife "P1D"^^xsd:duration . {reports}'
    timeline = compute_timeline(turtle, as_of="2024-03-03T00:00Z")
    assert [*list_beliefs(timeline), timeline.belief] == pytest.approx([0.9, 0.7, 0.6])


def test_temporary_contradiction_leaves_a_gap_and_a_note():
    turtle = LOG.replace("accuracy 0.9", "accuracy 1").replace("accuracy 0.8", "accuracy 1")
    timeline = compute_timeline(turtle)
    assert list_beliefs(timeline) == [1, None, None, 0]
    messages = [note.message for note in timeline.notes if note.kind == "no-belief"]
    assert messages[0].startswith("As of 2024-03-02T10:00:00Z there is no belief.")
    assert not any(note.is_problem for note in timeline.notes)


def test_question_follows_the_final_answer(tmp_path):
    (path := tmp_path / "toll.csv").write_text(
        "date,source,claim,value\n2024-03-01,Police,ward,4\n2024-03-02,Police,ward,7\n"
    )
    timeline = prov_belief.timeline(prov_belief.load(path), "ward")
    assert timeline.subject.label == "ward = 7"
    assert list_beliefs(timeline) == [None, pytest.approx(0.9)]
    assert "4 (0.9000)" in prov_belief.to_text(timeline)
    assert len(parse_page(timeline._repr_html_()).xpath("//*[@role='img']//path")) == 3


def test_entity_is_rejected():
    with pytest.raises(prov_belief.UsageError, match="is not a claim"):
        prov_belief.timeline(parse_graph(LOG), ":a")


@pytest.mark.parametrize("uses_store", [False, True])
def test_command_prints_each_format(log_path, tmp_path, uses_store):
    inputs = ["--store", tmp_path / "store"] if uses_store else [log_path]
    if uses_store:
        run_cli("load", log_path, *inputs)

    def run_timeline(*options):
        return run_cli("timeline", *inputs, "--claim", f"{EX}c", *options).stdout

    points = json.loads(run_timeline("--format", "json"))["points"]
    assert [point["belief"] for point in points] == BELIEFS
    assert points[0]["time"] == "2024-03-01T10:00:00Z"
    assert points[0]["reports"][0]["report"] == f"{EX}a"
    rows = csv.DictReader(io.StringIO(run_timeline("--format", "csv")))
    assert [float(row["belief"]) for row in rows] == BELIEFS
    assert ":a is withdrawn" in run_timeline()
    assert "withdrawn" not in run_timeline("--as-of", "2024-03-03")


def test_server_returns_the_json(log_path):
    with start_server(log_path) as server:
        points = server.http.get("timeline", params={"claim": ":c"}).json()["points"]
        assert [point["belief"] for point in points] == BELIEFS
        response = server.http.get("timeline", params={"claim": ":c", "as-of": "2024-03-01"})
        assert len(response.json()["points"]) == 1
        assert server.http.get("timeline").status_code == 400
        assert server.http.get("timeline", params={"claim": "absent"}).status_code == 404


def test_long_timeline_keeps_the_largest_changes():
    copies = (
        f":k{year} pb:asserts :c ; prov:wasDerivedFrom :a ; prov:generatedAtTime '{year}' ."
        for year in range(2025, 2085)
    )
    timeline = compute_timeline(STORY.replace("2024-03-02", "2080-03-02") + "".join(copies))
    text = prov_belief.to_text(timeline)
    assert ":B denies it" in text
    assert "Left out: 22 more" in text
    assert prov_belief.to_text(timeline, in_full=True).count("(a copy)") == 60


@pytest.mark.parametrize(
    "render_html",
    [
        lambda graph: prov_belief.timeline(graph, ":c")._repr_html_(),
        lambda graph: prov_belief.report_page(graph).html(),
    ],
)
def test_chart_draws_the_beliefs_and_escapes_labels(render_html):
    label = '"><img src=x> & co'
    root = parse_page(
        render_html(parse_graph(f"{LOG} :c rdfs:label '{label}' . :A rdfs:label '{label}' ."))
    )
    (chart,) = root.xpath("//div[@class='timeline']/svg[@role='img']")
    assert label in chart.get("aria-label")
    assert chart.xpath("circle/@cy") == ["10.0%", "30.8%", "30.8%", "80.0%"]
    assert f"{label} asserts it" in get_text(root)
    assert not root.xpath("//img")


def test_earlier_points_of_a_quantity_are_freed_without_automatic_collection(tmp_path):
    rows = (f"2024-03-{day:02},S{day},toll,{100 + 7 * day}\n" for day in range(1, 21))
    (path := tmp_path / "log.csv").write_text("date,source,claim,value\n" + "".join(rows))

    def count_graphs():
        return sum(type(item) is GraphIndex for item in gc.get_objects())

    gc.collect()
    gc.disable()  # As the command line does.
    try:
        initial_count = count_graphs()
        assert len(prov_belief.timeline(prov_belief.load(path), "toll").points) == 20
        assert count_graphs() - initial_count < 10
    finally:
        gc.enable()
