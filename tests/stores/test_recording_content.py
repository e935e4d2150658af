"""Plain names, content, priors and profiles in ``Recorder``."""

import hashlib
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rdflib import PROV, RDFS, Graph, Literal, URIRef

import prov_belief
from prov_belief import PB, ReadError, Recorder, UsageError
from prov_belief.resources import EXAMPLES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["live", "plain"])
def recorder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Recorder(Graph() if request.param == "plain" else None)


def list_inputs(recorder, value):
    return set(recorder.graph.objects(recorder.content(value), PROV.wasGeneratedBy / PROV.used))


def test_plain_names_are_the_nodes_of_spreadsheets(recorder, caplog):
    recorder.rate("Village Clinic", accuracy=0.8)
    report = recorder.report("Outbreak?", source="village clinic")
    recorder.report(7, False, source="llama3:8b")
    assert recorder.belief("outbreak") == pytest.approx(0.8)
    assert recorder.belief("7") == pytest.approx(0.1)
    assert recorder.graph.value(report, RDFS.label) == Literal("Village Clinic on Outbreak?")
    recorder.graph.serialize("recorded.ttl")
    rows = pd.DataFrame({"source": ["Village Clinic"], "claim": ["flood"], "value": ["yes"]})
    result = prov_belief.assess(prov_belief.load("recorded.ttl", rows))
    assert result.belief("flood") == pytest.approx(0.8)
    alone = prov_belief.load(rows).value(predicate=RDFS.label, object=Literal("Village Clinic"))
    assert recorder.graph.value(report, PROV.wasAttributedTo) == alone
    assert not caplog.records


def test_plain_name_denotes_an_existing_node_by_label_or_local_name():
    recorder = Recorder(prov_belief.load(EXAMPLES / "hiker.ttl"))
    assert (
        recorder.belief("Dengue outbreak")
        == recorder.belief("dengue")
        == recorder.belief(":dengue")
    )
    assert recorder.belief("dengue") == pytest.approx(0.0346, abs=1e-4)


def test_source_name_as_an_input_stands_for_its_reports(recorder):
    recorder.rate("Wire", accuracy=0.7)
    recorder.report("strike", source="Wire")
    recorder.report("strike", source="Paper", derived_from="Wire")
    recorder.report("flood", source="Paper", derived_from="Wire")
    assert recorder.belief("strike") == pytest.approx(0.7)
    assert recorder.belief("flood") == pytest.approx(0.7 * 0.9 + 0.3 * 0.1)
    with pytest.raises(UsageError, match="neither a source nor text"):
        recorder.report("strike", derived_from="Wier")


def test_misspelt_source_and_missing_file_are_reported(recorder):
    recorder.report("strike", source="Daily News")
    recorder.rate("Daily Nwes", trust=0)
    with pytest.warns(UserWarning, match="Daily Nwes.*Did you mean Daily News"):
        recorder.belief("strike")
    with pytest.raises(ReadError):
        recorder.rate("missing.csv", trust=0)
    with pytest.raises(ReadError), recorder.step(outputs="my model.pkl"):
        pass


def test_prior_and_verified_go_to_the_claim(recorder):
    recorder.rate("flu", prior=0.1)
    assert recorder.belief("flu") == pytest.approx(0.1)
    recorder.report("flu", source="flu")
    assert recorder.belief("flu") == pytest.approx(0.5)
    recorder.rate("flu", verified=False)
    assert recorder.belief("flu") == 0
    with pytest.raises(UsageError, match="only prior and verified"):
        recorder.rate("flu", prior=0.2, trust=1)


def test_profile_gives_way_to_stated_defaults(tmp_path):
    with Recorder(tmp_path / "store", profile="pipeline") as recorder:
        assert float(recorder.graph.value(PB.Process, PB.accuracy)) == 0.999
        recorder.rate(PB.Process, accuracy=0.75)
    with Recorder(tmp_path / "store", profile="pipeline") as recorder:
        recorder.report("c", derived_from=b"raw")
        assert recorder.belief("c") == pytest.approx(0.9 * 0.75 + 0.1 * 0.25)


