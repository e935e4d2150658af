"""Which inputs are in the lineage of a dataset's current state."""

import pytest

from prov_belief.vocabulary import pb, prov, rdf
from tests.formats.events import (
    find_faults,
    find_upstream,
    make_changed_dataset,
    make_dataset,
    make_event,
    make_run,
)
from tests.formats.labelled import LabelledGraph

SPARK = {"jobType": {"integration": "SPARK", "processingType": "BATCH"}}
DBT = {"jobType": {"integration": "DBT", "jobType": "MODEL"}}
STREAM = {"jobType": {"integration": "FLINK", "processingType": "STREAMING"}}
OVERWRITTEN = make_changed_dataset("t", "OVERWRITE")
OWN_JOB = {"type": "JOB"}


@pytest.fixture
def read(tmp_path):
    return lambda *events: LabelledGraph(tmp_path, {"events.json": events})


@pytest.fixture
def find_sources(read):
    """Return which of the datasets a, b and c are upstream of ``name``, as one string."""
    return lambda *events, name="t": "".join(
        sorted(find_upstream(read(*events), name) & set("abc"))
    )


def make_model(materialized, **config):
    return make_dataset("t", dbt_model={"config": {"materialized": materialized, **config}})


def make_partition(day):
    return OVERWRITTEN | {"outputFacets": {"subset": {"outputCondition": {"partitions": [day]}}}}


def make_sql(query):
    return {"sql": {"query": query}}


def make_entry(name, *inputs, kind="DATASET"):
    origins = [make_dataset(origin) if isinstance(origin, str) else origin for origin in inputs]
    return (make_dataset(name) if name else {}) | {"type": kind, "inputs": origins}


@pytest.mark.parametrize(
    ("output", "facets", "expected"),
    [
        ("t", {}, "b"),
        ("t", SPARK, "ab"),
        (OVERWRITTEN, SPARK, "b"),
        (make_changed_dataset("t", "ALTER"), {}, "ab"),
        (make_changed_dataset("t", "TRUNCATE"), SPARK, "b"),
        ("t", STREAM, "ab"),
        (make_model("table"), DBT, "b"),
        (make_model("incremental"), DBT, "ab"),
        (make_model("incremental", incremental={"full_refresh": True}), DBT, "b"),
        ("t", {"jobType": {"integration": "DBT", "jobType": "SNAPSHOT"}}, "ab"),
        ("t", make_sql("-- daily\nINSERT INTO t SELECT * FROM b;"), "ab"),
        ("t", make_sql("DELETE FROM t; INSERT INTO t SELECT * FROM b"), "b"),
        ("t", SPARK | make_sql("INSERT OVERWRITE TABLE t SELECT * FROM b"), "b"),
        ("t", make_sql("INSERT OVERWRITE TABLE t PARTITION (day=2) SELECT * FROM b"), "ab"),
    ],
)
def test_write_mode_follows_the_event_then_the_producer(find_sources, output, facets, expected):
    first = make_event("load", 1, ["a"], ["t"], **facets)
    assert find_sources(first, make_event("load", 2, ["b"], [output], **facets)) == expected


def test_producer_url_and_full_refresh_flag_are_read(find_sources):
    first, second = (make_event("load", h, [name], ["t"]) for h, name in enumerate("ab"))
    url = "https://github.com/OpenLineage/OpenLineage/tree/1.9.1/integration/spark"
    assert find_sources(first, second | {"producer": url}) == "ab"
    refresh = make_event("load", 2, ["b"], [make_model("incremental")], **DBT)
    refresh["run"]["facets"]["dbt_run"] = {"full_refresh": True}
    assert find_sources(first, refresh) == "b"


def test_job_replaces_its_own_write_behind_that_of_another_job(read):
    jobs = zip(("east", "west", "east"), "abc", strict=True)
    graph = read(*(make_event(job, hour, [name], ["t"]) for hour, (job, name) in enumerate(jobs)))
    assert find_upstream(graph, "t") & set("abc") == {"b", "c"}
    assert ["assumed" in note for note in graph.notes] == [True, True]


def test_rerun_with_the_same_inputs_has_no_note(read):
    assert not read(*(make_event("load", hour, ["a"], ["t"]) for hour in (1, 2))).notes


def test_overwrite_of_a_partition_keeps_the_other_partitions(find_sources):
    writes = enumerate([("a", 1), ("b", 2), ("c", 1)])
    events = [make_event("load", h, [name], [make_partition(day)]) for h, (name, day) in writes]
    assert find_sources(*events) == "bc"


def test_overwrite_keeps_a_concurrent_write(find_sources):
    events = make_run("rebuild", 2, 5, ["c"], [OVERWRITTEN]) + make_run("late", 3, 4, ["b"], ["t"])
    assert find_sources(make_event("early", 1, ["a"], ["t"]), *events) == "bc"


