import asyncio
import hashlib
import multiprocessing
import subprocess
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import pytest
from prov.model import ProvDocument
from rdflib import PROV, RDF, RDFS, SDO, Dataset, Graph, Literal, URIRef

import prov_belief
from prov_belief import PB, ReadError, Recorder, UsageError, assess
from tests.stores.support import EX

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RAW, CLEAN = (
    URIRef(f"urn:hash::sha256:{hashlib.sha256(text).hexdigest()}") for text in (b"raw", b"clean")
)


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("raw")
    return Recorder()


def test_a_step_names_files_by_their_content_before_and_after(recorder):
    Path("clean.py").write_text("pass")
    recorder.rate("data.csv", accuracy=0.8)
    step = recorder.step(
        "clean",
        inputs="data.csv",
        outputs=["data.csv"],
        agent=EX.ann,
        plan="clean.py",
        accuracy=0.75,
    )
    with step as activity:
        Path("data.csv").write_text("clean")
    graph = recorder.graph
    assert (graph.value(activity, PROV.used), graph.value(CLEAN, PROV.wasGeneratedBy)) == (
        RAW,
        activity,
    )
    assert graph.value(activity, PROV.startedAtTime) <= graph.value(activity, PROV.endedAtTime)
    assert float(graph.value(CLEAN, PB.credibility)) == pytest.approx(0.8 * 0.75 + 0.2 * 0.25)
    document = ProvDocument.deserialize(content=graph.serialize(), format="rdf")
    assert {"Usage", "Generation", "Association"} <= {
        r.get_type().localpart for r in document.records
    }


@pytest.mark.parametrize("is_async", [False, True])
def test_a_decorated_function_is_a_step_each_time_it_is_called(recorder, is_async):
    def clean(source):
        """Cleans."""
        Path("out.csv").write_text("clean")
        return Path("out.csv"), "not a file"

    async def clean_async(source):
        return clean(source)

    step = recorder.step(inputs=lambda source: source)(clean_async if is_async else clean)
    for _ in range(2):
        result = asyncio.run(step("data.csv")) if is_async else step(source="data.csv")
        assert result[0] == Path("out.csv")
    first, _ = recorder.graph.objects(CLEAN, PROV.wasGeneratedBy)
    assert str(recorder.graph.value(first, RDFS.label)) == step.__name__
    assert recorder.graph.value(first, PROV.used) == RAW


@pytest.mark.parametrize("error", [ZeroDivisionError, ReadError])
def test_a_step_that_raises_or_lacks_an_output_is_recorded_as_failed(recorder, error):
    with (
        pytest.raises(error),
        recorder.step(inputs="data.csv", outputs=["data.csv", "missing.csv"]) as activity,
    ):
        1 / (error is ReadError)
    graph = recorder.graph
    assert graph.value(activity, SDO.actionStatus) == SDO.FailedActionStatus
    assert graph.value(activity, SDO.error) == Literal(error.__name__)
    assert (activity, PROV.used, RAW) in graph
    assert graph.value(activity, PB.failed) == Literal(True)
    assert (None, PROV.wasGeneratedBy, None) not in graph


def write_file(path, text, should_fail=False):
    path.write_text(text)
    if should_fail:
        raise KeyError


@pytest.mark.parametrize("outputs", [None, ["out.csv", "stale.csv", "missing.csv"]])
def test_failed_step_generates_only_the_files_that_it_wrote(recorder, outputs):
    Path("stale.csv").write_text("from an earlier run")
    with pytest.raises(KeyError):
        recorder.step(outputs=outputs)(write_file)(Path("out.csv"), "clean", should_fail=True)
    graph = recorder.graph
    activity = graph.value(None, PB.failed, Literal(True))
    assert set(graph.subject_objects(PROV.wasGeneratedBy)) == {(CLEAN, activity)}


@pytest.mark.parametrize("failures", [(True, False), (False, True)])
def test_content_that_a_step_wrote_successfully_has_no_failed_origin(recorder, failures):
    for should_fail in failures:
        with suppress(KeyError), recorder.step(f"fails: {should_fail}", outputs="out.csv"):
            write_file(Path("out.csv"), "clean", should_fail)
    labels = recorder.graph.objects(CLEAN, PROV.wasGeneratedBy / RDFS.label)
    assert list(labels) == [Literal("fails: False")]