def test_equal_content_is_one_node_and_other_content_another(recorder):
    def build_values():
        wide = np.arange(2000)
        return [
            *("Paris", b"paris", np.arange(4), np.arange(4).reshape(2, 2), np.arange(4.0)),
            *(np.arange(4).reshape(2, 2).T, np.array(["2026-01-01"], "M8[D]"), np.array(1)),
            *(pd.DataFrame({"a": [cell]}) for cell in (wide, np.where(wide == 999, 0, wide))),
            *(pd.DataFrame({title: ["x", None]}) for title in "ab"),
            *(pd.Series([0.1], [key]) for key in "ab"),
            *(pl.DataFrame({"a": [[1], [number]]}) for number in (2, 3)),
        ]

    first, second = (list(map(recorder.content, build_values())) for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)
    assert first[0].endswith(hashlib.sha256(b"Paris").hexdigest())


def test_content_is_not_stored_and_a_label_replaces_the_default(recorder):
    node = recorder.content("my secret")
    assert "secret" not in recorder.graph.serialize()
    recorder.content("my secret", "Prompt")
    recorder.content("my secret")
    assert list(recorder.graph.objects(node, RDFS.label)) == [Literal("Prompt")]


def test_decorator_follows_content_from_step_to_step(recorder):
    Path("raw.csv").write_text("cases\n12\n")
    read = recorder.step(accuracy=1)(pd.read_csv)
    recorder.rate("raw.csv", accuracy=0.8)

    @recorder.step(accuracy=1)
    def double_in_place(frame):
        frame["cases"] *= 2

    @recorder.step(accuracy=0.75)
    def summarize(frame, style):
        return f"{frame.cases.sum()} cases"

    double_in_place(frame := read(Path("raw.csv")))
    summary = summarize(frame, "brief")
    assert list_inputs(recorder, summary) == {recorder.content(frame)}
    recorder.report("outbreak", entity=summary)
    assert recorder.belief("outbreak") == pytest.approx(0.8 * 0.75 + 0.2 * 0.25)


def test_block_takes_text_and_its_prompt_is_no_evidence(recorder):
    recorder.report("rain", entity="Note: it will rain.", source="Forecast")
    outputs = []
    with recorder.step(inputs="Note: it will rain.", outputs=outputs, plan="Who resigned?"):
        outputs.append("Nobody")
    recorder.report("nobody resigned", entity="Nobody")
    assert recorder.belief("nobody resigned") == 0.5


def test_returned_document_stays_first_hand(recorder):
    document, query = recorder.content("It rains.", source="Forecast"), recorder.content("rain?")
    recorder.step()(lambda _: "It rains.")(query)
    assert (document, PROV.wasGeneratedBy, None) not in recorder.graph


def test_retrieval_example_holds_the_unsupported_answer(tmp_path, capsys):
    main = runpy.run_path(str(EXAMPLES / "retrieval.py"))["main"]
    for _ in range(2):
        main(tmp_path / "store")
        assert capsys.readouterr().out.splitlines() == [
            f"{0.95 * 0.8 / (0.95 * 0.8 + 0.05 * 0.2):.3f} send  You have 30 days.",
            "0.500 hold  Yes, we ship to Mars.",
            "Unsupported: Yes, we ship to Mars.",
        ]


def test_notes_name_recorded_reports_by_their_labels(recorder):
    forecast = recorder.report("rain", source="Forecast")
    recorder.report("snow", source="Blog", derived_from=forecast)
    notes = prov_belief.assess(recorder.graph).notes
    assert any('"Blog on snow"' in note.message for note in notes)


@pytest.mark.parametrize(
    "name", ["Makefil", "part-00000", "my data/raw", "/no/such directory/f", "a b.7z", "a.csv "]
)
def test_mistyped_path_is_not_text(recorder, name):
    Path("my data").mkdir()
    with pytest.raises(ReadError), recorder.step(inputs=name):
        pass
    with pytest.raises(ReadError):
        recorder.check(name, True)


def test_sentence_that_was_computed_before_the_step_is_its_output(recorder):
    with recorder.step(inputs="When is it due?", outputs="It is due today.") as activity:
        pass
    output = recorder.graph.value(None, PROV.wasGeneratedBy, activity)
    assert output == recorder.content("It is due today.")


@pytest.mark.parametrize("name", ["result", "annual report"])
def test_missing_declared_output_fails_the_step(recorder, name):
    with pytest.raises(ReadError), recorder.step(outputs=name):
        pass
    assert (None, PB.failed, Literal(True)) in recorder.graph