def test_create_without_a_start_keeps_the_insert_of_its_application(find_sources):
    events = [
        make_event("insert", 1, ["a"], ["t"], parent="yesterday", **SPARK),
        make_event("insert", 2, ["b"], ["t"], parent="today", **SPARK),
        make_event("create", 3, [], [make_changed_dataset("t", "CREATE")], parent="today", **SPARK),
    ]
    assert find_sources(*events) == "b"


def test_unfinished_overwrite_replaces_nothing(find_sources):
    started = make_event("load", 2, ["b"], [OVERWRITTEN], kind="START")
    assert find_sources(make_event("load", 1, ["a"], ["t"]), started) == "ab"


@pytest.mark.parametrize(("inputs", "facets"), [(["a"], {}), (["a"], SPARK), (["a", "t"], {})])
def test_failed_write_is_in_the_lineage_until_it_is_retried(read, inputs, facets):
    kinds = ("COMPLETE", "FAIL", "ABORT", "COMPLETE")
    events = [make_event("load", h, inputs, ["t"], kind=k, **facets) for h, k in enumerate(kinds)]
    assert find_faults(read(*events[:2]), "t") == {"load run 1"}
    assert find_faults(read(*events[:3]), "t") == {"load run 2"}
    assert not find_faults(read(*events), "t")


@pytest.mark.parametrize(
    ("kinds", "facets", "has_failed"),
    [("COMPLETE FAIL", {}, True), ("FAIL COMPLETE", {}, False), ("FAIL COMPLETE", SPARK, True)],
)
def test_status_of_a_run_with_two_terminal_events(read, kinds, facets, has_failed):
    events = (
        make_event("load", hour, [], ["t"], kind=kind, run=0, **facets)
        for hour, kind in enumerate(kinds.split())
    )
    assert bool(find_faults(read(*events), "t")) == has_failed


def test_last_run_that_fails_without_outputs_has_those_of_its_job(read):
    events = [make_event("load", 1, ["a"], ["t"]), make_event("load", 2, kind="FAIL")]
    assert find_faults(read(*events), "t") == {"load run 2"}
    assert not find_faults(read(*events, make_event("load", 3, ["a"], ["u"])), "t")
    assert "list no output" in read(events[1]).notes[0]


def test_failure_of_a_parent_fails_only_its_unfinished_children(read):
    graph = read(
        make_event("done", 1, [], ["t"], parent="dag"),
        make_event("killed", 2, ["t"], ["u"], kind="START", parent="dag"),
        make_event("dag", 3, kind="FAIL", run=0),
    )
    assert find_faults(graph, "u") == {"killed run 2"}


def test_reader_sees_a_write_that_overlaps_it_but_no_later_one(find_sources):
    events = [
        make_event("load", 1, ["a"], ["x"]),
        *make_run("sum", 2, 5, ["x"], ["t"]),
        *make_run("load", 3, 4, ["b"], ["x"]),
        *make_run("load", 5, 6, ["c"], ["x"]),
    ]
    assert find_sources(*events) == "ab"


def test_live_stream_reads_later_writes_and_recovers_from_a_failure(read):
    graph = read(
        make_event("consume", 0, ["topic"], ["t"], kind="START", **STREAM),
        *make_run("produce", 1, 2, ["a"], ["topic"], kind="ABORT", **STREAM),
        make_event("produce", 3, ["b"], ["topic"], kind="START", **STREAM),
    )
    assert {"a", "b"} <= find_upstream(graph, "t")
    assert not find_faults(graph, "t")


def test_each_earlier_state_is_overwritten_and_inherits_the_rating(read):
    graph = read(*(make_event("load", hour, [], ["t"]) for hour in (1, 2, 3)))
    first, second = "t from load run 1", "t from load run 2"
    assert graph.pairs(pb("overwrittenBy")) == {(first, second), (second, "t")}
    assert {(first, "t"), (second, "t")} <= graph.pairs(rdf("type"))


def test_triple_count_is_linear_in_appends_and_retries(read):
    def count_memberships(run_count):
        events = []
        for index in range(run_count):
            kind = "FAIL" if index % 3 == 1 else "COMPLETE"
            pair = (
                make_event("load", 0, ["a"], ["t"], kind=kind, run=index, **SPARK),
                make_event("sum", 0, ["t"], run=index),
            )
            events += (event | {"eventTime": f"{2000 + index}-01-01T00:00:00Z"} for event in pair)
        return len(read(*events).pairs(prov("hadMember")))

    assert count_memberships(300) <= 2 * 300


def test_child_inherits_the_inputs_that_only_its_parent_lists(find_sources):
    parent = make_run("dag", 0, 9, ["a", "b", "c"], ["t"])
    other = make_event("other", 1, ["c"], ["u"], parent="dag")
    assert find_sources(*parent, other, make_event("sql", 2, [], ["t"], parent="dag")) == "abc"
    assert find_sources(*parent, other, make_event("sql", 2, ["a"], ["t"], parent="dag")) == "ab"