def test_only_the_latest_content_of_an_output_is_current(recorder):
    for text, expected in (("raw", set()), ("clean", {(RAW, CLEAN)}), ("raw", {(CLEAN, RAW)})):
        with recorder.step(outputs="out.csv"):
            Path("out.csv").write_text(text)
        assert set(recorder.graph.subject_objects(PB.overwrittenBy)) == expected


@pytest.mark.parametrize("create_graph", [lambda: None, Graph])
def test_integrity_follows_ratings_checks_and_failures(recorder, create_graph):
    recorder, output = Recorder(create_graph()), Path("out.csv")
    assert recorder.integrity("data.csv") is None
    recorder.rate("data.csv", fault_rate=0.2, detectability=1)
    with suppress(KeyError), recorder.step(inputs="data.csv", outputs=output):
        write_file(output, "cl", should_fail=True)
    assert recorder.integrity(output) == 0
    with recorder.step(inputs="data.csv", outputs=output, fault_rate=0.1):
        write_file(output, "clean")
    assert recorder.integrity(output) == pytest.approx(0.8 * 0.9)
    recorder.check("data.csv", True, "row count", sensitivity=0.75)
    assert recorder.integrity(output) == pytest.approx(0.8 / (0.8 + 0.2 * 0.25) * 0.9)
    recorder.check("data.csv", False, "row count")
    assert recorder.integrity(output) == 0


def test_check_replaces_the_earlier_result_of_its_label(recorder):
    recorder.check("data.csv", False, "row count", specificity=0.9)
    other = recorder.check("data.csv", False, "unique ids")
    check = recorder.check("data.csv", True, "row count", sensitivity=0.8)
    graph = recorder.graph
    assert set(graph.subject_objects(PB.checks)) == {(check, RAW), (other, RAW)}
    assert set(graph.predicate_objects(check)) == {
        (PB.checks, RAW),
        (PB.passed, Literal(True)),
        (PB.sensitivity, Literal(Decimal("0.8"))),
        (RDFS.label, Literal("row count")),
    }


@pytest.mark.parametrize("create_graph", [lambda: None, Graph, lambda: Dataset("ProvBelief")])
def test_belief_follows_reports_ratings_and_corrections(create_graph):
    recorder = Recorder(create_graph())
    recorder.graph.bind("ex", EX)
    assert recorder.belief("ex:c") is None
    document = ProvDocument()
    document.add_namespace("ex", EX)
    first = recorder.report("ex:c", source=document.agent("ex:clinic"))
    recorder.rate(EX.clinic, accuracy=0.6, sensitivity=0.7)
    recorder.rate("ex:clinic", accuracy=0.8)
    recorder.report(EX.c, derived_from=first)
    assert recorder.belief(str(EX.c)) == 0.8
    recorder.rate(EX.clinic, accuracy=None)
    recorder.report(EX.c, False, source=EX.clinic, corrects=first, confidence=0.75)
    assert recorder.belief(EX.c) == pytest.approx(0.25 * 0.9 + 0.75 * 0.1)


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.rate(EX.a, trust=85),
        lambda r: r.rate(EX.a, trust=float("nan")),
        lambda r: r.rate(EX.a, acuracy=0.5),
        lambda r: r.step(print),
        lambda r: r.step(combine="most"),
        lambda r: r.step(combine="all", at_least=2),
        lambda r: r.report(EX.c, 0.7),
        lambda r: r.report(" "),
        lambda r: r.report(EX.c, source="clinic", entity="unbound:bulletin"),
    ],
)
def test_invalid_argument_raises_and_writes_nothing(recorder, call):
    with pytest.raises(UsageError):
        call(recorder)
    assert len(recorder.graph) == 0


def test_a_missing_input_stops_the_step_before_it_runs(recorder):
    with pytest.raises(ReadError, match=r"typo\.csv"), recorder.step(inputs="typo.csv"):
        pytest.fail("it ran")
    assert (None, RDF.type, PROV.Activity) not in recorder.graph


