import contextlib
import random

import pytest

from prov_belief.errors import ReadError
from prov_belief.formats import rocrate
from prov_belief.formats.source import Source
from prov_belief.vocabulary import dcterms, pb, prov, rdf
from tests.formats.events import find_faults, find_upstream
from tests.formats.labelled import LabelledGraph, assert_valid_rdf, mutate_json


def make_item(name, kind, **links):
    return {
        "@id": name,
        "@type": kind,
        **{key: [{"@id": entry} for entry in names.split()] for key, names in links.items()},
    }


def make_run(name, **links):
    return {**make_item(f"#{name}", "CreateAction", **links), "name": name}


def make_crate(*items):
    context = ["https://w3id.org/ro/crate/1.1/context", {"belief": "https://w3id.org/prov-belief#"}]
    return {"@context": context, "@graph": list(items)}


STEPS = [
    make_run(
        "whole", instrument="flow.cwl", object="in.txt #order", result="out.txt", agent="#ada"
    ),
    make_run("first", instrument="rev", object="in.txt", result="mid.txt"),
    make_run("second", instrument="sort", object="mid.txt #order", result="out.txt"),
    {"@id": "#order", "@type": "PropertyValue", "name": "order", "value": True},
    {"@id": "#ada", "@type": "Person", "name": "Ada"},
]
WORKFLOW = make_item("flow.cwl", ["File", "ComputationalWorkflow"], hasPart="rev sort")


@pytest.fixture
def read(tmp_path):
    return lambda *items: LabelledGraph(tmp_path, {"ro-crate-metadata.json": make_crate(*items)})


def test_runs_tools_agents_and_parameters_are_converted(read):
    result = read(WORKFLOW, *STEPS)
    assert result.pairs(prov("wasGeneratedBy")) == {
        ("mid.txt", "first"),
        ("out.txt", "second"),
        ("out.txt", "whole"),
    }
    assert {("first", "in.txt"), ("second", "mid.txt")} < result.pairs(prov("used"))
    assert {plan for _, plan in result.pairs(prov("hadPlan"))} == {"flow.cwl", "rev", "sort"}
    assert result.pairs(prov("wasAssociatedWith")) == {("whole", "Ada")}
    assert {node for node, kind in result.pairs(rdf("type")) if kind == "pb:NonEvidence"} == {
        "order"
    }


@pytest.mark.parametrize(
    "structure",
    [
        [WORKFLOW],
        [make_item("./", "Dataset", mainEntity="flow.cwl")],
        [
            make_item("flow.cwl", "HowTo", step="#s1 #s2"),
            make_item("#s1", "HowToStep", workExample="rev"),
            make_item("#s2", "HowToStep", workExample="sort"),
        ],
        [
            make_item("#engine", "OrganizeAction", object="#c", result="#whole"),
            make_item("#c", "ControlAction", object="#first #second"),
        ],
    ],
    ids=["tools", "main entity", "steps", "engine"],
)
def test_workflow_run_contains_its_step_runs(read, structure):
    result = read(*STEPS, *structure)
    assert result.pairs(dcterms("hasPart")) == {("whole", "first"), ("whole", "second")}
    assert {node for node, _ in result.pairs(prov("used"))} == {"whole", "first", "second"}


def test_directory_contains_its_parts_and_descendant_paths(read):
    result = read(
        make_run("make", object="out/seed.txt", result="out/ ./"),
        make_run("use", object="./out/deep/b.txt", result="c.txt"),
        make_item("out/", "Dataset", hasPart="a.txt out/seed.txt"),
        make_item("./", "Dataset", hasPart="out/ c.txt"),
        make_item("a.txt", "File", author="#ada"),
    )
    assert result.pairs(prov("hadMember")) == {("out", "a.txt"), ("out", "out/deep/b.txt")}
    assert not result.pairs(prov("wasAttributedTo"))