def test_overwrite_by_a_parent_applies_to_the_writes_of_its_children(find_sources):
    parent = [event | {"run": {"runId": "0"}} for event in make_run("dag", 2, 9, [], [OVERWRITTEN])]
    children = [
        make_event(n, h, [n], ["t"], parent="dag", **SPARK) for h, n in ((3, "b"), (4, "c"))
    ]
    assert find_sources(make_event("old", 1, ["a"], ["t"]), *parent, *children) == "bc"


def test_runs_that_are_parents_of_each_other_keep_their_writes(find_sources):
    pairs = (("p", "q", "a"), ("q", "p", "b"))
    events = [make_event(job, 0, [name], ["t"], parent=parent) for job, parent, name in pairs]
    assert find_sources(*events) == "ab"


@pytest.mark.parametrize("outputs", [[], ["t"]])
def test_declared_lineage_completes_a_run_that_lists_no_inputs(find_sources, outputs):
    declared = make_event("load", 0, ["a"], ["t"]) | {"run": None}
    assert find_sources(declared, make_event("load", 1, [], outputs)) == "a"
    assert find_sources(declared, make_event("load", 1, ["b"], ["t"])) == "b"


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([make_entry("t", "a"), make_entry("u", "b", "c")], "a"),
        ([make_entry("t", "a"), make_entry("u", "b")], "ac"),
        ([make_entry("t"), make_entry("u", "b")], ""),
        ([make_dataset("t"), make_entry("u", "b")], "abc"),
        ([make_entry("t", OWN_JOB), make_entry("u", "b")], "abc"),
        (
            [make_entry("t", OWN_JOB), make_entry("", "a", kind="JOB"), make_entry("u", "b", "c")],
            "a",
        ),
    ],
)
def test_lineage_entries_select_the_inputs_of_an_output(find_sources, entries, expected):
    event = make_event("etl", 1, ["a", "b", "c"], ["t", "u"], lineage={"entries": entries})
    assert find_sources(event) == expected


def test_lineage_passes_through_another_job(find_sources):
    extract = make_dataset("extract") | OWN_JOB
    entries = [make_entry("t", extract), make_entry("extract", "b", kind="JOB")]
    load = make_event("load", 3, lineage={"entries": entries})
    assert find_sources(load) == "b"
    runs = [make_event("extract", 1, ["a"]), make_event("extract", 2, ["c"])]
    assert find_sources(*runs, load) == "bc"
    pinned = {"entries": [make_entry("t", extract | {"runId": "1"})]}
    assert find_sources(*runs, make_event("load", 3, lineage=pinned)) == "a"


@pytest.mark.parametrize(
    ("written", "read_name", "expected"),
    [
        (("s3://lake", "x/y"), ("S3N://lake/", "/x//y/"), "a"),
        (("s3://lake", "x/y"), ("s3a://lake/x", "y"), "a"),
        (("s3://lake", "x/y"), ("s3://lake", "s3a://lake/x/y"), "a"),
        (("file", "/x/y"), ("file://", "file:/x/y"), "a"),
        (("postgres://DB:5432", "s.x"), ("postgresql://db", "s.x"), "a"),
        (("snowflake://org", "D.S.X"), ("snowflake://ORG", "d.s.x"), "a"),
        (("s3://lake", "x/day=1"), ("s3://lake", "x"), "a"),
        (("s3://lake", "x"), ("s3://lake", "x/day=1"), "a"),
        (("s3://lake", "x/day=1"), ("s3://lake", "x/day=2"), ""),
        (("s3://lake", "x"), ("s3://lake", "X"), ""),
        (("s3://lake", "x"), ("gs://lake", "x"), ""),
        (("postgres://db:5433", "s.x"), ("postgres://db", "s.x"), ""),
    ],
)
def test_equivalent_and_nested_names_are_linked(find_sources, written, read_name, expected):
    load = make_event("load", 1, ["a"], [make_dataset(*written[::-1])])
    assert (
        find_sources(load, make_event("sum", 2, [make_dataset(*read_name[::-1])], ["t"]))
        == expected
    )


def test_directory_holds_the_current_write_of_each_path_in_it(find_sources):
    writes = enumerate([("a", "x/1"), ("b", "x/2"), ("c", "x/1")])
    events = [
        make_event("load", h, [n], [make_dataset(path, "gs://lake")]) for h, (n, path) in writes
    ]
    assert (
        find_sources(*events, make_event("sum", 4, [make_dataset("x", "gs://lake")], ["t"])) == "bc"
    )


def test_job_that_is_renamed_during_a_run_stays_one_run(find_sources):
    run_id = "00000000-0000-4000-8000-000000000001"
    start = make_event("app.insert", 1, ["a"], kind="START", run=run_id)
    assert find_sources(start, make_event("app.insert.t", 2, [], ["t"], run=run_id)) == "a"


def test_table_name_resolves_without_its_database_unless_that_name_is_taken(read):
    names = read(make_event("load", 1, ["shop.raw.pay", "shop.raw.fx"], ["fx"])).names
    for short_name, label in (("pay", "shop.raw.pay"), ("raw.fx", "shop.raw.fx"), ("fx", "fx")):
        assert names.get_label(names.find_node(short_name)) == label