def test_an_exact_copy_is_no_better_than_its_original(recorder, tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    original.write_text("a rumour")
    with recorder.step("copy", inputs=original, outputs=copy, accuracy=1):
        copy.write_text(original.read_text())
    recorder.report(EX.c, entity=copy)
    assert recorder.belief(EX.c) == 0.9


def test_a_function_uses_the_files_and_entities_that_it_is_given(recorder):
    @recorder.step(accuracy=0.75)
    def clean(sources, *, target, claim, directory):
        target.write_text("clean")
        return target.absolute()

    rumour = recorder.report(EX.d)
    recorder.rate("data.csv", accuracy=0.8)
    Path("out.csv").write_text("of an earlier run")
    clean([Path("data.csv")], target=Path("out.csv"), claim=EX.c, directory=Path())
    assert set(recorder.graph.objects(None, PROV.used)) == {RAW}
    recorder.report(EX.c, entity="out.csv")
    assert recorder.belief(EX.c) == pytest.approx(0.8 * 0.75 + 0.2 * 0.25)
    recorder.step()(lambda report: EX.digest)(rumour)
    assert set(recorder.graph.objects(EX.digest, PROV.wasGeneratedBy / PROV.used)) == {rumour}


def test_recorder_in_a_forked_process_raises(recorder):
    def record():
        with pytest.raises(UsageError, match="forked"):
            recorder.report(EX.c)

    child = multiprocessing.get_context("fork").Process(target=record)
    child.start()
    child.join()
    assert child.exitcode == 0


def compose_accuracies(first, second):
    return first * second + (1 - first) * (1 - second)


def edit_in_python(path):
    path.write_text(path.read_text() + " edited")
    return path


def edit_without_returning(path):
    edit_in_python(path)


def edit_in_subprocess(path):
    subprocess.run(["sed", "-i", "s/$/ edited/", path], check=True)
    return path


def append_line(path):
    with path.open("a") as file:
        file.write("\nmore")
    return path


@pytest.mark.parametrize(
    "edit", [edit_in_python, edit_without_returning, edit_in_subprocess, append_line]
)
@pytest.mark.parametrize("options", [{}, {"inputs": lambda p: p}, {"outputs": lambda p: p}])
def test_in_place_edit_uses_the_previous_content(recorder, edit, options):
    path, expected = Path("data.csv"), 0.55
    recorder.rate(path, accuracy=expected)
    for claim in (EX.first, EX.second):
        recorder.step(accuracy=0.99, **options)(edit)(path)
        expected = compose_accuracies(expected, 0.99)
        entity = recorder.report(claim, entity=path)
        assert float(recorder.graph.value(entity, PB.credibility)) == pytest.approx(expected)


def test_overwritten_rated_file_is_an_input(recorder):
    @recorder.step(accuracy=0.99)
    def scrub(path):
        path.write_text("clean")
        return path

    recorder.rate("data.csv", accuracy=0.55)
    scrub(Path("data.csv"))
    recorder.report(EX.c, entity="data.csv")
    assert recorder.belief(EX.c) == pytest.approx(0.549)


def test_input_changed_by_a_block_is_its_output(recorder):
    with recorder.step(inputs="data.csv"):
        Path("data.csv").write_text("clean")
    assert recorder.graph.value(CLEAN, PROV.wasGeneratedBy / PROV.used) == RAW


def test_file_edited_in_place_is_used_beside_other_inputs(recorder):
    @recorder.step()
    def patch(table, others):
        table.write_text(table.read_text() + others["patch"].read_text())

    Path("patch.csv").write_text("clean")
    patch(Path("data.csv"), {"patch": Path("patch.csv")})
    entity = recorder.report(EX.c, entity="data.csv")
    assert set(recorder.graph.objects(entity, PROV.wasGeneratedBy / PROV.used)) == {RAW, CLEAN}


def test_rerun_does_not_use_its_previous_output(recorder):
    @recorder.step(accuracy=0.8)
    def download(target, content):
        target.write_text(content)

    for content in ("monday", "monday", "tuesday"):
        download(Path("feed.txt"), content)
    assert (None, PROV.used, None) not in recorder.graph
    recorder.report(EX.c, entity="feed.txt")
    assert recorder.belief(EX.c) == pytest.approx(0.8)


@pytest.mark.parametrize("create_graph", [lambda: None, Graph])
def test_confidence_applies_only_to_its_own_claim(create_graph):
    statements = {EX.a: (True, None, 0.9), EX.b: (True, 0.6, 0.58), EX.c: (False, 0.95, 0.14)}
    for order in permutations(statements):
        recorder = Recorder(create_graph())
        for count, claim in enumerate(order, 1):
            holds, confidence, _ = statements[claim]
            recorder.report(claim, holds, entity=EX.document, confidence=confidence)
            expected = [statements[reported][2] for reported in order[:count]]
            assert list(map(recorder.belief, order[:count])) == pytest.approx(expected)


@pytest.mark.parametrize("other_claims", [[], [EX.other]])
def test_new_statement_replaces_the_previous_one_on_that_claim(recorder, other_claims):
    for claim in other_claims:
        recorder.report(claim, entity=EX.document, confidence=0.75)
    for holds, confidence, expected in [(True, 0.6, 0.58), (True, None, 0.9), (False, 0.75, 0.3)]:
        recorder.report(EX.c, holds, entity=EX.document, confidence=confidence)
        assert recorder.belief(EX.c) == pytest.approx(expected)
    assert list(map(recorder.belief, other_claims)) == pytest.approx([0.7] * len(other_claims))


@pytest.mark.parametrize("steps", ["report rate", "rate report", "rate belief report"])
def test_misspelled_rating_warns_once_with_a_suggestion(recorder, steps):
    actions = {
        "report": lambda: recorder.report(EX.c, source=EX.tabloid),
        "rate": lambda: recorder.rate(EX.tabliod, trust=0),
        "belief": lambda: recorder.belief(EX.c),
    }
    for step in steps.split():
        actions[step]()
    with pytest.warns(UserWarning, match=r"tabliod> has no effect.*Did you mean .*tabloid>"):
        recorder.belief(EX.c)
    assert recorder.belief(EX.c) == 0.9
    assert [note.nodes for note in assess(recorder.graph).notes] == [(str(EX.tabliod),)]


def test_retracting_a_file_that_changed_since_its_report_warns(recorder):
    recorder.report(EX.c, entity="data.csv")
    Path("data.csv").write_text("edited")
    recorder.rate("data.csv", trust=0)
    with pytest.warns(UserWarning, match=r"data\.csv has no effect"):
        recorder.belief(EX.c)


def test_sources_and_defaults_rated_in_advance_do_not_warn(recorder):
    for source in (EX.lab1, EX.lab2, EX.clinic):
        recorder.rate(source, accuracy=0.8)
    recorder.report(EX.c, source=EX.lab1)
    recorder.rate(PB.Process, accuracy=0.7)
    assert recorder.belief(EX.c) == 0.8


def test_graph_distinguishes_directories_without_naming_them(recorder, tmp_path):
    for name in ("secret-north", "secret-south"):
        path = tmp_path / name / "table.csv"
        path.parent.mkdir()
        path.write_text("clean")
        with pytest.raises(OSError, match="secret"), recorder.step(inputs=path, plan="data.csv"):
            path.with_name("missing.csv").read_text()
    assert len(set(recorder.graph.objects(CLEAN, PROV.atLocation))) == 2
    text = recorder.graph.serialize(format="nt")
    assert "secret" not in text
    assert tmp_path.name not in text


@pytest.mark.parametrize("trust", [0.25, 0.0012345678901234567, 1e-30])
def test_rating_of_any_precision_is_a_number_in_sparql(recorder, trust):
    recorder.rate(EX.clinic, trust=trust)
    query = f"SELECT (?trust * 2 AS ?doubled) {{ ?source <{PB.trust}> ?trust }}"
    ((doubled,),) = recorder.graph.query(query)
    assert float(doubled) == pytest.approx(2 * trust, rel=1e-12, abs=0)


@pytest.mark.parametrize("time", ["2026-03-03", date(2026, 3, 3), datetime(2026, 3, 3, 9)])
def test_later_report_of_a_source_stands(recorder, time):
    recorder.report(EX.c, False, source=EX.clinic, time=time)
    recorder.report(EX.c, source=EX.clinic, time="2026-03-02T23:00Z")
    assert recorder.belief(EX.c) == pytest.approx(0.1)
    with pytest.raises(UsageError, match="time must be"):
        recorder.report(EX.c, time="03/04/2026")


@pytest.mark.parametrize(("time", "expected_before"), [(None, 0.5), ("2026-03-04", 0.9)])
def test_retracted_report_and_its_copies_are_no_evidence(recorder, time, expected_before):
    report = recorder.report(EX.c, source=EX.clinic, time="2026-03-02")
    recorder.report(EX.c, source=EX.newspaper, derived_from=report)
    recorder.retract(report, time=time)
    assert recorder.belief(EX.c) == pytest.approx(0.5)
    before = prov_belief.assess(recorder.graph, as_of="2026-03-03")
    assert before.belief(EX.c) == pytest.approx(expected_before)
    with pytest.raises(UsageError, match="states a claim"):
        recorder.retract(EX.clinic)