def test_a_value_that_a_run_made_is_evidence(read):
    result = read(
        make_run("count", result="#n"),
        make_run("use", object="#n"),
        make_item("#n", "PropertyValue"),
    )
    assert "pb:NonEvidence" not in {kind for _, kind in result.pairs(rdf("type"))}


def test_run_does_not_share_the_label_of_its_tool(read):
    result = read(make_run("sort", instrument="sort", result="out.txt"))
    assert result.pairs(prov("wasGeneratedBy")) == {("out.txt", "Run of sort")}


def test_nested_items_and_plain_strings_are_links_too(read):
    nested = {"@type": "schema:CreateAction", "name": "copy", "object": "a b.txt"}
    result = read({**nested, "result": {"name": "result"}}, {"@id": "a%20b.txt", "name": "input"})
    assert result.pairs(prov("used")) == {("copy", "input")}
    assert result.pairs(prov("wasGeneratedBy")) == {("result", "copy")}


def test_authors_origins_and_annotations_are_kept(read):
    notes = {"belief:accuracy": 0.75, "pb:asserts": {"@id": "#rain", "name": "rain"}}
    result = read(
        {**make_item("b.txt", "File", author="#ada", isBasedOn="a.txt"), **notes}, STEPS[-1]
    )
    assert result.pairs(prov("wasAttributedTo")) == {("b.txt", "Ada")}
    assert result.pairs(prov("wasDerivedFrom")) == {("b.txt", "a.txt")}
    assert result.pairs(pb("accuracy")) == {("b.txt", "0.75")}
    assert result.pairs(pb("asserts")) == {("b.txt", "rain")}


@pytest.mark.parametrize(
    "names", [("a.json", "b.json"), ("a/ro-crate-metadata.json", "b/ro-crate-metadata.json")]
)
def test_two_crates_share_only_absolute_ids(tmp_path, names):
    one = make_crate(make_run("get", object="https://example.org/data", result="out.txt"))
    result = LabelledGraph(tmp_path, {name: one | {"name": name} for name in names}).names
    assert [len(result.find_matches(name)) for name in ("get", "out.txt", "data")] == [2, 2, 1]


def test_potential_action_is_no_run_and_failed_run_is_noted(read):
    planned = make_run("plan", result="x", actionStatus="http://schema.org/PotentialActionStatus")
    with pytest.raises(ReadError, match="holds no provenance"):
        read(planned)
    assert "crash" in read({**make_run("crash"), "actionStatus": "FailedActionStatus"}).notes[0]


@pytest.mark.parametrize(
    ("fields", "has_failed"),
    [
        ({"actionStatus": "FailedActionStatus"}, True),
        ({"actionStatus": "http://schema.org/FailedActionStatus"}, True),
        ({"actionStatus": {"@id": "https://schema.org/FailedActionStatus"}}, True),
        ({"actionStatus": [{"@id": "schema:FailedActionStatus"}]}, True),
        ({"actionStatus": "failed"}, True),
        ({"error": "Out of memory"}, True),
        ({"error": ""}, False),
        ({"actionStatus": "CompletedActionStatus", "error": "a warning"}, False),
    ],
)
def test_action_status_marks_a_failed_run(read, fields, has_failed):
    assert bool(find_faults(read(make_run("sort", result="out") | fields), "out")) == has_failed


def test_failed_step_marks_the_run_of_its_tool(read):
    step = make_item("#c", "ControlAction", object="#sort") | {"actionStatus": "FailedActionStatus"}
    assert find_faults(read(step, make_run("sort", result="out")), "out") == {"sort"}


@pytest.mark.parametrize(("year", "expected"), [(2024, {"crash"}), (2026, set())])
def test_later_retry_replaces_the_result_of_a_failed_run(read, year, expected):
    crash = make_run("crash", result="out") | {"actionStatus": "Failed", "endTime": "2025-01-01"}
    retry = make_run("retry", result="out") | {"endTime": f"{year}-01-01"}
    assert find_faults(read(crash, retry), "out") == expected


