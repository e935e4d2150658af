"""Data frames as input and as results."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from rdflib import Literal, Namespace
from rdflib.plugins.stores.memory import Memory

import prov_belief
from prov_belief import PB

HIKER = Path(__file__).parents[1] / "examples" / "hiker.ttl"
EX = Namespace("http://example.org/")
LABELS = {"task": [10, 10, 10, 2, 2, 2], "worker": [1, 2, 3] * 2, "label": [0, 0, 2, 1, 2, 2]}
for_both_libraries = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def assess(*sources, **options):
    return prov_belief.assess(prov_belief.load(*sources, **options))


def get_beliefs(result):
    return {claim.claim: claim.belief for claim in result.claims}


def convert_result(result, library, table=None):
    return result.to_pandas(table) if library is pd else result.to_polars(table)


def rate_sources(library, title="source", sources=(1, 2, 3)):
    return library.DataFrame({title: list(sources), "accuracy": [0.8] * len(sources)})


@for_both_libraries
@pytest.mark.parametrize(
    ("columns", "csv"),
    [
        ({"value": [True, None, False]}, "value\nyes\n\nno"),
        ({"value": [1.0, float("nan"), 2.0]}, "value\n1\n\n2"),
        ({"value": [1.234, 1234.0, 1.234]}, "value\n1.2340\n1234\n1.2340"),
        ({"value": [Decimal("1.234"), Decimal(1234), None]}, "value\n1.2340\n1234\n\n"),
        ({"value": [" cat", "Cat", "N/A"]}, "value\ncat\nCat\n\n"),
        (
            {"value": [datetime(2026, 3, d) for d in (1, 1, 2)]},
            "value\n2026-03-01\n1 March 2026\n2026-03-02",
        ),
        (
            {"value": [1, 1, 0], "confidence": np.array([0.7, np.nan, 0.9], np.float32)},
            "value,confidence\n1,0.7\n1,\n0,0.9",
        ),
        (
            {"value": [1, 1, 1], "derived from": [None, ["a"], ["a", "b"]]},
            "value,derived from\n1,\n1,a\n1,a;b",
        ),
        ({"value": [1, 1, 0], "confidence": [None] * 3, "meta": [{"k": 1}] * 3}, "value\n1\n1\n0"),
    ],
)
def test_frame_gives_the_beliefs_of_its_csv(library, columns, csv, tmp_path):
    frame = library.DataFrame({"source": list("abc"), "claim": [7.0] * 3} | columns)
    keys = ["source,claim", "a,7", "b,7", "c,7"]
    path = tmp_path / "reports.csv"
    path.write_text("\n".join(map(",".join, zip(keys, csv.split("\n"), strict=False))))
    assert get_beliefs(assess(frame)) == get_beliefs(assess(path))


@for_both_libraries
def test_time_zones_and_durations_keep_their_meaning(library):
    midnight = datetime(2026, 3, 2, tzinfo=timezone(timedelta(hours=5)))
    reports = library.DataFrame({"source": ["a"], "claim": ["c"], "value": [1], "time": [midnight]})
    half_life = library.DataFrame({"claim": ["c"], "half life": [timedelta(days=1, hours=5)]})
    graph = prov_belief.load(reports, half_life, rate_sources(library, sources="a"))
    result = prov_belief.assess(graph, as_of=datetime(2026, 3, 3, tzinfo=UTC))
    assert result.belief("c") == pytest.approx(0.5 + 0.3 / 2)


@for_both_libraries
def test_results_join_with_the_input_on_its_own_types(library):
    frame = library.DataFrame(LABELS)
    claims = convert_result(assess(frame), library)
    assert list(claims.columns)[:3] == ["question", "answer", "belief"]
    assert list(claims["question"]) == [10, 10, 10, 2, 2, 2]
    join = frame.merge if library is pd else frame.join
    joined = join(claims, left_on=["task", "label"], right_on=["question", "answer"])
    assert len(joined) == 6
    assert claims["question"].dtype == frame["task"].dtype


@pytest.mark.parametrize(
    ("library", "convert"),
    [
        (pd, lambda frame: frame.astype("category")),
        (pd, lambda frame: frame.astype("int16")),
        (pd, lambda frame: frame.astype("Int64")),
        (pd, lambda frame: frame.astype(float)),
        (pd, lambda frame: frame.astype(str)),
        (pl, lambda frame: frame.cast(pl.UInt8)),
        (pl, lambda frame: frame.cast(pl.String).cast(pl.Categorical)),
        (pl, lambda frame: frame.cast(pl.String).cast(pl.Enum(["10", "3", "2", "1", "0"]))),
    ],
)
def test_dtypes_are_kept(library, convert):
    frame = convert(library.DataFrame(LABELS))
    result = assess(frame)
    assert get_beliefs(result) == get_beliefs(assess(pd.DataFrame(LABELS)))
    questions = convert_result(result, library, "questions")
    assert questions["question"].dtype == frame["task"].dtype
    assert questions["answer"].dtype == frame["label"].dtype
    assert list(questions["answer"]) == [frame["label"][0], frame["label"][5]]
    assert convert_result(result, library, "sources")["source"].dtype == frame["worker"].dtype
    for table in result.get_tables():
        assert len(result.to_pandas(table)) == len(result.to_polars(table))


def test_named_index_levels_and_series_are_read():
    frame = pd.DataFrame(LABELS)
    expected = get_beliefs(assess(frame))
    assert get_beliefs(assess(frame.set_index(["task", "worker"]))) == expected
    assert get_beliefs(assess(frame.set_index("task", drop=False))) == expected
    assert get_beliefs(assess(frame.iloc[::-1])) == expected
    assert get_beliefs(assess(pl.DataFrame(LABELS).lazy())) == expected
    truth = pd.Series([2], pd.Index([10], name="task"), name="truth")
    assert assess(frame, truth, columns={"task": "claim", "truth": "value"}).belief("10 = 2") == 1


@for_both_libraries
def test_binary_tables_have_hand_computed_values(library):
    frame = library.DataFrame(LABELS | {"label": [1, 1, 0, 0, 0, 0]})
    result = assess(frame, rate_sources(library))
    assert list(convert_result(result, library)["answer"]) == [1, 1]
    matrix = result.to_pandas("matrix")
    assert (list(matrix.index), list(matrix.columns)) == ([10, 2], [0, 1])
    np.testing.assert_allclose(matrix, [[0.2, 0.8], [64 / 65, 1 / 65]])
    assert result.to_polars("matrix").columns == ["question", "0", "1"]
    assert result.to_polars("questions").rows() == [(10, 1, 0.8), (2, 0, pytest.approx(64 / 65))]
    sources = convert_result(result, library, "sources")
    assert (list(sources["source"]), list(sources["reports"])) == ([1, 2, 3], [2, 2, 2])
    expected = [(first + 64 / 65) / 2 for first in (0.8, 0.8, 0.2)]
    assert list(sources["agreement"]) == pytest.approx(expected)


def test_matrix_rows_sum_to_one_and_learned_ratings_are_listed():
    result = prov_belief.assess(prov_belief.load(pd.DataFrame(LABELS)), learn=True)
    matrix = result.to_pandas("matrix")
    assert list(matrix.columns) == [0, 1, 2, "none of these"]
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    assert matrix.loc[10, 2] == result.belief("10 = 2")
    sources = result.to_pandas("sources").set_index("source")
    assert sources.agreement[1] == pytest.approx((matrix.loc[10, 0] + matrix.loc[2, 1]) / 2)
    estimates = {(e.label, e.property): e.value for e in result.learning.estimates}
    assert sources.accuracy[1] == estimates["1", "accuracy"]


@for_both_libraries
def test_columns_renames_and_ignores_titles(library):
    frame = library.DataFrame(
        {"q": LABELS["task"], "uid": LABELS["worker"], "guess": LABELS["label"]}
        | {"source": ["batch 1"] * 6, "confidence": [9] * 6}
    )
    columns = {"q": "claim", "uid": "worker", "guess": "value", "confidence": None}
    expected = get_beliefs(assess(library.DataFrame(LABELS)))
    assert get_beliefs(assess(frame, columns=columns)) == expected
    with pytest.raises(prov_belief.UsageError, match=r'keys "claim".*titles are "q"'):
        prov_belief.load(frame, columns={"claim": "q"})
    with pytest.raises(prov_belief.ReadError, match=r'pass columns= .*"q", "uid"'):
        prov_belief.load(frame[["q", "uid"]])


@for_both_libraries
def test_error_names_the_frame_and_the_row_position(library):
    frame = library.DataFrame(LABELS | {"worker": [1, 2, None, 1, 2, 3]})
    with pytest.raises(prov_belief.ReadError, match='data frame 2, row 2, column "worker"'):
        prov_belief.load(rate_sources(library), frame)


def test_frame_beside_a_file_names_its_nodes():
    report = pd.DataFrame({"source": ["Lab"], "claim": ["dengue"], "value": [True]})
    result = assess(HIKER, report, rate_sources(pl, sources=["Lab"]))
    odds = 4 * (belief := assess(HIKER).belief(EX.dengue)) / (1 - belief)
    claims = result.to_pandas().set_index("question")
    assert claims.belief["dengue"] == pytest.approx(odds / (1 + odds))
    assert list(claims.index) == ["dengue", "People have the symptoms"]


def test_results_without_claims_or_with_errors_convert():
    graph = prov_belief.load(HIKER)
    graph.add((EX.blogging, PB.trust, Literal(2)))
    invalid, empty = prov_belief.assess(graph, strict=False), assess()
    for table in empty.get_tables():
        assert len(empty.to_pandas(table)) == len(empty.to_polars(table)) == (table == "notes")
        assert len(invalid.to_pandas(table)) == len(invalid.to_polars(table))
    assert invalid.to_polars("questions").row(0)[1:] == (None, None)
    assert invalid.to_pandas("matrix").isna().all(axis=None)
    with pytest.raises(prov_belief.UsageError, match="one of claims, questions"):
        empty.to_pandas("claim")


def test_neither_library_is_required():
    script = (
        "import sys; sys.modules.update(pandas=None, polars=None); import prov_belief;"
        f"prov_belief.assess(prov_belief.load({str(HIKER)!r})).to_polars()"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "UsageError: to_polars needs polars" in process.stderr


def test_loaded_graph_is_filled_only_when_used_and_has_the_latest_results():
    lazy, eager = prov_belief.load(HIKER), prov_belief.load(HIKER)
    assert len(eager) > 0
    for graph in (lazy, eager):
        prov_belief.assess(graph, profile="pipeline", graph="urn:first")
        prov_belief.assess(graph)
    assert type(lazy.store) is not Memory
    # Each record of an assessment has its own UUID.
    lazy_quads, eager_quads = (
        {quad for quad in graph.quads() if not quad[0].startswith("urn:uuid:")}
        for graph in (lazy, eager)
    )
    assert (lazy_quads, len(lazy)) == (eager_quads, len(eager))
    assert type(lazy.store) is Memory


@pytest.mark.parametrize(
    "use",
    [
        lambda graph: pickle.loads(pickle.dumps(graph)),
        copy.deepcopy,
        lambda graph: graph.default_graph,
        lambda graph: graph.add((EX.a, EX.b, EX.c)).remove((EX.a, None, None)),
    ],
)
def test_any_first_use_sees_all_triples(use):
    assert set(use(prov_belief.load(HIKER)).triples((None,) * 3)) == set(
        prov_belief.load(HIKER).triples((None,) * 3)
    )


def test_threads_wait_until_the_graph_is_filled():
    graph = prov_belief.load(pd.DataFrame({"task": range(500), "worker": 1, "label": 1}))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(len, [graph] * 4)) == {500 * 5 + 2}


def test_integer_labels_are_classes_and_integer_names_are_found():
    frame = pd.DataFrame({"task": 7, "worker": [1, 2, 3], "label": [40, 40, 41]})
    result = assess(frame, rate_sources(pd))
    # A report multiplies the odds of its answer by 16, among five possible values.
    assert result.to_polars("questions").rows() == [(7, 40, pytest.approx(256 / (256 + 16 + 3)))]
    assert assess(frame, columns={"label": "value"}).to_polars("quantities")["question"][0] == 7
    binary = assess(frame.assign(label=[1, 1, 0]), rate_sources(pd))
    assert binary.belief(frame.task[0]) == pytest.approx(0.8)
    with pytest.raises(prov_belief.UsageError, match="separate arguments"):
        prov_belief.load([frame, frame])


@for_both_libraries
@pytest.mark.parametrize(
    "ids",
    [["US", "us", "Us"], ["ok", "ok.", "ok?"], ["a b", "a  b", "a b "], ["=a", "'=a", "'=b"]],
)
def test_distinct_ids_are_not_merged(library, ids):
    frame = library.DataFrame({"task": ids, "worker": ids, "label": ["cat", "dog", "fox"]})
    gold = library.DataFrame({"claim": ids[1:2], "value": ["cat"]})
    result = assess(frame, gold, rate_sources(library, sources=ids))
    # One report multiplies the odds of its answer by 16, among five possible values.
    belief = pytest.approx(16 / 20)
    expected = list(zip(ids, ["cat", "cat", "fox"], [belief, 1, belief], strict=True))
    assert result.to_polars("questions").rows() == expected
    assert list(result.to_polars("sources")["source"]) == ids


@pytest.mark.parametrize("title", ["answer", "value", "question", "source", "annotator"])
def test_competing_column_is_rejected_until_one_is_selected(title):
    frame = pd.DataFrame(LABELS)
    with pytest.raises(prov_belief.UsageError, match=f'"{title}" could be the'):
        prov_belief.load(frame.assign(**{title: "text"}))
    selected = assess(frame.assign(**{title: "text"}), columns={name: name for name in LABELS})
    assert get_beliefs(selected) == get_beliefs(assess(frame))


def test_label_beside_source_claim_and_value_is_ignored():
    frame = pd.DataFrame({"source": [1], "claim": [7], "label": "text", "value": [40]})
    result = assess(frame.astype({"value": "category"}), rate_sources(pd, sources=[1]))
    assert result.to_polars("questions").rows() == [(7, 40, pytest.approx(0.8))]


@for_both_libraries
def test_unknown_is_a_class_except_beside_yes_and_no(library):
    def list_answers(labels, *gold):
        frame = library.DataFrame({"task": [7] * 3, "worker": [1, 2, 3], "label": labels})
        return assess(frame, rate_sources(library), *gold).to_polars("questions").rows()

    assert list_answers(["unknown", "unknown", "cat"]) == [(7, "unknown", pytest.approx(256 / 275))]
    assert list_answers(["unknown", "unknown", "yes"]) == [(7, "yes", pytest.approx(0.8))]
    assert list_answers(["unknown", None, None]) == [(7, "unknown", pytest.approx(16 / 20))]
    gold = library.DataFrame({"claim": [7], "value": ["unknown"]})
    assert list_answers(["unknown", "cat", "cat"], gold) == [(7, "unknown", 1)]


@pytest.mark.parametrize("labels", [["cat", "dog"], [1, 2]])
def test_task_with_only_missing_labels_has_no_answer(labels):
    frame = pl.DataFrame({"task": [7, 7, 8], "worker": [1, 2, 1], "label": [*labels, None]})
    result = assess(frame)
    assert result.to_polars("questions").row(1) == (8, None, None)
    assert result.to_polars().row(-1)[:3] == (8, None, None)
    matrix = result.to_pandas("matrix")
    assert list(matrix.columns) == [*labels, "none of these"]
    assert list(matrix.isna().all(axis=1)) == [False, True]


def test_enum_labels_are_returned_and_collections_are_rejected():
    frame, animal = pd.DataFrame(LABELS), Enum("Animal", {"CAT": 0, "DOG": 1, "FOX": 2})
    result = assess(frame.assign(label=frame.label.map(animal)))
    assert list(result.to_pandas("questions").answer) == [animal.CAT, animal.FOX]
    with pytest.raises(prov_belief.UsageError, match='"label" holds lists'):
        prov_belief.load(frame.assign(label=[["cat", "dog"]] * 6))
    with pytest.raises(prov_belief.UsageError, match="got ndarray"):
        prov_belief.load(frame.to_numpy())
