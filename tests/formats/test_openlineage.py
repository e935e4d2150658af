import contextlib
import itertools
import json
import random

import pytest

from prov_belief.errors import ReadError
from prov_belief.formats import openlineage
from prov_belief.formats.source import Source
from prov_belief.vocabulary import dcterms, prov, rdf
from tests.formats.events import make_dataset, make_event
from tests.formats.labelled import LabelledGraph, assert_valid_rdf, mutate_json

SOURCE = Source("events.json", "file:///events.json")


def make_versioned_dataset(name, number):
    return make_dataset(name, version={"datasetVersion": number})


def make_derived_dataset(name, *origins):
    fields = {
        "total": {"inputFields": [{**make_dataset(entry), "field": "x"} for entry in origins]}
    }
    return make_dataset(name, columnLineage={"fields": fields})


@pytest.fixture
def read(tmp_path):
    return lambda *events: LabelledGraph(tmp_path, {"events.json": events})


PIPELINE = [
    make_event("load", 1, ["raw"], kind="START", run=1),
    make_event("load", 2, outputs=["orders"], run=1),
    make_event("sum", 3, ["orders"], ["totals"]),
]


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": PIPELINE},
        {"a.json": PIPELINE[::-1]},
        {"a.json": {"events": PIPELINE}},
        {"a.jsonl": "\n".join(map(json.dumps, PIPELINE))},
        {f"{number}.json": entry for number, entry in enumerate(PIPELINE)},
    ],
    ids=["array", "reversed", "wrapped", "lines", "a file each"],
)
def test_events_of_a_pipeline_form_one_lineage(tmp_path, files):
    read = LabelledGraph(tmp_path, files)
    assert read.pairs(prov("used")) == {("load run 1", "raw"), ("sum run 3", "orders")}
    assert read.pairs(prov("wasGeneratedBy")) == {("orders", "load run 1"), ("totals", "sum run 3")}
    assert {plan for _, plan in read.pairs(prov("hadPlan"))} == {"load", "sum"}


def test_a_run_reads_the_write_before_it(read):
    result = read(
        make_event("load", 1, [], ["t"]),
        make_event("sum", 2, ["t"]),
        make_event("load", 3, [], ["t"]),
    )
    assert result.pairs(prov("used")) == {("sum run 2", "t from load run 1")}
    assert ("t", "load run 3") in result.pairs(prov("wasGeneratedBy"))
    assert ("t from load run 1", "t") in result.pairs(rdf("type"))


def test_a_later_write_is_not_read(read):
    result = read(make_event("sum", 1, ["t"]), make_event("load", 2, [], ["t"]))
    assert result.pairs(prov("used")) == {("sum run 1", "t as first read")}


def test_a_rewritten_table_is_a_chain(read):
    result = read(make_event("add", 1, ["t"], ["t"]), make_event("add", 2, ["t"], ["t"]))
    assert result.pairs(prov("used")) == {
        ("add run 1", "t as first read"),
        ("add run 2", "t from add run 1"),
    }


def test_files_given_together_are_read_as_one(tmp_path):
    events = [
        make_event("load", 1, [], ["t"]),
        make_event("add", 2, ["t"], ["t"]),
        make_event("sum", 3, ["t"]),
    ]
    apart = LabelledGraph(
        tmp_path, {f"{n}.json": entry for n, entry in enumerate(events[::-1])}
    ).quads
    assert set(apart) == set(openlineage.convert_logs([(events, SOURCE)]))


def test_simultaneous_or_running_write_is_read(read):
    result = read(
        make_event("sum", 1, ["t", "stream"]),
        make_event("load", 1, [], ["t"]),
        make_event("feed", 0, [], ["stream"], kind="START", run=0),
        make_event("feed", 5, run=0),
    )
    assert result.pairs(prov("used")) == {("sum run 1", "t"), ("sum run 1", "stream")}


def test_dataset_version_overrides_event_time(read):
    result = read(
        make_event("load", 1, [], [make_versioned_dataset("t", "7")]),
        make_event("load", 2, [], [make_versioned_dataset("t", "8")]),
        make_event("sum", 3, [make_versioned_dataset("t", "7")]),
    )
    assert result.pairs(prov("used")) == {("sum run 3", "t from load run 1")}


def test_two_jobs_add_to_a_table_unless_one_overwrites_it(read):
    east = make_event("east", 1, [], ["t"])
    both = read(east, make_event("west", 2, [], ["t"]), make_event("west", 3, [], ["t"]))
    members = {member for whole, member in both.pairs(prov("hadMember")) if whole == "t"}
    assert members == {"t from east run 1", "t from west run 3"}
    fresh = make_dataset("t", lifecycleStateChange={"lifecycleStateChange": "OVERWRITE"})
    assert not read(east, make_event("west", 2, [], [fresh])).pairs(prov("hadMember"))