def test_active_retry_replaces_no_result(read):
    crash = make_run("crash", result="out") | {"actionStatus": "Failed", "endTime": "2025-01-01"}
    retry = make_run("retry", result="out") | {"actionStatus": "Active", "startTime": "2026-01-01"}
    assert find_faults(read(crash, retry), "out") == {"crash"}


@pytest.mark.parametrize(("links", "expected"), [({}, "abc"), ({"object": "a"}, "ab")])
def test_step_inherits_the_inputs_that_only_its_workflow_lists(read, links, expected):
    result = read(
        make_run("outer", object="a b c", result="x y", hasPart="#middle"),
        make_run("middle", hasPart="#one #two"),
        make_run("one", result="x", **links),
        make_run("two", object="c", result="y"),
    )
    assert find_upstream(result, "x") & set("abc") == set(expected)


@pytest.mark.parametrize(
    ("written", "used", "is_same"),
    [
        ("gr\u00f6\u00dfe", "gr%c3%b6%c3%9fe", True),
        ("gr\u00f6\u00dfe", "gro\u0308\u00dfe", True),
        ("50%.csv", "50%25.csv", True),
        ("a(1).csv", "./a%281%29.csv", True),
        ("https://example.org/crate/x", "x", True),
        ("https://example.org/\u00e9", "https://example.org/%C3%A9", True),
        ("a/b", "a%2Fb", False),
        ("%E9", "%E8", False),
    ],
)
def test_equivalent_ids_are_one_item(read, written, used, is_same):
    result = read(
        make_item("ro-crate-metadata.json", "CreativeWork", about="https://example.org/crate/"),
        make_run("clean", object="raw", result=written),
        make_run("plot", object=used, result="figure"),
    )
    assert ("raw" in find_upstream(result, "figure")) == is_same


def test_mutated_input_gives_valid_rdf_or_a_read_error():
    sample = make_crate(
        WORKFLOW,
        *STEPS,
        make_item("./", "Dataset", mainEntity="flow.cwl"),
        {**make_item("in.txt", "Dataset", hasPart="x", author="#ada"), "pb:asserts": "#rain"},
    )
    rng = random.Random(1)
    for _ in range(500):
        document = mutate_json(sample, rng)
        rocrate.is_crate(document)
        with contextlib.suppress(ReadError):
            assert_valid_rdf(rocrate.convert_crate(document, Source("c.json", "file:///c.json")))


@pytest.mark.parametrize(
    "items",
    [
        [
            make_item(
                "#sort", "CreateAction", **{"http://schema.org/object": "a", "schema:result": "b"}
            )
        ],
        [make_run("sort") | {"object": {"@set": [{"@id": "a"}]}, "result": [[{"@id": "b"}]]}],
        [
            make_item("#sort", "CreateAction", object="a"),
            {"@id": "b", "@reverse": {"result": {"@id": "#sort"}}},
        ],
    ],
)
def test_equivalent_json_ld_forms_give_the_same_lineage(tmp_path, items):
    graph = LabelledGraph(tmp_path, {"crate.json": make_crate(*items)})
    assert [value for _, value in graph.pairs(prov("used"))] == ["a"]
    assert [subject for subject, _ in graph.pairs(prov("wasGeneratedBy"))] == ["b"]


@pytest.mark.parametrize(
    ("extra_item", "excerpt"),
    [
        ({**make_run("plan", result="x"), "actionStatus": "PotentialActionStatus"}, "'#plan'"),
        (make_item("#typo", "CreateActoin", result="x"), "'#typo'"),
        ({**make_run("late"), "endTime": "yesterday"}, "'yesterday'"),
        (make_item("paper", "ScholarlyArticle", isBasedOn="out"), "'paper'"),
        ("stray", "'stray'"),
    ],
)
def test_skipped_provenance_is_noted(tmp_path, extra_item, excerpt):
    (note,) = LabelledGraph(
        tmp_path, {"crate.json": make_crate(make_run("sort", result="out"), extra_item)}
    ).notes
    assert excerpt in note