@pytest.mark.parametrize("answer", ["Yes", "See example.com", "/usr/no such file"])
def test_returned_text_that_looks_like_a_path_is_text(recorder, answer):
    recorder.report("rain", entity="\u4eca\u65e5\u306f\u96e8", source="Forecast")
    recorder.step()(lambda _: answer)(["\u4eca\u65e5\u306f\u96e8"])
    recorder.report("snow", entity=answer)
    recorder.report("snow", source="Blog", derived_from=answer)
    assert recorder.belief("snow") == 0.5


def test_returned_file_name_is_not_recorded_as_text(recorder):
    Path("out.txt").write_text("12")
    recorder.step()(lambda: "out.txt")()
    assert (None, PROV.wasGeneratedBy, None) not in recorder.graph


def test_source_named_like_a_file_is_an_input(recorder):
    recorder.rate("example.com", accuracy=0.7)
    recorder.report("strike", source="example.com")
    recorder.report("strike", source="Paper", derived_from="example.com")
    assert recorder.belief("strike") == pytest.approx(0.7)
    with pytest.raises(ReadError):
        recorder.report("strike", derived_from="missing.csv")


def test_answer_from_no_passages_is_no_evidence(recorder):
    recorder.report("rain", entity=recorder.step()(lambda _: "It rains.")([]))
    with recorder.step(inputs=[], outputs=(outputs := [])):
        outputs.append("It snows.")
    recorder.report("snow", entity="It snows.")
    recorder.report("hail", entity=recorder.step(first_hand=True)(lambda _: "It hails.")([]))
    assert list(map(recorder.belief, ["rain", "snow", "hail"])) == pytest.approx([0.5, 0.5, 0.9])


def test_empty_list_neither_discounts_data_nor_supports_a_repeated_answer(recorder):
    recorder.report("rain", entity=recorder.step()(lambda _: np.arange(3))([]))
    generate = recorder.step()(lambda _: "Yes")
    generate([recorder.report("hail")])
    recorder.report("snow", entity=generate([]))
    assert [recorder.belief("rain"), recorder.belief("snow")] == pytest.approx([0.9, 0.5])


def test_name_with_the_empty_prefix_is_a_node():
    recorder = Recorder(prov_belief.load(EXAMPLES / "hiker.ttl"))
    report = recorder.report("dengue", entity=":copy", derived_from=":advisory")
    assert report == URIRef("http://example.org/copy")


def test_passage_recorded_after_the_step_is_its_input(recorder):
    answer = recorder.step(accuracy=1)(lambda *_: "Rain and snow.")("Weather?", "It rains.", [])
    recorder.rate("Forecast", accuracy=0.8)
    recorder.report("rain", entity="It rains.", source="Forecast")
    for claim in ("rain", "snow"):
        recorder.report(claim, entity=answer)
    assert list_inputs(recorder, answer) == {recorder.content("It rains.")}
    assert [recorder.belief("rain"), recorder.belief("snow")] == pytest.approx([0.8, 0.5])


@pytest.mark.parametrize(
    "build_value",
    [
        lambda number: pd.Series([2**60 + number, None], dtype="Int64"),
        lambda number: pl.Series([2**60 + number, None]),
        lambda number: pl.Series([number], dtype=pl.Int128),
        lambda number: pl.Series([1.0, None if number else np.nan]),
        lambda number: pd.Series([{(1, 2): number}]),
        lambda number: pd.Series([pd.Series([0] * 500 + [number] + [0] * 500)], dtype=object),
        lambda number: pd.DataFrame({"a": [1]}, pd.Index([str(number)], name="a")),
    ],
)
def test_frames_that_differ_in_one_cell_are_different_content(build_value):
    first, same, other = map(Recorder(Graph()).content, map(build_value, (0, 0, 1)))
    assert first == same != other


@pytest.mark.parametrize(("item_count", "output_count"), [(2, 2), (101, 0)])
def test_strings_of_a_large_returned_dict_are_no_outputs(recorder, item_count, output_count):
    recorder.step()(lambda: {index: f"token {index}" for index in range(item_count)})()
    assert len(set(recorder.graph.subjects(PROV.wasGeneratedBy))) == output_count