def test_a_parent_does_not_repeat_its_steps(read):
    result = read(
        make_event("dag", 0, ["raw", "t"], kind="START"),
        make_event("load", 1, ["raw"], ["t"], parent="dag"),
        make_event("sum", 2, ["t"], ["totals"], parent="dag"),
        make_event("dag", 3, [], ["t", "totals"], run=0),
    )
    assert result.pairs(dcterms("hasPart")) == {
        ("dag run 0", "load run 1"),
        ("dag run 0", "sum run 2"),
    }
    assert result.pairs(prov("wasGeneratedBy")) == {("t", "load run 1"), ("totals", "sum run 2")}
    assert result.pairs(prov("used")) == {("load run 1", "raw"), ("sum run 2", "t")}


def test_column_lineage_adds_inputs_and_excludes_none(read):
    outputs = [make_derived_dataset("x", "a"), make_derived_dataset("y", "b")]
    result = read(make_event("copy", 1, ["a"], outputs))
    assert result.pairs(prov("used")) == {("copy run 1", "a"), ("copy run 1", "b")}
    assert not result.pairs(prov("wasDerivedFrom"))


def test_a_path_and_its_table_are_one_dataset(read):
    path = make_dataset("/warehouse/t", symlinks={"identifiers": [make_dataset("t")]})
    result = read(make_event("load", 1, [], [path]), make_event("sum", 2, ["t"]))
    ((written, _),) = result.pairs(prov("wasGeneratedBy"))
    assert result.pairs(prov("used")) == {("sum run 2", written)}
    assert result.names.find_node("t") == result.names.find_node("/warehouse/t")


def test_job_and_dataset_events_give_lineage_where_no_run_does(read):
    declared = [{**entry, "run": None} for entry in (make_event("sum", 1, ["view"], ["totals"]),)]
    declared.append(
        {"eventTime": "2024-05-02T00:00:00Z", "dataset": make_derived_dataset("view", "t")}
    )
    declared.append({"eventTime": "2024-05-02T00:00:00Z", "dataset": make_dataset("t")})
    assert read(*declared).pairs(prov("used")) == {
        ("lineage of sum", "view"),
        ("lineage of view", "t"),
    }
    observed = read(*declared, make_event("sum", 4, ["view"], ["totals"]))
    assert observed.pairs(prov("wasGeneratedBy")) == {
        ("view", "lineage of view"),
        ("totals", "sum run 4"),
    }


def test_a_dataset_without_a_name_is_an_error(read):
    with pytest.raises(ReadError, match='event 2: a dataset in "inputs" has no name'):
        read(make_event("load", 1), make_event("sum", 2, [{"namespace": "db"}]))


def test_mutated_input_gives_valid_rdf_or_a_read_error():
    sample = [
        *PIPELINE,
        make_event(
            "add",
            4,
            [make_versioned_dataset("totals", "1")],
            [make_derived_dataset("totals", "x")],
            parent="sum",
        ),
        make_event(
            "load",
            5,
            [],
            [make_dataset("p", symlinks={"identifiers": [make_dataset("x")]})],
            kind="FAIL",
        ),
        {"dataset": make_derived_dataset("view", "orders")},
    ]
    rng = random.Random(1)
    for _ in range(500):
        events = mutate_json(sample, rng)
        assert openlineage.is_event_log(events)
        with contextlib.suppress(ReadError):
            assert_valid_rdf(openlineage.convert_logs([(events, SOURCE)]))


@pytest.mark.parametrize(
    ("fields", "excerpt"),
    [
        ({"input": [make_dataset("raw")]}, "unknown key 'input'"),
        ({"job": {"namespace": "db", "name": None}}, "job with no name"),
        ({"eventType": "PAUSE"}, "'PAUSE'"),
        ({"run": {"runId": "1", "facets": {"parent": {"job": make_dataset("dag")}}}}, "no runId"),
        ({"outputs": [make_dataset("t", lineage={"inputs": [{"namespace": "db"}]})]}, "no name"),
    ],
)
def test_skipped_lineage_is_noted(tmp_path, fields, excerpt):
    (note,) = LabelledGraph(
        tmp_path, {"events.json": make_event("load", 1, [], ["t"]) | fields}
    ).notes
    assert excerpt in note


def test_order_of_repeated_and_simultaneous_events_does_not_matter():
    events = [
        make_event("load", 1, kind="START", run=1),
        make_event("load", 2, kind="START", run=1),
        make_event("load", 3, [], [make_versioned_dataset("t", "a")], run=1),
        make_event("load", 3, [], [make_versioned_dataset("t", "b")], run=1),
        make_event("load", 4, run=1),
    ]
    others = [
        make_event("load", 5, [], [make_versioned_dataset("t", "c")]),
        make_event("sum", 6, [make_versioned_dataset("t", "a")]),
    ]
    results = {
        frozenset(openlineage.convert_logs([([*order, *others], SOURCE)]))
        for order in itertools.permutations(events)
    }
    assert len(results) == 1
